//! Containers on Kubernetes clusters.
//!
//! A cluster is taken out of the world while it acts, so that its methods can have both. What it is told meanwhile waits
//! in its inbox. Controllers and the scheduler run once after everything else that is due at an instant.

mod autoscalers;
mod build;
mod news;
mod nodes;
mod pods;
mod probes;
mod report;
mod room;
mod scheduler;
mod settings;
#[cfg(test)]
mod tests;
mod workloads;

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use autoscalers::NodeScaler;
use nodes::{ImageState, NodePoolState, Nodes, Outages};
use pods::PodState;
use probes::ClusterProbes;
use scheduler::{Layout, Pending, Scorer};
pub use settings::*;
use sim_core::{Duration, Id, IdVec, Timer, id};
use slotmap::SlotMap;
use workloads::{NamespaceState, Workload};

use crate::billing::LineId;
use crate::compute::{self, VmId};
use crate::model::{Model, Signal};
use crate::monitor::{Cause, Report};
use crate::services::{Demand, ReplicaId};
use crate::setup::Setup;
use crate::world::World;

id! {
    /// A node of one cluster. Ids are used again.
    pub(crate) NodeId
}
id! {
    /// A service or a `[pods.NAME]` of one cluster.
    pub(crate) WorkloadId
}
id! {
    ImageId
}
slotmap::new_key_type! {
    pub(crate) struct PodId;
}

/// Two bytes, so that an event with a pod is no larger than the others.
type ClusterId = u16;

#[derive(Default)]
pub(crate) struct Clusters {
    /// `None` while it acts.
    clusters: Vec<Option<Box<ClusterState>>>,
    inboxes: Vec<VecDeque<News>>,
    /// For each pool of VMs.
    by_pool: Vec<Option<ClusterId>>,
    by_replica: BTreeMap<ReplicaId, (ClusterId, PodId)>,
    /// Jobs that have more to come, and their pods that have not ended.
    unfinished: u64,
}

struct ClusterState {
    id: ClusterId,
    name: String,
    path: String,
    pools: Vec<NodePoolState>,
    zone_names: Vec<String>,
    nodes: Nodes,
    by_vm: BTreeMap<VmId, NodeId>,
    draining: BTreeSet<NodeId>,
    outages: Outages,
    images: IdVec<ImageId, ImageState>,
    workloads: IdVec<WorkloadId, Workload>,
    daemon_sets: Vec<WorkloadId>,
    namespaces: Vec<NamespaceState>,
    /// The workloads whose controllers have something to look at.
    unsettled: VecDeque<WorkloadId>,
    pods: SlotMap<PodId, PodState>,
    pods_created: u64,
    /// How many pods of each priority have a node.
    priorities: BTreeMap<i32, u32>,
    layout: Layout,
    scorer: Scorer,
    pending: Pending,
    scaler: Option<NodeScaler>,
    cpu_period: Duration,
    recommends: bool,
    fee: Option<LineId>,
    /// How many workloads have had a pod that fitted nowhere.
    stuck_workloads: usize,
    stage: Stage,
    settling: Timer,
    probes: ClusterProbes,
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Built,
    /// What is placed now was already running at the start.
    Starting,
    Running,
}

#[derive(Clone, Copy)]
enum News {
    Ready(VmId),
    Leaving(VmId),
    Lost(VmId, Cause),
    CutOff(VmId),
    Rejoined(VmId),
    /// Perhaps before it had booted, while pods were counting on it.
    Gone,
    Stopped(PodId),
    Crowded(PodId),
}

#[derive(Clone, Copy)]
pub(crate) enum Event {
    Settle(ClusterId),
    /// What is due depends on its phase.
    Pod(ClusterId, PodId),
    Node(ClusterId, NodeId, nodes::Due),
    Workload(ClusterId, WorkloadId, workloads::Due),
    Scan(ClusterId),
    /// A pool that could not grow may be tried again.
    Thaw(ClusterId),
    Sample(ClusterId),
}

/// Names a piece of this model's work on a shared resource.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Ticket {
    Job(ClusterId, PodId),
    Pull(ClusterId, NodeId),
    /// A CPU limit has stalled a container or let it go. `Sharing` does all that this needs.
    Throttle,
}

#[inline(never)]
pub(crate) fn told(world: &mut World, ticket: Ticket, _: Option<Cause>) {
    match ticket {
        Ticket::Job(cluster, pod) => act(world, cluster, |cluster, world| cluster.work_done(world, pod)),
        Ticket::Pull(cluster, node) => act(world, cluster, |cluster, world| cluster.pulled(world, node)),
        Ticket::Throttle => {}
    }
}

/// Lets a cluster do something that may leave work for its controllers.
fn act(world: &mut World, id: ClusterId, action: impl FnOnce(&mut ClusterState, &mut World)) {
    let mut cluster = world.cluster.clusters[usize::from(id)].take().expect("a cluster does one thing at a time");
    action(&mut cluster, world);
    cluster.read_inbox(world);
    if cluster.stage == Stage::Running && cluster.is_unsettled() {
        world.kernel.queue.set(&mut cluster.settling, world.kernel.queue.now(), Event::Settle(id));
    }
    world.cluster.clusters[usize::from(id)] = Some(cluster);
}

fn each_cluster(world: &mut World, mut action: impl FnMut(&mut ClusterState, &mut World)) {
    (0..world.cluster.clusters.len()).for_each(|id| act(world, id as ClusterId, &mut action));
}

