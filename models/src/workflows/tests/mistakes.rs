//! What is said of wrong settings.

use super::cloud;
use crate::testing::mistakes;

#[test]
fn each_mistake_is_named_with_its_place() {
    let job = |inside: &str| format!("workflow.job = {{ on = 'pool', {inside} }}");
    let cluster = |inside: &str, dataset: &str| {
        let dataset = format!("dataset.d = {{ store = 'c', {dataset} }}");
        format!("duration = '1h'\ndata_cluster.c = {{ workers = 'pool', {inside} }}\n{dataset}")
    };
    for (text, expected) in [
        (job(""), "workflow.job: this has no tasks"),
        ("workflow.job.tasks.a.cpu = '1s'".into(), "workflow.job.tasks.a: this does not say where it runs"),
        (
            job("tasks.a.needs = 'b', tasks.b.needs = 'a'"),
            "tasks.a: these tasks wait for each other in a circle: a → b → a",
        ),
        (
            job("tasks.extract = {}, tasks.b.needs = 'extrct'"),
            "b.needs: there is no task called `extrct`; did you mean `extract`?",
        ),
        (job("tasks.a.cpu = '1s', tasks.b.read = 'a'"), "b.read: `a` puts nothing out"),
        (job("tasks.a = { cores = 3, gpus = 1 }"), "tasks.a: `a` needs 3 cores and 1 GPU, which no VM"),
        (
            job("tasks.a = { cpu = '1s', count = 3, together = true }"),
            "all 3 must start together, but their VMs have room for 2",
        ),
        (job("tasks.a = { output = '1GB', cache = true }"), "a.cache: this is for Spark"),
        (job("tasks.a = { output = '1GB', combiner = '5%' }"), "a.combiner: no task shuffles this one"),
        (job("every = '1h', tasks.a = {}"), "every: these runs would never cease"),
        (job("count = 4000000000, tasks.a = {}"), "job.count: at most 1000000 runs can start at once"),
        (job("triggered = true, tasks.a.call = 'job'"), "a.call: `job` calls this workflow"),
        (job("tasks.a = { count = 4000000000 }"), "a.count: this must be from 1 to 10000000"),
        (
            job("style = 'mapreduce', tasks.a.output = '1GB', tasks.b.shuffle = 'a', tasks.c.shuffle = 'b'"),
            "c.shuffle: in MapReduce, what a reducer puts out cannot be shuffled",
        ),
        (cluster("idle_timeout = '1min'", "size = '1GB'"), "dataset.d.store: data_cluster.c is on demand"),
        (cluster("", "size = '100PB'"), "dataset.d.size: all datasets together can have at most"),
        (
            cluster("disk = 'local'", "size = '2GB'") + "\ndisk.local = { on = 'pool', size = '1GB' }",
            "dataset.d.size: with their replicas, the datasets in data_cluster.c take",
        ),
    ] {
        let found = mistakes(&(cloud("cores = 2") + &text));
        assert!(found.contains(expected) && found.lines().count() == 1, "{text}\n{found}");
    }
}

#[test]
fn output_that_is_fetched_from_another_site_needs_a_route_and_obeys_the_rules() {
    let text = cloud("cores = 2")
        + "cloud.abroad = {}
        vms.far = { at = 'abroad', cores = 1, memory = '1GiB' }
        workflow.job.tasks = { a = { on = 'pool', output = '1GB' }, b = { on = 'far', read = 'a' } }\n";
    let rule = "link.wan.between = ['public', 'abroad']\nresidency.law = { data = 'pool', within = 'public' }";
    let found = mistakes(&(text.clone() + rule));
    assert!(found.contains("b.read: workflow.job may not move data from `public` to `abroad`"), "{found}");
    let upload = text.replace("output = '1GB'", "output = '1GB', write = 'lake'") + "bucket.lake.at = 'abroad'\n";
    let found = mistakes(&(upload + rule));
    assert!(found.contains("a.write: workflow.job may not write to bucket.lake"), "{found}");
    let found = mistakes(&(text + "location.office = {}\nlink.wan.between = ['public', 'office']"));
    assert!(found.starts_with("workflow.job.tasks.b.read: "), "{found}");
}
