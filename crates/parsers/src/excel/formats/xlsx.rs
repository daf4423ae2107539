//! Finds the number formats of an xlsx sheet.

use std::io::{Read, Seek};

use calamine::{Style, Xlsx};

use super::cell_formats::CellFormats;
use crate::excel::error::{WorkbookResult, damaged};
use crate::excel::number_format::NumberFormat;

pub fn scan(book: &mut Xlsx<impl Read + Seek>, sheet: &str) -> WorkbookResult<CellFormats> {
    let mut cells = book.worksheet_cells_reader(sheet).map_err(damaged)?;
    let format_of = |style: &Style| NumberFormat::parse(&style.number_format.as_ref()?.format_code);
    let mut formats = CellFormats::new(cells.styles().iter().map(format_of).collect());
    if !formats.has_any_format() {
        return Ok(formats);
    }
    while let Some((cell, style)) = cells.next_cell_with_style_id().map_err(damaged)? {
        let (row, column) = cell.get_position();
        formats.add(row..=row, column, style);
    }
    Ok(formats)
}
