//! Files as blocks on workers: where replicas go, which is read, and copying again after a loss.

use std::collections::VecDeque;

use results::{Tone, count_of};
use sim_core::stats::{CounterId, GaugeId};
use sim_core::{Duration, Stream, Time, Timer};

use super::graph::{Origin, Piece, TaskId};
use super::hauls::{self, Leg, Owner};
use super::runs::Run;
use super::workers::{Rack, Workers};
use super::{ClusterId, Event, FileId, WorkerId, Workflows};
use crate::compute::Compute;
use crate::storage::Direction;
use crate::world::World;
use crate::{Key, Problem};

/// How many blocks are copied at once, for each node.
const COPIES_PER_NODE: usize = 2;
/// How many nodes are tried at random before all are gone through.
const GUESSES: usize = 8;
/// The wait before a copy that has failed is tried again.
const COPY_PAUSE: Duration = Duration::MINUTE;

pub struct Hdfs {
    pub replicas: usize,
    pub block: f64,
    pub dead_after: Duration,
    pub nodes: Vec<WorkerId>,
    /// Whether its nodes have ever been in more than one rack.
    pub has_racks: bool,
    pub luck: Stream,
    /// Whose blocks are placed at the start, with the setting that puts each here.
    pub datasets: Vec<(FileId, Key)>,
    pub repairs: Repairs,
    pub lost: CounterId,
    pub copied: CounterId,
    /// The blocks that have some replicas, but fewer than they were written with.
    pub wanting: GaugeId,
}

#[derive(Default)]
pub struct Repairs {
    /// A block for each replica that it has lost, with when that will be noticed, in order of time.
    due: VecDeque<(Time, BlockId)>,
    /// Those for which there is no node until one joins.
    stalled: Vec<BlockId>,
    under_way: usize,
    timer: Timer,
}

pub struct File {
    pub cluster: ClusterId,
    pub blocks: Vec<Block>,
}

pub struct Block {
    bytes: f64,
    replicas: Vec<WorkerId>,
    /// How many it was written with.
    wanted: usize,
}

pub type BlockId = (FileId, u32);

/// The copying of a block to one more node.
#[derive(Clone, Copy)]
pub struct Mending {
    cluster: ClusterId,
    block: BlockId,
    target: WorkerId,
}

impl Block {
    pub fn unplaced(bytes: f64) -> Block {
        Block { bytes, replicas: Vec::new(), wanted: 0 }
    }

    fn is_wanting(&self) -> bool {
        (1..self.wanted).contains(&self.replicas.len())
    }
}

/// The block that holds a piece of some input in HDFS.
pub fn block_of(run: &Run, origin: Origin, piece: Piece) -> BlockId {
    match origin {
        Origin::Dataset(file) => (file, piece.block),
        Origin::Written(stage) => (run.task(TaskId { stage, index: piece.file }).file, piece.block),
        Origin::Vms(_) | Origin::Store(_) => unreachable!("the input is in HDFS"),
    }
}

pub fn replicas(all: &Workflows, (file, block): BlockId) -> &[WorkerId] {
    all.files.get(file).and_then(|file| file.blocks.get(block as usize)).map_or(&[], |block| &block.replicas)
}

impl Hdfs {
    /// A node at random that is within reach, and `is_wanted`.
    fn pick(&mut self, workers: &Workers, is_wanted: impl Fn(WorkerId) -> bool) -> Option<WorkerId> {
        let is_fit = |node: &WorkerId| workers.is_reachable(*node) && is_wanted(*node);
        let count = if self.nodes.is_empty() { return None } else { self.nodes.len() };
        (0..GUESSES).map(|_| self.nodes[self.luck.below(count)]).find(is_fit).or_else(|| {
            let (before, after) = self.nodes.split_at(self.luck.below(count));
            after.iter().chain(before).copied().find(is_fit)
        })
    }

    /// The node for one more replica: in another rack while all are in one, and a third beside the second.
    fn next_node(&mut self, workers: &Workers, compute: &Compute, chosen: &[WorkerId]) -> Option<WorkerId> {
        let rack = |node: WorkerId| workers.rack(compute, node);
        let is_new = |node: WorkerId| !chosen.contains(&node);
        let racks: Vec<Rack> = chosen.iter().map(|node| rack(*node)).collect();
        let best = match racks[..] {
            [first, second] if first != second => self.pick(workers, |node| is_new(node) && rack(node) == second),
            [first, ..] if racks.iter().all(|own| *own == first) && self.has_racks => {
                self.pick(workers, |node| rack(node) != first)
            }
            _ => None,
        };
        best.or_else(|| self.pick(workers, is_new))
    }

