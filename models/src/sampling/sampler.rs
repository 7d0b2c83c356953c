//! When to simulate requests, and when to carry them.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap};

use sim_core::stats::Window;
use sim_core::{Duration, Time};

use super::gear::{Conditions, Gear};
use super::regime::{Evidence, FURTHEST, Pressure, Regime, Standard};
use super::report::Probes;
use super::{LongOverload, SamplingTerms, TotalId, Totals};
use crate::demand::Intensity;
use crate::setup::Setup;
use crate::world::World;
use crate::{Key, Problem, traffic};

/// The requests that are due in a batch, unless it has to be longer to outlast them.
const BATCH: f64 = 500.0;
/// Demand that varies by more than this factor within a batch spoils it.
const STEADY: f64 = 1.03;
/// A ramp is followed in steps of this share of its level, but of no less than this share of its length.
const RAMP_STEP: f64 = 0.01;
const SHORTEST_RAMP_STEP: f64 = 0.001;
/// Regimes that stand for much are sampled again, this many requests at a time, up to a share of what they stand for
/// that comes to at most this many requests in the run.
const REVISIT: f64 = 5000.0;
const REVISITED_SHARE: f64 = 0.002;
const MOST_REVISITED: f64 = 1e6;
/// This bounds memory. Conditions that would need more are simulated in full.
const MOST_REGIMES: usize = 4000;
/// What requests store is added at least this many times in a run.
const DEPOSITS: u64 = 1000;

pub(super) struct Sampler {
    pub gear: Gear,
    pub probes: Probes,
    pub regimes: Vec<Regime>,
    /// Whether any capacity has changed, and so may depend on the load that was carried.
    pub has_scaled: bool,
    /// The error of each witness, as a share, once the run has ended.
    pub errors: Vec<Option<f64>>,
    pub precision: f64,
    most_requests: u64,
    /// How many more requests may meet an overload, if the run is to stop for that.
    patience: Option<f64>,
    /// The demand of each source, read ahead of its arrivals.
    forecast: Vec<Intensity>,
    revisited_share: f64,
    present: Conditions,
    /// When demand next changes.
    steady_until: Time,
    /// Which resources requests use: those that are idle without them.
    is_load: Vec<bool>,
    mode: Mode,
    /// The last window that was cut.
    previous: Window,
    totals: Totals,
    /// The regimes that have stood for requests which the totals do not have yet.
    in_arrears: BTreeSet<usize>,
    deposits: Option<(Duration, Time)>,
    faults: BinaryHeap<Reverse<Time>>,
    /// The longest that the system has taken to fill with requests.
    lead: Duration,
    /// The requests that have been due while they were simulated.
    simulated: f64,
    /// Those that have been carried, as far as the totals have them.
    pub carried: f64,
    pub next_look: Time,
}

enum Mode {
    /// No request is simulated, and the regime at this position, if any, stands for them.
    Carrying(Option<usize>),
    Simulating(Spell),
}

/// A stretch of time in which requests are simulated.
struct Spell {
    /// Since when nothing has upset the system, and whether that is long enough for it to be steady.
    calm_since: Time,
    is_settled: bool,
    /// The regime of the last batch that counted.
    regime: Option<usize>,
    /// The shortest batch that outlasts its requests.
    shortest: Duration,
    batch: Batch,
}

struct Batch {
    from: Time,
    conditions: Conditions,
    totals: BTreeMap<TotalId, f64>,
    expected: f64,
    is_spoiled: bool,
}

/// Whether no rate differs by more than a factor.
fn are_alike(first: &[f64], second: &[f64], factor: f64) -> bool {
    first.iter().zip(second).all(|(a, b)| *a <= b * factor && *b <= a * factor)
}

impl Sampler {
    pub fn new(world: &mut World, setup: &mut Setup, probes: Probes, terms: SamplingTerms) -> Sampler {
        let gear = Gear::new(world, setup);
        world.kernel.stats.prepare_to_carry(world.run.seed().stream("sampling"));
        let interval = world.run.end.filter(|_| !setup.scenario.bucket.is_empty()).map(|end| end.elapsed() / DEPOSITS);
        Sampler {
            gear,
            probes,
            regimes: Vec::new(),
            has_scaled: false,
            errors: Vec::new(),
            precision: terms.precision.map_or(0.05, |share| share.0),
            most_requests: terms.max_requests.unwrap_or(500_000_000),
            patience: (terms.overload == Some(LongOverload::Stop)).then_some(0.0),
            forecast: Vec::new(),
            revisited_share: 0.0,
            present: Conditions::default(),
            steady_until: Time::ZERO,
            is_load: Vec::new(),
            mode: Mode::Carrying(None),
            previous: Window::default(),
            totals: Totals::default(),
            in_arrears: BTreeSet::new(),
            deposits: interval.map(|interval| (interval.max(Duration::SECOND), Time::ZERO)),
            faults: BinaryHeap::new(),
            lead: Duration::ZERO,
            simulated: 0.0,
            carried: 0.0,
            next_look: Time::ZERO,
        }
    }

