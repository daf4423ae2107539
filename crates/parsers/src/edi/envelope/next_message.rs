//! The fast path from one message to the next, which is most of the framing of short messages.
//!
//! It takes a trailer with just the right count and reference, together with a header that differs
//! from the one before only in its reference. That earlier header had no fault, and no envelope has
//! changed since, so the new one needs only its reference checked. Anything else goes the general way.

use std::mem;

use recordmill_core::edi::EnvelopeLevel;
use recordmill_core::{JsonBuffer, Plan, Span, same_bytes};
use recordmill_definitions::edi::{ByteClass, HeaderSpec};
use recordmill_definitions::schema::{Schemas, ValueSyntax};

use super::{EnvelopeTracker, RecordStart};
use crate::edi::segment::RawSegment;
use crate::options::ValidationLevel;

const MESSAGE: EnvelopeLevel = EnvelopeLevel::Message;

/// The open message's header, as a pattern for the next.
#[derive(Default)]
pub struct HeaderPattern {
    /// Absent unless the fast path may follow this header.
    spec: Option<HeaderSpec>,
    /// The text before the reference, and that after it up to and with the terminator.
    before: Vec<u8>,
    after: Vec<u8>,
    tag_len: usize,
    message_type: String,
    /// The text that a record of such a message begins with. It is empty until it is needed.
    record_start: JsonBuffer,
}

/// Where the fast path has found a trailer and the next header. Both spans include the terminator.
struct Boundary {
    trailer: Span,
    header: Span,
    reference: Span,
}

impl EnvelopeTracker {
    /// Takes a header that has just been added as the pattern for the next, if it is fit for that.
    pub(super) fn note_pattern(&mut self, segment: &RawSegment<'_>, spec: HeaderSpec, plan: &Plan) {
        let needs_every_header =
            self.audits || self.source_layers.is_some() || plan.faults.marker.is_on();
        if needs_every_header || !self.is_plain_message_header(segment, spec) {
            return;
        }
        let Some([before, after]) = segment.around(spec.reference) else { return };
        self.read_element(segment, spec.subject);
        let pattern = &mut self.pattern;
        pattern.spec = Some(spec);
        before.clone_into(&mut pattern.before);
        after.clone_into(&mut pattern.after);
        pattern.after.push(segment.input[segment.span.end]);
        pattern.tag_len = segment.tag.len();
        self.decoder.charset.decode(&self.value).0.as_ref().clone_into(&mut pattern.message_type);
        pattern.record_start.clear();
    }

    /// Whether a decoder can find no fault in the header, and its trailer has the usual form.
    fn is_plain_message_header(&self, segment: &RawSegment<'_>, spec: HeaderSpec) -> bool {
        let is_plain = |&byte: &u8| {
            let class = self.decoder.syntax.class(byte);
            byte.is_ascii_graphic() && class == ByteClass::Text || class.ends_value()
        };
        // A UIT has its reference before its count.
        let is_usual = spec.level == MESSAGE && spec.trailer != "UIT";
        is_usual
            && segment.next == segment.span.end + 1
            && segment.span.len() <= self.decoder.max_values
            && !self.envelopes[MESSAGE as usize].reference.is_empty()
            && segment.text().iter().all(is_plain)
    }

    pub(super) fn forget_pattern(&mut self) {
        self.pattern.spec = None;
    }

