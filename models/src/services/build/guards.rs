//! From settings to a service's limits, health checks and cache.

use crate::Key;
use crate::monitor::Cause;
use crate::services::admission::Gate;
use crate::services::cache::{Caching, Popularity};
use crate::services::{Balancing, Service, ServiceId};
use crate::setup::{Directory, Setup};
use crate::world::World;

const MOST_CACHE_ENTRIES: u64 = 20_000_000;

pub(super) fn add_guards(world: &mut World, setup: &mut Setup, id: ServiceId, settings: &Service) {
    let key = Key::of("service", &world.services.services[id].name);
    let connections = settings.connections.iter().filter_map(|(name, limit)| {
        let key = key.at("connections").at(name);
        Some((world.services.find(setup, &key, name)?, setup.within(&key, *limit, 1, 1_000_000_000)))
    });
    world.services.services[id].connections = connections.collect();
    let service = &mut world.services.services[id];

    service.health_check = settings.health_check.and_then(|check| {
        let key = key.at("health_check");
        let failures = setup.within(&key.at("failures"), check.failures.unwrap_or(3), 1, 100);
        Some((setup.lasting(&key.at("every"), Some(check.every))?, failures))
    });
    let is_own = settings.balancer.as_ref().is_some_and(|balancer| balancer.built_in().is_none());
    if settings.weights.is_some() && service.balancing != Balancing::Weighted && !is_own {
        setup.refuse(&key.at("weights"), "only the weighted balancer uses these\nadd balancer = \"weighted\"");
    }
    service.weights = settings.weights.as_ref().map(|weights| {
        let names: Vec<String> = service.pools.iter().map(|pool| world.compute.pools[*pool].name.clone()).collect();
        let weights = weights.iter().filter_map(|(name, weight)| {
            let key = key.at("weights").at(name);
            if !(1e-6..=1e6).contains(&weight.0) {
                setup.refuse(&key, "this must be from 0.000001 to 1000000");
            }
            let (_, position) = setup.find(&key, name, &[("pool of this service", &names as &dyn Directory)])?;
            Some((service.pools[position], weight.0))
        });
        weights.collect()
    });

    let (shed, shed_key) = (settings.shed.as_ref(), key.at("shed"));
    if shed.is_some_and(|shed| shed.in_flight.is_none() && shed.wait.is_none()) {
        setup.refuse(&shed_key, "this does not say when to shed\nadd `in_flight` or `wait`");
    }
    if shed.is_some_and(|shed| shed.wait.is_some()) && service.concurrency.is_none() {
        setup.refuse(&shed_key.at("wait"), "without a limit on workers, no request ever waits\nadd `concurrency`");
    }
    service.gate = (shed.is_some() || settings.rate_limit.is_some()).then(|| Gate {
        rate: settings.rate_limit.map(|limit| limit.bucket(setup, &key.at("rate_limit"))),
        most_requests: (shed.and_then(|shed| shed.in_flight))
            .map_or(u32::MAX, |most| setup.within(&shed_key.at("in_flight"), most, 1, 1_000_000_000)),
        longest_wait: setup
            .lasting(&shed_key.at("wait"), shed.and_then(|shed| shed.wait))
            .map(|wait| (wait, Cause::Shed)),
    });
}

pub(super) fn add_cache(world: &mut World, setup: &mut Setup, id: ServiceId, settings: &Service) {
    let (service, seed) = (&mut world.services.services[id], world.run.seed());
    let key = Key::of("service", &service.name);
    let needs = [("cache", settings.cache.is_some()), ("balancer", service.balancing == Balancing::ConsistentHash)];
    for (name, _) in needs.into_iter().filter(|(_, is_stated)| *is_stated && settings.keys.is_none()) {
        let text =
            "this needs to know what requests are about\nadd `keys`, such as keys = { count = 100000, skew = 1 }";
        setup.refuse(&key.at(name), text);
    }
    service.keys = settings.keys.map(|keys| {
        let (key, skew) = (key.at("keys"), keys.skew.map_or(1.0, |skew| skew.0));
        if skew > 10.0 {
            setup.refuse(&key.at("skew"), "this must be from 0 to 10");
        }
        let count = setup.within(&key.at("count"), keys.count, 1, 4_000_000_000);
        Popularity { ranks: sim_core::Ranks::new(count, skew), stream: seed.stream(&key.to_string()) }
    });
    service.cache = settings.cache.map(|cache| {
        let key = key.at("cache");
        let entries = setup.within(&key.at("entries"), cache.entries, 1, u32::MAX);
        let entries = entries.min(service.keys.as_ref().map_or(1, |keys| keys.ranks.count));
        if u64::from(entries) * service.most_replicas.max(1) > MOST_CACHE_ENTRIES {
            let text = format!(
                "the caches of a service can hold at most {MOST_CACHE_ENTRIES} entries together\n\
                 divide `entries` and the `count` of keys by the same number"
            );
            setup.refuse(&key.at("entries"), text);
        }
        let warmth = service.keys.clone().filter(|_| cache.warm.unwrap_or(true));
        Caching {
            entries,
            ttl: setup.lasting(&key.at("ttl"), cache.ttl),
            warmth: warmth.map(|keys| Popularity { stream: seed.stream(&key.to_string()), ..keys }),
            hits: world.kernel.stats.counter(),
            misses: world.kernel.stats.counter(),
        }
    });
}
