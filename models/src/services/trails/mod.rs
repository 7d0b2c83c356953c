//! Following requests from end to end, in a run that is watched.
//!
//! A request that is followed has a trail, and each of its frames a span in that, which the frame's mark names. A trail
//! is finished when its last frame ends, which may be long after its client has given up.

mod picking;
mod wording;

use std::num::NonZeroU32;

use picking::Picker;
use sim_core::{Duration, Id, Time};

use super::frame::{Answer, Frame, Role, Spent, State};
use super::{EndpointId, FrameId, Services, Target};
use crate::billing::PayerId;
use crate::compute::PoolId;
use crate::journal::{Log, Watch};
use crate::monitor::{Cause, Failure};
use crate::world::World;

/// A mark has these bits for its span, and the rest for its trail.
const SPAN_BITS: u32 = 9;
const MOST_STRETCHES: usize = 1024;

/// A span of a trail.
#[derive(Clone, Copy)]
pub(super) struct Mark(NonZeroU32);

impl Mark {
    /// There is none if either position is too high.
    fn new(trail: usize, span: usize) -> Option<Mark> {
        let bits = u32::try_from((trail + 1) << SPAN_BITS | span).ok().filter(|_| span < 1 << SPAN_BITS)?;
        NonZeroU32::new(bits).map(Mark)
    }

    fn trail(self) -> usize {
        (self.0.get() >> SPAN_BITS) as usize - 1
    }

    fn span(self) -> usize {
        (self.0.get() % (1 << SPAN_BITS)) as usize
    }
}

#[derive(Default)]
pub(crate) struct Trails {
    is_on: bool,
    picker: Option<Picker>,
    /// The path of each thing that has sent requests, and how many it has.
    senders: Vec<(String, u64)>,
    /// The positions of those, by payer.
    by_payer: Vec<Option<usize>>,
    trails: Vec<Trail>,
    vacant: Vec<usize>,
}

#[derive(Clone)]
struct Trail {
    endpoint: EndpointId,
    sender: usize,
    number: u64,
    /// Its place among the requests of interest, if it may be picked.
    turn: Option<u64>,
    /// The first is that of the client.
    spans: Vec<Span>,
    stretches: Vec<Stretch>,
    omitted: u64,
    /// How many of its spans have not ended.
    open: u32,
    spent: Spent,
}

#[derive(Clone, Copy)]
struct Span {
    parent: usize,
    what: What,
    /// The number of the replica, and the pool and number of its VM.
    replica: Option<(u32, Option<(PoolId, u32)>)>,
    from: Time,
    until: Option<Time>,
    abandoned: Option<Time>,
    /// When it last ceased to wait for a child.
    heard: Time,
    failure: Option<Failure>,
}

#[derive(Clone, Copy, PartialEq)]
enum What {
    Client,
    Request(EndpointId),
    Attempts,
    Block,
    Trip,
}

/// The time that a frame spent in one state.
#[derive(Clone, Copy)]
struct Stretch {
    span: usize,
    doing: Doing,
    from: Time,
    until: Time,
}

#[derive(Clone, Copy, PartialEq)]
enum Doing {
    AwaitingWorker,
    AwaitingConnection,
    AwaitingThread,
    Computing { alone: Duration },
    Waiting,
    BackingOff,
    Accessing,
    Operating,
    Traveling,
}

impl Span {
    fn new(parent: usize, what: What, from: Time) -> Span {
        Span { parent, what, replica: None, from, until: None, abandoned: None, heard: from, failure: None }
    }
}

impl Trail {
    fn client(&self) -> &Span {
        &self.spans[0]
    }

    /// `None` if it has had no answer.
    fn latency(&self) -> Option<Duration> {
        self.client().until.map(|until| until - self.client().from)
    }
}

impl Trails {
    pub fn follow(&mut self, watch: &Watch) {
        self.is_on = watch.pick.is_some() || watch.logs.contains(&Log::Requests);
        self.picker = watch.pick.map(Picker::new);
    }

