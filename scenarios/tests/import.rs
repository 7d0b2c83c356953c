//! What is imported runs as it is, and says what its files said.

use std::path::{Path, PathBuf};

use models::language::Share;
use results::Results;
use scenarios::Diagnostics;
use scenarios::import::{self, Inventory};
use serde_json::json;
use toml::Value;

fn sample(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/samples").join(name)
}

/// Imports a file with this name and text.
fn with_file(
    name: &str,
    text: &str,
    import: impl Fn(&Path) -> Result<String, Diagnostics>,
) -> Result<String, Diagnostics> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join(name), text).unwrap();
    import(&folder.path().join(name))
}

fn manifests(text: &str) -> Result<String, Diagnostics> {
    with_file("app.yaml", text, |path| import::kubernetes(&[path]))
}

#[track_caller]
fn run(scenario: &str, overrides: &[&str]) -> Results {
    println!("{scenario}");
    scenarios::from_text("imported.toml", scenario, overrides).unwrap().run().unwrap()
}

/// Checks that a scenario has each value of a TOML text.
#[track_caller]
fn assert_states(scenario: &str, expected: &str) {
    println!("{scenario}");
    let scenario = Value::Table(scenario.parse().unwrap());
    for line in expected.lines().map(str::trim).filter(|line| !line.is_empty()) {
        let (path, value) = line.split_once(" = ").unwrap();
        let found = path.split('.').try_fold(&scenario, |table, key| table.get(key));
        assert_eq!(found, value.parse::<Value>().ok().as_ref(), "{path}");
    }
}

#[test]
fn manifests_keep_their_sizes_and_rules() {
    let scenario = import::kubernetes(&[sample("cluster.yaml"), sample("nodes.json")]).unwrap();
    // The first container and the sidecar before it need 1050m. The sidecar gets the namespace's limits.
    assert_states(
        &scenario,
        r#"
        service.web.requests = { cpu = "1050m", memory = "288MiB" }
        service.web.limits = { cpu = "2250m", memory = "768MiB" }
        service.web.replicas = 3
        service.web.autoscale = { min = 2, max = 6, cpu = "50%", down = { window = "10min", pods = 1, period = "1min" } }
        service.web.pod.priority = 1000
        service.web.pod.preempts = false
        service.web.pod.disruption_budget = { min_available = "50%" }
        service.web.pod.spread = { over = "zones", required = false }
        service.web.pod.anti_affinity = { to = "web", over = "nodes", weight = 50 }
        service.web.steps = [{ cpu = { dist = "exponential", mean = "1ms" } }, { call = "db" }]
        service.web-5d = none
        service.api.requests = { cpu = "100m", memory = "512MiB" }
        service.db.pod = { selector = { disk = "ssd" }, tolerations = "dedicated=db", volume = "db-volume" }
        disk.db-volume.size = "100GiB"
        pods.logs.kind = "daemon-set"
        pods.index.count = 4
        pods.index.parallelism = 2
        pods.report.from = "2min"
        pods.report.every = "5min"
        traffic.users.to = "web"
        cluster.k8s.namespaces.shop = { requests = { cpu = 20 }, limits = { memory = "64GiB" }, pods = 30 }
        cluster.k8s.pools.general = { reserved = { cpu = "80m", memory = "2GiB" }, max_pods = 58 }
        vms.general = { at = "cloud", count = 3, machine = "m5.xlarge" }
        vms.storage.zones = "eu-west-1b"
        "#,
    );
    for left_out in ["queue_depth of shop/web", "secrets of shop/quota", "Secret: password"] {
        assert!(scenario.contains(left_out), "{left_out}");
    }
    assert!(!scenario.contains("hunter2"));
}

#[test]
fn manifests_run_with_their_nodes_or_without() {
    for files in [&["cluster.yaml", "nodes.json"][..], &["cluster.yaml"]] {
        let files: Vec<PathBuf> = files.iter().map(|name| sample(name)).collect();
        let results = run(&import::kubernetes(&files).unwrap(), &["duration=3min", "traffic.users.arrivals=even"]);
        assert_eq!(results.metric("traffic.users.completed"), Some(1800.0));
    }
}

