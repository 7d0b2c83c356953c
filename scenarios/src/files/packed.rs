//! Rows as words, so that they can be sorted on disk. Their times travel beside them.

use indexmap::IndexSet;
use models::cluster::{Cpu, PodRow, Resources};
use models::faults::FaultRow;
use models::functions::Invocation;
use models::inputs::{JobRow, RequestRow, TransferRow, VmRow, VmShape};
use models::jobs::Gpus;
use models::language::{Number, Size, Speed, Work};
use models::transfers::Party;
use sim_core::{Duration, Time};

pub trait Packed: Sized + 'static {
    /// What stays in memory for words to refer to.
    type Shelf: Default;

    fn pack(self, shelf: &mut Self::Shelf, words: &mut Vec<u64>);

    fn unpack(shelf: &Self::Shelf, words: &[u64]) -> Self;
}

/// No amount is this large, and as a float it is not a number.
const NONE: u64 = u64::MAX;

fn some(word: u64) -> Option<u64> {
    (word != NONE).then_some(word)
}

fn fixed<const N: usize>(words: &[u64]) -> [u64; N] {
    *words.first_chunk().expect("a row is read as it was written")
}

impl<const N: usize> Packed for [u64; N] {
    type Shelf = ();

    fn pack(self, (): &mut (), words: &mut Vec<u64>) {
        words.extend(self);
    }

    fn unpack((): &(), words: &[u64]) -> Self {
        fixed(words)
    }
}

impl Packed for JobRow {
    type Shelf = ();

    fn pack(self, (): &mut (), words: &mut Vec<u64>) {
        let JobRow { number, at: _, length, cores, gpus, estimate, deadline, priority, user } = self;
        words.extend([length.0.to_bits(), cores.into()]);
        // Most jobs have nothing else.
        if self != JobRow::new(length, cores) {
            words.extend([estimate.0, gpus.count()].map(f64::to_bits));
            words.extend([number, deadline.as_nanos(), u64::from(priority) << 32 | u64::from(user)]);
        }
    }

    fn unpack((): &(), words: &[u64]) -> Self {
        let [length, cores] = fixed(words);
        let plain = JobRow::new(Work(f64::from_bits(length)), cores as u32);
        let Some(&[estimate, gpus, number, deadline, rest]) = words[2..].first_chunk() else { return plain };
        JobRow {
            number,
            gpus: Gpus::new(f64::from_bits(gpus)).expect("it was a job's"),
            estimate: Work(f64::from_bits(estimate)),
            deadline: Duration::from_nanos(deadline),
            priority: (rest >> 32) as u32,
            user: rest as u32,
            ..plain
        }
    }
}

impl Packed for TransferRow {
    type Shelf = IndexSet<Party>;

    fn pack(self, parties: &mut IndexSet<Party>, words: &mut Vec<u64>) {
        words.extend([self.from, self.to].map(|party| parties.insert_full(party).0 as u64));
        words.push(self.bytes.to_bits());
    }

    fn unpack(parties: &IndexSet<Party>, words: &[u64]) -> Self {
        let [from, to, bytes] = fixed(words);
        TransferRow {
            at: Time::ZERO,
            from: parties[from as usize],
            to: parties[to as usize],
            bytes: f64::from_bits(bytes),
        }
    }
}

/// Faults are few, and each may name many things.
impl Packed for FaultRow {
    type Shelf = Vec<FaultRow>;

    fn pack(self, rows: &mut Vec<FaultRow>, words: &mut Vec<u64>) {
        words.push(rows.len() as u64);
        rows.push(self);
    }

    fn unpack(rows: &Vec<FaultRow>, words: &[u64]) -> Self {
        rows[words[0] as usize].clone()
    }
}

impl Packed for PodRow {
    type Shelf = ();

    fn pack(self, (): &mut (), words: &mut Vec<u64>) {
        let PodRow { at: _, run_time, requests: Resources { cpu, memory, gpus, disk }, priority } = self;
        let [memory, disk] = [memory, disk].map(|size| size.map(|size| size.0));
        let (gpus, priority) = (gpus.map(|gpus| gpus.0.to_bits()), priority.map(|it| u64::from(it as u32)));
        let all = [run_time.map(Duration::as_nanos), cpu.map(|cpu| cpu.0), memory, gpus, disk, priority];
        words.extend(all.map(|word| word.unwrap_or(NONE)));
    }

    fn unpack((): &(), words: &[u64]) -> Self {
        let [run_time, cpu, memory, gpus, disk, priority] = fixed(words).map(some);
        let gpus = gpus.map(|bits| Number(f64::from_bits(bits)));
        PodRow {
            at: Time::ZERO,
            run_time: run_time.map(Duration::from_nanos),
            requests: Resources { cpu: cpu.map(Cpu), memory: memory.map(Size), gpus, disk: disk.map(Size) },
            priority: priority.map(|priority| priority as i32),
        }
    }
}

impl Packed for RequestRow {
    type Shelf = ();

    fn pack(self, (): &mut (), words: &mut Vec<u64>) {
        let RequestRow { at: _, path, cpu, request_size, response_size } = self;
        let all = [
            path.map(u64::from),
            cpu.map(|it| it.0.to_bits()),
            request_size.map(|it| it.0),
            response_size.map(|it| it.0),
        ];
        words.extend(all.map(|word| word.unwrap_or(NONE)));
    }

    fn unpack((): &(), words: &[u64]) -> Self {
        let [path, cpu, request_size, response_size] = fixed(words).map(some);
        RequestRow {
            at: Time::ZERO,
            path: path.map(|path| path as u32),
            cpu: cpu.map(|bits| Work(f64::from_bits(bits))),
            request_size: request_size.map(Size),
            response_size: response_size.map(Size),
        }
    }
}

impl Packed for Invocation {
    type Shelf = ();

    fn pack(self, (): &mut (), words: &mut Vec<u64>) {
        let Invocation { at: _, function, run_time, memory } = self;
        words.extend([function.into(), run_time.as_nanos(), memory.map_or(NONE, |size| size.0)]);
    }

    fn unpack((): &(), words: &[u64]) -> Self {
        let [function, run_time, memory] = fixed(words);
        let (run_time, memory) = (Duration::from_nanos(run_time), some(memory).map(Size));
        Invocation { at: Time::ZERO, function: function as u32, run_time, memory }
    }
}

impl Packed for VmRow {
    type Shelf = ();

    fn pack(self, (): &mut (), words: &mut Vec<u64>) {
        let VmRow { at: _, shape: VmShape { cores, speed, memory }, lifetime, load } = self;
        words.extend([
            cores.into(),
            speed.map_or(NONE, |it| it.0.to_bits()),
            memory.0,
            lifetime.map_or(NONE, Duration::as_nanos),
        ]);
        words.extend(load.into_iter().flat_map(|(time, share)| [time.as_nanos(), share.to_bits()]));
    }

    fn unpack((): &(), words: &[u64]) -> Self {
        let [cores, speed, memory, lifetime] = fixed(words);
        let speed = some(speed).map(|bits| Speed(f64::from_bits(bits)));
        let load =
            words[4..].as_chunks().0.iter().map(|[time, share]| (Duration::from_nanos(*time), f64::from_bits(*share)));
        VmRow {
            at: Time::ZERO,
            shape: VmShape { cores: cores as u32, speed, memory: Size(memory) },
            lifetime: some(lifetime).map(Duration::from_nanos),
            load: load.collect(),
        }
    }
}
