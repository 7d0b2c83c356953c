//! VMs that come and go as a file says.

use schemars::JsonSchema;
use serde::Deserialize;
use sim_core::{Duration, Time};

use super::DecimalMark;
use crate::language::{Size, Speed};

/// VMs from a table, each with its own time, size, lifetime and load.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "VM trace")]
pub struct VmTrace {
    /// The file, relative to the scenario file that names it.
    pub file: String,
    /// Its format. Default: `"table"`.
    #[serde(default)]
    pub format: VmFormat,
    /// For `"opendc"`: the file of fragments, which gives each VM's load over time. Default: they have no load.
    pub fragments: Option<String>,
    /// For `"azure"`: a file of `vm_cpu_readings`, or a folder of them, which gives each VM's load every five minutes.
    /// Default: each has its mean CPU as a steady load.
    pub readings: Option<String>,
    /// How dates are written, such as `"%d/%m/%Y %H:%M"`. It is needed only where the file leaves that open.
    pub date_format: Option<String>,
    /// The decimal mark. It is needed only where the file leaves that open.
    pub decimal: Option<DecimalMark>,
}

/// The format of a trace of VMs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum VmFormat {
    /// Columns headed `time`, `cores`, `memory` and, optionally, `lifetime` or `end`, and `load (%)`. Bare numbers are
    /// seconds and bytes. A VM whose end is blank stays.
    #[default]
    Table,
    /// The `vmtable` of Azure's public traces of 2017 and 2019.
    Azure,
    /// The tasks of an OpenDC workload. One MHz counts as one MIPS.
    Opendc,
}

/// The size of one VM of a trace.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct VmShape {
    /// At least 1.
    pub cores: u32,
    /// Default: its pool's.
    pub speed: Option<Speed>,
    /// More than nothing.
    pub memory: Size,
}

impl VmShape {
    /// What tells it from other sizes.
    pub fn identity(self) -> (u32, Option<u64>, u64) {
        (self.cores, self.speed.map(|speed| speed.0.to_bits()), self.memory.0)
    }
}

/// A VM that is to be asked for.
#[derive(Clone, Debug, PartialEq)]
pub struct VmRow {
    /// When, counted from its pool's `from`.
    pub at: Time,
    /// Its size.
    pub shape: VmShape,
    /// How long it stays once it has booted, unless that is for ever.
    pub lifetime: Option<Duration>,
    /// Times from its start, in order, each with the share of its CPU that it uses from then on.
    pub load: Vec<(Duration, f64)>,
}
