//! What a search chose, and what it chose among.

use results::{
    Axis, Block, Cell, Chart, Document, Limit, Notation, Section, Series, Statement, Style, Table, Tone, Unit,
    count_of, list_of,
};

use super::{badge, listed, table};
use crate::plan::Study;
use crate::plan::lab::tightest;
use crate::plan::search::{Findings, Trial};
use crate::plan::space::Settings;

/// How many of the better set-ups that missed are shown.
const NEAR_MISSES: usize = 3;

pub fn write(study: &Study, document: &mut Document) {
    let Some(findings) = &study.findings else { return };
    document.summary.push(verdict(study, ""));
    document.summary.extend(assurance(study));
    document.summary.extend(binding(study));
    document.summary.extend(rivals(study, findings));
    document.summary.extend(edges(study));
    let goal = &study.question.goal;
    let chosen = study.subject.settings.iter().take(4).map(|(path, value)| (path.clone(), value.plain()));
    document.highlights.extend(chosen.chain([(goal.metric.clone(), value_of(study, &study.subject))]));
    let monthly = study.monthly_cost(&study.subject.rounds[0].outcomes[0]).filter(|_| goal.metric != "cost.monthly");
    document
        .highlights
        .extend(monthly.map(|cost| ("Cost a month".to_owned(), study.notation().value(Unit::Money, cost))));

    let heading = if study.subject.stands() { "The chosen set-up" } else { "The nearest set-up" };
    document.add(heading, study.objectives().into_iter().chain(study.uses()).chain(study.plots()));
    document.add("The other set-ups", alternatives(study, findings, true));
}

/// The answer. `purpose` says what demand it is for.
pub fn verdict(study: &Study, purpose: &str) -> Statement {
    let Study { question, subject, .. } = study;
    let settings = listed(&subject.settings);
    if !subject.stands() {
        let (condition, outcome) = subject.worst().expect("the subject has run");
        let (stress, fate) = match &subject.short_pool {
            Some(pool) => (String::new(), format!("{pool} cannot get all its VMs")),
            None => (question.lab.conditions[condition].phrase(), study.fate(outcome)),
        };
        return Tone::Bad.says(format!(
            "No set-up was found that holds{purpose}. The nearest, {settings}, misses{stress}: {fate}."
        ));
    }
    let value = value_of(study, subject);
    Tone::Good.says(if question.goal.is_cost() {
        let length = study.notation().value(Unit::Seconds, study.in_full.duration);
        let cost = if question.goal.metric == "cost.monthly" {
            format!("{value} a month")
        } else {
            format!("{value} for the {length}")
        };
        format!("The cheapest set-up that holds{purpose} is {settings}, at {cost}.")
    } else {
        format!("The best set-up that holds{purpose} is {settings}, with {} at {value}.", question.goal.metric)
    })
}

fn assurance(study: &Study) -> Option<Statement> {
    let lab = &study.question.lab;
    let stresses: Vec<&str> = lab.conditions.iter().filter_map(|condition| condition.name.as_deref()).collect();
    let stresses = if stresses.is_empty() {
        String::new()
    } else {
        format!(", without stress and under {}", list_of(stresses, "and"))
    };
    study.subject.stands().then(|| match lab.confirmations {
        0 => Tone::Warning.says(format!("It held on one seed{stresses}, and was not confirmed on others.")),
        count => Tone::Neutral
            .says(format!("It held on the search's seed and on {}{stresses}.", count_of(count as u64, "fresh one"))),
    })
}

pub fn binding(study: &Study) -> Option<Statement> {
    let (condition, outcome) = study.subject.worst()?;
    let strain = study.strain(outcome)?;
    let stress = study.question.lab.conditions[condition].phrase();
    let fate = (study.subject.stands() && !outcome.objectives.is_empty())
        .then(|| format!(" At worst, {}.", study.fate(outcome)));
    Some(Tone::Neutral.says(format!("The binding resource{stress} is {strain}.{}", fate.unwrap_or_default())))
}

