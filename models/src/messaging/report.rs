//! The metrics of topics, subscriptions and brokers, and their part of the report.

use results::{Node, Notation, Section, Style, Table, Tone, Unit, count_of};
use sim_core::stats::{CounterId, Formula};

use super::Messaging;
use super::delivery::Handler;
use super::kafka::Brokers;
use super::subscriptions::SubscriptionState;
use super::topics::{Product, TopicState};
use crate::monitor::{Backlog, Delays, Line, MOST_FEATURED, Monitor, Plot, Report};
use crate::world::World;

const SECTION: Section = Section::Load;

fn count(counter: CounterId) -> Formula {
    Formula::Count(vec![counter])
}

pub(super) fn declare(world: &mut World) {
    let World { messaging, monitor, .. } = world;
    messaging.topics.iter().for_each(|topic| declare_topic(monitor, topic));
    messaging.subscriptions.iter().for_each(|subscription| declare_subscription(monitor, subscription));
    messaging.clusters.iter().for_each(|cluster| declare_brokers(monitor, cluster));
    let topics = messaging.topics.iter().filter(|own| own.product == Product::Kafka).map(|own| &own.path);
    let unbilled = messaging.subscriptions.iter().filter(|own| own.storage.is_none()).map(|own| &own.path);
    for path in topics.chain(unbilled) {
        monitor.under(path).whole("cost.total", Unit::Money, Formula::Sum(Vec::new()), "What it cost.");
    }
    declare_plots(monitor, messaging);
}

fn declare_topic(monitor: &mut Monitor, TopicState { path, probes, .. }: &TopicState) {
    let latency =
        Delays { ended: vec![probes.latency], unfinished: vec![probes.unconfirmed], failures: vec![probes.failed] };
    let batch_size = latency.count().per(count(probes.batches));
    monitor
        .under(path)
        .whole("offered", Unit::Count, count(probes.offered), "The messages in the batches that publishers made.")
        .whole("confirmed", Unit::Count, latency.count(), "Those that publishers were told are safe.")
        .whole("given_up", Unit::Count, count(probes.failed), "Those that publishers gave up on.")
        .whole("published", Unit::Count, count(probes.published), "Those that reached its subscriptions.")
        .whole("published_bytes", Unit::Bytes, count(probes.bytes), "Their size.")
        .whole("lost", Unit::Count, count(probes.lost), "Those that were confirmed, and then lost with a broker.")
        .whole("publish_retries", Unit::Count, count(probes.retries), "How many times a batch had to be sent again.")
        .measured("publish_rate", Unit::PerSecond, count(probes.published).per_second(), "Messages published a second.")
        .measured("batch_size", Unit::Count, batch_size, "The mean number of messages in a confirmed batch.")
        .delays("publish_latency", &latency, "From when a message arises until it is confirmed, batching included.")
        .whole(
            "retained_bytes",
            Unit::Bytes,
            Formula::Final(probes.retained),
            "What its `retention` keeps, in one copy.",
        );
}

fn declare_subscription(monitor: &mut Monitor, SubscriptionState { path, probes, .. }: &SubscriptionState) {
    let (outcomes, backlog) = (probes.outcomes, probes.backlog);
    let failures = vec![probes.dead_lettered, probes.expired];
    let latency = Delays { ended: vec![outcomes.latency], unfinished: vec![outcomes.unfinished], failures };
    let wait =
        Delays { ended: vec![probes.wait], unfinished: vec![probes.still_waiting], failures: vec![probes.expired] };
    let mut metrics = monitor.under(path);
    let counts = [
        ("received", count(outcomes.arrived), "What its topic published. With `replayed`, the sum of the next six."),
        ("acknowledged", latency.count(), "How many messages were handled and acknowledged."),
        ("dead_lettered", count(probes.dead_lettered), "How many used up their attempts."),
        ("filtered", count(probes.filtered), "How many its filter turned away."),
        ("expired", count(probes.expired), "How many were dropped unacknowledged, being past their retention."),
        ("skipped", count(probes.skipped), "How many a seek passed over."),
        ("held", Formula::Final(backlog), "How many it still had at the end."),
        ("replayed", count(probes.replayed), "How many came back, by a seek or because an offset was not committed."),
        ("deliveries", count(probes.deliveries), "How many times a message was delivered."),
        ("redeliveries", count(probes.redeliveries), "How many of those followed one that failed or was late."),
        ("duplicates", count(probes.duplicates), "How many times a message was handled well once more."),
        ("missed_deadlines", count(probes.missed_deadlines), "How many deliveries were unanswered at their deadline."),
        ("out_of_order", count(probes.out_of_order), "How many were acknowledged after a later one of their key."),
        ("rebalances", count(probes.rebalances), "How many times its group dealt out partitions."),
    ];
    for (name, formula, meaning) in counts {
        metrics.whole(name, Unit::Count, formula, meaning);
    }
    let (unacknowledged, idle) = ("The messages that are not acknowledged: Kafka's lag.", probes.idle_consumers);
    metrics
        .measured("throughput", Unit::PerSecond, latency.count().per_second(), "Messages acknowledged a second.")
        .delays("latency", &latency, "From when a message arises until it is acknowledged.")
        .delays("wait", &wait, "From when a message arises until it is first sent out.")
        .measured("backlog.mean", Unit::Count, Formula::Mean(backlog), unacknowledged)
        .measured("backlog.max", Unit::Count, Formula::Peak(backlog), unacknowledged)
        .whole("backlog_age", Unit::Seconds, Formula::Latest(probes.age), "The age of the oldest of those, at the end.")
        .measured(
            "consumers.mean",
            Unit::Count,
            Formula::Mean(probes.consumers),
            "The mean number of replicas that pull.",
        )
        .measured(
            "idle_consumers.mean",
            Unit::Count,
            Formula::Mean(idle),
            "How many of those have no partition to read.",
        );
    monitor.backlogs.insert(path.clone(), Backlog::new(path, "message", backlog, &[outcomes]));
}

