//! A scenario that has been read: checking it, running it, and making variants of it.

use std::borrow::Cow;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use indexmap::IndexMap;
use models::inputs::{Inputs, Series, SeriesFile};
use models::language::Span;
use models::questions::{Literal, Purpose, WarmUp};
use models::{Key, Problem, Scenario, World};
use results::Results;
use serde::Deserialize;

use crate::checksums::Checksums;
use crate::files::{self, Files};
use crate::layers::{Document, split_path};
use crate::policies::{Policies, Registry};
use crate::repair::{self, Damage};
use crate::tree::{Node, is_defining};
use crate::{Diagnostics, Run, params};

/// The keys that say which runs to make, and change nothing in a run on a given seed.
const QUESTIONS: [&str; 5] = ["seed", "replications", "sweep", "plan", "capacity"];

/// A scenario whose keys and values could all be read.
#[derive(Clone)]
pub struct Loaded {
    shared: Arc<Shared>,
    scenario: Scenario,
}

/// What is the same on every seed.
struct Shared {
    /// With its parameters still to be put in.
    written: Document,
    document: Document,
    lineage: Arc<Lineage>,
    /// Present if the warm-up is to be detected.
    warmup: Option<OnceLock<Result<WarmUp, Diagnostics>>>,
    fingerprint: OnceLock<Result<u64, Diagnostics>>,
}

/// What is the same in every variant.
#[derive(Default)]
pub(crate) struct Lineage {
    pub checksums: Checksums,
    pub registry: Registry,
}

impl Loaded {
    pub(crate) fn new(mut written: Document, lineage: Arc<Lineage>) -> Result<Loaded, Diagnostics> {
        let (mut document, mut damage) = (written.copy(), Damage::default());
        // A sweep may be long, and its variants have no use for it.
        written.root.take("sweep");
        params::substitute(&mut document, &mut damage);
        let is_auto = document.root.child("warmup").and_then(Node::as_text).is_some_and(|text| text.trim() == "auto");
        let auto = is_auto.then(|| document.root.take("warmup")).flatten();
        if let (Some(auto), None) = (&auto, document.root.child("duration")) {
            let text = "a warm-up can be detected only in a run of a stated length\nadd a `duration`";
            damage.record(&document, Key::top("warmup"), &auto.place, text.to_owned());
        }
        let warmup = auto.map(|_| OnceLock::new());
        let scenario: Option<Scenario> = repair::read_all(&mut document, &mut damage);
        match scenario {
            Some(mut scenario) if damage.is_empty() => {
                let name = Path::new(&document.sources[0].name).file_stem().unwrap_or_default();
                scenario.title.get_or_insert_with(|| name.to_string_lossy().into_owned());
                let shared = Shared { written, document, lineage, warmup, fingerprint: OnceLock::new() };
                Ok(Loaded { shared: Arc::new(shared), scenario })
            }
            _ => {
                let policies = Policies { document: &document, registry: &lineage.registry };
                let built =
                    scenario.map(|scenario| World::build_with(&scenario, &Files::thorough(&document), &policies));
                Err(damage.explain(&document, built.and_then(Result::err).unwrap_or_default()))
            }
        }
    }

    /// The settings.
    pub fn scenario(&self) -> &Scenario {
        &self.scenario
    }

    /// The scenario with some changes, each `path=value` as for `--set`. No file is read again.
    ///
    /// `origin` is the setting that asks for them. Messages name it, and paths are relative to the file that wrote it.
    pub fn variant(&self, origin: &Key, overrides: &[impl AsRef<str>]) -> Result<Loaded, Diagnostics> {
        let Shared { written, document, lineage, .. } = &*self.shared;
        let changed = written.copy().changed(&format!("[{origin}]"), document.folder_of(origin), overrides)?;
        Loaded::new(changed, lineage.clone())
    }

