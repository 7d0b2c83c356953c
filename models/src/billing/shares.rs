//! Dividing the bill among the work that caused it.

use indexmap::IndexMap;
use sim_core::stats::{FigureId, Formula, Stats};
use sim_core::{Id, IdVec, id};

use super::exact::to_float;
use super::{Ledger, Line, LineId};
use crate::compute::PoolId;

id! {
    /// A source of work, such as one kind of request, on whose behalf machines are used.
    pub(crate) PayerId
}

/// What one payer asked of one pool.
#[derive(Clone, Copy, Default)]
pub(crate) struct Use {
    /// Nanoseconds of the reference core.
    pub work: f64,
    pub visits: u64,
}

impl std::ops::AddAssign for Use {
    #[inline(always)]
    fn add_assign(&mut self, more: Use) {
        (self.work, self.visits) = (self.work + more.work, self.visits + more.visits);
    }
}

struct Payer {
    /// By pool.
    uses: Vec<Use>,
    cost: FigureId,
}

#[derive(Default)]
pub(super) struct Payers {
    /// Between them they do all the work.
    sources: IdVec<PayerId, Payer>,
    /// The same work again, by the path of the service that did it.
    services: IndexMap<String, Payer>,
}

impl Payer {
    #[inline]
    fn use_of(&mut self, pool: PoolId) -> &mut Use {
        if pool.index() >= self.uses.len() {
            self.uses.resize(pool.index() + 1, Use::default());
        }
        &mut self.uses[pool.index()]
    }
}

impl Payers {
    pub fn carry(&mut self, totals: &mut crate::sampling::Totals) {
        for (payer, own) in self.sources.iter_mut().chain(self.services.values_mut()).enumerate() {
            for (pool, Use { work, visits }) in own.uses.iter_mut().enumerate() {
                *work += totals.visit(("work", [payer, pool, 0]), *work) as f64;
                *visits += totals.visit(("visits", [payer, pool, 0]), *visits as f64) as u64;
            }
        }
    }
}

impl Ledger {
    pub fn add_payer(&mut self, stats: &mut Stats) -> PayerId {
        self.payers.sources.push(Payer { uses: Vec::new(), cost: stats.figure() })
    }

    /// The record of what a payer has asked of a pool, to add to.
    #[inline]
    pub fn use_of(&mut self, payer: PayerId, pool: PoolId) -> &mut Use {
        self.payers.sources[payer].use_of(pool)
    }

    /// Makes a payer bear a share of a line, by `weight` against the others' that do.
    #[inline]
    pub fn attribute(&mut self, line: LineId, payer: PayerId, weight: f64) {
        let bearers = &mut self.lines[line].bearers;
        bearers.resize(bearers.len().max(payer.index() + 1), 0.0);
        bearers[payer.index()] += weight;
    }

    /// Makes the work of some more pools bear a line's cost.
    pub fn add_pools(&mut self, line: LineId, pools: &[PoolId]) {
        let known = &mut self.lines[line].pools;
        for pool in pools {
            if !known.contains(pool) {
                known.push(*pool);
            }
        }
    }

    /// Some payers' share of the bill, once the run has ended.
    pub fn share_of(&self, payers: impl IntoIterator<Item = PayerId>) -> Formula {
        Formula::Sum(payers.into_iter().map(|payer| Formula::Latest(self.payers.sources[payer].cost)).collect())
    }

    /// A service's share of the bill, once the run has ended.
    pub fn add_service(&mut self, stats: &mut Stats, path: String) -> Formula {
        let cost = stats.figure();
        self.payers.services.insert(path, Payer { uses: Vec::new(), cost });
        Formula::Latest(cost)
    }

    /// The paths of the services.
    pub fn services(&self) -> impl Iterator<Item = &String> {
        self.payers.services.keys()
    }

    /// Adds to what a service has done on a pool.
    pub fn serve(&mut self, path: &str, pool: PoolId, more: Use) {
        let Some(used) = self.payers.services.get_mut(path).map(|service| service.use_of(pool)) else { return };
        *used += more;
    }

    fn all_payers(&self) -> impl Iterator<Item = &Payer> {
        self.payers.sources.iter().chain(self.payers.services.values())
    }

    /// For each pool, who used it, by position among all payers.
    pub(super) fn users(&self) -> Vec<Vec<(usize, Use)>> {
        let mut users: Vec<Vec<(usize, Use)>> = Vec::new();
        for (position, payer) in self.all_payers().enumerate() {
            users.resize(users.len().max(payer.uses.len()), Vec::new());
            let uses = users.iter_mut().zip(&payer.uses).filter(|(_, used)| used.visits > 0 || used.work > 0.0);
            uses.for_each(|(users, used)| users.push((position, *used)));
        }
        users
    }

    /// Divides a line among those who used its pools, idle time and all: by the work they asked for, or by their
    /// visits where there was no work. It gives the shares of the sources, and then those of the services.
    pub(super) fn divide(&self, line: &Line, users: &[Vec<(usize, Use)>]) -> [Vec<(usize, f64)>; 2] {
        let uses = || line.pools.iter().filter_map(|pool| users.get(pool.index())).flatten();
        let has_work = uses().any(|(_, used)| used.work > 0.0);
        let by_pools = uses().map(|(payer, used)| (*payer, if has_work { used.work } else { used.visits as f64 }));
        let (of_sources, of_services): (Vec<_>, Vec<_>) =
            by_pools.partition(|(payer, _)| *payer < self.payers.sources.len());
        let sum = |weights: &[(usize, f64)]| weights.iter().map(|(_, weight)| weight).sum::<f64>();
        let bearers: Vec<(usize, f64)> = line.bearers.iter().copied().enumerate().collect();
        // Services do not do all the work, since there are jobs too.
        let of_services = (&of_services, sum(&of_sources));
        let of_sources = if bearers.is_empty() { &of_sources } else { &bearers };
        [(of_sources, sum(of_sources)), of_services].map(|(weights, all)| {
            let weights = weights.iter().filter(|(_, weight)| *weight > 0.0 && all > 0.0);
            weights.map(|(payer, weight)| (*payer, weight / all)).collect()
        })
    }

    /// Gives each payer its share of every line.
    pub(super) fn apportion(&self, stats: &mut Stats) {
        let (users, mut shares) = (self.users(), vec![None; self.all_payers().count()]);
        for (line, cost) in self.lines.iter().filter_map(|line| Some((line, to_float(line.closed.cost()?)))) {
            for (payer, share) in self.divide(line, &users).into_iter().flatten() {
                *shares[payer].get_or_insert(0.0) += cost * share;
            }
        }
        self.all_payers().zip(shares).for_each(|(payer, share)| stats.publish(payer.cost, share));
    }
}
