//! Walks frames through their steps.
//!
//! A frame that can go on is put in a line, not run on the spot. So nothing recurses, however long a chain of calls
//! or of waiting requests, and no frame changes while another is halfway through a step.

use sim_core::stats::GaugeId;
use sim_core::{Duration, Kernel, Sharing, TaskSpec, Time, Timer};
use slotmap::Key as _;

use super::admission::admit;
use super::ending::{abandon_children, abort, end, lose_patience};
use super::frame::{Answer, Caller, Errand, Frame, FrameId, Given, Role, State};
use super::program::{Action, Branch, Fork};
use super::replicas::{self, Life, Replica};
use super::seats::Seats;
use super::{Event, ReplicaId, Services, Target, attempts, cache, managed, trails, trips};
use crate::billing::{Ledger, PayerId, Use};
use crate::compute::Compute;
use crate::model::Signal;
use crate::monitor::{Cause, Failure};
use crate::storage::{self, Requester};
use crate::traffic::{self, Client};
use crate::world::{Waiter, World};
use crate::{Key, Problem};

/// The most branches that one event may lead to. Counts multiply down a tree of calls.
const MOST_BRANCHES_AT_ONCE: u64 = 20_000_000;

/// Sends a request from outside. The client is always answered, perhaps at once.
#[inline]
pub(crate) fn request(
    world: &mut World,
    target: Target,
    client: Client,
    (payer, given): (PayerId, Given),
    patience: Option<Duration>,
) {
    let mark = trails::open(world, payer, target);
    match call(world, target, None, Errand { given, mark, ..Errand::of(payer) }) {
        Ok(id) => {
            world.services.frames[id].caller = Caller::Client(client);
            set_patience(world, id, patience);
            if !world.services.ready.is_empty() {
                drive(world, None);
            }
        }
        Err(cause) => {
            trails::refuse(world, mark, cause);
            traffic::answered(world, client, &Answer::rejection(cause));
        }
    }
}

#[inline(always)]
pub(crate) fn told(world: &mut World, id: FrameId, _: Option<Cause>) {
    let frame = &mut world.services.frames[id];
    if let State::Computing { has_thread: true, .. } = frame.leave_state(world.kernel.now(), &mut world.services.trails)
    {
        let replica = frame.replica();
        pass_thread_on(world, replica);
    }
    drive(world, Some(id));
}

/// Learns how a frame's read, write or operation has ended. The frame may have ended before it.
pub(crate) fn operated(world: &mut World, id: FrameId, failure: Option<Cause>) {
    let Some(frame) = world.services.frames.get_mut(id) else { return };
    frame.leave_state(world.kernel.now(), &mut world.services.trails);
    frame.state = failure.map_or(State::Ready, State::Failing);
    drive(world, Some(id));
}

/// Learns that the flow of a trip's message has ended.
pub(crate) fn carried(world: &mut World, id: FrameId, has_arrived: bool) {
    if !has_arrived {
        trips::lose(world, id);
    }
    handle(world, Event::Waited(id));
}

#[inline(never)]
pub(super) fn handle(world: &mut World, event: Event) {
    if let Event::Waited(id) = event {
        world.services.frames[id].leave_state(world.kernel.now(), &mut world.services.trails);
        return drive(world, Some(id));
    }
    hold_still(world, |world| interrupt(world, event));
    drive(world, None);
}

fn interrupt(world: &mut World, event: Event) {
    match event {
        Event::Deadline(id) => abort(world, id, Some(Failure::failed(Cause::Timeout))),
        Event::Patience(id) => lose_patience(world, id),
        Event::Cancel(id) if world.services.frames.contains_key(id) => {
            abort(world, id, Some(Failure::failed(Cause::Canceled)));
        }
        Event::Stale(id, cause) if world.services.frames.get(id).is_some_and(Frame::awaits_worker) => {
            abort(world, id, Some(Failure::failed(cause)));
        }
        Event::Hedge(id) => attempts::hedge(world, id),
        Event::Relist(id) => replicas::relist(world, id),
        Event::Retire(id) => replicas::retire(world, id),
        Event::Crowded(id, number) => {
            let replica = &world.services.replicas[id];
            if replica.number == number && matches!(replica.life, Life::Serving | Life::Leaving) {
                world.signal(Signal::ReplicaCrowded(id));
            }
        }
        Event::Relisted(service) => {
            world.services.services[service].watchers.clone().into_iter().for_each(|hear| hear(world, service))
        }
        Event::Waited(_) | Event::Cancel(_) | Event::Stale(..) | Event::Wake => {}
    }
}

