//! How far a figure can be trusted, by the method of batch means.

const LEAST_GROUPS: usize = 10;
/// Student's t for 95% confidence and that many groups. It is a little too large for more.
const T_95: f64 = 2.26;

/// The values of one figure in successive batches, in 10 to 19 groups that double as more come. So the groups grow
/// long enough to be independent, and a figure that keeps rising never looks precise.
#[derive(Clone, Default)]
pub(super) struct Batches {
    /// The sum of each full group.
    groups: Vec<f64>,
    doublings: u32,
    /// The sum and the number of those that fill no group yet.
    rest: (f64, u64),
}

impl Batches {
    pub fn add(&mut self, value: f64) {
        self.rest = (self.rest.0 + value, self.rest.1 + 1);
        if self.rest.1 == 1 << self.doublings {
            self.groups.push(std::mem::take(&mut self.rest).0);
        }
        if self.groups.len() == 2 * LEAST_GROUPS {
            self.groups = self.groups.chunks(2).map(|pair| pair[0] + pair[1]).collect();
            self.doublings += 1;
        }
    }

    /// Of the mean of all, if there are enough to tell.
    pub fn standard_error(&self) -> Option<f64> {
        let count = Some(self.groups.len()).filter(|count| *count >= LEAST_GROUPS)? as f64;
        let mean = self.groups.iter().sum::<f64>() / count;
        let squares: f64 = self.groups.iter().map(|sum| (sum - mean).powi(2)).sum();
        Some((squares / (count - 1.0) / count).sqrt() / (1u64 << self.doublings) as f64)
    }

    /// How far the 95% limits lie to either side of the mean.
    pub fn margin(&self) -> Option<f64> {
        self.standard_error().map(|error| T_95 * error)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(values: impl Iterator<Item = f64>) -> Batches {
        let mut batches = Batches::default();
        values.for_each(|value| batches.add(value));
        batches
    }

    #[test]
    fn the_limits_hold_the_true_mean_nineteen_times_in_twenty() {
        let mut stream = sim_core::Seed(1).stream("values");
        let is_held = |_: &u32| {
            let values: Vec<f64> = (0..160).map(|_| stream.unit()).collect();
            (values.iter().sum::<f64>() / 160.0 - 0.5).abs() <= of(values.into_iter()).margin().unwrap()
        };
        let held = (0..1000).filter(is_held).count();
        assert!((930..=970).contains(&held), "{held}");
    }

    #[test]
    fn a_figure_that_keeps_rising_never_looks_precise() {
        for count in [10, 150, 100_000] {
            assert!(of((0..count).map(f64::from)).margin().unwrap() > 0.25 * f64::from(count) / 2.0);
        }
        assert_eq!(of((0..9).map(f64::from)).margin(), None);
    }
}
