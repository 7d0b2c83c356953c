use super::*;
use crate::testing::assert_near;

/// A service `api` that gets a request at the start of each second.
fn each_second(service: &str) -> String {
    format!(
        "duration = '10s'\nservice.api = {{ on = 'k8s', {service} }}\ntraffic.users = {{ to = 'api', rate = '1/s', arrivals = 'even' }}\n"
    )
}

#[test]
fn an_idle_chain_takes_the_sum_of_its_parts() {
    let others = "service.middle = { on = 'k8s', steps = [{ cpu = '20ms' }, { call = 'last' }] }\nservice.last = { on = 'k8s', cpu = '30ms' }";
    let results = run_on(
        1,
        &(each_second("requests = { cpu = '100m' }, steps = [{ cpu = '10ms' }, { call = 'middle' }]") + others),
    );
    assert_all(&results, "traffic.users", &[("latency.max", 0.06), ("completed", 10.0)]);
}

#[test]
fn a_limit_stalls_a_request_until_the_next_period() {
    // 50 ms in each of two periods, and 20 ms in the third.
    let limited = each_second("limits = { cpu = '500m' }, cpu = '120ms'");
    let expected = [
        ("latency.mean", 0.22),
        ("cpu_throttled.mean", 2.0 / 3.0),
        ("cpu_stalled.mean", 0.1),
        ("cores_used.mean", 0.12),
    ];
    assert_all(&run_on(1, &limited), "service.api", &expected);
    // A core that is twice as fast needs 60 ms, and the limit is on time.
    assert_all(
        &run_on(1, &format!("{limited}vms.nodes.speed = '2x'")),
        "service.api",
        &[("latency.mean", 0.11), ("cores_used.mean", 0.06)],
    );
    // 5 ms in each of 23 periods, and the last 5 ms.
    assert_all(
        &run_on(1, &format!("{limited}cluster.k8s.cpu_period = '10ms'")),
        "service.api",
        &[("latency.mean", 0.235)],
    );
}

#[test]
fn threads_spend_the_quota_together() {
    // Four threads spend 100 ms in 25 ms, and have 5 ms each left.
    let results = run_on(1, &each_second("limits = { cpu = 1 }, steps = [{ cpu = '30ms', fanout = 4 }]"));
    assert_all(&results, "service.api", &[("latency.mean", 0.105)]);
}

#[test]
fn requests_are_weights_on_a_busy_node() {
    // 3 cores and 1 core until the first has done its 12 s, at 4 s. The other then has all 4 for its last 8 s.
    let results = run_on(
        1,
        "pods.heavy = { on = 'k8s', requests = { cpu = '1500m' }, length = '3s', threads = 4 }
        pods.light = { on = 'k8s', requests = { cpu = '500m' }, length = '3s', threads = 4 }",
    );
    assert_all(&results, "pods", &[("heavy.makespan", 4.0), ("light.makespan", 6.0)]);
    let limited = run_on(1, "pods.job = { on = 'k8s', limits = { cpu = '500m' }, length = '1h' }");
    assert_all(&limited, "pods.job", &[("makespan", 7200.0)]);
    assert!(limited.events < 10);
}

#[test]
fn containers_follow_the_speed_of_their_node() {
    let results = run_on(
        1,
        "vms.nodes.resize = [{ from = '10s', speed = '2x' }]
        pods.job = { on = 'k8s', limits = { cpu = '500m' }, length = '15s' }",
    );
    assert_all(&results, "pods.job", &[("makespan", 20.0), ("cores_used.mean", 0.5)]);
}

#[test]
fn a_container_past_its_memory_limit_is_killed_with_its_requests() {
    // The fourth request, at 3 s, is one too many. It is back at 13 s, and is killed again before 20 s.
    let service = "limits = { memory = '400MiB' }, pod = { memory = { idle = '100MiB', per_request = '100MiB' } }, steps = [{ wait = '1min' }]";
    let results = run_on(1, &each_second(service).replace("'10s'", "'20s'"));
    let expected = [
        ("oom_kills", 2.0),
        ("restarts", 1.0),
        ("errors.out_of_memory", 8.0),
        ("container_memory.max", (500 << 20).into()),
    ];
    assert_all(&results, "service.api", &expected);
    assert_says(&results, "more than its limit of");
}

