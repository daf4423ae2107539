//! The kinds of workbook behind one way to read cells.

use std::fs::File;
use std::io::{self, BufReader, Seek, SeekFrom};
use std::ops::ControlFlow;

use calamine::{Data, DataRef, Dimensions, ExcelDateTime, Ods, Reader, Sheets, Xls, Xlsb, Xlsx};

use super::damaged;
use super::formats::{self, CellFormats};
use super::xml2003::Xml2003;
use recordmill_definitions::table::typed::NO_RESULT;
use recordmill_definitions::table::typed::TypedRow;

#[derive(Clone, Copy)]
pub enum BookKind {
    Xlsx,
    Xlsb,
    Xls,
    Ods,
    /// XML Spreadsheet 2003, in UTF-8.
    Xml,
}

pub enum Book {
    /// The file is kept for its number formats.
    Calamine(Box<Sheets<BufReader<File>>>, File),
    Xml(Xml2003),
}

/// Takes a cell's row, its column and its value.
pub type Visitor<'a> = dyn FnMut(u32, u32, &DataRef<'_>) -> io::Result<ControlFlow<()>> + 'a;

impl Book {
    pub fn open(mut file: File, kind: BookKind) -> io::Result<Self> {
        file.rewind()?;
        let reader = BufReader::new(file.try_clone()?);
        let sheets = match kind {
            BookKind::Xlsx => Sheets::Xlsx(Xlsx::new(reader).map_err(damaged)?),
            BookKind::Xlsb => Sheets::Xlsb(Xlsb::new(reader).map_err(damaged)?),
            BookKind::Xls => Sheets::Xls(Xls::new(reader).map_err(damaged)?),
            BookKind::Ods => Sheets::Ods(Ods::new(reader).map_err(damaged)?),
            BookKind::Xml => return Xml2003::open(file).map(Self::Xml),
        };
        Ok(Self::Calamine(Box::new(sheets), file))
    }

    pub fn sheets(&self) -> Vec<calamine::Sheet> {
        match self {
            Self::Calamine(sheets, _) => sheets.sheets_metadata().into(),
            Self::Xml(book) => book.sheets(),
        }
    }

    /// The number formats that are still to be applied to the values of [`Book::visit`].
    pub fn formats(&mut self, sheet: &str) -> io::Result<CellFormats> {
        let Self::Calamine(sheets, file) = self else { return Ok(CellFormats::default()) };
        let index = sheets.sheets_metadata().iter().position(|one| one.name == sheet);
        // The library's reader shares its place in the file with this one.
        let position = file.stream_position()?;
        let formats = match &mut **sheets {
            Sheets::Xlsx(book) => return formats::xlsx::scan(book, sheet),
            Sheets::Xlsb(_) => formats::xlsb::scan(file, sheet),
            Sheets::Xls(_) => formats::xls::scan(file, index.unwrap_or(usize::MAX)),
            Sheets::Ods(_) => formats::ods::scan(file, sheet),
        };
        file.seek(SeekFrom::Start(position))?;
        formats
    }

    /// In xlsx this reads the whole sheet.
    pub fn merged_cells(&mut self, sheet: &str) -> io::Result<Vec<Dimensions>> {
        let sheets = match self {
            Self::Calamine(sheets, _) => sheets,
            Self::Xml(book) => return book.merged_cells(sheet),
        };
        match &mut **sheets {
            Sheets::Xlsx(book) => book.merge_cells_by_sheet_name(sheet).map_err(damaged),
            Sheets::Xlsb(book) => book.merge_cells_by_sheet_name(sheet).map_err(damaged),
            Sheets::Xls(book) => book.merge_cells_by_sheet_name(sheet).map_err(damaged),
            Sheets::Ods(_) => Ok(Vec::new()),
        }
    }