    /// Notes the state that a marked frame is about to leave.
    #[cold]
    #[inline(never)]
    pub(super) fn add_stretch(&mut self, mark: Mark, frame: &Frame, now: Time) {
        let trail = &mut self.trails[mark.trail()];
        let doing = match frame.state {
            State::Ready | State::Failing(_) | State::Calling { .. } => return,
            State::AwaitingWorker => Doing::AwaitingWorker,
            State::AwaitingConnection => Doing::AwaitingConnection,
            State::AwaitingThread { .. } => Doing::AwaitingThread,
            State::Computing { alone, .. } => Doing::Computing { alone },
            State::Waiting(_) if matches!(frame.role, Role::Attempts(_)) => Doing::BackingOff,
            State::Waiting(_) => Doing::Waiting,
            State::Accessing(_) => Doing::Accessing,
            State::Operating => Doing::Operating,
            State::Traveling => Doing::Traveling,
        };
        let from = frame.since.max(trail.spans[mark.span()].heard);
        if from < now && trail.stretches.len() < MOST_STRETCHES {
            trail.stretches.push(Stretch { span: mark.span(), doing, from, until: now });
        } else {
            trail.omitted += u64::from(from < now);
        }
    }

    fn add_span(&mut self, parent: Mark, what: What, now: Time) -> Option<Mark> {
        let trail = &mut self.trails[parent.trail()];
        let mark = Mark::new(parent.trail(), trail.spans.len());
        trail.spans.extend(mark.map(|_| Span::new(parent.span(), what, now)));
        trail.open += u32::from(mark.is_some());
        trail.omitted += u64::from(mark.is_none());
        mark
    }

    fn span(&mut self, mark: Mark) -> &mut Span {
        &mut self.trails[mark.trail()].spans[mark.span()]
    }
}

/// The mark for a new request to `target`, if it is to be followed.
#[inline(always)]
pub(super) fn open(world: &mut World, payer: PayerId, target: Target) -> Option<Mark> {
    if world.services.trails.is_on { open_trail(world, payer, target) } else { None }
}

#[cold]
#[inline(never)]
fn open_trail(world: &mut World, payer: PayerId, target: Target) -> Option<Mark> {
    let (endpoint, now) = (world.services.callee(target)?, world.kernel.now());
    let sender = sender_of(world, payer, endpoint);
    let (own, watch) = (&mut world.services.trails, world.journal.watch.as_ref()?);
    let (path, sent) = &mut own.senders[sender];
    let number = std::mem::replace(sent, *sent + 1);
    let is_called = |name: &str| wording::number_in(name, path) == Some(number);
    let is_wanted = (watch.from..=watch.until).contains(&now) && watch.is_about(path, is_called);
    let turn = own.picker.as_mut().filter(|_| is_wanted).and_then(Picker::take_turn);
    if turn.is_none() && !world.journal.is_open(Log::Requests) {
        return None;
    }
    let position = own.vacant.pop().unwrap_or(own.trails.len());
    let mark = Mark::new(position, 0)?;
    let reuse = |old: &mut Trail| (std::mem::take(&mut old.spans), std::mem::take(&mut old.stretches));
    let (mut spans, mut stretches) = own.trails.get_mut(position).map(reuse).unwrap_or_default();
    spans.clear();
    stretches.clear();
    spans.push(Span::new(0, What::Client, now));
    let trail =
        Trail { endpoint, sender, number, turn, spans, stretches, omitted: 0, open: 1, spent: Spent::default() };
    match own.trails.get_mut(position) {
        Some(old) => *old = trail,
        None => own.trails.push(trail),
    }
    wording::log(world, position);
    Some(mark)
}

/// What is not sent by traffic goes by the name of what it is sent to.
fn sender_of(world: &mut World, payer: PayerId, endpoint: EndpointId) -> usize {
    if let Some(Some(known)) = world.services.trails.by_payer.get(payer.index()) {
        return *known;
    }
    let path = world.traffic.path_of(payer).unwrap_or(world.services.path_of(endpoint)).to_owned();
    let Trails { senders, by_payer, .. } = &mut world.services.trails;
    let position = senders.iter().position(|(own, _)| *own == path).unwrap_or(senders.len());
    senders.extend((position == senders.len()).then_some((path, 0)));
    by_payer.resize(by_payer.len().max(payer.index() + 1), None);
    *by_payer[payer.index()].insert(position)
}

impl Services {
    #[cold]
    #[inline(never)]
    pub(super) fn begin_span(&mut self, id: FrameId) {
        let frame = &mut self.frames[id];
        let what = match frame.role {
            Role::Request(_, endpoint) | Role::Lobby(_, endpoint) | Role::Operation(endpoint) => {
                What::Request(endpoint)
            }
            Role::Attempts(_) => What::Attempts,
            Role::Block(_) => What::Block,
            Role::Trip => What::Trip,
        };
        frame.errand.mark = frame.errand.mark.and_then(|parent| self.trails.add_span(parent, what, frame.arrived));
    }
}

