//! Renting VMs elsewhere when a pool's own are not enough, and giving them back.

use results::{Tone, count_of};
use sim_core::stats::{CounterId, FigureId, GaugeId};
use sim_core::{Duration, Time};

use super::purse::{self, Purse};
use super::{Event, copies, review_at, review_soon};
use crate::compute::{self, PoolId, VmId, VmState};
use crate::world::World;

/// So many bursts of one pool get notices.
const MOST_NOTED: u64 = 3;
/// A millionth of a VM is rounding, not need.
const SLACK: f64 = 1e-6;

pub(super) struct Burster {
    /// In the order in which they are tried.
    pub sites: Vec<Site>,
    pub max: u32,
    /// Whether it rents for jobs that wait. An `autoscale` decides in its place.
    pub is_eager: bool,
    pub after: Duration,
    pub idle: Option<Duration>,
    pub data: f64,
    pub purse: Option<Purse>,
    pub probes: Probes,
    pub waiting_since: Option<Time>,
    /// VMs that have run out of jobs in this instant.
    pub idlers: Vec<VmId>,
}

pub(super) struct Site {
    pub pool: PoolId,
    pub max: u32,
    /// The reference cores of a VM.
    pub power: f64,
    pub image: copies::Image,
    /// How many VMs that are still wanted have been counted as refused.
    pub refused: u32,
}

#[derive(Clone, Copy)]
pub(super) struct Probes {
    /// VMs that are being paid for, and 1 while there are any.
    pub rented: GaugeId,
    pub is_on: GaugeId,
    pub bursts: CounterId,
    pub first: FigureId,
}

impl Burster {
    /// The most reference cores that it can rent.
    pub fn capacity(&self) -> f64 {
        let mut sites: Vec<&Site> = self.sites.iter().collect();
        sites.sort_by(|a, b| b.power.total_cmp(&a.power));
        let mut left = self.max;
        let most = sites.into_iter().map(|site| {
            let count = site.max.min(left);
            left -= count;
            f64::from(count) * site.power
        });
        most.sum()
    }
}

fn of(world: &mut World, home: PoolId) -> &mut Burster {
    world.scaling.pools[home].burster.as_deref_mut().expect("a pool that is burst into has a home that bursts")
}

/// The site of a pool that is burst into.
pub(super) fn site_of(world: &mut World, pool: PoolId) -> &mut Site {
    let sites = &mut of(world, world.compute.pools[pool].origin).sites;
    sites.iter_mut().find(|site| site.pool == pool).expect("each of them has a site")
}

/// The VMs of a pool that are being paid for: booting, running or leaving.
fn rented(world: &World, pool: PoolId) -> u32 {
    let pool = &world.compute.pools[pool];
    pool.booting + world.kernel.stats.level(pool.probes.running) as u32
}

/// Brings a burst's probes up to date.
pub(super) fn count_vms(world: &mut World, home: PoolId) {
    let Some(own) = &world.scaling.pools[home].burster else { return };
    let (probes, now) = (own.probes, world.kernel.now());
    let count: i64 = own.sites.iter().map(|site| i64::from(rented(world, site.pool))).sum();
    let (stats, is_on) = (&mut world.kernel.stats, i64::from(count > 0));
    stats.add(probes.rented, now, count - stats.level(probes.rented));
    if is_on == stats.level(probes.is_on) {
        return;
    }
    stats.add(probes.is_on, now, 2 * is_on - 1);
    stats.count(probes.bursts, is_on as u64);
    let (bursts, path) = (stats.total(probes.bursts), &world.compute.pools[home].path);
    if bursts == 1 && count > 0 {
        stats.publish(probes.first, Some(now.as_secs_f64()));
    }
    if bursts <= MOST_NOTED {
        let text = match own.sites.iter().find(|site| rented(world, site.pool) > 0) {
            Some(site) => format!("{path} began to burst into {}.", world.compute.site_of(site.pool).path),
            None => format!("{path} gave back the last VM of its burst."),
        };
        world.monitor.notice(Some(now), Tone::Neutral, text);
    }
}

/// How many more VMs the `max` of a burst and that of one of its sites allow.
fn allowance(world: &mut World, pool: PoolId) -> u32 {
    let (here, home) = (rented(world, pool), world.compute.pools[pool].origin);
    let probe = of(world, home).probes.rented;
    let everywhere = world.kernel.stats.level(probe) as u32;
    site_of(world, pool).max.saturating_sub(here).min(of(world, home).max.saturating_sub(everywhere))
}

/// Starts a VM of a pool that is burst into, within the burst's `max` and budget, or says what is short.
pub(crate) fn rent(world: &mut World, pool: PoolId, zone: Option<u32>) -> Result<VmId, String> {
    if allowance(world, pool) == 0 {
        Err("room under the `max` of its burst".into())
    } else if !purse::can_afford(world, pool) {
        Err("budget".into())
    } else if !copies::has_image(world, pool) {
        Err("the image, which is being copied".into())
    } else {
        start(world, pool, zone, true)
    }
}

fn start(world: &mut World, pool: PoolId, zone: Option<u32>, boots: bool) -> Result<VmId, String> {
    let vm = compute::start_one(world, pool, zone, boots)?;
    purse::lease(world, vm);
    count_vms(world, world.compute.pools[pool].origin);
    Ok(vm)
}

