//! Samples and measurements that come from theory, so that the right answer is known.

use models::questions::Literal;
use results::Unit;
use scenarios::import::{Figure, Measurement, Measurements, Pace, Samples};
use sim_core::{Distribution, Seed};

use super::*;
use crate::Runner;

fn fit_values(values: Vec<f64>) -> Fitted {
    fit(&Samples { name: "latency".to_owned(), unit: Unit::Seconds, values, blanks: 0 }).unwrap().record
}

fn draws(distribution: &Distribution, count: usize) -> Vec<f64> {
    let mut stream = Seed(1).stream("samples");
    (0..count).map(|_| distribution.sample(&mut stream)).collect()
}

const SYSTEM: &str = r#"
    cloud.public = {}
    vms.web = { at = "public", cores = 1, memory = "1GiB" }
    service.api = { on = "web", concurrency = 1, cpu = { dist = "exponential", mean = "300ms" } }
    traffic.users = { to = "api", rate = "1/s", daily = { peak = "12:00", low = "10%" } }
    duration = "7d"
"#;

#[track_caller]
fn assert_near(found: f64, expected: f64, share: f64) {
    assert!((found / expected - 1.0).abs() <= share, "{found} is not within {share} of {expected}");
}

#[test]
fn each_family_is_told_from_the_others_and_a_scenario_can_state_it() {
    let two = [(9.0, Distribution::lognormal(-7.0, 0.3)), (1.0, Distribution::lognormal(-3.0, 0.5))];
    for (name, distribution) in [
        ("exponential", Distribution::exponential(0.02)),
        ("lognormal", Distribution::lognormal(-5.0, 0.8)),
        ("gamma", Distribution::gamma(0.01, 3.0).unwrap()),
        ("weibull", Distribution::weibull(0.01, 0.6)),
        ("normal", Distribution::normal(0.1, 0.02)),
        ("uniform", Distribution::uniform(0.01, 0.03)),
        ("pareto", Distribution::pareto(0.01, 3.0)),
        ("two lognormals", Distribution::mixture(two.into()).unwrap()),
    ] {
        let Fitted { families, .. } = fit_values(draws(&distribution, 2000));
        assert!(families[0].name == name && families[0].fits, "{name}: {families:#?}");
        assert!(!families[families.len() - 1].fits, "{name}");
        for family in families {
            scenarios::from_text("a.toml", SYSTEM, &[format!("service.api.cpu={}", family.setting)]).unwrap();
        }
    }
}

#[test]
fn rounding_does_not_spoil_a_fit() {
    let rounded = draws(&Distribution::exponential(10.0), 5000).into_iter().map(|millis| millis.round() / 1e3);
    let exponential = fit_values(rounded.collect()).families.into_iter().find(|it| it.name == "exponential");
    assert!(exponential.unwrap().fits);
}

#[test]
fn what_no_family_fits_keeps_its_own_shape() {
    let humps = [1.0, 10.0, 100.0].map(|least| (1.0, Distribution::uniform(least, least * 1.1)));
    let fitted = fit_values(draws(&Distribution::mixture(humps.into()).unwrap(), 2000));
    assert!(fitted.best.contains("empirical") && fitted.families.iter().all(|family| !family.fits));
    let few = fit_values([0.001, 0.001, 0.004].repeat(10)).best;
    assert_eq!(few, r#"{ dist = "empirical", values = ["1ms", "4ms"], weights = [20, 10] }"#);
    assert_eq!(fit_values(vec![0.25; 10]).best, r#""250ms""#);
}

fn tuned(changes: &[&str], loads: Vec<Measurement>, settings: &[&str], up_to: Option<&str>) -> Result<Tuned, String> {
    let question = Question {
        measured: Measurements { loads, notes: Vec::new() },
        settings: settings.iter().map(|path| (*path).to_owned()).collect(),
        traffic: None,
        up_to: up_to.map(String::from),
        requests: 4000,
    };
    let loaded = scenarios::from_text("a.toml", SYSTEM, changes).unwrap();
    tune(&loaded, &question, &Runner::default()).map(|found| found.record).map_err(|error| error.to_string())
}

fn seconds(text: &str) -> f64 {
    Literal::Text(text.to_owned()).measure().unwrap().0
}

/// One server that takes 10 ms on average has exponential latencies, with a mean of 1 / (100/s - rate).
fn single_server(rate: f64) -> Measurement {
    let mean = 1.0 / (100.0 - rate);
    let figures = vec![(Figure::Latency("mean"), mean), (Figure::Latency("p90"), mean * 10f64.ln())];
    Measurement { rate: Some(rate), figures, ..Measurement::default() }
}

#[test]
fn light_loads_give_the_service_time_and_predict_a_heavier_one() {
    let loads = [50.0, 10.0, 25.0].map(single_server).into();
    let Tuned { settings, figures, winner, .. } = tuned(&[], loads, &["service.api.cpu"], Some("25/s")).unwrap();
    assert_eq!(settings[0].path, "service.api.cpu.mean");
    assert_near(seconds(&settings[0].after), 0.01, 0.05);
    assert!(settings[0].leeway < 1.1);
    assert_eq!(figures.iter().map(|figure| figure.tuned).collect::<Vec<_>>(), [true, true, true, true, false, false]);
    assert_near(figures[4].simulated.unwrap().mean, 0.02, 0.12);
    let extension = winner.unwrap().extension("a.toml".as_ref(), &[]);
    assert!(extension.ends_with(&format!("service.api.cpu.mean = \"{}\"\n", settings[0].after)), "{extension}");
}

#[test]
fn users_who_never_think_reveal_the_number_of_workers() {
    // Three workers that each take 10 ms give 100/s for each user, up to three.
    let load = |users: f64| {
        let rate = 100.0 * users.min(3.0);
        let figures = vec![(Figure::Latency("mean"), users / rate)];
        Measurement { rate: Some(rate), users: Some(users), pace: Pace::BackToBack, figures }
    };
    let changes = ["vms.web.cores=16", "service.api.cpu=30ms"];
    let found = tuned(&changes, vec![load(1.0), load(8.0)], &["service.api.cpu", "service.api.concurrency"], None);
    let settings = found.unwrap().settings;
    assert_near(seconds(&settings[0].after), 0.01, 0.01);
    assert_eq!(settings[1].after, "3");
}

#[test]
fn settings_that_make_up_for_each_other_are_not_settled() {
    let changes = ["remove=service.api.cpu", "service.api.steps=[{ wait = '1ms' }, { wait = '2ms' }]"];
    let load =
        Measurement { rate: Some(0.1), figures: vec![(Figure::Latency("p50"), 0.006)], ..Measurement::default() };
    let Tuned { settings, figures, .. } = tuned(&changes, vec![load], &["service.api.steps"], None).unwrap();
    assert!(
        figures[0].error.unwrap().abs() < 0.02 && settings.iter().all(|setting| setting.leeway > 2.0),
        "{settings:?}"
    );
}

#[test]
fn what_cannot_be_tuned_is_refused() {
    for (path, up_to, words) in [
        ("service.api.concurency", None, "did you mean `service.api.concurrency`"),
        ("service.api.on", None, "has no number"),
        ("service.api.cpu", Some("5/s"), "the lightest load is 10/s"),
        ("service.api.cpu", Some("20"), "write a rate"),
    ] {
        let refusal = tuned(&[], vec![single_server(10.0)], &[path], up_to).err().unwrap();
        assert!(refusal.contains(words), "{refusal}");
    }
}
