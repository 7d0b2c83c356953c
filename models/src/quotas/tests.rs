//! Quotas and stock, against arithmetic.

use results::{Cell, Results};

use crate::testing::{column, metric, metrics, mistakes, run};

/// A cloud `c` with the given keys, and pools in it of VMs with 4 cores, for a day.
fn scenario(cloud: &str, pools: &[(&str, &str)]) -> String {
    let pools =
        pools.iter().map(|(name, keys)| format!("vms.{name} = {{ at = 'c', cores = 4, memory = '1GiB', {keys} }}\n"));
    format!("duration = '1d'\ncloud.c = {{ {cloud} }}\n{}", pools.collect::<String>())
}

fn summary(results: &Results) -> String {
    results.summary.iter().map(|statement| statement.text.as_str()).collect::<Vec<_>>().join("\n")
}

#[test]
fn of_35_vms_under_a_quota_of_20_fifteen_are_refused_and_not_billed() {
    let results =
        run(&scenario("quota = { vms = 20, vcpus = 100 }", &[("a", "count = 35, price = '$1/h', from = '12h'")]));
    assert_eq!(
        metrics(&results, "cloud.c.quota.vms", ["peak", "refused", "headroom", "first_hit"]),
        [20.0, 15.0, 0.0, 43200.0]
    );
    assert_eq!(metrics(&results, "cloud.c.quota.vcpus", ["peak", "refused", "headroom"]), [80.0, 0.0, 20.0]);
    assert_eq!(results.metric("cloud.c.quota.vcpus.first_hit"), None);
    assert_eq!(metric(&results, "cost.total"), 240.0);
    let said = summary(&results);
    assert!(said.contains("The first quota to be hit was that for VMs in cloud.c (20), at 12 h"), "{said}");
    assert!(said.contains("15 of the 35 VMs of vms.a never started, for lack of quota for VMs."), "{said}");
}

#[test]
fn gpus_and_addresses_count_too() {
    let pools = [("a", "count = 5, gpus = 2"), ("b", "count = 5, public_addresses = 1, when_full = 'refuse'")];
    let results = run(&scenario("quota = { gpus = 5, addresses = 3 }", &pools));
    assert_eq!(
        metrics(&results, "vms", ["a.running.max", "a.unplaced.final", "b.running.max", "b.refused"]),
        [2.0, 3.0, 3.0, 2.0]
    );
    assert_eq!(metric(&results, "cloud.c.quota.gpus.headroom"), 1.0);
}

#[test]
fn an_increase_is_asked_for_at_the_first_refusal_or_at_a_stated_time() {
    let pool = [("a", "count = 4, resize = [{ from = '1h', count = 8 }]")];
    for (from, wait) in [("", 7200.0), (", from = '30min'", 5400.0)] {
        let results = run(&scenario(
            &format!("quota = {{ vcpus = 24, increases = [{{ vcpus = 96, delay = '2h'{from} }}] }}"),
            &pool,
        ));
        assert_eq!(metrics(&results, "vms.a", ["placement_wait.max", "running.final"]), [wait, 8.0]);
        assert_eq!(metrics(&results, "cloud.c.quota.vcpus", ["refused", "limit", "peak"]), [2.0, 96.0, 32.0]);
    }
}

#[test]
fn an_increase_that_is_not_enough_is_followed_by_the_next() {
    let quota = "quota = { vms = 1, increases = [{ vms = 2, delay = '1h' }, { vms = 9, delay = '1h' }] }";
    let results = run(&scenario(quota, &[("a", "count = 3")]));
    assert_eq!(metrics(&results, "vms.a", ["placement_wait.max", "placement_wait.mean"]), [7200.0, 3600.0]);
}

#[test]
fn each_project_has_the_quota_to_itself_and_may_have_its_own() {
    let pools = [("a", "count = 9"), ("b", "count = 9, project = 'b'"), ("c", "count = 9, project = 'c'")];
    let text = scenario("quota = { vms = 3, vcpus = 20 }", &pools) + "project = { b = {}, c.quota.c.vms = 7 }";
    let results = run(&text);
    assert_eq!(metrics(&results, "vms", ["a.running.max", "b.running.max", "c.running.max"]), [3.0, 3.0, 5.0]);
    assert_eq!(metrics(&results, "project", ["b.quota.c.vms.refused", "c.quota.c.vcpus.refused"]), [6.0, 4.0]);
}

