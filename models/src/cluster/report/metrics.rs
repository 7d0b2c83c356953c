//! The metrics and plots of clusters and their workloads.

use results::{Section, Unit};
use sim_core::stats::{CounterId, Formula, HistogramId, Statistic};

use crate::cluster::ClusterState;
use crate::cluster::probes::PodProbes;
use crate::cluster::room::{Resource, Room, WHOLE};
use crate::cluster::workloads::{Footprint, Kind, Workload};
use crate::monitor::{self, Cause, Delays, Line, MOST_FEATURED, Monitor, Plot};
use crate::services::Services;
use crate::world::World;

/// Why the pod of a job can go wrong.
pub(super) const CAUSES: &[Cause] =
    &[Cause::Crash, Cause::Reclaimed, Cause::OutOfMemory, Cause::NoRoute, Cause::Overload];

/// A plot of more workloads than this costs much and tells little.
const MOST_PLOTTED: usize = 100;

pub(in crate::cluster) fn declare(world: &mut World) {
    let World { cluster: all, monitor, services, ledger, compute, .. } = world;
    let clusters = || all.clusters.iter().flatten();
    for (position, cluster) in clusters().enumerate() {
        // A line that other pools bear too, such as that of a datacenter's hosts, is not divided any further.
        let costs = cluster.pools.iter().map(|pool| {
            let own = ledger
                .lines()
                .filter(|(_, label, pools)| *pools == [pool.vms] && !["network", "cluster"].contains(&label.kind));
            Formula::Sum(own.map(|(line, ..)| ledger.cost_of(line)).collect())
        });
        let costs: Vec<Formula> = costs.collect();
        declare_cluster(monitor, services, cluster, &costs);
        cluster.workloads.iter().for_each(|workload| declare_workload(monitor, services, workload, &costs));
        if position < MOST_FEATURED {
            let nodes = cluster
                .pools
                .iter()
                .map(|pool| (compute.pools[pool.vms].name.clone(), Line::Formula(Formula::Mean(pool.gauge))));
            plot_cluster(monitor, services, cluster, nodes.collect());
        }
    }
    let workloads = || clusters().flat_map(|cluster| cluster.workloads.iter());
    let line =
        |workload: &Workload, name: &str| (workload.name.clone(), Line::Metric(format!("{}.{name}", workload.path)));
    if (2..=MOST_PLOTTED).contains(&workloads().count()) {
        let lines = workloads().map(|workload| line(workload, "pods.ready.mean"));
        monitor.plots.push(Plot::lines(
            "pods-by-workload",
            "Ready pods, by workload",
            Section::Containers,
            "Pods",
            Unit::Count,
            lines,
        ));
    }
    let lines = workloads()
        .filter(|workload| workload.probes.throttling.is_some())
        .take(MOST_PLOTTED)
        .map(|workload| line(workload, "cpu_throttled.mean"));
    monitor.plots.push(Plot::lines(
        "throttling",
        "Periods in which the CPU limit was reached",
        Section::Containers,
        "Share of periods",
        Unit::Share,
        lines,
    ));
}

fn count(counter: CounterId) -> Formula {
    Formula::Count(vec![counter])
}

fn product(a: Formula, b: Formula) -> Formula {
    Formula::Product(Box::new([a, b]))
}

fn seconds(histogram: HistogramId, statistic: Statistic) -> Formula {
    Formula::Samples(vec![histogram], statistic).nanos_as_seconds()
}

fn cores(thousandths: Formula) -> Formula {
    thousandths.per(Formula::Constant(WHOLE as f64))
}

/// With no value where a workload states no use of CPU.
fn cores_used<'a>(workloads: impl IntoIterator<Item = &'a Workload>) -> Formula {
    let users = workloads.into_iter().filter(|workload| workload.uses_cpu());
    Formula::Sum(users.map(|workload| Formula::Mean(workload.probes.used)).collect()).per(Formula::Constant(1e9))
}

fn memory_used<'a>(services: &Services, workloads: impl IntoIterator<Item = &'a Workload>) -> Formula {
    let parts = workloads.into_iter().filter(|workload| workload.memory != Footprint::default()).flat_map(|workload| {
        let grown = workload
            .service
            .map(|id| Formula::Mean(services.probes(id).in_flight).times(workload.memory.per_request as f64));
        [Formula::Mean(workload.probes.idle_memory)].into_iter().chain(grown)
    });
    Formula::Sum(parts.collect())
}

