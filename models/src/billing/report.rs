//! The ledger's part of the report.

use indexmap::{IndexMap, IndexSet};
use results::{Assumption, Axis, BillLine, Cell, Chart, Section, Series, Style, Table, Tone, Unit, list_of};
use rust_decimal::Decimal;
use sim_core::Time;

use super::exact::{ratio, rounded, to_float};
use super::totals::By;
use super::{Ledger, Line};
use crate::catalog::MONTH;
use crate::monitor::{MOST_FEATURED, Report};

const MOST_BARS: usize = 12;
/// With one more for the rest, these are as many colors as can be told apart.
const MOST_KINDS: usize = 7;

impl Line {
    /// What it used at list prices, and then what was taken off.
    fn on_the_bill(&self) -> impl Iterator<Item = BillLine> {
        let (label, priced) = (&self.label, &self.closed);
        let savings = [
            ("free tier", priced.free),
            ("commitment discount", priced.saved_by_commitments()),
            ("sustained-use discount", priced.sustained),
            ("negotiated discount", priced.negotiated),
        ];
        let savings = savings.into_iter().filter(|(_, amount)| !amount.is_zero());
        let savings = savings.map(|(name, amount)| (format!("{}: {name}", label.description()), Some(-amount)));
        [(label.description().to_owned(), priced.list)].into_iter().chain(savings).map(|(item, cost)| BillLine {
            kind: label.kind.to_owned(),
            site: label.site_name().to_owned(),
            subject: label.subject.clone(),
            item,
            project: label.project.clone(),
            quantity: rounded(priced.quantity).normalize(),
            unit: label.unit.clone(),
            price: cost.map(|cost| self.price_of(cost).normalize()),
            cost: cost.map(|cost| cost.normalize()),
        })
    }

    /// For each unit, on average, to no more digits than a rounded cost can give.
    fn price_of(&self, cost: Decimal) -> Decimal {
        let price = ratio(cost, self.closed.quantity);
        let digits = (cost.abs().as_f64().max(1e-9).log10() + 10.0) as u32;
        price.round_sf(digits.clamp(1, 10)).unwrap_or(price)
    }
}

impl Ledger {
    pub fn report(&self, now: Time, report: &mut Report) {
        let unpriced: IndexSet<&String> = self.unpriced().map(|label| &label.subject).collect();
        report.results.unpriced = unpriced.into_iter().cloned().collect();
        let used = self.lines.iter().filter(|line| !line.closed.is_empty());
        report.results.bill = used.flat_map(Line::on_the_bill).collect();
        self.name_missing_prices(report);
        let unpriced = list_of(&report.results.unpriced, "or");
        if report.metric("cost", "total").is_none() || report.results.bill.is_empty() {
            if !unpriced.is_empty() {
                report.say(Tone::Neutral, format!("The cost is not known: there is no price for {unpriced}."));
            }
            return;
        }

        let total = report.written("cost", "total");
        let duration = report.results.notation().value(Unit::Seconds, now.as_secs_f64());
        let monthly = report.metric("cost", "monthly").filter(|_| now.elapsed() != MONTH);
        let monthly =
            monthly.map(|_| format!(", or {} a month", report.written("cost", "monthly"))).unwrap_or_default();
        if unpriced.is_empty() {
            report.say(Tone::Neutral, format!("It cost {total} for the {duration}{monthly}."));
            report.highlight("Cost", "cost", "total");
        } else {
            let text = format!("It cost at least {total} for the {duration}: there is no price for {unpriced}.");
            report.say(Tone::Warning, text);
            report.highlight("Cost of what is priced", "cost", "total");
        }
        tabulate_bill(report);
        self.tabulate_sites(report);
        self.date_prices(report);
        let mut kinds: Vec<&str> = self.totals.parts(By::Kind).collect();
        let size = |kind: &str| report.metric("cost", kind).map_or(0.0, f64::abs);
        kinds.sort_by(|a, b| size(b).total_cmp(&size(a)));
        kinds.truncate(MOST_KINDS);
        self.chart_parts(&kinds, report);
        self.chart_months(now, &kinds, report);
    }

