//! What a run measures and tells. Models declare it here; the [`Recorder`] reads it as time passes.

mod backlogs;
mod bottleneck;
mod objectives;
mod outcomes;
mod recorder;
mod report;
#[cfg(test)]
mod tests;
pub(crate) mod warmup;

use indexmap::IndexMap;
pub(crate) use objectives::{Clause, Criterion, Margin};
pub use objectives::{Objective, TOO_NEAR, no_such_metric};
pub(crate) use outcomes::{Cause, Delays, Failure, Outcomes};
pub(crate) use recorder::Recorder;
pub(crate) use report::Report;
use results::{Notice, ResourceUse, Section, Style, Tone, Unit};
use sim_core::Time;
use sim_core::stats::{Formula, GaugeId, Statistic};

/// The most subjects of one kind that get charts or sentences of their own. All are in the tables.
pub(crate) const MOST_FEATURED: usize = 6;

/// The part of a run that a metric covers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Period {
    /// What follows the warm-up.
    Measured,
    /// The whole run.
    Whole,
    /// The whole run, and it has no value for a shorter window.
    End,
}

/// What a metric is.
#[derive(Clone, Copy, Debug)]
pub struct MetricInfo<'a> {
    /// Its path.
    pub path: &'a str,
    /// Its unit.
    pub unit: Unit,
    /// The part of the run that it covers.
    pub period: Period,
    /// What it means.
    pub meaning: &'a str,
}

struct Metric {
    formula: Formula,
    unit: Unit,
    period: Period,
    meaning: &'static str,
    /// For a latency, what else an objective on it has to count.
    delays: Option<(Delays, Statistic)>,
}

/// Figures to plot over time.
pub(crate) struct Plot {
    pub name: String,
    pub title: String,
    pub section: Section,
    pub quantity: &'static str,
    pub unit: Unit,
    pub style: Style,
    /// Labels and what they stand for.
    pub lines: Vec<(String, Line)>,
    /// Whether it goes before the other plots of its section.
    pub leads: bool,
}

impl Plot {
    /// Lines to be compared. `quantity` labels the axis.
    pub fn lines(
        name: &str,
        title: &str,
        section: Section,
        quantity: &'static str,
        unit: Unit,
        lines: impl IntoIterator<Item = (String, Line)>,
    ) -> Plot {
        let (name, title, lines) = (name.to_owned(), title.to_owned(), lines.into_iter().collect());
        Plot { name, title, section, quantity, unit, style: Style::Lines, lines, leads: false }
    }

    /// The lines as parts of a whole.
    pub fn stacked(self) -> Plot {
        Plot { style: Style::Stacked, ..self }
    }

    /// Before the other plots of its section.
    pub fn first(self) -> Plot {
        Plot { leads: true, ..self }
    }
}

pub(crate) enum Line {
    /// The path of a metric. Objectives on it are marked.
    Metric(String),
    Formula(Formula),
}

/// Something that can run out.
pub(crate) struct Resource {
    /// How a sentence names it: "the CPU of vms.web".
    pub name: String,
    /// The share of it in use: its use [`per`](Formula::per) its capacity.
    pub usage: Formula,
}

/// Work that can pile up.
pub(crate) struct Backlog {
    subject: String,
    /// What one piece of work is called.
    noun: &'static str,
    in_flight: GaugeId,
    arrived: Formula,
    /// Work that was lost because too much had piled up, here or further on.
    overflowed: Formula,
    /// The other subjects whose objectives are missed if it never settles.
    pub upstream: Vec<String>,
}

impl Backlog {
    pub fn new(subject: &str, noun: &'static str, in_flight: GaugeId, parts: &[Outcomes]) -> Backlog {
        let (arrived, overflowed) = (Outcomes::arrivals(parts), Outcomes::errors(parts, Cause::Overload));
        Backlog { subject: subject.to_owned(), noun, in_flight, arrived, overflowed, upstream: Vec::new() }
    }
}

