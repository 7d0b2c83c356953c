//! Tunes settings until a scenario gives what a real system did, and sets the two side by side.

mod knobs;
mod loads;
mod report;
mod search;

use knobs::Knob;
use loads::{Level, Load};
use models::Key;
use models::questions::Literal;
use rayon::prelude::*;
use results::Unit;
use scenarios::Loaded;
use scenarios::import::{Measurements, Pace};
use search::{Landscape, best_of, descend};
use serde::Serialize;

use super::Calibration;
use crate::plan::Winner;
use crate::{Error, Estimate, Outcome, Runner, seed_of};

/// The runs of each load from which the comparison is made. None has the seed that tuning used.
const REPLICATIONS: u64 = 5;
/// A first guess may be far out, so all times are first tried at these factors together.
const FIRST_FACTORS: [f64; 9] = [1.0, 0.01, 0.03, 0.1, 0.3, 3.0, 10.0, 30.0, 100.0];
/// The steps on runs of a tenth of the length, and then on whole ones.
const ROUGH_STEPS: usize = 25;
const FINE_STEPS: usize = 4;
/// The error of a figure that a run lacks: a factor of 1000.
const MISSING: f64 = 6.9;
/// No test measures better than this.
const LEAST_NOISE: f64 = 0.02;

/// What to tune, and to what.
#[derive(Clone, Debug)]
pub struct Question {
    /// What the real system did.
    pub measured: Measurements,
    /// The paths of the settings. With none, the scenario is only compared.
    pub settings: Vec<String>,
    /// The traffic that was measured. Default: the only one.
    pub traffic: Option<String>,
    /// The heaviest load to tune at, as a rate or a number of users. Heavier ones are predicted. Default: all.
    pub up_to: Option<String>,
    /// How many requests each run measures.
    pub requests: u64,
}

/// What tuning found.
#[derive(Serialize)]
pub struct Tuned {
    /// The version of this format.
    pub format: u32,
    /// What was tuned.
    pub settings: Vec<Setting>,
    /// Each figure at each load, from the lightest.
    pub figures: Vec<Compared>,
    /// The scenario with the tuned settings, if there are any.
    #[serde(skip)]
    pub winner: Option<Winner>,
}

/// A setting that was tuned.
#[derive(Clone, Debug, Serialize)]
pub struct Setting {
    /// Its path.
    pub path: String,
    /// As the scenario states it.
    pub before: String,
    /// As it was tuned.
    pub after: String,
    /// The factor by which it could be larger or smaller and match about as well.
    pub leeway: f64,
}

/// One figure at one load.
#[derive(Clone, Debug, Serialize)]
pub struct Compared {
    /// The load in requests a second, unless it is in users.
    pub rate: Option<f64>,
    /// The load in users, unless it is a rate.
    pub users: Option<f64>,
    /// Whether tuning saw it.
    pub tuned: bool,
    /// Its path.
    pub metric: String,
    /// What it counts.
    pub unit: Unit,
    /// On the real system.
    pub measured: f64,
    /// With the settings as they were stated, in one run.
    pub before: Option<f64>,
    /// With the tuned settings.
    pub simulated: Option<Estimate>,
    /// How much larger that is than what was measured, as a share of it.
    pub error: Option<f64>,
    /// Whether a run's queue grew without end, so that its figure depends on its length.
    pub unsettled: bool,
    /// The position of its load.
    #[serde(skip)]
    load: usize,
}

/// What messages say that the changes to the scenario come from.
fn origin() -> Key {
    Key::top("calibrate")
}

/// Runs of a scenario under some loads.
#[derive(Clone, Copy)]
struct Trials<'a> {
    loaded: &'a Loaded,
    runner: &'a Runner,
    knobs: &'a [Knob],
    loads: &'a [Load],
    requests: f64,
}

