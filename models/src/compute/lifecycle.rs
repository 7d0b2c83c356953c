//! The life of one VM: placed, booted, changed, let go or lost, and stopped.

use sim_core::{Duration, GroupSpec, Id, Time};

use super::cpu::Meter;
use super::{Event, HostId, PoolId, SiteId, Vm, VmId, VmState, cpu, credits, hosts, load, migration, news, supply};
use crate::model::Signal;
use crate::monitor::Cause;
use crate::world::World;
use crate::{quotas, storage};

/// Offers a datacenter's room to the VMs that wait for some.
pub(super) fn use_freed_room(world: &mut World, site: SiteId) {
    let Some(hardware) = world.compute.hardware.get_mut(site.index()) else { return };
    hardware.epoch += 1;
    hardware
        .waiting
        .retain(|waiting| world.compute.pools[*waiting].unplaced > 0 || world.compute.pools[*waiting].awaits_room);
    hardware.waiting.clone().into_iter().for_each(|waiting| supply::fill(world, waiting));
    migration::settle_soon(world, site, []);
}

/// Starts a VM that was `asked` for then, in a zone and perhaps on a host.
pub(super) fn launch(
    world: &mut World,
    pool_id: PoolId,
    (zone, host): (u32, Option<HostId>),
    asked: Time,
    boots: bool,
) -> VmId {
    news::placed(world, pool_id, zone, host);
    let now = world.kernel.now();
    let is_metered = world.compute.hardware_of(pool_id).is_some_and(|hardware| hardware.is_metered);
    let pool = &mut world.compute.pools[pool_id];
    let (flavor, boot) = (pool.flavors[pool.flavor as usize], if boots { pool.boot } else { Duration::ZERO });
    let credits = pool.allowance.as_ref().map(|allowance| allowance.open_account(now));
    let vm = Vm {
        pool: pool_id,
        number: pool.vacant.pop_first().unwrap_or(pool.members.len() as u32),
        life: 0,
        since: now,
        is_preempted: false,
        speed: 1.0,
        cpu: world.sharing.add_group(GroupSpec { gauge: Some(pool.probes.used), ..GroupSpec::root(0.0) }),
        state: VmState::Booting,
        holds: 0,
        zone,
        host,
        gpu: 0,
        flavor: pool.flavor,
        raw_speed: 1.0,
        load: 0.0,
        bookmark: 0,
        awaits_load: false,
        capacity: 0,
        expected: 0,
        meter: (is_metered || credits.is_some()).then(|| Box::new(Meter::new(now, credits))),
        moving: None,
    };
    pool.alive += 1;
    pool.booting += 1;
    world.kernel.stats.count(pool.probes.started, 1);
    world.kernel.stats.record(pool.probes.placement_wait, now - asked);
    flavor.line.inspect(|line| world.ledger.start_rental(*line, now));
    let id = enroll(world, vm);
    let mut ready = now;
    if let Some(host) = host {
        world.compute.vms[id].gpu = hosts::occupy(world, host, id, flavor.shape);
        ready = ready.max(world.compute.hosts[host].settled_at);
    }
    cpu::attach(world, id);
    load::follow(world, id);
    storage::equip(world, id);
    if ready + boot == now && !(boots && world.compute.pools[pool_id].is_prepared_by_others) {
        become_ready(world, id);
    } else {
        cpu::tune(world, id);
        world.kernel.queue.schedule(ready + boot, Event::Booted(id, world.compute.vms[id].life));
    }
    id
}

/// Gives a new VM its id: that of the last with its number, if nothing holds that, so that memory follows the most VMs
/// that there have been at once.
fn enroll(world: &mut World, mut vm: Vm) -> VmId {
    let super::Compute { vms, pools, .. } = &mut world.compute;
    let (members, number) = (&mut pools[vm.pool].members, vm.number as usize);
    let Some(&last) = members.get(number) else {
        members.push(vms.push(vm));
        return members[number];
    };
    if let Some((new, old)) = vm.meter.as_mut().zip(vms[last].meter.as_mut()) {
        new.energy.kilowatt_hours = std::mem::take(&mut old.energy.kilowatt_hours);
    }
    if vms[last].holds > 0 {
        members[number] = vms.push(vm);
    } else {
        vms[last] = Vm { life: vms[last].life.wrapping_add(1), awaits_load: vms[last].awaits_load, ..vm };
    }
    members[number]
}

/// Lets a later VM have a number, once the VM that has it has stopped and is not to be restarted.
pub(super) fn offer_number(world: &mut World, id: PoolId, number: u32) {
    let pool = &mut world.compute.pools[id];
    if world.compute.vms[pool.members[number as usize]].state == VmState::Stopped && !pool.down.contains(&number) {
        pool.vacant.insert(number);
    }
}

pub(super) fn booted(world: &mut World, id: VmId) {
    let vm = &world.compute.vms[id];
    if vm.state == VmState::Booting && world.compute.pools[vm.pool].is_prepared_by_others {
        crate::scaling::prepare(world, id);
    } else {
        become_ready(world, id);
    }
}

/// Has a VM take work, if it is still booting.
pub(crate) fn become_ready(world: &mut World, id: VmId) {
    let (vm, now) = (&mut world.compute.vms[id], world.kernel.now());
    if vm.state != VmState::Booting {
        return;
    }
    vm.state = VmState::Running;
    let pool = &mut world.compute.pools[vm.pool];
    pool.booting -= 1;
    world.kernel.stats.add(pool.probes.running, now, 1);
    let traced = pool.replay.as_ref().and_then(|replay| replay.lifetime(vm.number));
    if let Some(lifetime) = traced.or_else(|| Some(pool.lifetime.as_mut()?.duration())) {
        world.kernel.queue.schedule(now + lifetime, Event::Expired(id, vm.life));
    }
    cpu::tune(world, id);
    world.signal(Signal::VmReady(id));
}

