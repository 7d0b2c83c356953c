use super::*;

#[test]
fn a_pod_that_does_not_fit_is_pending_and_says_why() {
    let results = run_on(1, "duration = '1min'\npods.app = { on = 'k8s', replicas = 5, requests = { cpu = 1 } }");
    assert_all(&results, "pods.app", &[("pods.ready.final", 4.0), ("pods.pending.final", 1.0)]);
    assert_says(&results, "1 pod of pods.app was waiting: 1 node is short of CPU (by 1 core)");
    assert!(results.events < 3, "idle pods and nodes cost no events");
}

#[test]
fn spreading_and_packing() {
    for (placement, pods) in [("spread", [2, 2]), ("pack", [4, 0])] {
        let rest = "duration = '1min'\npods.app = { on = 'k8s', replicas = 4, requests = { cpu = 1 } }";
        assert_eq!(pods_by_node(&run_on(2, &format!("{rest}\ncluster.k8s.placement = '{placement}'"))), pods);
    }
}

#[test]
fn what_is_reserved_and_the_number_of_pods_are_limits() {
    let results = run_on(
        1,
        "duration = '1min'
        cluster.k8s.reserved = { cpu = '100m' }
        pods.large = { on = 'k8s', replicas = 4, limits = { cpu = 1 } }
        pods.small = { on = 'k8s', replicas = 200 }",
    );
    assert_all(&results, "pods", &[("large.pods.ready.final", 3.0), ("small.pods.ready.final", 107.0)]);
    assert_says(&results, "short of CPU (by 0.1 cores)");
}

#[test]
fn the_resource_that_sets_the_number_of_nodes_is_named() {
    let results = run_on(
        2,
        "duration = '1min'
        cluster.k8s.pools.nodes.disk = '100GB'
        pods.app = { on = 'k8s', replicas = 14, requests = { cpu = 1, disk = '50GB' } }",
    );
    assert_all(&results, "cluster.k8s", &[("nodes_needed", 7.0)]);
    assert_says(&results, "at least 7 nodes, for their disk; CPU would need 4");
}

#[test]
fn taints_selectors_and_preferences() {
    let pods_with = |pod: &str| {
        pods_by_node(&run(&format!(
            "duration = '1min'
            cloud.sky = {{}}
            vms.plain = {{ at = 'sky', cores = 4, memory = '16GiB' }}
            vms.fast = {{ at = 'sky', cores = 4, memory = '16GiB' }}
            vms.spare = {{ at = 'sky', cores = 4, memory = '16GiB' }}
            cluster.k8s.nodes = ['plain', 'fast', 'spare']
            cluster.k8s.pools.fast = {{ labels = {{ disk = 'ssd' }}, taints = 'special' }}
            cluster.k8s.pools.spare.soft_taints = 'spare'
            pods.app = {{ on = 'k8s', replicas = 3, requests = {{ cpu = '100m' }}, pod = {{ {pod} }} }}"
        )))
    };
    assert_eq!(pods_with(""), [3, 0, 0]);
    assert_eq!(pods_with("tolerations = '*'"), [1, 1, 1]);
    assert_eq!(pods_with("selector = { disk = 'ssd' }"), [0, 0, 0]);
    assert_eq!(pods_with("selector = { disk = 'ssd' }, tolerations = 'special'"), [0, 3, 0]);
    assert_eq!(pods_with("avoid = { pool = 'plain' }"), [0, 0, 3]);
    assert_eq!(pods_with("tolerations = '*', prefer = [{ selector = { pool = 'spare' } }]"), [0, 0, 3]);
}

#[test]
fn affinity_waits_for_its_pods_and_anti_affinity_works_both_ways() {
    let results = run_on(
        3,
        "duration = '1min'
        pods.web = { on = 'k8s', replicas = 3, pod = { affinity = 'cache' } }
        pods.cache = { on = 'k8s', from = '10s', pod = { anti_affinity = 'batch' } }
        pods.batch = { on = 'k8s', from = '20s', replicas = 3, pod = { anti_affinity = 'batch' } }",
    );
    assert_eq!(pods_by_node(&results), [4, 1, 1]);
    assert_all(&results, "pods", &[("web.pending_time.max", 10.0), ("batch.pods.pending.final", 1.0)]);
    assert_says(&results, "3 nodes are ruled out by anti-affinity");
}

#[test]
fn a_required_spread_leaves_room_unused() {
    // Zone b has one node, and so takes four. Zone a may then have five, though it has room for eight.
    let rest = "duration = '1min'
        pods.app = { on = 'k8s', replicas = 12, requests = { cpu = 1 }, pod = { spread = { over = 'zones' } } }";
    assert_all(&run_on(3, rest), "pods.app", &[("pods.ready.final", 9.0)]);
}

#[test]
fn a_share_of_a_gpu_must_fit_on_one() {
    let results = run_on(
        1,
        "duration = '1min'\nvms.nodes.gpus = 2\npods.app = { on = 'k8s', replicas = 3, requests = { gpus = 0.6 } }",
    );
    assert_all(&results, "cluster.k8s", &[("pods.ready.final", 2.0), ("gpus_allocated.mean", 0.6)]);
    assert_says(&results, "only smaller pieces of GPUs");
}

#[test]
fn preemption_takes_the_fewest_of_the_least_important_and_waits_for_them() {
    let with = |preempts: bool| {
        run_on(
            2,
            &format!(
                "duration = '1min'
                cluster.k8s.placement = 'pack'
                pods.middling = {{ on = 'k8s', replicas = 4, requests = {{ cpu = 1 }}, pod = {{ priority = 5 }} }}
                pods.lowly = {{ on = 'k8s', replicas = 4, requests = {{ cpu = 1 }}, pod = {{ shutdown = '7s' }} }}
                pods.urgent = {{ on = 'k8s', from = '10s', requests = {{ cpu = 2 }}, pod = {{ priority = 9, preempts = {preempts} }} }}"
            ),
        )
    };
    let expected = [
        ("middling.evictions", 0.0),
        ("lowly.evictions", 2.0),
        ("lowly.pods.pending.final", 2.0),
        ("urgent.startup_time.max", 7.0),
    ];
    assert_all(&with(true), "pods", &expected);
    assert_all(&with(false), "cluster.k8s", &[("preemptions", 0.0), ("pods.pending.final", 1.0)]);
}

#[test]
fn the_cost_of_nodes_is_divided_by_requests_with_the_idle_share() {
    let results = run_on(
        2,
        "duration = '1h'
        vms.nodes.price = '$4/h'
        pods.large = { on = 'k8s', replicas = 3, requests = { cpu = 1, memory = '4GiB' } }
        pods.brief = { on = 'k8s', until = '30min', replicas = 2, requests = { cpu = 1, memory = '4GiB' } }",
    );
    assert_all(&results, "pods.large.cost.nodes", &[("requested", 3.0), ("idle", 3.0), ("total", 6.0)]);
    assert_all(&results, "pods.brief.cost.nodes", &[("requested", 1.0), ("total", 2.0)]);
    assert_all(&results, "cluster.k8s", &[("cost.idle", 4.0)]);
}
