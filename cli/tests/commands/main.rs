//! The program, run as people run it.

mod desk;
mod explanations;
mod formats;
mod labs;
#[cfg(unix)]
mod robustness;
mod studies;

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use desk::{Desk, Running, SCENARIO};
use serde_json::Value;

#[test]
fn the_exit_status_tells_held_from_missed_from_wrong() {
    let desk = Desk::new();
    let held = desk.expect(0, "run s.toml");
    assert!(held.output.contains("The objective held") && held.errors.is_empty() && !held.output.contains('\x1b'));
    assert!(desk.expect(1, "run s.toml --set 'objectives.cost.total=< $0.001'").output.contains("was missed"));
    assert!(desk.read("s-results/report.html").contains("was missed"));
    desk.expect(0, "check s.toml --set 'objectives.cost.total=< $0.001'");
    for line in
        ["run s.toml --set duration=5 --out o", "check s.toml --set duration=5", "run t.toml", "run", "walk", "new x"]
    {
        let wrong = desk.expect(2, line);
        assert!(wrong.output.is_empty() && wrong.errors.starts_with("error: "), "{line}");
    }
    assert!(!desk.path("o").exists() && !desk.path("t-results").exists());
}

#[test]
fn json_goes_to_standard_output_and_makes_no_files() {
    let desk = Desk::new();
    let printed = desk.expect(0, "run s.toml --json").output;
    let results: Value = serde_json::from_str(&printed).unwrap();
    assert_eq!((&results["format"], &results["metrics"]["jobs.batch.completed"]), (&1.into(), &3.0.into()));
    assert_eq!(desk.files("").len(), 1);
    assert_eq!(desk.expect(0, "run s.toml --json --out o").output, printed);
    assert_eq!(desk.read("o/results.json"), printed);
    assert_eq!(reports::json(&serde_json::from_str::<results::Results>(&printed).unwrap()), printed);

    let found: Value =
        serde_json::from_str(&desk.expect(2, "check s.toml --json --set vms.web.cors=1").output).unwrap();
    assert_eq!(found["mistakes"][0]["key"], "vms.web.cors");
}

#[test]
fn the_same_seed_gives_the_same_bytes_on_any_number_of_threads() {
    let desk = Desk::new();
    for threads in ["1", "7"] {
        let mut command = desk.command(&format!("run s.toml --seed 5 --out {threads}"));
        assert!(command.env("RAYON_NUM_THREADS", threads).output().unwrap().status.success());
    }
    let files = desk.files("1");
    for name in ["report.html", "results.json", "metrics.csv", "tables/jobs.csv", "plots/cost.svg", "plots/cost.png"] {
        assert!(files.contains_key(Path::new(name)), "{name}");
    }
    assert!(files == desk.files("7"));
    desk.expect(0, "run s.toml --seed 6 --out 7");
    assert_ne!(desk.read("1/metrics.csv"), desk.read("7/metrics.csv"));
}

