//! The number formats of an xlsb sheet. Records are named as in Microsoft's [MS-XLSB].

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};

use zip::ZipArchive;

use super::{CellFormats, u16_at, u32_at, utf16};
use crate::excel::damaged;
use crate::excel::markup::{Markup, Piece};
use crate::excel::number_format::NumberFormat;

const ROW_HEADER: u32 = 0x00;
/// From BrtCellBlank to BrtFmlaError.
const FIRST_CELL: u32 = 0x01;
const LAST_CELL: u32 = 0x0B;
/// These name no column, and follow the cell before them.
const FIRST_SHORT_CELL: u32 = 0x0C;
const LAST_SHORT_CELL: u32 = 0x12;
const FMT: u32 = 0x2C;
const XF: u32 = 0x2F;
const END_SHEET_DATA: u32 = 0x92;
const BUNDLE_SHEET: u32 = 0x9C;
const BEGIN_CELL_XFS: u32 = 0x269;
const END_CELL_XFS: u32 = 0x26A;

type Archive<'a> = ZipArchive<BufReader<&'a File>>;

pub fn scan(file: &File, sheet: &str) -> io::Result<CellFormats> {
    let mut archive = ZipArchive::new(BufReader::new(file))?;
    let mut formats = CellFormats::new(styles(&mut archive)?);
    if !formats.has_any_style() {
        return Ok(formats);
    }
    let path = path_of(&mut archive, sheet)?;
    let mut records = Records::new(archive.by_name(&path)?);
    let mut row = 0;
    let mut next_column = 0;
    while let Some((kind, body)) = records.next()? {
        let (column, style) = match kind {
            ROW_HEADER => {
                row = u32_at(body, 0).unwrap_or(row);
                next_column = 0;
                continue;
            }
            FIRST_CELL..=LAST_CELL => (u32_at(body, 0).unwrap_or(next_column), u32_at(body, 4)),
            FIRST_SHORT_CELL..=LAST_SHORT_CELL => (next_column, u32_at(body, 0)),
            END_SHEET_DATA => break,
            _ => continue,
        };
        // The highest byte holds flags.
        formats.add(row..=row, column, (style.unwrap_or(0) & 0xFF_FFFF) as usize);
        next_column = column.saturating_add(1);
    }
    Ok(formats)
}

fn styles(archive: &mut Archive<'_>) -> io::Result<Vec<Option<NumberFormat>>> {
    let Ok(part) = archive.by_name("xl/styles.bin") else { return Ok(Vec::new()) };
    let mut records = Records::new(part);
    let mut codes = HashMap::new();
    let mut styles = Vec::new();
    let mut are_of_cells = false;
    while let Some((kind, body)) = records.next()? {
        match kind {
            FMT => codes.extend(u16_at(body, 0).zip(wide_text(body, 2).map(|(code, _)| code))),
            BEGIN_CELL_XFS => are_of_cells = true,
            END_CELL_XFS => break,
            XF if are_of_cells => {
                let code = u16_at(body, 2).and_then(|id| codes.get(&id));
                styles.push(code.and_then(|code| NumberFormat::parse(code)));
            }
            _ => {}
        }
    }
    Ok(styles)
}

fn path_of(archive: &mut Archive<'_>, sheet: &str) -> io::Result<String> {
    let mut relation = None;
    let mut records = Records::new(archive.by_name("xl/workbook.bin")?);
    while let Some((kind, body)) = records.next()? {
        if kind == BUNDLE_SHEET
            && let Some((id, end)) = wide_text(body, 8)
            && wide_text(body, end).is_some_and(|(name, _)| name == sheet)
        {
            relation = Some(id);
            break;
        }
    }
    drop(records);
    let mut markup = Markup::new(BufReader::new(archive.by_name("xl/_rels/workbook.bin.rels")?));
    while let Some(piece) = markup.next()? {
        if let Piece::Start(element) = piece
            && element.attribute("Id") == relation
            && let Some(target) = element.attribute("Target")
        {
            return Ok(target
                .strip_prefix('/')
                .map_or_else(|| format!("xl/{target}"), String::from));
        }
    }
    Err(damaged("a sheet is missing"))
}

/// The text whose length stands at `at`, and where it ends.
fn wide_text(body: &[u8], at: usize) -> Option<(String, usize)> {
    let end = (u32_at(body, at)? as usize).checked_mul(2)?.checked_add(at + 4)?;
    Some((utf16(body.get(at + 4..end)?), end))
}

struct Records<R> {
    input: BufReader<R>,
    body: Vec<u8>,
}

impl<R: Read> Records<R> {
    fn new(input: R) -> Self {
        Self { input: BufReader::new(input), body: Vec::new() }
    }

    fn next(&mut self) -> io::Result<Option<(u32, &[u8])>> {
        if self.input.fill_buf()?.is_empty() {
            return Ok(None);
        }
        let kind = self.number()?;
        let len = self.number()?;
        self.body.clear();
        self.input.by_ref().take(len.into()).read_to_end(&mut self.body)?;
        Ok(Some((kind, &self.body)))
    }

    /// Each byte gives seven bits, and its highest bit says whether another follows.
    fn number(&mut self) -> io::Result<u32> {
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
