//! The number formats of an xls sheet. Records are named as in Microsoft's [MS-XLS].

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufReader, Read};

use super::{CellFormats, u16_at, u32_at, utf16};
use crate::excel::damaged;
use crate::excel::number_format::NumberFormat;

const FORMULA: u16 = 0x0006;
const EOF: u16 = 0x000A;
const BOUND_SHEET: u16 = 0x0085;
const MUL_RK: u16 = 0x00BD;
const XF: u16 = 0x00E0;
const NUMBER: u16 = 0x0203;
const RK: u16 = 0x027E;
const FORMAT: u16 = 0x041E;
const BOF: u16 = 0x0809;
/// The version in a BOF from Excel 97 on.
const BIFF8: u16 = 0x0600;

/// `sheet` counts from 0.
pub fn scan(file: &File, sheet: usize) -> io::Result<CellFormats> {
    let mut compound = cfb::CompoundFile::open(BufReader::new(file)).map_err(damaged)?;
    let name = if compound.exists("Workbook") { "Workbook" } else { "Book" };
    let mut stream = Vec::new();
    compound.open_stream(name).map_err(damaged)?.read_to_end(&mut stream)?;

    let mut version = BIFF8;
    let mut codes = HashMap::new();
    let mut format_ids = Vec::new();
    let mut sheet_starts = Vec::new();
    for (kind, body) in records(&stream).take_while(|(kind, _)| *kind != EOF) {
        match kind {
            BOF => version = u16_at(body, 0).unwrap_or(BIFF8),
            FORMAT => codes.extend(u16_at(body, 0).zip(format_code(body, version))),
            XF => format_ids.push(u16_at(body, 2)),
            BOUND_SHEET => sheet_starts.push(u32_at(body, 0).unwrap_or(u32::MAX) as usize),
            _ => {}
        }
    }
    let format_of = |id: Option<u16>| NumberFormat::parse(codes.get(&id?)?);
    let mut formats = CellFormats::new(format_ids.into_iter().map(format_of).collect());

    let records_of_sheet = sheet_starts.get(sheet).and_then(|&start| stream.get(start..));
    let mut cells = Vec::new();
    // A chart inside the sheet has a BOF and an EOF of its own.
    let mut depth = 0;
    for (kind, body) in records(records_of_sheet.unwrap_or_default()) {
        match kind {
            BOF => depth += 1,
            EOF if depth <= 1 => break,
            EOF => depth -= 1,
            NUMBER | RK | FORMULA if depth == 1 => cells.extend(styled_cells(body).take(1)),
            MUL_RK if depth == 1 => cells.extend(styled_cells(body)),
            _ => {}
        }
    }
    cells.sort_unstable();
    for (row, column, style) in cells {
        formats.add(row..=row, column, style.into());
    }
    Ok(formats)
}

fn records(mut stream: &[u8]) -> impl Iterator<Item = (u16, &[u8])> {
    std::iter::from_fn(move || {
        let kind = u16_at(stream, 0)?;
        let end = 4 + usize::from(u16_at(stream, 2)?);
        let body = stream.get(4..end)?;
        stream = &stream[end..];
        Some((kind, body))
    })
}

/// The row, column and style of each cell. In a MulRk, each further cell takes six bytes.
fn styled_cells(body: &[u8]) -> impl Iterator<Item = (u32, u32, u16)> {
    let row = u16_at(body, 0).unwrap_or(0).into();
    let first_column = u32::from(u16_at(body, 2).unwrap_or(0));
    let cells = body.get(4..).unwrap_or_default().as_chunks::<6>().0;
    let styles = cells.iter().map(|cell| u16::from_le_bytes([cell[0], cell[1]]));
    (first_column..).zip(styles).map(move |(column, style)| (row, column, style))
}

fn format_code(body: &[u8], version: u16) -> Option<String> {
    let latin1 = |bytes: &[u8]| bytes.iter().copied().map(char::from).collect();
    if version != BIFF8 {
        return body.get(3..).map(latin1);
    }
    let is_wide = body.get(4)? & 1 == 1;
    let text = body.get(5..)?;
    Some(if is_wide { utf16(text) } else { latin1(text) })
}
