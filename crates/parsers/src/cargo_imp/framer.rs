//! Cuts Cargo-IMP into lines, and decides where each message begins and ends.
//!
//! A record begins with the first line of its envelope, so one may be open before its message is.

use std::mem;
use std::sync::Arc;

use recordmill_core::{
    Code, EnvelopeLayer, Framer, InputFacts, Plan, Span, TreeWriter, Window, quoted,
};

use super::definitions::DEFINITIONS;
use super::envelope::{TypeBEnvelope, is_teletype_mark};
use super::line::{LineMarker, MessageIdentifier, is_answer, trim_line};
use super::message::MessageBuilder;
use crate::options::ReadOptions;
use crate::sample::Sample;

const START_OF_HEADING: char = '\u{1}';
const END_OF_TEXT: char = '\u{3}';

#[derive(Default)]
pub struct CargoImpFramer {
    message: Option<MessageBuilder>,
    /// The envelope lines that precede the next message.
    envelope: TypeBEnvelope,
    /// Whether the last line was a blank one inside a message.
    after_blank_line: bool,
    /// Whether the last line ended with a carriage return.
    after_return: bool,
    /// Whether the input's lines end with a carriage return alone.
    breaks_by_return: bool,
    /// The text around the records' source, if that is kept. The first plan takes it.
    source_layer: Option<Arc<EnvelopeLayer>>,
    facts: InputFacts,
}

impl CargoImpFramer {
    pub fn new(options: &ReadOptions, sample: &Sample<'_>) -> Self {
        let mut framer = Self { breaks_by_return: sample.line_break() == b'\r', ..Self::default() };
        if options.keep_source {
            // A blank line parts messages that have no version.
            let layer = EnvelopeLayer { line_end: sample.line_end(), ..EnvelopeLayer::default() };
            framer.source_layer = Some(Arc::new(layer));
        }
        framer
    }

    fn add_line(&mut self, raw_line: &str, span: Span, plan: &mut Plan) {
        let line = trim_line(raw_line);
        let marker =
            &LineMarker { marker: plan.faults.marker.clone(), text: raw_line, start: span.start };
        let identifier = MessageIdentifier::parse(line).filter(|&found| self.begins_message(found));
        let mut line_as_envelope = TypeBEnvelope::default();
        line_as_envelope.add_line(line, marker);
        let begins_envelope = raw_line.starts_with(START_OF_HEADING)
            || line_as_envelope.has_priority()
            || self.after_blank_line && !line_as_envelope.is_empty();
        self.after_blank_line = false;
        let ends_record = match self.message {
            Some(_) => identifier.is_some() || begins_envelope || is_teletype_mark(line),
            // The priority comes first in an envelope, so what looked like addresses before it was
            // none.
            None => line_as_envelope.has_priority() && !self.envelope.has_priority(),
        };
        if ends_record {
            self.end_message(span.start, plan);
        }

        if let Some(identifier) = identifier {
            self.message = Some(self.begin_message(identifier, marker, plan));
        } else if let Some(message) = &mut self.message {
            if line.is_empty() {
                self.after_blank_line = true;
            } else {
                message.add_line(line, &span, marker, plan);
            }
        } else if self.envelope.add_line(line, marker) {
            if !plan.in_record() && !self.envelope.is_empty() {
                plan.begin(span.start);
            }
        } else {
            let mut message = self.begin_message(MessageIdentifier::MISSING, marker, plan);
            plan.faults.raise(Code::CargoImpNoMessage, &span, || {
                format!("{} stands in no message", quoted(line))
            });
            message.add_line(line, &span, marker, plan);
            self.message = Some(message);
        }

        if raw_line.contains(END_OF_TEXT) {
            self.end_message(span.end, plan);
        }
    }

    /// Whether a line with the form of an identifier is one. Inside a message, a segment's tag or
    /// an airport's code has that form too.
    fn begins_message(&self, identifier: MessageIdentifier<'_>) -> bool {
        let Some(message) = &self.message else { return true };
        let has_version = identifier.version.is_some();
        let stands_apart = self.after_blank_line && message.may_end();
        if is_answer(identifier.message_type) {
            has_version || stands_apart || message.ends_at_next_answer()
        } else if DEFINITIONS.knows_type(identifier.message_type) {
            has_version && !message.awaits_quote() || stands_apart
        } else {
            has_version && stands_apart && identifier.message_type.starts_with('F')
        }
    }

    /// Starts a record's text, with the envelope lines so far.
    fn begin_message(
        &mut self,
        identifier: MessageIdentifier<'_>,
        line: &LineMarker<'_>,
        plan: &mut Plan,
    ) -> MessageBuilder {
        if !plan.in_record() {
            plan.begin(line.start);
        }
        let envelope = mem::take(&mut self.envelope);
        if let Some((sender, recipient)) = envelope.partners() {
            self.facts.add_partners(sender, recipient);
        }
        let mut record_type = None;
        if !identifier.message_type.is_empty() {
            self.facts.types.add(identifier.message_type, 1);
            record_type = Some(identifier.message_type.as_bytes());
        }
        let members = envelope.members();
        let mut tree = TreeWriter::default();
        tree.open(&mut plan.text, record_type, (!envelope.is_empty()).then_some(&[&members]));
        MessageBuilder::new(identifier, line, tree)
    }

    /// Ends the open record, if there is one. It may be an envelope without a message.
    fn end_message(&mut self, at: usize, plan: &mut Plan) {
        let message = match self.message.take() {
            Some(message) => message,
            None if plan.in_record() => {
                self.begin_message(MessageIdentifier::MISSING, &LineMarker::default(), plan)
            }
            None => return,
        };
        message.finish(at, plan);
        plan.end(at);
    }
}

impl Framer for CargoImpFramer {
    fn frame(&mut self, window: Window<'_>, plan: &mut Plan) -> usize {
        let input = window.bytes;
        if let Some(layer) = self.source_layer.take() {
            plan.set_source_envelope([layer].into());
        }
        let mut at = 0;
        while at < input.len() && !plan.is_full() && !plan.is_stopped() {
            let line_len = memchr::memchr3(b'\n', b'\r', END_OF_TEXT as u8, &input[at..]);
            let end = line_len.map_or(input.len(), |len| at + len + 1);
            if plan.stop_if_too_long("a line is", at..end) || line_len.is_none() && !window.last {
                break;
            }
            let line = &input[at..end];
            // Teletypes end a line with two returns and a line feed.
            let is_rest_of_line_end =
                self.after_return && (line == b"\n" || line == b"\r" && !self.breaks_by_return);
            if !is_rest_of_line_end {
                self.add_line(&String::from_utf8_lossy(line), at..end, plan);
            }
            self.after_return = line.ends_with(b"\r");
            at = end;
        }
        if window.last && at == input.len() && !plan.is_stopped() {
            self.end_message(at, plan);
        }
        at
    }

    fn facts(&mut self) -> InputFacts {
        mem::take(&mut self.facts)
    }
}
