//! A topic's lanes, and what follows when messages enter one.

use std::collections::BTreeMap;

use sim_core::stats::{CounterId, GaugeId, HistogramId};
use sim_core::{Duration, Ranks, Stream, TokenBucket};

use super::kafka::Replicated;
use super::log::{Cohort, Log};
use super::publishing::Library;
use super::{PublisherId, SubscriptionId, TopicId, delivery, retention, subscriptions};
use crate::billing::LineId;
use crate::compute::SiteId;
use crate::language::Draw;
use crate::network::End;
use crate::quotas::AccountId;
use crate::services::{ReplicaId, ServiceId};
use crate::world::World;

/// Pub/Sub bills a request as at least so many bytes, and its quotas count in steps of as many.
pub(super) const LEAST_BILLED: u64 = 1000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Product {
    PubSub,
    Lite,
    Kafka,
}

pub(super) struct TopicState {
    pub name: String,
    pub path: String,
    pub product: Product,
    pub service: ServiceId,
    pub regions: Vec<Region>,
    pub lanes: Vec<Lane>,
    pub kafka: Option<Replicated>,
    pub subscriptions: Vec<SubscriptionId>,
    pub size: Draw,
    pub has_stated_size: bool,
    pub keys: Option<KeyDraw>,
    pub latency: Option<Draw>,
    /// How long messages stay whether or not anyone needs them, and the most bytes in a lane.
    pub retention: Option<Duration>,
    pub retention_size: Option<u64>,
    /// The time between two looks at what has expired.
    pub tidying: Duration,
    pub library: Library,
    /// By replica, or else by where they are.
    pub publishers: BTreeMap<(Option<ReplicaId>, Option<[u32; 2]>), PublisherId>,
    pub luck: Stream,
    pub probes: Probes,
}

/// A site that takes a topic's messages.
pub(super) struct Region {
    pub site: SiteId,
    pub quota: Option<AccountId>,
    /// For the bytes that are published.
    pub line: Option<LineId>,
}

/// A partition, an ordering key, or a region's messages without keys.
pub(super) struct Lane {
    pub log: Log,
    /// Where its messages were last published.
    pub region: usize,
    /// The limits on bytes in and out.
    pub inflow: Option<TokenBucket>,
    pub outflow: Option<TokenBucket>,
    /// It is trimmed when it has so many entries.
    pub trim_at: usize,
}

pub(super) struct KeyDraw {
    pub ranks: Ranks,
    pub stream: Stream,
}

pub(super) struct Probes {
    pub offered: CounterId,
    pub failed: CounterId,
    pub retries: CounterId,
    pub batches: CounterId,
    pub published: CounterId,
    pub bytes: CounterId,
    pub lost: CounterId,
    /// What is published to each of some equal ranges of lanes.
    pub by_range: Vec<CounterId>,
    pub latency: HistogramId,
    pub unconfirmed: HistogramId,
    pub retained: GaugeId,
    /// For the bytes that it retains.
    pub storage: Option<LineId>,
}

impl TopicState {
    /// The lane of the next message, if that is decided by a key.
    #[inline]
    pub fn draw_lane(&mut self) -> Option<u32> {
        let KeyDraw { ranks, stream } = self.keys.as_mut()?;
        let key = ranks.position(stream);
        let spread = if self.product == Product::PubSub { key } else { scramble(key) };
        Some(spread % self.lanes.len() as u32)
    }

    #[inline]
    pub fn draw_size(&mut self) -> u64 {
        (self.size.amount().round() as u64).clamp(1, 1 << 40)
    }

    /// Where a lane's messages are read from, unless it has no leader that is up.
    #[inline]
    pub fn server(&self, world: &World, lane: u32) -> Option<End> {
        match &self.kafka {
            Some(kafka) => kafka.leader_end(world, lane),
            None => Some(End::Place(self.regions[self.lanes[lane as usize].region].site.into())),
        }
    }
}

/// Spreads keys as a good hash does: unevenly, when they are few.
fn scramble(key: u32) -> u32 {
    let mixed = u64::from(key).wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    ((mixed ^ (mixed >> 31)).wrapping_mul(0xbf58_476d_1ce4_e5b9) >> 32) as u32
}

/// Adds messages to a lane for good, and tells the subscriptions. None of them acts until [`announce`].
pub(super) fn commit(world: &mut World, id: TopicId, lane: u32, cohort: Cohort) {
    let (topic, stats) = (&mut world.messaging.topics[id], &mut world.kernel.stats);
    let Probes { published, bytes, by_range, .. } = &topic.probes;
    stats.count(*published, cohort.count);
    stats.count(*bytes, cohort.bytes);
    stats.count(by_range[lane as usize * by_range.len() / topic.lanes.len()], cohort.count);
    let own = &mut topic.lanes[lane as usize];
    own.log.append(world.kernel.queue.now(), cohort);
    let is_due_a_trim = own.log.entries() >= own.trim_at;
    for position in 0..topic.subscriptions.len() {
        subscriptions::receive(world, world.messaging.topics[id].subscriptions[position], lane, cohort);
    }
    if is_due_a_trim {
        retention::trim(world, id, lane);
    }
}

/// Has the subscriptions deliver what they can of a lane.
pub(super) fn announce(world: &mut World, id: TopicId, lane: u32) {
    for position in 0..world.messaging.topics[id].subscriptions.len() {
        let subscription = world.messaging.topics[id].subscriptions[position];
        world.messaging.subscriptions[subscription].wake(lane);
        delivery::pump(world, subscription);
    }
}
