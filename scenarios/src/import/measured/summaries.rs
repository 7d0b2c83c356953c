//! What load-testing tools print at the end of a test. A text may have several tests, one after another.

use models::language::{Quantity, Span};
use serde_json::Value;

use super::{Figure, Measurement, PERCENTILES, Pace};

#[derive(Default)]
pub struct Test {
    pub measured: Measurement,
    /// Whether its percentiles are rounded to milliseconds.
    pub has_whole_millis: bool,
    /// A share of the requests.
    pub failed: f64,
}

type Reader = fn(Lines) -> Option<Test>;

/// Each tool, how the first line that is read of each of its tests begins, and its reader.
const TOOLS: [(&str, &str, Reader); 6] = [
    ("ab", "Concurrency Level:", ab),
    ("hey", "Slowest:", hey),
    ("k6", "http_req_duration..", k6),
    ("pgbench", "number of clients:", pgbench),
    ("Vegeta", "Requests      [total, rate", vegeta),
    ("wrk", "Running ", wrk),
];

/// The tests in a text. There are none if it is no tool's summary.
pub fn read(text: &str) -> Result<Vec<Test>, String> {
    if text.trim_start().starts_with('{') {
        let json: Value = serde_json::from_str(text).map_err(|error| format!("this JSON cannot be read: {error}"))?;
        let test = k6_json(&json).or_else(|| jmeter_json(&json)).or_else(|| vegeta_json(&json));
        let fix = "expected k6's --summary-export, JMeter's statistics.json, or Vegeta's report -type=json";
        return test.map(|test| vec![test]).ok_or(format!("this JSON has no rate and latency\n{fix}"));
    }
    // k6 puts a tick or a cross before a line that has a threshold.
    let lines: Vec<&str> =
        text.split(['\n', '\r']).map(|line| line.trim_start_matches([' ', '✓', '✗']).trim()).collect();
    let begins =
        |line: &str, start: &str| line.starts_with(start) && (start != "Running " || line.contains(" test @ "));
    let Some((tool, start, reader)) = TOOLS.iter().find(|(_, start, _)| lines.iter().any(|line| begins(line, start)))
    else {
        return Ok(Vec::new());
    };
    let tests = lines.chunk_by(|_, next| !begins(next, start)).filter(|lines| begins(lines[0], start));
    let tests: Option<Vec<Test>> = tests.map(|lines| reader(Lines(lines))).collect();
    tests.ok_or(format!("a test in this output of {tool} has no rate or no latency\nkeep all that it printed"))
}

