//! From settings to data clusters and datasets, and to the ways in which tasks reach what holds data.

use std::sync::Arc;

use results::{Notation, Unit};
use sim_core::{Duration, Id, Timer};

use super::{Builder, family, note_routes, places_of};
use crate::billing::{self, ItemCharge, Measure};
use crate::compute::PoolId;
use crate::language::Span;
use crate::setup::Setup;
use crate::storage::{self, Access, Direction};
use crate::workflows::clusters::{ClusterState, OnDemand};
use crate::workflows::graph::{Input, MOST_TASKS, Origin, Piece, Sink, count_splits, splits};
use crate::workflows::hdfs::{Block, File, Hdfs, Repairs};
use crate::workflows::{ClusterId, DataCluster, Dataset, FileId};
use crate::world::World;
use crate::{Key, Problem, Scenario};

const USUAL_BLOCK: u64 = 128 << 20;
const DATAPROC_STARTUP: Duration = Duration::from_nanos(90_000_000_000);

/// Where files can be.
#[derive(Clone)]
pub enum Store {
    Hdfs(ClusterId),
    /// A bucket or a file share.
    Shared(Access),
}

pub struct Stores {
    /// By dataset, unless it has a mistake: its store, and in HDFS its blocks as one file.
    datasets: Vec<Option<(Store, FileId)>>,
}

impl Store {
    pub fn find(setup: &mut Setup, key: &Key, name: &str) -> Option<Store> {
        let Scenario { data_cluster, bucket, file_share, .. } = setup.scenario;
        let kinds = [("data_cluster", data_cluster as _), ("bucket", bucket as _), ("file_share", file_share as _)];
        Some(match setup.find(key, name, &kinds)? {
            (0, cluster) => Store::Hdfs(ClusterId::from_index(cluster)),
            (1, _) => Store::Shared(Access { bucket: Some(name.to_owned()), ..Access::default() }),
            _ => Store::Shared(Access { file_share: Some(name.to_owned()), ..Access::default() }),
        })
    }

    pub fn cluster(&self) -> Option<ClusterId> {
        if let Store::Hdfs(cluster) = self { Some(*cluster) } else { None }
    }
}

impl Stores {
    pub fn new(world: &mut World, setup: &mut Setup) -> Stores {
        let scenario = setup.scenario;
        scenario.data_cluster.iter().for_each(|(name, settings)| add_cluster(world, setup, name, settings));
        // The blocks of all datasets, and by cluster, their bytes.
        let (mut blocks, mut held) = (0, vec![0.0; scenario.data_cluster.len()]);
        let datasets = scenario.dataset.iter().map(|(name, settings)| {
            add_dataset(world, setup, &Key::of("dataset", name), settings, (&mut blocks, &mut held))
        });
        Stores { datasets: datasets.collect() }
    }
}

