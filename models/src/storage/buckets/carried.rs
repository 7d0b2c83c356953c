//! Adding the reads and writes of requests that were not simulated to buckets.

use sim_core::Id;
use sim_core::stats::{Formula, Statistic};

use super::inventory::{Lot, nanos};
use super::{BucketId, look_ahead, reserve};
use crate::sampling::Totals;
use crate::storage::Direction;
use crate::world::World;

/// The name of the totals that hold the bytes which requests have written to each bucket.
pub(crate) const WRITTEN_BYTES: &str = "written bytes";

pub(crate) fn carry(world: &mut World, totals: &mut Totals) {
    for (position, key) in world.storage.keys.iter_mut().enumerate() {
        totals.carry(("key calls", [position, 0, 0]), &mut key.calls);
    }
    for id in world.storage.buckets.ids() {
        let bucket = &mut world.storage.buckets[id];
        for (payer, count) in bucket.store.payers.iter_mut().enumerate() {
            *count += totals.visit(("bucket payer", [id.index(), payer, 0]), *count as f64) as u64;
        }
        bucket.bill.carry_reads(id, totals);
        carry_writes(world, id, totals);
    }
}

fn carry_writes(world: &mut World, id: BucketId, totals: &mut Totals) {
    let bucket = &mut world.storage.buckets[id];
    let Some(tally) = bucket.store.tallies[Direction::Write as usize] else { return };
    let count = totals.visit(("written objects", [id.index(), 0, 0]), bucket.requested_writes as f64) as u64;
    // Bytes wait for an object to hold them. Their counter is a probe, and is carried as such.
    let bytes = if count > 0 { totals.visit((WRITTEN_BYTES, [id.index(), 0, 0]), 0.0) as u64 } else { 0 };
    totals.read((WRITTEN_BYTES, [id.index(), 0, 0]), world.kernel.stats.total(tally.bytes) as f64);
    if count == 0 {
        return;
    }
    let size = (bytes + count / 2) / count;
    let lot = Lot::of(reserve(world, id, count, size), size);
    let bucket = &mut world.storage.buckets[id];
    bucket.inventory.write(nanos(world.kernel.now().elapsed()), lot, bucket.inventory.policy.class);
    bucket.requested_writes += u128::from(lot.count);
    // The network has carried their copies with the rest of what requests send.
    if bucket.provider.is_none() {
        bucket.copied += u128::from(lot.bytes);
    }
    look_ahead(world, id);
}

/// The share in use of each limit on the rate of a bucket's reads or writes.
pub(crate) fn request_limits(world: &World) -> Vec<Formula> {
    let limits = world.storage.buckets.iter().flat_map(|bucket| bucket.store.tallies.iter().zip(&bucket.limiters));
    let usages = limits.filter_map(|(tally, limiter)| {
        let served = Formula::Samples(vec![tally.as_ref()?.latency], Statistic::Count).per_second();
        Some(served.per(Formula::Constant(limiter.as_ref()?.least)))
    });
    usages.collect()
}
