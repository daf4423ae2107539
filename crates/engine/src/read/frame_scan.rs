//! Frames an input without decoding it.

use std::sync::Arc;

use recordmill_parsers::ReadRules;
use recordmill_store::SwapSpace;

use super::cutter::Cutter;
use super::{Bookmark, InputBatch, InputDocuments, OpenedInput};
use crate::Input;

pub struct FrameScan {
    cutter: Cutter,
    batch: InputBatch,
    byte: u64,
    breaks: u64,
    ended: u64,
    is_over: bool,
}

impl FrameScan {
    /// Also gives what is known of the input's first document.
    pub fn begin(
        input: Input,
        rules: &Arc<ReadRules>,
        space: &Arc<SwapSpace>,
    ) -> (Self, Option<OpenedInput>) {
        let cutter = Cutter::new(
            InputDocuments::new(vec![input], rules, None, space),
            rules.clone(),
            space.clone(),
            false,
        );
        let mut survey = Self {
            cutter,
            batch: InputBatch::new(&rules),
            byte: 0,
            breaks: 0,
            ended: 0,
            is_over: false,
        };
        survey.step();
        let opened = survey.batch.opened.take();
        survey.byte += opened.as_ref().map_or(0, |opened| opened.bom_len);
        (survey, opened)
    }

    /// Why the settings do not fit the input, if they do not.
    pub fn into_invalid_settings(self) -> Option<recordmill_settings::InvalidSettings> {
        self.batch.invalid
    }

    /// The records so far, with one that has only begun.
    pub fn records(&self) -> u64 {
        self.ended + u64::from(self.batch.plan.in_record())
    }

    /// Frames one batch, and gives the bookmark at its start if there is one.
    fn step(&mut self) -> Option<Bookmark> {
        let Self { batch, byte, breaks, ended, .. } = self;
        self.is_over = !self.cutter.cut(batch) || batch.closed.is_some();
        let bookmark = batch.framing.take().map(|framing| Bookmark {
            framing,
            byte: *byte,
            breaks: *breaks,
            ended_records: *ended,
            input_errors: 0,
            interchanges: 0,
        });
        *byte += batch.encoded_len_of(0..batch.consumed);
        *breaks += batch.breaks_in(0..batch.consumed);
        *ended += batch.plan.ended_records();
        bookmark
    }
}

impl Iterator for FrameScan {
    type Item = Bookmark;

    fn next(&mut self) -> Option<Bookmark> {
        while !self.is_over {
            if let Some(bookmark) = self.step() {
                return Some(bookmark);
            }
        }
        None
    }
}
