//! The `service` tables.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Breaker, HealthCheck, Hedge, Keys, RateLimit, Retry, ServiceCache, Shedding, WhenAbandoned};
use crate::cluster::{Pod, PodAutoscale, Resources};
use crate::language::{Amount, Named, Names, Number, Share, Size, Span, Weight, Work};
use crate::network::Route;
use crate::policies::Choice;
use crate::storage::Access;

/// Software that answers requests, with one replica on each VM of its pools, or in each of its pods. It has `cpu`, `steps` or `endpoints`.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Service {
    /// The pool, pools or cluster that it runs on.
    pub on: Names,
    /// How a replica is chosen for each request. Default: `"round-robin"`.
    pub balancer: Option<Choice<Balancing>>,
    /// For the `"weighted"` balancer or your own, the weight of each replica in a pool, or 1 if the pool is not named. Default: its
    /// VM's cores times their speed.
    pub weights: Option<Named<Number>>,
    /// The workers of each replica. A request keeps its worker until it ends, and others wait in order. Default: no
    /// limit.
    pub concurrency: Option<u32>,
    /// How many requests of each replica can compute at once. Others wait in order, and a request needs no thread
    /// while it waits or calls. An event loop has 1. Default: no limit.
    pub threads: Option<u32>,
    /// How many requests can wait for a worker at each replica, or at a `"throttled"` balancer. More are rejected. Default: no limit.
    pub queue: Option<u32>,
    /// How long after its arrival the service drops a request. Default: never.
    pub timeout: Option<Span>,
    /// The work of each request. It is short for `steps = [{ cpu = … }]`.
    pub cpu: Option<Amount<Work>>,
    /// What each request does, in order.
    pub steps: Option<Vec<Step>>,
    /// The size of each request to it. Default: nothing.
    pub request_size: Option<Amount<Size>>,
    /// The size of each response. Default: nothing.
    pub response_size: Option<Amount<Size>>,
    /// Kinds of request, by name. They share the replicas and their workers.
    pub endpoints: Option<Named<Endpoint>>,
    /// On a cluster, how many pods it has. Default: 1.
    pub replicas: Option<u32>,
    /// On a cluster, what each pod is sure of. Default: its `limits`, or nothing.
    pub requests: Option<Resources>,
    /// On a cluster, the most that each pod may use. Default: no limits.
    pub limits: Option<Resources>,
    /// On a cluster, how the number of pods follows the load. Default: it does not.
    pub autoscale: Option<PodAutoscale>,
    /// On a cluster, everything else about its pods.
    pub pod: Option<Pod>,
    /// What it does with a request whose caller has given up. Default: `"continue"`.
    #[serde(default)]
    pub when_abandoned: WhenAbandoned,
    /// The most requests that it takes. Default: no limit.
    pub rate_limit: Option<RateLimit>,
    /// When it drops requests. Default: never.
    pub shed: Option<Shedding>,
    /// The most calls that each replica has under way to another service, by that service's name. More wait in order.
    /// Default: no limit.
    #[serde(default)]
    pub connections: Named<u32>,
    /// How its balancer finds a dead replica, which refuses requests until then. Default: it knows at once.
    pub health_check: Option<HealthCheck>,
    /// How long its balancer takes to learn that a replica has started, is leaving or has been found dead. Default: no
    /// time.
    pub discovery: Option<Span>,
    /// What its requests are about, for its `cache` and for the `"consistent-hash"` balancer.
    pub keys: Option<Keys>,
    /// What lets a request skip its `cached` steps.
    pub cache: Option<ServiceCache>,
}

/// How a replica is chosen for a request.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Balancing {
    /// Each in turn.
    #[default]
    RoundRobin,
    /// Any, with equal chances.
    Random,
    /// The one with the fewest requests; of several, the one that has had so few for longest.
    LeastConnections,
    /// Of two at random, the one with fewer requests.
    TwoChoices,
    /// Each in turn, as often as its weight.
    Weighted,
    /// The one that the request's key belongs to. Few keys move when a replica comes or goes.
    ConsistentHash,
    /// CloudAnalyst's: the first of those with the fewest requests.
    EquallySpread,
    /// CloudAnalyst's: the first with a free worker, of which each has 1 unless `concurrency` says otherwise. If there
    /// is none, the request waits at the balancer.
    Throttled,
}

