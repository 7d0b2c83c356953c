//! Sampled runs of the planning examples, made long, beside the same runs in full. The row says how far apart they are.

use std::path::Path;

use anyhow::Result;

use crate::harness::{Bench, Line};

/// An example, its traffic, the hours that are run in full, and what else must change for it to last so long.
const EXAMPLES: [(&str, &str, u64, &[&str]); 4] = [
    ("plan", "users", 72, &[]),
    ("grafana", "users", 168, &["traffic.users.rate.from=0s", "traffic.users.rate.repeat=true"]),
    ("capacity", "users", 2160, &["traffic.users.rate.from=0s", "fault.zone-a.from=30d", "fault.zone-a.lasts=1h"]),
    ("year", "shoppers", 2, &["start=2027-01-01T12:00:00"]),
];

pub fn measure(bench: &Bench) -> Result<Vec<Line>> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../scenarios/examples");
    let mut lines = Vec::new();
    for (name, traffic, hours, changes) in EXAMPLES {
        let (scenario, hours) = (folder.join(name).with_extension("toml"), bench.sized(hours));
        let run = |is_sampled: bool| {
            let own = [format!("duration={hours}h"), format!("sampling={is_sampled}")];
            let changes: Vec<String> = changes.iter().map(|change| change.to_string()).chain(own).collect();
            bench.command("run", &scenario, &changes, false)
        };
        let (sampled, full) = (run(true)?, run(false)?);
        let off = |path: &str| Ok::<_, anyhow::Error>(100.0 * (sampled.metric(path)? / full.metric(path)? - 1.0));
        let (cost, p99) = (off("cost.total")?, off(&format!("traffic.{traffic}.latency.p99"))?);
        let work = format!("`{name}` for {hours} h, sampled: cost {cost:+.2}%, p99 {p99:+.1}%");
        lines.push(Line::new(work, sampled.timed()).beside("cirrosim, in full", full.timed()));
    }
    lines.push(Line::new("`year`, sampled", bench.cirrosim(&folder.join("year.toml"))?.timed()));
    Ok(lines)
}
