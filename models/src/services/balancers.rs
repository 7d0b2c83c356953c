//! Choosing a replica for a request.

use std::collections::BTreeMap;

use sim_core::{Stream, Summary, Tournament};

use super::Balancing;

/// Chooses a replica for each request.
pub trait Balancer {
    /// The position of a replica, given how many requests each has and what the request is about. There are at least
    /// two.
    fn pick(&mut self, loads: &[u32], key: u32) -> usize;

    /// Learns of a new replica, which takes the last position.
    fn join(&mut self, _member: Member) {}

    /// Learns that the replica at `position` has gone, and that the last has taken its position.
    fn leave(&mut self, _position: usize) {}

    /// What it needs to know of loads. Keeping track costs time with every request.
    fn interest(&self) -> Interest {
        Interest::Loads
    }

    /// Learns that the replica at `position` now has `load` requests, or that there is no longer one there.
    fn observe(&mut self, _position: usize, _load: Option<u32>) {}
}

/// What a balancer is told of a replica.
#[derive(Clone, Copy)]
pub struct Member {
    /// No other replica of the service has it.
    pub identity: u32,
    /// As the service's `weights` say.
    pub weight: f64,
}

/// What a balancer needs to know of the loads of its replicas.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Interest {
    /// Only how many there are. Their loads read as zero.
    Count,
    /// The load of each, when it picks.
    Loads,
    /// Every change as well, through [`Balancer::observe`].
    Changes,
}

impl Balancing {
    /// `workers` is how many requests each replica can take at once.
    pub(crate) fn balancer(self, stream: Stream, workers: u32) -> Box<dyn Balancer> {
        match self {
            Balancing::RoundRobin => Box::new(RoundRobin { next: 0 }),
            Balancing::Random => Box::new(Random(stream)),
            Balancing::LeastConnections => Box::new(ByLoad::new(Rank::LeastForLongest)),
            Balancing::EquallySpread => Box::new(ByLoad::new(Rank::Least)),
            Balancing::Throttled => Box::new(ByLoad::new(Rank::Below(workers))),
            Balancing::Weighted => Box::new(Weighted::default()),
            Balancing::ConsistentHash => Box::new(Ring::default()),
            Balancing::TwoChoices => Box::new(TwoChoices(stream)),
        }
    }
}

struct RoundRobin {
    next: usize,
}

impl Balancer for RoundRobin {
    fn interest(&self) -> Interest {
        Interest::Count
    }

    fn pick(&mut self, loads: &[u32], _: u32) -> usize {
        let position = if self.next < loads.len() { self.next } else { 0 };
        self.next = position + 1;
        position
    }
}

struct Random(Stream);

impl Balancer for Random {
    fn interest(&self) -> Interest {
        Interest::Count
    }

    fn pick(&mut self, loads: &[u32], _: u32) -> usize {
        self.0.below(loads.len())
    }
}

struct TwoChoices(Stream);

impl Balancer for TwoChoices {
    fn pick(&mut self, loads: &[u32], _: u32) -> usize {
        let (first, other) = (self.0.below(loads.len()), self.0.below(loads.len() - 1));
        let second = other + usize::from(other >= first);
        if loads[second] < loads[first] { second } else { first }
    }
}

/// What a replica is ranked by, and its position, in one number that sorts by both.
#[derive(Clone, Copy, PartialEq)]
struct Standing(u128);

impl Standing {
    fn new(rank: u128, position: usize) -> Standing {
        Standing(rank << 32 | position as u128)
    }

    fn position(self) -> usize {
        self.0 as u32 as usize
    }
}

impl Summary for Standing {
    const ABSENT: Self = Standing(u128::MAX);

    #[inline]
    fn merge(self, other: Self) -> Self {
        Standing(self.0.min(other.0))
    }
}

/// Picks the first of the replicas whose loads rank best.
struct ByLoad {
    rank: Rank,
    standings: Tournament<Standing>,
    changes: u64,
}

