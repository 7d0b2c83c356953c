//! Each measured load, as changes to the scenario and metrics to match.

use models::language::suggestion;
use models::questions::no_such_metric;
use results::{Notation, Unit, count_of, list_of};
use scenarios::Loaded;
use scenarios::import::{Figure, Measurement, Pace};

use super::origin;
use crate::{Error, Runner};

/// How much load there is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Level {
    /// Requests a second.
    Rate(f64),
    /// Users who wait for each answer.
    Users(f64),
}

impl Level {
    pub fn amount(self) -> f64 {
        let (Level::Rate(amount) | Level::Users(amount)) = self;
        amount
    }

    pub fn is_rate(self) -> bool {
        matches!(self, Level::Rate(_))
    }

    pub fn label(self) -> String {
        match self {
            Level::Rate(rate) => Notation::PLAIN.value(Unit::PerSecond, rate),
            Level::Users(users) => count_of(users as u64, "user"),
        }
    }
}

/// A figure that was measured.
pub struct Target {
    pub metric: String,
    pub unit: Unit,
    pub measured: f64,
    /// How much an error in it counts: more for what a test measures more exactly.
    pub weight: f64,
}

pub struct Load {
    pub level: Level,
    pub targets: Vec<Target>,
    /// What puts this load on the scenario.
    overrides: Vec<String>,
    /// Requests a second, roughly.
    rate: f64,
}

/// The keys of traffic that say how much of it there is, and when.
const AMOUNTS: [&str; 8] = ["rate", "users", "rate_per_user", "trace", "daily", "weekly", "from", "until"];
/// The keys of a scenario that suit its own length and load.
const OF_THE_RUN: [&str; 4] = ["objectives", "plot_interval", "demand_scale", "sampling"];
/// Users start together, and take some requests each to forget it.
const REQUESTS_OF_A_USER: f64 = 30.0;

/// The name of the traffic that was measured.
pub fn traffic(loaded: &Loaded, wanted: Option<&str>) -> Result<String, Error> {
    let names: Vec<&str> = loaded.scenario().traffic.keys().map(String::as_str).collect();
    match (wanted.map(|name| name.trim_start_matches("traffic.")), &names[..]) {
        (_, []) => Err("this scenario has no traffic to put the measured load on\nadd a [traffic.NAME]".to_owned()),
        (None, [only]) => Ok((*only).to_owned()),
        (None, _) => Err(format!(
            "this scenario has the traffic {}\nname the one that was measured with --traffic",
            list_of(&names, "and")
        )),
        (Some(name), _) if names.contains(&name) => Ok(name.to_owned()),
        (Some(name), _) => Err(format!(
            "there is no traffic `{name}`\n{}",
            suggestion(name, names.iter().copied()).unwrap_or_default()
        )),
    }
    .map_err(Error::Other)
}