/// The lines of one test.
#[derive(Clone, Copy)]
struct Lines<'a>(&'a [&'a str]);

impl<'a> Lines<'a> {
    /// The words after `start`, in the first line that begins with it.
    fn after(self, start: &str) -> impl Iterator<Item = &'a str> + use<'a> {
        let rest = self.0.iter().find_map(|line| line.strip_prefix(start)).unwrap_or_default();
        rest.trim_start_matches(['.', ':']).split([' ', '\t', ',']).filter(|word| !word.is_empty())
    }

    fn number(self, start: &str) -> Option<f64> {
        number(self.after(start).next()?)
    }

    /// The lines that begin with a percentile, each as the words after it.
    fn percentiles(self, seconds: impl Fn(&[&str]) -> Option<f64>) -> impl Fn(f64) -> Option<f64> {
        move |percent| {
            self.0.iter().find_map(|line| {
                let (own, rest) = line.split_once('%').filter(|(_, rest)| !rest.is_empty())?;
                let words: Vec<&str> = rest.trim_start_matches('%').split_whitespace().collect();
                (number(own)? == percent).then(|| seconds(&words))?
            })
        }
    }
}

fn number(word: &str) -> Option<f64> {
    word.trim_end_matches("/s").trim_end_matches('%').parse().ok().filter(|number: &f64| (0.0..1e15).contains(number))
}

/// As Go and wrk write them, with `m` for minutes.
fn seconds(word: &str) -> Option<f64> {
    let spelled = word.replace("ms", "\0").replace('m', "min").replace('\0', "ms");
    Span::parse(&spelled).ok().map(|span| span.0.as_secs_f64())
}

impl Test {
    fn new(rate: f64, mean: f64, percentile: impl Fn(f64) -> Option<f64>) -> Option<Test> {
        let others = PERCENTILES.iter().filter_map(|(name, percent)| Some((*name, percentile(*percent)?)));
        let figures = [("mean", mean)].into_iter().chain(others).map(|(name, value)| (Figure::Latency(name), value));
        let measured = Measurement { rate: Some(rate), figures: figures.collect(), ..Measurement::default() };
        (rate > 0.0).then_some(Test { measured, ..Test::default() })
    }

    fn sent(self, pace: Pace, users: Option<f64>) -> Test {
        Test { measured: Measurement { pace, users: users.filter(|users| *users >= 1.0), ..self.measured }, ..self }
    }

    fn failing(self, share: Option<f64>) -> Test {
        Test { failed: share.unwrap_or(0.0), ..self }
    }
}

fn ab(lines: Lines) -> Option<Test> {
    let percentile = lines.percentiles(|words| Some(number(words.first()?)? / 1e3));
    let test = Test::new(lines.number("Requests per second:")?, lines.number("Time per request:")? / 1e3, percentile)?;
    let failed = lines.number("Non-2xx responses:").zip(lines.number("Complete requests:")).map(|(bad, all)| bad / all);
    let users = lines.number("Concurrency Level:")?;
    Some(Test { has_whole_millis: true, ..test.sent(Pace::BackToBack, Some(users)).failing(failed) })
}

fn hey(lines: Lines) -> Option<Test> {
    let test = Test::new(
        lines.number("Requests/sec:")?,
        lines.number("Average:")?,
        lines.percentiles(|words| number(words.get(1)?)),
    )?;
    // "[200] 781 responses"
    let counts = lines.0.iter().filter_map(|line| line.strip_prefix('[')?.strip_suffix("responses")?.split_once(']'));
    let count = |least: f64| -> f64 {
        counts
            .clone()
            .filter(|(status, _)| number(status) >= Some(least))
            .filter_map(|(_, count)| number(count.trim()))
            .sum()
    };
    Some(test.failing(Some(count(400.0) / count(0.0))))
}

fn k6(lines: Lines) -> Option<Test> {
    let named = |name: &str| {
        seconds(lines.after("http_req_duration.").find_map(|it| it.strip_prefix(name)?.strip_prefix('='))?)
    };
    let percentile =
        |percent: f64| named(&format!("p({percent})")).or_else(|| named("med").filter(|_| percent == 50.0));
    let test = Test::new(number(lines.after("http_reqs.").nth(1)?)?, named("avg")?, percentile)?;
    let users = lines.after("vus.").find_map(|word| number(word.strip_prefix("max=")?));
    Some(test.sent(Pace::Unknown, users).failing(lines.number("http_req_failed.").map(|percent| percent / 100.0)))
}

fn k6_json(json: &Value) -> Option<Test> {
    // `handleSummary` has the figures one level further down than `--summary-export`.
    let figure = |metric: &str, name: &str| {
        let metric = &json["metrics"][metric];
        metric.get("values").unwrap_or(metric)[name].as_f64()
    };
    let named = |name: &str| figure("http_req_duration", name).map(|millis| millis / 1e3);
    let percentile =
        |percent: f64| named(&format!("p({percent})")).or_else(|| named("med").filter(|_| percent == 50.0));
    let test = Test::new(figure("http_reqs", "rate")?, named("avg")?, percentile)?;
    let failed = figure("http_req_failed", "value").or(figure("http_req_failed", "rate"));
    Some(test.sent(Pace::Unknown, figure("vus", "max")).failing(failed))
}

fn jmeter_json(json: &Value) -> Option<Test> {
    let figure = |name: &str| json["Total"][name].as_f64();
    // These are its percentiles unless it has been set up otherwise.
    let names = [(50.0, "medianResTime"), (90.0, "pct1ResTime"), (95.0, "pct2ResTime"), (99.0, "pct3ResTime")];
    let percentile = |percent| Some(figure(names.iter().find(|(own, _)| *own == percent)?.1)? / 1e3);
    let test = Test::new(figure("throughput")?, figure("meanResTime")? / 1e3, percentile)?;
    Some(Test { has_whole_millis: true, ..test.failing(figure("errorPct").map(|percent| percent / 100.0)) })
}

fn pgbench(lines: Lines) -> Option<Test> {
    let test = Test::new(lines.number("tps =")?, lines.number("latency average =")? / 1e3, |_| None)?;
    Some(match lines.after("rate limit schedule lag").next() {
        Some(_) => test.sent(Pace::Poisson, None),
        None => test.sent(Pace::BackToBack, Some(lines.number("number of clients:")?)),
    })
}

fn vegeta(lines: Lines) -> Option<Test> {
    // "Latencies [mean, 50, 95] 2ms, 1ms, 5ms"
    let named = |line: &str, name: &str| {
        let words: Vec<&str> = lines.after(line).collect();
        let (names, values) = words.split_at(words.len() / 2);
        Some(*values.get(names.iter().position(|own| own.trim_matches(['[', ']']) == name)?)?)
    };
    let latency = |name: &str| seconds(named("Latencies", name)?);
    let test =
        Test::new(number(named("Requests", "rate")?)?, latency("mean")?, |percent| latency(&percent.to_string()))?;
    let failed = named("Success", "ratio").and_then(number).map(|percent| 1.0 - percent / 100.0);
    Some(test.sent(Pace::Even, None).failing(failed))
}

fn vegeta_json(json: &Value) -> Option<Test> {
    let latency = |name: &str| json["latencies"][name].as_f64().map(|nanos| nanos / 1e9);
    let test = Test::new(json["rate"].as_f64()?, latency("mean")?, |percent| latency(&format!("{percent}th")))?;
    Some(test.sent(Pace::Even, None).failing(json["success"].as_f64().map(|share| 1.0 - share)))
}

fn wrk(lines: Lines) -> Option<Test> {
    let (rate, mean) = (lines.number("Requests/sec:")?, seconds(lines.after("Latency ").next()?)?);
    let test = Test::new(rate, mean, lines.percentiles(|words| seconds(words.first()?)))?;
    let before = |end: &str| lines.0.iter().find_map(|line| number(line.split_once(end)?.0.rsplit(' ').next()?));
    let failed = lines.number("Non-2xx or 3xx responses:").zip(before(" requests in ")).map(|(bad, all)| bad / all);
    // wrk2 prints the same, but sends at a rate.
    let has_rate = lines.0.iter().any(|line| line.contains("HdrHistogram") || line.starts_with("Thread calibration"));
    let test = if has_rate { test } else { test.sent(Pace::BackToBack, Some(before(" connections")?)) };
    Some(test.failing(failed))
}
