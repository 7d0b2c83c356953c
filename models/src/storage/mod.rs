//! Buckets, disks, file shares and encryption keys, and the reads and writes that services and jobs make of them.

mod access;
mod buckets;
mod disks;
mod health;
mod keys;
mod operations;
mod report;
#[cfg(test)]
mod tests;

pub use access::Access;
pub(crate) use access::{AccessId, Direction, Use, compile, compile_unsized};
pub use buckets::settings::*;
pub(crate) use buckets::{WRITTEN_BYTES, carry, request_limits};
pub use disks::settings::*;
pub(crate) use disks::{DiskId, VolumeId, claim, equip, find_claimable, mount, strip, unmount};
pub(crate) use health::{impair, set_outage, set_slowdown};
pub use keys::EncryptionKey;
pub(crate) use operations::{OperationId, Requester, Ticket, begin, begin_sized, cancel, carried, told};
use results::{Notation, Unit};
use sim_core::{Duration, Id, IdVec, Stream};
use slotmap::SlotMap;

use crate::billing::{self, ItemCharge, LineId, Measure, PayerId};
use crate::catalog::UnitPrice;
use crate::compute::{PoolId, SiteId};
use crate::model::Model;
use crate::monitor::{Cause, Report};
use crate::network::{PlaceId, Provider};
use crate::setup::Setup;
use crate::world::World;
use crate::{Key, Scenario};

/// Why a read or a write can fail.
pub(crate) const CAUSES: &[Cause] = &[
    Cause::NoRoute,
    Cause::Throttled,
    Cause::Quota,
    Cause::Fault,
    Cause::StorageDown,
    Cause::DiskFull,
    Cause::ObjectTooLarge,
];

const YEAR: Duration = Duration::from_nanos(365 * Duration::DAY.as_nanos());

/// Something that can be read and written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum StoreId {
    Bucket(buckets::BucketId),
    Disk(DiskId),
}

impl StoreId {
    pub fn is_bucket(self) -> bool {
        matches!(self, StoreId::Bucket(_))
    }
}

#[derive(Default)]
pub(crate) struct Storage {
    buckets: IdVec<buckets::BucketId, buckets::BucketState>,
    /// The disks, then the file shares.
    disks: IdVec<DiskId, disks::DiskState>,
    volumes: SlotMap<VolumeId, disks::Volume>,
    keys: Vec<keys::KeyState>,
    accesses: IdVec<AccessId, access::Compiled>,
    /// Who reads and writes what, and from where.
    pub uses: Vec<Use>,
    operations: SlotMap<OperationId, operations::Operation>,
    conditions: health::Conditions,
}

/// What buckets, disks and file shares have in common.
struct Store {
    name: String,
    key: Key,
    path: String,
    project: Option<String>,
    /// Where it keeps anything.
    sites: Vec<SiteId>,
    health: health::Health,
    luck: Stream,
    /// By direction, if any service or job reads or writes it.
    tallies: [Option<report::Tally>; 2],
    /// Its lines of the bill that no pool bears, and how many reads and writes each payer has made.
    shared_lines: Vec<LineId>,
    payers: Vec<u64>,
    /// The pools whose work reads or writes it.
    users: Vec<PoolId>,
}

#[derive(Clone, Copy)]
pub(crate) enum Event {
    /// Objects arrive in a bucket, or a rule acts on some.
    Due(buckets::BucketId),
    Waited(OperationId),
    OutOfCredits(VolumeId, disks::Limited),
}

impl Storage {
    /// Every bucket, disk and file share, with its path.
    pub fn stores(&self) -> impl Iterator<Item = (StoreId, &str)> {
        let all = self.buckets.ids().map(StoreId::Bucket).chain(self.disks.ids().map(StoreId::Disk));
        all.map(|id| (id, self.path(id)))
    }

    pub fn path(&self, id: StoreId) -> &str {
        &self.store(id).path
    }

    /// Everywhere that it keeps anything.
    pub fn places_of(&self, id: StoreId) -> Vec<PlaceId> {
        self.store(id).sites.iter().map(|site| PlaceId::from(*site)).collect()
    }

    fn store(&self, id: StoreId) -> &Store {
        match id {
            StoreId::Bucket(id) => &self.buckets[id].store,
            StoreId::Disk(id) => &self.disks[id].store,
        }
    }