impl Load {
    pub fn new(loaded: &Loaded, traffic: &str, measured: &Measurement, runner: &Runner) -> Result<Load, Error> {
        let (settings, path) = (&loaded.scenario().traffic[traffic], format!("traffic.{traffic}"));
        let has_users = settings.users.is_some() && settings.rate_per_user.is_none();
        let refuse = |text: &str| Err(Error::Other(format!("`{path}` {text}")));
        let level = match (measured.pace, measured.rate, measured.users) {
            (Pace::BackToBack, _, Some(users)) => Level::Users(users.round()),
            (Pace::Unknown, _, Some(users)) if has_users => Level::Users(users.round().max(1.0)),
            (Pace::Unknown, _, None) if has_users => {
                match loaded.setting(&format!("{path}.users")).and_then(|it| it.measure()) {
                    Some((users, _)) => Level::Users(users),
                    None => {
                        return refuse(
                            "has users, and the test does not say how many\nstate that as one number in `users`",
                        );
                    }
                }
            }
            (_, Some(rate), _) if !(1e-6..=1e9).contains(&rate) => {
                return refuse("cannot have the measured rate\nit must be from 0.000001/s to 1000000000/s");
            }
            (_, Some(_), _) if settings.journey.is_some() => {
                return refuse(
                    "counts visitors, and the test counts requests\ngive it a `mix`, or `users` and `think`",
                );
            }
            (_, Some(rate), _) => Level::Rate(rate),
            (_, None, _) => {
                return refuse(
                    "has a rate, and the test has only users\ngive it `users` and `think`, or add a column `rate`",
                );
            }
        };
        let mut removed: Vec<String> =
            AMOUNTS.iter().map(|key| format!("{path}.{key}")).chain(OF_THE_RUN.map(String::from)).collect();
        let mut stated = vec![match level {
            Level::Rate(rate) => format!("{path}.rate={rate}/s"),
            Level::Users(users) => format!("{path}.users={users}"),
        }];
        let mut replace = |keys: &[&str], value: Option<&str>| {
            removed.extend(keys.iter().map(|key| format!("{path}.{key}")));
            stated.extend(value.map(|value| format!("{path}.{value}")));
        };
        match measured.pace {
            Pace::BackToBack => replace(&["think", "arrivals", "bursts"], Some("think=0s")),
            Pace::Even => replace(&["think", "bursts"], Some("arrivals=even")),
            Pace::Poisson => replace(&["think", "bursts"], Some("arrivals=poisson")),
            Pace::Unknown => {}
        }
        let is_stated = |path: &&String| loaded.setting(path).is_some();
        let removals = removed.iter().filter(is_stated).map(|path| format!("remove={path}"));
        let overrides = removals.chain(stated).collect();
        let mut load = Load { level, targets: Vec::new(), overrides, rate: measured.rate.unwrap_or(1e6) };

        // A short run shows which metrics there are, and how fast users ask if the test does not say.
        let throughput = format!("{path}.throughput");
        let mut trial = runner.run(&load.applied(loaded, &[], 100.0)?, loaded.seed())?;
        if measured.rate.is_none() {
            while trial.metric(&throughput).unwrap_or(0.0) * 10.0 < load.rate && load.rate > 1e-3 {
                load.rate /= 10.0;
                trial = runner.run(&load.applied(loaded, &[], 100.0)?, loaded.seed())?;
            }
            load.rate = trial.metric(&throughput).unwrap_or(0.0).max(1e-3);
        }
        let rate = measured.rate.filter(|_| !level.is_rate()).map(|rate| (Figure::Metric(throughput), rate));
        for (figure, value) in measured.figures.iter().chain(&rate) {
            let metric = match figure {
                Figure::Latency(statistic) => format!("{path}.latency.{statistic}"),
                Figure::Cpu => cpu_metric(loaded)?,
                Figure::Metric(path) => {
                    trial.layout.units.keys().find(|own| own.eq_ignore_ascii_case(path)).unwrap_or(path).clone()
                }
            };
            let unit = trial.unit(&metric).ok_or_else(|| {
                Error::Other(no_such_metric(
                    &metric,
                    &trial.layout.units.keys().map(String::as_str).collect::<Vec<_>>(),
                ))
            })?;
            let weight = match metric.rsplit('.').next() {
                Some("p99") => 0.5,
                Some("p999") => 0.25,
                _ if unit == Unit::Share || unit == Unit::PerSecond => 4.0,
                _ => 1.0,
            };
            load.targets.push(Target { metric, unit, measured: *value, weight });
        }
        Ok(load)
    }

    /// The scenario with some `settings` under this load, for long enough to measure so many requests.
    pub fn applied(&self, loaded: &Loaded, settings: &[String], requests: f64) -> Result<Loaded, Error> {
        let least = if self.level.is_rate() { 0.0 } else { self.level.amount() * REQUESTS_OF_A_USER };
        let seconds = requests.max(least) / self.rate;
        let warmup = loaded.scenario().warmup.map_or(seconds / 10.0, |it| it.0.as_secs_f64());
        let lengths = [format!("duration={:.9}s", warmup + seconds), format!("warmup={warmup:.9}s")];
        let overrides: Vec<&String> = settings.iter().chain(&self.overrides).chain(&lengths).collect();
        Ok(loaded.variant(&origin(), &overrides)?)
    }
}

fn cpu_metric(loaded: &Loaded) -> Result<String, Error> {
    let metrics: Vec<String> =
        loaded.scenario().vms.keys().map(|pool| format!("vms.{pool}.cpu_utilization.mean")).collect();
    match &metrics[..] {
        [only] => Ok(only.clone()),
        _ => Err(Error::Other(format!(
            "the column of CPU does not say which pool it is of\nhead it with a metric, such as `{} (%)`",
            metrics.first().map_or("vms.NAME.cpu_utilization.mean", String::as_str)
        ))),
    }
}
