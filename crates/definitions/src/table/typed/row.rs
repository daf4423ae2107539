//! The encoding of typed rows in the engine's input stream.
//!
//! A row is its cells, followed by a line feed. A cell is:
//!
//! 1. one byte for its type;
//! 2. the length of its value, in digits of six bits, the highest first;
//! 3. the value's bytes, which may hold anything, line feeds included.
//!
//! All but the values is ASCII. So the engine's check for malformed UTF-8 finds only what is wrong
//! with a value.

use std::io::{self, Write};

use recordmill_core::Span;

use super::cell::{CellType, NO_RESULT, TypedCell};

pub(super) const ROW_END: u8 = b'\n';

const DIGIT_BITS: u32 = 6;
const DIGIT_MASK: u8 = 0x3F;
/// This bit is set in each digit of a length but the last.
const MORE_DIGITS: u8 = 0x40;

/// Tags are control bytes, so that no row is taken for blank text or for another type of document.
fn tag_of(cell_type: CellType) -> u8 {
    match cell_type {
        CellType::Empty => 1,
        CellType::Null => 2,
        CellType::NoResult => 3,
        CellType::Boolean => 4,
        CellType::Number => 5,
        CellType::Error => 6,
        CellType::Text => 7,
    }
}

#[inline]
fn type_of(tag: u8) -> CellType {
    match tag {
        1 => CellType::Empty,
        2 => CellType::Null,
        3 => CellType::NoResult,
        4 => CellType::Boolean,
        5 => CellType::Number,
        6 => CellType::Error,
        _ => CellType::Text,
    }
}

/// A row that a producer fills from left to right.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct TypedRow {
    encoded: Vec<u8>,
    width: usize,
}

impl TypedRow {
    /// The number of cells.
    pub fn width(&self) -> usize {
        self.width
    }

    /// Adds a cell. [`CellType`] says which bytes each type takes.
    pub fn push(&mut self, cell_type: CellType, value: &[u8]) {
        self.encoded.push(tag_of(cell_type));
        let digit = |place: u32| (value.len() >> (place * DIGIT_BITS)) as u8 & DIGIT_MASK;
        let highest_place = value.len().max(1).ilog2() / DIGIT_BITS;
        for place in (1..=highest_place).rev() {
            self.encoded.push(digit(place) | MORE_DIGITS);
        }
        self.encoded.push(digit(0));
        self.encoded.extend_from_slice(value);
        self.width += 1;
    }

    pub fn push_null(&mut self) {
        self.push(CellType::Null, b"");
    }

    pub fn push_no_result(&mut self) {
        self.push(CellType::NoResult, NO_RESULT);
    }

    pub fn push_text(&mut self, text: impl AsRef<[u8]>) {
        self.push(CellType::Text, text.as_ref());
    }

    pub fn push_boolean(&mut self, value: bool) {
        self.push(CellType::Boolean, if value { b"true" } else { b"false" });
    }

    /// Adds a number, which must be spelled as in JSON.
    pub fn push_number(&mut self, number: &str) {
        self.push(CellType::Number, number.as_bytes());
    }

    /// Adds the shortest number that reads back as `number`. NaN and the infinities become text.
    pub fn push_float(&mut self, number: f64) {
        if !number.is_finite() {
            self.push_text(number.to_string());
        } else if number == 0.0 || (1e-7..1e21).contains(&number.abs()) {
            self.push_number(&number.to_string());
        } else {
            self.push_number(&format!("{number:e}"));
        }
    }

    /// Adds empty cells until the row has `width` cells.
    pub fn pad_to(&mut self, width: usize) {
        while self.width < width {
            self.push(CellType::Empty, b"");
        }
    }

    /// Ends the row and writes it. Afterwards it has no cells, and can be filled again.
    pub fn write_to(&mut self, out: &mut dyn Write) -> io::Result<()> {
        self.encoded.push(ROW_END);
        let result = out.write_all(&self.encoded);
        self.encoded.clear();
        self.width = 0;
        result
    }

    /// The encoded cells, without the end of the row.
    pub(super) fn into_bytes(self) -> Vec<u8> {
        self.encoded
    }
}

/// The cells of one row. If the input ends inside a cell, that cell is cut short.
pub struct TypedCells<'a> {
    input: &'a [u8],
    /// Where the next cell begins. After the last cell, this is where the row ends.
    pub(super) at: usize,
}

impl<'a> TypedCells<'a> {
    /// Reads from the start of `row` to the row's end, or to the end of `row` if that comes first.
    #[inline]
    pub fn new(input: &'a [u8], row: Span) -> Self {
        Self { input: &input[..row.end], at: row.start }
    }
}

impl Iterator for TypedCells<'_> {
    type Item = TypedCell;

    #[inline]
    fn next(&mut self) -> Option<TypedCell> {
        let tag = *self.input.get(self.at)?;
        if tag == ROW_END {
            return None;
        }
        let mut start = self.at + 1;
        let mut len = 0;
        while let Some(&digit) = self.input.get(start) {
            start += 1;
            len = len << DIGIT_BITS | usize::from(digit & DIGIT_MASK);
            if digit & MORE_DIGITS == 0 {
                break;
            }
        }
        self.at = start.saturating_add(len).min(self.input.len());
        Some(TypedCell { cell_type: type_of(tag), span: start..self.at })
    }
}

/// The place of the line feed that ends the row at `start`, if `input` holds the whole row.
pub fn row_end(input: &[u8], start: usize) -> Option<usize> {
    let last_cell = TypedCells::new(input, start..input.len()).last();
    let end = last_cell.map_or(start, |cell| cell.span.end);
    if end < input.len() { Some(end) } else { None }
}
