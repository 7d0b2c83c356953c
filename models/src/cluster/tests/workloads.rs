use super::*;
use crate::Key;
use crate::cluster::{Cpu, PodRow, PodTrace, Resources};
use crate::inputs::{Inputs, Trace};
use crate::testing::run_with;

#[test]
fn an_update_keeps_within_its_surge_and_its_unavailable() {
    let with = |bounds: &str| {
        let pod = format!("startup = '10s', updates = [{{ from = '1min' }}], {bounds}");
        run_on(
            4,
            &format!(
                "duration = '1000s'\npods.app = {{ on = 'k8s', replicas = 10, requests = {{ cpu = 1 }}, pod = {{ {pod} }} }}"
            ),
        )
    };
    // 3 more and 2 fewer, so five are replaced at a time, with 8 ready meanwhile.
    assert_all(&with(""), "pods.app", &[("update_time.max", 20.0), ("pods.ready.mean", 10.0 - 2.0 * 20.0 / 1000.0)]);
    assert_all(
        &with("max_surge = 1, max_unavailable = 0"),
        "pods.app",
        &[("update_time.max", 100.0), ("pods.ready.mean", 10.0)],
    );
    assert_all(
        &with("max_surge = 0, max_unavailable = '50%'"),
        "pods.app",
        &[("update_time.max", 20.0), ("pods.ready.mean", 9.9)],
    );
}

#[test]
fn an_update_to_pods_that_fit_nowhere_stalls_safely() {
    let pod = "updates = [{ from = '10s', requests = { cpu = 5 } }]";
    let results =
        run_on(2, &format!("duration = '1min'\npods.app = {{ on = 'k8s', replicas = 8, pod = {{ {pod} }} }}"));
    assert_all(&results, "pods.app", &[("pods.ready.final", 6.0), ("pods.pending.final", 4.0)]);
    assert_says(&results, "was not done");
}

#[test]
fn requests_are_answered_through_an_update_unless_they_outlast_the_grace() {
    for (grace, loses) in [("30s", false), ("1s", true)] {
        let results = run_on(
            2,
            &format!(
                "duration = '1min'
                service.api = {{ on = 'k8s', replicas = 4, steps = [{{ wait = '5s' }}], pod = {{ startup = '2s', grace = '{grace}', updates = [{{ from = '20s' }}] }} }}
                traffic.users = {{ to = 'api', rate = '8/s', arrivals = 'even' }}"
            ),
        );
        assert_eq!(metric(&results, "traffic.users.error_rate") > 0.0, loses);
        assert_all(&results, "service.api", &[("replicas.final", 4.0), ("rejected", 0.0)]);
    }
}

#[test]
fn a_daemon_is_first_on_each_node_and_is_updated_node_by_node() {
    let results = run_on(
        2,
        "duration = '5min'
        vms.nodes.resize = [{ from = '1min', count = 4 }, { from = '2min', count = 3 }]
        pods.app = { on = 'k8s', replicas = 20, requests = { cpu = 1 } }
        pods.agent = { on = 'k8s', kind = 'daemon-set', requests = { cpu = 1 }, pod = { startup = '5s', updates = [{ from = '3min' }] } }",
    );
    assert_all(
        &results,
        "pods",
        &[("agent.pods.ready.final", 3.0), ("agent.update_time.max", 15.0), ("app.pods.ready.final", 9.0)],
    );
}

#[test]
fn a_stateful_set_starts_and_is_updated_one_at_a_time() {
    let pod = "stateful = true, startup = '10s', shutdown = '2s', updates = [{ from = '60s' }]";
    let results = run_on(
        2,
        &format!("duration = '100s'\npods.db = {{ on = 'k8s', from = '10s', replicas = 3, pod = {{ {pod} }} }}"),
    );
    // They are ready from 20, 30 and 40 s, and each is away for 12 s.
    assert_all(&results, "pods.db", &[("update_time.max", 36.0), ("pods.ready.mean", (210.0 - 36.0) / 100.0)]);
}

#[test]
fn a_volume_ties_its_pod_to_its_zone() {
    let results = run_on(
        2,
        "duration = '1min'
        vms.nodes.resize = [{ from = '10s', count = 1 }]
        disk.data.size = '10GiB'
        pods.db = { on = 'k8s', replicas = 2, pod = { volume = 'data' } }",
    );
    assert_all(&results, "pods.db", &[("pods.ready.final", 1.0), ("pods.pending.final", 1.0)]);
    assert_says(&results, "1 node is not in the zone of its volume");
}

