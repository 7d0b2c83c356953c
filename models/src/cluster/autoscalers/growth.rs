//! Adding nodes for the pods that fit nowhere.

use std::cmp::Ordering;

use results::{Tone, count_of};
use sim_core::{Duration, Time};

use crate::cluster::room::{Resource, Room};
use crate::cluster::scheduler::{Ask, Claim};
use crate::cluster::{ClusterState, Event, Expander, NodeId, Stage};
use crate::compute::{self, VmState};
use crate::journal::{Log, Note, note};
use crate::scaling;
use crate::world::World;

const MOST_AT_ONCE: usize = 1000;
/// A pool that could not grow is left alone for so long, doubling each time in a row.
const FROZEN_SECONDS: (u64, u64) = (300, 1800);
/// A burst may be waiting only for its image to be copied.
const BURST_FROZEN_SECONDS: (u64, u64) = (10, 300);

/// Nodes and pods that are put on the layout to see how they fit, and taken off again.
#[derive(Default)]
struct Sketch {
    /// With the position of each one's zone among its pool's.
    nodes: Vec<(NodeId, usize)>,
    claims: Vec<(Ask, Claim)>,
}

/// What growing one pool would do.
struct Offer {
    pool: usize,
    zones: Vec<usize>,
    pods: usize,
    /// The shares of the new nodes' CPU and memory that would be left over.
    waste: f64,
}

impl ClusterState {
    /// Grows one pool, if that would help a pending pod, and says whether it tried to. At the start, only pools with no
    /// stated size grow, and their nodes are there at once.
    pub(in crate::cluster) fn grow(&mut self, world: &mut World) -> bool {
        let Some(expander) = self.scaler.as_ref().map(|scaler| scaler.expander).filter(|_| !self.pending.is_empty())
        else {
            return false;
        };
        let mut needs: Vec<(Ask, usize)> = self.pending.asks().filter(|(ask, _)| ask.node.is_none()).collect();
        let largest = self.pools.iter().map(|pool| pool.capacity).max().unwrap_or_default();
        let size = |ask: &Ask| -> f64 {
            [Resource::Cpu, Resource::Memory].map(|own| ask.requests[own] as f64 / largest[own] as f64).iter().sum()
        };
        needs.sort_by(|a, b| size(&b.0).total_cmp(&size(&a.0)));

        let mut coming = Sketch::default();
        for pool in self
            .pools
            .iter()
            .map(|pool| pool.vms)
            .filter(|pool| world.compute.pools[*pool].booting > 0)
            .collect::<Vec<_>>()
        {
            for vm in world.compute.alive(pool).filter(|vm| world.compute.vms[*vm].state == VmState::Booting) {
                self.sketch_node(&mut coming, self.class_of_vm(world, vm).1, 0);
            }
        }
        needs.iter_mut().for_each(|(ask, count)| *count -= self.pack(&mut coming, ask, *count, None));
        needs.retain(|(_, count)| *count > 0);
        let offers: Vec<Offer> = (0..self.pools.len()).filter_map(|pool| self.offer(world, pool, &needs)).collect();
        self.erase(coming);

        // A pool is burst into only when no pool of the cluster's own will do.
        let is_burst = |offer: &Offer| self.pools[offer.pool].head != offer.pool;
        let chosen = offers.iter().min_by(|a, b| {
            is_burst(a).cmp(&is_burst(b)).then(match expander {
                Expander::LeastWaste if !is_burst(a) => a.waste.total_cmp(&b.waste),
                Expander::MostPods if !is_burst(a) => b.pods.cmp(&a.pods),
                _ => Ordering::Equal,
            })
        });
        chosen.inspect(|offer| self.add_nodes(world, offer)).is_some()
    }

    fn offer(&mut self, world: &mut World, pool: usize, needs: &[(Ask, usize)]) -> Option<Offer> {
        let (scaling, now) = (self.scaler.as_ref()?.pools[pool].as_ref()?, world.kernel.now());
        let vms = &world.compute.pools[self.pools[pool].vms];
        let room = (scaling.max.saturating_sub(vms.size()) as usize).min(MOST_AT_ONCE);
        let is_barred =
            !vms.is_open || now < scaling.frozen.0 || (self.stage == Stage::Starting && !scaling.is_unsized);
        if is_barred || (room == 0 && (scaling.has_reached_max || self.stage == Stage::Starting)) {
            return None;
        }
        let mut sketch = Sketch::default();
        let pods =
            needs.iter().map(|(ask, count)| self.pack(&mut sketch, ask, *count, Some((pool, room.max(1))))).sum();
        let free = sketch.nodes.iter().fold(Room::default(), |free, (node, _)| free + self.layout.free(*node));
        let all = |resource| self.pools[pool].capacity[resource] as f64 * sketch.nodes.len() as f64;
        let waste =
            [Resource::Cpu, Resource::Memory].map(|resource| free[resource] as f64 / all(resource)).iter().sum();
        let zones = sketch.nodes.iter().map(|(_, zone)| *zone).collect();
        self.erase(sketch);
        if pods > 0 && room == 0 {
            let scaling = self.scaler.as_mut()?.pools[pool].as_mut()?;
            scaling.has_reached_max = true;
            let most = count_of(scaling.max.into(), "node");
            let text = format!("Pods of {} were pending, but {} had its max of {most}.", self.path, vms.path);
            world.monitor.notice(Some(now), Tone::Warning, text);
        }
        (pods > 0 && room > 0).then_some(Offer { pool, zones, pods, waste })
    }

