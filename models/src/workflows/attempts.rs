//! An attempt at a task: it holds room on a worker, and goes through its actions one by one.

use sim_core::{Duration, Task, TaskSpec, Time};

use super::actions::{self, Action, Actions};
use super::graph::{Graph, Piece, TaskId};
use super::hauls::{self, Leg, Owner};
use super::runs::{self, Status, Trail};
use super::workers::{Room, cores_of};
use super::{
    AttemptId, Event, FileId, HaulId, Phase, RunId, Split, WorkerId, Workflows, dispatch, hdfs, report, story,
};
use crate::billing::Use;
use crate::compute;
use crate::monitor::Cause;
use crate::services::{self, Addressee, Given};
use crate::storage::Direction;
use crate::world::{Waiter, World};

/// How many workers an attempt fetches from at once.
const PARALLEL_FETCHES: usize = 5;
/// A read or a write that fails is tried again so often, after a pause that doubles from the first to the second.
const MOST_STUMBLES: u32 = 10;
const PAUSES: [Duration; 2] = [Duration::SECOND, Duration::MINUTE];
/// Even where losing a VM does not count as a failure, a task gives up in the end.
const MOST_LOSSES: u8 = 100;

pub struct Attempt {
    pub run: RunId,
    pub task: TaskId,
    /// `None` if the task needs no VM.
    pub worker: Option<WorkerId>,
    needs: Room,
    pub started: Time,
    /// Another attempt at the same task.
    pub twin: Option<AttemptId>,
    /// Whether it was started beside a slow one.
    pub is_backup: bool,
    /// Its place among its run's.
    position: usize,
    /// The first is under way.
    actions: Actions,
    /// What that has on the CPU, or on disks and the network.
    computing: Option<Task>,
    hauls: Vec<HaulId>,
    stumbles: u32,
    phase: Phase,
    since: Time,
    pub split: Split,
    before: Trail,
    /// What it has written to HDFS so far.
    file: Option<FileId>,
}

/// Why an attempt did not finish its task.
#[derive(Clone, Copy)]
enum Setback {
    Error(Cause),
    LostWorker(Cause),
    /// A worker that it fetched from is gone.
    LostInput,
}

/// What has come of beginning an action.
enum Progress {
    UnderWay,
    Done,
}

/// The attempt ends only from a later event.
pub fn launch(world: &mut World, run: RunId, graph: &Graph, task: TaskId, worker: Option<WorkerId>) -> AttemptId {
    let is_backup = world.workflows.runs[run].task(task).status == Status::Running;
    runs::set_status(world, run, task, Status::Running);
    let (all, now, needs) = (&mut world.workflows, world.kernel.now(), graph.stage(task.stage).needs);
    let mut actions = actions::plan(all, run, graph, task, worker);
    // Any other action might end it before its caller is done.
    if !matches!(actions.front(), Some((_, Action::Compute(_) | Action::Pause(_)))) {
        actions.push_front((Phase::Startup, Action::Pause(Duration::ZERO)));
    }
    if let Some(worker) = worker {
        all.workers.take(worker, needs);
        world.compute.hold(all.workers.all[worker].vm);
    }
    let (own, phase) = (&mut all.runs[run], actions[0].0);
    world.kernel.stats.add(all.workflows[own.workflow].probes.tasks[phase as usize], now, 1);
    let id = all.attempts.insert(Attempt {
        run,
        task,
        worker,
        needs,
        started: now,
        twin: None,
        is_backup,
        position: own.attempts.len(),
        actions,
        computing: None,
        hauls: Vec::new(),
        stumbles: 0,
        phase,
        since: now,
        split: Split::default(),
        before: own.trail_to(task.stage, now, all.workflows[own.workflow].rules.locality_wait),
        file: None,
    });
    own.attempts.push(id);
    story::started(world, id);
    advance(world, id);
    id
}

