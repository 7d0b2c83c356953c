//! What holds for the results of any scenario.

use results::{Results, Unit};

use super::Verdict;

/// Shares of something that may be exceeded: a budget, an overcommitted host, or what a cluster's nodes do not reserve.
const UNBOUNDED: [&str; 5] = ["budget", "cluster.", "_allocated", "profit.", "cold_start_rate"];

pub fn check(results: &Results) -> Verdict {
    let mut audit = Audit { results, broken: Vec::new() };
    audit.nothing_vanishes();
    audit.figures_are_possible();
    audit.time_goes_forward();
    audit.bills_add_up();
    if audit.broken.is_empty() { Ok(()) } else { Err(audit.broken.join("; ")) }
}

struct Audit<'a> {
    results: &'a Results,
    broken: Vec<String>,
}

impl<'a> Audit<'a> {
    fn nothing_vanishes(&mut self) {
        for subject in self.subjects_with("in_flight") {
            self.adds_up(subject, &["arrived"], &["completed", "failed", "rejected", "in_flight"]);
        }
        for subject in self.subjects_with("errors.overload") {
            self.adds_up(subject, &["errors.*"], &["failed", "rejected"]);
        }
        for subject in self.subjects_with("dead_lettered") {
            let ends = ["acknowledged", "dead_lettered", "filtered", "expired", "skipped", "held"];
            self.adds_up(subject, &["received", "replayed"], &ends);
        }
        for subject in self.subjects_with("time.contention") {
            if self.results.metric("sampling.carried_share").is_none() {
                self.adds_up(subject, &["time.*"], &["latency.mean"]);
                continue;
            }
            // Requests are carried whole and their time is not, so each endpoint may be owed a part of one.
            let [parts, mean, count] =
                ["time.*", "latency.mean", "completed"].map(|name| self.sum(&format!("{subject}.{name}")));
            self.require(at_most((parts - mean).abs() * count, 10.0 * mean), || {
                format!("{subject}.time.* does not add up: {parts} and {mean}")
            });
        }
        for subject in self.subjects_with("live_bytes") {
            self.adds_up(subject, &["stored_bytes.final"], &["live_bytes", "noncurrent_bytes", "soft_deleted_bytes"]);
            self.adds_up(subject, &["stored_bytes.final"], &["classes.*.stored_bytes"]);
        }
        self.adds_up("*.*", &["host_energy"], &["hosts.*.energy"]);
        self.equal("energy", self.sum("*.*.host_energy"), self.sum("vms.*.energy") + self.sum("*.*.idle_energy"));
    }

    fn figures_are_possible(&mut self) {
        let results = self.results;
        let has_credit = results.bill.iter().any(|line| line.kind == "credit");
        for (path, value) in results.metrics.iter().filter_map(|(path, value)| Some((path, (*value)?))) {
            let unit = results.units[path];
            let may_be_negative =
                path.starts_with("profit.") || path.ends_with(".saved") || (has_credit && path.contains("cost"));
            let is_bounded = unit == Unit::Share && !UNBOUNDED.iter().any(|word| path.contains(word));
            self.require(may_be_negative || at_most(0.0, value), || format!("{path} is {value}"));
            self.require(!is_bounded || at_most(value, 1.0), || format!("{path} is {value}"));
        }
        for resource in results.resources.iter().filter(|resource| !resource.name.contains("cluster.")) {
            self.require(at_most(resource.mean.max(resource.peak), 1.0), || format!("{resource:?} is over capacity"));
        }
        for quota in self.subjects_with("first_hit") {
            self.rises(quota, &["peak", "limit"]);
        }
        for subject in self.subjects_with("max") {
            self.rises(subject, &["min", "p50", "p90", "p95", "p99", "p999", "max"]);
            self.rises(subject, &["min", "mean", "max"]);
        }
        // JSON has no NaN, but a sentence could.
        let texts = results.summary.iter().map(|it| &it.text).chain(results.notices.iter().map(|it| &it.text));
        for text in texts {
            let mut words = text.split(|c: char| !c.is_alphabetic());
            self.require(!words.any(|word| word == "NaN" || word == "inf"), || text.clone());
        }
    }

