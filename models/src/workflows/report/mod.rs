//! The metrics of workflows and data clusters, and their part of the report.

mod gantt;
mod history;

pub use gantt::{Bar, note_bar};
pub use history::{Ending, History, list_attempt, note_failure, note_run};
use results::{Section, Table, Tone, Unit, count_of, list_of};
use sim_core::stats::{CounterId, FigureId, Formula, GaugeId, HistogramId, Statistic, Stats};

use super::{PHASES, WorkflowState, Workflows};
use crate::monitor::{Backlog, Cause, Line, MOST_FEATURED, Outcomes, Plot, Report};
use crate::world::World;

/// By phase: what the mean along the critical path means, and the sum over all tasks.
const MEANINGS: [[&str; 2]; PHASES.len()] = [
    [
        "The mean time on a run's critical path spent waiting: for other runs, a cluster, locality or a retry.",
        "The time that tasks waited for a worker, all added up.",
    ],
    ["The same, spent starting tasks.", "The same, starting."],
    ["The same, spent reading.", "The same, reading."],
    ["The same, spent shuffling and spilling.", "The same, shuffling and spilling."],
    ["The same, spent on CPUs and GPUs and in calls.", "The same, on CPUs and GPUs and in calls."],
    ["The same, spent writing. These six add up to `latency.mean`.", "The same, writing."],
];

pub struct Probes {
    pub outcomes: Outcomes,
    pub in_flight: GaugeId,
    /// How many are in each phase.
    pub tasks: [GaugeId; PHASES.len()],
    /// The critical path of each completed run, by phase.
    split: [HistogramId; PHASES.len()],
    makespan: FigureId,
    /// Attempts.
    pub completed: CounterId,
    pub failed: CounterId,
    pub speculative: CounterId,
    pub recomputed: CounterId,
    /// Bytes.
    pub read: CounterId,
    pub shuffled: CounterId,
    pub spilled: CounterId,
    pub written: CounterId,
    /// From other workers, and from the reader's own disk.
    pub from_hdfs: [CounterId; 2],
}

impl Probes {
    pub fn new(stats: &mut Stats) -> Probes {
        let [completed, failed, speculative, recomputed, read, shuffled, spilled, written] =
            [(); 8].map(|()| stats.counter());
        Probes {
            outcomes: Outcomes::new(stats),
            in_flight: stats.gauge(),
            tasks: PHASES.map(|_| stats.gauge()),
            split: PHASES.map(|_| stats.histogram()),
            makespan: stats.figure(),
            completed,
            failed,
            speculative,
            recomputed,
            read,
            shuffled,
            spilled,
            written,
            from_hdfs: [stats.counter(), stats.counter()],
        }
    }
}

/// A run can fail for whatever a call can.
fn causes() -> Vec<Cause> {
    crate::services::CAUSES.iter().copied().chain([Cause::TooLarge]).collect()
}

fn count(counter: CounterId) -> Formula {
    Formula::Count(vec![counter])
}

