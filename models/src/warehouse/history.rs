//! Single runs of queries: a table of the first, and a Gantt chart around the slowest.

use std::collections::VecDeque;

use results::{Axis, Bar, Cell, Chart, Section, Series, Style, Table, Unit};
use sim_core::{Duration, Time};

use super::report::TIMES;
use super::{QueryState, WarehouseState};
use crate::monitor::Report;

const RUNS_LISTED: usize = 100;
const RUNS_DRAWN: usize = 24;

/// One run of a query.
#[derive(Clone, Copy, Default)]
pub(super) struct Run {
    pub query: usize,
    /// How many calls to that query came before it.
    pub number: u64,
    pub is_cached: bool,
    /// When it arrived and began, and when it had read, computed and shuffled.
    pub marks: [Time; 5],
    /// As in [`TIMES`].
    pub times: [Duration; 4],
    /// The bytes of its tables, those that it read, and those of them that were in memory.
    pub unpruned: f64,
    pub scanned: f64,
    pub from_memory: f64,
    /// On demand.
    pub billed: u64,
    /// In seconds of a slot.
    pub work: f64,
}

impl Run {
    fn length(&self) -> Duration {
        self.marks[4] - self.marks[0]
    }
}

#[derive(Default)]
pub(super) struct History {
    /// The first to end.
    runs: Vec<Run>,
    omitted: u64,
    /// Of those that were not cached: the latest, and the latest that ended while the slowest ran, which is last.
    recent: VecDeque<Run>,
    slowest: Vec<Run>,
}

impl History {
    pub fn add(&mut self, run: Run) {
        if self.runs.len() < RUNS_LISTED {
            self.runs.push(run)
        } else {
            self.omitted += 1
        }
        if run.is_cached {
            return;
        }
        if self.recent.len() == RUNS_DRAWN {
            self.recent.pop_front();
        }
        self.recent.push_back(run);
        if run.length() > self.slowest.last().map_or(Duration::ZERO, Run::length) {
            self.slowest = self.recent.iter().filter(|other| other.marks[4] > run.marks[0]).copied().collect();
        }
    }
}

pub(super) fn report(own: &WarehouseState, report: &mut Report) {
    let table = (!own.history.runs.is_empty()).then(|| list_runs(own, report));
    report.results.tables.extend(table);
    let chart = draw_slowest(own, report);
    report.results.charts.extend(chart);
}

fn draw_slowest(own: &WarehouseState, report: &Report) -> Option<Chart> {
    let (mut runs, slowest) = (own.history.slowest.clone(), own.history.slowest.last()?);
    runs.sort_by_key(|run| run.marks[0]);
    let first = runs[0].marks[0];
    let bar = |(row, run): (usize, &Run)| Bar { row, from: (run.marks[0] - first).as_secs_f64(), is_critical: false };
    let series = TIMES.iter().enumerate().map(|(phase, (label, ..))| Series {
        label: label.to_lowercase(),
        values: runs.iter().map(|run| Some((run.marks[phase + 1] - run.marks[phase]).as_secs_f64())).collect(),
    });
    let when = report.results.notation().instant(slowest.marks[0].as_secs_f64());
    Some(Chart {
        name: format!("slowest-query-{}", own.name),
        title: format!("The slowest query of {}, at {when}, and those beside it", own.path),
        section: Section::Latency,
        quantity: "Time".into(),
        unit: Unit::Seconds,
        axis: Axis::Gantt {
            rows: runs.iter().map(|run| own.name_of(run)).collect(),
            bars: runs.iter().enumerate().map(bar).collect(),
        },
        style: Style::Stacked,
        series: series.collect(),
        limits: Vec::new(),
    })
}

impl WarehouseState {
    pub fn name_of(&self, run: &Run) -> String {
        format!("{}-{}", self.queries[run.query].name, run.number)
    }
}

fn list_runs(own: &WarehouseState, report: &Report) -> Table {
    let (time, bytes) = (Some(Unit::Seconds), Some(Unit::Bytes));
    let mut columns = vec![("Query", None), ("Arrived", time), ("Served from", None), ("Bytes read", bytes)];
    columns.extend(TIMES.map(|(label, ..)| (label, time)).into_iter().chain([("Cost", Some(Unit::Money))]));
    let title = format!("Each query at {}, in the order that they ended", own.path);
    let mut table = Table::new(&format!("runs-{}", own.name), &title, Section::Latency, &columns);
    table.omitted = own.history.omitted;
    table.rows.extend(own.history.runs.iter().map(|run| {
        let QueryState { path, probes, .. } = &own.queries[run.query];
        let (part, whole) = match own.slots.reservation {
            Some(_) => (run.work, probes.work.sum),
            None => (run.billed as f64, probes.billed.sum),
        };
        let cost = report.metric(path, "cost.total").map(|cost| if part > 0.0 { cost * part / whole } else { 0.0 });
        let source = match () {
            _ if run.is_cached => "cache",
            _ if run.billed == 0 => "memory",
            _ => "storage",
        };
        let first: [Cell; 4] =
            [own.name_of(run).into(), run.marks[0].as_secs_f64().into(), source.into(), run.scanned.into()];
        first.into_iter().chain(run.times.map(|time| time.as_secs_f64().into())).chain([cost.into()]).collect()
    }));
    table
}
