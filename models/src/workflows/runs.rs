//! A run of a graph: which stages are open, what has become of each task, and the path that has taken longest.

use std::collections::VecDeque;
use std::sync::Arc;

use sim_core::{Duration, Time, Timer};

use super::actions::Sources;
use super::graph::{Graph, TaskId};
use super::lineage::{self, Cache};
use super::locality::Queue;
use super::report::{self, Bar, Ending};
use super::{
    AttemptId, ClusterId, Event, FileId, Phase, RunId, Split, TaskScheduler, WorkerId, WorkflowId, Workflows, attempts,
    clusters, dispatch, hdfs, heft, speculation, story,
};
use crate::monitor::{Cause, Failure};
use crate::services::FrameId;
use crate::world::World;

/// A run that is asked for.
pub struct Order {
    pub graph: Arc<Graph>,
    /// What a trace calls it.
    pub name: Option<String>,
    /// The call that waits for it.
    pub caller: Option<FrameId>,
}

pub struct Run {
    pub workflow: WorkflowId,
    pub graph: Arc<Graph>,
    pub name: Option<String>,
    caller: Option<FrameId>,
    /// Its place among all runs, and among its workflow's, from 1.
    pub serial: u64,
    pub number: u64,
    pub arrived: Time,
    /// From 0.
    pub pass: u32,
    /// These are empty until it begins.
    pub stages: Vec<StageState>,
    pub tasks: Vec<TaskState>,
    /// How many stages have yet to end in this pass.
    unfinished: u32,
    pub attempts: Vec<AttemptId>,
    /// The tasks that wait for lost input to be made again, and those that wait until some time to be retried.
    pub parked: Vec<TaskId>,
    resting: VecDeque<(Time, TaskId)>,
    pub cache: Cache,
    claims: Vec<Claim>,
    /// What it has written to HDFS.
    pub files: Vec<FileId>,
    pub plan: heft::Plan,
    pub speculation: Timer,
    /// The reference cores that its attempts have held, times nanoseconds.
    pub held: f64,
    /// To the task that ended last.
    pub trail: Trail,
    pub bars: Vec<Bar>,
}

/// The chain of tasks that led to some moment, each of which waited for the one before: for its end, or for its cores.
#[derive(Clone, Copy, Default)]
pub struct Trail {
    pub until: Time,
    /// From when the run was asked for.
    pub split: Split,
    /// The position of the last bar that was kept of it.
    pub bar: Option<u32>,
}

#[derive(Default)]
pub struct StageState {
    /// How many parents have yet to end.
    blockers: u32,
    /// How many tasks are not done, and how many of those wait for a worker.
    pub left: u32,
    pub waiting: u32,
    has_ended: bool,
    /// To when it was opened.
    trail: Trail,
    pub queue: Queue,
    /// Whether the dispatcher knows of it.
    pub is_listed: bool,
    /// The number of losses after which its output was last looked over.
    pub checked: u32,
    /// Where its output is, once that has been asked.
    pub sources: Option<Sources>,
    /// What its tasks took, where there is speculation.
    pub durations: Vec<Duration>,
}

#[derive(Clone, Copy, Default)]
pub struct TaskState {
    pub status: Status,
    /// Whether a plan has given it to a worker.
    pub is_pinned: bool,
    pub failures: u8,
    pub losses: u8,
    /// Where it left its output.
    pub worker: WorkerId,
    pub file: FileId,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Status {
    /// It waits for something other than a worker.
    #[default]
    Blocked,
    Waiting,
    Running,
    Done,
}

/// A cluster on demand that the run needs.
struct Claim {
    cluster: ClusterId,
    /// How many stages of the last pass still need it.
    stages: u32,
    is_held: bool,
}

impl Run {
    pub fn task(&self, task: TaskId) -> &TaskState {
        &self.tasks[(self.graph.stage(task.stage).first + task.index) as usize]
    }

    pub fn task_mut(&mut self, task: TaskId) -> &mut TaskState {
        &mut self.tasks[(self.graph.stage(task.stage).first + task.index) as usize]
    }