    pub fn is_carrying(&self) -> bool {
        matches!(self.mode, Mode::Carrying(Some(_)))
    }

    /// Whether it ended the run early, for an overload.
    pub fn has_stopped(&self) -> bool {
        self.patience.is_some_and(|patience| patience < 0.0)
    }

    pub fn start(&mut self, world: &mut World) {
        self.forecast = world.traffic.intensities();
        let end = world.run.end.unwrap_or(Time::NEVER);
        let rate: f64 = self.forecast.iter().map(|demand| demand.without_bursts().mean_and_peak(end).0).sum();
        let requests = rate * end.as_secs_f64();
        self.revisited_share = REVISITED_SHARE.min(MOST_REVISITED / requests);
        self.patience = self.patience.map(|_| (0.01 * requests).clamp(1e5, 5e6));
    }

    pub fn expect_fault(&mut self, world: &mut World, at: Time) {
        self.faults.push(Reverse(at));
        if self.is_carrying() {
            self.next_look = world.kernel.now();
        }
    }

    pub fn follow(&mut self, world: &mut World) {
        let (now, stats) = (world.kernel.now(), &mut world.kernel.stats);
        if !self.is_carrying() {
            return;
        }
        stats.catch_up(now);
        if !self.gear.capacities(stats).eq(self.present.capacities.iter().copied()) || self.gear.is_struck(stats) {
            self.look(world);
        }
    }

    /// Gives the totals what has been carried, and returns them.
    pub fn settle(&mut self, world: &mut World) -> BTreeMap<TotalId, f64> {
        let (now, stats) = (world.kernel.now(), &mut world.kernel.stats);
        stats.catch_up(now);
        for position in std::mem::take(&mut self.in_arrears) {
            let regime = &mut self.regimes[position];
            let requests = regime.account(stats);
            regime.totals.iter().for_each(|(id, total)| self.totals.owe(*id, total.estimate.value * requests));
            self.carried += requests;
        }
        let requests = self.probes.requests.into_iter().zip([self.carried, self.simulated]);
        requests.for_each(|(figure, count)| stats.publish(figure, Some(count)));
        if let Mode::Carrying(Some(position)) = self.mode {
            self.in_arrears.insert(position);
        }
        self.totals.settle(world)
    }

    /// Decides what becomes of requests from now until the next look.
    pub fn look(&mut self, world: &mut World) {
        let now = world.kernel.now();
        if world.run.end.is_none_or(|end| now >= end) {
            self.next_look = Time::NEVER;
            return;
        }
        let has_leapt = self.read_conditions(world);
        let is_upset = self.is_upset(world);
        let mut may_carry = !is_upset;
        let mut spell = match std::mem::replace(&mut self.mode, Mode::Carrying(None)) {
            Mode::Simulating(spell) => Some(spell),
            carrying => {
                self.mode = carrying;
                None
            }
        };
        if let Some(spell) = &mut spell {
            let batch = &mut spell.batch;
            batch.is_spoiled |= is_upset || batch.conditions.capacities != self.present.capacities;
            // Half a request allows for rounding.
            let is_over = batch.expected + 0.5 >= BATCH && now - batch.from >= spell.shortest;
            may_carry &= is_over && self.close_batch(world, spell) && !has_leapt;
            spell.batch.is_spoiled |= !are_alike(&spell.batch.conditions.rates, &self.present.rates, STEADY);
            if has_leapt || is_upset {
                (spell.calm_since, spell.is_settled, spell.batch.is_spoiled) = (now, false, true);
            }
        }
        let allowance = if spell.is_some() { 0.0 } else { REVISIT };
        let choice = may_carry.then(|| self.nearest(|regime| regime.is_trusted)).flatten();
        self.next_look = match choice.filter(|(position, _)| self.credit(world, *position) + allowance > 0.0) {
            Some((position, distance)) => self.carry(world, position, distance),
            None => {
                let spell = spell.unwrap_or_else(|| self.begin_spell(world));
                self.simulate(world, spell)
            }
        };
    }

    /// Says whether they have changed so much that the system has to settle again.
    fn read_conditions(&mut self, world: &World) -> bool {
        let (now, before) = (world.kernel.now(), self.present.clone());
        self.present.capacities = self.gear.capacities(&world.kernel.stats).collect();
        self.has_scaled |= !before.capacities.is_empty() && before.capacities != self.present.capacities;
        if now >= self.steady_until {
            let steps: Vec<(f64, Time)> = self.forecast.iter_mut().map(|demand| step_from(demand, now)).collect();
            self.present.rates = steps.iter().map(|step| step.0).collect();
            self.steady_until = steps.iter().map(|step| step.1).min().unwrap_or(Time::NEVER);
        }
        !are_alike(&before.rates, &self.present.rates, FURTHEST)
            || !are_alike(&before.capacities, &self.present.capacities, FURTHEST)
    }

