//! Doing something by a policy: waiting for a connection, hedging, backing off and trying again.
//!
//! The attempts are the children of one frame, which answers its own caller once for them all.

use sim_core::{Duration, Id, Time, Timer};
use slotmap::Key as _;

use super::breaker::Circuit;
use super::ending::{abandon_children, end};
use super::frame::{Answer, Delay, Errand, Frame, Role, State};
use super::program::Branch;
use super::seats::Seats;
use super::{Event, FrameId, PolicyId, ReplicaId, ServiceId, Services, engine};
use crate::monitor::{Cause, Failure};
use crate::world::World;

/// The retries that a caller with a budget starts with, and can save up.
const RETRIES_IN_RESERVE: f64 = 10.0;

pub(super) struct Attempts {
    policy: PolicyId,
    /// Hedges apart.
    made: u32,
    /// Of the latest attempt.
    hedges: u32,
    hedge: Timer,
    connection: Connection,
    /// How it has ended.
    outcome: Option<Option<Failure>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Connection {
    None,
    Awaited,
    Held,
}

/// What one caller remembers of its attempts under one policy.
pub(super) struct Memory {
    circuit: Circuit,
    retries: f64,
}

impl Services {
    fn memory(&mut self, id: FrameId) -> &mut Memory {
        let key = (self.frames[id].role.replica(), self.attempts[id].policy);
        self.memories.entry(key).or_insert(Memory { circuit: Circuit::default(), retries: RETRIES_IN_RESERVE })
    }

    /// The connections that a frame needs one of, if any.
    fn connections_for(&self, id: FrameId) -> Option<((ReplicaId, ServiceId), u32)> {
        let (callee, limit) = self.policies[self.attempts[id].policy].connections?;
        Some(((self.frames[id].role.replica()?, callee), limit))
    }

