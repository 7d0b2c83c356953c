//! The running part of a pod: its share of its node's CPU, and the replica or the work that uses it.

use results::Tone;
use sim_core::{AccountSpec, Duration, GroupId, GroupSpec, Quota, Task, TaskSpec, Time};

use super::{BackOff, Phase};
use crate::cluster::room::{Resource, Room, WHOLE};
use crate::cluster::workloads::{Role, Run};
use crate::cluster::{ClusterState, PodId, Ticket};
use crate::journal::{Log, note};
use crate::monitor::Cause;
use crate::services::{self, ReplicaId};
use crate::storage;
use crate::world::{Waiter, World};

/// A container that has run this long starts again with the shortest back-off.
const HEALTHY: Duration = Duration::from_nanos(10 * Duration::MINUTE.as_nanos());

pub(in crate::cluster) struct Container {
    started: Time,
    /// Only if it uses CPU.
    group: Option<GroupId>,
    pub replica: Option<ReplicaId>,
    task: Option<Task>,
}

impl ClusterState {
    pub(super) fn start_container(&mut self, world: &mut World, id: PodId) {
        if let Err(cause) = self.attach_volume(world, id) {
            return self.crash(world, id, cause);
        }
        let (is_warm, now) = (self.is_warm(id), world.kernel.now());
        let group = self.workloads[self.pods[id].ask.workload].uses_cpu().then(|| self.add_group(world, id));
        self.pods[id].container = Some(Container { started: now, group, replica: None, task: None });
        self.count_memory(world, id, 1);
        let startup = self.workloads[self.pods[id].ask.workload].startup.as_mut().filter(|_| !is_warm);
        match startup.map_or(Duration::ZERO, |startup| startup.duration()) {
            Duration::ZERO => self.become_ready(world, id),
            startup => {
                self.set_phase(world, id, Phase::Starting);
                self.set_timer(world, id, now + startup);
            }
        }
        self.check_memory_of(world, id);
    }

    /// A limit stalls a service by quota and period. Long work is simply held to it, which comes to the same.
    fn add_group(&mut self, world: &mut World, id: PodId) -> GroupId {
        let pod = &self.pods[id];
        let (workload, node) = (&self.workloads[pod.ask.workload], pod.node.expect("a container is on a node"));
        let vm = &world.compute.vms[self.nodes[node].vm];
        let limit = Some(pod.limits[Resource::Cpu]).filter(|limit| *limit < Room::UNLIMITED);
        let limit = limit.map(|limit| limit as f64 / WHOLE as f64);
        let quota = limit.zip(workload.probes.throttling).map(|(units, probes)| Quota {
            units,
            period: self.cpu_period,
            owner: Waiter::Clusters(Ticket::Throttle),
            periods: probes.periods,
            stops: probes.stops,
            stopped: probes.stopped,
        });
        let cores = limit.filter(|_| quota.is_none()).unwrap_or(1e6);
        let weight = (pod.ask.requests[Resource::Cpu] * 1024 / WHOLE).clamp(2, 262_144) as u32;
        let group =
            world.sharing.add_group(GroupSpec { parent: Some(vm.cpu), weight, ..GroupSpec::root(cores * vm.speed) });
        let account = AccountSpec { unit: vm.speed, gauge: workload.probes.used, quota };
        world.sharing.open_account(world.kernel.now(), group, account);
        group
    }

    /// Has a ready container use `cores` besides what its workload states for each pod.
    pub(in crate::cluster) fn set_load(&self, world: &mut World, id: PodId, cores: f64) {
        let pod = &self.pods[id];
        if let (Some(Container { group: Some(group), .. }), Some(node)) = (&pod.container, pod.node) {
            let speed = world.compute.vms[self.nodes[node].vm].speed;
            let cores = if pod.is_ready() { self.workloads[pod.ask.workload].cpu_each + cores } else { 0.0 };
            world.sharing.set_background(*group, cores * speed);
        }
    }

