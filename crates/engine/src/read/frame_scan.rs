//! Frames an input without decoding it, which is a quick way to count records and find bookmarks.

use std::sync::Arc;

use recordmill_core::Charset;
use recordmill_parsers::ReadRules;
use recordmill_settings::InvalidSettings;
use recordmill_store::SwapSpace;

use super::batch::InputBatch;
use super::bookmark::Bookmark;
use super::opened_input::OpenedInput;
use super::pipeline::{ReadDepth, ReadPipeline};
use crate::input::Input;

/// Iterates over the bookmarks in an input's first document.
pub struct FrameScan {
    pipeline: ReadPipeline,
    batch: Option<Box<InputBatch>>,
    /// The offset of the next batch.
    byte: u64,
    line_breaks: u64,
    ended_records: u64,
    has_ended: bool,
}

impl FrameScan {
    /// Frames the first batch. Also returns what that shows of the document.
    pub fn begin(
        input: Input,
        rules: &Arc<ReadRules>,
        space: &Arc<SwapSpace>,
    ) -> (Self, Option<OpenedInput>) {
        let mut scan = Self {
            pipeline: ReadPipeline::new(vec![input], rules, None, space, ReadDepth::Frames),
            batch: None,
            byte: 0,
            line_breaks: 0,
            ended_records: 0,
            has_ended: false,
        };
        scan.frame_batch();
        let opened = scan.batch.as_mut().and_then(|batch| batch.opened.take());
        if let Some(opened) = &opened {
            scan.byte += opened.bom_len;
        }
        (scan, opened)
    }

    /// Why the settings do not fit the input, if they do not.
    pub fn into_invalid_settings(self) -> Option<InvalidSettings> {
        self.batch?.invalid_settings
    }

    /// What the text so far was decoded from. It is absent if the framer takes the input's own bytes.
    pub fn charset(&self) -> Option<Charset> {
        self.batch.as_ref()?.charset
    }

    /// The records so far, including one that has only begun.
    pub fn records(&self) -> u64 {
        self.ended_records
            + u64::from(self.batch.as_ref().is_some_and(|batch| batch.plan.in_record()))
    }

    /// Frames one batch, and returns the bookmark at its start if there is one.
    fn frame_batch(&mut self) -> Option<Bookmark> {
        self.batch = self.pipeline.next(self.batch.take());
        self.has_ended = self.batch.as_ref().is_none_or(|batch| batch.closed.is_some());
        let batch = self.batch.as_mut()?;
        let bookmark = batch.framing.take().map(|framing| Bookmark {
            framing,
            byte: self.byte,
            line_breaks: self.line_breaks,
            ended_records: self.ended_records,
            input_errors: 0,
            interchanges: 0,
        });
        self.byte += batch.encoded_len;
        self.line_breaks += batch.line_breaks;
        self.ended_records += batch.plan.ended_records();
        bookmark
    }
}

impl Iterator for FrameScan {
    type Item = Bookmark;

    fn next(&mut self) -> Option<Bookmark> {
        while !self.has_ended {
            if let Some(bookmark) = self.frame_batch() {
                return Some(bookmark);
            }
        }
        None
    }
}
