//! Checks a JSON value and copies it without its blanks. It can stop between any two tokens.

use recordmill_core::scan::{ExtraBytes, Scanner};
use recordmill_core::{Code, Decoder, Faults, JsonBuffer, Steps, Tape, quoted};

use super::{is_blank, skip_blanks};

/// Blanks at a window's end are left for the next, in which recovery may need the indentation.
const KEPT_BLANKS: usize = 1024;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Expect {
    Value,
    ValueOrEnd,
    Key,
    KeyOrEnd,
    Colon,
    CommaOrEnd,
}

pub enum Outcome {
    /// The value ends here.
    Done(usize),
    /// It goes on with a token that is not whole yet.
    More(usize),
    Broken(Flaw),
}

pub struct Flaw {
    pub at: usize,
    cause: Cause,
}

#[derive(Clone, Copy)]
enum Cause {
    Expected(&'static str),
    TooDeep(usize),
    TooLong(usize),
}

impl Flaw {
    pub fn new(at: usize, expected: &'static str) -> Self {
        Self { at, cause: Cause::Expected(expected) }
    }

    pub fn is_too_deep(&self) -> bool {
        matches!(self.cause, Cause::TooDeep(_))
    }

    pub fn is_too_long(&self) -> bool {
        matches!(self.cause, Cause::TooLong(_))
    }

    pub fn raise(&self, text: &[u8], faults: &mut Faults) {
        let expected = match self.cause {
            Cause::Expected(expected) => expected,
            Cause::TooDeep(most) => {
                return faults.exceed(Code::LimitDepth, self.at, "values are nested", most);
            }
            Cause::TooLong(most) => {
                return faults.exceed(Code::LimitValueSize, self.at, "a value is", most);
            }
        };
        faults.raise(Code::JsonSyntax, self.at, || {
            let rest = &text[self.at..];
            let word = rest
                .iter()
                .take(20)
                .take_while(|&&byte| byte.is_ascii_alphanumeric() || byte >= 0x80)
                .count();
            match rest.first() {
                None => format!("expected {expected}, but the text ends"),
                Some(_) => format!("expected {expected}, found {}", quoted(&rest[..word.max(1)])),
            }
        });
    }
}

/// Finds what ends a stretch of plain text in a string.
pub struct Strings<'a>(Scanner<'a, 2>);

impl<'a> Strings<'a> {
    pub fn new(input: &'a [u8]) -> Self {
        Self(Scanner::new(input, *b"\"\\", ExtraBytes::CONTROLS))
    }

    /// The colon, the value's start and the comma, if two short and plain strings stand at `start` as a member that has another after it.
    #[inline(always)]
    fn plain_member(&mut self, text: &[u8], start: usize) -> Option<(usize, usize, usize)> {
        let window = text[start..].first_chunk::<68>().filter(|window| window[0] == b'"')?;
        let mut hits = self.0.bits(start) & !1;
        let [key_end, value, value_end] = [(); 3].map(|()| {
            let at = hits.trailing_zeros() as usize;
            hits &= hits.wrapping_sub(1);
            at
        });
        let is_pair = window[key_end..][..2] == *b"\":"
            && value == key_end + 2 + usize::from(window[key_end + 2] == b' ')
            && window[value] == b'"';
        (is_pair && value_end < 64 && window[value_end..][..2] == *b"\",").then_some((
            start + key_end + 1,
            start + value,
            start + value_end + 1,
        ))
    }

    /// The end of the string that opens at `start`, or nothing if `text` ends first.
    #[inline(always)]
    pub fn end(&mut self, text: &[u8], start: usize) -> Result<Option<usize>, Flaw> {
        let mut at = start + 1;
        loop {
            at = self.0.find(at);
            match text.get(at) {
                Some(b'"') => return Ok(Some(at + 1)),
                Some(b'\\') => match escape_len(text, at)? {
                    Some(len) => at += len,
                    None => return Ok(None),
                },
                Some(_) => return Err(Flaw::new(at, "the string's closing quote, or an escape")),
                None => return Ok(None),
            }
        }
    }
}

