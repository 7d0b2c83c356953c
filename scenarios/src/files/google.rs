//! Pods from the task events of Google's cluster trace of 2011. Each submission of a task is a pod.

use std::collections::BTreeMap;

use models::Problem;
use models::cluster::{PodRow, PodTrace, Resources};
use models::inputs::DecimalMark;
use models::language::{Measure, Size};
use sim_core::{Duration, Time};

use super::Location;
use super::columns::length;
use super::ordered::{Rows, Tally};
use super::pods::{NO_PODS, cpu};
use super::table::Table;
use super::times::Stamp;

const COLUMNS: usize = 13;
const TIME: usize = 0;
const JOB: usize = 2;
const INDEX: usize = 3;
const EVENT: usize = 5;
const PRIORITY: usize = 8;
const CPU: usize = 9;
const MEMORY: usize = 10;

/// In microseconds. Time 0 stands for anything before this.
pub const WINDOW_START: f64 = 600e6;
/// The largest whole number stands for anything after the window.
pub const AFTER_WINDOW: f64 = 9e18;

pub struct Google {
    /// The parts that are still to be read, the last first.
    parts: Vec<Location>,
    table: Table,
    decimal: Option<DecimalMark>,
    /// The cores and the bytes that a request of 1 stands for.
    largest: (f64, f64),
    /// The tasks that have been submitted and have not ended, by job and index.
    open: BTreeMap<(u64, u64), Task>,
    skipped: Tally,
}

struct Task {
    submitted: Duration,
    scheduled: Option<Duration>,
    requests: Resources,
    priority: i32,
}

fn open_part(location: Location, decimal: Option<DecimalMark>) -> Result<Table, Problem> {
    let table = Table::open(location, decimal)?;
    if table.is_empty() {
        return Err(table.problem(NO_PODS));
    }
    let help = Some("name a file of `task_events`, or that folder".to_owned());
    table.published("a file of Google's task events", COLUMNS, []).map_err(|problem| Problem { help, ..problem })?;
    Ok(table)
}

impl Google {
    pub fn open(location: Location, settings: &PodTrace) -> Result<Google, Problem> {
        let largest = settings.largest.and_then(|largest| Some((largest.cpu?.amount(), largest.memory?.amount())));
        let largest = largest.ok_or_else(|| {
            let fix = "add its size beside `file`, such as largest = { cpu = 32, memory = \"128GiB\" }";
            location.problem(format!("this trace gives CPU and memory as shares of its largest machine\n{fix}"))
        })?;
        let mut parts = location.parts()?;
        parts.reverse();
        let table = open_part(parts.pop().expect("a folder has files"), settings.decimal)?;
        Ok(Google {
            parts,
            table,
            decimal: settings.decimal,
            largest,
            open: BTreeMap::new(),
            skipped: Tally::default(),
        })
    }

    fn next_event(&mut self) -> Result<bool, Problem> {
        while !self.table.next_row()? {
            let Some(part) = self.parts.pop() else { return Ok(false) };
            self.table = open_part(part, self.decimal)?;
        }
        Ok(true)
    }

    /// Takes in the present event, and returns the task that it ends, with the time.
    fn apply_event(&mut self) -> Result<Option<(Task, Duration)>, Problem> {
        let table = &self.table;
        let micros = table.sure_number(TIME)?;
        if micros >= AFTER_WINDOW {
            return Ok(None);
        }
        let now = length(table, (micros - WINDOW_START).max(0.0) * 1e3)?;
        let id = (table.sure_number(JOB)? as u64, table.sure_number(INDEX)? as u64);
        let requests = Resources {
            cpu: table.optional_number(CPU)?.map(|share| cpu(table, share * self.largest.0)).transpose()?,
            memory: table.optional_number(MEMORY)?.map(|share| Size((share * self.largest.1).min(1e18) as u64)),
            ..Resources::default()
        };
        let new = Task { submitted: now, scheduled: None, requests, priority: table.sure_number(PRIORITY)? as i32 };
        let ended = match table.sure_number(EVENT)? {
            0.0 => self.open.insert(id, new),
            1.0 => {
                let task = self.open.entry(id).or_insert(new);
                task.scheduled.get_or_insert(now);
                task.requests = if requests.cpu.is_some() { requests } else { task.requests };
                None
            }
            2.0..=6.0 => {
                let ended = self.open.remove(&id);
                ended.is_none().then(|| self.skipped.add("they end a task that was not submitted"));
                ended
            }
            7.0..=8.0 => {
                self.skipped.add("they change a task that has been submitted");
                None
            }
            other => return Err(table.problem(format!("there is no event of type {other}\nthey go from 0 to 8"))),
        };
        Ok(ended.map(|task| (task, now)))
    }

    fn pod(&mut self, task: Task, end: Option<Duration>) -> Option<(Stamp, PodRow)> {
        if task.requests.cpu.is_none() {
            self.skipped.add("they submit a task that requests nothing");
        } else if end.is_some() && task.scheduled.is_none() {
            self.skipped.add("they submit a task that ends before it is scheduled");
        } else {
            let run_time = end.zip(task.scheduled).map(|(end, start)| end - start.min(end));
            let row = PodRow { at: Time::ZERO, run_time, requests: task.requests, priority: Some(task.priority) };
            return Some((Stamp::after(task.submitted), row));
        }
        None
    }
}

impl Rows for Google {
    type Row = PodRow;

    fn next_row(&mut self) -> Result<Option<(Stamp, PodRow)>, Problem> {
        loop {
            let ended = match self.next_event()? {
                true => self.apply_event()?.map(|(task, end)| (task, Some(end))),
                false => match self.open.pop_first() {
                    Some((_, task)) => Some((task, None)),
                    None => return Ok(None),
                },
            };
            if let Some(pod) = ended.and_then(|(task, end)| self.pod(task, end)) {
                return Ok(Some(pod));
            }
        }
    }

    fn place(row: PodRow, at: Time, _: u64) -> PodRow {
        PodRow { at, ..row }
    }

    /// A pod is known only once it has ended.
    fn is_unordered(&self) -> bool {
        true
    }

    fn skipped(&self) -> Vec<(&'static str, u64)> {
        self.skipped.0.clone()
    }

    fn assumptions(&self) -> Vec<&'static str> {
        vec![
            "Each submission of a task is a pod that runs as long as it did in the trace, or for ever if it does not end there.",
        ]
    }
}