    /// The nodes for a new block. The first is its writer, if that is one.
    fn place(&mut self, workers: &Workers, compute: &Compute, writer: Option<WorkerId>) -> Vec<WorkerId> {
        let mut chosen: Vec<WorkerId> = writer.into_iter().collect();
        while chosen.len() < self.replicas
            && let Some(node) = self.next_node(workers, compute, &chosen)
        {
            chosen.push(node);
        }
        chosen
    }
}

pub fn load_datasets(world: &mut World) {
    let Workflows { clusters, files, workers, .. } = &mut world.workflows;
    for cluster in clusters.iter_mut() {
        for (file, key) in std::mem::take(&mut cluster.hdfs.datasets) {
            if cluster.hdfs.nodes.is_empty() {
                let cause = format!("no VM of {} that holds blocks is running at the start", cluster.path);
                return world.run.fail(Problem::new(&key, format!("{cause}\ngive it one, or keep this in a bucket")));
            }
            for block in &mut files[file].blocks {
                block.replicas = cluster.hdfs.place(workers, &world.compute, None);
                block.wanted = block.replicas.len();
            }
        }
    }
}

/// Places a block of a `file`, which is made if need be, and gives the pipeline that writes it.
pub fn write(
    world: &mut World,
    cluster: ClusterId,
    file: &mut Option<FileId>,
    piece: Piece,
    writer: WorkerId,
) -> Option<Vec<Leg>> {
    let Workflows { clusters, files, workers, .. } = &mut world.workflows;
    let (hdfs, crew) = (&mut clusters[cluster].hdfs, workers.crew(workers.all[writer].pool));
    let own = Some(writer).filter(|_| crew.holds_blocks && crew.cluster == Some(cluster));
    let replicas = hdfs.place(workers, &world.compute, own);
    let senders = [writer].into_iter().chain(replicas.iter().copied());
    let hops = senders.zip(&replicas).flat_map(|(from, to)| [Leg::Wire(from, *to), Leg::Disk(*to, Direction::Write)]);
    let legs = Some(hops.collect()).filter(|_| !replicas.is_empty())?;
    let id = *file.get_or_insert_with(|| files.insert(File { cluster, blocks: Vec::new() }));
    let blocks = &mut files.get_mut(id)?.blocks;
    // An earlier try at this block may have failed.
    let abandoned = blocks.drain((piece.block as usize).min(blocks.len())..).filter(Block::is_wanting).count();
    world.kernel.stats.add(hdfs.wanting, world.kernel.queue.now(), -(abandoned as i64));
    blocks.push(Block { bytes: piece.bytes, wanted: replicas.len(), replicas });
    Some(legs)
}

/// The replica that a worker reads: its own, or else one in its rack, its zone or its site, or else any.
pub fn nearest(world: &mut World, block: BlockId, reader: WorkerId) -> Option<WorkerId> {
    let cluster = world.workflows.files.get(block.0)?.cluster;
    let luck = world.workflows.clusters[cluster].hdfs.luck.bits() as usize;
    let (replicas, workers) = (replicas(&world.workflows, block), &world.workflows.workers);
    let own = workers.rack(&world.compute, reader);
    let distance = |node: &WorkerId| {
        let rack = workers.rack(&world.compute, *node);
        (rack.0 != own.0, rack.1 != own.1, rack != own, *node != reader)
    };
    let (before, after) = replicas.split_at(luck.checked_rem(replicas.len())?);
    after.iter().chain(before).copied().filter(|node| workers.is_reachable(*node)).min_by_key(distance)
}

pub fn delete(world: &mut World, file: FileId) {
    if let Some(File { cluster, blocks }) = world.workflows.files.remove(file) {
        let wanting = blocks.iter().filter(|block| block.is_wanting()).count() as i64;
        world.kernel.stats.add(world.workflows.clusters[cluster].hdfs.wanting, world.kernel.queue.now(), -wanting);
    }
}

pub fn join(world: &mut World, cluster: ClusterId, worker: WorkerId) {
    let (Workflows { clusters, workers, .. }, now) = (&mut world.workflows, world.kernel.now());
    if !workers.crew(workers.all[worker].pool).holds_blocks {
        return;
    }
    let hdfs = &mut clusters[cluster].hdfs;
    let rack = |node: WorkerId| workers.rack(&world.compute, node);
    hdfs.has_racks |= hdfs.nodes.first().is_some_and(|first| rack(*first) != rack(worker));
    hdfs.nodes.push(worker);
    hdfs.repairs.stalled.drain(..).for_each(|block| hdfs.repairs.due.push_front((now, block)));
    look_ahead(world, cluster);
}

