//! Graphs of tasks from files.

use schemars::JsonSchema;
use serde::Deserialize;
use sim_core::Time;

use super::DecimalMark;
use crate::language::Work;

/// Tasks from a file, which may be gzipped.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "workflow trace")]
pub struct WorkflowTrace {
    /// The file, relative to the scenario file that names it.
    pub file: String,
    /// Its format. Default: `"wfformat"` if the name ends in `.json` or `.json.gz`, and otherwise `"alibaba-2018"`.
    pub format: Option<WorkflowFormat>,
    /// The decimal mark. It is needed only where the file leaves that open.
    pub decimal: Option<DecimalMark>,
}

/// The format of a file of tasks. Run times are on the reference core.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum WorkflowFormat {
    /// WfCommons' JSON, from version 1.5: one graph, with the files between its tasks.
    Wfformat,
    /// `batch_task.csv` of Alibaba's 2018 cluster trace: many jobs, each of which is a run at its own time.
    #[serde(rename = "alibaba-2018")]
    Alibaba2018,
}

impl WorkflowTrace {
    /// As stated, or else by the name of the file.
    pub fn format(&self) -> WorkflowFormat {
        let is_json = self.file.to_lowercase().trim_end_matches(".gz").ends_with(".json");
        self.format.unwrap_or(if is_json { WorkflowFormat::Wfformat } else { WorkflowFormat::Alibaba2018 })
    }
}

/// A graph that is to be run.
#[derive(Clone, Debug, PartialEq)]
pub struct GraphRow {
    /// When it starts, counted from its workflow's `from`.
    pub at: Time,
    /// What the file calls it.
    pub name: String,
    /// At least one, in any order.
    pub tasks: Vec<TaskRow>,
}

/// A task of a graph, or many like ones.
#[derive(Clone, Debug, PartialEq)]
pub struct TaskRow {
    /// What the file calls it.
    pub name: String,
    /// How many copies there are. At least 1.
    pub count: u32,
    /// What each holds. More than 0.
    pub cores: f64,
    /// In bytes.
    pub memory: u64,
    /// The work of each of its cores.
    pub run_time: Work,
    /// The positions of the tasks that it waits for, each once, with the bytes that it reads of their output.
    pub parents: Vec<(u32, u64)>,
    /// The bytes that it reads and that no task makes.
    pub input: u64,
    /// The bytes that it puts out.
    pub output: u64,
}
