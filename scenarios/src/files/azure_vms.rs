//! VMs from Azure's public traces: its table of VMs, and its readings of their CPU.

use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use models::Problem;
use models::inputs::{VmRow, VmTrace};
use sim_core::{Duration, Time};

use super::columns::length;
use super::ordered::{Rows, Tally, unsortable};
use super::sorter::{Sorted, Sorter};
use super::table::Table;
use super::times::Stamp;
use super::{Location, vms};

const GIB: f64 = (1u64 << 30) as f64;
/// How long a reading holds.
const STEP: Duration = Duration::from_nanos(5 * Duration::MINUTE.as_nanos());

const VMS: &str = "Azure's table of VMs";
const VM_WIDTH: usize = 11;
const VM_ID: [(usize, &[&str]); 1] = [(0, &["vmid"])];
const VM_COLUMNS: [(usize, &[&str]); 5] = [
    (3, &["vmcreated"]),
    (4, &["vmdeleted"]),
    (6, &["avgcpu"]),
    (9, &["vmcorecount", "vmcorecountbucket"]),
    (10, &["vmmemory", "vmmemorybucket"]),
];
const READING_WIDTH: usize = 5;
const READING_COLUMNS: [(usize, &[&str]); 3] = [(0, &["timestamp"]), (1, &["vmid"]), (4, &["avgcpu"])];

pub struct Azure {
    location: Location,
    table: Table,
    columns: [usize; 5],
    /// The position of the next row.
    position: i128,
    /// A time and a share of CPU, by the position of their VM.
    readings: Option<Sorted<[u64; 2]>>,
    skipped: Tally,
    assumed: Tally,
}

impl Azure {
    pub fn open(location: Location, readings: Option<&Location>, settings: &VmTrace) -> Result<Azure, Problem> {
        let table = vms::open(location.clone(), settings)?;
        let columns = table.published(VMS, VM_WIDTH, VM_COLUMNS)?;
        let (mut skipped, assumed) = Default::default();
        let readings = readings.map(|files| sort_readings(files, &location, settings, &mut skipped)).transpose()?;
        Ok(Azure { location, table, columns, position: 0, readings, skipped, assumed })
    }

    /// The load of the present VM. It has its `mean` wherever it has no reading.
    fn load(&mut self, created: Duration, mean: f64) -> Result<Vec<(Duration, f64)>, Problem> {
        let mut own = Vec::new();
        while let Some(readings) = self.readings.as_mut().filter(|it| it.next_rank() == Some(self.position)) {
            let reading = readings.pop().map_err(|error| unsortable(&self.location.key, &error))?;
            own.extend(reading.map(|(_, [nanos, share])| (Duration::from_nanos(nanos), f64::from_bits(share))));
        }
        self.position += 1;
        if own.is_empty() {
            self.assumed.add("A VM of the trace that has no `readings` has its mean CPU as a steady load.");
        }
        own.sort_by_key(|(time, _)| *time);
        let mut load = vec![(Duration::ZERO, mean)];
        for (time, share) in own {
            let [from, until] = [time, time + STEP].map(|time| time.max(created) - created);
            while load.pop_if(|(time, _)| *time >= from).is_some() {}
            load.extend([(from, share), (until, mean)]);
        }
        Ok(load)
    }
}

fn sort_readings(
    files: &Location,
    vms: &Location,
    settings: &VmTrace,
    skipped: &mut Tally,
) -> Result<Sorted<[u64; 2]>, Problem> {
    // There are millions of ids, each of 64 letters, so only their hashes are kept.
    let id_in =
        |table: &Table, column| BuildHasherDefault::<DefaultHasher>::new().hash_one(table.bytes(column).trim_ascii());
    let (mut table, mut positions, mut count) = (vms::open(vms.clone(), settings)?, HashMap::new(), 0u32);
    let [id] = table.published(VMS, VM_WIDTH, VM_ID)?;
    while table.next_row()? {
        if positions.insert(id_in(&table, id), count).is_some() {
            return Err(table.problem("an earlier VM has this id, so a reading could be of either"));
        }
        count += 1;
    }
    let mut sorter = Sorter::default();
    for file in files.parts()? {
        let mut table = Table::open(file, settings.decimal)?;
        let [time, id, percent] = table.published("a file of Azure's readings", READING_WIDTH, READING_COLUMNS)?;
        while table.next_row()? {
            let Some(position) = positions.get(&id_in(&table, id)) else {
                skipped.add("they are readings of no VM in the table");
                continue;
            };
            let (time, percent) = (length(&table, table.sure_number(time)? * 1e9)?, table.sure_number(percent)?);
            let reading = [time.as_nanos(), (percent / 100.0).min(1.0).to_bits()];
            sorter.push((*position).into(), reading).map_err(|error| unsortable(&files.key, &error))?;
        }
    }
    sorter.finish().map_err(|error| unsortable(&files.key, &error))
}

impl Rows for Azure {
    type Row = VmRow;

    fn next_row(&mut self) -> Result<Option<(Stamp, VmRow)>, Problem> {
        while self.table.next_row()? {
            if self.table.is_total(0) {
                self.skipped.add("they are totals");
                self.position += 1;
                continue;
            }
            let (table, mut numbers) = (&self.table, [0.0; 5]);
            for (number, column) in numbers.iter_mut().zip(self.columns) {
                *number = match table.bytes(column).trim_ascii() {
                    bucket @ (b">24" | b">64") => {
                        self.assumed
                            .add("VMs with more than 24 cores have 30, and those with more than 64 GiB have 70.");
                        if bucket == b">24" { 30.0 } else { 70.0 }
                    }
                    _ => table.sure_number(column)?,
                };
            }
            let [created, deleted, percent, cores, gibibytes] = numbers;
            let (created, deleted) = (length(table, created * 1e9)?, length(table, deleted * 1e9)?);
            let load = self.load(created, (percent / 100.0).min(1.0))?;
            if deleted < created {
                self.skipped.add("they end before they start");
                continue;
            }
            let shape = vms::shape(&self.table, cores, None, gibibytes * GIB)?;
            let row = VmRow { at: Time::ZERO, shape, lifetime: Some(deleted - created), load };
            return Ok(Some((Stamp::after(created), row)));
        }
        Ok(None)
    }

    fn place(row: VmRow, at: Time, _: u64) -> VmRow {
        VmRow { at, ..row }
    }

    fn is_unordered(&self) -> bool {
        true
    }

    fn skipped(&self) -> Vec<(&'static str, u64)> {
        self.skipped.0.clone()
    }

    fn assumptions(&self) -> Vec<&'static str> {
        self.assumed.kinds()
    }
}
