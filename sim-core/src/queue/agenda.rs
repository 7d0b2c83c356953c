//! A priority queue for times that never go back, first in first out among equals.
//!
//! The next few entries are in a sorted list. The rest are unsorted, in buckets that grow wider with distance, as in
//! a radix heap. A bucket is split only when its turn comes, so the cost of an entry hardly depends on how many wait.

const DIGIT_BITS: u32 = 6;
const DIGITS: usize = 1 << DIGIT_BITS;
const LEVELS: usize = u64::BITS.div_ceil(DIGIT_BITS) as usize;

/// A bucket with more entries than this is split, not sorted.
const SORTABLE: usize = 24;
/// Buckets join the sorted list until it is this long.
const BATCH: usize = 8;
/// Past this length, the sorted list goes back into buckets.
const CROWDED: usize = 48;
/// An emptied bucket gives back room for more entries than this, so memory follows what is pending.
const KEPT_CAPACITY: usize = 1024;

type Bucket<T> = Vec<(u64, T)>;

pub(super) struct Agenda<T> {
    /// From `head` on, in order: every entry up to `horizon`.
    sorted: Vec<(u64, T)>,
    head: usize,
    horizon: u64,
    /// The time of the last entry taken.
    last: u64,
    buckets: Buckets<T>,
}

/// An entry's level is the highest digit in which its time differs from `base`; that digit picks its bucket.
struct Buckets<T> {
    base: u64,
    lists: Box<[[Bucket<T>; DIGITS]; LEVELS]>,
    used_digits: [u64; LEVELS],
    used_levels: u32,
}

impl<T> Default for Agenda<T> {
    fn default() -> Self {
        let lists = Box::new(std::array::from_fn(|_| std::array::from_fn(|_| Vec::new())));
        let buckets = Buckets { base: 0, lists, used_digits: [0; LEVELS], used_levels: 0 };
        Self { sorted: Vec::new(), head: 0, horizon: u64::MAX, last: 0, buckets }
    }
}

impl<T: Copy> Agenda<T> {
    /// `time` must not be before that of the last entry taken, unless that entry was only to be discarded.
    ///
    /// The item is made where it goes. Building it first and copying it stalls the processor on every event.
    #[inline(always)]
    pub fn push(&mut self, time: u64, make: impl Fn() -> T) {
        if time <= self.horizon && self.sorted.len() < CROWDED {
            insert_sorted(&mut self.sorted, self.head, time, make);
        } else {
            self.push_beyond(time, make());
        }
    }

    #[inline(never)]
    fn push_beyond(&mut self, time: u64, item: T) {
        if time <= self.horizon {
            self.make_room();
        }
        if time <= self.horizon {
            insert_sorted(&mut self.sorted, self.head, time, || item);
        } else {
            self.buckets.push((time, item));
        }
    }

    /// The first entry, if it is before `limit`.
    #[inline(always)]
    pub fn first_before(&mut self, limit: u64) -> Option<&(u64, T)> {
        if self.head == self.sorted.len() {
            self.refill(limit);
        }
        self.sorted.get(self.head).filter(|entry| entry.0 < limit)
    }

    /// Takes away what [`first_before`](Self::first_before) has just shown.
    #[inline(always)]
    pub fn take_first(&mut self) {
        self.last = self.sorted[self.head].0;
        self.head += 1;
    }

    pub fn retain(&mut self, mut keep: impl FnMut(&T) -> bool) {
        self.forget_taken();
        self.sorted.retain(|entry| keep(&entry.1));
        for (level, lists) in self.buckets.lists.iter_mut().enumerate() {
            for (digit, list) in lists.iter_mut().enumerate() {
                list.retain(|entry| keep(&entry.1));
                if list.is_empty() {
                    self.buckets.used_digits[level] &= !(1 << digit);
                }
            }
            if self.buckets.used_digits[level] == 0 {
                self.buckets.used_levels &= !(1 << level);
            }
        }
    }

    fn forget_taken(&mut self) {
        self.sorted.drain(..self.head);
        self.head = 0;
    }

    #[inline(never)]
    fn make_room(&mut self) {
        if self.head >= self.sorted.len() / 2 {
            return self.forget_taken();
        }
        // Entries at the present instant stay: a new one goes behind them at no cost, however many they are.
        self.horizon = self.last.max(self.buckets.base);
        let staying = self.head + self.sorted[self.head..].partition_point(|entry| entry.0 <= self.horizon);
        for entry in self.sorted.drain(staying..) {
            self.buckets.push(entry);
        }
    }

    /// Moves the first few buckets to the empty sorted list.
    #[inline(never)]
    fn refill(&mut self, limit: u64) {
        self.sorted.clear();
        self.head = 0;
        self.horizon = loop {
            let Some((level, digit)) = self.buckets.first() else { break u64::MAX };
            let start = self.buckets.start_of(level, digit);
            let size = self.buckets.lists[level][digit].len();
            if !self.sorted.is_empty() && self.sorted.len() + size > BATCH {
                break start - 1;
            }
            if self.sorted.is_empty() {
                if start >= limit.max(1) {
                    break start - 1;
                }
                self.buckets.base = start;
            }
            let mut list = self.buckets.take(level, digit);
            if size > SORTABLE && level > 0 {
                list.iter().for_each(|entry| self.buckets.push(*entry));
            } else {
                list.iter().for_each(|entry| insert_sorted(&mut self.sorted, 0, entry.0, || entry.1));
            }
            if list.capacity() <= KEPT_CAPACITY {
                list.clear();
                self.buckets.lists[level][digit] = list;
            }
        };
    }
}

#[inline(always)]
fn insert_sorted<T: Copy>(list: &mut Vec<(u64, T)>, first: usize, time: u64, make: impl Fn() -> T) {
    let is_last = list.last().is_none_or(|last| last.0 <= time);
    list.push((time, make()));
    if is_last {
        return;
    }
    let list = &mut list[first..];
    let mut place = list.len() - 1;
    while place > 0 && list[place - 1].0 > time {
        list[place] = list[place - 1];
        place -= 1;
    }
    list[place] = (time, make());
}

impl<T> Buckets<T> {
    #[inline]
    fn push(&mut self, entry: (u64, T)) {
        let level = ((entry.0 ^ self.base) | 1).ilog2() / DIGIT_BITS;
        let digit = (entry.0 >> (level * DIGIT_BITS)) as usize % DIGITS;
        self.lists[level as usize][digit].push(entry);
        self.used_digits[level as usize] |= 1 << digit;
        self.used_levels |= 1 << level;
    }

    #[inline]
    fn first(&self) -> Option<(usize, usize)> {
        let level = self.used_levels.trailing_zeros() as usize;
        Some((level, self.used_digits.get(level)?.trailing_zeros() as usize % DIGITS))
    }

    /// The earliest time that a bucket can hold.
    #[inline]
    fn start_of(&self, level: usize, digit: usize) -> u64 {
        let shift = level as u32 * DIGIT_BITS;
        ((self.base >> shift) & !(DIGITS as u64 - 1) | digit as u64) << shift
    }

    #[inline]
    fn take(&mut self, level: usize, digit: usize) -> Bucket<T> {
        self.used_digits[level] &= !(1 << digit);
        self.used_levels &= !(u32::from(self.used_digits[level] == 0) << level);
        std::mem::take(&mut self.lists[level][digit])
    }
}
