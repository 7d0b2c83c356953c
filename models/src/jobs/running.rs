//! A job on its VM: it reads, computes and writes.

use sim_core::{Duration, Task, TaskSpec, Timer};

use super::pool::run_time;
use super::queues::{self, History};
use super::seats::Size;
use super::{Event, Gpus, JobId, losses, news, table};
use crate::billing::Use;
use crate::compute::{self, VmId};
use crate::language::Work;
use crate::monitor::Cause;
use crate::network::End;
use crate::storage::{self, OperationId, Requester};
use crate::world::{Waiter, World};

/// After a read or a write has failed, the wait before the next try doubles from the first to the second.
const PAUSES: [Duration; 2] = [Duration::SECOND, Duration::MINUTE];

/// What a job has to do next.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stage {
    Read,
    Compute,
    Write,
}

/// What a job is doing on its VM.
pub(super) enum Activity {
    /// It is tied to none.
    Away,
    Queued,
    Computing(Task),
    Accessing(OperationId),
    /// Between two tries of a read or a write.
    Pausing(Timer),
}

fn activity(world: &mut World, id: JobId) -> &mut Activity {
    &mut world.jobs.jobs[id].activity
}

/// Ties a job to a VM, which then does not stop before the job has left.
#[inline(always)]
pub(super) fn move_in(world: &mut World, id: JobId, vm: VmId) {
    let compute::Vm { pool, number, .. } = world.compute.vms[vm];
    let (job, pool) = (&mut world.jobs.jobs[id], &mut world.jobs.pools[pool]);
    (job.vm, job.activity) = (Some(vm), Activity::Queued);
    if pool.lists_lodgers {
        job.place = pool.add_lodger(number, id);
    }
    world.compute.hold(vm);
}

/// Undoes a [`move_in`] that gave a job this place.
#[inline(always)]
pub(super) fn move_out(world: &mut World, vm: VmId, place: u32) {
    let compute::Vm { pool, number, .. } = world.compute.vms[vm];
    let pool = &mut world.jobs.pools[pool];
    if pool.lists_lodgers {
        let (is_scaled, lodgers) = (pool.is_scaled, pool.lodgers(number));
        lodgers.swap_remove(place as usize);
        match lodgers.get(place as usize) {
            Some(moved) => world.jobs.jobs[*moved].place = place,
            None if is_scaled && lodgers.is_empty() => crate::scaling::note_idle(world, vm),
            None => {}
        }
    }
    compute::release(world, vm);
}

/// Has a pool list the jobs on each of its VMs from now on.
pub(super) fn list_lodgers(world: &mut World, pool_id: compute::PoolId) {
    let (pool, vms) = (&mut world.jobs.pools[pool_id], &world.compute.vms);
    if !std::mem::replace(&mut pool.lists_lodgers, true) {
        let lodged = world.jobs.jobs.iter_mut().filter(|(_, job)| job.is_lodged());
        let mut own: Vec<_> = lodged.filter_map(|(id, job)| Some((id, &vms[job.vm?], job))).collect();
        own.retain(|(_, vm, _)| vm.pool == pool_id);
        own.sort_unstable_by_key(|(.., job)| (job.row.at, job.set, job.row.number));
        own.into_iter().for_each(|(id, vm, job)| job.place = pool.add_lodger(vm.number, id));
    }
}

/// Starts or resumes a job that has so much work left for each core.
#[inline]
pub(super) fn start(world: &mut World, id: JobId, vm_id: VmId, left: Work) {
    news::started(world, id, vm_id);
    let (job, vm, now) = (&mut world.jobs.jobs[id], &world.compute.vms[vm_id], world.kernel.now());
    let set = &world.jobs.sets[job.set];
    if job.started.is_none() {
        job.started = Some(now);
        world.kernel.stats.record(set.probes.wait, now - job.row.at);
    }
    let work = left.0 * f64::from(job.row.cores);
    *world.ledger.use_of(set.payer, vm.pool) += Use { work, visits: 1 };
    world.jobs.pools[vm.pool].credit(job.set, vm.number, work);
    if job.stage == Stage::Compute { compute(world, id, vm_id, left) } else { access(world, id) }
}

#[inline(always)]
fn compute(world: &mut World, id: JobId, vm: VmId, left: Work) {
    let (job, vm) = (&mut world.jobs.jobs[id], &world.compute.vms[vm]);
    let spec = TaskSpec { cap: vm.speed, count: job.row.cores, ..TaskSpec::new(left.0) };
    let task = world.sharing.start(world.kernel.now(), vm.cpu, spec, Waiter::Batch(id));
    job.activity = Activity::Computing(task);
}