/// Advances `first`, and then whatever is ready, unless that is already being done further up.
pub(super) fn drive(world: &mut World, first: Option<FrameId>) {
    if std::mem::replace(&mut world.services.is_driving, true) {
        return first.into_iter().for_each(|id| world.services.ready.push(id));
    }
    let mut next = first.or_else(|| world.services.ready.pop());
    while let Some(id) = next {
        advance(world, id);
        next = world.services.ready.pop();
    }
    (world.services.is_driving, world.services.branches_this_event) = (false, 0);
}

/// Does something during which no frame may be advanced, whoever is told of what.
pub(super) fn hold_still(world: &mut World, change: impl FnOnce(&mut World)) {
    let was_driving = std::mem::replace(&mut world.services.is_driving, true);
    change(world);
    world.services.is_driving = was_driving;
}

/// Has the frames that another model's event made ready go on, once that event is over.
pub(super) fn wake(world: &mut World) {
    if !world.services.ready.is_empty() {
        world.kernel.queue.schedule(world.kernel.queue.now(), Event::Wake);
    }
}

/// Starts a call from a replica, or from outside, unless it is turned away at once.
#[inline(always)]
pub(super) fn call(
    world: &mut World,
    target: Target,
    from: Option<ReplicaId>,
    mut errand: Errand,
) -> Result<FrameId, Cause> {
    match target {
        Target::Direct(endpoint) => {
            let Services { services, endpoints, rotations, .. } = &mut world.services;
            let service = &mut services[endpoints[endpoint].service];
            service.give_key(&mut errand);
            let door = rotations[service.rotation].door(errand.key);
            admit(world, endpoint, door, errand)
        }
        Target::Remote(call) => trips::begin(world, call, from, errand),
        Target::Managed(call) => managed::begin(world, call, from, errand),
        Target::Guarded(policy) => attempts::begin(world, policy, from, errand),
    }
}

#[inline(always)]
pub(super) fn set_patience(world: &mut World, id: FrameId, patience: Option<Duration>) {
    if let Some(patience) = patience {
        let at = world.kernel.now() + patience;
        world.kernel.queue.set(&mut world.services.frames[id].patience, at, Event::Patience(id));
    }
}

/// Takes a ready frame's steps until one takes time.
#[inline(always)]
fn advance(world: &mut World, id: FrameId) {
    loop {
        let World { services: Services { frames, steps, replicas, .. }, kernel, sharing, ledger, compute, .. } = world;
        // A block may have been stopped while it stood in line.
        let Some(frame) = frames.get_mut(id) else { return };
        let (Role::Request(replica_id, _) | Role::Block(replica_id)) = frame.role else {
            return advance_without_steps(world, id);
        };
        if let State::Failing(cause) = frame.state {
            return abort(world, id, Some(Failure::failed(cause)));
        }
        while frame.repeats == 0 {
            let Some(step) = frame.program.next() else { return end(world, id, None) };
            frame.repeats = steps[step as usize].repetition.times();
        }
        frame.repeats -= 1;
        let Action::Compute(work) = &mut steps[frame.program.start as usize - 1].action else {
            if take_other_step(world, id, replica_id) { continue } else { return }
        };
        let replica = &mut replicas[replica_id];
        let work = frame.errand.given.take_nanos().unwrap_or_else(|| work.amount()) * replica.drag;
        let may_start = replica.threads.as_deref_mut().is_none_or(|threads| take_thread(kernel, threads, id));
        return if may_start {
            start_computing((kernel.now(), sharing, ledger, compute), (id, frame), replica, work)
        } else {
            frame.state = State::AwaitingThread { work }
        };
    }
}

#[inline(never)]
fn advance_without_steps(world: &mut World, id: FrameId) {
    match world.services.frames[id].role {
        Role::Attempts(_) => attempts::advance(world, id),
        Role::Operation(endpoint) => managed::advance(world, id, endpoint),
        Role::Trip => trips::advance(world, id),
        Role::Lobby(..) | Role::Request(..) | Role::Block(_) => unreachable!("it is not ready, or has steps"),
    }
}

