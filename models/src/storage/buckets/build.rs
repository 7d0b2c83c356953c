//! Making buckets from their settings.

use sim_core::{Duration, Id, Timer};

use super::bill::{self, Bill};
use super::inventory::{Inventory, nanos};
use super::limits::Limiter;
use super::policy::{Policy, Source};
use super::supply::{self, Inflow};
use super::{Bucket, BucketId, BucketState, MOST_HELD, Readers, Redundancy, TOO_MUCH, classes, find_class, report};
use crate::Key;
use crate::compute::SiteId;
use crate::language::{OrList, Span};
use crate::network::{self, Provider};
use crate::setup::Setup;
use crate::storage::access::{Compiled, note_use};
use crate::storage::{Access, Direction, Store, StoreId, Use, account_of, find_site, provider_of, written_size};
use crate::world::World;

pub fn build(world: &mut World, setup: &mut Setup) {
    setup.scenario.bucket.iter().for_each(|(name, settings)| add(world, setup, name, settings));
    report::declare_plots(world);
}

/// The entries of a setting that is one table or a list of them, each with its path.
fn entries<T>(key: Key, stated: &Option<OrList<T, T>>) -> impl Iterator<Item = (Key, &T)> {
    let is_list = matches!(stated, Some(OrList::List(_)));
    let all = stated.iter().flat_map(OrList::as_slice).enumerate();
    all.map(move |(position, entry)| (if is_list { key.at(position) } else { key.clone() }, entry))
}

/// Where a bucket is, whose it is, and how many regions keep it.
fn place(setup: &mut Setup, key: &Key, settings: &Bucket) -> (Vec<SiteId>, Option<Provider>, usize) {
    let (at, mut sites) = (Some(settings.at.clone()), Vec::new());
    if settings.at.as_slice().is_empty() {
        setup.refuse(&key.at("at"), "this list is empty");
    }
    for (key, name) in entries(key.at("at"), &at) {
        let Some(site) = find_site(setup, &key, name) else { continue };
        if sites.contains(&site) {
            setup.refuse(&key, format!("`{name}` is listed twice"));
        } else if sites
            .first()
            .is_some_and(|first| provider_of(setup.scenario, *first) != provider_of(setup.scenario, site))
        {
            setup.refuse(&key, "the places of one bucket must have one provider\nuse a bucket for each provider");
        }
        sites.push(site);
    }
    let copies = match settings.redundancy {
        None => sites.len(),
        Some(Redundancy::Regional) => 1,
        Some(Redundancy::DualRegion) => 2,
        Some(Redundancy::MultiRegion) => sites.len().max(3),
    };
    if copies < sites.len() {
        setup.refuse(
            &key.at("redundancy"),
            format!("`at` names {} places\nremove `redundancy`, or some of them", sites.len()),
        );
    }
    let provider = sites.first().and_then(|site| provider_of(setup.scenario, *site));
    if provider.is_none() && !sites.is_empty() && copies > sites.len() {
        setup.refuse(
            &key.at("redundancy"),
            "only a provider keeps copies in places that are not named\nlist them all in `at`",
        );
    }
    (sites, provider, copies)
}

