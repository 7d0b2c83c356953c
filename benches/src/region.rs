//! A day of a whole region: hosts in zones and racks that draw power, and a tenant for each thousand of them, with
//! autoscaled VMs that call others across the network. Everything is priced.

use anyhow::{Context, Result};

use crate::harness::table::grouped;
use crate::harness::{Bench, Line};

const HOSTS_A_TENANT: u64 = 1000;

pub fn measure(bench: &Bench) -> Result<Vec<Line>> {
    [10_000, 100_000].into_iter().map(|hosts| simulate(bench, bench.sized(hosts))).collect()
}

fn simulate(bench: &Bench, hosts: u64) -> Result<Line> {
    let mut text = format!(
        r#"
        duration = "24h"
        datacenter.region.zones = ["a", "b", "c"]
        datacenter.region.network = {{ hosts_per_rack = 40 }}
        datacenter.region.hosts.server = {{ count = {hosts}, cores = 32, memory = "128GiB", nic = "25Gbps", power = "dell-r740", price = "$0.50/h" }}
        "#
    );
    for tenant in 0..hosts.div_ceil(HOSTS_A_TENANT) {
        // Requests are long, so that a few a second keep hundreds of VMs busy.
        text += &format!(
            r#"
            vms.db{tenant} = {{ at = "region", count = 1000, cores = 8, memory = "32GiB" }}
            service.store{tenant} = {{ on = "db{tenant}", cpu = {{ dist = "exponential", mean = "50ms" }} }}
            traffic.users{tenant} = {{ to = "front{tenant}", rate = "2/s", daily = {{ peak = "{:02}:00", low = "20%" }} }}
            vms.web{tenant} = {{ at = "region", cores = 8, memory = "16GiB", boot = "1min", autoscale = {{ min = 200, max = 2500, cpu = "60%" }} }}
            service.front{tenant}.on = "web{tenant}"
            service.front{tenant}.steps = [
                {{ cpu = {{ dist = "exponential", mean = "1000s" }} }},
                {{ call = "store{tenant}", request_size = "2KB", response_size = "1MB" }},
            ]
            "#,
            tenant % 24
        );
    }
    let run = bench.command("run", &bench.write("region.toml", &text)?, &[], true)?;
    let kilobytes = run.report_size.context("there is no report")? / 1000;
    let work = format!("A day of {} hosts, with a report of {} KB", grouped(hosts), grouped(kilobytes));
    Ok(Line::new(work, run.timed()))
}
