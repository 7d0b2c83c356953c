//! Formats that come as several files, or in several parts.

use std::io::{self, Write};

use anyhow::Result;
use sim_core::Stream;

use super::{ID, time};
use crate::harness::{Bench, Line};

/// The files of one format, as they are written.
struct Files<'a> {
    bench: &'a Bench,
    draws: Stream,
    bytes: u64,
}

impl Files<'_> {
    fn add(&mut self, name: &str, fill: impl FnOnce(&mut dyn Write, &mut Stream) -> io::Result<()>) -> Result<()> {
        self.bytes += self.bench.generate(name, |out| fill(out, &mut self.draws))?.metadata()?.len();
        Ok(())
    }

    fn table(&mut self, name: &str, headings: &str, rows: u64, row: impl Fn(u64, &mut Stream) -> String) -> Result<()> {
        self.add(name, |out, draws| {
            write!(out, "{headings}")?;
            (0..rows).try_for_each(|position| writeln!(out, "{}", row(position, draws)))
        })
    }
}

/// Writes about so many samples, and gives the table that names them.
type Format = fn(&mut Files, u64) -> Result<&'static str>;

pub fn measure(bench: &Bench, samples: u64) -> Result<Vec<Line>> {
    let formats: [(&str, u64, Format); 7] = [
        ("OpenDC's fragments", samples, opendc),
        ("Azure's readings of CPU", samples, azure_readings),
        ("Azure's counts of invocations", samples, azure_counts),
        ("PlanetLab's loads", samples, planetlab),
        ("Bitbrains' loads", samples, bitbrains),
        ("a graph from GraphML", samples.div_ceil(20), graphml),
        ("a graph from BRITE", samples.div_ceil(20), brite),
    ];
    let lines = formats.into_iter().map(|(title, samples, write)| {
        let mut files = Files { bench, draws: bench.stream(title), bytes: 0 };
        let table = write(&mut files, samples)?;
        time(bench, title, samples, &format!("duration = '1d'\n{table}"), files.bytes)
    });
    lines.collect()
}

fn opendc(files: &mut Files, samples: u64) -> Result<&'static str> {
    let headings = "id,submission_time,duration,cpu_count,cpu_capacity,mem_capacity\n";
    files.table("tasks.csv", headings, samples.div_ceil(100), |task, _| {
        format!("{task},{task}000,30000000,2,4000,1024")
    })?;
    files.table("fragments.csv", "id,duration,cpu_usage\n", samples, |row, draws| {
        format!("{},300000,{:.4}", row / 100, draws.unit() * 4000.0)
    })?;
    Ok("vms.all = { at = 'public', trace = { file = 'tasks.csv', format = 'opendc', fragments = 'fragments.csv' } }")
}

fn azure_readings(files: &mut Files, samples: u64) -> Result<&'static str> {
    let vms = samples.div_ceil(100);
    files.table("vmtable.csv", "", vms, |vm, _| {
        format!("vm{vm:062},{ID},{ID},0,30000,99.3,40.2,80.1,Interactive,2,3.5")
    })?;
    files.table("readings.csv", "", samples, |row, draws| {
        format!("{},vm{:062},0.5,99.5,{:.6}", row / vms * 300, row % vms, 1.0 + draws.unit() * 98.0)
    })?;
    Ok("vms.all = { at = 'public', trace = { file = 'vmtable.csv', format = 'azure', readings = 'readings.csv' } }")
}

fn azure_counts(files: &mut Files, samples: u64) -> Result<&'static str> {
    const MINUTES: u64 = 1440;
    let (functions, minutes) = (samples.div_ceil(MINUTES), (1..=MINUTES).map(|minute| format!(",{minute}")));
    let headings = format!("HashApp,HashFunction,Trigger{}\n", minutes.collect::<String>());
    files.table("counts.csv", &headings, functions, |function, draws| {
        let counts = (0..MINUTES).map(|_| if draws.chance(0.1) { ",3" } else { ",0" });
        format!("{ID},f{function:063},http{}", counts.collect::<String>())
    })?;
    let percentiles = [0, 1, 25, 50, 75, 99, 100].map(|percent| format!(",percentile_Average_{percent}")).concat();
    files.table(
        "durations.csv",
        &format!("HashApp,HashFunction,Average{percentiles}\n"),
        functions,
        |function, _| format!("{ID},f{function:063},150,10,20,50,100,200,900,1000"),
    )?;
    Ok(
        "function.all = { at = 'public', memory = '256MiB', trace = { file = 'counts.csv', durations = 'durations.csv' } }",
    )
}

fn planetlab(files: &mut Files, samples: u64) -> Result<&'static str> {
    for vm in 0..samples.div_ceil(288) {
        files.table(&format!("planetlab/{vm}"), "", 288, |_, draws| draws.below(100).to_string())?;
    }
    Ok("vms.all = { at = 'public', cores = 1, memory = '1GiB', load = { dir = 'planetlab', format = 'planetlab' } }")
}

fn bitbrains(files: &mut Files, samples: u64) -> Result<&'static str> {
    let headings = "Timestamp [ms];\tCPU cores;\tCPU usage [MHZ];\tCPU usage [%]\n";
    for vm in 0..samples.div_ceil(8640) {
        files.table(&format!("bitbrains/{vm}.csv"), headings, 8640, |row, draws| {
            let share = draws.unit();
            format!("{};\t2;\t{:.6};\t{:.6}", 1_372_629_804 + 300 * row, share * 5852.0, share * 100.0)
        })?;
    }
    Ok("vms.all = { at = 'public', cores = 1, memory = '1GiB', load = { dir = 'bitbrains', format = 'bitbrains' } }")
}

/// Each node but the first has a cable to an earlier one.
fn graphml(files: &mut Files, nodes: u64) -> Result<&'static str> {
    files.add("net.graphml", |out, draws| {
        writeln!(out, r#"<graphml><key attr.name="LinkSpeedRaw" for="edge" id="a"/><graph edgedefault="undirected">"#)?;
        (0..nodes).try_for_each(|node| writeln!(out, r#"<node id="{node}"/>"#))?;
        for node in 1..nodes as usize {
            writeln!(out, r#"<edge source="{node}" target="{}"><data key="a">1e10</data></edge>"#, draws.below(node))?;
        }
        writeln!(out, "</graph></graphml>")
    })?;
    Ok(
        "network.backbone = { file = 'net.graphml', edges = [{ between = ['public', '0'] }, { between = ['town', '1'] }] }\nlocation.town = {}",
    )
}

fn brite(files: &mut Files, nodes: u64) -> Result<&'static str> {
    files.add("net.brite", |out, draws| {
        writeln!(out, "Topology: ( {nodes} Nodes, {} Edges )\n\nNodes: ( {nodes} )", nodes - 1)?;
        (0..nodes).try_for_each(|node| writeln!(out, "{node} {} {}", draws.below(1000), draws.below(1000)))?;
        writeln!(out, "\nEdges: ( {} )", nodes - 1)?;
        (1..nodes as usize)
            .try_for_each(|node| writeln!(out, "{} {node} {} 1.0 2.5 1000.0", node - 1, draws.below(node)))
    })?;
    Ok(
        "network.backbone = { file = 'net.brite', edges = [{ between = ['public', '0'] }, { between = ['town', '1'] }] }\nlocation.town = {}",
    )
}
