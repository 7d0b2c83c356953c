//! Finding workers for the tasks that wait: older runs first, and within a run by its scheduler.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use sim_core::{Time, Timer};

use super::graph::{Graph, TaskId};
use super::locality::{self, Choosy, Queue};
use super::runs::{self, Status, TaskState};
use super::workers::{Room, VenueId, how_many};
use super::{Event, RunId, TaskScheduler, WorkerId, Workflows, attempts, heft, lineage, story};
use crate::world::World;

#[derive(Default)]
pub struct Queues {
    /// The stages that have tasks waiting. If the first of a class finds no room, the rest need not look.
    classes: BTreeMap<Class, BinaryHeap<Reverse<Entry>>>,
    listed: u64,
    /// The runs that follow a plan.
    pub planned: Vec<RunId>,
    is_due: bool,
    /// For when a stage ceases to wait for locality.
    timer: Timer,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Class {
    venue: Option<VenueId>,
    /// What its tasks need, with their memory rounded down to a power of two so that classes are few.
    least: Room,
    is_gang: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Entry {
    serial: u64,
    rank: Reverse<u64>,
    listed: u64,
    run: RunId,
    stage: u32,
}

/// What came of offering the free workers to a stage.
enum Outcome {
    /// None of its tasks waits any more.
    Drained,
    NoRoom,
    /// It passes over free workers until then.
    Declined(Time),
}

/// Has the waiting tasks looked at, once, after everything else that is already due at this instant.
#[inline]
pub fn soon(world: &mut World) {
    let queues = &mut world.workflows.queues;
    let has_work = !queues.classes.is_empty() || !queues.planned.is_empty();
    if has_work && !queues.is_due {
        queues.is_due = true;
        world.kernel.queue.schedule(world.kernel.queue.now(), Event::Dispatch);
    }
}

/// Makes a task wait for a worker.
pub fn enqueue(world: &mut World, id: RunId, task: TaskId) {
    runs::set_status(world, id, task, Status::Waiting);
    story::ready(world, id, task);
    let all = &world.workflows;
    let with_rack = |worker: WorkerId| (worker, all.workers.rack(&world.compute, worker));
    let preferred: Vec<_> = locality::preferred(all, &all.runs[id], task).into_iter().map(with_rack).collect();
    let Workflows { runs, queues, workflows, .. } = &mut world.workflows;
    let run = &mut runs[id];
    let (stage, state) = (run.graph.stage(task.stage), &mut run.stages[task.stage as usize]);
    state.queue.push(task.index, &preferred);
    if !std::mem::replace(&mut state.is_listed, true) {
        let is_ranked = workflows[run.workflow].rules.scheduler != TaskScheduler::Fcfs;
        let rank = Reverse(if is_ranked { stage.rank as u64 } else { 0 });
        let [cores, memory, gpus] = stage.needs;
        let least = [cores, memory.checked_ilog2().map_or(0, |power| 1 << power), gpus];
        let class = Class { venue: stage.venue, least, is_gang: stage.is_gang };
        queues.listed += 1;
        let entry = Entry { serial: run.serial, rank, listed: queues.listed, run: id, stage: task.stage };
        queues.classes.entry(class).or_default().push(Reverse(entry));
    }
    soon(world);
}

pub fn dispatch(world: &mut World) {
    world.workflows.queues.is_due = false;
    heft::follow_plans(world);
    let Workflows { queues, workers, .. } = &world.workflows;
    let has_room =
        |class: &Class| class.venue.is_none_or(|venue| workers.with_room(venue, class.least).next().is_some());
    let mut open: Vec<Class> =
        queues.classes.keys().copied().filter(|class| class.is_gang || has_room(class)).collect();
    let (mut passed, mut wake) = (Vec::new(), Time::NEVER);
    // A gang that waits keeps later runs off its pools, or it might wait for ever.
    let mut gangs: Vec<(u64, VenueId)> = Vec::new();
    while let Some((class, entry)) = world.workflows.queues.take_first(&open) {
        let Workflows { runs, workers, .. } = &world.workflows;
        let Some(graph) = runs.get(entry.run).map(|run| run.graph.clone()) else { continue };
        let is_reserved = class.venue.is_some_and(|venue| {
            let overlaps = |other: VenueId| workers.pools(other).iter().any(|pool| workers.pools(venue).contains(pool));
            gangs.iter().any(|(serial, other)| *serial < entry.serial && overlaps(*other))
        });
        match if is_reserved { Outcome::NoRoom } else { offer(world, entry.run, &graph, entry.stage) } {
            Outcome::Drained => world.workflows.runs[entry.run].stages[entry.stage as usize].is_listed = false,
            Outcome::NoRoom => {
                gangs.extend(class.venue.filter(|_| class.is_gang).map(|venue| (entry.serial, venue)));
                open.retain(|other| *other != class);
                passed.push((class, entry));
            }
            Outcome::Declined(until) => {
                wake = wake.min(until);
                passed.push((class, entry));
            }
        }
    }
    let queues = &mut world.workflows.queues;
    passed.into_iter().for_each(|(class, entry)| queues.classes.entry(class).or_default().push(Reverse(entry)));
    queues.classes.retain(|_, entries| !entries.is_empty());
    if wake < Time::NEVER {
        world.kernel.queue.set(&mut queues.timer, wake, Event::Dispatch);
    }
}

impl Queues {
    fn take_first(&mut self, among: &[Class]) -> Option<(Class, Entry)> {
        let class = *among.iter().max_by_key(|class| self.classes[*class].peek())?;
        Some((class, self.classes.get_mut(&class)?.pop()?.0))
    }
}

/// Asks something of the queue of a stage.
#[inline]
fn ask<T>(world: &mut World, id: RunId, stage: u32, question: impl FnOnce(&mut Queue, &[TaskState]) -> T) -> T {
    let run = &mut world.workflows.runs[id];
    question(&mut run.stages[stage as usize].queue, &run.tasks[run.graph.stage(stage).positions()])
}

/// Starts a task, unless some of its input has to be made again first.
pub fn start(world: &mut World, id: RunId, graph: &Graph, task: TaskId, worker: Option<WorkerId>) {
    if lineage::has_inputs(world, id, graph, task) {
        attempts::launch(world, id, graph, task, worker);
    } else {
        lineage::park(world, id, task);
    }
}

fn offer(world: &mut World, id: RunId, graph: &Graph, stage: u32) -> Outcome {
    let own = graph.stage(stage);
    let Some(venue) = own.venue else {
        while let Some(index) = ask(world, id, stage, Queue::first) {
            start(world, id, graph, TaskId { stage, index }, None);
        }
        return Outcome::Drained;
    };
    if own.is_gang {
        return offer_to_gang(world, id, graph, stage, venue);
    }
    let free = |world: &World| world.workflows.workers.with_room(venue, own.needs).next();
    let is_choosy = ask(world, id, stage, |queue, _| queue.choosy.is_some());
    let found_local = is_choosy && free(world).is_some() && fill_holders(world, id, graph, stage);
    while let Some(index) = ask(world, id, stage, |queue, tasks| queue.anywhere.first(tasks)) {
        let Some(worker) = free(world) else { return Outcome::NoRoom };
        start(world, id, graph, TaskId { stage, index }, Some(worker));
    }
    if !is_choosy {
        return Outcome::Drained;
    }
    let (now, run) = (world.kernel.now(), &world.workflows.runs[id]);
    let wait = world.workflows.workflows[run.workflow].rules.locality_wait;
    let mut has_tried_racks = false;
    while let Some(index) = ask(world, id, stage, Queue::first) {
        let Some(worker) = free(world) else {
            // All the room went to tasks that were at home there, so the wait begins anew.
            if found_local && !has_tried_racks {
                choosy(world, id, stage).since = None;
            }
            return Outcome::NoRoom;
        };
        let since = *choosy(world, id, stage).since.get_or_insert(now);
        if now < since + wait {
            return Outcome::Declined(since + wait);
        } else if !std::mem::replace(&mut has_tried_racks, true) {
            fill_racks(world, id, graph, stage, venue);
        } else if now < since + wait + wait {
            return Outcome::Declined(since + wait + wait);
        } else {
            start(world, id, graph, TaskId { stage, index }, Some(worker));
        }
    }
    ask(world, id, stage, |queue, _| queue.choosy = None);
    Outcome::Drained
}

fn choosy(world: &mut World, id: RunId, stage: u32) -> &mut Choosy {
    world.workflows.runs[id].stages[stage as usize].queue.choosy.get_or_insert_default()
}

/// Deals tasks to some workers, one each in turn, until none has both room and a `next` task. Says whether any did.
fn deal(
    world: &mut World,
    (id, graph, stage): (RunId, &Graph, u32),
    mut workers: Vec<WorkerId>,
    next: impl Fn(&mut World, WorkerId) -> Option<u32>,
) -> bool {
    let mut has_dealt = false;
    while !workers.is_empty() {
        workers.retain(|worker| {
            let has_room = world.workflows.workers.has_room(*worker, graph.stage(stage).needs);
            let Some(index) = has_room.then(|| next(world, *worker)).flatten() else { return false };
            start(world, id, graph, TaskId { stage, index }, Some(*worker));
            has_dealt = true;
            true
        });
    }
    has_dealt
}

/// Starts tasks on the workers that have their input.
fn fill_holders(world: &mut World, id: RunId, graph: &Graph, stage: u32) -> bool {
    let (Workflows { runs, workers, .. }, own) = (&world.workflows, graph.stage(stage));
    let Some((choosy, venue)) = runs[id].stages[stage as usize].queue.choosy.as_ref().zip(own.venue) else {
        return false;
    };
    // Whichever is fewer is gone through: those with room, or those with input.
    let mut candidates: Vec<WorkerId> = workers.with_room(venue, own.needs).take(choosy.by_worker.len()).collect();
    if candidates.len() == choosy.by_worker.len() {
        candidates = choosy.by_worker.keys().copied().collect();
    }
    deal(world, (id, graph, stage), candidates, |world, worker| {
        ask(world, id, stage, |queue, tasks| queue.choosy.as_mut()?.by_worker.get_mut(&worker)?.first(tasks))
    })
}

/// Starts tasks in the racks that have their input.
fn fill_racks(world: &mut World, id: RunId, graph: &Graph, stage: u32, venue: VenueId) {
    let candidates = world.workflows.workers.with_room(venue, graph.stage(stage).needs).collect();
    deal(world, (id, graph, stage), candidates, |world, worker| {
        let rack = world.workflows.workers.rack(&world.compute, worker);
        ask(world, id, stage, |queue, tasks| queue.choosy.as_mut()?.by_rack.get_mut(&rack)?.first(tasks))
    });
}

fn offer_to_gang(world: &mut World, id: RunId, graph: &Graph, stage: u32, venue: VenueId) -> Outcome {
    let (Workflows { runs, workers, .. }, own) = (&world.workflows, graph.stage(stage));
    let state = &runs[id].stages[stage as usize];
    if state.waiting == 0 {
        return Outcome::Drained;
    }
    let seats = workers.with_room(venue, own.needs).flat_map(|worker| {
        std::iter::repeat_n(worker, how_many(own.needs, workers.free(worker)).min(own.count.into()) as usize)
    });
    let seats: Vec<WorkerId> = seats.take(state.waiting as usize).collect();
    if seats.len() < state.waiting as usize {
        return Outcome::NoRoom;
    }
    let all = (0..own.count).map(|index| TaskId { stage, index });
    let tasks: Vec<TaskId> = all.filter(|task| runs[id].task(*task).status == Status::Waiting).collect();
    if tasks.iter().filter(|task| !lineage::has_inputs(world, id, graph, **task)).count() > 0 {
        tasks.into_iter().for_each(|task| lineage::park(world, id, task));
    } else {
        tasks.into_iter().zip(seats).for_each(|(task, seat)| _ = attempts::launch(world, id, graph, task, Some(seat)));
    }
    ask(world, id, stage, |queue, _| *queue = Queue::default());
    Outcome::Drained
}
