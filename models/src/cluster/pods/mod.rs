//! The life of a pod: created, bound to a node, started, restarted and removed.

mod container;
mod memory;

use container::Container;
use sim_core::{Duration, Time, Timer};

use super::room::{Resource, Room};
use super::scheduler::{Ask, Claim};
use super::workloads::Role;
use super::{ClusterState, Event, NodeId, PodId, Stage, WorkloadId};
use crate::journal::{Log, note};
use crate::monitor::Cause;
use crate::world::World;
use crate::{Key, Problem};

const MOST_IN_A_CLUSTER: usize = 2_000_000;

pub(super) struct PodState {
    pub ask: Ask,
    pub limits: Room,
    pub revision: u32,
    /// Its place in the order of creation.
    pub serial: u64,
    /// Likewise, among those of its workload.
    pub number: u32,
    pub role: Role,
    pub phase: Phase,
    pub node: Option<NodeId>,
    /// A victim of preemption has a node but no claim.
    pub claim: Option<Claim>,
    pub container: Option<Container>,
    created: Time,
    pub bound: Time,
    /// When it entered its phase.
    pub since: Time,
    was_ready: bool,
    back_off: BackOff,
    timer: Timer,
}

/// In the order in which a deployment gives up its pods.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Phase {
    Pending,
    /// For its image, or for the pods that it preempted to go.
    Waiting,
    /// Its container has been killed, or its node has failed.
    Down,
    Starting,
    Ready,
    Terminating,
}

/// The kubelet's delay before it tries again: 10 s, doubling to 5 min.
#[derive(Clone, Copy, Default)]
pub(super) struct BackOff(Duration);

impl BackOff {
    pub fn next_delay(&mut self) -> Duration {
        self.0 = (self.0 * 2).clamp(Duration::SECOND * 10, Duration::MINUTE * 5);
        self.0
    }
}

impl PodState {
    pub fn is_ready(&self) -> bool {
        self.phase == Phase::Ready
    }
}

impl ClusterState {
    /// Creates a pod of a workload's latest revision, unless its namespace has no quota left.
    pub(super) fn create(&mut self, world: &mut World, ask: Ask, role: Role) -> Option<PodId> {
        let (workload, now) = (&self.workloads[ask.workload], world.kernel.now());
        let (revision, limits) = (workload.revision, workload.latest().limits);
        if self.pods.len() >= MOST_IN_A_CLUSTER {
            let text = format!(
                "a cluster can have at most {MOST_IN_A_CLUSTER} pods at once\nlower `replicas`, or give jobs a `parallelism`"
            );
            world.run.fail(Problem::new(&Key::of("cluster", &self.name), text));
            return None;
        }
        self.take_quota(world, &ask, limits)?;
        self.pods_created += 1;
        let created = &mut self.workloads[ask.workload].pods_created;
        let number = std::mem::replace(created, created.wrapping_add(1));
        let id = self.pods.insert(PodState {
            ask,
            limits,
            revision,
            serial: self.pods_created,
            number,
            role,
            phase: Phase::Pending,
            node: None,
            claim: None,
            container: None,
            created: now,
            bound: now,
            since: now,
            was_ready: false,
            back_off: BackOff::default(),
            timer: Timer::default(),
        });
        self.count_phase(world, id, 1);
        self.note_creation(world, id);
        let fits_nowhere = self.pending.add(&self.layout, ask, self.pods_created, id);
        // A daemon is there before its node takes other pods.
        if let Some(node) = ask.node.filter(|node| self.layout.fits(&ask, *node)) {
            self.note_binding(world, id, node, |_| vec!["It is the daemon of that node.".to_owned().into()]);
            self.bind(world, id, node);
        } else if fits_nowhere {
            self.note_no_node(world, id, "waits behind like pods that fit no node");
        }
        Some(id)
    }

    /// Whether a pod is one of those that were already running at the start.
    fn is_warm(&self, id: PodId) -> bool {
        self.stage == Stage::Starting && !matches!(self.pods[id].role, Role::Job(_))
    }