    /// Ends the open message at `at` and begins the next, which must end within `input`. Returns the
    /// offset after its header, or `None` if it has done nothing.
    #[inline]
    pub fn pass_to_next_message(
        &mut self,
        input: &[u8],
        at: usize,
        plan: &mut Plan,
    ) -> Option<usize> {
        let spec = self.pattern.spec?;
        let Boundary { trailer, header, reference } = self.find_boundary(input, at, spec)?;
        let tag_len = self.pattern.tag_len;
        let header = plain_segment(input, header, tag_len);
        let checks_elements = self.validation >= ValidationLevel::Elements;
        if checks_elements && !self.accepts_reference(&header, spec, &input[reference.clone()]) {
            return None;
        }
        // Neither segment can have a fault, so a decoder that writes no text need not see them.
        let is_unwritten = self.is_only_checking();
        let trailer = plain_segment(input, trailer, spec.trailer.len());
        self.end_nesting(Some(&trailer), plan);
        self.add_plain_segment(&trailer, is_unwritten);
        let is_record = self.record == Some(RecordStart::Header(MESSAGE));
        if is_record {
            self.end_record(trailer.next, plan);
        } else {
            self.flush(plan);
        }

        let rejections_before = plan.faults.rejections();
        if is_record {
            self.begin_record_from_pattern(header.span.start, plan);
        }
        self.facts.types.add(&self.pattern.message_type, 1);
        self.count_message(&header, plan);
        input[reference].clone_into(&mut self.envelopes[MESSAGE as usize].reference);
        self.position = 0;
        self.add_plain_segment(&header, is_unwritten);
        if checks_elements {
            self.check_control_number(&header, spec, plan);
        }
        self.begin_chosen_walk(&header, plan);
        self.envelopes[MESSAGE as usize].has_error = plan.faults.rejections() > rejections_before;
        Some(header.next)
    }

    #[inline(always)]
    fn find_boundary(&self, input: &[u8], start: usize, spec: HeaderSpec) -> Option<Boundary> {
        let syntax = &self.decoder.syntax;
        let element = [syntax.delimiters.element.first_byte()];
        let mut at = start;
        let mut expect = |text: &[u8]| {
            let found = input.get(at..at + text.len())?;
            at += text.len();
            same_bytes(found, text).then_some(at)
        };
        expect(spec.trailer.as_bytes())?;
        expect(&element)?;
        expect(itoa::Buffer::new().format(self.position + 1).as_bytes())?;
        expect(&element)?;
        expect(&self.envelopes[MESSAGE as usize].reference)?;
        let trailer_end = expect(&[syntax.delimiters.terminator.first_byte()])?;

        let blanks = input[trailer_end..].iter().take_while(|&&byte| syntax.is_blank(byte)).count();
        let header_start = trailer_end + blanks;
        let HeaderPattern { before, after, .. } = &self.pattern;
        let (found_before, rest) = input[header_start..].split_at_checked(before.len())?;
        // Letters and digits are never delimiters.
        let len = rest.iter().take_while(|byte| byte.is_ascii_alphanumeric()).count();
        let found_after = rest.get(len..len + after.len())?;
        let reference_start = header_start + before.len();
        (len > 0 && same_bytes(found_before, before) && same_bytes(found_after, after)).then(|| {
            Boundary {
                trailer: start..trailer_end,
                header: header_start..reference_start + len + after.len(),
                reference: reference_start..reference_start + len,
            }
        })
    }

    fn accepts_reference(&self, header: &RawSegment<'_>, spec: HeaderSpec, value: &[u8]) -> bool {
        let decoder = &*self.decoder;
        let syntax = ValueSyntax::new(decoder.standard, &decoder.syntax, decoder.charset);
        Schemas::service(header.tag).is_none_or(|definition| {
            definition.accepts_value(spec.reference, 0, value, &syntax, header.text())
        })
    }

    #[inline(always)]
    fn add_plain_segment(&mut self, segment: &RawSegment<'_>, is_unwritten: bool) {
        if is_unwritten {
            self.position += 1;
            self.counts.segments += 1;
        } else {
            self.extend_run(segment.span_with_terminator(), 1);
        }
    }

    /// Works as `begin_record` does, and makes the record's first text only once.
    #[inline(always)]
    fn begin_record_from_pattern(&mut self, at: usize, plan: &mut Plan) {
        let start = RecordStart::Header(MESSAGE);
        if self.pattern.record_start.is_empty() {
            let mut text = mem::take(&mut self.pattern.record_start);
            self.write_record_start(start, Some(self.pattern.message_type.as_bytes()), &mut text);
            self.pattern.record_start = text;
        }
        plan.begin(at);
        plan.text.raw(self.pattern.record_start.as_bytes());
        self.note_record_start(start, plan);
    }
}

/// The segment in `span`, which ends with a terminator of one byte.
#[inline(always)]
fn plain_segment(input: &[u8], span: Span, tag_len: usize) -> RawSegment<'_> {
    RawSegment {
        input,
        span: span.start..span.end - 1,
        next: span.end,
        tag: &input[span.start..span.start + tag_len],
        plain_start: None,
        isa_elements: None,
    }
}
