//! The life of a bundle on a worker: it is read, computed, written to sinks, shuffled and committed.

use std::task::Poll;

use results::count_of;
use sim_core::{Duration, Task, TaskSpec, Time};

use super::sinks::{self, Write};
use super::watermarks::{Lot, line_up};
use super::windows::Fate;
use super::{BundleId, Event, Record, StreamId, StreamState, Streaming, report, workers};
use crate::billing::Use;
use crate::compute::{self, VmId};
use crate::journal::{Log, Note, note};
use crate::managed;
use crate::messaging::{self, Run};
use crate::monitor::Cause;
use crate::network::{self, End, Shipment};
use crate::world::{Waiter, World};
use crate::{Key, Problem};

/// Before bytes that found no way are sent again.
const PAUSE: Duration = Duration::SECOND;
/// In a run without a duration, a bundle that is stuck for this long is taken to be so for good.
const PATIENCE: Duration = Duration::HOUR;

slotmap::new_key_type! {
    /// Names a [`Wait`].
    pub(crate) struct Ticket;
}

/// Where a bundle's records come from. Those of an inbox go into a stage's windows, and the others through stages.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Source {
    Subscription,
    Inbox(usize),
    Outbox(usize),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Phase {
    Read,
    Compute,
    Write,
    Shuffle,
}

pub(super) struct Bundle {
    pub stream: StreamId,
    pub vm: VmId,
    pub source: Source,
    pub lot: Lot,
    runs: Vec<Run>,
    /// By stage, what it gives of these records, or for a stage with a window, what it is to be sent.
    pub results: Vec<Vec<Record>>,
    /// From an inbox: the key of each record.
    keys: Vec<u32>,
    /// In nanoseconds of the reference core.
    work: f64,
    task: Option<Task>,
    phase: Phase,
    since: Time,
    /// How many things its phase still waits for.
    pub out: u32,
    /// Those that it has not begun.
    pub writes: Vec<Write>,
    /// Whether those are being begun further up.
    pub is_writing: bool,
}

/// What has happened to a bundle once the wait is over.
#[derive(Clone, Copy)]
pub(super) struct Wait(pub BundleId, pub Step);

#[derive(Clone, Copy)]
pub(super) enum Step {
    Done,
    Computed,
    Carried([End; 2], u64),
    /// Bytes can be sent again.
    Rested([End; 2], u64),
    Written(Write),
    Rewrite(Write),
}

impl Wait {
    pub fn waiter(self, world: &mut World) -> Waiter {
        Waiter::Streaming(world.streaming.waits.insert(self))
    }

    fn at(self, world: &mut World, time: Time) {
        let ticket = world.streaming.waits.insert(self);
        world.kernel.queue.schedule(time, Event::Due(ticket));
    }

    /// Tries again what has failed.
    pub fn retry(self, world: &mut World, delay: Duration, cause: Cause) {
        let (bundle, now) = (&world.streaming.bundles[self.0], world.kernel.now());
        if world.run.end.is_none() && now - bundle.since > PATIENCE {
            let name = &world.streaming.streams[bundle.stream].name;
            let text =
                format!("a bundle has been failing for an hour, because {}\nadd a `duration`", cause.explanation());
            world.run.fail(Problem::new(&Key::of("stream", name), text));
        }
        self.at(world, now + delay);
    }
}

pub(crate) fn told(world: &mut World, ticket: Ticket, failure: Option<Cause>) {
    let Some(Wait(id, step)) = world.streaming.waits.remove(ticket) else { return };
    let Some(bundle) = world.streaming.bundles.get_mut(id) else { return };
    match (step, failure) {
        (Step::Carried(ends, bytes), Some(cause)) => Wait(id, Step::Rested(ends, bytes)).retry(world, PAUSE, cause),
        (Step::Rested(ends, bytes), _) => carry(world, id, ends, bytes),
        (Step::Written(write), _) => sinks::written(world, id, write, failure),
        (Step::Rewrite(write), _) => sinks::send(world, id, write),
        (Step::Computed, _) => {
            bundle.task = None;
            settle(world, id);
        }
        (Step::Done | Step::Carried(..), _) => settle(world, id),
    }
}

