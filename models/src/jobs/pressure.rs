//! What scaling asks about the jobs of a pool.

use sim_core::stats::{CounterId, GaugeId, HistogramId};

use super::Batch;
use crate::compute::{PoolId, Vm};

/// What [`Pool::backlog`](super::pool::Pool::backlog) counts in.
pub(super) const PARTS_OF_A_VM: u64 = 1 << 30;

impl Batch {
    /// Has a pool's scaler told when jobs begin to wait for it, and when one of its VMs runs out of jobs.
    pub fn watch(&mut self, pool: PoolId) {
        (self.pools[pool].is_scaled, self.pools[pool].lists_lodgers) = (true, true);
    }

    /// For each set on a pool, the jobs that arrive and those that wait.
    pub fn probes_on(&self, pool: PoolId) -> impl Iterator<Item = (CounterId, GaugeId)> {
        let sets = self.pools[pool].sets.iter().map(|set| &self.sets[*set].probes);
        sets.map(|probes| (probes.outcomes.arrived, probes.waiting))
    }

    /// For each set on a pool that bursts, the latencies of the jobs that completed at home and elsewhere.
    pub fn latencies_by_share(&self, pool: PoolId) -> impl Iterator<Item = [HistogramId; 2]> {
        self.pools[pool].sets.iter().filter_map(|set| self.sets[*set].probes.by_share)
    }

    /// Whether some jobs are given to a pool's VMs as they come, and so never wait for the pool.
    pub fn are_dealt_on(&self, pool: PoolId) -> bool {
        self.pools[pool].sets.iter().any(|set| self.sets[*set].dealer.is_some())
    }

    /// Whether some jobs wait for the first of a pool's VMs that has room.
    pub fn have_queue_for(&self, pool: PoolId) -> bool {
        self.pools[pool].queue.is_some()
    }

    /// How many more of a pool's VMs it would take to start every job that waits for it.
    pub fn backlog(&self, pool: PoolId) -> f64 {
        let pool = &self.pools[pool];
        let dealers = pool.sets.iter().filter_map(|set| self.sets[*set].dealer.as_ref());
        let mut held = dealers.filter_map(|dealer| dealer.held.first());
        let is_awaited = held.any(|job| super::Size::of(&self.jobs[*job].row).fits_in(pool.size));
        (pool.backlog as f64 / PARTS_OF_A_VM as f64).max(is_awaited.into())
    }

    /// For the jobs on a pool at the start: how many come a second, and the reference cores that they would keep busy.
    /// Those of other sets that are there already count with all their cores, and their number comes third.
    pub fn first_load(&self, pool: PoolId) -> (f64, f64, usize) {
        let sets = &self.pools[pool].sets;
        let present = self
            .jobs
            .values()
            .filter(|job| sets.contains(&job.set) && self.sets[job.set].source.first_load().is_none());
        let (count, cores) =
            present.fold((0, 0.0), |(count, cores), job| (count + 1, cores + f64::from(job.row.cores)));
        let streams = sets.iter().filter_map(|set| self.sets[*set].source.first_load());
        streams.fold((0.0, cores, count), |sum, (rate, cores)| (sum.0 + rate, sum.1 + cores, count))
    }

    /// Whether a VM of a scaled pool has no job.
    pub fn is_idle(&self, vm: &Vm) -> bool {
        self.pools[vm.pool].machine(vm.number).is_none_or(|machine| machine.lodgers.is_empty())
    }

    /// Whether jobs may yet start at this instant.
    pub fn is_undecided(&self) -> bool {
        self.queues.is_undecided()
    }
}
