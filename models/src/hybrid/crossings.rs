//! Everything in a scenario that can pass from one place to another, in one form.

use crate::Key;
use crate::network::PlaceId;
use crate::world::World;

pub(super) struct Crossing {
    /// The setting that makes it.
    pub key: Key,
    /// How a sentence says what it does: "call `db`".
    pub act: String,
    /// The path of the table that it is from, and of what else its bytes come out of.
    pub origin: String,
    pub sources: Vec<String>,
    /// The paths that name what it goes to.
    pub targets: Vec<String>,
    pub is_upload: bool,
    pub from: Vec<PlaceId>,
    pub to: Vec<PlaceId>,
    /// For a call, which can keep to some of `to`: its position among the calls, and the places that it must use.
    pub choice: Option<(usize, Vec<PlaceId>)>,
}

impl Crossing {
    fn new(key: &Key, act: String, targets: Vec<String>, from: Vec<PlaceId>, to: Vec<PlaceId>) -> Crossing {
        let origin = key.0[..2].join(".");
        Crossing {
            key: key.clone(),
            act,
            sources: vec![origin.clone()],
            origin,
            targets,
            is_upload: false,
            from,
            to,
            choice: None,
        }
    }
}

/// The pools that a thing runs on, and the services on them, hold the same data.
fn pool_paths(world: &World, pools: &[crate::compute::PoolId]) -> Vec<String> {
    pools.iter().map(|pool| world.compute.pools[world.compute.pools[*pool].origin].path.clone()).collect()
}

pub(super) fn list(world: &World) -> Vec<Crossing> {
    let World { services, storage, transfers, recovery, .. } = world;
    let mut all = Vec::new();
    let pools_of = |path: &str| {
        let service = services.ids().find(|id| services.path(*id) == path);
        let pools = service.map_or_else(|| world.streaming.pool_of(path), |service| services.pools_of(service));
        pool_paths(world, &[pools, world.workflows.pools_of(path)].concat())
    };
    for (position, call) in services.call_sites.iter().enumerate() {
        let (path, name) = (services.path(call.callee), services.name_of(call.endpoint));
        let kind = path.split_once('.').map_or(path, |(kind, _)| kind);
        let mut targets = vec![path.to_owned(), format!("{kind}.{name}")];
        targets.extend(pool_paths(world, services.pools_of(call.callee)));
        let crossing = Crossing::new(
            &call.key,
            format!("call `{name}`"),
            targets,
            call.from.clone(),
            services.places_of(call.callee),
        );
        all.push(Crossing { choice: Some((position, call.insists.clone())), ..crossing });
    }
    for access in &storage.uses {
        let path = storage.path(access.store);
        let act = format!("{} {path}", if access.is_write { "write to" } else { "read" });
        let crossing = Crossing::new(
            &access.key,
            act,
            vec![path.to_owned()],
            access.from.clone(),
            storage.places_of(access.store),
        );
        all.push(Crossing { is_upload: access.is_write && access.store.is_bucket(), ..crossing });
    }
    all.iter_mut().for_each(|crossing| crossing.sources.extend(pools_of(&crossing.origin)));
    for (key, route) in transfers.routes() {
        let mut crossing =
            Crossing::new(key, "transfer".into(), vec![key.0[..2].join(".")], vec![route.from], vec![route.to]);
        if let Some(pool) = route.sender {
            crossing.sources.extend(pool_paths(world, &[pool]));
            crossing.sources.extend(services.on_pool(pool).iter().map(|service| services.path(*service).to_owned()));
        }
        all.push(Crossing { is_upload: route.is_to_place, ..crossing });
    }
    for (key, ends) in &world.workflows.crossings {
        let [from, to] = ends.map(|pool| Vec::from_iter(world.compute.pools[pool].site.map(PlaceId::from)));
        let mut crossing = Crossing::new(key, "move data".into(), vec![key.0[..2].join(".")], from, to);
        crossing.sources.extend(pool_paths(world, &ends[..1]));
        all.push(crossing);
    }
    for (key, [primary, standby]) in recovery.replications() {
        let crossing =
            Crossing::new(&key, "replicate".into(), vec![key.0[..2].join(".")], vec![primary], vec![standby]);
        all.push(crossing);
    }
    all
}
