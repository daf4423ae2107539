//! Workbooks. Text is always a string cell, so it never runs as a formula.
//!
//! A sheet is written from its top, and the header is known only at the end. So the rows are spooled.

use std::io::{self, BufWriter, Seek, Write};
use std::sync::Arc;

use jiff::civil::{DateTime, date};
use recordmill_core::JsonKind;
use recordmill_core::column::{ColumnType, ExpectedColumns};
use recordmill_store::{Spool, SwapSpace};
use rust_xlsxwriter::{Format, Workbook, Worksheet, XlsxError};

use super::cell::Cell;
use super::columns::OutputColumns;
use super::flatten::Flattener;
use super::row::{OBJECT_ROW, Row};
use super::rules::ColumnRule;
use super::typed::{TypedCells, text_cells};
use crate::error::DocumentError;
use crate::frames::{FrameKind, each_frame, push_frame};
use crate::options::WriterOptions;
use crate::traits::{Document, DocumentStart, Encoder, Writer};

const MAX_ROWS: usize = 1_048_576;
const MAX_COLUMNS: usize = 16_384;
const MAX_CELL_CHARACTERS: usize = 32_767;
/// The significant digits that a spreadsheet keeps.
const MAX_DIGITS: usize = 15;

/// A spreadsheet counts days from here. It miscounts those before March 1900, so they stay text.
const DAY_ZERO: DateTime = date(1899, 12, 30).at(0, 0, 0, 0);
const FIRST_OF_MARCH_1900: f64 = 61.0;
/// A date that is wider than its column shows as `###`.
const DATE_COLUMN_WIDTH: u8 = 19;

/// In the spool, a header has a frame of its own, wherever it differs from that of the row before.
const HEADER: FrameKind = FrameKind::new(0);
const CELLS: FrameKind = FrameKind::new(1);

#[derive(Clone)]
pub(crate) struct XlsxWriter {
    flattener: Flattener<TypedCells>,
    max_columns: usize,
    /// The setting `write.header`.
    wants_header: Option<bool>,
    sheet_name: Option<String>,
    space: Arc<SwapSpace>,
}

impl XlsxWriter {
    pub fn new(options: &WriterOptions<'_>) -> Self {
        Self {
            flattener: Flattener::new(
                TypedCells::Sheet { max_characters: MAX_CELL_CHARACTERS },
                options,
            ),
            max_columns: MAX_COLUMNS.min(options.limits.columns),
            wants_header: options.write.header,
            sheet_name: options.write.sheet.clone(),
            space: options.space.clone(),
        }
    }

    fn new_sheet(&self) -> XlsxDocument {
        let rules = &self.flattener.rules;
        let has_header = match self.wants_header {
            None if !rules.listed.is_empty() => Some(true),
            setting => setting,
        };
        XlsxDocument {
            writer: self.clone(),
            columns: OutputColumns::new(&rules.listed, self.max_columns),
            expected: rules.expected.clone(),
            has_header,
            frames: Spool::new(&self.space),
            latest_header: Vec::new(),
            row_count: 0,
        }
    }
}

impl Writer for XlsxWriter {
    fn encoder(&self) -> Box<dyn Encoder> {
        Box::new(self.flattener.clone())
    }

    fn document(&self, start: DocumentStart<'_>) -> io::Result<Box<dyn Document>> {
        start.forbid_reopening()?;
        Ok(Box::new(self.new_sheet()))
    }
}

/// A workbook of several sheets, which are filled at the same time.
#[derive(Default)]
pub struct Sheets {
    /// In the order in which they were added, each with its rank.
    sheets: Vec<(usize, XlsxDocument)>,
}

impl Sheets {
    /// Returns the encoder for the new sheet's rows. The workbook has its sheets in the order of their ranks.
    pub fn add(
        &mut self,
        name: &str,
        rank: usize,
        options: &WriterOptions<'_>,
    ) -> Box<dyn Encoder> {
        let writer = XlsxWriter { sheet_name: Some(name.into()), ..XlsxWriter::new(options) };
        self.sheets.push((rank, writer.new_sheet()));
        writer.encoder()
    }

