//! The metrics and plots of pools that scale or burst, and their part of the report.

use results::{Section, Table, Tone, Unit, count_of, list_of};
use sim_core::Id;
use sim_core::stats::Formula::{self, Count, Latest, Mean, Peak, Samples, Seconds, Sum};
use sim_core::stats::{GaugeId, HistogramId, Statistic};

use super::autoscaler::Autoscaler;
use super::burst::Burster;
use crate::compute::{Compute, Pool, PoolId, SiteId};
use crate::monitor::{Line, MOST_FEATURED, Plot, Report, Resource};
use crate::world::World;

const LATENCIES: [(&str, Statistic); 4] = [
    ("mean", Statistic::Mean),
    ("p50", Statistic::Quantile(0.5)),
    ("p95", Statistic::Quantile(0.95)),
    ("p99", Statistic::Quantile(0.99)),
];

/// The pools that have an autoscaler or a burst.
fn homes(world: &World) -> Vec<PoolId> {
    let scalers = world.scaling.pools.entries();
    scalers.filter(|(_, own)| own.autoscaler.is_some() || own.burster.is_some()).map(|(home, _)| home).collect()
}

fn mean_of(compute: &Compute, pools: &[PoolId], gauge: fn(&Pool) -> GaugeId) -> Formula {
    Sum(pools.iter().map(|pool| Mean(gauge(&compute.pools[*pool]))).collect())
}

pub(super) fn declare(world: &mut World) {
    let homes = homes(world);
    for &home in &homes {
        declare_autoscaler(world, home);
        declare_burst(world, home);
    }
    homes.iter().take(MOST_FEATURED).for_each(|home| plot_demand(world, *home));
    let World { compute, monitor, scaling, .. } = world;
    let changing = compute.pools.entries().filter(|(id, pool)| {
        homes.contains(&pool.origin) || scaling.pools.get(id.index()).is_some_and(|own| own.spot.is_some())
    });
    let lines: Vec<_> =
        changing.map(|(_, pool)| (pool.name.clone(), Line::Metric(format!("{}.running.mean", pool.path)))).collect();
    if !lines.is_empty() {
        // Under the first plot of latency, so that the eye can go from the one to the other.
        let of_latency = monitor.plots.iter().enumerate().filter(|(_, plot)| plot.section == Section::Latency);
        let latency = of_latency.min_by_key(|(_, plot)| !plot.leads).map(|(position, _)| position);
        let section = if latency.is_some() { Section::Latency } else { Section::Load };
        let mut plot = Plot::lines("scaling", "VMs running over time", section, "VMs", Unit::Count, lines).stacked();
        plot.leads = latency.is_none_or(|position| monitor.plots[position].leads);
        monitor.plots.insert(latency.map_or(0, |position| position + 1), plot);
    }
}

fn declare_autoscaler(world: &mut World, home: PoolId) {
    let Some(Autoscaler { probes, most, own, .. }) = world.scaling.pools[home].autoscaler.as_deref() else { return };
    let (path, meaning) = (&world.compute.pools[home].path, "How many VMs its autoscaler asked for, in its own size.");
    (world.monitor.under(path))
        .measured("wanted.mean", Unit::Count, Mean(probes.wanted), meaning)
        .measured("wanted.max", Unit::Count, Peak(probes.wanted), meaning)
        .whole("scale_ups", Unit::Count, Count(vec![probes.ups]), "How often it asked for more.")
        .whole("scale_downs", Unit::Count, Count(vec![probes.downs]), "How often it asked for less.");
    if own.is_some_and(|(min, max)| min < max) && world.scaling.pools[home].burster.is_none() {
        let usage = Mean(probes.wanted).per(Formula::Constant(f64::from(*most)));
        world.monitor.resources.push(Resource { name: format!("the VMs that {path} may have"), usage });
    }
}

/// What some pools cost. They bear a line that they share with others by their cores.
fn cost_of(world: &World, pools: &[PoolId]) -> Formula {
    let cores =
        |pool: &PoolId| f64::from(world.compute.pools[*pool].count) * f64::from(world.compute.pools[*pool].cores());
    let lines = world.ledger.lines().filter(|(_, _, users)| users.iter().any(|user| pools.contains(user)));
    let parts = lines.map(|(line, _, users)| {
        let own: f64 = users.iter().filter(|user| pools.contains(user)).map(cores).sum();
        let all: f64 = users.iter().map(cores).sum();
        if own < all { world.ledger.cost_of(line).times(own / all) } else { world.ledger.cost_of(line) }
    });
    Sum(parts.collect())
}

