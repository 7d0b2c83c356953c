//! The table with a row for each job.

use results::{Cell, Section, Table, Unit};
use sim_core::{Duration, Time};

use super::queues::History;
use super::{Job, news};
use crate::language::Work;
use crate::world::World;

/// The results keep this many rows.
const ROWS_KEPT: usize = 100;
/// A short table is the one that CloudSim's users look for first.
const ROWS_IN_BRIEF: usize = 8;
/// The columns after these are shown only if they say something.
const USUAL_COLUMNS: usize = 12;

pub(super) fn empty() -> Table {
    let (text, count, time) =
        (|label| (label, None), |label| (label, Some(Unit::Count)), |label| (label, Some(Unit::Seconds)));
    let columns = [
        text("Set"),
        count("Job"),
        text("Status"),
        text("Site"),
        text("Host"),
        text("VM"),
        count("Cores"),
        count("Length (MI)"),
        time("Submitted"),
        time("Started"),
        time("Ended"),
        time("Ran for"),
        count("GPUs"),
        count("Priority"),
        time("Due"),
        count("Preemptions"),
        count("Retries"),
    ];
    Table::new("jobs", "Each job, in the order that they ended", Section::Latency, &columns)
}

#[inline]
pub(super) fn list(world: &mut World, job: &Job, history: Option<History>, status: &str, ended: Option<Time>) {
    news::listed(world, job, status);
    let Some(table) = &mut world.jobs.table else { return };
    if table.rows.len() < ROWS_KEPT || world.run.sink.is_some() {
        add_row(world, job, history.unwrap_or_default(), status, ended);
    } else {
        table.omitted += 1;
    }
}

#[inline(never)]
fn add_row(world: &mut World, job: &Job, history: History, status: &str, ended: Option<Time>) {
    let World { jobs, compute, run, .. } = world;
    let Some(table) = &mut jobs.table else { return };
    let site = job.vm.map(|vm| compute.site_of(compute.vms[vm].pool).name.as_str());
    let row: [Cell; _] = [
        jobs.sets[job.set].name.as_str().into(),
        (job.row.number as f64).into(),
        status.into(),
        site.unwrap_or_default().into(),
        job.vm.and_then(|vm| compute.host_name(vm)).unwrap_or_default().into(),
        job.vm.map(|vm| compute.vm_name(vm)).unwrap_or_default().into(),
        f64::from(job.row.cores).into(),
        (job.row.length.0.round() / Work::MI.0).into(),
        job.row.at.as_secs_f64().into(),
        job.started.map(Time::as_secs_f64).into(),
        ended.map(Time::as_secs_f64).into(),
        ended.map(|_| history.ran.as_secs_f64()).into(),
        job.row.gpus.count().into(),
        f64::from(job.row.priority).into(),
        (job.row.deadline < Duration::MAX).then(|| (job.row.at + job.row.deadline).as_secs_f64()).into(),
        f64::from(history.preemptions).into(),
        f64::from(history.retries).into(),
    ];
    if let Some(sink) = &mut run.sink {
        sink.row(table, &row);
    }
    if table.rows.len() < ROWS_KEPT { table.rows.push(row.to_vec()) } else { table.omitted += 1 }
}

/// The table as the results have it.
pub(super) fn shown(mut table: Table) -> Table {
    for column in (USUAL_COLUMNS..table.columns.len()).rev() {
        if table.rows.iter().all(|row| matches!(row[column], Cell::Number(None | Some(0.0)))) {
            table.columns.remove(column);
            table.rows.iter_mut().for_each(|row| drop(row.remove(column)));
        }
    }
    Table { brief: table.rows.len() <= ROWS_IN_BRIEF, ..table }
}
