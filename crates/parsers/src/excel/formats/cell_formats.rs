//! The number formats of one sheet's cells.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use crate::excel::cell::CellPosition;
use crate::excel::number_format::NumberFormat;

/// Holds only the formats that change a value. Cells below each other with one style take the
/// room of one, so a formatted column costs little however long it is.
#[derive(Default)]
pub struct CellFormats {
    /// The format of each style, by the style's number.
    styles: Vec<Option<NumberFormat>>,
    /// The runs of each column, from the top down.
    columns: BTreeMap<u32, Vec<StyleRun>>,
}

struct StyleRun {
    rows: RangeInclusive<u32>,
    style: usize,
}

impl CellFormats {
    pub(super) fn new(styles: Vec<Option<NumberFormat>>) -> Self {
        Self { styles, columns: BTreeMap::new() }
    }

    /// Whether any style changes a value. If none does, the cells need no scan.
    pub(super) fn has_any_format(&self) -> bool {
        self.styles.iter().any(Option::is_some)
    }

    /// Notes the style of some cells. The rows of each column must come from the top down.
    pub(super) fn add(&mut self, rows: RangeInclusive<u32>, column: u32, style: usize) {
        if !self.styles.get(style).is_some_and(Option::is_some) {
            return;
        }
        let runs = self.columns.entry(column).or_default();
        if let Some(last) = runs.last_mut()
            && last.style == style
            && last.rows.end().saturating_add(1) == *rows.start()
        {
            last.rows = *last.rows.start()..=*rows.end();
        } else {
            runs.push(StyleRun { rows, style });
        }
    }

    pub fn at(&self, position: CellPosition) -> Option<&NumberFormat> {
        let runs = self.columns.get(&position.column)?;
        let run = runs.get(runs.partition_point(|run| *run.rows.end() < position.row))?;
        if run.rows.contains(&position.row) { self.styles[run.style].as_ref() } else { None }
    }
}
