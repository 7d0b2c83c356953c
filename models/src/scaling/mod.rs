//! Pools that grow, shrink and burst by themselves, and spot VMs.
//!
//! A pool's `autoscaler` looks at the load now and then, and one of the `policies` picks a rung of its `ladder`. What
//! the pool cannot have at home, and what waiting jobs need, its `burst` rents elsewhere, out of a `purse`.

mod autoscaler;
mod build;
mod burst;
mod checks;
mod copies;
mod ladder;
mod load;
mod news;
pub(crate) mod policies;
mod purse;
mod report;
mod schedule;
mod settings;
mod spot;
#[cfg(test)]
mod tests;

use std::collections::HashMap;

use autoscaler::Autoscaler;
use burst::Burster;
pub(crate) use burst::{note_idle, rent};
pub(crate) use copies::prepare;
pub use settings::*;
use sim_core::{Duration, Id, IdVec, Time, Timer};

use crate::compute::{self, PoolId, VmId, VmState};
use crate::model::{Model, Signal};
use crate::monitor::{Cause, Report};
use crate::network::FlowId;
use crate::setup::Setup;
use crate::world::World;

#[derive(Default)]
pub(crate) struct Scalers {
    /// It is empty if no pool scales, bursts or has spot VMs.
    pools: IdVec<PoolId, Scaler>,
    /// Of those VMs about which there is something to remember.
    tenancies: HashMap<VmId, Tenancy>,
}

/// A pool that is burst into has only `spot`. The rest is its home's.
#[derive(Default)]
struct Scaler {
    autoscaler: Option<Box<Autoscaler>>,
    burster: Option<Box<Burster>>,
    spot: Option<Box<spot::Market>>,
    drain: Option<Duration>,
    /// A review at the end of this instant, and one at a later time when something may have become possible.
    review: Timer,
    alarm: Timer,
}

#[derive(Default)]
struct Tenancy {
    /// Since when it has been leaving, and when it is stopped if it has not gone by then.
    warned: Option<Time>,
    eviction: Timer,
    idle: Timer,
    lease: Option<purse::Lease>,
    copy: Option<FlowId>,
}

#[derive(Clone, Copy)]
pub(crate) enum Event {
    Look(PoolId),
    /// Larger VMs would have booted by now.
    Enlarge(PoolId),
    Review(PoolId),
    IdleOver(VmId),
    Renew(VmId),
    Evict(VmId),
    /// These two have the VM's `life`.
    Notice(VmId, u32),
    CopyData(VmId, u32),
    DataCopied(VmId),
    /// These two name the pool that is burst into.
    CopyImage(PoolId),
    ImageCopied(PoolId),
    /// With the position of the reclaim.
    Reclaim(PoolId, u32),
    Restock(PoolId),
}

impl Scalers {
    /// How long a VM has known that it is to stop.
    pub fn notice_given(&self, vm: VmId, now: Time) -> Duration {
        self.tenancies.get(&vm).and_then(|tenancy| tenancy.warned).map_or(Duration::ZERO, |warned| now - warned)
    }

    fn tenancy(&mut self, vm: VmId) -> &mut Tenancy {
        self.tenancies.entry(vm).or_default()
    }
}

/// Has a pool, or the one that bursts into it, see whether it has the right VMs when this instant ends.
pub(crate) fn review_soon(world: &mut World, pool: PoolId) {
    let home = world.compute.pools[pool].origin;
    let scaler = world.scaling.pools.get_mut(home.index());
    if let Some(scaler) = scaler.filter(|scaler| scaler.autoscaler.is_some() || scaler.burster.is_some()) {
        world.kernel.queue.set(&mut scaler.review, world.kernel.queue.now(), Event::Review(home));
    }
}

