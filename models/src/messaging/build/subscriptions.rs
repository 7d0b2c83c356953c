//! From settings to subscriptions.

use std::collections::VecDeque;

use sim_core::stats::Stats;
use sim_core::{Duration, Id, Time, Timer};
use slotmap::SlotMap;

use super::topics::check_retention;
use super::{batch_limits, connector, find_topic, open_line, position_in};
use crate::billing::Measure;
use crate::language::Span;
use crate::messaging::consumers::{self, Group};
use crate::messaging::cursor::{Cursor, Sieve};
use crate::messaging::delivery::{Handler, Window};
use crate::messaging::retention::Jump;
use crate::messaging::subscriptions::{Probes, Rules, SubscriptionState};
use crate::messaging::topics::Product;
use crate::messaging::{Backoff, BatchLimits, DeliveryStyle, Subscription, TopicId};
use crate::monitor::Outcomes;
use crate::network::PlaceId;
use crate::services::{self, CallPlan};
use crate::setup::Setup;
use crate::storage::Direction;
use crate::world::World;
use crate::{Key, Problem};

/// Of all subscriptions together.
const MOST_CURSORS: usize = 2_000_000;

pub(super) fn add(world: &mut World, setup: &mut Setup, name: &str, settings: &Subscription) {
    let (key, id) = (&Key::of("subscription", name), world.messaging.subscriptions.next_id());
    let found = find_topic(setup, &key.at("topic"), &settings.topic);
    let topic = found.map(|topic| &world.messaging.topics[topic]);
    let (product, mut lanes) = (topic.map(|topic| topic.product), topic.map_or(0, |topic| topic.lanes.len()));
    let sites: Vec<_> = topic.iter().flat_map(|topic| &topic.regions).map(|region| region.site).collect();
    let places: Vec<PlaceId> = sites.iter().map(|site| PlaceId::from(*site)).collect();
    let is_pubsub = product.is_none_or(|product| product == Product::PubSub);
    let keeps_history = topic.is_none_or(|topic| topic.retention.is_some()) || settings.retain_acknowledged;
    if settings.ordered && is_pubsub && topic.is_some_and(|topic| topic.keys.is_none()) {
        let text = format!("only messages with keys have an order\ngive topic.{} some `keys`", settings.topic);
        setup.problems.push(Problem::new(&key.at("ordered"), text).depending_on(Key::top("topic")));
    }
    if world.messaging.subscriptions.iter().map(|own| own.cursors.len()).sum::<usize>() + lanes > MOST_CURSORS {
        let fix = "use fewer subscriptions, partitions or keys";
        setup.refuse(key, format!("subscriptions can follow at most 2,000,000 partitions and keys in all\n{fix}"));
        lanes = 0;
    }

    let handler = handler(world, setup, key, settings, &places);
    let is_pull = matches!(handler, Handler::Pull(..));
    if product.is_some() {
        check(setup, key, settings, is_pubsub, is_pull);
    }
    let rules = rules(setup, key, settings, &handler, is_pubsub);
    let project = found.and_then(|topic| setup.scenario.topic[topic.index()].project.as_deref());
    let mut open =
        |site, item, measure| is_pubsub.then(|| open_line(world, setup, (key, project), site, item, measure));
    let item = if settings.write.is_some() { "topic-export" } else { "topic-throughput" };
    let lines = sites.iter().map(|site| open(*site, item, Measure::Bytes)).collect();
    let storage = sites.first().and_then(|site| open(*site, "topic-storage", Measure::ByteTime));
    let window = (is_pubsub && matches!(handler, Handler::Push(..))).then(Window::new);
    if window.is_some() {
        let text = "The window of pushes starts at 4. A failure halves it, and doubles a pause that starts at 100 ms.";
        world.monitor.assume(key, text);
    }
    if settings.backoff.is_some() {
        world.monitor.assume(key, "The wait before a redelivery doubles each time. Google states no factor.");
    }
    if let Some(topic) = found.filter(|_| lanes > 0).map(|topic| &mut world.messaging.topics[topic]) {
        topic.subscriptions.push(id);
        let tidying = rules.retention.map_or(topic.tidying, |retention| retention / 100);
        topic.tidying = topic.tidying.min(tidying);
    }
    let stated = settings.group.unwrap_or_default();
    let group = (is_pull && !is_pubsub).then(|| Group {
        rebalancing: stated.rebalance.unwrap_or_default(),
        rebalance_time: stated.rebalance_time.map_or(Duration::SECOND * 3, |time| time.0),
        session_timeout: stated.session_timeout.map_or(Duration::SECOND * 45, |time| time.0),
        commit_every: stated.commit_every.map_or(Duration::SECOND * 5, |time| time.0),
        timer: Timer::default(),
    });
    world.messaging.subscriptions.push(SubscriptionState {
        name: name.to_owned(),
        path: key.to_string(),
        topic: found.unwrap_or(TopicId::from_index(0)),
        handler,
        rules,
        payer: world.ledger.add_payer(&mut world.kernel.stats),
        cursors: (0..lanes).map(|_| Cursor::default()).collect(),
        ready: VecDeque::new(),
        consumers: SlotMap::default(),
        free: VecDeque::new(),
        group,
        window,
        jumps: jumps(setup, key, settings, keeps_history),
        parcels: 0,
        paused_until: Time::ZERO,
        resumption: Timer::default(),
        is_pumping: false,
        last_active: Time::ZERO,
        is_deleted: false,
        is_read: false,
        lines,
        storage: storage.map(|line| (line, 0)),
        luck: world.run.seed().stream(&key.to_string()),
        probes: probes(&mut world.kernel.stats),
    });
}

