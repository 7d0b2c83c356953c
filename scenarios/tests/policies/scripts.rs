//! Scripts beside their built-in twins, and beside arithmetic.

use std::fs;

use crate::{BATCH, DATACENTER, QUEUE, SERVICE, assert_same, metric, run};

const FIRST_FIT: &str = "fn place(vm, hosts) { hosts[0] }";

/// The results of a built-in policy, which a script must also give.
#[track_caller]
fn assert_twins(scenario: &str, setting: &str, (built_in, script): (&str, &str), more: &[&str]) -> results::Results {
    let [one, other] = [built_in, "mine.rhai"]
        .map(|policy| run(scenario, script, &[more, &[format!("{setting}={policy}").as_str()]].concat()));
    assert_same(&one, &other);
    one
}

#[test]
fn scripted_placements_equal_the_built_in_ones() {
    let best_fit = "fn place(vm, hosts) {
        hosts.max_by(|h| (h.cores - h.free_cores + vm.cores) / h.cores + (h.memory - h.free_memory + vm.memory) / h.memory)
    }";
    let round_robin = "fn init() { this.next = 0; }
        fn place(vm, hosts) {
            let next = this.next;
            let host = hosts.find(|host| host.index >= next) ?? hosts[0];
            this.next = host.index + 1;
            host
        }";
    for seed in ["seed=1", "seed=2"] {
        let twins = [("first-fit", FIRST_FIT), ("best-fit", best_fit), ("round-robin", round_robin)];
        let [first, best, round] =
            twins.map(|twins| assert_twins(DATACENTER, "datacenter.dc.placement", twins, &[seed]));
        assert!(first.metrics != best.metrics && best.metrics != round.metrics);
    }
}

#[test]
fn remembering_scores_changes_no_choice() {
    for score in [
        "host.free_memory / host.memory - vm.cores * host.load",
        "if host.vms.len() < 3 && !(vm.pool == \"a\" && host.rack == 1) { host.power }",
        "random()",
        "(now() * host.index) % 7",
    ] {
        let score = format!("fn score(vm, host) {{ {score} }}");
        let place = format!(
            "{score} fn place(vm, hosts) {{
                let all = hosts.map(|host| [score(vm, host), host]).filter(|both| both[0] != ());
                all.min_by(|both| both[0])?[1]
            }}"
        );
        let settings = ["datacenter.dc.placement=mine.rhai", "datacenter.dc.consolidation={ every = '20min' }"];
        assert_same(&run(DATACENTER, &score, &settings), &run(DATACENTER, &place, &settings));
    }
}

#[test]
fn a_scripted_placement_follows_rules_drains_and_consolidation() {
    let drain = "datacenter.dc.hosts.small.drain=[{ from = '30min', until = '1h' }]";
    for more in [&["vms.a.spread=racks", "vms.b.anti_affinity=a"][..], &[drain], &["datacenter.dc.consolidation={}"]] {
        let results = assert_twins(DATACENTER, "datacenter.dc.placement", ("first-fit", FIRST_FIT), more);
        assert_eq!(results.metric("datacenter.dc.migrations").is_some_and(|count| count > 0.0), more.len() == 1);
    }
}

#[test]
fn a_script_sees_the_hosts_as_they_are_and_may_refuse_them() {
    let script = r#"fn place(vm, hosts) {
        for host in hosts {
            let cores = host.vms.reduce(|sum, vm| sum + vm.cores, 0.0);
            let load = host.vms.reduce(|sum, vm| sum + vm.cores * vm.load, 0.0) / host.cores;
            let power = host.idle_power + load * (host.peak_power - host.idle_power);
            if host.free_cores != host.cores - cores || abs(host.load - load) + abs(host.power - power) > 1e-6 {
                throw `${host}`;
            }
            if host.rack != host.index / 2 || host.name != `${host.group}-${host.index % 3}` || host.memory != 32 * GiB {
                throw `${host}`;
            }
        }
        if vm.pool == "a" { hosts[-1] }
    }"#;
    let results = run(DATACENTER, script, &["datacenter.dc.placement=mine.rhai", "vms.b.spread=hosts"]);
    assert!(metric(&results, "vms.a.running.max") > 5.0);
    assert_eq!(metric(&results, "vms.b.running.max"), 0.0);
}

#[test]
fn scripted_moves_are_made() {
    let scenario = "duration = '1h'
        vms.a = { at = 'dc', count = 4, cores = 2, memory = '1GiB', load = '25%' }
        [datacenter.dc]
        placement = 'round-robin'
        idle_hosts = 'off'
        consolidation = { policy = 'mine.rhai', every = '10min' }
        hosts.node = { count = 4, cores = 8, memory = '8GiB', nic = '10Gbps', power = ['100W', '100W'] }";
    let script = "fn migrate(hosts) {
        let vm = hosts[0].vms[0];
        if vm.history.len() != now() / 600 || abs(vm.load - 0.25) > 1e-9 { throw `${vm}`; }
        let target = hosts[0];
        hosts.filter(|host| host != target && !host.vms.is_empty()).map(|host| [host.vms[0], target])
    }";
    let results = run(scenario, script, &[]);
    assert_eq!(metric(&results, "datacenter.dc.migrations"), 3.0);
    // One host for an hour and three for ten minutes, and a few seconds to move.
    assert!(
        (0.15..0.151).contains(&metric(&results, "datacenter.dc.energy")),
        "{:?}",
        results.metric("datacenter.dc.energy")
    );
}

