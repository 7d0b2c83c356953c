//! From settings to topics and their publishers.

use std::collections::BTreeMap;

use sim_core::{Duration, Id, Ranks, Time, TokenBucket};

use super::{batch_limits, connector, open_line, sites_of};
use crate::billing::Measure;
use crate::demand::{Arrivals, Curve, Intensity, Modulation};
use crate::language::{Bandwidth, Draw};
use crate::messaging::ingest::Source;
use crate::messaging::kafka::{Partition, PartitionId, Replicated};
use crate::messaging::log::Log;
use crate::messaging::publishing::{Library, Publisher};
use crate::messaging::topics::{KeyDraw, Lane, Probes, Product, Region, TopicState};
use crate::messaging::{Backoff, BatchLimits, KafkaId, LiteCapacity, Topic, TopicId, TopicIngest};
use crate::network::{self, End, PlaceId};
use crate::setup::Setup;
use crate::storage::Direction;
use crate::world::World;
use crate::{Key, Problem, quotas};

const MOST_LANES: u32 = 10_000;
/// The entries that a topic's logs share, and the least and the most for one.
const ENTRIES: [usize; 3] = [1 << 20, 128, 1 << 18];
const MOST_RANGES: usize = 24;
const MIB: f64 = (1 << 20) as f64;

/// Checks a time for which Pub/Sub is to keep messages.
pub(super) fn check_retention(setup: &mut Setup, key: &Key, retention: Option<Duration>) {
    if retention.is_some_and(|time| !(Duration::MINUTE * 10..=Duration::DAY * 31).contains(&time)) {
        setup.refuse(key, "Pub/Sub keeps messages for from 10min to 31d");
    }
}

