//! Puts the rows of a trace in order of time.

use std::io;

use models::inputs::Trace;
use models::language::Span;
use models::{Key, Problem};
use sim_core::{Duration, Time};

use super::Unsorted;
use super::packed::Packed;
use super::sorter::{Sorted, Sorter};
use super::times::Stamp;

/// The rows of a trace, as the file has them.
pub trait Rows {
    type Row: Packed;

    fn next_row(&mut self) -> Result<Option<(Stamp, Self::Row)>, Problem>;

    /// Gives a row its time in the run, and its position among the rows.
    fn place(row: Self::Row, at: Time, position: u64) -> Self::Row;

    /// Whether files of this format are known not to be in order of time.
    fn is_unordered(&self) -> bool {
        false
    }

    /// See [`Trace::skipped`].
    fn skipped(&self) -> Vec<(&'static str, u64)> {
        Vec::new()
    }

    /// See [`Trace::unread_columns`].
    fn unread_columns(&self) -> Vec<String> {
        Vec::new()
    }

    /// See [`Trace::assumptions`].
    fn assumptions(&self) -> Vec<&'static str> {
        Vec::new()
    }
}

/// How often each of some things has happened.
#[derive(Default)]
pub struct Tally(pub Vec<(&'static str, u64)>);

impl Tally {
    pub fn add(&mut self, what: &'static str) {
        match self.0.iter_mut().find(|(known, _)| *known == what) {
            Some((_, count)) => *count += 1,
            None => self.0.push((what, 1)),
        }
    }

    pub fn kinds(&self) -> Vec<&'static str> {
        self.0.iter().map(|(what, _)| *what).collect()
    }
}

pub fn unsortable(key: &Key, error: &io::Error) -> Problem {
    let folder = std::env::temp_dir();
    let cause = format!("this trace cannot be sorted in `{}`: {error}", folder.display());
    Problem::new(key, format!("{cause}\nmake room there, or name another folder in TMPDIR (on Windows, TMP)"))
}

pub fn mark_unsorted(unsorted: &Unsorted, key: &Key) {
    unsorted.lock().map(|mut unsorted| unsorted.insert(key.clone())).ok();
}

/// How far into the trace at `key` a row is.
#[inline(always)]
pub fn elapsed(origin: Stamp, stamp: Stamp, key: &Key) -> Result<Duration, Problem> {
    let elapsed = Some(stamp.since(origin)).filter(|elapsed| *elapsed <= Span::LONGEST);
    elapsed.ok_or_else(|| Problem::new(key, "this trace covers more than 100 years"))
}

#[inline(never)]
fn sort<R: Rows>(rows: &mut R, key: &Key) -> Result<Sorted<R::Row>, Problem> {
    let mut sorter = Sorter::default();
    while let Some((stamp, row)) = rows.next_row()? {
        sorter.push(stamp.rank(), row).map_err(|error| unsortable(key, &error))?;
    }
    sorter.finish().map_err(|error| unsortable(key, &error))
}

/// Streams rows in the hope that they are in order. If they are not, it says so and fails, and the next one that is
/// made for the same setting sorts them first.
pub struct Ordered<R: Rows> {
    rows: R,
    needs_sorting: bool,
    /// Sorting waits for the first row to be asked for.
    sorted: Option<Sorted<R::Row>>,
    key: Key,
    unsorted: Unsorted,
    /// The stamps that stand for time zero, and of the latest row.
    seen: Option<(Stamp, Stamp)>,
    position: u64,
}

impl<R: Rows> Ordered<R> {
    pub fn new(rows: R, key: Key, unsorted: Unsorted) -> Self {
        let needs_sorting = rows.is_unordered() || unsorted.lock().is_ok_and(|unsorted| unsorted.contains(&key));
        Self { rows, needs_sorting, sorted: None, key, unsorted, seen: None, position: 0 }
    }

    /// What stands for time zero, once a row has been read.
    pub fn origin(&self) -> Option<Stamp> {
        self.seen.map(|(origin, _)| origin)
    }

    #[inline(never)]
    fn next_sorted(&mut self) -> Result<Option<R::Row>, Problem> {
        let sorted = match &mut self.sorted {
            Some(sorted) => sorted,
            none => none.insert(sort(&mut self.rows, &self.key)?),
        };
        let next = sorted.pop().map_err(|error| unsortable(&self.key, &error))?;
        next.map(|(rank, row)| self.place(Stamp::from_rank(rank), row)).transpose()
    }

    #[inline(always)]
    fn place(&mut self, stamp: Stamp, row: R::Row) -> Result<R::Row, Problem> {
        let (origin, latest) = self.seen.get_or_insert_with(|| (stamp.origin(), stamp));
        if stamp < std::mem::replace(latest, stamp) {
            return Err(self.disorder());
        }
        let elapsed = elapsed(*origin, stamp, &self.key)?;
        self.position += 1;
        Ok(R::place(row, elapsed.into(), self.position - 1))
    }

    #[cold]
    fn disorder(&self) -> Problem {
        mark_unsorted(&self.unsorted, &self.key);
        Problem::new(&self.key, "the rows of this trace are not in order of time")
    }
}

impl<R: Rows> Iterator for Ordered<R> {
    type Item = Result<R::Row, Problem>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.needs_sorting {
            return self.next_sorted().transpose();
        }
        match self.rows.next_row() {
            Ok(Some((stamp, row))) => Some(self.place(stamp, row)),
            Ok(None) => None,
            Err(problem) => Some(Err(problem)),
        }
    }
}

impl<R: Rows> Trace<R::Row> for Ordered<R> {
    fn skipped(&self) -> Vec<(&'static str, u64)> {
        self.rows.skipped()
    }

    fn unread_columns(&self) -> Vec<String> {
        self.rows.unread_columns()
    }

    fn assumptions(&self) -> Vec<&'static str> {
        self.rows.assumptions()
    }
}

/// A trace that is made from another as it is read, and has what that has to tell.
pub struct Derived<Inner, Next> {
    pub inner: Inner,
    pub next: Next,
    pub assumption: Option<&'static str>,
}

impl<Inner, Row, Next: FnMut(&mut Inner) -> Result<Option<Row>, Problem>> Iterator for Derived<Inner, Next> {
    type Item = Result<Row, Problem>;

    fn next(&mut self) -> Option<Self::Item> {
        (self.next)(&mut self.inner).transpose()
    }
}

impl<Inner: Trace<Row>, Row, Next: FnMut(&mut Inner) -> Result<Option<Row>, Problem>> Trace<Row>
    for Derived<Inner, Next>
{
    fn skipped(&self) -> Vec<(&'static str, u64)> {
        self.inner.skipped()
    }

    fn unread_columns(&self) -> Vec<String> {
        self.inner.unread_columns()
    }

    fn assumptions(&self) -> Vec<&'static str> {
        self.inner.assumptions().into_iter().chain(self.assumption).collect()
    }
}
