//! From the settings of pools to their scalers.

use std::collections::VecDeque;

use sim_core::Duration;

use super::autoscaler::{self, Autoscaler};
use super::burst::{self, Burster, Site};
use super::checks::{self, Work};
use super::copies::Image;
use super::ladder::Ladder;
use super::load::Gauges;
use super::policies::{DynamicReconfiguration, Forecast, Policy, Steps, Targets};
use super::purse::Purse;
use super::spot::Market;
use super::{Autoscale, Burst, BurstOrder, Scaler, ScalingPolicy, SpotTerms, is_spot};
use crate::compute::{PoolId, Vms};
use crate::language::{OrTable, Share, Span};
use crate::policies::{Own, Role};
use crate::setup::Setup;
use crate::world::World;
use crate::{Key, billing};

const USUAL_CPU: Share = Share(0.7);
const USUAL_PERCENTILE: f64 = 95.0;
const USUAL_COOLDOWN_IN_MINUTES: u64 = 5;

pub(super) fn build(world: &mut World, setup: &mut Setup) {
    let scenario = setup.scenario;
    if !scenario.vms.values().any(|vms| vms.autoscale.is_some() || vms.burst.is_some() || is_spot(&vms.spot)) {
        return;
    }
    world.scaling.pools = world.compute.pools.ids().map(|_| Scaler::default()).collect();
    for (home, (name, vms)) in world.compute.pools.ids().zip(&scenario.vms) {
        let key = Key::of("vms", name);
        add_market(world, setup, home, &key.at("spot"), &vms.spot);
        let work = Work {
            has_services: !world.services.on_pool(home).is_empty(),
            has_jobs: world.jobs.probes_on(home).next().is_some(),
        };
        let is_periodic = work.has_services || world.jobs.are_dealt_on(home);
        if let Some(burst) = &vms.burst {
            checks::burst(setup, &key, vms, burst, is_periodic, world.jobs.have_queue_for(home));
            add_burster(world, setup, home, vms, burst);
        }
        if let Some(autoscale) = &vms.autoscale {
            checks::autoscale(setup, &key, vms, autoscale, work);
            world.scaling.pools[home].drain = autoscale.grace.map(|grace| grace.0);
            world.compute.start_with(home, 0);
            let key = key.at("autoscale").at("policy");
            let own = autoscale.policy.as_ref().and_then(|policy| policy.own(world, setup, &key, Role::Scaling));
            add_autoscaler(world, home, vms, autoscale, own);
        } else if let Some(burst) = vms.burst.as_ref().filter(|_| is_periodic) {
            if burst.cpu.is_none() {
                world.monitor.assume(&key, "It bursts to keep its CPU 70% busy.");
            }
            add_autoscaler(
                world,
                home,
                vms,
                &Autoscale { cpu: burst.cpu.or(Some(USUAL_CPU)), ..Autoscale::default() },
                None,
            );
        }
        if vms.autoscale.is_some() || vms.burst.is_some() {
            world.compute.family(home).for_each(|pool| world.jobs.watch(pool));
        }
    }
}

