//! A study: which runs it takes, making them here or in shards, and summing them up.

use std::collections::BTreeSet;
use std::fs;
use std::io::Write;
use std::ops::Range;
use std::path::Path;
use std::str::FromStr;

use models::questions::no_such_metric;
use models::{Key, Problem};
use rayon::prelude::*;
use results::{Document, Results, count_of, list_of};
use scenarios::{Diagnostics, Loaded};
use serde::{Deserialize, Serialize};

use crate::effort::{Effort, MOST_RUNS};
use crate::store::{self, RunId, Store, cannot};
use crate::{Error, Outcome, Runner, compare, replications, seed_of, sweep};

const DESIGN: &str = "study.json";
const VERSION: &str = env!("CARGO_PKG_VERSION");

/// One of some equal parts of a study.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard {
    /// Which, from 1.
    pub number: u64,
    /// Of how many.
    pub count: u64,
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Shard, String> {
        let parsed =
            text.split_once('/').and_then(|(number, count)| number.trim().parse().ok().zip(count.trim().parse().ok()));
        match parsed.ok_or("write it like 2/8, for the second of eight")? {
            (number, count) if (1..=count).contains(&number) => Ok(Shard { number, count }),
            (_, count) => Err(format!("shards are numbered from 1 to {}", count.max(1))),
        }
    }
}

/// What a study found.
pub enum Findings {
    /// The results of one scenario. With replications, its metrics are means.
    Scenario(Box<Results>),
    /// The answer about several set-ups.
    Compared {
        /// The report.
        document: Box<Document>,
        /// The text of `results.json`.
        json: String,
        /// Whether some set-up met all its objectives.
        any_held: bool,
    },
}

/// A study that is ready to run. Every set-up in it has been checked.
pub struct Study {
    design: Design,
    recipes: Vec<Recipe>,
}

/// How to make one set-up. It is made when it is needed, since there may be too many to keep.
pub(crate) struct Recipe {
    pub base: std::sync::Arc<Loaded>,
    pub changes: Vec<String>,
    pub seed: u64,
}

/// All that is needed to sum up a study from its saved runs, with no scenario at hand.
#[derive(Serialize, Deserialize)]
pub(crate) struct Design {
    pub version: String,
    pub title: String,
    pub command: Option<String>,
    pub seed: u64,
    pub effort: Effort,
    question: Question,
    /// The fingerprint and the seed of each set-up.
    setups: Vec<(u64, u64)>,
}

#[derive(PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Question {
    /// It has the scenario's settings.
    Replications(indexmap::IndexMap<String, String>),
    Sweep(sweep::Grid),
    Compare(compare::Comparison),
}

/// A design as it is saved.
#[derive(Serialize, Deserialize)]
struct Filed {
    format: u32,
    build: u64,
    shards: u64,
    /// As it was written, so that its checksum holds in a release whose designs have more fields.
    design: serde_json::Value,
    /// What reads a design trusts its parts to fit together.
    checksum: u32,
}

fn checksum(shards: u64, design: &serde_json::Value) -> u32 {
    crc32fast::hash(format!("{shards} {design}").as_bytes())
}

/// The runs of one set-up.
pub(crate) struct Runs {
    pub outcomes: Vec<Outcome>,
    /// The first with its plots and tables, if the question needs that.
    pub first: Option<Results>,
}

impl Recipe {
    fn make(&self) -> Result<Loaded, Diagnostics> {
        if self.changes.is_empty() {
            Ok((*self.base).clone())
        } else {
            self.base.variant(&Key::top("sweep"), &self.changes)
        }
    }

    /// Says in which set-up something went wrong.
    fn blame(&self, error: impl Into<Error>) -> Error {
        match error.into() {
            Error::Mistakes(mut mistakes) if !self.changes.is_empty() => {
                let setup = format!("in the set-up {}", self.changes.join(", "));
                mistakes.0.iter_mut().for_each(|mistake| mistake.message += &format!(" ({setup})"));
                mistakes.into()
            }
            other => other,
        }
    }
}

