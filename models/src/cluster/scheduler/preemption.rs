//! Making room for a pod by evicting pods of a lower priority.
//!
//! Many nodes are weighed for each preemption. Where only room matters, that is sums over a node's tenants. Otherwise
//! the pods are taken off the layout and put back.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use sim_core::Id;

use super::Ask;
use crate::cluster::room::{Resource, Room};
use crate::cluster::{ClusterState, NodeId, PodId};
use crate::monitor::Cause;
use crate::world::World;

/// A pod that has a claim on a node.
#[derive(Clone, Copy)]
pub(in crate::cluster) struct Tenant {
    /// Its priority and its serial number. The most important come first.
    rank: (Reverse<i32>, u64),
    pod: PodId,
    requests: Room,
}

/// What some evictions come to. The least is best.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Harm {
    /// How many of the victims their disruption budgets would keep.
    violations: usize,
    highest: Option<i32>,
    /// Of priorities that are made positive, so that one more victim is never better.
    sum: i64,
    count: usize,
    /// Of the victims of the highest priority.
    oldest: Reverse<u64>,
}

impl Harm {
    #[inline]
    fn add(&mut self, victim: &Tenant, is_protected: bool) {
        let (Reverse(priority), serial) = victim.rank;
        (self.highest, self.oldest) = (self.highest, self.oldest).max((Some(priority), Reverse(serial)));
        self.violations += usize::from(is_protected);
        self.sum += i64::from(priority) - i64::from(i32::MIN);
        self.count += 1;
    }
}

impl ClusterState {
    #[inline]
    pub(in crate::cluster) fn may_preempt(&self, ask: &Ask) -> bool {
        self.workloads[ask.workload].preempts
            && self.priorities.keys().next().is_some_and(|lowest| *lowest < ask.priority)
    }

    /// Whether a pod would fit any node that has its requests free and that would have it at all.
    fn needs_only_room(&self, ask: &Ask) -> bool {
        !self.layout.rules[ask.workload].look_at_others() && ask.requests[Resource::Gpus] == 0
    }

    /// Evicts the least that lets a pod fit, and gives it the node. It starts when they have gone.
    pub(super) fn preempt(&mut self, world: &mut World, pod: PodId) -> bool {
        let ask = self.pods[pod].ask;
        if !self.may_preempt(&ask) {
            return false;
        }
        let is_plain = self.needs_only_room(&ask) && self.workloads.iter().all(|workload| workload.budget.is_none());
        let (slots, enough) = (self.layout.slots.len(), (self.layout.node_count() / 10).max(100));
        let start = self.pods[pod].serial as usize * enough % slots.max(1);
        let (mut best, mut count): (Option<(Harm, NodeId)>, usize) = (None, 0);
        for node in (start..slots).chain(0..start).map(NodeId::from_index) {
            let harm = match self.could_preempt_on(&ask, node) {
                false => None,
                true if is_plain => Some(self.harm_by_room(&ask, node)),
                true => self.victims(&ask, node).map(|(_, harm)| harm),
            };
            let Some(harm) = harm else { continue };
            #[cfg(test)]
            assert_eq!(self.victims(&ask, node).map(|(_, twin)| twin), Some(harm));
            (best, count) = (Some(best.map_or((harm, node), |best| best.min((harm, node)))), count + 1);
            if count == enough {
                break;
            }
        }
        let Some((node, (victims, _))) = best.and_then(|(_, node)| Some((node, self.victims(&ask, node)?))) else {
            return false;
        };
        self.note_binding(world, pod, node, |_| self.why_preempt(pod, &victims, count));
        for victim in victims {
            self.hand_over(world, victim);
            if self.evict(world, victim, Cause::Reclaimed, "a pod of a higher priority needed its room") {
                world.kernel.stats.count(self.probes.preemptions, 1);
            }
        }
        self.bind(world, pod, node);
        true
    }

    /// Whether a node would have a pod at all, and would have room for it without the pods of a lower priority.
    #[inline]
    fn could_preempt_on(&self, ask: &Ask, node: NodeId) -> bool {
        self.layout.could_make_room(ask, node) && self.layout.would_have(ask, node)
    }

    /// Whether evictions would let a pod fit a node.
    pub(super) fn can_preempt_on(&mut self, ask: &Ask, node: NodeId) -> bool {
        self.could_preempt_on(ask, node) && (self.needs_only_room(ask) || self.victims(ask, node).is_some())
    }

    /// A node's tenants of a lower priority than a pod's.
    #[inline]
    fn lower(&mut self, ask: &Ask, node: NodeId) -> &[Tenant] {
        let (node, pods) = (&mut self.nodes[node], &self.pods);
        if node.tenants.is_empty() {
            let claimants = node.pods.iter().map(|id| (*id, &pods[*id])).filter(|(_, own)| own.claim.is_some());
            node.tenants.extend(claimants.map(|(pod, own)| Tenant {
                rank: (Reverse(own.ask.priority), own.serial),
                pod,
                requests: own.ask.requests,
            }));
            node.tenants.sort_unstable_by_key(|tenant| tenant.rank);
        }
        let higher = node.tenants.iter().rposition(|tenant| tenant.rank.0.0 >= ask.priority);
        &node.tenants[higher.map_or(0, |last| last + 1)..]
    }

    /// As [`victims`](Self::victims), where there are no budgets and only room matters.
    #[inline]
    fn harm_by_room(&mut self, ask: &Ask, node: NodeId) -> Harm {
        let mut spare = self.layout.room_without_lower(ask, node).unwrap_or_default() - ask.requests;
        let mut harm = Harm::default();
        for tenant in self.lower(ask, node) {
            match spare.lacks(&tenant.requests) {
                None => spare = spare - tenant.requests,
                Some(_) => harm.add(tenant, false),
            }
        }
        harm
    }

    /// Takes every pod of a lower priority off a node, and puts back as many as can be, the most important first.
    fn victims(&mut self, ask: &Ask, node: NodeId) -> Option<(Vec<PodId>, Harm)> {
        let mut spare = BTreeMap::new();
        let mut lower: Vec<_> = (self.lower(ask, node).to_vec().into_iter())
            .filter_map(|tenant| {
                let pod = &self.pods[tenant.pod];
                let left = spare.entry(pod.ask.workload).or_insert_with(|| self.workloads[pod.ask.workload].spare());
                let is_protected = pod.is_ready() && *left == 0;
                *left = left.saturating_sub(pod.is_ready().into());
                Some((tenant, pod.ask, pod.claim?, is_protected))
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
        let mut harm = Harm::default();
        for (victim, own, claim, is_protected) in &lower {
            self.layout.restore(own, *claim);
            harm.add(victim, *is_protected);
        }
        is_enough.then(|| (lower.into_iter().map(|(victim, ..)| victim.pod).collect(), harm))
    }
}
