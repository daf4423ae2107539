//! Joins a header with merged cells, which may span several rows, into one name a column.
//!
//! A merged cell names each of its columns. `Price` above `net` and `gross` gives the columns
//! `Price net` and `Price gross`. Any other header is left to the table framer.

use std::ops::{Range, RangeInclusive};

use calamine::Dimensions;

use super::cell::CellPosition;
use super::first_rows::FirstRows;

const MAX_HEADER_ROWS: u32 = 4;

/// The default value stands for a sheet whose header, if it has one, has no merged cells.
#[derive(Default)]
pub struct SheetHeader {
    /// The rows that are joined, from 0.
    rows: Option<RangeInclusive<u32>>,
    names: Vec<String>,
    /// Whether there are several rows, and no merged cell proves that the last is one of them.
    is_guessed: bool,
}

impl SheetHeader {
    pub fn find(first_rows: &FirstRows, all_merges: &[Dimensions]) -> Self {
        let Some(top) = header_row_with_gaps(first_rows) else { return Self::default() };
        if !all_merges.iter().any(|merge| top_row(merge) == top) {
            return Self::default();
        }
        let possible_rows = top..top.saturating_add(MAX_HEADER_ROWS);
        let merges = all_merges.iter().filter(|merge| possible_rows.contains(&top_row(merge)));
        let area =
            HeaderArea { first_rows, columns: 0..first_rows.width(), merges: merges.collect() };

        let lowest_bottom = top.saturating_add(MAX_HEADER_ROWS - 1);
        let mut bottom = top;
        while bottom < lowest_bottom && area.continues_below(bottom) {
            bottom += 1;
        }
        Self {
            rows: Some(top..=bottom),
            names: area.columns.clone().map(|column| area.name(top..=bottom, column)).collect(),
            is_guessed: top < bottom && !area.is_certain_bottom(bottom),
        }
    }

    /// The last of the rows that are joined, from 0.
    pub fn last_row(&self) -> Option<u32> {
        self.rows.as_ref().map(|rows| *rows.end())
    }

    /// The first and the last row, from 1, if joining them is a guess.
    pub fn guessed_rows(&self) -> Option<(u32, u32)> {
        match &self.rows {
            Some(rows) if self.is_guessed => {
                Some((rows.start().saturating_add(1), rows.end().saturating_add(1)))
            }
            _ => None,
        }
    }

    /// The cells that replace a row of the header: the names for its first row, and none for the
    /// rest. Gives nothing for any other row.
    pub fn replacement_for(&self, row: u32) -> Option<&[String]> {
        let rows = self.rows.as_ref()?;
        if !rows.contains(&row) {
            return None;
        }
        Some(if row == *rows.start() { &self.names } else { &[] })
    }
}

/// The first row that is no title, if it has fewer cells than the table has columns.
fn header_row_with_gaps(first_rows: &FirstRows) -> Option<u32> {
    let width = first_rows.width();
    let (number, header) = first_rows.first_of_table()?;
    let table_rows = first_rows.rows.values().filter(|row| row.cells.len() > 1);
    let left_margin = table_rows.filter_map(|row| row.cells.keys().next()).min().unwrap_or(&0);
    let has_gaps = (header.cells.len() as u32) < width - left_margin;
    if has_gaps { Some(number) } else { None }
}

/// The rows at the top of a table, with the merged cells that begin in them.
struct HeaderArea<'a> {
    first_rows: &'a FirstRows,
    columns: Range<u32>,
    merges: Vec<&'a Dimensions>,
}

impl HeaderArea<'_> {
    fn merge_at(&self, row: u32, column: u32) -> Option<&Dimensions> {
        self.merges.iter().copied().find(|merge| merge.contains(row, column))
    }

    fn is_merged_sideways(&self, row: u32, column: u32) -> bool {
        self.merge_at(row, column).is_some_and(|merge| {
            CellPosition::from(merge.start).column < CellPosition::from(merge.end).column
        })
    }

    fn is_merged_downward(&self, row: u32, column: u32) -> bool {
        self.merge_at(row, column).is_some_and(|merge| bottom_row(merge) > row)
    }

    /// Whether the row below `row`, which belongs to the header, does so too.
    fn continues_below(&self, row: u32) -> bool {
        let is_merged_downward =
            self.columns.clone().any(|column| self.is_merged_downward(row, column));
        let rows = &self.first_rows.rows;
        let Some(below) = rows.get(&row.saturating_add(1)) else { return is_merged_downward };
        let is_grouped = |column: &u32| self.is_merged_sideways(row, *column);
        if is_merged_downward {
            // The merged cell may be a note beside the data. Numbers are names only in a group.
            return below.is_all_text() || below.cells.keys().all(is_grouped);
        }
        let grouped_columns: Vec<_> = self.columns.clone().filter(is_grouped).collect();
        if grouped_columns.is_empty() || !below.is_all_text() {
            return false;
        }
        // The row below names each grouped column, and leaves a gap under each single name.
        let has_single_name =
            rows.get(&row).is_some_and(|names| !names.cells.keys().all(is_grouped));
        if has_single_name && below.cells.keys().eq(&grouped_columns) {
            return true;
        }
        // Or the row below is all text, while the row after it has numbers or dates.
        let after_below = rows.range(row.saturating_add(2)..).next();
        after_below.is_some_and(|(_, data)| !data.is_all_text())
    }

    /// Whether the merged cells prove that a header of several rows ends with `bottom`. A cell that
    /// reaches down to it may be a note, unless the row is empty or has the names of a group.
    fn is_certain_bottom(&self, bottom: u32) -> bool {
        let reaches_bottom =
            |merge: &&Dimensions| top_row(merge) < bottom && bottom_row(merge) == bottom;
        let is_grouped = |column: &u32| self.is_merged_sideways(bottom - 1, *column);
        let row = self.first_rows.rows.get(&bottom);
        self.merges.iter().any(reaches_bottom)
            && row.is_none_or(|row| row.cells.keys().any(is_grouped))
    }

    /// The texts of the cells that cover `column` in these rows, from the top down.
    fn name(&self, rows: RangeInclusive<u32>, column: u32) -> String {
        let covering_cell = |row| match self.merge_at(row, column) {
            Some(merge) => CellPosition::from(merge.start),
            None => CellPosition { row, column },
        };
        let mut positions: Vec<_> = rows.map(covering_cell).collect();
        positions.dedup();
        let text_at = |position: CellPosition| {
            let row = self.first_rows.rows.get(&position.row)?;
            Some(row.cells.get(&position.column)?.text.trim())
        };
        let parts: Vec<_> = positions.into_iter().filter_map(text_at).collect();
        parts.join(" ")
    }
}

fn top_row(merge: &Dimensions) -> u32 {
    CellPosition::from(merge.start).row
}

fn bottom_row(merge: &Dimensions) -> u32 {
    CellPosition::from(merge.end).row
}
