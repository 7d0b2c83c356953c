//! From services and `pods` to workloads.

use indexmap::IndexMap;
use sim_core::{Duration, Id, Time};

use super::{autoscale, jobs};
use crate::Key;
use crate::cluster::autoscalers::Recommender;
use crate::cluster::probes::WorkloadProbes;
use crate::cluster::room::{Resource, Room, WHOLE};
use crate::cluster::workloads::{Daemons, Footprint, Kind, MOST_PODS, Noted, Revision, Roll, StatefulSet, Workload};
use crate::cluster::{Cluster, ClusterState, ImageId, Pod, PodAutoscale, Pods, PodsKind, Portion, Resources};
use crate::demand::Curve;
use crate::language::{Measure, OrTable, Share, Span};
use crate::services::ServiceId;
use crate::setup::Setup;
use crate::storage;
use crate::world::World;

/// Each step of its controller looks at them all.
const MOST_STATEFUL_PODS: u32 = 10_000;

/// The settings that a service and a `[pods.NAME]` have in common.
pub(super) struct Tenant<'a> {
    pub key: Key,
    pub kind: PodsKind,
    pub pod: Option<&'a Pod>,
    requests: Option<Resources>,
    limits: Option<Resources>,
    pub autoscale: Option<&'a PodAutoscale>,
    pub owner: Owner<'a>,
}

#[derive(Clone, Copy)]
pub(super) enum Owner<'a> {
    /// With its `replicas`.
    Service(ServiceId, Option<u32>),
    Pods(&'a Pods),
}

/// What runs on each cluster, by its path.
pub(super) fn tenants<'a>(world: &World, setup: &mut Setup<'a>) -> Vec<IndexMap<String, Tenant<'a>>> {
    let scenario = setup.scenario;
    let mut tenants: Vec<IndexMap<_, _>> = scenario.cluster.iter().map(|_| IndexMap::new()).collect();
    let mut add = |cluster: Option<usize>, tenant: Tenant<'a>| {
        cluster.map(|cluster| tenants[cluster].insert(tenant.key.to_string(), tenant))
    };
    for (id, (name, own)) in world.services.ids().zip(&scenario.service) {
        let (key, kind, owner) = (Key::of("service", name), PodsKind::Deployment, Owner::Service(id, own.replicas));
        let (pod, requests, limits, autoscale) = (own.pod.as_ref(), own.requests, own.limits, own.autoscale.as_ref());
        add(world.services.cluster_of(id), Tenant { key, kind, pod, requests, limits, autoscale, owner });
    }
    for (name, own) in &scenario.pods {
        let key = Key::of("pods", name);
        let (cluster, kind) =
            (setup.find(&key.at("on"), &own.on, &[("cluster", &scenario.cluster)]), kind_of(setup, &key, own));
        let (pod, requests, limits, autoscale) = (own.pod.as_ref(), own.requests, own.limits, own.autoscale.as_ref());
        add(
            cluster.map(|found| found.1),
            Tenant { key, kind, pod, requests, limits, autoscale, owner: Owner::Pods(own) },
        );
    }
    tenants
}

/// Also checks that every key goes with it.
fn kind_of(setup: &mut Setup, key: &Key, own: &Pods) -> PodsKind {
    let ends = own.run_time.is_some() || own.length.is_some() || own.trace.is_some();
    let kind = own.kind.unwrap_or(if ends { PodsKind::Job } else { PodsKind::Deployment });
    let of_deployments =
        [("replicas", own.replicas.is_some()), ("autoscale", own.autoscale.is_some()), ("load", own.load.is_some())];
    let of_jobs = [
        ("run_time", own.run_time.is_some()),
        ("length", own.length.is_some()),
        ("threads", own.threads.is_some()),
        ("count", own.count.is_some()),
        ("parallelism", own.parallelism.is_some()),
        ("rate", own.rate.is_some()),
        ("every", own.every.is_some()),
        ("max_retries", own.max_retries.is_some()),
        ("trace", own.trace.is_some()),
    ];
    let fix = match kind {
        PodsKind::Deployment => "a deployment has `replicas`; for a job, add `run_time` or `length`",
        PodsKind::DaemonSet => "a daemon set has one pod on each node, for as long as the node is there",
        PodsKind::Job => "a job has `count` and `parallelism`",
    };
    for (keys, owner, noun) in
        [(&of_deployments[..], PodsKind::Deployment, "a deployment"), (&of_jobs, PodsKind::Job, "a job")]
    {
        for (name, _) in keys.iter().filter(|(_, is_stated)| *is_stated && kind != owner) {
            setup.refuse(&key.at(name), format!("`{name}` is for {noun}\n{fix}"));
        }
    }
    if kind == PodsKind::Job && !ends {
        setup.refuse(key, "this does not say how long each pod runs\nadd `run_time` or `length`");
    }
    kind
}

