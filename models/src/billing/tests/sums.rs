//! What holds for every bill.

use proptest::prelude::*;
use results::{BillLine, Cell, Results};
use rust_decimal::Decimal;

use super::{GCP, machines};
use crate::billing::to_float;
use crate::testing::{column, metric, run, seeded};

/// The count, start and length of pools, in hours.
fn pools() -> impl Strategy<Value = Vec<(u32, u32, u32)>> {
    proptest::collection::vec((1..5u32, 0..1000u32, 1..1200u32), 1..5)
}

fn times((count, from, length): (u32, u32, u32)) -> String {
    format!("count = {count}\nfrom = '{from}h'\nuntil = '{}h'", from + length)
}

/// Two clouds and a datacenter, with every rule.
fn busy(top: &str, pools: &[(u32, u32, u32)], reserved: u32, gibibytes: u32) -> Results {
    let mut text = format!(
        "duration = '1500h'\n{top}\n[project.x]\n[project.y]\n[location.users]\n\
         {GCP}billing = {{ discount = '7%', trial = true, free_tier = true }}\nload_balancers = 1\n\
         [cloud.d]\nprovider = 'aws'\nbilling = {{ increment = '7min', credit = {{ amount = '$33', until = '777h' }} }}\n\
         [datacenter.own.hosts.h]\ncores = 1\nmemory = '1GiB'\npurchase = {{ price = '$1000', life = '750h' }}\n\
         [commitment.k]\nat = 'c'\nmachine = 'n1-standard-2'\ncount = {reserved}\nterm = '900h'\ndiscount = '37%'\nupfront = '30%'\n\
         [commitment.l]\nat = 'c'\nspend = '$0.07/h'\nterm = '1y'\nproject = 'y'\n\
         [commitment.m]\nat = 'd'\nspend = '$0.11/h'\nterm = '1y'\ndiscount = '23%'\nfrom = '90min'\n\
         [budget.b]\namount = '$400'\n\
         [transfers.t]\norigin = ['c', 'd']\nto = 'users'\npattern = 'all-to-all'\nsize = '{gibibytes}GiB'\nevery = '300h'\n"
    );
    for (position, pool) in pools.iter().enumerate() {
        let (machine, project) = [("n1-standard-2", "x"), ("n2-highmem-4", "y"), ("e2-micro", "x")][position % 3];
        text += &machines(&format!("g{position}"), machine, &format!("{}\nproject = '{project}'", times(*pool)));
        text += &format!("[vms.a{position}]\nat = 'd'\nmachine = 'c5.large'\n{}\n", times(*pool));
    }
    run(&text)
}

fn exported(results: &Results, name: &str) -> f64 {
    let cells = column(results, "focus", name).into_iter();
    cells.map(|cell| if let Cell::Number(Some(cost)) = cell { cost } else { panic!("{cell:?}") }).sum()
}

proptest! {
    #![proptest_config(seeded(4))]

    #[test]
    fn the_lines_add_up_to_every_total(pools in pools(), reserved in 1..6u32, gibibytes in 1..900u32) {
        let results = busy("", &pools, reserved, gibibytes);
        let sum = |is_in: &dyn Fn(&BillLine) -> bool| {
            to_float(results.bill.iter().filter(|line| is_in(line)).map(|line| line.cost.unwrap()).sum::<Decimal>())
        };
        prop_assert_eq!(sum(&|_| true), metric(&results, "cost.total"));
        for line in &results.bill {
            let site = format!("{}.{}", if line.site == "own" { "datacenter" } else { "cloud" }, line.site);
            prop_assert_eq!(sum(&|it| it.kind == line.kind), metric(&results, &format!("cost.{}", line.kind)));
            prop_assert_eq!(sum(&|it| it.site == line.site), metric(&results, &format!("{site}.cost.total")));
            prop_assert_eq!(sum(&|it| it.subject == line.subject), metric(&results, &format!("{}.cost.total", line.subject)));
            if let Some(project) = &line.project {
                prop_assert_eq!(sum(&|it| it.project == line.project), metric(&results, &format!("project.{project}.cost.total")));
            }
        }
        let months = results.charts.iter().find(|chart| chart.name == "cost-by-month").unwrap();
        let by_month: f64 = months.series.iter().flat_map(|series| series.values.iter().flatten()).sum();
        let machines = metric(&results, "cost.compute") + metric(&results, "cost.hardware");
        for (parts, whole) in [
            (by_month, metric(&results, "cost.total")),
            (exported(&results, "EffectiveCost"), metric(&results, "cost.total")),
            (exported(&results, "BilledCost"), metric(&results, "cost.cash")),
            (metric(&results, "cost.used") + metric(&results, "cost.idle"), machines),
        ] {
            prop_assert!((parts - whole).abs() < 1e-6, "{parts} is not {whole}");
        }
    }

    #[test]
    fn sampling_for_plots_changes_nothing(pools in pools(), hours in 3..400u32) {
        let [usual, other] = [String::new(), format!("plot_interval = '{hours}.3h'")].map(|top| busy(&top, &pools, 2, 300));
        prop_assert_eq!((usual.metrics, usual.bill, usual.notices), (other.metrics, other.bill, other.notices));
    }

    /// The slow twin goes through a month hour by hour, and VM by VM from the bottom of the stack.
    #[test]
    fn stacking_agrees_with_counting_each_layers_hours(pools in pools(), reserved in 0..4u32) {
        let running = |hour: u32| pools.iter().filter(|(_, from, length)| (*from..from + length).contains(&hour)).map(|it| it.0).sum::<u32>();
        let mut hours = f64::from(reserved) * 0.63 * 1460.0;
        for (month, layer) in (0..2).flat_map(|month| (reserved..20).map(move |layer| (month, layer))) {
            let halves = 2 * (month * 730..(month + 1) * 730).filter(|hour| running(*hour) > layer).count();
            hours += (0..halves).map(|half| [1.0, 0.8, 0.6, 0.4][half / 365] / 2.0).sum::<f64>();
        }
        let mut text = format!("duration = '2mo'\n{GCP}[commitment.k]\nat = 'c'\nmachine = 'n1-standard-4'\ncount = {reserved}\nterm = '1y'\n");
        text.extend(pools.iter().enumerate().map(|(name, pool)| machines(&format!("p{name}"), "n1-standard-4", &times(*pool))));
        prop_assert!((metric(&run(&text), "cost.total") - hours * 0.189999).abs() < 1e-7);
    }
}

