//! Disks and file shares. Each answer is from arithmetic, queueing theory or the provider's formula.

use results::Results;

use super::{CLOUDS, GIB, MIB, assert_all};
use crate::testing::{assert_near, metric, mistakes, run};

/// One request to a service with one step, on a VM with four cores.
fn scenario(site: &str, store: &str, step: &str) -> String {
    format!(
        "{CLOUDS}
        datacenter.dc.hosts.node = {{ count = 2, cores = 4, memory = '8GiB' }}
        vms.v = {{ at = '{site}', cores = 4, memory = '8GiB' }}
        service.s = {{ on = 'v', steps = [{{ {step} }}] }}
        traffic.t = {{ to = 's', rate = '1/s', arrivals = 'even', until = '1s' }}
        {store}"
    )
}

fn seconds(site: &str, store: &str, step: &str) -> f64 {
    metric(&run(&scenario(site, store, step)), "traffic.t.latency.mean")
}

#[track_caller]
fn assert_close(value: f64, expected: f64) {
    assert!((value / expected - 1.0).abs() < 1e-5, "{value} is not {expected}");
}

#[test]
fn a_san_takes_size_over_bandwidth_plus_its_latency() {
    for (bandwidth, expected) in [("10MB/s", 10.005), ("20MB/s", 5.005)] {
        let san = format!("disk.san = {{ at = 'dc', size = '1TB', throughput = '{bandwidth}', latency = '5ms' }}");
        assert_eq!(seconds("dc", &san, "read = { disk = 'san', size = '100MB' }"), expected);
    }
}

#[test]
fn a_shared_disk_is_no_faster_than_the_network_to_it() {
    let text = scenario(
        "dc",
        "disk.san = { at = 'dc', size = '1TB', throughput = '1GB/s' }",
        "write = { disk = 'san', size = '1GB' }",
    );
    assert_near(&run(&text.replace("count = 2,", "nic = '100MB/s',")), "traffic.t.latency.mean", 10.0, 1e-6);
}

#[test]
fn a_hard_disk_seeks_and_then_transfers() {
    let hdd = "disk.d = { on = 'v', type = 'hdd', size = '4TB' }";
    assert_close(seconds("dc", hdd, "read = { disk = 'd', size = '200MB' }"), 1.0 + 1.0 / 120.0);
    assert_close(seconds("dc", hdd, "read = { disk = 'd', size = '1200kB', block = '10kB' }"), 1.0 + 0.006);
}

#[test]
fn the_limits_of_volumes_follow_their_size_and_their_vm() {
    // A minute of 4 KiB reads, and a minute of long ones.
    for (site, disk, iops, mebibytes, latency) in [
        ("gcp", "type = 'pd-standard', size = '1000GiB'", 750.0, 120.0, 0.008),
        ("gcp", "type = 'pd-balanced', size = '100GiB'", 3600.0, 168.0, 0.001),
        ("gcp", "type = 'pd-ssd', size = '1000GiB'", 15_000.0, 240.0, 0.001),
        ("gcp", "type = 'local-ssd', size = '750GiB'", 1320.0 * 256.0, 1320.0, 0.0001),
        ("aws", "type = 'gp2', size = '2000GiB'", 6000.0, 250.0, 0.001),
        ("aws", "type = 'gp3', size = '100GiB'", 3000.0, 125.0, 0.001),
        ("aws", "type = 'gp3', size = '100GiB', iops = 9000, throughput = '500MiB/s'", 9000.0, 500.0, 0.001),
    ] {
        let disk = format!("disk.d = {{ on = 'v', {disk} }}");
        let random = format!("read = {{ disk = 'd', size = '{}KiB', block = '4KiB' }}", 4.0 * 60.0 * iops);
        assert_close(seconds(site, &disk, &random), 60.0 + latency);
        assert_close(
            seconds(site, &disk, &format!("read = {{ disk = 'd', size = '{}MiB' }}", 60.0 * mebibytes)),
            60.0 + latency,
        );
    }
}

