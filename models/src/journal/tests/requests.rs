use results::Request;

use super::*;
use crate::Pick;
use crate::testing::metric;

fn system(rest: &str) -> String {
    format!("cloud.c = {{}}\nvms.a = {{ at = 'c', cores = 4, memory = '1GiB' }}\n{rest}")
}

fn pick(text: &str, pick: Pick) -> (Journal, Results) {
    watched(text, Watch { pick: Some(pick), ..Watch::default() })
}

/// Each span, with its milliseconds.
fn waterfall(request: &Request) -> Vec<String> {
    let lines = request.spans.iter().map(|span| {
        let [from, until] = [span.from, span.until].map(|seconds| (seconds * 1e3).round());
        format!("{}{} {from}-{until} {}", " ".repeat(span.depth as usize), span.label, span.remark)
            .trim_end()
            .to_owned()
    });
    lines.collect()
}

/// Four requests come 10 ms apart to one worker, which needs 30 ms for each.
const QUEUE: &str = "
    service.db = { on = 'a', concurrency = 1, cpu = '30ms' }
    service.web = { on = 'a', steps = [{ cpu = '5ms' }, { parallel = [{ call = 'db' }, { wait = '8ms' }] }] }
    [traffic.t]
    to = 'web'
    rate = '100/s'
    arrivals = 'even'
    until = '39ms'
    ";

#[test]
fn the_slowest_request_is_told_step_by_step() {
    let (journal, _) = pick(&system(QUEUE), Pick::Slowest);
    let expected = [
        "t-3 0-95",
        " web on a-0 0-95",
        "  computing 0-5",
        "  db on a-0 5-95",
        "   waiting for a worker 5-65",
        "   computing 65-95",
        "  steps 5-13",
        "   waiting 5-13",
    ];
    assert_eq!(waterfall(&journal.requests[0]), expected);
    assert_eq!(journal.requests[0].spent, [("computing".to_owned(), 0.035), ("queueing".to_owned(), 0.06)]);
    assert_eq!(journal.field.unwrap().spent, [("computing".to_owned(), 0.035), ("queueing".to_owned(), 0.03)]);
}

#[test]
fn work_that_goes_on_after_its_caller_has_given_up_is_shown() {
    let (journal, _) = pick(&system(&format!("{QUEUE}timeout = '60ms'")), Pick::Failed);
    let request = &journal.requests[0];
    assert_eq!((&*request.name, &*request.outcome), ("t-2", "failed after 60 ms, because time ran out"));
    assert_eq!(waterfall(request)[1], " web on a-0 0-75 its caller gave up after 60 ms");
    let field = journal.field.unwrap();
    assert_eq!((field.completed, field.failed, field.unfinished), (2, 2, 0));
}

#[test]
fn attempts_and_the_pauses_between_them_are_shown() {
    let text = system(
        "service.s = { on = 'a', cpu = '50ms' }
        [traffic.t]
        to = 's'
        rate = '1/s'
        arrivals = 'even'
        until = '900ms'
        timeout = '10ms'
        retry = { attempts = 2, backoff = '20ms' }",
    );
    let spans = pick(&text, Pick::Failed).0.requests.remove(0).spans;
    let [first, pause, second] = spans.iter().filter(|span| span.depth == 2).collect::<Vec<_>>()[..] else {
        panic!("{spans:?}")
    };
    assert_eq!([&*first.label, &*pause.label, &*second.label], ["s on a-0", "backing off", "s on a-0"]);
    assert_eq!((pause.from, pause.until), (0.01, second.from));
}

#[test]
fn a_request_that_is_unfinished_at_the_end_is_shown_as_far_as_it_got() {
    let (journal, results) = pick(&format!("duration = '90ms'\n{}", system(QUEUE)), Pick::Unfinished);
    assert_eq!(journal.field.unwrap().unfinished as f64, metric(&results, "traffic.t.in_flight"));
    let request = &journal.requests[0];
    assert!((request.arrived + request.latency - 0.09).abs() < 1e-9 && !request.is_completed);
    assert!(waterfall(request).iter().any(|line| line.contains("db on a-0") && line.ends_with("unfinished")));
}

