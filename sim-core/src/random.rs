//! Named random streams.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

/// The root of all randomness in a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Seed(pub u64);

impl Seed {
    /// The stream for one entity and purpose. It depends on nothing but the seed and the name, so adding an entity
    /// does not shift the draws of another.
    pub fn stream(self, name: &str) -> Stream {
        // FNV-1a, because the standard library's hashes may change between releases.
        let bytes = self.0.to_le_bytes().into_iter().chain(name.bytes());
        let hash =
            bytes.fold(0xcbf2_9ce4_8422_2325, |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3));
        Stream(Xoshiro256PlusPlus::seed_from_u64(hash))
    }
}

/// A sequence of random draws.
#[derive(Clone, Debug)]
pub struct Stream(pub(crate) Xoshiro256PlusPlus);

impl Stream {
    /// A number from 0 up to, but not including, 1.
    #[inline]
    pub fn unit(&mut self) -> f64 {
        self.0.random()
    }

    /// Sixty-four random bits.
    #[inline]
    pub fn bits(&mut self) -> u64 {
        self.0.random()
    }

    /// True with the given probability.
    #[inline]
    pub fn chance(&mut self, probability: f64) -> bool {
        self.unit() < probability
    }

    /// A whole number below `bound`, which must not be zero.
    #[inline]
    pub fn below(&mut self, bound: usize) -> usize {
        self.0.random_range(0..bound as u64) as usize
    }

    /// An exponential draw with a mean of 1.
    #[inline]
    pub fn exponential(&mut self) -> f64 {
        rand_distr::Distribution::sample(&rand_distr::Exp1, &mut self.0)
    }

    /// A normal draw with a mean of 0 and a standard deviation of 1.
    pub fn normal(&mut self) -> f64 {
        rand_distr::Distribution::sample(&rand_distr::StandardNormal, &mut self.0)
    }

    /// Rounds up or down at random, so that the mean is kept: 2.25 gives 3 a quarter of the time.
    #[inline]
    pub fn round(&mut self, amount: f64) -> u32 {
        let whole = amount as u32;
        let fraction = amount - f64::from(whole);
        whole.saturating_add(u32::from(fraction > 0.0 && self.chance(fraction)))
    }
}

/// Things that are each drawn in proportion to their rank to the power of minus `skew`, by Zipf's law.
#[derive(Clone, Copy, Debug)]
pub struct Ranks {
    /// How many there are.
    pub count: u32,
    /// At 0, all are as likely.
    pub skew: f64,
    zipf: Option<rand_distr::Zipf<f64>>,
}

impl Ranks {
    /// With a `skew` that is negative or not a number, every draw is the first.
    pub fn new(count: u32, skew: f64) -> Ranks {
        Ranks { count, skew, zipf: rand_distr::Zipf::new(f64::from(count), skew).ok() }
    }

    /// A rank from 1 to `count`.
    pub fn rank(&self, stream: &mut Stream) -> u32 {
        self.zipf.map_or(1, |zipf| rand_distr::Distribution::sample(&zipf, &mut stream.0) as u32)
    }

    /// A position from 0.
    #[inline]
    pub fn position(&self, stream: &mut Stream) -> u32 {
        if self.skew == 0.0 { stream.below(self.count as usize) as u32 } else { self.rank(stream) - 1 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn draws(seed: u64, name: &str) -> Vec<f64> {
        let mut stream = Seed(seed).stream(name);
        (0..10_000).map(|_| stream.unit()).collect()
    }

    #[test]
    fn a_seed_and_a_name_fix_the_draws() {
        assert_eq!(draws(1, "a"), draws(1, "a"));
    }

    #[test]
    fn neighboring_seeds_and_names_are_uncorrelated() {
        let base = draws(1, "web-1");
        for other in [draws(2, "web-1"), draws(1, "web-2")] {
            let correlation: f64 = base.iter().zip(&other).map(|(a, b)| (a - 0.5) * (b - 0.5) * 12.0 / 1e4).sum();
            assert!(correlation.abs() < 0.04, "{correlation} is more than four standard errors from zero");
        }
    }

    #[test]
    fn random_rounding_keeps_the_mean() {
        let mut stream = Seed(1).stream("rounding");
        let total: u32 = (0..100_000).map(|_| stream.round(2.25)).sum();
        assert!(total.abs_diff(225_000) < 600);
        assert_eq!(stream.round(3.0), 3);
    }
}
