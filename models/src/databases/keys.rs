//! Which row an operation is for, and where that lies in the order of keys.

use sim_core::{Ranks, Stream};

use super::{DatabaseRows, RowKeys};

/// A place in the order of keys, as a share of 2^32. Rows with one position cannot be parted.
pub(super) type Position = u32;

pub(super) struct Keys {
    pub design: RowKeys,
    rows: Ranks,
    prefixes: Ranks,
    stream: Stream,
}

impl Keys {
    pub fn new(rows: &DatabaseRows, (count, prefixes): (u32, u32), stream: Stream) -> Keys {
        let skew = rows.skew.map_or(if rows.keys == RowKeys::Zipf { 1.0 } else { 0.0 }, |skew| skew.0);
        Keys { design: rows.keys, rows: Ranks::new(count, skew), prefixes: Ranks::new(prefixes, skew), stream }
    }

    /// Whether a write adds a row, and so meets no other.
    pub fn appends(&self) -> bool {
        !matches!(self.design, RowKeys::Uniform | RowKeys::Zipf)
    }

    pub fn draw(&mut self, is_write: bool) -> (u32, Position) {
        let row = match self.design {
            RowKeys::Zipf => self.rows.rank(&mut self.stream),
            _ => self.stream.below(self.rows.count as usize) as u32,
        };
        let end_of = |prefix: u32| (((u64::from(prefix) << 32) / u64::from(self.prefixes.count)) - 1) as u32;
        let position = match self.design {
            RowKeys::Timestamp => Position::MAX,
            RowKeys::Sequential if is_write => Position::MAX,
            RowKeys::Salted | RowKeys::FieldPromoted => end_of(self.prefixes.rank(&mut self.stream)),
            // By the golden ratio, which spreads neighbors evenly.
            _ => row.wrapping_mul(0x9e37_79b9),
        };
        (row, position)
    }
}