/// The charges for the network of the clouds in which some pools are alone.
fn network_cost_of(world: &World, pools: &[PoolId]) -> Formula {
    let is_theirs = |path: &str| {
        let there = world
            .compute
            .pools
            .entries()
            .filter(|(_, pool)| pool.site.is_some_and(|site| world.compute.sites[site].path == path));
        there.map(|(id, _)| pools.contains(&id)).reduce(|a, b| a && b).unwrap_or(false)
    };
    let lines = world
        .ledger
        .lines()
        .filter(|(_, label, users)| label.kind == "network" && users.is_empty() && is_theirs(&label.site));
    Sum(lines.map(|(line, ..)| world.ledger.cost_of(line)).collect())
}

/// The latencies of what a pool completed at home, and in its burst: its services', or else its jobs'.
fn latencies(world: &World, home: PoolId) -> [Vec<HistogramId>; 2] {
    let (services, pools) = (world.services.on_pool(home), &world.compute.pools);
    if services.is_empty() {
        return [0, 1].map(|share| world.jobs.latencies_by_share(home).map(|both| both[share]).collect());
    }
    let mut elsewhere: Vec<SiteId> = pools[home].bursts.iter().filter_map(|pool| pools[*pool].site).collect();
    elsewhere.sort_unstable();
    elsewhere.dedup();
    // At one site, the two cannot be told apart.
    let is_mixed = pools[home].site.is_some_and(|site| elsewhere.contains(&site));
    [Vec::from_iter(pools[home].site), elsewhere].map(|sites| {
        let pairs = services.iter().flat_map(|service| sites.iter().map(move |site| (*service, *site)));
        pairs
            .filter(|_| !is_mixed)
            .filter_map(|(service, site)| world.services.latency_at(service, site.into()))
            .collect()
    })
}

fn declare_burst(world: &mut World, home: PoolId) {
    let Some(&Burster { probes, max, .. }) = world.scaling.pools[home].burster.as_deref() else { return };
    let Pool { path, bursts, .. } = &world.compute.pools[home];
    let family: Vec<PoolId> = world.compute.family(home).collect();
    let all_work = mean_of(&world.compute, &family, |pool| pool.probes.used);
    let network = network_cost_of(world, bursts);
    let costs = [cost_of(world, &[home]), Sum(vec![cost_of(world, bursts), network.clone()])];
    let running = world.compute.pools[home].probes.running;
    let shares = [("home", &family[..1], running), ("burst", &family[1..], probes.rented)];
    for (((name, pools, vms), latencies), cost) in shares.into_iter().zip(latencies(world, home)).zip(costs) {
        let work = mean_of(&world.compute, pools, |pool| pool.probes.used).per(all_work.clone());
        let hours = Formula::Product(Box::new([Mean(vms), Seconds])).times(1.0 / 3600.0);
        let completed =
            if latencies.is_empty() { Sum(Vec::new()) } else { Samples(latencies.clone(), Statistic::Count) };
        let mut metrics = world.monitor.under(format!("{path}.{name}"));
        metrics
            .whole("vms.max", Unit::Count, Peak(vms), "The most VMs: running at home, and paid for in a burst.")
            .whole("vm_hours", Unit::Count, hours, "The hours of those VMs together, before any rounding on the bill.")
            .measured("work_share", Unit::Share, work, "Their share of the CPU work of the pool and its burst.")
            .whole(
                "completed",
                Unit::Count,
                completed.clone(),
                "The requests of its services that they completed, or else the jobs.",
            )
            .whole(
                "cost.total",
                Unit::Money,
                cost.clone(),
                "What they cost, with their part of any hosts. A burst's has its `cost.network`.",
            )
            .whole(
                "cost.per_thousand",
                Unit::Money,
                cost.per(completed).times(1000.0),
                "That, for each thousand that they completed.",
            );
        for (label, statistic) in LATENCIES {
            let meaning = "The latency of what they completed, with its calls to other sites.";
            let latency = Samples(latencies.clone(), statistic).nanos_as_seconds();
            metrics.measured(&format!("latency.{label}"), Unit::Seconds, latency, meaning);
        }
    }
    (world.monitor.under(format!("{path}.burst")))
        .whole(
            "cost.network",
            Unit::Money,
            network,
            "Egress and other network charges of the clouds where it has the only VMs.",
        )
        .whole("episodes", Unit::Count, Count(vec![probes.bursts]), "How often it went from no rented VM to some.")
        .whole("time_share", Unit::Share, Mean(probes.is_on), "The share of the time in which it had any.")
        .at_end("first", Unit::Seconds, Latest(probes.first), "When it rented the first.");
    let usage = Mean(probes.rented).per(Formula::Constant(f64::from(max)));
    world.monitor.resources.push(Resource { name: format!("the VMs that {path} may rent"), usage });
}

