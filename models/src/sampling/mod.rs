//! Simulating requests only in windows, and carrying what they did through the rest of a long run.
//!
//! Everything but requests goes on as ever. Requests are simulated, in batches, whenever their conditions are new, the
//! system is strained or a fault is near. The batches that met like conditions make a `regime`. Once that is known
//! precisely enough, arrivals stop, and the probes and the `totals` are fed as they were in it, in proportion to demand.
//! Autoscalers, objectives, plots and the bill read those, and so need to know nothing of this.

mod batches;
mod checks;
mod errors;
mod gear;
mod regime;
mod report;
mod sampler;
mod settings;
#[cfg(test)]
mod tests;
mod totals;

pub use report::stated_error;
use sampler::Sampler;
pub use settings::*;
use sim_core::Time;
pub(crate) use totals::{TotalId, Totals};

use crate::Key;
use crate::language::OrTable;
use crate::model::Model;
use crate::monitor::Report;
use crate::setup::Setup;
use crate::world::World;

#[derive(Default)]
pub(crate) struct Samples {
    sampler: Option<Box<Sampler>>,
}

/// The run pauses when there is something to do.
#[derive(Clone, Copy)]
pub(crate) enum Event {}

impl Samples {
    pub fn is_on(&self) -> bool {
        self.sampler.is_some()
    }

    /// Whether requests are left out at present, so that [`follow`] must come after each event.
    pub fn is_carrying(&self) -> bool {
        self.sampler.as_ref().is_some_and(|sampler| sampler.is_carrying())
    }

    /// When [`look`] must next be called, before any event at that instant.
    pub fn next_look(&self) -> Time {
        self.sampler.as_ref().map_or(Time::NEVER, |sampler| sampler.next_look)
    }
}

fn with_sampler(world: &mut World, act: impl FnOnce(&mut Sampler, &mut World)) {
    if let Some(mut sampler) = world.sampling.sampler.take() {
        act(&mut sampler, world);
        world.sampling.sampler = Some(sampler);
    }
}

/// Moves the clock to where demand changes, a batch ends or a fault is near, and decides how to go on.
pub(crate) fn look(world: &mut World) {
    world.kernel.queue.advance_to(world.sampling.next_look());
    with_sampler(world, Sampler::look);
}

/// Sees whether an event has changed the conditions of the requests that are being carried.
pub(crate) fn follow(world: &mut World) {
    with_sampler(world, Sampler::follow);
}

/// Adds what has been carried to the models' totals, which are about to be read.
pub(crate) fn settle(world: &mut World) {
    with_sampler(world, |sampler, world| _ = sampler.settle(world));
}

/// Learns that a fault may strike at some time, so that there are requests under way for it to harm.
pub(crate) fn expect_fault(world: &mut World, at: Time) {
    with_sampler(world, |sampler, world| sampler.expect_fault(world, at));
}

impl Model for Samples {
    type Event = Event;

    fn build(world: &mut World, setup: &mut Setup) {
        let terms = match setup.scenario.sampling {
            None | Some(OrTable::Plain(false)) => return,
            Some(OrTable::Plain(true)) => SamplingTerms::default(),
            Some(OrTable::Table(terms)) => terms,
        };
        if terms.precision.is_some_and(|share| !(0.001..=0.5).contains(&share.0)) {
            setup.refuse(&Key::top("sampling").at("precision"), "this must be from 0.1% to 50%");
        }
        checks::check(setup);
        let probes = report::declare(world);
        checks::check_world(world, setup);
        world.sampling.sampler = Some(Box::new(Sampler::new(world, setup, probes, terms)));
    }

    fn start(world: &mut World) {
        with_sampler(world, Sampler::start);
    }

    fn handle(_world: &mut World, event: Event) {
        match event {}
    }

    fn close(world: &mut World) {
        with_sampler(world, |sampler, world| {
            sampler.settle(world);
            report::close(sampler, world);
        });
    }

    fn report(world: &World, report: &mut Report) {
        world.sampling.sampler.iter().for_each(|sampler| report::report(sampler, report));
    }
}
