//! The metrics of recoveries, and their part of the report.

use results::{Cell, Section, Table, Tone, Unit};
use sim_core::stats::{CounterId, FigureId, Formula, GaugeId, HistogramId, Statistic, Stats};
use sim_core::{Duration, Time};

use super::failover::Loss;
use super::{Pair, PairId};
use crate::monitor::{Delays, Line, MOST_FEATURED, Plot, Report};
use crate::world::World;

const FAILOVERS_LISTED: usize = 50;

pub(super) struct Probes {
    failovers: CounterId,
    failbacks: CounterId,
    /// The lengths of outages, and of the one that has not ended.
    outages: HistogramId,
    unfinished: HistogramId,
    is_out: GaugeId,
    lost: HistogramId,
    lost_bytes: CounterId,
    /// How far the copy is behind, in seconds.
    lag: FigureId,
}

/// A row of the table of failovers.
pub(super) struct Failover {
    loss: Loss,
    switched: Time,
    lost: Duration,
}

impl Probes {
    pub fn new(stats: &mut Stats) -> Probes {
        let [failovers, failbacks, lost_bytes] = [(); 3].map(|()| stats.counter());
        let [outages, unfinished, lost] = [(); 3].map(|()| stats.histogram());
        let (is_out, lag) = (stats.gauge(), stats.figure());
        Probes { failovers, failbacks, outages, unfinished, is_out, lost, lost_bytes, lag }
    }
}

pub(super) fn declare(world: &mut World) {
    let World { recovery, monitor, .. } = world;
    for Pair { path, probes, copier, .. } in recovery.pairs.iter() {
        let count = |counter: CounterId| Formula::Count(vec![counter]);
        let outages = Delays { ended: vec![probes.outages], unfinished: vec![probes.unfinished], failures: Vec::new() };
        let lost = |statistic| Formula::Samples(vec![probes.lost], statistic).nanos_as_seconds();
        let (out, meaning) =
            (Formula::Mean(probes.is_out), "The time whose changes a failover lost: the recovery point.");
        let mut metrics = monitor.under(path);
        metrics
            .whole(
                "failovers",
                Unit::Count,
                count(probes.failovers),
                "How many times traffic left a site that had failed.",
            )
            .whole("failbacks", Unit::Count, count(probes.failbacks), "How many times it was given back.")
            .whole(
                "downtime",
                Unit::Seconds,
                Formula::Product(Box::new([out.clone(), Formula::Seconds])),
                "How long traffic went to a site that had failed.",
            )
            .measured(
                "availability",
                Unit::Share,
                Formula::Sum(vec![Formula::Constant(1.0), out.times(-1.0)]),
                "The share of the time in which it did not.",
            )
            .delays(
                "recovery_time",
                &outages,
                "From the failure of a site until traffic had left it, or it was well again.",
            )
            .whole("data_lost.mean", Unit::Seconds, lost(Statistic::Mean), meaning)
            .whole("data_lost.max", Unit::Seconds, lost(Statistic::Quantile(1.0)), meaning);
        if copier.as_ref().is_some_and(|copier| copier.changes.is_some()) {
            metrics.whole("lost_bytes", Unit::Bytes, count(probes.lost_bytes), "The changes that failovers lost.");
        }
    }
    let copying = recovery.pairs.iter().filter(|pair| pair.copier.is_some());
    let lines: Vec<_> =
        copying.map(|pair| (pair.name.clone(), Line::Formula(Formula::Latest(pair.probes.lag)))).collect();
    if !lines.is_empty() {
        monitor.plots.push(Plot::lines(
            "replication",
            "How far the copy at the other site is behind",
            Section::Reliability,
            "Lag",
            Unit::Seconds,
            lines,
        ));
    }
}

pub(super) fn publish(world: &mut World) {
    for pair in world.recovery.pairs.iter() {
        let (Some(copier), now) = (&pair.copier, world.kernel.now()) else { continue };
        // A site that has failed changes nothing more.
        let serving = pair.sites.iter().enumerate().filter(|(_, site)| site.is_open);
        let lags =
            serving.map(|(position, site)| (if site.is_well { now } else { site.since }) - copier.as_of(position, now));
        world.kernel.stats.publish(pair.probes.lag, lags.max().map(Duration::as_secs_f64));
    }
}

/// Begins or ends an outage.
pub(super) fn note_health(world: &mut World, id: PairId) {
    let (pair, now) = (&mut world.recovery.pairs[id], world.kernel.now());
    let is_out = pair.sites.iter().any(|site| site.is_open && !site.is_well);
    world.kernel.stats.add(pair.probes.is_out, now, i64::from(is_out) - i64::from(pair.outage.is_some()));
    if is_out {
        pair.outage.get_or_insert(now);
    } else if let Some(began) = pair.outage.take() {
        world.kernel.stats.record(pair.probes.outages, now - began);
    }
}

