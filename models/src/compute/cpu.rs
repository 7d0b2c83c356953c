//! How much CPU each VM can have, and what follows from how much it uses.

use sim_core::stats::{GaugeId, Stats};
use sim_core::{GroupSpec, Id, Time, Usage, gauge_level};

use super::consolidation::History;
use super::credits::Account;
use super::energy::EnergyShare;
use super::{Compute, VmId, VmState, credits, energy};
use crate::world::World;

/// The terms on which a pool's VMs use a host.
#[derive(Clone, Copy)]
pub(super) struct Terms {
    /// The work done for each unit of the host's CPU, under its hypervisors.
    pub efficiency: f64,
    /// For each core.
    pub weight: u32,
    pub limit: f64,
    pub active_memory: f64,
}

/// What a VM is using. CPU is the host's, in the units of [`gauge_level`].
pub(super) struct Meter {
    /// The host's CPU that a unit of work takes.
    cost: f64,
    pub used: i64,
    /// What it would use if its host had enough.
    asked: i64,
    /// What migration costs it.
    lost: i64,
    /// What its host denies it, as work.
    stolen: i64,
    /// The part of `asked` that is for its steady load.
    steady: i64,
    /// The integral of the rest over nanoseconds, from the last observation up to `since`.
    bursts: f64,
    since: Time,
    pub energy: EnergyShare,
    pub history: History,
    pub credits: Option<Box<Account>>,
}

impl Meter {
    pub fn new(now: Time, credits: Option<Account>) -> Meter {
        Meter {
            cost: 1.0,
            used: 0,
            asked: 0,
            lost: 0,
            stolen: 0,
            steady: 0,
            bursts: 0.0,
            since: now,
            energy: EnergyShare::default(),
            history: History::default(),
            credits: credits.map(Box::new),
        }
    }

    fn advance(&mut self, now: Time) {
        self.bursts +=
            (self.asked - self.steady) as f64 * (now - std::mem::replace(&mut self.since, now)).as_nanos_f64();
    }

    /// In reference cores: its steady load now, and the mean of its requests and jobs over the last `nanos`.
    pub fn observe(&mut self, now: Time, nanos: f64) -> f64 {
        self.advance(now);
        (self.steady as f64 + std::mem::take(&mut self.bursts) / nanos) * 1e-9
    }

    /// Whether a request or a job is running.
    pub fn has_tasks(&self) -> bool {
        self.asked > self.steady
    }
}

/// Works out a VM's speed and its claim on its host, after anything that they depend on has changed.
pub(super) fn tune(world: &mut World, id: VmId) {
    let sickness = world.faults.damage.slowdown(&world.compute, id);
    let Compute { vms, pools, hosts, host_groups, hardware, .. } = &mut world.compute;
    let vm = &mut vms[id];
    let (pool, host) = (&pools[vm.pool], vm.host.map(|host| &hosts[host]));
    let (shape, terms) = (pool.shape(vm.flavor), pool.terms);
    let host_speed = host.map(|host| host_groups[host.group].stock.speed);
    vm.raw_speed = shape.speed.or(host_speed).map_or(1.0, |speed| speed as f64 / 1e9);

    let slowdown =
        vm.moving.as_ref().filter(|moving| moving.is_copying()).map(|_| hardware[pool.home()].mover.slowdown);
    let efficiency =
        terms.efficiency * (1.0 - slowdown.unwrap_or(0.0)) / (1.0 + host.map_or(0.0, |host| host.meter.swapping));
    let efficiency = efficiency / sickness;
    let speed = vm.raw_speed * efficiency;
    if speed != vm.speed {
        world.sharing.scale_tasks(vm.cpu, std::mem::replace(&mut vm.speed, speed), speed);
    }
    let (cores, cost) = (f64::from(shape.cores), 1.0 / efficiency);
    let held_to = vm.meter.as_mut().and_then(|meter| {
        meter.cost = cost;
        meter.credits.as_ref()?.held_to()
    });
    let is_paused = vm.moving.as_ref().is_some_and(|moving| moving.is_paused());
    let spec = GroupSpec {
        parent: host.and_then(|host| host.cpu),
        weight: shape.cores.saturating_mul(terms.weight),
        reserved: cores * vm.raw_speed * shape.reserved,
        cost,
        tag: vm.meter.is_some().then_some(id.index() as u32),
        ..GroupSpec::root(if is_paused { 0.0 } else { cores * speed * terms.limit.min(held_to.unwrap_or(1.0)) })
    };
    world.sharing.reconfigure(vm.cpu, spec);
    let capacity = if vm.state == VmState::Booting { 0 } else { gauge_level(cores * speed) };
    let now = world.kernel.now();
    shift(&mut world.kernel.stats, pool.probes.capacity, now, &mut vm.capacity, capacity);
    apply_load(world, id);
}

/// Makes a VM's steady load felt, and tells its hosts what to expect. With no `load`, they expect all that it has.
pub(super) fn apply_load(world: &mut World, id: VmId) {
    let Compute { vms, pools, hosts, .. } = &mut world.compute;
    let vm = &mut vms[id];
    let pool = &pools[vm.pool];
    let size = f64::from(pool.shape(vm.flavor).cores) * vm.raw_speed;
    let mut busy = 1.0;
    if !pool.loads.is_empty() {
        world.sharing.set_background(vm.cpu, if vm.state == VmState::Booting { 0.0 } else { size * vm.load });
        busy = (vm.load / pool.terms.efficiency).min(1.0);
    }
    let change = gauge_level(size * busy) - vm.expected;
    vm.expected += change;
    for host in vm.host.into_iter().chain(vm.moving.as_ref().map(|moving| moving.target)) {
        hosts[host].expected += change;
        hosts[host].revision += 1;
    }
}

