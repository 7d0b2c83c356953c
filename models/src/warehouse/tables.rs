//! What tables hold, what keeping it costs, and how much of it a query has to read.
//!
//! Loads, aging and expiry follow from the time alone, so they are no events: a table catches up when it is looked at.

use std::collections::VecDeque;

use sim_core::stats::{FigureId, Stats};
use sim_core::{Duration, Time};

use super::TableLoad;
use super::report::Total;
use crate::billing::{Ledger, LineId};
use crate::storage::AccessId;

/// The least that clustering can skip, and what one slot is given to read.
pub(super) const BLOCK: f64 = (64 << 20) as f64;
/// A table stops growing here, so that its size fits the ledger.
const MOST_BYTES: u64 = 1 << 60;
const LONG_TERM: Duration = Duration::from_nanos(90 * Duration::DAY.as_nanos());
/// How long streamed rows stay in the buffer, which keeps results from being cached.
const BUFFERED: Duration = Duration::from_nanos(90 * Duration::MINUTE.as_nanos());

/// Nanoseconds from the start of the run, or before it.
type Instant = i128;

fn nanos(span: Duration) -> Instant {
    span.as_nanos().into()
}

pub(super) struct Table {
    pub name: String,
    /// The share of each in its size.
    pub columns: Vec<f64>,
    pub is_clustered: bool,
    pub is_columnar: bool,
    pub is_external: bool,
    pub row_size: u64,
    /// Of each partition, and how long after that it is kept.
    pub span: Option<Duration>,
    pub expiry: Option<Duration>,
    pub load: Option<TableLoad>,
    /// For active and for long-term storage.
    pub lines: [Option<LineId>; 2],
    pub stored: [FigureId; 2],
    pub inserted: Total,
    pub contents: Contents,
}

#[derive(Default)]
pub(super) struct Contents {
    /// Oldest first. A table that is not partitioned has one.
    partitions: VecDeque<Partition>,
    /// The bytes of those that have expired.
    expired: u64,
    /// How many are in long-term storage.
    aged: usize,
    loads: u64,
    changes: u64,
    buffered_until: Time,
}

#[derive(Clone, Copy)]
struct Partition {
    number: i128,
    /// Its bytes, and those of all before it.
    through: u64,
    changed: Instant,
}

/// What a query asks of one table.
pub(super) struct Read {
    pub table: usize,
    pub columns: Vec<usize>,
    /// [`Duration::MAX`] if it has no filter on time.
    pub last: Duration,
    pub matches: f64,
    /// If the table is external.
    pub access: Option<AccessId>,
}

impl Contents {
    /// `size` in `count` partitions of a `span` each that end at the start, or else in one of some `age`.
    pub fn new(size: u64, span: Option<Duration>, count: u32, age: Duration) -> Contents {
        let count = i128::from(if span.is_some() { count } else { 1 });
        let partitions = (1..=count).filter(|_| size > 0).map(|rank| Partition {
            number: span.map_or(0, |_| rank - count - 1),
            through: (i128::from(size) * rank / count) as u64,
            changed: span.map_or(-nanos(age), |span| (rank - count) * nanos(span)),
        });
        Contents { partitions: partitions.collect(), ..Contents::default() }
    }

    /// The bytes before a partition, expired ones included.
    fn before(&self, position: usize) -> u64 {
        position.checked_sub(1).map_or(self.expired, |last| self.partitions[last].through)
    }

    fn size_of(&self, position: usize) -> u64 {
        self.partitions[position].through - self.before(position)
    }

    fn size_from(&self, position: usize) -> u64 {
        self.before(self.partitions.len()) - self.before(position)
    }
}

impl Table {
    pub fn size(&self) -> u64 {
        self.contents.size_from(0)
    }

    pub fn open(&mut self, ledger: &mut Ledger) {
        self.hold(ledger, Time::ZERO, [self.size() as i64, 0]);
    }

    fn hold(&self, ledger: &mut Ledger, now: Time, changes: [i64; 2]) {
        for (line, change) in self.lines.iter().zip(changes) {
            line.inspect(|line| ledger.hold(*line, now, change));
        }
    }

    pub fn publish(&self, stats: &mut Stats) {
        let long_term = self.size() - self.contents.size_from(self.contents.aged);
        stats.publish(self.stored[0], Some(self.size() as f64));
        stats.publish(self.stored[1], Some(if self.is_external { 0.0 } else { long_term as f64 }));
    }