#[test]
fn the_log_has_the_answers_to_requests_that_came_before_it_began() {
    let from = (Duration::MILLISECOND * 100).into();
    for about in ["t", "t-3", "web", "service.web", "a-0"] {
        let (journal, _) = watched(&system(QUEUE), Watch { from, ..asking(Log::Requests, &[about]) });
        assert_eq!(journal.entries.last().unwrap().sentence(), "t-3 completed in 95 ms (on a-0).", "{about}");
        assert!(journal.entries.iter().all(|entry| entry.time >= 0.1));
    }
}

const RANDOM: &str = "
    service.s = { on = 'a', concurrency = 2, cpu = { dist = 'exponential', mean = '10ms' } }
    traffic.t = { to = 's', rate = '150/s' }";

#[test]
fn picks_agree_with_the_metrics() {
    let text = format!("duration = '20s'\nwarmup = '5s'\n{}", system(RANDOM));
    for (which, name, within) in
        [(Pick::Slowest, "max", 1e-9), (Pick::Quantile(0.99), "p99", 0.02), (Pick::Quantile(0.5), "p50", 0.02)]
    {
        let (journal, results) = pick(&text, which);
        let (latency, expected) = (journal.requests[0].latency, metric(&results, &format!("traffic.t.latency.{name}")));
        assert!((latency / expected - 1.0).abs() <= within, "{name} is {expected}, not {latency}");
        assert_eq!(journal.field.unwrap().completed as f64, (15.0 * metric(&results, "traffic.t.throughput")).round());
    }
}

/// Of the requests that take 100 ms, 7 in 9 spend 90 of them at the back.
#[test]
fn a_typical_request_spends_its_time_where_most_do() {
    let tiers = "
        cloud.c = {}
        vms.v = { at = 'c', cores = 64, memory = '1GiB' }
        service.back = { on = 'v', cpu = { dist = 'empirical', values = ['10ms', '90ms'], weights = [4, 6] } }
        service.front.on = 'v'
        service.front.steps = [{ cpu = { dist = 'empirical', values = ['10ms', '90ms'], weights = [7, 3] } }, { call = 'back' }]
        traffic.t = { to = 'front', rate = '20/s' }";
    for seed in 1..=16 {
        let (journal, _) = pick(&format!("seed = {seed}\nduration = '15s'\n{tiers}"), Pick::Quantile(0.5));
        let first = journal.requests[0].spans.iter().find(|span| span.delay.is_some()).unwrap();
        assert!((first.until - first.from - 0.01).abs() < 1e-6, "seed {seed}: {:?}", journal.requests[0]);
    }
}

#[test]
fn a_sample_is_even_and_bounded_and_a_name_finds_the_same_request() {
    let text = format!("duration = '10s'\n{}", system(RANDOM));
    let (journal, results) = pick(&text, Pick::Sample(100));
    // About 1,500 arrive, and a sixteenth of that is the largest such part under 100.
    let names: Vec<String> =
        (0..metric(&results, "traffic.t.arrived") as u32).step_by(16).map(|n| format!("t-{n}")).collect();
    assert_eq!(journal.requests.iter().map(|request| request.name.clone()).collect::<Vec<_>>(), names);
    let named = Watch { pick: Some(Pick::Sample(1)), about: vec!["t-48".into()], ..Watch::default() };
    assert_eq!(watched(&text, named).0.requests, [journal.requests[3].clone()]);
}

#[test]
fn a_request_with_very_many_steps_is_cut_short() {
    let text = system(
        "service.s = { on = 'a', steps = [{ wait = '1ms', fanout = 2000 }] }
        traffic.t = { to = 's', rate = '1/s', arrivals = 'even', until = '900ms' }",
    );
    let request = pick(&text, Pick::Slowest).0.requests.remove(0);
    let branches = request.spans.iter().filter(|span| span.label == "steps").count();
    assert!(branches < 1000 && branches as u64 + request.omitted == 2000 && request.latency == 0.001);
}
