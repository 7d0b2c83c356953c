//! Columns of quantities, whose unit is in the cells, in the heading, or understood.

use models::Problem;
use models::language::{Measure, Size, Span};
use sim_core::Duration;

use super::table::Table;
use super::times::{Stamp, Times};

/// Less memory than this is a number that lacks its unit.
const LEAST_MEMORY: f64 = 65_536.0;

pub struct Column<Q> {
    pub position: usize,
    /// What a bare number counts, if that is known.
    pub unit: Option<Q>,
}

/// A unit as headings spell it, such as `mib` in `memory_mib`.
fn unit_of<Q: Measure>(word: &str) -> Result<Q, String> {
    let spellings = [("bytes", "B"), ("seconds", "s"), ("secs", "s"), ("sec", "s"), ("minutes", "min"), ("hours", "h")];
    let sizes = ["kB", "MB", "GB", "TB", "KiB", "MiB", "GiB", "TiB"].map(|symbol| (symbol, symbol));
    let others = [("days", "d"), ("millis", "ms"), ("milli", "m"), ("cores", "")];
    let known = spellings.into_iter().chain(sizes).chain(others).find(|(it, _)| it.eq_ignore_ascii_case(word));
    Q::parse(&format!("1{}", known.map_or(word, |(_, symbol)| symbol)))
}

impl<Q: Measure> Column<Q> {
    /// The column headed by the earliest of `names` that there is, with or without a unit after it.
    pub fn find(table: &Table, names: &[&str], usual: Option<Q>) -> Result<Option<Column<Q>>, Problem> {
        for name in names {
            for (position, heading) in table.headings.iter().enumerate() {
                let suffix = heading.name.strip_prefix(name).and_then(|rest| rest.strip_prefix('_'));
                let suffix = suffix.filter(|word| word.chars().all(char::is_alphabetic));
                if heading.name == *name {
                    let unit = heading.unit.as_deref().map(unit_of).transpose().map_err(|text| table.problem(text))?;
                    return Ok(Some(Column { position, unit: unit.or(usual) }));
                } else if let Some(Ok(unit)) = suffix.map(unit_of) {
                    return Ok(Some(Column { position, unit: Some(unit) }));
                }
            }
        }
        Ok(None)
    }

    /// The same, for a column that `what` cannot do without.
    pub fn needed(table: &Table, what: &str, names: &[&str], usual: Option<Q>) -> Result<Column<Q>, Problem> {
        Column::find(table, names, usual)?.ok_or_else(|| table.missing(what, names[0]))
    }

    /// The amount in the present row, unless the cell is blank.
    #[inline(always)]
    pub fn amount(&self, table: &Table) -> Result<Option<f64>, Problem> {
        self.plain_amount(table).map_or_else(|| self.unusual_amount(table), |amount| Ok(Some(amount)))
    }

    #[inline(always)]
    fn plain_amount(&self, table: &Table) -> Option<f64> {
        Some(table.plain_number(self.position)? * self.unit?.amount())
    }

    #[cold]
    fn unusual_amount(&self, table: &Table) -> Result<Option<f64>, Problem> {
        let cell = table.cell(self.position);
        match (table.number(self.position)?, self.unit) {
            (Some(number), Some(unit)) => Ok(Some(number * unit.amount())),
            (Some(0.0), None) => Ok(Some(0.0)),
            (Some(_), None) => Err(self.no_unit(table)),
            (None, _) if cell.is_empty() || cell == "-" => Ok(None),
            (None, _) => Q::parse(cell).map(|amount| Some(amount.amount())).map_err(|text| table.problem(text)),
        }
    }

    #[cold]
    fn no_unit(&self, table: &Table) -> Problem {
        let (cell, heading) = (table.cell(self.position), &table.headings[self.position].written);
        let unit = Q::EXAMPLE.trim_start_matches(|c: char| !c.is_alphabetic());
        table.problem(format!(
            "`{cell}` does not say what it counts\nput the unit in the heading, as in `{heading} ({unit})`"
        ))
    }
}

impl Column<Size> {
    #[inline]
    pub fn size(&self, table: &Table) -> Result<Option<Size>, Problem> {
        match self.amount(table)? {
            Some(bytes) if bytes > 1e18 => Err(table.problem("a size cannot be more than 1000PB")),
            bytes => Ok(bytes.map(|bytes| Size((bytes + 0.5) as u64))),
        }
    }

    #[inline]
    pub fn memory(&self, table: &Table) -> Result<Option<Size>, Problem> {
        match self.size(table)? {
            Some(Size(bytes @ 1..)) if (bytes as f64) < LEAST_MEMORY => Err(self.no_unit(table)),
            size => Ok(size),
        }
    }
}

impl Column<Span> {
    pub const SECONDS: Option<Span> = Some(Span(Duration::SECOND));

    /// Hours, minutes and seconds with colons will do as well.
    #[inline]
    pub fn length(&self, table: &Table) -> Result<Option<Duration>, Problem> {
        if let Some(nanos) = self.plain_amount(table) {
            return length(table, nanos).map(Some);
        } else if table.cell(self.position).contains(':') {
            return Ok(Some(table.time(self.position, &Times::Elapsed(1e9))?.since(Stamp::after(Duration::ZERO))));
        }
        self.unusual_amount(table)?.map(|nanos| length(table, nanos)).transpose()
    }
}

/// A length of time from the present row.
#[inline]
pub fn length(table: &Table, nanos: f64) -> Result<Duration, Problem> {
    if nanos > Span::LONGEST.as_nanos_f64() {
        return Err(table.problem("this lasts more than 100 years"));
    }
    Ok(Duration::from_nanos_f64(nanos))
}

/// A column of times.
pub struct TimeColumn {
    pub position: usize,
    times: Times,
}

impl TimeColumn {
    pub const HEADINGS: &[&str] =
        &["time", "timestamp", "start", "start_time", "created", "arrival", "datetime", "date"];

    pub fn new(table: &Table, position: usize, format: Option<&str>) -> Result<TimeColumn, Problem> {
        Ok(TimeColumn { position, times: table.times(position, format)? })
    }

    /// The column that says when each row of `what` happens.
    pub fn needed(table: &Table, what: &str, format: Option<&str>) -> Result<TimeColumn, Problem> {
        TimeColumn::new(table, table.needed(what, TimeColumn::HEADINGS)?, format)
    }

    #[inline]
    pub fn stamp(&self, table: &Table) -> Result<Stamp, Problem> {
        table.time(self.position, &self.times)
    }

    /// The first times, before any row has been read.
    pub fn sample(&self, table: &Table) -> Vec<Stamp> {
        table.sample(self.position).into_iter().filter_map(|cell| self.times.parse(cell, table.numbers).ok()).collect()
    }
}
