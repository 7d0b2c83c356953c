//! One request, step by step.

use indexmap::IndexSet;
use models::Pick;
use results::{
    Axis, Bar, Block, Cell, Chart, Document, Field, Notation, Request, Section, Series, Span, Style, Table, Tone, Unit,
    count_of, list_of,
};

/// The characters in a bar of text that spans the whole request.
const WIDTH: usize = 28;
const MOST_ROWS_DRAWN: usize = 60;

fn time(seconds: f64) -> String {
    Notation::PLAIN.value(Unit::Seconds, seconds)
}

pub fn add(document: &mut Document, request: &Request, (pick, field): (Pick, &Option<Field>), is_drawn: bool) {
    let (arrival, tone) =
        (document.notation().clock(request.arrived), if request.is_completed { Tone::Neutral } else { Tone::Warning });
    document.summary.push(tone.says(format!("{} arrived at {arrival} and {}.", request.name, request.outcome)));
    document.summary.extend(field.as_ref().map(|field| Tone::Neutral.says(standing(pick, field))));
    let largest = request.spent.iter().max_by(|a, b| a.1.total_cmp(&b.1)).filter(|_| request.is_completed);
    document.summary.extend(largest.map(|(cause, seconds)| {
        let share = Notation::PLAIN.value(Unit::Share, seconds / request.latency);
        let is_longest = |a: &&Span, b: &&Span| (a.until - a.from).total_cmp(&(b.until - b.from));
        let longest = request.spans.iter().filter(|span| span.delay.is_some()).max_by(is_longest);
        let longest = longest.map(|span| {
            format!(" Its longest step was {} {}{}.", time(span.until - span.from), span.label, place_of(request, span))
        });
        Tone::Neutral.says(format!("{share} of its time went on {cause}.{}", longest.unwrap_or_default()))
    }));
    let omitted = (request.omitted > 0).then(|| format!("{} are left out.", count_of(request.omitted, "later step")));
    let steps = Block::Table(steps(request, is_drawn));
    document.add(
        "Step by step",
        is_drawn.then(|| Block::Chart(chart(request))).into_iter().chain([steps]).chain(omitted.map(Block::Note)),
    );
    document.add("Where the time went", request.is_completed.then(|| Block::Table(causes(request, field))));
}

/// How the request was picked.
fn standing(pick: Pick, field: &Field) -> String {
    let completed = count_of(field.completed, "request");
    let (text, has_others) = match pick {
        Pick::Quantile(share) => {
            let percentile = Notation::number(share * 100.0, 6);
            (format!("It is typical of those at p{percentile} of the {completed} that completed."), true)
        }
        Pick::Failed => {
            (format!("It is the first of {} that failed or were rejected.", count_of(field.failed, "request")), false)
        }
        Pick::Unfinished => {
            (format!("It is the oldest of {} that had no answer.", count_of(field.unfinished, "request")), false)
        }
        _ => (format!("It is the slowest of the {completed} that completed."), true),
    };
    let others = [(field.failed, "failed"), (field.unfinished, "unfinished")];
    let others: Vec<_> = others.into_iter().filter(|(count, _)| has_others && *count > 0).collect();
    if others.is_empty() {
        return text;
    }
    let counts = others.iter().map(|(count, which)| format!("{} {which}", Notation::number(*count as f64, 1)));
    format!("{text} Left out: {}.", list_of(counts, "and"))
}

/// The service in which a step was taken, as the end of a sentence.
fn place_of(request: &Request, step: &Span) -> String {
    let mut depth = step.depth;
    let earlier = request.spans.iter().rev().skip_while(|span| !std::ptr::eq(*span, step));
    let mut enclosing = earlier.filter(|span| span.depth < depth && std::mem::replace(&mut depth, span.depth) > 0);
    enclosing.find(|span| span.is_call).map(|span| format!(", at {}", span.label)).unwrap_or_default()
}

fn end_of(request: &Request) -> f64 {
    request.spans.iter().map(|span| span.until).fold(0.0, f64::max)
}

fn label(span: &Span, indent: &str) -> String {
    indent.repeat(span.depth as usize) + span.label.as_str()
}