    /// The heading of its report.
    pub fn title(&self) -> &str {
        self.scenario.title.as_deref().unwrap_or_default()
    }

    /// The root of all random draws.
    pub fn seed(&self) -> u64 {
        self.scenario.seed.unwrap_or(1)
    }

    /// The scenario on another seed.
    pub fn with_seed(&self, seed: u64) -> Loaded {
        Loaded { shared: self.shared.clone(), scenario: Scenario { seed: Some(seed), ..self.scenario.clone() } }
    }

    /// The scenario with no plots over time, which runs sooner and gives the same figures.
    pub fn without_plots(mut self) -> Loaded {
        self.scenario.purpose = Purpose::Figures;
        self
    }

    /// Mistakes in the settings, with the places where they are written.
    pub fn explain(&self, problems: Vec<Problem>) -> Diagnostics {
        Damage::default().explain(&self.shared.document, problems)
    }

    /// Finds every mistake that can be found without running. It reads each trace to its end.
    pub fn check(&self) -> Result<World, Diagnostics> {
        self.build(&self.scenario, &Files::thorough(&self.shared.document))
    }

    /// The world at its start, to see what it has. Unlike [`check`](Self::check), it reads no trace to its end.
    pub fn inspect(&self) -> Result<World, Diagnostics> {
        self.build(&self.scenario, &Files::streaming(&self.shared.document))
    }

    /// Simulates the scenario.
    pub fn run(&self) -> Result<Results, Diagnostics> {
        self.run_with(|_| {})
    }

    /// Simulates the scenario, first handing the new world to `drive`, which may advance it as far as it likes.
    ///
    /// Traces are read as the run goes. If one proves to be out of order, the run starts again with that trace
    /// sorted, and `drive` is called again.
    pub fn run_with(&self, drive: impl FnMut(&mut World)) -> Result<Results, Diagnostics> {
        let (scenario, warmup) = self.with_warmup()?;
        let mut results = self.simulate(&scenario, drive)?;
        warmup.into_iter().for_each(|warmup| warmup.describe(&mut results));
        Ok(results)
    }

    /// A run at time zero, to be advanced step by step. Each trace is read to its end first.
    pub fn start(&self) -> Result<Run, Diagnostics> {
        let (scenario, warmup) = self.with_warmup()?;
        let world = self.build(&scenario, &Files::thorough(&self.shared.document))?;
        Ok(Run { world, loaded: self.clone(), warmup })
    }

    /// The settings with the warm-up that is detected, if one is to be.
    fn with_warmup(&self) -> Result<(Cow<'_, Scenario>, Option<WarmUp>), Diagnostics> {
        let Some(detected) = &self.shared.warmup else { return Ok((Cow::Borrowed(&self.scenario), None)) };
        let warmup = detected.get_or_init(|| self.detect_warmup()).clone()?;
        Ok((Cow::Owned(Scenario { warmup: Some(Span(warmup.length())), ..self.scenario.clone() }), Some(warmup)))
    }

    /// The value that the scenario states at a path, if it states one. That of a parameter is as it was written.
    pub fn setting(&self, path: &str) -> Option<Literal> {
        let parts = split_path(path);
        let root = if parts[0] == "params" { &self.shared.written.root } else { &self.shared.document.root };
        let parts = root.regroup(&parts);
        let (node, depth) = root.nearest(&parts);
        Literal::deserialize(node).ok().filter(|_| depth == parts.len())
    }

    /// Reads a series that the setting at `key` names.
    pub fn series(&self, key: &Key, file: &SeriesFile) -> Result<Series, Diagnostics> {
        // No run reads it, so it is kept out of the fingerprint.
        Files::streaming(&self.shared.document.copy()).series(key, file).map_err(|problem| self.explain(vec![problem]))
    }

