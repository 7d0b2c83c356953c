//! What the report of one scenario says.

use results::{
    Block, Cell, Document, Notation, Replicated, Results, Section, Statement, Table, Tone, Unit, Verdict, count_of,
    list_of,
};

const MOST_NOTICES: usize = 50;
const MOST_HIGHLIGHTS: usize = 6;
const SECTIONS: [(Section, &str); 7] = [
    (Section::Latency, "Latency"),
    (Section::Cost, "Cost"),
    (Section::Load, "Load and capacity"),
    (Section::Reliability, "Reliability"),
    (Section::Containers, "Containers and functions"),
    (Section::Storage, "Storage"),
    (Section::Network, "Network"),
];

/// The report of a run, or of its replications.
pub fn document(results: &Results) -> Document {
    // The last is the cost, if there is one.
    let (first, rest) = results.highlights.split_at(results.highlights.len().min(MOST_HIGHLIGHTS - 1));
    let highlights = first.iter().chain(rest.last()).map(|highlight| {
        let caution = if results.few_samples.contains(&highlight.metric) { " (few samples)" } else { "" };
        let (notation, unit) =
            (results.notation(), results.units.get(&highlight.metric).copied().unwrap_or(Unit::Count));
        let limits = results.intervals.get(&highlight.metric).copied().flatten().filter(|[low, high]| low < high);
        let margin = limits.map(|[low, high]| format!(" ± {}", notation.value(unit, (high - low) / 2.0)));
        (
            format!("{}{caution}", highlight.label),
            notation.optional(unit, results.metric(&highlight.metric)) + &margin.unwrap_or_default(),
        )
    });
    let mut document = Document {
        title: results.title.clone(),
        subtitle: period(results),
        command: results.command.clone(),
        currency: results.currency.clone(),
        start: results.start,
        summary: results.summary.clone(),
        highlights: highlights.collect(),
        parts: Vec::new(),
        footnote: format!("Simulated by cirrosim {} with seed {}.", results.version, results.seed),
    };
    document.add("Objectives", objectives(results));
    if let Some(replicated) = &results.replications {
        document
            .add("Replications", section(results, Section::Study).chain([Block::Data(each_run(results, replicated))]));
        let lead =
            format!("The plots, tables and events from here on are those of one run, with seed {}.", results.seed);
        document.add("The first replication", [Block::Text(lead), Block::Statements(replicated.first.clone())]);
    } else {
        document.footnote += " This is one run: another seed gives somewhat different figures wherever the scenario has \
            randomness. --replications 10 shows by how much.";
    }
    SECTIONS.into_iter().for_each(|(which, heading)| document.add(heading, section(results, which)));
    document.add("The system", crate::map::lay_out(&results.map).map(|_| Block::Map(results.map.clone())));
    document.add("Worth knowing", notices(results));
    let assumptions = results.assumptions.iter().map(|assumption| match &assumption.subjects[..] {
        [] => assumption.text.clone(),
        subjects => format!("{} ({})", assumption.text, list_of(subjects, "and")),
    });
    document.add("Assumptions", (!results.assumptions.is_empty()).then(|| Block::List(assumptions.collect())));
    let exports = results.tables.iter().filter(|table| table.section == Section::Export);
    document.add("For other programs", exports.cloned().map(Block::Data));
    document
}

fn period(results: &Results) -> String {
    let length = |seconds| Notation::PLAIN.value(Unit::Seconds, seconds);
    let mut text = format!("{} simulated", length(results.duration));
    if results.start.is_some() {
        text += &format!(" from {}", results.notation().instant(0.0));
    }
    if let Some(replicated) = &results.replications {
        text += &format!(" in each of {}", count_of(replicated.seeds.len() as u64, "replication"));
    }
    text += &format!(", seed {}.", results.seed);
    if results.warmup > 0.0 {
        text += &format!(" Performance figures leave out the first {}.", length(results.warmup));
    }
    text
}

