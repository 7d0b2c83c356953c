//! The metrics of the reads and writes that services and jobs make, and their part of the report.

use results::{Section, Table, Unit};
use sim_core::Duration;
use sim_core::stats::{CounterId, Formula, HistogramId, Statistic, Stats};

use super::{AccessId, Direction, Storage, StoreId};
use crate::monitor::{Cause, Delays, Line, Monitor, Plot, Report};
use crate::world::World;

const DIRECTIONS: [&str; 2] = ["read", "write"];

/// The probes of one store's reads, or of its writes.
#[derive(Clone, Copy)]
pub(super) struct Tally {
    pub latency: HistogramId,
    pub unfinished: HistogramId,
    failed: CounterId,
    throttled: CounterId,
    pub bytes: CounterId,
}

impl Tally {
    /// `outcome` has the bytes that were moved.
    pub fn end(self, stats: &mut Stats, latency: Duration, outcome: Result<u64, Cause>) {
        match outcome {
            Ok(bytes) => {
                stats.record(self.latency, latency);
                stats.count(self.bytes, bytes);
            }
            Err(cause) => {
                stats.count(self.failed, 1);
                stats.count(self.throttled, (cause == Cause::Throttled).into());
            }
        }
    }

    pub fn abandon(self, stats: &mut Stats) {
        stats.count(self.failed, 1);
    }
}

impl Storage {
    pub(super) fn tally(&self, access: AccessId) -> Tally {
        let access = &self.accesses[access];
        self.store(access.store).tallies[access.direction as usize].expect("compiling an access makes its tally")
    }
}

/// Adds a line to a plot of storage, which is made if this is its first.
pub(super) fn plot(
    monitor: &mut Monitor,
    [name, title, quantity]: [&'static str; 3],
    unit: Unit,
    line: (String, Line),
) {
    match monitor.plots.iter_mut().find(|plot| plot.name == name) {
        Some(plot) => plot.lines.push(line),
        None => monitor.plots.push(Plot::lines(name, title, Section::Storage, quantity, unit, [line])),
    }
}

/// Declares the metrics of a store's reads or writes, unless that is done.
pub(super) fn declare(world: &mut World, store: StoreId, direction: Direction) {
    let (World { storage, monitor, kernel, .. }, verb) = (world, DIRECTIONS[direction as usize]);
    let (store, stats) = (storage.store_mut(store), &mut kernel.stats);
    let slot @ None = &mut store.tallies[direction as usize] else { return };
    let tally = *slot.insert(Tally {
        latency: stats.histogram(),
        unfinished: stats.histogram(),
        failed: stats.counter(),
        throttled: stats.counter(),
        bytes: stats.counter(),
    });
    let path = format!("{}.{verb}", store.path);
    let (count, completed) = (|id| Formula::Count(vec![id]), Formula::Samples(vec![tally.latency], Statistic::Count));
    let delays =
        Delays { ended: vec![tally.latency], unfinished: vec![tally.unfinished], failures: vec![tally.failed] };
    (monitor.under(&path))
        .whole("completed", Unit::Count, completed.clone(), "How many of those by services and jobs ended well.")
        .whole("failed", Unit::Count, count(tally.failed), "How many went wrong, or were given up.")
        .whole("throttled", Unit::Count, count(tally.throttled), "How many of those met a bucket's limit on requests.")
        .whole("bytes", Unit::Bytes, count(tally.bytes), "The size of those that completed.")
        .measured("throughput", Unit::PerSecond, completed.per_second(), "Completions a second.")
        .delays("latency", &delays, "From start to end, of those that completed.");
    let line = |name: &str| (format!("{} {verb}s", store.name), Line::Metric(format!("{path}.{name}")));
    plot(monitor, ["storage-latency", "Latency of storage (p99)", "Latency"], Unit::Seconds, line("latency.p99"));
    plot(monitor, ["storage-requests", "Reads and writes", "Completions"], Unit::PerSecond, line("throughput"));
}

pub(super) fn report(storage: &Storage, report: &mut Report) {
    let rows = storage.stores().flat_map(|(id, path)| {
        let used = DIRECTIONS.into_iter().zip(storage.store(id).tallies).filter(|(_, tally)| tally.is_some());
        used.map(move |(verb, _)| (format!("{path}, {verb}s"), format!("{path}.{verb}")))
    });
    let columns = [
        ("Completed", "completed"),
        ("Failed", "failed"),
        ("Moved", "bytes"),
        ("Mean", "latency.mean"),
        ("p50", "latency.p50"),
        ("p99", "latency.p99"),
    ];
    let table =
        Table::new("reads-and-writes", "Reads and writes by services and jobs", Section::Storage, &[("Store", None)]);
    report.tabulate(table, &rows.collect::<Vec<_>>(), &columns);
}
