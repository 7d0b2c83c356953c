use std::f64::consts::PI;

use results::Results;
use sim_core::Duration;

use crate::inputs::{Inputs, Series, SeriesFile};
use crate::testing::{build, metric, run_with};
use crate::{Key, Problem};

/// Every file holds 60, 180, 0 and 120, a minute apart.
struct FourMinutes;

impl Inputs for FourMinutes {
    fn series(&self, _: &Key, _: &SeriesFile) -> Result<Series, Problem> {
        let samples = (0..).zip([60.0, 180.0, 0.0, 120.0]).map(|(minute, value)| (Duration::MINUTE * minute, value));
        Ok(Series {
            origin: Some(jiff::civil::datetime(2027, 3, 1, 12, 0, 0, 0)),
            samples: samples.collect(),
            ..Series::default()
        })
    }
}

fn scenario(top: &str, traffic: &str) -> String {
    format!(
        "{top}\n[cloud.c]\n[vms.v]\nat = 'c'\ncores = 1\nmemory = '1GiB'\n[service.s]\non = 'v'\ncpu = '1us'\n\
         [traffic.t]\nto = 's'\n{traffic}"
    )
}

/// The arrivals in each of `parts` equal parts of a run of so many seconds.
fn counts(top: &str, (seconds, parts): (u32, u32), traffic: &str) -> Vec<f64> {
    let width = seconds / parts;
    let top = format!("duration = '{seconds}s'\nplot_interval = '{width}s'\n{top}");
    let results: Results = run_with(&scenario(&top, traffic), &FourMinutes);
    let chart = results.charts.iter().find(|chart| chart.name == "requests").expect("nothing arrived");
    let counts: Vec<f64> = chart.series[0].values.iter().map(|rate| rate.unwrap() * f64::from(width)).collect();
    assert_eq!(counts.iter().sum::<f64>().round(), metric(&results, "traffic.t.arrived"));
    counts
}

/// Checks even arrivals to within one, and random ones to within four standard deviations.
#[track_caller]
fn assert_shape(top: &str, seconds: u32, traffic: &str, expected: &[f64]) {
    for spacing in ["even", "poisson"] {
        let found = counts(top, (seconds, expected.len() as u32), &format!("arrivals = '{spacing}'\n{traffic}"));
        let within = |expected: f64| if spacing == "even" { expected.min(1.01) } else { 4.0 * expected.sqrt() };
        let fits = found.iter().zip(expected).all(|(found, expected)| (found - expected).abs() <= within(*expected));
        assert!(fits && found.len() == expected.len(), "{spacing}: {found:?}, not {expected:?}");
    }
}

fn mean_and_variance(counts: &[f64]) -> (f64, f64) {
    let mean = counts.iter().sum::<f64>() / counts.len() as f64;
    (mean, counts.iter().map(|count| (count - mean).powi(2)).sum::<f64>() / counts.len() as f64)
}

const DAY: u32 = 86_400;

#[test]
fn poisson_counts_vary_as_much_as_their_mean() {
    let (mean, variance) = mean_and_variance(&counts("", (4000, 4000), "rate = '20/s'"));
    assert!((mean - 20.0).abs() < 0.3 && (variance - 20.0).abs() < 1.5, "{mean}, {variance}");
}

#[test]
fn even_arrivals_do_not_drift() {
    let found = counts("", (70_000, 10), "rate = '3/7s'\narrivals = 'even'\nfrom = '1s'");
    assert!(found.iter().all(|count| count.round() == 3000.0), "{found:?}");
}

#[test]
fn demand_keeps_to_its_period() {
    assert_shape("", 40, "rate = '100/s'\nfrom = '10s'\nuntil = '25s'", &[0.0, 1000.0, 500.0, 0.0]);
}

#[test]
fn steps_and_ramps_give_the_area_under_them() {
    let steps = "rate = [{ from = '10s', value = '100/s' }, { from = '20s', value = '0/s' }, { from = '35s', value = '400/s' }]";
    assert_shape("", 40, steps, &[0.0, 1000.0, 0.0, 2000.0]);
    let ramps = "rate = [{ value = '200/s', ramp = '20s' }, { from = '30s', value = '0/s', ramp = '20s' }]";
    assert_shape("", 50, ramps, &[500.0, 1500.0, 2000.0, 1500.0, 500.0]);
}

#[test]
fn a_day_has_its_shape_from_midnight() {
    let daily = "rate = '100/h'\ndaily = ['0x', '1x', '300%', '0.5x']";
    assert_shape("", 2 * DAY, daily, &[0.0, 600.0, 1800.0, 300.0].repeat(2));
    assert_shape("start = '2027-03-03T12:00:00'", DAY, daily, &[1800.0, 300.0, 0.0, 600.0]);
}