fn declare_brokers(monitor: &mut Monitor, Brokers { path, probes, cost, .. }: &Brokers) {
    let (thin, offline) = ("Partitions with a replica that is out of sync.", "Partitions with no leader that is up.");
    monitor
        .under(path)
        .measured("brokers.mean", Unit::Count, Formula::Mean(probes.up), "The mean number of brokers that were up.")
        .whole("cost.total", Unit::Money, cost.clone(), "What its pool and its disks cost.")
        .whole("elections", Unit::Count, count(probes.elections), "How many times a partition got a new leader.")
        .measured("under_replicated.mean", Unit::Count, Formula::Mean(probes.under_replicated), thin)
        .measured("under_replicated.max", Unit::Count, Formula::Peak(probes.under_replicated), thin)
        .measured("offline.mean", Unit::Count, Formula::Mean(probes.offline), offline)
        .measured("offline.max", Unit::Count, Formula::Peak(probes.offline), offline);
}

fn declare_plots(monitor: &mut Monitor, Messaging { topics, subscriptions, clusters, .. }: &Messaging) {
    let metric = |path: &str, name: &str| Line::Metric(format!("{path}.{name}"));
    let of_topics =
        |name: &str| topics.iter().map(|own| (own.path.clone(), metric(&own.path, name))).collect::<Vec<_>>();
    let of_readers =
        |name: &str| subscriptions.iter().map(|own| (own.path.clone(), metric(&own.path, name))).collect::<Vec<_>>();
    let rates = of_topics("publish_rate").into_iter().chain(of_readers("throughput"));
    let latencies = of_topics("publish_latency.p99").into_iter().chain(of_readers("latency.p99"));
    let troubles = subscriptions.iter().filter(|own| !matches!(own.handler, Handler::Nobody)).flat_map(|own| {
        let counters = [
            ("redelivered", own.probes.redeliveries),
            ("duplicates", own.probes.duplicates),
            ("dead letters", own.probes.dead_lettered),
        ];
        counters.map(|(label, counter)| (format!("{}, {label}", own.name), Line::Formula(count(counter).per_second())))
    });
    let partitions = clusters.iter().flat_map(|own| {
        [("under-replicated", "under_replicated.mean"), ("offline", "offline.mean")]
            .map(|(label, name)| (format!("{}, {label}", own.name), metric(&own.path, name)))
    });
    let (rate, number, time) = (Unit::PerSecond, Unit::Count, Unit::Seconds);
    monitor.plots.extend([
        Plot::lines(
            "message-latency",
            "Publishing and handling messages, p99",
            Section::Latency,
            "Latency",
            time,
            latencies,
        ),
        Plot::lines("messages", "Messages published and acknowledged", SECTION, "Messages", rate, rates),
        Plot::lines("message-backlog", "Backlog of messages", SECTION, "Messages", number, of_readers("backlog.mean")),
        Plot::lines("message-age", "Oldest unacknowledged message", SECTION, "Age", time, of_readers("backlog_age")),
        Plot::lines(
            "redeliveries",
            "Redeliveries, duplicates and dead letters",
            Section::Reliability,
            "Messages",
            rate,
            troubles,
        ),
        Plot::lines("partition-health", "Partitions at risk", Section::Reliability, "Partitions", number, partitions),
    ]);
    for topic in topics.iter().filter(|topic| topic.keys.is_some() && topic.lanes.len() > 1).take(MOST_FEATURED) {
        let (lanes, ranges) = (topic.lanes.len(), topic.probes.by_range.len());
        let lines = topic.probes.by_range.iter().enumerate().map(|(range, counter)| {
            let [first, end] = [range, range + 1].map(|range| (range * lanes).div_ceil(ranges));
            let label = if end == first + 1 { first.to_string() } else { format!("{first}–{}", end - 1) };
            (label, Line::Formula(count(*counter).per_second()))
        });
        let noun = if topic.product == Product::PubSub { "key" } else { "partition" };
        let (name, title) = (format!("lanes-{}", topic.name), format!("Messages of {}, by {noun}", topic.path));
        monitor.plots.push(Plot { style: Style::Heat, ..Plot::lines(&name, &title, SECTION, "Messages", rate, lines) });
    }
}

