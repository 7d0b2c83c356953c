//! Transfers from CSV.

use std::sync::Arc;

use models::Problem;
use models::inputs::{TransferRow, TransferTrace};
use models::language::Size;
use models::transfers::{Directory, Party};
use sim_core::{Duration, Time};

use super::Location;
use super::columns::Column;
use super::known::Known;
use super::ordered::Rows;
use super::table::Table;
use super::times::{Stamp, Times};

const TIME_HEADINGS: &[&str] = &["time", "start", "timestamp", "date"];

pub struct Csv {
    table: Table,
    directory: Arc<Directory>,
    parties: Known<Party>,
    time: Option<(usize, Times)>,
    ends: [usize; 2],
    size: Column<Size>,
}

impl Csv {
    pub fn open(location: Location, settings: &TransferTrace, directory: Arc<Directory>) -> Result<Csv, Problem> {
        let table = Table::open(location, settings.decimal)?;
        let what = "a trace of transfers";
        let column = |names: &[&str]| table.needed(what, names);
        let ends = [column(&["from", "origin", "source", "src"])?, column(&["to", "destination", "target", "dst"])?];
        let size = Column::needed(&table, what, &["size", "bytes"], Some(Size(1)))?;
        let time = match table.column(TIME_HEADINGS) {
            Some(column) => Some((column, table.times(column, settings.date_format.as_deref())?)),
            // Transfers without times all start at once, unless some other column could be the times.
            None if table.headings.len() == 3 => None,
            None => return Err(table.missing(what, "time")),
        };
        if table.is_empty() {
            return Err(table.problem("this trace has no transfers"));
        }
        Ok(Csv { table, directory, parties: Known::default(), time, ends, size })
    }
}

impl Rows for Csv {
    type Row = TransferRow;

    fn next_row(&mut self) -> Result<Option<(Stamp, TransferRow)>, Problem> {
        if !self.table.next_row()? {
            return Ok(None);
        }
        let table = &self.table;
        let stamp = self
            .time
            .as_ref()
            .map_or(Ok(Stamp::after(Duration::ZERO)), |(column, times)| table.time(*column, times))?;
        let mut party = |column| match self.parties.get(table.bytes(column)) {
            Some(party) => Ok(party),
            None => match self.directory.party(table.cell(column)) {
                Ok(party) => Ok(self.parties.learn(table.bytes(column), party)),
                Err(text) => Err(table.problem(text)),
            },
        };
        let (from, to) = (party(self.ends[0])?, party(self.ends[1])?);
        let bytes = self.size.size(table)?.ok_or_else(|| table.problem("this transfer has no size"))?.0 as f64;
        Ok(Some((stamp, TransferRow { at: Time::ZERO, from, to, bytes })))
    }

    fn place(row: TransferRow, at: Time, _: u64) -> TransferRow {
        TransferRow { at, ..row }
    }

    fn unread_columns(&self) -> Vec<String> {
        let time = self.time.as_ref().map_or(self.size.position, |(column, _)| *column);
        self.table.headings_besides(&[self.ends[0], self.ends[1], self.size.position, time])
    }
}
