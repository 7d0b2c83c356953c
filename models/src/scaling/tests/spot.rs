use super::*;

/// One job of an hour, whose VM is given notice after 25 min. Another takes 5 min to boot.
fn interrupted(sharing: &str, notice: &str, keys: &str) -> Results {
    let spot = format!("spot = {{ notice = '{notice}', reclaims = [{{ from = '25min' }}] }}");
    run(&(pool(&format!("sharing = '{sharing}', boot = '5min', {spot}")) + &jobs(&format!("length = '1h', {keys}"))))
}

#[test]
fn a_job_begins_again_or_resumes_from_what_it_saved() {
    for (notice, keys, makespan, lost) in [
        ("0s", "cores = 1", 30.0 + 60.0, 25.0),
        ("2min", "cores = 1", 30.0 + 60.0, 27.0),
        ("0s", "checkpoint = '10min'", 30.0 + 40.0, 5.0),
        // Two checkpoints are written by 22 min, and three more afterwards.
        ("0s", "checkpoint = { every = '10min', save = '1min', restore = '2min' }", 30.0 + 2.0 + 43.0, 3.0),
        ("2min", "checkpoint = { on_notice = true, save = '1min' }", 30.0 + 34.0, 1.0),
        ("2min", "checkpoint = { on_notice = true, save = '3min' }", 30.0 + 60.0, 27.0),
    ] {
        for (sharing, assign) in [("time-shared", ""), ("space-shared", ""), ("space-shared", ", assign = 'min-min'")] {
            let results = interrupted(sharing, notice, &format!("{keys}{assign}"));
            assert_eq!(
                metrics(&results, "jobs.j", ["makespan", "lost_work", "retries"]),
                [makespan * 60.0, lost * 60.0, 1.0],
                "{keys}"
            );
        }
    }
}

#[test]
fn a_job_fails_when_it_runs_out_of_retries_unless_it_is_getting_on() {
    assert_eq!(
        metrics(
            &interrupted("time-shared", "0s", "max_retries = 0"),
            "jobs.j",
            ["failed", "errors.reclaimed", "in_flight"]
        ),
        [1.0, 1.0, 0.0]
    );
    let text = |keys: &str| pool("spot.lifetime = '15min'") + &jobs(&format!("length = '1h', max_retries = 2, {keys}"));
    assert_eq!(metrics(&run(&text("cores = 1")), "jobs.j", ["failed", "retries", "lost_work"]), [1.0, 2.0, 2700.0]);
    // Each VM adds ten minutes.
    assert_eq!(metrics(&run(&text("checkpoint = '10min'")), "jobs.j", ["makespan", "retries"]), [85.0 * 60.0, 5.0]);
}

#[test]
fn a_job_that_ends_within_the_notice_is_not_lost_and_the_next_waits_for_the_new_vm() {
    let spot = "spot = { notice = '2min', reclaims = [{ from = '9min', until = '20min' }] }";
    let results =
        run(&(pool(&format!("sharing = 'space-shared', price = '$60/h', {spot}"))
            + &jobs("count = 2, length = '10min'")));
    assert_eq!(metrics(&results, "jobs.j", ["makespan", "retries"]), [1800.0, 0.0]);
    assert_eq!(metrics(&results, "vms.a", ["reclaimed", "cost.total"]), [1.0, 20.0]);
}

#[test]
fn a_lost_job_goes_before_those_that_came_later() {
    let results =
        run(&(pool("sharing = 'space-shared', spot.reclaims = [{ from = '5s' }]") + &jobs("length = ['10s', '100s']")));
    assert_eq!(metrics(&results, "jobs.j", ["latency.min", "makespan"]), [15.0, 115.0]);
}

