//! The `recovery` tables.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::language::{Bandwidth, Names, Share, Span};
use crate::services::HealthCheck;

/// How some services outlive the loss of a site. They fail over together, when any has no replica there that can be
/// reached.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Recovery {
    /// The services. Each has pools at both sites, of the size that they need when that site serves.
    pub services: Names,
    /// The site that serves at the start.
    pub primary: String,
    /// The site that takes over.
    pub standby: String,
    /// How ready the standby is kept.
    pub strategy: Standby,
    /// The share of each of its pools that a warm standby keeps running, rounded up. Default: `"25%"`.
    pub warm_share: Option<Share>,
    /// How a site is found to have failed. Default: at once.
    pub health_check: Option<HealthCheck>,
    /// The place that the checks come from, so that they fail with its links. Default: just outside the site.
    pub checked_from: Option<String>,
    /// How long a site needs to take over once its replicas run, as to restore data or promote a database. Default: no
    /// time.
    pub promotion: Option<Span>,
    /// How long callers go on using the old site, as with the lifetime of a DNS record. Default: no time.
    pub discovery: Option<Span>,
    /// How long a site must have been well again before it gets its traffic back. Default: no time if both are active,
    /// and otherwise it never does.
    pub failback: Option<Span>,
    /// How data is copied from a site that serves to the other. Default: at once, so none is lost.
    pub replication: Option<Replication>,
}

/// How ready a standby is kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Standby {
    /// Both sites serve.
    ActiveActive,
    /// All its VMs run, and take no requests.
    Hot,
    /// Some of its VMs run. They take over, and the rest boot meanwhile.
    Warm,
    /// It has no VMs until it is needed.
    Cold,
}

/// The copying of changes to the other site. What has not arrived when a site fails is lost.
#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "replication")]
pub struct Replication {
    /// How old a change is before it can be sent. Default: no time.
    pub lag: Option<Span>,
    /// The time between copies, as for backups. Default: all the time; with `change_rate`, each second.
    pub every: Option<Span>,
    /// How fast the data of a site that serves changes. The copies then cross the network, share it and are billed.
    /// Default: they take no time.
    pub change_rate: Option<Bandwidth>,
}
