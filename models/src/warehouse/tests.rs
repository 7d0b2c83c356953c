use proptest::prelude::*;
use results::Results;

use crate::billing::to_float;
use crate::testing::{assert_near, column, metric, mistakes, run_changed, seeded};

const GIB: f64 = (1u64 << 30) as f64;
const Q: &str = "warehouse.bq.queries.q";

/// 100 days of 10 GiB each, of which a slot reads a GiB a second. One query comes each hour.
const BASE: &str = r#"
    duration = "30min"
    cloud.gcp = { provider = "gcp", region = "us-central1" }
    traffic.analyst = { to = "bq.q", rate = "1/h", arrivals = "even" }
    [warehouse.bq]
    at = "gcp"
    scan_rate = "1GiB/s"
    tables.events = { size = "1000GiB", columns = { user = 1, page = 3, body = 12 }, partitions.count = 100 }
    queries.q.read.table = "events"
"#;

fn run(changes: &str) -> Results {
    run_changed(BASE, changes)
}

#[track_caller]
fn assert_is(results: &Results, subject: &str, expected: &[(&str, f64)]) {
    expected.iter().for_each(|(name, value)| assert_near(results, &format!("{subject}.{name}"), *value, 1e-6));
}

#[test]
fn filters_on_partitions_columns_and_clusters_cut_the_bill() {
    for (read, clustered, gib) in [
        ("", false, 1000.0),
        ("last = '7d'", false, 70.0),
        ("columns = ['user', 'page']", false, 250.0),
        ("matches = '10%'", false, 1000.0),
        ("matches = '10%'", true, 100.0),
        ("last = '8d', columns = 'user', matches = '10%'", true, 0.5),
        // One block of 64 MiB in each of 16 partitions.
        ("last = '16d', matches = '0.001%'", true, 1.0),
        // A sixteenth of one block is 4 MiB, and the least is 10.
        ("last = '1h', columns = 'user', matches = '0.001%'", true, 10.0 / 1024.0),
    ] {
        let results =
            run(&format!("[warehouse.bq]\nqueries.q.read = {{ {read} }}\ntables.events.clustered = {clustered}"));
        assert_is(&results, Q, &[("billed_bytes", gib * GIB), ("cost.total", gib / 1024.0 * 6.25)]);
    }
}

#[test]
fn an_identical_query_is_free_until_its_table_changes() {
    let results = run("duration = '9.5h'\nwarehouse.bq.tables.events.load = { every = '4.5h', size = '24GiB' }");
    let sources: Vec<_> =
        column(&results, "runs-bq", "Served from").iter().map(|cell| *cell == "cache".into()).collect();
    assert_eq!(sources, [false, true, true, true, true, false, true, true, true, false]);
    assert_is(&results, Q, &[("cache_hit_rate", 0.7), ("cost.total", (1000.0 + 1024.0 + 1048.0) / 1024.0 * 6.25)]);
}

#[test]
fn the_cache_is_missed_after_a_day_and_by_other_texts_and_while_rows_are_streamed() {
    let misses = |changes: &str| {
        let results = run(&format!("duration = '29.5h'\n{changes}"));
        (30.0 * (1.0 - metric(&results, &format!("{Q}.cache_hit_rate")))).round()
    };
    assert_eq!(misses(""), 2.0);
    assert_eq!(misses("warehouse.bq.queries.q.cache = false"), 30.0);
    assert_eq!(misses("warehouse.bq.queries.q.variants = 1_000_000"), 30.0);
    assert_eq!(misses("warehouse.bq = { queries.q.into = 'totals', tables.totals = {} }"), 30.0);
    // The row is buffered until 11:45, so the queries of 11:00 and 12:00 both run.
    assert_eq!(misses("traffic.row = { to = 'bq.events', rate = '1/d', arrivals = 'even', from = '10.25h' }"), 3.0);
}

#[test]
fn memory_serves_what_fits_for_nothing_and_forgets_what_was_read_longest_ago() {
    let hits = |size: &str| {
        run(&format!(
            "duration = '3.75h'
            traffic.other = {{ to = 'bq.other', rate = '1/h', arrivals = 'even', from = '30min' }}
            [warehouse.bq]
            memory.size = '{size}'
            queries.q = {{ cache = false, read = {{ last = '16d', columns = 'user' }} }}
            queries.other = {{ cache = false, read = {{ table = 'events', last = '16d', columns = 'page' }} }}"
        ))
    };
    // The two read 10 and 30 GiB, four times each.
    let ample = hits("41GiB");
    assert_is(&ample, "warehouse.bq", &[("memory_hit_rate", 0.75), ("billed_bytes", 40.0 * GIB)]);
    assert_is(&hits("35GiB"), "warehouse.bq", &[("memory_hit_rate", 0.0)]);
    assert_is(&hits("20GiB"), "warehouse.bq", &[("billed_bytes", 130.0 * GIB)]);
    let line = ample.bill.iter().find(|line| line.item == "memory").unwrap();
    assert!((to_float(line.cost.unwrap()) - 41.0 * 3.75 * 0.0416).abs() < 1e-6);
}

