//! The same test, as each tool would print it: 200 requests a second, with a mean of 20 ms and a median of 15 ms.

use results::Unit;

use super::*;

fn with_file<T>(text: &str, read: impl Fn(&Path) -> Result<T, Diagnostics>) -> Result<T, String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    read(file.path()).map_err(|mistakes| mistakes.to_string())
}

fn read(text: &str) -> Result<Measurements, String> {
    with_file(text, |path| measurements(&[path], &Reading::default()))
}

const AB: &str = "Concurrency Level:      4\nComplete requests:      300\nRequests per second:    200.00 [#/sec] (mean)
Time per request:       20.000 [ms] (mean)\nTime per request:       5.000 [ms] (mean, across all concurrent requests)
  50%     15\n  66%     18\n 100%     57 (longest request)";
const HEY: &str = "Summary:\n  Slowest:\t0.0703 secs\n  Average:\t0.0200 secs\n  Requests/sec:\t200.0000
Latency distribution:\n  10% in 0.0014 secs\n  50% in 0.0150 secs\n  [200]\t781 responses";
const K6: &str = "   ✓ http_req_duration..............: avg=20ms min=285.29µs med=15ms max=1m2s
       { expected_response:true }...: avg=1ms min=1ms med=1ms max=1ms
     http_req_failed................: 0.00% 0 out of 765\n     http_reqs......................: 765   200/s
     vus............................: 1     min=1        max=4\n     vus_max........................: 9     min=9        max=9";
const K6_JSON: &str =
    r#"{"metrics": {"http_reqs": {"rate": 200}, "vus": {"max": 4}, "http_req_duration": {"avg": 20, "med": 15}}}"#;
const WRK: &str = "Running 2s test @ http://shop.example/\n  1 threads and 4 connections
    Latency    20.00ms   12.19ms  84.44ms   83.63%\n  Latency Distribution\n     50%   15.00ms\n     75%   17.62ms
  400 requests in 2.00s, 80.67KB read\nRequests/sec:    200.00";
const VEGETA: &str = "Requests      [total, rate, throughput]  6000, 200.00, 199.10
Latencies     [min, mean, 50, max]  863.132µs, 20ms, 15ms, 1m0s\nSuccess       [ratio]  100.00%";
const VEGETA_JSON: &str = r#"{"latencies": {"mean": 20000000, "50th": 15000000}, "rate": 200, "success": 1}"#;
const JMETER: &str =
    "Label,# Samples,Average,Median,Min,Error %,Throughput\nLogin,5,90,80,1,0.000%,9.5\nTOTAL,600,20,15,1,0.000%,200.0";
const JMETER_JSON: &str =
    r#"{"Total": {"errorPct": 0.0, "meanResTime": 20.0, "medianResTime": 15.0, "throughput": 200.0}}"#;
const LOCUST: &str = "Type,Name,Request Count,Median Response Time,Average Response Time,Average Content Size,Requests/s,Failures/s,50%,66%
GET,/a,132,10,12.3,2.0,32.7,0.0,10,13\n,Aggregated,254,15,20.0,2.0,200.0,0.0,15,18";

#[test]
fn every_tool_gives_the_same_figures() {
    for (text, pace, users) in [
        (AB, Pace::BackToBack, Some(4.0)),
        (WRK, Pace::BackToBack, Some(4.0)),
        (K6, Pace::Unknown, Some(4.0)),
        (K6_JSON, Pace::Unknown, Some(4.0)),
        (VEGETA, Pace::Even, None),
        (VEGETA_JSON, Pace::Even, None),
        (HEY, Pace::Unknown, None),
        (JMETER, Pace::Unknown, None),
        (JMETER_JSON, Pace::Unknown, None),
        (LOCUST, Pace::Unknown, None),
        ("Rate (req/s),Mean latency (ms),p(50) (s)\n200,20,0.015", Pace::Unknown, None),
        ("Requests (/min);avg_ms;50th percentile\n12000;20,0;15ms", Pace::Unknown, None),
    ] {
        let figures = vec![(Figure::Latency("mean"), 0.02), (Figure::Latency("p50"), 0.015)];
        let Measurements { loads, notes } = read(text).unwrap();
        assert_eq!((loads, notes), (vec![Measurement { rate: Some(200.0), users, pace, figures }], vec![]), "{text}");
    }
}