/// Has a pool reviewed at `at`, unless it will be sooner.
fn review_at(world: &mut World, home: PoolId, at: Time) {
    let (alarm, queue) = (&mut world.scaling.pools[home].alarm, &mut world.kernel.queue);
    if at < queue.due(alarm).unwrap_or(Time::NEVER) {
        queue.set(alarm, at, Event::Review(home));
    }
}

fn review(world: &mut World, home: PoolId) {
    if world.jobs.is_undecided() {
        review_soon(world, home);
    } else if world.compute.pools[home].is_open {
        autoscaler::wake(world, home);
        burst::review(world, home);
    }
}

/// Stops a VM that is leaving at `at`, unless it is to stop sooner.
fn evict_at(world: &mut World, vm: VmId, at: Time) {
    if world.compute.vms[vm].state == VmState::Leaving {
        let (tenancy, queue) = (world.scaling.tenancy(vm), &mut world.kernel.queue);
        tenancy.warned.get_or_insert(queue.now());
        if at < queue.due(&tenancy.eviction).unwrap_or(Time::NEVER) {
            queue.set(&mut tenancy.eviction, at, Event::Evict(vm));
        }
    }
}

fn forget(world: &mut World, vm: VmId) {
    let Some(mut tenancy) = world.scaling.tenancies.remove(&vm) else { return };
    world.kernel.queue.cancel(&mut tenancy.eviction);
    world.kernel.queue.cancel(&mut tenancy.idle);
    tenancy.lease.into_iter().for_each(|lease| purse::settle(world, vm, lease));
    tenancy.copy.inspect(|flow| crate::network::cancel(world, *flow));
}

impl Model for Scalers {
    type Event = Event;

    fn build(world: &mut World, setup: &mut Setup) {
        build::build(world, setup);
        report::declare(world);
    }

    fn start(world: &mut World) {
        autoscaler::start(world);
        world.scaling.pools.ids().for_each(|pool| spot::start(world, pool));
    }

    #[inline(never)]
    fn handle(world: &mut World, event: Event) {
        match event {
            Event::Look(home) => autoscaler::look(world, home),
            Event::Enlarge(home) => autoscaler::take_size(world, home),
            Event::Review(home) => review(world, home),
            Event::IdleOver(vm) => burst::end_idling(world, vm),
            Event::Renew(vm) => purse::renew(world, vm),
            Event::Evict(vm) => compute::crash(world, vm, Cause::Reclaimed),
            Event::Notice(vm, life) => spot::expire(world, vm, life),
            Event::CopyData(vm, life) => copies::retry_data(world, vm, life),
            Event::DataCopied(vm) => copies::data_copied(world, vm),
            Event::CopyImage(pool) => copies::retry_image(world, pool),
            Event::ImageCopied(pool) => copies::image_copied(world, pool),
            Event::Reclaim(pool, position) => spot::reclaim(world, pool, position as usize),
            Event::Restock(pool) => spot::set_sold_out(world, pool, false),
        }
    }

    #[inline]
    fn hear(world: &mut World, signal: Signal) {
        let (Signal::VmReady(vm) | Signal::VmLeaving(vm) | Signal::VmStopped(vm)) = signal else { return };
        if world.scaling.pools.is_empty() {
            return;
        }
        let (pool, now) = (world.compute.vms[vm].pool, world.kernel.now());
        let home = world.compute.pools[pool].origin;
        match signal {
            Signal::VmReady(_) => {
                spot::welcome(world, vm);
                autoscaler::welcome(world, home);
                note_idle(world, vm);
            }
            Signal::VmLeaving(_) => {
                world.scaling.pools[home].drain.inspect(|drain| evict_at(world, vm, now + *drain));
            }
            _ => forget(world, vm),
        }
        burst::count_vms(world, home);
        review_soon(world, home);
    }

    fn report(world: &World, report: &mut Report) {
        report::report(world, report);
    }
}

pub(crate) fn told(world: &mut World, event: Event, _: Option<crate::monitor::Cause>) {
    Scalers::handle(world, event);
}
