//! The state of pools and their VMs.

use std::collections::{BTreeSet, VecDeque};

use sim_core::stats::{CounterId, FigureId, GaugeId, HistogramId};
use sim_core::{Duration, GroupId, Time};

use super::cpu::{Meter, Terms};
use super::credits::Allowance;
use super::hypervisor::IoOverhead;
use super::migration::Move;
use super::placement::{Rules, Shape};
use super::{HostId, JobSharing, PoolId, SiteId, VmId, WhenFull};
use crate::billing::LineId;
use crate::demand::{Arrivals, Curve};
use crate::language::{Bandwidth, Draw};
use crate::quotas::AccountId;

pub(crate) struct Pool {
    pub name: String,
    pub path: String,
    /// The pool whose table it comes from: itself, or the one that bursts into it.
    pub origin: PoolId,
    /// The pools that it bursts into, in the order written.
    pub bursts: Vec<PoolId>,
    pub is_autoscaled: bool,
    pub project: Option<String>,
    pub machine: Option<String>,
    /// `None` only in a scenario with mistakes.
    pub site: Option<SiteId>,
    /// The most VMs that it asks to have.
    pub count: u32,
    /// Of each VM.
    pub gpus: f64,
    pub bandwidth: Option<Bandwidth>,
    pub sharing: JobSharing,
    pub zones: Vec<usize>,
    /// The last VM to have each number.
    pub members: Vec<VmId>,
    /// What its hypervisors do to each VM's traffic.
    pub network_overhead: IoOverhead,
    /// The speed of their disks, as a share of that without hypervisors.
    pub disk_overhead: f64,
    pub boot: Duration,
    /// Whether a VM that has booted is handed to [`prepare`](crate::scaling::prepare) before it takes work.
    pub is_prepared_by_others: bool,
    /// Whether the time is between its `from` and its `until`.
    pub is_open: bool,
    /// Whether a VM could not be started for a burst, and no room has come free since.
    pub awaits_room: bool,
    pub probes: PoolProbes,
    /// The sizes that it goes through, and the position of the present one.
    pub(super) flavors: Vec<Flavor>,
    pub flavor: u32,
    /// How many VMs it starts with, or has still to come by `arrivals`.
    pub(super) to_come: u32,
    pub(super) arrivals: Option<Arrivals>,
    pub(super) lifetime: Option<Draw>,
    pub(super) replay: Option<Box<super::traced::Replay>>,
    pub(super) when_full: WhenFull,
    pub(super) rules: Rules,
    pub(super) terms: Terms,
    pub(super) allowance: Option<Allowance>,
    /// Dealt to its VMs in turn.
    pub(super) loads: Vec<Curve>,
    /// How many are booting or running, and how many are booting.
    pub alive: u32,
    pub booting: u32,
    /// How many it has beyond its size, while a rolling update replaces as many.
    pub surplus: u32,
    /// How many are wanted but cannot start, and how many of them were asked for when.
    pub unplaced: u32,
    pub(super) waiting: VecDeque<(Time, u32)>,
    /// What was short when a VM first could not start.
    pub(super) shortage: Option<String>,
    /// The numbers of VMs that are gone until they are restarted, and those that new VMs may take.
    pub(super) down: BTreeSet<u32>,
    pub(super) vacant: BTreeSet<u32>,
    pub(super) account: Option<AccountId>,
    /// Of each VM.
    pub(super) addresses: u32,
    /// Whether some VMs wait for the quota to change their size.
    pub(super) awaits_size: bool,
    /// In a cloud: the zones that start none of its VMs, once for each cause.
    pub(super) bars: Vec<u32>,
}

/// A size of VM, and the line of the bill that it goes to.
#[derive(Clone, Copy)]
pub(super) struct Flavor {
    pub shape: Shape,
    /// Without what its hypervisor takes.
    pub memory: u64,
    pub line: Option<LineId>,
}

