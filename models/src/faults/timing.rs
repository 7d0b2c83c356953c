//! When faults strike: in rounds, at random, or as a trace says.

use std::collections::VecDeque;

use jiff::civil::DateTime;
use sim_core::{Duration, Seed, Stream, Time};

use super::damage::Area;
use super::strikes::{self, Strike, StrikeId};
use super::targets::{Aim, Part, Piece};
use super::{Effect, Event, FaultId, FaultState, Target};
use crate::compute::{self, VmId};
use crate::inputs::{Trace, close_trace};
use crate::language::{Amount, Draw, OrTable, Span};
use crate::world::World;

/// A fault of a trace.
#[derive(Clone, Debug, PartialEq)]
pub struct FaultRow {
    /// When it strikes, counted from the first date in the file or from its time zero.
    pub at: Time,
    /// The date of that, if the file has dates.
    pub date: Option<DateTime>,
    /// What it strikes.
    pub target: Target,
    /// For how long, unless for ever.
    pub lasts: Option<Duration>,
}

/// Lengths of time.
pub(super) enum Times {
    /// With their mean, in nanoseconds.
    Exponential(f64, Stream),
    Drawn(Draw),
}

impl Times {
    /// A plain time is a mean.
    pub fn of(time: &OrTable<Span, Amount<Span>>, seed: Seed, name: &str) -> Times {
        match time {
            OrTable::Plain(mean) => Times::Exponential(mean.0.as_nanos_f64(), seed.stream(name)),
            OrTable::Table(amount) => Times::Drawn(amount.draw(seed, name)),
        }
    }

    pub fn next(&mut self) -> Duration {
        match self {
            Times::Exponential(mean, stream) => Duration::from_nanos_f64(*mean * stream.exponential()),
            Times::Drawn(draw) => draw.duration(),
        }
    }
}

pub(super) enum Timing {
    Rounds(Rounds),
    /// How long each part works for.
    Random(Times),
    /// With the row that is next.
    Trace(Box<dyn Trace<FaultRow>>, Option<FaultRow>),
    /// Only in a scenario with mistakes.
    Never,
}

pub(super) struct Rounds {
    every: Option<Duration>,
    count: Option<u32>,
    batch: Option<u32>,
    /// The parts that this round has still to strike, each with its [`life`].
    waiting: VecDeque<(Part, u32)>,
    under_way: u32,
    pub skipped: u64,
}

impl Rounds {
    pub fn new(every: Option<Duration>, count: Option<u32>, batch: Option<u32>) -> Rounds {
        Rounds { every, count, batch, waiting: VecDeque::new(), under_way: 0, skipped: 0 }
    }

    /// How many parts a round has not come to.
    pub fn left(&self) -> usize {
        self.waiting.len()
    }
}

/// Tells a VM from the others that have had its id.
pub(super) fn life(world: &World, part: Part) -> u32 {
    part.vm().map_or(0, |vm| world.compute.vms[vm].life)
}

/// Each part once, in the order written.
fn list(world: &World, pieces: &[Piece]) -> Vec<Part> {
    let mut parts = Vec::new();
    pieces.iter().for_each(|piece| piece.list(&world.compute, &mut parts));
    if pieces.len() > 1 {
        let mut seen = std::collections::BTreeSet::new();
        parts.retain(|part| seen.insert(*part));
    }
    parts
}

/// Keeps `count` of them, chosen at random.
fn keep_some<T>(all: &mut Vec<T>, count: usize, luck: &mut Stream) {
    if count < all.len() {
        for position in 0..count {
            let other = position + luck.below(all.len() - position);
            all.swap(position, other);
        }
        all.truncate(count);
    }
}

