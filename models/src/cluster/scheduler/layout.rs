//! Which pods are on which nodes, as the scheduler sees it. It knows nothing of time, so plans can be tried on it.

use std::collections::{BTreeMap, BTreeSet};

use sim_core::{Id, IdVec};

use crate::cluster::room::{Resource, Room, WHOLE};
use crate::cluster::{ImageId, NodeId, PodTopology, WorkloadId};

/// The most GPUs that a node can have.
pub(in crate::cluster) const MOST_GPUS: u64 = u64::BITS as u64;

#[derive(Default)]
pub(in crate::cluster) struct Layout {
    pub classes: Vec<Class>,
    pub zones: usize,
    /// The last is always live.
    pub(super) slots: Vec<Slot>,
    vacant: BTreeSet<NodeId>,
    pub rules: IdVec<WorkloadId, Rules>,
    pub(super) census: IdVec<WorkloadId, Census>,
    pub(super) images: IdVec<ImageId, Holders>,
    /// The nodes whose scores may be out of date. Past a point, it is all of them.
    pub(super) changed: Vec<NodeId>,
}

/// The nodes of one pool in one zone.
pub(in crate::cluster) struct Class {
    pub zone: usize,
    pub allocatable: Room,
    pub nodes: u32,
}

pub(super) struct Slot {
    pub class: u32,
    pub is_live: bool,
    /// Whether it takes new pods.
    pub is_open: bool,
    /// The cluster autoscaler taints it softly.
    pub is_unneeded: bool,
    pub free: Room,
    /// The CPU and memory of its pods, as scoring counts them.
    pub scored: [u64; 2],
    /// What is free of each GPU.
    pub gpus: Box<[u16]>,
    /// What its pods request, by their priority, the lowest first.
    tiers: Vec<(i32, Room)>,
}

#[derive(Default)]
pub(super) struct Census {
    pub by_node: BTreeMap<NodeId, u32>,
    pub by_zone: Vec<u32>,
}

/// The nodes that have an image.
pub(super) struct Holders {
    pub bytes: u64,
    pub by_node: Vec<bool>,
    pub count: u32,
}

/// Where the pods of a workload may go, and would rather.
#[derive(Clone, Default)]
pub(in crate::cluster) struct Rules {
    /// For each class.
    pub welcomes: Vec<Welcome>,
    /// Its own, and the mirror images of those that others have about it.
    pub terms: Vec<Term>,
    /// The greatest skew, by [`PodTopology`].
    pub required_skew: [Option<u32>; 2],
    pub preferred_skew: [Option<u32>; 2],
}

#[derive(Clone, Copy, Default)]
pub(in crate::cluster) struct Welcome {
    pub is_unselected: bool,
    pub is_tainted: bool,
    pub soft_taints: u32,
    pub preference: u32,
}

#[derive(Clone, Copy)]
pub(in crate::cluster) struct Term {
    pub other: WorkloadId,
    pub over: PodTopology,
    pub effect: Effect,
}

#[derive(Clone, Copy, PartialEq)]
pub(in crate::cluster) enum Effect {
    Require,
    Forbid,
    /// For each such pod.
    Score(i32),
}

impl Rules {
    /// Whether a change on one node can make another fit.
    pub fn look_at_others(&self) -> bool {
        self.required_skew != [None; 2] || self.terms.iter().any(|term| !matches!(term.effect, Effect::Score(_)))
    }
}

/// What a pod asks of the scheduler. Like pods have equal asks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::cluster) struct Ask {
    pub workload: WorkloadId,
    pub requests: Room,
    pub priority: i32,
    pub image: Option<ImageId>,
    /// That of its volume.
    pub zone: Option<u32>,
    /// That of a daemon.
    pub node: Option<NodeId>,
}

impl Ask {
    /// A pod that requests nothing still counts for something, so that such pods do not all pick one node.
    pub(super) fn scored(&self) -> [u64; 2] {
        let or = |request: u64, least: u64| if request == 0 { least } else { request };
        [or(self.requests[Resource::Cpu], 100), or(self.requests[Resource::Memory], 200 << 20)]
    }
}

