//! The models trust their policies, so a user's is wrapped in a check of each choice. After an illegal one, the run is
//! stopped, and a legal one stands in until the event ends.

use sim_core::Duration;

use super::{
    Assigner, Balancer, BatchAssigner, Context, Destination, Fleet, Interest, JobRow, Member, PlaceId, Placer, Request,
    Router, Search, Standing, VmId,
};

pub(super) struct Guarded<P: ?Sized>(pub Box<P>, pub Context);

impl Placer for Guarded<dyn Placer> {
    fn score(&mut self, host: &Standing, vm: &Request) -> f64 {
        self.0.score(host, vm)
    }

    fn place(&mut self, search: &Search) -> Option<usize> {
        search.first_from(0).filter(|_| !self.1.has_failed())?;
        let position = self.0.place(search)?;
        let is_legal = position < search.hosts() && search.admits(position);
        if !is_legal {
            self.1.fail(format!("it chose host {position}, which cannot take {}", search.guest().name()));
        }
        is_legal.then_some(position)
    }
}

fn legal_vm(context: &Context, job: &JobRow, vm: VmId, fleet: Fleet) -> VmId {
    let cause = match fleet.worker(vm) {
        Some(worker) if worker.suits(job) => return vm,
        Some(worker) => format!("{}, which is too small for it", worker.name()),
        None => "a VM that does not take these jobs".to_owned(),
    };
    context.fail(format!("it gave job {} to {cause}", job.number));
    any_vm(job, fleet)
}

fn any_vm(job: &JobRow, fleet: Fleet) -> VmId {
    fleet.workers().find(|worker| worker.suits(job)).expect("there is a VM for every job").id()
}

impl Assigner for Guarded<dyn Assigner> {
    fn assign(&mut self, job: &JobRow, fleet: Fleet) -> VmId {
        legal_vm(&self.1, job, self.0.assign(job, fleet), fleet)
    }
}

pub(super) struct GuardedBatch {
    policy: Guarded<dyn BatchAssigner>,
    /// Those that have no VM yet. The last is one of them.
    left: Vec<Option<JobRow>>,
}

impl GuardedBatch {
    pub fn new(policy: Guarded<dyn BatchAssigner>) -> Self {
        Self { policy, left: Vec::new() }
    }
}

impl BatchAssigner for GuardedBatch {
    fn begin(&mut self, jobs: &[JobRow], fleet: Fleet) {
        self.left = jobs.iter().copied().map(Some).collect();
        if !jobs.is_empty() {
            self.policy.0.begin(jobs, fleet);
        }
    }

    fn next(&mut self, fleet: Fleet) -> Option<(usize, VmId)> {
        let Guarded(policy, context) = &mut self.policy;
        while self.left.pop_if(|job| job.is_none()).is_some() {}
        match if context.has_failed() { None } else { policy.next(fleet) } {
            Some((position, vm)) => match self.left.get_mut(position).and_then(Option::take) {
                Some(job) => return Some((position, legal_vm(context, &job, vm, fleet))),
                None => context.fail(format!("the batch has no job at {position} that still needs a VM")),
            },
            None => context.fail(format!("it gave job {} no VM", (*self.left.last()?)?.number)),
        }
        let job = self.left.pop()??;
        Some((self.left.len(), any_vm(&job, fleet)))
    }
}

impl Balancer for Guarded<dyn Balancer> {
    fn pick(&mut self, loads: &[u32], key: u32) -> usize {
        let position = self.0.pick(loads, key);
        if position >= loads.len() {
            self.1.fail(format!("it chose replica {position} of {}, which are counted from 0", loads.len()));
        }
        position.min(loads.len() - 1)
    }

    fn join(&mut self, member: Member) {
        self.0.join(member);
    }

    fn leave(&mut self, position: usize) {
        self.0.leave(position);
    }

    fn interest(&self) -> Interest {
        self.0.interest()
    }

    fn observe(&mut self, position: usize, load: Option<u32>) {
        self.0.observe(position, load);
    }
}

impl Router for Guarded<dyn Router> {
    fn choose(&mut self, caller: Option<PlaceId>, options: &[Destination]) -> Option<usize> {
        let position = self.0.choose(caller, options)?;
        if position >= options.len() {
            self.1.fail(format!("it chose site {position} of {}, which are counted from 0", options.len()));
        }
        Some(position.min(options.len() - 1))
    }

    fn observe(&mut self, caller: Option<PlaceId>, site: PlaceId, latency: Option<Duration>) {
        self.0.observe(caller, site, latency);
    }
}
