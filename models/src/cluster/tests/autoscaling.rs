use super::*;

/// The pods that were wanted just after each of the first looks of the autoscaler.
fn steps(looks: u32, app: &str) -> Vec<u32> {
    let wanted = |look: u32| {
        let rest = format!(
            "duration = '{}s'\npods.app = {{ on = 'k8s', requests = {{ cpu = '500m' }}, {app} }}",
            15 * look + 1
        );
        metric(&run_on(8, &rest), "pods.app.pods.wanted.final") as u32
    };
    (0..=looks).map(wanted).collect()
}

#[test]
fn pods_double_until_their_use_is_on_target() {
    // 3 cores at 60% of 500m each need 10 pods.
    assert_eq!(steps(4, "load = 3, autoscale = { initial = 1, max = 40, cpu = '60%' }"), [1, 4, 8, 10, 10]);
    assert_eq!(steps(1, "load = 3, autoscale = { max = 40, cpu = '60%' }"), [10, 10]);
    // A limit hides the demand: pods at 100% can ask for only 1 / 60% as many.
    let limited = "load = 3, limits = { cpu = '500m' }, autoscale = { initial = 1, max = 40, cpu = '60%' }";
    assert_eq!(steps(5, limited), [1, 2, 4, 7, 10, 10]);
}

#[test]
fn pods_that_are_starting_count_as_idle() {
    // The first pod uses 600%. With three more that are not ready, that is 150% of 4, and then 75% of 8.
    let app = "load = 3, pod = { startup = '5min' }, autoscale = { initial = 1, max = 40, cpu = '60%' }";
    assert_eq!(steps(5, app), [1, 4, 8, 10, 10, 10]);
}

#[test]
fn pods_are_removed_five_minutes_after_the_last_look_that_wanted_them() {
    let app = "pods.app = { on = 'k8s', requests = { cpu = '500m' }, autoscale = { max = 40, cpu = '60%' }, load = [{ value = 3 }, { from = '60s', value = '600m' }] }";
    let results = run_on(8, &format!("duration = '1000s'\n{app}"));
    assert_all(&results, "pods.app", &[("pods.ready.mean", 0.36 * 10.0 + 0.64 * 2.0)]);
}

#[test]
fn a_service_follows_the_target_that_asks_for_most() {
    // 20 requests a second for 2 s each are 40 in flight.
    for (targets, pods) in [("backlog = 5", 8.0), ("backlog = 5, rate = '2/s'", 10.0), ("rate = '5/s'", 4.0)] {
        let results = run_on(
            2,
            &format!(
                "duration = '2min'
                service.api = {{ on = 'k8s', steps = [{{ wait = '2s' }}], autoscale = {{ initial = 1, max = 20, {targets} }} }}
                traffic.users = {{ to = 'api', rate = '20/s', arrivals = 'even' }}"
            ),
        );
        assert_all(&results, "service.api", &[("replicas.final", pods)]);
    }
}

#[test]
fn a_pending_pod_starts_when_its_node_has_booted() {
    let with = |from: &str, more: &str| {
        let rest = "duration = '5min'\nvms.nodes.boot = '90s'\ncluster.k8s.pools.nodes.max = 5";
        run_on(0, &format!("{rest}\npods.app = {{ on = 'k8s', from = '{from}', requests = {{ cpu = 1 }} }}\n{more}"))
    };
    let at_once = with("0s", "cluster.k8s.autoscaler.every = '0s'");
    assert_all(&at_once, "cluster.k8s", &[("startup_time.max", 90.0), ("nodes_added", 1.0)]);
    assert_all(&with("13s", ""), "cluster.k8s", &[("startup_time.max", 97.0), ("nodes_added", 1.0)]);
}

#[test]
fn nodes_are_added_for_what_is_pending_with_their_daemons_in_every_zone() {
    let rest = "duration = '5min'
        vms.nodes.boot = '1min'
        cluster.k8s.pools.nodes.max = 50
        pods.agent = { on = 'k8s', kind = 'daemon-set', requests = { cpu = 1 } }
        pods.app = { on = 'k8s', requests = { cpu = 1 }, replicas = [{ value = 12 }, { from = '30s', value = 18 }] }";
    let results = run_on(1, rest);
    assert_eq!(pods_by_node(&results), [4; 6]);
    assert_eq!(column(&results, "nodes", "Zone").iter().filter(|zone| **zone == Cell::from("a")).count(), 3);
    // With no `count`, it starts with what its first pods need.
    let unsized_pool = run(&(cluster(1).replace("vms.nodes.count = 1", "") + rest));
    assert_all(&unsized_pool, "cluster.k8s", &[("nodes_added", 2.0), ("nodes.final", 6.0), ("pods.pending.max", 6.0)]);
}

