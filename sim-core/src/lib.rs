//! A discrete-event kernel that knows nothing of clouds.
//!
//! - [`EventQueue`] holds the clock and what happens next. Ties go in the order scheduled.
//! - [`Sharing`] divides capacity fairly down a tree of groups, and says when each piece of work ends.
//! - [`Flows`] does the same for work that crosses several links at once.
//! - [`Seed`] gives each entity and purpose its own [`Stream`], from which a [`Distribution`] draws.
//! - [`stats`] records counts, levels and samples, and reads them over any window.
//!
//! # Example
//!
//! One processor is shared by jobs that take 10 ms on average and arrive 50 times a second. Queueing theory gives a
//! mean latency of 10 ms / (1 - 0.5) = 20 ms.
//!
//! ```
//! use sim_core::stats::Histogram;
//! use sim_core::{Distribution, Due, Duration, GroupSpec, Kernel, Seed, Sharing, TaskSpec, Time};
//!
//! #[derive(Clone, Copy)]
//! enum Event {
//!     Arrival,
//!     Departure(Due),
//! }
//!
//! impl From<Due> for Event {
//!     fn from(due: Due) -> Self {
//!         Event::Departure(due)
//!     }
//! }
//!
//! let (mut gap_draws, mut work_draws) = (Seed(1).stream("gaps"), Seed(1).stream("work"));
//! let (gap, work) = (Distribution::exponential(20e6), Distribution::exponential(10e6));
//!
//! let mut kernel = Kernel::default();
//! let mut sharing = Sharing::default();
//! let processor = sharing.add_group(GroupSpec::root(1.0));
//! let mut latency = Histogram::default();
//!
//! kernel.queue.schedule(Time::ZERO, Event::Arrival);
//! while let Some(event) = kernel.queue.pop_before(Time::ZERO + Duration::HOUR) {
//!     let now = kernel.now();
//!     match event {
//!         Event::Arrival => {
//!             sharing.start(now, processor, TaskSpec::new(work.sample(&mut work_draws)), now);
//!             let next = now + Duration::from_nanos_f64(gap.sample(&mut gap_draws));
//!             kernel.queue.schedule(next, Event::Arrival);
//!         }
//!         Event::Departure(due) => {
//!             let arrived = sharing.finish(now, due);
//!             latency.record((now - arrived).as_nanos());
//!         }
//!     }
//!     sharing.reschedule(&mut kernel);
//! }
//!
//! assert!((latency.mean().unwrap() / 20e6 - 1.0).abs() < 0.02);
//! ```

mod distribution;
mod flows;
mod id;
mod queue;
mod random;
mod sharing;
pub mod stats;
mod time;
mod tokens;
mod tournament;

pub use distribution::{Distribution, Weights};
pub use flows::{Carried, Flow, Flows, LinkId};
pub use id::{Id, IdVec};
pub use queue::{Alarm, EventQueue, Timer};
pub use random::{Ranks, Seed, Stream};
pub use sharing::{AccountSpec, Due, GroupId, GroupSpec, Quota, Sharing, Task, TaskSpec, Usage, gauge_level};
pub use time::{Duration, Time};
pub use tokens::TokenBucket;
pub use tournament::{Summary, Tournament};

/// What every model needs: the future, and the record of the past.
pub struct Kernel<E> {
    /// The clock and the pending events.
    pub queue: EventQueue<E>,
    /// Everything that is being measured.
    pub stats: stats::Stats,
}

impl<E> Default for Kernel<E> {
    fn default() -> Self {
        Self { queue: EventQueue::default(), stats: stats::Stats::default() }
    }
}

impl<E: Copy> Kernel<E> {
    /// The simulated time.
    #[inline]
    pub fn now(&self) -> Time {
        self.queue.now()
    }
}

/// The same cases on every run, so that a failure in CI can be repeated.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { cases, rng_seed, failure_persistence: None, ..Default::default() }
}
