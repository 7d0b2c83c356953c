//! The one protocol of all databases.
//!
//! A call goes to a node that coordinates it. That locks the row if need be, does its own part, and sends a visit to
//! each other node that has a part. It answers when enough of those have come back. The call and each visit is a leg:
//! out, work, and home.

use std::task::Poll;

use sim_core::{Duration, Id, Time};

use super::keys::Position;
use super::versions::Version;
use super::{DatabaseKind, Databases, Event, ReplicaRouting, RowKeys, StoreId, upkeep};
use crate::managed::{self, is_down};
use crate::monitor::Cause;
use crate::network::{self, End, Shipment};
use crate::services::{self, FrameId, Operation};
use crate::world::{Waiter, World};

/// A node turns calls away while they would wait longer than this.
const LONGEST_BACKLOG: Duration = Duration::SECOND;
const SCAN_SIZE: f64 = 1e6;

slotmap::new_key_type! {
    pub(crate) struct Ticket;
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Verb {
    Read,
    Write,
    Scan,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Outward,
    Locking,
    Working,
    Gathering,
    Homeward,
}

#[derive(Clone, Copy)]
enum Owner {
    Caller(FrameId),
    Coordinator(Ticket),
    Nobody,
}

#[derive(Clone, Copy)]
pub(super) struct Leg {
    store: StoreId,
    owner: Owner,
    stage: Stage,
    verb: Verb,
    row: u32,
    position: Position,
    from: End,
    replica: usize,
    /// Unless the position decides.
    shard: Option<usize>,
    /// Out and home.
    bytes: [f64; 2],
    work: f64,
    /// What that takes of its node, which may be slowed.
    nanos: f64,
    /// When it was sent, or began to wait for its lock.
    since: Time,
    generation: u32,
    has_lock: bool,
    /// What a write is, or the newest that a read has seen; and what a read should see.
    version: Version,
    expected: Version,
    /// How many more of its visits must go well, and how many are still out.
    needed: u32,
    out: u32,
    failure: Option<Cause>,
}

pub(super) fn begin(world: &mut World, operation: Operation) {
    match admit(world, operation) {
        Ok(leg) => {
            let (id, end) = (world.databases.legs.insert(leg), end_of(world, &leg));
            send(world, id, [leg.from, end], leg.bytes[0]);
        }
        Err(cause) => services::turn_away(world, operation.frame, cause),
    }
}

fn admit(world: &mut World, operation: Operation) -> Result<Leg, Cause> {
    let (id, now) = (StoreId::from_index(operation.number as usize), world.kernel.now());
    let verb = [Verb::Read, Verb::Write, Verb::Scan][operation.which as usize];
    let replica = choose_replica(world, id, (verb, operation.from))?;
    let World { databases: Databases { stores, legs }, kernel, ledger, services, run, .. } = world;
    let store = &mut stores[id];
    if kernel.stats.level(services.in_flight(store.service)) > store.connections.into()
        || store.rate_limit.as_mut().is_some_and(|limit| !limit.take(now, 1.0))
    {
        return Err(Cause::Throttled);
    }
    if legs.len() >= 4 * run.max_in_flight as usize {
        return Err(Cause::Overload);
    }
    let capacity = store.preset.node_capacity.map(|each| each * store.replicas[0].nodes.len() as f64);
    if verb == Verb::Write && capacity.is_some_and(|capacity| store.stored > capacity) {
        return Err(Cause::DiskFull);
    }
    if let Some((line, units)) = &mut store.meter {
        ledger.consume(*line, units.as_mut().map_or(1, |units| units.whole()).into());
    }
    let lines =
        store.replicas.iter().flat_map(|replica| replica.lines.iter().map(|line| line.0).chain(replica.storage));
    lines
        .chain(store.meter.as_ref().map(|meter| meter.0))
        .for_each(|line| ledger.attribute(line, operation.payer, 1.0));

    let usual = [[0.0, store.row_size], [store.row_size, 0.0], [0.0, SCAN_SIZE]][verb as usize];
    let bytes = [0, 1].map(|way| operation.sizes[way].unwrap_or(usual[way]));
    let (rates, (row, position)) = (store.preset.rates, store.keys.draw(verb == Verb::Write));
    let for_bytes = bytes[0].max(bytes[1]) / rates[2];
    let seconds = if verb == Verb::Scan { for_bytes } else { for_bytes.max(rates[verb as usize].recip()) };
    let work = store.work[verb as usize].as_mut().map_or(seconds * 1e9, |work| work.amount());
    store.heat.add(now, position);
    Ok(Leg {
        store: id,
        owner: Owner::Caller(operation.frame),
        stage: Stage::Outward,
        verb,
        row,
        position,
        from: operation.from,
        replica,
        shard: None,
        bytes,
        work,
        nanos: 0.0,
        since: now,
        generation: store.generation,
        has_lock: false,
        version: 0,
        expected: store.versions.acknowledged(row),
        needed: 0,
        out: 0,
        failure: None,
    })
}

fn choose_replica(world: &mut World, id: StoreId, (verb, from): (Verb, End)) -> Result<usize, Cause> {
    upkeep::replace_primary_if_down(world, id);
    let (store, now) = (&world.databases.stores[id], world.kernel.now());
    let has_primary = store.preset.failover.is_some();
    let is_serving = |replica: usize| replica != store.primary || now >= store.down_until;
    if store.replicas.len() == 1 || store.routing == ReplicaRouting::Primary || has_primary && verb == Verb::Write {
        return is_serving(store.primary).then_some(store.primary).ok_or(Cause::Unavailable);
    }
    // SQL's read replicas are there to spare its primary.
    let spares_primary = store.kind == Some(DatabaseKind::Sql);
    let (count, turn, primary) = (store.replicas.len(), store.turn, store.primary);
    let mut best = None;
    for replica in (0..count).map(|step| (turn + 1 + step) % count) {
        let store = &world.databases.stores[id];
        let (end, is_standby) = (store.replicas[replica].end, store.replicas[replica].is_standby);
        if is_standby || is_down(world, end) || replica == primary && now < store.down_until {
            continue;
        }
        let distance = match from.place().zip(end.place()) {
            Some((from, to)) => world.network.latency_between(from, to),
            None => Some(Duration::ZERO),
        };
        let rank = distance.map(|distance| (spares_primary && replica == primary, distance));
        best = rank.filter(|rank| best.is_none_or(|(_, best)| *rank < best)).map(|rank| (replica, rank)).or(best);
    }
    world.databases.stores[id].turn = best.ok_or(Cause::Unavailable)?.0;
    Ok(world.databases.stores[id].turn)
}

fn end_of(world: &World, leg: &Leg) -> End {
    world.databases.stores[leg.store].replicas[leg.replica].end
}

/// The leg always hears from a later event.
fn send(world: &mut World, id: Ticket, [from, to]: [End; 2], bytes: f64) {
    let luck = network::luck(&mut world.databases.stores[world.databases.legs[id].store].luck);
    let shipment = Shipment::new(from, to, bytes, luck);
    if let Poll::Ready(failure) = managed::send(world, shipment, Waiter::Databases(id), Event::Due(id)) {
        let leg = &mut world.databases.legs[id];
        leg.failure = failure.or(leg.failure);
        world.kernel.queue.schedule(world.kernel.queue.now(), Event::Due(id));
    }
}

/// Takes a leg on from the stage that has just ended.
pub(crate) fn told(world: &mut World, id: Ticket, failure: Option<Cause>) {
    let leg = &mut world.databases.legs[id];
    leg.failure = leg.failure.or(failure);
    let leg = *leg;
    let store = &world.databases.stores[leg.store];
    let is_dropped = leg.generation != store.generation && matches!(leg.owner, Owner::Caller(_));
    match leg.stage {
        Stage::Homeward => finish(world, id, leg.failure),
        _ if leg.failure.is_some() => finish(world, id, leg.failure),
        _ if is_dropped || is_down(world, end_of(world, &leg)) => finish(world, id, Some(Cause::Crash)),
        Stage::Outward => arrive(world, id),
        Stage::Locking => work(world, id),
        Stage::Working => worked(world, id),
        Stage::Gathering => answer(world, id),
    }
}

fn arrive(world: &mut World, id: Ticket) {
    let (Databases { stores, legs }, now) = (&mut world.databases, world.kernel.now());
    let leg = &mut legs[id];
    let store = &mut stores[leg.store];
    let replica = &mut store.replicas[leg.replica];
    let by_hash = ((u64::from(leg.position) * replica.nodes.len() as u64) >> 32) as usize;
    let shard = *leg
        .shard
        .get_or_insert_with(|| replica.tablets.as_mut().map_or(by_hash, |tablets| tablets.visit(leg.position)));
    let Owner::Caller(_) = leg.owner else { return work(world, id) };
    if replica.nodes[shard].backlog(now) > LONGEST_BACKLOG {
        leg.failure = Some(Cause::Throttled);
        if !std::mem::replace(&mut store.has_been_full, true) {
            let effect =
                format!("A node of {} had a second of work waiting, and began to turn calls away.", store.path);
            world.monitor.ran_out(now, format!("the capacity of a node of {}", store.path), effect);
        }
        return answer(world, id);
    }
    if leg.verb == Verb::Write && store.preset.locks_rows && !store.keys.appends() {
        (leg.stage, leg.since) = (Stage::Locking, now);
        if let Some(line) = store.locks.get_mut(&leg.row) {
            return line.push_back(id);
        }
        store.locks.insert(leg.row, Default::default());
        leg.has_lock = true;
    }
    work(world, id);
}

fn work(world: &mut World, id: Ticket) {
    let (leg, now) = (world.databases.legs[id], world.kernel.now());
    let damage = &world.faults.damage;
    let local = if damage.is_none() { 1.0 } else { damage.harm_at(&world.compute, end_of(world, &leg)).slowdown };
    let store = &mut world.databases.stores[leg.store];
    if leg.has_lock {
        world.kernel.stats.record(store.probes.lock_wait, now - leg.since);
    }
    let shards =
        if matches!(leg.owner, Owner::Caller(_)) && leg.verb == Verb::Scan { store.shards_for(&leg) } else { 1 };
    let nanos = leg.work / shards as f64 * local * world.services.impairment(store.service).slowdown;
    let disk = f64::from(u8::from(leg.verb == Verb::Write || !store.luck.chance(store.buffer_hit_rate)));
    let nodes = &mut store.replicas[leg.replica].nodes;
    // Its node may have been removed meanwhile.
    let shard = leg.shard.unwrap_or(0) % nodes.len();
    let done = nodes[shard].take(now, nanos, disk);
    let extra = store.latency.as_mut().filter(|_| matches!(leg.owner, Owner::Caller(_)));
    world.kernel.queue.schedule(done + extra.map_or(Duration::ZERO, |extra| extra.duration()), Event::Due(id));
    let own = &mut world.databases.legs[id];
    (own.stage, own.work, own.nanos) = (Stage::Working, leg.work / shards as f64, nanos);
    if leg.verb != Verb::Write && matches!(leg.owner, Owner::Caller(_)) {
        fan_out(world, id);
    }
}

impl super::Store {
    /// How many shards a read or a scan has a part on.
    fn shards_for(&self, leg: &Leg) -> usize {
        let is_in_one_range = self.preset.node_capacity.is_some() && self.keys.design != RowKeys::Salted;
        let wanted = match leg.verb {
            Verb::Scan if !is_in_one_range => u32::MAX,
            Verb::Read => self.preset.read_shards,
            _ => 1,
        };
        self.replicas[leg.replica].nodes.len().min(wanted as usize)
    }
}

fn worked(world: &mut World, id: Ticket) {
    let (Databases { stores, legs }, now) = (&mut world.databases, world.kernel.now());
    let leg = &mut legs[id];
    let (store, is_call) = (&mut stores[leg.store], matches!(leg.owner, Owner::Caller(_)));
    world.kernel.stats.count(store.probes.work, leg.nanos as u64);
    if leg.verb != Verb::Write {
        leg.version = leg.version.max(store.versions.held(leg.row, leg.replica));
    } else if is_call {
        leg.version = store.versions.issue(leg.row, store.replicas.len());
        store.stored += if store.keys.appends() { leg.bytes[0] } else { 0.0 };
    } else {
        world.kernel.stats.record(store.probes.lag, now - leg.since);
    }
    leg.stage = Stage::Gathering;
    if leg.verb == Verb::Write {
        store.versions.apply(leg.row, leg.replica, leg.version);
        if is_call {
            fan_out(world, id);
        }
    }
    answer_if_decided(world, id);
}

/// Sends a coordinator's visits: a write to every other replica, and a read to as many as it needs.
fn fan_out(world: &mut World, id: Ticket) {
    let leg = world.databases.legs[id];
    let store = &world.databases.stores[leg.store];
    let (count, from, is_write) = (store.replicas.len(), end_of(world, &leg), leg.verb == Verb::Write);
    let others = (1..count).map(|step| (leg.replica + step) % count);
    let is_up = |replica: &usize| !is_down(world, store.replicas[*replica].end);
    let visit = Leg {
        owner: Owner::Coordinator(id),
        stage: Stage::Outward,
        from,
        shard: None,
        has_lock: false,
        since: world.kernel.now(),
        ..leg
    };
    let mut needed = store.quorums[usize::from(is_write)] - 1;
    let mut visits: Vec<Leg> = Vec::new();
    if is_write && store.kind == Some(DatabaseKind::Sql) {
        for replica in others {
            let is_awaited = store.replicas[replica].is_standby && is_up(&replica);
            needed += u32::from(is_awaited);
            visits.push(Leg { replica, owner: if is_awaited { visit.owner } else { Owner::Nobody }, ..visit });
        }
    } else if is_write {
        visits.extend(others.map(|replica| Leg {
            replica,
            owner: if needed > 0 { visit.owner } else { Owner::Nobody },
            ..visit
        }));
    } else {
        visits.extend(others.filter(is_up).take(needed as usize).map(|replica| Leg { replica, ..visit }));
        let (shards, first) = (store.shards_for(&leg), leg.shard.unwrap_or(0));
        let part = Leg { bytes: [0.0; 2], ..visit };
        visits.extend((1..shards).map(|step| Leg { shard: Some(first + step), ..part }));
        needed += shards as u32 - 1;
        // A strong read at a follower asks the leader what it must have.
        if store.kind == Some(DatabaseKind::Spanner) && leg.replica != store.primary {
            visits.push(Leg { replica: store.primary, work: 0.0, ..part });
            needed += 1;
        }
    }
    let own = &mut world.databases.legs[id];
    (own.needed, own.out) =
        (needed, visits.iter().filter(|visit| !matches!(visit.owner, Owner::Nobody)).count() as u32);
    for visit in visits {
        let (id, to) = (world.databases.legs.insert(Leg { needed: 0, out: 0, ..visit }), end_of(world, &visit));
        send(world, id, [from, to], visit.bytes[0]);
    }
}

fn answer_if_decided(world: &mut World, id: Ticket) {
    let leg = &mut world.databases.legs[id];
    if leg.stage == Stage::Gathering && (leg.needed == 0 || leg.out < leg.needed) {
        // It goes by `told`, which finds out whether the node has failed meanwhile.
        leg.failure = (leg.needed > 0).then_some(Cause::Unavailable);
        told(world, id, None);
    }
}

fn answer(world: &mut World, id: Ticket) {
    unlock(world, id);
    let leg = &mut world.databases.legs[id];
    leg.stage = Stage::Homeward;
    let leg = *leg;
    let store = &mut world.databases.stores[leg.store];
    match (leg.owner, leg.verb) {
        (Owner::Nobody, _) => return finish(world, id, None),
        (Owner::Caller(_), Verb::Write) if leg.failure.is_none() => store.versions.acknowledge(leg.row, leg.version),
        (Owner::Caller(_), Verb::Read) if leg.failure.is_none() => {
            world.kernel.stats.count(store.probes.reads, 1);
            world.kernel.stats.count(store.probes.stale_reads, (leg.version < leg.expected).into());
        }
        _ => {}
    }
    send(world, id, [end_of(world, &leg), leg.from], if leg.failure.is_none() { leg.bytes[1] } else { 0.0 });
}

fn unlock(world: &mut World, id: Ticket) {
    let Databases { stores, legs } = &mut world.databases;
    if !std::mem::take(&mut legs[id].has_lock) {
        return;
    }
    let (locks, row) = (&mut stores[legs[id].store].locks, legs[id].row);
    match locks.get_mut(&row).and_then(|line| line.pop_front()) {
        Some(next) => {
            legs[next].has_lock = true;
            world.kernel.queue.schedule(world.kernel.queue.now(), Event::Due(next));
        }
        None => _ = locks.remove(&row),
    }
}

fn finish(world: &mut World, id: Ticket, failure: Option<Cause>) {
    unlock(world, id);
    let leg = world.databases.legs.remove(id).expect("a leg ends once");
    let is_missed = leg.verb == Verb::Write && failure.is_some() && leg.stage != Stage::Homeward;
    if is_missed && !matches!(leg.owner, Owner::Caller(_)) {
        world.databases.stores[leg.store].replicas[leg.replica].missed.get_or_insert((0.0, leg.since)).0 += leg.work;
    }
    match leg.owner {
        Owner::Nobody => {}
        Owner::Caller(frame) => services::operated(world, frame, failure),
        Owner::Coordinator(id) => {
            let Some(call) = world.databases.legs.get_mut(id).filter(|call| call.needed > 0) else { return };
            (call.out, call.needed) = (call.out - 1, call.needed - u32::from(failure.is_none()));
            if failure.is_none() && leg.verb != Verb::Write {
                call.version = call.version.max(leg.version);
            }
            answer_if_decided(world, id);
        }
    }
}
