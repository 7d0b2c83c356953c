//! Cloud Run's autoscaler, which aims at 60% of CPU and of concurrency over the last minute.

use results::{Notation, count_of};
use sim_core::{Duration, gauge_level};

use super::{Event, FunctionId, FunctionState, FunctionStyle, instances};
use crate::journal::{Log, Note, note};
use crate::services::Demand;
use crate::world::World;

const TARGET: f64 = 0.6;
const TOLERANCE: f64 = 0.1;
const INTERVAL: Duration = Duration::from_nanos(5_000_000_000);
const LOOKS_IN_WINDOW: usize = 12;

/// The instances that some load needs, going by its CPU alone.
pub(super) fn needed_for(function: &FunctionState, demand: Demand) -> u32 {
    let each = match function.style {
        FunctionStyle::Lambda => function.cores.min(1.0),
        FunctionStyle::CloudRun => function.cores.min(function.concurrency.into()) * TARGET,
    };
    ((demand.cores / each - 1e-9).ceil() as u32).clamp((demand.requests > 0.0).into(), super::build::MOST_INSTANCES)
}

/// Has the autoscaler look at a function, if it has ceased to.
pub(super) fn watch(world: &mut World, id: FunctionId) {
    if world.functions.functions[id].history.is_empty() {
        look(world, id);
    }
}

pub(super) fn look(world: &mut World, id: FunctionId) {
    let (function, now) = (&mut world.functions.functions[id], world.kernel.now());
    let integrals =
        [function.cpu, world.services.in_flight(function.service)].map(|gauge| world.kernel.stats.integral(gauge, now));
    let has_had_requests = function.history.back().is_some_and(|(_, last)| last[1] < integrals[1]);
    let oldest = function.history.front().copied();
    if function.history.len() == LOOKS_IN_WINDOW {
        function.history.pop_front();
    }
    function.history.push_back((now, integrals));
    let Some((then, before)) = oldest else {
        return world.kernel.queue.schedule(now + INTERVAL, Event::Look(id));
    };
    let [cpu, requests] = [0, 1].map(|which| (integrals[which] - before[which]) as f64 / (now - then).as_nanos_f64());
    let needed = (cpu / gauge_level(function.cores) as f64).max(requests / f64::from(function.concurrency)) / TARGET;
    let active = function.active.len();
    if needed > 0.0 {
        world.kernel.queue.schedule(now + INTERVAL, Event::Look(id));
    } else {
        function.history.clear();
    }
    if (needed - active as f64).abs() > TOLERANCE * active as f64 {
        let wanted = needed.ceil() as usize;
        _ = (active..wanted).all(|_| has_had_requests && instances::activate(world, id));
        _ = (wanted..active).all(|_| instances::deactivate(world, id));
        let (cores, after) = (cpu / gauge_level(1.0) as f64, world.functions.functions[id].active.len());
        let change = |world: &World| {
            let text = format!("went from {active} to {}", count_of(after as u64, "active instance"));
            Note::about(&world.functions.functions[id].path, text)
        };
        if after != active && note(world, Log::Scaling, change) {
            let [cores, requests, needed] = [cores, requests, needed].map(|figure| Notation::number(figure, 3));
            world.journal.add_reasons([format!(
                "Over the last minute it used {cores} cores and had {requests} requests in flight. To keep CPU and \
                 concurrency at 60% takes {needed} instances."
            )]);
        }
    }
}
