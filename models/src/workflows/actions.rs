//! What an attempt at a task has to do, from where its input is to where its output goes.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use sim_core::Duration;

use super::graph::{Graph, Input, Length, Origin, Piece, Sink, Stage, TaskId, splits};
use super::hdfs::{self, BlockId};
use super::lineage::usable_memory;
use super::runs::Run;
use super::workers::Worker;
use super::{ClusterId, Phase, RunId, WorkerId, WorkflowStyle, Workflows};
use crate::services::Target;
use crate::storage::{AccessId, Direction};

/// A map that puts out more than this has filled its sort buffer, and must merge several spills.
const SORT_BUFFER: f64 = 0.8 * (100u64 << 20) as f64;
/// The share of a reducer's memory that holds what it fetches.
const FETCH_BUFFER: f64 = 0.7;

/// The bytes that each of some workers has, in their order.
pub type Sources = Arc<[(WorkerId, f64)]>;

#[derive(Clone)]
pub enum Action {
    Pause(Duration),
    /// The work of each core.
    Compute(f64),
    /// On the worker's own disk.
    Disk(Direction, f64),
    /// Writing what does not fit in memory.
    Spill(f64),
    /// Keeping a partition under the number of its cache.
    Cache(u32, f64),
    Fetch(Fetch),
    ReadBlock(BlockId, f64),
    WriteBlock(ClusterId, Piece),
    Store(AccessId, f64),
    Call(Target),
    Fail,
}

/// Bytes from other workers: one flow from each, however many tasks made them there.
#[derive(Clone)]
pub struct Fetch {
    pub sources: Sources,
    pub share: f64,
    pub is_from_disk: bool,
    /// The position of the source that it asks first, and how many it has asked.
    first: usize,
    asked: usize,
}

impl Fetch {
    /// Each worker begins with the one after itself, so that they do not all ask the same.
    fn new(sources: Sources, share: f64, is_from_disk: bool, fetcher: WorkerId) -> Fetch {
        Fetch {
            first: sources.partition_point(|(source, _)| *source <= fetcher),
            asked: 0,
            sources,
            share,
            is_from_disk,
        }
    }

    pub fn rewind(&mut self) {
        self.asked = 0;
    }

    pub fn next_source(&mut self) -> Option<(WorkerId, f64)> {
        let count = self.sources.len();
        let (source, bytes) = (self.asked < count).then(|| self.sources[(self.first + self.asked) % count])?;
        self.asked += 1;
        Some((source, bytes * self.share))
    }
}

pub type Actions = VecDeque<(Phase, Action)>;

pub fn plan(all: &mut Workflows, id: RunId, graph: &Graph, task: TaskId, worker: Option<WorkerId>) -> Actions {
    let (stage, run, mut actions) = (graph.stage(task.stage), &mut all.runs[id], Actions::new());
    let workflow = &mut all.workflows[run.workflow];
    let rules = workflow.rules;
    let mut first_step = 0;
    if let Some(worker) = worker {
        actions.extend((rules.startup > Duration::ZERO).then_some((Phase::Startup, Action::Pause(rules.startup))));
        if let Some((step, partition)) = run.cache.latest(&all.workers, stage, task.index) {
            let fetch = Fetch::new([(partition.worker, partition.bytes)].into(), 1.0, partition.is_on_disk, worker);
            actions.push_back((Phase::Read, Action::Fetch(fetch)));
            first_step = step + 1;
        } else {
            let inputs = stage.inputs.iter();
            let shuffled: f64 = inputs.map(|input| read(&mut actions, run, stage, input, task.index, worker)).sum();
            let excess = shuffled - memory_for_shuffle(rules.style, stage, &all.workers.all[worker]);
            spill(&mut actions, excess);
        }
    }
    let mut draw = |length: Length| match length {
        Length::Fixed(nanos) => nanos,
        Length::Drawn(position, _) => workflow.draws[position as usize].amount(),
    };
    for step in &stage.steps[first_step..] {
        let work = draw(step.work) + step.work_per_byte * step.input.of(task.index);
        actions.extend((work > 0.0).then_some((Phase::Compute, Action::Compute(work))));
        let gpu_time = Duration::from_nanos_f64(draw(step.gpu_time));
        actions.extend((gpu_time > Duration::ZERO).then_some((Phase::Compute, Action::Pause(gpu_time))));
        actions.extend(step.cache.map(|cache| (Phase::Write, Action::Cache(cache, step.output.of(task.index)))));
    }
    if stage.error_rate > 0.0 && workflow.luck.chance(stage.error_rate) {
        actions.push_back((Phase::Compute, Action::Fail));
    }
    actions.extend(stage.call.map(|target| (Phase::Compute, Action::Call(target))));

    let bytes = stage.output(task.index);
    if stage.is_kept && bytes > 0.0 {
        let is_sorted = stage.is_shuffled && rules.style == Some(WorkflowStyle::Mapreduce);
        if is_sorted && stage.last_step().output.of(task.index) > SORT_BUFFER {
            spill(&mut actions, bytes);
        }
        let phase = if stage.is_shuffled { Phase::Shuffle } else { Phase::Write };
        actions.push_back((phase, Action::Disk(Direction::Write, bytes)));
    }
    match stage.sink.filter(|_| bytes > 0.0) {
        Some(Sink::Store(access)) => actions.push_back((Phase::Write, Action::Store(access, bytes))),
        Some(Sink::Hdfs(cluster)) => {
            let blocks = splits(0, bytes, all.clusters[cluster].hdfs.block);
            actions.extend(blocks.map(|block| (Phase::Write, Action::WriteBlock(cluster, block))));
        }
        None => {}
    }
    actions
}

