//! Adding requests that were not simulated to the ledger.

use sim_core::Id;

use super::{Ledger, Measure};
use crate::sampling::Totals;

/// The name of the totals that hold what each line has used, by its position.
pub(crate) const USE: &str = "use";

impl Ledger {
    /// Time is billed as it passes, whether requests are simulated or not, so only counts and bytes are carried.
    pub fn carry(&mut self, totals: &mut Totals) {
        for (position, line) in self.lines.iter_mut().enumerate() {
            if matches!(line.unit.measure(), Measure::Count | Measure::Bytes) {
                line.used.whole += totals.visit((USE, [position, 0, 0]), line.used.whole as f64) as i128;
            }
            for (payer, weight) in line.bearers.iter_mut().enumerate() {
                *weight += totals.visit(("bearer", [position, payer, 0]), *weight) as f64;
            }
        }
        self.payers.carry(totals);
    }

    /// Shows what lines have used, once models have set those that they work out themselves.
    pub fn read_use(&self, totals: &mut Totals) {
        for (id, line) in self.lines.entries() {
            if matches!(line.unit.measure(), Measure::Count | Measure::Bytes) {
                totals.read((USE, [id.index(), 0, 0]), line.used.whole as f64);
            }
        }
    }
}
