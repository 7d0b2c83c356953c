//! Keeps the generated pages of the manual current, and the names on them to one scheme.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use models::World;
use results::Unit;
use scenarios::reference;

fn assert_current(page: &str, expected: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs").join(page);
    if std::env::var_os("RENEW_DOCS").is_some() {
        fs::write(&path, expected).unwrap();
    }
    let found = fs::read_to_string(&path).unwrap_or_default().replace("\r\n", "\n");
    assert!(found == expected, "docs/{page} is out of date: RENEW_DOCS=1 cargo test --workspace --test reference");
}

#[test]
fn the_scenario_reference_is_current() {
    assert_current("reference.md", &reference::keys());
}

/// Worlds that have every metric between them.
fn worlds() -> Vec<World> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/metrics");
    let mut paths: Vec<_> = folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths.iter().map(|path| scenarios::load(path, &[""; 0]).unwrap().check().unwrap()).collect()
}

#[test]
fn the_list_of_metrics_is_current() {
    assert_current("metrics.md", &reference::metrics(&worlds()));
}

/// The scheme is in docs/language.md.
#[test]
fn metrics_are_named_to_one_scheme() {
    const STATISTICS: [&str; 9] = ["mean", "min", "max", "final", "p50", "p90", "p95", "p99", "p999"];
    const OWN_MONEY: [&str; 4] = ["profit", "budget", "contract", "commitment"];
    let worlds = worlds();
    let units: BTreeMap<&str, Unit> = worlds.iter().flat_map(World::metrics).map(|it| (it.path, it.unit)).collect();
    let mut figures = BTreeMap::new();
    let mut strays = BTreeSet::new();
    for (path, unit) in &units {
        let mut words: Vec<&str> = path.split('.').collect();
        words.pop_if(|last| STATISTICS.contains(last));
        let (figure, is_quota) = (words[words.len() - 1], words.contains(&"quota"));
        let is_part = words.len() > 1 && ["cost", "time", "task_time", "errors"].contains(&words[words.len() - 2]);
        let rules = [
            ("a statistic comes last", !words.iter().any(|word| STATISTICS.contains(word))),
            ("the most is `max`", figure != "peak" || is_quota),
            (
                "money is under `cost`",
                (*unit == Unit::Money) == words.contains(&"cost") || OWN_MONEY.contains(&words[0]),
            ),
            ("a cost has a last word", figure != "cost"),
            (
                "data is `bytes`",
                (*unit == Unit::Bytes) == figure.ends_with("bytes") || figure.contains("memory") || is_quota,
            ),
            ("a `_rate` is a share", !figure.ends_with("_rate") || *unit == Unit::Share || figure == "publish_rate"),
            ("a word has one unit", is_part || is_quota || figures.entry(figure).or_insert(*unit) == unit),
            ("none begins another", !path.rsplit_once('.').is_some_and(|(stem, _)| units.contains_key(stem))),
        ];
        strays.extend(rules.into_iter().filter(|(_, holds)| !holds).map(|(rule, _)| format!("{path}: {rule}")));
    }
    assert!(strays.is_empty(), "{strays:#?}");
}