pub(super) fn start(world: &mut World, id: FaultId) {
    let fault = &world.faults.faults[id];
    match fault.timing {
        // Before any request of the same instant.
        Timing::Rounds(Rounds { every, .. }) if fault.from == Time::ZERO => begin_round(world, id, every),
        Timing::Rounds(Rounds { every: Some(_), .. }) => foresee(world, fault.from, Event::Due(id), true),
        Timing::Rounds(_) => foresee(world, fault.from, Event::Due(id), false),
        Timing::Random(_) => {
            let fixed = list(world, &fault.pieces).into_iter().filter(|part| part.vm().is_none());
            fixed.for_each(|part| await_failure(world, id, part));
        }
        Timing::Trace(..) => read_row(world, id),
        Timing::Never => {}
    }
}

pub(super) fn come_due(world: &mut World, id: FaultId) {
    match &mut world.faults.faults[id].timing {
        &mut Timing::Rounds(Rounds { every, .. }) => {
            if every.is_none() || compute::goes_on(world) {
                begin_round(world, id, every);
            }
        }
        Timing::Trace(_, upcoming) => {
            let row = upcoming.take().expect("a row is due");
            let parts = match &row.target.0 {
                Aim::Named(pieces) => list(world, pieces),
                Aim::Share(share) => {
                    let mut parts = list(world, &world.faults.faults[id].pieces);
                    let count = (share * parts.len() as f64).round().max(share.ceil()) as usize;
                    keep_some(&mut parts, count, &mut world.faults.faults[id].luck);
                    parts
                }
            };
            for part in parts {
                let strike = world.faults.strikes.insert(Strike::new(id, part, life(world, part)));
                strikes::begin(world, strike, row.lasts);
            }
            read_row(world, id);
        }
        Timing::Random(_) | Timing::Never => {}
    }
}

fn begin_round(world: &mut World, id: FaultId, every: Option<Duration>) {
    let fault = &world.faults.faults[id];
    let (mut parts, until) = (list(world, &fault.pieces), fault.until);
    parts.retain(|part| fault.effect != Effect::Maintenance || part.vm().is_none_or(|vm| !world.compute.is_down(vm)));
    let mut parts: Vec<(Part, u32)> = parts.into_iter().map(|part| (part, life(world, part))).collect();
    let FaultState { timing: Timing::Rounds(rounds), luck, .. } = &mut world.faults.faults[id] else { return };
    if rounds.under_way > 0 {
        rounds.skipped += 1;
    } else {
        rounds.count.inspect(|count| keep_some(&mut parts, *count as usize, luck));
        rounds.waiting = parts.into();
        continue_round(world, id);
    }
    // After the strikes, so that one that lasts until the next round has ended by then.
    if let Some(next) = every.map(|every| world.kernel.now() + every).filter(|next| *next < until) {
        foresee(world, next, Event::Due(id), true);
    }
}

fn continue_round(world: &mut World, id: FaultId) {
    loop {
        let (fault, now) = (&mut world.faults.faults[id], world.kernel.now());
        let Timing::Rounds(rounds) = &mut fault.timing else { return };
        let has_room = now < fault.until && rounds.batch.is_none_or(|batch| rounds.under_way < batch);
        let Some((part, own_life)) = rounds.waiting.pop_front_if(|_| has_room) else { return };
        if part.vm().is_some_and(|vm| world.compute.vms[vm].life != own_life) {
            continue;
        }
        rounds.under_way += 1;
        let lasts = fault.lasts.as_mut().map(Times::next).or(rounds.batch.map(|_| Duration::ZERO));
        let deadline = Some(fault.until).filter(|until| lasts.is_none() && *until < Time::NEVER);
        let strike = world.faults.strikes.insert(Strike::new(id, part, own_life));
        deadline.inspect(|until| world.kernel.queue.schedule(*until, Event::Mend(strike)));
        strikes::begin(world, strike, lasts);
    }
}

/// Goes on after a strike has ended.
pub(super) fn follow(world: &mut World, strike: &Strike) {
    let fault = &mut world.faults.faults[strike.fault];
    // A VM that is replaced is adopted anew.
    let is_replaced = strike.part.vm().is_some() && matches!(fault.effect, Effect::Down | Effect::Maintenance);
    match &mut fault.timing {
        Timing::Rounds(rounds) => {
            rounds.under_way -= 1;
            continue_round(world, strike.fault);
        }
        Timing::Random(_) => {
            if !is_replaced && life(world, strike.part) == strike.life {
                await_failure(world, strike.fault, strike.part);
            }
        }
        Timing::Trace(..) | Timing::Never => {}
    }
}

