//! Exact weighted max-min sharing among flows that each cross several links.

mod rates;
#[cfg(test)]
mod tests;

use std::collections::HashMap;

use rates::Rates;

use crate::sharing::class::{Class, Ending};
use crate::{Duration, Id, IdVec, Summary, TaskSpec, Time, Tournament, id};

id! {
    /// One direction of a link in [`Flows`].
    pub LinkId
}
id! {
    BundleId
}

/// Rates are held in whole steps, this many to a unit of work a nanosecond: for bytes, 1/1024 of a byte a second.
const STEPS: f64 = 1.024e12;
/// For bytes, 8 Pbit/s. Anything faster counts as this.
const FASTEST: f64 = 1e6;

fn steps(rate: f64) -> u64 {
    (rate.min(FASTEST) * STEPS + 0.5) as u64
}

/// Work that a link has carried, in a unit in which it adds up exactly.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Carried(u128);

impl Carried {
    /// So much work, to the nearest whole unit.
    #[inline]
    pub fn of(work: f64) -> Carried {
        Carried(u128::from((work + 0.5) as i64 as u64) * STEPS as u128)
    }

    /// The work.
    pub fn work(self) -> f64 {
        self.0 as f64 / STEPS
    }
}

impl std::ops::AddAssign for Carried {
    #[inline]
    fn add_assign(&mut self, more: Carried) {
        self.0 = self.0.saturating_add(more.0);
    }
}

/// Links, and the flows that share them.
///
/// Each flow gets the highest rate, in proportion to its weight, that takes nothing from a slower one. Rates are in
/// work a nanosecond. Flows with the same path share one clock, so their number costs only O(log n) an event.
///
/// Changes take effect at [`settle`](Self::settle), which must be called before time moves on. Each flow carries a `T`
/// that names its owner.
pub struct Flows<T> {
    rates: Rates,
    capacities: IdVec<LinkId, Capacity>,
    progress: IdVec<BundleId, Progress<T>>,
    unused: Vec<BundleId>,
    /// Bundles by the hash of their path and cap.
    index: HashMap<u64, BundleId>,
    ends: Tournament<NextEnd>,
    flows_started: u64,
    /// What links have carried for bundles that are gone, and have not been asked about.
    unreported: Vec<(LinkId, Carried)>,
}

#[derive(Clone, Copy)]
struct Capacity {
    full: f64,
    /// What is left while the link is slowed down.
    working: f64,
    background: f64,
}

/// A running flow. It is good only until the flow ends.
#[derive(Clone, Copy, Debug)]
pub struct Flow {
    bundle: BundleId,
    weight: u32,
    count: u32,
    ending: Ending,
}

struct Progress<T> {
    class: Class<T>,
    hash: u64,
    advanced: Time,
    /// The rate of all its flows together since then, in steps.
    rate: u64,
    /// What it carried until then, and how much of what it has carried has been reported.
    carried: u128,
    reported: u128,
}

impl<T> Progress<T> {
    #[inline]
    fn carried_by(&self, time: Time) -> u128 {
        self.carried + u128::from(self.rate) * u128::from((time - self.advanced).as_nanos())
    }

    #[inline]
    fn advance(&mut self, now: Time) {
        self.carried = self.carried_by(now);
        self.class.advance((now - std::mem::replace(&mut self.advanced, now)).as_nanos_f64());
    }

    fn report(&mut self, time: Time) -> Carried {
        let carried = self.carried_by(time);
        Carried(carried - std::mem::replace(&mut self.reported, carried))
    }
}

/// When a bundle's next flow ends, or the soonest of several.
#[derive(Clone, Copy, PartialEq)]
struct NextEnd(Time);

impl Summary for NextEnd {
    const ABSENT: Self = NextEnd(Time::NEVER);

    #[inline]
    fn merge(self, other: Self) -> Self {
        NextEnd(self.0.min(other.0))
    }
}

impl<T> Default for Flows<T> {
    fn default() -> Self {
        Self {
            rates: Rates::default(),
            capacities: IdVec::default(),
            progress: IdVec::default(),
            unused: Vec::new(),
            index: HashMap::new(),
            ends: Tournament::default(),
            flows_started: 0,
            unreported: Vec::new(),
        }
    }
}

impl<T: Copy> Flows<T> {
    /// Adds an idle link.
    pub fn add_link(&mut self, capacity: f64) -> LinkId {
        self.capacities.push(Capacity { full: capacity, working: capacity, background: 0.0 });
        self.rates.add_link(steps(capacity))
    }

    /// What a link can carry.
    #[inline]
    pub fn capacity(&self, link: LinkId) -> f64 {
        self.capacities[link].full
    }

    /// What a link can carry while it is as slow as it is now.
    #[inline]
    pub fn working_capacity(&self, link: LinkId) -> f64 {
        self.capacities[link].working
    }

    /// Has a link carry so many times less than it can. With 1, it is itself again.
    pub fn slow_down(&mut self, link: LinkId, slowdown: f64) {
        let capacity = &mut self.capacities[link];
        let working = capacity.full / slowdown;
        // The background load slows down too, so that it cannot starve the flows.
        let background = if working < capacity.working {
            capacity.background * working / capacity.working
        } else {
            capacity.background
        };
        capacity.working = working;
        self.set_background(link, background);
    }

    /// Sets a steady load on a link, which is served before its flows.
    pub fn set_background(&mut self, link: LinkId, rate: f64) {
        self.capacities[link].background = rate;
        self.rates.set_capacity(link, steps(self.capacities[link].working - rate));
    }

    /// About what one more flow would get from a link, as a share of what its background load leaves.
    #[inline]
    pub fn share_for_newcomer(&self, link: LinkId) -> f64 {
        self.rates.share_for_newcomer(link)
    }

