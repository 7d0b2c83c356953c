//! `cirrosim calibrate`.

use std::path::PathBuf;

use experiments::Runner;
use experiments::calibrate::{self, Calibration, Question};
use reports::Output;
use scenarios::import::{self, Reading, SampleColumn};

use crate::Changes;
use crate::console::{Failure, command_line, print};
use crate::import::decimal_mark;
use crate::plan::seen_from;
use crate::study::{Destination, with_progress};

const TUNED: &str = "calibrated.toml";
const FITTING: &str = "Fitting a distribution to samples";
const TUNING: &str = "Tuning a scenario";

#[derive(clap::Args)]
#[command(mut_arg("replications", |argument| argument.hide(true)))]
pub struct Arguments {
    /// A table of samples; or with --measured, a scenario
    #[arg(value_hint = clap::ValueHint::FilePath)]
    file: PathBuf,
    /// The sheet of a workbook, if it is not the first
    #[arg(long)]
    sheet: Option<String>,
    /// The decimal mark, where a table leaves that open
    #[arg(long, value_name = "MARK", value_parser = [".", ","])]
    decimal: Option<String>,
    #[command(flatten)]
    destination: Destination,
    #[command(flatten)]
    changes: Changes,

    /// The column of samples, by its heading or its position from 1
    #[arg(long, conflicts_with = "measured", help_heading = FITTING)]
    column: Option<String>,
    /// What bare numbers count, such as ms or kB
    #[arg(long, conflicts_with = "measured", help_heading = FITTING)]
    unit: Option<String>,

    /// Tables of load and latency, or the summaries of k6, JMeter, Locust, wrk, hey, ab, Vegeta or pgbench
    #[arg(long, num_args = 1.., value_name = "FILE", value_hint = clap::ValueHint::FilePath, help_heading = TUNING)]
    measured: Vec<PathBuf>,
    /// The settings to tune. A table, such as a distribution, stands for each number in it [default: only compare]
    #[arg(long, num_args = 1.., value_name = "PATH", requires = "measured", help_heading = TUNING)]
    tune: Vec<String>,
    /// Tune only at loads up to this rate or number of users, and predict the rest
    #[arg(long, value_name = "LOAD", requires = "tune", help_heading = TUNING)]
    up_to: Option<String>,
    /// The traffic that was measured, if there are several
    #[arg(long, value_name = "NAME", requires = "measured", help_heading = TUNING)]
    traffic: Option<String>,
    /// How many requests each run measures
    #[arg(long, value_name = "N", default_value_t = 100_000, help_heading = TUNING)]
    #[arg(value_parser = clap::value_parser!(u64).range(1000..=1_000_000_000))]
    requests: u64,
}

pub fn run(arguments: Arguments) -> Result<(), Failure> {
    let Arguments { file, destination, changes, measured, .. } = &arguments;
    let is_scenario = file.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml"));
    if measured.is_empty() && (is_scenario || !changes.set.is_empty()) {
        return Err(Failure::Other(
            "a scenario is calibrated against a real system\nname its results with --measured".to_owned(),
        ));
    } else if changes.replications.is_some() {
        return Err(Failure::Other(
            "calibration chooses its own runs\nfor more precision, raise --requests".to_owned(),
        ));
    }
    destination.start_threads()?;
    let reading = Reading { sheet: arguments.sheet.clone(), decimal: decimal_mark(arguments.decimal.as_deref()) };
    if measured.is_empty() { fit(arguments, &reading) } else { tune(arguments, &reading) }
}

/// The command that gives the same results again.
fn command() -> Option<String> {
    let words: Vec<String> = std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned()).collect();
    Some(command_line(["cirrosim"].into_iter().chain(words.iter().map(String::as_str))))
}

fn fit(Arguments { file, column, unit, destination, .. }: Arguments, reading: &Reading) -> Result<(), Failure> {
    let samples = import::samples(&file, &SampleColumn { column, unit }, reading)?;
    let Calibration { mut document, record } = calibrate::fit(&samples)?;
    document.command = command();
    let output = destination.folder(&file, "fit").as_deref().map(Output::new).transpose()?;
    destination.deliver(output, &document, &reports::json(&record))?;
    if destination.json { Ok(()) } else { print(&format!("For a scenario: {}\n", record.best)) }
}

fn tune(arguments: Arguments, reading: &Reading) -> Result<(), Failure> {
    let Arguments { file, changes, destination, measured, tune, up_to, traffic, requests, .. } = arguments;
    let loaded = changes.load(&file)?;
    let question =
        Question { measured: import::measurements(&measured, reading)?, settings: tune, traffic, up_to, requests };
    let folder = destination.folder(&file, "calibration");
    let (mut output, runner) = (folder.as_deref().map(Output::new).transpose()?, Runner::default());
    let Calibration { mut document, record } =
        with_progress(&runner, None, || calibrate::tune(&loaded, &question, &runner))?;
    document.command = command();

    let mut written = None;
    if let (Some(winner), Some(output), Some(folder)) = (&record.winner, &mut output, &folder) {
        let extension = winner.extension(&seen_from(folder, &file), &changes.set);
        output.add_file(TUNED, format!("# The settings that `cirrosim calibrate` found.\n{extension}").as_bytes())?;
        written = Some(folder.join(TUNED)).filter(|_| !destination.json);
    }
    destination.deliver(output, &document, &reports::json(&record))?;
    written.map_or(Ok(()), |path| print(&format!("Scenario: {}\n", path.display())))
}
