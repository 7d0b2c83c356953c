//! Jobs, their sources and the sharing of a VM. The policies have files of their own.

mod assigning;
mod scheduling;
mod twins;

use results::{Cell, Results};

use crate::inputs::{Inputs, JobRow, JobTrace, Trace};
use crate::testing::{assert_near, column, metric, mistakes, run, said};
use crate::{Key, Problem};

const SPACE: &str = "sharing = 'space-shared'";

/// A pool `p` in a cloud, and a set `j` on it. Keys may be parted by semicolons.
fn scenario(pool: &str, jobs: &str) -> String {
    format!("[cloud.c]\n{}[jobs.j]\non = 'p'\n{jobs}\n", vms("p", pool)).replace(';', "\n")
}

fn vms(name: &str, keys: &str) -> String {
    format!("[vms.{name}]\nat = 'c'\nmemory = '1GiB'\n{keys}\n").replace(';', "\n")
}

/// A column of the table of jobs, by set and number.
fn by_job(results: &Results, label: &str) -> Vec<Cell> {
    let keys = texts(column(results, "jobs", "Set")).into_iter().zip(numbers(column(results, "jobs", "Job")));
    let mut cells: Vec<_> = keys.zip(column(results, "jobs", label)).collect();
    cells.sort_by_key(|((set, number), _)| (set.clone(), *number as u64));
    cells.into_iter().map(|(_, cell)| cell).collect()
}

/// A figure that does not exist is -1.
fn numbers(cells: Vec<Cell>) -> Vec<f64> {
    cells
        .into_iter()
        .map(|cell| if let Cell::Number(number) = cell { number.unwrap_or(-1.0) } else { panic!() })
        .collect()
}

fn texts(cells: Vec<Cell>) -> Vec<String> {
    cells.into_iter().map(|cell| if let Cell::Text(text) = cell { text } else { panic!() }).collect()
}

fn starts(results: &Results) -> Vec<f64> {
    numbers(by_job(results, "Started"))
}

fn ends(results: &Results) -> Vec<f64> {
    numbers(by_job(results, "Ended"))
}

fn places(results: &Results) -> Vec<String> {
    texts(by_job(results, "VM"))
}

/// Stands for every trace.
struct Listed(Vec<JobRow>);

impl Trace<JobRow> for std::vec::IntoIter<Result<JobRow, Problem>> {}

impl Inputs for Listed {
    fn jobs(&self, _: &Key, _: &JobTrace) -> Result<Box<dyn Trace<JobRow>>, Problem> {
        Ok(Box::new(self.0.iter().copied().map(Ok).collect::<Vec<_>>().into_iter()))
    }
}

#[test]
fn time_sharing_loses_no_work_to_rounding() {
    for count in [100.0, 1000.0] {
        let results = run(&scenario("cores = 1", &format!("count = {count:.0}; length = '1s'")));
        assert_eq!(metric(&results, "jobs.j.latency.min"), count);
        assert_eq!(metric(&results, "jobs.j.makespan"), count);
        assert_eq!(metric(&results, "jobs.j.slowdown.mean"), count);
    }
}

#[test]
fn time_sharing_does_not_give_each_job_a_core() {
    assert_eq!(ends(&run(&scenario("cores = 2", "count = 4; length = '10000MI'"))), [20.0; 4]);
}

#[test]
fn a_job_uses_no_more_cores_than_it_asks_for() {
    assert_eq!(ends(&run(&scenario("cores = 8; speed = '2x'", "length = '10s'"))), [5.0]);
}

#[test]
fn each_core_of_a_time_shared_job_gets_an_equal_share() {
    // Six cores are asked of four, until the narrow job ends at 15 s. The other then has 10 s to go.
    assert_eq!(ends(&run(&scenario("cores = 4", "length = ['20s', '10s']; cores = [4, 2]"))), [25.0, 15.0]);
}

#[test]
fn a_queued_job_runs_no_longer_than_the_first() {
    let results = run(&scenario(&format!("cores = 4; {SPACE}"), "count = 2; cores = 4; length = '10000MI'"));
    assert_eq!(ends(&results), [10.0, 20.0]);
}

#[test]
fn a_queue_drains_as_fast_as_cores_come_free() {
    for assign in ["", "assign = 'round-robin'"] {
        let results = run(&scenario(&format!("cores = 2; {SPACE}"), &format!("count = 4; length = '10s'; {assign}")));
        assert_eq!(ends(&results), [10.0, 10.0, 20.0, 20.0]);
        assert_eq!(metric(&results, "jobs.j.wait.mean"), 5.0);
        assert_eq!(metric(&results, "jobs.j.queue_length.mean"), 1.0);
        assert_eq!(metric(&results, "jobs.j.queue_length.max"), 2.0);
    }
}

