//! Writes one sheet as typed rows: one for each row of the sheet, up to its last filled cell.

use std::io::{self, Write};
use std::mem;
use std::ops::ControlFlow;

use calamine::{DataRef, Dimensions};
use recordmill_definitions::table::typed::TypedRow;

use super::book::SharedBook;
use super::cell::{CellPosition, push_value};
use super::error::{WorkbookError, WorkbookResult};
use super::header::SheetHeader;
use super::tall_cells::TallCells;

/// No spreadsheet program makes this many rows. The limit keeps a few bytes of a damaged file
/// from standing for countless empty rows.
const MAX_ROWS: u32 = 1 << 24;

pub struct Sheet {
    pub(super) book: SharedBook,
    pub(super) name: String,
    /// Each row that is not empty is padded to this many cells.
    pub(super) width: usize,
    pub(super) header: SheetHeader,
    pub(super) merges: Vec<Dimensions>,
    /// The first row, from 0, that is neither a title nor the header.
    pub(super) first_data_row: u32,
    pub(super) max_columns: usize,
}

impl Sheet {
    /// The first and the last row of the header, from 1, if it is only a guess that they are one
    /// header.
    pub fn guessed_header(&self) -> Option<(u32, u32)> {
        self.header.guessed_rows()
    }

    pub fn write_rows(self, out: &mut dyn Write) -> io::Result<()> {
        let mut book = self.book.lock()?;
        let formats = book.number_formats(&self.name)?;
        let mut writer = SheetWriter::new(&self, out);
        let _ = book.visit_cells(&self.name, &mut |position, value| {
            let formatted = formats.at(position).and_then(|format| format.apply(value));
            writer.add_cell(position, formatted.as_ref().unwrap_or(value))?;
            Ok(ControlFlow::Continue(()))
        })?;
        writer.end_row()
    }
}

/// A row of a header with merged cells.
struct HeaderRow<'a> {
    original: TypedRow,
    replacement: &'a [String],
}

struct SheetWriter<'a> {
    sheet: &'a Sheet,
    out: &'a mut dyn Write,
    /// The row that is being filled, and its number from 0.
    row: TypedRow,
    row_number: u32,
    tall_cells: TallCells,
    header_rows: Vec<HeaderRow<'a>>,
    /// How many of `header_rows` the latest rows have repeated.
    repeated_header_rows: usize,
}

impl<'a> SheetWriter<'a> {
    fn new(sheet: &'a Sheet, out: &'a mut dyn Write) -> Self {
        Self {
            sheet,
            out,
            row: TypedRow::default(),
            row_number: 0,
            tall_cells: TallCells::new(&sheet.merges, sheet.first_data_row),
            header_rows: Vec::new(),
            repeated_header_rows: 0,
        }
    }

    /// Cells must come row by row, from left to right.
    fn add_cell(&mut self, position: CellPosition, value: &DataRef<'_>) -> WorkbookResult<()> {
        let column = position.column as usize;
        if column >= self.sheet.max_columns {
            return Err(WorkbookError::TooManyColumns);
        }
        let has_passed = position.row < self.row_number
            || (position.row == self.row_number && column < self.row.width());
        if has_passed || position.row >= MAX_ROWS {
            return Err(WorkbookError::CellsOutOfOrder { row: u64::from(position.row) + 1 });
        }
        while self.row_number < position.row {
            self.end_row()?;
        }
        self.repeat_tall_cells(position.column);
        self.row.pad_to(column);
        push_value(value, &mut self.row);
        self.tall_cells.note(position, value);
        Ok(())
    }

    /// Fills the row up to the column `end` with the cells that are merged down into it.
    ///
    /// A number that does not begin the row may be a total, which would count several times in a
    /// sum. So it stays in its first row.
    fn repeat_tall_cells(&mut self, end: u32) {
        let start = self.row.width() as u32;
        for (column, value) in self.tall_cells.covering(self.row_number, start..end) {
            let is_number = matches!(value, DataRef::Int(_) | DataRef::Float(_));
            if !is_number || self.row.width() == 0 {
                self.row.pad_to(column as usize);
                push_value(&value, &mut self.row);
            }
        }
    }

    fn end_row(&mut self) -> io::Result<()> {
        if self.row.width() > 0 {
            self.repeat_tall_cells(u32::MAX);
        }
        if let Some(names) = self.header_replacement() {
            self.tall_cells.end_all();
            self.row = TypedRow::default();
            for name in names {
                self.row.push_text(name);
            }
        }
        if self.row.width() > 0 {
            self.row.pad_to(self.sheet.width);
        }
        self.row_number += 1;
        self.row.write_to(self.out)
    }

    /// The cells that replace the current row, if it belongs to a header with merged cells.
    ///
    /// Where the header is repeated further down, it gets the same names, so that the table framer
    /// knows it again.
    fn header_replacement(&mut self) -> Option<&'a [String]> {
        if let Some(replacement) = self.sheet.header.replacement_for(self.row_number) {
            self.header_rows.push(HeaderRow { original: mem::take(&mut self.row), replacement });
            return Some(replacement);
        }
        // The row may go on with a repetition, or begin a new one.
        for index in [self.repeated_header_rows, 0] {
            if let Some(header_row) = self.header_rows.get(index)
                && header_row.original == self.row
            {
                self.repeated_header_rows = index + 1;
                return Some(header_row.replacement);
            }
        }
        self.repeated_header_rows = 0;
        None
    }
}
