//! The metrics of buckets, and their part of the report.

use indexmap::{IndexMap, IndexSet};
use results::{Section, Table, Tone, Unit, count_of};
use sim_core::Time;
use sim_core::stats::{FigureId, Formula, GaugeId, Stats};

use super::bill::Usage;
use super::inventory::{Inventory, Nanos, Shelf, State, nanos};
use super::{BucketId, BucketState};
use crate::Key;
use crate::monitor::{Line, MOST_FEATURED, Plot, Report};
use crate::storage::{Storage, Store, YEAR};
use crate::world::World;

/// The label, the metric and its meaning.
const STATES: [[&str; 3]; 3] = [
    ["Live", "live_bytes", "The part that is live objects."],
    ["Old versions", "noncurrent_bytes", "The part that is noncurrent versions."],
    ["Soft-deleted", "soft_deleted_bytes", "The part that is deleted and still kept."],
];

/// The label, the metric and its meaning.
const FEES: [[&str; 3]; 5] = [
    ["Storage", "cost.storage", "The cost of what it held, minimum sizes and restored copies included."],
    ["Early deletion", "cost.early_deletion", "The cost of leaving a class before its minimum duration."],
    ["Requests", "cost.requests", "The cost of reads, writes, moves and restores."],
    ["Retrieval", "cost.retrieval", "The cost of the bytes that were read from colder classes."],
    ["Replication", "cost.replication", "The cost of copying what was written to other regions."],
];

/// The metric, its unit and its meaning.
const TOTALS: [(&str, Unit, &str); 9] = [
    ("written_objects", Unit::Count, "How many objects were written, in bulk or by services and jobs."),
    ("written_bytes", Unit::Bytes, "Their size."),
    ("retrieved_objects", Unit::Count, "How many objects were read, likewise."),
    ("retrieved_bytes", Unit::Bytes, "Their size."),
    ("moved", Unit::Count, "How many times a lifecycle rule moved an object."),
    ("removed", Unit::Count, "How many objects and versions are gone for good."),
    ("refused.protected", Unit::Count, "How many replacements and deletions of `churn` retention or a hold refused."),
    ("refused.quota", Unit::Count, "How many objects a quota left no room for."),
    ("expected_loss", Unit::Count, "How many objects are lost on average, at the durability of their classes."),
];

/// A fee that is more than this share of a bucket's cost is worth a sentence.
const NOTABLE: f64 = 0.1;

pub(super) struct Probes {
    total: GaugeId,
    objects: GaugeId,
    by_state: [GaugeId; 3],
    by_class: Vec<GaugeId>,
    totals: [FigureId; TOTALS.len()],
}

impl Probes {
    pub fn declare(world: &mut World, key: &Key, classes: &IndexSet<String>) -> Probes {
        let stats = &mut world.kernel.stats;
        let probes = Probes {
            total: stats.gauge(),
            objects: stats.gauge(),
            by_state: STATES.map(|_| stats.gauge()),
            by_class: classes.iter().map(|_| stats.gauge()).collect(),
            totals: TOTALS.map(|_| stats.figure()),
        };
        let mut metrics = world.monitor.under(key);
        metrics
            .whole(
                "stored_bytes.final",
                Unit::Bytes,
                Formula::Final(probes.total),
                "What it holds at the end, in one copy.",
            )
            .whole("stored_bytes.mean", Unit::Bytes, Formula::Mean(probes.total), "What it held on average.")
            .whole("stored_bytes.max", Unit::Bytes, Formula::Peak(probes.total), "The most that it held.")
            .whole(
                "stored_objects",
                Unit::Count,
                Formula::Final(probes.objects),
                "Its objects and versions at the end.",
            );
        for ([_, name, meaning], gauge) in STATES.into_iter().zip(probes.by_state) {
            metrics.whole(name, Unit::Bytes, Formula::Final(gauge), meaning);
        }
        for (class, gauge) in classes.iter().zip(&probes.by_class) {
            metrics.whole(
                &format!("classes.{class}.stored_bytes"),
                Unit::Bytes,
                Formula::Final(*gauge),
                "What a class holds at the end.",
            );
        }
        for ((name, unit, meaning), figure) in TOTALS.into_iter().zip(probes.totals) {
            metrics.whole(name, unit, Formula::Increase(figure), meaning);
        }
        probes
    }

