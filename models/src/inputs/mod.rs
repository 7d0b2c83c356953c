//! What models need from files, which someone else reads.

mod requests;
mod series;
mod vms;
mod workflows;

use std::ops::Range;
use std::sync::Arc;

pub use requests::*;
use results::Tone;
use schemars::JsonSchema;
use serde::Deserialize;
pub use series::*;
use sim_core::{Duration, Stream, Time};
pub use vms::*;
pub use workflows::*;

use crate::cluster::{PodRow, PodTrace};
use crate::faults::{FaultRow, FaultTrace, Targets};
use crate::functions::{FunctionTrace, Invocation};
use crate::jobs::Gpus;
use crate::language::{Bandwidth, Share, Work};
use crate::monitor::Monitor;
use crate::transfers::{Directory, Party};
use crate::{Key, Problem};

/// Reads the files that a scenario names. `key` is the setting that names each. What is not implemented is refused.
pub trait Inputs {
    /// A whole series, as the file has it.
    fn series(&self, key: &Key, _settings: &SeriesFile) -> Result<Series, Problem> {
        Err(unsupported(key))
    }

    /// The transfers of a trace, in order of time. `directory` knows the names of their ends.
    fn transfers(
        &self,
        key: &Key,
        _settings: &TransferTrace,
        _directory: Arc<Directory>,
    ) -> Result<Box<dyn Trace<TransferRow>>, Problem> {
        Err(unsupported(key))
    }

    /// The faults of a trace, in order of time. `targets` knows the names of what they strike.
    fn faults(
        &self,
        key: &Key,
        _settings: &FaultTrace,
        _targets: Arc<Targets>,
    ) -> Result<Box<dyn Trace<FaultRow>>, Problem> {
        Err(unsupported(key))
    }

    /// The text of a small file, such as a list of prices. `key` is the setting that holds its path.
    fn text(&self, key: &Key, _file: &str) -> Result<String, Problem> {
        Err(unsupported(key))
    }

    /// The graph in a file.
    fn graph(&self, key: &Key, _file: &str) -> Result<GraphFile, Problem> {
        Err(unsupported(key))
    }

    /// The jobs of a trace, in order of time.
    fn jobs(&self, key: &Key, _settings: &JobTrace) -> Result<Box<dyn Trace<JobRow>>, Problem> {
        Err(unsupported(key))
    }

    /// The graphs of tasks in a file, in order of time.
    fn workflows(&self, key: &Key, _settings: &WorkflowTrace) -> Result<Box<dyn Trace<GraphRow>>, Problem> {
        Err(unsupported(key))
    }

    /// The pods of a trace, in order of time.
    fn pods(&self, key: &Key, _settings: &PodTrace) -> Result<Box<dyn Trace<PodRow>>, Problem> {
        Err(unsupported(key))
    }

    /// The invocations of a trace, in order of time. `stream` spreads counts over their minutes and draws run times.
    fn invocations(
        &self,
        key: &Key,
        _settings: &FunctionTrace,
        _stream: Stream,
    ) -> Result<Box<dyn Trace<Invocation>>, Problem> {
        Err(unsupported(key))
    }

    /// The requests of a trace, in order of time.
    fn requests(&self, key: &Key, _settings: &RequestTrace) -> Result<Box<dyn Trace<RequestRow>>, Problem> {
        Err(unsupported(key))
    }

    /// The VMs of a trace, in order of time. Ask for [`vm_shapes`](Self::vm_shapes) first, which checks it.
    fn vms(&self, key: &Key, _settings: &VmTrace) -> Result<Box<dyn Trace<VmRow>>, Problem> {
        Err(unsupported(key))
    }

    /// The sizes that the VMs of a trace have, each with how many have it.
    fn vm_shapes(&self, key: &Key, _settings: &VmTrace) -> Result<Vec<(VmShape, u64)>, Problem> {
        Err(unsupported(key))
    }

    /// How many files of load there are.
    fn count_loads(&self, key: &Key, _settings: &LoadFiles) -> Result<usize, Problem> {
        Err(unsupported(key))
    }

    /// The traces in some of those files, by their position in the byte order of the names.
    fn loads(&self, key: &Key, _settings: &LoadFiles, _which: Range<usize>) -> Result<Vec<LoadTrace>, Problem> {
        Err(unsupported(key))
    }
}

fn unsupported(key: &Key) -> Problem {
    Problem::new(key, "this kind of file cannot be read here")
}

/// Rows that are read as they are needed, so that a trace may be larger than memory.
pub trait Trace<Row>: Iterator<Item = Result<Row, Problem>> {
    /// How many rows so far could not be used, for each reason.
    fn skipped(&self) -> Vec<(&'static str, u64)> {
        Vec::new()
    }

    /// The headings of columns that mean nothing to the reader.
    fn unread_columns(&self) -> Vec<String> {
        Vec::new()
    }

    /// What the reader has had to assume so far, as sentences.
    fn assumptions(&self) -> Vec<&'static str> {
        Vec::new()
    }
}

/// Reads the rest of a trace, so that no row goes unchecked, gives notice of what was not used, and returns how many
/// rows could not be. `read_ahead` rows were read already, and came too late.
pub(crate) fn close_trace<Row>(
    mut trace: &mut dyn Trace<Row>,
    read_ahead: u64,
    owner: &str,
    monitor: &mut Monitor,
) -> Result<u64, Problem> {
    let late = Iterator::try_fold(&mut trace, read_ahead, |late, row| row.map(|_| late + 1))?;
    let (skipped, unread) = (trace.skipped(), trace.unread_columns());
    if !unread.is_empty() {
        let text = format!("These columns of the trace of {owner} were not read: {}.", results::list_of(unread, "and"));
        monitor.notice(None, Tone::Neutral, text);
    }
    trace.assumptions().into_iter().for_each(|text| monitor.assume(owner, text));
    let reasons = skipped.iter().map(|&(reason, rows)| (Tone::Warning, reason, rows));
    for (tone, reason, rows) in
        reasons.chain([(Tone::Neutral, "they come after the end", late)]).filter(|(_, _, rows)| *rows > 0)
    {
        monitor.notice(
            None,
            tone,
            format!("{} of the trace of {owner} went unused: {reason}.", results::count_of(rows, "row")),
        );
    }
    Ok(skipped.iter().map(|(_, rows)| rows).sum())
}