    pub(super) fn bind(&mut self, world: &mut World, id: PodId, node: NodeId) {
        let (is_warm, now) = (self.is_warm(id), world.kernel.now());
        let pod = &mut self.pods[id];
        self.pending.remove(&self.layout, &pod.ask, pod.serial);
        self.pending.note_change();
        (pod.node, pod.claim, pod.bound) = (Some(node), Some(self.layout.claim(&pod.ask, node)), now);
        *self.priorities.entry(pod.ask.priority).or_default() += 1;
        if !is_warm {
            for probes in [&self.workloads[pod.ask.workload].probes.pods, &self.probes.pods] {
                world.kernel.stats.record(probes.pending_time, now - pod.created);
            }
        }
        self.nodes[node].pods.push(id);
        self.count_claim(world, id, 1);
        self.set_phase(world, id, Phase::Waiting);
        self.advance(world, id);
    }

    /// Starts a waiting pod, if nothing holds it up any longer.
    pub(super) fn advance(&mut self, world: &mut World, id: PodId) {
        let Some(&PodState { phase: Phase::Waiting, node: Some(node), ask, .. }) = self.pods.get(id) else { return };
        let is_free = self.nodes[node].is_up() && self.nodes[node].victims == 0;
        if is_free && ask.image.is_none_or(|image| self.fetch(world, node, image, self.is_warm(id))) {
            self.start_container(world, id);
        }
    }

    pub(super) fn advance_all(&mut self, world: &mut World, node: NodeId) {
        self.nodes[node].pods.clone().into_iter().for_each(|pod| self.advance(world, pod));
    }

    pub(super) fn pod_due(&mut self, world: &mut World, id: PodId) {
        match self.pods[id].phase {
            Phase::Down => {
                world.kernel.stats.count(self.workloads[self.pods[id].ask.workload].probes.pods.restarts, 1);
                world.kernel.stats.count(self.probes.pods.restarts, 1);
                self.start_container(world, id);
            }
            Phase::Starting => self.become_ready(world, id),
            Phase::Ready => self.complete(world, id),
            Phase::Terminating => self.remove(world, id),
            Phase::Pending | Phase::Waiting => unreachable!("a pod that waits has no timer"),
        }
    }

    fn set_timer(&mut self, world: &mut World, id: PodId, at: Time) {
        world.kernel.queue.set(&mut self.pods[id].timer, at, Event::Pod(self.id, id));
    }

    /// Tells a pod to exit so that it can run elsewhere, and says whether it had not been told yet.
    pub(super) fn evict(&mut self, world: &mut World, id: PodId, cause: Cause, why: &str) -> bool {
        if self.pods[id].phase == Phase::Terminating {
            return false;
        }
        note(world, Log::Pods, |world| self.note_on(world, id, format!("was evicted, because {why}")).warns(true));
        world.kernel.stats.count(self.workloads[self.pods[id].ask.workload].probes.pods.evictions, 1);
        world.kernel.stats.count(self.probes.pods.evictions, 1);
        self.retry_elsewhere(world, id, cause);
        self.terminate(world, id);
        true
    }

    /// Tells a pod to exit. It keeps its room until it has.
    pub(super) fn terminate(&mut self, world: &mut World, id: PodId) {
        let pod = &self.pods[id];
        let Some(node) = pod.node else { return self.remove(world, id) };
        let (workload, now) = (&self.workloads[pod.ask.workload], world.kernel.now());
        let (grace, shutdown, has_container) = (workload.grace, workload.shutdown, pod.container.is_some());
        self.set_phase(world, id, Phase::Terminating);
        let lingers = if self.withdraw(world, id) { grace } else { shutdown.min(grace) * u64::from(has_container) };
        // Nothing is heard of a pod on a failed node until the node is back or is given up.
        if self.nodes[node].is_up() {
            self.set_timer(world, id, now + lingers);
        } else {
            world.kernel.queue.cancel(&mut self.pods[id].timer);
        }
    }