#[test]
fn the_back_off_doubles_to_five_minutes() {
    // Restarts are at 10, 30, 70, 150, 310, 610 and 910 s.
    for (seconds, restarts) in [(9, 0.0), (149, 3.0), (150, 4.0), (609, 5.0), (909, 6.0), (910, 7.0)] {
        let rest = format!(
            "duration = '{seconds}s'\npods.app = {{ on = 'k8s', limits = {{ memory = '1GiB' }}, pod = {{ memory = '2GiB' }} }}"
        );
        assert_all(&run_on(1, &rest), "pods.app", &[("restarts", restarts)]);
    }
}

#[test]
fn ten_healthy_minutes_reset_the_back_off() {
    // Each request kills it. At 15 min it has run for long enough, so it is down for 10 s, and not for 20 s.
    let results = run_on(
        1,
        "duration = '20min'
        service.api = { on = 'k8s', cpu = '1s', limits = { memory = '1GiB' }, pod = { memory = { per_request = '2GiB' } } }
        traffic.users = { to = 'api', rate = '4/h', arrivals = 'even' }",
    );
    assert_all(&results, "service.api", &[("pods.ready.mean", 1.0 - 20.0 / 1200.0)]);
}

#[test]
fn a_full_node_kills_by_class_of_service() {
    let results = run_on(
        1,
        "duration = '15s'
        pods.sure = { on = 'k8s', limits = { cpu = 1, memory = '10GiB' }, pod = { memory = '10GiB' } }
        pods.meek = { on = 'k8s', pod = { memory = '2GiB' } }
        pods.late = { on = 'k8s', from = '10s', requests = { memory = '5GiB' }, pod = { memory = '5GiB' } }",
    );
    assert_all(&results, "pods", &[("sure.oom_kills", 0.0), ("meek.oom_kills", 1.0), ("late.oom_kills", 0.0)]);
}

#[test]
fn pressure_evicts_the_least_important_pod_that_is_over_its_request() {
    let results = run_on(
        1,
        "duration = '15s'
        cluster.k8s.reserved.memory = '4GiB'
        pods.within = { on = 'k8s', requests = { memory = '6GiB' }, pod = { memory = '6GiB', priority = -5 } }
        pods.far = { on = 'k8s', pod = { memory = '5GiB', priority = 1 } }
        pods.near = { on = 'k8s', pod = { memory = '2GiB' } }",
    );
    assert_all(&results, "pods", &[("within.evictions", 0.0), ("far.evictions", 0.0), ("near.evictions", 1.0)]);
}

#[test]
fn images_are_pulled_one_at_a_time_and_layers_once() {
    let results = run_on(
        1,
        "duration = '5min'
        vms.nodes.bandwidth = '10Gbps'
        image.one = { layers = { base = '800MB', one = '200MB' }, bandwidth = '100MB/s' }
        image.two = { layers = { base = '800MB', two = '400MB' }, bandwidth = '100MB/s', unpack = '200MB/s' }
        pods.first = { on = 'k8s', from = '10s', replicas = 2, pod = { image = 'one', startup = '3s' } }
        pods.second = { on = 'k8s', from = '10s', pod = { image = 'two' } }
        pods.later = { on = 'k8s', from = '1min', pod = { image = 'one' } }",
    );
    let expected =
        [("first.startup_time.mean", 13.0), ("second.startup_time.mean", 16.0), ("later.startup_time.mean", 0.0)];
    assert_all(&results, "pods", &expected);
    assert_all(&results, "cluster.k8s.images", &[("pulls", 2.0), ("bytes", 1.4e9)]);
}

#[test]
fn requests_are_recommended_from_the_ninetieth_percentile() {
    let results = run_on(
        2,
        "duration = '100min'
        cluster.k8s.recommend = true
        pods.app.on = 'k8s'
        pods.app.replicas = 2
        pods.app.pod.memory = '1GB'
        pods.app.load = [{ value = 1 }, { from = '80min', value = 2 }, { from = '95min', value = 6 }]",
    );
    assert_near(&results, "pods.app.recommended.cores", 1.15, 0.01);
    assert_all(&results, "pods.app", &[("recommended.memory", 1.15e9)]);
}
