//! How far the figures of a whole run may be out, at 95% confidence. The samples of regimes are independent.

use sim_core::Id;

use super::gear::CPU;
use super::regime::{Estimate, Regime};
use super::sampler::Sampler;
use crate::billing::{USE, to_float};
use crate::storage::WRITTEN_BYTES;
use crate::world::World;

/// A percentile of a whole run may come from no more of its requests than the slowest regimes have.
const SLOWEST_SHARE: f64 = 0.1;

/// The error of a sum over regimes, as a share of it. `is_stretched` counts conditions that were not quite a regime's.
fn relative<'a>(parts: impl Iterator<Item = (&'a Regime, &'a Estimate)>, is_stretched: bool) -> f64 {
    let (mut squares, mut sum) = (0.0, 0.0);
    for (regime, estimate) in parts.filter(|(regime, _)| regime.carried > 0.0) {
        let (amount, (stretch, weight)) = (estimate.value * regime.carried, regime.stretch);
        let stretch = if is_stretched && weight > 0.0 { stretch / weight } else { 0.0 };
        (squares, sum) = (squares + estimate.error.powi(2) + (stretch * amount).powi(2), sum + amount);
    }
    if sum > 0.0 { squares.sqrt() / sum } else { 0.0 }
}

impl Sampler {
    fn figures(&self, witness: usize) -> impl Iterator<Item = (&Regime, &Estimate)> {
        self.regimes.iter().map(move |regime| (regime, &regime.figures[witness]))
    }

    /// A witness's error as a share of it, unless too few requests bear on it.
    pub fn error_of(&self, witness: usize) -> Option<f64> {
        let mut slowest: Vec<_> = self.figures(witness).collect();
        slowest.sort_by(|a, b| b.1.value.total_cmp(&a.1.value));
        let mut left = SLOWEST_SHARE * self.carried;
        slowest.retain(|(regime, _)| {
            left -= regime.carried;
            left + regime.carried > 0.0
        });
        let blind: f64 = self.figures(witness).map(|(_, estimate)| estimate.blind).sum();
        let is_stretched = self.gear.witnesses[witness].follows_load();
        (blind <= SLOWEST_SHARE * self.carried)
            .then(|| relative(self.figures(witness), is_stretched).max(relative(slowest.into_iter(), is_stretched)))
    }

    /// How much of a witness may be hidden in what no sample saw, in its own unit.
    pub fn unseen_in(&self, witness: usize) -> f64 {
        self.figures(witness).map(|(_, estimate)| estimate.hidden).fold(0.0, f64::max) / self.carried.max(1.0)
    }

    fn error_of_totals(&self, is_wanted: impl Fn(&super::TotalId) -> bool + Copy) -> f64 {
        let parts = self.regimes.iter().flat_map(|regime| {
            regime.totals.iter().filter(move |(id, _)| is_wanted(id)).map(move |(_, total)| (regime, &total.estimate))
        });
        relative(parts, false)
    }

    /// The error of the bill, as a share of it. Lines may err together, so their errors are added.
    pub fn error_of_cost(&self, world: &World) -> f64 {
        let machines = if self.has_scaled { relative(self.figures(CPU), false) } else { 0.0 };
        let stored = self.error_of_totals(|id| id.0 == WRITTEN_BYTES);
        let (mut error, mut total) = (0.0, 0.0);
        for ((line, label, _), cost) in world.ledger.lines().zip(world.ledger.costs(world.kernel.now())) {
            let share = match label.kind {
                "compute" => machines,
                "storage" => stored.max(self.error_of_totals(|id| *id == (USE, [line.index(), 0, 0]))),
                _ => self.error_of_totals(|id| *id == (USE, [line.index(), 0, 0])),
            };
            let cost = cost.map_or(0.0, to_float);
            (error, total) = (error + share * cost.abs(), total + cost.abs());
        }
        if total > 0.0 { error / total } else { 0.0 }
    }
}
