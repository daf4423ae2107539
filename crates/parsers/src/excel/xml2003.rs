//! Reads Excel's XML Spreadsheet 2003, which `calamine` does not know.
//!
//! One pass finds the styles and the sheets. A sheet's cells are then read from the file each time
//! that they are needed, so no sheet is held in memory.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::{BufRead, BufReader, Seek, SeekFrom};
use std::ops::ControlFlow;

use calamine::{
    DataRef, Dimensions, ExcelDateTime, ExcelDateTimeType, Sheet as SheetInfo, SheetType,
    SheetVisible,
};
use jiff::SignedDuration;
use jiff::civil::{Date, DateTime, Time, date};
use memchr::memmem;

use super::cell::{CellPosition, CellVisitor};
use super::error::{Damage, WorkbookResult, damaged};
use super::number_format::{NumberFormat, shows_moment};
use super::xml_reader::{StartTag, WorkbookXml, XmlEvent};
use crate::xml::{element_names, starts_document};

const NAMESPACE: &[u8] = b"urn:schemas-microsoft-com:office:spreadsheet";
/// Merged cells only matter in a header, which stands near the top.
const MAX_MERGES: usize = 10_000;
const MAX_STYLED_COLUMNS: u32 = 1 << 16;
/// A time without a date stands on the day before Excel's calendar begins.
const NO_DATE: Date = date(1899, 12, 31);

/// Whether the text is the start of such a workbook.
pub fn is_xml_spreadsheet(text: &[u8]) -> bool {
    let text = text.trim_ascii_start();
    starts_document(text)
        && element_names(text).next().is_some_and(|root| root == b"Workbook")
        && memmem::find(text, NAMESPACE).is_some()
}

pub struct Xml2003 {
    file: File,
    sheets: Vec<XmlSheet>,
    /// The number format of each style that has one, by the style's ID.
    formats: HashMap<String, NumberFormat>,
    /// The IDs of the styles that show elapsed time, such as `[h]:mm`.
    duration_styles: HashSet<String>,
    /// The IDs of the styles that show a date, a time or elapsed time.
    moment_styles: HashSet<String>,
    /// Whether the days are counted from 1904.
    is_1904: bool,
}

struct XmlSheet {
    info: SheetInfo,
    /// Where in the file the sheet's element begins.
    offset: u64,
}

