//! What a bucket is billed for. The ledger has the prices.

use super::inventory::{Nanos, Shelf, State, nanos};
use super::{BucketId, BucketState, RestoreSpeed};
use crate::Key;
use crate::billing::{self, LineId, Measure};
use crate::catalog::UnitPrice;
use crate::network::{self, End, Provider};
use crate::setup::Setup;
use crate::storage::{Item, StoreId, open_line};
use crate::world::World;

const SPEEDS: [&str; 3] = ["expedited", "standard", "bulk"];

/// Something that is billed in one class.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Usage {
    Storage,
    EarlyDeletion,
    /// What is billed with each object at the warmest class's price.
    WarmOverhead,
    RestoredCopies,
    Writes,
    Reads,
    Retrieval(RestoreSpeed),
    Restores(RestoreSpeed),
    /// It is for all classes, and counts as the warmest's.
    Replication,
}

/// What services and jobs have read from one class at one speed.
#[derive(Clone, Copy, Default)]
struct Read {
    objects: u128,
    requests: u128,
    bytes: u128,
}

pub(super) struct Bill {
    /// The classes that can hold anything.
    used: Vec<usize>,
    /// The class that each setting reads, if it is one, and at what speed.
    readings: Vec<(Key, Option<usize>, RestoreSpeed)>,
    opened: Vec<(usize, Usage)>,
    pub lines: Vec<(usize, Usage, LineId)>,
    /// By class and speed.
    reads: Vec<[Read; 3]>,
}

impl Bill {
    pub fn new(classes: usize) -> Bill {
        let reads = vec![Default::default(); classes];
        Bill { used: Vec::new(), readings: Vec::new(), opened: Vec::new(), lines: Vec::new(), reads }
    }

    pub fn expect_objects(&mut self, class: usize) {
        if !self.used.contains(&class) {
            self.used.push(class);
            self.used.sort_unstable();
        }
    }

    pub fn expect_reads(&mut self, key: Key, class: Option<usize>, speed: RestoreSpeed) {
        if !self.readings.iter().any(|reading| (reading.1, reading.2) == (class, speed)) {
            self.readings.push((key, class, speed));
        }
    }

    pub fn carry_reads(&mut self, id: BucketId, totals: &mut crate::sampling::Totals) {
        for (position, Read { objects, requests, bytes }) in self.reads.iter_mut().flatten().enumerate() {
            for (which, total) in [objects, requests, bytes].into_iter().enumerate() {
                totals.carry(("read", [sim_core::Id::index(id), position, which]), total);
            }
        }
    }

    pub fn add_read(&mut self, class: usize, speed: RestoreSpeed, requests: u32, bytes: u64) {
        let read = &mut self.reads[class][speed as usize];
        read.objects += 1;
        read.requests += u128::from(requests);
        read.bytes += u128::from(bytes);
    }
}

/// Opens the lines that what is expected of a bucket needs, and that it does not have yet.
pub(super) fn open(world: &mut World, setup: &mut Setup, id: BucketId) {
    let bucket = &world.storage.buckets[id];
    let mut needs: Vec<(usize, Usage, Option<Key>)> = Vec::new();
    for &class in &bucket.bill.used {
        let terms = &bucket.classes[class];
        let kept = [
            (Usage::Storage, true),
            (Usage::WarmOverhead, terms.warm_overhead > 0),
            (Usage::EarlyDeletion, terms.min_duration.as_nanos() > 0),
            (Usage::Writes, true),
        ];
        needs.extend(kept.into_iter().filter(|(_, applies)| *applies).map(|(usage, _)| (class, usage, None)));
        for (key, _, speed) in bucket.bill.readings.iter().filter(|reading| reading.1.is_none_or(|only| only == class))
        {
            let speed = terms.speed(*speed);
            needs.extend([(class, Usage::Reads, None), (class, Usage::Retrieval(speed), None)]);
            if terms.is_offline() {
                needs
                    .extend([(class, Usage::Restores(speed), Some(key.clone())), (class, Usage::RestoredCopies, None)]);
            }
        }
    }
    needs.extend((bucket.copies > 1 && bucket.provider.is_some()).then_some((0, Usage::Replication, None)));
    for (class, usage, reader) in needs {
        let bucket = &mut world.storage.buckets[id];
        if bucket.bill.opened.contains(&(class, usage)) {
            continue;
        }
        bucket.bill.opened.push((class, usage));
        let restores = &bucket.classes[class].restores;
        if let (Usage::Restores(speed), Some(key)) = (usage, reader)
            && restores[speed as usize].is_none()
        {
            let offered =
                SPEEDS.iter().zip(restores).filter(|(_, time)| time.is_some()).map(|(name, _)| format!("\"{name}\""));
            let (name, offered) = (&bucket.names[class], results::list_of(offered, "or"));
            setup.refuse(
                &key,
                format!("`{name}` has no {} restore\nset `restore` to {offered}", SPEEDS[speed as usize]),
            );
        }
        open_lines(world, setup, id, class, usage);
    }
    super::report::declare_fees(world, id);
}

