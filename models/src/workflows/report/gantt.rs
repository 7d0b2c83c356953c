//! The Gantt chart of a workflow's longest run.

use results::{Axis, Chart, Section, Series, Style, Unit};
use sim_core::Time;

use crate::workflows::graph::TaskId;
use crate::workflows::runs::Run;
use crate::workflows::{PHASES, Split, WorkflowState};

const MOST_ROWS: usize = 60;
const MOST_CRITICAL_ROWS: usize = 40;
/// About so many bars of a run are kept, besides the last of each stage.
const MOST_KEPT: u64 = 20_000;
/// A run that has more stages than this, over all its passes, is not drawn.
const MOST_STAGES: u64 = 100_000;

/// A task that is done.
pub struct Bar {
    pub task: TaskId,
    pub pass: u32,
    /// When what it waited for ended.
    pub from: Time,
    pub split: Split,
    /// The position of the last bar on the chain that led to it.
    pub before: Option<u32>,
}

/// Keeps a bar if it is wanted, and gives its position.
#[inline]
pub fn note_bar(run: &mut Run, passes: u32, bar: Bar) -> Option<u32> {
    let (tasks, left) = (u64::from(run.graph.tasks) * u64::from(passes), run.stages[bar.task.stage as usize].left);
    let stride = tasks.div_ceil(MOST_KEPT);
    let is_wanted = u64::from(left) % stride == 0 && run.graph.stages.len() as u64 * u64::from(passes) <= MOST_STAGES;
    is_wanted.then(|| {
        run.bars.push(bar);
        run.bars.len() as u32 - 1
    })
}

pub(super) fn chart(workflow: &WorkflowState) -> Option<Chart> {
    let ((is_complete, _), run) = workflow.history.featured.as_ref().filter(|(_, run)| !run.bars.is_empty())?;
    let mut is_critical = vec![false; run.bars.len()];
    for position in std::iter::successors(run.trail.bar.filter(|_| *is_complete), |own| run.bars[*own as usize].before)
    {
        is_critical[position as usize] = true;
    }
    // The critical path is kept before the rest, and each is thinned out evenly.
    let (critical, others): (Vec<usize>, Vec<usize>) = (0..run.bars.len()).partition(|own| is_critical[*own]);
    let thinned = |all: &[usize], most: usize| {
        let count = all.len().min(most);
        (0..count).map(|own| all[own * (all.len() - 1) / (count - 1).max(1)]).collect::<Vec<_>>()
    };
    let others = thinned(&others, MOST_ROWS - critical.len().min(MOST_CRITICAL_ROWS));
    let mut shown = [thinned(&critical, MOST_ROWS - others.len()), others].concat();
    shown.sort_by_key(|own| (run.bars[*own].from, run.bars[*own].pass, run.bars[*own].task));

    let (passes, bars) = (workflow.rules.iterations, || shown.iter().map(|own| &run.bars[*own]));
    let label = |bar: &Bar| {
        let stage = run.graph.stage(bar.task.stage);
        let copy = if stage.count > 1 { format!(" {}", bar.task.index) } else { String::new() };
        let pass = if passes > 1 { format!(", pass {}", bar.pass + 1) } else { String::new() };
        format!("{}{copy}{pass}", stage.name)
    };
    let place = |(row, own): (usize, &usize)| results::Bar {
        row,
        from: (run.bars[*own].from - run.arrived).as_secs_f64(),
        is_critical: is_critical[*own],
    };
    let series = PHASES.iter().enumerate().map(|(phase, name)| Series {
        label: (*name).to_owned(),
        values: bars().map(|bar| Some(bar.split[phase].as_secs_f64())).collect(),
    });
    let which = match (is_complete, workflow.history.has_one_run()) {
        (true, true) => format!("The run of {}", workflow.path),
        (true, false) => format!("Run {}, the longest of {}", run.label(), workflow.path),
        (false, _) => format!("Run {} of {}, as far as it got", run.label(), workflow.path),
    };
    let all = u64::from(run.graph.tasks) * u64::from(passes);
    let part = format!(" ({} of its {})", shown.len(), results::count_of(all, "task"));
    Some(Chart {
        name: format!("gantt-{}", workflow.name),
        title: which + if (shown.len() as u64) < all { &part } else { "" },
        section: Section::Latency,
        quantity: "Time since the run was asked for".to_owned(),
        unit: Unit::Seconds,
        axis: Axis::Gantt { rows: bars().map(label).collect(), bars: shown.iter().enumerate().map(place).collect() },
        style: Style::Stacked,
        series: series.filter(|series| series.values.iter().any(|value| *value > Some(0.0))).collect(),
        limits: Vec::new(),
    })
}
