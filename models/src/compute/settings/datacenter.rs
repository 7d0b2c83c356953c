//! The `datacenter` tables.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::compute::{Consolidation, FrequencyScaling, Hypervisors, Migration, PowerCurve};
use crate::demand::Profile;
use crate::language::{
    Bandwidth, CarbonIntensity, EnergyPrice, Factor, Money, Named, Names, Number, Power, Price, Ratio, Share, Size,
    Span, Speed,
};
use crate::network::SiteNetwork;
use crate::policies::Choice;

/// A site with hosts of its own.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Datacenter {
    /// The names of its zones. Default: one zone.
    pub zones: Option<Vec<String>>,
    /// The region that it is in or near, for round trips to other places, such as `"us-east1"` or `"eu-west-1"`.
    pub region: Option<String>,
    /// Its fabric. Default: one switch that never blocks and adds no delay.
    pub network: Option<SiteNetwork>,
    /// How a host is chosen for each VM. Default: `"first-fit"`.
    #[serde(default)]
    pub placement: Choice<Placement>,
    /// What its hosts run their VMs on. A list nests, from the hardware up. Default: `"bare-metal"`.
    pub hypervisor: Option<Hypervisors>,
    /// How much of a host its VMs may be given. Default: what it has.
    #[serde(default)]
    pub overcommit: Overcommit,
    /// What becomes of a host that has no VMs. Default: `"off"` with `consolidation`, and otherwise `"on"`.
    pub idle_hosts: Option<IdleHosts>,
    /// How VMs move between hosts.
    #[serde(default)]
    pub migration: Migration,
    /// Moves VMs off hosts that are overloaded, and empties hosts that are not needed. Default: VMs stay where they are.
    pub consolidation: Option<Consolidation>,
    /// The power of the whole site over that of its hosts. Default: 1.
    pub pue: Option<Profile<Number>>,
    /// The price of electricity. A file's values are for each kWh. Default: it is not billed apart from the hosts.
    pub electricity_price: Option<Profile<EnergyPrice>>,
    /// What electricity emits. A file's values are in g/kWh.
    pub carbon_intensity: Option<Profile<CarbonIntensity>>,
    /// What it costs to run, whatever hosts are in it. Default: nothing.
    #[serde(default)]
    pub costs: RunningCosts,
    /// Its groups of like hosts, by name.
    pub hosts: Named<Hosts>,
}

/// How a host is chosen for a VM, among those that have room and that its pool's rules allow. Ties go to the first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Placement {
    /// The first host, in the order written.
    #[default]
    FirstFit,
    /// The host chosen last, or else the next.
    NextFit,
    /// The host that would be fullest, by the mean of its shares of CPU and memory.
    BestFit,
    /// The host that would be emptiest, by the same measure.
    WorstFit,
    /// The next host after the one chosen last.
    RoundRobin,
    /// Any host, with equal chances.
    Random,
    /// The host whose free CPU and memory have the greatest dot product with the VM's, all as shares of the host.
    DotProduct,
    /// The host whose power would rise least, counting the power of waking it. Hosts that it would overload come last.
    PowerAware,
}

/// What becomes of a host that has no VMs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum IdleHosts {
    /// It stays on.
    #[default]
    On,
    /// It is switched off until it is needed.
    Off,
}

/// How much more than a host has may be given to its VMs.
#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "overcommit")]
pub struct Overcommit {
    /// VMs that together ask for more CPU than there is share it by weight. Default: 1.
    #[serde(default)]
    pub cpu: Ratio,
    /// A host whose VMs use more memory than it has slows down. With `"unlimited"`, memory is not counted at all.
    /// Default: 1.
    #[serde(default)]
    pub memory: Ratio,
    /// How many times longer work takes on memory that is swapped out. Default: `"10x"`.
    pub swap_penalty: Option<Factor>,
}

/// Hosts that are emptied and take no VMs for a while.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "drain")]
pub struct Drain {
    /// The numbers in their names. Default: all of the group.
    pub hosts: Option<Vec<u32>>,
    /// When their VMs begin to migrate. Default: at the start.
    pub from: Option<Span>,
    /// When they take VMs again. Default: never.
    pub until: Option<Span>,
}

/// The purchase of a host.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "purchase")]
pub struct Purchase {
    /// What it costs.
    pub price: Money,
    /// The time over which that is written off, evenly. It is then bought again.
    pub life: Span,
    /// The yearly cost of the money that it ties up, which is on average half its price. Default: none.
    pub interest: Option<Share>,
}

/// Costs that go on whether anything runs or not. Each is a kind of its own on the bill.
#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "running costs")]
pub struct RunningCosts {
    /// Rent or colocation.
    pub space: Option<Price>,
    /// Software.
    pub licenses: Option<Price>,
    /// Maintenance contracts and spare parts.
    pub support: Option<Price>,
    /// People.
    pub staff: Option<Price>,
    /// Anything else.
    pub other: Option<Price>,
}

/// Like hosts, as `[datacenter.NAME.hosts.node]`. They are called `node-0`, `node-1` and so on.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "hosts")]
pub struct Hosts {
    /// How many there are in all. Default: 1.
    pub count: Option<u32>,
    /// The cores of each.
    pub cores: u32,
    /// The speed of a core. Default: `"1x"`.
    pub speed: Option<Speed>,
    /// The memory of each.
    pub memory: Size,
    /// The GPUs of each. Default: none.
    pub gpus: Option<u32>,
    /// The bandwidth of each, in each direction. Default: no limit.
    pub nic: Option<Bandwidth>,
    /// The zones among which they are divided, in equal runs. Default: all of the datacenter's.
    pub zones: Option<Names>,
    /// What each costs to own, whether it is used or not.
    pub price: Option<Price>,
    /// What each costs to buy, in place of `price`.
    pub purchase: Option<Purchase>,
    /// What each costs to run, apart from electricity. Default: nothing.
    #[serde(default)]
    pub costs: RunningCosts,
    /// What each draws: a server whose curve was measured, or a list from idle to full load in equal steps. Two values
    /// make a straight line. Default: energy is not measured.
    pub power: Option<PowerCurve>,
    /// What each draws while it is off. Default: `"0W"`.
    pub standby_power: Option<Power>,
    /// The lower frequencies that each can run at. Default: always full speed.
    pub frequency_scaling: Option<FrequencyScaling>,
    /// How long one takes to switch on, at idle power, unless that is at the start. Default: no time.
    pub boot: Option<Span>,
    /// How long one takes to switch off, at idle power. Default: no time.
    pub shutdown: Option<Span>,
    /// When they are added. Default: they are there at the start.
    pub from: Option<Span>,
    /// When they are drained for good. Each is removed, and costs no more, once it is empty. Default: never.
    pub until: Option<Span>,
    /// When some of them are drained for a while.
    #[serde(default)]
    pub drain: Vec<Drain>,
}