fn steps(request: &Request, is_drawn: bool) -> Table {
    let mut columns = vec![("Step", None), ("Starts", Some(Unit::Seconds)), ("Takes", Some(Unit::Seconds))];
    columns.extend((!is_drawn).then_some(("", None)));
    let has_remarks = request.spans.iter().any(|span| !span.remark.is_empty());
    columns.extend(has_remarks.then_some(("Remark", None)));
    let (mut table, end) = (Table::new("steps", "", Section::Study, &columns), end_of(request));
    for span in &request.spans {
        // A page would drop plain spaces.
        let label = label(span, if is_drawn { "\u{a0}\u{a0}\u{a0}" } else { " " });
        let mut row: Vec<Cell> = vec![label.into(), span.from.into(), (span.until - span.from).into()];
        row.extend((!is_drawn).then(|| bar(span, end).into()));
        row.extend(has_remarks.then(|| span.remark.as_str().into()));
        table.rows.push(row);
    }
    table
}

fn bar(span: &Span, end: f64) -> String {
    let [from, until] = [span.from, span.until].map(|seconds| (seconds / end * WIDTH as f64).round() as usize);
    let stroke = match &span.delay {
        _ if from == until => "▏",
        Some(_) => "█",
        None => "─",
    };
    " ".repeat(from.min(WIDTH - 1)) + stroke.repeat((until - from).max(1)).as_str()
}

/// A row for each call, with a bar for each thing that it did itself.
fn chart(request: &Request) -> Chart {
    let (mut rows, mut bars, mut steps) = (Vec::new(), Vec::new(), Vec::new());
    // The row of the latest span at each depth.
    let mut open: Vec<usize> = Vec::new();
    for span in &request.spans {
        open.truncate(span.depth as usize);
        match (&span.delay, open.last()) {
            (Some(delay), Some(row)) if *row < MOST_ROWS_DRAWN => {
                bars.push(Bar { row: *row, from: span.from, is_critical: false });
                steps.push((delay.as_str(), span.until - span.from));
            }
            (Some(_), _) => {}
            (None, _) => {
                open.push(rows.len());
                bars.extend((rows.len() < MOST_ROWS_DRAWN).then_some(Bar {
                    row: rows.len(),
                    from: span.from,
                    is_critical: false,
                }));
                steps.extend((rows.len() < MOST_ROWS_DRAWN).then_some(("waiting for calls", span.until - span.from)));
                rows.push(span.label.clone());
            }
        }
    }
    let note = (rows.len() > MOST_ROWS_DRAWN)
        .then(|| format!(" (the first {MOST_ROWS_DRAWN} of {})", count_of(rows.len() as u64, "call")));
    rows.truncate(MOST_ROWS_DRAWN);
    let kinds: IndexSet<&str> = steps.iter().map(|(kind, _)| *kind).collect();
    let series = kinds.into_iter().map(|kind| Series {
        label: kind.to_owned(),
        values: steps.iter().map(|(own, seconds)| (*own == kind).then_some(*seconds)).collect(),
    });
    Chart {
        name: "waterfall".to_owned(),
        title: format!("The waterfall of {}{}", request.name, note.unwrap_or_default()),
        section: Section::Latency,
        quantity: "Time since it arrived".to_owned(),
        unit: Unit::Seconds,
        axis: Axis::Gantt { rows, bars },
        style: Style::Stacked,
        series: series.collect(),
        limits: Vec::new(),
    }
}

/// Of steps that were taken side by side, only the one that ended last counts.
fn causes(request: &Request, field: &Option<Field>) -> Table {
    let seconds = Some(Unit::Seconds);
    let mut columns = vec![("Cause", None), ("This request", seconds), ("Share", Some(Unit::Share))];
    columns.extend(field.as_ref().map(|_| ("Mean of all", seconds)));
    let mut table = Table::new("causes", "", Section::Latency, &columns);
    let usual = field.as_ref().map_or(&[][..], |field| &field.spent);
    let of =
        |spent: &[(String, f64)], cause: &str| spent.iter().find(|(own, _)| own == cause).map_or(0.0, |(_, it)| *it);
    let causes: IndexSet<&str> = request.spent.iter().chain(usual).map(|(cause, _)| cause.as_str()).collect();
    let mut rows: Vec<_> =
        causes.into_iter().map(|cause| (cause, of(&request.spent, cause), of(usual, cause))).collect();
    rows.sort_by(|a, b| b.1.total_cmp(&a.1));
    rows.push(("in all", request.latency, usual.iter().map(|(_, seconds)| seconds).sum()));
    for (cause, own, mean) in rows {
        let share = Some(own / request.latency).filter(|share| share.is_finite());
        table.rows.push(
            [cause.into(), own.into(), share.into()].into_iter().chain(field.as_ref().map(|_| mean.into())).collect(),
        );
    }
    table
}
