use results::Results;

use crate::testing::{assert_near, metric, mistakes, run};

/// A shop in two clouds, whose VMs boot in 40 s and cost $1 a second.
fn shop(recovery: &str, faults: &str) -> String {
    format!(
        r#"
        duration = "600s"
        cloud = {{ east = {{}}, west = {{}} }}
        link.wan = {{ between = ["east", "west"], bandwidth = "80Mbps", latency = "1ms" }}
        vms.east = {{ at = "east", count = 4, cores = 1, memory = "1GiB", boot = "40s" }}
        vms.west = {{ at = "west", count = 4, cores = 1, memory = "1GiB", boot = "40s", price = "$3600/h" }}
        service.web = {{ on = ["east", "west"], steps = [{{ call = "db" }}] }}
        service.db = {{ on = ["east", "west"], cpu = "1us" }}
        traffic.t = {{ to = "web", rate = "10/s", arrivals = "even" }}
        {faults}
        [recovery.r]
        services = ["web", "db"]
        primary = "east"
        standby = "west"
        health_check = {{ every = "10s", failures = 3 }}
        discovery = "20s"
        {}"#,
        recovery.replace("; ", "\n")
    )
}

/// The checks at 110 s, 120 s and 130 s find it out.
const LOSS: &str = "fault.x = { target = 'cloud.east', from = '105s' }";

#[track_caller]
fn expect(results: &Results, expected: &[(&str, f64)]) {
    expected.iter().for_each(|(name, value)| assert_near(results, &format!("recovery.r.{name}"), *value, 1e-6));
}

#[track_caller]
fn assert_errors(results: &Results, expected: f64) {
    let errors = metric(results, "traffic.t.failed") + metric(results, "traffic.t.rejected");
    assert!((errors - expected).abs() <= 2.0, "{errors} is not {expected}");
}

#[test]
fn each_strategy_recovers_in_the_sum_of_its_delays_and_costs_what_it_runs() {
    let finding = 25.0;
    for (strategy, time, share, cost) in [
        ("active-active", finding + 5.0 + 20.0, 0.5, 4.0 * 600.0),
        ("hot", finding + 5.0 + 20.0, 1.0, 4.0 * 600.0),
        ("warm", finding + 5.0 + 20.0, 1.0, 600.0 + 3.0 * 470.0),
        ("cold", finding + 40.0 + 5.0 + 20.0, 1.0, 4.0 * 470.0),
    ] {
        let results = run(&shop(&format!("strategy = '{strategy}'; promotion = '5s'"), LOSS));
        expect(
            &results,
            &[("recovery_time.max", time), ("downtime", time), ("failovers", 1.0), ("data_lost.max", 0.0)],
        );
        assert_errors(&results, time * 10.0 * share);
        assert_near(&results, "cost.total", cost, 1e-9);
    }
}

#[test]
fn a_standby_takes_no_requests_while_the_primary_is_well() {
    let results = run(&shop("strategy = 'hot'", ""));
    assert_eq!(metric(&results, "service.web.sites.west.completed"), 0.0);
    expect(&results, &[("availability", 1.0), ("failovers", 0.0)]);
}

#[test]
fn an_outage_that_the_checks_miss_causes_no_failover() {
    let fault = "fault.x = { target = 'cloud.east', effect = 'cut-off', from = '105s', until = '125s' }";
    let results = run(&shop("strategy = 'hot'", fault));
    expect(&results, &[("failovers", 0.0), ("recovery_time.max", 20.0)]);
    assert_errors(&results, 200.0);
}

#[test]
fn what_had_not_been_copied_is_lost() {
    for (replication, lost) in [("lag = '7s'", 7.0), ("every = '60s'", 45.0), ("every = '60s', lag = '7s'", 52.0)] {
        let results = run(&shop(&format!("strategy = 'hot'; replication = {{ {replication} }}"), LOSS));
        expect(&results, &[("data_lost.max", lost)]);
    }
}

#[test]
fn a_link_that_was_down_before_the_loss_makes_it_worse() {
    let faults = format!("{LOSS}\nfault.y = {{ target = 'wan', from = '80s' }}");
    expect(&run(&shop("strategy = 'hot'; replication = { lag = '7s' }", &faults)), &[("data_lost.max", 32.0)]);
}

#[test]
fn a_copy_counts_only_when_it_has_crossed_the_network() {
    // 50 s of changes take 4 s or 40 s on the link, so the copy from 100 s has or has not arrived by 105 s.
    for (changes, lost) in [(0.8e6, 5.0), (8e6, 55.0)] {
        let results = run(&shop(
            &format!("strategy = 'hot'; replication = {{ every = '50s', change_rate = '{changes}B/s' }}"),
            LOSS,
        ));
        expect(&results, &[("data_lost.max", lost), ("lost_bytes", lost * changes)]);
    }
}

#[test]
fn traffic_comes_home_without_loss_and_the_standby_rests_again() {
    let fault = "fault.x = { target = 'cloud.east', from = '105s', until = '300s' }";
    let results = run(&shop("strategy = 'cold'; failback = '60s'; replication = { change_rate = '1MB/s' }", fault));
    expect(&results, &[("failovers", 1.0), ("failbacks", 1.0), ("downtime", 85.0)]);
    assert_errors(&results, 850.0);
    // From 130 s until the primary has booted, been well and been discovered.
    assert_near(&results, "cost.total", 4.0 * (300.0 + 40.0 + 60.0 + 20.0 - 130.0), 1e-9);
}

#[test]
fn traffic_goes_back_if_the_standby_fails_in_its_turn() {
    let faults = "fault.x = { target = 'cloud.east', from = '105s', until = '200s' }
        fault.y = { target = 'cloud.west', from = '405s' }";
    expect(&run(&shop("strategy = 'hot'", faults)), &[("failovers", 2.0), ("downtime", 90.0)]);
}

#[test]
fn an_outage_that_never_ends_misses_an_objective() {
    let faults = "fault.x = { target = ['cloud.east', 'cloud.west'], from = '105s' }
        objectives = { 'recovery.r.recovery_time.max' = '< 5min' }";
    let results = run(&shop("strategy = 'warm'", faults));
    expect(&results, &[("failovers", 0.0), ("downtime", 495.0)]);
    assert!(!results.objectives[0].held);
}

#[test]
fn mistakes_name_their_cause() {
    let base = shop("strategy = 'warm'", "");
    for (from, to, words) in [
        ("standby = \"west\"", "standby = 'east'", "this is the primary"),
        ("service.db = { on = [\"east\", \"west\"]", "service.db = { on = 'east'", "service.db does not run at `west`"),
        ("discovery =", "warm_share = '0%'\ndiscovery =", "a standby with no VMs is cold"),
        ("price =", "resize = [{ from = '1s', count = 1 }], price =", "something else sizes vms.west"),
    ] {
        let found = mistakes(&base.replace(from, to));
        assert!(found.contains(words), "{found}");
    }
}
