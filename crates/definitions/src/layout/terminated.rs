//! Finds rows that share a line, and rows whose cells go on in the next one.

use memchr::{memchr, memchr2, memchr3};
use recordmill_core::{Span, Window};
use recordmill_settings::Input;
use regex::bytes::Regex;

/// How much of the text on either side of a terminator `input.row_end` sees.
const REACH: usize = 1024;
/// Each join reads the row again, so their number has a bound.
const MOST_JOINS: u32 = 200;

/// The rules of `input.row_end` and `input.continuation`.
pub struct RowTerminator {
    sign: u8,
    row_end: Option<Regex>,
    continuation: Option<String>,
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
    /// Gives nothing if neither key is set.
    pub fn new(input: &Input) -> Result<Option<Self>, String> {
        if input.row_end.is_none() && input.continuation.is_none() {
            return Ok(None);
        }
        let has_quote = input.quote.is_none_or(|quote| quote.0.is_some());
        let sign = input.terminator.and_then(|sign| sign.0).filter(char::is_ascii);
        let Some(sign) = sign.filter(|_| !has_quote) else {
            return Err(
                "input.row_end and input.continuation need input.terminator, and input.quote = \"\""
                    .into(),
            );
        };
        let row_end = input.row_end.as_deref().map(Regex::new).transpose();
        Ok(Some(Self {
            sign: sign as u8,
            row_end: row_end.map_err(|error| format!("input.row_end: {error}"))?,
            continuation: input.continuation.clone(),
        }))
    }

    /// Finds the row at `start`, with the continuation rows that come while it `lacks_cells`.
    /// Gives nothing if the window ends too early to tell.
    pub fn joined_row(
        &self,
        window: Window<'_>,
        start: usize,
        delimiter: &[u8],
        mut lacks_cells: impl FnMut(TerminatedRow) -> bool,
    ) -> Option<TerminatedRow> {
        let mut row = self.row(window, start)?;
        let Some(code) = &self.continuation else { return Some(row) };
        while row.joins < MOST_JOINS {
            let next = window.bytes[row.end..].trim_ascii_start();
            if next.len() < code.len() + delimiter.len() && !window.last {
                return None;
            }
            let after_code = next.strip_prefix(code.as_bytes());
            if !after_code.is_some_and(|rest| rest.starts_with(delimiter)) || !lacks_cells(row) {
                break;
            }
            let joins = row.joins + 1;
            row = TerminatedRow { joins, ..self.row(window, window.bytes.len() - next.len())? };
        }
        Some(row)
    }

    /// Finds the one row at `start`. Gives nothing if the window ends too early to tell.
    pub fn row(&self, window: Window<'_>, start: usize) -> Option<TerminatedRow> {
        let input = window.bytes;
        let mut at = start;
        while let Some(offset) = memchr3(b'\n', b'\r', self.sign, &input[at..]) {
            let hit = at + offset;
            if input[hit] != self.sign {
                return Some(TerminatedRow { text_end: hit, end: hit, joins: 0 });
            }
            at = hit + 1;
            let ahead = &input[at..input.len().min(at + REACH)];
            let ahead = match memchr2(b'\n', b'\r', ahead) {
                Some(len) => &ahead[..len],
                None if ahead.len() < REACH && !window.last => return None,
                None => ahead,
            };
            let padding = ahead.iter().take_while(|&&byte| byte <= b' ').count();
            if padding == ahead.len() || self.ends_row(&input[start..at + ahead.len()], hit - start)
            {
                return Some(TerminatedRow { text_end: hit, end: at + padding, joins: 0 });
            }
        }
        window.last.then_some(TerminatedRow { text_end: input.len(), end: input.len(), joins: 0 })
    }

    /// Whether the terminator at this place in the row is the first one in a match of `row_end`.
    fn ends_row(&self, text: &[u8], terminator: usize) -> bool {
        let from = terminator.saturating_sub(REACH);
        let found = self.row_end.as_ref().and_then(|regex| regex.find_at(text, from));
        found.is_some_and(|found| {
            memchr(self.sign, found.as_bytes()).is_some_and(|at| found.start() + at == terminator)
        })
    }

    /// In a joined row, the last cell of one part runs up to the code of the next. Returns that
    /// cell's own text, if `cell` is such a one.
    pub fn before_join(&self, input: &[u8], cell: &Span) -> Option<Span> {
        let before = input[cell.clone()].strip_suffix(self.continuation.as_ref()?.as_bytes())?;
        let text = before.trim_ascii_end();
        let len = match text.strip_suffix(&[self.sign]) {
            Some(own) => own.len(),
            None => memchr2(b'\n', b'\r', before)?,
        };
        Some(cell.start..cell.start + len)
    }
}
