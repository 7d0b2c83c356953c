//! Tables with a row for each load, among them JMeter's reports and Locust's.

use models::Problem;
use models::language::{Quantity, Rate, Span};
use models::questions::Literal;
use results::{count_of, list_of};

use super::{Figure, Measurement, Measurements, PERCENTILES};
use crate::files::columns::Column;
use crate::files::table::{Heading, Table};

const RATE: &[&str] = &["rate", "throughput", "requests_s", "req_s", "requests_sec", "rps", "tps", "qps", "requests"];
const USERS: &[&str] = &["users", "user_count", "vus", "clients", "connections", "concurrency", "threads"];
const CPU: &[&str] = &["cpu", "cpu_utilization", "cpu_usage", "utilization"];
/// The words of a heading that do not say which statistic it is.
const FILLERS: [&str; 7] = ["latency", "response", "time", "line", "percentile", "pct", "duration"];
const UNITS: [&str; 5] = ["s", "ms", "us", "µs", "seconds"];
const NO_VALUE: [&str; 5] = ["", "-", "n/a", "nan", "null"];
/// More rows than this, as from a dashboard, are put together by their load.
const MOST_LOADS: usize = 12;

/// The statistic of latency that a heading names, and the unit that it states.
fn statistic(heading: &Heading) -> Option<(&'static str, Option<String>)> {
    let plain = heading.written.to_lowercase().replace("p(", "p").replace(['.', ','], "");
    let words = || plain.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    let unit = words().find(|word| UNITS.contains(word)).map(str::to_owned);
    let rest: String = words().filter(|word| !UNITS.contains(word) && !FILLERS.contains(word)).collect();
    let name = match rest.trim_end_matches("th").trim_start_matches('p') {
        "mean" | "avg" | "average" => "mean",
        "" if words().any(|word| word == "latency" || word == "response") => "mean",
        "median" | "med" => "p50",
        digits => PERCENTILES.iter().find(|(name, _)| name[1..] == *digits)?.0,
    };
    Some((name, unit))
}

enum Source {
    Latency(Column<Span>),
    /// A column, and what 1 stands for in it.
    Other(usize, f64),
}

fn has_value(table: &Table, column: usize) -> bool {
    !NO_VALUE.iter().any(|word| word.eq_ignore_ascii_case(table.cell(column)))
}

/// What 1 stands for in a column, in seconds, shares of 1, bytes or things a second.
fn scale(table: &Table, column: usize) -> Result<f64, Problem> {
    let Heading { written, unit, .. } = &table.headings[column];
    let unit = unit.as_deref().or(written.ends_with('%').then_some("%"));
    let Some(unit) = unit.map(|unit| unit.find('/').map_or(unit, |slash| &unit[slash..])) else { return Ok(1.0) };
    let one = Literal::Text(format!("1{}", if ["rps", "tps", "qps"].contains(&unit) { "/s" } else { unit }));
    one.measure().map(|(size, _)| size).ok_or_else(|| table.problem(format!("`{unit}` in `{written}` is not a unit")))
}

/// The value in a cell, which may have its own unit.
fn value(table: &Table, column: usize, each: f64) -> Result<Option<f64>, Problem> {
    let cell = table.cell(column);
    let with_unit = || {
        let (digits, unit) = cell.split_at(cell.find(|c: char| c.is_alphabetic() || "%/".contains(c))?);
        let number = table.numbers.parse(digits.trim()).ok()??;
        let rate = unit.split_once('/').and_then(|(_, interval)| Rate::parse(&format!("{number}/{interval}")).ok());
        Literal::Text(format!("{number}{unit}")).measure().map(|(size, _)| size).or(rate.map(|rate| rate.0))
    };
    match table.number(column)? {
        Some(number) => Ok(Some(number * each)),
        None if !has_value(table, column) => Ok(None),
        None => with_unit().map(Some).ok_or_else(|| table.problem(format!("`{cell}` is not a number"))),
    }
}

