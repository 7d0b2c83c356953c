//! Batch jobs.
//!
//! A set's `source` makes its jobs. `dealing` gives each to a VM, by a policy in `assign`, or leaves it to the pools.
//! A job that needs cores or GPUs of its own waits in `queues`, which a policy in `schedule` orders. Then it is
//! `running`, and if its VM is lost, `losses` sends it round again.

pub(crate) mod assign;
mod build;
mod dealing;
mod forecast;
mod losses;
mod news;
mod pool;
mod pressure;
mod probes;
mod queues;
mod ranking;
mod report;
mod running;
pub(crate) mod schedule;
mod seats;
mod settings;
mod source;
mod table;
#[cfg(test)]
mod tests;
mod values;

use dealing::Dealer;
pub(crate) use dealing::submit_to;
use losses::{Recovery, Setback};
use pool::Pool;
use probes::Probes;
use queues::{QueueId, Queues, Ticket};
use results::Table;
use running::{Activity, Stage};
pub(crate) use running::{operated, told};
pub use seats::Gpus;
use seats::Size;
pub use settings::*;
use sim_core::{IdVec, Time, id};
use slotmap::{SecondaryMap, SlotMap};
use source::Source;
pub use values::priority;

use crate::billing::PayerId;
use crate::compute::{PoolId, VmId};
use crate::inputs::JobRow;
use crate::model::{Model, Signal};
use crate::monitor::{Monitor, Report};
use crate::setup::Setup;
use crate::storage::AccessId;
use crate::world::World;

id! {
    /// One `[jobs.NAME]`.
    pub(crate) SetId
}

slotmap::new_key_type! {
    pub(crate) struct JobId;
}

#[derive(Default)]
pub(crate) struct Batch {
    sets: IdVec<SetId, Set>,
    jobs: SlotMap<JobId, Job>,
    tickets: SecondaryMap<JobId, Ticket>,
    setbacks: SecondaryMap<JobId, Setback>,
    pools: IdVec<PoolId, Pool>,
    queues: Queues,
    /// How many sets have more jobs to submit.
    active: usize,
    /// The first rows of the table of all jobs.
    table: Option<Table>,
}

struct Set {
    name: String,
    path: String,
    pools: Vec<PoolId>,
    /// The sizes that their VMs come in, widest first.
    sizes: Vec<Size>,
    weight: f64,
    source: Source,
    until: Time,
    /// `None` if jobs wait in the queues of the pools.
    dealer: Option<Dealer>,
    read: Option<AccessId>,
    write: Option<AccessId>,
    recovery: Recovery,
    payer: PayerId,
    probes: Probes,
    last_end: Option<Time>,
    /// Whether a rejection has been given a notice.
    noted: bool,
    has_failures: bool,
}

impl Set {
    /// Keeps objectives from holding on the figures that only the jobs that completed go into.
    fn doubt(&self, monitor: &mut Monitor, reason: &str) {
        for name in ["makespan", "slowdown", "bounded_slowdown", "tardiness"] {
            monitor.doubt(format!("{}.{name}", self.path), reason.to_owned());
        }
    }
}

struct Job {
    set: SetId,
    /// Its time is that of its submission.
    row: JobRow,
    /// The VM that it was assigned to, or last ran on.
    vm: Option<VmId>,
    activity: Activity,
    /// Its position among that VM's lodgers, while they are listed and it is one.
    place: u32,
    stage: Stage,
    started: Option<Time>,
}

impl Job {
    #[inline]
    fn new(set: SetId, row: &JobRow, stage: Stage) -> Job {
        Job { set, row: *row, vm: None, activity: Activity::Away, place: 0, stage, started: None }
    }

