use super::*;

/// A 100 MB VM with a 50 s job, which moves at 10 s over 100 MB/s.
fn moved(migration: &str, pool_keys: &str) -> Results {
    let hosts =
        site(&format!("migration = {{ {migration} }}"), "count = 2; cores = 1; memory = '1GB'; nic = '100MB/s'");
    let vms = pool("a", &format!("cores = 1; memory = '100MB'; migrate = [{{ from = '10s' }}]; {pool_keys}"));
    run(&(hosts + &vms + &job("a", "length = '50s'")))
}

#[track_caller]
fn assert_took(results: &Results, duration: f64, downtime: f64) {
    let expected =
        [("datacenter.dc.migration.duration.mean", duration), ("datacenter.dc.migration.downtime.mean", downtime)];
    assert_metrics(results, &expected);
    assert_metrics(results, &[("jobs.a.makespan", 50.0 + downtime)]);
    assert_eq!(hosts(results), "1");
}

#[test]
fn pre_copy_sends_ever_less_until_the_rest_fits_the_downtime() {
    // 100 MB and 50 MB live, then 25 MB paused.
    let results = moved("dirty_rate = '50MB/s', resume = '50ms'", "");
    assert_took(&results, 1.8, 0.3);
    assert_metrics(&results, &[("datacenter.dc.migration.bytes", 175e6)]);
    assert_took(&moved("dirty_rate = '1GB/s', working_set = '10MB'", ""), 1.1, 0.1);
    assert_took(&moved("bandwidth = '10MB/s'", ""), 10.0, 0.0);
}

#[test]
fn a_migration_that_cannot_converge_pauses_or_aborts() {
    let paused = moved("dirty_rate = '200MB/s', max_rounds = 4", "");
    assert_took(&paused, 5.0, 1.0);
    let aborted = moved("dirty_rate = '200MB/s', max_rounds = 4, unconverged = 'abort'", "");
    let expected = [
        ("datacenter.dc.migration.diverged", 1.0),
        ("datacenter.dc.migration.aborted", 1.0),
        ("datacenter.dc.cpu_allocated.mean", 0.52),
    ];
    assert_metrics(&aborted, &expected);
    assert_eq!(hosts(&aborted), "0");
}

#[test]
fn a_cold_migration_is_all_downtime() {
    let results = moved("mode = 'cold', dirty_rate = '50MB/s', cpu_loss = '10%'", "");
    assert_took(&results, 1.0, 1.0);
    assert_metrics(&results, &[("datacenter.dc.pdm", 1.0 / 51.0)]);
}

#[test]
fn a_vm_is_slower_while_it_is_copied() {
    assert_metrics(&moved("cpu_loss = '10%'", ""), &[("jobs.a.makespan", 50.1), ("datacenter.dc.pdm", 0.1 / 50.1)]);
}

#[test]
fn migration_does_not_raise_the_bill() {
    assert_metrics(&moved("", "price = '$0.10/s'"), &[("cost.compute", 10.0), ("datacenter.dc.migrations", 1.0)]);
}

#[test]
fn migrations_from_one_host_take_turns_or_share_its_link() {
    let vms = pool("a", "count = 3; cores = 1; memory = '100MB'; migrate = [{ from = '1s' }]");
    for (keys, mean) in [("", 2.0), ("migration.concurrency = 2", 7.0 / 3.0), ("migration.concurrency = 3", 3.0)] {
        let results = run(&(site(keys, "count = 2; cores = 3; memory = '1GB'; nic = '100MB/s'") + &vms));
        assert_metrics(&results, &[("datacenter.dc.migration.duration.mean", mean)]);
    }
}

#[test]
fn a_migration_competes_with_other_traffic() {
    let scenario = site("", "count = 2; cores = 1; memory = '1GB'; nic = '100MB/s'")
        + &pool("a", "cores = 1; memory = '100MB'; migrate = [{ from = '1s' }]")
        + &table("transfers.t", "origin = 'node-0'; to = 'node-1'; size = '1GB'");
    let expected = [("datacenter.dc.migration.duration.mean", 2.0), ("transfers.t.makespan", 11.0)];
    assert_metrics(&run(&scenario), &expected);
}

#[test]
fn a_migrated_vm_takes_the_targets_speed_and_each_host_pays_for_its_own_work() {
    let host = "cores = 1; memory = '1GB'; nic = '1MB/s'; power = ['0W', '1W']";
    let scenario = site("", &format!("{host}; speed = '10MIPS'"))
        + &table("datacenter.dc.hosts.fast", &format!("{host}; speed = '1000MIPS'"))
        + &pool("a", "cores = 1; memory = '10MB'; migrate = [{ from = '0s', to = 'fast-0' }]")
        + &job("a", "length = '1000MI'");
    let results = run(&scenario);
    assert_metrics(&results, &[("jobs.a.makespan", 10.9)]);
    for (path, joules) in [("datacenter.dc.hosts.node", 10.0), ("datacenter.dc.hosts.fast", 0.9), ("vms.a", 10.9)] {
        assert_joules(&results, &format!("{path}.energy"), joules);
    }
}

#[test]
fn the_target_is_reserved_once_and_from_the_start() {
    let large = |name| pool(name, "cores = 1; memory = '6GiB'; migrate = [{ from = '0s', to = 'node-2' }]");
    // Only the target has room for these, one during the move and one after.
    let small = |name, keys| pool(name, &format!("cores = 4; memory = '2GiB'; when_full = 'refuse'; {keys}"));
    let scenario = site("", "count = 3; cores = 5; memory = '8GiB'; nic = '1GiB/s'")
        + &large("a")
        + &large("b")
        + &small("fill", "count = 2; from = '1s'")
        + &small("during", "from = '2s'; until = '3s'")
        + &small("after", "from = '50s'");
    let results = run(&scenario);
    assert_eq!(hosts(&results), "2 1 0 1 2 2");
    assert_metrics(&results, &[("datacenter.dc.migrations", 1.0), ("datacenter.dc.migration.refused", 1.0)]);
    assert_says(&results, "b-0 could not migrate: node-2 had no room for it");
}

#[test]
fn a_vm_that_stops_while_it_moves_frees_both_hosts() {
    let hosts = site("", "count = 2; cores = 1; memory = '1GB'; nic = '1MB/s'");
    let results = run(&(hosts + &pool("a", "cores = 1; memory = '50MB'; until = '20s'; migrate = [{ from = '10s' }]")));
    assert_metrics(&results, &[("datacenter.dc.cpu_allocated.mean", 0.15), ("datacenter.dc.migration.aborted", 1.0)]);
}
