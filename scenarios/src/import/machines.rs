//! A scenario from the list of machines of a public trace.

use std::fmt::Write;
use std::path::Path;

use indexmap::IndexMap;
use models::Problem;
use models::language::Size;
use results::count_of;

use super::draft::{Block, Draft, size};
use super::{for_command, problem, subject};
use crate::Diagnostics;
use crate::files::Location;
use crate::files::google::{AFTER_WINDOW, WINDOW_START};
use crate::files::table::Table;

const MIB: f64 = (1 << 20) as f64;
/// The size of the largest machine, where a list has only shares of it.
const USUAL_CORES: u32 = 32;
const USUAL_MEMORY: Size = Size(128 << 30);

/// Whose list of machines a file is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MachineFormat {
    /// The `machine_events` of Google's trace of 2011.
    Google2011,
    /// The `machine_meta` of Alibaba's trace of 2018.
    Alibaba2018,
    /// A list of nodes of Alibaba's GPU trace of 2023.
    AlibabaGpu,
}

/// What machines are made into.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MachineUse {
    /// The nodes of a cluster, for pods.
    Cluster,
    /// Pools, for jobs, workflows and services.
    Pools,
    /// The hosts of a datacenter, for VMs.
    Hosts,
}

/// How a list of machines is read.
#[derive(Clone, Copy, Debug)]
pub struct Machines {
    /// Whose it is.
    pub format: MachineFormat,
    /// What they become.
    pub to: MachineUse,
    /// The cores of the largest machine, where the list has only shares of that. Default: 32.
    pub cores: Option<u32>,
    /// Its memory, likewise. Default: 128 GiB.
    pub memory: Option<Size>,
}

#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
struct Shape {
    cores: u32,
    mebibytes: u64,
    gpus: u32,
    model: String,
}

#[derive(Default)]
struct Machine {
    /// The last that the list gives it.
    shape: Option<Shape>,
    /// The seconds at which it was added or removed, and whether it was there from then on.
    changes: Vec<(f64, bool)>,
}

struct Fleet {
    /// The machines of each shape, under the name of their table.
    groups: Vec<(String, Shape, Vec<Machine>)>,
    shapeless: u64,
    rows: u64,
}

/// The text of a scenario with the machines in a file.
pub fn machines(path: &Path, settings: &Machines) -> Result<String, Diagnostics> {
    let mut draft = Draft::new(&format!("The machines of {}", subject(&[path])));
    let Fleet { groups, shapeless, rows } = read(path, settings, &mut draft).map_err(for_command)?;
    let sum =
        |each: fn(&Shape) -> u32| groups.iter().map(|(_, shape, all)| u64::from(each(shape)) * all.len() as u64).sum();
    draft.introduce(format!(
        "Imported from {} about {}, with {}{}. They are idle: add a trace.",
        count_of(rows, "row"),
        count_of(sum(|_| 1), "machine"),
        count_of(sum(|shape| shape.cores), "core"),
        Some(sum(|shape| shape.gpus))
            .filter(|gpus| *gpus > 0)
            .map_or(String::new(), |it| format!(" and {}", count_of(it, "GPU"))),
    ));
    draft.top.assume("duration", "1h", "");
    let has_hosts = settings.to == MachineUse::Hosts;
    draft.add(Block::new(&[if has_hosts { "datacenter" } else { "cloud" }, "site"]));
    for (name, shape, all) in &groups {
        let mut block =
            Block::new(&if has_hosts { vec!["datacenter", "site", "hosts", name] } else { vec!["vms", name] });
        block.set_some("at", (!has_hosts).then_some("site"));
        block.set("count", all.len() as i64);
        let why = "the list has shares of the largest machine; state that with";
        match settings.format == MachineFormat::Google2011 && settings.cores.is_none() {
            true => block.assume("cores", shape.cores, &format!("{why} --cores")),
            false => block.set("cores", shape.cores),
        }
        match settings.format != MachineFormat::AlibabaGpu && settings.memory.is_none() {
            true => block.assume("memory", size(shape.mebibytes << 20), &format!("{why} --memory")),
            false => block.set("memory", size(shape.mebibytes << 20)),
        }
        block.set_some("gpus", (shape.gpus > 0).then_some(shape.gpus));
        draft.add(block);
    }
    if settings.to == MachineUse::Cluster {
        let mut cluster = Block::new(&["cluster", "cell"]);
        cluster.list("nodes", groups.iter().map(|(name, ..)| (name.as_str().into(), None)));
        draft.add(cluster);
    }
    if shapeless > 0 {
        draft.leave_out("Machines with no cores or no memory", count_of(shapeless, "machine"));
    }
    let removals = groups.iter().flat_map(|(.., all)| all).flat_map(|it| &it.changes).filter(|(_, is_there)| !is_there);
    if let removals @ 1.. = removals.count() as u64 {
        let why =
            "Each machine is always there. With --outages, this command prints a `trace` for a fault that has the rest";
        draft.leave_out(why, format!("{}, and the times before machines were added", count_of(removals, "removal")));
    }
    Ok(draft.to_string())
}

