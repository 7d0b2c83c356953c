//! The sums of the bill, as metrics.

use indexmap::{IndexMap, IndexSet};
use results::{Section, Unit, list_of};
use rust_decimal::Decimal;
use sim_core::stats::Formula::{self, Increase, Latest};
use sim_core::stats::{FigureId, Stats};
use sim_core::{Id, Time};

use super::exact::{ratio, rounded, seconds, to_float};
use super::{Label, Ledger, LineId};
use crate::catalog::MONTH;
use crate::monitor::{Line, Monitor, Plot};

/// A way to cut up the bill.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum By {
    Nothing,
    Kind,
    Subject,
    Site,
    Project,
}

impl By {
    /// The name of the part that a line is in.
    pub fn part(self, label: &Label) -> Option<&str> {
        match self {
            By::Nothing => Some("total"),
            By::Kind => Some(label.kind),
            // A site's own sum has that path.
            By::Subject => Some(label.subject.as_str()).filter(|subject| *subject != label.site),
            By::Site => Some(&label.site),
            By::Project => label.project.as_deref(),
        }
    }

    /// The path under which a part's costs stand, and the name of its own.
    pub fn metric(self, part: &str) -> (String, &str) {
        match self {
            By::Nothing | By::Kind => ("cost".to_owned(), part),
            By::Subject | By::Site => (format!("{part}.cost"), "total"),
            By::Project => (format!("project.{part}.cost"), "total"),
        }
    }
}

struct Sum {
    lines: Vec<usize>,
    cost: FigureId,
    /// For a site or the whole bill: what has been paid, and what a month would cost.
    outlook: Option<[FigureId; 2]>,
}

#[derive(Default)]
pub(super) struct Totals {
    sums: IndexMap<(By, String), Sum>,
    total: Option<FigureId>,
    saved: Option<FigureId>,
    /// By line, once the run has ended.
    pub monthly: Vec<Option<Decimal>>,
}

impl Totals {
    pub fn parts(&self, by: By) -> impl Iterator<Item = &str> {
        self.sums.keys().filter(move |(own, _)| *own == by).map(|(_, part)| part.as_str())
    }
}

impl Sum {
    /// The sum of the lines that have a price, unless none of those that matter has one.
    fn of(&self, line: impl Fn(usize) -> (Option<Decimal>, bool)) -> Option<Decimal> {
        let (mut sum, mut used) = (None, [false; 2]);
        for (cost, is_used) in self.lines.iter().map(|position| line(*position)) {
            used[usize::from(cost.is_some())] |= is_used;
            sum = cost.map(|cost| cost + sum.unwrap_or(Decimal::ZERO)).or(sum);
        }
        sum.filter(|_| used != [true, false])
    }
}

impl Ledger {
    /// The cost of everything that has a price.
    pub fn total(&mut self, stats: &mut Stats) -> Formula {
        Increase(self.total_figure(stats))
    }

    pub fn total_figure(&mut self, stats: &mut Stats) -> FigureId {
        *self.totals.total.get_or_insert_with(|| stats.figure())
    }

    /// What each line would cost in a month like the run, once that has ended.
    pub fn monthly(&self) -> &[Option<Decimal>] {
        &self.totals.monthly
    }

    /// Must follow the opening of the last line.
    pub fn declare(&mut self, monitor: &mut Monitor, stats: &mut Stats) {
        let whole = Sum { lines: (0..self.lines.len()).collect(), cost: self.total_figure(stats), outlook: None };
        let sums = &mut self.totals.sums;
        sums.insert((By::Nothing, "total".to_owned()), whole);
        for by in [By::Kind, By::Site, By::Project, By::Subject] {
            for (position, part) in self.lines.iter().enumerate().filter_map(|(at, it)| Some((at, by.part(&it.label)?)))
            {
                let empty = || Sum { lines: Vec::new(), cost: stats.figure(), outlook: None };
                sums.entry((by, part.to_owned())).or_insert_with(empty).lines.push(position);
            }
        }
        for ((by, part), sum) in sums {
            let meaning = match by {
                By::Nothing => "The sum of the lines of the bill that have a price.",
                By::Kind => "The part of the total that is of this kind.",
                By::Subject => "What it cost after discounts, if it has a price.",
                By::Site | By::Project => "The part of the total that arose in it.",
            };
            let (subject, name) = by.metric(part);
            let mut metrics = monitor.under(subject);
            metrics.whole(name, Unit::Money, Increase(sum.cost), meaning);
            if matches!(by, By::Nothing | By::Site) {
                let [cash, monthly] = *sum.outlook.insert([stats.figure(), stats.figure()]);
                let meaning = "What was paid out: purchases and prepayments count when they are made, and in full.";
                metrics.whole("cash", Unit::Money, Increase(cash), meaning);
                let meaning =
                    "What 730 h like the run would cost, with the month's tiers and discounts but no credits.";
                metrics.at_end("monthly", Unit::Money, Latest(monthly), meaning);
            }
        }
        let saved = *self.totals.saved.insert(stats.figure());
        let meaning = "What the free tier, commitments and discounts took off list prices, less unused commitments.";
        monitor.under("cost").at_end("saved", Unit::Money, Latest(saved), meaning);
        self.declare_plots(monitor);
    }

