//! Objectives, and how they are judged so that none is passed by accident.

use results::{Bound, Unit, Verdict, WindowedVerdict, WorstWindow, count_of};
use schemars::JsonSchema;
use serde::Deserialize;
use sim_core::stats::{Formula, Histogram, Statistic, Stats, WatchId, Window};
use sim_core::{Duration, Time};

use super::{Delays, Metric, Monitor, Period, is_under, recorder::round_width};
use crate::language::{Money, Number, OrTable, Price, Quantity, Rate, Share, Size, Span, nearest};
use crate::run::Run;
use crate::setup::Setup;
use crate::{Key, Problem};

const MOST_WINDOWS: u64 = 1_000_000;
/// About how many windows an objective over the whole run is also looked at in.
const INFORMATIVE_WINDOWS: u64 = 48;

/// The reason for which an objective is missed when a sampled run cannot tell on which side of the limit it is.
pub const TOO_NEAR: &str = "it is nearer to the limit than the error of `sampling`";

/// A limit such as `"< 100ms"`, or a table with a limit for each window.
pub type Objective = OrTable<String, WindowedObjective>;

/// An objective that must hold in every window.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "windowed objective")]
pub struct WindowedObjective {
    /// `<`, `<=`, `>` or `>=`, then a value in the metric's unit.
    pub limit: String,
    /// The length of each window. Default: the whole run.
    pub every: Option<Span>,
}

fn read_limit(text: &str, unit: Unit, key: &Key, setup: &mut Setup) -> Result<Bound, String> {
    let text = text.trim().replace('≤', "<=").replace('≥', ">=");
    let rest = text.strip_prefix(['<', '>']).ok_or_else(|| {
        format!("a limit begins with <, <=, > or >=\nwrite it like \"< {}\"", text.trim_start_matches(['=', ' ']))
    })?;
    let quantity = rest.strip_prefix('=').unwrap_or(rest).trim();
    let mut money = |money: Money| {
        setup.use_currency(key, money.currency);
        money.amount.as_f64()
    };
    let value = match unit {
        Unit::Count => Number::parse(quantity)?.0,
        Unit::Seconds => Span::parse(quantity)?.0.as_secs_f64(),
        Unit::Share => Share::parse(quantity)?.0,
        Unit::PerSecond => Rate::parse(quantity)?.0,
        Unit::Bytes => Size::parse(quantity)?.0 as f64,
        Unit::Watts => crate::language::Power::parse(quantity)?.0,
        Unit::KilowattHours => crate::language::Energy::parse(quantity)?.0,
        Unit::Kilograms => crate::language::Mass::parse(quantity)?.0,
        Unit::BytesPerSecond => crate::language::Bandwidth::parse(quantity)?.0,
        Unit::Money => money(Money::parse(quantity)?),
        Unit::MoneyPerHour => money(Price::parse(quantity)?.0),
    };
    // What a window costs is the difference of two running totals, neither of which is exact in binary.
    let rounding = if unit == Unit::Money { value * 1e-9 } else { 0.0 };
    Ok(Bound { value, is_ceiling: text.starts_with('<'), inclusive: rest.starts_with('='), rounding })
}

/// Follows one objective through a run.
pub(super) struct Judge {
    pub metric: String,
    written: String,
    limit: Bound,
    formula: Formula,
    /// For a ceiling on a latency, what else it has to count.
    delays: Option<(Delays, Statistic)>,
    pub period: Period,
    pub unit: Unit,
    windows: Option<Windows>,
}

struct Windows {
    watch: WatchId,
    first: Time,
    every: Duration,
    next_cut: Time,
    verdict: WindowedVerdict,
    worst_excess: f64,
}

impl Judge {
    pub fn new(
        path: &str,
        objective: &Objective,
        monitor: &Monitor,
        stats: &mut Stats,
        run: &Run,
        setup: &mut Setup,
    ) -> Option<Judge> {
        let key = Key::of("objectives", path);
        let metric = setup.accept(&key, monitor.metric(path))?;
        let (written, every) = match objective {
            OrTable::Plain(limit) => (limit, None),
            OrTable::Table(table) => (&table.limit, setup.lasting(&key.at("every"), table.every)),
        };
        let limit = read_limit(written, metric.unit, &key, setup);
        let limit = setup.accept(&key.at("limit"), limit)?;
        if every.is_some() && metric.period == Period::End {
            setup.refuse(&key.at("every"), format!("`{path}` is known only at the end of the run\nremove `every`"));
        }
        if every.zip(run.end).is_some_and(|(every, end)| end.as_nanos() / every.as_nanos() > MOST_WINDOWS) {
            setup.problems.push(too_many_windows(path));
        }
        let mut judge = Judge::of(path, metric, written, limit);
        let first = if metric.period == Period::Measured { run.warmup } else { Time::ZERO };
        let informative = run.end.filter(|_| metric.period == Period::Measured);
        let width = every.or(informative.map(|end| round_width(end - first, INFORMATIVE_WINDOWS)));
        judge.windows = width.map(|width| Windows {
            watch: stats.watch(&judge.formulas()),
            first,
            every: width,
            next_cut: if first > Time::ZERO { first } else { width.into() },
            verdict: WindowedVerdict {
                every: width.as_secs_f64(),
                binding: every.is_some(),
                judged: 0,
                missed: 0,
                worst: None,
            },
            worst_excess: f64::NEG_INFINITY,
        });
        Some(judge)
    }

