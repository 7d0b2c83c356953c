//! Reads and writes in flight.
//!
//! One may first wait for a restore. Then its bytes cross the network and pass the limits of its disk, all at once,
//! and its fixed delays follow the slowest of those.

use sim_core::{Duration, Id, Task, Time};

use super::disks::{self, Limited, VolumeId};
use super::health::Home;
use super::{AccessId, Direction, Event, StoreId, buckets};
use crate::billing::PayerId;
use crate::jobs;
use crate::language::Bandwidth;
use crate::monitor::Cause;
use crate::network::{self, Delivery, End, FlowId, Recipient, Shipment};
use crate::services::{self, FrameId, ReplicaId};
use crate::world::{Waiter, World};

slotmap::new_key_type! {
    pub(crate) struct OperationId;
}

/// Who hears, from a later event, how a read or a write ended.
#[derive(Clone, Copy)]
pub(crate) enum Requester {
    Frame(FrameId),
    Job(jobs::JobId),
    /// Any other work, and who bears a share of the store's cost for it.
    Told(Waiter, Option<PayerId>),
}

/// Names a part of an operation on a shared resource: at one limit of a disk, or else on the network.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Ticket(pub(super) OperationId, pub(super) Option<Limited>);

/// How a store will serve an operation that it has admitted.
#[derive(Clone, Copy)]
pub(super) struct Service {
    pub target: Target,
    pub bytes: u64,
    /// The far end, if the bytes cross the network.
    pub server: Option<End>,
    /// What it goes down with.
    pub home: Option<Home>,
    /// For all its connections.
    pub limit: Option<Bandwidth>,
    pub restore: Duration,
    pub delay: Duration,
}

#[derive(Clone, Copy)]
pub(super) enum Target {
    Class(buckets::BucketId, usize),
    Volume(VolumeId),
}

pub(super) struct Operation {
    requester: Requester,
    access: AccessId,
    started: Time,
    client: End,
    service: Result<Service, Cause>,
    is_restoring: bool,
    flow: Option<FlowId>,
    /// By limit.
    tasks: [Option<Task>; 2],
    /// When a message that is not a flow arrives.
    not_before: Time,
}

/// Begins a read or a write by a machine, or by one of its replicas.
pub(crate) fn begin(
    world: &mut World,
    access: AccessId,
    requester: Requester,
    client: End,
    replica: Option<ReplicaId>,
) -> OperationId {
    let size = world.storage.accesses[access].bytes();
    start(world, access, size, requester, client, replica)
}

/// Begins a read or a write by a machine, of `bytes` in place of the size that the access states.
pub(crate) fn begin_sized(
    world: &mut World,
    access: AccessId,
    bytes: u64,
    requester: Requester,
    client: End,
) -> OperationId {
    start(world, access, Some(bytes), requester, client, None)
}

fn start(
    world: &mut World,
    access: AccessId,
    size: Option<u64>,
    requester: Requester,
    client: End,
    replica: Option<ReplicaId>,
) -> OperationId {
    let (now, store_id) = (world.kernel.now(), world.storage.accesses[access].store);
    let payer = match requester {
        Requester::Frame(frame) => Some(world.services.payer_of(frame)),
        Requester::Job(job) => Some(world.jobs.payer_of(job)),
        Requester::Told(_, payer) => payer,
    };
    let store = world.storage.store_mut(store_id);
    if let Some(payer) = payer.map(PayerId::index) {
        store.payers.resize(store.payers.len().max(payer + 1), 0);
        store.payers[payer] += 1;
    }
    let health = store.health;
    let service = match store_id {
        _ if health.errors >= 1.0 => Err(Cause::StorageDown),
        _ if health.errors > 0.0 && store.luck.chance(health.errors) => Err(Cause::Fault),
        StoreId::Bucket(bucket) => buckets::admit(world, bucket, access, size, client),
        StoreId::Disk(disk) => disks::admit(world, disk, access, size.unwrap_or(0), client, replica),
    };
    let service = service.map(|service| Service { delay: service.delay + health.latency, ..service });
    let restore = service.map_or(Duration::ZERO, |service| service.restore);
    let is_restoring = restore > Duration::ZERO;
    let id = world.storage.operations.insert(Operation {
        requester,
        access,
        started: now,
        client,
        service,
        is_restoring,
        flow: None,
        tasks: [None; 2],
        not_before: now,
    });
    match service {
        Ok(service) if !is_restoring => carry(world, id, service),
        _ => world.kernel.queue.schedule(now + restore, Event::Waited(id)),
    }
    id
}

/// Sets an operation's bytes moving.
fn carry(world: &mut World, id: OperationId, service: Service) {
    let (now, access) = (world.kernel.now(), world.storage.operations[id].access);
    if let Target::Volume(volume) = service.target {
        let client = world.storage.operations[id].client;
        world.storage.operations[id].tasks = disks::start_tasks(world, volume, access, service.bytes, client, id);
    }
    if let Some(server) = service.server {
        let Some((flow, travel, reply)) = cross(world, id, server, service) else {
            return fail(world, id, Cause::NoRoute);
        };
        let operation = &mut world.storage.operations[id];
        (operation.flow, operation.not_before) = (flow, now + travel);
        operation.service = Ok(Service { delay: service.delay + reply, ..service });
    }
    end_if_moved(world, id);
}

