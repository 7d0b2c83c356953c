//! A mergeable histogram of whole numbers.

/// Each power of two is cut into 2^7 bins, so no bin is wider than 0.8% of its values.
const PRECISION_BITS: u32 = 7;
const BINS_PER_OCTAVE: usize = 1 << PRECISION_BITS;

/// Counts of values in bins of bounded relative width, with an exact count, sum, minimum and maximum.
///
/// It takes 1 KiB for each power of two that the values span. Merging loses nothing, and order does not matter.
#[derive(Clone, Debug)]
pub struct Histogram {
    first_bin: usize,
    bins: Vec<u64>,
    /// Kept apart so that, say, waits that are either nothing or milliseconds do not span every octave between.
    zeros: u64,
    count: u64,
    sum: u128,
    min: u64,
    max: u64,
}

impl Default for Histogram {
    fn default() -> Self {
        Self { first_bin: 0, bins: Vec::new(), zeros: 0, count: 0, sum: 0, min: u64::MAX, max: 0 }
    }
}

#[inline]
fn bin_of(value: u64) -> usize {
    let shift = (value | BINS_PER_OCTAVE as u64).ilog2() - PRECISION_BITS;
    shift as usize * BINS_PER_OCTAVE + (value >> shift) as usize
}

/// The lowest and highest values of a bin.
fn range_of(bin: usize) -> (u64, u64) {
    let shift = (bin / BINS_PER_OCTAVE).saturating_sub(1);
    let low = ((bin - shift * BINS_PER_OCTAVE) as u64) << shift;
    (low, low + ((1 << shift) - 1))
}

impl Histogram {
    /// Records one value.
    #[inline]
    pub fn record(&mut self, value: u64) {
        self.record_many(value, 1);
    }

    /// Records a value that stands for `count` of them. `count` must not be zero.
    #[inline]
    pub fn record_many(&mut self, value: u64, count: u64) {
        self.count += count;
        self.sum += u128::from(value) * u128::from(count);
        if value < self.min || value > self.max {
            std::hint::cold_path();
            (self.min, self.max) = (self.min.min(value), self.max.max(value));
        }
        let bin = bin_of(value);
        match self.bins.get_mut(bin.wrapping_sub(self.first_bin)) {
            Some(slot) if value > 0 => *slot += count,
            _ if value == 0 => self.zeros += count,
            _ => {
                self.cover(bin, bin);
                self.bins[bin - self.first_bin] += count;
            }
        }
    }

    /// Adds everything that `other` holds.
    pub fn merge(&mut self, other: &Histogram) {
        self.zeros += other.zeros;
        self.count += other.count;
        self.sum += other.sum;
        self.min = self.min.min(other.min);
        self.max = self.max.max(other.max);
        if other.count > other.zeros {
            self.cover(other.first_bin, other.first_bin + other.bins.len() - 1);
            let own = &mut self.bins[other.first_bin - self.first_bin..];
            own.iter_mut().zip(&other.bins).for_each(|(own, other)| *own += other);
        }
    }

    /// Adds `count` values that are spread as those of `other` are. Neither may be empty. `phase`, from 0 to 1, decides
    /// which way fractions of a value go, so that over many phases every bin gets its share.
    pub fn merge_scaled(&mut self, other: &Histogram, count: u64, phase: f64) {
        let factor = count as f64 / other.count as f64;
        let (mut below, mut given) = (0, 0);
        let mut scale = |part: u64| {
            below += part;
            let due = if below == other.count { count } else { ((below as f64 * factor + phase) as u64).min(count) };
            due - std::mem::replace(&mut given, due)
        };
        let zeros = scale(other.zeros);
        let bins = other.bins.iter().map(|part| scale(*part)).collect();
        self.merge(&Histogram { bins, zeros, count, sum: (other.sum as f64 * factor).round() as u128, ..*other });
    }

    #[cold]
    fn cover(&mut self, low: usize, high: usize) {
        let low = low - low % BINS_PER_OCTAVE;
        if self.bins.is_empty() {
            self.first_bin = low;
        }
        self.bins.splice(..0, std::iter::repeat_n(0, self.first_bin.saturating_sub(low)));
        self.first_bin = self.first_bin.min(low);
        let length = (high + 1).next_multiple_of(BINS_PER_OCTAVE) - self.first_bin;
        self.bins.resize(length.max(self.bins.len()), 0);
    }

