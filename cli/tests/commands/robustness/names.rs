//! What users write stays text, wherever it is shown.

use std::process::Command;

use crate::desk::{Desk, SCENARIO};

/// A formula, markup of every kind, a command and a way out of a folder, with a control character.
const ODD: &str = "=1+1,\"<zap onload='x'>&zap;]]></svg>|[zap](x)$(zap)`zap`\u{1b}[2J\u{ffff}/../../zap";

fn in_toml(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

/// Checks each file of the folder `o`, which must be the only one that was made.
#[track_caller]
fn assert_inert(desk: &Desk, command: &str) {
    let before = desk.files("");
    let printed = desk.printed(&format!("{command} --out o")).unwrap();
    assert!(!printed.contains('\x1b'), "{printed}");
    assert!(desk.files("").keys().all(|path| before.contains_key(path) || path.starts_with("o")));
    let mut has_it = Vec::new();
    for (path, bytes) in desk.files("o") {
        let (name, text) = (path.display().to_string(), String::from_utf8_lossy(&bytes));
        assert!(name.chars().all(|c| c.is_alphanumeric() || "-_./".contains(c)), "{name}");
        // Markdown shows what is in a block of code as it is.
        let prose: String = text.split("\n```").step_by(2).collect();
        let is_inert = match path.extension().unwrap().to_str().unwrap() {
            "html" => !text.contains("<zap") && !text.contains("&zap") && !text.contains("onload='"),
            "svg" => !text.contains("<zap") && !text.contains("&zap") && !text.contains(['\x1b', '\u{ffff}']),
            "md" => !prose.replace("\\<", "").contains("<zap") && !prose.contains("[zap]"),
            "csv" => ["\n=", ",=", "\n\"=", ",\"="].iter().all(|start| !format!("\n{text}").contains(start)),
            _ => continue,
        };
        assert!(is_inert, "{name}");
        has_it.extend(text.contains("1+1").then_some(name));
    }
    assert!(has_it.len() >= 2, "`{command}` shows the name only in {has_it:?}");
}

#[test]
fn in_a_run() {
    let (desk, odd) = (Desk::new(), in_toml(ODD));
    let more = format!(
        "[cloud.far]\nprices = {{ source = {odd}, machines.{odd} = {{ cores = 1, memory = '1GB', price = '$1/h' }} }}
        [vms.away]\nat = 'far'\nmachine = {odd}
        [jobs.traced]\non = 'away'\ntrace = 'jobs.csv'
        [network.backbone]\nbandwidth = '1Gbps'
        edges = [{{ between = ['public', {odd}] }}, {{ between = ['far', {odd}] }}]
        [transfers.-A1]\norigin = 'public'\nto = 'away'\nsize = '1MB'"
    );
    desk.write("s.toml", format!("title = {odd}\n{SCENARIO}{more}"));
    desk.write("jobs.csv", format!("time,length,user\n0,1,\"{}\"\n1,1,ann", ODD.replace('"', "\"\"")));
    assert_inert(&desk, "run s.toml");
    assert!(desk.read("o/tables/transfers.csv").contains("\n'-A1,"));
    assert_inert(&desk, "explain bill s.toml");
    assert!(desk.expect(2, "run s.toml --set 'cloud.<b>/={}'").errors.contains("cannot be a name"));
}

#[test]
fn in_a_sweep() {
    let (desk, odd) = (Desk::new(), in_toml(ODD));
    let vary = format!("[sweep.vary]\ntitle = [{odd}, 'plain']\n'vms.web.cores' = [1, 2]");
    desk.write("s.toml", format!("{SCENARIO}{vary}"));
    assert_inert(&desk, "sweep s.toml");
}

#[test]
fn in_a_comparison_of_files() {
    let (desk, name) = (Desk::new(), ODD.replace('/', "") + ".toml");
    desk.write(&name, SCENARIO.replace("cores = 2", "cores = 1"));
    let name = shlex::try_quote(&name).unwrap();
    assert_inert(&desk, &format!("compare s.toml {name} --replications 2"));
    assert!(!desk.expect(2, &format!("merge {name}")).errors.contains('\x1b'));
}

/// The shard's runs are found only if the shell has read back every word as it was.
#[test]
fn in_a_batch_script() {
    let (desk, name) = (Desk::new(), format!("-{}\n#SBATCH --zap", ODD.replace('/', "")));
    desk.write(&format!("{name}.toml"), SCENARIO);
    desk.write("mock", "#!/bin/sh\ncat > job.sh; echo 7; SLURM_ARRAY_TASK_ID=1 sh job.sh > job.log 2>&1\n");
    // A program that this process had open for writing could not be started.
    let installed = Command::new("install").args(["mock", "sbatch"]).current_dir(desk.path("")).status();
    assert!(installed.unwrap().success());
    let mut command = desk.command("run --replications 2 --slurm --shards 1");
    command.args([&format!("--set=title={}", in_toml(ODD)), &format!("--out={name}"), "--", &format!("{name}.toml")]);
    let path = format!("{}:{}", desk.path("").display(), std::env::var("PATH").unwrap());
    let done = command.env("PATH", path).output().unwrap();
    assert!(done.status.success(), "{}{}", String::from_utf8_lossy(&done.stderr), desk.read("job.log"));
    assert!(desk.read("job.log").starts_with("Shard 1/1: 2 runs made"));
}
