mod any;
mod balancing;
mod guards;
mod persistence;

use results::Results;

use sim_core::{Duration, Id, Time};

use crate::compute;
use crate::monitor::Cause;
use crate::testing::{NoFiles, assert_near, build, metric, mistakes, run};

/// For figures that are exact but for rounding to nanoseconds.
const EXACTLY: f64 = 1e-6;
const BALANCERS: [&str; 4] = ["round-robin", "random", "least-connections", "two-choices"];

/// A service on a pool of its own, of the same name.
fn service(name: &str, (count, cores): (u32, u32), settings: &str) -> String {
    format!(
        "[vms.{name}]\nat = 'c'\ncount = {count}\ncores = {cores}\nmemory = '1GiB'\nprice = '$1/h'\n\
         [service.{name}]\non = '{name}'\n{settings}\n"
    )
}

/// Runs `tables` with traffic called `t` to the service `a`, until the work is done.
fn simulate(traffic: &str, tables: &[String]) -> Results {
    run(&format!("[cloud.c]\n[traffic.t]\nto = 'a'\n{traffic}\n{}", tables.concat()))
}

/// Requests that are too far apart to meet.
fn alone(requests: u32) -> String {
    format!("rate = '1/min'\narrivals = 'even'\nuntil = '{}s'", requests * 60 - 1)
}

/// Requests that come a millisecond apart.
fn volley(requests: u32) -> String {
    format!("rate = '1000/s'\narrivals = 'even'\nuntil = '{}us'", requests * 1000 - 1)
}

/// Runs the steps of `a`, which can call `b` (20 ms), `c2` (30 ms) and `broken` (which fails after 5 ms).
fn walk(requests: u32, steps: &str) -> Results {
    let services = [
        service("a", (1, 2), &format!("steps = [{steps}]")),
        service("b", (1, 8), "cpu = '20ms'"),
        service("c2", (1, 8), "cpu = '30ms'"),
        service("broken", (1, 8), "cpu = '1s'\ntimeout = '5ms'"),
    ];
    simulate(&alone(requests), &services)
}

/// Crashes each VM, by its id, in the first event at or after some millisecond.
fn run_with_crashes(text: &str, crashes: &[(u32, usize)]) -> Results {
    finish_with_crashes(build(text, &NoFiles).unwrap_or_else(|problems| panic!("{problems:#?}")), crashes)
}

fn finish_with_crashes(mut world: crate::World, crashes: &[(u32, usize)]) -> Results {
    let mut crashes = crashes.to_vec();
    crashes.sort_unstable();
    for (millisecond, vm) in crashes {
        while world.now() < Time::from(Duration::MILLISECOND * millisecond.into()) && world.advance(1) {}
        if vm < world.compute.vms.len() {
            compute::crash(&mut world, Id::from_index(vm), Cause::Crash);
            compute::share_cpu(&mut world);
        }
    }
    world.finish().unwrap()
}

#[track_caller]
fn assert_latency(results: &Results, milliseconds: f64) {
    assert_near(results, "traffic.t.latency.mean", milliseconds / 1e3, EXACTLY);
}

#[track_caller]
fn assert_counts(results: &Results, expected: &[(&str, u32)]) {
    for (path, count) in expected {
        assert_eq!(metric(results, path), f64::from(*count), "{path}");
    }
}

const EXPONENTIAL: &str = "cpu = { dist = 'exponential', mean = '10ms' }";

#[test]
fn workers_with_one_line_follow_erlang_c() {
    let (servers, load, service_time) = (4, 3.0f64, 0.01);
    let term = |k: i32| load.powi(k) / f64::from((1..=k).product::<i32>());
    let all_busy = term(servers) / (1.0 - load / f64::from(servers));
    let waits = all_busy / ((0..servers).map(term).sum::<f64>() + all_busy);
    let drain = (f64::from(servers) - load) / service_time;

    let settings = format!("{EXPONENTIAL}\nconcurrency = 4");
    let results = simulate("rate = '300/s'\nuntil = '2000s'", &[service("a", (1, 4), &settings)]);
    assert_near(&results, "service.a.wait.mean", waits / drain, 0.04);
    assert_near(&results, "service.a.wait.p90", (waits / 0.1).ln() / drain, 0.04);
    assert_near(&results, "service.a.queue_length.mean", 300.0 * waits / drain, 0.04);
    assert_near(&results, "traffic.t.latency.mean", waits / drain + service_time, 0.02);
    assert_near(&results, "service.a.worker_utilization.mean", 0.75, 0.01);
    assert_near(&results, "vms.a.cpu_utilization.mean", 0.75, 0.01);
}

