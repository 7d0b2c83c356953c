//! Opening lines, at the prices and on the terms of their site.

use rust_decimal::Decimal;
use sim_core::stats::Stats;
use sim_core::{Duration, Id, Time};

use super::exact::share;
use super::fleet::DEAREST;
use super::rentals::Rentals;
use super::{CloudBilling, Label, Layer, Ledger, Line, LineId, Rate};
use crate::catalog::{Catalog, Extent, MONTH, Measure, Origin, Part, PartPrice, Quote, Tariff, UnitPrice};
use crate::compute::{Cloud, PoolId, SiteId};
use crate::language::{Money, OrTable, Price, Size};
use crate::setup::Setup;
use crate::world::World;
use crate::{Key, Scenario};

/// VMs of one size and price.
pub(crate) struct VmCharge<'a> {
    /// The table that states the size and the price.
    pub key: &'a Key,
    pub subject: String,
    pub pool: PoolId,
    pub site: SiteId,
    pub project: Option<&'a str>,
    pub machine: Option<&'a str>,
    pub cores: u32,
    pub memory: Size,
    pub gpus: f64,
    /// It comes before the catalog's.
    pub price: Option<Price>,
    pub spot: bool,
}

/// Anything else.
pub(crate) struct ItemCharge<'a> {
    /// The kind of cost, as in the metric `cost.KIND`.
    pub kind: &'static str,
    pub site: SiteId,
    /// The subject, which gets the metric `cost`.
    pub key: &'a Key,
    pub project: Option<&'a str>,
    /// Its name in the catalog.
    pub item: &'a str,
    pub measure: Measure,
    /// It comes before the catalog's.
    pub price: Option<UnitPrice>,
    /// The pools whose work bears this cost.
    pub pools: Vec<PoolId>,
}

pub(crate) fn cloud_of(scenario: &Scenario, site: SiteId) -> Option<&Cloud> {
    scenario.cloud.get_index(site.index().checked_sub(scenario.datacenter.len())?).map(|(_, cloud)| cloud)
}

/// A site, as one that bills.
pub(super) struct Seller<'a> {
    key: Key,
    pub catalog: Catalog<'a>,
    cloud: Option<&'a Cloud>,
    exchange_rate: Decimal,
}

impl<'a> Seller<'a> {
    pub fn of(scenario: &'a Scenario, site: SiteId) -> Self {
        let cloud = cloud_of(scenario, site);
        // A link between two locations is billed to one of them.
        let Scenario { datacenter, cloud: clouds, location, .. } = scenario;
        let at = |skipped: usize| site.index().wrapping_sub(skipped);
        let key = (datacenter.get_index(at(0)).map(|(name, _)| Key::of("datacenter", name)))
            .or_else(|| clouds.get_index(at(datacenter.len())).map(|(name, _)| Key::of("cloud", name)))
            .or_else(|| {
                location.get_index(at(datacenter.len() + clouds.len())).map(|(name, _)| Key::of("location", name))
            })
            .unwrap_or_default();
        let exchange_rate = scenario.billing.exchange_rate.map_or(Decimal::ONE, |rate| rate.amount);
        let catalog = cloud.map_or_else(|| Catalog::new(None, None, None), Cloud::catalog);
        Seller { key, catalog, cloud, exchange_rate }
    }

