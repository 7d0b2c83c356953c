//! Choosing among the sites of a service.

use std::collections::BTreeMap;

use sim_core::{Duration, Stream};

use crate::network::PlaceId;

/// A site that has a replica and can be reached.
#[derive(Clone, Copy, Debug)]
pub struct Destination {
    /// Which it is.
    pub site: PlaceId,
    /// From the caller.
    pub round_trip: Duration,
}

/// Chooses a site for each request.
pub trait Router {
    /// The position of one of `options`, of which there is at least one; or `None` if any replica will do.
    fn choose(&mut self, caller: Option<PlaceId>, options: &[Destination]) -> Option<usize>;

    /// Learns how a request went: its latency, or `None` if it failed.
    fn observe(&mut self, _caller: Option<PlaceId>, _site: PlaceId, _latency: Option<Duration>) {}
}

pub(super) struct Anywhere;

impl Router for Anywhere {
    fn choose(&mut self, _: Option<PlaceId>, _: &[Destination]) -> Option<usize> {
        None
    }
}

#[derive(Default)]
pub(super) struct Closest {
    turn: usize,
}

impl Router for Closest {
    fn choose(&mut self, _: Option<PlaceId>, options: &[Destination]) -> Option<usize> {
        let least = options.iter().map(|option| option.round_trip).min()?;
        let mut closest = (0..options.len()).filter(|option| options[*option].round_trip == least);
        let ties = Some(closest.clone().count()).filter(|ties| *ties < options.len())?;
        self.turn += 1;
        closest.nth(self.turn % ties)
    }
}

pub(super) struct Fastest {
    /// Recent latency in nanoseconds, by caller and site.
    estimates: BTreeMap<(Option<PlaceId>, PlaceId), f64>,
    stream: Stream,
}

impl Fastest {
    /// Without some trials, a site that was slow once would never be tried again.
    const TRIALS: f64 = 0.02;
    /// What the latest answer counts for in an estimate.
    const FRESHNESS: f64 = 0.1;

    pub fn new(stream: Stream) -> Self {
        Self { estimates: BTreeMap::new(), stream }
    }
}

impl Router for Fastest {
    fn choose(&mut self, caller: Option<PlaceId>, options: &[Destination]) -> Option<usize> {
        let estimate = |option: &usize| {
            let Destination { site, round_trip } = options[*option];
            self.estimates.get(&(caller, site)).copied().unwrap_or(round_trip.as_nanos_f64())
        };
        let best = (0..options.len()).min_by(|a, b| estimate(a).total_cmp(&estimate(b)))?;
        let is_trial = options.len() > 1 && self.stream.chance(Self::TRIALS);
        Some(if is_trial { (best + 1 + self.stream.below(options.len() - 1)) % options.len() } else { best })
    }

    fn observe(&mut self, caller: Option<PlaceId>, site: PlaceId, latency: Option<Duration>) {
        // A site that refuses at once must not look fast.
        let nanos = latency.unwrap_or(Duration::SECOND * 10).as_nanos_f64();
        let estimate = self.estimates.entry((caller, site)).or_insert(nanos);
        *estimate += Self::FRESHNESS * (nanos - *estimate);
    }
}

/// The share of a site that is down goes to the others, in proportion.
pub(super) struct Weighted {
    pub weights: BTreeMap<PlaceId, f64>,
    pub stream: Stream,
}

impl Router for Weighted {
    fn choose(&mut self, _: Option<PlaceId>, options: &[Destination]) -> Option<usize> {
        let mut weights = options.iter().map(|option| self.weights.get(&option.site).copied().unwrap_or(0.0));
        let mut left = self.stream.unit() * weights.clone().sum::<f64>();
        weights.position(|weight| {
            left -= weight;
            left < 0.0
        })
    }
}