pub fn leave(world: &mut World, id: ClusterId, worker: WorkerId) {
    let (Workflows { clusters, files, .. }, now) = (&mut world.workflows, world.kernel.now());
    let (hdfs, mut lost, mut wanting) = (&mut clusters[id].hdfs, 0, 0);
    let Some(position) = hdfs.nodes.iter().position(|node| *node == worker) else { return };
    hdfs.nodes.swap_remove(position);
    for (file, own) in files.iter_mut().filter(|(_, file)| file.cluster == id) {
        for (block, number) in own.blocks.iter_mut().zip(0..).filter(|(block, _)| block.replicas.contains(&worker)) {
            wanting -= i64::from(block.is_wanting());
            block.replicas.retain(|node| *node != worker);
            wanting += i64::from(block.is_wanting());
            lost += u64::from(block.replicas.is_empty());
            hdfs.repairs.due.extend(block.is_wanting().then_some((now + hdfs.dead_after, (file, number))));
        }
    }
    let is_first = lost > 0 && world.kernel.stats.total(hdfs.lost) == 0;
    world.kernel.stats.count(hdfs.lost, lost);
    world.kernel.stats.add(hdfs.wanting, now, wanting);
    if is_first {
        let text = format!("{} lost the last replica of {}.", clusters[id].path, count_of(lost, "block"));
        world.monitor.notice(Some(now), Tone::Bad, text);
    }
    look_ahead(world, id);
}

/// Schedules the next copy, unless as many are under way as may be.
fn look_ahead(world: &mut World, id: ClusterId) {
    let Hdfs { repairs, nodes, .. } = &mut world.workflows.clusters[id].hdfs;
    if let Some((due, _)) = repairs.due.front().filter(|_| repairs.under_way < COPIES_PER_NODE * nodes.len()) {
        world.kernel.queue.set(&mut repairs.timer, world.kernel.queue.now().max(*due), Event::Mend(id));
    }
}

/// Begins the copies that are due.
pub fn mend(world: &mut World, id: ClusterId) {
    let now = world.kernel.now();
    loop {
        let Workflows { clusters, files, workers, .. } = &mut world.workflows;
        let hdfs = &mut clusters[id].hdfs;
        let has_room = hdfs.repairs.under_way < COPIES_PER_NODE * hdfs.nodes.len();
        let Some((_, block)) = hdfs.repairs.due.pop_front_if(|(due, _)| has_room && *due <= now) else { break };
        let own = files.get(block.0).and_then(|file| file.blocks.get(block.1 as usize));
        let Some(own) = own.filter(|own| own.is_wanting()) else { continue };
        let Some(target) = hdfs.next_node(workers, &world.compute, &own.replicas) else {
            hdfs.repairs.stalled.push(block);
            continue;
        };
        hdfs.repairs.under_way += 1;
        let (mending, bytes) = (Mending { cluster: id, block, target }, own.bytes);
        let started = nearest(world, block, target).ok_or(crate::monitor::Cause::NoRoute).and_then(|source| {
            let legs =
                [Leg::Disk(source, Direction::Read), Leg::Wire(source, target), Leg::Disk(target, Direction::Write)];
            hauls::start(world, Owner::Hdfs(mending), None, bytes, &legs)
        });
        if !matches!(started, Ok(Some(_))) {
            copied(world, mending, started.is_ok());
        }
    }
    look_ahead(world, id);
}

pub fn copied(world: &mut World, Mending { cluster, block, target }: Mending, has_arrived: bool) {
    let (Workflows { clusters, files, workers, .. }, now) = (&mut world.workflows, world.kernel.now());
    let hdfs = &mut clusters[cluster].hdfs;
    hdfs.repairs.under_way -= 1;
    let own = files.get_mut(block.0).and_then(|file| file.blocks.get_mut(block.1 as usize));
    match own.filter(|own| own.is_wanting()) {
        // Two copies of one block may have chosen the same node.
        Some(own) if has_arrived && own.replicas.contains(&target) => hdfs.repairs.due.push_front((now, block)),
        Some(own) if has_arrived && workers.all.contains_key(target) => {
            own.replicas.push(target);
            world.kernel.stats.count(hdfs.copied, own.bytes.round() as u64);
            world.kernel.stats.add(hdfs.wanting, now, -i64::from(!own.is_wanting()));
        }
        Some(_) => {
            let position = hdfs.repairs.due.partition_point(|(due, _)| *due <= now + COPY_PAUSE);
            hdfs.repairs.due.insert(position, (now + COPY_PAUSE, block));
        }
        None => {}
    }
    look_ahead(world, cluster);
}
