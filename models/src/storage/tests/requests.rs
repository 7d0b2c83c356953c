//! Services that read and write buckets, in health and under faults.

use proptest::prelude::*;
use results::Results;

use super::{CLOUDS, assert_all, months};
use crate::testing::{assert_near, metric, run, seeded};

/// A service on a cloud, with one step, and evenly spaced requests at a `pace`.
fn serve(cloud: &str, pace: &str, step: &str, rest: &str) -> Results {
    run(&format!(
        "{CLOUDS}
        vms.v = {{ at = '{cloud}', cores = 1, memory = '1GiB', price = '$0/h' }}
        service.s = {{ on = 'v', steps = [{{ {step} }}] }}
        traffic.t = {{ to = 's', arrivals = 'even', {pace} }}
        {rest}"
    ))
}

const ONCE: &str = "rate = '1/s', until = '1s'";
const PROMPT: &str = "classes.standard.first_byte = '20ms'";

#[test]
fn a_read_takes_its_first_byte_and_then_the_throughput_of_its_connections() {
    let bucket = format!("[bucket.b]\nat = 'aws'\n{PROMPT}\nobjects = {{ count = 1, size = '850MB' }}");
    for (more, seconds) in [("", 10.02), (", streams = 10", 1.02), (", size = '8500B'", 0.0201)] {
        let results = serve("aws", ONCE, &format!("read = {{ bucket = 'b'{more} }}"), &bucket);
        assert_near(&results, "traffic.t.latency.mean", seconds, 1e-6);
    }
}

