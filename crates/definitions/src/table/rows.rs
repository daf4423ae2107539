//! Finds where a line, or a row with quoted line breaks, ends.

use recordmill_core::scan::{ExtraBytes, Scanner};
use recordmill_core::{Code, Window};

use super::cells::CsvDialect;
use super::escape::{BACKSLASH, EscapeEvidence, Escapes, Verdict, ends_in_escape};

pub enum RowEnd {
    At(usize),
    /// The quote at `quote` closes no cell as the dialect has it. [`Rows::fault_of`] says why.
    Unclosed {
        quote: usize,
        end: usize,
    },
    BeyondWindow,
}

pub struct Rows<'a> {
    window: Window<'a>,
    dialect: Option<CsvDialect>,
    scanner: Scanner<'a, 3>,
    longest: usize,
    /// The number of cells that a row needs, or 0 if that is not known.
    pub columns: usize,
    /// The start of the latest row whose backslashes were found to be text.
    ordinary_row: Option<usize>,
    /// The start of the latest row that has escapes, although the dialect has none.
    escaped_row: Option<usize>,
}

impl<'a> Rows<'a> {
    pub fn new(window: Window<'a>, dialect: Option<CsvDialect>, longest: usize) -> Self {
        let quote = dialect.and_then(|dialect| dialect.quote).unwrap_or(b'\n');
        Self {
            window,
            dialect,
            longest,
            columns: 0,
            ordinary_row: None,
            escaped_row: None,
            scanner: Scanner::new(window.bytes, [b'\n', b'\r', quote], ExtraBytes::NOTHING),
        }
    }

    #[inline(always)]
    pub fn end(&mut self, start: usize) -> RowEnd {
        let input = self.window.bytes;
        let mut cursor = self.scanner.seek(start);
        loop {
            let hit = self.scanner.next(&mut cursor);
            let (quote, dialect) = match (input.get(hit), self.dialect) {
                (None, _) if !self.window.last => return RowEnd::BeyondWindow,
                (None | Some(b'\n' | b'\r'), _) | (_, None) => return RowEnd::At(hit),
                (Some(&quote), Some(dialect)) => (quote, dialect),
            };
            let opens_cell = match dialect.delimiter() {
                _ if hit == start => true,
                delimiter if dialect.spaced => {
                    let blanks = input[start..hit].iter().rev().take_while(|&&byte| byte == b' ');
                    input[start..hit - blanks.count()].ends_with(delimiter)
                }
                [delimiter] => input[hit - 1] == *delimiter,
                delimiter => input[start..hit].ends_with(delimiter),
            };
            if !opens_cell {
                if input[hit - 1] == BACKSLASH
                    && let Some(end) = self.end_with_escapes(start, hit)
                {
                    return end;
                }
                continue;
            }
            let mut first_break = None;
            let closes = loop {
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
                    _ if at - start > self.longest => return RowEnd::BeyondWindow,
                    None if !self.window.last => return RowEnd::BeyondWindow,
                    None => break false,
                    Some(&byte) if byte != quote => _ = first_break.get_or_insert(at),
                    _ if input.get(at + 1) == Some(&quote) => _ = self.scanner.next(&mut cursor),
                    // Text after a quote on a later line shows that this one opens another cell.
                    _ => {
                        break first_break.is_none()
                            || dialect.end_after_quote(input, at + 1).is_some();
                    }
                }
            };
            if !closes {
                return RowEnd::Unclosed { quote: hit, end: first_break.unwrap_or(input.len()) };
            }
        }
    }

    /// What is wrong with the row at `start`, which has just been found unclosed.
    pub fn fault_of(&self, start: usize) -> Code {
        if self.escaped_row == Some(start) { Code::CsvEscapedQuote } else { Code::CsvUnclosedQuote }
    }

    /// Looks at a row in which a backslash stands before the quote at `quote`. Gives nothing if
    /// the dialect reads it rightly.
    #[cold]
    fn end_with_escapes(&mut self, start: usize, quote: usize) -> Option<RowEnd> {
        let dialect = self.dialect?;
        if dialect.escapes != Escapes::Undecided || self.ordinary_row == Some(start) {
            return None;
        }
        let Window { bytes: text, last: is_last, .. } = self.window;
        match (EscapeEvidence { text, is_last, dialect, columns: self.columns }).judge(start) {
            Verdict::Escaped(end) => {
                self.escaped_row = Some(start);
                Some(RowEnd::Unclosed { quote, end })
            }
            Verdict::NeedsMoreInput => Some(RowEnd::BeyondWindow),
            Verdict::Ordinary => {
                self.ordinary_row = Some(start);
                None
            }
        }
    }
}
