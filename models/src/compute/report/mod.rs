//! The part of the report that is about sites and pools.

mod heat;
mod listings;
mod metrics;

pub(super) use heat::HeatMap;
pub(crate) use listings::Listing;
pub(super) use listings::list_migration;
pub(super) use metrics::declare;
use results::{Node, Notation, Section, Table, Tone, count_of};
use sim_core::Id;

use super::hosts::Hardware;
use super::{Compute, PoolId, Site};
use crate::monitor::{MOST_FEATURED, Report};
use crate::world::World;

pub(super) fn close(world: &mut World) {
    let now = world.kernel.now();
    let maps = world.compute.hardware.iter_mut().filter_map(|hardware| hardware.heat.as_mut());
    maps.for_each(|map| map.close(&mut world.kernel.stats, now));
    listings::list_placements(world);
}

pub(super) fn report(compute: &Compute, report: &mut Report) {
    report_pools(compute, report);
    let datacenters = || compute.sites.iter().zip(compute.hardware.iter());
    for (site, hardware) in datacenters().take(MOST_FEATURED) {
        say_what_happened(site, hardware, report);
        report.results.charts.extend(hardware.heat.as_ref().and_then(|heat| heat.chart(compute, &site.name)));
    }
    let is_above_zero =
        |report: &Report, site: &Site, name| report.metric(&site.path, name).is_some_and(|value| value > 0.0);
    type Applies<'a> = &'a dyn Fn(&Report, &Site, &Hardware) -> bool;
    let tables: [(_, _, Applies, &[_]); 4] = [
        (
            "datacenters",
            "Datacenters",
            &|_, _, _| true,
            &[
                ("Hosts on", "hosts_on.mean"),
                ("CPU used", "cpu_utilization.mean"),
                ("CPU given to VMs", "cpu_allocated.mean"),
                ("Memory given to VMs", "memory_allocated.mean"),
                ("GPUs given to VMs", "gpus_allocated.mean"),
                ("CPU stranded", "cpu_stranded.mean"),
                ("Memory stranded", "memory_stranded.mean"),
                ("GPUs stranded", "gpus_stranded.mean"),
            ],
        ),
        (
            "energy",
            "Energy",
            &|_, _, hardware| hardware.supply.is_some(),
            &[
                ("In all", "energy"),
                ("Hosts", "host_energy"),
                ("Hosts without VMs", "idle_energy"),
                ("Mean power of hosts", "host_power.mean"),
                ("Peak power of hosts", "host_power.max"),
                ("Carbon dioxide", "carbon"),
            ],
        ),
        (
            "migration",
            "Migration",
            &|report, site, _| {
                ["migrations", "migration.refused", "migration.aborted"]
                    .iter()
                    .any(|name| is_above_zero(report, site, name))
            },
            &[
                ("Completed", "migrations"),
                ("Refused", "migration.refused"),
                ("Aborted", "migration.aborted"),
                ("Not converged", "migration.diverged"),
                ("Sent", "migration.bytes"),
                ("Mean duration", "migration.duration.mean"),
                ("Longest downtime", "migration.downtime.max"),
            ],
        ),
        (
            "consolidation",
            "Consolidation",
            &|_, _, hardware| hardware.consolidator.is_some(),
            &[
                ("Time overloaded (SLATAH)", "slatah"),
                ("Lost to migration (PDM)", "pdm"),
                ("SLAV", "slav"),
                ("ESV", "esv"),
            ],
        ),
    ];
    for (name, title, applies, columns) in tables {
        let sites = datacenters().filter(|(site, hardware)| applies(report, site, hardware));
        let rows: Vec<_> = sites.map(|(site, _)| (site.name.clone(), site.path.clone())).collect();
        let table =
            Table { brief: name != "datacenters", ..Table::new(name, title, Section::Load, &[("Datacenter", None)]) };
        report.tabulate(table, &rows, columns);
    }
    report.results.tables.extend([&compute.placements, &compute.migrations].into_iter().filter_map(Listing::table));
}

