//! Policies that say how large a pool should be.

use std::collections::VecDeque;

use sim_core::{Duration, Time};

use super::ladder::Ladder;
use super::load::Load;
use super::{Autoscale, ScalingStep, news};

/// A latency this far under its target leaves room for one VM fewer...
const EASY_LATENCY: f64 = 0.7;
/// ...unless the rest would then be this busy.
const TOO_BUSY: f64 = 0.9;
/// Latency grows without bound in an overload, so it asks for at most this many times the VMs at once.
const MOST_GROWTH: f64 = 2.0;
/// A trend is fitted to this many times as much of the past as it is carried into the future.
const HINDSIGHT: u64 = 3;

/// A pool, as its policy sees it. Loads are means over the `window`, and VMs are counted in those of the first size.
#[derive(Clone, Copy)]
pub struct View<'a> {
    /// The simulated time.
    pub now: Time,
    pub(super) load: Load,
    /// The rung of the ladder that it has asked for.
    pub(super) size: u32,
    /// The rung that the load reflects. It is less than `size` while new VMs boot and warm up.
    pub(super) warm: u32,
    /// Whether jobs wait for it now, whatever the load was.
    pub is_awaited: bool,
    pub(super) ladder: &'a Ladder,
}

impl View<'_> {
    /// The VMs that it has asked for.
    pub fn vms(&self) -> f64 {
        self.ladder.capacity(self.size)
    }

    /// Those that have booted and warmed up.
    pub fn ready(&self) -> f64 {
        self.ladder.capacity(self.warm)
    }

    /// The share of its CPU in use, if it had any.
    pub fn cpu(&self) -> Option<f64> {
        self.load.cpu
    }

    /// The CPU in use, in VMs.
    pub fn busy(&self) -> f64 {
        self.load.busy
    }

    /// The requests and jobs that arrived in a second.
    pub fn rate(&self) -> f64 {
        self.load.rate
    }

    /// Those that waited.
    pub fn queue(&self) -> f64 {
        self.load.queue
    }

    /// The seconds that its services took, at the `percentile`, if any request ended.
    pub fn latency(&self) -> Option<f64> {
        self.load.latency
    }

    /// Likewise, on average.
    pub fn mean_latency(&self) -> Option<f64> {
        self.load.mean_latency
    }

    /// The least size that is worth so many VMs. Without `sizes`, it is that number, rounded up.
    pub fn size_for(&self, vms: f64) -> u32 {
        self.ladder.holding(vms)
    }

    /// `warm` changed by so much, but no less than what is on its way already.
    fn changed_by(&self, change: i64) -> u32 {
        let size = (i64::from(self.warm) + change).clamp(0, u32::MAX.into()) as u32;
        if self.warm < self.size { size.max(self.size) } else { size }
    }
}

/// Says how large a pool should be. The autoscaler then applies the bounds, the schedule and the cool-down.
pub trait Policy {
    /// The [size](View::size_for) that the pool should have. It is asked at every look.
    fn size(&mut self, view: View) -> u32;

