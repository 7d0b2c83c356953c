//! From settings to streams.

use sim_core::{Duration, Id, Ranks, Time, Timer};

use super::autoscaler::{Autoscaler, Sample, work_per_event};
use super::report::{Probes, StageProbes};
use super::sinks::{Outlet, Sink};
use super::windows::{Rules, Shape, Windows};
use super::workers::{self, Workers};
use super::{
    Grouping, Instant, LONGEST_SPAN, Panes, Stage, Stream, StreamAutoscale, StreamStage, StreamState, StreamWindow,
    nanos,
};
use crate::billing::{self, LineId, Measure};
use crate::catalog::Provider;
use crate::compute::PoolId;
use crate::language::Span;
use crate::managed::{Bill, connector};
use crate::messaging::{self, TopicId};
use crate::network::PlaceId;
use crate::services::{self, CallPlan, EndpointId, Target};
use crate::setup::{Setup, position_in};
use crate::storage::Direction;
use crate::world::World;
use crate::{Key, Problem, scaling};

const SOURCE: &str = "source";
const MOST_STAGES: usize = 100;
const MOST_BYTES: u64 = 100_000_000;
const MOST_WORKERS: u32 = 4000;
/// Results for each message, and windows for each record.
const MOST_RESULTS: f64 = 100.0;
const MOST_OVERLAP: f64 = 1000.0;
/// No stage gives more results of one bundle.
const WHOLE_BUNDLE: usize = 1_000_000;
/// Of each worker of Dataflow.
const BOOT_DISK: u64 = 30 << 30;

pub(super) fn build(world: &mut World, setup: &mut Setup) {
    for (name, settings) in &setup.scenario.stream {
        let stream = stream(world, setup, &Key::of("stream", name), settings);
        stream.into_iter().for_each(|stream| _ = world.streaming.streams.push(stream));
    }
    refuse_loops(world, setup);
}

fn stream(world: &mut World, setup: &mut Setup, key: &Key, settings: &Stream) -> Option<StreamState> {
    let (number, seed) = (world.streaming.streams.len() as u32, world.run.seed());
    let subscription =
        messaging::open_reader(world, setup, &key.at("subscription"), &settings.subscription, (workers::feed, number));
    let found = setup.find(&key.at("on"), &settings.on, &[("vms", &setup.scenario.vms)]);
    let pool = found.map(|(_, position)| PoolId::from_index(position));
    let sites =
        pool.iter().flat_map(|pool| world.compute.family(*pool)).filter_map(|own| world.compute.pools[own].site);
    let places: Vec<PlaceId> = sites.map(PlaceId::from).collect();
    if let Some(subscription) = subscription {
        // Workers ask for messages, which this checks that they can, and shows to the rules on where data may go.
        let topic = world.services.path(world.messaging.topic_of(subscription)).to_owned();
        let endpoint = world.services.find_endpoint(setup, key, &topic);
        endpoint.inspect(|endpoint| _ = target(world, setup, (key, &key.at("subscription")), *endpoint, &places));
    }
    let stages = stages(world, setup, key, settings, &places);
    let in_a_second = (1e9 / work_per_event(&stages)).clamp(1.0, 1000.0) as u32;
    let bundle_size = setup.within(&key.at("bundle"), settings.bundle.unwrap_or(in_a_second), 1, 10_000) as usize;
    let is_delayed = settings.event_delay.is_some();
    let misplaced = [("watermark_delay", settings.watermark_delay.is_some() && !is_delayed)];
    setup.refuse_stated(key, &misplaced, "streams that have an `event_delay`");
    let usual = if is_delayed { Duration::SECOND * 10 } else { Duration::ZERO };
    let watermark_delay = span(setup, &key.at("watermark_delay"), settings.watermark_delay).unwrap_or(usual);
    let threads = settings.threads.map(|threads| setup.within(&key.at("threads"), threads, 1, 10_000));

    let pool = pool.filter(|pool| world.compute.pools[*pool].site.is_some())?;
    let autoscaler = settings.autoscale.map(|stated| autoscaler(world, setup, key, stated, (pool, &stages)));
    let (payer, shuffle_line) =
        (world.ledger.add_payer(&mut world.kernel.stats), bill(world, setup, key, settings, pool));
    Some(StreamState {
        name: key.0[1].clone(),
        path: key.to_string(),
        subscription: subscription?,
        pool,
        stages,
        workers: Workers::new(threads.unwrap_or(world.compute.pools[pool].cores().saturating_mul(4)) as usize),
        autoscaler,
        bundle_size,
        event_delay: settings.event_delay.as_ref().map(|delay| delay.draw(seed, &key.at("event_delay").to_string())),
        watermark_delay,
        watermark: Instant::MIN,
        tick: None,
        dispatch: Timer::default(),
        payer,
        shuffle_line,
        luck: seed.stream(&key.at("paths").to_string()),
        probes: Probes::new(&mut world.kernel.stats),
    })
}