#[test]
fn reads_from_another_site_share_its_link_and_pay_egress() {
    let results = run("cloud.c.network.egress.sites = '$0.02/GiB'
        datacenter.dc.hosts.node = { cores = 1, memory = '1GiB' }
        link.vpn = { between = ['dc', 'c'], bandwidth = '1GiB/s', latency = '1ms' }
        vms.v = { at = 'dc', cores = 1, memory = '1GiB' }
        bucket.b.at = 'c'
        service.s = { on = 'v', steps = [{ read = { bucket = 'b', size = '1GiB' }, fanout = 5 }] }
        traffic.t = { to = 's', arrivals = 'even', rate = '1/s', until = '1s' }");
    assert_near(&results, "traffic.t.latency.mean", 5.002, 1e-6);
    assert_near(&results, "cost.network", 0.1, 1e-9);
}

#[test]
fn jobs_read_before_they_compute_and_write_after() {
    let results = run("cloud.c = {}
        vms.v = { at = 'c', cores = 2, memory = '1GiB' }
        bucket.b = { at = 'c', classes.standard.throughput = '100MB/s' }
        disk.d = { on = 'v', size = '1TB', throughput = '100MB/s' }
        [jobs.j]
        on = 'v'
        count = 2
        length = '5s'
        read = { bucket = 'b', size = '1GB' }
        write = { disk = 'd', size = '300MB' }");
    // Each has a connection of its own, and they share the disk.
    assert_near(&results, "jobs.j.makespan", 10.0 + 5.0 + 6.0, 1e-9);
}

#[test]
fn a_read_of_an_archive_waits_for_its_restore_and_pays_for_it() {
    let bucket = "bucket.b = { at = 'aws', class = 'deep-archive', restored_for = '2d', objects = { count = 1, size = '100GiB' } }";
    for (speed, hours, price) in [("standard", 12.0, 0.02), ("bulk", 48.0, 0.0025)] {
        let results = serve("aws", ONCE, &format!("read = {{ bucket = 'b', restore = '{speed}' }}"), bucket);
        let seconds = hours * 3600.0 + 100.0 * super::GIB / 85e6 + 0.15;
        assert_near(&results, "traffic.t.latency.mean", seconds, 1e-5);
        let storage = 100.0 * (0.00099 * months(seconds / 86_400.0) + 0.023 * months(2.0));
        assert_near(&results, "bucket.b.cost.storage", storage, 1e-5);
        assert_near(&results, "bucket.b.cost.retrieval", 100.0 * price, 1e-9);
    }
}

#[test]
fn what_services_write_is_kept_billed_and_aged() {
    let bucket = format!("[bucket.b]\nat = 'aws'\n{PROMPT}\nlifecycle = [{{ age = '30s', delete = true }}]");
    let results = serve("aws", "rate = '10/s', until = '100s'", "write = { bucket = 'b', size = '1kB' }", &bucket);
    assert_all(&results, "bucket.b", &[("written_objects", 1000.0), ("cost.requests", 0.005)]);
    assert_near(&results, "bucket.b.stored_bytes.final", 300e3, 0.005);
    assert_near(&results, "traffic.t.cost.per_thousand", metric(&results, "bucket.b.cost.total"), 1e-6);
    assert_near(&results, "service.s.cost.machines", metric(&results, "bucket.b.cost.total"), 1e-6);
}

#[test]
fn s3_takes_so_many_writes_for_each_prefix() {
    let throttled = |prefixes: u32| {
        let bucket = format!("bucket.b = {{ at = 'aws', prefixes = {prefixes} }}");
        let results = serve("aws", "rate = '6000/s', until = '2s'", "write = { bucket = 'b', size = '1kB' }", &bucket);
        metric(&results, "traffic.t.errors.throttled")
    };
    // One second's worth can be saved up.
    assert!((throttled(1) - (12_000.0 - 3.0 * 3500.0)).abs() <= 2.0);
    assert_eq!(throttled(2), 0.0);
}

#[test]
fn reads_in_bulk_take_their_part_of_a_limit() {
    let bucket = "bucket.b = { at = 'aws', read_limit = '10/s', objects = { count = 6, size = '1B' }, reads = { rate = '1/s' } }";
    let results = serve("aws", "rate = '10/s', until = '100s'", "read = { bucket = 'b' }", bucket);
    assert_near(&results, "bucket.b.read.completed", 4.0 * 101.0, 0.005);
}

#[test]
fn quotas_limit_calls_to_buckets_and_to_keys() {
    let calls = |quota: &str| {
        run(&format!(
            "cloud.aws = {{ provider = 'aws', quota.{quota} = '20/min' }}
            vms.v = {{ at = 'aws', cores = 1, memory = '1GiB' }}
            service.s = {{ on = 'v', steps = [{{ write = {{ bucket = 'b', size = '0B' }} }}] }}
            traffic.t = {{ to = 's', arrivals = 'even', rate = '1/s', until = '2min' }}
            encryption_key.k = {{ at = 'aws', latency = '5ms' }}
            bucket.b = {{ at = 'aws', encryption_key = 'k', {PROMPT} }}"
        ))
    };
    for quota in ["storage_writes", "key_operations"] {
        assert_all(&calls(quota), "traffic.t", &[("completed", 40.0), ("errors.quota", 80.0), ("latency.mean", 0.025)]);
    }
    assert_eq!(metric(&calls("storage_reads"), "encryption_key.k.calls"), 120.0);
}

/// The share of 100 reads from `west` that fail, when a fault strikes for half of the time.
fn share_failed(store: &str, step: &str, fault: &str) -> f64 {
    let results = run(&format!(
        "cloud.east = {{ provider = 'aws', region = 'us-east-1', zones = ['a', 'b'] }}
        cloud.ohio = {{ provider = 'aws', region = 'us-east-2' }}
        cloud.west = {{ provider = 'aws', region = 'us-west-2' }}
        vms.v = {{ at = 'west', cores = 1, memory = '1GiB' }}
        service.s = {{ on = 'v', steps = [{{ read = {{ {step} = 'x', size = '1kB' }} }}] }}
        traffic.t = {{ to = 's', arrivals = 'even', rate = '1/s', until = '100s' }}
        fault.f = {{ {fault}, from = '9.9s', until = '59.9s' }}
        {step}.x = {{ {store} }}"
    ));
    metric(&results, "traffic.t.error_rate")
}

#[test]
fn storage_goes_down_with_its_zone_or_its_region() {
    let (zone, region) = ("target = 'east.a'", "target = 'east'");
    for (kind, store, without_zone, without_region) in [
        ("bucket", "at = 'east'", 0.0, 0.5),
        ("bucket", "at = 'east', class = 'one-zone-ia'", 0.5, 0.5),
        ("bucket", "at = ['east', 'ohio']", 0.0, 0.0),
        ("bucket", "at = 'east', redundancy = 'multi-region'", 0.0, 0.0),
        ("disk", "at = 'east', size = '1TB'", 0.5, 0.5),
        ("disk", "at = 'east', size = '1TB', zone = 'b'", 0.0, 0.5),
        ("file_share", "at = 'east', size = '1TB', type = 'efs'", 0.0, 0.5),
    ] {
        assert_eq!(
            [zone, region].map(|fault| share_failed(store, kind, fault)),
            [without_zone, without_region],
            "{store}"
        );
        assert_eq!(share_failed(store, kind, "target = 'x'"), 0.5, "{store}");
    }
}

#[test]
fn a_slow_disk_is_slow_for_what_is_in_flight_too() {
    let rest = "disk.d = { on = 'v', size = '1TB', throughput = '1MB/s' }
        fault.f = { target = 'd', effect = 'slow', slowdown = '4x', from = '2s', until = '10s' }";
    assert_near(
        &serve("aws", ONCE, "read = { disk = 'd', size = '10MB' }", rest),
        "traffic.t.latency.mean",
        16.0,
        1e-6,
    );
}

proptest! {
    #![proptest_config(seeded(12))]

    #[test]
    fn nothing_vanishes_under_faults_and_timeouts(seed in 0..1000u32, timeout in 50..3000u32, room in 1..400u32) {
        let results = run(&format!(
            "seed = {seed}
            cloud.c = {{ provider = 'gcp', zones = ['a', 'b'], quota.stored = '{room}MB' }}
            vms.v = {{ at = 'c', count = 3, cores = 2, memory = '1GiB' }}
            bucket.b = {{ at = 'c', soft_delete = '0s' }}
            disk.d = {{ on = 'v', size = '1GB', iops = 50, throughput = '20MB/s', burst = {{ iops = 99, lasts = '2s' }} }}
            file_share.f = {{ at = 'c', size = '{room}MB', throughput = '10MB/s' }}
            traffic.t = {{ to = 's', rate = '5/s', until = '60s' }}
            fault.f = {{ target = ['v', 'bucket.b', 'd', 'f', 'c.a'], mtbf = '30s', mttr = '2s', until = '50s' }}
            [service.s]
            on = 'v'
            timeout = '{timeout}ms'
            steps = [{{ parallel = [
                {{ write = {{ bucket = 'b', size = '1MB' }} }},
                {{ read = {{ disk = 'd', size = {{ dist = 'exponential', mean = '2MB' }} }} }},
                {{ write = {{ file_share = 'f', size = '1MB', append = true }} }},
            ] }}]"
        ));
        let value = |path: &str| metric(&results, path);
        prop_assert_eq!(value("traffic.t.in_flight"), 0.0);
        let begun = ["bucket.b.write", "disk.d.read", "file_share.f.write"]
            .map(|path| value(&format!("{path}.completed")) + value(&format!("{path}.failed")));
        prop_assert!(begun.iter().all(|count| (value("traffic.t.completed")..=value("traffic.t.arrived")).contains(count)));
        prop_assert_eq!(value("bucket.b.stored_bytes.final"), value("bucket.b.write.bytes"));
        prop_assert!(value("bucket.b.stored_bytes.final") <= f64::from(room) * 1e6);
        prop_assert!((value("file_share.f.filled") * f64::from(room) - value("file_share.f.write.completed")).abs() < 1e-6);
    }
}
