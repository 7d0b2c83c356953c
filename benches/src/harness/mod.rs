//! What the rows share: a folder for their inputs, and ways to run cirrosim and its peers.

pub mod meter;
pub mod table;

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, anyhow, ensure};
use meter::{Stopwatch, Usage};
use serde_json::Value;
use sim_core::{Seed, Stream};
pub use table::{Figure, Line};
use tempfile::TempDir;

/// The share by which our answers may differ from SimGrid's.
const TOLERANCE: f64 = 1e-6;

#[derive(Clone, clap::Args)]
pub struct Options {
    /// A program that replays our inputs on SimGrid. benches/README.md says what it must do.
    #[arg(long, value_name = "PATH")]
    pub simgrid: Option<PathBuf>,
    /// The program to measure. Default: a release build of this workspace, made first.
    #[arg(long, value_name = "PATH")]
    pub cirrosim: Option<PathBuf>,
    /// The seed of the inputs and of the runs.
    #[arg(long, default_value_t = 1)]
    pub seed: u64,
    /// A factor for the amount of work in every row.
    #[arg(skip)]
    pub size: f64,
    /// The share of capacity that is in demand, such as 0.7. Default: each row's own.
    #[arg(long, value_parser = positive)]
    pub load: Option<f64>,
    /// How many times to run each thing. The quickest counts. SimGrid runs once.
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    pub runs: u32,
    /// Has each run write its report and tables as well.
    #[arg(long)]
    pub report: bool,
    /// Counts CPU time, which is steadier than elapsed time on a busy machine.
    #[arg(long)]
    pub cpu_time: bool,
}

pub fn positive(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|number: &f64| number.is_normal() && *number > 0.0).ok_or("this needs a number above 0")
}

pub struct Bench {
    pub options: Options,
    folder: TempDir,
    cirrosim: PathBuf,
}

/// What a whole process took, and the JSON that it printed.
pub struct Run {
    pub seconds: f64,
    /// In bytes, where the system tells.
    pub peak_memory: Option<u64>,
    pub output: Value,
    /// In bytes, if it wrote a report.
    pub report_size: Option<u64>,
}

impl Run {
    /// A metric of cirrosim's, or a field of a peer's output.
    pub fn metric(&self, name: &str) -> Result<f64> {
        let fields = self.output.get("metrics").unwrap_or(&self.output);
        fields[name].as_f64().with_context(|| format!("the output has no number `{name}`"))
    }
}

impl Bench {
    /// Times one run of cirrosim with any arguments that make it print JSON.
    pub fn cirrosim_once(&self, arguments: &[&dyn AsRef<OsStr>]) -> Result<Run> {
        self.once(&self.cirrosim, arguments)
    }

    pub fn new(options: Options) -> Result<Bench> {
        ensure!(!cfg!(debug_assertions), "a debug build would measure the wrong thing: add --profile bench");
        let cirrosim = options.cirrosim.clone().map_or_else(build_cirrosim, Ok)?;
        Ok(Bench { options, folder: TempDir::new()?, cirrosim })
    }

    /// An amount of work, times `--size`.
    pub fn sized(&self, usual: u64) -> u64 {
        ((usual as f64 * self.options.size).round() as u64).max(1)
    }

    /// `--load`, or else the row's own.
    pub fn load(&self, usual: f64) -> f64 {
        self.options.load.unwrap_or(usual)
    }

    /// Random draws for an input.
    pub fn stream(&self, name: &str) -> Stream {
        Seed(self.options.seed).stream(name)
    }

    /// Writes a file to the temporary folder. A scenario there finds another file by its name alone.
    pub fn write(&self, name: &str, text: &str) -> Result<PathBuf> {
        self.generate(name, |file| file.write_all(text.as_bytes()))
    }