fn handler(world: &mut World, setup: &mut Setup, key: &Key, settings: &Subscription, places: &[PlaceId]) -> Handler {
    setup.at_most_one(key, &[("to", settings.to.is_some()), ("write", settings.write.is_some())]);
    let Some(to) = &settings.to else {
        let stated =
            [("delivery", settings.delivery.is_some()), ("cpu_per_message", settings.cpu_per_message.is_some())];
        setup.refuse_stated(key, &stated, "a subscription that has a `to`");
        let write = settings.write.as_ref();
        let access = write.and_then(|write| connector(world, setup, &key.at("write"), write, Direction::Write, places));
        return access
            .map_or(if settings.forward.is_some() { Handler::Relay } else { Handler::Nobody }, Handler::Write);
    };
    let to_key = key.at("to");
    let Some(endpoint) = world.services.find_endpoint(setup, &to_key, to) else { return Handler::Relay };
    let service = world.services.service_of(endpoint);
    let path = world.services.path(service).to_owned();
    if path.starts_with("topic.") {
        setup.refuse(&to_key, format!("`{to}` is a topic\nwrite forward = {{ to = \"{to}\" }}"));
    }
    let has_replicas = position_in(&setup.scenario.service, "service", &path).is_some();
    if settings.delivery == Some(DeliveryStyle::Pull) && !has_replicas {
        setup.refuse(&key.at("delivery"), "only the replicas of a service can pull\nuse \"push\"");
    }
    // This also checks the routes, and shows the calls to the rules on where data may go.
    let mut target = |from: &[PlaceId]| {
        let (keys, from, sizes) = ((key, &to_key), (from, None), [None, None]);
        services::target(
            world,
            setup,
            CallPlan { keys, endpoint, from, sizes, is_sized: true, route: None, cache: None },
        )
    };
    let targets = places.chunks(1).map(&mut target).collect();
    if !has_replicas || settings.delivery == Some(DeliveryStyle::Push) {
        return Handler::Push(service, targets);
    }
    if world.messaging.subscriptions.iter().all(|own| !matches!(own.handler, Handler::Pull(own, _) if own == service)) {
        world.services.watch_listing(service, consumers::follow_listing);
    }
    Handler::Pull(service, endpoint)
}

