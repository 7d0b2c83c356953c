//! The loop that looks at a pool's load and gives it the size that its policy wants.

use std::collections::VecDeque;

use results::{Tone, count_of};
use sim_core::stats::{CounterId, GaugeId};
use sim_core::{Duration, Time, Timer};

use super::ladder::Ladder;
use super::load::{Gauges, Load};
use super::policies::{Policy, Targets, View};
use super::{Event, ScalingSpell, burst, news, review_at, schedule};
use crate::compute::{self, PoolId};
use crate::traffic;
use crate::world::World;

/// Where no target says how busy VMs should be, the first ones are this busy.
const FIRST_CPU: f64 = 0.7;

pub(super) struct Autoscaler {
    /// `None` if there is only a schedule.
    pub policy: Option<Box<dyn Policy>>,
    /// What its first size is worked out from.
    pub targets: Targets,
    pub gauges: Gauges,
    pub ladder: Ladder,
    /// The reference cores of a VM of its first size.
    pub power: f64,
    /// The fewest and the most VMs at home. `None` if it leaves those alone, and only bursts.
    pub own: Option<(u32, u32)>,
    /// The most VMs with those of a burst, which count as what they are worth in the pool's own.
    pub most: u32,
    pub initial: Option<u32>,
    pub schedule: Vec<ScalingSpell>,
    pub every: Duration,
    pub cooldown: Duration,
    /// How long after a VM is ready the load reflects it.
    pub settling: Duration,
    pub probes: Probes,
    pub state: State,
}

#[derive(Default)]
pub(super) struct State {
    /// Rungs of the ladder: see [`View`].
    size: u32,
    warm: u32,
    settled_at: Time,
    /// What was wanted within the cool-down and has not been matched since, so the largest is first.
    wishes: VecDeque<(Time, u32)>,
    next_look: Time,
    enlargement: Timer,
    has_hit_most: bool,
    /// How the size after the last look compared with what it wanted.
    gap: Option<std::cmp::Ordering>,
}

#[derive(Clone, Copy)]
pub(super) struct Probes {
    /// In VMs.
    pub wanted: GaugeId,
    pub ups: CounterId,
    pub downs: CounterId,
}

impl Autoscaler {
    /// The lowest and the highest rung.
    fn bounds(&self, now: Time) -> (u32, u32) {
        let (min, max) = schedule::bounds(&self.schedule, now);
        let max = max.map_or(self.most, |max| max.min(self.most));
        let least = min.unwrap_or_else(|| self.own.map_or(0, |(min, _)| min).min(max)).min(self.most);
        (self.ladder.lowest_with(least), self.ladder.highest_with(max.max(least)))
    }

    /// The reference cores that it wants, at home and elsewhere.
    pub fn capacity(&self) -> f64 {
        self.ladder.capacity(self.state.size) * self.power
    }

    /// The reference cores of a VM of the size that it wants.
    pub fn power_wanted(&self) -> f64 {
        self.ladder.size_on(self.state.size) * self.power
    }

    /// Notes a wish, and gives the size that follows from it.
    fn wish(&mut self, now: Time, size: u32) -> u32 {
        let ((least, most), wishes) = (self.bounds(now), &mut self.state.wishes);
        while wishes.pop_back_if(|(_, earlier)| *earlier <= size).is_some() {}
        while wishes.pop_front_if(|(then, _)| *then + self.cooldown <= now).is_some() {}
        wishes.push_back((now, size.min(most)));
        wishes[0].1.clamp(least, most)
    }
}

fn of(world: &mut World, home: PoolId) -> Option<&mut Autoscaler> {
    world.scaling.pools[home].autoscaler.as_deref_mut()
}

/// Gives each pool the size that its first load needs, with VMs that are running already.
pub(super) fn start(world: &mut World) {
    let mut demands = None;
    for home in world.scaling.pools.ids() {
        let Some(own) = &world.scaling.pools[home].autoscaler else { continue };
        let (rate, cores, present) = world.jobs.first_load(home);
        let mut load = Load { rate, busy: cores / own.power, queue: present as f64, ..Load::default() };
        for service in world.services.on_pool(home) {
            let demand = demands.get_or_insert_with(|| traffic::first_demand(world))[*service];
            let others =
                world.services.pools_of(*service).iter().filter(|pool| world.compute.pools[**pool].origin != home);
            let (fixed, theirs) = others.fold((0.0, 0.0), |sum, pool| {
                let vms = f64::from(world.compute.pools[*pool].alive);
                (sum.0 + vms, sum.1 + vms * world.compute.power(*pool, 0))
            });
            let share = |load: f64, taken: f64| (load - taken).max(0.0);
            load.rate += share(demand.requests, fixed * own.targets.rate.unwrap_or(0.0));
            load.busy += share(demand.cores, theirs * own.targets.cpu.unwrap_or(FIRST_CPU)) / own.power;
        }
        let Targets { cpu, rate, queue, .. } = own.targets;
        let targets = match (cpu, rate, queue) {
            // Jobs that are there at the start would wait, and that is what this target allows.
            (None, None, Some(_)) if present > 0 => {
                load.busy -= cores / own.power;
                own.targets
            }
            (None, None, _) if own.policy.is_some() => Targets { cpu: Some(FIRST_CPU), ..own.targets },
            _ => own.targets,
        };
        let needed = own.ladder.holding(targets.vms_for(&load));
        let (every, size) = (own.every, own.initial.map_or(needed, |count| own.ladder.lowest_with(count)));
        let size = if world.compute.pools[home].is_open { size } else { 0 };
        let Some(own) = of(world, home) else { continue };
        own.state.next_look = every.into();
        own.state.warm = own.wish(Time::ZERO, size);
        let (size, load) = (own.state.warm, own.initial.is_none().then_some(load));
        news::began(world, home, size, load);
        resize(world, home, size, true);
        await_look(world, home);
    }
}

