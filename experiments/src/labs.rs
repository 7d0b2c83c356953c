//! Marking a folder of submissions.

use std::collections::HashMap;
use std::io::{self, Seek};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use rayon::prelude::*;
use results::{Cell, Notation, Section, Table, Unit};
use scenarios::labs::{Assignment, Enrollment, Outcome, SCENARIO, State, plain_id};
use tempfile::TempDir;

use crate::Error;

const BETWEEN_LOOKS: Duration = Duration::from_millis(5);
const LONGEST_REMARKS: usize = 2000;

/// How to mark.
pub struct Marking<'a> {
    /// Makes the command that checks a folder for a student's id, and prints an [`Outcome`] as JSON. Each submission
    /// gets a process of its own, which can be stopped, and which can crash alone.
    pub checker: &'a (dyn Fn(&Path, &str) -> Command + Sync),
    /// How long one submission may take.
    pub time_limit: Duration,
    /// Whether a student's id is the one that the submission states, and not the name of its folder.
    pub trusts_ids: bool,
}

/// How one submission fared.
pub struct Mark {
    submission: String,
    student: String,
    /// What its check found, or why there was none.
    pub outcome: Result<Outcome, String>,
    remarks: Vec<String>,
}

impl Marking<'_> {
    /// Marks everything in a folder, in order of name.
    pub fn mark_all(&self, folder: &Path) -> Result<Vec<Mark>, Error> {
        let entries = folder.read_dir().and_then(|entries| entries.collect::<io::Result<Vec<_>>>());
        let entries =
            entries.map_err(|error| Error::Other(format!("`{}` cannot be read: {error}", folder.display())))?;
        let mut paths: Vec<PathBuf> =
            entries.iter().map(|entry| entry.path()).filter(|path| !is_litter(path)).collect();
        paths.sort();
        if !paths.iter().any(|path| path.is_dir()) || folder.join(SCENARIO).exists() {
            return Err(Error::Other(format!("`{}` must hold one folder for each student", folder.display())));
        }
        let mut marks: Vec<Mark> = paths.par_iter().with_max_len(1).map(|path| self.mark(path)).collect();
        let mut uses: HashMap<String, usize> = HashMap::new();
        marks.iter().for_each(|mark| *uses.entry(mark.student.clone()).or_default() += 1);
        for mark in marks.iter_mut().filter(|mark| uses[&mark.student] > 1) {
            mark.remarks.push("Another submission has the same id.".to_owned());
        }
        Ok(marks)
    }

    fn mark(&self, path: &Path) -> Mark {
        let submission = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let folder = work_in(path);
        let stated = folder.as_ref().ok().and_then(|folder| Enrollment::of(folder).ok());
        let stated = stated.map(|enrollment| plain_id(&enrollment.student));
        let student = stated.clone().filter(|id| self.trusts_ids && !id.is_empty()).unwrap_or(plain_id(&submission));
        let remarks = stated.filter(|stated| *stated != student).map(|stated| match stated.as_str() {
            "" => format!("It was started with no id, and is marked with the numbers of `{student}`."),
            _ => format!("It was started as `{stated}`, and is marked with the numbers of `{student}`."),
        });
        let outcome = folder.and_then(|folder| {
            self.check(&folder, &student).unwrap_or_else(|error| Err(format!("It could not be checked: {error}.")))
        });
        Mark { submission, student, outcome, remarks: remarks.into_iter().collect() }
    }

    fn check(&self, folder: &Path, student: &str) -> io::Result<Result<Outcome, String>> {
        // A process that is stopped cannot remove its temporary files.
        let (scratch, mut output, mut errors) = (TempDir::new()?, tempfile::tempfile()?, tempfile::tempfile()?);
        let mut command = (self.checker)(folder, student);
        command.envs(["TMPDIR", "TMP"].map(|name| (name, scratch.path()))).stdin(Stdio::null());
        let mut child = command.stdout(output.try_clone()?).stderr(errors.try_clone()?).spawn()?;
        let started = Instant::now();
        while child.try_wait()?.is_none() {
            if started.elapsed() > self.time_limit {
                child.kill()?;
                child.wait()?;
                let limit = Notation::PLAIN.value(Unit::Seconds, self.time_limit.as_secs_f64());
                return Ok(Err(format!("It was stopped after {limit}.")));
            }
            std::thread::sleep(BETWEEN_LOOKS);
        }
        output.rewind()?;
        if let Ok(outcome) = serde_json::from_reader(io::BufReader::new(output)) {
            return Ok(Ok(outcome));
        }
        errors.rewind()?;
        let errors = io::read_to_string(io::Read::take(errors, LONGEST_REMARKS as u64)).unwrap_or_default();
        Ok(Err(format!("Its check ended early ({}). {}", child.wait()?, gist(&errors))))
    }
}

