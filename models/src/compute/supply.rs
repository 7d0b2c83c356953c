//! How many VMs a pool has: asking for them, waiting for a host, quota or stock, and doing without them.

use std::cmp::Reverse;

use results::{Tone, count_of};
use sim_core::Id;

use super::placement::Request;
use super::{Event, HostId, PoolId, SiteId, VmId, VmState, WhenFull, lifecycle, load, migration, news, traced};
use crate::quotas::{self, Limit};
use crate::world::World;

/// Asks for a pool's first VMs, or sets their arrivals going.
pub(super) fn open(world: &mut World, id: PoolId) {
    let pool = &mut world.compute.pools[id];
    pool.is_open = true;
    if pool.replay.is_some() {
        return traced::arrive(world, id);
    } else if pool.arrivals.is_some() {
        return await_arrival(world, id);
    }
    let (count, when_full) = (std::mem::take(&mut pool.to_come), pool.when_full);
    ask(world, id, count, when_full);
}

fn await_arrival(world: &mut World, id: PoolId) {
    let pool = &mut world.compute.pools[id];
    if let Some(at) = pool.arrivals.as_mut().filter(|_| pool.to_come > 0).and_then(Iterator::next) {
        pool.to_come -= 1;
        world.kernel.queue.schedule(at, Event::Arrival(id));
    }
}

pub(super) fn arrive(world: &mut World, id: PoolId) {
    if world.compute.pools[id].replay.is_some() {
        return traced::arrive(world, id);
    }
    ask(world, id, 1, world.compute.pools[id].when_full);
    await_arrival(world, id);
}

/// Asks for more VMs, unless the pool is outside its `from` and `until`. Those that cannot start yet wait.
pub(crate) fn grow(world: &mut World, id: PoolId, count: u32) {
    if world.compute.pools[id].is_open {
        ask(world, id, count, WhenFull::Wait);
    }
}

/// Asks again for a VM that crashed or was retired, and says whether it did: its pool may have done without it.
pub(crate) fn restart(world: &mut World, vm: VmId) -> bool {
    let super::Vm { pool, number, .. } = world.compute.vms[vm];
    let is_wanted = world.compute.pools[pool].down.remove(&number);
    if is_wanted {
        world.compute.pools[pool].repeat_rows([number]);
        lifecycle::offer_number(world, pool, number);
        grow(world, pool, 1);
    }
    is_wanted
}

/// Asks again for all of a pool's VMs that are down.
pub(crate) fn restart_all(world: &mut World, id: PoolId) {
    let pool = &mut world.compute.pools[id];
    pool.repeat_rows(pool.down.clone());
    let count = forget_down(world, id, u32::MAX);
    grow(world, id, count);
}

/// Ceases to count on up to `count` VMs that are down, and returns how many that was.
fn forget_down(world: &mut World, id: PoolId, count: u32) -> u32 {
    let down = &mut world.compute.pools[id].down;
    let numbers: Vec<u32> = (0..count).map_while(|_| down.pop_last()).collect();
    numbers.iter().for_each(|number| lifecycle::offer_number(world, id, *number));
    numbers.len() as u32
}

pub(super) fn ask(world: &mut World, id: PoolId, count: u32, when_full: WhenFull) {
    let (pool, now) = (&mut world.compute.pools[id], world.kernel.now());
    pool.unplaced += count;
    pool.waiting.extend((count > 0).then_some((now, count)));
    world.kernel.stats.add(pool.probes.unplaced, now, count.into());
    fill(world, id);
    let unplaced = world.compute.pools[id].unplaced.min(count);
    if unplaced == 0 {
        return;
    }
    news::unplaced(world, id, (unplaced, when_full), shortage);
    let some = if count == 1 { "A VM".into() } else { format!("{unplaced} of the {}", count_of(count.into(), "VM")) };
    let fate = if when_full == WhenFull::Refuse { "had to be refused" } else { "had to wait" };
    let subject = format!("{some} of {} {fate}", world.compute.pools[id].path);
    note_shortage(world, id, unplaced, &subject);
    if when_full == WhenFull::Refuse {
        world.kernel.stats.count(world.compute.pools[id].probes.refused, unplaced.into());
        give_up(world, id, unplaced);
    }
}