/// Begins the first action, and the next for as long as they take no time.
fn advance(world: &mut World, id: AttemptId) {
    while let Some((phase, action)) = world.workflows.attempts[id].actions.front().cloned() {
        enter(world, id, Some(phase));
        match begin(world, id, action) {
            Ok(Progress::UnderWay) => return,
            Ok(Progress::Done) => tick_off(world, id),
            Err(Setback::Error(cause)) => return stumble(world, id, cause),
            Err(setback) => return fail(world, id, setback),
        }
    }
    succeed(world, id);
}

/// Counts the first action as done.
fn tick_off(world: &mut World, id: AttemptId) {
    let Workflows { attempts, runs, workflows, .. } = &mut world.workflows;
    let attempt = &mut attempts[id];
    let (phase, action) = attempt.actions.pop_front().expect("an action was under way");
    let probes = &workflows[runs[attempt.run].workflow].probes;
    let (counter, bytes) = match (action, phase) {
        (Action::ReadBlock(_, bytes) | Action::Store(_, bytes), Phase::Read) => (probes.read, bytes),
        (Action::WriteBlock(_, Piece { bytes, .. }) | Action::Store(_, bytes), _) => (probes.written, bytes),
        (Action::Spill(bytes), _) => (probes.spilled, bytes),
        (Action::Fetch(fetch), _) => {
            let bytes = fetch.share * fetch.sources.iter().map(|(_, bytes)| bytes).sum::<f64>();
            let is_at_hand = !fetch.is_from_disk && fetch.sources.iter().all(|(own, _)| Some(*own) == attempt.worker);
            (if phase == Phase::Shuffle { probes.shuffled } else { probes.read }, if is_at_hand { 0.0 } else { bytes })
        }
        _ => return,
    };
    attempt.stumbles = 0;
    world.kernel.stats.count(counter, bytes.round() as u64);
}

/// Moves on to another phase, or with `None` leaves the last.
#[inline]
fn enter(world: &mut World, id: AttemptId, phase: Option<Phase>) {
    let (Workflows { attempts, runs, workflows, .. }, now) = (&mut world.workflows, world.kernel.now());
    let attempt = &mut attempts[id];
    if phase == Some(attempt.phase) {
        return;
    }
    let gauges = &workflows[runs[attempt.run].workflow].probes.tasks;
    attempt.split[attempt.phase as usize] += now - std::mem::replace(&mut attempt.since, now);
    world.kernel.stats.add(gauges[attempt.phase as usize], now, -1);
    if let Some(phase) = phase {
        attempt.phase = phase;
        world.kernel.stats.add(gauges[phase as usize], now, 1);
    }
}

fn begin(world: &mut World, id: AttemptId, action: Action) -> Result<Progress, Setback> {
    let (all, now) = (&mut world.workflows, world.kernel.now());
    let Attempt { run, task, worker, needs, .. } = all.attempts[id];
    let here = || worker.expect("only calls are made without a worker");
    match action {
        Action::Pause(length) => world.kernel.queue.schedule(now + length, Event::Waited(id)),
        Action::Compute(work) => {
            let (vm, count) = (&world.compute.vms[all.workers.all[here()].vm], cores_of(needs).ceil());
            let share = cores_of(needs) / count;
            let spec = TaskSpec { cap: vm.speed * share, count: count as u32, ..TaskSpec::new(work * share) };
            all.attempts[id].computing =
                Some(world.sharing.start(now, vm.cpu, spec, Waiter::Workflows(super::Ticket::Computing(id))));
        }
        Action::Disk(direction, bytes) => return haul(world, id, bytes, &[Leg::Disk(here(), direction)]),
        Action::Spill(bytes) => return haul(world, id, bytes, &[Leg::Disk(here(), Direction::Write)]),
        Action::Store(access, bytes) => return haul(world, id, bytes, &[Leg::Store(here(), access)]),
        Action::Cache(cache, bytes) => {
            if all.runs[run].cache.keep(&mut all.workers, (cache, task.index), here(), bytes) {
                all.attempts[id].actions.insert(1, (Phase::Write, Action::Spill(bytes)));
            }
            return Ok(Progress::Done);
        }
        Action::Fetch(_) => return fetch(world, id),
        Action::ReadBlock(block, bytes) => {
            let source = hdfs::nearest(world, block, here()).ok_or(Setback::Error(Cause::StorageDown))?;
            let probes = &world.workflows.workflows[world.workflows.runs[run].workflow].probes;
            world.kernel.stats.count(probes.from_hdfs[usize::from(source == here())], bytes.round() as u64);
            return haul(world, id, bytes, &[Leg::Disk(source, Direction::Read), Leg::Wire(source, here())]);
        }
        Action::WriteBlock(cluster, piece) => {
            let mut file = all.attempts[id].file;
            let legs = hdfs::write(world, cluster, &mut file, piece, here());
            world.workflows.attempts[id].file = file;
            let (legs, bytes) = (legs.ok_or(Setback::Error(Cause::StorageDown))?, piece.bytes);
            return haul(world, id, bytes, &legs);
        }
        Action::Call(target) => {
            let terms = (all.workflows[all.runs[run].workflow].payer, Given::NOTHING);
            services::call_for(
                world,
                Addressee::Target(target),
                terms,
                None,
                Waiter::Workflows(super::Ticket::Call(id)),
            )
            .map_err(Setback::Error)?;
        }
        Action::Fail => return Err(Setback::Error(Cause::Fault)),
    }
    Ok(Progress::UnderWay)
}

