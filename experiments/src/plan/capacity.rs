//! A capacity plan: the options, how long each lasts, and when each resource runs out.

use models::language::{OrTable, Span};
use models::questions::{Capacity, Growth, Outlook};
use models::{Key, Problem};
use scenarios::{Diagnostics, Loaded};

use super::growth::Forecast;
use super::headroom::{Headroom, use_of};
use super::lab::in_parallel;
use super::question::Question;
use super::search::{Findings, Trial, search};
use super::space::Settings;
use crate::Error;

/// The checked settings of `[capacity]`.
pub struct Brief {
    pub forecast: Forecast,
    pub plan_for: Outlook,
    pub ceiling: f64,
    /// In months, by the beginning of a path. The empty path is for the rest.
    lead_times: Vec<(String, f64)>,
    pub most_demand: f64,
}

impl Brief {
    pub fn new(loaded: &Loaded, capacity: &Capacity) -> Result<Brief, Diagnostics> {
        let (forecast, key) = (Forecast::new(loaded, capacity)?, Key::top("capacity"));
        let months = |span: &Span| span.0.as_secs_f64() / Growth::MONTH.as_secs_f64();
        let mut problems = Vec::new();
        let lead_times = match &capacity.lead_time {
            None => Vec::new(),
            Some(OrTable::Plain(span)) => vec![(String::new(), months(span))],
            Some(OrTable::Table(spans)) => {
                let unknown = spans.keys().filter(|path| *path != "default" && loaded.setting(path).is_none());
                problems.extend(unknown.map(|path| {
                    let text =
                        format!("there is no `{path}`\nwrite `default`, or a path in quotes, such as \"vms.web\"");
                    Problem::new(&key.at("lead_time").at(path), text)
                }));
                spans
                    .iter()
                    .map(|(path, span)| (if path == "default" { String::new() } else { path.clone() }, months(span)))
                    .collect()
            }
        };
        for (name, _) in loaded.scenario().traffic.iter().filter(|(_, traffic)| traffic.trace.is_some()) {
            let text = "headroom is found by `demand_scale`, which multiplies rates and users, but not traces
                        give this traffic a `rate`, which can be a series";
            problems.push(Problem::new(&Key::of("traffic", name).at("trace"), text));
        }
        let ceiling = capacity.ceiling.map_or(0.8, |share| share.0);
        if ceiling == 0.0 {
            problems.push(Problem::new(&key.at("ceiling"), "this must be more than 0%"));
        }
        let most_demand = capacity.max_demand_scale.map_or(20.0, |factor| factor.0);
        let needed = forecast.demand(Outlook::High);
        if most_demand <= 1.0 {
            problems.push(Problem::new(&key.at("max_demand_scale"), "this must be more than 1x"));
        } else if needed > most_demand {
            let text = format!(
                "growth brings up to {} times today's demand, and a plan looks no further than {most_demand}x\n\
                 shorten `horizon`, state a lower `growth`, or raise `max_demand_scale`",
                results::Notation::number(needed, 3)
            );
            problems.push(Problem::new(&key.at("horizon"), text));
        }
        let plan_for = forecast.growth.map_or(Outlook::Today, |_| capacity.plan_for.unwrap_or_default());
        if problems.is_empty() {
            Ok(Brief { forecast, plan_for, ceiling, lead_times, most_demand })
        } else {
            Err(loaded.explain(problems))
        }
    }

    /// The months that it takes to get more of the resource with this name.
    pub fn lead_time(&self, resource: &str) -> f64 {
        let is_about = |path: &str| {
            let mut rests = resource.split([' ', ',']).filter_map(|word| word.strip_prefix(path));
            path.is_empty() || rests.any(|rest| rest.is_empty() || rest.starts_with('.'))
        };
        let fitting = self.lead_times.iter().filter(|(path, _)| is_about(path));
        fitting.max_by_key(|(path, _)| path.len()).map_or(0.0, |(_, months)| *months)
    }
}

/// A course of action.
pub struct Course {
    /// The demand that it is the best set-up for. `None` is to do nothing.
    pub outlook: Option<Outlook>,
    pub settings: Settings,
    /// The demand that a search has shown it to hold.
    sure: f64,
    /// Under each condition.
    pub headroom: Vec<Headroom>,
}

impl Course {
    fn is(&self, settings: &Settings, loaded: &Loaded) -> bool {
        let is_as_written = || settings.iter().all(|(path, value)| loaded.setting(path).as_ref() == Some(value));
        if self.outlook.is_some() { self.settings == *settings } else { is_as_written() }
    }

