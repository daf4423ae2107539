//! The record model: a record is compact JSON text.
//!
//! The same bytes stand in memory, in the swap file and in JSON output. Numbers keep their digits,
//! members keep their order, and a record can be cut at any byte and joined again.

use std::fmt::{self, Display, Write};

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use serde::{Deserialize, Serialize};

use crate::Span;
use crate::draft::{Draft, DraftRoom};
use crate::padded_slice::to_escape;

/// Values up to this length are copied with one fixed-size move, and the excess is cut off again.
/// A call to `memcpy` for each would cost more than all other work on a short value.
pub(crate) const BLOCK_LEN: usize = 32;
/// A buffer's room grows by this much at a time, so that memory is touched only when it is needed.
const SPARE_ROOM: usize = 8 << 10;

/// How the input writes a quote inside a value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Quotes {
    Single,
    /// Two quotes stand for one, as in a quoted CSV cell.
    Doubled,
}

/// Record text under construction. It does not check that the result is JSON: the caller writes
/// the brackets and commas.
#[derive(Default, Eq, Serialize, Deserialize)]
#[serde(from = "Vec<u8>", into = "Vec<u8>")]
pub struct JsonBuffer {
    /// The text, and then room whose bytes mean nothing. A [`Draft`] is written there in place.
    bytes: Vec<u8>,
    len: usize,
}

/// Record text that is encoded once and written many times, such as a key.
#[derive(Clone)]
pub struct JsonLiteral {
    /// The start of the text, filled up with quotes. A short literal is copied from here in one
    /// move, with or without a quote after it.
    head: [u8; BLOCK_LEN],
    text: Box<[u8]>,
}

impl Default for JsonLiteral {
    fn default() -> Self {
        Self::new(b"")
    }
}

impl JsonLiteral {
    pub fn new(text: &[u8]) -> Self {
        let head = std::array::from_fn(|at| text.get(at).copied().unwrap_or(b'"'));
        Self { head, text: text.into() }
    }

    /// `name` as a key, between `before` and `after`.
    pub fn key(before: &str, name: &str, after: &str) -> Self {
        let mut text = JsonBuffer::default();
        text.raw(before.as_bytes());
        text.key(name.as_bytes());
        text.raw(after.as_bytes());
        Self::new(text.as_bytes())
    }

    #[inline(always)]
    pub fn as_bytes(&self) -> &[u8] {
        &self.text
    }

    /// The text after the literal, if `text` begins with it.
    #[inline(always)]
    pub fn strip_from<'t>(&self, text: &'t [u8]) -> Option<&'t [u8]> {
        let len = self.text.len();
        match text.first_chunk() {
            Some(block) if len <= BLOCK_LEN => {
                crate::same_start(&self.head, block, len).then(|| &text[len..])
            }
            _ => text.strip_prefix(&*self.text),
        }
    }

    #[inline(always)]
    pub(crate) fn head(&self) -> &[u8; BLOCK_LEN] {
        &self.head
    }
}

impl Clone for JsonBuffer {
    fn clone(&self) -> Self {
        self.as_bytes().to_vec().into()
    }
}

impl PartialEq for JsonBuffer {
    fn eq(&self, other: &Self) -> bool {
        self.as_bytes() == other.as_bytes()
    }
}

impl From<Vec<u8>> for JsonBuffer {
    fn from(bytes: Vec<u8>) -> Self {
        Self { len: bytes.len(), bytes }
    }
}

impl From<JsonBuffer> for Vec<u8> {
    fn from(mut buffer: JsonBuffer) -> Self {
        buffer.bytes.truncate(buffer.len);
        buffer.bytes
    }
}

impl JsonBuffer {
    pub fn with_capacity(capacity: usize) -> Self {
        Vec::with_capacity(capacity).into()
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    #[inline(always)]
    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes[..self.len]
    }

    #[inline(always)]
    pub fn truncate(&mut self, len: usize) {
        self.len = self.len.min(len);
    }

    #[inline(always)]
    pub fn clear(&mut self) {
        self.len = 0;
    }

    /// Empties the buffer, and frees what an oversized value made it allocate past `max_capacity`.
    pub fn reset(&mut self, max_capacity: usize) {
        self.len = 0;
        self.bytes.truncate(max_capacity);
        self.bytes.shrink_to(max_capacity);
    }

