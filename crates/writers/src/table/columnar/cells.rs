//! One column's cells in one group. They take memory by the values present, however many rows lack one.

use std::ops::Range;

use recordmill_core::{JsonKind, PaddedSlice, same_start};

use crate::table::cell::Cell;
use crate::table::typed::{cell_header, next_cell};

/// Begins a gap between two cells. The number of null rows follows in four bytes. No cell begins
/// with this byte.
const GAP: u8 = u8::MAX;

#[derive(Default)]
pub struct ColumnCells {
    /// Cells as rows hold them, and gaps.
    pub bytes: Vec<u8>,
    /// The row after the latest with a value.
    next_row: usize,
}

impl ColumnCells {
    /// `buffer` must be empty.
    pub fn in_buffer(buffer: Vec<u8>) -> Self {
        Self { bytes: buffer, next_row: 0 }
    }

    /// Adds a cell that is not null, with its header.
    #[inline(always)]
    pub fn push(&mut self, row: usize, cell: PaddedSlice<'_>) {
        if row != self.next_row {
            let [a, b, c, d] = ((row - self.next_row) as u32).to_le_bytes();
            self.bytes.extend_from_slice(&[GAP, a, b, c, d]);
        }
        cell.copy_to(&mut self.bytes);
        self.next_row = row + 1;
    }

    pub fn push_text(&mut self, row: usize, kind: JsonKind, text: &[u8]) {
        self.push(row, cell_header(kind, text.len())[..].into());
        self.bytes.extend_from_slice(text);
    }

    pub fn clear(&mut self) {
        self.bytes.clear();
        self.next_row = 0;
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
    /// other. The lines of an order repeat its header's values.
    #[inline(always)]
    pub fn each_repeated_value(
        self,
        mut visit: impl FnMut(Range<usize>, Cell<'a>) -> Option<()>,
    ) -> Option<Vec<Run>> {
        let mut runs = Vec::new();
        let mut rest = self.bytes;
        let mut run_start = 0;
        let mut row = 0;
        loop {
            if let Some((&[GAP, a, b, c, d], after)) = rest.split_first_chunk() {
                let len = u32::from_le_bytes([a, b, c, d]) as usize;
                runs.extend([
                    Run { has_values: true, len: row - run_start },
                    Run { has_values: false, len },
                ]);
                row += len;
                run_start = row;
                rest = after;
            }
            let first = rest;
            let Some(cell) = next_cell(&mut rest) else { break };
            let count = 1 + take_copies(first, &mut rest);
            visit(row..row + count, cell)?;
            row += count;
        }
        runs.push(Run { has_values: true, len: row - run_start });
        runs.push(Run { has_values: false, len: self.rows - row });
        runs.retain(|run| run.len > 0);
        Some(runs)
    }
}

/// Takes the copies of a short cell off `rest`, and returns their number. The cell stands at the start
/// of `first`, and `rest` is what follows it.
#[inline(always)]
fn take_copies(first: &[u8], rest: &mut &[u8]) -> usize {
    let len = first.len() - rest.len();
    let Some(cell) = first.first_chunk().filter(|_| len <= 32) else { return 0 };
    let mut count = 0;
    while let Some(next) = rest.first_chunk()
        && same_start(cell, next, len)
    {
        *rest = &rest[len..];
        count += 1;
    }
    count
}
