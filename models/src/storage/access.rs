//! The `read` and `write` of steps and jobs: their settings, checked and compiled.

use schemars::JsonSchema;
use serde::Deserialize;
use sim_core::{Id, id};

use super::buckets::{self, BucketId};
use super::{DiskId, RestoreSpeed, StoreId, disks, report};
use crate::Key;
use crate::compute::PoolId;
use crate::language::{Amount, Draw, Size};
use crate::network::PlaceId;
use crate::setup::Setup;
use crate::world::World;

id! {
    /// A compiled `read` or `write`.
    pub(crate) AccessId
}

/// What is read or written, in one of a `bucket`, a `disk` and a `file_share`.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "access")]
pub struct Access {
    /// The bucket. A write adds an object to it.
    pub bucket: Option<String>,
    /// The disk: that of the VM or pod that does the work, unless it is shared.
    pub disk: Option<String>,
    /// The file share.
    pub file_share: Option<String>,
    /// How much. Default, for a read of a bucket that has `objects` or `ingest`: one of those.
    pub size: Option<Amount<Size>>,
    /// The class of the object. Default: for a write, the bucket's; for a read, that of a random live object.
    pub class: Option<String>,
    /// How fast the object is restored, if it is offline. Default: the bucket's `restore`.
    pub restore: Option<RestoreSpeed>,
    /// Over how many connections the object moves. Each reads with a request of its own. Default: 1.
    pub streams: Option<u32>,
    /// The size of each operation on a disk or a share, as for random I/O. Default: the largest that it takes.
    pub block: Option<Size>,
    /// Whether a write takes up more of a disk or a share, and does not overwrite. Default: false.
    #[serde(default)]
    pub append: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Direction {
    Read,
    Write,
}

/// That a store is read or written from some places.
pub(crate) struct Use {
    /// The setting that says so.
    pub key: Key,
    pub store: StoreId,
    pub is_write: bool,
    pub from: Vec<PlaceId>,
}

pub(super) struct Compiled {
    pub key: Key,
    pub store: StoreId,
    pub direction: Direction,
    pub size: Option<Draw>,
    pub class: Option<usize>,
    pub restore: RestoreSpeed,
    pub streams: u32,
    pub block: Option<u64>,
    pub appends: bool,
}

impl Compiled {
    /// The size of the next one, if a size is stated.
    pub fn bytes(&mut self) -> Option<u64> {
        self.size.as_mut().map(|size| size.amount().round().min(1e18) as u64)
    }
}

/// Compiles the setting at `key`, for work that runs at `sites` on `pools`, or on none of the scenario's.
pub(crate) fn compile(
    world: &mut World,
    setup: &mut Setup,
    key: &Key,
    access: &Access,
    direction: Direction,
    pools: &[PoolId],
    sites: &[PlaceId],
) -> Option<AccessId> {
    let id = compile_unsized(world, setup, key, access, direction, pools, sites)?;
    let has_sizes = match world.storage.accesses[id].store {
        StoreId::Bucket(bucket) if direction == Direction::Read => {
            let bucket = &setup.scenario.bucket[bucket.index()];
            bucket.objects.is_some() || bucket.ingest.is_some()
        }
        _ => false,
    };
    if access.size.is_none() && !has_sizes {
        setup.refuse(key, "this does not say how much\nadd a `size`, such as size = \"64KiB\"");
    }
    Some(id)
}

/// The same, where each read or write [brings its own size](super::begin_sized).
pub(crate) fn compile_unsized(
    world: &mut World,
    setup: &mut Setup,
    key: &Key,
    access: &Access,
    direction: Direction,
    pools: &[PoolId],
    sites: &[PlaceId],
) -> Option<AccessId> {
    let store = find_store(setup, key, access)?;
    let (is_bucket, is_write) = (store.is_bucket(), direction == Direction::Write);
    let misplaced = [
        ("class", access.class.is_some() && !is_bucket, "buckets"),
        ("streams", access.streams.is_some() && !is_bucket, "buckets"),
        ("restore", access.restore.is_some() && (is_write || !is_bucket), "reads of buckets"),
        ("block", access.block.is_some() && is_bucket, "disks and file shares"),
        ("append", access.append && (is_bucket || !is_write), "writes to disks and file shares"),
    ];
    for (name, is_misplaced, purpose) in misplaced {
        setup.refuse_stated(key, &[(name, is_misplaced)], purpose);
    }
    if access.block == Some(Size(0)) {
        setup.refuse(&key.at("block"), "this must be more than zero");
    }
    let mut compiled = Compiled {
        key: key.clone(),
        store,
        direction,
        size: access.size.as_ref().map(|size| size.draw(world.run.seed(), &key.at("size").to_string())),
        class: None,
        restore: RestoreSpeed::default(),
        streams: setup.within(&key.at("streams"), access.streams.unwrap_or(1), 1, 10_000),
        block: access.block.map(|block| block.0),
        appends: access.append,
    };
    let is_remote = match store {
        StoreId::Bucket(bucket) => {
            buckets::prepare(world, setup, bucket, access, &mut compiled);
            true
        }
        StoreId::Disk(disk) => disks::prepare(world, setup, &key.at("disk"), disk, pools),
    };
    if is_remote {
        note_use(world, setup, Use { key: key.clone(), store, is_write, from: sites.to_vec() });
    }
    world.storage.store_mut(store).users.extend(pools);
    report::declare(world, store, direction);
    Some(world.storage.accesses.push(compiled))
}

fn find_store(setup: &mut Setup, key: &Key, access: &Access) -> Option<StoreId> {
    let (scenario, Access { bucket, disk, file_share, .. }) = (setup.scenario, access);
    let kinds = [("bucket", bucket), ("disk", disk), ("file_share", file_share)];
    setup.at_most_one(key, &kinds.map(|(kind, name)| (kind, name.is_some())));
    let mut find = |kind: &str, name: &str, directory| Some(setup.find(&key.at(kind), name, &[(kind, directory)])?.1);
    Some(match (bucket, disk, file_share) {
        (Some(name), ..) => StoreId::Bucket(BucketId::from_index(find("bucket", name, &scenario.bucket)?)),
        (_, Some(name), _) => StoreId::Disk(DiskId::from_index(find("disk", name, &scenario.disk)?)),
        (.., Some(name)) => {
            StoreId::Disk(DiskId::from_index(scenario.disk.len() + find("file_share", name, &scenario.file_share)?))
        }
        _ => {
            setup.refuse(key, "this does not say where\nadd `bucket`, `disk` or `file_share`");
            return None;
        }
    })
}

/// Checks that each place can reach some copy of a store, and records the use.
pub(super) fn note_use(world: &mut World, setup: &mut Setup, used: Use) {
    let homes = world.storage.places_of(used.store);
    for from in &used.from {
        let routes = homes.iter().map(|home| world.network.check_route(*from, *home));
        if let Some(Err(text)) = routes.reduce(|first, other| first.or_else(|text| other.map_err(|_| text))) {
            setup.refuse(&used.key, text);
        }
    }
    world.storage.uses.push(used);
}
