//! The replicas that pull from a subscription, and how a group shares out partitions among them.

use std::collections::{BTreeSet, VecDeque};

use sim_core::{Duration, Timer};
use slotmap::SecondaryMap;

use super::delivery::{self, Handler};
use super::subscriptions::SubscriptionState;
use super::waits::Wait;
use super::{ConsumerId, Event, Rebalancing, SubscriptionId, retention};
use crate::compute::VmId;
use crate::model::Signal;
use crate::services::{self, ReplicaId, ServiceId};
use crate::world::World;

#[derive(Default)]
pub(super) struct Consumer {
    /// The replica that pulls, while its balancer lists it.
    pub replica: Option<ReplicaId>,
    vm: Option<VmId>,
    pub health: Health,
    /// The deliveries that it has.
    pub busy: u32,
    /// Whether it stands in line for more.
    pub is_free: bool,
    /// In a group, the lanes of its own that it may read.
    pub ready: VecDeque<u32>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Health {
    #[default]
    Live,
    /// It has crashed or is cut off, and its group does not know yet.
    Silent,
    Gone,
}

pub(super) struct Group {
    pub rebalancing: Rebalancing,
    pub rebalance_time: Duration,
    pub session_timeout: Duration,
    pub commit_every: Duration,
    /// For the end of a rebalance.
    pub timer: Timer,
}

pub(super) fn start(world: &mut World, id: SubscriptionId) {
    let subscription = &mut world.messaging.subscriptions[id];
    match subscription.handler {
        Handler::Pull(service, _) => relist(world, id, service),
        Handler::Nobody | Handler::Reader { .. } => {}
        Handler::Push(..) | Handler::Write(_) | Handler::Relay => {
            let consumer = subscription.consumers.insert(Consumer::default());
            subscription.offer(consumer);
        }
    }
}

/// Hears that the replicas of a service have changed.
pub(super) fn follow_listing(world: &mut World, service: ServiceId) {
    for id in world.messaging.subscriptions.ids() {
        if matches!(world.messaging.subscriptions[id].handler, Handler::Pull(own, _) if own == service) {
            relist(world, id, service);
        }
    }
}

fn relist(world: &mut World, id: SubscriptionId, service: ServiceId) {
    let mut joining: BTreeSet<ReplicaId> = world.services.listed(service).iter().copied().collect();
    let consumers = &mut world.messaging.subscriptions[id].consumers;
    let mut leaving = Vec::new();
    for (consumer_id, consumer) in consumers.iter_mut() {
        consumer.replica = consumer.replica.filter(|replica| joining.remove(replica));
        if consumer.replica.is_none() && consumer.health != Health::Silent {
            leaving.push((consumer_id, consumer.health));
        }
    }
    let has_changed = !joining.is_empty() || leaving.iter().any(|(_, health)| *health == Health::Live);
    leaving.into_iter().for_each(|(consumer, _)| remove(world, id, consumer));
    for replica in joining {
        let vm = services::end_of(world, replica).spot().and_then(|spot| spot.vm);
        let subscription = &mut world.messaging.subscriptions[id];
        let consumer = subscription.consumers.insert(Consumer { replica: Some(replica), vm, ..Consumer::default() });
        subscription.offer(consumer);
    }
    if has_changed {
        rebalance(world, id);
    }
    delivery::pump(world, id);
}

fn remove(world: &mut World, id: SubscriptionId, consumer: ConsumerId) {
    revoke(world, id, |owner| owner == consumer);
    world.messaging.subscriptions[id].consumers.remove(consumer);
}

pub(super) fn hear(world: &mut World, id: SubscriptionId, signal: Signal) {
    let subscription = &mut world.messaging.subscriptions[id];
    let Handler::Pull(service, _) = subscription.handler else { return };
    let is_meant = |consumer: &Consumer| match signal {
        Signal::VmLost(vm, _) | Signal::VmCutOff(vm) => consumer.vm == Some(vm) && consumer.health == Health::Live,
        Signal::VmReady(vm) | Signal::VmRejoined(vm) => consumer.vm == Some(vm) && consumer.health != Health::Live,
        // One that stops in good order has been taken off the list first.
        Signal::ReplicaStopped(replica) => {
            consumer.replica == Some(replica)
                && consumer.health == Health::Live
                && world.services.listed(service).contains(&replica)
        }
        _ => false,
    };
    let meant: Vec<ConsumerId> =
        subscription.consumers.iter().filter(|(_, consumer)| is_meant(consumer)).map(|(id, _)| id).collect();
    for consumer in meant {
        match signal {
            // Whatever runs there now joins as a newcomer, though it may have the same id.
            Signal::VmReady(_) | Signal::VmRejoined(_) => {
                world.messaging.subscriptions[id].consumers[consumer].replica = None;
                Wait::Relisted(service).after(world, Duration::ZERO);
            }
            _ => fall_silent(world, id, consumer),
        }
    }
}

fn fall_silent(world: &mut World, id: SubscriptionId, consumer: ConsumerId) {
    let (subscription, now) = (&mut world.messaging.subscriptions[id], world.kernel.now());
    let Some(&Group { session_timeout, commit_every, .. }) = subscription.group.as_ref() else {
        subscription.consumers[consumer].health = Health::Gone;
        return count(world, id);
    };
    subscription.consumers[consumer].health = Health::Silent;
    for lane in 0..subscription.cursors.len() as u32 {
        let subscription = &mut world.messaging.subscriptions[id];
        let settled = subscription.settled(&world.messaging.parcels, lane);
        let cursor = &mut subscription.cursors[lane as usize];
        if cursor.owner == Some(consumer) {
            cursor.commit_if_due(now, commit_every, settled);
            let (committed, repeats_until) = (cursor.committed, cursor.repeats_until.max(settled));
            retention::rewind(world, id, lane, committed);
            world.messaging.subscriptions[id].cursors[lane as usize].repeats_until = repeats_until;
        }
    }
    count(world, id);
    Wait::SessionOver(id, consumer).after(world, session_timeout);
}

pub(super) fn end_session(world: &mut World, id: SubscriptionId, consumer: ConsumerId) {
    revoke(world, id, |owner| owner == consumer);
    let consumers = &mut world.messaging.subscriptions[id].consumers;
    match consumers[consumer].replica {
        Some(_) => consumers[consumer].health = Health::Gone,
        None => _ = consumers.remove(consumer),
    }
    rebalance(world, id);
}

/// Takes lanes from their consumers, which save their offsets. `is_revoked` is asked in the order of the lanes.
fn revoke(world: &mut World, id: SubscriptionId, mut is_revoked: impl FnMut(ConsumerId) -> bool) {
    let subscription = &mut world.messaging.subscriptions[id];
    if subscription.group.is_none() {
        return;
    }
    for lane in 0..subscription.cursors.len() as u32 {
        let settled = subscription.settled(&world.messaging.parcels, lane);
        let cursor = &mut subscription.cursors[lane as usize];
        if cursor.owner.take_if(|owner| is_revoked(*owner)).is_some() {
            (cursor.is_queued, cursor.fetched, cursor.committed) = (false, 0, settled);
        }
    }
    let SubscriptionState { consumers, cursors, .. } = subscription;
    consumers.values_mut().for_each(|consumer| consumer.ready.retain(|lane| cursors[*lane as usize].owner.is_some()));
}

impl SubscriptionState {
    fn lanes_by_member(&self) -> SecondaryMap<ConsumerId, usize> {
        let members = self.consumers.iter().filter(|(_, consumer)| consumer.health != Health::Gone);
        let mut lanes: SecondaryMap<ConsumerId, usize> = members.map(|(id, _)| (id, 0)).collect();
        self.cursors.iter().filter_map(|cursor| cursor.owner).for_each(|owner| lanes[owner] += 1);
        lanes
    }

