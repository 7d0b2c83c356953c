//! Jobs whose VM is lost: what they keep, and whether they are tried again.
//!
//! A checkpoint is work that is added to the job, so it needs no events. How far a job had come says what it had saved.

use sim_core::Duration;

use super::queues::{self, History};
use super::running::Activity;
use super::running::{self, Stage};
use super::{Batch, Checkpoint, Job, JobId, Jobs, dealing, news, table};
use crate::Key;
use crate::compute::{self, VmId};
use crate::language::{OrTable, Work};
use crate::monitor::Cause;
use crate::setup::Setup;
use crate::world::World;

const USUAL_RETRIES: u32 = 100;

/// How the jobs of a set get over a loss. Amounts are the work of each core.
#[derive(Clone, Copy)]
pub(super) struct Recovery {
    retries: u32,
    /// Infinite without periodic checkpoints.
    every: f64,
    save: f64,
    restore: f64,
    saves_on_notice: bool,
}

/// What is kept of a job that has had to try again.
#[derive(Clone, Copy, Default)]
pub(super) struct Setback {
    /// The work that it has saved, with that of saving.
    saved: f64,
    /// Since it last saved any.
    vain_tries: u32,
    pub retries: u32,
}

impl Recovery {
    pub fn new(setup: &mut Setup, key: &Key, settings: &Jobs) -> Recovery {
        let (checkpoint, key) = match settings.checkpoint {
            Some(OrTable::Table(checkpoint)) => (checkpoint, key.at("checkpoint").at("every")),
            Some(OrTable::Plain(every)) => {
                (Checkpoint { every: Some(every), ..Checkpoint::default() }, key.at("checkpoint"))
            }
            None => (Checkpoint::default(), key.clone()),
        };
        if checkpoint.every.is_some_and(|every| every.0 < 1.0) {
            setup.refuse(&key, "this must be more than zero");
        } else if settings.checkpoint.is_some() && checkpoint.every.is_none() && !checkpoint.on_notice {
            setup.refuse(&key, "nothing would ever be saved\nadd `every`, or on_notice = true");
        }
        Recovery {
            retries: settings.max_retries.unwrap_or(USUAL_RETRIES),
            every: checkpoint.every.map_or(f64::INFINITY, |every| every.0.max(1.0)),
            save: checkpoint.save.unwrap_or_default().0,
            restore: checkpoint.restore.unwrap_or_default().0,
            saves_on_notice: checkpoint.on_notice,
        }
    }

    /// A job's length with its checkpoints. There is none at its end.
    #[inline]
    pub fn inflate(&self, length: Work) -> Work {
        if self.save == 0.0 { length } else { Work(length.0 + self.save * self.checkpoints(length)) }
    }

    fn checkpoints(&self, length: Work) -> f64 {
        ((length.0 / self.every).ceil() - 1.0).max(0.0)
    }

    /// What a job that has come so far has saved. `notice` is the work that it could do after it was warned.
    fn saved(&self, length: Work, position: f64, notice: f64) -> f64 {
        let cycle = self.every + self.save;
        // A nanosecond's grace, so that rounding does not lose a checkpoint that has just been written.
        let count = ((position + 1.0) / cycle).floor().min(self.checkpoints(length));
        let periodic = if count > 0.0 { count * cycle } else { 0.0 };
        if self.saves_on_notice && notice > 0.0 && notice >= self.save {
            periodic.max(position - self.save)
        } else {
            periodic
        }
    }
}

impl Batch {
    /// The work of each of a job's cores when its present stint began, or else when its next will.
    #[inline]
    pub(super) fn work_left(&self, id: JobId) -> Work {
        self.tickets.get(id).map_or_else(|| self.work_of_try(id), |ticket| ticket.left)
    }

    /// The work of each of a job's cores from its last checkpoint, or from the beginning.
    #[inline]
    pub(super) fn work_of_try(&self, id: JobId) -> Work {
        let job = &self.jobs[id];
        let recovery = &self.sets[job.set].recovery;
        let whole = recovery.inflate(job.row.length);
        match job.started.and_then(|_| self.setbacks.get(id)) {
            Some(setback) if setback.saved > 0.0 => Work((whole.0 - setback.saved).max(0.0) + recovery.restore),
            _ => whole,
        }
    }
}

