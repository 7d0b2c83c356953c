//! Handing parcels to consumers, and what follows from their answers or their silence.

use sim_core::{Duration, Time};

use super::consumers::Health;
use super::subscriptions::{self, Parcel, SubscriptionState};
use super::topics::LEAST_BILLED;
use super::waits::Wait;
use super::{Backoff, ConsumerId, Event, Messaging, ParcelId, SubscriptionId, TopicId, publishing};
use crate::network::End;
use crate::quotas::{self, Limit};
use crate::services::{self, Addressee, EndpointId, Given, ReplicaId, ServiceId, Target};
use crate::storage::{self, AccessId, Requester};
use crate::world::World;

/// No attempt fails in less time, so that one which is turned away at once does not spin.
const QUICKEST_FAILURE: Duration = Duration::from_nanos(10_000_000);
/// The most that a consumer in a group fetches ahead: Kafka's `max.poll.records`.
const FETCHED_AT_ONCE: u64 = 500;

/// What is done with a subscription's messages.
pub(super) enum Handler {
    Nobody,
    Pull(ServiceId, EndpointId),
    /// With a target for each region.
    Push(ServiceId, Vec<Target>),
    Write(AccessId),
    /// They are only forwarded.
    Relay,
    /// A model takes them, and is to be told when there are some.
    Reader {
        hear: fn(&mut World, u32),
        number: u32,
        is_hungry: bool,
    },
}

/// One delivery of a parcel.
#[derive(Clone, Copy)]
pub(super) struct Attempt {
    subscription: SubscriptionId,
    parcel: ParcelId,
    /// How many the parcel has had, with this one.
    number: u32,
    consumer: ConsumerId,
    replica: Option<ReplicaId>,
    /// Where it comes from, and where it is handled as far as that is known.
    server: End,
    client: End,
    region: u32,
    count: u64,
    bytes: u64,
    began: Time,
    pub is_poison: bool,
}

/// How many deliveries Pub/Sub pushes at once.
pub(super) struct Window {
    size: f64,
    /// The rounds of failure that have not been made up for, and when the latest was.
    failures: u32,
    shrunk: Option<Time>,
}

impl Window {
    const SLOW_START_ENDS: f64 = 3000.0;
    const PAUSE: Backoff =
        Backoff { first: Duration::from_nanos(100_000_000), factor: 2, longest: Duration::from_nanos(60_000_000_000) };

    pub fn new() -> Window {
        Window { size: 4.0, failures: 0, shrunk: None }
    }

    fn grow(&mut self, latency: Duration) {
        self.failures = self.failures.saturating_sub(1);
        self.size = match self.size {
            size if size < Self::SLOW_START_ENDS => size + 1.0,
            _ if latency > Duration::SECOND => Self::SLOW_START_ENDS,
            size => size + size.recip(),
        };
    }

    /// Hears that a delivery has failed, and returns how long to pause. Those that were out together count once.
    fn shrink(&mut self, began: Time, now: Time) -> Option<Duration> {
        self.shrunk.is_none_or(|shrunk| began > shrunk).then(|| {
            (self.size, self.shrunk) = ((self.size / 2.0).max(1.0), Some(now));
            self.failures = (self.failures + 1).min(11);
            Self::PAUSE.after(self.failures)
        })
    }
}

impl SubscriptionState {
    /// Puts a consumer in line for deliveries, if it has room.
    #[inline]
    pub fn offer(&mut self, id: ConsumerId) {
        let limit = self.window.as_ref().map_or(u32::MAX, |window| window.size as u32).min(self.rules.concurrency);
        let Some(consumer) = self.consumers.get_mut(id) else { return };
        if consumer.busy < limit && consumer.health == Health::Live && !std::mem::replace(&mut consumer.is_free, true) {
            self.free.push_back(id);
        }
    }

