//! What the providers sell, and at what prices. No price lives in code: they are all in `data`.

mod check;
mod providers;
mod settings;
mod tariff;
#[cfg(test)]
mod tests;

pub(crate) use check::check;
use indexmap::IndexSet;
pub(crate) use providers::Facts;
use rust_decimal::Decimal;
pub use settings::*;
use sim_core::Duration;
pub use tariff::{Extent, MONTH, Measure, Tariff, UnitPrice};

use crate::compute::Burstable;
use crate::language::{Bandwidth, Currency, Money, OrList, Price, PricePerSize, Size, Speed, nearest};

/// What one cloud sells: its own prices, and behind them its provider's for its region.
#[derive(Clone, Debug)]
pub struct Catalog<'a> {
    provider: Option<Provider>,
    region: Option<&'a str>,
    /// The first that has a figure gives it.
    lists: Vec<Origin<'a>>,
}

/// The list that a price comes from.
#[derive(Clone, Copy, Debug)]
pub struct Origin<'a> {
    /// The list.
    pub list: &'a PriceList,
    /// Whether it is a provider's, and so in US dollars whatever the scenario's currency.
    pub is_built_in: bool,
}

/// The price of an item.
#[derive(Clone, Debug)]
pub struct Quote<'a> {
    /// What a month's use costs.
    pub tariff: Tariff,
    /// The currency of that.
    pub currency: Currency,
    /// Where it comes from.
    pub origin: Origin<'a>,
}

/// A machine type, with all that is known of it.
#[derive(Clone, Debug)]
pub struct Machine {
    /// Its name.
    pub name: String,
    /// The name of its family.
    pub family: String,
    /// Its cores.
    pub cores: u32,
    /// Its memory.
    pub memory: Size,
    /// The speed of a core.
    pub speed: Option<Speed>,
    /// Its GPUs.
    pub gpus: f64,
    /// The most that it can send.
    pub bandwidth: Option<Bandwidth>,
    /// Its credits, if it is burstable.
    pub burstable: Option<Burstable>,
    /// Its price on demand.
    pub price: Option<Price>,
    /// Its spot price.
    pub spot_price: Option<Price>,
}

/// The parts of a machine that discounts are worked out for one by one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Part {
    Cores,
    Memory,
    Whole,
}

/// What a part of a machine costs, and who says so.
pub(crate) type PartPrice<'a> = (Part, Price, Origin<'a>);

impl<'a> Catalog<'a> {
    /// With no region, a provider's prices are those of its usual one.
    pub fn new(provider: Option<Provider>, region: Option<&'a str>, own: Option<&'a PriceList>) -> Self {
        let facts = provider.map(Provider::facts);
        let region = region.or(facts.map(|facts| facts.default_region.as_str()));
        let places = [region, provider.zip(region).and_then(|(provider, region)| provider.continent_of(region))];
        let applies = |names: &Vec<String>| names.iter().any(|name| places.contains(&Some(name)));
        let sheets = facts.into_iter().flat_map(|facts| &facts.sheets);
        let built_in = sheets.filter(|sheet| sheet.regions.as_ref().is_none_or(applies));
        let own = own.map(|list| Origin { list, is_built_in: false });
        let lists = own.into_iter().chain(built_in.map(|sheet| Origin { list: &sheet.prices, is_built_in: true }));
        Catalog { provider, region, lists: lists.collect() }
    }

    /// Whose cloud it is.
    pub fn provider(&self) -> Option<Provider> {
        self.provider
    }

