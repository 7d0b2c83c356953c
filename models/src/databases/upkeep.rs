//! What a database does besides answering: reviewing its load, resizing, failing over and restoring.

use results::{Notation, Tone, Unit};
use sim_core::{Duration, Time};

use super::{DatabaseKind, Event, REVIEW_INTERVAL, StoreId};
use crate::billing::LineId;
use crate::compute::{goes_on, schedule_endless};
use crate::managed::is_down;
use crate::world::World;

/// Tablets are split for their load only while some node is busier than this.
const BUSY: f64 = 0.5;

#[derive(Clone, Copy)]
pub(super) enum Plan {
    Resize(u32),
    FailOver,
    Restore,
}

pub(super) struct Autoscaler {
    pub limits: (u32, u32),
    pub cpu: f64,
    pub storage: f64,
    pub last_change: Time,
}

pub(super) struct Backups {
    pub every: Duration,
    /// In bytes a second.
    pub throughput: f64,
    pub line: Option<LineId>,
}

pub(super) fn start(world: &mut World, id: StoreId) {
    let store = &mut world.databases.stores[id];
    for (position, (at, _)) in store.plans.iter().enumerate() {
        world.kernel.queue.schedule(*at, Event::Plan(id, position as u32));
    }
    if store.kind.is_some() {
        let nodes = store.replicas[0].nodes.len();
        count_nodes(world, id, nodes as i64);
        account(world, id);
        schedule_endless(world, REVIEW_INTERVAL.into(), Event::Review(id));
    }
}

/// Pays for `change` more nodes in each replica.
fn count_nodes(world: &mut World, id: StoreId, change: i64) {
    let (store, now) = (&world.databases.stores[id], world.kernel.now());
    world.kernel.stats.add(store.probes.nodes, now, change * store.replicas.len() as i64);
    let lines = store.replicas.iter().flat_map(|replica| &replica.lines);
    lines.for_each(|(line, each)| world.ledger.hold(*line, now, change * each));
}

/// Brings the bill and the gauges up to date.
fn account(world: &mut World, id: StoreId) {
    let (store, now, stats) = (&world.databases.stores[id], world.kernel.now(), &mut world.kernel.stats);
    let lines = store.replicas.iter().filter_map(|replica| replica.storage);
    for line in lines.chain(store.backups.as_ref().and_then(|backups| backups.line)) {
        world.ledger.hold(line, now, store.stored as i64 - stats.level(store.probes.stored));
    }
    let tablets = store.replicas[0].tablets.as_ref().map_or(0, |tablets| tablets.count());
    let levels = [(store.probes.stored, store.stored), (store.probes.tablets, tablets as f64)];
    levels.into_iter().for_each(|(gauge, level)| stats.add(gauge, now, level as i64 - stats.level(gauge)));
}

pub(super) fn review(world: &mut World, id: StoreId) {
    let (store, now) = (&mut world.databases.stores[id], world.kernel.now());
    let capacity = REVIEW_INTERVAL.as_nanos_f64() * f64::from(store.cores);
    let (mut hottest, mut busiest) = (0.0f64, 0.0f64);
    for replica in &mut store.replicas {
        let shares: Vec<f64> = replica.nodes.iter_mut().map(|node| std::mem::take(&mut node.work) / capacity).collect();
        let most = shares.iter().copied().fold(0.0, f64::max);
        (hottest, busiest) = (hottest.max(most), busiest.max(shares.iter().sum()));
        if let Some(tablets) = &mut replica.tablets {
            tablets.review(shares.len(), store.stored, most > BUSY);
        }
    }
    let nodes = store.replicas[0].nodes.len() as u32;
    let wanted = store.autoscale.as_mut().and_then(|scaler| {
        let for_storage = store.stored / store.preset.node_capacity? / scaler.storage;
        let needed = ((busiest / scaler.cpu).max(for_storage).ceil() as u32).clamp(scaler.limits.0, scaler.limits.1);
        let may_shrink = now - scaler.last_change >= REVIEW_INTERVAL * 10;
        let wanted = needed.max(if may_shrink { nodes - (nodes / 10).max(1) } else { nodes });
        (wanted != nodes).then(|| scaler.last_change = now).map(|()| wanted)
    });
    wanted.inspect(|wanted| resize(world, id, *wanted as usize));
    world.kernel.stats.record_many(world.databases.stores[id].probes.hottest, (hottest.min(1.0) * 1e6) as u64, 1);
    account(world, id);
    replace_primary_if_down(world, id);
    (0..world.databases.stores[id].replicas.len()).for_each(|replica| catch_up(world, id, replica));
    if goes_on(world) {
        schedule_endless(world, now + REVIEW_INTERVAL, Event::Review(id));
    }
}