    fn of(path: &str, metric: &Metric, written: &str, limit: Bound) -> Judge {
        Judge {
            metric: path.to_owned(),
            written: written.trim().to_owned(),
            limit,
            formula: metric.formula.clone(),
            delays: metric.delays.clone().filter(|_| limit.is_ceiling),
            period: metric.period,
            unit: metric.unit,
            windows: None,
        }
    }

    /// What it reads.
    pub fn formulas(&self) -> Vec<Formula> {
        let others = self.delays.iter().flat_map(|(delays, _)| {
            [Formula::Samples(delays.unfinished.clone(), Statistic::Count), Formula::Count(delays.failures.clone())]
        });
        others.chain([self.formula.clone()]).collect()
    }

    /// Its level and what a chart should call it.
    pub fn mark(&self) -> (f64, &str) {
        (self.limit.value, &self.written)
    }

    /// Whether it has missed a window in which it had to hold.
    pub fn has_missed(&self) -> bool {
        self.windows.as_ref().is_some_and(|windows| windows.verdict.binding && windows.verdict.missed > 0)
    }

    pub fn next_cut(&self) -> Time {
        self.windows.as_ref().map_or(Time::NEVER, |windows| windows.next_cut)
    }

    /// Judges the window that closes now.
    pub fn cut(&mut self, stats: &mut Stats, now: Time) -> Result<(), Problem> {
        let Some(window) = self.windows.as_ref().map(|windows| stats.cut(windows.watch, now)) else { return Ok(()) };
        let value = self.value(&window);
        let Some(windows) = &mut self.windows else { return Ok(()) };
        windows.next_cut = now + windows.every;
        // A window with nothing to judge hides nothing: what is in flight is counted when it ends.
        if let Some(value) = value.filter(|_| window.from >= windows.first) {
            windows.verdict.judged += 1;
            windows.verdict.missed += u64::from(!self.limit.allows(value));
            if self.limit.excess(value) > windows.worst_excess {
                windows.worst_excess = self.limit.excess(value);
                let (from, until) = (window.from.as_secs_f64(), window.until.as_secs_f64());
                windows.verdict.worst = Some(WorstWindow { from, until, value: value.is_finite().then_some(value) });
            }
        }
        if (now - windows.first).as_nanos() / windows.every.as_nanos() > MOST_WINDOWS {
            return Err(too_many_windows(&self.metric));
        }
        Ok(())
    }

    /// The figure to hold against the limit. It is infinite where failed work decides it.
    fn value(&self, window: &Window) -> Option<f64> {
        let Some((delays, statistic)) = &self.delays else { return self.formula.evaluate(window) };
        let failures = failures(delays, window);
        let of = |samples: &Histogram| match *statistic {
            Statistic::Quantile(share) if failures > 0 => {
                samples.ranked(Histogram::rank(share, samples.count() + failures)).or(Some(f64::INFINITY))
            }
            Statistic::Quantile(share) => samples.quantile(share),
            _ if failures > 0 => Some(f64::INFINITY),
            _ => samples.mean(),
        };
        let mut samples = window.samples(&delays.ended);
        let of_ended = of(&samples);
        samples.merge(&window.samples(&delays.unfinished));
        // The age of unfinished work may count against an objective, but work that has only just arrived not for it.
        of_ended.into_iter().chain(of(&samples)).reduce(f64::max).map(|nanos| nanos / 1e9)
    }

    /// `window` is the metric's period, if the run reached it.
    pub fn verdict(self, window: Option<&Window>, monitor: &Monitor) -> Verdict {
        let doubts = &monitor.doubts;
        let value = window.and_then(|window| self.value(window));
        let mut reason = doubts.iter().find(|(path, _)| is_under(&self.metric, path)).map(|(_, reason)| reason.clone());
        if let (Some(f64::INFINITY), Some(window), Some((delays, _))) = (value, window, &self.delays) {
            let failures = count_of(failures(delays, window), "failure");
            reason.get_or_insert(format!("failed and rejected work counts as too slow, and there were {failures}"));
        }
        if window.and_then(|window| self.formula.evaluate(window)).is_none() {
            reason.get_or_insert("there was nothing to measure".to_owned());
        }
        let windows = self.windows.map(|windows| windows.verdict);
        let within = match &windows {
            Some(windows) if windows.binding => windows.judged > 0 && windows.missed == 0,
            _ => value.is_some_and(|value| self.limit.allows(value)),
        };
        let decisive = match &windows {
            Some(windows) if windows.binding => windows.worst.as_ref().and_then(|worst| worst.value),
            _ => value,
        };
        if let (true, Some(value), Some(margin)) = (within, decisive, monitor.margins.get(&self.metric)) {
            let margin = margin.share * value.abs() + margin.amount;
            if !self.limit.allows(value + margin) || !self.limit.allows(value - margin) {
                reason.get_or_insert(TOO_NEAR.to_owned());
            }
        }
        let value = value.filter(|value| value.is_finite());
        let (bound, held) = (Some(self.limit), within && reason.is_none());
        Verdict { metric: self.metric, limit: self.written, bound, held, value, reason, windows }
    }
}

