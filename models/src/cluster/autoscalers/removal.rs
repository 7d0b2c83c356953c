//! Removing the nodes whose pods fit elsewhere, and saying why the others stay.

use results::{Notation, Unit, count_of};
use sim_core::{Duration, Time};

use crate::cluster::nodes::Health;
use crate::cluster::pods::Phase;
use crate::cluster::room::Resource;
use crate::cluster::{ClusterState, NodeId, PodId};
use crate::compute;
use crate::journal::{Log, Note, note, written};
use crate::world::World;

const MOST_AT_ONCE: usize = 10;
/// A node that must stay is not examined again any sooner.
const RECHECK: Duration = Duration::from_nanos(5 * Duration::MINUTE.as_nanos());

/// What the cluster autoscaler thinks of a node.
#[derive(Clone, Default)]
pub(in crate::cluster) enum Need {
    /// It is over the threshold, or is not the autoscaler's to remove.
    #[default]
    Needed,
    /// With when it is to be examined, and why it had to stay the last time.
    Unexamined(Time, Option<String>),
    /// With when it may go.
    Unneeded(Time),
    /// With when that was found, and why.
    Kept(Time, String),
}

impl ClusterState {
    /// The share of a node that is requested, by which the autoscaler judges it.
    fn utilization(&self, node: NodeId) -> f64 {
        let (requested, allocatable) = (self.layout.requested(node), self.layout.class_of(node).allocatable);
        let share = |resource| requested[resource] as f64 / allocatable[resource] as f64;
        if allocatable[Resource::Gpus] > 0 {
            share(Resource::Gpus)
        } else {
            share(Resource::Cpu).max(share(Resource::Memory))
        }
    }

    /// Notes whether a node is under the threshold, after a change to it.
    pub(in crate::cluster) fn review(&mut self, world: &World, id: NodeId) {
        let (Some(scaler), node) = (&self.scaler, &self.nodes[id]) else { return };
        let is_low = node.health == Health::Serving
            && scaler.pools[node.pool].is_some()
            && self.utilization(id) < scaler.threshold;
        if is_low == matches!(node.need, Need::Needed) {
            self.set_need(id, if is_low { Need::Unexamined(world.kernel.now(), None) } else { Need::Needed });
        }
    }

    fn set_need(&mut self, id: NodeId, need: Need) {
        let Some(scaler) = &mut self.scaler else { return };
        match self.nodes[id].need {
            Need::Needed => {}
            Need::Unexamined(due, _) => _ = scaler.unexamined.remove(&(due, id)),
            Need::Unneeded(due) => {
                scaler.unneeded.remove(&(due, id));
                self.layout.set_unneeded(id, false);
            }
            Need::Kept(..) => _ = scaler.kept.remove(&id),
        }
        match need {
            Need::Needed => {}
            Need::Unexamined(due, _) => _ = scaler.unexamined.insert((due, id)),
            Need::Unneeded(due) => {
                scaler.unneeded.insert((due, id));
                self.layout.set_unneeded(id, true);
            }
            Need::Kept(..) => _ = scaler.kept.insert(id),
        }
        self.nodes[id].need = need;
    }

    /// What kept a node may have gone.
    pub(super) fn reconsider_kept(&mut self) {
        while let Some(&id) = self.scaler.as_ref().and_then(|scaler| scaler.kept.first()) {
            let Need::Kept(found, reason) = self.nodes[id].need.clone() else { unreachable!("it is among the kept") };
            self.set_need(id, Need::Unexamined(found + RECHECK, Some(reason)));
        }
    }

    pub(super) fn examine_nodes(&mut self, world: &World) {
        let now = world.kernel.now();
        while let Some(scaler) = &self.scaler
            && let Some(&(_, id)) = scaler.unexamined.first().filter(|(due, _)| *due <= now)
        {
            let due = now + scaler.unneeded_time;
            let need = self.obstacle_to_removal(id).map_or(Need::Unneeded(due), |reason| Need::Kept(now, reason));
            self.set_need(id, need);
        }
    }