#[test]
fn quota_that_is_given_back_goes_to_those_that_wait() {
    let results = run(&scenario("quota.vms = 4", &[("a", "count = 3, until = '5h'"), ("b", "count = 4, from = '1h'")]));
    assert_eq!(metrics(&results, "vms.b", ["placement_wait.max", "running.final"]), [4.0 * 3600.0, 4.0]);
    assert_eq!(metrics(&results, "cloud.c.quota.vms", ["peak", "refused"]), [4.0, 3.0]);
}

#[test]
fn calls_are_counted_by_the_minute() {
    let results = run(&scenario("quota.vm_starts = '10/min'", &[("a", "count = 25, from = '90s'")]));
    // Ten at 90 s, ten at 120 s and five at 180 s.
    assert_eq!(metrics(&results, "vms.a", ["placement_wait.max", "placement_wait.mean"]), [90.0, 30.0]);
    assert_eq!(metrics(&results, "cloud.c.quota.vm_starts", ["refused", "peak"]), [15.0, 10.0 * (1.0 / 60.0)]);
    let slow = run(&scenario("quota.vm_starts = '2/h'", &[("a", "count = 3")]));
    assert_eq!(metric(&slow, "vms.a.placement_wait.max"), 3600.0);
}

#[test]
fn a_vm_keeps_its_size_until_there_is_quota_for_the_new_one() {
    let pools = [("a", "count = 2, resize = [{ from = '1h', cores = 8 }]"), ("b", "until = '3h'")];
    let results = run(&scenario("quota.vcpus = 16, prices = { core = '$1/h', memory = '$0/GiB/h' }", &pools));
    assert_eq!(metrics(&results, "cloud.c.quota.vcpus", ["peak", "refused"]), [16.0, 1.0]);
    // 12 cores for an hour, and 16 from then on.
    assert_eq!(metric(&results, "cost.total"), 12.0 + 16.0 * 23.0);
}

#[test]
fn a_zone_can_be_out_of_stock_though_quota_remains() {
    let cloud = |stockout: &str| format!("zones = ['x', 'y'], quota.vms = 50, stockouts = [{{ {stockout} }}]");
    let results = run(&scenario(&cloud("zones = 'x'"), &[("a", "count = 4")]));
    assert_eq!(column(&results, "vms", "Zone"), vec![Cell::from("y"); 4]);
    let results = run(&scenario(&cloud("from = '1h', until = '4h'"), &[("a", "count = 2"), ("b", "from = '2h'")]));
    assert_eq!(metrics(&results, "vms", ["a.running.mean", "b.placement_wait.max"]), [2.0, 7200.0]);
    assert_eq!(metric(&results, "cloud.c.quota.vms.refused"), 0.0);
}

#[test]
fn a_stockout_of_one_machine_type_spares_the_others() {
    let results = run("duration = '1h'
        cloud.c = { provider = 'gcp', stockouts = [{ machines = 'n1-standard-4' }] }
        vms = { a = { at = 'c', machine = 'n1-standard-4' }, b = { at = 'c', machine = 'n1-standard-16' } }");
    assert_eq!(metrics(&results, "vms", ["a.running.max", "b.running.max"]), [0.0, 1.0]);
}

#[test]
fn mistakes_name_their_place() {
    for (cloud, pool, rest, expected) in [
        (
            "quota = { vms = 5, increases = [{ vms = 5 }] }",
            "",
            "",
            "increases.0.vms: this must be more than the quota's 5",
        ),
        ("quota = { vms = 5, increases = [{ gpus = 5 }] }", "", "", "increases.0.gpus: there is no limit on `gpus`"),
        ("quota = { vms = 5, increases = [{ delay = '1h' }] }", "", "", "increases.0: this raises nothing"),
        (
            "",
            "project = 'shpo'",
            "project.shop = {}",
            "vms.a.project: there is no project called `shpo`; did you mean `shop`?",
        ),
        ("", "", "project.p.quota.d.vms = 1", "project.p.quota.d: there is no cloud called `d`"),
        ("stockouts = [{ zones = 'x' }]", "", "", "cloud.c.stockouts.0.zones: there is no zone called `x`"),
    ] {
        let found = mistakes(&(scenario(cloud, &[("a", pool)]) + rest));
        assert!(found.contains(expected) && found.lines().count() == 1, "{found}");
    }
}
