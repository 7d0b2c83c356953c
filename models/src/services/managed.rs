//! Managed services, which are called as any service is, and the calls that they make in turn.
//!
//! A call to one is a frame that takes no steps. Its model is handed the [`Operation`], moves its bytes, does its work
//! on the shared resources, and answers through [`operated`](super::operated).

use sim_core::{Duration, Stream, Timer};

use super::admission::admit;
use super::frame::{Caller, Errand, Frame, Given, Role, State};
use super::rotation::Door;
use super::{CallId, EndpointId, Event, FrameId, Impairment, ReplicaId, ServiceId, Services, Target, engine, report};
use crate::Key;
use crate::billing::PayerId;
use crate::compute::SiteId;
use crate::monitor::Cause;
use crate::network::End;
use crate::world::{Waiter, World};

/// A table that steps and traffic can call.
pub(crate) struct Offer {
    /// Its kind and name.
    pub key: Key,
    /// Where it runs, as far as its settings are right.
    pub sites: Vec<SiteId>,
    /// What it can be asked, as in `call = "orders.read"`. With none, it is called by its name alone.
    pub operations: Vec<String>,
    /// The model's own number for it.
    pub number: u32,
    /// Takes a call on. It may answer at once.
    pub begin: fn(&mut World, Operation),
}

/// A call to a managed service.
#[derive(Clone, Copy)]
pub(crate) struct Operation {
    pub frame: FrameId,
    /// The number in its offer, and the position among the operations there.
    pub number: u32,
    pub which: u32,
    pub from: End,
    /// The replica that calls, unless it is traffic.
    pub replica: Option<ReplicaId>,
    pub payer: PayerId,
    /// The `request_size` and `response_size` that the caller states.
    pub sizes: [Option<f64>; 2],
}

pub(super) struct Operator {
    pub number: u32,
    pub begin: fn(&mut World, Operation),
    pub impairment: Impairment,
    pub luck: Stream,
}

impl Services {
    /// The service that an [`Offer`] has become.
    pub fn offered(&self, key: &Key) -> ServiceId {
        self.offers[&key.0[0]][&key.0[1]]
    }

    /// What a fault has done to a managed service. Its errors and its delay are seen to, but not its slowdown.
    pub fn impairment(&self, service: ServiceId) -> Impairment {
        self.services[service].operator.as_ref().map(|operator| operator.impairment).unwrap_or_default()
    }

    /// The replicas that a service's balancer knows of.
    pub fn listed(&self, service: ServiceId) -> &[ReplicaId] {
        &self.rotations[self.services[service].rotation].replicas
    }

    /// Has `hear` called whenever those change, from a later event at that instant.
    pub fn watch_listing(&mut self, service: ServiceId, hear: fn(&mut World, ServiceId)) {
        self.services[service].watchers.push(hear);
    }

    pub fn service_of(&self, endpoint: EndpointId) -> ServiceId {
        self.endpoints[endpoint].service
    }
}

/// Where a replica is on the network.
pub(crate) fn end_of(world: &World, replica: ReplicaId) -> End {
    world.services.replicas[replica].end(&world.compute)
}

/// Makes the frame of an operation, which its model is handed when the frame is advanced.
#[inline(never)]
pub(super) fn begin(
    world: &mut World,
    id: CallId,
    replica: Option<ReplicaId>,
    errand: Errand,
) -> Result<FrameId, Cause> {
    let from = replica.map(|replica| end_of(world, replica));
    let (Services { remote_calls, endpoints, services, .. }, now) = (&mut world.services, world.kernel.now());
    let call = &mut remote_calls[id];
    let (endpoint, from) = (call.endpoint, from.or(call.origin.map(End::Place)).unwrap_or(End::Outside));
    let sizes =
        [0, 1].map(|way| errand.given.bytes(way).or_else(|| Some(call.sizes[way].as_mut()?.amount().min(1e18))));
    let service = &mut services[endpoints[endpoint].service];
    let which = service.endpoints.iter().position(|own| *own == endpoint).unwrap_or_default() as u32;
    let (in_flight, operator) = (service.in_flight, service.operator.as_mut().expect("it is a managed service"));
    let (number, Impairment { errors, delay, .. }) = (operator.number, operator.impairment);
    let frame = match () {
        _ if errors > 0.0 && operator.luck.chance(errors) => Err(Cause::Fault),
        _ if world.kernel.stats.level(in_flight) >= world.run.max_in_flight.into() => Err(Cause::Overload),
        _ => engine::start_frame(world, Frame::new(now, Role::Operation(endpoint), errand, 0..0)),
    };
    let frame = frame.inspect_err(|cause| report::note_rejection(world, endpoint, errand.mark, *cause))?;
    let World { services, kernel, .. } = world;
    kernel.stats.count(services.endpoints[endpoint].outcomes.arrived, 1);
    kernel.stats.add(in_flight, now, 1);
    services.operations.insert(frame, Operation { frame, number, which, from, replica, payer: errand.payer, sizes });
    if errand.expires < sim_core::Time::NEVER {
        kernel.queue.set(&mut services.frames[frame].deadline, errand.expires.max(now), Event::Deadline(frame));
    }
    if delay > Duration::ZERO {
        services.ready.take_back();
        let mut timer = Timer::default();
        kernel.queue.set(&mut timer, now + delay, Event::Waited(frame));
        services.frames[frame].state = State::Waiting(timer);
    }
    Ok(frame)
}

/// Hands a ready operation to its model, or ends one that has been answered.
#[inline(never)]
pub(super) fn advance(world: &mut World, id: FrameId, endpoint: EndpointId) {
    let Services { operations, frames, services, endpoints, .. } = &mut world.services;
    match (operations.remove(id), &services[endpoints[endpoint].service].operator) {
        (Some(operation), Some(operator)) => {
            frames[id].state = State::Operating;
            (operator.begin)(world, operation);
        }
        _ => {
            let failure = if let State::Failing(cause) = frames[id].state { Some(cause) } else { None };
            super::ending::end(world, id, failure.map(crate::monitor::Failure::failed));
        }
    }
}

/// Answers an operation that was never taken on.
pub(crate) fn turn_away(world: &mut World, frame: FrameId, cause: Cause) {
    super::ending::abort(world, frame, Some(crate::monitor::Failure::rejected(cause)));
    engine::drive(world, None);
}

/// Where a model's own call goes.
#[derive(Clone, Copy)]
pub(crate) enum Addressee {
    /// Through the balancer and over the network, as traffic does.
    Target(Target),
    /// Straight into a replica, to which the model has brought the bytes itself.
    Replica(EndpointId, ReplicaId),
}

/// Makes a call for a model. Unless it is turned away at once, `waiter` is told how it ends, from that event on.
pub(crate) fn call_for(
    world: &mut World,
    to: Addressee,
    (payer, given): (PayerId, Given),
    patience: Option<Duration>,
    waiter: Waiter,
) -> Result<(), Cause> {
    let mut errand = Errand { given, ..Errand::of(payer) };
    let frame = match to {
        Addressee::Target(target) => engine::call(world, target, None, errand)?,
        Addressee::Replica(endpoint, replica) => {
            world.services.give_key(endpoint, &mut errand);
            let is_there = world.services.replicas[replica].is_of(world.services.endpoints[endpoint].service);
            admit(world, endpoint, is_there.then_some(Door::Replica(replica)), errand)?
        }
    };
    world.services.frames[frame].caller = Caller::Model(waiter);
    engine::set_patience(world, frame, patience);
    engine::drive(world, None);
    Ok(())
}
