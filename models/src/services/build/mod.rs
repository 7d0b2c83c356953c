//! From settings to services.

mod guards;
mod offered;
mod targets;

use guards::{add_cache, add_guards};
use offered::{add_function, add_managed};
use petgraph::graph::{DiGraph, NodeIndex};
use sim_core::stats::Stats;
use sim_core::{Duration, Id};

use super::program::{Action, Compiler, Step};
use super::rotation::Presence;
use super::{
    Balancing, Efforts, EndpointId, EndpointState, Hosting, RotationId, Service, ServiceId, ServiceState, WhenAbandoned,
};
use crate::Key;
use crate::compute::PoolId;
use crate::functions::{self, FunctionId};
use crate::language::{Amount, OrList, Size};
use crate::monitor::Outcomes;
use crate::policies::Role;
use crate::setup::{Setup, position_in};
use crate::world::World;

const MOST_REPLICAS: u64 = 10_000_000;

pub(super) fn build(world: &mut World, setup: &mut Setup) {
    let scenario = setup.scenario;
    world.services.on_pool.resize(world.compute.pools.len(), Vec::new());
    let mut replicas = 0;
    for (name, settings) in &scenario.service {
        let id = add_service(world, setup, name, settings);
        add_cache(world, setup, id, settings);
        replicas += world.services.services[id].most_replicas;
        if replicas > MOST_REPLICAS {
            setup.refuse(
                &Key::of("service", name).at("on"),
                format!("a scenario can have at most {MOST_REPLICAS} replicas"),
            );
            replicas = 0;
        }
    }

    for (position, (name, function)) in scenario.function.iter().enumerate() {
        add_function(
            world,
            FunctionId::from_index(position),
            name,
            (function, functions::as_service(scenario, function)),
        );
    }

    World::offers(scenario).into_iter().for_each(|offer| add_managed(world, offer));
    for (id, settings) in world.services.ids().zip(scenario.service.values()) {
        add_guards(world, setup, id, settings);
    }

    // Steps are compiled only now, because they may call a service that is written later.
    let mut calls = DiGraph::new();
    world.services.endpoints.iter().for_each(|_| _ = calls.add_node(()));
    let of_services = scenario.service.iter().flat_map(|(name, service)| {
        let key = Key::of("service", name);
        match service.endpoints.as_ref().filter(|endpoints| !endpoints.is_empty()) {
            Some(endpoints) => {
                endpoints.iter().map(|(name, own)| (key.at("endpoints").at(name), &own.cpu, &own.steps, None)).collect()
            }
            None => vec![(key, &service.cpu, &service.steps, None)],
        }
    });
    let of_functions =
        (scenario.function.iter()).map(|(name, own)| (Key::of("function", name), &own.cpu, &own.steps, Some(own)));
    for ((key, cpu, steps, function), id) in of_services.chain(of_functions).zip(world.services.endpoints.ids()) {
        let service = world.services.endpoints[id].service;
        let sites = world.services.places_of(service);
        let mut compiler = Compiler { seed: world.run.seed(), service, sites, world, setup, calls: Vec::new() };
        let limit = function.map(|function| Action::Limit(functions::as_service(scenario, function).longest_run));
        let program = match function.filter(|function| function.trace.is_some()) {
            Some(_) => compiler.store(limit.into_iter().chain([Action::Replay]).map(Step::once).collect()),
            None => compiler.body(&key, limit, (cpu.as_ref(), steps.as_deref())),
        };
        for (callee, key) in compiler.calls {
            calls.add_edge(node(id), node(callee), key);
        }
        world.services.endpoints[id].program = program;
    }
    world.services.calls = calls;
    world.services.refuse_cycles(setup);
}

fn node(endpoint: EndpointId) -> NodeIndex {
    NodeIndex::new(endpoint.index())
}

