//! Workbooks of one sheet. Text is always a string cell, so it never runs as a formula.

use std::io::{self, Seek, Write};

use recordmill_core::JsonKind;
use rust_xlsxwriter::{Format, Workbook, Worksheet, XlsxError};

use super::cells;
use super::typed::Table;

/// Rows, columns, and the characters of a cell.
pub const LIMITS: [usize; 3] = [1_048_576, 16_384, 32_767];

pub fn write(table: &Table, out: &mut dyn Write) -> io::Result<()> {
    let (mut book, space, mut row) = (Workbook::new(), &table.options.space, 0);
    book.set_tempdir(space.folder()).map_err(io::Error::other)?;
    let sheet = book.add_worksheet_with_constant_memory().map_err(io::Error::other)?;
    begin(table, sheet, &mut row).map_err(io::Error::other)?;
    table.each_row(|places, frame| {
        for (&place, (kind, text)) in places.iter().zip(cells(frame)) {
            let (column, text) = (place as u16, String::from_utf8_lossy(text));
            let written = match (kind, exact_float(&text)) {
                (JsonKind::Null, _) => continue,
                (JsonKind::Bool, _) => sheet.write_boolean(row, column, text == "true"),
                (JsonKind::Number, Some(number)) => sheet.write_number(row, column, number),
                _ => sheet.write_string(row, column, text),
            };
            written.map_err(io::Error::other)?;
        }
        row += 1;
        Ok(())
    })?;
    let mut file = space.private_file()?;
    book.save_to_writer(io::BufWriter::new(&file)).map_err(io::Error::other)?;
    file.rewind()?;
    io::copy(&mut file, out).map(drop)
}

fn begin(table: &Table, sheet: &mut Worksheet, row: &mut u32) -> Result<(), XlsxError> {
    if let Some(name) = &table.options.sheet {
        sheet.set_name(name)?;
    }
    if table.header == Some(true) {
        sheet.set_freeze_panes(1, 0)?.write_row_with_format(
            0,
            0,
            &table.columns.names,
            &Format::new().set_bold(),
        )?;
        *row = 1;
    }
    Ok(())
}

/// A spreadsheet keeps 15 digits. A number with more stays text.
fn exact_float(text: &str) -> Option<f64> {
    let digits = text
        .split(['e', 'E'])
        .next()?
        .trim_matches(['-', '0', '.'])
        .bytes()
        .filter(u8::is_ascii_digit)
        .count();
    text.parse::<f64>().ok().filter(|number| digits <= 15 && (number.is_normal() || digits == 0))
}
