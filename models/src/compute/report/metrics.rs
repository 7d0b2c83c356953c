//! The metrics and plots of sites and pools.

use results::{Section, Unit};
use sim_core::stats::Formula::{self, Count, Final, Increase, Latest, Mean, Peak, Samples, Seconds};
use sim_core::stats::{GaugeId, HistogramId, Statistic};
use sim_core::{Id, Time};

use crate::compute::energy::MICROWATT_NANOS_PER_KWH;
use crate::compute::hosts::Hardware;
use crate::compute::pools::PoolProbes;
use crate::compute::{Compute, IdleHosts, Plan, PoolId, Site};
use crate::monitor::{Line, Monitor, Plot, Resource};
use crate::world::World;

/// Stands for a metric that does not apply.
const NOTHING: Formula = Formula::Sum(Vec::new());

fn product(a: Formula, b: Formula) -> Formula {
    Formula::Product(Box::new([a, b]))
}

/// The mean and the longest of some times.
fn times(histogram: HistogramId) -> [(&'static str, Formula); 2] {
    [("mean", Statistic::Mean), ("max", Statistic::Quantile(1.0))]
        .map(|(name, statistic)| (name, Samples(vec![histogram], statistic).nanos_as_seconds()))
}

/// The energy that a gauge of microwatts adds up to.
fn kilowatt_hours(gauge: GaugeId) -> Formula {
    product(Mean(gauge), Seconds).times(1e9 / MICROWATT_NANOS_PER_KWH)
}

pub fn declare(world: &mut World) {
    let World { compute, monitor, .. } = world;
    compute.pools.ids().for_each(|pool| declare_pool(compute, monitor, pool));
    for (site, hardware) in compute.sites.iter().zip(compute.hardware.iter()) {
        declare_hosts(compute, monitor, site, hardware);
        declare_migration(monitor, site, hardware);
        declare_energy(compute, monitor, site, hardware);
    }
    plot_pools(compute, monitor);
    plot_datacenters(compute, monitor);
}

fn declare_pool(compute: &Compute, monitor: &mut Monitor, id: PoolId) {
    let (pool, hardware) = (&compute.pools[id], compute.hardware_of(id));
    let probes = pool.probes;
    let (running, unplaced) = (probes.running, probes.unplaced);
    let usage = Mean(probes.used).per(Mean(probes.capacity));
    let only_if = |applies: bool, formula| if applies { formula } else { NOTHING };
    let steal = only_if(hardware.is_some(), Mean(probes.stolen).per(Mean(probes.capacity)));
    let energy = only_if(hardware.is_some_and(|hardware| hardware.supply.is_some()), Latest(probes.energy));
    let [throttled, credits] = (pool.allowance.as_ref())
        .map_or([NOTHING; 2], |allowance| [Mean(allowance.throttled).per(Mean(running)), Latest(allowance.balance)]);
    let mut metrics = monitor.under(&pool.path);
    metrics
        .measured("cpu_utilization.mean", Unit::Share, usage, "CPU used, as a share of what its running VMs have.")
        .measured(
            "cpu_steal.mean",
            Unit::Share,
            steal,
            "CPU that they were ready to use but their hosts gave to others, likewise.",
        )
        .measured("running.mean", Unit::Count, Mean(running), "How many VMs were running.")
        .measured("running.max", Unit::Count, Peak(running), "How many VMs were running.")
        .whole("running.final", Unit::Count, Final(running), "How many VMs were running at the end.")
        .whole("started", Unit::Count, Count(vec![probes.started]), "How many were started.")
        .whole(
            "refused",
            Unit::Count,
            Count(vec![probes.refused]),
            "How many were given up for lack of a host, quota or stock.",
        )
        .whole("crashed", Unit::Count, Count(vec![probes.crashed]), "How many were lost to faults.")
        .whole("reclaimed", Unit::Count, Count(vec![probes.reclaimed]), "How many spot VMs were given notice.")
        .whole(
            "unplaced.max",
            Unit::Count,
            Peak(unplaced),
            "The most VMs that were waiting for a host, quota or stock.",
        )
        .whole("unplaced.final", Unit::Count, Final(unplaced), "How many were still waiting at the end.")
        .measured(
            "cpu_throttled.mean",
            Unit::Share,
            throttled,
            "The share of their time that burstable VMs were held to their baseline.",
        )
        .whole("credits.final", Unit::Count, credits, "The credits that they had at the end, together.")
        .at_end(
            "energy",
            Unit::KilowattHours,
            energy,
            "Their part of their hosts' energy: idle power by size, and the rest by CPU used.",
        );
    for (name, formula) in times(probes.placement_wait) {
        metrics.whole(
            &format!("placement_wait.{name}"),
            Unit::Seconds,
            formula,
            "How long those that started waited for a host, quota or stock.",
        );
    }
    // The VMs of a burst are rented to be full, so they count with those at home.
    if pool.origin == id {
        let all = |gauge: fn(PoolProbes) -> GaugeId| {
            Formula::Sum(compute.family(id).map(|pool| Mean(gauge(compute.pools[pool].probes))).collect())
        };
        let usage = all(|probes| probes.used).per(all(|probes| probes.capacity));
        monitor.resources.push(Resource { name: format!("the CPU of {}", pool.path), usage });
    }
}

fn declare_hosts(compute: &Compute, monitor: &mut Monitor, site: &Site, hardware: &Hardware) {
    let probes = hardware.probes;
    let by_pools = site.pools.iter().map(|pool| Mean(compute.pools[*pool].probes.used)).chain([Formula::Constant(0.0)]);
    let used = if hardware.is_metered { Mean(probes.used) } else { Formula::Sum(by_pools.collect()) };
    let usage = used.per(Mean(probes.installed[0]));
    let mut metrics = monitor.under(&site.path);
    metrics
        .measured("cpu_utilization.mean", Unit::Share, usage, "CPU used, as a share of what its hosts have for VMs.")
        .measured("hosts_on.mean", Unit::Count, Mean(probes.on), "How many hosts were switched on.")
        .measured("hosts_on.max", Unit::Count, Peak(probes.on), "How many hosts were switched on.")
        .measured(
            "hosts_swapping.max",
            Unit::Count,
            Peak(probes.swapping),
            "The most hosts that were slowed by a lack of memory.",
        );
    // A site that is full of VMs of a fixed number has not run out of anything.
    let pools = || site.pools.iter().map(|id| (*id, &compute.pools[*id]));
    let can_grow = pools().any(|(id, pool)| pool.is_autoscaled || pool.origin != id || pool.arrivals.is_some());
    let mut resources = Vec::new();
    for (which, name) in ["cpu", "memory", "gpus"].into_iter().enumerate() {
        let [allocated, stranded] =
            [probes.allocated, probes.stranded].map(|gauges| Mean(gauges[which]).per(Mean(probes.installed[which])));
        let overcommit = [hardware.overcommit.cpu.0, hardware.overcommit.memory.0, 1.0][which];
        if can_grow && overcommit.is_finite() {
            let name = format!("the room for VMs' {} in {}", ["CPU", "memory", "GPUs"][which], site.path);
            let room = Mean(probes.installed[which]).times(overcommit);
            resources.push(Resource { name, usage: Mean(probes.allocated[which]).per(room) });
        }
        metrics.measured(&format!("{name}_allocated.mean"), Unit::Share, allocated, "The share that was given to VMs.");
        let meaning = "The share that was free, but on hosts where none of the site's VMs would fit.";
        metrics.measured(&format!("{name}_stranded.mean"), Unit::Share, stranded, meaning);
    }
    monitor.resources.extend(resources);
    if hardware.overcommit.cpu.0 > 1.0 {
        let name = format!("the CPU of the running hosts of {}", site.path);
        monitor.resources.push(Resource { name, usage: Mean(probes.used).per(Mean(probes.powered)) });
    }
}

fn declare_migration(monitor: &mut Monitor, site: &Site, hardware: &Hardware) {
    let probes = hardware.mover.probes;
    let mut metrics = monitor.under(&site.path);
    for (name, unit, counter, meaning) in [
        ("migrations", Unit::Count, probes.completed, "How many migrations were completed."),
        ("migration.refused", Unit::Count, probes.refused, "How many that the scenario ordered could not start."),
        ("migration.aborted", Unit::Count, probes.aborted, "How many were given up, or cut short by their VM's end."),
        ("migration.diverged", Unit::Count, probes.unconverged, "How many reached `max_rounds` without converging."),
        ("migration.bytes", Unit::Bytes, probes.bytes, "What was sent in the rounds that were completed."),
    ] {
        metrics.whole(name, unit, Count(vec![counter]), meaning);
    }
    for (stem, histogram, meaning) in [
        ("duration", probes.duration, "How long a migration took, with any wait for its host or its turn."),
        ("downtime", probes.downtime, "How long its VM was paused."),
    ] {
        for (name, formula) in times(histogram) {
            metrics.measured(&format!("migration.{stem}.{name}"), Unit::Seconds, formula, meaning);
        }
    }
    if hardware.is_metered {
        let overloaded = Mean(hardware.probes.overloaded).per(Mean(hardware.probes.on));
        let degraded = Mean(hardware.probes.lost).per(Mean(hardware.probes.asked));
        let both = product(overloaded.clone(), degraded.clone());
        let weighted =
            hardware.supply.as_ref().map_or(NOTHING, |supply| product(both.clone(), Increase(supply.energy)));
        metrics
            .measured(
                "slatah",
                Unit::Share,
                overloaded,
                "The share of the time that hosts were on in which their VMs asked for more CPU than they had.",
            )
            .measured("pdm", Unit::Share, degraded, "CPU lost to migration, as a share of what VMs asked for.")
            .measured("slav", Unit::Share, both, "`slatah` × `pdm`.")
            .measured("esv", Unit::Count, weighted, "`slav` × the energy in kWh.");
    }
}

fn declare_energy(compute: &Compute, monitor: &mut Monitor, site: &Site, hardware: &Hardware) {
    let Some(supply) = &hardware.supply else { return };
    (monitor.under(&site.path))
        .whole(
            "energy",
            Unit::KilowattHours,
            Increase(supply.energy),
            "What the site used: its hosts' energy times its PUE.",
        )
        .whole("host_energy", Unit::KilowattHours, kilowatt_hours(supply.power), "What its hosts used.")
        .whole(
            "idle_energy",
            Unit::KilowattHours,
            kilowatt_hours(supply.idle_power),
            "The part of that which hosts used while they ran no VM. The pools have the rest.",
        )
        .measured("host_power.mean", Unit::Watts, Mean(supply.power).times(1e-6), "What its hosts drew together.")
        .measured("host_power.max", Unit::Watts, Peak(supply.power).times(1e-6), "What its hosts drew together.")
        .whole(
            "carbon",
            Unit::Kilograms,
            supply.carbon.map_or(NOTHING, Increase),
            "The carbon dioxide that its electricity emitted.",
        );
    for group in hardware.groups.iter().map(|group| &compute.host_groups[*group]) {
        let energy = group.power.as_ref().map_or(NOTHING, |power| kilowatt_hours(power.gauge));
        monitor.under(&group.path).whole("energy", Unit::KilowattHours, energy, "What these hosts used.");
    }
}

fn plot_pools(compute: &Compute, monitor: &mut Monitor) {
    let mut plot = |name, title, quantity, unit, metric: &str, applies: &dyn Fn(PoolId) -> bool| {
        let pools = compute.pools.entries().filter(|(id, _)| applies(*id));
        let lines = pools.map(|(_, pool)| (pool.name.clone(), Line::Metric(format!("{}.{metric}", pool.path))));
        let plot = Plot::lines(name, title, Section::Load, quantity, unit, lines);
        monitor.plots.push(if name == "vms" { plot.stacked() } else { plot });
    };
    let changes =
        compute.plans.iter().any(|(at, plan)| {
            *at > Time::ZERO && matches!(plan, Plan::Ask(_) | Plan::Dismiss(_) | Plan::Resize { .. })
        }) || compute.pools.iter().any(|pool| pool.arrivals.is_some() || pool.lifetime.is_some());
    let is_contended = |pool| compute.hardware_of(pool).is_some_and(|hardware| hardware.overcommit.cpu.0 > 1.0);
    plot("cpu", "CPU in use, by pool", "Share of capacity", Unit::Share, "cpu_utilization.mean", &|_| true);
    plot("steal", "Steal time, by pool", "Share of capacity", Unit::Share, "cpu_steal.mean", &is_contended);
    plot("vms", "VMs running, by pool", "VMs", Unit::Count, "running.mean", &|_| changes);
    plot("credits", "CPU credits, by pool", "Credits", Unit::Count, "credits.final", &|pool| {
        compute.pools[pool].allowance.is_some()
    });
}

fn plot_datacenters(compute: &Compute, monitor: &mut Monitor) {
    let datacenters = || compute.sites.iter().zip(compute.hardware.iter());
    let mut power = Vec::new();
    for (site, hardware, supply) in
        datacenters().filter_map(|(site, hardware)| Some((site, hardware, hardware.supply.as_ref()?)))
    {
        for group in hardware.groups.iter().map(|group| &compute.host_groups[*group]) {
            let watts = group.power.as_ref().map_or(NOTHING, |power| Mean(power.gauge).times(1e-6));
            power.push((format!("{}.{}", site.name, group.name), Line::Formula(watts)));
        }
        if supply.has_pue() {
            let rest =
                Formula::Sum(vec![Increase(supply.energy).per_second().times(3.6e6), Mean(supply.power).times(-1e-6)]);
            power.push((format!("cooling and losses of {}", site.name), Line::Formula(rest)));
        }
    }
    monitor.plots.push(Plot::lines("power", "Power", Section::Load, "Power", Unit::Watts, power).stacked());

    let mut plot = |name, title, quantity, unit, line: &dyn Fn(usize, &Hardware) -> Option<Formula>| {
        let lines = datacenters()
            .enumerate()
            .filter_map(|(index, (site, hardware))| Some((site.name.clone(), Line::Formula(line(index, hardware)?))));
        monitor.plots.push(Plot::lines(name, title, Section::Load, quantity, unit, lines).stacked());
    };
    let hourly = |formula: Formula| formula.per_second().times(3600.0);
    plot("carbon", "Emissions", "Carbon dioxide an hour", Unit::Kilograms, &|_, hardware| {
        Some(hourly(Increase(hardware.supply.as_ref()?.carbon?)))
    });
    plot("hosts", "Hosts switched on", "Hosts", Unit::Count, &|index, hardware| {
        let groups = || compute.host_groups.iter().filter(|group| group.site.index() == index);
        let varies = hardware.idle_hosts == IdleHosts::Off
            || groups().any(|group| group.from > Time::ZERO || group.until < Time::NEVER);
        varies.then_some(Mean(hardware.probes.on))
    });
    plot("migrations", "Migrations", "Migrations an hour", Unit::Count, &|_, hardware| {
        Some(hourly(Count(vec![hardware.mover.probes.completed])))
    });
}
