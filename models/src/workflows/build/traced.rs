//! From the rows of a trace to graphs.

use std::sync::Arc;

use super::stores::Store;
use super::{Builder, note_routes, too_large};
use crate::inputs::{GraphRow, TaskRow, Trace, WorkflowFormat, WorkflowTrace};
use crate::storage::Direction;
use crate::workflows::ClusterId;
use crate::workflows::graph::{
    Graph, Input, Length, MOST_TASKS, Origin, Sink, Sizes, Stage, Step, count_splits, describe_circle, sorted, splits,
};
use crate::workflows::workers::{Room, VenueId, room};
use crate::{Key, Problem};

/// What all the graphs of a trace have in common.
pub struct Template {
    pub key: Key,
    venue: VenueId,
    sizes: Vec<(Room, u32)>,
    /// For reading and for writing the workflow's store, and the size of its blocks.
    store: Option<[Sink; 2]>,
    block: f64,
    clusters: Vec<ClusterId>,
}

impl Template {
    pub fn graph(&self, mut tasks: Vec<TaskRow>) -> Result<Graph, String> {
        let blocks = |bytes: u64| count_splits(bytes as f64, self.block) - 1;
        let size = tasks.iter().flat_map(|task| task.parents.iter().map(|(_, bytes)| *bytes).chain([task.output]));
        if size.map(blocks).chain(tasks.iter().map(|task| task.count.into())).fold(0, u64::saturating_add) > MOST_TASKS
        {
            return Err(format!("there are more than {MOST_TASKS} copies of tasks and blocks of output"));
        }
        let order = sorted(tasks.len(), |position| tasks[position].parents.iter().map(|(parent, _)| *parent as usize));
        let order = order.map_err(|circle| describe_circle(&circle, |position| tasks[position].name.as_str()))?;
        let mut stages = vec![0; tasks.len()];
        order.iter().zip(0..).for_each(|(position, stage)| stages[*position] = stage);
        Ok(Graph::new(order.into_iter().map(|position| self.stage(&mut tasks[position], &stages)).collect()))
    }

    /// `stages` gives the position of each task's.
    fn stage(&self, task: &mut TaskRow, stages: &[u32]) -> Stage {
        let made = task.parents.iter().map(|(parent, bytes)| {
            let origin = match self.store {
                Some([Sink::Store(access), _]) => Origin::Store(access),
                Some([Sink::Hdfs(_), _]) => Origin::Written(stages[*parent as usize]),
                None => Origin::Vms(stages[*parent as usize]),
            };
            (origin, *bytes)
        });
        let given = if let Some([Sink::Store(access), _]) = self.store {
            Some((Origin::Store(access), task.input))
        } else {
            None
        };
        let inputs = given.into_iter().chain(made).filter(|(_, bytes)| *bytes > 0).map(|(origin, bytes)| {
            let pieces: Arc<[_]> = splits(0, bytes as f64, self.block).collect();
            Input { origin, pieces, is_shuffled: false }
        });
        let step = Step {
            work: Length::Fixed(task.run_time.0),
            work_per_byte: 0.0,
            gpu_time: Length::Fixed(0.0),
            input: Sizes::Even(0.0),
            output: Sizes::Even(task.output as f64),
            cache: None,
        };
        Stage {
            inputs: inputs.collect(),
            name: std::mem::take(&mut task.name),
            count: task.count,
            venue: Some(self.venue),
            needs: room(task.cores, task.memory, 0.0),
            parents: task.parents.iter().map(|(parent, _)| stages[*parent as usize]).collect(),
            steps: vec![step],
            combined: 1.0,
            sink: self.store.map(|[_, sink]| sink),
            clusters: self.clusters.clone(),
            ..Stage::default()
        }
    }

    /// Why some task of a graph fits no VM.
    pub fn too_large(&self, graph: &Graph) -> Option<String> {
        graph.stages.iter().find_map(|stage| too_large(stage, &self.sizes))
    }
}

impl Builder<'_, '_> {
    pub(super) fn open(&mut self, trace: &WorkflowTrace) -> Option<(Template, Box<dyn Trace<GraphRow>>)> {
        let (settings, key, store_key) = (self.settings, self.key.at("trace"), self.key.at("store"));
        let rows = self.setup.inputs.workflows(&key, trace).map_err(|problem| self.setup.problems.push(problem));
        if settings.on.is_none() {
            self.setup.refuse(&self.key, "this does not say where its tasks run\nadd `on`");
        }
        let (pools, has_files) = (self.pools(self.home), trace.format() == WorkflowFormat::Wfformat);
        let store = settings.store.as_ref().and_then(|name| Store::find(self.setup, &store_key, name));
        let sinks = store.as_ref().and_then(|store| {
            let read = self.reach(&store_key, store, Direction::Read, &pools)?;
            let known = self.setup.problems.len();
            let write = self.reach(&store_key, store, Direction::Write, &pools)?;
            self.setup.problems.truncate(known);
            Some([read, write])
        });
        if !has_files && store.is_some() {
            self.setup.refuse(&store_key, "the tasks of this trace have no files\nremove this");
        } else if has_files && !matches!(store, Some(Store::Shared(_))) {
            self.world.monitor.assume(&self.key, "The files that no task makes are on every VM already.");
        }
        if has_files && store.is_none() {
            note_routes(self.world, self.setup, &self.key.at("on"), &pools, &pools);
        }
        let venue = self.home?;
        let template = Template {
            key,
            venue,
            sizes: self.sizes(venue),
            store: sinks,
            block: self.split_size(store.as_ref().filter(|store| store.cluster().is_some())),
            clusters: self.on_demand(&pools, store.as_ref().and_then(Store::cluster)),
        };
        Some((template, rows.ok()?))
    }

    /// The one graph of a file.
    pub(super) fn traced_graph(&mut self, trace: &WorkflowTrace) -> Option<Graph> {
        let (template, mut rows) = self.open(trace)?;
        let row = rows.next()?.map_err(|problem| self.setup.problems.push(problem)).ok()?;
        rows.assumptions().into_iter().for_each(|text| self.world.monitor.assume(&self.key, text));
        let graph = self.setup.accept(&template.key, template.graph(row.tasks))?;
        let problem = template.too_large(&graph).map(|text| Problem::new(&template.key, text));
        self.setup.problems.extend(problem.map(|problem| problem.depending_on(Key::top("vms"))));
        Some(graph)
    }
}