/// Takes the area of each `Cell` element, and its value if it is filled.
type AreaVisitor<'a> =
    dyn FnMut(Dimensions, Option<DataRef<'static>>) -> WorkbookResult<ControlFlow<()>> + 'a;

impl Xml2003 {
    /// The file must be UTF-8 without a byte order mark, whatever it declares.
    pub fn open(file: File) -> WorkbookResult<Self> {
        let mut xml = WorkbookXml::new(BufReader::new(&file));
        let mut sheets = Vec::new();
        let mut format_codes = HashMap::<String, String>::new();
        let mut style_id = String::new();
        let mut is_1904 = false;
        loop {
            let offset = xml.position();
            let Some(event) = xml.next_event()? else { break };
            let XmlEvent::Start(tag) = event else { continue };
            match tag.name() {
                "Style" => {
                    style_id = tag.attribute("ID").unwrap_or_default();
                    let inherited = tag.attribute("Parent").and_then(|id| format_codes.get(&id));
                    format_codes.insert(style_id.clone(), inherited.cloned().unwrap_or_default());
                }
                "NumberFormat" => {
                    let code = tag.attribute("Format").unwrap_or_default();
                    format_codes.insert(style_id.clone(), code);
                }
                "Date1904" => is_1904 = true,
                "Worksheet" => {
                    let default_name = || format!("Sheet{}", sheets.len() + 1);
                    let info = SheetInfo {
                        name: tag.attribute("Name").unwrap_or_else(default_name),
                        typ: SheetType::WorkSheet,
                        visible: SheetVisible::Visible,
                    };
                    sheets.push(XmlSheet { info, offset });
                }
                "Visible" => {
                    if xml.element_text()?.contains("Hidden")
                        && let Some(sheet) = sheets.last_mut()
                    {
                        sheet.info.visible = SheetVisible::Hidden;
                    }
                }
                _ => {}
            }
        }
        make_names_unique(&mut sheets);
        let durations = format_codes.iter().filter(|(_, code)| shows_duration(code));
        let duration_styles = durations.map(|(id, _)| id.clone()).collect();
        let moments = format_codes.iter().filter(|(_, code)| shows_moment(code));
        let moment_styles = moments.map(|(id, _)| id.clone()).collect();
        let parse = |(id, code): (String, String)| Some((id, NumberFormat::parse(&code)?));
        let formats = format_codes.into_iter().filter_map(parse).collect();
        Ok(Self { file, sheets, formats, duration_styles, moment_styles, is_1904 })
    }

    pub fn sheets(&self) -> Vec<SheetInfo> {
        self.sheets.iter().map(|sheet| sheet.info.clone()).collect()
    }

    pub fn merged_cells(&mut self, sheet: &str) -> WorkbookResult<Vec<Dimensions>> {
        let mut merges = Vec::new();
        let _ = self.visit_areas(sheet, &mut |area, _| {
            if area.start != area.end {
                merges.push(area);
            }
            let has_enough = merges.len() >= MAX_MERGES;
            Ok(if has_enough { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
        })?;
        Ok(merges)
    }

    /// Gives `visit` each filled cell with its number format applied, and says whether `visit`
    /// broke off.
    pub fn visit_cells(
        &mut self,
        sheet: &str,
        visit: &mut CellVisitor<'_>,
    ) -> WorkbookResult<ControlFlow<()>> {
        self.visit_areas(sheet, &mut |area, value| match value {
            Some(value) => visit(area.start.into(), &value),
            None => Ok(ControlFlow::Continue(())),
        })
    }

    fn visit_areas(
        &mut self,
        name: &str,
        visit: &mut AreaVisitor<'_>,
    ) -> WorkbookResult<ControlFlow<()>> {
        let Some(sheet) = self.sheets.iter().find(|sheet| sheet.info.name == name) else {
            return Err(damaged(Damage::MissingSheet));
        };
        self.file.seek(SeekFrom::Start(sheet.offset))?;
        let mut xml = WorkbookXml::new(BufReader::new(&self.file));
        let mut cursor = GridCursor::default();
        while let Some(event) = xml.next_event()? {
            let tag = match event {
                XmlEvent::Start(tag) => tag,
                XmlEvent::End(name) if name == "Worksheet" => break,
                XmlEvent::End(_) | XmlEvent::Text(_) => continue,
            };
            match tag.name() {
                "Table" => cursor.table_style = tag.attribute("StyleID"),
                "Column" => cursor.add_column(&tag)?,
                "Row" => cursor.begin_row(&tag)?,
                "Cell" => {
                    let area = cursor.place_cell(&tag)?;
                    let cell_style = tag.attribute("StyleID");
                    let column = CellPosition::from(area.start).column;
                    let style = cell_style.as_ref().or(cursor.inherited_style(column));
                    let value = read_cell(&mut xml, &tag)?.map(|value| self.format(value, style));
                    if visit(area, value)?.is_break() {
                        return Ok(ControlFlow::Break(()));
                    }
                }
                _ => {}
            }
        }
        Ok(ControlFlow::Continue(()))
    }

    fn format(&self, value: DataRef<'static>, style_id: Option<&String>) -> DataRef<'static> {
        if let DataRef::DateTimeIso(moment) = &value
            && style_id.is_some_and(|id| self.duration_styles.contains(id))
            && let Some(duration) = as_duration(moment)
        {
            return DataRef::String(duration.to_string());
        }
        // Excel saves a date as such, but other programs write its number of days.
        if let Some(id) = style_id.filter(|id| self.moment_styles.contains(*id))
            && let Some(days) = as_number(&value)
        {
            let is_duration = self.duration_styles.contains(id);
            let kind = if is_duration {
                ExcelDateTimeType::TimeDelta
            } else {
                ExcelDateTimeType::DateTime
            };
            return DataRef::DateTime(ExcelDateTime::new(days, kind, self.is_1904));
        }
        match style_id.and_then(|id| self.formats.get(id)) {
            Some(format) => format.apply(&value).unwrap_or(value),
            None => value,
        }
    }
}

/// Sheets are asked for by name, and nothing keeps an export from repeating one.
fn make_names_unique(sheets: &mut [XmlSheet]) {
    let mut taken = HashSet::new();
    for (index, sheet) in sheets.iter_mut().enumerate() {
        while !taken.insert(sheet.info.name.clone()) {
            sheet.info.name += &format!(" ({})", index + 1);
        }
    }
}

/// Where the next cell stands, and the styles that it would inherit. Places count from 0.
#[derive(Default)]
struct GridCursor {
    row: u32,
    next_row: u32,
    next_column: u32,
    table_style: Option<String>,
    row_style: Option<String>,
    column_styles: Vec<Option<String>>,
}

impl GridCursor {
    fn add_column(&mut self, column: &StartTag) -> WorkbookResult<()> {
        let first = index_of(column, self.column_styles.len() as u32)?;
        let last = first.saturating_add(column.number("Span")?.unwrap_or(0));
        if last < MAX_STYLED_COLUMNS {
            self.column_styles.resize(first as usize, None);
            self.column_styles.resize(last as usize + 1, column.attribute("StyleID"));
        }
        Ok(())
    }

    fn begin_row(&mut self, row: &StartTag) -> WorkbookResult<()> {
        self.row = index_of(row, self.next_row)?;
        let last = self.row.saturating_add(row.number("Span")?.unwrap_or(0));
        self.next_row = last.saturating_add(1);
        self.next_column = 0;
        self.row_style = row.attribute("StyleID");
        Ok(())
    }

    /// The area that the cell covers. It is larger than one cell if cells are merged.
    fn place_cell(&mut self, cell: &StartTag) -> WorkbookResult<Dimensions> {
        let left = index_of(cell, self.next_column)?;
        let bottom = self.row.saturating_add(cell.number("MergeDown")?.unwrap_or(0));
        let right = left.saturating_add(cell.number("MergeAcross")?.unwrap_or(0));
        self.next_column = right.saturating_add(1);
        Ok(Dimensions::new((self.row, left), (bottom, right)))
    }

    fn inherited_style(&self, column: u32) -> Option<&String> {
        let column_style = self.column_styles.get(column as usize).and_then(Option::as_ref);
        self.row_style.as_ref().or(column_style).or(self.table_style.as_ref())
    }
}

/// The place of a row, a column or a cell, from 0. It is `next`, unless the element passes over
/// empty places with `ss:Index`, which counts from 1.
fn index_of(tag: &StartTag, next: u32) -> WorkbookResult<u32> {
    match tag.number("Index")? {
        None => Ok(next),
        Some(index) if index > next => Ok(index - 1),
        Some(index) => Err(damaged(Damage::IndexOutOfOrder { element: tag.name().into(), index })),
    }
}

/// Reads to the end of the cell. A formula without a result gives [`DataRef::Empty`].
fn read_cell(
    xml: &mut WorkbookXml<impl BufRead>,
    cell: &StartTag,
) -> WorkbookResult<Option<DataRef<'static>>> {
    let mut value = if cell.attribute("Formula").is_some() { Some(DataRef::Empty) } else { None };
    while let Some(event) = xml.next_event()? {
        match event {
            XmlEvent::Start(data) if data.name() == "Data" => {
                let type_name = data.attribute("Type").unwrap_or_default();
                let text = xml.element_text()?;
                if !text.is_empty() {
                    value = Some(parse_value(&type_name, text)?);
                } else if type_name == "String" {
                    value = None;
                }
            }
            // Other elements are skipped whole, because a comment has a `Data` of its own.
            XmlEvent::Start(_) => _ = xml.element_text()?,
            XmlEvent::End(_) => break,
            XmlEvent::Text(_) => {}
        }
    }
    Ok(value)
}

/// A value that is not of its stated type stays text.
fn parse_value(type_name: &str, text: String) -> WorkbookResult<DataRef<'static>> {
    let word = text.trim();
    let value = match type_name {
        "Number" => parse_number(word),
        "Boolean" => parse_boolean(word).map(DataRef::Bool),
        "DateTime" => parse_date_time(word).map(DataRef::DateTimeIso),
        "Error" => match word.parse() {
            Ok(error) => Some(DataRef::Error(error)),
            Err(_) => return Err(damaged(Damage::UnknownCellError(word.into()))),
        },
        _ => None,
    };
    Ok(value.unwrap_or(DataRef::String(text)))
}

fn parse_boolean(word: &str) -> Option<bool> {
    match word.to_ascii_lowercase().as_str() {
        "1" | "true" => Some(true),
        "0" | "false" => Some(false),
        _ => None,
    }
}

fn parse_number(word: &str) -> Option<DataRef<'static>> {
    // A float would change the last digits of a long whole number.
    let is_whole = word.trim_start_matches(['-', '+']).bytes().all(|byte| byte.is_ascii_digit());
    if is_whole {
        word.parse().ok().map(DataRef::Int)
    } else {
        word.parse().ok().map(DataRef::Float)
    }
}

fn as_number(value: &DataRef<'_>) -> Option<f64> {
    match *value {
        DataRef::Int(number) => Some(number as f64),
        DataRef::Float(number) => Some(number),
        _ => None,
    }
}

fn parse_date_time(word: &str) -> Option<String> {
    let moment: DateTime = word.parse().ok()?;
    Some(if moment.date() == NO_DATE { moment.time().to_string() } else { moment.to_string() })
}

fn shows_duration(format_code: &str) -> bool {
    let code = format_code.to_ascii_lowercase();
    ["[h]", "[hh]", "[m]", "[mm]", "[s]", "[ss]"].iter().any(|unit| code.contains(unit))
}

/// A duration is stored as the moment that lies so long after [`NO_DATE`]. `moment` is what
/// [`parse_date_time`] has made of it.
fn as_duration(moment: &str) -> Option<SignedDuration> {
    let moment = match moment.parse::<DateTime>() {
        Ok(moment) => moment,
        Err(_) => NO_DATE.to_datetime(moment.parse().ok()?),
    };
    // Excel's calendar has a 29 February 1900.
    let leap_hours = if moment.date() >= date(1900, 3, 1) { 24 } else { 0 };
    let since_start = moment.duration_since(NO_DATE.to_datetime(Time::MIN));
    Some(since_start + SignedDuration::from_hours(leap_hours))
}
