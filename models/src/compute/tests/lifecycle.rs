use proptest::prelude::*;

use super::*;

const ONE_SLOT: &str = "cores = 1; memory = '1GiB'";

#[test]
fn a_vm_is_billed_from_when_it_is_asked_for_until_its_work_is_done() {
    let vms = pool("a", "cores = 1; memory = '1GiB'; from = '10s'; boot = '5s'; until = '20s'; price = '$1/s'");
    let results = run(&(site("", ONE_SLOT) + &vms + &job("a", "length = '30s'")));
    assert_metrics(&results, &[("jobs.a.makespan", 45.0), ("vms.a.cost.total", 35.0), ("vms.a.running.mean", 0.3)]);
}

#[test]
fn a_cloud_prices_a_vm_by_its_size_at_each_time() {
    let cloud = "duration = '2h'\n[cloud.dc]\nprices = { core = '$0.03/h', memory = '$0.004/GiB/h' }\n";
    let vms = "count = 3; cores = 2; memory = '8GiB'";
    assert_metrics(&run(&(cloud.to_owned() + &pool("a", vms))), &[("cost.compute", 3.0 * 2.0 * 0.092)]);
    let resized = pool("a", &format!("{vms}; resize = [{{ from = '1h', count = 2, cores = 4 }}]"));
    assert_metrics(&run(&(cloud.to_owned() + &resized)), &[("vms.a.cost.total", 3.0 * 0.092 + 2.0 * 0.152)]);
}

#[test]
fn a_waiting_vm_starts_when_room_frees() {
    let vms = |name| pool(name, &format!("{ONE_SLOT}; lifetime = '1s'")) + &job(name, "length = '160s'");
    let results = run(&(site("", ONE_SLOT).replace("duration = '100s'", "") + &vms("a") + &vms("b")));
    let expected = [("jobs.a.makespan", 160.0), ("jobs.b.makespan", 320.0), ("vms.b.placement_wait.max", 160.0)];
    assert_metrics(&results, &expected);
}

#[test]
fn a_vm_that_can_never_fit_is_a_mistake_that_names_the_resource() {
    let hosts = site("", "cores = 8; memory = '8GiB'");
    for (vm, words) in [
        ("cores = 16; memory = '1GiB'", "vms.a.cores: no host in `dc` has 16 cores: the most is 8 cores"),
        ("cores = 1; memory = '9GiB'", "vms.a.memory: no host in `dc` has 9 GiB"),
        ("cores = 1; memory = '1GiB'; speed = '2x'", "vms.a.speed: no host in `dc` has 2,000 MIPS"),
        ("cores = 1; memory = '1GiB'; gpus = 1", "vms.a.gpus: no host in `dc` has 1 GPU"),
        ("cores = 1; memory = '1GiB'; resize = [{ from = '1s', cores = 9 }]", "vms.a.resize.0.cores: no host"),
    ] {
        assert_refused(&(hosts.clone() + &pool("a", vm)), words);
    }
}

#[test]
fn a_vm_that_never_finds_room_does_not_keep_the_run_going() {
    let hosts = site("consolidation = {}", "cores = 8; memory = '1GiB'").replace("duration = '100s'", "");
    let results = run(&(hosts + &pool("a", ONE_SLOT) + &pool("b", ONE_SLOT) + &job("b", "length = '1s'")));
    assert!(results.duration <= 300.0);
    assert_says(&results, "1 of the 1 VM of vms.b never found a host, for lack of memory");
}

#[test]
fn arriving_vms_are_refused_as_erlang_says() {
    // An offered load of 3 on 4 slots loses (81/24) / (1 + 3 + 9/2 + 27/6 + 81/24).
    let vms = "cores = 1; memory = '1GiB'; rate = '1000/s'; lifetime = '3ms'; when_full = 'refuse'";
    let results = run(&(site("", "count = 2; cores = 2; memory = '8GiB'") + &pool("a", vms)));
    let (refused, started) = (metric(&results, "vms.a.refused"), metric(&results, "vms.a.started"));
    assert!((refused / (refused + started) - 3.375 / 16.375).abs() < 0.006, "{refused} {started}");
    assert_says(&results, "had to be refused, because no host had enough CPU free");
}

#[test]
fn a_new_speed_reaches_the_jobs_that_are_running() {
    let vms = pool("a", "cores = 1; memory = '1GiB'; speed = '1x'; resize = [{ from = '10s', speed = '2x' }]");
    let results = run(&(site("", "cores = 1; speed = '2x'; memory = '1GiB'") + &vms + &job("a", "length = '30s'")));
    assert_metrics(&results, &[("jobs.a.makespan", 20.0)]);
}

#[test]
fn a_vm_that_outgrows_its_host_moves_or_waits() {
    let vms = pool("a", "cores = 1; memory = '1GiB'; resize = [{ from = '10s', cores = 2 }]")
        + &pool("b", "cores = 1; memory = '1GiB'; until = '50s'");
    let moved = run(&(site("", "count = 2; cores = 2; memory = '4GiB'") + &vms));
    assert_eq!(hosts(&moved), "1 0");
    let waited = run(&(site("", "cores = 2; memory = '4GiB'") + &vms));
    assert_says(&waited, "a-0 had to wait for its new size: no other host had enough CPU free");
    assert_metrics(&waited, &[("datacenter.dc.cpu_allocated.mean", 1.0)]);
}

