//! From settings to workflows.

mod stores;
mod tasks;
mod traced;

use std::sync::Arc;

use results::{Notation, Unit};
use sim_core::{Duration, Id, Time};
use stores::Stores;
pub use traced::Template;

use super::graph::{Graph, Stage};
use super::sources::{self, Replay, Source};
use super::workers::{Room, VenueId, cores_of, fits, how_many, room};
use super::{ClusterId, Rules, TaskScheduler, Workflow, WorkflowState, WorkflowStyle, report};
use crate::billing::{self, ItemCharge, Measure, PayerId};
use crate::compute::{PoolId, SiteId};
use crate::inputs::{WorkflowFormat, WorkflowTrace};
use crate::language::{Draw, Names, OrList, OrTable};
use crate::network::PlaceId;
use crate::services::Offer;
use crate::setup::{Setup, position_in};
use crate::world::World;
use crate::{Key, Problem, Scenario};

/// The most pairs of a task and a VM that HEFT weighs for one run.
const MOST_PAIRS: u64 = 100_000_000;

/// A workflow while it is being built.
struct Builder<'a, 'b> {
    world: &'a mut World,
    setup: &'a mut Setup<'b>,
    stores: &'a Stores,
    key: Key,
    settings: &'b Workflow,
    /// What its `on` names.
    home: Option<VenueId>,
    /// All that its tasks run on.
    used: Vec<PoolId>,
    draws: Vec<Draw>,
}

pub(super) fn offers(scenario: &Scenario) -> Vec<Offer> {
    let triggered = scenario.workflow.iter().zip(0..).filter(|((_, workflow), _)| workflow.triggered);
    let offer = |((name, workflow), number): ((&String, &Workflow), u32)| Offer {
        key: Key::of("workflow", name),
        sites: site_of(scenario, workflow).into_iter().collect(),
        operations: Vec::new(),
        number,
        begin: sources::called,
    };
    triggered.map(offer).collect()
}

/// That of its first pool, or with none the scenario's first.
fn site_of(scenario: &Scenario, workflow: &Workflow) -> Option<SiteId> {
    let Scenario { vms, data_cluster, datacenter, cloud, .. } = scenario;
    let first = |names: &'_ Names| names.as_slice().first().cloned();
    let Some(on) = workflow.on.iter().chain(workflow.tasks.values().flat_map(|task| &task.on)).find_map(first) else {
        return (datacenter.len() + cloud.len() > 0).then(|| SiteId::from_index(0));
    };
    let pool = position_in(data_cluster, "data_cluster", &on).and_then(|own| first(&data_cluster[own].workers));
    let at = &vms[position_in(vms, "vms", &pool.unwrap_or(on))?].at;
    let in_cloud = || Some(datacenter.len() + position_in(cloud, "cloud", at)?);
    position_in(datacenter, "datacenter", at).or_else(in_cloud).map(SiteId::from_index)
}

pub(super) fn build(world: &mut World, setup: &mut Setup) {
    let (scenario, stores) = (setup.scenario, &Stores::new(world, setup));
    for (name, settings) in &scenario.workflow {
        let key = Key::of("workflow", name);
        Builder { world, setup, stores, key, settings, home: None, used: Vec::new(), draws: Vec::new() }.add(name);
    }
}

/// The sites of some pools, each once.
fn places_of(world: &World, pools: &[PoolId]) -> Vec<PlaceId> {
    let mut places: Vec<PlaceId> = pools.iter().filter_map(|id| Some(world.compute.pools[*id].site?.into())).collect();
    places.sort_unstable();
    places.dedup();
    places
}

/// Checks and records that bytes pass from some pools to others, wherever tasks land.
fn note_routes(world: &mut World, setup: &mut Setup, key: &Key, senders: &[PoolId], receivers: &[PoolId]) {
    let mut missing = None;
    for ends in senders.iter().flat_map(|from| receivers.iter().map(move |to| [*from, *to])) {
        if let [Some(from), Some(to)] = ends.map(|pool| world.compute.pools[pool].site)
            && from != to
        {
            missing = missing.or(world.network.check_route(from.into(), to.into()).err());
            world.workflows.crossings.insert((key.clone(), ends));
        }
    }
    setup.problems.extend(missing.map(|text| Problem::new(key, text).depending_on(Key::top("link"))));
    world.network.note_use(&mut world.monitor, setup.scenario);
}

