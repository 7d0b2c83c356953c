//! Choosing among the nodes that fit, with the scores, weights and sampling of kube-scheduler.
//!
//! Like pods come in runs, so what is known of a node is kept until it changes or another kind of pod comes. Scores
//! that are relative to the other candidates depend on a few traits, so they are worked out once for each set of traits.

use std::ops::Range;

use sim_core::Id;

use super::filter::Outlook;
use super::layout::{Ask, Effect, Layout, Slot};
use crate::cluster::room::{Resource, Room};
use crate::cluster::{NodeId, PodPlacement, PodTopology};

/// The parts of a score.
pub(super) const SCORES: [&str; 6] = ["Resources", "Taints", "Preference", "Spread", "Affinity", "Image"];

#[derive(Default)]
pub(in crate::cluster) struct Scorer {
    pub(super) placement: PodPlacement,
    /// Where the next search begins.
    start: usize,
    /// Of the last search: where it began, how many nodes it looked at, and how many of those fitted.
    last: [usize; 3],
    /// What `verdicts` are for.
    subject: Option<(Ask, Option<u32>, bool)>,
    verdicts: Vec<Verdict>,
    /// The pods of the subject's workload on each node.
    own: Vec<u32>,
    /// The first stands for nodes that do not fit, and the next for the plain nodes of each class.
    groups: Vec<Group>,
}

#[derive(Clone, Copy, PartialEq)]
struct Verdict {
    group: u32,
    /// The score for resources.
    score: i32,
}

const UNKNOWN: Verdict = Verdict { group: u32::MAX, score: 0 };
const UNFIT: Verdict = Verdict { group: 0, score: 0 };

#[derive(Clone, Copy, Default, PartialEq)]
struct Traits {
    class: u32,
    own: u32,
    affinity: i64,
    has_image: bool,
    is_unneeded: bool,
}

/// Nodes with the same traits, and the best of them in the present search.
#[derive(Clone, Copy, Default)]
struct Group {
    traits: Traits,
    is_allowed: bool,
    /// -1 while it has none.
    score: i32,
    /// Counted from the start of the search.
    position: u32,
}

/// How many nodes that fit are enough to choose from.
pub(super) fn sample_size(nodes: usize) -> usize {
    (nodes * 50usize.saturating_sub(nodes / 125).max(5) / 100).max(100)
}

impl Scorer {
    pub fn new(placement: PodPlacement) -> Scorer {
        Scorer { placement, ..Scorer::default() }
    }

    /// The best node for a pod, if any fits. Of equals, it is the first that the search meets.
    pub fn choose(&mut self, layout: &mut Layout, ask: &Ask) -> Option<NodeId> {
        if let Some(node) = ask.node {
            return layout.fits(ask, node).then_some(node);
        }
        let outlook = layout.outlook(ask);
        self.refresh(layout, ask, outlook);
        self.groups[0].is_allowed = false;
        for position in 1..self.groups.len() {
            let class = self.groups[position].traits.class as usize;
            let is_plain = position == class + 1;
            let is_allowed = if is_plain {
                layout.class_obstacle(ask, outlook, class).is_none()
            } else {
                self.groups[class + 1].is_allowed
            };
            (self.groups[position].is_allowed, self.groups[position].score) = (is_allowed, -1);
        }

        let (slots, enough) = (layout.slots.len(), sample_size(layout.node_count()));
        let start = if self.start < slots { self.start } else { 0 };
        let (mut position, mut found) = (0, 0);
        while position < slots && found < enough {
            let index = (start + position) % slots;
            let stretch = index..slots.min(index + (enough - found).min(slots - position));
            let (passed, fitting) = survey(&self.verdicts[stretch.clone()], &mut self.groups, position as u32);
            self.judge(layout, ask, outlook, index + passed..stretch.end);
            (position, found) = (position + passed, found + fitting);
        }
        self.start = (start + position) % slots.max(1);
        self.last = [start, position, found];
        let totals = self.bonuses(layout, ask).map(|(group, parts)| {
            let group = &self.groups[group];
            (-parts.iter().sum::<i64>() - i64::from(group.score), group.position)
        });
        totals.min().map(|(_, position)| NodeId::from_index((start + position as usize) % slots))
    }

