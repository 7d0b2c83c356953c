//! What sampled windows cannot stand for. A kind of table is refused unless it is known to be carried rightly.

use sim_core::stats::{Formula, Statistic};

use super::gear::is_of_requests;
use crate::Key;
use crate::demand::Spacing;
use crate::language::OrTable;
use crate::policies::Choice;
use crate::scaling::ScalingPolicy;
use crate::services::Step;
use crate::setup::Setup;
use crate::storage::Access;
use crate::world::World;

const CARRIED_KINDS: [&str; 18] = [
    "api",
    "boundary",
    "bucket",
    "budget",
    "cloud",
    "cluster",
    "commitment",
    "contract",
    "datacenter",
    "disk",
    "encryption_key",
    "fault",
    "file_share",
    "image",
    "location",
    "project",
    "residency",
    "service",
];

const OTHER_WORK: &str = "a sample would mistake this for what requests do";
const BUILDS_UP: &str = "this depends on requests long past, which a short window does not have";
const EVERY_MOMENT: &str = "this reacts to single moments, and most are not simulated";

/// Refuses each of a table's keys that is stated, for one reason.
fn refuse(setup: &mut Setup, table: &Key, reason: &str, keys: &[(&str, bool)]) {
    for (name, _) in keys.iter().filter(|(_, is_stated)| *is_stated) {
        refuse_at(setup, &table.at(name), reason);
    }
}

fn refuse_at(setup: &mut Setup, key: &Key, reason: &str) {
    setup.refuse(key, format!("this cannot be sampled: {reason}\nremove it, or set `sampling = false`"));
}

pub(super) fn check(setup: &mut Setup) {
    let scenario = setup.scenario;
    if scenario.duration.is_none() {
        setup
            .refuse(&Key::top("sampling"), "a sampled run needs a length\nadd a `duration`, such as duration = \"1y\"");
    }
    if scenario.traffic.is_empty() {
        setup.refuse(&Key::top("sampling"), "there is no `traffic` to sample\nremove `sampling`");
    }
    for (kind, name) in scenario.tables() {
        match kind {
            "traffic" => check_traffic(setup, name),
            "vms" => check_pool(setup, name),
            _ if CARRIED_KINDS.contains(&kind) => {}
            _ => {
                refuse_at(setup, &Key::of(kind, name), &format!("what a `{kind}` does is not carried between windows"))
            }
        }
    }
    check_services(setup);
    for (name, site) in &scenario.datacenter {
        let key = Key::of("datacenter", name);
        refuse(setup, &key, EVERY_MOMENT, &[("consolidation", site.consolidation.is_some())]);
        for (name, hosts) in &site.hosts {
            let reason = "the energy that requests use is not carried between windows";
            refuse(setup, &key.at("hosts").at(name), reason, &[("power", hosts.power.is_some())]);
        }
    }
    for (name, api) in &scenario.api {
        refuse(setup, &Key::of("api", name), BUILDS_UP, &[("rate_limit", api.rate_limit.is_some())]);
    }
    for (name, bucket) in &scenario.bucket {
        let is_read_afar = bucket.reads.iter().flat_map(|reads| reads.as_slice()).any(|reads| reads.origin.is_some());
        let is_copied = bucket.at.as_slice().len() > 1 && bucket.ingest.is_some();
        refuse(setup, &Key::of("bucket", name), OTHER_WORK, &[("reads", is_read_afar), ("ingest", is_copied)]);
    }
    for (name, contract) in &scenario.contract {
        let reason = "penalties turn on chance in each window, and most are not simulated";
        refuse(setup, &Key::of("contract", name), reason, &[("sla", !contract.sla.is_empty())]);
    }
}

fn check_traffic(setup: &mut Setup, name: &str) {
    let (key, traffic) = (Key::of("traffic", name), &setup.scenario.traffic[name]);
    let waits = traffic.users.is_some() && traffic.rate_per_user.is_none();
    let reason = "each request of a user who waits for answers follows from the one before";
    refuse(setup, &key, reason, &[("users", waits), ("journey", traffic.journey.is_some() && !waits)]);
    refuse(setup, &key, "a trace has no rate to carry between windows", &[("trace", traffic.trace.is_some())]);
    let is_even = traffic.arrivals == Some(Spacing::Even);
    refuse(setup, &key, "requests between windows are taken to arrive at random", &[("arrivals", is_even)]);
}