pub(super) fn add(
    world: &mut World,
    setup: &mut Setup,
    cluster: &mut ClusterState,
    settings: &Cluster,
    tenant: &Tenant,
) {
    let (key, pod_key, plain) = (&tenant.key, tenant.key.at("pod"), Pod::default());
    let pod = tenant.pod.unwrap_or(&plain);
    let (service, own) = match tenant.owner {
        Owner::Service(id, _) => (Some(id), None),
        Owner::Pods(own) => (None, Some(own)),
    };
    let period = own.map_or((Time::ZERO, Time::NEVER), |own| setup.period(key, own.from, own.until));
    let (revisions, memory) = (revisions(setup, tenant, pod), footprint(setup, tenant, pod));
    let kind = kind(world, setup, cluster, tenant, pod, period);
    let most = if matches!(kind, Kind::StatefulSet(_)) { MOST_STATEFUL_PODS } else { MOST_PODS };
    let (replicas, scaler) = autoscale::sizing(world, setup, tenant, period.1, most, (&revisions, memory));
    let load = own
        .and_then(|own| own.load.as_ref())
        .map(|load| Curve::new(world, setup, &key.at("load"), load, period.1, false));
    let namespace = pod.namespace.as_ref().and_then(|name| namespace(setup, tenant, settings, name, &revisions[0]));
    if let Some(budget) = pod.disruption_budget {
        let key = pod_key.at("disruption_budget");
        let stated =
            [("min_available", budget.min_available.is_some()), ("max_unavailable", budget.max_unavailable.is_some())];
        setup.at_most_one(&key, &stated);
        if !stated[0].1 && !stated[1].1 {
            setup.refuse(&key, "this budget is empty\nadd `min_available` or `max_unavailable`");
        }
    }
    if pod.max_surge.is_some() && !matches!(kind, Kind::Deployment) {
        setup.refuse(&pod_key.at("max_surge"), "only a deployment that is not stateful has extra pods in an update");
    }
    if tenant.kind == PodsKind::DaemonSet {
        cluster.daemon_sets.push(cluster.workloads.next_id());
    }
    if pod.startup.is_none() && (scaler.is_some() || revisions.len() > 1) {
        world.monitor.assume(key, "A pod is ready as soon as its node has its image.");
    }
    if own.is_some_and(|own| own.cpu.is_none() && own.load.is_none() && own.length.is_none()) {
        world.monitor.assume(key, "Pods hold what they request, and use no CPU.");
    }
    let quarter = Portion::Share(Share(0.25));
    let is_throttled = service.is_some() && revisions.iter().any(|own| own.limits[Resource::Cpu] < Room::UNLIMITED);
    cluster.workloads.push(Workload {
        name: key.0[1].clone(),
        path: key.to_string(),
        max_surge: pod.max_surge.unwrap_or(quarter),
        max_unavailable: pod.max_unavailable.unwrap_or(if matches!(kind, Kind::Deployment) {
            quarter
        } else {
            Portion::Pods(1)
        }),
        kind,
        service,
        period,
        revisions,
        priority: pod.priority.unwrap_or(0),
        preempts: pod.preempts.unwrap_or(true),
        is_evictable: pod.evictable.unwrap_or(true),
        namespace,
        budget: pod.disruption_budget,
        startup: pod.startup.as_ref().map(|startup| startup.draw(world.run.seed(), &pod_key.at("startup").to_string())),
        shutdown: pod.shutdown.unwrap_or_default().0,
        grace: pod.grace.map_or(Duration::SECOND * 30, |grace| grace.0),
        memory,
        cpu_each: own.and_then(|own| own.cpu).map_or(0.0, Measure::amount),
        load,
        replicas,
        scaler,
        recommender: Recommender::default(),
        probes: WorkloadProbes::new(&mut world.kernel.stats, cluster.pools.len(), is_throttled),
        revision: 0,
        desired: 0,
        pods_created: 0,
        roll: Roll::default(),
        shared_load: None,
        peak_memory: 0,
        is_active: false,
        is_unsettled: false,
        updating: None,
        noted: Noted::default(),
    });
}

