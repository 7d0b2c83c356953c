//! Judging what crosses between places by patterns, allow-lists and residency.

use std::collections::BTreeSet;

use super::crossings::{self, Crossing};
use super::{Boundary, HybridPattern, Residency, crossed};
use crate::language::{Names, OrList};
use crate::network::PlaceId;
use crate::setup::Setup;
use crate::transfers::{Lookup, Numbered};
use crate::world::World;
use crate::{Key, Problem, services};

/// The paths of some things.
type Paths = Vec<String>;

impl<T: Clone> Numbered for Vec<T> {
    fn members(&self) -> Option<u64> {
        None
    }

    fn select(&self, _: u32) -> Option<Self> {
        None
    }
}

/// What calls or is called, besides all that models offer.
const SOFTWARE: [&str; 4] = ["service", "function", "subscription", "stream"];
const DEMAND: [&str; 3] = ["traffic", "jobs", "workflow"];
const FLOWS: [&str; 2] = ["transfers", "recovery"];
const STORES: [&str; 3] = ["bucket", "disk", "file_share"];

enum Rule {
    Boundary {
        sides: [Vec<PlaceId>; 2],
        pattern: HybridPattern,
        exposed: Paths,
        /// Origins and targets, where `None` is any.
        permits: Option<Vec<[Option<Paths>; 2]>>,
    },
    Residency {
        data: Paths,
        within: Vec<PlaceId>,
        except: Paths,
    },
}

fn overlap(some: &[String], others: &[String]) -> bool {
    some.iter().any(|path| others.contains(path))
}

impl Rule {
    /// Why something may not pass from one place to another, and the fix.
    fn objection(&self, crossing: &Crossing, from: PlaceId, to: PlaceId) -> Option<&'static str> {
        use HybridPattern::*;
        match self {
            Rule::Boundary { sides, pattern, exposed, permits } => {
                let is_to_cloud = crossed(sides, from, to)? == 0;
                let fits = |[origins, targets]: &[Option<Paths>; 2]| {
                    origins.as_ref().is_none_or(|origins| origins.contains(&crossing.origin))
                        && targets.as_ref().is_none_or(|targets| overlap(targets, &crossing.targets))
                };
                let is_listed = permits.as_ref().map(|permits| permits.iter().any(fits));
                Some(match (pattern, is_to_cloud) {
                    (Mirrored, _) if is_listed != Some(true) => {
                        "is mirrored, so no work crosses it\nrun both ends on one side, or list an exception in `allow`"
                    }
                    (GatedIngress, false) => {
                        "is gated ingress, so the cloud opens no connection to the private side\nuse \"gated-both\", or move one end"
                    }
                    (GatedEgress, true) => {
                        "is gated egress, so the private side opens no connection to the cloud\nuse \"gated-both\", or move one end"
                    }
                    (GatedIngress | GatedEgress | GatedBoth, _) if !overlap(exposed, &crossing.targets) => {
                        "does not expose that at its gateway\nadd it to `expose`, or go through something that is exposed"
                    }
                    (Handover, _) if !(is_to_cloud && crossing.is_upload) => {
                        "is a handover, so only uploads to the cloud cross it\nhave the private side write to a bucket, and the cloud read from that"
                    }
                    _ if is_listed == Some(false) => "does not have that on its allow-list\nadd it to `allow`",
                    _ => return None,
                })
            }
            Rule::Residency { data, within, except } => Some(match (within.contains(&from), within.contains(&to)) {
                _ if overlap(except, &crossing.targets) => return None,
                (false, true) if overlap(data, &crossing.targets) => {
                    "keeps its data from being reached from there\nmove the caller, or list the target in `except` if none of the data passes"
                }
                (true, false) if overlap(data, &crossing.sources) => {
                    "keeps its data from going there\nmove the target, or list it in `except` if none of the data passes"
                }
                _ => return None,
            }),
        }
    }
}

fn find_all<T: Clone>(setup: &mut Setup, key: &Key, names: &Names, lookup: &Lookup<Vec<T>>) -> Vec<T> {
    if names.as_slice().is_empty() {
        setup.refuse(key, "this list is empty");
    }
    let found = names.as_slice().iter().enumerate().filter_map(|(position, name)| {
        setup.accept(&if matches!(names, OrList::One(_)) { key.clone() } else { key.at(position) }, lookup.find(name))
    });
    found.flatten().collect()
}

