//! Workbooks of one sheet. Text is always a string cell, so it never runs as a formula.

use std::io::{self, BufWriter, Seek, Write};

use recordmill_core::JsonKind;
use rust_xlsxwriter::{Format, Workbook, Worksheet, XlsxError};

use super::spooled::{SpooledTable, SpooledTableWriter, TableFileFormat};
use super::typed::cells;
use crate::error::DocumentError;
use crate::options::WriterOptions;

/// The significant digits that a spreadsheet keeps.
const MAX_DIGITS: usize = 15;

pub(crate) fn writer(options: &WriterOptions<'_>) -> SpooledTableWriter {
    let format = TableFileFormat {
        write: write_workbook,
        max_rows: 1_048_576,
        max_columns: 16_384,
        max_cell_characters: 32_767,
    };
    SpooledTableWriter::new(format, options)
}

fn write_workbook(table: &SpooledTable, out: &mut dyn Write) -> io::Result<()> {
    let space = &table.writer.space;
    let mut workbook = Workbook::new();
    workbook.set_tempdir(space.folder()).map_err(DocumentError::Workbook)?;
    let sheet = workbook.add_worksheet_with_constant_memory().map_err(DocumentError::Workbook)?;
    let mut row = begin_sheet(table, sheet).map_err(DocumentError::Workbook)?;
    table.each_row(|cell_columns, frame| {
        write_row(sheet, row, cell_columns, frame).map_err(DocumentError::Workbook)?;
        row += 1;
        Ok(())
    })?;

    // The library cannot write to `out` itself, so the workbook passes through a file.
    let mut file = space.private_file()?;
    workbook.save_to_writer(BufWriter::new(&file)).map_err(DocumentError::Workbook)?;
    file.rewind()?;
    io::copy(&mut file, out)?;
    Ok(())
}

/// Names the sheet and writes its header. Returns the index of the first row of data.
fn begin_sheet(table: &SpooledTable, sheet: &mut Worksheet) -> Result<u32, XlsxError> {
    if let Some(name) = &table.writer.sheet_name {
        sheet.set_name(name)?;
    }
    if !table.has_header() {
        return Ok(0);
    }
    sheet.set_freeze_panes(1, 0)?;
    sheet.write_row_with_format(0, 0, &table.columns.names, &Format::new().set_bold())?;
    Ok(1)
}

fn write_row(
    sheet: &mut Worksheet,
    row: u32,
    cell_columns: &[usize],
    frame: &[u8],
) -> Result<(), XlsxError> {
    for (&column, (kind, text)) in cell_columns.iter().zip(cells(frame)) {
        let column = column as u16;
        let text = String::from_utf8_lossy(text);
        match kind {
            JsonKind::Null => continue,
            JsonKind::Bool => sheet.write_boolean(row, column, text == "true")?,
            JsonKind::Number => match exact_float(&text) {
                Some(number) => sheet.write_number(row, column, number)?,
                None => sheet.write_string(row, column, text)?,
            },
            JsonKind::Text | JsonKind::Object | JsonKind::Array => {
                sheet.write_string(row, column, text)?
            }
        };
    }
    Ok(())
}

/// The number, if a spreadsheet keeps all its digits. Any other is written as text.
fn exact_float(text: &str) -> Option<f64> {
    let mantissa = text.split(['e', 'E']).next()?;
    let digits = mantissa.trim_matches(['-', '0', '.']).bytes().filter(u8::is_ascii_digit).count();
    let number: f64 = text.parse().ok()?;
    let is_in_range = number.is_normal() || digits == 0;
    (digits <= MAX_DIGITS && is_in_range).then_some(number)
}
