//! Saves and restores the JSON framer's state between two records.
//!
//! Journals hold the state as an array, so the order of its parts must not change.

use recordmill_core::FramerState;

use super::{JsonFramer, JsonState};
use crate::sample::Sample;

impl JsonFramer {
    /// Returns `None` inside a value, or if the envelope is too large to save often.
    pub(super) fn save_bookmark(&self) -> Option<FramerState> {
        let is_between_items = matches!(self.state, JsonState::Item(_) | JsonState::AfterItem);
        if !is_between_items || self.preceding_len > Sample::SIZE {
            return None;
        }
        // JSON cannot tell `None` from `Some(None)`, so a flag goes with the marker.
        let first_key = (self.first_key_marker.is_some(), self.first_key_marker.clone().flatten());
        FramerState::of((
            &self.open,
            &self.state,
            &self.preceding,
            self.preceding_len,
            &self.indent,
            &self.marker,
            first_key,
            self.top_level_values,
            self.path_reached,
        ))
    }

    pub(super) fn restore_bookmark(&mut self, saved: &FramerState) -> Option<()> {
        let first_key: (bool, _);
        (
            self.open,
            self.state,
            self.preceding,
            self.preceding_len,
            self.indent,
            self.marker,
            first_key,
            self.top_level_values,
            self.path_reached,
        ) = saved.load()?;
        let (was_examined, marker) = first_key;
        self.first_key_marker = was_examined.then_some(marker);
        self.envelope_changed = self.preceding_len > 0;
        Some(())
    }
}
