//! The one way in which a table is read, whatever holds it: headings, then rows of cells.

use std::collections::VecDeque;

use csv::ByteRecord;
use models::Problem;
use models::inputs::DecimalMark;
use models::language::{Quantity, Size, Span, Work, nearest};

use super::Location;
use super::numbers::Numbers;
use super::source::Source;
use super::times::{Stamp, Times};

/// The rows from which the headings, the decimal mark and the spelling of dates are found.
const SAMPLED_ROWS: usize = 2000;

/// The years 2000 to 2049.
const SPREADSHEET_DAYS: std::ops::Range<f64> = 36_526.0..54_789.0;

/// A row with one of these is the headings, even if others of them are numbers, such as status codes.
const SURE_HEADINGS: [&str; 4] = ["time", "timestamp", "date", "hashfunction"];

pub struct Table {
    location: Location,
    source: Source,
    /// Rows that were read ahead.
    sample: VecDeque<ByteRecord>,
    row: ByteRecord,
    /// Files that were joined have it more than once.
    heading_row: ByteRecord,
    /// Empty if the file has none.
    pub headings: Vec<Heading>,
    pub numbers: Numbers,
}

pub struct Heading {
    pub written: String,
    /// In lower case, with `_` between its words and without its unit.
    pub name: String,
    /// What it has in brackets.
    pub unit: Option<String>,
}

impl Heading {
    pub fn new(written: &str) -> Heading {
        let (name, unit) =
            written.split_once(['(', '[', '（']).map_or((written, None), |(name, unit)| (name, Some(unit)));
        let words: Vec<&str> = name.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
        let unit = unit.map(|unit| unit.trim_end_matches([')', ']', '）']).replace([' ', '_'], ""));
        // Headings are often in capitals, and no two units of time differ only in case.
        let is_time = |unit: &String| Span::parse(&format!("1{unit}")).is_ok();
        let unit = unit.map(|unit| Some(unit.to_lowercase()).filter(is_time).unwrap_or(unit));
        Heading { written: written.to_owned(), name: words.join("_").to_lowercase(), unit }
    }
}

/// A cell without the space around it. One that is not UTF-8 cannot be a number or a time anyway.
#[inline]
fn cell(row: &ByteRecord, column: usize) -> &str {
    str::from_utf8(row.get(column).unwrap_or_default()).map_or("\u{fffd}", str::trim)
}

fn cells(row: &ByteRecord) -> impl Iterator<Item = &str> {
    (0..row.len()).map(|column| cell(row, column))
}

/// Whether a cell could be from a row of units under the headings.
fn is_unit(cell: &str) -> bool {
    let one = format!("1{}", cell.trim_matches(['(', ')', '[', ']']));
    one == "1%" || Span::parse(&one).is_ok() || Size::parse(&one).is_ok() || Work::parse(&one).is_ok()
}

impl Table {
    pub fn open(location: Location, decimal: Option<DecimalMark>) -> Result<Table, Problem> {
        Table::open_sheet(location, None, decimal)
    }

