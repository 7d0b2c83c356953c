//! Services, and the one way in which requests do work: by walking steps.

mod admission;
mod attempts;
pub(crate) mod balancers;
mod breaker;
mod build;
mod cache;
mod calls;
mod ending;
mod engine;
mod estimate;
mod frame;
mod hosting;
mod instances;
mod lobby;
mod managed;
mod policy;
mod program;
mod ready;
mod replicas;
mod report;
mod resilience;
mod rotation;
pub(crate) mod routers;
mod seats;
mod settings;
#[cfg(test)]
mod tests;
mod trails;
mod trips;

use std::collections::{BTreeMap, BTreeSet};

pub(crate) use calls::{CallPlan, EdgeCache, Target, target};
pub(crate) use engine::{carried, operated, request, told};
pub(crate) use estimate::Demand;
pub(crate) use frame::{Answer, Delay, FrameId, Given};
use frame::{Caller, Frame};
use hosting::Hosting;
pub(crate) use hosting::{CallSite, Impairment, forbid, impair, set_site_open};
pub(crate) use instances::{FunctionService, invoke, open_instance, set_listed, start_instance};
pub(crate) use managed::{Addressee, Offer, Operation, call_for, end_of, turn_away};
use petgraph::graph::DiGraph;
pub(crate) use policy::{Efforts, Persistence};
pub(crate) use program::Repetition;
use replicas::Replica;
pub(crate) use replicas::{kill_replica, start_replica, watch_replica, withdraw_replica};
pub(crate) use report::CAUSES;
pub use resilience::*;
use rotation::{Presence, Rotation};
pub use settings::*;
use sim_core::stats::{GaugeId, HistogramId};
use sim_core::{Duration, IdVec, Time, id};
use slotmap::{SecondaryMap, SlotMap};
pub(crate) use trails::close_trails;

use crate::Key;
use crate::compute::{PoolId, VmId};
use crate::language::{Amount, Named, Size};
use crate::model::{Model, Signal};
use crate::monitor::{Cause, Outcomes, Report};
use crate::setup::Setup;
use crate::traffic::Client;
use crate::world::World;

id! {
    pub(crate) PolicyId
}
id! {
    pub(crate) ServiceId
}
id! {
    /// One kind of request to one service. A service without named endpoints has one.
    pub(crate) EndpointId
}
id! {
    pub(crate) ReplicaId
}
id! {
    RotationId
}
id! {
    /// A call that crosses the network.
    pub(crate) CallId
}

#[derive(Default)]
pub(crate) struct Services {
    services: IdVec<ServiceId, ServiceState>,
    endpoints: IdVec<EndpointId, EndpointState>,
    steps: Vec<program::Step>,
    /// Which endpoint calls which, and in what setting.
    calls: DiGraph<(), Key>,
    /// The services on each pool.
    on_pool: Vec<Vec<ServiceId>>,
    replicas: IdVec<ReplicaId, Replica>,
    /// The places in `replicas` that are free.
    vacant: Vec<ReplicaId>,
    by_vm: BTreeSet<(VmId, ReplicaId)>,
    keeps_rosters: bool,
    /// The services that have a kind of their own, by kind and name.
    offers: Named<Named<ServiceId>>,
    /// Those that their models have not been handed yet.
    operations: SecondaryMap<FrameId, Operation>,
    /// Whether something further up will see to the frames that are ready.
    is_driving: bool,
    /// Every call, once traffic is built.
    pub call_sites: Vec<CallSite>,
    policies: IdVec<PolicyId, policy::Policy>,
    attempts: SecondaryMap<FrameId, attempts::Attempts>,
    /// By caller, which is a replica or else traffic.
    memories: BTreeMap<(Option<ReplicaId>, PolicyId), attempts::Memory>,
    connections: BTreeMap<(ReplicaId, ServiceId), seats::Seats>,
    rotations: IdVec<RotationId, Rotation>,
    remote_calls: IdVec<CallId, calls::Call>,
    frames: SlotMap<FrameId, Frame>,
    frames_made: u64,
    trips: SecondaryMap<FrameId, trips::Trip>,
    /// The sites that the call in hand could go to.
    destinations: Vec<routers::Destination>,
    /// Frames that can go on. It is empty between events.
    ready: ready::Ready,
    branches_this_event: u64,
    pub trails: trails::Trails,
}

