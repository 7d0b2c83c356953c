//! Scaling, against arithmetic, theory and a published study.

mod autoscaling;
mod bursting;
mod chaos;
mod spot;

use results::Results;

use crate::testing::{assert_near, metric, metrics, mistakes, run};

/// A cloud `c`, and in it a pool `a` of VMs with one core and the given keys.
fn pool(keys: &str) -> String {
    format!("cloud.c = {{}}\nvms.a = {{ at = 'c', cores = 1, memory = '1GiB', {keys} }}\n")
}

/// A service on `a` whose requests take 100 ms of CPU, and come evenly at a rate.
fn web(rate: &str) -> String {
    format!("service.s = {{ on = 'a', cpu = '100ms' }}\ntraffic.t = {{ to = 's', arrivals = 'even', rate = {rate} }}\n")
}

/// Rates a second, each from a minute on.
fn steps(rates: &[(u32, f64)]) -> String {
    let steps: Vec<_> =
        rates.iter().map(|(minute, rate)| format!("{{ from = '{minute}min', value = '{rate}/s' }}")).collect();
    format!("[{}]", steps.join(", "))
}

fn jobs(keys: &str) -> String {
    format!("jobs.j = {{ on = 'a', {keys} }}\n")
}

/// The minutes for which the VMs of `a` ran, together.
#[track_caller]
fn assert_vm_minutes(results: &Results, expected: f64) {
    assert_near(results, "vms.a.running.mean", expected * 60.0 / results.duration, 2e-3);
}
