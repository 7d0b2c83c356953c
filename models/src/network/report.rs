//! The network's metrics and its part of the report.

use std::collections::BTreeMap;

use results::{Axis, Chart, Section, Series, Style, Table, Tone, Unit};
use sim_core::stats::Formula;
use sim_core::{LinkId, Time};

use super::cables::Direction;
use super::{Network, PlaceId, accounts, drawing};
use crate::monitor::{MOST_FEATURED, Report};
use crate::world::World;

const LINKS_LISTED: usize = 10;
const PLACES_IN_MATRIX: usize = 12;
/// A link has run out when it is this full in so many windows in a row.
const FULL: (f64, usize) = (0.97, 2);

pub(super) fn declare(world: &mut World) {
    let World { network, compute, monitor, .. } = world;
    for (site, campus) in
        compute.sites.iter().zip(network.campuses.iter()).filter(|(_, campus)| !campus.fabrics.is_empty())
    {
        let bisection = Formula::Constant(campus.fabrics.iter().map(|fabric| fabric.bisection(&network.cables)).sum());
        let meaning =
            "What one half of the hosts of each zone and the other can send each other, both directions together.";
        monitor.under(&site.path).at_end("bisection_bandwidth", Unit::BytesPerSecond, bisection, meaning);
    }
    for link in &network.geography.links {
        let [out, back] = link.sent.map(Formula::Increase);
        let capacity = network.cables.bandwidth(link.bank).map_or(0.0, |each| each * f64::from(link.circuits));
        let usage = |bytes: &Formula| bytes.clone().per_second().per(Formula::Constant(capacity));
        (monitor.under(&link.path))
            .whole(
                "bytes",
                Unit::Bytes,
                Formula::Sum(vec![out.clone(), back.clone()]),
                "What it carried, in both directions.",
            )
            .measured(
                "outward_utilization.mean",
                Unit::Share,
                usage(&out),
                "Its mean use from the first of its places to the second.",
            )
            .measured("return_utilization.mean", Unit::Share, usage(&back), "Its mean use the other way.");
    }
}

pub(super) fn publish(world: &mut World) {
    accounts::publish(world);
    let World { network, kernel, .. } = world;
    if network.geography.links.is_empty() {
        return;
    }
    network.roll(kernel.now());
    network.collect(kernel.now());
    for link in &network.geography.links {
        for (figure, direction) in link.sent.into_iter().zip([Direction::Out, Direction::Back]) {
            let used = network.cables.used(link.bank).filter(|(_, own, _)| *own == direction);
            let bytes = used.fold(0.0, |sum, (_, _, id)| sum + network.cables.bytes_sent(id, kernel.queue.now()));
            kernel.stats.publish(figure, Some(bytes));
        }
    }
}

impl Network {
    /// How full a link was over the run, if it has a limit.
    pub(super) fn mean_use(&self, link: LinkId, end: Time) -> Option<f64> {
        let capacity =
            Some(self.cables.flows.capacity(link)).filter(|capacity| capacity.is_finite() && end > Time::ZERO)?;
        Some((self.cables.bytes_sent(link, end) / capacity / end.elapsed().as_nanos_f64()).min(1.0))
    }

    /// How full each link was in each window in which it was among the busiest.
    fn usage(&self) -> BTreeMap<LinkId, Vec<(usize, f64)>> {
        let (mut usage, mut from) = (BTreeMap::<_, Vec<_>>::new(), Time::ZERO);
        for (window, (until, busy)) in self.history.windows.iter().enumerate() {
            for (link, nanos) in busy.iter().filter(|(_, nanos)| *nanos > 0.0) {
                usage.entry(*link).or_default().push((window, (nanos / (*until - from).as_nanos_f64()).min(1.0)));
            }
            from = *until;
        }
        usage
    }

    fn window_start(&self, window: usize) -> Time {
        window.checked_sub(1).map_or(Time::ZERO, |before| self.history.windows[before].0)
    }
}

pub(super) fn note_shortages(world: &mut World) {
    let World { network, monitor, .. } = world;
    let mut full = Vec::new();
    for (link, usage) in network.usage() {
        let windows: Vec<usize> =
            usage.into_iter().filter(|(_, share)| *share >= FULL.0).map(|(window, _)| window).collect();
        if let Some(stretch) = windows.windows(FULL.1).find(|stretch| stretch[FULL.1 - 1] - stretch[0] == FULL.1 - 1) {
            full.push((stretch[0], std::cmp::Reverse(windows.len()), link));
        }
    }
    full.sort_unstable();
    for &(first, windows, link) in full.iter().take(MOST_FEATURED) {
        let share =
            results::Notation::PLAIN.value(Unit::Share, windows.0 as f64 / network.history.windows.len() as f64);
        let name = network.cables.name(link);
        monitor.ran_out(
            network.window_start(first),
            format!("the bandwidth of {name}"),
            format!("{name} was full, as it was for {share} of the run."),
        );
    }
    if full.len() > MOST_FEATURED {
        monitor.notice(None, Tone::Warning, format!("{} more links were full at times.", full.len() - MOST_FEATURED));
    }
}

