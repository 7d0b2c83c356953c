//! A list that finds its first item of some sort in logarithmic time.

/// A summary of several items, of the same type as one.
pub trait Summary: Copy + PartialEq {
    /// Stands where there is no item.
    const ABSENT: Self;

    /// The summary of both.
    fn merge(self, other: Self) -> Self;
}

/// The greatest of each of several numbers, such as free cores and free memory.
impl<const N: usize> Summary for [u64; N] {
    const ABSENT: Self = [0; N];

    #[inline]
    fn merge(self, other: Self) -> Self {
        std::array::from_fn(|index| self[index].max(other[index]))
    }
}

/// A binary tree whose leaves are the items and whose other nodes summarize what is below them.
#[derive(Clone, Debug)]
pub struct Tournament<T> {
    /// The root is at 1, and the children of `n` at `2n` and `2n + 1`. The second half is the leaves.
    nodes: Vec<T>,
}

impl<T: Summary> Default for Tournament<T> {
    fn default() -> Self {
        Self::new(&[])
    }
}

impl<T: Summary> Tournament<T> {
    /// A list of these items.
    pub fn new(items: &[T]) -> Self {
        let leaves = items.len().next_power_of_two();
        let mut nodes = vec![T::ABSENT; 2 * leaves];
        nodes[leaves..leaves + items.len()].copy_from_slice(items);
        (1..leaves).rev().for_each(|node| nodes[node] = nodes[2 * node].merge(nodes[2 * node + 1]));
        Self { nodes }
    }

    #[inline]
    fn leaves(&self) -> usize {
        self.nodes.len() / 2
    }

    /// The summary of all items.
    #[inline]
    pub fn summary(&self) -> T {
        self.nodes[1]
    }

    /// The item at a position.
    #[inline]
    pub fn get(&self, position: usize) -> T {
        self.nodes.get(self.leaves() + position).copied().unwrap_or(T::ABSENT)
    }

    /// Changes an item, growing the list if need be.
    #[inline(always)]
    pub fn set(&mut self, position: usize, item: T) {
        if position >= self.leaves() {
            self.grow(position);
        }
        let (mut node, mut summary, nodes) = (self.leaves() + position, item, &mut self.nodes[..]);
        while std::mem::replace(&mut nodes[node], summary) != summary && node > 1 {
            (node, summary) = (node / 2, summary.merge(nodes[node ^ 1]));
        }
    }

    #[cold]
    fn grow(&mut self, position: usize) {
        let mut items = self.nodes.split_off(self.leaves());
        items.resize(position + 1, T::ABSENT);
        *self = Self::new(&items);
    }

    /// The first item from `start` on that is `wanted`. A summary must be wanted whenever one of its items is, and
    /// [`ABSENT`](Summary::ABSENT) never.
    #[inline]
    pub fn first(&self, start: usize, wanted: impl Fn(T) -> bool) -> Option<usize> {
        let mut node = if start == 0 { 1 } else { self.leaves() + start };
        loop {
            if !wanted(*self.nodes.get(node)?) {
                // On to the next subtree to the right.
                node >>= node.trailing_ones();
                if node == 0 {
                    return None;
                }
                node += 1;
            } else if node < self.leaves() {
                node *= 2;
            } else {
                return Some(node - self.leaves());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded(200))]

        #[test]
        fn finds_what_a_scan_finds(steps in prop::collection::vec((0..40usize, [0..9u64, 0..9u64], 0..70usize, [1..9u64, 1..9u64]), 0..100)) {
            let (mut tournament, mut list) = (Tournament::default(), [[0; 2]; 40]);
            for (position, item, start, needed) in steps {
                tournament.set(position, item);
                list[position] = item;
                let fits = |free: [u64; 2]| free[0] >= needed[0] && free[1] >= needed[1];
                for start in [0, start] {
                    prop_assert_eq!(tournament.first(start, fits), (start..40).find(|position| fits(list[*position])));
                }
            }
        }
    }
}