/// A trace of faults for the scenario that [`machines`] makes: each time that a machine was removed, or not yet added.
pub fn outages(path: &Path, settings: &Machines) -> Result<String, Diagnostics> {
    if settings.format != MachineFormat::Google2011 {
        return Err(for_command(problem("only Google's list says when machines were removed\nleave out --outages")));
    }
    let mut all = Vec::new();
    for (name, _, machines) in read(path, settings, &mut Draft::new("")).map_err(for_command)?.groups {
        for (number, mut machine) in machines.into_iter().enumerate() {
            machine.changes.sort_by(|a, b| a.0.total_cmp(&b.0));
            let mut away_since = Some(0.0);
            for (time, is_there) in machine.changes {
                if !is_there {
                    away_since.get_or_insert(time);
                } else if let Some(start) = away_since.take().filter(|start| *start < time) {
                    all.push((start, format!("{name}-{number},{:.6}", time - start)));
                }
            }
            all.extend(away_since.map(|start| (start, format!("{name}-{number},"))));
        }
    }
    all.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut text = "time (s),target,duration (s)\n".to_owned();
    all.iter().for_each(|(start, rest)| _ = writeln!(text, "{start:.6},{rest}"));
    Ok(text)
}

fn read(path: &Path, settings: &Machines, draft: &mut Draft) -> Result<Fleet, Problem> {
    let mut table = Table::open(Location::new(path), None)?;
    let largest_cores = f64::from(settings.cores.unwrap_or(USUAL_CORES));
    let largest_memory = settings.memory.unwrap_or(USUAL_MEMORY).0 as f64;
    // The columns of each machine's name, cores and memory; what 1 stands for in those two; and two more columns.
    let ([id, cores, memory, first, second], each) = match settings.format {
        MachineFormat::Google2011 => {
            let columns =
                [(1, &["machine_id"][..]), (4, &["cpus"]), (5, &["memory"]), (0, &["time"]), (2, &["event_type"])];
            (table.published("Google's list of machine events", 6, columns)?, [largest_cores, largest_memory])
        }
        MachineFormat::Alibaba2018 => {
            let columns = [(0, &["machine_id"][..]), (4, &["cpu_num"]), (5, &["mem_size"])];
            let [id, cores, memory] = table.published("Alibaba's list of machines", 7, columns)?;
            ([id, cores, memory, 0, 0], [1.0, largest_memory / 100.0])
        }
        MachineFormat::AlibabaGpu => {
            let columns = [(0, &["sn"][..]), (1, &["cpu_milli"]), (2, &["memory_mib"]), (3, &["gpu"]), (4, &["model"])];
            (table.published("Alibaba's list of nodes", 5, columns)?, [0.001, MIB])
        }
    };
    let (mut machines, mut rows) = (IndexMap::<String, Machine>::new(), 0);
    while table.next_row()? {
        if table.is_total(id) || table.is_total(0) {
            draft.leave_out("Rows of totals", table.text(0));
            continue;
        } else if !table.is_filled(id) {
            return Err(table.problem("this machine has no name"));
        }
        rows += 1;
        let machine = machines.entry(table.text(id)).or_default();
        let number = |column| table.optional_number(column).map(Option::unwrap_or_default);
        let (mut gpus, mut model) = (0.0, String::new());
        match settings.format {
            MachineFormat::Google2011 => {
                let (micros, event) = (table.sure_number(first)?, table.sure_number(second)?);
                if ![0.0, 1.0, 2.0].contains(&event) {
                    return Err(table.problem(format!("there is no event of type {event}\nthey go from 0 to 2")));
                } else if event < 2.0 && micros < AFTER_WINDOW {
                    machine.changes.push(((micros - WINDOW_START).max(0.0) / 1e6, event == 0.0));
                }
            }
            MachineFormat::Alibaba2018 => {}
            MachineFormat::AlibabaGpu => (gpus, model) = (number(first)?, table.text(second)),
        }
        let (cores, bytes) = (number(cores)? * each[0], number(memory)? * each[1]);
        if cores > 1e6 || bytes > 1e15 || gpus > 1e3 || gpus.fract() != 0.0 {
            return Err(table.problem("a machine has up to 1000000 cores, 1PB of memory and 1000 whole GPUs"));
        } else if cores > 0.0 && bytes > 0.0 {
            let (cores, mebibytes) = (cores.round().max(1.0) as u32, (bytes / MIB).ceil() as u64);
            machine.shape = Some(Shape { cores, mebibytes, gpus: gpus as u32, model });
        }
    }
    let (mut groups, mut shapeless) = (IndexMap::<Shape, Vec<Machine>>::new(), 0);
    machines.sort_keys();
    for mut machine in machines.into_values() {
        match machine.shape.take() {
            Some(shape) => groups.entry(shape).or_default().push(machine),
            None => shapeless += 1,
        }
    }
    if groups.is_empty() {
        return Err(problem("this list has no machines"));
    }
    groups.sort_keys();
    let groups = groups.into_iter().map(|(shape, machines)| {
        let gpus = if shape.gpus > 0 { format!("{}x{}", shape.gpus, shape.model) } else { String::new() };
        (
            draft.name(&format!("{}c {}g {gpus}", shape.cores, (shape.mebibytes + 512) >> 10).to_lowercase()),
            shape,
            machines,
        )
    });
    Ok(Fleet { groups: groups.collect(), shapeless, rows })
}