fn haul(world: &mut World, id: AttemptId, bytes: f64, legs: &[Leg]) -> Result<Progress, Setback> {
    let all = &world.workflows;
    let payer = all.workflows[all.runs[all.attempts[id].run].workflow].payer;
    let haul = hauls::start(world, Owner::Attempt(id), Some(payer), bytes, legs).map_err(Setback::Error)?;
    let hauls = &mut world.workflows.attempts[id].hauls;
    hauls.extend(haul);
    Ok(if hauls.is_empty() { Progress::Done } else { Progress::UnderWay })
}

/// Asks as many more workers as may be asked at once.
fn fetch(world: &mut World, id: AttemptId) -> Result<Progress, Setback> {
    loop {
        let attempt = &mut world.workflows.attempts[id];
        let (Some((_, Action::Fetch(fetch))), Some(here)) = (attempt.actions.front_mut(), attempt.worker) else {
            unreachable!("a worker is fetching");
        };
        let Some((source, bytes)) = (attempt.hauls.len() < PARALLEL_FETCHES).then(|| fetch.next_source()).flatten()
        else {
            return Ok(if attempt.hauls.is_empty() { Progress::Done } else { Progress::UnderWay });
        };
        let legs = [Leg::Wire(source, here), Leg::Disk(source, Direction::Read)];
        let legs = &legs[..1 + usize::from(fetch.is_from_disk)];
        if !world.workflows.workers.is_reachable(source) {
            return Err(Setback::LostInput);
        }
        haul(world, id, bytes, legs)?;
    }
}

fn next_action(world: &mut World, id: AttemptId) {
    tick_off(world, id);
    advance(world, id);
}

pub fn work_done(world: &mut World, id: AttemptId) {
    world.workflows.attempts[id].computing = None;
    next_action(world, id);
}

pub fn waited(world: &mut World, id: AttemptId) {
    if world.workflows.attempts.contains_key(id) {
        next_action(world, id);
    }
}

/// Hears how a call ended, which may be before it has been made in full.
pub fn answered(world: &mut World, id: AttemptId, failure: Option<Cause>) {
    world.kernel.queue.schedule(world.kernel.now(), Event::Answered(id, failure));
}

pub fn call_ended(world: &mut World, id: AttemptId, failure: Option<Cause>) {
    match failure {
        _ if !world.workflows.attempts.contains_key(id) => {}
        Some(cause) => fail(world, id, Setback::Error(cause)),
        None => next_action(world, id),
    }
}

