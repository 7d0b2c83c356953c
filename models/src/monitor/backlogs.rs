//! Work that piled up, and whether it ever settled.

use results::{Statement, Tone, count_of, list_of};
use sim_core::stats::{Formula, Point, Stats, Timeline};
use sim_core::{Duration, Time};

use super::{Backlog, MOST_FEATURED, Monitor};
use crate::run::Run;

const WINDOWS: usize = 32;
/// Growth is looked for in so many equal stretches of the run, each larger than the last by this factor. Short ones
/// show a late rise, and in long ones chance evens out.
const SCALES: [(usize, f64); 2] = [(8, 1.04), (4, 1.15)];
/// Less work in flight than this is no backlog.
const LEAST_IN_FLIGHT: f64 = 20.0;

/// What became of one backlog in one window.
struct Reading {
    from: Time,
    until: Time,
    mean: f64,
    peak: f64,
    left: f64,
    arrived: f64,
    overflowed: f64,
}

impl Reading {
    const FIGURES: usize = 5;

    fn formulas(backlog: &Backlog) -> [Formula; Self::FIGURES] {
        let Backlog { in_flight, arrived, overflowed, .. } = backlog;
        let [mean, peak, left] = [Formula::Mean, Formula::Peak, Formula::Final].map(|level| level(*in_flight));
        [mean, peak, left, arrived.clone(), overflowed.clone()]
    }

    fn new(point: &Point, backlog: usize) -> Reading {
        let [mean, peak, left, arrived, overflowed] =
            std::array::from_fn(|which| point.values[backlog * Self::FIGURES + which].unwrap_or(0.0));
        Reading { from: point.from, until: point.until, mean, peak, left, arrived, overflowed }
    }

    fn arrival_rate(&self) -> f64 {
        self.arrived / (self.until - self.from).as_secs_f64()
    }
}

pub(super) fn timeline(monitor: &Monitor, stats: &mut Stats, end: Option<Time>) -> Timeline {
    let formulas = monitor.backlogs.values().flat_map(Reading::formulas).collect();
    match end {
        Some(end) => Timeline::fixed(stats, formulas, Duration::from_nanos(end.as_nanos().div_ceil(WINDOWS as u64))),
        None => Timeline::doubling(stats, formulas, Duration::SECOND / 512, WINDOWS),
    }
}

/// Whether work was still piling up at the end.
///
/// By Little's law, work in flight over arrivals is the time that work stays. More load on a system that copes raises
/// the first but not that ratio, and chance alone seldom raises both to a record twice running.
fn is_growing(readings: &[Reading], stretches: usize, margin: f64) -> bool {
    /// As a share of the run.
    const LEAST_STAY: f64 = 0.0006;
    let stretch = |chunk: &[Reading]| {
        let mean = chunk.iter().map(|reading| reading.mean).sum::<f64>() / chunk.len() as f64;
        let arrived = chunk.iter().map(|reading| reading.arrived).sum::<f64>() * stretches as f64;
        (mean, if mean > 0.0 { mean / arrived } else { 0.0 })
    };
    let stretches: Vec<(f64, f64)> = readings.chunks(WINDOWS / stretches).map(stretch).collect();
    let [ref earlier @ .., (before, stay_before), (last, stay)] = stretches[..] else { return false };
    let most_earlier = earlier.iter().map(|(mean, _)| *mean).fold(0.0, f64::max);
    let leapt = last > 2.0 * most_earlier.max(before);
    let kept_rising = last > before * margin && before > most_earlier * margin;
    let stays_longer = stay >= LEAST_STAY && stay > stay_before * margin;
    let left = readings.last().map_or(0.0, |reading| reading.left);
    (leapt || kept_rising) && stays_longer && last >= LEAST_IN_FLIGHT && left >= last
}