    pub fn write_frame(&mut self, sheet: usize, kind: FrameKind, frame: &[u8]) -> io::Result<()> {
        self.sheets[sheet].1.write_frame(kind, frame, &mut io::sink())
    }

    pub fn finish(mut self, out: &mut dyn Write) -> io::Result<()> {
        self.sheets.sort_by_key(|(rank, _)| *rank);
        write_workbook(self.sheets.iter_mut().map(|(_, sheet)| sheet).collect(), out)
    }
}

fn write_workbook(sheets: Vec<&mut XlsxDocument>, out: &mut dyn Write) -> io::Result<()> {
    let mut workbook = Workbook::new();
    let Some(space) = sheets.first().map(|sheet| sheet.writer.space.clone()) else {
        return out.write_all(&workbook.save_to_buffer().map_err(DocumentError::Workbook)?);
    };
    workbook.set_tempdir(space.folder()).map_err(DocumentError::Workbook)?;
    for sheet in sheets {
        sheet.add_to(&mut workbook)?;
    }
    // The library cannot write to `out` itself, so the workbook passes through a file.
    let mut file = space.private_file()?;
    workbook.save_to_writer(BufWriter::new(&file)).map_err(DocumentError::Workbook)?;
    file.rewind()?;
    io::copy(&mut file, out)?;
    Ok(())
}

struct XlsxDocument {
    writer: XlsxWriter,
    columns: OutputColumns,
    expected: Arc<ExpectedColumns>,
    /// If the settings leave it open, it is absent for as long as all rows are lists.
    has_header: Option<bool>,
    frames: Spool,
    latest_header: Vec<u8>,
    row_count: usize,
}

impl Document for XlsxDocument {
    fn expect(&mut self, expected: &Arc<ExpectedColumns>) {
        self.expected = expected.clone();
    }

    fn write_frame(&mut self, kind: FrameKind, frame: &[u8], _: &mut dyn Write) -> io::Result<()> {
        let row = Row::of(frame);
        if self.latest_header != row.header {
            row.header.clone_into(&mut self.latest_header);
            self.columns.begin_row(row.header)?;
            push_frame(&mut self.frames, HEADER, row.header);
        }
        if kind == OBJECT_ROW {
            self.has_header.get_or_insert(true);
        }
        self.row_count += 1;
        if usize::from(self.has_header == Some(true)) + self.row_count > MAX_ROWS {
            return Err(DocumentError::TooManyRows { max: MAX_ROWS }.into());
        }
        push_frame(&mut self.frames, CELLS, row.cells);
        Ok(())
    }

    /// Saves nothing, since such a file cannot be continued.
    fn save(&mut self, _: &mut dyn Write) -> io::Result<String> {
        Ok(String::new())
    }

    fn finish(&mut self, out: &mut dyn Write) -> io::Result<()> {
        write_workbook(vec![self], out)
    }
}

impl XlsxDocument {
    fn add_to(&mut self, workbook: &mut Workbook) -> io::Result<()> {
        if self.row_count == 0 && self.columns.names.is_empty() && !self.expected.names.is_empty() {
            self.columns = OutputColumns::new(&self.expected.names, MAX_COLUMNS);
            self.has_header.get_or_insert(true);
        }
        if !self.columns.names.is_empty() && self.columns.are_all_keyed() {
            self.has_header.get_or_insert(true);
        }
        let sheet =
            workbook.add_worksheet_with_constant_memory().map_err(DocumentError::Workbook)?;
        let mut sheet = self.begin_sheet(sheet).map_err(DocumentError::Workbook)?;
        let mut columns = OutputColumns::new(&self.columns.names, usize::MAX);
        each_frame(self.frames.pieces(), |kind, frame| {
            if kind == HEADER {
                return columns.begin_row(frame);
            }
            Ok(sheet.write_row(&columns.cell_columns, frame).map_err(DocumentError::Workbook)?)
        })
    }