    /// Makes the loads, and ages and deletes the partitions, that have fallen due.
    pub fn catch_up(&mut self, ledger: &mut Ledger, now: Time) {
        loop {
            let Contents { partitions, aged, loads, .. } = &self.contents;
            let load = self.load.map(|load| nanos(load.every.0) * i128::from(loads + 1));
            let aging = partitions.get(*aged).map(|next| next.changed + nanos(LONG_TERM));
            let oldest = partitions.front().zip(self.span.zip(self.expiry));
            let expiry = oldest.map(|(first, (span, expiry))| (first.number + 1) * nanos(span) + nanos(expiry));
            let next = [load, aging, expiry].into_iter().flatten().min();
            let Some(due) = next.filter(|due| *due <= nanos(now.elapsed())) else { return };
            let at = Time::from(Duration::from_nanos(due.max(0) as u64));
            if let Some(TableLoad { size, .. }) = self.load.filter(|_| next == load) {
                self.contents.loads += 1;
                // It brings the rows of the time that has just ended.
                self.append(ledger, at, self.number_at(due - 1), size.0);
            } else if next == aging {
                let size = self.contents.size_of(self.contents.aged) as i64;
                self.contents.aged += 1;
                self.hold(ledger, at, [-size, size]);
            } else {
                let size = self.contents.size_of(0);
                self.hold(ledger, at, if self.contents.aged > 0 { [0, -(size as i64)] } else { [-(size as i64), 0] });
                let contents = &mut self.contents;
                contents.partitions.pop_front();
                (contents.expired, contents.aged) = (contents.expired + size, contents.aged.saturating_sub(1));
                contents.changes += 1;
            }
        }
    }

    fn number_at(&self, instant: Instant) -> i128 {
        self.span.map_or(0, |span| instant.div_euclid(nanos(span)))
    }

    fn append(&mut self, ledger: &mut Ledger, now: Time, number: i128, bytes: u64) {
        let contents = &mut self.contents;
        let all = contents.before(contents.partitions.len());
        let (bytes, mut revived) = (bytes.min(MOST_BYTES.saturating_sub(all)), 0);
        if contents.partitions.back().is_some_and(|last| last.number == number) {
            let last = contents.partitions.len() - 1;
            if contents.aged > last {
                (revived, contents.aged) = (contents.size_of(last) as i64, last);
            }
            contents.partitions.pop_back();
        }
        contents.partitions.push_back(Partition { number, through: all + bytes, changed: nanos(now.elapsed()) });
        contents.changes += 1;
        self.hold(ledger, now, [bytes as i64 + revived, -revived]);
    }

    /// Adds rows of the present time.
    pub fn add(&mut self, ledger: &mut Ledger, now: Time, bytes: u64, is_streamed: bool) {
        self.catch_up(ledger, now);
        self.append(ledger, now, self.number_at(nanos(now.elapsed())), bytes);
        if is_streamed {
            self.contents.buffered_until = now + BUFFERED;
        }
    }

    /// The number of the oldest partition that a filter on time lets through.
    fn first_within(&self, last: Duration, now: Time) -> Option<i128> {
        (last < Duration::MAX).then(|| self.number_at(nanos(now.elapsed()) - nanos(last)))
    }

    /// The bytes of the partitions that a filter on time lets through, and how many those are.
    pub fn within(&self, last: Duration, now: Time) -> (f64, usize) {
        let (partitions, first) = (&self.contents.partitions, self.first_within(last, now));
        let skipped = partitions.partition_point(|partition| Some(partition.number) < first);
        (self.contents.size_from(skipped) as f64, partitions.len() - skipped)
    }

    pub fn share_of(&self, columns: &[usize]) -> f64 {
        if self.is_columnar { columns.iter().map(|column| self.columns[*column]).sum() } else { 1.0 }
    }

    /// What is left to read once partitions, blocks and columns are pruned.
    pub fn bytes_for(&self, read: &Read, now: Time) -> u64 {
        let (bytes, partitions) = self.within(read.last, now);
        let in_blocks = (bytes * read.matches).max(partitions as f64 * BLOCK).min(bytes);
        (if self.is_clustered { in_blocks } else { bytes } * self.share_of(&read.columns)).round() as u64
    }

    /// A number that rises whenever a read may give another answer. There is none while rows are buffered.
    pub fn state_for(&self, read: &Read, now: Time) -> Option<i128> {
        let first = self.first_within(read.last, now).unwrap_or(0);
        (now >= self.contents.buffered_until).then(|| i128::from(self.contents.changes) + first)
    }
}
