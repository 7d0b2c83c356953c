//! Faults from CSV.

use std::sync::Arc;

use models::Problem;
use models::faults::{FaultRow, FaultTrace, Target, Targets};
use models::language::{Quantity, Span};
use sim_core::{Duration, Time};

use super::Location;
use super::known::Known;
use super::ordered::Rows;
use super::table::Table;
use super::times::{Stamp, Times};

const TIME_HEADINGS: &[&str] = &["time", "start", "from", "start_time", "began", "timestamp", "date"];
const TARGET_HEADINGS: &[&str] = &["target", "part", "component", "host", "node", "name"];
const LENGTH_HEADINGS: &[&str] = &["duration", "lasts", "lasted", "downtime"];
const END_HEADINGS: &[&str] = &["end", "until", "end_time", "repaired"];

pub struct Csv {
    table: Table,
    targets: Arc<Targets>,
    known: Known<Target>,
    time: (usize, Times),
    target: usize,
    end: (usize, End),
}

/// How a column says when faults end.
enum End {
    /// Bare numbers count this many nanoseconds each.
    Length(f64),
    Time(Times),
}

impl Csv {
    pub fn open(location: Location, settings: &FaultTrace, targets: Arc<Targets>) -> Result<Csv, Problem> {
        let table = Table::open(location, settings.decimal)?;
        let missing = |name: &str| {
            table.problem(format!("a trace of faults needs a column headed {name}\n{}", table.headings_help()))
        };
        let times = |column: usize| table.times(column, settings.date_format.as_deref());
        let time = table.column(TIME_HEADINGS).ok_or_else(|| missing("`time`"))?;
        let target = table.column(TARGET_HEADINGS).ok_or_else(|| missing("`target`"))?;
        let end = match (table.column(LENGTH_HEADINGS), table.column(END_HEADINGS)) {
            (Some(column), _) => {
                let unit = table.headings[column].unit.as_deref().unwrap_or("s");
                let unit = Span::parse(&format!("1{unit}")).map_err(|text| table.problem(text))?;
                (column, End::Length(unit.0.as_nanos_f64()))
            }
            (None, Some(column)) => (column, End::Time(times(column)?)),
            (None, None) => return Err(missing("`duration` or `end`")),
        };
        Ok(Csv { time: (time, times(time)?), table, targets, known: Known::default(), target, end })
    }

    fn length(&self, start: Stamp) -> Result<Option<Duration>, Problem> {
        let (table, column) = (&self.table, self.end.0);
        match &self.end.1 {
            _ if table.cell(column).is_empty() => Ok(None),
            End::Length(unit) => {
                Ok(Some(table.time(column, &Times::Elapsed(*unit))?.since(Stamp::after(Duration::ZERO))))
            }
            End::Time(times) => match table.time(column, times)? {
                end if end.date().is_some() != start.date().is_some() => {
                    Err(table.problem("one of this fault's start and end is a date, and the other is not"))
                }
                end if end < start => Err(table.problem("this fault ends before it begins")),
                end => Ok(Some(end.since(start))),
            },
        }
    }
}

impl Rows for Csv {
    type Row = FaultRow;

    fn next_row(&mut self) -> Result<Option<(Stamp, FaultRow)>, Problem> {
        if !self.table.next_row()? {
            return Ok(None);
        }
        let table = &self.table;
        let stamp = table.time(self.time.0, &self.time.1)?;
        let name = table.bytes(self.target);
        let target = match self.known.get(name) {
            Some(target) => target,
            None => {
                let found = match table.cell(self.target) {
                    "" => Err("this fault has no target".to_owned()),
                    name => self.targets.find(name),
                };
                self.known.learn(name, found.map_err(|text| table.problem(text))?)
            }
        };
        Ok(Some((stamp, FaultRow { at: Time::ZERO, date: stamp.date(), target, lasts: self.length(stamp)? })))
    }

    fn place(row: FaultRow, at: Time, _: u64) -> FaultRow {
        FaultRow { at, ..row }
    }

    fn unread_columns(&self) -> Vec<String> {
        self.table.headings_besides(&[self.time.0, self.target, self.end.0])
    }
}
