use super::*;

fn scaled(minutes: u32, keys: &str, rates: &[(u32, f64)]) -> Results {
    run(&format!("duration = '{minutes}min'\n{}{}", pool(keys), web(&steps(rates))))
}

#[test]
fn a_pool_starts_at_the_size_that_its_first_load_needs() {
    // 25 requests a second keep 2.5 cores busy.
    for (keys, size) in [
        ("cpu = '60%'", 5.0),
        ("rate = '8/s'", 4.0),
        ("cpu = '60%', rate = '4/s'", 7.0),
        ("cpu = '60%', initial = 9", 9.0),
    ] {
        let results = scaled(3, &format!("boot = '1min', autoscale = {{ max = 20, {keys} }}"), &[(0, 25.0)]);
        assert_eq!(
            metrics(&results, "vms.a", ["running.mean", "scale_ups", "scale_downs"]),
            [size, 0.0, 0.0],
            "{keys}"
        );
    }
    let stream = jobs("rate = '6/min', length = '55s', arrivals = 'even'");
    let results = run(&format!("duration = '50s'\n{}{stream}", pool("autoscale = { max = 20, cpu = '50%' }")));
    assert_eq!(metric(&results, "vms.a.running.mean"), 11.0);
}

#[test]
fn new_vms_come_after_the_look_the_delay_and_the_boot_and_go_after_the_cooldown() {
    let keys =
        "price = '$60/h', boot = '2min', autoscale = { max = 9, rate = '2/s', delay = '1min', cooldown = '4min' }";
    let results = scaled(30, keys, &[(0, 1.5), (5, 5.5), (15, 1.5)]);
    // The rise is seen at 7 min. The last look that sees it is at 16 min, and is forgotten at 20 min.
    assert_vm_minutes(&results, 30.0 + 2.0 * (20.0 - 9.0));
    assert_near(&results, "cost.total", 30.0 + 2.0 * (20.0 - 7.0), 1e-3);
    assert_eq!(metrics(&results, "vms.a", ["scale_ups", "scale_downs", "started"]), [1.0, 1.0, 3.0]);
    assert_eq!(metric(&results, "traffic.t.failed"), 0.0);
}

#[test]
fn a_vm_that_is_added_gets_its_share_of_the_requests() {
    let results = run(&format!(
        "duration = '2min'
        {}
        service.s = {{ on = 'a', cpu = '10ms', concurrency = 1, queue = 0 }}
        traffic.t = {{ to = 's', rate = '150/s', arrivals = 'even' }}",
        pool("boot = '30s', autoscale = { max = 2, initial = 1, rate = '100/s', every = '30s' }")
    ));
    // One replica turns every second request away. From 60 s, each of two gets 75 a second and serves them all.
    assert_near(&results, "traffic.t.rejected", 75.0 * 60.0, 1e-3);
    assert_near(&results, "vms.a.cpu_utilization.mean", 0.75, 1e-3);
}

#[test]
fn shrinking_ends_at_the_least_size() {
    let keys = "autoscale = { max = 4, initial = 4, cooldown = '0s', steps = [{ cpu = '50%', remove = 3 }], sizes = [{ cores = 2 }] }";
    let results = run(&format!("duration = '1h'\n{}", pool(keys))
        .replace("cloud.c = {}", "cloud.c.prices = { core = '$60/h', memory = '$0/GiB/h' }"));
    // Four VMs of two cores for a minute, one of two for another, and then one of one.
    assert_eq!((metric(&results, "vms.a.running.final"), metric(&results, "cost.total")), (1.0, 8.0 + 2.0 + 58.0));
}

#[test]
fn steps_wait_for_new_vms_to_boot_and_warm_up() {
    let rules = "steps = [{ rate = '1/s', add = 1 }, { rate = '4/s', add = 3 }]";
    let results = scaled(
        20,
        &format!("boot = '2min', autoscale = {{ max = 20, initial = 1, warmup = '1min', {rules} }}"),
        &[(0, 5.5)],
    );
    // Three more are asked for at 1 min and run from 3 min. They have shown by 5 min, and so on, until there are six.
    assert_vm_minutes(&results, 20.0 + 3.0 * 17.0 + 13.0 + 9.0);
}

