use super::*;

/// A pool `a` of space-shared VMs with one core in a datacenter, with more keys, and clouds `x` and `y`.
fn home(count: u32, keys: &str) -> String {
    format!(
        "datacenter.dc.hosts.h = {{ count = {}, cores = 1, memory = '1GiB' }}
        vms.a = {{ at = 'dc', count = {count}, cores = 1, memory = '1GiB', sharing = 'space-shared', {keys} }}
        cloud = {{ x = {{}}, y = {{}} }}\n",
        count.max(1)
    )
}

/// Calheiros and others, "CloudSim: a toolkit for modeling and simulation of cloud computing environments", 2011, table 3.
#[test]
fn the_study_of_2011_is_reproduced() {
    let makespans = [127156, 115902, 106223, 98196, 91088, 85137, 79777, 75196, 70967, 67238, 64193];
    let costs = [0.0, 32.6, 60.0, 83.3, 103.3, 120.0, 134.6, 147.0, 160.0, 171.0, 180.0];
    for ((public, makespan), cost) in (0..=100).step_by(10).zip(makespans).zip(costs) {
        let text = home(100, &format!("burst = {{ to = 'x', max = {public}, price = '$0.10/h', boot = '60s' }}"))
            + &jobs("count = 10000, length = { dist = 'uniform', min = '20min', max = '22min' }");
        let results = run(&text.replace("x = {}", "x.billing.increment = '1h'"));
        assert_near(&results, "jobs.j.makespan", makespan.into(), 0.02);
        assert_near(&results, "cost.total", cost, 0.03);
    }
}

#[test]
fn vms_are_rented_for_the_jobs_that_wait_and_given_back_when_idle() {
    let text =
        home(2, "burst = { to = 'x', max = 9, price = '$3600/h', boot = '90s' }") + &jobs("count = 5, length = '100s'");
    let results = run(&format!("duration = '1h'\n{text}"));
    assert_eq!(metrics(&results, "jobs.j", ["wait.max", "makespan"]), [90.0, 190.0]);
    assert_eq!(
        metrics(&results, "vms.a.burst", ["vms.max", "cost.total", "completed", "latency.mean", "episodes"]),
        [3.0, 570.0, 3.0, 190.0, 1.0]
    );
    assert_eq!(metrics(&results, "vms.a.home", ["completed", "latency.mean"]), [2.0, 100.0]);
    assert_near(&results, "vms.a.home.work_share", 0.4, 1e-9);
}

#[test]
fn a_vm_is_kept_while_it_is_paid_for_or_as_long_as_stated() {
    let text = |keys: &str| {
        let burst = home(0, &format!("burst = {{ to = 'x', max = 9, price = '$1/h', {keys} }}"));
        format!("duration = '5h'\n{burst}{}", jobs("submit = ['0s', '30min'], length = '10min'"))
            .replace("x = {}", "x.billing.increment = '1h'")
    };
    assert_eq!(metrics(&run(&text("boot = '0s'")), "vms.a.burst", ["cost.total", "vm_hours"]), [1.0, 1.0]);
    assert_eq!(metrics(&run(&text("idle_timeout = '5min'")), "vms.a.burst", ["cost.total", "vm_hours"]), [2.0, 0.5]);
}

#[test]
fn jobs_can_be_made_to_wait_first_and_wide_ones_get_whole_vms() {
    let results = run(&(home(1, "burst = { to = 'x', max = 9, after = '30s' }") + &jobs("count = 3, length = '100s'")));
    assert_eq!(metric(&results, "jobs.j.makespan"), 130.0);
    // No two jobs of 3 cores fit in a VM of 4, and none fits at home.
    let results =
        run(&(home(1, "burst = { to = { at = 'x', cores = 4 }, max = 9 }")
            + &jobs("count = 4, cores = 3, length = '1s'")));
    assert_eq!((metric(&results, "vms.a.burst.x.started"), metric(&results, "jobs.j.makespan")), (4.0, 1.0));
}

