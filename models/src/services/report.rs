//! The metrics of services, and their part of the report.

use results::{Section, Table, Tone, Unit};
use sim_core::Id;
use sim_core::stats::{Formula, HistogramId};

use super::trails::{self, Mark};
use super::{EndpointId, Hosting, ServiceState, Services};
use crate::monitor::{Backlog, Cause, Delays, Failure, Line, MOST_FEATURED, Outcomes, Plot, Report, Resource};
use crate::network::Network;
use crate::world::World;

/// The ways in which a request can go wrong.
pub(crate) const CAUSES: &[Cause] = &[
    Cause::Timeout,
    Cause::QueueFull,
    Cause::Unavailable,
    Cause::NoRoute,
    Cause::Crash,
    Cause::Reclaimed,
    Cause::OutOfMemory,
    Cause::Throttled,
    Cause::Shed,
    Cause::CircuitOpen,
    Cause::Quota,
    Cause::Fault,
    Cause::Canceled,
    Cause::StorageDown,
    Cause::DiskFull,
    Cause::ObjectTooLarge,
    Cause::Overload,
];

impl ServiceState {
    /// Whether it is a `[service]`. Other kinds report on themselves.
    fn is_plain(&self) -> bool {
        !matches!(self.hosting, Hosting::Function(_) | Hosting::Managed)
    }
}

impl Services {
    /// The label and path of each endpoint of a service, if they have names.
    fn named_endpoints(&self, service: &ServiceState) -> impl Iterator<Item = (EndpointId, String)> {
        service.endpoints.iter().filter_map(|id| {
            let (_, own_name) = self.endpoints[*id].name.split_once('.')?;
            Some((*id, format!("{}.endpoints.{own_name}", service.path)))
        })
    }
}

/// The label, path and latency of each site of a service, if it has several.
fn sites<'a>(network: &'a Network, service: &'a ServiceState) -> impl Iterator<Item = (String, String, HistogramId)> {
    service.sites.iter().filter_map(|site| {
        let name = &network.place(site.place).name;
        Some((format!("{} at {name}", service.name), format!("{}.sites.{name}", service.path), site.latency?))
    })
}

pub(super) fn declare(world: &mut World) {
    let World { services, monitor, network, .. } = world;
    let (mut workers, mut queues, mut caches) = (Vec::new(), Vec::new(), Vec::new());
    for service in services.services.iter() {
        let parts: Vec<Outcomes> = service.endpoints.iter().map(|id| services.endpoints[*id].outcomes).collect();
        for (id, path) in services.named_endpoints(service) {
            monitor.under(path).outcomes(&[services.endpoints[id].outcomes], CAUSES);
        }
        monitor
            .backlogs
            .insert(service.path.clone(), Backlog::new(&service.path, "request", service.in_flight, &parts));
        if service.hosting == Hosting::Managed {
            monitor.under(&service.path).outcomes(&parts, CAUSES);
            continue;
        }
        let waits = Delays {
            ended: vec![service.wait],
            unfinished: vec![service.still_waiting],
            ..Outcomes::latencies(&parts)
        };
        let (replicas, queued) = (service.replicas, service.queued);
        let mut metrics = monitor.under(&service.path);
        metrics
            .outcomes(&parts, CAUSES)
            .delays("wait", &waits, "From arrival until a worker is free.")
            .measured(
                "queue_length.mean",
                Unit::Count,
                Formula::Mean(queued),
                "Requests waiting for a worker, at all replicas.",
            )
            .measured(
                "queue_length.max",
                Unit::Count,
                Formula::Peak(queued),
                "Requests waiting for a worker, at all replicas.",
            );
        service.efforts.declare(&mut metrics);
        if !service.is_plain() {
            continue;
        }
        let mut metrics = monitor.under(&service.path);
        metrics
            .measured("replicas.mean", Unit::Count, Formula::Mean(replicas), "How many replicas were running.")
            .whole(
                "replicas.final",
                Unit::Count,
                Formula::Final(replicas),
                "How many replicas were running at the end.",
            );
        let busy = Formula::Sum(vec![Formula::Mean(service.in_flight), Formula::Mean(queued).times(-1.0)]);
        let usage = busy.per(Formula::Mean(replicas).times(service.concurrency.map_or(0.0, f64::from)));
        metrics.measured(
            "worker_utilization.mean",
            Unit::Share,
            usage.clone(),
            "The share of workers that were busy, if they are limited.",
        );
        let threads = service
            .busy_threads
            .zip(service.threads)
            .map(|(busy, each)| Formula::Mean(busy).per(Formula::Mean(replicas).times(each.into())));
        let meaning = "The share of threads that were busy, if they are limited.";
        metrics.measured(
            "thread_utilization.mean",
            Unit::Share,
            threads.clone().unwrap_or(Formula::Sum(Vec::new())),
            meaning,
        );
        if let Some(usage) = threads {
            monitor.resources.push(Resource { name: format!("the threads of {}", service.path), usage });
            workers.push((
                format!("{} (threads)", service.name),
                Line::Metric(format!("{}.thread_utilization.mean", service.path)),
            ));
        }
        if let Some(cache) = &service.cache {
            let hit_rate = Formula::Count(vec![cache.hits]).per(Formula::Count(vec![cache.hits, cache.misses]));
            let meaning = "The share of `cached` steps that were skipped.";
            monitor.under(&service.path).measured("cache_hit_rate", Unit::Share, hit_rate, meaning);
            caches.push((service.name.clone(), Line::Metric(format!("{}.cache_hit_rate", service.path))));
        }
        for (_, path, latency) in sites(network, service) {
            let latencies = Delays { ended: vec![latency], ..Outcomes::latencies(&parts) };
            let completed = latencies.count();
            monitor
                .under(path)
                .whole("completed", Unit::Count, completed.clone(), "How many requests ended well at this site.")
                .measured(
                    "share",
                    Unit::Share,
                    completed.per(Outcomes::completions(&parts)),
                    "Its share of those at all sites.",
                )
                .delays("latency", &latencies, "From arrival to end, of those that completed at this site.");
        }
        if service.concurrency.is_some() {
            monitor.resources.push(Resource { name: format!("the workers of {}", service.path), usage });
            workers.push((service.name.clone(), Line::Metric(format!("{}.worker_utilization.mean", service.path))));
            queues.push((service.name.clone(), Line::Metric(format!("{}.queue_length.mean", service.path))));
        }
    }
    monitor.plots.push(Plot::lines(
        "workers",
        "Workers in use, by service",
        Section::Load,
        "Share of workers",
        Unit::Share,
        workers,
    ));
    monitor.plots.push(Plot::lines(
        "queues",
        "Requests waiting for a worker, by service",
        Section::Load,
        "Requests",
        Unit::Count,
        queues,
    ));
    monitor.plots.push(Plot::lines("caches", "Cache hit rate, by service", Section::Load, "Hits", Unit::Share, caches));
    let retries = services.services.iter().map(|service| (service.name.clone(), service.efforts));
    let retries = retries.map(|(name, efforts)| {
        (name, Line::Formula(Formula::Count(vec![efforts.retries, efforts.hedges]).per_second()))
    });
    let title = "Retries and hedges, by calling service";
    monitor
        .plots
        .push(Plot::lines("retries", title, Section::Reliability, "Attempts", Unit::PerSecond, retries).stacked());
    if (2..=MOST_FEATURED).contains(&services.services.len()) {
        let lines = services
            .services
            .iter()
            .map(|service| (service.name.clone(), Line::Metric(format!("{}.latency.p99", service.path))));
        monitor.plots.push(Plot::lines(
            "latency-by-service",
            "p99 latency of each service, with what it calls",
            Section::Latency,
            "Latency",
            Unit::Seconds,
            lines,
        ));
    }
}

