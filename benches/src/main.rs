//! Measures cirrosim beside its peers, and prints a Markdown table.
//!
//! A row is a file with `pub fn measure(bench: &Bench) -> Result<Vec<Line>>`, and a line in the list below.

mod harness;

use anyhow::Result;
use clap::Parser;
use clap::builder::PossibleValuesParser;
use harness::{Bench, Line, Options, meter, table};

type Measure = fn(&Bench) -> Result<Vec<Line>>;

mod analytics;
mod billing;
mod consolidation;
mod databases;
mod examples;
mod explanations;
mod faults;
mod flows;
mod idle_hosts;
mod jobs;
mod memory;
mod messaging;
mod placement;
mod plans;
mod pods;
mod queue;
mod readers;
mod region;
mod requests;
mod resilience;
mod sampling;
mod scaling;
mod schedulers;
mod scripts;
mod storage;
mod studies;
mod tiers;
mod workflows;

const ROWS: &[(&str, Measure)] = &[
    ("queue", queue::measure),
    ("requests", requests::measure),
    ("tiers", tiers::measure),
    ("jobs", jobs::measure),
    ("schedulers", schedulers::measure),
    ("flows", flows::measure),
    ("memory", memory::measure),
    ("idle-hosts", idle_hosts::measure),
    ("placement", placement::measure),
    ("scripts", scripts::measure),
    ("consolidation", consolidation::measure),
    ("studies", studies::measure),
    ("plans", plans::measure),
    ("resilience", resilience::measure),
    ("billing", billing::measure),
    ("faults", faults::measure),
    ("pods", pods::measure),
    ("storage", storage::measure),
    ("databases", databases::measure),
    ("readers", readers::measure),
    ("scaling", scaling::measure),
    ("sampling", sampling::measure),
    ("messaging", messaging::measure),
    ("workflows", workflows::measure),
    ("analytics", analytics::measure),
    ("region", region::measure),
    ("examples", examples::measure),
    ("explanations", explanations::measure),
];

/// Measures cirrosim beside its peers, and prints a Markdown table.
#[derive(Parser)]
struct Arguments {
    /// The rows to measure. Default: all.
    #[arg(value_name = "ROW", value_parser = PossibleValuesParser::new(ROWS.iter().map(|row| row.0)))]
    rows: Vec<String>,
    /// Factors for the amount of work in every row, such as 1,10. Each row is measured at each.
    #[arg(long, default_value = "1", value_delimiter = ',', value_parser = harness::positive)]
    size: Vec<f64>,
    #[command(flatten)]
    options: Options,
    /// Runs a command, and reports what it took.
    #[arg(long, hide = true, num_args = 1.., allow_hyphen_values = true)]
    meter: Vec<String>,
    /// Runs the M/M/8 model that is written for `simcore`, for this many seconds.
    #[arg(long, hide = true)]
    simcore_mm8: Option<f64>,
}

fn main() -> Result<()> {
    let Arguments { rows, size, options, meter, simcore_mm8 } = Arguments::parse();
    if let Some((program, arguments)) = meter.split_first() {
        return meter::report(program, arguments);
    }
    if let Some(seconds) = simcore_mm8 {
        println!("{}", requests::on_simcore(seconds, options.seed, options.load));
        return Ok(());
    }
    let mut bench = Bench::new(options)?;
    println!("{}", table::HEADING);
    let mut failed = Vec::new();
    for (name, measure) in ROWS.iter().filter(|(name, _)| rows.is_empty() || rows.iter().any(|row| row == name)) {
        for &size in &size {
            bench.options.size = size;
            match measure(&bench) {
                Ok(lines) => lines.iter().for_each(|line| println!("{line}")),
                // The other rows are worth having even so.
                Err(error) => failed.push(format!("{name} at size {size}: {error:#}")),
            }
        }
    }
    anyhow::ensure!(failed.is_empty(), failed.join("\n"));
    Ok(())
}