fn add_autoscaler(world: &mut World, home: PoolId, vms: &Vms, settings: &Autoscale, own: Option<Own>) {
    let span = |stated: Option<Span>| stated.map(|span| span.0);
    let every = span(settings.every).unwrap_or(Duration::MINUTE);
    let (window, delay) = (span(settings.window).unwrap_or(every), span(settings.delay).unwrap_or_default());
    let settling = span(settings.warmup).unwrap_or_default() + window + delay;
    let percentile = settings.percentile.map_or(USUAL_PERCENTILE, |percentile| percentile.0) / 100.0;
    let gauges = Gauges::new(world, home, settings.watches_latency().then_some(percentile), window, delay);

    let World { compute, scaling, monitor, kernel, .. } = world;
    let boot = compute.family(home).map(|pool| compute.pools[pool].boot).max().unwrap_or_default();
    let targets = Targets::of(settings);
    let policy: Option<Box<dyn Policy>> = match (settings.policy(), settings.predict) {
        (None, _) => own.and_then(|own| own.sizer()),
        (Some(ScalingPolicy::Steps), _) => Some(Box::new(Steps(settings.steps.clone()))),
        (Some(ScalingPolicy::DynamicReconfiguration), _) => Some(Box::<DynamicReconfiguration>::default()),
        (Some(ScalingPolicy::Target), Some(predict)) => {
            let ahead = span(predict.ahead).unwrap_or(every + boot + settling);
            Some(Box::new(Forecast { targets, period: span(predict.period), ahead, history: VecDeque::new() }))
        }
        (Some(ScalingPolicy::Target), None) => settings.has_targets().then(|| Box::new(targets) as _),
    };
    let own = vms.autoscale.as_ref().map(|settings| settings.range(vms.count));
    let power = compute.power(home, 0);
    let sizes: Vec<f64> = (0..=settings.sizes.len() as u32).map(|size| compute.power(home, size) / power).collect();
    let largest = power * sizes[sizes.len() - 1];
    let elsewhere = scaling.pools[home].burster.as_ref().map_or(0.0, |burster| burster.capacity());
    let most = match own {
        Some((_, max)) => max.saturating_add((elsewhere / largest - 1e-6).ceil() as u32),
        None => ((compute.most_power(home) + elsewhere) / power - 1e-6).ceil() as u32,
    };
    let path = &compute.pools[home].path;
    if policy.is_some() && [settings.every, settings.delay, settings.cooldown].iter().all(Option::is_none) {
        monitor.assume(
            path,
            "Its load is looked at every minute, with no delay, and VMs go when it has been lower for 5 minutes.",
        );
    }
    if !settings.sizes.is_empty() {
        monitor
            .assume(path, "A VM changes size in place, without stopping. A larger size comes after its `boot` time.");
    }
    if vms.burst.is_some() && world.jobs.are_dealt_on(home) {
        monitor.assume(path, "A job stays on the VM that it was given, so new VMs help only the jobs that come later.");
    }
    let stats = &mut kernel.stats;
    scaling.pools[home].autoscaler = Some(Box::new(Autoscaler {
        policy,
        targets: if settings.steps.is_empty() { targets } else { Targets::below(&settings.steps) },
        gauges,
        ladder: Ladder::new(own.map_or(0, |(min, _)| min), sizes),
        power,
        own,
        most,
        // A `count` with no `max` is the size of home, and says nothing of the burst or the size of a VM.
        initial: settings.initial.or(vms.count.filter(|_| settings.max.is_some())),
        schedule: settings.schedule.clone(),
        every,
        cooldown: span(settings.cooldown).unwrap_or(Duration::MINUTE * USUAL_COOLDOWN_IN_MINUTES),
        settling,
        probes: autoscaler::Probes { wanted: stats.gauge(), ups: stats.counter(), downs: stats.counter() },
        state: autoscaler::State::default(),
    }));
}

