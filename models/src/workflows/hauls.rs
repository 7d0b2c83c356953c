//! Bytes that stream through disks, stores and the network all at once, and have arrived when the slowest is done.

use super::hdfs::{self, Mending};
use super::{AttemptId, HaulId, WorkerId, attempts};
use crate::billing::PayerId;
use crate::monitor::Cause;
use crate::network::{self, End, FlowId, Recipient, Shipment};
use crate::storage::{self, AccessId, Direction, OperationId, Requester};
use crate::world::{Waiter, World};

#[derive(Clone, Copy)]
pub enum Leg {
    Disk(WorkerId, Direction),
    /// From the first to the second.
    Wire(WorkerId, WorkerId),
    Store(WorkerId, AccessId),
}

#[derive(Clone, Copy)]
pub enum Owner {
    Attempt(AttemptId),
    Hdfs(Mending),
}

pub struct Haul {
    owner: Owner,
    parts: Vec<Part>,
    unfinished: usize,
}

enum Part {
    Flow(FlowId),
    Operation(OperationId),
}

/// Gives no haul if there is nothing to wait for. Its owner hears from a later event.
pub fn start(
    world: &mut World,
    owner: Owner,
    payer: Option<PayerId>,
    bytes: f64,
    legs: &[Leg],
) -> Result<Option<HaulId>, Cause> {
    let id = world.workflows.hauls.insert(Haul { owner, parts: Vec::new(), unfinished: 0 });
    for leg in legs {
        let part = begin(world, Waiter::Workflows(super::Ticket::Leg(id)), payer, bytes, *leg)
            .inspect_err(|_| cancel(world, id))?;
        world.workflows.hauls[id].parts.extend(part);
    }
    let haul = &mut world.workflows.hauls[id];
    haul.unfinished = haul.parts.len();
    if haul.unfinished == 0 {
        world.workflows.hauls.remove(id);
        return Ok(None);
    }
    Ok(Some(id))
}

fn begin(
    world: &mut World,
    waiter: Waiter,
    payer: Option<PayerId>,
    bytes: f64,
    leg: Leg,
) -> Result<Option<Part>, Cause> {
    let workers = &world.workflows.workers;
    let end = |worker: WorkerId| End::Machine(world.compute.spot_of(workers.all[worker].vm));
    let (client, access) = match leg {
        Leg::Wire(from, to) if from == to => return Ok(None),
        Leg::Wire(from, to) => {
            let (from, to) = (end(from), end(to));
            let luck = network::luck(world.workflows.luck.get_or_insert_with(|| world.run.seed().stream("workflow")));
            let flow = network::ship(world, Shipment::new(from, to, bytes, luck), Recipient::Told(waiter));
            return flow.map(|flow| Some(Part::Flow(flow))).ok_or_else(|| network::why_no_path(world, from, to));
        }
        Leg::Disk(worker, direction) => match workers.crew(workers.all[worker].pool).disk {
            Some(accesses) => (end(worker), accesses[direction as usize]),
            None => return Ok(None),
        },
        Leg::Store(worker, access) => (end(worker), access),
    };
    let requester = Requester::Told(waiter, payer);
    Ok(Some(Part::Operation(storage::begin_sized(world, access, bytes.round() as u64, requester, client))))
}

/// Its owner hears nothing.
pub fn cancel(world: &mut World, id: HaulId) {
    for part in world.workflows.hauls.remove(id).into_iter().flat_map(|haul| haul.parts) {
        match part {
            Part::Flow(flow) => network::cancel(world, flow),
            Part::Operation(operation) => storage::cancel(world, operation),
        }
    }
}

pub fn leg_ended(world: &mut World, id: HaulId, failure: Option<Cause>) {
    let Some(haul) = world.workflows.hauls.get_mut(id) else { return };
    haul.unfinished -= 1;
    if haul.unfinished > 0 && failure.is_none() {
        return;
    }
    let owner = haul.owner;
    cancel(world, id);
    match owner {
        Owner::Attempt(attempt) => attempts::haul_ended(world, attempt, id, failure),
        Owner::Hdfs(mending) => hdfs::copied(world, mending, failure.is_none()),
    }
}