pub fn haul_ended(world: &mut World, id: AttemptId, haul: HaulId, failure: Option<Cause>) {
    let attempt = &mut world.workflows.attempts[id];
    attempt.hauls.retain(|own| *own != haul);
    let progress = match (failure, &attempt.actions[0].1) {
        (Some(cause), _) => Err(Setback::Error(cause)),
        (None, Action::Fetch(_)) => fetch(world, id),
        (None, _) => Ok(Progress::Done),
    };
    match progress {
        Ok(Progress::UnderWay) => {}
        Ok(Progress::Done) => next_action(world, id),
        Err(Setback::Error(cause)) => stumble(world, id, cause),
        Err(setback) => fail(world, id, setback),
    }
}

/// Has the first action, which has failed, tried again after a pause, if it is of a kind that is.
fn stumble(world: &mut World, id: AttemptId, cause: Cause) {
    stop(world, id);
    let Workflows { attempts, workers, .. } = &mut world.workflows;
    let attempt = &mut attempts[id];
    match &mut attempt.actions[0].1 {
        Action::Fetch(fetch) if !fetch.sources.iter().all(|(source, _)| workers.is_reachable(*source)) => {
            return fail(world, id, Setback::LostInput);
        }
        Action::Call(_) | Action::Fail => return fail(world, id, Setback::Error(cause)),
        _ if attempt.stumbles == MOST_STUMBLES => return fail(world, id, Setback::Error(cause)),
        Action::Fetch(fetch) => fetch.rewind(),
        _ => {}
    }
    let pause = (PAUSES[0] * (1 << attempt.stumbles)).min(PAUSES[1]);
    attempt.stumbles += 1;
    attempt.actions.push_front((attempt.phase, Action::Pause(pause)));
    advance(world, id);
}

/// Stops whatever an attempt has on the CPU, the disks and the network.
#[inline]
fn stop(world: &mut World, id: AttemptId) {
    let attempt = &mut world.workflows.attempts[id];
    attempt.computing.take().map(|task| world.sharing.cancel(world.kernel.now(), task));
    std::mem::take(&mut attempt.hauls).into_iter().for_each(|haul| hauls::cancel(world, haul));
}

/// Brings an attempt's time up to date, lists it, and has its workflow bear the cores that it has held.
fn account(world: &mut World, id: AttemptId, status: &str) {
    enter(world, id, None);
    report::list_attempt(world, id, status);
    let Workflows { attempts, runs, workflows, workers, .. } = &mut world.workflows;
    let attempt = &attempts[id];
    if let Some(worker) = attempt.worker.map(|worker| &workers.all[worker]) {
        let (run, took) = (&mut runs[attempt.run], world.kernel.now() - attempt.started);
        let held = took.as_nanos_f64() * cores_of(attempt.needs) * world.compute.vms[worker.vm].speed;
        *world.ledger.use_of(workflows[run.workflow].payer, worker.pool) += Use { work: held, visits: 1 };
        run.held += held;
    }
}

/// Ends an attempt, and gives back its room. Its VM may stop at once.
fn remove(world: &mut World, id: AttemptId, status: &str, why: Option<&str>) -> Attempt {
    stop(world, id);
    account(world, id, status);
    story::ended(world, id, status, why);
    let Workflows { attempts, runs, workers, .. } = &mut world.workflows;
    let attempt = attempts.remove(id).expect("an attempt ends once");
    let others = &mut runs[attempt.run].attempts;
    others.swap_remove(attempt.position);
    others.get(attempt.position).inspect(|moved| attempts[**moved].position = attempt.position);
    attempt.twin.inspect(|twin| attempts[*twin].twin = None);
    if let Some(worker) = attempt.worker {
        workers.give_back(worker, attempt.needs);
        let vm = workers.all[worker].vm;
        compute::release(world, vm);
        dispatch::soon(world);
    }
    attempt
}

/// Ends an attempt that is no longer wanted.
pub fn cancel(world: &mut World, id: AttemptId) {
    remove(world, id, "canceled", None).file.inspect(|file| hdfs::delete(world, *file));
}

