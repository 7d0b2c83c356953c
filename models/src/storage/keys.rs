//! Encryption keys, which buckets call for each object.

use results::Unit;
use schemars::JsonSchema;
use serde::Deserialize;
use sim_core::stats::{FigureId, Formula};
use sim_core::{Duration, Stream};

use super::{account_of, find_site, provider_of};
use crate::Key;
use crate::billing::{self, ItemCharge, LineId, Measure};
use crate::catalog::UnitPrice;
use crate::compute::SiteId;
use crate::language::{Amount, Draw, Share, Span};
use crate::monitor::Cause;
use crate::network::Provider;
use crate::quotas::{self, AccountId, Limit};
use crate::setup::Setup;
use crate::world::World;

/// A key that a key service keeps. A bucket that names it calls it for each object that is read or written.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct EncryptionKey {
    /// Its cloud or datacenter.
    pub at: String,
    /// The project whose quotas and bill it counts toward.
    pub project: Option<String>,
    /// How long a call takes. Default: no time.
    pub latency: Option<Amount<Span>>,
    /// The share of reads and writes that reuse a data key and make no call, as with S3's bucket keys. Default: none.
    pub hit_rate: Option<Share>,
    /// How often it gets a new version. The old ones are kept, and billed. Default: never.
    pub rotation: Option<Span>,
    /// The price of a version, such as `"$1/mo"`. Default: the catalog's.
    pub price: Option<UnitPrice>,
    /// The price of calls, such as `"$0.03/10000"`. Default: the catalog's.
    pub call_price: Option<UnitPrice>,
}

pub(super) struct KeyState {
    path: String,
    pub site: Option<SiteId>,
    account: Option<AccountId>,
    latency: Option<Draw>,
    hit_rate: f64,
    luck: Stream,
    /// The time between versions, and the most that are billed besides the first.
    rotation: Option<(Duration, u64)>,
    /// Those that services and jobs have made.
    pub calls: u128,
    /// For its versions, and for its calls.
    lines: [Option<LineId>; 2],
    all_calls: FigureId,
}

pub(super) fn build(world: &mut World, setup: &mut Setup) {
    for (name, settings) in &setup.scenario.encryption_key {
        let (key, project) = (&Key::of("encryption_key", name), settings.project.as_deref());
        let site = find_site(setup, &key.at("at"), &settings.at);
        let items = [("key", Measure::Time, settings.price), ("key-calls", Measure::Count, settings.call_price)];
        let lines = items.map(|(item, measure, price)| {
            let site = site.filter(|site| price.is_some() || billing::cloud_of(setup.scenario, *site).is_some())?;
            let charge = ItemCharge { kind: "storage", site, key, project, item, measure, price, pools: Vec::new() };
            Some(billing::open_item(world, setup, charge))
        });
        // AWS bills only the first two rotations.
        let is_capped = site.and_then(|site| provider_of(setup.scenario, site)) == Some(Provider::Aws);
        let rotation = setup.lasting(&key.at("rotation"), settings.rotation);
        let all_calls = world.kernel.stats.figure();
        let meaning = "How many times buckets called it.";
        world.monitor.under(key).whole("calls", Unit::Count, Formula::Increase(all_calls), meaning);
        let (seed, account) = (world.run.seed(), site.and_then(|site| account_of(world, setup, key, site, project)));
        world.storage.keys.push(KeyState {
            path: key.to_string(),
            site,
            account,
            latency: settings.latency.as_ref().map(|latency| latency.draw(seed, &key.at("latency").to_string())),
            hit_rate: settings.hit_rate.unwrap_or_default().0,
            luck: seed.stream(&key.to_string()),
            rotation: rotation.map(|every| (every, if is_capped { 2 } else { u64::MAX })),
            calls: 0,
            lines,
            all_calls,
        });
    }
}

/// Gets the data key for one object, and says how long that takes.
pub(super) fn call(world: &mut World, position: usize) -> Result<Duration, Cause> {
    let key = &mut world.storage.keys[position];
    if key.luck.chance(key.hit_rate) {
        return Ok(Duration::ZERO);
    }
    if let Some(account) = key.account {
        let path = std::mem::take(&mut key.path);
        let granted = quotas::take(world, account, &[(Limit::KeyOperations, 1)], 1, &path);
        world.storage.keys[position].path = path;
        if granted == 0 {
            return Err(Cause::Quota);
        }
    }
    let key = &mut world.storage.keys[position];
    key.calls += 1;
    Ok(key.latency.as_mut().map_or(Duration::ZERO, Draw::duration))
}

pub(super) fn publish(world: &mut World) {
    let World { storage, ledger, kernel, .. } = world;
    let mut bulk = vec![0.0; storage.keys.len()];
    for bucket in storage.buckets.iter() {
        bucket.key.inspect(|key| bulk[*key] += bucket.bulk_objects(kernel.now()));
    }
    let elapsed = u128::from(kernel.now().as_nanos());
    for (key, bulk) in storage.keys.iter().zip(bulk) {
        // Each later version has been held for one interval less than the one before it.
        let later = key.rotation.map_or(0, |(every, most)| {
            let every = u128::from(every.as_nanos());
            let count = (elapsed / every).min(most.into());
            count * elapsed - every * count * (count + 1) / 2
        });
        let calls = key.calls + (bulk * (1.0 - key.hit_rate)).round() as u128;
        for (line, total) in key.lines.into_iter().zip([elapsed + later, calls]) {
            line.inspect(|line| ledger.set_total(*line, total));
        }
        kernel.stats.publish(key.all_calls, Some(calls as f64));
    }
}