fn carry(world: &mut World, id: BundleId, [from, to]: [End; 2], bytes: u64) {
    let Streaming { streams, bundles, waits } = &mut world.streaming;
    let shipment = Shipment::new(from, to, bytes as f64, network::luck(&mut streams[bundles[id].stream].luck));
    let ticket = waits.insert(Wait(id, Step::Carried([from, to], bytes)));
    if let Poll::Ready(failure) = managed::send(world, shipment, Waiter::Streaming(ticket), Event::Due(ticket)) {
        told(world, ticket, failure);
    }
}

/// A worker, and the service that keeps its stream's windows.
pub(super) fn ends_of(world: &World, id: BundleId) -> [End; 2] {
    let spot = world.compute.spot_of(world.streaming.bundles[id].vm);
    [End::Machine(spot), End::Place(spot.site.into())]
}

pub(super) fn bytes_of(records: &[Record]) -> u64 {
    records.iter().fold(0, |sum, record| sum.saturating_add(record.bytes))
}

pub(super) fn begin(world: &mut World, stream: StreamId, vm: VmId, (source, lot): (Source, Lot), runs: Vec<Run>) {
    let mut servers: Vec<(Option<End>, u64)> = Vec::new();
    for run in &runs {
        match servers.iter_mut().find(|(end, _)| *end == Some(run.from)) {
            Some((_, bytes)) => *bytes += run.bytes,
            None => servers.push((Some(run.from), run.bytes)),
        }
    }
    servers.extend(runs.is_empty().then(|| (None, bytes_of(&lot.records))));
    let id = world.streaming.bundles.insert(Bundle {
        stream,
        vm,
        source,
        lot,
        runs,
        results: Vec::new(),
        keys: Vec::new(),
        work: 0.0,
        task: None,
        phase: Phase::Read,
        since: world.kernel.now(),
        out: servers.len() as u32,
        writes: Vec::new(),
        is_writing: false,
    });
    world.streaming.streams[stream].workers.assign(vm, id);
    world.compute.hold(vm);
    let [worker, service] = ends_of(world, id);
    servers.into_iter().for_each(|(server, bytes)| carry(world, id, [server.unwrap_or(service), worker], bytes));
}

/// Notes that one thing that a bundle waited for is done. After the last, it goes on to its next phase.
pub(super) fn settle(world: &mut World, id: BundleId) {
    let (bundle, now) = (&mut world.streaming.bundles[id], world.kernel.now());
    bundle.out -= 1;
    if bundle.out > 0 {
        return;
    }
    // What is fetched from a window has been shuffled.
    let spent = if bundle.phase == Phase::Read && bundle.runs.is_empty() { Phase::Shuffle } else { bundle.phase };
    let time = now - std::mem::replace(&mut bundle.since, now);
    world
        .kernel
        .stats
        .count(world.streaming.streams[bundle.stream].probes.micros[spent as usize], time.as_nanos() / 1000);
    let (phase, next): (_, fn(&mut World, BundleId)) = match bundle.phase {
        Phase::Read => (Phase::Compute, compute),
        Phase::Compute => (Phase::Write, sinks::begin),
        Phase::Write => (Phase::Shuffle, shuffle),
        Phase::Shuffle => return commit(world, id),
    };
    (bundle.phase, bundle.out) = (phase, 1);
    next(world, id);
}

impl StreamState {
    /// Whether a stage is one that gives results of a bundle from `source`, and not one whose window they go into.
    pub fn gives(&self, source: Source, stage: usize) -> bool {
        self.stages[stage].grouping.is_none() || source == Source::Outbox(stage)
    }

