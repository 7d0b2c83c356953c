//! What a script can get wrong.

use crate::{BATCH, DATACENTER, QUEUE, SERVICE, try_run};

const PLACE: (&str, &[&str]) = (DATACENTER, &["datacenter.dc.placement=mine.rhai"]);
const MIGRATE: (&str, &[&str]) = (DATACENTER, &["datacenter.dc.consolidation={ policy = 'mine.rhai', every = '1h' }"]);
const ASSIGN: (&str, &[&str]) = (BATCH, &["jobs.batch.assign=mine.rhai"]);
/// The first job comes at 90 s.
const RANK: (&str, &[&str]) =
    (QUEUE, &["vms.one.scheduler=p", "policy.p={ script = 'mine.rhai', max_steps = 5000 }", "jobs.batch.from=90s"]);

/// Checks that there is one mistake, at a line of the script or else in no script, with some words.
#[track_caller]
fn assert_mistake((scenario, overrides): (&str, &[&str]), script: &str, line: Option<usize>, words: &str) {
    let found = try_run(scenario, script, overrides).err().unwrap_or_else(|| panic!("`{script}` was accepted"));
    let [only] = &found.0[..] else { panic!("{found:?}") };
    let text = format!("{}; {}", only.message, only.help.as_deref().unwrap_or_default());
    let is_in_script = only.file.as_ref().is_some_and(|file| file.ends_with("mine.rhai"));
    assert!(text.contains(words) && only.line.filter(|_| is_in_script) == line, "`{script}`, not {words}: {found:?}");
}

#[test]
fn mistakes_are_found_before_the_run() {
    for (script, line, words) in [
        ("fn rank(job) {\n let x = ;\n}", Some(2), "unexpected"),
        ("fn rank(job) {\n 1\n", Some(2), "unequal numbers"),
        ("fn rank(job) {\n jbo.length\n}", Some(2), "no variable `jbo`"),
        ("let turn = 0;\nfn rank(job) { turn }", Some(2), "`this`"),
        ("\nconst X = 1 / 0;\nfn rank(job) { X }", Some(2), "division by zero"),
        ("\nloop {}", Some(2), "5000 steps"),
        ("// fn rank(job)\nfn rank() { 1 }", Some(2), "write `fn rank(job) { … }` or `fn rank(job, waited)"),
        ("fn rank(job) { 1 }\nfn init(x) {}", Some(2), "write `fn init() { … }`"),
        ("fn rank(job) { 1 } fn rank(job, waited) { 1 }", Some(1), "both"),
        ("fn place(vm, hosts) { 1 }", None, "add `fn rank(job)"),
    ] {
        assert_mistake(RANK, script, line, words);
    }
}

#[test]
fn mistakes_in_the_settings_are_named() {
    let script = "const N = param(\"rounds\", 1); fn rank(job) { N }";
    for (setting, words) in [
        ("policy.p.params.round=2", "did you mean `rounds`?"),
        ("policy.p.params.rounds=2.5", "expected a whole number"),
        ("policy.p.params.rounds=many", "expected a whole number"),
        ("policy.p.script=mien.rhai", "did you mean `mine.rhai`?"),
        ("policy.min-min.script=mine.rhai", "the name of a built-in policy"),
        ("policy.q={}", "no `script`"),
        ("vms.one.scheduler=shortest-frist", "did you mean `shortest-first`?"),
        ("vms.one.scheduler=mine.py", "`easy-backfill` and `p`, or a script"),
        ("vms.one.scheduler=3", "the name of a policy or of a .rhai file"),
    ] {
        assert_mistake((QUEUE, &[RANK.1, &[setting]].concat()), script, None, words);
    }
    let tuned = [MIGRATE.1[0], "datacenter.dc.consolidation.underload=30%"];
    assert_mistake((DATACENTER, &tuned), "fn migrate(hosts) {}", None, "only to the built-in");
}

