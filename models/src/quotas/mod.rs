//! Limits on what each project may have in each cloud, and on how often it may call.

mod build;
mod limit;
mod report;
mod settings;
#[cfg(test)]
mod tests;

pub(crate) use build::account;
use indexmap::IndexMap;
pub(crate) use limit::Limit;
use results::{Tone, count_of};
pub use settings::*;
use sim_core::stats::{CounterId, FigureId, GaugeId};
use sim_core::{Duration, IdVec, Time, Timer, id};

use crate::compute::{self, PoolId};
use crate::model::Model;
use crate::monitor::Report;
use crate::setup::Setup;
use crate::world::World;

/// The most of anything that is counted. A gauge has room for it.
const MOST: u64 = i64::MAX as u64;

id! {
    /// One project in one cloud.
    pub(crate) AccountId
}

/// What one thing needs of each limit.
pub(crate) type Needs<'a> = &'a [(Limit, u64)];

#[derive(Default)]
pub(crate) struct Quotas {
    accounts: IdVec<AccountId, Account>,
    /// By the positions of the cloud and the project.
    directory: IndexMap<(usize, Option<usize>), Option<AccountId>>,
}

struct Account {
    /// Where its metrics are.
    path: String,
    /// How a sentence names it.
    name: String,
    /// By [`Limit`].
    tallies: [Option<Box<Tally>>; Limit::ALL.len()],
    increases: Vec<Increase>,
    /// The pools whose VMs wait for quota, and the event that tells them of some.
    waiting: Vec<PoolId>,
    reminder: Timer,
}

struct Increase {
    settings: QuotaIncrease,
    is_asked_for: bool,
}

/// The use of one limit.
struct Tally {
    limit: Limit,
    /// For calls: the time over which they are counted, and when the present count ends.
    period: Option<(Duration, Time)>,
    most: u64,
    used: u64,
    least_free: u64,
    first_hit: Option<Hit>,
    /// When it was last raised.
    raised: Option<Time>,
    probes: Probes,
}

struct Hit {
    at: Time,
    /// The limit as it then was, and the path of what it refused.
    most: u64,
    who: String,
}

#[derive(Clone, Copy)]
struct Probes {
    used: GaugeId,
    most: GaugeId,
    refused: CounterId,
    headroom: FigureId,
    first_hit: FigureId,
}

impl Tally {
    /// What one of its whole units is in the unit of its limit.
    fn scale(&self) -> f64 {
        self.period.filter(|_| self.limit.is_rate()).map_or(1.0, |(length, _)| 1.0 / length.as_secs_f64())
    }

    /// A limit as it is stated, in whole units.
    fn whole(&self, stated: f64) -> u64 {
        ((stated / self.scale()).round() as u64).min(MOST)
    }

    fn free(&self, now: Time) -> u64 {
        if self.period.is_some_and(|(_, until)| now >= until) { self.most } else { self.most - self.used }
    }

    /// Begins a new count of calls if the last is over.
    fn catch_up(&mut self, stats: &mut sim_core::stats::Stats, now: Time) {
        if let Some((length, until)) = self.period.as_mut().filter(|(_, until)| now >= *until) {
            *until = Time::from(*length * (now.as_nanos() / length.as_nanos() + 1));
            stats.add(self.probes.used, now, -(std::mem::take(&mut self.used) as i64));
        }
    }
}

impl Account {
    /// The tallies that apply to something, and what it needs of each.
    fn tallies<'a>(&'a self, each: Needs<'a>) -> impl Iterator<Item = (&'a Tally, u64)> {
        let needed = each.iter().filter(|(_, amount)| *amount > 0);
        needed.filter_map(|(limit, amount)| Some((self.tallies[*limit as usize].as_deref()?, *amount)))
    }
}

impl Quotas {
    /// How many more things there is room for.
    #[inline]
    pub fn room(&self, id: AccountId, each: Needs, now: Time) -> u64 {
        self.accounts[id].tallies(each).map(|(tally, amount)| tally.free(now) / amount).min().unwrap_or(u64::MAX)
    }

    /// How a sentence names the first limit that has no room for a thing.
    pub fn shortage(&self, id: AccountId, each: Needs, now: Time) -> Option<String> {
        let (tally, _) = self.accounts[id].tallies(each).find(|(tally, amount)| tally.free(now) < *amount)?;
        Some(format!("quota for {}", tally.limit.label()))
    }
}

/// Takes quota for as many of `count` things as there is room for, and returns how many that is. The rest are refused.
/// `who` is the path of what asks.
pub(crate) fn take(world: &mut World, id: AccountId, each: Needs, count: u64, who: &str) -> u64 {
    let now = world.kernel.now();
    let granted = count.min(world.quotas.room(id, each, now));
    for &(limit, amount) in each {
        let Some(tally) = &mut world.quotas.accounts[id].tallies[limit as usize] else { continue };
        tally.catch_up(&mut world.kernel.stats, now);
        if let Some((_, until)) = tally.period.filter(|_| tally.used == 0 && amount * granted > 0) {
            world.kernel.queue.schedule(until, Event::CountEnds(id, limit));
        }
        tally.used += amount * granted;
        tally.least_free = tally.least_free.min(tally.most - tally.used);
        world.kernel.stats.add(tally.probes.used, now, (amount * granted) as i64);
        if granted < count && tally.most - tally.used < amount {
            refuse(world, id, limit, count - granted, who);
        }
    }
    granted
}

