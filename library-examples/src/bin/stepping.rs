//! A model of its own beside the simulator: a team that submits fewer builds when they have had to wait.

use std::error::Error;

use cirrosim::policies::JobRow;
use cirrosim::{Builder, Duration, Work};

fn main() -> Result<(), Box<dyn Error>> {
    let mut run = Builder::empty()
        .set("title", "A team that backs off")
        .set("duration", "8h")
        .set("cloud.public", "{}")
        .set("vms.runners", "{ at = 'public', count = 4, cores = 1, memory = '4GiB', sharing = 'space-shared' }")
        .set("jobs.builds", "{ on = 'runners', length = '5min', count = 1 }")
        .load()?
        .start()?;
    let wait = run.probe("jobs.builds.wait.max")?;

    let (mut submitted, mut each_round) = (1, 20);
    while run.advance_by(Duration::MINUTE * 10) {
        let longest = run.read(&wait).unwrap_or(0.0);
        each_round = if longest > 300.0 { each_round / 2 } else { each_round + 1 };
        for _ in 0..each_round {
            let five_minutes = Work((Duration::MINUTE * 5).as_nanos_f64());
            run.submit("builds", JobRow { number: submitted, ..JobRow::new(five_minutes, 1) })?;
            submitted += 1;
        }
    }

    let results = run.finish()?;
    let completed = results.metric("jobs.builds.completed").unwrap_or_default();
    println!("{completed} of {submitted} builds were done");
    assert_eq!(results.metric("jobs.builds.arrived"), Some(submitted as f64));
    // Four cores do 12 builds an hour each.
    assert!(completed <= 4.0 * 12.0 * 8.0);
    if let Some(folder) = std::env::args_os().nth(1) {
        println!("{}", cirrosim::write_report(&results, folder)?.display());
    }
    Ok(())
}