#[test]
fn the_command_in_the_results_gives_them_again() {
    let desk = Desk::new();
    let printed =
        desk.expect(0, r#"run s.toml --json --seed 9 --set "title=Bo's \"shop\"" --set 'vms.web.price=$2/h'"#).output;
    let results: Value = serde_json::from_str(&printed).unwrap();
    let again = results["command"].as_str().unwrap().strip_prefix("cirrosim ").unwrap();
    assert_eq!(desk.expect(0, &format!("{again} --json")).output, printed);

    desk.write("--out=x.toml", SCENARIO);
    assert!(desk.expect(0, "run --json -- --out=x.toml").output.contains("cirrosim run ./--out=x.toml"));
}

#[test]
fn a_run_replaces_its_own_files_and_no_others() {
    let desk = Desk::new();
    desk.expect(0, "run s.toml --out o");
    fs::write(desk.path("o/plots/notes.txt"), "mine").unwrap();
    desk.expect(0, "run s.toml --out o --set remove=jobs");
    assert!(!desk.path("o/tables/jobs.csv").exists() && desk.read("o/plots/notes.txt") == "mine");

    for (name, line) in [("o/tables/jobs.csv", ""), ("o/tables/bill.csv", "--set remove=jobs"), ("o/report.html", "")] {
        fs::write(desk.path(name), "mine").unwrap();
        let before = desk.files("o");
        let errors = desk.expect(2, &format!("run s.toml --seed 2 --out o {line}")).errors;
        assert!(errors.contains(name.rsplit('/').next().unwrap()) && desk.files("o") == before, "{errors}");
        fs::remove_file(desk.path(name)).unwrap();
    }
}

#[test]
fn a_second_run_is_refused_and_a_killed_one_harms_nothing() {
    let desk = Desk::new();
    desk.expect(0, "run s.toml --out o");
    let before = desk.files("o");
    let mut long = desk.command("run s.toml --out o --set duration=10y");
    let mut long = Running(long.stdout(Stdio::null()).spawn().unwrap());
    while !desk.path("o/.cirrosim/new/tables/jobs.csv").exists() {
        assert!(long.0.try_wait().unwrap().is_none());
        std::thread::sleep(std::time::Duration::from_millis(5));
    }
    assert!(desk.expect(2, "run s.toml --out o").errors.contains("another run"));
    drop(long);
    assert!(desk.files("o") == before);
    desk.expect(0, "run s.toml --out o");
    assert!(desk.files("o") == before);
}

/// A limit on the size of files stands in for a full disk.
#[cfg(unix)]
#[test]
fn a_run_that_cannot_write_everything_changes_nothing() {
    let desk = Desk::new();
    desk.expect(0, "run s.toml --out o");
    let before = desk.files("o");
    for settings in ["--seed 2", "--set jobs.batch.count=2000"] {
        let script = format!("trap '' XFSZ; ulimit -f 40; exec \"$0\" run s.toml --out o {settings}");
        let mut shell = Command::new("sh");
        let done =
            shell.args(["-c", &script, env!("CARGO_BIN_EXE_cirrosim")]).current_dir(desk.path("")).output().unwrap();
        assert!(done.status.code() == Some(2) && String::from_utf8_lossy(&done.stderr).contains("cannot be written"));
        assert!(desk.files("o") == before && !desk.path("o/.cirrosim/new").exists());
    }
}

#[test]
fn a_closed_pipe_is_no_failure_and_the_files_are_whole() {
    let desk = Desk::new();
    desk.expect(0, "run s.toml --out whole");
    for (line, status) in
        [("run s.toml --json --out o", 0), ("run s.toml --out o", 0), ("schema", 0), ("run t.toml", 2)]
    {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let ended = desk.command(line).stdout(writer.try_clone().unwrap()).stderr(writer).status().unwrap();
        assert!(ended.code() == Some(status) && desk.files("o") == desk.files("whole"), "{line}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn output_that_finds_the_disk_full_is_a_failure() {
    let desk = Desk::new();
    let done = desk.command("schema").stdout(fs::File::create("/dev/full").unwrap()).output().unwrap();
    assert!(done.status.code() == Some(2) && String::from_utf8_lossy(&done.stderr).contains("cannot be written"));
}

#[test]
fn an_overloaded_system_ends_with_a_report_that_says_so() {
    let desk = Desk::new();
    let line = "run s.toml --out o --set traffic.users.rate=5000/s --set max_in_flight=2000";
    assert!(desk.expect(1, line).output.contains("overloaded") && desk.read("o/report.html").contains("overloaded"));
    let results: Value = serde_json::from_str(&desk.read("o/results.json")).unwrap();
    assert!(results["metrics"]["traffic.users.in_flight"].as_f64().unwrap() <= 2000.0);
}

#[test]
fn the_summary_of_a_large_scenario_fits_one_screen() {
    let desk = Desk::new();
    let names = || (0..30).map(|number| format!("traffic.{}{number}", "long".repeat(12)));
    let objectives: String = names().map(|name| format!("'{name}.latency.p99' = '< 1ns'\n")).collect();
    let traffic: String = names().map(|name| format!("[{name}]\nto = 'api'\nrate = '20/s'\n")).collect();
    fs::write(desk.path("s.toml"), format!("{SCENARIO}{objectives}{traffic}")).unwrap();
    let printed = desk.expect(1, "run s.toml").output;
    assert!(printed.lines().count() <= 36 && printed.lines().all(|line| line.chars().count() <= 100), "{printed}");
    assert!(printed.contains("It cost") && printed.contains("run out"), "{printed}");
}

#[test]
fn a_crowded_summary_keeps_the_cost_and_the_warnings() {
    let desk = Desk::new();
    desk.expect(0, "new pubsub");
    let printed = desk.expect(0, "run pubsub.toml --set duration=3min").output;
    assert!(
        ["more in the report", "It cost", "dead letter", "ran out"].iter().all(|it| printed.contains(it)),
        "{printed}"
    );
}

#[test]
fn runs_at_the_edges_of_time_have_reports() {
    let desk = Desk::new();
    desk.expect(0, "run s.toml --set start=9999-12-31T23:59:50");
    assert!(desk.read("s-results/plots/cost.csv").lines().last().unwrap().contains(",,"));
    desk.expect(1, "run s.toml --set duration=1ns");
    assert!(desk.read("s-results/report.html").contains("nothing to measure"));
}

#[test]
fn new_lists_and_writes_examples_and_replaces_nothing() {
    let desk = Desk::new();
    assert!(desk.expect(0, "new").output.contains("web-shop"));
    assert!(desk.expect(2, "new webshop").errors.contains("did you mean `web-shop`?"));
    assert!(desk.expect(0, "new replay --out 'my work'").output.contains("cirrosim run 'my work"));
    desk.expect(0, "check 'my work/replay.toml'");
    desk.expect(0, "new replay --out 'my work'");

    fs::write(desk.path("replay.csv"), "mine").unwrap();
    desk.expect(2, "new replay");
    assert!(desk.read("replay.csv") == "mine" && !desk.path("replay.toml").exists());
}

#[test]
fn the_catalog_is_searched_by_words() {
    let found = Desk::new().expect(0, "catalog aws m5.large").output;
    // AWS's list price in us-east-1.
    assert!(found.contains("$0.096") && !found.contains("n2-standard"), "{found}");
}

#[test]
fn editors_and_shells_are_served() {
    let desk = Desk::new();
    let schema: Value = serde_json::from_str(&desk.expect(0, "schema").output).unwrap();
    assert!(schema["properties"]["vms"].is_object() && schema["properties"]["extends"].is_object());
    for shell in ["bash", "zsh", "fish", "powershell"] {
        assert!(desk.expect(0, &format!("completions {shell}")).output.contains("check"));
    }
}