fn check(setup: &mut Setup, key: &Key, settings: &Subscription, is_pubsub: bool, is_pull: bool) {
    let within =
        |span: Option<Span>, least: Duration, most: Duration| span.is_none_or(|span| (least..=most).contains(&span.0));
    if !is_pubsub {
        let stated = [
            ("max_extension", settings.max_extension.is_some()),
            ("exactly_once", settings.exactly_once),
            ("retention", settings.retention.is_some()),
            ("retain_acknowledged", settings.retain_acknowledged),
            ("expiry", settings.expiry.is_some()),
        ];
        setup.refuse_stated(key, &stated, "Pub/Sub topics that are not `lite`");
        setup.refuse_stated(key, &[("group", settings.group.is_some() && !is_pull)], "replicas that pull");
        return;
    }
    setup.refuse_stated(key, &[("group", settings.group.is_some())], "Kafka and Lite");
    let stated = [("max_extension", settings.max_extension.is_some()), ("exactly_once", settings.exactly_once)];
    setup.refuse_stated(key, &stated.map(|(name, is_stated)| (name, is_stated && !is_pull)), "replicas that pull");
    if !within(settings.ack_deadline, Duration::SECOND * 10, Duration::MINUTE * 10) {
        setup.refuse(&key.at("ack_deadline"), "in Pub/Sub, this must be from 10s to 10min");
    }
    if !within(settings.expiry, Duration::DAY, Duration::MAX) {
        setup.refuse(&key.at("expiry"), "this must be at least 1d");
    }
    let backoff = settings.backoff.unwrap_or_default();
    for (name, _) in [("min", backoff.min), ("max", backoff.max)]
        .iter()
        .filter(|(_, span)| !within(*span, Duration::ZERO, Duration::MINUTE * 10))
    {
        setup.refuse(&key.at("backoff").at(name), "in Pub/Sub, this is at most 10min");
    }
    check_retention(setup, &key.at("retention"), settings.retention.map(|time| time.0));
}

fn rules(setup: &mut Setup, key: &Key, settings: &Subscription, handler: &Handler, is_pubsub: bool) -> Rules {
    let (is_pull, stated) = (matches!(handler, Handler::Pull(..)), settings.batch);
    let messages = if stated.size.is_some() || stated.delay.is_some() { u64::MAX } else { 1 };
    let usual = BatchLimits { messages, bytes: u64::MAX, delay: Duration::ZERO };
    let batch = batch_limits(setup, &key.at("batch"), stated, usual, u32::MAX);
    let concurrency = match () {
        _ if is_pull && is_pubsub => (1000 / batch.messages).max(1) as u32,
        _ if is_pull => 1,
        _ if matches!(handler, Handler::Push(..)) => u32::MAX,
        _ => 1000,
    };
    let usual_deadline = if is_pubsub { Duration::SECOND * 10 } else { Duration::MINUTE * 5 };
    let ack_deadline = setup.lasting(&key.at("ack_deadline"), settings.ack_deadline).unwrap_or(usual_deadline);
    let lease = match handler {
        Handler::Pull(..) if is_pubsub => settings.max_extension.map_or(Duration::HOUR, |time| time.0),
        // The service does the writing itself, and takes as long as that does.
        Handler::Write(_) if settings.ack_deadline.is_none() => Duration::HOUR,
        _ => ack_deadline,
    };
    let backoff = settings.backoff.map(|stated| {
        let longest = stated.max.map_or(Duration::MINUTE * 10, |time| time.0);
        let first = stated.min.map_or(longest.min(Duration::SECOND * 10), |time| time.0);
        if first > longest {
            setup.refuse(&key.at("backoff").at("min"), "this is longer than `max`");
        }
        Backoff { first, factor: 2, longest }
    });
    let (dead_key, dead_letter) = (key.at("dead_letter"), settings.dead_letter.as_ref());
    let (least, most) = if is_pubsub { (5, 100) } else { (1, 1_000_000) };
    let attempts =
        dead_letter.map(|own| setup.within(&dead_key.at("attempts"), own.attempts.unwrap_or(5), least, most));
    let poison = settings.poison.map_or(0.0, |share| share.0);
    if poison > 0.0 && attempts.is_none() && setup.scenario.duration.is_none() {
        setup.refuse(
            &key.at("poison"),
            "these would be tried for days\nadd a `dead_letter` here, or a `duration` at the top",
        );
    }
    let forward = settings.forward.as_ref().and_then(|forward| {
        let (key, ratio) = (key.at("forward"), forward.ratio.map_or(1.0, |ratio| ratio.0));
        if ratio > 10_000.0 {
            setup.refuse(&key.at("ratio"), "this is at most 10000x");
        }
        Some((find_topic(setup, &key.at("to"), &forward.to)?, ratio))
    });
    Rules {
        batch,
        work_per_message: settings.cpu_per_message.map(|work| work.0),
        concurrency: settings
            .concurrency
            .map_or(concurrency, |most| setup.within(&key.at("concurrency"), most, 1, 1_000_000)),
        ack_deadline,
        lease: lease.max(ack_deadline),
        takes_late_acks: is_pull && is_pubsub && !settings.exactly_once,
        backoff,
        attempts: attempts.unwrap_or(u32::MAX),
        dead_letters: dead_letter.and_then(|own| find_topic(setup, &dead_key.at("to"), own.to.as_ref()?)),
        forward,
        is_ordered: settings.ordered || !is_pubsub,
        filter: Sieve::new(settings.filter.map_or(1.0, |share| share.0)),
        poison: Sieve::new(poison),
        retention: is_pubsub.then(|| settings.retention.map_or(Duration::DAY * 7, |time| time.0)),
        retains_acknowledged: settings.retain_acknowledged,
        expiry: is_pubsub.then(|| settings.expiry.map_or(Duration::DAY * 31, |time| time.0)),
        period: setup.period(key, settings.from, settings.until),
    }
}