    /// Sets the gauges to what is held now.
    pub fn follow(&self, inventory: &Inventory, now: Time, stats: &mut Stats) {
        let mut set = |gauge: GaugeId, level: u64| match level as i64 - stats.level(gauge) {
            0 => {}
            change => stats.add(gauge, now, change),
        };
        set(self.total, inventory.total.bytes);
        set(self.objects, inventory.total.count);
        let state = |shelf: &Shelf| match shelf.state {
            State::Live(_) => 0,
            State::Noncurrent => 1,
            State::SoftDeleted => 2,
        };
        let mut set_all = |gauges: &[GaugeId], sort: fn(&Shelf) -> usize| {
            for (position, gauge) in gauges.iter().enumerate() {
                set(
                    *gauge,
                    inventory.shelves.iter().filter(|shelf| sort(shelf) == position).map(|shelf| shelf.lot.bytes).sum(),
                );
            }
        };
        set_all(&self.by_state, state);
        set_all(&self.by_class, |shelf| shelf.class);
    }
}

pub(super) fn publish(bucket: &BucketState, now: Nanos, stats: &mut Stats) {
    let Inventory { written, activity, removed, protected, shelves, .. } = &bucket.inventory;
    let (read, moved) = (bucket.all_read(now), activity.iter().map(|activity| activity.moves).sum());
    let counts = [written.0, written.1, read.0, read.1, moved, *removed, *protected, bucket.over_quota];
    let risk = shelves.iter().map(|shelf| shelf.held_by(now).objects as f64 * bucket.classes[shelf.class].loss);
    let values = counts.map(|count| count as f64).into_iter().chain([risk.sum::<f64>() / nanos(YEAR) as f64]);
    bucket.probes.totals.into_iter().zip(values).for_each(|(figure, value)| stats.publish(figure, Some(value)));
}

/// Declares the split of a bucket's cost, anew if it has more lines than before.
pub(super) fn declare_fees(world: &mut World, id: BucketId) {
    let bucket = &world.storage.buckets[id];
    let fee = |usage: Usage| match usage {
        Usage::Storage | Usage::WarmOverhead | Usage::RestoredCopies => 0,
        Usage::EarlyDeletion => 1,
        Usage::Writes | Usage::Reads | Usage::Restores(_) => 2,
        Usage::Retrieval(_) => 3,
        Usage::Replication => 4,
    };
    for (position, [_, name, meaning]) in FEES.into_iter().enumerate() {
        let lines = bucket.bill.lines.iter().filter(|(_, usage, _)| fee(*usage) == position);
        let cost = Formula::Sum(lines.map(|(.., line)| world.ledger.cost_of(*line)).collect());
        world.monitor.under(&bucket.store.path).whole(name, Unit::Money, cost, meaning);
    }
}