/// What a service's `on` names, and the pools that this comes to.
fn find_hosting(setup: &mut Setup, key: &Key, settings: &Service) -> (Hosting, Vec<PoolId>) {
    let crate::Scenario { vms, cluster, .. } = setup.scenario;
    let (hosting, pools) = match &settings.on {
        OrList::One(name) if !cluster.is_empty() => {
            match setup.find(key, name, &[("vms", vms), ("cluster", cluster)]) {
                Some((0, pool)) => (Hosting::Pools, vec![pool]),
                // The cluster reports mistakes in its own list.
                Some((_, position)) => {
                    let names = cluster[position].nodes.as_slice().iter();
                    let pools = names.filter_map(|name| position_in(vms, "vms", name));
                    (Hosting::Cluster(position), pools.collect())
                }
                None => (Hosting::Pools, Vec::new()),
            }
        }
        names => (Hosting::Pools, setup.find_all(key, names, "vms", vms)),
    };
    (hosting, pools.into_iter().map(PoolId::from_index).collect())
}

fn add_service(world: &mut World, setup: &mut Setup, name: &str, settings: &Service) -> ServiceId {
    let balancer = settings.balancer.clone().unwrap_or_default();
    let own_balancer = balancer.own(world, setup, &Key::of("service", name).at("balancer"), Role::Balancing);
    let World { services, kernel: sim_core::Kernel { stats, .. }, monitor, run, compute, .. } = world;
    let (key, id) = (Key::of("service", name), services.services.next_id());
    let (hosting, pools) = find_hosting(setup, &key.at("on"), settings);
    let pools: Vec<PoolId> = pools.into_iter().flat_map(|pool| compute.family(pool)).collect();
    let for_pods = [
        ("replicas", settings.replicas.is_some()),
        ("requests", settings.requests.is_some()),
        ("limits", settings.limits.is_some()),
        ("autoscale", settings.autoscale.is_some()),
        ("pod", settings.pod.is_some()),
    ];
    if hosting == Hosting::Pools && !pools.is_empty() {
        for (name, _) in for_pods.into_iter().filter(|(_, is_stated)| *is_stated) {
            let text = "on a pool, a service has one replica on each VM: size and scale the pool instead";
            setup.refuse(&key.at(name), format!("`{name}` is for a service on a cluster\n{text}"));
        }
    }
    let mut most_replicas = if hosting == Hosting::Pools { 0 } else { settings.replicas.unwrap_or(1).into() };
    for pool in pools.iter().filter(|_| hosting == Hosting::Pools) {
        services.on_pool[pool.index()].push(id);
        most_replicas += u64::from(compute.pools[*pool].count);
    }
    let balancing = balancer.built_in().unwrap_or_default();
    let mut limit =
        |name: &str, stated: Option<u32>| stated.map(|stated| setup.within(&key.at(name), stated, 1, 1_000_000_000));
    let (concurrency, threads) = (limit("concurrency", settings.concurrency), limit("threads", settings.threads));
    let concurrency = concurrency.or((balancing == Balancing::Throttled).then_some(1));
    if settings.queue.is_some() && concurrency.is_none() {
        setup.refuse(&key.at("queue"), "without a limit on workers, no request ever queues\nadd `concurrency`");
    }
    let has_body = settings.cpu.is_some() || settings.steps.is_some();
    let body = if settings.cpu.is_some() { "cpu" } else { "steps" };
    setup.at_most_one(&key, &[("endpoints", settings.endpoints.is_some()), (body, has_body)]);

    let timeout = setup.lasting(&key.at("timeout"), settings.timeout);
    let mut add_endpoint = |name: String, (timeout, is_critical), sizes: [&Option<Amount<Size>>; 2]| {
        let sizes = [
            sizes[0].as_ref().or(settings.request_size.as_ref()).cloned(),
            sizes[1].as_ref().or(settings.response_size.as_ref()).cloned(),
        ];
        services.endpoints.push(EndpointState { is_critical, timeout, sizes, ..EndpointState::new(name, id, stats) })
    };
    let mut endpoints = Vec::new();
    for (own_name, own) in settings.endpoints.iter().flatten() {
        let key = key.at("endpoints").at(own_name);
        setup.check_name(&key, own_name);
        let timeout = setup.lasting(&key.at("timeout"), own.timeout).or(timeout);
        endpoints.push(add_endpoint(
            format!("{name}.{own_name}"),
            (timeout, own.critical),
            [&own.request_size, &own.response_size],
        ));
    }
    if endpoints.is_empty() {
        endpoints.push(add_endpoint(name.to_owned(), (timeout, false), [&None, &None]));
    }

    if settings.balancer.is_none() {
        monitor.assume(&key, "Requests are balanced round robin.");
    }
    match (concurrency, settings.queue) {
        (None, _) => monitor.assume(&key, "There is no limit on workers: all requests at a replica share its cores."),
        (Some(_), None) => monitor.assume(&key, "There is no limit on the queue for workers."),
        _ => {}
    }
    let mut add_rotation = |name: Key| {
        let rotation = services.add_rotation((balancing, concurrency), run.seed(), &name.to_string());
        services.rotations[rotation].hand_to(own_balancer.as_ref(), &name.to_string())
    };
    let rotation = add_rotation(key.at("balancer"));
    let sites: indexmap::IndexSet<_> = pools.iter().filter_map(|pool| compute.pools[*pool].site).collect();
    let presences = sites.iter().map(|site| {
        let (rotation, latency) = match sites.len() {
            1 => (rotation, None),
            _ => (add_rotation(key.at("balancer").at(&compute.sites[*site].path)), Some(stats.histogram())),
        };
        Presence { place: (*site).into(), rotation, zones: Vec::new(), closures: 0, latency }
    });
    let sites = presences.collect();
    services.services.push(ServiceState {
        hosting,
        pools,
        most_replicas,
        balancing,
        sites,
        concurrency,
        threads,
        queue: settings.queue.unwrap_or(u32::MAX),
        cancels: settings.when_abandoned == WhenAbandoned::Cancel,
        discovery: settings.discovery.map_or(Duration::ZERO, |delay| delay.0),
        node_grace: match hosting {
            Hosting::Cluster(cluster) => setup.scenario.cluster[cluster].time_to_notice(),
            _ => Duration::ZERO,
        },
        busy_threads: threads.map(|_| stats.gauge()),
        ..ServiceState::new(&key, endpoints, rotation, stats)
    })
}

