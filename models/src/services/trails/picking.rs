//! Choosing requests in one pass, in memory that does not grow with their number.

use std::collections::BTreeMap;

use results::Field;
use sim_core::Time;

use super::{Trail, What, wording};
use crate::journal::Pick;
use crate::services::{Delay, EndpointId};

/// Latencies that agree in all but these bits of an `f64` are within 1/128 of each other.
const IGNORED_BITS: u32 = 45;

pub(super) struct Picker {
    pick: Pick,
    /// How many requests of interest have arrived. Only one in `stride` is followed.
    turns: u64,
    stride: u64,
    kept: Vec<Trail>,
    /// For a quantile: the requests of each latency, and the one that is most like their mean.
    bands: BTreeMap<u64, (Tally, Trail)>,
    completed: Tally,
    failed: u64,
    unfinished: u64,
}

#[derive(Default)]
struct Tally {
    count: u64,
    nanos: [f64; Delay::ALL.len()],
    /// The same time by where it went. Only a band keeps it.
    at: Places,
}

/// Nanoseconds at each endpoint, without those of its calls.
type Places = BTreeMap<EndpointId, f64>;

fn places_of(trail: &Trail) -> Places {
    let mut places = Places::new();
    for stretch in &trail.stretches {
        let mut upward =
            std::iter::successors(Some(stretch.span), |span| (*span > 0).then(|| trail.spans[*span].parent));
        let endpoint = upward.find_map(|span| match trail.spans[span].what {
            What::Request(endpoint) => Some(endpoint),
            _ => None,
        });
        *places.entry(endpoint.unwrap_or(trail.endpoint)).or_default() += (stretch.until - stretch.from).as_nanos_f64();
    }
    places
}

impl Tally {
    fn add(&mut self, trail: &Trail) {
        self.count += 1;
        self.nanos.iter_mut().zip(trail.spent.0).for_each(|(sum, nanos)| *sum += nanos as f64);
    }

    fn means(&self) -> [f64; Delay::ALL.len()] {
        self.nanos.map(|sum| sum / self.count.max(1) as f64)
    }

    /// How unlike the mean a request is, in what its time went on and in where it went.
    fn distance_to(&self, trail: &Trail) -> f64 {
        let by_delay = self.means().into_iter().zip(trail.spent.0.map(|nanos| nanos as f64));
        let places = places_of(trail);
        let by_place =
            self.at.iter().map(|(at, sum)| (sum / self.count as f64, places.get(at).copied().unwrap_or(0.0)));
        by_delay.chain(by_place).map(|(mean, nanos)| (mean - nanos).abs()).sum()
    }
}

impl Picker {
    pub fn new(pick: Pick) -> Picker {
        let (kept, bands, completed) = Default::default();
        Picker { pick, turns: 0, stride: 1, kept, bands, completed, failed: 0, unfinished: 0 }
    }

    /// The place of a request that has just arrived, if it is to be followed.
    pub fn take_turn(&mut self) -> Option<u64> {
        let turn = self.turns;
        self.turns += 1;
        if let Pick::Sample(most) = self.pick
            && turn / self.stride >= most.max(1) as u64
        {
            self.stride *= 2;
            self.kept.retain(|trail| trail.turn.is_some_and(|turn| turn.is_multiple_of(self.stride)));
        }
        turn.is_multiple_of(self.stride).then_some(turn)
    }

    /// Considers a trail that is finished, or as finished as it will be.
    pub fn offer(&mut self, trail: &Trail, warmup: Time) {
        if trail.turn.is_none_or(|turn| !turn.is_multiple_of(self.stride)) {
            return;
        } else if let Pick::Sample(_) = self.pick {
            return self.kept.push(trail.clone());
        } else if trail.client().until.is_some_and(|until| until < warmup) {
            return;
        }
        let best = self.kept.first();
        let is_first = best.is_none_or(|best| trail.turn < best.turn);
        let is_better = match (trail.latency(), trail.client().failure) {
            (None, _) => {
                self.unfinished += 1;
                self.pick == Pick::Unfinished && is_first
            }
            (_, Some(_)) => {
                self.failed += 1;
                self.pick == Pick::Failed && is_first
            }
            (Some(latency), None) => {
                self.completed.add(trail);
                if let Pick::Quantile(_) = self.pick {
                    let band = self.bands.entry(latency.as_nanos_f64().to_bits() >> IGNORED_BITS);
                    let (tally, typical) = band.or_insert_with(|| (Tally::default(), trail.clone()));
                    tally.add(trail);
                    places_of(trail).into_iter().for_each(|(at, nanos)| *tally.at.entry(at).or_default() += nanos);
                    if tally.distance_to(trail) < tally.distance_to(typical) {
                        *typical = trail.clone();
                    }
                }
                self.pick == Pick::Slowest && best.is_none_or(|best| Some(latency) > best.latency())
            }
        };
        if is_better {
            self.kept = vec![trail.clone()];
        }
    }

    pub fn finish(mut self) -> (Vec<Trail>, Option<Field>) {
        if let Pick::Quantile(share) = self.pick {
            let (rank, mut passed) = ((share * self.completed.count as f64).ceil() as u64, 0);
            let band = self.bands.into_values().find(|(tally, _)| {
                passed += tally.count;
                passed >= rank
            });
            self.kept.extend(band.map(|(_, typical)| typical));
        }
        self.kept.sort_by_key(|trail| trail.turn);
        let field = (!matches!(self.pick, Pick::Sample(_))).then(|| Field {
            completed: self.completed.count,
            failed: self.failed,
            unfinished: self.unfinished,
            spent: wording::delays(self.completed.means()),
        });
        (self.kept, field)
    }
}
