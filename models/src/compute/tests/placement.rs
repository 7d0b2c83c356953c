use proptest::prelude::*;

use super::*;

const SMALL: &str = "cores = 1; memory = '1GiB'";

fn placed(policy: &str, hosts_keys: &str, sizes: &[(u32, u32)]) -> Results {
    let pools = sizes
        .iter()
        .zip(0..)
        .map(|((cores, memory), name)| pool(&format!("p{name}"), &format!("cores = {cores}; memory = '{memory}GiB'")));
    run(&(site(&format!("placement = '{policy}'"), hosts_keys) + &pools.collect::<String>()))
}

#[test]
fn each_policy_chooses_as_its_name_says() {
    let sizes = [5, 8, 2, 1].map(|size| (size, size));
    for (policy, expected) in [
        ("first-fit", "0 1 0 0"),
        ("next-fit", "0 1 1 2"),
        ("best-fit", "0 1 1 0"),
        ("worst-fit", "0 1 2 2"),
        ("round-robin", "0 1 2 0"),
    ] {
        assert_eq!(hosts(&placed(policy, "count = 3; cores = 10; memory = '10GiB'", &sizes)), expected, "{policy}");
    }
    // The last VM needs memory, which the second host has more of.
    let sizes = [(1, 6), (7, 1), (1, 3)];
    assert_eq!(hosts(&placed("dot-product", "count = 2; cores = 10; memory = '10GiB'", &sizes)), "0 1 1");
}

#[test]
fn least_full_and_most_full_are_not_swapped_for_hosts_with_power() {
    let (keys, sizes) = ("count = 2; cores = 10; memory = '10GiB'; power = ['1W', '2W']", [(2, 3), (8, 8), (1, 1)]);
    assert_eq!(hosts(&placed("worst-fit", keys, &sizes)), "0 1 0");
    assert_eq!(hosts(&placed("best-fit", keys, &sizes)), "0 1 1");
}

#[test]
fn random_placement_is_even() {
    let scenario = site("placement = 'random'", "count = 4; cores = 10000; memory = '10TiB'; power = ['0W', '1W']");
    let other = table("datacenter.dc.hosts.other", "cores = 10000; memory = '10TiB'; power = ['0W', '1W']");
    let results = run(&(scenario + &other + &pool("a", &format!("{SMALL}; count = 10000; load = '100%'"))));
    assert_near(&results, "datacenter.dc.hosts.other.energy", 0.2 * 100.0 / 3.6e6, 0.06);
}

#[test]
fn power_aware_counts_the_power_of_waking_a_host() {
    let scenario = |idle: &str| {
        site(
            &format!("placement = 'power-aware'; idle_hosts = '{idle}'"),
            "cores = 2; memory = '4GiB'; power = ['10W', '50W']",
        ) + &table("datacenter.dc.hosts.flat", "cores = 2; memory = '4GiB'; power = ['100W', '110W']")
            + &pool("a", &format!("{SMALL}; count = 3"))
    };
    assert_eq!(hosts(&run(&scenario("on"))), "flat-0 flat-0 0");
    assert_eq!(hosts(&run(&scenario("off"))), "0 0 flat-0");
}

#[test]
fn vms_are_dealt_to_zones_and_spill_into_the_next() {
    let scenario = site("zones = ['x', 'y']", "count = 3; cores = 2; memory = '4GiB'");
    assert_eq!(hosts(&run(&(scenario + &pool("a", &format!("{SMALL}; count = 6"))))), "0 2 0 2 1 1");
}

#[test]
fn a_vm_runs_at_its_own_speed_or_else_at_its_hosts() {
    let unlike = site("", "cores = 1; speed = '2x'; memory = '4GiB'")
        + &table("datacenter.dc.hosts.fast", "cores = 1; speed = '4x'; memory = '4GiB'");
    let vms = pool("a", &format!("{SMALL}; speed = '3x'")) + &pool("b", SMALL);
    let results = run(&(unlike + &vms + &job("a", "length = '12s'") + &job("b", "length = '12s'")));
    assert_eq!(hosts(&results), "fast-0 0");
    assert_metrics(&results, &[("jobs.a.makespan", 4.0), ("jobs.b.makespan", 6.0)]);
}