/// Adds the reading of one input, and gives the bytes that it shuffles.
fn read(actions: &mut Actions, run: &mut Run, stage: &Stage, input: &Input, index: u32, worker: WorkerId) -> f64 {
    let (pieces, share) =
        if input.is_shuffled { (&input.pieces[..], stage.share(index)) } else { input.part(index, stage.count) };
    let filled = pieces.iter().filter(|piece| piece.bytes > 0.0);
    let Origin::Vms(maker) = input.origin else {
        actions.extend(filled.map(|piece| match input.origin {
            Origin::Store(access) => (Phase::Read, Action::Store(access, piece.bytes * share)),
            origin => (Phase::Read, Action::ReadBlock(hdfs::block_of(run, origin, *piece), piece.bytes * share)),
        }));
        return 0.0;
    };
    let known = run.stages[maker as usize].sources.clone().filter(|_| input.is_shuffled);
    let sources = known.unwrap_or_else(|| {
        let mut sums = BTreeMap::new();
        for piece in filled {
            *sums.entry(run.task(TaskId { stage: maker, index: piece.file }).worker).or_insert(0.0) += piece.bytes;
        }
        sums.into_iter().collect()
    });
    let (mut phase, mut shuffled) = (Phase::Read, 0.0);
    if input.is_shuffled {
        (phase, shuffled) = (Phase::Shuffle, share * sources.iter().map(|(_, bytes)| bytes).sum::<f64>());
        run.stages[maker as usize].sources = Some(sources.clone());
    }
    actions.push_back((phase, Action::Fetch(Fetch::new(sources, share, true, worker))));
    shuffled
}

/// How much of a shuffle a task can hold. It has its `memory`, or else its cores' share of the worker's.
fn memory_for_shuffle(style: Option<WorkflowStyle>, stage: &Stage, worker: &Worker) -> f64 {
    let share = match stage.needs {
        [cores, 0, _] => cores as f64 / worker.size[0] as f64,
        [_, memory, _] => memory as f64 / worker.size[1] as f64,
    };
    let usable = usable_memory(worker.size[1]);
    match style {
        Some(WorkflowStyle::Mapreduce) => share * FETCH_BUFFER * worker.size[1] as f64,
        // Tasks cannot take the half that is kept for the cache.
        Some(WorkflowStyle::Spark) => share * (usable - worker.cached.min(usable / 2.0)),
        None => f64::INFINITY,
    }
}

fn spill(actions: &mut Actions, bytes: f64) {
    if bytes > 0.0 {
        actions.extend(
            [Action::Spill(bytes), Action::Disk(Direction::Read, bytes)].map(|action| (Phase::Shuffle, action)),
        );
    }
}