pub(super) fn add(world: &mut World, setup: &mut Setup, name: &str, settings: &Topic) {
    let (key, id, seed) = (&Key::of("topic", name), world.messaging.topics.next_id(), world.run.seed());
    let product = check(setup, key, settings);
    let (sites, owner) = (sites_of(setup.scenario, settings), (key, settings.project.as_deref()));
    let keys = settings.keys.map(|keys| KeyDraw {
        ranks: Ranks::new(
            setup.within(&key.at("keys").at("count"), keys.count, 1, u32::MAX),
            keys.skew.map_or(1.0, |skew| skew.0),
        ),
        stream: seed.stream(&key.at("keys").to_string()),
    });
    let lanes = match (product, &keys) {
        (Product::PubSub, Some(keys)) => keys.ranks.count.min(MOST_LANES),
        (Product::PubSub, None) => sites.len().max(1) as u32,
        _ => setup.within(&key.at("partitions"), settings.partitions.unwrap_or(1), 1, MOST_LANES),
    } as usize;
    if product == Product::PubSub && keys.as_ref().is_some_and(|keys| keys.ranks.count > MOST_LANES) {
        world.monitor.assume(key, "Ordering keys are folded onto 10,000, which share their order and their limits.");
    }
    if settings.size.is_none() {
        world.monitor.assume(key, "A message has 1 kB, unless its call says otherwise.");
    }
    let retention = setup.lasting(&key.at("retention"), settings.retention);
    let retention = retention.or((product != Product::PubSub).then_some(Duration::DAY * 7));
    let mut regions = Vec::new();
    for &site in &sites {
        let (at, is_metered) = (world.compute.sites[site].name.clone(), product == Product::PubSub);
        let quota = is_metered.then(|| quotas::account(world, setup, key, &at, owner.1)).flatten();
        let line = is_metered.then(|| open_line(world, setup, owner, site, "topic-throughput", Measure::Bytes));
        regions.push(Region { site, quota, line });
    }
    let storage = sites.first().filter(|_| product == Product::PubSub && retention.is_some());
    let storage = storage.map(|site| open_line(world, setup, owner, *site, "topic-storage", Measure::ByteTime));
    let lite = settings.lite.map(|lite| capacity(setup, &key.at("lite"), lite));
    if let (Some(([publish, subscribe], bytes)), Some(&site)) = (lite, sites.first()) {
        // A unit buys 1 MiB/s in or 2 MiB/s out.
        let units = ((publish + subscribe / 2.0) / MIB * lanes as f64).ceil() as i64;
        let bought =
            [("capacity", Measure::Time, units), ("storage", Measure::ByteTime, (bytes * lanes as u64) as i64)];
        for (item, measure, amount) in bought {
            let line = open_line(world, setup, owner, site, &format!("topic-lite-{item}"), measure);
            world.ledger.hold(line, Time::ZERO, amount);
        }
    }
    let per_key = (product == Product::PubSub && keys.is_some()).then_some(1e6);
    let limit = |rate: Option<f64>| rate.map(|rate| TokenBucket::new(rate, rate));
    let lane = |_| Lane {
        log: Log::new((ENTRIES[0] / lanes).clamp(ENTRIES[1], ENTRIES[2])),
        region: 0,
        inflow: limit(lite.map(|([publish, _], _)| publish).or(per_key)),
        outflow: limit(lite.map(|([_, subscribe], _)| subscribe)),
        trim_at: 8,
    };
    let retention_size = lite.map(|(_, bytes)| bytes).or(settings.retention_size.map(|size| size.0));
    let tidying = if settings.retention_size.is_some() { Duration::SECOND * 10 } else { Duration::MINUTE * 5 };
    let kafka = settings.on.as_ref().and_then(|on| replicate(world, setup, key, (id, lanes), on, settings));
    let stats = &mut world.kernel.stats;
    let size = settings.size.as_ref().map(|size| size.draw(seed, &key.at("size").to_string()));
    world.messaging.topics.push(TopicState {
        name: name.to_owned(),
        path: key.to_string(),
        product,
        service: world.services.offered(key),
        regions,
        lanes: (0..lanes).map(lane).collect(),
        kafka,
        subscriptions: Vec::new(),
        has_stated_size: size.is_some(),
        size: size.unwrap_or(Draw::constant(1000.0)),
        keys,
        latency: settings.latency.as_ref().map(|latency| latency.draw(seed, &key.at("latency").to_string())),
        retention,
        retention_size,
        tidying: retention.map_or(tidying, |retention| (retention / 100).min(tidying)).max(Duration::MILLISECOND * 100),
        library: library(setup, &key.at("publisher"), settings, product),
        publishers: BTreeMap::new(),
        luck: seed.stream(&key.to_string()),
        probes: Probes {
            offered: stats.counter(),
            failed: stats.counter(),
            retries: stats.counter(),
            batches: stats.counter(),
            published: stats.counter(),
            bytes: stats.counter(),
            lost: stats.counter(),
            by_range: (0..lanes.min(MOST_RANGES)).map(|_| stats.counter()).collect(),
            latency: stats.histogram(),
            unconfirmed: stats.histogram(),
            retained: stats.gauge(),
            storage,
        },
    });
    let ingests = settings.ingest.as_ref().map_or(&[][..], |ingests| ingests.as_slice());
    for (position, ingest) in ingests.iter().enumerate() {
        let is_listed = matches!(settings.ingest, Some(crate::language::OrList::List(_)));
        let key = if is_listed { key.at("ingest").at(position) } else { key.at("ingest") };
        add_ingest(world, setup, &key, id, ingest, (position % lanes) as u32);
    }
}

