//! Scenarios made from files of other kinds, each of which marks what it had to assume and lists what it left out; and
//! measurements to calibrate them with.

mod calls;
mod draft;
mod inventory;
mod kubernetes;
mod machines;
mod measured;
mod traces;

use std::io;
use std::path::{Path, PathBuf};

pub use inventory::{Inventory, inventory};
pub use kubernetes::kubernetes;
pub use machines::{MachineFormat, MachineUse, Machines, machines, outages};
pub use measured::{Figure, Measurement, Measurements, Pace, Reading, SampleColumn, Samples, measurements, samples};
use models::Problem;
pub use traces::traces;

use crate::{Diagnostic, Diagnostics, files};

/// The name that stands for standard input.
const STANDARD_INPUT: &str = "-";
/// Documents are held in memory, at several times their size.
const LARGEST_DOCUMENT: u64 = 512 << 20;

/// A file that is imported.
struct Input {
    name: String,
    text: String,
}

impl Input {
    fn read(path: &Path) -> Result<Input, Diagnostics> {
        let is_piped = path == Path::new(STANDARD_INPUT);
        let source = if is_piped { files::decoded(io::stdin()) } else { files::open(path).map_err(Diagnostic::new)? };
        let name = if is_piped { "standard input".to_owned() } else { path.display().to_string() };
        let text = files::text(source, path, LARGEST_DOCUMENT).map_err(Diagnostic::new)?;
        Ok(Input { name, text })
    }

    fn mistake(&self, line: Option<usize>, text: impl AsRef<str>) -> Diagnostics {
        mistake(&self.name, line, text).into()
    }

    fn json_mistake(&self, error: &serde_json::Error) -> Diagnostics {
        self.mistake(Some(error.line()), format!("this JSON cannot be read: {error}"))
    }
}

/// The line is not quoted, since these files may hold secrets.
fn mistake(file: &str, line: Option<usize>, text: impl AsRef<str>) -> Diagnostic {
    let mut mistake = Diagnostic::new(text);
    (mistake.file, mistake.line) = (Some(file.to_owned()), line);
    mistake
}

fn problem(text: impl AsRef<str>) -> Problem {
    Problem::new(&models::Key::default(), text)
}

/// A mistake in a table that a command names, whose fix is an option and not a key.
fn for_command(mut problem: Problem) -> Diagnostics {
    problem.help = problem.help.map(|help| match help.split_once("add decimal") {
        Some((start, _)) => format!("{start}add --decimal . or --decimal ,"),
        None => help.replace("`sheet`", "--sheet"),
    });
    Diagnostic::from(problem).into()
}

/// Hands each of the files that [`gather`] finds to `read`, and reports the mistakes of all.
fn read_all(
    paths: &[impl AsRef<Path>],
    extensions: &[&str],
    mut read: impl FnMut(&Input) -> Result<(), Diagnostics>,
) -> Result<(), Diagnostics> {
    let outcomes = gather(paths, extensions)?.into_iter().map(|path| read(&Input::read(&path)?));
    let mistakes: Vec<Diagnostic> = outcomes.filter_map(Result::err).flat_map(|mistakes| mistakes.0).collect();
    if mistakes.is_empty() { Ok(()) } else { Err(Diagnostics(mistakes)) }
}

/// The files named, and those with one of `extensions` in and under the folders named.
fn gather(paths: &[impl AsRef<Path>], extensions: &[&str]) -> Result<Vec<PathBuf>, Diagnostics> {
    let mut found = Vec::new();
    for path in paths.iter().map(AsRef::as_ref) {
        let before = found.len();
        if path.is_dir() {
            walk(path, extensions, &mut found).map_err(|error| Diagnostic::new(files::unreadable(path, &error)))?;
        } else {
            found.push(path.to_owned());
        }
        if found.len() == before {
            let ends = results::list_of(extensions.iter().map(|extension| format!("`.{extension}`")), "or");
            return Err(Diagnostic::new(format!("`{}` holds no file that ends in {ends}", path.display())).into());
        }
    }
    Ok(found)
}

fn walk(folder: &Path, extensions: &[&str], found: &mut Vec<PathBuf>) -> io::Result<()> {
    let mut entries = folder.read_dir()?.collect::<io::Result<Vec<_>>>()?;
    entries.sort_by_key(std::fs::DirEntry::file_name);
    for entry in entries.iter().filter(|entry| !entry.file_name().to_string_lossy().starts_with('.')) {
        if entry.file_type()?.is_dir() {
            walk(&entry.path(), extensions, found)?;
        } else if extensions.contains(&files::extension(&entry.path()).as_str()) {
            found.push(entry.path());
        }
    }
    Ok(())
}

/// What a title calls some files.
fn subject(paths: &[impl AsRef<Path>]) -> String {
    let first = paths.first().map(AsRef::as_ref).filter(|path| *path != Path::new(STANDARD_INPUT));
    let name = first.map(|path| path.file_name().unwrap_or(path.as_os_str()).to_string_lossy());
    let others = (paths.len() > 1).then(|| format!(" and {}", results::count_of(paths.len() as u64 - 1, "other file")));
    format!("{}{}", name.as_deref().unwrap_or("standard input"), others.unwrap_or_default())
}
