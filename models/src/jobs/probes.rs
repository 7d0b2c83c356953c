//! What is measured of a set of jobs.

use results::Unit;
use sim_core::stats::{CounterId, FigureId, Formula, GaugeId, HistogramId, Statistic, Stats};
use sim_core::{Duration, Time};

use super::Gpus;
use crate::inputs::JobRow;
use crate::monitor::{Cause, Declarations, Delays, Failure, Outcomes};

const OWN_CAUSES: [Cause; 4] = [Cause::TooLarge, Cause::Overload, Cause::Crash, Cause::Reclaimed];
/// Probes hold whole numbers, so slowdowns are in millionths, as GPUs are.
const MILLION: f64 = 1e6;
/// In the bounded slowdown, a shorter job counts as this many nanoseconds.
const BOUND: f64 = 10e9;

/// Why a job can fail or be rejected.
pub(super) fn causes() -> Vec<Cause> {
    let of_storage = crate::storage::CAUSES.iter().filter(|cause| !OWN_CAUSES.contains(cause));
    OWN_CAUSES.iter().chain(of_storage).copied().collect()
}

pub(super) struct Probes {
    pub outcomes: Outcomes,
    pub in_flight: GaugeId,
    pub waiting: GaugeId,
    pub wait: HistogramId,
    /// The age of what has not started at the end.
    still_waiting: HistogramId,
    slowdown: HistogramId,
    /// The sum over the jobs that completed.
    bounded_slowdown: CounterId,
    tardiness: HistogramId,
    deadlines_met: CounterId,
    deadlines_missed: CounterId,
    pub preemptions: CounterId,
    pub retries: CounterId,
    /// In microseconds of the reference core.
    pub lost_work: CounterId,
    /// The latencies of the jobs that completed at home, and on VMs of a burst. Only a set that can burst has them.
    pub by_share: Option<[HistogramId; 2]>,
    gpus: GaugeId,
    pub makespan: FigureId,
    pub imbalance: FigureId,
    pub skipped_rows: FigureId,
}

impl Probes {
    pub fn new(stats: &mut Stats, bursts: bool) -> Probes {
        Probes {
            outcomes: Outcomes::new(stats),
            in_flight: stats.gauge(),
            waiting: stats.gauge(),
            wait: stats.histogram(),
            still_waiting: stats.histogram(),
            slowdown: stats.histogram(),
            bounded_slowdown: stats.counter(),
            tardiness: stats.histogram(),
            deadlines_met: stats.counter(),
            deadlines_missed: stats.counter(),
            preemptions: stats.counter(),
            retries: stats.counter(),
            lost_work: stats.counter(),
            by_share: bursts.then(|| [stats.histogram(), stats.histogram()]),
            gpus: stats.gauge(),
            makespan: stats.figure(),
            imbalance: stats.figure(),
            skipped_rows: stats.figure(),
        }
    }

    #[inline]
    pub fn hold_gpus(&self, stats: &mut Stats, now: Time, gpus: Gpus, sign: i64) {
        if gpus != Gpus::NONE {
            stats.add(self.gpus, now, sign * i64::from(gpus.millionths()));
        }
    }

    /// `alone` is the nanoseconds that the job would have taken without waiting or sharing.
    #[inline]
    pub fn complete(&self, stats: &mut Stats, now: Time, row: &JobRow, alone: f64) {
        let latency = now - row.at;
        self.outcomes.end(stats, latency, None);
        stats.add(self.in_flight, now, -1);
        let millionths =
            |run: f64| (((latency.as_nanos_f64() / run * MILLION + 0.5) as i64).max(MILLION as i64)) as u64;
        if alone >= 1.0 {
            stats.record_many(self.slowdown, millionths(alone), 1);
        }
        stats.count(self.bounded_slowdown, millionths(if alone > BOUND { alone } else { BOUND }));
        if row.deadline < Duration::MAX {
            stats.record(self.tardiness, latency - row.deadline);
            stats.count(if latency > row.deadline { self.deadlines_missed } else { self.deadlines_met }, 1);
        }
    }

    pub fn fail(&self, stats: &mut Stats, now: Time, row: &JobRow, cause: Cause) {
        self.outcomes.end(stats, now - row.at, Some(Failure::failed(cause)));
        stats.add(self.in_flight, now, -1);
        stats.count(self.deadlines_missed, (row.deadline < Duration::MAX).into());
    }

