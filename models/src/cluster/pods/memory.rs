//! The memory that containers use, and what becomes of those that use too much.
//!
//! It grows with their requests, which are too many to hear of one by one. So each growing container is allowed a part
//! of what its node has free, and is looked at again only if it passes that.

use std::cmp::Reverse;

use results::{Notation, Unit};
use sim_core::{Duration, Time};

use super::{Phase, PodState};
use crate::cluster::nodes::Due;
use crate::cluster::room::{Resource, Room};
use crate::cluster::{ClusterState, Event, NodeId, PodId};
use crate::monitor::Cause;
use crate::services;
use crate::world::World;

/// The kubelet evicts when less than this is free, and looks this often.
const LEAST_FREE: u64 = 100 << 20;
const HOUSEKEEPING: u64 = 10 * Duration::SECOND.as_nanos();

impl ClusterState {
    fn requests_in(&self, world: &World, id: PodId) -> u64 {
        let replica = self.pods[id].container.as_ref().and_then(|container| container.replica);
        let is_own = |replica: &_| world.cluster.by_replica.get(replica) == Some(&(self.id, id));
        replica.filter(is_own).map_or(0, |replica| world.services.requests_at(replica).into())
    }

    fn memory_of(&self, world: &World, id: PodId) -> u64 {
        let memory = self.workloads[self.pods[id].ask.workload].memory;
        let used = memory.idle.saturating_add(memory.per_request.saturating_mul(self.requests_in(world, id)));
        used * u64::from(self.pods[id].container.is_some())
    }

    /// Counts a container that has just started or stopped.
    pub(super) fn count_memory(&mut self, world: &mut World, id: PodId, sign: i64) {
        let pod = &self.pods[id];
        let (workload, node) = (&self.workloads[pod.ask.workload], &mut self.nodes[pod.node.expect("it has a node")]);
        if workload.memory.idle > 0 {
            world.kernel.stats.add(
                workload.probes.idle_memory,
                world.kernel.queue.now(),
                sign * workload.memory.idle as i64,
            );
            node.idle_memory = node.idle_memory.wrapping_add_signed(sign * workload.memory.idle as i64);
        }
        if workload.memory.per_request > 0 {
            node.growing.retain(|other| *other != id);
            node.growing.extend((sign > 0).then_some(id));
        }
    }

    pub(super) fn watch_memory(&mut self, world: &mut World, id: PodId) {
        let pod = &self.pods[id];
        if let Some(node) = pod.node.filter(|_| self.workloads[pod.ask.workload].memory.per_request > 0) {
            self.check_memory(world, node);
        }
    }

    /// Looks at a container that has just started.
    pub(super) fn check_memory_of(&mut self, world: &mut World, id: PodId) {
        let Some(&PodState { node: Some(node), ask, .. }) = self.pods.get(id) else { return };
        if self.workloads[ask.workload].memory.idle > 0 {
            self.enforce_limit(world, id);
            self.check_memory(world, node);
        }
    }

    fn enforce_limit(&mut self, world: &mut World, id: PodId) {
        let (used, pod) = (self.memory_of(world, id), &self.pods[id]);
        let (limit, workload) = (pod.limits[Resource::Memory], &mut self.workloads[pod.ask.workload]);
        workload.peak_memory = workload.peak_memory.max(used);
        if used > limit {
            let limit = Notation::PLAIN.value(Unit::Bytes, limit as f64);
            let resource = format!("the memory limit of {}", workload.path);
            self.kill_for_memory(world, id, resource, format!("it needed more than its limit of {limit} of memory"));
        }
    }

    fn kill_for_memory(&mut self, world: &mut World, id: PodId, resource: String, because: String) {
        let workload = &mut self.workloads[self.pods[id].ask.workload];
        world.kernel.stats.count(workload.probes.pods.oom_kills, 1);
        world.kernel.stats.count(self.probes.pods.oom_kills, 1);
        if !std::mem::replace(&mut workload.noted.memory, true) {
            let effect = format!("A container of {} was killed, because {because}.", workload.path);
            world.monitor.ran_out(world.kernel.now(), resource, effect);
        }
        self.crash(world, id, Cause::OutOfMemory);
    }

    fn memory_on(&self, world: &World, node: NodeId) -> u64 {
        let grown = |id: &PodId| self.memory_of(world, *id) - self.workloads[self.pods[*id].ask.workload].memory.idle;
        self.nodes[node].growing.iter().map(grown).fold(self.nodes[node].idle_memory, u64::saturating_add)
    }