impl ServiceState {
    /// A service that runs nowhere, and has no limits.
    fn new(key: &Key, endpoints: Vec<EndpointId>, rotation: RotationId, stats: &mut Stats) -> ServiceState {
        ServiceState {
            name: key.0[1].clone(),
            path: key.to_string(),
            hosting: Hosting::Pools,
            pools: Vec::new(),
            most_replicas: 0,
            replicas_started: 0,
            endpoints,
            balancing: Balancing::default(),
            rotation,
            sites: Vec::new(),
            concurrency: None,
            threads: None,
            queue: u32::MAX,
            weights: None,
            gate: None,
            cancels: false,
            is_steered: false,
            drag: 1.0,
            connections: Default::default(),
            health_check: None,
            discovery: Duration::ZERO,
            node_grace: Duration::ZERO,
            keys: None,
            cache: None,
            efforts: Efforts::new(stats),
            operator: None,
            watchers: Vec::new(),
            replicas: stats.gauge(),
            in_flight: stats.gauge(),
            queued: stats.gauge(),
            busy_threads: None,
            wait: stats.histogram(),
            still_waiting: stats.histogram(),
            noted: Vec::new(),
        }
    }
}

impl EndpointState {
    fn new(name: String, service: ServiceId, stats: &mut Stats) -> EndpointState {
        let outcomes = Outcomes::new(stats);
        EndpointState {
            name,
            service,
            program: 0..0,
            impaired: None,
            is_critical: false,
            timeout: None,
            sizes: [None, None],
            outcomes,
        }
    }
}