    pub fn reject(&self, stats: &mut Stats, row: &JobRow, cause: Cause) {
        self.outcomes.end(stats, Duration::ZERO, Some(Failure::rejected(cause)));
        stats.count(self.deadlines_missed, (row.deadline < Duration::MAX).into());
    }

    /// Counts a job that the run has left unfinished. `is_stuck` says that it could never have ended.
    pub fn abandon(&self, stats: &mut Stats, now: Time, row: &JobRow, has_started: bool, is_stuck: bool) {
        let age = now - row.at;
        stats.record(self.outcomes.unfinished, age);
        if !has_started {
            stats.record(self.still_waiting, age);
        }
        if row.deadline < Duration::MAX && (age >= row.deadline || is_stuck) {
            stats.record(self.tardiness, age - row.deadline);
            stats.count(self.deadlines_missed, 1);
        }
    }

    pub fn declare(&self, metrics: &mut Declarations) {
        let parts = [self.outcomes];
        let waits =
            Delays { ended: vec![self.wait], unfinished: vec![self.still_waiting], ..Outcomes::latencies(&parts) };
        let count = |counter| Formula::Count(vec![counter]);
        let ones = |millionths: Formula| millionths.per(Formula::Constant(MILLION));
        metrics.outcomes(&parts, &causes()).delays("wait", &waits, "From submission to the first start.");
        let [mean, p50, p95, p99, max] = [
            ("mean", Statistic::Mean),
            ("p50", Statistic::Quantile(0.5)),
            ("p95", Statistic::Quantile(0.95)),
            ("p99", Statistic::Quantile(0.99)),
            ("max", Statistic::Quantile(1.0)),
        ];
        for (label, statistic) in [mean, p50, p95, p99, max] {
            let slowdown = ones(Formula::Samples(vec![self.slowdown], statistic));
            let meaning =
                "Latency over the time that the job would take alone on its VM. Jobs of no length are left out.";
            metrics.measured(&format!("slowdown.{label}"), Unit::Count, slowdown, meaning);
        }
        for (label, statistic) in [mean, max] {
            let tardiness = Formula::Samples(vec![self.tardiness], statistic).nanos_as_seconds();
            let meaning = "How long after its deadline a job ended: zero if it was in time.";
            metrics.measured(&format!("tardiness.{label}"), Unit::Seconds, tardiness, meaning);
        }
        let judged = Formula::Count(vec![self.deadlines_met, self.deadlines_missed]);
        metrics
            .measured(
                "bounded_slowdown.mean",
                Unit::Count,
                ones(count(self.bounded_slowdown).per(Outcomes::completions(&parts))),
                "Slowdown, with a job of under 10 s counted as one of 10 s. It is at least 1.",
            )
            .whole("deadlines.met", Unit::Count, count(self.deadlines_met), "Jobs that ended by their deadline.")
            .whole(
                "deadlines.missed",
                Unit::Count,
                count(self.deadlines_missed),
                "Jobs with a deadline that ended after it, failed, were rejected, or can no longer meet it at the end.",
            )
            .measured("deadlines.miss_rate", Unit::Share, count(self.deadlines_missed).per(judged), "Missed, as a share of met and missed.")
            .whole("preemptions", Unit::Count, count(self.preemptions), "How often a running job was suspended.")
            .whole("retries", Unit::Count, count(self.retries), "How often a job was tried again.")
            .whole("lost_work", Unit::Seconds, ones(count(self.lost_work)), "Work that was done in vain on VMs that were lost, as time on one reference core.")
            .at_end("makespan", Unit::Seconds, Formula::Latest(self.makespan), "When the last job ended, if none is unfinished.")
            .at_end(
                "imbalance",
                Unit::Count,
                Formula::Latest(self.imbalance),
                "The degree of imbalance among its VMs: (most - least) / mean of the work started on each for its capacity.",
            )
            .measured("queue_length.mean", Unit::Count, Formula::Mean(self.waiting), "Jobs waiting to start or resume.")
            .measured("queue_length.max", Unit::Count, Formula::Peak(self.waiting), "Jobs waiting to start or resume.")
            .measured("gpus_held.mean", Unit::Count, ones(Formula::Mean(self.gpus)), "The GPUs that its jobs hold.")
            .measured("gpus_held.max", Unit::Count, ones(Formula::Peak(self.gpus)), "The GPUs that its jobs hold.")
            .at_end("skipped_rows", Unit::Count, Formula::Latest(self.skipped_rows), "Rows of its trace that could not be used.");
    }
}
