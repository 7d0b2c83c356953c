//! Instants and lengths of simulated time, in whole nanoseconds.

use std::ops::{Add, AddAssign, Div, Mul, Sub};

/// An instant, counted from the start of the run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Time(u64);

/// A length of time. Sums stop at [`Duration::MAX`], about 292 years, and differences at zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Duration(u64);

/// Keeping to the signed range makes conversions to and from `f64` a single instruction.
const LONGEST: u64 = i64::MAX as u64;

/// The nearest whole number, or the nearer end of the range.
#[inline]
pub(crate) fn nearest_whole(number: f64) -> i64 {
    // Adding this leaves no bits for a fraction, so the processor rounds, in far fewer steps than `round` and a cast.
    const NO_FRACTIONS: f64 = (1u64 << 52) as f64;
    if number.to_bits() < NO_FRACTIONS.to_bits() {
        ((number + NO_FRACTIONS).to_bits() - NO_FRACTIONS.to_bits()) as i64
    } else {
        far_whole(number)
    }
}

#[cold]
fn far_whole(number: f64) -> i64 {
    number.round() as i64
}

impl Time {
    /// The start of the run.
    pub const ZERO: Time = Time(0);
    /// Later than anything that happens.
    pub const NEVER: Time = Time(LONGEST);

    /// The time since the start of the run.
    #[inline]
    pub const fn elapsed(self) -> Duration {
        Duration(self.0)
    }

    /// Nanoseconds since the start of the run.
    #[inline]
    pub const fn as_nanos(self) -> u64 {
        self.0
    }

    /// Seconds since the start of the run.
    pub fn as_secs_f64(self) -> f64 {
        self.elapsed().as_secs_f64()
    }

    /// Undoes [`as_nanos`](Self::as_nanos).
    #[inline]
    pub(crate) const fn from_nanos(nanos: u64) -> Time {
        Time(nanos)
    }
}

#[allow(missing_docs, reason = "the names say it all")]
impl Duration {
    pub const ZERO: Duration = Duration(0);
    pub const NANOSECOND: Duration = Duration(1);
    pub const MILLISECOND: Duration = Duration(1_000_000);
    pub const SECOND: Duration = Duration(1_000_000_000);
    pub const MINUTE: Duration = Duration(60 * Self::SECOND.0);
    pub const HOUR: Duration = Duration(60 * Self::MINUTE.0);
    pub const DAY: Duration = Duration(24 * Self::HOUR.0);
    pub const MAX: Duration = Duration(LONGEST);

    #[inline]
    pub const fn from_nanos(nanos: u64) -> Self {
        Self(if nanos < LONGEST { nanos } else { LONGEST })
    }

    /// Rounds to the nearest nanosecond. A negative number gives zero.
    #[inline]
    pub fn from_nanos_f64(nanos: f64) -> Self {
        Self(nearest_whole(nanos).max(0) as u64)
    }

    /// Rounds to the nearest nanosecond. A negative number gives zero.
    #[inline]
    pub fn from_secs_f64(seconds: f64) -> Self {
        Self::from_nanos_f64(seconds * 1e9)
    }

    #[inline]
    pub const fn as_nanos(self) -> u64 {
        self.0
    }

    #[inline]
    pub fn as_nanos_f64(self) -> f64 {
        self.0 as i64 as f64
    }

    pub fn as_secs_f64(self) -> f64 {
        self.as_nanos_f64() / 1e9
    }
}

impl From<Duration> for Time {
    #[inline]
    fn from(elapsed: Duration) -> Time {
        Time(elapsed.0)
    }
}

impl Add<Duration> for Time {
    type Output = Time;
    #[inline]
    fn add(self, later_by: Duration) -> Time {
        (self.elapsed() + later_by).into()
    }
}

impl Sub for Time {
    type Output = Duration;
    #[inline]
    fn sub(self, earlier: Time) -> Duration {
        self.elapsed() - earlier.elapsed()
    }
}

impl Add for Duration {
    type Output = Duration;
    #[inline]
    fn add(self, other: Duration) -> Duration {
        Duration::from_nanos(self.0 + other.0)
    }
}

impl AddAssign for Duration {
    #[inline]
    fn add_assign(&mut self, other: Duration) {
        *self = *self + other;
    }
}

impl Sub for Duration {
    type Output = Duration;
    #[inline]
    fn sub(self, other: Duration) -> Duration {
        Duration(self.0.saturating_sub(other.0))
    }
}

impl Mul<u64> for Duration {
    type Output = Duration;
    fn mul(self, times: u64) -> Duration {
        Duration::from_nanos(self.0.saturating_mul(times))
    }
}

impl Div<u64> for Duration {
    type Output = Duration;
    fn div(self, parts: u64) -> Duration {
        Duration(self.0 / parts)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fractions_round_to_the_nearest_nanosecond() {
        assert_eq!(Duration::from_secs_f64(0.1), Duration::MILLISECOND * 100);
        assert_eq!(Duration::from_nanos_f64(1.49).as_nanos(), 1);
        assert_eq!(Duration::from_nanos_f64(1.5).as_nanos(), 2);
        let odd = (1 << 52) + 1;
        assert_eq!(Duration::from_nanos_f64(odd as f64).as_nanos(), odd);
    }

    #[test]
    fn arithmetic_stops_at_the_ends() {
        assert_eq!(Duration::from_nanos_f64(-3.0), Duration::ZERO);
        assert_eq!(Duration::from_nanos_f64(f64::INFINITY), Duration::MAX);
        assert_eq!(Time::NEVER + Duration::MAX, Time::NEVER);
        assert_eq!(Duration::DAY * u64::MAX, Duration::MAX);
        assert_eq!(Time::ZERO - Time::NEVER, Duration::ZERO);
    }
}
