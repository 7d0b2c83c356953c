//! The ledger. Models record what they use, in whole numbers; it is priced, exactly, only when someone asks.
//!
//! Tiers, discounts and credits go by the month, so the run pauses at the end of each, and the ledger closes it.

mod calendar;
mod carried;
pub(crate) mod exact;
mod fleet;
mod focus;
mod open;
mod ownership;
mod pricing;
mod promises;
mod rentals;
mod report;
mod settings;
mod shares;
#[cfg(test)]
mod tests;
mod totals;
mod workings;

pub(crate) use calendar::Month;
pub(crate) use carried::USE;
pub(crate) use exact::to_float;
pub(crate) use focus::export;
use indexmap::{IndexMap, IndexSet};
use jiff::civil::DateTime;
pub(crate) use open::{ItemCharge, VmCharge, cloud_of, open_item, open_vm};
pub(crate) use ownership::{open_hosts, open_premises};
use pricing::{Pledge, Priced, Voucher};
pub(crate) use promises::{Advance, Object, Promise, add_credit, add_promise};
use rust_decimal::Decimal;
pub use settings::*;
pub(crate) use shares::{PayerId, Use};
use sim_core::stats::{FigureId, Formula, Stats};
use sim_core::{Duration, IdVec, Time, id};
pub(crate) use workings::show_workings;

pub(crate) use crate::catalog::Measure;
use crate::catalog::{Extent, MONTH, Provider, Tariff};
use crate::compute::PoolId;

id! {
    /// A line of the bill.
    pub(crate) LineId
}

/// What a line is for, and whose it is.
#[derive(Clone, Default)]
pub(crate) struct Label {
    /// The kind of cost, as in the metric `cost.KIND`.
    pub kind: &'static str,
    /// The path of the site.
    pub site: String,
    pub subject: String,
    pub project: Option<String>,
    /// What was bought: the name of an item or of a machine type.
    pub item: String,
    /// What the bill calls that, if not by its name.
    description: Option<String>,
    /// What the quantity counts.
    unit: String,
    seller: Option<(Provider, String)>,
    /// Clouds of one provider are billed together. Any other site is an account of its own.
    account: String,
    is_spot: bool,
}

impl Label {
    fn site_name(&self) -> &str {
        self.site.split_once('.').map_or(&self.site, |(_, name)| name)
    }

    fn description(&self) -> &str {
        self.description.as_ref().unwrap_or(&self.item)
    }
}

/// What a line has used.
#[derive(Clone, Copy, Default)]
struct Used {
    /// In the whole numbers of its measure.
    whole: i128,
    /// The nanoseconds that rounding has added to rentals, less those that were given free.
    padding: i128,
    /// What was read off a meter, in the line's unit.
    units: Decimal,
    /// What that cost, where the price varies.
    cost: Option<Decimal>,
}

impl Used {
    fn since(self, earlier: Used) -> Used {
        Used {
            whole: self.whole - earlier.whole,
            padding: self.padding - earlier.padding,
            units: self.units - earlier.units,
            cost: self.cost.map(|cost| cost - earlier.cost.unwrap_or_default()),
        }
    }

    fn in_units(self, unit: Extent, month: Duration) -> Decimal {
        match self.whole.saturating_add(self.padding) {
            0 => self.units,
            whole @ ..0 => -unit.fit_into(whole.unsigned_abs(), month),
            whole => unit.fit_into(whole.unsigned_abs(), month),
        }
    }
}

/// A tariff whose tiers some lines climb together.
#[derive(PartialEq, Eq, Hash)]
struct Rate {
    /// The account, region and item.
    scope: String,
    tariff: Tariff,
    allowance: Option<usize>,
}

/// What one VM adds to a stack of its fleet.
struct Layer {
    fleet: usize,
    stack: usize,
    price: Decimal,
}