/// What keeps a pool from starting a VM now.
fn shortage(world: &World, id: PoolId) -> String {
    let pool = &world.compute.pools[id];
    let (needs, now) = (needs(world, id, pool.flavor), world.kernel.now());
    match world.compute.hardware_of(id) {
        Some(_) => world.compute.shortage(id, pool.shape(pool.flavor)),
        None => pool.account.and_then(|id| world.quotas.shortage(id, &needs, now)).unwrap_or("stock".into()),
    }
}

/// Puts on record that `count` more VMs could not start. `subject` begins the sentence that tells of the first.
pub(crate) fn note_shortage(world: &mut World, id: PoolId, count: u32, subject: &str) {
    let (pool, now) = (&world.compute.pools[id], world.kernel.now());
    let needs = needs(world, id, pool.flavor);
    let short = pool.shortage.is_none().then(|| shortage(world, id));
    let site = &world.compute.sites[pool.home()].path;
    if let Some(account) = pool.account.filter(|account| world.quotas.room(*account, &needs, now) == 0) {
        quotas::take(world, account, &needs, count.into(), &pool.path.clone());
    } else if let Some(short) = &short {
        let (resource, cause) = match world.compute.hardware_of(id) {
            Some(_) => (format!("{short} on the hosts of {site}"), format!("no host had enough {short} free")),
            None => (format!("the stock of {site}"), format!("{site} had none to give")),
        };
        world.monitor.ran_out(now, resource, format!("{subject}, because {cause}."));
    }
    let first = &mut world.compute.pools[id].shortage;
    *first = first.take().or(short);
}

/// Ceases to wait for up to `count` VMs, the newest first, and returns how many that was.
fn give_up(world: &mut World, id: PoolId, count: u32) -> u32 {
    let pool = &mut world.compute.pools[id];
    let count = count.min(pool.unplaced);
    let mut left = count;
    while let Some((at, waiting)) = pool.waiting.pop_back_if(|_| left > 0) {
        pool.waiting.extend((waiting > left).then(|| (at, waiting - left)));
        left = left.saturating_sub(waiting);
    }
    pool.unplaced -= count;
    pool.replay.iter_mut().for_each(|replay| replay.waiting.truncate(pool.unplaced as usize));
    world.kernel.stats.add(pool.probes.unplaced, world.kernel.queue.now(), -i64::from(count));
    count
}

/// What one VM of a pool counts as against quotas.
pub(super) fn needs(world: &World, id: PoolId, flavor: u32) -> [(Limit, u64); 6] {
    let pool = &world.compute.pools[id];
    [
        (Limit::Vms, 1),
        (Limit::Vcpus, pool.shape(flavor).cores.into()),
        (Limit::Gpus, pool.gpus.ceil() as u64),
        (Limit::Addresses, pool.addresses.into()),
        (Limit::Disk, world.storage.disk_bytes(id)),
        (Limit::VmStarts, 1),
    ]
}

/// A zone and a host for a pool's next VM, with its quota taken. `only` is the zone that it must be in.
fn find_place(world: &mut World, id: PoolId, only: Option<u32>) -> Option<(u32, Option<HostId>)> {
    let (pool, now) = (&world.compute.pools[id], world.kernel.now());
    let number = pool.next_number();
    if world.compute.hardware_of(id).is_some() {
        let request = Request {
            pool: id,
            vm: None,
            shape: pool.shape(pool.flavor),
            busy: load::expected_share(pool, number, now),
        };
        let own = &mut world.compute.pools[id].zones;
        let all = only.map(|only| {
            let narrowed = own.iter().copied().filter(|zone| *zone == only as usize).collect();
            std::mem::replace(own, narrowed)
        });
        let host = world.compute.find_host(request, number as usize);
        all.into_iter().for_each(|all| world.compute.pools[id].zones = all);
        return host.map(|host| (world.compute.hosts[host].zone, Some(host)));
    }
    let turns = (0..pool.zones.len()).map(|turn| pool.zones[(number as usize + turn) % pool.zones.len()] as u32);
    let zone = turns.filter(|zone| only.is_none_or(|only| only == *zone)).find(|zone| !pool.bars.contains(zone))?;
    if let Some(account) = pool.account {
        let needs = needs(world, id, pool.flavor);
        if world.quotas.room(account, &needs, now) == 0 {
            return None;
        }
        quotas::take(world, account, &needs, 1, "");
    }
    Some((zone, None))
}

