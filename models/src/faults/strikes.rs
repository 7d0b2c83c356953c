//! One fault on one part, from its beginning to its end, and the VMs that it takes down.

use sim_core::{Duration, Time};

use super::damage::Area;
use super::maintenance::{self, Stage};
use super::targets::Part;
use super::{Effect, Event, FaultId, effects, report, timing};
use crate::compute::{self, Spot, VmId};
use crate::journal::{Log, Note, note};
use crate::network::End;
use crate::world::World;

slotmap::new_key_type! {
    pub(crate) struct StrikeId;
}

pub(super) struct Strike {
    pub fault: FaultId,
    pub part: Part,
    /// See [`timing::life`].
    pub life: u32,
    /// `None` while a part that will fail at random still works.
    pub began: Option<Time>,
    pub lasts: Option<Duration>,
    pub stage: Stage,
    /// The VMs that stay down until it ends. `None` once its fault's `restart` has passed.
    victims: Option<Vec<Victim>>,
    pub vms_lost: u32,
}

pub(super) struct Victim {
    pub vm: VmId,
    pub life: u32,
    pub spot: Spot,
}

impl Victim {
    /// Whether no later VM has its id.
    pub fn is_itself(&self, world: &World) -> bool {
        world.compute.vms[self.vm].life == self.life
    }

    fn bring_back(self, world: &mut World) {
        if self.is_itself(world) && world.compute.is_down(self.vm) {
            compute::restart(world, self.vm);
        }
    }
}

impl Strike {
    fn note(&self, world: &World, text: &str) -> Note {
        let path = &world.faults.faults[self.fault].path;
        Note::of(path, self.part.name(world), format!("{text} ({path})"))
    }

    pub fn new(fault: FaultId, part: Part, life: u32) -> Strike {
        Strike {
            fault,
            part,
            life,
            began: None,
            lasts: None,
            stage: Stage::Out,
            victims: Some(Vec::new()),
            vms_lost: 0,
        }
    }
}

pub(super) fn begin(world: &mut World, id: StrikeId, lasts: Option<Duration>) {
    note(world, Log::Faults, |world| {
        let strike = &world.faults.strikes[id];
        let [state, text] = world.faults.faults[strike.fault].effect.words();
        strike.note(world, text).enters(state).warns(true)
    });
    let (strike, now) = (&mut world.faults.strikes[id], world.kernel.now());
    (strike.began, strike.lasts) = (Some(now), lasts);
    let fault = &world.faults.faults[strike.fault];
    let (effect, restart) = (fault.effect, fault.restart);
    if effect == Effect::Maintenance {
        report::note_beginning(world, id);
        return maintenance::begin(world, id);
    }
    let victims = effects::apply(world, id, true);
    if let Some(restart) = restart {
        world.kernel.queue.schedule(now + restart, Event::Restart(id));
    }
    let strike = &mut world.faults.strikes[id];
    (strike.vms_lost, strike.victims) = (victims.len() as u32, Some(victims));
    lasts.inspect(|lasts| world.kernel.queue.schedule(now + *lasts, Event::Mend(id)));
    report::note_beginning(world, id);
}

pub(super) fn mend(world: &mut World, id: StrikeId) {
    let Some(strike) = world.faults.strikes.get_mut(id) else { return };
    if world.faults.faults[strike.fault].effect == Effect::Maintenance {
        return maintenance::mend(world, id);
    }
    let victims = strike.victims.take();
    effects::apply(world, id, false);
    for victim in victims.into_iter().flatten() {
        // Another fault may have come to the same spot meanwhile.
        let faults = &mut world.faults;
        let area = faults.damage.find(&world.compute, End::Machine(victim.spot), |harm| harm.is_down);
        let others = area.iter().flat_map(|area| &faults.harmed[&Part::Area(*area)]);
        let heir = others.copied().find(|other| faults.faults[faults.strikes[*other].fault].harm.is_down);
        match heir.and_then(|heir| faults.strikes[heir].victims.as_mut()) {
            Some(victims) => victims.push(victim),
            None => victim.bring_back(world),
        }
    }
    end(world, id);
}

pub(super) fn restart(world: &mut World, id: StrikeId) {
    let victims = world.faults.strikes.get_mut(id).and_then(|strike| strike.victims.take());
    victims.into_iter().flatten().for_each(|victim| victim.bring_back(world));
}

/// Forgets a strike that has no more effect.
pub(super) fn end(world: &mut World, id: StrikeId) {
    let strike = world.faults.strikes.remove(id).expect("a strike ends once");
    note(world, Log::Faults, |world| strike.note(world, "was back").ends());
    report::note_end(world, &strike);
    timing::follow(world, &strike);
}

impl Part {
    pub fn vm(self) -> Option<VmId> {
        if let Part::Area(Area::Vm(vm)) = self { Some(vm) } else { None }
    }
}
