//! Graphs of tasks, and the platforms that run them: workflows, MapReduce and Spark, on pools or on data clusters.
//!
//! A workflow is compiled to a [`Graph`](graph::Graph) of stages, each of which is many like tasks. A run opens a stage
//! when its parents have ended, [`dispatch`] finds each task a worker, and an attempt at it goes through its actions on
//! the CPUs, disks and network that everything else uses.

mod actions;
mod attempts;
mod build;
mod clusters;
mod dispatch;
mod graph;
mod hauls;
mod hdfs;
mod heft;
mod lineage;
mod locality;
mod report;
mod runs;
mod settings;
mod sources;
mod speculation;
mod story;
#[cfg(test)]
mod tests;
mod workers;

use std::collections::{BTreeSet, VecDeque};

pub use settings::*;
use sim_core::{Duration, IdVec, Stream, id};
use slotmap::SlotMap;

use crate::billing::PayerId;
use crate::compute::{Listing, PoolId};
use crate::language::Draw;
use crate::model::{Model, Signal};
use crate::monitor::{Cause, Report};
use crate::services::{self, FrameId, Offer};
use crate::setup::Setup;
use crate::world::World;
use crate::{Key, Scenario};

id! {
    /// One `[workflow.NAME]`.
    pub(crate) WorkflowId
}
id! {
    /// One `[data_cluster.NAME]`.
    pub(crate) ClusterId
}
slotmap::new_key_type! {
    pub(crate) struct RunId;
    pub(crate) struct AttemptId;
    pub(crate) struct HaulId;
    /// A VM that takes tasks. Once it is gone, so is whatever was kept on it.
    pub(crate) struct WorkerId;
    pub(crate) struct FileId;
}

#[derive(Default)]
pub(crate) struct Workflows {
    workflows: IdVec<WorkflowId, WorkflowState>,
    clusters: IdVec<ClusterId, clusters::ClusterState>,
    files: SlotMap<FileId, hdfs::File>,
    workers: workers::Workers,
    runs: SlotMap<RunId, runs::Run>,
    queues: dispatch::Queues,
    attempts: SlotMap<AttemptId, attempts::Attempt>,
    hauls: SlotMap<HaulId, hauls::Haul>,
    /// Chooses among parallel cables.
    luck: Option<Stream>,
    /// Workflows that have more runs to start, and runs that have not ended.
    pending: usize,
    /// How many runs there have been.
    serial: u64,
    listing: Listing,
    /// The settings that move data between pools at different sites, with the sender and the receiver.
    pub crossings: BTreeSet<(Key, [PoolId; 2])>,
}

struct WorkflowState {
    name: String,
    path: String,
    pools: Vec<PoolId>,
    rules: Rules,
    source: sources::Source,
    /// The amounts that are random, for [`Length::Drawn`](graph::Length::Drawn).
    draws: Vec<Draw>,
    /// Decides which attempts fail.
    luck: Stream,
    payer: PayerId,
    /// How many runs are under way, what they weigh, and those that wait for one to end.
    active: u32,
    tasks: u64,
    waiting: VecDeque<RunId>,
    /// What its last run left in HDFS.
    files: Vec<FileId>,
    probes: report::Probes,
    history: report::History,
}

#[derive(Clone, Copy)]
struct Rules {
    style: Option<WorkflowStyle>,
    scheduler: TaskScheduler,
    iterations: u32,
    locality_wait: Duration,
    speculates: bool,
    startup: Duration,
    retries: u32,
    retry_delay: Duration,
    concurrency: u32,
}

/// What a task is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Phase {
    Wait,
    Startup,
    Read,
    Shuffle,
    Compute,
    Write,
}

const PHASES: [&str; 6] = ["wait", "startup", "read", "shuffle", "compute", "write"];

/// Time, by [`Phase`].
type Split = [Duration; PHASES.len()];

#[derive(Clone, Copy)]
pub(crate) enum Event {
    Due(WorkflowId),
    Dispatch,
    Waited(AttemptId),
    /// A task's call has been answered.
    Answered(AttemptId, Option<Cause>),
    /// The call that began a run is to be answered.
    Answer(FrameId, Option<Cause>),
    Retry(RunId),
    Speculate(RunId),
    Started(ClusterId),
    Idle(ClusterId),
    /// Some blocks are to be copied again.
    Mend(ClusterId),
}

impl Workflows {
    /// The pools that the table at `path` runs on, if it is a workflow.
    pub fn pools_of(&self, path: &str) -> &[PoolId] {
        self.workflows.iter().find(|workflow| workflow.path == path).map_or(&[], |workflow| &workflow.pools)
    }
}

impl Model for Workflows {
    type Event = Event;

    fn offers(scenario: &Scenario) -> Vec<Offer> {
        build::offers(scenario)
    }

    fn build(world: &mut World, setup: &mut Setup) {
        build::build(world, setup);
        report::declare(world);
    }

    fn start(world: &mut World) {
        hdfs::load_datasets(world);
        world.workflows.workflows.ids().for_each(|id| sources::look_ahead(world, id));
    }

    #[inline(never)]
    fn handle(world: &mut World, event: Event) {
        match event {
            Event::Due(workflow) => sources::start_due(world, workflow),
            Event::Dispatch => dispatch::dispatch(world),
            Event::Waited(attempt) => attempts::waited(world, attempt),
            Event::Answered(attempt, failure) => attempts::call_ended(world, attempt, failure),
            Event::Answer(frame, failure) => services::operated(world, frame, failure),
            Event::Retry(run) => runs::retry(world, run),
            Event::Speculate(run) => speculation::review(world, run),
            Event::Started(cluster) => clusters::set_ready(world, cluster, true),
            Event::Idle(cluster) => clusters::delete(world, cluster),
            Event::Mend(cluster) => hdfs::mend(world, cluster),
        }
    }

    #[inline]
    fn hear(world: &mut World, signal: Signal) {
        if world.workflows.workers.is_used() {
            workers::hear(world, signal);
        }
    }

    #[inline]
    fn has_work(&self) -> bool {
        self.pending > 0
    }

    fn close(world: &mut World) {
        runs::close(world);
        sources::close(world);
    }

    fn report(world: &World, report: &mut Report) {
        report::report(&world.workflows, report);
    }
}

/// What a workflow waits for.
#[derive(Clone, Copy)]
pub(crate) enum Ticket {
    Computing(AttemptId),
    Call(AttemptId),
    Leg(HaulId),
}

pub(crate) fn told(world: &mut World, ticket: Ticket, failure: Option<Cause>) {
    match ticket {
        Ticket::Computing(attempt) => attempts::work_done(world, attempt),
        Ticket::Call(attempt) => attempts::answered(world, attempt, failure),
        Ticket::Leg(haul) => hauls::leg_ended(world, haul, failure),
    }
}
