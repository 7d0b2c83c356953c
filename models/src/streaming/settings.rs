//! The `stream` tables.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::language::{Amount, Factor, Named, Share, Size, Span, Work};
use crate::services::Keys;
use crate::storage::Access;

/// A streaming pipeline, as in Dataflow and Beam: stages that the messages of a subscription pass through.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Stream {
    /// The subscription that it reads, which has no `to` of its own.
    pub subscription: String,
    /// The pool of its workers.
    pub on: String,
    /// Whether workers are paid for at Dataflow's prices, in place of those of VMs. Default: they are in Google's
    /// cloud, unless their pool states a `price`.
    pub managed: Option<bool>,
    /// Makes the number of workers follow the backlog. Default: it does not.
    pub autoscale: Option<StreamAutoscale>,
    /// How long before its message arose each event happened. Default: windows go by the time of publishing, and
    /// nothing is late.
    pub event_delay: Option<Amount<Span>>,
    /// With `event_delay`: how far the watermark stays behind the oldest message that is not done. Default: `"10s"`.
    pub watermark_delay: Option<Span>,
    /// The most records that a worker takes at once. It takes fewer sooner than wait. Default: a second's work,
    /// and at most 1000.
    pub bundle: Option<u32>,
    /// The most bundles that each worker has at once. Default: four for each core.
    pub threads: Option<u32>,
    /// Its stages, by name.
    pub stages: Named<StreamStage>,
}

/// How a stream's workers follow its backlog.
#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "stream autoscale")]
pub struct StreamAutoscale {
    /// The fewest workers. Default: 1.
    pub min: Option<u32>,
    /// The most workers.
    pub max: u32,
    /// It grows once the backlog has been more than this much work for two minutes. Default: `"15s"`.
    pub backlog_time: Option<Span>,
    /// The share of their CPU that it means them to use when there is no backlog. Default: `"80%"`.
    pub cpu: Option<Share>,
}

/// One step of a stream.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "stream stage")]
pub struct StreamStage {
    /// The earlier stage whose results it takes, or `"source"`. Default: the stage above it, or else the source.
    pub input: Option<String>,
    /// The work for each record, and each window that it is in. Default: none.
    pub cpu: Option<Work>,
    /// Without a `window`: results for each record. Default: `"1x"`.
    pub ratio: Option<Factor>,
    /// The size of a result. Default: that of its record, or of all its records in a window.
    pub size: Option<Size>,
    /// Gathers records by key and by the time of their events, and gives a result for each key and window.
    pub window: Option<StreamWindow>,
    /// With a `window`: the keys of its records. Default: all have one key.
    pub keys: Option<Keys>,
    /// The table of a warehouse, the database, the topic or the service that its results go to.
    pub to: Option<String>,
    /// In place of `to`: the bucket or file share that its results are written to.
    pub write: Option<Access>,
    /// The most results in one call or write. Default: 500 for a warehouse, all of a bundle's for `write`, and
    /// otherwise 1.
    pub batch: Option<u32>,
}

/// Fixed windows have `lasts`, sliding ones also `every`, and sessions a `gap`.
#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "stream window")]
pub struct StreamWindow {
    /// The length of each.
    pub lasts: Option<Span>,
    /// How often one begins. Default: when the last ends.
    pub every: Option<Span>,
    /// A key's session ends when it has had no event for this long.
    pub gap: Option<Span>,
    /// How far the watermark may be past a window's end before its records are dropped. Until then, late records give
    /// another result. Default: `"0s"`.
    pub lateness: Option<Span>,
    /// How often windows that are still open give a result, if they have new records. Default: never.
    pub early: Option<Span>,
    /// What the later results of a window hold. Default: `"discarding"`.
    #[serde(default)]
    pub panes: Panes,
}

/// What a window does with its records once it has given a result.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Panes {
    /// It forgets them, so each result has only what is new.
    #[default]
    Discarding,
    /// It keeps them, so each result replaces the last.
    Accumulating,
}
