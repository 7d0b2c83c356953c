//! The bytes that each place has sent to each other, and what the network costs: egress, gateways and links.

use std::collections::BTreeMap;

use indexmap::{IndexMap, IndexSet};
use sim_core::stats::{FigureId, Formula};
use sim_core::{Id, Time};

use super::geography::Place;
use super::{End, Link, LinkKind, PlaceId, providers};
use crate::Key;
use crate::billing::{ItemCharge, LineId, Measure, open_item};
use crate::catalog::{Catalog, Provider, UnitPrice};
use crate::compute::{Cloud, SiteId};
use crate::language::PricePerByte;
use crate::setup::Setup;
use crate::world::World;

#[derive(Default)]
pub(super) struct Accounts {
    /// By sender and receiver, `None` being outside.
    pub sent: BTreeMap<(Option<PlaceId>, Option<PlaceId>), Sent>,
    /// By place: which of the sorts of destination it is. The first sort is outside.
    sorts: Vec<usize>,
    clouds: BTreeMap<PlaceId, Tolls>,
    total: Option<FigureId>,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Sent {
    pub bytes: u128,
    /// The part that went from one zone of a site to another.
    between_zones: u128,
}

/// All that the price of sending to a place depends on.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
struct Destination<'a> {
    is_site: bool,
    /// The provider and region of a cloud.
    cloud: Option<(Provider, &'a str)>,
    continent: Option<&'static str>,
}

/// The lines that a cloud's bytes are billed on.
struct Tolls {
    zones: LineId,
    /// By sort of destination: the line for bytes to it, and for bytes either way through a gateway.
    to: Vec<(LineId, Option<LineId>)>,
    /// The places that a link leads to, which takes no gateway, and the line for an interconnect's bytes.
    linked: BTreeMap<PlaceId, Option<LineId>>,
}

#[inline]
pub(crate) fn record(world: &mut World, from: End, to: End, bytes: f64) {
    let bytes = if bytes < 1e19 { u128::from((bytes + 0.5) as u64) } else { bytes as u128 };
    let sent = world.network.accounts.sent.entry((from.place(), to.place())).or_default();
    sent.bytes += bytes;
    if from.spot().zip(to.spot()).is_some_and(|(from, to)| from.site == to.site && from.zone != to.zone) {
        sent.between_zones += bytes;
    }
}

pub(crate) fn carry_sent(world: &mut World, totals: &mut crate::sampling::Totals) {
    for (ends, sent) in &mut world.network.accounts.sent {
        let [from, to] = [ends.0, ends.1].map(|place| place.map_or(0, |place| place.index() + 1));
        totals.carry(("sent", [from, to, 0]), &mut sent.bytes);
        totals.carry(("sent", [from, to, 1]), &mut sent.between_zones);
    }
}

/// Must follow the adding of the last place and link.
pub(super) fn open(world: &mut World, setup: &mut Setup) {
    let (scenario, places) = (setup.scenario, &world.network.geography.places);
    let has_provider = scenario.cloud.values().any(|cloud| cloud.provider.is_some());
    let mut sorts = IndexSet::from([Destination::default()]);
    let of_places = places.entries().map(|(id, place)| {
        let cloud = crate::billing::cloud_of(scenario, site_of(id)).map(Cloud::catalog);
        sorts.insert_full(destination(place, cloud, has_provider)).0
    });
    world.network.accounts.sorts = of_places.collect();
    let links = open_links(world, setup);
    for (position, (name, cloud)) in scenario.cloud.iter().enumerate() {
        let (place, key) = (PlaceId::from_index(scenario.datacenter.len() + position), Key::of("cloud", name));
        let mut booth = Booth { world, setup, place, key, cloud, lines: IndexMap::new() };
        let tolls = booth.open_all(&sorts, &links);
        world.network.accounts.clouds.insert(place, tolls);
    }
    let total = *world.network.accounts.total.insert(world.kernel.stats.figure());
    let meaning = "All that was sent. A flow counts when it ends.";
    world.monitor.under("network").whole("bytes", results::Unit::Bytes, Formula::Increase(total), meaning);
}

fn site_of(place: PlaceId) -> SiteId {
    SiteId::from_index(place.index())
}

fn destination<'a>(place: &Place, cloud: Option<Catalog<'a>>, has_provider: bool) -> Destination<'a> {
    let cloud = cloud.and_then(|catalog| catalog.provider().zip(catalog.region()));
    let near = place.region.as_deref().filter(|_| has_provider);
    let near = cloud.or_else(|| Some((providers::owner_of(near?)?, near?)));
    let continent = near.and_then(|(provider, region)| provider.continent_of(region));
    Destination { is_site: !place.is_location, cloud, continent }
}

