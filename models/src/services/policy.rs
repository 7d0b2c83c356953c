//! From the settings of retries, hedging, breakers and deadlines to a policy for attempts.

use results::Unit;
use sim_core::stats::{CounterId, Formula, Stats};
use sim_core::{Duration, Stream};

use super::program::Branch;
use super::{Breaker, Hedge, Retry, ServiceId, Target, breaker};
use crate::Key;
use crate::language::Span;
use crate::monitor::Declarations;
use crate::setup::Setup;
use crate::world::World;

const MOST_ATTEMPTS: u32 = 100;

/// How a caller goes about one call or step.
pub(super) struct Policy {
    pub branch: Branch,
    /// Of each attempt, and of them all.
    pub timeout: Option<Duration>,
    pub deadline: Option<Duration>,
    pub retry: Option<Retrying>,
    /// How long to wait before each further copy, and how many there may be.
    pub hedge: Option<(Duration, u32)>,
    pub breaker: Option<breaker::Rules>,
    /// The service that the caller has a limited number of connections to, and that number.
    pub connections: Option<(ServiceId, u32)>,
    pub efforts: Efforts,
}

pub(super) struct Retrying {
    pub attempts: u32,
    /// In nanoseconds.
    backoff: f64,
    multiplier: f64,
    max_backoff: f64,
    jitter: f64,
    pub budget: Option<f64>,
    stream: Stream,
}

impl Retrying {
    /// The wait after `made` attempts.
    pub fn backoff(&mut self, made: u32) -> Duration {
        let longest = (self.backoff * self.multiplier.powi(made as i32 - 1)).min(self.max_backoff);
        Duration::from_nanos_f64(longest * (1.0 - self.jitter * self.stream.unit()))
    }
}

/// Counts what the policies of one service or traffic do.
#[derive(Clone, Copy)]
pub(crate) struct Efforts {
    pub retries: CounterId,
    pub hedges: CounterId,
    pub openings: CounterId,
}

impl Efforts {
    pub fn new(stats: &mut Stats) -> Efforts {
        Efforts { retries: stats.counter(), hedges: stats.counter(), openings: stats.counter() }
    }

    pub fn declare(&self, metrics: &mut Declarations) {
        let count = |counter| Formula::Count(vec![counter]);
        metrics
            .whole("retries", Unit::Count, count(self.retries), "The attempts that it made after one had failed.")
            .whole("hedges", Unit::Count, count(self.hedges), "The copies that it sent of slow attempts.")
            .whole("breaker_openings", Unit::Count, count(self.openings), "How often one of its breakers opened.");
    }
}

/// What a step or some traffic says of how it is attempted.
#[derive(Clone, Copy)]
pub(crate) struct Persistence<'a> {
    pub timeout: Option<Duration>,
    pub deadline: Option<Span>,
    pub retry: Option<&'a Retry>,
    pub hedge: Option<&'a Hedge>,
    pub breaker: Option<&'a Breaker>,
}

impl Persistence<'_> {
    /// Whether it says more than how long to wait.
    pub fn needs_policy(&self) -> bool {
        self.deadline.is_some() || self.retry.is_some() || self.hedge.is_some() || self.breaker.is_some()
    }

    /// Wraps a call of the table at `key`.
    pub fn guard(self, world: &mut World, setup: &mut Setup, key: &Key, target: Target, efforts: Efforts) -> Target {
        self.guard_branch(world, setup, key, Branch::Call(target), efforts)
    }

    pub(super) fn guard_branch(
        self,
        world: &mut World,
        setup: &mut Setup,
        key: &Key,
        branch: Branch,
        efforts: Efforts,
    ) -> Target {
        let retry = self.retry.map(|retry| {
            let key = key.at("retry");
            let multiplier = retry.multiplier.map_or(2.0, |multiplier| multiplier.0);
            if multiplier < 1.0 {
                setup.refuse(&key.at("multiplier"), "this must be at least \"1x\"");
            }
            let name = match branch {
                Branch::Call(target) => world.services.callee(target).map_or("", |id| world.services.name_of(id)),
                _ => "",
            };
            Retrying {
                attempts: setup.within(&key.at("attempts"), retry.attempts.unwrap_or(3), 1, MOST_ATTEMPTS),
                backoff: retry.backoff.map_or(1e8, |backoff| backoff.0.as_nanos_f64()),
                multiplier,
                max_backoff: retry.max_backoff.map_or(f64::MAX, |longest| longest.0.as_nanos_f64()),
                jitter: retry.jitter.map_or(1.0, |jitter| jitter.0),
                budget: retry.budget.map(|budget| budget.0),
                stream: world.run.seed().stream(&key.at(name).to_string()),
            }
        });
        let hedge = self.hedge.map(|hedge| {
            (hedge.after.0, setup.within(&key.at("hedge").at("copies"), hedge.copies.unwrap_or(1), 1, MOST_ATTEMPTS))
        });
        let breaker = self.breaker.map(|breaker| {
            let key = key.at("breaker");
            breaker::Rules {
                error_rate: breaker.error_rate.map_or(0.5, |share| share.0),
                window: setup.within(&key.at("of_last"), breaker.of_last.unwrap_or(20), 1, 100_000),
                open_for: setup.lasting(&key.at("open_for"), breaker.open_for).unwrap_or(Duration::SECOND * 5),
            }
        });
        let deadline = setup.lasting(&key.at("deadline"), self.deadline);
        let policy =
            Policy { timeout: self.timeout, deadline, retry, hedge, breaker, ..Policy::plain(branch, efforts) };
        Target::Guarded(world.services.policies.push(policy))
    }
}

impl Policy {
    /// One attempt, however long it takes.
    pub fn plain(branch: Branch, efforts: Efforts) -> Policy {
        Policy {
            branch,
            timeout: None,
            deadline: None,
            retry: None,
            hedge: None,
            breaker: None,
            connections: None,
            efforts,
        }
    }
}
