//! A placement policy with a parameter, beside two built-in ones on the same seeds.

use cirrosim::policies::{Placer, Policy, Request, Standing};
use cirrosim::{Builder, Diagnostics};

const SCENARIO: &str = r#"
    duration = "12h"

    [datacenter.site]
    idle_hosts = "off"
    hosts.old = { count = 10, cores = 16, memory = "64GiB", power = ["200W", "400W"] }
    hosts.new = { count = 10, cores = 32, memory = "128GiB", power = ["100W", "350W"] }

    [vms.tenants]
    at = "site"
    rate = "20/h"
    lifetime = { dist = "exponential", mean = "2h" }
    cores = 4
    memory = "8GiB"
    load = "50%"
"#;

/// Prefers the hosts that need the fewest watts for a core, and those that are on already.
struct Efficient {
    /// In watts for a core.
    cost_of_waking: f64,
}

impl Placer for Efficient {
    fn score(&mut self, host: &Standing, _: &Request) -> f64 {
        host.power_at(1.0) / f64::from(host.cores()) + if host.is_on() { 0.0 } else { self.cost_of_waking }
    }
}

/// The mean kWh over five seeds.
fn energy(placement: &str) -> Result<f64, Diagnostics> {
    let scenario = Builder::from_text(SCENARIO)
        .policy("efficient", |context| {
            Ok(Policy::Placer(Box::new(Efficient { cost_of_waking: context.number("cost_of_waking", 1.0)? })))
        })
        .set("policy.efficient.params.cost_of_waking", 5)
        .set("datacenter.site.placement", placement)
        .load()?;
    let each = (1..=5)
        .map(|seed| Ok(scenario.with_seed(seed).run()?.metric("datacenter.site.energy").unwrap_or_default() / 5.0));
    each.sum()
}

fn main() -> Result<(), Diagnostics> {
    let (first, worst, efficient) = (energy("first-fit")?, energy("worst-fit")?, energy("efficient")?);
    println!("first-fit {first:.1} kWh, worst-fit {worst:.1} kWh, efficient {efficient:.1} kWh");
    assert!(efficient < first && efficient < worst);
    Ok(())
}
