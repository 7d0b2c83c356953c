//! The client library of publishers: batching, flow control, sending and retries.

use std::collections::{BTreeMap, VecDeque};

use sim_core::{Duration, Id, Time, Timer};

use super::log::{Cohort, portion};
use super::topics::{self, LEAST_BILLED, Product};
use super::waits::Wait;
use super::{Acks, Backoff, BatchId, BatchLimits, Event, Messaging, PublisherId, TopicId, WhenBufferFull, kafka};
use crate::monitor::Cause;
use crate::network::End;
use crate::quotas::{self, Limit};
use crate::services::{self, FrameId, Operation, ReplicaId};
use crate::storage::{self, AccessId, Requester};
use crate::world::World;

/// How a topic's publishers are set.
#[derive(Clone, Copy)]
pub(super) struct Library {
    pub batch: BatchLimits,
    pub largest_message: u64,
    pub requests: u32,
    pub acks: Acks,
    pub waits: bool,
    /// Messages and bytes.
    pub room: [u64; 2],
    pub when_full: WhenBufferFull,
    pub backoff: Backoff,
    pub deadline: Duration,
}

pub(super) struct Publisher {
    pub topic: TopicId,
    from: End,
    /// What a connector reads first.
    source: Option<AccessId>,
    /// By lane, or just one where the region decides the lane.
    lines: BTreeMap<u32, Line>,
    /// The partition that messages without keys go to, and the bytes that they have brought it.
    sticky: (u32, u64),
    /// The messages and bytes that count against its limits.
    held: [u64; 2],
    blocked: VecDeque<BatchId>,
}

/// The batches for one lane.
#[derive(Default)]
struct Line {
    open: BatchId,
    queue: VecDeque<BatchId>,
    sending: u32,
}

pub(super) struct Batch {
    pub topic: TopicId,
    publisher: PublisherId,
    line: u32,
    pub lane: u32,
    region: usize,
    pub cohort: Cohort,
    callers: Vec<FrameId>,
    /// Whether calls brought its messages. Those have already met the topic's faults.
    is_of_calls: bool,
    stage: Stage,
    failures: u32,
    last_failure: Option<Cause>,
    /// For its sealing, and then for its deadline.
    timer: Timer,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    /// It takes messages until then.
    Open(Time),
    Full,
    /// It is being read, or waits for room.
    Sealed,
    Queued,
    Sending,
}

impl Publisher {
    pub fn new(topic: TopicId, from: End, source: Option<AccessId>, first_lane: u32) -> Publisher {
        let (lines, blocked) = (BTreeMap::new(), VecDeque::new());
        Publisher { topic, from, source, lines, sticky: (first_lane, 0), held: [0; 2], blocked }
    }

    /// One that holds nothing has room for anything.
    fn has_room(&self, library: &Library, cohort: &Cohort) -> bool {
        self.held[0] == 0
            || self.held[0] + cohort.count <= library.room[0] && self.held[1] + cohort.bytes <= library.room[1]
    }
}

impl Batch {
    pub fn is_offered(&self) -> bool {
        !matches!(self.stage, Stage::Open(_) | Stage::Full)
    }
}

impl BatchLimits {
    #[inline]
    fn allow(&self, cohort: &Cohort, more: &Cohort) -> bool {
        cohort.count + more.count <= self.messages && cohort.bytes + more.bytes <= self.bytes
    }
}

fn publisher_for(world: &mut World, id: TopicId, replica: Option<ReplicaId>, from: End) -> PublisherId {
    let Messaging { topics, publishers, .. } = &mut world.messaging;
    let place = match from {
        _ if replica.is_some() => None,
        End::Machine(spot) => Some([1, spot.vm.map_or(u32::MAX, |vm| vm.index() as u32)]),
        End::Place(place) => Some([0, place.index() as u32]),
        End::Outside => None,
    };
    let first_lane = (topics[id].publishers.len() % topics[id].lanes.len()) as u32;
    let known = topics[id].publishers.entry((replica, place));
    let publisher = *known.or_insert_with(|| publishers.push(Publisher::new(id, from, None, first_lane)));
    publishers[publisher].from = from;
    publisher
}

/// Takes on a call to a topic.
pub(super) fn begin(world: &mut World, operation: Operation) {
    let id = TopicId::from_index(operation.number as usize);
    let publisher = publisher_for(world, id, operation.replica, operation.from);
    let topic = &mut world.messaging.topics[id];
    let bytes = operation.sizes[0].map_or_else(|| topic.draw_size(), |bytes| (bytes.round() as u64).max(1));
    topic.regions.iter().filter_map(|region| region.line).for_each(|line| {
        world.ledger.attribute(line, operation.payer, bytes as f64);
    });
    let Library { waits, largest_message, .. } = topic.library;
    let batch = gather(world, publisher, Cohort::at(world.kernel.now(), 1, bytes));
    let batch = &mut world.messaging.batches[batch];
    batch.is_of_calls = true;
    let (own, library) = (&world.messaging.publishers[publisher], &world.messaging.topics[id].library);
    if waits || bytes > largest_message || !own.blocked.is_empty() || !own.has_room(library, &batch.cohort) {
        batch.callers.push(operation.frame);
    } else {
        services::operated(world, operation.frame, None);
    }
}