/// What clusters and workloads both have.
fn declare_pods(monitor: &mut Monitor, path: &str, probes: &PodProbes, used: [Formula; 2]) {
    let pending =
        Delays { ended: vec![probes.pending_time], unfinished: vec![probes.still_pending], failures: Vec::new() };
    let ([cores_used, memory_used], [cpu, memory, _]) = (used, probes.requested.map(Formula::Mean));
    let startup = "From the creation of a pod until it was first ready, its image and all.";
    monitor
        .under(path)
        .measured("pods.ready.mean", Unit::Count, Formula::Mean(probes.ready), "Pods that were ready.")
        .measured("pods.ready.max", Unit::Count, Formula::Peak(probes.ready), "Pods that were ready.")
        .whole("pods.ready.final", Unit::Count, Formula::Final(probes.ready), "Pods that were ready at the end.")
        .measured("pods.pending.mean", Unit::Count, Formula::Mean(probes.pending), "Pods that had no node.")
        .measured("pods.pending.max", Unit::Count, Formula::Peak(probes.pending), "Pods that had no node.")
        .whole("pods.pending.final", Unit::Count, Formula::Final(probes.pending), "Pods that had no node at the end.")
        .delays(
            "pending_time",
            &pending,
            "From the creation of a pod until it had a node. Those there at the start are left out.",
        )
        .measured("startup_time.mean", Unit::Seconds, seconds(probes.startup_time, Statistic::Mean), startup)
        .measured("startup_time.max", Unit::Seconds, seconds(probes.startup_time, Statistic::Quantile(1.0)), startup)
        .measured("cores_requested.mean", Unit::Count, cores(cpu), "The CPU that pods on nodes requested, on average.")
        .measured("cores_used.mean", Unit::Count, cores_used, "The CPU that they used, if any use is stated.")
        .measured("memory_requested.mean", Unit::Bytes, memory, "The memory that pods on nodes requested, on average.")
        .measured("memory_used.mean", Unit::Bytes, memory_used, "The memory that they used, if any use is stated.")
        .whole("restarts", Unit::Count, count(probes.restarts), "How often a container was started again in place.")
        .whole("oom_kills", Unit::Count, count(probes.oom_kills), "How often one was killed for lack of memory.")
        .whole(
            "evictions",
            Unit::Count,
            count(probes.evictions),
            "Pods that were drained, preempted, or evicted from a failed or full node.",
        );
}

fn declare_cluster(monitor: &mut Monitor, services: &Services, cluster: &ClusterState, costs: &[Formula]) {
    let (probes, used) = (&cluster.probes, cores_used(cluster.workloads.iter()));
    declare_pods(monitor, &cluster.path, &probes.pods, [used.clone(), memory_used(services, cluster.workloads.iter())]);
    let [cpu, memory, gpus] = [0, 1, 2]
        .map(|index| Formula::Mean(probes.pods.requested[index]).per(Formula::Mean(probes.allocatable[index])));
    let idle = cluster.pools.iter().zip(costs).map(|(pool, cost)| product(cost.clone(), Formula::Latest(pool.idle)));
    let pull = "From when a node first wanted an image until it had it.";
    monitor
        .under(&cluster.path)
        .measured("nodes.mean", Unit::Count, Formula::Mean(probes.nodes), "Nodes that were up.")
        .measured("nodes.max", Unit::Count, Formula::Peak(probes.nodes), "Nodes that were up.")
        .whole("nodes.final", Unit::Count, Formula::Final(probes.nodes), "Nodes that were up at the end.")
        .whole("nodes_added", Unit::Count, count(probes.added), "Nodes that the autoscaler added.")
        .whole("nodes_removed", Unit::Count, count(probes.removed), "Nodes that the autoscaler removed.")
        .at_end(
            "nodes_needed",
            Unit::Count,
            Formula::Latest(probes.needed),
            "The fewest nodes with enough of every resource for the pods at the end.",
        )
        .measured("cpu_allocated.mean", Unit::Share, cpu, "The share of the nodes' allocatable CPU that was requested.")
        .measured("memory_allocated.mean", Unit::Share, memory, "The same of their memory.")
        .measured("gpus_allocated.mean", Unit::Share, gpus, "The same of their GPUs.")
        .measured(
            "cpu_utilization.mean",
            Unit::Share,
            used.per(cores(Formula::Mean(probes.allocatable[0]))),
            "The share of that CPU that was used.",
        )
        .whole(
            "preemptions",
            Unit::Count,
            count(probes.preemptions),
            "Pods that were evicted for one of a higher priority.",
        )
        .whole(
            "images.pulls",
            Unit::Count,
            Formula::Samples(vec![probes.pull_time], Statistic::Count),
            "How often a node pulled an image.",
        )
        .whole("images.bytes", Unit::Bytes, count(probes.pulled), "What they pulled.")
        .measured("images.pull_time.mean", Unit::Seconds, seconds(probes.pull_time, Statistic::Mean), pull)
        .measured("images.pull_time.max", Unit::Seconds, seconds(probes.pull_time, Statistic::Quantile(1.0)), pull)
        .at_end(
            "cost.idle",
            Unit::Money,
            Formula::Sum(idle.collect()),
            "The cost of the parts of nodes that no pod requested.",
        );
}

