//! How an envelope ends: with a trailer, whose count and reference are checked, or without one.

use recordmill_core::edi::EnvelopeLevel;
use recordmill_core::{Level, Plan, counted, quoted, same_bytes};
use recordmill_definitions::edi::TrailerSpec;

use super::{EnvelopeTracker, RecordStart, Tally};
use crate::Purpose;
use crate::edi::segment::RawSegment;

impl EnvelopeTracker {
    pub fn add_trailer(&mut self, segment: &RawSegment<'_>, trailer: TrailerSpec, plan: &mut Plan) {
        let level = trailer.level;
        let start = segment.span.start;
        let is_unwritten = level == EnvelopeLevel::Message && self.is_only_checking();
        match level {
            EnvelopeLevel::Interchange => {
                self.close_unclosed(EnvelopeLevel::Group, Some(segment), start, plan)
            }
            EnvelopeLevel::Group => {
                self.close_unclosed(EnvelopeLevel::Message, Some(segment), start, plan)
            }
            EnvelopeLevel::Message if self.is_open(level) => {
                self.end_strays(start, plan);
                self.end_nesting(Some(segment), plan);
            }
            // The message has lost its header, and this is the last of its stray segments.
            EnvelopeLevel::Message => {
                self.note_stray(segment, plan);
                self.extend_run(segment.span_with_terminator(), 1);
                return self.end_strays(segment.next, plan);
            }
        }
        self.count_segment(segment);
        if self.is_open(level) {
            if !self.is_plainly_right(segment, trailer) {
                self.check_count(segment, trailer, plan);
                self.check_reference(segment, trailer, plan);
            }
            self.report_trailer(level, Some(segment), plan);
        } else {
            // Without that header, a job cannot tell the sender, a duplicate or test traffic.
            let is_needed = level == EnvelopeLevel::Interchange && self.purpose == Purpose::Deliver;
            let standard = self.decoder.standard;
            let code = if is_needed { standard.lost_header } else { standard.no_envelope };
            plan.faults.raise(code, &segment.span, || {
                let tag = String::from_utf8_lossy(segment.tag);
                let message = format!("{tag} closes no {}: its header is missing", level.name());
                self.fault_detail(segment, message)
            });
        }
        if is_unwritten {
            self.flush_unwritten(plan);
        }
        self.envelopes[level as usize].trailer = None;
        if let Some(layers) = &mut self.source_layers {
            layers.close(level, plan);
        }
        if self.record == Some(RecordStart::Header(level)) {
            self.end_record(segment.next, plan);
        }
    }

    /// Whether a trailer has lost its terminator and the end of its reference.
    pub fn is_cut_short(&mut self, segment: &RawSegment<'_>, trailer: TrailerSpec) -> bool {
        if segment.is_terminated(&self.decoder.syntax) || !self.is_open(trailer.level) {
            return false;
        }
        self.read_element(segment, trailer.reference);
        let expected = &self.envelopes[trailer.level as usize].reference;
        expected.len() > self.value.len() && expected.starts_with(&self.value)
    }

    /// Ends the envelopes that are open from `outermost` inward, each with a fault. The segment
    /// `next` has come at `at` before their trailers, or else the input has ended there.
    pub fn close_unclosed(
        &mut self,
        outermost: EnvelopeLevel,
        next: Option<&RawSegment<'_>>,
        at: usize,
        plan: &mut Plan,
    ) {
        self.end_strays(at, plan);
        self.end_nesting(None, plan);
        for &level in EnvelopeLevel::ALL[outermost as usize..].iter().rev() {
            let envelope = &mut self.envelopes[level as usize];
            let Some(trailer) = envelope.trailer.take() else { continue };
            if let Some(layers) = &mut self.source_layers {
                layers.close(level, plan);
            }
            let standard = self.decoder.standard;
            let code = match level {
                EnvelopeLevel::Interchange | EnvelopeLevel::Group => standard.unclosed_envelope,
                EnvelopeLevel::Message => standard.unclosed_message,
            };
            plan.faults.raise(code, next.map_or(at..at, |next| next.span.clone()), || {
                let found = match next {
                    Some(next) => format!("{} comes", String::from_utf8_lossy(next.tag)),
                    None => "the input ends".into(),
                };
                let reference = quoted(&envelope.reference);
                format!("{found} before the {trailer} of {} {reference}", level.name())
            });
            self.report_trailer(level, None, plan);
            if self.record == Some(RecordStart::Header(level)) {
                // A job must know the message again when it is resent whole.
                if plan.faults.levels().of(code) == Level::Error && self.purpose != Purpose::Screen
                {
                    plan.reject();
                }
                self.end_record(at, plan);
            }
        }
    }

