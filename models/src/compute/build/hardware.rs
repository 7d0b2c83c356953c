//! From the settings of a datacenter to its hosts.

use std::collections::BTreeSet;

use sim_core::{Id, Time};

use super::{Census, MOST_GPUS, zones};
use crate::Key;
use crate::billing::{open_hosts, open_premises};
use crate::compute::consolidation::Consolidator;
use crate::compute::energy::{PowerModel, Supply};
use crate::compute::hosts::{Hardware, HostGroup, SiteProbes, Zone};
use crate::compute::hypervisor::Overheads;
use crate::compute::migration::Mover;
use crate::compute::placement::{Stock, Vacancies, instructions};
use crate::compute::report::HeatMap;
use crate::compute::{Datacenter, HostGroupId, Hosts, IdleHosts, Overcommit, Placement, Plan, SiteId, layout};
use crate::language::Speed;
use crate::policies::Role;
use crate::setup::Setup;
use crate::world::World;

pub fn add(world: &mut World, setup: &mut Setup, site: SiteId, key: &Key, settings: &Datacenter, census: &mut Census) {
    let (first_host, overcommit) = (census.count as usize, settings.overcommit);
    let overheads = Overheads::NONE.around(&mut world.monitor, setup, key, &settings.hypervisor);
    let groups: Vec<HostGroupId> = (settings.hosts.iter())
        .map(|(name, hosts)| {
            add_group(world, setup, (site, &key.at("hosts").at(name)), hosts, (overheads, overcommit), census)
        })
        .collect();
    let sizes =
        groups.iter().map(|group| &world.compute.host_groups[*group]).map(|group| (group.count, &group.zones[..]));
    world.compute.sites[site].rows = layout::rows(sizes);
    state_assumptions(world, setup, key, settings);
    open_premises(world, setup, (site, world.compute.sites[site].pools.clone()), key, &settings.costs);

    let supply = has_power(setup, key, settings).then(|| Supply::new(world, setup, site, key, settings));
    let consolidator =
        settings.consolidation.as_ref().map(|stated| Consolidator::new(world, setup, &key.at("consolidation"), stated));
    let mover = mover(world, setup, key, settings);
    let (placement, own) =
        (settings.placement.built_in(), settings.placement.own(world, setup, &key.at("placement"), Role::Placement));
    let overload = consolidator.as_ref().map_or(1.0, |own| own.test.ceiling());
    let home = &world.compute.sites[site];
    let zones = (0..home.zone_names.len().max(1)).map(|zone| {
        let hosts = home.rows.iter().filter(|row| row.zone == zone).map(|row| row.numbers.len() as u32);
        let hosts = hosts.fold(0, u32::saturating_add);
        let stream = world.run.seed().stream(&key.at("placement").at(zone).to_string());
        Zone {
            hosts: 0..0,
            rack_size: settings.network.as_ref().and_then(|network| network.rack_size(hosts)).unwrap_or(hosts).max(1),
            vacancies: Vacancies::default(),
            placer: (own.as_ref().and_then(|own| own.placer(zone)))
                .unwrap_or_else(|| placement.unwrap_or_default().placer(stream, overload)),
            migrator: consolidator.as_ref().and_then(|consolidator| consolidator.own.as_ref()?.migrator(zone)),
            occupied: BTreeSet::new(),
        }
    });
    let zones = zones.collect();

    let mut pools = home.pools.iter().map(|pool| &setup.scenario.vms[pool.index()]);
    let is_metered = supply.is_some()
        || consolidator.is_some()
        || settings.hypervisor.is_some()
        || overcommit.cpu.0.max(overcommit.memory.0) > 1.0
        || settings.migration.cpu_loss.is_some()
        || pools.any(|vms| vms.load.is_some() || vms.hypervisor.is_some());
    let stats = &mut world.kernel.stats;
    let heat = is_metered.then(|| HeatMap::new(stats, first_host..census.count as usize, world.run.end));
    let [installed, allocated, stranded] = [(); 3].map(|()| [(); 3].map(|()| stats.gauge()));
    let [used, asked, lost, powered, on, overloaded, swapping] = [(); 7].map(|()| stats.gauge());
    world.compute.hardware.push(Hardware {
        groups,
        zones,
        placement,
        // Hosts are emptied in order to be switched off.
        idle_hosts: settings.idle_hosts.or(settings.consolidation.as_ref().map(|_| IdleHosts::Off)).unwrap_or_default(),
        overcommit,
        overheads,
        is_metered,
        waiting: Vec::new(),
        epoch: 0,
        smallest: Vec::new(),
        mover,
        consolidator,
        supply,
        heat,
        probes: SiteProbes { installed, allocated, stranded, used, asked, lost, powered, on, overloaded, swapping },
    });
}

fn state_assumptions(world: &mut World, setup: &mut Setup, key: &Key, settings: &Datacenter) {
    let Overcommit { cpu, memory, swap_penalty } = settings.overcommit;
    let assumptions = [
        (settings.hypervisor.is_none(), "The hosts' hypervisor costs nothing."),
        (cpu.0.max(memory.0) <= 1.0, "CPU and memory are not overcommitted."),
        (memory.0.is_infinite(), "Memory is not counted, and a host is never short of it."),
        (
            memory.0 > 1.0 && memory.0.is_finite() && swap_penalty.is_none(),
            "Work takes ten times as long on memory that is swapped out.",
        ),
    ];
    assumptions.into_iter().filter(|(applies, _)| *applies).for_each(|(_, text)| world.monitor.assume(key, text));
    if swap_penalty.is_some_and(|penalty| penalty.0 < 1.0) {
        setup.refuse(&key.at("overcommit").at("swap_penalty"), "this must be at least 1x");
    }
}

