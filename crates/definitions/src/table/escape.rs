//! Tells quotes that are escaped by a backslash from quotes that merely follow one.
//!
//! `"3\" pipe"` holds an escaped quote, but in `"C:\dir\"` the quote closes its cell. A row counts
//! as escaped only if it is well-formed with escapes, and is malformed without them.

use memchr::memmem;

use super::dialect::{BACKSLASH, CsvDialect, Escapes};

/// A row is followed this far from its start. A longer row counts as ordinary.
const MAX_LOOKAHEAD: usize = 64 << 10;

pub(super) enum EscapeVerdict {
    /// The row has escaped quotes. Read with them, it ends at `end`.
    Escaped {
        end: usize,
    },
    /// The row's backslashes are text.
    Ordinary,
    NeedsMoreInput,
}

/// The result of reading a row by one convention, with no allowance for stray quotes.
enum StrictRow {
    WellFormed { end: usize, cells: usize, has_escaped_quote: bool },
    Malformed,
    Incomplete,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum CellState {
    Start,
    Unquoted,
    Quoted,
    AfterClosingQuote,
}

/// Text whose rows are examined for escapes.
#[derive(Clone, Copy)]
pub struct EscapeEvidence<'a> {
    pub text: &'a [u8],
    /// Whether the input ends with the text.
    pub is_last: bool,
    pub dialect: CsvDialect,
    /// The number of cells that a row needs, or 0 if that is not known.
    pub columns: usize,
}

impl EscapeEvidence<'_> {
    /// Whether some row needs backslash escapes, and no row rules them out.
    pub fn shows_escapes(&self) -> bool {
        let mut has_escaped_row = false;
        let mut at = 0;
        while at < self.text.len() {
            if let EscapeVerdict::Escaped { end } = self.judge_row(at) {
                has_escaped_row = true;
                at = end + 1;
                continue;
            }
            if let StrictRow::WellFormed { end, .. } = self.read_strictly(at, Escapes::None) {
                if matches!(self.read_strictly(at, Escapes::Backslash), StrictRow::Malformed) {
                    return false;
                }
                at = end + 1;
            } else {
                let line_len = memchr::memchr2(b'\n', b'\r', &self.text[at..]);
                at = line_len.map_or(self.text.len(), |len| at + len + 1);
            }
        }
        has_escaped_row
    }

    /// Decides whether the row that begins at `start` has escaped quotes.
    #[cold]
    pub(super) fn judge_row(&self, start: usize) -> EscapeVerdict {
        let limit = start + MAX_LOOKAHEAD;
        let text_ends_first = self.text.len() < limit;
        let lookahead = EscapeEvidence {
            text: &self.text[..limit.min(self.text.len())],
            is_last: self.is_last && text_ends_first,
            ..*self
        };
        let end = match lookahead.read_strictly(start, Escapes::Backslash) {
            StrictRow::WellFormed { end, cells, has_escaped_quote: true }
                if cells >= self.columns =>
            {
                end
            }
            StrictRow::Incomplete if text_ends_first => return EscapeVerdict::NeedsMoreInput,
            _ => return EscapeVerdict::Ordinary,
        };
        // Without escapes, the same text may be several rows.
        let row = EscapeEvidence { text: &self.text[..end], is_last: true, ..*self };
        let mut at = start;
        while at < end {
            match row.read_strictly(at, Escapes::None) {
                StrictRow::WellFormed { end, .. } => at = end + 1,
                StrictRow::Malformed | StrictRow::Incomplete => {
                    return EscapeVerdict::Escaped { end };
                }
            }
        }
        EscapeVerdict::Ordinary
    }

    fn read_strictly(&self, start: usize, escapes: Escapes) -> StrictRow {
        let mut state = CellState::Start;
        let mut cells = 1;
        let mut has_escaped_quote = false;
        let mut at = start;
        while let Some(&byte) = self.text.get(at) {
            let is_quote = Some(byte) == self.dialect.quote;
            let next = self.text.get(at + 1).copied();
            let quote_follows = next.is_some() && next == self.dialect.quote;
            let is_escape = escapes == Escapes::Backslash
                && byte == BACKSLASH
                && (quote_follows || next == Some(BACKSLASH));
            let is_doubled_quote = escapes == Escapes::None && is_quote && quote_follows;
            let mut len = 1;
            match state {
                CellState::Start | CellState::Unquoted | CellState::Quoted if is_escape => {
                    has_escaped_quote |= quote_follows;
                    len = 2;
                    if state == CellState::Start {
                        state = CellState::Unquoted;
                    }
                }
                CellState::Quoted if is_doubled_quote => len = 2,
                CellState::Quoted if is_quote => state = CellState::AfterClosingQuote,
                CellState::Quoted => {}
                _ if byte == b'\n' || byte == b'\r' => {
                    return StrictRow::WellFormed { end: at, cells, has_escaped_quote };
                }
                _ if self.dialect.starts_with_delimiter(&self.text[at..]) => {
                    cells += 1;
                    len = self.dialect.delimiter().len();
                    state = CellState::Start;
                }
                CellState::Start if is_quote => state = CellState::Quoted,
                CellState::Start if byte == b' ' && self.dialect.skips_blanks => {}
                CellState::AfterClosingQuote if byte == b' ' => {}
                CellState::AfterClosingQuote => return StrictRow::Malformed,
                CellState::Unquoted if is_quote => return StrictRow::Malformed,
                CellState::Start | CellState::Unquoted => state = CellState::Unquoted,
            }
            at += len;
        }
        if !self.is_last {
            StrictRow::Incomplete
        } else if state == CellState::Quoted {
            StrictRow::Malformed
        } else {
            StrictRow::WellFormed { end: self.text.len(), cells, has_escaped_quote }
        }
    }
}

pub fn has_backslash_before_quote(text: &[u8], quote: u8) -> bool {
    memmem::find(text, &[BACKSLASH, quote]).is_some()
}

/// The text with letters in place of each escape, for readers that know only doubled quotes.
pub fn mask_escapes(text: &[u8], quote: u8) -> Vec<u8> {
    let mut masked = text.to_vec();
    for at in 1..masked.len() {
        if masked[at - 1] == BACKSLASH && [BACKSLASH, quote].contains(&masked[at]) {
            masked[at - 1..=at].fill(b'x');
        }
    }
    masked
}

/// Whether an odd number of backslashes ends `text`, so that the next byte is escaped.
pub(super) fn ends_in_escape(text: &[u8]) -> bool {
    text.iter().rev().take_while(|&&byte| byte == BACKSLASH).count() % 2 == 1
}

/// Gives `add` the pieces of a cell's text, with one byte for each escape or doubled quote.
/// A backslash before any other character is text.
#[cold]
pub(super) fn unescape(mut text: &[u8], quote: Option<u8>, add: &mut dyn FnMut(&[u8])) {
    let is_escape = |pair: &[u8]| match *pair {
        [BACKSLASH, second] => second == BACKSLASH || Some(second) == quote,
        [first, second] => first == second && Some(first) == quote,
        _ => false,
    };
    while let Some(at) = text.windows(2).position(is_escape) {
        add(&text[..at]);
        add(&text[at + 1..at + 2]);
        text = &text[at + 2..];
    }
    add(text);
}
