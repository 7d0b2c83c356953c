//! The metrics of traffic, and its part of the report.

use results::{Node, Section, Table, Tone, Unit, count_of};
use sim_core::stats::Formula;

use super::{Clients, LaneId, Source};
use crate::billing::Ledger;
use crate::monitor::{Line, MOST_FEATURED, Monitor, Outcomes, Plot, Report};
use crate::services::{CAUSES, Delay, Services};
use crate::world::World;

impl Clients {
    pub(super) fn outcomes(&self, lanes: &[LaneId]) -> Vec<Outcomes> {
        lanes.iter().map(|lane| self.lanes[*lane].outcomes).collect()
    }

    /// The label, path and lane of each endpoint that a source reaches, if there are several.
    fn endpoints<'a>(
        &'a self,
        source: &'a Source,
        services: &'a Services,
    ) -> impl Iterator<Item = (String, String, LaneId)> {
        source.lanes.iter().filter(|_| source.lanes.len() > 1).map(|lane| {
            let target = services.name_of(self.lanes[*lane].endpoint);
            let label =
                if self.sources.len() > 1 { format!("{} → {target}", source.name) } else { target.to_owned() };
            (label, format!("{}.endpoints.{target}", source.path), *lane)
        })
    }
}

/// The name, path and lanes of each location that traffic comes from.
fn locations(world: &World) -> Vec<(String, String, Vec<LaneId>)> {
    let mut lanes = std::collections::BTreeMap::<_, Vec<LaneId>>::new();
    for source in world.traffic.sources.iter() {
        source.origin.inspect(|origin| lanes.entry(*origin).or_default().extend(&source.lanes));
    }
    let places = lanes
        .into_iter()
        .map(|(place, lanes)| (world.network.place(place), lanes))
        .filter(|(place, _)| place.is_location);
    places.map(|(place, lanes)| (place.name.clone(), place.path.clone(), lanes)).collect()
}

fn per_thousand(cost: Formula, parts: &[Outcomes]) -> Formula {
    cost.times(1000.0).per(Outcomes::completions(parts))
}

/// The metrics of some lanes together.
fn declare_lanes(traffic: &Clients, monitor: &mut Monitor, ledger: &Ledger, path: &str, lanes: &[LaneId]) {
    let (parts, each) = (traffic.outcomes(lanes), || lanes.iter().map(|lane| &traffic.lanes[*lane]));
    let mut metrics = monitor.under(path);
    let availability = Outcomes::completions(&parts).per(Outcomes::endings(&parts));
    metrics.outcomes(&parts, CAUSES).measured(
        "availability",
        Unit::Share,
        availability,
        "Completed, as a share of all that ended.",
    );
    for (delay, name, _, meaning) in Delay::ALL {
        let nanos = Formula::Sum(each().map(|lane| Formula::Increase(lane.spent_figures[delay as usize])).collect());
        metrics.measured(
            &format!("time.{name}"),
            Unit::Seconds,
            nanos.per(Outcomes::completions(&parts)).nanos_as_seconds(),
            meaning,
        );
    }
    let (hits, cost) =
        (Formula::Count(each().map(|lane| lane.cache_hits).collect()), ledger.share_of(each().map(|lane| lane.payer)));
    let meaning = "Its share of the machines that it used, idle time included, by the CPU work that it did on each.";
    metrics
        .whole("cache_hits", Unit::Count, hits, "How many an edge cache answered.")
        .at_end("cost.total", Unit::Money, cost.clone(), meaning)
        .at_end(
            "cost.per_thousand",
            Unit::Money,
            per_thousand(cost, &parts),
            "That cost, for each thousand completed requests.",
        );
}

