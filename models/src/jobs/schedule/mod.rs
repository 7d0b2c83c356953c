//! Policies that order the jobs in a queue. A queue serves a whole pool, or one VM.

mod backfill;
mod clearance;
mod fair_share;
mod own;
mod ranked;
mod round_robin;

pub use own::Ranker;
use sim_core::{Duration, Time};

use super::pool::{Machine, Pool};
use super::seats::{Seat, Size};
use super::{JobId, SchedulerPolicy, Scheduling, SetId};
use crate::Key;
use crate::compute::{JobSharing, Vms};
use crate::language::{OrTable, Span, Work};
use crate::policies::{Own, Role};
use crate::setup::{Problem, Setup};
use crate::world::World;

const SHORTEST_QUANTUM: Duration = Duration::MILLISECOND;
const USUAL_HALF_LIFE_IN_DAYS: u64 = 7;

/// A job as a scheduler sees it. Its true length is hidden.
#[derive(Clone, Copy, Debug)]
pub struct Claim {
    pub(super) job: JobId,
    pub(super) size: Size,
    /// Its place in the order in which jobs first came to wait.
    pub(super) serial: u64,
    /// Its place in the order in which they last did.
    pub(super) turn: u64,
    /// The work of each of its cores, less what it has done.
    pub estimate: Work,
    /// Higher is more urgent.
    pub priority: u32,
    /// When it should have ended, or [`Time::NEVER`].
    pub deadline: Time,
    pub(super) user: (SetId, u32),
    pub(super) weight: f64,
}

impl Claim {
    /// The cores that it needs.
    pub fn cores(&self) -> u32 {
        self.size.cores
    }

    /// The GPUs that it needs.
    pub fn gpus(&self) -> f64 {
        self.size.gpus.count()
    }

    /// Which of its set's users submitted it.
    pub fn user(&self) -> u32 {
        self.user.1
    }
}

/// A job's time on a VM, from a start until it ends or is suspended.
#[derive(Clone, Copy, Debug)]
pub(super) struct Stint {
    pub claim: Claim,
    /// The VM's number in its pool.
    pub vm: u32,
    pub seat: Seat,
    pub since: Time,
    /// How long it should last, by the estimate.
    pub expected: Duration,
}

/// The VMs that a queue may use, as its scheduler sees them.
#[derive(Clone, Copy)]
pub(super) struct View<'a> {
    pub now: Time,
    pub pool: &'a Pool,
    /// The VM, if the queue is for one alone.
    pub only: Option<u32>,
}

impl<'a> View<'a> {
    /// One of the queue's VMs, unless its jobs cannot start there for now.
    #[inline]
    pub fn machine(self, vm: u32) -> Option<&'a Machine> {
        self.pool.machine(vm).filter(|machine| self.only.map_or_else(|| machine.is_offered(), |only| only == vm))
    }

    /// The first VM from number `from` on that has room for a job.
    #[inline]
    pub fn first_fit(self, job: Size, from: u32) -> Option<u32> {
        let Some(only) = self.only else {
            let [cores, gpus] = job.as_numbers();
            return self
                .pool
                .offers
                .first(from as usize, |room| room[0] >= cores && room[1] >= gpus)
                .map(|vm| vm as u32);
        };
        (only >= from && self.machine(only)?.seats.fit(job)).then_some(only)
    }

    /// No VM has more cores free than this.
    pub fn most_free_cores(self) -> u32 {
        let only = self.only.and_then(|only| self.machine(only));
        only.map_or(self.pool.offers.summary()[0] as u32, |machine| machine.seats.room().cores)
    }

    /// A job and the first VM that has room for it, if one has.
    #[inline]
    pub fn seat(self, (job, size): (JobId, Size)) -> Option<(JobId, u32)> {
        Some((job, self.first_fit(size, 0)?))
    }
}

/// Orders one queue. It is asked once all that ends or arrives at an instant has done so.
pub(super) trait Scheduler {
    /// A job has begun to wait.
    fn join(&mut self, claim: &Claim);

    /// A job waits no more. Another queue may have started it.
    fn leave(&mut self, claim: &Claim);

    /// A waiting job to start now, and a VM that has room for it.
    fn pick(&mut self, view: View) -> Option<(JobId, u32)>;

    /// A job that it picked has started.
    fn started(&mut self, _stint: &Stint) {}

    /// Such a job has ended or been suspended.
    fn stopped(&mut self, _stint: &Stint, _now: Time) {}

