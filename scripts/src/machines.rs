//! `place` and `migrate`.

use models::policies::{Guest, Migrator, Placer, Policy, Search, Standing, VmId};
use rhai::{Array, Dynamic};
use sim_core::Id;

use crate::program::Instance;
use crate::records::{Shelf, id_of, pair_of, record};

const HOST: &str = "host";
const VM: &str = "VM";

fn host(host: &Standing, vm: fn(Guest) -> Dynamic) -> Dynamic {
    record!(HOST, host.position(), {
        name: host.name(),
        group: host.group(),
        index: host.position(),
        rack: host.rack(),
        cores: f64::from(host.cores()),
        speed: host.speed(),
        memory: host.memory() as f64,
        gpus: f64::from(host.gpus()),
        free_cores: host.free_cores(),
        free_memory: host.free_memory() as f64,
        free_gpus: host.free_gpus(),
        load: host.load(),
        is_on: host.is_on(),
        power: host.power(),
        idle_power: host.power_at(0.0),
        peak_power: host.power_at(1.0),
        vms: host.guests().map(vm).collect::<Array>(),
    })
}

macro_rules! vm {
    ($vm:ident, $($more:tt)*) => {
        record!(VM, $vm.id().map_or(usize::MAX, Id::index), {
            name: $vm.name(),
            pool: $vm.pool(),
            cores: f64::from($vm.cores()),
            speed: $vm.speed(),
            memory: $vm.memory() as f64,
            gpus: $vm.gpus(),
            $($more)*
        })
    };
}

fn expected_vm(vm: Guest) -> Dynamic {
    vm!(vm, load: vm.load())
}

fn measured_vm(vm: Guest) -> Dynamic {
    vm!(
        vm,
        load: vm.history().next().unwrap_or(0.0),
        history: vm.history().map(Dynamic::from_float).collect::<Array>(),
        can_move: vm.can_move(),
    )
}

struct Placing(Instance, Shelf<u64>);

pub fn placer(script: Instance) -> Policy {
    Policy::Placer(Box::new(Placing(script, Shelf::new())))
}

impl Placer for Placing {
    fn place(&mut self, search: &Search) -> Option<usize> {
        let Placing(script, shelf) = self;
        let hosts = search.candidates().map(|own| shelf.get(own.position(), own.stamp(), |_| host(&own, expected_vm)));
        let answer = script.ask((expected_vm(search.guest()), hosts.collect::<Array>()))?;
        let position = id_of(&answer, HOST).filter(|position| *position < search.hosts() && search.admits(*position));
        if position.is_none() && !answer.is_unit() {
            return script.refuse(&answer, "one of the `hosts` of this call, such as hosts[0], or () for none");
        }
        position
    }
}

struct Migrating(Instance);

pub fn migrator(script: Instance) -> Policy {
    Policy::Migrator(Box::new(Migrating(script)))
}

impl Migrating {
    fn moves(&mut self, hosts: &[Standing]) -> Option<Vec<(VmId, usize)>> {
        let hosts: Array = hosts.iter().map(|own| host(own, measured_vm)).collect();
        let answer = self.0.ask((hosts,)).filter(|answer| !answer.is_unit())?;
        let read = |item: &Dynamic| {
            let (vm, host) = pair_of(item, [VM, HOST]).filter(|(vm, _)| *vm != usize::MAX)?;
            Some((VmId::from_index(vm), host))
        };
        let moves: Option<Vec<_>> = answer.as_array_ref().ok().and_then(|items| items.iter().map(read).collect());
        moves.or_else(|| self.0.refuse(&answer, "a list of moves, each of which is a list: [[vm, host], [vm, host]]"))
    }
}

impl Migrator for Migrating {
    fn plan(&mut self, hosts: &[Standing]) -> Vec<(VmId, usize)> {
        self.moves(hosts).unwrap_or_default()
    }
}
