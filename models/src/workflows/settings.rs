//! The `workflow`, `data_cluster` and `dataset` tables.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::inputs::WorkflowTrace;
use crate::language::{Amount, Factor, Named, Names, Number, OrTable, Price, Share, Size, Span, Work};

/// A graph of tasks, which is run once, on a schedule, or whenever it is called.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Workflow {
    /// The pools or data clusters that its tasks run on. Earlier ones are filled first.
    pub on: Option<Names>,
    /// Whose rules it follows. Default: each task is as written, as in Airflow, Composer or Kubeflow.
    pub style: Option<WorkflowStyle>,
    /// Its tasks, by name.
    #[serde(default)]
    pub tasks: Named<WorkflowTask>,
    /// A file that gives its tasks, in place of `tasks`.
    pub trace: Option<OrTable<String, WorkflowTrace>>,
    /// The bucket, file share or data cluster where tasks leave their output unless they say otherwise, and where the
    /// inputs of a `trace` are. Default: output stays on the VM that made it, and is fetched from there.
    pub store: Option<String>,
    /// How often a run goes through all the tasks, one pass after another. Default: 1.
    pub iterations: Option<u32>,
    /// Which task starts next, and where. Older runs always go first. Default: `"list"`.
    #[serde(default)]
    pub scheduler: TaskScheduler,
    /// How long free cores are passed over in the hope of a VM that has a task's input, and then as long again for one
    /// in its rack. Default: `"3s"` with a `style`, and otherwise no time.
    pub locality_wait: Option<Span>,
    /// Whether slow tasks get a second attempt on another VM. It needs a `style`. Default: only for MapReduce.
    pub speculation: Option<bool>,
    /// What each task takes before it reads, holding its cores. Default: `"1s"` for MapReduce, and otherwise no time.
    pub startup: Option<Span>,
    /// How often a task is tried again before its run fails. With a `style`, losing its VM does not count. Default: 3.
    pub max_retries: Option<u32>,
    /// The wait before a task that has failed is tried again. Default: no time.
    pub retry_delay: Option<Span>,
    /// The time from the start of one run to the start of the next.
    pub every: Option<Span>,
    /// How many runs there are. Default: with `every`, no limit; otherwise 1.
    pub count: Option<u64>,
    /// Whether it runs once for each call from traffic, a step, a subscription or a task, and never by itself. A task
    /// waits for the run to end, and the others are answered at once. Default: `false`.
    #[serde(default)]
    pub triggered: bool,
    /// The most runs at once. Others wait in order. Default: no limit.
    pub concurrency: Option<u32>,
    /// What the service that runs it costs all the time, such as a Composer environment or a Data Fusion instance.
    pub orchestrator_price: Option<Price>,
    /// When the first run is. The times in a trace count from here. Default: at the start.
    pub from: Option<Span>,
    /// When no more runs start. Default: at the end.
    pub until: Option<Span>,
}

/// A platform's rules. In both, input is cut into splits, and a task that only reads another is part of its stage.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum WorkflowStyle {
    /// Hadoop's. Nothing is cached, and data must be written between two shuffles.
    Mapreduce,
    /// Spark's. Tasks may cache their output in memory.
    Spark,
}

/// A way to order and place tasks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum TaskScheduler {
    /// Of the tasks that are ready, the one with the longest chain of work after it takes the next VM with room.
    #[default]
    List,
    /// The one that was ready first does.
    Fcfs,
    /// Heterogeneous earliest finish time: when a run begins, each task is given the VM and the gap in which it would
    /// end first, longest chain first.
    Heft,
}

