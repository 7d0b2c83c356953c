//! Prices of things that are metered, and the amounts that they are for.

use rust_decimal::Decimal;
use sim_core::Duration;

use crate::language::units::readable;
use crate::language::{Money, Number, Price, PricePerByte, Quantity, Size, Span};

/// The month of a run that has no date.
pub const MONTH: Duration = Duration::from_nanos(730 * Duration::HOUR.as_nanos());

const NOUNS: [&str; 4] = ["request", "operation", "call", "job"];

/// What is counted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Measure {
    /// Requests or operations.
    Count,
    /// Bytes.
    Bytes,
    /// Things times nanoseconds.
    Time,
    /// Bytes times nanoseconds.
    ByteTime,
}

impl Measure {
    /// Refuses an amount, or the unit of a price, that counts something else.
    pub(crate) fn check(self, extent: Extent) -> Result<(), String> {
        let (what, price, amount) = match self {
            _ if extent.measure() == self => return Ok(()),
            Measure::Count => ("requests", "$0.005/1000", "5000"),
            Measure::Bytes => ("size", "$0.09/GiB", "\"10TiB\""),
            Measure::Time => ("time", "$0.10/h", "\"730h\""),
            Measure::ByteTime => ("size and time", "$0.02/GiB-month", "\"50TiB-month\""),
        };
        Err(format!("this is metered by {what}\nwrite a price like \"{price}\", and an amount like {amount}"))
    }
}

/// An amount of what is metered: `5000`, `"10TiB"`, `"730h"` or `"5GiB-month"`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Extent {
    /// Things or bytes.
    size: u64,
    is_bytes: bool,
    time: Option<u64>,
}

impl Default for Extent {
    fn default() -> Self {
        Self { size: 1, is_bytes: false, time: None }
    }
}

impl Extent {
    /// The unit of something that has no price to say otherwise.
    pub(crate) fn usual(measure: Measure) -> Extent {
        let (size, is_bytes, time) = match measure {
            Measure::Count => (1, false, None),
            Measure::Bytes => (1 << 30, true, None),
            Measure::Time => (1, false, Some(Duration::HOUR)),
            Measure::ByteTime => (1 << 30, true, Some(MONTH)),
        };
        Extent { size, is_bytes, time: time.map(Duration::as_nanos) }
    }

    /// What it counts.
    pub fn measure(self) -> Measure {
        match (self.is_bytes, self.time) {
            (false, None) => Measure::Count,
            (true, None) => Measure::Bytes,
            (false, Some(_)) => Measure::Time,
            (true, Some(_)) => Measure::ByteTime,
        }
    }

    /// In the whole numbers of its measure, when a month lasts `month`.
    pub(crate) fn whole(self, month: Duration) -> u128 {
        let time = self.time.map_or(1, |time| if time == MONTH.as_nanos() { month.as_nanos() } else { time });
        u128::from(self.size) * u128::from(time)
    }

    /// How many of these make `amount` whole numbers of the measure.
    pub(crate) fn fit_into(self, amount: u128, month: Duration) -> Decimal {
        // A decimal has 96 bits, so both lose their lowest where byte-nanoseconds need more.
        let unit = self.whole(month);
        let spare = (128 - amount.max(unit).leading_zeros()).saturating_sub(95);
        Decimal::from(amount >> spare).checked_div(Decimal::from(unit >> spare)).unwrap_or(Decimal::MAX)
    }

    /// What a bill calls it, such as `GiB-month`. `noun` is what one thing is called, if it has a name.
    pub fn label(self, noun: &str) -> String {
        let sizes = ["B", "kB", "MB", "GB", "TB", "PB", "KiB", "MiB", "GiB", "TiB", "PiB"];
        let size = match self.size {
            size if self.is_bytes => {
                let units = sizes.into_iter().filter_map(|name| Some((Size::parse(&format!("1{name}")).ok()?.0, name)));
                largest_fit(size, units)
            }
            1 if self.time.is_none() && noun.is_empty() => "request".to_owned(),
            1 => noun.to_owned(),
            size => results::count_of(size, if noun.is_empty() { "request" } else { noun }),
        };
        let Some(time) = self.time else { return size };
        let times = ["ns", "ms", "second", "minute", "hour", "day", "month", "year"].into_iter();
        let time = largest_fit(time, times.filter_map(|name| Some((span(name)?, name))));
        if size.is_empty() { time } else { format!("{size}-{time}") }
    }