impl Study {
    /// `metrics` are paths that some set-up must have, with the settings of `lead` that name them.
    pub(crate) fn new(
        lead: (&str, u64),
        effort: Effort,
        question: Question,
        recipes: Vec<Recipe>,
        metrics: &[(Key, String)],
    ) -> Result<Study, Error> {
        let runs = recipes.len() as u64 * effort.least;
        if runs > MOST_RUNS {
            let (runs, most) = (count_of(runs, "run"), count_of(MOST_RUNS, "run"));
            return Err(Error::Other(format!(
                "this takes {runs}, and a study can have {most}; use fewer replications or set-ups"
            )));
        }
        let identify = |recipe: &Recipe| Ok((recipe.make()?.fingerprint()?, recipe.seed));
        let setups: Vec<Result<_, Diagnostics>> = recipes.par_iter().map(identify).collect();
        let setups = setups.into_iter().zip(&recipes).map(|(setup, recipe)| setup.map_err(|error| recipe.blame(error)));
        let setups = setups.collect::<Result<_, _>>()?;
        let precise = effort.metrics.iter().map(|path| (Key::top("replications").at("of"), path.clone()));
        check_metrics(&recipes, metrics.iter().cloned().chain(precise).collect())?;
        let (title, seed) = (lead.0.to_owned(), lead.1);
        Ok(Study {
            design: Design { version: VERSION.to_owned(), title, command: None, seed, effort, question, setups },
            recipes,
        })
    }

    /// The root of all its random draws.
    pub fn seed(&self) -> u64 {
        self.design.seed
    }

    /// Gives its report the command that repeats it.
    pub fn set_command(&mut self, command: String) {
        self.design.command = Some(command);
    }

    /// How many runs it takes, in all or in one shard, if that is known beforehand.
    pub fn size(&self, shard: Option<Shard>) -> Option<u64> {
        let all = self.design.effort.count()? * self.recipes.len() as u64;
        Some(shard.map_or(all, |shard| all / shard.count + u64::from(all % shard.count >= shard.number)))
    }

    /// The most shards that would each have something to do.
    pub fn most_shards(&self) -> u64 {
        self.size(None).unwrap_or(self.recipes.len() as u64)
    }

    /// Reads every trace of every set-up to its end, to find its mistakes.
    pub fn check(&self) -> Result<(), Error> {
        let mistake =
            |recipe: &Recipe| recipe.make().and_then(|loaded| loaded.check()).err().map(|error| recipe.blame(error));
        self.recipes.par_iter().find_map_first(mistake).map_or(Ok(()), Err)
    }

    /// Makes all the runs, and sums them up.
    pub fn run(&self, runner: &Runner) -> Result<Findings, Error> {
        let all =
            (0..self.recipes.len()).into_par_iter().with_max_len(1).map(|setup| self.run_setup(runner, setup, None));
        self.design.conclude(all.collect::<Result<_, _>>()?)
    }

    /// Makes the runs of one shard, for the runner to save.
    pub fn run_shard(&self, runner: &Runner, shard: Shard) -> Result<(), Error> {
        let setups = (0..self.recipes.len()).into_par_iter().with_max_len(1);
        let has_part = |setup: &usize| {
            (0..self.design.effort.least).any(|run| self.design.shard_of(*setup, run, shard.count) == shard.number)
        };
        setups.filter(has_part).try_for_each(|setup| self.run_setup(runner, setup, Some(shard)).map(drop))
    }

    fn run_setup(&self, runner: &Runner, setup: usize, shard: Option<Shard>) -> Result<Runs, Error> {
        let (design, recipe) = (&self.design, &self.recipes[setup]);
        let loaded = recipe.make()?.known_as(design.setups[setup].0);
        let first = std::sync::OnceLock::new();
        let one = |run: u64| match seed_of(recipe.seed, run) {
            seed if run == 0 && design.needs_plots() => {
                let results = runner.run_in_full(&loaded, seed)?;
                Ok(Outcome::from(first.get_or_init(|| results)))
            }
            seed => runner.run(&loaded, seed),
        };
        let is_ours = |run: &u64| shard.is_none_or(|shard| design.shard_of(setup, *run, shard.count) == shard.number);
        let fetch = |runs: Range<u64>| {
            runs.filter(is_ours).collect::<Vec<_>>().into_par_iter().with_max_len(1).map(one).collect()
        };
        let outcomes = design.effort.gather(fetch).map_err(|error: Error| recipe.blame(error))?;
        Ok(Runs { outcomes, first: first.into_inner() })
    }