/// Sends the bytes. Gives their flow, or else how long they take, and the delay of the message in the other direction.
fn cross(
    world: &mut World,
    id: OperationId,
    server: End,
    service: Service,
) -> Option<(Option<FlowId>, Duration, Duration)> {
    let Operation { client, access, .. } = world.storage.operations[id];
    let access = &world.storage.accesses[access];
    let (from, to) = if access.direction == Direction::Read { (server, client) } else { (client, server) };
    let (streams, store) = (access.streams, access.store);
    let (bytes, luck) = (service.bytes as f64, network::luck(&mut world.storage.store_mut(store).luck));
    let shipment = Shipment { streams, limit: service.limit, ..Shipment::new(from, to, bytes, luck) };
    let recipient = Recipient::Storage(Ticket(id, None));
    let Delivery::After(reply) = network::send(world, Shipment::new(to, from, 0.0, luck), recipient) else {
        return None;
    };
    if bytes > world.network.small_message {
        return Some((Some(network::ship(world, shipment, recipient)?), Duration::ZERO, reply));
    }
    let Delivery::After(travel) = network::send(world, shipment, recipient) else { return None };
    let least = service.limit.map_or(Duration::ZERO, |limit| reply + Duration::from_secs_f64(bytes / limit.0));
    Some((None, travel.max(least), reply))
}

fn end_if_moved(world: &mut World, id: OperationId) {
    let operation = &world.storage.operations[id];
    if let Operation { service: Ok(service), flow: None, tasks: [None, None], not_before, .. } = operation {
        world.kernel.queue.schedule(world.kernel.now().max(*not_before) + service.delay, Event::Waited(id));
    }
}

pub(crate) fn told(world: &mut World, Ticket(id, limited): Ticket, _: Option<Cause>) {
    let operation = &mut world.storage.operations[id];
    if let (Some(limited), Ok(Service { target: Target::Volume(volume), .. })) = (limited, operation.service) {
        operation.tasks[limited as usize] = None;
        disks::task_ended(world, volume, limited);
    }
    end_if_moved(world, id);
}

pub(crate) fn carried(world: &mut World, Ticket(id, _): Ticket, has_arrived: bool) {
    // A copy to another site has no operation.
    let Some(operation) = world.storage.operations.get_mut(id) else { return };
    operation.flow = None;
    if has_arrived { end_if_moved(world, id) } else { fail(world, id, Cause::NoRoute) }
}

pub(super) fn waited(world: &mut World, id: OperationId) {
    let Some(operation) = world.storage.operations.get_mut(id) else { return };
    if let (true, Ok(service)) = (std::mem::take(&mut operation.is_restoring), operation.service) {
        return carry(world, id, service);
    }
    let Some(Operation { requester, access, started, service, .. }) = world.storage.operations.remove(id) else {
        return;
    };
    match service {
        Ok(Service { target: Target::Class(bucket, class), bytes, home, .. }) => {
            buckets::complete(world, (bucket, class), access, bytes, home);
        }
        Ok(Service { target: Target::Volume(volume), .. }) => disks::complete(world, volume),
        Err(_) => {}
    }
    let World { storage, kernel, .. } = world;
    let (latency, outcome) = (kernel.now() - started, service.map(|service| service.bytes));
    storage.tally(access).end(&mut kernel.stats, latency, outcome);
    match requester {
        Requester::Frame(frame) => services::operated(world, frame, outcome.err()),
        Requester::Job(job) => jobs::operated(world, job, outcome.err()),
        Requester::Told(waiter, _) => waiter.tell(world, outcome.err()),
    }
}

/// Stops whatever an operation is doing, and gives back the room that it took.
fn halt(world: &mut World, id: OperationId) {
    let operation = &mut world.storage.operations[id];
    let Ok(Service { target, bytes, .. }) = operation.service else { return };
    let (access, flow, tasks) = (operation.access, operation.flow.take(), std::mem::take(&mut operation.tasks));
    flow.inspect(|flow| network::cancel(world, *flow));
    match target {
        Target::Class(bucket, _) => buckets::abandon(world, bucket, access, bytes),
        Target::Volume(volume) => disks::abandon(world, volume, access, bytes, tasks),
    }
}

fn fail(world: &mut World, id: OperationId, cause: Cause) {
    halt(world, id);
    world.storage.operations[id].service = Err(cause);
    world.kernel.queue.schedule(world.kernel.now(), Event::Waited(id));
}

/// Stops an operation, if it has not ended. Its requester hears nothing.
pub(crate) fn cancel(world: &mut World, id: OperationId) {
    if let Some(&Operation { access, .. }) = world.storage.operations.get(id) {
        halt(world, id);
        world.storage.operations.remove(id);
        world.storage.tally(access).abandon(&mut world.kernel.stats);
    }
}

/// Fails the operations that are being served and of which `is_lost` holds.
pub(super) fn fail_where(world: &mut World, is_lost: impl Fn(&World, StoreId, &Service) -> bool) {
    let lost = world.storage.operations.iter().filter(|(_, operation)| {
        operation.service.is_ok_and(|service| is_lost(world, world.storage.accesses[operation.access].store, &service))
    });
    // The order of slots depends on other stores' traffic.
    let mut lost: Vec<_> = lost.map(|(id, operation)| (operation.started, id)).collect();
    lost.sort_by_key(|(started, _)| *started);
    lost.into_iter().for_each(|(_, id)| fail(world, id, Cause::StorageDown));
}

/// Fails the operations of whatever is down.
pub(super) fn fail_stranded(world: &mut World) {
    fail_where(world, |World { storage, compute, .. }, store, service| {
        storage.store(store).health.errors >= 1.0
            || service.home.is_some_and(|home| storage.conditions.is_down(compute, home))
    });
}

pub(super) fn close(world: &mut World) {
    let World { storage, kernel, .. } = world;
    for operation in storage.operations.values() {
        kernel.stats.record(storage.tally(operation.access).unfinished, kernel.queue.now() - operation.started);
    }
}
