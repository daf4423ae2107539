//! Finds the delimiters that an export puts at the end of each row, and that add no column.
//!
//! They count only if the whole file has them. A single row with a spare empty cell may be a row
//! whose values an unquoted delimiter has shifted, so it stays too long.

use std::cmp::Reverse;
use std::collections::BTreeMap;

#[derive(Clone, Copy)]
pub struct RowShape {
    pub cells: usize,
    /// The number of delimiters at the row's very end.
    pub trailing_delimiters: usize,
}

/// What is dropped from the end of each row of a file.
#[derive(Clone, Copy, Default)]
pub struct TrailingRule {
    /// How many delimiters at the end of a row add no cell.
    pub delimiters: usize,
    /// How many of the header's cells are columns, if not all.
    pub header_columns: Option<usize>,
}

impl TrailingRule {
    pub fn without_header(rows: &[RowShape]) -> Self {
        let all_have_one = rows.len() > 1 && rows.iter().all(|row| row.trailing_delimiters > 0);
        Self { delimiters: if all_have_one { 1 } else { 0 }, header_columns: None }
    }

    pub fn under_header(header: &[String], rows: &[RowShape]) -> Self {
        let last_named = header.iter().rposition(|name| !name.is_empty());
        let named_columns = last_named.map_or(1, |last| last + 1);
        if rows.iter().all(|row| row.cells <= named_columns) {
            return Self { delimiters: 0, header_columns: Some(named_columns) };
        }
        let width = commonest_width(rows);
        let mut counts: Vec<_> = rows.iter().map(|row| row.trailing_delimiters).collect();
        counts.sort_unstable();
        // One value under a blank name makes that a column. Beyond the header, one row in ten may
        // lack the delimiter.
        let exceptions = if width > header.len() { rows.len() / 10 } else { 0 };
        let delimiters = counts[exceptions].min(width.saturating_sub(named_columns));
        if delimiters == 0 {
            return Self::default();
        }
        Self { delimiters, header_columns: Some(width - delimiters) }
    }
}

/// The number of cells that most rows have. The smaller number wins a tie.
fn commonest_width(rows: &[RowShape]) -> usize {
    let mut counts = BTreeMap::<usize, usize>::new();
    for row in rows {
        *counts.entry(row.cells).or_default() += 1;
    }
    let commonest = counts.into_iter().max_by_key(|&(width, count)| (count, Reverse(width)));
    commonest.map_or(0, |(width, _)| width)
}
