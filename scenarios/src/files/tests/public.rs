//! The totals of public traces, which are not shipped. `CIRROSIM_PUBLIC_DATA` names their folder.

use std::path::PathBuf;

use super::*;
use crate::files::table::Table;
use crate::files::{Location, graphs};
use crate::import::{self, MachineFormat, MachineUse, Machines};

fn folder() -> PathBuf {
    std::env::var_os("CIRROSIM_PUBLIC_DATA").expect("CIRROSIM_PUBLIC_DATA names the folder").into()
}

#[track_caller]
fn assert_near(found: f64, expected: f64, margin: f64) {
    assert!((found - expected).abs() <= margin, "{found} is not {expected}");
}

#[test]
#[ignore = "needs the public traces"]
fn series_have_their_rows_and_sums() {
    let data = folder();
    for (file, rows, sum, margin) in [
        ("requests/worldcup98/invocation_count.csv", 125_300, 1_352_804_107.0, 0.0),
        ("requests/nab/elb_request_count_8c0756.csv", 4032, 249_327.0, 0.0),
        ("requests/nab/nyc_taxi.csv", 10_320, 156_219_716.0, 0.0),
        ("requests/nab/ec2_cpu_utilization_5f5533.csv", 4032, 173_821.018, 1e-3),
        ("requests/nab/ec2_cpu_utilization_825cc2.csv", 4032, 362_038.369, 1e-3),
        ("opendc/carbon/NL_2021-2024.parquet", 35_064, 11_177_612.9, 0.05),
    ] {
        let samples = series(&data, &format!("file = '{file}'")).unwrap().samples;
        assert_eq!(samples.len(), rows, "{file}");
        assert_near(samples.iter().map(|(_, value)| value).sum(), sum, margin);
    }
}

#[test]
#[ignore = "needs the public traces"]
fn the_exports_of_monitoring_systems_have_their_points() {
    let data = folder();
    let count = |settings: &str| series(&data, settings).unwrap().samples.len();
    let grafana = "requests/grafana/Network Traffic Basic-data-as-joinbyfield-2024-09-05 21_03_51.csv";
    assert_eq!(count(&format!("file = '{grafana}', column = 'trans enp3s0'")), 641);
    assert_eq!(count("file = 'azure/vm-2017/fleet_cpu_5min.csv', column = 'avg cpu'"), 8640);
    assert_eq!(count("file = 'requests/prometheus/range_auto.result.json'"), 301);
    for (file, total) in [("grafana/series-as-rows-2016.csv", 2000), ("prometheus/prom-query-range.json", 774)] {
        let refusal = series(&data, &format!("file = 'requests/{file}'")).unwrap_err().message;
        let names = refusal.split('`').skip(1).step_by(2);
        let each = names.map(|name| count(&format!("file = 'requests/{file}', series = '{name}', counter = false")));
        assert_eq!(each.sum::<usize>(), total, "{refusal}");
    }
    let samples = series(&data, "file = 'requests/cloudwatch/cpu_metrics.json'").unwrap().samples;
    assert_eq!(samples.len(), 14);
    assert_near(samples.iter().map(|(_, value)| *value).fold(0.0, f64::max), 5.5979, 5e-5);
}

#[test]
#[ignore = "needs the public traces"]
fn loads_have_their_samples() {
    let data = folder();
    let read = |settings: &str, count: usize| -> Vec<f64> {
        let traces = within(&data, settings, |files, key, it| models::inputs::Inputs::loads(files, key, it, 0..count));
        traces.unwrap().into_iter().flat_map(|trace| trace.samples).map(|(_, share)| share * 100.0).collect()
    };
    let planetlab = read("dir = 'planetlab/20110303', format = 'planetlab'", 1052);
    assert_eq!(planetlab.len(), 302_976);
    assert_near(planetlab.iter().sum(), 3_730_979.0, 1e-3);
    assert_eq!(read("dir = 'bitbrains/rnd-2013-7', format = 'bitbrains'", 40).len(), 79_052);
    assert_eq!(read("dir = 'bitbrains/whole-month', format = 'bitbrains'", 1).len(), 8619);

    let megahertz = |file: &str| -> f64 {
        let mut table = Table::open(Location::new(&data.join("bitbrains").join(file)), None).unwrap();
        let used = table.named("CPU usage [MHZ]").unwrap();
        std::iter::from_fn(|| table.next_row().unwrap().then(|| table.sure_number(used).unwrap())).sum()
    };
    assert_near(megahertz("rnd-2013-7/1.csv"), 867_237.6, 0.05);
    assert_near((1..=40).map(|vm| megahertz(&format!("rnd-2013-7/{vm}.csv"))).sum(), 37_781_534.5, 0.05);
    assert_near(megahertz("whole-month/bitbrains.csv"), 62_723.3, 0.05);
}

