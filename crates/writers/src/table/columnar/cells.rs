//! One column's cells in one group. Rows without a value take no memory, and nor do rows that repeat
//! a short value, as the lines of an order do with its header.

use std::mem;
use std::ops::Range;

use recordmill_core::{JsonKind, PaddedSlice, same_start};

use crate::table::cell::Cell;
use crate::table::typed::{next_cell, push_cell};

/// These bytes begin no cell. Each is followed by a number of rows, in four bytes. Those rows are
/// null, or repeat the cell before.
const GAP: u8 = u8::MAX;
const REPEATS: u8 = u8::MAX - 1;

#[derive(Default)]
pub struct ColumnCells {
    /// Cells as rows hold them, and counts of rows.
    bytes: Vec<u8>,
    /// The row after the latest with a value.
    next_row: usize,
    /// The latest cell with its padding. It is absent if that cell is longer, or a gap follows.
    latest: Option<[u8; 32]>,
    /// The repeats that are not yet in `bytes`.
    repeats: usize,
}

impl ColumnCells {
    /// No cells yet, in the memory of `buffer`.
    pub fn in_buffer(mut buffer: Vec<u8>) -> Self {
        buffer.clear();
        Self { bytes: buffer, ..Self::default() }
    }

    /// The memory that the cells take.
    #[inline]
    pub fn len(&self) -> usize {
        self.bytes.len()
    }

    pub fn is_empty(&self) -> bool {
        self.bytes.is_empty()
    }

    /// Adds a cell that is not null, with its header.
    #[inline(always)]
    pub fn push(&mut self, row: usize, cell: PaddedSlice<'_>) {
        self.move_to(row);
        let block = cell.block();
        if let (Some(block), Some(latest)) = (block, &self.latest)
            && same_start(block, latest, cell.bytes().len())
        {
            self.repeats += 1;
            return;
        }
        self.end_repeats();
        self.latest = block.copied();
        cell.copy_to(&mut self.bytes);
    }

    pub fn push_text(&mut self, row: usize, kind: JsonKind, text: &[u8]) {
        self.move_to(row);
        self.end_repeats();
        self.latest = None;
        push_cell(kind, text.into(), &mut self.bytes);
    }

    /// Gives the bytes for a [`ColumnChunk`].
    pub fn into_bytes(mut self) -> Vec<u8> {
        self.end_repeats();
        self.bytes
    }

    /// Notes that `row` has a value, and that those since the latest have none.
    #[inline(always)]
    fn move_to(&mut self, row: usize) {
        if row != self.next_row {
            self.end_repeats();
            self.latest = None;
            self.push_count(GAP, row - self.next_row);
        }
        self.next_row = row + 1;
    }

    #[inline(always)]
    fn end_repeats(&mut self) {
        if self.repeats > 0 {
            let repeats = mem::take(&mut self.repeats);
            self.push_count(REPEATS, repeats);
        }
    }

    #[inline(always)]
    fn push_count(&mut self, first_byte: u8, rows: usize) {
        let [a, b, c, d] = (rows as u32).to_le_bytes();
        self.bytes.extend_from_slice(&[first_byte, a, b, c, d]);
    }
}

/// The bytes of [`ColumnCells`], with the number of the group's rows.
#[derive(Clone, Copy)]
pub struct ColumnChunk<'a> {
    pub bytes: &'a [u8],
    pub rows: usize,
}

/// A stretch of rows that all have a value, or all lack one.
#[derive(Clone, Copy)]
pub struct Run {
    pub has_values: bool,
    pub len: usize,
}

impl<'a> ColumnChunk<'a> {
    /// Calls `visit` with each value and its row, until that gives `None`. Returns the runs of rows.
    #[inline(always)]
    pub fn each_value(
        self,
        mut visit: impl FnMut(usize, Cell<'a>) -> Option<()>,
    ) -> Option<Vec<Run>> {
        self.each_repeated_value(|rows, cell| rows.into_iter().try_for_each(|row| visit(row, cell)))
    }

    /// Works as [`Self::each_value`] does, but may pass a value once for several rows that follow each
    /// other.
    #[inline(always)]
    pub fn each_repeated_value(
        mut self,
        visit: impl FnMut(Range<usize>, Cell<'a>) -> Option<()>,
    ) -> Option<Vec<Run>> {
        self.take_rows(self.bytes.len(), visit)
    }

    /// Works as [`Self::each_repeated_value`] does, on the rows in about the first `max_bytes`. It
    /// leaves the chunk with the other rows.
    #[inline(always)]
    pub fn take_rows(
        &mut self,
        max_bytes: usize,
        mut visit: impl FnMut(Range<usize>, Cell<'a>) -> Option<()>,
    ) -> Option<Vec<Run>> {
        let len_left = self.bytes.len().saturating_sub(max_bytes);
        let mut runs = Vec::new();
        let mut rest = self.bytes;
        let mut run_start = 0;
        let mut row = 0;
        while rest.len() > len_left {
            let nulls = take_count(GAP, &mut rest);
            if nulls > 0 {
                runs.extend([
                    Run { has_values: true, len: row - run_start },
                    Run { has_values: false, len: nulls },
                ]);
                row += nulls;
                run_start = row;
            }
            let cell = next_cell(&mut rest)?;
            let count = 1 + take_count(REPEATS, &mut rest);
            visit(row..row + count, cell)?;
            row += count;
        }
        runs.push(Run { has_values: true, len: row - run_start });
        if rest.is_empty() {
            runs.push(Run { has_values: false, len: self.rows - row });
            row = self.rows;
        }
        runs.retain(|run| run.len > 0);
        *self = Self { bytes: rest, rows: self.rows - row };
        Some(runs)
    }
}

/// Takes the count that begins with `first_byte` off `bytes`. Gives 0 if no such count comes next.
#[inline(always)]
fn take_count(first_byte: u8, bytes: &mut &[u8]) -> usize {
    match bytes.split_first_chunk::<5>() {
        Some((&[first, rows @ ..], rest)) if first == first_byte => {
            *bytes = rest;
            u32::from_le_bytes(rows) as usize
        }
        _ => 0,
    }
}