fn jumps(setup: &mut Setup, key: &Key, settings: &Subscription, keeps_history: bool) -> Vec<Jump> {
    let jumps = settings.seeks.iter().enumerate().map(|(position, seek)| {
        let key = key.at("seeks").at(position);
        setup.at_most_one(&key, &[("time", seek.time.is_some()), ("snapshot", seek.snapshot.is_some())]);
        match (seek.time, seek.snapshot) {
            (None, None) => setup.refuse(&key, "this does not say where it goes\nadd `time` or `snapshot`"),
            (Some(time), _) if time.0 < seek.from.0 && !keeps_history => {
                let fix = "add retain_acknowledged = true, give the topic a `retention`, or use a `snapshot`";
                let text = format!("acknowledged messages are not kept, so they cannot be replayed\n{fix}");
                setup.problems.push(Problem::new(&key.at("time"), text).depending_on(Key::top("topic")));
            }
            (_, Some(taken)) if taken.0 > seek.from.0 || seek.from.0 - taken.0 > Duration::DAY * 7 => {
                setup.refuse(&key.at("snapshot"), "a snapshot must be taken in the 7 days before `from`");
            }
            _ => {}
        }
        let (time, snapshot) = (seek.time.unwrap_or_default().time(), seek.snapshot.map(Span::time));
        Jump { at: seek.from.time(), time, snapshot, saved: Vec::new() }
    });
    jumps.collect()
}

fn probes(stats: &mut Stats) -> Probes {
    Probes {
        outcomes: Outcomes::new(stats),
        filtered: stats.counter(),
        dead_lettered: stats.counter(),
        expired: stats.counter(),
        skipped: stats.counter(),
        replayed: stats.counter(),
        deliveries: stats.counter(),
        redeliveries: stats.counter(),
        duplicates: stats.counter(),
        missed_deadlines: stats.counter(),
        out_of_order: stats.counter(),
        rebalances: stats.counter(),
        wait: stats.histogram(),
        still_waiting: stats.histogram(),
        backlog: stats.gauge(),
        consumers: stats.gauge(),
        idle_consumers: stats.gauge(),
        age: stats.figure(),
    }
}