/// Opens the line for one usage at each site that bills it.
fn open_lines(world: &mut World, setup: &mut Setup, id: BucketId, class: usize, usage: Usage) {
    let bucket = &world.storage.buckets[id];
    let is_warm = matches!(usage, Usage::WarmOverhead | Usage::RestoredCopies);
    let (name, terms) =
        (&bucket.names[if is_warm { 0 } else { class }], &bucket.classes[if is_warm { 0 } else { class }]);
    let prices = terms.prices.unwrap_or_default();
    // GCS has one price for all copies. Elsewhere, each region bills its own.
    let (copies, spread) = match (bucket.provider, bucket.copies) {
        (Some(Provider::Gcp), 2) => (1, "-dual"),
        (Some(Provider::Gcp), 3..) => (1, "-multi"),
        (_, copies) => (copies, ""),
    };
    let pace =
        |speed| if speed == RestoreSpeed::Standard { String::new() } else { format!("-{}", SPEEDS[speed as usize]) };
    let (item, measure, price, count): (String, _, Option<UnitPrice>, _) = match usage {
        Usage::Storage | Usage::EarlyDeletion | Usage::WarmOverhead => {
            (format!("{name}-storage{spread}"), Measure::ByteTime, prices.storage, copies)
        }
        Usage::RestoredCopies => (format!("{name}-storage"), Measure::ByteTime, prices.storage, 1),
        Usage::Writes => (format!("{name}-write{spread}"), Measure::Count, prices.write, copies),
        Usage::Reads => (format!("{name}-read"), Measure::Count, prices.read, 1),
        Usage::Retrieval(speed) => (format!("{name}-retrieval{}", pace(speed)), Measure::Bytes, prices.retrieval, 1),
        Usage::Restores(speed) => (format!("{name}-restore{}", pace(speed)), Measure::Count, None, 1),
        Usage::Replication => ("replication".to_owned(), Measure::Bytes, None, (copies - 1).max(1)),
    };
    let item = format!("bucket-{item}");
    // A fee that only some classes have is none where no price is known. Any other is then reported as unpriced.
    let is_optional = match usage {
        Usage::Retrieval(_) => class == 0 || !terms.is_providers,
        Usage::Restores(_) => true,
        _ => !terms.is_providers && terms.prices.is_some(),
    };
    let sites: Vec<_> = bucket.store.sites.iter().copied().cycle().take(count).collect();
    let label = match usage {
        Usage::EarlyDeletion => Some(format!("early deletion from {name}")),
        Usage::WarmOverhead => Some(format!("index of {}", bucket.names[class])),
        Usage::RestoredCopies => Some(format!("restored copies of {}", bucket.names[class])),
        _ => None,
    };
    for site in sites {
        let cloud = billing::cloud_of(setup.scenario, site);
        if price.is_some() || cloud.is_some_and(|cloud| !is_optional || cloud.catalog().item(&item).is_some()) {
            let line = open_line(world, setup, StoreId::Bucket(id), site, Item { name: &item, measure, price }, &[]);
            label.as_ref().inspect(|label| world.ledger.describe(line, label));
            world.storage.buckets[id].bill.lines.push((class, usage, line));
        }
    }
}

