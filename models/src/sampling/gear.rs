//! What the sampler reads: the conditions that requests meet, and the figures by which a sample is judged.

use sim_core::stats::{CounterId, Formula, HistogramId, Statistic, Stats, WatchId, Window};

use crate::monitor::{Criterion, Outcomes};
use crate::setup::Setup;
use crate::storage;
use crate::world::World;

/// All that is taken to decide how requests fare.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Conditions {
    /// Requests a second, by source.
    pub rates: Vec<f64>,
    /// Of each resource, and then the replicas of each service.
    pub capacities: Vec<f64>,
}

impl Conditions {
    pub fn rate(&self) -> f64 {
        self.rates.iter().sum()
    }
}

/// Whether the metric at `path` is of something that requests pass through.
pub(super) fn is_of_requests(path: &str) -> bool {
    matches!(path.split('.').next(), Some("traffic" | "service" | "api" | "location" | "boundary"))
        || path.contains(".read.")
        || path.contains(".write.")
}

/// Whether it is a level that something had at some moment, such as the most VMs of a pool.
pub(super) fn is_level(formula: &Formula) -> bool {
    matches!(formula, Formula::Peak(_) | Formula::Final(_))
}

fn is_latency(formula: &Formula) -> bool {
    formula.terms().iter().any(|term| matches!(term, Formula::Samples(_, Statistic::Quantile(_) | Statistic::Mean)))
}

/// A figure whose error is followed.
pub(super) struct Witness {
    pub label: String,
    pub formula: Formula,
    pub objective: Option<Criterion>,
    /// Whether a sample goes on until it is precise.
    pub must_be_precise: bool,
}

impl Witness {
    pub fn value(&self, window: &Window) -> Option<f64> {
        self.objective.as_ref().map_or_else(|| self.formula.evaluate(window), |objective| objective.value(window))
    }

    /// Whether it rises with the load on the system, unlike a share that failed, which is zero until something gives.
    pub fn follows_load(&self) -> bool {
        is_latency(&self.formula) || self.formula.terms().iter().any(|term| matches!(term, Formula::Mean(_)))
    }

    /// The share of its samples that lie beyond it, and the histograms that hold them, if it is a percentile.
    pub fn tail(&self) -> Option<(f64, &[HistogramId])> {
        self.formula.terms().into_iter().find_map(|term| match term {
            Formula::Samples(ids, Statistic::Quantile(share)) => Some((1.0 - share, &ids[..])),
            _ => None,
        })
    }

    /// What one batch of a sample has to say of it. These vary as much as the figure for the sample is uncertain.
    ///
    /// The percentiles of batches would not: that of a busy queue comes from rare long backlogs, which count by how
    /// many requests they delay. So a batch moves the sample's percentile by the share of its own that lie beyond.
    pub fn testimony(&self, batch: &Window, pooled: &Window) -> Option<f64> {
        let Some((tail, ids)) = self.tail() else { return self.value(batch) };
        let (own, all) = (batch.samples(ids), pooled.samples(ids));
        let beyond = |share: f64| all.quantile((1.0 - share).max(0.0));
        let (percentile, slope) = (beyond(tail)?, (beyond(tail / 2.0)? - beyond(tail * 2.0)?) / libm::log(4.0));
        let (mut low, mut high) = (0, Some(own.count()).filter(|count| *count > 0)?);
        while low < high {
            let rank = (low + high).div_ceil(2);
            if own.ranked(rank)? <= percentile { low = rank } else { high = rank - 1 }
        }
        Some((percentile + slope * ((1.0 - low as f64 / own.count() as f64) / tail - 1.0)) / 1e9)
    }

    /// How much it would change if what it counts, such as failures, happened three times more. What a sample never
    /// saw may be that common, at 95% confidence.
    pub fn unseen(&self, window: &Window) -> f64 {
        let counter = self.formula.terms().into_iter().find_map(|term| match term {
            Formula::Count(ids) => ids.first().copied(),
            _ => None,
        });
        let change = |counter| Some((self.value(&window.with_more(counter, 3))? - self.value(window)?).abs());
        counter.and_then(change).unwrap_or(0.0)
    }
}

/// The positions of the two witnesses that every run has.
pub(super) const LATENCY: usize = 0;
pub(super) const CPU: usize = 1;