fn await_look(world: &mut World, home: PoolId) {
    let now = world.kernel.now();
    let Some(own) = of(world, home) else { return };
    let next = own.state.next_look.min(schedule::next_change(&own.schedule, now));
    compute::schedule_endless(world, next, Event::Look(home));
}

/// Notes that a VM of a pool's family has become ready.
pub(super) fn welcome(world: &mut World, home: PoolId) {
    let now = world.kernel.now();
    if let Some(own) = of(world, home).filter(|_| now > Time::ZERO) {
        own.state.settled_at = now + own.settling;
    }
}

fn have_jobs_waiting(world: &World, home: PoolId) -> bool {
    world.compute.family(home).any(|pool| world.jobs.backlog(pool) > 0.0)
}

pub(super) fn look(world: &mut World, home: PoolId) {
    let (now, is_awaited) = (world.kernel.now(), have_jobs_waiting(world, home));
    let is_booting = world.compute.family(home).any(|pool| world.compute.pools[pool].booting > 0);
    let Some(own) = world.scaling.pools[home].autoscaler.as_deref_mut() else { return };
    let mut wanted = own.state.wishes.back().map_or(0, |(_, size)| *size);
    let mut seen = None;
    if now >= own.state.next_look {
        own.state.next_look = now + own.every;
        if let Some(load) = own.gauges.read(&mut world.kernel.stats, now, own.power) {
            let State { size, warm, settled_at, .. } = &mut own.state;
            *warm = if is_booting || now < *settled_at { *size.min(warm) } else { *size };
            let view = View { now, load, size: *size, warm: *warm, is_awaited, ladder: &own.ladder };
            seen = Some((load, view.warm, is_awaited));
            let by_policy = own.policy.as_mut().map_or(0, |policy| policy.size(view));
            wanted = by_policy.max(u32::from(own.policy.is_some() && (is_awaited || load.rate > 0.0)));
        }
    }
    if world.compute.pools[home].is_open {
        let size = own.wish(now, wanted);
        let (before, bounds, largest) = (own.state.size, own.bounds(now), own.state.wishes.front().copied());
        let gap = size.cmp(&wanted.max(bounds.0));
        let is_newly_held = own.state.gap.replace(gap) != Some(gap) && gap.is_ne();
        if wanted > own.ladder.highest_with(own.most) && !std::mem::replace(&mut own.state.has_hit_most, true) {
            let (path, wanted) = (&world.compute.pools[home].path, count_of(own.ladder.shape(wanted).0.into(), "VM"));
            let text = format!("{path} wanted {wanted}, which is more than its `max` allows.");
            world.monitor.notice(Some(now), Tone::Warning, text);
        }
        news::decided(
            world,
            home,
            &news::Decision { seen, before, wanted, after: size, bounds, largest, is_newly_held },
        );
        resize(world, home, size, false);
    }
    if compute::goes_on(world) {
        await_look(world, home);
    }
}

/// Gives a pool that has no VM its first as soon as a job waits, so that no run can pass for stuck meanwhile.
pub(super) fn wake(world: &mut World, home: PoolId) {
    let (now, is_awaited) = (world.kernel.now(), have_jobs_waiting(world, home));
    let is_empty = world.compute.pools[home].alive + world.compute.pools[home].unplaced == 0;
    let Some(own) = of(world, home).filter(|own| is_awaited && is_empty && own.own.is_some()) else { return };
    let size = own.wish(now, own.state.size.max(own.policy.is_some().into()));
    let next_change = schedule::next_change(&own.schedule, now);
    news::woke(world, home, size);
    resize(world, home, size, false);
    if size == 0 {
        review_at(world, home, next_change);
    }
}

/// `is_first` says that the run is starting, so that VMs do not boot.
fn resize(world: &mut World, home: PoolId, size: u32, is_first: bool) {
    let now = world.kernel.now();
    let Some(own) = world.scaling.pools[home].autoscaler.as_deref_mut() else { return };
    let (before, stats) = (std::mem::replace(&mut own.state.size, size), &mut world.kernel.stats);
    let ((count, flavor), (old_count, old_flavor)) = (own.ladder.shape(size), own.ladder.shape(before));
    stats.add(own.probes.wanted, now, i64::from(count) - i64::from(old_count));
    if size != before && !is_first {
        stats.count(if size > before { own.probes.ups } else { own.probes.downs }, 1);
    }
    if let Some((_, max)) = own.own.filter(|_| world.compute.pools[home].is_open) {
        let (count, boot) = (count.min(max), world.compute.pools[home].boot);
        if flavor > old_flavor && !is_first && boot > Duration::ZERO {
            own.state.settled_at = now + boot + own.settling;
            if world.kernel.queue.due(&own.state.enlargement).is_none() {
                world.kernel.queue.set(&mut own.state.enlargement, now + boot, Event::Enlarge(home));
            }
        } else if flavor != old_flavor {
            take_size(world, home);
        }
        compute::shrink(world, home, world.compute.pools[home].size().saturating_sub(count));
        compute::restart_all(world, home);
        while is_first
            && world.compute.pools[home].size() < count
            && compute::start_one(world, home, None, false).is_ok()
        {}
        compute::grow(world, home, count.saturating_sub(world.compute.pools[home].size()));
    }
    burst::provide(world, home, is_first);
}

/// Gives a pool's VMs the size that it wants.
pub(super) fn take_size(world: &mut World, home: PoolId) {
    let Some(own) = of(world, home) else { return };
    let (_, flavor) = own.ladder.shape(own.state.size);
    compute::set_flavor(world, home, flavor);
}