    /// The condition under which it holds least, and how much that is.
    pub fn tightest(&self) -> (usize, &Headroom) {
        let all = self.headroom.iter().enumerate();
        all.min_by(|a, b| a.1.demand.total_cmp(&b.1.demand)).expect("there is always a condition without stress")
    }
}

/// How long one resource of today's system lasts, without stress. Demands are multiples of today's.
pub struct Runway {
    pub resource: String,
    /// The share in use today, when it is busy.
    pub today: Option<f64>,
    /// The demand at which it reaches the ceiling, if any does.
    pub at_ceiling: Option<f64>,
    /// The demand at which it runs out, if any does.
    pub at_full: Option<f64>,
    /// In months.
    pub lead_time: f64,
}

impl Runway {
    /// The months until more must be ordered. They are negative if that is overdue.
    pub fn order_in(&self, growth: Growth) -> Option<f64> {
        Some(growth.months_until(self.at_ceiling?)? - self.lead_time)
    }
}

pub struct CapacityPlan {
    pub brief: Brief,
    /// Doing nothing is first.
    pub courses: Vec<Course>,
    /// What runs out soonest is first.
    pub runways: Vec<Runway>,
    /// The outlooks for which no set-up holds.
    pub unmet: Vec<Outlook>,
    /// A position among the courses.
    recommended: Option<usize>,
}

impl CapacityPlan {
    /// Also gives what the search for the recommended set-up found, if there is anything to search.
    pub fn new(question: &Question, brief: Brief) -> Result<(CapacityPlan, Option<Findings>), Error> {
        let (lab, forecast) = (&question.lab, &brief.forecast);
        let mut outlooks: Vec<Outlook> = Vec::new();
        for outlook in [brief.plan_for, Outlook::Today, Outlook::Expected, Outlook::High] {
            if question.has_choice() && outlooks.iter().all(|other| forecast.demand(*other) != forecast.demand(outlook))
            {
                outlooks.push(outlook);
            }
        }
        let searches = in_parallel(&outlooks, |outlook| search(question, forecast.demand(*outlook)))?;

        let as_written = Course { outlook: None, settings: Settings::new(), sure: 0.0, headroom: Vec::new() };
        let (mut courses, mut unmet) = (vec![as_written], Vec::new());
        for (outlook, findings) in outlooks.into_iter().zip(&searches) {
            let Some(Trial { settings, .. }) = findings.winner() else {
                unmet.push(outlook);
                continue;
            };
            let sure = forecast.demand(outlook);
            match courses.iter_mut().find(|course| course.is(settings, lab.loaded)) {
                Some(same) => same.sure = same.sure.max(sure),
                None => courses.push(Course {
                    outlook: Some(outlook),
                    settings: settings.clone(),
                    sure,
                    headroom: Vec::new(),
                }),
            }
        }
        courses[1..].sort_by(|a, b| a.sure.total_cmp(&b.sure));
        let winner = searches.first().and_then(Findings::winner);
        let recommended =
            winner.and_then(|winner| courses.iter().position(|course| course.is(&winner.settings, lab.loaded)));
        let mut courses = in_parallel(courses, |course| {
            let find = |condition| Headroom::find(lab, &course.settings, condition, course.sure, brief.most_demand);
            Ok(Course { headroom: in_parallel(0..lab.conditions.len(), find)?, ..course })
        })?;

        let headroom = &mut courses[0].headroom[0];
        headroom.widen(lab, &Settings::new())?;
        let runway = |name: &str| Runway {
            resource: name.to_owned(),
            today: use_of(headroom.today(), name).map(|resource| resource.busy),
            at_ceiling: headroom.demand_at(name, brief.ceiling),
            at_full: headroom.demand_at(name, 1.0),
            lead_time: brief.lead_time(name),
        };
        let mut runways: Vec<Runway> = headroom.resources().into_iter().map(runway).collect();
        runways.sort_by(|a, b| a.at_full.unwrap_or(f64::INFINITY).total_cmp(&b.at_full.unwrap_or(f64::INFINITY)));
        Ok((CapacityPlan { brief, courses, runways, unmet, recommended }, searches.into_iter().next()))
    }

    /// The course that holds the demand which the plan is for, at the best score.
    pub fn recommended(&self) -> Option<&Course> {
        self.recommended.map(|position| &self.courses[position])
    }

    /// The demand that the plan is for.
    pub fn demand(&self) -> f64 {
        self.brief.forecast.demand(self.brief.plan_for)
    }
}
