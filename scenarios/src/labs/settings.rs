//! The format of `lab.toml`.

use indexmap::IndexMap;
use models::questions::Literal;
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    pub title: String,
    /// What the lab sets out to answer.
    pub question: String,
    #[serde(default)]
    pub hints: Vec<String>,
    /// What differs from student to student, and what follows from it.
    #[serde(default)]
    pub numbers: IndexMap<String, Literal>,
    /// The settings that are the student's, and the values that each may have.
    #[serde(default)]
    pub may_change: IndexMap<String, Literal>,
    /// The files beside the scenario that are the student's.
    #[serde(default)]
    pub may_edit: Vec<String>,
    #[serde(default, rename = "step")]
    pub steps: Vec<Step>,
    #[serde(default)]
    pub answers: IndexMap<String, Question>,
}

/// A run in which every objective must hold.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Step {
    pub goal: String,
    /// Changes for this run, by path.
    #[serde(default)]
    pub set: IndexMap<String, Literal>,
    /// Laid over the scenario's own.
    pub objectives: Option<Literal>,
    /// Whether it is tried even if an earlier step has failed.
    #[serde(default)]
    pub independent: bool,
    pub advice: Option<String>,
    #[serde(default = "one")]
    pub points: u16,
}

/// A question whose answer is a number.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Question {
    pub ask: String,
    /// A formula of the lab's numbers, and of the `metrics` of its starting scenario.
    pub is: String,
    /// Changes to that scenario, by path.
    #[serde(default)]
    pub set: IndexMap<String, Literal>,
    /// How near an answer must be, as a share.
    #[serde(default = "one_percent")]
    pub within: String,
    pub advice: Option<String>,
    #[serde(default = "one")]
    pub points: u16,
}

fn one() -> u16 {
    1
}

fn one_percent() -> String {
    "1%".to_owned()
}

/// Changes as `--set` takes them.
pub fn overrides(set: &IndexMap<String, Literal>) -> Vec<String> {
    set.iter().map(|(path, value)| format!("{path}={value}")).collect()
}
