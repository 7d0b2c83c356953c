//! Workloads, and the controllers that keep their pods as they should be.

mod controllers;
mod jobs;
mod namespaces;

use std::cmp::Reverse;
use std::collections::BTreeSet;

pub(super) use controllers::{Daemons, StatefulSet};
pub(super) use jobs::{Chore, Job, Run, Source};
pub(super) use namespaces::NamespaceState;
use sim_core::{Duration, Id, Time};

use super::autoscalers::{PodScaler, Recommender};
use super::pods::{Phase, PodState};
use super::probes::WorkloadProbes;
use super::room::Room;
use super::scheduler::Ask;
use super::{ClusterState, DisruptionBudget, Event, ImageId, PodId, Portion, WorkloadId};
use crate::compute;
use crate::demand::Curve;
use crate::language::Draw;
use crate::services::{Demand, ServiceId};
use crate::world::World;

/// The most pods that one workload may want.
pub(super) const MOST_PODS: u32 = 1_000_000;
/// How often a ramp of replicas or of load is read.
const RAMP_STEP: Duration = Duration::from_nanos(15 * Duration::SECOND.as_nanos());

pub(super) struct Workload {
    pub name: String,
    pub path: String,
    pub kind: Kind,
    pub service: Option<ServiceId>,
    pub period: (Time, Time),
    pub revisions: Vec<Revision>,
    pub priority: i32,
    pub preempts: bool,
    pub is_evictable: bool,
    pub namespace: Option<usize>,
    pub budget: Option<DisruptionBudget>,
    pub max_surge: Portion,
    pub max_unavailable: Portion,
    pub startup: Option<Draw>,
    pub shutdown: Duration,
    pub grace: Duration,
    pub memory: Footprint,
    /// In cores.
    pub cpu_each: f64,
    pub load: Option<Curve>,
    pub replicas: Option<Curve>,
    pub scaler: Option<PodScaler>,
    pub recommender: Recommender,
    pub probes: WorkloadProbes,

    pub revision: u32,
    pub desired: u32,
    pub pods_created: u32,
    pub roll: Roll,
    /// The load of each ready pod when that was last set, and whether they are the same pods still.
    pub shared_load: Option<f64>,
    pub peak_memory: u64,
    pub is_active: bool,
    pub is_unsettled: bool,
    /// When the update that is under way began.
    pub updating: Option<Time>,
    pub noted: Noted,
}

pub(super) enum Kind {
    Deployment,
    StatefulSet(StatefulSet),
    DaemonSet(Daemons),
    Job(Box<Job>),
}

/// What a pod is to its workload.
#[derive(Clone, Copy)]
pub(super) enum Role {
    Replica,
    Ordinal(u32),
    Job(Chore),
}

#[derive(Clone, Copy)]
pub(super) struct Revision {
    pub from: Time,
    pub requests: Room,
    pub limits: Room,
    pub image: Option<ImageId>,
}

/// In bytes.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Footprint {
    pub idle: u64,
    pub per_request: u64,
}

/// The pods of a workload.
#[derive(Default)]
pub(super) struct Roll {
    /// Those that are not terminating, in the order in which they are given up.
    members: BTreeSet<(u32, Phase, Reverse<u64>, PodId)>,
    by_phase: [u32; 6],
    /// Of the members, those of the latest revision, and those of them that are ready.
    current: u32,
    current_ready: u32,
}

impl Roll {
    pub fn size(&self) -> u32 {
        self.members.len() as u32
    }

    pub fn of(&self, phase: Phase) -> u32 {
        self.by_phase[phase as usize]
    }

    fn ids(&self) -> impl Iterator<Item = PodId> {
        self.members.iter().map(|member| member.3)
    }
}

/// The troubles that have been given a notice.
#[derive(Default)]
pub(super) struct Noted {
    pub pending: bool,
    pub memory: bool,
    pub pressure: bool,
    pub volume: bool,
    /// What its namespace last lacked.
    pub quota: Option<String>,
}

#[derive(Clone, Copy)]
pub(crate) enum Due {
    Begin,
    End,
    Update,
    /// Its replicas or its load change.
    Change,
    Arrival,
    Autoscale,
}

impl Workload {
    pub fn latest(&self) -> &Revision {
        &self.revisions[self.revision as usize]
    }

    pub fn ask(&self, id: WorkloadId) -> Ask {
        let Revision { requests, image, .. } = *self.latest();
        Ask { workload: id, requests, priority: self.priority, image, zone: None, node: None }
    }

    pub fn uses_cpu(&self) -> bool {
        let computes = matches!(&self.kind, Kind::Job(job) if job.computes());
        self.service.is_some() || self.cpu_each > 0.0 || self.load.is_some() || computes
    }

    /// How many ready pods its disruption budget lets go.
    pub fn spare(&self) -> u32 {
        let needed = match self.budget {
            Some(DisruptionBudget { min_available: Some(least), .. }) => least.of(self.desired, f64::ceil),
            Some(DisruptionBudget { max_unavailable: Some(most), .. }) => {
                self.desired.saturating_sub(most.of(self.desired, f64::ceil))
            }
            _ => 0,
        };
        self.roll.of(Phase::Ready).saturating_sub(needed)
    }

