//! Studies on two cores against one: replications of a queue, and a sweep that saves its runs and writes its report.

use std::ffi::OsStr;

use anyhow::{Result, ensure};

use crate::harness::{Bench, Line};

pub fn measure(bench: &Bench) -> Result<Vec<Line>> {
    let text = format!(
        r#"
        duration = "{}s"
        cloud.public = {{}}
        vms.app = {{ at = "public", cores = 8, memory = "16GiB", price = "$0.40/h" }}
        service.api = {{ on = "app", concurrency = 8, cpu = {{ dist = "exponential", mean = "10ms" }} }}
        traffic.users = {{ to = "api", rate = "{}/s" }}
        sweep.vary = {{ "vms.app.count" = [1, 2, 3, 4], "service.api.concurrency" = [8, 12, 16, 24, 32] }}
        "#,
        bench.sized(600),
        bench.load(0.8) * 800.0
    );
    let (scenario, seed) = (bench.write("studies.toml", &text)?, bench.options.seed.to_string());
    let line = |work: &str, command: &str, replications: &str, writes: bool| {
        let once = |threads: &str| {
            // A folder that had saved runs would leave nothing to do.
            let folder = tempfile::tempdir()?;
            let out = format!("--out={}", folder.path().display());
            let mut arguments: Vec<&dyn AsRef<OsStr>> = vec![
                &command,
                &scenario,
                &"--json",
                &"--seed",
                &seed,
                &"--replications",
                &replications,
                &"--threads",
                &threads,
            ];
            arguments.extend(writes.then_some(&out as &dyn AsRef<OsStr>));
            bench.cirrosim_once(&arguments)
        };
        let (one, two) = (bench.best(|| once("1"))?, bench.best(|| once("2"))?);
        ensure!(one.output == two.output, "the results on two cores are not those on one");
        Ok(Line::new(work, two.timed()).beside("cirrosim, one core", one.timed()))
    };
    Ok(vec![
        line("100 replications, two cores", "run", "100", false)?,
        line("Sweep of 100 runs with its files, two cores", "sweep", "5", true)?,
    ])
}