pub(super) fn report(world: &World, report: &mut Report) {
    let network = &world.network;
    if report.metric("network", "bytes").is_none_or(|bytes| bytes == 0.0) && network.geography.links.is_empty() {
        return;
    }
    report.results.charts.extend(drawing::charts(network, world.kernel.now()));
    busiest_links(network, world.kernel.now(), report);
    traffic_matrix(network, report);

    let table = |name, title, first| Table::new(name, title, Section::Network, &[(first, None)]);
    let links: Vec<_> = network.geography.links.iter().map(|link| (link.path.clone(), link.path.clone())).collect();
    let columns = [
        ("Carried", "bytes"),
        ("Mean use, out", "outward_utilization.mean"),
        ("Mean use, back", "return_utilization.mean"),
    ];
    report.tabulate(table("links", "Links between places", "Link"), &links, &columns);
    let sites = world
        .compute
        .sites
        .iter()
        .filter(|site| report.results.metric(&format!("{}.bisection_bandwidth", site.path)).is_some());
    let sites: Vec<_> = sites.map(|site| (site.name.clone(), site.path.clone())).collect();
    report.tabulate(
        table("fabrics", "Fabrics", "Datacenter"),
        &sites,
        &[("Bisection bandwidth", "bisection_bandwidth")],
    );
}

fn busiest_links(network: &Network, end: Time, report: &mut Report) {
    let mut links: Vec<(f64, LinkId)> =
        network.cables.links.ids().filter_map(|link| Some((network.mean_use(link, end)?, link))).collect();
    links.retain(|(mean, _)| *mean > 0.0);
    links.sort_by(|a, b| b.0.total_cmp(&a.0));
    if links.is_empty() {
        return;
    }
    let usage = network.usage();
    let over_time = |link: &LinkId| usage.get(link).into_iter().flatten().copied();
    let series = links.iter().take(LINKS_LISTED).map(|(_, link)| {
        // In a window that had to leave links out, one that is missing was not idle but unknown.
        let mut values: Vec<_> =
            network.history.windows.iter().map(|(_, busy)| (!super::history::is_cut(busy)).then_some(0.0)).collect();
        over_time(link).for_each(|(window, share)| values[window] = Some(share));
        Series { label: network.cables.name(*link), values }
    });
    let series: Vec<Series> = series.collect();
    let mut title = "The busiest links over time".to_owned();
    if series.iter().any(|series| series.values.contains(&None)) {
        title += &format!(" (blank while not among the {} busiest)", super::history::LINKS_PER_WINDOW);
    }
    report.results.charts.push(Chart {
        name: "busiest-links".into(),
        title,
        section: Section::Network,
        quantity: "Share of bandwidth".into(),
        unit: Unit::Share,
        axis: Axis::Time(
            (0..=network.history.windows.len()).map(|window| network.window_start(window).as_secs_f64()).collect(),
        ),
        style: Style::Heat,
        series,
        limits: Vec::new(),
    });

    let columns = [
        ("Link", None),
        ("Bandwidth", Some(Unit::BytesPerSecond)),
        ("Carried", Some(Unit::Bytes)),
        ("Mean use", Some(Unit::Share)),
        ("Highest use", Some(Unit::Share)),
    ];
    let mut table = Table::new("busiest-links", "The busiest links", Section::Network, &columns);
    for (mean, link) in links.into_iter().take(LINKS_LISTED) {
        let (bandwidth, peak) = (
            network.cables.bandwidth(network.cables.bank_of(link)),
            over_time(&link).map(|(_, share)| share).reduce(f64::max),
        );
        table.rows.push(vec![
            network.cables.name(link).into(),
            bandwidth.into(),
            network.cables.bytes_sent(link, end).into(),
            mean.into(),
            peak.into(),
        ]);
    }
    report.results.tables.push(table);
}

fn traffic_matrix(network: &Network, report: &mut Report) {
    let sent = &network.accounts.sent;
    let mut volumes = BTreeMap::<Option<PlaceId>, u128>::new();
    for (&(from, to), sent) in sent {
        [from, to].into_iter().for_each(|place| *volumes.entry(place).or_default() += sent.bytes);
    }
    let mut places: Vec<Option<PlaceId>> = volumes.keys().copied().collect();
    places.sort_by_key(|place| std::cmp::Reverse(volumes[place]));
    let title = if places.len() > PLACES_IN_MATRIX {
        format!(" (the busiest {PLACES_IN_MATRIX} places)")
    } else {
        String::new()
    };
    places.truncate(PLACES_IN_MATRIX);
    places.sort_unstable();
    if sent.keys().all(|(from, to)| from == to) {
        return;
    }
    let name = |place: &Option<PlaceId>| place.map_or("outside".to_owned(), |place| network.place(place).name.clone());
    let row = |from: &Option<PlaceId>| Series {
        label: format!("from {}", name(from)),
        values: places.iter().map(|to| sent.get(&(*from, *to)).map(|sent| sent.bytes as f64)).collect(),
    };
    report.results.charts.push(Chart {
        name: "traffic-matrix".into(),
        title: format!("Bytes sent between places{title}"),
        section: Section::Network,
        quantity: "Sent".into(),
        unit: Unit::Bytes,
        axis: Axis::Category(places.iter().map(|place| format!("to {}", name(place))).collect()),
        style: Style::Heat,
        series: places.iter().map(row).collect(),
        limits: Vec::new(),
    });
}
