//! Random clusters with everything happening at once, looked at after every event.

use std::fmt::Write;

use proptest::prelude::*;
use sim_core::{Seed, Stream};

use super::*;
use crate::cluster::ClusterState;
use crate::cluster::pods::Phase;
use crate::cluster::room::Room;
use crate::testing::{NoFiles, build, seeded};

fn pick<'a>(draws: &mut Stream, choices: &[&'a str]) -> &'a str {
    choices[draws.below(choices.len())]
}

fn random_scenario(seed: u64) -> String {
    let draws = &mut Seed(seed).stream("scenario");
    let mut text = cluster(1 + draws.below(4) as u32);
    text += "duration = '40min'
        plot_interval = '20min'
        vms.nodes.boot = '40s'
        vms.nodes.gpus = 2
        cluster.k8s.namespaces.team.pods = 5
        image.app = { layers = { base = '1GB', app = '100MB' }, bandwidth = '50MB/s' }
        traffic.users = { to = 'w0', rate = '6/min' }\n";
    let scaled = "cluster.k8s.pools.nodes.max = 6\ncluster.k8s.autoscaler = { unneeded = '1min', cooldown = '1min', threshold = '80%' }\n";
    text += pick(
        draws,
        &["", scaled, scaled, "vms.nodes.resize = [{ from = '9min', count = 1 }, { from = '15min', count = 5 }]\n"],
    );
    text += pick(
        draws,
        &[
            "",
            "cluster.k8s.placement = 'pack'\n",
            "vms.nodes.spot = { lifetime = { dist = 'exponential', mean = '15min' }, notice = '20s' }\n",
        ],
    );
    for effect in ["down", "cut-off"].into_iter().filter(|_| draws.chance(0.4)) {
        writeln!(text, "fault.{effect} = {{ target = 'nodes', effect = '{effect}', mtbf = '15min', mttr = '5min' }}")
            .unwrap();
    }
    for number in 0..4 {
        let steps = "replicas = [{ value = 2 }, { from = '5min', value = 7 }, { from = '20min', value = 1 }]";
        let service = "steps = [{ cpu = '2s' }, { wait = '25s' }], limits = { cpu = 4, memory = '9GiB' }, autoscale = { max = 6, backlog = 1 }";
        let kinds = [
            "replicas = 4, until = '25min'",
            steps,
            "kind = 'daemon-set', cpu = '100m'",
            "rate = '1/min', max_retries = 1, run_time = { dist = 'exponential', mean = '2min' }",
            "count = 9, length = '4min', threads = 2, parallelism = 3",
            "load = [{ value = 1 }, { from = '8min', value = 6, ramp = '1min' }, { from = '15min', value = 0 }], autoscale = { max = 8, cpu = '70%' }",
        ];
        let kind = if number == 0 { service } else { pick(draws, &kinds) };
        let mut pod = vec![pick(draws, &["priority = 0", "priority = 1", "priority = 2"])];
        let options = [
            "image = 'app'",
            "startup = '20s'",
            "shutdown = '10s'",
            "namespace = 'team'",
            "disruption_budget = { max_unavailable = 1 }",
            pick(
                draws,
                &["anti_affinity = 'w1'", "affinity = { to = 'w0', over = 'zones' }", "spread = { over = 'zones' }"],
            ),
            if number == 0 { "memory = { idle = '2GiB', per_request = '2GiB' }" } else { "memory = '5GiB'" },
            if kind.contains("rate") || kind.contains("count") {
                "evictable = false"
            } else {
                "updates = [{ from = '7min' }, { from = '451s' }]"
            },
            if kind.contains("replicas") { "volume = 'data'" } else { "grace = '5s'" },
        ];
        pod.extend(options.into_iter().filter(|_| draws.chance(0.35)));
        let (cpu, gpus) = (pick(draws, &["0.3", "1", "2.5"]), pick(draws, &["0", "0", "0.4", "1"]));
        let (table, pod) = (if number == 0 { "service" } else { "pods" }, pod.join(", "));
        let requests = format!("{{ cpu = {cpu}, memory = '3GiB', gpus = {gpus} }}");
        writeln!(text, "{table}.w{number} = {{ on = 'k8s', {kind}, requests = {requests}, pod = {{ {pod} }} }}")
            .unwrap();
    }
    if text.contains("volume") { text + "disk.data.size = '1GiB'" } else { text }
}

fn check(cluster: &ClusterState) {
    for id in cluster.layout.node_ids() {
        let pods = cluster.nodes[id].pods.iter().map(|pod| &cluster.pods[*pod]);
        let sum = |wanted: fn(&crate::cluster::pods::PodState) -> bool| {
            pods.clone().filter(|pod| wanted(pod)).fold(Room::default(), |sum, pod| sum + pod.ask.requests)
        };
        assert_eq!(sum(|pod| pod.claim.is_some()), cluster.layout.requested(id));
        // Victims of preemption have no claim, but run on.
        assert_eq!(cluster.layout.class_of(id).allocatable.lacks(&sum(|pod| pod.container.is_some())), None);
    }
    for pod in cluster.pods.values().filter(|pod| pod.phase == Phase::Pending && !cluster.is_unsettled()) {
        assert!(!cluster.layout.node_ids().any(|node| cluster.layout.fits(&pod.ask, node)), "a pod waits in vain");
    }
    for pod in cluster.pods.values().filter(|pod| pod.phase == Phase::Waiting && pod.ask.image.is_none()) {
        let node = &cluster.nodes[pod.node.unwrap()];
        assert!(!node.is_up() || node.victims > 0, "a pod was not started");
    }
}

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn requests_never_pass_what_is_allocatable_and_nothing_vanishes(seed: u64) {
        let mut world = build(&random_scenario(seed), &NoFiles).unwrap_or_else(|problems| panic!("{problems:#?}"));
        while world.advance(1) {
            world.cluster.clusters.iter().flatten().for_each(|cluster| check(cluster));
        }
        let results = world.finish().unwrap();
        for subject in results.metrics.keys().filter_map(|path| path.strip_suffix(".arrived")) {
            let count = |name: &str| metric(&results, &format!("{subject}.{name}"));
            prop_assert_eq!(count("arrived"), ["completed", "failed", "rejected", "in_flight"].map(count).iter().sum::<f64>());
        }
    }
}