/// The declarations and notes of one run.
#[derive(Default)]
pub(crate) struct Monitor {
    metrics: IndexMap<String, Metric>,
    pub plots: Vec<Plot>,
    pub resources: Vec<Resource>,
    pub backlogs: IndexMap<String, Backlog>,
    notices: Vec<Notice>,
    /// What ran out, and when it first did.
    shortages: IndexMap<String, Time>,
    assumptions: IndexMap<&'static str, Vec<String>>,
    /// The beginnings of the paths of metrics that cannot meet an objective, and why not.
    doubts: Vec<(String, String)>,
    /// By path, how far the metrics of objectives may be out.
    pub margins: IndexMap<String, Margin>,
    /// The subjects whose backlog never settled.
    pub unsettled: Vec<String>,
    uses: Vec<ResourceUse>,
}

impl Monitor {
    /// For declaring metrics whose paths begin with `subject`.
    pub fn under(&mut self, subject: impl ToString) -> Declarations<'_> {
        Declarations { metrics: &mut self.metrics, subject: subject.to_string() }
    }

    pub fn metrics(&self) -> impl Iterator<Item = MetricInfo<'_>> {
        (self.metrics.iter()).map(|(path, metric)| MetricInfo {
            path,
            unit: metric.unit,
            period: metric.period,
            meaning: metric.meaning,
        })
    }

    pub fn has(&self, path: &str) -> bool {
        self.metrics.contains_key(path)
    }

    /// How the metric at `path` is worked out, and its unit. The error says what could be meant.
    pub fn look_up(&self, path: &str) -> Result<(Formula, Unit), String> {
        self.metric(path).map(|metric| (metric.formula.clone(), metric.unit))
    }

    fn metric(&self, path: &str) -> Result<&Metric, String> {
        self.metrics
            .get(path)
            .ok_or_else(|| no_such_metric(path, &self.metrics.keys().map(String::as_str).collect::<Vec<_>>()))
    }

    /// Notes a default or a simplification that applies to `subject`.
    pub fn assume(&mut self, subject: impl ToString, text: &'static str) {
        let subjects = self.assumptions.entry(text).or_default();
        let subject = subject.to_string();
        if subjects.last() != Some(&subject) {
            subjects.push(subject);
        }
    }

    /// Notes a simplification that applies to everything.
    pub fn assume_everywhere(&mut self, text: &'static str) {
        self.assumptions.entry(text).or_default();
    }

    /// Notes an event worth knowing. Models keep these few, however long the run.
    pub fn notice(&mut self, time: Option<Time>, tone: Tone, text: String) {
        self.notices.push(Notice { time: time.map(Time::as_secs_f64), tone, text });
    }

    /// Notes that `resource` ran out, and what came of it.
    pub fn ran_out(&mut self, now: Time, resource: String, effect: String) {
        self.shortages.entry(resource).or_insert(now);
        self.notice(Some(now), Tone::Warning, effect);
    }

    /// Makes objectives on the metric at `path`, and on those under it, miss for the given reason.
    pub fn doubt(&mut self, path: impl ToString, reason: String) {
        self.doubts.push((path.to_string(), reason));
    }

    fn formula<'a>(&'a self, line: &'a Line) -> &'a Formula {
        match line {
            Line::Metric(path) => &self.metrics[path].formula,
            Line::Formula(formula) => formula,
        }
    }
}

/// Whether `path` is `subject` or something of it.
fn is_under(path: &str, subject: &str) -> bool {
    path.strip_prefix(subject).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

/// Declares the metrics of one subject. `meaning` goes into the reference.
pub(crate) struct Declarations<'a> {
    metrics: &'a mut IndexMap<String, Metric>,
    subject: String,
}

impl Declarations<'_> {
    /// A performance figure, which leaves out the warm-up.
    pub fn measured(&mut self, name: &str, unit: Unit, formula: Formula, meaning: &'static str) -> &mut Self {
        self.add(name, Metric { formula, unit, period: Period::Measured, meaning, delays: None })
    }

    /// A count or a cost, which covers the whole run.
    pub fn whole(&mut self, name: &str, unit: Unit, formula: Formula, meaning: &'static str) -> &mut Self {
        self.add(name, Metric { formula, unit, period: Period::Whole, meaning, delays: None })
    }

    /// A figure that is known only at the end.
    pub fn at_end(&mut self, name: &str, unit: Unit, formula: Formula, meaning: &'static str) -> &mut Self {
        self.add(name, Metric { formula, unit, period: Period::End, meaning, delays: None })
    }

    fn add(&mut self, name: &str, metric: Metric) -> &mut Self {
        self.metrics.insert(format!("{}.{name}", self.subject), metric);
        self
    }
}
