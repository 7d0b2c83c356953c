//! The `jobs` tables, and the `scheduler` of a pool.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::demand::{Bursts, Daily, Profile, Spacing};
use crate::inputs::JobTrace;
use crate::language::{Amount, Factor, Names, Number, OrList, OrTable, Rate, Span, Work};
use crate::policies::Choice;
use crate::storage::Access;

/// One amount for all jobs, or a list with a value for each.
pub type PerJob<Q> = OrList<Amount<Q>, Q>;

/// A set of batch jobs, CloudSim's cloudlets: listed, generated, or read from a `trace`. Each runs on one VM.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Jobs {
    /// The pool or pools that they run on.
    pub on: Names,
    /// How a VM is chosen for each job when it is submitted. Default: if the pools are all space-shared, jobs wait in
    /// one queue for the first VM with room; otherwise `"round-robin"`.
    pub assign: Option<OrTable<Choice<AssignPolicy>, Assignment>>,
    /// The work of each of a job's cores.
    pub length: Option<PerJob<Work>>,
    /// How many cores a job needs. A job that needs more than any VM has is rejected. Default: 1.
    pub cores: Option<PerJob<Number>>,
    /// How many GPUs a job needs: a whole number, or a share of one, such as 0.25. Default: a trace's own, or none.
    pub gpus: Option<PerJob<Number>>,
    /// A whole number. The `"priority"` scheduler starts the highest first. Default: a trace's own, or 0.
    pub priority: Option<PerJob<Number>>,
    /// How long after its submission a job should have ended. A late job runs on. Default: a trace's own, or none.
    pub deadline: Option<PerJob<Span>>,
    /// What policies believe a job's `length` to be. Default: a trace's own, or the true length.
    pub estimate: Option<PerJob<Work>>,
    /// The `estimate` as a multiple of the true length.
    pub estimate_factor: Option<PerJob<Factor>>,
    /// The claim of each of the set's users under the `"fair-share"` scheduler, relative to others. Default: 1.
    pub weight: Option<Number>,
    /// What each job reads before it computes. It holds its cores meanwhile, and reads again after losing its VM.
    pub read: Option<Access>,
    /// What each job writes after it has computed.
    pub write: Option<Access>,
    /// How often a job is tried again after it has lost its VM, or a read or a write has failed. The count begins anew
    /// whenever it has saved more work. Default: 100.
    pub max_retries: Option<u32>,
    /// After how much work a job saves what it has done, or a table. Default: one that loses its VM begins again.
    pub checkpoint: Option<OrTable<Work, Checkpoint>>,
    /// How many jobs there are. Shorter lists are repeated. Default: as many as are listed; with a `rate`, no limit;
    /// otherwise 1.
    pub count: Option<u64>,
    /// When each job is submitted, counted from `from`. Default: all at once.
    pub submit: Option<Vec<Span>>,
    /// How fast jobs are submitted.
    pub rate: Option<Profile<Rate>>,
    /// How jobs that come at a rate are spaced. Default: `"poisson"`.
    pub arrivals: Option<Spacing>,
    /// The shape of each day, as factors of the rate.
    pub daily: Option<Daily>,
    /// Seven factors of the rate, Monday first.
    pub weekly: Option<Vec<Factor>>,
    /// Random spells of a higher rate.
    pub bursts: Option<Bursts>,
    /// A file of jobs.
    pub trace: Option<OrTable<String, JobTrace>>,
    /// When submission starts. The times in a trace count from here. Default: at the start.
    pub from: Option<Span>,
    /// When submission stops. Default: at the end.
    pub until: Option<Span>,
}

/// How a job saves its work, so that it can resume on another VM. Times are on the reference core, like its `length`.
#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "checkpoint")]
pub struct Checkpoint {
    /// The work between two checkpoints. `checkpoint = "10min"` is short for a table with this key alone.
    pub every: Option<Work>,
    /// What saving takes. Default: nothing.
    pub save: Option<Work>,
    /// What resuming takes. Default: nothing.
    pub restore: Option<Work>,
    /// Whether it also saves just before a VM that has been given notice stops, if the notice is as long as `save`.
    /// Default: `false`.
    #[serde(default)]
    pub on_notice: bool,
}

/// How a VM is chosen for a job. On a space-shared VM, the job then waits for that VM alone.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "assignment")]
pub struct Assignment {
    /// The policy. `assign = "min-min"` is short for a table with this key alone.
    pub policy: Choice<AssignPolicy>,
    /// Gathers jobs, and assigns them at each multiple of this time. Default: they are assigned as they come, and a
    /// batch is the jobs of one instant.
    pub every: Option<Span>,
}

/// A way to choose a VM for a job.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum AssignPolicy {
    /// The next VM that is large enough.
    RoundRobin,
    /// Any VM that is large enough, with equal chances.
    Random,
    /// The VM whose unfinished jobs are the least work for its capacity.
    LeastLoaded,
    /// The VM on which the job would end first.
    EarliestFinish,
    /// Of a batch, the job that could end first gets its best VM, and so on.
    MinMin,
    /// Of a batch, the job whose earliest end is latest gets its best VM, and so on.
    MaxMin,
    /// Of a batch, the job that would lose most on its second-best VM gets its best, and so on.
    Sufferage,
}

/// The order in which waiting jobs start: the name of a policy, or a table.
pub type Scheduler = OrTable<Choice<SchedulerPolicy>, Scheduling>;

impl Default for Scheduler {
    fn default() -> Self {
        OrTable::Plain(Choice::default())
    }
}

/// The order in which the jobs that wait for a pool, or for one of its VMs, start.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "scheduler")]
pub struct Scheduling {
    /// The policy. `scheduler = "fair-share"` is short for a table with this key alone.
    pub policy: Choice<SchedulerPolicy>,
    /// For `"round-robin"`, which needs it: how long a job's turn lasts. At least `"1ms"`.
    pub quantum: Option<Span>,
    /// For `"priority"` and `"earliest-deadline"`: whether a job suspends less urgent ones to make room.
    /// Default: `true`.
    pub preempt: Option<bool>,
    /// For `"fair-share"`: the time after which past use counts half. Default: `"7d"`.
    pub half_life: Option<Span>,
}

/// A way to order waiting jobs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum SchedulerPolicy {
    /// First come, first served. No job overtakes, even where it would fit.
    #[default]
    Fcfs,
    /// The job with the least estimate. Running jobs are left alone.
    ShortestFirst,
    /// Jobs take turns. One whose `quantum` is over while others wait goes to the back.
    RoundRobin,
    /// The job with the highest `priority`.
    Priority,
    /// The job whose deadline comes first.
    EarliestDeadline,
    /// The oldest job of the user who has had the least core time for their `weight`.
    FairShare,
    /// First come, first served, but a job may overtake if, by the estimates, it does not delay the first in the queue.
    EasyBackfill,
}
