//! Requests that wait at the balancer, for whichever replica is free first.

use sim_core::IdVec;

use super::frame::{Delay, Errand, Role, State};
use super::replicas::{Life, Replica};
use super::rotation::{Door, Rotation};
use super::{EndpointId, FrameId, Hosting, ReplicaId, RotationId, Services, admission};
use crate::functions;
use crate::monitor::Cause;
use crate::world::World;

fn free_replica(rotation: &mut Rotation, replicas: &IdVec<ReplicaId, Replica>) -> Option<ReplicaId> {
    rotation.pick(0).filter(|replica| replicas[*replica].workers.has_free())
}

/// For one more request: how many each replica would have before it, and how many wait, if it would have to.
#[inline(never)]
pub(super) fn crowding(rotation: &mut Rotation, replicas: &IdVec<ReplicaId, Replica>) -> (u32, Option<u32>) {
    let waiting = rotation.lobby.as_ref().map_or(0, |line| line.waiting);
    let Some(replica) = rotation.pick(0).map(|replica| &replicas[replica]) else { return (waiting, Some(waiting)) };
    (replica.requests + waiting / rotation.replicas.len() as u32, (!replica.workers.has_free()).then_some(waiting))
}

/// Lets a function name the instance for a request, or turn it away.
#[inline(never)]
pub(super) fn consult(world: &mut World, id: EndpointId, lobby: Door, errand: Errand) -> Result<Door, Cause> {
    match world.services.services[world.services.endpoints[id].service].hosting {
        Hosting::Function(function) => {
            Ok(functions::route(world, function, errand.key, errand.payer)?.map_or(lobby, Door::Replica))
        }
        _ => Ok(lobby),
    }
}

#[inline(never)]
pub(super) fn enter(world: &mut World, frame: FrameId, rotation: RotationId, endpoint: EndpointId) {
    let rotation = &mut world.services.rotations[rotation];
    if let Some(replica) = free_replica(rotation, &world.services.replicas) {
        return seat(world, frame, replica);
    }
    rotation.lobby.as_mut().map(|line| line.take_or_wait(frame));
    admission::wait(world, frame, endpoint);
}

/// Gives a replica's free workers to requests in its lobbies, the nearest first.
#[inline(never)]
pub(super) fn serve_from(world: &mut World, id: ReplicaId) {
    for place in (0..world.services.replicas[id].place_count).rev() {
        loop {
            let Services { replicas, rotations, frames, .. } = &mut world.services;
            let line = rotations[replicas[id].places[place].0].lobby.as_mut();
            let line = line.filter(|line| line.waiting > 0 && replicas[id].workers.has_free());
            let Some(frame) = line.and_then(|line| line.pass_on(|frame| frames.contains_key(frame))) else { break };
            seat(world, frame, id);
        }
    }
}

fn seat(world: &mut World, id: FrameId, replica: ReplicaId) {
    let (Services { services, replicas, frames, trails, .. }, now) = (&mut world.services, world.kernel.now());
    let frame = &mut frames[id];
    let Role::Lobby(_, endpoint) = frame.role else { unreachable!("only a request in a lobby is seated") };
    if !matches!(frame.leave_state(now, trails), State::Ready) {
        world.kernel.stats.add(services[replicas[replica].service].queued, now, -1);
    }
    if let Hosting::Function(_) = services[replicas[replica].service].hosting {
        frame.spent.recount(Delay::Queue, Delay::Instance);
    }
    frame.role = Role::Request(replica, endpoint);
    if let Life::Dead(cause) = replicas[replica].life {
        frame.state = State::Failing(cause);
    }
    let (waited, payer) = (now - frame.arrived, frame.errand.payer);
    admission::enter(world, (id, payer), (replica, endpoint), waited);
}

/// Takes a request that has ended out of the line.
pub(super) fn leave(world: &mut World, rotation: RotationId, endpoint: EndpointId) {
    let Services { services, endpoints, rotations, frames, .. } = &mut world.services;
    if let Some(line) = &mut rotations[rotation].lobby {
        line.give_up(|frame| frames.contains_key(frame));
    }
    world.kernel.stats.add(services[endpoints[endpoint].service].queued, world.kernel.queue.now(), -1);
}