pub(super) struct Gear {
    pub watch: WatchId,
    /// Of all traffic.
    pub endings: Formula,
    pub error_rate: Formula,
    pub mean_latency: Formula,
    /// By source.
    pub arrivals: Vec<Formula>,
    /// The share in use of each resource.
    pub usages: Vec<Formula>,
    capacities: Vec<Formula>,
    struck: Formula,
    /// Counters of what may happen to requests too seldom for most batches to see it, sorted.
    pub rare: Vec<CounterId>,
    pub witnesses: Vec<Witness>,
}

impl Gear {
    pub fn new(world: &mut World, setup: &mut Setup) -> Gear {
        let World { traffic, services, monitor, compute, .. } = &*world;
        let sources: Vec<(&str, Vec<Outcomes>)> = traffic.outcomes_by_source().collect();
        let all: Vec<Outcomes> = sources.iter().flat_map(|(_, outcomes)| outcomes.clone()).collect();
        let metric = |path: String| monitor.has(&path).then(|| monitor.look_up(&path).ok()).flatten().map(|it| it.0);

        let mut usages: Vec<Formula> = monitor.resources.iter().map(|resource| resource.usage.clone()).collect();
        usages.extend(storage::request_limits(world));
        let capacity = |usage: &Formula| match usage {
            Formula::Ratio(parts) => parts[1].clone(),
            _ => Formula::Constant(1.0),
        };
        let replicas = services.ids().map(|service| Formula::Mean(services.probes(service).replicas));
        let capacities = usages.iter().map(capacity).chain(replicas).collect();
        let struck = setup.scenario.fault.keys().filter_map(|name| metric(format!("fault.{name}.struck.max")));

        let served = services.ids().flat_map(|service| services.probes(service).outcomes);
        let mut rare: Vec<CounterId> = served.chain(all.iter().copied()).flat_map(|it| it.mishaps()).collect();
        for subject in sources.iter().map(|(path, _)| *path).chain(services.ids().map(|id| services.path(id))) {
            for effort in ["retries", "hedges", "breaker_openings"] {
                if let Some(Formula::Count(ids)) = metric(format!("{subject}.{effort}")) {
                    rare.extend(ids);
                }
            }
        }
        rare.sort_unstable();

        let p99 = |outcomes: &[Outcomes]| Outcomes::latencies(outcomes).statistic(Statistic::Quantile(0.99));
        let plain =
            |label: String, formula, must_be_precise| Witness { label, formula, objective: None, must_be_precise };
        let used = Formula::Sum(compute.pools.iter().map(|pool| Formula::Mean(pool.probes.used)).collect());
        let mut witnesses = vec![
            plain("latency".into(), p99(&all), true),
            plain("cpu".into(), used.per(Outcomes::endings(&all).per_second()), false),
        ];
        for (path, objective) in &setup.scenario.objectives {
            let (Some(formula), Some(objective)) =
                (metric(path.clone()), Criterion::new(path, objective, monitor, setup))
            else {
                continue;
            };
            // Figures, such as costs, are not brought up to date for each batch.
            let has_figures = formula.terms().iter().any(|it| matches!(it, Formula::Latest(_) | Formula::Increase(_)));
            if (is_of_requests(path) || path.contains("utilization")) && !has_figures && !is_level(&formula) {
                let must_be_precise =
                    is_latency(&formula) && matches!(path.split('.').next(), Some("traffic" | "location"));
                witnesses.push(Witness { label: path.clone(), formula, objective: Some(objective), must_be_precise });
            }
        }
        for (path, outcomes) in &sources {
            let label = format!("{path}.latency.p99");
            if witnesses.iter().all(|witness| witness.label != label) {
                witnesses.push(plain(label, p99(outcomes), false));
            }
        }

        let arrivals = sources.iter().map(|(_, outcomes)| Outcomes::arrivals(outcomes)).collect();
        let struck = Formula::Sum(struck.collect());
        let stats = &mut world.kernel.stats;
        let everything = stats.everything();
        Gear {
            watch: stats.watch(usages.iter().chain([&everything])),
            endings: Outcomes::endings(&all),
            error_rate: Outcomes::error_rate(&all),
            mean_latency: Outcomes::latencies(&all).statistic(Statistic::Mean),
            arrivals,
            usages,
            capacities,
            struck,
            rare,
            witnesses,
        }
    }

    pub fn capacities<'a>(&'a self, stats: &'a Stats) -> impl Iterator<Item = f64> {
        self.capacities.iter().map(|capacity| capacity.at_present(stats).unwrap_or(0.0))
    }

    pub fn is_struck(&self, stats: &Stats) -> bool {
        self.struck.at_present(stats).is_some_and(|parts| parts > 0.0)
    }
}
