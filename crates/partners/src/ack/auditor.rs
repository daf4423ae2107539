//! Follows the envelopes and faults of the inputs, and has each envelope answered as it closes.

use std::sync::Arc;

use recordmill_core::ServiceSegment;
use recordmill_core::edi::{EdiDelimiters, EnvelopeLevel, ServiceSegmentKind};
use recordmill_engine::read::AuditEvent;
use recordmill_settings::{AckKind, Form};
use recordmill_store::{Spool, SwapSpace};

use super::answer::Answer;
use super::envelope::{ElementsByKey, ReceivedEnvelope};
use super::fault::ReportedFault;
use super::rejection::rejects;
use super::{SoundParts, contrl, x12};

pub(super) struct Auditor {
    space: Arc<SwapSpace>,
    /// The kind of X12 answer that the profile asks for.
    kind: Option<AckKind>,
    sound_parts: SoundParts,
    interchange: Option<ReceivedEnvelope>,
    group: Option<ReceivedEnvelope>,
    message: Option<ReceivedEnvelope>,
    /// Those of the latest interchange, which its answer uses too.
    delimiters: EdiDelimiters,
    /// The answers that are still to be written, in order.
    pub finished_answers: Vec<Answer>,
    pub unanswerable_messages: u64,
}

impl Auditor {
    pub fn new(space: Arc<SwapSpace>, kind: Option<AckKind>, sound_parts: SoundParts) -> Self {
        Self {
            space,
            kind,
            sound_parts,
            interchange: None,
            group: None,
            message: None,
            delimiters: EdiDelimiters::EDIFACT,
            finished_answers: Vec::new(),
            unanswerable_messages: 0,
        }
    }

    pub fn handle(&mut self, event: AuditEvent<'_>) {
        match event {
            AuditEvent::Service(segment) => match segment.kind {
                ServiceSegmentKind::Header(delimiters) => self.open(segment, delimiters),
                ServiceSegmentKind::Trailer => self.close(segment),
            },
            AuditEvent::Landmark(landmark) => {
                if let Some(message) = &mut self.message {
                    message.advance(landmark);
                }
            }
            AuditEvent::Fault(code, level, detail) => {
                if rejects(code, level)
                    && let Some(envelope) = self.innermost_envelope()
                {
                    envelope.add_fault(ReportedFault::new(code, detail));
                }
            }
        }
    }

    fn envelope_at(&mut self, level: EnvelopeLevel) -> &mut Option<ReceivedEnvelope> {
        match level {
            EnvelopeLevel::Interchange => &mut self.interchange,
            EnvelopeLevel::Group => &mut self.group,
            EnvelopeLevel::Message => &mut self.message,
        }
    }

    fn innermost_envelope(&mut self) -> Option<&mut ReceivedEnvelope> {
        self.message.as_mut().or(self.group.as_mut()).or(self.interchange.as_mut())
    }

    fn open(&mut self, header: &ServiceSegment, delimiters: EdiDelimiters) {
        let level = header.level;
        if level == EnvelopeLevel::Interchange {
            self.delimiters = delimiters;
        }
        let envelope = ReceivedEnvelope::new(elements_of(header), Spool::new(&self.space));
        *self.envelope_at(level) = Some(envelope);
    }

    fn close(&mut self, trailer: &ServiceSegment) {
        let level = trailer.level;
        let Some(mut envelope) = self.envelope_at(level).take() else { return };
        envelope.trailer = elements_of(trailer);
        envelope.is_refused = self.sound_parts == SoundParts::Reject;
        if envelope.is_x12() {
            self.answer_x12(level, envelope);
        } else {
            self.answer_edifact(level, envelope);
        }
    }

    fn answer_x12(&mut self, level: EnvelopeLevel, envelope: ReceivedEnvelope) {
        match (level, &mut self.interchange, &mut self.group) {
            (EnvelopeLevel::Interchange, ..) => {
                if let Some(segments) = x12::answer_interchange(envelope, self.kind) {
                    self.finish_answer(Form::X12, segments);
                }
            }
            (EnvelopeLevel::Group, Some(interchange), _) => {
                x12::answer_group(envelope, interchange, self.kind)
            }
            (EnvelopeLevel::Group, None, _) => {}
            (EnvelopeLevel::Message, Some(_), Some(group)) => {
                x12::answer_message(&envelope, group, self.kind)
            }
            (EnvelopeLevel::Message, ..) => self.unanswerable_messages += 1,
        }
    }

    fn answer_edifact(&mut self, level: EnvelopeLevel, envelope: ReceivedEnvelope) {
        let interchange = self.interchange.as_mut().filter(|open| contrl::can_answer(open));
        match (level, interchange) {
            (EnvelopeLevel::Interchange, _) => {
                if let Some(segments) = contrl::answer_interchange(envelope) {
                    self.finish_answer(Form::Edifact, segments);
                }
            }
            (EnvelopeLevel::Group, Some(interchange)) => {
                contrl::answer_group(envelope, interchange)
            }
            (EnvelopeLevel::Group, None) => {}
            (EnvelopeLevel::Message, Some(interchange)) => {
                let version = contrl::ContrlVersion::of(interchange);
                let parent = self.group.as_mut().unwrap_or(interchange);
                contrl::answer_message(&envelope, parent, version);
            }
            (EnvelopeLevel::Message, None) => self.unanswerable_messages += 1,
        }
    }

    fn finish_answer(&mut self, form: Form, segments: Spool) {
        self.finished_answers.push(Answer { form, delimiters: self.delimiters, segments });
    }
}

fn elements_of(segment: &ServiceSegment) -> ElementsByKey {
    serde_json::from_slice(segment.values.as_bytes()).unwrap_or_default()
}