/// The runner-up, and the better set-up that came nearest to holding.
fn rivals(study: &Study, findings: &Findings) -> Vec<Statement> {
    let changes = |trial: &Trial| {
        let differing = trial.settings.iter().filter(|(path, value)| study.subject.settings[*path] != **value);
        listed(&differing.map(|(path, value)| (path.clone(), value.clone())).collect::<Settings>())
    };
    let compared = |trial: &Trial| {
        let [own, other] = [&study.subject, trial].map(|trial| trial.estimate(&study.question.goal.metric));
        let change = other
            .zip(own)
            .map(|(other, own)| (other.mean - own.mean) / own.mean.abs())
            .filter(|change| change.is_finite());
        let words =
            if study.question.goal.is_cost() { ["costs", "more", "less"] } else { ["scores", "higher", "lower"] };
        match change {
            Some(change) if change.abs() < 1e-6 => format!("{} the same", words[0]),
            Some(change) => format!(
                "{} {} {}",
                words[0],
                study.notation().value(Unit::Share, change.abs()),
                words[if change > 0.0 { 1 } else { 2 }]
            ),
            None => format!("gives {}", value_of(study, trial)),
        }
    };
    let runner_up = findings
        .runners_up()
        .next()
        .map(|trial| format!("The runner-up, with {}, {}.", changes(trial), compared(trial)));
    let near_miss = near_misses(findings).into_iter().next().and_then(|trial| {
        let (condition, outcome) = trial.worst()?;
        let stress = study.question.lab.conditions[condition].phrase();
        Some(format!("With {}, it {} but misses{stress}: {}.", changes(trial), compared(trial), study.fate(outcome)))
    });
    near_miss.into_iter().chain(runner_up).map(|text| Tone::Neutral.says(text)).collect()
}

/// A value at the top of its range may be only the best that was allowed.
pub fn edges(study: &Study) -> Option<Statement> {
    let at_top = study.question.space.dimensions.iter().filter(|dimension| {
        dimension.is_ordered()
            && dimension.len() > 4
            && dimension.values.last() == study.subject.settings.get(&dimension.path)
    });
    let paths: Vec<&str> = at_top.map(|dimension| dimension.path.as_str()).collect();
    let verb = if paths.len() == 1 { "is at the top of its range" } else { "are at the top of their ranges" };
    (!paths.is_empty())
        .then(|| Tone::Warning.says(format!("{} {verb}, so a wider one may do better.", list_of(paths, "and"))))
}

/// The set-ups that would have won had they held, nearest first.
fn near_misses(findings: &Findings) -> Vec<&Trial> {
    let Some(winner) = findings.winner() else { return Vec::new() };
    let is_better =
        |trial: &&Trial| trial.score.zip(winner.score).is_some_and(|(own, best)| own < best - 1e-6 * best.abs());
    let mut misses: Vec<&Trial> =
        findings.simulated().filter(|trial| trial.ran_as_stated() && !trial.stands()).filter(is_better).collect();
    misses.sort_by(|a, b| a.nearness(b));
    misses.truncate(NEAR_MISSES);
    misses
}

fn cell_of(study: &Study, trial: &Trial) -> Cell {
    let estimate = trial.estimate(&study.question.goal.metric);
    let (value, margin) = (estimate.map(|estimate| estimate.mean), estimate.and_then(|estimate| estimate.margin));
    Cell::Figure { value, margin, unit: study.question.goal.unit }
}

fn value_of(study: &Study, trial: &Trial) -> String {
    cell_of(study, trial).written(None, study.notation())
}

