//! Past each limit of `docs/limits.md`, the refusal names it, and takes little time and memory.

use super::{Ending, PATIENCE, in_brief};
use crate::desk::{Desk, SCENARIO};

#[track_caller]
fn assert_refused(desk: &Desk, command: &str, words: &str) {
    assert_refused_within(PATIENCE, desk, command, words);
}

#[track_caller]
fn assert_refused_within(seconds: u32, desk: &Desk, command: &str, words: &str) {
    let Ok(Ending::Refused(_, errors)) = desk.capped(seconds, command).inspect_err(|crash| println!("{crash}")) else {
        panic!("it was not refused with \"{words}\"")
    };
    assert!(errors.contains(words) && errors.len() < 200_000, "not \"{words}\", but {}", in_brief(&errors));
}

fn lines(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(|number| line(number) + "\n").collect()
}

#[test]
fn a_scenario_is_only_so_large() {
    let desk = Desk::new();
    (0..70).for_each(|number| desk.write(&format!("{number}.toml"), format!("extends = '{}.toml'", number + 1)));
    let doubling = lines(40, |at| format!("p{} = ['${{p{at}}}', '${{p{at}}}']", at + 1));
    let pool = |at| format!("[vms.v{at}]\nat = 'public'\ncores = 1\nmemory = '1GB'\n[service.s{at}]\non = 'w{at}'");
    for (text, words) in [
        ("#".repeat(17 << 20), "larger than 16 MiB"),
        (format!("x = [{}]", "1,".repeat(1_000_001)), "at most 1000000 values and lines"),
        ("extends = '0.toml'".into(), "at most 64 files"),
        ("extends = 's.toml'".into(), "in a circle"),
        (format!("x = {}", "[".repeat(100_000)), "at most 64 levels"),
        (format!("{}x = 1", "x.".repeat(100_000)), "at most 64 levels"),
        (format!("x = {}1{}", format!("{{{}x = ", "x.".repeat(70)).repeat(70), "}".repeat(70)), "at most 64 levels"),
        (format!("title = '${{p40}}'\n[params]\np0 = 1\n{doubling}"), "at most 64 MiB"),
        (lines(20_001, |at| format!("service.s.endpoints.e{at}.cpu = '1ms'")), "at most 20000 keys"),
        (lines(10_001, |at| format!("cloud.c{at} = {{}}\nlocation.l{at} = {{}}")), "at most 20000 tables"),
        (format!("[cloud.{}]\n[cloud.b]", "a".repeat(1 << 20)), "at most 1000 bytes"),
        (format!("duration = '{}'", "a".repeat(1 << 20)), "aaa…"),
        (format!("[params]\n{}", lines(10_000, |at| format!("p{at} = '${{q{at}x}}'"))), "after 100 mistakes"),
        (format!("{SCENARIO}{}", lines(300, pool)), "after 100 mistakes"),
    ] {
        desk.write("s.toml", text);
        assert_refused(&desk, "check s.toml", words);
    }
}

#[test]
fn there_are_only_so_many_things() {
    let desk = Desk::new();
    for (settings, words) in [
        (&["duration=101y"][..], "more than 100 years"),
        (&["remove=duration", "remove=traffic", "remove=objectives", "jobs.batch.length=99y"], "more than 100 years"),
        (&["vms.web.count=10000001"], "at most 10000000 VMs"),
        (&["datacenter.d.hosts.n={count=10000001,cores=1,memory='1GB'}"], "at most 10000000 hosts"),
        (&["traffic.users.rate=1e18/s"], "more than 1000M/s"),
        (&["traffic.crowd={to='api',users=1000001,think='1s'}"], "at most 1000000 users"),
        (&["jobs.batch.count=1000001"], "at most 1000000 jobs"),
        (&["vms.web.count=2000", "transfers.t={origin='web',pattern='all-to-all',size='1GB'}"], "limit is 1000000"),
        (&["remove=service.api.cpu", "service.api.steps=[{cpu='1ms',fanout=1e9}]"], "more than 20000000 steps"),
        (&["plot_interval=1ns"], "more than 5000 points"),
        (&["replications=100001"], "from 1 to 100000"),
    ] {
        let options: String = settings.iter().map(|setting| format!(" --set \"{setting}\"")).collect();
        assert_refused(&desk, &format!("run s.toml --json{options}"), words);
    }
}

#[test]
fn a_study_is_only_so_large() {
    let desk = Desk::new();
    let range = |path: &str, most: u64| format!("'{path}' = {{ min = 1, max = {most}, step = 1 }}\n");
    for (ranges, words) in [
        (range("vms.web.count", 4_000_000_000), "a million values"),
        (["vms.web.count", "vms.web.cores", "jobs.batch.count"].map(|path| range(path, 9999)).concat(), "100,000"),
    ] {
        desk.write("s.toml", format!("{SCENARIO}[sweep.vary]\n{ranges}"));
        assert_refused(&desk, "sweep s.toml --json", words);
    }
}

#[test]
fn a_run_that_gets_nowhere_is_stopped() {
    // Tens of millions of events take a minute in a build that is not optimized.
    let (desk, seconds) = (Desk::new(), 10 * PATIENCE);
    desk.write("s.toml", SCENARIO.replace("cpu = {", "steps = [{ wait = '0s', count = 1e18 }] # {"));
    assert_refused_within(seconds, &desk, "run s.toml --json", "after 30000000 events at that instant");
    let starved = "cloud.c = {}
        vms.busy = { at = 'c', cores = 1, memory = '1GB', load = '100%' }
        jobs.starved = { on = 'busy', length = '1s' }
        service.other = { on = 'busy', cpu = '1ms' }
        fault.flicker = { target = 'other', effect = 'errors', error_rate = '1%', mtbf = '1s', mttr = '1s' }";
    desk.write("s.toml", starved);
    assert_refused_within(seconds, &desk, "run s.toml --json", "in 10000000 events");
}

#[test]
fn a_row_of_data_is_only_so_long() {
    let desk = Desk::new();
    desk.write("jobs.csv", format!("time,length\n1,1\n2,\"{}", "1\n".repeat(1 << 20)));
    assert_refused(&desk, "check s.toml --set \"jobs.more={on='web',trace='jobs.csv'}\"", "longer than 1 MiB");
}
