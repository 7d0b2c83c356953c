//! The `sampling` setting.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::language::{OrTable, Share};

/// `true`, `false`, or a table of terms, which turns it on.
pub type Sampling = OrTable<bool, SamplingTerms>;

/// How requests are sampled.
#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "sampling")]
pub struct SamplingTerms {
    /// How well latency must be known, at 95% confidence, under each load before that load is carried. Half of it takes
    /// four times the requests, at twice as many loads. Default: `"5%"`.
    pub precision: Option<Share>,
    /// The most requests to simulate. Overloads and faults are simulated in full, and a run that needs more than this
    /// for them stops and says so. Default: 500000000.
    pub max_requests: Option<u64>,
    /// What a long overload leads to. Default: `"simulate"`, and `"stop"` for `cirrosim plan`.
    pub overload: Option<LongOverload>,
}

/// What a sampled run does about a long overload.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum LongOverload {
    /// It simulates all of it.
    Simulate,
    /// It ends early and misses every objective, once 1% of its requests have met an overload outside of faults. That
    /// takes at least 100,000 requests, and at most 5 million.
    Stop,
}
