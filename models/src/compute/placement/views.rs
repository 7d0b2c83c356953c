//! Hosts and VMs, as policies see them. Memory is in bytes, and a speed of 1 is the reference core's.

use std::ops::Deref;

use sim_core::Id;

use super::{Claim, Shape, WHOLE_GPU};
use crate::compute::hosts::{Host, HostGroup, State};
use crate::compute::{Compute, HostId, PoolId, VmId};

/// What a VM needs of a host.
#[derive(Clone, Copy)]
pub struct Request {
    pub(in crate::compute) pool: PoolId,
    /// If it has a host already, which it must leave.
    pub(in crate::compute) vm: Option<VmId>,
    pub(in crate::compute) shape: Shape,
    /// The share of its CPU that it is expected to use.
    pub(in crate::compute) busy: f64,
}

impl Request {
    /// In reference cores.
    #[inline]
    pub(in crate::compute) fn load_on(&self, group: &HostGroup) -> f64 {
        (u64::from(self.shape.cores) * self.shape.speed.unwrap_or(group.stock.speed)) as i64 as f64 * 1e-9 * self.busy
    }

    /// Its id, unless it is yet to start.
    pub fn id(&self) -> Option<VmId> {
        self.vm
    }

    /// Its cores.
    pub fn cores(&self) -> u32 {
        self.shape.cores
    }

    /// The speed of each, unless it takes its host's.
    pub fn speed(&self) -> Option<f64> {
        self.shape.speed.map(|speed| speed as f64 / 1e9)
    }

    /// Its bytes of memory, with its hypervisor's.
    pub fn memory(&self) -> u64 {
        self.shape.memory
    }

    /// Its GPUs, or its share of one.
    pub fn gpus(&self) -> f64 {
        self.shape.gpus as f64 / f64::from(WHOLE_GPU)
    }

    /// The share of its CPU that it is expected to use.
    pub fn load(&self) -> f64 {
        self.busy
    }
}

/// A VM that is on a host, or needs one.
#[derive(Clone, Copy)]
pub struct Guest<'a> {
    pub(super) compute: &'a Compute,
    pub(super) request: Request,
}

impl Deref for Guest<'_> {
    type Target = Request;

    fn deref(&self) -> &Request {
        &self.request
    }
}

impl<'a> Guest<'a> {
    /// Such as `web-0`.
    pub fn name(&self) -> String {
        let pool = &self.compute.pools[self.request.pool];
        self.vm.map_or_else(|| format!("{}-{}", pool.name, pool.next_number()), |vm| self.compute.vm_name(vm))
    }

    /// The name of its pool.
    pub fn pool(&self) -> &'a str {
        &self.compute.pools[self.request.pool].name
    }

    /// The shares of its CPU that it used before each of the last 30 rounds of a [`Migrator`](crate::policies::Migrator),
    /// newest first.
    pub fn history(&self) -> impl Iterator<Item = f64> + use<'a> {
        let (compute, cores) = (self.compute, f64::from(self.cores()));
        self.vm.into_iter().map(move |vm| &compute.vms[vm]).flat_map(move |vm| {
            vm.meter.iter().flat_map(|meter| &meter.history).map(move |load| load / (cores * vm.raw_speed))
        })
    }

    /// Whether consolidation may move it now. It may not if it is moving, or has GPUs, `affinity` or `spread`.
    pub fn can_move(&self) -> bool {
        let is_still = self.vm.is_some_and(|vm| self.compute.vms[vm].moving.is_none());
        is_still && !self.compute.pools[self.request.pool].rules.is_pinned
    }
}

/// A host, as a policy sees it.
#[derive(Clone, Copy)]
pub struct Standing<'a> {
    compute: &'a Compute,
    pub(in crate::compute) id: HostId,
    pub(in crate::compute) group: &'a HostGroup,
    pub(in crate::compute) taken: Claim,
    pub(in crate::compute) vms: &'a [VmId],
    /// The CPU that its VMs are expected to use, in reference cores.
    pub(in crate::compute) load: f64,
    pub(in crate::compute) is_on: bool,
}

