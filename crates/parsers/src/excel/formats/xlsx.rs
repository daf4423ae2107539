//! The number formats of an xlsx sheet.

use std::io::{self, Read, Seek};

use calamine::Xlsx;

use super::CellFormats;
use crate::excel::damaged;
use crate::excel::number_format::NumberFormat;

pub fn scan(book: &mut Xlsx<impl Read + Seek>, sheet: &str) -> io::Result<CellFormats> {
    let mut cells = book.worksheet_cells_reader(sheet).map_err(damaged)?;
    let format_of =
        |style: &calamine::Style| NumberFormat::parse(&style.number_format.as_ref()?.format_code);
    let mut formats = CellFormats::new(cells.styles().iter().map(format_of).collect());
    if formats.has_any_style() {
        while let Some((cell, style)) = cells.next_cell_with_style_id().map_err(damaged)? {
            let (row, column) = cell.get_position();
            formats.add(row..=row, column, style);
        }
    }
    Ok(formats)
}
