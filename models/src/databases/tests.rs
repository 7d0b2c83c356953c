use proptest::prelude::*;
use results::Results;

use crate::testing::{assert_near, metric, mistakes, run, seeded};

const CLOUD: &str = "[cloud.c]\nzones = ['a', 'b', 'c']\n";

fn traffic(verb: &str, rate: u32) -> String {
    format!("[traffic.{verb}]\nto = 'd.{verb}'\nrate = '{rate}/s'\n")
}

fn simulate(top: &str, database: &str, rest: &str) -> Results {
    run(&format!("{top}\n{CLOUD}[database.d]\nat = 'c'\n{database}\n{rest}"))
}

/// A shipped example, with some of its text replaced.
fn example(text: &str, changes: &[(&str, &str)]) -> Results {
    run(&changes.iter().fold(text.to_owned(), |text, (old, new)| {
        assert!(text.contains(old), "{old}");
        text.replace(old, new)
    }))
}

const BIGTABLE: &str = include_str!("../../../scenarios/examples/bigtable-keys.toml");
const QUORUMS: &str = include_str!("../../../scenarios/examples/quorums.toml");
const FAILOVER: &str = include_str!("../../../scenarios/examples/sql-failover.toml");
/// Nodes that are a hundred times slower, under a hundredth of the load, make the same point sooner.
const SLOWER: [(&str, &str); 2] =
    [("nodes = 10", "nodes = 10\ncpu = { read = '5.882353ms', write = '7.142857ms' }"), ("\"60000/s\"", "'1600/s'")];

#[test]
fn timestamps_hold_ten_nodes_to_one_nodes_rate_and_salts_free_them() {
    let written = |changes: &[(&str, &str)]| {
        metric(&example(BIGTABLE, &[&SLOWER, changes].concat()), "traffic.sensors.throughput")
    };
    assert!((written(&[]) / 140.0 - 1.0).abs() < 0.01);
    assert!((written(&[("keys = \"timestamp\"", "keys = 'salted'")]) / 1400.0 - 1.0).abs() < 0.05);
}

#[test]
fn each_of_a_few_prefixes_has_a_node_to_itself_from_the_start() {
    for prefixes in [2u64, 3, 5, 10] {
        let mut tablets = super::tablets::Tablets::new(10, None);
        let ends = (1..=prefixes).map(|prefix| ((prefix << 32) / prefixes - 1) as u32);
        let nodes: std::collections::BTreeSet<usize> = ends.map(|end| tablets.visit(end)).collect();
        assert_eq!(nodes.len() as u64, prefixes);
    }
}

#[test]
fn a_hot_spot_is_named_even_in_a_short_run() {
    let results = example(BIGTABLE, &SLOWER);
    assert_near(&results, "database.readings.hottest_node.mean", 1.0, 0.01);
    for wanted in ["has a hot spot", "run out was the capacity of a node"] {
        assert!(results.summary.iter().any(|statement| statement.text.contains(wanted)), "{:?}", results.summary);
    }
}

#[test]
fn a_node_has_its_documented_rates() {
    for (database, verb, rate) in [
        ("kind = 'bigtable'", "read", 17_000),
        ("kind = 'bigtable'", "write", 14_000),
        ("kind = 'bigtable'\nmedium = 'hdd'", "read", 500),
        ("kind = 'bigtable'", "scan", 220),
        ("kind = 'spanner'", "read", 22_500),
        ("kind = 'spanner'", "write", 3500),
    ] {
        let half = format!("{}arrivals = 'even'", traffic(verb, rate / 2));
        assert_near(&simulate("duration = '1s'", database, &half), "database.d.cpu_utilization.mean", 0.5, 0.02);
    }
}

#[test]
fn replication_adds_reads_but_not_writes() {
    let most = |verb: &str, replicas: u32| {
        let (nodes, target) = (format!("nodes = 1\nreplicas = {replicas}"), format!("readings.{verb}"));
        let changes = [SLOWER[0], SLOWER[1], ("nodes = 10", &nodes), ("readings.write", &target), ("20s", "110s")];
        metric(&example(BIGTABLE, &changes), "traffic.sensors.throughput")
    };
    for (verb, replicas, expected) in [("read", 1, 170.0), ("read", 3, 510.0), ("write", 1, 140.0), ("write", 3, 140.0)]
    {
        assert!((most(verb, replicas) / expected - 1.0).abs() < 0.06, "{verb} {replicas}: {}", most(verb, replicas));
    }
}

#[test]
fn a_small_table_starts_on_one_node_and_spreads_under_load() {
    let database = "kind = 'bigtable'\nnodes = 4\nstored = '1GiB'\ncpu = { read = '100ms' }";
    let early = simulate("duration = '59s'\nwarmup = '10s'", database, &traffic("read", 24));
    assert_near(&early, "traffic.read.throughput", 10.0, 0.02);
    let late = simulate("duration = '25min'\nwarmup = '20min'", database, &traffic("read", 24));
    assert_near(&late, "traffic.read.throughput", 24.0, 0.05);
    assert!(metric(&late, "database.d.hottest_node.mean") < 0.8);
}

