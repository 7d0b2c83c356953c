//! Windows of like work, pooled, and what they show that each piece of that work does to the probes.

use super::{CounterId, GaugeId, Histogram, HistogramId, Stats, Window};
use crate::Id;

/// Windows of one watch on [everything](Stats::everything), which need not follow one another.
#[derive(Default)]
pub struct Sample {
    pooled: Window,
    windows: u32,
    /// The pieces of work that were due in them.
    expected: f64,
    /// In how many of them each counter, and each histogram, recorded anything.
    counted: Vec<u32>,
    recorded: Vec<u32>,
    gauges: Vec<Swing>,
}

#[derive(Clone, Copy, Default)]
struct Swing {
    /// Whether it rose and fell again within a window, as work in flight does and the size of a pool does not.
    flickers: bool,
    /// The sum, over the windows, of its area squared over the work that was due.
    squares: f64,
}

/// What each piece of some work adds to the probes.
#[derive(Default)]
pub(super) struct Pattern {
    pub counters: Vec<Share<CounterId>>,
    pub histograms: Vec<(Share<HistogramId>, Histogram)>,
    pub gauges: Vec<Load>,
}

pub(super) struct Share<I> {
    pub id: I,
    pub each: f64,
    /// The counter of arrivals that must keep up with it.
    pub arrived: Option<CounterId>,
}

pub(super) struct Load {
    pub id: GaugeId,
    pub area: f64,
    /// The standard deviation of the area of `n` expected pieces is `area * spread * sqrt(n)`.
    pub spread: f64,
    pub peak: i64,
}

impl Sample {
    /// Adds a window in which `expected` pieces of work were due. `previous` is the one that was cut before it.
    pub fn add(&mut self, previous: &Window, window: &Window, expected: f64) {
        if self.windows == 0 {
            self.pooled = window.clone();
            self.counted = vec![0; window.counters.len()];
            self.recorded = vec![0; window.histograms.len()];
            self.gauges = vec![Swing::default(); window.gauges.len()];
        } else {
            let until = self.pooled.until + (window.until - window.from);
            self.pooled.extend(window);
            self.pooled.until = until;
        }
        self.windows += 1;
        self.expected += expected;
        window.counters.iter().for_each(|(id, count)| self.counted[id.index()] += u32::from(*count > 0));
        window.histograms.iter().for_each(|(id, own)| self.recorded[id.index()] += u32::from(own.count() > 0));
        for ((id, level), (_, before)) in window.gauges.iter().zip(previous.gauges.iter()) {
            let swing = &mut self.gauges[id.index()];
            swing.flickers |= level.peak > level.last.max(before.last);
            swing.squares += (level.area as f64).powi(2) / expected;
        }
    }

    /// The windows, end to end.
    pub fn pooled(&self) -> &Window {
        &self.pooled
    }

    /// How many windows there are.
    pub fn windows(&self) -> u32 {
        self.windows
    }

    /// How many pieces of work were due in them.
    pub fn expected(&self) -> f64 {
        self.expected
    }

    /// What moved in fewer than half the windows is put down to something other than the work, such as a pool that
    /// grew, unless it is one of the `rare` counters, which are sorted.
    pub(super) fn pattern(&self, stats: &Stats, pieces: f64, rare: &[CounterId]) -> Pattern {
        let (mut of_counter, mut of_histogram) = (vec![None; self.counted.len()], vec![None; self.recorded.len()]);
        let mut is_derived = vec![false; self.counted.len()];
        for balance in &stats.balances {
            is_derived[balance.arrived.index()] = true;
            of_histogram[balance.completed.index()] = Some(balance.arrived);
            balance.lost.iter().for_each(|id| of_counter[id.index()] = Some(balance.arrived));
        }
        let is_usual = |windows: u32| 2 * windows >= self.windows;
        let counters = self.pooled.counters.iter().filter(|(id, count)| {
            let is_own = is_usual(self.counted[id.index()]) || rare.binary_search(id).is_ok();
            **count > 0 && is_own && !is_derived[id.index()]
        });
        let histograms = self.pooled.histograms.iter().filter(|(id, own)| {
            own.count() > 0 && (is_usual(self.recorded[id.index()]) || of_histogram[id.index()].is_some())
        });
        let gauges = self.pooled.gauges.iter().filter(|(id, level)| self.gauges[id.index()].flickers && level.area > 0);
        let load = |(id, level): (GaugeId, &super::Level)| {
            let each = level.area as f64 / self.expected;
            let excess = self.gauges[id.index()].squares / (each * each) - self.expected;
            let spread = (excess.max(0.0) / f64::from(self.windows.max(2) - 1)).sqrt();
            Load { id, area: level.area as f64 / pieces, spread, peak: level.peak }
        };
        Pattern {
            counters: counters
                .map(|(id, count)| Share { id, each: *count as f64 / pieces, arrived: of_counter[id.index()] })
                .collect(),
            histograms: histograms
                .map(|(id, own)| {
                    (Share { id, each: own.count() as f64 / pieces, arrived: of_histogram[id.index()] }, own.clone())
                })
                .collect(),
            gauges: gauges.map(load).collect(),
        }
    }
}
