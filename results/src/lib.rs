//! What a run leaves. Models write it and reports read it, so neither knows the other.
//!
//! These types are the format of `results.json`, which every later release must open: add fields with a default, and
//! change none without a new [`FORMAT`] and a migration.

mod chart;
mod document;
mod journal;
mod table;
mod unit;

pub use chart::{Axis, Bar, Chart, Limit, Point, Series, Style};
pub use document::{Block, Document, Part};
use indexmap::IndexMap;
pub use journal::{Cast, Entry, Field, Journal, Reason, Request, Span};
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};
pub use table::{Cell, Column, RowSink, Table};
pub use unit::{Notation, Unit, count_of, list_of};

/// The version of the format that this release writes.
pub const FORMAT: u32 = 1;

/// Everything that a run found.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Results {
    /// The version of this format.
    pub format: u32,
    /// The version of cirrosim that made it.
    pub version: String,
    /// What the scenario calls itself.
    pub title: String,
    /// The command that gives these results again.
    pub command: Option<String>,
    /// The seed of all random draws.
    pub seed: u64,
    /// Simulated seconds.
    pub duration: f64,
    /// Seconds at the start that performance figures leave out.
    pub warmup: f64,
    /// The date and time at which the run starts, if it has one.
    pub start: Option<jiff::civil::DateTime>,
    /// The ISO 4217 code of all money.
    pub currency: String,
    /// How many events were simulated.
    pub events: u64,
    /// The answer, in plain sentences.
    pub summary: Vec<Statement>,
    /// Every figure by its path. One that does not exist is `None`.
    pub metrics: IndexMap<String, Option<f64>>,
    /// With replications, the 95% limits of each metric's mean.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub intervals: IndexMap<String, Option<[f64; 2]>>,
    /// The percentiles that rest on too few samples to be trusted.
    #[serde(default)]
    pub few_samples: Vec<String>,
    /// The paths of the things whose backlog never settled.
    #[serde(default)]
    pub unsettled: Vec<String>,
    /// How much was used of each thing that can run out.
    #[serde(default)]
    pub resources: Vec<ResourceUse>,
    /// How each objective fared.
    pub objectives: Vec<Verdict>,
    /// What was used, and what it cost.
    pub bill: Vec<BillLine>,
    /// What was used and had no price. It is in no total.
    pub unpriced: Vec<String>,
    /// Events worth knowing, in order of time.
    pub notices: Vec<Notice>,
    /// What the run took for granted.
    pub assumptions: Vec<Assumption>,
    /// The few figures to show first.
    pub highlights: Vec<Highlight>,
    /// The unit of each metric.
    pub units: IndexMap<String, Unit>,
    /// Figures in rows.
    pub tables: Vec<Table>,
    /// Figures to plot.
    pub charts: Vec<Chart>,
    /// The parts of the system, and what calls what.
    pub map: Map,
    /// The scenario's settings by path, as TOML, and a checksum of each file that it read.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub settings: IndexMap<String, String>,
    /// The runs that the metrics are the means of, if there were several.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replications: Option<Replicated>,
    /// What happened, if the run was watched.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub journal: Option<Journal>,
}

/// The runs of one scenario on several seeds.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Replicated {
    /// The seed of each.
    pub seeds: Vec<u64>,
    /// Each metric in each.
    pub metrics: IndexMap<String, Vec<Option<f64>>>,
    /// How much of each thing without a price each used.
    pub unpriced: IndexMap<String, Vec<f64>>,
    /// What the first found. The bill, the notices, the tables and the charts are its own too.
    pub first: Vec<Statement>,
}

/// How much was used of something that can run out.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ResourceUse {
    /// How a sentence names it: "the CPU of vms.web".
    pub name: String,
    /// The mean share in use after the warm-up. What has no share, such as a queue, has 1 for this and the next two.
    pub mean: f64,
    /// The share in use in the busiest twenty-fourth of the time after the warm-up: of a day, the busy hour.
    pub busy: f64,
    /// The share in use in the busiest window.
    pub peak: f64,
    /// The seconds into the run at which it first ran out, if it did.
    pub ran_out: Option<f64>,
}

impl Results {
    /// A metric's value, if there is such a metric and it has one.
    pub fn metric(&self, path: &str) -> Option<f64> {
        self.metrics.get(path).copied().flatten()
    }

    /// The mean of a metric over the replications, with how far its 95% limits lie to either side.
    pub fn figure(&self, path: &str) -> Cell {
        let margin = self.intervals.get(path).copied().flatten().map(|[low, high]| (high - low) / 2.0);
        Cell::Figure { value: self.metric(path), margin, unit: self.units.get(path).copied().unwrap_or(Unit::Count) }
    }

    /// Whether every objective held.
    pub fn objectives_held(&self) -> bool {
        self.objectives.iter().all(|verdict| verdict.held)
    }

    /// How to write these results' numbers for people.
    pub fn notation(&self) -> Notation<'_> {
        Notation { currency: &self.currency, start: self.start }
    }
}

/// The part of a report in which a table or chart belongs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Section {
    /// How long things took.
    Latency,
    /// What they cost.
    Cost,
    /// Demand against capacity.
    Load,
    /// Links and what they carried.
    Network,
    /// What was stored, and how fast it was read and written.
    Storage,
    /// Pods, nodes and functions.
    Containers,
    /// Faults, and what came of them.
    Reliability,
    /// What many runs found.
    Study,
    /// Tables for other programs, which a report only links to.
    Export,
}

