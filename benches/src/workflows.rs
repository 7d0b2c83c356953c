//! Graphs of tasks: a million tasks that wait for each other, a large shuffle, and the two readers.

use std::path::Path;

use anyhow::{Result, ensure};

use crate::harness::table::grouped;
use crate::harness::{Bench, Line};

const POOL: &str = "cloud.public = {}\nvms.pool = { at = 'public', count = 100, cores = 8, memory = '64GiB' }\n";
const TASKS_IN_JOB: u64 = 10;

pub fn measure(bench: &Bench) -> Result<Vec<Line>> {
    let tasks = bench.sized(1_000_000).next_multiple_of(1000);
    let mut lines = vec![layers(bench, tasks)?];
    lines.extend(alibaba(bench, tasks)?);
    lines.extend(wfformat(bench, tasks / 5)?);
    lines.push(shuffle(bench)?);
    Ok(lines)
}

/// Runs a scenario whose workflow must complete so many tasks.
fn timed(bench: &Bench, scenario: &Path, tasks: u64, work: String) -> Result<Line> {
    let run = bench.cirrosim(scenario)?;
    ensure!(run.metric("workflow.job.attempts.completed")? == tasks as f64, "some tasks did not complete");
    Ok(Line::new(work, run.timed()).library(bench.library(scenario)?))
}

/// Runs a trace, and also only reads it.
fn traced(bench: &Bench, trace: &Path, tasks: u64, [graph, format]: [&str; 2]) -> Result<[Line; 2]> {
    let file = trace.file_name().unwrap_or_default().display();
    let scenario = bench.write("traced.toml", &format!("{POOL}workflow.job = {{ on = 'pool', trace = '{file}' }}"))?;
    let checked = bench.cirrosim_once(&[&"check", &scenario, &"--json"])?;
    Ok([
        timed(bench, &scenario, tasks, format!("{} tasks {graph}, from {format}", grouped(tasks)))?,
        Line::new(
            format!("Reading {format}, {} tasks", grouped(tasks)),
            checked.rate(trace.metadata()?.len() as f64, "bytes"),
        ),
    ])
}

/// Each layer waits for two earlier ones, so several compete for the cores.
fn layers(bench: &Bench, tasks: u64) -> Result<Line> {
    let (mut text, mut draws) = (format!("{POOL}[workflow.job]\non = 'pool'\n"), bench.stream("layers"));
    for layer in 0..1000 {
        let after = match layer {
            ..8 => String::new(),
            _ => format!(", needs = ['t{}', 't{}']", layer - 1 - draws.below(4), layer - 5 - draws.below(4)),
        };
        let cpu = "{ dist = 'exponential', mean = '10s' }";
        text += format!("tasks.t{layer} = {{ count = {}, cpu = {cpu}{after} }}\n", tasks / 1000).as_str();
    }
    timed(
        bench,
        &bench.write("layers.toml", &text)?,
        tasks,
        format!("{} tasks in 1,000 dependent stages", grouped(tasks)),
    )
}

/// Each task but the first of its job waits for one or two others, and the pool is about 80% busy.
fn alibaba(bench: &Bench, tasks: u64) -> Result<[Line; 2]> {
    let mut draws = bench.stream("alibaba");
    let trace = bench.generate("batch_task.csv", |out| {
        (0..tasks).try_for_each(|row| {
            let (job, own) = (row / TASKS_IN_JOB, (row % TASKS_IN_JOB) as usize);
            let name = match own {
                0 => "M1".to_owned(),
                _ => format!("J{}_{}_{}", own + 1, 1 + draws.below(own), 1 + draws.below(own)),
            };
            let (start, seconds) = (86_400 + job, 1 + draws.below(128) as u64);
            writeln!(out, "{name},1,j_{job},1,Terminated,{start},{},100,0.3", start + seconds)
        })
    })?;
    traced(bench, &trace, tasks, ["in jobs of ten", "Alibaba's batch trace"])
}

/// Each task reads the files of two of the two thousand before it.
fn wfformat(bench: &Bench, tasks: u64) -> Result<[Line; 2]> {
    let mut draws = bench.stream("wfformat");
    let (mut graph, mut files, mut records) = (Vec::new(), Vec::new(), Vec::new());
    for own in 0..tasks as usize {
        let parents: Vec<usize> = (0..own.min(2)).map(|_| own - 1 - draws.below(own.min(2000))).collect();
        let named = |prefix: &str| parents.iter().map(|parent| format!("{prefix}{parent}")).collect::<Vec<_>>();
        let (parents, inputs) = (named("task"), named("file"));
        graph.push(format!(
            r#"{{"id": "task{own}", "parents": {parents:?}, "inputFiles": {inputs:?}, "outputFiles": ["file{own}"]}}"#
        ));
        files.push(format!(r#"{{"id": "file{own}", "sizeInBytes": {}}}"#, draws.below(1 << 24)));
        records.push(format!(r#"{{"id": "task{own}", "runtimeInSeconds": {:.3}}}"#, draws.exponential() * 10.0));
    }
    let [graph, files, records] = [graph, files, records].map(|items| items.join(",\n"));
    let specification = format!(r#""specification": {{"tasks": [{graph}], "files": [{files}]}}"#);
    let text = format!(r#"{{"workflow": {{{specification}, "execution": {{"tasks": [{records}]}}}}}}"#);
    traced(bench, &bench.write("graph.json", &text)?, tasks, ["in one graph with files", "WfFormat"])
}

/// A terabyte is sorted on 100 workers in ten oversubscribed racks.
fn shuffle(bench: &Bench) -> Result<Line> {
    let (maps, reducers) = (bench.sized(10_000), bench.sized(1000));
    let text = format!(
        "datacenter.dc.network = {{ hosts_per_rack = 10, oversubscription = 4 }}
        datacenter.dc.hosts.node = {{ count = 100, cores = 10, memory = '64GiB', nic = '10Gbps' }}
        vms.pool = {{ at = 'dc', count = 100, cores = 10, memory = '64GiB' }}
        disk.local = {{ on = 'pool', type = 'nvme', size = '2TB' }}
        data_cluster.hadoop = {{ workers = 'pool', disk = 'local', block = '100MB' }}
        dataset.input = {{ store = 'hadoop', size = '{}MB' }}
        [workflow.job]
        on = 'hadoop'
        style = 'mapreduce'
        tasks.map = {{ read = 'input', cpu = {{ dist = 'uniform', min = '4s', max = '6s' }} }}
        tasks.reduce = {{ shuffle = 'map', count = {reducers}, cpu_per_gb = '20s' }}",
        100 * maps
    );
    let work = format!("MapReduce, {} maps shuffled to {} reducers on 100 workers", grouped(maps), grouped(reducers));
    timed(bench, &bench.write("shuffle.toml", &text)?, maps + reducers, work)
}
