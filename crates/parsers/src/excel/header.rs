//! What a sheet's first rows show: its width, a header with merged cells, and whether any data
//! follows.

use std::collections::BTreeMap;
use std::io;
use std::ops::{ControlFlow, RangeInclusive};

use calamine::{DataRef, Dimensions};

use super::book::{Book, text_of};
use crate::table::sniff;
use recordmill_definitions::table::typed::TypedRow;

const ROWS: usize = 200;
const MOST_HEADER_ROWS: u32 = 4;

/// The filled cells of the first rows, each with whether it is text.
type Cells = BTreeMap<u32, BTreeMap<u32, (String, bool)>>;

#[derive(Default)]
pub struct Header {
    pub width: usize,
    /// The first and last of its rows, from 1, if it has several and no merged cell proves that.
    pub guessed: Option<(u32, u32)>,
    /// The rows of a header with merged cells, and the names that they make together.
    merged: Option<(RangeInclusive<u32>, Vec<String>)>,
}

pub struct FirstRows(Cells);

impl FirstRows {
    pub fn read(book: &mut Book, sheet: &str, skipped: u64) -> io::Result<Self> {
        let mut cells = Cells::new();
        book.visit(sheet, |row, column, value| {
            if cells.len() >= ROWS && !cells.contains_key(&row) || column >= 1 << 16 {
                return Ok(ControlFlow::Break(()));
            } else if u64::from(row) >= skipped {
                let is_text = matches!(value, DataRef::String(_) | DataRef::SharedString(_));
                let text = text_of(value).chars().take(1000).collect();
                cells.entry(row).or_default().insert(column, (text, is_text));
            }
            Ok(ControlFlow::Continue(()))
        })?;
        Ok(Self(cells))
    }

    pub fn are_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether any row is left once titles and a header have been taken.
    pub fn have_data_below_header(&self) -> bool {
        let is_filled = |row: &&BTreeMap<u32, (String, bool)>| {
            row.values().any(|(text, is_text)| !is_text || !text.trim().is_empty())
        };
        let rows: Vec<_> = self.0.values().filter(is_filled).collect();
        // Notes such as `Date:` beside a date make no table, however many there are.
        let is_labelled = |row: &&BTreeMap<u32, (String, bool)>| {
            row.len() == 2
                && row.values().next().is_some_and(|(text, _)| text.trim().ends_with(':'))
        };
        if rows.iter().any(is_labelled) && rows.iter().all(|row| row.len() == 1 || is_labelled(row))
        {
            return false;
        }
        let width =
            rows.iter().filter_map(|row| row.keys().last()).max().map_or(0, |last| last + 1);
        let mut text = Vec::new();
        for cells in &rows {
            let mut row = TypedRow::default();
            for (&column, (value, _)) in *cells {
                row.pad(column as usize);
                row.text(value);
            }
            row.pad(width as usize);
            // Writing to memory cannot fail.
            let _ = row.write_to(&mut text);
        }
        rows.len() > sniff(&text, Some(','), Some(b'"'), true).titles + 1
    }
}

impl Header {
    pub fn find(book: &mut Book, sheet: &str, skipped: u64, is_wanted: bool) -> io::Result<Self> {
        let FirstRows(cells) = FirstRows::read(book, sheet, skipped)?;
        let width =
            cells.values().flat_map(|row| row.keys().last()).max().map_or(0, |last| last + 1);
        let left =
            cells.values().filter(|row| row.len() > 1).flat_map(|row| row.keys().next()).min();
        let is_labelled = |row: &BTreeMap<u32, (String, bool)>| {
            row.len() == 2
                && width > 2
                && row.values().next().is_some_and(|(text, _)| text.trim().ends_with(':'))
        };
        let top = cells.iter().find(|(_, row)| row.len() > 1 && !is_labelled(row));
        let has_gap =
            |(_, row): &(&u32, &BTreeMap<u32, _>)| (row.len() as u32) < width - left.unwrap_or(&0);
        let top = top.filter(has_gap).filter(|_| is_wanted).map(|(&top, _)| top);
        let merges = if top.is_some() { book.merged_cells(sheet)? } else { Vec::new() };
        let merged = top.and_then(|top| join(&cells, top, width, &merges));
        let rows = merged.as_ref().map(|(rows, _)| (*rows.start(), *rows.end()));
        let guessed = rows.filter(|&(top, bottom)| {
            top < bottom
                && !merges.iter().any(|merge| merge.start.0 < bottom && merge.end.0 == bottom)
        });
        Ok(Self {
            width: width as usize,
            guessed: guessed.map(|(top, bottom)| (top.saturating_add(1), bottom.saturating_add(1))),
            merged,
        })
    }

    /// What stands in place of a row of the header.
    pub fn names_at(&self, row: u32) -> Option<&[String]> {
        let (rows, names) = self.merged.as_ref().filter(|(rows, _)| rows.contains(&row))?;
        Some(if row == *rows.start() { names } else { &[] })
    }
}

/// A merged cell names each of its columns. The header goes on below it if a cell is merged
/// downward, or if the next row has a name for each of those columns and no others.
fn join(
    cells: &Cells,
    top: u32,
    width: u32,
    merges: &[Dimensions],
) -> Option<(RangeInclusive<u32>, Vec<String>)> {
    let merges: Vec<_> = merges
        .iter()
        .filter(|merge| (top..top.saturating_add(MOST_HEADER_ROWS)).contains(&merge.start.0))
        .collect();
    let merge_at = |row, column| merges.iter().find(|merge| merge.contains(row, column));
    let goes_on = |&row: &u32| {
        let is_wide =
            |&column: &u32| merge_at(row, column).is_some_and(|merge| merge.start.1 < merge.end.1);
        let names_parts = |below: &BTreeMap<u32, (String, bool)>| {
            below.values().all(|(_, is_text)| *is_text)
                && below.keys().copied().eq((0..width).filter(is_wide))
        };
        let reaches_down =
            (0..width).any(|column| merge_at(row, column).is_some_and(|merge| merge.end.0 > row));
        let has_single =
            cells.get(&row).is_some_and(|own| own.keys().any(|column| !is_wide(column)));
        let below = cells.get(&row.saturating_add(1));
        let is_all_text = below.is_some_and(|below| below.values().all(|(_, is_text)| *is_text));
        let typed_follows = cells
            .range(row.saturating_add(2)..)
            .next()
            .is_some_and(|(_, next)| next.values().any(|(_, is_text)| !is_text));
        reaches_down
            || below.is_some_and(names_parts) && has_single
            || (0..width).any(|column| is_wide(&column)) && is_all_text && typed_follows
    };
    let bottom =
        top + (top..top.saturating_add(MOST_HEADER_ROWS - 1)).take_while(goes_on).count() as u32;
    let name = |column: u32| {
        let mut origins: Vec<_> = (top..=bottom)
            .map(|row| merge_at(row, column).map_or((row, column), |merge| merge.start))
            .collect();
        origins.dedup();
        let parts =
            origins.iter().filter_map(|(row, column)| Some(cells.get(row)?.get(column)?.0.trim()));
        parts.collect::<Vec<_>>().join(" ")
    };
    merges
        .iter()
        .any(|merge| merge.start.0 == top)
        .then(|| (top..=bottom, (0..width).map(name).collect()))
}