    /// The data begins at the first row that has a number, or begins with a time. The row above holds the headings, and
    /// anything above that is a title.
    pub fn open_sheet(location: Location, sheet: Option<&str>, decimal: Option<DecimalMark>) -> Result<Table, Problem> {
        let source = Source::open(&location, sheet, decimal)?;
        let (decimal, separator) = (source.decimal(decimal), source.separator());
        let numbers = Numbers::new(decimal, separator, std::iter::empty());
        let (sample, row, heading_row, headings) = Default::default();
        let mut table = Table { location, source, sample, row, heading_row, headings, numbers };
        let mut sample = VecDeque::new();
        while sample.len() < SAMPLED_ROWS && table.next_row()? {
            sample.push_back(table.row.clone());
        }
        let filled = |row: &ByteRecord| cells(row).filter(|cell| !cell.is_empty()).count();
        let widest = sample.iter().map(filled).max().unwrap_or(0);
        let is_time = |cell: &str| cell.starts_with(|c: char| c.is_ascii_digit()) && cell.contains([':', '-', '/']);
        let is_data = |row: &ByteRecord| {
            let is_sure = |cell: &str| SURE_HEADINGS.iter().any(|heading| heading.eq_ignore_ascii_case(cell));
            let has_amount =
                cells(row).any(|it| Numbers::could_be(it) || Size::parse(it).is_ok() || Span::parse(it).is_ok());
            has_amount && !cells(row).any(is_sure)
                || is_time(cell(row, 0))
                || cells(row).filter(|cell| cell.starts_with(|c: char| c.is_ascii_digit())).count() == filled(row)
                || filled(row) == widest && cells(row).any(|cell| is_time(cell) && cell.len() >= 8)
        };
        let mut first =
            sample.iter().position(|row| is_data(row) && filled(row) >= widest.min(2)).unwrap_or(sample.len());
        if matches!(table.source, Source::Parquet(_)) {
            first = sample.len().min(1);
        }
        let mut above: Vec<ByteRecord> = sample.drain(..first).filter(|row| filled(row) >= widest.min(2)).collect();
        let has_headings_above = above.len() > 1;
        let units =
            above.pop_if(|row| has_headings_above && cells(row).all(|cell| matches!(cell, "" | "-") || is_unit(cell)));
        if let Some(above) = above.pop() {
            table.headings = above.iter().map(|cell| Heading::new(String::from_utf8_lossy(cell).trim())).collect();
            let units = units.iter().flat_map(cells).zip(&mut table.headings).filter(|(unit, _)| is_unit(unit));
            for (unit, heading) in units {
                heading.unit = Heading::new(&format!("({}", unit.trim_start_matches(['(', '[']))).unit;
            }
            sample.retain(|row| row.as_slice() != above.as_slice());
            (table.row, table.heading_row) = (above.clone(), above);
        }
        table.numbers = Numbers::new(decimal, separator, sample.iter().flat_map(cells));
        table.sample = sample;
        Ok(table)
    }

    /// Moves to the next row that is neither blank nor a comment, and says whether there is one.
    #[inline(always)]
    pub fn next_row(&mut self) -> Result<bool, Problem> {
        if !self.sample.is_empty() {
            return self.next_sampled();
        }
        while self.source.read(&mut self.row, &self.location)? {
            let text = self.row.as_slice().trim_ascii_start();
            let is_comment = text.starts_with(b"# ") && matches!(self.source, Source::Text(..));
            // Their first bytes nearly always differ, which is quicker to see.
            let is_headings = self.row.as_slice().first() == self.heading_row.as_slice().first()
                && self.row.as_slice() == self.heading_row.as_slice();
            if !text.is_empty() && !is_comment && !is_headings {
                return if self.row.len() > self.headings.len() { self.check_width() } else { Ok(true) };
            }
        }
        Ok(false)
    }

    #[cold]
    fn next_sampled(&mut self) -> Result<bool, Problem> {
        self.row = self.sample.pop_front().unwrap_or_default();
        self.check_width()
    }

    /// A cell too many has pushed the others along, and they would be read as something else.
    fn check_width(&self) -> Result<bool, Problem> {
        let width = self.headings.len();
        if width > 0 && self.row.len() > width && cells(&self.row).skip(width).any(|cell| !cell.is_empty()) {
            return Err(self.problem(format!(
                "this row has more cells than the {width} headings\na cell that holds the separator needs quotes"
            )));
        }
        Ok(true)
    }

    /// A cell of the present row.
    #[inline]
    pub fn cell(&self, column: usize) -> &str {
        cell(&self.row, column)
    }

    /// The same as it is in the file, which is quicker to look up.
    #[inline(always)]
    pub fn bytes(&self, column: usize) -> &[u8] {
        self.row.get(column).unwrap_or_default()
    }

    /// The same, for a name, in which a byte that is not UTF-8 spoils only itself.
    pub fn text(&self, column: usize) -> String {
        String::from_utf8_lossy(self.row.get(column).unwrap_or_default()).trim().to_owned()
    }

