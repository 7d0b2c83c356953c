//! The metrics of streams, and their part of the report.

use results::{Node, Notation, Section, Statement, Table, Tone, Unit, count_of, list_of};
use sim_core::Time;
use sim_core::stats::{CounterId, FigureId, Formula, GaugeId, HistogramId, Stats};

use super::bundles::Source;
use super::{Instant, Stage, StreamId, StreamState, nanos};
use crate::monitor::{Delays, Line, MOST_FEATURED, Monitor, Plot, Report};
use crate::world::World;

/// The label, metric and meaning of each [`Phase`](super::bundles::Phase).
const TIMES: [(&str, &str, &str); 4] = [
    ("read", "time.read", "The mean time that a bundle spent fetching messages."),
    ("compute", "time.compute", "The mean time that it computed, or waited for a popular key."),
    ("write", "time.write", "The mean time that it spent on sinks."),
    ("shuffle", "time.shuffle", "The mean time that it spent moving records to and from windows."),
];

#[derive(Clone, Copy)]
pub(super) struct Probes {
    pub events: CounterId,
    pub bundles: CounterId,
    pub lost: CounterId,
    pub shuffled: CounterId,
    /// By phase.
    pub micros: [CounterId; 4],
    pub lag: FigureId,
}

#[derive(Clone, Copy)]
pub(super) struct StageProbes {
    pub results: CounterId,
    pub freshness: HistogramId,
    /// The age at the end of what is on its way to it.
    unfinished: HistogramId,
    pub retries: CounterId,
    pub grouped: CounterId,
    pub late: CounterId,
    pub dropped: CounterId,
    /// By [`Timing`](super::windows::Timing).
    pub panes: [CounterId; 3],
    pub covered: CounterId,
    pub windows: GaugeId,
}

impl Probes {
    pub fn new(stats: &mut Stats) -> Probes {
        let ([events, bundles, lost, shuffled], micros) =
            ([(); 4].map(|()| stats.counter()), [(); 4].map(|()| stats.counter()));
        Probes { events, bundles, lost, shuffled, micros, lag: stats.figure() }
    }
}

impl StageProbes {
    pub fn new(stats: &mut Stats) -> StageProbes {
        let [results, retries, grouped, late, dropped, covered, panes @ ..] = [(); 9].map(|()| stats.counter());
        let (freshness, unfinished, windows) = (stats.histogram(), stats.histogram(), stats.gauge());
        StageProbes { results, freshness, unfinished, retries, grouped, late, dropped, panes, covered, windows }
    }
}

pub(super) fn record_ages(stats: &mut Stats, histogram: HistogramId, times: impl Iterator<Item = Instant>, now: Time) {
    times.for_each(|time| stats.record_many(histogram, (nanos(now.elapsed()) - time).max(0) as u64, 1));
}

fn count(counter: CounterId) -> Formula {
    Formula::Count(vec![counter])
}

impl StreamState {
    fn path_of(&self, stage: &Stage) -> String {
        format!("{}.stages.{}", self.path, stage.name)
    }

    /// The label and path of some stages.
    fn rows(&self, is_wanted: impl Fn(&Stage) -> bool) -> Vec<(String, String)> {
        let stages = self.stages.iter().filter(|stage| is_wanted(stage));
        stages.map(|stage| (format!("{}.{}", self.name, stage.name), self.path_of(stage))).collect()
    }
}

fn freshness(stages: &[Stage]) -> Delays {
    let (ended, unfinished) = stages.iter().map(|stage| (stage.probes.freshness, stage.probes.unfinished)).unzip();
    Delays { ended, unfinished, failures: Vec::new() }
}

const FRESHNESS: &str = "From the oldest event that a result is the first to tell of, until the result is written.";