#[test]
fn sites_are_tried_by_order_price_or_latency() {
    let links =
        "link = { x = { between = ['dc', 'x'], latency = '9ms' }, y = { between = ['dc', 'y'], latency = '2ms' } }\n";
    for (by, cores, expected) in
        [("order", 1, [3.0, 1.0]), ("price", 1, [1.0, 3.0]), ("price", 4, [1.0, 0.0]), ("latency", 1, [1.0, 3.0])]
    {
        let to = format!(
            "[{{ at = 'x', max = 3, price = '$2/h', cores = {cores} }}, {{ at = 'y', max = 3, price = '$1/h' }}]"
        );
        let results = run(&(home(0, &format!("burst = {{ to = {to}, max = 9, by = '{by}' }}"))
            + links
            + &jobs("count = 4, length = '1h'")));
        assert_eq!(metrics(&results, "vms.a.burst", ["x.started", "y.started"]), expected, "{by}");
    }
}

#[test]
fn what_a_quota_refuses_goes_to_the_next_site_or_waits_for_an_increase() {
    let text = |to: &str, quota: &str| {
        (home(0, &format!("burst = {{ to = {to}, max = 5 }}")) + &jobs("count = 8, length = '1h'"))
            .replace("x = {}", &format!("x.quota = {{ {quota} }}"))
    };
    let results = run(&text("['x', 'y']", "vms = 2"));
    assert_eq!(metrics(&results, "vms.a.burst", ["x.running.max", "y.running.max", "vms.max"]), [2.0, 3.0, 5.0]);
    assert_eq!(metric(&results, "cloud.x.quota.vms.refused"), 3.0);
    let results = run(&text("'x'", "vms = 0, increases = [{ vms = 4, delay = '1d' }]"));
    assert_eq!(metric(&results, "jobs.j.makespan"), 26.0 * 3600.0);
}

#[test]
fn datacenters_federate_within_the_hosts_that_the_other_has_free() {
    let partner = "datacenter.other.hosts.h = { count = 3, cores = 1, memory = '1GiB' }
        vms.theirs = { at = 'other', cores = 1, memory = '1GiB', until = '30min' }\n";
    let results = run(&(home(1, "burst = { to = 'other', max = 9 }") + partner + &jobs("count = 4, length = '1h'")));
    // Two hosts are free at once, and the third after half an hour.
    assert_eq!((metric(&results, "vms.a.burst.other.running.max"), metric(&results, "jobs.j.makespan")), (3.0, 5400.0));
}

#[test]
fn a_budget_is_never_passed_and_the_work_comes_home() {
    let text = |budget: &str, billing: &str| {
        let burst = home(1, &format!("burst = {{ to = 'x', max = 3, price = '$1/h', budget = {budget} }}"));
        (burst + &jobs("count = 100, length = '25min'")).replace("x = {}", billing)
    };
    let results = run(&text("'$10.50'", "x.billing.increment = '1h'"));
    assert_eq!((metric(&results, "cost.total"), metric(&results, "jobs.j.completed")), (10.0, 100.0));
    // What is left cannot pay for two minutes.
    let cost = metric(&run(&text("'$10.50'", "x = {}")), "cost.total");
    assert!((10.5 - 2.0 / 60.0..=10.5).contains(&cost), "{cost}");
    // 100 jobs take home more than two spells of 12 h, and less than three.
    assert_eq!(
        metric(&run(&text("{ amount = '$3', every = '12h' }", "x.billing.increment = '1h'")), "cost.total"),
        9.0
    );
}

#[test]
fn the_image_crosses_the_link_once_and_the_data_for_each_vm() {
    let link = "link.l = { between = ['dc', 'x'], bandwidth = '8Gbps', latency = '0ms' }\n";
    let burst = home(
        0,
        "burst = { to = 'x', max = 4, price = '$3600/h', boot = '20s', image_size = '100GB', data_size = '10GB' }",
    );
    let results = run(&(burst + link + &jobs("count = 4, length = '5s'")));
    // 100 s for the image, then a boot, then four copies that share the link.
    assert_near(&results, "jobs.j.makespan", 100.0 + 20.0 + 40.0 + 5.0, 1e-6);
    assert_near(&results, "vms.a.burst.cost.total", 4.0 * 65.0, 1e-6);
    assert_near(&results, "network.bytes", 140e9, 1e-9);
}

