//! Random systems, in which nothing may vanish.

use proptest::prelude::*;
use proptest::{collection, option, sample};

use super::{EXPONENTIAL, finish_with_crashes, run_with_crashes, service};
use crate::services::Delay;
use crate::testing::{NoFiles, build, metric, seeded};
use crate::{Log, Pick, Watch};

const BALANCERS: [&str; 8] = [
    "round-robin",
    "random",
    "least-connections",
    "two-choices",
    "weighted",
    "consistent-hash",
    "equally-spread",
    "throttled",
];
const SERVICES: usize = 4;

/// Lines of `key = value`, each there or not.
fn some_of(choices: &[(&'static str, &'static [&'static str])]) -> impl Strategy<Value = Vec<String>> + use<> {
    let each = choices.iter().map(|&(key, values)| {
        option::weighted(0.3, sample::select(values).prop_map(move |value| format!("{key} = {value}")))
    });
    each.collect::<Vec<_>>().prop_map(|lines| lines.into_iter().flatten().collect())
}

/// A step of service number `own`, which calls only later ones.
fn any_step(own: usize) -> impl Strategy<Value = String> {
    let modified = |action: BoxedStrategy<String>| {
        let modifiers = some_of(&[
            ("chance", &["'50%'"]),
            ("count", &["0", "1.5"]),
            ("fanout", &["1.5", "2"]),
            ("timeout", &["'2ms'", "'30ms'"]),
            ("optional", &["true"]),
            ("deadline", &["'3ms'", "'40ms'"]),
            ("retry", &["{ attempts = 2, backoff = '1ms' }", "{ backoff = '0ms', budget = '10%' }"]),
            ("hedge", &["{ after = '1ms' }"]),
            ("breaker", &["{ of_last = 3, open_for = '20ms' }"]),
            ("cached", &["true"]),
            ("await", &["true", "false"]),
        ]);
        (action, modifiers).prop_map(|(action, rest)| format!("{{ {} }}", [vec![action], rest].concat().join(", ")))
    };
    let mut actions = ["cpu = '2ms'", "cpu = '0ms'", EXPONENTIAL, "wait = '2ms'"].map(String::from).to_vec();
    actions.extend((own + 1..SERVICES).map(|callee| format!("call = 's{callee}'")));
    modified(sample::select(actions).boxed()).prop_recursive(2, 6, 2, move |inner| {
        let group = (sample::select(&["steps", "parallel", "one_of"][..]), collection::vec(inner, 1..3));
        modified(group.prop_map(|(kind, steps)| format!("{kind} = [{}]", steps.join(", "))).boxed())
    })
}

fn any_service(own: usize) -> impl Strategy<Value = String> {
    let workers =
        sample::select(&["", "concurrency = 2", "concurrency = 1\nqueue = 0", "concurrency = 3\nqueue = 4"][..]);
    let limits = some_of(&[
        ("threads", &["1", "2"]),
        ("timeout", &["'4ms'", "'60ms'"]),
        ("when_abandoned", &["'cancel'"]),
        ("rate_limit", &["{ rate = '50/s', burst = 2 }"]),
        ("shed", &["{ in_flight = 3 }"]),
        ("connections", &["{ s2 = 1, s3 = 2 }"]),
        ("discovery", &["'50ms'"]),
        ("health_check", &["{ every = '100ms' }"]),
    ]);
    let pool = some_of(&[("from", &["'300ms'"]), ("until", &["'1500ms'"]), ("speed", &["'0.7x'"])]);
    let steps = collection::vec(any_step(own), 1..4);
    ((1..4u32, 1..3u32), sample::select(&BALANCERS[..]), workers, limits, pool, steps).prop_map(
        move |(size, balancer, workers, limits, pool, steps)| {
            let settings =
                format!("keys = {{ count = 50 }}\ncache = {{ entries = 5 }}\nbalancer = '{balancer}'\n{workers}\n{}\nsteps = [{}]", limits.join("\n"), steps.join(", "));
            service(&format!("s{own}"), size, &settings).replace("[service", &format!("{}\n[service", pool.join("\n")))
        },
    )
}

fn any_system() -> impl Strategy<Value = String> {
    let top = some_of(&[("duration", &["'1s'"]), ("max_in_flight", &["6"])]);
    let demand = sample::select(&["rate = '20/s'", "rate = '200/s'", "users = 5\nthink = '10ms'"][..]);
    let services: Vec<_> = (0..SERVICES).map(any_service).collect();
    (top, demand, some_of(&[("timeout", &["'4ms'", "'50ms'"]), ("retry", &["{ backoff = '5ms' }"]), ("deadline", &["'30ms'"])]), services).prop_map(|(top, demand, patience, services)| {
        let (top, patience, services) = (top.join("\n"), patience.join("\n"), services.concat());
        format!("{top}\n[cloud.c]\n{services}[traffic.t]\nmix = {{ s0 = 3, s1 = 1 }}\nuntil = '2s'\n{demand}\n{patience}")
    })
}

proptest! {
    #![proptest_config(seeded(150))]

    #[test]
    fn nothing_vanishes_in_any_system(text in any_system(), crashes in collection::vec((1..2000u32, 0..8usize), 0..4)) {
        let results = run_with_crashes(&text, &crashes);
        let mut watched = build(&text, &NoFiles).unwrap();
        watched.watch(Watch { logs: Log::EVENTS.to_vec(), pick: Some(Pick::Sample(usize::MAX)), ..Watch::default() });
        let mut again = finish_with_crashes(watched, &crashes);
        let requests = again.journal.take().unwrap().requests;
        prop_assert!(results == again, "a second run, which is watched, differs");
        prop_assert_eq!(requests.len() as f64, metric(&results, "traffic.t.arrived"));
        let latencies: Vec<f64> = requests.iter().filter(|it| it.is_completed).map(|it| it.latency).collect();
        prop_assert_eq!(latencies.len() as f64, metric(&results, "traffic.t.completed"));
        let all = results.metric("traffic.t.latency.mean").unwrap_or(0.0) * latencies.len() as f64;
        prop_assert!((latencies.iter().sum::<f64>() - all).abs() < 1e-6);
        for (path, value) in results.metrics.iter().filter_map(|(path, value)| Some((path, (*value)?))) {
            prop_assert!(value.is_finite() && value >= 0.0, "{path} is {value}");
            prop_assert!(!path.contains("utilization") || value <= 1.0 + 1e-9, "{path} is {value}");
        }
        for subject in results.metrics.keys().filter_map(|path| path.strip_suffix(".arrived")) {
            let of = |name: &str| metric(&results, &format!("{subject}.{name}"));
            let errors = format!("{subject}.errors.");
            let causes = results.metrics.keys().filter(|path| path.starts_with(&errors));
            prop_assert_eq!(of("arrived"), of("completed") + of("failed") + of("rejected") + of("in_flight"));
            prop_assert_eq!(of("failed") + of("rejected"), causes.map(|path| metric(&results, path)).sum::<f64>());
            prop_assert!(text.contains("duration") || of("in_flight") == 0.0, "{subject} has work left");
        }
        if let Some(latency) = results.metric("traffic.t.latency.mean") {
            let parts: f64 = Delay::ALL.iter().map(|(_, delay, ..)| metric(&results, &format!("traffic.t.time.{delay}"))).sum();
            prop_assert!((parts - latency).abs() < 1e-9, "the parts make {parts} of {latency}");
        }
        if let Some(share) = results.metric("traffic.t.cost.total") {
            prop_assert!(share <= metric(&results, "cost.total") + 1e-9);
        }
    }
}