    /// Begins text that is added only if it is committed.
    #[inline(always)]
    pub fn draft(&mut self) -> Draft<'_> {
        const ROOM_LEN: usize = size_of::<DraftRoom>();
        if self.bytes.len() < self.len + ROOM_LEN {
            self.make_room(ROOM_LEN);
        }
        let (rooms, _) = self.bytes[self.len..].as_chunks_mut();
        Draft::new(&mut rooms[0], &mut self.len)
    }

    #[inline(always)]
    pub fn byte(&mut self, byte: u8) {
        self.first_bytes(&[byte], 1);
    }

    /// Adds text that is JSON already.
    #[inline(always)]
    pub fn raw(&mut self, text: &[u8]) {
        let end = self.len + text.len();
        match self.bytes.get_mut(self.len..end) {
            Some(slot) => slot.copy_from_slice(text),
            None => self.write_past_room(text),
        }
        self.len = end;
    }

    pub fn insert(&mut self, at: usize, text: &[u8]) {
        self.raw(text);
        self.bytes[at..self.len].rotate_right(text.len());
    }

    /// Adds the first `len` bytes of `padded`.
    #[inline(always)]
    pub fn first_bytes<const N: usize>(&mut self, padded: &[u8; N], len: usize) {
        let end = self.len + len;
        self.raw(padded);
        self.len = end;
    }

    #[cold]
    fn make_room(&mut self, len: usize) {
        self.bytes.resize(self.len + len + SPARE_ROOM, 0);
    }

    /// Writes `text` after the present text, and leaves `len` as it is.
    #[cold]
    fn write_past_room(&mut self, text: &[u8]) {
        self.bytes.truncate(self.len);
        self.bytes.extend_from_slice(text);
        // Room beyond the capacity would double that, perhaps for nothing.
        let len = self.bytes.capacity().min(self.bytes.len() + SPARE_ROOM);
        self.bytes.resize(len, 0);
    }

    /// Adds `source[span]`, which needs no escaping.
    #[inline(always)]
    pub fn copy(&mut self, source: &[u8], span: Span) {
        let len = span.end - span.start;
        match source[span.start..].first_chunk::<BLOCK_LEN>() {
            Some(block) if len <= BLOCK_LEN => self.first_bytes(block, len),
            _ => self.raw(&source[span]),
        }
    }

    #[inline(always)]
    pub fn literal(&mut self, literal: &JsonLiteral) {
        if literal.text.len() <= BLOCK_LEN {
            self.first_bytes(&literal.head, literal.text.len());
        } else {
            self.raw(&literal.text);
        }
    }

    /// Adds a key, and the quote that opens its value.
    #[inline(always)]
    pub fn literal_and_quote(&mut self, key: &JsonLiteral) {
        if key.text.len() < BLOCK_LEN {
            self.first_bytes(&key.head, key.text.len() + 1);
        } else {
            self.raw(&key.text);
            self.byte(b'"');
        }
    }

    /// Moves all of `other` to the end.
    #[inline(always)]
    pub fn take_from(&mut self, other: &mut JsonBuffer) {
        self.raw(other.as_bytes());
        other.clear();
    }

    /// Adds UTF-8 text as part of a string.
    #[inline]
    pub fn escaped(&mut self, mut text: &[u8]) {
        while let Some(at) = first_to_escape(text) {
            self.raw(&text[..at]);
            self.escape(text[at]);
            text = &text[at + 1..];
        }
        self.raw(text);
    }

    /// Adds `source[span]` as part of a string. This is faster than [`Self::escaped`], because it
    /// may read past the span's end.
    #[inline(always)]
    pub fn escaped_span(&mut self, source: &[u8], span: Span) {
        self.escaped_cell(source, span, Quotes::Single);
    }

    /// Like [`Self::escaped_span`], for a table's cell whose quotes may be doubled.
    #[inline(always)]
    pub fn escaped_cell(&mut self, source: &[u8], span: Span, quotes: Quotes) {
        let Span { mut start, end } = span;
        while start < end {
            // Copy up to the next byte that needs escaping.
            let copied = match source[start..].first_chunk::<BLOCK_LEN>() {
                Some(block) => {
                    let len = (to_escape(block).trailing_zeros() as usize).min(end - start);
                    self.first_bytes(block, len);
                    len
                }
                None => {
                    let len = first_to_escape(&source[start..end]).unwrap_or(end - start);
                    self.raw(&source[start..start + len]);
                    len
                }
            };
            start += copied;
            if copied < BLOCK_LEN && start < end {
                if source[start] == b'"' {
                    self.raw(b"\\\"");
                    start += if quotes == Quotes::Doubled { 2 } else { 1 };
                } else {
                    self.escape(source[start]);
                    start += 1;
                }
            }
        }
    }

    /// Adds UTF-8 text as a string.
    #[inline]
    pub fn string(&mut self, text: &[u8]) {
        self.byte(b'"');
        self.escaped(text);
        self.byte(b'"');
    }

    /// Adds a key and its colon.
    pub fn key(&mut self, name: &[u8]) {
        self.string(name);
        self.byte(b':');
    }

    /// Adds a string member to an object that already has a member.
    pub fn member(&mut self, name: &[u8], text: &[u8]) {
        self.byte(b',');
        self.key(name);
        self.string(text);
    }

    /// Adds a binary payload as the member `name` if it is UTF-8, else as `name_base64`. Returns
    /// where its value begins.
    pub fn binary_member(&mut self, name: &str, payload: &[u8]) -> usize {
        let is_text = simdutf8::basic::from_utf8(payload).is_ok();
        self.display(format_args!(",\"{name}{}\":", if is_text { "" } else { "_base64" }));
        let value_start = self.len();
        if is_text {
            self.string(payload);
            return value_start;
        }
        self.byte(b'"');
        // Pieces of a multiple of three bytes need no padding.
        for piece in payload.chunks(3 << 12) {
            self.raw(BASE64.encode(piece).as_bytes());
        }
        self.byte(b'"');
        value_start
    }

    /// Makes an object of the members from `start` on, each of which has a comma before it. If there
    /// are none, it does nothing.
    pub fn enclose(&mut self, start: usize) {
        if let Some(comma) = self.bytes[..self.len].get_mut(start) {
            *comma = b'{';
            self.byte(b'}');
        }
    }

    pub fn integer(&mut self, value: usize) {
        self.raw(itoa::Buffer::new().format(value).as_bytes());
    }

    /// Adds a value whose text needs no escaping.
    pub fn display(&mut self, value: impl Display) {
        // Writing to a buffer cannot fail.
        let _ = write!(self, "{value}");
    }

    /// Replaces what is not UTF-8, from `start` on, with U+FFFD. Returns whether there was any.
    pub fn repair_utf8(&mut self, start: usize) -> bool {
        if simdutf8::basic::from_utf8(&self.as_bytes()[start..]).is_ok() {
            return false;
        }
        let repaired = String::from_utf8_lossy(&self.as_bytes()[start..]).into_owned();
        self.truncate(start);
        self.raw(repaired.as_bytes());
        true
    }

    fn escape(&mut self, byte: u8) {
        const HEX: &[u8; 16] = b"0123456789abcdef";
        match byte {
            b'"' | b'\\' => self.raw(&[b'\\', byte]),
            b'\n' => self.raw(b"\\n"),
            b'\r' => self.raw(b"\\r"),
            b'\t' => self.raw(b"\\t"),
            0x08 => self.raw(b"\\b"),
            0x0C => self.raw(b"\\f"),
            _ => {
                self.raw(b"\\u00");
                self.raw(&[HEX[usize::from(byte >> 4)], HEX[usize::from(byte & 15)]]);
            }
        }
    }
}