/// Takes the step that a frame is at, which is not to compute, and says whether the frame can go on at once.
#[inline(never)]
fn take_other_step(world: &mut World, id: FrameId, replica: ReplicaId) -> bool {
    let Services { frames, steps, replicas, .. } = &mut world.services;
    let (frame, now) = (&mut frames[id], world.kernel.now());
    let key = frame.errand.key;
    match &mut steps[frame.program.start as usize - 1].action {
        Action::Compute(_) => unreachable!("the step is of another kind"),
        Action::Wait(time) => wait(&mut world.kernel, (id, frame), time.duration()),
        Action::Replay => {
            let time = Duration::from_nanos_f64(frame.errand.given.take_nanos().unwrap_or(0.0));
            wait(&mut world.kernel, (id, frame), time);
        }
        &mut Action::Access(access) => {
            let from = replicas[replica].end(&world.compute);
            let operation = storage::begin(world, access, Requester::Frame(id), from, Some(replica));
            world.services.frames[id].state = State::Accessing(operation);
        }
        Action::Fork(_) => return fork(world, id),
        Action::Limit(longest) => {
            let deadline = frame.errand.expires.min(now + *longest).max(now);
            world.kernel.queue.set(&mut frame.deadline, deadline, Event::Deadline(id));
            return true;
        }
        Action::LookUp => {
            if !cache::look_up(world, replica, key) {
                return true;
            }
            end(world, id, None);
        }
        Action::Store => {
            cache::store(world, replica, key);
            return true;
        }
        Action::Fail(chance, stream) => {
            if stream.chance(*chance) {
                frame.state = State::Failing(Cause::Fault);
            }
            return true;
        }
    }
    false
}

#[inline(always)]
fn wait(kernel: &mut Kernel<crate::world::Event>, (id, frame): (FrameId, &mut Frame), time: Duration) {
    let mut timer = Timer::default();
    kernel.queue.set(&mut timer, kernel.queue.now() + time, Event::Waited(id));
    frame.state = State::Waiting(timer);
}

/// Starts a frame computing, on a thread that it has been given.
#[inline(always)]
fn start_computing(
    (now, sharing, ledger, compute): (Time, &mut Sharing<Waiter>, &mut Ledger, &Compute),
    (id, frame): (FrameId, &mut Frame),
    replica: &mut Replica,
    work: f64,
) {
    replica.charge(ledger, frame.errand.payer, Use { work, visits: 0 });
    let speed = replica.vm.map_or(replica.speed, |vm| compute.vms[vm].speed);
    let task = sharing.start(now, replica.cpu, TaskSpec { cap: speed, ..TaskSpec::new(work) }, Waiter::Services(id));
    let (alone, has_thread) = (Duration::from_nanos_f64(work / speed), replica.threads.is_some());
    frame.state = State::Computing { task, alone, has_thread };
}

/// Takes one of a replica's limited threads and returns true, or joins the line for one.
#[inline(never)]
fn take_thread(kernel: &mut Kernel<crate::world::Event>, (threads, busy): &mut (Seats, GaugeId), id: FrameId) -> bool {
    let is_taken = threads.take_or_wait(id);
    kernel.stats.add(*busy, kernel.queue.now(), is_taken.into());
    is_taken
}

/// Gives up a thread of a replica, if its threads are limited.
#[inline(never)]
pub(super) fn pass_thread_on(world: &mut World, replica: ReplicaId) {
    let World { services: Services { frames, replicas, trails, .. }, kernel, sharing, ledger, compute, .. } = world;
    let (replica, now) = (&mut replicas[replica], kernel.now());
    let Some((threads, busy)) = replica.threads.as_deref_mut() else { return };
    let next = threads.pass_on(|frame| frames.contains_key(frame));
    match next.map(|next| (next, frames[next].leave_state(now, trails))) {
        Some((next, State::AwaitingThread { work })) => {
            start_computing((now, sharing, ledger, compute), (next, &mut frames[next]), replica, work);
        }
        _ => kernel.stats.add(*busy, now, -1),
    }
}

impl Services {
    /// Adds a frame. If it has been handed a mark, it gets one of its own.
    #[inline(always)]
    pub(super) fn add_frame(&mut self, make: impl FnOnce() -> Frame) -> FrameId {
        self.frames_made += 1;
        let (number, mut is_marked) = (self.frames_made, false);
        // Made where it goes, since it is too large to copy.
        let id = self.frames.insert_with_key(|_| {
            let frame = Frame { number, ..make() };
            is_marked = frame.errand.mark.is_some();
            frame
        });
        if is_marked {
            self.begin_span(id);
        }
        id
    }

