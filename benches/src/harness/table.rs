//! The table of results.

use std::fmt;

use super::Run;

pub const HEADING: &str = "\
    | Work | cirrosim | As a library | Events a second | Peak memory | Beside | Its figure | Its peak memory | Ratio |\n\
    |---|--:|--:|--:|--:|---|--:|--:|--:|";

/// How the seconds of a run are shown.
#[derive(Clone, Copy)]
pub enum Figure {
    Seconds,
    /// As a rate, for a run of so many things with this name.
    Rate(f64, &'static str),
}

impl Figure {
    fn show(self, seconds: f64) -> String {
        match self {
            Figure::Seconds => format!("{} s", digits(seconds)),
            Figure::Rate(count, things) => format!("{} M {things}/s", digits(count / seconds / 1e6)),
        }
    }

    /// The seconds that one thing takes.
    fn each(self, seconds: f64) -> f64 {
        match self {
            Figure::Seconds => seconds,
            Figure::Rate(count, _) => seconds / count,
        }
    }
}

/// One side of a comparison.
#[derive(Clone, Copy)]
pub struct Side {
    pub figure: Figure,
    pub seconds: f64,
    pub peak_memory: Option<u64>,
    pub events: Option<f64>,
}

impl Side {
    /// For work that was timed in this process.
    pub fn of(figure: Figure, seconds: f64) -> Side {
        Side { figure, seconds, peak_memory: None, events: None }
    }
}

impl Run {
    /// Shown in seconds.
    pub fn timed(&self) -> Side {
        let events = self.output["events"].as_f64();
        Side { figure: Figure::Seconds, seconds: self.seconds, peak_memory: self.peak_memory, events }
    }

    /// Shown as a rate, for a run of `count` things.
    pub fn rate(&self, count: f64, things: &'static str) -> Side {
        Side { figure: Figure::Rate(count, things), ..self.timed() }
    }
}

/// A line of the table. Its ratio is how many times faster our side is than the other.
pub struct Line {
    work: String,
    ours: Side,
    library: Option<f64>,
    other: Option<(String, Side)>,
}

impl Line {
    pub fn new(work: impl Into<String>, ours: Side) -> Line {
        Line { work: work.into(), ours, library: None, other: None }
    }

    /// Adds the seconds that the same work takes through the library.
    pub fn library(self, seconds: f64) -> Line {
        Line { library: Some(seconds), ..self }
    }

    /// Adds a peer or another run of ours, if there is one.
    pub fn beside(self, name: impl Into<String>, other: impl Into<Option<Side>>) -> Line {
        Line { other: other.into().map(|other| (name.into(), other)), ..self }
    }
}

impl fmt::Display for Line {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let (ours, (name, other)) = (self.ours, self.other.clone().unzip());
        let memory = |side: Side| side.peak_memory.map(|bytes| format!("{} MB", digits(bytes as f64 / 1e6)));
        let ratio = other.map(|other| other.figure.each(other.seconds) / ours.figure.each(ours.seconds));
        let cells = [
            Some(self.work.clone()),
            Some(ours.figure.show(ours.seconds)),
            self.library.map(|seconds| ours.figure.show(seconds)),
            ours.events
                .filter(|events| *events > 0.0)
                .map(|events| format!("{} M", digits(events / ours.seconds / 1e6))),
            memory(ours),
            name,
            other.map(|other| other.figure.show(other.seconds)),
            other.and_then(memory),
            ratio.map(|ratio| format!("{}x", digits(ratio))),
        ];
        write!(formatter, "| {} |", cells.map(Option::unwrap_or_default).join(" | "))
    }
}

/// To three significant digits, or to a whole number.
fn digits(number: f64) -> String {
    format!("{number:.*}", (2.0 - number.log10().floor()).clamp(0.0, 6.0) as usize)
}

/// With commas between the thousands.
pub fn grouped(count: u64) -> String {
    if count < 1000 { count.to_string() } else { format!("{},{:03}", grouped(count / 1000), count % 1000) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_ratio_of_rates_allows_for_unequal_work() {
        let side = |count, seconds| Side {
            figure: Figure::Rate(count, "jobs"),
            seconds,
            peak_memory: Some(12_340_000),
            events: Some(2.0 * count),
        };
        let line = Line::new(grouped(6_000_000), side(6e6, 2.0)).library(1.5).beside("peer", side(1e6, 4.0));
        let expected = "| 6,000,000 | 3.00 M jobs/s | 4.00 M jobs/s | 6.00 M | 12.3 MB | peer | 0.250 M jobs/s | 12.3 MB | 12.0x |";
        assert_eq!(line.to_string(), expected);
    }
}
