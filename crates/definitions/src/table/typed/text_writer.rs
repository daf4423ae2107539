//! Writes typed rows in their text form.
//!
//! A row is a line, and commas separate its cells. Text is a JSON string, in which a quote is
//! `\u0022`. Numbers, `true`, `false`, `null` and errors such as `#N/A` are bare. A formula without
//! its result is `#=`, and an empty cell is nothing.
//!
//! This form must never change by a byte. A job stores a query's rows in it, and the journal holds
//! the hash of that file and offsets into it.

use std::io::{self, Write};

use recordmill_core::Span;

use super::cell::{CellType, TypedCell};
use super::row::{ROW_END, TypedCells, row_end};

pub const TEXT_DELIMITER: u8 = b',';
pub(super) const NULL: &[u8] = b"null";
/// The bytes that have a short escape, each with the character that follows the backslash.
pub(super) const SHORT_ESCAPES: [(u8, u8); 6] =
    [(b'\\', b'\\'), (b'\n', b'n'), (b'\r', b'r'), (b'\t', b't'), (0x08, b'b'), (0x0C, b'f')];

/// Takes the text form piece by piece, in order. Writing and measuring share one walk over the
/// rows through this trait, so they cannot disagree.
pub(super) trait TextSink {
    /// Takes bytes of `rows` that stand in the text as they are. Each cell gives at least one such
    /// span, at the start of its value, even if that span is empty.
    fn copy(&mut self, rows: &[u8], span: Span);

    /// Takes bytes that only the text has: punctuation, an escape or a word such as `null`.
    fn insert(&mut self, text: &[u8]);

    /// Takes the line feed at `at`, which ends a row.
    fn end_row(&mut self, at: usize);
}

impl TextSink for Vec<u8> {
    fn copy(&mut self, rows: &[u8], span: Span) {
        self.extend_from_slice(&rows[span]);
    }

    fn insert(&mut self, text: &[u8]) {
        self.extend_from_slice(text);
    }

    fn end_row(&mut self, _: usize) {
        self.push(ROW_END);
    }
}

/// The text form of `rows`, which begin at the start of a row. The last row may be cut off.
pub fn to_text(rows: &[u8]) -> Vec<u8> {
    let mut text = Vec::new();
    transcribe(rows, &mut text);
    text
}

/// One row for a pattern to match. It differs from the text form in that text stands as in CSV: a
/// quote is doubled, and nothing is escaped.
pub fn to_csv(row: &[u8]) -> Vec<u8> {
    let mut csv = Vec::new();
    for (column, cell) in TypedCells::new(row, 0..row.len()).enumerate() {
        if column > 0 {
            csv.push(TEXT_DELIMITER);
        }
        if let CellType::Text = cell.cell_type {
            let pieces: Vec<_> = row[cell.span].split(|&byte| byte == b'"').collect();
            csv.push(b'"');
            csv.extend(pieces.join(&b"\"\""[..]));
            csv.push(b'"');
        } else {
            transcribe_cell(row, cell, &mut csv);
        }
    }
    csv
}

/// Gives `sink` the text form of `rows`.
pub(super) fn transcribe(rows: &[u8], sink: &mut impl TextSink) {
    let mut start = 0;
    while start < rows.len() {
        let mut cells = TypedCells::new(rows, start..rows.len());
        for (column, cell) in cells.by_ref().enumerate() {
            if column > 0 {
                sink.insert(&[TEXT_DELIMITER]);
            }
            transcribe_cell(rows, cell, sink);
        }
        if cells.at < rows.len() {
            sink.end_row(cells.at);
        }
        start = cells.at + 1;
    }
}

fn transcribe_cell(rows: &[u8], cell: TypedCell, sink: &mut impl TextSink) {
    match cell.cell_type {
        CellType::Empty
        | CellType::NoResult
        | CellType::Boolean
        | CellType::Number
        | CellType::Error => {
            sink.copy(rows, cell.span);
        }
        CellType::Null => {
            sink.copy(rows, cell.span);
            sink.insert(NULL);
        }
        CellType::Text => transcribe_string(rows, cell.span, sink),
    }
}

pub(super) fn needs_escape(byte: u8) -> bool {
    byte < b' ' || byte == b'"' || byte == b'\\'
}

fn transcribe_string(rows: &[u8], mut rest: Span, sink: &mut impl TextSink) {
    sink.insert(b"\"");
    while let Some(len) = rows[rest.clone()].iter().position(|&byte| needs_escape(byte)) {
        let at = rest.start + len;
        sink.copy(rows, rest.start..at);
        insert_escape(rows[at], sink);
        rest.start = at + 1;
    }
    sink.copy(rows, rest);
    sink.insert(b"\"");
}

fn insert_escape(byte: u8, sink: &mut impl TextSink) {
    const HEX_DIGITS: &[u8; 16] = b"0123456789abcdef";
    if let Some(&(_, letter)) = SHORT_ESCAPES.iter().find(|(escaped, _)| *escaped == byte) {
        sink.insert(&[b'\\', letter]);
    } else {
        sink.insert(br"\u00");
        sink.insert(&[HEX_DIGITS[usize::from(byte >> 4)], HEX_DIGITS[usize::from(byte & 15)]]);
    }
}

/// Takes typed rows in pieces of any size, and writes the text form of each once it is whole.
pub struct RowTextWriter<W> {
    out: W,
    /// The start of a row that is not whole yet.
    pending: Vec<u8>,
    text: Vec<u8>,
}

impl<W: Write> RowTextWriter<W> {
    pub fn new(out: W) -> Self {
        Self { out, pending: Vec::new(), text: Vec::new() }
    }
}

impl<W: Write> Write for RowTextWriter<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.pending.extend_from_slice(bytes);
        let mut whole_rows_len = 0;
        while let Some(end) = row_end(&self.pending, whole_rows_len) {
            whole_rows_len = end + 1;
        }
        self.text.clear();
        transcribe(&self.pending[..whole_rows_len], &mut self.text);
        self.pending.drain(..whole_rows_len);
        self.out.write_all(&self.text)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}
