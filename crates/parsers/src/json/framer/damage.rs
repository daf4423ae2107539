//! What the JSON framer does after a fault: it searches for the next record, or gives up.

use memchr::memmem;
use recordmill_core::{Code, Plan, Span, Window};

use super::{JsonFramer, JsonState, OpenContainer};
use crate::json::fault::JsonFault;
use crate::json::recovery::RecordMarker;

impl JsonFramer {
    /// Raises the fault, and returns where the search for the next record begins. If there is no
    /// way to recognise one, it stops the plan and returns `None`.
    pub(super) fn recover(
        &mut self,
        fault: JsonFault,
        input: &[u8],
        plan: &mut Plan,
    ) -> Option<usize> {
        fault.raise(input, &mut plan.faults);
        if fault.is_too_long() {
            plan.stop();
            return None;
        }
        let marker = self.next_record_marker(&fault);
        if self.is_json_lines {
            self.open.clear();
        }
        // The text passed over may end one ancestor and begin the next.
        self.forget_preceding(0);
        let Some(marker) = marker else {
            if fault.at < input.len() && !self.open.is_empty() {
                let message = "no later record can be told from here on";
                plan.faults.raise(Code::JsonAbandoned, fault.at, || message);
            }
            plan.stop();
            return None;
        };
        // Where a bracket is missing, the fault is found at the start of the next record.
        let marker_start = fault.at.saturating_sub(marker.record_offset);
        let is_at_marker =
            !self.compactor.is_at_top() && input[marker_start..].starts_with(&marker.text);
        self.compactor.reset();
        self.state = JsonState::Recovering(marker);
        Some(if is_at_marker { marker_start } else { fault.at })
    }

    fn next_record_marker(&self, fault: &JsonFault) -> Option<RecordMarker> {
        if self.is_json_lines {
            return Some(RecordMarker::by_separator(self.line_break));
        }
        match self.open.last() {
            Some(OpenContainer::Object(_) | OpenContainer::Array(_)) => return None,
            None if fault.is_too_deep() => return None,
            Some(OpenContainer::Records) | None => {}
        }
        match (&self.marker, &self.first_key_marker) {
            (Some(marker), _) | (None, Some(Some(marker))) => Some(marker.clone()),
            // No record so far is an object.
            (None, None) if !self.open.is_empty() && self.compactor.is_at_top() => {
                Some(RecordMarker::by_separator(b','))
            }
            (None, _) => None,
        }
    }
}

/// Searches from `from` on, and returns the part of the marker that stands before the record.
/// Without a match, the error is how far the window can be passed over.
pub(super) fn find_marker(
    marker: &RecordMarker,
    window: Window<'_>,
    from: usize,
) -> Result<Span, usize> {
    let input = window.bytes;
    if let Some(offset) = memmem::find(&input[from..], &marker.text) {
        let start = from + offset;
        return Ok(start..start + marker.record_offset);
    }
    // The window's last bytes may begin the marker, and no character may be cut in two.
    let undecided = if window.last { 0 } else { marker.text.len() };
    let starts_character = |&at: &usize| input.get(at).is_none_or(|byte| byte & 0xC0 != 0x80);
    Err((from..=input.len().saturating_sub(undecided)).rfind(starts_character).unwrap_or(from))
}
