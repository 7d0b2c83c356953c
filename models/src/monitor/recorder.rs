//! Reads the probes as time passes.

use sim_core::stats::{Formula, Stats, Timeline, WatchId};
use sim_core::{Duration, Time};

use super::objectives::Judge;
use super::{Monitor, Period, Report, backlogs, bottleneck, warmup};
use crate::questions::Purpose;
use crate::run::Run;
use crate::setup::Setup;
use crate::{Key, Problem};

const USUAL_POINTS: u64 = 240;
const MOST_POINTS: u64 = 5000;

/// The shortest round length that cuts `length` into at most `parts`.
pub(super) fn round_width(length: Duration, parts: u64) -> Duration {
    let multiples = |unit: Duration, steps: &'static [u64]| steps.iter().map(move |step| unit * *step);
    let mut widths = (0..9)
        .flat_map(|power| multiples(Duration::from_nanos(10u64.pow(power)), &[1, 2, 5]))
        .chain(multiples(Duration::SECOND, &[1, 2, 5, 10, 15, 30]))
        .chain(multiples(Duration::MINUTE, &[1, 2, 5, 10, 15, 30]))
        .chain(multiples(Duration::HOUR, &[1, 2, 3, 6, 12]))
        .chain((1..).map(|days| Duration::DAY * days));
    widths.find(|width| *width * parts >= length).expect("the days go on for ever")
}

/// The watches of one run.
pub(crate) struct Recorder {
    whole: WatchId,
    measured: WatchId,
    /// The end of the warm-up, until it is reached.
    warmup: Option<Time>,
    purpose: Purpose,
    plots: Timeline,
    /// Apart from the plots, so that no finding depends on how they are sampled.
    resources: Timeline,
    backlogs: Timeline,
    judges: Vec<Judge>,
}

impl Recorder {
    pub fn new(monitor: &Monitor, stats: &mut Stats, run: &Run, setup: &mut Setup) -> Recorder {
        let objectives = setup.scenario.objectives.iter();
        let judges: Vec<Judge> = objectives
            .filter_map(|(path, objective)| Judge::new(path, objective, monitor, stats, run, setup))
            .collect();
        let judged: Vec<Formula> = judges.iter().flat_map(Judge::formulas).collect();
        let mut watch = |measured: bool| {
            let metrics = monitor.metrics.values().filter(|metric| (metric.period == Period::Measured) == measured);
            stats.watch(metrics.map(|metric| &metric.formula).chain(&judged))
        };
        let (whole, measured) = (watch(false), watch(true));

        let key = Key::top("plot_interval");
        let interval = setup.lasting(&key, setup.scenario.plot_interval);
        if interval.zip(run.end).is_some_and(|(interval, end)| interval * MOST_POINTS < end.elapsed()) {
            setup.refuse(&key, format!("this makes more than {MOST_POINTS} points\nuse a longer interval"));
        }
        let mut timeline = |formulas: Vec<Formula>, width: Option<Duration>| match (run.end, width) {
            (Some(end), _) => {
                Timeline::fixed(stats, formulas, width.unwrap_or(round_width(end.elapsed(), USUAL_POINTS)))
            }
            (None, Some(width)) => Timeline::doubling(stats, formulas, width, MOST_POINTS as usize / 2),
            // Doubling this passes through a second, so that most widths are round.
            (None, None) => Timeline::doubling(stats, formulas, Duration::SECOND / 512, USUAL_POINTS as usize / 2),
        };
        let lines = monitor.plots.iter().flat_map(|plot| &plot.lines);
        let purpose = setup.scenario.purpose;
        let plots = match purpose {
            Purpose::Report => timeline(lines.map(|(_, line)| monitor.formula(line).clone()).collect(), interval),
            Purpose::Figures => timeline(Vec::new(), interval),
            Purpose::Pilot => timeline(vec![warmup::formula(monitor)], warmup::interval(run.end)),
        };
        let resources = timeline(bottleneck::formulas(monitor), None);
        let backlogs = backlogs::timeline(monitor, stats, run.end);
        let warmup = Some(run.warmup).filter(|warmup| *warmup > Time::ZERO);
        Recorder { whole, measured, warmup, purpose, plots, resources, backlogs, judges }
    }

    /// When [`cut`](Self::cut) must next be called, before any event at that instant.
    pub fn next_cut(&self) -> Time {
        let timelines = [&self.plots, &self.resources, &self.backlogs].map(Timeline::next_cut);
        self.judges.iter().map(Judge::next_cut).chain(timelines).fold(self.warmup.unwrap_or(Time::NEVER), Time::min)
    }

    /// Whether a window that ends now may have money in it. Those of resources and backlogs never do.
    pub fn reads_costs(&self, now: Time) -> bool {
        let is_plotted = self.purpose == Purpose::Report && self.plots.next_cut() == now;
        is_plotted || self.warmup == Some(now) || self.judges.iter().any(|judge| judge.next_cut() == now)
    }

    /// The path and the unit of each objective's metric.
    pub fn objectives(&self) -> impl Iterator<Item = (&str, results::Unit)> {
        self.judges.iter().map(|judge| (judge.metric.as_str(), judge.unit))
    }

    /// Whether the objective on a metric has been missed in some window, whatever is still to come.
    pub fn has_missed(&self, path: &str) -> bool {
        self.judges.iter().any(|judge| judge.metric == path && judge.has_missed())
    }

    /// Closes the windows that end now.
    pub fn cut(&mut self, stats: &mut Stats, now: Time) -> Result<(), Problem> {
        if self.warmup.take_if(|warmup| *warmup == now).is_some() {
            stats.cut(self.measured, now);
        }
        for timeline in [&mut self.plots, &mut self.resources, &mut self.backlogs] {
            if timeline.next_cut() == now {
                timeline.cut(stats, now);
            }
        }
        self.judges.iter_mut().filter(|judge| judge.next_cut() == now).try_for_each(|judge| judge.cut(stats, now))
    }

    /// Closes every window, and begins the report.
    pub fn finish(self, mut monitor: Monitor, stats: &mut Stats, run: &Run, now: Time) -> Report {
        let whole = stats.cut(self.whole, now);
        let measured = self.warmup.is_none().then(|| stats.cut(self.measured, now));
        let piles = backlogs::judge(&mut monitor, &self.backlogs.finish(stats, now), run);
        let bottleneck = bottleneck::judge(&mut monitor, &self.resources.finish(stats, now), run, !piles.is_empty());

        let mut report = Report::new(run, now, measured, bottleneck);
        report.is_plotted = self.purpose == Purpose::Report;
        report.add_metrics(&monitor, &whole);
        let points = self.plots.finish(stats, now);
        match self.purpose {
            Purpose::Report => report.add_plots(&monitor, &points, &self.judges),
            Purpose::Figures => {}
            Purpose::Pilot => report.results.charts.push(warmup::chart(&points)),
        }
        for mut judge in self.judges {
            // One window too many matters no longer.
            judge.cut(stats, now).ok();
            let window = if judge.period == Period::Measured { report.measured() } else { Some(&whole) };
            let verdict = judge.verdict(window, &monitor);
            report.results.objectives.push(verdict);
        }
        report.add_verdicts();
        report.results.summary.extend(piles);
        report.add_notes(monitor);
        report
    }
}