/// A task, or many like ones. It reads, computes, calls and writes, in that order.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "task")]
pub struct WorkflowTask {
    /// The tasks that must have ended first, besides those that it reads or shuffles.
    pub needs: Option<Names>,
    /// The datasets, or the tasks whose output, it reads. Its copies each take a part, in order.
    pub read: Option<Names>,
    /// The tasks from whose every copy each of its copies fetches a share.
    pub shuffle: Option<Names>,
    /// How many copies there are. Default: 1; with a `style`, one for each split that it reads; in Spark, as many as it
    /// shuffles.
    pub count: Option<u32>,
    /// How unevenly a shuffle is divided: the copy of rank k gets a share in proportion to 1 / k^skew. Default: 0.
    pub skew: Option<Number>,
    /// The work of each of a copy's cores. Default: none.
    pub cpu: Option<Amount<Work>>,
    /// More work, for each GB that a copy takes in, divided among its cores. Default: none.
    pub cpu_per_gb: Option<Work>,
    /// How long each copy then works on its `gpus`. Default: no time.
    pub gpu_time: Option<Amount<Span>>,
    /// The cores that each copy holds. It may be a fraction. Default: 1, or none for a task that only calls.
    pub cores: Option<Number>,
    /// The memory that each holds. Default: none.
    pub memory: Option<Size>,
    /// The GPUs, or TPU chips, that each holds. Default: 1 with a `gpu_time`, and otherwise none.
    pub gpus: Option<Number>,
    /// Whether its copies start only when all can, and all start again if one fails. Default: `false`.
    #[serde(default)]
    pub together: bool,
    /// Its own pools or data clusters. Default: the workflow's.
    pub on: Option<Names>,
    /// A service, a function, a managed service such as a warehouse's query, or a triggered workflow. Each copy calls
    /// it and waits for the answer.
    pub call: Option<String>,
    /// What each copy puts out. Default: nothing, or with a `style`, as much as it takes in.
    pub output: Option<Size>,
    /// The same, as a multiple of what it takes in.
    pub output_ratio: Option<Factor>,
    /// The share of its output that is left to shuffle, once values with the same key are combined. Default: `"100%"`.
    pub combiner: Option<Share>,
    /// Whether Spark keeps its output for the rest of the run: in memory, and what does not fit on disk.
    /// Default: `false`.
    #[serde(default)]
    pub cache: bool,
    /// The bucket, file share or data cluster that its output is written to. Default: the workflow's `store`.
    pub write: Option<String>,
    /// The share of attempts that fail once they have computed. Default: none.
    pub error_rate: Option<Share>,
}

/// Pools that run Hadoop or Spark, and keep HDFS on their disks.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DataCluster {
    /// The pools that run tasks. All but spot VMs also hold blocks.
    pub workers: Names,
    /// Pools that come and go with it and are paid for, but run no tasks.
    pub masters: Option<Names>,
    /// The disk that each worker has for blocks, shuffles and spills. Default: one with no limits.
    pub disk: Option<String>,
    /// How many copies of each block are kept. Default: 3.
    pub replicas: Option<u32>,
    /// The size of a block. Default: `"128MiB"`.
    pub block: Option<Size>,
    /// How long after a worker is lost its blocks are copied again. Default: `"630s"`.
    pub dead_after: Option<Span>,
    /// Which service it is. This brings in its `fee` and `startup`. Default: you run it yourself.
    pub style: Option<DataClusterStyle>,
    /// What the service charges for each core of its VMs, on top of them. Default: that of its `style`, or nothing.
    pub fee: Option<Price>,
    /// Makes it a cluster on demand: its VMs are asked for when a task needs it, and it is deleted, with its HDFS, when
    /// no run has needed it for this long. Default: it is always there.
    pub idle_timeout: Option<Span>,
    /// How long after it is asked for it takes tasks, unless its VMs take longer to boot. Default: that of its `style`,
    /// or no time.
    pub startup: Option<Span>,
}

/// A service that rents out data clusters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum DataClusterStyle {
    /// GCP's Dataproc, which Data Fusion also uses. It starts in 90 s, and its fee is the catalog's.
    Dataproc,
}

/// Files that are there from the start, for tasks to read.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Dataset {
    /// The bucket, file share or data cluster that holds it. A bucket bills only the reads: state what it holds in its
    /// `objects`.
    pub store: String,
    /// Of all its files together.
    pub size: Size,
    /// How many files of equal size there are. Default: 1.
    pub files: Option<u32>,
}
