//! How much was simulated, and how far the figures may be out.

use results::{Cell, Notation, Results, Section, Table, Tone, Unit, count_of};
use sim_core::stats::{CounterId, FigureId, Formula};

use super::gear::{CPU, LATENCY, is_level};
use super::sampler::Sampler;
use crate::monitor::{Line, Margin, Plot, Report};
use crate::world::World;

pub(super) struct Probes {
    pub windows: CounterId,
    /// The requests that were carried, and those that were simulated.
    pub requests: [FigureId; 2],
    latency_error: FigureId,
    cost_error: FigureId,
}

pub(super) fn declare(world: &mut World) -> Probes {
    let World { kernel, monitor, .. } = world;
    let [carried, simulated, latency_error, cost_error] = [(); 4].map(|()| kernel.stats.figure());
    let windows = kernel.stats.counter();
    let share = Formula::Increase(carried).per(Formula::Sum([carried, simulated].map(Formula::Increase).into()));
    (monitor.under("sampling"))
        .whole("windows", Unit::Count, Formula::Count(vec![windows]), "The stretches in which requests were simulated.")
        .whole("carried_share", Unit::Share, share, "The share of requests that were not simulated.")
        .at_end(
            "latency_error",
            Unit::Share,
            Formula::Latest(latency_error),
            "How far the p99 of all traffic may be from that of a full run, at 95% confidence.",
        )
        .at_end("cost_error", Unit::Share, Formula::Latest(cost_error), "The same for the total cost.");
    let line = [("carried".to_owned(), Line::Metric("sampling.carried_share".to_owned()))];
    let title = "Requests that were carried, not simulated";
    monitor.plots.push(Plot::lines("sampling", title, Section::Load, "Carried", Unit::Share, line));
    Probes { windows, requests: [carried, simulated], latency_error, cost_error }
}

/// Works out the errors, and keeps objectives that are within them of their limits from holding.
pub(super) fn close(sampler: &mut Sampler, world: &mut World) {
    sampler.errors = (0..sampler.gear.witnesses.len()).map(|witness| sampler.error_of(witness)).collect();
    let (latency, cost) = (sampler.errors[LATENCY], sampler.error_of_cost(world));
    world.kernel.stats.publish(sampler.probes.latency_error, latency);
    world.kernel.stats.publish(sampler.probes.cost_error, Some(cost));
    if sampler.has_stopped() {
        let objectives = world.recorder.iter().flat_map(|recorder| recorder.objectives());
        objectives.for_each(|(path, _)| world.monitor.doubt(path, "the run was stopped for a long overload".into()));
        world.monitor.unsettled.push("sampling".to_owned());
    }
    if sampler.carried == 0.0 {
        return;
    }
    for (path, unit) in world.recorder.iter().flat_map(|recorder| recorder.objectives()) {
        let mut witnesses = sampler.gear.witnesses.iter();
        let margin = match witnesses.position(|witness| witness.label == path) {
            // Each regime was held to it before it was carried.
            Some(witness)
                if sampler.gear.witnesses[witness].objective.as_ref().is_some_and(|it| it.every.is_some()) =>
            {
                continue;
            }
            Some(witness) => Margin {
                share: sampler.errors[witness].unwrap_or(sampler.precision),
                amount: sampler.unseen_in(witness),
            },
            None if is_exact(sampler, world, path, unit) => continue,
            None if matches!(unit, Unit::Money | Unit::MoneyPerHour) => Margin { share: cost, amount: 0.0 },
            None => Margin { share: sampler.precision, amount: 0.0 },
        };
        world.monitor.margins.insert(path.to_owned(), margin);
    }
    let text = "Between sampled windows, requests fare as they did in windows under like load. The greatest latency and \
                the longest queue are those that were seen, and a full run would find greater ones.";
    world.monitor.assume_everywhere(text);
}

/// The sentence that states the error of a run, if any of its requests were carried.
pub fn stated_error(results: &Results) -> Option<String> {
    results.metric("sampling.carried_share").filter(|share| *share > 0.0)?;
    let written = |share: f64| Notation::PLAIN.value(Unit::Share, share);
    let latency = match results.metric("sampling.latency_error") {
        Some(error) => format!("At 95% confidence, p99 latency is within {} of a full run's", written(error)),
        None => "Too few requests were simulated to tell the error of p99 latency".to_owned(),
    };
    Some(match results.metric("sampling.cost_error").filter(|error| *error > 0.0) {
        Some(error) => format!("{latency}, and cost is within {}.", written(error)),
        None => format!("{latency}. The cost owes nothing to the sample."),
    })
}

/// Whether a metric that is no witness owes nothing to samples: it is of faults, or counts machines.
fn is_exact(sampler: &Sampler, world: &World, path: &str, unit: Unit) -> bool {
    match path.split('.').next() {
        Some("sampling" | "fault") => true,
        Some("bucket" | "encryption_key") => false,
        _ => {
            unit == Unit::Count && (!sampler.has_scaled || world.monitor.look_up(path).is_ok_and(|it| is_level(&it.0)))
        }
    }
}

pub(super) fn report(sampler: &Sampler, report: &mut Report) {
    let [carried, windows] = ["carried_share", "windows"].map(|name| report.metric("sampling", name).unwrap_or(0.0));
    if sampler.has_stopped() {
        let length = Notation::PLAIN.value(Unit::Seconds, report.results.duration);
        let text =
            format!("The run was stopped for a long overload. Its counts and its bill cover only the first {length}.");
        return report.results.summary.insert(0, Tone::Bad.says(text));
    }
    if carried == 0.0 {
        let text = "Every request was simulated in spite of `sampling`: no load lasted long enough, in a calm system, to \
                    be known precisely.";
        return report.say(Tone::Neutral, text.to_owned());
    }
    let one_in = Notation::number(1.0 / (1.0 - carried), 1);
    let windows = count_of(windows as u64, "window");
    let text = format!(
        "This run is sampled: 1 request in {one_in} was simulated, in {windows}. {}",
        stated_error(&report.results).unwrap_or_default()
    );
    report.say(Tone::Neutral, text);

    let columns = [("Figure", None), ("Value and 95% margin", None), ("Error", Some(Unit::Share))];
    let mut table = Table::new("sampling", "The error of sampling", Section::Load, &columns);
    let witnesses = sampler.gear.witnesses.iter().zip(&sampler.errors).skip(CPU + 1);
    let errors = witnesses.map(|(witness, error)| (witness.label.as_str(), *error));
    for (path, error) in errors.chain([("cost.total", report.metric("sampling", "cost_error"))]) {
        let Some(value) = report.results.metric(path) else { continue };
        let (margin, unit) = (error.map(|error| error * value), report.results.units[path]);
        table.rows.push(vec![path.into(), Cell::Figure { value: Some(value), margin, unit }, error.into()]);
        if error.is_none() && !report.results.few_samples.iter().any(|other| other == path) {
            report.results.few_samples.push(path.to_owned());
        }
    }
    report.results.tables.push(table);
    // Cables know only of the requests that were simulated.
    report.results.tables.retain(|table| table.name != "busiest-links");
    report.results.charts.retain(|chart| chart.name != "busiest-links");
}
