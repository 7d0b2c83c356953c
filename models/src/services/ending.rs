//! How frames end, whether they complete, fail, time out or are given up on.

use sim_core::Duration;
use slotmap::Key as _;

use super::engine::pass_thread_on;
use super::frame::{Answer, Caller, Errand, Frame, FrameId, Role, State};
use super::{Event, Services, admission, attempts, lobby, replicas, trails};
use crate::billing::Use;
use crate::monitor::Failure;
use crate::traffic;
use crate::world::World;

/// Ends a frame that has nothing under way.
#[inline(always)]
pub(super) fn end(world: &mut World, id: FrameId, failure: Option<Failure>) {
    conclude(world, id, failure, true);
}

/// Ends a frame in whatever state it is, and frees what that holds. Everything that cuts work short goes through here.
pub(super) fn abort(world: &mut World, id: FrameId, failure: Option<Failure>) {
    abandon_children(world, id);
    let now = world.kernel.now();
    let Services { frames, replicas, trails, .. } = &mut world.services;
    let (state, role, payer) = (frames[id].leave_state(now, trails), frames[id].role, frames[id].errand.payer);
    let has_worker = !matches!(state, State::AwaitingWorker);
    match (state, role.replica()) {
        (State::AwaitingThread { .. }, Some(replica)) => {
            replicas[replica]
                .threads
                .iter_mut()
                .for_each(|threads| threads.0.give_up(|frame| frames.contains_key(frame)));
        }
        (State::Waiting(mut timer), _) => world.kernel.queue.cancel(&mut timer),
        (State::Accessing(operation), _) => crate::storage::cancel(world, operation),
        (State::Computing { task, .. }, Some(replica)) => {
            let work = -world.sharing.cancel(now, task);
            replicas[replica].charge(&mut world.ledger, payer, Use { work, visits: 0 });
            pass_thread_on(world, replica);
        }
        _ => {}
    }
    if let Role::Attempts(_) = role {
        attempts::tidy(world, id);
    }
    conclude(world, id, failure, has_worker);
}

/// Has a frame's caller give up on it.
pub(super) fn lose_patience(world: &mut World, id: FrameId) {
    let latency = world.kernel.now() - world.services.frames[id].arrived;
    let caller = abandon(world, id);
    answer(world, caller, &Answer::timeout(latency));
}

#[inline(always)]
fn conclude(world: &mut World, id: FrameId, failure: Option<Failure>, has_worker: bool) {
    let (frame, queue) = (&mut world.services.frames[id], &mut world.kernel.queue);
    queue.cancel(&mut frame.patience);
    queue.cancel(&mut frame.deadline);
    let Frame { role, caller, arrived, spent, errand: Errand { mark, .. }, .. } = *frame;
    let outcome = Answer { latency: queue.now() - arrived, failure, spent };
    if let Caller::Frame(parent) = caller {
        unlink(world, id, parent);
    }
    world.services.frames.remove(id);
    if let Some(mark) = mark {
        end_trail(world, mark, role, &outcome);
    }
    match role {
        Role::Request(replica, endpoint) => {
            admission::record(world, endpoint, outcome.latency, failure);
            admission::leave(world, replica, has_worker, failure.is_none().then_some(outcome.latency));
            replicas::drop_frame(world, replica);
        }
        _ => conclude_without_worker(world, role, outcome.latency, failure),
    }
    answer(world, caller, &outcome);
}

#[cold]
#[inline(never)]
fn end_trail(world: &mut World, mark: trails::Mark, role: Role, outcome: &Answer) {
    trails::end(world, mark, role, (outcome.failure, outcome.spent));
}

#[inline(never)]
fn conclude_without_worker(world: &mut World, role: Role, latency: Duration, failure: Option<Failure>) {
    if let Some(endpoint) = role.endpoint() {
        admission::record(world, endpoint, latency, failure);
    }
    if let Role::Lobby(rotation, endpoint) = role {
        lobby::leave(world, rotation, endpoint);
    }
    role.replica().inspect(|replica| replicas::drop_frame(world, *replica));
}

/// Takes a frame off the list of those that its parent waits for.
fn unlink(world: &mut World, id: FrameId, parent: FrameId) {
    let frames = &mut world.services.frames;
    let Frame { previous, next, .. } = frames[id];
    if let Some(next) = frames.get_mut(next) {
        next.previous = previous;
    }
    if let Some(previous) = frames.get_mut(previous) {
        previous.next = next;
    } else if let State::Calling { first, .. } = &mut frames[parent].state {
        *first = next;
    }
}

/// Stops waiting for a frame, and returns who was. The caller's own work stops too, but another service goes on
/// working unless it is set not to.
fn abandon(world: &mut World, id: FrameId) -> Caller {
    let frame = &mut world.services.frames[id];
    world.kernel.queue.cancel(&mut frame.patience);
    let caller = std::mem::replace(&mut frame.caller, Caller::Nobody);
    if let Caller::Frame(parent) = caller {
        unlink(world, id, parent);
    }
    if let Some(mark) = world.services.frames[id].errand.mark {
        trails::abandon(world, mark);
    }
    let frame = &world.services.frames[id];
    match (frame.role, &frame.state) {
        (Role::Block(_) | Role::Attempts(_), _) => abort(world, id, None),
        (Role::Request(..) | Role::Lobby(..), _) => cancel(world, id),
        (Role::Operation(_), _) => {}
        (Role::Trip, &State::Calling { first, .. }) if !first.is_null() => cancel(world, first),
        (Role::Trip, _) => world.services.trips[id].is_abandoned = true,
    }
    caller
}

/// Tells a request's service that its caller has given up.
pub(super) fn cancel(world: &mut World, id: FrameId) {
    let Services { frames, endpoints, services, .. } = &world.services;
    if let Role::Request(_, endpoint) | Role::Lobby(_, endpoint) = frames[id].role
        && services[endpoints[endpoint].service].cancels
    {
        // As an event, because a chain of calls may be too long to recurse down.
        world.kernel.queue.schedule(world.kernel.queue.now(), Event::Cancel(id));
    }
}

pub(super) fn abandon_children(world: &mut World, id: FrameId) {
    while let State::Calling { first, .. } = world.services.frames[id].state
        && !first.is_null()
    {
        abandon(world, first);
    }
}

/// Tells a caller about a frame that it has been detached from.
#[inline(always)]
fn answer(world: &mut World, caller: Caller, outcome: &Answer) {
    match caller {
        Caller::Nobody => {}
        Caller::Client(client) => traffic::answered(world, client, outcome),
        Caller::Model(waiter) => waiter.tell(world, outcome.failure.map(|failure| failure.cause)),
        Caller::Frame(id) => answer_frame(world, id, outcome),
    }
}

#[inline(never)]
fn answer_frame(world: &mut World, id: FrameId, outcome: &Answer) {
    if let Role::Attempts(_) = world.services.frames[id].role {
        return attempts::answered(world, id, outcome);
    }
    let State::Calling { first, optional } = world.services.frames[id].state else { unreachable!("a caller waits") };
    let state = match outcome.failure {
        Some(failure) if !optional => State::Failing(failure.cause),
        _ if first.is_null() => State::Ready,
        _ => return,
    };
    abandon_children(world, id);
    let frame = &mut world.services.frames[id];
    frame.spent.include(&outcome.spent);
    if let Role::Trip = frame.role {
        world.services.trips[id].failure = outcome.failure;
    }
    (frame.state, frame.since) = (state, world.kernel.now());
    world.services.ready.push(id);
}