    /// How many lanes each member is to have. Those that have most keep the odd ones.
    fn shares(&self) -> SecondaryMap<ConsumerId, usize> {
        let mut members: Vec<_> = self.lanes_by_member().into_iter().collect();
        members.sort_by_key(|(_, lanes)| std::cmp::Reverse(*lanes));
        let (lanes, count) = (self.cursors.len(), members.len());
        let share = |rank: usize| lanes / count + usize::from(rank < lanes % count);
        members.into_iter().enumerate().map(|(rank, (id, _))| (id, share(rank))).collect()
    }
}

/// Takes away the lanes that must move, and has them dealt out after a pause.
fn rebalance(world: &mut World, id: SubscriptionId) {
    let (subscription, now) = (&mut world.messaging.subscriptions[id], world.kernel.now());
    if let Some(group) = &mut subscription.group {
        world.kernel.queue.set(&mut group.timer, now + group.rebalance_time, Event::Assign(id));
        let (is_eager, mut shares) = (group.rebalancing == Rebalancing::Eager, subscription.shares());
        revoke(world, id, |owner| {
            let is_kept = !is_eager && shares[owner] > 0;
            shares[owner] -= usize::from(is_kept);
            !is_kept
        });
    }
    count(world, id);
}

pub(super) fn assign(world: &mut World, id: SubscriptionId) {
    let subscription = &mut world.messaging.subscriptions[id];
    // The group waits for every member that it knows of, until that one's session is over.
    if subscription.consumers.values().any(|consumer| consumer.health == Health::Silent) {
        return;
    }
    world.kernel.stats.count(subscription.probes.rebalances, 1);
    let has = subscription.lanes_by_member();
    let wanted = subscription.shares().into_iter();
    let mut takers = wanted.flat_map(|(member, share)| std::iter::repeat_n(member, share.saturating_sub(has[member])));
    for lane in 0..subscription.cursors.len() {
        let cursor = &mut subscription.cursors[lane];
        cursor.owner = cursor.owner.or_else(|| takers.next());
        subscription.wake(lane as u32);
    }
    count(world, id);
    delivery::pump(world, id);
}

/// Brings the gauges of consumers up to date. While a group rebalances, those that will get a lane are not idle.
fn count(world: &mut World, id: SubscriptionId) {
    let (subscription, now) = (&world.messaging.subscriptions[id], world.kernel.now());
    let live = subscription.consumers.values().filter(|consumer| consumer.health == Health::Live).count();
    let idle = if subscription.group.is_some() { live.saturating_sub(subscription.cursors.len()) } else { 0 };
    for (gauge, level) in [(subscription.probes.consumers, live), (subscription.probes.idle_consumers, idle)] {
        world.kernel.stats.add(gauge, now, level as i64 - world.kernel.stats.level(gauge));
    }
}