    /// Notes in `folder` what the study is and how many shards it has, so that it can be [`merge`]d.
    pub fn save_design(&self, folder: &Path, shards: u64) -> Result<(), Error> {
        let folder = folder.join(store::FOLDER);
        let design = serde_json::to_value(&self.design).expect("a design holds nothing that JSON cannot");
        let (build, checksum) = (store::this_build()?, checksum(shards, &design));
        let filed = Filed { format: results::FORMAT, build, shards, design, checksum };
        let text = serde_json::to_string(&filed).expect("a design holds nothing that JSON cannot");
        let write = || {
            let mut draft = store::new_file(&folder, "draft")?;
            draft.write_all(text.as_bytes())?;
            draft.persist(folder.join(DESIGN)).map(drop).map_err(std::io::Error::from)
        };
        write().map_err(|error| cannot("written", &folder, error))
    }

    /// Sums up the runs saved in `folder`, or else gives the numbers of the shards, of so many, that lack some.
    pub fn collect(&self, folder: &Path, shards: u64) -> Result<Result<Findings, BTreeSet<u64>>, Error> {
        self.design.collect(&[folder], store::this_build()?, shards)
    }
}

/// Sums up a study from the folders that its shards wrote to.
pub fn merge(folders: &[impl AsRef<Path>]) -> Result<Findings, Error> {
    let read = |folder: &Path| {
        let (path, name) = (folder.join(store::FOLDER).join(DESIGN), folder.display());
        if !path.exists() {
            return Err(Error::Other(format!("`{name}` holds no study; name the folders that --shard wrote to")));
        }
        let text = fs::read(&path).map_err(|error| cannot("read", &path, error))?;
        let damaged = || Error::Other(format!("the study in `{name}` is damaged; run its shards again"));
        let filed: Filed = serde_json::from_slice(&text).map_err(|_| damaged())?;
        store::check_format(filed.format, folder)?;
        let is_sound = filed.checksum == checksum(filed.shards, &filed.design);
        let design = Design::deserialize(&filed.design).ok().filter(|_| is_sound).ok_or_else(damaged)?;
        Ok((filed.build, filed.shards, design))
    };
    let [lead, others @ ..] = folders else { return Err(Error::Other("there is no folder to merge".to_owned())) };
    let (build, shards, design) = read(lead.as_ref())?;
    for folder in others {
        let (other_build, _, other) = read(folder.as_ref())?;
        let difference = match &other {
            _ if other_build != build => "were written by different builds of cirrosim",
            other if other.seed != design.seed || other.effort != design.effort => {
                "have different seeds or replications"
            }
            other if other.setups != design.setups || other.question != design.question => {
                "are of different scenarios or data"
            }
            _ => continue,
        };
        let (lead, folder) = (lead.as_ref().display(), folder.as_ref().display());
        return Err(Error::Other(format!("`{lead}` and `{folder}` {difference}; run the older shards again")));
    }
    design.collect(folders, build, shards)?.map_err(|missing| {
        let names = list_of(missing.iter().map(|number| format!("{number}/{shards}")), "and");
        let (noun, them) = if missing.len() == 1 { ("shard", "it") } else { ("shards", "them") };
        Error::Other(format!(
            "runs of {noun} {names} are missing, or were made before the scenario, its data or cirrosim changed; run {them} and merge again"
        ))
    })
}

impl Design {
    fn needs_plots(&self) -> bool {
        !matches!(self.question, Question::Sweep(_))
    }

    /// Runs are dealt in turn. Where their number depends on their figures, whole set-ups are.
    fn shard_of(&self, setup: usize, run: u64, shards: u64) -> u64 {
        self.effort.count().map_or(setup as u64, |count| setup as u64 * count + run) % shards.max(1) + 1
    }