impl BucketState {
    /// What has been read from a class, in bulk too, at one speed or at any.
    fn read_from(&self, now: Nanos, class: usize, speed: Option<RestoreSpeed>) -> Read {
        let has_bulk = speed.is_none_or(|speed| speed == self.classes[class].speed(self.restore));
        let (objects, bytes) = self.bulk_reads(now, |shelf| has_bulk && shelf.class == class);
        let bulk =
            Read { objects: objects.round() as u128, requests: objects.round() as u128, bytes: bytes.round() as u128 };
        let all = &self.bill.reads[class];
        speed.map_or(&all[..], |speed| &all[speed as usize..=speed as usize]).iter().fold(bulk, |sum, read| Read {
            objects: sum.objects + read.objects,
            requests: sum.requests + read.requests,
            bytes: sum.bytes + read.bytes,
        })
    }

    /// How much of something has been used, in requests, bytes, or bytes times nanoseconds.
    pub(super) fn used(&self, now: Nanos, class: usize, usage: Usage) -> u128 {
        let held = self.inventory.shelves.iter().filter(|shelf| shelf.class == class).map(|shelf| shelf.held_by(now));
        let activity = self.inventory.activity[class];
        match usage {
            Usage::Storage => held.map(|held| held.billed).fold(0, u128::saturating_add),
            Usage::EarlyDeletion => activity.unserved,
            Usage::WarmOverhead => {
                held.map(|held| held.objects).sum::<u128>().saturating_mul(self.classes[class].warm_overhead.into())
            }
            Usage::RestoredCopies => {
                self.read_from(now, class, None).bytes.saturating_mul(self.restored_for.as_nanos().into())
            }
            Usage::Writes => activity.writes + activity.moves,
            Usage::Reads => self.read_from(now, class, None).requests,
            Usage::Retrieval(speed) => self.read_from(now, class, Some(speed)).bytes,
            Usage::Restores(speed) => self.read_from(now, class, Some(speed)).objects,
            Usage::Replication => self.inventory.written.1,
        }
    }

    /// The objects and the bytes that have been read.
    pub(super) fn all_read(&self, now: Nanos) -> (u128, u128) {
        let reads = (0..self.classes.len()).map(|class| self.read_from(now, class, None));
        reads.fold((0, 0), |(objects, bytes), read| (objects + read.objects, bytes + read.bytes))
    }
}

/// Brings the ledger, the network's accounts and the figures up to date.
pub fn publish(world: &mut World) {
    let now = nanos(world.kernel.now().elapsed());
    for id in world.storage.buckets.ids() {
        let bucket = &world.storage.buckets[id];
        for &(class, usage, line) in &bucket.bill.lines {
            world.ledger.set_total(line, bucket.used(now, class, usage));
        }
        super::report::publish(bucket, now, &mut world.kernel.stats);
        account_for_bulk(world, id, now);
    }
}

/// Tells the network what has left a bucket's site in bulk since it was last told.
fn account_for_bulk(world: &mut World, id: BucketId, now: Nanos) {
    let bucket = &mut world.storage.buckets[id];
    let (sites, mut sent) = (&bucket.store.sites, Vec::new());
    for entry in 0..bucket.readers.len() {
        let Some(origin) =
            bucket.readers[entry].origin.filter(|origin| sites.iter().all(|site| *origin != (*site).into()))
        else {
            continue;
        };
        let total = bucket.bulk_reads(now, |shelf: &Shelf| shelf.state == State::Live(entry + 1)).1.round() as u128;
        sent.push((origin, total.saturating_sub(std::mem::replace(&mut bucket.readers[entry].sent, total))));
    }
    if bucket.provider.is_none() {
        let written = bucket.inventory.written.1;
        let more = written - std::mem::replace(&mut bucket.copied, written);
        sent.extend(sites[1..].iter().map(|site| ((*site).into(), more)));
    }
    let from = End::Place(sites[0].into());
    for (to, bytes) in sent.into_iter().filter(|(_, bytes)| *bytes > 0) {
        network::account(world, from, End::Place(to), bytes as f64);
    }
}