fn revisions(setup: &mut Setup, tenant: &Tenant, pod: &Pod) -> Vec<Revision> {
    let (pod_key, unlimited) = (tenant.key.at("pod"), Room([Room::UNLIMITED; 5]));
    if tenant.kind == PodsKind::Job && !pod.updates.is_empty() {
        setup.refuse(&pod_key.at("updates"), "a job is not updated");
    }
    let first = (tenant.key.clone(), pod_key.at("image"), Span::default(), &pod.image, tenant.requests, tenant.limits);
    let updates = pod.updates.iter().enumerate().map(|(position, own)| {
        let key = pod_key.at("updates").at(position);
        (key.clone(), key.at("image"), own.from, &own.image, own.requests, own.limits)
    });
    // A request that has never been stated follows its limit.
    let (mut revisions, mut stated) = (Vec::<Revision>::new(), unlimited);
    for (key, image_key, from, image, requests, limits) in [first].into_iter().chain(updates) {
        let before = revisions.last().copied();
        if before.is_some_and(|before| from.time() <= before.from) {
            setup.refuse(&key.at("from"), "an update must come after the start, and after the one before");
        }
        let (limits, images) =
            (Room::of(limits, before.map_or(unlimited, |before| before.limits)), &setup.scenario.image);
        stated = Room::of(requests, stated);
        let request =
            |index: usize| [stated, limits].iter().map(|room| room.0[index]).find(|amount| *amount < Room::UNLIMITED);
        let requests = Room(std::array::from_fn(|index| request(index).unwrap_or(0))).with(Resource::Pods, 1);
        if let Some(resource) = limits.lacks(&requests) {
            let (request, limit) = (resource.written(requests[resource]), resource.written(limits[resource]));
            setup.refuse(
                &key.at("limits").at(resource.key()),
                format!("the limit of {limit} is less than the request of {request}"),
            );
        }
        for resource in [Resource::Cpu, Resource::Memory]
            .into_iter()
            .filter(|resource| limits[*resource] == 0 && requests[*resource] == 0)
        {
            setup.refuse(
                &key.at("limits").at(resource.key()),
                "nothing could run with a limit of zero\nleave it out for no limit",
            );
        }
        if requests[Resource::Gpus] > WHOLE && !requests[Resource::Gpus].is_multiple_of(WHOLE) {
            setup.refuse(&key.at("requests").at("gpus"), "a pod has whole GPUs, or a share of one");
        }
        let image = image.as_ref().and_then(|name| setup.find(&image_key, name, &[("image", images)]));
        let image = image.map(|(_, position)| ImageId::from_index(position)).or(before.and_then(|before| before.image));
        revisions.push(Revision { from: from.time(), requests, limits, image });
    }
    revisions
}

fn footprint(setup: &mut Setup, tenant: &Tenant, pod: &Pod) -> Footprint {
    let (idle, per_request) = match pod.memory {
        Some(OrTable::Table(memory)) => (memory.idle, memory.per_request),
        Some(OrTable::Plain(size)) => (Some(size), None),
        None => (None, None),
    };
    let key = tenant.key.at("pod").at("memory");
    if per_request.is_some() && matches!(tenant.owner, Owner::Pods(_)) {
        setup.refuse(&key.at("per_request"), "these pods get no requests\nwrite one size, such as memory = \"1GiB\"");
    }
    let [idle, per_request] = [idle, per_request].map(|size| size.unwrap_or_default().0);
    if idle.max(per_request) > 1 << 43 {
        setup.refuse(&key, "a pod can use at most 8TiB");
    }
    Footprint { idle, per_request }
}

fn namespace(setup: &mut Setup, tenant: &Tenant, cluster: &Cluster, name: &str, revision: &Revision) -> Option<usize> {
    let (_, position) =
        setup.find(&tenant.key.at("pod").at("namespace"), name, &[("namespace", &cluster.namespaces)])?;
    let (quota, unlimited) = (&cluster.namespaces[position], Room([Room::UNLIMITED; 5]));
    let is_traced = matches!(tenant.owner, Owner::Pods(Pods { trace: Some(_), .. }));
    for resource in [Resource::Cpu, Resource::Memory] {
        let lacks_request = Room::of(tenant.requests, revision.limits)[resource] == Room::UNLIMITED && !is_traced;
        let lacks = [
            ("requests", quota.requests, lacks_request),
            ("limits", quota.limits, revision.limits[resource] == Room::UNLIMITED),
        ];
        for (kind, ..) in lacks
            .into_iter()
            .filter(|(_, quota, lacks)| *lacks && Room::of(*quota, unlimited)[resource] < Room::UNLIMITED)
        {
            let text = format!(
                "`{name}` has a quota on {kind}.{0}, so its pods must state that\nadd {kind}.{0}",
                resource.key()
            );
            setup.refuse(&tenant.key.at("pod").at("namespace"), text);
        }
    }
    Some(position)
}

fn kind(
    world: &mut World,
    setup: &mut Setup,
    cluster: &ClusterState,
    tenant: &Tenant,
    pod: &Pod,
    period: (Time, Time),
) -> Kind {
    let (key, is_stateful) = (tenant.key.at("pod"), pod.stateful.unwrap_or(pod.volume.is_some()));
    if (is_stateful || pod.volume.is_some()) && (tenant.kind != PodsKind::Deployment || !is_stateful) {
        let name = if pod.volume.is_some() { "volume" } else { "stateful" };
        setup.refuse(&key.at(name), "this is only for a stateful set, which has `replicas`");
    }
    match (tenant.kind, tenant.owner) {
        (PodsKind::Job, Owner::Pods(own)) => Kind::Job(Box::new(jobs::job(world, setup, &tenant.key, own, period))),
        (PodsKind::DaemonSet, _) => Kind::DaemonSet(Daemons::default()),
        _ if is_stateful => {
            let sites: Vec<_> = cluster.pools.iter().filter_map(|pool| world.compute.pools[pool.vms].site).collect();
            let disk = pod
                .volume
                .as_ref()
                .and_then(|name| storage::find_claimable(world, setup, &key.at("volume"), name, &sites));
            Kind::StatefulSet(StatefulSet::of(disk))
        }
        _ => Kind::Deployment,
    }
}