    fn store_mut(&mut self, id: StoreId) -> &mut Store {
        match id {
            StoreId::Bucket(id) => &mut self.buckets[id].store,
            StoreId::Disk(id) => &mut self.disks[id].store,
        }
    }
}

impl Store {
    fn new(world: &World, kind: &str, name: &str, project: Option<&String>, sites: Vec<SiteId>) -> Store {
        let key = Key::of(kind, name);
        Store {
            name: name.to_owned(),
            path: key.to_string(),
            luck: world.run.seed().stream(&key.to_string()),
            key,
            project: project.cloned(),
            sites,
            health: health::Health::default(),
            tallies: [None, None],
            shared_lines: Vec::new(),
            payers: Vec::new(),
            users: Vec::new(),
        }
    }
}

/// Something that a store is billed for: an item of the catalog, unless a price is stated for it.
#[derive(Clone, Copy)]
struct Item<'a> {
    name: &'a str,
    measure: Measure,
    price: Option<UnitPrice>,
}

/// Opens a line of the bill. It is borne by the work on `pools`, or with none, by whoever reads and writes the store.
fn open_line(world: &mut World, setup: &mut Setup, id: StoreId, site: SiteId, item: Item, pools: &[PoolId]) -> LineId {
    let Store { key, project, .. } = world.storage.store(id);
    let (key, project, Item { name, measure, price }) = (&key.clone(), project.clone(), item);
    let project = project.as_deref();
    let charge = ItemCharge { kind: "storage", site, key, project, item: name, measure, price, pools: pools.to_vec() };
    let line = billing::open_item(world, setup, charge);
    if pools.is_empty() {
        world.storage.store_mut(id).shared_lines.push(line);
    }
    line
}

/// The datacenter or cloud that the setting at `key` names.
fn find_site(setup: &mut Setup, key: &Key, name: &str) -> Option<SiteId> {
    let Scenario { datacenter, cloud, .. } = setup.scenario;
    let (kind, position) = setup.find(key, name, &[("datacenter", datacenter), ("cloud", cloud)])?;
    Some(SiteId::from_index(kind * datacenter.len() + position))
}

fn provider_of(scenario: &Scenario, site: SiteId) -> Option<Provider> {
    billing::cloud_of(scenario, site)?.provider
}

/// The quotas that apply to the table at `key`.
fn account_of(
    world: &mut World,
    setup: &mut Setup,
    key: &Key,
    site: SiteId,
    project: Option<&str>,
) -> Option<crate::quotas::AccountId> {
    let name = world.compute.sites[site].name.clone();
    crate::quotas::account(world, setup, key, &name, project)
}

fn written_size(bytes: u64) -> String {
    Notation::PLAIN.value(Unit::Bytes, bytes as f64)
}

impl Model for Storage {
    type Event = Event;

    fn build(world: &mut World, setup: &mut Setup) {
        keys::build(world, setup);
        buckets::build(world, setup);
        disks::build(world, setup);
    }

    fn start(world: &mut World) {
        buckets::start(world);
        disks::start(world);
    }

    #[inline(never)]
    fn handle(world: &mut World, event: Event) {
        match event {
            Event::Due(bucket) => buckets::catch_up(world, bucket),
            Event::Waited(operation) => operations::waited(world, operation),
            Event::OutOfCredits(volume, limited) => disks::run_out(world, volume, limited),
        }
    }

    fn publish(world: &mut World) {
        buckets::publish(world);
        keys::publish(world);
    }

    fn close(world: &mut World) {
        Self::publish(world);
        operations::close(world);
        let World { storage, ledger, .. } = world;
        for store in storage.stores().map(|(id, _)| storage.store(id)) {
            store.shared_lines.iter().for_each(|line| ledger.add_pools(*line, &store.users));
            for (payer, count) in store.payers.iter().enumerate().filter(|(_, count)| **count > 0) {
                let bear = |line: &LineId| ledger.attribute(*line, PayerId::from_index(payer), *count as f64);
                store.shared_lines.iter().for_each(bear);
            }
        }
    }

    fn report(world: &World, report: &mut Report) {
        buckets::report(&world.storage, report);
        disks::report(&world.storage, report);
        report::report(&world.storage, report);
    }
}
