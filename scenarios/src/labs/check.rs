//! Checking a student's folder.

use std::path::Path;
use std::sync::Arc;

use models::language::nearest;
use results::{Notation, Results, Unit, Verdict};
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use super::changes::graft;
use super::handout::UNANSWERED;
use super::settings::{Question, Step, overrides};
use super::{ANSWERS, Assignment, SCENARIO, SETTINGS, START, fence, prefix_of, tolerance, unpack};
use crate::layers::{Document, Fence, read_text};
use crate::tree::Node;
use crate::{Diagnostic, Diagnostics, Loaded};

/// So many sentences of one kind are enough to go on with.
const MOST_SENTENCES: usize = 10;
const UNANSWERED_YET: &str = "There is no answer yet.";

/// What a check found.
#[derive(Debug, Serialize, Deserialize)]
pub struct Outcome {
    /// The steps, and then the answers.
    pub items: Vec<Item>,
    /// A sentence on each change that did not count.
    pub ignored: Vec<String>,
}

/// How one step or answer fared.
#[derive(Debug, Serialize, Deserialize)]
pub struct Item {
    /// Which it is, such as "Step 1".
    pub label: String,
    /// What was asked.
    pub task: String,
    /// What it is worth.
    pub points: u32,
    /// How it fared.
    pub state: State,
    /// The author's advice, if that is due.
    pub advice: Option<String>,
}

/// How something fared.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    /// It is right.
    Passed,
    /// It is not right yet, for these reasons.
    Failed(Vec<String>),
    /// A file has mistakes, and this shows them.
    Broken(String),
    /// An earlier step must pass first.
    Waiting,
}

impl Outcome {
    /// Whether nothing is left to do.
    pub fn passed(&self) -> bool {
        self.items.iter().all(|item| item.state == State::Passed)
    }

    /// The points that were earned.
    pub fn points(&self) -> u32 {
        self.items.iter().map(Item::earned).sum()
    }
}

impl Item {
    /// All its points, or none.
    pub fn earned(&self) -> u32 {
        if self.state == State::Passed { self.points } else { 0 }
    }
}

/// The lab's own scenario and files, with what the student may change of them.
struct Work {
    folder: TempDir,
    fence: Arc<Fence>,
    scenario: Result<Document, Diagnostics>,
    ignored: Vec<String>,
}

