//! The metrics of warehouses, and their part of the report.

use results::{Node, Notation, Section, Table, Tone, Unit, count_of};
use sim_core::stats::{CounterId, FigureId, Formula, Stats};

use super::history::{self, Run};
use super::{QueryState, WarehouseState};
use crate::monitor::{Declarations, Line, MOST_FEATURED, Outcomes, Plot, Report, Resource};
use crate::world::World;

/// The label, metric and meaning of each part of a query's time.
pub(super) const TIMES: [(&str, &str, &str); 4] = [
    ("wait", "time.wait", "The mean time that it waited to be accepted, for its turn and for slots."),
    ("read", "time.read", "The mean time that it read, had it had all the slots that it could use."),
    ("compute", "time.compute", "The mean time that it computed, likewise."),
    ("shuffle", "time.shuffle", "The mean time that it shuffled, likewise."),
];

/// A sum that could outgrow a counter.
pub(super) struct Total {
    pub sum: f64,
    figure: FigureId,
}

impl Total {
    pub fn new(stats: &mut Stats) -> Total {
        let mut total = Total { sum: 0.0, figure: stats.figure() };
        total.add(stats, 0.0);
        total
    }

    pub fn add(&mut self, stats: &mut Stats, more: f64) {
        self.sum += more;
        stats.publish(self.figure, Some(self.sum));
    }

    fn formula(&self) -> Formula {
        Formula::Increase(self.figure)
    }
}

pub(super) struct Probes {
    runs: CounterId,
    cached: CounterId,
    unpruned: Total,
    scanned: Total,
    from_memory: Total,
    pub billed: Total,
    pub work: Total,
    times: [Total; 4],
}

impl Probes {
    pub fn new(stats: &mut Stats) -> Probes {
        let [unpruned, scanned, from_memory, billed, work] = [(); 5].map(|()| Total::new(stats));
        let times = [(); 4].map(|()| Total::new(stats));
        Probes { runs: stats.counter(), cached: stats.counter(), unpruned, scanned, from_memory, billed, work, times }
    }

    pub fn record(&mut self, stats: &mut Stats, run: &Run) {
        stats.count(self.runs, 1);
        stats.count(self.cached, run.is_cached.into());
        self.unpruned.add(stats, run.unpruned);
        self.scanned.add(stats, run.scanned);
        self.from_memory.add(stats, run.from_memory);
        self.billed.add(stats, run.billed as f64);
        self.work.add(stats, run.work);
        self.times.iter_mut().zip(run.times).for_each(|(total, time)| total.add(stats, time.as_secs_f64()));
    }
}

fn sum_of(queries: &[QueryState], total: impl Fn(&Probes) -> &Total) -> Formula {
    Formula::Sum(queries.iter().map(|query| total(&query.probes).formula()).chain([Formula::Constant(0.0)]).collect())
}

fn runs_of(queries: &[QueryState]) -> Formula {
    Formula::Count(queries.iter().map(|query| query.probes.runs).collect())
}

fn declare_queries(metrics: &mut Declarations, queries: &[QueryState]) {
    let (runs, scanned) = (runs_of(queries), sum_of(queries, |own| &own.scanned));
    let cached = Formula::Count(queries.iter().map(|query| query.probes.cached).collect()).per(runs.clone());
    let pruned = Formula::Sum(vec![sum_of(queries, |own| &own.unpruned), scanned.clone().times(-1.0)]);
    let (pruned, in_memory) =
        (pruned.per(sum_of(queries, |own| &own.unpruned)), sum_of(queries, |own| &own.from_memory));
    let billed = sum_of(queries, |own| &own.billed);
    metrics
        .whole("runs", Unit::Count, runs.clone(), "How many times a query gave a result.")
        .measured("cache_hit_rate", Unit::Share, cached, "The share of those that came from the cache.")
        .whole("scanned_bytes", Unit::Bytes, scanned.clone(), "What the rest read.")
        .measured("pruned_share", Unit::Share, pruned, "The share of their tables that they did not have to read.")
        .measured("memory_hit_rate", Unit::Share, in_memory.per(scanned), "The share of what they read from memory.")
        .whole("billed_bytes", Unit::Bytes, billed, "What they were billed for, or would have been on demand.")
        .whole("slot_time", Unit::Seconds, sum_of(queries, |own| &own.work), "The time that slots spent on them.");
    for (part, (_, name, meaning)) in TIMES.into_iter().enumerate() {
        metrics.measured(name, Unit::Seconds, sum_of(queries, |own| &own.times[part]).per(runs.clone()), meaning);
    }
}