fn add(world: &mut World, setup: &mut Setup, name: &str, settings: &Bucket) {
    let (key, seed, end) = (&Key::of("bucket", name), world.run.seed(), world.run.end);
    let (sites, provider, copies) = place(setup, key, settings);
    // Without its provider, every class that it names would seem to be wrong too.
    let known_problems = sites.is_empty().then_some(setup.problems.len());
    let (names, classes) = classes::classes(setup, seed, key, provider, &settings.classes);
    let source = &Source { key, settings, provider, names: &names, classes: &classes, end };
    let policy = Policy::new(setup, source);

    let mut stock = Vec::new();
    for (key, objects) in entries(key.at("objects"), &settings.objects) {
        stock.extend(supply::stock(setup, seed, &key, source, &policy, objects));
    }
    if stock.iter().map(|batch| batch.count as f64 * batch.size.max(1) as f64).sum::<f64>() > MOST_HELD as f64 {
        setup.refuse(&key.at("objects"), TOO_MUCH);
    }
    let inflows: Vec<Inflow> = entries(key.at("ingest"), &settings.ingest)
        .map(|(key, ingest)| Inflow::new(world, setup, &key, source, &policy, ingest))
        .collect();
    let readers: Vec<(Key, Readers)> = entries(key.at("reads"), &settings.reads)
        .map(|(key, reads)| {
            let key = key.at("origin");
            let origin = reads.origin.as_ref().and_then(|origin| network::find_place(setup, &key, origin));
            (key, Readers { rate: reads.rate.0, origin, sent: 0 })
        })
        .collect();

    let mut bill = Bill::new(classes.len());
    let written = stock.iter().map(|batch| batch.class).chain(inflows.iter().map(|inflow| inflow.class));
    written.chain([policy.class]).chain(policy.destinations()).for_each(|class| bill.expect_objects(class));
    if !readers.is_empty() {
        bill.expect_reads(key.at("restore"), None, settings.restore.unwrap_or_default());
    }
    if provider == Some(Provider::Gcp) && settings.soft_delete.is_none() {
        world.monitor.assume(key, "What is deleted is kept and billed for 7 more days, as GCS does by default.");
    }
    if !inflows.is_empty() || !readers.is_empty() {
        world
            .monitor
            .assume(key, "What is written or read in bulk is billed, but loads no link and is not held up by faults.");
    }
    let bucket = BucketState {
        key: find_key(world, setup, key, settings, &sites),
        account: sites.first().and_then(|site| account_of(world, setup, key, *site, settings.project.as_deref())),
        store: Store::new(world, "bucket", name, settings.project.as_ref(), sites),
        provider,
        copies,
        probes: report::Probes::declare(world, key, &names),
        inventory: Inventory::new(policy, nanos(end.map_or(Span::LONGEST, |end| end.elapsed()))),
        names,
        classes,
        stock,
        inflows,
        readers: Vec::new(),
        restore: settings.restore.unwrap_or_default(),
        restored_for: settings.restored_for.map_or(Duration::DAY, |span| span.0),
        exists: false,
        limiters: Limiter::both(setup, key, provider, settings),
        noted: [false; 2],
        timer: Timer::default(),
        requested_writes: 0,
        over_quota: 0,
        copied: 0,
        bill,
    };
    let id = world.storage.buckets.push(bucket);
    for (key, readers) in readers {
        if let Some(origin) = readers.origin {
            note_use(world, setup, Use { key, store: StoreId::Bucket(id), is_write: false, from: vec![origin] });
        }
        world.storage.buckets[id].readers.push(readers);
    }
    bill::open(world, setup, id);
    known_problems.inspect(|count| setup.problems.truncate(*count));
}

fn find_key(world: &World, setup: &mut Setup, key: &Key, settings: &Bucket, sites: &[SiteId]) -> Option<usize> {
    let (key, name) = (key.at("encryption_key"), settings.encryption_key.as_ref()?);
    let (_, position) = setup.find(&key, name, &[("encryption_key", &setup.scenario.encryption_key)])?;
    if world.storage.keys[position].site.is_some_and(|site| !sites.contains(&site)) {
        setup.refuse(&key, format!("`{name}` is not where this bucket is\ngive them the same `at`"));
    }
    Some(position)
}

/// Fits a read or a write to its bucket.
pub fn prepare(world: &mut World, setup: &mut Setup, id: BucketId, access: &Access, compiled: &mut Compiled) {
    let (bucket, settings, key) = (&mut world.storage.buckets[id], &setup.scenario.bucket[id.index()], &compiled.key);
    if !bucket.store.sites.is_empty() {
        compiled.class = find_class(setup, &key.at("class"), access.class.as_deref(), &bucket.names, settings.blob);
    }
    compiled.restore = access.restore.unwrap_or(bucket.restore);
    compiled.class.inspect(|class| bucket.bill.expect_objects(*class));
    let largest = bucket.inventory.policy.upload.largest;
    if compiled.direction == Direction::Read {
        bucket.bill.expect_reads(key.clone(), compiled.class, compiled.restore);
    } else if access.size.as_ref().and_then(|size| size.as_constant()).is_some_and(|size| size as u64 > largest) {
        setup.refuse(
            &key.at("size"),
            format!("{} holds objects of at most {}", bucket.store.path, written_size(largest)),
        );
    }
    let figures = bucket.provider.map(|provider| match provider {
        Provider::Aws => {
            "Unless its class says otherwise, a request takes 100 to 200 ms, and a connection carries 85 MB/s."
        }
        _ => {
            "Unless its class says otherwise, a request takes 30 ms (100 ms at p99), and a connection carries 85 MB/s."
        }
    });
    figures.inspect(|text| world.monitor.assume(&bucket.store.path, text));
    bill::open(world, setup, id);
}