    /// Works out what each stage makes of a bundle, as far as the next windows.
    fn transform(&mut self, bundle: &mut Bundle) {
        for position in 0..self.stages.len() {
            let input = match self.stages[position].after {
                _ if bundle.source == Source::Outbox(position) => &bundle.lot.records[..],
                None if bundle.source == Source::Subscription => &bundle.lot.records[..],
                Some(earlier) if self.gives(bundle.source, earlier) => &bundle.results[earlier][..],
                _ => &[],
            };
            let (stage, mut results) = (&mut self.stages[position], Vec::with_capacity(input.len()));
            if stage.grouping.is_some() {
                results.extend_from_slice(input);
            } else {
                bundle.work += stage.work * input.len() as f64;
                for record in input {
                    let count = (stage.owed + stage.ratio + 1e-9) as usize;
                    stage.owed += stage.ratio - count as f64;
                    results.extend(std::iter::repeat_n(
                        Record { bytes: stage.size.unwrap_or(record.bytes), ..*record },
                        count,
                    ));
                }
            }
            bundle.results.push(results);
        }
    }

    /// Gives the records of a bundle from an inbox their keys. Returns when those of the most popular key can be done.
    fn sort(&mut self, bundle: &mut Bundle, stage: usize, speed: f64, now: Time) -> Time {
        let stage = &mut self.stages[stage];
        let Some(own) = &mut stage.grouping else { return now };
        let each = stage.work * own.windows.rules.overlap();
        let key = |_| own.keys.position(&mut own.luck);
        bundle.keys = bundle.lot.records.iter().map(key).collect();
        bundle.work = each * bundle.keys.len() as f64;
        let hot = bundle.keys.iter().filter(|key| **key == 0).count();
        if hot == 0 {
            return now;
        }
        own.hot_until = own.hot_until.max(now) + Duration::from_nanos_f64(each * hot as f64 / speed);
        own.hot_until
    }
}

fn compute(world: &mut World, id: BundleId) {
    let (Streaming { streams, bundles, waits }, now) = (&mut world.streaming, world.kernel.now());
    let bundle = &mut bundles[id];
    let (stream, machine) = (&mut streams[bundle.stream], &world.compute.vms[bundle.vm]);
    let mut ready = now;
    match bundle.source {
        Source::Inbox(stage) => ready = stream.sort(bundle, stage, machine.speed, now),
        _ => stream.transform(bundle),
    }
    *world.ledger.use_of(stream.payer, machine.pool) += Use { work: bundle.work, visits: 1 };
    if bundle.work > 0.0 {
        let spec = TaskSpec { cap: machine.speed, ..TaskSpec::new(bundle.work) };
        let waiter = Waiter::Streaming(waits.insert(Wait(id, Step::Computed)));
        bundle.task = Some(world.sharing.start(now, machine.cpu, spec, waiter));
        bundle.out += u32::from(ready > now);
    }
    // So no bundle is done within the event that gave it out.
    if bundle.work == 0.0 || ready > now {
        Wait(id, Step::Done).at(world, ready);
    }
}

fn shuffle(world: &mut World, id: BundleId) {
    let bundle = &world.streaming.bundles[id];
    let stream = &world.streaming.streams[bundle.stream];
    let sent = bundle.results.iter().enumerate().filter(|(stage, _)| !stream.gives(bundle.source, *stage));
    match sent.fold(0, |sum: u64, (_, records)| sum.saturating_add(bytes_of(records))) {
        0 => settle(world, id),
        bytes => carry(world, id, ends_of(world, id), bytes),
    }
}

/// Takes a bundle off its worker.
fn remove(world: &mut World, id: BundleId) -> Bundle {
    let bundle = world.streaming.bundles.remove(id).expect("a bundle ends once");
    world.streaming.streams[bundle.stream].workers.relieve(bundle.vm, id);
    bundle.task.inspect(|task| _ = world.sharing.cancel(world.kernel.queue.now(), *task));
    bundle
}

