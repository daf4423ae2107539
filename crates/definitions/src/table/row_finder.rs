//! Finds where a line, or a row with quoted line breaks, ends.
//!
//! Often one thread frames a whole input, so this stops only at line breaks and quotes. The cells are
//! split later, in parallel.

use std::mem;

use recordmill_core::byte_block::{ByteBlock, Simd, SimdLevel, dispatch, prefix_parity};
use recordmill_core::scan::{ExtraBytes, Scanner};
use recordmill_core::{Code, Window};

use super::dialect::{BACKSLASH, CsvDialect, Escapes};
use super::escape::{EscapeEvidence, EscapeVerdict, ends_in_escape};

const QUOTED_ROW_SCORE: u32 = 2;

pub enum RowEnd {
    /// The row ends here, at a line break or at the end of the input.
    At(usize),
    /// The quote at `quote` is not closed as the dialect requires, and the row is taken to end at
    /// `end`. [`RowFinder::unclosed_code`] says why.
    Unclosed { quote: usize, end: usize },
    /// The window ends too early to tell.
    BeyondWindow,
}

pub struct RowFinder<'a> {
    window: Window<'a>,
    /// Fixed-length text has no dialect, so each of its lines is a row.
    dialect: Option<CsvDialect>,
    scanner: Scanner<'a, 3>,
    /// The search for a closing quote is given up this far from the row's start.
    max_row_len: usize,
    /// The number of cells that a row needs, or 0 if that is not known.
    pub columns: usize,
    /// The start of the latest row whose backslashes were found to be text.
    ordinary_row: Option<usize>,
    /// The start of the latest row that has escapes, although the dialect has none.
    escaped_row: Option<usize>,
    /// Grows with each row that has quotes, and falls with each that has been tried and has none.
    quote_score: u32,
}

impl<'a> RowFinder<'a> {
    pub fn new(window: Window<'a>, dialect: Option<CsvDialect>, max_row_len: usize) -> Self {
        let quote = dialect.and_then(|dialect| dialect.quote).unwrap_or(b'\n');
        Self {
            window,
            dialect,
            scanner: Scanner::new(window.bytes, [b'\n', b'\r', quote], ExtraBytes::NOTHING),
            max_row_len,
            columns: 0,
            ordinary_row: None,
            escaped_row: None,
            quote_score: 0,
        }
    }

    /// Finds the end of the row that begins at `start`.
    ///
    /// The outer loop stops at each line break and quote outside quoted cells. The inner loop
    /// runs from a cell's opening quote to its closing one.
    #[inline(always)]
    pub fn end(&mut self, start: usize) -> RowEnd {
        let input = self.window.bytes;
        // Where most rows have quotes, looking for the first one would only cost time.
        if self.quote_score > QUOTED_ROW_SCORE
            && let Some(end) = self.plainly_quoted_end(start)
        {
            return RowEnd::At(end);
        }
        let mut cursor = self.scanner.seek(start);
        let mut is_first_quote = true;
        loop {
            let hit = self.scanner.next(&mut cursor);
            let (quote, dialect) = match (input.get(hit), self.dialect) {
                (None, _) if !self.window.last => return RowEnd::BeyondWindow,
                (None | Some(b'\n' | b'\r'), _) | (_, None) => return RowEnd::At(hit),
                (Some(&quote), Some(dialect)) => (quote, dialect),
            };
            if mem::take(&mut is_first_quote)
                && let Some(end) = self.plainly_quoted_end(start)
            {
                return RowEnd::At(end);
            }
            if !opens_cell(input, start, hit, &dialect) {
                if input[hit - 1] == BACKSLASH
                    && let Some(end) = self.end_with_escapes(start, hit)
                {
                    return end;
                }
                continue;
            }
            let mut first_break = None;
            let is_closed = loop {
                let at = self.scanner.next(&mut cursor);
                if input.get(at) == Some(&quote) && input[at - 1] == BACKSLASH {
                    if dialect.escapes == Escapes::Backslash && ends_in_escape(&input[hit..at]) {
                        continue;
                    }
                    if let Some(end) = self.end_with_escapes(start, at) {
                        return end;
                    }
                }
                match input.get(at) {
                    _ if at - start > self.max_row_len => return RowEnd::BeyondWindow,
                    None if !self.window.last => return RowEnd::BeyondWindow,
                    None => break false,
                    Some(&byte) if byte != quote => _ = first_break.get_or_insert(at),
                    // A doubled quote is text.
                    _ if input.get(at + 1) == Some(&quote) => _ = self.scanner.next(&mut cursor),
                    // If text follows a quote on a later line, that quote opens another cell.
                    _ => break first_break.is_none() || dialect.quote_closes_cell(input, at + 1),
                }
            };
            if !is_closed {
                return RowEnd::Unclosed { quote: hit, end: first_break.unwrap_or(input.len()) };
            }
        }
    }