fn declare_workload(monitor: &mut Monitor, services: &Services, workload: &Workload, costs: &[Formula]) {
    let (probes, used) = (&workload.probes, cores_used([workload]));
    declare_pods(monitor, &workload.path, &probes.pods, [used.clone(), memory_used(services, [workload])]);
    let cost = |which: usize| {
        let parts = probes
            .shares
            .iter()
            .zip(costs)
            .map(|(share, cost)| product(cost.clone(), Formula::Latest(share.figures[which])));
        Formula::Sum(parts.collect())
    };
    let throttled = probes.throttling.map_or(Formula::Sum(Vec::new()), |own| count(own.stops).per(count(own.periods)));
    let stalled = probes
        .throttling
        .map_or(Formula::Sum(Vec::new()), |own| Formula::Mean(own.stopped).per(Formula::Mean(probes.pods.ready)));
    let highest = workload.revisions.iter().map(|revision| revision.limits[Resource::Cpu]).max();
    if let Some(limit) = highest.filter(|limit| *limit < Room::UNLIMITED && workload.service.is_some()) {
        let usage = used.per(cores(Formula::Mean(probes.pods.ready).times(limit as f64)));
        monitor.resources.push(monitor::Resource { name: format!("the CPU limit of {}", workload.path), usage });
    }
    let mut metrics = monitor.under(&workload.path);
    metrics
        .measured("pods.wanted.mean", Unit::Count, Formula::Mean(probes.wanted), "Pods that it was to have.")
        .whole("pods.wanted.final", Unit::Count, Formula::Final(probes.wanted), "Pods that it was to have at the end.")
        .measured(
            "cpu_throttled.mean",
            Unit::Share,
            throttled,
            "Of the periods in which a container ran, those in which it reached its CPU limit.",
        )
        .measured(
            "cpu_stalled.mean",
            Unit::Share,
            stalled,
            "The share of their time that its containers stood still for that.",
        )
        .at_end(
            "container_memory.max",
            Unit::Bytes,
            Formula::Latest(probes.peak_memory),
            "The most memory that one container used.",
        )
        .whole(
            "update_time.max",
            Unit::Seconds,
            seconds(probes.update_time, Statistic::Quantile(1.0)),
            "How long its longest rolling update took.",
        )
        .at_end(
            "recommended.cores",
            Unit::Count,
            Formula::Latest(probes.recommended[0]),
            "With `recommend`, the CPU that a pod should request.",
        )
        .at_end(
            "recommended.memory",
            Unit::Bytes,
            Formula::Latest(probes.recommended[1]),
            "With `recommend`, the memory that a pod should request.",
        )
        .at_end("cost.nodes.requested", Unit::Money, cost(0), "The cost of the parts of nodes that it requested.")
        .at_end(
            "cost.nodes.idle",
            Unit::Money,
            Formula::Sum(vec![cost(1), cost(0).times(-1.0)]),
            "Its share of the cost of what nothing requested.",
        )
        .at_end("cost.nodes.total", Unit::Money, cost(1), "The sum of those two.");
    if let Kind::Job(job) = &workload.kind {
        let meaning = "When its last pod ended, unless some had not.";
        metrics.outcomes(&[job.outcomes], CAUSES).at_end(
            "makespan",
            Unit::Seconds,
            Formula::Latest(job.makespan),
            meaning,
        );
    }
}

fn plot_cluster(monitor: &mut Monitor, services: &Services, cluster: &ClusterState, nodes: Vec<(String, Line)>) {
    let (probes, path) = (&cluster.probes, &cluster.path);
    let mut plot = |name: &str, title: &str, quantity, unit, lines: Vec<(String, Line)>, is_stacked: bool| {
        let plot = Plot::lines(
            &format!("{name}-{}", cluster.name),
            &format!("{title} of {path}"),
            Section::Containers,
            quantity,
            unit,
            lines,
        );
        monitor.plots.push(if is_stacked { plot.stacked() } else { plot });
    };
    let lines = |lines: Vec<(&str, Formula)>| {
        lines.into_iter().map(|(label, formula)| (label.to_owned(), Line::Formula(formula))).collect()
    };
    let phases =
        [("ready", probes.pods.ready), ("starting or down", probes.pods.unready), ("pending", probes.pods.pending)];
    plot(
        "pods",
        "Pods",
        "Pods",
        Unit::Count,
        lines(phases.map(|(label, gauge)| (label, Formula::Mean(gauge))).into()),
        true,
    );
    plot("nodes", "Nodes", "Nodes", Unit::Count, nodes, true);
    let ([all_cpu, all_memory, all_gpus], [cpu, memory, gpus]) =
        (probes.allocatable.map(Formula::Mean), probes.pods.requested.map(Formula::Mean));
    let used = cores_used(cluster.workloads.iter());
    plot(
        "cpu",
        "CPU",
        "Cores",
        Unit::Count,
        lines(vec![("allocatable", cores(all_cpu)), ("requested", cores(cpu)), ("used", used)]),
        false,
    );
    let used = memory_used(services, cluster.workloads.iter());
    plot(
        "memory",
        "Memory",
        "Memory",
        Unit::Bytes,
        lines(vec![("allocatable", all_memory), ("requested", memory), ("used", used)]),
        false,
    );
    plot(
        "gpus",
        "GPUs",
        "GPUs",
        Unit::Count,
        lines(vec![("allocatable", cores(all_gpus)), ("requested", cores(gpus))]),
        false,
    );
    let waits = ["mean", "max"].map(|name| (name.to_owned(), Line::Metric(format!("{path}.pending_time.{name}"))));
    plot("pending-time", "Pending time of the pods", "Time", Unit::Seconds, waits.into(), false);
}