    /// A consumer that has room, and a lane for it to read. Both leave their lines.
    #[inline]
    fn next_pair(&mut self) -> Option<(ConsumerId, u32)> {
        let limit = self.window.as_ref().map_or(u32::MAX, |window| window.size as u32);
        while self.group.is_some() || !self.ready.is_empty() {
            let id = self.free.pop_front()?;
            let Some(consumer) = self.consumers.get_mut(id) else { continue };
            consumer.is_free = false;
            if consumer.health == Health::Live
                && consumer.busy < limit
                && let Some(lane) = consumer.ready.pop_front().or_else(|| self.ready.pop_front())
            {
                return Some((id, lane));
            }
        }
        None
    }
}

fn pause(world: &mut World, id: SubscriptionId, until: Time) {
    let subscription = &mut world.messaging.subscriptions[id];
    subscription.paused_until = subscription.paused_until.max(until);
    world.kernel.queue.set(&mut subscription.resumption, subscription.paused_until, Event::Resume(id));
}

/// Whether a subscription can deliver now. If not, it is seen to that it goes on when it can.
#[inline]
pub(super) fn is_open(world: &mut World, id: SubscriptionId) -> bool {
    let (subscription, now) = (&world.messaging.subscriptions[id], world.kernel.now());
    let ((from, until), service) = (subscription.rules.period, world.messaging.topics[subscription.topic].service);
    match () {
        _ if now < subscription.paused_until || now >= until => {}
        _ if now < from => pause(world, id, from),
        _ if world.services.impairment(service).errors >= 1.0 => pause(world, id, now + Duration::SECOND),
        _ => return true,
    }
    false
}

pub(super) fn resume(world: &mut World, id: SubscriptionId) {
    match world.messaging.subscriptions[id].handler {
        Handler::Reader { hear, number, .. } => hear(world, number),
        _ => pump(world, id),
    }
}

/// Makes every delivery that can be made.
pub(super) fn pump(world: &mut World, id: SubscriptionId) {
    let subscription = &mut world.messaging.subscriptions[id];
    let has_nothing = subscription.group.is_none() && subscription.ready.is_empty();
    match &mut subscription.handler {
        _ if has_nothing || subscription.is_pumping => return,
        Handler::Reader { is_hungry, .. } => {
            if std::mem::take(is_hungry) {
                pause(world, id, world.kernel.now());
            }
            return;
        }
        _ if subscription.free.is_empty() => return,
        _ => subscription.is_pumping = true,
    }
    while is_open(world, id)
        && let Some((consumer, lane)) = world.messaging.subscriptions[id].next_pair()
    {
        let most = world.messaging.subscriptions[id].rules.batch.messages;
        match hand_out(world, id, lane, most) {
            Some((parcel, server, bytes)) => dispatch(world, parcel, consumer, server, bytes),
            None => world.messaging.subscriptions[id].offer(consumer),
        }
    }
    world.messaging.subscriptions[id].is_pumping = false;
}