    /// Drops the breakers, budgets and connections of a replica that has stopped.
    pub(super) fn forget_caller(&mut self, id: ReplicaId) {
        let (policy, service, next) = (Id::from_index(0), Id::from_index(0), ReplicaId::from_index(id.index() + 1));
        self.memories.extract_if((Some(id), policy)..(Some(next), policy), |_, _| true).for_each(drop);
        self.connections.extract_if((id, service)..(next, service), |_, _| true).for_each(drop);
    }
}

/// Makes a ready frame for the attempts of a replica, or of traffic.
#[inline(never)]
pub(super) fn begin(
    world: &mut World,
    policy: PolicyId,
    from: Option<ReplicaId>,
    mut errand: Errand,
) -> Result<FrameId, Cause> {
    let (own, now) = (&world.services.policies[policy], world.kernel.now());
    let (deadline, budget) = (own.deadline, own.retry.as_ref().and_then(|retry| retry.budget));
    // Every attempt asks for the same thing.
    if let Branch::Call(target) = own.branch
        && let Some(endpoint) = world.services.callee(target)
    {
        world.services.give_key(endpoint, &mut errand);
    }
    errand.expires = errand.expires.min(deadline.map_or(Time::NEVER, |deadline| now + deadline));
    let id = engine::start_frame(world, Frame::new(now, Role::Attempts(from), errand, 0..0))?;
    let services = &mut world.services;
    if deadline.is_some() {
        world.kernel.queue.set(&mut services.frames[id].deadline, errand.expires.max(now), Event::Deadline(id));
    }
    let attempts =
        Attempts { policy, made: 0, hedges: 0, hedge: Timer::default(), connection: Connection::None, outcome: None };
    services.attempts.insert(id, attempts);
    if let Some(budget) = budget {
        let memory = services.memory(id);
        memory.retries = (memory.retries + budget).min(RETRIES_IN_RESERVE);
    }
    Ok(id)
}

/// Takes a ready frame on: to its end, or to its next attempt.
#[inline(never)]
pub(super) fn advance(world: &mut World, id: FrameId) {
    let services = &mut world.services;
    if let Some(failure) = services.attempts[id].outcome {
        tidy(world, id);
        return end(world, id, failure);
    }
    if let Some((pool, limit)) = services.connections_for(id)
        && services.attempts[id].connection == Connection::None
    {
        let is_taken = services.connections.entry(pool).or_insert_with(|| Seats::new(Some(limit))).take_or_wait(id);
        services.attempts[id].connection = if is_taken { Connection::Held } else { Connection::Awaited };
        if !is_taken {
            services.frames[id].state = State::AwaitingConnection;
            return;
        }
    }
    if !is_allowed(world, id) {
        return settle(world, id, &Answer::rejection(Cause::CircuitOpen));
    }
    let attempts = &mut world.services.attempts[id];
    world.kernel.stats.count(world.services.policies[attempts.policy].efforts.retries, (attempts.made > 0).into());
    (attempts.made, attempts.hedges) = (attempts.made + 1, 0);
    world.services.frames[id].state = State::Calling { first: FrameId::null(), optional: true };
    launch(world, id);
}

fn is_allowed(world: &mut World, id: FrameId) -> bool {
    let rules = world.services.policies[world.services.attempts[id].policy].breaker;
    rules.is_none_or(|rules| world.services.memory(id).circuit.allows(&rules, world.kernel.now()))
}

/// Sends another copy of an attempt that is taking long.
pub(super) fn hedge(world: &mut World, id: FrameId) {
    if is_allowed(world, id) {
        let attempts = &mut world.services.attempts[id];
        attempts.hedges += 1;
        world.kernel.stats.count(world.services.policies[attempts.policy].efforts.hedges, 1);
        launch(world, id);
    }
}

fn launch(world: &mut World, id: FrameId) {
    let Services { attempts, policies, frames, .. } = &mut world.services;
    let (attempts, frame) = (&mut attempts[id], &frames[id]);
    let policy = &policies[attempts.policy];
    if let Some((after, _)) = policy.hedge.filter(|(_, copies)| attempts.hedges < *copies) {
        world.kernel.queue.set(&mut attempts.hedge, world.kernel.queue.now() + after, Event::Hedge(id));
    }
    let (branch, from, errand, timeout) = (policy.branch.clone(), frame.role.replica(), frame.errand, policy.timeout);
    match engine::start_branch(world, branch, from, errand) {
        Ok(child) => engine::adopt(world, id, child, timeout),
        Err(cause) => answered(world, id, &Answer::rejection(cause)),
    }
}

/// Learns how an attempt went.
#[inline(never)]
pub(super) fn answered(world: &mut World, id: FrameId, answer: &Answer) {
    let (services, now) = (&mut world.services, world.kernel.now());
    let policy = services.attempts[id].policy;
    if let Some(rules) = services.policies[policy].breaker {
        let started = Time::from(now.elapsed() - answer.latency);
        let opens = services.memory(id).circuit.record(&rules, (started, now), answer.failure.is_some());
        world.kernel.stats.count(services.policies[policy].efforts.openings, opens.into());
    }
    if answer.failure.is_none() {
        return settle(world, id, answer);
    }
    if matches!(services.frames[id].state, State::Calling { first, .. } if !first.is_null()) {
        return;
    }
    let Some(wait) = wait_for_retry(services, id, now) else { return settle(world, id, answer) };
    world.kernel.queue.cancel(&mut services.attempts[id].hedge);
    let mut timer = Timer::default();
    world.kernel.queue.set(&mut timer, now + wait, Event::Waited(id));
    services.frames[id].state = State::Waiting(timer);
}

/// How long to wait before the next attempt, if there is to be one.
fn wait_for_retry(services: &mut Services, id: FrameId, now: Time) -> Option<Duration> {
    let Attempts { policy, made, .. } = services.attempts[id];
    let retry = services.policies[policy].retry.as_mut().filter(|retry| made < retry.attempts)?;
    let (wait, has_budget) = (retry.backoff(made), retry.budget.is_some());
    if now + wait >= services.frames[id].errand.expires {
        return None;
    }
    if has_budget {
        let left = &mut services.memory(id).retries;
        *left = Some(*left - 1.0).filter(|left| *left > -1e-9)?;
    }
    Some(wait)
}

/// Takes an answer as the last, and makes the frame ready to end.
fn settle(world: &mut World, id: FrameId, answer: &Answer) {
    abandon_children(world, id);
    let (Services { frames, attempts, ready, .. }, now) = (&mut world.services, world.kernel.now());
    let frame = &mut frames[id];
    world.kernel.queue.cancel(&mut attempts[id].hedge);
    let queued = Duration::from_nanos(frame.spent.0[Delay::Queue as usize]);
    frame.spent = answer.spent;
    frame.spent.add(Delay::Queue, queued);
    frame.spent.add(Delay::Retry, now - frame.arrived - queued - answer.latency);
    (frame.state, frame.since, attempts[id].outcome) = (State::Ready, now, Some(answer.failure));
    ready.push(id);
}

/// Frees what a frame that is about to end holds.
pub(super) fn tidy(world: &mut World, id: FrameId) {
    let pool = world.services.connections_for(id);
    let Services { attempts, connections, frames, ready, trails, .. } = &mut world.services;
    let mut own = attempts.remove(id).expect("a frame ends once");
    world.kernel.queue.cancel(&mut own.hedge);
    let Some(seats) = pool.and_then(|(pool, _)| connections.get_mut(&pool)) else { return };
    match own.connection {
        Connection::None => {}
        Connection::Awaited => seats.give_up(|frame| attempts.contains_key(frame)),
        Connection::Held => {
            if let Some(next) = seats.pass_on(|frame| attempts.contains_key(frame)) {
                frames[next].leave_state(world.kernel.now(), trails);
                attempts[next].connection = Connection::Held;
                ready.push(next);
            }
        }
    }
}