fn commit(world: &mut World, id: BundleId) {
    let (bundle, now) = (remove(world, id), world.kernel.now());
    let (stream, stats) = (&mut world.streaming.streams[bundle.stream], &mut world.kernel.stats);
    stats.count(stream.probes.bundles, 1);
    if let Some(autoscaler) = &mut stream.autoscaler {
        autoscaler.work += bundle.work;
    }
    if bundle.source == Source::Subscription {
        stats.count(stream.probes.events, bundle.lot.records.len() as u64);
    }
    for (position, records) in bundle.results.iter().enumerate().filter(|(_, records)| !records.is_empty()) {
        // What held the watermark back in this bundle goes on doing so.
        let watermark = stream.watermark_before(position).min(bundle.lot.hold);
        let gives = stream.gives(bundle.source, position);
        let stage = &mut stream.stages[position];
        match &mut stage.grouping {
            Some(grouping) if !gives => {
                line_up(&mut grouping.inbox, records, watermark, stream.bundle_size);
                stats.count(stream.probes.shuffled, bytes_of(records));
                stream.shuffle_line.inspect(|line| world.ledger.consume(*line, bytes_of(records).into()));
            }
            _ => {
                stats.count(stage.probes.results, records.len() as u64);
                if stage.is_final && stage.sink.is_none() {
                    report::record_ages(stats, stage.probes.freshness, records.iter().map(|own| own.since), now);
                }
            }
        }
    }
    if let Source::Inbox(stage) = bundle.source {
        group(world, &bundle, stage);
    }
    bundle.runs.iter().for_each(|run| messaging::acknowledge(world, run.receipt));
    compute::release(world, bundle.vm);
    workers::dispatch(world, bundle.stream);
}

fn group(world: &mut World, bundle: &Bundle, stage: usize) {
    let stream = &mut world.streaming.streams[bundle.stream];
    let stage = &mut stream.stages[stage];
    let Some(own) = &mut stage.grouping else { return };
    let mut fates = [0; 3];
    bundle.keys.iter().zip(&bundle.lot.records).for_each(|(key, own_record)| {
        fates[own.windows.add(*key, *own_record) as usize] += 1;
    });
    let (stats, dropped) = (&mut world.kernel.stats, fates[Fate::Dropped as usize]);
    stats.count(stage.probes.grouped, bundle.keys.len() as u64);
    stats.count(stage.probes.late, fates[Fate::Late as usize] + dropped);
    stats.count(stage.probes.dropped, dropped);
    if own.windows.kept > 4 * world.run.max_in_flight as usize {
        let key = Key::of("stream", &stream.name).at("stages").at(&stage.name).at("window");
        let text = "this keeps more windows than four times `max_in_flight`\nuse fewer keys or windows, or raise that";
        world.run.fail(Problem::new(&key, text));
    }
}

/// Gives back the records of a bundle whose worker is lost. What it has written stays written.
pub(super) fn abandon(world: &mut World, id: BundleId) {
    let Bundle { stream, vm, source, lot, runs, task, .. } = remove(world, id);
    if task.is_some() {
        world.streaming.waits.retain(|_, wait| wait.0 != id);
    }
    note(world, Log::Data, |world| {
        let text = format!("lost a bundle of {}, which is done again", count_of(lot.records.len() as u64, "record"));
        Note::about(&world.streaming.streams[stream].path, text).on(world.compute.vm_name(vm)).warns(true)
    });
    let stream = &mut world.streaming.streams[stream];
    world.kernel.stats.count(stream.probes.lost, 1);
    if let Source::Inbox(stage) | Source::Outbox(stage) = source
        && let Some(own) = &mut stream.stages[stage].grouping
    {
        (if source == Source::Inbox(stage) { &mut own.inbox } else { &mut own.outbox }).push_front(lot);
    }
    runs.iter().for_each(|run| messaging::release(world, run.receipt));
    compute::release(world, vm);
}
