//! Why the scheduler chose a node.

use std::cmp::Reverse;

use results::{Cell, Reason, Section, Table, Unit, count_of};

use super::Ask;
use super::score::SCORES;
use crate::cluster::room::{Resource, WHOLE};
use crate::cluster::{ClusterState, NodeId, PodPlacement};
use crate::world::World;

const MOST_ROWS: usize = 6;

impl ClusterState {
    /// It must follow the search that chose the node, before the pod is bound.
    pub(super) fn why_chosen(&self, world: &World, ask: &Ask, chosen: NodeId) -> Vec<Reason> {
        if ask.node.is_some() {
            return vec!["It is the daemon of that node.".to_owned().into()];
        }
        let mut scores = self.scorer.scores(&self.layout, ask);
        scores.sort_by_key(|(_, parts)| Reverse(parts.iter().sum::<i64>()));
        let (all, outlook) = (self.layout.node_count(), self.layout.outlook(ask));
        let able = self.layout.node_ids().filter(|node| self.layout.obstacle(ask, outlook, *node).is_none()).count();
        let mut text = format!("It fits {able} of {}", count_of(all as u64, "node"));
        text += &if able < all { format!(": {}.", self.layout.explain(ask, None)) } else { ".".to_owned() };
        if scores.len() < able {
            text += &format!(" As Kubernetes does, the scheduler stopped looking when it had found {}.", scores.len());
        }
        text += match self.scorer.placement {
            _ if able == 1 => "",
            PodPlacement::Spread => " The highest score wins, and a node scores for having little requested, evenly.",
            PodPlacement::Pack => " The highest score wins, and a node scores for having much requested.",
        };

        // A part that is the same for all decides nothing.
        let differs = |part: &usize| *part == 0 || scores.iter().any(|(_, parts)| parts[*part] != scores[0].1[*part]);
        let parts: Vec<usize> = (0..SCORES.len()).filter(differs).collect();
        let count = Some(Unit::Count);
        let mut columns =
            vec![("Node", None), ("Verdict", None), ("Free cores", count), ("Free memory", Some(Unit::Bytes))];
        columns.extend(
            parts.iter().map(|part| (SCORES[*part], count)).chain((parts.len() > 1).then_some(("Score", count))),
        );
        let mut table = Table::new("nodes", "The best nodes, just before, and their scores", Section::Load, &columns);
        for (node, own) in scores.iter().take(MOST_ROWS) {
            let (free, verdict) = (self.layout.free(*node), if *node == chosen { "chosen" } else { "fits" });
            let room = [free[Resource::Cpu] as f64 / WHOLE as f64, free[Resource::Memory] as f64];
            let points = parts.iter().map(|part| own[*part] as f64);
            let figures = room.into_iter().chain(points.clone()).chain((parts.len() > 1).then(|| points.sum()));
            let names = [self.node_name(world, *node).into(), verdict.into()];
            table.rows.push(names.into_iter().chain(figures.map(Cell::from)).collect());
        }
        table.omitted = (scores.len() - table.rows.len()) as u64;
        vec![text.into(), table.into()]
    }
}
