//! Cuts an interchange at its terminators, and acts on each segment by its role.

use std::mem;

use recordmill_core::edi::EnvelopeLevel;
use recordmill_core::{Code, Plan, Span, Window};
use recordmill_definitions::edi::{SegmentRole, TrailerSpec, is_line_break};

use super::embedded::{EmbeddedHeaderSearch, trim_blank_end};
use super::{EdiFramer, FramerMode, FramerProgress};
use crate::edi::binary::{NeedsInput, plan_binary_segment, plan_package};
use crate::edi::recognise::starts_with_header;
use crate::edi::segment::RawSegment;

impl EdiFramer {
    /// Takes segments until the delimiters or the character set may change.
    pub(super) fn read_segments(
        &mut self,
        window: Window<'_>,
        mut at: usize,
        embedded: &mut EmbeddedHeaderSearch,
        plan: &mut Plan,
    ) -> FramerProgress {
        let input = window.bytes;
        let decoder = self.envelopes.decoder.clone();
        let syntax = &decoder.syntax;
        let terminator_len = syntax.delimiters.terminator.byte_len();
        let was_undecided = self.undecided_charset.is_some();
        let wanted_end = input.len().min(plan.wanted_end());
        embedded.use_terminator(syntax.delimiters.terminator);
        while self.mode == FramerMode::Segments
            && self.undecided_charset.is_some() == was_undecided
            && !plan.is_full()
        {
            at += input[at..].iter().take_while(|&&byte| syntax.is_blank(byte)).count();
            if at < wanted_end
                && self.envelopes.is_open(EnvelopeLevel::Message)
                && terminator_len == 1
            {
                let limit =
                    embedded.next(self, window, at).min(at + plan.value_size()).min(wanted_end);
                at = self.read_body(syntax, input, at..limit, plan);
                if let Some(next) = self.envelopes.pass_to_next_message(&input[..limit], at, plan) {
                    at = next;
                    continue;
                }
            }
            if at >= wanted_end {
                break;
            }

            // One segment that the hot loop has not taken.
            let terminator = syntax.segment_end(input, at).unwrap_or(input.len());
            let header = embedded.next(self, window, at);
            let (end, next) = if header < terminator {
                if !embedded.is_certain {
                    return FramerProgress::Wait(at);
                }
                embedded.forget();
                (header, header)
            } else if terminator < input.len() {
                (terminator, terminator + terminator_len)
            } else if window.last {
                (at + trim_blank_end(&input[at..]).len(), input.len())
            } else {
                plan.stop_if_too_long("a segment is", at..input.len());
                return FramerProgress::Wait(at);
            };
            if plan.stop_if_too_long("a segment is", at..end) {
                return FramerProgress::Wait(at);
            }
            match self.read_segment(window, at..end, next, plan) {
                Ok(next) => at = next,
                Err(NeedsInput) => return FramerProgress::Wait(at),
            }
        }
        FramerProgress::To(at)
    }

    /// Takes the segment at `span`, whose terminator ends at `next`. Returns where to go on.
    fn read_segment(
        &mut self,
        window: Window<'_>,
        span: Span,
        next: usize,
        plan: &mut Plan,
    ) -> Result<usize, NeedsInput> {
        if span.is_empty() {
            if next == span.start {
                // A header begins right here.
                self.mode = FramerMode::AwaitingHeader;
            } else {
                self.envelopes.flush(plan);
                plan.faults.raise(
                    self.standard.terminator,
                    span.start,
                    || "a terminator is doubled",
                );
            }
            return Ok(next);
        }
        let input = window.bytes;
        let mut tag_buffer = mem::take(&mut self.tag);
        let plain_start = self.syntax().plain_start(&input[span.clone()]);
        let tag = match plain_start {
            Some([tag, ..]) => tag,
            None => {
                self.syntax().read_value(&input[..span.end], span.start, &mut tag_buffer);
                &tag_buffer
            }
        };
        let tag = tag.trim_ascii();
        let segment = RawSegment { input, span, next, tag, plain_start, isa_elements: None };
        let result = self.add_segment(window, &segment, plan);
        self.tag = tag_buffer;
        result
    }

