//! `cirrosim plan`.

use std::path::{Component, Path, PathBuf};

use experiments::Runner;
use experiments::plan::Answer;
use reports::Output;

use crate::Input;
use crate::console::{Failure, print};
use crate::study::{Destination, with_progress};

const WINNER: &str = "best.toml";

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    destination: Destination,
}

pub fn run(Arguments { input, destination }: Arguments) -> Result<(), Failure> {
    destination.start_threads()?;
    let loaded = input.load()?;
    experiments::plan::check(&loaded)?;
    let folder = destination.folder(&input.file, "plan");
    let mut output = folder.as_deref().map(Output::new).transpose()?;
    let runner = folder.as_deref().map(Runner::saving_in).transpose()?.unwrap_or_default();
    let Answer { mut document, mut record, winner } =
        with_progress(&runner, None, || experiments::plan::plan(&loaded, &runner))?;
    document.command = Some(input.command("plan", loaded.seed()));
    record.command.clone_from(&document.command);

    let mut written = None;
    if let (Some(winner), Some(output), Some(folder)) = (winner, &mut output, &folder) {
        let seed = input.changes.seed.map(|seed| format!("seed={seed}"));
        let overrides: Vec<String> = input.changes.set.iter().cloned().chain(seed).collect();
        output.add_file(WINNER, winner.scenario(&seen_from(folder, &input.file), &overrides).as_bytes())?;
        written = Some(folder.join(WINNER)).filter(|_| !destination.json);
    }
    destination.deliver(output, &document, &reports::json(&record))?;
    written.map_or(Ok(()), |path| print(&format!("Scenario: {}\n", path.display())))?;
    if record.held { Ok(()) } else { Err(Failure::ObjectiveMissed) }
}

/// The path of a file from a folder, so that the two can be moved together.
pub fn seen_from(folder: &Path, file: &Path) -> PathBuf {
    let real = |path: &Path| path.canonicalize().or_else(|_| std::path::absolute(path)).unwrap_or_else(|_| path.into());
    // The file itself may be a link, and what it names is relative to the link.
    let parent = file.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let (folder, file) = (real(folder), real(parent).join(file.file_name().unwrap_or_default()));
    let shared = folder.components().zip(file.components()).take_while(|(a, b)| a == b).count();
    let up = folder.components().skip(shared).map(|_| Component::ParentDir);
    if shared > 1 { up.chain(file.components().skip(shared)).collect() } else { file }
}
