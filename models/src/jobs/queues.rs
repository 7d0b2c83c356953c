//! Jobs that wait for cores or GPUs of their own.
//!
//! A job that was assigned to a VM waits in that VM's queue. Any other waits in the queue of every pool that could run
//! it, until one does. Schedulers are asked at the end of an instant, so that they see all that came and went in it.

use std::collections::VecDeque;

use sim_core::{Duration, IdVec, Timer, id};

use super::pool::run_time;
use super::schedule::{Claim, Scheduler, Stint, View};
use super::seats::Size;
use super::{Batch, Event, JobId, SetId, dealing, running};
use crate::compute::{self, PoolId, VmId};
use crate::language::Work;
use crate::world::World;

id! {
    pub(crate) QueueId
}

#[derive(Default)]
pub(super) struct Queues {
    all: IdVec<QueueId, Queue>,
    /// How many times a job has begun to wait.
    turns: u64,
    /// What is to be looked at when this instant ends.
    stirred: VecDeque<QueueId>,
    dealing: Vec<SetId>,
    decision: Timer,
    /// The queues that have started all they can in this instant, and still have jobs.
    blocked: VecDeque<QueueId>,
}

struct Queue {
    scheduler: Box<dyn Scheduler>,
    pool: PoolId,
    /// The number of its VM, if it is not the whole pool's.
    only: Option<u32>,
    length: u32,
    is_stirred: bool,
    alarm: Timer,
}

/// What is kept of a job that goes through a queue.
pub(super) struct Ticket {
    claim: Claim,
    /// The queue of the VM that it was assigned to, if it was.
    home: Option<QueueId>,
    /// Of each core, when it last started or stopped.
    pub left: Work,
    /// While it runs: who started it.
    running: Option<(QueueId, Stint)>,
    pub history: History,
}

/// A job's stints so far.
#[derive(Clone, Copy, Default)]
pub(super) struct History {
    pub ran: Duration,
    /// The nanoseconds that they would have taken with nothing else on their VMs.
    pub alone: f64,
    pub preemptions: u32,
    pub retries: u32,
}

impl Ticket {
    pub fn is_running(&self) -> bool {
        self.running.is_some()
    }
}

impl Queues {
    pub fn add(&mut self, scheduler: Box<dyn Scheduler>, pool: PoolId, only: Option<u32>) -> QueueId {
        self.all.push(Queue { scheduler, pool, only, length: 0, is_stirred: false, alarm: Timer::default() })
    }

    #[inline]
    pub fn is_undecided(&self) -> bool {
        !self.stirred.is_empty() || !self.dealing.is_empty()
    }

    #[inline]
    pub fn stir(&mut self, id: QueueId) {
        let queue = &mut self.all[id];
        if queue.length > 0 && !std::mem::replace(&mut queue.is_stirred, true) {
            self.stirred.push_back(id);
        }
    }
}

/// Has whatever was stirred looked at when this instant ends.
#[inline]
pub(super) fn decide_soon(world: &mut World) {
    let queues = &mut world.jobs.queues;
    if queues.is_undecided() {
        world.kernel.queue.set(&mut queues.decision, world.kernel.queue.now(), Event::Decide);
    }
}

/// As [`decide_soon`], when a job has just ended. Another on its VM may end at this instant too, and goes first.
#[inline]
pub(super) fn decide_after_ends(world: &mut World) {
    if world.jobs.queues.is_undecided() {
        world.sharing.reschedule(&mut world.kernel);
        world.kernel.queue.cancel(&mut world.jobs.queues.decision);
        decide_soon(world);
    }
}

pub(super) fn deal_soon(world: &mut World, set: SetId) {
    world.jobs.queues.dealing.push(set);
    decide_soon(world);
}

/// Has a job wait: for the VM that it has been given, if its set deals jobs, or else for all of its pools. One that has
/// lost its VM keeps its place in the order of arrival.
pub(super) fn admit(world: &mut World, id: JobId) {
    let left = world.jobs.work_of_try(id);
    let Batch { sets, jobs, pools, tickets, queues, .. } = &mut world.jobs;
    let (job, row) = (&jobs[id], &jobs[id].row);
    let earlier = tickets.get(id).map(|ticket| (ticket.claim.serial, ticket.history));
    let (serial, history) = earlier.unwrap_or((queues.turns, History::default()));
    let home = job.vm.filter(|_| sets[job.set].dealer.is_some()).map(|vm| {
        let compute::Vm { pool, number, .. } = world.compute.vms[vm];
        let scheduling = pools[pool].scheduling.clone();
        pools[pool].change(number, |vm| {
            *vm.queue.get_or_insert_with(|| queues.add(scheduling.make(Some(number)), pool, Some(number)))
        })
    });
    let claim = Claim {
        job: id,
        size: Size::of(row),
        serial,
        turn: queues.turns,
        estimate: Work((row.estimate.0 - (row.length.0 - left.0).max(0.0)).max(0.0)),
        priority: row.priority,
        deadline: row.at + row.deadline,
        user: (job.set, row.user),
        weight: sets[job.set].weight,
    };
    tickets.insert(id, Ticket { claim, home, left, running: None, history });
    set_waiting(&mut world.jobs, id, true);
    decide_soon(world);
    if home.is_none() {
        tell_scalers(world, claim.user.0);
    }
}

