//! Figures to plot.

use serde::{Deserialize, Serialize};

use crate::{Section, Unit};

/// The numbers of one plot.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Chart {
    /// A short name, from which its files are named.
    pub name: String,
    /// Its heading.
    pub title: String,
    /// Where it belongs in a report.
    pub section: Section,
    /// What the values measure.
    pub quantity: String,
    /// The unit of the values.
    pub unit: Unit,
    /// What each position stands for.
    pub axis: Axis,
    /// How the series relate.
    pub style: Style,
    /// A value for each position, in each series.
    pub series: Vec<Series>,
    /// Levels to mark, such as objectives.
    pub limits: Vec<Limit>,
}

/// What the positions of a chart stand for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Axis {
    /// Windows of time, given by their edges in seconds: one more than there are windows.
    Time(Vec<f64>),
    /// Percentiles, as shares below 1.
    Percentile(Vec<f64>),
    /// Named things.
    Category(Vec<String>),
    /// Values of some quantity, in any order for points and rising for lines.
    Numbers {
        /// What they measure.
        quantity: String,
        /// Their unit.
        unit: Unit,
        /// The value at each position.
        values: Vec<f64>,
        /// The name of each position, or none at all.
        names: Vec<String>,
    },
    /// Named choices, evenly spaced from left to right.
    Steps {
        /// What is chosen.
        quantity: String,
        /// The choices.
        labels: Vec<String>,
    },
    /// The edges of a drawing.
    Graph {
        /// What the edges join.
        nodes: Vec<Point>,
        /// The positions of the two ends of each.
        edges: Vec<[usize; 2]>,
    },
    /// The bars of a Gantt chart, with [`Style::Stacked`]. Each is made of its values, in seconds, end to end.
    Gantt {
        /// The names of the rows, from the top. Keep them to about sixty.
        rows: Vec<String>,
        /// Where each bar begins. A row may have several, and later ones are drawn over earlier.
        bars: Vec<Bar>,
    },
}

/// Where a bar of a Gantt chart begins.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Bar {
    /// The position of its row.
    pub row: usize,
    /// In seconds from the left edge.
    pub from: f64,
    /// Whether it is on the critical path.
    pub is_critical: bool,
}

/// A node of a drawing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Point {
    /// Its name.
    pub label: String,
    /// From 0 at the left to 1 at the right.
    pub x: f64,
    /// From 0 at the top to 1 at the bottom.
    pub y: f64,
    /// Whether it stands out.
    pub is_major: bool,
}

/// How the series of a chart relate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Style {
    /// They are to be compared.
    Lines,
    /// They are parts of a whole.
    Stacked,
    /// They are the rows of a heat map. Keep them to about fifty.
    Heat,
    /// They come in threes, from [`Series::ranged`]: a line in a band, or for named things a dot with whiskers.
    Ranges,
    /// They are clouds of points.
    Points,
    /// They are clouds of points, and those of the first are named and joined by steps.
    Front,
}

/// One line or band of a chart.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Series {
    /// Its name in the legend.
    pub label: String,
    /// Its value at each position, where it has one.
    pub values: Vec<Option<f64>>,
}

impl Series {
    /// A value with its low and its high at each position, for [`Style::Ranges`].
    pub fn ranged(label: &str, points: impl IntoIterator<Item = Option<(f64, f64, f64)>>) -> [Series; 3] {
        let points: Vec<_> = points.into_iter().collect();
        let series = |label: String, part: fn((f64, f64, f64)) -> f64| Series {
            label,
            values: points.iter().map(|point| point.map(part)).collect(),
        };
        [
            series(label.to_owned(), |point| point.0),
            series(format!("{label}, low"), |point| point.1),
            series(format!("{label}, high"), |point| point.2),
        ]
    }
}

/// A level to mark on a chart.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Limit {
    /// Its name in the legend.
    pub label: String,
    /// The level.
    pub value: f64,
}
