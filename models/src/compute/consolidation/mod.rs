//! Moving VMs off hosts that are overloaded or hardly used.

mod own;
mod plan;
pub(super) mod settings;
mod statistics;

pub use own::Migrator;
use plan::Planner;
use settings::{Chooser, Consolidation, Detector, Overload};
use sim_core::{Duration, Stream};

use super::{Event, SiteId, migration, schedule_endless};
use crate::Key;
use crate::language::OrTable;
use crate::policies::{Own, Role};
use crate::setup::Setup;
use crate::world::World;

/// How many loads are remembered, and how many the spreads and the regressions need.
const REMEMBERED: usize = 30;
const FOR_SPREAD: usize = 12;
const FOR_REGRESSION: usize = 10;

/// Loads in reference cores, newest first.
pub(super) type History = Vec<f64>;

pub(super) struct Consolidator {
    every: Duration,
    /// A user's policy, in place of the rest.
    pub own: Option<Own>,
    pub test: OverloadTest,
    chooser: Chooser,
    underload: f64,
    stream: Stream,
}

#[derive(Clone, Copy)]
pub(super) struct OverloadTest {
    detector: Detector,
    limit: f64,
    safety: f64,
}

impl Consolidator {
    pub fn new(world: &mut World, setup: &mut Setup, key: &Key, settings: &Consolidation) -> Consolidator {
        let own = settings.policy.own(world, setup, &key.at("policy"), Role::Migration);
        let tuning = [
            ("overload", settings.overload.is_some()),
            ("select", settings.select.is_some()),
            ("underload", settings.underload.is_some()),
        ];
        for (name, _) in tuning.into_iter().filter(|(_, is_stated)| *is_stated && own.is_some()) {
            setup.refuse(&key.at(name), "this applies only to the built-in `policy`\nremove it");
        }
        let overload = match settings.overload {
            Some(OrTable::Table(overload)) => overload,
            Some(OrTable::Plain(policy)) => Overload { policy, ..Overload::default() },
            None => Overload::default(),
        };
        let (limit, safety) = match overload.policy {
            _ if own.is_some() => (1.0, 0.0),
            Detector::Threshold => (0.8, 0.0),
            Detector::Iqr => (0.7, 1.5),
            Detector::Mad => (0.7, 2.5),
            Detector::LocalRegression | Detector::RobustRegression => (0.7, 1.2),
        };
        if overload.policy == Detector::Threshold && overload.safety.is_some() {
            setup.refuse(&key.at("overload").at("safety"), "a threshold has no `safety`\nstate its `limit`");
        }
        let every = settings.every.map_or(Duration::MINUTE * 5, |every| every.0);
        if every < Duration::SECOND {
            setup.refuse(&key.at("every"), "this must be at least 1s");
        }
        Consolidator {
            every,
            own,
            test: OverloadTest {
                detector: overload.policy,
                limit: overload.limit.map_or(limit, |limit| limit.0),
                safety: overload.safety.map_or(safety, |safety| safety.0),
            },
            chooser: settings.select.unwrap_or_default(),
            underload: settings.underload.map_or(1.0, |share| share.0),
            stream: world.run.seed().stream(&key.to_string()),
        }
    }
}

impl OverloadTest {
    /// The share of its CPU beyond which a host is overloaded, whatever its history.
    pub fn ceiling(&self) -> f64 {
        if self.detector == Detector::Threshold { self.limit } else { 1.0 }
    }

    /// Whether a host is overloaded at `load`, given the histories of its VMs.
    #[inline]
    fn fails<'a>(&self, load: f64, capacity: f64, histories: impl Iterator<Item = &'a History>) -> bool {
        let usage = load / capacity;
        if self.detector == Detector::Threshold {
            return usage > self.limit;
        }
        let (mut sums, mut length) = ([0.0; REMEMBERED], 0);
        for history in histories {
            sums.iter_mut().zip(history).for_each(|(sum, load)| *sum += load);
            length = length.max(history.len());
        }
        let past = &mut sums[..length];
        let spread = match self.detector {
            Detector::Iqr if length >= FOR_SPREAD => statistics::interquartile_range(past),
            Detector::Mad if length >= FOR_SPREAD => statistics::median_absolute_deviation(past),
            Detector::LocalRegression | Detector::RobustRegression
                if let Some(recent) = past.first_chunk::<FOR_REGRESSION>() =>
            {
                let next = statistics::forecast(recent, self.detector == Detector::RobustRegression);
                return usage > 1.0 || self.safety * next >= capacity;
            }
            _ => return usage > self.limit,
        };
        usage > 1.0 - self.safety * spread / capacity
    }
}

/// Sets the time of a datacenter's next round, if it consolidates.
pub(super) fn schedule(world: &mut World, site: SiteId) {
    if let Some(consolidator) = &world.compute.hardware[site].consolidator {
        schedule_endless(world, world.kernel.now() + consolidator.every, Event::ConsolidationDue(site));
    }
}

pub(super) fn run(world: &mut World, site: SiteId) {
    schedule(world, site);
    let now = world.kernel.now();
    for zone in 0..world.compute.hardware[site].zones.len() {
        let super::Compute { hardware, hosts, vms, .. } = &mut world.compute;
        let Some(consolidator) = &hardware[site].consolidator else { return };
        let looks_back = consolidator.own.is_some()
            || consolidator.test.detector != Detector::Threshold
            || consolidator.chooser == Chooser::MaximumCorrelation;
        for host in &hardware[site].zones[zone].occupied {
            for id in &hosts[*host].vms {
                let vm = &mut vms[*id];
                if let Some(meter) = vm.meter.as_mut().filter(|_| vm.host == Some(*host)) {
                    let load = meter.observe(now, consolidator.every.as_nanos_f64());
                    meter.history.truncate(if looks_back { REMEMBERED - 1 } else { 0 });
                    meter.history.insert(0, load);
                }
            }
        }
        if consolidator.own.is_some() {
            own::run(world, site, zone);
            continue;
        }
        let mut stream = consolidator.stream.clone();
        let moves = world
            .compute
            .with_placer((site, zone), |compute, placer| Planner::new(compute, (site, zone), placer).plan(&mut stream));
        world.compute.hardware[site]
            .consolidator
            .iter_mut()
            .for_each(|consolidator| consolidator.stream = stream.clone());
        for (vm, target, reason) in moves {
            migration::start(world, vm, (target, world.compute.vms[vm].flavor), None, reason);
        }
    }
}
