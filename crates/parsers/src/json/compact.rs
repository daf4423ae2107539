//! Checks a JSON value, and copies it without its white space.
//!
//! It can stop between any two tokens and go on in the next window, so a value may be of any size.

use recordmill_core::{JsonBuffer, PlaceMarker};

use super::fault::{JsonFault, JsonFaultCause};
use super::token::{PlainMember, StringScanner, TokenEnd, is_blank, scalar_end, skip_blanks};

/// Up to this many blanks at a window's end are left for the next window, in which recovery may
/// need the indentation.
const MAX_KEPT_BLANKS: usize = 1024;

/// What the next token must be.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Expected {
    Value,
    ValueOrEnd,
    Key,
    KeyOrEnd,
    Colon,
    CommaOrEnd,
}

pub enum CompactOutcome {
    /// The value ends at this offset.
    Done(usize),
    /// The value goes on at this offset, with a token that is not whole yet.
    More(usize),
    Broken(JsonFault),
}

pub struct Compactor {
    /// The closing bracket of each open container.
    open: Vec<u8>,
    expect: Expected,
    max_depth: usize,
    max_token_len: usize,
}

impl Compactor {
    pub fn new(max_depth: usize, max_token_len: usize) -> Self {
        Self { open: Vec::new(), expect: Expected::Value, max_depth, max_token_len }
    }

    pub fn reset(&mut self) {
        self.open.clear();
        self.expect = Expected::Value;
    }

    /// Whether no container is open.
    pub fn is_at_top(&self) -> bool {
        self.open.is_empty()
    }

    /// The fault of the token at `at`, which is invalid, too long or cut off. Returns `None` if it
    /// only needs more input.
    #[cold]
    fn token_fault(&self, end: TokenEnd, text: &[u8], at: usize, last: bool) -> Option<JsonFault> {
        let reached = end.as_ref().map_or_else(|fault| fault.at, |end| end.unwrap_or(text.len()));
        if reached - at > self.max_token_len {
            return Some(JsonFault { at, cause: JsonFaultCause::TooLong(self.max_token_len) });
        }
        match end {
            Err(fault) => Some(fault),
            Ok(_) if last => Some(JsonFault::expected(text.len(), "the string's closing quote")),
            Ok(_) => None,
        }
    }

    /// Goes on with the value at `at`. `strings` scans `text`, or a longer text that starts with
    /// it. `last` says that no more input follows.
    #[inline]
    pub fn run(
        &mut self,
        strings: &mut StringScanner<'_>,
        text: &[u8],
        at: usize,
        last: bool,
        marker: &PlaceMarker,
        out: &mut JsonBuffer,
    ) -> CompactOutcome {
        if marker.is_on() {
            self.copy_tokens::<true>(strings, text, at, last, marker, out)
        } else {
            self.copy_tokens::<false>(strings, text, at, last, marker, out)
        }
    }

