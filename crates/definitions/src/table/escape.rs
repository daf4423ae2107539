//! Tells quotes that are escaped by a backslash from quotes that merely follow one.
//!
//! `"3\" pipe"` holds an escaped quote, but in `"C:\dir\"` the quote closes its cell. A row counts
//! as escaped only if it is well-formed with escapes, and is malformed without them.

use memchr::memmem;

use super::cells::CsvDialect;

pub const BACKSLASH: u8 = b'\\';
/// How far from its start a row is followed.
const LOOKAHEAD: usize = 64 << 10;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Escapes {
    /// Quotes are doubled, and a backslash is text.
    None,
    Backslash,
    /// As `None`, but a row that only makes sense with backslashes is rejected.
    Undecided,
}

pub enum Verdict {
    /// The row has escaped quotes, and with them it ends here.
    Escaped(usize),
    Ordinary,
    NeedsMoreInput,
}

/// A row that is read by one convention, with no allowance for stray quotes.
enum Strict {
    WellFormed { end: usize, cells: usize, has_escaped_quote: bool },
    Malformed,
    Incomplete,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    CellStart,
    Unquoted,
    Quoted,
    Closed,
}

/// Text in which rows are judged.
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
    /// Whether the rows call for backslashes, and none of them rules backslashes out.
    pub fn shows_escapes(&self) -> bool {
        let mut found = false;
        let mut at = 0;
        while at < self.text.len() {
            if let Verdict::Escaped(end) = self.judge(at) {
                found = true;
                at = end + 1;
                continue;
            }
            match (self.read(at, Escapes::None), self.read(at, Escapes::Backslash)) {
                (Strict::WellFormed { .. }, Strict::Malformed) => return false,
                (Strict::WellFormed { end, .. }, _) => at = end + 1,
                _ => {
                    let line = memchr::memchr2(b'\n', b'\r', &self.text[at..]);
                    at = line.map_or(self.text.len(), |len| at + len + 1);
                }
            }
        }
        found
    }

    /// Judges the row that begins at `start`.
    #[cold]
    pub fn judge(&self, start: usize) -> Verdict {
        let limit = self.text.len().min(start + LOOKAHEAD);
        let is_last = self.is_last && limit == self.text.len() && limit < start + LOOKAHEAD;
        let near = EscapeEvidence { text: &self.text[..limit], is_last, ..*self };
        let incomplete =
            if limit < start + LOOKAHEAD { Verdict::NeedsMoreInput } else { Verdict::Ordinary };
        let end = match near.read(start, Escapes::Backslash) {
            Strict::WellFormed { end, cells, has_escaped_quote: true } if cells >= self.columns => {
                end
            }
            Strict::Incomplete => return incomplete,
            _ => return Verdict::Ordinary,
        };
        // Without escapes, the same text may be several rows.
        let row = EscapeEvidence { text: &self.text[..end], is_last: true, ..*self };
        let mut at = start;
        while at < end {
            match row.read(at, Escapes::None) {
                Strict::WellFormed { end, .. } => at = end + 1,
                _ => return Verdict::Escaped(end),
            }
        }
        Verdict::Ordinary
    }

    fn read(&self, start: usize, escapes: Escapes) -> Strict {
        let mut state = State::CellStart;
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
            let mut len = 1;
            match state {
                State::CellStart | State::Unquoted | State::Quoted if is_escape => {
                    has_escaped_quote |= quote_follows;
                    len = 2;
                    if state == State::CellStart {
                        state = State::Unquoted;
                    }
                }
                State::Quoted if is_quote && quote_follows && escapes == Escapes::None => len = 2,
                State::Quoted if is_quote => state = State::Closed,
                State::Quoted => {}
                _ if byte == b'\n' || byte == b'\r' => {
                    return Strict::WellFormed { end: at, cells, has_escaped_quote };
                }
                _ if self.dialect.delimits(&self.text[at..]) => {
                    cells += 1;
                    len = self.dialect.delimiter().len();
                    state = State::CellStart;
                }
                State::CellStart if is_quote => state = State::Quoted,
                State::CellStart if byte == b' ' && self.dialect.spaced => {}
                State::Closed if byte == b' ' => {}
                State::Closed => return Strict::Malformed,
                _ if is_quote => return Strict::Malformed,
                _ => state = State::Unquoted,
            }
            at += len;
        }
        if !self.is_last {
            Strict::Incomplete
        } else if state == State::Quoted {
            Strict::Malformed
        } else {
            Strict::WellFormed { end: self.text.len(), cells, has_escaped_quote }
        }
    }
}

pub fn has_backslash_before_quote(text: &[u8], quote: u8) -> bool {
    memmem::find(text, &[BACKSLASH, quote]).is_some()
}

/// The text with a letter in place of each escape, for readers that know only doubled quotes.
pub fn masked(text: &[u8], quote: u8) -> Vec<u8> {
    let mut masked = text.to_vec();
    for at in 1..masked.len() {
        if masked[at - 1] == BACKSLASH && [BACKSLASH, quote].contains(&masked[at]) {
            masked[at - 1..=at].fill(b'x');
        }
    }
    masked
}

/// Whether an odd number of backslashes ends `text`, so that the next byte is escaped.
pub fn ends_in_escape(text: &[u8]) -> bool {
    text.iter().rev().take_while(|&&byte| byte == BACKSLASH).count() % 2 == 1
}

/// Gives `add` the pieces of a cell's text. A backslash before any other sign is text.
#[cold]
pub fn unescape(mut text: &[u8], quote: Option<u8>, add: &mut dyn FnMut(&[u8])) {
    let is_pair = |pair: &[u8]| match *pair {
        [BACKSLASH, second] => second == BACKSLASH || Some(second) == quote,
        [first, second] => first == second && Some(first) == quote,
        _ => false,
    };
    while let Some(at) = text.windows(2).position(is_pair) {
        add(&text[..at]);
        add(&text[at + 1..at + 2]);
        text = &text[at + 2..];
    }
    add(text);
}
