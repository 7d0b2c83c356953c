//! What is copied from home before a burst's VMs can work: an image for each site, and data for each VM.

use results::Tone;
use sim_core::Duration;

use super::{Event, burst, review_soon};
use crate::compute::{self, PoolId, Spot, VmId, VmState};
use crate::network::{self, FlowId};
use crate::world::{Waiter, World};

/// How long a copy that finds no route waits before it tries again.
const PAUSE: Duration = Duration::MINUTE;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Image {
    /// With its bytes.
    Missing(f64),
    Copying(f64),
    There,
}

/// Where a pool keeps things that belong to none of its VMs.
fn store_of(world: &World, pool: PoolId) -> Spot {
    let pool = &world.compute.pools[pool];
    Spot { site: pool.home(), zone: pool.zones[0] as u32, host: None, vm: None }
}

/// Sends bytes from the home of a pool that is burst into, and has `done` follow. If there is no route, `retry` does.
fn copy(world: &mut World, pool: PoolId, to: Spot, bytes: f64, [done, retry]: [Event; 2]) -> Option<FlowId> {
    let from = store_of(world, world.compute.pools[pool].origin);
    let flow = network::transfer(world, from, to, bytes, None, Waiter::Scalers(done));
    if flow.is_none() {
        compute::schedule_endless(world, world.kernel.now() + PAUSE, retry);
    }
    flow
}

/// Whether the site of a pool that is burst into has its image. If not, that is sent for.
pub(super) fn has_image(world: &mut World, pool: PoolId) -> bool {
    let image = burst::site_of(world, pool).image;
    if let Image::Missing(bytes) = image {
        set_image(world, pool, Image::Copying(bytes));
        copy_image(world, pool);
    }
    image == Image::There
}

/// Spot VMs and others at one site share an image.
pub(super) fn set_image(world: &mut World, pool: PoolId, image: Image) {
    for other in world.compute.pools[world.compute.pools[pool].origin].bursts.clone() {
        if world.compute.pools[other].site == world.compute.pools[pool].site {
            burst::site_of(world, other).image = image;
        }
    }
}

fn copy_image(world: &mut World, pool: PoolId) {
    if let Image::Copying(bytes) = burst::site_of(world, pool).image {
        copy(world, pool, store_of(world, pool), bytes, [Event::ImageCopied(pool), Event::CopyImage(pool)]);
    }
}

pub(super) fn retry_image(world: &mut World, pool: PoolId) {
    copy_image(world, pool);
    compute::goes_on(world);
}

pub(super) fn image_copied(world: &mut World, pool: PoolId) {
    let home = world.compute.pools[pool].origin;
    set_image(world, pool, Image::There);
    let text = format!("The image of {} reached {}.", world.compute.pools[home].path, world.compute.site_of(pool).path);
    world.monitor.notice(Some(world.kernel.now()), Tone::Neutral, text);
    review_soon(world, home);
}

/// Fetches the data of a VM that has booted, and then has it take work.
pub(crate) fn prepare(world: &mut World, vm: VmId) {
    let compute::Vm { pool, life, .. } = world.compute.vms[vm];
    let burster = &world.scaling.pools[world.compute.pools[pool].origin].burster;
    let (bytes, to) = (burster.as_ref().map_or(0.0, |burster| burster.data), world.compute.spot_of(vm));
    world.scaling.tenancy(vm).copy = copy(world, pool, to, bytes, [Event::DataCopied(vm), Event::CopyData(vm, life)]);
}

pub(super) fn retry_data(world: &mut World, vm: VmId, life: u32) {
    if world.compute.vms[vm].life == life && world.compute.vms[vm].state == VmState::Booting {
        prepare(world, vm);
    }
    compute::goes_on(world);
}

pub(super) fn data_copied(world: &mut World, vm: VmId) {
    world.scaling.tenancy(vm).copy = None;
    compute::become_ready(world, vm);
}
