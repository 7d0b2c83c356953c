mod accounts;
mod kafka;
mod logs;
mod mistakes;
mod publishing;
mod subscribing;

use results::Results;

use crate::World;
use crate::testing::{NoFiles, build, changed, metric};

const PUBSUB: &str = include_str!("../../../../scenarios/examples/pubsub.toml");
const BATCHING: &str = include_str!("../../../../scenarios/examples/batching.toml");
const KAFKA: &str = include_str!("../../../../scenarios/examples/kafka.toml");

fn world_of(base: &str, changes: &str) -> World {
    build(&changed(base, changes), &NoFiles).unwrap_or_else(|problems| panic!("{problems:#?}"))
}

/// Runs a scenario with some keys changed, and checks that every message is accounted for.
#[track_caller]
fn run(base: &str, changes: &str) -> Results {
    let world = world_of(base, changes);
    let topics = &world.messaging.topics;
    let pairs: Vec<_> =
        world.messaging.subscriptions.iter().map(|own| (own.path.clone(), topics[own.topic].path.clone())).collect();
    let results = world.finish().unwrap();
    for (subscription, topic) in pairs {
        let of = |name: &str| metric(&results, &format!("{subscription}.{name}"));
        let fates = ["acknowledged", "dead_lettered", "filtered", "expired", "skipped", "held"].map(of);
        assert_eq!(of("received") + of("replayed"), fates.iter().sum::<f64>(), "{subscription}: {fates:?}");
        assert!(of("received") <= metric(&results, &format!("{topic}.published")));
    }
    results
}

#[track_caller]
fn assert_all(results: &Results, subject: &str, expected: &[(&str, f64)]) {
    for (name, value) in expected {
        assert_eq!(metric(results, &format!("{subject}.{name}")), *value, "{subject}.{name}");
    }
}

/// A message every second from 0 s to 99 s, each published at once, and a handler that takes a second.
const STEADY: &str = r#"
    duration = "10min"
    cloud.c = {}
    vms.app = { at = "c", cores = 1, memory = "1GiB" }
    service.worker = { on = "app", steps = [{ wait = "1s" }] }
    subscription.s = { topic = "t", to = "worker" }
    [topic.t]
    at = "c"
    ingest = { rate = "1/s", arrivals = "even", until = "100s" }
    publisher.batch.messages = 1
"#;
