//! Watermarks: the time of events before which a stage expects nothing more.
//!
//! They move at each whole second, for as long as that can lead to a result.

use std::collections::VecDeque;

use results::count_of;
use sim_core::{Duration, Time};

use super::bundles::Source;
use super::{Event, Instant, Record, StreamId, StreamState, Streaming, nanos, workers};
use crate::journal::{Log, Note, note, written};
use crate::world::World;

const TICK: Duration = Duration::SECOND;

/// Records between a stage and a window.
pub(super) struct Lot {
    pub records: Vec<Record>,
    /// The watermarks after it stay at or before this.
    pub hold: Instant,
}

/// Puts records in line, in lots of at most `most`. Those behind `watermark` are late already, and hold nothing back.
pub(super) fn line_up(lots: &mut VecDeque<Lot>, records: &[Record], watermark: Instant, most: usize) {
    for record in records {
        let hold = if record.time >= watermark { record.time } else { Instant::MAX };
        match lots.back_mut().filter(|lot| lot.records.len() < most) {
            Some(lot) => {
                lot.records.push(*record);
                lot.hold = lot.hold.min(hold);
            }
            None => lots.push_back(Lot { records: vec![*record], hold }),
        }
    }
}

impl StreamState {
    /// A stage, and then all that its records have come through.
    pub fn lineage(&self, stage: usize) -> impl Iterator<Item = usize> + Clone {
        std::iter::successors(Some(stage), |stage| self.stages[*stage].after)
    }

    /// The nearest stage before one that has a window.
    fn feeder(&self, stage: usize) -> Option<usize> {
        self.lineage(stage).skip(1).find(|stage| self.stages[*stage].grouping.is_some())
    }

    /// The watermark of what sends records to a stage.
    pub fn watermark_before(&self, stage: usize) -> Instant {
        let feeder = self.feeder(stage).and_then(|feeder| self.stages[feeder].grouping.as_ref());
        feeder.map_or(self.watermark, |feeder| feeder.windows.watermark)
    }
}

impl Streaming {
    /// The lots from a source that wait or are being worked on.
    pub(super) fn lots(&self, id: StreamId, source: Source) -> impl Iterator<Item = &Lot> {
        let stream = &self.streams[id];
        let lots = match source {
            Source::Subscription => None,
            Source::Inbox(stage) => stream.stages[stage].grouping.as_ref().map(|own| &own.inbox),
            Source::Outbox(stage) => stream.stages[stage].grouping.as_ref().map(|own| &own.outbox),
        };
        let running = stream.workers.bundles().map(|id| &self.bundles[id]).filter(move |own| own.source == source);
        lots.into_iter().flatten().chain(running.map(|bundle| &bundle.lot))
    }

    fn hold(&self, id: StreamId, source: Source) -> Instant {
        self.lots(id, source).map(|lot| lot.hold).min().unwrap_or(Instant::MAX)
    }
}

fn of_source(world: &World, id: StreamId, at: Time) -> Instant {
    let stream = &world.streaming.streams[id];
    let oldest = world.messaging.oldest(stream.subscription).map_or(at, |oldest| oldest.min(at));
    let hold = world.streaming.hold(id, Source::Subscription);
    stream.watermark.max(hold.min(nanos(oldest.elapsed()) - nanos(stream.watermark_delay)))
}

/// Sets watermarks going if they are at rest.
pub(super) fn wake(world: &mut World, id: StreamId) {
    let stream = &world.streaming.streams[id];
    if stream.tick.is_none() && stream.groupings().next().is_some() {
        let last = Time::from(TICK * (world.kernel.now().as_nanos() / TICK.as_nanos()));
        advance(world, id, last);
        await_tick(world, id, last + TICK);
    }
}

fn await_tick(world: &mut World, id: StreamId, at: Time) {
    world.streaming.streams[id].tick = Some(at);
    world.kernel.queue.schedule(at, Event::Tick(id));
}

pub(super) fn tick(world: &mut World, id: StreamId) {
    let now = world.kernel.now();
    advance(world, id, now);
    workers::dispatch(world, id);
    let stream = &mut world.streaming.streams[id];
    let is_held_up = stream.has_lots() || world.kernel.stats.level(world.messaging.backlog(stream.subscription)) > 0;
    let owes_results = stream.groupings().any(|own| own.windows.owes_results());
    if stream.workers.bundles().next().is_some() || owes_results && !is_held_up {
        await_tick(world, id, now + TICK);
    } else {
        stream.tick = None;
    }
}

fn advance(world: &mut World, id: StreamId, at: Time) {
    world.streaming.streams[id].watermark = of_source(world, id, at);
    for position in 0..world.streaming.streams[id].stages.len() {
        let (World { streaming, kernel, .. }, mut results) = (&mut *world, Vec::new());
        let stream = &streaming.streams[id];
        if stream.stages[position].grouping.is_none() {
            continue;
        }
        let sources = stream.feeder(position).map(Source::Outbox).into_iter().chain([Source::Inbox(position)]);
        let watermark =
            sources.map(|own| streaming.hold(id, own)).fold(stream.watermark_before(position), Instant::min);
        let stream = &mut streaming.streams[id];
        let stage = &mut stream.stages[position];
        let Some(grouping) = &mut stage.grouping else { continue };
        let (before, probes, size) = (grouping.windows.watermark, stage.probes, stage.size);
        grouping.windows.advance(watermark, nanos(at.elapsed()), |pane| {
            kernel.stats.count(probes.panes[pane.timing as usize], 1);
            kernel.stats.count(probes.covered, pane.count);
            results.push(Record { bytes: size.unwrap_or(pane.record.bytes), ..pane.record });
        });
        line_up(&mut grouping.outbox, &results, before, stream.bundle_size);
        let change = grouping.windows.kept as i64 - kernel.stats.level(probes.windows);
        kernel.stats.add(probes.windows, kernel.queue.now(), change);
        if !results.is_empty() {
            note(world, Log::Data, |world| {
                let (stream, lag) = (&world.streaming.streams[id], nanos(at.elapsed()) - before.max(watermark));
                let (count, lag) =
                    (count_of(results.len() as u64, "result"), written(Duration::from_nanos(lag as u64)));
                Note::of(
                    &stream.path,
                    &stream.stages[position].name,
                    format!("gave {count}, with its watermark {lag} behind"),
                )
            });
        }
    }
}

/// How far behind the stream is as a whole.
pub(super) fn publish(world: &mut World, id: StreamId) {
    let (streaming, now) = (&world.streaming, world.kernel.now());
    let stream = &streaming.streams[id];
    let sources = (0..stream.stages.len()).flat_map(|stage| [Source::Inbox(stage), Source::Outbox(stage)]);
    let least = sources.map(|source| streaming.hold(id, source)).fold(of_source(world, id, now), Instant::min);
    world.kernel.stats.publish(stream.probes.lag, Some((nanos(now.elapsed()) - least) as f64 / 1e9));
}
