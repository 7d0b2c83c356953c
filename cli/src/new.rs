//! `cirrosim new`.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use models::language::suggestion;
use scenarios::examples::EXAMPLES;

use crate::console::{Failure, command_line, print};

pub fn new(name: Option<&str>, folder: &Path) -> Result<(), Failure> {
    let Some(name) = name else { return list() };
    let example = EXAMPLES.iter().find(|example| example.name == name.trim_end_matches(".toml")).ok_or_else(|| {
        let help = suggestion(name, EXAMPLES.iter().map(|example| example.name)).unwrap_or_default();
        Failure::Other(format!("there is no example called `{name}`; {help}"))
    })?;
    write_new(folder, example.files)?;
    let scenario = folder.join(example.files[0].0);
    let scenario = scenario.strip_prefix(".").unwrap_or(&scenario).to_string_lossy();
    print(&format!("Wrote {scenario}. Run it with: {}\n", command_line(["cirrosim", "run", &scenario])))
}

fn list() -> Result<(), Failure> {
    let width = EXAMPLES.iter().map(|example| example.name.len()).max().unwrap_or(0);
    let mut text = String::new();
    for examples in EXAMPLES.chunk_by(|one, next| one.subject() == next.subject()) {
        text += &format!("{}\n", examples[0].subject());
        text.extend(examples.iter().map(|example| format!("  {:width$}  {}\n", example.name, example.title())));
    }
    print(&format!("{text}\nWrite one out with: cirrosim new {}\n", EXAMPLES[0].name))
}

/// Writes some files into a folder. If any is already there with other contents, none is written.
pub fn write_new(folder: &Path, files: &[(impl AsRef<Path>, impl AsRef<[u8]>)]) -> Result<(), Failure> {
    let files = files.iter().map(|(name, contents)| (folder.join(name), contents.as_ref()));
    let missing: Vec<_> =
        files.filter(|(path, contents)| !fs::read(path).is_ok_and(|bytes| bytes == *contents)).collect();
    if let Some((path, _)) = missing.iter().find(|(path, _)| path.symlink_metadata().is_ok()) {
        return Err(Failure::Other(format!(
            "`{}` is already there; move it, or choose another folder with --out",
            path.display()
        )));
    }
    // The first is the scenario, which must not seem whole without the rest.
    for (path, contents) in missing.into_iter().rev() {
        let made = fs::create_dir_all(path.parent().unwrap_or(folder));
        let written = made
            .and_then(|()| File::create_new(&path)?.write_all(contents).inspect_err(|_| _ = fs::remove_file(&path)));
        written.map_err(|error| Failure::Other(format!("`{}` cannot be written: {error}", path.display())))?;
    }
    Ok(())
}