#[test]
#[ignore = "needs the public traces"]
fn machine_lists_have_their_machines() {
    let data = folder();
    let settings = |format| Machines { format, to: MachineUse::Pools, cores: None, memory: None };
    let totals = |file: &str, format| {
        let text = import::machines(&data.join(file), &settings(format)).unwrap();
        let pools = text.parse::<toml::Table>().unwrap().remove("vms").unwrap();
        let number = |pool: &toml::Value, key| pool.get(key).map_or(0, |it| it.as_integer().unwrap());
        let sum = |key| pools.as_table().unwrap().values().map(|it| number(it, "count") * number(it, key)).sum();
        let count = pools.as_table().unwrap().values().map(|it| number(it, "count")).sum::<i64>();
        ([count, sum("cores"), sum("gpus")], text)
    };
    assert_eq!(
        totals("alibaba/gpu-v2023/openb_node_list_all_node.csv", MachineFormat::AlibabaGpu).0,
        [1523, 125_514, 6212]
    );
    let (sums, text) = totals("alibaba/v2018/machine_meta.csv", MachineFormat::Alibaba2018);
    assert!(sums == [4034, 4034 * 96, 0] && text.contains("17,592 rows"), "{text}");
    let (sums, text) = totals("google/machine_events/part-00000-of-00001.csv.gz", MachineFormat::Google2011);
    assert!(sums[0] == 12_583 && text.contains("37,780 rows") && text.contains("the rest: 8,957"), "{text}");
}

#[test]
#[ignore = "needs the public traces"]
fn topologies_have_their_nodes_and_edges() {
    let read = |file: &str| graphs::read(&Location::new(&folder().join("topology").join(file))).unwrap();
    for (name, expected) in [("Abilene", [11, 14, 0, 0]), ("Geant2012", [40, 61, 3, 39]), ("Kdl", [754, 899, 28, 0])] {
        let graph = read(&format!("zoo/{name}.graphml"));
        let unplaced = graph.positions.iter().filter(|position| position.is_none()).count();
        let with_speed = graph.edges.iter().filter(|edge| edge.bandwidth.is_some()).count();
        assert_eq!([graph.names.len(), graph.edges.len(), unplaced, with_speed], expected, "{name}");
    }
    let graph = read("brite/topology.brite");
    assert_eq!((graph.names.len(), graph.edges.len()), (5, 8));
    assert_near(graph.edges.iter().map(|edge| edge.latency.unwrap().as_secs_f64()).sum(), 0.0273, 1e-9);
}

#[test]
#[ignore = "needs the public traces"]
fn job_logs_have_their_core_seconds() {
    let data = folder();
    for (file, count, core_seconds) in [
        ("NASA-iPSC-1993-3.1-cln.swf", 18_239, 474_238_015.0),
        ("LCG.swf.gz", 188_041, 1_502_530_759.0),
        ("hpc2n.swf", 3170, 503_655_194.0),
    ] {
        let Read { rows, skipped } = jobs(&data, &format!("file = 'swf/{file}'")).unwrap();
        assert_eq!(rows.len() as u64 + skipped.iter().map(|(_, rows)| rows).sum::<u64>(), count);
        assert_near(rows.iter().map(|row| row.length.0 / 1e9 * f64::from(row.cores)).sum(), core_seconds, 0.01);
    }
}

#[test]
#[ignore = "needs the public traces"]
fn requests_have_their_bytes_and_tokens() {
    let data = folder();
    for (file, count, bytes) in [("common-2004.log", 1406, 10_933_005), ("combined-2015.log", 10_000, 2_747_282_740)] {
        let rows = requests(&data, &format!("file = 'requests/access-logs/{file}'")).unwrap().rows;
        assert_eq!((rows.len(), rows.iter().map(|row| row.response_size.unwrap().0).sum::<u64>()), (count, bytes));
        assert!(rows.is_sorted_by_key(|row| row.at));
    }
    let settings = "file = 'azure/llm-2023/AzureLLMInferenceTrace_code.csv', cpu = { ContextTokens = '1ns', GeneratedTokens = '1ms' }";
    let rows = requests(&data, settings).unwrap().rows;
    assert_eq!((rows.len(), rows.iter().map(|row| row.cpu.unwrap().0).sum::<f64>()), (8819, 18_059_974.0 + 245_896e6));
}

