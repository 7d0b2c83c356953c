//! What the journal says of VMs and hosts.

use results::{Notation, Reason, Unit, count_of, list_of};

use super::hosts::State;
use super::placement::{Request, Shape, WHOLE_GPU};
use super::{Compute, HostId, PoolId, VmId, WhenFull, choices, load};
use crate::journal::{Log, Note, note};
use crate::model::Signal;
use crate::monitor::Cause;
use crate::world::World;

impl Shape {
    fn written(&self) -> String {
        let speed = self.speed.map(|speed| format!(" at {}x", Notation::number(speed as f64 / 1e9, 3)));
        let cores = count_of(self.cores.into(), "core") + &speed.unwrap_or_default();
        let memory = (self.memory > 0).then(|| Notation::PLAIN.value(Unit::Bytes, self.memory as f64));
        let gpus =
            (self.gpus > 0).then(|| format!("{} GPU", Notation::number(self.gpus as f64 / f64::from(WHOLE_GPU), 3)));
        list_of([Some(cores), memory, gpus].into_iter().flatten(), "and")
    }
}

impl Compute {
    fn note_on(&self, vm: VmId, text: impl Into<String>) -> Note {
        let pool = &self.pools[self.vms[vm].pool];
        Note::of(&pool.path, self.vm_name(vm), text)
            .on(self.host_name(vm))
            .tagged([self.site_of(self.vms[vm].pool).name.clone()])
    }

    fn note_on_next(&self, id: PoolId, text: String) -> Note {
        let pool = &self.pools[id];
        Note::of(&pool.path, format!("{}-{}", pool.name, pool.next_number()), text)
            .tagged([self.site_of(id).name.clone()])
    }
}

/// Why a pool's next VM goes to a zone and a host, or to none.
fn reasons(world: &mut World, id: PoolId, zone: Option<u32>, host: Option<HostId>) -> Vec<Reason> {
    let (pool, site) = (&world.compute.pools[id], world.compute.site_of(id));
    let (number, shape) = (pool.next_number(), pool.shape(pool.flavor));
    let mut text = format!("It needs {}.", shape.written());
    if pool.origin != id {
        text += &format!(" It belongs to a burst of {}.", world.compute.pools[pool.origin].path);
    }
    let name = |zone: usize| site.zone_names.get(zone).cloned().unwrap_or_default();
    if let Some(zone) = zone.filter(|_| pool.zones.len() > 1) {
        let turn = pool.zones[number as usize % pool.zones.len()];
        text += &format!(" The VMs of a pool take its zones in turn, and this was the turn of {}", name(turn));
        text += if turn == zone as usize { "." } else { ", which could not have it or was not asked for." };
    }
    if world.compute.hardware_of(id).is_none() {
        text += &format!(
            " {} is a cloud, which has no hosts to choose from: only quotas, stock and faults keep a VM out.",
            site.path
        );
        return vec![text.into()];
    }
    let request = Request { pool: id, vm: None, shape, busy: load::expected_share(pool, number, world.kernel.now()) };
    [text.into()].into_iter().chain(choices::reasons(&mut world.compute, request, host)).collect()
}

/// A pool's next VM is about to start, and has not taken its room yet.
#[inline]
pub(super) fn placed(world: &mut World, pool: PoolId, zone: u32, host: Option<HostId>) {
    let placed = |world: &World| {
        let (site, host) = (world.compute.site_of(pool), host.map(|host| world.compute.name_of_host(host)));
        let zone = site.zone_names.get(zone as usize).map(|zone| format!(", zone {zone}")).unwrap_or_default();
        let text = match &host {
            Some(host) => format!("was placed on {host} in {}{zone}", site.name),
            None => format!("was rented in {}{zone}", site.name),
        };
        world.compute.note_on_next(pool, text).on(host).enters("booting")
    };
    if note(world, Log::Vms, placed) {
        let reasons = reasons(world, pool, Some(zone), host);
        world.journal.add_reasons(reasons);
    }
}

/// So many of a pool's VMs cannot start, for want of what `shortage` says.
pub(super) fn unplaced(
    world: &mut World,
    pool: PoolId,
    (count, fate): (u32, WhenFull),
    shortage: impl FnOnce(&World, PoolId) -> String,
) {
    let unplaced = |world: &World| {
        let others =
            if count > 1 { format!("and {} more ", Notation::number((count - 1).into(), 1)) } else { String::new() };
        let fate = if fate == WhenFull::Refuse { "had to be refused" } else { "had to wait" };
        world.compute.note_on_next(pool, format!("{others}{fate}, for want of {}", shortage(world, pool))).warns(true)
    };
    if note(world, Log::Vms, unplaced) {
        let reasons = reasons(world, pool, None, None);
        world.journal.add_reasons(reasons);
    }
}