pub(super) fn declare(world: &mut World) {
    let World { streaming, monitor, ledger, compute, messaging, .. } = world;
    for stream in streaming.streams.iter() {
        let Probes { events, bundles, lost, shuffled, micros, lag, .. } = stream.probes;
        let running = || compute.family(stream.pool).map(|pool| compute.pools[pool].probes.running);
        let workers = |level: fn(GaugeId) -> Formula| Formula::Sum(running().map(level).collect());
        let of_stages = |probe: fn(&StageProbes) -> CounterId| {
            Formula::Count(stream.stages.iter().map(|stage| probe(&stage.probes)).collect())
        };
        let (grouped, dropped) = (of_stages(|own| own.grouped), of_stages(|own| own.dropped));
        let mut metrics = monitor.under(&stream.path);
        metrics
            .whole("events", Unit::Count, count(events), "The messages that it read and acknowledged.")
            .measured("throughput", Unit::PerSecond, count(events).per_second(), "Those, each second.")
            .delays("freshness", &freshness(&stream.stages), FRESHNESS)
            .whole("watermark_lag", Unit::Seconds, Formula::Latest(lag), "How far behind its watermark was at the end.")
            .whole("late", Unit::Count, of_stages(|own| own.late), "Records that came after a window's end was passed.")
            .whole("dropped", Unit::Count, dropped.clone(), "Those that were too late to count.")
            .measured("drop_rate", Unit::Share, dropped.per(grouped), "Those, as a share of what came to windows.")
            .whole("shuffled_bytes", Unit::Bytes, count(shuffled), "What was sent to windows.")
            .whole("bundles", Unit::Count, count(bundles), "How many bundles were committed.")
            .whole("lost_bundles", Unit::Count, count(lost), "How many were lost with a worker, and done again.")
            .measured("workers.mean", Unit::Count, workers(Formula::Mean), "The workers that were running.")
            .measured("workers.max", Unit::Count, workers(Formula::Peak), "The workers that were running.")
            .whole("workers.final", Unit::Count, workers(Formula::Final), "The workers at the end.");
        for ((_, name, meaning), micros) in TIMES.into_iter().zip(micros) {
            metrics.measured(name, Unit::Seconds, count(micros).times(1e-6).per(count(bundles)), meaning);
        }
        let cost = ledger.share_of([stream.payer]);
        metrics.at_end("cost.total", Unit::Money, cost.clone(), "Its share of its workers and of its sinks.").at_end(
            "cost.per_million",
            Unit::Money,
            cost.times(1e6).per(count(events)),
            "That, for a million events.",
        );
        stream.stages.iter().for_each(|stage| declare_stage(monitor, stream, stage));
        if let Some(backlog) = monitor.backlogs.get_mut(messaging.path_of(stream.subscription)) {
            backlog.upstream.push(stream.path.clone());
        }
    }
    let streams = || streaming.streams.iter();
    let metric = |(label, path): (String, String), name: &str| (label, Line::Metric(format!("{path}.{name}")));
    let of_streams = |name: &'static str| streams().map(move |own| metric((own.name.clone(), own.path.clone()), name));
    let finals = streams().flat_map(|own| own.rows(|stage| stage.is_final)).map(|row| metric(row, "freshness.p99"));
    let late = streams().flat_map(|stream| {
        let stages =
            stream.stages.iter().flat_map(|own| [(own, "late", own.probes.late), (own, "dropped", own.probes.dropped)]);
        stages.filter(|(own, ..)| own.grouping.is_some()).map(|(own, label, counter)| {
            (format!("{}.{}, {label}", stream.name, own.name), Line::Formula(count(counter).per_second()))
        })
    });
    let (time, lags) = (Unit::Seconds, of_streams("watermark_lag"));
    monitor.plots.extend([
        Plot::lines("freshness", "Age of results when written, p99", Section::Latency, "Age", time, finals).first(),
        Plot::lines("watermarks", "How far watermarks are behind", Section::Latency, "Lag", time, lags),
        Plot::lines("workers", "Workers of streams", Section::Load, "Workers", Unit::Count, of_streams("workers.mean")),
        Plot::lines("late-records", "Late records", Section::Reliability, "Records", Unit::PerSecond, late),
    ]);
}

fn declare_stage(monitor: &mut Monitor, stream: &StreamState, stage: &Stage) {
    let StageProbes { results, retries, grouped, late, dropped, panes, covered, windows, .. } = stage.probes;
    let if_windowed = |formula| if stage.grouping.is_some() { formula } else { Formula::Sum(Vec::new()) };
    let mut metrics = monitor.under(stream.path_of(stage));
    metrics
        .whole("results", Unit::Count, count(results), "How many results it gave.")
        .delays("freshness", &freshness(std::slice::from_ref(stage)), FRESHNESS)
        .whole("retries", Unit::Count, count(retries), "How many calls or writes failed, and were made again.");
    let of_windows = [
        ("records", count(grouped), "The records that came to its windows."),
        ("late", count(late), "Those that came after a window's end was passed."),
        ("dropped", count(dropped), "Those of the late ones that were too late to count."),
        ("early_results", count(panes[0]), "Results of windows that were still open."),
        ("late_results", count(panes[2]), "Results that late records brought about."),
        ("records_in_results", count(covered), "The records in all results. One may be in several."),
        ("open_windows.max", Formula::Peak(windows), "The most windows that it kept, over all keys."),
    ];
    for (name, formula, meaning) in of_windows {
        metrics.whole(name, Unit::Count, if_windowed(formula), meaning);
    }
}