#[test]
fn gp2_bursts_until_its_credits_are_gone() {
    // 100 GiB earn 300 a second, so 5.4 million credits last 2,000 s at 3,000 IOPS. The rest goes at 300.
    let (disk, size) = ("disk.d = { on = 'v', type = 'gp2', size = '100GiB' }", 4 * (6_000_000 + 30_000));
    let read = format!("read = {{ disk = 'd', size = '{size}KiB', block = '4KiB' }}");
    assert_close(seconds("aws", disk, &read), 2100.001);
    // A rest of 900 s earns 270,000, which last 100 s.
    let again =
        format!("{read} }}, {{ wait = '900s' }}, {{ read = {{ disk = 'd', size = '1200000KiB', block = '4KiB' }}");
    assert_close(seconds("aws", disk, &again), 3100.0);
}

#[test]
fn throughput_bursts_too() {
    // 1 TiB of credits goes at 250 - 40 MiB/s.
    let (st1, bursting) = ("disk.d = { on = 'v', type = 'st1', size = '1TiB' }", 1024.0 * 1024.0 / 210.0);
    assert_close(
        seconds("aws", st1, "read = { disk = 'd', size = '2TiB' }"),
        bursting + (2048.0 * GIB / MIB - 250.0 * bursting) / 40.0,
    );
    let own =
        "disk.d = { on = 'v', size = '1TB', throughput = '10MB/s', burst = { throughput = '50MB/s', lasts = '4s' } }";
    assert_close(seconds("dc", own, "write = { disk = 'd', size = '300MB' }"), 4.0 + 10.0);
}

#[test]
fn file_shares_have_their_providers_limits() {
    for (site, share, verb, mebibytes) in [
        ("gcp", "type = 'filestore-ssd', size = '2.5TiB'", "write", 350.0),
        ("aws", "type = 'efs', size = '100GiB'", "write", 100.0),
        ("aws", "type = 'efs', size = '100GiB'", "read", 300.0),
        ("azure", "type = 'azure-files', size = '1024GiB'", "read", 203.0),
    ] {
        let step = format!("{verb} = {{ file_share = 'f', size = '{}MiB' }}", 1000.0 * mebibytes);
        assert_close(seconds(site, &format!("file_share.f = {{ at = '{site}', {share} }}"), &step), 1000.001);
    }
}

fn loaded(store: &str, step: &str) -> Results {
    let text = scenario("dc", store, step)
        .replace("rate = '1/s', arrivals = 'even', until = '1s'", "rate = '70/s', until = '400s'");
    run(&text.replace("vms.v = { at = 'dc',", "vms.v = { at = 'dc', count = 2,"))
}

#[test]
fn machines_queue_for_a_share_as_for_one_processor() {
    let results =
        loaded("file_share.f = { at = 'dc', size = '1TB', iops = 100 }", "read = { file_share = 'f', size = '4kB' }");
    assert_near(&results, "file_share.f.iops_utilization.mean", 0.7, 0.03);
    assert_near(&results, "traffic.t.latency.mean", 0.01 / (1.0 - 0.7), 0.08);
}

#[test]
fn each_vm_has_a_disk_of_its_own_which_can_fill() {
    let disk = "disk.d = { on = 'v', size = '10GB', stored = '4GB', iops = 100 }";
    let results = loaded(disk, "write = { disk = 'd', size = '1MB', append = true }");
    assert_all(&results, "disk.d", &[("write.completed", 12_000.0), ("filled", 1.0)]);
    assert_eq!(metric(&results, "traffic.t.errors.disk_full"), metric(&results, "traffic.t.arrived") - 12_000.0);
}

#[test]
fn a_hypervisor_costs_operations_but_not_throughput() {
    let under_kvm = |step| {
        let text = scenario(
            "dc",
            "datacenter.dc.hypervisor = 'kvm'\ndisk.d = { on = 'v', size = '1TB', iops = 1000, throughput = '100MB/s', latency = '1ms' }",
            step,
        );
        metric(&run(&text), "disk.d.read.latency.mean")
    };
    assert_close(under_kvm("read = { disk = 'd', size = '4MB', block = '4kB' }"), 2.002);
    assert_close(under_kvm("read = { disk = 'd', size = '100MB' }"), 1.002);
}

