//! The metrics of things that arrive and then end one way or another.

use results::Unit;
use sim_core::Duration;
use sim_core::stats::{Balance, CounterId, Formula, HistogramId, Statistic, Stats};

use super::{Declarations, Metric, Period};

/// Why work did not complete.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cause {
    Timeout,
    QueueFull,
    Unavailable,
    NoRoute,
    TooLarge,
    Crash,
    Reclaimed,
    OutOfMemory,
    Throttled,
    Shed,
    CircuitOpen,
    Quota,
    Fault,
    Canceled,
    StorageDown,
    DiskFull,
    ObjectTooLarge,
    Overload,
}

impl Cause {
    const COUNT: usize = Cause::Overload as usize + 1;

    /// Its name in metrics, what they mean, and how a sentence explains it.
    fn describe(self) -> [&'static str; 3] {
        match self {
            Cause::Timeout => ["timeout", "How many ran out of time.", "time ran out"],
            Cause::QueueFull => ["queue_full", "How many met a full queue.", "a queue was full"],
            Cause::Unavailable => {
                ["unavailable", "How many found nothing running to take them.", "nothing was running to take them"]
            }
            Cause::NoRoute => ["no_route", "How many found no way across the network.", "there was no route"],
            Cause::TooLarge => ["too_large", "How many needed more than any VM has.", "no VM is large enough"],
            Cause::Crash => ["crash", "How many were on a machine that failed.", "a machine failed"],
            Cause::Reclaimed => {
                ["reclaimed", "How many were on a machine that was taken back.", "a machine was taken back"]
            }
            Cause::OutOfMemory => {
                ["out_of_memory", "How many were in a container that ran out of memory.", "memory ran out"]
            }
            Cause::Throttled => {
                ["throttled", "How many met a limit on their rate or number.", "a rate limit was reached"]
            }
            Cause::Shed => ["shed", "How many were dropped to protect the rest.", "load was shed"],
            Cause::CircuitOpen => {
                ["circuit_open", "How many met an open circuit breaker.", "a circuit breaker was open"]
            }
            Cause::Quota => ["quota", "How many would have passed a quota.", "a quota was used up"],
            Cause::Fault => ["fault", "How many got an error from something that was broken.", "something gave errors"],
            Cause::Canceled => {
                ["canceled", "How many were dropped because their caller had given up.", "their callers gave up"]
            }
            Cause::StorageDown => ["storage_down", "How many needed storage that was down.", "storage was down"],
            Cause::DiskFull => ["disk_full", "How many found no room on a disk.", "a disk was full"],
            Cause::ObjectTooLarge => {
                ["object_too_large", "How many wrote an object that a bucket cannot hold.", "an object was too large"]
            }
            Cause::Overload => ["overload", "How many were turned away at `max_in_flight`.", "too much had piled up"],
        }
    }

    pub fn name(self) -> &'static str {
        self.describe()[0]
    }

    /// What follows "because".
    pub fn explanation(self) -> &'static str {
        self.describe()[2]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Failure {
    /// The first thing that went wrong, however far down the calls.
    pub cause: Cause,
    /// Whether the work was turned away at the door, and so never began.
    pub rejected: bool,
}

impl Failure {
    pub fn rejected(cause: Cause) -> Failure {
        Failure { cause, rejected: true }
    }

    pub fn failed(cause: Cause) -> Failure {
        Failure { cause, rejected: false }
    }
}

/// Probes that account for every arrival: arrived = completed + failed + rejected + in flight.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Outcomes {
    pub arrived: CounterId,
    /// The latency of what completed.
    pub latency: HistogramId,
    /// The age of what is in flight at the end.
    pub unfinished: HistogramId,
    failed: CounterId,
    rejected: CounterId,
    causes: [CounterId; Cause::COUNT],
}

impl Outcomes {
    pub fn new(stats: &mut Stats) -> Outcomes {
        let outcomes = Outcomes {
            arrived: stats.counter(),
            latency: stats.histogram(),
            unfinished: stats.histogram(),
            failed: stats.counter(),
            rejected: stats.counter(),
            causes: std::array::from_fn(|_| stats.counter()),
        };
        let Outcomes { arrived, latency: completed, failed, rejected, .. } = outcomes;
        stats.balance(Balance { arrived, completed, lost: [failed, rejected] });
        outcomes
    }

    #[inline(always)]
    pub fn end(&self, stats: &mut Stats, latency: Duration, failure: Option<Failure>) {
        match failure {
            None => stats.record(self.latency, latency),
            Some(failure) => {
                stats.count(if failure.rejected { self.rejected } else { self.failed }, 1);
                stats.count(self.of_cause(failure.cause), 1);
            }
        }
    }

