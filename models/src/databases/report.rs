//! The metrics of databases and APIs, and their part of the report.

use results::{Axis, Chart, Node, Section, Series, Style, Table, Tone, Unit, count_of};
use sim_core::stats::{Formula, Statistic};
use sim_core::{Duration, Time};

use super::keys::Position;
use super::{Probes, Store};
use crate::monitor::{Delays, Line, MOST_FEATURED, Plot, Report, Resource};
use crate::world::World;

const RANGES: usize = 32;
const MOST_COLUMNS: usize = 120;

/// Operations by window of time and range of keys. Windows are merged as they grow too many.
#[derive(Default)]
pub(super) struct Heat {
    /// A window lasts a second times two to the power of this.
    doublings: u32,
    columns: Vec<[u64; RANGES]>,
}

impl Heat {
    fn width(&self) -> Duration {
        Duration::SECOND * (1 << self.doublings)
    }

    pub fn add(&mut self, now: Time, position: Position) {
        while now.as_nanos() / self.width().as_nanos() >= MOST_COLUMNS as u64 {
            let merged =
                |pair: &[[u64; RANGES]]| std::array::from_fn(|range| pair.iter().map(|column| column[range]).sum());
            (self.columns, self.doublings) = (self.columns.chunks(2).map(merged).collect(), self.doublings + 1);
        }
        let column = (now.as_nanos() / self.width().as_nanos()) as usize;
        self.columns.resize(self.columns.len().max(column + 1), [0; RANGES]);
        self.columns[column][(position >> (Position::BITS - RANGES.ilog2())) as usize] += 1;
    }

    fn chart(&self, store: &Store, end: f64) -> Chart {
        let width = self.width().as_secs_f64();
        let count = self.columns.len().min((end / width).ceil() as usize);
        let edges: Vec<f64> = (0..=count).map(|edge| (edge as f64 * width).min(end)).collect();
        let row = |range: usize| Series {
            label: format!("{:.0}%", 100.0 * range as f64 / RANGES as f64),
            values: (self.columns.iter().zip(edges.windows(2)))
                .map(|(column, edges)| Some(column[range] as f64 / (edges[1] - edges[0])))
                .collect(),
        };
        Chart {
            name: format!("keys-{}", store.name),
            title: format!("Load on {}, from its first key to its last", store.path),
            section: Section::Storage,
            quantity: "Operations".into(),
            unit: Unit::PerSecond,
            style: Style::Heat,
            series: (0..RANGES).map(row).collect(),
            axis: Axis::Time(edges),
            limits: Vec::new(),
        }
    }
}

pub(super) fn declare(world: &mut World) {
    let World { databases, monitor, .. } = world;
    let databases = || databases.stores.iter().filter(|store| store.kind.is_some());
    for store in databases() {
        let Probes { work, nodes, tablets, hottest, stored, reads, stale_reads, failovers, lag, lock_wait, lost } =
            store.probes;
        let (count, delays) = (
            |counter| Formula::Count(vec![counter]),
            |ended| Delays { ended: vec![ended], unfinished: Vec::new(), failures: Vec::new() },
        );
        let usage = count(work).per_second().per(Formula::Mean(nodes).times(1e9 * f64::from(store.cores)));
        let hottest = |statistic| Formula::Samples(vec![hottest], statistic).times(1e-6);
        let hottest_node = "The use of its busiest node's CPU, minute by minute.";
        let oldest = Formula::Samples(vec![lost], Statistic::Quantile(1.0)).nanos_as_seconds();
        monitor
            .under(&store.path)
            .measured("cpu_utilization.mean", Unit::Share, usage.clone(), "The use of all its nodes' CPU.")
            .measured("hottest_node.mean", Unit::Share, hottest(Statistic::Mean), hottest_node)
            .measured("hottest_node.max", Unit::Share, hottest(Statistic::Quantile(1.0)), hottest_node)
            .measured("nodes.mean", Unit::Count, Formula::Mean(nodes), "The nodes of all its replicas.")
            .measured("nodes.max", Unit::Count, Formula::Peak(nodes), "The nodes of all its replicas.")
            .whole("nodes.final", Unit::Count, Formula::Final(nodes), "The nodes of all its replicas at the end.")
            .whole(
                "tablets",
                Unit::Count,
                Formula::Final(tablets),
                "The ranges of keys in its first replica at the end.",
            )
            .whole(
                "stored_bytes",
                Unit::Bytes,
                Formula::Final(stored),
                "What each replica held at the last whole minute.",
            )
            .whole(
                "stale_reads",
                Unit::Count,
                count(stale_reads),
                "Reads that missed a write which was answered before they began.",
            )
            .measured(
                "stale_read_rate",
                Unit::Share,
                count(stale_reads).per(count(reads)),
                "Those, as a share of reads.",
            )
            .whole("failovers", Unit::Count, count(failovers), "How often its primary was replaced.")
            .whole("data_lost", Unit::Seconds, oldest, "The age of the oldest backup that was restored.")
            .delays("replication_lag", &delays(lag), "From when one replica had a write until another had it.")
            .delays("lock_wait", &delays(lock_wait), "How long writes waited for their rows.");
        monitor.resources.push(Resource { name: format!("the CPU of {}", store.path), usage });
    }
    let line = |store: &Store, label: &str, name: &str| {
        (format!("{}{label}", store.name), Line::Metric(format!("{}.{name}", store.path)))
    };
    let usage = databases().map(|store| line(store, "", "cpu_utilization.mean"));
    let lags = databases().map(|store| line(store, "", "replication_lag.p99"));
    let nodes = databases().filter(|store| store.autoscale.is_some()).map(|store| line(store, "", "nodes.mean"));
    monitor.plots.extend([
        Plot::lines(
            "database-cpu",
            "CPU in use, by database",
            Section::Storage,
            "Share of capacity",
            Unit::Share,
            usage,
        ),
        Plot::lines("database-lag", "p99 lag of replicas", Section::Storage, "Lag", Unit::Seconds, lags),
        Plot::lines("database-nodes", "Nodes of databases", Section::Storage, "Nodes", Unit::Count, nodes),
    ]);
}

