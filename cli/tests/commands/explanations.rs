//! `cirrosim explain`.

use std::collections::HashMap;
use std::fs;

use serde_json::Value;

use crate::desk::{Desk, SCENARIO};

fn json(text: &str) -> Value {
    serde_json::from_str(text).unwrap()
}

#[test]
fn the_slowest_request_is_that_of_the_run_and_can_be_asked_for_by_name() {
    let desk = Desk::new();
    let run = json(&desk.expect(0, "run s.toml --json --seed 4").output);
    let slowest = json(&desk.expect(0, "explain request s.toml --json --seed 4").output)["request"].take();
    let [ours, theirs] =
        [&slowest["latency"], &run["metrics"]["traffic.users.latency.max"]].map(|it| it.as_f64().unwrap());
    assert!((ours - theirs).abs() < 1e-9);
    let name = slowest["name"].as_str().unwrap();
    let told = desk.expect(0, &format!("explain request s.toml {name} --seed 4 --out why")).output;
    assert!(
        told.contains(&format!("{name} arrived at")) && told.contains("api on web-0") && told.contains('█'),
        "{told}"
    );
    assert!(desk.read("why/report.html").contains("api on web-0"));
}

#[test]
fn a_question_with_no_answer_says_what_could_be_asked() {
    let desk = Desk::new();
    for (question, words) in [
        ("vm s.toml wbe", "only for vms.web (web-0); did you mean `web`?"),
        ("vm s.toml web-7", "only for vms.web (web-0)"),
        ("pod s.toml", "the run has no pods"),
        ("scaling s.toml", "no decisions of autoscalers"),
        ("bill s.toml network", "only for vms.web"),
        ("request s.toml failed", "no request failed; ask for `slowest`"),
        ("request s.toml users-99999", "only for traffic.users (users-0 to users-"),
        ("request s.toml quickest", "write slowest"),
        ("request s.toml p101", "write slowest"),
        ("log s.toml --only vm", "vms"),
        ("log s.toml --from 5", "such as 90s"),
        ("log s.toml --from 1h", "after the end of the run, which lasts 20 s"),
        ("log s.toml --from 2s --until 1s", "--until is before --from"),
        ("log s.toml --replications 3", "--seed"),
    ] {
        let errors = desk.expect(2, &format!("explain {question}")).errors;
        assert!(errors.contains(words), "{question}: {errors}");
    }
}

#[test]
fn a_log_that_is_cut_short_says_how_to_go_on_and_skips_nothing() {
    let desk = Desk::new();
    let whole = desk.expect(0, "explain log s.toml --until 2s").output;
    let first = desk.expect(0, "explain log s.toml --until 2s --limit 40").output;
    let (shown, advice) = first.split_once("\n\n").unwrap();
    let from = advice.trim_end().trim_end_matches('.').rsplit(' ').next().unwrap();
    let rest = desk.expect(0, &format!("explain log s.toml --until 2s --from {from}")).output;
    assert!(whole.starts_with(shown) && whole.ends_with(&rest) && shown.len() + rest.len() + 1 >= whole.len());
}

/// These are the rules of Perfetto's importer of JSON.
#[test]
fn the_slices_of_a_trace_nest_on_threads_of_their_own() {
    let desk = Desk::new();
    let calls =
        "[service.front]\non = 'web'\nsteps = [{ call = 'api', fanout = 3, timeout = '15ms', optional = true }]";
    fs::write(desk.path("s.toml"), format!("{SCENARIO}\n{calls}")).unwrap();
    desk.expect(0, "explain trace s.toml --set traffic.users.to=front --set jobs.batch.count=70 --set jobs.batch.length=9ms --requests 200");
    let trace = json(&desk.read("s-trace/trace.json"));
    let mut events: Vec<&Value> = trace["traceEvents"].as_array().unwrap().iter().collect();
    let number = |event: &Value, key: &str| event[key].as_u64().unwrap_or_else(|| panic!("{event} has no {key}"));
    events.sort_by_key(|event| if event["ph"] == "M" { 0 } else { number(event, "ts") });
    let (mut threads, mut names) = (HashMap::<u64, (u64, Vec<u64>)>::new(), Vec::new());
    for event in events {
        match event["ph"].as_str().unwrap() {
            "M" if event["name"] == "thread_name" => {
                assert!(
                    number(event, "tid") > 0
                        && threads.insert(number(event, "tid"), (number(event, "pid"), vec![])).is_none()
                );
            }
            "X" => {
                let ((pid, open), from) = (threads.get_mut(&number(event, "tid")).unwrap(), number(event, "ts"));
                open.retain(|until| *until > from);
                let until = from + number(event, "dur");
                assert!(*pid == number(event, "pid") && open.last().is_none_or(|whole| until <= *whole), "{event}");
                open.push(until);
                names.push(event["name"].as_str().unwrap());
            }
            "C" => assert!(event["args"].as_object().unwrap().values().all(Value::is_number)),
            phase => assert!(phase == "M" || (phase == "i" && event["s"] == "p")),
        }
    }
    let count = |start: &str| names.iter().filter(|name| name.starts_with(start)).count();
    assert!(
        (100..=200).contains(&count("users-")) && count("api on web-0") == 3 * count("users-") && count("batch-") == 70
    );
    let run = desk.expect(
        0,
        "run s.toml --json --set traffic.users.to=front --set jobs.batch.count=70 --set jobs.batch.length=9ms",
    );
    assert_eq!(json(&desk.read("s-trace/results.json")), json(&run.output));
}