/// Notes that a call by the holder of `parent` was turned away at once.
#[cold]
pub(super) fn reject(world: &mut World, parent: Option<Mark>, endpoint: EndpointId, cause: Cause) {
    let now = world.kernel.now();
    if let Some(mark) = parent.and_then(|parent| world.services.trails.add_span(parent, What::Request(endpoint), now)) {
        end_span(world, mark, &Answer::rejection(cause));
    }
}

/// Notes that a client was turned away at once, unless that is known.
#[cold]
pub(super) fn refuse(world: &mut World, client: Option<Mark>, cause: Cause) {
    client.inspect(|client| answer_client(world, client.trail(), &Answer::rejection(cause)));
}

/// Notes the end of a marked frame that had this role.
#[cold]
#[inline(never)]
pub(super) fn end(world: &mut World, mark: Mark, role: Role, (failure, spent): (Option<Failure>, Spent)) {
    locate(world, mark, role);
    let latency = world.kernel.now() - world.services.trails.span(mark).from;
    end_span(world, mark, &Answer { latency, failure, spent });
}

fn locate(world: &mut World, mark: Mark, role: Role) {
    if let Role::Request(replica, _) = role {
        let replica = &world.services.replicas[replica];
        world.services.trails.span(mark).replica =
            Some((replica.number, replica.pool.map(|pool| (pool, replica.vm_number))));
    }
}

fn end_span(world: &mut World, mark: Mark, outcome: &Answer) {
    let span = world.services.trails.span(mark);
    (span.until, span.failure) = (Some(world.kernel.now()), outcome.failure);
    if span.abandoned.is_none() {
        tell_parent(world, mark, outcome);
    }
    release(world, mark.trail());
}

/// Notes that the caller of a marked frame has ceased to wait for it.
#[cold]
#[inline(never)]
pub(super) fn abandon(world: &mut World, mark: Mark) {
    let (span, now) = (world.services.trails.span(mark), world.kernel.now());
    span.abandoned = Some(now);
    let outcome = Answer::timeout(now - span.from);
    tell_parent(world, mark, &outcome);
}

fn tell_parent(world: &mut World, mark: Mark, outcome: &Answer) {
    let spans = &mut world.services.trails.trails[mark.trail()].spans;
    match spans[mark.span()].parent {
        0 => answer_client(world, mark.trail(), outcome),
        parent if spans[parent].what == What::Attempts => spans[parent].heard = world.kernel.now(),
        _ => {}
    }
}

fn answer_client(world: &mut World, position: usize, outcome: &Answer) {
    let trail = &mut world.services.trails.trails[position];
    if trail.client().until.is_none() {
        (trail.spans[0].until, trail.spans[0].failure) = (Some(world.kernel.now()), outcome.failure);
        trail.spent = outcome.spent;
        wording::log(world, position);
        release(world, position);
    }
}

fn release(world: &mut World, position: usize) {
    let Trails { trails, picker, vacant, .. } = &mut world.services.trails;
    trails[position].open -= 1;
    if trails[position].open == 0 {
        picker.iter_mut().for_each(|picker| picker.offer(&trails[position], world.run.warmup));
        vacant.push(position);
    }
}

/// The requests that were picked, and what they were picked from.
pub(crate) fn close_trails(world: &mut World) -> (Vec<results::Request>, Option<results::Field>) {
    let now = world.kernel.now();
    let Services { frames, trails: own, .. } = &mut world.services;
    let marked = frames.values().filter_map(|frame| Some((frame.errand.mark?, frame)));
    let marked = marked.inspect(|(mark, frame)| own.add_stretch(*mark, frame, now));
    let marked: Vec<(Mark, Role)> = marked.map(|(mark, frame)| (mark, frame.role)).collect();
    marked.into_iter().for_each(|(mark, role)| locate(world, mark, role));
    let own = &mut world.services.trails;
    for (path, sent) in &own.senders {
        [0, sent - 1].into_iter().for_each(|number| world.journal.introduce(path, &wording::name(path, number)));
    }
    let Some(mut picker) = own.picker.take() else { return (Vec::new(), None) };
    own.trails.iter().filter(|trail| trail.open > 0).for_each(|trail| picker.offer(trail, world.run.warmup));
    let (picked, field) = picker.finish();
    (picked.iter().map(|trail| wording::request(world, trail)).collect(), field)
}