/// A VM is about to take its room on another host, and to move there. `reason` is as the table of migrations has it.
pub(super) fn moving(world: &mut World, id: VmId, target: HostId, reason: &str) {
    let news = |world: &World| {
        let target = world.compute.name_of_host(target);
        world.compute.note_on(id, format!("began to move to {target} ({reason})")).tagged([target]).enters("moving")
    };
    if !note(world, Log::Vms, news) {
        return;
    }
    let cause = match reason {
        "overload" => {
            "Consolidation found its host overloaded, and `placement` chose among the hosts that would not be."
        }
        "underload" => "Consolidation is emptying its host, since all the VMs there fit on others that are in use.",
        "drain" => "Its host is being drained, and `placement` chose among the hosts with room.",
        "resize" => "Its host has no room for its new size, and `placement` chose among the hosts that have.",
        _ => "The scenario, or its own policy, asked for that.",
    };
    let compute = &world.compute;
    let loads = compute.vms[id].host.into_iter().chain([target]).map(|id| {
        let (host, name) = (&compute.hosts[id], compute.name_of_host(id));
        let share = host.expected as f64 * 1e-9 / compute.host_groups[host.group].guest_capacity;
        let (vms, share) = (count_of(host.vms.len() as u64, "VM"), Notation::PLAIN.value(Unit::Share, share));
        format!("{name} had {vms}, expected to use {share} of its CPU")
    });
    let text = format!("{cause} Just before, {}.", loads.collect::<Vec<_>>().join("; "));
    world.journal.add_reasons([text]);
}

/// A VM has ceased to move, or will not arrive.
pub(super) fn moved(world: &mut World, id: VmId, has_arrived: bool) {
    if !has_arrived && world.compute.vms[id].moving.is_none() {
        return;
    }
    note(world, Log::Vms, |world| {
        let host = world.compute.host_name(id).unwrap_or_default();
        let text =
            if has_arrived { format!("arrived on {host}") } else { format!("gave up its move, and stays on {host}") };
        world.compute.note_on(id, text).enters("running").warns(!has_arrived)
    });
}

pub(super) fn resized(world: &mut World, id: VmId, flavor: u32) {
    if world.compute.vms[id].flavor == flavor {
        return;
    }
    note(world, Log::Vms, |world| {
        let shape = world.compute.pools[world.compute.vms[id].pool].shape(flavor);
        world.compute.note_on(id, format!("was resized to {}", shape.written()))
    });
}

pub(super) fn lost(world: &mut World, id: VmId, cause: Cause) {
    let text = if cause == Cause::Reclaimed { "was taken back" } else { "crashed" };
    note(world, Log::Vms, |world| world.compute.note_on(id, text).warns(true));
}

#[inline]
pub(super) fn hear(world: &mut World, signal: Signal) {
    if !world.journal.is_open(Log::Vms) {
        return;
    }
    let compute = &world.compute;
    let news = match signal {
        Signal::VmReady(vm) => compute.note_on(vm, "is running").enters("running"),
        Signal::VmLeaving(vm) => {
            compute.note_on(vm, "takes no more work, and stops when it has none").enters("leaving")
        }
        Signal::VmStopped(vm) => compute.note_on(vm, "stopped").ends(),
        Signal::VmCutOff(vm) => compute.note_on(vm, "was cut off from the network").warns(true),
        Signal::VmRejoined(vm) => compute.note_on(vm, "can be reached again"),
        _ => return,
    };
    note(world, Log::Vms, |_| news);
}

/// A host has left the state `before`.
#[inline]
pub(super) fn switched(world: &mut World, id: HostId, before: State) {
    let state = world.compute.hosts[id].state;
    if state == before {
        return;
    }
    note(world, Log::Hosts, |world| {
        let (compute, host) = (&world.compute, &world.compute.hosts[id]);
        let news = |text: &str| Note::of(&compute.host_groups[host.group].path, compute.name_of_host(id), text);
        match (before, state) {
            (_, State::Absent) => news("was removed").ends(),
            (State::Absent, State::On) => news("is on").enters("on"),
            (State::Absent, _) => news("is off"),
            (_, State::On) => news("was switched on").enters("on"),
            (_, State::ShuttingDown) => news("began to shut down, having no VMs").enters("shutting down"),
            (_, State::Off) if host.outages > 0 => news("went down").ends().warns(true),
            (_, State::Off) => news("is off").ends(),
        }
    });
}
