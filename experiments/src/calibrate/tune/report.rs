//! What people are told of tuning: the settings, and simulated against measured.

use indexmap::IndexMap;
use results::{
    Axis, Block, Chart, Document, Notation, Section, Series, Statement, Style, Table, Tone, Unit, count_of, list_of,
};

use super::super::signed;
use super::{Compared, Level, REPLICATIONS, Tuned};
use crate::Estimate;

/// The errors up to which a figure matches, and is near.
const CLOSE: f64 = 0.1;
const NEAR: f64 = 0.25;
/// How much the error of the CPU may grow from the lightest load to the heaviest.
const CPU_DRIFT: f64 = 0.05;
/// A setting with more leeway is not settled by the measurements.
const MOST_LEEWAY: f64 = 1.5;

pub fn document(title: &str, tuned: &Tuned, levels: &[Level], notes: Vec<String>, requests: u64) -> Document {
    let mut document = Document {
        title: title.to_owned(),
        subtitle: format!(
            "Simulated against {} at {}",
            count_of(tuned.figures.len() as u64, "measured figure"),
            count_of(levels.len() as u64, "load")
        ),
        summary: summary(tuned, levels),
        footnote: format!(
            "Each simulated figure is the mean of {REPLICATIONS} runs of about {}, with its 95% margin, on seeds that \
             tuning did not use. The measurements have noise of their own, which grows as the system nears its limit.",
            count_of(requests, "request")
        ),
        ..Document::default()
    };
    document.summary.extend(notes.into_iter().map(|note| Tone::Neutral.says(note)));
    document.add("What was tuned", (!tuned.settings.is_empty()).then(|| settings(tuned)).into_iter().flatten());

    let mut by_metric: IndexMap<&str, Vec<&Compared>> = IndexMap::new();
    tuned.figures.iter().for_each(|figure| by_metric.entry(&figure.metric).or_default().push(figure));
    let charts = by_metric.values().map(|figures| Block::Chart(chart(figures, levels)));
    let [errors, figures] = [errors(&by_metric, levels), figures(tuned, levels)].map(Block::Table);
    document.add("Simulated against measured", [errors].into_iter().chain(charts).chain([figures]));
    document
}

/// The last part of a metric's path that means something.
fn short(metric: &str) -> &str {
    match metric.split('.').collect::<Vec<_>>()[..] {
        ["traffic", _, .., last] => last,
        ["vms", _, "cpu_utilization", "mean"] => {
            metric.trim_end_matches("_utilization.mean").trim_start_matches("vms.")
        }
        _ => metric,
    }
}

/// How far off some figures are, unless there are none.
fn verdict<'a>(opening: &str, figures: impl Iterator<Item = &'a Compared>, levels: &[Level]) -> Option<Statement> {
    let size = |figure: &Compared| figure.error.map_or(f64::INFINITY, f64::abs);
    let mut figures: Vec<&Compared> = figures.collect();
    figures.sort_by(|a, b| size(a).total_cmp(&size(b)));
    let (worst, middle) = (*figures.last()?, figures[figures.len() / 2]);
    let (what, load) = (short(&worst.metric), levels[worst.load].label());
    let tone = [(CLOSE, Tone::Good), (NEAR, Tone::Warning)].into_iter().find(|(limit, _)| size(worst) <= *limit);
    Some(tone.map_or(Tone::Bad, |(_, tone)| tone).says(match worst.error {
        Some(error) => format!(
            "{opening}, the median error is {:.1}%, and the worst is {}, in {what} at {load}.",
            size(middle) * 100.0,
            signed(error)
        ),
        None => format!("{opening}, the simulation has no {what} at {load}."),
    }))
}

fn summary(tuned: &Tuned, levels: &[Level]) -> Vec<Statement> {
    let those = |were_seen: bool| tuned.figures.iter().filter(move |figure| figure.tuned == were_seen);
    let unseen = if tuned.settings.is_empty() { "As the scenario stands" } else { "At the loads that it predicts" };
    let fit = verdict("At the loads that it was tuned to", those(true), levels);
    let is_poor = fit.as_ref().is_some_and(|fit| fit.tone == Tone::Bad);
    let mut summary: Vec<Statement> = fit.into_iter().chain(verdict(unseen, those(false), levels)).collect();
    if is_poor {
        summary.push(Tone::Warning.says("These settings cannot make it match. Tune others too, or add what the scenario lacks, such as a `wait` step or a limit on `concurrency`."));
    }
    if let Some(figure) = tuned.figures.iter().find(|figure| figure.unsettled) {
        let load = levels[figure.load].label();
        summary.push(Tone::Warning.says(format!(
            "At {load} the simulated queue grows without end, so its latency depends on the length of the run."
        )));
    }
    summary.extend(cheaper_when_busy(tuned));
    let loose: Vec<&String> = tuned.settings.iter().filter(|it| it.leeway > MOST_LEEWAY).map(|it| &it.path).collect();
    if !loose.is_empty() {
        let loose = list_of(loose, "and");
        summary.push(Tone::Warning.says(format!("The measurements do not settle {loose}: quite other values match as well. Measure more loads or the CPU, or tune less.")));
    }
    summary
}