#[test]
fn a_bounded_queue_blocks_as_m_m_1_k_does() {
    for (queue, load) in [(0, 0.5f64), (4, 0.9), (2, 2.0)] {
        let weights: Vec<f64> = (0..=queue + 1).map(|present| load.powi(present)).collect();
        let blocked = weights[weights.len() - 1] / weights.iter().sum::<f64>();
        let settings = format!("{EXPONENTIAL}\nconcurrency = 1\nqueue = {queue}");
        let traffic = format!("rate = '{}/s'\nuntil = '2000s'", load * 100.0);
        let results = simulate(&traffic, &[service("a", (1, 1), &settings)]);
        assert_near(&results, "traffic.t.error_rate", blocked, 0.03);
        assert_eq!(metric(&results, "service.a.queue_length.max"), f64::from(queue));
        assert_eq!(metric(&results, "traffic.t.rejected"), metric(&results, "traffic.t.errors.queue_full"));
        assert_eq!(metric(&results, "traffic.t.failed"), 0.0);
    }
}

#[test]
fn constant_work_in_one_line_follows_pollaczek_khinchine() {
    let results = simulate("rate = '70/s'\nuntil = '3000s'", &[service("a", (1, 1), "cpu = '10ms'\nconcurrency = 1")]);
    assert_near(&results, "service.a.wait.mean", 0.7 * 0.01 / (2.0 * 0.3), 0.03);
}

#[test]
fn the_mean_under_processor_sharing_is_the_same_for_any_distribution() {
    for work in ["cpu = '10ms'", EXPONENTIAL, "cpu = { dist = 'lognormal', mean = '10ms', stddev = '15ms' }"] {
        let results = simulate("rate = '60/s'\nuntil = '3000s'", &[service("a", (1, 1), work)]);
        assert_near(&results, "traffic.t.latency.mean", 0.01 / (1.0 - 0.6), 0.04);
        assert_near(&results, "traffic.t.time.cpu", 0.01, 0.02);
        assert_eq!(metric(&results, "traffic.t.time.queue"), 0.0);
    }
}

#[test]
fn requests_share_cores_equally_and_use_at_most_one() {
    assert_latency(&simulate(&volley(1), &[service("a", (1, 8), "cpu = '10ms'")]), 10.0);
    // Each is alone for 1 ms, and does its other 9 ms at half speed.
    assert_latency(&simulate(&volley(2), &[service("a", (1, 1), "cpu = '10ms'")]), 19.0);
}

#[test]
fn an_idle_chain_takes_the_sum_of_its_work() {
    let services = [
        service("a", (1, 1), "steps = [{ cpu = '10ms' }, { call = 'b' }]"),
        service("b", (1, 1), "steps = [{ cpu = '20ms' }, { call = 'db' }]"),
        service("db", (1, 1), "cpu = '30ms'"),
    ];
    let results = simulate(&alone(3), &services);
    assert_latency(&results, 60.0);
    assert_near(&results, "service.b.latency.mean", 0.05, EXACTLY);
    assert_near(&results, "service.db.latency.mean", 0.03, EXACTLY);
    assert_near(&results, "traffic.t.time.cpu", 0.06, EXACTLY);
    assert_near(&results, "vms.a.cpu_utilization.mean", 0.03 / 120.06, EXACTLY);
}

#[test]
fn a_caller_keeps_its_worker() {
    let services =
        [service("a", (1, 4), "concurrency = 1\nsteps = [{ call = 'b' }]"), service("b", (1, 4), "cpu = '10ms'")];
    let results = simulate(&volley(2), &services);
    assert_latency(&results, (10.0 + 19.0) / 2.0);
    assert_near(&results, "traffic.t.time.queue", 0.009 / 2.0, EXACTLY);
    assert_eq!(metric(&results, "vms.a.cpu_utilization.mean"), 0.0);
}