/// What a pod has been given.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::cluster) struct Claim {
    pub node: NodeId,
    /// A bit for each GPU.
    gpus: u64,
}

impl Slot {
    /// The GPUs for a request: whole ones, or the fullest that has the fraction free.
    pub fn gpus_for(&self, wanted: u64) -> Option<u64> {
        let each = wanted.min(WHOLE);
        let able = self.gpus.iter().enumerate().filter(|(_, free)| u64::from(**free) >= each);
        if wanted < WHOLE {
            return able.min_by_key(|(_, free)| **free).map(|(position, _)| 1 << position);
        }
        let chosen: u64 = able.take((wanted / WHOLE) as usize).map(|(position, _)| 1 << position).sum();
        (u64::from(chosen.count_ones()) * WHOLE == wanted).then_some(chosen)
    }
}

impl Layout {
    /// Must follow the last zone.
    pub fn add_workload(&mut self, rules: Rules) {
        self.rules.push(rules);
        self.census.push(Census { by_zone: vec![0; self.zones], ..Census::default() });
    }

    pub fn add_image(&mut self, bytes: u64) {
        self.images.push(Holders { bytes, by_node: Vec::new(), count: 0 });
    }

    pub fn node_count(&self) -> usize {
        self.slots.len() - self.vacant.len()
    }

    pub fn node_ids(&self) -> impl Iterator<Item = NodeId> + Clone {
        self.slots.iter().enumerate().filter(|(_, slot)| slot.is_live).map(|(index, _)| NodeId::from_index(index))
    }

    pub fn class_of(&self, node: NodeId) -> &Class {
        &self.classes[self.slots[node.index()].class as usize]
    }

    pub fn free(&self, node: NodeId) -> Room {
        self.slots[node.index()].free
    }

    pub fn requested(&self, node: NodeId) -> Room {
        self.class_of(node).allocatable - self.free(node)
    }

    /// What a node would have free without the pods of a lower priority than a pod's, if it has any.
    #[inline]
    pub(super) fn room_without_lower(&self, ask: &Ask, node: NodeId) -> Option<Room> {
        let slot = self.slots.get(node.index())?;
        let lower = slot.tiers.iter().take_while(|(priority, _)| *priority < ask.priority);
        lower.map(|(_, room)| *room).reduce(|a, b| a + b).map(|room| slot.free + room)
    }

    #[inline]
    pub(super) fn could_make_room(&self, ask: &Ask, node: NodeId) -> bool {
        self.room_without_lower(ask, node).is_some_and(|room| room.lacks(&ask.requests).is_none())
    }

    #[inline]
    pub(super) fn has_room(&self, ask: &Ask, node: NodeId) -> bool {
        self.slots.get(node.index()).is_some_and(|slot| slot.free.lacks(&ask.requests).is_none())
    }

    /// Adds an empty node, under the lowest id that is free.
    pub fn add_node(&mut self, class: usize) -> NodeId {
        let free = self.classes[class].allocatable;
        let gpus = vec![WHOLE as u16; (free[Resource::Gpus] / WHOLE) as usize].into();
        let slot = Slot {
            class: class as u32,
            is_live: true,
            is_open: true,
            is_unneeded: false,
            free,
            scored: [0; 2],
            gpus,
            tiers: Vec::new(),
        };
        self.classes[class].nodes += 1;
        let id = self.vacant.pop_first().unwrap_or(NodeId::from_index(self.slots.len()));
        match self.slots.get_mut(id.index()) {
            Some(vacant) => *vacant = slot,
            None => self.slots.push(slot),
        }
        self.touch(id);
        id
    }

    /// Removes a node that has no claims.
    pub fn remove_node(&mut self, id: NodeId) {
        let slot = self.touch(id);
        (slot.is_live, slot.is_open) = (false, false);
        let class = slot.class as usize;
        self.classes[class].nodes -= 1;
        for holders in self.images.iter_mut() {
            holders.count -= u32::from(holders.by_node.get_mut(id.index()).is_some_and(std::mem::take));
        }
        self.vacant.insert(id);
        while self.slots.pop_if(|slot| !slot.is_live).is_some() {
            self.vacant.pop_last();
        }
    }