#[test]
fn a_drain_goes_as_fast_as_the_budget_allows() {
    let with = |budget: &str| {
        let pod = format!("startup = '10s', disruption_budget = {{ {budget} }}");
        let rest = "duration = '100s'\nvms.nodes.resize = [{ from = '10s', count = 1 }]";
        run_on(2, &format!("{rest}\npods.app = {{ on = 'k8s', replicas = 6, pod = {{ {pod} }} }}"))
    };
    // Its three pods leave at 10, 20 and 30 s.
    assert_all(&with("max_unavailable = 1"), "cluster.k8s", &[("nodes.mean", 1.3), ("pods.ready.mean", 5.7)]);
    assert_all(&with("min_available = '50%'"), "cluster.k8s", &[("nodes.mean", 1.1)]);
    assert_says(
        &with("min_available = 6"),
        "nodes-1 could not be removed: its drain waits for the disruption budget of pods.app",
    );
}

#[test]
fn a_namespace_holds_pods_back_until_its_quota_is_free() {
    let results = run_on(
        4,
        "duration = '100s'
        cluster.k8s.namespaces.team = { requests = { cpu = 5 } }
        pods.early = { on = 'k8s', until = '50s', replicas = 3, requests = { cpu = 1 }, pod = { namespace = 'team' } }
        pods.late = { on = 'k8s', replicas = 6, requests = { cpu = 1 }, pod = { namespace = 'team' } }",
    );
    assert_all(&results, "pods.late", &[("pods.ready.mean", 3.5), ("pods.pending.max", 0.0)]);
    assert_says(&results, "the quota cluster.k8s.namespaces.team.requests.cpu is used up");
}

#[test]
fn jobs_run_as_room_and_parallelism_allow() {
    let with = |more: &str| {
        run_on(1, &format!("pods.job = {{ on = 'k8s', run_time = '10s', requests = {{ cpu = 1 }}, {more} }}"))
    };
    assert_all(&with("count = 10"), "pods.job", &[("makespan", 30.0), ("completed", 10.0), ("pending_time.mean", 8.0)]);
    assert_all(&with("count = 10, parallelism = 2"), "pods.job", &[("makespan", 50.0), ("pending_time.max", 0.0)]);
    assert_all(
        &with("count = 2, every = '1min', until = '150s'"),
        "pods.job",
        &[("makespan", 130.0), ("completed", 6.0)],
    );
    assert_all(&with("count = 7, rate = '1/s'"), "pods.job", &[("completed", 7.0)]);
}

#[test]
fn a_preempted_job_begins_again_until_its_retries_are_spent() {
    let with = |retries: u32| {
        run_on(
            1,
            &format!(
                "pods.job = {{ on = 'k8s', run_time = '10s', requests = {{ cpu = 4 }}, max_retries = {retries} }}
                pods.urgent = {{ on = 'k8s', from = '5s', run_time = '3s', requests = {{ cpu = 1 }}, pod = {{ priority = 1 }} }}"
            ),
        )
    };
    assert_all(&with(1), "pods.job", &[("makespan", 18.0)]);
    assert_all(&with(0), "pods.job", &[("failed", 1.0), ("errors.reclaimed", 1.0)]);
}

#[test]
fn a_job_that_can_never_start_does_not_keep_the_run_going() {
    let results = run_on(
        1,
        "cluster.k8s.pools.nodes.max = 3
        pods.job = { on = 'k8s', run_time = '10s', requests = { cpu = 5 } }
        pods.app = { on = 'k8s', requests = { cpu = 1 }, load = 1, autoscale = { max = 2, cpu = '50%' } }",
    );
    assert!(results.duration < 3600.0);
    assert_all(&results, "pods.job", &[("in_flight", 1.0)]);
}

struct Rows(std::vec::IntoIter<PodRow>);

impl Iterator for Rows {
    type Item = Result<PodRow, crate::Problem>;
    fn next(&mut self) -> Option<Self::Item> {
        self.0.next().map(Ok)
    }
}

impl Trace<PodRow> for Rows {}

impl Inputs for Rows {
    fn pods(&self, _: &Key, _: &PodTrace) -> Result<Box<dyn Trace<PodRow>>, crate::Problem> {
        Ok(Box::new(Rows(self.0.clone())))
    }
}

#[test]
fn the_pods_of_a_trace_go_by_priority_and_small_ones_overtake() {
    let row = |at: u64, seconds: Option<u64>, cores: u64, priority: i32| PodRow {
        at: (sim_core::Duration::SECOND * at).into(),
        run_time: seconds.map(|seconds| sim_core::Duration::SECOND * seconds),
        requests: Resources { cpu: Some(Cpu(1000 * cores)), ..Resources::default() },
        priority: Some(priority),
    };
    // They start at 0, 15, 10 and 3 s. The last never ends.
    let rows = vec![row(0, Some(10), 3, 9), row(1, Some(20), 3, 0), row(2, Some(5), 3, 1), row(3, None, 1, 9)];
    let results = run_with(&(cluster(1) + "pods.all = { on = 'k8s', trace = 'x' }"), &Rows(rows.into_iter()));
    assert_all(&results, "pods.all", &[("makespan", 35.0), ("pending_time.mean", 22.0 / 4.0), ("in_flight", 1.0)]);
}
