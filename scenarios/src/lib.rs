//! TOML and traces in, a checked scenario out.
//!
//! ```
//! let text = r#"
//!     [cloud.public]
//!
//!     [vms.workers]
//!     at = "public"
//!     cores = 2
//!     memory = "4GiB"
//!     price = "$0.10/h"
//!
//!     [jobs.nightly]
//!     on = "workers"
//!     count = 4
//!     length = "1h"
//! "#;
//! let results = scenarios::from_text("nightly.toml", text, &["vms.workers.cores=1"])?.run()?;
//! assert_eq!(results.metric("jobs.nightly.makespan"), Some(4.0 * 3600.0));
//! assert_eq!(results.metric("cost.total"), Some(0.4));
//! # Ok::<(), scenarios::Diagnostics>(())
//! ```

mod builder;
mod checksums;
mod diagnostics;
pub mod examples;
mod files;
pub mod import;
pub mod labs;
mod layers;
mod limits;
mod loaded;
mod params;
mod policies;
mod reader;
pub mod reference;
mod repair;
mod schema;
mod stepping;
mod tree;

use std::path::Path;

pub use builder::Builder;
pub use diagnostics::{Diagnostic, Diagnostics};
pub use files::open as open_text;
use layers::Document;
pub use loaded::Loaded;
pub use schema::schema;
pub use stepping::Run;

/// Reads a scenario file and what it extends. Each override is `path=value`, as for `--set`.
///
/// If anything cannot be read, the error also lists what [`Loaded::check`] would find in the rest.
pub fn load(path: &Path, overrides: &[impl AsRef<str>]) -> Result<Loaded, Diagnostics> {
    Loaded::new(Document::read(path, None, overrides)?, Default::default())
}

/// As [`load`], for a file at `path` that holds `text`.
pub fn from_text(path: impl AsRef<Path>, text: &str, overrides: &[impl AsRef<str>]) -> Result<Loaded, Diagnostics> {
    Loaded::new(Document::read(path.as_ref(), Some(text), overrides)?, Default::default())
}
