//! The capacity-planning report.

use models::questions::{Growth, Outlook};
use results::{
    Axis, Block, Cell, Chart, Column, Document, Limit, Notation, Section, Series, Statement, Style, Table, Tone, Unit,
    list_of,
};

use super::{capitalized, choice, name_of, table, times};
use crate::plan::Study;
use crate::plan::capacity::{CapacityPlan, Course, Runway};
use crate::plan::growth::Forecast;
use crate::plan::headroom::{Headroom, busiest, use_of};

/// No date is given beyond so many months.
const FURTHEST: f64 = 120.0;

struct Writer<'a> {
    study: &'a Study<'a>,
    plan: &'a CapacityPlan,
    forecast: &'a Forecast,
    /// Low, expected and high, or only the expected if they are alike, or none.
    rates: Vec<(Outlook, Growth)>,
}

pub fn write(study: &Study, plan: &CapacityPlan, document: &mut Document) {
    let forecast = &plan.brief.forecast;
    let mut rates = forecast.rates();
    rates.retain(|(outlook, _)| {
        *outlook == Outlook::Expected || forecast.growth.is_some_and(|range| range.low != range.high)
    });
    let writer = Writer { study, plan, forecast, rates };

    document.summary.push(writer.standing());
    document.summary.extend(writer.lifetime());
    document.summary.extend(writer.recommendation());
    document.summary.extend(
        writer.deadline().map(|(months, text)| if months <= 0.0 { Tone::Warning } else { Tone::Neutral }.says(text)),
    );
    document.summary.extend(choice::edges(study));
    document.highlights = writer.highlights();

    if let Some(findings) = &study.findings {
        let binding = choice::binding(study).map(|statement| Block::Text(statement.text));
        document.add(
            "Recommendation",
            [writer.changes()].into_iter().chain(study.objectives()).chain(study.uses()).chain(binding),
        );
        document.add("Demand and forecast", writer.demand());
        document.add("Use and headroom", writer.headroom());
        document.add("Options", writer.options().into_iter().chain(choice::alternatives(study, findings, false)));
    } else {
        document.add("Demand and forecast", writer.demand());
        document.add("Use and headroom", study.objectives().into_iter().chain(writer.headroom()).chain(study.plots()));
    }
}

pub fn method(study: &Study, plan: &CapacityPlan) -> Vec<String> {
    let (forecast, mut items) = (&plan.brief.forecast, Vec::new());
    items.push(match forecast.catch_up() {
        1.0 => "Today's demand is the scenario's. More demand has the same shape and the same mix of work.".to_owned(),
        factor => format!(
            "Today's demand is {} the scenario's, for the growth since the part of the history that it replays. More demand \
             has the same shape and the same mix of work.",
            times(factor)
        ),
    });
    if forecast.growth.is_some() {
        items.push("Growth compounds, and has no seasons. A month is 730 hours.".to_owned());
    }
    items.push(format!(
        "The most demand that holds is found to within about 2%. A resource's use is that of the busiest twenty-fourth of \
         the run, without stress, and is carried on in a straight line beyond what was simulated. More should be in place \
         when it reaches {}.",
        study.notation().value(Unit::Share, plan.brief.ceiling)
    ));
    items
}

fn months(count: f64) -> String {
    let number = Notation::number((count * 10.0).round() / 10.0, 3);
    format!("{number} month{}", if number == "1" { "" } else { "s" })
}

