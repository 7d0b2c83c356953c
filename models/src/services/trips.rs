//! Calls that cross the network.
//!
//! A trip is a frame that carries a request to a replica, waits for it as any caller would, and carries the answer
//! back. Nothing stops it: if its own caller gives up, the server still gets the request and still replies.

use sim_core::Duration;

use super::admission::admit;
use super::ending::{cancel, end};
use super::frame::{Caller, Errand, Frame, FrameId, Role, State};
use super::rotation::{Door, Presence};
use super::routers::Destination;
use super::{CallId, Event, ReplicaId, Services, replicas, report};
use crate::monitor::{Cause, Failure};
use crate::network::{self, Delivery, End, PlaceId, Recipient, Shipment};
use crate::world::World;

pub(super) struct Trip {
    call: CallId,
    from: End,
    /// With its site. `None` if a cache answers.
    door: Option<(Door, PlaceId)>,
    /// Whether its caller gave up before it arrived.
    pub is_abandoned: bool,
    next: Leg,
    pub failure: Option<Failure>,
}

#[derive(Clone, Copy)]
enum Leg {
    Outward,
    Arrival,
    Homeward,
    Done,
}

/// Chooses where a call goes, and makes its frame ready. `caller` is the replica that makes it, unless it is traffic.
#[inline(never)]
pub(super) fn begin(
    world: &mut World,
    id: CallId,
    caller: Option<ReplicaId>,
    mut errand: Errand,
) -> Result<FrameId, Cause> {
    world.services.give_key(world.services.remote_calls[id].endpoint, &mut errand);
    let call = &mut world.services.remote_calls[id];
    let spot = caller.map(|replica| world.services.replicas[replica].end(&world.compute));
    let from = spot.or(call.origin.map(End::Place)).unwrap_or(End::Outside);
    let (endpoint, hits) = (
        call.endpoint,
        call.cache.as_mut().and_then(|cache| cache.stream.chance(cache.hit_rate).then_some(cache.hits)),
    );
    let chosen = match hits {
        _ if world.services.frames.len() >= 4 * world.run.max_in_flight as usize => Err(Cause::Overload),
        Some(_) => Ok(None),
        None => choose_door(world, id, from, errand.key).map(Some),
    };
    let chosen = chosen.and_then(|door| {
        let server = door.map(|door| server(world, door));
        server.map_or(Ok(()), |server| world.hybrid.admit(&mut world.kernel, from, server)).map(|()| door)
    });
    let door = chosen.inspect_err(|cause| report::note_rejection(world, endpoint, errand.mark, *cause))?;
    hits.inspect(|hits| world.kernel.stats.count(*hits, 1));
    let frame = world.services.add_frame(|| Frame::new(world.kernel.now(), Role::Trip, errand, 0..0));
    let Services { trips, ready, replicas, rotations, .. } = &mut world.services;
    if let Some((Door::Replica(replica), _)) = door {
        // The balancer counts a request from when it is sent.
        let replica = &mut replicas[replica];
        replica.frames += 1;
        replica.change_load(rotations, 1);
    }
    trips.insert(frame, Trip { call: id, from, door, is_abandoned: false, next: Leg::Outward, failure: None });
    ready.push(frame);
    Ok(frame)
}

fn choose_door(world: &mut World, id: CallId, from: End, key: u32) -> Result<(Door, PlaceId), Cause> {
    let World {
        services: Services { remote_calls, endpoints, services, rotations, replicas, destinations, .. },
        network,
        ..
    } = world;
    let call = &mut remote_calls[id];
    let service = &services[endpoints[call.endpoint].service];
    let site_at = |place: PlaceId| service.sites.iter().find(|site| site.place == place);
    let own_zone = from.spot().filter(|_| call.prefers_own_zone).and_then(|spot| {
        let zone = site_at(spot.site.into())?.zones.get(spot.zone as usize)?;
        Some((rotations[*zone].door(key)?, spot.site.into()))
    });
    if let Some(door) = own_zone {
        return Ok(door);
    }
    if let [only] = &service.sites[..] {
        return Ok((rotations[service.rotation].door(key).ok_or(Cause::Unavailable)?, only.place));
    }
    let is_open =
        |site: &&Presence| if service.is_steered { site.closures == 0 } else { rotations[site.rotation].is_open() };
    let open = service.sites.iter().filter(is_open);
    let open_count = open.clone().count();
    destinations.clear();
    destinations.extend(open.filter_map(|site| {
        let one_way = match from.place() {
            None => Duration::ZERO,
            Some(place) if call.forbidden.contains(&(place, site.place)) => return None,
            Some(place) if service.is_steered => network.usual_latency(place, site.place),
            Some(place) => network.latency_between(place, site.place)?,
        };
        Some(Destination { site: site.place, round_trip: one_way * 2 })
    }));
    let choice = match destinations.len() {
        0 => return Err(if open_count == 0 { Cause::Unavailable } else { Cause::NoRoute }),
        count => call
            .router
            .choose(from.place(), destinations)
            .or_else(|| (count < open_count || service.is_steered).then(|| call.luck.below(count))),
    };
    let site = choice.map(|choice| destinations[choice].site).or_else(|| {
        // A lobby is at one site, so a request that could go anywhere goes to that of the next replica.
        let all = &mut rotations[service.rotation];
        all.lobby.as_ref()?;
        Some(replicas[all.pick(key)?].spot.site.into())
    });
    let rotation = site.and_then(site_at).map_or(service.rotation, |site| site.rotation);
    match rotations[rotation].door(key).ok_or(Cause::Unavailable)? {
        door @ Door::Replica(replica) => Ok((door, replicas[replica].spot.site.into())),
        door => Ok((door, site.ok_or(Cause::Unavailable)?)),
    }
}

