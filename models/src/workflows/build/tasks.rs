//! From a workflow's tasks to its stages. With a `style`, a task that only reads another's output becomes one more
//! step of the same stage, so stages end where data is shuffled or written.

use std::sync::Arc;

use super::stores::Store;
use super::{Builder, keyed, note_routes, places_of};
use crate::Key;
use crate::language::{Amount, Names};
use crate::services::{self, CallPlan, Target};
use crate::storage::Direction;
use crate::workflows::graph::{
    Graph, Input, Length, MOST_TASKS, Origin, Piece, Sink, Sizes, Stage, Step, count_splits, describe_circle, sorted,
    splits,
};
use crate::workflows::workers::{Room, VenueId, cores_of, room};
use crate::workflows::{ClusterId, WorkflowStyle, WorkflowTask};

/// What a task names, by position.
#[derive(Default)]
struct Links {
    after: Vec<usize>,
    datasets: Vec<usize>,
    read: Vec<usize>,
    shuffled: Vec<usize>,
    /// Whether it is a step after the one task that it reads.
    is_fused: bool,
}

/// What other tasks do with one.
#[derive(Clone, Copy, Default)]
struct Uses {
    is_continued: bool,
    is_shuffled: bool,
    /// Whether any waits for all its copies.
    is_awaited: bool,
}

/// A stage as far as some task.
#[derive(Clone, Default)]
struct Chain {
    names: Vec<String>,
    count: u32,
    venue: Option<VenueId>,
    needs: Room,
    parents: Vec<u32>,
    inputs: Vec<Input>,
    shares: Option<Arc<[f64]>>,
    steps: Vec<Step>,
    /// Whose workers or HDFS it reads from.
    clusters: Vec<ClusterId>,
    /// The chance that an attempt does not fail.
    soundness: f64,
}

/// What a task that ends a stage leaves for others.
struct Product {
    stage: u32,
    venue: Option<VenueId>,
    has_shuffled: bool,
    /// On its VMs, and in its store.
    kept: Arc<[Piece]>,
    stored: Option<(Store, Arc<[Piece]>)>,
}

impl Links {
    fn parents(&self) -> impl Iterator<Item = usize> {
        self.after.iter().chain(&self.read).chain(&self.shuffled).copied()
    }
}

impl WorkflowTask {
    /// Whether it says anything of where it runs, or of how many copies it has.
    fn has_own_shape(&self) -> bool {
        let WorkflowTask { count, cores, memory, gpus, gpu_time, on, .. } = self;
        let stated = [count.is_some(), cores.is_some(), memory.is_some(), gpus.is_some(), gpu_time.is_some()];
        stated.contains(&true) || on.is_some() || self.together
    }

    fn needs_vm(&self) -> bool {
        let WorkflowTask { read, shuffle, cpu, output, cores, memory, gpus, gpu_time, on, .. } = self;
        let data = [read.is_some(), shuffle.is_some(), output.is_some()];
        let means =
            [cpu.is_some(), cores.is_some(), memory.is_some(), gpus.is_some(), gpu_time.is_some(), on.is_some()];
        data.contains(&true) || means.contains(&true)
    }
}

