//! What the commands that make many runs have in common.

use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use experiments::{Findings, Runner, Shard, Study};
use indicatif::{ProgressBar, ProgressStyle};
use reports::Output;
use results::{Document, count_of};

use crate::Input;
use crate::console::{Failure, columns, command_line, has_color, print};
use crate::slurm::Slurm;

/// Where results go.
#[derive(clap::Args)]
pub struct Destination {
    /// The folder to write to [default: named after the scenario's file, such as NAME-results]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// Print the results as JSON, and write no files unless --out is given
    #[arg(long)]
    pub json: bool,
    /// How many runs to make at once. It changes no result [default: one for each core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=4096))]
    pub threads: Option<u16>,
}

impl Destination {
    /// The folder to write to, if there is to be one. By default it is named after `file`, and ends in `suffix`.
    pub fn folder(&self, file: &Path, suffix: &str) -> Option<PathBuf> {
        let named_after_file = || format!("{}-{suffix}", file.file_stem().unwrap_or_default().display()).into();
        self.out.clone().or_else(|| (!self.json).then(named_after_file))
    }

    /// Makes `--threads` take effect. Call it before anything runs.
    pub fn start_threads(&self) -> Result<(), Failure> {
        Ok(self.threads.map_or(Ok(()), |threads| experiments::use_threads(threads.into()))?)
    }

    /// Writes the report, if there is a folder for it, and prints the answer.
    pub fn deliver(&self, output: Option<Output>, document: &Document, json: &str) -> Result<(), Failure> {
        let report = output.map(|output| output.finish_document(document, json)).transpose()?;
        self.announce(report, document, json)
    }

    /// Prints the answer, and where the report is.
    fn announce(&self, report: Option<PathBuf>, document: &Document, json: &str) -> Result<(), Failure> {
        if self.json {
            return print(json);
        }
        let report = report.map(|path| format!("\nReport: {}\n", path.display()));
        print(
            &(reports::document_summary(document, columns(), has_color(&std::io::stdout()))
                + report.unwrap_or_default().as_str()),
        )
    }
}

/// Where the runs of a study are made.
#[derive(clap::Args)]
pub struct Sharding {
    /// Make only one part of the runs, such as 2/8, and save them for `cirrosim merge`
    #[arg(long, value_name = "I/N", conflicts_with = "json")]
    shard: Option<Shard>,
    #[command(flatten)]
    slurm: Slurm,
}

impl Sharding {
    pub fn is_asked_for(&self) -> bool {
        self.shard.is_some() || self.slurm.slurm
    }
}

/// `cirrosim sweep`.
pub fn sweep(input: &Input, destination: &Destination, sharding: &Sharding) -> Result<(), Failure> {
    destination.start_threads()?;
    let study = Study::sweep(&input.load()?)?;
    let words = input.words("sweep", study.seed());
    conduct(study, &words, destination.folder(&input.file, "sweep"), destination, sharding)
}

/// `cirrosim merge`.
pub fn merge(folders: &[PathBuf], destination: &Destination) -> Result<(), Failure> {
    destination.start_threads()?;
    let findings = experiments::merge(folders)?;
    let folder = destination.out.as_ref().or(folders.first().filter(|_| !destination.json));
    present(findings, folder.map(|folder| Output::new(folder)).transpose()?, destination)
}

/// Makes the runs of a study, or of a shard of it. `words` is what follows `cirrosim` to run it again.
pub fn conduct(
    mut study: Study,
    words: &[String],
    folder: Option<PathBuf>,
    destination: &Destination,
    sharding: &Sharding,
) -> Result<(), Failure> {
    study.set_command(command_line(["cirrosim"].into_iter().chain(words.iter().map(String::as_str))));
    let Some(folder) = folder else {
        if sharding.is_asked_for() {
            return Err(Failure::Other("shards need a folder to save their runs in; name one with --out".to_owned()));
        }
        let runner = Runner::default();
        return present(with_progress(&runner, study.size(None), || study.run(&runner))?, None, destination);
    };
    // Shards write no report, so any number of them can share the folder.
    let output = sharding.shard.is_none().then(|| Output::new(&folder)).transpose()?;
    if sharding.slurm.slurm {
        return present(sharding.slurm.run(&study, words, &folder)?, output, destination);
    }
    study.save_design(&folder, sharding.shard.map_or(1, |shard| shard.count))?;
    let (runner, size) = (Runner::saving_in(&folder)?, study.size(sharding.shard));
    let tally = || format!("{} made, and {} found saved", count_of(runner.simulated(), "run"), runner.reused());
    if let Some(shard) = sharding.shard {
        with_progress(&runner, size, || study.run_shard(&runner, shard))?;
        let merge = command_line(["cirrosim", "merge", &folder.to_string_lossy()]);
        return print(&format!("Shard {}/{}: {}. When all are done: {merge}\n", shard.number, shard.count, tally()));
    }
    let findings = with_progress(&runner, size, || study.run(&runner))?;
    if runner.reused() > 0 && !destination.json {
        print(&format!("{}.\n\n", tally()))?;
    }
    present(findings, output, destination)
}

/// Writes and prints what a run or a study found.
pub fn present(findings: Findings, output: Option<Output>, destination: &Destination) -> Result<(), Failure> {
    let held = match findings {
        Findings::Scenario(results) => {
            let report = output.map(|output| output.finish(&results)).transpose()?;
            destination.announce(report, &reports::document(&results), &reports::json(&results))?;
            results.objectives_held()
        }
        Findings::Compared { document, json, any_held } => {
            destination.deliver(output, &document, &json)?;
            any_held
        }
    };
    if held { Ok(()) } else { Err(Failure::ObjectiveMissed) }
}

/// Does some work, showing how many of `total` runs the runner has made, if standard error is a terminal.
pub fn with_progress<T>(runner: &Runner, total: Option<u64>, work: impl FnOnce() -> T) -> T {
    const BETWEEN_LOOKS: Duration = Duration::from_millis(250);
    let (working, done) = mpsc::channel::<()>();
    std::thread::scope(|scope| {
        scope.spawn(move || {
            let template =
                if total.is_some() { "{bar:40} {pos} of {len} runs, {eta} to go" } else { "{spinner} {pos} runs" };
            let style = ProgressStyle::with_template(template).expect("the templates are sound");
            let bar = ProgressBar::new(total.unwrap_or(u64::MAX)).with_style(style);
            while done.recv_timeout(BETWEEN_LOOKS) == Err(RecvTimeoutError::Timeout) {
                bar.set_position(runner.simulated() + runner.reused());
            }
            bar.finish_and_clear();
        });
        let _working = working;
        work()
    })
}
