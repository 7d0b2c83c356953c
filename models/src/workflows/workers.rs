//! The VMs that take tasks, and the room that each has left. All workflows share them.

use indexmap::IndexSet;
use sim_core::{Id, Summary, Tournament, id};
use slotmap::SlotMap;

use super::heft::Bookings;
use super::{ClusterId, WorkerId, attempts, clusters, dispatch, hdfs};
use crate::compute::{Compute, PoolId, SiteId, VmId};
use crate::model::Signal;
use crate::monitor::Cause;
use crate::storage::AccessId;
use crate::world::World;

id! {
    /// A list of pools that some tasks run on.
    pub VenueId
}

/// Thousandths of a core, bytes, and thousandths of a GPU.
pub type Room = [u64; 3];

/// A site, a zone, and a rack there. A cloud's zone counts as one rack.
pub type Rack = (SiteId, u32, u32);

pub fn room(cores: f64, memory: u64, gpus: f64) -> Room {
    [((cores * 1e3).round() as u64).max(1), memory, (gpus * 1e3).round() as u64]
}

pub fn cores_of(room: Room) -> f64 {
    room[0] as f64 / 1e3
}

#[inline]
pub fn fits(needs: Room, room: Room) -> bool {
    needs.iter().zip(room).all(|(needed, there)| *needed <= there)
}

/// How many tasks fit in some room.
pub fn how_many(needs: Room, room: Room) -> u64 {
    needs.iter().zip(room).filter_map(|(needed, there)| there.checked_div(*needed)).min().unwrap_or(0)
}

#[derive(Default)]
pub struct Workers {
    pub all: SlotMap<WorkerId, Worker>,
    /// By pool.
    crews: Vec<Option<Crew>>,
    venues: IndexSet<Vec<PoolId>>,
    /// How often one has gone out of reach.
    pub losses: u32,
}

/// The workers of one pool.
#[derive(Default)]
pub struct Crew {
    /// By their numbers. Those that take no tasks have no room.
    rooms: Tournament<Room>,
    members: Vec<WorkerId>,
    /// Where the search for room begins, so that tasks are spread.
    next: usize,
    pub cluster: Option<ClusterId>,
    pub holds_blocks: bool,
    /// Whether its cluster has yet to start.
    pub is_held_back: bool,
    /// For reading and for writing each worker's disk.
    pub disk: Option<[AccessId; 2]>,
}

pub struct Worker {
    pub vm: VmId,
    pub pool: PoolId,
    number: usize,
    pub size: Room,
    free: Room,
    is_leaving: bool,
    is_reachable: bool,
    /// The bytes that Spark has cached in its memory.
    pub cached: f64,
    pub bookings: Bookings,
}

impl Workers {
    #[inline]
    pub fn is_used(&self) -> bool {
        !self.crews.is_empty()
    }

    /// Has a pool's VMs become workers.
    pub fn enlist(&mut self, pool: PoolId) -> &mut Crew {
        self.crews.resize_with(self.crews.len().max(pool.index() + 1), || None);
        self.crews[pool.index()].get_or_insert_default()
    }

    pub fn add_venue(&mut self, pools: Vec<PoolId>) -> VenueId {
        pools.iter().for_each(|pool| _ = self.enlist(*pool));
        VenueId::from_index(self.venues.insert_full(pools).0)
    }

    pub fn pools(&self, venue: VenueId) -> &[PoolId] {
        &self.venues[venue.index()]
    }

    pub fn crew(&self, pool: PoolId) -> &Crew {
        self.crews[pool.index()].as_ref().expect("the pool is enlisted")
    }

    /// Whether what is kept on it can be had.
    pub fn is_reachable(&self, id: WorkerId) -> bool {
        self.all.get(id).is_some_and(|worker| worker.is_reachable)
    }

    pub fn takes_tasks(&self, id: WorkerId) -> bool {
        let is_open = |worker: &Worker| !worker.is_leaving && !self.crew(worker.pool).is_held_back;
        self.all.get(id).is_some_and(|worker| worker.is_reachable && is_open(worker))
    }

    pub fn has_room(&self, id: WorkerId, needs: Room) -> bool {
        self.all.get(id).is_some_and(|worker| fits(needs, worker.free)) && self.takes_tasks(id)
    }

    pub fn free(&self, id: WorkerId) -> Room {
        self.all[id].free
    }

    pub fn rack(&self, compute: &Compute, id: WorkerId) -> Rack {
        let spot = compute.spot_of(self.all[id].vm);
        (spot.site, spot.zone, spot.host.map_or(0, |host| host / compute.rack_size(spot.site, spot.zone)))
    }

    /// Those that take tasks, whatever room they have.
    pub fn at(&self, venue: VenueId) -> impl Iterator<Item = WorkerId> {
        let members = self.pools(venue).iter().flat_map(|pool| &self.crew(*pool).members);
        members.copied().filter(|id| self.takes_tasks(*id))
    }

