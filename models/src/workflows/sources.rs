//! Where runs come from: a schedule, a trace, or calls.

use std::sync::Arc;

use sim_core::{Duration, Id, Time};

use super::build::Template;
use super::graph::Graph;
use super::runs::{self, Order};
use super::{Event, WorkflowId};
use crate::inputs::{GraphRow, Trace};
use crate::monitor::Cause;
use crate::services::Operation;
use crate::world::World;

pub enum Source {
    Schedule {
        graph: Arc<Graph>,
        next: Time,
        every: Duration,
        left: u64,
        until: Time,
    },
    Trace(Box<Replay>),
    Calls(Arc<Graph>),
    /// Only in a scenario with mistakes.
    Missing,
}

pub struct Replay {
    pub rows: Box<dyn Trace<GraphRow>>,
    pub upcoming: Option<GraphRow>,
    pub template: Template,
    pub period: (Time, Time),
}

/// Schedules a workflow's next run, if it has one.
pub fn look_ahead(world: &mut World, id: WorkflowId) {
    let next = match &mut world.workflows.workflows[id].source {
        Source::Schedule { next, left, until, .. } => Some(*next).filter(|next| *left > 0 && next < until),
        Source::Trace(replay) => match replay.rows.next().transpose() {
            Ok(row) => {
                let next = row.as_ref().map(|row| replay.period.0 + row.at.elapsed());
                replay.upcoming = row;
                next.filter(|next| *next < replay.period.1)
            }
            Err(problem) => return world.run.fail(problem),
        },
        Source::Calls(_) | Source::Missing => return,
    };
    match next {
        Some(time) => world.kernel.queue.schedule(time, Event::Due(id)),
        None => world.workflows.pending -= 1,
    }
}

pub fn start_due(world: &mut World, id: WorkflowId) {
    let order = match &mut world.workflows.workflows[id].source {
        Source::Schedule { graph, next, every, left, .. } => {
            (*next, *left) = (*next + *every, *left - 1);
            Ok(Order { graph: graph.clone(), name: None, caller: None })
        }
        Source::Trace(replay) => {
            let GraphRow { name, tasks, .. } = replay.upcoming.take().expect("a row is due");
            match replay.template.graph(tasks) {
                Ok(graph) if replay.template.too_large(&graph).is_some() => Err(Cause::TooLarge),
                Ok(graph) => Ok(Order { graph: Arc::new(graph), name: Some(name), caller: None }),
                Err(text) => {
                    let problem = crate::Problem::new(&replay.template.key, format!("in `{name}`, {text}"));
                    return world.run.fail(problem);
                }
            }
        }
        Source::Calls(_) | Source::Missing => return,
    };
    match order {
        Ok(order) => _ = runs::arrive(world, id, order),
        Err(cause) => runs::reject(world, id, cause),
    }
    look_ahead(world, id);
}

/// Takes a call to a triggered workflow. Only a task waits for the run: others would time out, and call again.
pub fn called(world: &mut World, call: Operation) {
    let id = WorkflowId::from_index(call.number as usize);
    if let Source::Calls(graph) = &world.workflows.workflows[id].source {
        let is_task = world.workflows.workflows.iter().any(|workflow| workflow.payer == call.payer);
        let order = Order { graph: graph.clone(), name: None, caller: is_task.then_some(call.frame) };
        let refusal = runs::arrive(world, id, order).err();
        if !is_task || refusal.is_some() {
            world.kernel.queue.schedule(world.kernel.now(), Event::Answer(call.frame, refusal));
        }
    }
}

pub fn close(world: &mut World) {
    for workflow in world.workflows.workflows.iter_mut() {
        if let Source::Trace(replay) = &mut workflow.source {
            let read_ahead = replay.upcoming.is_some().into();
            let closed =
                crate::inputs::close_trace(replay.rows.as_mut(), read_ahead, &workflow.path, &mut world.monitor);
            closed.map_err(|problem| world.run.fail(problem)).ok();
        }
    }
}