impl Builder<'_, '_> {
    pub(super) fn graph(&mut self) -> Option<Graph> {
        let (tasks, key, known) = (&self.settings.tasks, self.key.at("tasks"), self.setup.problems.len());
        if tasks.is_empty() {
            let fix = "add one, such as tasks.extract = { cpu = \"10min\" }, or a `trace`";
            self.setup.refuse(&self.key, format!("this has no tasks\n{fix}"));
        }
        let links: Vec<Links> = tasks.iter().map(|(name, task)| self.links(&key.at(name), name, task)).collect();
        let name = |position: usize| tasks.get_index(position).map_or("", |(name, _)| name.as_str());
        let order = sorted(tasks.len(), |position| links[position].parents());
        let order = order.map_err(|circle| self.setup.refuse(&key.at(name(circle[0])), describe_circle(&circle, name)));
        let mut uses = vec![Uses::default(); tasks.len()];
        for own in &links {
            own.parents().for_each(|parent| match own.is_fused && own.read[0] == parent {
                true => uses[parent].is_continued = true,
                false => uses[parent].is_awaited = true,
            });
            own.shuffled.iter().for_each(|parent| uses[*parent].is_shuffled = true);
        }
        tasks.iter().zip(&uses).for_each(|((name, task), uses)| self.check_task(&key.at(name), task, *uses));
        let store = self.settings.store.as_ref().and_then(|name| Store::find(self.setup, &self.key.at("store"), name));
        let order = order.ok().filter(|_| self.setup.problems.len() == known)?;

        let mut chains: Vec<Option<Chain>> = vec![None; tasks.len()];
        let mut products: Vec<Option<Product>> = tasks.keys().map(|_| None).collect();
        let (mut stages, mut size) = (Vec::new(), 0);
        for position in order {
            let (task, own, key) = (&tasks[position], &links[position], key.at(name(position)));
            let (input, mut chain) = match own.is_fused {
                true => chains[own.read[0]].clone().and_then(|chain| Some((chain.steps.last()?.output.clone(), chain))),
                false => self.begin_chain(&key, task, own, &products),
            }?;
            chain.parents.extend(own.after.iter().filter_map(|parent| Some(products[*parent].as_ref()?.stage)));
            chain.names.push(name(position).to_owned());
            chain.soundness *= 1.0 - task.error_rate.unwrap_or_default().0;
            let step = self.step(&key, task, (position, &chain), input);
            chain.steps.push(step);
            size += u64::from(chain.count) + chain.steps.len() as u64;
            let Uses { is_continued, is_shuffled, is_awaited } = uses[position];
            if is_awaited || !is_continued {
                let store = match &task.write {
                    Some(name) => Some((key.at("write"), Store::find(self.setup, &key.at("write"), name)?)),
                    None => {
                        store.clone().filter(|_| !is_continued && !is_shuffled).map(|own| (self.key.at("store"), own))
                    }
                };
                let (stage, product) = self.end_chain(&key, task, chain.clone(), store, stages.len() as u32)?;
                size += product.stored.as_ref().map_or(0, |(_, pieces)| pieces.len() as u64 - u64::from(stage.count));
                stages.push(stage);
                products[position] = Some(product);
            }
            if size > MOST_TASKS {
                return self.refuse_size(&key);
            }
            chains[position] = Some(chain).filter(|_| is_continued);
        }
        Some(Graph::new(stages))
    }

    fn refuse_size<T>(&mut self, key: &Key) -> Option<T> {
        self.setup
            .refuse(key, format!("a workflow can have at most {MOST_TASKS} copies of tasks and blocks of output"));
        None
    }

    fn links(&mut self, key: &Key, name: &str, task: &WorkflowTask) -> Links {
        let (tasks, datasets) = (&self.settings.tasks, &self.setup.scenario.dataset);
        self.setup.check_name(key, name);
        let mut find = |part: &str, names: &Option<Names>| {
            names.as_ref().map(|names| self.setup.find_all(&key.at(part), names, "task", tasks)).unwrap_or_default()
        };
        let mut links =
            Links { after: find("needs", &task.needs), shuffled: find("shuffle", &task.shuffle), ..Links::default() };
        let read_key = key.at("read");
        if task.read.as_ref().is_some_and(|names| names.as_slice().is_empty()) {
            self.setup.refuse(&read_key, "this list is empty");
        }
        for (key, name) in task.read.iter().flat_map(|names| keyed(&read_key, names)) {
            match self.setup.find(&key, name, &[("dataset", datasets), ("task", tasks)]) {
                Some((0, dataset)) => links.datasets.push(dataset),
                found => links.read.extend(found.map(|(_, task)| task)),
            }
        }
        for (part, parent) in
            links.read.iter().map(|own| ("read", own)).chain(links.shuffled.iter().map(|own| ("shuffle", own)))
        {
            let (name, own) = tasks.get_index(*parent).expect("it was found");
            let takes_in = own.read.is_some() || own.shuffle.is_some();
            if own.output.is_none() && !(takes_in && (own.output_ratio.is_some() || self.settings.style.is_some())) {
                let text = format!("`{name}` puts nothing out\ngive it an `output`, or wait for it with `needs`");
                self.setup.refuse(&key.at(part), text);
            }
        }
        links.after.retain(|parent| !links.read.contains(parent));
        let can_go_on = |parent: &WorkflowTask| parent.write.is_none() && parent.call.is_none() && !parent.together;
        let is_narrow = matches!(links.read[..], [only] if can_go_on(&tasks[only]));
        let has_more = !links.datasets.is_empty() || !links.shuffled.is_empty() || task.has_own_shape();
        Links { is_fused: self.settings.style.is_some() && is_narrow && !has_more, ..links }
    }