    /// Says where the prices that the catalog lacks can be stated.
    fn name_missing_prices(&self, report: &mut Report) {
        let of_providers = self.unpriced().filter(|label| label.item != "vm" && !label.item.is_empty());
        let mut missing: IndexMap<_, IndexSet<String>> = IndexMap::new();
        for (label, (provider, region)) in of_providers.filter_map(|label| Some((label, label.seller.as_ref()?))) {
            let item = format!("{}`{}`", if label.is_spot { "spot " } else { "" }, label.item);
            missing.entry((&label.site, provider.name(), region)).or_default().insert(item);
        }
        for ((site, provider, region), items) in missing {
            let items = list_of(items, "or");
            let text = format!("The {provider} catalog has no price for {items} in {region}. Add it to {site}.prices.");
            report.results.notices.push(results::Notice { time: None, tone: Tone::Warning, text });
        }
    }

    fn date_prices(&self, report: &mut Report) {
        let mut subjects: IndexMap<usize, IndexSet<String>> = IndexMap::new();
        for line in self.lines.iter().filter(|line| !line.closed.is_empty()) {
            for source in &line.sources {
                subjects.entry(*source).or_default().insert(line.label.subject.clone());
            }
        }
        let dates = || subjects.keys().filter_map(|source| self.sources[*source].0).map(|date| date.date());
        match dates().min().zip(dates().max()) {
            Some((first, last)) if first == last => report.say(Tone::Neutral, format!("Prices are as of {first}.")),
            Some((first, last)) => report.say(Tone::Neutral, format!("Prices date from {first} to {last}.")),
            None => {}
        }
        for (source, subjects) in subjects {
            let (date, source) = &self.sources[source];
            let date = date.map(|date| format!(" as of {}", date.date())).unwrap_or_default();
            let (text, subjects) = (format!("Prices{date}: {source}."), subjects.into_iter().collect());
            report.results.assumptions.push(Assumption { text, subjects });
        }
    }

    fn tabulate_sites(&self, report: &mut Report) {
        let sites =
            self.totals.parts(By::Site).filter(|site| report.metric(site, "cost.total").is_some_and(|it| it != 0.0));
        let rows: Vec<(String, String)> = sites.map(|site| (site.to_owned(), site.to_owned())).collect();
        if (2..=MOST_FEATURED).contains(&rows.len()) {
            let costs = rows.iter().map(|(site, _)| format!("{} for {site}", report.written(site, "cost.total")));
            report.say(Tone::Neutral, format!("That is {}.", list_of(costs, "and")));
        }
        if rows.len() > 1 {
            let mut columns = vec![("Cost", "cost.total"), ("A month", "cost.monthly")];
            columns.extend((!self.advances.is_empty()).then_some(("Paid out", "cost.cash")));
            let mut table = Table::new("cost-by-site", "Cost by site", Section::Cost, &[("Site", None)]);
            table.brief = true;
            report.tabulate(table, &rows, &columns);
        }
    }

    /// A bar for each subject, site and project, made of the kinds of its cost.
    fn chart_parts(&self, kinds: &[&str], report: &mut Report) {
        for (by, noun) in [(By::Subject, "item"), (By::Kind, "kind"), (By::Site, "site"), (By::Project, "project")] {
            let costs = self.lines.iter().filter_map(|line| {
                let part =
                    by.part(&line.label).unwrap_or(if by == By::Project { "no project" } else { &line.label.site });
                Some((part, line.label.kind, line.closed.cost().filter(|cost| !cost.is_zero())?))
            });
            let mut bars = by_kind(costs);
            if bars.len() < 2 {
                continue;
            }
            let sum = |bar: &IndexMap<&str, Decimal>| bar.values().sum::<Decimal>().abs();
            bars.sort_by_cached_key(|_, bar| std::cmp::Reverse(sum(bar)));
            let note = (bars.len() > MOST_BARS).then(|| format!(" (the highest {MOST_BARS} of {})", bars.len()));
            bars.truncate(MOST_BARS);
            let axis = Axis::Category(bars.keys().map(|part| (*part).to_owned()).collect());
            let title = format!("Cost by {noun}{}", note.unwrap_or_default());
            report.results.charts.push(chart(
                &format!("cost-by-{noun}"),
                title,
                axis,
                kinds,
                bars.into_values().collect(),
            ));
        }
    }

