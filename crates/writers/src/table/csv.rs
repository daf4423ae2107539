//! CSV without a layout.
//!
//! If the columns are known at the start, rows are written as they come. Otherwise they wait in a
//! spool, and those from before a column appeared get their missing cells on the way out.

use std::io::{self, BufRead, Read, Write};
use std::iter::repeat_n;
use std::ops::Range;
use std::sync::Arc;

use csv::ReaderBuilder;
use recordmill_core::column::ExpectedColumns;
use recordmill_core::decimal::DecimalMarks;
use recordmill_core::{ByteFinder, Charset, JsonKind, PaddedSlice, append_block};
use recordmill_store::{Spool, SwapSpace};
use recordmill_value::Decimal;
use serde::{Deserialize, Serialize};

use super::columns::OutputColumns;
use super::fit::Strictness;
use super::flatten::{CellFormat, Flattener};
use super::max_held_memory;
use super::row::{LIST_ROW, Row};
use crate::charset::check_charset;
use crate::error::{DocumentError, Refusal, SetupError};
use crate::frames::FrameKind;
use crate::options::WriterOptions;
use crate::traits::{Document, DocumentStart, Encoder, Writer};

/// How many bytes of rows are gathered before they are written or spooled.
const BUFFER_LEN: usize = 64 << 10;

/// Cells as CSV has them. In a row's frame, the last has a delimiter after it too.
#[derive(Clone)]
struct CsvCells {
    delimiter: u8,
    /// A cell is quoted if it holds one of these, or a control character.
    quoted_bytes: [u8; 5],
    quoted_byte_finder: ByteFinder<5>,
    /// Whether text that a spreadsheet would run as a formula gets an apostrophe before it.
    guards_formulas: bool,
    charset: Charset,
}

impl CellFormat for CsvCells {
    fn strictness(&self) -> Strictness {
        Strictness::DeclaredOnly
    }

    #[inline(always)]
    fn push_decimal(&self, decimal: Decimal, row: &mut Vec<u8>) {
        let needs_quotes = matches!(self.delimiter, b'.' | b'-' | b'0'..=b'9');
        if needs_quotes {
            row.push(b'"');
        }
        decimal.write(row);
        if needs_quotes {
            row.push(b'"');
        }
        row.push(self.delimiter);
    }

    #[inline(always)]
    fn push_plain(&self, block: &[u8; 32], len: usize, row: &mut Vec<u8>) -> bool {
        if matches!(block[0], b'=' | b'+' | b'-' | b'@')
            || self.charset != Charset::Utf8
            || self.quoted_byte_finder.has_hit_or_control(block, len)
        {
            return false;
        }
        append_block(row, |cell: &mut [u8; 33]| {
            cell[..32].copy_from_slice(block);
            cell[len] = self.delimiter;
            len + 1
        });
        true
    }

    #[inline(always)]
    fn push_text(
        &self,
        kind: JsonKind,
        text: PaddedSlice<'_>,
        row: &mut Vec<u8>,
    ) -> Result<(), Refusal> {
        let bytes = text.bytes();
        let needs_guard = matches!(bytes.first(), Some(b'=' | b'+' | b'-' | b'@' | b'\t' | b'\r'))
            && kind == JsonKind::Text
            && self.guards_formulas
            && !is_signed_number(bytes);
        if needs_guard || text.has(self.quoted_bytes) {
            row.extend_from_slice(if needs_guard { b"\"'" } else { b"\"" });
            for piece in bytes.split_inclusive(|&byte| byte == b'"') {
                row.extend_from_slice(piece);
                if piece.ends_with(b"\"") {
                    row.push(b'"');
                }
            }
            row.push(b'"');
        } else {
            text.copy_to(row);
        }
        row.push(self.delimiter);
        if self.charset == Charset::Utf8 { Ok(()) } else { check_charset(self.charset, bytes) }
    }
}