fn escape_len(text: &[u8], at: usize) -> Result<Option<usize>, Flaw> {
    match &text[at + 1..] {
        [] => Ok(None),
        [b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => Ok(Some(2)),
        [b'u', rest @ ..] => match rest.iter().take(4).position(|digit| !digit.is_ascii_hexdigit())
        {
            Some(wrong) => Err(Flaw::new(at + 2 + wrong, "four hexadecimal digits")),
            None => Ok((rest.len() >= 4).then_some(6)),
        },
        _ => Err(Flaw::new(at + 1, "one of \" \\ / b f n r t u after the backslash")),
    }
}

/// The end of the number, `true`, `false` or `null` at `start`.
#[inline(always)]
fn scalar_end(text: &[u8], start: usize, last: bool) -> Result<Option<usize>, Flaw> {
    let digits =
        |from: usize| from + text[from..].iter().take_while(|byte| byte.is_ascii_digit()).count();
    let some_digits = |from: usize| Some(digits(from)).filter(|&end| end > from);
    let number = || {
        let first = start + usize::from(text[start] == b'-');
        let mut end = if text.get(first) == Some(&b'0') { first + 1 } else { some_digits(first)? };
        if text.get(end) == Some(&b'.') {
            end = some_digits(end + 1)?;
        }
        if matches!(text.get(end), Some(b'e' | b'E')) {
            end =
                some_digits(end + 1 + usize::from(matches!(text.get(end + 1), Some(b'+' | b'-'))))?;
        }
        Some(end)
    };
    let end = match &text[start..] {
        [b't', b'r', b'u', b'e', ..] | [b'n', b'u', b'l', b'l', ..] => Some(start + 4),
        [b'f', b'a', b'l', b's', b'e', ..] => Some(start + 5),
        _ => number(),
    };
    let in_word = |byte: &u8| byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'-' | b'.');
    match end {
        Some(end) if text.get(end).map_or(last, |byte| !in_word(byte)) => Ok(Some(end)),
        _ if !last && text[start..].iter().all(in_word) => Ok(None),
        _ => Err(Flaw::new(start, "a value")),
    }
}

pub struct Compactor {
    /// The closing bracket of each open container.
    open: Vec<u8>,
    expect: Expect,
    most_depth: usize,
    longest: usize,
}

impl Compactor {
    pub fn new(most_depth: usize, longest: usize) -> Self {
        Self { open: Vec::new(), expect: Expect::Value, most_depth, longest }
    }

    pub fn reset(&mut self) {
        self.open.clear();
        self.expect = Expect::Value;
    }

    /// Whether no container is open.
    pub fn is_at_top(&self) -> bool {
        self.open.is_empty()
    }

    /// What is wrong with the token at `at`, unless it only needs more input.
    #[cold]
    fn unusual(
        &self,
        end: Result<Option<usize>, Flaw>,
        text: &[u8],
        at: usize,
        last: bool,
    ) -> Option<Flaw> {
        let reached = end.as_ref().map_or_else(|flaw| flaw.at, |end| end.unwrap_or(text.len()));
        if reached - at > self.longest {
            return Some(Flaw { at, cause: Cause::TooLong(self.longest) });
        }
        end.err().or(last.then(|| Flaw::new(text.len(), "the string's closing quote")))
    }