fn deployment(name: &str, calls: &str) -> String {
    let container = json!({ "env": [{ "name": "PEER_URL", "value": format!("http://{calls}") }] });
    let template = json!({ "metadata": { "labels": { "app": name } }, "spec": { "containers": [container] } });
    let workload = json!({ "kind": "Deployment", "metadata": { "name": name }, "spec": { "template": template } });
    let service = json!({ "kind": "Service", "metadata": { "name": name }, "spec": { "selector": { "app": name } } });
    format!("{workload}\n{service}\n")
}

#[test]
fn a_circle_of_calls_is_cut() {
    let scenario = manifests(&[deployment("a", "b"), deployment("b", "a")].concat()).unwrap();
    assert!(scenario.contains("close a circle: b to a"), "{scenario}");
    assert!(run(&scenario, &["duration=5s"]).metric("service.b.completed") > Some(0.0));
}

#[test]
fn what_a_scenario_would_refuse_is_listed_instead() {
    let scenario = manifests(
        "kind: List
items:
- { kind: ResourceQuota, spec: { hard: { limits.memory: 1Gi } } }
- { kind: Job, metadata: { name: none }, spec: { completions: 0, template: { spec: { containers: [{}] } } } }
- kind: Pod
  metadata: { name: lost }
  spec: { containers: [{}], nodeSelector: { topology.kubernetes.io/zone: z9 } }
- { kind: Node, metadata: { labels: { topology.kubernetes.io/zone: z1 } }, status: { capacity: { cpu: 2, memory: 1Gi } } }
- kind: StatefulSet
  metadata: { name: db }
  spec:
    podManagementPolicy: Parallel
    volumeClaimTemplates: [{ spec: { resources: { requests: { storage: 1Gi } } } }]
    template: { spec: { containers: [{}] } }",
    )
    .unwrap();
    for words in
        ["finished: Job none", "fit no node: Pod lost", "refuse them: StatefulSet db", "volumes: StatefulSet db"]
    {
        assert!(scenario.contains(words), "{words} in {scenario}");
    }
    run(&scenario, &["duration=1s"]);
}

#[test]
fn names_stay_text() {
    let scenario = manifests(&deployment("x\"]\nseed = 7 # ${oops}\u{1b}[2J", "nobody")).unwrap();
    assert_states(&scenario, "seed = none\nservice.x-seed-7-oops-2J.on = 'k8s'");
    assert!(!scenario.contains('\u{1b}'));
    run(&scenario, &["duration=1s"]);
}

#[test]
fn pods_without_their_owner_are_counted_together() {
    let pod = |name: &str, phase: &str| {
        let owner = json!({ "kind": "ReplicaSet", "name": "web-5d", "controller": true });
        let metadata = json!({ "name": name, "labels": { "pod-template-hash": "5d" }, "ownerReferences": [owner] });
        json!({ "metadata": metadata, "spec": { "containers": [{}] }, "status": { "phase": phase } })
    };
    let list = json!({ "kind": "PodList", "items": [pod("a", "Running"), pod("b", "Pending"), pod("c", "Failed")] });
    assert_states(&manifests(&list.to_string()).unwrap(), "service.web.replicas = 2");
}

#[test]
fn bad_manifests_name_the_place_and_the_cause() {
    let pod = "---\n\nkind: Pod\nmetadata: {name: p}\nspec: {containers: [{resources: {limits: {memory: 1GB}}}]}";
    for (text, line, words) in [
        (pod, Some(3), "in the Pod p, `spec.containers[0].resources.limits.memory` is not a quantity"),
        ("kind: Pod\nspec: [1,\n  b: {", Some(3), "YAML cannot be read"),
        ("{\"kind\":\n\"Pod\",}", Some(2), "JSON cannot be read"),
        ("kind: Secret", None, "no workload"),
        ("", None, "no workload"),
    ] {
        let found = manifests(text).unwrap_err().0;
        assert!(found[0].message.contains(words) && found[0].line == line, "{found:?}");
    }
}