#[test]
fn the_export_has_the_columns_that_focus_requires() {
    let commitment = "[commitment.k]\nat = 'c'\nspend = '$1/h'\nterm = '1y'\n";
    let results =
        run(&format!("start = '2027-01-31'\nduration = '2d'\n{GCP}{commitment}{}", machines("a", "n1-standard-4", "")));
    let required = "BilledCost EffectiveCost ListCost ContractedCost BillingCurrency BillingAccountId BillingAccountName \
        BillingPeriodStart BillingPeriodEnd ChargePeriodStart ChargePeriodEnd ChargeCategory ChargeClass ChargeDescription \
        PricingQuantity PricingUnit ProviderName PublisherName InvoiceIssuerName ServiceName ServiceCategory";
    required.split_whitespace().for_each(|name| assert_eq!(column(&results, "focus", name).len(), 6));
    let first = |name| column(&results, "focus", name)[..3].to_vec();
    assert_eq!(first("ChargeCategory"), ["Purchase", "Usage", "Usage"].map(Cell::from));
    assert_eq!(first("CommitmentDiscountStatus"), ["", "Used", "Unused"].map(Cell::from));
    assert_eq!(first("PricingUnit"), ["Units", "VM-Hours", "Hours"].map(Cell::from));
    assert_eq!(first("BilledCost"), [24.0, 0.0, 0.0].map(Cell::from));
    let dates = ["BillingPeriodStart", "BillingPeriodEnd", "ChargePeriodStart"].map(|name| first(name).remove(0));
    assert_eq!(dates, ["2027-01-01T00:00:00Z", "2027-02-01T00:00:00Z", "2027-01-31T00:00:00Z"].map(Cell::from));
}

#[test]
fn no_amount_is_too_large_or_too_small_to_bill() {
    for (money, per, time) in
        [("$1e12", "ns", "100y"), ("$1e9", "h", "1y"), ("$1e-20", "100y", "1ns"), ("$0", "h", "1s")]
    {
        let results = run(&format!(
            r#"duration = "1y"
            plot_interval = "1y"
            datacenter.d.hosts.h = {{ count = 1000, cores = 1, memory = "1GiB", purchase = {{ price = "{money}", life = "{time}", interest = "100%" }} }}
            datacenter.d.costs.staff = "{money}/{per}"
            location.l = {{}}
            transfers.t = {{ origin = "c", to = "l", size = "100PB" }}
            vms.a = {{ at = "c", machine = "n1-standard-96", count = 1000 }}
            vms.b = {{ at = "c", cores = 1, memory = "1GiB", count = 1000, price = "{money}/{per}" }}
            commitment.k = {{ at = "c", spend = "{money}/{per}", term = "{time}", discount = "99.9%", upfront = "100%", renew = true }}
            commitment.l = {{ at = "c", family = "n1", cores = 4000000000, term = "{time}", discount = "0%" }}
            budget.b = {{ amount = "$1e12", alerts = ["0%", "1e9x"] }}
            contract.k = {{ fee = "{money}/{per}", revenue."network.bytes" = "{money}/B" }}
            [cloud.c]
            provider = "gcp"
            billing = {{ increment = "{time}", discount = "100%", free_tier = true, credit.amount = "{money}" }}
            prices.families.n1.core = "{money}/{per}"
            prices.items.egress-internet = [{{ price = "{money}/B", up_to = "1B" }}, {{ price = "{money}/PiB" }}]"#
        ));
        assert!(metric(&results, "cost.total") >= 0.0 && results.unpriced.is_empty(), "{money}");
    }
}
