//! What a subscription holds, and how it cuts that into parcels and settles them.

use std::collections::VecDeque;
use std::ops::Range;

use sim_core::stats::{CounterId, FigureId, GaugeId, HistogramId};
use sim_core::{Duration, Stream, Time, Timer};
use slotmap::SlotMap;

use super::consumers::{self, Consumer, Group};
use super::cursor::{Cursor, Sieve};
use super::delivery::{self, Handler, Window};
use super::log::{Cohort, Log, portion};
use super::retention::Jump;
use super::{Backoff, BatchLimits, ConsumerId, Event, Messaging, ParcelId, SubscriptionId, TopicId};
use crate::billing::{LineId, PayerId};
use crate::monitor::Outcomes;
use crate::world::World;

pub(super) struct SubscriptionState {
    pub name: String,
    pub path: String,
    pub topic: TopicId,
    pub handler: Handler,
    pub rules: Rules,
    pub payer: PayerId,
    /// By lane.
    pub cursors: Vec<Cursor>,
    /// The lanes that any consumer may read.
    pub ready: VecDeque<u32>,
    /// One for each replica that pulls, or else one.
    pub consumers: SlotMap<ConsumerId, Consumer>,
    /// The consumers that have room, among some that are gone.
    pub free: VecDeque<ConsumerId>,
    pub group: Option<Group>,
    pub window: Option<Window>,
    pub jumps: Vec<Jump>,
    pub parcels: u32,
    /// It delivers nothing before this.
    pub paused_until: Time,
    pub resumption: Timer,
    pub is_pumping: bool,
    /// When it was last seen to have a consumer.
    pub last_active: Time,
    pub is_deleted: bool,
    /// Whether its backlog is work still to be done.
    pub is_read: bool,
    /// For the bytes that it delivers, by region, and for those that it keeps.
    pub lines: Vec<Option<LineId>>,
    pub storage: Option<(LineId, i64)>,
    pub luck: Stream,
    pub probes: Probes,
}

#[derive(Clone, Copy)]
pub(super) struct Rules {
    pub batch: BatchLimits,
    /// In nanoseconds of the reference core.
    pub work_per_message: Option<f64>,
    pub concurrency: u32,
    pub ack_deadline: Duration,
    /// The deadline, with all its extensions.
    pub lease: Duration,
    pub takes_late_acks: bool,
    pub backoff: Option<Backoff>,
    pub attempts: u32,
    pub dead_letters: Option<TopicId>,
    pub forward: Option<(TopicId, f64)>,
    pub is_ordered: bool,
    pub filter: Sieve,
    pub poison: Sieve,
    /// Unless the topic's is all that counts.
    pub retention: Option<Duration>,
    pub retains_acknowledged: bool,
    pub expiry: Option<Duration>,
    pub period: (Time, Time),
}

#[derive(Clone, Copy)]
pub(super) struct Probes {
    /// What it has received, how long what was acknowledged took, and the age of what is left at the end.
    pub outcomes: Outcomes,
    pub filtered: CounterId,
    pub dead_lettered: CounterId,
    pub expired: CounterId,
    pub skipped: CounterId,
    pub replayed: CounterId,
    pub deliveries: CounterId,
    pub redeliveries: CounterId,
    pub duplicates: CounterId,
    pub missed_deadlines: CounterId,
    pub out_of_order: CounterId,
    pub rebalances: CounterId,
    pub wait: HistogramId,
    pub still_waiting: HistogramId,
    pub backlog: GaugeId,
    pub consumers: GaugeId,
    pub idle_consumers: GaugeId,
    pub age: FigureId,
}

/// Messages of one lane that are delivered together, until they are settled.
pub(super) struct Parcel {
    pub subscription: SubscriptionId,
    pub lane: u32,
    pub messages: Range<u64>,
    pub attempts: u32,
    /// Whether its latest attempt still counts as under way.
    pub is_out: bool,
    /// How many of its attempts have not ended, late ones included.
    pub running: u32,
    pub was_handled: bool,
    /// For its deadline, or the end of its backoff.
    pub timer: Timer,
}

impl Parcel {
    #[inline]
    pub fn count(&self) -> u64 {
        self.messages.end - self.messages.start
    }
}

impl SubscriptionState {
    /// Puts a lane in line to be read, if it may have something to give.
    #[inline]
    pub fn wake(&mut self, lane: u32) {
        let cursor = &mut self.cursors[lane as usize];
        let has_new = cursor.next < cursor.end && !(self.rules.is_ordered && cursor.live > 0);
        if cursor.is_queued || !has_new && cursor.again.is_empty() {
            return;
        }
        match cursor.owner {
            None if self.group.is_some() => return,
            None => self.ready.push_back(lane),
            Some(owner) => {
                self.consumers[owner].ready.push_back(lane);
                self.offer(owner);
            }
        }
        self.cursors[lane as usize].is_queued = true;
    }

