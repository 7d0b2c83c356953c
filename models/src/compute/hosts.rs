//! Hosts: what is on them, and how they are added, switched on and off, drained and removed.

use std::collections::BTreeSet;
use std::ops::Range;

use results::{Tone, count_of};
use sim_core::stats::{GaugeId, Stats};
use sim_core::{Duration, GroupId, GroupSpec, Id, Time};

use super::consolidation::{Consolidator, Migrator};
use super::energy::{HostMeter, PowerModel, Supply};
use super::hypervisor::Overheads;
use super::migration::Mover;
use super::placement::{Claim, Gpus, NO_ROOM, Placer, Room, Shape, Stock, Vacancies, WHOLE_GPU};
use super::report::HeatMap;
use super::{
    Compute, Event, HostGroupId, HostId, IdleHosts, Overcommit, Placement, PoolId, SiteId, VmId, energy, lifecycle,
    migration,
};
use crate::billing::LineId;
use crate::policies::Context;
use crate::world::World;

/// What a datacenter has that a cloud does not.
pub(super) struct Hardware {
    pub groups: Vec<HostGroupId>,
    pub zones: Vec<Zone>,
    /// `None` for a user's policy.
    pub placement: Option<Placement>,
    pub idle_hosts: IdleHosts,
    pub overcommit: Overcommit,
    pub overheads: Overheads,
    /// Whether the CPU that each VM uses is followed.
    pub is_metered: bool,
    /// The pools that have VMs without a host, in the order that they began to wait.
    pub waiting: Vec<PoolId>,
    /// Counts the times that room was freed.
    pub epoch: u64,
    /// The sizes of its VMs, but for those that are larger than another. Room that none fits in is stranded.
    pub smallest: Vec<Shape>,
    pub mover: Mover,
    pub consolidator: Option<Consolidator>,
    /// If its hosts have power curves.
    pub supply: Option<Supply>,
    pub heat: Option<HeatMap>,
    pub probes: SiteProbes,
}

/// Gauges of CPU in the units of [`sim_core::gauge_level`], of memory in KiB and of GPUs in their parts.
pub(super) type Resources = [GaugeId; 3];

#[derive(Clone, Copy)]
pub(super) struct SiteProbes {
    pub installed: Resources,
    pub allocated: Resources,
    pub stranded: Resources,
    /// CPU, with overheads: what VMs use, what they ask for, and what migration costs them.
    pub used: GaugeId,
    pub asked: GaugeId,
    pub lost: GaugeId,
    /// The CPU of the hosts that are on.
    pub powered: GaugeId,
    /// Counts of hosts.
    pub on: GaugeId,
    pub overloaded: GaugeId,
    pub swapping: GaugeId,
}

pub(super) struct Zone {
    /// The indices of their ids.
    pub hosts: Range<usize>,
    pub rack_size: u32,
    pub vacancies: Vacancies,
    pub placer: Box<dyn Placer>,
    /// If consolidation is by a user's policy.
    pub migrator: Option<(Box<dyn Migrator>, Context)>,
    /// The hosts that have VMs, where there is consolidation.
    pub occupied: BTreeSet<HostId>,
}

pub(super) struct HostGroup {
    pub name: String,
    pub path: String,
    pub site: SiteId,
    pub count: u32,
    pub stock: Stock,
    /// The CPU that VMs can use, in reference cores.
    pub guest_capacity: f64,
    pub zones: Vec<usize>,
    pub line: LineId,
    pub power: Option<PowerModel>,
    pub boot: Duration,
    pub shutdown: Duration,
    pub from: Time,
    pub until: Time,
}

pub(super) struct Host {
    pub group: HostGroupId,
    /// The number in its name.
    pub number: u32,
    pub zone: u32,
    pub position: u32,
    pub state: State,
    /// When it is done with switching on or off.
    pub settled_at: Time,
    /// How many drains it is under.
    drains: u32,
    /// How many faults keep new VMs off it, and how many of those have taken it down.
    pub bars: u32,
    pub outages: u32,
    pub taken: Claim,
    pub gpus: Gpus,
    /// Counts the changes to its room and to its VMs' loads.
    pub revision: u64,
    /// Those that are on it, and those that are moving to it.
    pub vms: Vec<VmId>,
    /// The sum of their [`expected`](super::Vm::expected).
    pub expected: i64,
    /// Where CPU is overcommitted, what its VMs share.
    pub cpu: Option<GroupId>,
    pub meter: HostMeter,
    /// How many migrations it is sending and receiving.
    pub sending: u32,
    pub receiving: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum State {
    /// Not yet added, or removed.
    Absent,
    Off,
    /// It may still be booting.
    On,
    ShuttingDown,
}

impl State {
    pub fn is_powered(self) -> bool {
        matches!(self, State::On | State::ShuttingDown)
    }
}

impl Host {
    /// Whether it takes VMs.
    pub fn is_open(&self) -> bool {
        self.keeps_guests() && self.bars == 0
    }

