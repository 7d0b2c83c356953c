//! `cirrosim run`.

use std::time::{Duration, Instant};

use experiments::{Findings, Study};
use indicatif::{ProgressBar, ProgressStyle};
use models::World;
use reports::Output;
use results::{Notation, Unit};

use crate::Input;
use crate::console::Failure;
use crate::study::{Destination, Sharding, conduct, present};

/// About a hundredth of a second of work.
const EVENTS_BETWEEN_LOOKS: u32 = 100_000;
/// A shorter run shows no progress bar.
const PATIENCE: Duration = Duration::from_millis(500);

pub fn run(input: &Input, destination: &Destination, sharding: &Sharding) -> Result<(), Failure> {
    destination.start_threads()?;
    let loaded = input.load()?;
    let folder = destination.folder(&input.file, "results");
    if let Some(study) = Study::replications(&loaded)? {
        return conduct(study, &input.words("run", loaded.seed()), folder, destination, sharding);
    }
    if sharding.is_asked_for() {
        return Err(Failure::Other("one run cannot be split into shards; add --replications".to_owned()));
    }
    let mut output = folder.map(|folder| Output::new(&folder)).transpose()?;
    let mut results = loaded.run_with(|world| {
        output.iter_mut().for_each(|output| world.send_rows_to(output.row_sink()));
        advance_with_progress(world);
    })?;

    results.command = Some(input.command("run", results.seed));
    results.settings = loaded.settings();
    present(Findings::Scenario(Box::new(results)), output, destination)
}

/// The bar draws itself only where standard error is a terminal.
pub fn advance_with_progress(world: &mut World) {
    let started = Instant::now();
    let mut bar = None;
    while world.advance(EVENTS_BETWEEN_LOOKS) {
        if started.elapsed() > PATIENCE {
            let bar = bar.get_or_insert_with(|| {
                let template = if world.end().is_some() {
                    "{bar:40} {percent:>3}%  {msg}, {eta} to go"
                } else {
                    "{spinner} {msg}"
                };
                let style = ProgressStyle::with_template(template).expect("the templates are sound");
                ProgressBar::new(world.end().map_or(u64::MAX, |end| end.as_nanos()))
                    .with_position(world.now().as_nanos())
                    .with_style(style)
            });
            bar.set_position(world.now().as_nanos());
            bar.set_message(format!("{} simulated", Notation::PLAIN.value(Unit::Seconds, world.now().as_secs_f64())));
        }
    }
    bar.inspect(ProgressBar::finish_and_clear);
}
