//! Putting the results together.

use results::{
    Assumption, Axis, Cell, Chart, FORMAT, Highlight, Limit, Notation, Notice, Results, Section, Series, Statement,
    Style, Table, Tone, Unit, Verdict, count_of, list_of,
};
use sim_core::Time;
use sim_core::stats::{Formula, HistogramId, Point, Statistic, Window};

use super::objectives::Judge;
use super::{Cause, Line, MOST_FEATURED, Monitor, Period, Plot, is_under};
use crate::run::Run;

/// More lines than this cannot be told apart.
const MOST_SERIES: usize = 8;
const MOST_BARS: usize = 16;
/// A percentile needs about ten samples beyond it.
const LEAST_IN_TAIL: f64 = 9.999;

/// The results, while models add to them. The metrics are there already.
pub(crate) struct Report {
    pub results: Results,
    measured: Option<Window>,
    bottleneck: Option<Statement>,
    /// The subjects of the highlights.
    featured: Vec<String>,
    /// How many tables are about those. They go first.
    leading_tables: usize,
    /// Whether anyone will look at its charts.
    pub(super) is_plotted: bool,
}

impl Report {
    pub(super) fn new(run: &Run, now: Time, measured: Option<Window>, bottleneck: Option<Statement>) -> Report {
        let results = Results {
            format: FORMAT,
            version: env!("CARGO_PKG_VERSION").to_owned(),
            title: run.title.clone(),
            seed: run.seed().0,
            duration: now.as_secs_f64(),
            warmup: run.warmup.as_secs_f64(),
            start: run.start,
            currency: run.currency.clone(),
            events: run.events,
            ..Results::default()
        };
        let mut report =
            Report { results, measured, bottleneck, featured: Vec::new(), leading_tables: 0, is_plotted: true };
        if report.measured.is_none() {
            report.say(Tone::Bad, "The work ended before the warm-up did, so there are no performance figures.".into());
        }
        report
    }

    /// What followed the warm-up, if anything did.
    pub(super) fn measured(&self) -> Option<&Window> {
        self.measured.as_ref()
    }

    pub fn metric(&self, subject: &str, name: &str) -> Option<f64> {
        self.results.metrics[&format!("{subject}.{name}")]
    }

    /// A metric as people write it.
    pub fn written(&self, subject: &str, name: &str) -> String {
        self.results.notation().optional(self.results.units[&format!("{subject}.{name}")], self.metric(subject, name))
    }

    /// Adds a sentence to the answer.
    pub fn say(&mut self, tone: Tone, text: String) {
        self.results.summary.push(Statement { tone, text });
    }

    /// Shows a metric first, if it has a value.
    pub fn highlight(&mut self, label: &str, subject: &str, name: &str) {
        if self.metric(subject, name).is_some() {
            self.results.highlights.push(Highlight { label: label.to_owned(), metric: format!("{subject}.{name}") });
            self.featured.push(subject.to_owned());
        }
    }

    /// Adds a table with a row for each subject, unless there are none. Rows are (label, subject) and columns are
    /// (heading, metric). A column with no values is left out. Tables about what has been highlighted go first.
    pub fn tabulate(&mut self, mut table: Table, rows: &[(String, String)], columns: &[(&str, &str)]) {
        let Some((_, first)) = rows.first() else { return };
        table.rows = rows.iter().map(|(label, _)| vec![Cell::from(label.as_str())]).collect();
        for (label, name) in columns {
            let values: Vec<Option<f64>> = rows.iter().map(|(_, subject)| self.metric(subject, name)).collect();
            if values.iter().any(Option::is_some) {
                let unit = Some(self.results.units[&format!("{first}.{name}")]);
                table.columns.push(results::Column { label: (*label).to_owned(), unit });
                table.rows.iter_mut().zip(values).for_each(|(row, value)| row.push(value.into()));
            }
        }
        if rows.iter().any(|(_, subject)| self.featured.iter().any(|featured| is_under(subject, featured))) {
            self.results.tables.insert(self.leading_tables, table);
            self.leading_tables += 1;
        } else {
            self.results.tables.push(table);
        }
    }