#[test]
fn a_scripted_min_min_equals_the_built_in_one() {
    let twins = ("min-min", include_str!("../../examples/script-min-min.rhai"));
    for seed in ["seed=1", "seed=2", "seed=3"] {
        assert_twins(BATCH, "jobs.batch.assign", twins, &[seed]);
        let later = [seed, "jobs.batch.rate=3/min", "jobs.batch.assign.every=2min"];
        assert_twins(BATCH, "jobs.batch.assign.policy", twins, &later);
    }
}

#[test]
fn scripted_assignments_equal_the_built_in_ones() {
    for twins in [
        ("earliest-finish", "fn assign(job, vms) { vms.min_by(|vm| vm.free_at + job.length / vm.speed) }"),
        ("least-loaded", "fn assign(job, vms) { vms.min_by(|vm| vm.backlog) }"),
        ("round-robin", "fn assign(job, vms) { vms[job.number % vms.len()] }"),
        ("round-robin", "fn assign_batch(jobs, vms) { jobs.map(|job| vms[job.number % vms.len()]) }"),
    ] {
        assert_twins(BATCH, "jobs.batch.assign", twins, &[]);
        assert_twins(BATCH, "jobs.batch.assign", twins, &["jobs.batch.rate=2/min"]);
    }
}

#[test]
fn the_searches_find_the_best_of_a_small_batch() {
    // 3 + 3 and 2 + 2 + 2, which greedy policies miss.
    let small = ["vms.one.count=2", "jobs.batch.length=['3s', '3s', '2s', '2s', '2s']", "jobs.batch.assign=search"];
    for (script, params) in [
        (include_str!("../../examples/script-genetic.rhai"), "{ population = 12, generations = 10 }"),
        (include_str!("../../examples/script-swarm.rhai"), "{ particles = 20, rounds = 8 }"),
    ] {
        let policy = format!("policy.search={{ script = 'mine.rhai', params = {params} }}");
        assert_eq!(metric(&run(QUEUE, script, &[&small[..], &[&policy]].concat()), "jobs.batch.makespan"), 6.0);
    }
}

#[test]
fn scripts_order_a_queue() {
    let twins = ("shortest-first", "fn rank(job) { job.length }");
    let results = assert_twins(QUEUE, "vms.one.scheduler", twins, &[]);
    assert!((metric(&results, "jobs.batch.wait.mean") - 40.0 / 3.0).abs() < 1e-6);
    assert_twins(BATCH, "vms.slow.scheduler", twins, &["jobs.batch.assign=round-robin"]);

    // When the first job ends, the second has waited 29 s for 20 s of work, and the third 1 s for 10 s.
    let late = ["vms.one.scheduler=mine.rhai", "jobs.batch.submit=['0s', '1s', '29s']"];
    let waits = |script| 3.0 * metric(&run(QUEUE, script, &late), "jobs.batch.wait.mean");
    assert!((waits("fn rank(job, waited) { -waited / job.length }") - (29.0 + 21.0)).abs() < 1e-6);
    assert!((waits("fn rank(job, waited) { -waited / job.length + job.length }") - (39.0 + 1.0)).abs() < 1e-6);
    assert!((waits("fn rank(job, waited) { if waited > 20 { 0 } else { job.length } }") - (29.0 + 21.0)).abs() < 1e-6);
}

#[test]
fn a_scripted_balancer_equals_the_built_in_one_as_replicas_come_and_go() {
    let twins = ("equally-spread", "fn balance(request, replicas) { replicas.min_by(|replica| replica.requests) }");
    assert_twins(SERVICE, "service.api.balancer", twins, &[]);
    let changing = ["traffic.users.route=any", "vms.near.until=40s", "vms.far.from=10s"];
    assert_twins(SERVICE, "service.api.balancer", twins, &changing);
}

#[test]
fn a_scripted_router_chooses_sites_and_hears_answers() {
    let closest = "fn route(request, sites) { sites.min_by(|site| site.round_trip) }";
    assert_twins(SERVICE, "traffic.users.route", ("closest", closest), &[]);

    let script = r#"fn init() { this.answers = 0; }
        fn route(request, sites) { sites[if this.answers < 150 { 1 } else { 0 }] }
        fn observe(origin, site, latency) { if origin == "town" && site == "far" && latency > 0.1 { this.answers += 1; } }"#;
    let even = [
        "traffic.users.route=mine.rhai",
        "service.api.cpu=1ms",
        "traffic.users.arrivals=even",
        "traffic.users.rate=5/s",
    ];
    // Half go far, and half near.
    assert!((metric(&run(SERVICE, script, &even), "traffic.users.latency.mean") - 0.056).abs() < 0.0005);
}

