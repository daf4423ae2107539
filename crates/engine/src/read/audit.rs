//! Tells a listener what an acknowledgement is made from.

use std::mem;
use std::ops::Range;

use recordmill_core::edi::{EnvelopeLevel, ServiceSegmentKind};
use recordmill_core::{Code, FaultDetail, Landmark, Level, ServiceSegment};

use super::entry::InputPosition;

/// These come in the order of the input.
pub enum AuditEvent<'a> {
    /// A header or trailer of an interchange, a group or a message, and where it begins.
    Service(&'a ServiceSegment, InputPosition),
    Landmark(&'a Landmark),
    Fault(Code, Level, &'a FaultDetail),
    /// A record has ended that is rejected for this code.
    Rejected(Code, Range<InputPosition>),
}

pub(super) struct Audit {
    listener: Box<dyn FnMut(AuditEvent<'_>) + Send>,
    /// By [`EnvelopeLevel`].
    is_open: [bool; 3],
    /// Whether a message has begun in the open record.
    record_has_message: bool,
    /// Whether the open record has an error that stands in an envelope, but in no message.
    record_has_envelope_error: bool,
}

impl Audit {
    pub fn new(listener: impl FnMut(AuditEvent<'_>) + Send + 'static) -> Self {
        Self {
            listener: Box::new(listener),
            is_open: [false; 3],
            record_has_message: false,
            record_has_envelope_error: false,
        }
    }

    pub fn tell(&mut self, event: AuditEvent<'_>) {
        if let AuditEvent::Service(segment, _) = event {
            let is_header = matches!(segment.kind, ServiceSegmentKind::Header(_));
            self.is_open[segment.level as usize] = is_header;
            self.record_has_message |= is_header && segment.level == EnvelopeLevel::Message;
        }
        (self.listener)(event);
    }

    /// Notes that the open record has an error at the present place.
    pub fn note_error_in_record(&mut self) {
        let [interchange, group, message] = self.is_open;
        self.record_has_envelope_error |= (interchange || group) && !message;
    }

    /// Notes that records have ended. Returns whether the last stood between messages with an error,
    /// as stray segments do. An acknowledgement then rejects the messages of other records too.
    pub fn end_records(&mut self) -> bool {
        let has_message = mem::take(&mut self.record_has_message);
        mem::take(&mut self.record_has_envelope_error) && !has_message
    }
}
