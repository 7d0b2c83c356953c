//! The state of a run, and the loop that advances it.

use results::{Results, RowSink};
use sim_core::stats::{Formula, WatchId};
use sim_core::{Due, Duration, Kernel, Sharing, Time};

use crate::billing::Ledger;
use crate::inputs::Inputs;
use crate::journal::{self, Journal};
use crate::language::Span;
use crate::model::{Model, Signal, with_models};
use crate::monitor::{Cause, MetricInfo, Monitor, Recorder, Report};
use crate::policies::Library;
use crate::run::Run;
use crate::setup::Setup;
use crate::watchdog::Watchdog;
use crate::{Key, Problem, Scenario, jobs, services};

const MOST_TABLES: usize = 20_000;

macro_rules! define_world {
    ($($folder:ident::$model:ident $(($ticket:ident))? { $($kinds:tt)* },)*) => {
        /// Everything in one run.
        #[derive(Default)]
        pub struct World {
            pub(crate) kernel: Kernel<Event>,
            pub(crate) sharing: Sharing<Waiter>,
            pub(crate) run: Run,
            pub(crate) monitor: Monitor,
            pub(crate) ledger: Ledger,
            pub(crate) journal: Journal,
            pub(crate) recorder: Option<Recorder>,
            $(pub(crate) $folder: crate::$folder::$model,)*
        }

        #[derive(Clone, Copy)]
        pub(crate) enum Event {
            WorkDone(Due),
            $($model(<crate::$folder::$model as Model>::Event),)*
        }

        /// Who is to be told when a piece of work has ended.
        #[derive(Clone, Copy)]
        pub(crate) enum Waiter {
            $($($model(crate::$folder::$ticket),)?)*
        }

        impl Waiter {
            #[inline(never)]
            pub fn tell(self, world: &mut World, failure: Option<Cause>) {
                self.tell_inline(world, failure);
            }

            #[inline(always)]
            fn tell_inline(self, world: &mut World, failure: Option<Cause>) {
                match self {
                    $($(Waiter::$model(ticket) => {
                        // Naming the type lets the macro leave out models that have none.
                        let ticket: crate::$folder::$ticket = ticket;
                        crate::$folder::told(world, ticket, failure)
                    })?)*
                }
            }
        }

        $(impl From<crate::$folder::Event> for Event {
            #[inline]
            fn from(event: crate::$folder::Event) -> Event {
                Event::$model(event)
            }
        })*

        impl World {
            #[inline]
            fn handle(&mut self, event: Event) {
                match event {
                    Event::WorkDone(due) => self.sharing.finish(self.kernel.now(), due).tell_inline(self, None),
                    $(Event::$model(event) => crate::$folder::$model::handle(self, event),)*
                }
            }

            /// What all models offer to callers.
            pub(crate) fn offers(scenario: &Scenario) -> Vec<services::Offer> {
                std::iter::empty()$(.chain(crate::$folder::$model::offers(scenario)))*.collect()
            }

            /// Tells every model.
            pub(crate) fn signal(&mut self, signal: Signal) {
                $(crate::$folder::$model::hear(self, signal);)*
            }

            #[inline]
            fn has_work(&self) -> bool {
                $(self.$folder.has_work())||*
            }
        }

        const MODELS: &[Stages] = &[$(Stages::of::<crate::$folder::$model>()),*];
    };
}

with_models!(define_world);

/// What a model does outside the event loop.
struct Stages {
    build: fn(&mut World, &mut Setup),
    start: fn(&mut World),
    publish: fn(&mut World),
    close: fn(&mut World),
    report: fn(&World, &mut Report),
}

impl Stages {
    const fn of<M: Model>() -> Stages {
        Stages { build: M::build, start: M::start, publish: M::publish, close: M::close, report: M::report }
    }
}

impl From<Due> for Event {
    #[inline]
    fn from(due: Due) -> Event {
        Event::WorkDone(due)
    }
}

/// A metric that can be read as its run goes.
pub struct Probe {
    id: WatchId,
    formula: Formula,
}

