//! Writing a bundle's results. A write that fails is tried again for ever, and holds its bundle up meanwhile.

use sim_core::Duration;

use super::bundles::{self, Step, Wait, bytes_of, ends_of};
use super::{BundleId, report};
use crate::messaging::{self, TopicId};
use crate::monitor::Cause;
use crate::services::{self, Addressee, Given, ServiceId, Target};
use crate::storage::{self, AccessId, Requester};
use crate::world::World;

/// For each bundle.
const WRITES_AT_ONCE: u32 = 32;
/// The wait after a failure doubles from the first of these to the second.
const BACKOFF: [Duration; 2] = [Duration::from_nanos(100_000_000), Duration::from_nanos(10_000_000_000)];

#[derive(Clone, Copy)]
pub(super) struct Sink {
    pub outlet: Outlet,
    /// The service that it calls or publishes to.
    pub service: Option<ServiceId>,
    pub batch: usize,
}

#[derive(Clone, Copy)]
pub(super) enum Outlet {
    Call(Target),
    Topic(TopicId),
    Store(AccessId),
}

/// Some results of one stage.
#[derive(Clone, Copy)]
pub(super) struct Write {
    stage: usize,
    from: usize,
    until: usize,
    failures: u32,
}

pub(super) fn begin(world: &mut World, id: BundleId) {
    let bundle = &mut world.streaming.bundles[id];
    let stream = &world.streaming.streams[bundle.stream];
    // Stages take turns, and the first write is last in the list.
    for (stage, results) in bundle.results.iter().enumerate() {
        let Some(sink) = stream.stages[stage].sink.filter(|_| stream.gives(bundle.source, stage)) else { continue };
        let write = |from: usize| Write { stage, from, until: results.len().min(from + sink.batch), failures: 0 };
        bundle.writes.extend((0..results.len()).step_by(sink.batch).map(write));
    }
    bundle.writes.sort_by_key(|write| std::cmp::Reverse((write.from, write.stage)));
    go_on(world, id);
}

/// Takes the place of something that is done with as many writes as may be out.
fn go_on(world: &mut World, id: BundleId) {
    if !std::mem::replace(&mut world.streaming.bundles[id].is_writing, true) {
        while let bundle = &mut world.streaming.bundles[id]
            && bundle.out <= WRITES_AT_ONCE
            && let Some(write) = bundle.writes.pop()
        {
            bundle.out += 1;
            send(world, id, write);
        }
        world.streaming.bundles[id].is_writing = false;
    }
    bundles::settle(world, id);
}

pub(super) fn send(world: &mut World, id: BundleId, write: Write) {
    let (bundle, [worker, _]) = (&world.streaming.bundles[id], ends_of(world, id));
    let stream = &world.streaming.streams[bundle.stream];
    let (records, payer) = (&bundle.results[write.stage][write.from..write.until], stream.payer);
    let (count, bytes) = (records.len() as u64, bytes_of(records));
    let Some(sink) = stream.stages[write.stage].sink else { return };
    let wait = Wait(id, Step::Written(write));
    match sink.outlet {
        Outlet::Topic(topic) => {
            messaging::publish(world, topic, worker, count, bytes);
            written(world, id, write, None);
        }
        Outlet::Store(access) => {
            let requester = Requester::Told(wait.waiter(world), Some(payer));
            storage::begin_sized(world, access, bytes, requester, worker);
        }
        Outlet::Call(target) => {
            let (waiter, given) = (wait.waiter(world), Given::new(None, [Some(bytes as f64), None]));
            if let Err(cause) = services::call_for(world, Addressee::Target(target), (payer, given), None, waiter) {
                waiter.tell(world, Some(cause));
            }
        }
    }
}

pub(super) fn written(world: &mut World, id: BundleId, write: Write, failure: Option<Cause>) {
    let (bundle, now) = (&world.streaming.bundles[id], world.kernel.now());
    let (probes, stats) = (world.streaming.streams[bundle.stream].stages[write.stage].probes, &mut world.kernel.stats);
    if let Some(cause) = failure {
        stats.count(probes.retries, 1);
        let delay = (BACKOFF[0] * (1 << write.failures.min(10))).min(BACKOFF[1]);
        return Wait(id, Step::Rewrite(Write { failures: write.failures + 1, ..write })).retry(world, delay, cause);
    }
    let records = &bundle.results[write.stage][write.from..write.until];
    report::record_ages(stats, probes.freshness, records.iter().map(|record| record.since), now);
    go_on(world, id);
}