/// Rents up to `wanted` VMs at one site, and says how many are on their way.
fn rent_many(world: &mut World, pool: PoolId, wanted: f64, is_first: bool) -> u32 {
    let allowed = ((wanted - SLACK).ceil() as u32).min(allowance(world, pool));
    if allowed > 0 && is_first {
        copies::set_image(world, pool, copies::Image::There);
    }
    let (mut got, mut refused) = (0, 0);
    while got < allowed && purse::can_afford(world, pool) {
        if !copies::has_image(world, pool) {
            return allowed;
        }
        // A pool that has just been refused hears when it is worth asking again.
        if world.compute.pools[pool].awaits_room || start(world, pool, None, !is_first).is_err() {
            refused = allowed - got;
            break;
        }
        got += 1;
    }
    super::news::rented(world, pool, got, wanted);
    let known = std::mem::replace(&mut site_of(world, pool).refused, refused).saturating_sub(got);
    if refused > known {
        let subject = format!("{} was refused {}", world.compute.pools[pool].path, count_of(refused.into(), "VM"));
        compute::note_shortage(world, pool, refused - known, &subject);
    }
    got
}

fn pools(world: &mut World, home: PoolId) -> Vec<(PoolId, f64)> {
    of(world, home).sites.iter().map(|site| (site.pool, site.power)).collect()
}

/// Makes up what a pool's autoscaler wants and its own VMs do not give, and gives back what is beyond that.
pub(super) fn provide(world: &mut World, home: PoolId, is_first: bool) {
    let scaler = &world.scaling.pools[home];
    let (Some(autoscaler), Some(burster)) = (&scaler.autoscaler, &scaler.burster) else { return };
    let (own, is_eager) = (&world.compute.pools[home], burster.is_eager);
    let at_home =
        if autoscaler.own.is_some() { autoscaler.power_wanted() } else { world.compute.power(home, own.flavor) };
    let elsewhere = burster.sites.iter().map(|site| f64::from(world.compute.pools[site.pool].alive) * site.power);
    let mut lack = autoscaler.capacity() - f64::from(own.alive) * at_home - elsewhere.sum::<f64>();
    if !own.is_open || (lack.abs() < SLACK && burster.sites.iter().all(|site| site.refused == 0)) {
        return;
    }
    // VMs that boot at home do no work yet, so those elsewhere stay until they do.
    let booting = f64::from(own.booting) * at_home;
    let sites = pools(world, home);
    for &(pool, power) in &sites {
        lack -= f64::from(rent_many(world, pool, lack / power, is_first)) * power;
    }
    lack += booting;
    for &(pool, power) in sites.iter().rev() {
        if !is_eager || world.jobs.backlog(pool) == 0.0 {
            let spare = ((SLACK - lack / power).floor() as u32).min(world.compute.pools[pool].alive);
            compute::shrink(world, pool, spare);
            lack += f64::from(spare) * power;
        }
    }
}

pub(super) fn review(world: &mut World, home: PoolId) {
    provide(world, home, false);
    if world.scaling.pools[home].burster.as_ref().is_some_and(|own| own.is_eager) {
        let mut idlers = std::mem::take(&mut of(world, home).idlers);
        idlers.drain(..).for_each(|vm| begin_idling(world, vm));
        of(world, home).idlers.append(&mut idlers);
        rent_for_jobs(world, home);
    }
}

fn rent_for_jobs(world: &mut World, home: PoolId) {
    let (now, count) = (world.kernel.now(), of(world, home).sites.len());
    // Of the backlog, the share that no VM is on its way for. A site's VMs may be of any size.
    let (mut uncovered, mut is_awaited) = (1.0, false);
    for pool in world.compute.pools[home].bursts.iter().copied().filter(|pool| world.jobs.backlog(*pool) > 0.0) {
        uncovered -= f64::from(world.compute.pools[pool].booting) / world.jobs.backlog(pool);
        is_awaited = true;
    }
    let own = of(world, home);
    own.waiting_since = is_awaited.then(|| own.waiting_since.unwrap_or(now));
    if let Some(due) = own.waiting_since.map(|since| since + own.after).filter(|due| *due > now) {
        return review_at(world, home, due);
    }
    for position in 0..count {
        let pool = of(world, home).sites[position].pool;
        let backlog = world.jobs.backlog(pool);
        if let got @ 1.. = rent_many(world, pool, uncovered * backlog, false) {
            uncovered -= f64::from(got) / backlog;
        }
    }
}

/// Hears that a VM may have no job.
pub(crate) fn note_idle(world: &mut World, vm: VmId) {
    let pool = world.compute.vms[vm].pool;
    let home = world.compute.pools[pool].origin;
    let scaler = &mut world.scaling.pools[home];
    // With an autoscaler, that says when VMs go.
    if let Some(own) = scaler.burster.as_mut().filter(|own| own.is_eager && pool != home && scaler.autoscaler.is_none())
    {
        own.idlers.push(vm);
        review_soon(world, home);
    }
}

fn is_idle(world: &World, vm: VmId) -> bool {
    world.compute.vms[vm].state == VmState::Running && world.jobs.is_idle(&world.compute.vms[vm])
}

fn begin_idling(world: &mut World, vm: VmId) {
    if is_idle(world, vm) {
        let (compute::Vm { pool, since, .. }, now) = (&world.compute.vms[vm], world.kernel.now());
        let (home, line) = (world.compute.pools[*pool].origin, world.compute.pools[*pool].line());
        let paid_until = line.map_or(now, |line| world.ledger.paid_until(line, *since, now));
        let until = of(world, home).idle.map_or(paid_until, |idle| now + idle);
        world.kernel.queue.set(&mut world.scaling.tenancy(vm).idle, until, Event::IdleOver(vm));
    }
}

pub(super) fn end_idling(world: &mut World, vm: VmId) {
    if is_idle(world, vm) {
        compute::let_go(world, vm);
    }
}