impl World {
    /// Makes the world that a scenario describes, or finds every mistake in what its settings mean.
    pub fn build(scenario: &Scenario, inputs: &dyn Inputs) -> Result<World, Vec<Problem>> {
        World::build_with(scenario, inputs, &())
    }

    /// As [`build`](Self::build), with policies that are not built in.
    pub fn build_with(scenario: &Scenario, inputs: &dyn Inputs, library: &dyn Library) -> Result<World, Vec<Problem>> {
        if scenario.tables().count() > MOST_TABLES {
            return Err(vec![Problem::new(
                &Key::default(),
                format!("a scenario can have at most {MOST_TABLES} tables"),
            )]);
        }
        let setup = &mut Setup { scenario, inputs, library, problems: Vec::new(), currency: None };
        scenario.tables().for_each(|(kind, name)| setup.check_name(&Key::of(kind, name), name));
        let mut world = World { run: Run::new(setup), ..World::default() };
        MODELS.iter().for_each(|model| (model.build)(&mut world, setup));
        world.ledger.declare(&mut world.monitor, &mut world.kernel.stats);
        if scenario.duration.is_none() && !world.has_work() && setup.problems.is_empty() {
            setup.refuse(
                &Key::top("duration"),
                "there is no work whose end would end the run\nadd a `duration`, such as duration = \"1h\"",
            );
        }
        world.monitor.plots.sort_by_key(|plot| !plot.leads);
        world.recorder = Some(Recorder::new(&world.monitor, &mut world.kernel.stats, &world.run, setup));
        world.run.watchdog = Watchdog::new(&world.monitor, &mut world.kernel.stats, world.run.end.is_some());
        world.run.currency = setup.currency.as_ref().map(|(currency, _)| *currency).unwrap_or_default().to_string();
        if setup.problems.is_empty() { Ok(world) } else { Err(std::mem::take(&mut setup.problems)) }
    }

    /// Sends the rows of long tables, such as one for each job, to `sink` as they arise.
    pub fn send_rows_to(&mut self, sink: Box<dyn RowSink>) {
        self.run.sink = Some(sink);
    }