fn check(setup: &mut Setup, key: &Key, settings: &Topic) -> Product {
    setup.at_most_one(key, &[("at", settings.at.is_some()), ("on", settings.on.is_some())]);
    match &settings.at {
        Some(at) => _ = setup.find_all(&key.at("at"), at, "cloud", &setup.scenario.cloud),
        None if settings.on.is_none() => {
            setup
                .refuse(key, "this does not say where it is\nadd `at`, for Pub/Sub in a cloud, or `on`, for a `kafka`");
        }
        None => {}
    }
    if settings.on.is_some() {
        let stated = [("lite", settings.lite.is_some()), ("project", settings.project.is_some())];
        setup.refuse_stated(key, &stated, "Pub/Sub");
        return Product::Kafka;
    }
    let stated = [
        ("replicas", settings.replicas.is_some()),
        ("min_in_sync", settings.min_in_sync.is_some()),
        ("retention_size", settings.retention_size.is_some()),
    ];
    setup.refuse_stated(key, &stated, "a topic on Kafka");
    setup.refuse_stated(&key.at("publisher"), &[("acks", settings.publisher.acks.is_some())], "a topic on Kafka");
    if settings.lite.is_none() {
        setup.refuse_stated(key, &[("partitions", settings.partitions.is_some())], "Kafka and for a `lite` topic");
        check_retention(
            setup,
            &key.at("retention"),
            settings.retention.map(|time| time.0).filter(|time| *time > Duration::ZERO),
        );
        return Product::PubSub;
    }
    if settings.at.as_ref().is_some_and(|at| at.as_slice().len() > 1) {
        setup.refuse(&key.at("at"), "a Lite topic is in one cloud");
    }
    Product::Lite
}

/// The bytes a second in and out of a partition, and the bytes that it keeps.
fn capacity(setup: &mut Setup, key: &Key, lite: LiteCapacity) -> ([f64; 2], u64) {
    let mut rate = |name: &str, stated: Option<Bandwidth>, most: f64| {
        let rate = stated.map_or(4.0 * MIB, |rate| rate.0);
        if !(4.0 * MIB..=most * MIB).contains(&rate) {
            setup.refuse(&key.at(name), format!("this must be from 4MiB/s to {most}MiB/s"));
        }
        rate.clamp(4.0 * MIB, most * MIB)
    };
    let rates = [rate("publish", lite.publish, 16.0), rate("subscribe", lite.subscribe, 32.0)];
    let (storage, allowed) = (lite.storage.map_or(30 << 30, |size| size.0), 30 << 30..=10 << 40);
    if !allowed.contains(&storage) {
        setup.refuse(&key.at("storage"), "this must be from 30GiB to 10TiB");
    }
    (rates, storage.min(*allowed.end()))
}

fn replicate(
    world: &mut World,
    setup: &mut Setup,
    key: &Key,
    (id, lanes): (TopicId, usize),
    on: &str,
    settings: &Topic,
) -> Option<Replicated> {
    let cluster = KafkaId::from_index(setup.find(&key.at("on"), on, &[("kafka", &setup.scenario.kafka)])?.1);
    let brokers = &mut world.messaging.clusters[cluster].brokers;
    let (count, replicas) = (brokers.len(), setup.within(&key.at("replicas"), settings.replicas.unwrap_or(1), 1, 16));
    if replicas as usize > count {
        let text = format!("there are only {count} brokers\nlower this, or raise the `count` of their pool");
        setup.problems.push(Problem::new(&key.at("replicas"), text).depending_on(Key::top("vms")));
    }
    let min_in_sync = setup.within(&key.at("min_in_sync"), settings.min_in_sync.unwrap_or(1), 1, replicas) as usize;
    // Each topic goes on round the brokers from where the last stopped. VMs take zones in turn, so replicas do too.
    let earlier = world.messaging.topics.iter().filter_map(|topic| topic.kafka.as_ref());
    let first: usize = earlier.filter(|own| own.cluster == cluster).map(|own| own.partitions.len()).sum();
    let partition = |lane: usize| {
        let partition = Partition::new((0..count.min(replicas as usize)).map(|copy| (first + lane + copy) % count));
        partition.brokers().for_each(|broker| brokers[broker].partitions.push(PartitionId(id, lane as u32)));
        partition
    };
    Some(Replicated { cluster, min_in_sync, partitions: (0..lanes).map(partition).collect() })
}

