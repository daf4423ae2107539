//! Turns segments into record text.

use std::sync::LazyLock;

use recordmill_core::scan::{Also, Cursor, Scanner};
use recordmill_core::{
    Charset, Code, Decoder, Detail, Faults, Json, Place, Span, Steps, Tape, quoted,
};

use super::dialect::Dialect;
use super::syntax::{Class, Delimiters, Position, Syntax};

/// Unit kinds. A unit's number is its first segment's place in the message, or 0 outside one.
pub mod kind {
    /// Whole segments, with their terminators.
    pub const SEGMENTS: u32 = 0;
    /// Flag: no segment stands before it in the record.
    pub const FIRST: u32 = 1;
    /// Flag: one segment, whose object stays open for a payload.
    pub const OPEN: u32 = 2;
    /// Raw bytes. The number picks the member's name from `PAYLOADS`.
    pub const PAYLOAD: u32 = 4;
    /// The bits from here on hold the number of the one segment's definition, from 1.
    pub const DEFINITION: u32 = 3;
    pub const PAYLOADS: [&str; 4] = ["data", "", "BIN02", "BDS03"];
}

/// A longer tag is no tag, and repeating it in every key would multiply the input.
const LONGEST_TAG: usize = 8;
const COMPONENTS: usize = 16;
const ELEMENTS: usize = 64;

/// What follows the tag in the keys of first repetitions, up to the value's opening quote.
static SUFFIXES: LazyLock<Vec<([u8; 8], u8)>> = LazyLock::new(|| {
    let suffix = |index: usize| {
        let (element, number) = ((index / COMPONENTS) as u8, (index % COMPONENTS) as u8 + 1);
        let [tens, ones] = [b'0' + element / 10, b'0' + element % 10];
        match number {
            1 => ([tens, ones, b'"', b':', b'"', 0, 0, 0], 5),
            ..10 => ([tens, ones, b'_', b'0' + number, b'"', b':', b'"', 0], 7),
            _ => ([tens, ones, b'_', b'1', b'0' + number - 10, b'"', b':', b'"'], 8),
        }
    };
    (0..ELEMENTS * COMPONENTS).map(suffix).collect()
});

#[derive(Clone)]
pub struct EdiDecoder {
    pub dialect: &'static Dialect,
    pub syntax: Syntax,
    pub charset: Charset,
    pub most_values: usize,
    /// Set if elements are to be checked.
    pub checks: Option<std::sync::Arc<super::schema::Schemas>>,
    /// If not, segments that are checked are decoded only where that may find a fault.
    pub writes_text: bool,
}

impl Decoder for EdiDecoder {
    fn decode(&self, steps: &mut Steps<'_>, tape: &mut Tape) {
        let mut reader = SegmentReader::new(self, steps.input);
        let mut checker = super::schema::Checker::new(
            &self.syntax,
            self.charset,
            self.dialect.is_x12(),
            steps.input,
        );
        while let Some(unit) = steps.next_unit(tape) {
            if unit.kind == kind::PAYLOAD {
                let name = kind::PAYLOADS[unit.number as usize];
                tape.text.binary_member(name, &steps.input[unit.span()]);
            } else {
                let definition = self.checks.as_ref().and_then(|schemas| {
                    schemas.segments.get(((unit.kind >> kind::DEFINITION) as usize).wrapping_sub(1))
                });
                let is_plain = definition.is_some_and(|definition| {
                    checker.check(
                        definition,
                        unit.span(),
                        Some(unit.number.into()),
                        &mut tape.faults,
                    )
                });
                if is_plain && !self.writes_text {
                    continue;
                }
                reader.number = unit.number.into();
                reader.segments(unit.span(), unit.kind, &mut tape.text, &mut tape.faults);
            }
        }
    }
}

impl EdiDecoder {
    pub fn with(&self, delimiters: Delimiters, charset: Charset) -> Self {
        Self { syntax: Syntax::new(delimiters), charset, ..self.clone() }
    }

    /// Adds the values of the header at `span` as members, each with a comma before it.
    pub fn members(&self, input: &[u8], span: Span, out: &mut Json, faults: &mut Faults) {
        let mut segment = Json::default();
        SegmentReader::new(self, &input[..span.end]).segments(
            span,
            kind::OPEN,
            &mut segment,
            faults,
        );
        let after_tag = memchr::memchr(b',', &segment.as_bytes()[1..]).map(|comma| comma + 1);
        out.raw(&segment.as_bytes()[after_tag.unwrap_or(segment.len())..]);
    }
}

