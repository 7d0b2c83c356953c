//! Random faults of every kind, on a system that has something of everything.

use proptest::prelude::*;

use super::*;
use crate::testing::seeded;

const SYSTEM: &str = r#"
    [datacenter.dc]
    zones = ["x", "y"]
    region = "north"
    idle_hosts = "${idle}"
    overcommit = { cpu = 2 }
    consolidation = { every = "7s" }
    migration = { dirty_rate = "100Mbps" }
    network = { hosts_per_rack = 2, latency = "1ms" }
    hosts.node = { count = 8, cores = 4, memory = "8GB", nic = "1Gbps", power = ["100W", "200W"], boot = "2s", shutdown = "1s", drain = [{ hosts = [1], from = "10s", until = "25s" }] }

    [cloud]
    c = { zones = ["a", "b"], region = "north", quota.vms = 18 }
    far = {}

    [location.town]

    [link]
    wan = { between = ["dc", "c"], bandwidth = "100Mbps", latency = "5ms" }
    spare = { between = ["dc", "c"], bandwidth = "50Mbps", standby = true }
    long = { between = ["c", "far"], bandwidth = "100Mbps", latency = "20ms" }
    road = { between = ["town", "c"], latency = "10ms" }

    [vms]
    front = { at = "dc", count = 5, cores = 1, memory = "300MB", boot = "1s", resize = [{ from = "30s", count = 3, cores = 2 }] }
    back = { at = "c", count = 3, cores = 2, memory = "1GB", boot = "2s" }
    reserve = { at = "far", count = 2, cores = 2, memory = "1GB", boot = "3s" }
    batch = { at = "dc", count = 3, cores = 2, memory = "500MB", sharing = "space-shared" }
    shared = { at = "c", count = 2, cores = 2, memory = "1GB" }
    brief = { at = "dc", rate = "0.3/s", until = "40s", lifetime = "6s", cores = 1, memory = "200MB", load = "50%" }
    elastic = { at = "c", cores = 1, memory = "1GB", boot = "2s", autoscale = { min = 1, max = 4, cpu = "40%", every = "3s", cooldown = "6s", grace = "1s" }, spot = { lifetime = "25s", notice = "1s" } }
    spilling = { at = "dc", cores = 1, memory = "200MB", sharing = "space-shared", burst = { to = ["c", "far"], max = 3, boot = "1s", image_size = "5MB", data_size = "2MB" } }
    nodes = { at = "c", count = 2, cores = 2, memory = "8GB", boot = "2s" }

    [cluster]
    k = { nodes = "nodes", unready_after = "3s", evict_after = "4s", pools.nodes = { min = 1, max = 4 }, autoscaler = { every = "2s", unneeded = "8s", cooldown = "4s" } }

    [image]
    app = { size = "4MB", at = "far" }

    [pods]
    tasks = { on = "k", rate = "0.2/s", until = "50s", run_time = "5s", requests.cpu = "500m", pod.image = "app" }

    [bucket]
    files = { at = "c" }

    [disk]
    scratch = { on = "elastic", size = "1GB", throughput = "20MB/s" }

    [function]
    resize = { at = "c", cold_start = "200ms", steps = [{ cpu = "50ms" }, { write = { bucket = "files", size = "200kB" } }] }

    [service]
    web = { on = "front", concurrency = 3, health_check = { every = "1s" }, steps = [{ cpu = "20ms" }, { call = "db", fanout = 2, timeout = "2s" }] }
    db = { on = ["back", "reserve"], cpu = "30ms", response_size = { dist = "exponential", mean = "60kB" } }
    media = { on = "elastic", steps = [{ cpu = "150ms" }, { read = { disk = "scratch", size = "1MB" } }, { call = "resize" }, { call = "tags" }] }
    tags = { on = "k", cpu = "80ms", requests.cpu = "500m", pod.image = "app", autoscale = { min = 2, max = 5, cpu = "40%", every = "3s" } }

    [traffic]
    viewers = { to = "media", origin = "town", rate = "4/s", until = "50s" }
    users = { to = "web", origin = "town", rate = "6/s", until = "50s", request_size = "1kB" }

    [jobs]
    queued = { on = "batch", rate = "0.5/s", until = "50s", length = "4s" }
    sliced = { on = "shared", rate = "0.5/s", until = "50s", length = "3s" }
    spilled = { on = "spilling", rate = "0.5/s", until = "50s", length = "4s", checkpoint = "1s", read = { bucket = "files", size = "1MB" } }

    [transfers]
    copies = { origin = ["front", "node"], to = ["back", "batch"], pattern = "random", rate = "1/s", until = "50s", size = "8MB" }

    [recovery.data]
    services = "db"
    primary = "c"
    standby = "far"
    strategy = "${strategy}"
    health_check = { every = "1s" }
    discovery = "1s"
    failback = "2s"
    replication = { change_rate = "1MB/s" }