    pub(super) fn become_ready(&mut self, world: &mut World, id: PodId) {
        self.set_phase(world, id, Phase::Ready);
        self.set_load(world, id, 0.0);
        let (is_warm, now, volume) = (self.is_warm(id), world.kernel.now(), self.volume_of(id));
        let pod = &mut self.pods[id];
        let (workload, node) = (&self.workloads[pod.ask.workload], pod.node.expect("a container is on a node"));
        if !std::mem::replace(&mut pod.was_ready, true) && !is_warm {
            world.kernel.stats.record(workload.probes.pods.startup_time, now - pod.created);
            world.kernel.stats.record(self.probes.pods.startup_time, now - pod.created);
        }
        let (container, vm) = (pod.container.as_mut().expect("it has started"), self.nodes[node].vm);
        match (workload.service, container.group, &pod.role) {
            (Some(service), Some(group), _) => {
                let replica = services::start_replica(world, service, vm, group);
                container.replica = Some(replica);
                world.cluster.by_replica.insert(replica, (self.id, id));
                volume.inspect(|volume| storage::mount(world, *volume, replica));
                self.watch_memory(world, id);
            }
            (_, group, Role::Job(chore)) => match (chore.run, group) {
                (Run::Work { each, threads }, Some(group)) => {
                    let spec = TaskSpec { cap: world.compute.vms[vm].speed, count: threads, ..TaskSpec::new(each) };
                    container.task =
                        Some(world.sharing.start(now, group, spec, Waiter::Clusters(Ticket::Job(self.id, id))));
                }
                (Run::For(time), _) => self.set_timer(world, id, now + time),
                _ => {}
            },
            _ => {}
        }
    }

    pub(in crate::cluster) fn work_done(&mut self, world: &mut World, id: PodId) {
        self.pods[id].container.iter_mut().for_each(|container| container.task = None);
        self.complete(world, id);
    }

    /// Has a container take no more work, and says whether it has to be waited for.
    pub(super) fn withdraw(&mut self, world: &mut World, id: PodId) -> bool {
        self.set_load(world, id, 0.0);
        let Some(container) = &mut self.pods[id].container else { return false };
        container.task.take().map(|task| world.sharing.cancel(world.kernel.now(), task));
        container.replica.inspect(|replica| services::withdraw_replica(world, *replica)).is_some()
    }

    /// Learns that a replica has answered its last request, or was killed by something else.
    pub(in crate::cluster) fn replica_stopped(&mut self, world: &mut World, id: PodId) {
        let Some(pod) = self.pods.get_mut(id) else { return };
        let Some(replica) = pod.container.as_mut().and_then(|container| container.replica.take()) else { return };
        storage::unmount(world, replica);
        if pod.phase != Phase::Terminating {
            return self.crash(world, id, Cause::Crash);
        }
        let workload = &self.workloads[pod.ask.workload];
        let exit = (world.kernel.now() + workload.shutdown).min(pod.since + workload.grace);
        if pod.node.is_some_and(|node| self.nodes[node].is_up()) {
            self.set_timer(world, id, exit);
        }
    }

    /// Kills a pod's container, if it has one. Its requests fail.
    pub(in crate::cluster) fn stop_container(&mut self, world: &mut World, id: PodId, cause: Cause) {
        world.kernel.queue.cancel(&mut self.pods[id].timer);
        let Some(container) = self.pods[id].container.take() else { return };
        self.count_memory(world, id, -1);
        // Unless it has stopped just now, and the news is still in the inbox.
        let is_own = |replica: &ReplicaId| world.cluster.by_replica.get(replica) == Some(&(self.id, id));
        if let Some(replica) = container.replica.filter(is_own) {
            world.cluster.by_replica.remove(&replica);
            storage::unmount(world, replica);
            services::kill_replica(world, replica, cause);
        }
        container.task.map(|task| world.sharing.cancel(world.kernel.now(), task));
        container.group.inspect(|group| world.sharing.remove_group(&mut world.kernel, *group));
    }

    /// Kills a container, which starts again in place after a back-off.
    pub(super) fn crash(&mut self, world: &mut World, id: PodId, cause: Cause) {
        let (pod, now) = (&mut self.pods[id], world.kernel.now());
        if pod.container.as_ref().is_some_and(|container| now - container.started >= HEALTHY) {
            pod.back_off = BackOff::default();
        }
        let (delay, workload) = (pod.back_off.next_delay(), &mut self.workloads[pod.ask.workload]);
        if cause == Cause::Quota && !std::mem::replace(&mut workload.noted.volume, true) {
            let text = format!("A pod of {} could not get its volume, because {}.", workload.path, cause.explanation());
            world.monitor.notice(Some(now), Tone::Warning, text);
        }
        note(world, Log::Pods, |world| {
            self.note_on(world, id, format!("lost its container, because {}", cause.explanation())).warns(true)
        });
        self.stop_container(world, id, cause);
        if self.pods[id].phase == Phase::Terminating {
            self.set_timer(world, id, now);
        } else if self.may_retry(world, id, cause) {
            self.set_phase(world, id, Phase::Down);
            self.set_timer(world, id, now + delay);
        } else {
            self.remove(world, id);
        }
    }
}
