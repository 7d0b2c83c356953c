//! Pods: those of a service, and those that answer no requests.

use schemars::JsonSchema;
use serde::Deserialize;
use sim_core::{Duration, Time};

use super::{Cpu, PodAutoscale, Portion};
use crate::demand::Profile;
use crate::inputs::DecimalMark;
use crate::language::{Amount, Named, Names, Number, OrList, OrTable, Rate, Size, Span, Work};

/// Pods that answer no requests: a deployment, a daemon set or a job.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Pods {
    /// The cluster that they run on.
    pub on: String,
    /// What keeps them running. Default: `"job"` with `run_time`, `length` or `trace`, and otherwise `"deployment"`.
    pub kind: Option<PodsKind>,
    /// How many a deployment has: one number, a list of steps or a series. Default: 1.
    pub replicas: Option<Profile<Number>>,
    /// What the scheduler sets aside for each. CPU is also its weight on a busy node. Default: its `limits`.
    pub requests: Option<Resources>,
    /// The most that each may use. Default: no limit.
    pub limits: Option<Resources>,
    /// Sets the number of a deployment's pods by their use.
    pub autoscale: Option<PodAutoscale>,
    /// Everything else about each pod.
    pub pod: Option<Pod>,
    /// The CPU that each uses while it is ready. Default: none.
    pub cpu: Option<Cpu>,
    /// The CPU that the ready pods of a deployment use between them: one amount, a list of steps or a series.
    pub load: Option<Profile<Cpu>>,
    /// When they are created. Default: they are there at the start.
    pub from: Option<Span>,
    /// When they are deleted, or when a job's pods cease to come. Default: never.
    pub until: Option<Span>,
    /// How long each pod of a job runs, however much CPU it gets.
    pub run_time: Option<Amount<Span>>,
    /// The work of each thread of each pod of a job.
    pub length: Option<Amount<Work>>,
    /// The threads that do a `length` each. Default: 1.
    pub threads: Option<u32>,
    /// How many pods of a job are to complete, or with `every` how many come each time. Default: 1, or as many as
    /// `rate` brings.
    pub count: Option<u32>,
    /// The most pods of a job that exist at once. Default: no limit.
    pub parallelism: Option<u32>,
    /// How often a pod of a job comes, at independent times. Default: all at once.
    pub rate: Option<Profile<Rate>>,
    /// How often the job is run again, as a cron job is. Default: once.
    pub every: Option<Span>,
    /// How often a pod of a job is begun again after it is killed or evicted. Default: 6.
    pub max_retries: Option<u32>,
    /// A file that gives the pods of a job, each with its time, requests and run time.
    pub trace: Option<OrTable<String, PodTrace>>,
}

/// What keeps pods running.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum PodsKind {
    /// There are always `replicas` of them.
    Deployment,
    /// There is one on every node that it is allowed on.
    DaemonSet,
    /// Each runs to its end.
    Job,
}

/// Amounts of what a node has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "resources")]
pub struct Resources {
    /// Cores, whatever their speed.
    pub cpu: Option<Cpu>,
    /// Memory.
    pub memory: Option<Size>,
    /// GPUs. A fraction below 1 is a share of one.
    pub gpus: Option<Number>,
    /// Scratch disk.
    pub disk: Option<Size>,
}

/// What a pod is made of, where it may run, and how it is replaced.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "pod")]
pub struct Pod {
    /// The image that its node must have. Default: nothing is pulled.
    pub image: Option<String>,
    /// From the start of its container until it is ready. Default: no time.
    pub startup: Option<Amount<Span>>,
    /// How long it takes to exit, once it is told to and has answered its requests. Default: no time.
    pub shutdown: Option<Span>,
    /// How long after it is told to exit it is killed. Default: `"30s"`.
    pub grace: Option<Span>,
    /// The memory that it uses. Past its limit, it is killed and restarted. Default: too little to count.
    pub memory: Option<OrTable<Size, MemoryUse>>,
    /// The namespace whose quota it counts against. Default: none.
    pub namespace: Option<String>,
    /// Pods with a higher one are scheduled first, and may preempt those with a lower. Default: 0.
    pub priority: Option<i32>,
    /// Whether it preempts. Default: `true`.
    pub preempts: Option<bool>,
    /// The labels that its node must have, each with one of some values: `{ pool = "gpu", zone = ["a", "b"] }`.
    pub selector: Option<Named<Names>>,
    /// Labels with values that its node must not have.
    pub avoid: Option<Named<Names>>,
    /// Nodes that count as better.
    #[serde(default)]
    pub prefer: Vec<NodePreference>,
    /// The taints that it ignores. `"*"` is all of them.
    pub tolerations: Option<Names>,
    /// Services or pods, which may include its own, that it is to be near.
    pub affinity: Option<PodAffinities>,
    /// Services or pods, which may include its own, that it is to be away from.
    pub anti_affinity: Option<PodAffinities>,
    /// How evenly its like are spread. Default: where `placement` is `"spread"`, those of a deployment lean to other
    /// nodes and zones.
    pub spread: Option<OrList<PodSpread, PodSpread>>,
    /// Makes it one of a stateful set: pods start in order, and each is replaced only when it has gone. Default:
    /// whether it has a `volume`.
    pub stateful: Option<bool>,
    /// The disk of which each pod of a stateful set gets one. It outlives the pod, and ties its successors to its zone.
    pub volume: Option<String>,
    /// How many must stay ready when nodes are drained. Default: none.
    pub disruption_budget: Option<DisruptionBudget>,
    /// Whether the cluster autoscaler may evict it to remove its node. Default: `true`.
    pub evictable: Option<bool>,
    /// Rolling updates, in order of time.
    #[serde(default)]
    pub updates: Vec<PodUpdate>,
    /// How many more pods than are wanted an update of a deployment may have. Default: `"25%"`, rounded up.
    pub max_surge: Option<Portion>,
    /// How many fewer than are wanted may be ready in an update. Default: `"25%"`, rounded down, or 1 in a daemon set or
    /// a stateful set.
    pub max_unavailable: Option<Portion>,
}

