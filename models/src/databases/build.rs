//! From settings to databases and APIs.

use sim_core::Time;

use super::keys::Keys;
use super::kinds::Preset;
use super::nodes::{Node, Replica};
use super::tablets::Tablets;
use super::upkeep::{Autoscaler, Backups, Plan};
use super::{Api, BigtableMedium, Database, DatabaseKind, DatabaseRows, Probes, RowKeys, Store, operations};
use crate::billing::Measure;
use crate::compute::Spot;
use crate::language::Draw;
use crate::managed::{Bill, check_sites, sites_of};
use crate::network::End;
use crate::services::Offer;
use crate::setup::Setup;
use crate::world::World;
use crate::{Key, Scenario};

const MOST_REPLICAS: u32 = 16;
const MOST_NODES: u32 = 2000;
const MOST_ROWS: u32 = 1_000_000_000;

pub(super) fn offers(scenario: &Scenario) -> Vec<Offer> {
    let verbs = ["read", "write", "scan"].map(String::from);
    let databases =
        scenario.database.iter().map(|(name, own)| (Key::of("database", name), own.at.as_slice(), verbs.to_vec()));
    let apis = scenario.api.iter().map(|(name, own)| (Key::of("api", name), std::slice::from_ref(&own.at), Vec::new()));
    let offer = |((key, at, operations), number)| Offer {
        key,
        sites: sites_of(scenario, at),
        operations,
        number,
        begin: operations::begin,
    };
    databases.chain(apis).zip(0..).map(offer).collect()
}

pub(super) fn build(world: &mut World, setup: &mut Setup) {
    for (name, settings) in &setup.scenario.database {
        let store = database(world, setup, &Key::of("database", name), settings);
        world.databases.stores.push(store);
    }
    for (name, settings) in &setup.scenario.api {
        let store = api(world, setup, &Key::of("api", name), settings);
        world.databases.stores.push(store);
    }
}

/// A store with no replicas and no limits.
fn plain(world: &mut World, key: &Key, preset: Preset) -> Store {
    let (seed, stats) = (world.run.seed(), &mut world.kernel.stats);
    let [work, reads, stale_reads, failovers] = [(); 4].map(|()| stats.counter());
    let [nodes, tablets, stored] = [(); 3].map(|()| stats.gauge());
    let [hottest, lag, lock_wait, lost] = [(); 4].map(|()| stats.histogram());
    Store {
        name: key.0[1].clone(),
        path: key.to_string(),
        service: world.services.offered(key),
        kind: None,
        preset,
        replicas: Vec::new(),
        fresh_node: Node::new(1, None),
        cores: 1,
        quorums: [1; 2],
        routing: preset.routing,
        turn: 0,
        primary: 0,
        down_until: Time::ZERO,
        generation: 0,
        has_been_full: false,
        keys: Keys::new(&DatabaseRows::default(), (1, 1), seed.stream("")),
        row_size: 0.0,
        work: [Some(Draw::constant(0.0)), None, None],
        latency: None,
        buffer_hit_rate: 0.0,
        luck: seed.stream(&key.at("paths").to_string()),
        connections: u32::MAX,
        rate_limit: None,
        meter: None,
        versions: Default::default(),
        locks: Default::default(),
        stored: 0.0,
        autoscale: None,
        backups: None,
        plans: Vec::new(),
        heat: Default::default(),
        probes: Probes { work, nodes, tablets, hottest, stored, reads, stale_reads, failovers, lag, lock_wait, lost },
    }
}

fn replica(end: End, nodes: Vec<Node>) -> Replica {
    Replica {
        end,
        nodes,
        tablets: None,
        is_standby: false,
        missed: None,
        catching_up: None,
        lines: Vec::new(),
        storage: None,
    }
}

fn api(world: &mut World, setup: &mut Setup, key: &Key, settings: &Api) -> Store {
    let (site, seed) = (check_sites(setup, &key.at("at"), std::slice::from_ref(&settings.at)).pop(), world.run.seed());
    let bill = Bill { key, kind: "apis", project: settings.project.as_deref() };
    let units = settings.units.as_ref().map(|units| units.draw(seed, &key.at("units").to_string()));
    Store {
        replicas: site.map(|site| replica(End::Place(site.into()), vec![Node::new(1, None)])).into_iter().collect(),
        latency: Some(settings.latency.draw(seed, &key.at("latency").to_string())),
        rate_limit: settings.rate_limit.map(|limit| limit.bucket(setup, &key.at("rate_limit"))),
        meter: site
            .and_then(|site| bill.open(world, setup, site, ("api-units", Measure::Count), settings.price))
            .map(|line| (line, units)),
        ..plain(world, key, Preset::SHARDED)
    }
}

