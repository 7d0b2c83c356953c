//! The sheets of Excel and OpenDocument workbooks, as rows of text.

use std::fmt::Write;

use calamine::{Data, Range, Reader, SheetType, SheetVisible, open_workbook_auto};
use csv::ByteRecord;
use models::Problem;
use models::inputs::DecimalMark;
use models::language::suggestion;

use super::Location;

pub const EXTENSIONS: [&str; 5] = ["xlsx", "xlsm", "xlsb", "xls", "ods"];

pub struct Sheet {
    cells: Range<Data>,
    next: usize,
    mark: DecimalMark,
}

/// The names of the sheets of cells that are not hidden.
pub fn sheet_names(location: &Location) -> Result<Vec<String>, Problem> {
    location.open()?;
    let workbook = open_workbook_auto(&location.path).map_err(|error| location.unreadable(&error))?;
    let sheets = workbook.sheets_metadata().iter();
    let shown = sheets.filter(|sheet| sheet.typ == SheetType::WorkSheet && sheet.visible == SheetVisible::Visible);
    Ok(shown.map(|sheet| sheet.name.clone()).collect())
}

impl Sheet {
    /// Numbers are given the `mark` that those typed as text have.
    pub fn open(location: &Location, wanted: Option<&str>, mark: DecimalMark) -> Result<Sheet, Problem> {
        let names = sheet_names(location)?;
        let is_wanted = |name: &&String| wanted.is_none_or(|wanted| name.trim().eq_ignore_ascii_case(wanted.trim()));
        let name = names.iter().find(is_wanted).ok_or_else(|| {
            let help = suggestion(wanted.unwrap_or_default(), names.iter().map(String::as_str));
            let cause = format!("`{}` has no sheet called `{}`", location.path.display(), wanted.unwrap_or_default());
            location.problem(format!("{cause}\n{}", help.unwrap_or("it has none at all".into())))
        })?;
        let cells = open_workbook_auto(&location.path).and_then(|mut workbook| workbook.worksheet_range(name));
        Ok(Sheet { cells: cells.map_err(|error| location.unreadable(&error))?, next: 0, mark })
    }

    /// Returns the number of the row that it has read, if there was one.
    pub fn read(&mut self, row: &mut ByteRecord) -> Option<u64> {
        let cells = (self.next < self.cells.height()).then(|| &self.cells[self.next])?;
        row.clear();
        let mut text = String::new();
        for cell in cells {
            text.clear();
            write_cell(&mut text, cell).ok()?;
            if self.mark == DecimalMark::Comma && matches!(cell, Data::Float(_)) {
                text = text.replace('.', ",");
            }
            row.push_field(text.as_bytes());
        }
        self.next += 1;
        Some(u64::from(self.cells.start()?.0) + self.next as u64)
    }
}

fn write_cell(text: &mut String, cell: &Data) -> std::fmt::Result {
    match cell {
        // A time of day alone is a fraction of the first day.
        Data::DateTime(time) if time.is_duration() || time.as_f64() < 1.0 => {
            write!(text, "{}ms", (time.as_f64() * 86_400_000.0).round())
        }
        Data::DateTime(time) => {
            let (year, month, day, hour, minute, second, milli) = time.to_ymd_hms_milli();
            write!(text, "{year:04}-{month:02}-{day:02}T{hour:02}:{minute:02}:{second:02}.{milli:03}")
        }
        Data::DurationIso(length) => match length.parse::<jiff::SignedDuration>() {
            Ok(length) => write!(text, "{}ms", length.as_millis()),
            Err(_) => write!(text, "{length}"),
        },
        other => write!(text, "{other}"),
    }
}
