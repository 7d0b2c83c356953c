//! Heterogeneous earliest finish time, after Topcuoglu, Hariri and Wu: a plan of which worker runs which tasks, in
//! which order. A task that fails, or whose worker goes, leaves the plan and waits like any other.

use std::collections::{BTreeMap, VecDeque};

use sim_core::{Duration, Time};

use super::graph::{Graph, Origin, Stage, TaskId};
use super::runs::Status;
use super::workers::{Room, fits};
use super::{RunId, WorkerId, Workflows, dispatch};
use crate::world::World;

/// The bytes a second that are expected of a VM that states no bandwidth.
const USUAL_BANDWIDTH: f64 = 1.25e9;

#[derive(Default)]
pub struct Plan {
    /// It is made when there is a worker to plan for.
    is_made: bool,
    agendas: Vec<(WorkerId, VecDeque<TaskId>)>,
}

/// What is planned to be in use on a worker from each time on. After the last, nothing is.
#[derive(Default)]
pub struct Bookings(Vec<(Time, Room)>);

fn sum(a: Room, b: Room) -> Room {
    std::array::from_fn(|kind| a[kind].saturating_add(b[kind]))
}

impl Bookings {
    /// The start of the first gap from `ready` on.
    fn earliest(&self, ready: Time, length: Duration, needs: Room, size: Room) -> Time {
        let (first, mut start) = (self.0.partition_point(|(from, _)| *from <= ready).saturating_sub(1), ready);
        for pair in self.0[first..].windows(2) {
            let [(from, used), (until, _)] = [pair[0], pair[1]];
            if from > start && from >= start + length {
                break;
            } else if !fits(sum(used, needs), size) {
                start = until;
            }
        }
        start
    }

    fn book(&mut self, from: Time, until: Time, needs: Room) {
        let [first, last] = [from, until].map(|time| {
            self.0.binary_search_by_key(&time, |(from, _)| *from).unwrap_or_else(|position| {
                let used = position.checked_sub(1).map_or([0; 3], |before| self.0[before].1);
                self.0.insert(position, (time, used));
                position
            })
        });
        self.0[first..last].iter_mut().for_each(|(_, used)| *used = sum(*used, needs));
        self.0.dedup_by_key(|(_, used)| *used);
    }

    fn forget_before(&mut self, now: Time) {
        self.0.drain(..self.0.partition_point(|(from, _)| *from <= now).saturating_sub(1));
    }
}

pub fn ask_for_plan(world: &mut World, id: RunId) {
    world.workflows.runs[id].plan = Plan::default();
    let planned = &mut world.workflows.queues.planned;
    if !planned.contains(&id) {
        planned.push(id);
    }
}

/// Starts the planned tasks whose turn has come.
#[inline]
pub fn follow_plans(world: &mut World) {
    let Workflows { queues, runs, .. } = &mut world.workflows;
    queues.planned.retain(|id| runs.contains_key(*id));
    for id in queues.planned.clone() {
        let graph = world.workflows.runs[id].graph.clone();
        if !world.workflows.runs[id].plan.is_made {
            plan(world, id, &graph);
        }
        let mut agendas = std::mem::take(&mut world.workflows.runs[id].plan.agendas);
        agendas.retain_mut(|(worker, agenda)| {
            follow(world, id, &graph, *worker, agenda);
            !agenda.is_empty()
        });
        world.workflows.runs[id].plan.agendas = agendas;
    }
}

fn follow(world: &mut World, id: RunId, graph: &Graph, worker: WorkerId, agenda: &mut VecDeque<TaskId>) {
    let is_gone = !world.workflows.workers.takes_tasks(worker);
    while let Some(&task) = agenda.front() {
        let own = world.workflows.runs[id].task_mut(task);
        let is_waiting = own.status == Status::Waiting;
        let goes_on = is_gone || is_waiting && world.workflows.workers.has_room(worker, graph.stage(task.stage).needs);
        if !goes_on {
            return;
        }
        own.is_pinned = false;
        agenda.pop_front();
        if !is_gone {
            dispatch::start(world, id, graph, task, Some(worker));
        } else if is_waiting {
            dispatch::enqueue(world, id, task);
        }
    }
}

/// The bytes that a task of a stage fetches from the workers of each parent.
fn fetches(stage: &Stage) -> impl Iterator<Item = (usize, f64)> {
    stage.inputs.iter().filter_map(|input| match input.origin {
        Origin::Vms(parent) => Some((parent as usize, input.bytes() / f64::from(stage.count))),
        _ => None,
    })
}

