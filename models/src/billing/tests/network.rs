//! The rules for bytes, gateways and links.

use super::{AWS, GCP, assert_cost, pool};
use crate::testing::run;

fn send(name: &str, origin: &str, to: &str, size: &str, more: &str) -> String {
    format!("[transfers.{name}]\norigin = '{origin}'\nto = '{to}'\nsize = '{size}'\n{more}\n")
}

fn to_users(top: &str, cloud: &str, size: &str, more: &str) -> results::Results {
    run(&format!("{top}\n{cloud}\n[location.users]\n{}", send("t", "c", "users", size, more)))
}

#[test]
fn egress_climbs_its_tiers_within_each_month() {
    let month = "duration = '730h'";
    assert_cost(&to_users(month, GCP, "1024GiB", ""), "cost.network", 1024.0 * 0.12);
    assert_cost(&to_users(month, GCP, "1025GiB", ""), "cost.network", 1024.0 * 0.12 + 0.11);
    assert_cost(
        &to_users(month, AWS, "60TiB", ""),
        "cost.network",
        1024.0 * (10.0 * 0.09 + 40.0 * 0.085 + 10.0 * 0.07),
    );
    let twice = |every| to_users("duration = '2mo'", GCP, "1TiB", &format!("count = 2\nevery = '{every}'"));
    assert_cost(&twice("100h"), "cost.network", 1024.0 * (0.12 + 0.11));
    assert_cost(&twice("800h"), "cost.network", 1024.0 * (0.12 + 0.12));
}

#[test]
fn a_projection_reaches_the_tiers_that_the_run_does_not() {
    let results = to_users("duration = '1h'", GCP, "10GiB", "");
    assert_cost(&results, "cost.total", 1.2);
    assert_cost(&results, "cost.monthly", 1024.0 * 0.12 + (7300.0 - 1024.0) * 0.11);
}

#[test]
fn one_free_tier_serves_all_regions_of_an_account() {
    let cloud =
        |name, region| format!("[cloud.{name}]\nprovider = 'aws'\nregion = '{region}'\nbilling.free_tier = true\n");
    let sends = send("a", "a", "users", "80GiB", "") + &send("b", "b", "users", "80GiB", "");
    let clouds = cloud("a", "us-east-1") + &cloud("b", "us-west-2");
    assert_cost(&run(&format!("duration = '1d'\n{clouds}[location.users]\n{sends}")), "cost.total", 60.0 * 0.09);
}

#[test]
fn the_sender_pays_by_where_the_bytes_go() {
    for (other, price) in [
        ("[cloud.d]\nprovider = 'gcp'\nregion = 'us-west1'", 0.02),
        ("[cloud.d]\nprovider = 'gcp'\nregion = 'europe-west1'", 0.05),
        ("[cloud.d]\nprovider = 'gcp'\nregion = 'southamerica-east1'", 0.14),
        ("[cloud.d]\nprovider = 'aws'", 0.12),
        ("[location.d]\nregion = 'australia-southeast1'", 0.19),
    ] {
        let results = run(&format!("duration = '1d'\n{GCP}{other}\n{}", send("t", "c", "d", "100GiB", "")));
        assert_cost(&results, "cost.total", 100.0 * price);
    }
    for (cloud, price) in [(GCP, 0.01), (AWS, 0.02)] {
        let pools = pool("a", "zones = 'x'\nprice = '$0/h'") + &pool("b", "zones = 'y'\nprice = '$0/h'");
        let results =
            run(&format!("duration = '1d'\n{cloud}zones = ['x', 'y']\n{pools}{}", send("t", "a", "b", "100GiB", "")));
        assert_cost(&results, "cost.total", 100.0 * price);
    }
}

#[test]
fn a_link_has_its_providers_price_and_an_interconnect_makes_egress_cheap() {
    for (link, hourly, egress) in [("kind = 'vpn'\ncount = 2", 0.10, 0.12), ("kind = 'interconnect'", 2.428, 0.02)] {
        let home = "[datacenter.home.hosts.h]\ncores = 1\nmemory = '1GiB'\nprice = '$0/h'\n";
        let rest = format!("[link.l]\nbetween = ['home', 'c']\n{link}\n{}", send("t", "c", "home", "100GiB", ""));
        let results = run(&format!("duration = '10h'\n{GCP}nat_gateways = 1\n{home}{rest}"));
        assert_cost(&results, "link.l.cost.total", 10.0 * hourly);
        assert_cost(&results, "cloud.c.egress.sites.cost.total", 100.0 * egress);
        assert_cost(&results, "cloud.c.nat.cost.total", 10.0 * 0.0448);
    }
}

#[test]
fn gateways_are_paid_by_the_hour_and_for_bytes_both_ways() {
    let sends = [("c", "users", "10GiB"), ("users", "c", "5GiB"), ("c", "d", "2GiB"), ("d", "c", "1GiB")];
    let sends: String = sends.map(|(from, to, size)| send(&format!("{from}-{to}"), from, to, size, "")).concat();
    let results = run(&format!(
        "duration = '10h'\n{AWS}load_balancers = 1\nnat_gateways = 2\n[cloud.d]\n[location.users]\n{sends}"
    ));
    assert_cost(&results, "cloud.c.load_balancing.cost.total", 10.0 * 0.0225 + 15.0 * 0.008);
    assert_cost(&results, "cloud.c.nat.cost.total", 20.0 * 0.045 + 3.0 * 0.045);
    assert_eq!(results.unpriced, ["cloud.d.egress.sites"]);
}

#[test]
fn a_cloud_without_a_provider_can_have_tiers_of_its_own() {
    let tiers = "[{ price = '$0/GB', up_to = '1TB' }, { price = '$10/TB' }]";
    let results = to_users("duration = '1d'", &format!("[cloud.c]\nprices.items.egress-internet = {tiers}"), "3TB", "");
    assert_cost(&results, "cost.total", 20.0);
}
