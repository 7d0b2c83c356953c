//! Plain workflows: order, schedulers, files, gangs, calls, schedules and cost.

use proptest::prelude::*;
use results::Axis;

use super::*;
use crate::testing::{column, seeded};

const DIAMOND: &str = "[workflow.job]
    on = 'pool'
    tasks.a = { cpu = '1s' }
    tasks.b = { cpu = '2s', needs = 'a' }
    tasks.c = { cpu = '5s', needs = 'a' }
    tasks.d = { cpu = '1s', needs = ['b', 'c'] }\n";

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn a_graph_takes_its_longest_path_on_ample_cores_and_its_sum_on_one(
        tasks in prop::collection::vec((0..5000u32, 1..4u32, any::<u16>()), 1..14),
        scheduler in prop::sample::select(vec!["list", "fcfs", "heft"]),
    ) {
        let (mut text, mut ends) = (format!("[workflow.job]\non = 'pool'\nscheduler = '{scheduler}'\n"), Vec::new());
        for (own, (millis, count, edges)) in tasks.iter().enumerate() {
            let parents = (0..own).filter(|parent| edges >> parent & 1 == 1);
            let names: Vec<String> = parents.clone().map(|parent| format!("t{parent}")).collect();
            let after = if names.is_empty() { String::new() } else { format!(", needs = {names:?}") };
            text += &format!("tasks.t{own} = {{ cpu = '{millis}ms', count = {count}{after} }}\n");
            ends.push(parents.map(|parent| ends[parent]).max().unwrap_or(0) + millis);
        }
        let (longest, sum) = (*ends.iter().max().unwrap(), tasks.iter().map(|task| task.0 * task.1).sum::<u32>());
        let millis = |vms: &str| (makespan(&(cloud(vms) + &text)) * 1e3).round() as u32;
        prop_assert_eq!((millis("cores = 4, count = 10"), millis("cores = 1")), (longest, sum));
        // Graham's bounds for list schedules.
        let on_three = millis("cores = 1, count = 3");
        prop_assert!(3 * on_three >= sum && on_three >= longest);
        prop_assert!(scheduler == "heft" || 3 * on_three <= sum + 2 * longest);
    }
}

#[test]
fn the_chart_marks_the_critical_path() {
    let results = run(&(cloud("cores = 2") + DIAMOND));
    let chart = results.charts.iter().find(|chart| chart.name == "gantt-job").unwrap();
    let Axis::Gantt { rows, bars } = &chart.axis else { panic!("it is a Gantt chart") };
    let drawn: Vec<_> = bars.iter().map(|bar| (rows[bar.row].as_str(), bar.from, bar.is_critical)).collect();
    assert_eq!(drawn, [("a", 0.0, true), ("b", 1.0, false), ("c", 1.0, true), ("d", 6.0, true)]);
    // On one core, b waits for the core that c has, so both are on the path. It is a task's wait, but not the run's.
    let results = run(&(cloud("cores = 1") + DIAMOND));
    assert_eq!((of_job(&results, "time.wait"), of_job(&results, "time.compute")), (0.0, 9.0));
    expect(&results, "task_time.wait", 5.0);
}

#[test]
fn the_list_scheduler_starts_the_longest_chain_first() {
    let tasks = "tasks.short = { cpu = '4s', count = 2 }
        tasks.head = { cpu = '1s' }
        tasks.tail = { cpu = '7s', needs = 'head' }";
    let with = |scheduler| {
        makespan(&format!("{}[workflow.job]\non = 'pool'\nscheduler = '{scheduler}'\n{tasks}", cloud("cores = 2")))
    };
    assert_eq!((with("list"), with("fcfs")), (8.0, 12.0));
}

#[test]
fn heft_waits_for_a_fast_vm_unless_a_slow_one_would_be_done_sooner() {
    let with = |scheduler: &str, count: u32| {
        makespan(&format!(
            "{}vms.fast = {{ at = 'public', cores = 1, memory = '1GiB', speed = '4x' }}
            workflow.job = {{ on = ['pool', 'fast'], scheduler = '{scheduler}', tasks.a = {{ cpu = '8s', count = {count} }} }}",
            cloud("cores = 1")
        ))
    };
    assert_eq!([with("list", 3), with("heft", 3), with("heft", 5)], [8.0, 6.0, 8.0]);
}

#[test]
fn heft_keeps_a_task_beside_a_large_input() {
    let results = run(&format!(
        "{}[workflow.job]
        on = 'pool'
        scheduler = 'heft'
        tasks.make = {{ cpu = '1s', output = '100GB' }}
        tasks.left = {{ cpu = '2s', read = 'make' }}
        tasks.right = {{ cpu = '2s', read = 'make' }}",
        cloud("cores = 1, count = 2, bandwidth = '1GB/s'")
    ));
    expect(&results, "makespan", 5.0);
}

#[test]
fn files_pass_through_a_store_or_straight_between_vms() {
    let with = |store: &str| {
        run(&format!(
            "{}vms.other = {{ at = 'public', cores = 1, memory = '1GiB' }}
            file_share.nfs = {{ at = 'public', size = '1TB', throughput = '50MB/s' }}
            [workflow.job]
            {store}
            tasks.make = {{ on = 'pool', cpu = '3s', output = '1GB' }}
            tasks.use = {{ on = 'other', read = 'make', cpu_per_gb = '4s' }}",
            cloud("cores = 1, bandwidth = '100MB/s'")
        ))
    };
    expect(&with(""), "makespan", 3.0 + 10.0 + 4.0);
    let stored = with("store = 'nfs'");
    for (name, expected) in [("time.write", 20.0), ("time.read", 20.0), ("time.compute", 7.0), ("written_bytes", 1e9)] {
        expect(&stored, name, expected);
    }
}