    /// Whether a cell of the present row has more than space.
    #[inline]
    pub fn is_filled(&self, column: usize) -> bool {
        self.bytes(column).first().is_some_and(|first| first.is_ascii_graphic() || !self.cell(column).is_empty())
    }

    /// Whether the name in a cell shows the present row to be the sums of the others.
    #[inline]
    pub fn is_total(&self, column: usize) -> bool {
        let name = self.bytes(column).trim_ascii();
        let name = name.strip_suffix(b":").unwrap_or(name);
        ["total", "totals", "sum", "grand total"].iter().any(|word| word.as_bytes().eq_ignore_ascii_case(name))
    }

    /// Whether it has no rows, before any has been read.
    pub fn is_empty(&self) -> bool {
        self.sample.is_empty()
    }

    /// The first cells of a column, before any row has been read.
    pub fn sample(&self, column: usize) -> Vec<&str> {
        self.sample.iter().map(|row| cell(row, column)).filter(|cell| !cell.is_empty()).collect()
    }

    pub fn width(&self) -> usize {
        self.sample.front().map_or(0, ByteRecord::len).max(self.headings.len())
    }

    /// The column whose heading is the earliest of `names` that there is, with or without gaps between its words.
    pub fn column(&self, names: &[&str]) -> Option<usize> {
        fn letters(name: &str) -> impl Iterator<Item = char> {
            name.chars().filter(|letter| *letter != '_')
        }
        names.iter().find_map(|name| self.headings.iter().position(|heading| letters(&heading.name).eq(letters(name))))
    }

    /// The same, for a column that `what` cannot do without.
    pub fn needed(&self, what: &str, names: &[&str]) -> Result<usize, Problem> {
        self.column(names).ok_or_else(|| self.missing(what, names[0]))
    }

    /// Some columns of `what`, which is published with so many and no headings. Each has its position there, and the
    /// headings that people give it.
    pub fn published<const N: usize>(
        &self,
        what: &str,
        width: usize,
        columns: [(usize, &[&str]); N],
    ) -> Result<[usize; N], Problem> {
        if !self.headings.is_empty() {
            columns.iter().try_for_each(|(_, names)| self.needed(what, names).map(drop))?;
        }
        let is_by_position = self.headings.is_empty() || columns.is_empty();
        if is_by_position
            && (self.width() < width || (width..self.width()).any(|column| !self.sample(column).is_empty()))
        {
            return Err(self.problem(format!("{what} has {width} columns, and this file has {}", self.width())));
        }
        Ok(columns.map(|(position, names)| self.column(names).unwrap_or(position)))
    }

    pub fn missing(&self, what: &str, name: &str) -> Problem {
        self.problem(format!("{what} needs a column headed `{name}`\n{}", self.headings_help()))
    }

    /// The column with a heading that the scenario states.
    pub fn named(&self, wanted: &str) -> Result<usize, Problem> {
        let exact = self.headings.iter().position(|heading| heading.written == wanted.trim());
        let name = Heading::new(wanted).name;
        let alike: Vec<usize> = (0..self.headings.len()).filter(|column| self.headings[*column].name == name).collect();
        exact.or(alike.first().copied().filter(|_| alike.len() == 1)).ok_or_else(|| {
            let near = nearest(wanted, self.headings.iter().map(|heading| heading.written.as_str()));
            let help = near.map_or_else(|| self.headings_help(), |near| format!("did you mean `{near}`?"));
            self.problem(format!("there is no column `{wanted}`\n{help}"))
        })
    }

    /// The headings of the columns that are not among `read`.
    pub fn headings_besides(&self, read: &[usize]) -> Vec<String> {
        let others = self.headings.iter().enumerate().filter(|(column, _)| !read.contains(column));
        others.map(|(_, heading)| heading.written.clone()).filter(|written| !written.is_empty()).collect()
    }

    /// What to say of the headings when one is missing.
    pub fn headings_help(&self) -> String {
        let written = self
            .headings
            .iter()
            .filter(|heading| !heading.written.is_empty())
            .map(|heading| format!("`{}`", heading.written));
        if self.headings.is_empty() {
            "the file has no headings".to_owned()
        } else {
            format!("the file has {}", some_of(written.collect()))
        }
    }