    fn with(self, part: &str) -> Option<Extent> {
        let (part, bare) = (part.trim(), part.trim().trim_end_matches('s'));
        let count = NOUNS.iter().find_map(|noun| bare.strip_suffix(noun)).map_or(part, str::trim);
        let counted = if count.starts_with(|c: char| c.is_ascii_digit()) { count.into() } else { format!("1{count}") };
        let extent = match (span(part), Size::parse(&counted), Number::parse(&counted)) {
            _ if self != Extent::default() && (self.time.is_some() || span(part).is_none()) => return None,
            (Some(time), ..) => Extent { time: Some(time), ..self },
            (_, _, Ok(count)) if count.0.fract() == 0.0 && !part.is_empty() => Extent { size: count.0 as u64, ..self },
            (_, Ok(size), _) => Extent { size: size.0, is_bytes: true, time: None },
            _ => return None,
        };
        (extent.whole(MONTH) > 0).then_some(extent)
    }
}

/// The nanoseconds of `"h"` or `"5min"`.
fn span(text: &str) -> Option<u64> {
    let one = if text.starts_with(char::is_alphabetic) { "1" } else { "" };
    Span::parse(&format!("{one}{text}")).ok().map(|span| span.0.as_nanos())
}

/// `amount` in the largest of `units` that divides it.
fn largest_fit<'a>(amount: u64, units: impl Iterator<Item = (u64, &'a str)>) -> String {
    let (size, name) = units.filter(|(size, _)| amount.is_multiple_of(*size)).max().unwrap_or((1, ""));
    if amount == size { name.to_owned() } else { format!("{} {name}", amount / size) }
}

impl Quantity for Extent {
    const WHAT: &'static str = "an amount that is metered";
    const EXAMPLE: &'static str = "50TiB-month";

    fn parse(text: &str) -> Result<Self, String> {
        text.split(['/', '-']).try_fold(Extent::default(), Extent::with).ok_or_else(|| {
            format!("`{text}` is not {}\nwrite it like 1000, \"10GiB\", \"730h\" or \"5GiB-month\"", Self::WHAT)
        })
    }

    fn from_number(number: f64) -> Result<Self, String> {
        Self::parse(&number.to_string())
    }
}

readable!(
    Extent,
    "metered amount",
    ["string", "number"],
    "A number of requests, a size, a time, or a size for a time: `5000`, `\"10TiB\"`, `\"730h\"`."
);

/// Money for some amount of what is metered.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct UnitPrice {
    /// What `unit` costs.
    pub money: Money,
    /// The amount that it buys.
    pub unit: Extent,
}

impl From<Price> for UnitPrice {
    fn from(price: Price) -> Self {
        UnitPrice { money: price.0, unit: Extent::usual(Measure::Time) }
    }
}

impl From<PricePerByte> for UnitPrice {
    fn from(price: PricePerByte) -> Self {
        let unit = Extent::usual(Measure::Bytes);
        UnitPrice { money: price.of(Size(unit.size)), unit }
    }
}

impl Quantity for UnitPrice {
    const WHAT: &'static str = "a price";
    const EXAMPLE: &'static str = "$0.02/GiB-month";

    fn parse(text: &str) -> Result<Self, String> {
        let (money, unit) = text.split_once('/').unwrap_or((text, "1"));
        let unit = Extent::parse(unit).map_err(|_| {
            format!("`{unit}` is not a unit to pay for\nwrite it like \"/1000\", \"/GiB\", \"/h\" or \"/GiB-month\"")
        });
        Ok(UnitPrice { money: Money::parse(money.trim())?, unit: unit? })
    }
}

readable!(
    UnitPrice,
    "unit price",
    "string",
    "Money for each request, or for a number of them, a size, a time, or both: `\"$0.005/1000\"`, `\"$0.09/GiB\"`."
);

/// The graduated price of a month's use.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Tariff {
    /// What prices are for, and what use is counted in.
    pub unit: Extent,
    /// The price of a unit in each tier, and the units at which the tier ends. The last has no end.
    pub tiers: Vec<(Decimal, Decimal)>,
}

impl Tariff {
    pub(crate) fn flat(price: UnitPrice) -> Tariff {
        Tariff { unit: price.unit, tiers: vec![(price.money.amount, Decimal::MAX)] }
    }

    /// What a month's first `units` cost.
    pub fn cost(&self, units: Decimal) -> Decimal {
        let starts = [Decimal::ZERO].into_iter().chain(self.tiers.iter().map(|(_, end)| *end));
        let reached = self.tiers.iter().zip(starts).take_while(|(_, start)| units > *start);
        reached.fold(Decimal::ZERO, |cost, ((price, end), start)| {
            cost.saturating_add(price.saturating_mul(units.min(*end) - start))
        })
    }

    /// The price of each tier, and the units at which it ends, if it does.
    pub fn steps(&self) -> impl Iterator<Item = (Decimal, Option<Decimal>)> {
        self.tiers.iter().map(|(price, end)| (price.normalize(), (*end < Decimal::MAX).then(|| end.normalize())))
    }

    /// This tariff with each price multiplied.
    pub(crate) fn times(mut self, factor: Decimal) -> Tariff {
        self.tiers.iter_mut().for_each(|(price, _)| *price = price.saturating_mul(factor));
        self
    }
}
