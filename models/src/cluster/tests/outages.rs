use super::*;

const APP: &str = "pods.app = { on = 'k8s', replicas = 10, pod = { spread = { over = 'nodes', required = false } } }\n";

#[test]
fn pods_of_a_failed_node_are_replaced_after_350_seconds() {
    let results = run_on(2, &format!("duration = '1000s'\n{APP}fault.crash = {{ target = 'nodes-1', from = '100s' }}"));
    assert_all(&results, "pods.app", &[("pods.ready.mean", 10.0 - 5.0 * 0.35), ("evictions", 5.0), ("restarts", 0.0)]);
    assert_eq!(pods_by_node(&results), [10]);
}

#[test]
fn nodes_are_evicted_ten_seconds_apart_and_not_at_all_when_most_of_a_zone_is_down() {
    let with = |nodes: &str| {
        let fault = format!("fault.crash = {{ target = [{nodes}], from = '100s' }}");
        run_on(10, &format!("duration = '1000s'\n{APP}{fault}"))
    };
    assert_all(&with("'nodes-0', 'nodes-2'"), "pods.app", &[("pods.ready.mean", 10.0 - 0.35 - 0.36)]);
    // Three of the five in zone a.
    let most = with("'nodes-0', 'nodes-2', 'nodes-4'");
    assert_all(&most, "pods.app", &[("pods.ready.final", 7.0), ("evictions", 0.0)]);
    assert_says(&most, "evicted no more");
}

#[test]
fn a_whole_zone_is_evicted_unless_it_is_all_there_is() {
    let with = |target: &str| {
        run_on(2, &format!("duration = '1000s'\n{APP}fault.crash = {{ target = '{target}', from = '100s' }}"))
    };
    assert_all(&with("a"), "pods.app", &[("pods.ready.final", 10.0)]);
    assert_all(&with("sky"), "pods.app", &[("evictions", 0.0)]);
}

#[test]
fn a_node_that_was_cut_off_keeps_its_pods_if_it_is_back_in_time() {
    for (lasts, pods) in [("349s", [5, 5]), ("351s", [10, 0])] {
        let fault =
            format!("fault.cut = {{ target = 'nodes-1', effect = 'cut-off', from = '100s', lasts = '{lasts}' }}");
        assert_eq!(pods_by_node(&run_on(2, &format!("duration = '1000s'\n{APP}{fault}"))), pods);
    }
}

#[test]
fn a_node_that_is_back_under_its_name_has_its_pods_replaced_at_once() {
    let fault = "fault.crash = { target = 'nodes', from = '100s', lasts = '200s' }";
    let results = run_on(4, &format!("duration = '1000s'\n{APP}{fault}"));
    assert_all(&results, "cluster.k8s", &[("pods.ready.mean", 8.0), ("nodes.final", 4.0)]);
    assert_eq!(pods_by_node(&results).len(), 4);
}

#[test]
fn a_job_that_is_evicted_while_cut_off_ends_once() {
    let results = run_on(
        2,
        "vms.nodes.resize = [{ from = '10s', count = 1 }]
        pods.job = { on = 'k8s', count = 2, length = '60s', requests = { cpu = 1 } }
        fault.cut = { target = 'nodes-1', effect = 'cut-off', from = '5s', lasts = '100s' }",
    );
    assert_all(&results, "pods.job", &[("completed", 2.0), ("makespan", 70.0)]);
}

#[test]
fn a_job_on_a_failed_node_begins_again_elsewhere() {
    let results =
        run_on(2, "pods.job = { on = 'k8s', length = '200s' }\nfault.crash = { target = 'nodes-0', from = '100s' }");
    assert_all(&results, "pods.job", &[("makespan", 650.0)]);
}
