//! The metrics of faults, and their part of the report.

use results::{Cell, Section, Table, Tone, Unit, count_of};
use sim_core::stats::{CounterId, Formula, GaugeId, HistogramId, Statistic, Stats};

use super::maintenance::Stage;
use super::strikes::{Strike, StrikeId};
use super::timing::Timing;
use super::{Effect, FaultState};
use crate::monitor::{Line, MOST_FEATURED, Plot, Report};
use crate::world::World;

/// How many strikes of each fault get a notice.
const NOTICED: u64 = 2;

pub(super) struct Probes {
    strikes: CounterId,
    vms_lost: CounterId,
    /// How many strikes are in effect, and whether any is.
    struck: GaugeId,
    in_effect: GaugeId,
    lengths: HistogramId,
    begun: u64,
    /// Rows of its trace that had ended before it began.
    pub too_early: u64,
}

impl Probes {
    pub fn new(stats: &mut Stats) -> Probes {
        let ([strikes, vms_lost], [struck, in_effect]) =
            ([(); 2].map(|()| stats.counter()), [(); 2].map(|()| stats.gauge()));
        Probes { strikes, vms_lost, struck, in_effect, lengths: stats.histogram(), begun: 0, too_early: 0 }
    }

    fn change(&self, kernel: &mut sim_core::Kernel<crate::world::Event>, change: i64) {
        let (now, stats) = (kernel.queue.now(), &mut kernel.stats);
        stats.add(self.struck, now, change);
        stats.add(self.in_effect, now, stats.level(self.struck).min(1) - stats.level(self.in_effect));
    }
}

impl Effect {
    /// What a table calls it, and what a part did when it began.
    pub(super) fn words(self) -> [&'static str; 2] {
        match self {
            Effect::Down => ["down", "went down"],
            Effect::Slow => ["slow", "slowed down"],
            Effect::CutOff => ["cut off", "was cut off"],
            Effect::Errors => ["errors", "began to give errors"],
            Effect::Maintenance => ["maintenance", "went into maintenance"],
        }
    }
}

pub(super) fn declare(world: &mut World) {
    let World { faults, monitor, .. } = world;
    for FaultState { path, probes, .. } in faults.faults.iter() {
        let share = Formula::Mean(probes.in_effect);
        let rest = Formula::Sum(vec![Formula::Constant(1.0), share.clone().times(-1.0)]);
        let length = |statistic| Formula::Samples(vec![probes.lengths], statistic).nanos_as_seconds();
        (monitor.under(path))
            .whole("strikes", Unit::Count, Formula::Count(vec![probes.strikes]), "How many times it struck a part.")
            .whole("vms_lost", Unit::Count, Formula::Count(vec![probes.vms_lost]), "How many VMs it took down.")
            .whole(
                "downtime",
                Unit::Seconds,
                Formula::Product(Box::new([share, Formula::Seconds])),
                "How long it had some part struck.",
            )
            .measured("availability", Unit::Share, rest, "The share of the time in which it had no part struck.")
            .measured("struck.mean", Unit::Count, Formula::Mean(probes.struck), "How many parts it had struck at once.")
            .measured("struck.max", Unit::Count, Formula::Peak(probes.struck), "How many parts it had struck at once.")
            .whole("outage.mean", Unit::Seconds, length(Statistic::Mean), "How long the strikes that ended took.")
            .whole(
                "outage.max",
                Unit::Seconds,
                length(Statistic::Quantile(1.0)),
                "How long the strikes that ended took.",
            );
    }
    // The peak, so that a short fault shows in a long run.
    let lines =
        faults.faults.iter().map(|fault| (fault.name.clone(), Line::Formula(Formula::Peak(fault.probes.struck))));
    let plot = Plot::lines("faults", "Faults over time", Section::Latency, "Parts struck", Unit::Count, lines);
    monitor.plots.extend((!faults.faults.is_empty()).then(|| plot.stacked().first()));
}

pub(super) fn note_beginning(world: &mut World, id: StrikeId) {
    let Strike { fault, part, vms_lost, .. } = world.faults.strikes[id];
    let probes = &mut world.faults.faults[fault].probes;
    probes.begun += 1;
    probes.change(&mut world.kernel, 1);
    world.kernel.stats.count(probes.strikes, 1);
    world.kernel.stats.count(probes.vms_lost, vms_lost.into());
    if probes.begun <= NOTICED && sim_core::Id::index(fault) < 2 * MOST_FEATURED {
        let FaultState { path, effect, .. } = &world.faults.faults[fault];
        let lost = if vms_lost > 0 && part.vm().is_none() {
            format!(", with {}", count_of(vms_lost.into(), "VM"))
        } else {
            String::new()
        };
        let text = format!("{path}: {} {}{lost}.", part.name(world), effect.words()[1]);
        let tone = if *effect == Effect::Maintenance { Tone::Neutral } else { Tone::Warning };
        world.monitor.notice(Some(world.kernel.now()), tone, text);
    }
}