fn span(setup: &mut Setup, key: &Key, stated: Option<Span>) -> Option<Duration> {
    if stated.is_some_and(|span| span.0 > LONGEST_SPAN) {
        setup.refuse(key, "this can be at most 365d");
    }
    stated.map(|span| span.0.min(LONGEST_SPAN))
}

fn target(world: &mut World, setup: &mut Setup, keys: (&Key, &Key), endpoint: EndpointId, from: &[PlaceId]) -> Target {
    let (from, sizes) = ((from, None), [None, None]);
    services::target(world, setup, CallPlan { keys, endpoint, from, sizes, is_sized: true, route: None, cache: None })
}

fn stages(world: &mut World, setup: &mut Setup, key: &Key, settings: &Stream, places: &[PlaceId]) -> Vec<Stage> {
    if !(1..=MOST_STAGES).contains(&settings.stages.len()) {
        setup.refuse(&key.at("stages"), format!("a stream must have from 1 to {MOST_STAGES} stages"));
    }
    let (mut stages, mut results): (Vec<Stage>, Vec<f64>) = Default::default();
    for (position, (name, own)) in settings.stages.iter().enumerate().take(MOST_STAGES) {
        let key = key.at("stages").at(name);
        setup.check_name(&key, name);
        if name == SOURCE {
            setup.refuse(&key, "`source` stands for the subscription\ngive the stage another name");
        }
        let after = match own.input.as_deref() {
            None => position.checked_sub(1),
            Some(SOURCE) => None,
            Some(after) => setup.find(&key.at("input"), after, &[("stage", &settings.stages)]).map(|(_, found)| found),
        };
        if after >= Some(position) {
            setup.refuse(&key.at("input"), "a stage can only follow one that is written above it\nput them in order");
        }
        let (after, ratio) = (after.filter(|after| *after < position), own.ratio.map_or(1.0, |ratio| ratio.0));
        setup.at_most_one(&key, &[("window", own.window.is_some()), ("ratio", own.ratio.is_some())]);
        setup.refuse_stated(
            &key,
            &[("keys", own.keys.is_some() && own.window.is_none())],
            "stages that have a `window`",
        );
        results.push(if own.window.is_some() { 1.0 } else { ratio * after.map_or(1.0, |after| results[after]) });
        if results[position] > MOST_RESULTS && own.ratio.is_some() {
            setup.refuse(&key.at("ratio"), "with those before it, this gives more than 100 results for a record");
        }
        if own.size.is_some_and(|size| size.0 > MOST_BYTES) {
            setup.refuse(&key.at("size"), "a result can be at most 100MB");
        }
        after.inspect(|after| stages[*after].is_final = stages[*after].sink.is_some());
        stages.push(Stage {
            name: name.clone(),
            after,
            work: own.cpu.map_or(0.0, |work| work.0),
            ratio,
            owed: 0.0,
            size: own.size.map(|size| size.0),
            grouping: own.window.map(|window| grouping(world, setup, &key, own, window)),
            sink: sink(world, setup, &key, own, places),
            is_final: true,
            probes: StageProbes::new(&mut world.kernel.stats),
        });
    }
    stages
}

