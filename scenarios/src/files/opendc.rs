//! OpenDC's workloads, whose tasks are VMs, and its failures.

use std::collections::HashMap;

use models::Problem;
use models::faults::{FaultRow, FaultTrace, Target};
use models::inputs::{VmRow, VmTrace};
use models::language::{Span, Speed};
use sim_core::{Duration, Time};

use super::columns::length;
use super::ordered::{Rows, Tally, unsortable};
use super::sorter::{Sorted, Sorter};
use super::table::Table;
use super::times::{Stamp, Times};
use super::{Location, vms};

fn columns<const N: usize>(table: &Table, what: &str, names: [&str; N]) -> Result<[usize; N], Problem> {
    names.iter().try_for_each(|name| table.needed(what, &[name]).map(drop))?;
    Ok(names.map(|name| table.column(&[name]).unwrap_or_default()))
}

/// A data frame may have saved 7 as 7.0.
fn id_in(table: &Table, column: usize) -> &str {
    table.cell(column).trim_end_matches(".0")
}

/// The tasks are held in memory. Their fragments, which are far more, are not.
pub struct Workload {
    location: Location,
    /// In order of time, each with the MHz that it has.
    tasks: std::iter::Enumerate<std::vec::IntoIter<(Stamp, VmRow, f64)>>,
    /// A length and the MHz used, by the position of their task.
    fragments: Sorted<[u64; 2]>,
    unread_columns: Vec<String>,
    skipped: Tally,
    assumed: Tally,
}

impl Workload {
    pub fn open(location: Location, fragments: Option<Location>, settings: &VmTrace) -> Result<Workload, Problem> {
        let mut table = vms::open(location.clone(), settings)?;
        let names = ["id", "submission_time", "duration", "cpu_count", "cpu_capacity", "mem_capacity"];
        let read @ [id, time, duration, cores, megahertz, memory] = columns(&table, "an OpenDC workload", names)?;
        table.headings[time].unit = Some("ms".to_owned());
        let times = match table.times(time, settings.date_format.as_deref())? {
            Times::Unix(_) => Times::Unix(1e-3),
            other => other,
        };
        let (mut tasks, mut skipped) = (Vec::new(), Tally::default());
        while table.next_row()? {
            if table.is_total(id) || table.is_total(0) {
                skipped.add("they are totals");
                continue;
            }
            let (cores, megahertz) = (table.sure_number(cores)?, table.sure_number(megahertz)?);
            // Measured speeds differ in their last digits, and 2926.0001 MHz would not fit a host of 2926.
            let speed = Some((megahertz / cores).round()).filter(|each| (1.0..=1e6).contains(each));
            let shape =
                vms::shape(&table, cores, speed.map(|each| Speed(each / 1000.0)), table.sure_number(memory)? * 1024.0)?;
            let lifetime = Some(length(&table, table.sure_number(duration)? * 1e6)?);
            let row = VmRow { at: Time::ZERO, shape, lifetime, load: Vec::new() };
            tasks.push((
                id_in(&table, id).to_owned(),
                (table.time(time, &times)?, row, speed.unwrap_or(1000.0) * cores),
            ));
        }
        tasks.sort_by_key(|(_, (stamp, ..))| *stamp);
        let (ids, tasks): (Vec<String>, Vec<_>) = tasks.into_iter().unzip();
        let mut positions = HashMap::new();
        if let Some((twice, _)) =
            ids.iter().zip(0..).find(|(id, position)| positions.insert(id.as_str(), *position).is_some())
        {
            return Err(location.problem(format!("two tasks have the id `{twice}`")));
        }

        let mut sorter = Sorter::default();
        if let Some(fragments) = fragments {
            let mut table = Table::open(fragments, settings.decimal)?;
            let [id, duration, usage] = columns(&table, "a file of fragments", ["id", "duration", "cpu_usage"])?;
            while table.next_row()? {
                let Some(position) = positions.get(id_in(&table, id)) else {
                    skipped.add("they are fragments of no task");
                    continue;
                };
                let fragment = [
                    length(&table, table.sure_number(duration)? * 1e6)?.as_nanos(),
                    table.sure_number(usage)?.to_bits(),
                ];
                sorter.push(*position, fragment).map_err(|error| unsortable(&location.key, &error))?;
            }
        }
        let fragments = sorter.finish().map_err(|error| unsortable(&location.key, &error))?;
        let (tasks, unread_columns) = (tasks.into_iter().enumerate(), table.headings_besides(&read));
        Ok(Workload { location, tasks, fragments, unread_columns, skipped, assumed: Tally::default() })
    }
}

