use results::Results;

use crate::testing::{NoFiles, assert_near, build, metric, mistakes, run};

/// One core that is shared by requests of exponential length: M/M/1 in the mean.
const SERVER: &str = r#"
    cloud.site = { network.egress.internet = "$0.10/GB" }
    vms.pool = { at = "site", cores = 1, memory = "1GiB", price = "$1/h" }
    service.api = { on = "pool", concurrency = 1, cpu = { dist = "exponential", mean = "1ms" } }
    traffic.users.to = "api"
"#;

fn scenario(parts: &[&str]) -> String {
    parts.join("\n")
}

fn sampled(duration: &str, rest: &str) -> Results {
    run(&scenario(&[&format!("duration = \"{duration}\"\nsampling.precision = \"15%\""), SERVER, rest]))
}

fn simulated(results: &Results) -> f64 {
    metric(results, "traffic.users.arrived") * (1.0 - metric(results, "sampling.carried_share"))
}

#[test]
fn a_queue_has_the_latency_of_theory_within_the_stated_error() {
    let results = sampled("6h", "traffic.users.rate = \"400/s\"\ntraffic.users.response_size = \"1kB\"");
    let requests = 400.0 * 6.0 * 3600.0;
    assert!(simulated(&results) < requests / 100.0);
    assert_near(&results, "traffic.users.arrived", requests, 0.002);
    assert_near(&results, "vms.pool.cpu_utilization.mean", 0.4, 0.03);
    // Time in an M/M/1 queue is exponential, at the rate of service less that of arrivals.
    let error = metric(&results, "sampling.latency_error");
    assert!(0.01 < error && error < 0.2, "{error}");
    assert_near(&results, "traffic.users.latency.p99", 100f64.ln() / 600.0, error);
    assert_near(&results, "cost.total", 6.0 + requests * 1e-6 * 0.1, 0.001);
    for subject in ["traffic.users", "service.api"] {
        let ends =
            ["completed", "failed", "rejected", "in_flight"].map(|end| metric(&results, &format!("{subject}.{end}")));
        assert_eq!(metric(&results, &format!("{subject}.arrived")), ends.iter().sum::<f64>());
    }
    assert_near(&results, "service.api.cost.machines", 6.0, 1e-6);
}