fn succeed(world: &mut World, id: AttemptId) {
    let Attempt { run: run_id, task, worker, twin, file, split, before, .. } = remove(world, id, "completed", None);
    twin.inspect(|twin| cancel(world, *twin));
    let run = &mut world.workflows.runs[run_id];
    let own = run.task_mut(task);
    (own.worker, own.file) = (worker.unwrap_or_default(), file.unwrap_or_default());
    run.files.extend(file);
    world.kernel.stats.count(world.workflows.workflows[run.workflow].probes.completed, 1);
    runs::task_done(world, run_id, task, before, split);
}

#[cold]
fn fail(world: &mut World, id: AttemptId, setback: Setback) {
    let why = match setback {
        Setback::Error(cause) | Setback::LostWorker(cause) => cause.explanation(),
        Setback::LostInput => "some of its input was lost",
    };
    let Attempt { run: run_id, task, twin, file, .. } = remove(world, id, "failed", Some(why));
    file.inspect(|file| hdfs::delete(world, *file));
    let Workflows { runs, workflows, attempts, .. } = &mut world.workflows;
    let run = &mut runs[run_id];
    let (rules, own) =
        (workflows[run.workflow].rules, &mut run.tasks[(run.graph.stage(task.stage).first + task.index) as usize]);
    world.kernel.stats.count(workflows[run.workflow].probes.failed, 1);
    let (delay, fatal) = match setback {
        Setback::LostInput => (Duration::ZERO, None),
        Setback::LostWorker(cause) if rules.style.is_some() => {
            own.losses = own.losses.saturating_add(1);
            (Duration::ZERO, Some(cause).filter(|_| own.losses > MOST_LOSSES))
        }
        Setback::Error(cause) | Setback::LostWorker(cause) => {
            own.failures = own.failures.saturating_add(1);
            (rules.retry_delay, Some(cause).filter(|_| u32::from(own.failures) > rules.retries))
        }
    };
    if twin.is_some() {
        return;
    } else if let Some(cause) = fatal {
        let (workflow, name) = (run.workflow, run.graph.stage(task.stage).name.clone());
        report::note_failure(world, workflow, cause, Some(&name));
        return runs::end(world, run_id, Some(cause));
    }
    let is_gang = run.graph.stage(task.stage).is_gang;
    let others = run.attempts.iter().take_while(|_| is_gang).map(|other| (*other, attempts[*other].task));
    for (other, task) in others.filter(|(_, other)| other.stage == task.stage).collect::<Vec<_>>() {
        cancel(world, other);
        runs::rest(world, run_id, task, delay);
    }
    runs::rest(world, run_id, task, delay);
}

pub fn lose_all_on(world: &mut World, worker: WorkerId, cause: Cause) {
    let lost = world.workflows.attempts.iter().filter(|(_, attempt)| attempt.worker == Some(worker));
    let mut lost: Vec<_> = lost.map(|(id, own)| ((own.started, own.task), id)).collect();
    lost.sort_by_key(|(order, _)| *order);
    for (_, id) in lost {
        if world.workflows.attempts.contains_key(id) {
            fail(world, id, Setback::LostWorker(cause));
        }
    }
}

/// The nanoseconds for which an attempt will go on computing at its pace so far, if it is computing.
pub fn computing_left(world: &mut World, id: AttemptId) -> Option<f64> {
    let (attempt, now) = (&world.workflows.attempts[id], world.kernel.now());
    let (task, &(_, Action::Compute(work))) = attempt.computing.zip(attempt.actions.front())? else { return None };
    let work = work * cores_of(attempt.needs) / cores_of(attempt.needs).ceil();
    let left = world.sharing.work_left(now, task);
    (now > attempt.since).then(|| (now - attempt.since).as_nanos_f64() * left / (work - left).max(1.0))
}

pub fn close(world: &mut World) {
    world.workflows.attempts.keys().collect::<Vec<_>>().into_iter().for_each(|id| account(world, id, "unfinished"));
}
