//! Reads typed rows back from their text form, in which a job has stored them.
//!
//! Only a job's own files come here. Should one be damaged, each line still gives a row, and a
//! word that is no valid value becomes text.

use std::io::{self, BufRead, Cursor, Read};

use serde::de::IgnoredAny;

use super::cell::{CellType, NO_RESULT};
use super::row::{ROW_END, TypedRow};
use super::text_writer::{NULL, SHORT_ESCAPES, TEXT_DELIMITER};

/// Rows are decoded until this many bytes are ready, so that a read gives more than one row.
const BUFFER_LEN: usize = 64 << 10;

/// Reads the text form, and gives typed rows. It may begin at the start or the end of any line.
pub struct RowTextReader<R> {
    text: R,
    line: Vec<u8>,
    /// Rows that have been decoded, and how far they have been read.
    rows: Cursor<Vec<u8>>,
}

impl<R: BufRead> RowTextReader<R> {
    pub fn new(text: R) -> Self {
        Self { text, line: Vec::new(), rows: Cursor::default() }
    }

    fn decode_more_rows(&mut self) -> io::Result<()> {
        self.rows.set_position(0);
        let rows = self.rows.get_mut();
        rows.clear();
        let mut row = TypedRow::default();
        while rows.len() < BUFFER_LEN {
            self.line.clear();
            if self.text.read_until(ROW_END, &mut self.line)? == 0 {
                break;
            }
            push_cells(self.line.strip_suffix(&[ROW_END]).unwrap_or(&self.line), &mut row);
            row.write_to(rows)?;
        }
        Ok(())
    }
}

impl<R: BufRead> Read for RowTextReader<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.rows.fill_buf()?.is_empty() {
            self.decode_more_rows()?;
        }
        self.rows.read(buffer)
    }
}

/// The typed cells of one line. Neither the line nor the result has the end of the row.
pub fn from_text(line: &[u8]) -> Vec<u8> {
    let mut row = TypedRow::default();
    push_cells(line, &mut row);
    row.into_bytes()
}

fn push_cells(line: &[u8], row: &mut TypedRow) {
    if line.is_empty() {
        return;
    }
    let mut rest = line;
    loop {
        let len = cell_len(rest);
        match &rest[..len] {
            [b'"', escaped @ .., b'"'] if escaped.contains(&b'\\') => {
                row.push_text(unescape(escaped));
            }
            [b'"', text @ .., b'"'] => row.push_text(text),
            word => push_bare_word(word, row),
        }
        match rest.get(len + 1..) {
            Some(after_delimiter) => rest = after_delimiter,
            None => return,
        }
    }
}

/// The length of the first cell. A string holds no bare quote, so its second quote closes it.
fn cell_len(text: &[u8]) -> usize {
    let string_len = match text {
        [b'"', rest @ ..] => memchr::memchr(b'"', rest).map_or(text.len(), |len| len + 2),
        _ => 0,
    };
    memchr::memchr(TEXT_DELIMITER, &text[string_len..]).map_or(text.len(), |len| string_len + len)
}

fn push_bare_word(word: &[u8], row: &mut TypedRow) {
    match word {
        b"" => row.push(CellType::Empty, b""),
        NULL => row.push_null(),
        NO_RESULT => row.push_no_result(),
        b"true" | b"false" => row.push(CellType::Boolean, word),
        [b'#', ..] => row.push(CellType::Error, word),
        [b'-' | b'0'..=b'9', ..] if serde_json::from_slice::<IgnoredAny>(word).is_ok() => {
            row.push(CellType::Number, word);
        }
        _ => row.push_text(word),
    }
}

/// Undoes a string's escapes. A JSON parser would not do, since the text need not be UTF-8.
fn unescape(mut escaped: &[u8]) -> Vec<u8> {
    let mut text = Vec::with_capacity(escaped.len());
    while let Some(at) = memchr::memchr(b'\\', escaped) {
        text.extend_from_slice(&escaped[..at]);
        let after_backslash = &escaped[at + 1..];
        let (byte, rest) = split_escape(after_backslash).unwrap_or((b'\\', after_backslash));
        text.push(byte);
        escaped = rest;
    }
    text.extend_from_slice(escaped);
    text
}

/// The byte that an escape stands for, and the text after the escape.
fn split_escape(after_backslash: &[u8]) -> Option<(u8, &[u8])> {
    match after_backslash {
        [b'u', b'0', b'0', high, low, rest @ ..] => {
            let high = char::from(*high).to_digit(16)?;
            let low = char::from(*low).to_digit(16)?;
            Some(((high << 4 | low) as u8, rest))
        }
        [letter, rest @ ..] => {
            let &(byte, _) = SHORT_ESCAPES.iter().find(|(_, known)| known == letter)?;
            Some((byte, rest))
        }
        [] => None,
    }
}