pub fn read(mut table: Table, file: &str, all: &mut Measurements) -> Result<(), Problem> {
    // These tools have a row for each kind of request and one for all, and count milliseconds.
    let jmeter = table.column(&["label"]).filter(|_| table.column(&["samples"]).is_some());
    let locust = table.column(&["name"]).filter(|_| table.column(&["failures_s"]).is_some());
    let label = jmeter.or(locust);
    let (rate, users) = (table.column(RATE), table.column(USERS));
    if rate.is_none() && users.is_none() {
        let tools = "or be the summary of k6, JMeter, Locust, wrk, hey, ab, Vegeta or pgbench";
        let cause = format!("`{file}` needs a column headed `rate` or `users`, {tools}");
        return Err(table.problem(format!("{cause}\n{}", table.headings_help())));
    }
    let mut sources: Vec<(Figure, Source)> = Vec::new();
    let mut read: Vec<usize> = rate.into_iter().chain(users).collect();
    for (position, heading) in table.headings.iter().enumerate() {
        let path = heading.written.split(['(', '[', ' ']).next().unwrap_or_default();
        let source = if path.matches('.').count() >= 2 {
            (Figure::Metric(path.to_lowercase()), Source::Other(position, scale(&table, position)?))
        } else if CPU.contains(&heading.name.as_str()) {
            (Figure::Cpu, Source::Other(position, scale(&table, position)?))
        } else if let Some((name, unit)) = statistic(heading) {
            let unit = unit.or(label.map(|_| "ms".to_owned())).and_then(|unit| Span::parse(&format!("1{unit}")).ok());
            (Figure::Latency(name), Source::Latency(Column { position, unit }))
        } else {
            continue;
        };
        if sources.iter().all(|(figure, _)| *figure != source.0) {
            sources.push(source);
            read.push(position);
        }
    }
    if sources.is_empty() {
        let cause = format!("`{file}` needs a column of latency, such as `mean (ms)` or `p99 (ms)`");
        return Err(table.problem(format!("{cause}\n{}", table.headings_help())));
    }
    let unread = table.headings_besides(&read);
    if !unread.is_empty() && label.is_none() {
        all.note(format!("These columns of {file} were not read: {}.", list_of(unread, "and")));
    }

    let per_second = rate.map_or(Ok(1.0), |column| scale(&table, column))?;
    let (errors, failures) = (table.column(&["error"]).filter(|_| jmeter.is_some()), table.column(&["failures_s"]));
    let (mut own, mut idle) = (Measurements::default(), 0);
    while table.next_row()? {
        if label.is_some_and(|label| !["total", "aggregated"].contains(&table.cell(label).to_lowercase().as_str())) {
            continue;
        }
        let cell = |column: Option<usize>, each| column.map_or(Ok(None), |column| value(&table, column, each));
        let (rate, users) = (cell(rate, per_second)?, cell(users, 1.0)?);
        let mut figures = Vec::new();
        for (figure, source) in &sources {
            let value = match source {
                Source::Latency(column) if !has_value(&table, column.position) => None,
                Source::Latency(column) => column.amount(&table)?.map(|nanos| nanos / 1e9),
                Source::Other(column, each) => value(&table, *column, *each)?,
            };
            if *figure == Figure::Cpu && value > Some(1.0) {
                return Err(table.problem(
                    "the CPU is over 100%\nwrite a share of all the cores, such as 40%, or head the column `cpu (%)`",
                ));
            }
            figures.extend(value.map(|value| (figure.clone(), value)));
        }
        if rate.or(users).is_none_or(|load| load == 0.0) || users == Some(0.0) || figures.is_empty() {
            idle += 1;
            continue;
        }
        let failed = cell(errors, 0.01)?.or(cell(failures, 1.0)?.zip(rate).map(|(failures, rate)| failures / rate));
        own.add(
            Measurement { rate, users, figures, ..Measurement::default() },
            label.is_some(),
            failed.unwrap_or(0.0),
            file,
        );
    }
    own.notes.into_iter().take(3).for_each(|text| all.note(text));
    if idle > 0 {
        all.note(format!("{} of {file} had no load or no figure.", count_of(idle, "row")));
    }
    if own.loads.len() > MOST_LOADS {
        let rows = own.loads.len() as u64;
        own.loads = grouped(own.loads);
        let (rows, loads) = (count_of(rows, "row"), count_of(own.loads.len() as u64, "load"));
        all.note(format!("{rows} of {file} were put together into {loads}, each with the median of their figures."));
    }
    all.loads.extend(own.loads);
    Ok(())
}

/// One measurement for each of [`MOST_LOADS`] equal ranges of load that has any.
fn grouped(mut rows: Vec<Measurement>) -> Vec<Measurement> {
    let load = |row: &Measurement| row.users.or(row.rate).unwrap_or_default();
    rows.sort_by(|a, b| load(a).total_cmp(&load(b)));
    let (least, most) = (load(&rows[0]), load(&rows[rows.len() - 1]));
    let range =
        |row: &Measurement| (((load(row) - least) / (most - least) * MOST_LOADS as f64) as usize).min(MOST_LOADS - 1);
    let merge = |rows: &[Measurement]| {
        let median = |of: &dyn Fn(&Measurement) -> Option<f64>| {
            let mut values: Vec<f64> = rows.iter().filter_map(of).collect();
            values.sort_by(f64::total_cmp);
            values.get(values.len() / 2).copied()
        };
        let fullest = rows.iter().max_by_key(|row| row.figures.len()).expect("a group has rows");
        let figures = fullest.figures.iter().filter_map(|(figure, _)| {
            let value = median(&|row| row.figures.iter().find(|(own, _)| own == figure).map(|(_, value)| *value));
            Some((figure.clone(), value?))
        });
        Measurement {
            rate: median(&|row| row.rate),
            users: median(&|row| row.users),
            pace: fullest.pace,
            figures: figures.collect(),
        }
    };
    rows.chunk_by(|a, b| range(a) == range(b)).map(merge).collect()
}