fn plot_demand(world: &mut World, home: PoolId) {
    let World { compute, monitor, .. } = world;
    let mut sites = indexmap::IndexMap::<_, Vec<PoolId>>::new();
    for (pool, site) in compute.family(home).filter_map(|pool| Some((pool, compute.pools[pool].site?))) {
        sites.entry(site).or_default().push(pool);
    }
    let lines = sites.iter().flat_map(|(site, pools)| {
        let cores = |gauge| Line::Formula(mean_of(compute, pools, gauge).times(1e-9));
        let name = &compute.sites[*site].name;
        [
            (format!("capacity at {name}"), cores(|pool| pool.probes.capacity)),
            (format!("in use at {name}"), cores(|pool| pool.probes.used)),
        ]
    });
    let Pool { name, path, .. } = &compute.pools[home];
    let (name, title) = (format!("demand-{name}"), format!("Demand on {path} against its capacity, by site"));
    monitor.plots.push(Plot::lines(&name, &title, Section::Load, "Reference cores", Unit::Count, lines).first());
}

pub(super) fn report(world: &World, report: &mut Report) {
    let (homes, mut rows) = (homes(world), Vec::new());
    for (position, &home) in homes.iter().enumerate() {
        let (pool, scaler) = (&world.compute.pools[home], &world.scaling.pools[home]);
        if position < MOST_FEATURED && scaler.autoscaler.as_ref().is_some_and(|own| own.own.is_some()) {
            say_scaling(pool, report);
        }
        if let Some(burster) = &scaler.burster {
            if position < MOST_FEATURED {
                say_burst(&world.compute, pool, report);
                if let Some(at) = burster.purse.as_ref().and_then(|purse| purse.ran_out) {
                    let at = report.results.notation().instant(at.as_secs_f64());
                    report.say(Tone::Warning, format!("The budget of {}.burst first ran out at {at}.", pool.path));
                }
            }
            rows.extend(
                ["home", "burst"].map(|share| (format!("{}, {share}", pool.name), format!("{}.{share}", pool.path))),
            );
        }
    }
    let columns = [
        ("Most VMs", "vms.max"),
        ("VM-hours", "vm_hours"),
        ("Share of work", "work_share"),
        ("Mean latency", "latency.mean"),
        ("p99", "latency.p99"),
        ("Cost", "cost.total"),
        ("Cost of 1,000", "cost.per_thousand"),
    ];
    let table = Table { brief: true, ..Table::new("bursts", "Home and burst", Section::Latency, &[("Pool", None)]) };
    report.tabulate(table, &rows, &columns);
}

fn say_scaling(pool: &Pool, report: &mut Report) {
    let (path, times) = (&pool.path, |name| count_of(report.metric(&pool.path, name).unwrap_or(0.0) as u64, "time"));
    if report.metric(path, "running.mean").is_some() {
        let [mean, most] = ["running.mean", "running.max"].map(|name| report.written(path, name));
        let (ups, downs) = (times("scale_ups"), times("scale_downs"));
        report.say(
            Tone::Neutral,
            format!("{path} scaled up {ups} and down {downs}. It ran {mean} VMs on average, and {most} at most."),
        );
    }
}

fn say_burst(compute: &Compute, pool: &Pool, report: &mut Report) {
    let (path, home, burst) = (&pool.path, format!("{}.home", pool.path), format!("{}.burst", pool.path));
    let Some(first) = report.metric(&burst, "first") else {
        return report.say(Tone::Neutral, format!("{path} rented no VM for its burst."));
    };
    let used = pool.bursts.iter().filter(|pool| !compute.pools[**pool].members.is_empty());
    let sites: indexmap::IndexSet<&str> = used.map(|pool| compute.site_of(*pool).path.as_str()).collect();
    let most = count_of(report.metric(&burst, "vms.max").unwrap_or(0.0) as u64, "VM");
    let (sites, first) = (list_of(sites, "and"), report.results.notation().instant(first));
    let mut text = format!("{path} burst into {sites} from {first}, with up to {most}");
    if report.metric(&burst, "work_share").is_some() {
        text += &format!(", which did {} of its work", report.written(&burst, "work_share"));
    }
    if report.metric(&burst, "cost.total").is_some() {
        text += &format!(" for {}", report.written(&burst, "cost.total"));
    }
    if [&home, &burst].iter().all(|share| report.metric(share, "latency.mean").is_some()) {
        let [there, here] = [&burst, &home].map(|share| report.written(share, "latency.mean"));
        text += &format!(". Mean latency was {there} there and {here} at home");
    }
    report.say(Tone::Neutral, text + ".");
}