pub(super) fn declare(world: &mut World) {
    let locations = locations(world);
    let World { traffic, services, monitor, ledger, kernel, .. } = world;
    if traffic.sources.is_empty() {
        return;
    }
    locations.iter().for_each(|(_, path, lanes)| declare_lanes(traffic, monitor, ledger, path, lanes));
    for source in traffic.sources.iter() {
        declare_lanes(traffic, monitor, ledger, &source.path, &source.lanes);
        let mut metrics = monitor.under(&source.path);
        source.efforts.declare(&mut metrics);
        let allowed = Formula::Constant(source.slo.map_or(0.0, |slo| 1.0 - slo));
        let used = Outcomes::error_rate(&traffic.outcomes(&source.lanes)).per(allowed);
        let meaning = "Its error rate, as a share of what its `slo` allows. In a window, this is the burn rate.";
        metrics.measured("error_budget_used", Unit::Share, used, meaning);
        traffic
            .endpoints(source, services)
            .for_each(|(_, path, lane)| declare_lanes(traffic, monitor, ledger, &path, &[lane]));
        for service in source.lanes.iter().flat_map(|lane| services.reached_from(traffic.lanes[*lane].endpoint)) {
            let upstream = &mut monitor.backlogs[service].upstream;
            if upstream.last() != Some(&source.path) {
                upstream.push(source.path.clone());
            }
        }
    }
    let all: Vec<Outcomes> = traffic.lanes.iter().map(|lane| lane.outcomes).collect();
    let cost = per_thousand(ledger.total(&mut kernel.stats), &all);
    monitor.under("cost").whole(
        "per_thousand_requests",
        Unit::Money,
        cost,
        "The total, for each thousand requests that traffic completed.",
    );

    for source in traffic.sources.iter().take(MOST_FEATURED) {
        let lines = ["p50", "p95", "p99"]
            .map(|name| (name.to_owned(), Line::Metric(format!("{}.latency.{name}", source.path))));
        let title = format!("Latency of {} over time", source.path);
        monitor.plots.push(
            Plot::lines(&format!("latency-{}", source.name), &title, Section::Latency, "Latency", Unit::Seconds, lines)
                .first(),
        );
    }
    let arrivals = traffic.sources.iter().map(|source| {
        (source.name.clone(), Line::Formula(Outcomes::arrivals(&traffic.outcomes(&source.lanes)).per_second()))
    });
    let errors = CAUSES
        .iter()
        .map(|cause| (cause.name().replace('_', " "), Line::Formula(Outcomes::errors(&all, *cause).per_second())));
    let unit_cost = [("all traffic".to_owned(), Line::Metric("cost.per_thousand_requests".to_owned()))];
    let of_each = |formula: &dyn Fn(&Source) -> Option<Formula>| -> Vec<_> {
        let line = |source: &Source| Some((source.name.clone(), Line::Formula(formula(source)?)));
        traffic.sources.iter().filter_map(line).collect()
    };
    let retries =
        of_each(&|source| Some(Formula::Count(vec![source.efforts.retries, source.efforts.hedges]).per_second()));
    let error_rates = of_each(&|source| Some(Outcomes::error_rate(&traffic.outcomes(&source.lanes))));
    monitor.plots.extend([
        Plot::lines(
            "error-rate",
            "Requests that went wrong",
            Section::Latency,
            "Share of requests",
            Unit::Share,
            error_rates,
        )
        .first(),
        Plot::lines(
            "client-retries",
            "Retries and hedges by clients",
            Section::Reliability,
            "Attempts",
            Unit::PerSecond,
            retries,
        )
        .stacked(),
        Plot::lines("requests", "Requests arriving", Section::Load, "Requests", Unit::PerSecond, arrivals)
            .first()
            .stacked(),
        Plot::lines("errors", "Errors, by cause", Section::Reliability, "Errors", Unit::PerSecond, errors).stacked(),
        Plot::lines(
            "cost-per-thousand",
            "Cost of a thousand requests over time",
            Section::Cost,
            "Cost",
            Unit::Money,
            unit_cost,
        ),
    ]);
}