/// A pool that is to take tasks, and those that it bursts into.
fn family(world: &World, setup: &mut Setup, key: &Key, position: usize) -> Vec<PoolId> {
    let pool = PoolId::from_index(position);
    if setup.scenario.vms[position].trace.is_some() {
        let path = &world.compute.pools[pool].path;
        setup.refuse(key, format!("the VMs of {path} replay a trace, and do only their own work\nuse another pool"));
    }
    world.compute.family(pool).collect()
}

/// Each of some names, with its own key.
fn keyed<'a>(key: &'a Key, names: &'a Names) -> impl Iterator<Item = (Key, &'a String)> {
    let own = move |position: usize| if matches!(names, OrList::One(_)) { key.clone() } else { key.at(position) };
    names.as_slice().iter().enumerate().map(move |(position, name)| (own(position), name))
}

/// Why no VM of some pools can take a task, given the room that each has and the most there can be of them.
fn too_large(stage: &Stage, sizes: &[(Room, u32)]) -> Option<String> {
    let seats = sizes.iter().map(|(size, count)| how_many(stage.needs, *size).saturating_mul((*count).into()));
    let seats = seats.fold(0, u64::saturating_add);
    if !sizes.iter().any(|(size, _)| fits(stage.needs, *size)) {
        let [_, memory, gpus] = stage.needs;
        let amount = |count: f64, noun: &str| format!("{count} {noun}{}", if count == 1.0 { "" } else { "s" });
        let needs = [
            Some(amount(cores_of(stage.needs), "core")),
            (memory > 0).then(|| format!("{} of memory", Notation::PLAIN.value(Unit::Bytes, memory as f64))),
            (gpus > 0).then(|| amount(gpus as f64 / 1e3, "GPU")),
        ];
        let needs = results::list_of(needs.into_iter().flatten(), "and");
        Some(format!("`{}` needs {needs}, which no VM that it runs on has\nuse larger VMs", stage.name))
    } else if stage.is_gang && seats < stage.count.into() {
        Some(format!("all {} must start together, but their VMs have room for {seats}\nadd VMs", stage.count))
    } else {
        None
    }
}

impl Builder<'_, '_> {
    fn add(mut self, name: &str) {
        let (settings, key) = (self.settings, self.key.clone());
        self.home = settings.on.as_ref().and_then(|on| self.venue(&key.at("on"), on));
        let (rules, source) = (self.rules(), self.source());
        let payer = self.world.ledger.add_payer(&mut self.world.kernel.stats);
        self.charge_orchestrator(payer);
        self.note_assumptions(&rules);
        let Builder { world, draws, used, .. } = self;
        world.workflows.pending += usize::from(!settings.triggered);
        world.workflows.workflows.push(WorkflowState {
            name: name.to_owned(),
            path: key.to_string(),
            pools: used,
            rules,
            source,
            draws,
            luck: world.run.seed().stream(&key.at("error_rate").to_string()),
            payer,
            active: 0,
            tasks: 0,
            waiting: Default::default(),
            files: Vec::new(),
            probes: report::Probes::new(&mut world.kernel.stats),
            history: report::History::default(),
        });
    }

