//! What runs and tasks write in the journal.

use super::graph::TaskId;
use super::{AttemptId, RunId};
use crate::journal::{Log, Note, note, written};
use crate::monitor::Cause;
use crate::world::World;

fn of_run(world: &World, id: RunId, text: String) -> Note {
    let run = &world.workflows.runs[id];
    Note::of(&world.workflows.workflows[run.workflow].path, format!("run-{}", run.label()), text)
}

/// A task is called `map-3`, and in any run but the first `map-3@2`.
fn of_task(world: &World, id: RunId, task: TaskId, is_backup: bool, text: String) -> Note {
    let run = &world.workflows.runs[id];
    let stage = run.graph.stage(task.stage);
    let copy = if stage.count > 1 { format!("-{}", task.index) } else { String::new() };
    let number = if run.number > 1 { format!("@{}", run.label()) } else { String::new() };
    let name = format!("{}{copy}{number}", stage.name.replace(" + ", "+"));
    let subject = if is_backup { format!("{name}-backup") } else { name.clone() };
    Note::of(&world.workflows.workflows[run.workflow].path, subject, text)
        .tagged([name, format!("run-{}", run.label())])
}

fn of_attempt(world: &World, id: AttemptId, text: impl FnOnce(Option<&str>) -> String) -> Note {
    let attempt = &world.workflows.attempts[id];
    let vm = attempt.worker.map(|worker| world.compute.vm_name(world.workflows.workers.all[worker].vm));
    of_task(world, attempt.run, attempt.task, attempt.is_backup, text(vm.as_deref())).on(vm)
}

pub fn run_began(world: &mut World, id: RunId) {
    note(world, Log::Tasks, |world| of_run(world, id, "began".to_owned()).enters("running"));
}

pub fn run_ended(world: &mut World, id: RunId, failure: Option<Cause>) {
    note(world, Log::Tasks, |world| {
        let took = written(world.kernel.now() - world.workflows.runs[id].arrived);
        let text = match failure {
            Some(cause) => format!("failed after {took}, because {}", cause.explanation()),
            None => format!("completed after {took}"),
        };
        of_run(world, id, text).warns(failure.is_some()).ends()
    });
}

#[inline]
pub fn ready(world: &mut World, id: RunId, task: TaskId) {
    note(world, Log::Tasks, |world| of_task(world, id, task, false, "is ready".to_owned()).enters("waiting"));
}

pub fn lost(world: &mut World, id: RunId, task: TaskId) {
    let text = "must run again, because its output was lost and is needed";
    note(world, Log::Tasks, |world| of_task(world, id, task, false, text.to_owned()).warns(true));
}

#[inline]
pub fn started(world: &mut World, id: AttemptId) {
    let text = |vm: Option<&str>| vm.map_or("started".to_owned(), |vm| format!("started on {vm}"));
    note(world, Log::Tasks, |world| of_attempt(world, id, text).enters("running"));
}

#[inline]
pub fn ended(world: &mut World, id: AttemptId, status: &str, why: Option<&str>) {
    note(world, Log::Tasks, |world| {
        let took = written(world.kernel.now() - world.workflows.attempts[id].started);
        let because = why.map(|why| format!(", because {why}")).unwrap_or_default();
        let verb = if status == "canceled" { "was canceled" } else { status };
        of_attempt(world, id, |_| format!("{verb} after {took}{because}")).warns(why.is_some()).ends()
    });
}