    /// As [`write`](Self::write), for a file that is made bit by bit.
    pub fn generate(&self, name: &str, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<PathBuf> {
        let path = self.folder.path().join(name);
        path.parent().map_or(Ok(()), std::fs::create_dir_all)?;
        let mut file = BufWriter::new(File::create(&path)?);
        fill(&mut file).and_then(|()| file.flush()).with_context(|| format!("cannot write {}", path.display()))?;
        Ok(path)
    }

    /// Times `cirrosim run SCENARIO --json`.
    pub fn cirrosim(&self, scenario: &Path) -> Result<Run> {
        self.command("run", scenario, &[], self.options.report)
    }

    /// Times a command on a scenario with some settings changed.
    pub fn command(&self, command: &str, scenario: &Path, changes: &[String], reports: bool) -> Result<Run> {
        self.best(|| {
            // A folder that had saved runs would leave nothing to do.
            let folder = TempDir::new()?;
            let out = reports.then(|| format!("--out={}", folder.path().display()));
            let changes = changes.iter().map(|change| format!("--set={change}"));
            let options: Vec<_> = changes.chain(out).chain([format!("--seed={}", self.options.seed)]).collect();
            let mut arguments: Vec<&dyn AsRef<OsStr>> = vec![&command, &scenario, &"--json"];
            arguments.extend(options.iter().map(|option| option as &dyn AsRef<OsStr>));
            let run = self.once(&self.cirrosim, &arguments)?;
            let report_size = folder.path().join("report.html").metadata().ok().map(|file| file.len());
            Ok(Run { report_size, ..run })
        })
    }

    /// The seconds that it takes to load and run a scenario through the library.
    pub fn library(&self, scenario: &Path) -> Result<f64> {
        self.library_with(scenario, &[])
    }

    /// As [`library`](Self::library), with some settings changed.
    pub fn library_with(&self, scenario: &Path, changes: &[String]) -> Result<f64> {
        let changes = [changes, &[format!("seed={}", self.options.seed)]].concat();
        self.quickest(|| {
            let stopwatch = self.stopwatch();
            scenarios::load(scenario, &changes)
                .and_then(|loaded| loaded.run())
                .map_err(|error| anyhow!("{error:?}"))?;
            Ok(stopwatch.seconds())
        })
    }

    /// The least of `--runs` timings.
    pub fn quickest(&self, mut seconds: impl FnMut() -> Result<f64>) -> Result<f64> {
        (0..self.options.runs).try_fold(f64::INFINITY, |least, _| Ok(least.min(seconds()?)))
    }

    pub fn stopwatch(&self) -> Stopwatch {
        Stopwatch::start(self.options.cpu_time)
    }

    /// Times a program that prints JSON.
    pub fn process(&self, program: &Path, arguments: &[&dyn AsRef<OsStr>]) -> Result<Run> {
        self.best(|| self.once(program, arguments))
    }

    /// The quickest of `--runs`.
    pub fn best(&self, run: impl Fn() -> Result<Run>) -> Result<Run> {
        (1..self.options.runs).try_fold(run()?, |best, _| {
            let run = run()?;
            Ok(if run.seconds < best.seconds { run } else { best })
        })
    }

    /// Times the SimGrid driver, if there is one, and checks that it gives the metrics that `ours` has under `path`.
    pub fn simgrid(&self, arguments: &[&dyn AsRef<OsStr>], ours: &Run, path: &str) -> Result<Option<Run>> {
        let Some(driver) = &self.options.simgrid else { return Ok(None) };
        let theirs = self.once(driver, arguments)?;
        for name in ["completed", "makespan", "latency.mean", "latency.max"] {
            let (ours, theirs) = (ours.metric(&format!("{path}.{name}"))?, theirs.metric(name)?);
            ensure!((ours - theirs).abs() <= TOLERANCE * theirs, "{path}.{name} is {ours}, but {theirs} in SimGrid");
        }
        Ok(Some(theirs))
    }

    fn once(&self, program: &Path, arguments: &[&dyn AsRef<OsStr>]) -> Result<Run> {
        let Usage { elapsed, cpu, peak_memory, printed } = meter::measure(program, arguments)?;
        let output =
            serde_json::from_str(&printed).with_context(|| format!("{} printed no JSON", program.display()))?;
        Ok(Run {
            seconds: cpu.filter(|_| self.options.cpu_time).unwrap_or(elapsed),
            peak_memory,
            output,
            report_size: None,
        })
    }
}

fn build_cirrosim() -> Result<PathBuf> {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(env!("CARGO_MANIFEST_DIR")).args(["build", "--release", "--quiet", "--package", "cirrosim"]);
    ensure!(cargo.status()?.success(), "cirrosim could not be built");
    Ok(std::env::current_exe()?.with_file_name(format!("cirrosim{}", std::env::consts::EXE_SUFFIX)))
}
