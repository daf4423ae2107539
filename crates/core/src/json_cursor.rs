//! Reads record text token by token.
//!
//! Record text is always valid, compact JSON, because our own decoders wrote it. So the cursor
//! checks nothing, and expects no white space between tokens but the marks of places.

use std::borrow::Cow;
use std::io::Read;
use std::{fmt, mem};

use serde::de::{Deserializer, Visitor};

use crate::number::decimal;
use crate::padded_slice::{PaddedSlice, equal, string_stops};
use crate::place_marks::is_mark_byte;

/// How much a streaming cursor reads at a time.
const READ_LEN: usize = 64 << 10;

/// The type of a JSON value. The journal stores it, so its JSON must not change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum JsonKind {
    Text,
    Number,
    Bool,
    Null,
    Object,
    Array,
}

/// A key, a scalar, or the opening of an object or array, whose contents come next.
///
/// Its text is available from its cursor until [`JsonCursor::release`].
#[derive(Clone, Copy)]
pub struct JsonToken {
    pub kind: JsonKind,
    /// Whether the offsets point into the cursor's `unescaped` buffer, and not into its text.
    is_unescaped: bool,
    has_marks: bool,
    start: usize,
    end: usize,
}

impl JsonToken {
    #[inline(always)]
    fn new(kind: JsonKind, start: usize, end: usize) -> Self {
        Self { kind, is_unescaped: false, has_marks: false, start, end }
    }

    #[inline(always)]
    pub fn is_container(self) -> bool {
        matches!(self.kind, JsonKind::Object | JsonKind::Array)
    }
}

/// A pull parser over a slice or a stream of record text.
pub struct JsonCursor<'a> {
    /// The whole slice, or the part of the stream that has been read and not released.
    text: Cow<'a, [u8]>,
    at: usize,
    /// How much of the stream has been dropped from the front of `text`.
    released: u64,
    /// A read error just ends the text. The store behind the stream remembers the error.
    stream: Option<Box<dyn Read + 'a>>,
    /// The decoded text of the strings that have escapes, and the digits of expanded numbers.
    unescaped: Vec<u8>,
    /// The marks of the latest value that had any.
    marks: Vec<u8>,
}

impl<'a> JsonCursor<'a> {
    #[inline]
    pub fn new(text: &'a [u8]) -> Self {
        Self {
            text: text.into(),
            at: 0,
            released: 0,
            stream: None,
            unescaped: Default::default(),
            marks: Default::default(),
        }
    }

    pub fn streaming(stream: impl Read + 'a) -> Self {
        Self { stream: Some(Box::new(stream)), ..Self::new(b"") }
    }

    /// The next value, or `None` at the end of its container.
    #[inline(always)]
    pub fn value(&mut self) -> Option<JsonToken> {
        let mut byte = self.next_byte()?;
        if byte == b',' || byte == b':' {
            byte = self.next_byte()?;
        }
        let kind = match byte {
            b'"' => return Some(self.string()),
            b'{' => JsonKind::Object,
            b'[' => JsonKind::Array,
            b'}' | b']' => return None,
            first if is_mark_byte(first) => return self.marked_value(first),
            first => return Some(self.number_or_keyword(first)),
        };
        Some(JsonToken::new(kind, self.at, self.at))
    }

    /// The [marks](crate::read_marks) of a value, which must be the latest.
    #[inline(always)]
    pub fn marks_of(&self, value: JsonToken) -> &[u8] {
        if value.has_marks { &self.marks } else { &[] }
    }

    /// Reads the marks that begin with `first`, and then their value.
    #[cold]
    #[inline(never)]
    fn marked_value(&mut self, first: u8) -> Option<JsonToken> {
        self.marks.clear();
        let mut byte = first;
        while is_mark_byte(byte) {
            self.marks.push(byte);
            byte = self.next_byte()?;
        }
        self.at -= 1;
        Some(JsonToken { has_marks: true, ..self.value()? })
    }