/// Starts as many of a pool's unplaced VMs as there is room for, and has the others told when there may be more.
pub(super) fn fill(world: &mut World, id: PoolId) {
    let now = world.kernel.now();
    if std::mem::take(&mut world.compute.pools[id].awaits_room) {
        crate::scaling::review_soon(world, id);
    }
    while let Some(&(asked, _)) = world.compute.pools[id].waiting.front() {
        world.compute.pools[id].prepare_row();
        let Some((zone, host)) = find_place(world, id, None) else { return await_room(world, id) };
        traced::take_row(world, id);
        let pool = &mut world.compute.pools[id];
        pool.waiting[0].1 -= 1;
        pool.waiting.pop_front_if(|(_, count)| *count == 0);
        pool.unplaced -= 1;
        world.kernel.stats.add(pool.probes.unplaced, now, -1);
        lifecycle::launch(world, id, (zone, host), asked, !world.compute.is_starting);
    }
}

/// Has a pool filled when its datacenter or its quota may have room.
fn await_room(world: &mut World, id: PoolId) {
    let (site, account) = (world.compute.pools[id].home(), world.compute.pools[id].account);
    if let Some(hardware) = world.compute.hardware.get_mut(site.index()) {
        hardware.waiting.extend((!hardware.waiting.contains(&id)).then_some(id));
    }
    let needs = needs(world, id, world.compute.pools[id].flavor);
    account.inspect(|account| quotas::await_room(world, *account, &needs, id));
}

/// Starts one VM now, perhaps in a stated zone, or says what is short. It neither waits nor counts as refused.
pub(crate) fn start_one(world: &mut World, id: PoolId, zone: Option<u32>, boots: bool) -> Result<VmId, String> {
    if !world.compute.pools[id].is_open {
        return Err("a pool that is in use at this time".into());
    }
    let Some(place) = find_place(world, id, zone) else {
        world.compute.pools[id].awaits_room |= world.compute.pools[id].origin != id;
        await_room(world, id);
        news::unplaced(world, id, (1, WhenFull::Refuse), shortage);
        return Err(shortage(world, id));
    };
    Ok(lifecycle::launch(world, id, place, world.kernel.now(), boots))
}

/// Lets a pool use quota that has come free.
pub(crate) fn try_again(world: &mut World, id: PoolId) {
    if std::mem::take(&mut world.compute.pools[id].awaits_size) {
        change_sizes(world, id, false);
    }
    fill(world, id);
}

/// Keeps a pool in a cloud from starting VMs in some zones, or undoes that once.
pub(crate) fn bar(world: &mut World, id: PoolId, zones: &[usize], is_barred: bool) {
    let bars = &mut world.compute.pools[id].bars;
    for zone in zones.iter().map(|zone| *zone as u32) {
        match bars.iter().position(|barred| *barred == zone) {
            Some(position) if !is_barred => drop(bars.swap_remove(position)),
            _ => bars.extend(is_barred.then_some(zone)),
        }
    }
    if !is_barred {
        fill(world, id);
    }
}

/// Keeps a cloud's zone from starting VMs, or undoes that once.
pub(crate) fn close_zone(world: &mut World, site: SiteId, zone: u32, is_closed: bool) {
    for pool in world.compute.sites[site].pools.clone() {
        bar(world, pool, &[zone as usize], is_closed);
    }
}

pub(super) fn resize(world: &mut World, id: PoolId, count: Option<u32>, flavor: u32) {
    let pool = &world.compute.pools[id];
    let (wanted, when_full) = (pool.size(), pool.when_full);
    world.monitor.notice(Some(world.kernel.now()), Tone::Neutral, format!("{} was resized.", pool.path));
    reduce(world, id, wanted.saturating_sub(count.unwrap_or(wanted)), false);
    set_flavor(world, id, flavor);
    ask(world, id, count.unwrap_or(wanted).saturating_sub(wanted), when_full);
}

