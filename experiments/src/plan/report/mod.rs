//! A plan in words, tables and charts.

mod capacity;
mod choice;

use models::questions::Outlook;
use results::{Axis, Block, Cell, Document, Notation, Section, Table, Tone, Unit, count_of, list_of};

use super::Study;
use super::headroom::{busiest, constraints, use_of};
use super::lab::{holds, tightest};
use super::record::figures;
use super::space::Settings;
use crate::Outcome;

pub fn document(study: &Study) -> Document {
    let (lab, results) = (&study.question.lab, &study.in_full);
    let length = Notation::PLAIN.value(Unit::Seconds, results.duration);
    let kind = if study.capacity.is_some() { "A capacity plan" } else { "A plan" };
    let mut document = Document {
        title: results.title.clone(),
        subtitle: format!("{kind}, from {} of {length} each", count_of(lab.effort().0, "run")),
        currency: results.currency.clone(),
        start: results.start,
        footnote: format!("Planned by cirrosim {} with seed {}.", results.version, results.seed),
        ..Document::default()
    };
    match &study.capacity {
        Some(plan) => capacity::write(study, plan, &mut document),
        None => choice::write(study, &mut document),
    }
    document.summary.extend(study.caveats());
    document.add("Method and assumptions", [Block::List(study.assumptions())]);
    document
}

/// What files call an outlook.
pub fn name_of(outlook: Outlook) -> &'static str {
    match outlook {
        Outlook::Today => "today",
        Outlook::Low => "low",
        Outlook::Expected => "expected",
        Outlook::High => "high",
    }
}

/// "a = 1 and b = 2"
fn listed(settings: &Settings) -> String {
    list_of(settings.iter().map(|(path, value)| format!("{path} = {}", value.plain())), "and")
}

/// "1.25x"
fn times(demand: f64) -> String {
    format!("{}x", Notation::number(demand, 3))
}

fn table(
    name: &str,
    title: &str,
    columns: &[(&str, Option<Unit>)],
    rows: impl IntoIterator<Item = Vec<Cell>>,
) -> Table {
    Table { rows: rows.into_iter().collect(), ..Table::new(name, title, Section::Study, columns) }
}