    /// Those that have room now, in the order in which they are offered tasks.
    pub fn with_room(&self, venue: VenueId, needs: Room) -> impl Iterator<Item = WorkerId> {
        self.pools(venue).iter().map(|pool| self.crew(*pool)).flat_map(move |crew| {
            let from = move |mut start: usize| {
                std::iter::from_fn(move || {
                    crew.rooms.first(start, |room| fits(needs, room)).inspect(|number| start = number + 1)
                })
            };
            let numbers = from(crew.next).chain(from(0).take_while(|number| *number < crew.next));
            numbers.map(|number| crew.members[number])
        })
    }

    pub fn take(&mut self, id: WorkerId, needs: Room) {
        let worker = &mut self.all[id];
        worker.free = std::array::from_fn(|kind| worker.free[kind] - needs[kind]);
        let (pool, next) = (worker.pool, worker.number + 1);
        self.enlist(pool).next = next;
        self.refresh(id);
    }

    pub fn give_back(&mut self, id: WorkerId, needs: Room) {
        let worker = &mut self.all[id];
        worker.free = std::array::from_fn(|kind| worker.free[kind] + needs[kind]);
        self.refresh(id);
    }

    pub fn hold_back(&mut self, pool: PoolId, is_held_back: bool) {
        self.enlist(pool).is_held_back = is_held_back;
        self.crew(pool).members.clone().into_iter().for_each(|id| self.refresh(id));
    }

    fn refresh(&mut self, id: WorkerId) {
        let Some(&Worker { pool, number, free, .. }) = self.all.get(id) else { return };
        let room = if self.takes_tasks(id) { free } else { Room::ABSENT };
        self.enlist(pool).rooms.set(number, room);
    }

    fn of_vm(&self, compute: &Compute, vm: VmId) -> Option<WorkerId> {
        let own = &compute.vms[vm];
        let id = *self.crews.get(own.pool.index())?.as_ref()?.members.get(own.number as usize)?;
        self.all.get(id).filter(|worker| worker.vm == vm).map(|_| id)
    }
}

#[inline(never)]
pub fn hear(world: &mut World, signal: Signal) {
    let find = |vm| world.workflows.workers.of_vm(&world.compute, vm);
    match signal {
        Signal::VmReady(vm) => welcome(world, vm),
        Signal::VmLeaving(vm) => find(vm).into_iter().for_each(|id| change(world, id, |own| own.is_leaving = true)),
        Signal::VmLost(vm, cause) => find(vm).into_iter().for_each(|id| lose(world, id, cause)),
        Signal::VmCutOff(vm) => find(vm).into_iter().for_each(|id| lose(world, id, Cause::NoRoute)),
        Signal::VmRejoined(vm) => find(vm).into_iter().for_each(|id| change(world, id, |own| own.is_reachable = true)),
        Signal::VmStopped(vm) => find(vm).into_iter().for_each(|id| dismiss(world, id)),
        _ => {}
    }
}

fn welcome(world: &mut World, vm: VmId) {
    let (own, workers) = (&world.compute.vms[vm], &mut world.workflows.workers);
    let Some(Some(crew)) = workers.crews.get_mut(own.pool.index()) else { return };
    let pool = &world.compute.pools[own.pool];
    let ((cores, memory), number) = (pool.cores_and_memory(own), own.number as usize);
    let size = room(cores.into(), memory, pool.gpus);
    let id = workers.all.insert(Worker {
        vm,
        pool: own.pool,
        number,
        size,
        free: size,
        is_leaving: false,
        is_reachable: true,
        cached: 0.0,
        bookings: Bookings::default(),
    });
    crew.members.resize(crew.members.len().max(number + 1), WorkerId::default());
    crew.members[number] = id;
    if let Some(cluster) = crew.cluster {
        clusters::begin_fee(world, cluster, id);
        hdfs::join(world, cluster, id);
    }
    change(world, id, |_| {});
}

fn change(world: &mut World, id: WorkerId, edit: impl FnOnce(&mut Worker)) {
    edit(&mut world.workflows.workers.all[id]);
    world.workflows.workers.refresh(id);
    dispatch::soon(world);
}

/// Puts a worker out of reach, with its attempts and whatever they have left on it.
fn lose(world: &mut World, id: WorkerId, cause: Cause) {
    world.workflows.workers.losses += 1;
    change(world, id, |worker| worker.is_reachable = false);
    if world.workflows.workers.all[id].free != world.workflows.workers.all[id].size {
        attempts::lose_all_on(world, id, cause);
    }
}

fn dismiss(world: &mut World, id: WorkerId) {
    world.workflows.workers.losses += 1;
    change(world, id, |worker| worker.is_reachable = false);
    let workers = &world.workflows.workers;
    if let Some(cluster) = workers.crew(workers.all[id].pool).cluster {
        clusters::end_fee(world, cluster, id);
        hdfs::leave(world, cluster, id);
    }
    world.workflows.workers.all.remove(id);
}