/// Tells the scalers of a set's pools that jobs wait.
#[inline]
pub(super) fn tell_scalers(world: &mut World, set: SetId) {
    for position in 0..world.jobs.sets[set].pools.len() {
        let pool = world.jobs.sets[set].pools[position];
        if world.jobs.pools[pool].is_scaled {
            crate::scaling::review_soon(world, pool);
        }
    }
}

/// Puts a job in all of its queues, or takes it out of them.
#[inline]
fn set_waiting(batch: &mut Batch, id: JobId, is_waiting: bool) {
    let Batch { sets, pools, tickets, queues, .. } = batch;
    let Ticket { claim, home, .. } = &mut tickets[id];
    if is_waiting {
        claim.turn = queues.turns;
        queues.turns += 1;
    }
    let change = |queues: &mut Queues, id: QueueId| {
        let queue = &mut queues.all[id];
        if is_waiting {
            queue.scheduler.join(claim)
        } else {
            queue.scheduler.leave(claim)
        }
        queue.length = if is_waiting { queue.length + 1 } else { queue.length - 1 };
        queues.stir(id);
    };
    let Some(home) = *home else {
        for pool in &sets[claim.user.0].pools {
            let pool = &mut pools[*pool];
            if let Some(queue) = pool.queue.filter(|_| claim.size.fits_in(pool.size)) {
                pool.count_waiting(claim.size, is_waiting);
                change(queues, queue);
            }
        }
        return;
    };
    change(queues, home);
    if let Queue { pool, only: Some(number), length, .. } = queues.all[home] {
        pools[pool].change(number, |vm| vm.waiting = length);
        pools[pool].queue.into_iter().filter(|_| length == 0).for_each(|shared| queues.stir(shared));
    }
}

/// Starts what can be started. Only when no queue has room for anything is a job suspended.
pub(super) fn decide(world: &mut World) {
    for set in std::mem::take(&mut world.jobs.queues.dealing) {
        dealing::deal(world, set);
    }
    loop {
        while let Some(id) = world.jobs.queues.stirred.pop_front() {
            while let Some((job, vm)) = ask(world, id, |scheduler, view| scheduler.pick(view)) {
                begin(world, id, job, vm);
            }
            let Queues { all, blocked, .. } = &mut world.jobs.queues;
            all[id].is_stirred = false;
            blocked.extend((all[id].length > 0).then_some(id));
        }
        let Some(id) = world.jobs.queues.blocked.pop_front() else { break };
        let victims = ask(world, id, |scheduler, view| Some(scheduler.suspend(view))).unwrap_or_default();
        let queue = &mut world.jobs.queues.all[id];
        if !victims.is_empty() {
            world.jobs.queues.stir(id);
            victims.into_iter().for_each(|job| suspend(world, job));
        } else if let Some(alarm) = queue.scheduler.alarm().filter(|_| queue.length > 0) {
            world.kernel.queue.set(&mut queue.alarm, alarm, Event::Alarm(id));
        }
    }
    world.kernel.queue.cancel(&mut world.jobs.queues.decision);
}

/// Asks a queue's scheduler, if jobs wait.
#[inline]
fn ask<T>(world: &mut World, id: QueueId, question: impl FnOnce(&mut dyn Scheduler, View) -> Option<T>) -> Option<T> {
    let queue = Some(&mut world.jobs.queues.all[id]).filter(|queue| queue.length > 0)?;
    let view = View { now: world.kernel.now(), pool: &world.jobs.pools[queue.pool], only: queue.only };
    question(queue.scheduler.as_mut(), view)
}