    /// The next key with its value, or `None` at the end of the object.
    #[inline(always)]
    pub fn member(&mut self) -> Option<(JsonToken, JsonToken)> {
        // Most members are two short strings, whose four quotes all lie in the next 64 bytes.
        if let Some(window @ [b'"' | b',', ..]) = self.text[self.at..].first_chunk::<64>() {
            let (mut quotes, backslashes) = string_stops(window);
            let mut next_quote = || {
                let at = quotes.trailing_zeros() as usize;
                quotes &= quotes.wrapping_sub(1);
                at
            };
            let key_open = next_quote();
            let key_close = next_quote();
            let value_open = next_quote();
            let value_close = next_quote();
            // Only a colon may stand between the strings, and neither may have an escape. A missing
            // quote is at 64, and so fails the second test too.
            if value_open == key_close + 2 && value_close < backslashes.trailing_zeros() as usize {
                let between = |open, close| {
                    JsonToken::new(JsonKind::Text, self.at + open + 1, self.at + close)
                };
                let member = (between(key_open, key_close), between(value_open, value_close));
                self.at += value_close + 1;
                return Some(member);
            }
        }
        if self.text.get(self.at) == Some(&b'}') {
            self.at += 1;
            return None;
        }
        self.slow_member()
    }

    #[inline(never)]
    fn slow_member(&mut self) -> Option<(JsonToken, JsonToken)> {
        let key = self.value()?;
        let value = self.value()?;
        Some((key, value))
    }

    /// A string without its escapes, or a number or Boolean as written. Null is empty.
    #[inline(always)]
    pub fn text(&self, token: JsonToken) -> &[u8] {
        &self.buffer_of(token)[token.start..token.end]
    }