    fn collect(
        &self,
        folders: &[impl AsRef<Path>],
        build: u64,
        shards: u64,
    ) -> Result<Result<Findings, BTreeSet<u64>>, Error> {
        let store = Store::read(folders, build)?;
        let find = |(setup, &(scenario, seed)): (usize, &(u64, u64))| -> Result<Runs, BTreeSet<u64>> {
            let id = |run: u64| RunId { build, scenario, seed: seed_of(seed, run) };
            let first = self.needs_plots().then(|| store.results(id(0))).flatten();
            let one = |run: u64| store.outcome(id(run)).filter(|_| run > 0 || first.is_some() == self.needs_plots());
            let fetch = |runs: Range<u64>| {
                let missing =
                    || runs.clone().filter(|run| one(*run).is_none()).map(|run| self.shard_of(setup, run, shards));
                runs.clone().map(one).collect::<Option<_>>().ok_or_else(|| missing().collect::<BTreeSet<_>>())
            };
            Ok(Runs { outcomes: self.effort.gather(fetch)?, first })
        };
        let found: Vec<_> = self.setups.par_iter().enumerate().map(find).collect();
        let missing: BTreeSet<u64> = found.iter().filter_map(|runs| runs.as_ref().err()).flatten().copied().collect();
        if missing.is_empty() { self.conclude(found.into_iter().flatten().collect()).map(Ok) } else { Ok(Err(missing)) }
    }

    fn conclude(&self, mut runs: Vec<Runs>) -> Result<Findings, Error> {
        match &self.question {
            Question::Replications(settings) => Ok(replications::conclude(self, settings, runs.remove(0))),
            Question::Sweep(grid) => sweep::conclude(self, grid, runs),
            Question::Compare(comparison) => compare::conclude(self, comparison, runs),
        }
    }

    /// The beginning of its report.
    pub fn document(&self, subtitle: String, currency: &str) -> Document {
        Document {
            title: self.title.clone(),
            subtitle,
            command: self.command.clone(),
            currency: currency.to_owned(),
            footnote: format!(
                "Simulated by cirrosim {} with seed {}. A figure after ± is the half width of a 95% interval.",
                self.version, self.seed
            ),
            ..Document::default()
        }
    }

    /// Its findings. `own` is the fields of `results.json` that are particular to the question.
    pub fn findings(&self, document: Document, own: impl Serialize, any_held: bool) -> Findings {
        #[derive(Serialize)]
        struct Json<'a, T> {
            format: u32,
            version: &'a str,
            title: &'a str,
            command: &'a Option<String>,
            seed: u64,
            currency: &'a str,
            summary: &'a [results::Statement],
            #[serde(flatten)]
            own: T,
        }
        let Design { version, title, command, seed, .. } = self;
        let (currency, summary) = (&document.currency, &document.summary);
        let json = Json { format: results::FORMAT, version, title, command, seed: *seed, currency, summary, own };
        let json = serde_json::to_string_pretty(&json).expect("results hold nothing that JSON cannot") + "\n";
        Findings::Compared { document: Box::new(document), json, any_held }
    }
}

/// Checks that each metric is one of some set-up's.
fn check_metrics(recipes: &[Recipe], mut wanted: Vec<(Key, String)>) -> Result<(), Error> {
    let mut known = indexmap::IndexSet::new();
    for recipe in recipes {
        if wanted.is_empty() {
            return Ok(());
        }
        known.extend(recipe.make()?.inspect()?.metrics().map(|metric| metric.path.to_owned()));
        wanted.retain(|(_, path)| !known.contains(path));
    }
    let known: Vec<&str> = known.iter().map(String::as_str).collect();
    let problems: Vec<Problem> =
        wanted.iter().map(|(key, path)| Problem::new(key, no_such_metric(path, &known))).collect();
    match recipes.first() {
        Some(recipe) if !problems.is_empty() => Err(recipe.base.explain(problems).into()),
        _ => Ok(()),
    }
}
