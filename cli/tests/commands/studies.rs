//! Replications, sweeps and comparisons: threads, shards, and runs that are saved.

use std::fs;
use std::path::PathBuf;
use std::process::Stdio;

use serde_json::Value;

use crate::desk::{Desk, Running, SCENARIO};

const SWEEP: &str = r#"
    [sweep]
    vary = { "vms.web.cores" = [1, 2, 3] }
    metrics = "traffic.users.latency.mean"
"#;

/// A desk that also has `grid.toml`, of three set-ups, and `big.toml`, with more cores.
fn desk() -> Desk {
    let desk = Desk::new();
    fs::write(desk.path("s.toml"), SCENARIO.replace("20s", "4s").replace("1s\"\n    [obj", "0.1s\"\n    [obj"))
        .unwrap();
    fs::write(desk.path("grid.toml"), format!("extends = 's.toml'\nreplications = 3\n{SWEEP}")).unwrap();
    fs::write(desk.path("big.toml"), "extends = 's.toml'\nvms.web.cores = 8").unwrap();
    desk
}

fn logs(desk: &Desk, folder: &str) -> Vec<PathBuf> {
    let paths =
        desk.path(folder).join("saved-runs").read_dir().into_iter().flatten().map(|entry| entry.unwrap().path());
    paths.filter(|path| path.extension().is_some_and(|extension| extension == "runs")).collect()
}

#[track_caller]
fn assert_same_in_any_threads_or_shards(study: &str) {
    let desk = desk();
    let printed = desk.expect(0, &format!("{study} --threads 1 --out one --json")).output;
    for shard in 1..=4 {
        desk.expect(0, &format!("{study} --shard {shard}/4 --threads {shard} --out part-{}", shard.min(3)));
    }
    desk.expect(0, "merge part-3 part-1 part-2 --out merged");
    assert!(desk.files("one").len() > 6 && desk.files("one") == desk.files("merged"));
    assert_eq!(desk.expect(0, &format!("{study} --threads 5 --json")).output, printed);
}

#[test]
fn a_sweep_is_the_same_bytes_in_any_threads_or_shards() {
    assert_same_in_any_threads_or_shards("sweep grid.toml");
}

#[test]
fn a_sweep_to_a_precision_is_too() {
    assert_same_in_any_threads_or_shards("sweep grid.toml --replications 4% --set replications.min=3");
}

#[test]
fn replications_are_too() {
    assert_same_in_any_threads_or_shards("run s.toml --replications 6");
}

#[test]
fn a_comparison_is_too() {
    assert_same_in_any_threads_or_shards("compare s.toml big.toml --replications 3");
}

#[test]
fn a_killed_study_resumes_and_loses_nothing() {
    let desk = desk();
    let study = "sweep grid.toml --replications 60 --threads 1";
    let mut running = Running(desk.command(&format!("{study} --out o")).stdout(Stdio::null()).spawn().unwrap());
    let saved = || logs(&desk, "o").iter().flat_map(|log| fs::read(log).unwrap()).filter(|byte| *byte == b'\n').count();
    while saved() < 3 {
        assert!(running.0.try_wait().unwrap().is_none());
        std::thread::sleep(std::time::Duration::from_millis(1));
    }
    drop(running);
    // One of the lines is the names of the metrics.
    let kept = saved() - 1;
    let resumed = desk.expect(0, &format!("{study} --out o")).output;
    assert!(resumed.contains(&format!("and {kept} found saved")), "{kept}: {resumed}");
    assert_eq!(desk.expect(0, &format!("{study} --json")).output, desk.read("o/results.json"));
}

#[test]
fn a_damaged_run_is_made_again_and_a_wider_sweep_makes_only_what_is_new() {
    let desk = desk();
    desk.expect(0, "sweep grid.toml --out o");
    let (before, log) = (desk.files("o"), &logs(&desk, "o")[0]);
    let text = fs::read_to_string(log).unwrap().replacen("\"duration\":4.0", "\"duration\":5.0", 1);
    fs::write(log, &text[..text.len() - 9]).unwrap();
    assert!(desk.expect(0, "sweep grid.toml --out o").output.starts_with("2 runs made, and 7 found saved"));
    assert!(desk.files("o") == before);
    let wider = desk.expect(0, "sweep grid.toml --out o --replications 4 --set 'sweep.vary.vms.web.cores=[1,2,3,4]'");
    assert!(wider.output.starts_with("7 runs made, and 9 found saved"), "{}", wider.output);
}

