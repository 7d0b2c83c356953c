//! The metrics of functions beyond those of any service, and their part of the report.

use results::{Node, Notation, Section, Table, Tone, Unit, count_of};
use sim_core::stats::Formula;

use super::FunctionState;
use crate::monitor::{Line, MOST_FEATURED, Outcomes, Plot, Report};
use crate::world::World;

pub(super) fn declare(world: &mut World) {
    let World { functions, services, monitor, .. } = world;
    for function in functions.functions.iter() {
        let (probes, cold_starts) = (services.probes(function.service), Formula::Count(vec![function.cold_starts]));
        let share = cold_starts.clone().per(Outcomes::arrivals(&probes.outcomes));
        let idle = Formula::Sum(vec![Formula::Mean(probes.replicas), Formula::Mean(function.busy).times(-1.0)]);
        let idle = idle.per(Formula::Mean(probes.replicas));
        monitor
            .under(&function.path)
            .whole("cold_starts", Unit::Count, cold_starts, "How many instances were started.")
            .measured("cold_start_rate", Unit::Share, share, "Cold starts, as a share of requests.")
            .measured("instances.mean", Unit::Count, Formula::Mean(probes.replicas), "How many instances there were.")
            .measured("instances.max", Unit::Count, Formula::Peak(probes.replicas), "How many instances there were.")
            .measured("idle_share", Unit::Share, idle, "The share of instances that had no request.");
    }
    let lines =
        |line: fn(&FunctionState) -> Line| functions.functions.iter().map(move |own| (own.name.clone(), line(own)));
    let instances = lines(|own| Line::Metric(format!("{}.instances.mean", own.path)));
    let starts = lines(|own| Line::Formula(Formula::Count(vec![own.cold_starts]).per_second()));
    monitor.plots.extend([
        Plot::lines("instances", "Instances of functions", Section::Containers, "Instances", Unit::Count, instances)
            .stacked(),
        Plot::lines("cold-starts", "Cold starts", Section::Containers, "Cold starts", Unit::PerSecond, starts)
            .stacked(),
    ]);
}

pub(super) fn report(world: &World, report: &mut Report) {
    let functions = &world.functions.functions;
    for (position, FunctionState { path, site, memory, replay, .. }) in functions.iter().enumerate() {
        let [requests, cold_starts] =
            ["arrived", "cold_starts"].map(|name| report.metric(path, name).unwrap_or(0.0) as u64);
        if position < MOST_FEATURED && requests > 0 {
            let (requests, cold_starts) = (count_of(requests, "request"), count_of(cold_starts, "cold start"));
            let most = report.written(path, "instances.max");
            report.say(
                Tone::Neutral,
                format!("{path} had {requests} and {cold_starts}. The most instances at once was {most}."),
            );
        }
        if replay.is_some() {
            report.say_errors(path, "request", crate::services::CAUSES);
        }
        let size =
            format!("{} at {}", Notation::PLAIN.value(Unit::Bytes, *memory as f64), world.compute.sites[*site].name);
        report.results.map.nodes.push(Node { path: path.clone(), details: vec![size], load: None });
    }
    let rows: Vec<_> = functions.iter().map(|function| (function.name.clone(), function.path.clone())).collect();
    let columns = [
        ("Requests", "arrived"),
        ("Throttled", "errors.throttled"),
        ("Cold starts", "cold_starts"),
        ("p50", "latency.p50"),
        ("p99", "latency.p99"),
        ("Most instances", "instances.max"),
        ("Idle", "idle_share"),
        ("Cost", "cost.total"),
    ];
    let table =
        Table { brief: true, ..Table::new("functions", "Functions", Section::Containers, &[("Function", None)]) };
    report.tabulate(table, &rows, &columns);
}
