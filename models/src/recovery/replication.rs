//! How far behind each site's copy of the other's data is.

use sim_core::{Duration, Stream, Time};

use super::{Event, PairId, Replication, failover};
use crate::Key;
use crate::compute;
use crate::network::{self, End, Recipient, Shipment};
use crate::setup::Setup;
use crate::world::World;

pub(super) struct Copier {
    lag: Duration,
    /// `None` for all the time.
    every: Option<Duration>,
    /// In bytes a second, if the copies cross the network.
    pub changes: Option<f64>,
    /// Of each site's data, at the other.
    copies: [Copy; 2],
    luck: Stream,
}

#[derive(Clone, Copy, Default)]
struct Copy {
    /// It has all the changes until then.
    as_of: Time,
    /// Since when it has been possible to send, if it is.
    flowing_since: Option<Time>,
    is_under_way: bool,
}

/// A copy that is crossing the network.
#[derive(Clone, Copy)]
pub(crate) struct Ticket {
    pair: PairId,
    from: u8,
    as_of: Time,
}

impl Copier {
    pub fn new(world: &mut World, setup: &mut Setup, key: &Key, settings: Replication) -> Copier {
        let changes = network::usable(setup, &key.at("change_rate"), settings.change_rate).map(|changes| changes.0);
        let every = setup.lasting(&key.at("every"), settings.every).or(changes.map(|_| Duration::SECOND));
        if changes.is_some() {
            world.network.note_use(&mut world.monitor, setup.scenario);
        }
        let (lag, luck) = (settings.lag.unwrap_or_default().0, world.run.seed().stream(&key.to_string()));
        Copier { lag, every, changes, copies: Default::default(), luck }
    }

    /// The latest time for a copy that is not after `time`.
    fn last_turn(&self, time: Time) -> Time {
        self.every.map_or(time, |every| (every * (time.as_nanos() / every.as_nanos())).into())
    }

    /// Until when the other site has all of a site's changes.
    pub fn as_of(&self, site: usize, now: Time) -> Time {
        let (copy, turn) = (self.copies[site], self.last_turn(now));
        match copy.flowing_since {
            Some(since) if self.changes.is_none() && turn >= since => {
                copy.as_of.max((turn.elapsed() - self.lag).into())
            }
            _ => copy.as_of,
        }
    }

    /// When the other site will have had a copy from `site` that was made since some time, if that can be told.
    pub fn catches_up(&self, site: usize, since: Time) -> Option<Time> {
        let copy = self.copies[site];
        let since = since.max(copy.flowing_since?);
        match self.every {
            _ if self.changes.is_some() => (copy.as_of + self.lag >= since).then_some(since),
            Some(every) if self.last_turn(since) < since => Some(self.last_turn(since) + every),
            _ => Some(since),
        }
    }
}

/// Notes which way changes can be sent from now on.
pub(super) fn review(world: &mut World, id: PairId) {
    let (pair, now) = (&mut world.recovery.pairs[id], world.kernel.now());
    let Some(copier) = &mut pair.copier else { return };
    let has_route = world.network.latency_between(pair.sites[0].place, pair.sites[1].place).is_some();
    for (position, site) in pair.sites.iter().enumerate() {
        let as_of = copier.as_of(position, now);
        let copy = &mut copier.copies[position];
        let can_flow = has_route && site.is_open && site.is_well;
        (copy.as_of, copy.flowing_since) = (as_of, copy.flowing_since.or(Some(now)).filter(|_| can_flow));
    }
}

/// A site that begins to serve has no changes of its own yet.
pub(super) fn hand_over(world: &mut World, id: PairId, open: [bool; 2]) {
    let pair = &mut world.recovery.pairs[id];
    for site in (0..2).filter(|site| open[*site] && !pair.sites[*site].is_open) {
        pair.copier.iter_mut().for_each(|copier| copier.copies[site].as_of = world.kernel.now());
    }
}

pub(super) fn await_copy(world: &mut World, id: PairId) {
    if let Some(&Copier { every: Some(every), changes: Some(_), .. }) = world.recovery.pairs[id].copier.as_ref() {
        compute::schedule_endless(world, world.kernel.now() + every, Event::Copy(id));
    }
}

/// Sends all that is old enough, from each site whose last copy has arrived.
pub(super) fn copy(world: &mut World, id: PairId) {
    await_copy(world, id);
    for from in 0..2 {
        let pair = &mut world.recovery.pairs[id];
        let Some(copier) = &mut pair.copier else { return };
        let (copy, as_of) = (copier.copies[from], Time::from(world.kernel.now().elapsed() - copier.lag));
        if copy.flowing_since.is_none() || copy.is_under_way || as_of <= copy.as_of {
            continue;
        }
        let bytes = copier.changes.unwrap_or_default() * (as_of - copy.as_of).as_secs_f64();
        let [source, target] = [from, 1 - from].map(|site| End::Place(pair.sites[site].place));
        let shipment = Shipment::new(source, target, bytes.min(1e18), network::luck(&mut copier.luck));
        let flow = network::ship(world, shipment, Recipient::Replication(Ticket { pair: id, from: from as u8, as_of }));
        world.recovery.pairs[id].copier.iter_mut().for_each(|copier| copier.copies[from].is_under_way = flow.is_some());
    }
}

pub(crate) fn carried(world: &mut World, ticket: Ticket, has_arrived: bool) {
    let pair = &mut world.recovery.pairs[ticket.pair];
    let Some(copier) = &mut pair.copier else { return };
    let copy = &mut copier.copies[usize::from(ticket.from)];
    copy.is_under_way = false;
    if has_arrived {
        copy.as_of = copy.as_of.max(ticket.as_of);
    }
    // A failback may have been waiting for this.
    if pair.homecomer().is_some() {
        failover::review(world, ticket.pair);
    }
}
