//! Policies in scripts, each beside the built-in policy that gives the same results.

use anyhow::{Result, ensure};

use crate::harness::table::grouped;
use crate::harness::{Bench, Line};

const FIRST_FIT: &str = "fn place(vm, hosts) { hosts[0] }";
/// The hosts are alike, so the VM's own size does not change their order.
const BEST_FIT: &str =
    "fn place(vm, hosts) { hosts.min_by(|host| host.free_cores / host.cores + host.free_memory / host.memory) }";
const BEST_SCORE: &str = "fn score(vm, host) { host.free_cores / host.cores + host.free_memory / host.memory }";
const EARLIEST_FINISH: &str = "fn assign(job, vms) { vms.min_by(|vm| vm.free_at + job.length / vm.speed) }";
const EQUALLY_SPREAD: &str = "fn balance(request, replicas) { replicas.min_by(|replica| replica.requests) }";

pub fn measure(bench: &Bench) -> Result<Vec<Line>> {
    let (hosts, each) = (bench.sized(1000), bench.sized(5000));
    let placing = format!(
        r#"
        duration = "10s"
        datacenter.site = {{ placement = "POLICY", hosts.server = {{ count = {hosts}, cores = 32, memory = "128GiB" }} }}
        vms.small = {{ at = "site", count = {each}, cores = 1, memory = "8GiB" }}
        vms.large = {{ at = "site", count = {each}, cores = 4, memory = "8GiB" }}
        "#
    );
    let (jobs, requests) = (bench.sized(10_000), bench.sized(200_000));
    let assigning = format!(
        r#"
        cloud.site = {{}}
        vms.slow = {{ at = "site", count = 30, cores = 1, memory = "1GiB", sharing = "space-shared" }}
        vms.fast = {{ at = "site", count = 20, cores = 1, speed = "1.7x", memory = "1GiB", sharing = "space-shared" }}
        jobs.all = {{ on = ["slow", "fast"], assign = "POLICY", count = {jobs}, length = {{ dist = "exponential", mean = "1min" }} }}
        "#
    );
    let balancing = format!(
        r#"
        duration = "{requests}ms"
        cloud.site = {{}}
        vms.web = {{ at = "site", count = 10, cores = 1, memory = "1GiB" }}
        service.api = {{ on = "web", balancer = "POLICY", cpu = {{ dist = "exponential", mean = "7ms" }} }}
        traffic.users = {{ to = "api", rate = "1000/s" }}
        "#
    );
    let vms = format!("{} VMs on {} hosts", grouped(2 * each), grouped(hosts));
    let (jobs, requests) =
        (format!("{} jobs on 50 VMs", grouped(jobs)), format!("{} requests to 10 replicas", grouped(requests)));
    let rows = [
        ("first-fit", FIRST_FIT, &placing, &vms, "vms.large.running.final"),
        ("best-fit", BEST_SCORE, &placing, &vms, "vms.large.running.final"),
        ("best-fit", BEST_FIT, &placing, &vms, "vms.large.running.final"),
        ("earliest-finish", EARLIEST_FINISH, &assigning, &jobs, "jobs.all.makespan"),
        ("equally-spread", EQUALLY_SPREAD, &balancing, &requests, "traffic.users.latency.mean"),
    ];
    let lines = rows.into_iter().map(|(policy, script, text, work, metric)| {
        bench.write("twin.rhai", script)?;
        let built_in = bench.cirrosim(&bench.write("built-in.toml", &text.replace("POLICY", policy))?)?;
        let scenario = bench.write("scripted.toml", &text.replace("POLICY", "twin.rhai"))?;
        let scripted = bench.cirrosim(&scenario)?;
        ensure!(scripted.metric(metric)? == built_in.metric(metric)?, "the scripted {policy} gave other results");
        let function = script.trim_start_matches("fn ").split('(').next().unwrap_or_default();
        let line = Line::new(format!("Scripted {policy} by `{function}`, {work}"), scripted.timed());
        Ok(line.library(bench.library(&scenario)?).beside("cirrosim, built in", built_in.timed()))
    });
    lines.collect()
}
