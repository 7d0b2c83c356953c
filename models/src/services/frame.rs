//! The state of one request, or of one block of its steps.

use sim_core::{Duration, Task, Time, Timer};
use slotmap::Key as _;

use super::program::Program;
use super::trails::{Mark, Trails};
use super::{EndpointId, ReplicaId, RotationId};
use crate::billing::PayerId;
use crate::monitor::{Cause, Failure};
use crate::storage::OperationId;
use crate::traffic::Client;

slotmap::new_key_type! {
    /// A frame. It is never mistaken for a later one in the same place.
    pub(crate) struct FrameId;
}

/// Frames form a tree: each waits for the calls and blocks that it started.
pub(super) struct Frame {
    /// Later frames have higher ones. The order of ids depends on what every other service has done.
    pub number: u64,
    pub caller: Caller,
    /// The other frames that its caller waits for, or null.
    pub previous: FrameId,
    pub next: FrameId,
    pub role: Role,
    pub errand: Errand,
    /// The steps that it has not begun.
    pub program: Program,
    /// How many more times it does the step before those.
    pub repeats: u32,
    pub state: State,
    pub arrived: Time,
    /// When it entered its state.
    pub since: Time,
    pub spent: Spent,
    /// When its caller gives up.
    pub patience: Timer,
    /// When its own service does.
    pub deadline: Timer,
}

/// What a frame hands down to those that it starts.
#[derive(Clone, Copy)]
pub(super) struct Errand {
    pub payer: PayerId,
    /// What the request is about. Each service draws its own.
    pub key: u32,
    /// The earliest `deadline` of those that wait for it.
    pub expires: Time,
    pub given: Given,
    /// Only if its request is being followed.
    pub mark: Option<Mark>,
}

/// What a row of a trace says of its request.
#[derive(Clone, Copy)]
pub(crate) struct Given {
    micros: u32,
    /// Of the request and of the response.
    bytes: [u32; 2],
}

impl Given {
    pub const NOTHING: Given = Given { micros: u32::MAX, bytes: [u32::MAX; 2] };

    /// The nanoseconds of its work or its run time, and its sizes.
    pub fn new(nanos: Option<f64>, bytes: [Option<f64>; 2]) -> Given {
        let whole = |amount: Option<f64>| amount.map_or(u32::MAX, |amount| (amount.round() as u32).min(u32::MAX - 1));
        Given { micros: whole(nanos.map(|nanos| nanos / 1e3)), bytes: bytes.map(whole) }
    }

    #[inline(always)]
    pub(super) fn take_nanos(&mut self) -> Option<f64> {
        (self.micros != u32::MAX).then(|| f64::from(std::mem::replace(&mut self.micros, u32::MAX)) * 1e3)
    }

    pub(super) fn bytes(self, way: usize) -> Option<f64> {
        (self.bytes[way] != u32::MAX).then_some(self.bytes[way].into())
    }
}

impl Errand {
    pub const NO_KEY: u32 = 0;

    #[inline(always)]
    pub fn of(payer: PayerId) -> Errand {
        Errand { payer, key: Errand::NO_KEY, expires: Time::NEVER, given: Given::NOTHING, mark: None }
    }
}

#[derive(Clone, Copy)]
pub(super) enum Role {
    /// A request that has no replica yet, and the rotation in whose line it stands.
    Lobby(RotationId, EndpointId),
    /// The attempts at one step of a replica, or at a request of traffic.
    Attempts(Option<ReplicaId>),
    Request(ReplicaId, EndpointId),
    /// Some steps of a request, on its replica.
    Block(ReplicaId),
    /// A call to a managed service.
    Operation(EndpointId),
    /// A call on its way across the network and back.
    Trip,
}

impl Role {
    /// The replica that the frame lives and dies with.
    #[inline(always)]
    pub fn replica(self) -> Option<ReplicaId> {
        match self {
            Role::Request(replica, _) | Role::Block(replica) => Some(replica),
            Role::Attempts(replica) => replica,
            Role::Lobby(..) | Role::Operation(_) | Role::Trip => None,
        }
    }

    /// What the frame is a request to.
    #[inline(always)]
    pub fn endpoint(self) -> Option<EndpointId> {
        match self {
            Role::Request(_, endpoint) | Role::Lobby(_, endpoint) | Role::Operation(endpoint) => Some(endpoint),
            Role::Block(_) | Role::Attempts(_) | Role::Trip => None,
        }
    }
}

/// Who waits for a frame.
#[derive(Clone, Copy)]
pub(crate) enum Caller {
    Nobody,
    Client(Client),
    Model(crate::world::Waiter),
    Frame(FrameId),
}

pub(super) enum State {
    /// About to take its next step.
    Ready,
    /// About to end, because something that it waited for failed.
    Failing(Cause),
    AwaitingWorker,
    AwaitingConnection,
    AwaitingThread {
        work: f64,
    },
    Computing {
        task: Task,
        alone: Duration,
        /// Whether it holds one of a limited number.
        has_thread: bool,
    },
    Waiting(Timer),
    Accessing(OperationId),
    /// A managed service is at work on it.
    Operating,
    /// A message of a trip is on its way.
    Traveling,
    Calling {
        first: FrameId,
        optional: bool,
    },
}

