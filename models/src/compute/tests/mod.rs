mod consolidation;
mod contention;
mod energy;
mod lifecycle;
mod migration;
mod placement;

use results::{Cell, Results};

use crate::testing::{assert_near, assert_says, column, metric, mistakes, run};

/// A datacenter `dc` with the given keys, and its hosts `node` with others. Unless they say otherwise, it runs 100 s.
fn site(keys: &str, hosts: &str) -> String {
    format!("duration = '100s'\n[datacenter.dc]\n{}\n[datacenter.dc.hosts.node]\n{}\n", lines(keys), lines(hosts))
}

/// A pool in `dc`.
fn pool(name: &str, keys: &str) -> String {
    table(&format!("vms.{name}"), &format!("at = 'dc'; {keys}"))
}

fn table(path: &str, keys: &str) -> String {
    format!("[{path}]\n{}\n", lines(keys))
}

fn lines(keys: &str) -> String {
    keys.replace("; ", "\n")
}

/// One job on a pool, in a set of the same name.
fn job(pool: &str, keys: &str) -> String {
    table(&format!("jobs.{pool}"), &format!("on = '{pool}'; {keys}"))
}

/// The last host of each VM, in the order that they started, without `node-`.
fn hosts(results: &Results) -> String {
    let name = |cell| if let Cell::Text(name) = cell { name.replace("node-", "") } else { unreachable!() };
    column(results, "vms", "Host").into_iter().map(name).collect::<Vec<_>>().join(" ")
}

#[track_caller]
fn assert_metrics(results: &Results, expected: &[(&str, f64)]) {
    expected.iter().for_each(|(path, value)| assert_near(results, path, *value, 1e-6));
}

#[track_caller]
fn assert_joules(results: &Results, path: &str, joules: f64) {
    assert_near(results, path, joules / 3.6e6, 1e-7);
}

#[track_caller]
fn assert_refused(scenario: &str, words: &str) {
    let found = mistakes(scenario);
    assert!(found.contains(words), "{found}");
}