fn grouping(world: &mut World, setup: &mut Setup, key: &Key, stage: &StreamStage, stated: StreamWindow) -> Grouping {
    let of_window = key.at("window");
    let lengths = [("lasts", stated.lasts), ("every", stated.every), ("gap", stated.gap), ("early", stated.early)];
    let [size, every, gap, early] = lengths.map(|(name, length)| {
        let length = setup.lasting(&of_window.at(name), length).map(Span);
        span(setup, &of_window.at(name), length).map(nanos)
    });
    setup.at_most_one(
        &of_window,
        &[("gap", gap.is_some()), ("lasts", size.is_some()), ("every", every.is_some() && size.is_none())],
    );
    if stated.lasts.is_none() && stated.gap.is_none() {
        setup.refuse(&of_window, "this does not say how long a window is\nadd `lasts`, or for sessions a `gap`");
    }
    let shape = match size {
        Some(size) => Shape::Sliding { size, every: every.unwrap_or(size) },
        None => Shape::Session { gap: gap.unwrap_or(1) },
    };
    let lateness = span(setup, &of_window.at("lateness"), stated.lateness).map_or(0, nanos);
    let rules = Rules { shape, lateness, early, accumulates: stated.panes == Panes::Accumulating };
    if !(1.0..=MOST_OVERLAP).contains(&rules.overlap()) {
        setup.refuse(&of_window.at("every"), "this must be from a thousandth of `lasts` to all of it");
    }
    let keys = stage.keys.map_or(Ranks::new(1, 0.0), |keys| {
        let skew = keys.skew.map_or(1.0, |skew| skew.0);
        if skew > 10.0 {
            setup.refuse(&key.at("keys").at("skew"), "this must be from 0 to 10");
        }
        Ranks::new(setup.within(&key.at("keys").at("count"), keys.count, 1, 1_000_000_000), skew)
    });
    world.monitor.assume(Key(key.0[..2].to_vec()), "Watermarks move, and windows give results, once a second.");
    Grouping {
        windows: Windows::new(rules),
        keys,
        luck: world.run.seed().stream(&key.at("keys").to_string()),
        hot_until: Time::ZERO,
        inbox: Default::default(),
        outbox: Default::default(),
    }
}

fn sink(world: &mut World, setup: &mut Setup, key: &Key, stage: &StreamStage, places: &[PlaceId]) -> Option<Sink> {
    setup.at_most_one(key, &[("to", stage.to.is_some()), ("write", stage.write.is_some())]);
    let batch = stage.batch.map(|batch| setup.within(&key.at("batch"), batch, 1, WHOLE_BUNDLE as u32) as usize);
    let Some(to) = &stage.to else {
        let misplaced = [("batch", batch.is_some() && stage.write.is_none())];
        setup.refuse_stated(key, &misplaced, "stages that have a `to` or a `write`");
        let access = (stage.write.as_ref()?, Direction::Write);
        let access = connector(world, setup, &key.at("write"), access, places, "the stage's results")?;
        return Some(Sink { outlet: Outlet::Store(access), service: None, batch: batch.unwrap_or(WHOLE_BUNDLE) });
    };
    let endpoint = world.services.find_endpoint(setup, &key.at("to"), to)?;
    let (service, target) =
        (world.services.service_of(endpoint), target(world, setup, (key, &key.at("to")), endpoint, places));
    let (outlet, usual) = match world.services.path(service).split_once('.')? {
        ("topic", name) => {
            (Outlet::Topic(TopicId::from_index(position_in(&setup.scenario.topic, "topic", name)?)), WHOLE_BUNDLE)
        }
        ("warehouse", _) => (Outlet::Call(target), 500),
        _ => (Outlet::Call(target), 1),
    };
    Some(Sink { outlet, service: Some(service), batch: batch.unwrap_or(usual) })
}