#[test]
fn each_kind_of_step_takes_the_time_that_it_should() {
    for (steps, milliseconds) in [
        ("{ wait = '7ms' }, { cpu = '3MI' }", 10.0),
        ("{ steps = [{ call = 'b' }, { call = 'c2' }] }", 50.0),
        ("{ parallel = [{ call = 'b' }, { call = 'c2' }, { wait = '25ms' }] }", 30.0),
        ("{ parallel = [{ call = 'c2' }, { call = 'b', count = 2 }] }", 40.0),
        ("{ call = 'b', count = 3 }", 60.0),
        ("{ call = 'b', count = 0 }, { call = 'b', chance = '0%' }, { call = 'b', fanout = 0 }, { wait = '1ms' }", 1.0),
        ("{ call = 'b', fanout = 8 }", 20.0),
        ("{ call = 'b', fanout = 16, count = 2 }", 80.0),
        ("{ cpu = '10ms', fanout = 6 }", 30.0),
        ("{ steps = [{ cpu = '1ms' }, { wait = '2ms' }], count = 4 }", 12.0),
        ("{ one_of = [{ call = 'b', weight = 0 }, { call = 'c2', weight = 1 }] }", 30.0),
        ("{ call = 'c2', await = false }, { cpu = '1ms' }", 1.0),
        ("{ call = 'broken', await = false }, { cpu = '9ms' }", 9.0),
        ("{ call = 'broken', optional = true }, { cpu = '1ms' }", 6.0),
        ("{ call = 'c2', timeout = '8ms', optional = true }, { cpu = '1ms' }", 9.0),
        ("{ call = 'c2', timeout = '31ms' }", 30.0),
        ("{ parallel = [{ call = 'broken', optional = true }, { call = 'b' }] }", 20.0),
    ] {
        let results = walk(2, steps);
        assert_eq!(metric(&results, "traffic.t.completed"), 2.0, "{steps}");
        let latency = metric(&results, "traffic.t.latency.mean");
        assert!((latency * 1e3 - milliseconds).abs() < 1e-5, "{steps} took {latency}");
    }
}

#[test]
fn chances_weights_and_fractional_counts_hold_on_average() {
    let calls = |steps: &str, b: f64, c: f64| {
        let results = walk(20_000, steps);
        assert_near(&results, "service.b.arrived", 20_000.0 * b, 0.03);
        assert_near(&results, "service.c2.arrived", 20_000.0 * c, 0.03);
        results
    };
    calls("{ call = 'b', chance = '30%' }, { call = 'c2', count = 2.5 }", 0.3, 2.5);
    calls("{ call = 'b', chance = '50%', count = 4 }, { call = 'c2', fanout = 1.5 }", 2.0, 1.5);
    calls("{ one_of = [{ call = 'b', weight = 1 }, { call = 'c2', weight = 3 }], fanout = 2 }", 0.5, 1.5);
    let results = calls("{ one_of = [{ call = 'b', weight = '70%' }, { call = 'c2' }] }", 0.7, 0.3);
    assert_eq!(metric(&results, "service.b.arrived") + metric(&results, "service.c2.arrived"), 20_000.0);
}

#[test]
fn work_that_is_not_awaited_is_still_done() {
    let results = walk(1, "{ call = 'c2', await = false }, { cpu = '50ms', await = false }, { wait = '1ms' }");
    assert_latency(&results, 1.0);
    assert_counts(&results, &[("service.c2.completed", 1)]);
    assert_near(&results, "vms.a.cpu_utilization.mean", 0.05 / 2.0 / results.duration, EXACTLY);
}

#[test]
fn a_failed_call_fails_its_callers_at_once_with_its_cause() {
    let results = walk(1, "{ parallel = [{ call = 'broken' }, { call = 'c2' }, { cpu = '1s' }] }, { call = 'b' }");
    let expected = [
        ("traffic.t.failed", 1),
        ("traffic.t.errors.timeout", 1),
        ("service.a.failed", 1),
        ("service.c2.completed", 1),
        ("service.b.arrived", 0),
    ];
    assert_counts(&results, &expected);
    // The caller's own branch stopped after 5 ms.
    assert_near(&results, "vms.a.cpu_utilization.mean", 0.005 / 2.0 / results.duration, EXACTLY);
    assert_eq!(results.metric("traffic.t.latency.mean"), None);
}

