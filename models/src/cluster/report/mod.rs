//! The clusters' part of the report.

mod closing;
mod metrics;

use std::collections::BTreeMap;

pub(super) use metrics::declare;
use results::{Cell, Section, Table, Tone, Unit, count_of, list_of};

use super::nodes::Health;
use super::pods::Phase;
use super::room::{Resource, WHOLE};
use super::workloads::{Kind, Workload};
use super::{ClusterState, NodeId, WorkloadId};
use crate::monitor::{MOST_FEATURED, Report};
use crate::world::World;

/// The most nodes that are listed.
const MOST_ROWS: usize = 200;
/// A smaller share of periods throttled is not worth a sentence.
const NOTABLE_THROTTLING: f64 = 0.005;

fn clusters(world: &World) -> impl Iterator<Item = &ClusterState> + Clone {
    world.cluster.clusters.iter().flatten().map(AsRef::as_ref)
}

pub(super) fn report(world: &World, report: &mut Report) {
    let workloads = || clusters(world).flat_map(|cluster| cluster.workloads.iter());
    let rows = |wanted: &dyn Fn(&Workload) -> bool| -> Vec<_> {
        workloads()
            .filter(|workload| wanted(workload))
            .map(|workload| (workload.name.clone(), workload.path.clone()))
            .collect()
    };
    let table = |name, title, section, first| Table::new(name, title, section, &[(first, None)]);
    clusters(world).for_each(|cluster| cluster.say_how_it_went(world, report));
    say_troubles(workloads(), report);
    clusters(world).for_each(|cluster| cluster.label_map(report));

    let all: Vec<_> = clusters(world).map(|cluster| (cluster.name.clone(), cluster.path.clone())).collect();
    let columns = [
        ("Nodes", "nodes.mean"),
        ("Most nodes", "nodes.max"),
        ("Ready pods", "pods.ready.mean"),
        ("Most pending", "pods.pending.max"),
        ("CPU requested", "cpu_allocated.mean"),
        ("CPU used", "cpu_utilization.mean"),
        ("Memory requested", "memory_allocated.mean"),
        ("GPUs requested", "gpus_allocated.mean"),
        ("Idle cost", "cost.idle"),
    ];
    report.tabulate(
        Table { brief: true, ..table("clusters", "Clusters", Section::Containers, "Cluster") },
        &all,
        &columns,
    );
    let all = rows(&|_| true);
    let columns = [
        ("Ready pods", "pods.ready.mean"),
        ("Most pending", "pods.pending.max"),
        ("p99 pending time", "pending_time.p99"),
        ("Cores requested", "cores_requested.mean"),
        ("Cores used", "cores_used.mean"),
        ("Throttled", "cpu_throttled.mean"),
        ("Restarts", "restarts"),
        ("Evictions", "evictions"),
    ];
    report.tabulate(table("workloads", "Pods by workload", Section::Containers, "Workload"), &all, &columns);

    let jobs = rows(&|workload| matches!(workload.kind, Kind::Job(_)));
    let columns = [
        ("Pods", "arrived"),
        ("Completed", "completed"),
        ("Failed", "failed"),
        ("Mean time", "latency.mean"),
        ("Makespan", "makespan"),
    ];
    report.tabulate(
        Table { brief: true, ..table("pod-jobs", "Jobs on clusters", Section::Containers, "Job") },
        &jobs,
        &columns,
    );
    let priced = rows(&|workload| report.metric(&workload.path, "cost.nodes.total").is_some());
    let parts =
        [("Requested", "cost.nodes.requested"), ("Share of idle", "cost.nodes.idle"), ("Total", "cost.nodes.total")];
    report.tabulate(table("node-cost", "Cost of nodes by workload", Section::Cost, "Workload"), &priced, &parts);
    report.chart_bars(("node-cost", "Cost of nodes by workload"), Section::Cost, "Cost", &priced, &parts[..2]);
    let tables = [recommendations_table(world, report), pending_table(world), nodes_table(world)];
    report.results.tables.extend(tables.into_iter().filter(|table| !table.rows.is_empty()));
}