/// Counts and bills the next parcel of a lane that has just left the line. Returns it, its source and its size.
pub(super) fn hand_out(world: &mut World, id: SubscriptionId, lane: u32, most: u64) -> Option<(ParcelId, End, u64)> {
    let topic = world.messaging.subscriptions[id].topic;
    let Some(server) = world.messaging.topics[topic].server(world, lane) else {
        // The lane is woken when it has a leader again.
        world.messaging.subscriptions[id].cursors[lane as usize].is_queued = false;
        return None;
    };
    let parcel_id = subscriptions::next_parcel(world, id, lane, most)?;
    let (Messaging { subscriptions, topics, parcels, .. }, now) = (&world.messaging, world.kernel.now());
    let (subscription, own) = (&subscriptions[id], &topics[topic].lanes[lane as usize]);
    let (bytes, region) = (subscription.bytes_of(&own.log, lane, &parcels[parcel_id].messages), own.region);
    if let Some(account) = topics[topic].regions[region].quota
        && let (path, needs) = (subscription.path.clone(), [(Limit::Delivered, bytes.next_multiple_of(LEAST_BILLED))])
        && quotas::take(world, account, &needs, 1, &path) == 0
    {
        let subscription = &mut world.messaging.subscriptions[id];
        subscription.cursors[lane as usize].again.push_front(parcel_id);
        subscription.wake(lane);
        pause(world, id, now + Duration::SECOND);
        return None;
    }
    let Messaging { subscriptions, topics, parcels, .. } = &mut world.messaging;
    let (subscription, parcel, stats) = (&mut subscriptions[id], &mut parcels[parcel_id], &mut world.kernel.stats);
    (parcel.attempts, parcel.is_out) = (parcel.attempts + 1, true);
    stats.count(subscription.probes.deliveries, parcel.count());
    if parcel.attempts > 1 {
        stats.count(subscription.probes.redeliveries, parcel.count());
    } else {
        let cohorts = subscription.cohorts(&topics[topic].lanes[lane as usize].log, lane, &parcel.messages);
        cohorts.for_each(|cohort| cohort.record_ages(stats, subscription.probes.wait, now));
    }
    if let Some(line) = subscription.lines[region] {
        // One response of a pull carries many messages, but each push is a request of its own.
        let least = if matches!(subscription.handler, Handler::Push(..)) { LEAST_BILLED } else { 0 };
        world.ledger.consume(line, bytes.max(least).into());
    }
    subscription.wake(lane);
    Some((parcel_id, server, bytes))
}

fn dispatch(world: &mut World, parcel_id: ParcelId, consumer: ConsumerId, server: End, bytes: u64) {
    let Parcel { subscription: id, lane, .. } = world.messaging.parcels[parcel_id];
    let replica = world.messaging.subscriptions[id].consumers[consumer].replica;
    let client = replica.map_or(server, |replica| services::end_of(world, replica));
    let (Messaging { subscriptions, topics, parcels, .. }, now) = (&mut world.messaging, world.kernel.now());
    let (subscription, parcel) = (&mut subscriptions[id], &mut parcels[parcel_id]);
    let own = &mut topics[subscription.topic].lanes[lane as usize];
    parcel.running += 1;
    subscription.consumers[consumer].busy += 1;
    subscription.offer(consumer);
    world.kernel.queue.set(&mut parcel.timer, now + subscription.rules.lease, Event::Due(parcel_id));
    let (poison, messages) = (subscription.rules.poison.for_lane(lane), &parcel.messages);
    let attempt = Attempt {
        subscription: id,
        parcel: parcel_id,
        number: parcel.attempts,
        consumer,
        replica,
        server,
        client,
        region: own.region as u32,
        count: parcel.count(),
        bytes,
        began: now,
        is_poison: poison.picked(messages.end) > poison.picked(messages.start),
    };
    let mut carried = bytes;
    if subscription.group.is_some() {
        let cursor = &mut subscription.cursors[lane as usize];
        if messages.end <= cursor.fetched {
            return call(world, attempt);
        }
        let from = cursor.fetched.max(messages.start);
        cursor.fetched = (from + FETCHED_AT_ONCE).min(cursor.end).max(messages.end);
        let fetched = from..cursor.fetched;
        carried = subscription.bytes_of(&own.log, lane, &fetched);
    }
    let turn = own.outflow.as_mut().map_or(now, |limit| limit.reserve(now, carried as f64));
    Wait::Cleared(attempt, carried).after_any(world, turn - now);
}

pub(super) fn bring(world: &mut World, attempt: Attempt, bytes: u64) {
    let topic = world.messaging.subscriptions[attempt.subscription].topic;
    match attempt.replica {
        Some(_) => Wait::Brought(attempt).after_carrying(world, topic, [attempt.server, attempt.client], bytes),
        None => call(world, attempt),
    }
}