    fn rules(&mut self) -> Rules {
        let (Workflow { style, .. }, settings, key, setup) =
            (self.settings, self.settings, &self.key, &mut *self.setup);
        let is_mapreduce = *style == Some(WorkflowStyle::Mapreduce);
        if settings.speculation == Some(true) && style.is_none() {
            setup
                .refuse(&key.at("speculation"), "this needs a platform's rule\nadd style = \"mapreduce\" or \"spark\"");
        }
        let usual_wait = Duration::SECOND * if style.is_some() { 3 } else { 0 };
        Rules {
            style: *style,
            scheduler: settings.scheduler,
            iterations: setup.within(&key.at("iterations"), settings.iterations.unwrap_or(1), 1, 1_000_000),
            locality_wait: settings.locality_wait.map_or(usual_wait, |wait| wait.0),
            speculates: settings.speculation.unwrap_or(is_mapreduce),
            startup: settings.startup.map_or(Duration::SECOND * is_mapreduce.into(), |startup| startup.0),
            retries: setup.within(&key.at("max_retries"), settings.max_retries.unwrap_or(3), 0, 250),
            retry_delay: settings.retry_delay.unwrap_or_default().0,
            concurrency: setup.within(&key.at("concurrency"), settings.concurrency.unwrap_or(u32::MAX), 1, u32::MAX),
        }
    }

    fn source(&mut self) -> Source {
        let (settings, key) = (self.settings, self.key.clone());
        let timing = [("every", settings.every.is_some()), ("count", settings.count.is_some())];
        for other in timing.into_iter().chain([("from", settings.from.is_some()), ("until", settings.until.is_some())])
        {
            self.setup.at_most_one(&key, &[("triggered", settings.triggered), other]);
        }
        self.setup.at_most_one(&key, &[("tasks", !settings.tasks.is_empty()), ("trace", settings.trace.is_some())]);
        let (from, until) = self.setup.period(&key, settings.from, settings.until);
        let until = until.min(self.world.run.end.unwrap_or(Time::NEVER));
        let trace = settings.trace.as_ref().map(|trace| match trace {
            OrTable::Plain(file) => WorkflowTrace { file: file.clone(), ..WorkflowTrace::default() },
            OrTable::Table(trace) => trace.clone(),
        });
        let graph = match trace {
            Some(trace) if trace.format() == WorkflowFormat::Alibaba2018 => {
                for (name, _) in timing.iter().chain([&("triggered", settings.triggered)]).filter(|own| own.1) {
                    self.setup.refuse(&key.at(name), "this trace says when each of its jobs runs\nremove this");
                }
                let Some((template, rows)) = self.open(&trace) else { return Source::Missing };
                return Source::Trace(Box::new(Replay { rows, upcoming: None, template, period: (from, until) }));
            }
            Some(trace) => self.traced_graph(&trace),
            None => self.graph(),
        };
        let every = self.setup.lasting(&key.at("every"), settings.every);
        if every.is_some() && settings.count.is_none() && until == Time::NEVER {
            self.setup
                .refuse(&key.at("every"), "these runs would never cease\nadd a `count`, an `until` or a `duration`");
        }
        if settings.count == Some(0) {
            self.setup.refuse(&key.at("count"), "this must be at least 1");
        }
        let most = self.world.run.max_in_flight;
        if settings.every.is_none() && settings.count > Some(most.into()) {
            let text = format!("at most {most} runs can start at once\nraise `max_in_flight`, or add `every`");
            self.setup.refuse(&key.at("count"), text);
        }
        let Some(graph) = graph.map(Arc::new) else { return Source::Missing };
        self.check_plan(&graph);
        let left = settings.count.unwrap_or(if every.is_some() { u64::MAX } else { 1 });
        match settings.triggered {
            true => Source::Calls(graph),
            false => Source::Schedule { graph, next: from, every: every.unwrap_or_default(), left, until },
        }
    }

    fn check_plan(&mut self, graph: &Graph) {
        if self.settings.scheduler != TaskScheduler::Heft {
            return;
        }
        let vms = |venue: VenueId| self.sizes(venue).iter().map(|(_, count)| u64::from(*count)).sum::<u64>();
        let pairs = graph.stages.iter().map(|stage| u64::from(stage.count) * stage.venue.map_or(0, vms));
        if pairs.sum::<u64>() > MOST_PAIRS {
            let cause = format!("HEFT weighs each task on each VM, and here that is more than {MOST_PAIRS} pairs");
            self.setup.refuse(&self.key.at("scheduler"), format!("{cause}\nuse \"list\""));
        }
    }