/// Gives a part of a gauge a new level, and returns the change.
#[inline]
pub(super) fn shift(stats: &mut Stats, gauge: GaugeId, now: Time, part: &mut i64, level: i64) -> i64 {
    let change = level - std::mem::replace(part, level);
    if change != 0 {
        stats.add(gauge, now, change);
    }
    change
}

/// Shares out CPU after an event, and follows up what that changes.
#[inline(always)]
pub(crate) fn share_cpu(world: &mut World) {
    world.sharing.reschedule(&mut world.kernel);
    if world.sharing.has_news() {
        take_news(world);
    }
}

#[inline(never)]
fn take_news(world: &mut World) {
    while world.sharing.has_news() {
        while let Some(usage) = world.sharing.news() {
            let id = VmId::from_index(usage.tag as usize);
            if world.compute.vms[id].state != VmState::Stopped {
                record(world, id, usage);
                credits::spend(world, id, usage);
            }
        }
        world.sharing.reschedule(&mut world.kernel);
    }
}

/// Records that a VM which is about to stop uses nothing more.
pub(super) fn fall_silent(world: &mut World, id: VmId) {
    record(world, id, Usage::default());
}

fn record(world: &mut World, id: VmId, usage: Usage) {
    let World { compute: Compute { vms, pools, hosts, host_groups, hardware, .. }, kernel, .. } = world;
    let (vm, now, stats) = (&mut vms[id], kernel.queue.now(), &mut kernel.stats);
    let (Some(meter), Some(host_id)) = (&mut vm.meter, vm.host) else { return };
    let (pool, host) = (&pools[vm.pool], &mut hosts[host_id]);
    let hardware = &mut hardware[pool.home()];
    if !hardware.is_metered {
        return;
    }
    meter.advance(now);
    if let Some(power) = &host_groups[host.group].power {
        meter.energy.settle(&mut host.meter, power, now, meter.used);
    }
    let (cores, cost, probes) = (f64::from(pool.shape(vm.flavor).cores), meter.cost, &hardware.probes);
    let (asked, lost) = match &vm.moving {
        Some(moving) if moving.is_paused() => [usage.wanted.min(cores * vm.speed); 2].into(),
        Some(moving) if moving.is_copying() => (usage.allowed, usage.used * hardware.mover.slowdown),
        _ => (usage.allowed, 0.0),
    };
    meter.steady = gauge_level(asked.min(cores * vm.raw_speed * vm.load) * cost);
    shift(stats, probes.asked, now, &mut meter.asked, gauge_level(asked * cost));
    shift(stats, probes.lost, now, &mut meter.lost, gauge_level(lost * cost));
    let stolen = shift(stats, pool.probes.stolen, now, &mut meter.stolen, gauge_level(usage.allowed - usage.used));
    let used = shift(stats, probes.used, now, &mut meter.used, gauge_level(usage.used * cost));
    host.meter.stolen += stolen;
    host.meter.used += used;
    if let Some(heat) = &mut hardware.heat {
        heat.add(stats, now, host_id, [used, 0]);
    }
    energy::refresh(world, host_id);
}

/// Counts a VM among those that run on its host. [`tune`] must follow.
pub(super) fn attach(world: &mut World, id: VmId) {
    count_resident(world, id, 1);
}

/// Undoes an [`attach`].
pub(super) fn detach(world: &mut World, id: VmId) {
    count_resident(world, id, -1);
}

fn count_resident(world: &mut World, id: VmId, sign: i64) {
    let World { compute: Compute { vms, pools, hosts, host_groups, hardware, .. }, kernel, .. } = world;
    let (vm, now) = (&mut vms[id], kernel.now());
    let (Some(meter), Some(host_id)) = (&mut vm.meter, vm.host) else { return };
    let (pool, host) = (&pools[vm.pool], &mut hosts[host_id]);
    let (group, hardware, shape) = (&host_groups[host.group], &mut hardware[pool.home()], pool.shape(vm.flavor));
    let size = group.stock.claim_of(&shape).cpu as i64;
    if let Some(power) = &group.power {
        meter.energy.settle(&mut host.meter, power, now, if sign < 0 { meter.used } else { 0 });
        meter.energy.size = size * i64::from(sign > 0);
    }
    host.meter.residents += sign * size;
    host.meter.used += sign * meter.used;
    host.meter.stolen += sign * meter.stolen;
    host.meter.active_memory += i128::from(sign) * (shape.memory as f64 * pool.terms.active_memory) as i128;
    if let Some(heat) = &mut hardware.heat {
        heat.add(&mut kernel.stats, now, host_id, [sign * meter.used, 0]);
    }

    // Work touches memory evenly, so the part that is swapped out takes longer by the penalty.
    let overcommit = hardware.overcommit;
    let swapped = (1.0 - group.stock.memory as f64 / host.meter.active_memory as f64).max(0.0);
    let penalty =
        if overcommit.memory.0.is_finite() { overcommit.swap_penalty.map_or(10.0, |penalty| penalty.0) } else { 1.0 };
    let (swapping, before) = (swapped * (penalty - 1.0), host.meter.swapping);
    if swapping != before {
        host.meter.swapping = swapping;
        kernel.stats.add(hardware.probes.swapping, now, i64::from(swapping > 0.0) - i64::from(before > 0.0));
        let others = host.vms.iter().copied().filter(|other| *other != id && vms[*other].host == Some(host_id));
        others.collect::<Vec<_>>().into_iter().for_each(|other| tune(world, other));
    }
    energy::refresh(world, host_id);
}
