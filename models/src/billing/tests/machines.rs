//! The rules for VMs. An n1-standard-4 lists at $0.189999 an hour, an n2-standard-4 at $0.194236, an m5.large at $0.096.

use super::{AWS, GCP, assert_cost, machines, pool};
use crate::testing::{metric, mistakes, run};

const N1: f64 = 0.189999;
const N2: f64 = 0.194236;

#[test]
fn googles_worked_example_of_sustained_use() {
    let pools = machines("a", "n1-standard-4", "until = '365h'") + &machines("b", "n1-standard-16", "from = '365h'");
    let results = run(&format!("duration = '730h'\n{GCP}{pools}"));
    assert_eq!(metric(&results, "cost.compute"), 284.3335035);
    assert!(results.summary.iter().any(|said| said.text == "Prices are as of 2026-07-30."));
}

#[test]
fn sustained_use_depends_on_the_family_and_starts_again_each_month() {
    let cost = |machine, duration: &str, more: &str| {
        run(&format!("duration = '{duration}'\n{GCP}{more}\n{}", machines("a", machine, "")))
    };
    assert_cost(&cost("n1-standard-4", "182.5h", ""), "cost.total", N1 * 182.5);
    assert_cost(&cost("n1-standard-4", "1095h", ""), "cost.total", N1 * (730.0 * 0.7 + 365.0 * 0.9));
    assert_cost(&cost("n2-standard-4", "730h", ""), "cost.total", N2 * 182.5 * (1.0 + 0.8678 + 0.733 + 0.6));
    assert_cost(&cost("e2-medium", "730h", ""), "cost.total", 0.03350571 * 730.0);
    assert_cost(&cost("n1-standard-4", "730h", "billing.sustained_use = false"), "cost.total", N1 * 730.0);
}

#[test]
fn a_dated_run_has_the_months_of_the_calendar() {
    // All of February, and then a quarter of March.
    let results = run(&format!("start = '2027-02-01'\nduration = '858h'\n{GCP}{}", machines("a", "n1-standard-4", "")));
    assert_cost(&results, "cost.total", N1 * (672.0 * 0.7 + 186.0));
}

#[test]
fn a_short_run_is_projected_with_the_months_discounts() {
    for start in ["", "start = '2027-01-31T23:55'"] {
        let results = run(&format!("{start}\nduration = '630.5s'\n{GCP}{}", machines("a", "n1-standard-4", "")));
        assert_cost(&results, "cost.total", N1 * 631.0 / 3600.0);
        assert_cost(&results, "cost.monthly", N1 * 730.0 * 0.7);
    }
}

#[test]
fn each_provider_rounds_in_its_own_way() {
    for (cloud, held, billed) in [
        ("provider = 'gcp'", "10s", 60.0),
        ("provider = 'aws'", "61.2s", 62.0),
        ("provider = 'azure'", "61s", 120.0),
        ("billing.increment = '1h'", "61min", 7200.0),
        ("billing.increment = '1h'", "2h", 7200.0),
        ("billing = { increment = '1min', minimum = '10min' }", "1s", 600.0),
    ] {
        // Once when it stops, and once when the run ends.
        for (duration, until) in [("3h", held), (held, "3h")] {
            let pool = pool("a", &format!("price = '$1/s'\ncount = 2\nuntil = '{until}'"));
            assert_cost(
                &run(&format!("duration = '{duration}'\n[cloud.c]\n{cloud}\n{pool}")),
                "cost.total",
                2.0 * billed,
            );
        }
    }
}

#[test]
fn a_spot_vm_that_is_taken_back_early_is_free() {
    for (cloud, machine, notice_at, expected) in [
        (GCP, "n2-standard-4", "20s", 0.0),
        // With its 30 s of notice.
        (GCP, "n2-standard-4", "3570s", 0.09212),
        (AWS, "m5.large", "50min", 0.0),
        (AWS, "m5.large", "118min", 2.0 * 0.0531),
    ] {
        // A job keeps it busy until it is taken.
        let spot =
            format!("spot.reclaims = [{{ from = '{notice_at}', until = '9h' }}]\n[jobs.j]\non = 'a'\nlength = '9h'");
        assert_cost(
            &run(&format!("duration = '3h'\n{cloud}{}", machines("a", machine, &spot))),
            "cost.total",
            expected,
        );
    }
}