    /// Whether no flow is running.
    #[inline]
    pub fn is_idle(&self) -> bool {
        self.unused.len() == self.progress.len()
    }

    /// How many times a link has looked at the flows of one path: a measure of the solver's work.
    pub fn effort(&self) -> u64 {
        self.rates.visits
    }

    /// Starts a flow on a path that has no link twice.
    pub fn start(&mut self, now: Time, path: &[LinkId], spec: TaskSpec, owner: T) -> Flow {
        let weight = f64::from(spec.weight);
        let cap = steps(path.iter().fold(spec.cap / weight, |cap, link| cap.min(self.capacities[*link].full)));
        let id = self.bundle_for(path, cap);
        let total_weight = u64::from(spec.weight) * u64::from(spec.count);
        self.flows_started += 1;
        self.progress[id].advance(now);
        let ending = self.progress[id].class.start(spec.work / weight, total_weight, self.flows_started, owner);
        self.rates.change_weight(id, total_weight as i64);
        // What ends next is not known until the rates are.
        self.ends.set(id.index(), NextEnd::ABSENT);
        Flow { bundle: id, weight: spec.weight, count: spec.count, ending }
    }

    /// The links that a running flow crosses.
    pub fn path(&self, flow: Flow) -> impl Iterator<Item = LinkId> {
        self.rates.bundles[flow.bundle].path.iter().map(|(link, _)| *link)
    }

    /// Stops a running flow, and returns the work that each of its members had left.
    pub fn cancel(&mut self, now: Time, flow: Flow) -> f64 {
        let progress = &mut self.progress[flow.bundle];
        progress.advance(now);
        let left = progress.class.left(flow.ending) * f64::from(flow.weight);
        progress.class.cancel(flow.ending, u64::from(flow.weight) * u64::from(flow.count));
        self.ends.set(flow.bundle.index(), NextEnd::ABSENT);
        self.shed_weight(now, flow.bundle);
        left
    }

    /// When the next flow ends, as of the last [`settle`](Self::settle).
    pub fn next_end(&self) -> Option<Time> {
        Some(self.ends.summary().0).filter(|end| *end < Time::NEVER)
    }

    /// Ends a flow that is due, and returns its owner.
    pub fn finish_due(&mut self, now: Time) -> Option<T> {
        let id = BundleId::from_index(self.ends.first(0, |end| end.0 <= now)?);
        let progress = &mut self.progress[id];
        progress.advance(now);
        let owner = progress.class.finish_first();
        self.ends.set(id.index(), NextEnd(now + Duration::from_nanos_f64(progress.class.nanos_to_next_end())));
        self.shed_weight(now, id);
        Some(owner)
    }

    /// Works out the rates that changes have affected.
    pub fn settle(&mut self, now: Time) {
        self.rates.settle();
        for id in self.rates.changed.drain(..) {
            let (bundle, progress) = (&mut self.rates.bundles[id], &mut self.progress[id]);
            bundle.is_changed = false;
            progress.advance(now);
            progress.rate = bundle.pace.saturating_mul(bundle.weight);
            progress.class.pace = bundle.pace as i64 as f64 * STEPS.recip();
            self.ends.set(id.index(), NextEnd(now + Duration::from_nanos_f64(progress.class.nanos_to_next_end())));
        }
    }

    /// Gives what links have carried for flows that have ended, unless it has been given before. It should be taken
    /// often, because it is kept until then.
    pub fn take_carried_by_ended(&mut self) -> impl Iterator<Item = (LinkId, Carried)> {
        self.unreported.drain(..)
    }

    /// Gives what links have carried for running flows, from the last call up to `time`, which is not before the last
    /// change. It alters no result.
    pub fn take_carried_by_running(&mut self, time: Time) -> impl Iterator<Item = (LinkId, Carried)> {
        let running = self.rates.bundles.iter().zip(self.progress.iter_mut()).filter(|(bundle, _)| bundle.weight > 0);
        running.flat_map(move |(bundle, progress)| {
            let carried = progress.report(time);
            bundle.path.iter().map(move |(link, _)| (*link, carried))
        })
    }

    fn bundle_for(&mut self, path: &[LinkId], cap: u64) -> BundleId {
        let hash = path
            .iter()
            .fold(cap, |hash, link| (hash.rotate_left(23) ^ link.index() as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15));
        let is_alike = |id: &BundleId| {
            let bundle = &self.rates.bundles[*id];
            bundle.cap == cap && bundle.path.iter().map(|(link, _)| link).eq(path)
        };
        self.index.get(&hash).copied().filter(is_alike).unwrap_or_else(|| {
            let id = self.unused.pop().unwrap_or_else(|| {
                self.progress.push(Progress {
                    class: Class::new(f64::INFINITY),
                    hash,
                    advanced: Time::ZERO,
                    rate: 0,
                    carried: 0,
                    reported: 0,
                });
                self.rates.bundles.push(rates::Bundle::default())
            });
            self.progress[id].hash = hash;
            self.index.insert(hash, id);
            self.rates.attach(id, path, cap);
            id
        })
    }

    /// Brings a bundle's weight down to that of its flows, and frees it if there are none.
    fn shed_weight(&mut self, now: Time, id: BundleId) {
        let progress = &mut self.progress[id];
        self.rates.change_weight(id, progress.class.weight as i64 - self.rates.bundles[id].weight as i64);
        if progress.class.weight == 0 {
            let carried = progress.report(now);
            progress.rate = 0;
            self.unreported.extend(self.rates.bundles[id].path.iter().map(|(link, _)| (*link, carried)));
            self.index.remove(&progress.hash);
            self.rates.detach(id);
            self.unused.push(id);
        }
    }
}