/// Counts a request that no replica took on.
#[cold]
pub(super) fn note_rejection(world: &mut World, endpoint: EndpointId, caller: Option<Mark>, cause: Cause) {
    trails::reject(world, caller, endpoint, cause);
    let outcomes = world.services.endpoints[endpoint].outcomes;
    world.kernel.stats.count(outcomes.arrived, 1);
    outcomes.end(&mut world.kernel.stats, sim_core::Duration::ZERO, Some(Failure::rejected(cause)));
    note_failure(world, endpoint, Failure::rejected(cause));
}

/// Gives notice of the first failure of each cause at a service.
#[cold]
pub(super) fn note_failure(world: &mut World, endpoint: EndpointId, failure: Failure) {
    let cause = failure.cause;
    let service = &mut world.services.services[world.services.endpoints[endpoint].service];
    if !service.noted.contains(&cause) {
        service.noted.push(cause);
        let text = format!("{} began to fail requests, because {}.", service.path, cause.explanation());
        if cause == Cause::QueueFull && failure.rejected {
            world.monitor.ran_out(world.kernel.now(), format!("room in the queue of {}", service.path), text);
        } else {
            world.monitor.notice(Some(world.kernel.now()), Tone::Warning, text);
        }
    }
}

pub(super) fn report(world: &World, report: &mut Report) {
    let services = &world.services;
    let proper = || services.services.iter().filter(|service| service.is_plain());
    let rows: Vec<_> = proper().map(|service| (service.name.clone(), service.path.clone())).collect();
    let latency = [
        ("Requests", "arrived"),
        ("Errors", "error_rate"),
        ("Mean", "latency.mean"),
        ("p50", "latency.p50"),
        ("p99", "latency.p99"),
    ];
    let table =
        Table { brief: rows.len() > 1, ..Table::new("services", "Services", Section::Latency, &[("Service", None)]) };
    let own = [("Mean wait", "wait.mean"), ("Workers busy", "worker_utilization.mean")];
    report.tabulate(table, &rows, &[&latency[..], &own].concat());

    let endpoints = services.services.iter().flat_map(|service| services.named_endpoints(service));
    let rows: Vec<_> = endpoints.map(|(id, path)| (services.name_of(id).to_owned(), path)).collect();
    report.tabulate(Table::new("endpoints", "Endpoints", Section::Latency, &[("Endpoint", None)]), &rows, &latency);

    let sites = services.services.iter().flat_map(|service| sites(&world.network, service));
    let rows: Vec<_> = sites.map(|(label, path, _)| (label, path)).collect();
    let table = Table::new("services-by-site", "Services, by site", Section::Latency, &[("Service", None)]);
    report.tabulate(table, &rows, &[&[("Completed", "completed"), ("Share", "share")], &latency[2..]].concat());

    for service in proper() {
        let node = world.compute.describe(&service.pools, &service.path, report);
        report.results.map.nodes.push(node);
    }
    let path = |node: petgraph::graph::NodeIndex| services.path_of(EndpointId::from_index(node.index())).to_owned();
    let edges = services.calls.raw_edges().iter().map(|edge| (path(edge.source()), path(edge.target())));
    let edges: indexmap::IndexSet<_> = edges.filter(|(from, to)| from != to).collect();
    report.results.map.edges.extend(edges);
}
