use rust_decimal::Decimal;

use super::*;
use crate::language::Quantity;
use crate::testing::mistakes;

fn number(text: &str) -> Decimal {
    text.parse().unwrap()
}

fn of(provider: Provider, region: &str) -> Catalog<'_> {
    Catalog::new(Some(provider), Some(region), None)
}

#[test]
fn machine_types_cost_what_their_providers_list() {
    for (provider, region, name, cores, gib, price) in [
        (Provider::Gcp, "us-central1", "n1-standard-16", 16, 60, "0.759996"),
        (Provider::Gcp, "us-central1", "n2-standard-4", 4, 16, "0.194236"),
        (Provider::Gcp, "us-central1", "e2-medium", 2, 4, "0.03350571"),
        (Provider::Aws, "us-east-1", "m5.large", 2, 8, "0.096"),
        (Provider::Azure, "eastus", "Standard_D2s_v5", 2, 8, "0.096"),
    ] {
        let machine = of(provider, region).machine(name).unwrap();
        assert_eq!((machine.cores, machine.memory.0 >> 30), (cores, gib), "{name}");
        assert_eq!(machine.price.unwrap().0.amount, number(price), "{name}");
    }
    let spot = of(Provider::Gcp, "us-central1").machine("n2-standard-4").unwrap().spot_price;
    assert_eq!(spot.unwrap().0.amount, number("0.09212"));
}

#[test]
fn a_region_without_figures_has_the_machines_but_not_their_prices() {
    let machine = of(Provider::Aws, "sa-east-1").machine("m5.large").unwrap();
    assert_eq!((machine.cores, machine.price), (2, None));
    assert!(of(Provider::Gcp, "mars-north1").item("bucket-standard-storage").is_none());
}

#[test]
fn every_built_in_list_passes_the_checks_of_a_users() {
    for provider in Provider::ALL {
        let (scenario, facts) = (toml::from_str("").unwrap(), provider.facts());
        let inputs = &crate::testing::NoFiles;
        let setup = &mut crate::setup::Setup {
            scenario: &scenario,
            inputs,
            library: &(),
            problems: Vec::new(),
            currency: None,
        };
        for sheet in &facts.sheets {
            let places = sheet.regions.iter().flatten();
            assert!(places.clone().all(|it| facts.continents.contains_key(it) || provider.continent_of(it).is_some()));
            let region = places.clone().find(|place| provider.continent_of(place).is_some());
            let catalog = Catalog::new(Some(provider), region.map(String::as_str), None);
            check(setup, &crate::Key::top(provider.key()), &sheet.prices, &catalog, |_| true);
            assert!(sheet.prices.source.is_some());
        }
        assert_eq!(setup.problems, []);
        assert_eq!(setup.currency.as_ref().map(|(currency, _)| *currency), Some(Currency::default()));
        for machine in Catalog::new(Some(provider), None, None).machines() {
            let price = machine.price.map(|price| price.0.amount);
            assert!(machine.spot_price.map(|price| price.0.amount) < price && machine.speed.is_some(), "{machine:?}");
        }
    }
}

#[test]
fn a_users_figure_replaces_only_itself() {
    let own = toml::from_str("machines.'m5.large'.price = '$0.05/h'\nfamilies.m5.speed = '2x'").unwrap();
    let catalog = Catalog::new(Some(Provider::Aws), None, Some(&own));
    let [own, other] = ["m5.large", "m5.xlarge"].map(|name| catalog.machine(name).unwrap());
    assert_eq!((own.cores, own.speed, own.price.unwrap().0.amount), (2, Some(Speed(2.0)), number("0.05")));
    assert_eq!(other.price.unwrap().0.amount, number("0.192"));
}

#[test]
fn tiers_are_graduated() {
    let tariff = of(Provider::Aws, "us-east-1").item("bucket-standard-storage").unwrap().tariff;
    assert_eq!(tariff.cost(51_200.into()), number("1177.6"));
    assert_eq!(tariff.cost(51_201.into()), number("1177.622"));
    // 50 TiB at $0.023, 450 at $0.022 and 100 at $0.021.
    assert_eq!(tariff.cost(614_400.into()), number("13465.6"));
}

#[test]
fn prices_are_read_in_any_unit() {
    for (text, measure, label) in [
        ("$0.02/GiB-month", Measure::ByteTime, "GiB-month"),
        ("$0.02/GiB/mo", Measure::ByteTime, "GiB-month"),
        ("€1/TB", Measure::Bytes, "TB"),
        ("$0.0000025/GiB-s", Measure::ByteTime, "GiB-second"),
        ("$0.005/1000", Measure::Count, "1,000 requests"),
        ("$0.20/1e6 requests", Measure::Count, "1,000,000 requests"),
        ("$0.01/request", Measure::Count, "request"),
        ("$0.01", Measure::Count, "request"),
        ("$0.10/h", Measure::Time, "hour"),
        ("$1/5min", Measure::Time, "5 minute"),
    ] {
        let unit = UnitPrice::parse(text).unwrap().unit;
        assert_eq!((unit.measure(), unit.label("").as_str()), (measure, label), "{text}");
    }
    for text in ["$1/", "$1/0", "$1/h/GiB", "$1/GiB/GiB", "$1/Gb", "$1/0.5", "$1/0s", "1/h", "$1/h/h", "$1/s/s"] {
        assert!(UnitPrice::parse(text).is_err(), "{text}");
    }
}

#[test]
fn mistakes_in_prices_are_named() {
    for (prices, expected) in [
        ("items.egress-internt = '$1/GiB'", "did you mean `egress-internet`?"),
        ("items.egress-internet = '$1/h'", "metered by size"),
        ("items.egress-internet = []", "empty"),
        ("items.egress-internet = [{ price = '$1/GiB', up_to = '1TiB' }]", "last tier has no end"),
        ("items.key-calls = [{ price = '$1', up_to = 9 }, { price = '$1', up_to = 9 }, { price = '$1' }]", "after the"),
        ("free.key-calls = '1GiB'", "metered by requests"),
        ("machines.n2-standrd-4.price = '$1/h'", "has no size"),
        ("families.n22.core = '$1/h'", "did you mean `n2"),
        ("core = '$1/h'", "add `memory`"),
        ("items.cluster = '€1/h'", "exchange_rate"),
    ] {
        let found = mistakes(&format!("duration = '1h'\n[cloud.c]\nprovider = 'gcp'\nprices.{prices}"));
        assert!(found.contains(expected), "{prices}: {found}");
    }
}