    /// Every setting that bears on a run, by path, as TOML. Once the scenario has been built, each setting that names
    /// data is followed by its checksum, at the path `SETTING (contents)`.
    pub fn settings(&self) -> IndexMap<String, String> {
        fn add(settings: &mut IndexMap<String, String>, path: String, node: &Node) {
            let is_whole =
                |table: &crate::tree::Table| table.iter().any(|(key, node)| is_defining(key) && node.table().is_none());
            match node.table() {
                Some(table) if !table.is_empty() && !is_whole(table) => {
                    table.iter().for_each(|(key, inner)| add(settings, format!("{path}.{key}"), inner));
                }
                _ => _ = settings.insert(path, node.as_toml()),
            }
        }
        let Shared { document, lineage, warmup, .. } = &*self.shared;
        let mut settings = IndexMap::new();
        let stated = document.root.table().into_iter().flatten();
        stated
            .filter(|(key, _)| !QUESTIONS.contains(&key.as_str()))
            .for_each(|(key, node)| add(&mut settings, key.clone(), node));
        settings.extend(warmup.as_ref().map(|_| ("warmup".to_owned(), "\"auto\"".to_owned())));
        for (key, path) in document.data() {
            let checksum = lineage.checksums.of(&path).unwrap_or_else(|error| files::unreadable(&path, &error));
            settings
                .entry(format!("{key} (contents)"))
                .and_modify(|all| *all += &format!("; {checksum}"))
                .or_insert(checksum);
        }
        settings
    }

    /// A number that differs, within one build of cirrosim, wherever the settings or the data do. It builds the world,
    /// once, to learn which files are read.
    pub fn fingerprint(&self) -> Result<u64, Diagnostics> {
        let fingerprint = self.shared.fingerprint.get_or_init(|| {
            self.inspect()?;
            let mut hasher = DefaultHasher::new();
            self.settings().iter().for_each(|setting| setting.hash(&mut hasher));
            Ok(hasher.finish())
        });
        fingerprint.clone()
    }

    /// The scenario with the fingerprint that the same variant has already given, which saves building it again.
    pub fn known_as(self, fingerprint: u64) -> Loaded {
        self.shared.fingerprint.get_or_init(|| Ok(fingerprint));
        self
    }

    /// A file of data that has been written to since the [`fingerprint`](Self::fingerprint) was taken.
    pub fn changed_file(&self) -> Option<PathBuf> {
        self.shared
            .document
            .data()
            .into_iter()
            .map(|(_, path)| path)
            .find(|path| self.shared.lineage.checksums.has_changed(path))
    }

    fn detect_warmup(&self) -> Result<WarmUp, Diagnostics> {
        let pilots = WarmUp::PILOT_SEEDS.map(|seed| Scenario {
            seed: Some(seed),
            purpose: Purpose::Pilot,
            ..self.scenario.clone()
        });
        let pilots: Result<Vec<Results>, _> = pilots.iter().map(|pilot| self.simulate(pilot, |_| {})).collect();
        Ok(WarmUp::detect(&pilots?))
    }

    fn simulate(&self, scenario: &Scenario, mut drive: impl FnMut(&mut World)) -> Result<Results, Diagnostics> {
        let files = Files::streaming(&self.shared.document);
        loop {
            let known_unsorted = files.unsorted();
            let mut world = self.build(scenario, &files)?;
            drive(&mut world);
            match world.finish() {
                Err(_) if files.unsorted() > known_unsorted => {}
                outcome => return outcome.map_err(|problem| self.explain(vec![problem])),
            }
        }
    }

    fn build(&self, scenario: &Scenario, files: &Files) -> Result<World, Diagnostics> {
        let policies = Policies { document: &self.shared.document, registry: &self.shared.lineage.registry };
        loop {
            let known_unsorted = files.unsorted();
            match World::build_with(scenario, files, &policies) {
                // Some models read the first rows of a trace while they build.
                Err(_) if files.unsorted() > known_unsorted => {}
                outcome => return outcome.map_err(|problems| self.explain(problems)),
            }
        }
    }
}