fn check_pool(setup: &mut Setup, name: &str) {
    let (key, pool) = (Key::of("vms", name), &setup.scenario.vms[name]);
    let others = [("load", pool.load.is_some()), ("rate", pool.rate.is_some()), ("trace", pool.trace.is_some())];
    refuse(setup, &key, OTHER_WORK, &others);
    let Some(autoscale) = &pool.autoscale else { return };
    let keys = [
        ("latency", autoscale.latency.is_some()),
        ("queue", autoscale.queue.is_some()),
        ("steps", autoscale.steps.iter().any(|step| step.latency.is_some() || step.queue.is_some())),
        (
            "policy",
            !matches!(autoscale.policy, None | Some(Choice::BuiltIn(ScalingPolicy::Target | ScalingPolicy::Steps))),
        ),
    ];
    let reason =
        "latency and queues swing by chance more than a sample shows, so only `cpu` and `rate` can be followed";
    refuse(setup, &key.at("autoscale"), reason, &keys);
    let reason = "it cuts off requests at moments that are not simulated";
    refuse(setup, &key.at("autoscale"), reason, &[("grace", autoscale.grace.is_some())]);
}

fn check_services(setup: &mut Setup) {
    for (name, service) in &setup.scenario.service {
        let key = Key::of("service", name);
        refuse(
            setup,
            &key,
            BUILDS_UP,
            &[("cache", service.cache.is_some()), ("rate_limit", service.rate_limit.is_some())],
        );
        let grows = |pod: &crate::cluster::Pod| matches!(&pod.memory, Some(OrTable::Table(memory)) if memory.per_request.is_some());
        refuse(setup, &key.at("pod"), EVERY_MOMENT, &[("memory", service.pod.as_ref().is_some_and(grows))]);
        check_steps(setup, &key.at("steps"), &service.steps);
        for (name, endpoint) in service.endpoints.iter().flatten() {
            check_steps(setup, &key.at("endpoints").at(name).at("steps"), &endpoint.steps);
        }
    }
}

fn check_steps(setup: &mut Setup, key: &Key, steps: &Option<Vec<Step>>) {
    for (position, step) in steps.iter().flatten().enumerate() {
        let key = key.at(position);
        step.read.iter().for_each(|access| check_access(setup, &key.at("read"), access, false));
        step.write.iter().for_each(|access| check_access(setup, &key.at("write"), access, true));
        for (name, inner) in [("steps", &step.steps), ("parallel", &step.parallel), ("one_of", &step.one_of)] {
            check_steps(setup, &key.at(name), inner);
        }
    }
}

fn check_access(setup: &mut Setup, key: &Key, access: &Access, is_write: bool) {
    let scenario = setup.scenario;
    let disks = [("disk", access.disk.is_some()), ("file_share", access.file_share.is_some())];
    refuse(setup, key, "the credits and the room that a disk has left are not carried between windows", &disks);
    let Some(bucket) = access.bucket.as_ref().and_then(|name| scenario.bucket.get(name)) else { return };
    if !scenario.project.is_empty() || scenario.cloud.values().any(|cloud| cloud.quota.is_some()) {
        refuse_at(setup, key, "what requests take from the quotas of a bucket is not carried between windows");
    }
    if is_write {
        let varies = access.size.as_ref().is_some_and(|size| size.as_constant().is_none());
        let size_matters = bucket.class.is_some() || !bucket.lifecycle.is_empty();
        let reason = "objects are carried into their bucket's own class, at their mean size";
        refuse(setup, key, reason, &[("class", access.class.is_some()), ("size", varies && size_matters)]);
    } else if access.class.is_none() && bucket.lifecycle.iter().any(|rule| rule.class.is_some()) {
        let text = "this cannot be sampled: the classes that it reads change as objects age\nstate the `class` to read";
        setup.refuse(key, text);
    }
}

/// Refuses what is known only once other models have read their settings.
pub(super) fn check_world(world: &World, setup: &mut Setup) {
    for pool in world.compute.pools.iter() {
        let credits = format!("{}.credits.final", pool.path);
        if world.monitor.has(&credits) && matches!(world.monitor.look_up(&credits), Ok((Formula::Latest(_), _))) {
            let text = "this cannot be sampled: CPU credits are not carried between windows\nchoose machines that do not burst";
            setup.refuse(&Key::of("vms", &pool.name), text);
        }
    }
    for path in setup.scenario.objectives.keys() {
        let Ok((formula, _)) = world.monitor.look_up(path) else { continue };
        let is_extreme = |term: &&Formula| matches!(term, Formula::Samples(_, Statistic::Quantile(0.0 | 1.0)));
        let fix = if formula.terms().iter().any(is_extreme) || path.ends_with("queue_length.max") {
            "limit a percentile or a mean"
        } else if matches!(formula, Formula::Count(_) | Formula::Samples(_, Statistic::Count)) {
            "limit a share or a rate, such as `error_rate`"
        } else {
            continue;
        };
        if is_of_requests(path) {
            let text = format!("a sample cannot vouch for every single request\n{fix}, or set `sampling = false`");
            setup.refuse(&Key::of("objectives", path), text);
        }
    }
}
