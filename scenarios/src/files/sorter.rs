//! Sorts any number of rows in bounded memory: in runs that go to a temporary file, and are then merged.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;

use tempfile::SpooledTempFile;

use super::packed::Packed;

/// The bytes of rows that are sorted at once.
const RUN: usize = 8 << 20;
/// The bytes of a run that are read back at once.
const BLOCK: usize = 32 << 10;
/// Before each row: its rank and the number of its words, [`joined`].
const HEADER: usize = 16;

/// A rank with a small number below it, which sorts faster than a pair would. Ranks need fewer than 96 bits.
fn joined(rank: i128, small: usize) -> i128 {
    rank << 32 | small as i128
}

fn parted(joined: i128) -> (i128, usize) {
    (joined >> 32, joined as u32 as usize)
}

fn header(bytes: &[u8]) -> (i128, usize) {
    parted(i128::from_le_bytes(*bytes.first_chunk().expect("a row has a header")))
}

pub struct Sorter<Row: Packed> {
    shelf: Row::Shelf,
    /// The rows of the present run, and the rank and first byte of each, [`joined`].
    bytes: Vec<u8>,
    index: Vec<i128>,
    words: Vec<u64>,
    run_size: usize,
    /// It stays in memory while it is small. The system removes it, however the program ends.
    file: SpooledTempFile,
    runs: Vec<Run>,
}

struct Run {
    unread: Range<u64>,
    buffer: Vec<u8>,
    used: usize,
    /// How many the row has whose header was read last.
    words: usize,
}

impl<Row: Packed> Default for Sorter<Row> {
    fn default() -> Self {
        Sorter::with_runs_of(RUN)
    }
}

impl<Row: Packed> Sorter<Row> {
    fn with_runs_of(run_size: usize) -> Self {
        let (shelf, bytes, index, words, runs) = Default::default();
        Sorter { shelf, bytes, index, words, run_size, file: SpooledTempFile::new(run_size), runs }
    }

    pub fn push(&mut self, rank: i128, row: Row) -> io::Result<()> {
        self.words.clear();
        row.pack(&mut self.shelf, &mut self.words);
        self.index.push(joined(rank, self.bytes.len()));
        self.bytes.extend_from_slice(&joined(rank, self.words.len()).to_le_bytes());
        self.words.iter().for_each(|word| self.bytes.extend_from_slice(&word.to_le_bytes()));
        if self.bytes.len() >= self.run_size { self.end_run() } else { Ok(()) }
    }

    fn end_run(&mut self) -> io::Result<()> {
        self.index.sort_unstable();
        let start = self.runs.last().map_or(0, |run| run.unread.end);
        let mut out = io::BufWriter::with_capacity(8 * BLOCK, &mut self.file);
        for (_, start) in self.index.drain(..).map(parted) {
            let row = &self.bytes[start..];
            out.write_all(&row[..HEADER + 8 * header(row).1])?;
        }
        self.runs.push(Run { unread: start..start + self.bytes.len() as u64, buffer: Vec::new(), used: 0, words: 0 });
        self.bytes.clear();
        out.flush()
    }

    /// The rows by rank. Those of one rank stay in the order in which they came.
    pub fn finish(mut self) -> io::Result<Sorted<Row>> {
        self.end_run()?;
        let Sorter { shelf, words, file, runs, .. } = self;
        let mut sorted = Sorted { shelf, words, file, heads: BinaryHeap::new(), runs };
        for (position, run) in sorted.runs.iter_mut().enumerate() {
            sorted.heads.extend(run.next_rank(&mut sorted.file)?.map(|rank| Reverse(joined(rank, position))));
        }
        Ok(sorted)
    }
}

pub struct Sorted<Row: Packed> {
    shelf: Row::Shelf,
    words: Vec<u64>,
    file: SpooledTempFile,
    runs: Vec<Run>,
    /// The rank of the next row of each run, [`joined`] with the run.
    heads: BinaryHeap<Reverse<i128>>,
}

impl<Row: Packed> Sorted<Row> {
    pub fn next_rank(&self) -> Option<i128> {
        self.heads.peek().map(|head| parted(head.0).0)
    }

    pub fn pop(&mut self) -> io::Result<Option<(i128, Row)>> {
        let Some(mut head) = self.heads.peek_mut() else { return Ok(None) };
        let (rank, position) = parted(head.0);
        let run = &mut self.runs[position];
        let (words, _) = run.take(&mut self.file, run.words * 8)?.as_chunks();
        self.words.clear();
        self.words.extend(words.iter().map(|word| u64::from_le_bytes(*word)));
        match run.next_rank(&mut self.file)? {
            Some(next) => head.0 = joined(next, position),
            None => _ = PeekMut::pop(head),
        }
        Ok(Some((rank, Row::unpack(&self.shelf, &self.words))))
    }
}

impl Run {
    fn next_rank(&mut self, file: &mut SpooledTempFile) -> io::Result<Option<i128>> {
        if self.used == self.buffer.len() && self.unread.is_empty() {
            return Ok(None);
        }
        let (rank, words) = header(self.take(file, HEADER)?);
        self.words = words;
        Ok(Some(rank))
    }

    #[inline]
    fn take(&mut self, file: &mut SpooledTempFile, count: usize) -> io::Result<&[u8]> {
        if self.buffer.len() - self.used < count {
            self.buffer.drain(..std::mem::take(&mut self.used));
            let (kept, more) = (self.buffer.len(), (self.unread.end - self.unread.start).min(count.max(BLOCK) as u64));
            self.buffer.resize(kept + more as usize, 0);
            file.seek(SeekFrom::Start(self.unread.start))?;
            file.read_exact(&mut self.buffer[kept..])?;
            self.unread.start += more;
        }
        self.used += count;
        Ok(&self.buffer[self.used - count..self.used])
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 40, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn it_agrees_with_a_stable_sort(ranks in prop::collection::vec(-20i128..20, 0..300), run_size in 1usize..2000) {
            let mut rows: Vec<(i128, [u64; 2])> = ranks.into_iter().zip(0..).map(|(rank, n)| (rank, [n, !n])).collect();
            let mut sorter = Sorter::with_runs_of(run_size);
            rows.iter().for_each(|(rank, row)| sorter.push(*rank, *row).unwrap());
            let mut sorted = sorter.finish().unwrap();
            rows.sort_by_key(|(rank, _)| *rank);
            prop_assert_eq!(std::iter::from_fn(|| sorted.pop().unwrap()).collect::<Vec<_>>(), rows);
        }
    }
}