    /// Starts to drain the nodes whose time has come, rented ones first, and says whether there were any.
    pub(super) fn remove_unneeded(&mut self, world: &mut World) -> bool {
        let now = world.kernel.now();
        let Some(scaler) = self.scaler.as_ref().filter(|scaler| scaler.removes_from <= now) else { return false };
        let mut due: Vec<NodeId> =
            scaler.unneeded.iter().take_while(|(due, _)| *due <= now).map(|(_, id)| *id).collect();
        due.sort_by_key(|id| {
            (self.pools[self.nodes[*id].pool].head == self.nodes[*id].pool, self.nodes[*id].movable > 0)
        });
        let is_moving = |id: &&NodeId| self.nodes[**id].movable > 0;
        let mut drains = scaler.drains.saturating_sub(self.draining.iter().filter(is_moving).count());
        let (most, mut removed) = (MOST_AT_ONCE.max(scaler.drains), 0);
        for id in due {
            let is_empty = self.nodes[id].movable == 0;
            if removed == most || (!is_empty && drains == 0) || !matches!(self.nodes[id].need, Need::Unneeded(_)) {
                continue;
            }
            if let Some(reason) = self.obstacle_to_removal(id) {
                self.set_need(id, Need::Kept(now, reason));
                continue;
            }
            (removed, drains) = (removed + 1, drains - usize::from(!is_empty));
            world.kernel.stats.count(self.probes.removed, 1);
            self.note_removal(world, id);
            compute::let_go(world, self.nodes[id].vm);
            self.read_inbox(world);
            // The next is judged with these pods in their new places.
            self.settle(world);
        }
        removed > 0
    }

    fn note_removal(&self, world: &mut World, id: NodeId) {
        let news = |world: &World| {
            let node = self.node_name(world, id);
            Note::about(&self.path, format!("began to remove {node}")).on(node)
        };
        if let Some(scaler) = self.scaler.as_ref().filter(|_| note(world, Log::Scaling, news)) {
            let [used, threshold] =
                [self.utilization(id), scaler.threshold].map(|it| Notation::PLAIN.value(Unit::Share, it));
            world.journal.add_reasons([format!(
                "{used} of it is requested, which is under the `threshold` of {threshold}. Its pods fit elsewhere, and \
                 that has been so for at least {} (`unneeded`).",
                written(scaler.unneeded_time)
            )]);
        }
    }

    /// Tries a node's pods on the others, and says what is in the way, if anything.
    fn obstacle_to_removal(&mut self, id: NodeId) -> Option<String> {
        let pool = self.nodes[id].pool;
        let min = self.scaler.as_ref()?.pools[pool].as_ref()?.min;
        if self.pools[pool].serving <= min {
            return Some(format!("its pool is at its min of {}", count_of(min.into(), "node")));
        }
        let is_movable =
            |pod: &PodId| self.pods[*pod].ask.node.is_none() && self.pods[*pod].phase != Phase::Terminating;
        let pods = self.nodes[id].pods.iter().copied().filter(is_movable);
        for workload in pods.clone().map(|pod| &self.workloads[self.pods[pod].ask.workload]) {
            if !workload.is_evictable {
                return Some(format!("a pod of {} is not evictable", workload.path));
            }
            if workload.budget.is_some() && workload.spare() == 0 {
                return Some(format!("the disruption budget of {} spares no pod", workload.path));
            }
        }
        let pods: Vec<_> = pods.filter_map(|pod| Some((self.ask_anew(pod), self.pods[pod].claim?))).collect();
        self.layout.set_open(id, false);
        pods.iter().for_each(|(ask, claim)| self.layout.release(ask, *claim));
        let (mut moved, mut start) = (Vec::new(), id);
        let homeless = pods.iter().find(|(ask, _)| {
            let home = self.layout.next_fit(ask, start);
            start = home.unwrap_or(start);
            moved.extend(home.map(|home| (*ask, self.layout.claim(ask, home))));
            home.is_none()
        });
        let reason = homeless.map(|(ask, _)| {
            format!(
                "a pod of {} fits nowhere else, as {}",
                self.workloads[ask.workload].path,
                self.layout.explain(ask, Some(id))
            )
        });
        moved.iter().for_each(|(ask, claim)| self.layout.release(ask, *claim));
        pods.iter().for_each(|(ask, claim)| self.layout.restore(ask, *claim));
        self.layout.set_open(id, true);
        reason
    }

    /// Why the autoscaler has not removed a node, and whether that is something in its way.
    pub(in crate::cluster) fn why_it_stays(&self, id: NodeId) -> Option<(String, bool)> {
        let scaler = self.scaler.as_ref().filter(|scaler| scaler.pools[self.nodes[id].pool].is_some())?;
        let time = |time: Time| Notation::PLAIN.value(Unit::Seconds, time.as_secs_f64());
        let is_spare = self.pools[self.nodes[id].pool].serving > scaler.pools[self.nodes[id].pool].as_ref()?.min;
        Some(match &self.nodes[id].need {
            Need::Kept(_, reason) | Need::Unexamined(_, Some(reason)) => (reason.clone(), is_spare),
            Need::Needed if self.nodes[id].health != Health::Serving => return None,
            Need::Needed => {
                (format!("{} of it is requested", Notation::PLAIN.value(Unit::Share, self.utilization(id))), false)
            }
            Need::Unexamined(..) => ("it has only just gone under the threshold".to_owned(), false),
            Need::Unneeded(due) => {
                (format!("it is unneeded, and may go from {}", time(scaler.removes_from.max(*due))), false)
            }
        })
    }
}