impl Write for JsonBuffer {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.raw(text.as_bytes());
        Ok(())
    }
}

/// Implements the scalar methods of a serde visitor that looks only at objects and arrays.
#[macro_export]
macro_rules! ignore_scalars {
    () => {
        $crate::ignore_scalars!(visit_bool bool, visit_i64 i64, visit_u64 u64, visit_f64 f64, visit_str &str);

        fn visit_unit<E>(self) -> Result<(), E> {
            Ok(())
        }
    };
    ($($method:ident $kind:ty),+) => {$(
        fn $method<E>(self, _: $kind) -> Result<(), E> {
            Ok(())
        }
    )+};
}

/// The position of the first byte that a JSON string must escape.
///
/// It tests eight bytes at a time: subtracting sets the top bit of each byte that is too low. The
/// borrow can mark further bytes, but only after a true hit, so the first mark is always right.
#[inline(always)]
fn first_to_escape(text: &[u8]) -> Option<usize> {
    const ONES: u64 = u64::MAX / 255;
    let below = |word: u64, limit: u8| word.wrapping_sub(ONES * u64::from(limit)) & !word;
    let equal = |word: u64, byte: u8| below(word ^ (ONES * u64::from(byte)), 1);
    let (words, tail) = text.as_chunks::<8>();
    for (index, word) in words.iter().enumerate() {
        let word = u64::from_le_bytes(*word);
        let hits = (below(word, 0x20) | equal(word, b'"') | equal(word, b'\\')) & (ONES << 7);
        if hits != 0 {
            return Some(index * 8 + hits.trailing_zeros() as usize / 8);
        }
    }
    let at = tail.iter().position(|&byte| byte < 0x20 || byte == b'"' || byte == b'\\')?;
    Some(words.len() * 8 + at)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn strings_are_escaped_as_serde_json_does(text in "[\\x00-\\x7fé€😀]{0,70}") {
            let mut json = JsonBuffer::default();
            json.string(text.as_bytes());
            prop_assert_eq!(json.as_bytes(), serde_json::to_vec(&text).unwrap());

            let doubled = text.replace('"', "\"\"");
            let source = format!("{doubled}\"rest");
            let mut inner = JsonBuffer::default();
            inner.escaped_cell(source.as_bytes(), 0..doubled.len(), Quotes::Doubled);
            prop_assert_eq!(inner.as_bytes(), &json.as_bytes()[1..json.len() - 1]);
        }
    }
}