#[test]
fn runs_of_a_changed_scenario_or_trace_are_never_mixed_in() {
    let desk = desk();
    let scenario = desk.read("s.toml").replace("count = 3\n    length = \"0.1s\"", "trace = { file = 'jobs.csv' }");
    fs::write(desk.path("s.toml"), &scenario).unwrap();
    fs::write(desk.path("jobs.csv"), "submit,length\n0,100\n").unwrap();
    desk.expect(0, "sweep grid.toml --shard 1/2 --out old");
    assert!(desk.expect(2, "merge old").errors.contains("shard 2/2"));
    desk.write("bad/saved-runs/study.json", desk.read("old/saved-runs/study.json").replace("shards\":2", "shards\":0"));
    assert!(desk.expect(2, "merge bad").errors.contains("damaged"));

    // The trace keeps its length, and the scenario is one that the sweep only extends.
    for (name, text) in [("jobs.csv", "submit,length\n0,900\n"), ("s.toml", &scenario.replace("10ms", "11ms"))] {
        let original = desk.read(name);
        fs::write(desk.path(name), text).unwrap();
        desk.expect(0, "sweep grid.toml --shard 2/2 --out new");
        assert!(desk.expect(2, "merge old new").errors.contains("different scenarios or data"));
        desk.expect(0, "sweep grid.toml --shard 2/2 --out old");
        assert!(desk.expect(2, "merge old").errors.contains("shard 1/2"));
        fs::write(desk.path(name), original).unwrap();
        assert!(desk.expect(0, "sweep grid.toml --shard 1/2 --out old").output.contains("0 runs made, and 5 found"));
    }
    fs::write(desk.path("s.toml"), format!("# A comment changes nothing.\n{scenario}")).unwrap();
    assert!(desk.expect(0, "sweep grid.toml --out old").output.starts_with("4 runs made, and 5 found saved"));
}

#[cfg(target_os = "linux")]
#[test]
fn runs_of_another_build_are_never_mixed_in() {
    let desk = desk();
    // A shell makes the copy, because a program that this process had open for writing could not be started.
    let script = "cp \"$0\" other && echo >> other && ./other sweep grid.toml --shard 1/2 --out a";
    let mut shell = std::process::Command::new("sh");
    assert!(
        shell
            .args(["-c", script, env!("CARGO_BIN_EXE_cirrosim")])
            .current_dir(desk.path(""))
            .output()
            .unwrap()
            .status
            .success()
    );
    desk.expect(0, "sweep grid.toml --shard 2/2 --out b");
    assert!(desk.expect(2, "merge a b").errors.contains("different builds"));
    assert!(desk.expect(0, "sweep grid.toml --shard 1/2 --out a").output.contains("5 runs made, and 0 found"));
}

#[test]
fn saved_results_compare_as_their_scenario_does() {
    let desk = desk();
    desk.expect(0, "run s.toml --replications 4 --seed 7 --out s");
    let json = |line: &str| serde_json::from_str::<Value>(&desk.expect(0, line).output).unwrap();
    let (saved, fresh) =
        (json("compare s big.toml --json"), json("compare s.toml big.toml --json --seed 7 --replications 4"));
    assert_eq!(saved["inputs"], serde_json::json!({ "vms.web.cores": ["2", "8"] }));
    assert!(
        saved["differences"][0]["paired"] == true
            && saved == {
                let mut same = fresh;
                same["command"] = saved["command"].clone();
                same
            }
    );
    let results: Value = serde_json::from_str(&desk.read("s/results.json")).unwrap();
    let [low, high] = [0, 1].map(|end| results["intervals"]["traffic.users.latency.mean"][end].as_f64().unwrap());
    assert!((low..high).contains(&results["metrics"]["traffic.users.latency.mean"].as_f64().unwrap()));
}

#[test]
fn a_study_that_cannot_be_made_says_why_and_leaves_nothing() {
    let desk = desk();
    fs::write(desk.path("x.json"), "{}").unwrap();
    for (line, expected) in [
        ("sweep s.toml", "nothing to sweep"),
        ("sweep grid.toml --shard 0/2", "numbered from 1 to 2"),
        ("sweep grid.toml --shard 3", "like 2/8"),
        ("sweep grid.toml --replications 0", "from 1 to"),
        ("sweep grid.toml --replications 50000", "a study can have"),
        ("check grid.toml --set 'sweep.vary.vms.web.cores=[1,0]'", "in the set-up vms.web.cores=0"),
        ("run s.toml --shard 1/2", "add --replications"),
        ("compare s.toml x.json", "not the results of"),
        ("compare s.toml big.toml --metric cost.totl", "did you mean `cost.total`"),
        ("merge .", "holds no study"),
    ] {
        let errors = desk.expect(2, line).errors;
        assert!(errors.contains(expected), "{line}: {errors}");
    }
    assert_eq!(desk.path("").read_dir().unwrap().count(), 4);
}
