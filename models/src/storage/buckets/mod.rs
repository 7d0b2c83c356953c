//! Buckets: objects that arrive, cool and go, and what that costs.

mod bill;
mod build;
mod carried;
mod classes;
mod inventory;
mod limits;
mod policy;
mod protection;
mod report;
mod requests;
pub(super) mod settings;
mod supply;

use bill::Bill;
pub(super) use bill::publish;
pub(super) use build::{build, prepare};
pub(crate) use carried::{WRITTEN_BYTES, carry, request_limits};
use classes::Class;
use indexmap::IndexSet;
use inventory::{Inventory, Lot, Nanos, Shelf, State, nanos};
use limits::Limiter;
pub(super) use report::report;
pub(super) use requests::{abandon, admit, complete};
use settings::*;
use sim_core::{Duration, Time, Timer, id};
use supply::{Batch, Inflow};

use super::{Event, Store};
use crate::network::{PlaceId, Provider};
use crate::quotas::{self, AccountId, Limit};
use crate::setup::Setup;
use crate::world::World;
use crate::{Key, Problem};

id! {
    /// One `[bucket.NAME]`.
    pub(crate) BucketId
}

/// The most objects, and the most bytes, that a bucket can hold.
const MOST_HELD: u64 = 1_000_000_000_000_000_000;
const TOO_MUCH: &str = "a bucket can hold at most 1000PB, in at most 1e18 objects\nspread this over several buckets";

pub(super) struct BucketState {
    pub store: Store,
    provider: Option<Provider>,
    /// How many regions keep it, which may be more than the scenario has.
    copies: usize,
    names: IndexSet<String>,
    classes: Vec<Class>,
    inventory: Inventory,
    /// What it starts with, until it does.
    stock: Vec<Batch>,
    inflows: Vec<Inflow>,
    readers: Vec<Readers>,
    restore: RestoreSpeed,
    restored_for: Duration,
    /// Its encryption key.
    pub key: Option<usize>,
    account: Option<AccountId>,
    /// Whether its quota has let it be made.
    exists: bool,
    /// By direction.
    limiters: [Option<Limiter>; 2],
    /// Whether each limit has been reported as reached.
    noted: [bool; 2],
    timer: Timer,
    /// The objects that services and jobs have written.
    requested_writes: u128,
    /// The objects that quotas have kept out.
    over_quota: u128,
    /// What the network has been told was copied to other sites.
    copied: u128,
    bill: Bill,
    probes: report::Probes,
}

/// One entry of a bucket's `reads`.
struct Readers {
    /// Of each object, in each second.
    rate: f64,
    origin: Option<PlaceId>,
    /// The bytes that the network has been told of.
    sent: u128,
}

impl BucketState {
    /// How often each object on a shelf is read in bulk, in each second.
    fn read_rate(&self, shelf: &Shelf) -> f64 {
        if let State::Live(entry @ 1..) = shelf.state { self.readers[entry - 1].rate } else { 0.0 }
    }

    /// The objects and the bytes that have been read in bulk from the shelves that are `wanted`.
    fn bulk_reads(&self, now: Nanos, wanted: impl Fn(&Shelf) -> bool) -> (f64, f64) {
        self.inventory.shelves.iter().filter(|shelf| wanted(shelf)).fold((0.0, 0.0), |(objects, bytes), shelf| {
            let (held, rate) = (shelf.held_by(now), self.read_rate(shelf) / 1e9);
            (objects + held.objects as f64 * rate, bytes + held.bytes as f64 * rate)
        })
    }

    /// How many objects have been read or written in bulk.
    pub fn bulk_objects(&self, now: Time) -> f64 {
        self.bulk_reads(nanos(now.elapsed()), |_| true).0 + (self.inventory.written.0 - self.requested_writes) as f64
    }

    /// The reads, and the writes, that are made in bulk in each second.
    fn bulk_rates(&self) -> [f64; 2] {
        let reads = self.inventory.shelves.iter().map(|shelf| shelf.lot.count as f64 * self.read_rate(shelf));
        [reads.sum(), self.inflows.iter().map(|inflow| inflow.rate).sum()]
    }
}

/// The class that the setting at `key` names, if it is stated and right.
fn find_class(
    setup: &mut Setup,
    key: &Key,
    name: Option<&str>,
    names: &IndexSet<String>,
    blob: Option<Blob>,
) -> Option<usize> {
    let Some(class) = names.get_index_of(name?) else {
        let help = crate::language::suggestion(name?, names.iter().map(String::as_str)).unwrap_or_default();
        setup.refuse(key, format!("this bucket has no class called `{}`\n{help}", name?));
        return None;
    };
    if class > 0 && blob.is_some_and(|blob| blob != Blob::Block) {
        setup.refuse(key, "only block blobs have tiers\nremove this, or the bucket's `blob`");
    }
    Some(class)
}

pub(super) fn start(world: &mut World) {
    for id in world.storage.buckets.ids() {
        create(world, id);
        std::mem::take(&mut world.storage.buckets[id].stock).into_iter().for_each(|batch| add(world, id, batch));
        catch_up(world, id);
    }
}

