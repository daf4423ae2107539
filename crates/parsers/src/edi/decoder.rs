//! Turns segments into record text.

use std::cell::Cell;

use recordmill_core::{
    Charset, Code, Decoder, FaultDetail, FaultPlace, Faults, JsonBuffer, Span, Steps, Tape, quoted,
};

use super::fast_path::Usual;
use recordmill_definitions::edi::standard::Standard;
use recordmill_definitions::edi::syntax::{ByteClass, Delimiters, ElementPosition, Syntax};
use recordmill_definitions::schema::{ElementChecker, SegmentSchema, ValueSyntax};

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
    /// Whole segments that are only to be checked. A note of the plan has the definition of each.
    pub const NOTED: u32 = 5;
    /// The bits from here on hold the number of the one segment's definition, from 1.
    pub const DEFINITION: u32 = 3;
    pub const PAYLOADS: [&str; 4] = ["data", "", "BIN02", "BDS03"];
}

/// A longer tag is no tag, and repeating it in every key would multiply the input.
const LONGEST_TAG: usize = 8;

thread_local! {
    /// Its buffers cost more to make than a small input does to read.
    static USUAL: Cell<Option<Box<Usual>>> = const { Cell::new(None) };
}

#[derive(Clone)]
pub struct EdiDecoder {
    pub dialect: &'static Standard,
    pub syntax: Syntax,
    pub charset: Charset,
    pub most_values: usize,
    /// Set if elements are to be checked.
    pub checks: Option<std::sync::Arc<recordmill_definitions::schema::Schemas>>,
}

impl Decoder for EdiDecoder {
    fn decode(&self, steps: &mut Steps<'_>, tape: &mut Tape) {
        let mut reader = SegmentReader::new(self, steps.input);
        // Only the careful way counts a segment's values.
        reader.usual = (self.most_values >= 1000).then(|| USUAL.take().unwrap_or_else(Usual::new));
        reader.usual.iter_mut().for_each(|usual| usual.begin(self));
        let mut checker = ElementChecker::new(
            ValueSyntax::new(self.dialect, &self.syntax, self.charset),
            steps.input,
        );
        while let Some(unit) = steps.next_unit(tape) {
            if unit.kind == kind::PAYLOAD {
                let name = kind::PAYLOADS[unit.number as usize];
                tape.text.binary_member(name, &steps.input[unit.span()]);
            } else if let (kind::NOTED, Some(schemas)) = (unit.kind, &self.checks) {
                let Span { start: mut at, end } = unit.span();
                reader.number = unit.number.into();
                while at < end
                    && let Some(&note) = steps.notes.split_off_first()
                {
                    at =
                        reader.check(at..end, &schemas.segments[note as usize], &mut checker, tape);
                    while at < end && self.syntax.is_blank(steps.input[at]) {
                        at += 1;
                    }
                    reader.number += 1;
                }
            } else {
                reader.number = unit.number.into();
                let definition = self.checks.as_ref().and_then(|schemas| {
                    schemas.segments.get(((unit.kind >> kind::DEFINITION) as usize).wrapping_sub(1))
                });
                definition.into_iter().for_each(|definition| {
                    checker.check(definition, unit.span(), reader.position(), &mut tape.faults)
                });
                reader.segments(unit.span(), unit.kind, &mut tape.text, &mut tape.faults);
            }
        }
        USUAL.set(reader.usual);
    }
}

impl EdiDecoder {
    pub fn with(&self, delimiters: Delimiters, charset: Charset) -> Self {
        Self { syntax: Syntax::new(delimiters), charset, ..self.clone() }
    }

    /// Adds the values of the header at `span` as members, each with a comma before it.
    pub fn members(&self, input: &[u8], span: Span, out: &mut JsonBuffer, faults: &mut Faults) {
        let mut segment = JsonBuffer::default();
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
    usual: Option<Box<Usual>>,
    value: Vec<u8>,
    /// Where the present segment begins, and its place in the message.
    start: usize,
    number: u64,
}

impl<'a> SegmentReader<'a> {
    fn new(decoder: &'a EdiDecoder, input: &'a [u8]) -> Self {
        Self { decoder, input, usual: None, value: Vec::new(), start: 0, number: 0 }
    }

