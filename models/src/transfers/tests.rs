use proptest::prelude::*;

use crate::testing::{assert_near, metric, run, seeded};

const SITE: &str = r#"
    datacenter.dc.hosts.node = { count = 4, cores = 2, memory = "4GiB", nic = "1GB/s" }
    vms.web = { at = "dc", count = 3, cores = 1, memory = "1GiB", from = "30min" }
"#;

#[test]
fn a_backup_comes_on_schedule_from_the_vms_that_are_running() {
    let backup = r#"transfers.backup = { origin = "web", to = "node-3", size = "10GB", every = "1h", count = 3 }"#;
    let results = run(&format!("{SITE}{backup}"));
    // At the start no VM is running. Later, three send to one host.
    assert_eq!(
        ["errors.unavailable", "completed", "bytes"].map(|name| metric(&results, &format!("transfers.backup.{name}"))),
        [1.0, 6.0, 60e9]
    );
    assert_near(&results, "transfers.backup.makespan", 7230.0, 1e-9);
}

#[test]
fn a_pool_stands_for_the_vms_that_have_replaced_its_first() {
    let site =
        SITE.replace(r#"from = "30min""#, r#"resize = [{ from = "1min", count = 0 }, { from = "2min", count = 2 }]"#);
    let results =
        run(&format!(r#"{site}transfers.x = {{ origin = "web", to = "node-3", size = "1GB", from = "3min" }}"#));
    assert_eq!(metric(&results, "transfers.x.completed"), 2.0);
}

#[test]
fn vms_on_one_host_do_not_use_its_nic() {
    let pair = |to: &str| {
        run(&format!(r#"{SITE}transfers.x = {{ origin = "web-0", to = "{to}", size = "1GB", from = "1h" }}"#))
    };
    assert_eq!([pair("web-1"), pair("web-2")].map(|results| metric(&results, "transfers.x.latency.max")), [0.0, 1.0]);
}

#[test]
fn random_transfers_to_one_host_make_a_processor_sharing_queue() {
    let results = run(&format!(
        r#"duration = "2000s"{SITE}
        transfers.x = {{ origin = "node", to = "node-0", pattern = "random", rate = "60/s", size = "10MB" }}"#
    ));
    assert_near(&results, "transfers.x.latency.mean", 0.01 / (1.0 - 0.6), 0.03);
}

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn nothing_vanishes_and_sampling_changes_nothing(
        seed in 0..1000u32,
        topology in prop::sample::select(vec!["tree", "leaf-spine", "fat-tree"]),
        pattern in prop::sample::select(vec!["one-to-one", "all-to-all", "incast", "random"]),
        hosts in 2..12u32,
        outage in 1..20u32,
    ) {
        let scenario = format!(
            r#"seed = {seed}
            duration = "10s"
            datacenter.dc.zones = ["a", "b"]
            datacenter.dc.network = {{ topology = "{topology}", hosts_per_rack = 2, oversubscription = 2, hop_latency = "1ms" }}
            datacenter.dc.hosts.node = {{ count = {hosts}, cores = 8, memory = "8GiB", nic = "1Gbps" }}
            cloud.c = {{}}
            link.wan = {{ between = ["dc", "c"], bandwidth = "100Mbps", count = 2, jitter = {{ dist = "exponential", mean = "2ms" }}, until = "{outage}s" }}
            vms.home = {{ at = "dc", count = 2, cores = 8, memory = "1GiB" }}
            vms.away = {{ at = "c", cores = 1, memory = "1GiB", bandwidth = "150Mbps" }}
            service.web = {{ on = ["home", "away"], timeout = "300ms", steps = [{{ call = "db", route = "any", fanout = 2, timeout = "100ms" }}] }}
            service.db = {{ on = ["home", "away"], cpu = "1ms", concurrency = 1, queue = 1, response_size = {{ dist = "exponential", mean = "60kB" }} }}
            traffic.t = {{ to = "web", origin = "c", route = "fastest", rate = "50/s" }}
            transfers.x = {{ origin = ["node", "away"], pattern = "{pattern}", rate = "2/s", size = {{ dist = "exponential", mean = "5MB" }} }}"#
        );
        let results = run(&scenario);
        for subject in ["transfers.x", "traffic.t", "service.web", "service.db"] {
            let count = |name: &str| metric(&results, &format!("{subject}.{name}"));
            prop_assert_eq!(count("arrived"), count("completed") + count("failed") + count("rejected") + count("in_flight"));
        }
        let parts = ["cpu", "contention", "queue", "network", "wait", "timeout"].map(|part| results.metric(&format!("traffic.t.time.{part}")));
        prop_assert!((parts.iter().flatten().sum::<f64>() - results.metric("traffic.t.latency.mean").unwrap_or(0.0)).abs() < 1e-9);
        prop_assert!(metric(&results, "link.wan.outward_utilization.mean") <= 1.005);
        prop_assert_eq!(&results.metrics, &run(&format!("plot_interval = \"7ms\"\n{scenario}")).metrics);
    }
}
