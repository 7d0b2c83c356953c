//! Mistakes in `autoscale`, `burst` and `spot`.

use sim_core::Duration;

use super::{Autoscale, Burst, ScalingPolicy, ScalingSpell, ScalingStep, SpotTerms};
use crate::Key;
use crate::compute::Vms;
use crate::language::{OrList, OrTable};
use crate::setup::Setup;

/// The most looks that an autoscaler keeps or goes through at each look.
const MOST_LOOKS: u64 = 100_000;

/// What a pool is there for.
#[derive(Clone, Copy)]
pub(super) struct Work {
    pub has_services: bool,
    pub has_jobs: bool,
}

fn refuse_if(setup: &mut Setup, key: &Key, mistakes: &[(&str, bool, &str)]) {
    for (name, _, text) in mistakes.iter().filter(|(_, applies, _)| *applies) {
        setup.refuse(&if name.is_empty() { key.clone() } else { key.at(name) }, text);
    }
}

impl Autoscale {
    pub(super) fn has_targets(&self) -> bool {
        self.cpu.is_some() || self.rate.is_some() || self.queue.is_some() || self.latency.is_some()
    }

    /// `None` for a user's.
    pub(super) fn policy(&self) -> Option<ScalingPolicy> {
        let usual = if self.steps.is_empty() { ScalingPolicy::Target } else { ScalingPolicy::Steps };
        self.policy.as_ref().map_or(Some(usual), |policy| policy.built_in())
    }

    pub(super) fn watches_latency(&self) -> bool {
        self.latency.is_some()
            || self.steps.iter().any(|step| step.latency.is_some())
            || matches!(self.policy(), Some(ScalingPolicy::DynamicReconfiguration) | None)
    }

    /// The fewest and the most VMs at home.
    pub(crate) fn range(&self, count: Option<u32>) -> (u32, u32) {
        let max = self.max.or(count).or(self.min).unwrap_or(1);
        (self.min.unwrap_or(if self.max.is_some() { max.min(1) } else { max }), max)
    }
}

/// `pool` is the key of the pool.
pub(super) fn autoscale(setup: &mut Setup, pool: &Key, vms: &Vms, own: &Autoscale, work: Work) {
    let (key, policy, (min, max)) = (pool.at("autoscale"), own.policy(), own.range(vms.count));
    let has_traces = matches!(vms.load, Some(OrList::One(OrTable::Table(_))));
    for other in [("rate", vms.rate.is_some()), ("resize", !vms.resize.is_empty()), ("load", has_traces)] {
        setup.at_most_one(pool, &[("autoscale", true), other]);
    }
    let is_zero = |value: Option<f64>| value == Some(0.0);
    let (zero, first) = ("this must be more than zero", own.initial.or(vms.count));
    let is_proportional = own.cpu.is_some() || own.rate.is_some() || own.queue.is_some();
    let outside = format!("the pool would start outside its `min` of {min} and its `max` of {max}");
    let is_outside = min <= max && first.is_some_and(|first| !(min..=max).contains(&first));
    refuse_if(setup, pool, &[("count", is_outside && own.initial.is_none(), &format!("{outside}\nremove `count`"))]);
    refuse_if(
        setup,
        &key,
        &[
            (
                "",
                own.max.is_none() && own.sizes.is_empty() && vms.burst.is_none(),
                "`max` is missing\nadd the most VMs that the pool may have, such as max = 20",
            ),
            ("min", min > max, &format!("this is more than the `max` of {max}")),
            ("min", min == 0 && !own.sizes.is_empty(), "with `sizes`, this must be at least 1"),
            ("initial", is_outside && own.initial.is_some(), &outside),
            (
                "",
                policy == Some(ScalingPolicy::Target) && !own.has_targets() && own.schedule.is_empty(),
                "this does not say when to scale\nadd a target such as cpu = \"60%\", or `steps`, or a `schedule`",
            ),
            ("policy", policy == Some(ScalingPolicy::Steps) && own.steps.is_empty(), "this needs `steps`"),
            (
                "steps",
                policy != Some(ScalingPolicy::Steps) && !own.steps.is_empty(),
                "these apply only where `policy` is \"steps\"\nremove one of the two",
            ),
            (
                "",
                policy != Some(ScalingPolicy::Target) && own.has_targets(),
                "targets go with neither `steps` nor another `policy`\nremove the one or the other",
            ),
            ("cpu", is_zero(own.cpu.map(|cpu| cpu.0)), zero),
            (
                "cpu",
                own.cpu.is_some_and(|cpu| cpu.0 >= 1.0),
                "the CPU is never more than full, so the pool would never grow\nuse a lower target, such as \"70%\"",
            ),
            ("rate", is_zero(own.rate.map(|rate| rate.0)), zero),
            ("queue", is_zero(own.queue.map(|queue| queue.0)), zero),
            (
                "rate",
                own.rate.is_some() && !work.has_services && !work.has_jobs,
                "no service and no jobs are on this pool",
            ),
            (
                "queue",
                own.queue.is_some() && !work.has_services && !work.has_jobs,
                "no service and no jobs are on this pool",
            ),
            (
                "",
                own.watches_latency() && policy.is_some() && !work.has_services,
                "this watches the latency of services, but none is on this pool\nfor jobs, use `queue`",
            ),
            ("percentile", own.percentile.is_some_and(|percentile| percentile.0 > 100.0), "this must be from 0 to 100"),
            ("percentile", own.percentile.is_some() && !own.watches_latency(), "this needs a `latency`"),
            ("predict", own.predict.is_some() && !is_proportional, "this needs a target for `cpu`, `rate` or `queue`"),
        ],
    );
    setup.lasting(&key.at("latency"), own.latency);
    let every = own.every.map_or(Duration::MINUTE, |every| every.0);
    refuse_if(setup, &key, &[("every", every < Duration::SECOND, "this must be at least 1s")]);
    let (period, ahead) = own.predict.map_or((None, None), |predict| (predict.period, predict.ahead));
    for (key, span) in [
        (key.at("window"), own.window),
        (key.at("delay"), own.delay.filter(|delay| delay.0 > Duration::ZERO)),
        (key.at("predict").at("period"), period),
        (key.at("predict").at("ahead"), ahead),
    ] {
        if setup.lasting(&key, span).is_some_and(|span| span > every.max(Duration::SECOND) * MOST_LOOKS) {
            setup.refuse(&key, format!("this is more than {MOST_LOOKS} looks\nshorten it, or lengthen `every`"));
        }
    }
    for (position, own) in own.steps.iter().enumerate() {
        step(setup, &key.at("steps").at(position), own);
    }
    let most = max.saturating_add(vms.burst.as_ref().map_or(0, |burst| burst.max));
    for (position, own) in own.schedule.iter().enumerate() {
        spell(setup, &key.at("schedule").at(position), own, most);
    }
}