pub(super) fn declare(world: &mut World) {
    let World { workflows: all, monitor, ledger, .. } = world;
    for WorkflowState { path, probes, payer, .. } in all.workflows.iter() {
        let (parts, cost) = ([probes.outcomes], ledger.share_of([*payer]));
        let mut metrics = monitor.under(path);
        let makespan = Formula::Latest(probes.makespan);
        metrics.outcomes(&parts, &causes());
        metrics.at_end("makespan", Unit::Seconds, makespan, "When the last run ended, if all completed.");
        for (phase, name) in PHASES.iter().enumerate() {
            let mean = Formula::Samples(vec![probes.split[phase]], Statistic::Mean).nanos_as_seconds();
            metrics.measured(&format!("time.{name}"), Unit::Seconds, mean, MEANINGS[phase][0]);
        }
        for (phase, name) in PHASES.iter().enumerate() {
            let sum = Formula::Product(Box::new([Formula::Mean(probes.tasks[phase]), Formula::Seconds]));
            metrics.whole(&format!("task_time.{name}"), Unit::Seconds, sum, MEANINGS[phase][1]);
        }
        for (name, unit, counter, meaning) in [
            ("attempts.completed", Unit::Count, probes.completed, "The attempts that finished a copy of a task."),
            ("attempts.failed", Unit::Count, probes.failed, "Those that failed, or lost their VM or their input."),
            ("attempts.speculative", Unit::Count, probes.speculative, "The second attempts at slow tasks."),
            (
                "attempts.recomputed",
                Unit::Count,
                probes.recomputed,
                "The tasks run again because their output was lost.",
            ),
            ("read_bytes", Unit::Bytes, probes.read, "What tasks read, but for caches in their own worker's memory."),
            ("shuffled_bytes", Unit::Bytes, probes.shuffled, "What they fetched in shuffles, from any worker."),
            ("spilled_bytes", Unit::Bytes, probes.spilled, "What they put on disk for lack of memory."),
            ("written_bytes", Unit::Bytes, probes.written, "What they wrote to stores, without replicas."),
        ] {
            metrics.whole(name, unit, count(counter), meaning);
        }
        let locality = count(probes.from_hdfs[1]).per(Formula::Count(probes.from_hdfs.to_vec()));
        let share =
            "Its share of the machines, fees and storage that it used, idle time included, by the cores it held.";
        let per_run = cost.clone().per(Outcomes::completions(&parts));
        metrics
            .whole(
                "locality",
                Unit::Share,
                locality,
                "The share of what was read from HDFS that was on the same worker.",
            )
            .at_end("cost.total", Unit::Money, cost, share)
            .at_end("cost.per_run", Unit::Money, per_run, "That cost, for each completed run.");
        monitor.backlogs.insert(path.clone(), Backlog::new(path, "run", probes.in_flight, &parts));
    }
    for WorkflowState { name, path, probes, .. } in all.workflows.iter().take(MOST_FEATURED) {
        let lines = PHASES
            .iter()
            .zip(probes.tasks)
            .map(|(phase, gauge)| ((*phase).to_owned(), Line::Formula(Formula::Mean(gauge))));
        let (name, title) = (format!("tasks-{name}"), format!("What the running tasks of {path} were doing"));
        monitor.plots.push(Plot::lines(&name, &title, Section::Load, "Tasks", Unit::Count, lines.skip(1)).stacked());
    }
    for cluster in all.clusters.iter() {
        let (hdfs, wanting) =
            (&cluster.hdfs, "The most blocks that had lost a replica, and not yet been copied again.");
        (monitor.under(&cluster.path))
            .whole("created", Unit::Count, count(cluster.created), "How often it was made on demand.")
            .whole("uptime", Unit::Share, Formula::Mean(cluster.exists), "The share of the time that it was there.")
            .whole("blocks.lost", Unit::Count, count(hdfs.lost), "The blocks that lost their last replica.")
            .whole("blocks.under_replicated.max", Unit::Count, Formula::Peak(hdfs.wanting), wanting)
            .whole("blocks.under_replicated.final", Unit::Count, Formula::Final(hdfs.wanting), "As many at the end.")
            .whole("copied_bytes", Unit::Bytes, count(hdfs.copied), "What was copied to replace lost replicas.");
    }
}

pub(super) fn report(all: &Workflows, report: &mut Report) {
    for workflow in all.workflows.iter().take(MOST_FEATURED) {
        tell(workflow, report);
        report.results.charts.extend(gantt::chart(workflow));
    }
    for WorkflowState { name, path, .. } in all.workflows.iter().take(2) {
        let is_one = report.metric(path, "completed") == Some(1.0);
        report.highlight(&format!("{} of {name}", if is_one { "Run time" } else { "Mean run" }), path, "latency.mean");
        report.highlight(&format!("Cost of a run of {name}"), path, "cost.per_run");
    }
    let rows: Vec<_> = all.workflows.iter().map(|own| (own.name.clone(), own.path.clone())).collect();
    let table = |name: &str, title: &str, section| Table::new(name, title, section, &[("Workflow", None)]);
    let columns = [
        ("Runs", "arrived"),
        ("Completed", "completed"),
        ("Mean time", "latency.mean"),
        ("Longest", "latency.max"),
        ("Tasks", "attempts.completed"),
        ("Cost of a run", "cost.per_run"),
    ];
    report.tabulate(Table { brief: true, ..table("workflows", "Workflows", Section::Latency) }, &rows, &columns);
    let columns =
        ["Read", "Shuffled", "Spilled", "Written"].map(|label| (label, format!("{}_bytes", label.to_lowercase())));
    let moves_data = |path: &str| columns.iter().any(|(_, name)| report.metric(path, name) > Some(0.0));
    let movers: Vec<_> = rows.iter().filter(|(_, path)| moves_data(path)).cloned().collect();
    let columns: Vec<_> =
        columns.iter().map(|(label, name)| (*label, name.as_str())).chain([("Local", "locality")]).collect();
    report.tabulate(table("workflow-data", "The data that tasks moved", Section::Storage), &movers, &columns);
    for (prefix, heading, quantity) in [
        ("time", ("critical-paths", "Where the time of a run went, along its critical path"), "Mean time"),
        ("task_time", ("task-time", "Where the time of all tasks went"), "Time of all tasks"),
    ] {
        let names = PHASES.map(|phase| format!("{prefix}.{phase}"));
        let parts: Vec<_> = PHASES.into_iter().zip(names.iter().map(String::as_str)).collect();
        report.chart_bars(heading, Section::Latency, quantity, &rows, &parts);
    }
    let runs = history::table_of_runs(all, report);
    report.results.tables.extend(runs.into_iter().chain(all.listing.table()));
    tell_of_clusters(all, report);
}