    fn check_task(&mut self, key: &Key, task: &WorkflowTask, uses: Uses) {
        let (takes_in, has_style) = (task.read.is_some() || task.shuffle.is_some(), self.settings.style.is_some());
        let puts_out = task.output.is_some() || takes_in && (has_style || task.output_ratio.is_some());
        let no_input = "this task takes nothing in\ngive it a `read` or a `shuffle`";
        let misplaced = [
            ("skew", task.skew.is_some() && task.shuffle.is_none(), "this divides a shuffle\nadd a `shuffle`"),
            ("skew", task.skew.is_some_and(|skew| skew.0 > 10.0), "this must be from 0 to 10"),
            ("cpu_per_gb", task.cpu_per_gb.is_some() && !takes_in, no_input),
            ("output_ratio", task.output_ratio.is_some() && !takes_in, no_input),
            ("combiner", task.combiner.is_some() && !uses.is_shuffled, "no task shuffles this one\nuse `output_ratio`"),
            ("cache", task.cache && !has_style, "this is for Spark\nadd style = \"spark\" to the workflow"),
            ("write", task.write.is_some() && !puts_out, "this task puts nothing out\nadd an `output`"),
            (
                "cores",
                task.cores.is_some_and(|cores| !(0.001..=1e6).contains(&cores.0)),
                "this must be from 0.001 to 1000000",
            ),
            (
                "gpus",
                task.gpu_time.is_some() && task.gpus.is_some_and(|gpus| gpus.0 < 0.001),
                "a `gpu_time` needs GPUs",
            ),
        ];
        for (name, _, text) in misplaced.into_iter().filter(|(_, is_misplaced, _)| *is_misplaced) {
            self.setup.refuse(&key.at(name), text);
        }
        self.setup
            .at_most_one(key, &[("output", task.output.is_some()), ("output_ratio", task.output_ratio.is_some())]);
        task.count.map(|count| self.setup.within(&key.at("count"), count, 1, MOST_TASKS as u32));
    }