/// What a request's time can go on.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Delay {
    Cpu,
    Contention,
    Queue,
    Instance,
    Network,
    Storage,
    Managed,
    Wait,
    Timeout,
    Retry,
}

impl Delay {
    /// Each, with its name in metrics, its label in charts, and its meaning.
    pub const ALL: [(Delay, &'static str, &'static str, &'static str); 10] = [
        (
            Delay::Cpu,
            "cpu",
            "computing",
            "The mean time that completed requests computed, had each had a core to itself.",
        ),
        (Delay::Contention, "contention", "sharing cores", "What sharing cores added to that."),
        (Delay::Queue, "queue", "queueing", "The mean time that they waited for workers, threads and connections."),
        (Delay::Instance, "cold_start", "cold starts", "The mean time that they waited for instances of functions."),
        (Delay::Network, "network", "network", "The mean time that their messages spent on the network."),
        (Delay::Storage, "storage", "storage", "The mean time that they spent reading and writing."),
        (Delay::Managed, "managed", "managed services", "The mean time that they spent on topics, databases and APIs."),
        (Delay::Wait, "wait", "wait steps", "The mean time that they spent in `wait` steps."),
        (Delay::Timeout, "timeout", "giving up", "The mean time that they waited for optional steps that timed out."),
        (
            Delay::Retry,
            "retry",
            "earlier attempts",
            "The mean time from a first attempt to the start of the one that counted.",
        ),
    ];
}

/// Where a request's time went, by [`Delay`]. Of parallel branches, the one that ended last counts, so the parts add
/// up to the latency.
#[derive(Clone, Copy, Default)]
pub(crate) struct Spent(pub [u64; Delay::ALL.len()]);

impl Spent {
    #[inline]
    pub fn add(&mut self, delay: Delay, duration: Duration) {
        self.0[delay as usize] += duration.as_nanos();
    }

    /// Counts the time of one kind as another.
    pub fn recount(&mut self, from: Delay, to: Delay) {
        self.0[to as usize] += std::mem::take(&mut self.0[from as usize]);
    }

    #[inline]
    pub fn include(&mut self, other: &Spent) {
        self.0.iter_mut().zip(other.0).for_each(|(own, other)| *own += other);
    }
}

/// What a caller learns.
pub(crate) struct Answer {
    pub latency: Duration,
    pub failure: Option<Failure>,
    pub spent: Spent,
}

impl Answer {
    pub fn rejection(cause: Cause) -> Answer {
        Answer { latency: Duration::ZERO, failure: Some(Failure::rejected(cause)), spent: Spent::default() }
    }

    pub fn timeout(latency: Duration) -> Answer {
        let mut spent = Spent::default();
        spent.add(Delay::Timeout, latency);
        Answer { latency, failure: Some(Failure::failed(Cause::Timeout)), spent }
    }
}

impl Frame {
    #[inline]
    pub fn new(now: Time, role: Role, errand: Errand, program: Program) -> Frame {
        Frame {
            number: 0,
            caller: Caller::Nobody,
            previous: FrameId::null(),
            next: FrameId::null(),
            role,
            errand,
            program,
            repeats: 0,
            state: State::Ready,
            arrived: now,
            since: now,
            spent: Spent::default(),
            patience: Timer::default(),
            deadline: Timer::default(),
        }
    }

    /// Where a frame that takes steps runs.
    #[inline]
    pub fn replica(&self) -> ReplicaId {
        self.role.replica().expect("steps are taken at a replica")
    }

    pub fn awaits_worker(&self) -> bool {
        matches!(self.state, State::AwaitingWorker)
    }

    /// Makes the frame ready, accounts for its time in the state that it leaves, and returns that state.
    #[inline(always)]
    pub fn leave_state(&mut self, now: Time, trails: &mut Trails) -> State {
        if let Some(mark) = self.errand.mark {
            trails.add_stretch(mark, self, now);
        }
        let elapsed = now - std::mem::replace(&mut self.since, now);
        match self.state {
            State::Ready | State::Failing(_) => {}
            State::AwaitingWorker | State::AwaitingConnection | State::AwaitingThread { .. } => {
                self.spent.add(Delay::Queue, elapsed)
            }
            State::Computing { alone, .. } => {
                self.spent.add(Delay::Cpu, elapsed.min(alone));
                self.spent.add(Delay::Contention, elapsed - alone);
            }
            State::Waiting(_) => self.spent.add(Delay::Wait, elapsed),
            State::Accessing(_) => self.spent.add(Delay::Storage, elapsed),
            State::Operating => self.spent.add(Delay::Managed, elapsed),
            State::Traveling => self.spent.add(Delay::Network, elapsed),
            State::Calling { .. } => self.spent.add(Delay::Timeout, elapsed),
        }
        std::mem::replace(&mut self.state, State::Ready)
    }
}
