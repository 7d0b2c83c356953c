use super::*;

const NODES: &str = "count = 3; cores = 4; memory = '8GiB'; power = ['100W', '200W']";

fn consolidating(placement: &str, keys: &str) -> String {
    let keys = format!("placement = '{placement}'; consolidation = {{ every = '2s', {keys} }}");
    site(&keys, NODES)
}

#[test]
fn hardly_used_hosts_are_emptied_and_switched_off() {
    let vms = pool("a", "count = 3; cores = 1; memory = '1GiB'; load = '40%'");
    let results = run(&(consolidating("worst-fit", "") + &vms));
    assert_metrics(&results, &[("datacenter.dc.migrations", 2.0), ("datacenter.dc.hosts_on.mean", 1.04)]);
    assert_joules(&results, "datacenter.dc.energy", 104.0 * 100.0 + 30.0 * 100.0);
    assert_metrics(
        &run(&(consolidating("worst-fit", "underload = '5%'") + &vms)),
        &[("datacenter.dc.migrations", 0.0)],
    );
}

#[test]
fn memory_and_anti_affinity_hold_vms_apart() {
    for keys in ["memory = '5GiB'", "memory = '1GiB'; anti_affinity = 'a'"] {
        let results =
            run(&(consolidating("worst-fit", "") + &pool("a", &format!("count = 3; cores = 1; load = '1%'; {keys}"))));
        assert_metrics(&results, &[("datacenter.dc.migrations", 0.0)]);
    }
}

#[test]
fn the_chooser_says_which_vm_leaves_an_overloaded_host() {
    let vms = pool("small", "cores = 2; memory = '1GiB'; load = '100%'")
        + &pool("calm", "cores = 1; memory = '2GiB'; load = '50%'")
        + &pool("other", "cores = 1; memory = '2GiB'; load = '90%'");
    for (chooser, expected) in [("minimum-migration-time", "1 0 0"), ("minimum-utilization", "0 1 0")] {
        let results = run(&(consolidating("first-fit", &format!("select = '{chooser}'")) + &vms));
        assert_eq!(hosts(&results), expected);
    }
}

#[test]
fn requests_count_at_their_mean() {
    let scenario = |rate: &str| {
        consolidating("worst-fit", "")
            + &pool("a", "count = 2; cores = 2; memory = '1GiB'")
            + &table("service.s", "on = 'a'; cpu = '10ms'")
            + &table("traffic.t", &format!("to = 's'; rate = '{rate}'; arrivals = 'even'"))
    };
    assert_metrics(&run(&scenario("300/s")), &[("datacenter.dc.migrations", 1.0)]);
    assert_eq!(hosts(&run(&scenario("340/s"))), "0 1");
}

/// When a host with two VMs, whose load changes every round, is first found overloaded.
fn first_relief(policy: &str, percent: impl Fn(u32) -> u32) -> Option<Cell> {
    let steps: String =
        (0..50).map(|step| format!("{{ from = '{}s', value = '{}%' }},", 2 * step, percent(step))).collect();
    let scenario = consolidating("first-fit", &format!("overload = {{ policy = '{policy}', limit = '99%' }}"))
        + &pool("a", &format!("count = 2; cores = 2; memory = '1GiB'; load = [{steps}]"));
    let results = run(&scenario);
    (metric(&results, "datacenter.dc.migrations") > 0.0)
        .then(|| column(&results, "each-migration", "Started").remove(0))
}

#[test]
fn adaptive_detectors_act_once_they_have_history() {
    // An interquartile range of 0.4 and a median deviation of 0.2 put the limit at 40% and at 50%.
    let swinging = |step| if step % 2 == 0 { 60 } else { 20 };
    assert_eq!(first_relief("threshold", swinging), None);
    for policy in ["iqr", "mad"] {
        assert_eq!(first_relief(policy, swinging), Some(24.0.into()));
        assert_eq!(first_relief(policy, |_| 90), None);
    }
    // 1.2 times the next load reaches 1 when the load is 82%.
    for policy in ["local-regression", "robust-regression"] {
        assert_eq!(first_relief(policy, |step| 2 * step), Some(82.0.into()));
    }
}