fn add_cluster(world: &mut World, setup: &mut Setup, name: &str, settings: &DataCluster) {
    let (key, id, vms) = (Key::of("data_cluster", name), world.workflows.clusters.next_id(), &setup.scenario.vms);
    let [workers, masters] =
        [("workers", Some(&settings.workers)), ("masters", settings.masters.as_ref())].map(|own| {
            let found = own.1.map(|names| setup.find_all(&key.at(own.0), names, "vms", vms)).unwrap_or_default();
            found.into_iter().flat_map(|pool| family(world, setup, &key.at(own.0), pool)).collect::<Vec<_>>()
        });
    let disk = settings.disk.as_ref().filter(|_| !workers.is_empty()).and_then(|name| {
        let (access, places) = (Access { disk: Some(name.clone()), ..Access::default() }, places_of(world, &workers));
        let read = storage::compile_unsized(world, setup, &key, &access, Direction::Read, &workers, &places)?;
        let known = setup.problems.len();
        let write = storage::compile_unsized(world, setup, &key, &access, Direction::Write, &workers, &places)?;
        setup.problems.truncate(known);
        Some([read, write])
    });
    if settings.disk.is_none() {
        world.monitor.assume(&key, "Workers' disks are as fast and as large as need be.");
    }
    for (pool, is_worker) in workers.iter().map(|pool| (*pool, true)).chain(masters.iter().map(|pool| (*pool, false))) {
        let own = &world.compute.pools[pool];
        let is_lasting = own.origin == pool && !crate::scaling::is_spot(&vms[pool.index()].spot);
        let crew = world.workflows.workers.enlist(pool);
        if crew.cluster.replace(id).is_some() {
            let key = key.at(if is_worker { "workers" } else { "masters" });
            setup.refuse(&key, format!("{} is in a data cluster already\ngive each a pool of its own", own.path));
        }
        (crew.holds_blocks, crew.disk) = (is_worker && is_lasting, disk.filter(|_| is_worker));
        crew.is_held_back = settings.idle_timeout.is_some();
        own.line().filter(|_| !is_worker).inspect(|line| world.ledger.add_pools(*line, &workers));
    }
    let holders: Vec<_> =
        workers.iter().copied().filter(|pool| world.workflows.workers.crew(*pool).holds_blocks).collect();
    note_routes(world, setup, &key.at("workers"), &holders, &holders);
    let block = settings.block.map_or(USUAL_BLOCK, |block| block.0);
    if block < 1 << 20 {
        setup.refuse(&key.at("block"), "this must be at least 1MiB");
    }
    let first = workers.first().map(|pool| &world.compute.pools[*pool]);
    let home = first.and_then(|pool| Some((pool.site?, pool.project.clone())));
    let fee = home.filter(|_| settings.fee.is_some() || settings.style.is_some()).map(|(site, project)| {
        let item = if settings.style.is_some() { "dataproc" } else { "cluster-fee" };
        let (project, price, pools) = (project.as_deref(), settings.fee.map(Into::into), workers.clone());
        let charge =
            ItemCharge { kind: "compute", site, key: &key, project, item, measure: Measure::Time, price, pools };
        let line = billing::open_item(world, setup, charge);
        world.ledger.name_thing(line, "core");
        (line, if settings.style.is_some() { Duration::MINUTE } else { Duration::ZERO })
    });
    let on_demand = settings.idle_timeout.map(|idle| {
        let pools = workers.iter().chain(&masters).filter(|pool| pool.index() < vms.len());
        let usual = if settings.style.is_some() { DATAPROC_STARTUP } else { Duration::ZERO };
        OnDemand {
            sizes: pools.map(|pool| (*pool, take_over(world, setup, &key, *pool))).collect(),
            startup: settings.startup.map_or(usual, |startup| startup.0),
            idle: idle.0,
            claims: 0,
            starting: Timer::default(),
            deletion: Timer::default(),
        }
    });
    if settings.startup.is_some() && on_demand.is_none() {
        setup.refuse(&key.at("startup"), "this cluster is there from the start\nremove this, or add `idle_timeout`");
    }
    let stats = &mut world.kernel.stats;
    let hdfs = Hdfs {
        replicas: setup.within(&key.at("replicas"), settings.replicas.unwrap_or(3), 1, 16) as usize,
        block: block.max(1 << 20) as f64,
        dead_after: settings.dead_after.unwrap_or(Span(Duration::SECOND * 630)).0,
        nodes: Vec::new(),
        has_racks: false,
        luck: world.run.seed().stream(&key.to_string()),
        datasets: Vec::new(),
        repairs: Repairs::default(),
        lost: stats.counter(),
        copied: stats.counter(),
        wanting: stats.gauge(),
    };
    let (name, path, created, exists) = (name.to_owned(), key.to_string(), stats.counter(), stats.gauge());
    stats.add(exists, sim_core::Time::ZERO, on_demand.is_none().into());
    world.workflows.clusters.push(ClusterState { name, path, workers, hdfs, fee, on_demand, created, exists });
}

/// Has a pool start with no VMs, and gives the number that it has while its cluster is there.
fn take_over(world: &mut World, setup: &mut Setup, cluster: &Key, pool: PoolId) -> u32 {
    let (name, vms) = setup.scenario.vms.get_index(pool.index()).expect("the pool is the scenario's");
    let own_ways = [
        ("autoscale", vms.autoscale.is_some()),
        ("burst", vms.burst.is_some()),
        ("trace", vms.trace.is_some()),
        ("rate", vms.rate.is_some()),
        ("resize", !vms.resize.is_empty()),
        ("from", vms.from.is_some()),
        ("until", vms.until.is_some()),
        ("lifetime", vms.lifetime.is_some()),
    ];
    for (setting, _) in own_ways.into_iter().filter(|(_, is_stated)| *is_stated) {
        let text = format!("these VMs come and go with {cluster}\nremove this, or the cluster's `idle_timeout`");
        setup.refuse(&Key::of("vms", name).at(setting), text);
    }
    world.compute.start_with(pool, 0);
    world.compute.pools[pool].count
}

/// The splits of a dataset, numbered as the blocks of one file.
fn pieces_of(settings: &Dataset, block: f64) -> impl Iterator<Item = Piece> {
    let (files, bytes) = files_of(settings);
    (0..files).flat_map(move |_| splits(0, bytes, block)).zip(0..).map(|(piece, block)| Piece { block, ..piece })
}

/// How many files a dataset has, and the size of each.
fn files_of(settings: &Dataset) -> (u32, f64) {
    let files = settings.files.unwrap_or(1).max(1);
    (files, settings.size.0 as f64 / f64::from(files))
}

