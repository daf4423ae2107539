//! Turns segments into record text, and checks their elements against a schema.
//!
//! Each segment is offered to the fast path first. The slow path takes what that declines, and it
//! alone reports faults. Both must write the same text for any segment that both accept.

mod fast_path;
mod shape_checks;
mod slow_path;
mod wanted;

use std::cell::Cell;
use std::sync::Arc;

use recordmill_core::byte_block::{Simd, SimdLevel, dispatch};
use recordmill_core::edi::EdiDelimiters;
use recordmill_core::{Charset, Decoder, Faults, JsonBuffer, Span, Steps, Tape, Unit};
use recordmill_definitions::edi::{Standard, Syntax};
use recordmill_definitions::schema::{ElementChecker, Schemas, SegmentSchema, ValueSyntax};

use self::fast_path::FastPath;
use self::shape_checks::ShapeChecker;
use self::slow_path::SlowPath;
use super::unit_kind;

/// The fast path does not count a segment's values, so it is off under a lower limit than this.
const MIN_VALUES_FOR_FAST_PATH: usize = 1000;

thread_local! {
    /// The fast path's buffers cost more to make than a small input does to read.
    static FAST_PATH: Cell<Option<Box<FastPath>>> = const { Cell::new(None) };
}

/// Decodes the segments of interchanges that have the same delimiters and character set.
#[derive(Clone)]
pub struct EdiDecoder {
    pub standard: &'static Standard,
    pub syntax: Syntax,
    pub charset: Charset,
    /// The limit on the number of values in a segment.
    pub max_values: usize,
    /// The schemas to check elements against, if they are to be checked.
    pub element_schemas: Option<Arc<Schemas>>,
}

impl Decoder for EdiDecoder {
    fn decode(&self, steps: &mut Steps<'_>, tape: &mut Tape) {
        let mut reader = SegmentReader::new(self, steps.input);
        if self.max_values >= MIN_VALUES_FOR_FAST_PATH && !tape.faults.marker.is_on() {
            let mut fast_path = FAST_PATH.take().unwrap_or_else(FastPath::new);
            fast_path.reset(self, &tape.projections.segments.fields);
            reader.fast_path = Some(fast_path);
            reader.skips_most = !steps.notes.is_empty();
            if let Some(schemas) = self.element_schemas.as_ref().filter(|_| reader.skips_most) {
                reader.shapes = ShapeChecker::new(self, schemas);
            }
        }
        let mut checker = ElementChecker::new(self.value_syntax(), steps.input);
        while let Some(unit) = steps.next_unit(tape) {
            if unit.kind == unit_kind::PAYLOAD {
                let key = unit_kind::PAYLOAD_KEYS[unit.number as usize];
                let value_start = tape.text.binary_member(key, &steps.input[unit.span()]);
                tape.faults.marker.mark_at(&mut tape.text, value_start, unit.span());
                continue;
            }
            reader.slow_path.segment_number = unit.number.into();
            if unit.kind == unit_kind::UNWRITTEN {
                let text_len = tape.text.len();
                reader.write_segments(
                    unit.span(),
                    unit_kind::SEGMENTS,
                    &mut tape.text,
                    &mut tape.faults,
                );
                tape.text.truncate(text_len);
                continue;
            }
            if let Some(schemas) = &self.element_schemas {
                if unit.kind == unit_kind::CHECK_ONLY {
                    reader.check_segments(
                        unit.span().end,
                        &mut steps.notes,
                        schemas,
                        &mut checker,
                        tape,
                    );
                    continue;
                }
                if let Some(index) = unit_kind::definition(unit.kind)
                    && let Some(definition) = schemas.segments.get(index)
                {
                    checker.check(
                        definition,
                        unit.span(),
                        reader.slow_path.position(),
                        &mut tape.faults,
                    );
                }
            }
            reader.write_segments(unit.span(), unit.kind, &mut tape.text, &mut tape.faults);
        }
        FAST_PATH.set(reader.fast_path.take());
    }
}

impl EdiDecoder {
    /// The same decoder for another interchange.
    pub fn with_syntax(&self, delimiters: EdiDelimiters, charset: Charset) -> Self {
        Self { syntax: Syntax::new(delimiters), charset, ..self.clone() }
    }

    #[inline(always)]
    fn value_syntax(&self) -> ValueSyntax<'_> {
        ValueSyntax::new(self.standard, &self.syntax, self.charset)
    }

    /// Writes the values of the segment at `span` as members, each with a comma before it.
    pub fn write_members(
        &self,
        input: &[u8],
        span: Span,
        out: &mut JsonBuffer,
        faults: &mut Faults,
    ) {
        let mut segment = JsonBuffer::default();
        let mut reader = SegmentReader::new(self, &input[..span.end]);
        reader.write_segments(span, unit_kind::OPEN, &mut segment, faults);
        // The text is `,{"tag":"UNB","UNB01":…`, so the members begin at its second comma.
        if let Some(comma) = memchr::memchr(b',', &segment.as_bytes()[1..]) {
            out.raw(&segment.as_bytes()[comma + 1..]);
        }
    }
}

