//! A column of samples of one quantity.

use std::path::Path;

use models::Problem;
use models::questions::Literal;
use results::Unit;

use super::Reading;
use crate::Diagnostics;
use crate::files::numbers::Numbers;
use crate::files::table::Table;
use crate::import::{for_command, problem};

const MOST_SAMPLES: usize = 50_000_000;
/// The column that is meant, where there are several of numbers. JMeter's `elapsed` is whole, and its `latency` a part.
const USUAL: &[&str] = &["elapsed", "response_time", "latency", "duration", "run_time", "cpu", "value"];
const NO_VALUE: [&str; 5] = ["", "-", "n/a", "nan", "null"];

/// Which samples of a file to read.
#[derive(Clone, Debug, Default)]
pub struct SampleColumn {
    /// A heading, or a position from 1. Default: the only column of numbers.
    pub column: Option<String>,
    /// What bare numbers count, such as `ms`. Default: what the heading says, or else nothing.
    pub unit: Option<String>,
}

/// Samples of one quantity.
#[derive(Clone, Debug)]
pub struct Samples {
    /// What they are of.
    pub name: String,
    /// Seconds, bytes or a plain count.
    pub unit: Unit,
    /// In the order of the file. None is negative.
    pub values: Vec<f64>,
    /// How many rows had none, or were totals.
    pub blanks: u64,
}

/// Reads a column of a table.
pub fn samples(path: &Path, which: &SampleColumn, reading: &Reading) -> Result<Samples, Diagnostics> {
    reading.table(path).and_then(|table| read(table, which)).map_err(for_command)
}

/// A time or a size, in seconds or bytes.
fn quantity(number: f64, unit: &str) -> Option<(f64, Unit)> {
    let (size, unit) = Literal::Text(format!("1{}", unit.replace("bytes", "B"))).measure()?;
    matches!(unit, Unit::Seconds | Unit::Bytes).then_some((number * size, unit))
}

fn with_unit(table: &Table, cell: &str) -> Option<(f64, Unit)> {
    let (digits, unit) = cell.split_at(cell.find(char::is_alphabetic)?);
    quantity(table.numbers.parse(digits.trim()).ok()?.filter(|number| *number >= 0.0)?, unit)
}

fn choose(table: &Table, which: &SampleColumn) -> Result<usize, Problem> {
    if let Some(wanted) = &which.column {
        let position = wanted.parse().ok().filter(|position| (1..=table.width()).contains(position));
        return table.named(wanted).or_else(|problem| position.map(|position: usize| position - 1).ok_or(problem));
    }
    let has_numbers = |column: &usize| {
        table
            .sample(*column)
            .into_iter()
            .take(20)
            .any(|cell| Numbers::could_be(cell) || with_unit(table, cell).is_some())
    };
    let numeric: Vec<usize> = (0..table.width()).filter(has_numbers).collect();
    match (&numeric[..], table.column(USUAL).filter(has_numbers)) {
        ([only], _) => Ok(*only),
        ([], _) => Err(problem("this file has no column of numbers")),
        (_, Some(usual)) => Ok(usual),
        _ => Err(table.problem(format!(
            "there are several columns of numbers\nname one with --column, by its heading or its position; {}",
            table.headings_help()
        ))),
    }
}

fn read(mut table: Table, which: &SampleColumn) -> Result<Samples, Problem> {
    let column = choose(&table, which)?;
    let heading = table.headings.get(column);
    let name = heading.map_or("the samples".to_owned(), |heading| heading.written.clone());
    let has = |name| table.column(&[name]).is_some();
    let written = heading.and_then(|heading| match heading.name.as_str() {
        _ if heading.unit.is_some() => heading.unit.as_deref(),
        "elapsed" | "latency" if has("threadname") => Some("ms"),
        "response_time" if has("dns_dialup") => Some("s"),
        name => name.rsplit('_').next().filter(|word| ["s", "ms", "us", "ns", "seconds", "bytes"].contains(word)),
    });
    let usual = match which.unit.as_deref().or(written) {
        None => (1.0, Unit::Count),
        Some(unit) => quantity(1.0, unit).ok_or_else(|| {
            problem(format!("`{unit}` is not a unit of time or of size\nstate one with --unit, such as ms or kB"))
        })?,
    };
    let (mut values, mut blanks, mut found) = (Vec::new(), 0, None);
    while table.next_row()? {
        if table.is_total(0) {
            blanks += 1;
            continue;
        }
        let (value, unit) = match table.number(column)? {
            Some(number) => (number * usual.0, usual.1),
            None if NO_VALUE.iter().any(|word| word.eq_ignore_ascii_case(table.cell(column))) => {
                blanks += 1;
                continue;
            }
            None => with_unit(&table, table.cell(column))
                .ok_or_else(|| table.problem(format!("`{}` is not a number, a time or a size", table.cell(column))))?,
        };
        if value > 1e18 {
            return Err(table.problem(format!("`{}` is too large", table.cell(column))));
        } else if value > 0.0 && *found.get_or_insert(unit) != unit {
            let fix = "if bare numbers have a unit, state it with --unit";
            return Err(table
                .problem(format!("`{}` is not of the same kind as the samples before it\n{fix}", table.cell(column))));
        } else if values.len() == MOST_SAMPLES {
            return Err(problem(format!("there can be at most {MOST_SAMPLES} samples\ntake a part of the file")));
        }
        values.push(value);
    }
    Ok(Samples { name, unit: found.unwrap_or(usual.1), values, blanks })
}