/// The window in which there was most work in flight, if that was far more than its arrivals explain.
fn pile(readings: &[Reading]) -> Option<&Reading> {
    const EXCESS: f64 = 10.0;
    let began = readings.iter().find(|reading| reading.arrived > 0.0)?.from;
    let stays = readings.iter().filter(|reading| reading.arrived >= LEAST_IN_FLIGHT).filter_map(|reading| {
        // Little's law holds only once work has been coming for much longer than it stays.
        Some(reading.mean / reading.arrival_rate()).filter(|stay| 4.0 * stay < (reading.until - began).as_secs_f64())
    });
    let explained = stays.reduce(f64::min)? * readings.iter().map(Reading::arrival_rate).fold(0.0, f64::max);
    let worst = readings.iter().max_by(|a, b| a.peak.total_cmp(&b.peak))?;
    (worst.mean >= LEAST_IN_FLIGHT && worst.mean > EXCESS * explained).then_some(worst)
}

/// Says where work piled up, and casts doubt on the objectives that depend on a backlog that never settled.
pub(super) fn judge(monitor: &mut Monitor, points: &[Point], run: &Run) -> Vec<Statement> {
    let (mut growing, mut capped, mut starved, mut piles) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    let limit = f64::from(run.max_in_flight);
    for (position, backlog) in std::mem::take(&mut monitor.backlogs).into_values().enumerate() {
        let readings: Vec<Reading> = points.iter().map(|point| Reading::new(point, position)).collect();
        let (subject, left) = (&backlog.subject, readings.last().map_or(0.0, |reading| reading.left));
        let amount = |count: f64| count_of(count as u64, backlog.noun);
        let doubt = if readings.iter().any(|reading| reading.overflowed > 0.0) {
            // Otherwise the limit was reached in what it calls, or by all work together.
            let is_own = readings.iter().any(|reading| reading.peak >= limit);
            if is_own { &mut capped } else { &mut starved }.push(subject.clone());
            format!("{subject} lost work to the limit of `max_in_flight`")
        } else if run.end.is_some() && SCALES.iter().any(|(count, margin)| is_growing(&readings, *count, *margin)) {
            growing.push(format!("{subject} ({})", amount(left)));
            format!("the backlog of {subject} never settles")
        } else {
            piles.extend(pile(&readings).map(|worst| {
                let when = run.notation().instant((worst.from + (worst.until - worst.from) / 2).as_secs_f64());
                let outcome =
                    if left * 10.0 < worst.peak { "had drained".into() } else { format!("stood at {}", amount(left)) };
                let most = amount(worst.peak);
                (worst.peak, format!("Work piled up at {subject}, to {most} around {when}, and {outcome} by the end."))
            }));
            continue;
        };
        backlog.upstream.iter().chain([subject]).for_each(|affected| monitor.doubt(affected, doubt.clone()));
        monitor.unsettled.push(backlog.subject);
    }

    let some_of = |subjects: &[String]| {
        let others = subjects.len().checked_sub(MOST_FEATURED).filter(|others| *others > 0);
        let others = others.map(|others| count_of(others as u64, "other"));
        list_of(subjects.iter().take(MOST_FEATURED).cloned().chain(others), "and")
    };
    let mut overloads = Vec::new();
    if !growing.is_empty() {
        overloads.push(format!(
            "The system is overloaded: work was still piling up at the end, at {}. Latency depends on how long the \
             run is.",
            some_of(&growing)
        ));
    }
    if !capped.is_empty() || !starved.is_empty() {
        let place = if capped.is_empty() {
            format!("all the work in flight reached {}, four times", results::Notation::number(4.0 * limit, 1))
        } else {
            format!("work at {} piled up to {}, which is", some_of(&capped), results::Notation::number(limit, 1))
        };
        overloads.push(format!("The system was overloaded: {place} `max_in_flight`, and more was turned away."));
    }
    let worst_pile = piles.into_iter().max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, text)| (Tone::Warning, text));
    let statements = overloads.into_iter().map(|text| (Tone::Bad, text)).chain(worst_pile);
    statements.map(|(tone, text)| Statement { tone, text }).collect()
}
