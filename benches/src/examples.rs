//! Every built-in example as users run it, with its report: as it is, and grown by `--size` in each direction.

use std::path::Path;

use anyhow::{Result, anyhow};
use scenarios::examples::EXAMPLES;

use crate::harness::{Bench, Line};

/// The last part of the path of each setting that says how many there are of something.
const COUNTS: [&str; 7] = ["count", "min", "max", "initial", "replicas", "nodes", "max_instances"];
/// The kinds of table in which those are machines or work.
const COUNTED: [&str; 9] =
    ["workflow", "datacenter", "vms", "service", "pods", "function", "jobs", "transfers", "database"];

pub fn measure(bench: &Bench) -> Result<Vec<Line>> {
    let mut lines = Vec::new();
    for example in EXAMPLES.iter() {
        let files = example.files.iter().map(|(name, text)| bench.write(name, text)).collect::<Result<Vec<_>>>()?;
        lines.extend(if bench.options.size == 1.0 { as_it_is } else { grown }(bench, example.name, &files[0])?);
    }
    Ok(lines)
}

fn load(scenario: &Path, changes: &[String]) -> Result<scenarios::Loaded> {
    scenarios::load(scenario, changes).map_err(|error| anyhow!("{error}"))
}

fn as_it_is(bench: &Bench, name: &str, scenario: &Path) -> Result<Vec<Line>> {
    let run = bench.command("run", scenario, &[], true)?;
    let mut lines = vec![Line::new(format!("`run` {name}"), run.timed()).library(bench.library(scenario)?)];
    let loaded = load(scenario, &[])?;
    let questions = [("sweep", loaded.scenario().sweep.is_some()), ("plan", loaded.scenario().plan.is_some())];
    for (command, _) in questions.into_iter().filter(|(_, is_asked)| *is_asked) {
        lines.push(Line::new(format!("`{command}` {name}"), bench.command(command, scenario, &[], true)?.timed()));
    }
    Ok(lines)
}

/// Each line's ratio is of events a second, so one that is well under 1 shows time that grows faster than the work.
fn grown(bench: &Bench, name: &str, scenario: &Path) -> Result<Vec<Line>> {
    let (loaded, size) = (load(scenario, &[])?, bench.options.size);
    let counts = |is_wanted: fn(&str) -> bool| {
        let counts = loaded.settings().into_iter().filter_map(|(path, value)| {
            let ((kind, _), (_, key)) = (path.split_once('.')?, path.rsplit_once('.')?);
            let count = bench.sized(value.parse().ok()?);
            (COUNTED.contains(&kind) && COUNTS.contains(&key) && is_wanted(kind)).then(|| format!("{path}={count}"))
        });
        counts.collect::<Vec<_>>()
    };
    let load_more = vec![format!("demand_scale={size}x")];
    let longer = loaded.scenario().duration.map(|span| format!("duration={}s", span.0.as_secs_f64() * size));
    let directions = [
        ("duration", Vec::from_iter(longer)),
        ("hosts", counts(|kind| kind == "datacenter")),
        ("load", load_more.clone()),
        ("hosts, entities and load", [counts(|_| true), load_more].concat()),
    ];

    let by_events = |changes: &[String]| -> Result<_> {
        let run = bench.command("run", scenario, changes, true)?;
        Ok(run.rate(run.output["events"].as_f64().unwrap_or_default(), "events"))
    };
    let (usual, mut lines) = (by_events(&[])?, Vec::new());
    for (direction, changes) in directions {
        // Some cannot grow that way: a trace is as it is, and a quota or a fabric has a fixed size.
        if !changes.is_empty() && load(scenario, &changes).is_ok_and(|grown| grown.check().is_ok()) {
            match by_events(&changes) {
                Ok(side) => lines
                    .push(Line::new(format!("{name}, {size} times the {direction}"), side).beside("as it is", usual)),
                // A sampled run stops if it is overloaded for too long.
                Err(error) => eprintln!("{name} cannot have {size} times the {direction}: {error}"),
            }
        }
    }
    Ok(lines)
}
