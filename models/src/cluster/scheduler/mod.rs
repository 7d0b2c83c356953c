//! The scheduler: pending pods in order of priority, each to the best node that fits.

mod filter;
mod layout;
mod preemption;
mod reasons;
mod score;
#[cfg(test)]
mod tests;

use std::cmp::Reverse;
use std::collections::binary_heap::PeekMut;
use std::collections::{BTreeMap, BinaryHeap};

pub(super) use layout::{Ask, Claim, Class, Effect, Layout, MOST_GPUS, Rules, Term, Welcome};
pub(super) use preemption::Tenant;
pub(super) use score::Scorer;

use super::{ClusterState, NodeId, PodId};
use crate::journal::Log;
use crate::world::World;

/// The pods that wait for a node.
#[derive(Default)]
pub(super) struct Pending {
    lines: BTreeMap<Ask, Line>,
    /// The lines that have not been tried yet.
    untried: Vec<Ask>,
    /// The nodes that have gained room since the last pass. Only they can take a pod that fitted nowhere.
    freed: Vec<NodeId>,
    /// How many lines have rules about other pods, and so may fit after any change.
    watchful: usize,
    has_changed: bool,
}

/// Like pods, by their serial numbers.
#[derive(Default)]
struct Line {
    pods: BTreeMap<u64, PodId>,
    fits_nowhere: bool,
}

impl Pending {
    /// Says whether like pods are known to fit nowhere.
    pub fn add(&mut self, layout: &Layout, ask: Ask, serial: u64, pod: PodId) -> bool {
        let line = self.lines.entry(ask).or_insert_with(|| {
            self.untried.push(ask);
            self.watchful += usize::from(layout.rules[ask.workload].look_at_others());
            Line::default()
        });
        line.pods.insert(serial, pod);
        line.fits_nowhere
    }

    pub fn remove(&mut self, layout: &Layout, ask: &Ask, serial: u64) {
        let line = self.lines.get_mut(ask).expect("a pending pod is in a line");
        line.pods.remove(&serial);
        if line.pods.is_empty() {
            self.lines.remove(ask);
            self.watchful -= usize::from(layout.rules[ask.workload].look_at_others());
        }
    }

    pub fn note_room_on(&mut self, node: NodeId) {
        self.freed.extend((!self.lines.is_empty()).then_some(node));
        self.note_change();
    }

    pub fn note_change(&mut self) {
        self.has_changed = true;
    }

    pub fn is_empty(&self) -> bool {
        self.lines.is_empty()
    }

    pub fn needs_pass(&self) -> bool {
        !self.untried.is_empty() || !self.freed.is_empty() || (self.has_changed && self.watchful > 0)
    }

    /// Each kind of pod that waits, and how many of it.
    pub fn asks(&self) -> impl Iterator<Item = (Ask, usize)> {
        self.lines.iter().map(|(ask, line)| (*ask, line.pods.len()))
    }

    fn rank(&self, ask: Ask) -> Option<(i32, Reverse<u64>, PodId, Ask)> {
        let (serial, pod) = self.lines.get(&ask)?.pods.first_key_value()?;
        Some((ask.priority, Reverse(*serial), *pod, ask))
    }
}

impl ClusterState {
    /// Gives a node to each pending pod that fits one, or can make one fit.
    pub(super) fn schedule(&mut self, world: &mut World) {
        let (mut asks, mut freed) =
            (std::mem::take(&mut self.pending.untried), std::mem::take(&mut self.pending.freed));
        freed.sort_unstable();
        freed.dedup();
        if std::mem::take(&mut self.pending.has_changed) && (self.pending.watchful > 0 || !freed.is_empty()) {
            let stuck = self.pending.lines.iter().filter(|(ask, line)| line.fits_nowhere && self.may_hope(ask, &freed));
            let stuck: Vec<Ask> = stuck.map(|(ask, _)| *ask).collect();
            asks.extend(stuck.into_iter().filter(|ask| self.has_hope(ask, &freed)));
        }
        asks.sort_unstable();
        asks.dedup();
        let mut queue: BinaryHeap<_> = asks.into_iter().filter_map(|ask| self.pending.rank(ask)).collect();
        while let Some(mut first) = queue.peek_mut() {
            let (_, _, pod, ask) = *first;
            match self.place(world, pod, &ask, &freed).then(|| self.pending.rank(ask)).flatten() {
                Some(next) => *first = next,
                None => _ = PeekMut::pop(first),
            }
        }
    }

    /// Says whether the pod got a node.
    fn place(&mut self, world: &mut World, pod: PodId, ask: &Ask, freed: &[NodeId]) -> bool {
        if self.pending.lines[ask].fits_nowhere && !self.has_hope(ask, freed) {
            return false;
        }
        if let Some(node) = self.scorer.choose(&mut self.layout, ask) {
            self.note_binding(world, pod, node, |world| self.why_chosen(world, ask, node));
            self.bind(world, pod, node);
            return true;
        }
        let is_placed = self.preempt(world, pod);
        if !is_placed {
            let line = &self.pending.lines[ask];
            if world.journal.is_open(Log::Pods) && !line.fits_nowhere {
                line.pods.values().for_each(|pod| self.note_no_node(world, *pod, "fits no node, and waits"));
            }
            self.pending.lines.entry(*ask).and_modify(|line| line.fits_nowhere = true);
            self.note_stuck(world, ask);
        }
        is_placed
    }

    /// A quick test that [`has_hope`](Self::has_hope) implies. Thousands of lines may take it whenever a pod ends.
    #[inline]
    fn may_hope(&self, ask: &Ask, freed: &[NodeId]) -> bool {
        freed.iter().any(|node| self.layout.has_room(ask, *node) || self.layout.could_make_room(ask, *node))
            || (self.pending.watchful > 0 && self.layout.rules[ask.workload].look_at_others())
    }

    fn has_hope(&mut self, ask: &Ask, freed: &[NodeId]) -> bool {
        let preempts = self.may_preempt(ask);
        self.layout.rules[ask.workload].look_at_others()
            || freed.iter().any(|node| self.layout.fits(ask, *node) || (preempts && self.can_preempt_on(ask, *node)))
    }
}
