//! The time and memory that a process takes.
//!
//! A child's peak memory starts at its parent's. So each command is started by a fresh, small copy of this program.

use std::ffi::OsStr;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

/// Times are in seconds, and memory in bytes.
#[derive(Serialize, Deserialize)]
pub struct Usage {
    pub elapsed: f64,
    pub cpu: Option<f64>,
    pub peak_memory: Option<u64>,
    pub printed: String,
}

pub fn measure(program: &Path, arguments: &[&dyn AsRef<OsStr>]) -> Result<Usage> {
    let printed = output_of(Command::new(std::env::current_exe()?).arg("--meter").arg(program).args(arguments))?;
    Ok(serde_json::from_str(&printed)?)
}

/// What the fresh copy does.
pub fn report(program: &str, arguments: &[String]) -> Result<()> {
    let started = Instant::now();
    let printed = output_of(Command::new(program).args(arguments))?;
    let (elapsed, (cpu, peak_memory)) = (started.elapsed().as_secs_f64(), resources(Whose::Children).unzip());
    println!("{}", serde_json::to_string(&Usage { elapsed, cpu, peak_memory, printed })?);
    Ok(())
}

fn output_of(command: &mut Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    let output = command.output().with_context(|| format!("cannot run {program}"))?;
    // Status 1 says only that an objective was missed.
    let is_done = output.status.success() || output.status.code() == Some(1) && !output.stdout.is_empty();
    ensure!(is_done, "{program} failed:\n{}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}

/// Times work in this process.
pub struct Stopwatch {
    started: Instant,
    /// The CPU time so far, if that is what counts.
    cpu: Option<f64>,
}

impl Stopwatch {
    pub fn start(counts_cpu: bool) -> Stopwatch {
        Stopwatch { started: Instant::now(), cpu: resources(Whose::Own).filter(|_| counts_cpu).map(|(cpu, _)| cpu) }
    }

    pub fn seconds(&self) -> f64 {
        let cpu = self.cpu.zip(resources(Whose::Own)).map(|(before, (now, _))| now - before);
        cpu.unwrap_or_else(|| self.started.elapsed().as_secs_f64())
    }
}

enum Whose {
    Own,
    Children,
}

/// CPU time and peak memory.
#[cfg(unix)]
fn resources(whose: Whose) -> Option<(f64, u64)> {
    use nix::sys::resource::{UsageWho, getrusage};
    use nix::sys::time::TimeValLike;

    let usage = getrusage(match whose {
        Whose::Own => UsageWho::RUSAGE_SELF,
        Whose::Children => UsageWho::RUSAGE_CHILDREN,
    });
    let usage = usage.ok()?;
    let unit = if cfg!(target_os = "macos") { 1 } else { 1024 };
    Some(((usage.user_time() + usage.system_time()).num_microseconds() as f64 / 1e6, usage.max_rss() as u64 * unit))
}

#[cfg(not(unix))]
fn resources(_: Whose) -> Option<(f64, u64)> {
    None
}