    fn is_lodged(&self) -> bool {
        !matches!(self.activity, Activity::Away)
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Event {
    Submit(SetId),
    /// A set's batch is complete.
    Deal(SetId),
    /// A scheduler asked for a look at its queue.
    Alarm(QueueId),
    /// An instant ends in which policies have something to decide.
    Decide,
    /// A job tries its read or its write again.
    Access(JobId),
}

impl Batch {
    /// On whose behalf a job uses things.
    pub fn payer_of(&self, job: JobId) -> PayerId {
        self.sets[self.jobs[job].set].payer
    }
}

/// Submits the jobs of a set that are due, and looks ahead to the next.
#[inline]
fn submit_due(world: &mut World, id: SetId) {
    let now = world.kernel.now();
    loop {
        let set = &mut world.jobs.sets[id];
        match set.source.next_time() {
            Err(problem) => return world.run.fail(*problem),
            Ok(Some(at)) if at < set.until && world.run.end.is_none_or(|end| at < end) => {
                if let Some(row) = set.source.ready.pop_front_if(|_| at <= now) {
                    news::submitted(world, id, &row);
                    dealing::submit(world, id, &row);
                } else {
                    return world.kernel.queue.schedule(at, Event::Submit(id));
                }
            }
            Ok(_) => return world.jobs.active -= 1,
        }
    }
}

fn close_trace(world: &mut World, id: SetId) {
    let set = &mut world.jobs.sets[id];
    let read_ahead = set.source.ready.len() as u64;
    match set.source.trace().map(|trace| crate::inputs::close_trace(trace, read_ahead, &set.path, &mut world.monitor)) {
        Some(Ok(skipped)) => world.kernel.stats.publish(set.probes.skipped_rows, Some(skipped as f64)),
        Some(Err(problem)) => world.run.fail(problem),
        None => {}
    }
}

/// Accounts for the jobs that the run leaves unfinished.
fn close_jobs(world: &mut World) {
    let (now, is_stuck) = (world.kernel.now(), world.run.end.is_none());
    let mut unfinished: Vec<(JobId, Job)> = world.jobs.jobs.drain().collect();
    unfinished.sort_unstable_by_key(|(_, job)| (job.set, job.row.at, job.row.number));
    for (id, job) in &unfinished {
        let (set, ticket) = (&mut world.jobs.sets[job.set], world.jobs.tickets.get(*id));
        if set.last_end.take().is_some() && is_stuck {
            set.doubt(&mut world.monitor, "some jobs could never run");
        }
        set.probes.abandon(&mut world.kernel.stats, now, &job.row, job.started.is_some(), is_stuck);
        let status = match job.started {
            Some(_) if job.is_lodged() && ticket.is_none_or(Ticket::is_running) => "running",
            None => "waiting",
            Some(_) if world.jobs.setbacks.contains_key(*id) => "waiting",
            Some(_) => "suspended",
        };
        table::list(world, job, ticket.map(|ticket| ticket.history), status, None);
    }
}

/// (most - least) / mean of the time that each of a set's VMs would need for the work that the set did on it.
fn imbalance(batch: &Batch, set: SetId) -> Option<f64> {
    let pools = batch.sets[set].pools.iter().map(|pool| &batch.pools[*pool]);
    let times = pools.flat_map(|pool| {
        pool.machines().map(move |(number, vm)| pool.work_done(set, number) / (f64::from(pool.size.cores) * vm.speed))
    });
    let (least, most, sum, count) = times.fold((f64::INFINITY, 0.0f64, 0.0, 0.0), |(least, most, sum, count), time| {
        (least.min(time), most.max(time), sum + time, count + 1.0)
    });
    (sum > 0.0).then(|| (most - least) * count / sum)
}

impl Model for Batch {
    type Event = Event;

    fn build(world: &mut World, setup: &mut Setup) {
        build::build(world, setup);
        report::declare(world);
        world.jobs.table = (!world.jobs.sets.is_empty()).then(table::empty);
    }

    fn start(world: &mut World) {
        for id in world.jobs.sets.ids() {
            world.jobs.sets[id].source.align(&world.run);
            submit_due(world, id);
        }
    }

    #[inline]
    fn handle(world: &mut World, event: Event) {
        match event {
            Event::Submit(set) => submit_due(world, set),
            Event::Deal(set) => queues::deal_soon(world, set),
            Event::Alarm(queue) => {
                world.jobs.queues.stir(queue);
                queues::decide_soon(world);
            }
            Event::Decide => queues::decide(world),
            Event::Access(job) => running::access(world, job),
        }
    }

    fn hear(world: &mut World, signal: Signal) {
        let (Signal::VmReady(id) | Signal::VmLeaving(id) | Signal::VmLost(id, _)) = signal else { return };
        let (vm, is_open) = (&world.compute.vms[id], matches!(signal, Signal::VmReady(_)));
        let pool = &mut world.jobs.pools[vm.pool];
        if pool.sets.is_empty() {
            return;
        }
        pool.set_open(id, vm, is_open);
        pool.queue.inspect(|queue| world.jobs.queues.stir(*queue));
        if is_open && pool.open.len() == 1 {
            pool.sets.clone().into_iter().for_each(|set| dealing::retry(world, set));
        }
        if let Signal::VmLost(_, cause) = signal {
            losses::evacuate(world, id, cause);
        }
        queues::decide_soon(world);
    }

    #[inline]
    fn has_work(&self) -> bool {
        self.active > 0 || !self.jobs.is_empty()
    }

    fn close(world: &mut World) {
        close_jobs(world);
        for id in world.jobs.sets.ids() {
            let set = &world.jobs.sets[id];
            world.kernel.stats.publish(set.probes.makespan, set.last_end.map(Time::as_secs_f64));
            world.kernel.stats.publish(set.probes.imbalance, imbalance(&world.jobs, id));
            close_trace(world, id);
        }
    }

    fn report(world: &World, report: &mut Report) {
        report::report(world, report);
    }
}
