//! Nothing breaks the program: not random scenarios, not mangled files, not sheer size, and not odd names.
//!
//! These variables make a longer run, or repeat one case:
//!
//! | Variable | Meaning |
//! |---|---|
//! | `CIRROSIM_CASES` | How many cases each test tries |
//! | `CIRROSIM_SEED` | The seed of the first. Each of the others has the next |
//! | `CIRROSIM_PROGRAM` | The program to test, such as a release build |
//! | `CIRROSIM_KEEP` | If set, the folder of every case is kept. That of a case that fails always is |

mod generator;
mod invariants;
mod limits;
mod mangled;
mod mixed;
mod names;
mod watched;

use std::env;
use std::process::Command;

use crate::desk::{Desk, program};

const MEMORY_CAP_KIB: u64 = 3 << 20;
/// Seconds of CPU. What should be quick takes a small part of this even in a build that is not optimized.
const PATIENCE: u32 = 30;

/// What was wrong with a case.
type Verdict = Result<(), String>;

/// Tries some seeded cases, each in a folder of its own, and reports all that fail.
fn try_cases(usual_count: u64, mut case: impl FnMut(&Desk, &mut Dice) -> Verdict) {
    let number = |name: &str| env::var(name).ok().map(|text| text.parse::<u64>().expect(name));
    let (first, count) = (number("CIRROSIM_SEED").unwrap_or(0), number("CIRROSIM_CASES").unwrap_or(usual_count));
    let mut failures = 0;
    for seed in first..first + count {
        let desk = Desk::new();
        let verdict = case(&desk, &mut Dice(seed));
        failures += u64::from(verdict.is_err());
        if verdict.is_err() || env::var_os("CIRROSIM_KEEP").is_some() {
            println!("seed {seed}, in {}: {}", desk.keep().display(), verdict.err().unwrap_or("sound".into()));
        }
    }
    assert_eq!(failures, 0, "of {count} cases");
}

/// SplitMix64, so that a seed means the same case with any version of any library.
struct Dice(u64);

impl Dice {
    fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((mixed ^ (mixed >> 31)) % bound as u64) as usize
    }

    fn pick<'a, T>(&mut self, choices: &'a [T]) -> &'a T {
        &choices[self.below(choices.len())]
    }
}

/// How a command ended, if it did not crash.
enum Ending {
    /// With what it printed.
    Done(String),
    /// With what it printed, and its error.
    Refused(String, String),
    OutOfTime,
}

impl Desk {
    /// Runs a command under caps on memory and on seconds of CPU.
    fn capped(&self, seconds: u32, line: &str) -> Result<Ending, String> {
        use std::os::unix::process::ExitStatusExt;
        const SIGXCPU: i32 = 24;
        // Some systems cannot cap memory.
        let script =
            format!("ulimit -c 0; ulimit -S -t {seconds}; ulimit -v {MEMORY_CAP_KIB} 2>&-; exec \"$0\" \"$@\"");
        let mut shell = Command::new("sh");
        shell.args(["-c", &script]).arg(program()).args(shlex::split(line).unwrap()).current_dir(self.path(""));
        // Each thread's heap counts against the cap.
        let done = shell.env("RAYON_NUM_THREADS", "2").env("RUST_BACKTRACE", "0").output().unwrap();
        let [output, errors] = [done.stdout, done.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        match done.status.code() {
            Some(0 | 1) => Ok(Ending::Done(output)),
            Some(2) if errors.starts_with("error: ") => Ok(Ending::Refused(output, errors)),
            None if done.status.signal() == Some(SIGXCPU) => Ok(Ending::OutOfTime),
            _ => Err(format!("`{line}` ended with {}: {}", done.status, in_brief(&errors))),
        }
    }

    /// What a command that must work prints.
    fn printed(&self, line: &str) -> Result<String, String> {
        match self.capped(PATIENCE, line)? {
            Ending::Done(output) => Ok(output),
            Ending::Refused(_, errors) => Err(format!("`{line}` was refused: {}", in_brief(&errors))),
            Ending::OutOfTime => Err(format!("`{line}` hangs")),
        }
    }
}

fn in_brief(errors: &str) -> String {
    errors.split_whitespace().take(120).collect::<Vec<_>>().join(" ")
}