#[test]
fn a_rejection_further_down_is_a_failure_further_up() {
    let services = [
        service("a", (1, 1), "steps = [{ call = 'b' }]"),
        service("b", (1, 1), "cpu = '10ms'\nconcurrency = 1\nqueue = 1"),
    ];
    let expected = [
        ("service.b.rejected", 3),
        ("traffic.t.rejected", 0),
        ("traffic.t.failed", 3),
        ("traffic.t.errors.queue_full", 3),
        ("traffic.t.completed", 2),
    ];
    assert_counts(&simulate(&volley(5), &services), &expected);
}

#[test]
fn threads_limit_computing_but_not_waiting() {
    let settings = "threads = 1\nsteps = [{ cpu = '10ms' }, { wait = '100ms' }]";
    let results = simulate(&volley(3), &[service("a", (1, 8), settings)]);
    assert_latency(&results, (110.0 + 119.0 + 128.0) / 3.0);
    assert_near(&results, "traffic.t.time.queue", 0.009, EXACTLY);

    // One thread on many cores is M/M/1.
    let settings = format!("threads = 1\n{EXPONENTIAL}");
    let results = simulate("rate = '50/s'\nuntil = '3000s'", &[service("a", (1, 8), &settings)]);
    assert_near(&results, "traffic.t.latency.mean", 1.0 / (100.0 - 50.0), 0.03);
}

#[test]
fn a_service_that_times_out_stops_working_and_frees_its_worker() {
    // They arrive at 0, 1 and 2 ms. The first ends at 10 ms, and the others are dropped at 16 and 17 ms.
    for limit in ["concurrency", "threads"] {
        let settings = format!("cpu = '10ms'\n{limit} = 1\ntimeout = '15ms'");
        let results = simulate(&volley(3), &[service("a", (1, 1), &settings)]);
        assert_counts(&results, &[("traffic.t.completed", 1), ("service.a.errors.timeout", 2)]);
        assert_eq!(results.duration, 0.017);
        assert_near(&results, "vms.a.cpu_utilization.mean", 1.0, EXACTLY);
    }
}

#[test]
fn a_request_that_times_out_in_the_queue_gives_up_its_place() {
    let text = format!(
        "[cloud.c]\n{}\
         [traffic.long]\nto = 'a.long'\n{}\n\
         [traffic.short]\nto = 'a.short'\nrate = '10/s'\narrivals = 'even'\nfrom = '1ms'\nuntil = '1.5s'",
        service(
            "a",
            (1, 1),
            "concurrency = 1\nqueue = 1\ntimeout = '50ms'\n\
             endpoints = { long = { cpu = '1s', timeout = '2s' }, short = { cpu = '1ms' } }"
        ),
        alone(1)
    );
    let expected = [
        ("traffic.long.completed", 1),
        ("traffic.short.errors.timeout", 10),
        ("traffic.short.rejected", 0),
        ("traffic.short.completed", 5),
    ];
    assert_counts(&run(&text), &expected);
}

#[test]
fn a_service_goes_on_working_for_a_caller_that_gave_up() {
    let results = walk(1, "{ call = 'c2', timeout = '8ms' }");
    assert_counts(&results, &[("traffic.t.errors.timeout", 1), ("service.c2.completed", 1)]);
    assert_eq!(results.duration, 0.03);

    let results =
        simulate(&format!("{}\ntimeout = '25ms'", volley(4)), &[service("a", (1, 1), "cpu = '10ms'\nconcurrency = 1")]);
    assert_counts(&results, &[("traffic.t.completed", 2), ("traffic.t.errors.timeout", 2), ("service.a.completed", 4)]);

    let services =
        [service("a", (1, 1), "timeout = '5ms'\nsteps = [{ call = 'b' }]"), service("b", (1, 1), "cpu = '20ms'")];
    assert_counts(&simulate(&alone(1), &services), &[("service.a.failed", 1), ("service.b.completed", 1)]);
}

