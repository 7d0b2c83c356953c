//! What is kept of runs and attempts once they are over.

use results::{Cell, Section, Table, Tone, Unit};
use sim_core::{Duration, Time};

use crate::monitor::{Cause, Failure, Report};
use crate::workflows::runs::Run;
use crate::workflows::{AttemptId, PHASES, Split, WorkflowId, Workflows};
use crate::world::World;

/// Of each workflow.
const RUNS_KEPT: usize = 1000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    Completed,
    Failed(Cause),
    Unfinished,
}

#[derive(Default)]
pub struct History {
    runs: Vec<Summary>,
    omitted: u64,
    /// What all runs have held. See [`Run::held`].
    held: f64,
    /// The run to draw, with whether it completed and how long it took.
    pub(super) featured: Option<((bool, Duration), Run)>,
    /// Whether some run has failed or been rejected, or was unfinished at the end.
    is_incomplete: bool,
}

struct Summary {
    label: String,
    ending: Ending,
    arrived: Time,
    took: Duration,
    split: Split,
    held: f64,
}

impl History {
    pub(super) fn has_one_run(&self) -> bool {
        self.runs.len() == 1
    }
}

pub fn note_run(world: &mut World, mut run: Run, ending: Ending) {
    let (now, stats) = (world.kernel.now(), &mut world.kernel.stats);
    let workflow = &mut world.workflows.workflows[run.workflow];
    let (probes, history, took) = (&workflow.probes, &mut workflow.history, now - run.arrived);
    match ending {
        Ending::Completed => {
            probes.outcomes.end(stats, took, None);
            probes.split.iter().zip(run.trail.split).for_each(|(histogram, part)| stats.record(*histogram, part));
        }
        Ending::Failed(cause) => probes.outcomes.end(stats, took, Some(Failure::failed(cause))),
        Ending::Unfinished => stats.record(probes.outcomes.unfinished, took),
    }
    stats.add(probes.in_flight, now, -i64::from(ending != Ending::Unfinished));
    history.is_incomplete |= ending != Ending::Completed;
    stats.publish(probes.makespan, (!history.is_incomplete).then(|| now.as_secs_f64()));
    history.held += run.held;
    if history.runs.len() < RUNS_KEPT {
        let (label, arrived, split, held) = (run.label(), run.arrived, run.trail.split, run.held);
        history.runs.push(Summary { label, ending, arrived, took, split, held });
    } else {
        history.omitted += 1;
    }
    let merit = (ending == Ending::Completed, took);
    if history.featured.as_ref().is_none_or(|(best, _)| merit > *best) {
        (run.stages, run.tasks) = Default::default();
        history.featured = Some((merit, run));
    }
}

/// Gives notice of a workflow's first run that fails at some `task`, or is rejected.
#[cold]
pub fn note_failure(world: &mut World, id: WorkflowId, cause: Cause, task: Option<&str>) {
    let workflow = &mut world.workflows.workflows[id];
    world.kernel.stats.publish(workflow.probes.makespan, None);
    if !std::mem::replace(&mut workflow.history.is_incomplete, true) {
        let fate = task.map_or("was rejected".to_owned(), |task| format!("failed when {task} had no retries left"));
        let text = format!("A run of {} {fate}, because {}.", workflow.path, cause.explanation());
        world.monitor.notice(Some(world.kernel.now()), Tone::Warning, text);
    }
}

/// The headings of the phases from the `first` on.
fn phase_columns(first: usize) -> impl Iterator<Item = (&'static str, Option<Unit>)> {
    let headings: [_; PHASES.len()] = ["Wait", "Startup", "Read", "Shuffle", "Compute", "Write"];
    headings.into_iter().skip(first).map(|heading| (heading, Some(Unit::Seconds)))
}

#[inline]
pub fn list_attempt(world: &mut World, id: AttemptId, status: &str) {
    let (Workflows { listing, attempts, runs, workflows, workers, .. }, now) =
        (&mut world.workflows, world.kernel.now());
    let new = || {
        let texts = ["Workflow", "Run", "Task"].map(|label| (label, None));
        let middle = [("Copy", Some(Unit::Count)), ("Status", None), ("VM", None)];
        let times = ["Started", "Ended"].map(|label| (label, Some(Unit::Seconds)));
        let columns: Vec<_> = texts.into_iter().chain(middle).chain(times).chain(phase_columns(1)).collect();
        Table::new("tasks", "Each attempt at a task, in the order that they ended", Section::Export, &columns)
    };
    listing.add(&mut world.run.sink, new, || {
        let attempt = &attempts[id];
        let run = &runs[attempt.run];
        let vm = attempt.worker.map(|worker| world.compute.vm_name(workers.all[worker].vm));
        let cells: [Cell; _] = [
            workflows[run.workflow].name.as_str().into(),
            run.label().into(),
            run.graph.stage(attempt.task.stage).name.as_str().into(),
            f64::from(attempt.task.index).into(),
            status.into(),
            vm.unwrap_or_default().into(),
            attempt.started.as_secs_f64().into(),
            now.as_secs_f64().into(),
        ];
        cells.into_iter().chain(attempt.split[1..].iter().map(|part| part.as_secs_f64().into())).collect()
    });
}

/// A workflow's cost is divided among its runs by the cores that they held, or equally if they held none.
pub(super) fn table_of_runs(all: &Workflows, report: &Report) -> Option<Table> {
    let texts = ["Workflow", "Run", "Status"].map(|label| (label, None));
    let figures = [("Asked for", Some(Unit::Seconds)), ("Took", Some(Unit::Seconds)), ("Cost", Some(Unit::Money))];
    let columns: Vec<_> = texts.into_iter().chain(figures).chain(phase_columns(0)).collect();
    let mut table = Table::new("runs", "Each run, and its critical path", Section::Latency, &columns);
    for workflow in all.workflows.iter() {
        let (history, cost) = (&workflow.history, report.metric(&workflow.path, "cost.total"));
        table.omitted += history.omitted;
        table.rows.extend(history.runs.iter().map(|run| {
            let status = match run.ending {
                Ending::Completed => "completed".to_owned(),
                Ending::Failed(cause) => format!("failed: {}", cause.explanation()),
                Ending::Unfinished => "unfinished".to_owned(),
            };
            let equal = (history.runs.len() as f64 + history.omitted as f64).recip();
            let cost = cost.map(|cost| cost * if history.held > 0.0 { run.held / history.held } else { equal });
            let texts = [workflow.name.clone(), run.label.clone(), status].map(Cell::from);
            let figures = [Some(run.arrived.as_secs_f64()), Some(run.took.as_secs_f64()), cost];
            let split = run.split.map(|part| (run.ending == Ending::Completed).then(|| part.as_secs_f64()));
            texts.into_iter().chain(figures.into_iter().chain(split).map(Cell::from)).collect()
        }));
    }
    (!table.rows.is_empty()).then_some(table)
}