pub(super) fn report(world: &World, report: &mut Report) {
    let World { traffic, services, .. } = world;
    for (position, source) in traffic.sources.iter().enumerate() {
        let path = &source.path;
        if position < MOST_FEATURED {
            let completed = count_of(report.metric(path, "completed").unwrap_or(0.0) as u64, "request");
            let (p50, p99) = (report.written(path, "latency.p50"), report.written(path, "latency.p99"));
            match report.metric(path, "latency.p50") {
                Some(_) => report.say(
                    Tone::Neutral,
                    format!("{path} completed {completed}, half of them within {p50} and 99% within {p99}."),
                ),
                None => report.say(Tone::Warning, format!("{path} completed no request that could be measured.")),
            }
            report.say_errors(path, "request", CAUSES);
            if let Some(used) = report.metric(path, "error_budget_used") {
                let [availability, budget] =
                    ["availability", "error_budget_used"].map(|name| report.written(path, name));
                let text = format!("{path} was {availability} available, which used {budget} of its error budget.");
                report.say(if used > 1.0 { Tone::Bad } else { Tone::Good }, text);
            }
        }
        let rate = report
            .metric(path, "arrived")
            .map(|arrived| arrived / report.results.duration)
            .filter(|rate| rate.is_finite());
        let details = vec![
            report.results.notation().optional(Unit::PerSecond, rate),
            format!("p99 {}", report.written(path, "latency.p99")),
        ];
        report.results.map.nodes.push(Node { path: path.clone(), details, load: None });
        let targets: indexmap::IndexSet<&str> =
            source.lanes.iter().map(|lane| services.path_of(traffic.lanes[*lane].endpoint)).collect();
        report.results.map.edges.extend(targets.into_iter().map(|target| (path.clone(), target.to_owned())));
    }
    let Some(first) = traffic.sources.first() else { return };
    let of = if traffic.sources.len() > 1 { format!(" of {}", first.name) } else { String::new() };
    for (label, name) in [("Median latency", "latency.p50"), ("p99 latency", "latency.p99"), ("Errors", "error_rate")] {
        report.highlight(&format!("{label}{of}"), &first.path, name);
    }
    report.highlight("Cost of 1,000 requests", "cost", "per_thousand_requests");

    let whole = traffic.sources.iter().map(|source| (source.name.clone(), source.path.clone()));
    let each = traffic
        .sources
        .iter()
        .flat_map(|source| traffic.endpoints(source, services))
        .map(|(label, path, _)| (label, path));
    let (whole, each): (Vec<_>, Vec<_>) = (whole.collect(), each.collect());
    let columns = [
        ("Requests", "arrived"),
        ("Errors", "error_rate"),
        ("Mean", "latency.mean"),
        ("p50", "latency.p50"),
        ("p99", "latency.p99"),
        ("Longest", "latency.max"),
        ("Cost of 1,000", "cost.per_thousand"),
    ];
    let table =
        |name, title, first| Table { brief: true, ..Table::new(name, title, Section::Latency, &[(first, None)]) };
    report.tabulate(table("traffic", "Traffic", "Traffic"), &whole, &columns);
    report.tabulate(table("traffic-by-endpoint", "Traffic, by endpoint", "Endpoint"), &each, &columns);

    if whole.iter().any(|(_, path)| ["error_rate", "retries"].iter().any(|name| report.metric(path, name) > Some(0.0)))
    {
        let names: Vec<_> =
            CAUSES.iter().map(|cause| (cause.name().replace('_', " "), format!("errors.{}", cause.name()))).collect();
        let met = names.iter().filter(|(_, name)| whole.iter().any(|(_, path)| report.metric(path, name) > Some(0.0)));
        let mut columns =
            vec![("Available", "availability"), ("Error budget used", "error_budget_used"), ("Retries", "retries")];
        columns.extend(met.map(|(label, name)| (label.as_str(), name.as_str())));
        let table = Table::new(
            "availability",
            "Availability, and failures by cause",
            Section::Reliability,
            &[("Traffic", None)],
        );
        report.tabulate(table, &whole, &columns);
    }

    let places: Vec<_> = locations(world).into_iter().map(|(name, path, _)| (name, path)).collect();
    let by_location = Table::new("locations", "Latency by location", Section::Latency, &[("Location", None)]);
    report.tabulate(by_location, &places, &[&columns[..5], &[("On the network", "time.network")]].concat());
    if places.len() > 1 {
        let heading = ("latency-by-location", "p99 latency by location");
        report.chart_bars(heading, Section::Latency, "Latency", &places, &[("latency", "latency.p99")]);
    }

    // Charts show a source's endpoints in its place, if it has several.
    let mut finest = Vec::new();
    for source in traffic.sources.iter() {
        finest.extend(traffic.endpoints(source, services));
        if let [lane] = source.lanes[..] {
            finest.push((source.name.clone(), source.path.clone(), lane));
        }
    }
    let samples = finest.iter().map(|(label, _, lane)| (label.clone(), vec![traffic.lanes[*lane].outcomes.latency]));
    report.chart_percentiles("latency-distribution", "How latency is distributed", samples.collect());
    let rows: Vec<_> = finest.into_iter().map(|(label, path, _)| (label, path)).collect();
    let names = Delay::ALL.map(|(_, name, label, _)| (label, format!("time.{name}")));
    let parts = names.each_ref().map(|(label, name)| (*label, name.as_str()));
    report.chart_bars(("latency-by-cause", "Where the time went"), Section::Latency, "Mean latency", &rows, &parts);
    if rows.len() > 1 {
        let heading = ("cost-by-endpoint", "Cost of a thousand requests, by endpoint");
        report.chart_bars(heading, Section::Cost, "Cost", &rows, &[("cost", "cost.per_thousand")]);
    }
}
