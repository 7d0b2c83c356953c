//! From `pods` that end to jobs.

use std::collections::VecDeque;

use sim_core::{Duration, Time};

use crate::Key;
use crate::cluster::workloads::{Job, MOST_PODS, Source};
use crate::cluster::{PodTrace, Pods};
use crate::demand::{Arrivals, Curve, Intensity, Modulation};
use crate::language::OrTable;
use crate::monitor::Outcomes;
use crate::setup::Setup;
use crate::world::World;

pub(super) fn job(world: &mut World, setup: &mut Setup, key: &Key, own: &Pods, period: (Time, Time)) -> Job {
    let seed = world.run.seed();
    setup.at_most_one(
        key,
        &[("trace", own.trace.is_some()), ("run_time", own.run_time.is_some()), ("length", own.length.is_some())],
    );
    setup.at_most_one(key, &[("length", own.length.is_some()), ("cpu", own.cpu.is_some())]);
    if own.threads.is_some() && own.length.is_none() {
        setup.refuse(&key.at("threads"), "threads need work to do\nadd a `length`");
    }
    world.cluster.unfinished += 1;
    let threads = setup.within(&key.at("threads"), own.threads.unwrap_or(1), 1, 100_000);
    Job {
        source: source(world, setup, key, own, period),
        run_time: own.run_time.as_ref().map(|time| time.draw(seed, &key.at("run_time").to_string())),
        length: own.length.as_ref().map(|length| (length.draw(seed, &key.at("length").to_string()), threads)),
        parallelism: setup.within(&key.at("parallelism"), own.parallelism.unwrap_or(u32::MAX), 1, u32::MAX),
        retries: setup.within(&key.at("max_retries"), own.max_retries.unwrap_or(6), 0, 1_000_000),
        waiting: VecDeque::new(),
        outcomes: Outcomes::new(&mut world.kernel.stats),
        last_end: None,
        makespan: world.kernel.stats.figure(),
    }
}

fn source(world: &mut World, setup: &mut Setup, key: &Key, own: &Pods, period: (Time, Time)) -> Source {
    let (has_trace, has_rate) = (own.trace.is_some(), own.rate.is_some());
    setup.at_most_one(key, &[("trace", has_trace), ("rate", has_rate), ("every", own.every.is_some())]);
    setup.at_most_one(key, &[("trace", has_trace), ("count", own.count.is_some())]);
    let count =
        own.count.map(|count| setup.within(&key.at("count"), count, 1, if has_rate { u32::MAX } else { MOST_PODS }));
    let every = setup.lasting(&key.at("every"), own.every);
    let mut is_endless = every.is_some() && period.1 == Time::NEVER;
    let mut source =
        Source::Batches { count: count.unwrap_or(1), next: period.0, every: every.unwrap_or(Duration::MAX) };
    if let Some(rate) = &own.rate {
        let curve = Curve::new(world, setup, &key.at("rate"), rate, period.1, true);
        let plain = Modulation { daily: None, weekly: None, bursts: None };
        let intensity = Intensity::new(setup, world.run.seed(), key, (curve, 1.0), plain, period);
        let arrivals = Arrivals::new(world, setup, key, intensity, None);
        is_endless = count.is_none() && !arrivals.is_finite();
        source = Source::Stream(Box::new(arrivals), count.map_or(u64::MAX, u64::from));
    } else if let Some(trace) = &own.trace {
        let trace = match trace {
            OrTable::Plain(file) => &PodTrace { file: file.clone(), ..PodTrace::default() },
            OrTable::Table(trace) => trace,
        };
        let rows = setup.inputs.pods(&key.at("trace"), trace).map_err(|problem| setup.problems.push(problem));
        source = rows.map_or(source, |rows| Source::Trace(rows, None));
    }
    if is_endless && setup.scenario.duration.is_none() {
        let fix = "add a `duration` at the top of the scenario, or an `until` here";
        setup.refuse(key, format!("these pods never stop coming, so the run would never end\n{fix}"));
    }
    source
}
