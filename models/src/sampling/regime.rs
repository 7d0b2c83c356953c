//! What has been learned of requests under one set of conditions, and how far it can stand for others.

use std::collections::BTreeMap;

use sim_core::Duration;
use sim_core::stats::{PatternId, Sample, Stats, Window};

use super::TotalId;
use super::batches::Batches;
use super::gear::{Conditions, Gear, Witness};
use crate::billing::USE;

/// A system that is this busy, or that loses this share of its requests, is simulated in full.
const OVERLOADED: f64 = 0.95;
const MOST_ERRORS: f64 = 0.01;
/// No rate and no capacity may differ by more than this factor from a regime's, since not every limit is known.
pub(super) const FURTHEST: f64 = 1.1;
/// Sources must keep their proportions to within this factor, since they are carried together.
const MIX: f64 = 1.02;
/// However busy the system, loads that differ by less than this share are one.
const NEAREST: f64 = 0.002;
const LEAST_OF_EACH_SOURCE: f64 = 30.0;
const LEAST_IN_TAIL: f64 = 20.0;
/// A sample lasts this many times as long as the system takes to forget.
const MEMORIES: f64 = 10.0;
/// And it has this many requests over the square of the room that is left. A busy queue's long backlogs are rare, and a
/// sample that has met none looks precise.
const LEAST_REQUESTS: f64 = 2000.0;
/// A sample ends when it first looks precise, which is more often when its spread is low by chance.
const STOPPING_ALLOWANCE: f64 = 1.25;

/// How hard requests pressed on the system in some window.
#[derive(Clone, Default)]
pub(super) struct Pressure {
    /// The share in use of each resource that requests use, and otherwise zero.
    usages: Vec<f64>,
    error_rate: f64,
    /// In seconds.
    pub mean_latency: f64,
}

impl Pressure {
    pub fn of(window: &Window, gear: &Gear, is_load: &[bool]) -> Pressure {
        let usages = gear.usages.iter().zip(is_load);
        Pressure {
            usages: usages.map(|(usage, is_load)| usage.evaluate(window).filter(|_| *is_load).unwrap_or(0.0)).collect(),
            error_rate: gear.error_rate.evaluate(window).unwrap_or(0.0),
            mean_latency: gear.mean_latency.evaluate(window).unwrap_or(0.0),
        }
    }

    fn busiest(&self) -> f64 {
        self.usages.iter().copied().fold(0.0, f64::max)
    }

    pub fn is_calm(&self) -> bool {
        self.busiest() < OVERLOADED && self.error_rate <= MOST_ERRORS
    }

    /// The seconds in which a calm system forgets its past. For one server it is the mean latency over the share of
    /// the time that it is idle, twice over; for several it is less.
    pub fn memory(&self) -> f64 {
        2.0 * self.mean_latency / (1.0 - self.busiest())
    }
}

/// A batch of requests that were simulated in a steady system.
pub(super) struct Evidence<'a> {
    pub previous: &'a Window,
    pub window: &'a Window,
    pub expected: f64,
    /// What it added to each total.
    pub added: BTreeMap<TotalId, f64>,
}

/// What decides whether a regime is known well enough.
pub(super) struct Standard<'a> {
    pub gear: &'a Gear,
    pub is_load: &'a [bool],
    pub precision: f64,
    pub duration: Duration,
    pub has_missed: &'a dyn Fn(&str) -> bool,
}

/// One figure, and the error of what has been carried on the strength of it.
#[derive(Clone, Default)]
pub(super) struct Estimate {
    batches: Batches,
    pub value: f64,
    /// As they were when the regime was last trusted. `None` if there were too few requests to tell.
    margin: Option<f64>,
    unseen: f64,
    /// Their sums over the requests that have been carried, and how many of those had no margin.
    pub error: f64,
    pub hidden: f64,
    pub blind: f64,
}

impl Estimate {
    fn stand_for(&mut self, requests: f64) {
        self.hidden += self.unseen * requests;
        match self.margin {
            Some(margin) => self.error += margin * requests,
            None => self.blind += requests,
        }
    }
}

/// A total, for each request.
#[derive(Default)]
pub(super) struct Total {
    sum: f64,
    /// In how many batches it grew.
    times: u32,
    pub estimate: Estimate,
}