/// Lets the random faults that name a new VM strike it.
pub(super) fn adopt(world: &mut World, vm: VmId) {
    let (own_pool, number) = (world.compute.vms[vm].pool, world.compute.vms[vm].number);
    for id in world.faults.faults.ids() {
        let fault = &world.faults.faults[id];
        let names_it =
            |piece: &Piece| matches!(piece, Piece::Vms(pool, all) if *pool == own_pool && all.contains(&number));
        if matches!(fault.timing, Timing::Random(_)) && fault.pieces.iter().any(names_it) {
            await_failure(world, id, Part::Area(Area::Vm(vm)));
        }
    }
}

fn await_failure(world: &mut World, id: FaultId, part: Part) {
    let fault = &mut world.faults.faults[id];
    let Timing::Random(uptime) = &mut fault.timing else { return };
    let at = world.kernel.now().max(fault.from) + uptime.next().max(Duration::NANOSECOND);
    if at < fault.until && world.run.end.is_none_or(|end| at <= end) {
        let strike = world.faults.strikes.insert(Strike::new(id, part, life(world, part)));
        foresee(world, at, Event::Fail(strike), true);
    }
}

pub(super) fn wear_out(world: &mut World, id: StrikeId) {
    let Strike { fault, part, life: own_life, .. } = world.faults.strikes[id];
    let has_stopped = part.vm().is_some_and(|vm| world.compute.vms[vm].state == compute::VmState::Stopped);
    if compute::goes_on(world) && !has_stopped && life(world, part) == own_life {
        let lasts = world.faults.faults[fault].lasts.as_mut().map(Times::next);
        strikes::begin(world, id, lasts);
    } else {
        world.faults.strikes.remove(id);
    }
}

/// Awaits the next row of a trace.
fn read_row(world: &mut World, id: FaultId) {
    let fault = &mut world.faults.faults[id];
    let Timing::Trace(rows, upcoming) = &mut fault.timing else { return };
    for row in rows {
        let mut row = match row {
            Ok(row) => row,
            Err(problem) => return world.run.fail(problem),
        };
        let nanos = match row.date.zip(world.run.start) {
            Some((date, start)) => date.duration_since(start).as_nanos(),
            None => (fault.from + row.at.elapsed()).as_nanos().into(),
        };
        // What began before the fault's `from` counts for as long as it had left.
        let whole = |nanos: i128| Duration::from_nanos(nanos.clamp(0, u64::MAX.into()) as u64);
        let missed = whole(i128::from(fault.from.as_nanos()) - nanos);
        if missed > Duration::ZERO && row.lasts.is_some_and(|lasts| lasts <= missed) {
            fault.probes.too_early += 1;
            continue;
        }
        row.lasts = row.lasts.map(|lasts| lasts - missed);
        let at = fault.from.max(whole(nanos).into());
        *upcoming = Some(row);
        if at < fault.until {
            foresee(world, at, Event::Due(id), false);
        }
        return;
    }
}

pub(super) fn close(world: &mut World) {
    for fault in world.faults.faults.iter_mut() {
        if let Timing::Trace(rows, upcoming) = &mut fault.timing
            && let Err(problem) = close_trace(rows.as_mut(), upcoming.is_some().into(), &fault.path, &mut world.monitor)
        {
            world.run.fail(problem);
        }
    }
}

/// Schedules a strike, which `is_endless` if others may follow for ever.
fn foresee(world: &mut World, at: Time, event: Event, is_endless: bool) {
    crate::sampling::expect_fault(world, at);
    if is_endless { compute::schedule_endless(world, at, event) } else { world.kernel.queue.schedule(at, event) }
}