/// Publishes messages for a model, which is not told what comes of them.
pub(crate) fn publish(world: &mut World, id: TopicId, from: End, mut count: u64, mut bytes: u64) {
    /// More at once than this many batches' worth go in larger batches.
    const MOST_PIECES: u64 = 10_000;
    let (publisher, now) = (publisher_for(world, id, None, from), world.kernel.now());
    let (topic, each) = (&world.messaging.topics[id], (bytes / count.max(1)).max(1));
    let limits = topic.library.batch;
    let piece = if topic.keys.is_some() { 1 } else { limits.messages.min(limits.bytes / each).max(1) };
    let piece = piece.max(count / MOST_PIECES);
    while count > 0 {
        let taken = piece.min(count);
        let size = portion(bytes, taken, count);
        gather(world, publisher, Cohort::at(now, taken, size.max(taken)));
        (count, bytes) = (count - taken, bytes - size);
    }
}

/// Puts messages, which may not have arisen yet, into a batch.
#[inline]
pub(super) fn gather(world: &mut World, id: PublisherId, messages: Cohort) -> BatchId {
    let Messaging { topics, publishers, batches, work, .. } = &mut world.messaging;
    let (publisher, queue, time) = (&mut publishers[id], &mut world.kernel.queue, messages.first);
    let topic = &mut topics[publisher.topic];
    let limits = topic.library.batch;
    let lane = match topic.draw_lane() {
        Some(lane) => lane,
        None if topic.product == Product::PubSub => 0,
        None => {
            let (lane, brought) = &mut publisher.sticky;
            if *brought > 0 && *brought + messages.bytes > limits.bytes {
                (*lane, *brought) = ((*lane + 1) % topic.lanes.len() as u32, 0);
            }
            *brought += messages.bytes;
            *lane
        }
    };
    let line = publisher.lines.entry(lane).or_default();
    let close = |queue: &mut sim_core::EventQueue<crate::world::Event>, id: BatchId, batch: &mut Batch| {
        batch.stage = Stage::Full;
        queue.set(&mut batch.timer, time, Event::Sealed(id));
    };
    match batches.get_mut(line.open).filter(|batch| matches!(batch.stage, Stage::Open(until) if time <= until)) {
        Some(batch) if limits.allow(&batch.cohort, &messages) => batch.cohort.absorb(messages),
        open => {
            open.into_iter().for_each(|batch| close(queue, line.open, batch));
            *work += 1;
            line.open = batches.insert(Batch {
                topic: publisher.topic,
                publisher: id,
                line: lane,
                lane,
                region: 0,
                cohort: messages,
                callers: Vec::new(),
                is_of_calls: false,
                stage: Stage::Open(time + limits.delay),
                failures: 0,
                last_failure: None,
                timer: Timer::default(),
            });
            if messages.count < limits.messages && messages.bytes < limits.bytes {
                queue.set(&mut batches[line.open].timer, time + limits.delay, Event::Sealed(line.open));
            }
        }
    }
    let batch = &mut batches[line.open];
    if batch.cohort.count >= limits.messages || batch.cohort.bytes >= limits.bytes {
        close(queue, line.open, batch);
    }
    line.open
}

pub(super) fn seal(world: &mut World, id: BatchId) {
    let Messaging { topics, publishers, batches, .. } = &mut world.messaging;
    let (is_too_much, now) = (batches.len() > world.run.max_in_flight as usize, world.kernel.now());
    let batch = &mut batches[id];
    let (topic, publisher, cohort) = (&topics[batch.topic], &publishers[batch.publisher], batch.cohort);
    batch.stage = Stage::Sealed;
    world.kernel.stats.count(topic.probes.offered, cohort.count);
    world.kernel.queue.set(&mut batch.timer, now + topic.library.deadline, Event::Overdue(id));
    match (publisher.source, publisher.from) {
        _ if is_too_much => finish(world, id, Some(Cause::Overload)),
        _ if cohort.bytes / cohort.count > topic.library.largest_message => {
            finish(world, id, Some(Cause::ObjectTooLarge))
        }
        (Some(source), from) => {
            let requester = Requester::Told(Wait::Read(id).waiter(world), None);
            storage::begin_sized(world, source, cohort.bytes, requester, from);
        }
        (None, _) => read(world, id, None),
    }
}