#[test]
fn very_short_jobs_end_on_time() {
    let results = run(&scenario(&format!("cores = 1; speed = '10000MIPS'; {SPACE}"), "count = 100; length = '100MI'"));
    assert_eq!(ends(&results), (1..=100).map(|k| f64::from(k) / 100.0).collect::<Vec<_>>());
}

#[test]
fn jobs_of_no_length_wait_their_turn_and_have_no_slowdown() {
    let results = run(&scenario(&format!("cores = 1; {SPACE}"), "length = ['0s', '20s', '0s', '5s']"));
    assert_eq!(ends(&results), [0.0, 20.0, 20.0, 25.0]);
    assert_eq!(metric(&results, "jobs.j.slowdown.mean"), (1.0 + 5.0) / 2.0);
    assert_eq!(metric(&results, "jobs.j.bounded_slowdown.mean"), (1.0 + 1.0 + 2.0 + 2.5) / 4.0);
}

#[test]
fn a_job_that_no_vm_can_hold_is_rejected_with_a_reason() {
    for sharing in ["", SPACE] {
        let text = scenario(&format!("cores = 6; {sharing}"), "length = '1s'; cores = [8, 6]");
        let results = run(&format!("{text}[objectives]\n'jobs.j.makespan' = '< 1h'"));
        assert_eq!(texts(by_job(&results, "Status")), ["rejected: too large", "completed"]);
        assert_eq!(metric(&results, "jobs.j.errors.too_large"), 1.0);
        assert!(said(&results).contains("Job 0 of jobs.j, which needs 8 cores,"));
        assert!(!results.objectives_held());
    }
}

