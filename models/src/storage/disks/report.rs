//! The metrics of disks and file shares, and their part of the report.

use results::{Section, Table, Unit};
use sim_core::gauge_level;
use sim_core::stats::{Formula, GaugeId, Stats};

use super::channel::Gauges;
use super::{DiskId, LIMITED};
use crate::monitor::{Line, Report, Resource};
use crate::storage::Storage;
use crate::storage::report::plot;
use crate::world::World;

/// What sentences call each limit.
pub(super) const LIMIT_NAMES: [&str; 2] = ["IOPS", "throughput"];
const LIMIT_METRICS: [[&str; 2]; 2] = [
    ["iops_utilization.mean", "The share of its operations in use, bursts included. A hard disk's is all its time."],
    ["throughput_utilization.mean", "The share of its throughput in use, bursts included."],
];

pub(super) struct Probes {
    pub limits: [Gauges; 2],
    pub volumes: GaugeId,
    /// The sum of the shares of them that are taken, in the units of [`gauge_level`].
    pub filled: GaugeId,
}

impl Probes {
    pub fn new(stats: &mut Stats) -> Probes {
        let limits = LIMITED.map(|_| Gauges { used: stats.gauge(), capacity: stats.gauge() });
        Probes { limits, volumes: stats.gauge(), filled: stats.gauge() }
    }
}

pub(super) fn declare(world: &mut World, id: DiskId) {
    let (disk, monitor) = (&world.storage.disks[id], &mut world.monitor);
    let (Probes { limits, volumes, filled }, name, path) = (&disk.probes, &disk.store.name, &disk.store.path);
    let filled = |of: fn(GaugeId) -> Formula| of(*filled).per(of(*volumes).times(gauge_level(1.0) as f64));
    (monitor.under(path))
        .whole("volumes.mean", Unit::Count, Formula::Mean(*volumes), "How many of it there were, on average.")
        .whole("volumes.max", Unit::Count, Formula::Peak(*volumes), "The most that there were.")
        .whole("filled", Unit::Share, filled(Formula::Final), "The share of their room that is taken at the end.");
    let line = (name.clone(), Line::Formula(filled(Formula::Mean)));
    plot(monitor, ["disks-filled", "How full disks are", "Room taken"], Unit::Share, line);
    for ((gauges, [metric, meaning]), limit) in limits.iter().zip(LIMIT_METRICS).zip(LIMIT_NAMES) {
        let usage = Formula::Mean(gauges.used).per(Formula::Mean(gauges.capacity));
        monitor.under(path).measured(metric, Unit::Share, usage.clone(), meaning);
        monitor.resources.push(Resource { name: format!("the {limit} of {path}"), usage });
        let line = (format!("{name} {limit}"), Line::Metric(format!("{path}.{metric}")));
        plot(monitor, ["disks", "Use of disks' limits", "In use"], Unit::Share, line);
    }
}

pub fn report(storage: &Storage, report: &mut Report) {
    let rows: Vec<_> = storage.disks.iter().map(|disk| (disk.store.name.clone(), disk.store.path.clone())).collect();
    let columns = [
        ("Volumes", "volumes.max"),
        ("IOPS in use", LIMIT_METRICS[0][0]),
        ("Throughput in use", LIMIT_METRICS[1][0]),
        ("Filled", "filled"),
    ];
    report.tabulate(Table::new("disks", "Disks and file shares", Section::Storage, &[("Disk", None)]), &rows, &columns);
}
