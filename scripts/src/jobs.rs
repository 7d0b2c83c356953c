//! `assign`, `assign_batch` and `rank`.

use models::policies::{Assigner, BatchAssigner, Claim, Fleet, JobRow, Policy, Ranker, VmId, Worker};
use rhai::{Array, Dynamic};
use sim_core::{Duration, Id, Time};

use crate::program::Instance;
use crate::records::{Field, Shelf, describe, id_of, pair_of, record};

const JOB: &str = "job";
const VM: &str = "VM";

fn job(index: usize, job: &JobRow) -> Dynamic {
    record!(JOB, index, {
        length: job.estimate.0 / 1e9,
        index: index,
        number: job.number as usize,
        cores: f64::from(job.cores),
        gpus: job.gpus.count(),
        priority: job.priority,
        user: job.user,
        submitted: job.at,
        deadline: (job.deadline < Duration::MAX).then(|| job.at + job.deadline),
    })
}

/// All that can change of the VM that has an id.
#[derive(PartialEq)]
struct Stamp {
    index: usize,
    number: u32,
    speed: f64,
    jobs: usize,
    backlog: Duration,
    free_at: Vec<Time>,
}

fn vms<'a>(shelf: &mut Shelf<Stamp>, workers: impl Iterator<Item = Worker<'a>>) -> Array {
    let each = workers.enumerate().map(|(index, vm)| {
        let free_at = (1..=vm.cores()).map(|cores| vm.free_at(cores)).collect();
        let stamp =
            Stamp { index, number: vm.number(), speed: vm.speed(), jobs: vm.jobs(), backlog: vm.backlog(), free_at };
        shelf.get(vm.id().index(), stamp, |stamp| {
            record!(VM, vm.id().index(), {
                speed: stamp.speed,
                index: index,
                name: vm.name(),
                pool: vm.pool(),
                cores: f64::from(vm.cores()),
                gpus: vm.gpus(),
                jobs: stamp.jobs,
                backlog: stamp.backlog,
                free_at: stamp.free_at[0],
                cores_free_at: stamp.free_at.iter().copied().map(Field::value).collect::<Array>(),
            })
        })
    });
    each.collect()
}

struct Assigning(Instance, Shelf<Stamp>);

pub fn assigner(script: Instance) -> Policy {
    Policy::Assigner(Box::new(Assigning(script, Shelf::new())))
}

impl Assigner for Assigning {
    fn assign(&mut self, row: &JobRow, fleet: Fleet) -> VmId {
        let Assigning(script, shelf) = self;
        let answer = script.ask((job(0, row), vms(shelf, fleet.workers().filter(|vm| vm.suits(row)))));
        let wanted = "one of `vms`, such as vms[0]";
        // After a failure, the choice does not matter.
        VmId::from_index(answer.and_then(|vm| id_of(&vm, VM).or_else(|| script.refuse(&vm, wanted))).unwrap_or(0))
    }
}

struct Batching {
    script: Instance,
    shelf: Shelf<Stamp>,
    plan: std::vec::IntoIter<(usize, VmId)>,
}

pub fn batch_assigner(script: Instance) -> Policy {
    Policy::BatchAssigner(Box::new(Batching { script, shelf: Shelf::new(), plan: Default::default() }))
}

impl Batching {
    fn ask(&mut self, rows: &[JobRow], fleet: Fleet) -> Option<Vec<(usize, VmId)>> {
        let Batching { script, shelf, .. } = self;
        let jobs: Array = rows.iter().enumerate().map(|(index, row)| job(index, row)).collect();
        let answer = script.ask((jobs, vms(shelf, fleet.workers())))?;
        let wanted = format!("a list of {}, with one of `vms` or a [job, vm] for each job", rows.len());
        let Some(items) = answer.as_array_ref().ok().filter(|items| items.len() == rows.len()) else {
            return script.refuse(&answer, &wanted);
        };
        let read = |(index, item): (usize, &Dynamic)| {
            let pair = id_of(item, VM).map(|vm| (index, vm)).or_else(|| pair_of(item, [JOB, VM]));
            if pair.is_none() {
                let item = describe(item);
                script
                    .context()
                    .fail(format!("`assign_batch` returned {item} at position {index}\nit must return {wanted}"));
            }
            pair.map(|(job, vm)| (job, VmId::from_index(vm)))
        };
        items.iter().enumerate().map(read).collect()
    }
}

impl BatchAssigner for Batching {
    fn begin(&mut self, jobs: &[JobRow], fleet: Fleet) {
        self.plan = self.ask(jobs, fleet).unwrap_or_default().into_iter();
    }

    fn next(&mut self, _: Fleet) -> Option<(usize, VmId)> {
        self.plan.next()
    }
}

struct Ranking(Instance);

pub fn ranker(script: Instance) -> Policy {
    Policy::Ranker(Box::new(Ranking(script)))
}

impl Ranker for Ranking {
    fn rank(&mut self, job: &Claim, waited: Duration) -> f64 {
        let job = record!(JOB, 0, {
            length: job.estimate.0 / 1e9,
            cores: f64::from(job.cores()),
            gpus: job.gpus(),
            priority: job.priority,
            user: job.user(),
            deadline: Some(job.deadline).filter(|deadline| *deadline < Time::NEVER),
        });
        let arguments: Array = [job, waited.value()].into_iter().take(self.0.function.arguments.len()).collect();
        self.0.ask_for_number(arguments, |rank| !rank.is_nan(), "a number").unwrap_or(0.0)
    }

    fn changes_with_time(&self) -> bool {
        self.0.function.arguments.len() > 1
    }
}