/// Begins a stint.
fn begin(world: &mut World, queue: QueueId, id: JobId, number: u32) {
    set_waiting(&mut world.jobs, id, false);
    let Batch { sets, pools, tickets, queues, .. } = &mut world.jobs;
    let (Ticket { claim, home, left, .. }, now) = (&tickets[id], world.kernel.now());
    let (claim, left, pool) = (*claim, *left, &mut pools[queues.all[queue].pool]);
    // An assigned job has been in its VM's forecast since then.
    let width = (pool.forecasts && home.is_none()).then(|| pool.width(claim.size));
    let (vm, seat, expected) = pool.change(number, |vm| {
        let expected = run_time(claim.estimate, vm.speed);
        width.inspect(|width| vm.forecast.add(now, *width, expected));
        (vm.id, vm.seats.take(claim.size), expected)
    });
    let is_assigned = home.is_some();
    let stint = Stint { claim, vm: number, seat, since: now, expected };
    queues.all[queue].scheduler.started(&stint);
    let probes = &sets[claim.user.0].probes;
    world.kernel.stats.add(probes.waiting, now, -1);
    probes.hold_gpus(&mut world.kernel.stats, now, claim.size.gpus, 1);
    tickets[id].running = Some((queue, stint));
    if !is_assigned {
        running::move_in(world, id, vm);
    }
    running::start(world, id, vm, left);
}

/// Ends a stint that leaves a job with so much work to do, and gives its VM.
fn stop(world: &mut World, id: JobId, left: Work) -> VmId {
    let Batch { sets, pools, tickets, queues, .. } = &mut world.jobs;
    let (ticket, now) = (&mut tickets[id], world.kernel.now());
    let (queue, stint) = ticket.running.take().expect("only a running job stops");
    let (Claim { size, user: (set, _), .. }, done) = (stint.claim, Work(ticket.left.0 - left.0));
    let pool = &mut pools[queues.all[queue].pool];
    let width = (pool.forecasts && ticket.home.is_none()).then(|| pool.width(size));
    let (vm, speed, own_queue) = pool.change(stint.vm, |vm| {
        width.inspect(|width| vm.forecast.remove(now, *width, stint.expected, run_time(done, vm.speed)));
        vm.seats.give_back(stint.seat);
        (vm.id, vm.speed, vm.queue)
    });
    pool.credit(set, stint.vm, -left.0 * f64::from(size.cores));
    queues.all[queue].scheduler.stopped(&stint, now);
    own_queue.into_iter().chain(pool.queue).for_each(|queue| queues.stir(queue));
    sets[set].probes.hold_gpus(&mut world.kernel.stats, now, size.gpus, -1);
    ticket.left = left;
    ticket.claim.estimate.0 = (ticket.claim.estimate.0 - done.0).max(0.0);
    ticket.history.ran += now - stint.since;
    ticket.history.alone += done.0 / speed;
    vm
}

/// Sends a running job back to wait. It keeps the work that it has done.
fn suspend(world: &mut World, id: JobId) {
    super::news::suspended(world, id);
    let (left, now) = (running::interrupt(world, id), world.kernel.now());
    let ticket = &mut world.jobs.tickets[id];
    ticket.history.preemptions += 1;
    let is_assigned = ticket.home.is_some();
    let vm = stop(world, id, left);
    let job = &world.jobs.jobs[id];
    let (set, (set_id, place)) = (&world.jobs.sets[job.set], (job.set, job.place));
    world.ledger.use_of(set.payer, world.compute.vms[vm].pool).work -= left.0 * f64::from(job.row.cores);
    world.kernel.stats.add(set.probes.waiting, now, 1);
    world.kernel.stats.count(set.probes.preemptions, 1);
    set_waiting(&mut world.jobs, id, true);
    if !is_assigned {
        world.jobs.jobs[id].activity = running::Activity::Away;
        running::move_out(world, vm, place);
        tell_scalers(world, set_id);
    }
}

/// Takes a job out of the seat or the queue that it has on a lost VM, and says whether it was running.
pub(super) fn evict(world: &mut World, id: JobId, vm: VmId, left: Work) -> bool {
    match world.jobs.tickets.get(id).map(Ticket::is_running) {
        Some(true) => _ = stop(world, id, left),
        Some(false) => {
            set_waiting(&mut world.jobs, id, false);
            return false;
        }
        None => {
            let (job, compute::Vm { pool, number, .. }) = (&world.jobs.jobs[id], &world.compute.vms[vm]);
            world.jobs.pools[*pool].credit(job.set, *number, -left.0 * f64::from(job.row.cores));
        }
    }
    true
}

/// Takes back the ticket of a job that ends, and says whether the job was assigned to its VM.
pub(super) fn finish(world: &mut World, id: JobId, left: Work) -> (History, bool) {
    stop(world, id, left);
    let ticket = world.jobs.tickets.remove(id).expect("it has just stopped");
    (ticket.history, ticket.home.is_some())
}