/// Whether `text` is a signed number or a sign alone, which a spreadsheet takes for no formula.
fn is_signed_number(text: &[u8]) -> bool {
    let [b'+' | b'-', digits @ ..] = text else { return false };
    // Parsing also knows blanks between thousands. After a plus, those are a telephone number's.
    digits.iter().all(|byte| byte.is_ascii_digit() || b".,".contains(byte))
        || text.starts_with(b"-") && DecimalMarks::UNKNOWN.parse(text).is_ok()
}

#[derive(Clone)]
pub(crate) struct CsvWriter {
    flattener: Flattener<CsvCells>,
    cell_format: CsvCells,
    line_end: Vec<u8>,
    /// The setting `write.header`.
    wants_header: Option<bool>,
    max_columns: usize,
    space: Arc<SwapSpace>,
}

impl CsvWriter {
    pub fn new(options: &WriterOptions<'_>) -> Result<Self, SetupError> {
        let write = options.write;
        let delimiter = write.delimiter.and_then(|character| character.0).unwrap_or(',');
        if !delimiter.is_ascii() || "\"\r\n".contains(delimiter) {
            return Err(SetupError::CsvDelimiter);
        }
        let delimiter = delimiter as u8;
        // Quotes round other common delimiters keep a reader from detecting the wrong one.
        let quoted_bytes = [delimiter, b'"', b';', b'|', b'\t'];
        let cell_format = CsvCells {
            delimiter,
            quoted_bytes,
            quoted_byte_finder: ByteFinder::new(quoted_bytes),
            guards_formulas: !write.keep_formulas,
            charset: options.charset(),
        };
        Ok(Self {
            flattener: Flattener::new(cell_format.clone(), options),
            cell_format,
            line_end: options.line_end_or("\n"),
            wants_header: write.header,
            max_columns: options.limits.columns,
            space: options.space.clone(),
        })
    }

    /// The delimiter, and the name of the character set.
    fn spelling(&self) -> (u8, String) {
        (self.cell_format.delimiter, self.cell_format.charset.name().into())
    }

    /// The column names in the first line of a file that is being appended to.
    fn read_header(&self, file: &mut dyn Read) -> io::Result<Vec<String>> {
        let CsvCells { delimiter, charset, .. } = self.cell_format;
        let mut reader = ReaderBuilder::new().delimiter(delimiter).from_reader(file);
        let names = reader.byte_headers()?.iter();
        Ok(names.map(|name| charset.decode(name).0.into()).collect())
    }
}

impl Writer for CsvWriter {
    fn encoder(&self) -> Box<dyn Encoder> {
        Box::new(self.flattener.clone())
    }

    fn document(&self, start: DocumentStart<'_>) -> io::Result<Box<dyn Document>> {
        let existing_columns = match start {
            DocumentStart::After(file) if self.wants_header != Some(false) => {
                self.read_header(file)?
            }
            start => match start.saved_state()? {
                Some(SavedCsv::WithSpelling(columns, spelling)) if spelling == self.spelling() => {
                    columns
                }
                Some(SavedCsv::WithSpelling(..)) => return Err(DocumentError::OtherSettings.into()),
                Some(SavedCsv::Columns(columns)) => columns,
                None => Vec::new(),
            },
        };
        let header = match self.wants_header {
            _ if !existing_columns.is_empty() => CsvHeader::NotDue,
            Some(false) => CsvHeader::NotDue,
            Some(true) => CsvHeader::Due,
            None => CsvHeader::Undecided,
        };
        let held_rows = existing_columns
            .is_empty()
            .then(|| Spool::new(&self.space).with_max_memory(max_held_memory(&self.space)));
        let expected = &self.flattener.rules.expected;
        let mut document = CsvDocument {
            writer: self.clone(),
            columns: OutputColumns::new(&existing_columns, self.max_columns),
            expected: expected.clone(),
            header,
            held_rows,
            buffer: Vec::new(),
            runs: Vec::new(),
            cell_spans: Vec::new(),
        };
        document.expect(expected);
        Ok(Box::new(document))
    }
}

/// What a file that grows must keep.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum SavedCsv {
    /// A journal of format 1 has only these.
    Columns(Vec<String>),
    WithSpelling(Vec<String>, (u8, String)),
}

