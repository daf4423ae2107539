//! Finds rows that share a line, and rows whose cells go on in the next one, as in BAI2.

use memchr::{memchr, memchr2, memchr3};
use recordmill_core::{Span, Window};
use regex::bytes::Regex;

/// How much of the text on either side of a terminator `input.row_end` sees.
const ROW_END_CONTEXT: usize = 1024;
/// Each join reads the row again, so their number has a bound.
const MAX_JOINS: u32 = 200;

/// The rules of `input.row_end` and `input.continuation`.
pub struct RowTerminator {
    /// The byte that ends a row if it is the last of its line, or if `row_end` says so.
    pub(super) terminator: u8,
    pub(super) row_end: Option<Regex>,
    /// The code in the first cell of a row that continues the one before it.
    pub(super) continuation: Option<String>,
}

#[derive(Clone, Copy)]
pub struct TerminatedRow {
    /// Where its text ends, before the terminator.
    pub text_end: usize,
    /// Where the search for the next row begins.
    pub end: usize,
    /// How many continuation rows it includes.
    pub joins: u32,
}

impl RowTerminator {
    /// Finds the row at `start`, with the continuation rows that come while it `lacks_cells`.
    /// Returns `None` if the window ends before that is decided.
    pub fn joined_row(
        &self,
        window: Window<'_>,
        start: usize,
        delimiter: &[u8],
        mut lacks_cells: impl FnMut(TerminatedRow) -> bool,
    ) -> Option<TerminatedRow> {
        let mut row = self.row(window, start)?;
        let Some(code) = &self.continuation else { return Some(row) };
        while row.joins < MAX_JOINS {
            let next = window.bytes[row.end..].trim_ascii_start();
            if next.len() < code.len() + delimiter.len() && !window.last {
                return None;
            }
            let after_code = next.strip_prefix(code.as_bytes());
            let is_continuation = after_code.is_some_and(|rest| rest.starts_with(delimiter));
            if !is_continuation || !lacks_cells(row) {
                break;
            }
            let continuation = self.row(window, window.bytes.len() - next.len())?;
            row = TerminatedRow { joins: row.joins + 1, ..continuation };
        }
        Some(row)
    }

    /// Finds the one row at `start`. Returns `None` if the window ends before that is decided.
    pub fn row(&self, window: Window<'_>, start: usize) -> Option<TerminatedRow> {
        let input = window.bytes;
        let mut at = start;
        while let Some(offset) = memchr3(b'\n', b'\r', self.terminator, &input[at..]) {
            let text_end = at + offset;
            if input[text_end] != self.terminator {
                return Some(TerminatedRow { text_end, end: text_end, joins: 0 });
            }
            at = text_end + 1;
            let ahead = &input[at..input.len().min(at + ROW_END_CONTEXT)];
            let rest_of_line = match memchr2(b'\n', b'\r', ahead) {
                Some(len) => &ahead[..len],
                None if ahead.len() < ROW_END_CONTEXT && !window.last => return None,
                None => ahead,
            };
            let padding = rest_of_line.iter().take_while(|&&byte| byte <= b' ').count();
            let ends_line = padding == rest_of_line.len();
            if ends_line || self.ends_row(&input[start..at + rest_of_line.len()], text_end - start)
            {
                return Some(TerminatedRow { text_end, end: at + padding, joins: 0 });
            }
        }
        window.last.then_some(TerminatedRow { text_end: input.len(), end: input.len(), joins: 0 })
    }

    /// Whether the terminator at `offset` in `text` is the first one in a match of `row_end`.
    fn ends_row(&self, text: &[u8], offset: usize) -> bool {
        let Some(row_end) = &self.row_end else { return false };
        let Some(found) = row_end.find_at(text, offset.saturating_sub(ROW_END_CONTEXT)) else {
            return false;
        };
        memchr(self.terminator, found.as_bytes()).is_some_and(|at| found.start() + at == offset)
    }

    /// In a joined row, the last cell of one part runs up to the code of the next. Returns that
    /// cell's own text, if `cell` is such a cell.
    pub(super) fn before_join(&self, input: &[u8], cell: &Span) -> Option<Span> {
        let code = self.continuation.as_ref()?;
        let before_code = input[cell.clone()].strip_suffix(code.as_bytes())?;
        let len = match before_code.trim_ascii_end().strip_suffix(&[self.terminator]) {
            Some(text) => text.len(),
            None => memchr2(b'\n', b'\r', before_code)?,
        };
        Some(cell.start..cell.start + len)
    }
}