#[test]
fn a_schedule_raises_the_least_size_each_day_and_can_empty_a_pool() {
    let day = "{ from = '8h', until = '18h', every = '1d', min = 10 }";
    let results = run(&format!(
        "duration = '3d'\n{}",
        pool(&format!("autoscale = {{ min = 2, max = 10, cooldown = '1h', every = '7h', schedule = [{day}] }}"))
    ));
    assert_vm_minutes(&results, 3.0 * (2.0 * 14.0 + 10.0 * 10.0) * 60.0);
    let night = "sharing = 'space-shared', autoscale = { max = 3, queue = 1, schedule = [{ until = '6h', max = 0 }] }";
    assert_eq!(metric(&run(&(pool(night) + &jobs("length = '1h'"))), "jobs.j.makespan"), 7.0 * 3600.0);
}

#[test]
fn a_forecast_has_the_vms_ready_the_second_time() {
    let rates = [(0, 0.5), (10, 2.5), (15, 0.5), (30, 2.5), (35, 0.5)];
    let keys =
        |predict: &str| format!("boot = '2min', autoscale = {{ max = 9, rate = '1/s', cooldown = '0s'{predict} }}");
    // Reacting, two more run from 13 to 16 min and from 33 to 36 min.
    assert_vm_minutes(&scaled(40, &keys(""), &rates), 40.0 + 2.0 * 6.0);
    // What was needed at 11 min is asked for 3 min before 31 min.
    assert_vm_minutes(&scaled(40, &keys(", predict = { period = '20min', ahead = '3min' }"), &rates), 40.0 + 2.0 * 9.0);
}

#[test]
fn a_trend_is_carried_forward() {
    let rates: Vec<_> = (0..10).map(|minute| (minute, f64::from(minute) + 0.5)).collect();
    let results = scaled(10, "autoscale = { max = 99, rate = '1/s', predict.ahead = '4min' }", &rates);
    // The last minute had 9.5 a second, and each minute brings one more.
    assert_eq!(metric(&results, "vms.a.running.final"), 14.0);
}

#[test]
fn vms_grow_through_their_sizes_before_more_are_added() {
    let sizes = "sizes = [{ cores = 2, price = '$120/h' }, { cores = 4, price = '$240/h' }]";
    let keys =
        format!("price = '$60/h', boot = '1min', autoscale = {{ max = 5, rate = '1/s', cooldown = '0s', {sizes} }}");
    let results = scaled(20, &keys, &[(0, 0.5), (5, 3.0), (10, 7.0), (15, 1.5)]);
    // One core until 7 min, four until 11 min, twice four until 16 min, and then two.
    assert_near(&results, "cost.total", 7.0 + 4.0 * 4.0 + 8.0 * 5.0 + 2.0 * 4.0, 1e-3);
}

#[test]
fn a_latency_target_finds_the_vms_that_meet_it() {
    // Requests that are dealt in turn wait unless there are more than 3.5 cores.
    let results = run(&format!(
        "duration = '12min'\nwarmup = '9min'\n{}{}",
        pool("autoscale = { max = 9, initial = 1, latency = '120ms', every = '10s', cooldown = '10s' }"),
        web("'35/s'").replace("cpu =", "concurrency = 1, queue = 2, cpu =")
    ));
    assert_near(&results, "traffic.t.latency.p99", 0.1, 0.01);
    assert!((4.0..=8.0).contains(&metric(&results, "vms.a.running.mean")));
}

#[test]
fn dynamic_reconfiguration_adds_a_vm_while_latency_is_worse_than_the_best() {
    let keys = "autoscale = { max = 3, initial = 1, policy = 'dynamic-reconfiguration', cooldown = '0s' }";
    let results = scaled(4, keys, &[(0, 1.0), (2, 12.0)]);
    // The third minute is the first that is worse.
    assert_vm_minutes(&results, 4.0 + 1.0);
}

