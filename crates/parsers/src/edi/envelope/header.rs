//! What a header does: it opens its envelope, is counted, and may begin a record.

use std::mem;

use recordmill_core::edi::EnvelopeLevel;
use recordmill_core::{Code, FaultDetail, Plan};
use recordmill_definitions::edi::HeaderSpec;

use super::{EnvelopeTracker, RecordStart, Tally, write_members};
use crate::edi::segment::RawSegment;

impl EnvelopeTracker {
    /// Takes a header. The caller has closed what was still open at its level.
    ///
    /// `rejections_before` is the plan's count from before the header's first fault. Any error
    /// since then rejects all records under the header.
    pub fn add_header(
        &mut self,
        segment: &RawSegment<'_>,
        header: HeaderSpec,
        rejections_before: u64,
        plan: &mut Plan,
    ) {
        if let Some(assumptions) = &mut self.assumptions {
            assumptions.note_header(header.level, &mut self.control_numbers);
        }
        let faults_before = plan.faults.raised();
        self.report_header(header.level, segment, plan);
        self.open_envelope(segment, header, plan);
        self.check_header(segment, header, plan);
        self.select_schema(segment, header, plan);
        self.envelopes[header.level as usize].has_error =
            plan.faults.rejections() > rejections_before;
        if self.is_only_checking() {
            self.flush_unwritten(plan);
        }
        self.forget_pattern();
        if plan.faults.raised() == faults_before {
            self.note_pattern(segment, header, plan);
        }
    }

    fn open_envelope(&mut self, segment: &RawSegment<'_>, header: HeaderSpec, plan: &mut Plan) {
        let level = header.level;
        self.flush(plan);
        if level == EnvelopeLevel::Interchange && self.marks_interchanges {
            plan.begin_interchange();
        }

        // The buffer leaves `self` for a moment, so that the type can borrow from it.
        self.read_element(segment, header.subject);
        let subject = mem::take(&mut self.value);
        let mut message_type = None;
        if level == EnvelopeLevel::Message {
            let name = self.decoder.charset.decode(&subject).0;
            self.facts.types.add(&name, 1);
            message_type = Some(name);
        }
        if self.record.is_none() && level >= self.record_level {
            let record_type = message_type.as_deref().map(str::as_bytes);
            self.begin_record(RecordStart::Header(level), record_type, segment.span.start, plan);
        }
        self.value = subject;

        match level {
            EnvelopeLevel::Interchange => self.count_interchange(segment, header),
            EnvelopeLevel::Group => self.count_group(segment, plan),
            EnvelopeLevel::Message => self.count_message(segment, plan),
        }
        self.read_element(segment, header.reference);
        let envelope = &mut self.envelopes[level as usize];
        mem::swap(&mut envelope.reference, &mut self.value);
        envelope.trailer = Some(header.trailer.into());
        envelope.members.clear();
        envelope.tally = Tally::default();
        self.position = 0;
        self.write_header(segment, header, plan);
    }

    /// Adds the header to the open record, or else keeps its values for the records under it.
    fn write_header(&mut self, segment: &RawSegment<'_>, header: HeaderSpec, plan: &mut Plan) {
        let in_record = self.record.is_some();
        if in_record && segment.isa_elements.is_none() {
            return self.extend_run(segment.span_with_terminator(), 1);
        }
        let envelope = &mut self.envelopes[header.level as usize];
        if !in_record && let Some(layers) = &mut self.source_layers {
            let text = &segment.input[segment.span_with_terminator()];
            layers.open(&self.decoder, header, text, &envelope.reference, plan);
        }
        self.counts.segments += 1;
        write_members(&self.decoder, segment, &mut envelope.members, &mut plan.faults);
        if in_record {
            // A decoder cannot read an ISA, so the framer writes it.
            let start = segment.span.start;
            plan.text.raw(b"{\"tag\":");
            plan.faults.marker.mark_next(&mut plan.text, start..start + segment.tag.len());
            plan.text.string(segment.tag);
            plan.text.raw(envelope.members.as_bytes());
            plan.text.byte(b'}');
            self.is_record_empty = false;
        }
    }

    /// Counts an interchange, and notes its partners. The sender is in `self.value`.
    fn count_interchange(&mut self, segment: &RawSegment<'_>, header: HeaderSpec) {
        self.counts.interchanges += 1;
        let sender = self.decoder.charset.decode(&self.value).0.into_owned();
        self.read_element(segment, header.recipient);
        self.facts.add_partners(&sender, &self.decoder.charset.decode(&self.value).0);
    }

    /// Counts a group, and checks what it stands in.
    fn count_group(&mut self, segment: &RawSegment<'_>, plan: &mut Plan) {
        self.counts.groups += 1;
        let [interchange, ..] = &mut self.envelopes;
        interchange.tally.groups += 1;
        if !interchange.is_open() {
            self.raise_no_envelope(segment, EnvelopeLevel::Group, EnvelopeLevel::Interchange, plan);
        } else if interchange.tally.ungrouped > 0 && !self.decoder.standard.is_x12() {
            raise_mixed_grouping(segment, plan);
        }
    }

    /// Counts a message, and checks what it stands in. Only EDIFACT may do without groups.
    pub(super) fn count_message(&mut self, segment: &RawSegment<'_>, plan: &mut Plan) {
        self.counts.messages += 1;
        let [interchange, group, _] = &mut self.envelopes;
        interchange.tally.messages += 1;
        group.tally.messages += 1;
        if !group.is_open() {
            interchange.tally.ungrouped += 1;
        }
        if !interchange.is_open() {
            self.raise_no_envelope(
                segment,
                EnvelopeLevel::Message,
                EnvelopeLevel::Interchange,
                plan,
            );
        } else if !group.is_open() && self.decoder.standard.is_x12() {
            self.raise_no_envelope(segment, EnvelopeLevel::Message, EnvelopeLevel::Group, plan);
        } else if !group.is_open() && interchange.tally.groups > 0 {
            raise_mixed_grouping(segment, plan);
        }
    }

    fn raise_no_envelope(
        &self,
        segment: &RawSegment<'_>,
        level: EnvelopeLevel,
        missing: EnvelopeLevel,
        plan: &mut Plan,
    ) {
        plan.faults.raise(self.decoder.standard.no_envelope, &segment.span, || {
            let message = format!("this {} stands in no {}", level.name(), missing.name());
            FaultDetail::from(message).segment(segment.tag, None)
        });
    }
}

fn raise_mixed_grouping(segment: &RawSegment<'_>, plan: &mut Plan) {
    plan.faults.raise(Code::EdifactMixedGrouping, &segment.span, || {
        let message = String::from("the interchange has both groups and messages outside them");
        FaultDetail::from(message).segment(segment.tag, None)
    });
}
