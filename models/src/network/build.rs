//! From settings to places, fabrics and links.

use sim_core::{Duration, Id};

use super::fabric::{Fabric, HostRow, Plan};
use super::geography::{LinkState, Place};
use super::graph::{Drawn, two_ends, usable};
use super::routes::{Adapter, Campus};
use super::{
    History, Link, LinkKind, NetworkWide, PlaceId, Provider, SiteNetwork, Topology, accounts, find_place, providers,
};
use crate::Key;
use crate::compute::{Datacenter, Row, SiteId};
use crate::faults::Harm;
use crate::language::{Bandwidth, Size, suggestion};
use crate::setup::Setup;
use crate::world::World;

const MOST_LINKS: usize = 2000;

pub(super) fn build(world: &mut World, setup: &mut Setup) {
    let scenario = setup.scenario;
    let wide = &scenario.network;
    world.network.history = History::new(world.run.end);
    world.network.window = wide.tcp_window.unwrap_or(Size(4 << 20)).0 as f64;
    world.network.small_message = wide.small_message.unwrap_or(Size(64 << 10)).0 as f64;
    if world.network.window < 1024.0 {
        setup.refuse(&Key::of("network", "tcp_window"), "a window must be at least 1KiB");
    }

    let datacenters = scenario
        .datacenter
        .iter()
        .map(|(name, own)| (Key::of("datacenter", name), None, &own.region, &own.network, Some(own)));
    let clouds = scenario
        .cloud
        .iter()
        .map(|(name, own)| (Key::of("cloud", name), own.provider, &own.region, &own.network, None));
    for (key, provider, region, settings, datacenter) in datacenters.chain(clouds) {
        let campus = campus(world, setup, &key, &settings.clone().unwrap_or_default(), provider, datacenter);
        world.network.campuses.push(campus);
        add_place(world, &key, region).provider = provider;
        if let Some((provider, region)) = provider.zip(region.as_ref())
            && providers::owner_of(region).is_some_and(|owner| owner != provider)
        {
            let text = format!(
                "`{region}` is another provider's region\nGoogle Cloud's are written like \"us-east1\", AWS's like \"us-east-1\" and Azure's like \"eastus\""
            );
            setup.refuse(&key.at("region"), text);
        }
    }
    for (name, location) in &scenario.location {
        let key = Key::of("location", name);
        let access =
            location.last_mile.as_ref().map(|latency| latency.draw(world.run.seed(), &key.at("last_mile").to_string()));
        let place = add_place(world, &key, &location.region);
        place.access = access.map(|draw| (draw.clone(), median(draw)));
        (place.is_location, place.relays, place.time_zone) = (true, false, location.time_zone.clone());
        place.bandwidth = usable(setup, &key.at("bandwidth"), location.bandwidth);
    }
    add_adapters(world, setup);
    add_round_trips(world, setup, wide);
    add_backbone(world, setup, wide);
    if scenario.link.len() > MOST_LINKS {
        setup.refuse(
            &Key::top("link"),
            format!("a scenario can have at most {MOST_LINKS} links\nuse a `backbone` for more"),
        );
    }
    for (name, link) in scenario.link.iter().take(MOST_LINKS) {
        add_link(world, setup, &Key::of("link", name), link);
    }
    accounts::open(world, setup);

    let network = &mut world.network;
    network.geography.rewire(|_| true);
    network.can_break = scenario.fault.values().any(|fault| fault.touches_network(scenario))
        || !scenario.recovery.is_empty()
        || scenario.has_borders();
    let places = &network.geography.places;
    let regions = places.iter().filter(|place| place.region.is_some()).count();
    network.has_distance |= regions > 1 || places.iter().any(|place| place.is_joined || place.access.is_some());
    if regions > 1 {
        world.monitor.assume_everywhere("Round trips between regions that the scenario does not state are as measured on Google Cloud in 2019 and on AWS in 2025.");
    }
}

fn median(mut draw: crate::language::Draw) -> Duration {
    let mut draws: Vec<Duration> = (0..101).map(|_| draw.duration()).collect();
    *draws.select_nth_unstable(50).1
}

fn add_place<'a>(world: &'a mut World, key: &Key, region: &Option<String>) -> &'a mut Place {
    let geography = &mut world.network.geography;
    // In the graph, a place goes by its name if that is free.
    let name = key.0[1].clone();
    geography.backbone.node(&if geography.backbone.find(&name).is_none() { name.clone() } else { key.to_string() });
    let id = geography.places.push(Place {
        name,
        path: key.to_string(),
        time_zone: None,
        is_location: false,
        provider: None,
        region: region.clone(),
        access: None,
        bandwidth: None,
        is_joined: false,
        relays: true,
    });
    &mut geography.places[id]
}

