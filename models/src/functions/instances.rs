//! Finding an instance for a request, and the life of an instance.

use sim_core::{GroupId, GroupSpec, Id, Time, Timer};

use super::meter::{Doing, Tab};
use super::{Event, FunctionId, FunctionStyle, Functions, autoscaler};
use crate::billing::PayerId;
use crate::journal::{Log, Note, note};
use crate::monitor::Cause;
use crate::quotas::{self, Limit};
use crate::services::{self, ReplicaId};
use crate::world::World;

pub(super) struct Instance {
    pub function: FunctionId,
    family: u32,
    cpu: GroupId,
    is_starting: bool,
    /// When it last had a request, or else when it had started.
    idle_since: Time,
    /// When it was put among the spare ones, if it is.
    spare_since: Option<Time>,
    expiry: Timer,
    pub tab: Tab,
}

fn find(instances: &mut [Option<Instance>], id: ReplicaId) -> &mut Instance {
    instances[id.index()].as_mut().expect("the replica is an instance")
}

fn news(world: &World, function: FunctionId, id: ReplicaId, text: &str) -> Note {
    let path = &world.functions.functions[function].path;
    let name = path.split_once('.').map_or("", |(_, name)| name);
    Note::of(path, format!("{name} instance {}", world.services.number_of(id)), text)
}

/// The instance for a request, or `None` if the request is to wait for any.
pub(crate) fn route(
    world: &mut World,
    id: FunctionId,
    family: u32,
    payer: PayerId,
) -> Result<Option<ReplicaId>, Cause> {
    let function = &world.functions.functions[id];
    if let Some(account) = function.quota
        && quotas::take(world, account, &[(Limit::Invocations, 1)], 1, &function.path.clone()) == 0
    {
        return Err(Cause::Quota);
    }
    let instance = match world.functions.functions[id].style {
        FunctionStyle::Lambda => Some(dedicate(world, id, family).ok_or(Cause::Throttled)?),
        FunctionStyle::CloudRun => {
            make_room(world, id);
            None
        }
    };
    world.functions.functions[id].meter.count_request(&mut world.ledger, payer);
    Ok(instance)
}

fn dedicate(world: &mut World, id: FunctionId, family: u32) -> Option<ReplicaId> {
    let function = &world.functions.functions[id];
    if world.kernel.stats.level(function.busy) >= function.max_instances.into() {
        note_limit(world, id);
        return None;
    }
    take_spare(&mut world.functions, id, family).or_else(|| {
        let starts = &mut world.functions.functions[id].families[family as usize].starts;
        starts.take(world.kernel.now(), 1.0).then(|| start_cold(world, id, family))
    })
}

/// Adds an instance if one more request would have to wait, and those that are starting would not have room for it.
fn make_room(world: &mut World, id: FunctionId) {
    let function = &world.functions.functions[id];
    let requests = world.kernel.stats.level(world.services.in_flight(function.service));
    if requests >= function.active.len() as i64 * i64::from(function.concurrency) {
        activate(world, id);
    }
    autoscaler::watch(world, id);
}

/// Has one more instance take requests, and says whether there may be one more.
pub(super) fn activate(world: &mut World, id: FunctionId) -> bool {
    let function = &world.functions.functions[id];
    if function.active.len() >= function.max_instances as usize {
        note_limit(world, id);
        return false;
    }
    let spare = take_spare(&mut world.functions, id, 0);
    let instance = spare.unwrap_or_else(|| start_cold(world, id, 0));
    world.functions.functions[id].active.insert(instance);
    spare.inspect(|spare| services::set_listed(world, *spare, true));
    true
}

/// Gives one of the active instances no more requests, unless all are starting or always there.
pub(super) fn deactivate(world: &mut World, id: FunctionId) -> bool {
    let Functions { functions, instances, .. } = &mut world.functions;
    let can_rest =
        |id: &ReplicaId| instances[id.index()].as_ref().is_some_and(|own| !own.is_starting && !own.tab.is_kept);
    let Some(instance) = functions[id].active.iter().rev().copied().find(can_rest) else { return false };
    functions[id].active.remove(&instance);
    services::set_listed(world, instance, false);
    add_spare(world, instance);
    true
}

fn note_limit(world: &mut World, id: FunctionId) {
    let function = &mut world.functions.functions[id];
    if !std::mem::replace(&mut function.has_hit_limit, true) {
        let effect = format!(
            "{} reached its limit of {}.",
            function.path,
            results::count_of(function.max_instances.into(), "instance")
        );
        world.monitor.ran_out(world.kernel.now(), format!("the instances of {}", function.path), effect);
    }
}

fn take_spare(functions: &mut Functions, id: FunctionId, family: u32) -> Option<ReplicaId> {
    let (_, _, instance) = functions.functions[id].families[family as usize].spare.pop_last()?;
    find(&mut functions.instances, instance).spare_since = None;
    Some(instance)
}

