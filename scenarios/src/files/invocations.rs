//! Invocations of functions, a row for each: a table of their own, or Azure's trace of 2021.

use models::Problem;
use models::functions::{FunctionTrace, Invocation};
use models::inputs::Trace;
use models::language::{Size, Span};
use sim_core::Time;

use super::Location;
use super::columns::{Column, TimeColumn};
use super::known::Known;
use super::ordered::{Derived, Ordered, Rows};
use super::table::Table;
use super::times::Stamp;

pub const NO_INVOCATIONS: &str = "this trace has no invocations";

pub struct Csv {
    table: Table,
    time: TimeColumn,
    /// Whether that is when each ended.
    has_ends: bool,
    /// The columns that tell functions apart.
    names: Vec<usize>,
    run_time: Column<Span>,
    memory: Option<Column<Size>>,
    numbers: Known<u32>,
    name: Vec<u8>,
}

impl Csv {
    pub fn open(location: Location, settings: &FunctionTrace) -> Result<Csv, Problem> {
        if settings.memory.is_some() {
            return Err(Problem::new(
                &location.beside("memory"),
                "this goes with `durations`\nadd that, or give the trace a column `memory`",
            ));
        }
        let (table, what) = (Table::open(location, settings.decimal)?, "a trace of invocations");
        if table.column(&["hashfunction"]).is_some() {
            return Err(table
                .problem("this trace has counts, and no run times\nname their file with `durations` beside `file`"));
        } else if table.is_empty() {
            return Err(table.problem(NO_INVOCATIONS));
        }
        let end = table.column(&["end_timestamp"]);
        let time = end.map_or_else(|| table.needed(what, TimeColumn::HEADINGS), Ok)?;
        Ok(Csv {
            time: TimeColumn::new(&table, time, settings.date_format.as_deref())?,
            has_ends: end.is_some(),
            names: table
                .column(&["app"])
                .into_iter()
                .chain([table.needed(what, &["function", "func", "name"])?])
                .collect(),
            run_time: Column::needed(&table, what, &["run_time", "runtime", "duration"], Column::SECONDS)?,
            memory: Column::find(&table, &["memory"], Some(Size(1)))?,
            numbers: Known::default(),
            name: Vec::new(),
            table,
        })
    }
}

impl Rows for Csv {
    type Row = Invocation;

    fn next_row(&mut self) -> Result<Option<(Stamp, Invocation)>, Problem> {
        if !self.table.next_row()? {
            return Ok(None);
        }
        let table = &self.table;
        if self.names.last().is_some_and(|function| !table.is_filled(*function)) {
            return Err(table.problem("this invocation has no function"));
        }
        self.name.clear();
        for column in &self.names {
            self.name.extend_from_slice(table.bytes(*column).trim_ascii());
            self.name.push(b'\n');
        }
        let function = self.numbers.number(&self.name);
        let run_time = self.run_time.length(table)?.ok_or_else(|| table.problem("this invocation has no run time"))?;
        let memory = self.memory.as_ref().map_or(Ok(None), |column| column.memory(table))?;
        let stamp = self.time.stamp(table)?;
        let row = Invocation { at: Time::ZERO, function, run_time, memory };
        Ok(Some((if self.has_ends { stamp.less(run_time) } else { stamp }, row)))
    }

    fn place(row: Invocation, at: Time, _: u64) -> Invocation {
        Invocation { at, ..row }
    }

    fn is_unordered(&self) -> bool {
        self.has_ends
    }

    fn unread_columns(&self) -> Vec<String> {
        let others =
            [self.time.position, self.run_time.position].into_iter().chain(self.memory.as_ref().map(|it| it.position));
        self.table.headings_besides(&others.chain(self.names.iter().copied()).collect::<Vec<_>>())
    }
}

/// Numbers functions in the order in which they are first invoked, whatever the order of the file.
pub fn renumbered<R: Rows<Row = Invocation> + 'static>(rows: Ordered<R>) -> Box<dyn Trace<Invocation>> {
    let (mut numbers, mut count) = (Vec::new(), 0);
    let next = move |rows: &mut Ordered<R>| {
        let Some(row) = rows.next().transpose()? else { return Ok(None) };
        numbers.resize(numbers.len().max(row.function as usize + 1), None);
        let function = *numbers[row.function as usize].get_or_insert_with(|| {
            count += 1;
            count - 1
        });
        Ok(Some(Invocation { function, ..row }))
    };
    Box::new(Derived { inner: rows, next, assumption: None })
}