#[test]
fn the_expander_chooses_the_pool() {
    for (expander, nodes) in [("least-waste", [0.0, 2.0]), ("in-order", [1.0, 0.0])] {
        let results = run(&format!(
            "duration = '1min'
            cloud.sky = {{}}
            vms.large = {{ at = 'sky', count = 0, cores = 16, memory = '64GiB' }}
            vms.small = {{ at = 'sky', count = 0, cores = 2, memory = '8GiB' }}
            cluster.k8s = {{ nodes = ['large', 'small'], pools = {{ large.max = 9, small.max = 9 }}, autoscaler.expander = '{expander}' }}
            pods.app = {{ on = 'k8s', replicas = 4, requests = {{ cpu = 1, memory = '4GiB' }} }}"
        ));
        assert_all(&results, "vms", &[("large.running.final", nodes[0]), ("small.running.final", nodes[1])]);
    }
}

#[test]
fn growth_stops_at_the_max_or_the_quota_and_then_bursts() {
    let with = |more: &str| {
        run_on(
            1,
            &format!(
                "duration = '20min'\npods.app = {{ on = 'k8s', replicas = 20, requests = {{ cpu = 1 }} }}\n{more}"
            ),
        )
    };
    assert_says(&with("cluster.k8s.pools.nodes.max = 3"), "had its max of 3 nodes");
    let quota = "cluster.k8s.pools.nodes.max = 9\ncloud.sky.quota.vcpus = 8\n";
    assert_all(&with(quota), "cluster.k8s", &[("nodes.final", 2.0), ("pods.pending.final", 12.0)]);
    let bursts = with(&format!("{quota}cloud.other = {{}}\nvms.nodes.burst = {{ to = 'other', max = 2 }}"));
    assert_all(&bursts, "cluster.k8s", &[("nodes.final", 4.0), ("pods.pending.final", 4.0)]);
}

#[test]
fn unneeded_nodes_go_after_ten_minutes_and_those_with_pods_one_at_a_time() {
    let with = |more: &str| {
        run_on(4, &format!("duration = '1000s'\ncluster.k8s.pools.nodes = {{ min = 1, max = 9 }}\n{more}"))
    };
    let empty = with("");
    assert_all(&empty, "cluster.k8s", &[("nodes.mean", 1.0 + 3.0 * 0.6)]);
    assert!(empty.events < 20, "{}", empty.events);
    let busy = with("pods.app = { on = 'k8s', replicas = 4, requests = { cpu = '400m' } }");
    assert_all(&busy, "cluster.k8s", &[("nodes.mean", 1.0 + 0.6 + 0.61 + 0.62), ("pods.ready.final", 4.0)]);
    // Growth at 300 s puts it off until 900 s.
    let grown = with(
        "pods.job = { on = 'k8s', from = '300s', run_time = '1s', count = 2, requests = { cpu = 1 }, pod = { selector = { zone = 'a' }, anti_affinity = 'job' } }\npods.more = { on = 'k8s', from = '300s', requests = { cpu = 4 }, pod = { selector = { zone = 'a' } } }",
    );
    assert_all(&grown, "cluster.k8s", &[("nodes_added", 1.0), ("nodes.mean", 4.0 * 0.3 + 5.0 * 0.6 + 0.1)]);
}

#[test]
fn a_node_that_cannot_go_says_why() {
    let with = |big: u32, pod: &str| {
        run(&(cluster(2).replace("cores = 4", "cores = 8")
            + &format!(
                "duration = '1h'
                cluster.k8s.pools.nodes.max = 9
                pods.big = {{ on = 'k8s', requests = {{ cpu = {big} }} }}
                pods.three = {{ on = 'k8s', requests = {{ cpu = 3 }}, pod = {{ {pod} }} }}"
            )))
    };
    assert_says(
        &with(6, ""),
        "nodes-1 could not be removed: a pod of pods.three fits nowhere else, as 1 node is short of CPU (by 1 core)",
    );
    assert_says(&with(5, "evictable = false"), "a pod of pods.three is not evictable");
    assert_says(
        &with(5, "disruption_budget = { min_available = 1 }"),
        "the disruption budget of pods.three spares no pod",
    );
    assert_eq!(pods_by_node(&with(5, "")), [2]);
}

#[test]
fn pods_follow_the_backlog_of_a_subscription() {
    // About 550 messages are held, at a hundred for each pod.
    let rest = "duration = '5min'\ncloud.bus = {}\n\
                topic.t = { at = 'bus', ingest = { rate = '55/s', until = '10s' } }\n\
                subscription.s = { topic = 't', to = 'worker', from = '1h' }\n\
                link.l = { between = ['bus', 'sky'] }\n\
                service.worker = { on = 'k8s', cpu = '1ms', requests = { cpu = '100m' }, autoscale = { max = 20, backlog = 100 } }";
    let pods = metric(&run_on(2, rest), "service.worker.replicas.final");
    assert!((5.0..=6.0).contains(&pods), "{pods}");
}
