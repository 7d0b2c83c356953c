//! WfCommons' WfFormat, from version 1.5. The graph is in `specification`, and run times in `execution`.

use std::collections::{BTreeMap, HashMap};

use models::Problem;
use models::inputs::{GraphRow, TaskRow, Trace};
use models::language::{Span, Work};
use serde::Deserialize;
use sim_core::Time;

use crate::files::Location;

const LARGEST: u64 = 1 << 30;
const EXPECTED: &str = "expected an executed workflow in WfFormat 1.5 or later";

#[derive(Deserialize)]
struct Instance {
    workflow: Workflow,
}

#[derive(Deserialize)]
struct Workflow {
    specification: Specification,
    execution: Execution,
}

#[derive(Deserialize)]
struct Specification {
    tasks: Vec<Task>,
    #[serde(default)]
    files: Vec<File>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Task {
    id: String,
    #[serde(default)]
    parents: Vec<String>,
    #[serde(default)]
    children: Vec<String>,
    #[serde(default)]
    input_files: Vec<String>,
    #[serde(default)]
    output_files: Vec<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct File {
    id: String,
    size_in_bytes: f64,
}

#[derive(Deserialize)]
struct Execution {
    tasks: Vec<Record>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Record {
    id: String,
    runtime_in_seconds: f64,
    core_count: Option<f64>,
    memory_in_bytes: Option<f64>,
}

/// The one graph of a file.
pub struct Single(Option<GraphRow>);

impl Iterator for Single {
    type Item = Result<GraphRow, Problem>;

    fn next(&mut self) -> Option<Self::Item> {
        self.0.take().map(Ok)
    }
}

impl Trace<GraphRow> for Single {
    fn assumptions(&self) -> Vec<&'static str> {
        vec!["A task's recorded run time is all work, on the reference core."]
    }
}

pub fn read(location: &Location) -> Result<Single, Problem> {
    let path = location.path.display();
    let instance: Instance = serde_json::from_str(&location.text(LARGEST)?).map_err(|error| {
        let help = if error.is_data() { EXPECTED } else { "" };
        location.problem(format!("`{path}` cannot be read: {error}\n{help}").trim_end())
    })?;
    let tasks = rows(&instance.workflow).map_err(|text| location.problem(format!("in `{path}`, {text}")))?;
    Ok(Single(Some(GraphRow { at: Time::ZERO, name: String::new(), tasks })))
}

/// The position of each id, of which no two may be alike.
fn index<'a>(noun: &str, ids: impl Iterator<Item = &'a String>) -> Result<HashMap<&'a str, usize>, String> {
    let mut positions = HashMap::new();
    for (position, id) in ids.enumerate() {
        if positions.insert(id.as_str(), position).is_some() {
            return Err(format!("two {noun} have the id `{}`", id.escape_debug()));
        }
    }
    Ok(positions)
}

fn amount(value: f64, most: f64, id: &str, name: &str) -> Result<f64, String> {
    let text = || format!("`{}` has {value} as its `{name}`\nthis must be from 0 to {most}", id.escape_debug());
    Some(value).filter(|value| (0.0..=most).contains(value)).ok_or_else(text)
}

fn rows(
    Workflow { specification: Specification { tasks, files }, execution }: &Workflow,
) -> Result<Vec<TaskRow>, String> {
    if tasks.is_empty() {
        return Err("there are no tasks".to_owned());
    }
    let task_index = index("tasks", tasks.iter().map(|task| &task.id))?;
    let file_index = index("files", files.iter().map(|file| &file.id))?;
    let record_index = index("executed tasks", execution.tasks.iter().map(|record| &record.id))?;
    let sizes = files.iter().map(|file| Ok(amount(file.size_in_bytes, 1e18, &file.id, "sizeInBytes")? as u64));
    let sizes: Vec<u64> = sizes.collect::<Result<_, String>>()?;
    // The positions of what a task lists, each once.
    let find = |task: &Task, ids: &[String], (index, list): (&HashMap<&str, usize>, &str)| {
        let missing = |id: &str| {
            format!("`{}` names `{}`, which is not among the {list}", task.id.escape_debug(), id.escape_debug())
        };
        let found = ids.iter().map(|id| index.get(id.as_str()).copied().ok_or_else(|| missing(id)));
        let mut found = found.collect::<Result<Vec<usize>, String>>()?;
        found.sort_unstable();
        found.dedup();
        Ok::<_, String>(found)
    };
    let (among_tasks, among_files) = ((&task_index, "tasks"), (&file_index, "files"));

    let mut parents = vec![BTreeMap::<u32, u64>::new(); tasks.len()];
    let (mut makers, mut outputs) = (vec![Vec::new(); files.len()], vec![0u64; tasks.len()]);
    for (position, task) in tasks.iter().enumerate() {
        parents[position].extend(find(task, &task.parents, among_tasks)?.into_iter().map(|parent| (parent as u32, 0)));
        find(task, &task.children, among_tasks)?
            .into_iter()
            .for_each(|child| _ = parents[child].insert(position as u32, 0));
        for file in find(task, &task.output_files, among_files)? {
            makers[file].push(position as u32);
            outputs[position] = outputs[position].saturating_add(sizes[file]);
        }
    }
    let rows = tasks.iter().zip(parents).zip(outputs).zip(0..).map(|(((task, mut parents), output), position)| {
        let mut input = 0u64;
        for file in find(task, &task.input_files, among_files)? {
            // A file may come from further back than a parent, and then it is waited for all the same.
            let only = if let [only] = makers[file][..] { Some(only).filter(|only| *only != position) } else { None };
            let maker = only.or_else(|| makers[file].iter().copied().find(|maker| parents.contains_key(maker)));
            let bytes = maker.map_or(&mut input, |maker| parents.entry(maker).or_default());
            *bytes = bytes.saturating_add(sizes[file]);
        }
        let unrecorded = || format!("`{}` has no run time\n{EXPECTED}", task.id.escape_debug());
        let record = &execution.tasks[*record_index.get(task.id.as_str()).ok_or_else(unrecorded)?];
        let seconds = amount(record.runtime_in_seconds, Span::LONGEST.as_secs_f64(), &task.id, "runtimeInSeconds")?;
        let cores = amount(record.core_count.unwrap_or(1.0), 1e6, &task.id, "coreCount")?;
        Ok(TaskRow {
            name: task.id.clone(),
            count: 1,
            cores: if cores > 0.0 { cores } else { 1.0 },
            memory: amount(record.memory_in_bytes.unwrap_or(0.0), 1e18, &task.id, "memoryInBytes")? as u64,
            run_time: Work((seconds * 1e9).round()),
            parents: parents.into_iter().collect(),
            input,
            output,
        })
    });
    rows.collect()
}
