use results::Cell;

use super::{KAFKA, assert_all, run};
use crate::testing::{assert_near, column, metric};

/// Three brokers, and six partitions that each get ten messages a second, in turn.
const QUIET: &str = r#"
    duration = "60s"
    cloud.c = {}
    vms.brokers = { at = "c", count = 3, cores = 1, memory = "100MB" }
    vms.app = { at = "c", count = 3, cores = 1, memory = "1GiB" }
    kafka.k.on = "brokers"
    service.worker = { on = "app", cpu = "1ms" }
    subscription.s = { topic = "t", to = "worker" }
    [topic.t]
    on = "k"
    partitions = 6
    replicas = 3
    size = "16KiB"
    ingest = { rate = "60/s", arrivals = "even" }
"#;

#[test]
fn consumers_beyond_the_partitions_sit_idle() {
    assert_all(
        &run(KAFKA, "duration = '10s'"),
        "subscription.enrich",
        &[("consumers.mean", 8.0), ("idle_consumers.mean", 2.0)],
    );
    // Each consumer that has a partition handles 20 messages a second.
    for (consumers, at_work) in [(3, 3.0), (6, 6.0), (8, 6.0)] {
        let slow = "subscription.enrich = { cpu_per_message = '50ms', batch.messages = 1 }";
        let results = run(KAFKA, &format!("duration = '15s'\nwarmup = '5s'\nvms.workers.count = {consumers}\n{slow}"));
        assert_near(&results, "subscription.enrich.throughput", 20.0 * at_work, 0.02);
    }
}

#[test]
fn losing_a_leader_loses_confirmed_messages_only_with_acks_from_the_leader() {
    let busy = "duration = '45s'\ntopic.events.ingest = { rate = '3000/s', from = '29s', until = '31s' }\n";
    let safe = run(KAFKA, &format!("{busy}topic.events.publisher.batch.delay = '1ms'"));
    assert_all(&safe, "topic.events", &[("lost", 0.0), ("published", metric(&safe, "topic.events.offered"))]);
    // Those sent to the dead leader wait out its session.
    assert!((9.0..11.0).contains(&metric(&safe, "topic.events.publish_latency.max")));

    let quick = run(KAFKA, &format!("{busy}topic.events.publisher = {{ acks = 'leader', batch.delay = '1ms' }}"));
    let [confirmed, published, lost] =
        ["confirmed", "published", "lost"].map(|name| metric(&quick, &format!("topic.events.{name}")));
    // It led a third of the partitions, and its followers were at most three trips of 5 ms behind.
    assert!(lost > 0.0 && lost < 3000.0 * 0.015, "{lost}");
    assert_eq!(confirmed, published + lost);
}

#[test]
fn too_few_replicas_in_sync_stop_publishers_who_want_all() {
    let two_down = "fault.f = { target = ['brokers-0', 'brokers-1'], from = '9.99s' }\ntopic.t.min_in_sync = 2\n";
    assert_all(&run(QUIET, two_down), "topic.t", &[("confirmed", 600.0)]);
    let results = run(QUIET, &format!("{two_down}topic.t.publisher.acks = 'leader'"));
    assert_near(&results, "topic.t.confirmed", 3600.0, 1e-3);
    assert_all(&results, "kafka.k", &[("under_replicated.max", 6.0), ("offline.max", 4.0)]);
    assert_near(&results, "kafka.k.offline.mean", 4.0 * 9.0 / 60.0, 1e-6);
}

#[test]
fn a_broker_that_comes_back_catches_up_and_leads_again() {
    let changes = "duration = '6min'\nwarmup = '1min'\ntopic.t.ingest.rate = '6/s'\nfault.f = { target = 'brokers-0', from = '10s', until = '40s' }";
    let results = run(QUIET, changes);
    assert_all(&results, "kafka.k", &[("under_replicated.max", 0.0), ("elections", 4.0)]);
    assert_eq!(column(&results, "brokers", "Leaders at the end"), vec![Cell::from(2.0); 3]);
}

#[test]
fn acks_from_all_cost_a_round_trip_between_zones() {
    let zoned = "cloud.c = { zones = ['a', 'b', 'c'], network.zone_latency = '2ms' }\n";
    let latency = |acks: &str| {
        let results = run(QUIET, &format!("{zoned}topic.t.publisher.acks = '{acks}'"));
        metric(&results, "topic.t.publish_latency.mean")
    };
    assert!((latency("all") - latency("leader") - 0.004).abs() < 2e-4);
}

#[test]
fn a_broker_is_limited_by_its_cpu_and_by_its_disk() {
    // Each broker works on every batch, as leader or as follower.
    let busy = run(QUIET, "warmup = '20s'\nkafka.k.cpu_per_mb = '2s'");
    assert_near(&busy, "topic.t.publish_rate", 1e6 / 2.0 / 16384.0, 0.05);
    let disk = "kafka.k = { disk = 'd', replica_lag = '10min' }\ntopic.t.size = '1MB'\ndisk.d = { on = 'brokers', throughput = '20MB/s', size = ";
    assert_near(&run(QUIET, &format!("warmup = '20s'\n{disk}'1TB' }}")), "topic.t.publish_rate", 20.0, 0.1);
    assert_near(&run(QUIET, &format!("{disk}'200MB' }}")), "topic.t.published", 190.0, 0.1);
}

#[test]
fn a_crashed_consumer_stalls_its_partitions_and_repeats_what_it_had_not_committed() {
    let results =
        run(QUIET, "duration = '80s'\ntopic.t.ingest.until = '70s'\nfault.f = { target = 'app-0', from = '13.005s' }");
    // Its two partitions were last committed at 10 s.
    assert_near(&results, "subscription.s.duplicates", 2.0 * 10.0 * 3.0, 0.04);
    assert_near(&results, "subscription.s.latency.max", 3.0 + 45.0 + 3.0, 0.01);
    assert_all(&results, "subscription.s", &[("rebalances", 2.0), ("held", 0.0)]);
}

#[test]
fn a_cooperative_rebalance_pauses_only_the_partitions_that_move() {
    let backlog = |style: &str| {
        let restart = "fault.f = { target = 'app-0', effect = 'maintenance', from = '20s', until = '2min' }";
        let results = run(QUIET, &format!("warmup = '10s'\n{restart}\nsubscription.s.group.rebalance = '{style}'"));
        metric(&results, "subscription.s.backlog.max")
    };
    assert!((backlog("eager") - 6.0 * 10.0 * 3.0).abs() <= 3.0);
    assert!((backlog("cooperative") - 2.0 * 10.0 * 3.0).abs() <= 3.0);
}

#[test]
fn retention_by_size_drops_what_a_late_group_has_not_read() {
    let changes = "topic.t = { retention_size = '160KiB', ingest.until = '10s' }\nsubscription.s.from = '30s'";
    let results = run(QUIET, changes);
    assert_all(&results, "subscription.s", &[("acknowledged", 60.0), ("expired", 540.0)]);
    assert_all(&results, "topic.t", &[("retained_bytes", 6.0 * 160.0 * 1024.0)]);
}

#[test]
fn a_hot_key_holds_a_group_to_one_consumer() {
    let changes = "warmup = '10s'\ntopic.t.keys.count = 1\nservice.worker.cpu = '40ms'";
    assert_near(&run(QUIET, changes), "subscription.s.throughput", 25.0, 0.01);
}
