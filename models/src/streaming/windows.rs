//! Windows in the time of events: which a record is in, whether it is late, and when they give results.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use hashlink::DefaultHashBuilder;
use indexmap::IndexMap;

use super::{Instant, Record};

#[derive(Clone, Copy, Debug)]
pub(super) enum Shape {
    /// Fixed windows slide by their own size.
    Sliding {
        size: Instant,
        every: Instant,
    },
    Session {
        gap: Instant,
    },
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Rules {
    pub shape: Shape,
    pub lateness: Instant,
    pub early: Option<Instant>,
    pub accumulates: bool,
}

/// Of a record that is in several windows, the worst that befalls it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Fate {
    OnTime,
    Late,
    Dropped,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Timing {
    Early,
    OnTime,
    Late,
}

/// A result of one key in one window.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Pane {
    pub timing: Timing,
    /// How many records it holds.
    pub count: u64,
    pub record: Record,
}

pub(super) struct Windows {
    pub rules: Rules,
    pub watermark: Instant,
    keys: IndexMap<u32, Key, DefaultHashBuilder>,
    /// The watermarks at which keys are to be looked at, among some that no longer hold.
    agenda: BinaryHeap<Reverse<(Instant, u32)>>,
    /// How many windows of keys it keeps, and how many of those are still to give a result.
    pub kept: usize,
    owing: usize,
    /// The number of the period in which it last gave early results.
    early_period: Instant,
}

struct Key {
    /// By their ends.
    windows: Vec<Window>,
    due: Instant,
}

#[derive(Clone, Copy)]
struct Window {
    start: Instant,
    end: Instant,
    count: u64,
    bytes: u64,
    /// The oldest event that no result has told of.
    since: Option<Instant>,
    /// Whether it was opened, or has given a result, behind the watermark.
    is_closed: bool,
}

impl Window {
    fn owes_result(&self) -> bool {
        self.since.is_some() || !self.is_closed
    }

    fn absorb(&mut self, other: Window) {
        (self.start, self.end) = (self.start.min(other.start), self.end.max(other.end));
        (self.count, self.bytes) = (self.count + other.count, self.bytes.saturating_add(other.bytes));
        self.since = self.since.into_iter().chain(other.since).min();
        self.is_closed &= other.is_closed;
    }
}

impl Rules {
    /// How many windows a record is in, on average.
    pub fn overlap(&self) -> f64 {
        match self.shape {
            Shape::Sliding { size, every } => size as f64 / every as f64,
            Shape::Session { .. } => 1.0,
        }
    }
}

impl Windows {
    pub fn new(rules: Rules) -> Windows {
        let (keys, agenda) = Default::default();
        Windows { rules, watermark: Instant::MIN, keys, agenda, kept: 0, owing: 0, early_period: 0 }
    }

    pub fn owes_results(&self) -> bool {
        self.owing > 0
    }

    /// The oldest event of each window that no result has told of.
    pub fn untold(&self) -> impl Iterator<Item = Instant> {
        self.keys.values().flat_map(|key| &key.windows).filter_map(|window| window.since)
    }

    pub fn add(&mut self, key: u32, record: Record) -> Fate {
        let (size, every) = match self.rules.shape {
            Shape::Session { gap } => return self.join(key, (record.time, record.time + gap), record),
            Shape::Sliding { size, every } => (size, every),
        };
        let first = (record.time - size).div_euclid(every) * every + every;
        let (mut start, mut fate) = (first, Fate::OnTime);
        while start <= record.time {
            // An event is no news in a later window, unless that gives results early.
            let since = if start == first || self.rules.early.is_some() { record.since } else { start + size };
            fate = fate.max(self.join(key, (start, start + size), Record { since, ..record }));
            start += every;
        }
        fate
    }

    fn join(&mut self, key: u32, (start, end): (Instant, Instant), record: Record) -> Fate {
        if end + self.rules.lateness <= self.watermark {
            return Fate::Dropped;
        }
        let own = self.keys.entry(key).or_insert_with(|| Key { windows: Vec::new(), due: Instant::MAX });
        let (since, is_closed) = (Some(record.since), end <= self.watermark);
        let mut window = Window { start, end, count: 1, bytes: record.bytes, since, is_closed };
        let all = &own.windows;
        let joined = match self.rules.shape {
            Shape::Sliding { .. } => {
                all.partition_point(|other| other.end < end)..all.partition_point(|other| other.end <= end)
            }
            Shape::Session { .. } => {
                all.partition_point(|other| other.end <= start)..all.partition_point(|other| other.start < end)
            }
        };
        for other in &own.windows[joined.clone()] {
            window.absorb(*other);
            self.owing -= usize::from(other.owes_result());
        }
        (self.kept, self.owing) = (self.kept + 1 - joined.len(), self.owing + 1);
        match &mut own.windows[joined.clone()] {
            [only] => *only = window,
            _ => drop(own.windows.splice(joined, [window])),
        }
        if window.end < own.due {
            own.due = window.end;
            self.agenda.push(Reverse((window.end, key)));
        }
        if window.is_closed { Fate::Late } else { Fate::OnTime }
    }

    /// Moves the watermark on, and gives the results that are due `now`.
    pub fn advance(&mut self, watermark: Instant, now: Instant, mut give: impl FnMut(Pane)) {
        self.watermark = self.watermark.max(watermark);
        while let Some(&Reverse((due, key))) = self.agenda.peek().filter(|next| next.0.0 <= self.watermark) {
            self.agenda.pop();
            if self.keys.get(&key).is_some_and(|own| own.due == due) {
                self.review(key, false, &mut give);
            }
        }
        let period = self.rules.early.map_or(0, |early| now / early);
        if std::mem::replace(&mut self.early_period, period) != period {
            self.keys.keys().copied().collect::<Vec<_>>().into_iter().for_each(|key| self.review(key, true, &mut give));
        }
    }

    fn review(&mut self, key: u32, is_early: bool, give: &mut impl FnMut(Pane)) {
        let (own, Rules { lateness, accumulates, .. }, watermark) = (&mut self.keys[&key], self.rules, self.watermark);
        let before = own.windows.len();
        own.windows.retain_mut(|window| {
            let timing = match window.end <= watermark {
                true if !window.is_closed => Some(Timing::OnTime),
                true => window.since.map(|_| Timing::Late),
                false => window.since.filter(|_| is_early).map(|_| Timing::Early),
            };
            if let Some(timing) = timing {
                let since = window.since.take().unwrap_or(window.end);
                give(Pane {
                    timing,
                    count: window.count,
                    record: Record { time: window.end - 1, since, bytes: window.bytes },
                });
                window.is_closed = timing != Timing::Early;
                self.owing -= usize::from(window.is_closed);
                if !accumulates {
                    (window.count, window.bytes) = (0, 0);
                }
            }
            window.end + lateness > watermark
        });
        self.kept -= before - own.windows.len();
        match own.windows.iter().map(|window| window.end + if window.is_closed { lateness } else { 0 }).min() {
            None => drop(self.keys.swap_remove(&key)),
            Some(due) if std::mem::replace(&mut own.due, due) != due => self.agenda.push(Reverse((due, key))),
            Some(_) => {}
        }
    }
}
