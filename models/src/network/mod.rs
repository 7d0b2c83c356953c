//! One flow-level network: fabrics inside sites, and links and round trips between places.

mod accounts;
mod breaks;
mod build;
mod cables;
mod carry;
mod drawing;
mod fabric;
mod geography;
mod graph;
mod history;
mod messages;
mod providers;
mod report;
mod routes;
mod settings;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use accounts::Accounts;
pub(crate) use accounts::{bill, carry_sent, record as account};
pub(crate) use breaks::{harm_link, review_flows, rewire, why_no_path};
use cables::{Cables, Direction, Path};
pub(crate) use carry::{Delivery, FlowId, Recipient, Shipment, cancel, luck, send, ship, transfer};
use geography::{Gate, Geography, Place};
pub(crate) use graph::usable;
use history::History;
use routes::Campus;
pub use settings::*;
use sim_core::{Id, IdVec, LinkId, Stream, Time, Timer, id};
use slotmap::SlotMap;

use crate::Key;
use crate::compute::{SiteId, Spot, VmId};
use crate::model::{Model, Signal};
use crate::monitor::{Cause, Monitor, Report};
use crate::setup::Setup;
use crate::world::World;

id! {
    /// A site or a location.
    pub PlaceId
}

impl From<SiteId> for PlaceId {
    #[inline]
    fn from(site: SiteId) -> PlaceId {
        PlaceId::from_index(site.index())
    }
}

/// Where bytes come from or go to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum End {
    Machine(Spot),
    /// A user at a location, or the gateway of a site.
    Place(PlaceId),
    /// Just beyond the gateway of whatever site is at the other end.
    Outside,
}

#[derive(Default)]
pub(crate) struct Network {
    cables: Cables,
    campuses: IdVec<SiteId, Campus>,
    geography: Geography,
    /// By pool.
    adapters: Vec<routes::Adapter>,
    /// In bytes.
    window: f64,
    pub small_message: f64,
    /// Whether a message of no size can take time, or find no route.
    has_distance: bool,
    can_break: bool,
    /// How many times links have come up or gone down.
    pub epoch: u32,
    /// The path that was last found.
    path: Path,
    passages: SlotMap<FlowId, carry::Passage>,
    /// How many there have been.
    shipped: u64,
    will_review: bool,
    /// The VMs that were lost since flows were last reviewed: how many had been shipped by then, and why.
    lost: BTreeMap<VmId, (u64, Cause)>,
    /// For when the next flow ends, or rates have to be worked out.
    timer: Timer,
    /// The links from whose flows small messages are taking bandwidth.
    loaded: Vec<LinkId>,
    luck: Option<Stream>,
    history: History,
    accounts: Accounts,
}

#[derive(Clone, Copy)]
pub(crate) enum Event {
    Settle,
    Landed(FlowId),
    Reckon,
    /// Some link comes up or goes down.
    Rewire,
    /// Some flows may have lost their way, or found one.
    Review,
}

impl Network {
    pub fn has_distance(&self) -> bool {
        self.has_distance
    }

    pub fn place(&self, id: PlaceId) -> &Place {
        &self.geography.places[id]
    }

    pub fn places(&self) -> impl Iterator<Item = (PlaceId, &Place)> {
        self.geography.places.entries()
    }

    /// The path of each `[link]`.
    pub fn links(&self) -> impl Iterator<Item = &str> {
        self.geography.links.iter().map(|link| link.path.as_str())
    }

    /// What a user's own connection adds to a request and its response, which have `bytes` together.
    pub fn last_mile(&mut self, place: PlaceId, bytes: f64) -> sim_core::Duration {
        let place = &mut self.geography.places[place];
        let sending = sim_core::Duration::from_secs_f64(place.bandwidth.map_or(0.0, |bandwidth| bytes / bandwidth.0));
        place.access.as_mut().map_or(sending, |(delay, _)| sending + delay.duration() + delay.duration())
    }

    /// Notes what is taken for granted once anything crosses the network.
    pub fn note_use(&self, monitor: &mut Monitor, scenario: &crate::Scenario) {
        monitor.assume_everywhere(
            "Links are shared fairly and lose nothing, and connections are already open and up to speed.",
        );
        if self.has_distance && scenario.network.tcp_window.is_none() {
            monitor.assume_everywhere("A flow carries at most 4 MiB for each round trip.");
        }
    }

    /// Makes all that passes between two sets of places go through a gateway. `names` are theirs and its own.
    pub fn add_gateway(
        &mut self,
        sides: [&[PlaceId]; 2],
        names: [String; 3],
        latency: sim_core::Duration,
        bandwidth: Option<crate::language::Bandwidth>,
    ) {
        let bank = bandwidth.map(|bandwidth| self.cables.add_bank(Some(bandwidth), Box::new(move |_| names.clone())));
        for (a, b) in sides[0].iter().flat_map(|a| sides[1].iter().map(move |b| (*a, *b))) {
            for (ends, direction) in [((a, b), Direction::Out), ((b, a), Direction::Back)] {
                self.geography.gates.entry(ends).or_default().push(Gate { latency, bank, direction });
            }
        }
    }

    /// Who is waiting for each flow.
    pub fn recipients(&self) -> impl Iterator<Item = Recipient> {
        self.passages.values().map(|passage| passage.recipient)
    }
}

/// The datacenter, cloud or location that the setting at `key` names.
pub(crate) fn find_place(setup: &mut Setup, key: &Key, name: &str) -> Option<PlaceId> {
    let crate::Scenario { datacenter, cloud, location, .. } = setup.scenario;
    let (kind, position) =
        setup.find(key, name, &[("datacenter", datacenter), ("cloud", cloud), ("location", location)])?;
    Some(PlaceId::from_index([0, datacenter.len(), datacenter.len() + cloud.len()][kind] + position))
}

impl Model for Network {
    type Event = Event;

    fn build(world: &mut World, setup: &mut Setup) {
        build::build(world, setup);
        report::declare(world);
    }

    fn start(world: &mut World) {
        let changes = world.network.geography.links.iter().flat_map(|link| [link.from, link.until]);
        let changes: std::collections::BTreeSet<Time> =
            changes.filter(|time| Time::ZERO < *time && *time < Time::NEVER).collect();
        changes.into_iter().for_each(|time| world.kernel.queue.schedule(time, Event::Rewire));
        breaks::follow_timetable(world);
    }

    #[inline]
    fn handle(world: &mut World, event: Event) {
        match event {
            Event::Settle => carry::settle(world),
            Event::Landed(flow) => carry::deliver(world, flow, None),
            Event::Reckon => carry::reckon(world),
            Event::Rewire => breaks::follow_timetable(world),
            Event::Review => carry::review(world),
        }
    }

    fn hear(world: &mut World, signal: Signal) {
        if let Signal::VmLost(vm, cause) = signal {
            breaks::lose(world, vm, cause);
        }
    }

    fn publish(world: &mut World) {
        report::publish(world);
    }

    fn close(world: &mut World) {
        world.network.close_history(world.kernel.now());
        world.network.passages.keys().collect::<Vec<_>>().into_iter().for_each(|flow| carry::halt(world, flow));
        report::note_shortages(world);
    }

    fn report(world: &World, report: &mut Report) {
        report::report(world, report);
    }
}
