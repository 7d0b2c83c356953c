//! What the node controller does about nodes that have failed.

use std::collections::{BTreeMap, VecDeque};

use results::Tone;
use sim_core::{Duration, Time, Timer};

use super::{Due, Health};
use crate::cluster::pods::Phase;
use crate::cluster::{ClusterState, Event, NodeId};
use crate::compute::VmId;
use crate::monitor::Cause;
use crate::world::World;

/// The cluster autoscaler removes a node that has been unready for this long.
const GIVEN_UP_AFTER: Duration = Duration::from_nanos(20 * Duration::MINUTE.as_nanos());

pub(in crate::cluster) struct Outages {
    unready_after: Duration,
    evict_after: Duration,
    zones: Vec<ZoneOutage>,
    /// The nodes whose VMs have gone, by their pools and numbers.
    lost: BTreeMap<(usize, u32), NodeId>,
    timer: Timer,
    has_paused: bool,
}

#[derive(Clone, Default)]
struct ZoneOutage {
    unready: u32,
    /// Those of them that have not been tainted yet.
    line: VecDeque<NodeId>,
    last_taint: Option<Time>,
}

impl Outages {
    pub fn new(unready_after: Duration, evict_after: Duration, zones: usize) -> Outages {
        let zones = vec![ZoneOutage::default(); zones];
        Outages { unready_after, evict_after, zones, lost: BTreeMap::new(), timer: Timer::default(), has_paused: false }
    }
}

/// The time between evictions of nodes in a zone. Where much seems broken, the fault may be the controller's own
/// connection, so it slows down or stops.
fn interval(unready: u32, in_zone: u32, is_all_down: bool) -> Option<Duration> {
    let is_largely_down = unready > 2 && unready < in_zone && 100 * unready >= 55 * in_zone;
    match () {
        _ if is_all_down => None,
        _ if is_largely_down => (in_zone > 50).then_some(Duration::SECOND * 100),
        _ => Some(Duration::SECOND * 10),
    }
}

impl ClusterState {
    /// Ends everything that ran on a VM. To the scheduler, its node and its pods are still there.
    pub(in crate::cluster) fn fail(&mut self, world: &mut World, vm: VmId, cause: Cause) {
        let Some(&id) = self.by_vm.get(&vm) else { return };
        self.lose_touch(world, vm, cause);
        for pod in self.nodes[id].pods.clone() {
            self.stop_container(world, pod, cause);
            if self.pods[pod].phase != Phase::Terminating {
                self.set_phase(world, pod, Phase::Down);
            }
        }
        self.part_with_vm(world, id);
        self.outages.lost.insert((self.nodes[id].pool, self.nodes[id].number), id);
        if matches!(self.nodes[id].health, Health::Tainted(_))
            && world.kernel.queue.due(&self.nodes[id].timer).is_none()
        {
            self.worsen(world, id);
        }
    }

    /// Notes that a node has ceased to report.
    pub(in crate::cluster) fn lose_touch(&mut self, world: &mut World, vm: VmId, cause: Cause) {
        if let Some(&id) = self.by_vm.get(&vm).filter(|id| self.nodes[**id].is_up()) {
            self.set_health(world, id, Health::Failed(cause));
            self.await_health(world, id, self.outages.unready_after);
        }
    }

    /// Takes back a node that could not be reached, with any pods that it still has.
    pub(in crate::cluster) fn rejoin(&mut self, world: &mut World, vm: VmId) {
        let Some(&id) = self.by_vm.get(&vm).filter(|id| !self.nodes[**id].is_up()) else { return };
        self.clear_outage(world, id);
        let is_draining = self.draining.contains(&id);
        self.set_health(world, id, if is_draining { Health::Draining } else { Health::Serving });
        self.layout.set_open(id, !is_draining);
        self.pending.note_room_on(id);
        for pod in self.nodes[id].pods.clone() {
            if self.pods[pod].phase == Phase::Terminating {
                self.terminate(world, pod);
            }
        }
        self.advance_all(world, id);
    }