impl Rows for Workload {
    type Row = VmRow;

    fn next_row(&mut self) -> Result<Option<(Stamp, VmRow)>, Problem> {
        let Some((position, (stamp, mut row, megahertz))) = self.tasks.next() else { return Ok(None) };
        let mut end = Duration::ZERO;
        while self.fragments.next_rank() == Some(position as i128) {
            let popped = self.fragments.pop().map_err(|error| unsortable(&self.location.key, &error))?;
            let Some((_, [nanos, usage])) = popped else { break };
            let share = f64::from_bits(usage) / megahertz;
            if share > 1.001 {
                self.assumed.add("A fragment that uses more CPU than its task has gets all that it has.");
            }
            row.load.push((end, share.min(1.0)));
            end = (end + Duration::from_nanos(nanos)).min(Span::LONGEST);
        }
        if !row.load.is_empty() {
            row.load.push((end, 0.0));
            if row.lifetime != Some(end) {
                self.assumed.add("A task lasts for its own duration, even where its fragments do not.");
            }
        }
        Ok(Some((stamp, row)))
    }

    fn place(row: VmRow, at: Time, _: u64) -> VmRow {
        VmRow { at, ..row }
    }

    fn skipped(&self) -> Vec<(&'static str, u64)> {
        self.skipped.0.clone()
    }

    fn unread_columns(&self) -> Vec<String> {
        self.unread_columns.clone()
    }

    fn assumptions(&self) -> Vec<&'static str> {
        self.assumed.kinds()
    }
}

pub struct Failures {
    table: Table,
    columns: [usize; 3],
    /// When the last failure was repaired. OpenDC counts each interval from then.
    repaired: Duration,
}

impl Failures {
    pub fn open(location: Location, settings: &FaultTrace) -> Result<Failures, Problem> {
        let table = Table::open(location, settings.decimal)?;
        let names = ["failure_interval", "failure_duration", "failure_intensity"];
        Ok(Failures {
            columns: columns(&table, "an OpenDC trace of failures", names)?,
            table,
            repaired: Duration::ZERO,
        })
    }
}

impl Rows for Failures {
    type Row = FaultRow;

    fn next_row(&mut self) -> Result<Option<(Stamp, FaultRow)>, Problem> {
        if !self.table.next_row()? {
            return Ok(None);
        }
        let table = &self.table;
        let [interval, duration, share] = self.columns.map(|column| table.sure_number(column));
        let (start, lasts) = (self.repaired + length(table, interval? * 1e6)?, length(table, duration? * 1e6)?);
        self.repaired = (start + lasts).min(Span::LONGEST);
        let share =
            Some(share?).filter(|share| *share <= 1.0).ok_or_else(|| table.problem("an intensity is from 0 to 1"))?;
        Ok(Some((
            Stamp::after(start),
            FaultRow { at: Time::ZERO, date: None, target: Target::share(share), lasts: Some(lasts) },
        )))
    }

    fn place(row: FaultRow, at: Time, _: u64) -> FaultRow {
        FaultRow { at, ..row }
    }

    fn unread_columns(&self) -> Vec<String> {
        self.table.headings_besides(&self.columns)
    }
}
