//! Each reader of files, timed through `cirrosim check`, which reads a trace to its end and simulates nothing.

mod binary;
mod several;

use std::io::{self, Write};

use anyhow::Result;
use sim_core::Stream;

use crate::harness::table::grouped;
use crate::harness::{Bench, Line};

const SYSTEM: &str = r#"
    cloud.public = {}
    vms.pool = { at = "public", count = 2, cores = 4, memory = "16GiB" }
    vms.nodes = { at = "public", cores = 4, memory = "16GiB" }
    cluster.k8s.nodes = "nodes"
    service.api = { on = "pool", cpu = "1ms" }
"#;
const SERIES: &str = "traffic.all = { to = 'api', rate = { file = 'FILE', unit = '/s' } }";
const REQUESTS: &str = "traffic.all = { to = 'api', trace = 'FILE' }";
const JOBS: &str = "jobs.all = { on = 'pool', trace = 'FILE' }";
const AZURE_VMS: &str = "duration = '1y'\nvms.all = { at = 'public', trace = { file = 'FILE', format = 'azure' } }";
const ID: &str = "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef";
const UNIX_TIME: u64 = 1_798_761_600;

/// A file, the table that names it, its first and last lines, and how to write each between.
struct Reader {
    title: &'static str,
    file: &'static str,
    table: &'static str,
    ends: [&'static str; 2],
    row: fn(&mut dyn Write, u64, &mut Stream) -> io::Result<()>,
}

const fn csv(
    title: &'static str,
    table: &'static str,
    headings: &'static str,
    row: fn(&mut dyn Write, u64, &mut Stream) -> io::Result<()>,
) -> Reader {
    Reader { title, file: "trace.csv", table, ends: [headings, ""], row }
}

/// The day of the month and the time of day, so many seconds into January.
fn clock(seconds: u64) -> (u64, String) {
    (seconds / 86_400 % 31 + 1, format!("{:02}:{:02}:{:02}", seconds / 3600 % 24, seconds / 60 % 60, seconds % 60))
}

fn job(out: &mut dyn Write, row: u64, draws: &mut Stream) -> io::Result<()> {
    writeln!(out, "{row}.{:06},{},{}", draws.below(999_999), draws.below(900_000), 1 + draws.below(4))
}

const READERS: [Reader; 19] = [
    csv("a series from CSV", SERIES, "time,requests", |out, row, draws| {
        let (day, time) = clock(row);
        writeln!(out, "{}-01-{day:02} {time},{:.3}", 2027 + row / (31 * 86_400), draws.unit() * 900.0)
    }),
    Reader {
        title: "a series from Prometheus",
        file: "range.json",
        table: SERIES,
        ends: [r#"{"data": {"result": [{"metric": {}, "values": [[1798761599, "0"]"#, "]}]}}"],
        row: |out, row, draws| write!(out, r#",[{},"{}"]"#, UNIX_TIME + row, draws.unit()),
    },
    csv("requests from CSV", REQUESTS, "time,cpu (ms),response_size", |out, row, draws| {
        writeln!(out, "{}.{:03},{:.3},{}", UNIX_TIME + row / 1000, row % 1000, draws.exponential(), draws.below(90_000))
    }),
    Reader {
        title: "an access log",
        file: "access.log",
        table: REQUESTS,
        ends: ["", ""],
        row: |out, row, draws| {
            let ((day, time), item, bytes) = (clock(row / 100), draws.below(9999), draws.below(90_000));
            let client = r#""https://shop.example/" "Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Firefox/140.0""#;
            writeln!(
                out,
                r#"192.0.2.7 - - [{day:02}/Jan/2027:{time} +0000] "GET /items/{item} HTTP/1.1" 200 {bytes} {client}"#
            )
        },
    },
    csv("jobs from CSV", JOBS, "time,length,cores", job),
    csv("jobs from CSV, sorted on disk", JOBS, "time,length,cores", |out, _, draws| {
        writeln!(out, "{:.6},{},{}", draws.unit() * 1e6, draws.below(900_000), 1 + draws.below(4))
    }),
    Reader {
        title: "jobs from SWF",
        file: "log.swf",
        table: JOBS,
        ends: ["; A log", ""],
        row: |out, row, draws| {
            writeln!(out, "{row} {row} -1 {} 2 -1 -1 -1 3600 -1 1 7 1 -1 -1 -1 -1 -1", draws.below(3600))
        },
    },
    csv("pods from CSV", "pods.all = { on = 'k8s', trace = 'FILE' }", "time,run_time,cpu,memory", |out, row, draws| {
        writeln!(out, "{row}.5,{:.3},0.25,{}", draws.exponential() * 600.0, (1 + draws.below(64)) << 24)
    }),
    csv(
        "Google's task events",
        "pods.all = { on = 'k8s', trace = { file = 'FILE', format = 'google-2011', largest = { cpu = 4, memory = '16GiB' } } }",
        "",
        |out, row, _| {
            let (user, event) = ("fJYeclskJqPWsAT6TX/r9X5OiIZpSEb2PBGliYAOMxM=", [0, 1, 4][row as usize % 3]);
            writeln!(
                out,
                "{},,6251717526,{},6565362,{event},{user},0,2,0.02499,0.03339,0.0003862,1",
                600_000_000 + row * 999,
                row / 3
            )
        },
    ),
    csv(
        "VMs from CSV",
        "duration = '1y'\nvms.all = { at = 'public', trace = 'FILE' }",
        "time,lifetime,cores,memory",
        |out, row, draws| {
            writeln!(out, "{row}.5,{:.3},{},8589934592", draws.exponential() * 6000.0, 1 << draws.below(4))
        },
    ),
    csv(
        "invocations from CSV",
        "function.all = { at = 'public', style = 'lambda', memory = '256MiB', trace = 'FILE' }",
        "time,function,run_time",
        |out, row, draws| writeln!(out, "{row}.125,function-{},{:.4}", draws.below(500), draws.exponential()),
    ),
    csv("Azure's VMs", AZURE_VMS, "", |out, row, draws| {
        let (created, percent) = (draws.below(8000) * 300, draws.unit() * 100.0);
        writeln!(out, "{row:064},{ID},{ID},{created},2591700,99.369869,{percent},10.194309,Interactive,2,3.5")
    }),
    csv(
        "Alibaba's pods",
        "pods.all = { on = 'k8s', trace = { file = 'FILE', format = 'alibaba-gpu' } }",
        "name,cpu_milli,memory_mib,num_gpu,gpu_milli,gpu_spec,qos,pod_phase,creation_time,deletion_time,scheduled_time",
        |out, row, draws| {
            writeln!(out, "pod-{row},3152,5600,0,0,,BE,Running,{row},{},{row}", row + draws.below(9000) as u64)
        },
    ),
    csv("faults from CSV", "duration = '1y'\nfault.all.trace = 'FILE'", "time,target,duration", |out, row, draws| {
        writeln!(out, "{row}.5,pool-{},{:.3}", draws.below(2), draws.exponential())
    }),
    csv("jobs with semicolons and decimal commas", JOBS, "time;length;cores", |out, row, draws| {
        writeln!(out, "{row},{:06};{};{}", draws.below(999_999), draws.below(900_000), 1 + draws.below(4))
    }),
    Reader { file: "trace.parquet", ..csv("jobs from Parquet", JOBS, "time,length,cores", job) },
    Reader { file: "trace.xlsx", ..csv("jobs from Excel", JOBS, "time,length,cores", job) },
    Reader {
        title: "a series from CloudWatch",
        file: "metric.json",
        table: SERIES,
        ends: [r#"{"Datapoints": [{"Timestamp": 1798761599, "Sum": 0, "Unit": "Count"}"#, "]}"],
        row: |out, row, draws| {
            writeln!(out, r#",{{"Timestamp": {}, "Sum": {}, "Unit": "Count"}}"#, UNIX_TIME + row, draws.below(900))
        },
    },
    csv("transfers from CSV", "transfers.all.trace = 'FILE'", "time,from,to,size", |out, row, draws| {
        writeln!(out, "{row}.125,pool-0,pool-1,{}", draws.below(1 << 30))
    }),
];

pub fn measure(bench: &Bench) -> Result<Vec<Line>> {
    let (rows, mut draws) = (bench.sized(1_000_000), bench.stream("readers"));
    let lines = READERS.iter().map(|Reader { title, file, table, ends, row }| {
        let path = bench.generate(file, |out| {
            writeln!(out, "{}", ends[0])?;
            (0..rows).try_for_each(|position| row(out, position, &mut draws))?;
            writeln!(out, "{}", ends[1])
        })?;
        // A file of another format counts for the bytes that it had as text.
        let bytes = path.metadata()?.len();
        binary::convert(&path)?;
        let line = time(bench, title, rows, &table.replace("FILE", file), bytes)?;
        std::fs::remove_file(path)?;
        Ok(line)
    });
    let mut lines = lines.collect::<Result<Vec<_>>>()?;
    lines.extend(several::measure(bench, rows)?);
    Ok(lines)
}

/// Times the reading of the files that a table names.
fn time(bench: &Bench, title: &str, rows: u64, table: &str, bytes: u64) -> Result<Line> {
    let scenario = bench.write("readers.toml", &format!("{SYSTEM}{table}"))?;
    let run = bench.best(|| bench.cirrosim_once(&[&"check", &scenario, &"--json"]))?;
    Ok(Line::new(format!("Reading {title}, {} rows", grouped(rows)), run.rate(bytes as f64, "bytes")))
}
