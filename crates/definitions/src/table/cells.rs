//! Splits a row into its cells.

use recordmill_core::scan::{ExtraBytes, Scanner};
use recordmill_core::{JsonBuffer, Quotes, Span};

use super::escape::{BACKSLASH, Escapes, unescape};

#[derive(Clone, Copy)]
pub struct CsvDialect {
    delimiter: [u8; 4],
    delimiter_len: usize,
    pub quote: Option<u8>,
    /// Whether blanks after a delimiter belong to it.
    pub spaced: bool,
    /// Whether the cells are [typed](super::typed).
    pub typed: bool,
    pub(super) escapes: Escapes,
    /// How many delimiters at the end of a row add no cell.
    pub trailing: usize,
}

impl CsvDialect {
    pub fn new(delimiter: char, quote: Option<u8>) -> Self {
        let mut bytes = [0; 4];
        let delimiter_len = delimiter.encode_utf8(&mut bytes).len();
        Self {
            delimiter: bytes,
            delimiter_len,
            quote,
            spaced: false,
            typed: false,
            escapes: Escapes::None,
            trailing: 0,
        }
    }

    pub fn typed() -> Self {
        Self { typed: true, ..Self::new(',', Some(b'"')) }
    }

    pub fn spaced(self, spaced: bool) -> Self {
        Self { spaced, ..self }
    }

    pub fn with_escapes(self, escapes: Escapes) -> Self {
        Self { escapes, ..self }
    }

    pub fn with_trailing(self, trailing: usize) -> Self {
        Self { trailing, ..self }
    }

    /// How many delimiters end the row, up to `most`, and the row's length without them.
    pub fn trailing_in(&self, mut row: &[u8], most: usize) -> (usize, usize) {
        let mut count = 0;
        while count < most {
            let blanks = row.iter().rev().take_while(|&&byte| byte == b' ').count();
            let unpadded = &row[..row.len() - blanks];
            let delimiter = self.delimiter();
            let Some(rest) = row.strip_suffix(delimiter).or(unpadded.strip_suffix(delimiter))
            else {
                break;
            };
            row = rest;
            count += 1;
        }
        (count, row.len())
    }

    /// Whether the text begins with a backslash that escapes its second byte.
    #[inline(always)]
    fn starts_escape(&self, text: &[u8]) -> bool {
        self.escapes == Escapes::Backslash
            && matches!(*text, [BACKSLASH, next, ..] if next == BACKSLASH || Some(next) == self.quote)
    }

    #[inline(always)]
    pub fn delimiter(&self) -> &[u8] {
        &self.delimiter[..self.delimiter_len]
    }

    #[inline(always)]
    pub fn delimits(&self, text: &[u8]) -> bool {
        text.first() == Some(&self.delimiter[0])
            && (self.delimiter_len == 1 || text.starts_with(self.delimiter()))
    }