pub(super) fn note_end(world: &mut World, strike: &Strike) {
    let (probes, now) = (&world.faults.faults[strike.fault].probes, world.kernel.now());
    probes.change(&mut world.kernel, -1);
    strike.began.inspect(|began| world.kernel.stats.record(probes.lengths, now - *began));
    if probes.begun == 1 && sim_core::Id::index(strike.fault) < 2 * MOST_FEATURED {
        let text = format!("{}: {} was back.", world.faults.faults[strike.fault].path, strike.part.name(world));
        world.monitor.notice(Some(now), Tone::Neutral, text);
    }
    list(world, strike, true);
}

fn list(world: &mut World, strike: &Strike, has_ended: bool) {
    let Some(began) = strike.began else { return };
    let (mut listing, mut sink) = (std::mem::take(&mut world.faults.listing), world.run.sink.take());
    let new = || {
        let text = ["Fault", "Part", "Effect"].map(|label| (label, None));
        let times = ["Began", "Lasted"].map(|label| (label, Some(Unit::Seconds)));
        let columns = [&text[..], &times, &[("VMs lost", Some(Unit::Count))]].concat();
        Table::new("each-fault", "Each strike, in the order that they ended", Section::Reliability, &columns)
    };
    listing.add(&mut sink, new, || {
        let fault = &world.faults.faults[strike.fault];
        let text = [fault.name.clone(), strike.part.name(world), fault.effect.words()[0].to_owned()].map(Cell::from);
        let lasted = has_ended.then(|| (world.kernel.now() - began).as_secs_f64());
        [&text[..], &[began.as_secs_f64().into(), lasted.into(), f64::from(strike.vms_lost).into()]].concat()
    });
    (world.faults.listing, world.run.sink) = (listing, sink);
}

pub(super) fn close(world: &mut World) {
    let mut strikes: Vec<Strike> = world.faults.strikes.drain().map(|(_, strike)| strike).collect();
    strikes.sort_by_key(|strike| strike.began);
    strikes.iter().for_each(|strike| list(world, strike, false));
    let mut stalled = std::collections::BTreeMap::new();
    for strike in strikes.iter().filter(|strike| strike.began.is_some() && strike.stage != Stage::Out) {
        stalled.entry(strike.fault).or_insert(strike);
    }
    for (id, fault) in world.faults.faults.entries() {
        let mut notes = Vec::new();
        notes.extend(stalled.get(&id).map(|strike| {
            let awaited = if strike.stage == Stage::Emptying { "to be empty" } else { "to be replaced" };
            format!("was still waiting for {} {awaited} at the end", strike.part.name(world))
        }));
        if let Timing::Rounds(rounds) = &fault.timing {
            let (left, skipped) = (rounds.left() as u64, rounds.skipped);
            notes.extend((left > 0).then(|| format!("had not come to {}", count_of(left, "part"))));
            notes.extend(
                (skipped > 0)
                    .then(|| format!("skipped {} that came before the last had ended", count_of(skipped, "round"))),
            );
        }
        let early = fault.probes.too_early;
        notes.extend(
            (early > 0).then(|| format!("left out {} of its trace that ended before it began", count_of(early, "row"))),
        );
        if !notes.is_empty() {
            world.monitor.notice(None, Tone::Warning, format!("{} {}.", fault.path, results::list_of(notes, "and")));
        }
    }
}

pub(super) fn report(world: &World, report: &mut Report) {
    let faults = &world.faults.faults;
    for FaultState { path, effect, .. } in faults.iter().take(MOST_FEATURED / 2) {
        let count = |name| report.metric(path, name).unwrap_or(0.0) as u64;
        let mut text = match count("strikes") {
            0 => format!("{path} never struck"),
            1 => format!("{path} struck once, for {}", report.written(path, "downtime")),
            strikes => {
                format!(
                    "{path} struck {}, and was in effect for {}",
                    count_of(strikes, "time"),
                    report.written(path, "downtime")
                )
            }
        };
        if *effect == Effect::Down && count("vms_lost") > 0 {
            text += &format!(". It took down {}", count_of(count("vms_lost"), "VM"));
        }
        report.say(Tone::Neutral, text + ".");
    }
    let rows: Vec<_> = faults.iter().map(|fault| (fault.name.clone(), fault.path.clone())).collect();
    let columns = [
        ("Strikes", "strikes"),
        ("Most at once", "struck.max"),
        ("Mean length", "outage.mean"),
        ("In effect for", "downtime"),
        ("VMs lost", "vms_lost"),
    ];
    report.tabulate(Table::new("faults", "Faults", Section::Reliability, &[("Fault", None)]), &rows, &columns);
    report.results.tables.extend(world.faults.listing.table());
}
