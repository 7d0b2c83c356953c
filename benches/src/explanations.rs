//! Finding a typical p99 request, which follows every request, beside the same run unwatched.

use anyhow::{Context, Result, ensure};

use crate::harness::{Bench, Line};
use crate::requests;

pub fn measure(bench: &Bench) -> Result<Vec<Line>> {
    let (scenario, seed) =
        (requests::scenario(bench, bench.sized(requests::USUAL_SECONDS))?, bench.options.seed.to_string());
    let plain = bench.cirrosim(&scenario)?;
    let watched = bench.cirrosim_once(&[&"explain", &"request", &scenario, &"p99", &"--json", &"--seed", &seed])?;
    let found = watched.output["request"]["latency"].as_f64().context("no request was found")?;
    let (p99, requests) = (plain.metric("traffic.users.latency.p99")?, plain.metric("traffic.users.completed")?);
    ensure!((found / p99 - 1.0).abs() < 0.02, "the request took {found} s, but p99 is {p99} s");
    let line = Line::new("Explaining the p99 request of M/M/8", watched.rate(requests, "requests"));
    Ok(vec![line.beside("cirrosim, unwatched", plain.rate(requests, "requests"))])
}
