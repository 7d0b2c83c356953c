//! Whether a pod fits a node, and if not, why.

use std::collections::BTreeMap;

use results::{count_of, list_of};
use sim_core::Id;

use super::layout::{Ask, Effect, Layout, Term};
use crate::cluster::room::Resource;
use crate::cluster::{NodeId, PodTopology};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::cluster) enum Obstacle {
    Short(Resource),
    /// There is enough of GPUs, but in the wrong pieces.
    Fragments,
    Affinity,
    AntiAffinity,
    Skew,
    Volume,
    Taint,
    Selector,
    Closed,
    OtherNode,
}

/// What the filters need to know of the cluster as a whole. It holds until a pod or a node comes or goes.
#[derive(Clone, Copy, Default, PartialEq)]
pub(in crate::cluster) struct Outlook {
    /// How many of the workload's pods a node and a zone may have already.
    pub(super) most: [Option<u32>; 2],
    /// The first pod of those that want to be together may go anywhere.
    pub(super) is_first: bool,
}

impl Layout {
    pub fn outlook(&self, ask: &Ask) -> Outlook {
        let (rules, census) = (&self.rules[ask.workload], &self.census[ask.workload]);
        let classes = self.classes.iter().zip(&rules.welcomes);
        let eligible =
            classes.filter(|(class, welcome)| class.nodes > 0 && !welcome.is_unselected).map(|(class, _)| class);
        let [over_nodes, over_zones] = rules.required_skew;
        let on_node = over_nodes.map(|skew| {
            let is_everywhere = census.by_node.len() as u32 >= eligible.clone().map(|class| class.nodes).sum();
            skew - 1 + if is_everywhere { census.by_node.values().copied().min().unwrap_or(0) } else { 0 }
        });
        let in_zone =
            over_zones.map(|skew| skew - 1 + eligible.map(|class| census.by_zone[class.zone]).min().unwrap_or(0));
        Outlook { most: [on_node, in_zone], is_first: census.by_node.is_empty() && !rules.terms.is_empty() }
    }

    pub fn fits(&self, ask: &Ask, node: NodeId) -> bool {
        self.obstacle(ask, self.outlook(ask), node).is_none()
    }

    /// The first node that a pod fits, going round from `start`.
    pub fn next_fit(&self, ask: &Ask, start: NodeId) -> Option<NodeId> {
        let (outlook, mut nodes) =
            (self.outlook(ask), (start.index()..self.slots.len()).chain(0..start.index()).map(NodeId::from_index));
        nodes.find(|node| self.obstacle(ask, outlook, *node).is_none())
    }

    pub fn obstacle(&self, ask: &Ask, outlook: Outlook, node: NodeId) -> Option<Obstacle> {
        let Some(slot) = self.slots.get(node.index()).filter(|slot| slot.is_open) else {
            return Some(Obstacle::Closed);
        };
        if ask.node.is_some_and(|own| own != node) {
            return Some(Obstacle::OtherNode);
        }
        self.class_obstacle(ask, outlook, slot.class as usize).or_else(|| self.node_obstacle(ask, outlook, node))
    }

    /// Whether a node would have a pod, other pods apart.
    #[inline]
    pub(super) fn would_have(&self, ask: &Ask, node: NodeId) -> bool {
        let slot = &self.slots[node.index()];
        slot.is_open
            && ask.node.is_none_or(|own| own == node)
            && self.fixed_obstacle(ask, slot.class as usize).is_none()
    }

    /// What keeps a pod off all the nodes of a class.
    pub(super) fn class_obstacle(&self, ask: &Ask, outlook: Outlook, class: usize) -> Option<Obstacle> {
        let here = |workload| self.census[workload].by_zone[self.classes[class].zone];
        self.fixed_obstacle(ask, class).or_else(|| self.neighbors(ask, outlook, PodTopology::Zones, here))
    }

    #[inline]
    fn fixed_obstacle(&self, ask: &Ask, class: usize) -> Option<Obstacle> {
        let (welcome, zone) = (self.rules[ask.workload].welcomes[class], self.classes[class].zone);
        match () {
            _ if welcome.is_tainted => Some(Obstacle::Taint),
            _ if welcome.is_unselected => Some(Obstacle::Selector),
            _ if ask.zone.is_some_and(|own| own as usize != zone) => Some(Obstacle::Volume),
            _ => None,
        }
    }

