//! From submission to a VM or a queue.

use results::{Tone, count_of};
use sim_core::{Duration, Time};

use super::assign::{Fleet, Policy};
use super::pool::run_time;
use super::seats::Size;
use super::{Batch, Event, Gpus, Job, JobId, SetId, Stage, queues, running, table};
use crate::compute::{self, VmId};
use crate::inputs::JobRow;
use crate::language::{Span, suggestion};
use crate::monitor::Cause;
use crate::world::World;

/// Gives each job of a set to a VM.
pub(super) struct Dealer {
    pub policy: Policy,
    pub every: Option<Duration>,
    pub reads_forecasts: bool,
    /// A user's policy may ask how many jobs each VM has.
    pub is_own: bool,
    /// Whether it need not wait to see what else ends or comes at this instant.
    pub is_prompt: bool,
    /// Jobs that wait for their batch to be complete.
    pub gathered: Vec<JobId>,
    /// Jobs for which no VM large enough is running yet.
    pub held: Vec<JobId>,
}

#[inline]
pub(super) fn submit(world: &mut World, id: SetId, row: &JobRow) {
    let World { jobs: Batch { sets, jobs, pools, .. }, kernel, run, compute, .. } = world;
    let (set, now, size) = (&mut sets[id], kernel.now(), Size::of(row));
    kernel.stats.count(set.probes.outcomes.arrived, 1);
    if !set.sizes.iter().any(|room| size.fits_in(*room)) {
        return reject(world, id, row, Cause::TooLarge);
    }
    if kernel.stats.level(set.probes.in_flight) >= run.max_in_flight.into()
        || jobs.len() >= 4 * run.max_in_flight as usize
    {
        return reject(world, id, row, Cause::Overload);
    }
    kernel.stats.add(set.probes.in_flight, now, 1);
    let job = jobs.insert(Job::new(id, row, set.first_stage()));
    let fleet = Fleet { now, on: &set.pools, pools, compute };
    match &mut set.dealer {
        Some(Dealer { policy: Policy::Single(assigner), is_prompt: true, gathered, .. })
            if gathered.is_empty() && fleet.suited(size).next().is_some() =>
        {
            let vm = assigner.assign(row, fleet);
            give(world, job, vm, false);
        }
        Some(_) => {
            kernel.stats.add(set.probes.waiting, now, 1);
            gather(world, id, [job]);
        }
        None => {
            kernel.stats.add(set.probes.waiting, now, 1);
            queues::admit(world, job);
        }
    }
}

/// Submits a job that a program has made, to the set of that name.
pub(crate) fn submit_to(world: &mut World, name: &str, row: JobRow) -> Result<(), String> {
    let sets = &world.jobs.sets;
    let id = sets.entries().find(|(_, set)| set.name == name).map(|(id, _)| id).ok_or_else(|| {
        let help = suggestion(name, sets.iter().map(|set| set.name.as_str()));
        format!("there are no jobs called `{name}`\n{}", help.unwrap_or(format!("add [jobs.{name}]")))
    })?;
    if row.cores == 0
        || [row.length, row.estimate].iter().any(|work| !(0.0..=Span::LONGEST.as_nanos_f64()).contains(&work.0))
    {
        return Err("a job needs at least one core, and a length and an estimate from 0 to 100 years".to_owned());
    }
    submit(world, id, &JobRow { at: world.kernel.now(), ..row });
    Ok(())
}

#[cold]
fn reject(world: &mut World, id: SetId, row: &JobRow, cause: Cause) {
    let set = &mut world.jobs.sets[id];
    set.probes.reject(&mut world.kernel.stats, row, cause);
    if !std::mem::replace(&mut set.noted, true) {
        let gpus = match row.gpus.count() {
            0.0 => String::new(),
            share @ ..1.0 => format!(" and {share} of a GPU"),
            whole => format!(" and {}", count_of(whole as u64, "GPU")),
        };
        let (number, cores, why) = (row.number, count_of(row.cores.into(), "core"), cause.explanation());
        let text = format!(
            "Job {number} of {}, which needs {cores}{gpus}, was the first to be rejected, because {why}.",
            set.path
        );
        world.monitor.notice(Some(row.at), Tone::Warning, text);
        set.doubt(&mut world.monitor, "some jobs were rejected");
    }
    table::list(
        world,
        &Job::new(id, row, Stage::Compute),
        None,
        &format!("rejected: {}", cause.name().replace('_', " ")),
        None,
    );
}