    /// The nodes that fitted in the last search, in the order met, with their scores by [`SCORES`].
    pub(super) fn scores(&self, layout: &Layout, ask: &Ask) -> Vec<(NodeId, [i64; 6])> {
        let ([start, passed, _], bonuses) = (self.last, self.bonuses(layout, ask).collect::<Vec<_>>());
        let scores = (start..start + passed).map(|position| position % layout.slots.len()).filter_map(|index| {
            let Verdict { group, score } = self.verdicts[index];
            let (_, [a, b, c, d, e]) = *bonuses.iter().find(|(own, _)| *own == group as usize)?;
            Some((NodeId::from_index(index), [score.into(), a, b, c, d, e]))
        });
        scores.collect()
    }

    /// Forgets what no longer holds.
    fn refresh(&mut self, layout: &mut Layout, ask: &Ask, outlook: Outlook) {
        let subject = Some((*ask, outlook.most[PodTopology::Nodes as usize], outlook.is_first));
        let is_stale = std::mem::replace(&mut self.subject, subject) != subject || layout.has_all_changed();
        if is_stale {
            self.verdicts.clear();
            self.own.clear();
            self.groups.clear();
            let plain = |class: u32| Group { traits: Traits { class, ..Traits::default() }, ..Group::default() };
            self.groups.extend([u32::MAX].into_iter().chain(0..layout.classes.len() as u32).map(plain));
        }
        self.verdicts.resize(layout.slots.len(), UNKNOWN);
        self.own.resize(layout.slots.len(), 0);
        if is_stale {
            layout.census[ask.workload].by_node.iter().for_each(|(node, count)| self.own[node.index()] = *count);
        }
        for node in layout.changed.iter().filter(|node| !is_stale && node.index() < layout.slots.len()) {
            (self.verdicts[node.index()], self.own[node.index()]) = (UNKNOWN, layout.pods_on(ask.workload, *node));
        }
        layout.changed.clear();
    }

    /// Gives a verdict on each of some nodes, up to the first that has one.
    #[inline(never)]
    fn judge(&mut self, layout: &Layout, ask: &Ask, outlook: Outlook, nodes: Range<usize>) {
        let (rules, scored) = (&layout.rules[ask.workload], ask.scored());
        let needs_only_room = rules.terms.is_empty() && outlook.most == [None; 2] && ask.requests[Resource::Gpus] == 0;
        let counts_own = rules.preferred_skew[PodTopology::Nodes as usize].is_some();
        for (index, slot) in nodes.clone().zip(&layout.slots[nodes]) {
            if self.verdicts[index] != UNKNOWN {
                return;
            }
            let node = NodeId::from_index(index);
            let has_room = slot.is_open && slot.free.lacks(&ask.requests).is_none();
            if !has_room || (!needs_only_room && layout.node_obstacle(ask, outlook, node).is_some()) {
                self.verdicts[index] = UNFIT;
                continue;
            }
            let (plain, pods_on) =
                (Traits { class: slot.class, ..Traits::default() }, |other| layout.pods_on(other, node));
            let traits = Traits {
                own: if counts_own { self.own[index] } else { 0 },
                affinity: if needs_only_room { 0 } else { affinity(layout, ask, PodTopology::Nodes, pods_on) },
                has_image: ask.image.is_some_and(|image| layout.has_image(node, image)),
                is_unneeded: slot.is_unneeded,
                ..plain
            };
            let group = if traits == plain { slot.class + 1 } else { self.group_for(traits) as u32 };
            let allocatable = &layout.classes[slot.class as usize].allocatable;
            self.verdicts[index] = Verdict { group, score: self.resource_score(slot, allocatable, ask, scored) };
        }
    }

    /// How little or how much of a node would be requested, and how evenly.
    #[inline(always)]
    fn resource_score(&self, slot: &Slot, allocatable: &Room, ask: &Ask, scored: [u64; 2]) -> i32 {
        let is_packing = self.placement == PodPlacement::Pack;
        let part = |resource: Resource| {
            let all = allocatable[resource] as i64;
            let taken = (slot.scored[resource as usize].wrapping_add(scored[resource as usize]) as i64).min(all);
            let requested = all - (slot.free[resource] - ask.requests[resource]) as i64;
            // Below 2^46, a quotient of floats has the same whole part as that of integers, and is quicker.
            let fit = (if is_packing { taken } else { all - taken }) as f64 * 100.0 / all as f64;
            (fit as i32, requested as f64 / all as f64)
        };
        let (cpu, memory) = (part(Resource::Cpu), part(Resource::Memory));
        let is_balanced = !is_packing && ask.requests[Resource::Cpu] + ask.requests[Resource::Memory] > 0;
        (cpu.0 + memory.0) / 2 + if is_balanced { ((1.0 - ((cpu.1 - memory.1) / 2.0).abs()) * 100.0) as i32 } else { 0 }
    }