"#;

const HOSTS: &[&str] = &["node", "node-0", "x.rack-0", "x.rack", "x", "dc"];
const POOLS: &[&str] =
    &["front", "front-0", "back", "reserve", "batch", "shared", "brief", "elastic", "spilling", "nodes"];
const OTHERS: &[&str] = &["a", "c", "far", "north", "wan", "long", "town"];
const SOFTWARE: &[&str] = &["web", "db", "resize", "files", "scratch"];

fn fault() -> impl Strategy<Value = String> {
    let on = |targets: &[&[&'static str]], effect: &'static str| {
        prop::sample::select(targets.concat()).prop_map(move |target| format!("target = '{target}', {effect}"))
    };
    let what = prop_oneof![
        on(&[HOSTS, POOLS, OTHERS, SOFTWARE], "effect = 'down'"),
        on(&[HOSTS, POOLS], "restart = '1s'"),
        on(&[HOSTS, POOLS], "restart = '0s'"),
        on(&[HOSTS, POOLS, OTHERS], "effect = 'cut-off'"),
        on(&[HOSTS, POOLS, SOFTWARE, &["wan", "c"]], "effect = 'slow', slowdown = '3x', latency = '20ms'"),
        on(&[SOFTWARE], "effect = 'errors', error_rate = '30%'"),
        // The VMs of a whole datacenter have nowhere to go, so its maintenance would never end.
        on(&[&HOSTS[..HOSTS.len() - 1], POOLS], "effect = 'maintenance'"),
        on(&[POOLS], "effect = 'maintenance', surge = true"),
    ];
    let when = prop_oneof![
        (3..30, 0..8).prop_map(|(up, down)| format!("mtbf = '{up}s', mttr = '{down}s', until = '50s'")),
        (0..30, 1..20).prop_map(|(from, length)| format!("from = '{from}s', until = '{}s'", from + length)),
        (1..15, 0..6)
            .prop_map(|(every, lasts)| format!("every = '{every}s', lasts = '{lasts}s', batch = 2, until = '50s'")),
    ];
    (what, when).prop_map(|(what, when)| format!("{what}, {when}"))
}

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn nothing_vanishes_and_everything_comes_back(
        seed in 0..1000u32,
        faults in prop::collection::vec(fault(), 1..7),
        idle in prop::sample::select(&["on", "off"][..]),
        strategy in prop::sample::select(&["active-active", "hot", "warm", "cold"][..]),
        has_duration: bool,
    ) {
        let mut text = format!("seed = {seed}\n{}", if has_duration { "duration = '300s'" } else { "" });
        text += &SYSTEM.replace("${idle}", idle).replace("${strategy}", strategy);
        text += "[fault]\n";
        faults.iter().enumerate().for_each(|(number, fault)| text += &format!("f{number} = {{ {fault} }}\n"));
        let results = run(&text);
        let subjects = results.metrics.keys().filter_map(|path| path.strip_suffix(".arrived"));
        for subject in subjects {
            let count = |name: &str| metric(&results, &format!("{subject}.{name}"));
            let prefix = format!("{subject}.errors.");
            let causes = results.metrics.iter().filter(|(path, _)| path.starts_with(&prefix)).filter_map(|(_, count)| *count);
            prop_assert_eq!(count("arrived"), count("completed") + count("failed") + count("rejected"), "{}", subject);
            prop_assert_eq!(causes.sum::<f64>(), count("failed") + count("rejected"), "{}", subject);
        }
        if has_duration {
            for (pool, count) in [("front", 3.0), ("back", 3.0), ("batch", 3.0), ("shared", 2.0)] {
                prop_assert_eq!(metric(&results, &format!("vms.{pool}.running.final")), count, "{}", pool);
            }
        }
    }
}