/// Refuses the keys that mean nothing for a site's topology, or for a cloud.
fn check_keys(setup: &mut Setup, key: &Key, settings: &SiteNetwork, is_cloud: bool) {
    use Topology::*;
    let shape = settings.shape();
    let keys: [(&str, bool, &[Topology]); 10] = [
        ("topology", settings.topology.is_some(), &[Star, Tree, LeafSpine, FatTree, Graph]),
        ("hop_latency", settings.hop_latency.is_some(), &[Star, Tree, LeafSpine, FatTree, Graph]),
        ("hosts_per_rack", settings.hosts_per_rack.is_some(), &[Star, Tree, LeafSpine, FatTree, Graph]),
        ("oversubscription", settings.oversubscription.is_some(), &[Tree, LeafSpine, FatTree]),
        ("spines", settings.spines.is_some(), &[LeafSpine]),
        ("ports", settings.ports.is_some(), &[FatTree]),
        ("multipath", settings.multipath.is_some(), &[LeafSpine, FatTree]),
        ("graph", settings.graph.is_some(), &[Graph]),
        ("racks", settings.racks.is_some(), &[Graph]),
        ("gateway", settings.gateway.is_some(), &[Graph]),
    ];
    for (name, _, shapes) in keys.into_iter().filter(|(_, is_stated, _)| *is_stated) {
        if is_cloud {
            setup.refuse(&key.at(name), format!("`{name}` is for a datacenter; a cloud's fabric is not modeled\nlimit its VMs with their `bandwidth`"));
        } else if !shapes.contains(&shape) {
            let words = shapes
                .iter()
                .map(|shape| ["\"star\"", "\"tree\"", "\"leaf-spine\"", "\"fat-tree\"", "\"graph\""][*shape as usize]);
            setup.refuse(
                &key.at(name),
                format!("`{name}` means nothing for this `topology`\nit is for {}", results::list_of(words, "and")),
            );
        }
    }
    if !is_cloud && settings.egress.is_some() {
        setup.refuse(&key.at("egress"), "`egress` is for a cloud\ngive a datacenter's links a `price`");
    }
    match (shape, settings.hosts_per_rack) {
        _ if is_cloud => {}
        (_, Some(size)) => _ = setup.within(&key.at("hosts_per_rack"), size, 1, 1_000_000),
        (Tree | LeafSpine, None) => setup.refuse(&key.at("topology"), "this topology has racks\nadd `hosts_per_rack`"),
        _ => {}
    }
    if !is_cloud && shape == Graph && settings.graph.is_none() {
        setup.refuse(&key.at("topology"), "this does not say what the graph is\nadd a `graph`");
    }
}

