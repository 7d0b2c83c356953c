mod machines;
mod network;
mod owning;
mod sums;

use proptest::prelude::*;
use rust_decimal::Decimal;

use crate::testing::{metric, mistakes, run, seeded};

fn pool(name: &str, settings: &str) -> String {
    format!("[vms.{name}]\nat = 'c'\ncores = 2\nmemory = '8GiB'\n{settings}\n")
}

const GCP: &str = "[cloud.c]\nprovider = 'gcp'\n";
const AWS: &str = "[cloud.c]\nprovider = 'aws'\n";

fn machines(name: &str, machine: &str, settings: &str) -> String {
    format!("[vms.{name}]\nat = 'c'\nmachine = '{machine}'\n{settings}\n")
}

/// Checks a cost to the ten places that a bill has.
#[track_caller]
fn assert_cost(results: &results::Results, path: &str, expected: f64) {
    let found = metric(results, path);
    assert!((found - expected).abs() < 1e-8, "{path} is {found}, not {expected}");
}

fn cost(duration: &str, pools: &[String]) -> f64 {
    metric(&run(&format!("duration = '{duration}'\n[cloud.c]\n{}", pools.concat())), "cost.total")
}

#[test]
fn money_is_exact() {
    assert_eq!(cost("24h", &[pool("a", "price = '$0.19/h'")]), 4.56);
    assert_eq!(cost("1h", &[pool("a", "price = '$0.1/h'"), pool("b", "price = '$0.2/h'")]), 0.3);
    assert_eq!(cost("730h", &[pool("a", "price = '€100/mo'\ncount = 7")]), 700.0);
    assert_eq!(cost("10y", &[pool("a", "price = '$0.0001/s'\ncount = 10000")]), 315_360_000.0);
}

#[test]
fn a_vm_is_paid_for_from_when_it_is_asked_for() {
    assert_eq!(cost("10h", &[pool("a", "price = '$1/h'\ncount = 3\nfrom = '2h'\nboot = '30min'\nuntil = '6h'")]), 12.0);
}

#[test]
fn a_cloud_prices_a_vm_by_its_size_unless_its_pool_has_a_price() {
    let prices = "prices = { core = '$0.03/h', memory = '$0.004/GiB/h' }\n".to_owned();
    assert_eq!(cost("10h", &[prices.clone(), pool("a", "")]), 0.92);
    assert_eq!(cost("10h", &[prices, pool("a", "price = '$1/h'")]), 10.0);
}

#[test]
fn unpriced_is_not_free() {
    let with = |first: &str, second: &str| {
        let pools = pool("a", first) + &pool("b", second);
        run(&format!("duration = '1h'\n[cloud.c]\n{pools}[objectives]\n'cost.total' = '< $5'"))
    };
    let partly = with("price = '$1/h'", "");
    assert_eq!((partly.metric("cost.total"), partly.metric("vms.b.cost.total")), (Some(1.0), None));
    assert_eq!(partly.unpriced, ["vms.b"]);
    assert!(partly.objectives[0].reason.as_ref().is_some_and(|reason| reason.contains("no price for vms.b")));
    assert!(!partly.objectives_held() && partly.summary.iter().any(|said| said.text.contains("at least $1")));

    let pools = pool("a", "price = '$1/h'") + &pool("b", "");
    let objectives = "objectives = { 'cost.monthly' = '< $999', 'vms.a.cost.total' = '< $5' }";
    let shares = run(&format!("duration = '1h'\n{objectives}\n[cloud.c]\n{pools}"));
    assert_eq!(shares.objectives.iter().map(|it| it.held).collect::<Vec<_>>(), [false, true]);

    let wholly = with("", "");
    assert!(wholly.metric("cost.total").is_none() && !wholly.objectives_held());

    for settled in ["price = '$0/h'", "from = '2h'"] {
        let results = with("price = '$1/h'", settled);
        assert!(results.unpriced.is_empty() && results.objectives_held(), "{settled}");
    }
}

#[test]
fn a_budget_can_hold_for_each_window() {
    let pools = pool("a", "price = '$1/h'") + &pool("b", "price = '$2/h'\nfrom = '150min'\nuntil = '4h'");
    let objective = "'cost.total' = { limit = '<= $2', every = '1h' }";
    let mut results = run(&format!("duration = '6h'\n[cloud.c]\n{pools}[objectives]\n{objective}"));
    let windows = results.objectives.remove(0).windows.unwrap();
    let worst = windows.worst.unwrap();
    assert_eq!((windows.judged, windows.missed, worst.from, worst.value), (6, 1, 3.0 * 3600.0, Some(3.0)));
}

#[test]
fn a_budget_that_is_met_to_the_cent_holds_in_every_window() {
    let objective = "'cost.total' = { limit = '<= $0.10', every = '1h' }";
    let pools = pool("a", "price = '$0.10/h'");
    assert!(run(&format!("duration = '24h'\n[cloud.c]\n{pools}[objectives]\n{objective}")).objectives_held());
}

#[test]
fn currencies_are_not_mixed() {
    let pools = pool("a", "price = '$1/h'") + &pool("b", "price = '€1/h'");
    assert!(mistakes(&format!("duration = '1h'\n[cloud.c]\n{pools}")).contains("use one currency"));
}

proptest! {
    #![proptest_config(seeded(50))]

    #[test]
    fn the_lines_of_the_bill_add_up_to_the_total(
        pools in proptest::collection::vec((1..20i64, 0..5000i64, 0..50i64, 1..80i64), 1..6),
    ) {
        let (mut text, mut expected) = ("duration = '25h'\n[cloud.c]\n".to_owned(), Decimal::ZERO);
        for (name, (count, price, from, length)) in pools.into_iter().enumerate() {
            // Times are in quarters of an hour, and the run has 100.
            let (price, until) = (Decimal::new(price, 4), from + length);
            let period = format!("from = '{}min'\nuntil = '{}min'", from * 15, until * 15);
            text += &pool(&format!("p{name}"), &format!("count = {count}\nprice = '${price}/h'\n{period}"));
            expected += price * Decimal::new(count * (until.min(100) - from) * 25, 2);
        }
        let results = run(&text);
        prop_assert_eq!(results.bill.iter().filter_map(|line| line.cost).sum::<Decimal>(), expected);
        prop_assert_eq!(metric(&results, "cost.total"), expected.to_string().parse::<f64>().unwrap());
    }
}