/// The start of each key of a segment: the end of the value before it, and the tag.
#[derive(Clone, Copy)]
struct KeyStart {
    bytes: [u8; 16],
    len: usize,
}

impl KeyStart {
    fn new(tag: &[u8]) -> Self {
        let mut bytes = *b"\",\"\0\0\0\0\0\0\0\0\0\0\0\0\0";
        let tag = tag.iter().filter(|byte| byte.is_ascii_alphanumeric()).take(LONGEST_TAG);
        let len = 3 + bytes[3..].iter_mut().zip(tag).map(|(to, from)| *to = *from).count();
        Self { bytes, len }
    }

    fn tag(&self) -> &[u8] {
        &self.bytes[3..self.len]
    }
}

struct SegmentReader<'a> {
    decoder: &'a EdiDecoder,
    input: &'a [u8],
    /// Finds the delimiters, and all that cannot be copied into a JSON string as it is.
    scanner: Scanner<'a, 7>,
    value: Vec<u8>,
    /// Where the present segment begins, and its place in the message.
    start: usize,
    number: u64,
    /// The latest segment that had rare values, and how many.
    rare_values: (usize, usize),
}

impl<'a> SegmentReader<'a> {
    fn new(decoder: &'a EdiDecoder, input: &'a [u8]) -> Self {
        let mut bytes = [b'"'; 7];
        bytes[6] = b'\\';
        for (byte, (_, delimiter)) in bytes.iter_mut().zip(decoder.syntax.delimiters.all()) {
            *byte = delimiter.lead();
        }
        let scanner = Scanner::new(input, bytes, Also::CONTROLS_AND_NON_ASCII);
        Self {
            decoder,
            input,
            scanner,
            value: Vec::new(),
            start: 0,
            number: 0,
            rare_values: (0, 0),
        }
    }

    /// Each string is left open, and closed by what follows it.
    fn segments(&mut self, span: Span, flags: u32, out: &mut Json, faults: &mut Faults) {
        let (syntax, input) = (&self.decoder.syntax, &self.input[..span.end]);
        let suffixes = SUFFIXES.as_slice();
        let mut at = span.start;
        let mut cursor = self.scanner.seek(at);
        out.raw(if flags & kind::FIRST == 0 { b",{\"tag\":\"" } else { b"{\"tag\":\"" });
        loop {
            self.start = at;
            let (key, mut class);
            (key, class, at) = self.tag(input, at, &mut cursor, out, faults);
            let mut position = Position::default();
            while position.advance(class) {
                let end = self.scanner.next(&mut cursor).min(input.len());
                class = input.get(end).map_or(Class::Terminator, |&byte| syntax.class(byte));
                let common = position.repetition == 0 && position.component < COMPONENTS;
                let suffix = suffixes.get(position.element * COMPONENTS + position.component);
                match suffix {
                    Some((suffix, len)) if common && (class as u8) < Class::Release as u8 => {
                        if end > at {
                            out.prefix(&key.bytes, key.len);
                            out.prefix(suffix, usize::from(*len));
                            out.copy(self.input, at..end);
                        }
                        at = end + 1;
                    }
                    _ => {
                        (class, at) = self.rare_value(input, at, &key, position, out, faults);
                        cursor = self.scanner.seek(at);
                    }
                }
            }
            while input.get(at).is_some_and(|&byte| syntax.is_blank(byte)) {
                at += 1;
                cursor = self.scanner.seek(at);
            }
            if at >= input.len() {
                return out.raw(if flags & kind::OPEN == 0 { b"\"}" } else { b"\"" });
            }
            out.prefix(b"\"},{\"tag\":\"\0\0\0\0\0", 11);
            self.number += u64::from(self.number > 0);
        }
    }

    /// Writes the tag at `at`. Returns the delimiter after it, and where the next value begins.
    #[inline(always)]
    fn tag(
        &mut self,
        input: &[u8],
        at: usize,
        cursor: &mut Cursor,
        out: &mut Json,
        faults: &mut Faults,
    ) -> (KeyStart, Class, usize) {
        let end = self.scanner.next(cursor);
        if let Some(&word) = input[at..].first_chunk::<4>() {
            let len = end - at;
            let fits = |byte: u8| byte.is_ascii_uppercase() | byte.is_ascii_digit();
            let short = len == 2 && self.decoder.dialect.is_x12();
            let rest = fits(word[1]) & (short | (len == 3) & fits(word[2]));
            let class = self.decoder.syntax.class(word[len & 3]);
            if word[0].is_ascii_uppercase() & rest && (class as u8) < Class::Release as u8 {
                out.prefix(&word, len);
                let start = u128::from(u32::from_le_bytes(*b"\",\"\0"));
                let bytes = (start | u128::from(u32::from_le_bytes(word)) << 24).to_le_bytes();
                return (KeyStart { bytes, len: 3 + len }, class, end + 1);
            }
        }
        let found = self.rare_tag(input, at, out, faults);
        *cursor = self.scanner.seek(found.2);
        found
    }