pub(super) struct Regime {
    pub conditions: Conditions,
    pub sample: Sample,
    pressure: Pressure,
    /// By witness.
    pub figures: Vec<Estimate>,
    pub totals: BTreeMap<TotalId, Total>,
    pub pattern: Option<PatternId>,
    pub is_trusted: bool,
    /// The most, as a share, by which latency may differ under conditions that it stands for.
    reach: f64,
    /// The requests that it has stood for, as far as they are accounted for.
    pub carried: f64,
    /// The sum of how far it was stretched, weighted by requests, and the sum of the weights.
    pub stretch: (f64, f64),
}

impl Regime {
    pub fn new(conditions: Conditions, gear: &Gear, precision: f64) -> Regime {
        Regime {
            conditions,
            sample: Sample::default(),
            pressure: Pressure::default(),
            figures: vec![Estimate::default(); gear.witnesses.len()],
            totals: BTreeMap::new(),
            pattern: None,
            is_trusted: false,
            reach: precision,
            carried: 0.0,
            stretch: (0.0, 0.0),
        }
    }

    pub fn is_calm(&self) -> bool {
        self.pressure.is_calm()
    }

    /// If it can stand for some conditions, the share by which latency may be different in them. Latency goes as one
    /// over the room that is left, so the busier a resource is, the less its load may differ.
    pub fn distance(&self, other: &Conditions) -> Option<f64> {
        let ratio = |own: f64, other: f64| {
            if own == other {
                Some(1.0)
            } else {
                Some(other / own).filter(|it| (1.0 / FURTHEST..=FURTHEST).contains(it))
            }
        };
        let (mut low, mut high) = (f64::INFINITY, 0.0f64);
        for (own, other) in self.conditions.rates.iter().zip(&other.rates).filter(|(own, other)| **own + **other > 0.0)
        {
            let ratio = ratio(*own, *other)?;
            (low, high) = (low.min(ratio), high.max(ratio));
        }
        let mut distance = 0.0f64;
        for (position, (own, other)) in self.conditions.capacities.iter().zip(&other.capacities).enumerate() {
            let (room, usage) = (ratio(*own, *other)?, self.pressure.usages.get(position).copied().unwrap_or(0.0));
            let change = (high / room - 1.0).max(1.0 - low / room);
            if change > NEAREST {
                distance = distance.max(change * usage / (1.0 - usage.min(OVERLOADED)));
            }
        }
        (high <= low * MIX && distance <= self.reach).then_some(distance)
    }

    /// Accounts for the requests that it has stood for since it last did, and returns how many they are.
    pub fn account(&mut self, stats: &Stats) -> f64 {
        let carried = self.pattern.map_or(0.0, |pattern| stats.carried(pattern));
        let more = carried - std::mem::replace(&mut self.carried, carried);
        let totals = self.totals.values_mut().map(|total| &mut total.estimate);
        self.figures.iter_mut().chain(totals).for_each(|estimate| estimate.stand_for(more));
        more
    }

    /// Takes in a batch, and sees whether it can now be trusted.
    pub fn learn(&mut self, evidence: Evidence, standard: &Standard, stats: &mut Stats) {
        let (gear, before) = (standard.gear, self.sample.windows());
        self.sample.add(evidence.previous, evidence.window, evidence.expected);
        for (estimate, witness) in self.figures.iter_mut().zip(&gear.witnesses) {
            // Failures make a latency infinite, which decides a window by itself and says nothing of its spread.
            let testimony = witness.testimony(evidence.window, self.sample.pooled());
            testimony.filter(|value| value.is_finite()).inspect(|it| estimate.batches.add(*it));
        }
        for id in evidence.added.keys() {
            self.totals.entry(*id).or_insert_with(|| {
                let mut total = Total::default();
                (0..before).for_each(|_| total.estimate.batches.add(0.0));
                total
            });
        }
        let requests = gear.endings.evaluate(evidence.window).unwrap_or(0.0).max(1.0);
        for (id, total) in &mut self.totals {
            let added = evidence.added.get(id).copied().unwrap_or(0.0);
            (total.sum, total.times) = (total.sum + added, total.times + u32::from(added > 0.0));
            total.estimate.batches.add(added / requests);
        }
        self.pressure = Pressure::of(self.sample.pooled(), gear, standard.is_load);
        let reach = self.assess(standard);
        (self.is_trusted, self.reach) = (reach.is_some(), reach.unwrap_or(self.reach));
        if self.is_trusted {
            self.adopt(gear, stats);
        }
    }

