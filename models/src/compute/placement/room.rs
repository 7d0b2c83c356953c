//! What hosts have and what VMs take, in whole numbers, so that what is given back adds up exactly.

use crate::language::Speed;

/// GPUs are counted in these parts.
pub const WHOLE_GPU: u32 = 1_000_000;
/// Stands for no limit, with room to add to it.
const UNLIMITED: u64 = 1 << 62;

/// Speed in instructions a second.
pub fn instructions(speed: Speed) -> u64 {
    (speed.0 * 1e9).round() as u64
}

/// The size of a VM.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Shape {
    pub cores: u32,
    /// In instructions a second. A VM without one runs at the speed of its host.
    pub speed: Option<u64>,
    /// With its hypervisor's.
    pub memory: u64,
    /// Whole ones, or a part of one.
    pub gpus: u64,
    /// The share of its CPU that is reserved.
    pub reserved: f64,
}

/// CPU in instructions a second, and memory.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Claim {
    pub cpu: u64,
    pub reserved: u64,
    pub memory: u64,
}

impl Claim {
    #[inline]
    pub fn plus(self, other: Claim) -> Claim {
        Claim {
            cpu: self.cpu + other.cpu,
            reserved: self.reserved + other.reserved,
            memory: self.memory + other.memory,
        }
    }

    #[inline]
    pub fn minus(self, other: Claim) -> Claim {
        Claim {
            cpu: self.cpu - other.cpu,
            reserved: self.reserved - other.reserved,
            memory: self.memory - other.memory,
        }
    }
}

/// What a host has for VMs.
#[derive(Clone, Copy, Debug)]
pub struct Stock {
    pub cores: u32,
    pub speed: u64,
    pub memory: u64,
    pub gpus: u32,
    /// What it may give out, overcommitted.
    limit: Claim,
}

impl Stock {
    pub fn new(cores: u32, speed: u64, memory: u64, gpus: u32, overcommit: [f64; 2]) -> Stock {
        let times = |amount: u64, ratio: f64| match ratio {
            1.0 => amount,
            _ => ((amount as f64 * ratio).round() as u64).min(UNLIMITED),
        };
        let cpu = u64::from(cores) * speed;
        let limit = Claim { cpu: times(cpu, overcommit[0]), reserved: cpu, memory: times(memory, overcommit[1]) };
        Stock { cores, speed, memory, gpus, limit }
    }

    #[inline]
    pub fn cpu(&self) -> u64 {
        u64::from(self.cores) * self.speed
    }

    pub fn memory_limit(&self) -> u64 {
        self.limit.memory
    }

    #[inline]
    pub fn claim_of(&self, vm: &Shape) -> Claim {
        let cpu = u64::from(vm.cores) * vm.speed.unwrap_or(self.speed);
        let reserved = if vm.reserved > 0.0 { (cpu as f64 * vm.reserved) as u64 } else { 0 };
        Claim { cpu, reserved, memory: vm.memory }
    }

    /// Whether there is CPU and memory for `vm` beside what is taken.
    #[inline]
    pub fn holds(&self, taken: Claim, vm: &Shape) -> bool {
        let all = taken.plus(self.claim_of(vm));
        all.memory <= self.limit.memory
            && all.cpu <= self.limit.cpu
            && all.reserved <= self.limit.reserved
            && vm.cores <= self.cores
            && vm.speed.is_none_or(|speed| speed <= self.speed)
    }

    /// What it can still give out.
    pub fn free(&self, taken: Claim) -> Claim {
        self.limit.minus(taken)
    }

    pub fn room(&self, taken: Claim, gpus: &Gpus) -> Room {
        let cpu = self.limit.cpu - taken.cpu;
        [cpu, self.limit.memory - taken.memory, cpu / self.speed, self.cores.into(), self.speed, gpus.offer()]
    }
}

/// What a host has to offer, or the most that any of several has: the numbers below, in order.
pub type Room = [u64; 6];
pub const NO_ROOM: Room = [0; 6];
const FREE_CPU: usize = 0;
const FREE_MEMORY: usize = 1;
/// Free CPU, in whole cores of the host's own speed.
const FREE_CORES: usize = 2;
const CORES: usize = 3;
const SPEED: usize = 4;
const FREE_GPUS: usize = 5;

impl Shape {
    #[inline]
    pub fn has_cpu_in(&self, room: Room) -> bool {
        let cores = u64::from(self.cores);
        room[CORES] >= cores
            && self
                .speed
                .map_or(room[FREE_CORES] >= cores, |speed| room[SPEED] >= speed && room[FREE_CPU] >= cores * speed)
    }

    #[inline]
    pub fn has_memory_in(&self, room: Room) -> bool {
        room[FREE_MEMORY] >= self.memory
    }

    #[inline]
    pub fn has_gpus_in(&self, room: Room) -> bool {
        room[FREE_GPUS] >= self.gpus
    }

    #[inline]
    pub fn fits(&self, room: Room) -> bool {
        self.has_memory_in(room) && self.has_cpu_in(room) && self.has_gpus_in(room)
    }

    /// Whether it fits wherever `other` does.
    pub fn is_within(&self, other: &Shape) -> bool {
        let is_as_slow = self.speed.is_some() == other.speed.is_some() && self.speed <= other.speed;
        is_as_slow
            && self.reserved <= other.reserved
            && self.cores <= other.cores
            && self.memory <= other.memory
            && self.gpus <= other.gpus
    }
}

/// What is free of each GPU of a host.
#[derive(Clone, Debug, Default)]
pub struct Gpus(Box<[u32]>);

impl Gpus {
    /// Marks a GPU that one VM has to itself.
    const HELD: u32 = u32::MAX;

    pub fn new(count: u32) -> Gpus {
        Gpus(vec![WHOLE_GPU; count as usize].into())
    }

    fn shareable(&self) -> impl Iterator<Item = u32> {
        self.0.iter().map(|free| if *free == Self::HELD { 0 } else { *free })
    }

    pub fn free(&self) -> u64 {
        self.shareable().map(u64::from).sum()
    }

    /// The most that one VM could have: all the whole ones, or else the largest part of one.
    fn offer(&self) -> u64 {
        let whole: u64 = self.shareable().filter(|free| *free == WHOLE_GPU).map(u64::from).sum();
        whole.max(self.shareable().max().unwrap_or(0).into())
    }

    /// Takes what is on offer. A part comes from the fullest GPU that has it, whose position is returned.
    pub fn take(&mut self, amount: u64) -> u16 {
        if !self.swap_whole(amount, WHOLE_GPU, Self::HELD) {
            let fitting = self.shareable().zip(0..).filter(|(free, _)| u64::from(*free) >= amount);
            let (_, position) = fitting.min().expect("the host was chosen because it had room");
            self.0[usize::from(position)] -= amount as u32;
            return position;
        }
        0
    }

    pub fn give_back(&mut self, amount: u64, position: u16) {
        if !self.swap_whole(amount, Self::HELD, WHOLE_GPU) {
            self.0[usize::from(position)] += amount as u32;
        }
    }

    /// Changes the marks of some whole GPUs, unless `amount` is a part of one.
    fn swap_whole(&mut self, amount: u64, from: u32, to: u32) -> bool {
        let count = (amount / u64::from(WHOLE_GPU)) as usize;
        self.0.iter_mut().filter(|mark| **mark == from).take(count).for_each(|mark| *mark = to);
        count > 0 || amount == 0
    }
}
