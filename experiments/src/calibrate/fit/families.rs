//! The families of distributions that a scenario can state, each fitted by maximum likelihood.

use models::questions::Literal;
use statrs::distribution::{Continuous, ContinuousCDF, Exp, Gamma, LogNormal, Normal, Pareto, Uniform, Weibull};
use statrs::function::gamma::{digamma, gamma};

use super::super::rounded;

/// Writes a value in the unit of the samples.
pub type Writer<'a> = &'a dyn Fn(f64) -> Literal;

pub struct Family {
    pub name: &'static str,
    /// As a scenario states it.
    pub setting: Literal,
    pub parameters: u32,
    pub mean: f64,
    pub cdf: Box<dyn Fn(f64) -> f64>,
    pub log_density: Box<dyn Fn(f64) -> f64>,
}

impl Family {
    fn new<D>(name: &'static str, curve: D, mean: f64, keys: Vec<(&str, Literal)>) -> Family
    where
        D: Continuous<f64, f64> + ContinuousCDF<f64, f64> + Copy + 'static,
    {
        let (cdf, log_density) = (Box::new(move |value| curve.cdf(value)), Box::new(move |value| curve.ln_pdf(value)));
        Family { name, parameters: keys.len() as u32, setting: described(name, keys), mean, cdf, log_density }
    }

    pub fn quantile(&self, share: f64) -> f64 {
        solve(|value| (self.cdf)(value) < share, (1e-15, 1e21))
    }
}

fn described(family: &str, keys: Vec<(&str, Literal)>) -> Literal {
    let all = [("dist", Literal::Text(family.to_owned()))].into_iter().chain(keys);
    Literal::Table(all.map(|(key, value)| (key.to_owned(), value)).collect())
}

/// Where `is_below` ceases to hold, between two numbers above zero.
fn solve(is_below: impl Fn(f64) -> bool, (mut low, mut high): (f64, f64)) -> f64 {
    while high > low * (1.0 + 1e-6) {
        let middle = (low * high).sqrt();
        *if is_below(middle) { &mut low } else { &mut high } = middle;
    }
    high
}

pub fn mean_of(values: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = values.len() as f64;
    values.sum::<f64>() / count
}

pub fn mean_and_deviation(values: &[f64]) -> (f64, f64) {
    let mean = mean_of(values.iter().copied());
    (mean, mean_of(values.iter().map(|value| (value - mean).powi(2))).sqrt())
}

/// The shapes that a scenario allows, short of those too narrow to compute.
const SHAPES: (f64, f64) = (0.05, 1e4);

/// Each family that can describe some samples. They rise, are above zero, and are not all alike.
pub fn all(sorted: &[f64], write: Writer) -> Vec<Family> {
    let logs: Vec<f64> = sorted.iter().map(|value| value.ln()).collect();
    let ((mean, deviation), (mu, sigma)) = (mean_and_deviation(sorted), mean_and_deviation(&logs));
    let (least, most) = (sorted[0], sorted[sorted.len() - 1]);
    let shape_of = |shape: f64| ("shape", Literal::Float(rounded(shape)));

    let exponential =
        Exp::new(mean.recip()).map(|it| Family::new("exponential", it, mean, vec![("mean", write(mean))]));
    let normal = Normal::new(mean, deviation).ok().filter(|_| deviation < 0.499 * mean);
    let normal =
        normal.map(|it| Family::new("normal", it, mean, vec![("mean", write(mean)), ("stddev", write(deviation))]));
    let ends = vec![("min", write(least)), ("max", write(most))];
    let uniform = Uniform::new(least, most).map(|it| Family::new("uniform", it, least.midpoint(most), ends));

    let shape = solve(|shape| shape.ln() - digamma(shape) > mean.ln() - mu, SHAPES);
    let keys = vec![("mean", write(mean)), shape_of(shape)];
    let gammas = Gamma::new(shape, shape / mean).map(|it| Family::new("gamma", it, mean, keys));

    // Powers of each sample's share of the largest cannot overflow.
    let powers = |shape: f64| logs.iter().map(move |log| ((shape * (log - most.ln())).exp(), log));
    let is_below = |shape: f64| {
        let (sum, weighted) =
            powers(shape).fold((0.0, 0.0), |sums, (power, log)| (sums.0 + power, sums.1 + power * log));
        weighted / sum - shape.recip() < mu
    };
    let shape = solve(is_below, SHAPES);
    let scale = most * mean_of(powers(shape).map(|(power, _)| power)).powf(shape.recip());
    let own_mean = scale * gamma(1.0 + shape.recip());
    let keys = vec![("mean", write(own_mean)), shape_of(shape)];
    let weibull = Weibull::new(shape, scale).map(|it| Family::new("weibull", it, own_mean, keys));

    let shape = (mu - least.ln()).recip();
    let pareto = Pareto::new(least, shape).ok().filter(|_| shape > 1.01 && shape < SHAPES.1);
    let keys = vec![("min", write(least)), shape_of(shape)];
    let pareto = pareto.map(|it| Family::new("pareto", it, least * shape / (shape - 1.0), keys));

    let lognormal = lognormal(mu, sigma, write);
    let all = [
        exponential.ok(),
        lognormal,
        gammas.ok(),
        weibull.ok(),
        normal,
        uniform.ok(),
        pareto,
        two_lognormals(&logs, sigma, write),
    ];
    all.into_iter().flatten().collect()
}

fn lognormal(mu: f64, sigma: f64, write: Writer) -> Option<Family> {
    let mean = (mu + sigma * sigma / 2.0).exp();
    let keys = vec![("mean", write(mean)), ("stddev", write(mean * (sigma * sigma).exp_m1().sqrt()))];
    LogNormal::new(mu, sigma).ok().filter(|_| sigma < 4.0).map(|curve| Family::new("lognormal", curve, mean, keys))
}

/// For samples of two kinds, such as the hits and the misses of a cache. It is fitted by expectation-maximization, from
/// a few places at which they might divide.
fn two_lognormals(logs: &[f64], spread: f64, write: Writer) -> Option<Family> {
    const ROUNDS: usize = 60;
    let from = |cut: f64| {
        let mut upper: Vec<f64> = (0..logs.len()).map(|at| f64::from(at as f64 >= cut * logs.len() as f64)).collect();
        let (mut parts, mut likelihood) = ([(0.0, 0.0, 0.0); 2], f64::NEG_INFINITY);
        for _ in 0..ROUNDS {
            parts = [1.0, 0.0].map(|side: f64| {
                let weighted = |of: &dyn Fn(f64) -> f64| {
                    mean_of(logs.iter().zip(&upper).map(|(log, it)| (side - it).abs() * of(*log)))
                };
                let weight = weighted(&|_| 1.0);
                let mu = weighted(&|log| log) / weight;
                // A part could otherwise shrink to one sample, which has any likelihood.
                (weight, mu, (weighted(&|log| (log - mu).powi(2)) / weight).sqrt().max(spread / 50.0))
            });
            let before = std::mem::take(&mut likelihood);
            for (log, upper) in logs.iter().zip(&mut upper) {
                let [low, high] =
                    parts.map(|(weight, mu, sigma)| weight / sigma * (-((log - mu) / sigma).powi(2) / 2.0).exp());
                (*upper, likelihood) = (high / (low + high), likelihood + (low + high).ln());
            }
            if likelihood - before < 0.05 {
                break;
            }
        }
        (likelihood.is_finite() && parts.iter().all(|part| part.0 * logs.len() as f64 >= 5.0))
            .then_some((likelihood, parts))
    };
    let (_, parts) = [0.2, 0.6, 0.95].into_iter().filter_map(from).max_by(|a, b| a.0.total_cmp(&b.0))?;
    let [low, high] = parts.map(|(_, mu, sigma)| lognormal(mu, sigma, write));
    let (low, high, [first, second]) = (low?, high?, parts.map(|part| part.0));
    let settings = [(low.setting, first), (high.setting, second)].map(|(mut setting, weight)| {
        if let Literal::Table(keys) = &mut setting {
            keys.insert("weight".to_owned(), Literal::Float(rounded(weight)));
        }
        setting
    });
    Some(Family {
        name: "two lognormals",
        setting: described("mixture", vec![("parts", Literal::List(settings.into()))]),
        parameters: 5,
        mean: first * low.mean + second * high.mean,
        cdf: Box::new(move |value| first * (low.cdf)(value) + second * (high.cdf)(value)),
        log_density: Box::new(move |it| {
            (first * (low.log_density)(it).exp() + second * (high.log_density)(it).exp()).ln()
        }),
    })
}

/// The most values that an empirical distribution lists one by one.
pub const MOST_VALUES: usize = 30;

/// The samples' own shape, which has their mean: each value that they have, or else the mean of each slice of them.
pub fn empirical(sorted: &[f64], write: Writer) -> Literal {
    let mut slices: Vec<&[f64]> = sorted.chunk_by(|a, b| a == b).take(MOST_VALUES + 1).collect();
    if slices.len() > MOST_VALUES {
        let thousandths = (0..=18).map(|step| step * 50).chain([920, 940, 960, 970, 980, 987, 993, 997, 999, 1000]);
        let edges: Vec<usize> = thousandths.map(|edge| sorted.len() * edge / 1000).collect();
        slices = edges.windows(2).map(|pair| &sorted[pair[0]..pair[1]]).filter(|slice| !slice.is_empty()).collect();
    }
    let values = slices.iter().map(|slice| write(mean_of(slice.iter().copied())));
    let weights = slices.iter().map(|slice| Literal::Integer(slice.len() as i64));
    described(
        "empirical",
        vec![("values", Literal::List(values.collect())), ("weights", Literal::List(weights.collect()))],
    )
}