#[test]
fn a_commitment_is_paid_whether_it_is_used_or_not() {
    let commitment = "[commitment.k]\nat = 'c'\nfamily = 'n1'\ncores = 8\nmemory = '30GiB'\nterm = '1y'\n";
    let results = run(&format!("duration = '730h'\n{GCP}{commitment}{}", machines("a", "n1-standard-4", "")));
    let each = N1 * 730.0 * 0.63;
    assert_cost(&results, "vms.a.cost.total", each);
    assert_cost(&results, "commitment.k.cost.total", each);
    assert_cost(&results, "commitment.k.utilization", 0.5);
    assert_cost(&results, "commitment.k.saved", N1 * 730.0 - 2.0 * each);
    assert_cost(&results, "commitment.k.remaining", 22.0 * each);
    assert_cost(&results, "cost.saved", N1 * 730.0 - 2.0 * each);
}

#[test]
fn what_a_commitment_does_not_cover_earns_sustained_use() {
    let commitment = "[commitment.k]\nat = 'c'\nmachine = 'n1-standard-4'\nterm = '3y'\n";
    let pools = machines("a", "n1-standard-8", "") + &machines("b", "n2-standard-4", "until = '100h'");
    let results = run(&format!("duration = '730h'\n{GCP}{commitment}{pools}"));
    assert_cost(&results, "vms.a.cost.total", N1 * 730.0 * (0.45 + 0.7));
    assert_cost(&results, "vms.b.cost.total", N2 * 100.0);
    assert_cost(&results, "commitment.k.cost.total", 0.0);
}

#[test]
fn a_commitment_ends_with_its_term_unless_it_is_renewed() {
    for (renew, hours) in [(false, 10.0), (true, 25.0)] {
        let terms = format!("spend = '$0.5/h'\ndiscount = '50%'\nterm = '10h'\nfrom = '5h'\nrenew = {renew}");
        let pool = pool("a", "price = '$1/h'");
        let results = run(&format!("duration = '30h'\n[cloud.c]\n{pool}[commitment.k]\nat = 'c'\n{terms}"));
        assert_cost(&results, "cost.total", 30.0 - hours * 0.5);
    }
}

#[test]
fn aws_sets_a_reservation_against_each_hour_and_google_against_each_instant() {
    let cost = |cloud: &str, machine: &str| {
        let commitment = format!("[commitment.k]\nat = 'c'\nmachine = '{machine}'\nterm = '1y'\ndiscount = '40%'\n");
        let pool = machines("a", machine, "count = 4\nuntil = '15min'");
        run(&format!("duration = '2h'\n{cloud}{commitment}{pool}"))
    };
    assert_cost(&cost(AWS, "m5.large"), "cost.total", 0.096 * 0.6 * 2.0);
    assert_cost(&cost(GCP, "n2-standard-4"), "cost.total", N2 * (0.6 * 2.0 + 0.75));
}

#[test]
fn a_savings_plan_takes_what_reservations_leave() {
    let plan = "[commitment.plan]\nat = 'c'\nspend = '$0.075/h'\ndiscount = '25%'\nterm = '1y'\n";
    let reserved = "[commitment.one]\nat = 'c'\nmachine = 'm5.large'\nterm = '1y'\nupfront = '100%'\n";
    let results = run(&format!("duration = '10h'\n{AWS}{plan}{reserved}{}", machines("a", "m5.2xlarge", "")));
    // Of $0.384 an hour, $0.096 is reserved at 37% off, and the plan pays for $0.10.
    assert_cost(&results, "cost.total", 10.0 * (0.096 * 0.63 + 0.075 + 0.188));
    assert_cost(&results, "cost.cash", 8760.0 * 0.096 * 0.63 + 10.0 * (0.075 + 0.188));
}

