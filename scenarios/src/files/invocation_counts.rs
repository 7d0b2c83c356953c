//! Invocations from Azure's trace of 2019: a count for each function and minute, and files of run times and memory.

use std::collections::HashMap;

use models::Problem;
use models::functions::Invocation;
use models::inputs::DecimalMark;
use models::language::Size;
use sim_core::{Duration, Stream, Time};

use super::Location;
use super::invocations::NO_INVOCATIONS;
use super::numbers::Numbers;
use super::ordered::{Rows, Tally, unsortable};
use super::sorter::{Sorted, Sorter};
use super::table::Table;
use super::times::Stamp;

const PERCENTILES: [u32; 7] = [0, 1, 25, 50, 75, 99, 100];
/// A minute's invocations are held in memory.
const MOST_IN_A_MINUTE: f64 = 20e6;

pub struct Counts {
    location: Location,
    functions: Vec<(RunTimes, Option<Size>)>,
    /// A function and its count, by minute.
    counts: Sorted<[u64; 2]>,
    minute: Duration,
    /// The nanoseconds into the present minute of its remaining invocations, the last first, with their functions.
    due: Vec<(u64, u32)>,
    stream: Stream,
    skipped: Tally,
}

/// A distribution with a function's percentiles and its mean, in milliseconds.
#[derive(Clone, Copy)]
struct RunTimes {
    percentiles: [f64; 7],
    /// Between two percentiles, a uniform draw is raised to this power.
    bend: f64,
}

impl RunTimes {
    fn new(mut percentiles: [f64; 7], mean: f64) -> RunTimes {
        percentiles.sort_by(f64::total_cmp);
        let shares = PERCENTILES.windows(2).map(|pair| f64::from(pair[1] - pair[0]) / 100.0);
        let (least, more) = shares.zip(percentiles.windows(2)).fold((0.0, 0.0), |(least, more), (share, pair)| {
            (least + share * pair[0], more + share * (pair[1] - pair[0]))
        });
        // The mean of u^k is 1 / (k + 1).
        let part = if more > 0.0 { ((mean - least) / more).clamp(0.001, 0.999) } else { 0.5 };
        RunTimes { percentiles, bend: 1.0 / part - 1.0 }
    }

    fn draw(&self, stream: &mut Stream) -> Duration {
        let percent = stream.unit() * 100.0;
        let upper = PERCENTILES.partition_point(|bound| f64::from(*bound) <= percent).clamp(1, 6);
        let within =
            (percent - f64::from(PERCENTILES[upper - 1])) / f64::from(PERCENTILES[upper] - PERCENTILES[upper - 1]);
        let [low, high] = [self.percentiles[upper - 1], self.percentiles[upper]];
        Duration::from_nanos_f64((low + (high - low) * libm::pow(within, self.bend)).min(1e12) * 1e6)
    }
}

/// The columns that name a function, or only its application.
fn names(table: &Table) -> Vec<usize> {
    ["hashapp", "hashfunction"].iter().filter_map(|name| table.column(&[name])).collect()
}

fn name(table: &Table, columns: &[usize]) -> String {
    columns.iter().map(|column| table.cell(*column)).collect::<Vec<_>>().join("\n")
}

fn read_run_times(location: Location, decimal: Option<DecimalMark>) -> Result<HashMap<String, RunTimes>, Problem> {
    let (mut table, what) = (Table::open(location, decimal)?, "a file of durations");
    let columns = PERCENTILES.iter().map(|percent| table.needed(what, &[&format!("percentile_average_{percent}")]));
    let (columns, mean) = (columns.collect::<Result<Vec<_>, _>>()?, table.needed(what, &["average"])?);
    let (names, mut found) = (names(&table), HashMap::new());
    while table.next_row()? {
        // The published files have a few that are below zero.
        let number = |column: usize| match table.numbers.parse(table.cell(column)) {
            Ok(Some(number)) => Ok(number.max(0.0)),
            _ => table.sure_number(column),
        };
        let mut percentiles = [0.0; 7];
        for (percentile, column) in percentiles.iter_mut().zip(&columns) {
            *percentile = number(*column)?;
        }
        found.insert(name(&table, &names), RunTimes::new(percentiles, number(mean)?));
    }
    Ok(found)
}

fn read_memory(location: Location, decimal: Option<DecimalMark>) -> Result<HashMap<String, Size>, Problem> {
    let mut table = Table::open(location, decimal)?;
    let (column, names) = (table.needed("a file of memory", &["averageallocatedmb"])?, names(&table));
    let mut found = HashMap::new();
    while table.next_row()? {
        found.insert(
            name(&table, &names),
            Size((table.sure_number(column)?.clamp(1.0, 1e9) * f64::from(1 << 20)) as u64),
        );
    }
    Ok(found)
}

