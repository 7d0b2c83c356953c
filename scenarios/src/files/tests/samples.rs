//! Small files, with answers that can be worked out by hand.

use models::cluster::Cpu;
use models::language::{Number, Size, Speed};
use sim_core::Duration;
use tempfile::TempDir;

use super::*;

fn folder(files: &[(&str, &str)]) -> TempDir {
    let folder = TempDir::new().unwrap();
    files.iter().for_each(|(name, text)| std::fs::write(folder.path().join(name), text).unwrap());
    folder
}

/// Reads a file `data.csv` with this text.
fn read<T>(reader: fn(&Path, &str) -> Result<T, Problem>, text: &str, settings: &str) -> Result<T, Problem> {
    reader(folder(&[("data.csv", text)]).path(), &format!("file = 'data.csv'{settings}"))
}

fn values(text: &str, settings: &str) -> Vec<(f64, f64)> {
    let samples = read(series, text, settings).unwrap().samples;
    samples.into_iter().map(|(time, value)| (time.as_secs_f64(), value)).collect()
}

#[track_caller]
fn assert_refused<T>(outcome: Result<T, Problem>, words: &str) {
    let problem = outcome.err().expect("it was accepted");
    assert!(format!("{}; {:?}", problem.message, problem.help).contains(words), "{problem:?}");
}

const PROMETHEUS: &str = r#"{"status": "success", "data": {"resultType": "matrix", "result": [
    {"metric": {"__name__": "requests_total", "pod": "a"}, "values": [[1800000000, "100"], [1800000010, "150"], [1800000020, "20"]]},
    {"metric": {"__name__": "requests_total", "pod": "b"}, "values": [[1800000010, "0"], [1800000020, "10"], [1800000030, "40"], [1800000040, "NaN"]]}
]}}"#;

#[test]
fn counters_become_rates_before_they_are_added() {
    assert_eq!(values(PROMETHEUS, ", series = 'pod=a'"), [(0.0, 5.0), (10.0, 2.0)]);
    assert_eq!(values(PROMETHEUS, ", combine = 'sum'"), [(0.0, 5.0), (10.0, 3.0), (20.0, 3.0)]);
    assert_eq!(values(PROMETHEUS, ", combine = 'mean', unit = '/2s'"), [(0.0, 10.0), (10.0, 3.0), (20.0, 6.0)]);
    assert_eq!(values("t,n\n0,10\n5,20\n15,30", ", counter = true"), [(0.0, 2.0), (5.0, 1.0)]);
    assert_eq!(read(series, PROMETHEUS, ", combine = 'max'").unwrap().notes.len(), 2);
    assert_refused(read(series, PROMETHEUS, ""), "several series: `requests_total{pod=a}` and");
    assert_refused(read(series, PROMETHEUS, ", series = 'pod=c'"), "no series has");
    assert_refused(read(series, r#"{"data": {"result": [{"value": [1, "2"]}]}}"#, ""), "instant query");
    assert_refused(read(series, r#"{"status": "error", "error": "timeout"}"#, ""), "query that failed");
}

#[test]
fn cloudwatch_is_read_in_both_its_shapes() {
    let statistics = r#"{"Datapoints": [{"Timestamp": "2027-03-13T09:05:00+00:00", "Sum": 7, "Maximum": 1},
        {"Timestamp": "2027-03-13T09:00:00Z", "Sum": 9, "Maximum": 1}]}"#;
    let data = r#"{"MetricDataResults": [{"Id": "m1", "Timestamps": ["2027-03-13T09:05:00Z"], "Values": [7]},
        {"Id": "m1", "Timestamps": [1804928400], "Values": [9]}]}"#;
    assert_eq!(values(statistics, ", column = 'sum'"), [(0.0, 9.0), (300.0, 7.0)]);
    assert_eq!(values(data, ""), [(0.0, 9.0), (300.0, 7.0)]);
    assert_refused(read(series, statistics, ""), "which statistic");
}

#[test]
fn grafana_is_read_in_columns_in_rows_and_formatted() {
    let expected = [(0.0, 1500.0), (60.0, 30.0)];
    assert_eq!(values("Time,200,500\n0,1400,100\n60,30,", ", combine = 'sum'"), expected);
    assert_eq!(values("Series;Time;Value\nab;0;5\na;0;1500\na;60;30\nab;60;5", ", series = 'a'"), expected);
    assert_eq!(values("Time,api\n0,1.50K req/s\n60,30 req/s", ""), expected);
    assert_eq!(values("Time,api\n0,25 req/s\n60,0.5 req/s", ", unit = '/min'"), expected);
}

