//! Decodes any segment, one value at a time, and reports its faults.
//!
//! Each JSON string is left open. The next key closes it, or else the end of the segment does.

use recordmill_core::{Charset, Code, FaultDetail, FaultPlace, Faults, JsonBuffer, Span, quoted};
use recordmill_definitions::edi::{ElementPosition, ValueEnd};

use super::EdiDecoder;

/// A longer tag is no tag, and repeating it in every key would multiply the input.
const MAX_TAG_LEN: usize = 8;
/// A fault's excerpt shows no more than this after its place.
const MAX_EXCERPT_LEN: usize = 200;

/// What each key of a segment begins with: `","`, which ends the value before it, and the tag.
#[derive(Clone, Copy)]
struct KeyPrefix {
    bytes: [u8; 16],
    len: usize,
}

impl KeyPrefix {
    const TAG_START: usize = 3;

    fn new(tag: &[u8]) -> Self {
        let mut prefix = Self { bytes: *b"\",\"\0\0\0\0\0\0\0\0\0\0\0\0\0", len: Self::TAG_START };
        for &byte in tag.iter().filter(|byte| byte.is_ascii_alphanumeric()).take(MAX_TAG_LEN) {
            prefix.bytes[prefix.len] = byte;
            prefix.len += 1;
        }
        prefix
    }

    fn tag(&self) -> &[u8] {
        &self.bytes[Self::TAG_START..self.len]
    }
}

pub struct SlowPath<'a> {
    decoder: &'a EdiDecoder,
    /// The value that was read last.
    value: Vec<u8>,
    /// Where the present segment's tag stands.
    pub tag_span: Span,
    /// The present segment's position in its message, or 0 outside one.
    pub segment_number: u64,
}

impl<'a> SlowPath<'a> {
    pub fn new(decoder: &'a EdiDecoder) -> Self {
        Self { decoder, value: Vec::new(), tag_span: 0..0, segment_number: 0 }
    }

    /// The present segment's position, if it stands in a message.
    pub fn position(&self) -> Option<u64> {
        (self.segment_number > 0).then_some(self.segment_number)
    }

    /// Counts segments that have been written. Outside a message they have no positions.
    #[inline(always)]
    pub fn advance(&mut self, segments: u64) {
        if self.segment_number > 0 {
            self.segment_number += segments;
        }
    }

    /// Writes the segment at `start`, after `{"tag":"`. Returns the offset after its terminator.
    #[inline(never)]
    pub fn write_segment(
        &mut self,
        input: &[u8],
        start: usize,
        out: &mut JsonBuffer,
        faults: &mut Faults,
    ) -> usize {
        let EdiDecoder { syntax, max_values, .. } = self.decoder;
        let mut value_end = syntax.read_value(input, start, &mut self.value);
        self.tag_span = start..value_end.end;
        let key = self.write_tag(input, out, faults);
        let mut position = ElementPosition::default();
        let mut values = 0;
        while position.advance(value_end.class) {
            let at = value_end.next;
            // Keys make a segment of countless short values many times its size.
            values += 1;
            if values > *max_values {
                let what = "the segment's number of values is";
                faults.raise_limit(Code::LimitColumns, self.place(input, at), what, *max_values);
                let terminator_len = syntax.delimiters.terminator.byte_len();
                value_end.next =
                    syntax.segment_end(input, at).map_or(input.len(), |end| end + terminator_len);
                break;
            }
            value_end = self.write_value(input, at, &key, position, out, faults);
        }
        out.raw(b"\"}");
        value_end.next
    }

    /// Checks and writes the tag, which has been read into `self.value`.
    fn write_tag(&self, input: &[u8], out: &mut JsonBuffer, faults: &mut Faults) -> KeyPrefix {
        let standard = self.decoder.standard;
        let tag = self.value.trim_ascii();
        let is_tag_byte = |byte: &u8| byte.is_ascii_uppercase() || byte.is_ascii_digit();
        let is_tag_like =
            tag.first().is_some_and(u8::is_ascii_uppercase) && tag.iter().all(is_tag_byte);
        let fault = match tag.len() {
            3 if is_tag_like => None,
            2 if is_tag_like && standard.is_x12() => None,
            ..=MAX_TAG_LEN if is_tag_like => {
                Some((standard.odd_tag, "has an unusual length for a tag"))
            }
            _ => Some((standard.bad_tag, "stands where a segment's tag belongs")),
        };
        if let Some((code, what)) = fault {
            faults.raise(code, self.place(input, self.tag_span.start), || {
                FaultDetail::from(format!("{} {what}", quoted(tag))).segment(tag, self.position())
            });
        }
        out.escaped(self.decoder.charset.decode(tag).0.as_bytes());
        KeyPrefix::new(tag)
    }

    /// Reads the value at `at`, and writes it with its key unless it is empty.
    fn write_value(
        &mut self,
        input: &[u8],
        at: usize,
        key: &KeyPrefix,
        position: ElementPosition,
        out: &mut JsonBuffer,
        faults: &mut Faults,
    ) -> ValueEnd {
        let value_end = self.decoder.syntax.read_value(input, at, &mut self.value);
        let detail = |message: String| {
            let name = format!("{}{}", String::from_utf8_lossy(key.tag()), position.suffix());
            FaultDetail::from(message).segment(key.tag(), self.position()).element(name)
        };
        if let Some(release) = value_end.needless_release {
            faults.raise(Code::EdifactNeedlessRelease, self.place(input, release), || {
                detail("a release character stands before plain text, and is dropped".into())
            });
        }
        let mut charset = self.decoder.charset;
        if charset == Charset::Latin1 && self.value.iter().any(|byte| (0x80..0xA0).contains(byte)) {
            charset = Charset::WINDOWS_1252;
            faults.raise(Code::EncodingMismatch, self.place(input, at), || {
                detail(
                    "the value has signs that ISO 8859-1 lacks, and is read as Windows-1252".into(),
                )
            });
        }
        if !self.value.is_empty() {
            out.first_bytes(&key.bytes, key.len);
            write_key_suffix(out, position);
            faults.marker.mark_open_string(out, at..value_end.end);
            if charset.write(&self.value, out).is_err() {
                faults.raise(Code::EncodingInvalid, self.place(input, at), || {
                    detail(format!("{} is not {}", quoted(&self.value), charset.name()))
                });
            }
        }
        value_end
    }

    /// The place of a fault at `at`. The segment's end is searched for no further than an excerpt
    /// shows, since one segment may hold a million faults.
    fn place(&self, input: &[u8], at: usize) -> FaultPlace {
        let near = &input[..input.len().min(at + MAX_EXCERPT_LEN)];
        let end = self.decoder.syntax.segment_end(near, at).unwrap_or(near.len());
        FaultPlace::within(&(self.tag_span.start..end), at)
    }
}

/// Writes [`ElementPosition::suffix`] without allocating, and opens the value's string.
fn write_key_suffix(out: &mut JsonBuffer, position: ElementPosition) {
    if position.element < 10 {
        out.byte(b'0');
    }
    out.integer(position.element);
    if position.repetition > 0 {
        out.raw(b"_r");
        out.integer(position.repetition + 1);
    }
    if position.component > 0 {
        out.byte(b'_');
        out.integer(position.component + 1);
    }
    out.raw(b"\":\"");
}
