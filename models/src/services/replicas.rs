//! The life of a replica: started, found by the balancers, withdrawn or killed, and stopped.

use sim_core::stats::{GaugeId, HistogramId};
use sim_core::{Duration, GroupId, Id, IdVec, Time, Timer};
use slotmap::SlotMap;

use super::balancers::Interest;
use super::cache::Entries;
use super::ending::abort;
use super::frame::Frame;
use super::rotation::Rotation;
use super::seats::Seats;
use super::{Event, FrameId, Hosting, ReplicaId, RotationId, ServiceId, Services, engine, lobby};
use crate::billing::{Ledger, PayerId, Use};
use crate::compute::{self, Compute, PoolId, Spot, VmId};
use crate::model::Signal;
use crate::monitor::{Cause, Failure};
use crate::network::End;
use crate::world::World;

pub(super) struct Replica {
    pub service: ServiceId,
    /// How many replicas its service had had before it.
    pub number: u32,
    /// `None` for a function's instance, and once it is dead.
    pub vm: Option<VmId>,
    /// Where it started, or died.
    pub spot: Spot,
    /// `None` for a function's instance.
    pub pool: Option<PoolId>,
    /// The number in the name of its VM, which it may outlive.
    pub vm_number: u32,
    /// What it has done there, since that was last given to the ledger.
    used: Use,
    /// What it has done besides, for the latest payer.
    tab: (PayerId, Use),
    /// Of a core, if it has no VM.
    pub speed: f64,
    pub cpu: GroupId,
    pub weight: f64,
    /// How many times as much work its requests take.
    pub drag: f64,
    pub life: Life,
    is_cut_off: bool,
    started: Time,
    /// For the next change in whether balancers know of it, or for its stop.
    timer: Timer,
    /// The rotations that it is in, and its position in each: its service's, its site's and its zone's.
    pub places: [(RotationId, u32); 3],
    pub place_count: usize,
    reports_load: bool,
    /// Its requests, and those on their way to it.
    pub load: u32,
    pub requests: u32,
    /// How many requests make it crowded.
    pub crowd: u32,
    /// Whether anything else follows its requests as they come and go.
    pub is_followed: bool,
    pub site_latency: Option<HistogramId>,
    /// Requests, what they have started here, and trips to it. It stays until there are none.
    pub frames: u32,
    /// Its frames, and some that have ended. It is kept only once some replica has been killed.
    roster: Option<Vec<FrameId>>,
    pub workers: Seats,
    /// With the gauge of those that are busy, if they are limited.
    pub threads: Option<Box<(Seats, GaugeId)>>,
    pub cache: Option<Box<Entries>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Life {
    Serving,
    /// It finishes what it is given, and stops.
    Leaving,
    /// It refuses what it is given, for this reason.
    Dead(Cause),
    /// Its place can be given to another.
    Gone,
}

impl Replica {
    #[inline]
    pub fn change_load(&mut self, rotations: &mut IdVec<RotationId, Rotation>, change: i32) {
        self.load = self.load.wrapping_add_signed(change);
        if self.reports_load {
            for &(rotation, position) in &self.places[..self.place_count] {
                rotations[rotation].change_load(position as usize, change);
            }
        }
    }

    #[inline]
    fn spot(&self, compute: &Compute) -> Spot {
        self.vm.map_or(self.spot, |vm| compute.spot_of(vm))
    }

    /// Whether it is still one of a service's, be it dead.
    pub fn is_of(&self, service: ServiceId) -> bool {
        self.service == service && (self.place_count > 0 || self.life == Life::Serving)
    }

    /// Where it is on the network. An instance is at the gateway of its site, so that it outlives any one zone.
    #[inline]
    pub fn end(&self, compute: &Compute) -> End {
        if self.pool.is_some() { End::Machine(self.spot(compute)) } else { End::Place(self.spot.site.into()) }
    }

    /// Records work that it does on its pool, for the payer and for its service.
    #[inline(always)]
    pub fn charge(&mut self, ledger: &mut Ledger, payer: PayerId, more: Use) {
        if payer != self.tab.0 {
            self.close_tab(ledger);
            self.tab.0 = payer;
        }
        self.tab.1 += more;
    }

