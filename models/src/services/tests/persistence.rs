//! What callers do about slow and failed calls.

use super::*;

#[test]
fn retries_back_off_by_their_multiplier() {
    // Four attempts of 5 ms, with 10, 30 and 50 ms between them.
    let retry = "attempts = 4, backoff = '10ms', multiplier = '3x', max_backoff = '50ms', jitter = '0%'";
    let results = walk(2, &format!("{{ call = 'broken', optional = true, retry = {{ {retry} }} }}"));
    assert_latency(&results, 110.0);
    assert_counts(&results, &[("service.broken.arrived", 8), ("service.a.retries", 6)]);
    assert_near(&results, "traffic.t.time.retry", 0.105, EXACTLY);
}

#[test]
fn full_jitter_halves_the_mean_wait() {
    let results = walk(4000, "{ call = 'broken', optional = true, retry = { attempts = 2, backoff = '100ms' } }");
    assert_near(&results, "traffic.t.latency.mean", 0.010 + 0.050, 0.03);
}

#[test]
fn independent_failures_multiply_over_attempts() {
    let flaky = service("a", (1, 8), "steps = [{ wait = { dist = 'exponential', mean = '10ms' } }]");
    let results = simulate("rate = '100/s'\nuntil = '300s'\ntimeout = '5ms'\nretry = { attempts = 3 }", &[flaky]);
    let fails = (-0.5f64).exp();
    assert_near(&results, "traffic.t.error_rate", fails.powi(3), 0.04);
    assert_near(&results, "service.a.arrived", 30_000.0 * (1.0 + fails + fails * fails), 0.02);
}

#[test]
fn a_budget_holds_retries_to_its_share() {
    // The reserve is full for the first request, so that one earns nothing.
    let results = walk(1001, "{ call = 'broken', retry = { attempts = 5, budget = '10%' } }");
    assert_counts(&results, &[("service.a.retries", 10 + 100)]);
}

#[test]
fn a_hedge_takes_the_faster_of_two() {
    // With memoryless waits of mean m and a copy after d, the mean is m (1 - exp(-d / m) / 2).
    let tables = [
        service("a", (1, 1), "steps = [{ call = 'b', hedge = { after = '10ms' } }]"),
        service("b", (2, 1), "steps = [{ wait = { dist = 'exponential', mean = '10ms' } }]"),
    ];
    let (results, is_late) = (simulate("rate = '100/s'\nuntil = '300s'", &tables), (-1f64).exp());
    assert_near(&results, "traffic.t.latency.mean", 0.010 * (1.0 - is_late / 2.0), 0.02);
    assert_near(&results, "service.a.hedges", 30_000.0 * is_late, 0.03);
    assert_counts(&results, &[("service.b.failed", 0)]);
}

#[test]
fn a_breaker_opens_and_then_lets_one_trial_through_at_a_time() {
    // Calls come each minute. Five fail, and then those of minutes 14, 24 … 94 are tried.
    let results = walk(100, "{ call = 'broken', breaker = { of_last = 5, open_for = '570s' } }");
    let expected =
        [("service.broken.arrived", 14), ("traffic.t.errors.circuit_open", 86), ("service.a.breaker_openings", 1)];
    assert_counts(&results, &expected);
}

#[test]
fn a_breaker_closes_when_a_trial_goes_well() {
    // The pool is there from 5.5 minutes. The breaker opens at 1, tries in vain at 4, and closes at 7.
    let late = service("a", (1, 1), "cpu = '1ms'").replace("[service", "from = '330s'\n[service");
    let results = simulate(&format!("{}\nbreaker = {{ of_last = 2, open_for = '150s' }}", alone(10)), &[late]);
    let expected =
        [("traffic.t.errors.unavailable", 3), ("traffic.t.errors.circuit_open", 4), ("traffic.t.completed", 3)];
    assert_counts(&results, &expected);
}

fn chain(settings: &str) -> [String; 2] {
    [
        service("a", (1, 1), &format!("{settings}\nsteps = [{{ cpu = '10ms' }}, {{ call = 'b' }}]")),
        service("b", (1, 1), &format!("{settings}\ncpu = '1s'")),
    ]
}

#[test]
fn a_deadline_stops_the_work_all_the_way_down() {
    let results = simulate(&format!("{}\ndeadline = '100ms'", alone(3)), &chain(""));
    assert_counts(&results, &[("traffic.t.errors.timeout", 3), ("service.b.errors.timeout", 3)]);
    assert!((cpu_seconds(&results, "b") - 3.0 * 0.09).abs() < 1e-6);
}

#[test]
fn a_deadline_ends_the_retries() {
    // Attempts start at 0, 15 and 30 ms. A fourth could not start until 45.
    let retry = "retry = { attempts = 9, backoff = '10ms', multiplier = '1x', jitter = '0%' }";
    let results = walk(1, &format!("{{ call = 'broken', optional = true, deadline = '40ms', {retry} }}"));
    assert_latency(&results, 35.0);
}

#[test]
fn services_that_cancel_stop_with_their_callers() {
    for size in ["", "request_size = '1kB'"] {
        let settings = format!("when_abandoned = 'cancel'\n{size}");
        let results = simulate(&format!("{}\ntimeout = '100ms'", alone(3)), &chain(&settings));
        assert_counts(&results, &[("service.a.errors.canceled", 3), ("service.b.errors.canceled", 3)]);
        assert!((cpu_seconds(&results, "b") - 3.0 * 0.09).abs() < 1e-6);
    }
}

#[test]
fn the_steps_of_a_replica_share_its_connections() {
    // Two connections carry six calls of 20 ms in three rounds.
    let steps = "steps = [{ parallel = [{ call = 'b', fanout = 3 }, { call = 'b', fanout = 3 }] }]";
    let tables =
        [service("a", (1, 1), &format!("connections = {{ b = 2 }}\n{steps}")), service("b", (1, 8), "cpu = '20ms'")];
    let results = simulate(&alone(2), &tables);
    assert_latency(&results, 60.0);
    assert_near(&results, "traffic.t.time.queue", 0.04, EXACTLY);
}

#[test]
fn retries_keep_a_service_down_after_the_surge_has_passed() {
    // 70 requests a second fit a capacity of 100, but three attempts at each do not.
    let surge = "rate = [{ value = '70/s' }, { from = '10s', value = '200/s' }, { from = '15s', value = '70/s' }]";
    let errors_afterwards = |retry: &str| {
        let tables = service("a", (1, 1), "cpu = '10ms'\nconcurrency = 1");
        let traffic = format!("[traffic.t]\nto = 'a'\n{surge}\ntimeout = '500ms'\n{retry}");
        metric(
            &run(&format!("duration = '120s'\nwarmup = '90s'\n[cloud.c]\n{tables}{traffic}")),
            "traffic.t.error_rate",
        )
    };
    assert_eq!(errors_afterwards(""), 0.0);
    assert_eq!(errors_afterwards("retry = { attempts = 3 }"), 1.0);
    assert_eq!(errors_afterwards("retry = { attempts = 3, budget = '10%' }"), 0.0);
}
