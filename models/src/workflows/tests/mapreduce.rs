//! HDFS, splits, locality, the shuffle and speculation.

use super::*;

const JOB: &str = "[workflow.job]\non = 'hadoop'\nstyle = 'mapreduce'\nstartup = '0s'\n";

fn shuffle(oversubscription: u32, map: &str, reduce: &str) -> Results {
    run(&format!(
        "{}{JOB}speculation = false
        tasks.map = {{ count = 4, cpu = '1s', output = '1GB', {map} }}
        tasks.reduce = {{ count = 4, shuffle = 'map', {reduce} }}",
        racks(4, oversubscription, "")
    ))
}

#[test]
fn a_shuffle_is_bound_by_the_bisection() {
    // Each rack sends half of its 2 GB to the other, over an uplink of 250 MB/s over the oversubscription.
    expect(&shuffle(4, "", ""), "time.shuffle", 16.0);
    expect(&shuffle(8, "", ""), "time.shuffle", 32.0);
    // On a full fabric, each host's 750 MB leave at 125 MB/s.
    expect(&shuffle(1, "", ""), "time.shuffle", 6.0);
}

#[test]
fn so_is_one_that_fetches_from_a_few_workers_at_a_time() {
    let results = run(&format!(
        "{}{JOB}speculation = false
        tasks.map = {{ count = 160, cpu = '1s', output = '100MB' }}
        tasks.reduce = {{ count = 16, shuffle = 'map' }}",
        racks(16, 8, "")
    ));
    // 4 GB cross each way, at 125 MB/s.
    let time = of_job(&results, "time.shuffle");
    assert!((31.999..33.0).contains(&time), "{time}");
}

#[test]
fn a_combiner_shrinks_the_shuffle() {
    let results = shuffle(4, "combiner = '10%'", "");
    expect(&results, "shuffled_bytes", 4e8);
    expect(&results, "time.shuffle", 1.6);
}

#[test]
fn the_most_skewed_reducer_sets_the_pace() {
    // It gets 1 / (1 + 1/2 + 1/3 + 1/4) of the 4 GB.
    expect(&shuffle(1, "", "skew = 1, cpu_per_gb = '100s'"), "time.compute", 1.0 + 400.0 * 12.0 / 25.0);
}

#[test]
fn flows_go_by_workers_and_not_by_maps() {
    let results = run(&format!(
        "{}{JOB}tasks.map = {{ count = 1000, cpu = '1s', output = '1MB' }}
        tasks.reduce = {{ count = 100, shuffle = 'map' }}",
        racks(4, 1, "")
    ));
    expect(&results, "shuffled_bytes", 1e9);
    assert!(results.events < 10_000, "{} events for 100,000 pairs", results.events);
}

#[test]
fn speculation_rescues_a_straggler() {
    let with = |rules: &str| {
        makespan(&format!(
            "{}fault.sick = {{ target = 'pool-3', effect = 'slow', slowdown = '10x' }}
            workflow.job = {{ on = 'pool', startup = '0s', {rules}, tasks.map = {{ count = 4, cpu = '10s' }} }}",
            cloud("cores = 1, count = 4")
        ))
    };
    assert_eq!(with("style = 'mapreduce', speculation = false"), 100.0);
    // Hadoop looks a second after the others end. Spark waits until it has taken more than three times as long.
    assert_eq!(with("style = 'mapreduce'"), 11.0 + 10.0);
    assert_eq!([with("style = 'spark'"), with("style = 'spark', speculation = true")], [100.0, 31.0 + 10.0]);
}