    /// The first message of a lane that is not settled.
    #[inline]
    pub fn settled(&self, parcels: &SlotMap<ParcelId, Parcel>, lane: u32) -> u64 {
        let cursor = &self.cursors[lane as usize];
        cursor.parcels.front().map_or(cursor.next, |first| parcels[*first].messages.start)
    }

    /// The messages of a lane that are not settled, in order. The last range is of those in no parcel, and may be empty.
    pub fn unsettled(&self, parcels: &SlotMap<ParcelId, Parcel>, lane: u32) -> Vec<Range<u64>> {
        let cursor = &self.cursors[lane as usize];
        let ranges = cursor.parcels.iter().filter_map(|id| Some(parcels.get(*id)?.messages.clone()));
        ranges.chain(std::iter::once(cursor.next..cursor.end)).collect()
    }

    /// The cohorts of some messages of a lane.
    #[inline]
    pub fn cohorts<'a>(
        &self,
        log: &'a Log,
        lane: u32,
        messages: &Range<u64>,
    ) -> impl Iterator<Item = Cohort> + use<'a> {
        let filter = self.rules.filter.for_lane(lane);
        let offsets = if messages.is_empty() { 0..0 } else { filter.positions(messages) };
        let mut offset = offsets.start;
        log.cohorts(offsets).filter_map(move |cohort| {
            offset += cohort.count;
            let count = filter.picked(offset) - filter.picked(offset - cohort.count);
            (count > 0).then(|| Cohort { count, bytes: portion(cohort.bytes, count, cohort.count), ..cohort })
        })
    }

    /// The bytes of some messages of a lane, of which there is at least one.
    #[inline]
    pub fn bytes_of(&self, log: &Log, lane: u32, messages: &Range<u64>) -> u64 {
        let offsets = self.rules.filter.for_lane(lane).positions(messages);
        portion(log.bytes_of(offsets.clone()), messages.end - messages.start, offsets.end - offsets.start)
    }
}

pub(super) fn start(world: &mut World, id: SubscriptionId) {
    for (position, jump) in world.messaging.subscriptions[id].jumps.iter().enumerate() {
        jump.snapshot.inspect(|time| world.kernel.queue.schedule(*time, Event::Snapshot(id, position as u32)));
        world.kernel.queue.schedule(jump.at, Event::Seek(id, position as u32));
    }
    let subscription = &mut world.messaging.subscriptions[id];
    subscription.is_read = !matches!(subscription.handler, Handler::Nobody);
    if subscription.rules.period.1 < Time::NEVER {
        world.kernel.queue.schedule(subscription.rules.period.1, Event::Stop(id));
    }
    consumers::start(world, id);
}

/// What is left when consumers stop would otherwise keep a run going until it expires.
pub(super) fn stop(world: &mut World, id: SubscriptionId) {
    let subscription = &mut world.messaging.subscriptions[id];
    if std::mem::take(&mut subscription.is_read) {
        world.messaging.work -= world.kernel.stats.level(subscription.probes.backlog);
    }
}

/// Changes how many messages a subscription holds.
#[inline]
pub(super) fn hold(world: &mut World, id: SubscriptionId, change: i64) {
    let subscription = &world.messaging.subscriptions[id];
    world.kernel.stats.add(subscription.probes.backlog, world.kernel.queue.now(), change);
    if subscription.is_read {
        world.messaging.work += change;
    }
}

/// Takes note of messages that have just entered a lane.
pub(super) fn receive(world: &mut World, id: SubscriptionId, lane: u32, cohort: Cohort) {
    let subscription = &mut world.messaging.subscriptions[id];
    let own = &world.messaging.topics[subscription.topic].lanes[lane as usize];
    let cursor = &mut subscription.cursors[lane as usize];
    let end = subscription.rules.filter.for_lane(lane).picked(own.log.end());
    let passed = end - std::mem::replace(&mut cursor.end, end);
    if subscription.is_deleted {
        cursor.next = end;
        return;
    }
    world.kernel.stats.count(subscription.probes.outcomes.arrived, cohort.count);
    if passed < cohort.count {
        world.kernel.stats.count(subscription.probes.filtered, cohort.count - passed);
        let bytes = portion(cohort.bytes, cohort.count - passed, cohort.count);
        subscription.lines[own.region].inspect(|line| world.ledger.consume(*line, bytes.into()));
    }
    hold(world, id, passed as i64);
}

