//! Splits a row of delimited text into its cells.
//!
//! A scanner jumps from one special byte to the next: the
//! delimiter, the quote, and whatever JSON must escape. If the first special byte of a cell is its
//! delimiter, the cell is plain, and costs a single jump.

use recordmill_core::Span;
use recordmill_core::scan::{ExtraBytes, Scanner};

use super::cell::{CellEncoding, RowCell};
use super::dialect::CsvDialect;

pub struct CsvSplitter<'a> {
    pub input: &'a [u8],
    pub dialect: CsvDialect,
    scanner: Scanner<'a, 4>,
}

impl<'a> CsvSplitter<'a> {
    pub fn new(input: &'a [u8], dialect: CsvDialect) -> Self {
        let special = [dialect.delimiter()[0], dialect.quote.unwrap_or(b'"'), b'"', b'\\'];
        Self { input, dialect, scanner: Scanner::new(input, special, ExtraBytes::CONTROLS) }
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

    /// Visits the cells of `row` until `visit` returns false. Even an empty row has one cell.
    #[inline(always)]
    pub fn split(&mut self, mut row: Span, mut visit: impl FnMut(RowCell) -> bool) {
        let dialect = self.dialect;
        if dialect.trailing_delimiters > 0 {
            let text = &self.input[row.clone()];
            let trailing = dialect.find_trailing_delimiters(text, dialect.trailing_delimiters);
            row.end = row.start + trailing.row_len;
        }
        let text = &self.input[..row.end];
        let mut start = row.start;
        let mut cursor = self.scanner.seek(row.start);
        let mut next_special = || self.scanner.next(&mut cursor).min(text.len());
        loop {
            let mut end = next_special();
            let mut cell = RowCell::untyped(start..end, CellEncoding::Plain);
            if end < text.len() && !dialect.starts_with_delimiter(&text[end..]) {
                // The cell is quoted, or holds a byte that JSON must escape.
                let mut is_closed = false;
                if end == start && Some(text[start]) == dialect.quote {
                    // Find the closing quote, and note what stands before it.
                    let quote = text[start];
                    end = next_special();
                    while let Some(&byte) = text.get(end) {
                        if byte == quote && text.get(end + 1) != Some(&quote) {
                            is_closed = dialect.quote_closes_cell(text, end + 1);
                            if !is_closed {
                                cell.encoding = CellEncoding::StrayQuote;
                            }
                            break;
                        } else if byte == quote {
                            cell.encoding = cell.encoding.max(CellEncoding::DoubledQuotes);
                            next_special();
                        } else if dialect.starts_with_escape(&text[end..]) {
                            cell.encoding = CellEncoding::BackslashEscapes;
                            next_special();
                        } else if byte < b' ' || byte == b'"' || byte == b'\\' {
                            cell.encoding = cell.encoding.max(CellEncoding::NeedsEscapes);
                        }
                        end = next_special();
                    }
                    cell.span = start + 1..end;
                }
                // Go on to the delimiter.
                while end < text.len() && !dialect.starts_with_delimiter(&text[end..]) {
                    if dialect.starts_with_escape(&text[end..]) {
                        cell.encoding = cell.encoding.max(CellEncoding::BackslashEscapes);
                    }
                    end = next_special();
                }
                // Without a proper closing quote, all quotes are text, and none is undoubled.
                if !is_closed {
                    cell.span = start..end;
                    if cell.encoding < CellEncoding::BackslashEscapes {
                        cell.encoding = CellEncoding::NeedsEscapes;
                    }
                }
            }
            if !visit(cell) || end == text.len() {
                return;
            }
            start = end + dialect.delimiter_len;
            while dialect.skips_blanks && text.get(start) == Some(&b' ') {
                start += 1;
            }
        }
    }
}
