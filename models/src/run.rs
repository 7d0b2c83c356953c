//! What holds for a run as a whole.

use jiff::civil::DateTime;
use results::{Notation, RowSink};
use sim_core::{Seed, Time};

use crate::language::Span;
use crate::setup::Setup;
use crate::watchdog::Watchdog;
use crate::{Key, Problem};

#[derive(Default)]
pub(crate) struct Run {
    pub title: String,
    seed: u64,
    /// When the run ends, unless that is when the work does.
    pub end: Option<Time>,
    pub warmup: Time,
    /// The date at time zero.
    pub start: Option<DateTime>,
    pub currency: String,
    pub max_in_flight: u32,
    pub sink: Option<Box<dyn RowSink>>,
    pub events: u64,
    pub watchdog: Watchdog,
    pub started: bool,
    pub over: bool,
    pub fault: Option<Problem>,
}

impl Run {
    pub fn seed(&self) -> Seed {
        Seed(self.seed)
    }

    pub fn notation(&self) -> Notation<'_> {
        Notation { currency: &self.currency, start: self.start }
    }

    /// Stops the run, which then gives this problem and no results.
    #[cold]
    pub fn fail(&mut self, problem: Problem) {
        self.fault.get_or_insert(problem);
        self.over = true;
    }

    /// Ends the run before its time, with results.
    pub fn stop(&mut self) {
        self.over = true;
    }

    pub fn new(setup: &mut Setup) -> Run {
        let scenario = setup.scenario;
        let end = setup.lasting(&Key::top("duration"), scenario.duration).map(Time::from);
        let warmup = scenario.warmup.map_or(Time::ZERO, Span::time);
        if end.is_some_and(|end| warmup >= end) {
            setup.refuse(&Key::top("warmup"), "the warm-up leaves nothing to measure\nmake it shorter than `duration`");
        }
        let max_in_flight = scenario.max_in_flight.unwrap_or(1_000_000);
        Run {
            title: scenario.title.clone().unwrap_or_default(),
            seed: scenario.seed.unwrap_or(1),
            end,
            warmup,
            start: scenario.start.map(|date| date.0),
            max_in_flight: setup.within(&Key::top("max_in_flight"), max_in_flight, 1, 500_000_000),
            ..Run::default()
        }
    }
}