    /// Where the cell ends, if the quote before `at` closes it. Blanks may stand between.
    #[inline(always)]
    pub fn end_after_quote(&self, text: &[u8], mut at: usize) -> Option<usize> {
        loop {
            match text.get(at) {
                None | Some(b'\r' | b'\n') => return Some(at),
                _ if self.delimits(&text[at..]) => return Some(at),
                Some(b' ') => at += 1,
                _ => return None,
            }
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum CellEncoding {
    /// Can stand in a JSON string as it is.
    Plain,
    NeedsEscapes,
    /// Holds doubled quotes.
    Doubled,
    /// Holds quotes or backslashes that a backslash escapes.
    Escaped,
    /// Goes on after its closing quote, and so is kept with its quotes.
    Stray,
}

#[derive(Clone)]
pub struct Cell {
    pub span: Span,
    pub form: CellEncoding,
}

pub struct Cells<'a> {
    pub input: &'a [u8],
    dialect: CsvDialect,
    scanner: Scanner<'a, 4>,
}

impl<'a> Cells<'a> {
    pub fn new(input: &'a [u8], dialect: CsvDialect) -> Self {
        let bytes = [dialect.delimiter[0], dialect.quote.unwrap_or(b'"'), b'"', b'\\'];
        Self { input, dialect, scanner: Scanner::new(input, bytes, ExtraBytes::CONTROLS) }
    }

    pub fn dialect(&self) -> CsvDialect {
        self.dialect
    }

    /// The number of cells in the row.
    pub fn count(&mut self, row: Span) -> usize {
        let mut count = 0;
        self.split(row, |_| {
            count += 1;
            true
        });
        count
    }

    /// Visits the cells of `row` until `visit` returns false.
    #[inline(always)]
    pub fn split(&mut self, mut row: Span, mut visit: impl FnMut(Cell) -> bool) {
        if self.dialect.trailing > 0 {
            let text = &self.input[row.clone()];
            row.end = row.start + self.dialect.trailing_in(text, self.dialect.trailing).1;
        }
        let (text, dialect) = (&self.input[..row.end], self.dialect);
        let (mut at, mut cursor) = (row.start, self.scanner.seek(row.start));
        let mut next = || self.scanner.next(&mut cursor).min(text.len());
        loop {
            let mut end = next();
            let mut cell = Cell { span: at..end, form: CellEncoding::Plain };
            if end < text.len() && !dialect.delimits(&text[end..]) {
                let mut closed = false;
                if end == at && Some(text[at]) == dialect.quote {
                    let quote = text[at];
                    end = next();
                    while let Some(&byte) = text.get(end) {
                        if byte == quote && text.get(end + 1) != Some(&quote) {
                            closed = dialect.end_after_quote(text, end + 1).is_some();
                            cell.form = if closed { cell.form } else { CellEncoding::Stray };
                            break;
                        } else if byte == quote {
                            cell.form = cell.form.max(CellEncoding::Doubled);
                            next();
                        } else if dialect.starts_escape(&text[end..]) {
                            cell.form = CellEncoding::Escaped;
                            next();
                        } else if byte < b' ' || byte == b'"' || byte == b'\\' {
                            cell.form = cell.form.max(CellEncoding::NeedsEscapes);
                        }
                        end = next();
                    }
                    cell.span = at + 1..end;
                }
                while end < text.len() && !dialect.delimits(&text[end..]) {
                    if dialect.starts_escape(&text[end..]) {
                        cell.form = cell.form.max(CellEncoding::Escaped);
                    }
                    end = next();
                }
                if !closed {
                    let form = if cell.form >= CellEncoding::Escaped {
                        cell.form
                    } else {
                        CellEncoding::NeedsEscapes
                    };
                    cell = Cell { span: at..end, form };
                }
            }
            if !visit(cell) || end == text.len() {
                return;
            }
            at = end + dialect.delimiter_len;
            while dialect.spaced && text.get(at) == Some(&b' ') {
                at += 1;
            }
        }
    }

    /// The cell's text, in `scratch` if it differs from the input.
    pub fn text<'s>(&self, cell: &Cell, scratch: &'s mut Vec<u8>) -> &'s [u8]
    where
        'a: 's,
    {
        if self.dialect.typed {
            return super::typed::text(self.input, cell, scratch);
        }
        let text = &self.input[cell.span.clone()];
        if !matches!(cell.form, CellEncoding::Doubled | CellEncoding::Escaped) {
            return text;
        }
        scratch.clear();
        let mut add = |piece: &[u8]| scratch.extend_from_slice(piece);
        if cell.form == CellEncoding::Escaped {
            unescape(text, self.dialect.quote, &mut add);
        } else {
            undouble(text, self.dialect.quote, add);
        }
        scratch
    }

    /// Whether no cell of the row is filled.
    pub fn is_empty(&mut self, row: Span) -> bool {
        let (input, mut empty) = (self.input, true);
        self.split(row, |cell| {
            empty = input[cell.span].trim_ascii().is_empty();
            empty
        });
        empty
    }
}

impl Cell {
    /// Adds the cell's text as part of a string.
    #[inline(always)]
    pub fn write(self, input: &[u8], quote: Option<u8>, out: &mut JsonBuffer) {
        match self.form {
            CellEncoding::Plain => out.copy(input, self.span),
            CellEncoding::Doubled if quote != Some(b'"') => {
                undouble(&input[self.span], quote, |piece| out.escaped(piece))
            }
            CellEncoding::Escaped => {
                unescape(&input[self.span], quote, &mut |piece| out.escaped(piece))
            }
            form => {
                let quotes =
                    if form == CellEncoding::Doubled { Quotes::Doubled } else { Quotes::Single };
                out.escaped_cell(input, self.span, quotes);
            }
        }
    }
}

fn undouble(mut text: &[u8], quote: Option<u8>, mut add: impl FnMut(&[u8])) {
    while let Some(at) = text.iter().position(|&byte| Some(byte) == quote) {
        add(&text[..=at]);
        text = text.get(at + 2..).unwrap_or_default();
    }
    add(text);
}