fn recommendations_table(world: &World, report: &Report) -> Table {
    let (cores, bytes) = (Some(Unit::Count), Some(Unit::Bytes));
    let columns = [
        ("Workload", None),
        ("Cores requested", cores),
        ("Cores recommended", cores),
        ("Memory requested", bytes),
        ("Memory recommended", bytes),
    ];
    let mut table = Table::new("recommendations", "Recommended requests for each pod", Section::Containers, &columns);
    for workload in clusters(world).flat_map(|cluster| cluster.workloads.iter()) {
        let [cores, memory] =
            ["recommended.cores", "recommended.memory"].map(|name| report.metric(&workload.path, name));
        let [cpu, bytes] =
            [Resource::Cpu, Resource::Memory].map(|resource| workload.latest().requests[resource] as f64);
        let row =
            vec![workload.name.as_str().into(), (cpu / WHOLE as f64).into(), cores.into(), bytes.into(), memory.into()];
        table.rows.extend(cores.or(memory).map(|_| row));
    }
    table
}

/// A metric that counts things, with their noun: "2.5 nodes".
fn written_count(report: &Report, subject: &str, name: &str, noun: &str) -> String {
    let count = report.written(subject, name);
    format!("{count} {noun}{}", if count == "1" { "" } else { "s" })
}

fn say_troubles<'a>(workloads: impl Iterator<Item = &'a Workload>, report: &mut Report) {
    let mut sentences = Vec::new();
    for workload @ Workload { path, .. } in workloads {
        let figure = |name: &str| report.metric(path, name).unwrap_or(0.0);
        if figure("cpu_throttled.mean") >= NOTABLE_THROTTLING {
            let share = report.written(path, "cpu_throttled.mean");
            sentences.push(format!("The CPU limit of {path} stalled it in {share} of the periods in which it ran."));
        }
        if let kills @ 1.. = figure("oom_kills") as u64 {
            sentences.push(format!("Containers of {path} were killed {} for lack of memory.", count_of(kills, "time")));
        }
        if workload.updating.is_some() {
            sentences.push(format!("The update of {path} was not done by the end."));
        }
    }
    sentences.into_iter().take(MOST_FEATURED).for_each(|text| report.say(Tone::Warning, text));
}

impl ClusterState {
    /// A service is shown with its pods, and not with the pools under them.
    fn label_map(&self, report: &mut Report) {
        let services = self.workloads.iter().filter(|workload| workload.service.is_some());
        let label = |workload: &Workload| {
            format!("{} on {}", written_count(report, &workload.path, "pods.ready.mean", "pod"), self.name)
        };
        let labels: BTreeMap<&String, String> = services.map(|workload| (&workload.path, label(workload))).collect();
        for node in &mut report.results.map.nodes {
            labels.get(&node.path).inspect(|label| node.details = vec![(*label).clone()]);
        }
    }

    fn say_how_it_went(&self, world: &World, report: &mut Report) {
        let path = &self.path;
        if report.metric(path, "cpu_allocated.mean").is_some() {
            let [pods, nodes] = [("pods.ready.mean", "ready pod"), ("nodes.mean", "node")]
                .map(|(name, noun)| written_count(report, path, name, noun));
            let used = report
                .metric(path, "cpu_utilization.mean")
                .map(|_| format!(" and used {}", report.written(path, "cpu_utilization.mean")));
            let (requested, used) = (report.written(path, "cpu_allocated.mean"), used.unwrap_or_default());
            report.say(
                Tone::Neutral,
                format!("On average {path} had {nodes} and {pods}, which requested {requested} of its CPU{used}."),
            );
        }
        for (workload, count, why) in self.unplaced().into_iter().take(MOST_FEATURED) {
            let were = if count == 1 { "was" } else { "were" };
            let text = format!(
                "At the end, {} of {} {were} waiting: {why}.",
                count_of(count, "pod"),
                self.workloads[workload].path
            );
            report.say(Tone::Warning, text);
        }
        if let [(most, resource), ref others @ ..] = self.nodes_needed()[..]
            && (!self.pending.is_empty() || (self.scaler.is_none() && most > 1))
        {
            let next = others
                .first()
                .filter(|(count, _)| *count < most)
                .map(|(count, other)| format!("; {} would need {count}", other.name()));
            let text = format!(
                "At the end, the pods of {path} needed at least {}, for their {}",
                count_of(most, "node"),
                resource.name()
            );
            report.say(Tone::Neutral, format!("{text}{}.", next.unwrap_or_default()));
        }
        let stuck: Vec<_> = self
            .layout
            .node_ids()
            .filter_map(|id| Some((id, self.remark(id).filter(|(_, is_stuck)| *is_stuck)?.0)))
            .collect();
        if let Some((id, why)) = stuck.first() {
            let others =
                (stuck.len() > 1).then(|| format!(" Nor could {}.", count_of(stuck.len() as u64 - 1, "other node")));
            let text = format!(
                "The node {} could not be removed: {why}.{}",
                self.node_name(world, *id),
                others.unwrap_or_default()
            );
            report.say(Tone::Warning, text);
        }
        for workload in
            self.workloads.iter().filter(|workload| matches!(workload.kind, Kind::Job(_))).take(MOST_FEATURED)
        {
            report.say_errors(&workload.path, "pod", metrics::CAUSES);
        }
    }

