//! Places and machines: datacenters with their hosts, clouds, and pools of VMs.

mod build;
mod choices;
pub(crate) mod consolidation;
mod cpu;
mod credits;
mod energy;
mod hosts;
mod hypervisor;
mod layout;
mod lifecycle;
mod load;
mod migration;
mod news;
pub(crate) mod outage;
pub(crate) mod placement;
mod pools;
mod report;
mod settings;
mod supply;
#[cfg(test)]
mod tests;
mod traced;

pub use consolidation::settings::*;
pub(crate) use cpu::share_cpu;
pub use energy::settings::*;
use hosts::{Hardware, Host, HostGroup};
pub use hypervisor::{Hypervisor, Hypervisors, OwnHypervisor};
pub(crate) use layout::{Row, Spot};
pub(crate) use lifecycle::{become_ready, crash, let_go, release, retire};
pub use load::{Load, LoadStep};
pub use migration::settings::*;
pub(crate) use migration::told;
pub(crate) use pools::{Pool, Vm, VmState};
pub(crate) use report::Listing;
pub use settings::*;
use sim_core::{Id, IdVec, Time, id};
pub(crate) use supply::{
    bar, close_zone, grow, note_shortage, restart, restart_all, set_flavor, shrink, start_one, try_again,
};

use crate::model::{Model, Signal};
use crate::monitor::Report;
use crate::setup::Setup;
use crate::world::World;

id! {
    /// A datacenter or a cloud. Datacenters come first.
    pub(crate) SiteId
}
id! {
    /// Like hosts in one datacenter.
    pub(crate) HostGroupId
}
id! {
    /// The hosts of a zone have consecutive ids, in the order of their positions.
    pub(crate) HostId
}
id! {
    /// Like VMs. Pools are numbered in the order written, and those that they burst into follow.
    pub(crate) PoolId
}
id! {
    /// A VM that has stopped, and that nothing holds, leaves its id to a later one of its pool.
    pub VmId
}
id! {
    pub(crate) PlanId
}

#[derive(Default)]
pub(crate) struct Compute {
    pub sites: IdVec<SiteId, Site>,
    /// Of the sites that are datacenters.
    hardware: IdVec<SiteId, Hardware>,
    host_groups: IdVec<HostGroupId, HostGroup>,
    hosts: IdVec<HostId, Host>,
    pub pools: IdVec<PoolId, Pool>,
    pub vms: IdVec<VmId, Vm>,
    plans: IdVec<PlanId, (Time, Plan)>,
    /// How many pending events are of kinds that never cease. `None` once they have been given up.
    endless: Option<usize>,
    /// Whether the VMs that are there from the start are being made. They do not boot.
    is_starting: bool,
    migrations: report::Listing,
    placements: report::Listing,
}

pub(crate) struct Site {
    pub name: String,
    pub path: String,
    pub zone_names: Vec<String>,
    /// Where its hosts stand.
    pub rows: Vec<Row>,
    pools: Vec<PoolId>,
}

/// Something that the scenario sets for a stated time.
#[derive(Clone)]
enum Plan {
    Dismiss(PoolId),
    AddHosts(HostGroupId),
    /// Some hosts of a group by their numbers, or all of them.
    Reopen(HostGroupId, Option<Vec<u32>>),
    Drain(HostGroupId, Option<Vec<u32>>),
    /// A stockout begins or ends for a pool, in some zones.
    Bar(PoolId, Vec<usize>, bool),
    Ask(PoolId),
    Resize {
        pool: PoolId,
        count: Option<u32>,
        flavor: u32,
    },
    Migrate {
        pool: PoolId,
        vm: Option<u32>,
        to: Option<(HostGroupId, u32)>,
        mode: Option<MigrationMode>,
    },
}

impl Plan {
    /// At one instant, room is made before it is taken.
    fn rank(&self) -> u8 {
        match self {
            Plan::Dismiss(_) | Plan::Bar(_, _, true) => 0,
            Plan::AddHosts(_) | Plan::Reopen(..) | Plan::Bar(_, _, false) => 1,
            Plan::Drain(..) => 2,
            Plan::Ask(_) | Plan::Resize { .. } => 3,
            Plan::Migrate { .. } => 4,
        }
    }

