//! Finds where JSON's strings, numbers and literals end, and checks their syntax.

use recordmill_core::scan::{ExtraBytes, Scanner};

use super::fault::JsonFault;

/// The offset after a token, or `None` if the text ends inside it.
pub type TokenEnd = Result<Option<usize>, JsonFault>;

#[inline(always)]
pub fn is_blank(byte: u8) -> bool {
    matches!(byte, b' ' | b'\n' | b'\r' | b'\t')
}

#[inline(always)]
pub fn skip_blanks(text: &[u8], mut at: usize) -> usize {
    while text.get(at).is_some_and(|&byte| is_blank(byte)) {
        at += 1;
    }
    at
}

/// The offsets in a member such as `"key": "value",`.
pub struct PlainMember {
    pub colon: usize,
    /// The value's opening quote.
    pub value: usize,
    pub comma: usize,
}

/// Finds what ends a stretch of plain text in a string: a quote, a backslash or a control
/// character.
pub struct StringScanner<'a>(Scanner<'a, 2>);

impl<'a> StringScanner<'a> {
    pub fn new(input: &'a [u8]) -> Self {
        Self(Scanner::new(input, *b"\"\\", ExtraBytes::CONTROLS))
    }

    /// Reads the member at `start`, if its key and value are strings without escapes, it fits in 64
    /// bytes, and a comma follows it.
    #[inline(always)]
    pub fn plain_member(&mut self, text: &[u8], start: usize) -> Option<PlainMember> {
        // The four bytes beyond the mask's 64 spare the checks below a test of their bounds.
        let window = text[start..].first_chunk::<68>().filter(|window| window[0] == b'"')?;
        // The next three quotes, backslashes or control characters must be the other quotes.
        let mut hits = self.0.bits(start) & !1;
        let [key_end, value, value_end] = [(); 3].map(|()| {
            let at = hits.trailing_zeros() as usize;
            hits &= hits.wrapping_sub(1);
            at
        });
        let is_pair = window[key_end..][..2] == *b"\":"
            && value == key_end + 2 + usize::from(window[key_end + 2] == b' ')
            && window[value] == b'"';
        (is_pair && value_end < 64 && window[value_end..][..2] == *b"\",").then_some(PlainMember {
            colon: start + key_end + 1,
            value: start + value,
            comma: start + value_end + 1,
        })
    }

    /// The end of the string that opens at `start`.
    #[inline(always)]
    pub fn end(&mut self, text: &[u8], start: usize) -> TokenEnd {
        let mut at = start + 1;
        loop {
            at = self.0.find(at);
            match text.get(at) {
                Some(b'"') => return Ok(Some(at + 1)),
                Some(b'\\') => match escape_len(text, at)? {
                    Some(len) => at += len,
                    None => return Ok(None),
                },
                Some(_) => {
                    return Err(JsonFault::expected(
                        at,
                        "the string's closing quote, or an escape",
                    ));
                }
                None => return Ok(None),
            }
        }
    }
}

/// The length of the escape at `at`, or `None` if `text` ends inside it.
pub fn escape_len(text: &[u8], at: usize) -> Result<Option<usize>, JsonFault> {
    match &text[at + 1..] {
        [] => Ok(None),
        [b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => Ok(Some(2)),
        [b'u', rest @ ..] => match rest.iter().take(4).position(|digit| !digit.is_ascii_hexdigit())
        {
            Some(wrong) => Err(JsonFault::expected(at + 2 + wrong, "four hexadecimal digits")),
            None => Ok((rest.len() >= 4).then_some(6)),
        },
        _ => Err(JsonFault::expected(at + 1, "one of \" \\ / b f n r t u after the backslash")),
    }
}

/// The end of the number, `true`, `false` or `null` at `start`. `last` says that no more input
/// follows, so that the token may end with `text`.
#[inline(always)]
pub fn scalar_end(text: &[u8], start: usize, last: bool) -> TokenEnd {
    let end = match &text[start..] {
        [b't', b'r', b'u', b'e', ..] | [b'n', b'u', b'l', b'l', ..] => Some(start + 4),
        [b'f', b'a', b'l', b's', b'e', ..] => Some(start + 5),
        _ => number_end(text, start),
    };
    let in_word = |byte: &u8| byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'-' | b'.');
    match end {
        Some(end) if text.get(end).map_or(last, |byte| !in_word(byte)) => Ok(Some(end)),
        _ if !last && text[start..].iter().all(in_word) => Ok(None),
        _ => Err(JsonFault::expected(start, "a value")),
    }
}

/// The end of the number at `start`, or `None` if a part of it lacks its digits.
#[inline(always)]
fn number_end(text: &[u8], start: usize) -> Option<usize> {
    let digits_end = |from: usize| {
        let count = text[from..].iter().take_while(|byte| byte.is_ascii_digit()).count();
        (count > 0).then_some(from + count)
    };
    let first = start + usize::from(text[start] == b'-');
    let mut end = if text.get(first) == Some(&b'0') { first + 1 } else { digits_end(first)? };
    if text.get(end) == Some(&b'.') {
        end = digits_end(end + 1)?;
    }
    if matches!(text.get(end), Some(b'e' | b'E')) {
        let has_sign = matches!(text.get(end + 1), Some(b'+' | b'-'));
        end = digits_end(end + 1 + usize::from(has_sign))?;
    }
    Some(end)
}
