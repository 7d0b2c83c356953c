//! Arrival times from a rate that varies.
//!
//! Arrivals are one expected arrival apart, exactly or on average. Each is placed where the area under the rate
//! reaches its count, so no draw is wasted, whatever the shape.

use jiff::civil::DateTime;
use sim_core::{Duration, Stream, Time};

use super::curve::Piece;
use super::{Intensity, Spacing};
use crate::Key;
use crate::language::Rate;
use crate::setup::Setup;
use crate::world::World;

#[derive(Clone, Debug)]
pub(crate) struct Arrivals {
    /// In arrivals a second.
    intensity: Intensity,
    /// `None` for even spacing.
    stream: Option<Stream>,
    start: Time,
    /// In arrivals a nanosecond.
    piece: Piece,
    nanos_per_arrival: f64,
    /// The arrivals expected in the whole piece.
    area: f64,
    /// Where the last arrival was, in expected arrivals from the start of the piece.
    position: f64,
    /// From there to the next. It is drawn ahead, so that an arrival does not wait for the draw.
    gap: f64,
}

impl Arrivals {
    /// `key` is the table that holds the settings.
    pub fn new(
        world: &mut World,
        setup: &mut Setup,
        key: &Key,
        intensity: Intensity,
        spacing: Option<Spacing>,
    ) -> Arrivals {
        if spacing.is_none() {
            world.monitor.assume(key, "Arrivals are independent of one another (Poisson).");
        }
        if intensity.peak() > Rate::HIGHEST {
            setup.refuse(key, "at its highest, this is more than 1000M/s");
        }
        let is_random = spacing.unwrap_or_default() == Spacing::Poisson;
        let mut stream = is_random.then(|| world.run.seed().stream(&key.at("arrivals").to_string()));
        Arrivals {
            gap: stream.as_mut().map_or(0.0, Stream::exponential),
            stream,
            start: intensity.from,
            piece: Piece { value: 0.0, slope: 0.0, until: intensity.from },
            nanos_per_arrival: 0.0,
            area: 0.0,
            position: 0.0,
            intensity,
        }
    }

    /// Whether they stop by themselves.
    pub fn is_finite(&self) -> bool {
        self.intensity.until < Time::NEVER
    }

    pub fn intensity(&self) -> &Intensity {
        &self.intensity
    }

    /// See [`Intensity::align`].
    pub fn align(&mut self, start: Option<DateTime>, end: Option<Time>) {
        self.intensity.align(start, end);
    }

    /// Skips to `from`, and ends at `until`. Random arrivals have no memory, so they begin afresh.
    pub fn reopen(&mut self, from: Time, until: Time) {
        (self.piece.until, self.intensity.until) = (from.max(self.intensity.from), until);
        (self.area, self.position) = (0.0, 0.0);
    }

    fn next_piece(&mut self) -> Option<()> {
        self.position -= std::mem::take(&mut self.area);
        self.start = Some(self.piece.until).filter(|start| *start < self.intensity.until)?;
        let piece = self.intensity.piece_from(self.start);
        let nanos = (piece.until - self.start).as_nanos_f64();
        self.area = (piece.value + piece.slope * nanos / 2.0) * nanos / 1e9;
        self.nanos_per_arrival = 1e9 / piece.value;
        self.piece = Piece { value: piece.value / 1e9, slope: piece.slope / 1e9, ..piece };
        Some(())
    }
}

impl Iterator for Arrivals {
    type Item = Time;

    #[inline(always)]
    fn next(&mut self) -> Option<Time> {
        let gap = match &mut self.stream {
            Some(stream) => stream.exponential(),
            None => 1.0,
        };
        self.position += std::mem::replace(&mut self.gap, gap);
        while self.position >= self.area {
            self.next_piece()?;
        }
        let Piece { value, slope, until } = self.piece;
        let nanos = if slope == 0.0 {
            self.position * self.nanos_per_arrival
        } else {
            // The root of position = value t + slope t^2 / 2, in the form that does not cancel.
            2.0 * self.position / (value + (value * value + 2.0 * slope * self.position).max(0.0).sqrt())
        };
        Some((self.start + Duration::from_nanos_f64(nanos)).min(until)).filter(|time| *time < self.intensity.until)
    }
}
