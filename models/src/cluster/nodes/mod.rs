//! Nodes: how they join, are drained and leave.

mod failure;
mod images;

use std::ops::{Index, IndexMut};

pub(super) use failure::Outages;
pub(super) use images::ImageState;
use images::Puller;
use sim_core::stats::{FigureId, GaugeId};
use sim_core::{Id, Time, Timer};

use super::autoscalers::Need;
use super::pods::Phase;
use super::room::{Resource, Room};
use super::scheduler::Tenant;
use super::{ClusterState, NodeId, PodId};
use crate::compute::{self, PoolId, VmId};
use crate::monitor::Cause;
use crate::world::World;

/// The nodes that are the VMs of one pool.
pub(super) struct NodePoolState {
    pub vms: PoolId,
    /// The position of the pool that bursts into this one, or else its own.
    pub head: usize,
    /// Of each node, before anything is reserved.
    pub capacity: Room,
    /// Each of its zones, by its number in its site, with its class.
    pub classes: Vec<(u32, usize)>,
    /// How many of its nodes are up and are not being drained.
    pub serving: u32,
    pub gauge: GaugeId,
    /// The [worth](Room::worth) of its nodes that have left, times the seconds that they were there.
    pub offered: f64,
    /// The share of that which nothing requested.
    pub idle: FigureId,
}

pub(super) struct Node {
    /// Good only while it `has_vm`.
    pub vm: VmId,
    pub has_vm: bool,
    /// The number in the name of that.
    pub number: u32,
    pub pool: usize,
    /// When its VM was started.
    pub since: Time,
    pub health: Health,
    pub pods: Vec<PodId>,
    /// Those of them that have a claim, in order. It is emptied when they change, and filled when it is needed.
    pub tenants: Vec<Tenant>,
    /// How many of those are not daemons.
    pub movable: u32,
    /// How many have been preempted and have not gone yet.
    pub victims: u32,
    /// What its containers use with no requests, and those that use more with them.
    pub idle_memory: u64,
    pub growing: Vec<PodId>,
    pub pressure: Timer,
    pub need: Need,
    puller: Puller,
    timer: Timer,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Health {
    Serving,
    Draining,
    /// Its VM has gone or cannot be reached, which the cluster has yet to notice.
    Failed(Cause),
    Unready(Cause),
    /// Its pods are to be evicted.
    Tainted(Cause),
}

#[derive(Clone, Copy)]
pub(crate) enum Due {
    Health,
    Pressure,
    Unpacked,
    PullAgain,
}

impl Node {
    pub fn is_up(&self) -> bool {
        matches!(self.health, Health::Serving | Health::Draining)
    }
}

/// By the ids that the layout gives.
#[derive(Default)]
pub(super) struct Nodes {
    nodes: Vec<Option<Node>>,
    /// Whether one has come, or changed its health, since the cluster last settled.
    pub need_attention: bool,
}

impl Index<NodeId> for Nodes {
    type Output = Node;
    fn index(&self, id: NodeId) -> &Node {
        self.nodes[id.index()].as_ref().expect("the node is in the cluster")
    }
}

impl IndexMut<NodeId> for Nodes {
    fn index_mut(&mut self, id: NodeId) -> &mut Node {
        self.nodes[id.index()].as_mut().expect("the node is in the cluster")
    }
}

impl ClusterState {
    pub(super) fn node_name(&self, world: &World, id: NodeId) -> String {
        format!("{}-{}", world.compute.pools[self.pools[self.nodes[id].pool].vms].name, self.nodes[id].number)
    }

    /// The position of a VM's pool, and its class.
    pub(super) fn class_of_vm(&self, world: &World, vm: VmId) -> (usize, usize) {
        let pool = self.pools.iter().position(|pool| pool.vms == world.compute.vms[vm].pool);
        let (pool, zone) = (pool.expect("a cluster hears only of its own pools"), world.compute.spot_of(vm).zone);
        let class = self.pools[pool].classes.iter().find(|(own, _)| *own == zone);
        (pool, class.expect("a VM is in a zone of its pool").1)
    }

