//! Moving bytes: as flows, which share links exactly, and as small messages, which take a short cut.

use sim_core::{Carried, Duration, Flow, Stream, TaskSpec, Time, Timer};

use super::{End, Event, Network, accounts, why_no_path};
use crate::compute::Spot;
use crate::language::Bandwidth;
use crate::monitor::Cause;
use crate::world::{Waiter, World};
use crate::{services, transfers};

/// How often the load of small messages is taken from flows, while there are both.
const RECKONING: Duration = Duration::from_nanos(20_000_000);
/// Small messages never take quite all of a link, so that flows on it still end.
const MOST_FOR_MESSAGES: f64 = 0.99;

slotmap::new_key_type! {
    pub(crate) struct FlowId;
}

/// Who is told when the last byte of a flow arrives, or cannot.
#[derive(Clone, Copy)]
pub(crate) enum Recipient {
    /// It cannot be told of failure, so its flow waits for a route. A migration is aborted instead.
    Patient(Waiter),
    /// Its flow fails if it loses its way.
    Told(Waiter),
    Frame(services::FrameId),
    Transfer(transfers::Ticket),
    Storage(crate::storage::Ticket),
    Replication(crate::recovery::Ticket),
}

/// Bytes to be moved as a flow.
#[derive(Clone, Copy)]
pub(crate) struct Shipment {
    pub from: End,
    pub to: End,
    pub bytes: f64,
    pub weight: u32,
    /// How many connections share the bytes. Each has the weight, and a window of its own.
    pub streams: u32,
    /// For all of them together.
    pub limit: Option<Bandwidth>,
    /// Decides among parallel cables. See [`luck`].
    pub luck: u64,
}

/// A draw for [`Shipment::luck`].
#[inline]
pub(crate) fn luck(stream: &mut Stream) -> u64 {
    stream.bits()
}

pub(super) struct Passage {
    /// Its bytes are those that were left when it last found a route.
    shipment: Shipment,
    pub recipient: Recipient,
    state: State,
    /// How many were shipped before it.
    serial: u64,
}

enum State {
    /// With the delay that follows its last byte.
    Flowing(Flow, Duration),
    /// It crosses no link that has a limit. With when it began, how long it takes to send, and its arrival.
    Unshared(Time, Duration, Timer),
    /// The last byte is on its way.
    Landing,
    Stranded,
}

impl Shipment {
    pub fn new(from: End, to: End, bytes: f64, luck: u64) -> Shipment {
        Shipment { from, to, bytes, weight: 1, streams: 1, limit: None, luck }
    }
}

#[inline(always)]
fn find_path(world: &mut World, &Shipment { from, to, luck, .. }: &Shipment) -> Option<()> {
    let damage = &world.faults.damage;
    let delay = if damage.is_none() { Duration::ZERO } else { damage.between(&world.compute, from, to)? };
    world.network.find_path(&world.compute, from, to, (luck, delay))
}

/// Starts a flow, unless there is no route. The recipient always hears of it from a later event.
pub(crate) fn ship(world: &mut World, shipment: Shipment, recipient: Recipient) -> Option<FlowId> {
    find_path(world, &shipment)?;
    let serial = world.network.shipped;
    world.network.shipped += 1;
    let id = world.network.passages.insert(Passage { shipment, recipient, state: State::Stranded, serial });
    launch(world, id);
    Some(id)
}

/// Moves bytes between two machines, and resumes `waiter` when they have arrived. `None` if there is no route.
pub(crate) fn transfer(
    world: &mut World,
    from: Spot,
    to: Spot,
    bytes: f64,
    limit: Option<Bandwidth>,
    waiter: Waiter,
) -> Option<FlowId> {
    let luck = luck(world.network.luck.get_or_insert_with(|| world.run.seed().stream("network")));
    ship(
        world,
        Shipment { limit, ..Shipment::new(End::Machine(from), End::Machine(to), bytes, luck) },
        Recipient::Patient(waiter),
    )
}

/// Stops a flow, if it has not ended. Its recipient hears nothing.
pub(crate) fn cancel(world: &mut World, id: FlowId) {
    halt(world, id);
    world.network.passages.remove(id);
}

