//! What goes on after a delay, a trip across the network, or work that another model does.

use std::task::Poll;

use sim_core::Duration;

use super::consumers;
use super::delivery::{self, Attempt};
use super::kafka::{self, BrokerId, Chore, Fetch, PartitionId};
use super::{BatchId, ConsumerId, Event, SubscriptionId, TopicId, publishing, topics};
use crate::managed;
use crate::monitor::Cause;
use crate::network::{self, Delivery, End, Recipient, Shipment};
use crate::services::ServiceId;
use crate::world::{Waiter, World};

slotmap::new_key_type! {
    /// Names a [`Wait`].
    pub(crate) struct Ticket;
}

/// What has happened once the wait is over.
#[derive(Clone, Copy)]
pub(super) enum Wait {
    /// A connector has read a batch.
    Read(BatchId),
    /// A batch can be sent again.
    Rested(BatchId),
    Arrived(BatchId),
    /// A batch has had its turn at the limits of its lane.
    Admitted(BatchId),
    /// A publisher has its answer.
    Answered(BatchId, Option<Cause>),
    /// A delivery may leave, with so many bytes.
    Cleared(Attempt, u64),
    Brought(Attempt),
    Handled(Attempt),
    Failed(Attempt),
    Relisted(ServiceId),
    SessionOver(SubscriptionId, ConsumerId),
    Computed(BrokerId, Chore),
    Flushed(BrokerId),
    FlushFailed(BrokerId),
    /// A broker has been silent for too long, in the life with this number.
    Fenced(BrokerId, u32),
    /// Leaders go back to where they began.
    Preferred(BrokerId),
    Fetched(Fetch),
    /// The leader knows that a fetch is stored.
    Reported(Fetch),
    Refetch(Fetch),
    LagCheck(PartitionId),
    /// A partition has a new leader.
    Led(PartitionId),
}

impl Wait {
    pub fn waiter(self, world: &mut World) -> Waiter {
        Waiter::Messaging(world.messaging.waits.insert(self))
    }

    /// Goes on from an event of its own.
    pub fn after(self, world: &mut World, delay: Duration) {
        let ticket = world.messaging.waits.insert(self);
        world.kernel.queue.schedule(world.kernel.queue.now() + delay, Event::Waited(ticket));
    }

    /// Goes on at once if there is no delay.
    #[inline]
    pub fn after_any(self, world: &mut World, delay: Duration) {
        if delay == Duration::ZERO { self.resume(world, None) } else { self.after(world, delay) }
    }

    /// Goes on when some bytes of a topic have crossed the network, which may be at once.
    pub fn after_carrying(self, world: &mut World, topic: TopicId, [from, to]: [End; 2], bytes: u64) {
        let shipment = Shipment::new(from, to, bytes as f64, network::luck(&mut world.messaging.topics[topic].luck));
        let ticket = world.messaging.waits.insert(self);
        if let Poll::Ready(failure) = managed::send(world, shipment, Waiter::Messaging(ticket), Event::Waited(ticket)) {
            told(world, ticket, failure);
        }
    }

    fn resume(self, world: &mut World, failure: Option<Cause>) {
        match self {
            Wait::Read(batch) => publishing::read(world, batch, failure),
            Wait::Rested(batch) => publishing::send(world, batch),
            Wait::Arrived(batch) => publishing::arrive(world, batch, failure),
            Wait::Admitted(batch) => publishing::store(world, batch),
            Wait::Answered(batch, outcome) => publishing::hear_answer(world, batch, outcome),
            Wait::Cleared(attempt, bytes) => delivery::bring(world, attempt, bytes),
            Wait::Brought(attempt) if failure.is_none() => delivery::call(world, attempt),
            Wait::Handled(attempt) if failure.is_none() && !attempt.is_poison => delivery::succeed(world, attempt),
            Wait::Brought(attempt) => delivery::lose(world, attempt),
            Wait::Handled(attempt) => delivery::begin_to_fail(world, attempt),
            Wait::Failed(attempt) => delivery::fail(world, attempt),
            Wait::Relisted(service) => consumers::follow_listing(world, service),
            Wait::SessionOver(subscription, consumer) => consumers::end_session(world, subscription, consumer),
            Wait::Computed(broker, chore) => kafka::computed(world, broker, chore),
            Wait::Flushed(broker) => kafka::flushed(world, broker, failure),
            Wait::FlushFailed(broker) => kafka::end_flush(world, broker),
            Wait::Fenced(broker, life) => kafka::fence_if_silent(world, broker, life),
            Wait::Preferred(broker) => kafka::restore_leaders(world, broker),
            Wait::Fetched(fetch) | Wait::Reported(fetch) if failure.is_some() => {
                Wait::Refetch(fetch).after(world, Duration::SECOND)
            }
            Wait::Fetched(fetch) => kafka::fetched(world, fetch),
            Wait::Reported(fetch) => kafka::end_fetch(world, fetch, true),
            Wait::Refetch(fetch) => kafka::end_fetch(world, fetch, false),
            Wait::LagCheck(partition) => kafka::check_lag(world, partition),
            Wait::Led(PartitionId(topic, lane)) => topics::announce(world, topic, lane),
        }
    }
}

/// Learns how a wait has ended.
pub(crate) fn told(world: &mut World, ticket: Ticket, failure: Option<Cause>) {
    let Some(wait) = world.messaging.waits.remove(ticket) else { return };
    if let Wait::Computed(broker, _) = wait {
        kafka::forget_task(world, broker, ticket);
    }
    wait.resume(world, failure);
}

/// How long a message of no size takes. An answer that finds no way back is taken to arrive all the same.
pub(super) fn delay_between(world: &mut World, topic: TopicId, [from, to]: [End; 2]) -> Duration {
    let shipment = Shipment::new(from, to, 0.0, network::luck(&mut world.messaging.topics[topic].luck));
    match network::send(world, shipment, Recipient::Told(Waiter::Messaging(Ticket::default()))) {
        Delivery::After(delay) => delay,
        Delivery::AsFlow | Delivery::NoRoute => Duration::ZERO,
    }
}
