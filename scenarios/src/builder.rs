//! A scenario that a program puts together.

use std::fmt::Display;
use std::path::PathBuf;
use std::sync::Arc;

use models::Problem;
use models::policies::{Context, Policy};

use crate::layers::Document;
use crate::loaded::Lineage;
use crate::policies::Registry;
use crate::{Diagnostics, Loaded};

/// A file, a text or nothing; changes to that; and policies in Rust.
#[derive(Clone)]
pub struct Builder {
    path: PathBuf,
    text: Option<String>,
    overrides: Vec<String>,
    registry: Registry,
}

impl Builder {
    /// Begins with a scenario file.
    pub fn from_file(path: impl Into<PathBuf>) -> Builder {
        Builder { path: path.into(), text: None, overrides: Vec::new(), registry: Registry::new() }
    }

    /// Begins with TOML, whose paths are relative to the working directory.
    pub fn from_text(text: impl Into<String>) -> Builder {
        Builder { text: Some(text.into()), ..Builder::from_file("scenario.toml") }
    }

    /// Begins with nothing.
    pub fn empty() -> Builder {
        Builder::from_text("")
    }

    /// Sets a key or a whole table, as `--set path=value` does.
    pub fn set(mut self, path: impl Display, value: impl Display) -> Builder {
        self.overrides.push(format!("{path}={value}"));
        self
    }

    /// Registers a policy, whose name can then stand wherever that of a built-in one can. `make` is called for each
    /// zone, set of jobs, queue, balancer, call or pool that needs one, and once more on trial.
    pub fn policy(
        mut self,
        name: impl Into<String>,
        make: impl Fn(&Context) -> Result<Policy, Problem> + Send + Sync + 'static,
    ) -> Builder {
        self.registry.insert(name.into(), Arc::new(make));
        self
    }

    /// Reads the settings, or finds every mistake in them.
    pub fn load(&self) -> Result<Loaded, Diagnostics> {
        let document = Document::read(&self.path, self.text.as_deref(), &self.overrides)?;
        Loaded::new(document, Arc::new(Lineage { registry: self.registry.clone(), ..Lineage::default() }))
    }
}
