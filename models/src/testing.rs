//! What the models' tests share: a scenario as text in, results out.

use results::{Cell, Results};

use crate::inputs::{Inputs, Trace};
use crate::{Problem, Scenario, World};

/// The same cases on every run, so that a failure in CI can be repeated.
pub fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { cases, rng_seed, failure_persistence: None, ..Default::default() }
}

pub struct NoFiles;

impl Inputs for NoFiles {}

/// A trace whose rows are at hand.
pub struct Rows<Row>(std::vec::IntoIter<Row>);

impl<Row: Clone> Rows<Row> {
    pub fn of(rows: &[Row]) -> Rows<Row> {
        Rows(Vec::from(rows).into_iter())
    }
}

impl<Row> Iterator for Rows<Row> {
    type Item = Result<Row, Problem>;

    fn next(&mut self) -> Option<Self::Item> {
        self.0.next().map(Ok)
    }
}

impl<Row> Trace<Row> for Rows<Row> {}

pub fn build(text: &str, inputs: &dyn Inputs) -> Result<World, Vec<Problem>> {
    let scenario: Scenario = toml::from_str(text).unwrap_or_else(|error| panic!("{error}"));
    World::build(&scenario, inputs)
}

pub fn run(text: &str) -> Results {
    run_with(text, &NoFiles)
}

pub fn run_with(text: &str, inputs: &dyn Inputs) -> Results {
    build(text, inputs).unwrap_or_else(|problems| panic!("{problems:#?}")).finish().unwrap()
}

/// A scenario with some keys changed or added.
pub fn changed(base: &str, changes: &str) -> String {
    fn merge(base: &mut toml::Table, changes: toml::Table) {
        for (key, change) in changes {
            match (base.get_mut(&key), change) {
                (Some(toml::Value::Table(base)), toml::Value::Table(change)) => merge(base, change),
                (_, change) => _ = base.insert(key, change),
            }
        }
    }
    let mut table: toml::Table = base.parse().unwrap();
    merge(&mut table, changes.parse().unwrap());
    table.to_string()
}

pub fn run_changed(base: &str, changes: &str) -> Results {
    run(&changed(base, changes))
}

/// Every mistake in a scenario, one a line, as `key: message; help`.
pub fn mistakes(text: &str) -> String {
    let problems = build(text, &NoFiles).err().expect("the scenario was accepted");
    let line = |problem: &Problem| {
        format!("{}: {}; {}\n", problem.key, problem.message, problem.help.as_deref().unwrap_or_default())
    };
    problems.iter().map(line).collect()
}

/// A metric that must have a value.
#[track_caller]
pub fn metric(results: &Results, path: &str) -> f64 {
    results.metric(path).unwrap_or_else(|| panic!("{path} is {:?}", results.metrics.get(path)))
}

/// Checks that a metric is within a share of what is expected.
#[track_caller]
pub fn assert_near(results: &Results, path: &str, expected: f64, within: f64) {
    let value = metric(results, path);
    assert!((value - expected).abs() <= within * expected.abs(), "{path} is {value}, not {expected}");
}

/// One column of a table.
#[track_caller]
pub fn column(results: &Results, table: &str, label: &str) -> Vec<Cell> {
    let table = results.tables.iter().find(|candidate| candidate.name == table).expect("there is no such table");
    let position = table.columns.iter().position(|column| column.label == label).expect("there is no such column");
    table.rows.iter().map(|row| row[position].clone()).collect()
}

pub fn metrics<const N: usize>(results: &Results, subject: &str, names: [&str; N]) -> [f64; N] {
    names.map(|name| metric(results, &format!("{subject}.{name}")))
}

/// Checks metrics of one subject, to a part in a million.
#[track_caller]
pub fn assert_all(results: &Results, subject: &str, expected: &[(&str, f64)]) {
    for (name, value) in expected {
        assert_near(results, &format!("{subject}.{name}"), *value, 1e-6);
    }
}

/// The summary and the notices, one a line.
pub fn said(results: &Results) -> String {
    let notices = results.notices.iter().map(|notice| notice.text.as_str());
    results.summary.iter().map(|statement| statement.text.as_str()).chain(notices).collect::<Vec<_>>().join("\n")
}

#[track_caller]
pub fn assert_says(results: &Results, words: &str) {
    assert!(said(results).contains(words), "{}", said(results));
}
