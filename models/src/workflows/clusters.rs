//! Data clusters: making and deleting those that are on demand, and the fee for their cores.

use results::Tone;
use sim_core::stats::{CounterId, GaugeId};
use sim_core::{Duration, Timer};

use super::hdfs::{self, Hdfs};
use super::{ClusterId, Event, WorkerId, dispatch};
use crate::billing::LineId;
use crate::compute::{self, PoolId};
use crate::journal::{self, Log, Note};
use crate::world::World;

/// How many creations and deletions of a cluster are given notices.
const MOST_NOTED: u64 = 3;

pub struct ClusterState {
    pub name: String,
    pub path: String,
    /// The pools that run tasks, with those that they burst into.
    pub workers: Vec<PoolId>,
    pub hdfs: Hdfs,
    /// The line of the bill, and the least time that a VM is charged for.
    pub fee: Option<(LineId, Duration)>,
    pub on_demand: Option<OnDemand>,
    pub created: CounterId,
    /// 1 from when it is asked for until it is deleted.
    pub exists: GaugeId,
}

pub struct OnDemand {
    /// Its pools, masters and all, and how many VMs each has.
    pub sizes: Vec<(PoolId, u32)>,
    pub startup: Duration,
    pub idle: Duration,
    /// How many runs need it.
    pub claims: u32,
    pub starting: Timer,
    pub deletion: Timer,
}

fn on_demand(world: &mut World, id: ClusterId) -> &mut OnDemand {
    world.workflows.clusters[id].on_demand.as_mut().expect("only a cluster on demand is claimed")
}

/// Keeps a cluster on demand from being deleted, and makes it if need be.
pub fn claim(world: &mut World, id: ClusterId) {
    let (cluster, kernel) = (&mut world.workflows.clusters[id], &mut world.kernel);
    let Some(own) = &mut cluster.on_demand else { return };
    own.claims += 1;
    kernel.queue.cancel(&mut own.deletion);
    if kernel.stats.level(cluster.exists) > 0 {
        return;
    }
    let now = kernel.now();
    kernel.stats.add(cluster.exists, now, 1);
    kernel.stats.count(cluster.created, 1);
    kernel.queue.set(&mut own.starting, now + own.startup, Event::Started(id));
    note(world, id, "was asked for");
    on_demand(world, id).sizes.clone().into_iter().for_each(|(pool, count)| compute::grow(world, pool, count));
}

pub fn release(world: &mut World, id: ClusterId) {
    let Some(own) = &mut world.workflows.clusters[id].on_demand else { return };
    own.claims -= 1;
    if own.claims == 0 {
        world.kernel.queue.set(&mut own.deletion, world.kernel.queue.now() + own.idle, Event::Idle(id));
    }
}

pub fn set_ready(world: &mut World, id: ClusterId, is_ready: bool) {
    for (pool, _) in on_demand(world, id).sizes.clone() {
        world.workflows.workers.hold_back(pool, !is_ready);
    }
    dispatch::soon(world);
}

pub fn delete(world: &mut World, id: ClusterId) {
    let cluster = &mut world.workflows.clusters[id];
    cluster.on_demand.iter_mut().for_each(|own| world.kernel.queue.cancel(&mut own.starting));
    world.kernel.stats.add(cluster.exists, world.kernel.queue.now(), -1);
    note(world, id, "was idle, and was deleted");
    set_ready(world, id, false);
    let files = world.workflows.files.iter().filter(|(_, file)| file.cluster == id).map(|(file, _)| file);
    files.collect::<Vec<_>>().into_iter().for_each(|file| hdfs::delete(world, file));
    on_demand(world, id).sizes.clone().into_iter().for_each(|(pool, _)| compute::shrink(world, pool, u32::MAX));
}

fn note(world: &mut World, id: ClusterId, news: &str) {
    let cluster = &world.workflows.clusters[id];
    if world.kernel.stats.total(cluster.created) <= MOST_NOTED {
        world.monitor.notice(Some(world.kernel.now()), Tone::Neutral, format!("{} {news}.", cluster.path));
    } else {
        journal::note(world, Log::Tasks, |world| Note::about(&world.workflows.clusters[id].path, news));
    }
}

/// A worker's cores, and how long its VM has been there.
fn tenure(world: &World, worker: WorkerId) -> (u64, Duration) {
    let worker = &world.workflows.workers.all[worker];
    (worker.size[0] / 1000, world.kernel.now() - world.compute.vms[worker.vm].since)
}

/// The time that the VM took to boot is charged too.
pub fn begin_fee(world: &mut World, id: ClusterId, worker: WorkerId) {
    if let Some((line, _)) = world.workflows.clusters[id].fee {
        let (cores, booted) = tenure(world, worker);
        world.ledger.consume(line, u128::from(cores) * u128::from(booted.as_nanos()));
        world.ledger.hold(line, world.kernel.now(), cores as i64);
    }
}

pub fn end_fee(world: &mut World, id: ClusterId, worker: WorkerId) {
    if let Some((line, least)) = world.workflows.clusters[id].fee {
        let (cores, held) = tenure(world, worker);
        world.ledger.consume(line, u128::from(cores) * u128::from((least.max(held) - held).as_nanos()));
        world.ledger.hold(line, world.kernel.now(), -(cores as i64));
    }
}
