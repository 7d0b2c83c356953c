//! What other models ask of services: where they run, how busy they are, and to close or spoil them.

use sim_core::stats::{GaugeId, HistogramId};
use sim_core::{Duration, Id};

use super::program::{Action, Branch, Fork, Step};
use super::replicas::{self, Life};
use super::{CallId, EndpointId, FrameId, ReplicaId, ServiceId, Services};
use crate::Key;
use crate::billing::PayerId;
use crate::compute::{PoolId, VmId};
use crate::functions::FunctionId;
use crate::language::Draw;
use crate::monitor::Outcomes;
use crate::network::PlaceId;
use crate::setup::{Directory, Setup};
use crate::world::World;

/// Who starts a service's replicas.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Hosting {
    /// There is one on each VM.
    Pools,
    /// The cluster at this position in the scenario.
    Cluster(usize),
    Function(FunctionId),
    /// It has none: its model answers its requests.
    Managed,
}

/// What a service measures.
pub(crate) struct Probes {
    /// One for each endpoint.
    pub outcomes: Vec<Outcomes>,
    pub in_flight: GaugeId,
    pub queued: GaugeId,
    pub replicas: GaugeId,
}

/// A step or some traffic that calls a service.
pub(crate) struct CallSite {
    /// The setting that names its target. Its first two parts are the caller's path.
    pub key: Key,
    /// The places that it can be made from.
    pub from: Vec<PlaceId>,
    pub callee: ServiceId,
    pub endpoint: EndpointId,
    /// The sites of the callee that its `route` tells it to use.
    pub insists: Vec<PlaceId>,
    pub(super) call: Option<CallId>,
}

/// What is wrong with a service.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Impairment {
    /// The share of its requests that fail at once.
    pub errors: f64,
    /// How long each of the rest is held up, keeping its worker.
    pub delay: Duration,
    /// How many times as much CPU work they take.
    pub slowdown: f64,
}

impl Default for Impairment {
    fn default() -> Self {
        Impairment { errors: 0.0, delay: Duration::ZERO, slowdown: 1.0 }
    }
}

impl Services {
    pub fn ids(&self) -> impl Iterator<Item = ServiceId> + Clone + use<> {
        self.services.ids()
    }

    /// The service, function or managed service that the setting at `key` names.
    pub fn find(&self, setup: &mut Setup, key: &Key, name: &str) -> Option<ServiceId> {
        let kinds = self.offers.iter().map(|(kind, names)| (kind.as_str(), names as &dyn Directory));
        let kinds: Vec<_> = [("service", &setup.scenario.service as &dyn Directory)].into_iter().chain(kinds).collect();
        match setup.find(key, name, &kinds)? {
            (0, position) => Some(ServiceId::from_index(position)),
            (kind, position) => Some(self.offers[kind - 1][position]),
        }
    }

    pub fn path(&self, service: ServiceId) -> &str {
        &self.services[service].path
    }

    /// The services that have a replica on each VM of a pool.
    pub fn on_pool(&self, pool: PoolId) -> &[ServiceId] {
        self.on_pool.get(pool.index()).map_or(&[], Vec::as_slice)
    }

    /// The position in the scenario of the cluster that a service is on.
    pub fn cluster_of(&self, service: ServiceId) -> Option<usize> {
        match self.services[service].hosting {
            Hosting::Cluster(cluster) => Some(cluster),
            _ => None,
        }
    }

    /// The pools that a service runs on, be it in containers.
    pub fn pools_of(&self, service: ServiceId) -> &[PoolId] {
        &self.services[service].pools
    }

    pub fn places_of(&self, service: ServiceId) -> Vec<PlaceId> {
        self.services[service].sites.iter().map(|site| site.place).collect()
    }

    pub fn probes(&self, service: ServiceId) -> Probes {
        let own = &self.services[service];
        let outcomes = own.endpoints.iter().map(|id| self.endpoints[*id].outcomes).collect();
        Probes { outcomes, in_flight: own.in_flight, queued: own.queued, replicas: own.replicas }
    }

