//! Trying a lab before it is set.

use models::questions::Literal;

use super::{ANSWERS, Assignment, Files, Outcome, SCENARIO, SOLUTION, State, prefix_of, unpack};
use crate::Diagnostics;

/// What the starting scenario is called where the solution extends it.
const BASE: &str = ".start.toml";

impl Assignment<'_> {
    /// What is wrong with the lab for this student: nothing, if its start runs and earns no point, and its solution
    /// earns them all by allowed changes.
    pub fn faults(&self) -> Result<Vec<String>, Diagnostics> {
        let mut faults = Vec::new();
        for item in self.check_files(&self.files()?)?.items {
            match item.state {
                State::Passed => faults.push(format!("{} passes with no work.", item.label)),
                State::Broken(mistakes) => {
                    faults.push(format!("{} cannot be tried at the start:\n{mistakes}", item.label))
                }
                State::Failed(_) | State::Waiting => {}
            }
        }
        let solved = self.check_files(&self.solution()?)?;
        faults.extend(solved.ignored.iter().map(|why| format!("A change of the solution is left out: {why}.")));
        for item in solved.items {
            match item.state {
                State::Failed(why) => faults.push(format!("The solution fails {}: {}", item.label, why.join(" "))),
                State::Broken(mistakes) => faults.push(format!("The solution fails {}:\n{mistakes}", item.label)),
                State::Passed | State::Waiting => {}
            }
        }
        Ok(faults)
    }

    pub(super) fn check_files(&self, files: &Files) -> Result<Outcome, Diagnostics> {
        let folder = unpack(files)?;
        let mut outcome = self.check(folder.path())?;
        for item in &mut outcome.items {
            if let State::Broken(mistakes) = &mut item.state {
                *mistakes = mistakes.replace(&prefix_of(&folder), "");
            }
        }
        Ok(outcome)
    }

    /// The folder of a student who has finished. The solution's scenario states only what it changes.
    pub(super) fn solution(&self) -> Result<Files, Diagnostics> {
        let (mut files, solution) = (self.files()?, self.filled(SOLUTION)?);
        if solution.iter().all(|(name, _)| name != ANSWERS) {
            let answers = self.settings.answers.keys().zip(self.right_answers()?);
            let lines: String = answers.map(|(name, right)| format!("{} = {right:?}\n", Literal::key(name))).collect();
            files.push((ANSWERS.to_owned(), lines.into()));
        }
        for (name, mut contents) in solution {
            if name == SCENARIO {
                files.iter_mut().filter(|(name, _)| name == SCENARIO).for_each(|(name, _)| *name = BASE.to_owned());
                let own = contents.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&contents);
                contents = [format!("extends = \"{BASE}\"\n").as_bytes(), own].concat();
            }
            files.push((name, contents));
        }
        Ok(files)
    }
}