impl Assignment<'_> {
    /// Checks a student's folder, and reads nothing outside it. Only a mistake in the lab itself is an error.
    pub fn check(&self, folder: &Path) -> Result<Outcome, Diagnostics> {
        let work = self.gather(folder)?;
        let mut labels = self.labels().into_iter();
        let mut item = |task: &str, points: u16, state: State, advice: &Option<String>| Item {
            label: labels.next().unwrap_or_default(),
            task: task.trim().to_owned(),
            points: points.into(),
            advice: advice.clone().filter(|_| matches!(&state, State::Failed(why) if why[0] != UNANSWERED_YET)),
            state,
        };
        let mut items: Vec<Item> = Vec::new();
        for step in &self.settings.steps {
            let is_due = step.independent || items.iter().all(|item| item.state == State::Passed);
            let state = if is_due { self.try_step(step, &work)? } else { State::Waiting };
            items.push(item(&step.goal, step.points, state, &step.advice));
        }
        if !self.settings.answers.is_empty() {
            let answers = Document::read_within(&work.fence, folder, ANSWERS);
            for ((name, question), right) in self.settings.answers.iter().zip(self.right_answers()?) {
                let state = match &answers {
                    Ok(answers) => self.judge(answers, name, question, right)?,
                    Err(mistakes) => State::Broken(mistakes.render(false)),
                };
                items.push(item(&question.ask, question.points, state, &question.advice));
            }
        }
        Ok(Outcome { items, ignored: shortened(work.ignored) })
    }

    fn gather(&self, submission: &Path) -> Result<Work, Diagnostics> {
        let (mut files, own_folder) = (self.filled(START)?, fence(&[submission])?);
        let (mut ignored, mut unread) = (Vec::new(), None);
        for (name, contents) in files.iter_mut().filter(|(name, _)| name != SCENARIO) {
            let own = own_folder.admit(submission, name).and_then(|path| read_text(&path));
            match own {
                Ok(text) if self.settings.may_edit.contains(name) => *contents = text.into_bytes(),
                Err(text) if self.settings.may_edit.contains(name) => unread = Some(Diagnostic::new(text)),
                Ok(text) if str::from_utf8(contents).is_ok_and(|fixed| !has_same_lines(fixed, &text)) => {
                    ignored.push(format!("the file `{name}` is not yours to change"));
                }
                _ => {}
            }
        }
        let folder = unpack(&files)?;
        let fence = fence(&[submission, folder.path()])?;
        let start =
            Document::read_within(&fence, folder.path(), SCENARIO).map_err(|own| self.of_start(own, &folder))?;
        let own =
            unread.map_or_else(|| Document::read_within(&own_folder, submission, SCENARIO), |own| Err(own.into()));
        let scenario = own.map(|own| {
            let (scenario, left_out) = graft(start, own, &self.freedoms);
            ignored.extend(left_out);
            scenario
        });
        Ok(Work { folder, fence, scenario, ignored })
    }

    fn try_step(&self, step: &Step, work: &Work) -> Result<State, Diagnostics> {
        let mut changes = overrides(&step.set);
        changes.extend(step.objectives.iter().map(|objectives| format!("objectives={objectives}")));
        let scenario = work.scenario.as_ref().map(Document::copy).map_err(Diagnostics::clone);
        work.fence.take_refusal();
        let outcome = scenario.and_then(|scenario| run(scenario, &changes, &work.folder));
        let results = match work.fence.take_refusal().map_or(outcome, |text| Err(Diagnostic::new(text).into())) {
            Ok(results) => results,
            Err(mistakes) => return Ok(State::Broken(moved(mistakes, &work.folder, "").render(false))),
        };
        if results.objectives.is_empty() {
            let text = format!("nothing can fail the step \"{}\"\ngive it or the scenario `objectives`", step.goal);
            return Err(self.lab.mistake(SETTINGS, text));
        }
        let missed = results.objectives.iter().filter(|verdict| !verdict.held);
        let missed: Vec<String> = missed.map(|verdict| why_missed(verdict, &results)).collect();
        Ok(if missed.is_empty() { State::Passed } else { State::Failed(shortened(missed)) })
    }

    /// They come from the lab's own scenario, so nothing that a student does can move them.
    pub(super) fn right_answers(&self) -> Result<Vec<f64>, Diagnostics> {
        let folder = unpack(&self.filled(START)?)?;
        let mut runs: Vec<(Vec<String>, Results)> = Vec::new();
        let mut answers = Vec::new();
        for (name, question) in &self.settings.answers {
            let changes = overrides(&question.set);
            if question.is.contains("metrics") && runs.iter().all(|(known, _)| *known != changes) {
                let start = Document::read(&folder.path().join(SCENARIO), None, &[""; 0]);
                let results = start.and_then(|start| run(start, &changes, &folder));
                runs.push((changes.clone(), results.map_err(|mistakes| self.of_start(mistakes, &folder))?));
            }
            let results = runs.iter().find(|(known, _)| *known == changes).map(|(_, results)| results);
            let answer = self.numbers.number(&question.is, results);
            answers.push(answer.map_err(|text| self.lab.mistake(SETTINGS, format!("in `answers.{name}`: {text}")))?);
        }
        Ok(answers)
    }

    /// It does not say on which side of the right answer a wrong one is, which would let it be found by halving.
    fn judge(&self, answers: &Document, name: &str, question: &Question, right: f64) -> Result<State, Diagnostics> {
        let within = tolerance(question).map_err(|text| self.lab.mistake(SETTINGS, text))?;
        let Some(given) = answers.root.child(name) else {
            let others = answers.root.table().into_iter().flatten().map(|(name, _)| name.as_str());
            let slip = nearest(name, others.filter(|other| !self.settings.answers.contains_key(*other)));
            let slip = slip.map(|slip| format!(" Is `{slip}` meant to be it?")).unwrap_or_default();
            return Ok(State::Failed(vec![format!("`{ANSWERS}` has no `{name}`.{slip}")]));
        };
        let text = given.as_text().unwrap_or_else(|| Node::as_toml(given));
        Ok(match text.trim().parse::<f64>() {
            Ok(number) if (number - right).abs() <= (within + 1e-9) * right.abs() => State::Passed,
            Ok(number) => State::Failed(vec![format!("{number} is not right.")]),
            Err(_) if text.trim() == UNANSWERED => State::Failed(vec![UNANSWERED_YET.to_owned()]),
            Err(_) => {
                let text = "expected a plain number\nwrite it like 12.5, in the unit that the question names";
                State::Broken(Diagnostics::from(answers.mistake(&given.place, text)).render(false))
            }
        })
    }

    /// Mistakes in a copy of the starting files, as their author knows them.
    fn of_start(&self, mistakes: Diagnostics, copy: &TempDir) -> Diagnostics {
        moved(mistakes, copy, &self.lab.path(START))
    }
}