    fn terms<T>(&self, term: impl FnOnce(&'a CloudBilling) -> Option<T>) -> Option<T> {
        term(self.cloud?.billing.as_ref()?)
    }

    fn account(&self) -> String {
        self.catalog.provider().map_or_else(|| self.key.to_string(), |provider| provider.key().to_owned())
    }

    fn scope(&self) -> String {
        format!("{} {}", self.account(), self.catalog.region().unwrap_or_default())
    }

    pub fn label(&self, kind: &'static str, subject: String, project: Option<&str>, item: &str, unit: String) -> Label {
        let seller = self.catalog.provider().zip(self.catalog.region().map(str::to_owned));
        let (site, project, item) = (self.key.to_string(), project.map(str::to_owned), item.to_owned());
        Label { kind, site, subject, project, item, unit, seller, account: self.account(), ..Label::default() }
    }

    fn discount(&self, kind: &str) -> Decimal {
        let stated = self.terms(|terms| match terms.discount.as_ref()? {
            OrTable::Plain(all) => Some(*all),
            OrTable::Table(by_kind) => by_kind.get(kind).copied(),
        });
        stated.map_or(Decimal::ZERO, share)
    }

    /// What turns a list's prices into the scenario's currency.
    pub fn factor(&self, ledger: &mut Ledger, is_built_in: bool) -> Decimal {
        if !is_built_in {
            return Decimal::ONE;
        }
        ledger.dollars.get_or_insert_with(|| self.key.at("provider"));
        self.exchange_rate
    }

    /// The hourly prices of some parts, in the scenario's currency.
    pub fn convert(&self, ledger: &mut Ledger, parts: &[PartPrice]) -> Vec<(Part, Decimal)> {
        let convert = |(part, price, origin): &PartPrice| {
            (*part, price.0.amount.saturating_mul(self.factor(ledger, origin.is_built_in)))
        };
        parts.iter().map(convert).collect()
    }

    /// The position of the fleet of its VMs.
    pub fn fleet(&self, ledger: &mut Ledger) -> usize {
        let window = self.catalog.facts().and_then(|facts| facts.commitment_window).map(|window| window.0);
        let entry = ledger.fleets.entry(self.scope());
        let position = entry.index();
        entry.or_default().window = window;
        position
    }

    /// Gives a line a tariff from the catalog, with the discount and the free tier that go with it.
    fn quote(&self, ledger: &mut Ledger, id: LineId, tariff: Tariff, origins: &[Origin]) {
        let Label { kind, item, is_spot, .. } = &ledger.lines[id].label;
        let free = self.terms(|terms| self.catalog.free(item).filter(|_| terms.free_tier && !is_spot));
        let allowance = free.map(|free| ledger.allowances.insert_full(format!("{} {item}", self.account()), free).0);
        let (discount, scope) = (self.discount(kind), format!("{} {item}", self.scope()));
        let sources = origins.iter().filter(|origin| origin.list.date.is_some() || origin.list.source.is_some());
        let sources = sources.map(|Origin { list, .. }| {
            let source = list.source.clone().unwrap_or_else(|| self.key.at("prices").to_string());
            ledger.sources.insert_full((list.date.map(|date| date.0), source)).0
        });
        let sources = sources.collect();
        ledger.set_rate(id, Rate { scope, tariff, allowance });
        (ledger.lines[id].discount, ledger.lines[id].sources) = (discount, sources);
    }

    fn rentals(&self, spot: bool) -> Option<Box<Rentals>> {
        let facts = self.catalog.facts();
        let increment = self.terms(|terms| terms.increment).or(facts.map(|facts| facts.increment));
        let minimum = self.terms(|terms| terms.minimum).or(facts.map(|facts| facts.minimum));
        let grace = facts.and_then(|facts| facts.free_if_preempted).filter(|_| spot);
        let [increment, minimum, grace] = [increment, minimum, grace].map(|span| span.unwrap_or_default().0);
        let rentals = Rentals { increment, minimum, grace, ..Rentals::default() };
        (increment.max(minimum).max(grace) > Duration::ZERO).then(|| Box::new(rentals))
    }
}

impl Ledger {
    pub(super) fn add_line(&mut self, stats: &mut Stats, label: Label, measure: Measure, pools: Vec<PoolId>) -> LineId {
        self.lines.push(Line {
            label,
            pools,
            bearers: Vec::new(),
            unit: Extent::usual(measure),
            rate: None,
            sources: Vec::new(),
            discount: Decimal::ZERO,
            parts: Vec::new(),
            rentals: None,
            leader: None,
            level: 0,
            since: Time::ZERO,
            used: Default::default(),
            opening: Default::default(),
            closed: Default::default(),
            cost: stats.figure(),
        })
    }

    fn set_rate(&mut self, line: LineId, rate: Rate) {
        self.lines[line].unit = rate.tariff.unit;
        self.lines[line].rate = Some(self.rates.insert_full(rate).0);
    }