fn section(results: &Results, section: Section) -> impl Iterator<Item = Block> {
    let charts = results.charts.iter().filter(move |chart| chart.section == section).cloned().map(Block::Chart);
    let tables = results.tables.iter().filter(move |table| table.section == section).cloned().map(Block::Table);
    charts.chain(tables)
}

fn each_run(results: &Results, replicated: &Replicated) -> Table {
    let metrics = replicated.metrics.keys().map(|path| (path.as_str(), results.units.get(path).copied()));
    let columns: Vec<_> = [("replication", Some(Unit::Count)), ("seed", None)].into_iter().chain(metrics).collect();
    let mut table = Table::new("replications", "Every metric in every replication", Section::Study, &columns);
    for (run, seed) in replicated.seeds.iter().enumerate() {
        let values = replicated.metrics.values().map(|values| values.get(run).copied().flatten().into());
        table.rows.push([Cell::from(run as f64 + 1.0), seed.to_string().into()].into_iter().chain(values).collect());
    }
    table
}

fn objectives(results: &Results) -> Vec<Block> {
    if results.objectives.is_empty() {
        return Vec::new();
    }
    let columns = ["Outcome", "Metric", "Limit", "Over the run", "Worst window"].map(|label| (label, None));
    let rows = results.objectives.iter().map(|verdict| objective(verdict, results)).collect();
    let mut blocks = vec![Block::Table(Table { rows, ..Table::new("objectives", "", Section::Study, &columns) })];
    let reasons = results.objectives.iter().filter_map(|verdict| Some((&verdict.metric, verdict.reason.as_ref()?)));
    blocks.extend(reasons.map(|(metric, reason)| Block::Note(format!("{metric} was missed because {reason}."))));
    let is_harsher = |verdict: &Verdict| {
        let written = |value| results.notation().optional(unit_of(verdict, results), value);
        written(verdict.value) != written(results.metric(&verdict.metric))
    };
    if results.objectives.iter().any(is_harsher) {
        let text = "Against a latency objective, failed work counts as too slow and unfinished work at its age. The \
            figures elsewhere in this report are of what completed.";
        blocks.push(Block::Note(text.to_owned()));
    }
    blocks
}

fn unit_of(verdict: &Verdict, results: &Results) -> Unit {
    results.units.get(&verdict.metric).copied().unwrap_or(Unit::Count)
}

fn objective(verdict: &Verdict, results: &Results) -> Vec<Cell> {
    let (notation, unit) = (results.notation(), unit_of(verdict, results));
    let length = |seconds| notation.value(Unit::Seconds, seconds);
    let binding = verdict.windows.as_ref().filter(|windows| windows.binding);
    let every = binding.map(|windows| format!(" in every {}", length(windows.every)));
    let worst = verdict.windows.as_ref().and_then(|windows| windows.worst.as_ref()).map(|worst| {
        let value = worst.value.map_or_else(|| "too many failures".to_owned(), |value| notation.value(unit, value));
        format!("{value} in the {} from {}", length(worst.until - worst.from), notation.instant(worst.from))
    });
    vec![
        Cell::Marked(if verdict.held { Tone::Good.says("Held") } else { Tone::Bad.says("Missed") }),
        verdict.metric.as_str().into(),
        format!("{}{}", verdict.limit, every.unwrap_or_default()).into(),
        Cell::Figure { value: verdict.value, margin: None, unit },
        worst.unwrap_or_else(|| "–".to_owned()).into(),
    ]
}

fn notices(results: &Results) -> Vec<Block> {
    let dated = results.notices.iter().take(MOST_NOTICES).map(|notice| {
        let when = notice.time.map(|time| format!("{}: ", results.notation().instant(time)));
        notice.tone.says(when.unwrap_or_default() + &notice.text)
    });
    let dated: Vec<Statement> = dated.collect();
    let more = Some(results.notices.len() - dated.len()).filter(|more| *more > 0);
    let more = more.map(|more| Block::Note(format!("{more} more are in results.json.")));
    (!dated.is_empty()).then_some(Block::Statements(dated)).into_iter().chain(more).collect()
}