    pub fn set_open(&mut self, id: NodeId, is_open: bool) {
        self.touch(id).is_open = is_open;
    }

    pub fn set_unneeded(&mut self, id: NodeId, is_unneeded: bool) {
        self.touch(id).is_unneeded = is_unneeded;
    }

    #[inline]
    pub fn has_image(&self, node: NodeId, image: ImageId) -> bool {
        self.images[image].by_node.get(node.index()) == Some(&true)
    }

    pub fn store_image(&mut self, node: NodeId, image: ImageId) {
        self.touch(node);
        let holders = &mut self.images[image];
        holders.by_node.resize(holders.by_node.len().max(node.index() + 1), false);
        holders.count += u32::from(!std::mem::replace(&mut holders.by_node[node.index()], true));
    }

    /// Sets room aside on a node that has it.
    pub fn claim(&mut self, ask: &Ask, node: NodeId) -> Claim {
        let wanted = ask.requests[Resource::Gpus];
        let gpus = if wanted == 0 { Some(0) } else { self.slots[node.index()].gpus_for(wanted) };
        let claim = Claim { node, gpus: gpus.expect("the node fits") };
        self.restore(ask, claim);
        claim
    }

    /// Undoes a [`release`](Self::release).
    pub fn restore(&mut self, ask: &Ask, claim: Claim) {
        let slot = &mut self.slots[claim.node.index()];
        assert!(slot.free.lacks(&ask.requests).is_none(), "requests never pass what is allocatable");
        slot.free = slot.free - ask.requests;
        self.count(ask, claim, 1);
    }

    pub fn release(&mut self, ask: &Ask, claim: Claim) {
        let slot = &mut self.slots[claim.node.index()];
        slot.free = slot.free + ask.requests;
        self.count(ask, claim, -1);
    }

    fn count(&mut self, ask: &Ask, claim: Claim, sign: i32) {
        let slot = self.touch(claim.node);
        for (sum, own) in slot.scored.iter_mut().zip(ask.scored()) {
            *sum = sum.wrapping_add_signed(i64::from(sign) * own as i64);
        }
        match slot.tiers.binary_search_by_key(&ask.priority, |(priority, _)| *priority) {
            Err(position) => slot.tiers.insert(position, (ask.priority, ask.requests)),
            Ok(position) if sign > 0 => slot.tiers[position].1 = slot.tiers[position].1 + ask.requests,
            Ok(position) if slot.tiers[position].1 == ask.requests => _ = slot.tiers.remove(position),
            Ok(position) => slot.tiers[position].1 = slot.tiers[position].1 - ask.requests,
        }
        let each = ask.requests[Resource::Gpus].min(WHOLE) as i16;
        for (_, free) in slot.gpus.iter_mut().enumerate().filter(|(position, _)| claim.gpus >> position & 1 == 1) {
            *free = free.wrapping_add_signed(-each * sign as i16);
        }
        let zone = self.class_of(claim.node).zone;
        let census = &mut self.census[ask.workload];
        census.by_zone[zone] = census.by_zone[zone].wrapping_add_signed(sign);
        let here = census.by_node.entry(claim.node).or_default();
        *here = here.wrapping_add_signed(sign);
        if *here == 0 {
            census.by_node.remove(&claim.node);
        }
    }

    /// Whether so many nodes have changed that they are no longer listed.
    pub(super) fn has_all_changed(&self) -> bool {
        self.changed.len() >= 1024
    }

    fn touch(&mut self, id: NodeId) -> &mut Slot {
        if !self.has_all_changed() {
            self.changed.push(id);
        }
        &mut self.slots[id.index()]
    }

    /// The pods of a workload on a node.
    #[inline]
    pub(super) fn pods_on(&self, workload: WorkloadId, node: NodeId) -> u32 {
        self.census[workload].by_node.get(&node).copied().unwrap_or(0)
    }
}
