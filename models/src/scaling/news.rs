//! What the journal says of a pool's autoscaler and its burst.

use results::{Notation, Unit, count_of, list_of};
use sim_core::Time;

use super::ScalingStep;
use super::autoscaler::Autoscaler;
use super::load::Load;
use super::policies::{Forecast, Targets, View};
use crate::compute::PoolId;
use crate::journal::{Log, Note, note, written};
use crate::world::World;

/// What came of one look. Sizes are rungs of the ladder.
pub(super) struct Decision {
    /// If the policy was asked: what it saw, the size that this reflects, and whether jobs waited.
    pub seen: Option<(Load, u32, bool)>,
    pub before: u32,
    pub wanted: u32,
    pub after: u32,
    pub bounds: (u32, u32),
    /// The largest wish within the cool-down, and when it was last made.
    pub largest: Option<(Time, u32)>,
    /// Whether it is held above or below what it wants, and was not so at the look before.
    pub is_newly_held: bool,
}

fn size(own: &Autoscaler, rung: u32) -> String {
    match own.ladder.shape(rung) {
        (count, 0) => count_of(count.into(), "VM"),
        (count, larger) => format!("{} of size {}", count_of(count.into(), "VM"), larger + 1),
    }
}

fn of(world: &World, home: PoolId) -> &Autoscaler {
    world.scaling.pools[home].autoscaler.as_deref().expect("only an autoscaler decides")
}

/// Notes a change of size, and the first of a run of looks at which a change was held back.
#[inline]
pub(super) fn decided(world: &mut World, home: PoolId, decision: &Decision) {
    let Decision { before, wanted, after, bounds: (_, most), is_newly_held, .. } = *decision;
    if before == after && !is_newly_held {
        return;
    }
    let news = |world: &World| {
        let [from, wish, to] = [before, wanted, after].map(|rung| size(of(world, home), rung));
        let text = match after.cmp(&before) {
            std::cmp::Ordering::Greater => format!("grew from {from} to {to}"),
            std::cmp::Ordering::Less => format!("shrank from {from} to {to}"),
            std::cmp::Ordering::Equal => format!("stayed at {to}, though it wanted {wish}"),
        };
        Note::about(&world.compute.pools[home].path, text).enters(&to).warns(wanted > most)
    };
    if note(world, Log::Scaling, news) {
        let reasons = reasons(of(world, home), decision, world.now());
        world.journal.add_reasons([reasons]);
    }
}

/// `load` is what was expected, unless `initial` gave the size.
pub(super) fn began(world: &mut World, home: PoolId, rung: u32, load: Option<Load>) {
    let news = |world: &World| {
        let size = size(of(world, home), rung);
        Note::about(&world.compute.pools[home].path, format!("began with {size}")).enters(&size)
    };
    if note(world, Log::Scaling, news) {
        world.journal.add_reasons([load.map_or("That is its `initial`, within its `min` and `max`.".to_owned(), |load| {
            let (rate, busy) = (Notation::PLAIN.value(Unit::PerSecond, load.rate), Notation::number(load.busy, 3));
            format!("That is what its first load needs, within its `min` and `max`: {rate}, which would keep {busy} VMs busy.")
        })]);
    }
}

/// A pool with no VM has a job waiting.
pub(super) fn woke(world: &mut World, home: PoolId, rung: u32) {
    if rung == 0 {
        return;
    }
    note(world, Log::Scaling, |world| {
        let size = size(of(world, home), rung);
        Note::about(&world.compute.pools[home].path, format!("grew to {size}, since a job waited and it had none"))
            .enters(&size)
    });
}

/// Some VMs have been rented in `pool` for the pool that bursts into it, which lacked `wanted`.
pub(super) fn rented(world: &mut World, pool: PoolId, got: u32, wanted: f64) {
    let news = |world: &World| {
        let text = format!("rented {} in {}", count_of(got.into(), "VM"), world.compute.site_of(pool).name);
        Note::about(&world.compute.pools[world.compute.pools[pool].origin].path, text)
    };
    if got > 0 && note(world, Log::Scaling, news) {
        let (lack, waits) = (Notation::number(wanted, 3), world.jobs.backlog(pool) > 0.0);
        let need = if waits { "the jobs that waited" } else { "the size that its autoscaler wants" };
        let limit = if f64::from(got) + 0.5 < wanted {
            " Its `max`, its budget, a quota or the stock allowed no more."
        } else {
            ""
        };
        world.journal.add_reasons([format!("Its own VMs were {lack} such VMs too few for {need}.{limit}")]);
    }
}