impl Trials<'_> {
    fn settings(&self, point: &[f64]) -> impl Iterator<Item = (String, Literal)> {
        self.knobs.iter().zip(point).map(|(knob, shift)| (knob.path.clone(), knob.value(*shift)))
    }

    /// A run of each load.
    fn run(&self, point: &[f64], replication: u64) -> Result<Vec<Outcome>, Error> {
        let settings: Vec<String> = self.settings(point).map(|(path, value)| format!("{path}={value}")).collect();
        let seed = seed_of(self.loaded.seed(), replication);
        let run = |load: &Load| self.runner.run(&load.applied(self.loaded, &settings, self.requests)?, seed);
        self.loads.par_iter().with_max_len(1).map(run).collect::<Vec<_>>().into_iter().collect()
    }

    /// The best shifts, and the leeway of each.
    fn search(self) -> (Vec<f64>, Vec<f64>) {
        let rough = Trials { requests: self.requests / 10.0, ..self };
        let scaled =
            |factor: f64| self.knobs.iter().map(|knob| if knob.is_time() { factor.ln() } else { 0.0 }).collect();
        let first = best_of(&rough, FIRST_FACTORS.map(scaled)).map(|first| descend(&rough, first, ROUGH_STEPS).point);
        let Some(near) = best_of(&self, first) else {
            return (vec![0.0; self.knobs.len()], vec![f64::INFINITY; self.knobs.len()]);
        };
        let best = descend(&self, near, FINE_STEPS);
        let spare = best.errors.len().saturating_sub(self.knobs.len()).max(1);
        let noise = (best.misfit() / spare as f64).sqrt().max(LEAST_NOISE);
        let leeway = search::leeway(&search::slopes(&self, &best), 2.0 * noise);
        // The seed's own luck is in every setting too.
        let luck = 3.0 / self.requests.sqrt();
        (best.point, leeway.into_iter().map(|leeway| leeway.hypot(luck)).collect())
    }
}

/// Every point has the same seed, so that differences between them are not chance.
impl Landscape for Trials<'_> {
    fn errors(&self, points: &[Vec<f64>]) -> Vec<Option<Vec<f64>>> {
        let at = |point: &Vec<f64>| {
            let outcomes = self.run(point, 0).ok()?;
            let pairs = self
                .loads
                .iter()
                .zip(&outcomes)
                .flat_map(|(load, outcome)| load.targets.iter().map(move |it| (it, outcome)));
            let errors = pairs.map(|(target, outcome)| {
                let simulated = outcome.metric(&target.metric).filter(|value| *value > 0.0);
                target.weight * simulated.map_or(MISSING, |value| (value / target.measured).ln())
            });
            Some(errors.collect())
        };
        points.par_iter().with_max_len(1).map(at).collect()
    }

    fn snapped(&self, point: Vec<f64>) -> Vec<f64> {
        self.knobs.iter().zip(point).map(|(knob, shift)| knob.snapped(shift)).collect()
    }

    fn least_step(&self, point: &[f64], dimension: usize) -> f64 {
        self.knobs[dimension].least_step(point[dimension])
    }
}

/// How many of the loads, which rise, are at most `limit`.
fn count_up_to(loads: &[Load], limit: &str) -> Result<usize, Error> {
    let stated = match Literal::Text(limit.to_owned()).measure() {
        Some((rate, Unit::PerSecond)) => Some(Level::Rate(rate)),
        _ => limit.trim_end_matches("users").trim().parse().ok().map(Level::Users),
    };
    let lightest = loads[0].level;
    let Some(limit) = stated.filter(|limit| limit.is_rate() == lightest.is_rate()) else {
        let example = if lightest.is_rate() { "a rate, such as 200/s" } else { "a number of users" };
        return Err(Error::Other(format!("--up-to {limit} is not like the measured loads\nwrite {example}")));
    };
    // A measured rate is a little off the one that was asked for.
    match loads.partition_point(|load| load.level.amount() <= limit.amount() * 1.02) {
        0 => Err(Error::Other(format!("--up-to leaves nothing to tune at\nthe lightest load is {}", lightest.label()))),
        count => Ok(count),
    }
}