impl Writer<'_> {
    fn as_it_is(&self) -> &Course {
        &self.plan.courses[0]
    }

    fn money(&self, amount: f64) -> String {
        self.study.notation().value(Unit::Money, amount)
    }

    fn monthly_cost(&self, course: &Course) -> Option<f64> {
        self.study.monthly_cost(course.headroom[0].today())
    }

    /// A time so many months ahead, as a date in the given format if today has one.
    fn when(&self, ahead: Option<f64>, format: &str) -> String {
        match ahead {
            None => "never".to_owned(),
            Some(ahead) if ahead <= 0.0 => "now".to_owned(),
            Some(ahead) if ahead > FURTHEST => "over 10 years".to_owned(),
            Some(ahead) => {
                self.forecast.date_after(ahead).map_or_else(|| months(ahead), |date| date.strftime(format).to_string())
            }
        }
    }

    /// The month in which growth passes a demand.
    fn month_of(&self, demand: Option<f64>, rate: Growth) -> String {
        self.when(demand.and_then(|demand| rate.months_until(demand)), "%b %Y")
    }

    /// How long some headroom lasts: "until May 2028" or "for 7 months".
    fn lasts(&self, headroom: &Headroom, rate: Growth) -> String {
        let least = if headroom.miss.is_none() { "at least " } else { "" };
        match rate.months_until(headroom.demand) {
            None => "for good".to_owned(),
            Some(ahead) if ahead <= 0.0 => "no longer than today".to_owned(),
            Some(ahead) if ahead > FURTHEST => "for over 10 years".to_owned(),
            Some(ahead) if self.forecast.today.is_none() => format!("for {least}{}", months(ahead)),
            Some(ahead) => format!("until {least}{}", self.when(Some(ahead), "%B %Y")),
        }
    }

    /// " until May 2028 if growth is as expected, and until January 2028 if it is high"
    fn outlook_for(&self, headroom: &Headroom) -> Option<String> {
        let range = self.forecast.growth?;
        let (expected, high) = (self.lasts(headroom, range.expected), self.lasts(headroom, range.high));
        Some(if expected == high {
            expected
        } else {
            format!("{expected} if growth is as expected, and {high} if it is high")
        })
    }

    fn held(&self, headroom: &Headroom) -> String {
        match headroom.miss {
            None => format!("{} or more", times(headroom.demand)),
            Some(_) if headroom.demand == 0.0 => "none".to_owned(),
            Some(_) => times(headroom.demand),
        }
    }

    /// How today's system stands.
    fn standing(&self) -> Statement {
        let (condition, headroom) = self.as_it_is().tightest();
        let stress = self.study.question.lab.conditions[condition].phrase();
        let Some(miss) = &headroom.miss else {
            return Tone::Good.says(format!(
                "Today's system holds {} today's demand, the most that was tried.",
                times(headroom.demand)
            ));
        };
        let unstressed =
            (condition > 0).then(|| format!(", and {} without stress", self.held(&self.as_it_is().headroom[0])));
        let limit = self.study.strain(miss).map(|strain| format!(" Its limit is {strain}."));
        let (most, unstressed, limit) =
            (times(headroom.demand), unstressed.unwrap_or_default(), limit.unwrap_or_default());
        match headroom.demand {
            0.0 => Tone::Bad.says(format!("Today's system misses at any demand{stress}: {}.", self.study.fate(miss))),
            ..1.0 => {
                Tone::Bad.says(format!("Today's system holds only {most} today's demand{stress}{unstressed}.{limit}"))
            }
            _ => Tone::Neutral
                .says(format!("Today's system holds up to {most} today's demand{stress}{unstressed}.{limit}")),
        }
    }

    fn lifetime(&self) -> Option<Statement> {
        let headroom = Some(self.as_it_is().tightest().1).filter(|headroom| headroom.demand >= 1.0)?;
        let tone = if headroom.demand >= self.plan.demand() { Tone::Good } else { Tone::Warning };
        Some(tone.says(format!("If nothing is done, it holds {}.", self.outlook_for(headroom)?)))
    }

    fn purpose(&self) -> String {
        match self.plan.brief.plan_for {
            Outlook::Today => " today's demand".to_owned(),
            outlook => format!(
                " {} of {} growth ({})",
                months(self.forecast.horizon),
                name_of(outlook),
                times(self.plan.demand())
            ),
        }
    }

    fn recommendation(&self) -> Vec<Statement> {
        if self.study.findings.is_none() {
            return Vec::new();
        }
        let mut statements = vec![choice::verdict(self.study, &self.purpose())];
        let Some(course) = self.plan.recommended() else { return statements };
        if course.outlook.is_none() {
            statements.push(Tone::Neutral.says("That is today's system, so nothing need change."));
            return statements;
        }
        let cost =
            self.monthly_cost(course).zip(self.monthly_cost(self.as_it_is())).map(|(new, old)| match new - old {
                more if more.abs() < 0.005 => "costs the same as today's system".to_owned(),
                more => format!(
                    "costs {} a month {} than today's system",
                    self.money(more.abs()),
                    if more > 0.0 { "more" } else { "less" }
                ),
            });
        let lasts = self.outlook_for(course.tightest().1).map(|outlook| format!("holds {outlook}"));
        let clauses: Vec<String> = cost.into_iter().chain(lasts).collect();
        statements.extend((!clauses.is_empty()).then(|| Tone::Neutral.says(format!("It {}.", clauses.join(". It ")))));
        statements
    }

    /// The months until the first order is due under expected growth, and a sentence about it.
    fn deadline(&self) -> Option<(f64, String)> {
        let rate = self.forecast.growth?.expected;
        let ceiling = self.study.notation().value(Unit::Share, self.plan.brief.ceiling);
        // What stays at its limit whatever the demand, such as a quota that a fixed pool fills, does not run out.
        let growing = self.plan.runways.iter().filter(|runway| runway.at_ceiling.is_some_and(|demand| demand > 0.0));
        let by_use = growing.filter_map(|runway| {
            let state =
                if runway.at_ceiling? <= 1.0 { format!("is past {ceiling}") } else { format!("reaches {ceiling}") };
            Some((runway.order_in(rate)?, runway.lead_time, format!("{} {state}", runway.resource)))
        });
        let headroom = self.as_it_is().tightest().1;
        let by_objectives = headroom.miss.as_ref().and_then(|miss| {
            let lead_time = self.plan.brief.lead_time(busiest(miss).map_or("", |resource| &resource.name));
            let state = if headroom.demand < 1.0 { "are missed" } else { "are first missed" };
            Some((rate.months_until(headroom.demand)? - lead_time, lead_time, format!("the objectives {state}")))
        });
        let (ahead, lead_time, cause) = by_objectives.into_iter().chain(by_use).min_by(|a, b| a.0.total_cmp(&b.0))?;
        let wait =
            if lead_time > 0.0 { format!(", and more takes {} to get", months(lead_time)) } else { String::new() };
        let due = match (ahead + lead_time, self.forecast.today) {
            (due, _) if due <= 0.0 => "already".to_owned(),
            (due, _) => format!("in {}", self.when(Some(due), "%B %Y")),
        };
        let by = match self.forecast.today {
            _ if ahead <= 0.0 => "now".to_owned(),
            Some(_) => format!("by {}", self.when(Some(ahead), "%F")),
            None => format!("within {}", months(ahead)),
        };
        (ahead <= FURTHEST - lead_time)
            .then(|| (ahead, format!("To keep today's system ahead, order {by}: {cause} {due}{wait}.")))
    }

    fn highlights(&self) -> Vec<(String, String)> {
        let headroom = self.as_it_is().tightest().1;
        let expected = self.forecast.growth.map(|range| range.expected);
        let highlights = [
            ("Demand that today's system holds", Some(self.held(headroom))),
            (
                "Which is reached",
                expected.filter(|_| headroom.miss.is_some()).map(|rate| self.month_of(Some(headroom.demand), rate)),
            ),
            ("Order", self.deadline().map(|(ahead, _)| self.when(Some(ahead), "%F"))),
            ("A month today", self.monthly_cost(self.as_it_is()).map(|cost| self.money(cost))),
            (
                "A month as recommended",
                self.plan.recommended().and_then(|course| self.monthly_cost(course)).map(|cost| self.money(cost)),
            ),
        ];
        highlights.into_iter().filter_map(|(label, value)| Some((label.to_owned(), value?))).collect()
    }

    fn name(&self, course: &Course) -> String {
        match course.outlook {
            None => "Do nothing".to_owned(),
            Some(Outlook::Today) => "Size for today".to_owned(),
            Some(outlook) => format!("Size for {} growth", name_of(outlook)),
        }
    }

    fn stated(&self, path: &str) -> Cell {
        self.study.question.lab.loaded.setting(path).map_or("default".to_owned(), |value| value.plain()).into()
    }

    fn changes(&self) -> Block {
        let subject = &self.study.subject;
        let rows = subject
            .settings
            .iter()
            .map(|(path, value)| vec![path.as_str().into(), self.stated(path), value.plain().into()]);
        let columns =
            ["Setting", "Today", if subject.stands() { "Recommended" } else { "Nearest" }].map(|label| (label, None));
        Block::Table(table("changes", "What changes", &columns, rows))
    }

    /// A table with some columns of its own, and then one for each rate of growth.
    fn dated<Row>(
        &self,
        (name, title): (&str, &str),
        columns: &[(&str, Option<Unit>)],
        rows: impl IntoIterator<Item = (Vec<Cell>, Row)>,
        date: impl Fn(&Row, Growth) -> String,
    ) -> Table {
        let labels: Vec<String> =
            self.rates.iter().map(|(outlook, _)| format!("{} growth", capitalized(name_of(*outlook)))).collect();
        let columns: Vec<_> =
            columns.iter().copied().chain(labels.iter().map(|label| (label.as_str(), None))).collect();
        let rows = rows.into_iter().map(|(mut cells, row)| {
            cells.extend(self.rates.iter().map(|(_, rate)| Cell::from(date(&row, *rate))));
            cells
        });
        table(name, title, &columns, rows)
    }

    fn last_month(&self, headroom: &Headroom, rate: Growth) -> String {
        let month = self.month_of(Some(headroom.demand), rate);
        let is_open =
            headroom.miss.is_none() && rate.months_until(headroom.demand).is_some_and(|ahead| ahead <= FURTHEST);
        if is_open { format!("after {month}") } else { month }
    }

    fn demand(&self) -> Vec<Block> {
        let Some(range) = self.forecast.growth else {
            return vec![Block::Text(
                "There is no forecast. For dates, state `growth` or a `history` in [capacity].".to_owned(),
            )];
        };
        let source = match &self.forecast.history {
            Some(history) if self.forecast.is_fitted => format!(
                "Expected growth is the trend of the busy level of {} over {}. Low and high are the slowest and the fastest \
                 trend over any half of that time.",
                history.file,
                months(history.months())
            ),
            _ => "Growth is as the scenario states it.".to_owned(),
        };
        let today = self.forecast.today.map(|today| format!(" Today is {}.", today.date()));
        let rows = self.rates.iter().map(|(outlook, rate)| {
            let changes = [1.0, 12.0].map(|months| Cell::from(rate.factor_after(months) - 1.0));
            let at_end = times(rate.factor_after(self.forecast.horizon)).into();
            [capitalized(name_of(*outlook)).into()].into_iter().chain(changes).chain([at_end]).collect()
        });
        let at_end = format!("Demand in {}", months(self.forecast.horizon));
        let columns =
            [("Growth", None), ("A month", Some(Unit::Share)), ("A year", Some(Unit::Share)), (&at_end, None)];

        let past = self.forecast.history.as_ref().map(|history| history.relative_levels()).unwrap_or_default();
        let ahead: Vec<f64> = (0..=24).map(|step| self.forecast.horizon * f64::from(step) / 24.0).collect();
        let bands = ahead.iter().map(|months| {
            let [expected, low, high] = [range.expected, range.low, range.high].map(|rate| rate.factor_after(*months));
            Some((expected, low, high))
        });
        let mut series = Series::ranged("forecast", past.iter().map(|_| None).chain(bands)).to_vec();
        if !past.is_empty() {
            let levels = past.iter().map(|(_, level)| Some((*level, *level, *level)));
            series.extend(Series::ranged("history", levels.chain(ahead.iter().map(|_| None))));
        }
        let shown = [
            ("today's system", Some(self.as_it_is())),
            ("the recommendation", self.plan.recommended().filter(|course| course.outlook.is_some())),
        ];
        let limits = shown.into_iter().filter_map(|(label, course)| {
            let value = course?.tightest().1.demand;
            (value > 0.0 && value < 2.0 * self.forecast.demand(Outlook::High))
                .then(|| Limit { label: format!("{label} holds {}", times(value)), value })
        });
        let values = past.iter().map(|(months, _)| *months).chain(ahead.iter().copied()).collect();
        let chart = Chart {
            name: "forecast".to_owned(),
            title: "Demand and what holds it".to_owned(),
            section: Section::Study,
            quantity: "Demand, against today's".to_owned(),
            unit: Unit::Share,
            axis: Axis::Numbers {
                quantity: "Months from today".to_owned(),
                unit: Unit::Count,
                values,
                names: Vec::new(),
            },
            style: Style::Ranges,
            series,
            limits: limits.collect(),
        };
        vec![
            Block::Text(source + today.unwrap_or_default().as_str()),
            Block::Chart(chart),
            Block::Table(table("growth", "Growth", &columns, rows)),
        ]
    }

    fn headroom(&self) -> Vec<Block> {
        let conditions = self.study.question.lab.conditions.iter().zip(&self.as_it_is().headroom);
        let rows = conditions.map(|(condition, headroom)| {
            let beyond = headroom.miss.as_ref().map_or("–".to_owned(), |miss| self.study.fate(miss));
            (vec![condition.label().into(), self.held(headroom).into(), beyond.into()], headroom)
        });
        let columns = ["Stress", "Holds", "Just beyond that"].map(|label| (label, None));
        let title = if self.rates.is_empty() {
            "The most demand that today's system holds"
        } else {
            "The most demand that today's system holds, and when that comes"
        };
        let limits = self.dated(("headroom", title), &columns, rows, |headroom, rate| self.last_month(headroom, rate));

        let demand = |demand: Option<f64>| -> Cell {
            demand
                .map_or("never".to_owned(), |demand| if demand > 0.0 { times(demand) } else { "any demand".to_owned() })
                .into()
        };
        let runways = self.plan.runways.iter();
        let name = |runway: &Runway| Cell::from(capitalized(&runway.resource));
        let rows =
            runways.clone().map(|runway| (vec![name(runway), runway.today.into(), demand(runway.at_full)], runway));
        let columns = [("Resource", None), ("In use today", Some(Unit::Share)), ("Runs out at", None)];
        let is_stressed = self.study.question.lab.conditions.len() > 1;
        let [runs_out, order] = ["When each resource runs out", "When to order more"]
            .map(|title| format!("{title}{}", if is_stressed { ", without stress" } else { "" }));
        let full = self.dated(("resources", runs_out.as_str()), &columns, rows, |runway, rate| {
            self.month_of(runway.at_full, rate)
        });

        let rows = runways.filter(|runway| runway.at_ceiling.is_some()).map(|runway| {
            let lead_time = if runway.lead_time > 0.0 { months(runway.lead_time) } else { "none".to_owned() };
            (vec![name(runway), demand(runway.at_ceiling), lead_time.into()], runway)
        });
        let reaches = format!("Reaches {} at", self.study.notation().value(Unit::Share, self.plan.brief.ceiling));
        let columns = ["Resource", &reaches, "Lead time"].map(|label| (label, None));
        let orders = self
            .dated(("orders", order.as_str()), &columns, rows, |runway, rate| self.when(runway.order_in(rate), "%F"));

        let tables =
            [Some(limits), Some(Table { brief: true, ..full }), Some(orders).filter(|_| !self.rates.is_empty())];
        let tables = tables.into_iter().flatten().filter(|table| !table.rows.is_empty()).map(Block::Table);
        self.use_chart().map(Block::Chart).into_iter().chain(tables).collect()
    }

    fn use_chart(&self) -> Option<Chart> {
        let probes = &self.as_it_is().headroom[0].probes;
        let series = self.plan.runways.iter().take(6).map(|runway| {
            let uses = probes.iter().map(|(_, outcome)| use_of(outcome, &runway.resource));
            Series { label: runway.resource.clone(), values: uses.map(|used| used.map(|used| used.busy)).collect() }
        });
        let values = probes.iter().map(|(demand, _)| *demand).collect();
        (!self.plan.runways.is_empty()).then(|| Chart {
            name: "use".to_owned(),
            title: "Use of today's system as demand rises".to_owned(),
            section: Section::Study,
            quantity: "In use when busy".to_owned(),
            unit: Unit::Share,
            axis: Axis::Numbers {
                quantity: "Demand, against today's".to_owned(),
                unit: Unit::Share,
                values,
                names: Vec::new(),
            },
            style: Style::Lines,
            series: series.collect(),
            limits: vec![Limit { label: "ceiling".to_owned(), value: self.plan.brief.ceiling }],
        })
    }

    fn risk(&self, course: &Course) -> Cell {
        let held = course.tightest().1.demand;
        let first_missed = self.rates.iter().find(|(outlook, _)| held < self.forecast.demand(*outlook));
        Cell::Marked(match first_missed {
            _ if held < 1.0 => Tone::Bad.says("Misses today"),
            Some((Outlook::High, _)) => Tone::Warning.says("Misses at high growth"),
            Some((Outlook::Low, _)) => Tone::Bad.says("Misses at any growth"),
            Some(_) => Tone::Bad.says("Misses at expected growth"),
            None => Tone::Good.says("Holds"),
        })
    }

    fn options(&self) -> Vec<Block> {
        let (courses, goal) = (&self.plan.courses, &self.study.question.goal);
        let is_monthly = goal.is_cost() && courses.iter().any(|course| self.monthly_cost(course).is_some());
        let rows = courses.iter().map(|course| {
            let value =
                if is_monthly { self.monthly_cost(course) } else { course.headroom[0].today().metric(&goal.metric) };
            let headroom = course.tightest().1;
            (vec![self.name(course).into(), value.into(), self.held(headroom).into()], headroom)
        });
        let risk =
            if self.rates.is_empty() { "Risk".to_owned() } else { format!("Within {}", months(self.forecast.horizon)) };
        let value = if is_monthly { "A month" } else { &goal.metric };
        let columns = [("Option", None), (value, Some(goal.unit)), ("Holds", None)];
        let title = if self.rates.is_empty() {
            "What each option costs and holds"
        } else {
            "What each option costs today, and when it stops holding"
        };
        let mut options =
            self.dated(("options", title), &columns, rows, |headroom, rate| self.last_month(headroom, rate));
        options.columns.push(Column { label: risk, unit: None });
        options.rows.iter_mut().zip(courses).for_each(|(row, course)| row.push(self.risk(course)));

        let names: Vec<String> = courses.iter().map(|course| self.name(course)).collect();
        let columns: Vec<_> =
            ["Setting"].into_iter().chain(names.iter().map(String::as_str)).map(|label| (label, None)).collect();
        let rows = self.study.question.space.dimensions.iter().map(|dimension| {
            let value = |course: &Course| {
                course
                    .settings
                    .get(&dimension.path)
                    .map_or_else(|| self.stated(&dimension.path), |value| value.plain().into())
            };
            [dimension.path.as_str().into()].into_iter().chain(courses.iter().map(value)).collect()
        });
        let unmet = self.plan.unmet.iter().map(|outlook| match outlook {
            Outlook::Today => "today's demand".to_owned(),
            outlook => format!("{} growth", name_of(*outlook)),
        });
        let unmet = (!self.plan.unmet.is_empty())
            .then(|| Block::Text(format!("No set-up was found that holds {}.", list_of(unmet, "or"))));
        let tables = [Table { brief: true, ..options }, table("option-settings", "Their settings", &columns, rows)];
        tables.into_iter().map(Block::Table).chain(unmet).collect()
    }
}