/// What each key of a rule can name.
struct Vocabulary {
    places: Lookup<Vec<PlaceId>>,
    origins: Lookup<Paths>,
    targets: Lookup<Paths>,
    holders: Lookup<Paths>,
}

impl Vocabulary {
    fn new(world: &World, setup: &Setup) -> Vocabulary {
        let tables = |words, kinds: &[&[&str]]| {
            let mut lookup = Lookup::new(words);
            for (kind, name) in
                setup.scenario.tables().filter(|(kind, _)| kinds.iter().any(|kinds| kinds.contains(kind)))
            {
                lookup.add(&format!("{kind}.{name}"), &[name], vec![format!("{kind}.{name}")]);
            }
            lookup
        };
        let offers = World::offers(setup.scenario);
        let offered = offers.iter().map(|offer| offer.key.0[0].as_str());
        let software: Vec<&str> = SOFTWARE.into_iter().chain(offered).collect();
        let mut targets =
            tables("service, endpoint, function, store, transfers or recovery", &[&software, &STORES, &FLOWS]);
        let mut add_endpoint = |Key(key): &Key, endpoint: &str| {
            let path = format!("{}.{endpoint}", key.join("."));
            targets.add(&path, &[&format!("{}.{endpoint}", key[1])], vec![path.clone()]);
        };
        for (name, settings) in &setup.scenario.service {
            settings.endpoints.iter().flatten().for_each(|(own, _)| add_endpoint(&Key::of("service", name), own));
        }
        offers.iter().for_each(|offer| offer.operations.iter().for_each(|own| add_endpoint(&offer.key, own)));
        let mut places = Lookup::new("site, location or region");
        let mut regions = indexmap::IndexMap::<_, Vec<_>>::new();
        for (id, place) in world.network.places() {
            places.add(&place.path, &[&place.name], vec![id]);
            place.region.iter().for_each(|region| regions.entry(region).or_default().push(id));
        }
        regions.into_iter().for_each(|(name, members)| places.add(&format!("region.{name}"), &[name], members));
        Vocabulary {
            places,
            origins: tables("service, function, traffic, jobs, transfers or recovery", &[&software, &DEMAND, &FLOWS]),
            targets,
            holders: tables("service, function, store or pool", &[&software, &STORES, &["vms"]]),
        }
    }

    fn boundary(&self, world: &World, setup: &mut Setup, key: &Key, settings: &Boundary) -> Rule {
        let sides = [("private", &settings.private), ("cloud", &settings.cloud)].map(|(side, names)| {
            Vec::from_iter(BTreeSet::from_iter(find_all(setup, &key.at(side), names, &self.places)))
        });
        if let Some(both) = sides[0].iter().find(|place| sides[1].contains(place)) {
            setup.refuse(&key.at("cloud"), format!("`{}` is on both sides", world.network.place(*both).name));
        }
        let is_gated = matches!(
            settings.pattern,
            HybridPattern::GatedIngress | HybridPattern::GatedEgress | HybridPattern::GatedBoth
        );
        match (is_gated, &settings.expose) {
            (true, None) => setup.refuse(&key.at("pattern"), "this does not say what the gateway offers\nadd `expose`"),
            (false, Some(_)) => setup
                .refuse(&key.at("expose"), "only a gated `pattern` exposes anything\nto narrow another, use `allow`"),
            _ => {}
        }
        let mut find =
            |key: Key, names: &Option<Names>, lookup| names.as_ref().map(|names| find_all(setup, &key, names, lookup));
        let exposed = find(key.at("expose"), &settings.expose, &self.targets).unwrap_or_default();
        let permits = settings.allow.as_ref().map(|permits| {
            let each = permits.iter().enumerate().map(|(position, permit)| {
                let key = key.at("allow").at(position);
                [find(key.at("origin"), &permit.origin, &self.origins), find(key.at("to"), &permit.to, &self.targets)]
            });
            each.collect()
        });
        Rule::Boundary { sides, pattern: settings.pattern, exposed, permits }
    }

