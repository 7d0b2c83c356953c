//! Making room for a pod by evicting pods of a lower priority.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use sim_core::Id;

use super::Ask;
use super::filter::Obstacle;
use crate::cluster::{ClusterState, NodeId, PodId};
use crate::monitor::Cause;
use crate::world::World;

/// The pods that must leave a node.
pub(super) struct Victims {
    pods: Vec<PodId>,
    /// How many of them their disruption budgets would keep.
    violations: usize,
}

impl ClusterState {
    pub(in crate::cluster) fn may_preempt(&self, ask: &Ask) -> bool {
        self.workloads[ask.workload].preempts
            && self.priorities.keys().next().is_some_and(|lowest| *lowest < ask.priority)
    }

    /// Evicts the least that lets a pod fit, and gives it the node. It starts when they have gone.
    pub(super) fn preempt(&mut self, world: &mut World, pod: PodId) -> bool {
        let ask = self.pods[pod].ask;
        if !self.may_preempt(&ask) {
            return false;
        }
        let (slots, enough) = (self.layout.slots.len(), (self.layout.node_count() / 10).max(100));
        let start = self.pods[pod].serial as usize * enough;
        let nodes = (0..slots).map(|position| NodeId::from_index((start + position) % slots));
        let candidates: Vec<_> =
            nodes.filter_map(|node| Some((node, self.victims(&ask, node)?))).take(enough).collect();
        let harm = |(node, victims): &(NodeId, Victims)| {
            let pods = victims.pods.iter().map(|victim| &self.pods[*victim]);
            let first = pods.clone().map(|victim| (victim.ask.priority, Reverse(victim.serial))).max();
            // Made positive, so that one more victim is never better.
            let sum: i64 = pods.map(|victim| i64::from(victim.ask.priority) - i64::from(i32::MIN)).sum();
            (victims.violations, first.map(|first| first.0), sum, victims.pods.len(), first.map(|first| first.1), *node)
        };
        let count = candidates.len();
        let Some((node, victims)) = candidates.into_iter().min_by_key(harm) else { return false };
        self.note_binding(world, pod, node, |_| self.why_preempt(pod, &victims.pods, count));
        for victim in victims.pods {
            self.hand_over(world, victim);
            if self.evict(world, victim, Cause::Reclaimed, "a pod of a higher priority needed its room") {
                world.kernel.stats.count(self.probes.preemptions, 1);
            }
        }
        self.bind(world, pod, node);
        true
    }

    /// Takes every pod of a lower priority off a node, and puts back as many as can be, the most important first.
    pub(super) fn victims(&mut self, ask: &Ask, node: NodeId) -> Option<Victims> {
        use Obstacle::{Closed, OtherNode, Selector, Taint, Volume};
        self.layout.could_make_room(ask, node).then_some(())?;
        if let Some(Closed | OtherNode | Selector | Taint | Volume) =
            self.layout.obstacle(ask, Default::default(), node)
        {
            return None;
        }
        let residents = self.nodes[node].pods.iter().map(|id| (*id, &self.pods[*id]));
        let lower = residents.filter(|(_, pod)| pod.claim.is_some() && pod.ask.priority < ask.priority);
        let mut lower: Vec<_> = lower.collect();
        lower.sort_unstable_by_key(|(_, pod)| (Reverse(pod.ask.priority), pod.serial));
        let mut spare = BTreeMap::new();
        let mut lower: Vec<_> = (lower.into_iter())
            .filter_map(|(id, pod)| {
                let left = spare.entry(pod.ask.workload).or_insert_with(|| self.workloads[pod.ask.workload].spare());
                let is_protected = pod.is_ready() && *left == 0;
                *left = left.saturating_sub(pod.is_ready().into());
                Some((id, pod.ask, pod.claim?, is_protected))
            })
            .collect();
        lower.sort_by_key(|(.., is_protected)| !is_protected);

        lower.iter().for_each(|(_, own, claim, _)| self.layout.release(own, *claim));
        let is_enough = self.layout.fits(ask, node);
        lower.retain(|(_, own, claim, _)| {
            self.layout.restore(own, *claim);
            let must_go = is_enough && !self.layout.fits(ask, node);
            if must_go {
                self.layout.release(own, *claim);
            }
            must_go
        });
        lower.iter().for_each(|(_, own, claim, _)| self.layout.restore(own, *claim));
        let violations = lower.iter().filter(|(.., is_protected)| *is_protected).count();
        is_enough.then(|| Victims { pods: lower.into_iter().map(|(id, ..)| id).collect(), violations })
    }
}
