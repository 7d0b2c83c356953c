//! Scenarios or saved results, side by side.

mod differences;
mod plots;
mod report;

use std::path::Path;
use std::sync::Arc;

use indexmap::IndexMap;
use models::Key;
use models::questions::no_such_metric;
pub(crate) use report::conclude;
use results::{Results, Verdict, list_of};
use scenarios::Loaded;
use serde::{Deserialize, Serialize};

use crate::effort::Effort;
use crate::study::{Question, Recipe, Runs};
use crate::{Error, Outcome, Study, judge};

const USUAL_REPLICATIONS: u64 = 10;
const MOST_OPTIONS: usize = 32;

/// One of the things to compare.
pub enum Contender {
    /// A scenario, which is to be run.
    Scenario(Box<Loaded>),
    /// The results of `cirrosim run`.
    Saved(Box<Results>),
}

impl Contender {
    /// Reads a `results.json`.
    pub fn saved(path: &Path) -> Result<Contender, Error> {
        let name = path.display();
        let file = scenarios::open_text(path).map_err(|text| Error::Other(text.replace('\n', "; ")))?;
        let text = std::io::read_to_string(file).map_err(|error| crate::store::cannot("read", path, error))?;
        let results: Results = serde_json::from_str(&text)
            .map_err(|error| Error::Other(format!("`{name}` is not the results of `cirrosim run`: {error}")))?;
        crate::store::check_format(results.format, path)?;
        Ok(Contender::Saved(Box::new(results)))
    }
}

/// What is compared. The others are held against the first.
#[derive(PartialEq, Serialize, Deserialize)]
pub(crate) struct Comparison {
    options: Vec<Entry>,
    /// The metrics to show. None means the usual ones.
    metrics: Vec<String>,
}

#[derive(PartialEq, Serialize, Deserialize)]
struct Entry {
    name: String,
    settings: IndexMap<String, String>,
    saved: Option<Results>,
}

/// An option with its runs.
struct Side<'a> {
    name: &'a str,
    settings: &'a IndexMap<String, String>,
    runs: Vec<Outcome>,
    verdicts: Vec<Verdict>,
    is_settled: bool,
    /// Its first run, in full.
    first: Results,
}

impl Study {
    /// A comparison of some named options on the given metrics, or on the usual ones if none are given.
    ///
    /// The scenarios all run on the same seeds: those of the first to state one, or else those of the first saved results.
    pub fn comparison(options: Vec<(String, Contender)>, metrics: &[String]) -> Result<Study, Error> {
        if !(2..=MOST_OPTIONS).contains(&options.len()) {
            return Err(Error::Other(format!("a comparison is of 2 to {MOST_OPTIONS} things")));
        }
        let (mut scenarios, mut entries) = (Vec::new(), Vec::new());
        for (name, contender) in options {
            entries.push(match contender {
                Contender::Saved(results) => Entry { name, settings: results.settings.clone(), saved: Some(*results) },
                Contender::Scenario(loaded) => {
                    // The settings have the checksums of the data once this is known.
                    loaded.fingerprint()?;
                    let settings = loaded.settings();
                    scenarios.push(Arc::new(*loaded));
                    Entry { name, settings, saved: None }
                }
            });
        }
        let saved = || entries.iter().filter_map(|entry| entry.saved.as_ref());
        let stated = scenarios.iter().filter_map(|loaded| loaded.scenario().seed);
        let seed = stated.chain(saved().map(|results| results.seed)).next().unwrap_or(1);
        let usual = saved().filter_map(|results| Some(results.replications.as_ref()?.seeds.len() as u64)).max();
        let usual = usual.unwrap_or(USUAL_REPLICATIONS);
        let stating = scenarios.iter().find(|loaded| loaded.scenario().replications.is_some());
        let effort = stating.map_or(Ok(Effort::fixed(usual)), |loaded| Effort::of(loaded, usual))?;

        let unsaved = metrics.iter().filter(|path| saved().all(|results| !results.metrics.contains_key(*path)));
        let unsaved: Vec<(Key, String)> = unsaved.map(|path| (Key::default(), path.clone())).collect();
        if let Some((_, path)) = unsaved.first().filter(|_| scenarios.is_empty()) {
            let known: Vec<&str> = saved().flat_map(|results| results.metrics.keys()).map(String::as_str).collect();
            return Err(Error::Other(no_such_metric(path, &known).replace('\n', "; ")));
        }
        let title =
            format!("{} against {}", list_of(entries[1..].iter().map(|entry| &entry.name), "and"), entries[0].name);
        let recipes = scenarios.into_iter().map(|base| Recipe { base, changes: Vec::new(), seed }).collect();
        let question = Question::Compare(Comparison { options: entries, metrics: metrics.to_vec() });
        Study::new((&title, seed), effort, question, recipes, &unsaved)
    }
}

impl Comparison {
    /// `runs` is those of the options that are scenarios.
    fn sides(&self, runs: Vec<Runs>) -> Vec<Side<'_>> {
        let mut runs = runs.into_iter();
        let sides = self.options.iter().map(|Entry { name, settings, saved }| match saved {
            Some(results) => {
                let (verdicts, is_settled) = (results.objectives.clone(), results.unsettled.is_empty());
                Side { name, settings, runs: Outcome::all_in(results), verdicts, is_settled, first: results.clone() }
            }
            None => {
                let Runs { outcomes: runs, first } = runs.next().expect("each scenario has been run");
                let (verdicts, is_settled) = (judge(&runs), crate::judging::unsettled(&runs).is_empty());
                Side { name, settings, runs, verdicts, is_settled, first: first.expect("its first run is in full") }
            }
        });
        sides.collect()
    }
}