#[test]
fn an_error_stops_the_run_with_its_line_and_the_time() {
    for (body, words) in [
        ("job.lenght", "did you mean `length`?"),
        ("[1][2]", "out of bounds"),
        ("this.turn + 1", "fn init()"),
        ("job.deadline - 1", "`()` is no value"),
        ("job.length = 1", "read-only"),
        ("throw \"no good\"", "no good"),
        ("[1, ()].min_by(|item| item)", "cannot compare 1 with ()"),
        ("[0.0, 1.0].max_by(|item| item / item)", "cannot compare NaN with 1.0"),
        ("[job, job].sort(|a, b| a.deadline)", "only numbers"),
        ("[job, job].sort()", "sort_by_key"),
        ("LIST[0] += 1", "cannot be changed"),
        ("LIST.push(1)", "cannot be changed"),
        ("LIST.shuffle()", "cannot be changed"),
        ("[job].min_by(|job| job.nothing)", "no `nothing`"),
        ("let turn = 0; while turn < 1 { turn *= 2; }", "endless loop"),
        ("random(0)", "no number"),
        ("sleep(1)", "cannot sleep"),
        ("sleep(0.5)", "cannot sleep"),
        ("timestamp()", "no function `timestamp"),
    ] {
        let script = format!("fn rank(job) {{ this.helper(job) }}\nfn helper(job) {{\n{body}\n}}\nconst LIST = [0];");
        assert_mistake(RANK, &script, Some(3), words);
        assert_mistake(RANK, &script, Some(3), "the policy `p` failed at 90 s");
    }
}

#[test]
fn a_script_cannot_exhaust_time_or_memory() {
    for (body, words) in [
        ("loop {}", "endless loop"),
        ("loop { try { loop { job.length; } } catch {} }", "endless loop"),
        ("let text = \"x\"; loop { text += text; }", "too large"),
        ("[].pad(1 << 40, 0)", "too large"),
        ("rank(job)", "too deeply"),
    ] {
        assert_mistake(RANK, &format!("\nfn rank(job) {{ {body} }}"), Some(2), words);
    }
}

#[test]
fn a_script_cannot_bring_in_other_code() {
    assert_mistake(RANK, "import \"mine\" as m;", Some(1), "import");
    assert_mistake(RANK, "fn rank(job) { eval(\"1\") }", Some(1), "eval");
}

#[test]
fn an_illegal_choice_stops_the_run() {
    let too_small: (&str, &[&str]) = (BATCH, &[ASSIGN.1[0], "vms.fast.cores=2", "jobs.batch.cores=2"]);
    let scale: (&str, &[&str]) = (SERVICE, &["vms.far.autoscale={ policy = 'mine.rhai', max = 3, every = '10s' }"]);
    let all_to_one =
        "let all = []; for host in hosts.extract(1) { for vm in host.vms { all.push([vm, hosts[0]]); } } all";
    for (setting, function, body, words) in [
        (PLACE, "score(vm, host)", "host", "a number, or ()"),
        (PLACE, "place(vm, hosts)", "0", "`place` returned 0"),
        (PLACE, "place(vm, hosts)", "this.first = this.get(\"first\") ?? hosts[0]; this.first", "the host small-0"),
        (MIGRATE, "migrate(hosts)", "[hosts[0].vms[0], hosts[5]]", "[[vm, host]"),
        (MIGRATE, "migrate(hosts)", "[[hosts[0].vms[0], hosts[0]]]", "it is there already"),
        (MIGRATE, "migrate(hosts)", all_to_one, "no room"),
        (ASSIGN, "assign(job, vms)", "", "returned nothing"),
        (ASSIGN, "assign(job, vms)", "job", "returned the job"),
        (ASSIGN, "assign_batch(jobs, vms)", "vms", "returned a list of 6; it must return a list of 25"),
        (ASSIGN, "assign_batch(jobs, vms)", "jobs.map(|job| 0)", "returned 0 at position 0"),
        (ASSIGN, "assign_batch(jobs, vms)", "let first = jobs[0]; jobs.map(|job| [first, vms[0]])", "still needs a VM"),
        (too_small, "assign_batch(jobs, vms)", "jobs.map(|job| vms[0])", "slow-0, which is too small"),
        (RANK, "rank(job)", "0.0 / 0.0", "a number"),
        (
            (SERVICE, &["service.api.balancer=mine.rhai"]),
            "balance(request, replicas)",
            "request",
            "one of the `replicas`",
        ),
        ((SERVICE, &["traffic.users.route=mine.rhai"]), "route(request, sites)", "\"far\"", "one of the `sites`"),
        (scale, "scale(pool)", "pool.size / 0.0", "a number of VMs"),
    ] {
        assert_mistake(setting, &format!("// Mine.\nfn {function} {{\n{body}\n}}"), Some(2), words);
    }
}
