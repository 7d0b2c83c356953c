//! Running a set-up under each condition.

use std::sync::atomic::{AtomicU64, Ordering};

use models::language::{OrTable, suggestion};
use models::questions::{Plan, Stress, assigned};
use models::{Key, Problem};
use rayon::prelude::*;
use results::{Results, Unit, Verdict};
use scenarios::{Diagnostics, Loaded};

use super::space::Settings;
use crate::{Error, Outcome, Runner, seed_of};

/// Beyond the replications that any study would have used.
const FIRST_FRESH_REPLICATION: u64 = 1 << 30;
/// The excess of an objective that failures decide, or of a queue that never settles.
pub const FAR_PAST: f64 = 2.5;

/// The scenario as it stands, or under one stress.
pub struct Condition {
    /// `None` for the scenario as it stands.
    pub name: Option<String>,
    key: Key,
    pub demand_scale: f64,
    /// Each is `path=value`.
    overrides: Vec<String>,
}

impl Condition {
    /// How a sentence ends that is about it.
    pub fn phrase(&self) -> String {
        self.name.as_ref().map_or_else(String::new, |name| format!(" under the stress {name}"))
    }

    pub fn label(&self) -> &str {
        self.name.as_deref().unwrap_or("no stress")
    }
}

/// One run to make.
#[derive(Clone, Copy)]
pub struct Order<'a> {
    pub settings: &'a Settings,
    /// Demand, as a multiple of today's.
    pub demand: f64,
    pub condition: usize,
    /// 0 for the scenario's own seed, and from 1 for the fresh ones.
    pub draw: usize,
}

/// The runs of one set-up on one seed: one for each condition.
#[derive(Clone)]
pub struct Round {
    pub draw: usize,
    pub outcomes: Vec<Outcome>,
}

impl Round {
    pub fn holds(&self) -> bool {
        self.outcomes.iter().all(holds)
    }

    pub fn excess(&self) -> f64 {
        self.outcomes.iter().map(excess).fold(-FAR_PAST, f64::max)
    }
}

/// Makes the runs of a plan, and counts them.
pub struct Lab<'a> {
    pub loaded: &'a Loaded,
    runner: &'a Runner,
    /// The first is the scenario as it stands.
    pub conditions: Vec<Condition>,
    /// The paths of the faults that happen only under stress.
    pub reserved_faults: Vec<String>,
    /// How many fresh seeds there are.
    pub confirmations: usize,
    /// The `demand_scale` that gives today's demand.
    pub today_scale: f64,
    runs: AtomicU64,
    events: AtomicU64,
}