    /// Whether a fault is in effect, is near, or has struck since the last look.
    fn is_upset(&mut self, world: &World) -> bool {
        let now = world.kernel.now();
        let is_near = self.faults.peek().is_some_and(|Reverse(at)| *at <= now + self.lead);
        while self.faults.peek().is_some_and(|Reverse(at)| *at < now) {
            self.faults.pop();
        }
        is_near || self.gear.is_struck(&world.kernel.stats)
    }

    /// The position of the `eligible` regime that can best stand for the present conditions, and its distance.
    fn nearest(&self, eligible: impl Fn(&Regime) -> bool) -> Option<(usize, f64)> {
        self.nearest_to(&self.present, eligible)
    }

    fn nearest_to(&self, conditions: &Conditions, eligible: impl Fn(&Regime) -> bool) -> Option<(usize, f64)> {
        let regimes = self.regimes.iter().enumerate().filter(|(_, regime)| eligible(regime));
        let near = regimes.filter_map(|(position, regime)| Some((position, regime.distance(conditions)?)));
        near.min_by(|a, b| a.1.total_cmp(&b.1))
    }

    /// By how many requests a regime's sample is larger than is due for what it has stood for.
    fn credit(&self, world: &World, position: usize) -> f64 {
        let regime = &self.regimes[position];
        let carried = regime.pattern.map_or(0.0, |pattern| world.kernel.stats.carried(pattern));
        regime.sample.expected() - carried * self.revisited_share
    }

    /// Has a regime stand for requests, and returns when to look again.
    fn carry(&mut self, world: &mut World, position: usize, distance: f64) -> Time {
        let (now, rate) = (world.kernel.now(), self.present.rate());
        world.kernel.stats.carry(now, self.regimes[position].pattern.map(|pattern| (pattern, rate)));
        self.mode = Mode::Carrying(Some(position));
        self.in_arrears.insert(position);
        if let Some((interval, _)) = self.deposits.filter(|(_, due)| *due <= now) {
            self.deposits = Some((interval, now + interval));
            self.settle(world);
        }
        let revisit = (self.credit(world, position) + REVISIT + BATCH) / self.revisited_share / rate;
        let fault = self.faults.peek().map(|Reverse(at)| Time::from(at.elapsed() - self.lead));
        let others = fault.into_iter().chain(self.deposits.map(|(_, due)| due));
        let until = others.fold(self.steady_until.min(now + Duration::from_secs_f64(revisit)), Time::min);
        let (requests, stretch) =
            (rate * (until.min(self.end(world)) - now).as_secs_f64(), &mut self.regimes[position].stretch);
        *stretch = (stretch.0 + distance * requests, stretch.1 + requests);
        until.max(now + Duration::NANOSECOND)
    }

    fn end(&self, world: &World) -> Time {
        world.run.end.unwrap_or(Time::NEVER)
    }

    fn begin_spell(&mut self, world: &mut World) -> Spell {
        let (now, stats) = (world.kernel.now(), &mut world.kernel.stats);
        stats.carry(now, None);
        stats.count(self.probes.windows, 1);
        if world.services.waiting_clients().next().is_none() {
            let is_idle = |usage: &sim_core::stats::Formula| usage.at_present(stats).is_none_or(|usage| usage == 0.0);
            self.is_load = self.gear.usages.iter().map(is_idle).collect();
        }
        self.previous = stats.cut(self.gear.watch, now);
        let batch = self.begin_batch(world);
        Spell { calm_since: now, is_settled: false, regime: None, shortest: Duration::ZERO, batch }
    }

    fn begin_batch(&mut self, world: &mut World) -> Batch {
        let (from, conditions) = (world.kernel.now(), self.present.clone());
        Batch { from, conditions, totals: self.settle(world), expected: 0.0, is_spoiled: false }
    }

    /// Lets requests arrive until the batch ends or demand changes, and returns when that is.
    fn simulate(&mut self, world: &mut World, mut spell: Spell) -> Time {
        let (now, rate, batch) = (world.kernel.now(), self.present.rate(), &mut spell.batch);
        let filled =
            now + if rate > 0.0 { Duration::from_secs_f64((BATCH - batch.expected) / rate) } else { Duration::MAX };
        let until = filled.max(batch.from + spell.shortest).min(self.steady_until).min(self.end(world));
        let until = until.max(now + Duration::NANOSECOND);
        let requests = rate * (until - now).as_secs_f64();
        (batch.expected, self.simulated) = (batch.expected + requests, self.simulated + requests);
        if self.simulated > self.most_requests as f64 {
            self.give_up(world, &spell);
        }
        traffic::admit_until(world, until, self.forecast.iter().map(|demand| demand.until));
        self.mode = Mode::Simulating(spell);
        until
    }