    /// The same as [`Self::text`], for fast tests and copies.
    #[inline(always)]
    pub fn padded_text(&self, token: JsonToken) -> PaddedSlice<'_> {
        PaddedSlice::new(&self.buffer_of(token)[token.start..], token.end - token.start)
    }

    /// Turns a number such as `1.5e-7` into plain digits. Any other token is returned as it is.
    #[inline(always)]
    pub fn without_exponent(&mut self, token: JsonToken) -> JsonToken {
        let has_exponent = token.kind == JsonKind::Number
            && self.text(token).iter().any(|byte| matches!(byte, b'e' | b'E'));
        if has_exponent { self.expand_number(token) } else { token }
    }

    #[cold]
    fn expand_number(&mut self, token: JsonToken) -> JsonToken {
        let Some(number) = decimal::parse(self.text(token)) else { return token };
        self.with_text(token, decimal::plain_text(&number).as_bytes())
    }

    /// A token like this one, with another text.
    pub fn with_text(&mut self, token: JsonToken, text: &[u8]) -> JsonToken {
        let start = self.unescaped.len();
        self.unescaped.extend_from_slice(text);
        JsonToken { is_unescaped: true, start, end: self.unescaped.len(), ..token }
    }

    /// Reads to the end of the container that `token` has just opened, and returns its JSON. If
    /// it is longer than `max_len`, the cursor may stop inside it and return `None`.
    pub fn read_container(&mut self, token: JsonToken, max_len: usize) -> Option<&[u8]> {
        let mut depth = 1;
        while depth > 0 {
            if self.at - token.start > max_len {
                return None;
            }
            match self.value() {
                Some(inner) => depth += usize::from(inner.is_container()),
                None => depth -= 1,
            }
        }
        Some(&self.text[token.start - 1..self.at])
    }

    /// How many bytes have been read.
    #[inline(always)]
    pub fn position(&self) -> u64 {
        self.released + self.at as u64
    }

    /// The text from an earlier [position](Self::position) up to here. It must not have been released.
    #[inline(always)]
    pub fn read_since(&self, position: u64) -> &[u8] {
        &self.text[(position - self.released) as usize..self.at]
    }

    /// The text that has not been read, as far as it is in memory. It is for a fast path, which then
    /// [skips](Self::skip) the whole members or items that it has taken.
    #[inline(always)]
    pub fn unread(&self) -> &[u8] {
        &self.text[self.at..]
    }

    #[inline(always)]
    pub fn skip(&mut self, len: usize) {
        self.at += len;
    }

    /// Invalidates all tokens so far, which keeps a long stream out of memory.
    #[inline(always)]
    pub fn release(&mut self) {
        self.unescaped.clear();
        if self.at >= READ_LEN
            && let Cow::Owned(text) = &mut self.text
        {
            let consumed = mem::take(&mut self.at);
            text.drain(..consumed);
            self.released += consumed as u64;
        }
    }

    #[inline(always)]
    fn buffer_of(&self, token: JsonToken) -> &[u8] {
        if token.is_unescaped { &self.unescaped } else { &self.text }
    }

    #[inline(always)]
    fn next_byte(&mut self) -> Option<u8> {
        let byte = match self.text.get(self.at) {
            Some(&byte) => byte,
            None => self.refill()?,
        };
        self.at += 1;
        Some(byte)
    }

    /// Reads more of the stream, and returns the next byte.
    #[cold]
    fn refill(&mut self) -> Option<u8> {
        let stream = self.stream.as_mut()?;
        stream.take(READ_LEN as u64).read_to_end(self.text.to_mut()).ok()?;
        self.text.get(self.at).copied()
    }

    /// Reads a string whose opening quote has been read.
    #[inline(always)]
    fn string(&mut self) -> JsonToken {
        let text = &self.text[..];
        let start = self.at;
        let mut at = start;
        while let Some(&block) = text[at..].first_chunk::<32>() {
            let first = |byte| equal(block.into(), byte).to_bitmask().trailing_zeros() as usize;
            let quote = first(b'"');
            let backslash = first(b'\\');
            if quote < backslash {
                self.at = at + quote + 1;
                return JsonToken::new(JsonKind::Text, start, at + quote);
            }
            if backslash < 32 {
                break;
            }
            at += 32;
        }
        self.at = at;
        self.slow_string(start)
    }

    /// Finishes a string that has escapes, or that is near the end of the buffer.
    #[inline(never)]
    fn slow_string(&mut self, start: usize) -> JsonToken {
        let mut has_escapes = false;
        while let Some(byte) = self.next_byte()
            && byte != b'"'
        {
            if byte == b'\\' {
                has_escapes = true;
                self.next_byte();
            }
        }
        let as_written = JsonToken::new(JsonKind::Text, start, start.max(self.at - 1));
        if !has_escapes {
            return as_written;
        }

        let unescaped_start = self.unescaped.len();
        let mut deserializer = serde_json::Deserializer::from_slice(&self.text[start - 1..self.at]);
        // JSON allows half a surrogate pair, which serde_json accepts only when asked for bytes.
        if deserializer.deserialize_bytes(AppendTo(&mut self.unescaped)).is_err() {
            return as_written;
        }
        let end = self.unescaped.len();
        JsonToken { is_unescaped: true, start: unescaped_start, end, ..as_written }
    }

    /// Reads a number, `true`, `false` or `null`, whose first byte has been read.
    fn number_or_keyword(&mut self, first: u8) -> JsonToken {
        let start = self.at - 1;
        while let Some(byte) = self.next_byte() {
            if matches!(byte, b',' | b'}' | b']') {
                self.at -= 1;
                break;
            }
        }
        match first {
            b'n' => JsonToken::new(JsonKind::Null, start, start),
            b't' | b'f' => JsonToken::new(JsonKind::Bool, start, self.at),
            _ => JsonToken::new(JsonKind::Number, start, self.at),
        }
    }
}

/// Appends a decoded string to a buffer, with U+FFFD for what is not UTF-8.
struct AppendTo<'a>(&'a mut Vec<u8>);

impl Visitor<'_> for AppendTo<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<(), E> {
        self.0.extend_from_slice(String::from_utf8_lossy(bytes).as_bytes());
        Ok(())
    }
}
