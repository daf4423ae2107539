//! Finds the delimiters that an export puts at the end of each row, and that add no column.
//!
//! Only a habit of the file counts. One row with a spare empty cell may be a row whose values an
//! unquoted delimiter has shifted, so it stays too long.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use recordmill_core::Span;

use recordmill_definitions::table::cells::Cells;

#[derive(Clone, Copy)]
pub struct RowShape {
    pub cells: usize,
    /// The number of delimiters that stand at its very end.
    trailing: usize,
}

impl RowShape {
    pub fn of(cells: &mut Cells<'_>, row: Span) -> Self {
        let trailing = cells.dialect().trailing_in(&cells.input[row.clone()], usize::MAX).0;
        Self { cells: cells.count(row), trailing }
    }
}

#[derive(Clone, Copy, Default)]
pub struct Trailing {
    /// How many delimiters at the end of a row are dropped.
    pub delimiters: usize,
    /// How many of the header's cells are columns, if not all.
    pub columns: Option<usize>,
}

impl Trailing {
    pub fn without_header(rows: &[RowShape]) -> Self {
        let is_habit = rows.len() > 1 && rows.iter().all(|row| row.trailing > 0);
        Self { delimiters: usize::from(is_habit), columns: None }
    }

    pub fn under(header: &[String], rows: &[RowShape]) -> Self {
        let named = header.iter().rposition(|name| !name.is_empty()).map_or(1, |last| last + 1);
        if rows.iter().all(|row| row.cells <= named) {
            return Self { delimiters: 0, columns: Some(named) };
        }
        let width = commonest_width(rows);
        let mut counts: Vec<_> = rows.iter().map(|row| row.trailing).collect();
        counts.sort_unstable();
        // One value under a blank name makes that a column. Beyond the header, one row in ten may
        // lack the delimiter.
        let exceptions = if width > header.len() { rows.len() / 10 } else { 0 };
        let delimiters = counts[exceptions].min(width.saturating_sub(named));
        if delimiters == 0 {
            return Self::default();
        }
        Self { delimiters, columns: Some(width - delimiters) }
    }
}

/// The smaller width wins a tie.
fn commonest_width(rows: &[RowShape]) -> usize {
    let mut counts = BTreeMap::<usize, usize>::new();
    for row in rows {
        *counts.entry(row.cells).or_default() += 1;
    }
    let commonest = counts.into_iter().max_by_key(|&(width, count)| (count, Reverse(width)));
    commonest.map_or(0, |(width, _)| width)
}