    fn residency(&self, world: &World, setup: &mut Setup, key: &Key, settings: &Residency) -> Rule {
        let mistakes = setup.problems.len();
        let data = find_all(setup, &key.at("data"), &settings.data, &self.holders);
        let within = find_all(setup, &key.at("within"), &settings.within, &self.places);
        let except = settings.except.as_ref().map(|names| find_all(setup, &key.at("except"), names, &self.targets));
        let World { services, storage, compute, network, .. } = world;
        let of_pools = compute
            .pools
            .iter()
            .map(|pool| (compute.pools[pool.origin].path.as_str(), Vec::from_iter(pool.site.map(PlaceId::from))));
        let holders = (services.ids().map(|id| (services.path(id), services.places_of(id))))
            .chain(storage.stores().map(|(id, path)| (path, storage.places_of(id))))
            .chain(of_pools);
        let is_sound = setup.problems.len() == mistakes;
        for (path, places) in holders.filter(|(path, _)| is_sound && data.iter().any(|own| own == path)) {
            if let Some(outside) = places.into_iter().find(|place| !within.contains(place)) {
                let place = &network.place(outside).name;
                let text = format!(
                    "{path} would have its data at `{place}`, which {key} forbids\nkeep it away from there, or add the place to `within`"
                );
                setup.refuse(&key.at("data"), text);
            }
        }
        Rule::Residency { data, within, except: except.unwrap_or_default() }
    }
}

/// Refuses all that breaks a rule, keeps calls that have a choice to the sites that they may use, and returns the two
/// sides of each boundary.
pub(super) fn enforce(world: &mut World, setup: &mut Setup) -> Vec<[Vec<PlaceId>; 2]> {
    let (vocabulary, scenario, mistakes) = (Vocabulary::new(world, setup), setup.scenario, setup.problems.len());
    let mut rules = Vec::new();
    for (key, settings) in scenario.boundary.iter().map(|(name, settings)| (Key::of("boundary", name), settings)) {
        rules.push((vocabulary.boundary(world, setup, &key, settings), key));
    }
    for (key, settings) in scenario.residency.iter().map(|(name, settings)| (Key::of("residency", name), settings)) {
        rules.push((vocabulary.residency(world, setup, &key, settings), key));
    }
    // What a rule with a slip in it forbids is no news.
    let is_sound = |key: &Key| setup.problems[mistakes..].iter().all(|problem| !problem.key.0.starts_with(&key.0));
    let sound: Vec<&(Rule, Key)> = rules.iter().filter(|(_, key)| is_sound(key)).collect();
    let mut told = BTreeSet::new();
    for crossing in crossings::list(world) {
        let problem = crossing.from.iter().find_map(|from| judge(world, &sound, &crossing, *from));
        setup.problems.extend(problem.filter(|problem| told.insert((problem.key.clone(), problem.message.clone()))));
    }
    rules
        .into_iter()
        .filter_map(|(rule, _)| if let Rule::Boundary { sides, .. } = rule { Some(sides) } else { None })
        .collect()
}

fn judge(world: &mut World, rules: &[&(Rule, Key)], crossing: &Crossing, from: PlaceId) -> Option<Problem> {
    let objection =
        |to: &PlaceId| rules.iter().find_map(|(rule, key)| Some((*to, key, rule.objection(crossing, from, *to)?)));
    let objections: Vec<_> = crossing.to.iter().filter_map(objection).collect();
    let has_a_way = crossing
        .to
        .iter()
        .any(|to| objections.iter().all(|(barred, ..)| barred != to) && world.network.check_route(from, *to).is_ok());
    let choice = crossing.choice.as_ref().filter(|_| has_a_way);
    for (to, rule, reason) in objections {
        match choice {
            Some((position, insists)) if !insists.contains(&to) => services::forbid(world, *position, from, to),
            _ => {
                let [from, to] = [from, to].map(|place| &world.network.place(place).name);
                let text =
                    format!("{} may not {} from `{from}` to `{to}`: {rule} {reason}", crossing.origin, crossing.act);
                return Some(Problem::new(&crossing.key, text).depending_on(rule.clone()));
            }
        }
    }
    None
}