    #[inline(never)]
    fn close_tab(&mut self, ledger: &mut Ledger) {
        let (payer, used) = (self.tab.0, std::mem::take(&mut self.tab.1));
        if let Some(pool) = self.pool.filter(|_| used.visits > 0 || used.work != 0.0) {
            *ledger.use_of(payer, pool) += used;
            self.used += used;
        }
    }

    /// Adds what it has done to the accounts of its payers and of its service, which is at `path`.
    pub fn settle(&mut self, ledger: &mut Ledger, path: &str) {
        self.close_tab(ledger);
        let used = std::mem::take(&mut self.used);
        self.pool.inspect(|pool| ledger.serve(path, *pool, used));
    }

    /// Counts a frame among those that run here.
    #[inline(always)]
    pub fn enroll(&mut self, frame: FrameId, all: &SlotMap<FrameId, Frame>) {
        self.frames += 1;
        if let Some(roster) = &mut self.roster {
            if roster.len() > 2 * self.frames as usize + 8 {
                roster.retain(|frame| all.contains_key(*frame));
            }
            roster.push(frame);
        }
    }
}

impl Services {
    fn keep_rosters(&mut self) {
        if !std::mem::replace(&mut self.keeps_rosters, true) {
            self.replicas.iter_mut().for_each(|replica| replica.roster = Some(Vec::new()));
            for (frame, replica) in self.frames.iter().filter_map(|(id, frame)| Some((id, frame.role.replica()?))) {
                self.replicas[replica].roster.get_or_insert_default().push(frame);
            }
        }
    }

    /// How long until the balancers know that a replica has ceased to answer, or answers again.
    fn time_to_notice(&self, id: ReplicaId, now: Time, is_well: bool) -> Duration {
        let (replica, service) = (&self.replicas[id], &self.services[self.replicas[id].service]);
        let checking = service.health_check.map_or(
            if is_well { Duration::ZERO } else { service.node_grace },
            |(every, failures)| {
                let since_check = Duration::from_nanos((now - replica.started).as_nanos() % every.as_nanos());
                every * if is_well { 1 } else { failures.into() } - since_check
            },
        );
        checking + service.discovery
    }