    fn group_for(&mut self, traits: Traits) -> usize {
        self.groups.iter().rposition(|group| group.traits == traits).unwrap_or_else(|| {
            let is_allowed = self.groups[traits.class as usize + 1].is_allowed;
            self.groups.push(Group { traits, is_allowed, score: -1, position: 0 });
            self.groups.len() - 1
        })
    }

    /// For each group that had a node that fits in the last search: its position, and what it adds to their scores.
    fn bonuses(&self, layout: &Layout, ask: &Ask) -> impl Iterator<Item = (usize, [i64; 5])> {
        let found = self.last[2];
        let candidates = self.groups.iter().enumerate().filter(|(_, group)| group.is_allowed && group.score >= 0);
        let (rules, zone_of) =
            (&layout.rules[ask.workload], |group: &Group| layout.classes[group.traits.class as usize].zone);
        let zones =
            (0..layout.zones).filter(|zone| candidates.clone().any(|(_, group)| zone_of(group) == *zone)).count();
        let weights = [libm::log(found as f64 + 2.0), libm::log(zones as f64 + 2.0)];
        let raw = |group: &Group| {
            let (welcome, zone) = (rules.welcomes[group.traits.class as usize], zone_of(group));
            let counts = [group.traits.own, layout.census[ask.workload].by_zone[zone]];
            let skew = |over: usize| {
                rules.preferred_skew[over]
                    .map_or(0.0, |skew| f64::from(counts[over]) * weights[over] + f64::from(skew - 1))
            };
            [
                i64::from(welcome.soft_taints + u32::from(group.traits.is_unneeded)),
                i64::from(welcome.preference),
                (skew(0) + skew(1) + 0.5) as i64,
                group.traits.affinity
                    + affinity(layout, ask, PodTopology::Zones, |other| layout.census[other].by_zone[zone]),
            ]
        };
        let (mut least, mut most) = ([i64::MAX; 4], [i64::MIN; 4]);
        let candidates: Vec<(usize, [i64; 4])> = candidates.map(|(position, group)| (position, raw(group))).collect();
        for (_, raw) in &candidates {
            for (index, value) in raw.iter().enumerate() {
                (least[index], most[index]) = (least[index].min(*value), most[index].max(*value));
            }
        }
        let percent = |part: i64, whole: i64| if part == 0 { 0 } else { 100 * part / whole };
        let locality = ask.image.map_or(0, |image| {
            const RANGE: (i64, i64) = (23 << 20, 1000 << 20);
            let holders = &layout.images[image];
            let spread = f64::from(holders.count) / layout.node_count() as f64;
            percent(((holders.bytes as f64 * spread) as i64).clamp(RANGE.0, RANGE.1) - RANGE.0, RANGE.1 - RANGE.0)
        });
        candidates.into_iter().map(move |(position, [taints, preference, crowding, affinity])| {
            let parts = [
                -3 * percent(taints, most[0]),
                2 * percent(preference, most[1]),
                2 * percent(most[2] + least[2] - crowding, most[2]),
                2 * percent(affinity - least[3], most[3] - least[3]),
                i64::from(self.groups[position].traits.has_image) * locality,
            ];
            (position, parts)
        })
    }
}

/// Finds the best node of each group in a stretch that begins at `position`, up to the first node that has no verdict.
/// Returns how many it passed, and how many of those fit.
#[inline(never)]
fn survey(verdicts: &[Verdict], groups: &mut [Group], position: u32) -> (usize, usize) {
    let mut found = 0;
    for (passed, verdict) in verdicts.iter().enumerate() {
        let Some(group) = groups.get_mut(verdict.group as usize) else { return (passed, found) };
        found += usize::from(group.is_allowed);
        if verdict.score > group.score {
            (group.score, group.position) = (verdict.score, position + passed as u32);
        }
    }
    (verdicts.len(), found)
}

/// What the pods in one place count for, by a workload's preferences and those of others about it.
#[inline]
fn affinity(layout: &Layout, ask: &Ask, over: PodTopology, here: impl Fn(crate::cluster::WorkloadId) -> u32) -> i64 {
    let terms = layout.rules[ask.workload].terms.iter().filter(|term| term.over == over);
    terms
        .map(
            |term| {
                if let Effect::Score(each) = term.effect { i64::from(each) * i64::from(here(term.other)) } else { 0 }
            },
        )
        .sum()
}