    /// What a task of a stage that starts now has waited for.
    pub fn trail_to(&self, stage: u32, now: Time, locality_wait: Duration) -> Trail {
        let state = &self.stages[stage as usize];
        // Cores may have been passed over since they came free.
        let is_choosy = state.queue.choosy.as_ref().is_some_and(|choosy| choosy.since.is_some());
        let slack = if is_choosy { locality_wait + locality_wait } else { Duration::ZERO };
        if self.trail.until > state.trail.until && self.trail.until + slack >= now { self.trail } else { state.trail }
    }

    pub fn label(&self) -> String {
        self.name.clone().unwrap_or_else(|| self.number.to_string())
    }
}

pub fn reject(world: &mut World, id: WorkflowId, cause: Cause) {
    let (outcomes, stats) = (world.workflows.workflows[id].probes.outcomes, &mut world.kernel.stats);
    stats.count(outcomes.arrived, 1);
    outcomes.end(stats, Duration::ZERO, Some(Failure::rejected(cause)));
    report::note_failure(world, id, cause, None);
}

pub fn arrive(world: &mut World, id: WorkflowId, Order { graph, name, caller }: Order) -> Result<(), Cause> {
    let (Workflows { workflows, runs, pending, serial, .. }, now) = (&mut world.workflows, world.kernel.now());
    let (workflow, stats) = (&mut workflows[id], &mut world.kernel.stats);
    if stats.level(workflow.probes.in_flight) >= world.run.max_in_flight.into() {
        reject(world, id, Cause::Overload);
        return Err(Cause::Overload);
    }
    stats.count(workflow.probes.outcomes.arrived, 1);
    stats.add(workflow.probes.in_flight, now, 1);
    (*pending, *serial) = (*pending + 1, *serial + 1);
    workflow.waiting.push_back(runs.insert(Run {
        workflow: id,
        graph,
        name,
        caller,
        serial: *serial,
        number: stats.total(workflow.probes.outcomes.arrived),
        arrived: now,
        pass: 0,
        stages: Vec::new(),
        tasks: Vec::new(),
        unfinished: 0,
        attempts: Vec::new(),
        parked: Vec::new(),
        resting: VecDeque::new(),
        cache: Cache::default(),
        claims: Vec::new(),
        files: Vec::new(),
        plan: heft::Plan::default(),
        speculation: Timer::default(),
        held: 0.0,
        trail: Trail::default(),
        bars: Vec::new(),
    }));
    admit(world, id);
    Ok(())
}

/// The most tasks that the runs under way may have between them. More runs wait, so that memory is bounded.
const MOST_TASKS_UNDER_WAY: u64 = 30_000_000;

/// Begins the runs that a workflow has room for.
fn admit(world: &mut World, id: WorkflowId) {
    loop {
        let Workflows { workflows, runs, .. } = &mut world.workflows;
        let workflow = &mut workflows[id];
        let has_room = workflow.active < workflow.rules.concurrency && workflow.tasks < MOST_TASKS_UNDER_WAY;
        let Some(run_id) = workflow.waiting.pop_front_if(|_| has_room) else { return };
        let run = &mut runs[run_id];
        workflow.active += 1;
        workflow.tasks += weight(&run.graph);
        run.trail.until = world.kernel.now();
        run.trail.split[Phase::Wait as usize] = run.trail.until - run.arrived;
        run.tasks = vec![TaskState::default(); run.graph.tasks as usize];
        for cluster in run.graph.stages.iter().flat_map(|stage| &stage.clusters) {
            match run.claims.iter_mut().find(|claim| claim.cluster == *cluster) {
                Some(claim) => claim.stages += 1,
                None => run.claims.push(Claim { cluster: *cluster, stages: 1, is_held: false }),
            }
        }
        story::run_began(world, run_id);
        begin_pass(world, run_id);
    }
}

/// What a run counts as against [`MOST_TASKS_UNDER_WAY`]. A stage takes the memory of many tasks.
fn weight(graph: &Graph) -> u64 {
    u64::from(graph.tasks) + 8 * graph.stages.len() as u64
}

fn begin_pass(world: &mut World, id: RunId) {
    let run = &mut world.workflows.runs[id];
    let (graph, is_later) = (run.graph.clone(), run.pass > 0);
    let is_skipped = |stage: &u32| is_later && graph.stage(*stage).is_once;
    run.stages.clear();
    for (stage, position) in graph.stages.iter().zip(0..) {
        let tasks = &mut run.tasks[stage.positions()];
        run.stages.push(if is_skipped(&position) {
            // Those that were being made again are lost again.
            tasks.iter_mut().for_each(|task| task.status = Status::Done);
            StageState { has_ended: true, ..StageState::default() }
        } else {
            tasks.fill(TaskState::default());
            let blockers = stage.parents.iter().filter(|parent| !is_skipped(parent)).count() as u32;
            StageState { blockers, left: stage.count, ..StageState::default() }
        });
    }
    run.unfinished = run.stages.iter().filter(|stage| !stage.has_ended).count() as u32;
    if world.workflows.workflows[run.workflow].rules.scheduler == TaskScheduler::Heft {
        heft::ask_for_plan(world, id);
    }
    for stage in 0..graph.stages.len() as u32 {
        let state = &world.workflows.runs[id].stages[stage as usize];
        if state.blockers == 0 && !state.has_ended {
            open(world, id, &graph, stage);
        }
    }
}

fn open(world: &mut World, id: RunId, graph: &Graph, stage: u32) {
    let run = &mut world.workflows.runs[id];
    run.stages[stage as usize].trail = run.trail;
    claim_clusters(world, id, &graph.stage(stage).clusters);
    (0..graph.stage(stage).count).for_each(|index| dispatch::enqueue(world, id, TaskId { stage, index }));
}

pub fn claim_clusters(world: &mut World, id: RunId, needed: &[ClusterId]) {
    for cluster in needed {
        let claim = world.workflows.runs[id].claims.iter_mut().find(|claim| claim.cluster == *cluster);
        if claim.is_some_and(|claim| !std::mem::replace(&mut claim.is_held, true)) {
            clusters::claim(world, *cluster);
        }
    }
}

/// Keeps the counts of waiting tasks in step.
#[inline]
pub fn set_status(world: &mut World, id: RunId, task: TaskId, status: Status) {
    let run = &mut world.workflows.runs[id];
    let before = std::mem::replace(&mut run.task_mut(task).status, status);
    let change = i32::from(status == Status::Waiting) - i32::from(before == Status::Waiting);
    if change != 0 {
        let waiting = &mut run.stages[task.stage as usize].waiting;
        *waiting = waiting.wrapping_add_signed(change);
        let gauge = world.workflows.workflows[run.workflow].probes.tasks[Phase::Wait as usize];
        world.kernel.stats.add(gauge, world.kernel.queue.now(), change.into());
    }
}

/// Has a task tried again after a `delay`, which is either none or its workflow's.
pub fn rest(world: &mut World, id: RunId, task: TaskId, delay: Duration) {
    if delay == Duration::ZERO {
        return dispatch::enqueue(world, id, task);
    }
    set_status(world, id, task, Status::Blocked);
    let due = world.kernel.now() + delay;
    world.workflows.runs[id].resting.push_back((due, task));
    world.kernel.queue.schedule(due, Event::Retry(id));
}

pub fn retry(world: &mut World, id: RunId) {
    let now = world.kernel.now();
    let due = world.workflows.runs.get_mut(id).and_then(|run| run.resting.pop_front_if(|(due, _)| *due <= now));
    due.inspect(|(_, task)| dispatch::enqueue(world, id, *task));
}

/// Records that a task is done. `before` led to the attempt that did it, which took `split`.
pub fn task_done(world: &mut World, id: RunId, task: TaskId, before: Trail, mut split: Split) {
    set_status(world, id, task, Status::Done);
    let (Workflows { runs, workflows, .. }, now) = (&mut world.workflows, world.kernel.now());
    let run = &mut runs[id];
    let (rules, state) = (&workflows[run.workflow].rules, &mut run.stages[task.stage as usize]);
    let took = split.iter().fold(Duration::ZERO, |sum, part| sum + *part);
    state.left -= 1;
    state.durations.extend(rules.speculates.then_some(took));
    let (left, has_ended, speculates) = (state.left, state.has_ended, rules.speculates);
    split[Phase::Wait as usize] = now - before.until - took;
    let bar = Bar { task, pass: run.pass, from: before.until, split, before: before.bar };
    let bar = report::note_bar(run, rules.iterations, bar).or(before.bar);
    run.trail = Trail { until: now, split: std::array::from_fn(|phase| before.split[phase] + split[phase]), bar };
    if left == 0 && !has_ended {
        end_stage(world, id, task.stage);
    } else if left == 0 {
        lineage::unpark(world, id);
    } else if speculates {
        speculation::watch(world, id, task.stage);
    }
}

fn end_stage(world: &mut World, id: RunId, stage: u32) {
    let run = &mut world.workflows.runs[id];
    let graph = run.graph.clone();
    let is_last_pass = run.pass + 1 == world.workflows.workflows[run.workflow].rules.iterations;
    let state = &mut run.stages[stage as usize];
    (state.has_ended, state.queue) = (true, Queue::default());
    run.unfinished -= 1;
    if run.unfinished == 0 && is_last_pass {
        return end(world, id, None);
    } else if run.unfinished == 0 {
        halt(world, id);
        world.workflows.runs[id].pass += 1;
        return begin_pass(world, id);
    }
    for child in &graph.stage(stage).children {
        let state = &mut world.workflows.runs[id].stages[*child as usize];
        if !state.has_ended {
            state.blockers -= 1;
            if state.blockers == 0 {
                open(world, id, &graph, *child);
            }
        }
    }
    for cluster in graph.stage(stage).clusters.iter().filter(|_| is_last_pass) {
        let claims = &mut world.workflows.runs[id].claims;
        let claim = claims.iter_mut().find(|claim| claim.cluster == *cluster).expect("the run has claimed it");
        claim.stages -= 1;
        if claim.stages == 0 && std::mem::take(&mut claim.is_held) {
            clusters::release(world, *cluster);
        }
    }
}

/// Stops all that a run is doing or waiting for.
fn halt(world: &mut World, id: RunId) {
    while let Some(&attempt) = world.workflows.runs[id].attempts.last() {
        attempts::cancel(world, attempt);
    }
    let run = &mut world.workflows.runs[id];
    let waiting: i64 = run.stages.iter().map(|stage| i64::from(stage.waiting)).sum();
    let gauge = world.workflows.workflows[run.workflow].probes.tasks[Phase::Wait as usize];
    world.kernel.stats.add(gauge, world.kernel.queue.now(), -waiting);
    world.kernel.queue.cancel(&mut run.speculation);
    run.parked.clear();
    run.resting.clear();
}

pub fn end(world: &mut World, id: RunId, failure: Option<Cause>) {
    halt(world, id);
    story::run_ended(world, id, failure);
    let (mut run, now) = (world.workflows.runs.remove(id).expect("a run ends once"), world.kernel.now());
    world.workflows.pending -= 1;
    std::mem::take(&mut run.cache).clear(&mut world.workflows.workers);
    let workflow = &mut world.workflows.workflows[run.workflow];
    workflow.active -= 1;
    workflow.tasks -= weight(&run.graph);
    // Each run overwrites the output of the last.
    let stale = std::mem::replace(&mut workflow.files, std::mem::take(&mut run.files));
    stale.into_iter().for_each(|file| hdfs::delete(world, file));
    run.caller.inspect(|frame| world.kernel.queue.schedule(now, Event::Answer(*frame, failure)));
    let (workflow, claims) = (run.workflow, std::mem::take(&mut run.claims));
    report::note_run(world, run, failure.map_or(Ending::Completed, Ending::Failed));
    admit(world, workflow);
    claims.iter().filter(|claim| claim.is_held).for_each(|claim| clusters::release(world, claim.cluster));
}

/// Accounts for the runs that have not ended.
pub fn close(world: &mut World) {
    attempts::close(world);
    let mut unfinished: Vec<Run> = world.workflows.runs.drain().map(|(_, run)| run).collect();
    unfinished.sort_by_key(|run| run.serial);
    unfinished.into_iter().for_each(|run| report::note_run(world, run, Ending::Unfinished));
}