    /// How many values there are.
    pub fn count(&self) -> u64 {
        self.count
    }

    /// The exact sum.
    pub fn sum(&self) -> u128 {
        self.sum
    }

    /// The mean, unless there are no values.
    pub fn mean(&self) -> Option<f64> {
        (self.count > 0).then(|| self.sum as f64 / self.count as f64)
    }

    /// The smallest value that at least `share` of the values do not pass, to within a bin. Shares of 0 and 1 give
    /// the exact minimum and maximum.
    pub fn quantile(&self, share: f64) -> Option<f64> {
        self.ranked(Self::rank(share, self.count))
    }

    /// The rank, from 1, of a quantile among `count` values.
    pub fn rank(share: f64, count: u64) -> u64 {
        // In whole numbers, because 0.07 x 100 is a little over 7 in floating point.
        let billionths = (share * 1e9).round() as u128;
        ((billionths * u128::from(count)).div_ceil(1_000_000_000) as u64).max(1)
    }

    /// The value with a given rank, from 1, if there are that many.
    pub fn ranked(&self, rank: u64) -> Option<f64> {
        match rank {
            _ if rank > self.count => return None,
            _ if rank == self.count => return Some(self.max as f64),
            _ if rank <= self.zeros.max(1) => return Some(self.min as f64),
            _ => {}
        }
        let mut below = self.zeros;
        let (bin, count) = self.bins.iter().enumerate().find(|(_, count)| {
            below += **count;
            below >= rank
        })?;
        // Take the bin's values to be spread evenly over it.
        let (low, high) = range_of(self.first_bin + bin);
        let (low, high) = (low.max(self.min) as f64, high.min(self.max) as f64);
        Some(high - (high - low) * ((below - rank) as f64 + 0.5) / *count as f64)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn of(values: &[u64]) -> Histogram {
        let mut histogram = Histogram::default();
        values.iter().for_each(|value| histogram.record(*value));
        histogram
    }

    fn values() -> impl Strategy<Value = Vec<u64>> {
        prop::collection::vec((any::<u64>(), 0..64u32).prop_map(|(bits, shift)| bits >> shift), 1..200)
    }

    proptest! {
        #![proptest_config(crate::seeded(200))]

        #[test]
        fn every_rank_is_within_a_bin_of_the_sorted_list(mut values in values()) {
            let histogram = of(&values);
            values.sort_unstable();
            for (position, value) in values.iter().enumerate() {
                let error = histogram.ranked(position as u64 + 1).unwrap() - *value as f64;
                prop_assert!(error.abs() <= *value as f64 / 128.0);
            }
            prop_assert_eq!(histogram.sum(), values.iter().map(|value| u128::from(*value)).sum::<u128>());
        }

        #[test]
        fn merging_is_the_same_as_recording_everything(first in values(), second in values()) {
            let mut merged = of(&first);
            merged.merge(&of(&second));
            let whole = of(&[first, second].concat());
            prop_assert_eq!(merged.mean(), whole.mean());
            prop_assert!((1..=whole.count()).all(|rank| merged.ranked(rank) == whole.ranked(rank)));
        }
    }

    #[test]
    fn quantiles_are_by_nearest_rank() {
        let histogram = of(&(1..=100).collect::<Vec<_>>());
        assert_eq!(
            [0.0, 0.07, 0.5, 0.99, 1.0].map(|share| histogram.quantile(share).unwrap()),
            [1.0, 7.0, 50.0, 99.0, 100.0]
        );
        assert_eq!(of(&[123_456_789; 9]).quantile(0.5), Some(123_456_789.0));
        assert_eq!((of(&[]).quantile(0.5), of(&[]).mean()), (None, None));
    }

    #[test]
    fn one_value_may_stand_for_many() {
        let mut histogram = of(&[100]);
        histogram.record_many(20, 3);
        assert_eq!((histogram.count(), histogram.mean(), histogram.quantile(0.75)), (4, Some(40.0), Some(20.0)));
    }
}