    pub(super) fn join(&mut self, world: &mut World, vm: VmId) {
        let (pool, class) = self.class_of_vm(world, vm);
        self.succeed(world, pool, world.compute.vms[vm].number);
        let id = self.layout.add_node(class);
        self.count_room(world, id, 1);
        world.compute.hold(vm);
        self.by_vm.insert(vm, id);
        self.nodes.nodes.resize_with(self.nodes.nodes.len().max(id.index() + 1), || None);
        self.nodes.nodes[id.index()] = Some(Node {
            vm,
            has_vm: true,
            number: world.compute.vms[vm].number,
            pool,
            since: world.compute.vms[vm].since,
            health: Health::Serving,
            pods: Vec::new(),
            tenants: Vec::new(),
            movable: 0,
            victims: 0,
            idle_memory: 0,
            growing: Vec::new(),
            pressure: Timer::default(),
            need: Need::default(),
            puller: Puller::default(),
            timer: Timer::default(),
        });
        self.pools[pool].serving += 1;
        self.count_node(world, id, 1);
        self.pending.note_room_on(id);
        self.offer_to_daemons(id, class);
        self.review(world, id);
    }

    /// The room of a failed node counts for as long as the requests of its pods do.
    fn count_room(&self, world: &mut World, id: NodeId, sign: i64) {
        let (allocatable, now) = (self.layout.class_of(id).allocatable, world.kernel.now());
        for (gauge, resource) in self.probes.allocatable.into_iter().zip(Resource::ALL) {
            world.kernel.stats.add(gauge, now, sign * allocatable[resource] as i64);
        }
    }

    /// Counts a node whose VM has just come or gone.
    fn count_node(&mut self, world: &mut World, id: NodeId, sign: i64) {
        let (node, now, stats) = (&self.nodes[id], world.kernel.now(), &mut world.kernel.stats);
        let pool = &mut self.pools[node.pool];
        [pool.gauge, self.probes.nodes].into_iter().for_each(|gauge| stats.add(gauge, now, sign));
        if sign < 0 {
            pool.offered += pool.capacity.worth() * (now - node.since).as_secs_f64();
        }
        self.nodes.need_attention = true;
    }

    fn set_health(&mut self, world: &mut World, id: NodeId, health: Health) {
        let was_serving = std::mem::replace(&mut self.nodes[id].health, health) == Health::Serving;
        let serving = &mut self.pools[self.nodes[id].pool].serving;
        *serving = *serving + u32::from(health == Health::Serving) - u32::from(was_serving);
        self.review(world, id);
        self.nodes.need_attention = true;
    }

    /// Closes a node, whose pods are then evicted as their budgets allow.
    pub(super) fn drain(&mut self, world: &mut World, id: NodeId) {
        if self.nodes[id].health == Health::Serving {
            self.set_health(world, id, Health::Draining);
        }
        self.layout.set_open(id, false);
        self.withdraw_from_daemons(id);
        self.draining.insert(id);
        self.nodes.need_attention = true;
    }

    pub(super) fn continue_drains(&mut self, world: &mut World) {
        for id in self.draining.clone() {
            for pod in self.nodes[id].pods.clone() {
                let (own, is_last) = (&self.pods[pod], self.nodes[id].movable == 0);
                let workload = &self.workloads[own.ask.workload];
                match own.ask.node {
                    _ if own.phase == Phase::Terminating => {}
                    Some(_) if is_last => self.terminate(world, pod),
                    Some(_) => {}
                    None if !own.is_ready() || workload.spare() > 0 => {
                        _ = self.evict(world, pod, Cause::Reclaimed, "its node is being drained")
                    }
                    None => {}
                }
            }
            if self.nodes[id].pods.is_empty() {
                self.part_with_vm(world, id);
                self.delete_node(world, id);
            }
        }
    }

    fn part_with_vm(&mut self, world: &mut World, id: NodeId) {
        self.count_node(world, id, -1);
        self.draining.remove(&id);
        let node = &mut self.nodes[id];
        node.puller.stop(world);
        world.kernel.queue.cancel(&mut node.pressure);
        self.by_vm.remove(&node.vm);
        node.has_vm = false;
        compute::release(world, node.vm);
    }

    /// Removes a node that has no VM and no pods.
    fn delete_node(&mut self, world: &mut World, id: NodeId) {
        self.clear_outage(world, id);
        self.count_room(world, id, -1);
        self.withdraw_from_daemons(id);
        self.nodes.nodes[id.index()] = None;
        self.layout.remove_node(id);
        self.pending.note_change();
        self.nodes.need_attention = true;
    }

    pub(super) fn node_due(&mut self, world: &mut World, id: NodeId, due: Due) {
        match due {
            Due::Health => self.worsen(world, id),
            Due::Pressure => self.relieve_pressure(world, id),
            Due::Unpacked => self.unpacked(world, id),
            Due::PullAgain => self.pull_next(world, id),
        }
    }
}