#[cold]
fn refuse(world: &mut World, id: AccountId, limit: Limit, count: u64, who: &str) {
    let (account, now) = (&mut world.quotas.accounts[id], world.kernel.now());
    let Some(tally) = &mut account.tallies[limit as usize] else { return };
    world.kernel.stats.count(tally.probes.refused, count);
    if tally.first_hit.is_none() {
        tally.first_hit = Some(Hit { at: now, most: tally.most, who: who.to_owned() });
        let quota = format!("the quota for {} {}", limit.label(), account.name);
        let (refused, most) = (count_of(count, limit.victim()), limit.written(tally.most as f64 * tally.scale()));
        let effect = format!("{who} was refused {refused}, because {quota} is {most}.");
        world.monitor.ran_out(now, quota, effect);
    }
    seek_increase(world, id, limit);
}

/// Asks for the first increase that would raise a limit, if it waits for a refusal. The next is asked for only if that
/// is not enough.
fn seek_increase(world: &mut World, id: AccountId, limit: Limit) {
    let (account, now) = (&world.quotas.accounts[id], world.kernel.now());
    let Some(tally) = &account.tallies[limit as usize] else { return };
    let helps = |increase: &Increase| {
        increase.settings.from.is_none() && increase.settings.of(limit).is_some_and(|new| tally.whole(new) > tally.most)
    };
    if let Some(position) = account.increases.iter().position(helps) {
        ask_for_increase(world, id, position, now);
    }
}

fn ask_for_increase(world: &mut World, id: AccountId, position: usize, at: Time) {
    let increase = &mut world.quotas.accounts[id].increases[position];
    if !std::mem::replace(&mut increase.is_asked_for, true) {
        let granted = at + increase.settings.delay.unwrap_or_default().0;
        world.kernel.queue.schedule(granted, Event::Granted(id, position as u32));
    }
}

fn grant(world: &mut World, id: AccountId, position: usize) {
    let (account, now) = (&mut world.quotas.accounts[id], world.kernel.now());
    for tally in account.tallies.iter_mut().flatten() {
        let (limit, stated) = (tally.limit, account.increases[position].settings.of(tally.limit));
        let Some(stated) = stated.filter(|stated| tally.whole(*stated) > tally.most) else { continue };
        world.kernel.stats.add(tally.probes.most, now, (tally.whole(stated) - tally.most) as i64);
        (tally.most, tally.raised) = (tally.whole(stated), Some(now));
        let text = format!("The quota for {} {} was raised to {}.", limit.label(), account.name, limit.written(stated));
        world.monitor.notice(Some(now), Tone::Good, text);
    }
    remind(world, id);
}

/// Undoes a [`take`], but for calls.
pub(crate) fn give_back(world: &mut World, id: AccountId, each: Needs, count: u64) {
    for &(limit, amount) in each.iter().filter(|(limit, _)| !limit.is_rate()) {
        let Some(tally) = &mut world.quotas.accounts[id].tallies[limit as usize] else { continue };
        let amount = amount.saturating_mul(count).min(tally.used);
        tally.used -= amount;
        world.kernel.stats.add(tally.probes.used, world.kernel.queue.now(), -(amount as i64));
    }
    remind(world, id);
}

/// Has a pool, whose VMs have these needs, try again when some quota next comes free.
pub(crate) fn await_room(world: &mut World, id: AccountId, each: Needs, pool: PoolId) {
    for need in each {
        if world.quotas.room(id, &[*need], world.kernel.now()) == 0 {
            seek_increase(world, id, need.0);
        }
    }
    let waiting = &mut world.quotas.accounts[id].waiting;
    waiting.extend((!waiting.contains(&pool)).then_some(pool));
}

fn remind(world: &mut World, id: AccountId) {
    let (account, now) = (&mut world.quotas.accounts[id], world.kernel.now());
    if !account.waiting.is_empty() {
        world.kernel.queue.set(&mut account.reminder, now, Event::Freed(id));
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Event {
    /// With the position of the increase.
    Granted(AccountId, u32),
    CountEnds(AccountId, Limit),
    Freed(AccountId),
}

impl Model for Quotas {
    type Event = Event;

    fn build(world: &mut World, setup: &mut Setup) {
        build::build(world, setup);
    }

    fn start(world: &mut World) {
        for id in world.quotas.accounts.ids() {
            for position in 0..world.quotas.accounts[id].increases.len() {
                let settings = &world.quotas.accounts[id].increases[position].settings;
                match settings.from.map(|from| from.time()) {
                    Some(Time::ZERO) if settings.delay.unwrap_or_default().0 == Duration::ZERO => {
                        grant(world, id, position);
                    }
                    Some(from) => ask_for_increase(world, id, position, from),
                    None => {}
                }
            }
        }
    }

    #[inline(never)]
    fn handle(world: &mut World, event: Event) {
        match event {
            Event::Granted(id, position) => grant(world, id, position as usize),
            Event::CountEnds(id, limit) => {
                let (tally, now) = (&mut world.quotas.accounts[id].tallies[limit as usize], world.kernel.now());
                tally.iter_mut().for_each(|tally| tally.catch_up(&mut world.kernel.stats, now));
                remind(world, id);
            }
            Event::Freed(id) => {
                let mut pools = std::mem::take(&mut world.quotas.accounts[id].waiting);
                pools.sort_unstable();
                pools.into_iter().for_each(|pool| compute::try_again(world, pool));
            }
        }
    }

    fn close(world: &mut World) {
        for tally in world.quotas.accounts.iter().flat_map(|account| account.tallies.iter().flatten()) {
            world.kernel.stats.publish(tally.probes.headroom, Some(tally.least_free as f64 * tally.scale()));
            world
                .kernel
                .stats
                .publish(tally.probes.first_hit, tally.first_hit.as_ref().map(|hit| hit.at.as_secs_f64()));
        }
    }

    fn report(world: &World, report: &mut Report) {
        report::report(&world.quotas, report);
    }
}