/// The finalists and the near misses, a chart of all that was tried, and a file of it.
pub fn alternatives(study: &Study, findings: &Findings, is_brief: bool) -> Vec<Block> {
    let Study { question, subject, .. } = study;
    let mut ranked: Vec<(Cell, &Trial)> = Vec::new();
    if subject.stands() {
        ranked.push((Cell::Marked(Tone::Good.says("Chosen")), subject));
        ranked.extend(findings.runners_up().chain(near_misses(findings)).map(|trial| (badge(trial.stands()), trial)));
    } else {
        ranked.extend(findings.simulated().map(|trial| (badge(false), trial)));
        ranked.sort_by(|a, b| a.1.nearness(b.1));
        ranked.truncate(1 + NEAR_MISSES);
    }
    let binding = subject.worst().and_then(|(_, outcome)| tightest(outcome));
    let unit_of = |metric: &str| study.in_full.units.get(metric).copied().unwrap_or(Unit::Count);
    let figure = |trial: &Trial| {
        let (binding, runs) = (binding?, trial.rounds.iter().flat_map(|round| &round.outcomes));
        // A stress may have a limit of its own, against which its figure means something else.
        let verdicts = runs
            .flat_map(|run| &run.objectives)
            .filter(|verdict| verdict.metric == binding.metric && verdict.bound == binding.bound);
        let figures: Vec<f64> = verdicts.map(|verdict| verdict.figure()).collect::<Option<_>>()?;
        figures.into_iter().reduce(if binding.bound?.is_ceiling { f64::max } else { f64::min })
    };
    let row = |mark: Cell, trial: &Trial| {
        let mut row = vec![mark];
        row.extend(trial.settings.values().map(|value| Cell::from(value.plain())));
        row.push(trial.estimate(&question.goal.metric).map(|estimate| estimate.mean).into());
        row.extend(binding.map(|_| Cell::from(figure(trial))));
        row.push((trial.rounds.len() as f64).into());
        row
    };
    let worst = binding.map(|verdict| {
        let mut all = subject.rounds[0].outcomes.iter().flat_map(|run| &run.objectives);
        // A stress with a limit of its own is not in this figure, and may be where a set-up missed.
        let has_other_limits = all.any(|other| other.metric == verdict.metric && other.bound != verdict.bound);
        let scope = if has_other_limits { format!(" where the limit is {}", verdict.limit) } else { String::new() };
        (format!("{}, at worst{scope}", verdict.metric), unit_of(&verdict.metric))
    });
    let mut columns = vec![("Outcome", None)];
    columns.extend(subject.settings.keys().map(|path| (path.as_str(), None)));
    columns.push((&question.goal.metric, Some(question.goal.unit)));
    columns.extend(worst.iter().map(|(label, unit)| (label.as_str(), Some(*unit))));
    columns.push(("Seeds", Some(Unit::Count)));
    let title = if subject.stands() { "The runners-up, and better set-ups that missed" } else { "The nearest set-ups" };
    let best = table("alternatives", title, &columns, ranked.into_iter().map(|(mark, trial)| row(mark, trial)));
    let all = table(
        "trials",
        "Every set-up that was simulated",
        &columns,
        findings.simulated().map(|trial| row(badge(trial.stands()), trial)),
    );

    let chart = binding.zip(worst.as_ref()).and_then(|(binding, (label, unit))| {
        let (limit, own) = (binding.bound?.value, subject.estimate(&question.goal.metric)?.mean);
        let points = findings
            .simulated()
            .filter(|trial| trial.ran_as_stated())
            .filter_map(|trial| Some((trial, trial.estimate(&question.goal.metric)?.mean, figure(trial)?)));
        // Set-ups far from the answer would crowd the others into a corner.
        let most = 3.0 * limit.max(figure(subject).unwrap_or(0.0));
        let points: Vec<_> =
            points.filter(|(_, value, figure)| (value - own).abs() <= own.abs() && *figure <= most).collect();
        let series = |label: &str, is_member: &dyn Fn(&Trial) -> bool| Series {
            label: label.to_owned(),
            values: points.iter().map(|(trial, _, figure)| is_member(trial).then_some(*figure)).collect(),
        };
        let is_chosen = |trial: &Trial| trial.stands() && trial.settings == subject.settings;
        let mut series = vec![
            series("held", &|trial| trial.stands() && !is_chosen(trial)),
            series("missed", &|trial| !trial.stands()),
            series("chosen", &is_chosen),
        ];
        series.retain(|series| series.values.iter().any(Option::is_some));
        let values = points.iter().map(|(_, value, _)| *value).collect();
        (points.len() > 2).then(|| Chart {
            name: "trials".to_owned(),
            title: "The set-ups that were simulated, near the answer".to_owned(),
            section: Section::Study,
            quantity: label.clone(),
            unit: *unit,
            axis: Axis::Numbers {
                quantity: question.goal.metric.clone(),
                unit: question.goal.unit,
                values,
                names: Vec::new(),
            },
            style: Style::Points,
            series,
            limits: vec![Limit { label: format!("objective {}", binding.limit), value: limit }],
        })
    });
    let best = Block::Table(Table { brief: is_brief, ..best });
    [best].into_iter().chain(chart.map(Block::Chart)).chain([Block::Data(all)]).collect()
}

pub fn method(study: &Study) -> Option<String> {
    let (tried, all) = (study.findings.as_ref()?.simulated().count(), study.question.space.size());
    Some(if tried as f64 == all {
        format!("Every one of the {} was simulated.", count_of(tried as u64, "set-up"))
    } else {
        format!(
            "Of {} set-ups, {tried} were simulated. The rest were passed over because queueing estimates and the runs so \
             far made them unlikely to hold or to do better, so a slightly better one may exist.",
            Notation::number(all, 1)
        )
    })
}