/// One kind of request, as `[service.NAME.endpoints.reserve]`. It has `cpu` or `steps`.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "endpoint")]
pub struct Endpoint {
    /// The work of each request. It is short for `steps = [{ cpu = … }]`.
    pub cpu: Option<Amount<Work>>,
    /// What each request does, in order.
    pub steps: Option<Vec<Step>>,
    /// How long after its arrival the service drops a request. Default: the service's `timeout`.
    pub timeout: Option<Span>,
    /// The size of each request to it. Default: the service's.
    pub request_size: Option<Amount<Size>>,
    /// The size of each response. Default: the service's.
    pub response_size: Option<Amount<Size>>,
    /// Whether its requests are spared when the service sheds load. Default: `false`.
    #[serde(default)]
    pub critical: bool,
}

/// One thing that a request does: exactly one of `cpu`, `wait`, `call`, `read`, `write`, `steps`, `parallel` and
/// `one_of`. The other keys go with any of these.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "step")]
pub struct Step {
    /// Computes, on at most one core.
    pub cpu: Option<Amount<Work>>,
    /// Waits, using no CPU.
    pub wait: Option<Amount<Span>>,
    /// Calls a service, or one of its endpoints: `"catalog.reserve"`. The request keeps its worker, and uses no CPU.
    pub call: Option<String>,
    /// How a `call` chooses among the sites of its service. Default: `"closest"`, or `"any"` for one that bursts.
    pub route: Option<Route>,
    /// The size of the request of a `call`. Default: the endpoint's.
    pub request_size: Option<Amount<Size>>,
    /// The size of its response. Default: the endpoint's.
    pub response_size: Option<Amount<Size>>,
    /// Reads from a bucket, a disk or a file share. The request keeps its worker, and uses no CPU.
    pub read: Option<Access>,
    /// Writes to one.
    pub write: Option<Access>,
    /// Does these in order.
    pub steps: Option<Vec<Step>>,
    /// Does these at once, and waits for all. If one fails, the step fails at once.
    pub parallel: Option<Vec<Step>>,
    /// Does one of these, chosen by `weight`.
    pub one_of: Option<Vec<Step>>,
    /// How often this choice of a `one_of` is taken.
    pub weight: Option<Weight>,
    /// The chance that the step is done at all. Default: `"100%"`.
    pub chance: Option<Share>,
    /// How many times it is done, one after another. 2.5 is two or three with equal chances. Default: 1.
    pub count: Option<Amount<Number>>,
    /// How many copies of it are done at once, each time. Default: 1.
    pub fanout: Option<Amount<Number>>,
    /// How long the request waits for each attempt. A service that was called goes on working. Default: for ever.
    pub timeout: Option<Span>,
    /// How long all attempts may take together. It is passed down the calls, and every service drops the work when it
    /// is reached. Default: for ever.
    pub deadline: Option<Span>,
    /// How it is tried again if it fails. Default: it is not.
    pub retry: Option<Retry>,
    /// When a slow attempt is copied. Default: never.
    pub hedge: Option<Hedge>,
    /// When it fails without being tried. Default: never.
    pub breaker: Option<Breaker>,
    /// Whether it is skipped when the service's `cache` has the request's key. If it is done, the key is stored.
    /// Default: `false`.
    #[serde(default)]
    pub cached: bool,
    /// Whether the request goes on if the step fails. Default: `false`.
    #[serde(default)]
    pub optional: bool,
    /// Whether the request waits for the step. If not, it does not learn how it went. Default: `true`.
    #[serde(rename = "await")]
    pub awaited: Option<bool>,
}