#[test]
fn affinity_and_anti_affinity_are_kept_from_both_sides() {
    let pools = [
        pool("db", &format!("{SMALL}; count = 2; anti_affinity = ['db', 'batch']")),
        pool("batch", SMALL),
        pool("cache", &format!("{SMALL}; count = 2; affinity = 'batch'")),
    ];
    let results = run(&(site("", "count = 3; cores = 2; memory = '4GiB'") + &pools.concat()));
    assert_eq!(hosts(&results), "0 1 2 2");
    assert_says(&results, "for lack of room that the affinity rules allow");
}

#[test]
fn vms_spread_over_hosts_and_racks_as_far_as_room_allows() {
    let racks = site("network.hosts_per_rack = 2", "count = 5; cores = 2; memory = '4GiB'");
    let spread =
        |over: &str| hosts(&run(&(racks.clone() + &pool("a", &format!("{SMALL}; count = 9; spread = '{over}'")))));
    assert_eq!(spread("hosts"), "0 1 2 3 4 0 1 2 3");
    assert_eq!(spread("racks"), "0 2 4 0 2 4 1 3 1");
    assert_refused(&(site("", SMALL) + &pool("a", &format!("{SMALL}; spread = 'racks'"))), "`dc` has no racks");
}

#[test]
fn shares_of_a_gpu_do_not_span_two() {
    let scenario = site("", "count = 2; cores = 8; memory = '8GiB'; gpus = 2")
        + &pool("a", &format!("{SMALL}; count = 3; gpus = 0.6"))
        + &pool("b", &format!("{SMALL}; gpus = 0.4"))
        + &pool("c", &format!("{SMALL}; count = 2; gpus = 1"));
    let results = run(&scenario);
    assert_eq!(hosts(&results), "0 0 1 0 1");
    assert_metrics(&results, &[("datacenter.dc.gpus_allocated.mean", 0.8)]);
    assert_says(&results, "for lack of GPU capacity");
}

#[test]
fn cpu_is_stranded_on_a_host_that_has_no_memory_left() {
    let results =
        run(&(site("", "count = 2; cores = 8; memory = '5GiB'") + &pool("a", "count = 3; cores = 1; memory = '2GiB'")));
    assert_metrics(
        &results,
        &[("datacenter.dc.cpu_stranded.mean", 6.0 / 16.0), ("datacenter.dc.memory_stranded.mean", 0.1)],
    );
}

proptest! {
    #![proptest_config(crate::testing::seeded(100))]

    #[test]
    fn the_index_finds_what_a_scan_finds(
        policy in prop::sample::select(&["first-fit", "best-fit", "worst-fit", "dot-product"]),
        sizes in prop::collection::vec((1..=8u32, 1..=16u32), 1..40),
    ) {
        let (mut taken, mut expected) = ([(0, 0); 9], Vec::new());
        for (cores, memory) in sizes.iter().map(|(cores, memory)| (2 * *cores as i32, *memory as i32)) {
            let fitting = (0..9).filter(|host| taken[*host].0 + cores <= 16 && taken[*host].1 + memory <= 16);
            let chosen = fitting.min_by_key(|host| match (policy, taken[*host]) {
                ("best-fit", (a, b)) => -(a + b),
                ("worst-fit", (a, b)) => a + b,
                ("dot-product", (a, b)) => -(cores * (16 - a) + memory * (16 - b)),
                _ => 0,
            });
            chosen.inspect(|host| taken[*host] = (taken[*host].0 + cores, taken[*host].1 + memory));
            expected.extend(chosen.map(|host| host.to_string()));
        }
        prop_assert_eq!(hosts(&placed(policy, "count = 9; cores = 8; memory = '16GiB'", &sizes)), expected.join(" "));
    }
}

#[test]
fn a_site_that_overcommits_has_that_much_more_room() {
    let results = run("
        duration = '10s'
        datacenter.dc = { overcommit = { cpu = 4, memory = 'unlimited' }, hosts.node = { cores = 2, memory = '1GiB' } }
        vms.p = { at = 'dc', cores = 1, memory = '1GiB', autoscale = { min = 4, max = 5, cpu = '50%' } }");
    let rooms = results.resources.iter().filter(|used| used.name.contains("room for VMs") && used.peak > 0.0);
    assert_eq!(rooms.map(|used| (used.peak, used.ran_out)).collect::<Vec<_>>(), [(0.5, None)]);
}
