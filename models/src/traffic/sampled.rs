//! What a sampled run asks of traffic.

use sim_core::{Id, Time};

use super::{Clients, Driver, schedule_arrival};
use crate::demand::Intensity;
use crate::monitor::Outcomes;
use crate::sampling::Totals;
use crate::world::World;

impl Clients {
    /// The path of each source, and the probes of its requests.
    pub fn outcomes_by_source(&self) -> impl Iterator<Item = (&str, Vec<Outcomes>)> {
        self.sources.iter().map(|source| (source.path.as_str(), self.outcomes(&source.lanes)))
    }

    /// The demand of each source, bursts and all. Each must send requests at a rate.
    pub fn intensities(&self) -> Vec<Intensity> {
        let intensity = |driver: &Driver| match driver {
            Driver::Requests(arrivals) => arrivals.intensity().clone(),
            _ => unreachable!("other traffic is refused"),
        };
        self.sources.iter().map(|source| intensity(&source.driver)).collect()
    }
}

/// Lets requests arrive from now until some time. None may be due from before.
pub(crate) fn admit_until(world: &mut World, until: Time, ends: impl Iterator<Item = Time>) {
    let now = world.kernel.now();
    for (source, end) in world.traffic.sources.ids().zip(ends) {
        if let Driver::Requests(arrivals) = &mut world.traffic.sources[source].driver {
            arrivals.reopen(now, until.min(end));
            world.traffic.active += 1;
            schedule_arrival(world, source);
        }
    }
}

pub(crate) fn carry(world: &mut World, totals: &mut Totals) {
    for id in world.traffic.lanes.ids() {
        for (delay, nanos) in world.traffic.lanes[id].spent.iter_mut().enumerate() {
            totals.carry(("spent", [id.index(), delay, 0]), nanos);
        }
    }
}