#[test]
fn workbooks_and_parquet_are_tables_too() {
    let samples = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/samples");
    for settings in [
        "file = 'load.xlsx', sheet = 'load', column = 'requests'",
        "file = 'load.parquet', column = 'requests'",
        "file = 'load.parquet', column = 'exact'",
    ] {
        let found = series(&samples, settings).unwrap();
        assert_eq!(found.origin, Some(jiff::civil::datetime(2027, 3, 13, 9, 0, 0, 0)), "{settings}");
        assert_eq!(found.samples, [(Duration::ZERO, 1200.0), (Duration::MINUTE, 30.5)], "{settings}");
    }
    let problem = series(&samples, "file = 'load.xlsx', sheet = 'Load', column = 'bad'").unwrap_err();
    assert_eq!(problem.excerpt.unwrap().line, 5);
    assert_refused(series(&samples, "file = 'load.xlsx', sheet = 'Loads'"), "did you mean `Load`?");
    for name in ["a.xlsx", "a.parquet"] {
        assert_refused(series(folder(&[(name, "t,n\n0,1")]).path(), &format!("file = '{name}'")), "cannot be read");
    }
}

const LOG: &str = r#"::1 - - [13/Mar/2027:10:00:02 +0100] "POST /cart/add HTTP/1.1" 200 - "-" "a [b] \"c\""
10.0.0.1 - ann [13/Mar/2027:09:00:00 +0000] "GET /cart?q=\"x\" HTTP/1.1" 200 512
the disk was full
10.0.0.1 - - [13/Mar/2027:09:00:00 +0000] "GET /index.html HTTP/1.1" 404 64
"#;

#[test]
fn a_log_gives_paths_and_sizes_at_times_within_each_second() {
    let settings = ", format = 'access-log', paths = { '/cart' = 'a', 'POST /cart' = 'b' }";
    for end in ["\n", "\r\n", "\r"] {
        let Read { rows, skipped } = read(requests, &LOG.replace('\n', end), settings).unwrap();
        let found = rows.iter().map(|row| (row.at.as_secs_f64().floor(), row.path, row.response_size.unwrap().0));
        assert_eq!(found.collect::<Vec<_>>(), [(0.0, Some(0), 512), (0.0, None, 64), (2.0, Some(1), 0)]);
        assert!(rows[0].at < rows[1].at);
        assert_eq!(skipped, [("they have no time in square brackets", 1)]);
    }
    let window = ", format = 'access-log', from = '2027-03-13T09:00:01', resolution = '0s'";
    assert_eq!(
        read(requests, LOG, window).unwrap().rows.iter().map(|row| row.at.as_secs_f64()).collect::<Vec<_>>(),
        [1.0]
    );
    assert_refused(read(requests, LOG, ", format = 'access-log', from = '1h'"), "leaves nothing");
    assert_refused(read(requests, "time,bytes\n1,2", ", format = 'access-log'"), "not those of an access log");
}

#[test]
fn a_table_gives_each_request_its_work() {
    let work = |text: &str, settings: &str| -> Vec<(f64, f64)> {
        read(requests, text, settings)
            .unwrap()
            .rows
            .iter()
            .map(|row| (row.at.as_secs_f64(), row.cpu.unwrap().0))
            .collect()
    };
    let expected = [(0.5, 7e6), (2.0, 12e6)];
    assert_eq!(work("time,cpu_ms\n2,12\n0.5,7", ""), expected);
    assert_eq!(work("time,cpu\n-,ms\n2,12\n0.5,7", ""), expected);
    assert_eq!(work("time,in,out\n0.5,2,1\n2,2,2", ", cpu = { in = '1ms', out = '5ms' }"), expected);
    assert_refused(read(requests, "time,cpu\n0,12", ""), "does not say what it counts");
    assert_refused(read(requests, "time,requests\n0,12", ""), "for a series");
}