fn capitalized(text: &str) -> String {
    let mut letters = text.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

fn badge(has_held: bool) -> Cell {
    Cell::Marked(if has_held { Tone::Good.says("Held") } else { Tone::Bad.says("Missed") })
}

impl Study<'_> {
    fn notation(&self) -> Notation<'_> {
        self.in_full.notation()
    }

    /// What a month like a run would cost, if the run is a sample of steady operation.
    pub(super) fn monthly_cost(&self, outcome: &Outcome) -> Option<f64> {
        self.question.lab.loaded.scenario().duration?;
        outcome.metric("cost.monthly")
    }

    /// How a run fared against its tightest objective, as a clause.
    fn fate(&self, outcome: &Outcome) -> String {
        let verdict = tightest(outcome).filter(|verdict| !verdict.held || holds(outcome));
        let Some(verdict) = verdict else {
            return match outcome.unsettled.first() {
                Some(subject) => format!("the backlog of {subject} never settles"),
                None => "all work kept up".to_owned(),
            };
        };
        let (metric, limit) = (&verdict.metric, &verdict.limit);
        let value =
            verdict.figure().map(|value| self.notation().value(outcome.unit(metric).unwrap_or(Unit::Count), value));
        let place = verdict
            .windows
            .as_ref()
            .filter(|windows| windows.binding)
            .map(|windows| format!(" in its worst {}", self.notation().value(Unit::Seconds, windows.every)));
        match (value, &verdict.reason) {
            (Some(value), None) => format!("{metric} was {value}{}, against {limit}", place.unwrap_or_default()),
            (Some(value), Some(reason)) => format!("{metric} was {value}, against {limit}, and {reason}"),
            (None, Some(reason)) => format!("{metric} missed {limit}, since {reason}"),
            (None, None) => format!("{metric} missed {limit}, since failed work counts as too slow"),
        }
    }

    /// "the CPU of vms.web, 80% in use when busy"
    fn strain(&self, outcome: &Outcome) -> Option<String> {
        let resource = busiest(outcome)?;
        let limits = Some(list_of(&constraints(outcome)[1..], "and")).filter(|limits| !limits.is_empty());
        let limits = limits.map(|limits| format!(", with nothing left of {limits}")).unwrap_or_default();
        Some(format!(
            "{}, {} in use when busy{limits}",
            resource.name,
            self.notation().value(Unit::Share, resource.busy)
        ))
    }

    /// The use of each resource under each condition, on the scenario's seed.
    fn uses(&self) -> Option<Block> {
        let outcomes = &self.subject.rounds[0].outcomes;
        let mut names: Vec<(&str, f64)> = Vec::new();
        for resource in outcomes.iter().flat_map(|outcome| &outcome.resources) {
            match names.iter_mut().find(|(name, _)| *name == resource.name) {
                Some((_, busy)) => *busy = busy.max(resource.busy),
                None => names.push((&resource.name, resource.busy)),
            }
        }
        names.sort_by(|a, b| b.1.total_cmp(&a.1));
        let rows = names.iter().map(|(name, _)| {
            let uses = outcomes.iter().map(|outcome| Cell::from(use_of(outcome, name).map(|resource| resource.busy)));
            [capitalized(name).into()].into_iter().chain(uses).collect()
        });
        let conditions = self.question.lab.conditions.iter().map(|condition| (condition.label(), Some(Unit::Share)));
        let columns: Vec<_> = [("Resource", None)].into_iter().chain(conditions).collect();
        (!names.is_empty()).then(|| Block::Table(table("uses", "What it uses when busy", &columns, rows)))
    }

    fn objectives(&self) -> Option<Block> {
        let has_stress = self.question.lab.conditions.len() > 1;
        let rows = figures(self).into_iter().map(|figure| {
            let unit = self.in_full.units.get(&figure.metric).copied().unwrap_or(Unit::Count);
            let (value, margin) = (figure.value.map(|value| value.mean), figure.value.and_then(|value| value.margin));
            let mut row = vec![badge(figure.held), figure.metric.into(), figure.limit.into()];
            row.extend([
                Cell::Figure { value, margin, unit },
                Cell::Figure { value: figure.worst, margin: None, unit },
            ]);
            row.extend(has_stress.then(|| figure.stress.unwrap_or("none".to_owned()).into()));
            row
        });
        let columns = ["Outcome", "Objective", "Limit", "Mean", "Worst seed", "Stress"].map(|label| (label, None));
        let at = if self.demand == 1.0 { String::new() } else { format!(" at {} today's demand", times(self.demand)) };
        let table = table("objectives", &format!("The objectives{at}"), &columns[..5 + usize::from(has_stress)], rows);
        (!table.rows.is_empty()).then_some(Block::Table(table))
    }

    /// The first plot over time of latency, and the first of load.
    fn plots(&self) -> impl Iterator<Item = Block> {
        let first_of = |section: Section| {
            self.in_full.charts.iter().find(|chart| chart.section == section && matches!(chart.axis, Axis::Time(_)))
        };
        [Section::Latency, Section::Load].into_iter().filter_map(first_of).cloned().map(Block::Chart)
    }

    /// What should make a reader doubt the answer.
    fn caveats(&self) -> Vec<results::Statement> {
        let (outcomes, question) = (&self.subject.rounds[0].outcomes, &self.question);
        let mut caveats = Vec::new();
        if self.findings.as_ref().is_some_and(|findings| findings.was_cut_short) {
            caveats
                .push(format!("The search stopped at `max_trials`, {}, with more worth trying.", question.max_trials));
        }
        let stresses = question.lab.conditions.iter().zip(outcomes).skip(1);
        let idle = stresses.filter(|(_, outcome)| **outcome == outcomes[0]);
        caveats.extend(idle.map(|(stress, _)| format!("The stress {} changed nothing in the run.", stress.label())));
        let thin = outcomes[0].objectives.iter().filter(|verdict| outcomes[0].has_few_samples(&verdict.metric));
        caveats
            .extend(thin.map(|verdict| format!("{} rests on too few samples: lengthen `duration`.", verdict.metric)));
        let error = models::sampling::stated_error(&self.in_full);
        caveats.extend(error.map(|error| format!("Each run is sampled. {error}")));
        if !self.in_full.unpriced.is_empty() {
            caveats.push(format!(
                "Costs leave out {}, for which there is no price.",
                list_of(&self.in_full.unpriced, "and")
            ));
        }
        caveats.into_iter().map(|text| Tone::Warning.says(text)).collect()
    }

    fn assumptions(&self) -> Vec<String> {
        let lab = &self.question.lab;
        let stresses = lab.conditions.iter().filter_map(|condition| {
            let stress = &lab.loaded.scenario().plan.as_ref()?.stress[condition.name.as_ref()?];
            let demand = stress.demand_scale.map(|factor| format!("{} the demand", times(factor.0)));
            let faults =
                stress.faults.iter().flat_map(|names| names.as_slice()).map(|name| format!("the fault {name}"));
            let settings = (!stress.set.is_empty()).then(|| listed(&stress.set));
            Some(format!(
                "The stress {} is {}.",
                condition.label(),
                list_of(demand.into_iter().chain(faults).chain(settings), "with")
            ))
        });
        let rule = format!(
            "A set-up holds if every objective is met and no backlog grows without end, on the scenario's seed and on {}. \
             Figures with ± are means over those runs, with their 95% limits.",
            count_of(lab.confirmations as u64, "fresh seed")
        );
        let of_run = self.in_full.assumptions.iter().map(|assumption| match &assumption.subjects[..] {
            [] => assumption.text.clone(),
            subjects => format!("{} ({})", assumption.text, list_of(subjects, "and")),
        });
        let mut all: Vec<String> = [rule].into_iter().chain(stresses).chain(choice::method(self)).collect();
        all.extend(self.capacity.iter().flat_map(|plan| capacity::method(self, plan)));
        if self.monthly_cost(&self.subject.rounds[0].outcomes[0]).is_some() {
            all.push(
                "A monthly cost is that of 730 hours like the ones simulated, with the discounts that they earn."
                    .to_owned(),
            );
        }
        let scope =
            (lab.conditions.len() > 1).then(|| "Unless a stress says otherwise, the following hold too.".to_owned());
        all.into_iter().chain(scope.filter(|_| !self.in_full.assumptions.is_empty())).chain(of_run).collect()
    }
}