fn database(world: &mut World, setup: &mut Setup, key: &Key, settings: &Database) -> Store {
    let (mut preset, seed, is_sql) = (Preset::of(settings), world.run.seed(), settings.kind == DatabaseKind::Sql);
    check_keys(setup, key, settings, &preset);
    preset.failover = preset.failover.map(|usual| settings.failover.map_or(usual, |time| time.0));
    let sites = check_sites(setup, &key.at("at"), settings.at.as_slice());
    let mut count = |key: Key, stated: Option<u32>, usual: u32, most: u32| {
        setup.within(&key, stated.unwrap_or(usual), usual.min(1), most)
    };
    let standbys = u32::from(settings.high_availability && is_sql);
    let copies = match is_sql {
        true => 1 + standbys + count(key.at("read_replicas"), settings.read_replicas, 0, MOST_REPLICAS),
        false => count(key.at("replicas"), settings.replicas, preset.replicas.max(sites.len() as u32), MOST_REPLICAS),
    };
    let quorums = [("read_quorum", settings.read_quorum, 0), ("write_quorum", settings.write_quorum, 1)]
        .map(|(name, stated, verb)| count(key.at(name), stated, preset.quorums[verb].of(copies), copies));
    let limits = settings.autoscale.map(|scaler| {
        let most = count(key.at("autoscale").at("max"), Some(scaler.max), 1, MOST_NODES);
        (count(key.at("autoscale").at("min"), scaler.min, 1, most), most)
    });
    let nodes = count(key.at("nodes"), settings.nodes, limits.map_or(1, |limits| limits.0), MOST_NODES) as usize;
    let cores = count(key.at("cores"), settings.cores, if is_sql { 4 } else { 1 }, 1024);
    let connections = count(key.at("connections"), settings.connections, u32::MAX, u32::MAX);
    let rows = [("count", settings.rows.count, 1_000_000), ("prefixes", settings.rows.prefixes, 100)]
        .map(|(name, stated, usual)| count(key.at("rows").at(name), stated, usual, MOST_ROWS));
    let resizes = settings.resize.iter().enumerate().map(|(position, resize)| {
        (
            resize.from.time(),
            Plan::Resize(count(key.at("resize").at(position).at("nodes"), Some(resize.nodes), 1, MOST_NODES)),
        )
    });
    let restores = settings.backups.iter().flat_map(|backups| &backups.restores).map(|at| (at.time(), Plan::Restore));
    let plans =
        resizes.chain(restores).chain(settings.forced_failovers.iter().map(|at| (at.time(), Plan::FailOver))).collect();
    if (copies as usize) < sites.len() + standbys as usize {
        let name = if is_sql { "read_replicas" } else { "replicas" };
        setup.refuse(&key.at("at"), format!("some of these sites would have no replica\nraise `{name}`"));
    }
    if !settings.forced_failovers.is_empty() && (copies == 1 || is_sql && standbys == 0) {
        setup.refuse(
            &key.at("forced_failovers"),
            "there is nothing to fail over to\nadd `high_availability`, or `replicas`",
        );
    }
    if !preset.is_documented && (settings.cpu.read.is_none() || settings.cpu.write.is_none()) {
        world
            .monitor
            .assume(key, "The work of a read or a write is a round figure of ours. Measure your own, and state `cpu`.");
    }

    let stored = settings.stored.map(|stored| stored.0 as f64);
    let fresh_node = Node::new(cores, settings.iops.map(|iops| iops.0));
    let bill = Bill { key, kind: "databases", project: settings.project.as_deref() };
    let mut replicas: Vec<Replica> = Vec::new();
    for number in (0..copies as usize).filter(|_| !sites.is_empty()) {
        let is_standby = (1..=standbys as usize).contains(&number);
        let site = sites[number.saturating_sub(standbys as usize) % sites.len()];
        let before = replicas.iter().filter(|replica| replica.end.place() == Some(site.into())).count();
        let zone = (before % world.compute.sites[site].zone_names.len().max(1)) as u32;
        // The hosts of a datacenter are taken by VMs, so what is there stands at its gateway.
        let end = match world.compute.is_datacenter(site) {
            true => End::Place(site.into()),
            false => End::Machine(Spot { site, zone, host: None, vm: None }),
        };
        let mut open = |item: &str, measure, price| {
            bill.open(world, setup, site, (&format!("{}-{item}", preset.product), measure), price)
        };
        let memory = settings.memory.map_or(u64::from(cores) << 32, |memory| memory.0) as i64;
        let lines = match settings.price {
            None if is_sql => vec![
                (open("core", Measure::Time, None), cores.into()),
                (open("memory", Measure::ByteTime, None), memory),
            ],
            price => vec![(open("node", Measure::Time, price), 1)],
        };
        let medium = if settings.medium == Some(BigtableMedium::Hdd) { "hdd" } else { "storage" };
        replicas.push(Replica {
            tablets: preset.node_capacity.map(|_| Tablets::new(nodes, stored)),
            is_standby,
            lines: lines.into_iter().filter_map(|(line, each)| Some((line?, each))).collect(),
            storage: open(medium, Measure::ByteTime, settings.storage_price),
            ..replica(end, vec![fresh_node.clone(); nodes])
        });
    }
    let backups = settings.backups.as_ref().and_then(|backups| {
        let item = format!("{}-backup", preset.product);
        Some(Backups {
            every: setup.lasting(&key.at("backups").at("every"), Some(backups.every))?,
            throughput: backups.throughput.map_or(100e6, |throughput| throughput.0),
            line: bill.open(world, setup, *sites.first()?, (&item, Measure::ByteTime), None),
        })
    });
    let autoscale = settings.autoscale.zip(limits).map(|(scaler, limits)| {
        let [cpu, storage] =
            [(scaler.cpu, 0.6), (scaler.storage, 0.5)].map(|(stated, usual)| stated.map_or(usual, |share| share.0));
        if cpu.min(storage) == 0.0 {
            setup.refuse(&key.at("autoscale"), "its targets must be more than zero");
        }
        Autoscaler { limits, cpu, storage, last_change: Time::ZERO }
    });
    let work = [("read", &settings.cpu.read), ("write", &settings.cpu.write), ("scan", &settings.cpu.scan)];
    Store {
        kind: Some(settings.kind),
        replicas,
        fresh_node,
        cores,
        quorums,
        routing: settings.routing.unwrap_or(preset.routing),
        keys: Keys::new(&settings.rows, rows.into(), seed.stream(&key.at("rows").to_string())),
        row_size: settings.rows.size.map_or(1024.0, |size| size.0 as f64),
        work: work.map(|(name, work)| work.as_ref().map(|work| work.draw(seed, &key.at("cpu").at(name).to_string()))),
        latency: settings.latency.as_ref().map(|latency| latency.draw(seed, &key.at("latency").to_string())),
        buffer_hit_rate: settings.buffer_hit_rate.map_or(0.0, |share| share.0),
        connections,
        stored: stored.unwrap_or(0.0),
        autoscale,
        backups,
        plans,
        ..plain(world, key, preset)
    }
}