    /// How to read a column of times, before any row has been read.
    pub fn times(&self, column: usize, format: Option<&str>) -> Result<Times, Problem> {
        let heading = self.headings.get(column);
        let (unit, cells) = (heading.and_then(|heading| heading.unit.as_deref()), self.sample(column));
        // A spreadsheet saves a date that has lost its format as a count of days, which would pass for seconds.
        let is_day =
            |cell: &&str| matches!(self.numbers.parse(cell), Ok(Some(days)) if SPREADSHEET_DAYS.contains(&days));
        let may_be_days = || heading.is_some_and(|heading| heading.name.contains("date")) || cells.iter().all(is_day);
        let times = Times::new(&cells, unit, format, self.numbers).and_then(|times| match (&times, cells.first()) {
            (Times::Elapsed(_), Some(first)) if unit.is_none() && may_be_days() => Err(format!(
                "the time `{first}` may be a spreadsheet's count of days\nformat the column as dates, or head it `time (s)`"
            )),
            _ => Ok(times),
        });
        times.map_err(|text| self.problem_in(self.sample.front().unwrap_or(&self.row), text))
    }

    #[inline(always)]
    pub fn time(&self, column: usize, times: &Times) -> Result<Stamp, Problem> {
        times.plain(self.bytes(column), self.numbers).map_or_else(|| self.unusual_time(column, times), Ok)
    }

    #[cold]
    fn unusual_time(&self, column: usize, times: &Times) -> Result<Stamp, Problem> {
        times.parse(self.cell(column), self.numbers).map_err(|text| self.problem(text))
    }

    /// See [`Numbers::plain`].
    #[inline(always)]
    pub fn plain_number(&self, column: usize) -> Option<f64> {
        self.numbers.plain(self.bytes(column))
    }

    /// The number in a cell of the present row, if there is one. It is not negative.
    #[inline(always)]
    pub fn number(&self, column: usize) -> Result<Option<f64>, Problem> {
        self.plain_number(column).map_or_else(|| self.unusual_number(column), |number| Ok(Some(number)))
    }

    #[cold]
    fn unusual_number(&self, column: usize) -> Result<Option<f64>, Problem> {
        match self.numbers.parse(self.cell(column)) {
            Ok(Some(number)) if number < 0.0 => Err(self.problem(format!("`{number}` is negative"))),
            parsed => parsed.map_err(|text| self.problem(text)),
        }
    }

    /// The same, where there must be one.
    #[inline(always)]
    pub fn sure_number(&self, column: usize) -> Result<f64, Problem> {
        self.number(column)?.ok_or_else(|| self.no_number(column))
    }

    /// The same, where there may be nothing.
    #[inline]
    pub fn optional_number(&self, column: usize) -> Result<Option<f64>, Problem> {
        self.is_filled(column).then(|| self.sure_number(column)).transpose()
    }

    #[cold]
    fn no_number(&self, column: usize) -> Problem {
        match (self.cell(column), self.headings.get(column)) {
            ("", Some(heading)) => self.problem(format!("this row has no `{}`", heading.written)),
            ("", None) => self.problem(format!("this row has nothing in column {}", column + 1)),
            (cell, _) => self.problem(format!("`{cell}` is not a number")),
        }
    }

    /// A mistake in the present row, or in the headings before any row has been read.
    #[cold]
    pub fn problem(&self, text: impl AsRef<str>) -> Problem {
        self.problem_in(&self.row, text)
    }

    fn problem_in(&self, row: &ByteRecord, text: impl AsRef<str>) -> Problem {
        self.source.problem_in(row, &self.location, text)
    }
}

/// A list for a message, which a wide file would otherwise fill.
pub fn some_of(mut items: Vec<String>) -> String {
    const MOST: usize = 12;
    if items.len() > MOST + 1 {
        let more = items.split_off(MOST).len();
        items.push(format!("{more} more"));
    }
    results::list_of(items, "and")
}
