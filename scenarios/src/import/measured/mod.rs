//! What was measured on a real system, for `calibrate`: samples of one quantity, and the results of load tests.

mod samples;
mod summaries;
mod tables;
#[cfg(test)]
mod tests;

use std::path::Path;

use models::Problem;
use models::inputs::DecimalMark;
pub use samples::{SampleColumn, Samples, samples};

use super::for_command;
use crate::Diagnostics;
use crate::files::table::Table;
use crate::files::{Location, is_binary};

/// What a file of measurements may leave open.
#[derive(Clone, Debug, Default)]
pub struct Reading {
    /// The sheet of a workbook. Default: the first.
    pub sheet: Option<String>,
    /// The decimal mark.
    pub decimal: Option<DecimalMark>,
}

impl Reading {
    fn table(&self, path: &Path) -> Result<Table, Problem> {
        Table::open_sheet(Location::new(path), self.sheet.as_deref(), self.decimal)
    }
}

/// How a load test sent its requests.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Pace {
    /// The file does not say.
    #[default]
    Unknown,
    /// At a rate, with equal gaps.
    Even,
    /// At a rate, with exponential gaps.
    Poisson,
    /// Each user asked again as soon as it had an answer.
    BackToBack,
}

/// Something that was measured under a load.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Figure {
    /// A statistic of the latency, as metrics call it: `mean` or `p99`.
    Latency(&'static str),
    /// The share of CPU that was in use.
    Cpu,
    /// Any metric, by its path.
    Metric(String),
}

/// The statistics that metrics have, with their percentiles as tools write them.
const PERCENTILES: [(&str, f64); 5] = [("p50", 50.0), ("p90", 90.0), ("p95", 95.0), ("p99", 99.0), ("p999", 99.9)];

/// What a system did under one load. It has a rate or users, or both.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Measurement {
    /// Requests a second.
    pub rate: Option<f64>,
    /// How many users sent them.
    pub users: Option<f64>,
    /// How they did.
    pub pace: Pace,
    /// In seconds, shares of 1, or the unit of the metric. Each is above zero.
    pub figures: Vec<(Figure, f64)>,
}

/// All that some files have.
#[derive(Clone, Debug, Default)]
pub struct Measurements {
    /// In the order of the files.
    pub loads: Vec<Measurement>,
    /// What was left out, and what is doubtful, as sentences.
    pub notes: Vec<String>,
}

/// A summary is short, so a larger file is a table.
const LARGEST_SUMMARY: u64 = 4 << 20;
/// Where a tool rounds to whole milliseconds, a smaller figure is off by over a tenth.
const LEAST_ROUNDED: f64 = 0.005;
/// A test in which more failed may have measured its errors.
const MOST_FAILED: f64 = 0.01;

impl Measurements {
    fn note(&mut self, text: String) {
        if !self.notes.contains(&text) {
            self.notes.push(text);
        }
    }

    /// Takes in one test of a tool, in which a share of the requests `failed`.
    fn add(&mut self, mut measured: Measurement, has_whole_millis: bool, failed: f64, file: &str) {
        measured.figures.sort_by(|a, b| a.0.cmp(&b.0));
        let count = measured.figures.len();
        let is_rounded = |figure: &Figure| has_whole_millis && *figure != Figure::Latency("mean");
        measured.figures.retain(|(figure, value)| *value > 0.0 && (*value >= LEAST_ROUNDED || !is_rounded(figure)));
        if measured.figures.len() < count {
            self.note(format!(
                "Figures of {file} that are zero, or rounded to under five whole milliseconds, were left out."
            ));
        }
        if failed > MOST_FAILED {
            self.note(format!(
                "In {file}, {:.0}% of the requests failed, and its latencies may include them.",
                failed * 100.0
            ));
        }
        self.loads.extend((!measured.figures.is_empty()).then_some(measured));
    }
}

/// Reads tables of load and latency, and the summaries of k6, JMeter, Locust, wrk, hey, ab, Vegeta and pgbench.
pub fn measurements(paths: &[impl AsRef<Path>], reading: &Reading) -> Result<Measurements, Diagnostics> {
    let mut all = Measurements::default();
    for path in paths.iter().map(AsRef::as_ref) {
        let (location, file, before) = (Location::new(path), path.display().to_string(), all.loads.len());
        let text = location.text(LARGEST_SUMMARY).ok().filter(|_| !is_binary(&location)).unwrap_or_default();
        let refuse = |text: &str| super::mistake(&file, None, text);
        match summaries::read(&text).map_err(|text| refuse(&text))? {
            tests if tests.is_empty() => {
                tables::read(reading.table(path).map_err(for_command)?, &file, &mut all).map_err(for_command)?
            }
            tests => {
                tests.into_iter().for_each(|test| all.add(test.measured, test.has_whole_millis, test.failed, &file))
            }
        }
        if all.loads.len() == before {
            return Err(refuse("this file has no load with a figure above zero").into());
        }
    }
    Ok(all)
}
