//! Guards against slowdowns, by counts that do not depend on the machine.

use std::alloc::System;
use std::path::Path;

use scenarios::examples::EXAMPLES;
use stats_alloc::{INSTRUMENTED_SYSTEM, Region, StatsAlloc};

#[global_allocator]
static ALLOCATOR: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

/// The allocator counts for all threads, so this is one test.
#[test]
fn work_takes_no_more_events_and_allocations_than_it_must() {
    a_request_or_a_job_is_two_events_whatever_else_is_idle();
    busy_examples_allocate_less_often_than_once_an_event();
}

fn a_request_or_a_job_is_two_events_whatever_else_is_idle() {
    let text = r#"
        datacenter.site.hosts.server = { count = 2, cores = 4, memory = "8GiB", price = "$1/h" }
        vms.app = { at = "site", count = 2, cores = 4, memory = "8GiB" }
        service.api = { on = "app", concurrency = 3, cpu = { dist = "exponential", mean = "10ms" } }
        traffic.users = { to = "api", rate = "300/s", until = "10s" }
        jobs.batch = { on = "app", rate = "20/s", count = 200, length = "100ms" }
    "#;
    let idle =
        ["datacenter.site.hosts.server.count=5000", "vms.spare={ at='site', count=900, cores=1, memory='1GiB' }"];
    for changes in [&[][..], &idle] {
        let results = scenarios::from_text("counts.toml", text, changes).unwrap().run().unwrap();
        let things =
            results.metric("traffic.users.completed").unwrap() + results.metric("jobs.batch.completed").unwrap();
        assert_eq!(results.events, 2 * things as u64);
    }
}

fn busy_examples_allocate_less_often_than_once_an_event() {
    const EVENTS: u32 = 40_000;
    let mut rates = Vec::new();
    for example in EXAMPLES.iter() {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("examples").join(example.files[0].0);
        let mut world = scenarios::load(&path, &[""; 0]).unwrap().without_plots().check().unwrap();
        // Lists grow to their working sizes first.
        world.advance(EVENTS);
        let region = Region::new(ALLOCATOR);
        if world.advance(EVENTS) {
            let made = region.change();
            rates.push((example.name, (made.allocations + made.reallocations) as f64 / f64::from(EVENTS)));
        }
    }
    assert!(rates.len() >= 30, "only {} examples are busy enough to tell", rates.len());
    // A stream's event is a bundle of many records, which it keeps in lists.
    rates.retain(|(name, rate)| *rate > if *name == "dataflow" { 1.5 } else { 0.5 });
    assert!(rates.is_empty(), "allocations an event: {rates:?}");
}
