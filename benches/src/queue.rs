//! The hold model: take the next event, and schedule another an exponential time later.

use std::cell::RefCell;
use std::hint::black_box;
use std::rc::Rc;

use anyhow::Result;
use sim_core::{Duration, EventQueue, Stream, Time};
use simcore::{Event, EventHandler, Simulation, SimulationContext, cast};

use crate::harness::table::{Side, grouped};
use crate::harness::{Bench, Figure, Line};

pub fn measure(bench: &Bench) -> Result<Vec<Line>> {
    let line = |pending| {
        let work = format!("Event queue, {} pending", grouped(pending));
        Ok(Line::new(work, ours(bench, pending)?).beside("`simcore`", simcore(bench, pending)?))
    };
    [100, 10_000, 1_000_000].into_iter().map(line).collect()
}

/// Times the holds once the queue has turned over and its times have their steady spread.
fn time(bench: &Bench, pending: u64, mut hold: impl FnMut()) -> Result<Side> {
    let holds = bench.sized(4_000_000);
    (0..pending).for_each(|_| hold());
    let seconds = bench.quickest(|| {
        let stopwatch = bench.stopwatch();
        (0..holds).for_each(|_| hold());
        Ok(stopwatch.seconds())
    })?;
    Ok(Side::of(Figure::Rate(holds as f64, "events"), seconds))
}

fn ours(bench: &Bench, pending: u64) -> Result<Side> {
    let mut draws = bench.stream("hold");
    let mut queue = EventQueue::<u64>::default();
    let mut schedule = |queue: &mut EventQueue<u64>, payload: u64| {
        queue.schedule(queue.now() + Duration::from_secs_f64(draws.exponential()), payload);
    };
    (0..pending).for_each(|payload| schedule(&mut queue, payload));
    time(bench, pending, || {
        let payload = queue.pop_before(Time::NEVER).expect("each hold schedules another");
        schedule(&mut queue, black_box(payload));
    })
}

#[derive(Clone, serde::Serialize)]
struct Hold {
    payload: u64,
}

struct Holder {
    context: SimulationContext,
    draws: Stream,
}

impl Holder {
    fn schedule(&mut self, payload: u64) {
        self.context.emit_self(Hold { payload }, self.draws.exponential());
    }
}

impl EventHandler for Holder {
    fn on(&mut self, event: Event) {
        cast!(match event.data {
            Hold { payload } => {
                self.schedule(black_box(payload));
            }
        })
    }
}

fn simcore(bench: &Bench, pending: u64) -> Result<Side> {
    let mut simulation = Simulation::new(1);
    let mut holder = Holder { context: simulation.create_context("hold"), draws: bench.stream("hold") };
    (0..pending).for_each(|payload| holder.schedule(payload));
    simulation.add_handler("hold", Rc::new(RefCell::new(holder)));
    time(bench, pending, || assert!(simulation.step()))
}
