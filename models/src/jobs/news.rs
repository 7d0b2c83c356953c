//! What the journal says of jobs.

use results::{Notation, count_of};
use sim_core::Duration;

use super::{Batch, Job, JobId, SetId};
use crate::billing::PayerId;
use crate::compute::VmId;
use crate::inputs::JobRow;
use crate::journal::{Log, Note, note, written};
use crate::language::Work;
use crate::monitor::Cause;
use crate::world::World;

impl Batch {
    /// The path of the jobs that `payer` pays for.
    pub fn path_of(&self, payer: PayerId) -> Option<&str> {
        self.sets.iter().find(|set| set.payer == payer).map(|set| set.path.as_str())
    }

    fn note_on(&self, set: SetId, row: &JobRow, text: String) -> Note {
        Note::of(&self.sets[set].path, format!("{}-{}", self.sets[set].name, row.number), text)
    }
}

fn note_on(world: &World, job: &Job, text: String) -> Note {
    world.jobs.note_on(job.set, &job.row, text).on(job.vm.map(|vm| world.compute.vm_name(vm)))
}

#[inline]
pub(super) fn submitted(world: &mut World, set: SetId, row: &JobRow) {
    note(world, Log::Jobs, |world| {
        let (length, cores) = (Notation::number(row.length.0 / Work::MI.0, 3), count_of(row.cores.into(), "core"));
        let each = if row.cores == 1 { "" } else { "each of " };
        world.jobs.note_on(set, row, format!("was submitted, with {length} MI for {each}{cores}")).enters("waiting")
    });
}

/// It must not have been marked as started yet.
#[inline]
pub(super) fn started(world: &mut World, id: JobId, vm: VmId) {
    note(world, Log::Jobs, |world| {
        let (job, vm) = (&world.jobs.jobs[id], world.compute.vm_name(vm));
        let text = match (job.started, world.now() - job.row.at) {
            (Some(_), _) => format!("went on, on {vm}"),
            (None, Duration::ZERO) => format!("started on {vm}"),
            (None, wait) => format!("started on {vm}, after waiting {}", written(wait)),
        };
        note_on(world, job, text).enters("running")
    });
}

pub(super) fn suspended(world: &mut World, id: JobId) {
    let text = "was suspended, to let another job run";
    note(world, Log::Jobs, |world| note_on(world, &world.jobs.jobs[id], text.to_owned()).enters("suspended"));
}

pub(super) fn lost(world: &mut World, id: JobId, cause: Cause) {
    note(world, Log::Jobs, |world| {
        let text = format!("lost its VM, because {}", cause.explanation());
        note_on(world, &world.jobs.jobs[id], text).enters("waiting").warns(true)
    });
}

/// `status` is as the table of jobs has it.
#[inline]
pub(super) fn listed(world: &mut World, job: &Job, status: &str) {
    note(world, Log::Jobs, |world| {
        let age = written(world.now() - job.row.at);
        let text = match status.split_once(": ") {
            Some(("rejected", cause)) => format!("was rejected ({cause})"),
            Some((_, cause)) => format!("failed ({cause}), {age} after it was submitted"),
            None if status == "completed" => format!("completed, {age} after it was submitted"),
            None => format!("was still {status} at the end"),
        };
        note_on(world, job, text).ends().warns(status != "completed" && status != "running")
    });
}
