//! What a release stored opens whole in every later one.

use results::Results;
use serde_json::Value;

use crate::desk::Desk;

const FORMAT_1: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/format-1");

fn stored(name: &str) -> Value {
    serde_json::from_slice(&std::fs::read(format!("{FORMAT_1}/{name}")).unwrap()).unwrap()
}

fn printed(line: &str) -> Value {
    serde_json::from_str(&Desk::new().expect(0, line).output).unwrap()
}

/// A later release may add keys to an object.
fn assert_keeps(new: &Value, old: &Value, path: &str) {
    match old {
        Value::Object(old) => old.iter().for_each(|(key, old)| assert_keeps(&new[key], old, &format!("{path}/{key}"))),
        Value::Array(old) => (0..).zip(old).for_each(|(at, old)| assert_keeps(&new[at], old, &format!("{path}/{at}"))),
        _ => assert_eq!(new, old, "{path}"),
    }
}

#[test]
fn results_of_format_1_are_read_whole_and_can_be_compared_with_a_new_run() {
    let old = stored("results.json");
    let read: Results = serde_json::from_value(old.clone()).unwrap();
    assert_keeps(&serde_json::to_value(read).unwrap(), &old, "");
    let compared = printed(&format!("compare '{FORMAT_1}/results.json' '{FORMAT_1}/scenario.toml' --json"));
    assert_eq!(compared["differences"][0]["paired"], true);
}

#[test]
fn a_scenario_of_format_1_runs_and_gives_every_metric_that_it_gave() {
    let new = printed(&format!("run '{FORMAT_1}/scenario.toml' --json"));
    assert_keeps(&new["units"], &stored("results.json")["units"], "units");
}

#[test]
fn a_study_of_format_1_is_merged_to_the_figures_that_it_had() {
    let (new, old) = (printed(&format!("merge '{FORMAT_1}/study' --json")), stored("study/results.json"));
    assert_keeps(&new["setups"], &old["setups"], "setups");
    assert_eq!(new["setups"].as_array().unwrap().len(), 2);
}