/// Opens the lines of links, and returns the ends and settings of each.
fn open_links<'a>(world: &mut World, setup: &mut Setup<'a>) -> Vec<([PlaceId; 2], &'a Link)> {
    let (scenario, mut links) = (setup.scenario, Vec::new());
    for position in 0..world.network.geography.links.len() {
        let state = &world.network.geography.links[position];
        let (ends, name) = (state.ends, state.path.strip_prefix("link.").unwrap_or_default());
        let (key, link) = (Key::of("link", name), &scenario.link[name]);
        links.push((ends, link));
        let item = match link.kind {
            LinkKind::Internet if link.price.is_none() => continue,
            LinkKind::Internet => "link".to_owned(),
            LinkKind::Vpn => "link-vpn".to_owned(),
            LinkKind::Interconnect => match (link.bandwidth.unwrap_or(providers::INTERCONNECT).0 * 8e-6).round() {
                megabits @ ..1000.0 => format!("link-interconnect-{megabits}mbps"),
                megabits => format!("link-interconnect-{}gbps", megabits / 1000.0),
            },
        };
        // Each provider bills its own end, unless the link has one price for all of it.
        let is_cloud = |end: &PlaceId| crate::billing::cloud_of(scenario, site_of(*end)).is_some();
        let mut sellers = ends.to_vec();
        sellers.retain(|end| link.price.is_none() && world.network.geography.places[*end].provider.is_some());
        if sellers.is_empty() {
            sellers.push(ends.into_iter().find(is_cloud).unwrap_or(ends[0].min(ends[1])));
        }
        for seller in sellers {
            let (site, price, measure) = (site_of(seller), link.price.map(UnitPrice::from), Measure::Time);
            let charge = ItemCharge {
                kind: "network",
                site,
                key: &key,
                project: None,
                item: &item,
                measure,
                price,
                pools: vec![],
            };
            let line = open_item(world, setup, charge);
            world.ledger.name_thing(line, "circuit");
            let first = *world.network.geography.links[position].line.get_or_insert(line);
            if first != line {
                world.ledger.follow(line, first);
            }
        }
    }
    links
}

/// Opens the lines of one cloud, each once.
struct Booth<'a, 'b> {
    world: &'a mut World,
    setup: &'a mut Setup<'b>,
    place: PlaceId,
    key: Key,
    cloud: &'b Cloud,
    lines: IndexMap<(Key, String), LineId>,
}

impl Booth<'_, '_> {
    fn open(&mut self, key: Key, item: &str, measure: Measure, price: Option<UnitPrice>) -> LineId {
        *self.lines.entry((key, item.to_owned())).or_insert_with_key(|(key, _)| {
            let (kind, site) = ("network", site_of(self.place));
            open_item(
                self.world,
                self.setup,
                ItemCharge { kind, site, key, project: None, item, measure, price, pools: vec![] },
            )
        })
    }

    /// The line of a price in `network.egress`, or else of the first of `items` that the catalog has.
    fn egress(&mut self, whither: &str, stated: Option<PricePerByte>, items: &[Option<String>]) -> LineId {
        let catalog = self.cloud.catalog();
        let mut items = items.iter().flatten().map(String::as_str);
        let known = items.clone().find(|item| stated.is_none() && catalog.item(item).is_some());
        let item = known.or(items.next_back().filter(|_| stated.is_none())).unwrap_or("egress");
        let before = self.setup.problems.len();
        let price = stated.map(UnitPrice::from);
        let key = self.key.at("network").at("egress").at(whither);
        price.inspect(|price| self.setup.use_currency(&key, price.money.currency));
        let price = price.filter(|_| self.setup.problems.len() == before);
        self.open(self.key.at("egress").at(whither), item, Measure::Bytes, price)
    }