    /// What the trailer of an envelope counts, and how many of those there are.
    fn counted_content(&self, level: EnvelopeLevel, tally: Tally) -> (u64, &'static str) {
        match level {
            EnvelopeLevel::Message => (self.position, "segment"),
            EnvelopeLevel::Interchange if tally.groups > 0 || self.decoder.standard.is_x12() => {
                (tally.groups, "group")
            }
            EnvelopeLevel::Interchange | EnvelopeLevel::Group => (tally.messages, "message"),
        }
    }

    /// Whether a trailer states the right count. A count of messages may include the packages.
    pub(super) fn is_right_count(
        &self,
        level: EnvelopeLevel,
        tally: Tally,
        stated: Option<u64>,
    ) -> bool {
        let (found, noun) = self.counted_content(level, tally);
        stated == Some(found) || noun == "message" && stated == Some(found + tally.packages)
    }

    /// Whether this is a message's trailer with just the right count and reference. Nearly all are,
    /// and this shows it without a copy.
    fn is_plainly_right(&self, segment: &RawSegment<'_>, trailer: TrailerSpec) -> bool {
        let count = segment.plain_start_value(trailer.count);
        let reference = segment.plain_start_value(trailer.reference);
        let (Some(count), Some(reference)) = (count, reference) else { return false };
        trailer.level == EnvelopeLevel::Message
            && same_bytes(count, itoa::Buffer::new().format(self.position).as_bytes())
            && same_bytes(reference, &self.envelopes[trailer.level as usize].reference)
    }

    fn check_count(&mut self, segment: &RawSegment<'_>, trailer: TrailerSpec, plan: &mut Plan) {
        self.read_element(segment, trailer.count);
        let stated =
            str::from_utf8(&self.value).ok().and_then(|text| text.trim().parse::<u64>().ok());
        let level = trailer.level;
        let standard = self.decoder.standard;
        let tally = self.envelopes[level as usize].tally;
        if self.is_allowed_blank(segment) {
            return;
        }
        if let Some(assumptions) = &mut self.assumptions
            && assumptions.defer_count(level, tally, stated)
        {
            return;
        }
        if self.is_right_count(level, tally, stated) {
            return;
        }

        let (found, noun) = self.counted_content(level, tally);
        let states_messages_and_packages = stated == Some(tally.messages + tally.packages);
        let states_more = stated > Some(found);
        // Some EDIFACT senders count the messages where they should count the groups.
        let is_miscounted = states_messages_and_packages && !standard.is_x12();
        let code = match level {
            EnvelopeLevel::Message if states_more && self.needs_all_segments => {
                standard.missing_segments
            }
            EnvelopeLevel::Interchange | EnvelopeLevel::Group if states_more && !is_miscounted => {
                standard.missing_content
            }
            _ => standard.count[level as usize],
        };
        plan.faults.raise(code, &segment.span, || {
            let tag = String::from_utf8_lossy(segment.tag);
            let stated = stated.map_or_else(|| quoted(&self.value), |stated| counted(stated, noun));
            let message = format!("{tag} says {stated}, the {} has {found}", level.name());
            self.element_detail(segment, trailer.count, message)
        });
    }

    fn check_reference(&mut self, segment: &RawSegment<'_>, trailer: TrailerSpec, plan: &mut Plan) {
        self.read_element(segment, trailer.reference);
        let level = trailer.level;
        let expected = &self.envelopes[level as usize].reference;
        if self.value.trim_ascii() == expected.trim_ascii() || self.is_allowed_blank(segment) {
            return;
        }
        plan.faults.raise(self.decoder.standard.reference[level as usize], &segment.span, || {
            let message = format!(
                "{} has the reference {}, the {}'s header has {}",
                String::from_utf8_lossy(segment.tag),
                quoted(&self.value),
                level.name(),
                quoted(expected)
            );
            self.element_detail(segment, trailer.reference, message)
        });
    }

    /// Whether the value just read is empty, and may be. The trailers of interactive EDIFACT need
    /// neither a count nor a reference.
    fn is_allowed_blank(&self, segment: &RawSegment<'_>) -> bool {
        self.value.is_empty() && segment.tag.starts_with(b"UI")
    }
}
