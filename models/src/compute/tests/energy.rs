use std::ops::Range;

use sim_core::Duration;

use super::*;
use crate::inputs::{Inputs, LoadFiles, LoadTrace};
use crate::testing::{build, run_with};
use crate::{Key, Problem};

const HOST: &str = "cores = 1; memory = '1GiB'; power = ['100W', '200W']";
const VM: &str = "cores = 1; memory = '1GiB'";

#[test]
fn energy_does_not_depend_on_how_it_is_sampled() {
    let scenario =
        site("pue = 1", HOST).replace("100s", "60s") + &pool("a", VM) + &job("a", "length = '15s'; from = '3s'");
    let runs = ["1s", "7s", "60s"].map(|every| run(&format!("plot_interval = '{every}'\n{scenario}")));
    assert_joules(&runs[0], "datacenter.dc.energy", 7500.0);
    assert!(runs.iter().all(|results| results.metrics == runs[0].metrics));
}

#[test]
fn vms_on_one_host_share_its_energy() {
    let host = site("", "cores = 12; memory = '8GiB'; power = ['100W', '217W']").replace("duration = '100s'", "");
    let vms = ["a", "b", "c"]
        .map(|name| pool(name, "cores = 4; memory = '1GiB'") + &job(name, "cores = 4; length = '3520s'"));
    let results = run(&(host + &vms.concat()));
    assert_joules(&results, "datacenter.dc.energy", 763_840.0);
    ["a", "b", "c"]
        .into_iter()
        .for_each(|name| assert_joules(&results, &format!("vms.{name}.energy"), 763_840.0 / 3.0));
}

#[test]
fn idle_power_goes_by_size_and_the_rest_by_use() {
    let vms = pool("busy", &format!("{VM}; load = '100%'")) + &pool("idle", "cores = 3; memory = '1GiB'");
    let results = run(&(site("", "count = 2; cores = 4; memory = '8GiB'; power = ['100W', '200W']") + &vms));
    for (path, watts) in [("vms.busy.energy", 50.0), ("vms.idle.energy", 75.0), ("datacenter.dc.idle_energy", 100.0)] {
        assert_joules(&results, path, watts * 100.0);
    }
}

#[test]
fn the_site_and_its_hosts_agree() {
    let results = run(&(site("", HOST).replace("100s", "20s")
        + &pool("a", &format!("{VM}; load = [{{ from = '10s', value = '100%' }}]"))));
    ["energy", "host_energy", "hosts.node.energy"]
        .iter()
        .for_each(|name| assert_joules(&results, &format!("datacenter.dc.{name}"), 3000.0));
    assert_metrics(&results, &[("datacenter.dc.host_power.max", 200.0)]);
}

#[test]
fn a_measured_curve_is_read_between_its_points() {
    let scenario =
        site("", "cores = 1; memory = '1GiB'; power = 'hp-ml110-g5'") + &pool("a", &format!("{VM}; load = '45%'"));
    assert_metrics(&run(&scenario), &[("datacenter.dc.host_power.mean", 113.0)]);
}

#[test]
fn a_host_takes_time_and_power_to_switch_on_and_off() {
    let host = site("idle_hosts = 'off'", &format!("{HOST}; boot = '20s'; shutdown = '5s'; standby_power = '2W'"));
    let results =
        run(&(host + &pool("a", &format!("{VM}; from = '10s'; lifetime = '1s'")) + &job("a", "length = '10s'")));
    assert_metrics(&results, &[("jobs.a.makespan", 40.0), ("datacenter.dc.hosts_on.mean", 0.35)]);
    assert_joules(&results, "datacenter.dc.energy", 25.0 * 100.0 + 10.0 * 200.0 + 65.0 * 2.0);
}

#[test]
fn governors_trade_speed_for_power() {
    let scaled = |governor: &str, load: &str| {
        let scaling =
            format!("{{ governor = '{governor}', levels = [{{ frequency = '50%', power = ['60W', '100W'] }}] }}");
        site("", &format!("{HOST}; frequency_scaling = {scaling}")) + &pool("a", &format!("{VM}; load = '{load}'"))
    };
    for (governor, load, watts) in
        [("on-demand", "25%", 80.0), ("on-demand", "45%", 145.0), ("performance", "25%", 125.0)]
    {
        assert_metrics(&run(&scaled(governor, load)), &[("datacenter.dc.host_power.mean", watts)]);
    }
    for (governor, seconds, watts) in [("on-demand", 10.0, 200.0), ("powersave", 20.0, 100.0)] {
        let results = run(&(scaled(governor, "0%") + &job("a", "length = '10s'")));
        assert_metrics(&results, &[("jobs.a.makespan", seconds)]);
        assert_joules(&results, "datacenter.dc.energy", seconds * watts + (100.0 - seconds) * 60.0);
    }
}

