//! From the settings to the accounts.

use sim_core::stats::Stats;
use sim_core::{Duration, Time, Timer};

use super::{Account, AccountId, Increase, Limit, MOST, Probes, Quota, Tally, report};
use crate::Key;
use crate::setup::{Problem, Setup, position_in};
use crate::world::World;

/// Gives every stated quota an account, so that it has metrics even if nothing uses it.
pub(super) fn build(world: &mut World, setup: &mut Setup) {
    let scenario = setup.scenario;
    for (cloud, (name, settings)) in scenario.cloud.iter().enumerate() {
        if let Some(quota) = &settings.quota {
            check(setup, &Key::of("cloud", name).at("quota"), quota, None);
            open(world, setup, cloud, None);
        }
    }
    for (project, (name, settings)) in scenario.project.iter().enumerate() {
        for (cloud, quota) in &settings.quota {
            let key = Key::of("project", name).at("quota").at(cloud);
            let Some((_, cloud)) = setup.find(&key, cloud, &[("cloud", &scenario.cloud)]) else { continue };
            check(setup, &key, quota, Some(cloud));
            open(world, setup, cloud, Some(project));
        }
    }
}

/// `cloud` is the position of the cloud whose quota this one adds to, if it does.
fn check(setup: &mut Setup, key: &Key, quota: &Quota, cloud: Option<usize>) {
    let cloud = cloud.and_then(|cloud| setup.scenario.cloud.get_index(cloud));
    for (position, increase) in quota.increases.iter().enumerate() {
        let key = key.at("increases").at(position);
        let raised: Vec<_> = Limit::ALL.into_iter().filter_map(|limit| Some((limit, increase.of(limit)?))).collect();
        if raised.is_empty() {
            setup.refuse(&key, "this raises nothing\nadd a new limit, such as vcpus = 96");
        }
        for (limit, new) in raised {
            let text = match quota.of(limit).or_else(|| cloud?.1.quota.as_ref()?.of(limit)) {
                None => format!("there is no limit on `{}` to raise\nstate one in the quota", limit.key()),
                Some(old) if new <= old => format!("this must be more than the quota's {}", limit.written(old)),
                Some(_) => continue,
            };
            let depends_on = cloud.map(|(name, _)| Box::new(Key::of("cloud", name)));
            setup.problems.push(Problem { depends_on, ..Problem::new(&key.at(limit.key()), text) });
        }
    }
}

/// The account of the thing at `key`, which is at a site and may name a project. There is none where no quota applies.
pub(crate) fn account(
    world: &mut World,
    setup: &mut Setup,
    key: &Key,
    site: &str,
    project: Option<&str>,
) -> Option<AccountId> {
    let scenario = setup.scenario;
    let project = match project {
        Some(name) => Some(setup.find(&key.at("project"), name, &[("project", &scenario.project)])?.1),
        None => None,
    };
    open(world, setup, position_in(&scenario.cloud, "cloud", site)?, project)
}

fn open(world: &mut World, setup: &Setup, cloud: usize, project: Option<usize>) -> Option<AccountId> {
    if let Some(known) = world.quotas.directory.get(&(cloud, project)) {
        return *known;
    }
    let (cloud_name, settings) = setup.scenario.cloud.get_index(cloud)?;
    let owner = project.and_then(|project| setup.scenario.project.get_index(project));
    let own = owner.and_then(|(_, project)| project.quota.get(cloud_name));
    let quotas = || own.into_iter().chain(&settings.quota);
    let stats = &mut world.kernel.stats;
    let tallies = Limit::ALL.map(|limit| Some(tally(stats, limit, quotas().find_map(|quota| quota.of(limit))?)));
    let increases = quotas().map(|quota| &quota.increases).find(|increases| !increases.is_empty());
    let increases = increases.into_iter().flatten().cloned();
    let (path, name) = match owner {
        Some((project, _)) => {
            (format!("project.{project}.quota.{cloud_name}"), format!("of project.{project} in cloud.{cloud_name}"))
        }
        None => (format!("cloud.{cloud_name}.quota"), format!("in cloud.{cloud_name}")),
    };
    let id = tallies.iter().any(Option::is_some).then(|| {
        let increases = increases.map(|settings| Increase { settings, is_asked_for: false }).collect();
        let account = Account { path, name, tallies, increases, waiting: Vec::new(), reminder: Timer::default() };
        report::declare(&mut world.monitor, &account);
        world.quotas.accounts.push(account)
    });
    world.quotas.directory.insert((cloud, project), id);
    id
}

fn tally(stats: &mut Stats, limit: Limit, stated: f64) -> Box<Tally> {
    // A rate that is not a whole number a minute is counted over just enough longer.
    let period = limit.is_rate().then(|| match (stated * 60.0 - 1e-6).ceil() {
        calls if calls > 0.0 && calls < MOST as f64 => Duration::from_secs_f64(calls / stated),
        _ => Duration::MINUTE,
    });
    let probes = Probes {
        used: stats.gauge(),
        most: stats.gauge(),
        refused: stats.counter(),
        headroom: stats.figure(),
        first_hit: stats.figure(),
    };
    let period = period.or((limit == Limit::Scanned).then_some(Duration::DAY)).map(|length| (length, Time::ZERO));
    let mut tally = Tally { limit, period, most: 0, used: 0, least_free: 0, first_hit: None, raised: None, probes };
    tally.most = tally.whole(stated);
    tally.least_free = tally.most;
    stats.add(probes.most, Time::ZERO, tally.most as i64);
    Box::new(tally)
}
