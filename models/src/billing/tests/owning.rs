//! The costs of a datacenter.

use super::assert_cost;
use crate::testing::{mistakes, run};

const HOSTS: &str = "[datacenter.d.hosts.h]\ncount = 2\ncores = 4\nmemory = '8GiB'\n";

#[test]
fn hardware_is_written_off_over_its_life_and_then_bought_again() {
    let hosts =
        format!("{HOSTS}purchase = {{ price = '$6000', life = '4y', interest = '5%' }}\ncosts.licenses = '$100/y'");
    for (years, purchases) in [(3.0, 1.0), (4.0, 1.0), (5.0, 2.0)] {
        let results = run(&format!("duration = '{years}y'\n[datacenter.d]\ncosts.staff = '$1000/mo'\n{hosts}"));
        assert_cost(&results, "cost.hardware", 2.0 * years * (1500.0 + 150.0));
        assert_cost(&results, "cost.licenses", 2.0 * years * 100.0);
        assert_cost(&results, "cost.staff", years * 12_000.0);
        assert_cost(&results, "datacenter.d.cost.monthly", 1000.0 + 2.0 * 1750.0 / 12.0);
        assert_cost(&results, "cost.cash", purchases * 12_000.0 + years * (12_000.0 + 500.0));
    }
}

#[test]
fn hosts_cost_nothing_before_they_come_or_after_they_go() {
    let results =
        run(&format!("duration = '9h'\n{HOSTS}price = '$1/h'\ncosts.space = '$0.5/h'\nfrom = '1h'\nuntil = '4h'"));
    assert_cost(&results, "datacenter.d.hosts.h.cost.total", 2.0 * 3.0 * 1.5);
}

#[test]
fn idle_is_the_share_of_cpu_that_was_not_used() {
    let pool = "[vms.v]\nat = 'd'\ncores = 4\nmemory = '1GiB'\nload = '50%'";
    let results = run(&format!("duration = '10h'\n{HOSTS}price = '$1/h'\n{pool}"));
    assert_cost(&results, "cost.used", 5.0);
    assert_cost(&results, "cost.idle", 15.0);
}

#[test]
fn running_costs_do_not_make_hosts_priced() {
    assert_eq!(run(&format!("duration = '1h'\n{HOSTS}costs.space = '$1/h'")).unpriced, ["datacenter.d.hosts.h"]);
    let both = format!("duration = '1h'\n{HOSTS}price = '$1/h'\npurchase = {{ price = '$1', life = '0s' }}");
    assert!(mistakes(&both).contains("do not go together") && mistakes(&both).contains("purchase.life"));
}