    /// Goes on with the value at `at`. `strings` scans `text`, or a longer text that starts with it.
    pub fn run(
        &mut self,
        strings: &mut Strings<'_>,
        text: &[u8],
        at: usize,
        last: bool,
        out: &mut JsonBuffer,
    ) -> Outcome {
        let (mut at, mut copied, mut expect) = (at, at, self.expect);
        let mut closer = self.open.last().copied().unwrap_or(0);
        macro_rules! token {
            ($end:expr) => {
                match $end {
                    Ok(Some(end)) if end - at <= self.longest => at = end,
                    other => match self.unusual(other, text, at, last) {
                        Some(flaw) => return Outcome::Broken(flaw),
                        None => break,
                    },
                }
            };
        }
        while let Some(&byte) = text.get(at) {
            if byte <= b' ' && is_blank(byte) {
                out.copy(text, copied..at);
                at = skip_blanks(text, at + 1);
                copied = at;
                continue;
            }
            let may_end =
                matches!(expect, Expect::ValueOrEnd | Expect::KeyOrEnd | Expect::CommaOrEnd);
            match (expect, byte) {
                (Expect::Key | Expect::KeyOrEnd, b'"') => {
                    if self.longest >= 64 {
                        while let Some((colon, value, comma)) = strings.plain_member(text, at) {
                            if value > colon + 1 {
                                out.copy(text, copied..colon + 1);
                                copied = value;
                            }
                            at = comma + 1;
                            if text[at] == b' ' {
                                out.copy(text, copied..at);
                                (at, copied) = (at + 1, at + 1);
                            }
                            expect = Expect::Key;
                        }
                        if text.get(at) != Some(&b'"') {
                            continue;
                        }
                    }
                    token!(strings.end(text, at));
                    let colon = text.get(at) == Some(&b':');
                    (at, expect) =
                        if colon { (at + 1, Expect::Value) } else { (at, Expect::Colon) };
                    continue;
                }
                (Expect::Colon, b':') | (Expect::CommaOrEnd, b',') => {
                    expect =
                        if byte == b',' && closer == b'}' { Expect::Key } else { Expect::Value };
                    at += 1;
                    continue;
                }
                _ if may_end && byte == closer => {
                    self.open.pop();
                    closer = self.open.last().copied().unwrap_or(0);
                    at += 1;
                }
                (Expect::Value | Expect::ValueOrEnd, b'"') => token!(strings.end(text, at)),
                (Expect::Value | Expect::ValueOrEnd, b'{' | b'[') => {
                    if self.open.len() >= self.most_depth {
                        return Outcome::Broken(Flaw {
                            at,
                            cause: Cause::TooDeep(self.most_depth),
                        });
                    }
                    (closer, expect) = if byte == b'{' {
                        (b'}', Expect::KeyOrEnd)
                    } else {
                        (b']', Expect::ValueOrEnd)
                    };
                    self.open.push(closer);
                    at += 1;
                    continue;
                }
                (Expect::Value | Expect::ValueOrEnd, _) => token!(scalar_end(text, at, last)),
                _ => return Outcome::Broken(Flaw::new(at, expect.describe(closer))),
            }
            if closer == 0 {
                out.copy(text, copied..at);
                return Outcome::Done(at);
            }
            expect = Expect::CommaOrEnd;
            if text.get(at) == Some(&b',') {
                (at, expect) = (at + 1, if closer == b'}' { Expect::Key } else { Expect::Value });
            }
        }
        if last {
            return Outcome::Broken(Flaw::new(text.len(), expect.describe(closer)));
        }
        out.copy(text, copied..at);
        self.expect = expect;
        Outcome::More(
            at - text[..at]
                .iter()
                .rev()
                .take(KEPT_BLANKS)
                .take_while(|&&byte| is_blank(byte))
                .count(),
        )
    }
}

impl Expect {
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

/// A unit is one value.
pub struct JsonDecoder {
    pub most_depth: usize,
}

impl Decoder for JsonDecoder {
    fn decode(&self, steps: &mut Steps<'_>, tape: &mut Tape) {
        let (mut compactor, mut strings) =
            (Compactor::new(self.most_depth, usize::MAX), Strings::new(steps.input));
        while let Some(unit) = steps.next_unit(tape) {
            let text = &steps.input[..unit.span().end];
            compactor.reset();
            let flaw =
                match compactor.run(&mut strings, text, unit.span().start, true, &mut tape.text) {
                    Outcome::Broken(flaw) => flaw,
                    Outcome::Done(end) | Outcome::More(end) => match skip_blanks(text, end) {
                        end if end == text.len() => continue,
                        end => Flaw::new(end, "the line's end after its value"),
                    },
                };
            flaw.raise(text, &mut tape.faults);
        }
    }
}
