mod autoscaling;
mod containers;
mod invariants;
mod mistakes;
mod outages;
mod placement;
mod workloads;

use results::{Cell, Results};

use crate::testing::{assert_all, assert_says, column, metric, run};

/// A cluster `k8s` of nodes with 4 cores and 16 GiB, in a cloud with zones `a` and `b`.
fn cluster(nodes: u32) -> String {
    format!(
        "cloud.sky.zones = ['a', 'b']
        vms.nodes.at = 'sky'
        vms.nodes.count = {nodes}
        vms.nodes.cores = 4
        vms.nodes.memory = '16GiB'
        cluster.k8s.nodes = 'nodes'
        "
    )
}

fn run_on(nodes: u32, rest: &str) -> Results {
    run(&(cluster(nodes) + rest))
}

/// The pods on each node at the end.
fn pods_by_node(results: &Results) -> Vec<u32> {
    let count = |cell| if let Cell::Number(Some(count)) = cell { count as u32 } else { panic!("{cell:?}") };
    column(results, "nodes", "Pods").into_iter().map(count).collect()
}
