//! What people are told of a fit.

use results::{
    Axis, Block, Cell, Chart, Document, Notation, Section, Series, Statement, Style, Table, Tone, Unit, count_of,
};
use scenarios::import::Samples;

use super::super::signed;
use super::families::{Family, mean_and_deviation, mean_of};
use super::{Fitted, percentile};

const PLOTTED_FAMILIES: usize = 3;
const BINS: usize = 40;
/// With fewer samples, nearly any family fits.
const FEW_SAMPLES: usize = 200;

pub fn document(fitted: &Fitted, samples: &Samples, sorted: &[f64], families: &[Family]) -> Document {
    let value = |value: f64| Notation::PLAIN.value(fitted.unit, value);
    let mut document = Document {
        title: format!("The distribution of {}", samples.name),
        subtitle: format!(
            "{}: mean {}, standard deviation {}, median {}, p99 {}",
            count_of(fitted.samples as u64, "sample"),
            value(fitted.mean),
            value(fitted.stddev),
            value(percentile(sorted, 0.5)),
            value(fitted.p99)
        ),
        summary: summary(fitted, samples),
        ..Document::default()
    };
    document.add("For a scenario", [Block::Code(fitted.best.clone())]);

    let columns = [
        ("Family", None),
        ("Fits", None),
        ("Distance", Some(Unit::Share)),
        ("Mean", None),
        ("p99", None),
        ("Setting", None),
    ];
    let mut table = Table { brief: true, ..Table::new("families", "", Section::Study, &columns) };
    table.rows.extend(fitted.families.iter().map(|fit| {
        let verdict = Cell::Marked(if fit.fits { Tone::Good.says("yes") } else { Tone::Bad.says("no") });
        let [mean, p99] = [fit.mean_error, fit.p99_error].map(|error| signed(error).into());
        vec![fit.name.into(), verdict, fit.distance.into(), mean, p99, fit.setting.as_str().into()]
    }));
    let method = format!(
        "Each family has its likeliest parameters. The distance is Kolmogorov and Smirnov's: the most by which its share of \
         draws below any value differs from the samples'. A family fits if that is at most {}, and its mean and p99 are \
         within 2% and 10% of the samples', or within what chance explains. The likeliest come first, by the Bayesian \
         information criterion.",
        Notation::PLAIN.value(Unit::Share, fitted.allowed_distance)
    );
    if !families.is_empty() {
        let plotted = &families[..families.len().min(PLOTTED_FAMILIES)];
        let charts =
            [shape(fitted, samples, sorted, plotted), tail(fitted, samples, sorted, plotted)].map(Block::Chart);
        document.add("How well each family fits", [Block::Table(table), Block::Note(method)].into_iter().chain(charts));
    }
    document
}

fn summary(fitted: &Fitted, samples: &Samples) -> Vec<Statement> {
    let share = |share| Notation::PLAIN.value(Unit::Share, share);
    let mut summary = vec![match fitted.families.first() {
        Some(best) if best.fits => Tone::Good.says(format!(
            "The best fit is {}: at a distance of {} from the samples, with errors of {} in the mean and {} in p99.",
            best.name,
            share(best.distance),
            signed(best.mean_error),
            signed(best.p99_error)
        )),
        Some(_) => Tone::Warning.says("No family fits, so use the samples' own shape, which has their mean."),
        None => Tone::Neutral.says("The samples have only a few values, so use those."),
    }];
    let dependence = dependence(&samples.values);
    let is_in_order = samples.values.is_sorted() || samples.values.iter().rev().is_sorted();
    if dependence > 0.2 + 2.0 / (fitted.samples as f64).sqrt() && !is_in_order {
        summary.push(Tone::Warning.says(format!(
            "Each sample is like the one before it (correlation {dependence:.2}), and draws are not. If these are \
             latencies, they include queueing, which a run would add again: measure at a lighter load."
        )));
    }
    if fitted.samples < FEW_SAMPLES {
        summary.push(Tone::Warning.says("So few samples hardly tell families apart, and say little of the tail."));
    }
    if fitted.unit == Unit::Count {
        summary.push(Tone::Neutral.says("They have no unit. If they are times or sizes, state it with --unit."));
    }
    if samples.blanks > 0 {
        summary.push(Tone::Neutral.says(format!("{} had no sample.", count_of(samples.blanks, "row"))));
    }
    summary
}

/// The correlation of each value with the next.
fn dependence(values: &[f64]) -> f64 {
    let (mean, deviation) = mean_and_deviation(values);
    mean_of(values.windows(2).map(|pair| (pair[0] - mean) * (pair[1] - mean))) / (deviation * deviation)
}

fn chart(name: &str, title: &str, (quantity, unit): (&str, Unit), axis: Axis, series: Vec<Series>) -> Chart {
    let (name, title, quantity) = (name.to_owned(), title.to_owned(), quantity.to_owned());
    Chart {
        name,
        title,
        section: Section::Study,
        quantity,
        unit,
        axis,
        style: Style::Lines,
        series,
        limits: Vec::new(),
    }
}

/// The samples, and then each family.
fn lines(own: Vec<f64>, families: &[Family], of: impl Fn(&Family) -> Vec<f64>) -> Vec<Series> {
    let all = [("samples", own)].into_iter().chain(families.iter().map(|family| (family.name, of(family))));
    all.map(|(label, values)| Series { label: label.to_owned(), values: values.into_iter().map(Some).collect() })
        .collect()
}

fn shape(fitted: &Fitted, samples: &Samples, sorted: &[f64], families: &[Family]) -> Chart {
    let values: Vec<f64> = (0..=2 * BINS).map(|step| fitted.p99 * step as f64 / (2 * BINS) as f64).collect();
    let own = values.iter().map(|value| sorted.partition_point(|sample| sample <= value) as f64 / sorted.len() as f64);
    let series = lines(own.collect(), families, |family| values.iter().map(|value| (family.cdf)(*value)).collect());
    let axis = Axis::Numbers { quantity: quantity(samples), unit: fitted.unit, values, names: Vec::new() };
    chart("shape", "The share at or below each value", ("Share", Unit::Share), axis, series)
}

fn tail(fitted: &Fitted, samples: &Samples, sorted: &[f64], families: &[Family]) -> Chart {
    // Up to where two samples are left, or four nines.
    let nines = (sorted.len() as f64 / 2.0).log10().min(4.0);
    let shares: Vec<f64> =
        (0..=BINS).map(|step| 1.0 - 0.1f64.powf(nines * step as f64 / BINS as f64)).skip(1).collect();
    let own = shares.iter().map(|share| percentile(sorted, *share));
    let series = lines(own.collect(), families, |family| shares.iter().map(|share| family.quantile(*share)).collect());
    chart("tail", "Percentiles", (&quantity(samples), fitted.unit), Axis::Percentile(shares), series)
}

/// An axis adds a unit of its own.
fn quantity(samples: &Samples) -> String {
    samples.name.split(['(', '[']).next().unwrap_or_default().trim().to_owned()
}
