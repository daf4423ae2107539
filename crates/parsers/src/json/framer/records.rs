//! Plans the JSON records: a small one as a unit for a decoder, and any other as it comes.

use std::ops::ControlFlow;

use recordmill_core::{JsonBuffer, PlaceMarker, Plan, Unit, Window};

use super::{After, COMMA_OR_END, JsonFramer, JsonScanners, JsonState, OpenContainer};
use crate::SMALL_RECORD;
use crate::json::compact::CompactOutcome;
use crate::json::envelope::envelope_object;
use crate::json::extent::{ContainerEnd, find_end};
use crate::json::fault::JsonFault;
use crate::json::recovery::RecordMarker;
use crate::sample::Sample;

/// No more of a line's indentation is kept.
const MAX_INDENT: usize = 200;

impl JsonFramer {
    /// Takes a line of JSON Lines as a record.
    #[inline]
    pub(super) fn line_record(
        &mut self,
        scanners: &mut JsonScanners<'_>,
        at: usize,
        plan: &mut Plan,
    ) -> Option<usize> {
        let rest = &scanners.window.bytes[at..];
        let max_len = max_small_record(plan);
        let len = match memchr::memchr(self.line_break, &rest[..rest.len().min(max_len)]) {
            Some(len) => len,
            None if rest.len() >= max_len => return self.begin_streamed_record(scanners, at, plan),
            None if scanners.window.last => rest.len(),
            None => return None,
        };
        plan.record(Unit::new(at..at + len, 0));
        Some(at + len)
    }

    /// Begins a record. In an array, the record ends only with the token after it, since that may
    /// show it to be damaged.
    pub(super) fn begin_record(
        &mut self,
        scanners: &mut JsonScanners<'_>,
        at: usize,
        plan: &mut Plan,
    ) -> Option<usize> {
        let input = scanners.window.bytes;
        if !matches!(input[at], b'{' | b'[') {
            return self.begin_streamed_record(scanners, at, plan);
        }
        let end = match find_end(input, at, max_small_record(plan)) {
            ContainerEnd::At(end) => end,
            ContainerEnd::BeyondInput if !scanners.window.last => return None,
            ContainerEnd::BeyondInput | ContainerEnd::Doubtful => {
                return self.begin_streamed_record(scanners, at, plan);
            }
        };
        if self.first_key_marker.is_none() {
            self.first_key_marker = Some(RecordMarker::by_first_key(&input[at..end]));
        }
        self.plan_record_start(input, at, plan);
        plan.unit(Unit::new(at..end, 0));
        self.after_value(end, plan);
        Some(end)
    }

    /// Begins a record that the framer checks itself, since it is large or its end is in doubt.
    pub(super) fn begin_streamed_record(
        &mut self,
        scanners: &mut JsonScanners<'_>,
        at: usize,
        plan: &mut Plan,
    ) -> Option<usize> {
        let input = scanners.window.bytes;
        if self.first_key_marker.is_none() && input[at] == b'{' && !self.is_json_lines {
            // The record's end is not known, so its valid part has to show how records begin.
            let head = match input.get(..at + Sample::SIZE) {
                Some(head) => head,
                None if scanners.window.last => input,
                None => return None,
            };
            self.compactor.reset();
            let mut discarded = JsonBuffer::default();
            let no_marks = &PlaceMarker::default();
            let strings = &mut scanners.strings;
            let end = match self.compactor.run(strings, head, at, false, no_marks, &mut discarded) {
                CompactOutcome::Done(end) | CompactOutcome::More(end) => end,
                CompactOutcome::Broken(fault) => fault.at,
            };
            self.first_key_marker = Some(RecordMarker::by_first_key(&head[at..end]));
        }
        self.plan_record_start(input, at, plan);
        self.compactor.reset();
        self.state = JsonState::Record;
        Some(at)
    }

    /// Adds the record's envelope and start to the plan, and learns from it how records begin.
    fn plan_record_start(&mut self, input: &[u8], at: usize, plan: &mut Plan) {
        if self.envelope_changed
            && let Some(preceding) = &self.preceding
        {
            plan.set_envelope(&envelope_object(preceding));
            self.envelope_changed = false;
        }
        match (&self.indent, input[at]) {
            (Some(indent), bracket @ (b'{' | b'[')) => {
                let same = |marker: &RecordMarker| marker.has_indentation(indent, bracket);
                if !self.marker.as_ref().is_some_and(same) {
                    self.marker = Some(RecordMarker::by_indentation(indent, bracket));
                }
            }
            (None, b'{') => self.marker = None,
            _ => {}
        }
        plan.begin(at);
    }

    /// Goes on with a record or sibling that is read as it comes. Breaks if the window is done
    /// with, and continues after the value. Both hold the offset that was reached.
    pub(super) fn stream_value(
        &mut self,
        scanners: &mut JsonScanners<'_>,
        at: usize,
        plan: &mut Plan,
    ) -> ControlFlow<usize, usize> {
        let Window { bytes: input, last, .. } = scanners.window;
        let in_record = plan.in_record();
        let (marker, out) = if in_record {
            (&plan.faults.marker, &mut plan.text)
        } else {
            (&PlaceMarker::default(), &mut self.sibling)
        };
        let start = out.len();
        let outcome = self.compactor.run(&mut scanners.strings, input, at, last, marker, out);
        out.repair_utf8(start);
        let envelope_len = self.preceding_len + self.sibling.len();
        if self.preceding.is_none() {
            self.sibling.clear();
        } else if plan.stop_if_too_long("what precedes the records is", at..at + envelope_len) {
            return ControlFlow::Break(at);
        }
        let fault = match outcome {
            CompactOutcome::More(next) => return ControlFlow::Break(next.max(at)),
            CompactOutcome::Broken(fault) => fault,
            // A number at the very end may have lost digits.
            CompactOutcome::Done(end)
                if end == input.len()
                    && input[end - 1].is_ascii_digit()
                    && !self.open.is_empty() =>
            {
                JsonFault::expected(end, COMMA_OR_END)
            }
            CompactOutcome::Done(end) => {
                if !in_record {
                    self.end_sibling();
                }
                self.after_value(end, plan);
                return ControlFlow::Continue(end);
            }
        };
        let reached = fault.at;
        match self.recover(fault, input, plan) {
            Some(next) => ControlFlow::Continue(next),
            None => ControlFlow::Break(reached),
        }
    }

    pub(super) fn after_value(&mut self, end: usize, plan: &mut Plan) {
        if !matches!(self.open.last(), Some(OpenContainer::Records)) {
            self.end_record(end, plan);
        }
        self.state =
            if self.open.is_empty() { JsonState::Item(After::Other) } else { JsonState::AfterItem };
    }

    pub(super) fn end_record(&mut self, at: usize, plan: &mut Plan) {
        if plan.in_record() {
            plan.end(at);
        }
    }

    /// Keeps track of the present line's indentation.
    pub(super) fn note_blanks(&mut self, mut blanks: &[u8]) {
        if let Some(line_feed) = blanks.iter().rposition(|&byte| byte == b'\n') {
            self.indent.get_or_insert_default().clear();
            blanks = &blanks[line_feed + 1..];
        }
        if let Some(indent) = &mut self.indent {
            indent.extend(blanks.iter().take(MAX_INDENT.saturating_sub(indent.len())));
        }
    }
}

/// The size up to which a record goes to a decoder in one piece.
fn max_small_record(plan: &Plan) -> usize {
    SMALL_RECORD.min(plan.value_size())
}
