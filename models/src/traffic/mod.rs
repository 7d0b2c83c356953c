//! Requests from outside: streams that arrive whatever happens, and users who wait for answers.

mod build;
mod estimate;
mod replay;
mod report;
mod sampled;
mod settings;
#[cfg(test)]
mod tests;
mod users;

pub(crate) use estimate::first_demand;
use jiff::civil::DateTime;
pub(crate) use sampled::{admit_until, carry};
pub use settings::*;
use sim_core::stats::{CounterId, FigureId};
use sim_core::{Duration, IdVec, Stream, Weights, id};
use slotmap::SlotMap;
use users::{Population, User, UserId};

use crate::billing::PayerId;
use crate::demand::Arrivals;
use crate::language::Draw;
use crate::model::Model;
use crate::monitor::{Outcomes, Report};
use crate::network::PlaceId;
use crate::services::{self, Answer, Delay, Efforts, EndpointId, Given, Repetition, Target};
use crate::setup::Setup;
use crate::world::World;

id! {
    /// One `[traffic.NAME]`.
    pub(crate) SourceId
}
id! {
    /// The requests of one source to one endpoint.
    LaneId
}

#[derive(Default)]
pub(crate) struct Clients {
    sources: IdVec<SourceId, Source>,
    lanes: IdVec<LaneId, Lane>,
    users: SlotMap<UserId, User>,
    /// How many sources have not ended.
    active: usize,
}

struct Source {
    name: String,
    path: String,
    origin: Option<PlaceId>,
    driver: Driver,
    /// Plain traffic has one stop.
    stops: Vec<StopState>,
    lanes: Vec<LaneId>,
    /// Unless the policies of its lanes see to that.
    timeout: Option<Duration>,
    efforts: Efforts,
    /// The share of requests that are meant to complete.
    slo: Option<f64>,
}

/// What makes a source send.
enum Driver {
    /// Each arrival is one request.
    Requests(Arrivals),
    /// Each arrival is a user who goes through the stops once.
    Visitors(Arrivals),
    /// Users go through the stops over and over.
    Regulars(Population),
    /// Each row is one request.
    Replay(replay::Replay),
}

struct StopState {
    lanes: Vec<LaneId>,
    weights: Weights,
    stream: Stream,
    repetition: Repetition,
    think: Option<Draw>,
}

struct Lane {
    endpoint: EndpointId,
    target: Target,
    hit_rate: f64,
    cache_hits: CounterId,
    payer: PayerId,
    outcomes: Outcomes,
    /// Nanoseconds of completed requests, by [`Delay`], and where they are published.
    spent: [u128; Delay::ALL.len()],
    spent_figures: [FigureId; Delay::ALL.len()],
}

/// Who waits for the answer to a request.
#[derive(Clone, Copy)]
pub(crate) struct Client {
    lane: LaneId,
    user: Option<UserId>,
}

#[derive(Clone, Copy)]
pub(crate) enum Event {
    Arrival(SourceId),
    Row(SourceId),
    /// The number of users is due to change.
    Census(SourceId),
    Thought(UserId),
}

/// Picks where a request of a stop goes, and counts its arrival.
#[inline(always)]
fn arrive(world: &mut World, source: SourceId, stop: usize) -> LaneId {
    let stop = &mut world.traffic.sources[source].stops[stop];
    let lane = stop.lanes[stop.weights.pick(&mut stop.stream)];
    world.kernel.stats.count(world.traffic.lanes[lane].outcomes.arrived, 1);
    lane
}

#[inline]
fn send(world: &mut World, source: SourceId, stop: usize, (user, given): (Option<UserId>, Given)) {
    let lane = arrive(world, source, stop);
    let Lane { target, payer, .. } = world.traffic.lanes[lane];
    services::request(world, target, Client { lane, user }, (payer, given), world.traffic.sources[source].timeout);
}

#[inline(always)]
pub(crate) fn answered(world: &mut World, client: Client, answer: &Answer) {
    let lane = &mut world.traffic.lanes[client.lane];
    lane.outcomes.end(&mut world.kernel.stats, answer.latency, answer.failure);
    if answer.failure.is_none() {
        lane.spent.iter_mut().zip(answer.spent.0).for_each(|(total, nanos)| *total += u128::from(nanos));
    }
    if let Some(user) = client.user {
        users::think(world, user);
    }
}

#[inline(always)]
fn schedule_arrival(world: &mut World, source: SourceId) {
    if let Driver::Requests(arrivals) | Driver::Visitors(arrivals) = &mut world.traffic.sources[source].driver {
        match arrivals.next() {
            Some(time) => world.kernel.queue.schedule(time.max(world.kernel.queue.now()), Event::Arrival(source)),
            None => world.traffic.active -= 1,
        }
    }
}

/// The date and time where a source is, at the start of the run.
fn start_of(world: &World, source: &Source) -> Option<DateTime> {
    let zone = source.origin.and_then(|origin| world.network.place(origin).time_zone.as_ref());
    zone.map_or(world.run.start, |zone| zone.at_start(world.run.start))
}

impl Clients {
    /// The path of the traffic whose requests `payer` pays for.
    pub fn path_of(&self, payer: PayerId) -> Option<&str> {
        let pays = |source: &&Source| source.lanes.iter().any(|lane| self.lanes[*lane].payer == payer);
        self.sources.iter().find(pays).map(|source| source.path.as_str())
    }
}

impl Model for Clients {
    type Event = Event;

    fn build(world: &mut World, setup: &mut Setup) {
        build::build(world, setup);
        report::declare(world);
    }

    fn start(world: &mut World) {
        for source in world.traffic.sources.ids() {
            let (start, end) = (start_of(world, &world.traffic.sources[source]), world.run.end);
            match &mut world.traffic.sources[source].driver {
                Driver::Requests(arrivals) | Driver::Visitors(arrivals) => arrivals.align(start, end),
                Driver::Replay(_) => replay::schedule(world, source),
                Driver::Regulars(population) => {
                    population.intensity.align(start, end);
                    world.kernel.queue.schedule(population.intensity.from, Event::Census(source));
                }
            }
            if !world.sampling.is_on() {
                schedule_arrival(world, source);
            }
        }
    }

    #[inline]
    fn handle(world: &mut World, event: Event) {
        match event {
            Event::Arrival(source) => {
                match world.traffic.sources[source].driver {
                    Driver::Visitors(_) => users::visit(world, source),
                    _ => send(world, source, 0, (None, Given::NOTHING)),
                }
                schedule_arrival(world, source);
            }
            Event::Row(source) => replay::play(world, source),
            Event::Census(source) => users::take_census(world, source),
            Event::Thought(user) => users::go_on(world, user),
        }
    }

    #[inline]
    fn has_work(&self) -> bool {
        self.active > 0 || !self.users.is_empty()
    }

    fn publish(world: &mut World) {
        for lane in world.traffic.lanes.iter() {
            for (figure, nanos) in lane.spent_figures.into_iter().zip(lane.spent) {
                world.kernel.stats.publish(figure, Some(nanos as f64));
            }
        }
    }

    fn close(world: &mut World) {
        replay::close(world);
        let now = world.kernel.now();
        for (client, since) in world.services.waiting_clients() {
            world.kernel.stats.record(world.traffic.lanes[client.lane].outcomes.unfinished, now - since);
        }
    }

    fn report(world: &World, report: &mut Report) {
        report::report(world, report);
    }
}