/// Transfers from a table with columns headed `time`, `from`, `to` and `size`. Bare numbers
/// are seconds and bytes.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "transfer trace")]
pub struct TransferTrace {
    /// The file, relative to the scenario file that names it.
    pub file: String,
    /// How dates are written, such as `"%d/%m/%Y %H:%M"`. It is needed only where the file leaves that open.
    pub date_format: Option<String>,
    /// The decimal mark. It is needed only where the file leaves that open.
    pub decimal: Option<DecimalMark>,
}

/// A transfer that is to start.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TransferRow {
    /// When it starts, counted from its set's `from`.
    pub at: Time,
    /// Who sends.
    pub from: Party,
    /// Who receives.
    pub to: Party,
    /// A whole number.
    pub bytes: f64,
}

/// A graph as a file has it.
#[derive(Clone, Debug, Default)]
pub struct GraphFile {
    /// The name of each node. No two are alike.
    pub names: Vec<String>,
    /// Where each is, if the file says.
    pub positions: Vec<Option<(f64, f64)>>,
    /// Whether positions are longitude and latitude.
    pub is_geographic: bool,
    /// The cables.
    pub edges: Vec<GraphEdge>,
}

/// A cable of a graph.
#[derive(Clone, Copy, Debug)]
pub struct GraphEdge {
    /// The positions of its nodes.
    pub ends: [usize; 2],
    /// In each direction.
    pub bandwidth: Option<Bandwidth>,
    /// One way.
    pub latency: Option<Duration>,
}

/// What comes before the fraction in a number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
pub enum DecimalMark {
    /// As in 1,234.5.
    #[serde(rename = ".")]
    Point,
    /// As in 1.234,5.
    #[serde(rename = ",")]
    Comma,
}

/// A folder with a file of CPU load for each VM. Files go in the byte order of their names, and may be gzipped.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "load files")]
pub struct LoadFiles {
    /// The folder, relative to the scenario file that names it.
    pub dir: String,
    /// The format of its files.
    pub format: LoadFormat,
    /// How many files to pass over. Default: 0.
    pub skip: Option<u32>,
    /// The part of the files to take, after those that earlier pools took by `share`. Default: all.
    pub share: Option<Share>,
    /// Whether to start again when the longest trace ends. Default: `false`.
    #[serde(default)]
    pub repeat: bool,
    /// The decimal mark. It is needed only where a file leaves that open.
    pub decimal: Option<DecimalMark>,
}

/// The format of a file of load.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum LoadFormat {
    /// One percentage a line, every five minutes.
    Planetlab,
    /// The columns `Timestamp` and `CPU usage [%]` of the GWA-T-12 traces. The run starts at the folder's earliest time.
    Bitbrains,
}

/// The load of one VM.
#[derive(Clone, Debug, Default)]
pub struct LoadTrace {
    /// Times from the start of the run, in order, each with a share of the VM's CPU.
    pub samples: Vec<(Duration, f64)>,
    /// When the last sample ceases to hold.
    pub end: Duration,
}

/// Jobs from a file, which may be gzipped.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "job trace")]
pub struct JobTrace {
    /// The file, relative to the scenario file that names it.
    pub file: String,
    /// Its format. Default: `"swf"` if the name ends in `.swf` or `.swf.gz`, and otherwise `"csv"`.
    pub format: Option<JobFormat>,
    /// How dates are written, such as `"%d/%m/%Y %H:%M"`. It is needed only where the file leaves that open.
    pub date_format: Option<String>,
    /// The decimal mark. It is needed only where the file leaves that open.
    pub decimal: Option<DecimalMark>,
}

/// The format of a job trace.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum JobFormat {
    /// Columns headed `time`, `length` and, optionally, `cores`, `gpus`, `priority`, `deadline` or `due`, `estimate` and
    /// `user`. Bare numbers are MI and seconds.
    Csv,
    /// The Standard Workload Format of the Parallel Workloads Archive. Run times are on the reference core.
    Swf,
}

/// A job that is to be submitted.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct JobRow {
    /// Its number in its log, or its position among the jobs of its set.
    pub number: u64,
    /// When it is submitted, counted from its set's `from`.
    pub at: Time,
    /// The work of each of its cores.
    pub length: Work,
    /// How many cores it needs. At least 1.
    pub cores: u32,
    /// The GPUs that it needs.
    pub gpus: Gpus,
    /// What schedulers believe its `length` to be.
    pub estimate: Work,
    /// How long after its submission it should have ended, or [`Duration::MAX`].
    pub deadline: Duration,
    /// Higher is more urgent.
    pub priority: u32,
    /// Which of its set's users submitted it.
    pub user: u32,
}

impl JobRow {
    /// Job 0, at time zero, which asks for nothing but cores.
    #[inline]
    pub fn new(length: Work, cores: u32) -> JobRow {
        let (at, gpus, deadline) = (Time::ZERO, Gpus::NONE, Duration::MAX);
        JobRow { number: 0, at, length, cores, gpus, estimate: length, deadline, priority: 0, user: 0 }
    }
}