fn tell(WorkflowState { path, .. }: &WorkflowState, report: &mut Report) {
    let number = |report: &Report, name: &str| report.metric(path, name).unwrap_or(0.0);
    let (completed, unfinished) = (number(report, "completed") as u64, number(report, "in_flight") as u64);
    let mean = report.metric(path, "latency.mean");
    let mut text = match (completed, mean.map(|_| report.written(path, "latency.mean"))) {
        (1, Some(time)) => format!("{path} ran in {time}"),
        (_, Some(time)) => format!("{path} completed {}, in {time} on average", count_of(completed, "run")),
        _ => format!("{path} completed {}", count_of(completed, "run")),
    };
    if report.metric(path, "cost.per_run").is_some() {
        text += &format!(", for {}{}", report.written(path, "cost.per_run"), if completed > 1 { " each" } else { "" });
    }
    if unfinished > 0 {
        text += &format!(", with {} unfinished at the end", count_of(unfinished, "run"));
    }
    text += ".";
    if let Some(mean) = mean.filter(|mean| *mean > 0.0) {
        let doings = ["waiting", "starting tasks", "reading", "shuffling", "computing", "writing"];
        let mut shares: Vec<_> =
            PHASES.iter().map(|phase| number(report, &format!("time.{phase}")) / mean).zip(doings).collect();
        shares.sort_by(|a, b| b.0.total_cmp(&a.0));
        let large = shares
            .iter()
            .filter(|(share, _)| *share >= 0.05)
            .map(|(share, doing)| format!("{:.0}% {doing}", share * 100.0));
        text += &format!(" Its critical path was {}.", list_of(large, "and"));
    }
    report.say(if unfinished > 0 && completed == 0 { Tone::Warning } else { Tone::Neutral }, text);
    let setbacks = [
        ("failed", "attempt", "failed"),
        ("recomputed", "task", "ran again for lost output"),
        ("speculative", "slow task", "got a second attempt"),
    ];
    let counted = setbacks.map(|(name, noun, fate)| (number(report, &format!("attempts.{name}")) as u64, noun, fate));
    let told: Vec<_> = counted
        .iter()
        .filter(|own| own.0 > 0)
        .map(|(count, noun, fate)| format!("{} {fate}", count_of(*count, noun)))
        .collect();
    if !told.is_empty() {
        report.say(Tone::Neutral, format!("In {path}, {}.", list_of(told, "and")));
    }
    report.say_errors(path, "run", &causes());
}

fn tell_of_clusters(all: &Workflows, report: &mut Report) {
    let mut rows = Vec::new();
    for cluster in all.clusters.iter() {
        let [lost, wanting] =
            ["blocks.lost", "blocks.under_replicated.max"].map(|name| report.metric(&cluster.path, name));
        if let Some(lost) = lost.filter(|lost| *lost > 0.0) {
            report.say(Tone::Bad, format!("{} lost {} for good.", cluster.path, count_of(lost as u64, "block")));
        }
        let is_eventful = cluster.on_demand.is_some() || lost > Some(0.0) || wanting > Some(0.0);
        rows.extend(is_eventful.then(|| (cluster.name.clone(), cluster.path.clone())));
    }
    let columns = [
        ("Created", "created"),
        ("There for", "uptime"),
        ("Blocks short of replicas", "blocks.under_replicated.max"),
        ("Copied again", "copied_bytes"),
        ("Blocks lost", "blocks.lost"),
    ];
    report.tabulate(Table::new("data-clusters", "Data clusters", Section::Load, &[("Cluster", None)]), &rows, &columns);
}