    /// Enters a pod in the roll, or strikes it out.
    pub fn count(&mut self, id: PodId, pod: &PodState, sign: i32) {
        let (roll, add) = (&mut self.roll, |count: &mut u32| *count = count.wrapping_add_signed(sign));
        add(&mut roll.by_phase[pod.phase as usize]);
        if pod.phase == Phase::Terminating {
            return;
        }
        let member = (pod.revision, pod.phase, Reverse(pod.serial), id);
        _ = if sign > 0 { roll.members.insert(member) } else { roll.members.remove(&member) };
        if pod.revision == self.revision {
            add(&mut roll.current);
            if pod.is_ready() {
                add(&mut roll.current_ready);
            }
        }
        if pod.is_ready() {
            self.shared_load = None;
            self.scaler.iter_mut().for_each(|scaler| scaler.count_ready(pod.since, sign));
        }
    }

    pub fn load_at(&self, now: Time) -> f64 {
        self.load.as_ref().map_or(0.0, |curve| curve.piece_from(now).value)
    }
}

impl ClusterState {
    pub(super) fn set_going(&mut self, world: &mut World, id: WorkloadId, demand: &[Demand]) {
        let first = self.by_vm.keys().next().map(|vm| world.compute.vms[*vm].speed);
        let speed = first.or(world.compute.pools[self.pools[0].vms].speed()).unwrap_or(1.0);
        let workload = &mut self.workloads[id];
        let (from, until) = workload.period;
        let (requests, cores) = match workload.service {
            Some(service) => (demand[service.index()].requests, demand[service.index()].cores / speed),
            None => (0.0, workload.load_at(from)),
        };
        if let Some(scaler) = &mut workload.scaler {
            scaler.size_for(requests, cores, workload.cpu_each, workload.revisions[0].requests);
        }
        let updates = workload.revisions[1..].iter().map(|revision| (revision.from, Due::Update));
        for (at, due) in updates.chain([(until, Due::End)]).filter(|(at, _)| *at < Time::NEVER) {
            world.kernel.queue.schedule(at, Event::Workload(self.id, id, due));
        }
        match from {
            Time::ZERO => self.workload_due(world, id, Due::Begin),
            _ => world.kernel.queue.schedule(from, Event::Workload(self.id, id, Due::Begin)),
        }
    }

    pub(super) fn workload_due(&mut self, world: &mut World, id: WorkloadId, due: Due) {
        let (workload, now) = (&mut self.workloads[id], world.kernel.now());
        match due {
            Due::Begin => {
                workload.is_active = true;
                self.follow_curves(world, id);
                self.start_autoscaling(world, id);
                self.await_arrival(world, id);
            }
            Due::End => {
                workload.is_active = false;
                self.set_desired(world, id, 0);
            }
            Due::Update => {
                (workload.roll.current, workload.roll.current_ready) = (0, 0);
                workload.revision += 1;
                workload.updating = Some(now);
            }
            Due::Change if compute::goes_on(world) && workload.is_active => self.follow_curves(world, id),
            Due::Autoscale if compute::goes_on(world) && workload.is_active => return self.autoscale(world, id),
            Due::Change | Due::Autoscale => return,
            Due::Arrival => self.arrive(world, id),
        }
        self.unsettle(id);
    }

    fn follow_curves(&mut self, world: &mut World, id: WorkloadId) {
        let (workload, now) = (&self.workloads[id], world.kernel.now());
        let [replicas, load] = [&workload.replicas, &workload.load].map(|curve| Some(curve.as_ref()?.piece_from(now)));
        let changes = replicas
            .iter()
            .chain(&load)
            .map(|piece| if piece.slope == 0.0 { piece.until } else { piece.until.min(now + RAMP_STEP) });
        if let Some(next) = changes.min().filter(|next| *next < Time::NEVER) {
            compute::schedule_endless(world, next, Event::Workload(self.id, id, Due::Change));
        }
        replicas.inspect(|piece| self.set_desired(world, id, piece.value.round() as u32));
    }

    pub(super) fn set_desired(&mut self, world: &mut World, id: WorkloadId, desired: u32) {
        let workload = &mut self.workloads[id];
        let change = i64::from(desired) - i64::from(std::mem::replace(&mut workload.desired, desired));
        if change != 0 {
            world.kernel.stats.add(workload.probes.wanted, world.kernel.queue.now(), change);
            self.unsettle(id);
        }
    }

    /// Divides a deployment's `load` among its ready pods.
    pub(super) fn spread_load(&mut self, world: &mut World, id: WorkloadId) {
        let workload = &mut self.workloads[id];
        let each = workload.load_at(world.kernel.now()) / f64::from(workload.roll.of(Phase::Ready).max(1));
        if workload.load.is_some() && workload.shared_load.replace(each) != Some(each) {
            let ready = self.workloads[id].roll.members.iter().filter(|member| member.1 == Phase::Ready);
            ready.for_each(|member| self.set_load(world, member.3, each));
        }
    }
}
