//! Finds the number formats of an xlsb sheet. Records are named as in Microsoft's [MS-XLSB].

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};

use zip::ZipArchive;

use super::binary::{decode_utf16, u16_at, u32_at};
use super::cell_formats::CellFormats;
use crate::excel::error::{Damage, WorkbookResult, damaged};
use crate::excel::number_format::NumberFormat;
use crate::excel::xml_reader::{WorkbookXml, XmlEvent};

const ROW_HEADER: u32 = 0x00;
/// The cells from BrtCellBlank to BrtFmlaError begin with their column and their style.
const FIRST_CELL: u32 = 0x01;
const LAST_CELL: u32 = 0x0B;
/// Short cells name no column, and follow the cell before them.
const FIRST_SHORT_CELL: u32 = 0x0C;
const LAST_SHORT_CELL: u32 = 0x12;
const FMT: u32 = 0x2C;
const XF: u32 = 0x2F;
const END_SHEET_DATA: u32 = 0x92;
const BUNDLE_SHEET: u32 = 0x9C;
const BEGIN_CELL_XFS: u32 = 0x269;
const END_CELL_XFS: u32 = 0x26A;
/// The highest byte of a cell's style holds flags.
const STYLE_MASK: u32 = 0xFF_FFFF;

type Archive<'a> = ZipArchive<BufReader<&'a File>>;

pub fn scan(file: &File, sheet: &str) -> WorkbookResult<CellFormats> {
    let mut archive = ZipArchive::new(BufReader::new(file))?;
    let mut formats = CellFormats::new(read_styles(&mut archive)?);
    if !formats.has_any_format() {
        return Ok(formats);
    }
    let path = sheet_path(&mut archive, sheet)?;
    let mut records = XlsbReader::new(archive.by_name(&path)?);
    let mut row = 0;
    let mut next_column = 0;
    while let Some(XlsbRecord { record_type, body }) = records.next_record()? {
        let mut column = next_column;
        let style = match record_type {
            ROW_HEADER => {
                row = u32_at(body, 0).unwrap_or(row);
                next_column = 0;
                continue;
            }
            FIRST_CELL..=LAST_CELL => {
                column = u32_at(body, 0).unwrap_or(next_column);
                u32_at(body, 4)
            }
            FIRST_SHORT_CELL..=LAST_SHORT_CELL => u32_at(body, 0),
            END_SHEET_DATA => break,
            _ => continue,
        };
        formats.add(row..=row, column, (style.unwrap_or(0) & STYLE_MASK) as usize);
        next_column = column.saturating_add(1);
    }
    Ok(formats)
}

/// The number format of each cell style, by the style's number.
fn read_styles(archive: &mut Archive<'_>) -> WorkbookResult<Vec<Option<NumberFormat>>> {
    let Ok(part) = archive.by_name("xl/styles.bin") else { return Ok(Vec::new()) };
    let mut records = XlsbReader::new(part);
    let mut codes = HashMap::new();
    let mut styles = Vec::new();
    // Named styles have XF records too, and come first.
    let mut in_cell_styles = false;
    while let Some(XlsbRecord { record_type, body }) = records.next_record()? {
        match record_type {
            FMT => {
                if let (Some(id), Some((code, _))) = (u16_at(body, 0), wide_string(body, 2)) {
                    codes.insert(id, code);
                }
            }
            BEGIN_CELL_XFS => in_cell_styles = true,
            END_CELL_XFS => break,
            XF if in_cell_styles => {
                let code = u16_at(body, 2).and_then(|id| codes.get(&id));
                styles.push(code.and_then(|code| NumberFormat::parse(code)));
            }
            _ => {}
        }
    }
    Ok(styles)
}

/// The name of the sheet's part in the zip.
fn sheet_path(archive: &mut Archive<'_>, sheet: &str) -> WorkbookResult<String> {
    let relationship = relationship_id(archive, sheet)?;
    let mut xml = WorkbookXml::new(BufReader::new(archive.by_name("xl/_rels/workbook.bin.rels")?));
    while let Some(event) = xml.next_event()? {
        if let XmlEvent::Start(tag) = event
            && tag.attribute("Id") == relationship
            && let Some(target) = tag.attribute("Target")
        {
            return Ok(match target.strip_prefix('/') {
                Some(absolute) => absolute.into(),
                None => format!("xl/{target}"),
            });
        }
    }
    Err(damaged(Damage::MissingSheet))
}

fn relationship_id(archive: &mut Archive<'_>, sheet: &str) -> WorkbookResult<Option<String>> {
    let mut records = XlsbReader::new(archive.by_name("xl/workbook.bin")?);
    while let Some(XlsbRecord { record_type, body }) = records.next_record()? {
        if record_type == BUNDLE_SHEET
            && let Some((id, id_end)) = wide_string(body, 8)
            && wide_string(body, id_end).is_some_and(|(name, _)| name == sheet)
        {
            return Ok(Some(id));
        }
    }
    Ok(None)
}

/// The UTF-16 string whose length stands at `at`, and where that string ends.
fn wide_string(body: &[u8], at: usize) -> Option<(String, usize)> {
    let start = at + 4;
    let len = (u32_at(body, at)? as usize).checked_mul(2)?;
    let end = start.checked_add(len)?;
    Some((decode_utf16(body.get(start..end)?), end))
}

struct XlsbRecord<'a> {
    record_type: u32,
    body: &'a [u8],
}

struct XlsbReader<R> {
    input: BufReader<R>,
    body: Vec<u8>,
}

impl<R: Read> XlsbReader<R> {
    fn new(input: R) -> Self {
        Self { input: BufReader::new(input), body: Vec::new() }
    }

    fn next_record(&mut self) -> WorkbookResult<Option<XlsbRecord<'_>>> {
        if self.input.fill_buf()?.is_empty() {
            return Ok(None);
        }
        let record_type = self.read_varint()?;
        let len = self.read_varint()?;
        self.body.clear();
        self.input.by_ref().take(len.into()).read_to_end(&mut self.body)?;
        Ok(Some(XlsbRecord { record_type, body: &self.body }))
    }

    /// Each byte gives seven bits, and its highest bit says whether another follows.
    fn read_varint(&mut self) -> WorkbookResult<u32> {
        let mut number = 0;
        for shift in [0, 7, 14, 21] {
            let mut byte = [0];
            self.input.read_exact(&mut byte).map_err(damaged)?;
            number |= u32::from(byte[0] & 0x7F) << shift;
            if byte[0] < 0x80 {
                break;
            }
        }
        Ok(number)
    }
}