/// Notes that traffic is about to go to these sites: because of a loss, or to come home.
pub(super) fn note_switch(world: &mut World, id: PairId, open: [bool; 2], loss: Option<Loss>) {
    let (pair, now, stats) = (&mut world.recovery.pairs[id], world.kernel.queue.now(), &mut world.kernel.stats);
    let name = |site: usize| &world.network.place(pair.sites[site].place).name;
    let text = match loss {
        Some(loss) => format!("{} failed over from {} to {}.", pair.path, name(loss.site), name(1 - loss.site)),
        None => format!("{} failed back to {}.", pair.path, name(usize::from(open[1] && !pair.sites[1].is_open))),
    };
    if pair.failovers.len() < MOST_FEATURED / 2 {
        world.monitor.notice(Some(now), if loss.is_some() { Tone::Warning } else { Tone::Neutral }, text);
    }
    let Some(loss) = loss else { return stats.count(pair.probes.failbacks, 1) };
    // A site that has come back meanwhile has gone on changing its data.
    let site = &pair.sites[loss.site];
    let last_change = if site.is_well { now } else { site.since };
    let lost = pair.copier.as_ref().map_or(Duration::ZERO, |copier| last_change - copier.as_of(loss.site, now));
    let changes = pair.copier.as_ref().and_then(|copier| copier.changes).unwrap_or_default();
    stats.count(pair.probes.failovers, 1);
    stats.record(pair.probes.lost, lost);
    stats.count(pair.probes.lost_bytes, (changes * lost.as_secs_f64()).round().min(1e15) as u64);
    pair.failovers.extend((pair.failovers.len() < FAILOVERS_LISTED).then_some(Failover { loss, switched: now, lost }));
}

pub(super) fn close(world: &mut World) {
    for pair in world.recovery.pairs.iter() {
        pair.outage
            .inspect(|began| world.kernel.stats.record(pair.probes.unfinished, world.kernel.queue.now() - *began));
    }
}

pub(super) fn report(world: &World, report: &mut Report) {
    let pairs = &world.recovery.pairs;
    for Pair { name, path, outage, .. } in pairs.iter().take(MOST_FEATURED / 2) {
        let failovers = report.metric(path, "failovers").unwrap_or(0.0) as u64;
        let (time, data) = (report.written(path, "recovery_time.max"), report.written(path, "data_lost.max"));
        let mut lost = match report.metric(path, "data_lost.max") {
            Some(seconds) if seconds > 0.0 => format!("the last {data} of changes"),
            _ => "no data".to_owned(),
        };
        if failovers == 1 && report.results.metric(&format!("{path}.lost_bytes")).is_some_and(|bytes| bytes > 0.0) {
            lost += &format!(" ({})", report.written(path, "lost_bytes"));
        }
        match failovers {
            _ if report.metric(path, "recovery_time.max").is_none() => {}
            0 => report.say(Tone::Neutral, format!("{path} never failed over. Its longest outage took {time}.")),
            1 => report.say(Tone::Neutral, format!("{path} failed over: it recovered in {time}, and lost {lost}.")),
            _ => report.say(
                Tone::Neutral,
                format!("{path} failed over {failovers} times. At worst it recovered in {time}, and lost {lost}."),
            ),
        }
        if let Some(began) = outage {
            let began = report.results.notation().instant(began.as_secs_f64());
            report.say(Tone::Bad, format!("{path} had not recovered by the end from a failure at {began}."));
        }
        report.highlight(&format!("Recovery time of {name}"), path, "recovery_time.max");
        report.highlight(&format!("Data lost by {name}"), path, "data_lost.max");
    }
    let rows: Vec<_> = pairs.iter().map(|pair| (pair.name.clone(), pair.path.clone())).collect();
    let columns = [
        ("Failovers", "failovers"),
        ("Failbacks", "failbacks"),
        ("Longest recovery", "recovery_time.max"),
        ("Most data lost", "data_lost.max"),
        ("Downtime", "downtime"),
    ];
    report.tabulate(
        Table::new("recoveries", "Disaster recovery", Section::Reliability, &[("Recovery", None)]),
        &rows,
        &columns,
    );

    let times =
        ["Failed at", "Finding out took", "Taking over took", "Data lost"].map(|label| (label, Some(Unit::Seconds)));
    let columns = [&[("Recovery", None), ("Site", None)][..], &times].concat();
    let mut table = Table::new("failovers", "Each failover", Section::Reliability, &columns);
    for pair in pairs.iter() {
        for Failover { loss, switched, lost } in &pair.failovers {
            let site = &world.network.place(pair.sites[loss.site].place).name;
            let times = [loss.failed.elapsed(), loss.found - loss.failed, *switched - loss.found, *lost];
            let names = [pair.name.as_str(), site].map(Cell::from);
            table.rows.push(names.into_iter().chain(times.map(|time| time.as_secs_f64().into())).collect());
        }
        table.omitted += report.metric(&pair.path, "failovers").unwrap_or(0.0) as u64 - pair.failovers.len() as u64;
    }
    report.results.tables.extend((!table.rows.is_empty()).then_some(table));
}