pub(super) fn declare_plots(world: &mut World) {
    let World { storage: Storage { buckets, .. }, monitor, .. } = world;
    let mut stack = |name: String, title: String, lines: Vec<(String, Formula)>| {
        let lines = lines.into_iter().map(|(label, formula)| (label, Line::Formula(formula)));
        monitor
            .plots
            .push(Plot::lines(&name, &title, Section::Storage, "Stored", Unit::Bytes, lines).stacked().first());
    };
    let by_class = |buckets: &[BucketState]| {
        let mut parts = IndexMap::<String, Vec<Formula>>::new();
        for (class, gauge) in buckets.iter().flat_map(|bucket| bucket.names.iter().zip(&bucket.probes.by_class)) {
            parts.entry(class.clone()).or_default().push(Formula::Mean(*gauge));
        }
        parts.into_iter().map(|(class, parts)| (class, Formula::Sum(parts))).collect()
    };
    if buckets.len() > MOST_FEATURED {
        return stack("stored".to_owned(), "What all buckets hold, by class".to_owned(), by_class(buckets));
    }
    for bucket in buckets.iter() {
        let name = &bucket.store.name;
        stack(
            format!("stored-{name}"),
            format!("What bucket.{name} holds, by class"),
            by_class(std::slice::from_ref(bucket)),
        );
        if bucket.inventory.policy.versioning {
            let states = STATES.iter().zip(bucket.probes.by_state);
            let lines = states.map(|([label, ..], gauge)| ((*label).to_owned(), Formula::Mean(gauge)));
            stack(format!("versions-{name}"), format!("Live objects and old versions in {name}"), lines.collect());
        }
    }
}

pub fn report(storage: &Storage, report: &mut Report) {
    let buckets = storage.buckets.iter().map(|bucket| (bucket.store.name.clone(), bucket.store.path.clone()));
    let rows: Vec<(String, String)> = buckets.collect();
    rows.iter().take(MOST_FEATURED).for_each(|(_, path)| describe(path, report));
    // Where services or jobs use a bucket, it is their figures that matter most.
    let on_their_own = storage.buckets.iter().filter(|bucket| bucket.store.tallies.iter().all(Option::is_none));
    for Store { name, path, .. } in on_their_own.map(|bucket| &bucket.store).take(2) {
        report.highlight(&format!("Stored in {name}"), path, "stored_bytes.final");
    }
    let table = |name: &str, title: &str| Table::new(name, title, Section::Storage, &[("Bucket", None)]);
    let fees = FEES.map(|[label, name, _]| (label, name));
    let columns: Vec<_> = [("Held at the end", "stored_bytes.final")].into_iter().chain(fees).collect();
    report.tabulate(Table { brief: true, ..table("buckets", "Buckets and their fees") }, &rows, &columns);
    let columns = [
        ("At the end", "stored_objects"),
        ("Written", "written_objects"),
        ("Read", "retrieved_objects"),
        ("Moved", "moved"),
        ("Removed", "removed"),
        ("Expected to be lost", "expected_loss"),
    ];
    report.tabulate(table("objects", "Objects"), &rows, &columns);
    report.chart_bars(("bucket-fees", "What each bucket's cost is made of"), Section::Storage, "Cost", &rows, &fees);
}

fn describe(path: &str, report: &mut Report) {
    let count = |report: &Report, name: &str| report.metric(path, name).unwrap_or(0.0);
    let objects = count_of(count(report, "stored_objects") as u64, "object");
    let mut text = format!("{path} ends with {} in {objects}", report.written(path, "stored_bytes.final"));
    if let Some(cost) = FEES.iter().filter_map(|[_, name, _]| report.metric(path, name)).reduce(|a, b| a + b) {
        let notation = report.results.notation();
        text += &format!(", and cost {}", notation.value(Unit::Money, cost));
        let notable = FEES[1..].iter().filter(|[_, name, _]| count(report, name) > NOTABLE * cost);
        let parts: Vec<String> = notable
            .map(|[label, name, _]| {
                format!("{} for {}", notation.value(Unit::Share, count(report, name) / cost), label.to_lowercase())
            })
            .collect();
        if !parts.is_empty() {
            text += &format!(": {}", results::list_of(parts, "and"));
        }
    }
    if count(report, "stored_bytes.max") > 0.0 {
        report.say(Tone::Neutral, text + ".");
    }
    let refusals = [
        ("refused.quota", "A quota left no room for", "in"),
        ("refused.protected", "Retention or a hold refused to let go of", "of"),
    ];
    for (name, lead, preposition) in refusals {
        if let refused @ 1.. = count(report, name) as u64 {
            report.say(Tone::Warning, format!("{lead} {} {preposition} {path}.", count_of(refused, "object")));
        }
    }
}
