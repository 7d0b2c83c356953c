//! Scenarios that mix every feature with faults keep the invariants, and what must not matter does not.

use std::collections::BTreeSet;

use results::Results;
use serde_json::Value;

use super::{Dice, Ending, PATIENCE, Verdict, generator, invariants, try_cases};
use crate::desk::Desk;

const RUN: &str = "run s.toml --json";

#[test]
fn any_scenario_keeps_the_invariants() {
    let (mut count, mut kinds) = (0, BTreeSet::new());
    try_cases(60, |desk, dice| {
        let text = generator::write_scenario(desk, dice)?;
        count += 1;
        kinds.extend(text.lines().filter_map(|line| Some(line.strip_prefix('[')?.split_once('.')?.0.to_owned())));
        try_scenario(desk, dice, &text)
    });
    let schema = scenarios::schema();
    let is_kind = |key: &Value| key["anyOf"][0]["additionalProperties"]["anyOf"][0]["$ref"].is_string();
    let all = schema["properties"].as_object().unwrap().iter().filter(|(name, key)| is_kind(key) && *name != "plan");
    let (seen, missed): (Vec<_>, Vec<_>) = all.map(|(name, _)| name).partition(|name| kinds.contains(*name));
    assert!(count < 60 || (missed.is_empty() && seen.len() > 20), "add {missed:?} to scenarios.grammar");
}

fn try_scenario(desk: &Desk, dice: &mut Dice, text: &str) -> Verdict {
    let printed = match desk.printed(RUN) {
        // Only a run shows whether a data cluster's VMs find room.
        Err(refusal) if refusal.contains("that holds blocks is running at the start") => return Ok(()),
        // The example's script knows nothing of such rules.
        Err(refusal) if refusal.contains("its rules forbid it") && text.contains("anti_affinity") => return Ok(()),
        outcome => outcome?,
    };
    let results = read(&printed)?;
    invariants::check(&results)?;
    let vary = |text: &str, options: &str| {
        desk.write("varied.toml", text);
        desk.printed(&format!("run varied.toml --json {options}"))
    };
    let is_unfinished = |(path, value): (&String, &Option<f64>)| {
        (path.ends_with(".in_flight") || path.ends_with(".held")) && *value != Some(0.0)
    };
    if text.contains("\nduration = \"200") && !results.metrics.iter().any(is_unfinished) {
        // All its work was done, so without a duration it ends by itself, with the same work done.
        match vary(text, "--set remove=duration") {
            // Unless it has something that needs one, or a stream that cannot write its results.
            Err(refusal)
                if refusal.contains("`duration`")
                    && (!refusal.contains("no work came") || text.contains("[stream.")) => {}
            outcome => {
                let open = read(&outcome?)?;
                invariants::check(&open)?;
                let is_work = |path: &str| path.starts_with("jobs.") && path.ends_with(".completed");
                same_metrics("having no duration", &results, |path| {
                    if is_work(path) { &open } else { &results }.metric(path)
                })?;
            }
        }
    }
    match dice.below(12) {
        0..2 => {
            let interval = (results.duration * 1e9 / 7.3).ceil().max(1.0);
            same_findings("plot_interval", &results, &vary(text, &format!("--set plot_interval={interval}ns"))?)
        }
        2..4 => same_findings("the spelling of units", &results, &vary(&respelled(text), "")?),
        // `max_in_flight` and the windows of sampling are shared by all.
        4..7 if !text.contains("max_in_flight") && !text.contains("sampling") => {
            let varied = read(&vary(&text.replacen("\n[", &format!("\n{}[", bystander(results.duration)), 1), "")?)?;
            let is_total = |path: &str| ["cost.per_thousand_requests", "network.bytes"].contains(&path);
            same_metrics("another service", &results, |path| {
                if is_total(path) { &results } else { &varied }.metric(path)
            })
        }
        7..9 => {
            let [one, three] = [1, 3].map(|threads| vary(text, &format!("--replications 2 --threads {threads}")));
            let (one, three) = (one?, three?);
            let replicated = read(&one)?.replications.unwrap();
            same_metrics("being replicated", &results, |path| replicated.metrics[path][0])?;
            (one == three).then_some(()).ok_or("the number of threads matters".into())
        }
        9..11 => explanations_are_sound(desk, dice),
        // This draws the whole report too.
        _ => (desk.printed(&format!("{RUN} --out o"))? == printed).then_some(()).ok_or("a second run differs".into()),
    }
}

/// Any question is answered or refused, and in the log of events, time never goes back.
fn explanations_are_sound(desk: &Desk, dice: &mut Dice) -> Verdict {
    let question = dice.pick(&["request", "vm", "pod", "job", "scaling", "bill", "trace"]);
    desk.capped(PATIENCE, &format!("explain {question} s.toml"))?;
    let Ending::Done(log) = desk.capped(PATIENCE, "explain log s.toml --json --limit 20000")? else { return Ok(()) };
    let log: Value = serde_json::from_str(&log).unwrap();
    let times = log["entries"].as_array().unwrap().iter().map(|entry| entry["time"].as_f64().unwrap());
    times.is_sorted().then_some(()).ok_or("time goes back in the log".into())
}

fn read(printed: &str) -> Result<Results, String> {
    serde_json::from_str(printed).map_err(|error| format!("the results cannot be read back: {error}"))
}

fn same_metrics(change: &str, results: &Results, other: impl Fn(&str) -> Option<f64>) -> Verdict {
    match results.metrics.iter().find(|(path, value)| other(path) != **value) {
        Some((path, value)) => Err(format!("{change} turns {path} from {value:?} to {:?}", other(path))),
        None => Ok(()),
    }
}

fn same_findings(change: &str, results: &Results, printed: &str) -> Verdict {
    let other = read(printed)?;
    same_metrics(change, results, |path| other.metric(path))?;
    let findings = |it: &Results| (it.bill.clone(), it.resources.clone(), it.unsettled.clone(), it.objectives_held());
    (findings(results) == findings(&other)).then_some(()).ok_or(format!("{change} changes the findings"))
}

/// A service that has nothing to do with the rest.
fn bystander(duration: f64) -> String {
    format!(
        "[cloud.apart]\n[vms.apart]\nat = 'apart'\ncores = 1\nmemory = '1GiB'\n\
         [service.apart]\non = 'apart'\ncpu = {{ dist = 'exponential', mean = '10ms' }}\n\
         [traffic.apart]\nto = 'apart'\nusers = 2\nthink = '{}s'\n",
        duration / 50.0
    )
}

/// The same amounts in other units.
fn respelled(text: &str) -> String {
    #[rustfmt::skip]
    const UNITS: [(&str, u64, &str); 11] = [
        ("ms", 1000, "us"), ("s", 1000, "ms"), ("min", 60, "s"), ("h", 60, "min"), ("/s", 60, "/min"), ("/min", 60, "/h"),
        ("kB", 1000, "B"), ("MB", 1000, "kB"), ("MiB", 1024, "KiB"), ("GiB", 1024, "MiB"), ("Mbps", 125, "kB/s"),
    ];
    let respell = |piece: &str| {
        let other = |(unit, factor, other): &(&str, u64, &str)| {
            Some(format!("{}{other}", piece.strip_suffix(unit)?.parse::<u64>().ok()? * factor))
        };
        UNITS.iter().find_map(other).unwrap_or_else(|| piece.to_owned())
    };
    text.split('"').map(respell).collect::<Vec<_>>().join("\"")
}