#[test]
#[ignore = "needs the public traces"]
fn online_boutique_has_the_requests_that_it_states() {
    let data = std::env::var_os("CIRROSIM_PUBLIC_DATA").expect("CIRROSIM_PUBLIC_DATA names the folder");
    let text = import::kubernetes(&[Path::new(&data).join("kubernetes/online-boutique.yaml")]).unwrap();
    let loaded =
        scenarios::from_text("boutique.toml", &text, &["duration=20s", "traffic.users.arrivals=even"]).unwrap();
    let requests: Vec<_> = loaded.scenario().service.values().map(|service| service.requests.unwrap()).collect();
    let sums = requests.iter().fold((0, 0), |(cpu, bytes), it| (cpu + it.cpu.unwrap().0, bytes + it.memory.unwrap().0));
    assert_eq!((requests.len(), sums), (12, (1570, 1368 << 20)));
    assert_eq!(loaded.run().unwrap().metric("traffic.users.completed"), Some(200.0));
}

fn to(place: &str) -> Inventory {
    Inventory { to: place.to_owned(), ..Inventory::default() }
}

#[test]
fn rvtools_gives_pools_of_the_nearest_machine_types() {
    let scenario = import::inventory(&sample("rvtools.xlsx"), &to("aws")).unwrap();
    assert_states(
        &scenario,
        "vms.prod-2c-8g = { at = 'aws', count = 2, machine = 'm6a.large' }
        vms.db.machine = 'r6a.2xlarge'
        disk.prod-2c-8g-disk.size = '75GiB'
        vms.old = none",
    );
    assert!(scenario.contains("Templates: golden") && scenario.contains("not running: old"));
    for place in ["aws", "gcp", "azure", "datacenter"] {
        let results = run(&import::inventory(&sample("rvtools.xlsx"), &to(place)).unwrap(), &[]);
        assert_eq!(results.metric("vms.db.started"), Some(1.0));
    }
}

#[test]
fn plain_inventories_need_a_unit_of_memory() {
    let read = |text: &str, settings: &Inventory| with_file("vms.csv", text, |path| import::inventory(path, settings));
    let expected = read("name,cores,memory (GiB)\na,2,4\nb,2,4", &to("gcp")).unwrap();
    for text in [
        "Name;vCPUs;RAM\nb;2;4 GB\na;2;4096MB",
        "Name,NumCpu,MemoryGB\na,2,4\nb,2,4.0",
        "VM,Powerstate,CPUs,Memory\na,poweredOn,2,\"4,096\"\nb,poweredOn,2,4.096",
    ] {
        assert_eq!(read(text, &to("gcp")).unwrap(), expected, "{text}");
    }
    let bare = "name,cores,memory\na,2,4\nb,2,4";
    assert!(read(bare, &to("gcp")).unwrap_err().to_string().contains("--memory-unit"));
    assert_eq!(read(bare, &Inventory { memory_unit: Some("GiB".into()), ..to("gcp") }).unwrap(), expected);
}