/// Real requests often take less CPU under load, and a scenario that lacks that overstates heavy loads by far.
fn cheaper_when_busy(tuned: &Tuned) -> Option<Statement> {
    let lightest = tuned.figures.iter().find(|figure| figure.metric.ends_with(".cpu_utilization.mean"))?;
    let heaviest = tuned.figures.iter().rfind(|figure| figure.metric == lightest.metric)?;
    let pool = lightest.metric.trim_end_matches(".cpu_utilization.mean");
    (lightest.rate.is_some() && heaviest.error? - lightest.error? > CPU_DRIFT).then(|| {
        Tone::Warning.says(format!(
            "The measured CPU rises more slowly with load than the simulated. Give {pool} a steady `load`, such as \
             \"2%\", and tune that too."
        ))
    })
}

fn settings(tuned: &Tuned) -> [Block; 2] {
    let columns = [("Setting", None), ("Before", None), ("Tuned", None), ("Leeway", None)];
    let mut table = Table { brief: true, ..Table::new("settings", "Settings", Section::Study, &columns) };
    table.rows.extend(tuned.settings.iter().map(|setting| {
        let leeway = match setting.leeway {
            ..MOST_LEEWAY => format!("±{}%", Notation::number((setting.leeway - 1.0) * 100.0, 2)),
            ..100.0 => format!("a factor of {}", Notation::number(setting.leeway, 2)),
            _ => "any".to_owned(),
        };
        [&setting.path, &setting.before, &setting.after, &leeway].map(|text| text.as_str().into()).into()
    }));
    let note = "The leeway is how far a setting could move, with the others making up for it, and match about as well.";
    [Block::Table(table), Block::Note(note.to_owned())]
}

fn errors(by_metric: &IndexMap<&str, Vec<&Compared>>, levels: &[Level]) -> Table {
    let names = ["Load", "Role"].into_iter().chain(by_metric.keys().map(|metric| short(metric)));
    let columns: Vec<_> = names.map(|name| (name, None)).collect();
    let mut table =
        Table { brief: true, ..Table::new("errors", "Errors: simulated over measured", Section::Study, &columns) };
    table.rows.extend(levels.iter().enumerate().map(|(load, level)| {
        let figures = by_metric.values().map(|all| all.iter().find(|figure| figure.load == load));
        let role = if figures.clone().flatten().any(|figure| figure.tuned) { "tuned" } else { "predicted" };
        let errors = figures.map(|figure| figure.and_then(|it| it.error).map_or("–".to_owned(), signed).into());
        [level.label().into(), role.into()].into_iter().chain(errors).collect()
    }));
    table
}

fn figures(tuned: &Tuned, levels: &[Level]) -> Table {
    let columns = [
        ("Load", None),
        ("Metric", None),
        ("Measured", None),
        ("Simulated", None),
        ("Error", Some(Unit::Share)),
        ("Before tuning", None),
    ];
    let mut table =
        Table::new("figures", "All figures", Section::Study, &columns[..5 + usize::from(!tuned.settings.is_empty())]);
    let width = table.columns.len();
    table.rows.extend(tuned.figures.iter().map(|figure| {
        let cell = |value| results::Cell::Figure { value, margin: None, unit: figure.unit };
        let (load, simulated) = (levels[figure.load].label(), Estimate::cell(figure.simulated, figure.unit));
        let row = [
            load.into(),
            figure.metric.as_str().into(),
            cell(Some(figure.measured)),
            simulated,
            figure.error.into(),
            cell(figure.before),
        ];
        row.into_iter().take(width).collect()
    }));
    table
}

fn chart(figures: &[&Compared], levels: &[Level]) -> Chart {
    let Compared { metric, unit, .. } = figures[0];
    let (quantity, load_unit) =
        if levels[0].is_rate() { ("Requests", Unit::PerSecond) } else { ("Users", Unit::Count) };
    let axis = match figures {
        [only] => Axis::Category(vec![levels[only.load].label()]),
        _ => {
            let values = figures.iter().map(|figure| levels[figure.load].amount()).collect();
            Axis::Numbers { quantity: quantity.to_owned(), unit: load_unit, values, names: Vec::new() }
        }
    };
    let measured = Series::ranged("measured", figures.iter().map(|it| Some((it.measured, it.measured, it.measured))));
    let simulated =
        Series::ranged("simulated", figures.iter().map(|it| it.simulated.as_ref().map(Estimate::with_limits)));
    Chart {
        name: metric.clone(),
        title: metric.clone(),
        section: Section::Study,
        quantity: short(metric).to_owned(),
        unit: *unit,
        axis,
        style: Style::Ranges,
        series: measured.into_iter().chain(simulated).collect(),
        limits: Vec::new(),
    }
}