pub(super) fn report(world: &World, report: &mut Report) {
    let stores = &world.databases.stores;
    for (position, store) in stores.iter().enumerate() {
        let (path, load) = (&store.path, store.kind.and_then(|_| report.metric(&store.path, "cpu_utilization.mean")));
        let nodes =
            store.kind.map(|_| count_of(store.replicas.iter().map(|replica| replica.nodes.len() as u64).sum(), "node"));
        report.results.map.nodes.push(Node { path: path.clone(), details: nodes.into_iter().collect(), load });
        let Some(mean) = load.filter(|_| position < MOST_FEATURED) else { continue };
        if report.metric(path, "hottest_node.mean").is_some_and(|hottest| hottest > 0.7 && hottest > 2.0 * mean) {
            let [hottest, all] = ["hottest_node.mean", "cpu_utilization.mean"].map(|name| report.written(path, name));
            report.say(
                Tone::Warning,
                format!("{path} has a hot spot: its busiest node was {hottest} busy, and all together {all}."),
            );
        }
        if report.metric(path, "stale_reads") > Some(0.0) {
            let stale = report.written(path, "stale_reads");
            report.say(Tone::Neutral, format!("{stale} of the reads of {path} missed a write that had been answered."));
        }
        if store.replicas[0].nodes.len() > 1 && !store.heat.columns.is_empty() && report.results.duration > 0.0 {
            report.results.charts.push(store.heat.chart(store, report.results.duration));
        }
    }
    let rows = |is_api: bool| -> Vec<_> {
        stores
            .iter()
            .filter(|store| store.kind.is_none() == is_api)
            .map(|store| (store.name.clone(), store.path.clone()))
            .collect()
    };
    let common = [
        ("Calls", "arrived"),
        ("Errors", "error_rate"),
        ("p50", "latency.p50"),
        ("p99", "latency.p99"),
        ("Cost", "cost.total"),
    ];
    let own = [
        ("CPU used", "cpu_utilization.mean"),
        ("Hottest node", "hottest_node.mean"),
        ("p99 lag", "replication_lag.p99"),
    ];
    let has_cost = |rows: &[(String, String)], report: &Report| {
        rows.iter().all(|(_, path)| report.results.metrics.contains_key(&format!("{path}.cost.total")))
    };
    for (is_api, name, title, first, own) in
        [(false, "databases", "Databases", "Database", &own[..]), (true, "apis", "APIs", "API", &[])]
    {
        let (rows, table) =
            (rows(is_api), Table { brief: true, ..Table::new(name, title, Section::Storage, &[(first, None)]) });
        let common = &common[..if has_cost(&rows, report) { 5 } else { 4 }];
        report.tabulate(table, &rows, &[common, own].concat());
    }
}