struct ServiceState {
    name: String,
    path: String,
    hosting: Hosting,
    pools: Vec<PoolId>,
    /// As far as is known before the run.
    most_replicas: u64,
    replicas_started: u32,
    endpoints: Vec<EndpointId>,
    balancing: Balancing,
    /// All its replicas.
    rotation: RotationId,
    sites: Vec<Presence>,
    concurrency: Option<u32>,
    threads: Option<u32>,
    queue: u32,
    weights: Option<BTreeMap<PoolId, f64>>,
    gate: Option<admission::Gate>,
    /// Whether it drops a request whose caller has given up.
    cancels: bool,
    /// Whether requests go to its open sites even while those cannot answer.
    is_steered: bool,
    /// How many times as much work its requests take.
    drag: f64,
    /// The most that each replica has to other services.
    connections: BTreeMap<ServiceId, u32>,
    /// The time between checks, and how many must fail.
    health_check: Option<(Duration, u32)>,
    discovery: Duration,
    /// Without health checks, how long its cluster takes to notice that a node is gone.
    node_grace: Duration,
    keys: Option<cache::Popularity>,
    cache: Option<cache::Caching>,
    efforts: Efforts,
    operator: Option<managed::Operator>,
    watchers: Vec<fn(&mut World, ServiceId)>,
    replicas: GaugeId,
    in_flight: GaugeId,
    queued: GaugeId,
    /// If they are limited.
    busy_threads: Option<GaugeId>,
    wait: HistogramId,
    /// The age of what is waiting for a worker at the end.
    still_waiting: HistogramId,
    /// The causes of failure that have been given a notice.
    noted: Vec<Cause>,
}

struct EndpointState {
    /// As a target names it.
    name: String,
    service: ServiceId,
    program: program::Program,
    /// Once its service has been impaired: its own program, and the first of the steps that do the harm.
    impaired: Option<(program::Program, u32)>,
    is_critical: bool,
    timeout: Option<Duration>,
    /// Of requests and of responses.
    sizes: [Option<Amount<Size>>; 2],
    outcomes: Outcomes,
}

#[derive(Clone, Copy)]
pub(crate) enum Event {
    Waited(FrameId),
    /// A service drops a request.
    Deadline(FrameId),
    /// A caller gives up.
    Patience(FrameId),
    /// A service learns of that.
    Cancel(FrameId),
    /// A request fails if it still has no worker.
    Stale(FrameId, Cause),
    Hedge(FrameId),
    Relist(ReplicaId),
    Retire(ReplicaId),
    /// With the replica's number, in case another has its place by then.
    Crowded(ReplicaId, u32),
    Relisted(ServiceId),
    Wake,
}

impl Services {
    /// An endpoint as a target names it.
    pub fn name_of(&self, endpoint: EndpointId) -> &str {
        &self.endpoints[endpoint].name
    }

    /// The path of an endpoint's service.
    pub fn path_of(&self, endpoint: EndpointId) -> &str {
        &self.services[self.endpoints[endpoint].service].path
    }

    /// The clients that are waiting for an answer, and since when.
    pub fn waiting_clients(&self) -> impl Iterator<Item = (Client, Time)> {
        self.frames.values().filter_map(|frame| match frame.caller {
            Caller::Client(client) => Some((client, frame.arrived)),
            _ => None,
        })
    }
}

/// Tells the ledger what every replica has done so far.
pub(crate) fn settle_replicas(world: &mut World) {
    let World { services: Services { replicas, services, .. }, ledger, .. } = world;
    replicas.iter_mut().for_each(|replica| replica.settle(ledger, &services[replica.service].path));
}

impl Model for Services {
    type Event = Event;

    fn build(world: &mut World, setup: &mut Setup) {
        build::build(world, setup);
        report::declare(world);
    }

    #[inline]
    fn handle(world: &mut World, event: Event) {
        engine::handle(world, event);
    }

    fn hear(world: &mut World, signal: Signal) {
        match signal {
            Signal::VmReady(vm) => replicas::start_on(world, vm),
            Signal::VmLeaving(vm) => replicas::withdraw_from(world, vm),
            Signal::VmLost(vm, cause) => replicas::kill_on(world, vm, cause),
            Signal::VmCutOff(vm) => replicas::set_reachable(world, vm, false),
            Signal::VmRejoined(vm) => replicas::set_reachable(world, vm, true),
            _ => {}
        }
    }

    #[inline]
    fn has_work(&self) -> bool {
        !self.frames.is_empty()
    }

    fn close(world: &mut World) {
        settle_replicas(world);
        let World { services, kernel, .. } = world;
        for frame in services.frames.values() {
            let Some(endpoint) = frame.role.endpoint() else { continue };
            let endpoint = &services.endpoints[endpoint];
            let age = kernel.now() - frame.arrived;
            kernel.stats.record(endpoint.outcomes.unfinished, age);
            if frame.awaits_worker() {
                kernel.stats.record(services.services[endpoint.service].still_waiting, age);
            }
        }
    }

    fn report(world: &World, report: &mut Report) {
        report::report(world, report);
    }
}