#[test]
fn a_scripted_autoscaler_equals_the_built_in_one() {
    let scenario = "duration = '10min'
        cloud.public = {}
        vms.web = { at = 'public', cores = 1, memory = '1GiB', boot = '20s', autoscale = { max = 9, initial = 1, cooldown = '1min' } }
        service.api = { on = 'web', cpu = '500ms' }
        traffic.users = { to = 'api', rate = [{ value = '1/s' }, { from = '2min', value = '5/s' }, { from = '6min', value = '1/s' }] }";
    let built_in = run(scenario, "", &["vms.web.autoscale.rate=1.5/s"]);
    let scripted = run(scenario, "fn scale(pool) { pool.rate / 1.5 }", &["vms.web.autoscale.policy=mine.rhai"]);
    assert_eq!(built_in.metrics, scripted.metrics);
    assert_eq!(metric(&scripted, "vms.web.running.max"), 4.0);
}

#[test]
fn lists_are_put_in_order_by_decimal_numbers_and_by_lists_of_them() {
    let script = r#"const ITEMS = [2.5, 0.5, 1.0 / 0.0, 2.25, -1];
        fn rank(job) {
            let lists = [ITEMS, ITEMS, ITEMS, ITEMS.order(|a, b| a - b)];
            lists[0].sort(|a, b| a - b);
            lists[1].sort_by(|a, b| a < b);
            lists[2].sort_by_key(|item| [0, item]);
            if lists.some(|list| list != [-1, 0.5, 2.25, 2.5, ITEMS[2]]) { throw `${lists}`; }
            let ties = [3, 2, 1, 0];
            ties.sort(|a, b| a % 2 - b % 2);
            let found = [ITEMS.min_by(|x| x), ITEMS.max_by(|x| x), ties.min_by(|x| [x % 2, x]), ties.max_by(|x| x % 2), [].min_by(|x| x)];
            if ties != [2, 0, 3, 1] || `${found}` != "[-1, inf, 0, 3, ()]" { throw `${ties} ${found}`; }
            0
        }"#;
    assert_eq!(metric(&run(QUEUE, script, &["vms.one.scheduler=mine.rhai"]), "jobs.batch.completed"), 3.0);
}

#[test]
fn parameters_arrive_as_the_types_of_their_defaults() {
    let script = r#"const SPAN = param("span", 1.0);
        const TWICE = 2 * SPAN;
        const ALL = [param("count", 1), param("on", false), param("word", ""), param("list", []), param("unstated", 7)];
        fn rank(job) {
            if `${ALL}` != `[3, true, "x", [1, 2.5], 7]` || [1].map(|one| one * TWICE) != [0.5] { throw `${ALL} ${TWICE}`; }
            0
        }"#;
    let policy = "policy.p={ script = 'mine.rhai', params = { span = '250ms', count = 3.0, on = true, word = 'x', list = [1, 2.5] } }";
    assert_eq!(metric(&run(QUEUE, script, &[policy, "vms.one.scheduler=p"]), "jobs.batch.completed"), 3.0);
}

#[test]
fn the_seed_fixes_a_script_s_draws_and_they_shift_no_others() {
    let script = "fn assign(job, vms) { vms.shuffle(); vms[random(2)] }";
    let fixed = |seed| run(BATCH, script, &["jobs.batch.assign=mine.rhai", "jobs.batch.length=10s", seed]);
    assert_same(&fixed("seed=1"), &fixed("seed=1"));
    assert_ne!(fixed("seed=1").metrics, fixed("seed=2").metrics);
    let drawing = ("round-robin", "fn assign(job, vms) { random(); vms[job.number % vms.len()] }");
    assert_twins(BATCH, "jobs.batch.assign", drawing, &[]);
}

#[test]
fn a_script_counts_in_the_fingerprint_however_it_is_saved() {
    let folder = tempfile::TempDir::new().unwrap();
    let load = |script: &[u8]| {
        fs::write(folder.path().join("mine.rhai"), script).unwrap();
        let text = QUEUE.replace("sharing =", "scheduler = 'mine.rhai', sharing =");
        let loaded = scenarios::from_text(folder.path().join("x.toml"), &text, &[""; 0]).unwrap();
        (loaded.fingerprint().unwrap(), loaded.run().unwrap().metrics)
    };
    let plain = "// é\nfn rank(job) {\n job.length\n}\n";
    let first = load(plain.as_bytes());
    assert_eq!(first, load(plain.as_bytes()));
    assert_ne!(first.0, load(b"fn rank(job) { -job.length }").0);
    let windows = format!("\u{feff}{}", plain.replace('\n', "\r\n"));
    assert_eq!(first.1, load(windows.as_bytes()).1);
    assert_eq!(first.1, load(&windows.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>()).1);
}