/// How far a figure may be out: a share of it, and an amount in its own unit.
pub(crate) struct Margin {
    pub share: f64,
    pub amount: f64,
}

/// An objective, for judging windows that are no part of its verdict.
pub(crate) struct Criterion {
    judge: Judge,
    /// The length of the windows in which it must hold, if it has any.
    pub every: Option<Duration>,
}

impl Criterion {
    /// It leaves any mistake in the objective for its judge to report.
    pub fn new(path: &str, objective: &Objective, monitor: &Monitor, setup: &mut Setup) -> Option<Criterion> {
        let metric = monitor.metrics.get(path).filter(|it| !matches!(it.unit, Unit::Money | Unit::MoneyPerHour))?;
        let (written, every) = match objective {
            OrTable::Plain(limit) => (limit, None),
            OrTable::Table(table) => (&table.limit, table.every.map(|every| every.0)),
        };
        let limit = read_limit(written, metric.unit, &Key::of("objectives", path), setup).ok()?;
        Some(Criterion { judge: Judge::of(path, metric, written, limit), every })
    }

    pub fn limit(&self) -> Bound {
        self.judge.limit
    }

    /// The figure to hold against the limit. It is infinite where failed work decides it.
    pub fn value(&self, window: &Window) -> Option<f64> {
        self.judge.value(window)
    }
}

/// A limit that is judged as an objective is, but in windows that a model closes.
pub(crate) struct Clause(Judge, WatchId);

impl Clause {
    /// `key` is the table that states `metric` and `limit`.
    pub fn new(
        key: &Key,
        (path, limit): (&str, &str),
        monitor: &Monitor,
        stats: &mut Stats,
        setup: &mut Setup,
    ) -> Option<Clause> {
        let metric = setup.accept(&key.at("metric"), monitor.metric(path))?;
        if metric.period == Period::End {
            setup.refuse(&key.at("metric"), format!("`{path}` is known only at the end of the run"));
        }
        let bound = read_limit(limit, metric.unit, key, setup);
        let judge = Judge::of(path, metric, limit, setup.accept(&key.at("limit"), bound)?);
        let watch = stats.watch(&judge.formulas());
        Some(Clause(judge, watch))
    }

    /// Closes a window, and says whether the limit was broken in it.
    pub fn was_broken(&self, stats: &mut Stats, now: Time) -> bool {
        self.0.value(&stats.cut(self.1, now)).is_some_and(|value| !self.0.limit.allows(value))
    }
}

fn failures(delays: &Delays, window: &Window) -> u64 {
    Formula::Count(delays.failures.clone()).evaluate(window).unwrap_or(0.0) as u64
}

fn too_many_windows(path: &str) -> Problem {
    let text = format!("this makes more than {MOST_WINDOWS} windows\nuse a longer `every`");
    Problem::new(&Key::of("objectives", path).at("every"), text)
}

/// Says that `path` is not among the `known` metrics, and after a line break what could be meant.
pub fn no_such_metric(path: &str, known: &[&str]) -> String {
    format!("there is no metric `{path}`\n{}", nearest_metric(path, known))
}

/// Finds the first part of `path` that goes wrong, and says what could stand there.
fn nearest_metric(path: &str, known: &[&str]) -> String {
    let mut beginning = String::new();
    let mut parts = path.split('.');
    loop {
        let mut options: Vec<&str> =
            known.iter().filter_map(|known| known.strip_prefix(&beginning)?.split('.').next()).collect();
        options.sort_unstable();
        options.dedup();
        // One percentile is no slip for another.
        let is_meant =
            |part: &str, guess: &str| part == guess || !part.starts_with('p') || !part.ends_with(char::is_numeric);
        let guess = |part| nearest(part, options.iter().copied()).filter(|guess| is_meant(part, guess));
        let Some(part) = parts.next().and_then(guess) else {
            let listed = results::list_of(options.iter().map(|option| format!("`{option}`")), "or");
            return if beginning.is_empty() {
                format!("metrics begin with {listed}")
            } else {
                format!("after `{beginning}` comes {listed}")
            };
        };
        beginning.push_str(part);
        if known.contains(&beginning.as_str()) {
            return format!("did you mean `{beginning}`?");
        }
        beginning.push('.');
    }
}
