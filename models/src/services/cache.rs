//! What requests are about, and the caches that remember it. A cache drops what was used least recently.

use hashlink::LinkedHashMap;
use sim_core::stats::CounterId;
use sim_core::{Duration, Ranks, Stream, Time};

use super::frame::Errand;
use super::{Balancing, EndpointId, ReplicaId, ServiceId, Services};
use crate::world::World;

/// Keys from 1 up, the lowest being the most popular.
#[derive(Clone)]
pub(super) struct Popularity {
    pub ranks: Ranks,
    pub stream: Stream,
}

impl Popularity {
    fn draw(&mut self) -> u32 {
        self.ranks.rank(&mut self.stream)
    }

    /// About the share of requests that are for the first `keys`.
    pub fn share_of_top(&self, keys: f64) -> f64 {
        let rest = 1.0 - self.ranks.skew;
        let up_to = |key: f64| if rest.abs() < 1e-6 { key.ln() } else { key.powf(rest) / rest };
        let weight = |keys: f64| 1.0 + up_to(keys + 0.5) - up_to(1.5);
        weight(keys.min(self.ranks.count.into())) / weight(self.ranks.count.into())
    }
}

/// What the caches of a service's replicas have in common.
pub(super) struct Caching {
    pub entries: u32,
    pub ttl: Option<Duration>,
    /// Draws what the first replicas hold. It is taken when they are filled.
    pub warmth: Option<Popularity>,
    pub hits: CounterId,
    pub misses: CounterId,
}

/// The keys that a replica holds, the one used last at the back, and when each expires.
pub(super) struct Entries {
    keys: LinkedHashMap<u32, Time>,
    since: Time,
}

impl Entries {
    pub fn new(now: Time) -> Entries {
        Entries { keys: LinkedHashMap::new(), since: now }
    }
}

impl Services {
    /// Draws what a request to `endpoint` is about, unless that is settled or makes no difference.
    #[inline(always)]
    pub(super) fn give_key(&mut self, endpoint: EndpointId, errand: &mut Errand) {
        self.services[self.endpoints[endpoint].service].give_key(errand);
    }
}

impl super::ServiceState {
    #[inline(always)]
    pub(super) fn give_key(&mut self, errand: &mut Errand) {
        if let Some(keys) = &mut self.keys
            && errand.key == Errand::NO_KEY
        {
            errand.key = keys.draw();
        }
    }
}

/// Whether a replica's cache holds a key.
#[inline(never)]
pub(super) fn look_up(world: &mut World, replica: ReplicaId, key: u32) -> bool {
    let service = world.services.replicas[replica].service;
    warm(&mut world.services, service);
    let (Some(caching), Some(entries)) =
        (&world.services.services[service].cache, &mut world.services.replicas[replica].cache)
    else {
        return false;
    };
    let is_hit = entries.keys.to_back(&key).is_some_and(|expires| *expires > world.kernel.now());
    world.kernel.stats.count(if is_hit { caching.hits } else { caching.misses }, 1);
    is_hit
}

#[inline(never)]
pub(super) fn store(world: &mut World, replica: ReplicaId, key: u32) {
    let replica = &mut world.services.replicas[replica];
    if let (Some(caching), Some(entries)) = (&world.services.services[replica.service].cache, &mut replica.cache) {
        entries.keys.insert(key, caching.ttl.map_or(Time::NEVER, |ttl| world.kernel.now() + ttl));
        if entries.keys.len() > caching.entries as usize {
            entries.keys.pop_front();
        }
    }
}

/// Fills the caches of the replicas that were there at the start, as long use would have: with the keys of the
/// requests before, going back in time.
fn warm(services: &mut Services, id: ServiceId) {
    /// Draws for each entry. What room is left after them goes to the most popular of the other keys.
    const PATIENCE: usize = 8;
    let service = &mut services.services[id];
    let Some(Caching { warmth, entries: room, ttl, .. }) = &mut service.cache else { return };
    let Some(mut past) = warmth.take() else { return };
    let (room, ttl, rotation) = (*room as usize, *ttl, &mut services.rotations[service.rotation]);
    let is_first =
        |replica: &ReplicaId| services.replicas[*replica].cache.as_ref().is_some_and(|own| own.since == Time::ZERO);
    let first: Vec<ReplicaId> = rotation.replicas.iter().copied().filter(is_first).collect();
    let (all, mut ages) = (room * first.len(), past.stream.clone());
    let draws = PATIENCE * all.min(past.ranks.count as usize * first.len());
    let by_popularity = (1..=past.ranks.count).take(2 * all);
    let mut offer = |replica: ReplicaId, key: u32| {
        let Some(entries) = services.replicas[replica].cache.as_mut().filter(|own| own.since == Time::ZERO) else {
            return;
        };
        if entries.keys.len() < room && !entries.keys.contains_key(&key) {
            let left = ttl.map(|ttl| Duration::from_nanos_f64(ttl.as_nanos_f64() * ages.unit()));
            entries.keys.insert(key, left.map_or(Time::NEVER, Time::from));
            entries.keys.to_front(&key);
        }
    };
    if service.balancing == Balancing::ConsistentHash {
        for key in std::iter::repeat_with(|| past.draw()).take(draws).chain(by_popularity) {
            rotation.pick(key).inspect(|replica| offer(*replica, key));
        }
    } else {
        for &replica in &first {
            let drawn = std::iter::repeat_with(|| past.draw()).take(draws / first.len());
            drawn.chain(by_popularity.clone().take(room)).for_each(|key| offer(replica, key));
        }
    }
}