fn campus(
    world: &mut World,
    setup: &mut Setup,
    site_key: &Key,
    settings: &SiteNetwork,
    provider: Option<Provider>,
    datacenter: Option<&Datacenter>,
) -> Campus {
    let World { network, compute, monitor, .. } = world;
    let (key, site) = (site_key.at("network"), &compute.sites[network.campuses.next_id()]);
    check_keys(setup, &key, settings, datacenter.is_none());
    let usual = provider.map(Provider::latencies);
    if let Some((_, _, text)) = usual.filter(|_| settings.latency.is_none() && settings.zone_latency.is_none()) {
        monitor.assume(site_key, text);
    }
    let latency = settings.latency.map(|latency| latency.0).or(usual.map(|usual| usual.0)).unwrap_or_default();
    let zone_latency =
        settings.zone_latency.map_or(latency.max(usual.map_or(latency, |usual| usual.1)), |latency| latency.0);
    network.has_distance |= settings.graph.is_some()
        || latency.max(zone_latency).max(settings.hop_latency.unwrap_or_default().0) > Duration::ZERO;

    let zones = site.zone_names.len().max(1);
    let between_zones = usable(setup, &key.at("zone_bandwidth"), settings.zone_bandwidth).map(|bandwidth| {
        let (names, site) = (site.zone_names.clone(), site.name.clone());
        let naming = move |cable: u32| {
            let [first, second] = [cable as usize / zones, cable as usize % zones].map(|zone| &names[zone]);
            [format!("zone {first}"), format!("zone {second}"), site.clone()]
        };
        network.cables.add_bank(Some(bandwidth), Box::new(naming))
    });
    let mut fabrics = Vec::new();
    if let Some(datacenter) = datacenter {
        let nics: Vec<_> = datacenter
            .hosts
            .iter()
            .map(|(name, hosts)| usable(setup, &site_key.at("hosts").at(name).at("nic"), hosts.nic))
            .collect();
        let row_in = |row: &Row| {
            let group = datacenter.hosts.get_index(row.group).map(|(name, _)| name.clone()).unwrap_or_default();
            HostRow { group, row: row.clone(), nic: nics[row.group], bank: None }
        };
        let all_rows: Vec<HostRow> = site.rows.iter().map(row_in).collect();
        let is_host = |name: &str| all_rows.iter().any(|row| row.position_of(name).is_some());
        let meaning = |name: &str| match name.rsplit_once('-') {
            _ if is_host(name) => Ok(true),
            Some((group, number)) if datacenter.hosts.contains_key(group) && number.parse::<u64>().is_ok() => {
                let count: usize =
                    all_rows.iter().filter(|row| row.group == group).map(|row| row.row.numbers.len()).sum();
                Err(format!("there is no host `{name}`\n`{group}` has {count}, numbered from 0"))
            }
            _ => Ok(settings
                .racks
                .iter()
                .flat_map(|racks| racks.as_slice())
                .chain(&settings.gateway)
                .any(|own| own == name)),
        };
        let drawn =
            settings.graph.as_ref().and_then(|graph| Drawn::new(setup, monitor, &key.at("graph"), graph, meaning));
        for zone in 0..zones {
            let rows = all_rows.iter().filter(|row| row.row.zone == zone).cloned();
            let name =
                if zones > 1 { format!("{} zone {}", site.name, site.zone_names[zone]) } else { site.name.clone() };
            let whole = if zones > 1 || compute.sites.len() > 1 { name.clone() } else { String::new() };
            let plan = Plan { key: &key, settings, drawn: drawn.as_ref(), is_host: &is_host, name, whole };
            fabrics.push(Fabric::new(setup, &mut network.cables, plan, rows.collect()));
        }
    }
    Campus { fabrics, latency, zone_latency, between_zones, zones: zones as u32 }
}

fn add_adapters(world: &mut World, setup: &mut Setup) {
    let network = &mut world.network;
    for (id, pool) in world.compute.pools.entries() {
        let provider = pool.site.and_then(|site: SiteId| network.geography.places[site.into()].provider);
        let key = Key::of("vms", &pool.name).at("bandwidth");
        let stated = if pool.origin == id { usable(setup, &key, pool.bandwidth) } else { pool.bandwidth };
        let egress = stated.or_else(|| provider?.egress(pool.cores()));
        let rows = pool.site.iter().flat_map(|site| &network.campuses[*site].fabrics).flat_map(|fabric| &fabric.rows);
        let fastest = rows.filter_map(|row| row.nic).chain(egress).map(|nic| nic.0).reduce(f64::max);
        let overhead = pool.network_overhead;
        let let_through = fastest.filter(|_| overhead.throughput < 1.0).map(|nic| Bandwidth(nic * overhead.throughput));
        let mut bank = |limit: Option<Bandwidth>, other_end: &'static str| {
            let name = pool.name.clone();
            let naming = move |number| [format!("{name}-{number}"), other_end.to_owned(), String::new()];
            limit.map(|limit| network.cables.add_bank(Some(limit), Box::new(naming)))
        };
        let (egress, hypervisor) = (bank(egress, "network"), bank(let_through, "hypervisor"));
        network.adapters.push(Adapter { egress, hypervisor, latency: overhead.latency });
        network.has_distance |= overhead.latency > Duration::ZERO;
    }
}

fn add_round_trips(world: &mut World, setup: &mut Setup, wide: &NetworkWide) {
    let geography = &mut world.network.geography;
    let key = Key::of("network", "rtt");
    for (from, row) in &wide.rtt {
        for (name, key) in [(from, key.at(from))].into_iter().chain(row.keys().map(|to| (to, key.at(from).at(to)))) {
            let named =
                geography.places.iter_mut().filter(|place| place.name == *name || place.region.as_ref() == Some(name));
            if named.map(|place| place.is_joined = true).count() == 0 {
                let known =
                    geography.places.iter().flat_map(|place| [Some(&place.name), place.region.as_ref()]).flatten();
                let help = suggestion(name, known.map(String::as_str)).unwrap_or_default();
                setup.refuse(&key, format!("there is no place, or region of one, called `{name}`\n{help}"));
            }
        }
        let is_region = geography.places.iter().any(|place| place.region.as_ref() == Some(from));
        if !is_region && row.get(from).is_some_and(|rtt| rtt.0 > Duration::ZERO) {
            let text =
                "a round trip here is between two places\nfor the delay inside a site, set its `network.latency`";
            setup.refuse(&key.at(from).at(from), text);
        }
        geography.round_trips.extend(row.iter().map(|(to, rtt)| ((from.clone(), to.clone()), rtt.0)));
    }
}

