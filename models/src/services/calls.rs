//! From the settings of a call to the way in which it is made.

use sim_core::{Duration, Stream};

use super::program::Branch;
use super::routers::{Anywhere, Closest, Fastest, Router, Weighted};
use super::{CallId, CallSite, EndpointId, PolicyId, ServiceId, Services, rotation};
use crate::Key;
use crate::language::{Amount, Draw, Named, OrTable, Size, Weight, weights};
use crate::network::{self, PlaceId, Route, Routing};
use crate::policies::{Choice, Role};
use crate::setup::Setup;
use crate::world::World;

/// How requests get to an endpoint.
#[derive(Clone, Copy)]
pub(crate) enum Target {
    /// At once, because the network could make no difference.
    Direct(EndpointId),
    Remote(CallId),
    /// To a model that moves the bytes itself.
    Managed(CallId),
    /// By attempts under a policy.
    Guarded(PolicyId),
}

impl Services {
    /// The endpoint that a target leads to, unless it is a policy for other steps.
    #[inline]
    pub(super) fn callee(&self, mut target: Target) -> Option<EndpointId> {
        loop {
            match target {
                Target::Direct(endpoint) => return Some(endpoint),
                Target::Remote(call) | Target::Managed(call) => return Some(self.remote_calls[call].endpoint),
                Target::Guarded(policy) => match self.policies[policy].branch {
                    Branch::Call(inner) => target = inner,
                    _ => return None,
                },
            }
        }
    }
}

/// A call that crosses the network.
pub(super) struct Call {
    pub endpoint: EndpointId,
    /// Where traffic comes from, if that is said.
    pub origin: Option<PlaceId>,
    /// Of the request and of the response.
    pub sizes: [Option<Draw>; 2],
    pub router: Box<dyn Router>,
    pub prefers_own_zone: bool,
    /// The sites that it may not choose, after the places that it may not choose them from.
    pub forbidden: Vec<(PlaceId, PlaceId)>,
    pub cache: Option<EdgeCache>,
    pub luck: Stream,
}

/// Answers some requests near the user.
pub(crate) struct EdgeCache {
    pub hit_rate: f64,
    pub round_trip: Duration,
    pub stream: Stream,
    pub hits: sim_core::stats::CounterId,
}