fn library(setup: &mut Setup, key: &Key, settings: &Topic, product: Product) -> Library {
    let (stated, is_kafka, millisecond) = (settings.publisher, product == Product::Kafka, Duration::MILLISECOND);
    let (batch, requests, buffer, (factor, longest), deadline) = if is_kafka {
        let batch = BatchLimits { messages: u64::MAX, bytes: 16 << 10, delay: millisecond * 5 };
        (batch, 5, 32 << 20, (2, Duration::SECOND), Duration::MINUTE * 2)
    } else {
        let batch = BatchLimits { messages: 100, bytes: 1_000_000, delay: millisecond * 10 };
        let requests = if product == Product::PubSub && settings.keys.is_some() { 1 } else { u32::MAX };
        (batch, requests, u64::MAX, (4, Duration::MINUTE), Duration::MINUTE * 10)
    };
    if !is_kafka && stated.batch.size.is_some_and(|size| size.0 > 10_000_000) {
        setup.refuse(&key.at("batch").at("size"), "a request to Pub/Sub has at most 10MB");
    }
    let first = setup.lasting(&key.at("backoff"), stated.backoff).unwrap_or(millisecond * 100);
    let messages = stated.max_messages.map(|most| setup.within(&key.at("max_messages"), most, 1, u32::MAX));
    Library {
        batch: batch_limits(setup, &key.at("batch"), stated.batch, batch, if is_kafka { u32::MAX } else { 1000 }),
        largest_message: if is_kafka { stated.batch.size.map_or(0, |size| size.0).max(1 << 20) } else { 10_000_000 },
        requests: stated.concurrency.map_or(requests, |most| setup.within(&key.at("concurrency"), most, 1, 1_000_000)),
        acks: stated.acks.unwrap_or_default(),
        waits: stated.waits.unwrap_or(true),
        room: [messages.map_or(u64::MAX, u64::from), stated.buffer.map_or(buffer, |size| size.0)],
        when_full: stated.when_full.unwrap_or_default(),
        backoff: Backoff { first, factor, longest: longest.max(first) },
        deadline: setup.lasting(&key.at("deadline"), stated.deadline).unwrap_or(deadline),
    }
}

fn add_ingest(world: &mut World, setup: &mut Setup, key: &Key, topic: TopicId, settings: &TopicIngest, lane: u32) {
    let sites: Vec<PlaceId> = world.messaging.topics[topic].regions.iter().map(|region| region.site.into()).collect();
    let origin = settings.origin.as_ref().and_then(|origin| network::find_place(setup, &key.at("origin"), origin));
    let routes = origin.iter().flat_map(|origin| sites.iter().map(move |site| (*origin, *site)));
    if let Some(Err(text)) = routes.map(|(from, to)| world.network.check_route(from, to)).reduce(Result::or) {
        setup.problems.push(Problem::new(&key.at("origin"), text).depending_on(Key::top("link")));
    }
    // A connector runs beside the topic, unless it is said to be elsewhere.
    let place = origin.or(sites.first().copied().filter(|_| settings.read.is_some()));
    let read = settings.read.as_ref();
    let source =
        read.and_then(|read| connector(world, setup, &key.at("read"), read, Direction::Read, place.as_slice()));

    let (from, until) = setup.period(key, settings.from, settings.until);
    let curve = Curve::new(world, setup, &key.at("rate"), &settings.rate, until, true);
    let shape =
        Modulation { daily: settings.daily.as_ref(), weekly: settings.weekly.as_deref(), bursts: settings.bursts };
    let intensity = Intensity::new(setup, world.run.seed(), key, (curve, 1.0), shape, (from, until));
    if intensity.until == Time::NEVER && setup.scenario.duration.is_none() {
        let fix = "add a `duration` at the top of the scenario, or an `until` here";
        setup.refuse(key, format!("these messages never stop, so the run would never end\n{fix}"));
    }
    let arrivals = Arrivals::new(world, setup, key, intensity, settings.arrivals);
    let publisher = Publisher::new(topic, place.map_or(End::Outside, End::Place), source, lane);
    let publisher = world.messaging.publishers.push(publisher);
    world.messaging.ingests.push(Source { arrivals, publisher, next: None });
    world.messaging.work += 1;
}