    fn carry_out(self, world: &mut World) {
        match self {
            Plan::Dismiss(pool) => supply::dismiss(world, pool),
            Plan::AddHosts(group) => hosts::add(world, group),
            Plan::Reopen(group, numbers) => hosts::reopen(world, group, numbers.as_deref()),
            Plan::Drain(group, numbers) => hosts::drain(world, group, numbers.as_deref()),
            Plan::Bar(pool, zones, is_barred) => bar(world, pool, &zones, is_barred),
            Plan::Ask(pool) => supply::open(world, pool),
            Plan::Resize { pool, count, flavor } => supply::resize(world, pool, count, flavor),
            Plan::Migrate { pool, vm, to, mode } => migration::order(world, pool, vm, to, mode),
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Event {
    Plan(PlanId),
    Arrival(PoolId),
    /// These two have the VM's `life`.
    Booted(VmId, u32),
    Expired(VmId, u32),
    LoadChange(VmId),
    OutOfCredits(VmId),
    SwitchedOff(HostId),
    MigrationStep(VmId),
    /// Room has been freed for which VMs that must move are waiting.
    Resettle(SiteId),
    ConsolidationDue(SiteId),
    Consolidate(SiteId),
}

impl Compute {
    /// Keeps a VM from stopping until [`release`].
    #[inline]
    pub fn hold(&mut self, vm: VmId) {
        self.vms[vm].holds += 1;
    }

    /// A pool, and then the pools that it bursts into.
    pub fn family(&self, pool: PoolId) -> impl Iterator<Item = PoolId> + Clone {
        [pool].into_iter().chain(self.pools[pool].bursts.iter().copied())
    }

    /// A pool's VMs that are booting or running, by their numbers.
    pub fn alive(&self, pool: PoolId) -> impl DoubleEndedIterator<Item = VmId> {
        let members = self.pools[pool].members.iter().copied();
        members.filter(|vm| matches!(self.vms[*vm].state, VmState::Booting | VmState::Running))
    }

    pub fn site_of(&self, pool: PoolId) -> &Site {
        &self.sites[self.pools[pool].home()]
    }

    fn hardware_of(&self, pool: PoolId) -> Option<&Hardware> {
        self.hardware.get(self.pools[pool].site?.index())
    }

    #[inline]
    pub fn spot_of(&self, id: VmId) -> Spot {
        let Vm { pool, zone, host, .. } = self.vms[id];
        Spot { site: self.pools[pool].home(), zone, host: host.map(|host| self.hosts[host].position), vm: Some(id) }
    }

    pub fn vm_name(&self, vm: VmId) -> String {
        format!("{}-{}", self.pools[self.vms[vm].pool].name, self.vms[vm].number)
    }

    /// The name of a VM's zone, if its site has named zones.
    pub fn zone_name(&self, vm: VmId) -> Option<&str> {
        self.site_of(self.vms[vm].pool).zone_names.get(self.vms[vm].zone as usize).map(String::as_str)
    }

    /// The name of a VM's host, if it is in a datacenter.
    pub fn host_name(&self, vm: VmId) -> Option<String> {
        self.vms[vm].host.map(|host| self.name_of_host(host))
    }

    fn name_of_host(&self, id: HostId) -> String {
        format!("{}-{}", self.host_groups[self.hosts[id].group].name, self.hosts[id].number)
    }
}

/// Schedules an event of a kind that never ceases. Its handler must ask [`goes_on`].
pub(crate) fn schedule_endless(world: &mut World, at: Time, event: impl Into<crate::world::Event> + Copy) {
    if let Some(pending) = &mut world.compute.endless {
        *pending += 1;
        world.kernel.queue.schedule(at, event);
    }
}

/// Whether an endless event should be followed by another. They must not keep a run going whose work can never end.
pub(crate) fn goes_on(world: &mut World) -> bool {
    let World { compute, run, kernel, sharing, .. } = world;
    let is_stuck = |pending: usize| run.end.is_none() && kernel.queue.len() <= pending && sharing.is_idle();
    compute.endless = compute.endless.map(|pending| pending - 1).filter(|pending| !is_stuck(*pending));
    compute.endless.is_some()
}

impl Model for Compute {
    type Event = Event;

    fn build(world: &mut World, setup: &mut Setup) {
        build::build(world, setup);
        report::declare(world);
    }

    fn start(world: &mut World) {
        world.compute.endless = Some(0);
        world.compute.is_starting = true;
        world.compute.hardware.ids().for_each(|site| hosts::install(world, site));
        world.compute.plans.sort_by_key(|(at, plan)| (*at, plan.rank()));
        for id in world.compute.plans.ids() {
            match world.compute.plans[id].0 {
                Time::ZERO => Self::handle(world, Event::Plan(id)),
                at => world.kernel.queue.schedule(at, Event::Plan(id)),
            }
        }
        world.compute.is_starting = false;
        world.compute.hardware.ids().for_each(|site| consolidation::schedule(world, site));
    }

    #[inline(never)]
    fn handle(world: &mut World, event: Event) {
        match event {
            Event::Plan(plan) => world.compute.plans[plan].1.clone().carry_out(world),
            Event::Arrival(pool) => supply::arrive(world, pool),
            Event::Booted(vm, life) | Event::Expired(vm, life) if world.compute.vms[vm].life != life => {}
            Event::Booted(vm, _) => lifecycle::booted(world, vm),
            Event::Expired(vm, _) => lifecycle::let_go(world, vm),
            Event::LoadChange(vm) => load::change(world, vm),
            Event::OutOfCredits(vm) => credits::run_out(world, vm),
            Event::SwitchedOff(host) => hosts::switched_off(world, host),
            Event::MigrationStep(vm) => told(world, vm, None),
            Event::Resettle(site) => migration::resettle(world, site),
            // The second event follows every change of load at this instant.
            Event::ConsolidationDue(site) if goes_on(world) => {
                world.kernel.queue.schedule(world.kernel.now(), Event::Consolidate(site));
            }
            Event::ConsolidationDue(_) => {}
            Event::Consolidate(site) => consolidation::run(world, site),
        }
    }

    #[inline]
    fn hear(world: &mut World, signal: Signal) {
        news::hear(world, signal);
    }

    fn publish(world: &mut World) {
        energy::publish(world);
        credits::publish(world);
    }

    fn close(world: &mut World) {
        energy::close(world);
        credits::close(world);
        traced::close(world);
        report::close(world);
    }

    fn report(world: &World, report: &mut Report) {
        report::report(&world.compute, report);
    }
}
