//! Pulling images: one at a time on each node, and only the layers that it lacks.

use std::collections::{BTreeSet, VecDeque};

use results::Tone;
use sim_core::{Duration, Stream, Time, Timer};

use super::Due;
use crate::cluster::pods::BackOff;
use crate::cluster::{ClusterState, Event, ImageId, NodeId, Ticket};
use crate::language::Bandwidth;
use crate::network::{self, End, FlowId, Recipient, Shipment};
use crate::world::{Waiter, World};

/// Layers are pulled this many at once.
const PARALLEL_LAYERS: usize = 3;

#[derive(Clone)]
pub(in crate::cluster) struct ImageState {
    pub path: String,
    /// The number that each has in every image, and its bytes.
    pub layers: Vec<(usize, u64)>,
    pub registry: End,
    pub bandwidth: Option<Bandwidth>,
    pub unpack: Option<Bandwidth>,
    pub luck: Stream,
    pub has_failed: bool,
}

#[derive(Default)]
pub(super) struct Puller {
    layers: BTreeSet<usize>,
    /// With when each was first wanted. The first is being pulled.
    line: VecDeque<(ImageId, Time)>,
    flow: Option<FlowId>,
    timer: Timer,
    back_off: BackOff,
}

impl Puller {
    pub fn stop(&mut self, world: &mut World) {
        self.flow.take().inspect(|flow| network::cancel(world, *flow));
        world.kernel.queue.cancel(&mut self.timer);
    }
}

impl ClusterState {
    /// Says whether a node has an image, and if not, has it pulled.
    pub(in crate::cluster) fn fetch(
        &mut self,
        world: &mut World,
        node: NodeId,
        image: ImageId,
        is_there: bool,
    ) -> bool {
        if self.layout.has_image(node, image) {
            return true;
        }
        if is_there {
            self.store(node, image);
            return true;
        }
        let line = &mut self.nodes[node].puller.line;
        if line.iter().all(|(other, _)| *other != image) {
            line.push_back((image, world.kernel.now()));
            if line.len() == 1 {
                self.pull_next(world, node);
            }
        }
        false
    }

    fn store(&mut self, node: NodeId, image: ImageId) {
        self.nodes[node].puller.layers.extend(self.images[image].layers.iter().map(|(layer, _)| *layer));
        self.layout.store_image(node, image);
    }

    /// The image that a node is pulling, and the number and bytes of the layers that it lacks.
    fn missing(&self, node: NodeId) -> Option<(ImageId, usize, u64)> {
        let puller = &self.nodes[node].puller;
        let (image, _) = *puller.line.front()?;
        let missing = self.images[image].layers.iter().filter(|(layer, _)| !puller.layers.contains(layer));
        Some((image, missing.clone().count(), missing.map(|(_, bytes)| *bytes).fold(0, u64::saturating_add)))
    }

    pub(super) fn pull_next(&mut self, world: &mut World, node: NodeId) {
        let Some((image, layers, bytes)) = self.missing(node) else { return };
        if bytes == 0 {
            return self.pulled(world, node);
        }
        let (image, to) = (&mut self.images[image], End::Machine(world.compute.spot_of(self.nodes[node].vm)));
        let shipment = Shipment {
            streams: layers.min(PARALLEL_LAYERS) as u32,
            limit: image.bandwidth,
            ..Shipment::new(image.registry, to, bytes as f64, network::luck(&mut image.luck))
        };
        let puller = &mut self.nodes[node].puller;
        puller.flow = network::ship(world, shipment, Recipient::Patient(Waiter::Clusters(Ticket::Pull(self.id, node))));
        if puller.flow.is_none() {
            let now = world.kernel.now();
            puller.line.rotate_left(1);
            let again = Event::Node(self.id, node, Due::PullAgain);
            world.kernel.queue.set(&mut puller.timer, now + puller.back_off.next_delay(), again);
            if !std::mem::replace(&mut image.has_failed, true) {
                let text =
                    format!("A node of {} could not pull {}, because there was no route.", self.path, image.path);
                world.monitor.notice(Some(now), Tone::Warning, text);
            }
        }
    }

    pub(in crate::cluster) fn pulled(&mut self, world: &mut World, node: NodeId) {
        let (image, _, bytes) = self.missing(node).expect("an image was being pulled");
        let unpacking = Duration::from_secs_f64(self.images[image].unpack.map_or(0.0, |rate| bytes as f64 / rate.0));
        let (puller, now) = (&mut self.nodes[node].puller, world.kernel.now());
        (puller.flow, puller.back_off) = (None, BackOff::default());
        world.kernel.stats.count(self.probes.pulled, bytes);
        world.kernel.queue.set(&mut puller.timer, now + unpacking, Event::Node(self.id, node, Due::Unpacked));
    }

    pub(super) fn unpacked(&mut self, world: &mut World, node: NodeId) {
        let (image, wanted) = self.nodes[node].puller.line.pop_front().expect("an image was being pulled");
        world.kernel.stats.record(self.probes.pull_time, world.kernel.queue.now() - wanted);
        self.store(node, image);
        self.pull_next(world, node);
        self.advance_all(world, node);
    }
}
