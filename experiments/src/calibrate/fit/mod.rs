//! Which distribution describes some samples, and how well.

mod families;
mod report;

use families::{Family, MOST_VALUES, mean_and_deviation, mean_of};
use models::questions::Literal;
use results::{Notation, Unit};
use scenarios::import::Samples;
use serde::Serialize;

use super::{Calibration, rounded};
use crate::Error;

const FEWEST_SAMPLES: usize = 10;
/// More samples are fitted by the means of so many equal slices, which are as good and much quicker.
const MOST_FITTED: usize = 20_000;
/// Real samples never follow a family exactly, and enough of them would refute every one. These errors do not matter.
const SLIGHT_DISTANCE: f64 = 0.02;
const SLIGHT_MEAN_ERROR: f64 = 0.02;
const SLIGHT_P99_ERROR: f64 = 0.1;

/// What was found of some samples.
#[derive(Clone, Debug, Serialize)]
pub struct Fitted {
    /// The version of this format.
    pub format: u32,
    /// How many samples there are.
    pub samples: usize,
    /// What the figures count.
    pub unit: Unit,
    /// Of the samples.
    pub mean: f64,
    /// Of the samples.
    pub stddev: f64,
    /// Of the samples.
    pub p99: f64,
    /// What to put in a scenario, as TOML.
    pub best: String,
    /// The largest `distance` that a family may have and fit.
    pub allowed_distance: f64,
    /// Those that fit and then the rest, each with the likeliest first.
    pub families: Vec<FamilyFit>,
}

/// How well one family does.
#[derive(Clone, Debug, Serialize)]
pub struct FamilyFit {
    /// What it is called.
    pub name: &'static str,
    /// What to put in a scenario, as TOML.
    pub setting: String,
    /// Whether its distance, its mean and its 99th percentile are all near enough.
    pub fits: bool,
    /// Kolmogorov and Smirnov's: the most by which the share of its draws below a value differs from the samples'.
    pub distance: f64,
    /// How much larger its mean is than the samples', as a share of that.
    pub mean_error: f64,
    /// The same for the 99th percentile.
    pub p99_error: f64,
    /// The Bayesian information criterion. Lower is likelier.
    pub bic: f64,
}

fn percentile(sorted: &[f64], share: f64) -> f64 {
    sorted[((sorted.len() as f64 * share).ceil() as usize).clamp(1, sorted.len()) - 1]
}

/// Fits each family that a scenario can state.
pub fn fit(samples: &Samples) -> Result<Calibration<Fitted>, Error> {
    let (mut sorted, unit) = (samples.values.clone(), samples.unit);
    sorted.sort_unstable_by(f64::total_cmp);
    if sorted.len() < FEWEST_SAMPLES {
        return Err(Error::Other(format!(
            "a fit needs at least {FEWEST_SAMPLES} samples, and there are {}",
            sorted.len()
        )));
    }
    let (count, (mean, stddev), p99) = (sorted.len() as f64, mean_and_deviation(&sorted), percentile(&sorted, 0.99));
    let (factor, symbol) = Notation::PLAIN.scale(unit, mean);
    let write = |value: f64| match unit {
        Unit::Count => Literal::Float(rounded(value)),
        _ => Literal::Text(format!("{}{}", rounded(value / factor), symbol.replace('µ', "u"))),
    };

    // Samples that are rounded stand for anything within half a step, which for a zero is a quarter on average.
    let distinct = sorted.chunk_by(|a, b| a == b).count();
    let step = sorted.windows(2).map(|pair| pair[1] - pair[0]).filter(|gap| *gap > 0.0).fold(f64::INFINITY, f64::min);
    let is_discrete = distinct == 1 || distinct <= MOST_VALUES && sorted.len() >= 3 * distinct;
    let edge = |slice: usize| slice * sorted.len() / sorted.len().min(MOST_FITTED);
    let slices = (0..sorted.len().min(MOST_FITTED)).map(|slice| &sorted[edge(slice)..edge(slice + 1)]);
    let fitted: Vec<f64> = slices.map(|slice| mean_of(slice.iter().copied()).max(step / 4.0)).collect();
    let families = if is_discrete { Vec::new() } else { families::all(&fitted, &write) };

    // What chance alone would exceed one time in twenty.
    let allowed_distance = SLIGHT_DISTANCE.max(1.36 / count.sqrt());
    let allowed_mean_error = SLIGHT_MEAN_ERROR.max(2.0 * stddev / mean / count.sqrt());
    let tail_margin = 2.0 * (0.99 * 0.01 / count).sqrt();
    let highest_p99 = if tail_margin < 0.01 { percentile(&sorted, 0.99 + tail_margin) } else { f64::INFINITY };
    let allowed_p99 = percentile(&sorted, 0.99 - tail_margin).min(p99 * (1.0 - SLIGHT_P99_ERROR))
        ..=highest_p99.max(p99 * (1.0 + SLIGHT_P99_ERROR));
    let judge = |family: Family| {
        let gaps = (0..fitted.len()).map(|slice| {
            let (position, value) = (edge(slice) as f64, sorted[edge(slice)]);
            ((family.cdf)((value - step / 2.0).max(0.0)) - position / count)
                .max((position + 1.0) / count - (family.cdf)(value + step / 2.0))
        });
        let (distance, own_p99) = (gaps.fold(0.0, f64::max), family.quantile(0.99));
        let likelihood: f64 = fitted.iter().map(|value| (family.log_density)(*value)).sum();
        let mean_error = family.mean / mean - 1.0;
        let fit = FamilyFit {
            name: family.name,
            setting: family.setting.to_string(),
            fits: distance <= allowed_distance
                && mean_error.abs() <= allowed_mean_error
                && allowed_p99.contains(&own_p99),
            distance,
            mean_error,
            p99_error: own_p99 / p99 - 1.0,
            bic: f64::from(family.parameters) * (fitted.len() as f64).ln() - 2.0 * likelihood,
        };
        (fit, family)
    };
    let mut judged: Vec<_> = families.into_iter().map(judge).filter(|(fit, _)| fit.bic.is_finite()).collect();
    judged.sort_by(|(a, _), (b, _)| b.fits.cmp(&a.fits).then(a.bic.total_cmp(&b.bic)));
    let (fits, families): (Vec<FamilyFit>, Vec<Family>) = judged.into_iter().unzip();
    let best = match fits.first() {
        Some(best) if best.fits => best.setting.clone(),
        _ if distinct == 1 => write(mean).to_string(),
        _ => families::empirical(&sorted, &write).to_string(),
    };
    let record = Fitted {
        format: results::FORMAT,
        samples: sorted.len(),
        unit,
        mean,
        stddev,
        p99,
        best,
        allowed_distance,
        families: fits,
    };
    Ok(Calibration { document: report::document(&record, samples, &sorted, &families), record })
}