/// Whether something is good news.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Tone {
    /// What was hoped for.
    Good,
    /// A plain fact.
    Neutral,
    /// Something to look into.
    Warning,
    /// Something that did not work.
    Bad,
}

/// One sentence of the answer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Statement {
    /// Whether it is good news.
    pub tone: Tone,
    /// The sentence.
    pub text: String,
}

impl Tone {
    /// A sentence in this tone.
    pub fn says(self, text: impl Into<String>) -> Statement {
        Statement { tone: self, text: text.into() }
    }
}

/// Something that happened and is worth knowing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Notice {
    /// Seconds into the run, unless it concerns the whole run.
    pub time: Option<f64>,
    /// Whether it is good news.
    pub tone: Tone,
    /// What happened.
    pub text: String,
}

/// A default or a simplification.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Assumption {
    /// What was taken for granted.
    pub text: String,
    /// The paths of the things it applies to. None means the whole scenario.
    pub subjects: Vec<String>,
}

/// A figure to show first.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Highlight {
    /// What to call it.
    pub label: String,
    /// The path of its metric.
    pub metric: String,
}

/// How an objective fared.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Verdict {
    /// The path of the metric.
    pub metric: String,
    /// The limit as the scenario states it.
    pub limit: String,
    /// The limit as a number.
    #[serde(default)]
    pub bound: Option<Bound>,
    /// Whether it held.
    pub held: bool,
    /// The figure over the run that was judged. For latency, it counts unfinished and failed work as well.
    pub value: Option<f64>,
    /// Why it was missed, where the figures do not show it.
    pub reason: Option<String>,
    /// How it fared from one window of time to the next.
    pub windows: Option<WindowedVerdict>,
}

impl Verdict {
    /// Says that it was missed, and why. `value` is its figure as people read it.
    pub fn missed(&self, value: &str) -> Statement {
        let why = match (&self.reason, &self.windows) {
            (Some(reason), _) => reason.clone(),
            (None, Some(windows)) if windows.binding => {
                format!("it failed in {} of {}", windows.missed, count_of(windows.judged, "window"))
            }
            _ => format!("it was {value}"),
        };
        Tone::Bad.says(format!("The objective {} {} was missed: {why}.", self.metric, self.limit))
    }

    /// The figure that decides it: that of the worst window if it must hold in each, and else that of the run.
    pub fn figure(&self) -> Option<f64> {
        match &self.windows {
            Some(windows) if windows.binding => windows.worst.as_ref()?.value,
            _ => self.value,
        }
    }
}

/// The limit of an objective.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Bound {
    /// Its level, in the metric's unit.
    pub value: f64,
    /// Whether the metric must stay below it.
    pub is_ceiling: bool,
    /// Whether the metric may equal it.
    pub inclusive: bool,
    /// A value this near is the limit itself.
    pub rounding: f64,
}

impl Bound {
    /// How far past the limit a value is.
    pub fn excess(self, value: f64) -> f64 {
        if self.is_ceiling { value - self.value } else { self.value - value }
    }

    /// Whether a value meets the limit.
    pub fn allows(self, value: f64) -> bool {
        if self.excess(value).abs() <= self.rounding { self.inclusive } else { self.excess(value) < 0.0 }
    }
}

/// How an objective fared in each window.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct WindowedVerdict {
    /// The length of a window in seconds.
    pub every: f64,
    /// Whether it had to hold in each window. If not, the windows are for information.
    pub binding: bool,
    /// How many windows had something to judge.
    pub judged: u64,
    /// How many of them missed the limit.
    pub missed: u64,
    /// The one that came nearest to the limit, or went furthest past it.
    pub worst: Option<WorstWindow>,
}

/// The window in which an objective fared worst.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct WorstWindow {
    /// When it opens, in seconds.
    pub from: f64,
    /// When it closes.
    pub until: f64,
    /// The figure, or `None` where failures left it without one.
    pub value: Option<f64>,
}

/// One line of the bill. Amounts are exact decimals, written as strings.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct BillLine {
    /// The kind of cost, as in the metric `cost.KIND`.
    pub kind: String,
    /// Where it arose.
    pub site: String,
    /// The path of what caused it.
    pub subject: String,
    /// What was bought, or which discount this is.
    #[serde(default)]
    pub item: String,
    /// The project that it is charged to, if any.
    #[serde(default)]
    pub project: Option<String>,
    /// How much was used.
    pub quantity: Decimal,
    /// What the quantity counts.
    pub unit: String,
    /// The price of one unit, if it is known.
    pub price: Option<Decimal>,
    /// The cost, if the price is known.
    pub cost: Option<Decimal>,
}

/// The parts of a system and what calls what.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Map {
    /// The parts.
    pub nodes: Vec<Node>,
    /// From the path of one part to the path of another that it sends work to.
    pub edges: Vec<(String, String)>,
}

/// A part of a system.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Node {
    /// Its path.
    pub path: String,
    /// A few short lines about it.
    pub details: Vec<String>,
    /// How busy it was, from 0 to 1, if it has a capacity.
    pub load: Option<f64>,
}