fn report_pools(compute: &Compute, report: &mut Report) {
    let count = |report: &Report, path: &str, name| report.metric(path, name).unwrap_or(0.0) as u64;
    for (pool, short) in
        compute.pools.iter().filter_map(|pool| Some((pool, pool.shortage.as_ref()?))).take(MOST_FEATURED)
    {
        let (refused, unplaced) = (count(report, &pool.path, "refused"), u64::from(pool.unplaced));
        let all = count_of(count(report, &pool.path, "started") + refused + unplaced, "VM");
        if refused + unplaced > 0 {
            let lost = Notation::number((refused + unplaced) as f64, 1);
            let fate = if pool.is_in_cloud(compute) { "started" } else { "found a host" };
            report.say(Tone::Bad, format!("{lost} of the {all} of {} never {fate}, for lack of {short}.", pool.path));
        } else if pool.is_in_cloud(compute) && report.metric(&pool.path, "placement_wait.max") > Some(0.0) {
            let wait = report.written(&pool.path, "placement_wait.max");
            report.say(Tone::Warning, format!("VMs of {} started up to {wait} late, for lack of {short}.", pool.path));
        }
    }
    let is_robbed =
        |pool: &&super::Pool| report.metric(&pool.path, "cpu_steal.mean").is_some_and(|share| share >= 0.01);
    for pool in compute.pools.iter().filter(is_robbed).take(MOST_FEATURED).collect::<Vec<_>>() {
        let share = report.written(&pool.path, "cpu_steal.mean");
        report.say(Tone::Warning, format!("{} lost {share} of its CPU time to other VMs on its hosts.", pool.path));
    }
    let rows: Vec<_> = compute.pools.iter().map(|pool| (pool.name.clone(), pool.path.clone())).collect();
    let mut columns = vec![
        ("VMs", "running.mean"),
        ("Most VMs", "running.max"),
        ("Waiting", "unplaced.max"),
        ("CPU used", "cpu_utilization.mean"),
    ];
    let others = [
        ("Refused", "refused"),
        ("Crashed", "crashed"),
        ("Reclaimed", "reclaimed"),
        ("Steal", "cpu_steal.mean"),
        ("Out of credits", "cpu_throttled.mean"),
        ("Energy", "energy"),
    ];
    let matters = |name| rows.iter().any(|(_, path)| report.metric(path, name).is_some_and(|value| value > 0.0));
    columns.extend(others.into_iter().filter(|(_, name)| matters(name)));
    let table = Table { brief: true, ..Table::new("pools", "Pools of VMs", Section::Load, &[("Pool", None)]) };
    report.tabulate(table, &rows, &columns);
}

fn say_what_happened(site: &Site, hardware: &Hardware, report: &mut Report) {
    let path = &site.path;
    if let Some(supply) = &hardware.supply {
        let emitted =
            supply.carbon.map(|_| format!(" and emitted {} of carbon dioxide", report.written(path, "carbon")));
        let (energy, hosts) = (report.written(path, "energy"), report.written(path, "hosts_on.mean"));
        let text =
            format!("{path} used {energy}{}, with {hosts} of its hosts on, on average.", emitted.unwrap_or_default());
        report.say(Tone::Neutral, text);
        report.highlight(&format!("Energy of {}", site.name), path, "energy");
    }
    if let Some(migrations) = report.metric(path, "migrations").filter(|count| *count > 0.0) {
        let (migrations, bytes) = (count_of(migrations as u64, "migration"), report.written(path, "migration.bytes"));
        report.say(Tone::Neutral, format!("{path} made {migrations}, which sent {bytes}."));
        report.highlight(&format!("Migrations in {}", site.name), path, "migrations");
    }
    if hardware.consolidator.is_some() && report.metric(path, "slatah").is_some_and(|share| share > 0.0) {
        let share = report.written(path, "slatah");
        report.say(
            Tone::Neutral,
            format!("The hosts of {path} were short of CPU for {share} of the time that they were on."),
        );
    }
    if let stuck @ 1.. = hardware.mover.unsettled() {
        let stuck = count_of(stuck as u64, "VM");
        report.say(Tone::Bad, format!("{stuck} in {path} never found room to leave a drained host or to change size."));
    }
    if report.metric(path, "hosts_swapping.max").is_some_and(|hosts| hosts > 0.0) {
        let most = report.written(path, "hosts_swapping.max");
        report.say(Tone::Warning, format!("Up to {most} of the hosts of {path} were slowed by a lack of memory."));
    }
}

impl super::Pool {
    fn is_in_cloud(&self, compute: &Compute) -> bool {
        self.home().index() >= compute.hardware.len()
    }
}

impl Compute {
    /// A few lines about some pools for the map, and how busy the busiest was.
    pub fn describe(&self, pools: &[PoolId], path: &str, report: &Report) -> Node {
        let load = pools
            .iter()
            .filter_map(|pool| report.metric(&self.pools[*pool].path, "cpu_utilization.mean"))
            .reduce(f64::max);
        let mut details: Vec<String> = (pools.iter().take(2))
            .map(|id| {
                let (pool, site) = (&self.pools[*id], &self.site_of(*id).name);
                format!(
                    "{}{} × {} at {site}",
                    if pool.origin != *id || pool.is_autoscaled { "up to " } else { "" },
                    Notation::number(pool.count.into(), 1),
                    count_of(pool.cores().into(), "core")
                )
            })
            .collect();
        if pools.len() > 2 {
            details[1] = format!("and {}", count_of(pools.len() as u64 - 1, "more pool"));
        }
        Node { path: path.to_owned(), details, load }
    }
}