/// Sets a passage going on the path that has just been found for it.
fn launch(world: &mut World, id: FlowId) {
    let now = world.kernel.now();
    world.network.roll(now);
    let Network { passages, cables, path, .. } = &mut world.network;
    let Shipment { bytes, weight, streams, limit, .. } = passages[id].shipment;
    let share = f64::from(streams).recip();
    path.limit_jointly(limit);
    path.cap = path.cap.min(path.joint_cap * share);
    let delay = path.latency + path.jitter;
    if path.links.is_empty() {
        let (sending, mut arrival) = (Duration::from_nanos_f64(bytes * share / path.cap), Timer::default());
        world.kernel.queue.set(&mut arrival, now + sending + delay, Event::Landed(id));
        passages[id].state = State::Unshared(now, sending, arrival);
        return;
    }
    let spec = TaskSpec { work: bytes * share, weight, cap: path.cap, count: streams };
    passages[id].state = State::Flowing(cables.flows.start(now, &path.links, spec, id), delay);
    unsettle(world);
}

fn land(world: &mut World, id: FlowId, delay: Duration) {
    let passage = &mut world.network.passages[id];
    passage.state = State::Landing;
    let Shipment { from, to, bytes, .. } = passage.shipment;
    accounts::record(world, from, to, bytes);
    world.kernel.queue.schedule(world.kernel.queue.now() + delay, Event::Landed(id));
}

/// Takes a flow off its links, and accounts for what it has sent.
pub(super) fn halt(world: &mut World, id: FlowId) {
    let now = world.kernel.now();
    world.network.roll(now);
    let Some(Passage { shipment, state, .. }) = world.network.passages.get_mut(id) else { return };
    let was_flowing = matches!(state, State::Flowing(..));
    let left = match state {
        State::Flowing(flow, _) => world.network.cables.flows.cancel(now, *flow) * f64::from(shipment.streams),
        State::Unshared(began, sending, arrival) => {
            world.kernel.queue.cancel(arrival);
            shipment.bytes * (1.0 - (now - *began).as_nanos_f64() / sending.as_nanos_f64()).max(0.0)
        }
        State::Landing | State::Stranded => return,
    };
    *state = State::Stranded;
    let (from, to, sent) = (shipment.from, shipment.to, std::mem::replace(&mut shipment.bytes, left) - left);
    accounts::record(world, from, to, sent);
    if was_flowing {
        unsettle(world);
    }
}

/// Has the rates worked out again, once, after everything else that is already due at this instant.
fn unsettle(world: &mut World) {
    world.kernel.queue.set(&mut world.network.timer, world.kernel.queue.now(), Event::Settle);
}

/// Ends the flows that are due, and works out the rates.
pub(super) fn settle(world: &mut World) {
    let now = world.kernel.now();
    world.network.roll(now);
    while let Some(id) = world.network.cables.flows.finish_due(now) {
        if let State::Flowing(_, delay) = world.network.passages[id].state {
            land(world, id, delay);
        }
    }
    world.network.cables.flows.settle(now);
    world.network.collect_ended();
    if let Some(end) = world.network.cables.flows.next_end() {
        world.kernel.queue.set(&mut world.network.timer, end, Event::Settle);
    }
}

/// Tells a flow's recipient how it ended, unless it was canceled.
pub(super) fn deliver(world: &mut World, id: FlowId, failure: Option<Cause>) {
    let has_arrived = failure.is_none();
    let passage = world.network.passages.remove(id);
    if let Some(Passage { shipment, state: State::Unshared(..), .. }) = passage {
        accounts::record(world, shipment.from, shipment.to, shipment.bytes);
    }
    match passage.map(|passage| passage.recipient) {
        Some(Recipient::Patient(waiter) | Recipient::Told(waiter)) => waiter.tell(world, failure),
        Some(Recipient::Frame(frame)) => services::carried(world, frame, has_arrived),
        Some(Recipient::Transfer(ticket)) => transfers::ended(world, ticket, failure),
        Some(Recipient::Storage(ticket)) => crate::storage::carried(world, ticket, has_arrived),
        Some(Recipient::Replication(ticket)) => crate::recovery::carried(world, ticket, has_arrived),
        None => {}
    }
}