pub(super) fn call(world: &mut World, attempt: Attempt) {
    let subscription = &world.messaging.subscriptions[attempt.subscription];
    let (payer, work) = (subscription.payer, subscription.rules.work_per_message);
    let (to, bytes) = match (&subscription.handler, attempt.replica) {
        (Handler::Pull(_, endpoint), Some(replica)) => (Addressee::Replica(*endpoint, replica), None),
        (Handler::Push(_, targets), _) => {
            (Addressee::Target(targets[attempt.region as usize]), Some(attempt.bytes as f64))
        }
        (&Handler::Write(access), _) => {
            let requester = Requester::Told(Wait::Handled(attempt).waiter(world), Some(payer));
            storage::begin_sized(world, access, attempt.bytes, requester, attempt.server);
            return;
        }
        _ => return Wait::Handled(attempt).after_any(world, Duration::ZERO),
    };
    let given = Given::new(work.map(|work| work * attempt.count as f64), [bytes, None]);
    let waiter = Wait::Handled(attempt).waiter(world);
    if let Err(cause) = services::call_for(world, to, (payer, given), None, waiter) {
        waiter.tell(world, Some(cause));
    }
}

/// Frees the room that an attempt took, and returns the health of its consumer unless that has left.
fn free_consumer(subscription: &mut SubscriptionState, attempt: &Attempt) -> Option<Health> {
    let consumer = subscription.consumers.get_mut(attempt.consumer)?;
    consumer.busy -= 1;
    let health = consumer.health;
    subscription.offer(attempt.consumer);
    Some(health)
}

/// Notes that an attempt has ended, and says whether one before it had ended well.
fn conclude(messaging: &mut Messaging, id: ParcelId, is_good: bool) -> bool {
    if let Some(parcel) = messaging.parcels.get_mut(id) {
        parcel.running -= 1;
        return parcel.was_handled;
    }
    let (running, was_handled) = messaging.stragglers.remove(&id).expect("an attempt was running");
    messaging.stragglers.extend((running > 1).then_some((id, (running - 1, was_handled || is_good))));
    was_handled
}

pub(super) fn succeed(world: &mut World, attempt: Attempt) {
    let is_duplicate = conclude(&mut world.messaging, attempt.parcel, true);
    let (Messaging { subscriptions, parcels, .. }, now) = (&mut world.messaging, world.kernel.now());
    let (subscription, parcel) = (&mut subscriptions[attempt.subscription], parcels.get_mut(attempt.parcel));
    let is_in_time = parcel.as_ref().is_some_and(|parcel| parcel.is_out && parcel.attempts == attempt.number);
    if let Some(window) = subscription.window.as_mut().filter(|_| is_in_time) {
        window.grow(now - attempt.began);
    }
    let is_heard = free_consumer(subscription, &attempt).is_none_or(|health| health == Health::Live);
    let is_taken = is_heard && (is_in_time || subscription.rules.takes_late_acks);
    if is_duplicate {
        world.kernel.stats.count(subscription.probes.duplicates, attempt.count);
    }
    let forward = subscription.rules.forward.map(|(topic, ratio)| {
        let count = attempt.count as f64 * ratio;
        (topic, count as u64 + u64::from(subscription.luck.round(count.fract())))
    });
    match parcel {
        Some(_) if is_taken => subscriptions::acknowledge(world, attempt.parcel),
        Some(parcel) => parcel.was_handled = true,
        None => {}
    }
    if let Some((topic, count)) = forward.filter(|(_, count)| *count > 0) {
        pass_on(world, topic, &attempt, count);
    }
    pump(world, attempt.subscription);
}

fn pass_on(world: &mut World, id: TopicId, attempt: &Attempt, count: u64) {
    let topic = &mut world.messaging.topics[id];
    let each = if topic.has_stated_size { topic.draw_size() } else { attempt.bytes / attempt.count };
    publishing::publish(world, id, attempt.client, count, each.saturating_mul(count));
}

/// Fails an attempt whose bytes did not arrive, nor those that were fetched with them.
pub(super) fn lose(world: &mut World, attempt: Attempt) {
    if let Some(parcel) = world.messaging.parcels.get(attempt.parcel) {
        world.messaging.subscriptions[attempt.subscription].cursors[parcel.lane as usize].fetched = 0;
    }
    begin_to_fail(world, attempt);
}

