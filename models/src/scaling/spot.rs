//! Spot VMs, which are taken back with notice.

use results::{Tone, count_of};
use sim_core::{Duration, Stream};

use super::{Event, Reclaim, evict_at};
use crate::compute::{self, PoolId, VmId, VmState};
use crate::language::Draw;
use crate::monitor::Cause;
use crate::world::World;

/// The terms of a pool's spot VMs.
pub(super) struct Market {
    pub lifetime: Option<Draw>,
    pub notice: Duration,
    pub reclaims: Vec<Reclaim>,
    /// Chooses among the VMs.
    pub stream: Stream,
}

pub(super) fn start(world: &mut World, pool: PoolId) {
    let reclaims = world.scaling.pools[pool].spot.iter().flat_map(|market| &market.reclaims);
    for (at, position) in reclaims.map(|reclaim| reclaim.from.time()).zip(0..).collect::<Vec<_>>() {
        crate::sampling::expect_fault(world, at);
        world.kernel.queue.schedule(at, Event::Reclaim(pool, position));
    }
}

/// Settles when a VM that has become ready will be given notice.
pub(super) fn welcome(world: &mut World, vm: VmId) {
    let compute::Vm { pool, life, .. } = world.compute.vms[vm];
    if let Some(lifetime) = world.scaling.pools[pool].spot.as_mut().and_then(|market| market.lifetime.as_mut()) {
        let at = world.kernel.now() + lifetime.duration();
        crate::sampling::expect_fault(world, at);
        compute::schedule_endless(world, at, Event::Notice(vm, life));
    }
}

pub(super) fn expire(world: &mut World, vm: VmId, life: u32) {
    if compute::goes_on(world) && world.compute.vms[vm].life == life {
        give_notice(world, vm);
    }
}

fn give_notice(world: &mut World, id: VmId) {
    let compute::Vm { pool, state, life, is_preempted, .. } = world.compute.vms[id];
    let Some(market) = world.scaling.pools[pool].spot.as_ref().filter(|_| state != VmState::Stopped && !is_preempted)
    else {
        return;
    };
    let (notice, now) = (market.notice, world.kernel.now());
    world.compute.vms[id].is_preempted = true;
    world.kernel.stats.count(world.compute.pools[pool].probes.reclaimed, 1);
    if notice == Duration::ZERO {
        compute::crash(world, id, Cause::Reclaimed);
    } else {
        compute::retire(world, id);
    }
    // One that was idle has stopped, and a VM that waited for its quota may have its id already.
    if world.compute.vms[id].life == life {
        evict_at(world, id, now + notice);
    }
    compute::restart(world, id);
}

pub(super) fn reclaim(world: &mut World, pool: PoolId, position: usize) {
    let (mut vms, now) = (world.compute.alive(pool).collect::<Vec<VmId>>(), world.kernel.now());
    let Some(market) = &mut world.scaling.pools[pool].spot else { return };
    let Reclaim { until, share, .. } = market.reclaims[position];
    let count = (vms.len() as f64 * share.map_or(1.0, |share| share.0)).round() as usize;
    let chosen: Vec<VmId> = (0..count).map(|_| vms.swap_remove(market.stream.below(vms.len()))).collect();
    if let Some(until) = until {
        world.kernel.queue.schedule(until.time(), Event::Restock(pool));
        set_sold_out(world, pool, true);
    }
    if count > 0 {
        let text =
            format!("{} was given notice on {}.", world.compute.pools[pool].path, count_of(count as u64, "spot VM"));
        world.monitor.notice(Some(now), Tone::Warning, text);
    }
    chosen.into_iter().for_each(|vm| give_notice(world, vm));
}

pub(super) fn set_sold_out(world: &mut World, pool: PoolId, is_sold_out: bool) {
    compute::bar(world, pool, &world.compute.pools[pool].zones.clone(), is_sold_out);
}