/// Hands a sealed batch to flow control.
pub(super) fn read(world: &mut World, id: BatchId, failure: Option<Cause>) {
    let Messaging { topics, publishers, batches, .. } = &mut world.messaging;
    let Some(batch) = batches.get(id) else { return };
    let (library, publisher) = (&topics[batch.topic].library, &mut publishers[batch.publisher]);
    match library.when_full {
        _ if failure.is_some() => finish(world, id, failure),
        _ if publisher.blocked.is_empty() && publisher.has_room(library, &batch.cohort) => enqueue(world, id),
        WhenBufferFull::Block => publisher.blocked.push_back(id),
        WhenBufferFull::Fail => finish(world, id, Some(Cause::QueueFull)),
    }
}

fn enqueue(world: &mut World, id: BatchId) {
    let Messaging { topics, publishers, batches, work, .. } = &mut world.messaging;
    let batch = &mut batches[id];
    let (library, owner, cohort, lane) = (topics[batch.topic].library, batch.publisher, batch.cohort, batch.line);
    let freed = if library.waits { Vec::new() } else { std::mem::take(&mut batch.callers) };
    batch.stage = Stage::Queued;
    let publisher = &mut publishers[owner];
    publisher.held = [publisher.held[0] + cohort.count, publisher.held[1] + cohort.bytes];
    let line = publisher.lines.entry(lane).or_default();
    // A batch that cannot leave yet goes on filling, which is why a busy publisher's batches are larger.
    match line.queue.back().and_then(|last| batches.get_disjoint_mut([*last, id])) {
        Some([last, batch]) if library.batch.allow(&last.cohort, &cohort) => {
            last.cohort.absorb(cohort);
            last.callers.append(&mut batch.callers);
            world.kernel.queue.cancel(&mut batch.timer);
            batches.remove(id);
            *work -= 1;
        }
        _ => line.queue.push_back(id),
    }
    send_next(world, owner, lane);
    freed.into_iter().for_each(|frame| services::operated(world, frame, None));
}

fn send_next(world: &mut World, id: PublisherId, lane: u32) {
    loop {
        let Messaging { topics, publishers, batches, .. } = &mut world.messaging;
        let requests = topics[publishers[id].topic].library.requests;
        let Some(line) = publishers[id].lines.get_mut(&lane).filter(|line| line.sending < requests) else { return };
        let Some(next) = line.queue.pop_front() else { return };
        let Some(batch) = batches.get_mut(next) else { continue };
        (batch.stage, line.sending) = (Stage::Sending, line.sending + 1);
        send(world, next);
    }
}

/// The position of the closest region that is up and can be reached.
fn closest_region(world: &mut World, topic: TopicId, from: End) -> usize {
    let World { messaging, network, faults, compute, .. } = world;
    let regions = &messaging.topics[topic].regions;
    if regions.len() == 1 {
        return 0;
    }
    let distances = regions.iter().enumerate().filter_map(|(position, region)| {
        faults.damage.between(compute, from, End::Place(region.site.into()))?;
        let latency = from.place().map(|place| network.latency_between(place, region.site.into()));
        Some((latency.unwrap_or(Some(Duration::ZERO))?, position))
    });
    distances.min().map_or(0, |(_, position)| position)
}

/// Where a batch is sent, if anywhere.
fn destination(world: &World, batch: &Batch) -> Option<End> {
    let topic = &world.messaging.topics[batch.topic];
    match &topic.kafka {
        Some(kafka) => kafka.leader_end(world, batch.lane),
        None => Some(End::Place(topic.regions[batch.region].site.into())),
    }
}

pub(super) fn send(world: &mut World, id: BatchId) {
    let Some(&Batch { topic, publisher, cohort, .. }) = world.messaging.batches.get(id) else { return };
    let from = world.messaging.publishers[publisher].from;
    let region = closest_region(world, topic, from);
    let (own, batch) = (&world.messaging.topics[topic], &mut world.messaging.batches[id]);
    batch.region = region;
    if own.product == Product::PubSub && own.keys.is_none() {
        batch.lane = region as u32;
    }
    match destination(world, &world.messaging.batches[id]) {
        Some(to) => Wait::Arrived(id).after_carrying(world, topic, [from, to], cohort.bytes),
        None => answer(world, id, Some(Cause::Unavailable)),
    }
}

