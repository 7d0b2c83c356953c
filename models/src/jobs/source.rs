//! Where the jobs of a set come from.

use std::collections::VecDeque;

use sim_core::Time;

use super::values::{Extras, Values};
use super::{Jobs, PerJob};
use crate::demand::{Arrivals, Curve, Intensity, Modulation};
use crate::inputs::{JobRow, JobTrace, Trace};
use crate::language::{Draw, OrTable, Work};
use crate::setup::Setup;
use crate::world::World;
use crate::{Key, Problem};

/// Reading many rows and then simulating them is quicker than going back and forth for each.
const ROWS_READ_AT_ONCE: usize = 256;

pub(super) struct Source {
    rows: Rows,
    /// The next jobs, with their times in the run.
    pub ready: VecDeque<JobRow>,
    from: Time,
    extras: Option<Box<Extras>>,
    made: u64,
}

enum Rows {
    Generated(Box<Generator>),
    Trace(Box<dyn Trace<JobRow>>),
    /// Only in a scenario with mistakes.
    Missing,
}

struct Generator {
    lengths: Values,
    cores: Values,
    timing: Timing,
    from: Time,
    made: u64,
    count: u64,
}

enum Timing {
    AtOnce,
    /// When each job is submitted and its number, in order of time.
    Listed(Vec<(Time, u64)>),
    Arriving(Box<Arrivals>),
}

impl Source {
    /// `period` is the set's `from` and `until`.
    pub fn new(world: &mut World, setup: &mut Setup, key: &Key, settings: &Jobs, period: (Time, Time)) -> Source {
        let shape =
            Modulation { daily: settings.daily.as_ref(), weekly: settings.weekly.as_deref(), bursts: settings.bursts };
        if let Some(name) = shape.stated().or(settings.arrivals.map(|_| "arrivals")).filter(|_| settings.rate.is_none())
        {
            setup.refuse(&key.at(name), "this needs a `rate`");
        }
        let timings = [
            ("trace", settings.trace.is_some()),
            ("rate", settings.rate.is_some()),
            ("submit", settings.submit.is_some()),
        ];
        setup.at_most_one(key, &timings);
        for (name, _) in settings.lists().filter(|(_, length)| *length == 0) {
            setup.refuse(&key.at(name), "this list is empty");
        }
        let extras = Extras::new(world.run.seed(), setup, key, settings);
        let rows = match (&settings.trace, &settings.length) {
            (Some(trace), _) => {
                for other in [
                    ("length", settings.length.is_some()),
                    ("cores", settings.cores.is_some()),
                    ("count", settings.count.is_some()),
                ] {
                    setup.at_most_one(key, &[("trace", true), other]);
                }
                let trace = match trace {
                    OrTable::Plain(file) => &JobTrace { file: file.clone(), ..JobTrace::default() },
                    OrTable::Table(trace) => trace,
                };
                setup
                    .inputs
                    .jobs(&key.at("trace"), trace)
                    .map_err(|problem| setup.problems.push(problem))
                    .map_or(Rows::Missing, Rows::Trace)
            }
            (None, Some(length)) => {
                Rows::Generated(Box::new(Generator::new(world, setup, key, settings, length, shape, period)))
            }
            (None, None) => {
                setup.refuse(
                    key,
                    "this does not say how long the jobs are\nadd a `length`, such as length = \"10min\", or a `trace`",
                );
                Rows::Missing
            }
        };
        Source { rows, ready: VecDeque::new(), from: period.0, extras, made: 0 }
    }

    pub fn trace(&mut self) -> Option<&mut dyn Trace<JobRow>> {
        match &mut self.rows {
            Rows::Trace(trace) => Some(trace.as_mut()),
            _ => None,
        }
    }

    pub fn align(&mut self, run: &crate::run::Run) {
        if let Rows::Generated(generator) = &mut self.rows
            && let Timing::Arriving(arrivals) = &mut generator.timing
        {
            arrivals.align(run.start, run.end);
        }
    }

    /// If jobs come at a rate: how many do in a second at the start, and the reference cores that they keep busy.
    pub fn first_load(&self) -> Option<(f64, f64)> {
        let Rows::Generated(generator) = &self.rows else { return None };
        let Timing::Arriving(arrivals) = &generator.timing else { return None };
        let (rate, _) = arrivals.intensity().without_bursts().mean_and_peak(sim_core::Duration::NANOSECOND.into());
        Some((rate, rate * generator.lengths.mean() / 1e9 * generator.cores.mean()))
    }