fn add_backbone(world: &mut World, setup: &mut Setup, wide: &NetworkWide) {
    let super::Network { geography, cables, .. } = &mut world.network;
    let is_place = |name: &str| Ok(geography.backbone.find(name).is_some());
    let key = Key::of("network", "backbone");
    let Some(drawn) =
        wide.backbone.as_ref().and_then(|graph| Drawn::new(setup, &mut world.monitor, &key, graph, is_place))
    else {
        return;
    };
    let mut joined = 0;
    for (position, name) in drawn.names.iter().enumerate() {
        let Some(node) = geography.backbone.find(name) else { continue };
        let place = &mut geography.places[PlaceId::from_index(node.index())];
        // A location that is one of the file's nodes must not cut the paths through it.
        (place.is_joined, place.relays) = (true, place.relays || position < drawn.in_file);
        joined += 1;
    }
    if joined < 2 {
        let text = "this backbone joins no two places\njoin each to a node with `edges`, as in { between = [\"PLACE\", \"NODE\"] }";
        let problem = crate::Problem::new(&key, text);
        let places = ["datacenter", "cloud", "location"].map(Key::top);
        setup.problems.push(places.into_iter().fold(problem, crate::Problem::depending_on));
    }
    geography.backbone.extend(cables, &drawn, "");
}

fn add_link(world: &mut World, setup: &mut Setup, key: &Key, link: &Link) {
    let World { network, monitor, kernel, run, .. } = world;
    setup.at_most_one(key, &[("latency", link.latency.is_some()), ("rtt", link.rtt.is_some())]);
    let (from, until) = setup.period(key, link.from, link.until);
    let circuits = setup.within(&key.at("count"), link.count.unwrap_or(1), 1, 1000);
    let stated = usable(setup, &key.at("bandwidth"), link.bandwidth);
    let Some(names) = two_ends(setup, key, &link.between) else { return };
    let [Some(a), Some(b)] = [0, 1].map(|end| find_place(setup, &key.at("between").at(end), names[end])) else {
        return;
    };

    if a == b {
        return setup.refuse(&key.at("between"), "these are two names for one place");
    }

    let geography = &mut network.geography;
    let (usual, assumption) = match link.kind {
        LinkKind::Internet => (None, "Links that state no bandwidth have no limit."),
        LinkKind::Vpn => {
            let provider = geography.places[a].provider.or(geography.places[b].provider);
            (Some(providers::tunnel(provider)), "A VPN tunnel carries 3 Gbps to Google Cloud, and otherwise 1.25 Gbps.")
        }
        LinkKind::Interconnect => (Some(providers::INTERCONNECT), "An interconnect carries 10 Gbps."),
    };
    if stated.is_none() {
        monitor.assume(key, assumption);
    }
    let latency = link.latency.map(|latency| latency.0).or(link
        .rtt
        .map(|rtt| rtt.0)
        .or(geography.known_round_trip(a, b))
        .map(|rtt| rtt / 2));
    if latency.is_none() {
        monitor.assume(key, "Links that state no latency add none.");
    }
    let (name, ends) = (key.0[1].clone(), [a, b].map(|end| geography.places[end].name.clone()));
    let naming = move |circuit: u32| {
        let circuit = if circuits > 1 { format!("{name}-{circuit}") } else { name.clone() };
        [ends[0].clone(), ends[1].clone(), circuit]
    };
    (geography.places[a].is_joined, geography.places[b].is_joined) = (true, true);
    geography.links.push(LinkState {
        path: key.to_string(),
        ends: [a, b],
        bank: network.cables.add_bank(stated.or(usual), Box::new(naming)),
        circuits,
        latency: latency.unwrap_or_default(),
        jitter: link.jitter.as_ref().map(|jitter| jitter.draw(run.seed(), &key.at("jitter").to_string())),
        standby: link.standby,
        from,
        until,
        is_up: true,
        harm: Harm::NONE,
        line: None,
        sent: [kernel.stats.figure(), kernel.stats.figure()],
    });
}
