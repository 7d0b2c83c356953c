use proptest::prelude::*;
use proptest::sample::select;

use super::*;
use crate::testing::seeded;

proptest! {
    #![proptest_config(seeded(100))]

    /// Whatever scales, bursts, fails and is taken back, every job ends, and no limit is passed.
    #[test]
    fn nothing_vanishes_and_limits_hold(
        seed in 0..1000u32,
        sharing in select(&[
            "sharing = 'time-shared'",
            "sharing = 'space-shared'",
            "sharing = 'space-shared', scheduler = 'priority'",
            "sharing = 'space-shared', scheduler = 'easy-backfill'",
            "sharing = 'space-shared', scheduler = { policy = 'round-robin', quantum = '3min' }",
        ][..]),
        size in select(&[
            "count = 2",
            "autoscale = { min = 0, max = 2, queue = 1, grace = '1min', cooldown = '1min' }",
            "autoscale = { max = 2, cpu = '50%', delay = '90s' }",
        ][..]),
        assign in select(&["", "assign = 'earliest-finish',", "assign = { policy = 'max-min', every = '2min' },"][..]),
        checkpoint in select(&["", "checkpoint = { every = '2min', save = '10s', restore = '20s', on_notice = true },"][..]),
        access in select(&["", "read = { bucket = 'b', size = '3GB' }, write = { bucket = 'b', size = '3GB' },"][..]),
        (notice, boot, retries, quota, budget) in (0..3u32, 0..3u32, 0..4u32, 0..8u32, 0..12u32),
    ) {
        let access = if sharing.contains("round-robin") { "" } else { access };
        let spot = format!("spot = {{ lifetime = {{ dist = 'exponential', mean = '20min' }}, notice = '{notice}min' }}");
        let results = run(&format!(
            "seed = {seed}
            cloud = {{ c = {{}}, x = {{ quota.vms = {quota}, billing.increment = '10min' }} }}
            bucket.b = {{ at = 'c', classes.standard.throughput = '100MB/s' }}
            fault.f = {{ target = ['vms.a', 'bucket.b', 'cloud.x'], mtbf = '1h', mttr = '2min' }}
            [vms.a]
            at = 'c'
            cores = 2
            memory = '1GiB'
            boot = '{boot}min'
            {}
            {size}
            {spot}
            burst = {{ to = [{{ at = 'x', max = 3, {spot} }}, 'x'], max = 5, price = '$1/h', budget = '${budget}', data_size = '1GB' }}
            [jobs]
            j = {{ on = 'a', count = 60, rate = '1/min', {assign} {checkpoint} {access} max_retries = {retries}, cores = [1, 2, 1], \
            priority = [0, 1, 2], length = {{ dist = 'exponential', mean = '6min' }} }}",
            sharing.replacen(", ", "\n", 1)
        ));
        let [completed, failed, in_flight] = metrics(&results, "jobs.j", ["completed", "failed", "in_flight"]);
        prop_assert_eq!((completed + failed, in_flight), (60.0, 0.0));
        prop_assert!(metric(&results, "vms.a.burst.vms.max") <= f64::from(quota.min(5)));
        prop_assert!(metric(&results, "vms.a.burst.x-spot.running.max") <= 3.0);
        prop_assert!(metric(&results, "vms.a.burst.cost.total") <= f64::from(budget) + 1e-6);
    }
}