impl Counts {
    pub fn open(
        [location, durations]: [Location; 2],
        memory: Option<Location>,
        decimal: Option<DecimalMark>,
        stream: Stream,
    ) -> Result<Counts, Problem> {
        let run_times = read_run_times(durations, decimal)?;
        let memory = memory.map(|location| read_memory(location, decimal)).transpose()?.unwrap_or_default();
        let mut table = Table::open(location.clone(), decimal)?;
        table.needed("a file of counts of invocations", &["hashfunction"])?;
        let headings = table.headings.iter().enumerate();
        let minutes: Vec<(usize, u16)> = headings
            .filter_map(|(column, it)| Some((column, it.written.trim_end_matches(".0").parse().ok()?)))
            .collect();
        let is_minute = |column: &usize| minutes.iter().any(|(own, _)| own == column);
        let has_counts = |column: &usize| table.sample(*column).into_iter().any(Numbers::could_be);
        let others = (1..table.width()).filter(|column| !is_minute(column) && has_counts(column));
        let stray = others.filter_map(|column| table.headings.get(column)).find(|it| !it.name.starts_with("hash"));
        if let Some(heading) = stray {
            return Err(table.problem(format!("the heading `{}` is not the number of a minute", heading.written)));
        }
        let first = minutes.iter().map(|(_, minute)| *minute).min().unwrap_or(0);
        let (names, mut totals) = (names(&table), vec![0.0; minutes.len()]);
        let (mut functions, mut sorter, mut skipped) = (Vec::new(), Sorter::default(), Tally::default());
        while table.next_row()? {
            let name = name(&table, &names);
            let Some(run_times) = run_times.get(&name) else {
                skipped.add("their function is not in the file of durations");
                continue;
            };
            for ((column, minute), total) in minutes.iter().zip(&mut totals) {
                let count = table.sure_number(*column)?;
                *total += count;
                if count.fract() != 0.0 || *total > MOST_IN_A_MINUTE {
                    return Err(
                        table.problem("counts are whole numbers, and a minute can have at most 20 million invocations")
                    );
                } else if count > 0.0 {
                    let pushed = sorter.push((minute - first).into(), [functions.len() as u64, count as u64]);
                    pushed.map_err(|error| unsortable(&location.key, &error))?;
                }
            }
            functions.push((*run_times, memory.get(&name).or(memory.get(table.cell(names[0]))).copied()));
        }
        let counts = sorter.finish().map_err(|error| unsortable(&location.key, &error))?;
        if counts.next_rank().is_none() {
            let help = if skipped.0.is_empty() { "" } else { "\nits functions are not in the file of durations" };
            return Err(location.problem(format!("{NO_INVOCATIONS}{help}")));
        }
        Ok(Counts { location, functions, counts, minute: Duration::ZERO, due: Vec::new(), stream, skipped })
    }

    fn next_minute(&mut self) -> Result<(), Problem> {
        let Some(minute) = self.counts.next_rank() else { return Ok(()) };
        self.minute = Duration::MINUTE * minute as u64;
        while self.counts.next_rank() == Some(minute) {
            let popped = self.counts.pop().map_err(|error| unsortable(&self.location.key, &error))?;
            let Some((_, [function, count])) = popped else { break };
            self.due.extend((0..count).map(|_| ((self.stream.unit() * 60e9) as u64, function as u32)));
        }
        self.due.sort_unstable_by(|a, b| b.cmp(a));
        Ok(())
    }
}

impl Rows for Counts {
    type Row = Invocation;

    fn next_row(&mut self) -> Result<Option<(Stamp, Invocation)>, Problem> {
        if self.due.is_empty() {
            self.next_minute()?;
        }
        Ok(self.due.pop().map(|(nanos, function)| {
            let (run_times, memory) = &self.functions[function as usize];
            let row =
                Invocation { at: Time::ZERO, function, run_time: run_times.draw(&mut self.stream), memory: *memory };
            (Stamp::after(self.minute + Duration::from_nanos(nanos)), row)
        }))
    }

    fn place(row: Invocation, at: Time, _: u64) -> Invocation {
        Invocation { at, ..row }
    }

    fn skipped(&self) -> Vec<(&'static str, u64)> {
        self.skipped.0.clone()
    }

    fn assumptions(&self) -> Vec<&'static str> {
        vec![
            "Invocations come at random times within their minute, and their run times are drawn to fit each function's percentiles and mean.",
        ]
    }
}
