//! The settings of studies that take many runs.

mod literal;
mod plan;
mod sweep;
mod values;

pub use literal::Literal;
pub use plan::*;
pub use sweep::{Precision, Replications, Sweep};
pub use values::{Range, Values, assigned, varied};

pub use crate::monitor::warmup::WarmUp;
pub use crate::monitor::{TOO_NEAR, no_such_metric};

/// What a run is for, which decides what it records over time. It changes no metric.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Purpose {
    /// A report, with plots.
    #[default]
    Report,
    /// Its figures alone.
    Figures,
    /// Finding the warm-up.
    Pilot,
}