    /// Adds a chart of latency against percentile, as far into the tail as there are samples for.
    pub fn chart_percentiles(&mut self, name: &str, title: &str, lines: Vec<(String, Vec<HistogramId>)>) {
        const STEPS_PER_NINE: i32 = 16;
        let Some(window) = self.measured.as_ref().filter(|_| self.is_plotted) else { return };
        let lines: Vec<_> =
            lines.into_iter().take(MOST_SERIES).map(|(label, ids)| (label, window.samples(&ids))).collect();
        let tails = (0..=4 * STEPS_PER_NINE).map(|step| 0.1f64.powf(f64::from(step) / f64::from(STEPS_PER_NINE)));
        let has_samples = |count: u64, tail: f64| count as f64 * tail >= LEAST_IN_TAIL;
        let most = lines.iter().map(|(_, samples)| samples.count()).max().unwrap_or(0);
        let tails: Vec<f64> = tails.filter(|tail| has_samples(most, *tail)).collect();
        if tails.len() <= STEPS_PER_NINE as usize {
            return;
        }
        let series = lines.into_iter().map(|(label, samples)| {
            let at = |tail: &f64| samples.quantile(1.0 - tail).filter(|_| has_samples(samples.count(), *tail));
            Series { label, values: tails.iter().map(|tail| at(tail).map(|nanos| nanos / 1e9)).collect() }
        });
        self.results.charts.push(Chart {
            name: name.to_owned(),
            title: title.to_owned(),
            section: Section::Latency,
            quantity: "Latency".to_owned(),
            unit: Unit::Seconds,
            style: Style::Lines,
            series: series.collect(),
            axis: Axis::Percentile(tails.iter().map(|tail| ((1.0 - tail) * 1e9).round() / 1e9).collect()),
            limits: Vec::new(),
        });
    }

    /// Adds a chart with a bar for each row, made of a part for each metric. Rows are (label, subject) and parts are
    /// (label, metric). Only the longest bars are kept.
    pub fn chart_bars(
        &mut self,
        heading: (&str, &str),
        section: Section,
        quantity: &str,
        rows: &[(String, String)],
        parts: &[(&str, &str)],
    ) {
        let length = |subject: &str| parts.iter().filter_map(|(_, name)| self.metric(subject, name)).sum::<f64>();
        let mut rows: Vec<_> = rows.iter().filter(|(_, subject)| length(subject) > 0.0).collect();
        let Some((_, first)) = rows.first() else { return };
        let unit = self.results.units[&format!("{first}.{}", parts[0].1)];
        let mut title = heading.1.to_owned();
        rows.sort_by(|a, b| length(&b.1).total_cmp(&length(&a.1)));
        if rows.len() > MOST_BARS {
            title = format!("{title} (the highest {MOST_BARS} of {})", rows.len());
            rows.truncate(MOST_BARS);
        }
        let series = parts.iter().map(|(label, name)| Series {
            label: (*label).to_owned(),
            values: rows.iter().map(|(_, subject)| self.metric(subject, name)).collect(),
        });
        let series = series.filter(|series| peak(series) > 0.0).collect();
        let axis = Axis::Category(rows.iter().map(|(label, _)| label.clone()).collect());
        let (name, quantity) = (heading.0.to_owned(), quantity.to_owned());
        self.results.charts.push(Chart {
            name,
            title,
            section,
            quantity,
            unit,
            axis,
            style: Style::Stacked,
            series,
            limits: vec![],
        });
    }

    /// Says how much of a subject's work went wrong, and why, if any did.
    pub fn say_errors(&mut self, subject: &str, noun: &str, causes: &[Cause]) {
        let count = |name: &str| self.metric(subject, name).unwrap_or(0.0) as u64;
        let mut counts: Vec<_> =
            causes.iter().map(|cause| (count(&format!("errors.{}", cause.name())), cause)).collect();
        counts.retain(|(count, _)| *count > 0);
        counts.sort_by_key(|(count, _)| std::cmp::Reverse(*count));
        let number = |count: u64| Notation::number(count as f64, 1);
        let reasons = match counts[..] {
            [] => return,
            [(_, only)] => format!(", because {}", only.explanation()),
            _ => {
                let each =
                    counts.iter().map(|(count, cause)| format!("{} because {}", number(*count), cause.explanation()));
                format!(": {}", list_of(each, "and"))
            }
        };
        let (lost, all) = (number(count("failed") + count("rejected")), count_of(count("arrived"), noun));
        self.say(Tone::Warning, format!("{lost} of the {all} of {subject} failed or were rejected{reasons}."));
    }

    pub(super) fn add_metrics(&mut self, monitor: &Monitor, whole: &Window) {
        for (path, metric) in &monitor.metrics {
            let window = if metric.period == Period::Measured { self.measured.as_ref() } else { Some(whole) };
            self.results.metrics.insert(path.clone(), window.and_then(|window| metric.formula.evaluate(window)));
            self.results.units.insert(path.clone(), metric.unit);
            if let (Some((delays, Statistic::Quantile(share @ 0.01..1.0))), Some(window)) = (&metric.delays, window) {
                let count = Formula::Samples(delays.ended.clone(), Statistic::Count).evaluate(window).unwrap_or(0.0);
                if count > 0.0 && count * (1.0 - share) < LEAST_IN_TAIL {
                    self.results.few_samples.push(path.clone());
                }
            }
        }
    }

