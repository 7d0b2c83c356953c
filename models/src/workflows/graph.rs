//! What a run has to do: stages of like tasks, and the data between them.

use std::ops::Range;
use std::sync::Arc;

use super::workers::{Room, VenueId};
use super::{ClusterId, FileId};
use crate::services::Target;
use crate::storage::AccessId;

/// The most tasks of a graph, and the most blocks of a dataset.
pub const MOST_TASKS: u64 = 10_000_000;
/// A last split may be this much of a block too large.
const SLOP: f64 = 0.1;

pub struct Graph {
    /// Each follows its parents.
    pub stages: Vec<Stage>,
    pub tasks: u32,
}

/// A copy of a stage.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct TaskId {
    pub stage: u32,
    pub index: u32,
}

#[derive(Default)]
pub struct Stage {
    pub name: String,
    pub count: u32,
    /// Where it runs, unless it needs no VM.
    pub venue: Option<VenueId>,
    pub needs: Room,
    pub is_gang: bool,
    pub parents: Vec<u32>,
    pub inputs: Vec<Input>,
    /// The share of a shuffle that each task gets, unless they are equal.
    pub shares: Option<Arc<[f64]>>,
    /// At least one. Each takes in what the one before puts out.
    pub steps: Vec<Step>,
    pub call: Option<Target>,
    /// The share of the last step's output that is kept or written.
    pub combined: f64,
    pub sink: Option<Sink>,
    pub error_rate: f64,
    /// The clusters on demand that it needs.
    pub clusters: Vec<ClusterId>,
    /// The rest is worked out by [`Graph::new`]. This is the position of its first task among the graph's.
    pub first: u32,
    pub children: Vec<u32>,
    /// Whether other stages fetch its output from its VMs, and whether by a shuffle.
    pub is_kept: bool,
    pub is_shuffled: bool,
    /// Whether later passes do without it, because all that it feeds is cached.
    pub is_once: bool,
    /// The nanoseconds of the longest chain that it begins, on the reference core.
    pub rank: f64,
}

#[derive(Clone)]
pub struct Step {
    /// For each core.
    pub work: Length,
    pub work_per_byte: f64,
    pub gpu_time: Length,
    pub input: Sizes,
    pub output: Sizes,
    /// The number under which its output is cached.
    pub cache: Option<u32>,
}

/// Nanoseconds.
#[derive(Clone, Copy)]
pub enum Length {
    Fixed(f64),
    /// The position of one of the workflow's draws, and its mean.
    Drawn(u32, f64),
}

/// The bytes of each task of a stage.
#[derive(Clone)]
pub enum Sizes {
    Even(f64),
    Listed(Arc<[f64]>),
}

#[derive(Clone)]
pub struct Input {
    pub origin: Origin,
    /// At least one.
    pub pieces: Arc<[Piece]>,
    pub is_shuffled: bool,
}

#[derive(Clone, Copy)]
pub enum Origin {
    /// The VMs that ran a stage.
    Vms(u32),
    /// The files that a stage wrote to HDFS.
    Written(u32),
    /// A dataset in HDFS.
    Dataset(FileId),
    Store(AccessId),
}

#[derive(Clone, Copy)]
pub enum Sink {
    Hdfs(ClusterId),
    Store(AccessId),
}

/// A block of the file of one task, or of a dataset.
#[derive(Clone, Copy)]
pub struct Piece {
    pub file: u32,
    pub block: u32,
    pub bytes: f64,
}

impl Length {
    pub fn mean(self) -> f64 {
        let (Length::Fixed(mean) | Length::Drawn(_, mean)) = self;
        mean
    }
}

impl Sizes {
    pub fn of(&self, index: u32) -> f64 {
        match self {
            Sizes::Even(bytes) => *bytes,
            Sizes::Listed(all) => all[index as usize],
        }
    }

    pub fn mean(&self) -> f64 {
        match self {
            Sizes::Even(bytes) => *bytes,
            Sizes::Listed(all) => all.iter().sum::<f64>() / all.len() as f64,
        }
    }

    pub fn times(&self, factor: f64) -> Sizes {
        let scaled = |bytes: &f64| (bytes * factor).min(1e18);
        match self {
            Sizes::Even(bytes) => Sizes::Even(scaled(bytes)),
            Sizes::Listed(_) if factor == 1.0 => self.clone(),
            Sizes::Listed(all) => Sizes::Listed(all.iter().map(scaled).collect()),
        }
    }
}

/// How many splits a file has.
pub fn count_splits(bytes: f64, block: f64) -> u64 {
    (bytes / block - SLOP - 1e-12).ceil().max(1.0) as u64
}

/// The splits of a file. `block` may be infinite.
pub fn splits(file: u32, bytes: f64, block: f64) -> impl Iterator<Item = Piece> {
    let last = count_splits(bytes, block) as u32 - 1;
    let rest = if last == 0 { bytes } else { bytes - f64::from(last) * block };
    (0..=last).map(move |number| Piece { file, block: number, bytes: if number < last { block } else { rest } })
}