    fn segments(&mut self, span: Span, flags: u32, out: &mut JsonBuffer, faults: &mut Faults) {
        let (syntax, input) = (&self.decoder.syntax, &self.input[..span.end]);
        let (mut at, mut is_first) = (span.start, flags & kind::FIRST != 0);
        loop {
            if let Some(usual) = &mut self.usual {
                let count;
                (at, count) =
                    usual.write(self.decoder, self.input, at..span.end, is_first.into(), out);
                (is_first, self.number) =
                    (is_first && count == 0, self.number + if self.number > 0 { count } else { 0 });
            }
            let blanks = input[at..].iter().take_while(|&&byte| syntax.is_blank(byte)).count();
            if at + blanks >= input.len() && at > span.start {
                break;
            }
            if blanks > 0 && at > span.start {
                at += blanks;
                continue;
            }
            out.raw(if std::mem::take(&mut is_first) { b"{\"tag\":\"" } else { b",{\"tag\":\"" });
            at = self.segment(input, at, out, faults);
            self.number += u64::from(self.number > 0);
            if at >= input.len() {
                break;
            }
        }
        out.truncate(out.len() - usize::from(flags & kind::OPEN != 0));
    }

    /// Checks the segment at the start of `span`, and returns its end.
    #[inline(always)]
    fn check(
        &mut self,
        span: Span,
        definition: &SegmentSchema,
        checker: &mut ElementChecker<'_>,
        tape: &mut Tape,
    ) -> usize {
        if let Some(end) = self
            .usual
            .as_mut()
            .and_then(|usual| usual.passes(self.decoder, self.input, span.clone(), definition))
        {
            return end;
        }
        // Decoding finds faults of its own, though its text is not wanted.
        let (input, len) = (&self.input[..span.end], tape.text.len());
        let end = self.segment(input, span.start, &mut tape.text, &mut tape.faults);
        tape.text.truncate(len);
        checker.check(definition, span.start..end, self.position(), &mut tape.faults);
        end
    }

    /// The careful way through one segment. Each string is left open, and closed by what follows it.
    #[inline(never)]
    fn segment(
        &mut self,
        input: &[u8],
        start: usize,
        out: &mut JsonBuffer,
        faults: &mut Faults,
    ) -> usize {
        self.start = start;
        let ((key, mut class, mut at), mut position, mut values) =
            (self.tag(input, start, out, faults), ElementPosition::default(), 0);
        while position.advance(class) {
            // Keys make a segment of countless short values many times its size.
            values += 1;
            if values > self.decoder.most_values {
                faults.exceed(
                    Code::LimitColumns,
                    self.place(input, at),
                    "the segment's number of values is",
                    self.decoder.most_values,
                );
                let syntax = &self.decoder.syntax;
                at = syntax
                    .segment_end(input, at)
                    .map_or(input.len(), |end| end + syntax.delimiters.terminator.len());
                break;
            }
            (class, at) = self.value(input, at, &key, position, out, faults);
        }
        out.raw(b"\"}");
        at
    }

    /// Writes the tag at `at`. Returns the delimiter after it, and where the next value begins.
    fn tag(
        &mut self,
        input: &[u8],
        at: usize,
        out: &mut JsonBuffer,
        faults: &mut Faults,
    ) -> (KeyStart, ByteClass, usize) {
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
                FaultDetail::from(format!("{} {what}", quoted(tag))).segment(tag, self.position())
            });
        }
        out.escaped(self.decoder.charset.decode(tag).0.as_bytes());
        (KeyStart::new(tag), stop.class, stop.next)
    }

    fn value(
        &mut self,
        input: &[u8],
        at: usize,
        key: &KeyStart,
        position: ElementPosition,
        out: &mut JsonBuffer,
        faults: &mut Faults,
    ) -> (ByteClass, usize) {
        let mut charset = self.decoder.charset;
        let stop = self.decoder.syntax.read_value(input, at, &mut self.value);
        let detail = |message: String| {
            let name = format!("{}{}", String::from_utf8_lossy(key.tag()), position.suffix());
            FaultDetail::from(message).segment(key.tag(), self.position()).element(name)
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
    fn place(&self, input: &[u8], at: usize) -> FaultPlace {
        let near = &input[..input.len().min(at + 200)];
        let end = self.decoder.syntax.segment_end(near, at).unwrap_or(near.len());
        FaultPlace::within(&(self.start..end), at)
    }
}

fn write_suffix(out: &mut JsonBuffer, position: ElementPosition) {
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