    fn declare_plots(&self, monitor: &mut Monitor) {
        let sums = |by: By| self.totals.sums.iter().filter(move |((own, _), _)| *own == by);
        let rates = sums(By::Subject)
            .map(|((_, path), sum)| (path.clone(), Line::Formula(Increase(sum.cost).per_second().times(3600.0))));
        let plot = Plot::lines("cost", "Cost over time", Section::Cost, "Cost", Unit::MoneyPerHour, rates);
        monitor.plots.push(plot.stacked().first());
        if !self.advances.is_empty() {
            let paid =
                sums(By::Site).filter_map(|((_, it), sum)| Some((it.clone(), Line::Formula(Latest(sum.outlook?[0])))));
            monitor.plots.push(Plot::lines("cash", "Paid out so far", Section::Cost, "Paid", Unit::Money, paid));
        }
    }

    pub(super) fn publish_totals(&self, now: Time, stats: &mut Stats) {
        let costs = self.so_far(now);
        self.lines.iter().zip(&costs).for_each(|(line, (cost, _))| stats.publish(line.cost, cost.map(to_float)));
        for ((by, part), sum) in &self.totals.sums {
            let cost = sum.of(|line| costs[line]);
            stats.publish(sum.cost, cost.map(to_float));
            if let Some([cash, _]) = sum.outlook {
                let own = self.advances.iter().filter(|it| by.part(&self.lines[it.line].label) == Some(part));
                let ahead: Decimal = own.map(|advance| advance.balance(now)).sum();
                stats.publish(cash, cost.map(|cost| to_float(cost + ahead)));
            }
        }
    }

    /// Makes the bill final, divides it among the payers, and keeps use that has no price from passing for free.
    pub fn close(&mut self, now: Time, monitor: &mut Monitor, stats: &mut Stats) {
        // The run's end would not cut short a month's rentals.
        let projected = (now.elapsed() < MONTH).then(|| self.project(now));
        self.end_rentals(now);
        self.close_month(now);
        self.has_ended = true;
        self.apportion(stats);

        let scale = ratio(seconds(MONTH), seconds(now.elapsed()));
        let monthly = self.lines.iter().enumerate().map(|(position, line)| match &projected {
            _ if line.label.kind == "credit" || now == Time::ZERO => None,
            Some(projected) => projected[position].cost(),
            None => line.closed.cost().map(|cost| rounded(cost * scale)),
        });
        self.totals.monthly = monthly.collect();
        for sum in self.totals.sums.values() {
            let monthly = || sum.of(|line| (self.totals.monthly[line], self.lines[LineId::from_index(line)].matters()));
            sum.outlook.inspect(|[_, figure]| stats.publish(*figure, monthly().map(to_float)));
        }
        let saved = self.lines.iter().filter_map(|line| Some(line.closed.list? - line.closed.cost()?));
        let unused: Decimal = self.pledges.iter().filter_map(|pledge| self.lines[pledge.line].closed.list).sum();
        let saved = saved.reduce(|a, b| a + b).map(|saved| to_float(saved - unused));
        self.totals.saved.inspect(|figure| stats.publish(*figure, saved));
        self.doubt(monitor);
    }

    /// Whether all that a final bill has on it has a price.
    pub fn is_all_priced(&self) -> bool {
        self.unpriced().next().is_none()
    }

    /// The lines that were used and have no price.
    pub(super) fn unpriced(&self) -> impl Iterator<Item = &Label> {
        let lines = self.lines.iter().filter(|line| line.closed.list.is_none() && !line.closed.is_empty());
        lines.map(|line| &line.label)
    }

    fn doubt(&self, monitor: &mut Monitor) {
        let subjects: IndexSet<&String> = self.unpriced().map(|label| &label.subject).collect();
        if subjects.is_empty() {
            return;
        }
        let reason = format!("there is no price for {} (state one, if only \"$0/h\")", list_of(subjects, "or"));
        const EXACT: [By; 3] = [By::Subject, By::Site, By::Project];
        let exact = EXACT.into_iter().flat_map(|by| self.totals.parts(by).map(move |part| by.metric(part).0));
        let exact: IndexSet<String> = exact.collect();
        // Any other figure of money may draw on any line.
        let money = monitor.metrics().map(|metric| metric.path).filter(|path| {
            let is_cost = path.starts_with("cost.") || path.contains(".cost.");
            let is_exact = path.rsplit_once('.').is_some_and(|(costs, _)| exact.contains(costs));
            is_cost && !is_exact || ["profit.", "budget."].iter().any(|it| path.starts_with(it))
        });
        let mut paths: IndexSet<String> = money.map(str::to_owned).collect();
        for label in self.unpriced() {
            paths.extend(EXACT.into_iter().filter_map(|by| Some(by.metric(by.part(label)?).0)));
        }
        paths.into_iter().for_each(|path| monitor.doubt(path, reason.clone()));
    }
}
