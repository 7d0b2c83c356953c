//! Demand at each instant: a curve, times the shapes of the day and the week, times bursts.

use std::f64::consts::TAU;

use jiff::civil::DateTime;
use sim_core::{Duration, Seed, Stream, Time};

use super::curve::{Curve, Piece};
use super::{Bursts, Daily};
use crate::Key;
use crate::language::{Factor, OrTable, TimeOfDay};
use crate::setup::Setup;

/// The settings that vary demand around its curve.
#[derive(Clone, Copy)]
pub(crate) struct Modulation<'a> {
    pub daily: Option<&'a Daily>,
    pub weekly: Option<&'a [Factor]>,
    pub bursts: Option<Bursts>,
}

impl Modulation<'_> {
    /// The name of a key that is stated, if any is.
    pub fn stated(&self) -> Option<&'static str> {
        [("daily", self.daily.is_some()), ("weekly", self.weekly.is_some()), ("bursts", self.bursts.is_some())]
            .into_iter()
            .find_map(|(name, is_stated)| is_stated.then_some(name))
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Intensity {
    curve: Curve,
    scale: f64,
    /// Counted from a Monday at midnight.
    cycles: Vec<Curve>,
    /// How far into a week the run starts.
    phase: Duration,
    spells: Option<Spells>,
    /// Before and after these, there is no demand.
    pub from: Time,
    pub until: Time,
}

/// Calm and bursts by turns, each of exponential length.
#[derive(Clone, Debug)]
struct Spells {
    /// The factor and the mean nanoseconds of the present spell, then of the other kind.
    kinds: [(f64, f64); 2],
    until: Time,
    stream: Stream,
}

impl Intensity {
    /// `key` is the table that holds the settings.
    pub fn new(
        setup: &mut Setup,
        seed: Seed,
        key: &Key,
        (curve, scale): (Curve, f64),
        shape: Modulation,
        period: (Time, Time),
    ) -> Intensity {
        let mut cycles = Vec::new();
        let values = |factors: &[Factor]| factors.iter().map(|factor| factor.0).collect::<Vec<_>>();
        match shape.daily {
            Some(OrTable::Plain(factors)) if !(1..=1440).contains(&factors.len()) => {
                setup.refuse(&key.at("daily"), "a day has from 1 to 1440 parts\nwrite a factor for each hour, say");
            }
            Some(OrTable::Plain(factors)) => cycles.push(Curve::cycle(&values(factors), Duration::DAY)),
            Some(OrTable::Table(wave)) => {
                const PARTS: u32 = 288;
                let peak = wave.peak.0.as_secs_f64() / Duration::DAY.as_secs_f64();
                let height =
                    |part: u32| (1.0 + (TAU * ((f64::from(part) + 0.5) / f64::from(PARTS) - peak)).cos()) / 2.0;
                let values: Vec<f64> = (0..PARTS).map(|part| wave.low.0 + (1.0 - wave.low.0) * height(part)).collect();
                cycles.push(Curve::cycle(&values, Duration::DAY));
            }
            None => {}
        }
        match shape.weekly {
            Some(factors) if factors.len() == 7 => cycles.push(Curve::cycle(&values(factors), Duration::DAY * 7)),
            Some(_) => setup.refuse(&key.at("weekly"), "a week has seven days\nwrite a factor for each, Monday first"),
            None => {}
        }
        let spells = shape.bursts.and_then(|bursts| {
            let key = key.at("bursts");
            setup.accept(&key, Spells::new(bursts, seed.stream(&key.to_string()), period.0))
        });
        let scale = scale * setup.scenario.demand_scale.map_or(1.0, |factor| factor.0);
        let until = cycles.iter().map(Curve::end).fold(period.1.min(curve.end()), Time::min);
        Intensity { curve, scale, cycles, phase: Duration::ZERO, spells, from: period.0, until }
    }

    /// Fits the intensity to a run that starts on the given date and ends by `end`.
    pub fn align(&mut self, start: Option<DateTime>, end: Option<Time>) {
        if let Some(start) = start {
            self.phase =
                Duration::DAY * start.weekday().to_monday_zero_offset() as u64 + TimeOfDay::from(start.time()).0;
        }
        self.until = self.until.min(end.unwrap_or(crate::language::Span::LONGEST.into()));
    }

    /// The most that it can be.
    pub fn peak(&self) -> f64 {
        let burst = self.spells.as_ref().map_or(1.0, |spells| spells.kinds[0].0.max(spells.kinds[1].0));
        self.cycles.iter().map(Curve::peak).product::<f64>() * self.curve.peak() * self.scale * burst
    }

    /// The same, steady at the mean of any bursts.
    pub fn without_bursts(&self) -> Intensity {
        Intensity { spells: None, ..self.clone() }
    }

    /// From the start of the run until `end`.
    pub fn mean_and_peak(mut self, end: Time) -> (f64, f64) {
        let (mut time, mut area, mut peak) = (self.from, 0.0, 0.0f64);
        while time < end.min(self.until) {
            let piece = self.piece_from(time);
            let nanos = (piece.until.min(end) - std::mem::replace(&mut time, piece.until)).as_nanos_f64();
            let last = piece.value + piece.slope * nanos;
            (area, peak) = (area + (piece.value + last) / 2.0 * nanos, peak.max(piece.value).max(last));
        }
        (area / end.elapsed().as_nanos_f64().max(1.0), peak)
    }

    /// The piece from `time` on, which must be within the period and never earlier than the time before.
    pub fn piece_from(&mut self, time: Time) -> Piece {
        let piece = self.curve.piece_from(time);
        let (mut factor, mut until) = (self.scale, piece.until.min(self.until));
        for cycle in &self.cycles {
            let part = cycle.piece_from(time + self.phase);
            factor *= part.value;
            until = until.min(time + (part.until - (time + self.phase)));
        }
        if let Some(spells) = &mut self.spells {
            while spells.until <= time {
                spells.turn();
            }
            factor *= spells.kinds[0].0;
            until = until.min(spells.until);
        }
        Piece { value: piece.value * factor, slope: piece.slope * factor, until }
    }
}

impl Spells {
    fn new(bursts: Bursts, mut stream: Stream, from: Time) -> Result<Spells, &'static str> {
        if bursts.lasts.0 < Duration::MILLISECOND || bursts.every <= bursts.lasts || bursts.factor.0 < 1.0 {
            return Err("bursts need a `factor` of at least 1x, a `lasts` of at least 1ms, and a longer `every`");
        }
        let (length, every) = (bursts.lasts.0.as_nanos_f64(), bursts.every.0.as_nanos_f64());
        let calm = every / (every - length + length * bursts.factor.0);
        let mut kinds = [(calm * bursts.factor.0, length), (calm, every - length)];
        // The first turn leads into a burst as often as any instant is in one.
        if stream.chance(length / every) {
            kinds.reverse();
        }
        Ok(Spells { kinds, until: from, stream })
    }

    fn turn(&mut self) {
        self.kinds.reverse();
        self.until = self.until + Duration::from_nanos_f64(self.kinds[0].1 * self.stream.exponential());
    }
}
