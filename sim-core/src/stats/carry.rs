//! Feeding the probes with work that is not simulated.

use super::sample::Pattern;
use super::{CounterId, GaugeId, Histogram, HistogramId, Sample, Stats};
use crate::{Id, IdVec, Stream, Time, id};

id! {
    /// What each piece of some work does to the probes, as a [`Sample`] showed it.
    pub PatternId
}

pub(super) struct Carry {
    patterns: IdVec<PatternId, Pattern>,
    /// The pieces of work that each has stood for.
    served: IdVec<PatternId, f64>,
    /// What is being carried, and how many pieces of it in a nanosecond.
    current: Option<(PatternId, f64)>,
    since: Time,
    luck: Stream,
    /// What probes have yet to be given. It is a fraction, or less than nothing after a lull.
    counters: Vec<f64>,
    gauges: Vec<f64>,
    histograms: Vec<f64>,
    /// How many values of each pattern each histogram is to get when it is next read. Bins are too many to fill sooner.
    undelivered: Vec<Vec<(PatternId, u64)>>,
}

/// Adds to what is owed, and takes the whole part of it.
#[inline]
fn pay(owed: &mut f64, more: f64) -> u64 {
    *owed += more;
    let paid = *owed as u64;
    *owed -= paid as f64;
    paid
}

impl Carry {
    fn due(&self, now: Time) -> Option<(&Pattern, f64)> {
        self.current.map(|(id, rate)| (&self.patterns[id], rate * (now - self.since).as_nanos_f64()))
    }

    pub fn count_due(&self, id: CounterId, now: Time) -> u64 {
        self.due(now).map_or(0, |(pattern, pieces)| {
            let counters = pattern.counters.iter().filter(|share| share.id == id || share.arrived == Some(id));
            let histograms = pattern.histograms.iter().filter(|(share, _)| share.arrived == Some(id));
            let each: f64 = counters.map(|share| share.each).chain(histograms.map(|(share, _)| share.each)).sum();
            (each * pieces) as u64
        })
    }

    pub fn area_due(&self, id: GaugeId, now: Time) -> i128 {
        let due = |(pattern, pieces): (&Pattern, f64)| {
            pattern.gauges.iter().find(|load| load.id == id).map(|load| (load.area * pieces) as i128)
        };
        self.due(now).and_then(due).unwrap_or(0)
    }

    pub fn deliver(&mut self, id: HistogramId, recorded: &mut Histogram) {
        for (pattern, count) in self.undelivered[id.index()].drain(..) {
            if let Some((_, shape)) = self.patterns[pattern].histograms.iter().find(|(share, _)| share.id == id) {
                recorded.merge_scaled(shape, count, self.luck.unit());
            }
        }
    }
}

impl Stats {
    /// Makes ready to carry work. It must follow the adding of the last counter, gauge and histogram.
    pub fn prepare_to_carry(&mut self, luck: Stream) {
        self.carry = Some(Box::new(Carry {
            patterns: IdVec::default(),
            served: IdVec::default(),
            current: None,
            since: Time::ZERO,
            luck,
            counters: vec![0.0; self.counters.len()],
            gauges: vec![0.0; self.gauges.len()],
            histograms: vec![0.0; self.histograms.len()],
            undelivered: vec![Vec::new(); self.histograms.len()],
        }));
    }

    /// Learns what each of the `pieces` of work in a sample did, in place of what an `earlier` part of it showed. The
    /// `rare` counters, which are sorted, are the work's however seldom they count.
    pub fn learn(&mut self, sample: &Sample, pieces: f64, rare: &[CounterId], earlier: Option<PatternId>) -> PatternId {
        let pattern = sample.pattern(self, pieces, rare);
        let carry = self.carry.as_mut().expect("carrying is prepared for");
        let id = earlier.unwrap_or_else(|| {
            carry.served.push(0.0);
            carry.patterns.push(Pattern::default())
        });
        carry.patterns[id] = pattern;
        id
    }

    /// From `now` on, feeds the probes as if so many pieces of some work arrived each second, at random; or stops.
    pub fn carry(&mut self, now: Time, work: Option<(PatternId, f64)>) {
        self.catch_up(now);
        if let Some(carry) = &mut self.carry {
            (carry.current, carry.since) = (work.map(|(pattern, rate)| (pattern, rate / 1e9)), now);
        }
    }

    /// The pieces of work that a pattern has stood for.
    pub fn carried(&self, pattern: PatternId) -> f64 {
        self.carry.as_ref().map_or(0.0, |carry| carry.served[pattern])
    }

    /// Gives the probes what has been carried up to `now`, with as much left to chance as real work would have. An
    /// autoscaler that saw none would keep fewer machines than it does.
    pub fn catch_up(&mut self, now: Time) {
        let Some(carry) = self.carry.as_deref_mut().filter(|carry| carry.since < now) else { return };
        let Some((id, rate)) = carry.current else { return };
        let expected = rate * (now - std::mem::replace(&mut carry.since, now)).as_nanos_f64();
        let chance = carry.luck.normal() * expected.sqrt();
        let (pattern, pieces) = (&carry.patterns[id], expected + chance);
        carry.served[id] += pieces;
        for share in &pattern.counters {
            let count = pay(&mut carry.counters[share.id.index()], share.each * pieces);
            for counter in [share.id].into_iter().chain(share.arrived) {
                self.counters[counter] = self.counters[counter].saturating_add(count);
            }
        }
        for (share, _) in &pattern.histograms {
            let count @ 1.. = pay(&mut carry.histograms[share.id.index()], share.each * pieces) else { continue };
            share.arrived.inspect(|arrived| self.counters[*arrived] += count);
            let undelivered = &mut carry.undelivered[share.id.index()];
            match undelivered.iter_mut().rev().find(|(pattern, _)| *pattern == id) {
                Some((_, earlier)) => *earlier += count,
                None => undelivered.push((id, count)),
            }
        }
        for load in &pattern.gauges {
            let (tally, owed) = (&mut self.gauges[load.id].tally, &mut carry.gauges[load.id.index()]);
            // A gauge that is not at zero while no work is simulated measures something else, such as what is stored.
            if tally.last == 0 {
                *owed += load.area * (expected + chance * load.spread);
                tally.area += owed.max(0.0) as i128;
                (*owed, tally.peak) = (owed.min(0.0), tally.peak.max(load.peak));
            }
        }
    }
}