    pub fn in_flight(&self, service: ServiceId) -> GaugeId {
        self.services[service].in_flight
    }

    /// The latency of what a service completed at one place, if it has other sites.
    pub fn latency_at(&self, service: ServiceId, place: PlaceId) -> Option<HistogramId> {
        self.services[service].sites.iter().find(|site| site.place == place)?.latency
    }

    /// The VMs of a service's replicas that could answer, whatever its balancer believes.
    pub fn live_replicas(&self, service: ServiceId) -> impl Iterator<Item = VmId> {
        let own =
            self.replicas.iter().filter(move |replica| replica.service == service && replica.life == Life::Serving);
        own.filter_map(|replica| replica.vm)
    }

    pub fn payer_of(&self, frame: FrameId) -> PayerId {
        self.frames[frame].errand.payer
    }

    /// How many replicas its service had had before this one.
    pub fn number_of(&self, replica: ReplicaId) -> u32 {
        self.replicas[replica].number
    }

    /// The requests that a replica has, waiting ones included.
    pub fn requests_at(&self, replica: ReplicaId) -> u32 {
        self.replicas[replica].requests
    }
}

/// Keeps requests away from a service's replicas at one place, or undoes one such closing. From then on, requests go to
/// the open sites even while those have no replica or no route.
pub(crate) fn set_site_open(world: &mut World, service: ServiceId, place: PlaceId, is_open: bool) {
    if let Hosting::Function(_) = world.services.services[service].hosting {
        return;
    }
    world.services.services[service].is_steered = true;
    let Some(site) = world.services.services[service].sites.iter_mut().find(|site| site.place == place) else { return };
    site.closures = if is_open { site.closures.saturating_sub(1) } else { site.closures + 1 };
    for id in world.services.replicas.ids() {
        let replica = &world.services.replicas[id];
        match replica.life {
            _ if replica.service != service || place != replica.spot.site.into() => {}
            Life::Serving if is_open => replicas::relist(world, id),
            _ if is_open || replica.place_count == 0 => {}
            _ => {
                world.services.unlist(id);
                replicas::stop_if_done(world, id);
            }
        }
    }
}

/// Keeps the call at `position` in `call_sites` from ever choosing `site` when it is made `from` a place.
pub(crate) fn forbid(world: &mut World, position: usize, from: PlaceId, site: PlaceId) {
    if let Some(call) = world.services.call_sites[position].call {
        world.services.remote_calls[call].forbidden.push((from, site));
    }
}

/// Sets what is wrong with a service, for the requests that arrive from now on.
pub(crate) fn impair(world: &mut World, service: ServiceId, impairment: Impairment) {
    let Services { services, endpoints, replicas, steps, .. } = &mut world.services;
    if let Some(operator) = &mut services[service].operator {
        operator.impairment = impairment;
        return;
    }
    services[service].drag = impairment.slowdown;
    replicas
        .iter_mut()
        .filter(|replica| replica.service == service)
        .for_each(|replica| replica.drag = impairment.slowdown);
    for id in &services[service].endpoints {
        let endpoint = &mut endpoints[*id];
        // The harm is done by steps before the endpoint's own, so that a sound service pays nothing for it.
        let (sound, first) = endpoint.impaired.get_or_insert_with(|| {
            let stream = world.run.seed().stream(&format!("{}.errors", endpoint.name));
            let own = Fork::of(Branch::Block(endpoint.program.clone())).into();
            let added = [Action::Fail(0.0, Box::new(stream)), Action::Wait(Draw::constant(0.0)), own];
            steps.extend(added.map(Step::once));
            (endpoint.program.clone(), steps.len() as u32 - 3)
        });
        if let Action::Fail(chance, _) = &mut steps[*first as usize].action {
            *chance = impairment.errors;
        }
        steps[*first as usize + 1].action = Action::Wait(Draw::constant(impairment.delay.as_nanos_f64()));
        endpoint.program = if impairment == Impairment::default() { sound.clone() } else { *first..*first + 3 };
    }
}
