//! Watching a run changes nothing in it, and whatever it shows can be told.

use experiments::explain::observe;
use models::{Log, Pick, Watch};

use super::{generator, try_cases};

#[test]
fn watching_any_scenario_changes_no_result() {
    try_cases(40, |desk, dice| {
        generator::write_scenario(desk, dice)?;
        let loaded = scenarios::load(&desk.path("s.toml"), &[""; 0]).map_err(|error| error.to_string())?;
        let pick = *dice.pick(&[Pick::Slowest, Pick::Quantile(0.99), Pick::Failed, Pick::Unfinished, Pick::Sample(50)]);
        let logs = [&Log::EVENTS[..], &[Log::Bill]].concat();
        let watch = Watch { logs, pick: Some(pick), with_reasons: true, most: usize::MAX, ..Watch::default() };
        let (results, journal) = match (observe(&loaded, &watch, |_| {}), loaded.run()) {
            (Ok(watched), Ok(plain)) if watched.0 == plain => watched,
            // Some mistakes show only once the VMs are placed.
            (Err(watched), Err(plain)) if watched.to_string() == plain.to_string() => return Ok(()),
            _ => return Err("watching changes the results".into()),
        };
        let log = reports::event_log(&journal.entries, results.notation(), None, false);
        let trace = reports::perfetto(&results, &journal, [0.0, results.duration]);
        serde_json::from_str::<serde_json::Value>(&trace).map_err(|error| format!("the trace is not JSON: {error}"))?;
        let is_garbled = |line: &&str| line.split([' ', ',', '%']).any(|word| ["NaN", "inf", "-inf"].contains(&word));
        log.lines().find(is_garbled).map_or(Ok(()), |line| Err(format!("the log says: {line}")))
    });
}
