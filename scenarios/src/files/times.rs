//! Times in cells: seconds from a beginning, Unix times, and dates as people write them.

use jiff::SignedDuration;
use jiff::civil::{DateTime, date};
use jiff::fmt::strtime;
use jiff::tz::Offset;
use models::language::{Date, Quantity, Span};
use sim_core::Duration;

use super::numbers::Numbers;

const UNIX_EPOCH: DateTime = date(1970, 1, 1).at(0, 0, 0, 0);
/// A file whose first time is a larger number of seconds than this, three years, has Unix times.
const LEAST_UNIX_TIME: f64 = 1e8;
/// The years 2001 to 2039. Public traces such as Bitbrains' head these `[ms]`, but no trace begins weeks after its zero.
const UNIX_SECONDS: std::ops::Range<f64> = 1e9..2.2e9;

const DAYS: [&str; 17] = [
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%Y.%m.%d",
    "%d/%m/%Y",
    "%m/%d/%Y",
    "%d-%m-%Y",
    "%m-%d-%Y",
    "%d.%m.%Y",
    "%d/%m/%y",
    "%m/%d/%y",
    "%d.%m.%y",
    "%d %b %Y",
    "%d-%b-%Y",
    "%d/%b/%Y",
    "%d %B %Y",
    "%b %d, %Y",
    "%B %d, %Y",
];
const HOURS: [&str; 12] = [
    " %H:%M:%S%.f",
    " %H:%M",
    " %I:%M:%S %p",
    " %I:%M %p",
    " %H:%M:%S%.f UTC",
    "",
    ", %H:%M:%S",
    ", %I:%M:%S %p",
    " %H:%M:%S%.f %z",
    ":%H:%M:%S %z",
    " @ %H:%M:%S%.f",
    " %H:%M:%S%.f %z UTC",
];

/// A time in a file, in nanoseconds from the file's own beginning; or for a date, [`DATES`] and those from 1970.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Stamp(i128);

/// Far more than the nanoseconds of any date.
const DATES: i128 = 1 << 80;

impl Stamp {
    #[inline]
    pub fn after(elapsed: Duration) -> Stamp {
        Stamp(elapsed.as_nanos().into())
    }

    /// At this size, an f64 is good to the microsecond.
    #[inline]
    pub fn unix(seconds: f64) -> Option<Stamp> {
        (0.0..1e11).contains(&seconds).then(|| Stamp(DATES + i128::from((seconds * 1e6 + 0.5) as i64) * 1000))
    }

    #[inline]
    pub fn is_date(self) -> bool {
        self.0 > DATES / 2
    }

    #[inline]
    fn nanos(self) -> i128 {
        if self.is_date() { self.0 - DATES } else { self.0 }
    }

    /// What stands for time zero in a file whose earliest time this is.
    pub fn origin(self) -> Stamp {
        if self.is_date() { self } else { Stamp(0) }
    }

    /// The longest time there is, if `origin` is later or of the other kind.
    #[inline]
    pub fn since(self, origin: Stamp) -> Duration {
        Duration::from_nanos((self.0 - origin.0).try_into().unwrap_or(u64::MAX))
    }

    /// A whole number in the same order.
    pub fn rank(self) -> i128 {
        self.0
    }

    pub fn from_rank(rank: i128) -> Stamp {
        Stamp(rank)
    }

    pub fn is_multiple_of(self, step: Duration) -> bool {
        self.nanos() % i128::from(step.as_nanos()) == 0
    }

    /// Goes no further back than zero.
    #[inline]
    pub fn less(self, length: Duration) -> Stamp {
        Stamp(self.0 - self.nanos().min(length.as_nanos().into()))
    }

    pub fn date(self) -> Option<DateTime> {
        self.is_date().then(|| UNIX_EPOCH.checked_add(SignedDuration::from_nanos_i128(self.nanos())).ok())?
    }
}

impl From<DateTime> for Stamp {
    #[inline]
    fn from(date: DateTime) -> Stamp {
        Stamp(DATES + date.duration_since(UNIX_EPOCH).as_nanos())
    }
}

/// How one column writes its times.
pub enum Times {
    /// Bare numbers count this many nanoseconds each.
    Elapsed(f64),
    /// Numbers count this many seconds each.
    Unix(f64),
    Iso,
    /// Any of these formats.
    Written(Vec<String>),
}

impl Times {
    /// Learns the way from the first cells of a column, and from the unit in its heading.
    pub fn new(cells: &[&str], unit: Option<&str>, format: Option<&str>, numbers: Numbers) -> Result<Times, String> {
        if let Some(format) = format {
            return Ok(Times::Written(vec![format.to_owned()]));
        }
        let first = cells.first().copied().unwrap_or("0");
        if let Some(number) = numbers.parse(first)? {
            let nanos = unit
                .map(|unit| Span::parse(&format!("1{unit}")))
                .transpose()?
                .map_or(1e9, |unit| unit.0.as_nanos_f64());
            if number * nanos / 1e9 < LEAST_UNIX_TIME && !(nanos == 1e6 && UNIX_SECONDS.contains(&number)) {
                return Ok(Times::Elapsed(nanos));
            }
            // Each finer unit is a thousand times larger a number, and nobody's data is from the year 5000.
            let seconds =
                [1.0, 1e-3, 1e-6, 1e-9].into_iter().find(|seconds| number * seconds < 1000.0 * LEAST_UNIX_TIME);
            return seconds.map(Times::Unix).ok_or_else(|| format!("`{first}` is too large to be a time"));
        }
        if Date::parse(first).is_ok() {
            return Ok(Times::Iso);
        }
        if elapsed(first).is_ok() {
            return Ok(Times::Elapsed(1e9));
        }
        // The formats that read the most cells before they fail. A bad cell is then reported at its own line.
        let candidates = DAYS.map(|day| {
            let times = Times::Written(HOURS.iter().map(|hour| format!("{day}{hour}")).collect());
            let stamps: Vec<Stamp> = cells.iter().map_while(|cell| times.parse(cell, numbers).ok()).collect();
            (day, stamps, times)
        });
        let most = candidates.iter().map(|(_, stamps, _)| stamps.len()).max().filter(|most| *most > 0);
        let mut fitting = candidates.into_iter().filter(|(_, stamps, _)| Some(stamps.len()) == most);
        let Some((day, stamps, times)) = fitting.next() else {
            return Err(format!(
                "`{first}` is not a time or a date\nadd a `date_format` beside `file`, such as date_format = \"%d/%m/%Y %H:%M\""
            ));
        };
        match fitting.find(|(_, other, _)| *other != stamps) {
            None => Ok(times),
            Some((other, ..)) => {
                let hour = HOURS
                    .into_iter()
                    .find(|hour| written(&format!("{day}{hour}"), first).is_some())
                    .unwrap_or_default();
                let hour = hour.replace("%.f", "");
                Err(format!(
                    "`{first}` could have the day or the month first\nadd date_format = \"{day}{hour}\" or \"{other}{hour}\" beside `file`"
                ))
            }
        }
    }

