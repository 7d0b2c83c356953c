//! Sizing a stream's pool by its backlog, as Dataflow does.

use std::collections::VecDeque;

use results::{Tone, count_of};
use sim_core::Duration;

use super::{Event, Stage, StreamId};
use crate::journal::{Log, Note, note};
use crate::world::World;
use crate::{compute, traffic};

const EVERY: Duration = Duration::from_nanos(30_000_000_000);
/// It acts on what held for so many looks running.
const LOOKS: usize = 4;
/// It grows by enough to clear a backlog in so many seconds.
const CATCH_UP: f64 = 150.0;

pub(super) struct Autoscaler {
    pub limits: (u32, u32),
    /// Whether its pool does not say how many workers there are at first.
    pub estimates_first: bool,
    /// In seconds.
    pub backlog: f64,
    pub cpu: f64,
    /// Of all bundles that have been committed, in nanoseconds of the reference core.
    pub work: f64,
    pub samples: VecDeque<Sample>,
    pub has_hit_most: bool,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Sample {
    events: f64,
    work: f64,
    backlog: f64,
}

impl Autoscaler {
    /// How many workers it wants, of `power` reference cores each, when it has `size`.
    fn wanted(&self, size: u32, power: f64) -> u32 {
        let (Some(first), Some(last)) = (self.samples.front(), self.samples.get(LOOKS)) else { return size };
        let (events, seconds) = (last.events - first.events, LOOKS as f64 * EVERY.as_secs_f64());
        if events == 0.0 {
            return if last.backlog > 0.0 { size } else { 0 };
        }
        let workers_each = (last.work - first.work) / 1e9 / events / power;
        let steady = (events + last.backlog - first.backlog).max(0.0) / seconds * workers_each / self.cpu;
        let mut behind = self.samples.iter().skip(1).map(|sample| sample.backlog > self.backlog * events / seconds);
        if behind.clone().all(|is_behind| is_behind) {
            size.max((steady + last.backlog / CATCH_UP * workers_each).ceil() as u32)
        } else if behind.any(|is_behind| is_behind) {
            size
        } else {
            size.min(steady.ceil() as u32)
        }
    }
}

/// The work for one message, as far as the first windows.
pub(super) fn work_per_event(stages: &[Stage]) -> f64 {
    let (mut results, mut work) = (Vec::new(), 0.0);
    for stage in stages {
        let records: f64 = stage.after.map_or(1.0, |earlier| results[earlier]);
        work += records * stage.work * stage.grouping.as_ref().map_or(1.0, |own| own.windows.rules.overlap());
        results.push(if stage.grouping.is_some() { 0.0 } else { records * stage.ratio });
    }
    work
}

pub(super) fn start(world: &mut World, id: StreamId) {
    let stream = &world.streaming.streams[id];
    let (Some(own), pool) = (&stream.autoscaler, stream.pool) else { return };
    if own.estimates_first {
        let calls = traffic::first_demand(world)[world.messaging.topic_of(stream.subscription)].requests;
        let cores = world.messaging.first_rate(stream.subscription, calls) * work_per_event(&stream.stages) / 1e9;
        let needed = ((cores / own.cpu / world.compute.power(pool, 0)).ceil() as u32).min(own.limits.1);
        while world.compute.pools[pool].size() < needed && compute::start_one(world, pool, None, false).is_ok() {}
    }
    compute::schedule_endless(world, EVERY.into(), Event::Look(id));
}

pub(super) fn look(world: &mut World, id: StreamId) {
    let (stream, stats, now) = (&mut world.streaming.streams[id], &world.kernel.stats, world.kernel.now());
    let (Some(own), pool) = (&mut stream.autoscaler, stream.pool) else { return };
    let backlog = stats.level(world.messaging.backlog(stream.subscription)) as f64;
    own.samples.push_back(Sample { events: stats.total(stream.probes.events) as f64, work: own.work, backlog });
    own.samples.drain(..own.samples.len().saturating_sub(LOOKS + 1));
    let (size, (least, most)) = (world.compute.pools[pool].size(), own.limits);
    let wanted = own.wanted(size, world.compute.power(pool, world.compute.pools[pool].flavor));
    if wanted > most && !std::mem::replace(&mut own.has_hit_most, true) {
        let text = format!("{} wanted {}, but may have only {most}.", stream.path, count_of(wanted.into(), "worker"));
        world.monitor.notice(Some(now), Tone::Warning, text);
    }
    let wanted = wanted.clamp(least, most);
    let change = |world: &World| {
        let text = format!("went from {size} to {}", count_of(wanted.into(), "worker"));
        Note::about(&world.streaming.streams[id].path, text)
    };
    if wanted != size && note(world, Log::Scaling, change) {
        world.journal.add_reasons([format!(
            "Its backlog was {}. It grows to clear in 150 s one that has lasted two minutes, and otherwise keeps what its \
             arrivals need.",
            count_of(backlog as u64, "message")
        )]);
    }
    compute::shrink(world, pool, size.saturating_sub(wanted));
    compute::restart_all(world, pool);
    compute::grow(world, pool, wanted.saturating_sub(size));
    if compute::goes_on(world) {
        compute::schedule_endless(world, now + EVERY, Event::Look(id));
    }
}
