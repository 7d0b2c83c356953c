//! Letting a request into a service, or turning it away, and seeing it out.

use sim_core::{Duration, IdVec, Time, TokenBucket};

use super::frame::{Errand, Frame, Role, State};
use super::replicas::{Life, Replica};
use super::rotation::{Door, Rotation};
use super::{EndpointId, Event, FrameId, Hosting, ReplicaId, RotationId, ServiceState, Services, lobby, report};
use crate::billing::{PayerId, Use};
use crate::monitor::{Cause, Failure};
use crate::world::World;

/// What protects a service from too many requests.
pub(super) struct Gate {
    pub rate: Option<TokenBucket>,
    /// At each replica.
    pub most_requests: u32,
    /// With the cause for which a request then fails.
    pub longest_wait: Option<(Duration, Cause)>,
}

/// Hands a request to the door that was chosen for it, where it starts or waits, unless it is turned away.
#[inline(always)]
pub(super) fn admit(world: &mut World, id: EndpointId, door: Option<Door>, errand: Errand) -> Result<FrameId, Cause> {
    let World { services: Services { services, endpoints, replicas, rotations, frames, .. }, kernel, run, .. } = world;
    let (endpoint, now) = (&endpoints[id], kernel.now());
    let service = &mut services[endpoint.service];
    let (arrived, in_flight, program) = (endpoint.outcomes.arrived, service.in_flight, endpoint.program.clone());
    let deadline = endpoint.timeout.map_or(errand.expires, |timeout| errand.expires.min(now + timeout));
    // Every request in flight has a frame.
    let (all, limit) = (frames.len(), run.max_in_flight as usize);
    let is_full = all >= limit && (all >= 4 * limit || kernel.stats.level(in_flight) >= limit as i64);
    let screened = screen((service, endpoint.is_critical), door, (replicas, rotations), now, is_full);
    let door = match screened {
        Ok(Door::Lobby(rotation)) => lobby::consult(world, id, Door::Lobby(rotation), errand),
        other => other,
    };
    let door = door.inspect_err(|cause| report::note_rejection(world, id, errand.mark, *cause))?;
    let kernel = &mut world.kernel;
    kernel.stats.count(arrived, 1);
    kernel.stats.add(in_flight, now, 1);
    let role = match door {
        Door::Replica(replica) => Role::Request(replica, id),
        Door::Lobby(rotation) => Role::Lobby(rotation, id),
    };
    let frame = world.services.add_frame(|| Frame::new(now, role, errand, program));
    if deadline < Time::NEVER {
        world.kernel.queue.set(&mut world.services.frames[frame].deadline, deadline.max(now), Event::Deadline(frame));
    }
    match door {
        Door::Replica(replica) => enter(world, (frame, errand.payer), (replica, id), Duration::ZERO),
        Door::Lobby(rotation) => lobby::enter(world, frame, rotation, id),
    }
    Ok(frame)
}

/// Says whether a request may go through a door. `is_full` is whether the run has room for no more.
#[inline(always)]
fn screen(
    (service, is_critical): (&mut ServiceState, bool),
    door: Option<Door>,
    (replicas, rotations): (&IdVec<ReplicaId, Replica>, &mut IdVec<RotationId, Rotation>),
    now: Time,
    is_full: bool,
) -> Result<Door, Cause> {
    let door = door.ok_or(Cause::Unavailable)?;
    let (requests, waiting) = match door {
        Door::Replica(replica) => match &replicas[replica] {
            Replica { life: Life::Dead(cause), .. } => return Err(*cause),
            Replica { requests, workers, .. } => (*requests, (!workers.has_free()).then_some(workers.waiting)),
        },
        Door::Lobby(rotation) => lobby::crowding(&mut rotations[rotation], replicas),
    };
    if let Some(gate) = &mut service.gate {
        if gate.rate.as_mut().is_some_and(|rate| !rate.take(now, 1.0)) {
            return Err(Cause::Throttled);
        }
        if requests >= gate.most_requests && !is_critical {
            return Err(Cause::Shed);
        }
    }
    if waiting.is_some_and(|waiting| waiting >= service.queue) {
        return Err(Cause::QueueFull);
    }
    if is_full { Err(Cause::Overload) } else { Ok(door) }
}

