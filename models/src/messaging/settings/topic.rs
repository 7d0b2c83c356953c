//! The `topic` and `kafka` tables.

use schemars::JsonSchema;
use serde::Deserialize;

use super::MessageBatch;
use crate::demand::{Bursts, Daily, Profile, Spacing};
use crate::language::{Amount, Bandwidth, Factor, Names, OrList, Rate, Size, Span, Work};
use crate::services::Keys;
use crate::storage::Access;

/// A stream of messages: in Pub/Sub if it is `at` a cloud, or in Kafka if it is `on` brokers. A step or traffic
/// publishes one by calling it.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Topic {
    /// The clouds that take its messages. A publisher uses the closest that it can reach.
    pub at: Option<Names>,
    /// The `kafka` that holds it.
    pub on: Option<String>,
    /// The project whose quotas and bill it and its subscriptions count toward.
    pub project: Option<String>,
    /// The size of a message, unless a call states its `request_size`. Default: `"1kB"`.
    pub size: Option<Amount<Size>>,
    /// The keys of its messages. Those of one key stay in order. Default: they have none.
    pub keys: Option<Keys>,
    /// For Kafka and Lite: how many logs it is split into. Default: 1.
    pub partitions: Option<u32>,
    /// For Kafka: how many brokers hold each partition. Default: 1.
    pub replicas: Option<u32>,
    /// For Kafka: with fewer replicas in sync, publishers who want `"all"` acks are refused. Default: 1.
    pub min_in_sync: Option<u32>,
    /// Makes it a zonal Pub/Sub Lite topic, whose partitions are bought.
    pub lite: Option<LiteCapacity>,
    /// How long messages are kept, read or not. Default: `"7d"` for Kafka and Lite, and otherwise only as long as a
    /// subscription needs them.
    pub retention: Option<Span>,
    /// For Kafka: the most that each partition keeps. Default: no limit.
    pub retention_size: Option<Size>,
    /// What the service takes to store a batch, besides the network. Default: no time.
    pub latency: Option<Amount<Span>>,
    /// How its publishers' client library is set.
    #[serde(default)]
    pub publisher: TopicPublisher,
    /// Messages from outside, which are far cheaper to simulate than traffic. One table, or a list of them.
    pub ingest: Option<OrList<TopicIngest, TopicIngest>>,
}

/// What is bought for each partition of a Lite topic.
#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "lite capacity")]
pub struct LiteCapacity {
    /// From 4 to 16 MiB/s. Default: `"4MiB/s"`.
    pub publish: Option<Bandwidth>,
    /// For all subscriptions together, from 4 to 32 MiB/s. Default: `"4MiB/s"`.
    pub subscribe: Option<Bandwidth>,
    /// Past this, the oldest messages are dropped. Default: `"30GiB"`.
    pub storage: Option<Size>,
}

/// A client library that publishes. Each replica that calls the topic has one, as has each `ingest` and each origin of
/// traffic.
#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "publisher")]
pub struct TopicPublisher {
    /// When a batch leaves. There is one for each partition or ordering key.
    #[serde(default)]
    pub batch: MessageBatch,
    /// The most batches that are on their way, for each partition or ordering key. Default: 5 for Kafka, 1 for an
    /// ordering key, and otherwise no limit.
    pub concurrency: Option<u32>,
    /// For Kafka: who must have a batch before it is confirmed. Default: `"all"`.
    pub acks: Option<Acks>,
    /// Whether a call lasts until its message is confirmed, or only until the library has taken it. Default: true.
    #[serde(rename = "await")]
    pub waits: Option<bool>,
    /// The most messages that it holds unconfirmed. Default: no limit.
    pub max_messages: Option<u32>,
    /// The most bytes, likewise. Default: `"32MiB"` for Kafka, and otherwise no limit.
    pub buffer: Option<Size>,
    /// What becomes of a batch that would pass those limits. Default: `"block"`.
    pub when_full: Option<WhenBufferFull>,
    /// The wait before a batch is first sent again. It grows fourfold to 60 s, or on Kafka twofold to 1 s. Default:
    /// `"100ms"`.
    pub backoff: Option<Span>,
    /// How long it tries before a batch fails. Default: `"10min"`, or `"2min"` on Kafka.
    pub deadline: Option<Span>,
}

/// Who must have a batch before its publisher is told that it is safe.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Acks {
    /// Nobody: `acks=0`.
    None,
    /// The partition's leader: `acks=1`.
    Leader,
    /// Every replica that is in sync.
    #[default]
    All,
}

/// What a publisher does with more than it may hold.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum WhenBufferFull {
    /// It waits for room, and so do its callers.
    #[default]
    Block,
    /// It fails at once.
    Fail,
}

/// One publisher outside the scenario's services, or a connector from a store.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "topic ingest")]
pub struct TopicIngest {
    /// How fast messages arise.
    pub rate: Profile<Rate>,
    /// The location or site that they come from. Default: just outside the topic's site.
    pub origin: Option<String>,
    /// A bucket or a file share that each batch is first read from. The size is the batch's.
    pub read: Option<Access>,
    /// How they are spaced. Default: `"poisson"`.
    pub arrivals: Option<Spacing>,
    /// The shape of each day, as factors of the rate.
    pub daily: Option<Daily>,
    /// Seven factors, Monday first.
    pub weekly: Option<Vec<Factor>>,
    /// Random spells at a higher rate.
    pub bursts: Option<Bursts>,
    /// When it starts. Default: at the start.
    pub from: Option<Span>,
    /// When it stops. Default: at the end.
    pub until: Option<Span>,
}

/// A Kafka cluster, with a broker on each VM that a pool starts with.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Kafka {
    /// The pool.
    pub on: String,
    /// The `disk` on that pool that holds the logs. Default: disks are no limit.
    pub disk: Option<String>,
    /// The work for each batch that a broker takes from a publisher or a leader. Default: none.
    pub cpu_per_request: Option<Work>,
    /// The work for each MB in those. Default: none.
    pub cpu_per_mb: Option<Work>,
    /// How long a broker is silent before others take over its partitions. Default: `"9s"`.
    pub session_timeout: Option<Span>,
    /// How long a follower may be behind and still count as in sync. Default: `"30s"`.
    pub replica_lag: Option<Span>,
}