    /// Starts paying for some gateways, and returns the line of the bytes that pass them.
    fn gateways(&mut self, subject: &str, item: &str, count: Option<u32>) -> Option<LineId> {
        let (count, key) = (count.filter(|count| *count > 0)?, self.key.at(subject));
        let line = self.open(key.clone(), item, Measure::Time, None);
        self.world.ledger.hold(line, Time::ZERO, count.into());
        Some(self.open(key, &format!("{item}-data"), Measure::Bytes, None))
    }

    fn open_all(&mut self, sorts: &IndexSet<Destination>, links: &[([PlaceId; 2], &Link)]) -> Tolls {
        let (cloud, catalog) = (self.cloud, self.cloud.catalog());
        let stated = cloud.network.as_ref().and_then(|network| network.egress).unwrap_or_default();
        let named = |name: &str| Some(name.to_owned());
        let zones = self.egress("zones", stated.zones, &[named("egress-zones")]);
        let balancer = self.gateways("load_balancing", "load-balancer", cloud.load_balancers);
        let nat = self.gateways("nat", "nat", cloud.nat_gateways);
        let to = sorts.iter().map(|sort| {
            let by_continent = |item: &str| sort.continent.map(|continent| format!("{item}-{continent}"));
            let public = [by_continent("egress-internet"), named("egress-internet")];
            match sort.cloud.filter(|(provider, _)| Some(*provider) == catalog.provider()) {
                Some((_, region)) if Some(region) == catalog.region() => {
                    (self.egress("sites", stated.sites, &[named("egress-zones")]), None)
                }
                Some((_, region)) => {
                    let items = [
                        Some(format!("egress-region-{region}")),
                        by_continent("egress-region"),
                        named("egress-region"),
                    ];
                    (self.egress("sites", stated.sites, &items), None)
                }
                None if sort.is_site => (self.egress("sites", stated.sites, &public), nat),
                None => (self.egress("internet", stated.internet, &public), balancer),
            }
        });
        let (to, mut linked) = (to.collect(), BTreeMap::new());
        for (ends, link) in links.iter().filter(|(_, link)| link.kind != LinkKind::Internet) {
            let Some(own) = ends.iter().position(|end| *end == self.place) else { continue };
            let is_direct = link.kind == LinkKind::Interconnect && !link.standby;
            let line = is_direct.then(|| self.egress("sites", stated.sites, &[named("egress-interconnect")]));
            let known: &mut Option<LineId> = linked.entry(ends[1 - own]).or_default();
            *known = known.or(line);
        }
        Tolls { zones, to, linked }
    }
}

pub(super) fn publish(world: &mut World) {
    let Accounts { sent, total, .. } = &world.network.accounts;
    let bytes: u128 = sent.values().map(|sent| sent.bytes).sum();
    total.inspect(|total| world.kernel.stats.publish(*total, Some(bytes as f64)));
}

/// Brings the ledger up to date.
pub(crate) fn bill(world: &mut World) {
    let Accounts { sent, sorts, clouds, .. } = &world.network.accounts;
    let toll = |cloud: Option<PlaceId>, other: Option<PlaceId>| {
        let tolls = clouds.get(&cloud?)?;
        let (line, gateway) = tolls.to[other.map_or(0, |other| sorts[other.index()])];
        Some(match other.and_then(|other| tolls.linked.get(&other)) {
            _ if cloud == other => (tolls.zones, None),
            Some(direct) => (direct.unwrap_or(line), None),
            None => (line, gateway),
        })
    };
    let mut totals: BTreeMap<LineId, u128> = BTreeMap::new();
    for (&(from, to), sent) in sent {
        let (out, back) = (toll(from, to), toll(to, from));
        let lines = [out.map(|(line, _)| line), out.and_then(|(_, it)| it), back.and_then(|(_, gateway)| gateway)];
        for line in lines.into_iter().flatten() {
            *totals.entry(line).or_default() += if from == to { sent.between_zones } else { sent.bytes };
        }
    }
    totals.into_iter().for_each(|(line, bytes)| world.ledger.set_total(line, bytes));
    publish(world);
}