    /// What keeps it off one open node of a class that would have it.
    #[inline]
    pub(super) fn node_obstacle(&self, ask: &Ask, outlook: Outlook, node: NodeId) -> Option<Obstacle> {
        let (slot, gpus) = (&self.slots[node.index()], ask.requests[Resource::Gpus]);
        match slot.free.lacks(&ask.requests) {
            Some(resource) => Some(Obstacle::Short(resource)),
            None if gpus > 0 && slot.gpus_for(gpus).is_none() => Some(Obstacle::Fragments),
            None => self.neighbors(ask, outlook, PodTopology::Nodes, |workload| self.pods_on(workload, node)),
        }
    }

    #[inline]
    fn neighbors(
        &self,
        ask: &Ask,
        outlook: Outlook,
        over: PodTopology,
        here: impl Fn(crate::cluster::WorkloadId) -> u32,
    ) -> Option<Obstacle> {
        if outlook.most[over as usize].is_some_and(|most| here(ask.workload) > most) {
            return Some(Obstacle::Skew);
        }
        let is_excused = |term: &Term| outlook.is_first && term.other == ask.workload;
        self.rules[ask.workload].terms.iter().filter(|term| term.over == over).find_map(|term| match term.effect {
            Effect::Require if here(term.other) == 0 && !is_excused(term) => Some(Obstacle::Affinity),
            Effect::Forbid if here(term.other) > 0 => Some(Obstacle::AntiAffinity),
            _ => None,
        })
    }

    /// What the first node that is short of something for a pod is short of.
    pub fn shortage(&self, ask: &Ask) -> Option<Resource> {
        let outlook = self.outlook(ask);
        self.node_ids().find_map(|node| {
            if let Obstacle::Short(resource) = self.obstacle(ask, outlook, node)? { Some(resource) } else { None }
        })
    }

    /// Why a pod fits no node but perhaps `except`: "3 nodes are short of CPU (by 1 core at best)".
    pub fn explain(&self, ask: &Ask, except: Option<NodeId>) -> String {
        let outlook = self.outlook(ask);
        let mut tally: BTreeMap<Obstacle, (u64, u64)> = BTreeMap::new();
        for node in self.node_ids().filter(|node| Some(*node) != except && ask.node.is_none_or(|own| own == *node)) {
            let Some(obstacle) = self.obstacle(ask, outlook, node) else { continue };
            let (count, gap) = tally.entry(obstacle).or_insert((0, u64::MAX));
            *count += 1;
            if let Obstacle::Short(resource) = obstacle {
                *gap = (ask.requests - self.free(node))[resource].min(*gap);
            }
        }
        if tally.is_empty() {
            return format!("there is no {}node", if except.is_some() { "other " } else { "" });
        }
        let reasons = tally.into_iter().map(|(obstacle, (count, gap))| {
            let (nodes, have, are) = (
                count_of(count, "node"),
                if count == 1 { "has" } else { "have" },
                if count == 1 { "is" } else { "are" },
            );
            match obstacle {
                Obstacle::Short(Resource::Pods) => format!("{nodes} {have} `max_pods` already"),
                Obstacle::Short(resource) => {
                    let at_best = if count == 1 { "" } else { " at best" };
                    format!("{nodes} {are} short of {} (by {}{at_best})", resource.name(), resource.written(gap))
                }
                Obstacle::Fragments => format!("{nodes} {have} only smaller pieces of GPUs free"),
                Obstacle::Affinity => format!("{nodes} {are} not near the pods that it must be near"),
                Obstacle::AntiAffinity => format!("{nodes} {are} ruled out by anti-affinity"),
                Obstacle::Skew => format!("{nodes} would make its spread too uneven"),
                Obstacle::Volume => format!("{nodes} {are} not in the zone of its volume"),
                Obstacle::Taint => format!("{nodes} {have} a taint that it does not tolerate"),
                Obstacle::Selector => format!("{nodes} {have} the wrong labels"),
                Obstacle::Closed | Obstacle::OtherNode => format!("{nodes} {are} draining or unready"),
            }
        });
        list_of(reasons, "and")
    }
}