fn autoscaler(
    world: &mut World,
    setup: &mut Setup,
    key: &Key,
    stated: StreamAutoscale,
    (id, stages): (PoolId, &[Stage]),
) -> Autoscaler {
    let (key, vms) = (key.at("autoscale"), &setup.scenario.vms[id.index()]);
    let most = setup.within(&key.at("max"), stated.max, 1, MOST_WORKERS);
    let least = setup.within(&key.at("min"), stated.min.unwrap_or(1), 1, most);
    let pool = &mut world.compute.pools[id];
    let resizes = vms.resize.iter().any(|resize| resize.count.is_some());
    if pool.is_autoscaled || resizes || vms.burst.is_some() || vms.rate.is_some() || vms.trace.is_some() {
        let text = format!("something else decides the size of {}\nlet only one of them do that", pool.path);
        setup.refuse(&key, text);
    } else if vms.count.is_some_and(|count| !(least..=most).contains(&count)) {
        let text =
            format!("this is outside the `min` and `max` of {key}\nmake it from {least} to {most}, or leave it out");
        setup.problems.push(Problem::new(&Key::of("vms", &pool.name).at("count"), text).depending_on(key.clone()));
    }
    (pool.count, pool.is_autoscaled) = (most, true);
    world.compute.start_with(id, vms.count.unwrap_or(least));
    let cpu = stated.cpu.map_or(0.8, |share| share.0);
    if cpu == 0.0 {
        setup.refuse(&key.at("cpu"), "this must be more than zero");
    }
    // A key is on one worker, so more workers than keys would have nothing to group.
    let keys = stages.iter().filter_map(|stage| stage.grouping.as_ref()).map(|own| own.keys.count).max();
    Autoscaler {
        limits: (least, keys.map_or(most, |keys| keys.clamp(least, most))),
        estimates_first: vms.count.is_none(),
        backlog: stated.backlog_time.map_or(15.0, |span| span.0.as_secs_f64()),
        cpu,
        work: 0.0,
        samples: [Sample::default()].into(),
        has_hit_most: false,
    }
}

/// Has a managed stream's workers paid for at its service's prices, and returns the line for what it shuffles.
fn bill(world: &mut World, setup: &mut Setup, key: &Key, settings: &Stream, id: PoolId) -> Option<LineId> {
    let (scenario, pool) = (setup.scenario, &world.compute.pools[id]);
    let (vms, site) = (&scenario.vms[id.index()], pool.site?);
    let cloud = billing::cloud_of(scenario, site);
    let is_usual = cloud.is_some_and(|cloud| cloud.provider == Some(Provider::Gcp)) && vms.price.is_none();
    if !settings.managed.unwrap_or(is_usual) {
        return None;
    }
    let resizes = vms.resize.iter().any(|own| own.machine.is_some() || own.cores.is_some() || own.memory.is_some());
    let oddities = [
        (cloud.is_none(), "is not in a cloud"),
        (vms.price.is_some(), "has a `price` of its own"),
        (scaling::is_spot(&vms.spot), "has spot VMs"),
        (pool.gpus > 0.0, "has GPUs"),
        (vms.burst.is_some(), "bursts"),
        (
            resizes || vms.trace.is_some() || vms.autoscale.iter().any(|own| !own.sizes.is_empty()),
            "has VMs of several sizes",
        ),
    ];
    if let Some((_, oddity)) = oddities.iter().find(|(is_so, _)| *is_so) {
        let fix = "add managed = false, to pay for them as VMs";
        setup.refuse(&key.at("on"), format!("{} {oddity}, so Dataflow has no price for its workers\n{fix}", pool.path));
        return None;
    }
    let parts = [
        ("dataflow-core", Measure::Time, pool.cores().into()),
        ("dataflow-memory", Measure::ByteTime, pool.memory()),
        ("dataflow-disk", Measure::ByteTime, BOOT_DISK),
    ];
    let (line, subject) = (pool.line()?, Key::of("vms", &pool.name));
    world.ledger.resell(setup, line, site, ("streaming", "dataflow-worker"), &parts);
    if settings.stages.values().all(|stage| stage.window.is_none()) {
        return None;
    }
    let bill = Bill { key: &subject, kind: "streaming", project: vms.project.as_deref() };
    let line = bill.open(world, setup, site, ("dataflow-shuffle", Measure::Bytes), None)?;
    world.ledger.add_pools(line, &[id]);
    Some(line)
}

/// Results that came back to the topic that they were made from would never be done with.
fn refuse_loops(world: &World, setup: &mut Setup) {
    let mut graph = world.messaging.onward();
    for stream in world.streaming.streams.iter() {
        for stage in &stream.stages {
            if let Some(Sink { outlet: Outlet::Topic(to), .. }) = stage.sink {
                let key = Key::of("stream", &stream.name).at("stages").at(&stage.name).at("to");
                graph.add(setup, &key, world.messaging.source_of(stream.subscription), to);
            }
        }
    }
}
