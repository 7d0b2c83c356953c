//! The search.

use std::path::Path;

use super::*;

const TIERS: &str = r#"
    duration = "20s"
    cloud.site = {}
    vms.web = { at = "site", cores = 1, memory = "1GiB", price = "$0.05/h" }
    vms.app = { at = "site", memory = "1GiB" }
    service.front = { on = "web", steps = [{ cpu = { dist = "exponential", mean = "100ms" } }, { call = "api" }] }
    service.api = { on = "app", cpu = { dist = "exponential", mean = "200ms" } }
    traffic.users = { to = "front", rate = "25/s" }
    objectives."traffic.users.latency.mean" = "< 380ms"

    [plan]
    confirmations = 2
    vary."vms.web.count" = { min = 1, max = 40 }
    vary."vms.app.count" = { min = 1, max = 40 }
    vary."vms.app" = [
        { cores = 1, speed = "1.5x", price = "$0.08/h" },
        { cores = 2, speed = "1x", price = "$0.09/h" },
        { cores = 4, speed = "1.2x", price = "$0.23/h" },
    ]
"#;

#[test]
fn the_fewest_servers_are_those_of_the_m_m_1_queue() {
    // With n servers the mean is 1 / (1 - 3.2 / n) seconds: 5 s with four and 2.8 s with five.
    let changes = [
        "duration=50min",
        "traffic.users={ rate = '3.2/s', arrivals = 'poisson' }",
        "service.api={ balancer = 'random', cpu = { dist = 'exponential', mean = '1s' } }",
        "remove=objectives",
        "objectives={ 'traffic.users.latency.mean' = '< 3.6s' }",
    ];
    let record = record(&[FLEET, COUNTS], &changes);
    assert_eq!(record.best["vms.tasks.count"], 5);
    assert!((record.metrics["cost.monthly"].unwrap() - 5.0 * 730.0).abs() < 1e-6);
    assert_eq!(record.binding_resource.as_deref(), Some("the CPU of vms.tasks"));
    assert!(record.effort.trials < 12 && !record.runners_up.is_empty(), "{:?}", record.effort);
    assert!(
        summary(&record).contains("With vms.tasks.count = 4, it costs 20% less but misses"),
        "{}",
        summary(&record)
    );
}

/// The figures of chapter 2 of Google's *Site Reliability Engineering*, at a hundredth of the speed.
#[test]
fn spares_come_on_top_of_the_load() {
    assert_eq!(record(&[FLEET, COUNTS], &[]).best["vms.tasks.count"], 35);
    for (rate, spares, expected) in [(34.7, 2, 37), (14.3, 2, 17), (14.0, 2, 16), (3.5, 2, 6), (2.9, 1, 4)] {
        let changes = [
            &format!("traffic.users={{ rate = '{rate}/s', from = '1s' }}"),
            &format!("fault.spares={{ target = 'tasks', count = {spares} }}"),
            "plan.stress.loss.faults=spares",
        ];
        assert_eq!(record(&[FLEET, COUNTS], &changes).best["vms.tasks.count"], expected, "at {rate}/s");
    }
}

#[test]
fn a_fault_of_a_stress_happens_only_there() {
    let changes = [
        "traffic.users.from=1s",
        "fault.zone={ target = 'site.a' }",
        "plan.stress={ zone.faults = 'zone', more.demand_scale = '1.4x' }",
        "plan.vary={ 'vms.tasks.count' = { min = 3, max = 99, step = 3 } }",
    ];
    // Two zones of 18 hold 35. Together the stresses would need two of 25.
    assert_eq!(record(&[FLEET, COUNTS], &changes).best["vms.tasks.count"], 54);
}

#[test]
fn a_stress_multiplies_demand_and_may_relax_an_objective() {
    let doubled = ["demand_scale=0.5x", "plan.stress.sale.demand_scale=2x"];
    assert_eq!(record(&[FLEET, COUNTS], &doubled).best["vms.tasks.count"], 35);
    // 17.35 requests of 1.5 s each second need 27.
    let slow =
        "plan.stress.slow.set={ 'service.api.cpu' = '1.5s', 'objectives.traffic.users.latency.max' = '< 1.501s' }";
    assert_eq!(record(&[FLEET, COUNTS], &[doubled[0], slow]).best["vms.tasks.count"], 27);
}

#[test]
fn if_nothing_holds_the_nearest_is_named() {
    let speeds = "plan.vary={ 'vms.tasks.speed' = { min = '1x', max = '2x', step = '0.25x' } }";
    let answer = answer(&[FLEET, COUNTS], &["objectives.traffic.users.latency.max=< 400ms", speeds]);
    let record = &answer.record;
    assert!(!record.held && record.best.is_empty() && answer.winner.is_none());
    assert_eq!(record.nearest["vms.tasks.speed"], "2x");
    assert!(summary(record).contains("traffic.users.latency.max was 500 ms, against < 400ms"), "{}", summary(record));
}

#[test]
fn a_metric_can_be_maximized_within_a_budget() {
    let changes =
        ["remove=objectives", "objectives={ 'cost.monthly' = '<= $40000' }", "plan.maximize=vms.tasks.running.mean"];
    assert_eq!(record(&[FLEET, COUNTS], &changes).best["vms.tasks.count"], 40_000 / 730);
}