/// Counts another try of a job, and gives the number since it last saved work, unless that is too many.
pub(super) fn count_try(world: &mut World, id: JobId) -> Option<u32> {
    let set = &world.jobs.sets[world.jobs.jobs[id].set];
    let setback = world.jobs.setbacks.entry(id)?.or_default();
    setback.vain_tries = setback.vain_tries.checked_add(1).filter(|tries| *tries <= set.recovery.retries)?;
    setback.retries = setback.retries.saturating_add(1);
    world.kernel.stats.count(set.probes.retries, 1);
    Some(setback.vain_tries)
}

/// Takes every job off a VM that is about to stop.
pub(super) fn evacuate(world: &mut World, vm: VmId, cause: Cause) {
    let compute::Vm { pool, number, speed, .. } = world.compute.vms[vm];
    let notice =
        if cause == Cause::Reclaimed { world.scaling.notice_given(vm, world.kernel.now()) } else { Duration::ZERO };
    running::list_lodgers(world, pool);
    while let Some(&id) = world.jobs.pools[pool].lodgers(number).last() {
        lose(world, id, vm, cause, notice.as_nanos_f64() * speed);
    }
}

fn lose(world: &mut World, id: JobId, vm: VmId, cause: Cause, notice: f64) {
    news::lost(world, id, cause);
    let (now, left) = (world.kernel.now(), running::interrupt(world, id));
    let Job { set: set_id, row, place, started, .. } = world.jobs.jobs[id];
    let was_running = queues::evict(world, id, vm, left);
    let set = &world.jobs.sets[set_id];
    let (recovery, cores) = (set.recovery, f64::from(row.cores));
    if was_running {
        world.ledger.use_of(set.payer, world.compute.vms[vm].pool).work -= left.0 * cores;
        world.kernel.stats.add(set.probes.waiting, now, 1);
    }
    // One that has only waited for this VM since its last try has nothing to lose.
    let has_begun = was_running || (started.is_some() && left.0 < world.jobs.work_of_try(id).0);
    if has_begun {
        let (done, position) = (world.jobs.work_of_try(id).0 - left.0, recovery.inflate(row.length).0 - left.0);
        let setback = world.jobs.setbacks.entry(id).expect("the job is there").or_default();
        let gained =
            (recovery.saved(row.length, position, if was_running { notice } else { 0.0 }) - setback.saved).max(0.0);
        if gained > 0.0 {
            (setback.saved, setback.vain_tries) = (setback.saved + gained, 0);
        }
        world.kernel.stats.count(set.probes.lost_work, ((done - gained).max(0.0) * cores / 1e3).round() as u64);
    }
    let goes_on = !has_begun || count_try(world, id).is_some();
    world.jobs.jobs[id].activity = Activity::Away;
    running::move_out(world, vm, place);
    if goes_on {
        world.jobs.jobs[id].stage = world.jobs.sets[set_id].first_stage();
        return if world.jobs.sets[set_id].dealer.is_some() {
            dealing::gather(world, set_id, [id])
        } else {
            queues::admit(world, id)
        };
    }
    let retries = world.jobs.setbacks.remove(id).unwrap_or_default().retries;
    let history = world.jobs.tickets.remove(id).map(|ticket| ticket.history);
    let history = history.unwrap_or(History { ran: now - started.unwrap_or(now), ..History::default() });
    let job = world.jobs.jobs.remove(id).expect("a job ends once");
    world.kernel.stats.add(world.jobs.sets[set_id].probes.waiting, now, -1);
    fail(world, &job, History { retries, ..history }, cause);
}

/// Accounts for a job that has run out of tries.
#[cold]
pub(super) fn fail(world: &mut World, job: &Job, history: History, cause: Cause) {
    let (set, now) = (&mut world.jobs.sets[job.set], world.kernel.now());
    set.probes.fail(&mut world.kernel.stats, now, &job.row, cause);
    if !std::mem::replace(&mut set.has_failures, true) {
        let text = format!(
            "Job {} of {} was the first to run out of `max_retries`, because {}.",
            job.row.number,
            set.path,
            cause.explanation()
        );
        world.monitor.notice(Some(now), results::Tone::Warning, text);
        set.doubt(&mut world.monitor, "some jobs failed");
    }
    table::list(world, job, Some(history), &format!("failed: {}", cause.name().replace('_', " ")), Some(now));
}

impl super::Set {
    #[inline]
    pub(super) fn first_stage(&self) -> Stage {
        if self.read.is_some() { Stage::Read } else { Stage::Compute }
    }
}
