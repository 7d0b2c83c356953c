//! A run that a program advances itself.

use models::inputs::JobRow;
use models::questions::WarmUp;
use models::{Probe, Problem, World};
use results::Results;
use sim_core::{Duration, Time};

use crate::{Diagnostics, Loaded};

/// A run under way. Pausing it and reading from it change no result.
pub struct Run {
    pub(crate) world: World,
    pub(crate) loaded: Loaded,
    /// If it was detected.
    pub(crate) warmup: Option<WarmUp>,
}

impl Run {
    /// The simulated time.
    pub fn now(&self) -> Time {
        self.world.now()
    }

    /// Simulates all that happens before a time, and says whether the run goes on.
    pub fn advance_to(&mut self, time: impl Into<Time>) -> bool {
        self.world.advance_to(time.into())
    }

    /// Likewise, for a length of time from now.
    pub fn advance_by(&mut self, span: Duration) -> bool {
        self.advance_to(self.now() + span)
    }

    /// Simulates one event, and says whether the run goes on.
    pub fn step(&mut self) -> bool {
        self.world.advance(1)
    }

    /// Begins to follow a metric. It must be called before the run is advanced.
    pub fn probe(&mut self, metric: &str) -> Result<Probe, Diagnostics> {
        self.world.probe(metric).map_err(|problem| self.explain(problem))
    }

    /// The value of one of this run's probes for the time since it was last read, or since the start.
    pub fn read(&mut self, probe: &Probe) -> Option<f64> {
        self.world.read(probe)
    }

    /// Submits a job now to the `jobs` table of that name, whose pools and policies then deal with it.
    pub fn submit(&mut self, jobs: &str, job: JobRow) -> Result<(), Diagnostics> {
        self.world.submit(jobs, job).map_err(|problem| self.explain(problem))
    }

    /// Simulates whatever is left, and gives the results, or what stopped the run.
    pub fn finish(self) -> Result<Results, Diagnostics> {
        let Run { world, loaded, warmup } = self;
        let mut results = world.finish().map_err(|problem| loaded.explain(vec![problem]))?;
        warmup.into_iter().for_each(|warmup| warmup.describe(&mut results));
        Ok(results)
    }

    fn explain(&self, problem: Problem) -> Diagnostics {
        self.loaded.explain(vec![problem])
    }
}