pub(super) fn publish(world: &mut World) {
    let now = world.kernel.now();
    for (id, subscription) in world.messaging.subscriptions.entries() {
        let age = world.messaging.oldest(id).map_or(0.0, |oldest| (now - oldest).as_secs_f64());
        world.kernel.stats.publish(subscription.probes.age, Some(age));
    }
}

/// Records the age of all that is unfinished.
pub(super) fn close(world: &mut World) {
    let (messaging, now, stats) = (&world.messaging, world.kernel.now(), &mut world.kernel.stats);
    for batch in messaging.batches.values().filter(|batch| batch.is_offered()) {
        batch.cohort.record_ages(stats, messaging.topics[batch.topic].probes.unconfirmed, now);
    }
    for subscription in messaging.subscriptions.iter() {
        for (own, lane) in messaging.topics[subscription.topic].lanes.iter().zip(0..) {
            let ranges = subscription.unsettled(&messaging.parcels, lane);
            let never_sent = ranges.last().map(|range| (range, subscription.probes.still_waiting));
            let all = ranges.iter().map(|range| (range, subscription.probes.outcomes.unfinished));
            for (range, histogram) in all.chain(never_sent) {
                subscription
                    .cohorts(&own.log, lane, range)
                    .for_each(|cohort| cohort.record_ages(stats, histogram, now));
            }
        }
    }
}

pub(super) fn report(world: &World, report: &mut Report) {
    let Messaging { topics, subscriptions, clusters, .. } = &world.messaging;
    for (position, topic) in topics.iter().enumerate() {
        tell_of_topic(world, report, topic, position < MOST_FEATURED);
    }
    for (position, subscription) in subscriptions.iter().enumerate() {
        tell_of_subscription(world, report, subscription, position < MOST_FEATURED);
    }
    let rows: Vec<_> = topics.iter().map(|own| (own.name.clone(), own.path.clone())).collect();
    let columns = [
        ("Published", "published"),
        ("Rate", "publish_rate"),
        ("Batch", "batch_size"),
        ("p50", "publish_latency.p50"),
        ("p99", "publish_latency.p99"),
        ("Given up", "given_up"),
        ("Lost", "lost"),
        ("Cost", "cost.total"),
    ];
    report.tabulate(
        Table { brief: true, ..Table::new("topics", "Topics", SECTION, &[("Topic", None)]) },
        &rows,
        &columns,
    );
    let rows: Vec<_> = subscriptions.iter().map(|own| (own.name.clone(), own.path.clone())).collect();
    let columns = [
        ("Acknowledged", "acknowledged"),
        ("p50", "latency.p50"),
        ("p99", "latency.p99"),
        ("Most backlog", "backlog.max"),
        ("Held", "held"),
        ("Duplicates", "duplicates"),
        ("Dead letters", "dead_lettered"),
        ("Expired", "expired"),
        ("Cost", "cost.total"),
    ];
    let table = Table::new("subscriptions", "Subscriptions", SECTION, &[("Subscription", None)]);
    report.tabulate(Table { brief: true, ..table }, &rows, &columns);
    let lines = subscriptions.iter().map(|own| (own.name.clone(), vec![own.probes.outcomes.latency]));
    report.chart_percentiles("message-percentiles", "From publishing to acknowledgment", lines.collect());
    if !clusters.is_empty() {
        report.results.tables.push(broker_table(&world.messaging));
    }
}