impl Input {
    /// The pieces that one of `count` tasks reads, and how much of each. Tasks that outnumber them share them.
    pub fn part(&self, index: u32, count: u32) -> (&[Piece], f64) {
        let (index, count, pieces) = (u64::from(index), u64::from(count), self.pieces.len() as u64);
        let first = index * pieces / count;
        if count <= pieces {
            return (&self.pieces[first as usize..((index + 1) * pieces / count) as usize], 1.0);
        }
        let sharers = ((first + 1) * count).div_ceil(pieces) - (first * count).div_ceil(pieces);
        (&self.pieces[first as usize..=first as usize], (sharers as f64).recip())
    }

    pub fn bytes(&self) -> f64 {
        self.pieces.iter().map(|piece| piece.bytes).sum()
    }

    /// The stage that makes it.
    pub fn maker(&self) -> Option<u32> {
        if let Origin::Vms(stage) | Origin::Written(stage) = self.origin { Some(stage) } else { None }
    }
}

impl Stage {
    /// The positions of its tasks among the graph's.
    pub fn positions(&self) -> Range<usize> {
        self.first as usize..(self.first + self.count) as usize
    }

    pub fn share(&self, index: u32) -> f64 {
        self.shares.as_ref().map_or(f64::from(self.count).recip(), |shares| shares[index as usize])
    }

    pub fn last_step(&self) -> &Step {
        self.steps.last().expect("a stage has a step")
    }

    /// What a task keeps or writes.
    pub fn output(&self, index: u32) -> f64 {
        self.last_step().output.of(index) * self.combined
    }

    /// What a task is expected to take: its work on the reference core, and its time on GPUs.
    pub fn estimate(&self) -> (f64, f64) {
        let work = self.steps.iter().map(|step| step.work.mean() + step.work_per_byte * step.input.mean());
        (work.sum(), self.steps.iter().map(|step| step.gpu_time.mean()).sum())
    }
}

impl Graph {
    /// Each stage must follow its parents.
    pub fn new(mut stages: Vec<Stage>) -> Graph {
        let mut tasks = 0;
        for stage in &mut stages {
            (stage.first, tasks) = (tasks, tasks + stage.count);
        }
        // By stage, whether some reader has no use for it after the first pass, and whether some has.
        let mut uses = vec![[false; 2]; stages.len()];
        for position in (0..stages.len()).rev() {
            let (earlier, rest) = stages.split_at_mut(position);
            let stage = &mut rest[0];
            let (work, gpu_time) = stage.estimate();
            stage.children.reverse();
            stage.rank += work + gpu_time;
            stage.is_once = uses[position] == [true, false] && stage.call.is_none();
            for parent in &stage.parents {
                let parent = &mut earlier[*parent as usize];
                parent.children.push(position as u32);
                parent.rank = parent.rank.max(stage.rank);
            }
            let reads_again = !stage.is_once && stage.steps.iter().all(|step| step.cache.is_none());
            for (input, maker) in stage.inputs.iter().filter_map(|input| Some((input, input.maker()? as usize))) {
                uses[maker][usize::from(reads_again)] = true;
                earlier[maker].is_kept |= matches!(input.origin, Origin::Vms(_));
                earlier[maker].is_shuffled |= input.is_shuffled;
            }
        }
        Graph { stages, tasks }
    }

    pub fn stage(&self, position: u32) -> &Stage {
        &self.stages[position as usize]
    }
}

/// Orders `count` nodes so that each follows its parents, and otherwise as they are. The error is a circle of them.
pub fn sorted<Parents: Iterator<Item = usize>>(
    count: usize,
    parents: impl Fn(usize) -> Parents,
) -> Result<Vec<usize>, Vec<usize>> {
    #[derive(Clone, Copy, PartialEq)]
    enum Mark {
        Unseen,
        OnPath,
        Placed,
    }
    let (mut marks, mut order, mut path) = (vec![Mark::Unseen; count], Vec::with_capacity(count), Vec::new());
    for root in 0..count {
        let mut next = Some(root);
        while next.is_some() || !path.is_empty() {
            match next.map(|node| (node, marks[node])) {
                Some((node, Mark::Unseen)) => {
                    marks[node] = Mark::OnPath;
                    path.push((node, parents(node)));
                }
                Some((node, Mark::OnPath)) => {
                    return Err(path.iter().map(|(own, _)| *own).skip_while(|own| *own != node).collect());
                }
                Some((_, Mark::Placed)) => {}
                None => {
                    let (node, _) = path.pop().expect("the path is not empty");
                    marks[node] = Mark::Placed;
                    order.push(node);
                }
            }
            next = path.last_mut().and_then(|(_, parents)| parents.next());
        }
    }
    Ok(order)
}

/// What to say of a circle from [`sorted`].
pub fn describe_circle<'a>(circle: &[usize], name: impl Fn(usize) -> &'a str) -> String {
    const MOST_NAMED: usize = 8;
    let names = circle.iter().take(MOST_NAMED).map(|node| name(*node));
    let names: Vec<&str> = names.chain((circle.len() > MOST_NAMED).then_some("…")).chain([name(circle[0])]).collect();
    format!("these tasks wait for each other in a circle: {}\nremove one of those waits", names.join(" → "))
}
