//! Many runs: replications, sweeps, comparisons, plans and calibration.

pub mod calibrate;
mod compare;
mod effort;
mod estimate;
pub mod explain;
mod judging;
pub mod labs;
mod outcome;
pub mod plan;
mod replications;
mod runner;
mod store;
mod study;
mod sweep;

pub use compare::Contender;
pub use estimate::Estimate;
pub use judging::{judge, unpriced_differences};
pub use outcome::Outcome;
use runner::seed_of;
pub use runner::{Runner, use_threads};
use scenarios::Diagnostics;
pub use store::FOLDER as SAVED_RUNS;
pub use study::{Findings, Shard, Study, merge};

/// The metric of what a set-up costs.
const COST: &str = "cost.total";

/// Why a study has no results.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// The scenario, or a variant of it, is wrong.
    #[error(transparent)]
    Mistakes(#[from] Diagnostics),
    /// Anything else, as its cause and its fix.
    #[error("{0}")]
    Other(String),
}