    /// The metrics that the run will give.
    pub fn metrics(&self) -> impl Iterator<Item = MetricInfo<'_>> {
        self.monitor.metrics()
    }

    /// The simulated time.
    pub fn now(&self) -> Time {
        self.kernel.now()
    }

    /// When the run will end, if it has a duration.
    pub fn end(&self) -> Option<Time> {
        self.run.end
    }

    /// Simulates up to `events` more events, and says whether there may be more to do.
    pub fn advance(&mut self, events: u32) -> bool {
        self.advance_before(Time::NEVER, events)
    }

    /// Simulates all that happens before `time`, and says whether there may be more to do.
    pub fn advance_to(&mut self, time: Time) -> bool {
        while self.advance_before(time.max(self.now()), 1 << 20) && self.now() < time {}
        !self.run.over
    }

    /// Begins to follow a metric, before the run has started.
    pub fn probe(&mut self, metric: &str) -> Result<Probe, Problem> {
        let found = if self.run.started {
            Err("the run has started\nask for every probe before the first step".to_owned())
        } else {
            self.monitor.look_up(metric)
        };
        let (formula, _) = found.map_err(|text| Problem::new(&Key::default(), text))?;
        Ok(Probe { id: self.kernel.stats.watch([&formula]), formula })
    }

    /// A metric's value for the time since it was last read, or since the start.
    pub fn read(&mut self, probe: &Probe) -> Option<f64> {
        self.advance(0);
        self.publish(true);
        let now = self.now();
        probe.formula.evaluate(&self.kernel.stats.cut(probe.id, now))
    }

    /// Submits a job to a set now, besides the set's own.
    pub fn submit(&mut self, set: &str, job: crate::inputs::JobRow) -> Result<(), Problem> {
        let outcome = if self.advance(0) { jobs::submit_to(self, set, job) } else { Err("the run is over".to_owned()) };
        crate::compute::share_cpu(self);
        outcome.map_err(|text| Problem::new(&Key::of("jobs", set), text))
    }

    fn advance_before(&mut self, stop: Time, events: u32) -> bool {
        if !std::mem::replace(&mut self.run.started, true) {
            MODELS.iter().for_each(|model| (model.start)(self));
            crate::compute::share_cpu(self);
        }
        let last_event = self.run.events + u64::from(events);
        let end = self.run.end.unwrap_or(Span::LONGEST.into());
        while !self.run.over && self.run.events < last_event {
            let pause = self
                .recorder
                .as_ref()
                .map(|recorder| recorder.next_cut().min(self.ledger.next_pause()))
                .filter(|pause| *pause < end);
            // What is due at the very end still happens.
            let (limit, look) = (pause.unwrap_or(end + Duration::NANOSECOND), self.sampling.next_look());
            let last_event = if self.sampling.is_carrying() { self.run.events + 1 } else { last_event };
            match self.play(limit.min(look).min(stop), last_event) {
                true if stop < limit.min(look) => {
                    self.kernel.queue.advance_to(stop);
                    break;
                }
                true if look < limit => crate::sampling::look(self),
                true => self.reach(pause, end),
                false => crate::sampling::follow(self),
            }
        }
        let now = self.now();
        if let Err(problem) = self.run.watchdog.look(&mut self.kernel.stats, now, self.run.events) {
            self.run.fail(problem);
        }
        !self.run.over
    }

    /// Simulates whatever is left, and gives the results.
    pub fn finish(mut self) -> Result<Results, Problem> {
        while self.advance(1 << 20) {}
        MODELS.iter().for_each(|model| (model.close)(&mut self));
        if let Some(fault) = self.run.fault {
            return Err(fault);
        }
        let now = self.now();
        // The ledger needs the last of the use, and the metrics need the closed ledger.
        self.publish(true);
        self.ledger.close(now, &mut self.monitor, &mut self.kernel.stats);
        self.publish(true);
        let recorder = self.recorder.take().expect("a built world has a recorder");
        let mut report = recorder.finish(std::mem::take(&mut self.monitor), &mut self.kernel.stats, &self.run, now);
        MODELS.iter().for_each(|model| (model.report)(&self, &mut report));
        self.ledger.report(now, &mut report);
        let mut results = report.into_results();
        journal::close(&mut self, &mut results);
        Ok(results)
    }

    /// Plays events, and says whether it played all that are before `limit`.
    fn play(&mut self, limit: Time, last_event: u64) -> bool {
        let open_ended = self.run.end.is_none();
        while !self.run.over && self.run.events < last_event {
            if open_ended && (!self.has_work() || self.kernel.queue.is_empty()) {
                self.run.over = true;
                break;
            }
            let Some(event) = self.kernel.queue.pop_before(limit) else { return true };
            if !self.policies.allow(self.kernel.now()) {
                self.run.over = true;
                break;
            }
            self.run.events += 1;
            self.handle(event);
            crate::compute::share_cpu(self);
        }
        false
    }

    /// Moves the clock to the next pause for measurement, or else to the end.
    fn reach(&mut self, pause: Option<Time>, end: Time) {
        self.kernel.queue.advance_to(pause.unwrap_or(end));
        if pause.is_none() {
            if self.run.end.is_none() {
                self.run.fail(Problem::new(
                    &Key::top("duration"),
                    "the work would last more than 100 years\nadd a `duration`",
                ));
            }
            self.run.over = true;
            return;
        }
        self.publish(self.recorder.as_ref().is_some_and(|recorder| recorder.reads_costs(self.now())));
        let now = self.now();
        if let Some(Err(problem)) = self.recorder.as_mut().map(|recorder| recorder.cut(&mut self.kernel.stats, now)) {
            self.run.fail(problem);
        }
    }

    fn publish(&mut self, reads_costs: bool) {
        crate::sampling::settle(self);
        MODELS.iter().for_each(|model| (model.publish)(self));
        self.ledger.publish(self.kernel.now(), &mut self.kernel.stats, reads_costs);
    }
}