#[test]
fn the_free_tier_and_the_trial_apply_only_if_asked_for() {
    let cost =
        |billing: &str, duration: &str, pool: &str| run(&format!("duration = '{duration}'\n{GCP}{billing}\n{pool}"));
    let (micro, two) = (0.008376428 * 730.0, machines("a", "e2-micro", "count = 2"));
    assert_cost(&cost("", "2mo", &two), "cost.total", 4.0 * micro);
    assert_cost(&cost("billing.free_tier = true", "2mo", &two), "cost.total", 2.0 * micro);
    assert_cost(&cost("billing.trial = true", "1000h", &pool("a", "price = '$1/h'")), "cost.total", 700.0);
    // The trial ends after 90 days, with $84 unspent.
    let slowly = cost("billing.trial = true", "3000h", &pool("a", "price = '$0.1/h'"));
    assert_cost(&slowly, "cost.credit", -216.0);
    assert_cost(&slowly, "cost.monthly", 73.0);
}

#[test]
fn a_negotiated_discount_comes_off_what_is_left_in_the_users_currency() {
    let pools = machines("a", "n1-standard-4", "") + &pool("b", "price = '€1/h'");
    let cloud = format!("{GCP}billing.discount = {{ compute = '10%' }}\n{pools}");
    let results = run(&format!("duration = '730h'\nbilling.exchange_rate = '€0.5'\n{cloud}"));
    assert_eq!(results.currency, "EUR");
    assert_cost(&results, "cost.total", N1 * 730.0 * 0.7 * 0.9 * 0.5 + 730.0);
    assert!(mistakes(&format!("duration = '1h'\n{cloud}")).contains("exchange_rate"));
}

#[test]
fn a_machine_that_has_no_price_in_a_region_is_unpriced() {
    let results = run(&format!("duration = '1h'\n{AWS}region = 'sa-east-1'\n{}", machines("a", "m5.large", "")));
    assert_eq!((results.metric("cost.total"), &results.unpriced[..]), (None, &["vms.a".to_owned()][..]));
    assert!(results.notices.iter().any(|notice| notice.text.contains("no price for `m5.large` in sa-east-1")));
}

#[test]
fn mistakes_in_commitments_are_named() {
    for (settings, expected) in [
        ("", "commits to nothing"),
        ("machine = 'm5.large'\nspend = '$1/h'", "do not go together"),
        ("machine = 'm5.larg'", "did you mean `m5.large`?"),
        ("machine = 'n2-standard-4'", "provider = \"gcp\""),
        ("family = 'm5'\ncores = 2", "reserve a `machine`"),
        ("spend = '$1/h'", "state the one that you were offered"),
        ("spend = '$1/h'\ndiscount = '100%'", "at most"),
        ("spend = '$1/h'\ndiscount = '9%'\ncount = 2", "goes with `machine`"),
    ] {
        let found = mistakes(&format!("duration = '1h'\n{AWS}[commitment.k]\nat = 'c'\nterm = '1y'\n{settings}"));
        assert!(found.contains(expected), "{settings}: {found}");
    }
}

#[test]
fn many_brief_sizes_leave_the_discount_within_its_stated_error() {
    // One more VM each minute. The nth lasts for 730 h less n minutes, so it loses n minutes at 60% off.
    let steps: Vec<String> =
        (1..1500).map(|minute| format!("{{ from = '{minute}min', count = {} }}", minute + 1)).collect();
    let pool = machines("a", "n1-standard-4", &format!("resize = [{}]", steps.join(", ")));
    let saved = N1 * (0..1500).map(|minutes| 730.0 * 0.3 - f64::from(minutes) / 60.0 * 0.6).sum::<f64>();
    crate::testing::assert_near(&run(&format!("duration = '730h'\n{GCP}{pool}")), "cost.saved", saved, 1e-5);
}
