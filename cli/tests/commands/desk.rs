//! A folder in which to run the program.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::process::{Child, Command};

use tempfile::TempDir;

pub const SCENARIO: &str = r#"
    duration = "20s"
    [cloud.public]
    [vms.web]
    at = "public"
    cores = 2
    memory = "1GiB"
    price = "$1/h"
    [service.api]
    on = "web"
    cpu = { dist = "exponential", mean = "10ms" }
    [traffic.users]
    to = "api"
    rate = "50/s"
    [jobs.batch]
    on = "web"
    count = 3
    length = "1s"
    [objectives]
    "traffic.users.latency.p50" = "< 1s"
"#;

/// The program under test.
pub fn program() -> PathBuf {
    std::env::var_os("CIRROSIM_PROGRAM").unwrap_or(env!("CARGO_BIN_EXE_cirrosim").into()).into()
}

/// A folder to work in, which holds `s.toml`.
pub struct Desk(TempDir);

pub struct Outcome {
    status: i32,
    pub output: String,
    pub errors: String,
}

impl Desk {
    pub fn new() -> Desk {
        let desk = Desk(TempDir::new().unwrap());
        fs::write(desk.path("s.toml"), SCENARIO).unwrap();
        desk
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    /// Leaves the folder for someone to look at.
    pub fn keep(self) -> PathBuf {
        self.0.keep()
    }

    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(program());
        command.args(shlex::split(line).unwrap()).current_dir(self.0.path());
        command
    }

    #[track_caller]
    pub fn expect(&self, status: i32, line: &str) -> Outcome {
        let done = self.command(line).output().unwrap();
        let [output, errors] = [done.stdout, done.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        let outcome = Outcome { status: done.status.code().unwrap(), output, errors };
        assert_eq!(outcome.status, status, "{}{}", outcome.output, outcome.errors);
        outcome
    }

    /// The contents of every file in a folder, but for those that cirrosim keeps for itself.
    pub fn files(&self, folder: &str) -> BTreeMap<PathBuf, Vec<u8>> {
        let (mut files, mut folders) = (BTreeMap::new(), vec![self.path(folder)]);
        while let Some(next) = folders.pop() {
            for entry in next
                .read_dir()
                .unwrap()
                .flatten()
                .filter(|entry| entry.file_name() != ".cirrosim" && entry.file_name() != "saved-runs")
            {
                match fs::read(entry.path()) {
                    Ok(bytes) => _ = files.insert(entry.path().strip_prefix(self.path(folder)).unwrap().into(), bytes),
                    Err(_) => folders.push(entry.path()),
                }
            }
        }
        files
    }
}

/// A run that is killed when this is dropped.
pub struct Running(pub Child);

impl Drop for Running {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}