/// Finds new routes for the flows whose way is barred and for those that had none, and ends those that find none.
pub(super) fn review(world: &mut World) {
    // A flow that ends at this very instant has got through.
    settle(world);
    world.network.will_review = false;
    let lost = std::mem::take(&mut world.network.lost);
    let loss = |passage: &Passage| {
        let vms = [passage.shipment.from, passage.shipment.to].into_iter().filter_map(|end| end.spot()?.vm);
        vms.filter_map(|vm| lost.get(&vm)).find(|(shipped, _)| passage.serial < *shipped).map(|(_, cause)| *cause)
    };
    let (Network { passages, cables, geography, .. }, damage) = (&world.network, &world.faults.damage);
    let closed: Vec<_> =
        geography.links.iter().filter(|link| !geography.is_in_use(link)).map(|link| link.bank).collect();
    let is_affected = |passage: &Passage| {
        let Shipment { from, to, .. } = passage.shipment;
        let is_barred = || loss(passage).is_some() || damage.between(&world.compute, from, to).is_none();
        match passage.state {
            State::Flowing(flow, _) => {
                is_barred() || cables.flows.path(flow).any(|link| closed.contains(&cables.bank_of(link)))
            }
            State::Unshared(..) => is_barred(),
            State::Landing => false,
            State::Stranded => true,
        }
    };
    let affected: Vec<FlowId> = passages.iter().filter(|(_, passage)| is_affected(passage)).map(|(id, _)| id).collect();
    for id in affected {
        halt(world, id);
        let Some(passage @ &Passage { shipment, recipient, .. }) = world.network.passages.get(id) else { continue };
        let loss = loss(passage);
        match recipient {
            _ if loss.is_none() && find_path(world, &shipment).is_some() => launch(world, id),
            Recipient::Patient(Waiter::Compute(vm)) => crate::compute::outage::abort_migration(world, vm),
            Recipient::Patient(_) => {}
            _ => deliver(world, id, loss.or(Some(why_no_path(world, shipment.from, shipment.to)))),
        }
    }
}

/// How a message travels.
pub(crate) enum Delivery {
    After(Duration),
    /// Its recipient will hear.
    AsFlow,
    NoRoute,
}

/// Sends a request or a response.
///
/// A small one takes as long as it would on the slowest of its links. No rate is worked out for it.
#[inline]
pub(crate) fn send(world: &mut World, shipment: Shipment, recipient: Recipient) -> Delivery {
    let Shipment { from, to, bytes, .. } = shipment;
    if bytes > world.network.small_message {
        return ship(world, shipment, recipient).map_or(Delivery::NoRoute, |_| Delivery::AsFlow);
    }
    if find_path(world, &shipment).is_none() {
        return Delivery::NoRoute;
    }
    let mut delay = world.network.path.latency + world.network.path.jitter;
    if bytes > 0.0 {
        delay += queue_on_links(world, bytes);
        accounts::record(world, from, to, bytes);
    }
    Delivery::After(delay)
}

fn queue_on_links(world: &mut World, bytes: f64) -> Duration {
    let now = world.kernel.now();
    world.network.roll(now);
    let Network { cables, path, history, loaded, .. } = &mut world.network;
    let (mut nanos, carried, was_calm) = (bytes / path.cap, Carried::of(bytes), loaded.is_empty());
    for &id in &path.links {
        let link = &mut cables.links[id];
        let alone = bytes / cables.flows.working_capacity(id);
        if alone > 0.0 {
            nanos = nanos.max(link.messages.add(now, alone, cables.flows.share_for_newcomer(id)));
        }
        history.add(id, link, carried);
        if !cables.flows.is_idle() {
            link.owed += bytes;
            if !std::mem::replace(&mut link.is_loaded, true) {
                loaded.push(id);
            }
        }
    }
    if was_calm && !loaded.is_empty() {
        world.kernel.queue.schedule(now + RECKONING, Event::Reckon);
    }
    Duration::from_nanos_f64(nanos)
}

/// Takes from the flows, over the next period, what small messages used of their links in the last.
pub(super) fn reckon(world: &mut World) {
    let Network { cables, loaded, .. } = &mut world.network;
    let period = RECKONING.as_nanos_f64();
    loaded.retain(|&id| {
        let link = &mut cables.links[id];
        let taken = link.owed.min(MOST_FOR_MESSAGES * cables.flows.working_capacity(id) * period);
        (link.owed, link.is_loaded) = (link.owed - taken, taken > 0.0);
        cables.flows.set_background(id, taken / period);
        link.is_loaded
    });
    let next: Time = world.kernel.now() + RECKONING;
    if !loaded.is_empty() {
        world.kernel.queue.schedule(next, Event::Reckon);
    }
    unsettle(world);
}
