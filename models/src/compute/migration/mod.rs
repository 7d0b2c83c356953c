//! Moving a VM to another host: why it moves, and the rounds in which its memory is copied.

mod reasons;
pub(super) mod settings;

use std::collections::BTreeSet;

pub(super) use reasons::{order, resettle, settle, settle_soon};
use results::Tone;
use settings::{Migration, MigrationMode, Unconverged};
use sim_core::stats::{CounterId, HistogramId, Stats};
use sim_core::{Duration, Time, Timer};

use super::{Compute, Event, HostId, Spot, VmId, cpu, hosts, lifecycle, news, report};
use crate::monitor::Cause;
use crate::network::{self, FlowId};
use crate::world::{Waiter, World};

/// A datacenter's migrations.
pub(super) struct Mover {
    settings: Migration,
    pub slowdown: f64,
    /// VMs that have to leave a drained host or to change size, and have found no room yet.
    unsettled: BTreeSet<VmId>,
    /// VMs that may have to, and have not been looked at yet.
    newly_unsettled: Vec<VmId>,
    will_resettle: bool,
    /// How many things that went wrong have been told.
    complaints: usize,
    pub probes: MigrationProbes,
}

#[derive(Clone, Copy)]
pub(super) struct MigrationProbes {
    pub completed: CounterId,
    pub refused: CounterId,
    pub aborted: CounterId,
    pub unconverged: CounterId,
    pub bytes: CounterId,
    pub duration: HistogramId,
    pub downtime: HistogramId,
}

impl Mover {
    pub fn new(stats: &mut Stats, settings: Migration, slowdown: f64) -> Mover {
        let [completed, refused, aborted, unconverged, bytes] = [(); 5].map(|()| stats.counter());
        let (duration, downtime) = (stats.histogram(), stats.histogram());
        let probes = MigrationProbes { completed, refused, aborted, unconverged, bytes, duration, downtime };
        Mover {
            settings,
            slowdown,
            unsettled: BTreeSet::new(),
            newly_unsettled: Vec::new(),
            will_resettle: false,
            complaints: 0,
            probes,
        }
    }

    /// How many VMs are waiting for room to move or to grow.
    pub fn unsettled(&self) -> usize {
        self.unsettled.len()
    }
}

/// A migration under way. The VM has its room on both hosts.
pub(super) struct Move {
    pub target: HostId,
    flavor: u32,
    gpu: u16,
    mode: MigrationMode,
    pub reason: &'static str,
    phase: Phase,
    pub started: Time,
    paused: Time,
    pub rounds: u32,
    /// When the present round began, and the bytes that it sends.
    round: (Time, f64),
    flow: Option<FlowId>,
    timer: Timer,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    AwaitingHost,
    AwaitingTurn,
    Copying,
    CopyingPaused,
    Resuming,
}

impl Move {
    pub fn is_copying(&self) -> bool {
        self.phase == Phase::Copying
    }

    pub fn is_paused(&self) -> bool {
        matches!(self.phase, Phase::CopyingPaused | Phase::Resuming)
    }
}

impl Compute {
    fn mover_of(&mut self, vm: VmId) -> &mut Mover {
        &mut self.hardware[self.pools[self.vms[vm].pool].home()].mover
    }

    fn move_of(&mut self, vm: VmId) -> &mut Move {
        self.vms[vm].moving.as_mut().expect("only a VM that is moving has steps")
    }

    /// The source and the target of a VM that is moving.
    fn ends_of(&self, id: VmId) -> [HostId; 2] {
        [self.vms[id].host, self.vms[id].destination()].map(|host| host.expect("only a VM on a host moves"))
    }

    /// Whether a VM awaits its turn, and both of its hosts could take on another migration.
    fn has_turn(&self, id: VmId) -> bool {
        self.vms[id].moving.as_ref().is_some_and(|moving| moving.phase == Phase::AwaitingTurn) && {
            let most = self.hardware[self.pools[self.vms[id].pool].home()].mover.settings.concurrency.unwrap_or(1);
            let [source, target] = self.ends_of(id);
            self.hosts[source].sending < most && self.hosts[target].receiving < most
        }
    }