#[test]
fn a_log_may_have_several_tests() {
    let test = |rest| {
        format!(
            "number of clients: 4\nlatency average = 2.000 ms\n{rest}\ntps = 100.5 (without initial connection time)\n"
        )
    };
    let loads = read(&(test("") + test("rate limit schedule lag: avg 0.185 (max 3.839) ms").as_str())).unwrap().loads;
    let loads: Vec<_> = loads.iter().map(|load| (load.pace, load.users, load.rate, load.figures[0].1)).collect();
    assert_eq!(loads, [(Pace::BackToBack, Some(4.0), Some(100.5), 0.002), (Pace::Poisson, None, Some(100.5), 0.002)]);
}

#[test]
fn the_rows_of_a_dashboard_are_put_together_by_load() {
    let rows = (0..90).map(|row| {
        format!("{},{},{}\n", 100 * (1 + row % 3), 1 + row % 3 + 50 * i32::from(row < 3), 10 * (1 + row % 3))
    });
    let loads = read(&format!("rps,p99 (ms),cpu (%)\n0,N/A,0\n{}", rows.collect::<String>())).unwrap().loads;
    assert_eq!(loads.iter().map(|load| load.rate).collect::<Vec<_>>(), [100.0, 200.0, 300.0].map(Some));
    assert_eq!(loads[1].figures, [(Figure::Latency("p99"), 0.002), (Figure::Cpu, 0.2)]);
}

#[test]
fn what_is_doubtful_is_said_and_what_is_ambiguous_is_refused() {
    assert!(read(&AB.replace("  15", "  2")).unwrap().notes[0].contains("rounded"));
    assert!(
        read(&format!("{WRK}\nNon-2xx or 3xx responses: 100")).unwrap().notes[0].contains("25% of the requests failed")
    );
    for (text, words) in [
        ("rate,mean\n200,20", "does not say what it counts"),
        ("load,mean (ms)\n200,20", "headed `rate` or `users`"),
        ("rate,cpu\n200,20", "over 100%"),
        ("rate,size\n200,20", "needs a column of latency"),
        ("Concurrency Level: 4", "output of ab has no rate"),
        ("{}", "has no rate and latency"),
    ] {
        let refusal = read(text).unwrap_err();
        assert!(refusal.contains(words), "{refusal}");
    }
}

#[test]
fn samples_have_their_unit_wherever_it_is_written() {
    let read = |text: &str, column: Option<&str>, unit: Option<&str>| {
        let which = SampleColumn { column: column.map(String::from), unit: unit.map(String::from) };
        with_file(text, |path| samples(path, &which, &Reading::default())).map(|it| (it.unit, it.values))
    };
    for (text, column, unit) in [
        ("id,latency (ms)\n1,250\n2,\n3,2000\nTotal,2250", None, None),
        ("took_ms\n250\n2000", None, None),
        ("250ms\n2s", None, None),
        ("timeStamp,elapsed,threadName,Latency\n1800000000000,250,a,9\n1800000000001,2000,a,9", None, None),
        ("7,250000\n8,2000000", Some("2"), Some("us")),
    ] {
        assert_eq!(read(text, column, unit), Ok((Unit::Seconds, vec![0.25, 2.0])), "{text}");
    }
    assert!(read("a,b\n1,2", None, None).unwrap_err().contains("--column"));
    assert!(read("size\n1kB\n2", None, None).unwrap_err().contains("not of the same kind"));
}
