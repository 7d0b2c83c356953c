//! The part of the report that is about jobs.

use results::{Node, Notation, Section, Table, Tone, Unit, count_of};
use sim_core::stats::Formula;

use super::probes::causes;
use super::{Gpus, Set, table};
use crate::monitor::{Backlog, Line, MOST_FEATURED, Plot, Report};
use crate::world::World;

/// More sets than this share one plot of latency.
const MOST_PLOTTED_APART: usize = 2;

pub(super) fn declare(world: &mut World) {
    let World { jobs, monitor, ledger, .. } = world;
    for Set { path, probes, payer, .. } in jobs.sets.iter() {
        let metrics = &mut monitor.under(path);
        probes.declare(metrics);
        let meaning =
            "Its share of the machines that it used, idle time included, by the CPU work that it did on each.";
        metrics.at_end("cost.total", Unit::Money, ledger.share_of([*payer]), meaning);
        monitor.backlogs.insert(path.clone(), Backlog::new(path, "job", probes.in_flight, &[probes.outcomes]));
    }
    for set in jobs.sets.iter().take(MOST_FEATURED) {
        let running =
            Formula::Sum(vec![Formula::Mean(set.probes.in_flight), Formula::Mean(set.probes.waiting).times(-1.0)]);
        let lines = [("running", running), ("waiting", Formula::Mean(set.probes.waiting))]
            .map(|(label, count)| (label.to_owned(), Line::Formula(count)));
        let (name, title) = (format!("jobs-{}", set.name), format!("Jobs of {} under way", set.path));
        monitor.plots.push(Plot::lines(&name, &title, Section::Load, "Jobs", Unit::Count, lines).stacked());
    }
    let metric = |label: &str, set: &Set, name: &str| (label.to_owned(), Line::Metric(format!("{}.{name}", set.path)));
    let mut plot_latency = |name: &str, title: &str, lines: Vec<_>| {
        let title = format!("{title}, by when jobs ended");
        monitor.plots.push(Plot::lines(name, &title, Section::Latency, "Latency", Unit::Seconds, lines));
    };
    if jobs.sets.len() > MOST_PLOTTED_APART {
        let lines = jobs.sets.iter().map(|set| metric(&set.name, set, "latency.mean"));
        plot_latency("latency-jobs", "Mean time from submission to end", lines.collect());
    } else {
        for set in jobs.sets.iter() {
            let lines = vec![metric("mean", set, "latency.mean"), metric("p95", set, "latency.p95")];
            plot_latency(
                &format!("latency-jobs-{}", set.name),
                &format!("Time from submission to end in {}", set.path),
                lines,
            );
        }
    }
    if jobs.pools.iter().any(|pool| !pool.sets.is_empty() && pool.size.gpus != Gpus::NONE) {
        let lines = jobs.sets.iter().map(|set| metric(&set.name, set, "gpus_held.mean"));
        monitor.plots.push(
            Plot::lines("gpus-of-jobs", "GPUs held by jobs", Section::Load, "GPUs", Unit::Count, lines).stacked(),
        );
    }
}