    pub fn of_cause(&self, cause: Cause) -> CounterId {
        self.causes[cause as usize]
    }

    /// Every counter of what went wrong.
    pub fn mishaps(self) -> impl Iterator<Item = CounterId> {
        [self.failed, self.rejected].into_iter().chain(self.causes)
    }

    pub fn arrivals(parts: &[Outcomes]) -> Formula {
        Formula::Count(parts.iter().map(|part| part.arrived).collect())
    }

    pub fn completions(parts: &[Outcomes]) -> Formula {
        Formula::Samples(parts.iter().map(|part| part.latency).collect(), Statistic::Count)
    }

    /// How many have ended, well or not.
    pub fn endings(parts: &[Outcomes]) -> Formula {
        Formula::Sum(vec![Formula::Count(Outcomes::latencies(parts).failures), Outcomes::completions(parts)])
    }

    pub fn error_rate(parts: &[Outcomes]) -> Formula {
        Formula::Count(Outcomes::latencies(parts).failures).per(Outcomes::endings(parts))
    }

    pub fn errors(parts: &[Outcomes], cause: Cause) -> Formula {
        Formula::Count(parts.iter().map(|part| part.of_cause(cause)).collect())
    }

    pub fn latencies(parts: &[Outcomes]) -> Delays {
        Delays {
            ended: parts.iter().map(|part| part.latency).collect(),
            unfinished: parts.iter().map(|part| part.unfinished).collect(),
            failures: parts.iter().flat_map(|part| [part.failed, part.rejected]).collect(),
        }
    }
}

/// Lengths of time, along with what an objective on them must not overlook.
#[derive(Clone, Debug)]
pub(crate) struct Delays {
    pub ended: Vec<HistogramId>,
    pub unfinished: Vec<HistogramId>,
    pub failures: Vec<CounterId>,
}

impl Delays {
    pub fn count(&self) -> Formula {
        Formula::Samples(self.ended.clone(), Statistic::Count)
    }

    pub fn statistic(&self, statistic: Statistic) -> Formula {
        Formula::Samples(self.ended.clone(), statistic).nanos_as_seconds()
    }
}

const STATISTICS: [(&str, Statistic); 8] = [
    ("mean", Statistic::Mean),
    ("min", Statistic::Quantile(0.0)),
    ("p50", Statistic::Quantile(0.5)),
    ("p90", Statistic::Quantile(0.9)),
    ("p95", Statistic::Quantile(0.95)),
    ("p99", Statistic::Quantile(0.99)),
    ("p999", Statistic::Quantile(0.999)),
    ("max", Statistic::Quantile(1.0)),
];

impl Declarations<'_> {
    /// The counts, rates and latency of some parts together.
    pub fn outcomes(&mut self, parts: &[Outcomes], causes: &[Cause]) -> &mut Self {
        let count = |counter: fn(&Outcomes) -> CounterId| Formula::Count(parts.iter().map(counter).collect());
        let latencies = Outcomes::latencies(parts);
        let completed = Outcomes::completions(parts);
        let in_flight = Formula::Samples(latencies.unfinished.clone(), Statistic::Count);
        self.whole("arrived", Unit::Count, Outcomes::arrivals(parts), "How many arrived: the sum of the next four.")
            .whole("completed", Unit::Count, completed.clone(), "How many ended well.")
            .whole("failed", Unit::Count, count(|part| part.failed), "How many were taken on and then went wrong.")
            .whole("rejected", Unit::Count, count(|part| part.rejected), "How many were turned away at once.")
            .at_end("in_flight", Unit::Count, in_flight, "How many were unfinished at the end.");
        for cause in causes {
            let [name, meaning, _] = cause.describe();
            self.whole(&format!("errors.{name}"), Unit::Count, Outcomes::errors(parts, *cause), meaning);
        }
        let error_rate = Outcomes::error_rate(parts);
        self.measured("error_rate", Unit::Share, error_rate, "Failed and rejected, as a share of all that ended.")
            .measured("throughput", Unit::PerSecond, completed.per_second(), "Completions a second.")
            .delays("latency", &latencies, "From arrival to end, of those that completed.")
    }

    /// The mean, extremes and percentiles of some lengths of time.
    pub fn delays(&mut self, name: &str, delays: &Delays, meaning: &'static str) -> &mut Self {
        for (label, statistic) in STATISTICS {
            let (formula, delays) = (delays.statistic(statistic), Some((delays.clone(), statistic)));
            let metric = Metric { formula, unit: Unit::Seconds, period: Period::Measured, meaning, delays };
            self.add(&format!("{name}.{label}"), metric);
        }
        self
    }
}
