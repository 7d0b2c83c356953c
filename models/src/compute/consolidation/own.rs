//! One round of consolidation in one zone, by a user's policy.

use sim_core::Id;

use crate::compute::placement::Standing;
use crate::compute::{Compute, HostId, SiteId, VmId, migration};
use crate::world::World;

/// Chooses VMs to move. Each zone has its own.
pub trait Migrator {
    /// The moves to start, in order: a VM, and the [position](Standing::position) of its new host. `hosts` are those
    /// that take VMs. Each move needs room after those before it, and a VM keeps its old room until it has arrived.
    fn plan(&mut self, hosts: &[Standing]) -> Vec<(VmId, usize)>;
}

pub(super) fn run(world: &mut World, site: SiteId, zone: usize) {
    let own = &mut world.compute.hardware[site].zones[zone];
    let (indices, Some((mut migrator, context))) = (own.hosts.clone(), own.migrator.take()) else { return };
    let compute = &world.compute;
    let open: Vec<HostId> = indices.clone().map(HostId::from_index).filter(|id| compute.hosts[*id].is_open()).collect();
    let staying = |id: &HostId| -> Vec<VmId> {
        compute.hosts[*id].vms.iter().copied().filter(|vm| compute.vms[*vm].destination() == Some(*id)).collect()
    };
    let guests: Vec<Vec<VmId>> = open.iter().map(staying).collect();
    let measured = |vm: &VmId| compute.vms[*vm].meter.as_ref()?.history.first().copied();
    let hosts = open.iter().zip(&guests).map(|(id, vms)| {
        let mut standing = compute.standing(*id);
        (standing.vms, standing.load) = (vms, vms.iter().filter_map(measured).fold(0.0, |sum, load| sum + load));
        standing
    });
    for (vm, position) in migrator.plan(&hosts.collect::<Vec<_>>()) {
        match target(&world.compute, vm, &indices, position) {
            Ok(target) => migration::start(world, vm, (target, world.compute.vms[vm].flavor), None, "policy"),
            Err(text) => return context.fail(text),
        }
    }
    world.compute.hardware[site].zones[zone].migrator = Some((migrator, context));
}

/// The host at a position in a zone, or why a VM cannot go there.
fn target(compute: &Compute, id: VmId, zone: &std::ops::Range<usize>, position: usize) -> Result<HostId, String> {
    let source = compute.vms.get(id.index()).and_then(|vm| vm.host).filter(|host| zone.contains(&host.index()));
    let guest = source.and_then(|host| compute.standing(host).guests().find(|guest| guest.id() == Some(id)));
    let guest = guest.ok_or("it moved a VM that is not in this zone")?;
    let target = zone.clone().nth(position).map(HostId::from_index).ok_or(format!("there is no host {position}"))?;
    let cause = match () {
        () if compute.vms[id].moving.is_some() => "it is moving already\nmove a VM once, and only if it `can_move`",
        () if !guest.can_move() => "it has GPUs, `affinity` or `spread`\nmove only VMs that `can_move`",
        () if source == Some(target) => "it is there already",
        () if !compute.may_go_to(*guest, target) => {
            "that has no room for it, or its rules forbid it\nthe moves before it in the list take room too"
        }
        () => return Ok(target),
    };
    Err(format!("it moved {} to {}, but {cause}", guest.name(), compute.name_of_host(target)))
}