    #[inline(always)]
    fn plainly_quoted_end(&mut self, start: usize) -> Option<usize> {
        let dialect = self.dialect.as_ref()?;
        let &[delimiter] = dialect.delimiter() else { return None };
        let row = plainly_quoted_row(&self.window.bytes[start..], dialect.quote?, delimiter);
        let score = mem::take(&mut self.quote_score);
        let PlainRow { len, has_quotes } = row.filter(|row| row.len <= self.max_row_len)?;
        self.quote_score = if has_quotes {
            (score + QUOTED_ROW_SCORE).min(4 * QUOTED_ROW_SCORE)
        } else {
            score.saturating_sub(1)
        };
        Some(start + len)
    }

    /// What is wrong with the row at `start`, which has just been found unclosed.
    pub fn unclosed_code(&self, start: usize) -> Code {
        if self.escaped_row == Some(start) { Code::CsvEscapedQuote } else { Code::CsvUnclosedQuote }
    }

    /// Examines a row in which a backslash stands before the quote at `quote`. Gives nothing if
    /// the dialect reads the row correctly.
    #[cold]
    fn end_with_escapes(&mut self, start: usize, quote: usize) -> Option<RowEnd> {
        let dialect = self.dialect?;
        if dialect.escapes != Escapes::Undecided || self.ordinary_row == Some(start) {
            return None;
        }
        let evidence = EscapeEvidence {
            text: self.window.bytes,
            is_last: self.window.last,
            dialect,
            columns: self.columns,
        };
        match evidence.judge_row(start) {
            EscapeVerdict::Escaped { end } => {
                self.escaped_row = Some(start);
                Some(RowEnd::Unclosed { quote, end })
            }
            EscapeVerdict::NeedsMoreInput => Some(RowEnd::BeyondWindow),
            EscapeVerdict::Ordinary => {
                self.ordinary_row = Some(start);
                None
            }
        }
    }
}

/// Whether the quote at `quote` is the first byte of a cell. Anywhere else a quote is text.
#[inline(always)]
fn opens_cell(input: &[u8], row_start: usize, quote: usize, dialect: &CsvDialect) -> bool {
    match dialect.delimiter() {
        _ if quote == row_start => true,
        delimiter if dialect.skips_blanks => {
            let blanks = input[row_start..quote].iter().rev().take_while(|&&byte| byte == b' ');
            input[row_start..quote - blanks.count()].ends_with(delimiter)
        }
        [delimiter] => input[quote - 1] == *delimiter,
        delimiter => input[row_start..quote].ends_with(delimiter),
    }
}

struct PlainRow {
    len: usize,
    has_quotes: bool,
}

/// The fast path for a row with quotes, which `text` starts with. It finds the row if each quote
/// opens a cell, closes it or is doubled, none has a backslash before it, and no line break is quoted.
#[inline]
fn plainly_quoted_row(text: &[u8], quote: u8, delimiter: u8) -> Option<PlainRow> {
    dispatch!(SimdLevel::new(), simd => plainly_quoted_row_with(simd, text, quote, delimiter))
}

#[inline(always)]
fn plainly_quoted_row_with<S: Simd>(
    simd: S,
    text: &[u8],
    quote: u8,
    delimiter: u8,
) -> Option<PlainRow> {
    let mut has_quotes = false;
    // These are what one block passes on to the next.
    let mut quoted_carry = 0;
    let mut may_open_carry = 1;
    let mut backslash_carry = 0;
    for (index, bytes) in text.as_chunks().0.iter().enumerate() {
        let block = ByteBlock::new(simd, bytes);
        let quotes = block.any_of([quote]);
        let line_breaks = block.any_of(*b"\r\n");
        let backslashes = block.any_of([BACKSLASH]);
        // A doubled quote counts as one that closes and one that opens again.
        let before_opening = block.any_of([delimiter]) | quotes;
        let quoted = prefix_parity(quotes) ^ quoted_carry;
        let stray = quotes & quoted & !(before_opening << 1 | may_open_carry);
        let escaped = quotes & (backslashes << 1 | backslash_carry);
        let odd = stray | escaped | line_breaks & quoted;
        if odd | line_breaks != 0 {
            let offset = (odd | line_breaks).trailing_zeros();
            has_quotes |= quotes.trailing_zeros() < offset;
            let row = PlainRow { len: 64 * index + offset as usize, has_quotes };
            return (odd >> offset & 1 == 0).then_some(row);
        }
        has_quotes |= quotes != 0;
        quoted_carry = (quoted as i64 >> 63) as u64;
        may_open_carry = before_opening >> 63;
        backslash_carry = backslashes >> 63;
    }
    None
}
