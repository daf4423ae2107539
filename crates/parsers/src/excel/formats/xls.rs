//! Finds the number formats of an xls sheet. Records are named as in Microsoft's [MS-XLS].

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufReader, Read};
use std::iter;

use cfb::CompoundFile;

use super::binary::{decode_utf16, u16_at, u32_at};
use super::cell_formats::CellFormats;
use crate::excel::error::{WorkbookResult, damaged};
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

struct XlsRecord<'a> {
    record_type: u16,
    body: &'a [u8],
}

/// What the records before the first sheet say.
struct WorkbookGlobals {
    styles: Vec<Option<NumberFormat>>,
    /// Where each sheet's records begin in the stream.
    sheet_offsets: Vec<usize>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct StyledCell {
    row: u32,
    column: u32,
    style: u16,
}

/// `sheet` counts from 0.
pub fn scan(file: &File, sheet: usize) -> WorkbookResult<CellFormats> {
    let mut compound = CompoundFile::open(BufReader::new(file)).map_err(damaged)?;
    let stream_name = if compound.exists("Workbook") { "Workbook" } else { "Book" };
    let mut stream = Vec::new();
    compound.open_stream(stream_name).map_err(damaged)?.read_to_end(&mut stream)?;

    let globals = read_globals(&stream);
    let sheet_stream = globals.sheet_offsets.get(sheet).and_then(|&start| stream.get(start..));
    let mut cells = number_cells(sheet_stream.unwrap_or_default());
    cells.sort_unstable();
    let mut formats = CellFormats::new(globals.styles);
    for cell in cells {
        formats.add(cell.row..=cell.row, cell.column, cell.style.into());
    }
    Ok(formats)
}

fn read_globals(stream: &[u8]) -> WorkbookGlobals {
    let mut version = BIFF8;
    let mut codes = HashMap::new();
    let mut format_ids = Vec::new();
    let mut sheet_offsets = Vec::new();
    for XlsRecord { record_type, body } in records(stream) {
        match record_type {
            BOF => version = u16_at(body, 0).unwrap_or(BIFF8),
            FORMAT => {
                if let (Some(id), Some(code)) = (u16_at(body, 0), format_code(body, version)) {
                    codes.insert(id, code);
                }
            }
            XF => format_ids.push(u16_at(body, 2)),
            BOUND_SHEET => sheet_offsets.push(u32_at(body, 0).unwrap_or(u32::MAX) as usize),
            EOF => break,
            _ => {}
        }
    }
    let format_of = |id: Option<u16>| NumberFormat::parse(codes.get(&id?)?);
    WorkbookGlobals { styles: format_ids.into_iter().map(format_of).collect(), sheet_offsets }
}

/// The cells that may hold a number, in the sheet at the start of `stream`.
fn number_cells(stream: &[u8]) -> Vec<StyledCell> {
    let mut cells = Vec::new();
    // A chart inside the sheet has a BOF and an EOF of its own.
    let mut depth = 0;
    for XlsRecord { record_type, body } in records(stream) {
        match record_type {
            BOF => depth += 1,
            EOF if depth <= 1 => break,
            EOF => depth -= 1,
            NUMBER | RK | FORMULA if depth == 1 => cells.extend(styled_cells(body).take(1)),
            MUL_RK if depth == 1 => cells.extend(styled_cells(body)),
            _ => {}
        }
    }
    cells
}

/// Each record is its type, its length and its body. One that is cut off ends the stream.
fn records(mut stream: &[u8]) -> impl Iterator<Item = XlsRecord<'_>> {
    iter::from_fn(move || {
        let record_type = u16_at(stream, 0)?;
        let end = 4 + usize::from(u16_at(stream, 2)?);
        let body = stream.get(4..end)?;
        stream = &stream[end..];
        Some(XlsRecord { record_type, body })
    })
}

/// A cell's record begins with its row, its column and its style. In a MulRk, each further cell
/// takes six bytes, and stands in the next column.
fn styled_cells(body: &[u8]) -> impl Iterator<Item = StyledCell> {
    let row = u32::from(u16_at(body, 0).unwrap_or(0));
    let first_column = u32::from(u16_at(body, 2).unwrap_or(0));
    let (cells, _) = body.get(4..).unwrap_or_default().as_chunks::<6>();
    let styles = cells.iter().map(|cell| u16::from_le_bytes([cell[0], cell[1]]));
    (first_column..).zip(styles).map(move |(column, style)| StyledCell { row, column, style })
}

/// The text of a Format record. From BIFF8 on, a flag says whether it has two bytes a character.
fn format_code(body: &[u8], version: u16) -> Option<String> {
    let latin1 = |bytes: &[u8]| bytes.iter().copied().map(char::from).collect();
    if version != BIFF8 {
        return body.get(3..).map(latin1);
    }
    let is_utf16 = body.get(4)? & 1 == 1;
    let text = body.get(5..)?;
    Some(if is_utf16 { decode_utf16(text) } else { latin1(text) })
}