/// Goes through the segments of one batch, and chooses the path for each.
struct SegmentReader<'a> {
    decoder: &'a EdiDecoder,
    input: &'a [u8],
    fast_path: Option<Box<FastPath>>,
    slow_path: SlowPath<'a>,
    shapes: Option<ShapeChecker<'a>>,
    /// Whether the fast path gets few of the segments, so that it should scan no others.
    skips_most: bool,
}

impl<'a> SegmentReader<'a> {
    fn new(decoder: &'a EdiDecoder, input: &'a [u8]) -> Self {
        let slow_path = SlowPath::new(decoder);
        Self { decoder, input, fast_path: None, slow_path, shapes: None, skips_most: false }
    }

    /// Writes the segments in `span`. `flags` are those of [`unit_kind`].
    fn write_segments(
        &mut self,
        span: Span,
        flags: u32,
        out: &mut JsonBuffer,
        faults: &mut Faults,
    ) {
        let syntax = &self.decoder.syntax;
        let input = &self.input[..span.end];
        let mut at = span.start;
        let mut is_first = flags & unit_kind::FIRST != 0;
        loop {
            if let Some(fast_path) = &mut self.fast_path {
                let omitted_commas = usize::from(is_first);
                let scanned = if self.skips_most { input } else { self.input };
                let written =
                    fast_path.write(self.decoder, scanned, at..span.end, omitted_commas, out);
                at = written.end;
                is_first &= written.segments == 0;
                self.slow_path.advance(written.segments);
            }
            // White space after a terminator is skipped. The unit's first byte begins a segment.
            if at > span.start {
                let blanks = input[at..].iter().take_while(|&&byte| syntax.is_blank(byte)).count();
                if at + blanks >= input.len() {
                    break;
                }
                if blanks > 0 {
                    at += blanks;
                    continue;
                }
            }
            out.raw(if is_first { b"{\"tag\":\"" } else { b",{\"tag\":\"" });
            is_first = false;
            let tag_start = out.len() - 1;
            at = self.slow_path.write_segment(input, at, out, faults);
            faults.marker.mark_at(out, tag_start, self.slow_path.tag_span.clone());
            self.slow_path.advance(1);
            if at >= input.len() {
                break;
            }
        }
        if flags & unit_kind::OPEN != 0 {
            // Takes the closing brace back.
            out.truncate(out.len() - 1);
        }
    }

    /// Takes the segments before `end` off `notes`, and checks them.
    fn check_segments(
        &mut self,
        end: usize,
        notes: &mut &[Unit],
        schemas: &Schemas,
        checker: &mut ElementChecker<'_>,
        tape: &mut Tape,
    ) {
        loop {
            if let Some(shapes) = &mut self.shapes {
                let input = self.input;
                let accepted = dispatch!(SimdLevel::new(), simd => count_accepted(simd, shapes, input, notes, end));
                *notes = &notes[accepted..];
                self.slow_path.segment_number += accepted as u64;
            }
            let Some(note) = notes.first().filter(|note| note.span().start < end) else { return };
            self.check_segment(note.span(), &schemas.segments[note.kind as usize], checker, tape);
            *notes = &notes[1..];
            self.slow_path.segment_number += 1;
        }
    }

    /// Checks a segment that its shape has not shown to be sound.
    fn check_segment(
        &mut self,
        span: Span,
        definition: &SegmentSchema,
        checker: &mut ElementChecker<'_>,
        tape: &mut Tape,
    ) {
        let input = &self.input[..span.end];
        let scanned = if self.shapes.is_some() { input } else { self.input };
        if let Some(fast_path) = &mut self.fast_path
            && fast_path
                .check(self.decoder, scanned, span.clone(), definition, &mut tape.text)
                .is_some()
        {
            return;
        }
        // Decoding finds faults of its own, though its text is not wanted.
        let text_len = tape.text.len();
        self.slow_path.write_segment(input, span.start, &mut tape.text, &mut tape.faults);
        tape.text.truncate(text_len);
        checker.check(definition, span, self.slow_path.position(), &mut tape.faults);
    }
}

/// How many of the first segments stand before `end`, and are sound by their shapes.
#[inline(always)]
fn count_accepted<S: Simd>(
    simd: S,
    shapes: &mut ShapeChecker<'_>,
    input: &[u8],
    notes: &[Unit],
    end: usize,
) -> usize {
    for (index, note) in notes.iter().enumerate() {
        if note.span().start >= end || !shapes.accepts(simd, input, note.span(), note.kind) {
            return index;
        }
    }
    notes.len()
}