/// Has a failure take effect from an event of its own, by when it is known whether the consumer has died.
pub(super) fn begin_to_fail(world: &mut World, attempt: Attempt) {
    Wait::Failed(attempt).after(world, (attempt.began + QUICKEST_FAILURE) - world.kernel.now());
}

pub(super) fn fail(world: &mut World, attempt: Attempt) {
    conclude(&mut world.messaging, attempt.parcel, false);
    let (Messaging { subscriptions, parcels, .. }, now) = (&mut world.messaging, world.kernel.now());
    let subscription = &mut subscriptions[attempt.subscription];
    let is_silent = free_consumer(subscription, &attempt) != Some(Health::Live) && subscription.group.is_none();
    match parcels.get_mut(attempt.parcel).filter(|parcel| parcel.is_out && parcel.attempts == attempt.number) {
        Some(parcel) if is_silent => {
            // Nobody extends its deadline any more.
            let deadline = subscription.rules.ack_deadline.as_nanos();
            let left = (now - attempt.began).as_nanos().max(1).next_multiple_of(deadline);
            let due = attempt.began + Duration::from_nanos(left).min(subscription.rules.lease);
            world.kernel.queue.set(&mut parcel.timer, due.max(now), Event::Due(attempt.parcel));
        }
        Some(_) => take_back(world, attempt.parcel, attempt.began),
        None => {}
    }
    pump(world, attempt.subscription);
}

pub(super) fn fall_due(world: &mut World, id: ParcelId) {
    let parcel = &world.messaging.parcels[id];
    let (subscription_id, subscription) = (parcel.subscription, &world.messaging.subscriptions[parcel.subscription]);
    if parcel.is_out {
        world.kernel.stats.count(subscription.probes.missed_deadlines, parcel.count());
        let began = world.kernel.now().elapsed() - subscription.rules.lease;
        take_back(world, id, began.into());
    } else {
        requeue(world, id);
    }
    pump(world, subscription_id);
}

/// Deals with a parcel whose attempt, which `began` then, has come to nothing.
fn take_back(world: &mut World, id: ParcelId, began: Time) {
    let (parcel, now) = (&mut world.messaging.parcels[id], world.kernel.now());
    let (subscription_id, subscription) =
        (parcel.subscription, &mut world.messaging.subscriptions[parcel.subscription]);
    parcel.is_out = false;
    world.kernel.queue.cancel(&mut parcel.timer);
    let rest = subscription.window.as_mut().and_then(|window| window.shrink(began, now));
    match subscription.rules.backoff {
        _ if parcel.attempts >= subscription.rules.attempts => dead_letter(world, id),
        Some(backoff) => {
            world.kernel.queue.set(&mut parcel.timer, now + backoff.after(parcel.attempts), Event::Due(id))
        }
        None => requeue(world, id),
    }
    rest.inspect(|rest| pause(world, subscription_id, now + *rest));
}

/// Puts a parcel in line to be delivered.
pub(super) fn requeue(world: &mut World, id: ParcelId) {
    let parcel = &mut world.messaging.parcels[id];
    parcel.is_out = false;
    let subscription = &mut world.messaging.subscriptions[parcel.subscription];
    subscription.cursors[parcel.lane as usize].again.push_back(id);
    subscription.wake(parcel.lane);
}

fn dead_letter(world: &mut World, id: ParcelId) {
    let parcel = subscriptions::remove_parcel(world, id);
    subscriptions::hold(world, parcel.subscription, -(parcel.count() as i64));
    let subscription = &mut world.messaging.subscriptions[parcel.subscription];
    world.kernel.stats.count(subscription.probes.dead_lettered, parcel.count());
    subscription.wake(parcel.lane);
    if let Some(to) = subscription.rules.dead_letters {
        let topic = &world.messaging.topics[subscription.topic];
        let lane = &topic.lanes[parcel.lane as usize];
        let bytes = subscription.bytes_of(&lane.log, parcel.lane, &parcel.messages);
        publishing::publish(world, to, End::Place(topic.regions[lane.region].site.into()), parcel.count(), bytes);
    }
}
