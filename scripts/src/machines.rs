//! `place`, `score` and `migrate`.

use models::policies::{Guest, Migrator, Placer, Policy, Search, Standing, VmId};
use rhai::{Array, Dynamic};
use sim_core::Id;

use crate::engine::number;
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
    vm!(vm, name: vm.name(), load: vm.load())
}

fn measured_vm(vm: Guest) -> Dynamic {
    vm!(
        vm,
        name: vm.name(),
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

/// All that `score` sees of a VM: its pool, cores, speed, memory, GPUs and load.
type Kind = (String, u32, Option<f64>, u64, f64, f64);

/// The scores of hosts for one kind of VM, by position, each with the stamp that its host had.
type Scores = Vec<Option<(u64, Option<f64>)>>;

/// A placement changes one host, so the script need not be asked about the others again.
struct Scoring {
    script: Instance,
    shelf: Shelf<u64>,
    /// For the latest kinds, oldest first.
    known: Vec<(Kind, Scores)>,
}

pub fn scorer(script: Instance) -> Policy {
    Policy::Placer(Box::new(Scoring { script, shelf: Shelf::new(), known: Vec::new() }))
}

impl Scoring {
    const KINDS_REMEMBERED: usize = 32;

    fn best(&mut self, search: &Search, scores: &mut Scores) -> Option<usize> {
        let (Scoring { script, shelf, .. }, guest) = (self, search.guest());
        let vm = record!(VM, usize::MAX, {
            pool: guest.pool(),
            cores: f64::from(guest.cores()),
            speed: guest.speed(),
            memory: guest.memory() as f64,
            gpus: guest.gpus(),
            load: guest.load(),
        });
        let mut best: Option<(f64, usize)> = None;
        for own in search.candidates() {
            let (position, stamp) = (own.position(), own.stamp());
            let score = match scores[position] {
                Some((then, score)) if then == stamp => score,
                _ => {
                    let answer = script.ask((vm.clone(), shelf.get(position, stamp, |_| host(&own, expected_vm))))?;
                    let score = number(&answer).filter(|score| !score.is_nan());
                    if score.is_none() && !answer.is_unit() {
                        return script.refuse(&answer, "a number, or () to rule the host out");
                    }
                    scores[position] = script.was_repeatable().then_some((stamp, score));
                    score
                }
            };
            best =
                score.filter(|score| best.is_none_or(|best| *score < best.0)).map(|score| (score, position)).or(best);
        }
        best.map(|(_, position)| position)
    }
}

impl Placer for Scoring {
    fn place(&mut self, search: &Search) -> Option<usize> {
        let vm = search.guest();
        let kind = (vm.pool().to_owned(), vm.cores(), vm.speed(), vm.memory(), vm.gpus(), vm.load());
        let earlier = self.known.iter().position(|(known, _)| *known == kind);
        let mut scores = earlier.map_or_else(|| vec![None; search.hosts()], |earlier| self.known.remove(earlier).1);
        let best = self.best(search, &mut scores);
        if self.known.len() == Self::KINDS_REMEMBERED {
            self.known.remove(0);
        }
        self.known.push((kind, scores));
        best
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