    fn count_transfer(&mut self, [source, target]: [HostId; 2], change: i32) {
        self.hosts[source].sending = self.hosts[source].sending.wrapping_add_signed(change);
        self.hosts[target].receiving = self.hosts[target].receiving.wrapping_add_signed(change);
    }

    pub(super) fn spot_of_host(&self, id: HostId) -> Spot {
        let host = &self.hosts[id];
        Spot { site: self.host_groups[host.group].site, zone: host.zone, host: Some(host.position), vm: None }
    }
}

/// Tells of the first few things that go wrong with a datacenter's migrations.
fn complain(world: &mut World, vm: VmId, text: impl FnOnce(&Compute) -> String) {
    let mover = world.compute.mover_of(vm);
    mover.complaints += 1;
    if mover.complaints <= crate::monitor::MOST_FEATURED {
        let text = format!("{} {}.", world.compute.vm_name(vm), text(&world.compute));
        world.monitor.notice(Some(world.kernel.now()), Tone::Warning, text);
    }
}

/// Starts to move a VM to a host that has room for it as `flavor`.
pub(super) fn start(
    world: &mut World,
    id: VmId,
    (target, flavor): (HostId, u32),
    mode: Option<MigrationMode>,
    reason: &'static str,
) {
    let (shape, now) = (world.compute.pools[world.compute.vms[id].pool].shape(flavor), world.kernel.now());
    news::moving(world, id, target, reason);
    let gpu = hosts::occupy(world, target, id, shape);
    let mode =
        if shape.gpus > 0 { MigrationMode::Cold } else { mode.unwrap_or(world.compute.mover_of(id).settings.mode) };
    world.compute.vms[id].moving = Some(Box::new(Move {
        target,
        flavor,
        gpu,
        mode,
        reason,
        phase: Phase::AwaitingHost,
        started: now,
        paused: now,
        rounds: 0,
        round: (now, 0.0),
        flow: None,
        timer: Timer::default(),
    }));
    match world.compute.hosts[target].settled_at {
        ready if ready > now => {
            world.kernel.queue.set(&mut world.compute.move_of(id).timer, ready, Event::MigrationStep(id))
        }
        _ => continue_migration(world, id),
    }
}

/// Takes the next step of a migration, now that the last is done.
fn continue_migration(world: &mut World, id: VmId) {
    let (now, vm) = (world.kernel.now(), &world.compute.vms[id]);
    let memory = world.compute.pools[vm.pool].shape(vm.flavor).memory as f64;
    let Mover { settings, probes, .. } = *world.compute.mover_of(id);
    let moving = world.compute.move_of(id);
    let (began, sent) = std::mem::replace(&mut moving.round, (now, 0.0));
    world.kernel.stats.count(probes.bytes, sent.round() as u64);
    moving.flow = None;
    match moving.phase {
        Phase::AwaitingHost | Phase::AwaitingTurn => {
            moving.phase = Phase::AwaitingTurn;
            let first = if moving.mode == MigrationMode::Live { Phase::Copying } else { Phase::CopyingPaused };
            if world.compute.has_turn(id) {
                let ends = world.compute.ends_of(id);
                world.compute.count_transfer(ends, 1);
                send(world, id, first, memory);
            }
        }
        Phase::Copying => {
            let seconds = (now - began).as_secs_f64();
            let most = settings.working_set.map_or(memory, |size| memory.min(size.0 as f64));
            let dirty = (settings.dirty_rate.unwrap_or_default().0 * seconds).min(most);
            let max_downtime = settings.max_downtime.map_or(0.3, |span| span.0.as_secs_f64());
            // At the pace of the round that has just ended.
            if dirty * seconds <= max_downtime * sent {
                return send(world, id, Phase::CopyingPaused, dirty);
            }
            if moving.rounds < settings.max_rounds.unwrap_or(30) {
                return send(world, id, Phase::Copying, dirty);
            }
            world.kernel.stats.count(probes.unconverged, 1);
            complain(world, id, |_| "changed its memory too fast for its migration to converge".to_owned());
            match settings.unconverged {
                Unconverged::Pause => send(world, id, Phase::CopyingPaused, dirty),
                Unconverged::Abort => abort(world, id),
            }
        }
        Phase::CopyingPaused if let Some(resume) = settings.resume.filter(|resume| resume.0 > Duration::ZERO) => {
            moving.phase = Phase::Resuming;
            world.kernel.queue.set(&mut moving.timer, now + resume.0, Event::MigrationStep(id));
        }
        Phase::CopyingPaused | Phase::Resuming => arrive(world, id),
    }
}