    /// Jobs that it started and that are to wait again. It is asked when jobs wait and no queue can start any.
    fn suspend(&mut self, _view: View) -> Vec<JobId> {
        Vec::new()
    }

    /// A later time at which it wants to be asked again, if jobs still wait.
    fn alarm(&self) -> Option<Time> {
        None
    }
}

/// What makes the schedulers of a pool's queues.
#[derive(Clone)]
pub(super) struct Discipline {
    /// `None` for a user's.
    pub policy: Option<SchedulerPolicy>,
    own: Option<Own>,
    quantum: Option<Span>,
    pub preempt: Option<bool>,
    pub half_life: Option<Span>,
}

impl Discipline {
    /// That of the pool at `key`.
    pub fn new(world: &mut World, setup: &mut Setup, key: &Key, vms: &Vms) -> Discipline {
        use SchedulerPolicy::{EarliestDeadline, FairShare, Fcfs, Priority, RoundRobin};
        let (pool, key) = (key, key.at("scheduler"));
        let (Scheduling { policy, quantum, preempt, half_life }, policy_key) = match vms.scheduler.clone() {
            OrTable::Plain(policy) => (Scheduling { policy, ..Scheduling::default() }, key.clone()),
            OrTable::Table(settings) => (settings, key.at("policy")),
        };
        let (policy, own) = (policy.built_in(), policy.own(world, setup, &policy_key, Role::Scheduling));
        for (name, is_misplaced, owner) in [
            ("quantum", quantum.is_some() && policy != Some(RoundRobin), "\"round-robin\""),
            (
                "preempt",
                preempt.is_some() && !matches!(policy, Some(Priority | EarliestDeadline)),
                "\"priority\" or \"earliest-deadline\"",
            ),
            ("half_life", half_life.is_some() && policy != Some(FairShare), "\"fair-share\""),
        ] {
            if is_misplaced {
                setup.refuse(&key.at(name), format!("this applies only where `policy` is {owner}\nremove it"));
            }
        }
        match quantum {
            None if policy == Some(RoundRobin) => setup.refuse(
                &key,
                "round robin needs a `quantum`\nwrite scheduler = { policy = \"round-robin\", quantum = \"1s\" }",
            ),
            Some(quantum) if quantum.0 < SHORTEST_QUANTUM => setup.refuse(
                &key.at("quantum"),
                "this must be at least 1ms\nthe limit of ever shorter turns is sharing = \"time-shared\"",
            ),
            _ => {}
        }
        setup.lasting(&key.at("half_life"), half_life);
        if policy != Some(Fcfs) && vms.sharing == JobSharing::TimeShared && vms.gpus.is_none_or(|gpus| gpus.0 == 0.0) {
            let text = "jobs never wait on time-shared VMs without `gpus`, so there is nothing to order\nadd sharing = \"space-shared\"";
            setup.problems.push(Problem::new(&key, text).depending_on(pool.clone()));
        }
        Discipline { policy, own, quantum, preempt, half_life }
    }

    /// For the queue of the pool, or of the VM with that number.
    pub fn make(&self, vm: Option<u32>) -> Box<dyn Scheduler> {
        if let Some(ranker) = self.own.as_ref().and_then(|own| own.ranker(&format!("{vm:?}"))) {
            return Box::new(own::ByRanker::new(ranker));
        }
        let preempts = self.preempt.unwrap_or(true);
        let ranked = |rank, preempts| Box::new(ranked::Ranked::new(rank, preempts));
        match self.policy.unwrap_or_default() {
            SchedulerPolicy::Fcfs => ranked(|_| 0, false),
            SchedulerPolicy::ShortestFirst => ranked(|claim| claim.estimate.0.to_bits(), false),
            SchedulerPolicy::Priority => ranked(|claim| (!claim.priority).into(), preempts),
            SchedulerPolicy::EarliestDeadline => ranked(|claim| claim.deadline.as_nanos(), preempts),
            SchedulerPolicy::RoundRobin => Box::new(round_robin::RoundRobin::new(self.quantum.unwrap_or_default().0)),
            SchedulerPolicy::FairShare => {
                let half_life = self.half_life.map_or(Duration::DAY * USUAL_HALF_LIFE_IN_DAYS, |span| span.0);
                Box::new(fair_share::FairShare::new(half_life))
            }
            SchedulerPolicy::EasyBackfill => Box::<backfill::EasyBackfill>::default(),
        }
    }
}