/// Begins the read or the write that a job has come to.
#[inline(never)]
pub(super) fn access(world: &mut World, id: JobId) {
    let job = &world.jobs.jobs[id];
    let set = &world.jobs.sets[job.set];
    let (access, vm) = (if job.stage == Stage::Read { set.read } else { set.write }).zip(job.vm).expect("it has one");
    let operation = storage::begin(world, access, Requester::Job(id), End::Machine(world.compute.spot_of(vm)), None);
    *activity(world, id) = Activity::Accessing(operation);
}

/// Hears that a job's read or write is over, and why it failed if it did.
pub(crate) fn operated(world: &mut World, id: JobId, failure: Option<Cause>) {
    *activity(world, id) = Activity::Queued;
    let job = &mut world.jobs.jobs[id];
    match (failure, job.stage, job.vm) {
        (Some(cause), ..) => match losses::count_try(world, id) {
            Some(tries) => {
                let (pause, mut timer) = ((PAUSES[0] * (1 << (tries - 1).min(20))).min(PAUSES[1]), Timer::default());
                world.kernel.queue.set(&mut timer, world.kernel.queue.now() + pause, Event::Access(id));
                *activity(world, id) = Activity::Pausing(timer);
            }
            None => end(world, id, Some(cause)),
        },
        (None, Stage::Read, Some(vm)) => {
            job.stage = Stage::Compute;
            compute(world, id, vm, world.jobs.work_left(id));
        }
        (None, ..) => end(world, id, None),
    }
}

/// Stops whatever a job is doing on its VM, and gives the work that each core has left.
pub(super) fn interrupt(world: &mut World, id: JobId) -> Work {
    let at_start = world.jobs.work_left(id);
    match std::mem::replace(activity(world, id), Activity::Queued) {
        Activity::Computing(task) => return Work(world.sharing.cancel(world.kernel.now(), task).min(at_start.0)),
        Activity::Accessing(operation) => storage::cancel(world, operation),
        Activity::Pausing(mut timer) => world.kernel.queue.cancel(&mut timer),
        Activity::Away | Activity::Queued => {}
    }
    if world.jobs.jobs[id].stage == Stage::Write { Work(0.0) } else { at_start }
}

#[inline]
pub(crate) fn told(world: &mut World, id: JobId, _: Option<Cause>) {
    let job = &mut world.jobs.jobs[id];
    if job.stage != Stage::Compute {
        operated(world, id, None);
    } else if world.jobs.sets[job.set].write.is_some() {
        job.stage = Stage::Write;
        access(world, id);
    } else {
        end(world, id, None);
    }
}

/// Takes a job that is doing nothing off its VM for good.
#[inline]
fn end(world: &mut World, id: JobId, failure: Option<Cause>) {
    let left = if failure.is_some() { interrupt(world, id) } else { Work(0.0) };
    let (job, now) = (world.jobs.jobs.remove(id).expect("a job ends once"), world.kernel.now());
    let (vm, started) = job.vm.zip(job.started).expect("a job that ends has started");
    let compute::Vm { pool: pool_id, number, speed, .. } = world.compute.vms[vm];
    let (pool, row) = (&world.jobs.pools[pool_id], &job.row);
    let (mut history, was_assigned) = if pool.is_time_shared && row.gpus == Gpus::NONE {
        (History { ran: now - started, alone: row.length.0 / speed, preemptions: 0, retries: 0 }, true)
    } else {
        queues::finish(world, id, left)
    };
    if let Some(setback) = world.jobs.setbacks.remove(id) {
        (history.alone, history.retries) = (row.length.0 / speed, setback.retries);
    }
    let pool = &mut world.jobs.pools[pool_id];
    if pool.forecasts && was_assigned {
        let width = pool.width(Size::of(row));
        pool.change(number, |vm| {
            vm.forecast.remove(now, width, run_time(row.estimate, vm.speed), run_time(row.length, vm.speed));
        });
    }
    if let Some(cause) = failure {
        losses::fail(world, &job, history, cause);
    } else {
        let set = &mut world.jobs.sets[job.set];
        set.probes.complete(&mut world.kernel.stats, now, row, history.alone);
        if let Some(shares) = set.probes.by_share {
            world.kernel.stats.record(shares[usize::from(pool.is_rented)], now - row.at);
        }
        set.last_end = Some(now);
        table::list(world, &job, Some(history), "completed", Some(now));
    }
    move_out(world, vm, job.place);
    queues::decide_after_ends(world);
}