#[test]
fn hosts_are_paid_for_from_when_they_join_until_they_are_empty() {
    let old = site("migration.bandwidth = '1MB/s'", "cores = 1; memory = '1GB'; until = '20s'; price = '$1/s'");
    let new = table("datacenter.dc.hosts.new", "cores = 1; memory = '1GB'; from = '30s'; boot = '5s'; price = '$1/s'");
    let results = run(&(old + &new + &pool("a", "cores = 1; memory = '10MB'")));
    assert_says(&results, "a-0 had to wait to leave node-0");
    assert_metrics(
        &results,
        &[("datacenter.dc.hosts.node.cost.total", 45.0), ("datacenter.dc.hosts.new.cost.total", 70.0)],
    );
}

#[test]
fn a_drained_host_takes_vms_again_afterwards() {
    let two = site("", "count = 2; cores = 1; memory = '1GiB'; drain = [{ hosts = [0], from = '10s', until = '30s' }]");
    let results = run(&(two + &pool("a", ONE_SLOT) + &pool("b", &format!("{ONE_SLOT}; from = '20s'"))));
    assert_eq!(hosts(&results), "1 0");
    assert_metrics(&results, &[("vms.b.placement_wait.max", 10.0)]);
}

proptest! {
    #![proptest_config(crate::testing::seeded(64))]

    /// Every feature at once, so that each is tried against the others.
    #[test]
    fn nothing_vanishes(
        seed in 0..1000u32,
        placement in prop::sample::select(&["first-fit", "next-fit", "best-fit", "worst-fit", "round-robin", "random", "dot-product", "power-aware"]),
        detector in prop::sample::select(&["threshold", "iqr", "mad", "local-regression", "robust-regression"]),
        chooser in prop::sample::select(&["minimum-migration-time", "minimum-utilization", "maximum-correlation", "random"]),
        idle in prop::sample::select(&["on", "off"]),
        unconverged in prop::sample::select(&["pause", "abort"]),
        dirty in 0..120u32,
        overcommit in 1..4u32,
    ) {
        let keys = format!(
            "zones = ['x', 'y']; placement = '{placement}'; idle_hosts = '{idle}'; hypervisor = 'firecracker'; \
             overcommit = {{ cpu = {overcommit}, memory = 1.3 }}; \
             consolidation = {{ every = '2s', overload = '{detector}', select = '{chooser}' }}; \
             migration = {{ bandwidth = '100MB/s', dirty_rate = '{dirty}MB/s', max_rounds = 3, unconverged = '{unconverged}', resume = '10ms' }}"
        );
        let node = "count = 6; cores = 4; memory = '400MB'; gpus = 1; power = 'dell-r720'; boot = '1s'; shutdown = '2s'; \
            standby_power = '3W'; drain = [{ hosts = [0, 3], from = '20s', until = '40s' }]";
        let late = "count = 2; cores = 4; speed = '2x'; memory = '1GB'; power = ['50W', '90W']; from = '10s'; until = '60s'";
        let scenario = [
            format!("seed = {seed}\n"),
            site(&keys, node),
            table("datacenter.dc.hosts.late", late),
            pool("a", "cores = 2; memory = '100MB'; rate = '1/s'; until = '80s'; lifetime = { dist = 'exponential', mean = '8s' }; load = [{ value = '20%' }, { from = '30s', value = '90%' }]"),
            pool("b", "count = 3; cores = 1; memory = '50MB'; anti_affinity = 'b'; until = '85s'; cpu_reservation = '50%'; burstable.baseline = '30%'; resize = [{ from = '25s', cores = 3 }, { from = '50s', count = 1 }]"),
            pool("c", "cores = 1; memory = '80MB'; gpus = 0.4; rate = '0.5/s'; until = '80s'; lifetime = '9s'; spread = 'hosts'; when_full = 'refuse'; migrate = [{ from = '33s' }]"),
            job("b", "length = '100ms'; rate = '3/s'; until = '70s'"),
        ].concat();
        let results = run(&scenario.replace("duration = '100s'", "duration = '200s'\nwarmup = '190s'"));
        let value = |path: &str| metric(&results, path);
        let parts = value("vms.a.energy") + value("vms.b.energy") + value("vms.c.energy") + value("datacenter.dc.idle_energy");
        assert_near(&results, "datacenter.dc.energy", parts, 1e-9);
        prop_assert_eq!(value("jobs.b.completed"), value("jobs.b.arrived"));
        for gauge in ["cpu_allocated", "memory_allocated", "gpus_allocated", "cpu_utilization"] {
            prop_assert_eq!(value(&format!("datacenter.dc.{gauge}.mean")), 0.0);
        }
        let (on, watts) = if idle == "on" { (6.0, 51.0) } else { (0.0, 3.0) };
        assert_metrics(&results, &[("datacenter.dc.hosts_on.mean", on), ("datacenter.dc.host_power.mean", 6.0 * watts)]);
    }
}