/// Adds jobs to a set's next batch.
pub(super) fn gather(world: &mut World, set: SetId, jobs: impl IntoIterator<Item = JobId>) {
    let (Some(dealer), now) = (&mut world.jobs.sets[set].dealer, world.kernel.now()) else { return };
    let was_empty = dealer.gathered.is_empty();
    dealer.gathered.extend(jobs);
    if was_empty && !dealer.gathered.is_empty() {
        match dealer.every {
            Some(every) => {
                let next = Time::from(every * now.as_nanos().div_ceil(every.as_nanos()));
                world.kernel.queue.schedule(next, Event::Deal(set));
            }
            None => queues::deal_soon(world, set),
        }
    }
}

/// Gives the jobs that had no VM to go to another chance.
pub(super) fn retry(world: &mut World, set: SetId) {
    let held = world.jobs.sets[set].dealer.as_mut().map(|dealer| std::mem::take(&mut dealer.held));
    gather(world, set, held.into_iter().flatten());
}

fn dealer_of(world: &mut World, set: SetId) -> (&mut Dealer, Fleet<'_>) {
    let World { jobs: Batch { sets, pools, .. }, kernel, compute, .. } = world;
    let set = &mut sets[set];
    let fleet = Fleet { now: kernel.now(), on: &set.pools, pools, compute };
    (set.dealer.as_mut().expect("only a set with a dealer deals"), fleet)
}

/// Assigns what a set has gathered.
pub(super) fn deal(world: &mut World, set: SetId) {
    let gathered = std::mem::take(&mut dealer_of(world, set).0.gathered);
    let mut batch: Vec<(JobId, JobRow)> = gathered.into_iter().map(|job| (job, world.jobs.jobs[job].row)).collect();
    batch.sort_by_key(|(_, row)| row.at);
    let (dealer, fleet) = dealer_of(world, set);
    let unsuited = batch.extract_if(.., |(_, row)| fleet.suited(Size::of(row)).next().is_none());
    dealer.held.extend(unsuited.map(|(job, _)| job));
    if !dealer.held.is_empty() {
        queues::tell_scalers(world, set);
    }
    let (dealer, fleet) = dealer_of(world, set);
    let (jobs, rows): (Vec<JobId>, Vec<JobRow>) = batch.into_iter().unzip();
    if let Policy::Batch(assigner) = &mut dealer.policy {
        assigner.begin(&rows, fleet);
    }
    for (turn, row) in rows.iter().enumerate() {
        let (dealer, fleet) = dealer_of(world, set);
        let (position, vm) = match &mut dealer.policy {
            Policy::Single(assigner) => (turn, assigner.assign(row, fleet)),
            Policy::Batch(assigner) => assigner.next(fleet).expect("every job of a batch gets a VM"),
        };
        give(world, jobs[position], vm, true);
    }
}

/// Ties a job to a VM for as long as that lasts. `was_waiting` says whether it is counted among the jobs that wait.
#[inline]
fn give(world: &mut World, id: JobId, vm: VmId, was_waiting: bool) {
    running::move_in(world, id, vm);
    let (job, now) = (&world.jobs.jobs[id], world.kernel.now());
    let compute::Vm { pool, number, .. } = world.compute.vms[vm];
    let pool = &mut world.jobs.pools[pool];
    if pool.forecasts {
        let width = pool.width(Size::of(&job.row));
        pool.change(number, |vm| vm.forecast.add(now, width, run_time(job.row.estimate, vm.speed)));
    }
    let waits = !pool.is_time_shared || job.row.gpus != Gpus::NONE;
    if waits != was_waiting {
        world.kernel.stats.add(world.jobs.sets[job.set].probes.waiting, now, if waits { 1 } else { -1 });
    }
    if waits {
        queues::admit(world, id);
    } else {
        // It may have waited for a space-shared VM that was lost.
        world.jobs.tickets.remove(id);
        running::start(world, id, vm, world.jobs.work_of_try(id));
    }
}