fn add_burster(world: &mut World, setup: &mut Setup, home: PoolId, vms: &Vms, settings: &Burst) {
    let key = Key::of("vms", &world.compute.pools[home].name).at("burst");
    let [image, data] = [settings.image_size, settings.data_size].map(|size| size.unwrap_or_default().0 as f64);
    let mut ranked = Vec::new();
    for (pool, (table, name_key, site)) in
        world.compute.pools[home].bursts.clone().into_iter().zip(settings.sites(&key))
    {
        let is_own = matches!(&settings.to.as_slice()[ranked.len()], OrTable::Table(own) if own.spot.is_some());
        add_market(world, setup, pool, &(if is_own { &table } else { &key }).at("spot"), &site.spot);
        world.compute.pools[pool].is_prepared_by_others = data > 0.0;
        let places = world.compute.pools[home].site.zip(world.compute.pools[pool].site);
        if let Some((from, to)) = places.filter(|(from, to)| image + data > 0.0 && from != to) {
            setup.accept(&name_key, world.network.check_route(from.into(), to.into()));
            world.network.note_use(&mut world.monitor, setup.scenario);
        }
        let (power, line) = (world.compute.power(pool, 0), world.compute.pools[pool].line());
        let price = line.map_or(Some(0.0), |line| world.ledger.hourly_price(line).map(billing::to_float));
        if price.is_none() && (settings.budget.is_some() || settings.by == BurstOrder::Price) {
            let needs = if settings.budget.is_some() { "a `budget`" } else { "by = \"price\"" };
            setup.refuse(
                &name_key,
                format!("these VMs have no price, which {needs} needs\nadd a `price` or a `machine`"),
            );
        }
        let rank = match settings.by {
            BurstOrder::Order => None,
            BurstOrder::Price => price.map(|price| price / power),
            BurstOrder::Latency => places
                .and_then(|(from, to)| world.network.latency_between(from.into(), to.into()))
                .map(Duration::as_secs_f64),
        };
        let image = if image > 0.0 { Image::Missing(image) } else { Image::There };
        ranked
            .push((rank.unwrap_or(f64::INFINITY), Site { pool, max: site.max.unwrap_or(0), power, image, refused: 0 }));
    }
    ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
    let purse = settings.budget.as_ref().map(|budget| {
        let (amount, every) = match budget {
            OrTable::Plain(amount) => (*amount, None),
            OrTable::Table(budget) => (budget.amount, Some(budget.every.0)),
        };
        setup.use_currency(&key.at("budget"), amount.currency);
        Purse::new(billing::to_float(amount.amount), every, settings.max)
    });
    let stats = &mut world.kernel.stats;
    world.scaling.pools[home].burster = Some(Box::new(Burster {
        sites: ranked.into_iter().map(|(_, site)| site).collect(),
        max: settings.max,
        is_eager: vms.autoscale.is_none() && world.jobs.probes_on(home).next().is_some(),
        after: settings.after.unwrap_or_default().0,
        idle: settings.idle_timeout.map(|idle| idle.0),
        data,
        purse,
        probes: burst::Probes {
            rented: stats.gauge(),
            is_on: stats.gauge(),
            bursts: stats.counter(),
            first: stats.figure(),
        },
        waiting_since: None,
        idlers: Vec::new(),
    }));
}

fn add_market(
    world: &mut World,
    setup: &mut Setup,
    pool: PoolId,
    key: &Key,
    stated: &Option<OrTable<bool, SpotTerms>>,
) {
    let terms = match stated {
        Some(OrTable::Table(terms)) => terms,
        Some(OrTable::Plain(true)) => &SpotTerms::default(),
        _ => return,
    };
    let known = setup.problems.iter().any(|problem| problem.key.0.starts_with(&key.0));
    let (own, seed) = (&world.compute.pools[pool], world.run.seed());
    let Some(site) = own.site.filter(|_| !known) else { return };
    let Some(cloud) = billing::cloud_of(setup.scenario, site) else {
        return setup.refuse(key, "only a cloud has spot VMs");
    };
    checks::spot(setup, key, terms);
    if terms.lifetime.is_none() && terms.reclaims.is_empty() {
        world.monitor.assume(&own.path, "Spot VMs are never taken back.");
    }
    world.scaling.pools[pool].spot = Some(Box::new(Market {
        lifetime: terms.lifetime.as_ref().map(|lifetime| lifetime.draw(seed, &format!("{}.spot.lifetime", own.path))),
        notice: terms.notice.map(|notice| notice.0).or_else(|| cloud.catalog().spot_notice()).unwrap_or_default(),
        reclaims: terms.reclaims.clone(),
        stream: seed.stream(&format!("{}.spot.reclaims", own.path)),
    }));
}
