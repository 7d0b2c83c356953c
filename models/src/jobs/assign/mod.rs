//! Policies that choose a VM for a job.

mod batch;
mod single;
mod views;

use sim_core::Stream;
use views::suits;
pub use views::{Fleet, Worker};

use super::AssignPolicy;
use crate::compute::VmId;
use crate::inputs::JobRow;

/// Chooses a VM for one job at a time.
pub trait Assigner {
    /// A VM of the fleet that suits the job. There is one.
    fn assign(&mut self, job: &JobRow, fleet: Fleet) -> VmId;
}

/// Chooses VMs for a whole batch, and the order in which the jobs reach them.
pub trait BatchAssigner {
    /// Takes a batch, in order of submission. There is a VM for every job.
    fn begin(&mut self, jobs: &[JobRow], fleet: Fleet);

    /// The position of a job in the batch and its VM, until all have had their turn. The fleet shows the earlier ones.
    fn next(&mut self, fleet: Fleet) -> Option<(usize, VmId)>;
}

pub(crate) enum Policy {
    Single(Box<dyn Assigner>),
    Batch(Box<dyn BatchAssigner>),
}

impl AssignPolicy {
    pub(super) fn make(self, stream: Stream) -> Policy {
        let greedy = |pick| Policy::Batch(Box::new(batch::Greedy::new(pick)));
        match self {
            AssignPolicy::RoundRobin => Policy::Single(Box::<single::RoundRobin>::default()),
            AssignPolicy::Random => Policy::Single(Box::new(single::Random(stream))),
            AssignPolicy::LeastLoaded => Policy::Single(Box::<single::LeastLoaded>::default()),
            AssignPolicy::EarliestFinish => Policy::Single(Box::<single::EarliestFinish>::default()),
            AssignPolicy::MinMin => greedy(batch::Pick::SoonestEnd),
            AssignPolicy::MaxMin => greedy(batch::Pick::LatestEnd),
            AssignPolicy::Sufferage => greedy(batch::Pick::GreatestLoss),
        }
    }

    pub(super) fn reads_forecasts(self) -> bool {
        !matches!(self, AssignPolicy::RoundRobin | AssignPolicy::Random)
    }
}