fn add_spare(world: &mut World, id: ReplicaId) {
    let (instance, now) = (find(&mut world.functions.instances, id), world.kernel.now());
    instance.spare_since = Some(now);
    world.functions.functions[instance.function].families[instance.family as usize].spare.insert((
        instance.tab.is_kept,
        now,
        id,
    ));
}

fn create(world: &mut World, id: FunctionId, family: u32, is_kept: bool) -> ReplicaId {
    let function = &world.functions.functions[id];
    let (memory, cores) = (function.families[family as usize].memory, function.cores);
    let cpu = world.sharing.add_group(GroupSpec { gauge: Some(function.cpu), ..GroupSpec::root(cores) });
    let replica = services::start_instance(world, function.service, function.site, (cpu, cores));
    let (instances, now) = (&mut world.functions.instances, world.kernel.now());
    instances.resize_with(instances.len().max(replica.index() + 1), || None);
    instances[replica.index()] = Some(Instance {
        function: id,
        family,
        cpu,
        is_starting: true,
        idle_since: now,
        spare_since: None,
        expiry: Timer::default(),
        tab: Tab::new(now, memory, is_kept),
    });
    replica
}

fn start_cold(world: &mut World, id: FunctionId, family: u32) -> ReplicaId {
    let instance = create(world, id, family, false);
    let function = &mut world.functions.functions[id];
    world.kernel.stats.count(function.cold_starts, 1);
    world.kernel.queue.schedule(world.kernel.queue.now() + function.cold_start.duration(), Event::Started(instance));
    note(world, Log::Scaling, |world| news(world, id, instance, "began a cold start").enters("starting"));
    follow(world, instance, 0);
    instance
}

/// Adds an instance that is ready at once. One that `is_kept` never expires.
pub(super) fn start_warm(world: &mut World, id: FunctionId, is_kept: bool) {
    let instance = create(world, id, 0, is_kept);
    if world.functions.functions[id].style == FunctionStyle::CloudRun {
        world.functions.functions[id].active.insert(instance);
        autoscaler::watch(world, id);
    }
    started(world, instance);
}

pub(super) fn started(world: &mut World, id: ReplicaId) {
    let instance = find(&mut world.functions.instances, id);
    instance.is_starting = false;
    let function = instance.function;
    let is_shared = world.functions.functions[function].style == FunctionStyle::CloudRun;
    note(world, Log::Scaling, |world| news(world, function, id, "is ready").enters("ready"));
    services::open_instance(world, id, is_shared);
    follow(world, id, world.services.requests_at(id));
}

/// Learns how many requests an instance has.
pub(crate) fn follow(world: &mut World, id: ReplicaId, requests: u32) {
    let (instance, now) = (find(&mut world.functions.instances, id), world.kernel.now());
    let function = &mut world.functions.functions[instance.function];
    let doing = if instance.is_starting || requests > 0 { Doing::Busy } else { Doing::Idle };
    let before = function.meter.set(&mut world.ledger, now, &mut instance.tab, doing);
    world.kernel.stats.add(function.busy, now, i64::from(doing == Doing::Busy) - i64::from(before == Doing::Busy));
    if doing == Doing::Idle && before != Doing::Idle {
        instance.idle_since = now;
        // The timer is left to run, which is cheaper than to move it with every request.
        if !instance.tab.is_kept && world.kernel.queue.due(&instance.expiry).is_none() {
            world.kernel.queue.set(&mut instance.expiry, now + function.keep_alive, Event::Expired(id));
        }
        if function.style == FunctionStyle::Lambda {
            add_spare(world, id);
        }
    }
}

/// Stops an instance if it has been idle for long enough.
pub(super) fn expire(world: &mut World, id: ReplicaId) {
    let instance = find(&mut world.functions.instances, id);
    let function = &mut world.functions.functions[instance.function];
    let due = instance.idle_since + function.keep_alive;
    if world.services.requests_at(id) > 0 {
        return;
    } else if due > world.kernel.now() {
        return world.kernel.queue.set(&mut instance.expiry, due, Event::Expired(id));
    }
    function.active.remove(&id);
    if let Some(since) = instance.spare_since {
        function.families[instance.family as usize].spare.remove(&(false, since, id));
    }
    let function = instance.function;
    note(world, Log::Scaling, |world| {
        news(world, function, id, "stopped, having been idle for its `keep_alive`").ends()
    });
    services::withdraw_replica(world, id);
}

pub(super) fn stopped(world: &mut World, id: ReplicaId) {
    let Some(mut instance) = world.functions.instances.get_mut(id.index()).and_then(Option::take) else { return };
    let meter = &mut world.functions.functions[instance.function].meter;
    meter.set(&mut world.ledger, world.kernel.now(), &mut instance.tab, Doing::Gone);
    world.sharing.remove_group(&mut world.kernel, instance.cpu);
}