    fn venue(&mut self, key: &Key, names: &Names) -> Option<VenueId> {
        let (Scenario { vms, data_cluster, .. }, mut pools) = (self.setup.scenario, Vec::new());
        if names.as_slice().is_empty() {
            self.setup.refuse(key, "this list is empty");
        }
        for (key, name) in keyed(key, names) {
            let more: Vec<PoolId> =
                match self.setup.find(&key, name, &[("vms", vms), ("data_cluster", data_cluster)])? {
                    (0, pool) => family(self.world, self.setup, &key, pool),
                    (_, cluster) => self.world.workflows.clusters[ClusterId::from_index(cluster)].workers.clone(),
                };
            if more.iter().any(|pool| pools.contains(pool)) {
                self.setup.refuse(&key, format!("the VMs of `{name}` are listed twice"));
            }
            pools.extend(more);
        }
        let new: Vec<PoolId> = pools.iter().copied().filter(|pool| !self.used.contains(pool)).collect();
        self.used.extend(new);
        (!pools.is_empty()).then(|| self.world.workflows.workers.add_venue(pools))
    }

    /// The room of each pool's VMs, and the most of them that there can be.
    fn sizes(&self, venue: VenueId) -> Vec<(Room, u32)> {
        let pools = self.world.workflows.workers.pools(venue).iter().map(|pool| &self.world.compute.pools[*pool]);
        pools.map(|pool| (room(pool.cores().into(), pool.memory(), pool.gpus), pool.count)).collect()
    }

    fn check_size(&mut self, key: &Key, stage: &Stage) {
        let text = stage.venue.and_then(|venue| too_large(stage, &self.sizes(venue)));
        self.setup.problems.extend(text.map(|text| Problem::new(key, text).depending_on(Key::top("vms"))));
    }

    fn pools(&self, venue: Option<VenueId>) -> Vec<PoolId> {
        venue.map(|venue| self.world.workflows.workers.pools(venue).to_vec()).unwrap_or_default()
    }

    /// The clusters on demand among those of some pools and some `others`.
    fn on_demand(&self, pools: &[PoolId], others: impl IntoIterator<Item = ClusterId>) -> Vec<ClusterId> {
        let all = &self.world.workflows;
        let clusters = pools.iter().filter_map(|pool| all.workers.crew(*pool).cluster).chain(others);
        let mut clusters: Vec<ClusterId> = clusters.filter(|id| all.clusters[*id].on_demand.is_some()).collect();
        clusters.sort_unstable();
        clusters.dedup();
        clusters
    }

    fn charge_orchestrator(&mut self, payer: PayerId) {
        let site = site_of(self.setup.scenario, self.settings);
        let Some((price, site)) = self.settings.orchestrator_price.zip(site) else { return };
        let (key, price) = (&self.key.at("orchestrator"), Some(price.into()));
        let (kind, item, measure) = ("compute", "orchestrator", Measure::Time);
        let charge = ItemCharge { kind, site, key, project: None, item, measure, price, pools: Vec::new() };
        let line = billing::open_item(self.world, self.setup, charge);
        self.world.ledger.hold(line, Time::ZERO, 1);
        self.world.ledger.attribute(line, payer, 1.0);
    }

    fn note_assumptions(&mut self, rules: &Rules) {
        let (settings, is_mapreduce) = (self.settings, rules.style == Some(WorkflowStyle::Mapreduce));
        let assumptions = [
            (is_mapreduce, "Reducers start when the last map has ended."),
            (is_mapreduce && settings.startup.is_none(), "A MapReduce task takes 1 s to start."),
            (
                is_mapreduce && settings.tasks.values().any(|task| task.cache),
                "MapReduce has no cache, so each pass reads and computes everything again.",
            ),
            (rules.scheduler == TaskScheduler::Heft, "HEFT expects 10 Gbit/s of VMs that state no bandwidth."),
        ];
        for (_, text) in assumptions.into_iter().filter(|(applies, _)| *applies) {
            self.world.monitor.assume(&self.key, text);
        }
    }
}