#[test]
fn a_wave_is_a_cosine_between_its_low_and_the_stated_rate() {
    // Over the quarter of a day on either side of its peak, a cosine averages 2 / pi.
    let (high, low) = (6000.0 * (0.6 + 0.4 * 2.0 / PI), 6000.0 * (0.6 - 0.4 * 2.0 / PI));
    assert_shape("", DAY, "rate = '1000/h'\ndaily = { peak = '18:00', low = '20%' }", &[low, low, high, high]);
}

#[test]
fn a_week_begins_on_monday_and_multiplies_the_day() {
    let weekly = "rate = '1000/d'\nweekly = ['1x', '2x', '3x', '4x', '5x', '0x', '0.5x']";
    assert_shape("", 7 * DAY, weekly, &[1000.0, 2000.0, 3000.0, 4000.0, 5000.0, 0.0, 500.0]);
    // 5 March 2027 is a Friday.
    let both = format!("{weekly}\ndaily = ['0x', '2x']");
    assert_shape("start = '2027-03-05'", 4 * DAY, &both, &[0.0, 5000.0, 0.0, 0.0, 0.0, 500.0, 0.0, 1000.0]);
}

#[test]
fn bursts_keep_the_mean_and_add_the_variance_of_a_modulated_poisson_process() {
    // A tenth of the time is at 6 times the calm rate, which is then 10/s. Spells end at 1/s and at 1/9 a second.
    let traffic = "rate = '15/s'\nbursts = { factor = '6x', lasts = '1s', every = '10s' }";
    let (mean, variance) = mean_and_variance(&counts("", (25_000, 5000), traffic));
    let (width, turns, spread) = (5.0f64, 1.0 + 1.0 / 9.0, 0.1 * 0.9 * 50.0 * 50.0);
    let expected = 75.0 + 2.0 * spread / turns * (width - (1.0 - (-turns * width).exp()) / turns);
    assert!((mean / 75.0 - 1.0).abs() < 0.03 && (variance / expected - 1.0).abs() < 0.12, "{mean}, {variance}");
}

#[test]
fn a_sample_of_a_series_holds_until_the_next() {
    let file = |more: &str| format!("rate = {{ file = 'f', unit = '/s'{more} }}");
    assert_shape("", 240, &file(""), &[3600.0, 10_800.0, 0.0, 7200.0]);
    assert_shape("", 240, &file("").replace("/s", "/min"), &[30.0, 30.0, 90.0, 90.0, 0.0, 0.0, 60.0, 60.0]);
    assert_shape("", 120, &file(", scale = '10%', from = '90s'"), &[540.0, 0.0, 0.0, 360.0]);
    assert_shape("", 180, &file(", from = '2027-03-01T12:01:00'"), &[10_800.0, 0.0, 7200.0]);
    assert_shape("", 180, &file(", until = '1min'"), &[3600.0, 0.0, 0.0]);
    assert_shape("", 240, &file(", until = '2min', repeat = true"), &[3600.0, 10_800.0, 3600.0, 10_800.0]);
}

#[test]
fn a_series_gives_the_run_its_date_and_its_end() {
    let results = run_with(&scenario("", "rate = { file = 'f', unit = '/s', from = '1min' }"), &FourMinutes);
    assert_eq!(results.start, Some(jiff::civil::datetime(2027, 3, 1, 12, 1, 0, 0)));
    assert!((179.9..=180.0).contains(&results.duration), "{}", results.duration);
}

#[test]
fn mistakes_in_shapes_are_named() {
    for (traffic, expected) in [
        ("rate = []", "this list is empty"),
        ("rate = [{ from = '9s', value = '1/s' }, { from = '5s', value = '2/s' }]", "must come after"),
        ("rate = [{ value = '1/s', ramp = '9s' }, { from = '5s', value = '2/s' }]", "must come after"),
        ("rate = '1/s'\nweekly = ['1x']", "seven days"),
        ("rate = '1/s'\ndaily = []", "from 1 to 1440 parts"),
        ("rate = '1/s'\nbursts = { factor = '2x', lasts = '2s', every = '1s' }", "a longer `every`"),
        ("rate = { file = 'f', repeat = true }", "what interval"),
        ("rate = { file = 'f', unit = '/s' }", "the series lasts 4 min"),
        ("rate = { file = 'f', unit = '/s', from = '2027-03-02' }", "leaves nothing of the file"),
    ] {
        let problems = build(&scenario("duration = '5min'", traffic), &FourMinutes).err().expect(traffic);
        assert!(problems.len() == 1 && problems[0].message.contains(expected), "{traffic}: {problems:?}");
    }
}