/// Whether a header line is still to be written.
#[derive(Clone, Copy, PartialEq, Eq)]
enum CsvHeader {
    /// All rows so far are lists. They get a header only if they are lists of objects.
    Undecided,
    Due,
    /// It has been written, or none is wanted.
    NotDue,
}

/// Consecutive rows that have the same number of cells.
struct RowRun {
    cell_count: usize,
    byte_len: u64,
}

struct CsvDocument {
    writer: CsvWriter,
    columns: OutputColumns,
    expected: Arc<ExpectedColumns>,
    header: CsvHeader,
    /// The rows so far, for as long as further columns may come.
    held_rows: Option<Spool>,
    /// The latest rows, in UTF-8.
    buffer: Vec<u8>,
    /// Describes `held_rows` and `buffer`, in order.
    runs: Vec<RowRun>,
    /// For each column, where its cell stands in the present row. The buffer is reused.
    cell_spans: Vec<Range<usize>>,
}

impl CsvDocument {
    /// From here on, rows are written as they come.
    fn fix_columns(&mut self, names: &[String]) {
        self.columns = OutputColumns::new(names, self.writer.max_columns);
        self.held_rows = None;
        if self.header == CsvHeader::Undecided {
            self.header = CsvHeader::Due;
        }
    }

    #[inline]
    fn begin_row(&mut self, kind: FrameKind, header: &[u8]) -> io::Result<()> {
        if self.header == CsvHeader::Undecided && kind != LIST_ROW {
            self.header = CsvHeader::Due;
        }
        let earlier_count = self.columns.names.len();
        self.columns.begin_row(header)?;
        if self.held_rows.is_none()
            && let Some(name) = self.columns.names.get(earlier_count)
        {
            return Err(DocumentError::LateColumn { name: name.clone() }.into());
        }
        Ok(())
    }

    /// Adds a line to the buffer, with a cell for each column that is known so far.
    fn buffer_row(&mut self, row: &[u8]) {
        let cell_count = self.columns.names.len().max(1);
        let line_start = self.buffer.len();
        if self.columns.are_cells_in_order {
            let missing_cells = cell_count - self.columns.cell_columns.len();
            self.buffer.extend_from_slice(row);
            self.buffer
                .resize(self.buffer.len() + missing_cells, self.writer.cell_format.delimiter);
        } else {
            self.buffer_cells_by_column(row, cell_count);
        }
        // The last cell needs no delimiter.
        self.buffer.pop();
        if self.buffer.len() == line_start {
            // Readers would skip an empty line.
            self.buffer.extend(b"\"\"");
        }
        self.buffer.extend_from_slice(&self.writer.line_end);

        let byte_len = (self.buffer.len() - line_start) as u64;
        match self.runs.last_mut() {
            Some(run) if run.cell_count == cell_count => run.byte_len += byte_len,
            _ => self.runs.push(RowRun { cell_count, byte_len }),
        }
    }

    /// Adds the cells of a row whose order is not that of the columns.
    fn buffer_cells_by_column(&mut self, row: &[u8], cell_count: usize) {
        let delimiter = self.writer.cell_format.delimiter;
        self.cell_spans.clear();
        self.cell_spans.resize(cell_count, 0..0);
        let mut in_quotes = false;
        let cell_ends = (0..row.len()).filter(|&offset| {
            in_quotes ^= row[offset] == b'"';
            row[offset] == delimiter && !in_quotes
        });
        let mut cell_start = 0;
        for (&column, cell_end) in self.columns.cell_columns.iter().zip(cell_ends) {
            self.cell_spans[column] = cell_start..cell_end;
            cell_start = cell_end + 1;
        }
        for span in &self.cell_spans {
            self.buffer.extend_from_slice(&row[span.clone()]);
            self.buffer.push(delimiter);
        }
    }