/// Refuses the keys that mean nothing for a database's kind, or beside its other keys.
fn check_keys(setup: &mut Setup, key: &Key, settings: &Database, preset: &Preset) {
    let (is_sql, has_ranges) = (settings.kind == DatabaseKind::Sql, preset.node_capacity.is_some());
    let (is_sharded, has_primary, design) = (!is_sql && !has_ranges, preset.failover.is_some(), settings.rows.keys);
    let rows = key.at("rows");
    let rules = [
        (key.at("replicas"), settings.replicas.is_some() && is_sql, "SQL has `read_replicas` and `high_availability`"),
        (key.at("nodes"), settings.nodes.is_some() && is_sql, "SQL has one instance, with `cores`"),
        (key.at("memory"), settings.memory.is_some() && !is_sql, "this is for SQL"),
        (key.at("read_replicas"), settings.read_replicas.is_some() && !is_sql, "this is for SQL\nuse `replicas`"),
        (key.at("high_availability"), settings.high_availability && !is_sql, "this is for SQL\nuse `replicas`"),
        (
            key.at("medium"),
            settings.medium.is_some() && settings.kind != DatabaseKind::Bigtable,
            "this is for Bigtable",
        ),
        (key.at("resize"), !settings.resize.is_empty() && !has_ranges, "this is for Bigtable and Spanner"),
        (key.at("autoscale"), settings.autoscale.is_some() && !has_ranges, "this is for Bigtable and Spanner"),
        (key.at("read_quorum"), settings.read_quorum.is_some() && !is_sharded, "this is for sharded stores"),
        (key.at("write_quorum"), settings.write_quorum.is_some() && !is_sharded, "this is for sharded stores"),
        (key.at("failover"), settings.failover.is_some() && !has_primary, "this kind has no primary"),
        (key.at("forced_failovers"), !settings.forced_failovers.is_empty() && !has_primary, "this kind has no primary"),
        (key.at("backups"), settings.backups.is_some() && !is_sql, "this is for SQL"),
        (key.at("backups"), settings.backups.is_some() && settings.stored.is_none(), "this needs a size\nadd `stored`"),
        (key.at("iops"), settings.iops.is_some_and(|iops| iops.0 == 0.0), "this must be more than zero"),
        (rows.at("skew"), settings.rows.skew.is_some_and(|skew| skew.0 > 10.0), "this must be from 0 to 10"),
        (
            rows.at("skew"),
            settings.rows.skew.is_some() && !matches!(design, RowKeys::Zipf | RowKeys::FieldPromoted),
            "this is for keys = \"zipf\" or \"field-promoted\"",
        ),
        (
            rows.at("prefixes"),
            settings.rows.prefixes.is_some() && !matches!(design, RowKeys::Salted | RowKeys::FieldPromoted),
            "this is for keys = \"salted\" or \"field-promoted\"",
        ),
    ];
    rules.into_iter().filter(|(_, is_broken, _)| *is_broken).for_each(|(key, _, text)| setup.refuse(&key, text));
    setup.at_most_one(key, &[("autoscale", settings.autoscale.is_some()), ("resize", !settings.resize.is_empty())]);
}
