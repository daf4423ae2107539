//! Finds what `calamine` leaves out of an ods sheet: its merged cells, and some of its values.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::ops::Range;

use calamine::{CellErrorType, DataRef, Dimensions};
use zip::ZipArchive;

use super::cell::CellPosition;
use super::error::WorkbookResult;
use super::xml_reader::{StartTag, WorkbookXml, XmlEvent};

/// The attributes that may hold a cell's value.
const VALUE_ATTRIBUTES: [&str; 5] =
    ["value", "string-value", "date-value", "time-value", "boolean-value"];

/// A few bytes can stand for any number of blanks, so a cell gets at most so many in that way.
const MAX_BLANKS: usize = 1024;

/// The place of the latest cell element, which may stand for several equal rows and cells.
#[derive(Clone, Default)]
pub struct OdsArea {
    pub rows: Range<u32>,
    pub columns: Range<u32>,
}

impl OdsArea {
    pub fn next_row(&mut self, row: &StartTag) -> WorkbookResult<()> {
        let count = row.number("number-rows-repeated")?.unwrap_or(1).max(1);
        self.rows = self.rows.end..self.rows.end.saturating_add(count);
        self.columns = 0..0;
        Ok(())
    }

    pub fn next_cell(&mut self, cell: &StartTag) -> WorkbookResult<()> {
        let count = cell.number("number-columns-repeated")?.unwrap_or(1);
        self.columns = self.columns.end..self.columns.end.saturating_add(count);
        Ok(())
    }
}

#[derive(Default)]
pub struct OdsTable {
    pub merges: Vec<Dimensions>,
    corrections: Vec<(OdsArea, DataRef<'static>)>,
}

impl OdsTable {
    /// Reads all tables of a workbook, by their names.
    pub fn read_all(file: &File) -> WorkbookResult<HashMap<String, Self>> {
        let mut archive = ZipArchive::new(BufReader::new(file))?;
        let mut xml = WorkbookXml::new(BufReader::new(archive.by_name("content.xml")?));
        let mut tables = HashMap::new();
        while let Some(event) = xml.next_event()? {
            if let XmlEvent::Start(tag) = event
                && tag.name() == "table"
            {
                tables.insert(tag.attribute("name").unwrap_or_default(), Self::read(&mut xml)?);
            }
        }
        Ok(tables)
    }

    /// The cells that `calamine` misses or misreads, in the order of the sheet.
    pub fn corrections(&self) -> impl Iterator<Item = (CellPosition, &DataRef<'static>)> {
        let row_elements = self.corrections.chunk_by(|(a, _), (b, _)| a.rows == b.rows);
        row_elements.flat_map(|cells| {
            let rows = cells[0].0.rows.clone();
            rows.flat_map(move |row| cells_in_row(cells, row))
        })
    }

    /// Reads the table that has just begun.
    fn read(xml: &mut WorkbookXml<impl BufRead>) -> WorkbookResult<Self> {
        let mut table = Self::default();
        let mut area = OdsArea::default();
        while let Some(event) = xml.next_event()? {
            match event {
                XmlEvent::Start(tag) if tag.name() == "table-row" => area.next_row(&tag)?,
                XmlEvent::Start(tag)
                    if matches!(tag.name(), "table-cell" | "covered-table-cell") =>
                {
                    area.next_cell(&tag)?;
                    table.merges.extend(merged_area(&tag, &area)?);
                    if let Some(value) = read_correction(xml, &tag)?
                        && !area.columns.is_empty()
                    {
                        table.corrections.push((area.clone(), value));
                    }
                }
                XmlEvent::End(name) if name == "table" => break,
                _ => {}
            }
        }
        Ok(table)
    }
}

fn cells_in_row<'a>(
    cells: &'a [(OdsArea, DataRef<'static>)],
    row: u32,
) -> impl Iterator<Item = (CellPosition, &'a DataRef<'static>)> {
    cells.iter().flat_map(move |(area, value)| {
        area.columns.clone().map(move |column| (CellPosition { row, column }, value))
    })
}

fn merged_area(cell: &StartTag, area: &OdsArea) -> WorkbookResult<Option<Dimensions>> {
    let further_rows = cell.number("number-rows-spanned")?.unwrap_or(1).saturating_sub(1);
    let further_columns = cell.number("number-columns-spanned")?.unwrap_or(1).saturating_sub(1);
    let (top, left) = (area.rows.start, area.columns.start);
    let end = (top.saturating_add(further_rows), left.saturating_add(further_columns));
    Ok((end != (top, left)).then(|| Dimensions::new((top, left), end)))
}

/// Gives the cell's value if that is an error stored as a number, text without a type or beside a
/// drawing, or a formula without a result.
fn read_correction(
    xml: &mut WorkbookXml<impl BufRead>,
    cell: &StartTag,
) -> WorkbookResult<Option<DataRef<'static>>> {
    if cell.has_attribute("value-type", "error") && cell.attribute("value").is_some() {
        let error = CellContent::read(xml)?.text().parse().unwrap_or(CellErrorType::Value);
        return Ok(Some(DataRef::Error(error)));
    }
    if VALUE_ATTRIBUTES.iter().any(|name| cell.attribute(name).is_some()) {
        return Ok(None);
    }
    let content = CellContent::read(xml)?;
    let text = content.text();
    if cell.has_attribute("value-type", "string") {
        return Ok(content.has_drawing.then_some(DataRef::String(text)));
    }
    // A formula whose result is empty text still has a paragraph.
    if content.paragraphs.is_empty() {
        return Ok(cell.attribute("formula").map(|_| DataRef::Empty));
    }
    Ok((!text.is_empty()).then_some(DataRef::String(text)))
}

/// What stands inside a cell's element, but for the text of a comment or a drawing.
#[derive(Default)]
struct CellContent {
    paragraphs: Vec<String>,
    has_drawing: bool,
}

impl CellContent {
    /// Reads to the end of the cell.
    fn read(xml: &mut WorkbookXml<impl BufRead>) -> WorkbookResult<Self> {
        let mut content = Self::default();
        let mut blanks_left = MAX_BLANKS;
        while let Some(event) = xml.next_event()? {
            match event {
                XmlEvent::Start(tag) if tag.name() == "p" => {
                    content.paragraphs.push(read_paragraph(xml, &mut blanks_left)?)
                }
                XmlEvent::Start(tag) => {
                    content.has_drawing |= tag.name() != "annotation";
                    xml.element_text()?;
                }
                XmlEvent::End(_) => break,
                XmlEvent::Text(_) => {}
            }
        }
        Ok(content)
    }

    fn text(&self) -> String {
        self.paragraphs.join("\n")
    }
}

/// Reads to the end of the paragraph that has just begun. Its further blanks are elements.
fn read_paragraph(
    xml: &mut WorkbookXml<impl BufRead>,
    blanks_left: &mut usize,
) -> WorkbookResult<String> {
    let mut text = String::new();
    while let Some(event) = xml.next_event()? {
        match event {
            XmlEvent::Text(piece) => text += &piece,
            XmlEvent::Start(tag) if tag.name() == "s" => {
                let count = (tag.number("c")?.unwrap_or(1) as usize).min(*blanks_left);
                *blanks_left -= count;
                text += &" ".repeat(count);
            }
            XmlEvent::Start(tag) if tag.name() == "tab" => text.push('\t'),
            XmlEvent::Start(tag) if tag.name() == "line-break" => text.push('\n'),
            XmlEvent::End(name) if name == "p" => break,
            XmlEvent::Start(_) | XmlEvent::End(_) => {}
        }
    }
    Ok(text)
}
