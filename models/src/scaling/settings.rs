//! The `autoscale`, `burst` and `spot` tables of a pool.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::Key;
use crate::language::{Amount, Money, Number, OrList, OrTable, Price, Rate, Share, Size, Span, Speed};
use crate::policies::Choice;

/// How a pool follows its load. With several targets, the one that needs the most VMs wins.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "autoscale")]
pub struct Autoscale {
    /// The fewest VMs. Default: 1, or the pool's `count` if there is no `max`.
    pub min: Option<u32>,
    /// The most VMs, besides those of a `burst`. With `sizes` or a `burst` it may be left out, and is then the pool's
    /// `count`.
    pub max: Option<u32>,
    /// How many there are at first. Default: the pool's `count`, or else as many as the first load needs.
    pub initial: Option<u32>,
    /// A target: the share of their CPU that is to be in use.
    pub cpu: Option<Share>,
    /// A target: the requests and jobs that are to arrive for each VM.
    pub rate: Option<Rate>,
    /// A target: the requests, jobs and unacknowledged messages that may wait for each VM.
    pub queue: Option<Number>,
    /// A target: the latency of the pool's services, at the `percentile`.
    pub latency: Option<Span>,
    /// The percentile of latency that is watched. Default: 95.
    pub percentile: Option<Number>,
    /// Thresholds at which VMs are added or removed, in place of targets.
    #[serde(default)]
    pub steps: Vec<ScalingStep>,
    /// Default: `"steps"` if there are any, and otherwise `"target"`.
    pub policy: Option<Choice<ScalingPolicy>>,
    /// Times with another `min` or `max`.
    #[serde(default)]
    pub schedule: Vec<ScalingSpell>,
    /// Grows ahead of the load that a forecast expects. Default: it only reacts.
    pub predict: Option<Prediction>,
    /// Larger sizes, in rising order. The VMs grow through these before any more are added.
    #[serde(default)]
    pub sizes: Vec<VmSize>,
    /// How often it looks at the load. Default: `"1min"`.
    pub every: Option<Span>,
    /// The time over which the load is averaged. Default: the same as `every`.
    pub window: Option<Span>,
    /// How old the figures are when it sees them. Default: `"0s"`.
    pub delay: Option<Span>,
    /// How long a new VM is given, after it has booted, to show in latency and in `steps` before more are added for
    /// the same cause. Default: `"0s"`.
    pub warmup: Option<Span>,
    /// It shrinks only to the most that it has wanted in this time. Default: `"5min"`.
    pub cooldown: Option<Span>,
    /// How long a VM that is let go has to finish its work, after which the work is lost. Default: no limit.
    pub grace: Option<Span>,
}

/// A way to decide how many VMs are needed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum ScalingPolicy {
    /// As many as bring the load to its targets.
    Target,
    /// More or fewer, as the `steps` say.
    Steps,
    /// CloudAnalyst's: one more if the mean latency is worse than the best so far, and otherwise one fewer.
    DynamicReconfiguration,
}

/// One threshold, and what follows from crossing it. Of the steps that apply, the largest `add` wins, or
/// else the largest `remove`.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "scaling step")]
pub struct ScalingStep {
    /// The share of the CPU in use.
    pub cpu: Option<Share>,
    /// The requests and jobs that arrive for each VM.
    pub rate: Option<Rate>,
    /// The requests and jobs that wait for each VM.
    pub queue: Option<Number>,
    /// The latency, at the `percentile`.
    pub latency: Option<Span>,
    /// How many VMs are added above the threshold.
    pub add: Option<u32>,
    /// How many are removed below it.
    pub remove: Option<u32>,
}

/// A time in which a pool has other bounds. Where several apply, the highest of each bound holds.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "scaling schedule")]
pub struct ScalingSpell {
    /// When it begins, and VMs are asked for. Default: at the start.
    pub from: Option<Span>,
    /// When it ends. Default: never.
    pub until: Option<Span>,
    /// How often it comes again, such as `"1d"`. Default: it does not.
    pub every: Option<Span>,
    /// The fewest VMs. What is beyond the pool's `max` comes from its `burst`.
    pub min: Option<u32>,
    /// The most VMs, with those of a `burst`.
    pub max: Option<u32>,
}

/// A forecast from the load that the autoscaler has seen.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "prediction")]
pub struct Prediction {
    /// The time after which the load repeats, such as `"1d"`. Default: it does not, and its trend is carried forward.
    pub period: Option<Span>,
    /// How far it looks ahead. Default: the time that it takes to see a change and to boot a VM.
    pub ahead: Option<Span>,
}

/// A size of VM. What it does not state is as in the size before.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "VM size")]
pub struct VmSize {
    /// A machine type of the cloud's catalog.
    pub machine: Option<String>,
    /// The cores of each.
    pub cores: Option<u32>,
    /// The speed of a core.
    pub speed: Option<Speed>,
    /// The memory of each.
    pub memory: Option<Size>,
    /// The price of each. A new size needs one if the pool states one.
    pub price: Option<Price>,
}