    fn fork_at(&mut self, step: u32) -> &mut Fork {
        match &mut self.steps[step as usize].action {
            Action::Fork(fork) => fork,
            _ => unreachable!("the frame is at a fork"),
        }
    }
}

/// Starts the branches of the step that a frame is at, and says whether the frame can go on at once.
fn fork(world: &mut World, id: FrameId) -> bool {
    let frame = &world.services.frames[id];
    let (replica, errand, step) = (frame.replica(), frame.errand, frame.program.start - 1);
    let fork = world.services.fork_at(step);
    let Fork { timeout, optional, awaited, .. } = *fork;
    let copies = fork.fanout.as_mut().map_or(1, |fanout| fanout.whole());
    let branches = u64::from(copies) * if fork.choice.is_some() { 1 } else { fork.branches.len() as u64 };
    world.services.branches_this_event += branches.max(1);
    if world.services.branches_this_event > MOST_BRANCHES_AT_ONCE {
        let path = world.services.path(world.services.replicas[replica].service);
        let text = format!(
            "one request led to more than {MOST_BRANCHES_AT_ONCE} steps at one instant\nlower its `count` or `fanout`"
        );
        world.run.fail(Problem::new(&Key(path.split('.').map(str::to_owned).collect()), text));
        return false;
    }

    // Work that nobody waits for has no deadline.
    let (errand, mut refusal) =
        (Errand { expires: if awaited { errand.expires } else { Time::NEVER }, ..errand }, None);
    world.services.frames[id].state = State::Calling { first: FrameId::null(), optional };
    for position in 0..branches as usize {
        let Fork { branches, choice, .. } = world.services.fork_at(step);
        let position =
            choice.as_mut().map_or_else(|| position % branches.len(), |(weights, stream)| weights.pick(stream));
        let branch = branches[position].clone();
        let is_call = matches!(branch, Branch::Call(target) if world.services.callee(target).is_some());
        let errand = match is_call {
            true => Errand { expires: errand.expires, mark: errand.mark, ..Errand::of(errand.payer) },
            false => Errand {
                given: std::mem::replace(&mut world.services.frames[id].errand.given, Given::NOTHING),
                ..errand
            },
        };
        match start_branch(world, branch, Some(replica), errand) {
            Err(cause) => refusal = refusal.or(Some(cause)),
            Ok(child) if awaited => adopt(world, id, child, timeout),
            Ok(child) => set_patience(world, child, timeout.filter(|_| !is_call)),
        }
    }
    let state = match (refusal.filter(|_| awaited && !optional), &world.services.frames[id].state) {
        (Some(cause), _) => State::Failing(cause),
        (None, State::Calling { first, .. }) if !first.is_null() => return false,
        (None, _) => State::Ready,
    };
    abandon_children(world, id);
    world.services.frames[id].state = state;
    true
}

#[inline(always)]
pub(super) fn start_branch(
    world: &mut World,
    branch: Branch,
    from: Option<ReplicaId>,
    errand: Errand,
) -> Result<FrameId, Cause> {
    match (branch, from) {
        (Branch::Call(target), _) => call(world, target, from, errand),
        (Branch::Block(program), Some(replica)) => {
            start_frame(world, Frame::new(world.kernel.now(), Role::Block(replica), errand, program))
        }
        (Branch::Block(_), None) => unreachable!("traffic only calls"),
    }
}

/// Has a frame that is calling wait for one more, for up to `patience`.
#[inline(always)]
pub(super) fn adopt(world: &mut World, parent: FrameId, child: FrameId, patience: Option<Duration>) {
    let frames = &mut world.services.frames;
    let State::Calling { first, .. } = &mut frames[parent].state else { unreachable!("a caller waits") };
    let next = std::mem::replace(first, child);
    (frames[child].caller, frames[child].next) = (Caller::Frame(parent), next);
    if let Some(next) = frames.get_mut(next) {
        next.previous = child;
    }
    set_patience(world, child, patience);
}

/// Adds a frame that is ready, unless there are too many.
pub(super) fn start_frame(world: &mut World, frame: Frame) -> Result<FrameId, Cause> {
    let (services, replica) = (&mut world.services, frame.role.replica());
    if services.frames.len() >= 4 * world.run.max_in_flight as usize {
        return Err(Cause::Overload);
    }
    let id = services.add_frame(|| frame);
    replica.inspect(|replica| services.replicas[*replica].enroll(id, &services.frames));
    services.ready.push(id);
    Ok(id)
}
