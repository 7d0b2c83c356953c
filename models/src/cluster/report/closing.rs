//! What is worked out when a pod first finds no node, and at the end of a run.

use std::cmp::Reverse;

use results::Tone;

use crate::cluster::pods::Phase;
use crate::cluster::room::Resource;
use crate::cluster::scheduler::Ask;
use crate::cluster::{ClusterState, Stage};
use crate::monitor::MOST_FEATURED;
use crate::world::World;

impl ClusterState {
    /// Says why a pod fits nowhere, the first time for each of the first few workloads.
    pub(in crate::cluster) fn note_stuck(&mut self, world: &mut World, ask: &Ask) {
        let workload = &mut self.workloads[ask.workload];
        if self.stage != Stage::Running || std::mem::replace(&mut workload.noted.pending, true) {
            return;
        }
        self.stuck_workloads += 1;
        if self.stuck_workloads > MOST_FEATURED {
            return;
        }
        let (now, text) = (
            world.kernel.now(),
            format!("A pod of {} had to wait: {}.", workload.path, self.layout.explain(ask, None)),
        );
        // With an autoscaler, this is how nodes are asked for.
        match self.layout.shortage(ask).filter(|_| self.scaler.is_none()) {
            Some(resource) => {
                world.monitor.ran_out(now, format!("{} to request on {}", resource.name(), self.path), text)
            }
            None => {
                world.monitor.notice(Some(now), if self.scaler.is_some() { Tone::Neutral } else { Tone::Warning }, text)
            }
        }
    }

    /// The fewest nodes, like those that there are on average, that have enough of each resource for the pods and their
    /// daemons. The scarcest is first.
    pub(super) fn nodes_needed(&self) -> Vec<(u64, Resource)> {
        let nodes: Vec<_> = self.layout.node_ids().filter(|id| self.nodes[*id].is_up()).collect();
        let (mut room, mut wanted) = ([0.0; 5], [0.0; 5]);
        let add = |sums: &mut [f64; 5], amounts: [u64; 5], sign: f64| {
            sums.iter_mut().zip(amounts).for_each(|(sum, amount)| *sum += sign * amount as f64)
        };
        nodes.iter().for_each(|id| add(&mut room, self.layout.class_of(*id).allocatable.0, 1.0));
        for pod in self.pods.values().filter(|pod| pod.phase != Phase::Terminating) {
            match pod.ask.node {
                None => add(&mut wanted, pod.ask.requests.0, 1.0),
                Some(_) => add(
                    &mut room,
                    pod.ask.requests.0,
                    -f64::from(pod.node.is_some_and(|node| self.nodes[node].is_up())),
                ),
            }
        }
        let shares = Resource::ALL.into_iter().filter(|own| wanted[*own as usize] > 0.0 && room[*own as usize] > 0.0);
        let count = |own: Resource| {
            (wanted[own as usize] * nodes.len() as f64 / room[own as usize] * (1.0 - 1e-12)).ceil() as u64
        };
        let mut needs: Vec<_> = shares.map(|own| (count(own), own)).collect();
        needs.sort_by_key(|(count, _)| Reverse(*count));
        needs
    }

    pub(in crate::cluster) fn close(&mut self, world: &mut World) {
        let now = world.kernel.now();
        self.note_leftovers(world);
        self.workloads.ids().for_each(|id| self.close_job(world, id));
        let stats = &mut world.kernel.stats;
        stats.publish(self.probes.needed, self.nodes_needed().first().map(|(count, _)| *count as f64));
        for pod in self.pods.values() {
            let workload = &mut self.workloads[pod.ask.workload];
            if let Some(claim) = pod.claim {
                workload.probes.shares[self.nodes[claim.node].pool].held +=
                    pod.ask.requests.worth() * (now - pod.bound).as_secs_f64();
            } else if pod.phase == Phase::Pending {
                [&workload.probes.pods, &self.probes.pods]
                    .into_iter()
                    .for_each(|probes| stats.record(probes.still_pending, now - pod.since));
            }
        }
        for node in self.layout.node_ids().map(|id| &self.nodes[id]).filter(|node| node.has_vm) {
            self.pools[node.pool].offered += self.pools[node.pool].capacity.worth() * (now - node.since).as_secs_f64();
        }
        for (position, pool) in self.pools.iter().enumerate() {
            let shares = || self.workloads.iter().map(|workload| &workload.probes.shares[position]);
            // Pods hold their claims on a failed node, which is not paid for.
            let held: f64 = shares().map(|share| share.held).sum();
            let offered = pool.offered.max(held);
            stats.publish(pool.idle, Some(if held > 0.0 { 1.0 - held / offered } else { 1.0 }));
            for share in shares().filter(|share| share.held > 0.0) {
                share
                    .figures
                    .into_iter()
                    .zip([offered, held])
                    .for_each(|(figure, all)| stats.publish(figure, Some(share.held / all)));
            }
        }
        for workload in self.workloads.iter() {
            let probes = &workload.probes;
            stats.publish(probes.peak_memory, Some(workload.peak_memory as f64).filter(|peak| *peak > 0.0));
            for (figure, amount) in probes.recommended.into_iter().zip(workload.recommendation()) {
                stats.publish(figure, amount.filter(|_| self.recommends));
            }
        }
    }
}
