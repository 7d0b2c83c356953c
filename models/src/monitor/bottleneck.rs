//! What ran out first.

use results::{ResourceUse, Statement, Tone, Unit};
use sim_core::Time;
use sim_core::stats::{Formula, Point};

use super::Monitor;
use crate::run::Run;

/// A resource has run out when at least this share of it is in use...
const FULL: f64 = 0.97;
/// ...in this many windows in a row. One short window can be full by chance.
const FULL_WINDOWS: usize = 3;
/// A resource that was this busy in some window is named beside whatever else ran out, because it is the likely cause.
const STRAINED: f64 = 0.9;
/// A window with less than this share of a neighbor's capacity caught only a moment of the resource, such as the last
/// request of a pool that is leaving.
const SLIVER: f64 = 0.1;

/// The usage and the capacity of each resource.
pub(super) fn formulas(monitor: &Monitor) -> Vec<Formula> {
    let both = monitor.resources.iter().flat_map(|resource| match &resource.usage {
        Formula::Ratio(parts) => [resource.usage.clone(), parts[1].clone()],
        share => [share.clone(), Formula::Constant(1.0)],
    });
    both.collect()
}

/// The usage of one resource in each window.
fn usages(points: &[Point], resource: usize) -> Vec<f64> {
    let capacity = |window: usize| points.get(window).and_then(|point| point.values[2 * resource + 1]).unwrap_or(0.0);
    let usage = |(window, point): (usize, &Point)| {
        let is_sliver = capacity(window) < SLIVER * capacity(window.saturating_sub(1)).max(capacity(window + 1));
        point.values[2 * resource].filter(|_| !is_sliver).unwrap_or(0.0)
    };
    points.iter().enumerate().map(usage).collect()
}

/// How much of one resource was used in the windows that end after `from`.
fn resource_use(name: &str, points: &[Point], resource: usize, usages: &[f64], from: Time) -> ResourceUse {
    let room = |point: &Point| point.values[2 * resource + 1].unwrap_or(0.0) * (point.until - point.from).as_secs_f64();
    let measured = points.iter().zip(usages).filter(|(point, _)| point.until > from);
    let windows: Vec<(f64, f64)> = measured.map(|(point, usage)| (*usage, room(point))).collect();
    let mean = |windows: &[(f64, f64)]| {
        let used: f64 = windows.iter().map(|(usage, room)| usage * room).sum();
        if used > 0.0 { used / windows.iter().map(|(_, room)| room).sum::<f64>() } else { 0.0 }
    };
    // Some work is counted when it ends, so a short window may seem to hold more than it can.
    let busiest = |length: usize| windows.windows(length.max(1)).map(mean).fold(0.0, f64::max).min(1.0);
    let (busy, peak) = (busiest(windows.len().div_ceil(24)), busiest(1));
    ResourceUse { name: name.to_owned(), mean: mean(&windows), busy, peak, ran_out: None }
}

/// Says what ran out first, or else what came nearest.
pub(super) fn judge(monitor: &mut Monitor, points: &[Point], run: &Run, work_piled_up: bool) -> Option<Statement> {
    let notation = run.notation();
    let mut busiest: Option<(f64, &Point, String)> = None;
    let other_shortages = monitor.shortages.len();
    for (position, resource) in std::mem::take(&mut monitor.resources).into_iter().enumerate() {
        let usages = usages(points, position);
        monitor.uses.push(resource_use(&resource.name, points, position, &usages, run.warmup));
        let mut stretches = usages.windows(FULL_WINDOWS.min(points.len()).max(1));
        if let Some(first) = stretches.position(|stretch| stretch.iter().all(|usage| *usage >= FULL)) {
            let full = usages.iter().filter(|usage| **usage >= FULL).count() as f64 / points.len() as f64;
            let full = notation.value(Unit::Share, full);
            let text = format!("Use of {} reached capacity, and was there for {full} of the run.", resource.name);
            monitor.ran_out(points[first].from, resource.name, text);
        } else if let Some((peak, point)) = usages.into_iter().zip(points).rev().max_by(|a, b| a.0.total_cmp(&b.0))
            && peak > busiest.as_ref().map_or(0.0, |busiest| busiest.0)
        {
            busiest = Some((peak, point, resource.name));
        }
    }
    let mut shortages = monitor.shortages.clone();
    monitor.uses.iter_mut().for_each(|used| used.ran_out = shortages.shift_remove(&used.name).map(Time::as_secs_f64));
    let unmeasured = |(name, time): (String, Time)| ResourceUse {
        name,
        mean: 1.0,
        busy: 1.0,
        peak: 1.0,
        ran_out: Some(time.as_secs_f64()),
    };
    monitor.uses.extend(shortages.into_iter().map(unmeasured));
    let describe = |(usage, point, resource): (f64, &Point, String)| {
        let (usage, from) = (notation.value(Unit::Share, usage.min(1.0)), notation.instant(point.from.as_secs_f64()));
        let length = notation.value(Unit::Seconds, (point.until - point.from).as_secs_f64());
        format!("{resource}, at {usage} for the {length} from {from}")
    };
    if let Some((resource, time)) = monitor.shortages.iter().min_by_key(|(_, time)| **time) {
        let when = match *time {
            Time::ZERO => "from the start".into(),
            time => format!("at {}", notation.instant(time.as_secs_f64())),
        };
        let cause = busiest.filter(|busiest| busiest.0 >= STRAINED && monitor.shortages.len() == other_shortages);
        let cause = cause.map(|cause| format!(" The busiest resource was {}.", describe(cause)));
        let text = format!("The first thing to run out was {resource}, {when}.{}", cause.unwrap_or_default());
        return Some(Statement { tone: Tone::Warning, text });
    }
    let busiest = busiest?;
    let lead = match (work_piled_up, busiest.0 >= FULL) {
        (true, _) => "The busiest resource was",
        (false, true) => "Nothing stayed full for long. The busiest resource was",
        (false, false) => "Nothing ran out. The nearest was",
    };
    Some(Statement { tone: Tone::Neutral, text: format!("{lead} {}.", describe(busiest)) })
}
