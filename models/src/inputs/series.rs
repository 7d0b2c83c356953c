//! Series of values over time.

use jiff::civil::DateTime;
use schemars::JsonSchema;
use serde::Deserialize;
use sim_core::Duration;

use super::DecimalMark;
use crate::language::units::readable;
use crate::language::{Factor, Moment, PerInterval, Quantity, Span};
use crate::questions::Growth;

/// A series from a table (CSV, a workbook or Parquet) or from the JSON of Prometheus or CloudWatch. Each sample holds
/// until the next, and the last for the usual step.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "series file")]
pub struct SeriesFile {
    /// The file, relative to the scenario file that names it.
    pub file: String,
    /// The interval that the file's counts are for. A rate needs it, unless the file says.
    pub unit: Option<PerInterval>,
    /// The heading of the column of values, or CloudWatch's statistic. Default: the only other column of numbers.
    pub column: Option<String>,
    /// Of several series in the file, the one with this name, or else those whose names have this in them.
    pub series: Option<String>,
    /// How several series become one. Default: there must be only one.
    pub combine: Option<Combine>,
    /// Whether the values are a running total, whose rise is the rate. Default: whether Prometheus names it as one.
    pub counter: Option<bool>,
    /// The sheet of a workbook. Default: the first.
    pub sheet: Option<String>,
    /// The heading of the column of times. Default: the one with a name like `time` or `date`, or else the first.
    pub time_column: Option<String>,
    /// How dates are written, such as `"%d/%m/%Y %H:%M"`. It is needed only where the file leaves that open.
    pub date_format: Option<String>,
    /// The decimal mark. It is needed only where the file leaves that open.
    pub decimal: Option<DecimalMark>,
    /// The point in the file at which the run starts, or `"peak"`. Default: the first date, or time zero.
    pub from: Option<SeriesStart>,
    /// The point in the file at which to stop reading. Default: its end.
    pub until: Option<Moment>,
    /// A factor for every value. Default: `"1x"`.
    pub scale: Option<Factor>,
    /// Whether to start again at `from` when the series ends. Default: `false`.
    #[serde(default)]
    pub repeat: bool,
    /// How the values grow as the run goes on, such as `"5%/mo"`. Default: they do not.
    pub growth: Option<Growth>,
    /// What stands in for samples that are missing. Default: `"hold"`.
    #[serde(default)]
    pub gaps: Gaps,
}

impl SeriesFile {
    /// The point at which a run of this length starts, if one is stated.
    pub fn start(&self, series: &Series, length: Option<Duration>) -> Option<Moment> {
        self.from.map(|from| match from {
            SeriesStart::At(moment) => moment,
            SeriesStart::Peak => Moment::After(Span(series.peak(length).map_or(Duration::ZERO, |peak| peak.start))),
        })
    }
}

/// Where in a series a run starts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum SeriesStart {
    /// At its busiest stretch that is as long as the run.
    #[default]
    Peak,
    /// At a stated point.
    At(Moment),
}

impl Quantity for SeriesStart {
    const WHAT: &'static str = Moment::WHAT;
    const EXAMPLE: &'static str = Moment::EXAMPLE;

    fn parse(text: &str) -> Result<Self, String> {
        match text {
            "peak" => Ok(Self::Peak),
            _ if text.starts_with(char::is_alphabetic) => {
                Err(format!("`{text}` is not a point in a file\nwrite a date, a time such as \"36h\", or \"peak\""))
            }
            _ => Moment::parse(text).map(Self::At),
        }
    }
}

readable!(
    SeriesStart,
    "start of a series",
    "string",
    "A date, a time counted from the file's beginning, or `\"peak\"`: the busiest stretch that is as long as the run."
);

/// How several series become one. Each counts only while it has samples.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Combine {
    /// Their sum.
    Sum,
    /// Their mean.
    Mean,
    /// The largest.
    Max,
}

/// What stands in for missing samples. A gap is a step that is over one and a half times the usual one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Gaps {
    /// The sample before.
    #[default]
    Hold,
    /// Zero, as where a count has no row when there was nothing to count.
    Zero,
    /// A straight line from the sample before to the one after.
    Line,
    /// Nothing: a gap is a mistake.
    Refuse,
}

/// Samples in order of time.
#[derive(Clone, Debug, Default)]
pub struct Series {
    /// The date of time zero, if the file has dates.
    pub origin: Option<DateTime>,
    /// Each time, once, with its value.
    pub samples: Vec<(Duration, f64)>,
    /// Whether the file shows them to be rates. They are then for the stated `unit`, or else for a second.
    pub is_rate: bool,
    /// What is worth knowing of the file, to follow "The series has".
    pub notes: Vec<String>,
}

/// The busiest stretch of a series.
#[derive(Clone, Copy, Debug)]
pub struct Peak {
    /// When it begins.
    pub start: Duration,
    /// How many times as busy it is as the first stretch.
    pub over_first: f64,
}

impl Series {
    /// The stretch of this length, or else of one step, with the highest mean. Gaps count for nothing.
    pub fn peak(&self, length: Option<Duration>) -> Option<Peak> {
        let (samples, step) = (&self.samples, usual_step(&self.samples)?);
        let (length, end) = (length.unwrap_or(step), samples.last()?.0 + step);
        let area = |position: usize, until: Duration| {
            let (time, value) = samples[position];
            value * (until - time).min(step + step / 2).as_secs_f64()
        };
        let mut before = vec![0.0];
        (1..samples.len()).for_each(|next| before.push(before[next - 1] + area(next - 1, samples[next].0)));
        let fitting = samples.iter().enumerate().take_while(|(_, (time, _))| length <= end - *time);
        let mut stretches = fitting.map(|(first, (time, _))| {
            let last = samples.partition_point(|(other, _)| *other <= *time + length) - 1;
            (before[last] - before[first] + area(last, *time + length), *time)
        });
        let first = stretches.next()?;
        let (most, start) = stretches.fold(first, |best, next| if next.0 > best.0 { next } else { best });
        Some(Peak { start, over_first: most / first.0 })
    }
}

/// The median time between samples.
pub fn usual_step(samples: &[(Duration, f64)]) -> Option<Duration> {
    let mut steps: Vec<Duration> = samples.windows(2).map(|pair| pair[1].0 - pair[0].0).collect();
    let middle = steps.len().checked_sub(1)? / 2;
    Some(*steps.select_nth_unstable(middle).1)
}