fn tell_of_topic(world: &World, report: &mut Report, topic: &TopicState, is_featured: bool) {
    let path = &topic.path;
    let [published, given_up, lost] =
        ["published", "given_up", "lost"].map(|name| report.metric(path, name).unwrap_or(0.0) as u64);
    if is_featured && published > 0 {
        let (messages, p99) = (count_of(published, "message"), report.written(path, "publish_latency.p99"));
        report.say(Tone::Neutral, format!("{path} took {messages}, and confirmed 99% within {p99}."));
    }
    if given_up > 0 {
        report.say(Tone::Warning, format!("Publishers to {path} gave up on {}.", count_of(given_up, "message")));
    }
    if lost > 0 {
        let lost = count_of(lost, "confirmed message");
        report.say(Tone::Bad, format!("{path} lost {lost}, because publishers did not wait for every replica."));
    }
    let sites = results::list_of(topic.regions.iter().map(|region| &world.compute.sites[region.site].name), "and");
    let partitions = count_of(topic.lanes.len() as u64, "partition");
    let detail = match topic.product {
        Product::PubSub => format!("Pub/Sub at {sites}"),
        Product::Lite => format!("Lite, {partitions} at {sites}"),
        Product::Kafka => format!("Kafka, {partitions} at {sites}"),
    };
    report.results.map.nodes.push(Node { path: path.clone(), details: vec![detail], load: None });
}

fn tell_of_subscription(world: &World, report: &mut Report, subscription: &SubscriptionState, is_featured: bool) {
    let path = &subscription.path;
    let names = ["acknowledged", "held", "duplicates", "dead_lettered", "expired", "idle_consumers.mean"];
    let [acknowledged, held, duplicates, dead, expired, idle] =
        names.map(|name| report.metric(path, name).unwrap_or(0.0).round() as u64);
    if is_featured && acknowledged > 0 {
        report.highlight(&format!("{} p99", subscription.name), path, "latency.p99");
        let (messages, p99) = (count_of(acknowledged, "message"), report.written(path, "latency.p99"));
        let most = report.written(path, "backlog.max");
        report.say(Tone::Neutral, format!("{path} handled {messages}, 99% within {p99}. Its backlog reached {most}."));
    } else if is_featured && held > 0 {
        report.say(Tone::Neutral, format!("{path} held {} unread at the end.", count_of(held, "message")));
    }
    let troubles = [(duplicates, "duplicate"), (dead, "dead letter"), (expired, "expired message")];
    let troubles: Vec<_> =
        troubles.iter().filter(|(count, _)| *count > 0).map(|(count, noun)| count_of(*count, noun)).collect();
    if !troubles.is_empty() {
        report.say(Tone::Warning, format!("{path} had {}.", results::list_of(troubles, "and")));
    }
    if idle > 0 {
        let (idle, lanes) = (count_of(idle, "idle consumer"), count_of(subscription.cursors.len() as u64, "partition"));
        report.say(Tone::Warning, format!("{path} had {idle}, because its topic has only {lanes}."));
    }
    let topic_path = |id| world.messaging.topics[id].path.clone();
    let rules = &subscription.rules;
    let onward = [rules.forward.map(|(to, _)| to), rules.dead_letters].into_iter().flatten().map(topic_path);
    let handler = subscription.handler.service().map(|service| world.services.path(service).to_owned());
    let backlog = format!("backlog up to {}", Notation::number(report.metric(path, "backlog.max").unwrap_or(0.0), 1));
    let map = &mut report.results.map;
    map.nodes.push(Node { path: path.clone(), details: vec![backlog], load: None });
    map.edges.push((topic_path(subscription.topic), path.clone()));
    map.edges.extend(onward.chain(handler).map(|to| (path.clone(), to)));
}

fn broker_table(messaging: &Messaging) -> Table {
    let (number, bytes) = (Some(Unit::Count), Some(Unit::Bytes));
    let columns = [
        ("Broker", None),
        ("Replicas", number),
        ("Leaders at the end", number),
        ("From publishers", bytes),
        ("From leaders", bytes),
        ("Stored", bytes),
    ];
    let mut table = Table::new("brokers", "Kafka brokers", SECTION, &columns);
    for cluster in messaging.clusters.iter() {
        for (position, broker) in cluster.brokers.iter().enumerate() {
            let leaders = broker
                .partitions
                .iter()
                .filter_map(|id| messaging.topics[id.0].kafka.as_ref()?.partitions[id.1 as usize].leader());
            let leads = leaders.filter(|leader| *leader == position).count() as u64;
            let figures =
                [broker.partitions.len() as u64, leads, broker.bytes_in[0], broker.bytes_in[1], broker.stored];
            let name = format!("{}-{position}", cluster.name).into();
            table.rows.push(std::iter::once(name).chain(figures.map(|figure| (figure as f64).into())).collect());
        }
    }
    table
}
