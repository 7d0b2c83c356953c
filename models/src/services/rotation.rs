//! The sets of replicas that balancers choose from.

use sim_core::stats::HistogramId;
use sim_core::{Id, Seed};

use super::balancers::{Balancer, Interest, Member};
use super::seats::Seats;
use super::{Balancing, ReplicaId, RotationId, ServiceId, Services};
use crate::compute::SiteId;
use crate::network::PlaceId;
use crate::policies::Own;
use crate::world::World;

/// Where a request is let in.
#[derive(Clone, Copy)]
pub(super) enum Door {
    Replica(ReplicaId),
    /// It waits at the balancer until some replica has a worker free.
    Lobby(RotationId),
}

impl Door {
    #[inline]
    pub fn replica(self) -> Option<ReplicaId> {
        match self {
            Door::Replica(replica) => Some(replica),
            Door::Lobby(_) => None,
        }
    }
}

/// The replicas of a service at one site.
pub(super) struct Presence {
    pub place: PlaceId,
    pub rotation: RotationId,
    /// One for each zone, if some call prefers its own.
    pub zones: Vec<RotationId>,
    /// How many things keep requests away from it.
    pub closures: u32,
    /// If the service has other sites.
    pub latency: Option<HistogramId>,
}

/// Replicas that take requests, under one balancer.
pub(super) struct Rotation {
    id: RotationId,
    pub replicas: Vec<ReplicaId>,
    /// The requests at each.
    loads: Vec<u32>,
    balancer: Box<dyn Balancer>,
    /// Where its balancer came from, if that is a user's.
    own: Option<Box<Own>>,
    pub interest: Interest,
    /// The requests that wait at the balancer, if any can.
    pub lobby: Option<Seats>,
    /// Whether it takes requests with no replica, because they will make one start.
    pub scales_from_zero: bool,
}

impl Rotation {
    /// Lets a user's policy, if there is one, balance a rotation that is still empty.
    pub fn hand_to(&mut self, own: Option<&Own>, name: &str) -> RotationId {
        if let Some(balancer) = own.and_then(|own| own.balancer(name)) {
            (self.interest, self.balancer, self.own) = (balancer.interest(), balancer, own.cloned().map(Box::new));
        }
        self.id
    }

    pub fn is_open(&self) -> bool {
        self.scales_from_zero || !self.replicas.is_empty()
    }

    #[inline]
    pub fn door(&mut self, key: u32) -> Option<Door> {
        if self.lobby.is_some() {
            return self.is_open().then_some(Door::Lobby(self.id));
        }
        self.pick(key).map(Door::Replica)
    }

    #[inline]
    pub fn pick(&mut self, key: u32) -> Option<ReplicaId> {
        match self.replicas[..] {
            [] => None,
            [only] => Some(only),
            _ => Some(self.replicas[self.balancer.pick(&self.loads, key)]),
        }
    }

    pub fn change_load(&mut self, position: usize, change: i32) {
        self.loads[position] = self.loads[position].wrapping_add_signed(change);
        self.tell(position);
    }

    fn tell(&mut self, position: usize) {
        if self.interest == Interest::Changes {
            self.balancer.observe(position, self.loads.get(position).copied());
        }
    }
}

impl Services {
    /// `workers` is how many requests each replica can take at once.
    pub(super) fn add_rotation(
        &mut self,
        (balancing, workers): (Balancing, Option<u32>),
        seed: Seed,
        name: &str,
    ) -> RotationId {
        let balancer = balancing.balancer(seed.stream(name), workers.unwrap_or(1));
        self.rotations.push(Rotation {
            id: self.rotations.next_id(),
            replicas: Vec::new(),
            loads: Vec::new(),
            interest: balancer.interest(),
            balancer,
            own: None,
            lobby: (balancing == Balancing::Throttled).then(|| Seats::new(Some(0))),
            scales_from_zero: false,
        })
    }

    /// Puts a replica in the rotations of its service, its site and its zone, unless its site is closed.
    pub(super) fn list(&mut self, id: ReplicaId) {
        let replica = &mut self.replicas[id];
        let service = &self.services[replica.service];
        let site = service.sites.iter().find(|site| site.place == replica.spot.site.into());
        if replica.place_count > 0 || site.is_some_and(|site| site.closures > 0) {
            return;
        }
        let own_site = site.map(|site| site.rotation).filter(|rotation| *rotation != service.rotation);
        let own_zone = site.and_then(|site| site.zones.get(replica.spot.zone as usize).copied());
        for rotation_id in [Some(service.rotation), own_site, own_zone].into_iter().flatten() {
            let rotation = &mut self.rotations[rotation_id];
            replica.places[replica.place_count] = (rotation_id, rotation.replicas.len() as u32);
            replica.place_count += 1;
            rotation.replicas.push(id);
            rotation.loads.push(if rotation.interest == Interest::Count { 0 } else { replica.load });
            rotation.balancer.join(Member { identity: replica.number, weight: replica.weight });
            rotation.tell(rotation.loads.len() - 1);
        }
    }

    /// Takes a replica out of its rotations.
    pub(super) fn unlist(&mut self, id: ReplicaId) {
        let (places, count) = (self.replicas[id].places, std::mem::take(&mut self.replicas[id].place_count));
        for (which, (rotation, position)) in places.into_iter().enumerate().take(count) {
            let rotation = &mut self.rotations[rotation];
            rotation.replicas.swap_remove(position as usize);
            rotation.loads.swap_remove(position as usize);
            // Replicas that share a rotation have it at the same point in their lists.
            if let Some(moved) = rotation.replicas.get(position as usize) {
                self.replicas[*moved].places[which].1 = position;
            }
            rotation.balancer.leave(position as usize);
            rotation.tell(position as usize);
            rotation.tell(rotation.loads.len());
        }
    }
}

/// Lets calls choose among the replicas of one zone.
pub(super) fn add_zone_rotations(world: &mut World, id: ServiceId) {
    for position in 0..world.services.services[id].sites.len() {
        let service = &world.services.services[id];
        let site = &service.sites[position];
        if !site.zones.is_empty() || world.services.rotations[service.rotation].scales_from_zero {
            continue;
        }
        let own = &world.compute.sites[SiteId::from_index(site.place.index())];
        let names: Vec<_> =
            own.zone_names.iter().map(|zone| format!("{}.balancer.{}.{zone}", service.path, own.path)).collect();
        let rules = (service.balancing, service.concurrency);
        let own = world.services.rotations[service.rotation].own.clone();
        let zones = names.iter().map(|name| {
            let rotation = world.services.add_rotation(rules, world.run.seed(), name);
            world.services.rotations[rotation].hand_to(own.as_deref(), name)
        });
        world.services.services[id].sites[position].zones = zones.collect();
    }
}