#[test]
fn a_step_that_times_out_stops_its_own_work() {
    let results = walk(1, "{ cpu = '1s', timeout = '4ms', optional = true }, { wait = '6ms' }");
    assert_latency(&results, 10.0);
    assert_near(&results, "traffic.t.time.timeout", 0.004, EXACTLY);
    assert_near(&results, "vms.a.cpu_utilization.mean", 0.004 / 2.0 / results.duration, EXACTLY);
}

#[test]
fn the_share_that_times_out_is_the_tail_of_the_latency() {
    // In M/M/1, latency is exponential with the rate of service less that of arrivals.
    let settings = format!("{EXPONENTIAL}\nconcurrency = 1");
    let results = simulate("rate = '50/s'\nuntil = '3000s'\ntimeout = '40ms'", &[service("a", (1, 1), &settings)]);
    assert_near(&results, "traffic.t.error_rate", (-50.0f64 * 0.04).exp(), 0.04);
}

#[test]
fn each_balancer_gives_the_latency_of_its_theory() {
    let latency = |balancer: &str, count: u32| {
        let settings = format!("{EXPONENTIAL}\nconcurrency = 1\nbalancer = '{balancer}'");
        let traffic = format!("rate = '{}/s'\nuntil = '{}s'", 70 * count, 4000 / count);
        simulate(&traffic, &[service("a", (count, 1), &settings)])
    };
    // Each replica is M/M/1.
    assert_near(&latency("random", 10), "traffic.t.latency.mean", 0.01 / 0.3, 0.04);
    // Each is E10/M/1, where an arrival finds it busy with the chance that solves this equation.
    let busy = (0..200).fold(0.5f64, |busy, _| (7.0 / (7.0 + 1.0 - busy)).powi(10));
    assert_near(&latency("round-robin", 10), "traffic.t.latency.mean", 0.01 / (1.0 - busy), 0.03);
    // Mitzenmacher's limit for many replicas.
    let stay: f64 = (1..8).map(|length| 0.7f64.powi((1 << length) - 2)).sum();
    assert_near(&latency("two-choices", 200), "traffic.t.latency.mean", 0.01 * stay, 0.03);
    // Of so many, one is always idle.
    assert_eq!(metric(&latency("least-connections", 200), "service.a.wait.max"), 0.0);
}

/// The service `a` on the pools `a` and `other`, with 10 evenly spaced requests a second for 120 s.
fn two_pools(other: &str, settings: &str) -> Results {
    run(&format!(
        "[cloud.c]\n[vms.a]\nat = 'c'\ncores = 1\nmemory = '1GiB'\n\
         [vms.other]\nat = 'c'\ncores = 1\nmemory = '1GiB'\nprice = '$3600/h'\n{other}\n\
         [service.a]\non = ['a', 'other']\n{settings}\n\
         [traffic.t]\nto = 'a'\nrate = '10/s'\narrivals = 'even'\nfrom = '50ms'\nuntil = '120s'"
    ))
}

fn cpu_seconds(results: &Results, pool: &str) -> f64 {
    let of = |name: &str| metric(results, &format!("vms.{pool}.{name}"));
    of("cpu_utilization.mean") * of("running.mean") * results.duration
}

#[test]
fn a_replica_that_joins_gets_its_share_and_no_more() {
    for balancer in BALANCERS {
        let results = two_pools("from = '50s'\nboot = '10s'", &format!("cpu = '10ms'\nbalancer = '{balancer}'"));
        let served = cpu_seconds(&results, "other") / 0.01;
        let within = if matches!(balancer, "random" | "two-choices") { 40.0 } else { 1.01 };
        assert!((served - 300.0).abs() < within, "{balancer} gave it {served}");
        assert_near(&results, "service.a.replicas.mean", 1.5, 0.001);
    }
}

#[test]
fn a_replica_that_leaves_finishes_what_it_has() {
    for balancer in BALANCERS {
        let results = two_pools("until = '60s'", &format!("steps = [{{ wait = '5s' }}]\nbalancer = '{balancer}'"));
        assert_counts(&results, &[("traffic.t.completed", 1200), ("service.a.replicas.final", 1)]);
        let paid_seconds = metric(&results, "vms.other.cost.total");
        assert!((64.0..65.0).contains(&paid_seconds), "{balancer} kept it for {paid_seconds}");
    }
}

