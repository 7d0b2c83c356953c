//! The VMs of a set of jobs, as its policy sees them.

use sim_core::{Duration, Id, IdVec, Time};

use crate::compute::{Compute, PoolId, VmId};
use crate::inputs::JobRow;
use crate::jobs::pool::{Machine, Pool, run_time};
use crate::jobs::seats::Size;

/// The VMs of a set of jobs.
#[derive(Clone, Copy)]
pub struct Fleet<'a> {
    pub(in crate::jobs) now: Time,
    /// The set's pools, in the order written.
    pub(in crate::jobs) on: &'a [PoolId],
    pub(in crate::jobs) pools: &'a IdVec<PoolId, Pool>,
    pub(in crate::jobs) compute: &'a Compute,
}

impl<'a> Fleet<'a> {
    /// The pools that have a VM for a job, each with its position in `on`.
    #[inline]
    pub(in crate::jobs) fn suited(self, job: Size) -> impl Iterator<Item = (usize, &'a Pool)> + Clone {
        self.on.iter().map(|pool| &self.pools[*pool]).enumerate().filter(move |(_, pool)| suits(pool, job))
    }

    /// The simulated time.
    pub fn now(self) -> Time {
        self.now
    }

    /// The VMs that take work, by pool and number.
    pub fn workers(self) -> impl Iterator<Item = Worker<'a>> + Clone {
        self.on.iter().flat_map(move |id| {
            let pool = &self.pools[*id];
            let machines = pool.open.iter().filter_map(move |(number, _)| pool.machine(*number));
            machines.map(move |machine| Worker { fleet: self, pool, machine })
        })
    }

    /// One of those.
    pub fn worker(self, id: VmId) -> Option<Worker<'a>> {
        let vm = self.compute.vms.get(id.index()).filter(|vm| self.on.contains(&vm.pool))?;
        let pool = &self.pools[vm.pool];
        let machine = pool.machine(vm.number).filter(|machine| machine.is_open && machine.id == id)?;
        Some(Worker { fleet: self, pool, machine })
    }
}

#[inline]
pub(super) fn suits(pool: &Pool, job: Size) -> bool {
    job.fits_in(pool.size) && !pool.open.is_empty()
}

/// A VM that takes jobs. What it says of the future rests on their estimates, as if it served them in order.
#[derive(Clone, Copy)]
pub struct Worker<'a> {
    fleet: Fleet<'a>,
    pool: &'a Pool,
    machine: &'a Machine,
}

impl<'a> Worker<'a> {
    /// What a policy answers to choose it.
    pub fn id(&self) -> VmId {
        self.machine.id
    }

    /// Such as `workers-0`.
    pub fn name(&self) -> String {
        self.fleet.compute.vm_name(self.id())
    }

    /// The name of its pool.
    pub fn pool(&self) -> &'a str {
        let compute = self.fleet.compute;
        &compute.pools[compute.vms[self.id()].pool].name
    }

    /// The number in its name.
    pub fn number(&self) -> u32 {
        self.fleet.compute.vms[self.id()].number
    }

    /// Its cores.
    pub fn cores(&self) -> u32 {
        self.pool.size.cores
    }

    /// The speed of each, after overheads, as a multiple of the reference core's.
    pub fn speed(&self) -> f64 {
        self.machine.speed
    }

    /// Its GPUs, or its share of one.
    pub fn gpus(&self) -> f64 {
        self.pool.size.gpus.count()
    }

    /// Whether it is large enough for a job.
    pub fn suits(&self, job: &JobRow) -> bool {
        Size::of(job).fits_in(self.pool.size)
    }

    /// How many unfinished jobs it has.
    pub fn jobs(&self) -> usize {
        self.machine.lodgers.len()
    }

    /// The time that all its cores would need for those, from their start.
    pub fn backlog(&self) -> Duration {
        Duration::from_nanos(self.machine.forecast.load())
    }

    /// When so many of its cores should be free. It is not before now.
    pub fn free_at(&self, cores: u32) -> Time {
        self.machine.forecast.start(cores).max(self.fleet.now)
    }

    /// When a job should end if it came here next.
    pub fn end_of(&self, job: &JobRow) -> Time {
        self.free_at(self.pool.width(Size::of(job))) + run_time(job.estimate, self.speed())
    }
}