#[test]
fn each_split_is_a_map_and_small_files_cost_a_start_each() {
    let with = |dataset: &str, map: &str| {
        let results = run(&format!(
            "{}data_cluster.hadoop = {{ workers = 'pool', block = '100MB' }}
            dataset.logs = {{ store = 'hadoop', {dataset} }}
            workflow.job = {{ on = 'hadoop', style = 'mapreduce', tasks.map = {{ read = 'logs', cpu_per_gb = '10s', {map} }} }}",
            cloud("cores = 1")
        ));
        (of_job(&results, "attempts.completed"), (of_job(&results, "makespan") * 1e3).round() / 1e3)
    };
    assert_eq!(with("size = '1GB'", ""), (10.0, 20.0));
    // The last split may be a tenth too large.
    assert_eq!([with("size = '1010MB'", "").0, with("size = '1011MB'", "").0], [10.0, 11.0]);
    assert_eq!(with("size = '1GB', files = 500", ""), (500.0, 510.0));
    assert_eq!(with("size = '1GB', files = 500", "count = 7"), (7.0, 17.0));
    assert_eq!(with("size = '1GB'", "count = 23"), (23.0, 33.0));
}

#[test]
fn maps_go_to_their_blocks_for_as_long_as_they_may_wait() {
    let with = |wait: &str| {
        run(&format!(
            "{}dataset.logs = {{ store = 'hadoop', size = '8GB' }}
            {JOB}locality_wait = '{wait}'
            speculation = false
            tasks.map = {{ read = 'logs', cpu = '10s' }}",
            racks(8, 1, "replicas = 1")
        ))
    };
    assert_eq!(of_job(&with("1h"), "locality"), 1.0);
    let hasty = with("0s");
    assert!((0.6..1.0).contains(&of_job(&hasty, "locality")) && of_job(&hasty, "task_time.read") > 0.0);
}

#[test]
fn a_write_is_pipelined_and_crosses_racks_once() {
    let with = |replicas: u32| {
        let cluster = racks(4, 4, &format!("replicas = {replicas}"));
        makespan(&format!("{cluster}{JOB}tasks.make = {{ output = '1GB', write = 'hadoop' }}"))
    };
    assert_eq!(with(1), 0.0);
    [2, 3].into_iter().for_each(|replicas| assert!((with(replicas) - 16.0).abs() < 1e-6));
}

#[test]
fn disks_carry_reads_spills_and_the_shuffle() {
    let with = |size: &str| {
        run(&format!(
            "{}disk.local = {{ on = 'pool', size = '1TB', throughput = '10MB/s' }}
            data_cluster.hadoop = {{ workers = 'pool', disk = 'local' }}
            dataset.logs = {{ store = 'hadoop', size = '{size}' }}
            {JOB}tasks.map.read = 'logs'
            tasks.reduce = {{ shuffle = 'map', write = 'hadoop' }}",
            cloud("cores = 1")
        ))
    };
    // Read, kept, fetched and written. Past the sort buffer, it is also spilled and merged.
    expect(&with("50MB"), "makespan", 4.0 * 5.0);
    expect(&with("100MB"), "makespan", 6.0 * 10.0);
    expect(&with("100MB"), "spilled_bytes", 1e8);
}

#[test]
fn blocks_outlive_a_rack_and_are_copied_again() {
    let with = |replicas: u32, duration: &str| {
        run(&format!(
            "duration = '{duration}'\n{}dataset.logs = {{ store = 'hadoop', size = '10GB' }}
            fault.rack = {{ target = 'rack-0', from = '10s' }}
            {JOB}from = '20s'
            tasks.map.read = 'logs'",
            racks(8, 1, &format!("replicas = {replicas}"))
        ))
    };
    let blocks = |results: &Results, name: &str| metric(results, &format!("data_cluster.hadoop.{name}"));
    // Each of the 80 blocks has replicas in both racks, and the loss is noticed after 630 s.
    let (early, late) = (with(2, "639s"), with(2, "1h"));
    assert_eq!([blocks(&early, "blocks.under_replicated.final"), blocks(&early, "copied_bytes")], [80.0, 0.0]);
    assert_eq!([blocks(&late, "blocks.under_replicated.final"), blocks(&late, "copied_bytes")], [0.0, 1e10]);
    let three = with(3, "1h");
    assert_eq!([blocks(&three, "blocks.lost"), blocks(&three, "blocks.under_replicated.final")], [0.0, 0.0]);
    assert_eq!(of_job(&three, "completed"), 1.0);
    let single = with(1, "1d");
    assert!(blocks(&single, "blocks.lost") > 20.0 && of_job(&single, "errors.storage_down") == 1.0);
}