#[test]
fn requests_burst_at_a_peak_pay_for_calls_home_and_come_back() {
    let results = run(&format!(
        "duration = '20min'
        {}
        link.l = {{ between = ['dc', 'x'], latency = '15ms' }}
        datacenter.dc.hosts.big = {{ cores = 1, memory = '2GiB' }}
        vms.db = {{ at = 'dc', cores = 1, memory = '2GiB' }}
        service.db = {{ on = 'db', cpu = '0ms', request_size = '1KiB' }}
        {}",
        home(2, "burst = { to = 'x', max = 9, cpu = '50%', boot = '1min', price = '$60/h' }"),
        web(&steps(&[(0, 4.0), (2, 18.0), (8, 4.0)]))
            .replace("cpu = '100ms'", "steps = [{ cpu = '100ms' }, { call = 'db' }]")
    )
    .replace("x = {}", "x.network.egress.sites = '$1024/GiB'"));
    // Two more are rented at 3 min, run from 4 min, and go at 13 min. They get half of the requests meanwhile.
    let served = (18.0 * 4.0 + 4.0 * 5.0) * 60.0 / 2.0;
    assert_near(&results, "vms.a.burst.completed", served, 2e-3);
    assert_near(&results, "vms.a.burst.cost.network", served / 1024.0, 2e-3);
    assert_near(&results, "vms.a.burst.cost.total", 20.0 + served / 1024.0, 2e-3);
    assert_near(&results, "vms.a.burst.latency.mean", 0.13, 1e-3);
    assert_near(&results, "vms.a.home.latency.mean", 0.1, 1e-3);
    let charts: Vec<&str> = results.charts.iter().map(|chart| chart.name.as_str()).collect();
    assert!(charts.windows(2).any(|pair| pair == ["latency-t", "scaling"]), "{charts:?}");
    assert_eq!((metric(&results, "vms.a.burst.x.running.final"), metric(&results, "traffic.t.failed")), (0.0, 0.0));
}

#[test]
fn an_autoscaler_fills_home_before_it_bursts() {
    let text = home(3, "autoscale = { max = 5, rate = '1/s' }, burst = { to = { at = 'x', cores = 2 }, max = 9 }");
    let results = run(&format!(
        "duration = '3min'\n{}{}",
        text.replace("count = 3, cores = 1, memory = '1GiB', s", "cores = 1, memory = '1GiB', s"),
        web("'6.5/s'")
    ));
    // It needs seven cores, and the datacenter has three.
    assert_eq!(metrics(&results, "vms.a", ["wanted.max", "running.mean", "burst.x.running.mean"]), [7.0, 3.0, 2.0]);
}

#[test]
fn mistakes_name_their_place_once() {
    for (keys, expected) in [
        ("burst = { to = 'z', max = 1 }", "vms.a.burst.to: there is no datacenter or cloud called `z`"),
        ("burst = { to = ['x', { at = 'z' }], max = 1 }", "vms.a.burst.to.1.at: there is no datacenter or cloud"),
        ("burst = { to = [], max = 1 }", "vms.a.burst.to: a pool bursts into from 1 to 20 sites"),
        ("burst = { to = ['x', 'x'], max = 1 }", "vms.a.burst.to: `x` is listed twice"),
        ("burst = { to = 'x', max = 1, budget = '$5' }", "these VMs have no price, which a `budget` needs"),
        ("burst = { to = 'x', max = 1, cpu = '50%' }", "vms.a.burst.cpu: VMs are rented for these jobs as soon as"),
        ("burst = { to = 'dc', max = 1, spot = true }", "vms.a.burst.spot: only a cloud has spot VMs"),
        ("burst = { to = { at = 'dc', cores = 2 }, max = 1 }", "vms.a.burst.to.cores: no host in `dc` has 2 cores"),
        ("cpu_weight = 0, burst = { to = ['x', 'y'], max = 1 }", "vms.a.cpu_weight: this must be from 1"),
    ] {
        let found = mistakes(&(home(1, keys) + &jobs("length = '1s'")));
        assert!(found.contains(expected) && found.lines().count() == 1, "{keys}: {found}");
    }
}