/// The next parcel of a lane that has just left the line, of at most `most` new messages.
pub(super) fn next_parcel(world: &mut World, id: SubscriptionId, lane: u32, most: u64) -> Option<ParcelId> {
    let (Messaging { subscriptions, topics, parcels, .. }, now) = (&mut world.messaging, world.kernel.now());
    let subscription = &mut subscriptions[id];
    let cursor = &mut subscription.cursors[lane as usize];
    cursor.is_queued = false;
    while let Some(again) = cursor.again.pop_front() {
        if parcels.contains_key(again) {
            return Some(again);
        }
    }
    let Rules { batch, is_ordered, poison, filter, .. } = subscription.rules;
    let (start, end) = (cursor.next, cursor.end);
    if start == end || is_ordered && cursor.live > 0 {
        return None;
    }
    if subscription.parcels >= world.run.max_in_flight {
        // So much has failed that memory is at stake. What comes back is all that goes out, until some is settled.
        ripen_at(world, id, lane, now + Duration::SECOND);
        return None;
    }
    let log = &topics[subscription.topic].lanes[lane as usize].log;
    let mut count = (end - start).min(most);
    if batch.bytes < u64::MAX {
        let bytes = subscription.bytes_of(log, lane, &(start..start + count));
        count = if bytes > batch.bytes { portion(count, batch.bytes, bytes).max(1) } else { count };
    }
    if batch.delay > Duration::ZERO && count == end - start && count < most {
        let ripe = log.stored_at(filter.for_lane(lane).position(start)).map_or(now, |stored| stored + batch.delay);
        if ripe > now {
            ripen_at(world, id, lane, ripe);
            return None;
        }
    }
    // A poison message travels alone, so that it takes no other down with it.
    let poison = poison.for_lane(lane);
    count = count.min((poison.position(poison.picked(start)) - start).max(1));
    Some(add_parcel(world, id, lane, start..start + count))
}

/// Makes a parcel of messages that follow all of a lane's other parcels.
pub(super) fn add_parcel(world: &mut World, id: SubscriptionId, lane: u32, messages: Range<u64>) -> ParcelId {
    let Messaging { subscriptions, parcels, .. } = &mut world.messaging;
    let cursor = &mut subscriptions[id].cursors[lane as usize];
    if cursor.parcels.len() > 2 * cursor.live + 16 {
        cursor.parcels.retain(|id| parcels.contains_key(*id));
    }
    (cursor.next, cursor.live) = (messages.end, cursor.live + 1);
    let timer = Timer::default();
    let parcel =
        Parcel { subscription: id, lane, messages, attempts: 0, is_out: false, running: 0, was_handled: false, timer };
    let parcel = parcels.insert(parcel);
    cursor.parcels.push_back(parcel);
    subscriptions[id].parcels += 1;
    parcel
}

/// Forgets a parcel. What has become of its messages is for the caller to count.
pub(super) fn remove_parcel(world: &mut World, id: ParcelId) -> Parcel {
    let Messaging { subscriptions, parcels, stragglers, .. } = &mut world.messaging;
    let (subscription, lane) = (&mut subscriptions[parcels[id].subscription], parcels[id].lane);
    if let Some(group) = &subscription.group {
        let (every, settled) = (group.commit_every, subscription.settled(parcels, lane));
        subscription.cursors[lane as usize].commit_if_due(world.kernel.now(), every, settled);
    }
    let mut parcel = parcels.remove(id).expect("a parcel is removed once");
    world.kernel.queue.cancel(&mut parcel.timer);
    subscription.parcels -= 1;
    if parcel.running > 0 {
        stragglers.insert(id, (parcel.running, parcel.was_handled));
    }
    let cursor = &mut subscription.cursors[lane as usize];
    cursor.live -= 1;
    while cursor.parcels.front().is_some_and(|first| !parcels.contains_key(*first)) {
        cursor.parcels.pop_front();
    }
    parcel
}

/// Settles a parcel as handled.
pub(super) fn acknowledge(world: &mut World, id: ParcelId) {
    let was_handled = std::mem::replace(&mut world.messaging.parcels[id].was_handled, true);
    let parcel = remove_parcel(world, id);
    let (subscription, now) = (&mut world.messaging.subscriptions[parcel.subscription], world.kernel.now());
    let (stats, probes, lane) = (&mut world.kernel.stats, &subscription.probes, parcel.lane);
    let log = &world.messaging.topics[subscription.topic].lanes[lane as usize].log;
    for cohort in subscription.cohorts(log, lane, &parcel.messages) {
        cohort.record_ages(stats, probes.outcomes.latency, now);
    }
    let (cursor, Range { start, end }) = (&mut subscription.cursors[lane as usize], parcel.messages);
    if start < cursor.furthest {
        stats.count(probes.out_of_order, end - start);
    }
    if start < cursor.repeats_until && !was_handled {
        stats.count(probes.duplicates, end.min(cursor.repeats_until) - start);
    }
    cursor.furthest = cursor.furthest.max(end);
    subscription.wake(lane);
    hold(world, parcel.subscription, -((end - start) as i64));
}

fn ripen_at(world: &mut World, id: SubscriptionId, lane: u32, time: Time) {
    if !std::mem::replace(&mut world.messaging.subscriptions[id].cursors[lane as usize].is_ripening, true) {
        world.kernel.queue.schedule(time, Event::Ripe(id, lane));
    }
}

pub(super) fn ripen(world: &mut World, id: SubscriptionId, lane: u32) {
    let subscription = &mut world.messaging.subscriptions[id];
    subscription.cursors[lane as usize].is_ripening = false;
    subscription.wake(lane);
    delivery::pump(world, id);
}