    /// The time in a cell of the commonest kinds, as [`parse`](Self::parse) would give it.
    #[inline(always)]
    pub fn plain(&self, cell: &[u8], numbers: Numbers) -> Option<Stamp> {
        match self {
            Times::Elapsed(nanos) => Some(Stamp::after(Duration::from_nanos_f64(numbers.plain(cell)? * nanos))),
            Times::Unix(seconds) => Stamp::unix(numbers.plain(cell)? * seconds),
            Times::Iso => plain_iso(cell),
            Times::Written(_) => None,
        }
    }

    pub fn parse(&self, cell: &str, numbers: Numbers) -> Result<Stamp, String> {
        let unlike = || format!("`{cell}` is not a time like the ones before it");
        match self {
            Times::Elapsed(nanos) => match numbers.parse(cell)? {
                Some(number) if number < 0.0 => Err("a time cannot be negative".to_owned()),
                Some(number) => Ok(Stamp::after(Duration::from_nanos_f64(number * nanos))),
                None => elapsed(cell).map(Stamp::after),
            },
            Times::Unix(seconds) => numbers.parse(cell)?.and_then(|it| Stamp::unix(it * seconds)).ok_or_else(unlike),
            Times::Iso => Date::parse(cell).map(|date| date.0.into()).map_err(|_| unlike()),
            Times::Written(formats) => {
                formats.iter().find_map(|format| written(format, cell)).map(Stamp::from).ok_or_else(|| {
                    match &formats[..] {
                        [stated] => format!("`{cell}` does not fit the `date_format` \"{stated}\""),
                        _ => unlike(),
                    }
                })
            }
        }
    }
}

/// The commonest spelling, which the general parser would spend a third of a file's time on.
fn plain_iso(cell: &[u8]) -> Option<Stamp> {
    let (text, fraction) = cell.strip_suffix(b"Z").unwrap_or(cell).split_first_chunk::<19>()?;
    let nanos = match fraction {
        [] => 0,
        [b'.', digits @ ..] if (1..=9).contains(&digits.len()) && digits.iter().all(u8::is_ascii_digit) => {
            (0..9).fold(0, |nanos, at| nanos * 10 + digits.get(at).map_or(0, |digit| i32::from(digit - b'0')))
        }
        _ => return None,
    };
    let pair = |at: usize| {
        let [tens, ones] = [text[at].wrapping_sub(b'0'), text[at + 1].wrapping_sub(b'0')];
        (tens < 10 && ones < 10).then(|| (tens * 10 + ones) as i8)
    };
    if !matches!([text[4], text[7], text[10], text[13], text[16]], [b'-', b'-', b' ' | b'T', b':', b':']) {
        return None;
    }
    let year = i16::from(pair(0)?) * 100 + i16::from(pair(2)?);
    DateTime::new(year, pair(5)?, pair(8)?, pair(11)?, pair(14)?, pair(17)?, nanos).ok().map(Stamp::from)
}

pub fn written(format: &str, cell: &str) -> Option<DateTime> {
    let parsed = strtime::parse(format, cell).ok()?;
    let date = parsed
        .to_datetime()
        .ok()?
        .checked_sub(parsed.offset().unwrap_or(Offset::UTC).duration_since(Offset::UTC))
        .ok()?;
    // `%Y` would take the 24 of 01/02/24 for the year 24.
    Some(date).filter(|date| date.year() >= 1000)
}

/// `90s`, or hours, minutes and perhaps seconds with colons.
fn elapsed(cell: &str) -> Result<Duration, String> {
    if cell.is_empty() {
        return Err("this row has no time".to_owned());
    }
    let parts: Vec<&str> = cell.split(':').collect();
    let with_units =
        parts.iter().zip(["h", "min", "s"]).map(|(part, unit)| format!("{part}{unit}")).collect::<String>();
    Span::parse(if (2..=3).contains(&parts.len()) { &with_units } else { cell }).map(|span| span.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_quick_way_to_read_a_date_agrees_with_the_general_one() {
        let sound = ["2027-03-13 09:05:59", "1998-12-31T23:00:01Z", "1969-07-20T20:17:40.05Z"];
        for cell in sound.into_iter().chain(["2027-02-29 00:00:00", "2027-03-13 0x:05:59", "2027-03-13 09:05:59.x"]) {
            let date = plain_iso(cell.as_bytes()).and_then(Stamp::date);
            assert_eq!(date, Date::parse(cell).ok().map(|date| date.0), "{cell}");
        }
    }
}