    /// When the next job is submitted, if there is one.
    #[inline]
    pub fn next_time(&mut self) -> Result<Option<Time>, Box<Problem>> {
        if self.ready.is_empty() {
            self.refill()?;
        }
        Ok(self.ready.front().map(|row| row.at))
    }

    fn refill(&mut self) -> Result<(), Box<Problem>> {
        match &mut self.rows {
            Rows::Generated(generator) => self.ready.extend(generator.next()),
            Rows::Trace(trace) => {
                for row in trace.take(ROWS_READ_AT_ONCE) {
                    self.ready.push_back(row?);
                }
            }
            Rows::Missing => {}
        }
        for row in &mut self.ready {
            row.at = self.from + row.at.elapsed();
            if let Some(extras) = &mut self.extras {
                // A log's numbers may have gaps.
                extras.apply(if matches!(self.rows, Rows::Trace(_)) { self.made } else { row.number }, row);
                self.made += 1;
            }
        }
        Ok(())
    }
}

impl Generator {
    fn new(
        world: &mut World,
        setup: &mut Setup,
        key: &Key,
        settings: &Jobs,
        length: &PerJob<Work>,
        shape: Modulation,
        period: (Time, Time),
    ) -> Generator {
        let seed = world.run.seed();
        let lengths = Values::new(seed, &key.at("length"), length);
        let cores = settings.cores.as_ref().map(|cores| Values::new(seed, &key.at("cores"), cores));
        if cores.iter().flat_map(Values::stated).any(|cores| cores < 1.0 || cores.fract() != 0.0) {
            setup.refuse(&key.at("cores"), "a job needs a whole number of cores, at least 1");
        }

        let lists: Vec<(&str, u64)> = settings.lists().filter(|(_, length)| *length > 0).collect();
        for &(name, length) in &lists {
            let (first, expected) = lists[0];
            if length != expected && settings.count.is_none() {
                setup.refuse(&key.at(name), format!("`{first}` lists {expected} jobs, and `{name}` lists {length}"));
            } else if let Some(count) =
                settings.count.filter(|count| *count < length || (name == "submit" && *count > length))
            {
                setup.refuse(&key.at("count"), format!("`count` is {count}, but `{name}` lists {length} jobs"));
            }
        }
        let count = settings.count.or(lists.first().map(|list| list.1));

        let timing = if let Some(rate) = &settings.rate {
            let curve = Curve::new(world, setup, &key.at("rate"), rate, period.1, true);
            let intensity = Intensity::new(setup, seed, key, (curve, 1.0), shape, period);
            let arrivals = Arrivals::new(world, setup, key, intensity, settings.arrivals);
            if count.is_none() && !arrivals.is_finite() && setup.scenario.duration.is_none() {
                setup.refuse(key, "these jobs never stop coming, so the run would never end\nadd a `count` or an `until` here, or a `duration` at the top");
            }
            Timing::Arriving(Box::new(arrivals))
        } else if let Some(times) = &settings.submit {
            let mut times: Vec<(Time, u64)> = times.iter().map(|time| time.time()).zip(0..).collect();
            times.sort_unstable();
            Timing::Listed(times)
        } else {
            if count.is_some_and(|count| count > world.run.max_in_flight.into()) {
                let text = format!(
                    "at most {} jobs can be submitted at once\nraise `max_in_flight`, or add a `rate`",
                    world.run.max_in_flight
                );
                setup.refuse(&key.at("count"), text);
            }
            Timing::AtOnce
        };
        let count = count.unwrap_or(if settings.rate.is_some() { u64::MAX } else { 1 });
        Generator { lengths, cores: cores.unwrap_or(Values::Listed(vec![1.0])), timing, from: period.0, made: 0, count }
    }

    fn next(&mut self) -> Option<JobRow> {
        let (at, number) = match &mut self.timing {
            _ if self.made == self.count => return None,
            Timing::AtOnce => (Time::ZERO, self.made),
            Timing::Listed(times) => *times.get(self.made as usize)?,
            Timing::Arriving(arrivals) => ((arrivals.next()? - self.from).into(), self.made),
        };
        self.made += 1;
        let cores = self.cores.whole(number);
        Some(JobRow { number, at, ..JobRow::new(Work(self.lengths.of(number, Draw::amount)), cores.max(1)) })
    }
}
