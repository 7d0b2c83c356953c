//! The planner beside an exhaustive search of the same set-ups, on `--runs` seeds.
//!
//! The exhaustive search is charged one run for each set-up. Its optimum is the cheapest set-up that holds on that run
//! and on the planner's fresh seeds, and the planner is charged all that it simulates.

use anyhow::{Context, Result, anyhow};
use experiments::{Outcome, Runner};
use scenarios::Loaded;

use crate::harness::table::{Side, grouped};
use crate::harness::{Bench, Figure, Line};

const MACHINES: &str = r#"[
    { cores = 1, speed = "1.4x", price = "$0.071/h" },
    { cores = 2, speed = "1x", price = "$0.083/h" },
    { cores = 2, speed = "1.25x", price = "$0.112/h" },
    { cores = 4, speed = "0.9x", price = "$0.149/h" },
    { cores = 4, speed = "1.4x", price = "$0.262/h" },
]"#;

/// Settings and the values that each may have, as TOML.
type Space = Vec<(&'static str, Vec<String>)>;

pub fn measure(bench: &Bench) -> Result<Vec<Line>> {
    let counts = |most: u32| (1..=most).map(|count| count.to_string()).collect::<Vec<_>>();
    let machines = || MACHINES.lines().filter_map(|line| Some(line.trim().strip_suffix(',')?.to_owned())).collect();
    let spaces: [(&str, Space); 2] = [
        (
            "counts of three tiers",
            ["vms.web.count", "vms.app.count", "vms.db.count"].map(|path| (path, counts(22))).into(),
        ),
        (
            "counts and machine types of two tiers",
            vec![
                ("vms.web.count", counts(20)),
                ("vms.web", machines()),
                ("vms.app.count", counts(20)),
                ("vms.app", machines()),
            ],
        ),
    ];
    let seeds = (0..bench.options.runs).map(|run| bench.options.seed + u64::from(run));
    let cases = spaces.iter().flat_map(|(name, space)| seeds.clone().map(move |seed| (name, space, seed)));
    cases.map(|(name, space, seed)| compare(bench, name, space, seed)).collect()
}

fn compare(bench: &Bench, name: &str, space: &Space, seed: u64) -> Result<Line> {
    let vary = space.iter().map(|(path, values)| format!("\"{path}\" = [{}]\n", values.join(", ")));
    let text = format!("seed = {seed}\n{}\n[plan.vary]\n{}", scenario(bench), vary.collect::<String>());
    let loaded = scenarios::from_text("plan.toml", &text, &[""; 0]).map_err(|error| anyhow!("{error:?}"))?;
    let (runner, stopwatch) = (Runner::default(), bench.stopwatch());
    let record = experiments::plan::plan(&loaded, &runner)?.record;
    let planning = stopwatch.seconds();

    let mut setups = vec![Vec::new()];
    for (path, values) in space {
        let extended = |setup: &Vec<String>| -> Vec<Vec<String>> {
            values.iter().map(|value| [setup.clone(), vec![format!("{path}={value}")]].concat()).collect()
        };
        setups = setups.iter().flat_map(extended).collect();
    }
    let base = scenarios::from_text("all.toml", &scenario(bench), &[""; 0]).map_err(|error| anyhow!("{error:?}"))?;
    let variants =
        setups.iter().map(|setup| base.variant(&Default::default(), setup).map_err(|error| anyhow!("{error:?}")));
    let (variants, stopwatch) = (variants.collect::<Result<Vec<Loaded>>>()?, bench.stopwatch());
    let outcomes = runner.batch(&variants.iter().map(|variant| (variant, seed)).collect::<Vec<_>>());
    let (outcomes, searching) = (outcomes.into_iter().collect::<Result<Vec<Outcome>, _>>()?, stopwatch.seconds());

    let holds = |outcome: &Outcome| outcome.objectives_held() && outcome.unsettled.is_empty();
    let holders = variants.iter().zip(&outcomes).filter(|(_, outcome)| holds(outcome));
    let mut holders: Vec<(&Loaded, f64)> =
        holders.filter_map(|(variant, outcome)| Some((variant, outcome.metric("cost.monthly")?))).collect();
    holders.sort_by(|a, b| a.1.total_cmp(&b.1));
    let is_confirmed = |variant: &Loaded| {
        record.seeds.iter().all(|seed| runner.run(variant, *seed).is_ok_and(|outcome| holds(&outcome)))
    };
    let optimum = holders.iter().find(|(variant, _)| is_confirmed(variant)).context("no set-up holds")?.1;
    let cost = record.metrics["cost.monthly"].filter(|_| record.held).context("the planner found nothing")?;
    let events: u64 = outcomes.iter().map(|outcome| outcome.events).sum();

    let work = format!(
        "Plan, {name}, {} set-ups, seed {seed}: {:.1}% above the optimum, with {:.2}% of the events",
        grouped(outcomes.len() as u64),
        100.0 * (cost / optimum - 1.0),
        100.0 * record.effort.events as f64 / events as f64,
    );
    let side = |seconds| Side::of(Figure::Seconds, seconds);
    Ok(Line::new(work, side(planning)).beside("cirrosim, every set-up once", side(searching)))
}

fn scenario(bench: &Bench) -> String {
    let (seconds, rate) = (bench.sized(25), bench.load(0.5) * 400.0);
    format!(
        r#"
        duration = "{seconds}s"
        warmup = "1s"
        cloud.site = {{}}
        vms.web = {{ at = "site", cores = 1, memory = "4GiB", price = "$0.05/h" }}
        vms.app = {{ at = "site", cores = 2, memory = "8GiB", price = "$0.09/h" }}
        vms.db = {{ at = "site", count = 6, cores = 1, memory = "16GiB", price = "$0.13/h" }}
        traffic.users = {{ to = "front", rate = "{rate}/s" }}
        objectives."traffic.users.latency.p95" = "< 330ms"

        [service.front]
        on = "web"
        steps = [{{ cpu = {{ dist = "exponential", mean = "25ms" }} }}, {{ call = "api" }}]

        [service.api]
        on = "app"
        balancer = "two-choices"
        steps = [{{ cpu = {{ dist = "lognormal", p50 = "50ms", p99 = "250ms" }} }}, {{ call = "store", chance = "40%" }}]

        [service.store]
        on = "db"
        balancer = "random"
        concurrency = 1
        cpu = {{ dist = "gamma", shape = 2, mean = "35ms" }}
        "#
    )
}