    #[inline(never)]
    fn rare_tag(
        &mut self,
        input: &[u8],
        at: usize,
        out: &mut Json,
        faults: &mut Faults,
    ) -> (KeyStart, Class, usize) {
        let dialect = self.decoder.dialect;
        let stop = self.decoder.syntax.read_value(input, at, &mut self.value);
        let tag = self.value.trim_ascii();
        let fits = |byte: &u8| byte.is_ascii_uppercase() || byte.is_ascii_digit();
        let tag_like = tag.first().is_some_and(u8::is_ascii_uppercase) && tag.iter().all(fits);
        let fault = match tag.len() {
            3 if tag_like => None,
            2 if tag_like && dialect.is_x12() => None,
            ..=LONGEST_TAG if tag_like => {
                Some((dialect.odd_tag, "has an unusual length for a tag"))
            }
            _ => Some((dialect.bad_tag, "stands where a segment's tag belongs")),
        };
        if let Some((code, what)) = fault {
            faults.raise(code, self.place(input, at), || {
                Detail::from(format!("{} {what}", quoted(tag))).segment(tag, self.position())
            });
        }
        out.escaped(self.decoder.charset.decode(tag).0.as_bytes());
        (KeyStart::new(tag), stop.class, stop.next)
    }

    /// A value with release characters, line breaks or other than plain text, or at a rare place.
    #[inline(never)]
    fn rare_value(
        &mut self,
        input: &[u8],
        at: usize,
        key: &KeyStart,
        position: Position,
        out: &mut Json,
        faults: &mut Faults,
    ) -> (Class, usize) {
        // Keys make a segment of countless short values many times its size.
        let most = self.decoder.most_values;
        self.rare_values = if self.rare_values.0 == self.start {
            (self.start, self.rare_values.1 + 1)
        } else {
            (self.start, 1)
        };
        if self.rare_values.1 > most {
            faults.exceed(
                Code::LimitColumns,
                self.place(input, at),
                "the segment's number of values is",
                most,
            );
            let (syntax, terminator) =
                (&self.decoder.syntax, self.decoder.syntax.delimiters.terminator);
            return (
                Class::Terminator,
                syntax.segment_end(input, at).map_or(input.len(), |end| end + terminator.len()),
            );
        }
        let mut charset = self.decoder.charset;
        let stop = self.decoder.syntax.read_value(input, at, &mut self.value);
        let detail = |message: String| {
            let name = format!("{}{}", String::from_utf8_lossy(key.tag()), position.suffix());
            Detail::from(message).segment(key.tag(), self.position()).element(name)
        };
        if let Some(release) = stop.needless_release {
            faults.raise(Code::EdifactNeedlessRelease, self.place(input, release), || {
                detail("a release character stands before plain text, and is dropped".into())
            });
        }
        if charset == Charset::Latin1 && self.value.iter().any(|byte| (0x80..0xA0).contains(byte)) {
            charset = Charset::WINDOWS_1252;
            faults.raise(Code::EncodingMismatch, self.place(input, at), || {
                detail(
                    "the value has signs that ISO 8859-1 lacks, and is read as Windows-1252".into(),
                )
            });
        }
        if !self.value.is_empty() {
            out.prefix(&key.bytes, key.len);
            write_suffix(out, position);
            if charset.write(&self.value, out).is_err() {
                faults.raise(Code::EncodingInvalid, self.place(input, at), || {
                    detail(format!("{} is not {}", quoted(&self.value), charset.name()))
                });
            }
        }
        (stop.class, stop.next)
    }

    fn position(&self) -> Option<u64> {
        Some(self.number).filter(|&number| number > 0)
    }

    /// Looks no further than an excerpt shows, since one segment may hold a million faults.
    fn place(&self, input: &[u8], at: usize) -> Place {
        let near = &input[..input.len().min(at + 200)];
        let end = self.decoder.syntax.segment_end(near, at).unwrap_or(near.len());
        Place::within(&(self.start..end), at)
    }
}

fn write_suffix(out: &mut Json, position: Position) {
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
