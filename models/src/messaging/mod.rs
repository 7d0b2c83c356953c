//! Topics and subscriptions, in Pub/Sub and in Kafka.
//!
//! A topic is some [`Log`](log::Log)s, called lanes: one for each partition, ordering key or region. Publishers gather
//! messages into batches, a log keeps them as cohorts, and a subscription is a cursor in each log that hands out runs of
//! them. So nothing is ever kept for a single message.

mod backlog;
mod build;
mod consumers;
mod cursor;
mod delivery;
mod ingest;
mod kafka;
mod log;
mod loops;
mod publishing;
mod reader;
mod report;
mod retention;
mod settings;
mod subscriptions;
#[cfg(test)]
mod tests;
mod topics;
mod waits;

use std::collections::BTreeMap;

pub(crate) use publishing::publish;
pub(crate) use reader::{Run, acknowledge, open_reader, release, take};
pub use settings::*;
use sim_core::{Duration, IdVec, id};
use slotmap::SlotMap;
pub(crate) use waits::{Ticket, told};

use crate::Scenario;
use crate::model::{Model, Signal};
use crate::monitor::Report;
use crate::services::Offer;
use crate::setup::Setup;
use crate::world::World;

id! {
    pub(crate) TopicId
}
id! {
    pub(crate) SubscriptionId
}
id! {
    pub(crate) KafkaId
}
id! {
    pub(crate) PublisherId
}
id! {
    pub(crate) IngestId
}
slotmap::new_key_type! {
    pub(crate) struct BatchId;
    pub(crate) struct ParcelId;
    pub(crate) struct ConsumerId;
}

#[derive(Default)]
pub(crate) struct Messaging {
    /// How many things are under way or to come: ingests, batches, and messages that someone will read.
    work: i64,
    topics: IdVec<TopicId, topics::TopicState>,
    subscriptions: IdVec<SubscriptionId, subscriptions::SubscriptionState>,
    clusters: IdVec<KafkaId, kafka::Brokers>,
    publishers: IdVec<PublisherId, publishing::Publisher>,
    ingests: IdVec<IngestId, ingest::Source>,
    batches: SlotMap<BatchId, publishing::Batch>,
    parcels: SlotMap<ParcelId, subscriptions::Parcel>,
    /// The parcels that are gone while attempts at them still run: how many do, and whether any has ended well.
    stragglers: BTreeMap<ParcelId, (u32, bool)>,
    waits: SlotMap<Ticket, waits::Wait>,
}

#[derive(Clone, Copy)]
pub(crate) enum Event {
    Waited(Ticket),
    Ingest(IngestId),
    /// A batch is full, or has waited long enough.
    Sealed(BatchId),
    /// A publisher gives up.
    Overdue(BatchId),
    /// A parcel's deadline has passed, or its backoff.
    Due(ParcelId),
    /// A subscription may go on.
    Resume(SubscriptionId),
    /// A lane's messages have waited long enough for a full delivery.
    Ripe(SubscriptionId, u32),
    Assign(SubscriptionId),
    /// Its consumers stop for good.
    Stop(SubscriptionId),
    /// These two have the position of a seek.
    Snapshot(SubscriptionId, u32),
    Seek(SubscriptionId, u32),
    Tidy(TopicId),
}

/// A wait that grows with each failure.
#[derive(Clone, Copy)]
struct Backoff {
    first: Duration,
    factor: u64,
    longest: Duration,
}

impl Backoff {
    fn after(self, failures: u32) -> Duration {
        let growth = self.factor.saturating_pow(failures.saturating_sub(1));
        Duration::from_nanos(self.first.as_nanos().saturating_mul(growth).min(self.longest.as_nanos()))
    }
}

/// When a batch or a delivery is complete.
#[derive(Clone, Copy)]
struct BatchLimits {
    messages: u64,
    bytes: u64,
    delay: Duration,
}

impl Model for Messaging {
    type Event = Event;

    fn offers(scenario: &Scenario) -> Vec<Offer> {
        build::offers(scenario)
    }

    fn build(world: &mut World, setup: &mut Setup) {
        build::build(world, setup);
        report::declare(world);
    }

    fn start(world: &mut World) {
        world.messaging.clusters.ids().for_each(|id| kafka::start(world, id));
        world.messaging.topics.ids().for_each(|id| retention::start(world, id));
        world.messaging.subscriptions.ids().for_each(|id| subscriptions::start(world, id));
        world.messaging.ingests.ids().for_each(|id| ingest::start(world, id));
    }

    #[inline(never)]
    fn handle(world: &mut World, event: Event) {
        match event {
            Event::Waited(ticket) => told(world, ticket, None),
            Event::Ingest(source) => ingest::draw(world, source),
            Event::Sealed(batch) => publishing::seal(world, batch),
            Event::Overdue(batch) => publishing::give_up(world, batch),
            Event::Due(parcel) => delivery::fall_due(world, parcel),
            Event::Resume(subscription) => delivery::resume(world, subscription),
            Event::Ripe(subscription, lane) => subscriptions::ripen(world, subscription, lane),
            Event::Assign(subscription) => consumers::assign(world, subscription),
            Event::Stop(subscription) => subscriptions::stop(world, subscription),
            Event::Snapshot(subscription, seek) => retention::take_snapshot(world, subscription, seek),
            Event::Seek(subscription, seek) => retention::seek(world, subscription, seek),
            Event::Tidy(topic) => retention::tidy(world, topic),
        }
    }

    fn hear(world: &mut World, signal: Signal) {
        world.messaging.clusters.ids().for_each(|id| kafka::hear(world, id, signal));
        world.messaging.subscriptions.ids().for_each(|id| consumers::hear(world, id, signal));
    }

    #[inline]
    fn has_work(&self) -> bool {
        self.work > 0
    }

    fn publish(world: &mut World) {
        report::publish(world);
    }

    fn close(world: &mut World) {
        report::close(world);
    }

    fn report(world: &World, report: &mut Report) {
        report::report(world, report);
    }
}
