//! Stages, the cache, spills and lineage.

use super::*;
use crate::testing::column;

/// Eight partitions of 1 GB on four workers of one core.
fn with(memory: &str, rest: &str, job: &str) -> Results {
    run(&format!(
        "cloud.public = {{}}
        vms.pool = {{ at = 'public', count = 4, cores = 1, memory = '{memory}' }}
        {rest}
        [workflow.job]
        on = 'pool'
        locality_wait = '1h'
        tasks.load = {{ count = 8, cpu = '10s', output = '1GB', cache = true }}
        {job}"
    ))
}

#[test]
fn stages_end_only_at_shuffles() {
    let job = "style = 'spark'
        tasks.parse = { read = 'load', cpu = '1s' }
        tasks.group = { shuffle = 'parse', count = 4, cpu = '2s' }
        tasks.score = { read = 'group', cpu_per_gb = '1s' }";
    let results = with("64GiB", "", job);
    let mut names = column(&results, "tasks", "Task");
    names.dedup();
    assert_eq!(names, ["load + parse".into(), "group + score".into()]);
    expect(&results, "makespan", 2.0 * 11.0 + 2.0 + 2.0);
}

const PASSES: &str = "iterations = 5\nstartup = '0s'\ntasks.fit = { read = 'load', cpu = '1s' }";

#[test]
fn the_cache_spares_later_passes_what_mapreduce_repeats() {
    expect(&with("64GiB", "", &format!("style = 'spark'\n{PASSES}")), "makespan", 2.0 * 10.0 + 5.0 * 2.0);
    expect(&with("64GiB", "", &format!("style = 'mapreduce'\n{PASSES}")), "makespan", 5.0 * 2.0 * 11.0);
}

#[test]
fn what_does_not_fit_in_memory_goes_to_disk() {
    // 0.6 × (2 GiB − 300 MiB) holds one of each worker's two partitions. The other is written once and read four times.
    let disks = "disk.local = { on = 'pool', size = '1TB', throughput = '100MB/s' }
        data_cluster.spark = { workers = 'pool', disk = 'local' }";
    let results = with("2GiB", disks, &format!("style = 'spark'\n{PASSES}"));
    expect(&results, "spilled_bytes", 4e9);
    expect(&results, "makespan", 30.0 + 5.0 * 10.0);

    let job = "workflow.job = { on = 'pool', style = 'spark', tasks.a.output = '50GB', tasks.b.shuffle = 'a' }";
    let usable = 0.6 * (64.0 * 1024.0 - 300.0) * 1024.0 * 1024.0;
    expect(&run(&(cloud("cores = 2") + job)), "spilled_bytes", 50e9 - usable / 2.0);
}

#[test]
fn only_lost_cached_partitions_are_computed_again() {
    let crash = "fault.crash = { target = 'pool-2', from = '25s', lasts = '1s' }";
    let (calm, struck) = (
        with("64GiB", "", &format!("style = 'spark'\n{PASSES}")),
        with("64GiB", crash, &format!("style = 'spark'\n{PASSES}")),
    );
    expect(&calm, "task_time.compute", 8.0 * 10.0 + 40.0);
    // Its two partitions are loaded again, and the attempt that it was making had run for a second.
    expect(&struck, "task_time.compute", 8.0 * 10.0 + 40.0 + 2.0 * 10.0 + 1.0);
}

#[test]
fn only_lost_shuffle_output_is_made_again_through_its_whole_lineage() {
    let job = "style = 'spark'
        tasks.group = { shuffle = 'load', count = 4, cpu = '5s' }
        tasks.pause = { needs = 'group', cpu = '10s' }
        tasks.finish = { shuffle = 'group', needs = 'pause', count = 4, cpu = '1s' }";
    // Between them, the pause runs on the first worker from 25 s to 35 s.
    let results = with("64GiB", "fault.crash = { target = 'pool-2', from = '30s' }", job);
    assert_eq!((of_job(&results, "attempts.recomputed"), of_job(&results, "attempts.failed")), (1.0 + 2.0, 0.0));
    expect(&results, "makespan", 35.0 + 10.0 + 5.0 + 2.0);
    // Output that nothing needs any more is not missed.
    let late = with(
        "64GiB",
        "fault.crash = { target = 'pool-2', from = '35.5s' }",
        &job.replace("count = 4, cpu = '1s'", "count = 1, cpu = '1s'"),
    );
    assert_eq!(of_job(&late, "attempts.recomputed"), 0.0);
}

#[test]
fn a_stage_that_feeds_only_a_cache_runs_once() {
    let job = "workflow.job = { on = 'pool', style = 'spark', iterations = 3, tasks.a = { cpu = '10s', output = '1MB' }, \
        tasks.b = { shuffle = 'a', cache = true }, tasks.c = { read = 'b', cpu = '1s' } }";
    assert_eq!(makespan(&(cloud("cores = 1") + job)), 13.0);
}