    fn add_segment(
        &mut self,
        window: Window<'_>,
        segment: &RawSegment<'_>,
        plan: &mut Plan,
    ) -> Result<usize, NeedsInput> {
        let role = (self.standard.role)(segment.tag);
        if self.declares_delimiters(segment, role) {
            self.mode = FramerMode::AwaitingHeader;
            return Ok(segment.span.start);
        }
        let in_message = self.envelopes.is_open(EnvelopeLevel::Message);
        if let SegmentRole::Header(header) = role {
            self.envelopes.close_unclosed(header.level, Some(segment), segment.span.start, plan);
        }
        let rejections_before = plan.faults.rejections();
        // A payload's bytes say nothing about the character set.
        if !matches!(role, SegmentRole::Binary(_)) {
            self.decide_charset(window, &segment.span, plan)?;
        }
        match role {
            SegmentRole::Header(header) => {
                self.envelopes.add_header(segment, header, rejections_before, plan);
                self.check_isa16(segment, plan);
            }
            // The envelope stays open, and is reported as unclosed.
            SegmentRole::Trailer(trailer) if self.envelopes.is_cut_short(segment, trailer) => {
                self.envelopes.end_nesting(None, plan);
                self.envelopes.count_segment(segment);
            }
            SegmentRole::Trailer(trailer) => self.add_trailer(segment, trailer, plan),
            SegmentRole::Binary(element) if in_message => {
                return plan_binary_segment(&mut self.envelopes, window, segment, element, plan);
            }
            SegmentRole::Package => {
                return plan_package(&mut self.envelopes, window, segment, plan);
            }
            SegmentRole::Acknowledgement if !in_message => self.add_ta1(segment, plan),
            SegmentRole::Service if !in_message => {
                self.envelopes.add_service_segment(segment, plan)
            }
            SegmentRole::Body
            | SegmentRole::Advice
            | SegmentRole::Binary(_)
            | SegmentRole::Acknowledgement
            | SegmentRole::Service => {
                if !in_message {
                    self.envelopes.note_stray(segment, plan);
                }
                self.envelopes.add_segment(segment, plan);
            }
        }
        if segment.next == segment.span.end {
            // Without its terminator it would run into the next unit.
            self.envelopes.flush(plan);
        }
        Ok(segment.next)
    }

    /// Whether the segment begins an interchange, which may have other delimiters.
    fn declares_delimiters(&self, segment: &RawSegment<'_>, role: SegmentRole) -> bool {
        let has_such_tag = match role {
            SegmentRole::Header(header) => header.level == EnvelopeLevel::Interchange,
            _ => segment.tag.starts_with(b"UNA") && !self.standard.is_x12(),
        };
        has_such_tag
            && starts_with_header(self.standard, &segment.input[segment.span_with_terminator()])
    }

    fn add_ta1(&mut self, segment: &RawSegment<'_>, plan: &mut Plan) {
        let is_own_record = self.envelopes.begin_standalone(segment, plan);
        if !segment.is_terminated(self.syntax()) {
            plan.faults.raise(
                self.standard.unclosed_message,
                &segment.span,
                || "the TA1 breaks off",
            );
        }
        self.envelopes.extend_run(segment.span_with_terminator(), 1);
        if is_own_record {
            self.envelopes.end_record(segment.next, plan);
        }
    }

    fn add_trailer(&mut self, segment: &RawSegment<'_>, trailer: TrailerSpec, plan: &mut Plan) {
        let mut next = segment.next;
        if !segment.is_terminated(self.syntax()) {
            next = segment.span.end;
            // A file's last line often lacks its line break.
            if !is_line_break(self.syntax().delimiters.terminator.first_byte()) {
                plan.faults.raise(self.standard.terminator, &segment.span, || {
                    self.envelopes
                        .fault_detail(segment, "the last segment has no terminator".into())
                });
            }
        }
        let segment = RawSegment { span: segment.span.clone(), next, ..*segment };
        self.envelopes.add_trailer(&segment, trailer, plan);

        let ends_interchange = trailer.level == EnvelopeLevel::Interchange;
        if ends_interchange {
            self.una_delimiters = None;
        }
        if ends_interchange && self.first_only {
            self.mode = FramerMode::Ignoring(0);
        } else if !self.envelopes.expects_segments() {
            self.mode = FramerMode::AwaitingHeader;
        }
    }

    /// If an ISA lacks ISA16, its terminator passes for the component separator, and the line
    /// break for the terminator. The GS after it shows that, by ending in this "separator".
    fn check_isa16(&self, segment: &RawSegment<'_>, plan: &mut Plan) {
        let component = self.syntax().delimiters.component;
        if segment.tag == b"GS"
            && component.is_some_and(|component| component.first_byte() == b'~')
            && segment.text().trim_ascii_end().ends_with(b"~")
        {
            plan.faults.raise(Code::X12Terminator, &segment.span, || {
                "the ISA seems to lack ISA16: \"~\" is read as the component separator, and each line as a segment"
            });
        }
    }
}