fn reasons(own: &Autoscaler, decision: &Decision, now: Time) -> String {
    let Decision { seen, before, wanted, after, bounds: (least, most), largest, .. } = *decision;
    let mut sentences = Vec::new();
    match seen.zip(own.policy.as_ref()) {
        Some(((load, warm, is_awaited), policy)) => {
            sentences.push(figures(&load));
            if warm < before {
                sentences.push(format!("That reflects {}: the rest were booting or warming up.", size(own, warm)));
            }
            sentences.extend(policy.reason(View { now, load, size: before, warm, is_awaited, ladder: &own.ladder }));
            sentences.push(format!("So it wanted {}.", size(own, wanted)));
        }
        None => sentences.push("It went by its `schedule`, and not by new figures.".to_owned()),
    }
    let when = if own.schedule.is_empty() { "" } else { " at this time" };
    sentences.extend(match largest {
        _ if wanted > after => Some(format!("Its `max`{when} is {}.", size(own, most))),
        _ if wanted < after && after == least => Some(format!("Its `min`{when} is {}.", size(own, least))),
        Some((then, wish)) if wanted < after => Some(format!(
            "But it shrinks only to the most that it has wanted within its `cooldown` of {}, and {} ago that was {}.",
            written(own.cooldown),
            written(now - then),
            size(own, wish)
        )),
        _ => None,
    });
    sentences.join(" ")
}

fn plain(unit: Unit, value: f64) -> String {
    Notation::PLAIN.value(unit, value)
}

fn figures(load: &Load) -> String {
    let figures = [
        Some(format!("{} running", vms(load.vms))),
        load.cpu.map(|cpu| format!("{} of their CPU in use", plain(Unit::Share, cpu))),
        Some(format!("{} arriving", plain(Unit::PerSecond, load.rate))),
        Some(format!("{} waiting", plain(Unit::Count, load.queue))),
        load.latency.map(|latency| format!("a latency of {}", plain(Unit::Seconds, latency))),
    ];
    format!("On average it saw {}.", list_of(figures.into_iter().flatten(), "and"))
}

fn vms(count: f64) -> String {
    let number = plain(Unit::Count, count);
    format!("{number} VM{}", if number == "1" { "" } else { "s" })
}

/// What each target asks for by itself.
pub(super) fn by_targets(targets: &Targets, view: View) -> String {
    let (load, none) = (&view.load, Targets::default());
    let alone = [
        ("cpu", Unit::Share, targets.cpu, Targets { cpu: targets.cpu, ..none }),
        ("rate", Unit::PerSecond, targets.rate, Targets { rate: targets.rate, ..none }),
        ("queue", Unit::Count, targets.queue, Targets { queue: targets.queue, ..none }),
    ];
    let needs = alone.into_iter().filter_map(|(key, unit, target, alone)| {
        Some(format!("To have `{key}` at {} takes {}.", plain(unit, target?), vms(alone.vms_for(load))))
    });
    let latency = targets.latency.map(|target| {
        let (share, target) = (plain(Unit::Share, load.latency.unwrap_or(0.0) / target), plain(Unit::Seconds, target));
        format!("`latency` was {share} of its target of {target}: above it, VMs are added in proportion, and well below it, one goes.")
    });
    let jobs = view.is_awaited.then(|| "It does not shrink while jobs wait.".to_owned());
    needs.chain(latency).chain(jobs).collect::<Vec<_>>().join(" ")
}

pub(super) fn by_step(taken: Option<(&ScalingStep, i64)>) -> String {
    let Some((step, change)) = taken else { return "None of its `steps` applied.".to_owned() };
    let threshold = match *step {
        ScalingStep { cpu: Some(cpu), .. } => format!("`cpu` {}", plain(Unit::Share, cpu.0)),
        ScalingStep { rate: Some(rate), .. } => format!("`rate` {} for each VM", plain(Unit::PerSecond, rate.0)),
        ScalingStep { queue: Some(queue), .. } => format!("`queue` {} for each VM", plain(Unit::Count, queue.0)),
        _ => format!("`latency` {}", written(step.latency.unwrap_or_default().0)),
    };
    let (side, verb) = if change > 0 { ("above", "adds") } else { ("below", "removes") };
    format!("That is {side} the step at {threshold}, which {verb} {}.", change.abs())
}

pub(super) fn by_best_latency(latency: f64, best: f64) -> String {
    let verdict = if latency > best {
        "worse than the best so far, which adds a VM"
    } else {
        "the best so far, which removes a VM"
    };
    format!("The mean latency of {} was {verdict}.", plain(Unit::Seconds, latency))
}

pub(super) fn by_forecast(forecast: &Forecast, view: View, expected: f64) -> String {
    let source =
        forecast.period.map_or("the trend".to_owned(), |period| format!("the load {} before", written(period)));
    let (now, ahead) = (by_targets(&forecast.targets, view), written(forecast.ahead));
    if expected <= 0.0 {
        return format!("{now} Its forecast expects no load, or has nothing to go by yet.");
    }
    format!("{now} Going by {source}, it will need {} within {ahead}.", vms(expected))
}
