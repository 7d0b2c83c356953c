//! Scenarios whose answers follow from arithmetic.

mod chaos;
mod clusters;
mod graphs;
mod mapreduce;
mod mistakes;
mod spark;

use results::Results;

use crate::testing::{assert_near, metric, run};

/// A cloud with a pool called `pool`. `vms` is the rest of the inside of its table.
fn cloud(vms: &str) -> String {
    format!("cloud.public = {{}}\nvms.pool = {{ at = 'public', memory = '64GiB', {vms} }}\n")
}

/// A cluster called `hadoop` with one VM on each host, in two racks. Hosts send 125 MB/s.
fn racks(hosts: u32, oversubscription: u32, cluster: &str) -> String {
    format!(
        "datacenter.dc.network = {{ hosts_per_rack = {}, oversubscription = {oversubscription} }}
        datacenter.dc.hosts.node = {{ count = {hosts}, cores = 1, memory = '64GiB', nic = '1Gbps' }}
        vms.pool = {{ at = 'dc', count = {hosts}, cores = 1, memory = '64GiB' }}
        data_cluster.hadoop = {{ workers = 'pool', block = '125MB', {cluster} }}\n",
        hosts / 2
    )
}

/// A metric of the workflow called `job`.
#[track_caller]
fn of_job(results: &Results, name: &str) -> f64 {
    metric(results, &format!("workflow.job.{name}"))
}

#[track_caller]
fn expect(results: &Results, name: &str, expected: f64) {
    assert_near(results, &format!("workflow.job.{name}"), expected, 1e-6);
}

#[track_caller]
fn makespan(text: &str) -> f64 {
    of_job(&run(text), "makespan")
}
