//! What the journal says of pods.

use results::{Reason, count_of, list_of};

use super::pods::Phase;
use super::room::Resource;
use super::scheduler::Ask;
use super::workloads::Role;
use super::{ClusterState, NodeId, PodId};
use crate::journal::{Log, Note, note};
use crate::world::World;

impl Ask {
    pub(super) fn written(&self) -> String {
        let asked = Resource::ALL.into_iter().filter(|own| *own != Resource::Pods && self.requests[*own] > 0);
        let amounts = asked.map(|own| match own {
            Resource::Memory | Resource::Disk => format!("{} of {}", own.written(self.requests[own]), own.name()),
            _ => own.written(self.requests[own]),
        });
        Some(list_of(amounts, "and")).filter(|amounts| !amounts.is_empty()).unwrap_or("nothing".into())
    }
}

impl ClusterState {
    pub(super) fn pod_name(&self, id: PodId) -> String {
        let pod = &self.pods[id];
        let number = if let Role::Ordinal(ordinal) = pod.role { ordinal } else { pod.number };
        format!("{}-{number}", self.workloads[pod.ask.workload].name)
    }

    pub(super) fn note_on(&self, world: &World, id: PodId, text: impl Into<String>) -> Note {
        let pod = &self.pods[id];
        Note::of(&self.workloads[pod.ask.workload].path, self.pod_name(id), text)
            .on(pod.node.map(|node| self.node_name(world, node)))
            .tagged([self.name.clone(), self.path.clone()])
    }

    pub(super) fn note_creation(&self, world: &mut World, id: PodId) {
        note(world, Log::Pods, |world| {
            self.note_on(world, id, format!("was created, and requests {}", self.pods[id].ask.written()))
                .enters("pending")
        });
    }

    /// A pod is about to be bound.
    #[inline]
    pub(super) fn note_binding(
        &self,
        world: &mut World,
        id: PodId,
        node: NodeId,
        why: impl FnOnce(&World) -> Vec<Reason>,
    ) {
        let news = |world: &World| {
            let node = self.node_name(world, node);
            self.note_on(world, id, format!("was scheduled on {node}")).on(node).enters("waiting to start")
        };
        if note(world, Log::Pods, news) {
            let reasons = why(world);
            world.journal.add_reasons(reasons);
        }
    }

    pub(super) fn note_no_node(&self, world: &mut World, id: PodId, text: &str) {
        if note(world, Log::Pods, |world| self.note_on(world, id, text).warns(true)) {
            let ask = &self.pods[id].ask;
            let mut why = format!("It requests {}, and {}.", ask.written(), self.layout.explain(ask, None));
            if self.may_preempt(ask) {
                why += " Evicting pods of a lower priority would not make room.";
            }
            if self.scaler.is_some() {
                why += " The cluster autoscaler adds a node if a new one would fit it and its pool's `max` allows.";
            }
            world.journal.add_reasons([why]);
        }
    }

    /// Why a pod takes the place of others.
    pub(super) fn why_preempt(&self, id: PodId, victims: &[PodId], candidates: usize) -> Vec<Reason> {
        let ask = &self.pods[id].ask;
        let victims =
            victims.iter().map(|pod| format!("{} (priority {})", self.pod_name(*pod), self.pods[*pod].ask.priority));
        let text = format!(
            "It fits no node: {}. With its priority of {} it could make room on {}. It goes where that breaks the fewest \
             disruption budgets and evicts the least important pods: {}.",
            self.layout.explain(ask, None),
            ask.priority,
            count_of(candidates as u64, "node"),
            list_of(victims, "and"),
        );
        vec![text.into()]
    }

    #[inline]
    pub(super) fn note_phase(&self, world: &mut World, id: PodId) {
        let (text, state) = match self.pods[id].phase {
            Phase::Pending | Phase::Waiting => return,
            Phase::Down => ("is down", "down"),
            Phase::Starting => ("started its container", "starting"),
            Phase::Ready => ("is ready", "ready"),
            Phase::Terminating => ("was told to exit", "terminating"),
        };
        note(world, Log::Pods, |world| self.note_on(world, id, text).enters(state));
    }

    /// Notes the pods that have no node at the end, oldest first.
    pub(super) fn note_leftovers(&self, world: &mut World) {
        if world.journal.is_open(Log::Pods) {
            let mut pending: Vec<_> = self.pods.iter().filter(|(_, pod)| pod.phase == Phase::Pending).collect();
            pending.sort_by_key(|(_, pod)| pod.serial);
            pending.into_iter().for_each(|(id, _)| self.note_no_node(world, id, "was still pending at the end"));
        }
    }
}