struct Line {
    label: Label,
    /// The pools whose work bears this cost, unless there are `bearers`: weights, by payer.
    pools: Vec<PoolId>,
    bearers: Vec<f64>,
    unit: Extent,
    rate: Option<usize>,
    /// The price lists that its price comes from.
    sources: Vec<usize>,
    discount: Decimal,
    parts: Vec<Layer>,
    rentals: Option<Box<rentals::Rentals>>,
    /// The line whose use is also this one's.
    leader: Option<LineId>,
    /// How much is being paid for.
    level: i128,
    since: Time,
    /// Up to `since`, and up to the start of the month.
    used: Used,
    opening: Used,
    /// The months that are over.
    closed: Priced,
    cost: FigureId,
}

impl Line {
    /// Whether it has been used or asked for. Naming a provider opens lines for egress that are neither.
    fn matters(&self) -> bool {
        !self.closed.is_empty() || (self.rate.is_some() && (self.sources.is_empty() || self.label.kind != "network"))
    }
}

/// A month that is over, and the lines that were used in it.
struct Statement {
    month: Month,
    lines: Vec<(LineId, Priced)>,
}

#[derive(Default)]
pub(crate) struct Ledger {
    lines: IdVec<LineId, Line>,
    rates: IndexSet<Rate>,
    /// The free tier, by account and item.
    allowances: IndexMap<String, Extent>,
    /// By account and region.
    fleets: IndexMap<String, fleet::Fleet>,
    pledges: Vec<Pledge>,
    vouchers: Vec<Voucher>,
    pub advances: Vec<Advance>,
    /// The date and source of each price list that was used.
    sources: IndexSet<(Option<DateTime>, String)>,
    /// The first setting that brought in a price in US dollars.
    pub dollars: Option<crate::Key>,
    payers: shares::Payers,
    totals: totals::Totals,
    start: Option<DateTime>,
    end: Option<Time>,
    month: Month,
    statements: Vec<Statement>,
    /// When a model next wants to publish.
    pub appointment: Option<Time>,
    has_ended: bool,
}

impl Ledger {
    /// Starts paying for `change` more, or stops paying for some.
    pub fn hold(&mut self, id: LineId, now: Time, change: i64) {
        let change = i128::from(change);
        let used = self.used(id, now);
        let line = &mut self.lines[id];
        (line.used, line.since, line.level) = (used, now, line.level + change);
        assert!(line.level >= 0, "no more is given back than was taken");
        for part in &line.parts {
            if self.fleets[part.fleet].matters() {
                self.fleets[part.fleet].raise(now, part.stack, part.price, change);
            }
        }
    }

    /// Adds to a line's use, in the whole numbers of its measure.
    #[inline]
    pub fn consume(&mut self, line: LineId, amount: u128) {
        let whole = &mut self.lines[line].used.whole;
        *whole = whole.saturating_add_unsigned(amount);
    }

    /// Sets a line's use so far, in the whole numbers of its measure.
    pub fn set_total(&mut self, line: LineId, total: u128) {
        self.lines[line].used.whole = 0i128.saturating_add_unsigned(total);
    }

    /// Sets how many of its units a line has used in all.
    pub fn meter(&mut self, line: LineId, units: Decimal) {
        self.lines[line].used.units = units;
    }

    /// Sets how many of its units a line has used in all, and what they cost at a price that varies.
    pub fn meter_with_cost(&mut self, line: LineId, units: f64, cost: f64) {
        let used = &mut self.lines[line].used;
        (used.units, used.cost) = (exact::decimal(units), Some(exact::decimal(cost)));
    }

    /// Makes a line's use the same as another's.
    pub fn follow(&mut self, line: LineId, leader: LineId) {
        self.lines[line].leader = Some(leader);
    }

    /// Says what a line is on the bill, where the name of its item does not.
    pub fn describe(&mut self, line: LineId, description: &str) {
        self.lines[line].label.description = Some(description.to_owned());
    }

    /// Says what a line's quantity counts.
    pub fn name_unit(&mut self, line: LineId, unit: &str) {
        unit.clone_into(&mut self.lines[line].label.unit);
    }

    /// Says what one of the things that a line counts is called.
    pub fn name_thing(&mut self, line: LineId, noun: &str) {
        self.lines[line].label.unit = self.lines[line].unit.label(noun);
    }