impl<'a> Lab<'a> {
    pub fn new(loaded: &'a Loaded, plan: &Plan, runner: &'a Runner, problems: &mut Vec<Problem>) -> Lab<'a> {
        let scenario = loaded.scenario();
        let faults = |stress: &Stress| -> Vec<String> {
            let names = stress.faults.iter().flat_map(|names| names.as_slice());
            names.map(|name| name.strip_prefix("fault.").unwrap_or(name).to_owned()).collect()
        };
        let reserved: Vec<String> = plan.stress.values().flat_map(faults).collect();
        let without_faults_but = |own: &[String]| -> Vec<String> {
            let absent = scenario.fault.keys().filter(|name| reserved.contains(name) && !own.contains(name));
            absent.map(|name| format!("remove=fault.{name}")).collect()
        };
        let key = Key::top("plan");
        let normal = Condition { name: None, key: key.clone(), demand_scale: 1.0, overrides: without_faults_but(&[]) };
        let stresses = plan.stress.iter().map(|(name, stress)| {
            let key = key.at("stress").at(name);
            for unknown in faults(stress).iter().filter(|name| !scenario.fault.contains_key(*name)) {
                let help = suggestion(unknown, scenario.fault.keys().map(String::as_str));
                let help = help.unwrap_or(format!("describe it in a table [fault.{unknown}]"));
                problems.push(Problem::new(&key.at("faults"), format!("there is no fault called `{unknown}`\n{help}")));
            }
            if stress.demand_scale.is_none() && faults(stress).is_empty() && stress.set.is_empty() {
                problems.push(Problem::new(&key, "this stress changes nothing\nadd `demand_scale`, `faults` or `set`"));
            }
            let mut overrides = without_faults_but(&faults(stress));
            for (path, key, value) in assigned(&key.at("set"), &stress.set) {
                if path == "demand_scale" {
                    problems.push(Problem::new(&key, "`demand_scale` is a key of the stress\nmove it out of `set`"));
                }
                overrides.push(format!("{path}={value}"));
            }
            let demand_scale = stress.demand_scale.unwrap_or_default().0;
            Condition { name: Some(name.clone()), key, demand_scale, overrides }
        });
        let replications = if let Some(OrTable::Plain(count)) = scenario.replications { Some(count) } else { None };
        Lab {
            loaded,
            runner,
            conditions: [normal].into_iter().chain(stresses).collect(),
            reserved_faults: scenario
                .fault
                .keys()
                .filter(|name| reserved.contains(name))
                .map(|name| format!("fault.{name}"))
                .collect(),
            confirmations: plan.confirmations.or(replications).unwrap_or(5) as usize,
            today_scale: scenario.demand_scale.unwrap_or_default().0,
            runs: AtomicU64::new(0),
            events: AtomicU64::new(0),
        }
    }

    /// The scenario with some settings changed, and nothing else.
    pub fn with_settings(&self, settings: &Settings) -> Result<Loaded, Diagnostics> {
        let overrides: Vec<String> = settings.iter().map(|(path, value)| format!("{path}={value}")).collect();
        self.loaded.variant(&Key::top("plan").at("vary"), &overrides)
    }

    /// Whether the scenario allows some settings.
    pub fn is_sound(&self, settings: &Settings) -> bool {
        self.with_settings(settings).is_ok_and(|loaded| loaded.inspect().is_ok())
    }

    /// The scenario that an order runs.
    pub fn variant(&self, order: Order) -> Result<Loaded, Diagnostics> {
        let condition = &self.conditions[order.condition];
        let scale = self.today_scale * order.demand * condition.demand_scale;
        let scale = (scale != self.loaded.scenario().demand_scale.unwrap_or_default().0).then_some(scale);
        let mut overrides = condition.overrides.clone();
        overrides.extend(scale.map(|scale| format!("demand_scale={scale}x")));
        // Otherwise each set-up that is too small would be simulated in full, for the whole of a long run.
        overrides.extend(match self.loaded.scenario().sampling {
            _ if overrides.iter().any(|change| change.starts_with("sampling")) => None,
            Some(OrTable::Plain(true)) => Some(r#"sampling={ overload = "stop" }"#.to_owned()),
            Some(OrTable::Table(terms)) if terms.overload.is_none() => Some("sampling.overload=stop".to_owned()),
            _ => None,
        });
        self.with_settings(order.settings)?.variant(&condition.key, &overrides)
    }

    pub fn seed(&self, draw: usize) -> u64 {
        seed_of(self.loaded.seed(), if draw == 0 { 0 } else { FIRST_FRESH_REPLICATION + draw as u64 })
    }

    pub fn run(&self, order: Order) -> Result<Outcome, Error> {
        let outcome = self.runner.run(&self.variant(order)?, self.seed(order.draw))?;
        self.count(outcome.events);
        Ok(outcome)
    }

    /// A run with its plots and assumptions.
    pub fn run_in_full(&self, order: Order) -> Result<Results, Error> {
        let results = self.runner.run_in_full(&self.variant(order)?, self.seed(order.draw))?;
        self.count(results.events);
        Ok(results)
    }

    fn count(&self, events: u64) {
        self.runs.fetch_add(1, Ordering::Relaxed);
        self.events.fetch_add(events, Ordering::Relaxed);
    }

    pub fn round(&self, settings: &Settings, demand: f64, draw: usize) -> Result<Round, Error> {
        let run = |condition| self.run(Order { settings, demand, condition, draw });
        let outcomes = in_parallel(0..self.conditions.len(), run)?;
        Ok(Round { draw, outcomes })
    }

    /// How many runs have been made, and how many events they had.
    pub fn effort(&self) -> (u64, u64) {
        (self.runs.load(Ordering::Relaxed), self.events.load(Ordering::Relaxed))
    }
}

/// The results in order, or the first error in that order, however many threads there are.
pub fn in_parallel<Items: IntoParallelIterator, Done: Send>(
    items: Items,
    work: impl Fn(Items::Item) -> Result<Done, Error> + Send + Sync,
) -> Result<Vec<Done>, Error> {
    items.into_par_iter().map(work).collect::<Vec<_>>().into_iter().collect()
}

/// A set-up that cannot keep up is no answer, whatever the objectives are about.
pub fn holds(outcome: &Outcome) -> bool {
    outcome.objectives_held() && outcome.unsettled.is_empty()
}

/// How far a run is past its tightest objective. It is about the share of the limit, and negative if all held.
pub fn excess(outcome: &Outcome) -> f64 {
    let least = if outcome.unsettled.is_empty() { -FAR_PAST / 2.0 } else { FAR_PAST / 2.0 };
    tightest(outcome).map_or(least, |verdict| excess_of(verdict, outcome).max(least))
}

/// The objective that a run came nearest to missing, or missed by most.
pub fn tightest(outcome: &Outcome) -> Option<&Verdict> {
    outcome.objectives.iter().rev().max_by(|a, b| excess_of(a, outcome).total_cmp(&excess_of(b, outcome)))
}

pub fn excess_of(verdict: &Verdict, outcome: &Outcome) -> f64 {
    const LEAST_GAP: f64 = 1e-6;
    let Some((figure, bound)) = verdict.figure().zip(verdict.bound) else { return FAR_PAST };
    let (over, under) = match (bound.is_ceiling, outcome.unit(&verdict.metric)) {
        (true, _) => (figure, bound.value),
        // 99% misses 99.9% tenfold.
        (false, Some(Unit::Share)) if bound.value >= 0.9 => (1.0 - figure, 1.0 - bound.value),
        (false, _) => (bound.value, figure),
    };
    let ratio = if under > 0.0 { over / under } else { 2.0 + (over - under).abs() / under.abs().max(1.0) };
    let excess = ratio.max(LEAST_GAP).ln().asinh().clamp(-FAR_PAST, FAR_PAST);
    match (verdict.held, &verdict.reason) {
        (true, _) if under <= 0.0 => -FAR_PAST,
        (true, _) => excess.min(-LEAST_GAP),
        (false, None) => excess.max(LEAST_GAP),
        (false, Some(reason)) if reason == models::questions::TOO_NEAR => LEAST_GAP,
        (false, Some(_)) => excess.max(FAR_PAST / 2.0),
    }
}
