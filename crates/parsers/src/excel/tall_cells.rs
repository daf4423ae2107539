//! Repeats the value of a cell that is merged over several rows, such as an order's number beside its lines.

use std::collections::BTreeMap;
use std::ops::Range;

use calamine::{Data, DataRef, Dimensions};

use super::cell::{CellPosition, borrow_value};

/// A cell that reaches down into later rows.
struct OpenCell {
    last_row: u32,
    value: Data,
}

pub struct TallCells {
    /// The last row of each, by the place where it begins.
    last_rows: BTreeMap<CellPosition, u32>,
    /// Those that have begun, by their column.
    open: BTreeMap<u32, OpenCell>,
}

impl TallCells {
    /// Takes the `merges` that begin in `first_row` or below it.
    pub fn new(merges: &[Dimensions], first_row: u32) -> Self {
        let mut last_rows = BTreeMap::new();
        for merge in merges {
            let start = CellPosition::from(merge.start);
            let last_row = CellPosition::from(merge.end).row;
            if (first_row..last_row).contains(&start.row) {
                last_rows.insert(start, last_row);
            }
        }
        Self { last_rows, open: BTreeMap::new() }
    }

    /// Takes each filled cell of the sheet.
    pub fn note(&mut self, position: CellPosition, value: &DataRef<'_>) {
        if let Some(last_row) = self.last_rows.remove(&position) {
            self.open.insert(position.column, OpenCell { last_row, value: value.clone().into() });
        }
    }

    /// Stops repeating the cells that have begun, since they belong to a header.
    pub fn end_all(&mut self) {
        self.open.clear();
    }

    /// The cells that reach down into these columns of `row`, each with its column.
    pub fn covering(
        &self,
        row: u32,
        columns: Range<u32>,
    ) -> impl Iterator<Item = (u32, DataRef<'_>)> {
        let cells = self.open.range(columns).filter(move |(_, cell)| row <= cell.last_row);
        cells.map(|(&column, cell)| (column, borrow_value(&cell.value)))
    }
}