/// Id, parent, service, name, kind, and the milliseconds at which it starts and ends.
type Span = (u8, u8, &'static str, &'static str, &'static str, u64, u64);

/// The shop computes for 10 ms, calls two services at once for 20 ms, queries twice for 5 ms, and sends a message.
const REQUEST: [Span; 9] = [
    (1, 0, "shop", "GET /buy", "server", 0, 40),
    (2, 1, "shop", "stock", "client", 5, 25),
    (3, 2, "stock", "Reserve", "server", 5, 25),
    (4, 1, "shop", "prices", "client", 5, 15),
    (5, 4, "prices", "Quote", "server", 5, 15),
    (6, 1, "shop", "SELECT a", "client", 25, 30),
    (7, 1, "shop", "SELECT b", "client", 30, 35),
    (8, 1, "shop", "send", "producer", 36, 37),
    (9, 8, "mail", "receive", "consumer", 50, 90),
];

/// A request every 100 ms, in both formats.
fn traces() -> [String; 2] {
    let spans = (0..11u64).flat_map(|trace| REQUEST.map(|span| (trace, 1_800_000_000_000 + 100 * trace, span)));
    let open_telemetry = spans.clone().map(|(trace, zero, (id, parent, service, name, kind, start, end))| {
        let span = json!({
            "traceId": format!("t{trace}"), "spanId": id.to_string(), "parentSpanId": parent.to_string(), "name": name,
            "kind": format!("SPAN_KIND_{}", kind.to_uppercase()),
            "startTimeUnixNano": format!("{}000000", zero + start), "endTimeUnixNano": format!("{}000000", zero + end),
        });
        let resource = json!({ "attributes": [{ "key": "service.name", "value": { "stringValue": service } }] });
        format!("{}\n", json!({ "resourceSpans": [{ "resource": resource, "scopeSpans": [{ "spans": [span] }] }] }))
    });
    let jaeger = spans.map(|(trace, zero, (id, parent, service, name, kind, start, end))| {
        let references =
            Vec::from_iter((parent > 0).then(|| json!({ "refType": "CHILD_OF", "spanID": parent.to_string() })));
        let span = json!({
            "traceID": format!("t{trace}"), "spanID": id.to_string(), "references": references, "operationName": name,
            "startTime": (zero + start) * 1000, "duration": (end - start) * 1000, "processID": "p1",
            "tags": [{ "key": "span.kind", "value": kind }],
        });
        json!({ "spans": [span], "processes": { "p1": { "serviceName": service } } })
    });
    [open_telemetry.collect(), json!({ "data": jaeger.collect::<Vec<_>>() }).to_string()]
}

#[test]
fn traces_give_a_system_with_their_latency() {
    let [first, second] =
        traces().map(|text| with_file("t.json", &text, |path| import::traces(&[path], Some(Share(0.5)))).unwrap());
    assert_eq!(first, second);
    assert_states(
        &first,
        "traffic.shop-users = { to = 'shop', rate = '20/s' }
        service.mail.cpu = '40ms'
        service.shop.steps = [{ cpu = '10ms' }, { parallel = [{ call = 'prices' }, { call = 'stock' }] }, { wait = '5ms', count = 2 }, { call = 'mail', await = false }]",
    );
    let results = run(&first, &["duration=5s", "traffic.shop-users.arrivals=even"]);
    assert!((results.metric("traffic.shop-users.latency.mean").unwrap() - 0.04).abs() < 1e-6);
}

#[test]
fn machines_are_grouped_by_size_and_away_when_their_list_says() {
    // The window opens at 600 s. Machine 1 is away from 100 s to 400 s, 2 comes at 200 s, and 3 leaves at 300 s.
    let events = "0,1,0,p,0.5,0.25\n0,3,0,p,1,1\n700000000,1,1,p,0.5,0.25\n800000000,2,0,p,,\n800000001,2,2,p,0.5,0.25\n\
                  900000000,3,1,p,1,1\n1000000000,1,0,p,0.5,0.25";
    let (format, to) = (import::MachineFormat::Google2011, import::MachineUse::Cluster);
    let settings = import::Machines { format, to, cores: Some(8), memory: None };
    let scenario = with_file("events.csv", events, |path| import::machines(path, &settings)).unwrap();
    assert_states(&scenario, "vms.4c-32g.count = 2\nvms.4c-32g.memory = '32GiB'\nvms.8c-128g.cores = 8");
    let outages = with_file("events.csv", events, |path| import::outages(path, &settings)).unwrap();
    let rows: Vec<&str> = outages.lines().skip(1).collect();
    assert_eq!(rows, ["0.000000,4c-32g-1,200.000000", "100.000000,4c-32g-0,300.000000", "300.000000,8c-128g-0,"]);
    assert_eq!(run(&scenario, &[]).metric("vms.4c-32g.running.final"), Some(2.0));
}