#[test]
fn least_connections_spares_a_slow_replica() {
    let latency = |balancer: &str| {
        let results = two_pools("speed = '0.1x'", &format!("cpu = '45ms'\nbalancer = '{balancer}'"));
        metric(&results, "traffic.t.latency.max")
    };
    assert!((latency("least-connections") - 0.45).abs() < 0.005);
    assert!(latency("round-robin") > 10.0);
}

#[test]
fn a_service_with_no_replica_is_unavailable() {
    let pool = "[vms.a]\nat = 'c'\ncores = 1\nmemory = '1GiB'\nfrom = '90s'\nuntil = '210s'\n[service.a]\non = 'a'\ncpu = '1ms'";
    let results = simulate(&alone(5), &[pool.to_owned()]);
    assert_counts(&results, &[("traffic.t.completed", 2), ("traffic.t.errors.unavailable", 3)]);
}

#[test]
fn endpoints_share_the_workers_of_their_service() {
    // M/G/1 with two classes: both wait alike, for lambda E[S^2] / 2 (1 - rho).
    let settings = "concurrency = 1\nendpoints = { quick = { cpu = '2ms' }, slow = { cpu = '42ms' } }";
    let traffic = "rate = '60/s'\nuntil = '4000s'\nmix = { quick = '80%', slow = '20%' }";
    let results = simulate(traffic, &[service("a", (1, 4), settings)]);
    let wait = 60.0 * (0.8 * 0.002f64.powi(2) + 0.2 * 0.042f64.powi(2)) / (2.0 * (1.0 - 0.6));
    assert_near(&results, "service.a.endpoints.quick.latency.mean", wait + 0.002, 0.04);
    assert_near(&results, "service.a.endpoints.slow.latency.mean", wait + 0.042, 0.04);
}

#[test]
fn services_on_one_pool_share_its_cores() {
    let other = "[service.b]\non = 'a'\ncpu = '10ms'\n[traffic.u]\nto = 'b'\nrate = '40/s'\nuntil = '2000s'\n";
    let results = simulate("rate = '20/s'\nuntil = '2000s'", &[service("a", (1, 1), "cpu = '10ms'"), other.to_owned()]);
    assert_near(&results, "traffic.t.latency.mean", 0.01 / (1.0 - 0.6), 0.04);
}

#[test]
fn an_unrelated_service_changes_nothing() {
    let own = [
        service("a", (3, 1), "balancer = 'random'\nsteps = [{ cpu = '4ms' }, { call = 'b', chance = '50%' }]"),
        service("b", (2, 1), EXPONENTIAL),
    ];
    let other = service("other", (2, 1), EXPONENTIAL) + "[traffic.earlier]\nto = 'other'\nrate = '90/s'\n";
    let with = |tables: &str| {
        run(&format!("duration = '60s'\n[cloud.c]\n{tables}{}[traffic.t]\nto = 'a'\nrate = '200/s'", own.concat()))
    };
    let (before, after) = (with(""), with(&other));
    for (path, value) in
        before.metrics.iter().filter(|(path, _)| !path.starts_with("cost.") && !path.starts_with("cloud."))
    {
        assert_eq!(after.metrics[path], *value, "{path}");
    }
}

#[test]
fn mistakes_in_steps_are_named() {
    let of = |settings: &str| mistakes(&format!("duration = '1s'\n[cloud.c]\n{}", service("a", (1, 1), settings)));
    for (settings, expected) in [
        ("", "service.a: this does not say what a request does"),
        ("steps = [{ chance = '5%' }]", "this step does nothing"),
        ("steps = [{ cpu = '1ms', wait = '1ms' }]", "not `cpu` and `wait`"),
        ("steps = [{ cpu = '1ms', weight = 2 }]", "did you mean `chance`?"),
        ("steps = [{ call = 'nowhere' }]", "`nowhere`"),
        ("steps = [{ call = 'a' }]", "in a circle"),
        ("cpu = '1ms'\nconcurrency = 0", "service.a.concurrency"),
    ] {
        let found = of(settings);
        assert!(found.contains(expected) && found.lines().count() == 1, "{settings}: {found}");
    }
}
