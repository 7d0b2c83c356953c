use super::{BATCHING, STEADY, assert_all, run};
use crate::testing::{assert_near, metric};

#[test]
fn larger_batches_trade_latency_for_throughput() {
    for size in [10, 20, 50, 200] {
        let results = run(BATCHING, &format!("topic.clicks.publisher.batch.messages = {size}"));
        let size = f64::from(size);
        assert_near(&results, "topic.clicks.publish_rate", (size / 0.02).min(2000.0), 0.01);
        if size >= 40.0 {
            assert_near(&results, "topic.clicks.publish_latency.mean", (size - 1.0) / 2.0 / 2000.0 + 0.02, 1e-3);
        }
    }
}

#[test]
fn a_batch_leaves_at_the_first_of_its_limits() {
    for (limit, size) in [("size = '10kB'", 20.0), ("delay = '14.9ms'", 30.0)] {
        let results = run(BATCHING, &format!("topic.clicks.latency = '1ms'\ntopic.clicks.publisher.batch.{limit}"));
        assert_near(&results, "topic.clicks.batch_size", size, 1e-9);
    }
}

#[test]
fn flow_control_fails_what_does_not_fit() {
    let changes = "topic.clicks.publisher = { max_messages = 20, when_full = 'fail', batch.messages = 10 }";
    let results = run(BATCHING, changes);
    assert_near(&results, "topic.clicks.given_up", 0.75 * 40_000.0, 0.01);
    assert!(metric(&results, "topic.clicks.publish_latency.max") < 0.046);
}

#[test]
fn a_call_waits_for_its_batch_unless_it_is_set_not_to() {
    let base = r#"
        duration = "10s"
        cloud.c = {}
        topic.t = { at = "c", latency = "30ms" }
        traffic.users = { to = "t", rate = "10/s", arrivals = "even" }
    "#;
    assert_near(&run(base, ""), "traffic.users.latency.mean", 0.04, 1e-9);
    assert_all(&run(base, "topic.t.publisher.await = false"), "traffic.users", &[("latency.max", 0.0)]);
    assert_all(&run(base, "traffic.users.request_size = '11MB'"), "topic.t", &[("published", 0.0)]);
}

#[test]
fn a_publisher_retries_through_an_outage_until_its_deadline() {
    let outage = "fault.f = { target = 't', from = '9.5s', until = '10.7s' }\n";
    // The message of 10 s is sent again after 0.1 s, 0.4 s and 1.6 s.
    let results = run(STEADY, outage);
    assert_all(&results, "topic.t", &[("published", 100.0), ("publish_retries", 3.0)]);
    assert_near(&results, "topic.t.publish_latency.max", 2.1, 1e-3);
    let results = run(STEADY, &format!("{outage}topic.t.publisher.deadline = '1s'"));
    assert_all(&results, "topic.t", &[("published", 99.0), ("given_up", 1.0)]);
}

#[test]
fn a_publisher_uses_the_closest_region_that_is_up() {
    let base = r#"
        duration = "20s"
        cloud = { far = {}, near = {} }
        location.home = {}
        link.a = { between = ["home", "near"], latency = "5ms" }
        link.b = { between = ["home", "far"], latency = "50ms" }
        topic.t = { at = ["far", "near"], ingest = { rate = "1/s", origin = "home" }, publisher.batch.messages = 1 }
    "#;
    assert_near(&run(base, ""), "topic.t.publish_latency.max", 0.01, 0.01);
    assert_near(&run(base, "fault.f.target = 'near'"), "topic.t.publish_latency.min", 0.1, 0.01);
}

#[test]
fn an_ordering_key_a_lite_partition_and_a_quota_each_limit_the_bytes() {
    let base = r#"
        duration = "5min"
        warmup = "1min"
        cloud.c = {}
        topic.t = { at = "c", size = "1MB", ingest = { rate = "20/s", arrivals = "even" } }
    "#;
    assert_near(&run(base, "topic.t.keys.count = 1"), "topic.t.publish_rate", 1.0, 0.01);
    let lite = run(base, "topic.t = { partitions = 2, lite.publish = '5MiB/s' }");
    assert_near(&lite, "topic.t.publish_rate", 10.48576, 0.01);
    assert_near(&run(base, "cloud.c.quota.topic_writes = '3MB/s'"), "topic.t.publish_rate", 3.0, 0.01);
}

#[test]
fn the_bill_follows_the_price_list() {
    let base = r#"
        duration = "1h"
        cloud.c = { provider = "gcp", billing.free_tier = true }
        topic.t = { at = "c", size = "8MiB", ingest = { rate = "1/s", arrivals = "even", until = "1280s" } }
    "#;
    // 10 GiB go in, which are free, and as many go out to each of two subscriptions, at $40 a TiB.
    let fanned = r#"
        subscription.a = { topic = "t", filter = "0%" }
        subscription.b = { topic = "t", filter = "0%" }
    "#;
    assert_near(&run(base, fanned), "cost.messaging", 20.0 / 1024.0 * 40.0, 1e-3);
    let lite = run(base, "topic.t = { partitions = 2, lite = {} }");
    assert_near(&lite, "topic.t.cost.total", 2.0 * (6.0 * 0.00625 + 30.0 * 0.04 / 730.0), 1e-3);
}

#[test]
fn a_connector_reads_each_batch_from_its_store() {
    let results = run(STEADY, "bucket.b.at = 'c'\ntopic.t.ingest.read.bucket = 'b'");
    assert_all(&results, "bucket.b", &[("read.completed", 100.0)]);
    assert_all(&results, "subscription.s", &[("acknowledged", 100.0)]);
}