    #[cold]
    fn give_up(&self, world: &mut World, spell: &Spell) {
        let cause = if self.gear.is_struck(&world.kernel.stats) {
            "a fault was in effect"
        } else if spell.regime.is_some_and(|position| spell.is_settled && self.regimes[position].is_calm()) {
            "latency was not yet known precisely, or was too near the limit of an objective"
        } else {
            "the system was overloaded or had not settled"
        };
        let at = world.run.notation().instant(world.kernel.now().as_secs_f64());
        let most = results::count_of(self.most_requests, "request");
        let text = format!(
            "{most} had been simulated by {at}, when {cause}\nadd capacity, shorten `duration` or raise `max_requests`"
        );
        world.run.fail(Problem::new(&Key::top("sampling").at("max_requests"), text));
    }

    /// Learns from a batch and begins the next, and says whether the system is steady and calm.
    fn close_batch(&mut self, world: &mut World, spell: &mut Spell) -> bool {
        let now = world.kernel.now();
        let window = world.kernel.stats.cut(self.gear.watch, now);
        let batch = std::mem::replace(&mut spell.batch, self.begin_batch(world));
        let pressure = Pressure::of(&window, &self.gear, &self.is_load);
        let is_calm = pressure.is_calm();
        if is_calm {
            spell.shortest = Duration::from_secs_f64(2.0 * pressure.mean_latency);
        } else if let Some(patience) = self.patience.as_mut().filter(|_| !self.gear.is_struck(&world.kernel.stats)) {
            *patience -= batch.expected;
            if *patience < 0.0 {
                world.run.stop();
            }
        }
        let counts = spell.is_settled && !batch.is_spoiled;
        let known =
            counts.then(|| self.nearest_to(&batch.conditions, |_| true)).flatten().map(|(position, _)| position);
        // A rough batch is part of what its regime is like, unless it is the backlog of an earlier one.
        if !is_calm && (known.is_none() || known != spell.regime) {
            (spell.calm_since, spell.is_settled) = (now, false);
        } else if counts {
            spell.regime = known.or_else(|| self.add_regime(batch.conditions));
            if let Some(position) = spell.regime {
                let grown = |(id, total): (&TotalId, &f64)| (*id, total - batch.totals.get(id).unwrap_or(&0.0));
                let added = spell.batch.totals.iter().map(grown).filter(|(_, added)| *added > 0.0).collect();
                let evidence = Evidence { previous: &self.previous, window: &window, expected: batch.expected, added };
                let (duration, World { recorder, kernel, .. }) = (self.end(world).elapsed(), &mut *world);
                let has_missed = &|path: &str| recorder.as_ref().is_some_and(|recorder| recorder.has_missed(path));
                let standard = Standard {
                    gear: &self.gear,
                    is_load: &self.is_load,
                    precision: self.precision,
                    duration,
                    has_missed,
                };
                self.regimes[position].learn(evidence, &standard, &mut kernel.stats);
            }
        } else if !spell.is_settled {
            // The slowest requests show only by their age, until they have had the time to end.
            let oldest = world.services.waiting_clients().map(|(_, since)| now - since).max().unwrap_or_default();
            let needed = (oldest * 2).max(Duration::from_secs_f64(pressure.memory()));
            spell.is_settled = now - spell.calm_since >= needed;
            if spell.is_settled {
                self.lead = self.lead.max(needed);
            }
        }
        self.previous = window;
        spell.is_settled && is_calm
    }

    fn add_regime(&mut self, conditions: Conditions) -> Option<usize> {
        (self.regimes.len() < MOST_REGIMES).then(|| {
            self.regimes.push(Regime::new(conditions, &self.gear, self.precision));
            self.regimes.len() - 1
        })
    }
}

/// The mean rate of some demand from `now` on, and until when it stays near that.
fn step_from(demand: &mut Intensity, now: Time) -> (f64, Time) {
    if now < demand.from {
        return (0.0, demand.from);
    } else if now >= demand.until {
        return (0.0, Time::NEVER);
    }
    let piece = demand.piece_from(now);
    let whole = (piece.until - now).as_nanos_f64();
    if piece.slope == 0.0 {
        return (piece.value, piece.until);
    }
    let shortest = (SHORTEST_RAMP_STEP * whole).max(Duration::SECOND.as_nanos_f64());
    let nanos = (RAMP_STEP * piece.value / piece.slope.abs()).max(shortest).min(whole);
    ((piece.value + piece.slope * nanos / 2.0).max(0.0), now + Duration::from_nanos_f64(nanos))
}