enum Rank {
    Least,
    LeastForLongest,
    /// All loads below this are as good as each other.
    Below(u32),
}

impl ByLoad {
    fn new(rank: Rank) -> ByLoad {
        ByLoad { rank, standings: Tournament::default(), changes: 0 }
    }
}

impl Balancer for ByLoad {
    fn pick(&mut self, _: &[u32], _: u32) -> usize {
        self.standings.summary().position()
    }

    fn interest(&self) -> Interest {
        Interest::Changes
    }

    fn observe(&mut self, position: usize, load: Option<u32>) {
        self.changes += 1;
        let rank = |load: u32| match self.rank {
            Rank::Least => u128::from(load),
            Rank::LeastForLongest => u128::from(load) << 64 | u128::from(self.changes),
            Rank::Below(limit) => u128::from(load >= limit),
        };
        self.standings.set(position, load.map_or(Standing::ABSENT, |load| Standing::new(rank(load), position)));
    }
}

/// Each replica's turns come at even distances, which are shorter the greater its weight.
#[derive(Default)]
struct Weighted {
    /// The distance between each replica's turns, and its next turn.
    turns: Vec<(f64, f64)>,
    standings: Tournament<Standing>,
    latest: f64,
}

impl Weighted {
    fn rank(&mut self, position: usize) {
        // The bits of positive numbers sort as the numbers do.
        let standing = self.turns.get(position).map(|(_, turn)| Standing::new(turn.to_bits().into(), position));
        self.standings.set(position, standing.unwrap_or(Standing::ABSENT));
    }
}

impl Balancer for Weighted {
    fn interest(&self) -> Interest {
        Interest::Count
    }

    fn pick(&mut self, _: &[u32], _: u32) -> usize {
        let position = self.standings.summary().position();
        let (distance, turn) = &mut self.turns[position];
        self.latest = std::mem::replace(turn, *turn + *distance);
        self.rank(position);
        position
    }

    fn join(&mut self, member: Member) {
        self.turns.push((member.weight.recip(), self.latest + member.weight.recip() / 2.0));
        self.rank(self.turns.len() - 1);
    }

    fn leave(&mut self, position: usize) {
        self.turns.swap_remove(position);
        self.rank(position);
        self.rank(self.turns.len());
    }
}

/// Replicas and keys are hashed to points on a ring, and a key goes to the replica at the next point.
#[derive(Default)]
struct Ring {
    /// The position of the replica at each point.
    points: BTreeMap<u64, usize>,
    identities: Vec<u32>,
}

impl Ring {
    const POINTS_EACH: u64 = 160;

    /// SplitMix64's finalizer, which gives no two numbers the same point.
    fn point(number: u64) -> u64 {
        let mix = |number: u64, (shift, factor): (u32, u64)| (number ^ number >> shift).wrapping_mul(factor);
        [(30, 0xbf58_476d_1ce4_e5b9), (27, 0x94d0_49bb_1331_11eb), (31, 1)].into_iter().fold(number, mix)
    }

    fn points_of(identity: u32) -> impl Iterator<Item = u64> {
        (1..=Self::POINTS_EACH).map(move |copy| Self::point(copy << 32 | u64::from(identity)))
    }

    fn claim(&mut self, position: usize) {
        let points = self.identities.get(position).into_iter().flat_map(|identity| Self::points_of(*identity));
        self.points.extend(points.map(|point| (point, position)));
    }
}

impl Balancer for Ring {
    fn interest(&self) -> Interest {
        Interest::Count
    }

    fn pick(&mut self, _: &[u32], key: u32) -> usize {
        let next = self.points.range(Self::point(key.into())..).next().or(self.points.first_key_value());
        next.map_or(0, |(_, position)| *position)
    }

    fn join(&mut self, member: Member) {
        self.identities.push(member.identity);
        self.claim(self.identities.len() - 1);
    }

    fn leave(&mut self, position: usize) {
        Self::points_of(self.identities.swap_remove(position)).for_each(|point| _ = self.points.remove(&point));
        self.claim(position);
    }
}