#[test]
fn tasks_share_a_vm_with_jobs() {
    let job = "jobs.other = { on = 'pool', length = '100s' }\nworkflow.job = { on = 'pool', tasks.a.cpu = '10s' }";
    assert_eq!(makespan(&(cloud("cores = 1") + job)), 20.0);
}

#[test]
fn cores_memory_and_gpus_each_limit_what_runs_at_once() {
    let with = |needs: &str| {
        makespan(&format!(
            "{}workflow.job = {{ on = 'pool', tasks.a = {{ count = 16, {needs} }} }}",
            cloud("cores = 8, gpus = 2")
        ))
    };
    assert_eq!(with("cpu = '1s', cores = 0.5"), 1.0);
    assert_eq!(with("cpu = '1s', cores = 3"), 8.0);
    assert_eq!(with("cpu = '1s', memory = '16GiB'"), 4.0);
    assert_eq!(with("cpu = '1s', gpu_time = '2s'"), 24.0);
}

#[test]
fn a_gang_starts_together_and_all_begin_again_if_one_is_lost() {
    let with = |together: bool, rest: &str| {
        makespan(&format!(
            "{}{rest}
            [workflow.job]
            on = 'pool'
            scheduler = 'fcfs'
            tasks.hog = {{ gpu_time = '30s' }}
            tasks.train = {{ count = 3, gpu_time = '100s', together = {together} }}",
            cloud("cores = 1, gpus = 1, count = 3")
        ))
    };
    let crash = "fault.crash = { target = 'pool-1', from = '110s', lasts = '5s' }";
    assert_eq!([with(true, ""), with(true, crash), with(false, crash)], [130.0, 215.0, 130.0]);
}

#[test]
fn a_run_fails_when_a_task_has_no_retries_left() {
    let job = "max_retries = 2, retry_delay = '5s', tasks.a = { cpu = '1s', error_rate = '100%' }";
    let results = run(&format!("{}workflow.job = {{ on = 'pool', {job} }}", cloud("cores = 1")));
    assert_eq!(
        (of_job(&results, "errors.fault"), of_job(&results, "attempts.failed"), results.duration),
        (1.0, 3.0, 13.0)
    );
    assert_eq!(results.metric("workflow.job.makespan"), None);
    // Two attempts both fail a quarter of the time.
    let job = "count = 2000, max_retries = 1, tasks.a = { cpu = '1s', error_rate = '50%' }";
    let results = run(&format!("{}workflow.job = {{ on = 'pool', {job} }}", cloud("cores = 1")));
    assert_near(&results, "workflow.job.error_rate", 0.25, 0.12);
}

#[test]
fn runs_keep_to_a_schedule_and_wait_for_each_other() {
    let job = "every = '10s', from = '5s', count = 3, concurrency = 1, tasks.a.cpu = '15s'";
    let results = run(&format!("{}workflow.job = {{ on = 'pool', {job} }}", cloud("cores = 8")));
    assert_eq!(
        [of_job(&results, "makespan"), of_job(&results, "latency.mean"), of_job(&results, "time.wait")],
        [50.0, 20.0, 5.0]
    );
}

#[test]
fn calls_start_runs_and_tasks_make_calls() {
    let results = run(&format!(
        "{}service.api = {{ on = 'pool', cpu = '2s' }}
        workflow.job = {{ on = 'pool', triggered = true, tasks.a.cpu = '30s', tasks.b = {{ needs = 'a', call = 'api' }} }}
        workflow.outer.tasks.both = {{ call = 'job', count = 2 }}
        topic.files = {{ at = 'public', size = '1kB' }}
        subscription.start = {{ topic = 'files', to = 'job' }}
        traffic.uploads = {{ to = 'files', rate = '1/min', arrivals = 'even', until = '150s' }}",
        cloud("cores = 8")
    ));
    assert_eq!((of_job(&results, "completed"), of_job(&results, "latency.max")), (5.0, 32.0));
    assert_eq!(metric(&results, "workflow.outer.makespan"), 32.0);
}

#[test]
fn a_task_can_query_a_warehouse() {
    let results = run("cloud.gcp = { provider = 'gcp', region = 'us-central1' }
        warehouse.bq = { at = 'gcp', tables.events.size = '2TiB', queries.daily.read.table = 'events' }
        workflow.job.tasks.report.call = 'bq.daily'");
    expect(&results, "makespan", metric(&results, "warehouse.bq.latency.mean"));
    // It also bears the few seconds for which the table is stored.
    assert_near(&results, "workflow.job.cost.per_run", 2.0 * 6.25, 1e-4);
}

#[test]
fn the_bill_is_divided_among_workflows_and_their_runs() {
    let results = run(&format!(
        "duration = '1h'\n{}
        workflow.job = {{ on = 'pool', count = 2, tasks.a.cpu = '15min', orchestrator_price = '$1/h' }}
        workflow.other = {{ on = 'pool', tasks.a.cpu = '10min' }}",
        cloud("cores = 4, price = '$4/h'")
    ));
    expect(&results, "cost.per_run", (3.0 + 1.0) / 2.0);
    assert_near(&results, "workflow.other.cost.total", 1.0, 1e-9);
    assert_eq!(column(&results, "runs", "Cost"), [2.0.into(), 2.0.into(), 1.0.into()]);
}

#[test]
fn an_autoscaled_pool_grows_for_tasks() {
    let vms = "cores = 1, autoscale = { min = 1, max = 10, cpu = '60%' }";
    let results =
        run(&format!("{}workflow.job = {{ on = 'pool', tasks.a = {{ count = 200, cpu = '1min' }} }}", cloud(vms)));
    assert!((1200.0..3000.0).contains(&of_job(&results, "makespan")));
}
