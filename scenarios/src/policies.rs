//! The policies that a scenario can name besides the built-in ones.

use std::rc::Rc;
use std::sync::Arc;

use indexmap::IndexMap;
use models::Problem;
use models::policies::{Context, Library, Maker, Policy, Script};

use crate::layers::Document;

/// Policies in Rust, by name. Runs on many threads share them.
pub type Registry = IndexMap<String, Arc<dyn Fn(&Context) -> Result<Policy, Problem> + Send + Sync>>;

pub struct Policies<'a> {
    pub document: &'a Document,
    pub registry: &'a Registry,
}

impl Library for Policies<'_> {
    fn registered(&self) -> Vec<(&str, Maker)> {
        let each = self.registry.iter().map(|(name, make)| {
            let make = make.clone();
            (name.as_str(), Rc::new(move |context: &Context| make(context)) as Maker)
        });
        each.collect()
    }

    fn compile(&self, script: Script, context: &Context) -> Result<Maker, Problem> {
        let path = self.document.folder_of(script.key).join(script.file);
        scripts::compile(script, path, context)
    }
}