    /// Has a line of VMs sold as an `item` of a `kind`, as a managed service sells its workers: for the sum of some
    /// other items, with so much of each, and with none of the discounts on VMs. It is unpriced if any of those is.
    pub fn resell(
        &mut self,
        setup: &mut Setup,
        id: LineId,
        site: SiteId,
        (kind, item): (&'static str, &str),
        parts: &[(&str, Measure, u64)],
    ) {
        let (seller, line) = (Seller::of(setup.scenario, site), &mut self.lines[id]);
        if line.label.item == item {
            return;
        }
        (line.label.kind, line.label.item, line.rate) = (kind, item.to_owned(), None);
        line.label.description = Some(format!("{}, as a worker", line.label.description()));
        (line.parts, line.sources) = Default::default();
        let (mut amount, mut origins) = (Decimal::ZERO, Vec::new());
        for (name, measure, each) in parts {
            let Some(Quote { tariff, origin, .. }) = seller.catalog.item(name) else { return };
            setup.accept(&seller.key.at("prices").at("items").at(name), measure.check(tariff.unit));
            let units = tariff.unit.fit_into(u128::from(*each) * u128::from(Duration::HOUR.as_nanos()), MONTH);
            amount = amount.saturating_add(tariff.times(seller.factor(self, origin.is_built_in)).cost(units));
            origins.push(origin);
        }
        seller.quote(self, id, Tariff::flat(Price(Money { amount, ..Money::default() }).into()), &origins);
    }

    fn state_price(&mut self, line: LineId, price: UnitPrice) {
        self.set_rate(line, Rate { scope: String::new(), tariff: Tariff::flat(price), allowance: None });
    }
}

/// Opens a line that is unpriced if neither the charge nor the catalog has a price.
pub(crate) fn open_item(world: &mut World, setup: &mut Setup, charge: ItemCharge) -> LineId {
    let ItemCharge { kind, site, key, project, item, measure, price, pools } = charge;
    let (seller, ledger) = (Seller::of(setup.scenario, site), &mut world.ledger);
    let label = seller.label(kind, key.to_string(), project, item, String::new());
    let line = ledger.add_line(&mut world.kernel.stats, label, measure, pools);
    if let Some(price) = price {
        setup.use_currency(key, price.money.currency);
        setup.accept(key, measure.check(price.unit));
        ledger.state_price(line, price);
    } else if let Some(quote) = seller.catalog.item(item) {
        if quote.tariff.unit.measure() != measure {
            setup.accept(&seller.key.at("prices").at("items").at(item), measure.check(quote.tariff.unit));
        }
        let tariff = quote.tariff.times(seller.factor(ledger, quote.origin.is_built_in));
        seller.quote(ledger, line, tariff, &[quote.origin]);
    }
    ledger.lines[line].label.unit = ledger.lines[line].unit.label("");
    line
}

/// In a datacenter it is the hosts that cost money, so a VM without a price has no line there.
pub(crate) fn open_vm(world: &mut World, setup: &mut Setup, charge: VmCharge) -> Option<LineId> {
    let (seller, ledger) = (Seller::of(setup.scenario, charge.site), &mut world.ledger);
    charge.price.inspect(|price| setup.use_currency(&charge.key.at("price"), price.0.currency));
    if seller.cloud.is_none() && charge.price.is_none() {
        return None;
    }
    let machine = charge.machine.and_then(|name| seller.catalog.machine(name).ok());
    let mut label =
        seller.label("compute", charge.subject, charge.project, charge.machine.unwrap_or("vm"), "VM-hour".into());
    let size = || format!("{} and {}", results::count_of(charge.cores.into(), "core"), written(charge.memory));
    let name = charge.machine.map_or_else(size, str::to_owned);
    (label.is_spot, label.description) = (charge.spot, Some(if charge.spot { format!("{name}, spot") } else { name }));
    let rentals = seller.rentals(charge.spot);
    let assumption = match (&rentals, seller.terms(|terms| terms.increment.or(terms.minimum))) {
        (None, _) => Some("VMs are billed for the exact time that they are held, with no minimum."),
        (Some(_), None) => Some("Each VM's time is rounded up as its provider does, also when the run ends."),
        _ => None,
    };
    assumption.inspect(|text| world.monitor.assume(&label.subject, text));
    let line = ledger.add_line(&mut world.kernel.stats, label, Measure::Time, vec![charge.pool]);
    ledger.lines[line].rentals = rentals;

    let family = machine.as_ref().map_or("", |machine| &machine.family);
    let mut steps = Vec::new();
    let listed = match &machine {
        Some(machine) => seller.catalog.parts(machine, charge.spot),
        None => seller.catalog.custom_parts(charge.cores, charge.memory, charge.gpus).filter(|_| !charge.spot),
    };
    let parts = match (charge.price, listed) {
        (Some(price), _) => {
            ledger.state_price(line, price.into());
            vec![(Part::Whole, price.0.amount)]
        }
        (None, Some(listed)) => {
            let parts = seller.convert(ledger, &listed);
            let amount = parts.iter().fold(Decimal::ZERO, |sum, (_, price)| sum.saturating_add(*price));
            let tariff = Tariff::flat(Price(Money { amount, ..Money::default() }).into());
            seller.quote(ledger, line, tariff, &listed.iter().map(|(.., origin)| *origin).collect::<Vec<_>>());
            let stated = seller.catalog.of_family(family, |family| family.sustained_use.as_ref());
            let stated = stated.filter(|_| seller.terms(|terms| terms.sustained_use).unwrap_or(true));
            steps.extend(stated.into_iter().flatten().copied().map(share));
            parts
        }
        (None, None) => Vec::new(),
    };
    let is_free = ledger.rate(&ledger.lines[line]).is_some_and(|rate| rate.allowance.is_some());
    if !charge.spot && !is_free && parts.iter().all(|(_, price)| *price <= DEAREST) {
        let fleet = seller.fleet(ledger);
        let layers = parts.into_iter().map(|(part, price)| Layer {
            fleet,
            stack: ledger.fleets[fleet].stack(family, (part, price), steps.clone()),
            price,
        });
        ledger.lines[line].parts = layers.collect();
    }
    Some(line)
}

fn written(memory: Size) -> String {
    results::Notation::PLAIN.value(results::Unit::Bytes, memory.0 as f64)
}