    /// Gives the room of a victim of preemption to others, who start when it has gone.
    pub(super) fn hand_over(&mut self, world: &mut World, id: PodId) {
        self.give_up_claim(world, id);
        self.pods[id].node.inspect(|node| self.nodes[*node].victims += 1);
    }

    fn give_up_claim(&mut self, world: &mut World, id: PodId) {
        let pod = &mut self.pods[id];
        let Some(claim) = pod.claim.take() else { return };
        self.layout.release(&pod.ask, claim);
        self.pending.note_room_on(claim.node);
        self.priorities.entry(pod.ask.priority).and_modify(|count| *count -= 1);
        if self.priorities[&pod.ask.priority] == 0 {
            self.priorities.remove(&pod.ask.priority);
        }
        self.count_claim(world, id, -1);
    }

    /// Ends a pod at once.
    pub(super) fn remove(&mut self, world: &mut World, id: PodId) {
        note(world, Log::Pods, |world| self.note_on(world, id, "is gone").ends());
        self.stop_container(world, id, Cause::Unavailable);
        let was_victim = self.pods[id].claim.is_none();
        self.give_up_claim(world, id);
        self.count_phase(world, id, -1);
        let mut pod = self.pods.remove(id).expect("it was there just now");
        world.kernel.queue.cancel(&mut pod.timer);
        self.return_quota(&pod.ask, pod.limits);
        self.forget(id, &pod);
        let Some(node) = pod.node else { return self.pending.remove(&self.layout, &pod.ask, pod.serial) };
        self.nodes[node].pods.retain(|other| *other != id);
        if was_victim {
            self.nodes[node].victims -= 1;
            self.advance_all(world, node);
        }
    }

    pub(super) fn set_phase(&mut self, world: &mut World, id: PodId, phase: Phase) {
        self.count_phase(world, id, -1);
        (self.pods[id].phase, self.pods[id].since) = (phase, world.kernel.now());
        self.note_phase(world, id);
        self.count_phase(world, id, 1);
    }

    fn count_phase(&mut self, world: &mut World, id: PodId, sign: i32) {
        let (pod, now) = (&self.pods[id], world.kernel.now());
        let workload = &mut self.workloads[pod.ask.workload];
        workload.count(id, pod, sign);
        for probes in [&workload.probes.pods, &self.probes.pods] {
            probes.gauge_of(pod.phase).inspect(|gauge| world.kernel.stats.add(*gauge, now, sign.into()));
        }
        self.unsettle(pod.ask.workload);
    }

    /// Counts the requests of a pod that has just taken its claim, or given it up.
    fn count_claim(&mut self, world: &mut World, id: PodId, sign: i32) {
        let (pod, now) = (&self.pods[id], world.kernel.now());
        let (workload, node) = (&mut self.workloads[pod.ask.workload], pod.node.expect("a claim is on a node"));
        for (position, resource) in [Resource::Cpu, Resource::Memory, Resource::Gpus].into_iter().enumerate() {
            let change = i64::from(sign) * pod.ask.requests[resource] as i64;
            for probes in [&workload.probes.pods, &self.probes.pods].into_iter().filter(|_| change != 0) {
                world.kernel.stats.add(probes.requested[position], now, change);
            }
        }
        workload.probes.shares[self.nodes[node].pool].held +=
            pod.ask.requests.worth() * (now - pod.bound).as_secs_f64();
        self.nodes[node].tenants.clear();
        let is_movable = pod.ask.node.is_none();
        self.nodes[node].movable = self.nodes[node].movable.wrapping_add_signed(sign * i32::from(is_movable));
        self.review(world, node);
    }

    pub(super) fn unsettle(&mut self, workload: WorkloadId) {
        if !std::mem::replace(&mut self.workloads[workload].is_unsettled, true) {
            self.unsettled.push_back(workload);
        }
    }
}