/// Gives a pool's VMs another of its sizes, now or when there is room.
pub(crate) fn set_flavor(world: &mut World, id: PoolId, flavor: u32) {
    if std::mem::replace(&mut world.compute.pools[id].flavor, flavor) != flavor {
        change_sizes(world, id, true);
        lifecycle::use_freed_room(world, world.compute.pools[id].home());
    }
}

/// `is_first_try` says whether those that have no quota count as refused.
fn change_sizes(world: &mut World, id: PoolId, is_first_try: bool) {
    for vm in world.compute.pools[id].members.clone() {
        let (pool, own) = (&world.compute.pools[id], &world.compute.vms[vm]);
        if let Some(account) = pool.account.filter(|_| own.state != VmState::Stopped) {
            let [old, new] = [own.flavor, pool.flavor].map(|flavor| u64::from(pool.shape(flavor).cores));
            let more = [(Limit::Vcpus, new.saturating_sub(old))];
            let asks = is_first_try || world.quotas.room(account, &more, world.kernel.now()) > 0;
            if !asks || quotas::take(world, account, &more, 1, &pool.path.clone()) == 0 {
                world.compute.pools[id].awaits_size = true;
                quotas::await_room(world, account, &more, id);
                continue;
            }
            if new < old {
                quotas::give_back(world, account, &[(Limit::Vcpus, old - new)], 1);
            }
        }
        migration::settle(world, vm);
    }
}

/// Does without `count` of a pool's VMs: first those that are not running, then the least busy, then the newest.
pub(crate) fn shrink(world: &mut World, id: PoolId, count: u32) {
    reduce(world, id, count, true);
}

fn reduce(world: &mut World, id: PoolId, count: u32, spares_the_busy: bool) {
    let count = count - give_up(world, id, count);
    let count = (count - forget_down(world, id, count)) as usize;
    if count == 0 {
        return;
    }
    let mut leaving: Vec<VmId> = world.compute.alive(id).collect();
    leaving.sort_by_key(|vm| {
        let vm = &world.compute.vms[*vm];
        (spares_the_busy.then_some((vm.state == VmState::Running, vm.holds)), Reverse(vm.number))
    });
    leaving.into_iter().take(count).rev().for_each(|vm| lifecycle::let_go(world, vm));
}

pub(super) fn dismiss(world: &mut World, id: PoolId) {
    let text = format!("{} stopped taking work.", world.compute.pools[id].path);
    world.monitor.notice(Some(world.kernel.now()), Tone::Neutral, text);
    for pool in world.compute.family(id).collect::<Vec<_>>() {
        world.compute.pools[pool].is_open = false;
        reduce(world, pool, u32::MAX, false);
    }
}

impl super::Compute {
    /// Sets how many VMs a pool has when it opens. It must not have opened yet.
    pub fn start_with(&mut self, pool: PoolId, count: u32) {
        self.pools[pool].to_come = count;
    }

    /// The reference cores of work that a VM of one of a pool's sizes can do. One that takes its host's speed counts as
    /// on the datacenter's average core.
    pub fn power(&self, id: PoolId, flavor: u32) -> f64 {
        let (pool, shape) = (&self.pools[id], self.pools[id].shape(flavor));
        let speed = shape.speed.map(|speed| speed as f64).or_else(|| {
            let groups = self.hardware_of(id)?.groups.iter().map(|group| &self.host_groups[*group]);
            let weighted =
                groups.map(|group| (f64::from(group.count) * f64::from(group.stock.cores), group.stock.speed as f64));
            let (cores, all) = weighted.fold((0.0, 0.0), |sum, (cores, speed)| (sum.0 + cores, sum.1 + cores * speed));
            (all > 0.0).then(|| all / cores)
        });
        f64::from(shape.cores) * speed.map_or(1.0, |speed| speed / 1e9) * pool.terms.efficiency * pool.terms.limit
    }

    /// The most reference cores that a pool asks to have.
    pub fn most_power(&self, id: PoolId) -> f64 {
        let sizes = 0..self.pools[id].flavors.len() as u32;
        f64::from(self.pools[id].count) * sizes.map(|flavor| self.power(id, flavor)).fold(0.0, f64::max)
    }
}
