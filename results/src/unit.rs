//! Units, and how to write numbers for people.

use jiff::SignedDuration;
use jiff::civil::DateTime;
use serde::{Deserialize, Serialize};

/// What a number counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Unit {
    /// Things, or a plain number.
    Count,
    /// Seconds.
    Seconds,
    /// A share, from 0 to 1.
    Share,
    /// Things a second.
    PerSecond,
    /// Bytes.
    Bytes,
    /// Bytes a second. People are shown bits a second.
    BytesPerSecond,
    /// The scenario's currency.
    Money,
    /// The scenario's currency for each hour.
    MoneyPerHour,
    /// Watts.
    Watts,
    /// Kilowatt-hours.
    KilowattHours,
    /// Kilograms.
    Kilograms,
}

impl Unit {
    /// What files and the manual call it.
    pub fn name(self) -> &'static str {
        match self {
            Unit::Count => "count",
            Unit::Seconds => "s",
            Unit::Share => "share",
            Unit::PerSecond => "1/s",
            Unit::Bytes => "B",
            Unit::BytesPerSecond => "B/s",
            Unit::Money => "money",
            Unit::MoneyPerHour => "money/h",
            Unit::Watts => "W",
            Unit::KilowattHours => "kWh",
            Unit::Kilograms => "kg",
        }
    }
}

/// How to write the numbers of one run.
#[derive(Clone, Copy, Debug)]
pub struct Notation<'a> {
    /// The ISO 4217 code of the currency.
    pub currency: &'a str,
    /// The date and time at which the run starts, if it has one.
    pub start: Option<DateTime>,
}

const TIME_SCALES: [(f64, &str); 7] =
    [(1e-9, "ns"), (1e-6, "µs"), (1e-3, "ms"), (1.0, "s"), (60.0, "min"), (3600.0, "h"), (86_400.0, "d")];

const BYTE_SCALES: [&str; 7] = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];