    /// How far it can be stretched, if it can be trusted at all.
    fn assess(&self, standard: &Standard) -> Option<f64> {
        let (gear, pooled, precision) = (standard.gear, self.sample.pooled(), standard.precision);
        let seconds = (pooled.until - pooled.from).as_secs_f64();
        let is_seen = |(arrivals, rate): (&sim_core::stats::Formula, &f64)| {
            *rate == 0.0 || arrivals.evaluate(pooled).is_some_and(|count| count >= LEAST_OF_EACH_SOURCE)
        };
        // A line of the bill that only some batches add to has its error stated, since it may never be precise.
        let is_billed_precisely = |(id, total): (&TotalId, &Total)| {
            let mean = total.sum / self.sample.expected();
            id.0 != USE
                || total.times < self.sample.windows()
                || total.estimate.batches.margin().is_some_and(|margin| margin <= precision * mean)
        };
        let is_long_enough = self.figures[super::gear::LATENCY].batches.margin().is_some()
            && self.pressure.is_calm()
            && self.sample.expected() * (1.0 - self.pressure.busiest()).powi(2) >= LEAST_REQUESTS
            && seconds >= MEMORIES * self.pressure.memory()
            && gear.arrivals.iter().zip(&self.conditions.rates).all(is_seen)
            && self.totals.iter().all(is_billed_precisely);
        let mut reach = is_long_enough.then_some(precision)?;
        for (estimate, witness) in self.figures.iter().zip(&gear.witnesses) {
            let Some(value) = witness.value(pooled) else { continue };
            if witness.must_be_precise && value.is_finite() && self.margin(estimate, witness)? > precision * value {
                return None;
            }
            let Some((objective, every)) = witness.objective.as_ref().and_then(|it| Some((it, it.every?))) else {
                continue;
            };
            if (standard.has_missed)(&witness.label) {
                continue;
            }
            // Carried windows are all alike, whereas the worst of many real ones lies some deviations out. Unless even
            // that one would hold, they are simulated until one of them settles the matter.
            let deviation = estimate.batches.standard_error()? * (seconds / every.as_secs_f64()).sqrt();
            let windows = (standard.duration.as_secs_f64() / every.as_secs_f64()).max(1.0);
            let doubt = (2.0 * libm::log(20.0 * windows)).sqrt() * deviation;
            let slack =
                -objective.limit().excess(value) - doubt - self.margin(estimate, witness)? - witness.unseen(pooled);
            let stretch = if witness.follows_load() { slack / value.abs() } else { precision };
            reach = (slack > 0.0).then_some(reach.min(stretch))?;
        }
        Some(reach)
    }

    fn margin(&self, estimate: &Estimate, witness: &Witness) -> Option<f64> {
        let in_tail = witness.tail().map(|(share, ids)| share * self.sample.pooled().samples(ids).count() as f64);
        estimate.batches.margin().filter(|_| in_tail.is_none_or(|count| count >= LEAST_IN_TAIL))
    }

    /// Makes what is carried from now on follow the whole sample.
    fn adopt(&mut self, gear: &Gear, stats: &mut Stats) {
        let requests = gear.endings.evaluate(self.sample.pooled()).unwrap_or(0.0).max(1.0);
        self.pattern = Some(stats.learn(&self.sample, requests, &gear.rare, self.pattern));
        for (position, witness) in gear.witnesses.iter().enumerate() {
            let value = witness.value(self.sample.pooled()).filter(|value| value.is_finite());
            let margin = if value.is_some() { self.margin(&self.figures[position], witness) } else { Some(0.0) };
            let estimate = &mut self.figures[position];
            (estimate.value, estimate.margin) = (value.unwrap_or(0.0), margin.map(|it| it * STOPPING_ALLOWANCE));
            estimate.unseen = witness.unseen(self.sample.pooled());
        }
        for Total { sum, estimate, .. } in self.totals.values_mut() {
            (estimate.value, estimate.margin) = (*sum / requests, estimate.batches.margin());
        }
    }
}
