//! The in-memory tier.

use hashlink::LinkedHashMap;
use sim_core::{Duration, Time};

use super::tables::{Read, Table};
use crate::billing::{Ledger, LineId};

pub(super) struct Memory {
    pub size: u64,
    pub speedup: f64,
    /// The tables that may use it.
    pub tables: Vec<usize>,
    pub line: Option<LineId>,
    /// How far back it has each column of each table, the one read longest ago first. New rows join what it has.
    pub held: LinkedHashMap<(usize, usize), Duration>,
}

impl Memory {
    pub fn open(&self, ledger: &mut Ledger) {
        self.line.inspect(|line| ledger.hold(*line, Time::ZERO, self.size as i64));
    }

    /// Says whether it has all that a read needs. If not, and that fits, it has from now on.
    pub fn serves(&mut self, tables: &[Table], read: &Read, now: Time) -> bool {
        let size_of = |(table, column): (usize, usize), last: Duration| {
            tables[table].within(last, now).0 * tables[table].columns[column]
        };
        let needed = || read.columns.iter().map(|column| (read.table, *column));
        if !self.tables.contains(&read.table)
            || needed().map(|column| size_of(column, read.last)).sum::<f64>() > self.size as f64
        {
            return false;
        }
        let mut was_held = true;
        for column in needed() {
            let before = self.held.remove(&column);
            was_held &= before >= Some(read.last);
            self.held.insert(column, read.last.max(before.unwrap_or(Duration::ZERO)));
        }
        let mut total: f64 = self.held.iter().map(|(column, last)| size_of(*column, *last)).sum();
        while total > self.size as f64
            && let Some((column, last)) = self.held.pop_front()
        {
            total -= size_of(column, last);
        }
        was_held && needed().all(|column| self.held.contains_key(&column))
    }
}