    /// What a line cost, if it has a price.
    pub fn cost_of(&self, line: LineId) -> Formula {
        Formula::Increase(self.lines[line].cost)
    }

    /// Each line, and the pools whose work bears it.
    pub fn lines(&self) -> impl Iterator<Item = (LineId, &Label, &[PoolId])> {
        self.lines.entries().map(|(id, line)| (id, &line.label, &line.pools[..]))
    }

    fn rate(&self, line: &Line) -> Option<&Rate> {
        line.rate.map(|rate| &self.rates[rate])
    }

    fn used(&self, line: LineId, now: Time) -> Used {
        let line = &self.lines[self.lines[line].leader.unwrap_or(line)];
        let held = line.level.saturating_mul((now - line.since).as_nanos().into());
        Used { whole: line.used.whole.saturating_add(held), ..line.used }
    }

    /// Sets the date at time zero, and when the run ends.
    pub fn set_calendar(&mut self, start: Option<DateTime>, end: Option<Time>) {
        (self.start, self.end, self.month) = (start, end, Month::beginning(Time::ZERO, start));
    }

    /// Whether the month ends now, and the run goes on.
    pub fn turns_month(&self, now: Time) -> bool {
        now >= self.month.until && Some(now) != self.end && !self.has_ended
    }

    /// Whether the bill is final.
    pub fn has_ended(&self) -> bool {
        self.has_ended
    }

    /// When models must next publish, before any event at that instant.
    pub fn next_pause(&self) -> Time {
        let expiries = self.vouchers.iter().filter(|voucher| voucher.last.is_none()).map(|voucher| voucher.until);
        expiries.chain(self.appointment).fold(self.month.until, Time::min)
    }

    /// What each line has cost so far.
    pub fn costs(&self, now: Time) -> Vec<Option<Decimal>> {
        self.so_far(now).into_iter().map(|(cost, _)| cost).collect()
    }

    /// What each line has cost so far, and whether it [matters](Line::matters).
    fn so_far(&self, now: Time) -> Vec<(Option<Decimal>, bool)> {
        if self.has_ended {
            return self.lines.iter().map(|line| (line.closed.cost(), line.matters())).collect();
        }
        let lines = self.lines.iter().zip(self.price_month(now)).map(|(line, open)| {
            let cost = open.cost().map(|cost| cost + line.closed.cost().unwrap_or_default());
            (cost, !open.is_empty() || line.matters())
        });
        lines.collect()
    }

    /// Pricing is slow, so the figures are left as they were unless the cost `is_read` now, or a model may read it.
    pub fn publish(&mut self, now: Time, stats: &mut Stats, is_read: bool) {
        if self.vouchers.iter().any(|voucher| voucher.last.is_none() && voucher.until <= now) {
            let priced = self.price_month(now);
            for voucher in self.vouchers.iter_mut().filter(|voucher| voucher.until <= now) {
                voucher.last = Some(priced[sim_core::Id::index(voucher.line)].quantity);
            }
        }
        if self.turns_month(now) {
            self.close_month(now);
        }
        if is_read || self.appointment.is_some() {
            self.publish_totals(now, stats);
        }
    }

    fn close_month(&mut self, now: Time) {
        let mut lines = Vec::new();
        for (id, priced) in self.lines.ids().zip(self.price_month(now)) {
            self.lines[id].opening = self.used(id, now);
            self.lines[id].closed.add(&priced);
            if let Some(voucher) = self.vouchers.iter_mut().find(|voucher| voucher.line == id) {
                (voucher.left, voucher.last) = (voucher.left - priced.quantity, voucher.last.and(Some(Decimal::ZERO)));
            }
            lines.extend((!priced.is_empty()).then_some((id, priced)));
        }
        self.fleets.values_mut().for_each(|fleet| fleet.close_month(now, now.elapsed() < MONTH));
        self.statements.push(Statement { month: self.month, lines });
        self.month = Month::beginning(now, self.start);
    }
}