#[test]
fn jobs_wait_for_a_vm_that_waits_for_a_host() {
    let results = run("datacenter.c.hosts.node = { cores = 1, memory = '1GiB' }
         vms.first = { at = 'c', cores = 1, memory = '1GiB', until = '1s' }
         vms.second = { at = 'c', cores = 1, memory = '1GiB' }
         jobs.a = { on = 'first', length = '160s' }
         jobs.b = { on = 'second', length = '160s' }");
    assert_eq!(ends(&results), [160.0, 320.0]);
}

#[test]
fn a_run_ends_when_its_jobs_can_never_start() {
    for sharing in ["", SPACE] {
        let results = run(&scenario(
            &format!("cores = 1; until = '5s'; {sharing}"),
            "length = '10s'; submit = ['0s', '7s']; deadline = '1h'",
        ));
        assert_eq!((ends(&results), results.duration), (vec![10.0, -1.0], 10.0));
        assert_eq!(results.metric("jobs.j.makespan"), None);
        assert_eq!(metric(&results, "jobs.j.deadlines.missed"), 1.0);
        assert!(said(&results).contains("1 job could never run"));
    }
}

#[test]
fn lists_go_together_and_are_repeated() {
    let results =
        run(&scenario("cores = 4", "from = '1min'; submit = ['9s', '0s']; length = ['1s', '2s']; cores = [1, 3]"));
    assert_eq!((ends(&results), numbers(by_job(&results, "Cores"))), (vec![70.0, 62.0], vec![1.0, 3.0]));
    assert_eq!(ends(&run(&scenario("cores = 8", "count = 5; length = ['1s', '2s']"))), [1.0, 2.0, 1.0, 2.0, 1.0]);
}

#[test]
fn a_rate_runs_from_from_to_until_or_to_the_count() {
    let text = |limit| scenario("cores = 1", &format!("length = '1ms'; rate = '2/s'; from = '100s'; {limit}"));
    let results = run(&text("until = '110s'; arrivals = 'even'"));
    assert_eq!(metric(&results, "jobs.j.arrived"), 20.0);
    assert!(starts(&results).iter().all(|start| (100.0..110.0).contains(start)));
    assert_near(&run(&text("count = 40000")), "jobs.j.makespan", 20_100.0, 0.02);
}

#[test]
fn queues_agree_with_theory() {
    let mean = |pool: &str, jobs: &str, expected| {
        assert_near(&run(&scenario(pool, &format!("count = 100000; {jobs}"))), "jobs.j.latency.mean", expected, 0.03);
    };
    // At half load, M/G/1 with processor sharing takes 1 / (1 - 0.5), and M/D/1 takes 1 + 0.5 / (2 (1 - 0.5)).
    mean("cores = 1", "rate = '0.5/s'; length = '1s'", 2.0);
    mean(&format!("cores = 1; {SPACE}"), "rate = '0.5/s'; length = '1s'", 1.5);
    // M/M/2 takes 1 / (1 - 0.5^2), and two M/M/1 queues that are fed at random take 2.
    let (two, random) =
        (format!("count = 2; cores = 1; {SPACE}"), "rate = '1/s'; length = { dist = 'exponential', mean = '1s' }");
    mean(&two, random, 4.0 / 3.0);
    mean(&two, &format!("{random}; assign = 'random'"), 2.0);
}

#[test]
fn one_queue_feeds_unlike_pools_in_the_order_written() {
    let pools =
        vms("slow", &format!("cores = 1; {SPACE}")) + &vms("fast", &format!("cores = 2; speed = '4x'; {SPACE}"));
    let results =
        run(&format!("[cloud.c]\n{pools}[jobs.j]\non = ['fast', 'slow']\nlength = '12s'\ncores = [1, 1, 1, 2, 1]"));
    assert_eq!(places(&results), ["fast-0", "fast-0", "slow-0", "fast-0", "fast-0"]);
    assert_eq!(ends(&results), [3.0, 3.0, 12.0, 6.0, 9.0]);
}

#[test]
fn a_job_that_starts_in_one_pool_stops_blocking_another() {
    let pools = vms("a", &format!("cores = 2; {SPACE}")) + &vms("b", &format!("cores = 2; {SPACE}"));
    let results = run(&format!(
        "[cloud.c]\n{pools}[jobs]
         w = {{ on = 'a', length = '100s' }}
         x = {{ on = 'b', length = '10s' }}
         y = {{ on = ['a', 'b'], length = '5s', cores = 2, from = '1s' }}
         z = {{ on = 'a', length = '1s', from = '2s' }}"
    ));
    assert_eq!(starts(&results), [0.0, 0.0, 10.0, 10.0]);
}

#[test]
fn jobs_are_spread_over_vms_that_come_late_together() {
    for keys in ["", SPACE] {
        let results = run(&scenario(
            &format!("count = 3; cores = 1; from = '10s'; boot = '5s'; {keys}"),
            "count = 3; length = '1s'",
        ));
        assert_eq!((ends(&results), metric(&results, "jobs.j.wait.mean")), (vec![16.0; 3], 15.0));
    }
}

#[test]
fn jobs_wait_for_a_pool_that_starts_empty_and_grows() {
    let pool = format!("count = 0; cores = 1; resize = [{{ from = '5s', count = 2 }}]; {SPACE}");
    assert_eq!(ends(&run(&scenario(&pool, "count = 3; length = '1s'"))), [6.0, 6.0, 7.0]);
}

#[test]
fn a_leaving_vm_finishes_what_it_was_given_and_takes_no_more() {
    let pool = format!("cores = 1; until = '5s'; price = '$3600/h'; {SPACE}");
    let assigned = run(&scenario(&pool, "count = 3; length = '10s'; assign = 'random'"));
    assert_eq!((ends(&assigned), metric(&assigned, "cost.total")), (vec![10.0, 20.0, 30.0], 30.0));
    assert_eq!(ends(&run(&scenario(&pool, "count = 3; length = '10s'"))), [10.0, -1.0, -1.0]);
}

#[test]
fn the_table_has_every_job_and_only_the_columns_that_say_something() {
    let results =
        run(&format!("duration = '15s'\n{}", scenario(&format!("cores = 1; {SPACE}"), "count = 150; length = '10s'")));
    let table = results.tables.iter().find(|table| table.name == "jobs").unwrap();
    assert_eq!((table.rows.len(), table.omitted, table.columns.len()), (100, 50, 12));
    assert_eq!(texts(by_job(&results, "Status"))[..3], ["completed", "running", "waiting"]);
    assert_eq!(numbers(by_job(&results, "Ran for"))[..2], [10.0, -1.0]);
    assert_eq!(numbers(by_job(&results, "Length (MI)"))[0], 10_000.0);
}

#[test]
fn an_overload_is_bounded_and_reported_and_nothing_vanishes() {
    for sharing in ["", SPACE] {
        let text = scenario(&format!("cores = 1; {sharing}"), "rate = '10/s'; length = '1s'");
        let results = run(&format!("duration = '1h'\nmax_in_flight = 50\n{text}"));
        let [arrived, completed, rejected, in_flight] =
            ["arrived", "completed", "rejected", "in_flight"].map(|name| metric(&results, &format!("jobs.j.{name}")));
        assert_eq!(arrived, completed + rejected + in_flight);
        assert!(in_flight <= 50.0 && (3550.0..=3600.0).contains(&completed));
        assert!(said(&results).contains("overloaded: work at jobs.j piled up"));
    }
}

#[test]
fn deadlines_count_from_submission() {
    let jobs = "from = '1s'; length = '10s'; deadline = ['10s', '15s', '20s', '1h', '1h']; cores = [1, 1, 1, 1, 2]";
    let results = run(&format!("duration = '30s'\n{}", scenario(&format!("cores = 1; {SPACE}"), jobs)));
    // In time to the nanosecond; 5 s late; unfinished and 9 s late; still open; rejected.
    let figures = ["deadlines.met", "deadlines.missed", "deadlines.miss_rate", "tardiness.max"];
    assert_eq!(figures.map(|name| metric(&results, &format!("jobs.j.{name}"))), [1.0, 3.0, 0.75, 9.0]);
    assert!(said(&results).contains("missed 3 of 4 deadlines"));
}

#[test]
fn a_share_of_a_gpu_lies_on_one_gpu() {
    for sharing in ["", SPACE] {
        let starts_of = |pool: f64, jobs: &str| {
            starts(&run(&scenario(&format!("cores = 8; gpus = {pool}; {sharing}"), &format!("length = '10s'; {jobs}"))))
        };
        assert_eq!(starts_of(2.0, "gpus = [0.6, 0.6, 0.6]"), [0.0, 0.0, 10.0]);
        assert_eq!(starts_of(2.0, "gpus = [0.5, 0.25, 0.25, 1, 0.1]"), [0.0, 0.0, 0.0, 0.0, 10.0]);
        assert_eq!(starts_of(2.0, "gpus = [0.1, 2]"), [0.0, 10.0]);
        assert_eq!(starts_of(1.0, "count = 6; gpus = 0.1666667"), [0.0; 6]);
        assert_eq!(starts_of(0.5, "gpus = [0.3, 0.2, 0.3, 0.6, 1]"), [0.0, 0.0, 10.0, -1.0, -1.0]);
    }
}

#[test]
fn on_a_time_shared_vm_only_gpus_are_waited_for() {
    let results = run(&scenario("cores = 1; gpus = 1", "length = '10s'; gpus = [1, 1, 0]"));
    assert_eq!((starts(&results), ends(&results)), (vec![0.0, 20.0, 0.0], vec![20.0, 30.0, 20.0]));
    assert_eq!(metric(&results, "jobs.j.gpus_held.mean"), 1.0);
}

#[test]
fn a_job_needs_its_cores_and_its_gpus_on_one_vm() {
    let pools = vms("wide", &format!("cores = 8; {SPACE}")) + &vms("gpu", &format!("cores = 2; gpus = 1; {SPACE}"));
    for assign in ["", "assign = 'round-robin'", "assign = 'random'", "assign = 'least-loaded'", "assign = 'sufferage'"]
    {
        let results = run(&format!(
            "[cloud.c]\n{pools}[jobs.j]\non = ['wide', 'gpu']\nlength = '1s'\ncores = [1, 8, 8]\ngpus = [1, 0, 1]\n{assign}"
        ));
        assert_eq!(places(&results), ["gpu-0", "wide-0", ""]);
        assert!(said(&results).contains("needs 8 cores and 1 GPU"));
    }
}

#[test]
fn mistakes_are_named() {
    for (pool, jobs, expected) in [
        ("", "", "jobs.j: this does not say how long"),
        ("", "length = []", "jobs.j.length: this list is empty"),
        ("", "length = ['1s', '2s']; priority = [1]", "`length` lists 2 jobs, and `priority` lists 1"),
        ("", "length = ['1s', '2s']; count = 1", "`count` is 1"),
        ("", "length = '1s'; cores = 1.5", "whole number of cores"),
        ("", "length = '1s'; gpus = 1.5", "whole number of GPUs"),
        ("", "length = '1s'; priority = 0.5", "a priority is a whole number"),
        ("", "length = '1s'; weight = 0", "jobs.j.weight"),
        ("", "length = '1s'; rate = '1/s'", "never stop coming"),
        ("", "length = '1s'; estimate = '1s'; estimate_factor = '2x'", "do not go together"),
        ("", "length = '1s'; assign = { policy = 'min-min', every = '0s' }", "jobs.j.assign.every"),
        ("sharing = 'space-shared'; resize = [{ from = '1s', cores = 2 }]", "length = '1s'", "vms.p.resize.0.cores"),
        ("scheduler = 'priority'", "length = '1s'", "vms.p.scheduler: jobs never wait"),
        ("scheduler = 'round-robin'", "length = '1s'", "needs a `quantum`"),
        ("scheduler = { policy = 'round-robin', quantum = '1us' }", "length = '1s'", "at least 1ms"),
        (
            "scheduler = { policy = 'fcfs', preempt = true }",
            "length = '1s'",
            "vms.p.scheduler.preempt: this applies only",
        ),
    ] {
        let found = mistakes(&scenario(&format!("cores = 1; {pool}"), jobs));
        assert!(found.contains(expected), "{found} lacks {expected}");
    }
}
