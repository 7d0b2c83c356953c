//! The settings that shape demand.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::inputs::SeriesFile;
use crate::language::{Factor, OrList, OrTable, Share, Span, TimeOfDay};

/// A quantity over time: one value, a series from a file, or a list of changes.
pub type Profile<Q> = OrList<OrTable<Q, SeriesFile>, Change<Q>>;

/// A step or a ramp. Before the first, the value is zero.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "ChangeOf{Q}", title = "change")]
pub struct Change<Q> {
    /// When it begins. Default: at the start.
    pub from: Option<Span>,
    /// The new value.
    pub value: Q,
    /// How long it takes to get there, in a straight line. Default: no time.
    pub ramp: Option<Span>,
}

/// How arrivals are spaced.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Spacing {
    /// Independently of one another.
    #[default]
    Poisson,
    /// At equal distances, the first at the very start.
    Even,
}

/// Factors for equal parts of the day from midnight, or a smooth wave.
pub type Daily = OrTable<Vec<Factor>, Wave>;

/// A day that rises smoothly to the stated demand and falls again.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "wave")]
pub struct Wave {
    /// When demand is highest.
    pub peak: TimeOfDay,
    /// Demand twelve hours later, as a share of the highest.
    pub low: Share,
}

/// Spells of higher demand, at random times and of random length. The stated demand stays the mean.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "bursts")]
pub struct Bursts {
    /// Demand in a burst, against demand between bursts.
    pub factor: Factor,
    /// The mean length of a burst.
    pub lasts: Span,
    /// The mean time from the start of one burst to the start of the next.
    pub every: Span,
}