#[test]
fn nodes_follow_cpu_or_storage_and_shrink_slowly() {
    let nodes = |top: &str, more: &str, rate: u32| {
        let database = format!("kind = 'bigtable'\nautoscale = {{ max = 40 }}\ncpu = {{ read = '400ms' }}\n{more}");
        metric(
            &simulate(top, &database, &format!("{}arrivals = 'even'", traffic("read", rate))),
            "database.d.nodes.final",
        )
    };
    // 1.6 nodes of work at 60%; 11 TiB at half of 5 each; and from 30 by way of 27 to 25.
    assert_eq!(nodes("duration = '15min'", "nodes = 4", 4), 3.0);
    assert_eq!(nodes("duration = '5min'", "stored = '11TiB'", 1), 5.0);
    assert_eq!(nodes("duration = '25min'", "nodes = 30", 1), 25.0);
}

#[test]
fn writes_fail_when_the_nodes_cannot_serve_what_is_stored() {
    let results = simulate("duration = '2s'", "kind = 'bigtable'\nstored = '6TiB'", &traffic("write", 10));
    assert_eq!(metric(&results, "traffic.write.errors.disk_full"), metric(&results, "traffic.write.arrived"));
}

#[test]
fn strict_quorums_miss_no_write_and_loose_ones_do() {
    let stale = |changes: &[(&str, &str)]| metric(&example(QUORUMS, changes), "database.carts.stale_reads");
    assert!(stale(&[]) > 0.0);
    assert_eq!(stale(&[("\nread_quorum = 1", "\nread_quorum = 2"), ("\nwrite_quorum = 1", "\nwrite_quorum = 2")]), 0.0);
    assert_eq!(stale(&[("\nread_quorum = 1", "\nread_quorum = 3")]), 0.0);
}

#[test]
fn a_failover_is_a_minute_of_errors_unless_clients_retry() {
    assert_near(&example(FAILOVER, &[]), "traffic.orders.error_rate", 60.0 / 600.0, 0.06);
    let patient = example(FAILOVER, &[("# retry =", "retry =")]);
    assert_eq!(metric(&patient, "traffic.orders.error_rate"), 0.0);
    assert!(metric(&patient, "traffic.orders.latency.max") >= 60.0);
    let alone = example(FAILOVER, &[("high_availability = true", "")]);
    assert_near(&alone, "traffic.orders.error_rate", 300.0 / 600.0, 0.04);
}

#[test]
fn a_commit_waits_for_the_nearest_majority() {
    let link = |to: &str, rtt: u32| format!("[cloud.{to}]\n[link.{to}]\nbetween = ['c', '{to}']\nrtt = '{rtt}ms'\n");
    let database =
        "[database.d]\nkind = 'spanner'\nat = ['c', 'near', 'far']\ncpu = { write = '1ms' }\nrows = { size = '0B' }";
    let text = format!(
        "duration = '100s'\n{CLOUD}{}{}{database}\n{}",
        link("near", 20),
        link("far", 150),
        traffic("write", 1)
    );
    assert_near(&run(&text), "traffic.write.latency.min", 0.001 + 0.020 + 0.001, 1e-6);
}

#[test]
fn sql_is_bound_by_its_cores_its_disk_or_a_hot_row() {
    let most = |more: &str| {
        let database = format!("kind = 'sql'\ncores = 4\ncpu = {{ write = '20ms' }}\n{more}");
        metric(
            &simulate("duration = '30s'\nwarmup = '10s'", &database, &traffic("write", 300)),
            "traffic.write.throughput",
        )
    };
    for (more, expected) in [("", 200.0), ("iops = '120/s'", 120.0), ("rows = { count = 1 }\nconnections = 50", 50.0)] {
        assert!((most(more) / expected - 1.0).abs() < 0.02, "{more}: {}", most(more));
    }
}

#[test]
fn connections_block_as_erlang_b_says() {
    let blocking = (1..=5).fold(1.0, |fewer, n| 4.0 * fewer / (f64::from(n) + 4.0 * fewer));
    let results = simulate(
        "duration = '100s'",
        "kind = 'sql'\ncores = 8\nconnections = 5\ncpu = { read = '10ms' }",
        &traffic("read", 400),
    );
    assert_near(&results, "traffic.read.error_rate", blocking, 0.05);
}

#[test]
fn a_replica_of_an_external_primary_lags_by_the_link() {
    let home =
        "[datacenter.home.hosts.h]\ncores = 1\nmemory = '1GiB'\n[link.l]\nbetween = ['home', 'c']\nlatency = '30ms'";
    let database =
        "[database.d]\nkind = 'sql'\nat = ['home', 'c']\nread_replicas = 1\nprice = '$1/h'\ncpu = { write = '1ms' }";
    let results = run(&format!("duration = '60s'\n{CLOUD}{home}\n{database}\n{}", traffic("write", 1)));
    assert_near(&results, "database.d.replication_lag.min", 0.031, 1e-3);
    assert_near(&results, "traffic.write.latency.min", 0.001, 1e-3);
}

