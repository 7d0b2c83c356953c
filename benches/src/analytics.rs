//! Events through a stream, and queries at a warehouse.

use anyhow::Result;

use crate::harness::{Bench, Line};

const RATE: u64 = 100_000;

fn stream(bench: &Bench, window: &str) -> String {
    format!(
        r#"
        duration = "{}s"
        cloud.gcp = {{}}
        vms.workers = {{ at = "gcp", count = 12, cores = 4, memory = "16GiB" }}
        topic.events = {{ at = "gcp", size = "200B", ingest = {{ rate = "{RATE}/s" }} }}
        subscription.feed.topic = "events"
        warehouse.bq = {{ at = "gcp", tables = {{ rows = {{}}, sums = {{}} }} }}
        [stream.main]
        subscription = "feed"
        on = "workers"
        event_delay = {{ dist = "exponential", mean = "3s" }}
        stages.parse = {{ cpu = "{}us", to = "bq.rows" }}
        stages.sum = {{ cpu = "5us", keys = {{ count = 10000, skew = 0 }}, window = {{ {window} }}, to = "bq.sums" }}
        "#,
        bench.sized(10_000_000) as f64 / RATE as f64,
        bench.load(0.5) * 480.0
    )
}

/// A query is 20 s of work for a slot, in a table with 10,000 partitions.
fn queries(bench: &Bench) -> String {
    format!(
        r#"
        duration = "{}s"
        cloud.gcp = {{}}
        traffic.users = {{ to = "bq.report", rate = "{}/s" }}
        [warehouse.bq]
        at = "gcp"
        reservation.max = 20000
        tables.events = {{ size = "10TB", partitions.count = 10000 }}
        queries.report = {{ read = {{ table = "events", last = "1d" }}, cpu_per_gb = "5s", shuffle = "12.5%", cache = false }}
        "#,
        bench.sized(3000),
        bench.load(0.5) * 1000.0
    )
}

pub fn measure(bench: &Bench) -> Result<Vec<Line>> {
    let (events, runs) = (("stream.main.events", "events"), ("warehouse.bq.runs", "queries"));
    let cases = [
        ("A stream with fixed windows", stream(bench, r#"lasts = "10s", lateness = "1min""#), events),
        ("A stream with sessions", stream(bench, r#"gap = "0.5s""#), events),
        ("Queries that share slots", queries(bench), runs),
    ];
    let line = |(label, text, (metric, noun)): (&str, String, (&str, &'static str))| {
        let scenario = bench.write("analytics.toml", &text)?;
        let ours = bench.cirrosim(&scenario)?;
        Ok(Line::new(label, ours.rate(ours.metric(metric)?, noun)).library(bench.library(&scenario)?))
    };
    cases.into_iter().map(line).collect()
}
