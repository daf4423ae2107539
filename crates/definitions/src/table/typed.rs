//! Rows whose cells have types, as workbooks and databases give them, spelled as delimited text so
//! that all rules for tables hold for them.
//!
//! A row is a line, and commas part its cells. Text is a JSON string in which a quote is `\u0022`.
//! Numbers, `true`, `false` and `null` are bare, as is an error such as `#N/A`. An empty cell is null.

use std::io::{self, Write};

use recordmill_core::{Code, FaultPlace, Faults, JsonBuffer, Span};

use super::cells::{Cell, CellEncoding};

/// Stands for a formula whose result the workbook does not hold.
pub const NO_RESULT: &str = "#=";

#[derive(Clone, Default)]
pub struct TypedRow {
    line: JsonBuffer,
    cells: usize,
}

impl TypedRow {
    pub fn width(&self) -> usize {
        self.cells
    }

    pub fn is_same(&self, other: &Self) -> bool {
        self.line.as_bytes() == other.line.as_bytes()
    }

    /// Adds empty cells until there are `width`.
    pub fn pad(&mut self, width: usize) {
        (self.cells..width).for_each(|_| self.bare(""));
    }

    /// What is not UTF-8 will be a fault of the row.
    pub fn text(&mut self, text: impl AsRef<[u8]>) {
        self.bare("\"");
        for (index, piece) in text.as_ref().split(|&byte| byte == b'"').enumerate() {
            self.line.raw(if index > 0 { br"\u0022" } else { b"" });
            self.line.escaped(piece);
        }
        self.line.byte(b'"');
    }

    /// Adds a JSON number, a truth value, `null` or an error.
    pub fn bare(&mut self, word: &str) {
        self.line.prefix(b",", self.cells.min(1));
        self.line.raw(word.as_bytes());
        self.cells += 1;
    }

    /// Adds the shortest number that reads back as `number`. What is no number becomes text.
    pub fn float(&mut self, number: f64) {
        if !number.is_finite() {
            return self.text(number.to_string());
        }
        self.bare("");
        match number == 0.0 || (1e-7..1e21).contains(&number.abs()) {
            true => self.line.display(number),
            false => self.line.display(format_args!("{number:e}")),
        }
    }

    /// Writes the row, and leaves it empty.
    pub fn write_to(&mut self, out: &mut dyn Write) -> io::Result<()> {
        self.line.byte(b'\n');
        let written = out.write_all(self.line.as_bytes());
        self.line.clear();
        self.cells = 0;
        written
    }
}

pub fn is_text(input: &[u8], cell: &Cell) -> bool {
    cell.span.start > 0 && input[cell.span.start - 1] == b'"'
}

pub fn is_null(input: &[u8], cell: &Cell) -> bool {
    !is_text(input, cell)
        && ["", "null", NO_RESULT].iter().any(|word| input[cell.span.clone()] == *word.as_bytes())
}

/// The cell as a user would type it.
pub fn text<'a>(input: &'a [u8], cell: &Cell, scratch: &'a mut Vec<u8>) -> &'a [u8] {
    if cell.form == CellEncoding::Plain || !is_text(input, cell) {
        return if is_null(input, cell) { b"" } else { &input[cell.span.clone()] };
    }
    let string = input.get(cell.span.start - 1..=cell.span.end).unwrap_or_default();
    *scratch =
        serde_json::from_str::<String>(&String::from_utf8_lossy(string)).unwrap_or_default().into();
    scratch
}

pub fn write(input: &[u8], cell: &Cell, out: &mut JsonBuffer) {
    let word = &input[cell.span.clone()];
    if is_null(input, cell) {
        out.raw(b"null");
    } else if is_text(input, cell) || word[0] == b'#' {
        out.byte(b'"');
        let mut rest = word;
        // An escape is taken whole, since the text may hold a backslash and `u0022` itself.
        while let Some(at) = memchr::memchr(b'\\', rest) {
            let is_quote = rest[at..].starts_with(br"\u0022");
            let end = rest.len().min(at + if is_quote { 6 } else { 2 });
            out.raw(&rest[..at]);
            out.raw(if is_quote { b"\\\"" } else { &rest[at..end] });
            rest = &rest[end..];
        }
        out.raw(rest);
        out.byte(b'"');
    } else {
        out.raw(word);
    }
}

/// Tells of a cell that holds an error. `index` counts its column from 0.
#[inline]
pub fn check(input: &[u8], row: &Span, cell: &Cell, index: usize, faults: &mut Faults) {
    let word = &input[cell.span.clone()];
    if word.first() != Some(&b'#') || is_text(input, cell) {
        return;
    }
    let (code, what) = match word == NO_RESULT.as_bytes() {
        true => (Code::ExcelNoResult, "a formula without its result".into()),
        false => (Code::ExcelErrorCell, format!("the error {}", String::from_utf8_lossy(word))),
    };
    faults.raise(code, FaultPlace::within(row, cell.span.start), || {
        format!("the cell in column {} holds {what}", letters(index))
    });
}

fn letters(index: usize) -> String {
    let higher = (index / 26).checked_sub(1).map(letters).unwrap_or_default();
    format!("{higher}{}", char::from(b'A' + (index % 26) as u8))
}
