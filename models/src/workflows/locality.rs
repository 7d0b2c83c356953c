//! The waiting tasks of a stage, by where their input is.

use std::collections::{BTreeMap, VecDeque};

use sim_core::Time;

use super::graph::{Origin, TaskId};
use super::runs::{Run, Status, TaskState};
use super::workers::Rack;
use super::{WorkerId, Workflows, hdfs};

/// A task may be in several lists. It stays in the others when it starts, and is passed over there.
#[derive(Default)]
pub struct Queue {
    /// Those that are as well off on any worker.
    pub anywhere: Line,
    pub choosy: Option<Box<Choosy>>,
}

#[derive(Default)]
pub struct Choosy {
    pub all: Line,
    pub by_worker: BTreeMap<WorkerId, Line>,
    pub by_rack: BTreeMap<Rack, Line>,
    /// When the stage began to pass over free workers.
    pub since: Option<Time>,
}

#[derive(Default)]
pub struct Line(VecDeque<u32>);

impl Line {
    /// The first task that still waits, among the `tasks` of its stage.
    #[inline]
    pub fn first(&mut self, tasks: &[TaskState]) -> Option<u32> {
        let is_gone = |task: &TaskState| task.status != Status::Waiting || task.is_pinned;
        while self.0.pop_front_if(|index| is_gone(&tasks[*index as usize])).is_some() {}
        self.0.front().copied()
    }
}

impl Queue {
    #[inline]
    pub fn push(&mut self, index: u32, preferred: &[(WorkerId, Rack)]) {
        if preferred.is_empty() {
            return self.anywhere.0.push_back(index);
        }
        let choosy = self.choosy.get_or_insert_default();
        choosy.all.0.push_back(index);
        for (worker, rack) in preferred {
            choosy.by_worker.entry(*worker).or_default().0.push_back(index);
            choosy.by_rack.entry(*rack).or_default().0.push_back(index);
        }
    }

    /// Some task that still waits.
    #[inline]
    pub fn first(&mut self, tasks: &[TaskState]) -> Option<u32> {
        self.anywhere.first(tasks).or_else(|| self.choosy.as_mut()?.all.first(tasks))
    }
}

/// The workers that could run a task, and have its cached partition or the start of its largest input.
pub fn preferred(all: &Workflows, run: &Run, task: TaskId) -> Vec<WorkerId> {
    let stage = run.graph.stage(task.stage);
    let Some(venue) = stage.venue.filter(|_| !stage.is_gang) else { return Vec::new() };
    let read = stage.inputs.iter().filter(|input| !input.is_shuffled && !matches!(input.origin, Origin::Store(_)));
    let firsts = read.map(|input| (input.origin, input.part(task.index, stage.count).0[0]));
    let largest = firsts.filter(|(_, piece)| piece.bytes > 0.0).max_by(|a, b| a.1.bytes.total_cmp(&b.1.bytes));
    let mut holders = match (run.cache.latest(&all.workers, stage, task.index), largest) {
        (Some((_, partition)), _) => vec![partition.worker],
        (_, Some((Origin::Vms(stage), piece))) => vec![run.task(TaskId { stage, index: piece.file }).worker],
        (_, Some((origin, piece))) => hdfs::replicas(all, hdfs::block_of(run, origin, piece)).to_vec(),
        (None, None) => return Vec::new(),
    };
    let workers = &all.workers;
    holders.retain(|id| workers.takes_tasks(*id) && workers.pools(venue).contains(&workers.all[*id].pool));
    holders
}
