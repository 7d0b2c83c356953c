//! What a student is given.

use models::questions::Literal;

use super::{ANSWERS, Assignment, ENROLLMENT, Files, HANDOUT, OWN_LAB, SCENARIO, SOLUTION, START};
use crate::Diagnostics;

/// What stands for an answer that has not been given.
pub const UNANSWERED: &str = "?";
const LINE_WIDTH: usize = 100;
const COMMANDS: &str = "
```sh
cirrosim run scenario.toml   # simulate, and then open scenario-results/report.html
cirrosim lab check           # what is still wrong
cirrosim lab hint            # a nudge, and `hint 2` for the next
```
";

impl Assignment<'_> {
    /// The files of a student's folder, none of which is the solution.
    pub fn files(&self) -> Result<Files, Diagnostics> {
        let [lab, student] = [&self.lab.name, &self.student].map(|text| Literal::Text(text.clone()));
        let enrollment = format!(
            "# Your numbers follow from your id. Hand this in with the rest.\nlab = {lab}\nstudent = {student}\n"
        );
        let mut files = self.filled(START)?;
        files.extend([(HANDOUT.to_owned(), self.handout()?.into()), (ENROLLMENT.to_owned(), enrollment.into())]);
        files.extend((!self.settings.answers.is_empty()).then(|| (ANSWERS.to_owned(), self.answer_sheet().into())));
        let kept = self.lab.files.iter().filter(|(path, _)| !self.lab.is_built_in && !path.starts_with(SOLUTION));
        files.extend(kept.map(|(path, contents)| (format!("{OWN_LAB}/{path}"), contents.clone())));
        Ok(files)
    }

    /// The author's text, between a heading and the rules that the check will apply.
    fn handout(&self) -> Result<String, Diagnostics> {
        let body = self.numbers.fill(&self.lab.text(HANDOUT)?).map_err(|text| self.lab.mistake(HANDOUT, text))?;
        let mut text = format!("# {}\n\n**{}**\n\n{}\n\n## To pass\n\n", self.title(), self.question(), body.trim());
        let goals = self.settings.steps.iter().map(|step| step.goal.clone());
        let answers =
            (!self.settings.answers.is_empty()).then(|| format!("The questions in `{ANSWERS}` are answered."));
        text.extend((1..).zip(goals.chain(answers)).map(|(number, goal)| format!("{number}. {goal}\n")));

        let settings =
            self.freedoms.iter().map(|own| format!("- `{}` in `{SCENARIO}`: {}\n", own.path(), own.values()));
        let files = self.settings.may_edit.iter().map(|name| format!("- The file `{name}`\n"));
        let freedoms: String = settings.chain(files).collect();
        if !freedoms.is_empty() {
            text += &format!("\nTry whatever you like, but only these changes count:\n\n{freedoms}");
        }
        Ok(text + COMMANDS)
    }

    fn answer_sheet(&self) -> String {
        let comment = textwrap::Options::new(LINE_WIDTH).initial_indent("# ").subsequent_indent("# ");
        let questions = self.settings.answers.iter().map(|(name, question)| {
            let ask = textwrap::fill(question.ask.trim(), &comment);
            format!("\n{ask}\n{} = \"{UNANSWERED}\"  # within {}\n", Literal::key(name), question.within)
        });
        let heading = format!("# Put a plain number, such as 12.5, in place of each \"{UNANSWERED}\".\n");
        [heading].into_iter().chain(questions).collect()
    }
}