impl Notation<'_> {
    /// For numbers that are neither money nor dates.
    pub const PLAIN: Notation<'static> = Notation { currency: "", start: None };

    /// The multiple of a unit that suits values near `size`, as its size and its symbol.
    pub fn scale(&self, unit: Unit, size: f64) -> (f64, String) {
        let (factor, symbol) = match unit {
            Unit::Count => (1.0, ""),
            Unit::Share => (0.01, "%"),
            Unit::PerSecond => (1.0, "/s"),
            Unit::Money => (1.0, self.currency),
            Unit::MoneyPerHour => return (1.0, format!("{}/h", self.currency)),
            Unit::Watts => thousands(size, 1.0, &["W", "kW", "MW", "GW"]),
            Unit::KilowattHours => thousands(size, 1e-3, &["Wh", "kWh", "MWh", "GWh"]),
            Unit::Kilograms => thousands(size, 1e-3, &["g", "kg", "t"]),
            Unit::Seconds if size == 0.0 => (1.0, "s"),
            Unit::Seconds => {
                // 90 s reads better than 1.5 min, and 36 h than 1.5 d.
                let suits = |(factor, _): &(f64, _)| size.abs() >= factor * if *factor > 1.0 { 2.0 } else { 0.9995 };
                TIME_SCALES.into_iter().rfind(suits).unwrap_or(TIME_SCALES[0])
            }
            Unit::BytesPerSecond => {
                let power = (((size.abs() * 8.0).max(1.0).log10() / 3.0 + 1e-9) as usize).min(5);
                (1000f64.powi(power as i32) / 8.0, ["bps", "kbps", "Mbps", "Gbps", "Tbps", "Pbps"][power])
            }
            Unit::Bytes => {
                let power = ((size.abs().max(1.0).log2() / 10.0) as usize).min(BYTE_SCALES.len() - 1);
                (1024f64.powi(power as i32), BYTE_SCALES[power])
            }
        };
        (factor, symbol.to_owned())
    }

    /// A value with its unit, to about three digits.
    pub fn value(&self, unit: Unit, value: f64) -> String {
        let (factor, symbol) = self.scale(unit, value);
        let number = Self::number(value / factor, 3);
        match unit {
            // Nearly all is not all.
            Unit::Share if number == "100" && value != 1.0 => format!("{}%", Self::number(value / factor, 6)),
            Unit::Share if value != 0.0 && value.abs() < 1e-7 => format!("{:.1e}%", value / factor),
            Unit::Count | Unit::Share | Unit::PerSecond => format!("{number}{symbol}"),
            Unit::Watts | Unit::KilowattHours | Unit::Kilograms => format!("{number} {symbol}"),
            Unit::Seconds | Unit::Bytes | Unit::BytesPerSecond => format!("{number} {symbol}"),
            Unit::Money => self.money(value),
            Unit::MoneyPerHour => format!("{}/h", self.money(value)),
        }
    }

    /// A value and its margin of error, to the margin's second digit: "51.5 ± 1.2 ms".
    pub fn estimate(&self, unit: Unit, value: f64, margin: f64) -> String {
        let (factor, symbol) = self.scale(unit, value.abs().max(margin));
        let digits_of = |number: f64| number.abs().max(f64::MIN_POSITIVE).log10().floor() as i32;
        // A margin too small to matter does not call for every digit of the value.
        let last = (digits_of(margin / factor) - 1).max(digits_of(value / factor) - 3);
        let decimals = (-last).clamp(0, 15) as usize;
        let written = |number: f64, decimals| grouped(number / factor, -i32::from(i16::MAX), decimals);
        let step = 0.1f64.powi(decimals as i32) * factor;
        match unit {
            Unit::Money | Unit::MoneyPerHour => {
                let amount = |number: f64| self.in_currency(written(number, decimals.max(2)));
                let rate = if unit == Unit::Money { "" } else { "/h" };
                format!("{}{rate} ± {}{rate}", amount(value), amount(margin.max(step)))
            }
            _ => {
                let space = if matches!(unit, Unit::Count | Unit::Share | Unit::PerSecond) { "" } else { " " };
                format!("{} ± {}{space}{symbol}", written(value, decimals), written(margin.max(step), decimals))
            }
        }
    }

    /// A value with its unit, or a dash where there is none.
    pub fn optional(&self, unit: Unit, value: Option<f64>) -> String {
        value.map_or_else(|| "–".to_owned(), |value| self.value(unit, value))
    }

    /// A number with its thousands grouped, to at least `digits` significant digits and with no zeros to spare.
    pub fn number(value: f64, digits: i32) -> String {
        grouped(value, digits, 0)
    }

    fn money(&self, value: f64) -> String {
        self.in_currency(grouped(value, 3, 2))
    }

    fn in_currency(&self, amount: String) -> String {
        let (sign, size) = amount.split_at(usize::from(amount.starts_with('-')));
        match self.currency {
            "USD" => format!("{sign}${size}"),
            "EUR" => format!("{sign}€{size}"),
            "GBP" => format!("{sign}£{size}"),
            code => format!("{amount} {code}"),
        }
    }

    /// The date and time at some seconds into the run, if the run has a date.
    pub fn date(&self, seconds: f64) -> Option<DateTime> {
        self.start?.checked_add(SignedDuration::try_from_secs_f64(seconds).ok()?).ok()
    }

    /// An instant, as a date and time if the run has a date, and otherwise as the time into the run.
    pub fn instant(&self, seconds: f64) -> String {
        match self.date(seconds) {
            Some(date) if date.second() == 0 => date.strftime("%F %H:%M").to_string(),
            Some(date) => date.strftime("%F %T").to_string(),
            None => self.value(Unit::Seconds, seconds),
        }
    }

    /// An instant to the millisecond, as a log has it: "00:01:30.250", with the date if the run has one.
    pub fn clock(&self, seconds: f64) -> String {
        let millis = ((seconds * 1e6).round() / 1e3) as u64;
        if let Some(date) =
            self.start.and_then(|start| start.checked_add(SignedDuration::from_millis(millis as i64)).ok())
        {
            return date.strftime("%F %T%.3f").to_string();
        }
        let (hours, minutes) = (millis / 3_600_000, millis / 60_000 % 60);
        format!("{hours:02}:{minutes:02}:{:02}.{:03}", millis / 1000 % 60, millis % 1000)
    }
}

