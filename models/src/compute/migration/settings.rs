//! How VMs move between hosts.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::language::{Bandwidth, Share, Size, Span};

/// How the VMs of a datacenter migrate. Their memory goes over its network, and competes with other traffic.
#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "migration")]
pub struct Migration {
    /// Whether they run meanwhile. VMs with GPUs always move cold. Default: `"live"`.
    #[serde(default)]
    pub mode: MigrationMode,
    /// The most that one migration may use. Default: what the network gives.
    pub bandwidth: Option<Bandwidth>,
    /// How many a host sends at once, and how many it receives. Others wait their turn. Default: 1.
    pub concurrency: Option<u32>,
    /// How fast a running VM changes memory, which must then be sent again. Default: it changes none.
    pub dirty_rate: Option<Bandwidth>,
    /// The most memory that it keeps changing. Default: all that it has.
    pub working_set: Option<Size>,
    /// It is paused as soon as the rest can be sent in this time. Default: `"300ms"`.
    pub max_downtime: Option<Span>,
    /// After this many rounds of copying, a migration has failed to converge. Default: 30.
    pub max_rounds: Option<u32>,
    /// What happens then. Default: `"pause"`.
    #[serde(default)]
    pub unconverged: Unconverged,
    /// How long it stays paused after the last byte has arrived. Default: no time.
    pub resume: Option<Span>,
    /// The share of its speed that it loses while it is copied live. Default: `"10%"` with `consolidation`, as in
    /// Beloglazov and Buyya, and otherwise none.
    pub cpu_loss: Option<Share>,
}

/// Whether a VM runs while it moves.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum MigrationMode {
    /// It runs while its memory is copied in rounds, and is paused for the last.
    #[default]
    Live,
    /// It is paused while all its memory is copied.
    Cold,
}

/// What becomes of a migration that fails to converge.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Unconverged {
    /// The VM is paused for as long as the rest takes.
    #[default]
    Pause,
    /// The VM stays where it is.
    Abort,
}

/// A migration at a stated time. It is refused if the VM has no room where it is to go.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "migrate")]
pub struct Migrate {
    /// When it starts.
    pub from: Span,
    /// The number in the VM's name. Default: all of the pool.
    pub vm: Option<u32>,
    /// The host, such as `"node-3"`. Default: the one that the datacenter's `placement` chooses.
    pub to: Option<String>,
    /// Whether the VM runs meanwhile. Default: the datacenter's `migration.mode`.
    pub mode: Option<MigrationMode>,
}
