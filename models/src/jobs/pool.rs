//! A pool of VMs, as jobs and their policies see it.

use std::collections::VecDeque;

use sim_core::Duration;

use super::forecast::Forecast;
use super::pressure::PARTS_OF_A_VM;
use super::queues::QueueId;
use super::ranking::Changes;
use super::schedule::Discipline;
use super::seats::{Seats, Size};
use super::{Gpus, JobId, SetId};
use crate::compute::{self, JobSharing, VmId};
use crate::language::Work;
use sim_core::Tournament;

pub(super) struct Pool {
    /// Of each VM.
    pub size: Size,
    pub is_time_shared: bool,
    /// Whether another pool bursts into it, and whether it has a scaler or shares that pool's.
    pub is_rented: bool,
    pub is_scaled: bool,
    /// Only a pool that is scaled, has lost a VM or is shown to a user's policy needs to know which jobs are on each.
    pub lists_lodgers: bool,
    /// If it is scaled: the VMs that the jobs in its queue would fill, in parts of one.
    pub backlog: u64,
    pub scheduling: Discipline,
    /// Where jobs wait that were not assigned to a VM, if any may.
    pub queue: Option<QueueId>,
    /// Whether some set's policy reads the forecasts.
    pub forecasts: bool,
    /// The sets that use it, in order. Without one, nothing below is kept.
    pub sets: Vec<SetId>,
    /// For each of those, the work that it has started on each VM, less what it took away again.
    work_done: Vec<Vec<f64>>,
    /// By their numbers. One that has never taken work may be missing.
    machines: Vec<Option<Machine>>,
    /// The VMs that take work, in the order of their numbers.
    pub open: VecDeque<(u32, VmId)>,
    /// Each speed that a VM has had.
    pub speeds: Vec<f64>,
    /// The room that each VM offers to the pool's queue.
    pub offers: Tournament<[u64; 2]>,
    pub changes: Changes,
}

pub(super) struct Machine {
    pub id: VmId,
    pub speed: f64,
    pub is_open: bool,
    pub seats: Seats,
    /// Where the jobs that were assigned to it wait, once there has been one.
    pub queue: Option<QueueId>,
    /// How many do. They go before the pool's queue.
    pub waiting: u32,
    pub forecast: Forecast,
    /// The jobs that run on it or were assigned to it, if its pool lists them.
    pub lodgers: Vec<JobId>,
}

impl Machine {
    /// Whether jobs from the pool's queue may start on it.
    pub fn is_offered(&self) -> bool {
        self.is_open && self.waiting == 0
    }
}

/// How long work takes on a core of its own.
#[inline]
pub(super) fn run_time(work: Work, speed: f64) -> Duration {
    Duration::from_nanos_f64(work.0 / speed)
}

impl Pool {
    pub fn new(id: compute::PoolId, vms: &compute::Pool, scheduling: Discipline) -> Pool {
        Pool {
            size: Size { cores: vms.cores(), gpus: Gpus::of_vm(vms.gpus) },
            is_time_shared: vms.sharing == JobSharing::TimeShared,
            is_rented: vms.origin != id,
            is_scaled: false,
            lists_lodgers: false,
            backlog: 0,
            scheduling,
            queue: None,
            forecasts: false,
            sets: Vec::new(),
            work_done: Vec::new(),
            machines: Vec::new(),
            open: VecDeque::new(),
            speeds: Vec::new(),
            offers: Tournament::default(),
            changes: Changes::default(),
        }
    }

    #[inline]
    pub fn machine(&self, number: u32) -> Option<&Machine> {
        self.machines.get(number as usize)?.as_ref()
    }

    /// Every VM that has taken work, with its number.
    pub fn machines(&self) -> impl Iterator<Item = (usize, &Machine)> {
        self.machines.iter().enumerate().filter_map(|(number, machine)| Some((number, machine.as_ref()?)))
    }

    /// The jobs of a VM that has taken work.
    #[inline]
    pub fn lodgers(&mut self, number: u32) -> &mut Vec<JobId> {
        &mut self.machines[number as usize].as_mut().expect("jobs go only to VMs that have opened").lodgers
    }

    /// Lists a job among those of a VM, and gives its place.
    pub fn add_lodger(&mut self, number: u32, job: JobId) -> u32 {
        let lodgers = self.lodgers(number);
        lodgers.push(job);
        lodgers.len() as u32 - 1
    }

    /// Counts a job into the backlog, or out of it. It is as much of a VM as leaves room for its like.
    #[inline]
    pub fn count_waiting(&mut self, job: Size, is_waiting: bool) {
        if self.is_scaled {
            let part = PARTS_OF_A_VM / u64::from(self.size.cores / self.width(job));
            self.backlog = if is_waiting { self.backlog + part } else { self.backlog - part };
        }
    }

    /// Changes a VM that has taken work, and keeps the indexes true.
    #[inline]
    pub fn change<T>(&mut self, number: u32, change: impl FnOnce(&mut Machine) -> T) -> T {
        let machine = self.machines[number as usize].as_mut().expect("jobs go only to VMs that have opened");
        let outcome = change(machine);
        if self.queue.is_some() {
            self.offers
                .set(number as usize, if machine.is_offered() { machine.seats.room().as_numbers() } else { [0; 2] });
        }
        self.changes.note(number);
        outcome
    }

    /// Takes note that a VM has begun or ceased to take work.
    pub fn set_open(&mut self, id: VmId, vm: &compute::Vm, is_open: bool) {
        self.machines.resize_with(self.machines.len().max(vm.number as usize + 1), || None);
        let (entry, speed) = (&mut self.machines[vm.number as usize], vm.speed);
        if is_open {
            // Time-shared jobs wait only for GPUs.
            let seats = Seats::new(if self.is_time_shared { Size { cores: u32::MAX, ..self.size } } else { self.size });
            let forecast = if self.forecasts { Forecast::new(self.size.cores) } else { Forecast::default() };
            // An earlier VM with this number has left its queue empty.
            let queue = entry.as_ref().and_then(|earlier| earlier.queue);
            *entry = Some(Machine { id, speed, is_open, seats, queue, waiting: 0, forecast, lodgers: Vec::new() });
        }
        self.change(vm.number, |machine| machine.is_open = is_open);
        if !self.speeds.contains(&speed) {
            self.speeds.push(speed);
        }
        match (self.open.binary_search_by_key(&vm.number, |(number, _)| *number), is_open) {
            (Err(position), true) => self.open.insert(position, (vm.number, id)),
            (Ok(position), false) => drop(self.open.remove(position)),
            _ => {}
        }
    }

    /// The cores that a job counts as in a forecast. A job with half of a VM's GPUs takes at least half of the VM.
    pub fn width(&self, job: Size) -> u32 {
        let ([cores, gpus], [_, asked]) = (self.size.as_numbers(), job.as_numbers());
        job.cores.max((cores * asked).div_ceil(gpus.max(1)) as u32)
    }

    pub fn add_set(&mut self, set: SetId) {
        self.sets.push(set);
        self.work_done.push(Vec::new());
    }

    pub fn work_done(&self, set: SetId, number: usize) -> f64 {
        self.work_done[self.sets.partition_point(|other| *other < set)].get(number).copied().unwrap_or(0.0)
    }

    #[inline]
    pub fn credit(&mut self, set: SetId, number: u32, work: f64) {
        let done = &mut self.work_done[self.sets.partition_point(|other| *other < set)];
        if done.len() <= number as usize {
            done.resize(number as usize + 1, 0.0);
        }
        done[number as usize] += work;
    }
}