    fn time_goes_forward(&mut self) {
        let results = self.results;
        let times = results.notices.iter().filter_map(|notice| notice.time).chain([results.duration]);
        self.require(times.is_sorted(), || "notices are out of order, or after the end".into());
        let lengths = results.metrics.keys().filter(|path| path.ends_with(".max") || path.ends_with(".makespan"));
        // These count from what may have happened before the run, such as an event that arrives late.
        let is_age = |path: &str| path.contains("data_lost") || path.contains("freshness");
        for path in lengths.filter(|path| results.units[*path] == Unit::Seconds && !is_age(path)) {
            self.require(at_most(self.sum(path), results.duration), || format!("{path} is longer than the run"));
        }
    }

    fn bills_add_up(&mut self) {
        let bill = &self.results.bill;
        let cost = |line: &results::BillLine| line.cost.map_or(0.0, |cost| cost.to_string().parse::<f64>().unwrap());
        let total = self.sum("cost.total");
        self.equal("the bill", total, bill.iter().map(cost).sum());
        self.equal("the sites' costs", total, self.sum("cloud.*.cost.total") + self.sum("datacenter.*.cost.total"));
        for (position, line) in bill.iter().enumerate() {
            if bill[..position].iter().all(|other| other.kind != line.kind) {
                let (path, lines) = (format!("cost.{}", line.kind), bill.iter().filter(|it| it.kind == line.kind));
                self.equal(&path, self.sum(&path), lines.map(cost).sum());
            }
        }
        let shares = self.sum("traffic.*.cost.total") + self.sum("jobs.*.cost.total");
        self.require(at_most(shares, total - self.sum("cost.credit")), || "shares of the bill exceed it".into());
    }

    fn subjects_with(&self, name: &str) -> Vec<&'a str> {
        self.results.metrics.keys().filter_map(|path| path.strip_suffix(name)?.strip_suffix('.')).collect()
    }

    /// The sum of some metrics. `*` stands for any one part of a path.
    fn sum(&self, pattern: &str) -> f64 {
        let Some((start, _)) = pattern.split_once('*') else { return self.results.metric(pattern).unwrap_or(0.0) };
        let fits = |path: &str| {
            path.starts_with(start)
                && path.split('.').count() == pattern.split('.').count()
                && path.split('.').zip(pattern.split('.')).all(|(part, wanted)| wanted == "*" || part == wanted)
        };
        self.results.metrics.iter().filter(|(path, _)| fits(path)).filter_map(|(_, value)| *value).sum()
    }

    fn adds_up(&mut self, subject: &str, these: &[&str], those: &[&str]) {
        let sum = |names: &[&str]| names.iter().map(|name| self.sum(&format!("{subject}.{name}"))).sum();
        self.equal(&format!("{subject}.{}", these[0]), sum(these), sum(those));
    }

    fn rises(&mut self, subject: &str, names: &[&str]) {
        let values = names.iter().filter_map(|name| self.results.metric(&format!("{subject}.{name}")));
        self.require(values.is_sorted_by(|a, b| at_most(*a, *b)), || format!("{names:?} of {subject} do not rise"));
    }

    fn equal(&mut self, what: &str, a: f64, b: f64) {
        self.require(at_most(a, b) && at_most(b, a), || format!("{what} does not add up: {a} and {b}"));
    }

    fn require(&mut self, holds: bool, complaint: impl FnOnce() -> String) {
        self.broken.extend((!holds).then(complaint));
    }
}

/// Apart from rounding.
fn at_most(a: f64, b: f64) -> bool {
    a <= b + 1e-6 * b.abs() + 1e-8
}