#[test]
fn a_pool_wakes_from_zero_for_a_job_and_follows_its_queue() {
    let keys = "sharing = 'space-shared', boot = '90s', autoscale = { min = 0, max = 50, queue = 2, cooldown = '0s' }";
    let results = run(&format!("duration = '2h'\n{}{}", pool(keys), jobs("count = 20, length = '10min', from = '1h'")));
    assert_eq!(metrics(&results, "jobs.j", ["wait.min", "completed"]), [90.0, 20.0]);
    assert_eq!(metrics(&results, "vms.a", ["running.max", "running.final"]), [10.0, 0.0]);
}

#[test]
fn the_idle_vm_goes_first_and_a_drain_cuts_the_busy_one_short() {
    let text = |max: u32| {
        let spell = format!("{{ until = '10min', min = 3 }}, {{ from = '10min', until = '1h', max = {max} }}");
        pool(&format!(
            "sharing = 'space-shared', autoscale = {{ min = 2, max = 3, grace = '5min', schedule = [{spell}] }}"
        )) + &jobs("length = ['1min', '30min', '30min']")
    };
    assert_eq!(metrics(&run(&text(2)), "jobs.j", ["makespan", "retries"]), [1800.0, 0.0]);
    // One job is lost at 15 min, and begins again when the other has ended.
    assert_eq!(metrics(&run(&text(1)), "jobs.j", ["makespan", "retries", "lost_work"]), [3600.0, 1.0, 900.0]);
}

#[test]
fn looks_do_not_keep_a_stuck_run_going() {
    let text = pool("autoscale = { max = 3, cpu = '50%' }").replace("cloud.c = {}", "cloud.c.quota.vms = 0");
    let results = run(&(text + &jobs("length = '1s'")));
    assert!(results.duration <= 60.0 && metric(&results, "jobs.j.in_flight") == 1.0);
}

#[test]
fn vms_that_come_and_go_leave_nothing_behind() {
    let keys = "autoscale = { min = 0, max = 5, schedule = [{ until = '1min', every = '2min', min = 5 }] }";
    let mut world =
        crate::testing::build(&format!("duration = '10h'\n{}{}", pool(keys), web("'1/h'")), &crate::testing::NoFiles)
            .unwrap();
    while world.advance(1000) {}
    assert_eq!((world.compute.vms.len(), world.scaling.tenancies.len()), (5, 0));
    assert_eq!(metric(&world.finish().unwrap(), "vms.a.started"), 5.0 * 301.0);
}

#[test]
fn mistakes_name_their_place() {
    for (keys, expected) in [
        ("autoscale = { cpu = '50%' }", "vms.a.autoscale: `max` is missing"),
        ("autoscale = { max = 3 }", "vms.a.autoscale: this does not say when to scale"),
        ("autoscale = { min = 4, max = 3, cpu = '50%' }", "autoscale.min: this is more than the `max` of 3"),
        ("count = 9, autoscale = { max = 3, cpu = '50%' }", "vms.a.count: the pool would start outside"),
        ("autoscale = { max = 3, cpu = '100%' }", "autoscale.cpu: the CPU is never more than full"),
        ("autoscale = { max = 3, latency = '1s' }", "watches the latency of services, but none is on this pool"),
        ("autoscale = { max = 3, cpu = '50%', every = '0s' }", "autoscale.every: this must be at least 1s"),
        ("autoscale = { max = 3, cpu = '50%', steps = [{ cpu = '9%', add = 1 }] }", "targets go with neither"),
        ("autoscale = { max = 3, steps = [{ cpu = '9%' }] }", "steps.0: a step needs a threshold and a change"),
        ("autoscale = { max = 3, schedule = [{ min = 4 }] }", "schedule.0.min: the pool can have at most 3"),
        ("autoscale = { max = 3, schedule = [{ min = 2, every = '1d' }] }", "schedule.0.every: this must be at least"),
        ("autoscale = { cpu = '50%', sizes = [{ memory = '2GiB' }] }", "sizes.0: this has no more CPU"),
        (
            "autoscale = { max = 3, cpu = '50%' }, resize = [{ from = '1s' }]",
            "`autoscale` and `resize` do not go together",
        ),
        ("machine = 'n1-standard-4'", "vms.a.cores: `machine` and `cores` do not go together"),
    ] {
        let found = mistakes(&format!("duration = '1h'\n{}", pool(keys)));
        assert!(found.contains(expected), "{keys}: {found}");
    }
}
