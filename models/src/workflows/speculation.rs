//! Second attempts at tasks that are slow, by Hadoop's rule or by Spark's.

use std::collections::BTreeMap;

use sim_core::{Duration, Time};

use super::runs::Run;
use super::{AttemptId, Event, RunId, WorkflowStyle, Workflows, attempts, lineage};
use crate::world::World;

/// The time between two looks, and what it grows to as a share of the oldest attempt's age.
const PERIOD: Duration = Duration::SECOND;
const PERIODS_IN_AGE: u64 = 100;
/// Hadoop's pause after it has launched a backup.
const PAUSE: Duration = Duration::from_nanos(15_000_000_000);
/// Spark's multiple of the median beyond which an attempt is slow.
const SLOW: u64 = 3;

/// Whether enough of a stage is done to judge the rest by.
fn can_judge(run: &Run, stage: u32, is_spark: bool) -> bool {
    let (own, state) = (run.graph.stage(stage), &run.stages[stage as usize]);
    let (done, count) = (u64::from(own.count - state.left), u64::from(own.count));
    // A call is not repeated, and a gang cannot be joined.
    let is_free = own.venue.is_some() && own.call.is_none() && !own.is_gang;
    let is_enough = if is_spark { done >= count * 9 / 10 } else { 20 * done >= count };
    is_free && is_enough && !state.durations.is_empty()
}

fn is_spark(all: &Workflows, id: RunId) -> bool {
    all.workflows[all.runs[id].workflow].rules.style == Some(WorkflowStyle::Spark)
}

/// Has a run looked at soon, if one of its stages can now be judged.
pub fn watch(world: &mut World, id: RunId, stage: u32) {
    let is_spark = is_spark(&world.workflows, id);
    let (run, queue) = (&mut world.workflows.runs[id], &mut world.kernel.queue);
    if queue.due(&run.speculation).is_none() && can_judge(run, stage, is_spark) {
        queue.set(&mut run.speculation, queue.now() + PERIOD, Event::Speculate(id));
    }
}

pub fn review(world: &mut World, id: RunId) {
    let (now, is_spark, all) = (world.kernel.now(), is_spark(&world.workflows, id), &world.workflows);
    let (run, mut stages, mut oldest) = (&all.runs[id], BTreeMap::<u32, Vec<AttemptId>>::new(), Time::NEVER);
    for (id, attempt) in run.attempts.iter().map(|id| (*id, &all.attempts[*id])) {
        if attempt.twin.is_none() && can_judge(run, attempt.task.stage, is_spark) {
            stages.entry(attempt.task.stage).or_default().push(id);
            oldest = oldest.min(attempt.started);
        }
    }
    if stages.is_empty() {
        return;
    }
    stages.retain(|stage, _| run.stages[*stage as usize].waiting == 0);
    let mut period = PERIOD.max((now - oldest) / PERIODS_IN_AGE);
    for (stage, candidates) in stages {
        if is_spark {
            slow_for_spark(world, id, stage, candidates).into_iter().for_each(|slow| _ = back_up(world, slow));
        } else if slowest_for_hadoop(world, id, stage, candidates).is_some_and(|slow| back_up(world, slow)) {
            period = period.max(PAUSE);
        }
    }
    world.kernel.queue.set(&mut world.workflows.runs[id].speculation, now + period, Event::Speculate(id));
}

fn slow_for_spark(world: &mut World, id: RunId, stage: u32, mut candidates: Vec<AttemptId>) -> Vec<AttemptId> {
    let durations = &mut world.workflows.runs[id].stages[stage as usize].durations;
    let middle = durations.len() / 2;
    let limit = *durations.select_nth_unstable(middle).1 * SLOW;
    candidates.retain(|attempt| world.kernel.now() - world.workflows.attempts[*attempt].started > limit);
    candidates
}

/// The attempt that is expected to end latest, if a fresh one would end sooner and another backup is allowed.
fn slowest_for_hadoop(world: &mut World, id: RunId, stage: u32, candidates: Vec<AttemptId>) -> Option<AttemptId> {
    let run = &world.workflows.runs[id];
    let backups = run.attempts.iter().filter(|id| world.workflows.attempts[**id].twin.is_some()).count() / 2;
    if backups >= 10.max(run.graph.tasks as usize / 100).max(run.attempts.len() / 10) {
        return None;
    }
    let durations = &run.stages[stage as usize].durations;
    let mean = durations.iter().map(|duration| duration.as_nanos_f64()).sum::<f64>() / durations.len() as f64;
    let left = candidates.into_iter().map(|attempt| {
        let age = (world.kernel.now() - world.workflows.attempts[attempt].started).as_nanos_f64();
        // One that is moving data shows no progress, and is expected to be as late again as it already is.
        (attempts::computing_left(world, attempt).unwrap_or(age - mean), attempt)
    });
    left.filter(|(left, _)| *left > mean).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, attempt)| attempt)
}

/// Starts a second attempt on another worker, and says whether there was room.
fn back_up(world: &mut World, slow: AttemptId) -> bool {
    let Workflows { attempts, runs, workers, .. } = &world.workflows;
    let attempts::Attempt { run, task, worker, .. } = attempts[slow];
    let graph = runs[run].graph.clone();
    let stage = graph.stage(task.stage);
    let other = stage.venue.and_then(|venue| workers.with_room(venue, stage.needs).find(|id| Some(*id) != worker));
    if other.is_none() || !lineage::has_inputs(world, run, &graph, task) {
        return false;
    }
    let backup = attempts::launch(world, run, &graph, task, other);
    let all = &mut world.workflows;
    (all.attempts[slow].twin, all.attempts[backup].twin) = (Some(backup), Some(slow));
    world.kernel.stats.count(all.workflows[all.runs[run].workflow].probes.speculative, 1);
    true
}