    /// The workloads whose pods have no node, or were not created, with how many and why.
    fn unplaced(&self) -> Vec<(WorkloadId, u64, String)> {
        let mut pending = BTreeMap::new();
        self.pending.asks().for_each(|(ask, count)| pending.entry(ask.workload).or_insert((ask, 0)).1 += count as u64);
        let pending = pending.into_iter().map(|(id, (ask, count))| (id, count, self.layout.explain(&ask, None)));
        let refused = self.workloads.entries().filter_map(|(id, workload)| {
            let missing = workload.desired.saturating_sub(workload.roll.size()).max(1);
            Some((id, missing.into(), format!("{} is used up", self.quota_in_the_way(id)?)))
        });
        pending.chain(refused).collect()
    }

    /// What there is to say of a node, and whether something keeps it from going.
    fn remark(&self, id: NodeId) -> Option<(String, bool)> {
        match self.nodes[id].health {
            Health::Serving => self.why_it_stays(id),
            Health::Draining => {
                let held = self.nodes[id]
                    .pods
                    .iter()
                    .map(|pod| &self.pods[*pod])
                    .filter(|pod| pod.phase == Phase::Ready && pod.ask.node.is_none());
                let held: indexmap::IndexSet<_> = held.map(|pod| &self.workloads[pod.ask.workload].path).collect();
                let text = format!("its drain waits for the disruption budget of {}", list_of(&held, "and"));
                Some(if held.is_empty() { ("it is being drained".to_owned(), false) } else { (text, true) })
            }
            _ => Some(("it has failed".to_owned(), false)),
        }
    }
}

fn pending_table(world: &World) -> Table {
    let columns = [("Workload", None), ("Pods", Some(Unit::Count)), ("Why", None)];
    let mut table = Table::new("pending", "Pods that were waiting at the end", Section::Containers, &columns);
    for cluster in clusters(world) {
        let row = |(id, count, why): (WorkloadId, u64, String)| {
            vec![cluster.workloads[id].name.as_str().into(), (count as f64).into(), why.into()]
        };
        table.rows.extend(cluster.unplaced().into_iter().map(row));
    }
    table
}

fn nodes_table(world: &World) -> Table {
    let share = Some(Unit::Share);
    let columns = [
        ("Node", None),
        ("Zone", None),
        ("Pods", Some(Unit::Count)),
        ("CPU requested", share),
        ("Memory requested", share),
        ("Why it is there", None),
    ];
    let mut table = Table::new("nodes", "Nodes at the end", Section::Containers, &columns);
    let mut nodes = clusters(world).flat_map(|cluster| cluster.layout.node_ids().map(move |id| (cluster, id)));
    for (cluster, id) in nodes.by_ref().take(MOST_ROWS) {
        let (class, requested) = (cluster.layout.class_of(id), cluster.layout.requested(id));
        let mut row: Vec<Cell> =
            vec![cluster.node_name(world, id).into(), cluster.zone_names[class.zone].as_str().into()];
        row.push((requested[Resource::Pods] as f64).into());
        row.extend(
            [Resource::Cpu, Resource::Memory]
                .map(|own| Cell::from(requested[own] as f64 / class.allocatable[own].max(1) as f64)),
        );
        row.push(cluster.remark(id).map_or(String::new(), |(text, _)| text).into());
        table.rows.push(row);
    }
    table.omitted = nodes.count() as u64;
    if table.rows.iter().all(|row| row.last() == Some(&Cell::from(""))) {
        table.columns.pop();
        table.rows.iter_mut().for_each(|row| _ = row.pop());
    }
    table
}
