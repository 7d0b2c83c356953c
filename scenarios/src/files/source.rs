//! Where the rows of a table come from: text with some separator, a sheet of a workbook, or Parquet.

use std::io::{BufReader, Cursor, Read, Take};

use csv::{ByteRecord, Position, Reader, ReaderBuilder};
use models::Problem;
use models::inputs::DecimalMark;

use super::parquet::Parquet;
use super::workbook::{self, Sheet};
use super::{Location, extension};

/// The bytes from which the separator is found.
const SNIFFED_BYTES: u64 = 4096;
const BUFFERED_BYTES: usize = 1 << 16;
/// A line with no end, or a quote that is not closed, would otherwise fill the memory.
const LONGEST_ROW: u64 = 1 << 20;

pub enum Source {
    Text(Reader<Take<Box<dyn Read>>>, u8),
    Sheet(Sheet),
    Parquet(Parquet),
}

/// Whether the name of a file shows it to be something other than text.
pub fn is_binary(location: &Location) -> bool {
    let extension = extension(&location.path);
    extension == "parquet" || workbook::EXTENSIONS.contains(&extension.as_str())
}

fn reader() -> ReaderBuilder {
    let mut builder = ReaderBuilder::new();
    builder.has_headers(false).flexible(true).buffer_capacity(BUFFERED_BYTES);
    builder
}

impl Source {
    pub fn open(location: &Location, sheet: Option<&str>, decimal: Option<DecimalMark>) -> Result<Source, Problem> {
        let extension = extension(&location.path);
        if workbook::EXTENSIONS.contains(&extension.as_str()) {
            return Sheet::open(location, sheet, decimal.unwrap_or(DecimalMark::Point)).map(Source::Sheet);
        } else if sheet.is_some() {
            return Err(location.problem(format!("`{}` is not a workbook\nremove `sheet`", location.path.display())));
        } else if extension == "parquet" {
            return Parquet::open(location).map(Source::Parquet);
        }
        let (mut text, mut start) = (location.open()?, Vec::new());
        text.by_ref().take(SNIFFED_BYTES).read_to_end(&mut start).map_err(|error| location.unreadable(&error))?;
        let last_break = start.iter().rposition(|byte| *byte == b'\n').filter(|_| start.len() as u64 == SNIFFED_BYTES);
        let whole_lines = last_break.map_or(&start[..], |end| &start[..=end]);
        let separator = csv_nose::Sniffer::new().sniff_bytes(whole_lines).map_or(b',', |found| found.dialect.delimiter);
        let text: Box<dyn Read> = Box::new(Cursor::new(start).chain(text));
        Ok(Source::Text(reader().delimiter(separator).from_reader(text.take(0)), separator))
    }

    /// A text in which each line is one cell.
    pub fn lines(location: &Location) -> Result<Source, Problem> {
        Ok(Source::Text(reader().delimiter(0).quoting(false).from_reader(location.open()?.take(0)), b' '))
    }

    pub fn separator(&self) -> u8 {
        if let Source::Text(_, separator) = self { *separator } else { b',' }
    }

    /// The decimal mark, if it is known without looking at the cells.
    pub fn decimal(&self, stated: Option<DecimalMark>) -> Option<DecimalMark> {
        match self {
            Source::Text(..) => stated,
            Source::Sheet(_) => stated.or(Some(DecimalMark::Point)),
            Source::Parquet(_) => Some(DecimalMark::Point),
        }
    }

    /// Reads the next row, and says whether there was one.
    #[inline(always)]
    pub fn read(&mut self, row: &mut ByteRecord, location: &Location) -> Result<bool, Problem> {
        let number = match self {
            Source::Text(reader, _) => {
                reader.get_mut().set_limit(LONGEST_ROW + BUFFERED_BYTES as u64);
                let has_row = reader.read_byte_record(row).map_err(|error| location.unreadable(&error))?;
                return if reader.get_ref().limit() > 0 { Ok(has_row) } else { Err(self.too_long(row, location)) };
            }
            Source::Sheet(sheet) => sheet.read(row),
            Source::Parquet(parquet) => parquet.read(row).map_err(|error| location.unreadable(&error))?,
        };
        // No line is numbered 0, as the headings of Parquet are.
        row.set_position(number.filter(|number| *number > 0).map(|number| Position::new().set_line(number).clone()));
        Ok(number.is_some())
    }

    #[cold]
    fn too_long(&self, row: &ByteRecord, location: &Location) -> Problem {
        self.problem_in(row, location, "this row is longer than 1 MiB\nis a quote not closed?")
    }

    /// A mistake in a row that was read from here.
    pub fn problem_in(&self, row: &ByteRecord, location: &Location, text: impl AsRef<str>) -> Problem {
        let Some(position) = row.position().filter(|_| !row.is_empty()) else { return location.problem(text) };
        let cells: Vec<_> = row.iter().map(String::from_utf8_lossy).collect();
        // The reader's own count stops short of any empty lines before a row, and of the LF in a CRLF.
        let skipped = location.open().ok().filter(|_| matches!(self, Source::Text(..))).map_or(0, |text| {
            let bytes = BufReader::new(text).bytes().map_while(Result::ok).skip(position.byte() as usize);
            bytes.take_while(|byte| b"\r\n".contains(byte)).filter(|byte| *byte == b'\n').count()
        });
        let excerpt = cells.join(&char::from(self.separator()).to_string());
        location.problem_at(position.line() + skipped as u64, &excerpt, text)
    }
}
