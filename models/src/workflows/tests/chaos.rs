//! Whatever breaks and whenever, runs end, and their figures add up.

use proptest::prelude::*;
use proptest::sample::select;

use super::*;
use crate::testing::seeded;
use crate::workflows::PHASES;

proptest! {
    #![proptest_config(seeded(60))]

    #[test]
    fn every_run_ends_and_its_time_is_all_accounted_for(
        seed in 0..1000u32,
        style in select(vec!["style = 'spark'\nspeculation = true", "style = 'mapreduce'", ""]),
        scheduler in select(vec!["list", "fcfs", "heft"]),
        effect in select(vec!["'down'", "'cut-off'", "'maintenance'", "'slow', slowdown = '9x'"]),
        target in select(vec!["pool", "node", "local"]),
        store in select(vec!["hadoop", "lake"]),
        is_on_demand in any::<bool>(),
        together in any::<bool>(),
    ) {
        prop_assume!(target != "local" || effect.contains("down") || effect.contains("slow"));
        let cluster = format!("disk = 'local', dead_after = '5s', {}", if is_on_demand { "idle_timeout = '1s'" } else { "" });
        let results = run(&format!(
            "seed = {seed}\nduration = '1d'\n{}disk.local = {{ on = 'pool', size = '1TB', throughput = '200MB/s' }}
            bucket.lake.at = 'dc'
            dataset.logs = {{ store = '{}', size = '1GB' }}
            fault.trouble = {{ target = '{target}', effect = {effect}, mtbf = '100s', mttr = '10s', until = '300s' }}
            [workflow.job]
            on = 'hadoop'
            {style}
            scheduler = '{scheduler}'
            every = '40s'
            count = 3
            iterations = 2
            max_retries = 20
            tasks.load = {{ read = 'logs', count = 6, cpu = {{ dist = 'exponential', mean = '3s' }}, output = '150MB', cache = {} }}
            tasks.map = {{ read = 'load', cpu = '1s', output_ratio = '0.5x', error_rate = '5%' }}
            tasks.reduce = {{ shuffle = 'map', count = 3, skew = 1, together = {together}, output = '200MB', write = '{store}' }}
            tasks.check = {{ read = 'reduce', cpu_per_gb = '5s' }}",
            racks(6, 2, &cluster),
            if is_on_demand { "lake" } else { "hadoop" },
            !style.is_empty(),
        ));
        prop_assert_eq!(of_job(&results, "completed") + of_job(&results, "failed"), 3.0);
        let is_data_lost = metric(&results, "data_cluster.hadoop.blocks.lost") > 0.0;
        prop_assert!(is_data_lost || of_job(&results, "failed") == 0.0);
        if let Some(latency) = results.metric("workflow.job.latency.mean") {
            let parts: f64 = PHASES.iter().map(|phase| of_job(&results, &format!("time.{phase}"))).sum();
            prop_assert!((parts - latency).abs() < 1e-6, "{parts} is not {latency}");
        }
        // No task is left counted as waiting or running for the rest of the day.
        let busy: f64 = PHASES[1..].iter().map(|phase| of_job(&results, &format!("task_time.{phase}"))).sum();
        let longest = results.metric("workflow.job.latency.max").filter(|_| !is_data_lost);
        prop_assert!(longest.is_none_or(|longest| busy <= 6.0 * (longest + 80.0) && of_job(&results, "task_time.wait") <= 60.0 * longest));
        prop_assert!(!is_on_demand || is_data_lost || metric(&results, "data_cluster.hadoop.uptime") < 0.1);
    }
}