fn step(setup: &mut Setup, key: &Key, own: &ScalingStep) {
    let thresholds = [
        ("cpu", own.cpu.is_some()),
        ("rate", own.rate.is_some()),
        ("queue", own.queue.is_some()),
        ("latency", own.latency.is_some()),
    ];
    setup.at_most_one(key, &thresholds);
    setup.at_most_one(key, &[("add", own.add.is_some()), ("remove", own.remove.is_some())]);
    if !thresholds.iter().any(|(_, is_stated)| *is_stated) || own.add.or(own.remove).is_none() {
        setup.refuse(key, "a step needs a threshold and a change\nwrite it like { cpu = \"80%\", add = 2 }");
    }
}

fn spell(setup: &mut Setup, key: &Key, own: &ScalingSpell, most: u32) {
    let (from, until) = setup.period(key, own.from, own.until);
    let overlaps = own.every.is_some_and(|every| every.0 < Duration::SECOND || from + every.0 < until);
    refuse_if(
        setup,
        key,
        &[
            ("", own.min.is_none() && own.max.is_none(), "this changes nothing\nadd a `min` or a `max`"),
            ("min", own.min.zip(own.max).is_some_and(|(min, max)| min > max), "this is more than `max`"),
            ("min", own.min > Some(most), &format!("the pool can have at most {most} VMs")),
            ("every", overlaps, "this must be at least 1s, and at least the time from `from` to `until`"),
        ],
    );
}

/// `is_periodic` says whether the burst follows the CPU, and `has_queue` whether jobs wait for the pool.
pub(super) fn burst(setup: &mut Setup, pool: &Key, vms: &Vms, own: &Burst, is_periodic: bool, has_queue: bool) {
    let is_eager = has_queue && vms.autoscale.is_none();
    let for_jobs = "this is for jobs that wait in one queue for space-shared VMs, on a pool without `autoscale`";
    refuse_if(
        setup,
        &pool.at("burst"),
        &[
            (
                "cpu",
                own.cpu.is_some() && vms.autoscale.is_some(),
                "the pool's `autoscale` decides when to burst\nstate the target there",
            ),
            (
                "cpu",
                own.cpu.is_some() && vms.autoscale.is_none() && has_queue && !is_periodic,
                "VMs are rented for these jobs as soon as they wait\nremove this, or use `after`",
            ),
            (
                "cpu",
                own.cpu.is_some_and(|cpu| cpu.0 == 0.0 || cpu.0 >= 1.0),
                "this must be more than 0% and less than 100%",
            ),
            ("after", own.after.is_some() && !is_eager, for_jobs),
            ("idle_timeout", own.idle_timeout.is_some() && (!is_eager || is_periodic), for_jobs),
        ],
    );
    if let Some(OrTable::Table(budget)) = own.budget
        && budget.every.0 < Duration::HOUR
    {
        setup.refuse(&pool.at("burst").at("budget").at("every"), "this must be at least 1h");
    }
}

pub(super) fn spot(setup: &mut Setup, key: &Key, own: &SpotTerms) {
    if own.lifetime.as_ref().is_some_and(|lifetime| lifetime.mean() < Duration::SECOND.as_nanos_f64()) {
        setup.refuse(&key.at("lifetime"), "on average, this must be at least 1s");
    }
    for (position, reclaim) in own.reclaims.iter().enumerate() {
        setup.period(&key.at("reclaims").at(position), Some(reclaim.from), reclaim.until);
    }
}
