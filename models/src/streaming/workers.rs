//! The VMs that work for a stream, and what each is given.

use std::collections::{BTreeMap, VecDeque};

use sim_core::Id;

use super::bundles::{self, Source};
use super::watermarks::{self, Lot};
use super::{BundleId, Event, Instant, LONGEST_SPAN, Record, StreamId, nanos};
use crate::compute::{VmId, VmState};
use crate::messaging::{self, Run};
use crate::model::Signal;
use crate::world::World;

#[derive(Default)]
pub(super) struct Workers {
    /// The most bundles of each.
    pub threads: usize,
    /// The bundles of each, until it has stopped taking work and has none.
    all: BTreeMap<VmId, Worker>,
    /// Those that take work and have room, in turn.
    free: VecDeque<VmId>,
}

#[derive(Default)]
struct Worker {
    bundles: Vec<BundleId>,
    takes_work: bool,
}

impl Workers {
    pub fn new(threads: usize) -> Workers {
        Workers { threads, ..Workers::default() }
    }

    pub fn bundles(&self) -> impl Iterator<Item = BundleId> {
        self.all.values().flat_map(|worker| worker.bundles.iter().copied())
    }

    /// Gives a bundle to the first that is free.
    pub fn assign(&mut self, vm: VmId, bundle: BundleId) {
        self.free.pop_front();
        let worker = self.all.entry(vm).or_default();
        worker.bundles.push(bundle);
        self.free.extend((worker.bundles.len() < self.threads).then_some(vm));
    }

    pub fn relieve(&mut self, vm: VmId, bundle: BundleId) {
        let Some(worker) = self.all.get_mut(&vm) else { return };
        self.free.extend((worker.takes_work && worker.bundles.len() == self.threads).then_some(vm));
        worker.bundles.retain(|own| *own != bundle);
        if !worker.takes_work && worker.bundles.is_empty() {
            self.all.remove(&vm);
        }
    }

    fn list(&mut self, vm: VmId) {
        let worker = self.all.entry(vm).or_default();
        if !std::mem::replace(&mut worker.takes_work, true) && worker.bundles.len() < self.threads {
            self.free.push_back(vm);
        }
    }

    /// Gives a worker no more, and returns what it has.
    fn withdraw(&mut self, vm: VmId) -> Vec<BundleId> {
        self.free.retain(|own| *own != vm);
        let bundles = self.all.remove(&vm).unwrap_or_default().bundles;
        self.all.extend((!bundles.is_empty()).then(|| (vm, Worker { bundles: bundles.clone(), takes_work: false })));
        bundles
    }
}

pub(super) fn hear(world: &mut World, id: StreamId, signal: Signal) {
    use Signal::{VmCutOff, VmLeaving, VmLost, VmReady, VmRejoined};
    let (VmReady(vm) | VmRejoined(vm) | VmLeaving(vm) | VmLost(vm, _) | VmCutOff(vm)) = signal else { return };
    let (stream, machine) = (&mut world.streaming.streams[id], &world.compute.vms[vm]);
    if world.compute.pools[machine.pool].origin != stream.pool {
        return;
    }
    match signal {
        VmReady(_) | VmRejoined(_) if machine.state == VmState::Running => stream.workers.list(vm),
        VmReady(_) | VmRejoined(_) => {}
        VmLeaving(_) => drop(stream.workers.withdraw(vm)),
        _ => stream.workers.withdraw(vm).into_iter().for_each(|bundle| bundles::abandon(world, bundle)),
    }
    dispatch_soon(world, id);
}

/// Hands out bundles from an event of its own.
pub(super) fn dispatch_soon(world: &mut World, id: StreamId) {
    let now = world.kernel.now();
    world.kernel.queue.set(&mut world.streaming.streams[id].dispatch, now, Event::Dispatch(id));
}

/// Hears that the subscription of the stream with this number has messages.
pub(super) fn feed(world: &mut World, number: u32) {
    dispatch(world, StreamId::from_index(number as usize));
}

/// Gives out all the bundles that workers have room for. Later stages go first, so that little waits between stages.
pub(super) fn dispatch(world: &mut World, id: StreamId) {
    watermarks::wake(world, id);
    while let Some(&vm) = world.streaming.streams[id].workers.free.front() {
        let stages = world.streaming.streams[id].stages.iter_mut().enumerate().rev();
        let waiting = stages.filter_map(|(position, stage)| Some((position, stage.grouping.as_mut()?))).find_map(
            |(stage, own)| {
                let leaving = own.outbox.pop_front().map(|lot| (Source::Outbox(stage), lot));
                leaving.or_else(|| own.inbox.pop_front().map(|lot| (Source::Inbox(stage), lot)))
            },
        );
        match waiting {
            Some((source, lot)) => bundles::begin(world, id, vm, (source, lot), Vec::new()),
            None => {
                let Some((lot, runs)) = read(world, id) else { return };
                bundles::begin(world, id, vm, (Source::Subscription, lot), runs);
            }
        }
    }
}

/// Takes up to a bundle of messages, and finds when the event of each happened.
fn read(world: &mut World, id: StreamId) -> Option<(Lot, Vec<Run>)> {
    let (subscription, most) = (world.streaming.streams[id].subscription, world.streaming.streams[id].bundle_size);
    let (mut records, mut runs) = (Vec::new(), Vec::new());
    while records.len() < most
        && let Some(run) = messaging::take(world, subscription, (most - records.len()) as u64)
    {
        let stream = &mut world.streaming.streams[id];
        let (first, bytes) = (nanos(run.first.elapsed()), run.bytes / run.count.max(1));
        let step = (run.last - run.first).as_nanos_f64() / run.count.saturating_sub(1).max(1) as f64;
        records.extend((0..run.count).map(|position| {
            let arose = first + (step * position as f64).round() as Instant;
            match &mut stream.event_delay {
                // It is stamped when it is published, which is never behind the watermark.
                None => Record { time: arose.max(stream.watermark), since: arose, bytes },
                Some(delay) => {
                    let time = arose - nanos(delay.duration().min(LONGEST_SPAN));
                    Record { time, since: time, bytes }
                }
            }
        }));
        runs.push(run);
    }
    // With an `event_delay`, the watermark is a guess from when messages arose, and knows nothing of their events.
    let known = records.iter().filter(|_| world.streaming.streams[id].event_delay.is_none());
    let hold = known.map(|record| record.time).min().unwrap_or(Instant::MAX);
    (!runs.is_empty()).then_some((Lot { records, hold }, runs))
}