    /// This is the hot loop for large records, and stays one function so that its state stays in registers.
    /// Text is copied in runs, which only white space and marks interrupt.
    fn copy_tokens<const HAS_MARKS: bool>(
        &mut self,
        strings: &mut StringScanner<'_>,
        text: &[u8],
        mut at: usize,
        last: bool,
        marker: &PlaceMarker,
        out: &mut JsonBuffer,
    ) -> CompactOutcome {
        // The text from `copied` to `at` has been checked, and is still to be written.
        let mut copied = at;
        let mut expect = self.expect;
        // The closing bracket of the innermost container, or 0 outside any.
        let mut closer = self.open.last().copied().unwrap_or(0);
        // Moves past a token, or else leaves the loop or the function.
        macro_rules! token {
            ($end:expr) => {
                match $end {
                    Ok(Some(end)) if end - at <= self.max_token_len => at = end,
                    other => match self.token_fault(other, text, at, last) {
                        Some(fault) => return CompactOutcome::Broken(fault),
                        None => break,
                    },
                }
            };
        }
        // Marks the value that begins at `$start` with the place `$span`.
        macro_rules! mark {
            ($start:expr, $span:expr) => {
                if HAS_MARKS {
                    out.copy(text, copied..$start);
                    copied = $start;
                    marker.mark_next(out, $span);
                }
            };
        }
        while let Some(&byte) = text.get(at) {
            let start = at;
            if byte <= b' ' && is_blank(byte) {
                out.copy(text, copied..at);
                at = skip_blanks(text, at + 1);
                copied = at;
                continue;
            }
            let may_end =
                matches!(expect, Expected::ValueOrEnd | Expected::KeyOrEnd | Expected::CommaOrEnd);
            match (expect, byte) {
                (Expected::Key | Expected::KeyOrEnd, b'"') => {
                    // Most members are two short strings, which one mask of 64 bytes can take.
                    if self.max_token_len >= 64 && !HAS_MARKS {
                        while let Some(PlainMember { colon, value, comma }) =
                            strings.plain_member(text, at)
                        {
                            if value > colon + 1 {
                                out.copy(text, copied..colon + 1);
                                copied = value;
                            }
                            at = comma + 1;
                            if text[at] == b' ' {
                                out.copy(text, copied..at);
                                at += 1;
                                copied = at;
                            }
                            expect = Expected::Key;
                        }
                        if text.get(at) != Some(&b'"') {
                            continue;
                        }
                    }
                    token!(strings.end(text, at));
                    if text.get(at) == Some(&b':') {
                        at += 1;
                        expect = Expected::Value;
                    } else {
                        expect = Expected::Colon;
                    }
                    continue;
                }
                (Expected::Colon, b':') | (Expected::CommaOrEnd, b',') => {
                    expect = if byte == b',' && closer == b'}' {
                        Expected::Key
                    } else {
                        Expected::Value
                    };
                    at += 1;
                    continue;
                }
                _ if may_end && byte == closer => {
                    self.open.pop();
                    closer = self.open.last().copied().unwrap_or(0);
                    at += 1;
                }
                (Expected::Value | Expected::ValueOrEnd, b'"') => {
                    token!(strings.end(text, at));
                    mark!(start, start + 1..at - 1);
                }
                (Expected::Value | Expected::ValueOrEnd, b'{' | b'[') => {
                    if self.open.len() >= self.max_depth {
                        return CompactOutcome::Broken(JsonFault {
                            at,
                            cause: JsonFaultCause::TooDeep(self.max_depth),
                        });
                    }
                    if byte == b'{' {
                        closer = b'}';
                        expect = Expected::KeyOrEnd;
                    } else {
                        closer = b']';
                        expect = Expected::ValueOrEnd;
                    }
                    self.open.push(closer);
                    mark!(start, start..start + 1);
                    at += 1;
                    continue;
                }
                (Expected::Value | Expected::ValueOrEnd, _) => {
                    token!(scalar_end(text, at, last));
                    mark!(start, start..at);
                }
                _ => {
                    return CompactOutcome::Broken(JsonFault::expected(
                        at,
                        expect.describe(closer),
                    ));
                }
            }
            // A value has ended.
            if closer == 0 {
                out.copy(text, copied..at);
                return CompactOutcome::Done(at);
            }
            expect = Expected::CommaOrEnd;
            if text.get(at) == Some(&b',') {
                at += 1;
                expect = if closer == b'}' { Expected::Key } else { Expected::Value };
            }
        }
        if last {
            return CompactOutcome::Broken(JsonFault::expected(
                text.len(),
                expect.describe(closer),
            ));
        }
        out.copy(text, copied..at);
        self.expect = expect;
        let trailing = text[..at].iter().rev().take(MAX_KEPT_BLANKS);
        CompactOutcome::More(at - trailing.take_while(|&&byte| is_blank(byte)).count())
    }
}

impl Expected {
    fn describe(self, closer: u8) -> &'static str {
        match (self, closer) {
            (Self::Value | Self::ValueOrEnd, _) => "a value",
            (Self::Key | Self::KeyOrEnd, _) => "a key in double quotes",
            (Self::Colon, _) => "\":\"",
            (Self::CommaOrEnd, b'}') => "\",\" or \"}\"",
            (Self::CommaOrEnd, _) => "\",\" or \"]\"",
        }
    }
}
