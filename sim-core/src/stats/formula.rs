//! Figures worked out from probes.

use super::{CounterId, FigureId, GaugeId, HistogramId, Stats, Window};

/// How to work out a figure from what probes recorded in a [`Window`]. One formula serves the whole run, a point on a
/// plot and a window of an objective alike.
#[derive(Clone, Debug)]
pub enum Formula {
    /// What some counters counted.
    Count(Vec<CounterId>),
    /// A gauge's mean over time.
    Mean(GaugeId),
    /// A gauge's highest level.
    Peak(GaugeId),
    /// A gauge's level at the end.
    Final(GaugeId),
    /// A statistic of what some histograms recorded.
    Samples(Vec<HistogramId>, Statistic),
    /// A figure's value at the end.
    Latest(FigureId),
    /// How much a figure grew. Before it has a value, it counts as zero.
    Increase(FigureId),
    /// The length of the window in seconds.
    Seconds,
    /// A number.
    Constant(f64),
    /// The sum of those parts that have a value.
    Sum(Vec<Formula>),
    /// The first times the second.
    Product(Box<[Formula; 2]>),
    /// The first over the second.
    Ratio(Box<[Formula; 2]>),
}

/// One number that describes samples.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Statistic {
    /// How many there are.
    Count,
    /// Their mean.
    Mean,
    /// The value at a share from 0 (the least) to 1 (the greatest).
    Quantile(f64),
}

impl Formula {
    /// This formula over another.
    pub fn per(self, divisor: Formula) -> Formula {
        Formula::Ratio(Box::new([self, divisor]))
    }

    /// This formula over the length of the window.
    pub fn per_second(self) -> Formula {
        self.per(Formula::Seconds)
    }

    /// This formula times a number.
    pub fn times(self, factor: f64) -> Formula {
        Formula::Product(Box::new([self, Formula::Constant(factor)]))
    }

    /// This formula, of nanoseconds, in seconds.
    pub fn nanos_as_seconds(self) -> Formula {
        self.per(Formula::Constant(1e9))
    }

    /// The figure, or `None` where it does not exist, as with the mean of nothing. It is never NaN or infinite.
    pub fn evaluate(&self, window: &Window) -> Option<f64> {
        let length = window.until - window.from;
        let value = match self {
            Formula::Count(ids) => ids.iter().map(|id| window.counters.get(*id)).sum::<u64>() as f64,
            Formula::Mean(id) => window.gauges.get(*id).area as f64 / length.as_nanos_f64(),
            Formula::Peak(id) => window.gauges.get(*id).peak as f64,
            Formula::Final(id) => window.gauges.get(*id).last as f64,
            Formula::Samples(ids, Statistic::Count) => {
                ids.iter().map(|id| window.histograms.get(*id).count()).sum::<u64>() as f64
            }
            Formula::Samples(ids, Statistic::Mean) => window.samples(ids).mean()?,
            Formula::Samples(ids, Statistic::Quantile(share)) => window.samples(ids).quantile(*share)?,
            Formula::Latest(id) => window.figures.get(*id).last?,
            Formula::Increase(id) => window.figures.get(*id).last? - window.figures.get(*id).before.unwrap_or(0.0),
            Formula::Seconds => length.as_secs_f64(),
            Formula::Constant(value) => *value,
            Formula::Sum(parts) => parts.iter().filter_map(|part| part.evaluate(window)).reduce(|a, b| a + b)?,
            Formula::Product(parts) => parts[0].evaluate(window)? * parts[1].evaluate(window)?,
            Formula::Ratio(parts) => parts[0].evaluate(window)? / parts[1].evaluate(window)?,
        };
        value.is_finite().then_some(value)
    }

    /// The figure over a second in which gauges kept their present levels and nothing else was recorded.
    pub fn at_present(&self, stats: &Stats) -> Option<f64> {
        let value = match self {
            Formula::Mean(id) | Formula::Peak(id) | Formula::Final(id) => stats.level(*id) as f64,
            Formula::Count(_) | Formula::Samples(_, Statistic::Count) | Formula::Increase(_) => 0.0,
            Formula::Samples(..) => return None,
            Formula::Latest(id) => stats.figures[*id]?,
            Formula::Seconds => 1.0,
            Formula::Constant(value) => *value,
            Formula::Sum(parts) => parts.iter().filter_map(|part| part.at_present(stats)).reduce(|a, b| a + b)?,
            Formula::Product(parts) => parts[0].at_present(stats)? * parts[1].at_present(stats)?,
            Formula::Ratio(parts) => parts[0].at_present(stats)? / parts[1].at_present(stats)?,
        };
        value.is_finite().then_some(value)
    }

    /// The formulas that it is made of, and that are not made of others.
    pub fn terms(&self) -> Vec<&Formula> {
        match self {
            Formula::Sum(parts) => parts.iter().flat_map(Formula::terms).collect(),
            Formula::Product(parts) | Formula::Ratio(parts) => parts.iter().flat_map(Formula::terms).collect(),
            term => vec![term],
        }
    }

    /// Adds the probes that this formula reads to a window.
    pub(super) fn subscribe(&self, window: &mut Window) {
        match self {
            Formula::Count(ids) => window.counters.add(ids),
            Formula::Mean(id) | Formula::Peak(id) | Formula::Final(id) => window.gauges.add(&[*id]),
            Formula::Samples(ids, _) => window.histograms.add(ids),
            Formula::Latest(id) | Formula::Increase(id) => window.figures.add(&[*id]),
            Formula::Seconds | Formula::Constant(_) => {}
            Formula::Sum(parts) => parts.iter().for_each(|part| part.subscribe(window)),
            Formula::Product(parts) | Formula::Ratio(parts) => parts.iter().for_each(|part| part.subscribe(window)),
        }
    }
}
