use std::collections::BTreeMap;

use proptest::prelude::*;
use results::Results;

use super::Record;
use super::windows::{Fate, Rules, Shape, Timing, Windows};
use crate::testing::{assert_near, changed, metric, mistakes, run_changed, seeded};

const S: &str = "stream.s";
const SUM: &str = "stream.s.stages.sum";

/// An event each second from 0.5 s to 99.5 s, and one worker of one core. The run ends when all is done.
const BASE: &str = r#"
    cloud.c = {}
    vms.workers = { at = "c", cores = 1, memory = "4GiB" }
    subscription.feed.topic = "t"
    stream.s = { subscription = "feed", on = "workers", stages.parse = {} }
    [topic.t]
    at = "c"
    size = "1kB"
    ingest = { rate = "1/s", arrivals = "even", from = "0.5s", until = "100s" }
    publisher.batch.messages = 1
"#;

fn run(changes: &str) -> Results {
    run_changed(BASE, changes)
}

#[track_caller]
fn assert_is(results: &Results, subject: &str, expected: &[(&str, f64)]) {
    expected.iter().for_each(|(name, value)| assert_near(results, &format!("{subject}.{name}"), *value, 1e-6));
}

#[test]
fn stages_filter_branch_and_take_the_sum_of_their_work() {
    let results = run("[stream.s.stages]
        parse = { cpu = '100ms', ratio = '3x' }
        rare = { cpu = '50ms', ratio = '10%' }
        whole = { input = 'source', cpu = '10ms' }");
    assert_is(&results, S, &[("events", 100.0), ("stages.parse.results", 300.0), ("stages.rare.results", 30.0)]);
    assert_is(&results, S, &[("stages.whole.results", 100.0), ("freshness.mean", 0.26), ("time.compute", 0.26)]);
    assert_eq!(results.metric("stream.s.stages.parse.freshness.mean"), None);
}

#[test]
fn windows_give_a_result_for_each_span_of_time_that_has_events() {
    for (window, results, records, freshness) in [
        // The oldest event of each is half a second into it.
        ("lasts = '10s'", 10.0, 100.0, 9.5),
        // Those that end at 110 and 120 s have only what earlier ones told of.
        ("lasts = '30s', every = '10s'", 12.0, 300.0, 10.0 * 9.5 / 12.0),
        ("gap = '0.5s'", 100.0, 100.0, 0.5),
        ("gap = '1.5s'", 1.0, 100.0, 100.5),
        // An early result halfway, and one on time.
        ("lasts = '10s', early = '5s'", 20.0, 100.0, 4.5),
        ("lasts = '10s', early = '5s', panes = 'accumulating'", 20.0, 150.0, 4.5),
    ] {
        let found = run(&format!("stream.s.stages.sum.window = {{ {window} }}"));
        let expected =
            [("results", results), ("records_in_results", records), ("freshness.mean", freshness), ("late", 0.0)];
        assert_is(&found, SUM, &expected);
    }
}

#[test]
fn late_records_are_dropped_or_give_more_results() {
    // The watermark is 3 s ahead of the events, so the last three of each window are late.
    let run = |window: &str| {
        run(&format!("[stream.s]\nevent_delay = '13s'\nstages.sum.window = {{ lasts = '10s', {window} }}"))
    };
    let of = |results: &Results| {
        ["late", "dropped", "late_results", "records_in_results"].map(|name| metric(results, &format!("{SUM}.{name}")))
    };
    assert_eq!(of(&run("lateness = '0s'")), [30.0, 30.0, 0.0, 70.0]);
    assert_eq!(of(&run("lateness = '2s'")), [30.0, 10.0, 20.0, 90.0]);
    assert_eq!(of(&run("lateness = '1min'")), [30.0, 0.0, 30.0, 100.0]);
    // The first window has only its late records, nine have 7, 8, 9 and 10, and the last has only 7.
    assert_eq!(of(&run("lateness = '1min', panes = 'accumulating'"))[3], 6.0 + 9.0 * 34.0 + 7.0);
}

#[test]
fn a_backlog_holds_the_watermark_back_so_that_nothing_is_late() {
    let results = run("subscription.feed.from = '200s'
        [stream.s]
        bundle = 3
        stages.parse.cpu = '300ms'
        stages.sum = { window.lasts = '10s', cpu = '100ms' }
        stages.total = { window.lasts = '50s', cpu = '2s' }");
    assert_is(&results, S, &[("late", 0.0), ("stages.sum.results", 10.0), ("stages.total.results", 2.0)]);
    assert_is(&results, S, &[("stages.total.records_in_results", 10.0)]);
}

#[test]
fn one_key_goes_no_faster_than_one_core() {
    let end = |keys: u32| {
        let changes = format!(
            "vms.workers.cores = 10
            subscription.feed.from = '100s'
            [stream.s]
            bundle = 1
            stages.sum = {{ window.lasts = '100s', cpu = '2s', keys = {{ count = {keys}, skew = 0 }} }}"
        );
        run(&changes).duration
    };
    assert!(
        (300.0..=301.0).contains(&end(1)) && (120.0..=125.0).contains(&end(1_000_000)),
        "{} {}",
        end(1),
        end(1_000_000)
    );
}

#[test]
fn results_reach_warehouses_databases_topics_and_buckets() {
    let results = run("warehouse.bq = { at = 'c', tables.events = {}, latency = '100ms' }
        database.live = { kind = 'bigtable', at = 'c' }
        topic.onward.at = 'c'
        bucket.files.at = 'c'
        [stream.s.stages]
        parse = { to = 'bq.events', size = '200B' }
        sum = { window.lasts = '10s', to = 'live.write' }
        tell = { to = 'onward' }
        keep = { write.bucket = 'files' }");
    assert_is(&results, "warehouse.bq", &[("tables.events.inserted_bytes", 20_000.0)]);
    assert_is(&results, S, &[("stages.parse.freshness.mean", 0.1), ("shuffled_bytes", 20_000.0)]);
    assert_is(&results, "database.live", &[("completed", 10.0)]);
    assert_is(&results, "topic.onward", &[("published", 10.0), ("published_bytes", 20_000.0)]);
    assert_is(&results, "bucket.files", &[("write.bytes", 20_000.0)]);
}

#[test]
fn nothing_is_lost_with_a_worker_or_while_a_sink_is_down() {
    let pipeline = "warehouse.bq = { at = 'c', tables.sums = {} }
        stream.s.stages = { parse.cpu = '400ms', sum = { window.lasts = '10s', cpu = '400ms', to = 'bq.sums' } }\n";
    for (fault, symptom) in [
        ("target = 'workers', from = '20.7s', until = '50s'", "lost_bundles"),
        ("target = 'workers', from = '21.1s', until = '50s'", "lost_bundles"),
        ("target = 'workers', effect = 'cut-off', from = '20.7s', until = '50s'", "lost_bundles"),
        ("target = 'bq', from = '20s', until = '50s'", "stages.sum.retries"),
    ] {
        let results = run(&format!("{pipeline}fault.f = {{ {fault} }}"));
        assert_is(&results, SUM, &[("results", 10.0), ("records_in_results", 100.0), ("late", 0.0)]);
        assert_is(&results, "warehouse.bq", &[("tables.sums.inserted_bytes", 100_000.0)]);
        assert!(metric(&results, &format!("{S}.{symptom}")) > 0.0 && metric(&results, "stream.s.freshness.max") > 30.0);
    }
}

#[test]
fn a_run_without_a_duration_ends_though_its_stream_cannot_go_on() {
    let results = run("vms.workers.until = '25s'\nstream.s.stages.sum.window.lasts = '10s'");
    assert_is(&results, S, &[("events", 25.0), ("stages.sum.results", 2.0)]);
    let text = changed(
        BASE,
        "api.a = { at = 'c', latency = '1s' }\nstream.s.stages.parse.to = 'a'\nfault.f = { target = 'a', from = '0s' }",
    );
    let problem = crate::testing::build(&text, &crate::testing::NoFiles).unwrap().finish().unwrap_err();
    assert!(problem.message.contains("failing for an hour"), "{problem:?}");
}

#[test]
fn workers_follow_the_backlog() {
    // Events need 1.5 cores, then 6, then 1.5 again.
    let results = run("duration = '40min'
        topic.t.ingest = { from = '0s', until = '1h', rate = [{ value = '3/s' }, { from = '5min', value = '12/s' }, { from = '25min', value = '3/s' }] }
        stream.s = { autoscale.max = 30, stages.parse.cpu = '500ms' }
        objectives.'stream.s.watermark_lag' = '< 5s'");
    let workers = results.charts.iter().find(|chart| chart.name == "workers").unwrap();
    let at = |minute: usize| workers.series[0].values[workers.series[0].values.len() * minute / 40].unwrap();
    assert_eq!([at(0), at(6), at(24), at(39)], [2.0, 2.0, 8.0, 2.0]);
    assert!(metric(&results, "stream.s.workers.max") > 8.0 && results.objectives_held());
}

#[test]
fn managed_workers_cost_what_dataflow_lists_and_earn_no_discount() {
    let cost = |managed: bool| {
        let text = BASE.replace("cores = 1, memory = \"4GiB\"", "machine = 'n1-standard-4'");
        let changes = format!("duration = '730h'\ncloud.c.provider = 'gcp'\nstream.s.managed = {managed}");
        metric(&run_changed(&text, &changes), "stream.s.cost.total") / 730.0
    };
    assert!((cost(true) - (4.0 * 0.069 + 15.0 * 0.003557 + 30.0 * 0.000054)).abs() < 1e-6, "{}", cost(true));
    assert!((cost(false) - 0.189999 * 0.7).abs() < 1e-6, "{}", cost(false));
}

#[test]
fn mistakes_are_named() {
    for (changes, expected) in [
        ("stream.s.subscription = 'fed'", "did you mean `feed`?"),
        ("stream.s.on = 't'", "`t` is the name of [topic.t]"),
        ("stream.z = { subscription = 'feed', on = 'workers', stages.a = {} }", "has a consumer already"),
        ("subscription.feed.poison = '0%'", "`poison` is for a subscription that no stream reads"),
        ("stream.s.stages.parse.input = 'parse'", "written above it"),
        ("stream.s.stages.parse.window = {}", "add `lasts`"),
        ("stream.s.stages.parse.window = { lasts = '1s', gap = '1s' }", "do not go together"),
        ("stream.s.stages.parse.window = { lasts = '1s', every = '2s' }", "to all of it"),
        ("stream.s.stages.parse.window.lasts = '0s'", "longer than zero"),
        ("stream.s.stages.parse.keys.count = 5", "is for stages that have a `window`"),
        ("stream.s.stages = { parse.ratio = '20x', split.ratio = '20x' }", "more than 100 results"),
        ("stream.s.stages.parse.to = 't'", "would come back"),
        ("stream.s.watermark_delay = '1s'", "`event_delay`"),
        ("stream.s.autoscale.max = 3\nvms.workers.count = 5", "make it from 1 to 3"),
        ("stream.s.autoscale.max = 3\nvms.workers.autoscale = { max = 3, cpu = '50%' }", "something else decides"),
        ("cloud.c.provider = 'gcp'\nvms.workers.spot = true", "add managed = false"),
        (
            "cloud.far = {}\nvms.workers.at = 'far'\nlink.l.between = ['c', 'far']\nresidency.r = { data = 't', within = 'c' }",
            "stream.s may not call `t` from `far`",
        ),
    ] {
        let found = mistakes(&changed(BASE, changes));
        assert!(found.contains(expected) && found.lines().count() == 1, "{changes}: {found}");
    }
}

/// The end and the records of each window, by listing every event.
fn twin(shape: Shape, events: &[(u32, i64)]) -> Vec<(i64, u64)> {
    let mut sorted = events.to_vec();
    sorted.sort_unstable();
    match shape {
        Shape::Session { gap } => {
            let sessions = sorted.chunk_by(|a, b| a.0 == b.0 && b.1 - a.1 < gap);
            sessions.map(|session| (session[session.len() - 1].1 + gap, session.len() as u64)).collect()
        }
        Shape::Sliding { size, every } => {
            let mut counts = BTreeMap::new();
            for (key, time) in sorted {
                let starts = (time - size + 1..=time).filter(|start| start.rem_euclid(every) == 0);
                starts.for_each(|start| *counts.entry((key, start + size)).or_insert(0) += 1);
            }
            counts.into_iter().map(|((_, end), count)| (end, count)).collect()
        }
    }
}

fn shapes() -> impl Strategy<Value = Shape> {
    let sliding = (1..20i64, 0..30i64).prop_map(|(every, more)| Shape::Sliding { size: every + more, every });
    prop_oneof![sliding, (1..20i64).prop_map(|gap| Shape::Session { gap })]
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn windows_hold_the_same_records_in_whatever_order_those_come(
        shape in shapes(), events in prop::collection::vec((0..3u32, -100..100i64), 0..60),
    ) {
        let mut windows = Windows::new(Rules { shape, lateness: 7, early: None, accumulates: false });
        let mut found = Vec::new();
        for (position, (key, time)) in events.iter().enumerate() {
            prop_assert_eq!(windows.add(*key, Record { time: *time, since: *time, bytes: 1 }), Fate::OnTime);
            let watermark = events[position + 1..].iter().map(|(_, time)| *time).min().unwrap_or(1000);
            windows.advance(watermark, 0, |pane| found.push((pane.record.time + 1, pane.count)));
        }
        let mut expected = twin(shape, &events);
        found.sort_unstable();
        expected.sort_unstable();
        prop_assert_eq!(found, expected);
        prop_assert!(windows.kept == 0 && !windows.owes_results());
    }

    #[test]
    fn each_record_is_dropped_or_in_exactly_one_discarding_result(
        length in 1..20i64, is_session: bool, lateness in 0..30i64, early in prop::option::of(1..9i64),
        events in prop::collection::vec((0..3u32, 0..40i64), 0..80),
    ) {
        let shape = if is_session { Shape::Session { gap: length } } else { Shape::Sliding { size: length, every: length } };
        let mut windows = Windows::new(Rules { shape, lateness, early, accumulates: false });
        let mut told = 0;
        for (now, (key, delay)) in (0..).zip(&events) {
            let record = Record { time: now - delay, since: now - delay, bytes: 1 };
            told += u64::from(windows.add(*key, record) == Fate::Dropped);
            windows.advance(now - 10, now, |pane| {
                assert_eq!(pane.timing == Timing::Early, pane.record.time >= now - 10);
                told += pane.count;
            });
        }
        windows.advance(1000, 1000, |pane| told += pane.count);
        prop_assert_eq!(told, events.len() as u64);
        prop_assert!(windows.kept == 0 && !windows.owes_results());
    }
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn every_event_is_counted_once_whatever_befalls_workers_and_sinks(
        seed in 0..1000u32, is_kafka: bool, is_delayed: bool, bundle in 1..20u32,
        effect in prop::sample::select(vec!["down", "cut-off"]),
        window in prop::sample::select(vec!["lasts = '7s'", "lasts = '5s', early = '2s'", "gap = '3s', lateness = '4s'"]),
    ) {
        let (kafka, home) = match is_kafka {
            true => ("kafka.k.on = 'brokers'\nvms.brokers = { at = 'c', cores = 1, memory = '1GiB' }", "on = 'k', partitions = 3"),
            false => ("", "at = 'c'"),
        };
        let delay = if is_delayed { "event_delay = { dist = 'exponential', mean = '8s' }" } else { "" };
        let results = crate::testing::run(&format!(
            "seed = {seed}
            duration = '10min'
            cloud.c = {{}}
            {kafka}
            vms.workers = {{ at = 'c', count = 2, cores = 1, memory = '1GiB', boot = '5s' }}
            topic.t = {{ {home}, size = '1kB', ingest = [{{ rate = '3/s', until = '100s' }}, {{ rate = '2/s', until = '90s' }}] }}
            subscription.feed.topic = 't'
            api.sink = {{ at = 'c', latency = '50ms' }}
            fault.workers = {{ target = 'workers', each = 'vm', effect = '{effect}', mtbf = '30s', mttr = '5s', until = '5min' }}
            fault.sink = {{ target = 'sink', effect = 'errors', error_rate = '20%', from = '0s' }}
            [stream.s]
            subscription = 'feed'
            on = 'workers'
            bundle = {bundle}
            autoscale.max = 4
            {delay}
            stages.parse = {{ cpu = '200ms', to = 'sink' }}
            stages.sum = {{ cpu = '100ms', keys.count = 5, window = {{ {window} }} }}
            stages.total.window.lasts = '1min'"
        ));
        let of = |name: &str| metric(&results, &format!("{S}.{name}"));
        prop_assert_eq!(of("events"), metric(&results, "topic.t.published"));
        prop_assert_eq!(of("events"), of("stages.sum.records_in_results") + of("stages.sum.dropped"));
        prop_assert_eq!(of("stages.sum.results"), of("stages.total.records_in_results") + of("stages.total.dropped"));
        prop_assert!(metric(&results, "api.sink.completed") >= of("events") && (is_delayed || of("late") == 0.0));
    }
}