    fn on_vm(&self, vm: VmId) -> Vec<ReplicaId> {
        let from_first = self.by_vm.range((vm, ReplicaId::from_index(0))..);
        from_first.take_while(|(own, _)| *own == vm).map(|(_, replica)| *replica).collect()
    }
}

/// Starts a replica of each service that runs on a VM's pool.
pub(super) fn start_on(world: &mut World, vm: VmId) {
    for service in world.services.on_pool(world.compute.vms[vm].pool).to_vec() {
        start_replica(world, service, vm, world.compute.vms[vm].cpu);
    }
}

/// Starts a replica that computes in `cpu`. It holds its VM until it stops.
pub(crate) fn start_replica(world: &mut World, service: ServiceId, vm: VmId, cpu: GroupId) -> ReplicaId {
    let (pool, speed) = (world.compute.vms[vm].pool, world.compute.vms[vm].speed);
    let id = create(world, service, (world.compute.spot_of(vm), Some(pool)), cpu);
    let own = &world.services.services[service];
    let stated = own.weights.as_ref().map(|weights| weights.get(&pool).copied().unwrap_or(1.0));
    world.services.replicas[id].weight = stated.unwrap_or(match own.hosting {
        Hosting::Pools => speed * f64::from(world.compute.pools[pool].cores()),
        _ => speed,
    });
    world.services.by_vm.insert((vm, id));
    world.compute.hold(vm);
    // What is there at the start is known already.
    let delay = if world.kernel.now() == Time::ZERO { Duration::ZERO } else { own.discovery };
    relist_after(world, id, delay);
    id
}

/// Makes a replica that no balancer knows of yet.
pub(super) fn create(
    world: &mut World,
    service: ServiceId,
    (spot, pool): (Spot, Option<PoolId>),
    cpu: GroupId,
) -> ReplicaId {
    let (Services { services, replicas, rotations, vacant, keeps_rosters, .. }, now) =
        (&mut world.services, world.kernel.now());
    let own = &mut services[service];
    let rotation = &rotations[own.rotation];
    let site_latency = own.sites.iter().find(|site| site.place == spot.site.into()).and_then(|site| site.latency);
    let replica = Replica {
        service,
        number: own.replicas_started,
        vm: spot.vm,
        spot,
        pool,
        vm_number: spot.vm.map_or(0, |vm| world.compute.vms[vm].number),
        used: Use::default(),
        tab: (PayerId::from_index(0), Use::default()),
        speed: 1.0,
        cpu,
        weight: 1.0,
        drag: own.drag,
        life: Life::Serving,
        is_cut_off: false,
        started: now,
        timer: Timer::default(),
        places: [(own.rotation, 0); 3],
        place_count: 0,
        reports_load: rotation.interest != Interest::Count,
        load: 0,
        requests: 0,
        crowd: u32::MAX,
        is_followed: rotation.lobby.is_some() || site_latency.is_some(),
        site_latency,
        frames: 0,
        roster: keeps_rosters.then(Vec::new),
        workers: Seats::new(own.concurrency),
        threads: own.busy_threads.map(|gauge| Box::new((Seats::new(own.threads), gauge))),
        cache: own.cache.as_ref().map(|_| Box::new(Entries::new(now))),
    };
    own.replicas_started = own.replicas_started.wrapping_add(1);
    world.kernel.stats.add(own.replicas, now, 1);
    match vacant.pop() {
        Some(id) => {
            replicas[id] = replica;
            id
        }
        None => replicas.push(replica),
    }
}

fn relist_after(world: &mut World, id: ReplicaId, delay: Duration) {
    let timer = &mut world.services.replicas[id].timer;
    if delay == Duration::ZERO {
        world.kernel.queue.cancel(timer);
        relist(world, id);
    } else {
        world.kernel.queue.set(timer, world.kernel.queue.now() + delay, Event::Relist(id));
    }
}

/// Has the balancers learn whether a replica is serving.
pub(super) fn relist(world: &mut World, id: ReplicaId) {
    let replica = &world.services.replicas[id];
    if !world.services.services[replica.service].watchers.is_empty() {
        world.kernel.queue.schedule(world.kernel.queue.now(), Event::Relisted(replica.service));
    }
    if replica.life == Life::Serving && !replica.is_cut_off {
        world.services.list(id);
        lobby::serve_from(world, id);
        engine::wake(world);
    } else {
        world.services.unlist(id);
        stop_if_done(world, id);
    }
}

/// Withdraws the replicas that a VM has for being in its pool.
pub(super) fn withdraw_from(world: &mut World, vm: VmId) {
    for id in world.services.on_vm(vm) {
        if world.services.services[world.services.replicas[id].service].hosting == Hosting::Pools {
            withdraw_replica(world, id);
        }
    }
}

/// Has a replica stop once the balancers have dropped it and it has finished its work.
pub(crate) fn withdraw_replica(world: &mut World, id: ReplicaId) {
    let replica = &mut world.services.replicas[id];
    if replica.life == Life::Serving {
        replica.life = Life::Leaving;
        let is_listed = replica.place_count > 0;
        let delay = if is_listed { world.services.services[replica.service].discovery } else { Duration::ZERO };
        relist_after(world, id, delay);
    }
}

/// Has the balancers find out that a VM's replicas cannot be reached, or can be again.
pub(super) fn set_reachable(world: &mut World, vm: VmId, is_reachable: bool) {
    for id in world.services.on_vm(vm) {
        let replica = &mut world.services.replicas[id];
        if replica.life == Life::Serving {
            replica.is_cut_off = !is_reachable;
            let delay = world.services.time_to_notice(id, world.kernel.now(), is_reachable);
            relist_after(world, id, delay);
        }
    }
}

pub(super) fn kill_on(world: &mut World, vm: VmId, cause: Cause) {
    world.services.on_vm(vm).into_iter().for_each(|id| kill(world, id, cause, false));
}

/// Stops a container at once, and fails its requests. Its node says so, and no health check is needed.
pub(crate) fn kill_replica(world: &mut World, id: ReplicaId, cause: Cause) {
    kill(world, id, cause, true);
}

/// A dead replica refuses requests until its balancers find out.
fn kill(world: &mut World, id: ReplicaId, cause: Cause, is_reported: bool) {
    let (replica, now) = (&mut world.services.replicas[id], world.kernel.now());
    if !matches!(replica.life, Life::Serving | Life::Leaving) {
        return;
    }
    replica.life = Life::Dead(cause);
    replica.spot = Spot { vm: None, ..replica.spot(&world.compute) };
    // It must not be taken for done before the end of this.
    replica.frames += 1;
    let (has_frames, is_listed) = (replica.frames > 1, replica.place_count > 0);
    let delay = match (is_listed, is_reported) {
        (false, _) => Duration::ZERO,
        (true, true) => world.services.services[replica.service].discovery,
        (true, false) => world.services.time_to_notice(id, now, false),
    };
    relist_after(world, id, delay);
    if has_frames {
        world.services.keep_rosters();
    }
    engine::hold_still(world, |world| {
        let mut roster = world.services.replicas[id].roster.as_mut().map(std::mem::take).unwrap_or_default();
        roster.sort_unstable_by_key(|frame| world.services.frames.get(*frame).map(|frame| frame.number));
        for frame in roster {
            if world.services.frames.contains_key(frame) {
                abort(world, frame, Some(Failure::failed(cause)));
            }
        }
    });
    stop(world, id);
    drop_frame(world, id);
    engine::wake(world);
}

/// Has `Signal::ReplicaCrowded` sent whenever a replica comes to have this many requests.
pub(crate) fn watch_replica(world: &mut World, id: ReplicaId, requests: u32) {
    let replica = &mut world.services.replicas[id];
    (replica.crowd, replica.is_followed) = (requests, true);
}

/// Counts a frame out of those that keep a replica from stopping.
#[inline(always)]
pub(super) fn drop_frame(world: &mut World, id: ReplicaId) {
    let replica = &mut world.services.replicas[id];
    replica.frames -= 1;
    if replica.place_count == 0 {
        stop_if_done(world, id);
    }
}

/// Stops a replica that has left its rotation and finished its work.
#[inline(always)]
pub(super) fn stop_if_done(world: &mut World, id: ReplicaId) {
    let replica = &world.services.replicas[id];
    if replica.place_count == 0 && replica.frames == 0 {
        finish(world, id);
    }
}

#[inline(never)]
fn finish(world: &mut World, id: ReplicaId) {
    let replica = &mut world.services.replicas[id];
    match replica.life {
        Life::Serving | Life::Gone => {}
        Life::Dead(_) => vacate(world, id),
        Life::Leaving if world.services.services[replica.service].hosting == Hosting::Pools => retire(world, id),
        // Its owner may do anything on hearing of it, which is not safe halfway through a request's step.
        Life::Leaving => world.kernel.queue.set(&mut replica.timer, world.kernel.queue.now(), Event::Retire(id)),
    }
}

pub(super) fn retire(world: &mut World, id: ReplicaId) {
    world.services.replicas[id].life = Life::Gone;
    stop(world, id);
    vacate(world, id);
}

fn stop(world: &mut World, id: ReplicaId) {
    let replica = &mut world.services.replicas[id];
    let (service, vm) = (&world.services.services[replica.service], replica.vm.take());
    replica.cache = None;
    replica.settle(&mut world.ledger, &service.path);
    world.kernel.stats.add(service.replicas, world.kernel.queue.now(), -1);
    vm.inspect(|vm| _ = world.services.by_vm.remove(&(*vm, id)));
    if service.hosting != Hosting::Pools {
        world.signal(Signal::ReplicaStopped(id));
    }
    vm.inspect(|vm| compute::release(world, *vm));
}

fn vacate(world: &mut World, id: ReplicaId) {
    let replica = &mut world.services.replicas[id];
    replica.life = Life::Gone;
    world.kernel.queue.cancel(&mut replica.timer);
    world.services.forget_caller(id);
    world.services.vacant.push(id);
}