    pub(super) fn clear_outage(&mut self, world: &mut World, id: NodeId) {
        world.kernel.queue.cancel(&mut self.nodes[id].timer);
        if let Health::Unready(_) | Health::Tainted(_) = self.nodes[id].health {
            let zone = &mut self.outages.zones[self.layout.class_of(id).zone];
            zone.unready -= 1;
            zone.line.retain(|other| *other != id);
        }
    }

    fn await_health(&mut self, world: &mut World, id: NodeId, delay: Duration) {
        let at = world.kernel.now() + delay;
        world.kernel.queue.set(&mut self.nodes[id].timer, at, Event::Node(self.id, id, Due::Health));
    }

    pub(super) fn worsen(&mut self, world: &mut World, id: NodeId) {
        let zone = &mut self.outages.zones[self.layout.class_of(id).zone];
        match self.nodes[id].health {
            // The provider says that its VM is gone for good.
            Health::Failed(Cause::Reclaimed) => self.give_up(world, id, Cause::Reclaimed),
            Health::Failed(cause) => {
                zone.unready += 1;
                zone.line.push_back(id);
                self.set_health(world, id, Health::Unready(cause));
                self.layout.set_open(id, false);
                if self.is_autoscaled(self.nodes[id].pool) {
                    self.await_health(world, id, GIVEN_UP_AFTER);
                }
            }
            Health::Unready(cause) | Health::Tainted(cause) => {
                zone.line.retain(|other| *other != id);
                self.nodes[id].health = Health::Tainted(cause);
                self.give_up(world, id, cause);
            }
            Health::Serving | Health::Draining => unreachable!("a node that is up has no such timer"),
        }
    }

    /// Evicts all the pods of a failed node, and removes it unless it may still come back.
    fn give_up(&mut self, world: &mut World, id: NodeId, cause: Cause) {
        while let Some(&pod) = self.nodes[id].pods.last() {
            self.evict(world, pod, cause, "its node has failed");
            self.remove(world, pod);
        }
        if !self.nodes[id].has_vm {
            self.outages.lost.remove(&(self.nodes[id].pool, self.nodes[id].number));
            self.delete_node(world, id);
        }
        self.nodes.need_attention = true;
    }

    /// A VM that comes under the name of a lost one reports that the pods of that are gone.
    pub(super) fn succeed(&mut self, world: &mut World, pool: usize, number: u32) {
        if let Some(&id) = self.outages.lost.get(&(pool, number))
            && let Health::Failed(cause) | Health::Unready(cause) | Health::Tainted(cause) = self.nodes[id].health
        {
            self.give_up(world, id, cause);
        }
    }

    /// Starts the countdown to eviction on as many unready nodes as their zones' rates allow.
    pub(in crate::cluster) fn taint_unready(&mut self, world: &mut World) {
        let (now, mut next) = (world.kernel.now(), Time::NEVER);
        let unready: u32 = self.outages.zones.iter().map(|zone| zone.unready).sum();
        for position in (0..self.outages.zones.len()).filter(|_| unready > 0) {
            let in_zone =
                self.layout.classes.iter().filter(|class| class.zone == position).map(|class| class.nodes).sum();
            while let zone = &mut self.outages.zones[position]
                && let Some(&id) = zone.line.front()
            {
                let Some(interval) = interval(zone.unready, in_zone, unready as usize == self.layout.node_count())
                else {
                    if !std::mem::replace(&mut self.outages.has_paused, true) {
                        let text = format!(
                            "So many nodes of {} were unready that it evicted no more of their pods.",
                            self.path
                        );
                        world.monitor.notice(Some(now), Tone::Warning, text);
                    }
                    break;
                };
                if let Some(turn) = zone.last_taint.map(|last| last + interval).filter(|turn| *turn > now) {
                    next = next.min(turn);
                    break;
                }
                zone.line.pop_front();
                zone.last_taint = Some(now);
                if let Health::Unready(cause) = self.nodes[id].health {
                    self.nodes[id].health = Health::Tainted(cause);
                }
                self.await_health(world, id, self.outages.evict_after);
            }
        }
        if next < Time::NEVER {
            world.kernel.queue.set(&mut self.outages.timer, next, Event::Settle(self.id));
        }
    }
}