pub(super) fn report(world: &World, report: &mut Report) {
    let World { jobs, compute, .. } = world;
    for (position, set) in jobs.sets.iter().enumerate() {
        let path = &set.path;
        let count = |name: &str| report.metric(path, name).unwrap_or(0.0) as u64;
        let (arrived, completed, unfinished) =
            (count("arrived"), count_of(count("completed"), "job"), count("in_flight"));
        if position < MOST_FEATURED {
            let mut text = format!("{path} completed {completed}");
            if let Some(makespan) = report.metric(path, "makespan") {
                text += &format!(" by {}", report.results.notation().instant(makespan));
            }
            if report.metric(path, "latency.mean").is_some() {
                let each = if report.metric(path, "completed") > Some(1.0) { " each on average" } else { "" };
                text += &format!(", in {}{each}, waiting included", report.written(path, "latency.mean"));
            }
            let (tone, mut text) = match unfinished {
                0 => (Tone::Neutral, text + "."),
                _ if world.run.end.is_some() => {
                    (Tone::Neutral, format!("{text}, with {} under way at the end.", report.written(path, "in_flight")))
                }
                _ => (
                    Tone::Bad,
                    format!("{text}. {} could never run, for want of a running VM.", count_of(unfinished, "job")),
                ),
            };
            let (met, missed) = (count("deadlines.met"), count("deadlines.missed"));
            if missed > 0 {
                text += &format!(
                    " It missed {} of {}.",
                    Notation::number(missed as f64, 1),
                    count_of(met + missed, "deadline")
                );
            }
            report.say(if missed > 0 && tone == Tone::Neutral { Tone::Warning } else { tone }, text);
            report.say_errors(path, "job", &causes());
            if let Some(retried @ 1..) = report.metric(path, "retries").map(|count| count as u64) {
                let (times, lost) = (count_of(retried, "time"), report.written(path, "lost_work"));
                report.say(
                    Tone::Neutral,
                    format!("Jobs of {path} were tried again {times}, and lost {lost} of one core's work."),
                );
            }
        }
        report.results.map.nodes.push(Node { path: path.clone(), details: vec![count_of(arrived, "job")], load: None });
        report.results.map.edges.extend(set.pools.iter().map(|pool| (path.clone(), compute.pools[*pool].path.clone())));
    }
    let Some(first) = jobs.sets.first() else { return };
    for (pool, _) in jobs.pools.entries().filter(|(_, queue)| !queue.sets.is_empty()) {
        let node = compute.describe(&[pool], &compute.pools[pool].path, report);
        report.results.map.nodes.push(node);
    }
    let of = if jobs.sets.len() > 1 { format!(" of {}", first.name) } else { String::new() };
    for (label, name) in [("Makespan", "makespan"), ("Mean time of a job", "latency.mean"), ("Mean wait", "wait.mean")]
    {
        report.highlight(&format!("{label}{of}"), &first.path, name);
    }
    let rows: Vec<_> = jobs.sets.iter().map(|set| (set.name.clone(), set.path.clone())).collect();
    let columns = [
        ("Submitted", "arrived"),
        ("Completed", "completed"),
        ("Mean wait", "wait.mean"),
        ("Mean time", "latency.mean"),
        ("Longest", "latency.max"),
        ("Makespan", "makespan"),
        ("Cost", "cost.total"),
    ];
    report.tabulate(
        Table { brief: true, ..Table::new("job-sets", "Sets of jobs", Section::Latency, &[("Jobs", None)]) },
        &rows,
        &columns,
    );
    tabulate_scheduling(&rows, report);
    let samples = jobs.sets.iter().map(|set| (set.name.clone(), vec![set.probes.outcomes.latency]));
    report.chart_percentiles(
        "latency-jobs-distribution",
        "How the time from submission to end is distributed",
        samples.collect(),
    );
    report.results.tables.extend(jobs.table.clone().map(table::shown));
}

fn tabulate_scheduling(rows: &[(String, String)], report: &mut Report) {
    let mut columns = vec![
        ("Longest wait", "wait.max"),
        ("Mean slowdown", "slowdown.mean"),
        ("Bounded slowdown", "bounded_slowdown.mean"),
        ("Imbalance", "imbalance"),
        ("Deadlines missed", "deadlines.miss_rate"),
        ("Most late", "tardiness.max"),
    ];
    for (label, name) in [
        ("Preemptions", "preemptions"),
        ("Retries", "retries"),
        ("Work lost", "lost_work"),
        ("Mean GPUs", "gpus_held.mean"),
    ] {
        columns.extend(rows.iter().any(|(_, path)| report.metric(path, name) > Some(0.0)).then_some((label, name)));
    }
    let table = Table::new("job-scheduling", "How jobs were served", Section::Latency, &[("Jobs", None)]);
    report.tabulate(Table { brief: rows.len() > 1, ..table }, rows, &columns);
    if rows.len() > 1 {
        let heading = ("wait-of-jobs", "Mean wait of each set of jobs");
        report.chart_bars(heading, Section::Latency, "Wait", rows, &[("mean wait", "wait.mean")]);
    }
}