/// With losses at a rate of 1/M, work W that cannot be saved takes M (e^(W/M) - 1) on average.
#[test]
fn random_losses_lengthen_jobs_as_theory_says() {
    let vms = pool("count = 20, sharing = 'space-shared', spot.lifetime = { dist = 'exponential', mean = '1h' }");
    let segment = |hours: f64| (hours.exp() - 1.0) * 3600.0;
    for (keys, each) in [
        ("cores = 1", segment(1.0)),
        ("checkpoint = { every = '15min', save = '3min' }", 3.0 * segment(0.3) + segment(0.25)),
    ] {
        let results = run(&(vms.clone() + &jobs(&format!("count = 4000, length = '1h', {keys}"))));
        assert_near(&results, "jobs.j.makespan", 4000.0 * each / 20.0, 0.03);
    }
}

#[test]
fn a_job_outlives_a_fault_and_an_autoscaler_replaces_the_vm_sooner() {
    let fault = "fault.f = { target = 'vms.a', from = '1530s', until = '1h' }\n";
    // An autoscaled pool with no VM gets one as soon as a job waits.
    for (keys, resumes) in [("count = 1", 60.0), ("autoscale = { max = 1, cpu = '50%' }", 25.5)] {
        let results = run(&(pool(keys) + fault + &jobs("length = '1h', checkpoint = '10min'")));
        assert_eq!(metrics(&results, "jobs.j", ["makespan", "lost_work"]), [(resumes + 40.0) * 60.0, 330.0], "{keys}");
        assert_eq!(metric(&results, "vms.a.crashed"), 1.0);
    }
}

#[test]
fn a_read_is_tried_again_after_an_error_and_on_a_new_vm() {
    let bucket = "bucket.b = { at = 'c', classes.standard.throughput = '100MB/s' }\n";
    let job = |keys: &str| jobs(&format!("length = '20s', read = {{ bucket = 'b', size = '1GB' }}, {keys}")) + bucket;
    let outage = "fault.f = { target = 'bucket.b', from = '1s', until = '12s' }\n";
    // It tries at 2, 3, 5, 9 and 17 s.
    let results = run(&(pool("count = 1") + &job("from = '2s'") + outage));
    assert_eq!(metrics(&results, "jobs.j", ["makespan", "retries"]), [17.0 + 30.0, 4.0]);
    let results = run(&(pool("sharing = 'space-shared'") + &job("from = '2s', max_retries = 2") + outage));
    assert_eq!((metric(&results, "jobs.j.errors.storage_down"), results.duration), (1.0, 5.0));
    for (lost, makespan) in [(5, 5.0 + 30.0), (25, 25.0 + 20.0)] {
        let results = run(&(pool(&format!("spot.reclaims = [{{ from = '{lost}s' }}]")) + &job("checkpoint = '10s'")));
        assert_near(&results, "jobs.j.makespan", makespan, 1e-9);
    }
}

#[test]
fn a_burst_falls_back_from_spot_vms_to_others() {
    let spot = "{ at = 'c', price = '$1/h', spot.reclaims = [{ from = '30min', until = '9h', share = '50%' }] }";
    let keys = format!(
        "count = 0, sharing = 'space-shared', burst = {{ to = [{{ at = 'c', price = '$3/h' }}, {spot}], by = 'price', max = 4 }}"
    );
    let results = run(&(pool(&keys) + &jobs("count = 4, length = '1h', checkpoint = '1min'")));
    assert_eq!(
        metrics(&results, "vms.a.burst", ["c-spot.reclaimed", "c.started", "cost.total"]),
        [2.0, 2.0, 3.0 + 3.0]
    );
}

#[test]
fn a_provider_brings_its_notice_and_its_spot_price() {
    let text = |spot: &str| {
        format!(
            "duration = '1h'\ncloud.c.provider = 'aws'\nvms.a = {{ at = 'c', machine = 'm5.large', spot = {spot} }}\n"
        )
    };
    let results = run(&(text("{ reclaims = [{ from = '10min', until = '2h' }] }") + &jobs("length = '9h'")));
    assert_vm_minutes(&results, 12.0);
    assert!(metric(&run(&text("true")), "cost.total") < metric(&run(&text("false")), "cost.total"));
}