#[test]
fn pods_come_from_three_formats() {
    let summary = |text: &str, settings: &str| -> Vec<_> {
        let rows = read(pods, text, settings).unwrap().rows.into_iter();
        rows.map(|it| {
            (it.at.as_secs_f64(), it.run_time.map(Duration::as_secs_f64), it.requests.cpu, it.requests.memory)
        })
        .collect()
    };
    let (cpu, memory) = (Some(Cpu(500)), Some(Size(1 << 30)));
    let expected = [(0.0, None, cpu, memory), (10.0, Some(30.0), cpu, memory)];
    assert_eq!(summary("time,run_time,cpu,memory\n10,30,0.5,1GiB\n0,,500m,1GiB", ""), expected);
    let alibaba = "cpu_milli,memory_mib,num_gpu,gpu_milli,creation_time,deletion_time,scheduled_time\n500,1024,0,0,0,,0\n500,1024,1,250,10,45,15";
    assert_eq!(summary(alibaba, ", format = 'alibaba-gpu'"), expected);
    assert_eq!(read(pods, alibaba, ", format = 'alibaba-gpu'").unwrap().rows[1].requests.gpus, Some(Number(0.25)));

    let events = [(0, 1, 0), (0, 1, 1), (610, 2, 0), (611, 3, 0), (612, 3, 5), (615, 2, 1), (645, 2, 4)];
    let google: String = events
        .map(|(time, job, event)| format!("{},,{job},0,,{event},u,0,9,0.125,0.25,0,0\n", time * 1_000_000))
        .concat();
    let settings = ", format = 'google-2011', largest = { cpu = 4, memory = '4GiB' }";
    assert_eq!(summary(&google, settings), expected);
    assert_eq!(
        read(pods, &google, settings).unwrap().skipped,
        [("they submit a task that ends before it is scheduled", 1)]
    );
    assert_refused(read(pods, &google, ", format = 'google-2011'"), "largest");
    assert_refused(read(pods, "time,run_time,cpu,memory\n0,1,1,512", ""), "does not say what it counts");
}

#[test]
fn invocations_arrive_their_duration_before_their_end() {
    let rows = read(invocations, "app,func,end_timestamp,duration\na,f,5,1\nb,f,6,4\na,f,9,2", "").unwrap().rows;
    let found: Vec<_> = rows.iter().map(|row| (row.at.as_secs_f64(), row.function)).collect();
    assert_eq!(found, [(2.0, 0), (4.0, 1), (7.0, 1)]);
}

#[test]
fn counted_invocations_keep_their_minutes_median_and_mean() {
    let percentiles = [0, 1, 25, 50, 75, 99, 100].map(|percent| format!("percentile_Average_{percent}")).join(",");
    let files = folder(&[
        ("counts.csv", "HashApp,HashFunction,Trigger,7,8,9\na,f,http,20000,0,5\na,g,timer,1,1,1"),
        ("durations.csv", &format!("HashApp,HashFunction,Average,{percentiles}\na,f,150,10,20,50,100,200,900,1000")),
        ("memory.csv", "HashApp,AverageAllocatedMb\na,128"),
    ]);
    let Read { rows, skipped } =
        invocations(files.path(), "file = 'counts.csv', durations = 'durations.csv', memory = 'memory.csv'").unwrap();
    let in_minute = |minute: f64| rows.iter().filter(|row| (row.at.as_secs_f64() / 60.0).floor() == minute).count();
    assert_eq!(
        ([0.0, 1.0, 2.0].map(in_minute), skipped[0].1, rows[0].memory),
        ([20_000, 0, 5], 1, Some(Size(128 << 20)))
    );
    let mut times: Vec<f64> = rows.iter().map(|row| row.run_time.as_secs_f64()).collect();
    times.sort_by(f64::total_cmp);
    assert!((times.iter().sum::<f64>() / 20_005.0 - 0.15).abs() < 0.004 && (times[10_002] - 0.1).abs() < 0.01);
}

#[test]
fn vms_come_from_three_formats() {
    let table = read(vms, "time,end,cores,memory (GiB),load (%)\n600,900,30,1.5,40", "").unwrap().rows;
    let azure = read(vms, "id,s,d,600,900,99,40,80,Interactive,>24,1.5", ", format = 'azure'").unwrap().rows;
    assert_eq!(table, azure);
    assert_eq!((table[0].shape.memory, table[0].lifetime), (Size(3 << 29), Some(Duration::MINUTE * 5)));

    let files = folder(&[
        (
            "tasks.csv",
            "id,submission_time,duration,cpu_count,cpu_capacity,mem_capacity\n7,5000,3000,2,4000,1024\n8,0,1000,1,1000,1024",
        ),
        ("fragments.csv", "id,duration,cpu_usage\n7,1000,1000\n8,1000,500\n7,2000,4000\n9,1,1"),
        ("failures.csv", "failure_interval,failure_duration,failure_intensity\n1000,4000,0.5\n2000,1000,1"),
    ]);
    let Read { rows, skipped } =
        vms(files.path(), "file = 'tasks.csv', format = 'opendc', fragments = 'fragments.csv'").unwrap();
    assert_eq!((rows[1].at.as_secs_f64(), rows[1].shape.speed, skipped[0].1), (5.0, Some(Speed(2.0)), 1));
    assert_eq!(rows[1].load, [(Duration::ZERO, 0.25), (Duration::SECOND, 1.0), (Duration::SECOND * 3, 0.0)]);
    assert_eq!(failures(&files.path().join("failures.csv")), [(1.0, 4.0), (7.0, 1.0)]);
}