/// A lobby is at the gateway of its site.
#[inline]
fn server(world: &World, (door, site): (Door, PlaceId)) -> End {
    door.replica().map_or(End::Place(site), |replica| world.services.replicas[replica].end(&world.compute))
}

/// Takes a ready trip on, until it has to wait.
pub(super) fn advance(world: &mut World, id: FrameId) {
    loop {
        let Trip { next: leg, call, from, failure, door, .. } = world.services.trips[id];
        let Some((door, site)) = door else { return answer_from_cache(world, id) };
        let (server, replica) = (server(world, (door, site)), door.replica());
        let trip = &mut world.services.trips[id];
        let goes_on = match leg {
            Leg::Outward => {
                trip.next = Leg::Arrival;
                send(world, id, [from, server], Some(0))
            }
            Leg::Arrival => {
                trip.next = if failure.is_some() { Leg::Done } else { Leg::Homeward };
                if let Some(replica) = replica {
                    world.services.replicas[replica].change_load(&mut world.services.rotations, -1);
                }
                failure.is_some() || hand_over(world, id, call, door)
            }
            Leg::Homeward => {
                trip.next = Leg::Done;
                // An error has no body.
                send(world, id, [server, from], failure.is_none().then_some(1))
            }
            Leg::Done => {
                let latency = failure.is_none().then(|| world.kernel.now() - world.services.frames[id].arrived);
                world.services.remote_calls[call].router.observe(from.place(), site, latency);
                replica.inspect(|replica| replicas::drop_frame(world, *replica));
                world.services.trips.remove(id);
                return end(world, id, failure);
            }
        };
        if !goes_on {
            return;
        }
    }
}

/// Sends a message with one of the call's sizes, and says whether the trip can go on at once.
fn send(world: &mut World, id: FrameId, [from, to]: [End; 2], size: Option<usize>) -> bool {
    let call = &mut world.services.remote_calls[world.services.trips[id].call];
    let given = size.and_then(|way| world.services.frames[id].errand.given.bytes(way));
    let bytes = given.or_else(|| Some(call.sizes[size?].as_mut()?.amount().min(1e18))).unwrap_or(0.0);
    let shipment = Shipment::new(from, to, bytes, network::luck(&mut call.luck));
    match network::send(world, shipment, Recipient::Frame(id)) {
        Delivery::After(Duration::ZERO) => return true,
        Delivery::After(delay) => world.kernel.queue.schedule(world.kernel.queue.now() + delay, Event::Waited(id)),
        Delivery::AsFlow => {}
        Delivery::NoRoute => {
            lose(world, id);
            return true;
        }
    }
    world.services.frames[id].state = State::Traveling;
    false
}

/// Notes that a trip's message cannot get through.
pub(super) fn lose(world: &mut World, id: FrameId) {
    let Trip { call, from, door, .. } = world.services.trips[id];
    let cause = door.map_or(Cause::NoRoute, |door| network::why_no_path(world, from, server(world, door)));
    world.services.trips[id].failure = Some(Failure::failed(cause));
    report::note_failure(world, world.services.remote_calls[call].endpoint, Failure::failed(cause));
}

/// Gives the request to its service, and says whether the trip can go on at once because it was turned away.
fn hand_over(world: &mut World, id: FrameId, call: CallId, door: Door) -> bool {
    let (endpoint, errand) = (world.services.remote_calls[call].endpoint, world.services.frames[id].errand);
    let admitted = admit(world, endpoint, Some(door), errand);
    match admitted {
        Ok(first) => {
            world.services.frames[first].caller = Caller::Frame(id);
            world.services.frames[id].state = State::Calling { first, optional: true };
            if world.services.trips[id].is_abandoned {
                cancel(world, first);
            }
        }
        Err(cause) => world.services.trips[id].failure = Some(Failure::rejected(cause)),
    }
    admitted.is_err()
}

fn answer_from_cache(world: &mut World, id: FrameId) {
    let Services { trips, remote_calls, frames, .. } = &mut world.services;
    let (trip, now) = (&mut trips[id], world.kernel.now());
    if let Leg::Done = std::mem::replace(&mut trip.next, Leg::Done) {
        trips.remove(id);
        return end(world, id, None);
    }
    let call = &mut remote_calls[trip.call];
    let bytes: f64 = call.sizes.iter_mut().flatten().map(|size| size.amount()).sum();
    let delay = call.origin.map(|origin| world.network.last_mile(origin, bytes)).unwrap_or_default();
    world.kernel.queue.schedule(
        now + delay + call.cache.as_ref().map(|cache| cache.round_trip).unwrap_or_default(),
        Event::Waited(id),
    );
    frames[id].state = State::Traveling;
}
