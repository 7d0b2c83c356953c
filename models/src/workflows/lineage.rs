//! What tasks have left on workers, and making again only what is both lost and needed.

use std::collections::HashMap;

use super::graph::{Graph, Origin, Stage, TaskId};
use super::runs::{self, Status};
use super::workers::Workers;
use super::{RunId, WorkerId, dispatch, story};
use crate::world::World;

/// Of a worker's memory, Spark sets aside the first, and uses the second share of the rest for tasks and the cache.
const RESERVED: f64 = (300u64 << 20) as f64;
const USABLE: f64 = 0.6;

/// The partitions that a run has cached, by the number of their step's cache and their own.
#[derive(Default)]
pub struct Cache(HashMap<(u32, u32), Partition>);

#[derive(Clone, Copy)]
pub struct Partition {
    pub worker: WorkerId,
    /// Whole bytes, so that they add up the same in any order.
    pub bytes: f64,
    pub is_on_disk: bool,
}

/// What Spark has for tasks and the cache on a worker with so much memory.
pub fn usable_memory(memory: u64) -> f64 {
    USABLE * (memory as f64 - RESERVED).max(0.0)
}

impl Partition {
    fn free(self, workers: &mut Workers) {
        if let Some(worker) = workers.all.get_mut(self.worker).filter(|_| !self.is_on_disk) {
            worker.cached -= self.bytes;
        }
    }
}

impl Cache {
    /// The last step of a stage whose output for a task can be had, and where.
    pub fn latest(&self, workers: &Workers, stage: &Stage, index: u32) -> Option<(usize, Partition)> {
        stage.steps.iter().enumerate().rev().find_map(|(position, step)| {
            let partition = self.0.get(&(step.cache?, index))?;
            workers.is_reachable(partition.worker).then_some((position, *partition))
        })
    }

    /// Keeps a partition, and says whether that has to be on disk.
    pub fn keep(&mut self, workers: &mut Workers, key: (u32, u32), id: WorkerId, bytes: f64) -> bool {
        self.0.remove(&key).inspect(|earlier| earlier.free(workers));
        let (worker, bytes) = (&mut workers.all[id], bytes.round());
        let is_on_disk = worker.cached + bytes > usable_memory(worker.size[1]);
        worker.cached += if is_on_disk { 0.0 } else { bytes };
        self.0.insert(key, Partition { worker: id, bytes, is_on_disk });
        is_on_disk
    }

    pub fn clear(self, workers: &mut Workers) {
        self.0.into_values().for_each(|partition| partition.free(workers));
    }
}

/// Whether all that a task reads from workers is there. What is lost is queued to be made again.
#[inline]
pub fn has_inputs(world: &mut World, id: RunId, graph: &Graph, task: TaskId) -> bool {
    let (stage, workers) = (graph.stage(task.stage), &world.workflows.workers);
    let losses = workers.losses;
    if losses == 0 || world.workflows.runs[id].cache.latest(workers, stage, task.index).is_some() {
        return true;
    }
    let mut is_all_there = true;
    for input in &stage.inputs {
        let Origin::Vms(maker) = input.origin else { continue };
        let made_by = |index: u32| TaskId { stage: maker, index };
        if !input.is_shuffled {
            for piece in input.part(task.index, stage.count).0 {
                is_all_there &= secure(world, id, graph, made_by(piece.file));
            }
            continue;
        }
        if std::mem::replace(&mut world.workflows.runs[id].stages[maker as usize].checked, losses) != losses {
            (0..graph.stage(maker).count).for_each(|index| _ = secure(world, id, graph, made_by(index)));
        }
        is_all_there &= world.workflows.runs[id].stages[maker as usize].left == 0;
    }
    is_all_there
}

/// Whether a task's output is there. If it is lost, the task is queued again.
fn secure(world: &mut World, id: RunId, graph: &Graph, task: TaskId) -> bool {
    let run = &mut world.workflows.runs[id];
    let own = *run.task(task);
    if own.status != Status::Done {
        return false;
    } else if world.workflows.workers.is_reachable(own.worker) {
        return true;
    }
    let state = &mut run.stages[task.stage as usize];
    (state.left, state.sources) = (state.left + 1, None);
    world.kernel.stats.count(world.workflows.workflows[run.workflow].probes.recomputed, 1);
    story::lost(world, id, task);
    runs::claim_clusters(world, id, &graph.stage(task.stage).clusters);
    dispatch::enqueue(world, id, task);
    false
}

/// Sets a task aside until lost output has been made again.
pub fn park(world: &mut World, id: RunId, task: TaskId) {
    runs::set_status(world, id, task, Status::Blocked);
    world.workflows.runs[id].parked.push(task);
}

pub fn unpark(world: &mut World, id: RunId) {
    std::mem::take(&mut world.workflows.runs[id].parked)
        .into_iter()
        .for_each(|task| dispatch::enqueue(world, id, task));
}
