//! Pods from a table of their own, and from Alibaba's GPU trace.

use models::Problem;
use models::cluster::{Cpu, PodRow, PodTrace, Resources};
use models::jobs::Gpus;
use models::language::{Number, Quantity, Size, Span};
use sim_core::{Duration, Time};

use super::Location;
use super::columns::{Column, TimeColumn, length};
use super::ordered::{Rows, Tally};
use super::table::Table;
use super::times::Stamp;

pub const NO_PODS: &str = "this trace has no pods";

pub struct Csv {
    table: Table,
    time: TimeColumn,
    run_time: Column<Span>,
    cpu: Column<Cpu>,
    memory: Option<Column<Size>>,
    gpus: Option<usize>,
    priority: Option<usize>,
}

fn open(location: Location, settings: &PodTrace) -> Result<Table, Problem> {
    let table = Table::open(location, settings.decimal)?;
    if table.is_empty() { Err(table.problem(NO_PODS)) } else { Ok(table) }
}

/// Less than a thousandth of a core counts as one, as in Kubernetes.
pub fn cpu(table: &Table, cores: f64) -> Result<Cpu, Problem> {
    Cpu::from_number(if cores > 0.0 { cores.max(0.001) } else { 0.0 }).map_err(|text| table.problem(text))
}

fn gpus(table: &Table, count: f64) -> Result<Option<Number>, Problem> {
    Gpus::new(count).map_err(|text| table.problem(text.replace("job", "pod")))?;
    Ok((count > 0.0).then_some(Number(count)))
}

impl Csv {
    pub fn open(location: Location, settings: &PodTrace) -> Result<Csv, Problem> {
        let (table, what) = (open(location, settings)?, "a trace of pods");
        Ok(Csv {
            time: TimeColumn::needed(&table, what, settings.date_format.as_deref())?,
            run_time: Column::needed(&table, what, &["run_time", "runtime", "duration"], Column::SECONDS)?,
            cpu: Column::needed(&table, what, &["cpu", "cpus", "cores"], Some(Cpu(1000)))?,
            memory: Column::find(&table, &["memory"], Some(Size(1)))?,
            gpus: table.column(&["gpus", "gpu"]),
            priority: table.column(&["priority"]),
            table,
        })
    }
}

impl Rows for Csv {
    type Row = PodRow;

    fn next_row(&mut self) -> Result<Option<(Stamp, PodRow)>, Problem> {
        if !self.table.next_row()? {
            return Ok(None);
        }
        let table = &self.table;
        let filled = |column: Option<usize>| column.filter(|column| table.is_filled(*column));
        let priority = filled(self.priority).map(|column| {
            let whole =
                table.numbers.parse(table.cell(column)).ok().flatten().filter(|it| f64::from(*it as i32) == *it);
            whole.map(|priority| priority as i32).ok_or_else(|| table.problem("a priority is a whole number"))
        });
        let requests = Resources {
            cpu: self.cpu.amount(table)?.map(|cores| cpu(table, cores)).transpose()?,
            memory: self.memory.as_ref().map_or(Ok(None), |column| column.memory(table))?,
            gpus: filled(self.gpus).map_or(Ok(None), |column| gpus(table, table.sure_number(column)?))?,
            disk: None,
        };
        let row = PodRow {
            at: Time::ZERO,
            run_time: self.run_time.length(table)?,
            requests,
            priority: priority.transpose()?,
        };
        Ok(Some((self.time.stamp(table)?, row)))
    }

    fn place(row: PodRow, at: Time, _: u64) -> PodRow {
        PodRow { at, ..row }
    }

    fn unread_columns(&self) -> Vec<String> {
        let optional = [self.memory.as_ref().map(|column| column.position), self.gpus, self.priority];
        let needed = [self.time.position, self.run_time.position, self.cpu.position];
        self.table.headings_besides(&needed.into_iter().chain(optional.into_iter().flatten()).collect::<Vec<_>>())
    }
}

const ALIBABA_HEADINGS: [&str; 7] =
    ["cpu_milli", "memory_mib", "num_gpu", "gpu_milli", "creation_time", "deletion_time", "scheduled_time"];

pub struct Alibaba {
    table: Table,
    columns: Vec<usize>,
    skipped: Tally,
    assumed: Tally,
}

impl Alibaba {
    pub fn open(location: Location, settings: &PodTrace) -> Result<Alibaba, Problem> {
        let table = open(location, settings)?;
        let columns = ALIBABA_HEADINGS.iter().map(|name| table.needed("Alibaba's list of pods", &[name]));
        Ok(Alibaba {
            columns: columns.collect::<Result<_, _>>()?,
            table,
            skipped: Tally::default(),
            assumed: Tally::default(),
        })
    }
}

impl Rows for Alibaba {
    type Row = PodRow;

    fn next_row(&mut self) -> Result<Option<(Stamp, PodRow)>, Problem> {
        while self.table.next_row()? {
            let table = &self.table;
            let number = |which: usize| table.sure_number(self.columns[which]);
            let (millis, mebibytes, count, created) = (number(0)?, number(1)?, number(2)?, number(4)?);
            let time = |which: usize| table.optional_number(self.columns[which]);
            let (deleted, scheduled) = (time(5)?, time(6)?);
            let seconds = deleted.map(|deleted| deleted - scheduled.unwrap_or(created));
            if seconds.is_some_and(|seconds| seconds < 0.0) {
                self.skipped.add("they end before they start");
                continue;
            } else if scheduled.is_none() {
                self.assumed.add("A pod that the trace never schedules runs for as long as it was pending there.");
            }
            let requests = Resources {
                cpu: Some(cpu(table, millis / 1000.0)?),
                memory: Some(Size((mebibytes.min(1e11) * f64::from(1 << 20)) as u64)),
                gpus: gpus(table, if count == 1.0 { number(3)? / 1000.0 } else { count })?,
                disk: None,
            };
            let run_time: Option<Duration> = seconds.map(|seconds| length(table, seconds * 1e9)).transpose()?;
            let row = PodRow { at: Time::ZERO, run_time, requests, priority: None };
            return Ok(Some((Stamp::after(length(table, created * 1e9)?), row)));
        }
        Ok(None)
    }

    fn place(row: PodRow, at: Time, _: u64) -> PodRow {
        PodRow { at, ..row }
    }

    fn skipped(&self) -> Vec<(&'static str, u64)> {
        self.skipped.0.clone()
    }

    fn unread_columns(&self) -> Vec<String> {
        self.table.headings_besides(&self.columns)
    }

    fn assumptions(&self) -> Vec<&'static str> {
        self.assumed.kinds()
    }
}