#[test]
fn a_set_up_that_cannot_keep_up_is_no_answer_even_without_objectives() {
    let record = record(&[FLEET, COUNTS], &["remove=objectives", "duration=5min"]);
    assert_eq!(record.best["vms.tasks.count"], 35);
}

#[test]
fn a_batch_keeps_its_pool_full_and_meets_its_deadline() {
    let batch = r#"
        cloud.site = {}
        vms.tasks = { at = "site", cores = 1, memory = "1GiB", price = "$1/h", sharing = "space-shared" }
        jobs.nightly = { on = "tasks", count = 61, length = "1h" }
        objectives."jobs.nightly.makespan" = "<= 4h"
    "#;
    // Only 1 and 61 VMs leave none idle, and 1 is too slow. The next best, 31 for two hours, costs $62.
    assert_eq!(record(&[batch, COUNTS], &["plan.minimize=vms.tasks.started"]).best["vms.tasks.count"], 16);
    let cost = record(&[batch, COUNTS], &[]).metrics["cost.total"].unwrap();
    assert!((61.0..=64.0).contains(&cost), "{cost}");
}

/// Every set-up that is cheaper than the winner by 2% or more must miss on one of its seeds.
#[test]
fn nothing_much_cheaper_holds() {
    for seed in 1..=2 {
        let loaded = load(&[TIERS], &[&format!("seed={seed}")]);
        let record = crate::plan::plan(&loaded, &Runner::default()).unwrap().record;
        assert!(record.effort.setups == 4800.0 && record.effort.runs < 96, "{:?}", record.effort);
        let limit = record.metrics["cost.monthly"].unwrap() / 730.0 / 1.02;
        let mut rivals = 0;
        for (cores, speed, price) in [(1, 1.5, 0.08), (2, 1.0, 0.09), (4, 1.2, 0.23)] {
            // Fewer than three cannot serve 2.5 cores of work, and more of the other tier never hurts.
            for web in 3..=40 {
                let count = ((limit - 0.05 * f64::from(web)) / price).floor();
                if count * f64::from(cores) * speed < 5.0 {
                    continue;
                }
                let app = format!("vms.app={{ count = {count}, cores = {cores}, speed = '{speed}x' }}");
                let rival = loaded.variant(&models::Key::top("plan"), &[format!("vms.web.count={web}"), app]).unwrap();
                let holds = |seed: &u64| Runner::default().run(&rival, *seed).unwrap().objectives_held();
                assert!(!record.seeds.iter().all(holds), "{web} and {count} of {cores} cores beat {:?}", record.best);
                rivals += 1;
            }
        }
        assert!(rivals > 3);
    }
}

#[test]
fn the_answer_is_the_same_at_any_number_of_threads() {
    let [one, three] = [1, 3].map(|threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| answer(&[TIERS], &["duration=5s", "plan.max_trials=12", "plan.stress.more.demand_scale=1.1x"]))
    });
    assert_eq!((one.record, one.document), (three.record, three.document));
}

#[test]
fn the_written_scenario_is_the_winner() {
    let folder = tempfile::tempdir().unwrap();
    let base = folder.path().join("base.toml");
    let steps = r#"service.api = { on = "tasks", concurrency = 1, steps = [{ wait = "1ms" }, { cpu = "1s" }] }"#;
    let fleet = FLEET.replace(r#"service.api = { on = "tasks", concurrency = 1, cpu = "1s" }"#, steps);
    let plan = r#"
        fault.all = { target = "tasks", count = 1 }
        plan.vary = { "vms.tasks.count" = [20, 30], "service.api.steps.1.cpu" = ["600ms", "900ms"] }
        plan.stress.loss.faults = "all"
    "#;
    std::fs::write(&base, fleet + plan).unwrap();
    let overrides = ["traffic.users.from=1s", "objectives.traffic.users.latency.max=< 2s"].map(String::from);
    let answer = crate::plan::plan(&scenarios::load(&base, &overrides).unwrap(), &Runner::default()).unwrap();
    let text = answer.winner.unwrap().scenario(Path::new("base.toml"), &overrides);
    let written = scenarios::from_text(folder.path().join("best.toml"), &text, &[""; 0]).unwrap();
    crate::plan::check(&written).unwrap();
    let results = written.run().unwrap();
    assert_eq!(results.metric("vms.tasks.running.final"), Some(30.0), "{text}");
    assert!((results.metric("traffic.users.latency.mean").unwrap() - 0.601).abs() < 1e-6, "{text}");
    assert_eq!(results.objectives[0].limit, "< 2s");
    assert_eq!(results.metric("traffic.users.arrived"), answer.record.metrics["traffic.users.arrived"]);
}

#[test]
fn a_sampled_plan_stops_a_set_up_that_is_overloaded() {
    // 150 requests a second of 10 ms each overload one core, and half fill three.
    let day = r#"
        duration = "1d"
        sampling.precision = "20%"
        max_in_flight = 100
        cloud.site = {}
        vms.tasks = { at = "site", cores = 1, memory = "1GiB", price = "$1/h" }
        service.api = { on = "tasks", cpu = "10ms" }
        traffic.users = { to = "api", rate = "150/s" }
        objectives."traffic.users.latency.p99" = "< 100ms"
        plan = { confirmations = 1, vary = { "vms.tasks.count" = [1, 3] } }
    "#;
    let text = super::summary(&super::record(&[day], &[]));
    assert!(text.contains("holds is vms.tasks.count = 3") && text.contains("stopped for a long overload"), "{text}");
}