    /// The use past which the kubelet evicts, and that past which the kernel kills. Pods may use what they request.
    fn memory_bounds(&self, node: NodeId) -> (u64, u64) {
        let all = self.pools[self.nodes[node].pool].capacity[Resource::Memory];
        let easy = self.layout.class_of(node).allocatable[Resource::Memory].min(all.saturating_sub(LEAST_FREE));
        (easy.max(self.layout.requested(node)[Resource::Memory]), all)
    }

    /// Kills what must be killed on a node, and watches the rest.
    pub(in crate::cluster) fn check_memory(&mut self, world: &mut World, node: NodeId) {
        self.nodes[node].growing.clone().into_iter().for_each(|id| self.enforce_limit(world, id));
        let (easy, all) = self.memory_bounds(node);
        while self.memory_on(world, node) > all {
            let users = self.nodes[node].pods.iter().filter(|id| self.memory_of(world, **id) > 0);
            let score = |id: &&PodId| {
                (self.memory_of(world, **id) as f64 * 1000.0 / all as f64) as i64 + self.pods[**id].oom_adjustment(all)
            };
            let victim = *users.max_by_key(score).expect("something uses the memory");
            let resource = format!("memory on a node of {}", self.path);
            self.kill_for_memory(
                world,
                victim,
                resource,
                format!("{} had no memory left", self.node_name(world, node)),
            );
        }
        let used = self.memory_on(world, node);
        if used > easy {
            let next_look = Duration::from_nanos((world.kernel.now().as_nanos() / HOUSEKEEPING + 1) * HOUSEKEEPING);
            let timer = &mut self.nodes[node].pressure;
            let at = world.kernel.queue.due(timer).unwrap_or(Time::from(next_look));
            world.kernel.queue.set(timer, at, Event::Node(self.id, node, Due::Pressure));
        }
        let growing = &self.nodes[node].growing;
        let part = (if used > easy { all } else { easy } - used) / growing.len().max(1) as u64;
        for id in growing {
            let (pod, used) = (&self.pods[*id], self.memory_of(world, *id));
            let Some(replica) = pod.container.as_ref().and_then(|container| container.replica) else { continue };
            let workload = &self.workloads[pod.ask.workload];
            let most = (used + part).min(pod.limits[Resource::Memory]).min(workload.peak_memory);
            let requests = most.saturating_sub(workload.memory.idle) / workload.memory.per_request + 1;
            if world.cluster.by_replica.contains_key(&replica) {
                services::watch_replica(world, replica, requests.min(u32::MAX.into()) as u32);
            }
        }
    }

    /// Evicts one pod from a node that is still short of memory: of those over their requests, the least important.
    pub(in crate::cluster) fn relieve_pressure(&mut self, world: &mut World, node: NodeId) {
        let excess = |id: PodId| self.memory_of(world, id).saturating_sub(self.pods[id].ask.requests[Resource::Memory]);
        let over =
            self.nodes[node].pods.iter().filter(|id| excess(**id) > 0 && self.pods[**id].phase != Phase::Terminating);
        let victim = over.min_by_key(|id| (self.pods[**id].ask.priority, Reverse(excess(**id))));
        if let Some(&id) = victim.filter(|_| self.memory_on(world, node) > self.memory_bounds(node).0) {
            let (name, workload) = (self.node_name(world, node), &mut self.workloads[self.pods[id].ask.workload]);
            if !std::mem::replace(&mut workload.noted.pressure, true) {
                let effect = format!("A pod of {} was evicted, because {name} was short of memory.", workload.path);
                world.monitor.ran_out(world.kernel.now(), format!("memory on a node of {}", self.path), effect);
            }
            self.stop_container(world, id, Cause::OutOfMemory);
            self.evict(world, id, Cause::OutOfMemory, "its node was short of memory");
        }
        self.check_memory(world, node);
    }
}

impl PodState {
    /// What its class of service adds to the thousandths of the node's memory that it uses, when the kernel picks one.
    fn oom_adjustment(&self, node_memory: u64) -> i64 {
        let sizes =
            [Resource::Cpu, Resource::Memory].map(|resource| (self.ask.requests[resource], self.limits[resource]));
        match sizes {
            _ if sizes.iter().all(|(request, limit)| request == limit) => -997,
            [(0, Room::UNLIMITED), (0, Room::UNLIMITED)] => 1000,
            [_, (request, _)] => (1000 - (request as f64 * 1000.0 / node_memory as f64) as i64).clamp(2, 999),
        }
    }
}
