//! The largest cluster that Kubernetes supports: scheduled all at once, and autoscaled for a day.

use std::f64::consts::TAU;
use std::fmt::Write;

use anyhow::{Result, ensure};

use crate::harness::table::grouped;
use crate::harness::{Bench, Line};

const PODS_ON_A_NODE: u64 = 30;

pub fn measure(bench: &Bench) -> Result<Vec<Line>> {
    let nodes = bench.sized(5000).next_multiple_of(10);
    Ok(vec![schedule(bench, nodes, 100)?, schedule(bench, nodes, 30)?, autoscale(bench, nodes)?])
}

fn cluster(duration: &str, pool: &str, cluster: &str) -> String {
    format!(
        "duration = '{duration}'
        cloud.public.zones = ['a', 'b', 'c']
        vms.nodes = {{ at = 'public', cores = 16, memory = '64GiB', {pool} }}
        cluster.k8s = {{ nodes = 'nodes', {cluster} }}\n"
    )
}

/// The thousandths of a core and the MiB that a deployment requests. Thirty pods take about 85% of a node's CPU.
fn size_of(deployment: u64) -> (u64, u64) {
    (100 * (1 + deployment % 8), 256 << (deployment % 3))
}

fn schedule(bench: &Bench, nodes: u64, replicas: u64) -> Result<Line> {
    let (mut text, pods) = (cluster("1min", &format!("count = {nodes}"), ""), PODS_ON_A_NODE * nodes);
    for number in 0..pods / replicas {
        let (cpu, memory) = size_of(number);
        writeln!(
            text,
            "pods.app{number} = {{ on = 'k8s', replicas = {replicas}, requests = {{ cpu = '{cpu}m', memory = '{memory}MiB' }} }}"
        )?;
    }
    let scenario = bench.write("pods.toml", &text)?;
    let run = bench.cirrosim(&scenario)?;
    ensure!(run.metric("cluster.k8s.pods.ready.final")? == pods as f64, "some pods found no node");
    let work = format!("Scheduling, {} pods in deployments of {replicas} on {} nodes", grouped(pods), grouped(nodes));
    Ok(Line::new(work, run.timed()).library(bench.library(&scenario)?))
}

/// Each deployment has an autoscaler, and a load that changes hourly: more than its 100 pods are for at noon, and enough
/// for 30 at night.
fn autoscale(bench: &Bench, nodes: u64) -> Result<Line> {
    let scaling = format!("pools.nodes.max = {nodes}, autoscaler.drains = 10");
    let mut text = cluster("1d", "boot = '90s'", &scaling);
    for number in 0..PODS_ON_A_NODE * nodes / 100 {
        let (cpu, memory) = size_of(number);
        let step = |hour: u32| {
            let pods = 70.0 - 40.0 * (TAU * f64::from(hour) / 24.0).cos();
            format!(
                "{{ from = '{hour}h{}s', value = '{:.0}m' }}",
                u64::from(hour > 0) * number % 3600,
                0.6 * pods * cpu as f64
            )
        };
        let load = (0..24).map(step).collect::<Vec<_>>().join(", ");
        let each = format!("requests = {{ cpu = '{cpu}m', memory = '{memory}MiB' }}, pod.startup = '20s'");
        writeln!(
            text,
            "pods.app{number} = {{ on = 'k8s', {each}, autoscale = {{ max = 100, cpu = '60%' }}, load = [{load}] }}"
        )?;
    }
    let run = bench.cirrosim(&bench.write("pods-day.toml", &text)?)?;
    let (pods, most) = (run.metric("cluster.k8s.pods.ready.max")? as u64, run.metric("cluster.k8s.nodes.max")? as u64);
    ensure!(pods > 27 * nodes && run.metric("cluster.k8s.nodes_removed")? > 0.0, "the cluster did not grow and shrink");
    Ok(Line::new(format!("A day of autoscaling, up to {} pods on {} nodes", grouped(pods), grouped(most)), run.timed()))
}
