//! VMs from a table of their own, and from Azure's.

use indexmap::IndexMap;
use models::Problem;
use models::inputs::{VmRow, VmShape, VmTrace};
use models::language::{Quantity, Share, Size, Span, Speed};
use sim_core::{Duration, Time};

use super::columns::{Column, TimeColumn, length};
use super::ordered::{Rows, elapsed, mark_unsorted};
use super::table::Table;
use super::times::Stamp;
use super::{Location, Unsorted};

const MOST_SHAPES: usize = 10_000;

pub fn open(location: Location, settings: &VmTrace) -> Result<Table, Problem> {
    let table = Table::open(location, settings.decimal)?;
    if table.is_empty() { Err(table.problem("this trace has no VMs")) } else { Ok(table) }
}

#[inline]
pub fn shape(table: &Table, cores: f64, speed: Option<Speed>, bytes: f64) -> Result<VmShape, Problem> {
    if !(1.0..=1e6).contains(&cores) || f64::from(cores as u32) != cores {
        Err(table.problem("a VM needs a whole number of cores, at least 1"))
    } else if !(1.0..=1e18).contains(&bytes) {
        Err(table.problem("a VM needs some memory, and at most 1000PB"))
    } else {
        Ok(VmShape { cores: cores as u32, speed, memory: Size(bytes as u64) })
    }
}

/// The sizes in a trace, each with how many VMs have it. This finds any mistake in it, and whether it is in order.
pub fn shapes(
    mut rows: impl Rows<Row = VmRow>,
    location: &Location,
    unsorted: &Unsorted,
) -> Result<Vec<(VmShape, u64)>, Problem> {
    let mut counts = IndexMap::with_hasher(foldhash::fast::RandomState::default());
    let (mut covered, mut is_sorted) = (None, true);
    while let Some((stamp, VmRow { shape, .. })) = rows.next_row()? {
        counts.entry(shape.identity()).or_insert((shape, 0)).1 += 1;
        if counts.len() > MOST_SHAPES {
            return Err(location.problem(format!("these VMs have more than {MOST_SHAPES} sizes\nround their memory")));
        }
        let (first, last) = covered.unwrap_or((stamp, stamp));
        is_sorted &= stamp >= last;
        covered = Some((first.min(stamp), last.max(stamp)));
    }
    let (first, last) = covered.ok_or_else(|| location.problem("no VM of this trace can be used"))?;
    elapsed(first.origin(), last, &location.key)?;
    if !is_sorted {
        mark_unsorted(unsorted, &location.key);
    }
    Ok(counts.into_values().collect())
}

fn steady(share: Option<f64>) -> Vec<(Duration, f64)> {
    share.map(|share| (Duration::ZERO, share)).into_iter().collect()
}

pub struct Csv {
    table: Table,
    time: TimeColumn,
    cores: usize,
    memory: Column<Size>,
    lifetime: Option<Column<Span>>,
    end: Option<TimeColumn>,
    load: Option<usize>,
}

impl Csv {
    pub fn open(location: Location, settings: &VmTrace) -> Result<Csv, Problem> {
        let (table, what, format) = (open(location, settings)?, "a trace of VMs", settings.date_format.as_deref());
        let lifetime = Column::find(&table, &["lifetime", "duration"], Column::SECONDS)?;
        let end = table.column(&["end", "end_time", "deleted", "until"]).filter(|_| lifetime.is_none());
        Ok(Csv {
            time: TimeColumn::needed(&table, what, format)?,
            cores: table.needed(what, &["cores", "cpus", "vcpus"])?,
            memory: Column::needed(&table, what, &["memory"], Some(Size(1)))?,
            end: end.map(|column| TimeColumn::new(&table, column, format)).transpose()?,
            load: table.column(&["load"]),
            lifetime,
            table,
        })
    }

    fn load(&self, column: usize) -> Result<f64, Problem> {
        let table = &self.table;
        let is_percent = table.headings[column].unit.as_deref() == Some("%");
        if let Some(percent @ ..=100.0) = table.number(column)?.filter(|_| is_percent) {
            return Ok(percent / 100.0);
        }
        let (cell, help) = (table.cell(column), "write it like 40%, or head the column `load (%)`");
        Share::parse(cell)
            .map(|share| share.0)
            .map_err(|_| table.problem(format!("`{cell}` is not a load from 0% to 100%\n{help}")))
    }
}

impl Rows for Csv {
    type Row = VmRow;

    fn next_row(&mut self) -> Result<Option<(Stamp, VmRow)>, Problem> {
        if !self.table.next_row()? {
            return Ok(None);
        }
        let (table, is_filled) = (&self.table, |column| self.table.is_filled(column));
        let start = self.time.stamp(table)?;
        let mut lifetime = self.lifetime.as_ref().map_or(Ok(None), |column| column.length(table))?;
        if let Some(end) = self.end.as_ref().filter(|end| is_filled(end.position)) {
            let end = end.stamp(table)?;
            if end.is_date() != start.is_date() || end < start {
                return Err(table.problem("this VM ends before it starts, or only one of the two is a date"));
            }
            lifetime = Some(length(table, end.since(start).as_nanos_f64())?);
        }
        let bytes = self.memory.memory(table)?.map_or(0.0, |size| size.0 as f64);
        let load = steady(self.load.filter(|column| is_filled(*column)).map(|column| self.load(column)).transpose()?);
        Ok(Some((
            start,
            VmRow { at: Time::ZERO, shape: shape(table, table.sure_number(self.cores)?, None, bytes)?, lifetime, load },
        )))
    }

    fn place(row: VmRow, at: Time, _: u64) -> VmRow {
        VmRow { at, ..row }
    }

    fn unread_columns(&self) -> Vec<String> {
        let optional =
            [self.lifetime.as_ref().map(|it| it.position), self.end.as_ref().map(|it| it.position), self.load];
        let needed = [self.time.position, self.cores, self.memory.position];
        self.table.headings_besides(&needed.into_iter().chain(optional.into_iter().flatten()).collect::<Vec<_>>())
    }
}
