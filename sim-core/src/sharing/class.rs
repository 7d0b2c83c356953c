//! The tasks of one group that have the same cap for each unit of weight.
//!
//! They all advance at one pace, in proportion to their weights, so one clock serves them all. A task ends when the
//! clock reaches a reading that is known when it starts, and no start or end touches another task.

use std::cmp::{Ordering, Reverse};
use std::collections::BinaryHeap;

/// A sorted list is quicker than a heap for this many tasks, and most classes have no more.
const MOST_NEAR: usize = 24;

pub(crate) struct Class<T> {
    /// The fastest pace allowed.
    pub pace_cap: f64,
    /// Work served a nanosecond to each unit of weight.
    pub pace: f64,
    /// The weight of all running tasks.
    pub weight: u64,
    /// Work served to each unit of weight since the class was last empty.
    clock: f64,
    /// The tasks that end soonest, with the very first at the back. It is empty only if the class is.
    near: Vec<Entry<T>>,
    far: Option<Box<Far<T>>>,
}

/// The tasks that end after all the near ones.
struct Far<T> {
    tasks: BinaryHeap<Entry<T>>,
    /// Tasks that are still in `tasks` but no longer run.
    canceled: BinaryHeap<Reverse<Ending>>,
}

/// The clock reading at which a task ends, then its serial number, in one integer that sorts by both.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Ending([u64; 2]);

impl Ending {
    #[inline]
    fn reading(self) -> f64 {
        f64::from_bits(self.0[0])
    }

    #[inline]
    fn key(self) -> u128 {
        u128::from(self.0[0]) << 64 | u128::from(self.0[1])
    }
}

#[derive(Clone, Copy)]
struct Entry<T> {
    ending: Ending,
    weight: u64,
    owner: T,
}

impl<T> Class<T> {
    pub fn new(pace_cap: f64) -> Self {
        Self { pace_cap, pace: 0.0, weight: 0, clock: 0.0, near: Vec::new(), far: None }
    }

    #[inline]
    pub fn advance(&mut self, nanos: f64) {
        self.clock += self.pace * nanos;
    }

    /// `serial` must be above that of every earlier task.
    #[inline(always)]
    pub fn start(&mut self, work_per_weight: f64, weight: u64, serial: u64, owner: T) -> Ending
    where
        T: Copy,
    {
        // Floats that are not negative sort as their bits do.
        let reading = (self.clock + work_per_weight).to_bits();
        let entry = Entry { ending: Ending([reading, serial]), weight, owner };
        self.weight += weight;
        if (self.far.is_some() || self.near.len() == MOST_NEAR) && self.send_far(entry) {
            return entry.ending;
        }
        self.near.push(entry);
        let mut unsettled = &mut self.near[..];
        while let [.., sooner, gap] = unsettled
            && sooner.ending.0[0] <= reading
        {
            *gap = *sooner;
            unsettled.split_off_last_mut();
        }
        if let Some(gap) = unsettled.last_mut() {
            *gap = entry;
        }
        entry.ending
    }

    /// Puts a new task among the far ones and returns true, or else sees that there is room for it among the near.
    #[inline(never)]
    fn send_far(&mut self, entry: Entry<T>) -> bool {
        let far = self.far.get_or_insert_with(|| Box::new(Far { tasks: [].into(), canceled: [].into() }));
        let is_far = self.near.first().is_some_and(|last| last.ending < entry.ending);
        if is_far {
            far.tasks.push(entry);
        } else if self.near.len() == MOST_NEAR {
            far.tasks.push(self.near.remove(0));
        }
        is_far
    }

    /// Nanoseconds until the first task ends at the present pace.
    #[inline]
    pub fn nanos_to_next_end(&self) -> f64 {
        match self.near.last().map(|first| first.ending.reading() - self.clock) {
            Some(left) if left > 0.0 => left / self.pace,
            Some(_) => 0.0,
            None => f64::INFINITY,
        }
    }

    /// The work that a task has left for each unit of its weight.
    #[inline]
    pub fn left(&self, ending: Ending) -> f64 {
        (ending.reading() - self.clock).max(0.0)
    }

    /// Ends the first task because its timer fired, whatever rounding has left of its work.
    #[inline(always)]
    pub fn finish_first(&mut self) -> T {
        let first = self.near.pop().expect("a timer is set only for a task");
        self.clock = if self.clock < first.ending.reading() { first.ending.reading() } else { self.clock };
        self.remove_weight(first.weight);
        first.owner
    }

    pub fn cancel(&mut self, ending: Ending, weight: u64) {
        match (self.near.binary_search_by(|task| ending.cmp(&task.ending)), &mut self.far) {
            (Ok(place), _) => drop(self.near.remove(place)),
            (Err(_), far) => far.as_mut().expect("only a running task is canceled").cancel(ending),
        }
        self.remove_weight(weight);
    }

    #[inline(always)]
    fn remove_weight(&mut self, weight: u64) {
        self.weight -= weight;
        if self.near.is_empty() {
            if self.far.is_some() {
                self.draw_near();
            }
            // A clock near zero keeps the most precision.
            self.clock = if self.weight == 0 { 0.0 } else { self.clock };
        }
    }

    #[inline(never)]
    fn draw_near(&mut self) {
        self.near.extend(self.far.as_mut().and_then(|far| far.pop()));
        self.far.take_if(|far| far.tasks.is_empty());
    }
}

impl<T> Far<T> {
    fn pop(&mut self) -> Option<Entry<T>> {
        while self.canceled.peek().zip(self.tasks.peek()).is_some_and(|(canceled, task)| canceled.0 == task.ending) {
            self.canceled.pop();
            self.tasks.pop();
        }
        self.tasks.pop()
    }

    fn cancel(&mut self, ending: Ending) {
        self.canceled.push(Reverse(ending));
        if self.canceled.len() > self.tasks.len() / 2 {
            let mut canceled: Vec<Ending> = self.canceled.drain().map(|entry| entry.0).collect();
            canceled.sort_unstable();
            self.tasks.retain(|task| canceled.binary_search(&task.ending).is_err());
        }
    }
}

impl<T> Ord for Entry<T> {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        other.ending.key().cmp(&self.ending.key())
    }
}

impl<T> PartialOrd for Entry<T> {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }

    #[inline]
    fn le(&self, other: &Self) -> bool {
        other.ending.key() <= self.ending.key()
    }
}

impl<T> PartialEq for Entry<T> {
    fn eq(&self, other: &Self) -> bool {
        self.ending == other.ending
    }
}

impl<T> Eq for Entry<T> {}
