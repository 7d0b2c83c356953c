//! What the Horizontal Pod Autoscaler reads, and when.

use std::cmp::Ordering;

use results::{Cell, Notation, Reason, Section, Table, Tone, Unit, count_of};
use sim_core::stats::{CounterId, GaugeId};
use sim_core::{Duration, Time};

use super::formula::{Governor, Tally, whole};
use crate::cluster::pods::Phase;
use crate::cluster::room::{Resource, Room, WHOLE};
use crate::cluster::workloads::Due;
use crate::cluster::{ClusterState, Event, WorkloadId};
use crate::compute;
use crate::journal::{Log, Note, note};
use crate::world::World;

pub(in crate::cluster) struct PodScaler {
    governor: Governor,
    targets: Targets,
    every: Duration,
    initial: Option<u32>,
    /// Those of a service: in flight, and arrived.
    requests: Option<(GaugeId, Vec<CounterId>)>,
    last: (Time, Readings),
    /// The pods that have become ready since the last look.
    fresh: u32,
    has_reached_max: bool,
    /// How the number after the last look compared with what it wanted.
    gap: Ordering,
}

/// The key of a target, its unit and value, what was seen for each pod, and the pods that this asks for.
type Proposal = (&'static str, Unit, f64, f64, u32);

#[derive(Clone, Copy)]
pub(in crate::cluster) struct Targets {
    pub cpu: Option<f64>,
    pub memory: Option<f64>,
    pub backlog: Option<f64>,
    pub rate: Option<f64>,
}

/// The totals since the start: of cores used, ready pods, requests in flight and messages held over time, and of
/// arrivals.
type Readings = [i128; 5];

impl PodScaler {
    pub fn new(
        governor: Governor,
        targets: Targets,
        every: Duration,
        initial: Option<u32>,
        requests: Option<(GaugeId, Vec<CounterId>)>,
    ) -> PodScaler {
        PodScaler {
            governor,
            targets,
            every,
            initial,
            requests,
            last: Default::default(),
            fresh: 0,
            has_reached_max: false,
            gap: Ordering::Equal,
        }
    }

    /// Unless the first size is stated, makes it that for `rate` requests a second and `cores` between all pods.
    pub fn size_for(&mut self, rate: f64, cores: f64, cores_each: f64, requests: Room) {
        let room_each = |target: f64| target * requests[Resource::Cpu] as f64 / WHOLE as f64 - cores_each;
        let for_cpu = self.targets.cpu.map_or(0, |target| whole(cores / room_each(target).max(0.0)));
        let for_rate = self.targets.rate.map_or(0, |target| whole(rate / target));
        // Requests are in flight for at least as long as they compute.
        let for_backlog = self.targets.backlog.map_or(0, |target| whole(cores / target));
        self.initial.get_or_insert(for_cpu.max(for_rate).max(for_backlog).clamp(self.governor.min, self.governor.max));
    }

    pub fn count_ready(&mut self, since: Time, sign: i32) {
        self.fresh = self.fresh.wrapping_add_signed(sign * i32::from(since > self.last.0));
    }
}

impl ClusterState {
    pub(in crate::cluster) fn start_autoscaling(&mut self, world: &mut World, id: WorkloadId) {
        let Some(scaler) = &mut self.workloads[id].scaler else { return };
        let initial = scaler.initial.unwrap_or(scaler.governor.min);
        scaler.last.0 = world.kernel.now();
        self.resize(world, id, initial, &[]);
    }

    pub(in crate::cluster) fn autoscale(&mut self, world: &mut World, id: WorkloadId) {
        let (workload, now, stats) = (&mut self.workloads[id], world.kernel.now(), &world.kernel.stats);
        let (requests, current, roll) = (workload.latest().requests, workload.desired, &workload.roll);
        let Some(scaler) = &mut workload.scaler else { return };
        let (in_flight, arrived) = scaler.requests.as_ref().map_or((0, 0), |(in_flight, arrived)| {
            (
                stats.integral(*in_flight, now),
                arrived.iter().map(|counter| i128::from(stats.total_at(*counter, now))).sum(),
            )
        });
        let backlogs = workload.service.into_iter().flat_map(|service| world.messaging.backlogs_of(service));
        let totals = [
            stats.integral(workload.probes.used, now),
            stats.integral(workload.probes.pods.ready, now),
            in_flight,
            backlogs.map(|backlog| stats.integral(backlog, now)).sum(),
            arrived,
        ];
        let (then, before) = std::mem::replace(&mut scaler.last, (now, totals));
        let [used, ready, in_flight, messages, arrived] =
            std::array::from_fn(|index| (totals[index] - before[index]) as f64);

        let (measured, missing) = (roll.of(Phase::Ready) - std::mem::take(&mut scaler.fresh), roll.of(Phase::Down));
        let pods = Tally { measured, missing, unready: roll.size() - measured - missing };
        let cpu = used * 1e-9 / ready * WHOLE as f64 / requests[Resource::Cpu] as f64;
        let memory = workload.memory.idle as f64 + workload.memory.per_request as f64 * in_flight / ready;
        let (Targets { cpu: for_cpu, memory: for_memory, backlog, rate }, governor) =
            (scaler.targets, &scaler.governor);
        let share =
            |key, seen, target| (key, Unit::Share, target, seen, governor.for_utilization(current, pods, seen, target));
        let total = |key, unit, all: f64, target| {
            (key, unit, target, all / f64::from(current), governor.for_total(current, all, target))
        };
        let proposals = [
            for_cpu.map(|target| share("cpu", cpu, target)),
            for_memory.map(|target| share("memory", memory / requests[Resource::Memory] as f64, target)),
            backlog.map(|target| {
                total("backlog", Unit::Count, in_flight.max(messages) / (now - then).as_nanos_f64(), target)
            }),
            rate.map(|target| total("rate", Unit::PerSecond, arrived / (now - then).as_secs_f64(), target)),
        ];
        self.resize(world, id, current, &proposals);
    }

    fn resize(&mut self, world: &mut World, id: WorkloadId, current: u32, proposals: &[Option<Proposal>]) {
        let proposal = proposals.iter().flatten().map(|(.., pods)| *pods).max().unwrap_or(current);
        let (workload, now) = (&mut self.workloads[id], world.kernel.now());
        let Some(scaler) = &mut workload.scaler else { return };
        let next = scaler.governor.next(now, current, proposal);
        if proposal > next && next == scaler.governor.max && !std::mem::replace(&mut scaler.has_reached_max, true) {
            let most = count_of(next.into(), "pod");
            let text = format!("The autoscaler of {} reached its max of {most}, and wanted {proposal}.", workload.path);
            world.monitor.notice(Some(now), Tone::Warning, text);
        }
        compute::schedule_endless(world, now + scaler.every, Event::Workload(self.id, id, Due::Autoscale));
        let (min, max, is_first) = (scaler.governor.min, scaler.governor.max, proposals.is_empty());
        let gap = next.cmp(&proposal.max(min));
        let is_newly_held = std::mem::replace(&mut scaler.gap, gap) != gap && gap.is_ne();
        let news = |_: &World| {
            let pods = count_of(next.into(), "pod");
            let text = match next.cmp(&current) {
                _ if is_first => format!("began with {pods}"),
                Ordering::Greater => format!("grew from {current} to {pods}"),
                Ordering::Less => format!("shrank from {current} to {pods}"),
                Ordering::Equal => format!("stayed at {pods}, though it wanted {proposal}"),
            };
            Note::about(&workload.path, text).enters(&pods).warns(proposal > max)
        };
        let is_noted = (is_first || next != current || is_newly_held) && note(world, Log::Scaling, news);
        if is_noted && !is_first {
            world.journal.add_reasons(reasons(proposals, [proposal, next], [min, max]));
        }
        self.set_desired(world, id, next);
    }
}

fn reasons(proposals: &[Option<Proposal>], [proposal, next]: [u32; 2], [min, max]: [u32; 2]) -> [Reason; 2] {
    let limit = match next.cmp(&proposal) {
        Ordering::Equal => String::new(),
        Ordering::Less if next == max => format!(" Its `max` is {max}."),
        Ordering::Less => {
            " But it may grow only so fast: by default to twice as many pods, or to 4, at each look.".into()
        }
        Ordering::Greater if next == min => format!(" Its `min` is {min}."),
        Ordering::Greater => {
            " But it shrinks only to the most that it has lately wanted (by default, in 5 min).".into()
        }
    };
    let columns = [("Target", None), ("Seen for each pod", None), ("Pods needed", Some(Unit::Count))];
    let mut table = Table::new("targets", "", Section::Load, &columns);
    for &(key, unit, target, seen, pods) in proposals.iter().flatten() {
        let seen = Cell::Figure { value: Some(seen).filter(|seen| seen.is_finite()), margin: None, unit };
        table.rows.push(vec![
            format!("{key} = {}", Notation::PLAIN.value(unit, target)).into(),
            seen,
            f64::from(pods).into(),
        ]);
    }
    let rule = "Pods needed = pods × seen / target, rounded up, unless seen and target are close";
    [format!("{rule}. It wanted {}.{limit}", count_of(proposal.into(), "pod")).into(), table.into()]
}