#[test]
fn a_restore_takes_the_time_of_its_bytes_and_loses_what_came_after_the_backup() {
    let database = "kind = 'sql'\nstored = '12GB'\nbackups = { every = '4min', restores = ['5min'] }";
    let results = simulate("duration = '10min'", database, &format!("{}arrivals = 'even'", traffic("read", 1)));
    assert_near(&results, "traffic.read.errors.unavailable", 120.0, 0.01);
    assert_near(&results, "database.d.data_lost", 60.0, 1e-9);
}

#[test]
fn a_search_takes_as_long_as_its_slowest_shard_and_loads_them_all() {
    let results = simulate(
        "duration = '100s'",
        "kind = 'search'\nreplicas = 1\nnodes = 8",
        &format!("{}arrivals = 'even'", traffic("read", 50)),
    );
    assert_near(&results, "database.d.cpu_utilization.mean", 50.0 / 200.0, 0.01);
    assert_near(&results, "traffic.read.latency.mean", 0.005, 1e-6);
}

#[test]
fn the_bill_follows_the_price_lists() {
    let month = |database: &str| {
        let text = format!(
            "duration = '730h'\n[cloud.g]\nprovider = 'gcp'\nregion = 'us-central1'\n[database.d]\nat = 'g'\nstored = '100GiB'\n{database}"
        );
        metric(&run(&text), "cost.databases")
    };
    let sql = 730.0 * (4.0 * 0.0413 + 16.0 * 0.007) + 17.0;
    for (database, expected) in [
        ("kind = 'bigtable'\nnodes = 3\nreplicas = 2", 2.0 * (3.0 * 0.65 * 730.0 + 17.0)),
        ("kind = 'spanner'", 0.90 * 730.0 + 3.0 * 10.0),
        ("kind = 'sql'\nhigh_availability = true", 2.0 * sql),
    ] {
        assert!((month(database) - expected).abs() < 1e-6, "{database}: {}", month(database));
    }
}

#[test]
fn an_api_takes_its_time_keeps_to_its_quota_and_bills_what_it_answers() {
    let api = "[api.vision]\nat = 'c'\nlatency = '300ms'\nrate_limit = { rate = '10/s', burst = 5 }\nprice = '$1.50/1000'\nunits = 2";
    let results =
        run(&format!("{CLOUD}{api}\n[traffic.t]\nto = 'vision'\nrate = '50/s'\narrivals = 'even'\nuntil = '10.01s'"));
    assert_eq!([metric(&results, "api.vision.completed"), metric(&results, "api.vision.rejected")], [105.0, 396.0]);
    assert_near(&results, "traffic.t.latency.max", 0.3, 1e-9);
    assert_near(&results, "traffic.t.cost.total", 105.0 * 2.0 * 0.0015, 1e-9);
}

#[test]
fn mistakes_are_named() {
    for (database, expected) in [
        ("kind = 'sql'\nnodes = 2", "one instance"),
        ("kind = 'key-value'\nread_quorum = 4", "from 1 to 3"),
        ("kind = 'bigtable'\nwrite_quorum = 1", "for sharded stores"),
        ("kind = 'sql'\nforced_failovers = ['1s']", "nothing to fail over to"),
        ("kind = 'cache'\nrows = { prefixes = 4 }", "salted"),
        ("kind = 'cache'\n[traffic.t]\nto = 'd'\nrate = '1/s'", "`d.read`"),
    ] {
        let found = mistakes(&format!("duration = '1s'\n{CLOUD}[database.d]\nat = 'c'\n{database}"));
        assert!(found.contains(expected) && found.lines().count() == 1, "{database}: {found}");
    }
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn under_random_faults_every_call_ends_and_strong_reads_are_never_stale(
        database in proptest::sample::select(&[
            "kind = 'key-value'\nnodes = 3",
            "kind = 'key-value'\nreplicas = 5\nread_quorum = 2\nwrite_quorum = 4",
            "kind = 'spanner'\nnodes = 2",
            "kind = 'sql'\nhigh_availability = true\nfailover = '2s'",
            "kind = 'document'\nfailover = '1s'",
        ][..]),
        seed in 1..1000u32,
    ) {
        let faults = "[fault.f]\ntarget = ['c.a', 'c.b', 'c.c']\nmtbf = '20s'\nmttr = '4s'\nuntil = '70s'\n";
        let calls = ["read", "write", "scan"].map(|verb| traffic(verb, 10) + "until = '70s'\n").concat();
        let database = format!("{database}\nrows = {{ count = 3 }}\ncpu = {{ write = {{ dist = 'exponential', mean = '10ms' }} }}");
        let results = simulate(&format!("seed = {seed}"), &database, &format!("{faults}{calls}"));
        let of = |name: &str| metric(&results, &format!("database.d.{name}"));
        prop_assert_eq!(of("arrived"), of("completed") + of("failed") + of("rejected"));
        prop_assert_eq!(of("stale_reads"), 0.0);
    }
}
