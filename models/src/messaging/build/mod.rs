//! From settings to brokers, topics and subscriptions.

mod subscriptions;
mod topics;

use sim_core::stats::Formula;
use sim_core::{Duration, Id};

use super::kafka::{self, Broker, Brokers};
use super::{BatchLimits, Kafka, MessageBatch, Topic, TopicId, publishing};
use crate::billing::{ItemCharge, LineId, Measure, open_item};
use crate::compute::{PoolId, SiteId};
use crate::language::Size;
use crate::managed;
use crate::network::PlaceId;
use crate::services::Offer;
use crate::setup::{Setup, position_in};
use crate::storage::{self, Access, AccessId, Direction};
use crate::world::World;
use crate::{Key, Scenario};

const MOST_BROKERS: u32 = 1000;

/// Where a topic is, as far as its settings are right.
fn sites_of(scenario: &Scenario, topic: &Topic) -> Vec<SiteId> {
    let cloud = |name: &str| Some(scenario.datacenter.len() + position_in(&scenario.cloud, "cloud", name)?);
    let sites: Vec<usize> = match (&topic.on, &topic.at) {
        (Some(kafka), _) => {
            let pool = position_in(&scenario.kafka, "kafka", kafka)
                .and_then(|kafka| position_in(&scenario.vms, "vms", &scenario.kafka[kafka].on));
            let at = pool.map(|pool| scenario.vms[pool].at.as_str());
            at.and_then(|at| position_in(&scenario.datacenter, "datacenter", at).or_else(|| cloud(at)))
                .into_iter()
                .collect()
        }
        (None, at) => at.iter().flat_map(|at| at.as_slice()).filter_map(|name| cloud(name)).collect(),
    };
    sites.into_iter().map(SiteId::from_index).collect()
}

pub(super) fn offers(scenario: &Scenario) -> Vec<Offer> {
    let offer = |((name, topic), number): ((&String, &Topic), u32)| Offer {
        key: Key::of("topic", name),
        sites: sites_of(scenario, topic),
        operations: Vec::new(),
        number,
        begin: publishing::begin,
    };
    scenario.topic.iter().zip(0..).map(offer).collect()
}

/// The topic that the setting at `key` names.
fn find_topic(setup: &mut Setup, key: &Key, name: &str) -> Option<TopicId> {
    setup.find(key, name, &[("topic", &setup.scenario.topic)]).map(|(_, position)| TopicId::from_index(position))
}

pub(super) fn build(world: &mut World, setup: &mut Setup) {
    let scenario = setup.scenario;
    scenario.kafka.iter().for_each(|(name, settings)| add_brokers(world, setup, name, settings));
    scenario.topic.iter().for_each(|(name, settings)| topics::add(world, setup, name, settings));
    scenario.subscription.iter().for_each(|(name, settings)| subscriptions::add(world, setup, name, settings));
    world.messaging.refuse_loops(setup);
}

fn add_brokers(world: &mut World, setup: &mut Setup, name: &str, settings: &Kafka) {
    let (key, scenario) = (Key::of("kafka", name), setup.scenario);
    let position = setup.find(&key.at("on"), &settings.on, &[("vms", &scenario.vms)]).map(|(_, position)| position);
    let pool = position.map(PoolId::from_index);
    let count = pool.map_or(MOST_BROKERS, |pool| world.compute.pools[pool].count);
    if !(1..=MOST_BROKERS).contains(&count) {
        setup.refuse(&key.at("on"), format!("the pool must start with from 1 to {MOST_BROKERS} VMs\nset its `count`"));
    }
    let disk = settings.disk.as_ref().zip(pool).and_then(|(disk, pool)| {
        let access = Access {
            bucket: None,
            disk: Some(disk.clone()),
            file_share: None,
            size: None,
            class: None,
            restore: None,
            streams: None,
            block: None,
            append: false,
        };
        let sites: Vec<PlaceId> = world.compute.pools[pool].site.map(PlaceId::from).into_iter().collect();
        let access = storage::compile_unsized(world, setup, &key, &access, Direction::Write, &[pool], &sites)?;
        let disk = &scenario.disk[position_in(&scenario.disk, "disk", disk)?];
        if disk.on.is_none() {
            setup.refuse(
                &key.at("disk"),
                format!("each broker needs a disk of its own\ngive the disk on = \"{}\"", settings.on),
            );
        }
        Some((access, disk.size.0.saturating_sub(disk.stored.map_or(0, |stored| stored.0))))
    });
    if settings.disk.is_none() {
        world.monitor.assume(&key, "Brokers' disks are never too slow or too small.");
    } else {
        world
            .monitor
            .assume(&key, "Brokers write behind, from a fifth of their memory, and all reads come from memory.");
    }
    let memory = pool.map_or(0, |pool| world.compute.pools[pool].memory());
    let lines = world.ledger.lines().filter(|(.., pools)| *pools == pool.as_slice() && pool.is_some());
    let cost = Formula::Sum(lines.map(|(line, ..)| world.ledger.cost_of(line)).collect());
    let stats = &mut world.kernel.stats;
    world.messaging.clusters.push(Brokers {
        name: name.to_owned(),
        path: key.to_string(),
        pool,
        brokers: (0..count.clamp(1, MOST_BROKERS)).map(|_| Broker::default()).collect(),
        disk,
        most_dirty: (memory / 5).max(4 * kafka::FLUSH),
        work: [
            settings.cpu_per_request.map_or(0.0, |work| work.0),
            settings.cpu_per_mb.map_or(0.0, |work| work.0 / 1e6),
        ],
        session_timeout: setup
            .lasting(&key.at("session_timeout"), settings.session_timeout)
            .unwrap_or(Duration::SECOND * 9),
        replica_lag: (setup.lasting(&key.at("replica_lag"), settings.replica_lag).unwrap_or(Duration::SECOND * 30))
            .max(Duration::MILLISECOND),
        probes: kafka::Probes {
            elections: stats.counter(),
            up: stats.gauge(),
            under_replicated: stats.gauge(),
            offline: stats.gauge(),
        },
        cost,
        has_filled: false,
    });
}

fn batch_limits(setup: &mut Setup, key: &Key, stated: MessageBatch, usual: BatchLimits, most: u32) -> BatchLimits {
    if stated.size == Some(Size(0)) {
        setup.refuse(&key.at("size"), "this must be more than zero");
    }
    BatchLimits {
        messages: stated
            .messages
            .map_or(usual.messages, |count| setup.within(&key.at("messages"), count, 1, most).into()),
        bytes: stated.size.map_or(usual.bytes, |size| size.0.max(1)),
        delay: stated.delay.map_or(usual.delay, |delay| delay.0),
    }
}

fn open_line(
    world: &mut World,
    setup: &mut Setup,
    (key, project): (&Key, Option<&str>),
    site: SiteId,
    item: &str,
    measure: Measure,
) -> LineId {
    let charge = ItemCharge { kind: "messaging", site, key, project, item, measure, price: None, pools: Vec::new() };
    open_item(world, setup, charge)
}

/// Compiles a connector's `read` or `write`, whose size is that of what it moves.
fn connector(
    world: &mut World,
    setup: &mut Setup,
    key: &Key,
    access: &Access,
    direction: Direction,
    from: &[PlaceId],
) -> Option<AccessId> {
    managed::connector(world, setup, key, (access, direction), from, "the messages in each batch")
}
