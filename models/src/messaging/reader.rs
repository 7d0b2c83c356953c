//! How another model reads a subscription, at a pace of its own.

use sim_core::stats::GaugeId;
use sim_core::{Duration, Id, Time};

use super::delivery::{self, Handler};
use super::log::Cohort;
use super::{Messaging, ParcelId, SubscriptionId, TopicId, subscriptions};
use crate::Key;
use crate::network::End;
use crate::services::ServiceId;
use crate::setup::Setup;
use crate::world::World;

/// Names a [`Run`] until it is acknowledged.
#[derive(Clone, Copy)]
pub(crate) struct Receipt(ParcelId);

/// Messages that arose evenly from `first` to `last`. They have no deadline.
#[derive(Clone, Copy)]
pub(crate) struct Run {
    pub receipt: Receipt,
    pub count: u64,
    pub bytes: u64,
    pub first: Time,
    pub last: Time,
    /// Where they are kept.
    pub from: End,
}

/// Makes a model the reader of the subscription that the setting at `key` names. From an event of its own, `hear` is
/// given `number` when there is something to take: the first time, and after each [`take`] that found nothing.
pub(crate) fn open_reader(
    world: &mut World,
    setup: &mut Setup,
    key: &Key,
    name: &str,
    (hear, number): (fn(&mut World, u32), u32),
) -> Option<SubscriptionId> {
    let (_, position) = setup.find(key, name, &[("subscription", &setup.scenario.subscription)])?;
    let (name, settings) = setup.scenario.subscription.get_index(position)?;
    let subscription = world.messaging.subscriptions.get_mut(position)?;
    if settings.to.is_some() || !matches!(subscription.handler, Handler::Nobody) {
        let fix = "add another subscription to its topic, with no `to`, `write` or `forward`";
        setup.refuse(key, format!("`{name}` has a consumer already\n{fix}"));
        return None;
    }
    let batch = settings.batch;
    let stated = [
        ("batch", batch.messages.is_some() || batch.size.is_some() || batch.delay.is_some()),
        ("concurrency", settings.concurrency.is_some()),
        ("ack_deadline", settings.ack_deadline.is_some()),
        ("backoff", settings.backoff.is_some()),
        ("dead_letter", settings.dead_letter.is_some()),
        ("poison", settings.poison.is_some()),
    ];
    setup.refuse_stated(&Key::of("subscription", name), &stated, "a subscription that no stream reads");
    subscription.handler = Handler::Reader { hear, number, is_hungry: true };
    subscription.rules.is_ordered = settings.ordered;
    // It has no lanes if its topic could not be found.
    (!subscription.cursors.is_empty()).then(|| SubscriptionId::from_index(position))
}

/// Up to `most` messages of one lane, and at least one. What was released comes back whole.
pub(crate) fn take(world: &mut World, id: SubscriptionId, most: u64) -> Option<Run> {
    while delivery::is_open(world, id)
        && let Some(lane) = world.messaging.subscriptions[id].ready.pop_front()
    {
        let Some((parcel, from, bytes)) = delivery::hand_out(world, id, lane, most.max(1)) else { continue };
        let Messaging { subscriptions, topics, parcels, .. } = &world.messaging;
        let log = &topics[subscriptions[id].topic].lanes[lane as usize].log;
        let mut all = Cohort { count: 0, bytes: 0, first: Time::NEVER, last: Time::ZERO };
        subscriptions[id].cohorts(log, lane, &parcels[parcel].messages).for_each(|cohort| all.absorb(cohort));
        return Some(Run { receipt: Receipt(parcel), count: all.count, bytes, first: all.first, last: all.last, from });
    }
    if let Handler::Reader { is_hungry, .. } = &mut world.messaging.subscriptions[id].handler {
        *is_hungry = true;
    }
    None
}

/// Settles a run, unless it has expired or been passed over by a seek.
pub(crate) fn acknowledge(world: &mut World, Receipt(parcel): Receipt) {
    if let Some(id) = world.messaging.parcels.get(parcel).map(|parcel| parcel.subscription) {
        subscriptions::acknowledge(world, parcel);
        delivery::pump(world, id);
    }
}

/// Gives a run back, to be handed out again.
pub(crate) fn release(world: &mut World, Receipt(parcel): Receipt) {
    if let Some(id) = world.messaging.parcels.get(parcel).filter(|own| own.is_out).map(|own| own.subscription) {
        delivery::requeue(world, parcel);
        delivery::pump(world, id);
    }
}

impl Messaging {
    /// The messages that a subscription has not had acknowledged.
    pub fn backlog(&self, id: SubscriptionId) -> GaugeId {
        self.subscriptions[id].probes.backlog
    }

    pub fn path_of(&self, id: SubscriptionId) -> &str {
        &self.subscriptions[id].path
    }

    pub fn source_of(&self, id: SubscriptionId) -> TopicId {
        self.subscriptions[id].topic
    }

    /// The service that a subscription's topic is to its publishers.
    pub fn topic_of(&self, id: SubscriptionId) -> ServiceId {
        self.topics[self.subscriptions[id].topic].service
    }

    /// The messages a second that a subscription gets at the start, when its topic is called `calls` times a second.
    pub fn first_rate(&self, id: SubscriptionId, calls: f64) -> f64 {
        const SAMPLE: u64 = 1_000_000;
        let subscription = &self.subscriptions[id];
        let own = self.ingests.iter().filter(|source| self.publishers[source.publisher].topic == subscription.topic);
        let rates = own.map(|own| own.arrivals.intensity().without_bursts().mean_and_peak(Duration::NANOSECOND.into()));
        let passed = subscription.rules.filter.picked(SAMPLE) as f64 / SAMPLE as f64;
        (calls + rates.map(|(mean, _)| mean).sum::<f64>()) * passed
    }
}