pub(super) fn arrive(world: &mut World, id: BatchId, failure: Option<Cause>) {
    let Some(&Batch { topic: topic_id, lane, region, cohort, is_of_calls, .. }) = world.messaging.batches.get(id)
    else {
        return;
    };
    let (topic, now) = (&mut world.messaging.topics[topic_id], world.kernel.now());
    let harm = world.services.impairment(topic.service);
    let is_struck = !is_of_calls && harm.errors > 0.0 && topic.luck.chance(harm.errors);
    let mut failure = failure.or(is_struck.then_some(Cause::Fault));
    if let (None, Some(account)) = (failure, topic.regions[region].quota) {
        let (path, needs) = (topic.path.clone(), [(Limit::Published, cohort.bytes.next_multiple_of(LEAST_BILLED))]);
        failure = (quotas::take(world, account, &needs, 1, &path) == 0).then_some(Cause::Quota);
    }
    if failure.is_some() {
        return answer(world, id, failure);
    }
    let topic = &mut world.messaging.topics[topic_id];
    let turn = topic.lanes[lane as usize].inflow.as_mut().map_or(now, |limit| limit.reserve(now, cohort.bytes as f64));
    let storing = topic.latency.as_mut().map_or(0.0, |latency| latency.amount()) * harm.slowdown;
    let held_up = if is_of_calls { Duration::ZERO } else { harm.delay };
    Wait::Admitted(id).after_any(world, (turn - now) + Duration::from_nanos_f64(storing) + held_up);
}

pub(super) fn store(world: &mut World, id: BatchId) {
    let Some(&Batch { topic: topic_id, lane, region, cohort, .. }) = world.messaging.batches.get(id) else { return };
    let topic = &mut world.messaging.topics[topic_id];
    if topic.kafka.is_some() {
        return kafka::receive(world, id);
    }
    topic.lanes[lane as usize].region = region;
    topic.regions[region].line.inspect(|line| world.ledger.consume(*line, cohort.bytes.max(LEAST_BILLED).into()));
    topics::commit(world, topic_id, lane, cohort);
    answer(world, id, None);
    topics::announce(world, topic_id, lane);
}

/// Tells a publisher, from a later event, how an attempt has ended.
pub(super) fn answer(world: &mut World, id: BatchId, outcome: Option<Cause>) {
    let Some(batch) = world.messaging.batches.get(id) else { return };
    let ends = destination(world, batch).map(|server| [server, world.messaging.publishers[batch.publisher].from]);
    let (topic, wait) = (batch.topic, Wait::Answered(id, outcome));
    let is_heard = world.messaging.topics[topic].library.acks != Acks::None;
    let delay =
        ends.filter(|_| is_heard).map_or(Duration::ZERO, |ends| super::waits::delay_between(world, topic, ends));
    wait.after(world, delay);
}

pub(super) fn hear_answer(world: &mut World, id: BatchId, outcome: Option<Cause>) {
    let Some(batch) = world.messaging.batches.get_mut(id) else { return };
    let topic = &world.messaging.topics[batch.topic];
    if outcome.is_none() || topic.library.acks == Acks::None {
        world.kernel.stats.count(topic.probes.lost, outcome.map_or(0, |_| batch.cohort.count));
        return finish(world, id, None);
    }
    (batch.failures, batch.last_failure) = (batch.failures + 1, outcome);
    world.kernel.stats.count(topic.probes.retries, 1);
    let rest = topic.library.backoff.after(batch.failures);
    Wait::Rested(id).after(world, rest);
}

pub(super) fn give_up(world: &mut World, id: BatchId) {
    finish(world, id, world.messaging.batches[id].last_failure.or(Some(Cause::Timeout)));
}

fn finish(world: &mut World, id: BatchId, failure: Option<Cause>) {
    let Messaging { topics, publishers, batches, work, .. } = &mut world.messaging;
    let Some(mut batch) = batches.remove(id) else { return };
    let (topic, publisher, cohort) = (&topics[batch.topic], &mut publishers[batch.publisher], batch.cohort);
    *work -= 1;
    world.kernel.queue.cancel(&mut batch.timer);
    match failure {
        Some(_) => world.kernel.stats.count(topic.probes.failed, cohort.count),
        None => {
            world.kernel.stats.count(topic.probes.batches, 1);
            cohort.record_ages(&mut world.kernel.stats, topic.probes.latency, world.kernel.queue.now());
        }
    }
    if batch.stage != Stage::Sealed {
        publisher.held = [publisher.held[0] - cohort.count, publisher.held[1] - cohort.bytes];
    }
    if batch.stage == Stage::Sending {
        publisher.lines.entry(batch.line).and_modify(|line| line.sending -= 1);
        send_next(world, batch.publisher, batch.line);
    }
    unblock(world, batch.publisher);
    batch.callers.into_iter().for_each(|frame| services::operated(world, frame, failure));
}

fn unblock(world: &mut World, id: PublisherId) {
    while let Some(&next) = world.messaging.publishers[id].blocked.front() {
        let Messaging { topics, publishers, batches, .. } = &mut world.messaging;
        let (publisher, batch) = (&mut publishers[id], batches.get(next));
        if batch.is_some_and(|batch| !publisher.has_room(&topics[batch.topic].library, &batch.cohort)) {
            return;
        }
        publisher.blocked.pop_front();
        if batch.is_some() {
            enqueue(world, next);
        }
    }
}
