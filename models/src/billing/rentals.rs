//! VMs, each of which is paid for in increments and for at least a minimum.

use std::collections::BTreeMap;

use rust_decimal::Decimal;
use sim_core::{Duration, Time};

use super::exact::rounded;
use super::{Ledger, Line, LineId};

#[derive(Default)]
pub(super) struct Rentals {
    pub increment: Duration,
    pub minimum: Duration,
    /// One that is preempted sooner than this costs nothing.
    pub grace: Duration,
    /// How many of those that are running began at each time.
    pub open: BTreeMap<Time, u32>,
}

impl Rentals {
    fn billed(&self, held: Duration) -> Duration {
        let step = self.increment.as_nanos().max(1);
        Duration::from_nanos(held.max(self.minimum).as_nanos().next_multiple_of(step))
    }

    fn padding(&self, held: Duration) -> i128 {
        (self.billed(held) - held).as_nanos().into()
    }

    /// What rounding would add if all ended now.
    fn open_padding(&self, now: Time) -> i128 {
        self.open.iter().map(|(since, count)| self.padding(now - *since) * i128::from(*count)).sum()
    }
}

impl Ledger {
    pub fn start_rental(&mut self, line: LineId, now: Time) {
        self.hold(line, now, 1);
        if let Some(rentals) = &mut self.lines[line].rentals {
            *rentals.open.entry(now).or_default() += 1;
        }
    }

    /// Ends the rental that began at `since`.
    pub fn end_rental(&mut self, line: LineId, since: Time, now: Time, preempted: bool) {
        self.hold(line, now, -1);
        let Line { rentals: Some(rentals), used, .. } = &mut self.lines[line] else { return };
        let count = rentals.open.get_mut(&since).expect("a rental ends only once it has begun");
        *count -= 1;
        if *count == 0 {
            rentals.open.remove(&since);
        }
        let held = now - since;
        let is_free = preempted && held < rentals.grace;
        used.padding += if is_free { -i128::from(held.as_nanos()) } else { rentals.padding(held) };
    }

    /// The last instant at which a rental can end and cost no more than if it ended now.
    pub fn paid_until(&self, line: LineId, since: Time, now: Time) -> Time {
        self.lines[line].rentals.as_ref().map_or(now, |rentals| since + rentals.billed(now - since))
    }

    /// What an hour of one VM costs, before the discounts that depend on other lines.
    pub fn hourly_price(&self, line: LineId) -> Option<Decimal> {
        let line = &self.lines[line];
        Some(rounded(self.rate(line)?.tariff.cost(Decimal::ONE) * (Decimal::ONE - line.discount)))
    }

    /// The end of the run ends every rental.
    pub(super) fn end_rentals(&mut self, now: Time) {
        for line in self.lines.iter_mut() {
            line.used.padding += line.rentals.as_ref().map_or(0, |rentals| rentals.open_padding(now));
        }
    }
}