    /// Puts like pods on the first sketched nodes that fit, and returns how many found one. With `more`, it sketches up
    /// to so many nodes of a pool.
    fn pack(&mut self, sketch: &mut Sketch, ask: &Ask, count: usize, more: Option<(usize, usize)>) -> usize {
        let (looks_back, mut first) = (self.layout.rules[ask.workload].look_at_others(), 0);
        for placed in 0..count {
            let outlook = self.layout.outlook(ask);
            let fitting = (first..sketch.nodes.len())
                .find(|position| self.layout.obstacle(ask, outlook, sketch.nodes[*position].0).is_none());
            let more = more.filter(|(_, most)| sketch.nodes.len() < *most);
            let Some(position) = fitting.or_else(|| self.sketch_node_for(sketch, ask, more?.0)) else { return placed };
            first = if looks_back { 0 } else { position };
            sketch.claims.push((*ask, self.layout.claim(ask, sketch.nodes[position].0)));
        }
        count
    }

    /// Sketches a node that a pod fits, in the zone where its pool has fewest, and returns its position.
    fn sketch_node_for(&mut self, sketch: &mut Sketch, ask: &Ask, pool: usize) -> Option<usize> {
        let mut classes: Vec<(usize, usize)> =
            self.pools[pool].classes.iter().map(|(_, class)| *class).enumerate().collect();
        classes.sort_by_key(|(_, class)| self.layout.classes[*class].nodes);
        classes.into_iter().find_map(|(zone, class)| {
            let claims = sketch.claims.len();
            let node = self.sketch_node(sketch, class, zone);
            if self.layout.fits(ask, node) {
                return Some(sketch.nodes.len() - 1);
            }
            self.erase(Sketch {
                nodes: sketch.nodes.pop().into_iter().collect(),
                claims: sketch.claims.split_off(claims),
            });
            None
        })
    }

    /// With its daemons.
    fn sketch_node(&mut self, sketch: &mut Sketch, class: usize, zone: usize) -> NodeId {
        let node = self.layout.add_node(class);
        sketch.nodes.push((node, zone));
        for id in self.daemon_sets_on(class).filter(|id| self.workloads[*id].is_active).collect::<Vec<_>>() {
            let ask = Ask { node: Some(node), ..self.workloads[id].ask(id) };
            if self.layout.fits(&ask, node) {
                sketch.claims.push((ask, self.layout.claim(&ask, node)));
            }
        }
        node
    }

    fn erase(&mut self, sketch: Sketch) {
        sketch.claims.iter().for_each(|(ask, claim)| self.layout.release(ask, *claim));
        sketch.nodes.iter().for_each(|(node, _)| self.layout.remove_node(*node));
    }

    fn add_nodes(&mut self, world: &mut World, offer: &Offer) {
        let (pool, now, boots) = (&self.pools[offer.pool], world.kernel.now(), self.stage == Stage::Running);
        let (is_own, mut added, mut lack) = (pool.head == offer.pool, 0, String::new());
        for zone in offer.zones.iter().map(|zone| Some(pool.classes[*zone].0)) {
            match if is_own {
                compute::start_one(world, pool.vms, zone, boots)
            } else {
                scaling::rent(world, pool.vms, zone)
            } {
                Ok(_) => added += 1,
                Err(short) => lack = short,
            }
        }
        let news = |world: &World| {
            let (nodes, path) = (count_of(added.into(), "node"), &world.compute.pools[pool.vms].path);
            let short = if lack.is_empty() { String::new() } else { format!(", and no more for want of {lack}") };
            Note::about(&self.path, format!("added {nodes} to {path}{short}")).warns(!lack.is_empty())
        };
        if note(world, Log::Scaling, news) {
            let (pods, nodes) =
                (count_of(offer.pods as u64, "pending pod"), count_of(offer.zones.len() as u64, "new node"));
            let stuck = self.pending.asks().next().map(|(ask, _)| {
                let path = &self.workloads[ask.workload].path;
                format!(" A pod of {path} requests {}, and {}.", ask.written(), self.layout.explain(&ask, None))
            });
            world.journal.add_reasons([format!("{pods} would fit on {nodes}.{}", stuck.unwrap_or_default())]);
        }
        let Some(scaler) = &mut self.scaler else { return };
        if added > 0 && boots {
            scaler.removes_from = now + scaler.cooldown;
            world.kernel.stats.count(self.probes.added, added.into());
        }
        let Some(scaling) = &mut scaler.pools[offer.pool] else { return };
        let refused = offer.zones.len() as u32 - added;
        if refused == 0 {
            scaling.frozen.1 = Duration::ZERO;
            return;
        }
        let subject = format!("A node of {} could not be added", self.path);
        if is_own {
            compute::note_shortage(world, pool.vms, refused, &subject);
        } else if scaling.frozen.0 == Time::ZERO {
            let text = format!("{subject} to {}, for want of {lack}.", world.compute.pools[pool.vms].path);
            world.monitor.notice(Some(now), Tone::Warning, text);
        }
        let (least, most) = if is_own { FROZEN_SECONDS } else { BURST_FROZEN_SECONDS };
        let wait = (scaling.frozen.1 * 2).clamp(Duration::SECOND * least, Duration::SECOND * most);
        scaling.frozen = (now + wait, wait);
        compute::schedule_endless(world, now + wait, Event::Thaw(self.id));
    }
}