/// The memory that a container uses.
#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "memory use")]
pub struct MemoryUse {
    /// With no requests. Default: none.
    pub idle: Option<Size>,
    /// More for each request that it has, waiting or under way. Default: none.
    pub per_request: Option<Size>,
}

/// Nodes that count as better.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "node preference")]
pub struct NodePreference {
    /// The labels that they have, each with one of some values.
    pub selector: Named<Names>,
    /// How much it counts against other preferences, from 1 to 100. Default: 1.
    pub weight: Option<u32>,
}

/// One or more rules. A bare name is a requirement about nodes.
pub type PodAffinities = OrList<OrTable<String, PodAffinity>, OrTable<String, PodAffinity>>;

/// A rule about other pods.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "pod affinity")]
pub struct PodAffinity {
    /// The service or pods.
    pub to: String,
    /// What counts as the same place. Default: `"nodes"`.
    #[serde(default)]
    pub over: PodTopology,
    /// Makes it a preference, which counts from 1 to 100. Default: it is required.
    pub weight: Option<u32>,
}

/// How evenly the pods of one workload are spread.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "pod spread")]
pub struct PodSpread {
    /// What they are spread over.
    pub over: PodTopology,
    /// How many more one place may have than the emptiest. Default: 1.
    pub max_skew: Option<u32>,
    /// Whether a pod waits rather than pass that. Default: `true`.
    pub required: Option<bool>,
}

/// The places that a rule about pods tells apart.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum PodTopology {
    /// Nodes.
    #[default]
    Nodes,
    /// Zones.
    Zones,
}

/// How many pods must stay ready when nodes are drained. It has one of its keys. Shares are rounded up.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "disruption budget")]
pub struct DisruptionBudget {
    /// How many must be ready.
    pub min_available: Option<Portion>,
    /// How many may be missing.
    pub max_unavailable: Option<Portion>,
}

/// A rolling update, which replaces every pod. What it does not state stays as it was.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "pod update")]
pub struct PodUpdate {
    /// When it begins.
    pub from: Span,
    /// The new image.
    pub image: Option<String>,
    /// The new requests.
    pub requests: Option<Resources>,
    /// The new limits.
    pub limits: Option<Resources>,
}

/// Pods from a file, which may be gzipped.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "pod trace")]
pub struct PodTrace {
    /// The file, relative to the scenario file that names it.
    pub file: String,
    /// Its format. Default: `"csv"`.
    #[serde(default)]
    pub format: PodFormat,
    /// The `cpu` and `memory` of the largest machine, of which a Google trace gives fractions.
    pub largest: Option<Resources>,
    /// How dates are written, such as `"%d/%m/%Y %H:%M"`. It is needed only where the file leaves that open.
    pub date_format: Option<String>,
    /// The decimal mark. It is needed only where the file leaves that open.
    pub decimal: Option<DecimalMark>,
}

/// The format of a trace of pods.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum PodFormat {
    /// Columns headed `time`, `run_time`, `cpu` and, optionally, `memory`, `gpus` and `priority`. Bare numbers are
    /// seconds, cores and bytes. A pod with an empty `run_time` never ends.
    #[default]
    Csv,
    /// The task events of Google's cluster trace of 2011.
    #[serde(rename = "google-2011")]
    Google2011,
    /// The pod list of Alibaba's GPU trace of 2023.
    AlibabaGpu,
}

/// A pod that is to be created.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PodRow {
    /// When, counted from its set's `from`.
    pub at: Time,
    /// How long it runs once it has started, unless that is for ever.
    pub run_time: Option<Duration>,
    /// What it requests.
    pub requests: Resources,
    /// Default: that of its set.
    pub priority: Option<i32>,
}
