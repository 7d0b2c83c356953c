//! Series in the answers of Prometheus and of CloudWatch.

use std::io::{BufReader, Read};

use indexmap::IndexMap;
use models::Problem;
use models::inputs::SeriesFile;
use models::language::{Date, Quantity, suggestion};
use serde::Deserialize;
use serde_json::Value;

use super::{Contents, Line};
use crate::files::times::Stamp;
use crate::files::{Location, source};

const LARGEST: u64 = 512 << 20;
/// The names of counters end in one of these, by Prometheus' conventions.
const COUNTER_ENDINGS: [&str; 4] = ["_total", "_count", "_sum", "_bucket"];
const STATISTICS: [&str; 5] = ["Sum", "Average", "Maximum", "Minimum", "SampleCount"];

/// Whichever parts there are.
#[derive(Deserialize)]
struct Answer {
    data: Option<Prometheus>,
    error: Option<Value>,
    #[serde(rename = "Datapoints")]
    points: Option<Vec<Value>>,
    #[serde(rename = "MetricDataResults")]
    metrics: Option<Vec<MetricData>>,
    #[serde(rename = "NextToken")]
    next_page: Option<String>,
}

#[derive(Deserialize)]
struct Prometheus {
    result: Vec<Range>,
}

#[derive(Deserialize)]
struct Range {
    #[serde(default)]
    metric: IndexMap<String, String>,
    values: Option<Vec<(f64, String)>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct MetricData {
    id: Option<String>,
    label: Option<String>,
    timestamps: Vec<Value>,
    values: Vec<f64>,
}

pub fn is_json(location: &Location) -> Result<bool, Problem> {
    let mut bytes = BufReader::new(location.open()?).bytes().map_while(Result::ok);
    Ok(!source::is_binary(location) && bytes.find(|byte| !byte.is_ascii_whitespace()) == Some(b'{'))
}

pub fn read(location: &Location, settings: &SeriesFile) -> Result<Contents, Problem> {
    let text = location.text(LARGEST)?;
    let not_known = "expected an answer to Prometheus' `query_range`, or to CloudWatch's `get-metric-data` or `get-metric-statistics`";
    let answer: Answer = serde_json::from_str(&text).map_err(|error| {
        let help = if error.is_data() { format!("\n{not_known}") } else { String::new() };
        location.problem(format!("`{}` cannot be read: {error}{help}", location.path.display()))
    })?;
    let mut contents = Contents::default();
    let read = match answer {
        Answer { error: Some(error), .. } => Err(format!("this is the answer to a query that failed: {error}")),
        Answer { next_page: Some(_), .. } => {
            Err("this is only one page of the answer\nfetch it all, without `--max-items` or `--no-paginate`".into())
        }
        Answer { points: Some(points), .. } => contents.add_statistic(&points, settings),
        _ if settings.column.is_some() => Err("this file has no columns\nchoose among its series with `series`".into()),
        Answer { data: Some(data), .. } => data.result.into_iter().try_for_each(|range| contents.add_range(range)),
        Answer { metrics: Some(metrics), .. } => metrics.into_iter().try_for_each(|metric| contents.add_metric(metric)),
        _ => Err(format!("this JSON has no series\n{not_known}")),
    };
    read.map_err(|text| location.problem(text))?;
    if contents.lines.iter().all(|line| line.samples.is_empty()) {
        return Err(location.problem("this answer has no samples\ncheck the query and its times"));
    }
    Ok(contents)
}

fn stamp(time: &Value) -> Result<Stamp, String> {
    match time {
        Value::String(text) => Date::parse(text).map(|date| date.0.into()),
        other => other.as_f64().and_then(Stamp::unix).ok_or_else(|| format!("`{other}` is not a time")),
    }
}

impl Contents {
    fn add(&mut self, line: &mut Line, stamp: Stamp, value: Option<f64>) -> Result<(), String> {
        match value.filter(|value| value.is_finite()) {
            Some(value) if value < 0.0 => {
                return Err(format!("`{}` has the value {value}, which is negative", line.name));
            }
            Some(value) => line.samples.push((stamp, value)),
            None => self.blanks += 1,
        }
        Ok(())
    }

    fn add_range(&mut self, Range { mut metric, values }: Range) -> Result<(), String> {
        let values =
            values.ok_or("this is the answer to an instant query\nask `/api/v1/query_range` for a stretch of time")?;
        let name = metric.shift_remove("__name__").unwrap_or_default();
        let labels: Vec<String> = metric.iter().map(|(label, value)| format!("{label}={value}")).collect();
        let is_counter = COUNTER_ENDINGS.iter().any(|ending| name.ends_with(ending));
        let mut line = Line { name: format!("{name}{{{}}}", labels.join(",")), is_counter, ..Line::default() };
        for (seconds, text) in values {
            let value = text.parse().map_err(|_| format!("`{text}` is not a number"))?;
            let stamp = Stamp::unix(seconds).ok_or_else(|| format!("{seconds} is not a Unix time"))?;
            self.add(&mut line, stamp, Some(value))?;
        }
        // Some gauges end as counters do. A counter seldom falls.
        let falls = line.samples.windows(2).filter(|pair| pair[1].1 < pair[0].1).count();
        line.is_counter &= name.ends_with("_total") || falls * 10 < line.samples.len();
        self.lines.push(line);
        Ok(())
    }

    fn add_metric(&mut self, MetricData { id, label, timestamps, values }: MetricData) -> Result<(), String> {
        let name = [id, label].into_iter().flatten().collect::<Vec<_>>().join(" ");
        if timestamps.len() != values.len() {
            return Err(format!("`{name}` has {} times and {} values", timestamps.len(), values.len()));
        }
        // Each page of a long answer has a part of the series.
        let earlier = self.lines.iter().rposition(|line| line.name == name).map(|position| self.lines.remove(position));
        let mut line = earlier.unwrap_or(Line { name, ..Line::default() });
        timestamps.iter().zip(values).try_for_each(|(time, value)| self.add(&mut line, stamp(time)?, Some(value)))?;
        self.lines.push(line);
        Ok(())
    }

    fn add_statistic(&mut self, points: &[Value], settings: &SeriesFile) -> Result<(), String> {
        let Some(first) = points.first() else { return Ok(()) };
        let extended =
            first["ExtendedStatistics"].as_object().into_iter().flat_map(|all| all.keys().map(String::as_str));
        let names: Vec<&str> =
            STATISTICS.into_iter().filter(|name| first.get(name).is_some()).chain(extended).collect();
        let name = match (settings.column.as_ref().or(settings.series.as_ref()), &names[..]) {
            (None, [only]) => Some(only),
            (wanted, _) => names.iter().find(|name| wanted.is_some_and(|wanted| name.eq_ignore_ascii_case(wanted))),
        };
        let name = name.ok_or_else(|| {
            let help = suggestion(settings.column.as_deref().unwrap_or_default(), names.iter().copied());
            format!(
                "this does not say which statistic to read\nname one with `column` beside `file`; {}",
                help.unwrap_or("there are none".into())
            )
        })?;
        let is_rate = first["Unit"].as_str().is_some_and(|unit| unit == "Count/Second")
            && *name != "Sum"
            && *name != "SampleCount";
        let mut line = Line { name: name.to_string(), per_second: is_rate.then_some(1.0), ..Line::default() };
        for point in points {
            let value = point.get(name).unwrap_or(&point["ExtendedStatistics"][name]);
            let value = value.as_f64().or_else(|| value.as_str()?.parse().ok());
            self.add(&mut line, stamp(&point["Timestamp"])?, value)?;
        }
        self.lines.push(line);
        Ok(())
    }
}