fn add_dataset(
    world: &mut World,
    setup: &mut Setup,
    key: &Key,
    settings: &Dataset,
    (blocks, held): (&mut u64, &mut [f64]),
) -> Option<(Store, FileId)> {
    setup.within(&key.at("files"), settings.files.unwrap_or(1), 1, MOST_TASKS as u32);
    let store = Store::find(setup, &key.at("store"), &settings.store)?;
    let block = store.cluster().map_or(USUAL_BLOCK as f64, |cluster| world.workflows.clusters[cluster].hdfs.block);
    let (files, bytes) = files_of(settings);
    *blocks = blocks.saturating_add(count_splits(bytes, block).saturating_mul(files.into()));
    if *blocks > MOST_TASKS {
        setup.refuse(&key.at("size"), format!("all datasets together can have at most {MOST_TASKS} blocks"));
        return None;
    }
    let Store::Hdfs(id) = store else { return Some((store, FileId::default())) };
    let (all, pools) = (&mut world.workflows, &world.compute.pools);
    let cluster = &mut all.clusters[id];
    if cluster.on_demand.is_some() {
        let cause = format!("{} is on demand, so its HDFS is not there at the start", cluster.path);
        setup.refuse(&key.at("store"), format!("{cause}\nkeep this in a bucket"));
    }
    let holders = cluster.workers.iter().filter(|pool| all.workers.crew(**pool).holds_blocks);
    let nodes: f64 = holders.map(|pool| f64::from(pools[*pool].count)).sum();
    held[id.index()] += settings.size.0 as f64 * nodes.min(cluster.hdfs.replicas as f64);
    let Scenario { data_cluster, disk, .. } = setup.scenario;
    let own_disk =
        data_cluster[id.index()].disk.as_ref().and_then(|name| crate::setup::position_in(disk, "disk", name));
    let room =
        own_disk.map(|own| &disk[own]).map(|disk| disk.size.0 as f64 * if disk.on.is_some() { nodes } else { 1.0 });
    if let Some(room) = room.filter(|room| *room < held[id.index()]) {
        let [needed, room] = [held[id.index()], room].map(|bytes| Notation::PLAIN.value(Unit::Bytes, bytes));
        let cause =
            format!("with their replicas, the datasets in {} take {needed}, but its disks hold {room}", cluster.path);
        let problem =
            Problem::new(&key.at("size"), format!("{cause}\nuse larger disks, more workers or fewer replicas"));
        setup.problems.push(problem.depending_on(Key::top("disk")));
    }
    let blocks = pieces_of(settings, block).map(|piece| Block::unplaced(piece.bytes)).collect();
    let file = all.files.insert(File { cluster: id, blocks });
    cluster.hdfs.datasets.push((file, key.at("store")));
    Some((store, file))
}

impl Builder<'_, '_> {
    /// The size of the pieces in which tasks read from a store.
    pub(super) fn split_size(&self, store: Option<&Store>) -> f64 {
        match store {
            Some(Store::Hdfs(cluster)) => self.world.workflows.clusters[*cluster].hdfs.block,
            Some(Store::Shared(_)) if self.settings.style.is_some() => USUAL_BLOCK as f64,
            _ => f64::INFINITY,
        }
    }

    /// Prepares the reads or the writes of a store that the setting at `key` asks of some pools.
    pub(super) fn reach(&mut self, key: &Key, store: &Store, direction: Direction, pools: &[PoolId]) -> Option<Sink> {
        match store {
            Store::Hdfs(cluster) => {
                let all = &self.world.workflows;
                let own = &all.clusters[*cluster];
                let (path, has_workers, mut nodes) = (own.path.clone(), !own.workers.is_empty(), own.workers.clone());
                nodes.retain(|pool| all.workers.crew(*pool).holds_blocks);
                if nodes.is_empty() && has_workers {
                    let cause = format!("the workers of {path} are all spot VMs, which hold no blocks");
                    self.setup.refuse(key, format!("{cause}\nadd a pool that is not spot, or use a bucket"));
                }
                let [senders, receivers] =
                    if direction == Direction::Read { [&nodes[..], pools] } else { [pools, &nodes[..]] };
                note_routes(self.world, self.setup, key, senders, receivers);
                Some(Sink::Hdfs(*cluster))
            }
            Store::Shared(access) => {
                let places = places_of(self.world, pools);
                storage::compile_unsized(self.world, self.setup, key, access, direction, pools, &places)
                    .map(Sink::Store)
            }
        }
    }

    pub(super) fn read_dataset(&mut self, key: &Key, position: usize, pools: &[PoolId]) -> Option<Input> {
        let (store, file) = self.stores.datasets[position].as_ref()?;
        let origin = match self.reach(key, store, Direction::Read, pools)? {
            Sink::Hdfs(_) => Origin::Dataset(*file),
            Sink::Store(access) => Origin::Store(access),
        };
        let pieces: Arc<[Piece]> =
            pieces_of(&self.setup.scenario.dataset[position], self.split_size(Some(store))).collect();
        Some(Input { origin, pieces, is_shuffled: false })
    }
}
