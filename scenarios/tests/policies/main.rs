//! Policies in scripts and in Rust, and runs that a program steps.

mod library;
mod mistakes;
mod scripts;

use std::fs;

use results::Results;
use scenarios::{Builder, Diagnostics};
use tempfile::TempDir;

/// Three racks of two unlike kinds of host, with VMs that come and go until some must wait.
const DATACENTER: &str = r#"
duration = "2h"
[datacenter.dc]
network.hosts_per_rack = 2
hosts.small = { count = 3, cores = 8, memory = "32GiB", nic = "10Gbps", power = ["100W", "200W"] }
hosts.large = { count = 3, cores = 16, memory = "32GiB", nic = "10Gbps", power = ["150W", "400W"] }
[vms]
a = { at = "dc", rate = "30/h", lifetime = { dist = "exponential", mean = "20min" }, cores = 2, memory = "8GiB", load = "30%" }
b = { at = "dc", rate = "15/h", lifetime = { dist = "exponential", mean = "30min" }, cores = 6, memory = "4GiB", load = "70%" }
"#;

/// Jobs of unlike lengths, all at once, for VMs of three speeds.
const BATCH: &str = r#"
[cloud.lab]
[vms]
slow = { at = "lab", count = 3, cores = 1, speed = "0.5x", memory = "1GiB", sharing = "space-shared" }
medium = { at = "lab", count = 2, cores = 1, speed = "1.3x", memory = "1GiB", sharing = "space-shared" }
fast = { at = "lab", count = 1, cores = 1, speed = "3.7x", memory = "1GiB", sharing = "space-shared" }
[jobs.batch]
on = ["slow", "medium", "fast"]
count = 25
length = { dist = "lognormal", p50 = "100s", p99 = "1000s" }
"#;

/// One core, and jobs of 30, 20 and 10 seconds.
const QUEUE: &str = r#"
[cloud.lab]
[vms]
one = { at = "lab", cores = 1, memory = "1GiB", sharing = "space-shared" }
[jobs.batch]
on = "one"
length = ["30s", "20s", "10s"]
"#;

/// A service at two sites, of which `near` is 10 ms from the users and back, and `far` 100 ms.
const SERVICE: &str = r#"
duration = "60s"
cloud = { near = {}, far = {} }
location.town = {}
link.short = { between = ["town", "near"], latency = "5ms" }
link.long = { between = ["town", "far"], latency = "50ms" }
[vms]
near = { at = "near", count = 3, cores = 1, memory = "1GiB" }
far = { at = "far", count = 2, cores = 1, memory = "1GiB" }
[service.api]
on = ["near", "far"]
cpu = { dist = "exponential", mean = "150ms" }
[traffic.users]
origin = "town"
to = "api"
rate = "10/s"
"#;

/// Runs a scenario beside a file `mine.rhai`.
fn try_run(scenario: &str, script: &str, overrides: &[&str]) -> Result<Results, Diagnostics> {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("mine.rhai"), script).unwrap();
    let loaded = scenarios::from_text(folder.path().join("scenario.toml"), scenario, &[""; 0])?;
    // Unlike those of `--set`, a variant's paths are relative to the scenario.
    loaded.variant(&models::Key::default(), overrides)?.run()
}

#[track_caller]
fn run(scenario: &str, script: &str, overrides: &[&str]) -> Results {
    try_run(scenario, script, overrides).unwrap()
}

#[track_caller]
fn metric(results: &Results, path: &str) -> f64 {
    results.metric(path).unwrap_or_else(|| panic!("{path} has no value"))
}

/// Every metric and every row of every table.
#[track_caller]
fn assert_same(one: &Results, other: &Results) {
    assert_eq!(one.metrics, other.metrics);
    assert_eq!(serde_json::json!(one.tables), serde_json::json!(other.tables));
}

fn builder(scenario: &str) -> Builder {
    Builder::from_text(scenario)
}
