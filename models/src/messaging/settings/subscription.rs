//! The `subscription` tables.

use schemars::JsonSchema;
use serde::Deserialize;

use super::MessageBatch;
use crate::language::{Factor, Share, Span, Work};
use crate::storage::Access;

/// Gets every message of a topic, and keeps it until it is acknowledged. On Kafka, it is a consumer group. With neither
/// `to` nor `write` nor `forward`, it gathers a backlog, unless a `stream` reads it.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Subscription {
    /// The topic.
    pub topic: String,
    /// The service, function or database that is called with each delivery. A call that ends well acknowledges it.
    pub to: Option<String>,
    /// In place of `to`: a bucket or a file share that each delivery is written to. The size is the delivery's.
    pub write: Option<Access>,
    /// A topic that what has been handled is published to, as by a stage of a stream.
    pub forward: Option<Forwarding>,
    /// Who starts a delivery. Default: `"pull"` for a service, and otherwise `"push"`.
    pub delivery: Option<DeliveryStyle>,
    /// How many messages go in one delivery.
    #[serde(default)]
    pub batch: MessageBatch,
    /// The work for each message of a delivery. It takes the place of the handler's first `cpu`.
    pub cpu_per_message: Option<Work>,
    /// The most deliveries that each replica has at once, or with push, that all have. Default: for pull, 1,000
    /// messages' worth, or 1 on Kafka and Lite; for push, no limit but the window.
    pub concurrency: Option<u32>,
    /// How long a delivery may go unanswered before it is made again. Default: `"10s"`, or on Kafka and Lite, `"5min"`.
    pub ack_deadline: Option<Span>,
    /// For pull: up to when a replica that is alive keeps extending that deadline. Default: `"1h"`.
    pub max_extension: Option<Span>,
    /// Whether an acknowledgment that comes after the deadline is refused. Default: false.
    #[serde(default)]
    pub exactly_once: bool,
    /// The wait before a delivery is made again. Default: none.
    pub backoff: Option<RedeliveryBackoff>,
    /// Where a message goes when its attempts are used up. Default: it is tried until it expires.
    pub dead_letter: Option<DeadLetter>,
    /// Whether a key has one delivery at a time, in order. Kafka and Lite always have. Default: false.
    #[serde(default)]
    pub ordered: bool,
    /// The share of messages that pass its filter. The rest are acknowledged unseen. Default: all.
    pub filter: Option<Share>,
    /// The share of those that the handler fails on every time, after doing its work. Default: none.
    pub poison: Option<Share>,
    /// How long it keeps a message. Default: `"7d"`, or the topic's if that is longer.
    pub retention: Option<Span>,
    /// Whether it also keeps what has been acknowledged, for `seeks`. Default: false.
    #[serde(default)]
    pub retain_acknowledged: bool,
    /// It is deleted when it has had no consumer for this long. Default: `"31d"`.
    pub expiry: Option<Span>,
    /// Jumps back to replay messages, or ahead to skip them.
    #[serde(default)]
    pub seeks: Vec<SubscriptionSeek>,
    /// For Kafka and Lite: how replicas share out the partitions.
    pub group: Option<ConsumerGroup>,
    /// When its consumers begin. Messages pile up until then. Default: at the start.
    pub from: Option<Span>,
    /// When they stop. Default: at the end.
    pub until: Option<Span>,
}

/// Who starts a delivery.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum DeliveryStyle {
    /// Each replica takes what it has room for.
    Pull,
    /// The subscription calls through the balancer, as traffic does.
    Push,
}

/// What a stage of a stream publishes.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "forwarding")]
pub struct Forwarding {
    /// The topic. Messages have its `size` if it states one, and otherwise keep theirs.
    pub to: String,
    /// Messages out for each message in. Default: `"1x"`.
    pub ratio: Option<Factor>,
}

/// A wait that doubles with each attempt.
#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "redelivery backoff")]
pub struct RedeliveryBackoff {
    /// The first. Default: `"10s"`.
    pub min: Option<Span>,
    /// The longest. Default: `"10min"`.
    pub max: Option<Span>,
}

/// What becomes of a message that keeps failing.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "dead letter")]
pub struct DeadLetter {
    /// The topic that it is published to. Default: it is only counted.
    pub to: Option<String>,
    /// How many deliveries it gets: from 5 to 100 in Pub/Sub. Default: 5.
    pub attempts: Option<u32>,
}

/// A jump to a `time` or to a `snapshot`.
#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "seek")]
pub struct SubscriptionSeek {
    /// When it is made.
    pub from: Span,
    /// What was published before this counts as acknowledged, and what is kept of the rest does not.
    pub time: Option<Span>,
    /// When a snapshot is taken. What was unacknowledged then, and all that followed, is unacknowledged again.
    pub snapshot: Option<Span>,
}

/// The rules of a consumer group.
#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "consumer group")]
pub struct ConsumerGroup {
    /// Which partitions pause when a consumer comes or goes. Default: `"eager"`.
    pub rebalance: Option<Rebalancing>,
    /// How long they pause. The first assignment takes as long. Default: `"3s"`.
    pub rebalance_time: Option<Span>,
    /// How long a consumer is silent before it loses its partitions. Default: `"45s"`.
    pub session_timeout: Option<Span>,
    /// How often offsets are saved. What a consumer handled since then is handled again if it crashes. Default: `"5s"`.
    pub commit_every: Option<Span>,
}

/// How partitions change hands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Rebalancing {
    /// All pause, and are dealt out anew in ranges.
    #[default]
    Eager,
    /// As few as possible move, and only those pause.
    Cooperative,
}