fn plan(world: &mut World, id: RunId, graph: &Graph) {
    let (Workflows { runs, workers, workflows, queues, .. }, compute) = (&mut world.workflows, &world.compute);
    let (now, is_alone) = (world.kernel.now(), queues.planned.iter().all(|other| !runs[*other].plan.is_made));
    let run = &mut runs[id];
    // Each worker with its speed and its bandwidth, by venue.
    let mut crews = BTreeMap::new();
    for venue in graph.stages.iter().filter_map(|stage| stage.venue) {
        let describe = |id: WorkerId| {
            let vm = &compute.vms[workers.all[id].vm];
            (id, vm.speed, compute.pools[vm.pool].bandwidth.map_or(USUAL_BANDWIDTH, |bandwidth| bandwidth.0))
        };
        crews.entry(venue).or_insert_with(|| workers.at(venue).map(describe).collect::<Vec<_>>());
    }
    if crews.values().all(Vec::is_empty) {
        return;
    }
    for (id, ..) in crews.values().flatten() {
        let bookings = &mut workers.all[*id].bookings;
        if is_alone { bookings.0.clear() } else { bookings.forget_before(now) }
    }
    let crew_of = |stage: &Stage| stage.venue.map_or(&[][..], |venue| &crews[&venue][..]);
    let startup = workflows[run.workflow].rules.startup.as_nanos_f64();
    let length = |(work, gpu_time): (f64, f64), speed: f64| startup + work / speed + gpu_time;

    let mut ranks = vec![0.0f64; graph.stages.len()];
    for (position, stage) in graph.stages.iter().enumerate().rev() {
        let (crew, estimate) = (crew_of(stage), stage.estimate());
        let mean = |of: &dyn Fn(f64, f64) -> f64| {
            crew.iter().map(|(_, speed, bandwidth)| of(*speed, *bandwidth)).sum::<f64>() / crew.len().max(1) as f64
        };
        ranks[position] += mean(&|speed, _| length(estimate, speed));
        let (rank, nanos_per_byte) = (ranks[position], mean(&|_, bandwidth| 1e9 / bandwidth));
        for (parent, bytes) in stage.parents.iter().map(|parent| (*parent as usize, 0.0)).chain(fetches(stage)) {
            ranks[parent] = ranks[parent].max(rank + bytes * nanos_per_byte);
        }
    }
    let mut order: Vec<usize> = (0..graph.stages.len()).collect();
    order.sort_by(|a, b| ranks[*b].total_cmp(&ranks[*a]));

    // When each stage ends, and its worker if it has just one.
    let mut ends: Vec<(Time, Option<WorkerId>)> = vec![(now, None); graph.stages.len()];
    let mut agendas: BTreeMap<WorkerId, Vec<(Time, TaskId)>> = BTreeMap::new();
    for position in order {
        let (stage, estimate) = (&graph.stages[position], graph.stages[position].estimate());
        let after = stage.parents.iter().map(|parent| ends[*parent as usize].0).fold(now, Time::max);
        let fetched: Vec<_> = fetches(stage).map(|(parent, bytes)| (ends[parent], bytes)).collect();
        for task in (0..stage.count).map(|index| TaskId { stage: position as u32, index }) {
            if !matches!(run.task(task).status, Status::Blocked | Status::Waiting) {
                continue;
            }
            let able =
                crew_of(stage).iter().filter(|(id, ..)| !stage.is_gang && fits(stage.needs, workers.all[*id].size));
            let slots = able.map(|&(id, speed, bandwidth)| {
                let remote = fetched.iter().filter(|((_, holder), _)| *holder != Some(id));
                let arrivals = remote.map(|((end, _), bytes)| *end + Duration::from_secs_f64(bytes / bandwidth));
                let (worker, length) = (&workers.all[id], Duration::from_nanos_f64(length(estimate, speed)));
                let start = worker.bookings.earliest(arrivals.fold(after, Time::max), length, stage.needs, worker.size);
                (start + length, start, id)
            });
            let Some((end, start, worker)) = slots.min_by_key(|(end, ..)| *end) else {
                ends[position].0 = after + Duration::from_nanos_f64(length(estimate, 1.0));
                continue;
            };
            workers.all[worker].bookings.book(start, end, stage.needs);
            ends[position] = (ends[position].0.max(end), Some(worker).filter(|_| stage.count == 1));
            agendas.entry(worker).or_default().push((start, task));
            run.task_mut(task).is_pinned = true;
        }
    }
    let in_order = |(worker, mut agenda): (WorkerId, Vec<(Time, TaskId)>)| {
        agenda.sort_by_key(|(start, _)| *start);
        (worker, agenda.into_iter().map(|(_, task)| task).collect())
    };
    run.plan = Plan { is_made: true, agendas: agendas.into_iter().map(in_order).collect() };
}