/// Hidden files, and what macOS adds to an archive.
fn is_litter(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b".") || name == "__MACOSX")
}

/// The folder with the scenario: the submission itself, or the one folder in it that has one, as unpacking gives.
fn work_in(submission: &Path) -> Result<PathBuf, String> {
    // A link could lead to another's work.
    let is_folder = |path: &Path| path.symlink_metadata().is_ok_and(|own| own.is_dir());
    let has_scenario = |folder: &Path| folder.join(SCENARIO).symlink_metadata().is_ok();
    if !is_folder(submission) {
        return Err("It is not a folder. An archive must be unpacked first, and a link is not followed.".to_owned());
    }
    let inner = submission.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    let mut inner: Vec<PathBuf> =
        inner.filter(|path| is_folder(path) && !is_litter(path) && has_scenario(path)).collect();
    Ok(if inner.len() == 1 && !has_scenario(submission) { inner.remove(0) } else { submission.to_owned() })
}

/// The first mistake of some, and where it is.
fn gist(mistakes: &str) -> String {
    mistakes.lines().take(2).map(str::trim).filter(|line| *line != "|").collect::<Vec<_>>().join(" ")
}

/// A row for each submission, with the columns of `assignment`.
pub fn sheet(assignment: &Assignment, marks: &[Mark]) -> Table {
    let labels = assignment.labels();
    let figures = ["Points", "Out of"].into_iter().chain(labels.iter().map(String::as_str));
    let columns: Vec<(&str, Option<Unit>)> = ([("Submission", None), ("Student", None), ("Passed", None)].into_iter())
        .chain(figures.map(|label| (label, Some(Unit::Count))))
        .chain([("Remarks", None)])
        .collect();
    let mut table = Table::new("marks", assignment.title(), Section::Export, &columns);
    for mark in marks {
        let outcome = mark.outcome.as_ref().ok();
        let passed = if outcome.is_some_and(Outcome::passed) { "yes" } else { "no" };
        let each =
            (0..labels.len()).map(|at| outcome.and_then(|own| own.items.get(at)).map_or(0, |item| item.earned()));
        let figures = [outcome.map_or(0, Outcome::points), assignment.points()].into_iter().chain(each);
        let texts = [mark.submission.as_str(), mark.student.as_str(), passed].map(one_line);
        let figures = figures.map(|points| Cell::from(f64::from(points)));
        table.rows.push(texts.into_iter().chain(figures).chain([one_line(&mark.all_remarks().join(" "))]).collect());
    }
    table
}

impl Mark {
    fn all_remarks(&self) -> Vec<String> {
        let mut remarks = self.remarks.clone();
        let outcome = match &self.outcome {
            Ok(outcome) => outcome,
            Err(why) => return [why.clone()].into_iter().chain(remarks).collect(),
        };
        remarks.extend(outcome.ignored.iter().map(|why| format!("Ignored: {why}.")));
        remarks.extend(outcome.items.iter().filter_map(|item| match &item.state {
            State::Failed(why) => Some(format!("{}: {}", item.label, why.join(" "))),
            State::Broken(mistakes) => Some(format!("{}: {}.", item.label, gist(mistakes))),
            State::Passed | State::Waiting => None,
        }));
        remarks
    }
}

/// A student's text, which can then neither begin a new row nor steer a terminal.
fn one_line(text: &str) -> Cell {
    text.chars().take(LONGEST_REMARKS).map(|c| if c.is_control() { ' ' } else { c }).collect::<String>().into()
}