#[derive(Clone, Copy)]
pub(crate) struct PoolProbes {
    /// CPU as its VMs see it, in the units of [`sim_core::gauge_level`].
    pub used: GaugeId,
    pub stolen: GaugeId,
    pub capacity: GaugeId,
    pub running: GaugeId,
    pub unplaced: GaugeId,
    pub started: CounterId,
    pub refused: CounterId,
    pub crashed: CounterId,
    pub reclaimed: CounterId,
    pub placement_wait: HistogramId,
    /// In kWh.
    pub energy: FigureId,
}

impl Pool {
    /// Of each VM, before any resizing.
    pub fn cores(&self) -> u32 {
        self.flavors[0].shape.cores
    }

    /// The bytes of each VM, before any resizing.
    pub fn memory(&self) -> u64 {
        self.flavors[0].memory
    }

    /// What one of its VMs has now.
    pub fn cores_and_memory(&self, vm: &Vm) -> (u32, u64) {
        let flavor = &self.flavors[vm.flavor as usize];
        (flavor.shape.cores, flavor.memory)
    }

    /// Of a core, before any resizing, unless that is its host's.
    pub fn speed(&self) -> Option<f64> {
        self.flavors[0].shape.speed.map(|speed| speed as f64 / 1e9)
    }

    /// How many VMs it has or counts on: booting, running, waiting to start, or down.
    pub fn size(&self) -> u32 {
        (self.alive + self.unplaced + self.down.len() as u32).saturating_sub(self.surplus)
    }

    /// The line of the bill of its first size.
    pub fn line(&self) -> Option<LineId> {
        self.flavors[0].line
    }

    pub(super) fn next_number(&self) -> u32 {
        self.vacant.first().copied().unwrap_or(self.members.len() as u32)
    }

    pub fn home(&self) -> SiteId {
        self.site.expect("only a world without mistakes runs")
    }

    pub(super) fn shape(&self, flavor: u32) -> Shape {
        self.flavors[flavor as usize].shape
    }
}

pub(crate) struct Vm {
    pub pool: PoolId,
    /// The number in its name.
    pub number: u32,
    /// How many VMs have had its id before. An event that names a VM must check that this is unchanged.
    pub life: u32,
    /// When it was started, or last changed its size.
    pub since: Time,
    /// Whether it is a spot VM that has been given notice.
    pub is_preempted: bool,
    /// The work that one core does, after all overheads, as a multiple of the reference core's.
    pub speed: f64,
    /// Where its work runs.
    pub cpu: GroupId,
    pub state: VmState,
    /// How many things keep it from stopping.
    pub(super) holds: u32,
    pub(super) zone: u32,
    /// In a datacenter.
    pub(super) host: Option<HostId>,
    /// Which of the host's GPUs it has a share of.
    pub(super) gpu: u16,
    pub(super) flavor: u32,
    /// The speed of a core before overheads.
    pub(super) raw_speed: f64,
    /// Its steady load, as a share of its CPU.
    pub(super) load: f64,
    /// Its place in the curve of that.
    pub(super) bookmark: u32,
    /// Whether the next change of that is scheduled. A later VM with its id has the same curve, and takes that over.
    pub(super) awaits_load: bool,
    /// What it adds to its pool's capacity and to its host's expected load, in the units of [`sim_core::gauge_level`].
    pub(super) capacity: i64,
    pub(super) expected: i64,
    /// Only where something depends on how much CPU it uses.
    pub(super) meter: Option<Box<Meter>>,
    pub(super) moving: Option<Box<Move>>,
}

impl Vm {
    /// The host that it is on or is moving to.
    pub(super) fn destination(&self) -> Option<HostId> {
        self.moving.as_ref().map(|moving| moving.target).or(self.host)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum VmState {
    Booting,
    Running,
    /// It finishes its work and takes no more.
    Leaving,
    Stopped,
}
