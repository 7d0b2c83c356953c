//! Ranges of keys, which are split when hot or large and moved to even out the load of nodes.

use super::keys::Position;

/// Past this, none is split.
const MOST_TABLETS: usize = 20_000;
/// What a tablet may hold.
const LARGEST: f64 = (4u64 << 30) as f64;
/// The most of a node's load that one tablet may be.
const HOTTEST: f64 = 0.1;
/// A move of each takes this many reviews.
const REVIEWS_TO_MOVE_ALL: usize = 20;

struct Tablet {
    first: Position,
    node: usize,
    /// Operations since the last review, and the least and the greatest position that they were for.
    load: f64,
    touched: (Position, Position),
}

impl Tablet {
    fn new(first: Position, node: usize, load: f64) -> Tablet {
        Tablet { first, node, load, touched: (Position::MAX, 0) }
    }
}

pub(super) struct Tablets(Vec<Tablet>);

impl Tablets {
    /// Equal ranges, enough for `stored` bytes if that is known, and otherwise enough to spread well.
    pub fn new(nodes: usize, stored: Option<f64>) -> Tablets {
        let count = stored.map_or(10 * nodes, |stored| (stored / LARGEST).ceil() as usize).clamp(1, MOST_TABLETS);
        // Neighbors share a node. Dealt in turn, the ends of 2, 5 or 10 equal prefixes would all fall to the last.
        let tablet =
            |each: usize| Tablet::new((((each as u64) << 32) / count as u64) as u32, each * nodes / count, 0.0);
        Tablets((0..count).map(tablet).collect())
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    /// The node that serves a position, which is counted as used.
    pub fn visit(&mut self, position: Position) -> usize {
        let found = self.0.partition_point(|tablet| tablet.first <= position) - 1;
        let tablet = &mut self.0[found];
        (tablet.load, tablet.touched) =
            (tablet.load + 1.0, (tablet.touched.0.min(position), tablet.touched.1.max(position)));
        tablet.node
    }

    /// Deals the tablets of nodes that are gone to those that are left. No data has to move.
    pub fn shrink_to(&mut self, nodes: usize) {
        let orphans = self.0.iter_mut().filter(|tablet| tablet.node >= nodes);
        orphans.enumerate().for_each(|(turn, tablet)| tablet.node = turn % nodes);
    }

    /// Splits and moves tablets. Load counts only if the nodes are `is_busy`.
    pub fn review(&mut self, nodes: usize, stored: f64, is_busy: bool) {
        let each: f64 = self.0.iter().map(|tablet| tablet.load).sum::<f64>() / nodes as f64;
        let ends: Vec<u64> = self.0.iter().skip(1).map(|tablet| tablet.first.into()).chain([1 << 32]).collect();
        let mut room = MOST_TABLETS.saturating_sub(ends.len());
        for (tablet, end) in std::mem::take(&mut self.0).into_iter().zip(ends) {
            let (width, (least, greatest)) = (end - u64::from(tablet.first), tablet.touched);
            let middle = match () {
                _ if room == 0 => None,
                _ if is_busy && tablet.load > HOTTEST * each && least < greatest => Some(least.midpoint(greatest) + 1),
                _ if stored * width as f64 > LARGEST * 2f64.powi(32) && width > 1 => {
                    Some(tablet.first + (width / 2) as u32)
                }
                _ => None,
            };
            room -= usize::from(middle.is_some());
            let upper = middle.map_or(0.0, |middle| {
                if middle <= least {
                    1.0
                } else if middle > greatest {
                    0.0
                } else {
                    0.5
                }
            });
            self.0.push(Tablet::new(tablet.first, tablet.node, tablet.load * (1.0 - upper)));
            self.0.extend(middle.map(|middle| Tablet::new(middle, tablet.node, tablet.load * upper)));
        }
        self.balance(nodes);
        self.0.iter_mut().for_each(|tablet| tablet.load = 0.0);
    }

    /// Moves tablets from the busiest node to the idlest, while that narrows the gap.
    fn balance(&mut self, nodes: usize) {
        let (mut loads, mut held) = (vec![0.0; nodes], vec![Vec::new(); nodes]);
        for (position, tablet) in self.0.iter().enumerate() {
            loads[tablet.node] += tablet.load;
            held[tablet.node].push(position);
        }
        for _ in 0..self.0.len().div_ceil(REVIEWS_TO_MOVE_ALL) {
            let by_load = |a: &usize, b: &usize| f64::total_cmp(&loads[*a], &loads[*b]);
            // A node with one busy tablet cannot be helped.
            let can_give = |node: &usize| held[*node].iter().filter(|own| self.0[**own].load > 0.0).nth(1).is_some();
            let (Some(from), Some(to)) = ((0..nodes).filter(can_give).max_by(by_load), (0..nodes).min_by(by_load))
            else {
                return;
            };
            let gap = loads[from] - loads[to];
            let left = |own: &usize| (gap - 2.0 * self.0[held[from][*own]].load).abs();
            let best = (0..held[from].len()).min_by(|a, b| left(a).total_cmp(&left(b)));
            let Some(best) = best.filter(|best| left(best) < 0.9 * gap) else { return };
            let moved = held[from].swap_remove(best);
            held[to].push(moved);
            (loads[from], loads[to]) = (loads[from] - self.0[moved].load, loads[to] + self.0[moved].load);
            self.0[moved].node = to;
        }
    }
}