    /// Writes the header if it is due, and all rows so far. From then on the columns are fixed.
    fn write_out(&mut self, out: &mut dyn Write) -> io::Result<()> {
        let is_due = match std::mem::replace(&mut self.header, CsvHeader::NotDue) {
            CsvHeader::Undecided => self.columns.are_all_keyed(),
            CsvHeader::Due => true,
            CsvHeader::NotDue => false,
        };
        if is_due && !self.columns.names.is_empty() {
            self.write_header(out)?;
        }
        match self.held_rows.take() {
            Some(mut held_rows) => {
                held_rows.push(&self.buffer);
                self.write_held_rows(&held_rows, out)?;
            }
            None => self.writer.cell_format.charset.write_encoded(&self.buffer, out)?,
        }
        self.buffer.clear();
        Ok(())
    }

    fn write_header(&self, out: &mut dyn Write) -> io::Result<()> {
        let cell_format = &self.writer.cell_format;
        let mut line = Vec::new();
        for name in &self.columns.names {
            cell_format
                .push_text(JsonKind::Text, name.as_bytes().into(), &mut line)
                .map_err(DocumentError::Refused)?;
        }
        // The last cell needs no delimiter.
        line.pop();
        line.extend_from_slice(&self.writer.line_end);
        cell_format.charset.write_encoded(&line, out)
    }

    /// Writes the spooled rows, each with an empty cell for every column that appeared after it.
    fn write_held_rows(&self, held_rows: &Spool, out: &mut dyn Write) -> io::Result<()> {
        let CsvCells { delimiter, charset, .. } = self.writer.cell_format;
        let line_end = &self.writer.line_end;
        let last_byte_of_line = line_end.last().copied().unwrap_or(b'\n');
        let mut pieces = held_rows.pieces();
        let mut row = Vec::new();
        for run in &self.runs {
            let mut rows = pieces.by_ref().take(run.byte_len);
            let missing_cells = self.columns.names.len().saturating_sub(run.cell_count);
            if missing_cells == 0 && charset == Charset::Utf8 {
                while let piece @ [_, ..] = rows.fill_buf()? {
                    out.write_all(piece)?;
                    let len = piece.len();
                    rows.consume(len);
                }
                continue;
            }
            // A line break inside quotes does not end the row.
            let mut in_quotes = false;
            while let len @ 1.. = rows.read_until(last_byte_of_line, &mut row)? {
                let quotes = memchr::memchr_iter(b'"', &row[row.len() - len..]).count();
                in_quotes ^= quotes % 2 == 1;
                if !in_quotes {
                    let cells_end = row.len() - line_end.len();
                    row.splice(cells_end..cells_end, repeat_n(delimiter, missing_cells));
                    charset.write_encoded(&row, out)?;
                    row.clear();
                }
            }
        }
        Ok(())
    }
}

impl Document for CsvDocument {
    fn expect(&mut self, expected: &Arc<ExpectedColumns>) {
        self.expected = expected.clone();
        let rules = self.writer.flattener.rules.clone();
        if self.held_rows.is_some()
            && let Some(names) = rules.complete_names(expected)
        {
            self.fix_columns(names);
        }
    }

    fn flush(&mut self, out: &mut dyn Write) -> io::Result<()> {
        if self.held_rows.is_none() { self.write_out(out) } else { Ok(()) }
    }

    fn write_frame(
        &mut self,
        kind: FrameKind,
        frame: &[u8],
        out: &mut dyn Write,
    ) -> io::Result<()> {
        let row = Row::of(frame);
        self.begin_row(kind, row.header)?;
        self.buffer_row(row.cells);
        if self.buffer.len() < BUFFER_LEN {
            return Ok(());
        }
        let Some(held_rows) = &mut self.held_rows else { return self.write_out(out) };
        held_rows.push(&self.buffer);
        self.buffer.clear();
        Ok(())
    }

    fn save(&mut self, out: &mut dyn Write) -> io::Result<String> {
        self.write_out(out)?;
        let saved = SavedCsv::WithSpelling(self.columns.names.clone(), self.writer.spelling());
        Ok(serde_json::to_string(&saved)?)
    }

    fn finish(&mut self, out: &mut dyn Write) -> io::Result<()> {
        if self.runs.is_empty() && self.held_rows.is_some() {
            self.fix_columns(&self.expected.clone().names);
        }
        self.write_out(out)
    }
}