pub(super) fn declare(world: &mut World) {
    let World { warehouse, monitor, ledger, services, .. } = world;
    let (mut slots, mut stored, mut scans) = (Vec::new(), Vec::new(), Vec::new());
    for own in warehouse.all.iter() {
        let (path, reservation) = (&own.path, own.slots.reservation.as_ref());
        let (used, most) = (Formula::Mean(own.slots.used).times(1e-9), Formula::Peak(own.slots.used).times(1e-9));
        let held = |level: fn(_) -> Formula| reservation.map_or(Formula::Sum(Vec::new()), |own| level(own.held));
        let paid_for = "The slots that were paid for, with a reservation.";
        let mut metrics = monitor.under(path);
        declare_queries(&mut metrics, &own.queries);
        metrics
            .measured("slots_used.mean", Unit::Count, used.clone(), "The slots that queries used.")
            .measured("slots_used.max", Unit::Count, most, "The slots that queries used.")
            .measured("slots_reserved.mean", Unit::Count, held(Formula::Mean), paid_for)
            .measured("slots_reserved.max", Unit::Count, held(Formula::Peak), paid_for)
            // The ledger replaces this, unless the warehouse is in a datacenter.
            .whole("cost.total", Unit::Money, Formula::Sum(Vec::new()), "What it cost.");
        for (query, outcomes) in own.queries.iter().zip(services.probes(own.service).outcomes) {
            let one = std::slice::from_ref(query);
            let share = || query.probes.work.formula().per(sum_of(&own.queries, |own| &own.work));
            let of_slots = reservation.and_then(|own| own.line).map(|line| Box::new([ledger.cost_of(line), share()]));
            let costs = query.line.map(|line| ledger.cost_of(line)).into_iter().chain(of_slots.map(Formula::Product));
            let cost = Formula::Sum(costs.collect());
            let mut metrics = monitor.under(&query.path);
            declare_queries(&mut metrics, one);
            metrics
                .delays("latency", &Outcomes::latencies(&[outcomes]), "From a call until its answer.")
                .measured("error_rate", Unit::Share, Outcomes::error_rate(&[outcomes]), "The share that failed.")
                .whole("cost.total", Unit::Money, cost.clone(), "Its bytes, or its share of the slots, idle ones too.")
                .whole("cost.per_run", Unit::Money, cost.per(runs_of(one)), "That cost, for each run.");
            scans.push((own.label(&query.name), Line::Formula(query.probes.scanned.formula().per_second())));
        }
        for table in &own.tables {
            let [all, long_term] = table.stored.map(Formula::Latest);
            stored.push((own.label(&table.name), Line::Formula(all.clone())));
            (monitor.under(format!("{path}.tables.{}", table.name)))
                .whole("stored_bytes", Unit::Bytes, all, "What it held at the end.")
                .whole("long_term_bytes", Unit::Bytes, long_term, "The part of that in long-term storage.")
                .whole("inserted_bytes", Unit::Bytes, table.inserted.formula(), "What was streamed into it.");
        }
        let line = |label: &str, name: &str| (format!("{}, {label}", own.name), Line::Metric(format!("{path}.{name}")));
        slots.extend([line("in use", "slots_used.mean"), line("paid for", "slots_reserved.mean")]);
        if reservation.is_some() {
            let usage = used.per(Formula::Constant(own.slots.most.into()));
            monitor.resources.push(Resource { name: format!("the reservation of {path}"), usage });
        }
    }
    monitor.plots.extend([
        Plot::lines("slots", "Slots of warehouses", Section::Load, "Slots", Unit::Count, slots),
        Plot::lines("scans", "Bytes read, by query", Section::Storage, "Read", Unit::BytesPerSecond, scans).stacked(),
        Plot::lines("table-sizes", "Size of tables", Section::Storage, "Size", Unit::Bytes, stored).stacked(),
    ]);
}