/// Brings a request to its replica, after it has `waited` for one.
#[inline(always)]
pub(super) fn enter(
    world: &mut World,
    (frame, payer): (FrameId, PayerId),
    (id, endpoint): (ReplicaId, EndpointId),
    waited: Duration,
) {
    let World { services: Services { services, replicas, rotations, frames, ready, .. }, kernel, ledger, .. } = world;
    let replica = &mut replicas[id];
    replica.enroll(frame, frames);
    replica.requests += 1;
    replica.change_load(rotations, 1);
    replica.charge(ledger, payer, Use { work: 0.0, visits: 1 });
    let is_followed = replica.is_followed;
    if replica.workers.take_or_wait(frame) {
        kernel.stats.record(services[replica.service].wait, waited);
        ready.push(frame);
    } else {
        wait(world, frame, endpoint);
    }
    if is_followed {
        let replica = &world.services.replicas[id];
        if replica.requests == replica.crowd {
            world.kernel.queue.schedule(world.kernel.queue.now(), Event::Crowded(id, replica.number));
        }
        tell_function(world, id);
    }
}

#[inline(never)]
fn tell_function(world: &mut World, id: ReplicaId) {
    let replica = &world.services.replicas[id];
    if let Hosting::Function(_) = world.services.services[replica.service].hosting {
        crate::functions::follow(world, id, replica.requests);
    }
}

/// Notes that a request has joined a line for a worker.
#[inline(always)]
pub(super) fn wait(world: &mut World, frame: FrameId, endpoint: EndpointId) {
    let (Services { services, endpoints, frames, .. }, now) = (&mut world.services, world.kernel.now());
    let service = &services[endpoints[endpoint].service];
    frames[frame].state = State::AwaitingWorker;
    world.kernel.stats.add(service.queued, now, 1);
    if let Some((longest, cause)) = service.gate.as_ref().and_then(|gate| gate.longest_wait)
        && !endpoints[endpoint].is_critical
    {
        world.kernel.queue.schedule(now + longest, Event::Stale(frame, cause));
    }
}

/// Records how a request ended.
#[inline(always)]
pub(super) fn record(world: &mut World, id: EndpointId, latency: Duration, failure: Option<Failure>) {
    let World { services: Services { services, endpoints, .. }, kernel, .. } = world;
    let endpoint = &endpoints[id];
    kernel.stats.add(services[endpoint.service].in_flight, kernel.queue.now(), -1);
    endpoint.outcomes.end(&mut kernel.stats, latency, failure);
    if let Some(failure) = failure {
        report::note_failure(world, id, failure);
    }
}

/// Takes a request off its replica, and gives its worker to the next. It has a `latency` if it completed.
#[inline(always)]
pub(super) fn leave(world: &mut World, id: ReplicaId, has_worker: bool, latency: Option<Duration>) {
    let World { services: Services { services, replicas, rotations, frames, ready, trails, .. }, kernel, .. } = world;
    let (replica, now) = (&mut replicas[id], kernel.now());
    let service = &services[replica.service];
    replica.requests -= 1;
    replica.change_load(rotations, -1);
    if !has_worker {
        replica.workers.give_up(|frame| frames.contains_key(frame));
        kernel.stats.add(service.queued, now, -1);
    } else if let Some(next) = replica.workers.pass_on(|frame| frames.contains_key(frame)) {
        let frame = &mut frames[next];
        frame.leave_state(now, trails);
        kernel.stats.record(service.wait, now - frame.arrived);
        kernel.stats.add(service.queued, now, -1);
        ready.push(next);
    }
    if replica.is_followed {
        if let Some((histogram, latency)) = replica.site_latency.zip(latency) {
            kernel.stats.record(histogram, latency);
        }
        lobby::serve_from(world, id);
        tell_function(world, id);
    }
}