#[test]
#[ignore = "needs the public traces"]
fn pods_have_their_requests() {
    let data = folder();
    let rows =
        pods(&data, "file = 'alibaba/gpu-v2023/openb_pod_list_default.csv', format = 'alibaba-gpu'").unwrap().rows;
    let millis: u64 = rows.iter().map(|row| row.requests.cpu.unwrap().0).sum();
    let gpus: f64 = rows.iter().filter_map(|row| row.requests.gpus).map(|gpus| gpus.0.ceil()).sum();
    assert_eq!((rows.len(), millis, gpus), (8152, 85_436_012, 7433.0));

    let settings = "file = 'google/task_events', format = 'google-2011', largest = { cpu = 32, memory = '128GiB' }";
    let Read { rows, skipped } = pods(&data, settings).unwrap();
    let unused: u64 = skipped.iter().filter(|(why, _)| why.starts_with("they submit")).map(|(_, rows)| rows).sum();
    assert_eq!(rows.len() as u64 + unused, 201_491, "{skipped:?}");
}

#[test]
#[ignore = "needs the public traces"]
fn functions_have_their_invocations() {
    let data = folder();
    let rows = invocations(&data, "file = 'azure/functions-2021/AzureFunctionsInvocationTraceForTwoWeeksJan2021.csv'")
        .unwrap()
        .rows;
    assert_eq!(rows.len(), 998);
    assert_near(rows.iter().map(|row| row.run_time.as_secs_f64()).sum(), 24_782.782, 1e-3);
    let settings = "file = 'invocations.csv', durations = 'durations.csv', memory = 'memory.csv'";
    let rows = invocations(&data.join("azure/functions-2019"), settings).unwrap().rows;
    assert_eq!(rows.len(), 3_037_902);
    assert!(rows.iter().all(|row| row.function < 500 && row.memory.is_some() && row.at.as_secs_f64() < 8.0 * 3600.0));
}

#[test]
#[ignore = "needs the public traces"]
fn vms_have_their_core_seconds() {
    let data = folder();
    let seconds = |row: &models::inputs::VmRow| row.lifetime.unwrap().as_secs_f64();
    for (file, count, total) in
        [("vmtable.csv.gz", 10, 89_677_500.0), ("filtered_vmtables_50.csv", 656, 1_171_358_400.0)]
    {
        let rows = vms(&data, &format!("file = 'azure/vm-2017/{file}', format = 'azure'")).unwrap().rows;
        assert_eq!(
            (rows.len(), rows.iter().map(|row| seconds(row) * f64::from(row.shape.cores)).sum()),
            (count, total)
        );
    }
    let settings = "file = 'vmtable.csv.gz', format = 'azure', readings = 'vm_cpu_readings-file-1-of-125.csv.gz'";
    assert_eq!(
        vms(&data.join("azure/vm-2017"), settings).unwrap().skipped,
        [("they are readings of no VM in the table", 100)]
    );
    for (folder, counts, task_ms, fragment_ms) in [
        ("surf_week", (6295, 100_720, 2_323_475), 69_704_250_000.0, 69_704_250_000.0),
        ("bitbrains-small", (50, 194, 276_979), 121_308_956_000.0, 121_072_822_000.0),
    ] {
        let settings = "file = 'tasks.parquet', format = 'opendc', fragments = 'fragments.parquet'";
        let rows = vms(&data.join("opendc").join(folder), settings).unwrap().rows;
        let fragments: usize = rows.iter().map(|row| row.load.len() - 1).sum();
        assert_eq!((rows.len(), rows.iter().map(|row| row.shape.cores).sum::<u32>(), fragments), counts);
        assert_near(rows.iter().map(seconds).sum::<f64>() * 1e3, task_ms, 0.5);
        assert_near(rows.iter().map(|row| row.load.last().unwrap().0.as_secs_f64() * 1e3).sum(), fragment_ms, 0.5);
    }
    let rows = failures(&data.join("opendc/failures/Facebook_user_reported.parquet"));
    assert_eq!((rows.len(), rows.iter().map(|(_, seconds)| seconds).sum()), (4069, 10_104_000.0));
}