impl<'a> Standing<'a> {
    fn host(&self) -> &'a Host {
        &self.compute.hosts[self.id]
    }

    /// Such as `node-3`.
    pub fn name(&self) -> String {
        self.compute.name_of_host(self.id)
    }

    /// The name of its group of like hosts.
    pub fn group(&self) -> &'a str {
        &self.group.name
    }

    /// Its position in its zone, from 0.
    pub fn position(&self) -> usize {
        self.host().position as usize
    }

    /// The position of its rack in its zone, from 0.
    pub fn rack(&self) -> usize {
        let zone = &self.compute.hardware[self.group.site].zones[self.host().zone as usize];
        self.position() / zone.rack_size as usize
    }

    /// The cores that it has for VMs.
    pub fn cores(&self) -> u32 {
        self.group.stock.cores
    }

    /// The speed of each.
    pub fn speed(&self) -> f64 {
        self.group.stock.speed as f64 / 1e9
    }

    /// The bytes that it has for VMs.
    pub fn memory(&self) -> u64 {
        self.group.stock.memory
    }

    /// Its GPUs.
    pub fn gpus(&self) -> u32 {
        self.group.stock.gpus
    }

    /// The CPU that it can still give out, with any overcommitment, in cores of its own speed.
    pub fn free_cores(&self) -> f64 {
        self.group.stock.free(self.taken).cpu as f64 / self.group.stock.speed as f64
    }

    /// Likewise, in bytes of memory.
    pub fn free_memory(&self) -> u64 {
        self.group.stock.free(self.taken).memory
    }

    /// The GPUs that no VM has, with parts of those that are shared.
    pub fn free_gpus(&self) -> f64 {
        self.host().gpus.free() as f64 / f64::from(WHOLE_GPU)
    }

    /// The share of its CPU that its VMs are expected to use. In consolidation, it is what they were measured to use.
    pub fn load(&self) -> f64 {
        self.load / self.group.guest_capacity
    }

    /// Whether it is switched on.
    pub fn is_on(&self) -> bool {
        self.is_on
    }

    /// The watts that it draws at its load, or on standby. Without a power curve, 0.
    pub fn power(&self) -> f64 {
        if self.is_on { self.power_at(self.load()) } else { self.group.power.as_ref().map_or(0.0, |own| own.standby) }
    }

    /// The watts that it would draw with a share of its CPU in use.
    pub fn power_at(&self, load: f64) -> f64 {
        self.group.power.as_ref().map_or(0.0, |power| power.watts(load * self.group.guest_capacity, 0.0))
    }

    /// Its VMs, with those that are moving to it.
    pub fn guests(&self) -> impl Iterator<Item = Guest<'a>> + use<'a> {
        let compute = self.compute;
        self.vms.iter().map(move |id| {
            let vm = &compute.vms[*id];
            let shape = compute.pools[vm.pool].shape(vm.flavor);
            let busy = vm.expected as f64 / 1e9 / (f64::from(shape.cores) * vm.raw_speed);
            Guest { compute, request: Request { pool: vm.pool, vm: Some(*id), shape, busy } }
        })
    }

    /// A number that changes with anything that can be read here, but for its guests' `history` and `can_move`.
    pub fn stamp(&self) -> u64 {
        let own = [self.host().revision, self.load.to_bits(), self.is_on.into()];
        let all = own.into_iter().chain(self.vms.iter().map(|vm| vm.index() as u64));
        all.fold(1, |sum: u64, next| (sum.rotate_left(26) ^ next).wrapping_mul(0x9e37_79b9_7f4a_7c15))
    }
}

impl Compute {
    pub(in crate::compute) fn standing(&self, id: HostId) -> Standing<'_> {
        let host = &self.hosts[id];
        let (load, is_on) = (host.expected as f64 * 1e-9, host.state == State::On);
        let group = &self.host_groups[host.group];
        Standing { compute: self, id, group, taken: host.taken, vms: &host.vms, load, is_on }
    }
}