/// What a step or some traffic says of a call.
pub(crate) struct CallPlan<'a> {
    /// The table that says it, and the setting that names the target.
    pub keys: (&'a Key, &'a Key),
    pub endpoint: EndpointId,
    /// The places that it can be made from, and the service that makes it, unless it is traffic.
    pub from: (&'a [PlaceId], Option<ServiceId>),
    pub sizes: [Option<&'a Amount<Size>>; 2],
    /// Whether a request may bring sizes of its own.
    pub is_sized: bool,
    pub route: Option<&'a Route>,
    pub cache: Option<EdgeCache>,
}

pub(crate) fn target(world: &mut World, setup: &mut Setup, plan: CallPlan) -> Target {
    let CallPlan { keys: (key, target_key), endpoint, from: (callers, caller), sizes, is_sized, route, cache } = plan;
    let is_traffic = caller.is_none();
    let own_policy = match route {
        Some(OrTable::Plain(routing)) => routing.own(world, setup, &key.at("route"), Role::Routing),
        _ => None,
    };
    let (own, seed) = (&world.services.endpoints[endpoint], world.run.seed());
    let stream_name = |purpose: &str| format!("{target_key}.{}.{purpose}", own.name);
    let sizes = [0, 1].map(|way| {
        sizes[way]
            .or(own.sizes[way].as_ref())
            .map(|size| size.draw(seed, &stream_name(["request_size", "response_size"][way])))
    });
    let (luck, stream, service) = (seed.stream(&stream_name("paths")), seed.stream(&stream_name("route")), own.service);
    let own_router = own_policy.and_then(|policy| policy.router(&stream_name("route")));
    let sites: Vec<PlaceId> = world.services.places_of(service);

    let bursts = world.services.pools_of(service).iter().any(|pool| world.compute.family(*pool).count() > 1);
    let routing = match route {
        Some(OrTable::Plain(Choice::BuiltIn(routing))) => *routing,
        // Otherwise the VMs that a pool bursts into would get nothing from callers at home.
        None if bursts && !sites.iter().all(|site| callers.contains(site)) => Routing::Any,
        _ => Routing::Closest,
    };
    let router: Box<dyn Router> = match (route, routing) {
        _ if let Some(router) = own_router => router,
        (Some(OrTable::Table(stated)), _) => Box::new(weighted(world, setup, &key.at("route"), stated, &sites, stream)),
        (_, Routing::Closest | Routing::OwnZone) => Box::new(Closest::default()),
        (_, Routing::Fastest) => Box::new(Fastest::new(stream)),
        (_, Routing::Any) => Box::new(Anywhere),
    };
    if world.services.services[service].operator.is_some() {
        for (name, _) in
            [("route", route.is_some()), ("cache", cache.is_some())].into_iter().filter(|(_, is_stated)| *is_stated)
        {
            setup.refuse(&key.at(name), format!("`{name}` is for calls to a service or a function"));
        }
    } else if routing == Routing::OwnZone && is_traffic {
        setup.refuse(&key.at("route"), "traffic comes from outside, so it has no zone of its own\nuse \"closest\"");
    } else if routing == Routing::OwnZone {
        rotation::add_zone_rotations(world, service);
    }
    for &from in callers {
        let mut routes: Vec<_> = sites.iter().map(|site| world.network.check_route(from, *site)).collect();
        let needed: Box<dyn Fn(&PlaceId) -> bool> = match route {
            Some(OrTable::Table(stated)) => Box::new(|site| stated.contains_key(&world.network.place(*site).name)),
            _ if routing == Routing::Any || routes.iter().all(Result::is_err) => Box::new(|_| true),
            _ => Box::new(|_| false),
        };
        let missing =
            sites.iter().zip(routes.drain(..)).filter(|(site, _)| needed(site)).find_map(|(_, route)| route.err());
        setup.problems.extend(missing.map(|text| crate::Problem::new(target_key, text).depending_on(Key::top("link"))));
    }

    let is_delayed = world.network.has_distance() && !callers.is_empty() || world.network.can_break();
    let is_managed = world.services.services[service].operator.is_some();
    let is_direct = !is_managed
        && !is_delayed
        && !is_sized
        && route.is_none()
        && cache.is_none()
        && sizes.iter().all(Option::is_none);
    let insists = sites.iter().copied().filter(|site| match route {
        Some(OrTable::Table(stated)) => stated.contains_key(&world.network.place(*site).name),
        _ => routing == Routing::Any,
    });
    let (from, insists, call) =
        (callers.to_vec(), insists.collect(), (!is_direct).then(|| world.services.remote_calls.next_id()));
    world.services.call_sites.push(CallSite {
        key: target_key.clone(),
        from,
        callee: service,
        endpoint,
        insists,
        call,
    });
    if is_direct {
        world.monitor.assume(Key(key.0[..2].to_vec()), "The network adds no delay to requests.");
        return Target::Direct(endpoint);
    }
    world.network.note_use(&mut world.monitor, setup.scenario);
    if callers.is_empty() {
        world.monitor.assume(Key(key.0[..2].to_vec()), "Requests come from just outside the site that answers them.");
    }
    let (origin, prefers_own_zone) = (callers.first().copied().filter(|_| is_traffic), routing == Routing::OwnZone);
    let kind = if is_managed { Target::Managed } else { Target::Remote };
    kind(world.services.remote_calls.push(Call {
        endpoint,
        origin,
        sizes,
        router,
        prefers_own_zone,
        forbidden: Vec::new(),
        cache,
        luck,
    }))
}

fn weighted(
    world: &World,
    setup: &mut Setup,
    key: &Key,
    stated: &Named<Weight>,
    sites: &[PlaceId],
    stream: Stream,
) -> Weighted {
    let numbers =
        setup.accept(key, weights(&stated.values().copied().map(Some).collect::<Vec<_>>())).map(|(numbers, _)| numbers);
    let places = stated.keys().zip(numbers.unwrap_or_default()).filter_map(|(name, weight)| {
        let place = network::find_place(setup, &key.at(name), name)?;
        if !sites.contains(&place) {
            let names =
                results::list_of(sites.iter().map(|site| format!("`{}`", world.network.place(*site).name)), "and");
            setup.refuse(&key.at(name), format!("the service has no pool at `{name}`\nit runs at {names}"));
        }
        Some((place, weight))
    });
    Weighted { weights: places.collect(), stream }
}