    /// Sentences that say why it has just asked for that, for `cirrosim explain`.
    fn reason(&self, _view: View) -> Option<String> {
        None
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct Targets {
    pub cpu: Option<f64>,
    pub rate: Option<f64>,
    pub queue: Option<f64>,
    pub latency: Option<f64>,
}

impl Targets {
    pub fn of(settings: &Autoscale) -> Targets {
        Targets {
            cpu: settings.cpu.map(|share| share.0),
            rate: settings.rate.map(|rate| rate.0),
            queue: settings.queue.map(|count| count.0),
            latency: settings.latency.map(|span| span.0.as_secs_f64()),
        }
    }

    /// The lowest thresholds at which some steps add VMs.
    pub fn below(steps: &[ScalingStep]) -> Targets {
        let lowest = |threshold: fn(&ScalingStep) -> Option<f64>| {
            steps.iter().filter(|step| step.add.is_some()).filter_map(threshold).filter(|at| *at > 0.0).reduce(f64::min)
        };
        Targets { cpu: lowest(|step| Some(step.cpu?.0)), rate: lowest(|step| Some(step.rate?.0)), ..Targets::default() }
    }

    /// The VMs that a load needs, by the targets that more VMs bring down in proportion.
    pub fn vms_for(&self, load: &Load) -> f64 {
        // An empty queue does not mean that the VMs which keep it empty can go.
        let by_queue = self.queue.map(|queue| (load.queue / queue).max(load.busy));
        let needs = [self.cpu.map(|cpu| load.busy / cpu), self.rate.map(|rate| load.rate / rate), by_queue];
        needs.into_iter().flatten().fold(0.0, f64::max)
    }
}

impl Policy for Targets {
    fn size(&mut self, view: View) -> u32 {
        let (load, ladder) = (&view.load, view.ladder);
        let by_latency = self.latency.map_or(0, |target| match load.latency.map_or(0.0, |latency| latency / target) {
            ratio if ratio > 1.0 => ladder.holding(ladder.capacity(view.warm) * ratio.min(MOST_GROWTH)).max(view.size),
            ratio if ratio < EASY_LATENCY => view.changed_by(-1).max(ladder.holding(load.busy / TOO_BUSY)),
            _ => view.size,
        });
        ladder.holding(self.vms_for(load)).max(by_latency).max(if view.is_awaited { view.size } else { 0 })
    }

    fn reason(&self, view: View) -> Option<String> {
        Some(news::by_targets(self, view))
    }
}

pub(super) struct Steps(pub Vec<ScalingStep>);

impl Steps {
    /// The step that applies to a load, and its change.
    fn taken(&self, load: &Load) -> Option<(&ScalingStep, i64)> {
        let each = |all: f64| (load.vms > 0.0).then(|| all / load.vms);
        let changes = self.0.iter().filter_map(|step| {
            let (value, threshold) = match *step {
                ScalingStep { cpu: Some(cpu), .. } => (load.cpu?, cpu.0),
                ScalingStep { rate: Some(rate), .. } => (each(load.rate)?, rate.0),
                ScalingStep { queue: Some(queue), .. } => (each(load.queue)?, queue.0),
                _ => (load.latency.unwrap_or(0.0), step.latency?.0.as_secs_f64()),
            };
            let added = step.add.filter(|_| value > threshold).map(i64::from);
            Some((step, added.or(step.remove.filter(|_| value < threshold).map(|count| -i64::from(count)))?))
        });
        // The further the load is past its thresholds, the larger the step, and growing goes before shrinking.
        changes.max_by_key(|(_, change)| (*change > 0, change.abs()))
    }
}

impl Policy for Steps {
    fn size(&mut self, view: View) -> u32 {
        self.taken(&view.load).map_or(view.size, |(_, change)| view.changed_by(change))
    }

    fn reason(&self, view: View) -> Option<String> {
        Some(news::by_step(self.taken(&view.load)))
    }
}

#[derive(Default)]
pub(super) struct DynamicReconfiguration {
    best: Option<f64>,
}

impl Policy for DynamicReconfiguration {
    fn size(&mut self, view: View) -> u32 {
        let Some(latency) = view.load.mean_latency else { return view.size };
        let is_worse = self.best.is_some_and(|best| latency > best);
        self.best = if is_worse { self.best } else { Some(latency) };
        view.changed_by(if is_worse { 1 } else { -1 })
    }

    fn reason(&self, view: View) -> Option<String> {
        Some(news::by_best_latency(view.load.mean_latency?, self.best?))
    }
}

/// Targets, and a forecast of what they will need. It never asks for less than they do now.
pub(super) struct Forecast {
    pub targets: Targets,
    pub period: Option<Duration>,
    pub ahead: Duration,
    /// The VMs that were needed at each look, oldest first.
    pub history: VecDeque<(Time, f64)>,
}

impl Forecast {
    fn expected(&self, now: Time) -> f64 {
        self.period.map_or_else(|| self.by_trend(now), |period| self.by_season(now, period))
    }

    /// The most that was needed one period before the time ahead.
    fn by_season(&self, now: Time, period: Duration) -> f64 {
        let coming = self.history.iter().take_while(|(then, _)| *then + period <= now + self.ahead);
        coming.map(|(_, vms)| *vms).fold(0.0, f64::max)
    }

    /// Where the least-squares line through the history will be.
    fn by_trend(&self, now: Time) -> f64 {
        let points = self.history.iter().map(|(then, vms)| (-(now - *then).as_secs_f64(), *vms));
        let count = self.history.len() as f64;
        let mean = points.clone().fold((0.0, 0.0), |sum, (x, y)| (sum.0 + x / count, sum.1 + y / count));
        let (rise, spread) = points
            .fold((0.0, 0.0), |sum, (x, y)| (sum.0 + (x - mean.0) * (y - mean.1), sum.1 + (x - mean.0) * (x - mean.0)));
        if spread > 0.0 { mean.1 + rise / spread * (self.ahead.as_secs_f64() - mean.0) } else { 0.0 }
    }
}

impl Policy for Forecast {
    fn size(&mut self, view: View) -> u32 {
        let memory = self.period.unwrap_or(self.ahead * HINDSIGHT);
        while self.history.pop_front_if(|(then, _)| *then + memory < view.now).is_some() {}
        self.history.push_back((view.now, self.targets.vms_for(&view.load)));
        view.ladder.holding(self.expected(view.now)).max(self.targets.size(view))
    }

    fn reason(&self, view: View) -> Option<String> {
        Some(news::by_forecast(self, view, self.expected(view.now)))
    }
}
