//! The `cirrosim` command: arguments and wiring.

mod calibrate;
mod catalog;
mod compare;
mod console;
mod explain;
mod import;
mod lab;
mod new;
mod plan;
mod run;
mod slurm;
mod study;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{Args, CommandFactory, Parser, Subcommand};
use console::{Failure, command_line, print};
use experiments::Study;

/// A cloud simulator: a scenario file in, latency and cost out.
#[derive(Parser)]
#[command(version, after_help = "Exit status: 0 done, 1 an objective was missed, 2 bad input or any other failure.")]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Simulate a scenario; print a summary; write report.html, results.json and CSV tables
    Run {
        #[command(flatten)]
        input: Input,
        #[command(flatten)]
        destination: study::Destination,
        #[command(flatten)]
        sharding: study::Sharding,
    },
    /// Run the set-ups in [sweep]; write one CSV of them all, and a report
    Sweep {
        #[command(flatten)]
        input: Input,
        #[command(flatten)]
        destination: study::Destination,
        #[command(flatten)]
        sharding: study::Sharding,
    },
    /// Set scenarios or saved results side by side, and say which differences are real
    Compare(compare::Arguments),
    /// Sum up a study that was run in shards. The report goes to the first folder, unless --out is given
    Merge {
        /// The folders that the shards wrote to
        #[arg(required = true, value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
        folders: Vec<PathBuf>,
        #[command(flatten)]
        destination: study::Destination,
    },
    /// Find every mistake in a scenario without running it
    Check {
        #[command(flatten)]
        input: Input,
        /// Print the mistakes as JSON
        #[arg(long)]
        json: bool,
    },
    /// List the built-in examples, or write one out to edit
    New {
        /// The example to write
        example: Option<String>,
        /// The folder to write to
        #[arg(long, value_name = "DIR", default_value = ".")]
        out: PathBuf,
    },
    /// Do a teaching lab, or mark one
    #[command(subcommand)]
    Lab(lab::Action),
    /// Search the built-in prices
    Catalog(catalog::Arguments),
    /// Search [plan] for the best set-up that meets [objectives]
    Plan(plan::Arguments),
    /// Ask a run why: about a request, a VM, a pod, scaling or the bill; or get its event log or a trace
    #[command(subcommand)]
    Explain(explain::Question),
    /// Print a scenario made from files of another kind
    Import(import::Arguments),
    /// Fit a distribution to samples, or tune a scenario to match load tests
    Calibrate(calibrate::Arguments),
    /// Print a JSON Schema of scenarios, for editors
    Schema,
    /// Print a script that completes cirrosim's commands in a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

/// A scenario, and changes to it.
#[derive(Args)]
struct Input {
    /// The scenario, a TOML file
    #[arg(value_hint = clap::ValueHint::FilePath)]
    file: PathBuf,
    #[command(flatten)]
    changes: Changes,
}

/// Changes to a scenario.
#[derive(Args)]
struct Changes {
    /// Override any key, such as vms.web.count=8. The value is TOML, and a string needs no quotes
    #[arg(long, value_name = "PATH=VALUE")]
    set: Vec<String>,
    /// The root of all random draws
    #[arg(long)]
    seed: Option<u64>,
    /// How many times to run on different seeds, or the precision to reach, such as 2%
    #[arg(long, value_name = "N|PRECISION")]
    replications: Option<String>,
}

impl Changes {
    fn load(&self, file: &Path) -> Result<scenarios::Loaded, scenarios::Diagnostics> {
        let seed = self.seed.map(|seed| format!("seed={seed}"));
        let replications = self.replications.as_ref().map(|amount| {
            format!("replications{}={amount}", if amount.trim_end().ends_with('%') { ".precision" } else { "" })
        });
        scenarios::load(file, &self.set.iter().chain(&seed).chain(&replications).collect::<Vec<_>>())
    }

    /// The words after `cirrosim` that give the same results again.
    fn words(&self, subcommand: &str, files: &[PathBuf], seed: u64) -> Vec<String> {
        let files = files.iter().map(|file| file.to_string_lossy().into_owned());
        // A name must not pass for an option.
        let files = files.map(|file| if file.starts_with('-') { format!("./{file}") } else { file });
        let set = self.set.iter().map(|setting| ("--set", setting.clone()));
        let replications = self.replications.iter().map(|amount| ("--replications", amount.clone()));
        let options = set.chain(replications).chain([("--seed", seed.to_string())]);
        [subcommand.to_owned()]
            .into_iter()
            .chain(files)
            .chain(options.flat_map(|(name, value)| [name.to_owned(), value]))
            .collect()
    }
}

impl Input {
    fn load(&self) -> Result<scenarios::Loaded, scenarios::Diagnostics> {
        self.changes.load(&self.file)
    }

    fn words(&self, subcommand: &str, seed: u64) -> Vec<String> {
        self.changes.words(subcommand, std::slice::from_ref(&self.file), seed)
    }

    /// The command that gives the same results again.
    fn command(&self, subcommand: &str, seed: u64) -> String {
        command_line(["cirrosim"].into_iter().chain(self.words(subcommand, seed).iter().map(String::as_str)))
    }
}

fn main() -> ExitCode {
    let outcome = match Cli::parse().command {
        Command::Run { input, destination, sharding } => run::run(&input, &destination, &sharding),
        Command::Sweep { input, destination, sharding } => study::sweep(&input, &destination, &sharding),
        Command::Compare(arguments) => compare::run(arguments),
        Command::Merge { folders, destination } => study::merge(&folders, &destination),
        Command::Check { input, json } => check(&input, json),
        Command::New { example, out } => new::new(example.as_deref(), &out),
        Command::Lab(action) => lab::run(action),
        Command::Catalog(arguments) => catalog::run(arguments),
        Command::Plan(arguments) => plan::run(arguments),
        Command::Explain(question) => explain::run(question),
        Command::Import(arguments) => import::run(arguments),
        Command::Calibrate(arguments) => calibrate::run(arguments),
        Command::Schema => print(&format!("{:#}\n", scenarios::schema())),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "cirrosim", &mut script);
            print(&String::from_utf8_lossy(&script))
        }
    };
    outcome.map_or_else(Failure::report, |()| ExitCode::SUCCESS)
}

fn check(input: &Input, json: bool) -> Result<(), Failure> {
    let mistakes = match find_mistakes(input) {
        Err(experiments::Error::Mistakes(mistakes)) => Some(mistakes),
        outcome => outcome.map(|()| None)?,
    };
    if json {
        let listed = mistakes.as_ref().map_or(&[][..], |mistakes| &mistakes.0);
        print(&format!("{:#}\n", serde_json::json!({ "mistakes": listed })))?;
    } else if mistakes.is_none() {
        print(&format!("{} has no mistakes.\n", input.file.display()))?;
    }
    mistakes.map_or(Ok(()), |mistakes| Err(mistakes.into()))
}

fn find_mistakes(input: &Input) -> Result<(), experiments::Error> {
    let loaded = input.load()?;
    loaded.check()?;
    experiments::plan::check(&loaded)?;
    if loaded.scenario().sweep.is_some() {
        return Study::sweep(&loaded)?.check();
    }
    Study::replications(&loaded).map(drop)
}