#[test]
fn an_azure_vm_has_its_readings_and_otherwise_its_mean() {
    let files = folder(&[
        ("vms.csv", "late,s,d,600,3000,99,40,80,x,2,4\nearly,s,d,0,900,99,10,80,x,1,4\nquiet,s,d,900,1200,9,5,8,x,1,4"),
        ("readings.csv", "900,late,1,99,70\n0,early,1,99,20\n600,late,1,99,50\n1500,late,1,99,30\n0,other,1,2,1"),
    ]);
    let Read { rows, skipped } =
        vms(files.path(), "file = 'vms.csv', format = 'azure', readings = 'readings.csv'").unwrap();
    let steps =
        |steps: &[(u64, f64)]| steps.iter().map(|(at, share)| (Duration::SECOND * *at, *share)).collect::<Vec<_>>();
    assert_eq!(rows[0].load, steps(&[(0, 0.2), (300, 0.1)]));
    assert_eq!(rows[1].load, steps(&[(0, 0.5), (300, 0.7), (600, 0.4), (900, 0.3), (1200, 0.4)]));
    assert_eq!((&rows[2].load, skipped[0].1), (&steps(&[(0, 0.05)]), 1));
    assert_refused(vms(files.path(), "file = 'vms.csv', format = 'azure', readings = 'vms.csv'"), "has 5 columns");
}

#[test]
fn public_formats_as_spreadsheets_save_them_are_not_misread() {
    let Read { rows, skipped } =
        read(vms, "a,s,d,0,900,9,4,8,x,2,4,\nTotal,,,0,900,9,4,8,,2,4,", ", format = 'azure'").unwrap();
    assert_eq!((rows.len(), skipped), (1, vec![("they are totals", 1)]));
    let tasks = "id,submission_time,duration,cpu_count,cpu_capacity,mem_capacity\n7,0,9,1,1000,64\nTotal,0,9,1,1000,64";
    assert_eq!(read(vms, tasks, ", format = 'opendc'").unwrap().rows.len(), 1);
    assert_refused(read(invocations, "app,func,end_timestamp,duration\na,f,9,1\nTotal,,9,1", ""), "has no function");
    let google = ", format = 'google-2011', largest = { cpu = 4, memory = '1GiB' }";
    assert_eq!(read(pods, "0,,1,0,,0,u,0,2,0.5,0.5,0,0,", google).unwrap().rows.len(), 1);
    assert_refused(read(pods, "0,,1,0,,0,u,0,2,#VALUE!,0.5,0,0", google), "is not a number");

    let percentiles = [0, 1, 25, 50, 75, 99, 100].map(|percent| format!("percentile_Average_{percent}")).join(",");
    let durations = format!("Hash Function,Average,{percentiles}\nf,1,1,1,1,1,1,1,1");
    let counts = |headings: &str| {
        let files = folder(&[("counts.csv", &format!("HashFunction,{headings}\nf,2,3")), ("times.csv", &durations)]);
        invocations(files.path(), "file = 'counts.csv', durations = 'times.csv'")
    };
    assert_eq!(counts("1.0,2.0").unwrap().rows.len(), 5);
    assert_refused(counts("#REF!,2"), "not the number of a minute");
}

#[test]
fn a_row_with_no_end_is_refused() {
    assert_refused(read(jobs, &format!("time,length\n0,\"{}", "1\n".repeat(600_000)), ""), "longer than 1 MiB");
}

#[test]
fn a_job_is_the_same_once_it_has_been_sorted() {
    let (headings, rows) =
        ("time,length,cores,gpus,priority,deadline,estimate,user", ["1,2,3,0.25,5,6,7,ann", "2,9,1,2,0,,,ann"]);
    let [sorted, unsorted] =
        [[0, 1], [1, 0]].map(|[a, b]| read(jobs, &[headings, rows[a], rows[b]].join("\n"), "").unwrap().rows);
    assert_eq!(sorted, unsorted);
}