/// Makes a VM one of another size, or puts it on another host, or both. It must have its room there.
pub(super) fn transform(world: &mut World, id: VmId, flavor: u32, host: Option<HostId>) {
    cpu::detach(world, id);
    news::resized(world, id, flavor);
    let (vm, now) = (&mut world.compute.vms[id], world.kernel.now());
    if flavor != vm.flavor {
        let [old, new] = [vm.flavor, flavor].map(|flavor| world.compute.pools[vm.pool].flavors[flavor as usize].line);
        old.inspect(|line| world.ledger.end_rental(*line, vm.since, now, false));
        new.inspect(|line| world.ledger.start_rental(*line, now));
        vm.since = now;
    }
    (vm.flavor, vm.host) = (flavor, host);
    vm.zone = host.map_or(vm.zone, |host| world.compute.hosts[host].zone);
    cpu::attach(world, id);
    cpu::tune(world, id);
}

/// Takes a VM out of its pool's size, and says whether it was in it.
fn withdraw(world: &mut World, id: VmId) -> bool {
    let vm = &mut world.compute.vms[id];
    let was_alive = matches!(vm.state, VmState::Booting | VmState::Running);
    world.compute.pools[vm.pool].alive -= u32::from(was_alive);
    if vm.state == VmState::Running {
        vm.state = VmState::Leaving;
    }
    was_alive
}

/// Stops a VM as soon as it has finished its work. Its pool is then one smaller.
pub(crate) fn let_go(world: &mut World, id: VmId) {
    if !withdraw(world, id) {
        return;
    }
    if world.compute.vms[id].state == VmState::Booting {
        return stop(world, id);
    }
    world.compute.hold(id);
    world.signal(Signal::VmLeaving(id));
    release(world, id);
}

/// Keeps a VM that is about to go in its pool's size, and its number for the VM that [`supply::restart`] brings. A
/// pool that is burst into has no size to keep.
fn mark_down(world: &mut World, id: VmId) {
    let vm = &world.compute.vms[id];
    let pool = &mut world.compute.pools[vm.pool];
    if matches!(vm.state, VmState::Booting | VmState::Running) && pool.origin == vm.pool {
        pool.down.insert(vm.number);
    }
}

/// As [`let_go`], but the VM can be restarted.
pub(crate) fn retire(world: &mut World, id: VmId) {
    mark_down(world, id);
    let_go(world, id);
}

/// Stops a VM at once, and its work is lost. Unless it was leaving anyway, it can be restarted.
pub(crate) fn crash(world: &mut World, id: VmId, cause: Cause) {
    mark_down(world, id);
    withdraw(world, id);
    let super::Vm { state, pool, .. } = world.compute.vms[id];
    if state == VmState::Stopped {
        return;
    }
    news::lost(world, id, cause);
    world.kernel.stats.count(world.compute.pools[pool].probes.crashed, (cause != Cause::Reclaimed).into());
    if state == VmState::Leaving {
        world.compute.hold(id);
        world.signal(Signal::VmLost(id, cause));
        world.compute.vms[id].holds -= 1;
    }
    if world.compute.vms[id].state != VmState::Stopped {
        stop(world, id);
    }
}

/// Undoes a [`Compute::hold`](super::Compute::hold).
#[inline]
pub(crate) fn release(world: &mut World, id: VmId) {
    let vm = &mut world.compute.vms[id];
    vm.holds -= 1;
    if vm.holds == 0 && vm.state == VmState::Leaving {
        stop(world, id);
    }
}

#[inline(never)]
fn stop(world: &mut World, id: VmId) {
    migration::abandon(world, id);
    credits::close_account(world, id);
    cpu::fall_silent(world, id);
    storage::strip(world, id);
    let (vm, now) = (&mut world.compute.vms[id], world.kernel.now());
    let pool = &mut world.compute.pools[vm.pool];
    let was_running = std::mem::replace(&mut vm.state, VmState::Stopped) == VmState::Leaving;
    pool.booting -= u32::from(!was_running);
    world.kernel.stats.add(pool.probes.running, now, -i64::from(was_running));
    world.kernel.stats.add(pool.probes.capacity, now, -std::mem::take(&mut vm.capacity));
    world.sharing.remove_group(&mut world.kernel, vm.cpu);
    let Vm { pool: pool_id, number, host, gpu, flavor: size, since, is_preempted, .. } = *vm;
    let (flavor, site, keeps_numbers) = (pool.flavors[size as usize], pool.home(), pool.arrivals.is_some());
    flavor.line.inspect(|line| world.ledger.end_rental(*line, since, now, is_preempted));
    if let Some(account) = pool.account {
        let needs = supply::needs(world, pool_id, size);
        quotas::give_back(world, account, &needs, 1);
    }
    cpu::detach(world, id);
    if let Some(host) = host {
        hosts::vacate(world, host, id, flavor.shape, gpu);
    }
    // Those who hear of this may start another VM, which must not get this id while the rest are told.
    world.compute.hold(id);
    world.signal(Signal::VmStopped(id));
    world.compute.vms[id].holds -= 1;
    if !keeps_numbers {
        offer_number(world, pool_id, number);
    }
    if host.is_some() {
        use_freed_room(world, site);
    }
}
