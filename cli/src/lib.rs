//! A fast, deterministic cloud simulator.
//!
//! A [`Builder`] loads or builds a scenario, and registers [`policies`] of your own. The [`Loaded`] scenario runs to
//! [`Results`] at once, or starts a [`Run`] for you to step.
//!
//! ```
//! use cirrosim::policies::{Assigner, Fleet, JobRow, Policy, VmId};
//!
//! /// Gives each job to the VM on which it would end first.
//! struct Soonest;
//!
//! impl Assigner for Soonest {
//!     fn assign(&mut self, job: &JobRow, fleet: Fleet) -> VmId {
//!         let suited = fleet.workers().filter(|vm| vm.suits(job));
//!         suited.min_by_key(|vm| vm.end_of(job)).expect("there is a VM for every job").id()
//!     }
//! }
//!
//! let results = cirrosim::Builder::empty()
//!     .set("cloud.lab", "{}")
//!     .set("vms.workers", "{ at = 'lab', count = 2, cores = 1, memory = '1GiB', sharing = 'space-shared' }")
//!     .set("jobs.batch", "{ on = 'workers', length = ['30s', '10s', '10s', '10s'], assign = 'soonest' }")
//!     .policy("soonest", |_| Ok(Policy::Assigner(Box::new(Soonest))))
//!     .load()?
//!     .run()?;
//! assert_eq!(results.metric("jobs.batch.makespan"), Some(30.0));
//! # Ok::<(), cirrosim::Diagnostics>(())
//! ```

use std::path::{Path, PathBuf};

pub use models::language::Work;
pub use models::questions::Literal;
pub use models::{Probe, Problem, policies};
pub use reports::Error as ReportError;
pub use results::{Cell, Results, Table};
pub use scenarios::{Builder, Diagnostic, Diagnostics, Loaded, Run};
pub use sim_core::{Duration, Stream, Time};

/// Writes the report, `results.json` and the tables to a folder, as `cirrosim run` does, and gives the report's path.
pub fn write_report(results: &Results, folder: impl AsRef<Path>) -> Result<PathBuf, ReportError> {
    reports::Output::new(folder.as_ref())?.finish(results)
}
