//! A sheet's first rows, which show its width, its header, and whether any data follows.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use calamine::DataRef;
use recordmill_definitions::table::typed::TypedRow;

use super::book::Book;
use super::cell::text_of;
use super::error::WorkbookResult;
use crate::table::{TableOutline, are_labelled_values};

const MAX_ROWS: usize = 200;
const MAX_COLUMNS: u32 = 1 << 16;
/// Only this many characters of each cell are kept.
const MAX_TEXT_LEN: usize = 1000;

pub struct FilledCell {
    pub text: String,
    /// Whether the value is text in the sheet, and no number or date.
    pub is_text: bool,
}

/// The filled cells of one row, by column. There is at least one.
#[derive(Default)]
pub struct FilledRow {
    pub cells: BTreeMap<u32, FilledCell>,
}

impl FilledRow {
    pub fn has_only_labelled_values(&self) -> bool {
        are_labelled_values(self.cells.values().map(|cell| cell.text.trim().as_bytes()))
    }

    pub fn is_all_text(&self) -> bool {
        self.cells.values().all(|cell| cell.is_text)
    }

    fn is_blank(&self) -> bool {
        self.cells.values().all(|cell| cell.is_text && cell.text.trim().is_empty())
    }

    /// The number of columns up to the last filled cell.
    fn width(&self) -> u32 {
        self.cells.last_key_value().map_or(0, |(column, _)| column + 1)
    }
}

pub struct FirstRows {
    /// The rows that have a filled cell, by their number from 0.
    pub rows: BTreeMap<u32, FilledRow>,
}

impl FirstRows {
    /// Reads the rows below the first `skipped_rows`.
    pub fn read(book: &mut Book, sheet: &str, skipped_rows: u64) -> WorkbookResult<Self> {
        let mut rows = BTreeMap::<u32, FilledRow>::new();
        let _ = book.visit_cells(sheet, &mut |position, value| {
            let is_one_row_too_many = rows.len() >= MAX_ROWS && !rows.contains_key(&position.row);
            if is_one_row_too_many || position.column >= MAX_COLUMNS {
                return Ok(ControlFlow::Break(()));
            }
            if u64::from(position.row) >= skipped_rows {
                let cell = FilledCell {
                    text: text_of(value).chars().take(MAX_TEXT_LEN).collect(),
                    is_text: matches!(value, DataRef::String(_) | DataRef::SharedString(_)),
                };
                rows.entry(position.row).or_default().cells.insert(position.column, cell);
            }
            Ok(ControlFlow::Continue(()))
        })?;
        Ok(Self { rows })
    }

    pub fn are_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// The number of columns of the widest row.
    pub fn width(&self) -> u32 {
        self.rows.values().map(FilledRow::width).max().unwrap_or(0)
    }

    /// The first row that is no title, with its number.
    pub fn first_of_table(&self) -> Option<(u32, &FilledRow)> {
        let is_wide = self.width() > 2;
        let is_title =
            |row: &FilledRow| row.cells.len() <= 1 || (is_wide && row.has_only_labelled_values());
        let (&number, row) = self.rows.iter().find(|(_, row)| !is_title(row))?;
        Some((number, row))
    }

    /// Whether any row is left once titles and a header have been taken.
    pub fn have_data_below_header(&self) -> bool {
        let rows: Vec<_> = self.rows.values().filter(|row| !row.is_blank()).collect();
        // Notes such as `Date:` beside a date make no table, however many there are.
        let are_only_notes = rows.iter().any(|row| row.has_only_labelled_values())
            && rows.iter().all(|row| row.cells.len() == 1 || row.has_only_labelled_values());
        !are_only_notes && rows.len() > count_title_rows(&rows) + 1
    }
}

/// Counts the titles by the rule that the table framer will apply to these rows.
fn count_title_rows(rows: &[&FilledRow]) -> usize {
    let width = rows.iter().map(|row| row.width()).max().unwrap_or(0);
    let mut encoded = Vec::new();
    let mut typed_row = TypedRow::default();
    for row in rows {
        for (&column, cell) in &row.cells {
            typed_row.pad_to(column as usize);
            typed_row.push_text(&cell.text);
        }
        typed_row.pad_to(width as usize);
        // Writing to memory cannot fail.
        let _ = typed_row.write_to(&mut encoded);
    }
    TableOutline::of_typed_rows(&encoded).title_rows()
}