fn send(world: &mut World, id: VmId, phase: Phase, bytes: f64) {
    let (now, cap) = (world.kernel.now(), world.compute.mover_of(id).settings.bandwidth);
    let moving = world.compute.move_of(id);
    let before = std::mem::replace(&mut moving.phase, phase);
    (moving.round, moving.paused) = ((now, bytes), now);
    moving.rounds += u32::from(bytes > 0.0);
    if before != phase {
        cpu::tune(world, id);
    }
    if bytes == 0.0 {
        return continue_migration(world, id);
    }
    let [source, target] = world.compute.ends_of(id);
    let [from, to] = [source, target].map(|host| world.compute.spot_of_host(host));
    world.compute.move_of(id).flow = network::transfer(world, from, to, bytes, cap, Waiter::Compute(id));
    if world.compute.move_of(id).flow.is_none() {
        complain(world, id, |compute| {
            format!("could not migrate: there is no route to {}", compute.name_of_host(target))
        });
        abort(world, id);
    }
}

fn arrive(world: &mut World, id: VmId) {
    let (probes, now) = (world.compute.mover_of(id).probes, world.kernel.now());
    let vm = &mut world.compute.vms[id];
    let (moving, source) = vm.moving.take().zip(vm.host).expect("only a VM that is moving arrives");
    let pool = &world.compute.pools[vm.pool];
    let (site, shape, gpu) = (pool.home(), pool.shape(vm.flavor), std::mem::replace(&mut vm.gpu, moving.gpu));
    world.kernel.stats.count(probes.completed, 1);
    world.kernel.stats.record(probes.duration, now - moving.started);
    world.kernel.stats.record(probes.downtime, now - moving.paused);
    report::list_migration(world, id, &moving, now - moving.paused);
    // While the source still has the VM on its books, at what was expected of it there.
    let expected = world.compute.vms[id].expected;
    lifecycle::transform(world, id, moving.flavor, Some(moving.target));
    world.compute.hosts[source].expected += world.compute.vms[id].expected - expected;
    news::moved(world, id, true);
    hosts::vacate(world, source, id, shape, gpu);
    pass_turn(world, [source, moving.target]);
    settle(world, id);
    lifecycle::use_freed_room(world, site);
}

/// Gives the place of a migration that has ended to those that have waited longest for it.
fn pass_turn(world: &mut World, ends: [HostId; 2]) {
    world.compute.count_transfer(ends, -1);
    for host in ends {
        let compute = &world.compute;
        let ready = compute.hosts[host].vms.iter().copied().filter(|vm| compute.has_turn(*vm));
        if let Some(next) = ready.min_by_key(|vm| compute.vms[*vm].moving.as_ref().map(|moving| moving.started)) {
            continue_migration(world, next);
        }
    }
}

pub(super) fn abort(world: &mut World, id: VmId) {
    news::moved(world, id, false);
    abandon(world, id);
    cpu::tune(world, id);
    lifecycle::use_freed_room(world, world.compute.pools[world.compute.vms[id].pool].home());
}

/// Ends a VM's migration, if it has one, with the VM where it was.
pub(super) fn abandon(world: &mut World, id: VmId) {
    let Some(mut moving) = world.compute.vms[id].moving.take() else { return };
    world.kernel.stats.count(world.compute.mover_of(id).probes.aborted, 1);
    world.kernel.queue.cancel(&mut moving.timer);
    moving.flow.inspect(|flow| network::cancel(world, *flow));
    let shape = world.compute.pools[world.compute.vms[id].pool].shape(moving.flavor);
    hosts::vacate(world, moving.target, id, shape, moving.gpu);
    if let Some(source) = world.compute.vms[id].host.filter(|_| moving.is_copying() || moving.is_paused()) {
        pass_turn(world, [source, moving.target]);
    }
}

/// A round of copying, or a pause, has ended.
pub(crate) fn told(world: &mut World, id: VmId, _: Option<Cause>) {
    continue_migration(world, id);
}