    /// Whether the VMs that it has may stay.
    pub fn keeps_guests(&self) -> bool {
        self.state != State::Absent && self.drains == 0
    }

    fn room(&self, stock: &Stock) -> Room {
        if self.is_open() { stock.room(self.taken, &self.gpus) } else { NO_ROOM }
    }

    /// What it adds to the gauges of what is installed, allocated and stranded.
    fn inventory(&self, stock: &Stock, room: Room, smallest: &[Shape]) -> [[u64; 3]; 3] {
        if self.state == State::Absent {
            return [[0; 3]; 3];
        }
        let all = [stock.cpu(), stock.memory / 1024, u64::from(stock.gpus) * u64::from(WHOLE_GPU)];
        let allocated = [self.taken.cpu, self.taken.memory / 1024, all[2] - self.gpus.free()];
        let is_stranded = self.is_open() && !smallest.is_empty() && !smallest.iter().any(|vm| vm.fits(room));
        [
            all,
            allocated,
            std::array::from_fn(|which| all[which].saturating_sub(allocated[which]) * u64::from(is_stranded)),
        ]
    }
}

impl SiteProbes {
    fn change_inventory(&self, stats: &mut Stats, now: Time, before: [[u64; 3]; 3], after: [[u64; 3]; 3]) {
        let gauges = [self.installed, self.allocated, self.stranded];
        for ((gauge, before), after) in
            gauges.as_flattened().iter().zip(before.as_flattened()).zip(after.as_flattened())
        {
            if before != after {
                stats.add(*gauge, now, *after as i64 - *before as i64);
            }
        }
    }
}

/// Changes a host, and keeps the index and the gauges in step.
pub(super) fn restock<T>(world: &mut World, id: HostId, change: impl FnOnce(&mut Host, &Stock) -> T) -> T {
    let Compute { hosts, host_groups, hardware, .. } = &mut world.compute;
    let host = &mut hosts[id];
    let HostGroup { stock, site, .. } = &host_groups[host.group];
    let Hardware { zones, smallest, probes, .. } = &mut hardware[*site];
    let vacancies = &mut zones[host.zone as usize].vacancies;
    let before = host.inventory(stock, vacancies.room(host.position), smallest);
    let result = change(host, stock);
    host.revision += 1;
    let room = host.room(stock);
    vacancies.set(host.position, host.group, room);
    let now = world.kernel.now();
    probes.change_inventory(&mut world.kernel.stats, now, before, host.inventory(stock, room, smallest));
    result
}

/// Lays out all the hosts that a datacenter will ever have.
pub(super) fn install(world: &mut World, site: SiteId) {
    let World { compute: Compute { sites, hardware, hosts, host_groups, .. }, kernel, ledger, .. } = world;
    let Hardware { zones, groups, placement, idle_hosts, smallest, probes, .. } = &mut hardware[site];
    let first_of_site = hosts.len();
    let unused = if *idle_hosts == IdleHosts::On { State::On } else { State::Off };
    for (index, zone) in zones.iter_mut().enumerate() {
        let (first, mut rooms) = (hosts.len(), Vec::new());
        for row in sites[site].rows.iter().filter(|row| row.zone == index) {
            let HostGroup { stock, from, line, .. } = &host_groups[groups[row.group]];
            let state = if *from == Time::ZERO { unused } else { State::Absent };
            ledger.hold(*line, Time::ZERO, row.numbers.len() as i64 * i64::from(*from == Time::ZERO));
            for (number, position) in row.numbers.clone().zip(row.first_position..) {
                let host = Host {
                    group: groups[row.group],
                    number,
                    zone: index as u32,
                    position,
                    state,
                    settled_at: Time::ZERO,
                    drains: 0,
                    bars: 0,
                    outages: 0,
                    taken: Claim::default(),
                    gpus: Gpus::new(stock.gpus),
                    revision: 0,
                    vms: Vec::new(),
                    expected: 0,
                    cpu: None,
                    meter: HostMeter::default(),
                    sending: 0,
                    receiving: 0,
                };
                let room = host.room(stock);
                probes.change_inventory(
                    &mut kernel.stats,
                    Time::ZERO,
                    [[0; 3]; 3],
                    host.inventory(stock, room, smallest),
                );
                rooms.push((room, host.group));
                hosts.push(host);
            }
        }
        zone.hosts = first..hosts.len();
        zone.vacancies = Vacancies::new(&rooms, placement.is_some_and(Placement::compares));
    }
    for id in world.compute.hosts.ids().skip(first_of_site) {
        note_power(world, id, State::Absent);
    }
}

/// Accounts for a host that has left the state `before`.
fn note_power(world: &mut World, id: HostId, before: State) {
    let Compute { hosts, host_groups, hardware, .. } = &mut world.compute;
    let (host, now) = (&hosts[id], world.kernel.now());
    let group = &host_groups[host.group];
    let hardware = &mut hardware[group.site];
    let change = i64::from(host.state.is_powered()) - i64::from(before.is_powered());
    world.kernel.stats.add(hardware.probes.on, now, change);
    world.kernel.stats.add(hardware.probes.powered, now, change * group.stock.cpu() as i64);
    if let Some(heat) = &mut hardware.heat {
        heat.add(&mut world.kernel.stats, now, id, [0, change * group.stock.cpu() as i64]);
    }
    energy::refresh(world, id);
    super::news::switched(world, id, before);
}

pub(super) fn switch(world: &mut World, id: HostId, state: State, takes: Duration) {
    let (host, now) = (&mut world.compute.hosts[id], world.kernel.now());
    let before = host.state;
    if now > Time::ZERO {
        host.settled_at = host.settled_at.max(now) + takes;
    }
    if before == State::Absent || state == State::Absent {
        restock(world, id, |host, _| host.state = state);
        let line = world.compute.host_groups[world.compute.hosts[id].group].line;
        world.ledger.hold(line, now, if state == State::Absent { -1 } else { 1 });
    }
    world.compute.hosts[id].state = state;
    note_power(world, id, before);
}

/// Switches off or removes a host, if it is empty and that is its fate.
fn retire_if_empty(world: &mut World, id: HostId) {
    let (host, now) = (&world.compute.hosts[id], world.kernel.now());
    let group = &world.compute.host_groups[host.group];
    if !host.vms.is_empty() || host.state == State::Absent {
        return;
    }
    if now >= group.until {
        switch(world, id, State::Absent, Duration::ZERO);
    } else if host.state == State::On && world.compute.hardware[group.site].idle_hosts == IdleHosts::Off {
        switch(world, id, State::ShuttingDown, group.shutdown);
        match world.compute.hosts[id].settled_at {
            at if at > now => world.kernel.queue.schedule(at, Event::SwitchedOff(id)),
            _ => switched_off(world, id),
        }
    }
}

pub(super) fn switched_off(world: &mut World, id: HostId) {
    let host = &world.compute.hosts[id];
    if host.state == State::ShuttingDown && host.settled_at <= world.kernel.now() {
        switch(world, id, State::Off, Duration::ZERO);
    }
}

/// Takes room for a VM on a host that has it, and switches that on. Returns the GPU that the VM has a share of.
pub(super) fn occupy(world: &mut World, id: HostId, vm: VmId, shape: Shape) -> u16 {
    let Compute { hosts, host_groups, hardware, .. } = &mut world.compute;
    let host = &mut hosts[id];
    let group = &host_groups[host.group];
    if host.cpu.is_none() && hardware[group.site].overcommit.cpu.0 > 1.0 {
        host.cpu = Some(world.sharing.add_group(GroupSpec::root(group.guest_capacity)));
    }
    if host.state != State::On {
        let boot = group.boot;
        switch(world, id, State::On, boot);
    }
    let gpu = restock(world, id, |host, stock| {
        host.taken = host.taken.plus(stock.claim_of(&shape));
        host.vms.push(vm);
        host.gpus.take(shape.gpus)
    });
    count_guest(&mut world.compute, id, vm, 1);
    gpu
}

/// Undoes an [`occupy`]. The caller must then offer the room to [`lifecycle::use_freed_room`].
pub(super) fn vacate(world: &mut World, id: HostId, vm: VmId, shape: Shape, gpu: u16) {
    restock(world, id, |host, stock| {
        host.taken = host.taken.minus(stock.claim_of(&shape));
        host.vms.retain(|other| *other != vm);
        host.gpus.give_back(shape.gpus, gpu);
    });
    count_guest(&mut world.compute, id, vm, -1);
    if world.compute.hosts[id].drains > 0 && world.compute.hosts[id].vms.is_empty() {
        crate::faults::host_emptied(world, world.compute.spot_of_host(id));
    }
    retire_if_empty(world, id);
}

/// Gives a VM the room of another size on the same host, if there is enough.
pub(super) fn exchange(world: &mut World, id: HostId, old: Shape, new: Shape) -> bool {
    restock(world, id, |host, stock| {
        let others = host.taken.minus(stock.claim_of(&old));
        stock.holds(others, &new).then(|| host.taken = others.plus(stock.claim_of(&new))).is_some()
    })
}

fn count_guest(compute: &mut Compute, id: HostId, vm: VmId, change: i32) {
    let pool = compute.vms[vm].pool;
    if let Some(domain) = compute.pools[pool].rules.spread.map(|spread| compute.domain(id, spread)) {
        let crowd = compute.pools[pool].rules.crowds.entry(domain).or_default();
        *crowd = crowd.wrapping_add_signed(change);
    }
    let (host, hardware) = (&mut compute.hosts[id], &mut compute.hardware[compute.pools[pool].home()]);
    host.expected += i64::from(change) * compute.vms[vm].expected;
    if hardware.consolidator.is_some() && host.vms.len() <= 1 {
        let occupied = &mut hardware.zones[host.zone as usize].occupied;
        _ = if host.vms.is_empty() { occupied.remove(&id) } else { occupied.insert(id) };
    }
}

impl Compute {
    /// The hosts of a group that have the given numbers, or all of them.
    pub(super) fn hosts_of(&self, group: HostGroupId, numbers: Option<&[u32]>) -> Vec<HostId> {
        let site = self.host_groups[group].site;
        let hardware = &self.hardware[site];
        let mut ids = Vec::new();
        for row in self.sites[site].rows.iter().filter(|row| hardware.groups[row.group] == group) {
            let first = hardware.zones[row.zone].hosts.start + row.first_position as usize;
            let id = |number: u32| HostId::from_index(first + (number - row.numbers.start) as usize);
            match numbers {
                Some(numbers) => ids.extend(numbers.iter().copied().filter(|n| row.numbers.contains(n)).map(id)),
                None => ids.extend(row.numbers.clone().map(id)),
            }
        }
        ids
    }
}

fn announce(world: &mut World, group: HostGroupId, count: usize, what: &str) {
    let (hosts, path) = (count_of(count as u64, "host"), &world.compute.host_groups[group].path);
    world.monitor.notice(Some(world.kernel.now()), Tone::Neutral, format!("{hosts} of {path} {what}."));
}

pub(super) fn add(world: &mut World, group: HostGroupId) {
    let HostGroup { site, boot, count, .. } = world.compute.host_groups[group];
    for id in world.compute.hosts_of(group, None) {
        match world.compute.hardware[site].idle_hosts {
            IdleHosts::On if world.compute.hosts[id].outages == 0 => switch(world, id, State::On, boot),
            _ => switch(world, id, State::Off, Duration::ZERO),
        }
    }
    announce(world, group, count as usize, "joined");
    lifecycle::use_freed_room(world, site);
}

pub(super) fn drain(world: &mut World, group: HostGroupId, numbers: Option<&[u32]>) {
    let ids = world.compute.hosts_of(group, numbers);
    announce(world, group, ids.len(), "began to drain");
    begin_drain(world, world.compute.host_groups[group].site, &ids);
}

pub(super) fn reopen(world: &mut World, group: HostGroupId, numbers: Option<&[u32]>) {
    let ids = world.compute.hosts_of(group, numbers);
    announce(world, group, ids.len(), "ceased to drain");
    end_drain(world, world.compute.host_groups[group].site, &ids);
}

pub(super) fn begin_drain(world: &mut World, site: SiteId, ids: &[HostId]) {
    for id in ids {
        restock(world, *id, |host, _| host.drains += 1);
        retire_if_empty(world, *id);
    }
    let guests: Vec<VmId> = ids.iter().flat_map(|id| world.compute.hosts[*id].vms.clone()).collect();
    // Later, so that no VM goes to a host that is drained at the same instant.
    migration::settle_soon(world, site, guests);
}

pub(super) fn end_drain(world: &mut World, site: SiteId, ids: &[HostId]) {
    ids.iter().for_each(|id| restock(world, *id, |host, _| host.drains -= 1));
    lifecycle::use_freed_room(world, site);
}