/// Where a pool gets more VMs when its own are not enough. They are like its own unless stated.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "burst")]
pub struct Burst {
    /// The clouds or other datacenters: names, or tables for those that have terms of their own.
    pub to: OrList<OrTable<String, BurstSite>, OrTable<String, BurstSite>>,
    /// The most extra VMs, at all of those together.
    pub max: u32,
    /// Which site is tried first. Default: `"order"`.
    #[serde(default)]
    pub by: BurstOrder,
    /// For requests and time-shared jobs, if there is no `autoscale`: the share of the CPU that is to be in use.
    /// Default: `"70%"`.
    pub cpu: Option<Share>,
    /// How long jobs must have been waiting before VMs are rented for them. Default: `"0s"`.
    pub after: Option<Span>,
    /// How long a VM that has run out of jobs is kept. Default: until the time that is paid for ends.
    pub idle_timeout: Option<Span>,
    /// The most that the VMs may cost, before discounts: an amount for the run, or a table. Default: no limit.
    pub budget: Option<OrTable<Money, BurstBudget>>,
    /// What is copied from home to a site, once, before its first VM can start. Default: nothing.
    pub image_size: Option<Size>,
    /// What each VM copies from home after it has booted, before it takes work. Default: nothing.
    pub data_size: Option<Size>,
    /// A machine type of the cloud's catalog.
    pub machine: Option<String>,
    /// The price of each. Default: the site's.
    pub price: Option<Price>,
    /// How long one takes to boot. It is paid for meanwhile. Default: the pool's `boot`.
    pub boot: Option<Span>,
    /// Whether they are spot VMs. Default: `false`.
    pub spot: Option<OrTable<bool, SpotTerms>>,
}

/// A site to burst into. What it does not state is as in the `burst`.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "burst site")]
pub struct BurstSite {
    /// The cloud or datacenter. It may be listed twice, for spot VMs and for others.
    pub at: String,
    /// The most VMs here.
    pub max: Option<u32>,
    /// A machine type of the cloud's catalog.
    pub machine: Option<String>,
    /// The cores of each.
    pub cores: Option<u32>,
    /// The speed of a core.
    pub speed: Option<Speed>,
    /// The memory of each.
    pub memory: Option<Size>,
    /// The price of each.
    pub price: Option<Price>,
    /// How long one takes to boot.
    pub boot: Option<Span>,
    /// Whether they are spot VMs.
    pub spot: Option<OrTable<bool, SpotTerms>>,
}

/// The order in which sites are tried. VMs are given back in the opposite order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum BurstOrder {
    /// As they are listed.
    #[default]
    Order,
    /// The cheapest for its CPU first.
    Price,
    /// The nearest to home first.
    Latency,
}

/// Money that is granted again and again. What is not spent is not carried over.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "burst budget")]
pub struct BurstBudget {
    /// How much.
    pub amount: Money,
    /// How often, such as `"1mo"`.
    pub every: Span,
}

/// When a provider takes spot VMs back. The pool asks for another as soon as it is given notice.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "spot")]
pub struct SpotTerms {
    /// How long each runs until it is given notice. Default: for ever.
    pub lifetime: Option<Amount<Span>>,
    /// How long it then has. It takes no new work, and what it has not finished is lost. Default: the provider's time,
    /// or none.
    pub notice: Option<Span>,
    /// Times at which many are given notice at once.
    #[serde(default)]
    pub reclaims: Vec<Reclaim>,
}

/// A time at which spot VMs are taken back together.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "reclaim")]
pub struct Reclaim {
    /// When they are given notice.
    pub from: Span,
    /// Until when no new ones can be had. Default: they can at once.
    pub until: Option<Span>,
    /// How many of them. Default: `"100%"`.
    pub share: Option<Share>,
}

/// Whether a `spot` key asks for spot VMs.
pub(crate) fn is_spot(spot: &Option<OrTable<bool, SpotTerms>>) -> bool {
    !matches!(spot, None | Some(OrTable::Plain(false)))
}

impl Burst {
    /// Each site with all of its terms, the table that states them, and the key that names the site. `key` is this one's.
    pub(crate) fn sites(&self, key: &Key) -> Vec<(Key, Key, BurstSite)> {
        let sites = self.to.as_slice().iter().enumerate().map(|(position, site)| {
            let listed = if matches!(self.to, OrList::One(_)) { key.at("to") } else { key.at("to").at(position) };
            let (table, name, own) = match site {
                OrTable::Plain(at) => (key.clone(), listed, BurstSite { at: at.clone(), ..BurstSite::default() }),
                OrTable::Table(own) => (listed.clone(), listed.at("at"), own.clone()),
            };
            let is_sized = own.cores.is_some() || own.memory.is_some();
            let site = BurstSite {
                max: Some(own.max.map_or(self.max, |max| max.min(self.max))),
                machine: own.machine.or_else(|| self.machine.clone().filter(|_| !is_sized)),
                price: own.price.or(self.price),
                boot: own.boot.or(self.boot),
                spot: own.spot.or_else(|| self.spot.clone()),
                ..own
            };
            (table, name, site)
        });
        sites.collect()
    }
}
