//! Streaming pipelines, as Dataflow and Beam.
//!
//! A worker takes a bundle of records through stages until they come to a window, where they are shuffled and wait for
//! the watermark. A bundle takes effect only when it is committed, so one that is lost is simply done again. The state
//! of `windows` is kept by the service, and outlives workers.

mod autoscaler;
mod build;
mod bundles;
mod report;
mod settings;
mod sinks;
#[cfg(test)]
mod tests;
mod watermarks;
mod windows;
mod workers;

use std::collections::VecDeque;

pub(crate) use bundles::{Ticket, told};
pub use settings::*;
use sim_core::{Duration, IdVec, Time, Timer, id};
use slotmap::SlotMap;

use crate::billing::{LineId, PayerId};
use crate::compute::PoolId;
use crate::language::Draw;
use crate::messaging::SubscriptionId;
use crate::model::{Model, Signal};
use crate::monitor::Report;
use crate::setup::Setup;
use crate::world::World;

id! {
    pub(crate) StreamId
}
slotmap::new_key_type! {
    struct BundleId;
}

/// Nanoseconds from the start of the run, or before it.
type Instant = i64;

/// Of a window or a delay, so that sums of a few of them fit an [`Instant`].
const LONGEST_SPAN: Duration = Duration::from_nanos(365 * Duration::DAY.as_nanos());

fn nanos(span: Duration) -> Instant {
    span.as_nanos() as Instant
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Record {
    /// The time by which it is put in windows.
    time: Instant,
    /// When the oldest event that it brings news of happened.
    since: Instant,
    bytes: u64,
}

#[derive(Default)]
pub(crate) struct Streaming {
    streams: IdVec<StreamId, StreamState>,
    bundles: SlotMap<BundleId, bundles::Bundle>,
    waits: SlotMap<Ticket, bundles::Wait>,
}

struct StreamState {
    name: String,
    path: String,
    subscription: SubscriptionId,
    pool: PoolId,
    /// Each follows the one that feeds it.
    stages: Vec<Stage>,
    workers: workers::Workers,
    autoscaler: Option<autoscaler::Autoscaler>,
    bundle_size: usize,
    event_delay: Option<Draw>,
    watermark_delay: Duration,
    /// That of its source, and when it next moves.
    watermark: Instant,
    tick: Option<Time>,
    /// For handing out bundles.
    dispatch: Timer,
    payer: PayerId,
    shuffle_line: Option<LineId>,
    luck: sim_core::Stream,
    probes: report::Probes,
}

struct Stage {
    name: String,
    /// `None` for the source.
    after: Option<usize>,
    /// In nanoseconds of the reference core.
    work: f64,
    ratio: f64,
    /// The part of a result that it owes, so that its ratio is kept exactly.
    owed: f64,
    size: Option<u64>,
    grouping: Option<Grouping>,
    sink: Option<sinks::Sink>,
    /// Whether its results go to a sink, or to no other stage.
    is_final: bool,
    probes: report::StageProbes,
}

/// What a stage with a window has.
struct Grouping {
    windows: windows::Windows,
    keys: sim_core::Ranks,
    luck: sim_core::Stream,
    /// When the work on its most popular key, which one core must do, is done.
    hot_until: Time,
    /// What waits to enter its windows, and to leave them.
    inbox: VecDeque<watermarks::Lot>,
    outbox: VecDeque<watermarks::Lot>,
}

#[derive(Clone, Copy)]
pub(crate) enum Event {
    Due(Ticket),
    Dispatch(StreamId),
    /// Watermarks move.
    Tick(StreamId),
    Look(StreamId),
}

impl Streaming {
    /// The pool of the stream at `path`, if that is one.
    pub fn pool_of(&self, path: &str) -> &[PoolId] {
        self.streams.iter().find(|own| own.path == path).map_or(&[], |own| std::slice::from_ref(&own.pool))
    }
}

impl StreamState {
    fn groupings(&self) -> impl Iterator<Item = &Grouping> {
        self.stages.iter().filter_map(|stage| stage.grouping.as_ref())
    }

    fn has_lots(&self) -> bool {
        self.groupings().any(|own| !own.inbox.is_empty() || !own.outbox.is_empty())
    }
}

impl Model for Streaming {
    type Event = Event;

    fn build(world: &mut World, setup: &mut Setup) {
        build::build(world, setup);
        report::declare(world);
    }

    fn start(world: &mut World) {
        world.streaming.streams.ids().for_each(|id| autoscaler::start(world, id));
    }

    #[inline(never)]
    fn handle(world: &mut World, event: Event) {
        match event {
            Event::Due(ticket) => told(world, ticket, None),
            Event::Dispatch(id) => workers::dispatch(world, id),
            Event::Tick(id) => watermarks::tick(world, id),
            Event::Look(id) => autoscaler::look(world, id),
        }
    }

    #[inline]
    fn hear(world: &mut World, signal: Signal) {
        world.streaming.streams.ids().for_each(|id| workers::hear(world, id, signal));
    }

    #[inline]
    fn has_work(&self) -> bool {
        let has_records = |own: &StreamState| own.has_lots() || own.groupings().any(|own| own.windows.owes_results());
        !self.bundles.is_empty() || self.streams.iter().any(has_records)
    }

    fn publish(world: &mut World) {
        world.streaming.streams.ids().for_each(|id| watermarks::publish(world, id));
    }

    fn close(world: &mut World) {
        world.streaming.streams.ids().for_each(|id| report::close(world, id));
    }

    fn report(world: &World, report: &mut Report) {
        report::report(world, report);
    }
}