/// Results that are still to come count against an objective on freshness at the age that they have reached.
pub(super) fn close(world: &mut World, id: StreamId) {
    let (streaming, now) = (&world.streaming, world.kernel.now());
    let stream = &streaming.streams[id];
    let oldest = world.messaging.oldest(stream.subscription).map(|time| nanos(time.elapsed()));
    for (position, stage) in stream.stages.iter().enumerate().filter(|(_, stage)| stage.is_final) {
        let windowed = stream.lineage(position).filter_map(|own| Some((own, stream.stages[own].grouping.as_ref()?)));
        let untold = windowed.clone().flat_map(|(_, own)| own.windows.untold());
        let sources = windowed.flat_map(|(own, _)| [Source::Inbox(own), Source::Outbox(own)]);
        let lots = sources.chain([Source::Subscription]).flat_map(|source| streaming.lots(id, source));
        let times = lots.flat_map(|lot| &lot.records).map(|record| record.since).chain(untold).chain(oldest);
        record_ages(&mut world.kernel.stats, stage.probes.unfinished, times, now);
    }
}

pub(super) fn report(world: &World, report: &mut Report) {
    let streams = &world.streaming.streams;
    for (position, stream) in streams.iter().enumerate() {
        let (path, map) = (&stream.path, &mut report.results.map);
        map.nodes.push(Node {
            path: path.clone(),
            details: vec![count_of(stream.stages.len() as u64, "stage")],
            load: None,
        });
        map.edges.push((world.messaging.path_of(stream.subscription).to_owned(), path.clone()));
        let sinks = stream.stages.iter().filter_map(|stage| Some(world.services.path(stage.sink?.service?)));
        let targets: indexmap::IndexSet<&str> = sinks.chain([world.compute.pools[stream.pool].path.as_str()]).collect();
        map.edges.extend(targets.into_iter().map(|to| (path.clone(), to.to_owned())));
        if position < MOST_FEATURED {
            tell_of(stream, report);
        }
    }
    if let Some(first) = streams.first() {
        report.highlight("p99 freshness", &first.path, "freshness.p99");
    }
    let rows: Vec<_> = streams.iter().map(|own| (own.name.clone(), own.path.clone())).collect();
    let columns = [
        ("Events", "events"),
        ("Freshness, p50", "freshness.p50"),
        ("p99", "freshness.p99"),
        ("Dropped", "drop_rate"),
        ("Workers", "workers.mean"),
        ("Most", "workers.max"),
        ("Cost", "cost.total"),
        ("For a million", "cost.per_million"),
    ];
    let table = Table::new("streams", "Streams", Section::Latency, &[("Stream", None)]);
    report.tabulate(Table { brief: true, ..table }, &rows, &columns);
    let (heading, times) =
        (("bundle-time", "Where the time of a bundle went"), TIMES.map(|(label, name, _)| (label, name)));
    report.chart_bars(heading, Section::Latency, "Mean time", &rows, &times);
    let rows: Vec<_> = streams.iter().flat_map(|own| own.rows(|_| true)).collect();
    let columns = [
        ("Results", "results"),
        ("Freshness, p50", "freshness.p50"),
        ("p99", "freshness.p99"),
        ("Late records", "late"),
        ("Dropped", "dropped"),
        ("Early results", "early_results"),
        ("Late results", "late_results"),
        ("Retries", "retries"),
    ];
    let table = Table::new("stream-stages", "Stages of streams", Section::Latency, &[("Stage", None)]);
    report.tabulate(Table { brief: true, ..table }, &rows, &columns);
}

fn tell_of(stream: &StreamState, report: &mut Report) {
    let path = &stream.path;
    let [events, late, dropped, lost] =
        ["events", "late", "dropped", "lost_bundles"].map(|name| report.metric(path, name).unwrap_or(0.0) as u64);
    let finals = stream.stages.iter().map(|stage| (&stage.name, stream.path_of(stage)));
    let ages: Vec<String> = finals
        .filter(|(_, path)| report.metric(path, "freshness.p99").is_some())
        .map(|(name, path)| format!("{} at `{name}`", report.written(&path, "freshness.p99")))
        .collect();
    let read = format!("{path} read {}", count_of(events, "event"));
    let (tone, text) = match ages.is_empty() {
        true => (Tone::Warning, format!("{read}, and gave no result that could be measured.")),
        false => (Tone::Neutral, format!("{read}, and 99% of results were fresh to {}.", list_of(ages, "and"))),
    };
    // It says more than the sentences about its topic and its sinks, so it goes before them.
    let summary = &mut report.results.summary;
    let is_of_others = |own: &Statement| own.tone == Tone::Neutral && !own.text.starts_with("stream.");
    summary.insert(summary.iter().position(is_of_others).unwrap_or(summary.len()), Statement { tone, text });
    if dropped > 0 {
        let (dropped, late) = (Notation::number(dropped as f64, 1), count_of(late, "late record"));
        report.say(Tone::Warning, format!("{path} dropped {dropped} of its {late}. More `lateness` would keep them."));
    }
    if lost > 0 {
        let text =
            format!("{path} lost {} with their workers. Sinks may have got those twice.", count_of(lost, "bundle"));
        report.say(Tone::Neutral, text);
    }
}