    /// `points` has a value for each line of each plot, in order.
    pub(super) fn add_plots(&mut self, monitor: &Monitor, points: &[Point], judges: &[Judge]) {
        let edges: Vec<f64> = [0.0].into_iter().chain(points.iter().map(|point| point.until.as_secs_f64())).collect();
        let mut columns = 0..;
        for plot in &monitor.plots {
            let (mut series, mut limits) = (Vec::new(), Vec::new());
            for ((label, line), column) in plot.lines.iter().zip(&mut columns) {
                series.push(Series {
                    label: label.clone(),
                    values: points.iter().map(|point| point.values[column]).collect(),
                });
                let marks = judges.iter().filter(|judge| matches!(line, Line::Metric(path) if *path == judge.metric));
                limits.extend(
                    marks
                        .map(Judge::mark)
                        .map(|(value, limit)| Limit { label: format!("objective: {label} {limit}"), value }),
                );
            }
            if is_blank(&series, plot) || self.results.duration == 0.0 {
                continue;
            }
            let note = simplify(&mut series, plot.style);
            limits.truncate(MOST_SERIES / 2);
            self.results.charts.push(Chart {
                name: plot.name.clone(),
                title: format!("{}{note}", plot.title),
                section: plot.section,
                quantity: plot.quantity.to_owned(),
                unit: plot.unit,
                axis: Axis::Time(edges.clone()),
                style: plot.style,
                series,
                limits,
            });
        }
    }

    pub(super) fn add_verdicts(&mut self) {
        let all = self.results.objectives.clone();
        let missed: Vec<&Verdict> = all.iter().filter(|verdict| !verdict.held).collect();
        match (all.len(), missed.len()) {
            (0, _) => {}
            (1, 0) => self.say(Tone::Good, "The objective held.".into()),
            (2, 0) => self.say(Tone::Good, "Both objectives held.".into()),
            (count, 0) => self.say(Tone::Good, format!("All {count} objectives held.")),
            (1, _) => {}
            (count, 1) => self.say(Tone::Bad, format!("1 of {count} objectives was missed.")),
            (count, missed) => self.say(Tone::Bad, format!("{missed} of {count} objectives were missed.")),
        }
        for verdict in missed.into_iter().take(MOST_FEATURED) {
            let value = self.results.notation().optional(self.results.units[&verdict.metric], verdict.value);
            self.results.summary.push(verdict.missed(&value));
        }
        let mut judged = all.iter().map(|verdict| &verdict.metric);
        if let Some(metric) = judged.find(|metric| self.results.few_samples.contains(metric)) {
            self.say(Tone::Warning, format!("{metric} is uncertain: fewer than ten samples lie beyond it."));
        }
    }

    pub(super) fn add_notes(&mut self, monitor: Monitor) {
        (self.results.unsettled, self.results.resources) = (monitor.unsettled, monitor.uses);
        self.results.notices = monitor.notices;
        let time = |notice: &Notice| notice.time.unwrap_or(f64::INFINITY);
        self.results.notices.sort_by(|a, b| time(a).total_cmp(&time(b)));
        let assumptions = monitor.assumptions.into_iter();
        self.results.assumptions =
            assumptions.map(|(text, subjects)| Assumption { text: text.to_owned(), subjects }).collect();
    }

    pub fn into_results(mut self) -> Results {
        self.results.summary.extend(self.bottleneck);
        self.results
    }
}

/// Whether a plot over time would show nothing, or only one dot, or only a box for an amount that never changed.
fn is_blank(series: &[Series], plot: &Plot) -> bool {
    let shown: Vec<&[Option<f64>]> = series.iter().filter(|it| peak(it) > 0.0).map(|it| &it.values[..]).collect();
    let is_dot = |values: &&[Option<f64>]| values.len() > 1 && values.iter().flatten().count() == 1;
    let is_box = |values: &[Option<f64>]| {
        let is_near = |pair: &[Option<f64>]| pair[0].zip(pair[1]).is_some_and(|(a, b)| (a - b).abs() <= 1e-9 * a);
        values.len() > 1 && values.windows(2).all(is_near)
    };
    shown.iter().all(is_dot)
        || plot.style == Style::Stacked
            && matches!(plot.unit, Unit::Count | Unit::Bytes)
            && matches!(shown[..], [only] if is_box(only))
}

fn peak(series: &Series) -> f64 {
    series.values.iter().flatten().copied().fold(0.0, f64::max)
}

/// Keeps as many series as can be told apart, and returns what the title should add.
fn simplify(series: &mut Vec<Series>, style: Style) -> String {
    series.retain(|series| peak(series) > 0.0 || (style == Style::Lines && series.values.iter().any(Option::is_some)));
    let count = series.len();
    if count <= MOST_SERIES {
        return String::new();
    }
    series.sort_by(|a, b| peak(b).total_cmp(&peak(a)));
    if style == Style::Lines {
        series.truncate(MOST_SERIES);
        return format!(" (the highest {MOST_SERIES} of {count})");
    }
    let others = series.split_off(MOST_SERIES - 1);
    let sum = |point: usize| others.iter().filter_map(|other| other.values[point]).reduce(|a, b| a + b);
    series.push(Series {
        label: count_of(others.len() as u64, "other"),
        values: (0..others[0].values.len()).map(sum).collect(),
    });
    String::new()
}