    /// Gives `take` each filled cell with its row and column, from 0. A formula without a result
    /// comes as an empty value. Says whether `take` broke off.
    pub fn visit(
        &mut self,
        sheet: &str,
        mut take: impl FnMut(u32, u32, &DataRef<'_>) -> io::Result<ControlFlow<()>>,
    ) -> io::Result<bool> {
        let sheets = match self {
            Self::Calamine(sheets, _) => sheets,
            Self::Xml(book) => return book.visit(sheet, &mut take),
        };
        let mut stops =
            |(row, column): (u32, u32), value: &DataRef<'_>, is_formula: bool| match value {
                DataRef::Empty if !is_formula => Ok(false),
                DataRef::SharedString("") => Ok(false),
                DataRef::String(text) if text.is_empty() => Ok(false),
                _ => take(row, column, value).map(|flow| flow.is_break()),
            };
        match &mut **sheets {
            Sheets::Xlsx(book) => {
                let mut cells = book.worksheet_cells_reader(sheet).map_err(damaged)?;
                while let Some(cell) = cells.next_cell_with_formula_metadata().map_err(damaged)? {
                    if stops(cell.pos, &cell.value, cell.formula.is_some())? {
                        return Ok(true);
                    }
                }
            }
            Sheets::Xlsb(book) => {
                let mut cells = book.worksheet_cells_reader(sheet).map_err(damaged)?;
                while let Some(cell) = cells.next_cell().map_err(damaged)? {
                    if stops(cell.get_position(), cell.get_value(), false)? {
                        return Ok(true);
                    }
                }
            }
            book => {
                let cells = book.worksheet_range(sheet).map_err(damaged)?;
                let (top, left) = cells.start().unwrap_or_default();
                for (row, column, value) in cells.used_cells() {
                    if stops((top + row as u32, left + column as u32), &borrowed(value), false)? {
                        return Ok(true);
                    }
                }
            }
        }
        Ok(false)
    }
}

fn borrowed(value: &Data) -> DataRef<'_> {
    match value {
        Data::Int(number) => DataRef::Int(*number),
        Data::Float(number) => DataRef::Float(*number),
        Data::String(text) => DataRef::SharedString(text),
        Data::Bool(truth) => DataRef::Bool(*truth),
        Data::DateTime(moment) => DataRef::DateTime(*moment),
        Data::DateTimeIso(text) => DataRef::DateTimeIso(text.clone()),
        Data::DurationIso(text) => DataRef::DurationIso(text.clone()),
        Data::Error(error) => DataRef::Error(error.clone()),
        Data::Empty => DataRef::Empty,
    }
}

pub fn add(value: &DataRef<'_>, row: &mut TypedRow) {
    match value {
        DataRef::Int(number) => row.bare(&number.to_string()),
        DataRef::Float(number) => row.float(*number),
        DataRef::Bool(truth) => row.bare(if *truth { "true" } else { "false" }),
        DataRef::Error(error) => row.bare(&error.to_string()),
        DataRef::Empty => row.bare(NO_RESULT),
        DataRef::SharedString(text) => row.text(text),
        DataRef::DateTime(moment) if iso(moment).is_none() => row.float(moment.as_f64()),
        other => row.text(text_of(other)),
    }
}

pub fn text_of(value: &DataRef<'_>) -> String {
    match value {
        DataRef::DateTime(moment) => iso(moment).unwrap_or_else(|| moment.as_f64().to_string()),
        DataRef::DateTimeIso(text) => text.trim_end_matches("T00:00:00").into(),
        // OpenDocument stores a time of day as a duration.
        DataRef::DurationIso(text) => {
            let since_midnight = text
                .parse()
                .and_then(|span: jiff::SignedDuration| jiff::civil::Time::MIN.checked_add(span));
            since_midnight.map_or_else(|_| text.clone(), |time| time.to_string())
        }
        other => Data::from(other.clone()).to_string(),
    }
}

/// Gives nothing for a number that no date has.
fn iso(moment: &ExcelDateTime) -> Option<String> {
    const DAYS_TO_YEAR_10000: f64 = 2_958_466.0;
    let days = Some(moment.as_f64()).filter(|days| days.abs() < DAYS_TO_YEAR_10000)?;
    if moment.is_duration() {
        return Some(
            jiff::SignedDuration::from_millis((days * 86_400_000.0).round() as i64).to_string(),
        );
    }
    let (year, month, day, hour, minute, second, milli) =
        (days >= 0.0).then(|| moment.to_ymd_hms_milli())?;
    let time = jiff::civil::Time::new(
        hour as i8,
        minute as i8,
        second as i8,
        i32::from(milli) * 1_000_000,
    )
    .ok()?;
    Some(match (days < 1.0, time == jiff::civil::Time::MIN) {
        (true, _) => time.to_string(),
        (_, true) => format!("{year:04}-{month:02}-{day:02}"),
        _ => format!("{year:04}-{month:02}-{day:02}T{time}"),
    })
}
