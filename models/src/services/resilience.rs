//! The settings with which services and their callers guard against overload and failure.

use schemars::JsonSchema;
use serde::Deserialize;
use sim_core::TokenBucket;

use crate::Key;
use crate::language::{Factor, Number, Rate, Share, Span};
use crate::setup::Setup;

/// Tries again after a failure of any cause. The wait before each retry grows, and is cut short at random.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "retry")]
pub struct Retry {
    /// The most attempts, the first included. Default: 3.
    pub attempts: Option<u32>,
    /// The wait before the first retry. Default: `"100ms"`.
    pub backoff: Option<Span>,
    /// How much longer each wait is than the one before. Default: `"2x"`.
    pub multiplier: Option<Factor>,
    /// The longest wait. Default: no limit.
    pub max_backoff: Option<Span>,
    /// The most that is cut off a wait, at random. Default: `"100%"`.
    pub jitter: Option<Share>,
    /// The most retries, as a share of first attempts. Each caller can also save up ten. Default: no limit.
    pub budget: Option<Share>,
}

/// Sends copies of an attempt that is slow, and takes the first good answer.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "hedge")]
pub struct Hedge {
    /// How long to wait before each copy.
    pub after: Span,
    /// The most copies. Default: 1.
    pub copies: Option<u32>,
}

/// Fails at once while too many attempts have failed. Each calling replica has its own.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "circuit breaker")]
pub struct Breaker {
    /// The share of failures at which it opens. Default: `"50%"`.
    pub error_rate: Option<Share>,
    /// How many of the latest attempts that is a share of. Default: 20.
    pub of_last: Option<u32>,
    /// How long it waits before it lets one attempt through. It closes if that goes well. Default: `"5s"`.
    pub open_for: Option<Span>,
}

/// A token bucket for a whole service. Requests beyond it are rejected as `throttled`.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "rate limit")]
pub struct RateLimit {
    /// The most requests in the long run.
    pub rate: Rate,
    /// The most at once. Default: those of one second, and at least 1.
    pub burst: Option<u32>,
}

impl RateLimit {
    pub(crate) fn bucket(&self, setup: &mut Setup, key: &Key) -> TokenBucket {
        let burst = self.burst.map(|burst| setup.within(&key.at("burst"), burst, 1, u32::MAX));
        TokenBucket::new(self.rate.0, burst.map_or(self.rate.0.max(1.0), f64::from))
    }
}

/// Drops some requests to keep the rest fast. It spares `critical` endpoints.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "shedding")]
pub struct Shedding {
    /// A replica with this many requests rejects more.
    pub in_flight: Option<u32>,
    /// A request that has waited this long for a worker fails.
    pub wait: Option<Span>,
}

/// How a balancer finds out that a replica has died.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "health check")]
pub struct HealthCheck {
    /// The time between checks, which count from the replica's start.
    pub every: Span,
    /// How many must fail in a row. Default: 3.
    pub failures: Option<u32>,
}

/// What a service does with a request whose caller has given up.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum WhenAbandoned {
    /// It never finds out, and does all the work.
    #[default]
    Continue,
    /// It drops the request, and gives up on that request's own calls.
    Cancel,
}

/// The things that a service's requests are about. Each request is about one.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "keys")]
pub struct Keys {
    /// How many there are.
    pub count: u32,
    /// The exponent of Zipf's law for their popularity. With 0, all are equally popular. Default: 1.
    pub skew: Option<Number>,
}

/// A cache in each replica, which drops the key that was used least recently.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "service cache")]
pub struct ServiceCache {
    /// How many keys each holds.
    pub entries: u32,
    /// How long after it was stored a key is good for. Default: for ever.
    pub ttl: Option<Span>,
    /// Whether the replicas that are there at the start have full caches. Later ones never do. Default: `true`.
    pub warm: Option<bool>,
}
