//! The ways to choose among hosts.

use sim_core::Stream;

use super::{Request, Search, Standing};
use crate::compute::Placement;

/// Chooses a host for a VM. Each zone has its own.
pub trait Placer {
    /// How good a host is for `vm`. Lower is better. It is enough to implement this, or else [`place`](Self::place).
    fn score(&mut self, _host: &Standing, _vm: &Request) -> f64 {
        0.0
    }

    /// The position of a host that the search admits, or `None` to leave the VM without one.
    fn place(&mut self, search: &Search) -> Option<usize> {
        search.best(|host| self.score(host, &search.vm))
    }
}

pub struct FirstFit;

impl Placer for FirstFit {
    fn place(&mut self, search: &Search) -> Option<usize> {
        search.first_from(0)
    }
}

/// Goes round the hosts, starting `step` after the last choice.
struct Rotation {
    next: usize,
    step: usize,
}

impl Placer for Rotation {
    fn place(&mut self, search: &Search) -> Option<usize> {
        let found = search.first_from(self.next).or_else(|| search.first_from(0))?;
        self.next = found + self.step;
        Some(found)
    }
}

struct Random(Stream);

impl Placer for Random {
    fn score(&mut self, _: &Standing, _: &Request) -> f64 {
        self.0.unit()
    }

    fn place(&mut self, search: &Search) -> Option<usize> {
        const GUESSES: usize = 200;
        let first = search.first_from(0)?;
        let mut guesses = (0..GUESSES).map(|_| first + self.0.below(search.hosts() - first));
        guesses.find(|position| search.admits(*position)).or_else(|| {
            // Where guessing fails, few hosts have room.
            let all: Vec<usize> = std::iter::successors(Some(first), |last| search.first_from(last + 1)).collect();
            Some(all[self.0.below(all.len())])
        })
    }
}

/// Scores by a function of the shares of a host's CPU and memory that are taken, and that the VM would take.
struct Packing(fn([f64; 2], [f64; 2]) -> f64);

impl Placer for Packing {
    fn score(&mut self, host: &Standing, vm: &Request) -> f64 {
        let stock = &host.group.stock;
        let shares =
            |claim: super::Claim| [claim.cpu as f64 / stock.cpu() as f64, claim.memory as f64 / stock.memory as f64];
        self.0(shares(host.taken), shares(stock.claim_of(&vm.shape)))
    }
}

struct PowerAware {
    /// The share of its CPU beyond which a host counts as overloaded.
    limit: f64,
}

impl Placer for PowerAware {
    #[inline]
    fn score(&mut self, host: &Standing, vm: &Request) -> f64 {
        /// More watts than any host draws.
        const LAST_RESORT: f64 = 1e9;
        let Some(power) = &host.group.power else { return 0.0 };
        let load = host.load + vm.load_on(host.group);
        let usage = load / host.group.guest_capacity;
        if usage > self.limit && host.taken.cpu > 0 {
            return LAST_RESORT * (1.0 + usage);
        }
        let before = if host.is_on { power.watts(host.load, 0.0) } else { power.standby };
        // To the microwatt, so that hosts on the same straight part of a curve tie.
        ((power.watts(load, 0.0) - before) * 1e6 + 0.5) as i64 as f64 * 1e-6
    }
}

impl Placement {
    pub(in crate::compute) fn placer(self, stream: Stream, overload: f64) -> Box<dyn Placer> {
        match self {
            Placement::FirstFit => Box::new(FirstFit),
            Placement::NextFit => Box::new(Rotation { next: 0, step: 0 }),
            Placement::RoundRobin => Box::new(Rotation { next: 0, step: 1 }),
            Placement::Random => Box::new(Random(stream)),
            Placement::BestFit => Box::new(Packing(|taken, vm| -(taken[0] + vm[0] + taken[1] + vm[1]))),
            Placement::WorstFit => Box::new(Packing(|taken, vm| taken[0] + vm[0] + taken[1] + vm[1])),
            Placement::DotProduct => Box::new(Packing(|taken, vm| vm[0] * (taken[0] - 1.0) + vm[1] * (taken[1] - 1.0))),
            Placement::PowerAware => Box::new(PowerAware { limit: overload }),
        }
    }

    /// Whether it compares hosts, and so needs them sorted into classes.
    pub(in crate::compute) fn compares(self) -> bool {
        matches!(self, Placement::BestFit | Placement::WorstFit | Placement::DotProduct | Placement::PowerAware)
    }
}