    /// The beginning of a stage, and what each of its tasks takes in.
    fn begin_chain(
        &mut self,
        key: &Key,
        task: &WorkflowTask,
        links: &Links,
        products: &[Option<Product>],
    ) -> Option<(Sizes, Chain)> {
        let venue = match &task.on {
            Some(on) => Some(self.venue(&key.at("on"), on)?),
            None if !task.needs_vm() => None,
            None if self.settings.on.is_none() => {
                self.setup.refuse(key, "this does not say where it runs\nadd `on` to it, or to the workflow");
                return None;
            }
            None => Some(self.home?),
        };
        let gpus = task.gpus.map_or(f64::from(task.gpu_time.is_some()), |gpus| gpus.0);
        let needs = room(task.cores.map_or(1.0, |cores| cores.0), task.memory.unwrap_or_default().0, gpus);
        let (mut chain, pools) = (Chain { venue, needs, soundness: 1.0, ..Chain::default() }, self.pools(venue));
        for dataset in &links.datasets {
            chain.inputs.push(self.read_dataset(&key.at("read"), *dataset, &pools)?);
        }
        let parents = links.read.iter().map(|own| (own, false)).chain(links.shuffled.iter().map(|own| (own, true)));
        for (parent, is_shuffled) in parents {
            let (product, key) = (products[*parent].as_ref()?, key.at(if is_shuffled { "shuffle" } else { "read" }));
            if is_shuffled && product.has_shuffled && self.settings.style == Some(WorkflowStyle::Mapreduce) {
                let fix = "have it `write`, and shuffle a task that reads it";
                self.setup.refuse(&key, format!("in MapReduce, what a reducer puts out cannot be shuffled\n{fix}"));
            }
            let (origin, pieces) = match product.stored.as_ref().filter(|_| !is_shuffled) {
                Some((store, pieces)) => {
                    chain.clusters.extend(store.cluster());
                    match self.reach(&key, store, Direction::Read, &pools)? {
                        Sink::Hdfs(_) => (Origin::Written(product.stage), pieces),
                        Sink::Store(access) => (Origin::Store(access), pieces),
                    }
                }
                None => {
                    let holders = self.pools(product.venue);
                    note_routes(self.world, self.setup, &key, &holders, &pools);
                    chain.clusters.extend(self.on_demand(&holders, []));
                    (Origin::Vms(product.stage), &product.kept)
                }
            };
            chain.parents.push(product.stage);
            chain.inputs.push(Input { origin, pieces: pieces.clone(), is_shuffled });
        }
        let counts_for = |input: &&Input| match self.settings.style {
            Some(WorkflowStyle::Spark) => true,
            Some(WorkflowStyle::Mapreduce) => !input.is_shuffled,
            None => false,
        };
        let usual = chain.inputs.iter().filter(counts_for).map(|input| input.pieces.len() as u32).max();
        chain.count = task.count.or(usual).unwrap_or(1);
        chain.shares = task.skew.filter(|skew| skew.0 > 0.0).map(|skew| {
            let weights = (1..=chain.count).map(|rank| libm::pow(rank.into(), -skew.0));
            let all: f64 = weights.clone().sum();
            weights.map(|weight| weight / all).collect()
        });
        Some((input_sizes(&chain), chain))
    }

    fn step(&mut self, key: &Key, task: &WorkflowTask, (position, chain): (usize, &Chain), input: Sizes) -> Step {
        let usual_ratio = f64::from(self.settings.style.is_some());
        let by_ratio = || input.times(task.output_ratio.map_or(usual_ratio, |ratio| ratio.0));
        Step {
            work: self.length(&key.at("cpu"), task.cpu.as_ref()),
            work_per_byte: task.cpu_per_gb.unwrap_or_default().0 / 1e9 / cores_of(chain.needs),
            gpu_time: self.length(&key.at("gpu_time"), task.gpu_time.as_ref()),
            output: task.output.map_or_else(by_ratio, |size| Sizes::Even(size.0 as f64)),
            cache: (task.cache && self.settings.style == Some(WorkflowStyle::Spark)).then_some(position as u32),
            input,
        }
    }

    fn length<Q>(&mut self, key: &Key, amount: Option<&Amount<Q>>) -> Length {
        let Some(amount) = amount else { return Length::Fixed(0.0) };
        amount.as_constant().map(Length::Fixed).unwrap_or_else(|| {
            self.draws.push(amount.draw(self.world.run.seed(), &key.to_string()));
            // Some tails are too heavy to have a mean.
            Length::Drawn(self.draws.len() as u32 - 1, amount.mean().min(1e18))
        })
    }