    fn chart_months(&self, now: Time, kinds: &[&str], report: &mut Report) {
        let statements: Vec<_> = self.statements.iter().filter(|statement| statement.month.from < now).collect();
        if statements.len() < 2 {
            return;
        }
        let months = statements.iter().map(|statement| {
            let costs =
                statement.lines.iter().filter_map(|(id, it)| Some(((), self.lines[*id].label.kind, it.cost()?)));
            by_kind(costs).swap_remove(&()).unwrap_or_default()
        });
        let edges = statements.iter().map(|statement| statement.month.from).chain([now]).map(Time::as_secs_f64);
        let title = "The bill of each month".to_owned();
        report.results.charts.push(chart("cost-by-month", title, Axis::Time(edges.collect()), kinds, months.collect()));
    }
}

fn by_kind<'a, Part: std::hash::Hash + Eq>(
    costs: impl Iterator<Item = (Part, &'a str, Decimal)>,
) -> IndexMap<Part, IndexMap<&'a str, Decimal>> {
    let mut parts: IndexMap<Part, IndexMap<&str, Decimal>> = IndexMap::new();
    costs.for_each(|(part, kind, cost)| *parts.entry(part).or_default().entry(kind).or_default() += cost);
    parts
}

/// `kinds` are those that have a color of their own.
fn chart(name: &str, title: String, axis: Axis, kinds: &[&str], bars: Vec<IndexMap<&str, Decimal>>) -> Chart {
    let series = kinds.iter().copied().map(Some).chain([None]).map(|own| {
        let is_own = |kind: &str| own.map_or(!kinds.contains(&kind), |own| own == kind);
        let sum = |bar: &IndexMap<&str, Decimal>| bar.iter().filter(|(kind, _)| is_own(kind)).map(|(_, it)| it).sum();
        let values = bars.iter().map(|bar| Some(to_float(sum(bar)))).collect();
        Series { label: own.unwrap_or("the rest").to_owned(), values }
    });
    let series = series.filter(|series| series.values.iter().any(|value| *value != Some(0.0)));
    Chart {
        name: name.to_owned(),
        title,
        section: Section::Cost,
        quantity: "Cost".to_owned(),
        unit: Unit::Money,
        axis,
        style: Style::Stacked,
        series: series.collect(),
        limits: Vec::new(),
    }
}

fn tabulate_bill(report: &mut Report) {
    let bill = &report.results.bill;
    let has_projects = bill.iter().any(|line| line.project.is_some());
    let (count, money) = (Some(Unit::Count), Some(Unit::Money));
    let mut columns = vec![("Item", None), ("What", None), ("Quantity", count), ("Unit", None)];
    columns.extend([("Price", money), ("Cost", money), ("Kind", None)]);
    // Without them, one item at several sites would seem to be listed twice.
    let has_sites = bill.iter().any(|line| line.site != bill[0].site);
    columns.extend(has_sites.then_some(("Site", None)));
    columns.extend(has_projects.then_some(("Project", None)));
    let mut table = Table::new("bill", "The bill", Section::Cost, &columns);
    for line in bill {
        let [subject, item, unit, kind] =
            [&line.subject, &line.item, &line.unit, &line.kind].map(|it| it.as_str().into());
        let [quantity, price, cost] = [Some(line.quantity), line.price, line.cost].map(|it| it.map(to_float).into());
        let project = has_projects.then(|| Cell::from(line.project.clone().unwrap_or_default()));
        let site = has_sites.then(|| Cell::from(line.site.clone()));
        table
            .rows
            .push([subject, item, quantity, unit, price, cost, kind].into_iter().chain(site).chain(project).collect());
    }
    report.results.tables.push(table);
}