/// The one of some units, each a thousand times the last, that suits values near `size`.
fn thousands(size: f64, smallest: f64, symbols: &[&'static str]) -> (f64, &'static str) {
    let step = (((size.abs() / smallest).max(1.0).log10() / 3.0) as usize).min(symbols.len() - 1);
    (smallest * 1000f64.powi(step as i32), symbols[step])
}

fn grouped(value: f64, digits: i32, least_decimals: usize) -> String {
    let magnitude = if value == 0.0 { 0 } else { value.abs().log10().floor() as i32 };
    let decimals = ((digits - 1 - magnitude).clamp(0, 15) as usize).max(least_decimals);
    let text = format!("{:.decimals$}", value.abs());
    let (whole, fraction) = text.split_once('.').unwrap_or((&text, ""));
    let fraction = &fraction[..fraction.trim_end_matches('0').len().max(least_decimals)];
    let mut written = String::from(if value < 0.0 { "-" } else { "" });
    for (position, digit) in whole.chars().enumerate() {
        if position > 0 && (whole.len() - position) % 3 == 0 {
            written.push(',');
        }
        written.push(digit);
    }
    if fraction.is_empty() { written } else { format!("{written}.{fraction}") }
}

/// A count and its noun: "1 host", "2,000 hosts".
pub fn count_of(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", Notation::number(count as f64, 1), if count == 1 { "" } else { "s" })
}

/// Items as a sentence lists them, with `and` or `or`. A long list is cut short.
pub fn list_of<Item: AsRef<str>>(items: impl IntoIterator<Item = Item>, conjunction: &str) -> String {
    const LONGEST: usize = 12;
    let mut items: Vec<String> = items.into_iter().map(|item| item.as_ref().to_owned()).collect();
    if items.len() > LONGEST {
        let others = items.split_off(LONGEST - 2).len();
        items.push(count_of(others as u64, "other"));
    }
    match items.split_last() {
        Some((last, rest)) if !rest.is_empty() => format!("{} {conjunction} {last}", rest.join(", ")),
        _ => items.concat(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_written_as_people_write_them() {
        let notation = Notation { currency: "USD", start: None };
        let cases = [
            (Unit::Seconds, 0.051_52, "51.5 ms"),
            (Unit::Seconds, 0.999_99, "1 s"),
            (Unit::Seconds, 90.0, "90 s"),
            (Unit::Seconds, 14_400.0, "4 h"),
            (Unit::Seconds, 0.0, "0 s"),
            (Unit::Share, 0.8, "80%"),
            (Unit::Share, 0.999_95, "99.995%"),
            (Unit::Share, 6.22e-12, "6.2e-10%"),
            (Unit::Count, 27_014_410.0, "27,014,410"),
            (Unit::PerSecond, 640.04, "640/s"),
            (Unit::Bytes, 17_179_869_184.0, "16 GiB"),
            (Unit::Money, 1234.5, "$1,234.50"),
            (Unit::Money, 0.000_168_8, "$0.000169"),
            (Unit::MoneyPerHour, 0.19, "$0.19/h"),
            (Unit::Watts, 51_525.0, "51.5 kW"),
            (Unit::KilowattHours, 192.62, "193 kWh"),
            (Unit::Kilograms, 0.25, "250 g"),
        ];
        for (unit, value, expected) in cases {
            assert_eq!(notation.value(unit, value), expected);
        }
    }

    #[test]
    fn an_estimate_has_the_digits_that_its_margin_allows() {
        let notation = Notation { currency: "USD", start: None };
        assert_eq!(notation.estimate(Unit::Seconds, 0.051_52, 0.001_234), "51.5 ± 1.2 ms");
        assert_eq!(notation.estimate(Unit::Seconds, 0.051, 0.000_2), "51.00 ± 0.20 ms");
        assert_eq!(notation.estimate(Unit::Share, 0.8, 0.12), "80 ± 12%");
        assert_eq!(notation.estimate(Unit::Count, 120_345.4, 251.0), "120,345 ± 251");
        assert_eq!(notation.estimate(Unit::Money, -12.0, 1.5), "-$12.00 ± $1.50");
    }

    #[test]
    fn an_instant_is_a_date_when_the_run_has_one() {
        let notation = Notation { currency: "USD", start: Some(jiff::civil::date(1998, 7, 7).at(19, 0, 0, 0)) };
        assert_eq!(notation.instant(9660.0), "1998-07-07 21:41");
        assert_eq!(Notation::PLAIN.instant(9660.0), "2.68 h");
        assert_eq!(notation.clock(9660.25), "1998-07-07 21:41:00.250");
        assert_eq!(Notation::PLAIN.clock(90_061.1), "25:01:01.100");
    }

    #[test]
    fn long_lists_are_cut_short() {
        assert_eq!(list_of(["a", "b", "c"], "or"), "a, b or c");
        assert!(list_of((0..100).map(|number| number.to_string()), "and").ends_with("8, 9 and 90 others"));
    }
}