fn run(scenario: Document, changes: &[String], folder: &TempDir) -> Result<Results, Diagnostics> {
    Loaded::new(scenario.changed(SETTINGS, folder.path(), changes)?, Default::default())?.without_plots().run()
}

/// The same mistakes, with `to` in place of a temporary folder.
fn moved(mut mistakes: Diagnostics, folder: &TempDir, to: &str) -> Diagnostics {
    let from = prefix_of(folder);
    for mistake in &mut mistakes.0 {
        let texts = mistake.file.iter_mut().chain(&mut mistake.help).chain([&mut mistake.message]);
        texts.for_each(|text| *text = text.replace(&from, to));
    }
    mistakes
}

fn why_missed(verdict: &Verdict, results: &Results) -> String {
    let Verdict { metric, limit, .. } = verdict;
    let unit = results.units.get(metric).copied().unwrap_or(Unit::Count);
    let figure = results.notation().optional(unit, verdict.figure());
    match (&verdict.reason, &verdict.windows) {
        (Some(reason), _) => format!("{metric} must be {limit}, but {reason}."),
        (None, Some(windows)) if windows.binding => {
            let when = windows.worst.as_ref().map(|worst| format!(" from {}", results.notation().instant(worst.from)));
            format!("{metric} must always be {limit}, but it is {figure} in the window{}.", when.unwrap_or_default())
        }
        _ => format!("{metric} must be {limit}, but it is {figure}{}.", near_miss(verdict).unwrap_or_default()),
    }
}

/// A figure is rounded, and may be in another unit than its limit, which hides how near it came.
fn near_miss(verdict: &Verdict) -> Option<String> {
    let bound = verdict.bound?;
    let share = Some(bound.excess(verdict.figure()?) / bound.value).filter(|share| *share > 0.0 && *share < 0.5)?;
    Some(format!(
        ", which is {} too {}",
        Notation::PLAIN.value(Unit::Share, share),
        if bound.is_ceiling { "much" } else { "little" }
    ))
}

/// Editors differ on how lines end, and on marking the encoding.
fn has_same_lines(one: &str, other: &str) -> bool {
    one.trim_start_matches('\u{feff}').trim_end().lines().eq(other.trim_end().lines())
}

fn shortened(mut sentences: Vec<String>) -> Vec<String> {
    if sentences.len() > MOST_SENTENCES + 1 {
        let more = sentences.split_off(MOST_SENTENCES).len();
        sentences.push(format!("and {more} more"));
    }
    sentences
}
