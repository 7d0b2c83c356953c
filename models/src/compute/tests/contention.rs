use super::*;

const ONE: &str = "cores = 1; memory = '1GiB'";

/// A 10 s job on a core that it shares with a neighbor who always wants all of it.
fn beside_a_neighbor(keys: &str) -> Results {
    let vms = pool("a", &format!("{ONE}; {keys}")) + &pool("noisy", &format!("{ONE}; load = '100%'"));
    run(&(site("overcommit.cpu = 2", "cores = 1; memory = '8GiB'") + &vms + &job("a", "length = '10s'")))
}

#[test]
fn a_short_host_is_shared_by_weight_reservation_and_limit() {
    for (keys, share) in
        [("", 0.5), ("cpu_weight = 3", 0.75), ("cpu_reservation = '60%'", 0.8), ("cpu_limit = '20%'", 0.2)]
    {
        assert_metrics(&beside_a_neighbor(keys), &[("jobs.a.makespan", 10.0 / share)]);
    }
    let expected = [("vms.a.cpu_steal.mean", 0.1), ("vms.noisy.cpu_steal.mean", 0.1), ("datacenter.dc.slatah", 0.2)];
    assert_metrics(&beside_a_neighbor(""), &expected);
    assert_metrics(&beside_a_neighbor("cpu_limit = '20%'"), &[("vms.a.cpu_steal.mean", 0.0)]);
}

#[test]
fn a_noisy_neighbor_shows_in_request_latency() {
    // Processor sharing at half speed: 2 ms / (1 - 0.4).
    let scenario = site("overcommit.cpu = 2", "cores = 1; memory = '8GiB'")
        + &pool("a", ONE)
        + &pool("noisy", &format!("{ONE}; load = '100%'"))
        + &table("service.s", "on = 'a'; cpu = '1ms'")
        + &table("traffic.t", "to = 's'; rate = '200/s'");
    assert_near(&run(&scenario), "traffic.t.latency.mean", 0.002 / 0.6, 0.04);
}

#[test]
fn reservations_are_never_overcommitted() {
    let vms = pool("a", &format!("{ONE}; count = 4; cpu_reservation = '40%'"));
    let results = run(&(site("overcommit.cpu = 'unlimited'", "cores = 1; memory = '8GiB'") + &vms));
    assert_metrics(&results, &[("vms.a.running.final", 2.0)]);
    assert_says(&results, "unreserved CPU");
}

#[test]
fn memory_pressure_slows_a_host_while_it_lasts() {
    // Half is swapped out, at three times the time: half speed until the neighbor leaves.
    let scenario = |memory: &str, active: &str| {
        site(&format!("overcommit = {{ memory = {memory}, swap_penalty = '3x' }}"), "cores = 2; memory = '1GiB'")
            + &pool("a", &format!("{ONE}; active_memory = '{active}'"))
            + &pool("b", &format!("{ONE}; active_memory = '{active}'; until = '10s'"))
            + &job("a", "length = '10s'")
    };
    assert_metrics(
        &run(&scenario("2", "100%")),
        &[("jobs.a.makespan", 15.0), ("datacenter.dc.hosts_swapping.max", 1.0)],
    );
    assert_metrics(&run(&scenario("2", "50%")), &[("jobs.a.makespan", 10.0)]);
    assert_metrics(&run(&scenario("'unlimited'", "100%")), &[("jobs.a.makespan", 10.0)]);
}

#[test]
fn hypervisors_nest_and_take_their_cpu_from_the_host() {
    let scenario = site("hypervisor = { cpu = '80%', boot = '3s' }", ONE)
        + &pool("a", &format!("{ONE}; from = '1s'; hypervisor = [{{ cpu = '50%', boot = '1s' }}]"))
        + &job("a", "length = '10s'");
    assert_metrics(&run(&scenario), &[("jobs.a.makespan", 5.0 + 25.0), ("datacenter.dc.cpu_utilization.mean", 0.25)]);
}

#[test]
fn system_work_costs_more_than_computation() {
    let scenario = site("hypervisor = 'kvm'", ONE)
        + &pool("a", &format!("{ONE}; system_share = '25%'"))
        + &job("a", "length = '10s'");
    assert_metrics(&run(&scenario), &[("jobs.a.makespan", 7.5 / 0.98 + 2.5 / 0.6)]);
}

#[test]
fn dom0_keeps_a_part_of_each_host() {
    let results =
        run(&(site("hypervisor = 'xen-pv'", "cores = 4; memory = '8GiB'") + &pool("a", &format!("{ONE}; count = 4"))));
    assert_metrics(&results, &[("vms.a.running.final", 3.0), ("datacenter.dc.memory_allocated.mean", 3.0 / 7.0)]);
    assert_refused(&site("hypervisor = 'xen-pv'", "cores = 1; memory = '8GiB'"), "the hypervisor keeps all the cores");
}

fn burstable(keys: &str, job_keys: &str) -> Results {
    run(&("[cloud.dc]\n".to_owned()
        + &pool("a", &format!("{ONE}; price = '$0/h'; burstable = {{ baseline = '20%', {keys} }}"))
        + &job("a", job_keys)))
}

#[test]
fn a_burstable_vm_spends_its_credits_and_drops_to_its_baseline() {
    // A credit lasts 60 s / 0.8, and the other 25 s of work take five times as long.
    assert_metrics(
        &burstable("credits = 1", "length = '100s'"),
        &[("jobs.a.makespan", 200.0), ("vms.a.cpu_throttled.mean", 0.625)],
    );
    // It saves no more than it may, however long it idles.
    assert_metrics(&burstable("max_credits = 1", "length = '100s'; from = '1h'"), &[("jobs.a.latency.mean", 200.0)]);
}

#[test]
fn with_a_surplus_price_a_vm_pays_for_what_it_did_not_earn() {
    let results = burstable("max_credits = 10, surplus_price = '$0.05/h'", "length = '10h'");
    assert_metrics(&results, &[("jobs.a.makespan", 36_000.0), ("cost.total", 8.0 * 0.05)]);
}
