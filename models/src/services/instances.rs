//! The services that functions are, and the replicas that are their instances.

use sim_core::{Duration, GroupId};

use super::admission::admit;
use super::frame::{Delay, Errand, Given};
use super::rotation::Door;
use super::{FrameId, ReplicaId, ServiceId, Services, Target, engine, lobby, replicas, trails};
use crate::billing::PayerId;
use crate::compute::{SiteId, Spot};
use crate::world::World;

/// How a function takes requests.
pub(crate) struct FunctionService {
    /// `None` only in a scenario with mistakes.
    pub site: Option<SiteId>,
    pub concurrency: u32,
    /// How long a request waits for an instance, if it waits for any that comes free.
    pub longest_wait: Option<Duration>,
    pub longest_run: Duration,
}

/// Makes an instance that has `cores` in `cpu`. A request that it is given waits until [`open_instance`].
pub(crate) fn start_instance(
    world: &mut World,
    service: ServiceId,
    site: SiteId,
    (cpu, cores): (GroupId, f64),
) -> ReplicaId {
    let id = replicas::create(world, service, (Spot { site, zone: 0, host: None, vm: None }, None), cpu);
    let replica = &mut world.services.replicas[id];
    replica.speed = cores.min(1.0);
    replica.workers.take_or_wait(FrameId::default());
    id
}

/// Has an instance begin its work, and if it `is_listed` take requests from its lobby.
pub(crate) fn open_instance(world: &mut World, id: ReplicaId, is_listed: bool) {
    let (Services { services, replicas, frames, ready, trails, .. }, now) = (&mut world.services, world.kernel.now());
    if let Some(next) = replicas[id].workers.pass_on(|frame| frames.contains_key(frame)) {
        let (frame, service) = (&mut frames[next], &services[replicas[id].service]);
        frame.leave_state(now, trails);
        frame.spent.recount(Delay::Queue, Delay::Instance);
        world.kernel.stats.record(service.wait, now - frame.arrived);
        world.kernel.stats.add(service.queued, now, -1);
        ready.push(next);
    }
    set_listed(world, id, is_listed);
}

/// Sets whether an instance takes requests from its lobby.
pub(crate) fn set_listed(world: &mut World, id: ReplicaId, is_listed: bool) {
    if is_listed {
        world.services.list(id);
        lobby::serve_from(world, id);
    } else {
        world.services.unlist(id);
    }
    engine::wake(world);
}

/// Sends a request that nobody waits for to one function of a trace.
pub(crate) fn invoke(world: &mut World, service: ServiceId, payer: PayerId, function: u32, run_time: Duration) {
    let own = &world.services.services[service];
    let (endpoint, door) = (own.endpoints[0], Door::Lobby(own.rotation));
    let given = Given::new(Some(run_time.as_nanos_f64()), [None; 2]);
    let mark = trails::open(world, payer, Target::Direct(endpoint));
    _ = admit(world, endpoint, Some(door), Errand { key: function, given, mark, ..Errand::of(payer) });
    engine::drive(world, None);
}