#[test]
fn a_request_that_is_given_up_frees_the_disk() {
    let text = scenario(
        "dc",
        "disk.d = { on = 'v', size = '1TB', throughput = '1MB/s' }",
        "read = { disk = 'd', size = '100MB' }",
    );
    let text = format!("duration = '10s'\n{text}").replace("on = 'v', steps", "on = 'v', timeout = '2s', steps");
    assert_all(&run(&text), "disk.d", &[("throughput_utilization.mean", 0.2), ("read.failed", 1.0)]);
}

#[test]
fn volumes_are_billed_by_size_and_by_what_is_bought_while_their_vms_last() {
    let results = run(&format!(
        "duration = '2mo'\n{CLOUDS}
        vms.v = {{ at = 'aws', count = 3, cores = 1, memory = '1GiB', until = '1mo' }}
        disk.d = {{ on = 'v', type = 'gp3', size = '100GiB', iops = 4000, throughput = '200MiB/s' }}"
    ));
    assert_near(&results, "cost.storage", 3.0 * (100.0 * 0.08 + 1000.0 * 0.005 + 75.0 * 0.04), 1e-9);
}

#[test]
fn pods_on_one_node_each_read_a_volume_of_their_own() {
    let results = run("duration = '1mo'
        cloud.c = {}
        vms.nodes = { at = 'c', cores = 8, memory = '16GiB' }
        cluster.k.nodes = 'nodes'
        disk.d = { size = '10GiB', throughput = '1MB/s', price = '$1/GiB/mo' }
        traffic.t = { to = 's', rate = '1/s', arrivals = 'even', from = '1h', until = '1h2s' }
        [service.s]
        on = 'k'
        replicas = 2
        pod.volume = 'd'
        steps = [{ read = { disk = 'd', size = '10MB' } }]");
    assert_all(&results, "disk.d", &[("read.completed", 2.0), ("read.latency.mean", 10.0), ("cost.total", 20.0)]);
}

#[test]
fn a_quota_on_disks_stops_vms() {
    let results = run("duration = '1h'
        cloud.c.quota.disk = '250GB'
        vms.v = { at = 'c', count = 5, cores = 1, memory = '1GiB' }
        disk.d = { on = 'v', size = '100GB' }");
    assert_eq!(metric(&results, "disk.d.volumes.max"), 2.0);
}

#[test]
fn mistakes_are_named() {
    let read = "read = { disk = 'd', size = '1kB' }";
    for (site, disk, step, expected) in [
        ("gcp", "on = 'v', type = 'gp3', size = '1TB'", read, "cloud.gcp does not offer `gp3`"),
        ("aws", "on = 'v', type = 'gp3', size = '10GiB', iops = 6000", read, "`gp3` has from 3,000 to 5,000"),
        ("gcp", "on = 'v', type = 'local-ssd', size = '500GiB'", read, "comes in units of"),
        ("dc", "size = '1TB'", read, "no machine has this disk"),
        (
            "dc",
            "on = 'v', size = '1TB', iops = 100, burst = { iops = 50, lasts = '1s' }",
            read,
            "a burst must be faster",
        ),
        ("dc", "on = 'v', size = '1TB'", "read = { disk = 'd' }", "does not say how much"),
        (
            "dc",
            "on = 'v', size = '1TB'",
            "read = { disk = 'd', size = '1kB', append = true }",
            "`append` is for writes",
        ),
        ("dc", "on = 'v', size = '1TB'", "read = { size = '1kB' }", "does not say where"),
    ] {
        let found = mistakes(&scenario(site, &format!("disk.d = {{ {disk} }}"), step));
        assert!(found.contains(expected) && found.lines().count() == 1, "{disk}\n{found}");
    }
}