/// Gives a run that has had no review a figure for its hottest node.
pub(super) fn close(world: &mut World) {
    let elapsed = world.kernel.now().elapsed();
    for store in world.databases.stores.iter().filter(|_| Duration::ZERO < elapsed && elapsed < REVIEW_INTERVAL) {
        let most = store.replicas.iter().flat_map(|replica| &replica.nodes).map(|node| node.work).fold(0.0, f64::max);
        let share = most / elapsed.as_nanos_f64() / f64::from(store.cores);
        world.kernel.stats.record_many(store.probes.hottest, (share.min(1.0) * 1e6) as u64, 1);
    }
}

fn resize(world: &mut World, id: StoreId, nodes: usize) {
    let store = &mut world.databases.stores[id];
    let change = nodes as i64 - store.replicas[0].nodes.len() as i64;
    for replica in &mut store.replicas {
        replica.nodes.resize(nodes, store.fresh_node.clone());
        replica.tablets.iter_mut().for_each(|tablets| tablets.shrink_to(nodes));
    }
    count_nodes(world, id, change);
}

pub(super) fn carry_out(world: &mut World, id: StoreId, plan: usize) {
    let (store, now) = (&mut world.databases.stores[id], world.kernel.now());
    match (store.plans[plan].1, &store.backups) {
        (Plan::Resize(nodes), _) => resize(world, id, nodes as usize),
        (Plan::FailOver, _) => fail_over(world, id),
        (Plan::Restore, Some(backups)) => {
            let age = Duration::from_nanos(now.as_nanos() % backups.every.as_nanos());
            let downtime = Duration::from_secs_f64(store.stored / backups.throughput);
            (store.down_until, store.generation) = (store.down_until.max(now + downtime), store.generation + 1);
            world.kernel.stats.record(store.probes.lost, age);
            let [age, downtime] = [age, downtime].map(|time| Notation::PLAIN.value(Unit::Seconds, time.as_secs_f64()));
            let text = format!("{} was restored from a backup that was {age} old, which took {downtime}.", store.path);
            world.monitor.notice(Some(now), Tone::Warning, text);
        }
        (Plan::Restore, None) => {}
    }
}

pub(super) fn replace_primary_if_down(world: &mut World, id: StoreId) {
    let store = &world.databases.stores[id];
    if store.preset.failover.is_some() && is_down(world, store.replicas[store.primary].end) {
        fail_over(world, id);
    }
}

/// Makes another replica the primary, if one is up that may be. It does not fail back.
fn fail_over(world: &mut World, id: StoreId) {
    const MOST_NOTICES: u32 = 5;
    let (store, now) = (&world.databases.stores[id], world.kernel.now());
    let is_sql = store.kind == Some(DatabaseKind::Sql);
    let may_lead = |replica: &usize| {
        let own = &store.replicas[*replica];
        *replica != store.primary && (own.is_standby || !is_sql) && !is_down(world, own.end)
    };
    // One that has missed no write comes first.
    let successors = (0..store.replicas.len()).filter(may_lead);
    let Some(next) = successors.min_by_key(|replica| store.replicas[*replica].missed.is_some()) else { return };
    let store = &mut world.databases.stores[id];
    let former = std::mem::replace(&mut store.primary, next);
    (store.replicas[former].is_standby, store.replicas[next].is_standby) = (is_sql, false);
    // It takes what it lacks from the others' logs, or from the disk that they share, before it serves.
    store.versions.catch_up(next, store.versions.latest());
    store.down_until = store.down_until.max(now + store.preset.failover.unwrap_or_default());
    store.generation += 1;
    world.kernel.stats.count(store.probes.failovers, 1);
    if store.generation <= MOST_NOTICES {
        world.monitor.notice(
            Some(now),
            Tone::Warning,
            format!("{} began to fail over, and dropped its connections.", store.path),
        );
    }
}

/// Has a replica that is up again work through the writes that it missed.
fn catch_up(world: &mut World, id: StoreId, replica: usize) {
    let own = &world.databases.stores[id].replicas[replica];
    let Some((work, since)) = own.missed.filter(|_| own.catching_up.is_none() && !is_down(world, own.end)) else {
        return;
    };
    let (store, now) = (&mut world.databases.stores[id], world.kernel.now());
    let own = &mut store.replicas[replica];
    (own.missed, own.catching_up) = (None, Some((since, store.versions.latest())));
    let each = work / own.nodes.len() as f64;
    let done = own.nodes.iter_mut().map(|node| node.take(now, each, 0.0)).max().unwrap_or(now);
    world.kernel.stats.count(store.probes.work, work as u64);
    world.kernel.queue.schedule(done, Event::CaughtUp(id, replica as u32));
}

pub(super) fn caught_up(world: &mut World, id: StoreId, replica: usize) {
    let store = &mut world.databases.stores[id];
    if let Some((since, version)) = store.replicas[replica].catching_up.take() {
        store.versions.catch_up(replica, version);
        world.kernel.stats.record(store.probes.lag, world.kernel.queue.now() - since);
    }
}
