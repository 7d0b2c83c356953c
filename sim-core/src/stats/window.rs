//! What probes recorded between two instants.

use super::{CounterId, FigureId, GaugeId, Histogram, HistogramId};
use crate::Time;

/// What some probes recorded between two instants. Read it with a [`Formula`](super::Formula).
#[derive(Clone, Debug, Default)]
pub struct Window {
    /// When the window opens.
    pub from: Time,
    /// When it closes.
    pub until: Time,
    pub(super) counters: Tallies<CounterId, u64>,
    pub(super) gauges: Tallies<GaugeId, Level>,
    pub(super) histograms: Tallies<HistogramId, Histogram>,
    pub(super) figures: Tallies<FigureId, Reading>,
}

impl Window {
    /// Takes in the window that follows this one, from the same watch.
    pub fn extend(&mut self, later: &Window) {
        self.until = later.until;
        self.counters.extend(&later.counters);
        self.gauges.extend(&later.gauges);
        self.histograms.extend(&later.histograms);
        self.figures.extend(&later.figures);
    }

    /// The same window, had a counter counted `count` more.
    pub fn with_more(&self, counter: CounterId, count: u64) -> Window {
        let mut window = self.clone();
        window.counters.offer(counter, &count);
        window
    }

    /// Everything that the given histograms recorded.
    pub fn samples(&self, ids: &[HistogramId]) -> Histogram {
        let mut merged = Histogram::default();
        ids.iter().for_each(|id| merged.merge(self.histograms.get(*id)));
        merged
    }

    /// An empty window on the same probes, which opens where this one closes.
    pub(super) fn successor(&self) -> Window {
        Window {
            from: self.until,
            until: self.until,
            counters: self.counters.successor(),
            gauges: self.gauges.successor(),
            histograms: self.histograms.successor(),
            figures: self.figures.successor(),
        }
    }
}

/// What one probe recorded over some time.
pub(super) trait Tally: Default {
    /// Takes in what was recorded next.
    fn extend(&mut self, later: &Self);

    /// Where the next tally starts.
    fn successor(&self) -> Self {
        Self::default()
    }
}

impl Tally for u64 {
    fn extend(&mut self, later: &u64) {
        *self += later;
    }
}

impl Tally for Histogram {
    fn extend(&mut self, later: &Histogram) {
        self.merge(later);
    }
}

/// A gauge's tally.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Level {
    /// The integral over nanoseconds.
    pub area: i128,
    /// The highest level that lasted any time.
    pub peak: i64,
    pub last: i64,
}

impl Tally for Level {
    fn extend(&mut self, later: &Level) {
        *self = Level { area: self.area + later.area, peak: self.peak.max(later.peak), last: later.last };
    }

    fn successor(&self) -> Level {
        Level { last: self.last, ..Level::default() }
    }
}

/// A figure's tally.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Reading {
    pub before: Option<f64>,
    pub last: Option<f64>,
}

impl Tally for Reading {
    fn extend(&mut self, later: &Reading) {
        self.last = later.last;
    }

    fn successor(&self) -> Reading {
        Reading { before: self.last, last: self.last }
    }
}

/// The tallies of some probes of one kind, sorted by id.
#[derive(Clone, Debug)]
pub(super) struct Tallies<I, T>(Vec<(I, T)>);

impl<I, T> Default for Tallies<I, T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<I: Copy + Ord, T: Tally> Tallies<I, T> {
    pub fn add(&mut self, ids: &[I]) {
        self.0.extend(ids.iter().map(|id| (*id, T::default())));
    }

    /// Must follow the last `add`.
    pub fn sort(&mut self) {
        self.0.sort_by_key(|entry| entry.0);
        self.0.dedup_by_key(|entry| entry.0);
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn id(&self, position: usize) -> I {
        self.0[position].0
    }

    pub fn iter(&self) -> impl Iterator<Item = (I, &T)> {
        self.0.iter().map(|(id, tally)| (*id, tally))
    }

    pub fn get(&self, id: I) -> &T {
        &self.0[self.position(id).expect("a formula is read from a watch that was given it")].1
    }

    /// Takes in what a probe recorded, if it is one of these.
    pub fn offer(&mut self, id: I, later: &T) {
        if let Some(position) = self.position(id) {
            self.0[position].1.extend(later);
        }
    }

    fn position(&self, id: I) -> Option<usize> {
        self.0.binary_search_by_key(&id, |entry| entry.0).ok()
    }

    fn extend(&mut self, later: &Self) {
        self.0.iter_mut().zip(&later.0).for_each(|(own, later)| own.1.extend(&later.1));
    }

    fn successor(&self) -> Self {
        Self(self.0.iter().map(|(id, tally)| (*id, tally.successor())).collect())
    }
}