/// Asks a bucket's quotas for `count` things, and says how many are granted.
fn take(world: &mut World, id: BucketId, each: (Limit, u64), count: u64) -> u64 {
    let bucket = &mut world.storage.buckets[id];
    let Some(account) = bucket.account else { return count };
    let path = std::mem::take(&mut bucket.store.path);
    let granted = quotas::take(world, account, &[each], count, &path);
    world.storage.buckets[id].store.path = path;
    granted
}

fn give_back(world: &mut World, id: BucketId, bytes: u64) {
    if let Some(account) = world.storage.buckets[id].account.filter(|_| bytes > 0) {
        quotas::give_back(world, account, &[(Limit::Stored, bytes)], 1);
    }
}

/// Makes a bucket unless it is there, and says whether its quota has allowed that.
fn create(world: &mut World, id: BucketId) -> bool {
    let exists = world.storage.buckets[id].exists || take(world, id, (Limit::Buckets, 1), 1) == 1;
    world.storage.buckets[id].exists = exists;
    exists
}

/// Takes room for some objects of one size, and says for how many there is any.
fn reserve(world: &mut World, id: BucketId, count: u64, size: u64) -> u64 {
    let bucket = &world.storage.buckets[id];
    let (held, bytes) = (bucket.inventory.total, count.saturating_mul(size));
    if held.count.saturating_add(count).max(held.bytes.saturating_add(bytes)) > MOST_HELD {
        world.run.fail(Problem::new(&bucket.store.key, TOO_MUCH));
        return 0;
    }
    let granted = if count > 0 && create(world, id) { take(world, id, (Limit::Stored, size), count) } else { 0 };
    world.storage.buckets[id].over_quota += u128::from(count - granted);
    granted
}

fn add(world: &mut World, id: BucketId, Batch { count, size, class, age }: Batch) {
    let lot = Lot::of(reserve(world, id, count, size), size);
    let inventory = &mut world.storage.buckets[id].inventory;
    match age {
        Some(age) => inventory.stock(lot, class, age),
        None => inventory.write(nanos(world.kernel.now().elapsed()), lot, class),
    }
}

/// Does all that is due in a bucket. Room is made before it is taken.
pub(super) fn catch_up(world: &mut World, id: BucketId) {
    let now = world.kernel.now();
    let instant = nanos(now.elapsed());
    loop {
        let bucket = &mut world.storage.buckets[id];
        if bucket.inventory.next_due().is_some_and(|due| due <= instant) {
            let (before, wanted) = (bucket.inventory.total.bytes, bucket.inventory.room_wanted(instant));
            let granted = reserve(world, id, wanted.count, wanted.mean_size());
            let inventory = &mut world.storage.buckets[id].inventory;
            inventory.act(instant, granted);
            let freed = before + granted * wanted.mean_size() - inventory.total.bytes;
            give_back(world, id, freed);
        } else if let Some(inflow) = bucket.inflows.iter_mut().find(|inflow| inflow.due().is_some_and(|due| due <= now))
        {
            inflow.take(now).into_iter().for_each(|batch| add(world, id, batch));
        } else {
            break;
        }
    }
    note_bulk_load(world, id);
    look_ahead(world, id);
}

/// Records what a bucket now holds, and sets its timer.
fn look_ahead(world: &mut World, id: BucketId) {
    let (bucket, kernel) = (&mut world.storage.buckets[id], &mut world.kernel);
    bucket.probes.follow(&bucket.inventory, kernel.queue.now(), &mut kernel.stats);
    let rule = bucket.inventory.next_due().map(|due| Time::from(Duration::from_nanos(due as u64)));
    if let Some(due) = bucket.inflows.iter().filter_map(Inflow::due).chain(rule).min() {
        kernel.queue.set(&mut bucket.timer, due, Event::Due(id));
    }
}

/// Says so when bulk reads or writes alone are more than a bucket would take.
fn note_bulk_load(world: &mut World, id: BucketId) {
    let bucket = &world.storage.buckets[id];
    for (direction, rate) in bucket.bulk_rates().into_iter().enumerate() {
        let limiter = world.storage.buckets[id].limiters[direction].as_ref();
        if limiter.is_some_and(|limiter| limiter.is_fixed() && rate > limiter.least) {
            note_limit(world, id, direction, "in bulk alone are more than it takes. They are still counted as made");
        }
    }
}

/// Says, the first time, that a bucket's limit on reads or on writes is reached.
fn note_limit(world: &mut World, id: BucketId, direction: usize, effect: &str) {
    let bucket = &mut world.storage.buckets[id];
    if !std::mem::replace(&mut bucket.noted[direction], true) {
        let (path, verb) = (&bucket.store.path, ["read", "write"][direction]);
        world.monitor.ran_out(
            world.kernel.now(),
            format!("the {verb} limit of {path}"),
            format!("The {verb}s of {path} {effect}."),
        );
    }
}