    /// Names the sheet and writes its header.
    fn begin_sheet<'s>(&self, sheet: &'s mut Worksheet) -> Result<OpenSheet<'s>, XlsxError> {
        if let Some(name) = &self.writer.sheet_name {
            sheet.set_name(name)?;
        }
        let types: Vec<_> = self.columns.rules.iter().copied().map(type_of_column).collect();
        for column in (0..types.len()).filter(|&column| is_for_dates(types[column])) {
            sheet.set_column_width(column as u16, DATE_COLUMN_WIDTH)?;
        }
        let has_header = self.has_header == Some(true);
        if has_header {
            sheet.set_freeze_panes(1, 0)?;
            sheet.write_row_with_format(0, 0, &self.columns.names, &Format::new().set_bold())?;
        }
        Ok(OpenSheet {
            sheet,
            row: has_header.into(),
            types,
            date_format: Format::new().set_num_format("yyyy-mm-dd"),
            timestamp_format: Format::new().set_num_format("yyyy-mm-dd hh:mm:ss"),
        })
    }
}

fn type_of_column(rule: Option<ColumnRule>) -> Option<ColumnType> {
    match rule? {
        ColumnRule::Likely(likely) => Some(likely),
        rule => rule.fixed_type(),
    }
}

/// A spreadsheet has no zones, so a timestamp with one stays text.
fn is_for_dates(column_type: Option<ColumnType>) -> bool {
    matches!(column_type, Some(ColumnType::Date | ColumnType::Timestamp))
}

struct OpenSheet<'s> {
    sheet: &'s mut Worksheet,
    /// The index of the next row.
    row: u32,
    /// By column.
    types: Vec<Option<ColumnType>>,
    date_format: Format,
    timestamp_format: Format,
}

impl OpenSheet<'_> {
    fn write_row(&mut self, cell_columns: &[usize], cells: &[u8]) -> Result<(), XlsxError> {
        let Self { sheet, row, .. } = self;
        for (&index, (kind, bytes)) in cell_columns.iter().zip(text_cells(cells)) {
            let column = index as u16;
            let text = String::from_utf8_lossy(bytes);
            if is_for_dates(self.types[index])
                && let Some(days) = serial_days(Cell::new(kind, bytes))
            {
                let format =
                    if text.contains(':') { &self.timestamp_format } else { &self.date_format };
                sheet.write_number_with_format(*row, column, days, format)?;
                continue;
            }
            match kind {
                JsonKind::Null => continue,
                JsonKind::Bool => sheet.write_boolean(*row, column, text == "true")?,
                JsonKind::Number => match number_for_cell(&text, self.types[index]) {
                    Some(number) => sheet.write_number(*row, column, number)?,
                    None => sheet.write_string(*row, column, text)?,
                },
                JsonKind::Text | JsonKind::Object | JsonKind::Array => {
                    sheet.write_string(*row, column, text)?
                }
            };
        }
        *row += 1;
        Ok(())
    }
}

/// A date as a spreadsheet counts it, if that holds it. It keeps milliseconds.
fn serial_days(cell: Cell<'_>) -> Option<f64> {
    let moment =
        cell.to_date_time().filter(|moment| moment.subsec_nanosecond() % 1_000_000 == 0)?;
    let days = moment.duration_since(DAY_ZERO).as_secs_f64() / 86_400.0;
    if days >= FIRST_OF_MARCH_1900 { Some(days) } else { None }
}

/// A quotient has more digits than a spreadsheet shows, but as text it would be missing from sums.
/// A whole number of that length is more likely an identifier.
fn number_for_cell(text: &str, column_type: Option<ColumnType>) -> Option<f64> {
    if column_type == Some(ColumnType::Double) && text.contains('.') {
        return text.parse().ok().filter(|number: &f64| number.is_finite());
    }
    exact_float(text)
}

/// The number, if a spreadsheet keeps all its digits. Any other is written as text.
fn exact_float(text: &str) -> Option<f64> {
    let mantissa = text.split(['e', 'E']).next()?;
    let digits = mantissa.trim_matches(['-', '0', '.']).bytes().filter(u8::is_ascii_digit).count();
    let number: f64 = text.parse().ok()?;
    let is_in_range = number.is_normal() || digits == 0;
    (digits <= MAX_DIGITS && is_in_range).then_some(number)
}