impl WarehouseState {
    /// A query or a table, as a call names it.
    fn label(&self, name: &str) -> String {
        format!("{}.{name}", self.name)
    }
}

pub(super) fn report(world: &World, report: &mut Report) {
    let all = &world.warehouse.all;
    for (position, own) in all.iter().enumerate() {
        let slots = own.slots.reservation.as_ref().map(|_| count_of(own.slots.most.into(), "slot"));
        let details = vec![count_of(own.tables.len() as u64, "table"), slots.unwrap_or("on demand".into())];
        report.results.map.nodes.push(Node { path: own.path.clone(), details, load: None });
        if position < MOST_FEATURED {
            tell_of(own, report);
            history::report(own, report);
        }
    }
    let queries =
        all.iter().flat_map(|own| own.queries.iter().map(|query| (own.label(&query.name), query.path.clone())));
    let rows: Vec<_> = queries.collect();
    let columns = [
        ("Runs", "runs"),
        ("Cached", "cache_hit_rate"),
        ("Pruned", "pruned_share"),
        ("Read", "scanned_bytes"),
        ("p50", "latency.p50"),
        ("p99", "latency.p99"),
        ("Cost of a run", "cost.per_run"),
        ("Cost", "cost.total"),
    ];
    let table = Table::new("queries", "Queries", Section::Latency, &[("Query", None)]);
    report.tabulate(Table { brief: true, ..table }, &rows, &columns);
    let times = TIMES.map(|(label, name, _)| (label, name));
    report.chart_bars(("query-time", "Where the time of a query went"), Section::Latency, "Mean time", &rows, &times);
    report.chart_bars(("query-cost", "Cost, by query"), Section::Cost, "Cost", &rows, &[("cost", "cost.total")]);
    let tables = all.iter().flat_map(|own| {
        own.tables.iter().map(|table| (own.label(&table.name), format!("{}.tables.{}", own.path, table.name)))
    });
    let columns = [("Stored", "stored_bytes"), ("Long-term", "long_term_bytes"), ("Streamed in", "inserted_bytes")];
    let table = Table::new("warehouse-tables", "Tables of warehouses", Section::Storage, &[("Table", None)]);
    report.tabulate(table, &tables.collect::<Vec<_>>(), &columns);
}

fn tell_of(own: &WarehouseState, report: &mut Report) {
    let path = &own.path;
    let Some(runs) = report.metric(path, "runs").filter(|runs| *runs > 0.0) else { return };
    let queries = format!("{} {}", Notation::number(runs, 1), if runs == 1.0 { "query" } else { "queries" });
    let mut text = format!("{path} answered {queries}");
    if report.metric(path, "cache_hit_rate") > Some(0.0) {
        text += &format!(", {} of them from its cache,", report.written(path, "cache_hit_rate"));
    }
    text += &format!(" and read {}.", report.written(path, "scanned_bytes"));
    let costs = own.queries.iter().filter_map(|query| Some((query, report.metric(&query.path, "cost.total")?)));
    if let Some((query, _)) = costs.max_by(|a, b| a.1.total_cmp(&b.1)).filter(|_| own.queries.len() > 1) {
        text += &format!(" `{}` cost the most: {}.", query.name, report.written(&query.path, "cost.total"));
    }
    report.say(Tone::Neutral, text);
    let [wait, read, compute, shuffle] = TIMES.map(|(_, name, _)| report.metric(path, name).unwrap_or(0.0));
    let accepting = own.latency.as_ref().map_or(0.0, |latency| latency.mean() / 1e9);
    if wait > 2.0 * accepting + read + compute + shuffle {
        let wait = report.written(path, "time.wait");
        report.say(Tone::Warning, format!("Queries at {path} waited longer than they ran: {wait} on average."));
    }
}