#[test]
fn what_requests_store_builds_up_and_is_billed() {
    let results = run(r#"
        duration = "10h"
        sampling.precision = "15%"
        cloud.site = {}
        vms.pool = { at = "site", cores = 1, memory = "1GiB", price = "$0/h" }
        bucket.logs = { at = "site", classes.standard.prices = { storage = "$1/GB/h", write = "$1/1000" } }
        api.mail = { at = "site", latency = "1ms", price = "$2/1000" }
        service.api = { on = "pool", steps = [{ write = { bucket = "logs", size = "1kB" } }, { call = "mail" }] }
        traffic.users = { to = "api", rate = "100/s" }
    "#);
    assert!(simulated(&results) < 36_000.0);
    assert_near(&results, "bucket.logs.written_objects", 3.6e6, 0.003);
    // It grows steadily to 3.6 GB, and so holds half of that on average.
    assert_near(&results, "bucket.logs.cost.storage", 1.8 * 10.0, 0.005);
    assert_near(&results, "bucket.logs.cost.requests", 3600.0, 0.003);
    assert_near(&results, "api.mail.cost.total", 7200.0, 0.003);
}

#[test]
fn an_autoscaler_follows_load_that_is_carried() {
    let results = run(r#"
        duration = "8h"
        sampling.precision = "20%"
        cloud.site = {}
        vms.pool = { at = "site", cores = 1, memory = "1GiB", price = "$1/h", autoscale = { max = 20, cpu = "40%" } }
        service.api = { on = "pool", cpu = "10ms" }
        traffic.users = { to = "api", rate = [{ value = "100/s" }, { from = "4h", value = "180/s" }] }
    "#);
    assert!(metric(&results, "sampling.carried_share") > 0.98);
    // One core's work needs three VMs at 40%, and 1.8 need five.
    assert_near(&results, "cost.total", 3.0 * 4.0 + 5.0 * 4.0, 0.01);
    assert_eq!(metric(&results, "vms.pool.scale_ups"), 1.0);
}

#[test]
fn an_overload_is_simulated_until_its_backlog_has_drained() {
    let rates = r#"[{ value = "200/s" }, { from = "1h", value = "2000/s" }, { from = "3610s", value = "200/s" }]"#;
    let results = sampled("2h", &format!("traffic.users.rate = {rates}"));
    // In 10 s, 20 s of work arrive. The last of it waits for 10 s, and the backlog drains at 0.8 s a second.
    assert_near(&results, "traffic.users.latency.max", 10.0, 0.05);
    assert!((20_000.0 + 2500.0..60_000.0).contains(&simulated(&results)), "{}", simulated(&results));
    // The slowest 1% are 14,580 requests, of 22,500 whose waits are spread evenly up to 10 s.
    assert_near(&results, "traffic.users.latency.p99", 10.0 * (1.0 - 14_580.0 / 22_500.0), 0.1);
}

#[test]
fn a_fault_is_simulated_in_full_and_finds_requests_under_way() {
    let results = run(r#"
        duration = "2h"
        sampling.precision = "15%"
        cloud.site = {}
        vms.pool = { at = "site", cores = 1, memory = "1GiB" }
        service.api = { on = "pool", steps = [{ wait = "1s" }] }
        traffic.users = { to = "api", rate = "200/s" }
        fault.crash = { target = "vms.pool", from = "1h", lasts = "20s" }
    "#);
    assert!(metric(&results, "sampling.carried_share") > 0.95);
    assert_near(&results, "traffic.users.errors.crash", 200.0, 0.2);
    assert_near(&results, "traffic.users.errors.unavailable", 20.0 * 200.0, 0.05);
}

#[test]
fn a_window_that_only_chance_would_break_is_not_passed() {
    // The mean is 1.25 ms, and that of ten seconds varies by about 0.04 ms.
    let objective = |limit: &str| {
        let objective =
            format!(r#"objectives."traffic.users.latency.mean" = {{ limit = "< {limit}", every = "10s" }}"#);
        sampled("2h", &format!("traffic.users.rate = \"200/s\"\n{objective}"))
    };
    let (tight, loose) = (objective("1.32ms"), objective("2ms"));
    assert!(!tight.objectives_held() && loose.objectives_held());
    assert!([tight, loose].iter().all(|results| metric(results, "sampling.carried_share") > 0.8));
}

#[test]
fn an_objective_within_the_error_of_its_limit_is_missed() {
    let holds = |path: &str, limit: &str| {
        let results = sampled("2h", &format!("traffic.users.rate = \"200/s\"\nobjectives.\"{path}\" = \"{limit}\""));
        (results.objectives_held(), results.objectives[0].reason.clone())
    };
    // Some thousands of requests without a failure cannot show that fewer than one in a million fail.
    assert_eq!(holds("traffic.users.error_rate", "< 0.0001%"), (false, Some(crate::questions::TOO_NEAR.to_owned())));
    for (path, limit) in [
        ("traffic.users.error_rate", "< 1%"),
        ("traffic.users.availability", "> 99%"),
        ("vms.pool.running.mean", "<= 1"),
    ] {
        assert_eq!(holds(path, limit), (true, None), "{path}");
    }
}

#[test]
fn a_long_overload_stops_the_run_or_reaches_the_limit() {
    let text = |terms: &str| {
        let rest = "traffic.users.rate = \"5000/s\"\nobjectives.\"cost.total\" = \"< $10\"";
        scenario(&[&format!("duration = \"10min\"\nmax_in_flight = 100\nsampling = {{ {terms} }}"), SERVER, rest])
    };
    let problem = build(&text("max_requests = 2000"), &NoFiles).ok().unwrap().finish().unwrap_err();
    assert!(problem.message.contains("overloaded"), "{}", problem.message);
    let results = run(&text("overload = \"stop\""));
    assert!((20.0..21.0).contains(&results.duration) && !results.objectives_held());
}

#[test]
fn turning_it_off_changes_nothing() {
    let text = |top: &str| scenario(&["duration = \"10s\"", top, SERVER, "traffic.users.rate = \"100/s\""]);
    assert_eq!(run(&text("sampling = false")), run(&text("")));
}

#[test]
fn what_cannot_be_carried_is_refused() {
    for (rest, expected) in [
        ("traffic.users.users = 5\ntraffic.users.think = \"1s\"", "traffic.users.users: this cannot be sampled"),
        ("jobs.batch = { on = \"pool\", length = \"1s\" }", "jobs.batch: this cannot be sampled"),
        ("vms.busy = { at = \"site\", cores = 1, memory = \"1GiB\", load = \"50%\" }", "vms.busy.load: this cannot"),
        ("cloud.aws.provider = \"aws\"\nvms.small = { at = \"aws\", machine = \"t3.micro\" }", "CPU credits"),
        ("objectives.\"traffic.users.latency.max\" = \"< 1s\"", "limit a percentile"),
        ("objectives.\"traffic.users.failed\" = \"< 1\"", "such as `error_rate`"),
    ] {
        let rate = if rest.starts_with("traffic") { "" } else { "traffic.users.rate = \"1/s\"" };
        let found = mistakes(&scenario(&["duration = \"1h\"\nsampling = true", SERVER, rate, rest]));
        assert!(found.contains(expected), "{found}");
    }
}

#[test]
fn the_stated_error_holds_for_a_busy_queue_on_most_seeds() {
    let is_within = |seed: &u32| {
        let results = sampled("1h", &format!("seed = {seed}\ntraffic.users.rate = \"700/s\""));
        let off = metric(&results, "traffic.users.latency.p99") / (100f64.ln() / 300.0) - 1.0;
        off.abs() <= metric(&results, "sampling.latency_error")
    };
    let within = (1..=12).filter(is_within).count();
    assert!(within >= 9, "{within}");
}