    /// Makes the stage that ends with the task at `key`, and is to have a `position`.
    fn end_chain(
        &mut self,
        key: &Key,
        task: &WorkflowTask,
        mut chain: Chain,
        store: Option<(Key, Store)>,
        position: u32,
    ) -> Option<(Stage, Product)> {
        let pools = self.pools(chain.venue);
        let store = store.filter(|_| chain.steps.last().is_some_and(|step| step.output.mean() > 0.0));
        let sink = store.as_ref().and_then(|(key, store)| self.reach(key, store, Direction::Write, &pools));
        chain.clusters.extend(store.as_ref().and_then(|(_, store)| store.cluster()));
        chain.parents.sort_unstable();
        chain.parents.dedup();
        let stage = Stage {
            name: chain.names.join(" + "),
            count: chain.count,
            venue: chain.venue,
            needs: chain.needs,
            is_gang: task.together,
            parents: chain.parents,
            inputs: chain.inputs,
            shares: chain.shares,
            steps: chain.steps,
            call: task.call.as_ref().and_then(|name| self.call(key, name, chain.venue.or(self.home))),
            combined: task.combiner.map_or(1.0, |share| share.0),
            sink,
            error_rate: 1.0 - chain.soundness,
            clusters: self.on_demand(&pools, chain.clusters),
            ..Stage::default()
        };
        self.check_size(key, &stage);
        if stage.steps.iter().any(|step| step.cache.is_some()) {
            note_routes(self.world, self.setup, key, &pools, &pools);
        }
        let (block, files) = (self.split_size(store.as_ref().map(|(_, store)| store)), 0..stage.count);
        if files.clone().map(|file| count_splits(stage.output(file), block)).fold(0, u64::saturating_add) > MOST_TASKS {
            return self.refuse_size(key);
        }
        let pieces = |block: f64| files.clone().flat_map(|file| splits(file, stage.output(file), block)).collect();
        let product = Product {
            stage: position,
            venue: stage.venue,
            has_shuffled: stage.inputs.iter().any(|input| input.is_shuffled),
            kept: pieces(f64::INFINITY),
            stored: store.map(|(_, store)| (store, pieces(block))),
        };
        Some((stage, product))
    }

    /// The call is made from the first site of a venue.
    fn call(&mut self, key: &Key, name: &str, venue: Option<VenueId>) -> Option<Target> {
        let call_key = key.at("call");
        let endpoint = self.world.services.find_endpoint(self.setup, &call_key, name)?;
        if self.leads_back(self.world.services.path_of(endpoint)) {
            self.setup.refuse(&call_key, format!("`{name}` calls this workflow, so its runs would never cease"));
        }
        let places = places_of(self.world, &self.pools(venue).into_iter().take(1).collect::<Vec<_>>());
        let (keys, from, sizes) = ((key, &call_key), (&places[..], None), [None, None]);
        let plan = CallPlan { keys, endpoint, from, sizes, is_sized: false, route: None, cache: None };
        Some(services::target(self.world, self.setup, plan))
    }

    /// Whether the table at `path` is this workflow, or one whose calls lead to it.
    fn leads_back(&self, path: &str) -> bool {
        let workflows = &self.setup.scenario.workflow;
        let find =
            |name: &str| crate::setup::position_in(workflows, "workflow", name).filter(|own| workflows[*own].triggered);
        let mut reached: indexmap::IndexSet<usize> = find(path).into_iter().collect();
        for next in 0.. {
            let Some(&own) = reached.get_index(next) else { break };
            reached.extend(workflows[own].tasks.values().filter_map(|task| find(task.call.as_ref()?)));
        }
        find(&self.key.to_string()).is_some_and(|own| reached.contains(&own))
    }
}

fn input_sizes(chain: &Chain) -> Sizes {
    let (shuffled, read): (Vec<&Input>, Vec<&Input>) = chain.inputs.iter().partition(|input| input.is_shuffled);
    let (shuffled, count) = (shuffled.iter().map(|input| input.bytes()).sum::<f64>(), chain.count);
    if read.is_empty() && chain.shares.is_none() {
        return Sizes::Even(shuffled / f64::from(count));
    }
    let of = |index: u32| {
        let parts = read.iter().map(|input| input.part(index, count));
        let bytes: f64 = parts.map(|(pieces, share)| share * pieces.iter().map(|piece| piece.bytes).sum::<f64>()).sum();
        bytes + chain.shares.as_ref().map_or(shuffled / f64::from(count), |shares| shuffled * shares[index as usize])
    };
    Sizes::Listed((0..count).map(of).collect())
}
