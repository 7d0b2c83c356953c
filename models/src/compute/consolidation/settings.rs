//! The settings of consolidation.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::language::{Number, OrTable, Share, Span};
use crate::policies::Choice;

/// Rounds in which VMs are moved between the hosts of each zone. VMs with GPUs, `affinity` or `spread` are left where
/// they are.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "consolidation")]
pub struct Consolidation {
    /// Which VMs move, and where. Default: `"beloglazov-buyya"`, which the keys below `every` are for.
    #[serde(default)]
    pub policy: Choice<ConsolidationPolicy>,
    /// How often. Default: `"5min"`.
    pub every: Option<Span>,
    /// When a host counts as overloaded. Default: `"threshold"`.
    pub overload: Option<OrTable<Detector, Overload>>,
    /// Which VM leaves it first. Default: `"minimum-migration-time"`.
    pub select: Option<Chooser>,
    /// Only a host that uses less of its CPU than this is emptied. Default: `"100%"`.
    pub underload: Option<Share>,
}

/// A way to consolidate.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum ConsolidationPolicy {
    /// The method of Beloglazov and Buyya (2012). VMs are moved off overloaded hosts. Then each other host, least busy
    /// first, is emptied if all its VMs fit on hosts that are in use. The datacenter's `placement` chooses where they go.
    #[default]
    BeloglazovBuyya,
}

/// When a host counts as overloaded.
#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "overload")]
pub struct Overload {
    /// The method. Default: `"threshold"`.
    #[serde(default)]
    pub policy: Detector,
    /// The share of its CPU that is too much. The other methods use it until they have enough history. Default: `"80%"`
    /// for `"threshold"`, and otherwise `"70%"`.
    pub limit: Option<Share>,
    /// How cautious the other methods are. Default: 1.5 for `"iqr"`, 2.5 for `"mad"` and 1.2 for regression.
    pub safety: Option<Number>,
}

/// A way to detect an overloaded host from the recent loads of the VMs that are on it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Detector {
    /// Its load is over `limit`.
    #[default]
    Threshold,
    /// Its load is over 1 − `safety` × the interquartile range of its last 12 to 30 loads.
    Iqr,
    /// Likewise, with their median absolute deviation.
    Mad,
    /// `safety` × the next load is at least 1, by a line through the last 10 with tricube weights.
    LocalRegression,
    /// Likewise, fitted again with less weight on outliers.
    RobustRegression,
}

/// Which VM leaves an overloaded host first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Chooser {
    /// The one with the least memory.
    #[default]
    MinimumMigrationTime,
    /// The one that uses the least share of its CPU.
    MinimumUtilization,
    /// The one whose load the others' explain best, or the one with the least memory while history is too short.
    MaximumCorrelation,
    /// Any.
    Random,
}