/// Whether hosts have power curves. Either all do, or nothing may depend on them.
fn has_power(setup: &mut Setup, key: &Key, settings: &Datacenter) -> bool {
    let has_some = settings.hosts.values().any(|hosts| hosts.power.is_some());
    let needs = [
        ("other hosts of the datacenter have one", has_some),
        ("`power-aware` placement needs it", settings.placement.built_in() == Some(Placement::PowerAware)),
        ("`pue` needs it", settings.pue.is_some()),
        ("`electricity_price` needs it", settings.electricity_price.is_some()),
        ("`carbon_intensity` needs it", settings.carbon_intensity.is_some()),
    ];
    if let Some((need, _)) = needs.iter().find(|(_, applies)| *applies) {
        for (name, _) in settings.hosts.iter().filter(|(_, hosts)| hosts.power.is_none()) {
            let text =
                format!("these hosts have no `power`, but {need}\nadd one, such as power = [\"100W\", \"250W\"]");
            setup
                .problems
                .push(crate::Problem::new(&key.at("hosts").at(name), text).depending_on(key.at("hosts").at(name)));
        }
    }
    has_some
}

fn mover(world: &mut World, setup: &mut Setup, site: &Key, settings: &Datacenter) -> Mover {
    let (key, migration) = (site.at("migration"), settings.migration);
    migration.concurrency.inspect(|most| _ = setup.within(&key.at("concurrency"), *most, 1, 1_000_000));
    migration.max_rounds.inspect(|rounds| _ = setup.within(&key.at("max_rounds"), *rounds, 1, 10_000));
    if migration.bandwidth.is_some_and(|bandwidth| bandwidth.0 == 0.0) {
        setup.refuse(&key.at("bandwidth"), "this must be more than zero");
    }
    if migration.cpu_loss.is_some_and(|loss| loss.0 > 0.99) {
        setup
            .refuse(&key.at("cpu_loss"), "this can be at most 99%\nto stop VMs while they move, write mode = \"cold\"");
    }
    let by_default = if settings.consolidation.is_some() { 0.1 } else { 0.0 };
    if migration.cpu_loss.is_none() && by_default > 0.0 {
        world.monitor.assume(site, "A VM loses 10% of its speed while it migrates, as in Beloglazov and Buyya.");
    }
    Mover::new(&mut world.kernel.stats, migration, migration.cpu_loss.map_or(by_default, |share| share.0))
}

fn add_group(
    world: &mut World,
    setup: &mut Setup,
    (site, key): (SiteId, &Key),
    hosts: &Hosts,
    (overheads, overcommit): (Overheads, Overcommit),
    census: &mut Census,
) -> HostGroupId {
    let line = open_hosts(world, setup, (site, world.compute.sites[site].pools.clone()), key, hosts);
    let World { compute, kernel, monitor, .. } = world;
    let (name, count) = (&key.0[3], hosts.count.unwrap_or(1));
    setup.check_name(key, name);
    census.count(setup, key, count);
    let cores = census.measure(setup, key, count, (hosts.cores, hosts.speed, hosts.memory));
    if hosts.speed.is_none() {
        monitor.assume(key, "Cores run at the reference speed of 1000 MIPS.");
    }
    for (part, all, kept) in
        [("cores", cores.into(), overheads.host_cores.into()), ("memory", hosts.memory.0, overheads.host_memory)]
    {
        if kept > 0 && all <= kept {
            setup
                .refuse(&key.at(part), format!("the hypervisor keeps all the {part} of these hosts\nmake them larger"));
        }
    }
    let (power, reach) = PowerModel::new(setup, &mut kernel.stats, key, hosts);
    let stock = Stock::new(
        cores.saturating_sub(overheads.host_cores).max(1),
        instructions(Speed(hosts.speed.unwrap_or_default().0 * reach)),
        hosts.memory.0.saturating_sub(overheads.host_memory),
        setup.within(&key.at("gpus"), hosts.gpus.unwrap_or(0), 0, MOST_GPUS),
        [overcommit.cpu.0, overcommit.memory.0],
    );

    let (id, (from, until)) = (compute.host_groups.next_id(), setup.period(key, hosts.from, hosts.until));
    let mut plans = vec![(from, Plan::AddHosts(id)); usize::from(from > Time::ZERO)];
    plans.push((until, Plan::Drain(id, None)));
    for (position, drain) in hosts.drain.iter().enumerate() {
        let key = key.at("drain").at(position);
        let (from, until) = setup.period(&key, drain.from, drain.until);
        if let Some(number) = drain.hosts.iter().flatten().find(|number| **number >= count) {
            setup.refuse(
                &key.at("hosts"),
                format!("there is no host `{name}-{number}`\nthe {count} are numbered from 0"),
            );
        }
        plans.extend([(from, Plan::Drain(id, drain.hosts.clone())), (until, Plan::Reopen(id, drain.hosts.clone()))]);
    }
    plans.into_iter().filter(|(at, _)| *at < Time::NEVER).for_each(|plan| _ = compute.plans.push(plan));

    let home = &compute.sites[site];
    compute.host_groups.push(HostGroup {
        name: name.clone(),
        path: key.to_string(),
        site,
        count,
        stock,
        guest_capacity: stock.cpu() as f64 / 1e9,
        zones: zones(setup, key, &hosts.zones, home),
        line,
        power,
        boot: hosts.boot.unwrap_or_default().0,
        shutdown: hosts.shutdown.unwrap_or_default().0,
        from,
        until,
    })
}
