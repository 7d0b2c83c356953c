//! Clusters on demand, their fee, and spot workers.

use super::*;

fn daily(idle: &str, rest: &str) -> Results {
    run(&format!(
        "duration = '2h'
        {}vms.master = {{ at = 'public', cores = 2, memory = '8GiB', price = '$1/h' }}
        data_cluster.etl = {{ workers = 'pool', masters = 'master', fee = '$0.10/h', startup = '2min', idle_timeout = '{idle}' }}
        workflow.job = {{ on = 'etl', every = '1h', tasks.a = {{ count = 8, cpu = '18min' }} }}
        {rest}",
        cloud("count = 2, cores = 4, price = '$1/h', boot = '30s'")
    ))
}

#[test]
fn a_cluster_on_demand_is_paid_for_from_its_making_to_its_deletion() {
    let results = daily("10min", "");
    assert_eq!((of_job(&results, "latency.max"), of_job(&results, "time.wait")), (1200.0, 120.0));
    assert_eq!((metric(&results, "data_cluster.etl.created"), metric(&results, "data_cluster.etl.uptime")), (2.0, 0.5));
    // Three VMs and ten cores, for half an hour each time.
    assert_near(&results, "data_cluster.etl.cost.total", 1.0, 1e-9);
    expect(&results, "cost.per_run", 2.0);
}

#[test]
fn one_that_is_still_there_is_used_again() {
    let results = daily("45min", "");
    assert_eq!((metric(&results, "data_cluster.etl.created"), of_job(&results, "latency.min")), (1.0, 1080.0));
}

#[test]
fn dataproc_brings_its_fee_and_its_start() {
    let results = run("cloud.gcp = { provider = 'gcp', region = 'us-central1' }
        vms.pool = { at = 'gcp', count = 5, machine = 'n2-standard-4', speed = '1x' }
        data_cluster.etl = { workers = 'pool', style = 'dataproc', idle_timeout = '0s' }
        workflow.job = { on = 'etl', tasks.a.cpu = '3510s' }");
    expect(&results, "makespan", 3600.0);
    assert_near(&results, "data_cluster.etl.cost.total", 20.0 * 0.01, 1e-9);
}

#[test]
fn a_cluster_goes_when_the_run_has_no_more_use_for_it() {
    let results = run(&format!(
        "{}vms.gpus = {{ at = 'public', cores = 1, gpus = 1, memory = '8GiB', price = '$6/h' }}
        data_cluster.rig = {{ workers = 'gpus', idle_timeout = '0s' }}
        [workflow.job]
        on = 'pool'
        tasks.prepare.cpu = '1h'
        tasks.train = {{ on = 'rig', needs = 'prepare', gpu_time = '20min', output = '1GB' }}
        tasks.check = {{ read = 'train', cpu = '10min' }}
        tasks.report = {{ needs = 'check', cpu = '1h' }}",
        cloud("cores = 1")
    ));
    assert_near(&results, "vms.gpus.cost.total", 3.0, 1e-9);
}

#[test]
fn spot_workers_hold_no_blocks_and_their_loss_uses_no_retries() {
    let results = run(&format!(
        "{}vms.cheap = {{ at = 'public', count = 3, cores = 1, memory = '8GiB', spot = {{ notice = '0s', reclaims = [{{ from = '5s', until = '1h' }}] }} }}
        data_cluster.etl.workers = ['pool', 'cheap']
        dataset.logs = {{ store = 'etl', size = '512MiB' }}
        workflow.job = {{ on = 'etl', style = 'spark', max_retries = 0, locality_wait = '0s', tasks.a = {{ read = 'logs', cpu = '10s' }} }}",
        cloud("cores = 1")
    ));
    assert_eq!([of_job(&results, "makespan"), of_job(&results, "attempts.failed")], [40.0, 3.0]);
    assert_eq!(metric(&results, "data_cluster.etl.blocks.under_replicated.max"), 0.0);
}