#[test]
fn price_and_carbon_follow_their_series() {
    let keys = "pue = [{ value = 1.5 }, { from = '5h', value = 2 }]; \
        electricity_price = [{ value = '$100/MWh' }, { from = '8h', value = '$0.30/kWh' }]; \
        carbon_intensity = [{ value = '400g/kWh', ramp = '10h' }]";
    let results = run(&site(keys, &format!("{HOST}; count = 10; price = '$0/h'")).replace("100s", "10h"));
    let (cost, carbon) = (7.5 * 0.1 + 6.0 * 0.1 + 4.0 * 0.3, 7.5 * 0.1 + 10.0 * 0.3);
    assert_metrics(
        &results,
        &[
            ("datacenter.dc.energy", 17.5),
            ("cost.energy", cost),
            ("cost.total", cost),
            ("datacenter.dc.carbon", carbon),
        ],
    );
}

#[test]
fn energy_that_would_be_wrong_is_refused() {
    assert_refused(
        &(site("", HOST) + &table("datacenter.dc.hosts.other", VM)),
        "hosts.other: these hosts have no `power`",
    );
    assert_refused(&site("placement = 'power-aware'", VM), "`power-aware` placement needs it");
    assert_refused(&site("pue = 0.5", HOST), "a PUE is at least 1");
    assert_refused(&site("", &format!("{VM}; power = ['200W', '100W']")), "higher at idle");
}

/// Ten files. The one at position n has a load of n / 10 for 50 s, and then none for 10 s.
struct Traces;

impl Inputs for Traces {
    fn count_loads(&self, _: &Key, _: &LoadFiles) -> Result<usize, Problem> {
        Ok(10)
    }

    fn loads(&self, _: &Key, _: &LoadFiles, which: Range<usize>) -> Result<Vec<LoadTrace>, Problem> {
        let samples = |file| vec![(Duration::ZERO, file as f64 / 10.0), (Duration::SECOND * 50, 0.0)];
        Ok(which.map(|file| LoadTrace { samples: samples(file), end: Duration::MINUTE }).collect())
    }
}

#[test]
fn pools_split_a_folder_by_share_and_may_repeat_it() {
    let replay = |name, keys| pool(name, &format!("{VM}; load = {{ dir = 'day', format = 'planetlab', {keys} }}"));
    let hosts = site("", &format!("{HOST}; count = 10"));
    let results = run_with(
        &(hosts.clone() + &replay("a", "share = '30%', repeat = true") + &replay("b", "share = '50%', repeat = true")),
        &Traces,
    );
    let expected =
        [("vms.a.started", 3.0), ("vms.a.cpu_utilization.mean", 0.9 * 0.1), ("vms.b.cpu_utilization.mean", 0.9 * 0.5)];
    assert_metrics(&results, &expected);
    assert_says(&results, "No VM replays 2 of the 10 files in day");
    for (keys, words) in
        [("skip = 0", "the traces last 60 s, but the run lasts 100 s"), ("skip = 10", "is left 0 of the 10 files")]
    {
        let problems = build(&(hosts.clone() + &replay("a", keys)), &Traces).err().unwrap();
        assert!(problems[0].message.contains(words), "{problems:?}");
    }
}

#[test]
fn the_heat_map_shows_each_host_while_it_is_on() {
    let vms = pool("a", &format!("{VM}; load = '30%'")) + &pool("b", &format!("{VM}; load = '90%'; until = '50s'"));
    let results = run(&(site("idle_hosts = 'off'", &format!("{HOST}; count = 3")) + &vms));
    let map = results.charts.iter().find(|chart| chart.style == results::Style::Heat).unwrap();
    let ends = map
        .series
        .iter()
        .map(|row| [0, row.values.len() - 1].map(|at| row.values[at].map(|share| (share * 100.0).round())));
    assert_eq!(ends.collect::<Vec<_>>(), [[Some(30.0); 2], [Some(90.0), None]]);
}