#[test]
fn time_is_split_into_waiting_reading_computing_and_shuffling() {
    let results = run("[warehouse.bq]\nlatency = '2s'\nshuffle_rate = '0.25GiB/s'\nreservation.slots = 100
        queries.q = { cpu = '3000s', shuffle = '10%' }");
    let times = [("time.wait", 2.0), ("time.read", 10.0), ("time.compute", 30.0), ("time.shuffle", 4.0)];
    assert_is(&results, Q, &times);
    assert_is(&results, Q, &[("latency.mean", 46.0), ("slot_time", 4400.0), ("cost.total", 100.0 * 0.5 * 0.04)]);
}

#[test]
fn slots_are_shared_among_projects_and_then_among_their_queries() {
    let crowd = "project = { a = {}, b = {} }
        traffic.second = { to = 'bq.q', rate = '1/h', arrivals = 'even' }
        traffic.third = { to = 'bq.lone', rate = '1/h', arrivals = 'even' }
        [warehouse.bq]
        queries.q.project = 'a'
        queries.lone = { project = 'b', read.table = 'events' }\n";
    // The lone query has 50 slots for its 1,000 s of work. The others have 25 each until then, and 50 after.
    let results = run(&format!("{crowd}reservation.slots = 100"));
    assert_is(&results, "warehouse.bq.queries.lone", &[("latency.mean", 20.0), ("time.wait", 10.0)]);
    assert_is(&results, Q, &[("latency.mean", 30.0), ("cost.total", 2.0 * 2.0 / 3.0)]);
    // On demand, each project has 2,000.
    let results = run(crowd);
    assert_is(&results, "warehouse.bq.queries.lone", &[("latency.mean", 0.5)]);
    assert_is(&results, Q, &[("latency.mean", 1.0)]);
    assert_is(&results, "project", &[("b.cost.total", 1000.0 / 1024.0 * 6.25)]);
    // One at a time, they end after 10, 20 and 30 s.
    assert_is(
        &run(&format!("{crowd}reservation.slots = 100\nconcurrency = 1")),
        "warehouse.bq",
        &[("time.wait", 10.0)],
    );
}

#[test]
fn a_reservation_grows_in_steps_of_fifty_for_at_least_a_minute() {
    let cost = |duration: &str, width: u32| {
        let changes =
            format!("duration = '{duration}'\n[warehouse.bq]\nreservation.max = 400\nqueries.q.parallelism = {width}");
        metric(&run(&changes), &format!("{Q}.cost.total")) / 0.04 * 3600.0
    };
    for (duration, width, slot_seconds) in [
        ("30min", 120, 150.0 * 60.0),
        ("20s", 120, 150.0 * 60.0),
        ("30min", 10, 50.0 * 100.0),
        ("30min", 900, 400.0 * 60.0),
    ] {
        assert!((cost(duration, width) - slot_seconds).abs() < 0.1, "{width}: {}", cost(duration, width));
    }
}

#[test]
fn what_is_unchanged_for_ninety_days_costs_less_until_it_changes() {
    let table =
        "duration = '730h'\ntraffic.analyst.until = '1s'\nwarehouse.bq.tables.old = { size = '100GiB', age = '80d'";
    let cost = |results: &Results| -> f64 {
        results.bill.iter().filter(|line| line.item.ends_with("of old")).map(|line| to_float(line.cost.unwrap())).sum()
    };
    let results = run(&format!("{table} }}"));
    assert!((cost(&results) - 100.0 * (240.0 * 0.023 + 490.0 * 0.016) / 730.0).abs() < 1e-6);
    // The newest partition was last changed at the start, so after 30 days those from the 61st on are long-term.
    assert_is(&results, "warehouse.bq.tables.events", &[("long_term_bytes", 400.0 * GIB)]);
    let results = run(&format!("{table}, load = {{ every = '500h', size = '0B' }} }}"));
    assert!((cost(&results) - 100.0 * (470.0 * 0.023 + 260.0 * 0.016) / 730.0).abs() < 1e-6);
}

#[test]
fn streamed_rows_are_billed_as_at_least_a_kibibyte() {
    let results = run(
        "traffic.rows = { to = 'bq.events', rate = '1/s', arrivals = 'even', until = '200s', request_size = '256KiB' }
        warehouse.bq.tables.events.row_size = '256B'",
    );
    assert_is(&results, "warehouse.bq.tables.events", &[("inserted_bytes", 50.0 * 1024.0 * 1024.0)]);
    assert_eq!(
        results.bill.iter().find(|line| line.item == "streaming inserts").unwrap().cost.map(to_float),
        Some(0.01)
    );
}

#[test]
fn an_external_table_is_read_from_its_bucket() {
    for (columnar, gib) in [(true, 62.5), (false, 1000.0)] {
        let results = run(&format!(
            "bucket.lake.at = 'gcp'
            [warehouse.bq]
            tables.events = {{ external.bucket = 'lake', columnar = {columnar} }}
            queries.q.read.columns = 'user'"
        ));
        assert_is(&results, Q, &[("billed_bytes", gib * GIB)]);
        assert_is(&results, "bucket.lake", &[("read.bytes", gib * GIB)]);
        assert!(results.bill.iter().all(|line| !line.item.ends_with("of events")));
    }
}

#[test]
fn queries_fail_at_quotas_limits_and_faults_and_are_not_billed() {
    let hourly = "duration = '47.5h'\nwarehouse.bq.queries.q.cache = false\n";
    for (changes, cause, runs) in [
        ("cloud.gcp.quota.scanned_per_day = '3TiB'", "quota", 6.0),
        ("warehouse.bq.queries.q.max_billed = '999GiB'", "quota", 0.0),
        ("fault.outage = { target = 'bq', from = '0.25s', until = '9.5h' }", "fault", 38.0),
        ("warehouse.bq.queries.q.cpu = '13000h'", "timeout", 0.0),
    ] {
        let results = run(&format!("{hourly}{changes}"));
        assert_is(&results, Q, &[("runs", runs), ("billed_bytes", runs * 1000.0 * GIB)]);
        assert!(metric(&results, &format!("traffic.analyst.errors.{cause}")) > 0.0, "{changes}");
    }
}

#[test]
fn mistakes_are_named() {
    let start = "duration = '1h'\ncloud.c = {}\nbucket.b.at = 'c'\n[warehouse.w]\nat = 'c'\n";
    for (settings, expected) in [
        ("tables = {}", "nothing here to call"),
        ("tables.t = {}\nqueries.q.read.table = 'tt'", "queries.q.read.table: there is no table called `tt`"),
        ("tables.t = {}\nqueries.t.read.table = 't'", "a table has this name too"),
        ("tables.t = {}\nqueries.q.read = []", "this list is empty"),
        ("tables.t = {}\nqueries.q.read = { table = 't', columns = 'a' }", "give it `columns`"),
        ("tables.t.columns.user = 1\nqueries.q.read = { table = 't', columns = 'usr' }", "did you mean `user`?"),
        (
            "tables.t.columns = { a = '10%', b = '5%' }\nqueries.q.read = { table = 't', columns = 'b' }",
            "add up to 15%",
        ),
        ("tables.t = { size = '1GB', partitions = {} }", "add `count`"),
        ("tables.t.partitions.every = '1min'", "at least 1h"),
        ("tables.t.load = { every = '0s', size = '1GB' }", "at least 1min"),
        ("tables.t.columnar = true", "is for `external` tables"),
        ("tables.t.external.bucket = 'b'\nqueries.q = { read.table = 't', into = 't' }", "cannot be written"),
        ("tables.t = {}\nreservation = {}", "this has no slots"),
        ("tables.t = {}\nreservation = { slots = 100, max = 50 }", "reservation.max: this must be from 100"),
    ] {
        let found = mistakes(&format!("{start}{settings}"));
        assert!(found.contains(expected) && found.lines().count() == 1, "{settings}: {found}");
    }
}

#[test]
fn a_gateway_can_expose_one_query() {
    let text = "duration = '1h'
        cloud.c = {}
        location.office = {}
        link.vpn.between = ['office', 'c']
        boundary.edge = { private = 'office', cloud = 'c', pattern = 'gated-ingress', expose = 'w.open' }
        traffic.staff = { origin = 'office', to = 'w', mix = { open = 1, secret = 1 }, rate = '1/h' }
        warehouse.w = { at = 'c', tables.t = {}, queries = { open.read.table = 't', secret.read.table = 't' } }";
    let found = mistakes(text);
    assert!(found.contains("may not call `w.secret`") && found.lines().count() == 1, "{found}");
}

proptest! {
    #![proptest_config(seeded(24))]

    /// The twin lists what each day holds.
    #[test]
    fn a_table_holds_what_was_loaded_and_has_not_expired(
        count in 1..120i64, expiry in 1..150i64, hours in 5..100i64, days in 1..200i64, last in 1..130i64,
    ) {
        let results = run(&format!(
            "duration = '{days}.6d'
            traffic.analyst = {{ from = '{days}.5d', rate = '1/d' }}
            [warehouse.bq]
            queries.q.read.last = '{last}d'
            [warehouse.bq.tables.events]
            size = '{count}GiB'
            partitions = {{ count = {count}, expiry = '{expiry}d' }}
            load = {{ every = '{hours}h', size = '1GiB' }}"
        ));
        let loads = (1..).map(|load| load * hours).take_while(|hour| *hour <= days * 24 + 12).map(|hour| (hour - 1) / 24);
        let kept = (-count..0).chain(loads).filter(|day| day + 1 + expiry > days && *day >= days - last);
        assert_is(&results, Q, &[("scanned_bytes", kept.count() as f64 * GIB)]);
    }
}