    /// The region whose prices these are.
    pub fn region(&self) -> Option<&'a str> {
        self.region
    }

    pub(crate) fn facts(&self) -> Option<&'static Facts> {
        self.provider.map(Provider::facts)
    }

    /// How long the provider takes to start a VM.
    pub fn boot(&self) -> Option<Duration> {
        self.facts().map(|facts| facts.boot.0)
    }

    /// How long a spot VM has between the provider's warning and its end.
    pub fn spot_notice(&self) -> Option<Duration> {
        self.facts().map(|facts| facts.spot_notice.0)
    }

    /// What the provider rounds a function's time up to.
    pub fn function_increment(&self) -> Option<Duration> {
        self.facts()?.function_increment.map(|increment| increment.0)
    }

    fn find<T>(&self, figure: impl Fn(&'a PriceList) -> Option<T>) -> Option<(T, Origin<'a>)> {
        self.lists.iter().find_map(|origin| Some((figure(origin.list)?, *origin)))
    }

    /// A figure of a family.
    pub fn of_family<T>(&self, family: &str, figure: impl Fn(&'a Family) -> Option<T>) -> Option<T> {
        self.find(|list| figure(list.families.get(family)?)).map(|(figure, _)| figure)
    }

    fn of_machine<T>(&self, name: &str, figure: impl Fn(&'a MachineType) -> Option<T>) -> Option<T> {
        self.find(|list| figure(list.machines.get(name)?)).map(|(figure, _)| figure)
    }

    fn machine_names(&self) -> IndexSet<&'a str> {
        self.lists.iter().rev().flat_map(|origin| origin.list.machines.keys()).map(String::as_str).collect()
    }

    /// Every machine type.
    pub fn machines(&self) -> Vec<Machine> {
        self.machine_names().into_iter().filter_map(|name| self.machine(name).ok()).collect()
    }

    /// The machine type called `name`. An error states the cause, and after a line break the fix.
    pub fn machine(&self, name: &str) -> Result<Machine, String> {
        let (Some(cores), Some(memory)) = (self.of_machine(name, |it| it.cores), self.of_machine(name, |it| it.memory))
        else {
            return Err(self.no_such_machine(name));
        };
        let family = self.of_machine(name, |it| it.family.clone()).unwrap_or_else(|| name.to_owned());
        let burstable = self.of_machine(name, |it| it.baseline).map(|baseline| Burstable {
            baseline,
            credits: None,
            max_credits: self.of_machine(name, |it| it.max_credits),
            surplus_price: self.hourly(&format!("surplus-cpu-{family}")),
        });
        let mut machine = Machine {
            name: name.to_owned(),
            cores,
            memory,
            speed: self.of_machine(name, |it| it.speed).or_else(|| self.of_family(&family, |it| it.speed)),
            gpus: self.of_machine(name, |it| it.gpus).map_or(0.0, |gpus| gpus.0),
            bandwidth: self.of_machine(name, |it| it.bandwidth),
            burstable,
            family,
            price: None,
            spot_price: None,
        };
        [machine.price, machine.spot_price] = [false, true].map(|spot| {
            let prices = self.parts(&machine, spot)?.into_iter().map(|(_, price, _)| price.0);
            prices.reduce(|a, b| Money { amount: a.amount.saturating_add(b.amount), ..a }).map(Price)
        });
        Ok(machine)
    }

    fn no_such_machine(&self, name: &str) -> String {
        let names = self.machine_names();
        let others = || Provider::ALL.into_iter().filter(|other| Some(*other) != self.provider);
        let has_it = |other: &Provider| Catalog::new(Some(*other), None, None).machine_names().contains(name);
        let fix = if names.contains(name) {
            return format!(
                "the machine type `{name}` has no size\ngive it `cores` and `memory` in the cloud's `prices`"
            );
        } else if let Some(owner) = others().find(has_it) {
            format!("it needs a cloud with provider = \"{}\"", owner.key())
        } else if let Some(nearest) = nearest(name, names) {
            format!("did you mean `{nearest}`? `cirrosim catalog` lists them")
        } else if self.provider.is_some() {
            "`cirrosim catalog` lists them, and the cloud's `prices.machines` adds more".to_owned()
        } else {
            "give the cloud a `provider`, or add the type to its `prices.machines`".to_owned()
        };
        format!("there is no machine type called `{name}` here\n{fix}")
    }

    /// What a machine costs, part by part, if all of that is known.
    pub(crate) fn parts(&self, machine: &Machine, spot: bool) -> Option<Vec<PartPrice<'a>>> {
        let whole =
            self.find(|list| list.machines.get(&machine.name).and_then(|it| [it.price, it.spot_price][spot as usize]));
        match whole {
            Some((price, origin)) => Some(vec![(Part::Whole, price, origin)]),
            None => self.family_parts(&machine.family, machine.cores, machine.memory, spot),
        }
    }

    /// What some cores and memory of a family cost, if it is priced by them.
    pub(crate) fn family_parts(&self, name: &str, cores: u32, memory: Size, spot: bool) -> Option<Vec<PartPrice<'a>>> {
        let core = self.find(|list| list.families.get(name).and_then(|it| [it.core, it.spot_core][spot as usize]))?;
        let each =
            self.find(|list| list.families.get(name).and_then(|it| [it.memory, it.spot_memory][spot as usize]))?;
        Some(sized((cores, core), (memory, each)))
    }

    /// What a VM that is of no machine type costs, if all of that is known.
    pub(crate) fn custom_parts(&self, cores: u32, memory: Size, gpus: f64) -> Option<Vec<PartPrice<'a>>> {
        let mut parts = sized((cores, self.find(|list| list.core)?), (memory, self.find(|list| list.memory)?));
        if gpus > 0.0 {
            let (price, origin) = self.find(|list| list.gpu)?;
            parts.push((Part::Whole, price.times(Decimal::try_from(gpus).ok()?), origin));
        }
        Some(parts)
    }

    /// The names of the items that have a price.
    pub fn items(&self) -> IndexSet<&'a str> {
        self.lists.iter().flat_map(|origin| origin.list.items.keys()).map(String::as_str).collect()
    }

    /// The price of an item, if it is known.
    pub fn item(&self, name: &str) -> Option<Quote<'a>> {
        let (stated, origin) = self.find(|list| list.items.get(name))?;
        let (first, tiers) = match stated {
            OrList::One(price) => {
                return Some(Quote { tariff: Tariff::flat(*price), currency: price.money.currency, origin });
            }
            OrList::List(tiers) => (tiers.first()?.price, tiers),
        };
        let in_units = |extent: Extent| first.unit.fit_into(extent.whole(MONTH), MONTH);
        let tiers = tiers.iter().map(|Tier { price, up_to }| {
            let each = price.money.amount.checked_div(in_units(price.unit)).unwrap_or_default();
            (each, up_to.map_or(Decimal::MAX, in_units))
        });
        Some(Quote {
            tariff: Tariff { unit: first.unit, tiers: tiers.collect() },
            currency: first.money.currency,
            origin,
        })
    }

    fn hourly(&self, item: &str) -> Option<Price> {
        let Quote { tariff, currency, .. } = self.item(item)?;
        let amount = tariff.cost(tariff.unit.fit_into(Duration::HOUR.as_nanos().into(), MONTH));
        Some(Price(Money { amount, currency }))
    }

    /// How much of an item or a machine type the free tier gives each month.
    pub fn free(&self, name: &str) -> Option<Extent> {
        self.find(|list| list.free.get(name).copied()).map(|(extent, _)| extent)
    }

    /// The list that a machine's price comes from.
    pub fn origin_of(&self, machine: &Machine) -> Option<Origin<'a>> {
        Some(self.parts(machine, false)?.first()?.2)
    }
}

fn sized<'a>(
    (cores, (core, of_core)): (u32, (Price, Origin<'a>)),
    (memory, (each, of_memory)): (Size, (PricePerSize, Origin<'a>)),
) -> Vec<PartPrice<'a>> {
    vec![(Part::Cores, core.times(cores.into()), of_core), (Part::Memory, each.of(memory), of_memory)]
}