/// Tunes some settings of a scenario, and compares it with what was measured.
pub fn tune(loaded: &Loaded, question: &Question, runner: &Runner) -> Result<Calibration<Tuned>, Error> {
    let traffic = loads::traffic(loaded, question.traffic.as_deref())?;
    let knobs = Knob::all(loaded, &question.settings)?;
    let measured = &question.measured.loads;
    let mut loads = measured.iter().map(|it| Load::new(loaded, &traffic, it, runner)).collect::<Result<Vec<_>, _>>()?;
    loads.sort_by(|a, b| a.level.amount().total_cmp(&b.level.amount()));
    let refuse = |text: &str| Err(Error::Other(text.to_owned()));
    let Some(lightest) = loads.first().map(|load| load.level) else { return refuse("nothing was measured") };
    if loads.iter().any(|load| load.level.is_rate() != lightest.is_rate()) {
        return refuse(
            "some of these tests had a rate, and others a number of users\ncalibrate with one kind at a time",
        );
    } else if !lightest.is_rate() && measured.iter().filter(|it| it.users.is_none()).count() > 1 {
        return refuse(
            "these tests do not say how many users each had\nput their figures in one table, with a column `users`",
        );
    }
    let seen = question.up_to.as_deref().map_or(Ok(loads.len()), |limit| count_up_to(&loads, limit))?;

    let all = Trials { loaded, runner, knobs: &knobs, loads: &loads, requests: question.requests as f64 };
    let before = all.run(&[], 1)?;
    let (point, leeway) =
        if knobs.is_empty() { Default::default() } else { Trials { loads: &loads[..seen], ..all }.search() };
    let after: Vec<_> = (1..=REPLICATIONS).into_par_iter().map(|replication| all.run(&point, replication)).collect();
    let after: Vec<Vec<Outcome>> = after.into_iter().collect::<Result<_, _>>()?;

    let mut figures = Vec::new();
    for (position, Load { level, targets, .. }) in loads.iter().enumerate() {
        figures.extend(targets.iter().map(|target| {
            let simulated = Estimate::of(after.iter().filter_map(|runs| runs[position].metric(&target.metric)));
            Compared {
                rate: level.is_rate().then_some(level.amount()),
                users: (!level.is_rate()).then_some(level.amount()),
                tuned: position < seen && !knobs.is_empty(),
                metric: target.metric.clone(),
                unit: target.unit,
                measured: target.measured,
                before: before[position].metric(&target.metric),
                simulated,
                error: simulated.map(|simulated| simulated.mean / target.measured - 1.0),
                unsettled: after.iter().any(|runs| !runs[position].unsettled.is_empty()),
                load: position,
            }
        }));
    }
    let settings = knobs.iter().zip(&point).zip(leeway).map(|((knob, shift), leeway)| Setting {
        path: knob.path.clone(),
        before: knob.stated.plain(),
        after: knob.value(*shift).plain(),
        leeway: leeway.min(search::FARTHEST).exp(),
    });
    let winner =
        (!knobs.is_empty()).then(|| Winner::of(loaded, &origin(), all.settings(&point).collect())).transpose()?;
    let record = Tuned { format: results::FORMAT, settings: settings.collect(), figures, winner };

    let mut notes = question.measured.notes.clone();
    if lightest.is_rate() && measured.iter().any(|it| it.pace == Pace::Unknown && it.users.is_some()) {
        notes.push(format!(
            "The test had users, and traffic.{traffic} has a rate. If each user waited for an answer before asking \
             again, give it `users` and `think` instead: such users queue far less."
        ));
    }
    let levels: Vec<Level> = loads.iter().map(|load| load.level).collect();
    Ok(Calibration { document: report::document(loaded.title(), &record, &levels, notes, question.requests), record })
}