impl ClusterState {
    fn read_inbox(&mut self, world: &mut World) {
        while let Some(news) = world.cluster.inboxes[usize::from(self.id)].pop_front() {
            match news {
                News::Ready(vm) => self.join(world, vm),
                News::Leaving(vm) => self.by_vm.get(&vm).copied().into_iter().for_each(|node| self.drain(world, node)),
                News::Lost(vm, cause) => self.fail(world, vm, cause),
                News::CutOff(vm) => self.lose_touch(world, vm, Cause::NoRoute),
                News::Rejoined(vm) => self.rejoin(world, vm),
                News::Gone => self.nodes.need_attention = true,
                News::Stopped(pod) => self.replica_stopped(world, pod),
                News::Crowded(pod) => {
                    self.pods
                        .get(pod)
                        .and_then(|pod| pod.node)
                        .into_iter()
                        .for_each(|node| self.check_memory(world, node));
                }
            }
        }
    }

    fn is_unsettled(&self) -> bool {
        !self.unsettled.is_empty() || self.pending.needs_pass() || self.nodes.need_attention
    }

    /// Runs the controllers and the scheduler until none has more to do.
    fn settle(&mut self, world: &mut World) {
        let mut changed = BTreeSet::new();
        while self.is_unsettled() {
            self.nodes.need_attention = false;
            while let Some(workload) = self.unsettled.pop_front() {
                self.reconcile(world, workload);
                changed.insert(workload);
            }
            self.schedule(world);
            self.continue_drains(world);
            self.taint_unready(world);
            self.read_inbox(world);
        }
        changed.into_iter().for_each(|workload| self.spread_load(world, workload));
        self.note_change(world);
    }

    fn start(&mut self, world: &mut World, demand: &[Demand]) {
        self.stage = Stage::Starting;
        self.fee.inspect(|line| world.ledger.hold(*line, world.kernel.now(), 1));
        self.workloads.ids().for_each(|workload| self.set_going(world, workload, demand));
        self.settle(world);
        while self.grow(world) {
            self.read_inbox(world);
            self.settle(world);
        }
        self.stage = Stage::Running;
        self.pending.asks().collect::<Vec<_>>().into_iter().for_each(|(ask, _)| self.note_stuck(world, &ask));
        self.note_change(world);
        self.await_sample(world);
    }
}

impl Model for Clusters {
    type Event = Event;

    fn build(world: &mut World, setup: &mut Setup) {
        build::build(world, setup);
    }

    fn start(world: &mut World) {
        if !world.cluster.clusters.is_empty() {
            let demand = crate::traffic::first_demand(world);
            each_cluster(world, |cluster, world| cluster.start(world, &demand));
        }
    }

    #[inline(never)]
    fn handle(world: &mut World, event: Event) {
        match event {
            Event::Settle(id) => act(world, id, |cluster, world| {
                cluster.nodes.need_attention = true;
                cluster.settle(world);
            }),
            Event::Pod(id, pod) => act(world, id, |cluster, world| cluster.pod_due(world, pod)),
            Event::Node(id, node, due) => act(world, id, |cluster, world| cluster.node_due(world, node, due)),
            Event::Workload(id, workload, due) => {
                act(world, id, |cluster, world| cluster.workload_due(world, workload, due))
            }
            Event::Scan(id) => act(world, id, ClusterState::scan),
            Event::Thaw(id) if compute::goes_on(world) => act(world, id, ClusterState::scan),
            Event::Sample(id) if compute::goes_on(world) => act(world, id, ClusterState::sample),
            Event::Thaw(_) | Event::Sample(_) => {}
        }
    }

    fn hear(world: &mut World, signal: Signal) {
        let World { cluster: own, compute, .. } = world;
        let of_vm = |vm: VmId| own.by_pool.get(compute.vms[vm].pool.index()).copied().flatten();
        let addressed = match signal {
            Signal::VmReady(vm) => of_vm(vm).map(|id| (id, News::Ready(vm))),
            Signal::VmLeaving(vm) => of_vm(vm).map(|id| (id, News::Leaving(vm))),
            Signal::VmLost(vm, cause) => of_vm(vm).map(|id| (id, News::Lost(vm, cause))),
            Signal::VmStopped(vm) => of_vm(vm).map(|id| (id, News::Gone)),
            Signal::VmCutOff(vm) => of_vm(vm).map(|id| (id, News::CutOff(vm))),
            Signal::VmRejoined(vm) => of_vm(vm).map(|id| (id, News::Rejoined(vm))),
            Signal::ReplicaStopped(replica) => {
                own.by_replica.remove(&replica).map(|(id, pod)| (id, News::Stopped(pod)))
            }
            Signal::ReplicaCrowded(replica) => own.by_replica.get(&replica).map(|(id, pod)| (*id, News::Crowded(*pod))),
        };
        let Some((id, news)) = addressed else { return };
        own.inboxes[usize::from(id)].push_back(news);
        if own.clusters[usize::from(id)].is_some() {
            act(world, id, |_, _| {});
        }
    }

    #[inline]
    fn has_work(&self) -> bool {
        self.unfinished > 0
    }

    fn close(world: &mut World) {
        each_cluster(world, ClusterState::close);
    }

    fn report(world: &World, report: &mut Report) {
        report::report(world, report);
    }
}
