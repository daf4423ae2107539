//! Finds the line and the byte offset that a place in typed rows has in their text form.
//!
//! The text is only measured. It is written out when a diagnostic needs an excerpt.

use std::sync::OnceLock;

use recordmill_core::Span;

use super::text_writer::{TextSink, needs_escape, to_text, transcribe};

/// An index of one stretch of typed rows. Methods that take `rows` need that same stretch.
#[derive(Default)]
pub struct RowTextIndex {
    /// The start of each run of bytes that the rows and the text share, in order.
    anchors: Vec<Anchor>,
    /// The place of each row's line feed in the rows.
    row_ends: Vec<usize>,
    text_len: usize,
    text: OnceLock<Vec<u8>>,
}

#[derive(Clone, Copy, Default)]
struct Anchor {
    in_rows: usize,
    in_text: usize,
}

impl RowTextIndex {
    /// `rows` begin at the start or the end of a row. The last row may be cut off.
    pub fn new(rows: &[u8]) -> Self {
        let mut index = Self::default();
        transcribe(rows, &mut index);
        index
    }

    /// How many rows end before `at`. Each is one line of the text.
    pub fn rows_before(&self, at: usize) -> usize {
        self.row_ends.partition_point(|&end| end < at)
    }

    /// The place in the text that stands for the place `at` in the rows.
    pub fn text_offset(&self, at: usize) -> usize {
        let passed = self.anchors.partition_point(|anchor| anchor.in_rows <= at);
        let anchor = self.anchors[..passed].last().copied().unwrap_or_default();
        // The text has nothing for a cell's type and length, so they must not lead past its value.
        let limit = self.anchors.get(passed).map_or(self.text_len, |next| next.in_text);
        limit.min(anchor.in_text + (at - anchor.in_rows))
    }

    /// The text of these bytes of the rows, without a quote after it.
    pub fn text_span(&self, rows: &[u8], span: Span) -> Span {
        let start = self.text_offset(span.start);
        let Some(&last) = rows[span.clone()].last() else { return start..start };
        // An escape is followed by a run, even if that is empty.
        let next_run = self.anchors.get(self.anchors.partition_point(|run| run.in_rows < span.end));
        match next_run {
            Some(run) if needs_escape(last) => start..run.in_text,
            _ => start..self.text_offset(span.end - 1) + 1,
        }
    }

    /// The text form of all the rows.
    pub fn text(&self, rows: &[u8]) -> &[u8] {
        self.text.get_or_init(|| to_text(rows))
    }

    /// At least `min_len` bytes of the text before `at`, if there are that many. `at` is the start
    /// or the end of a row.
    pub fn text_before(&self, rows: &[u8], at: usize, min_len: usize) -> Vec<u8> {
        let text_end = self.text_offset(at);
        let mut row_starts = self.row_ends[..self.rows_before(at)].iter().map(|end| end + 1);
        let start = row_starts.rfind(|&start| self.text_offset(start) + min_len <= text_end);
        to_text(&rows[start.unwrap_or(0)..at])
    }

    fn add_shared_run(&mut self, run: Span) {
        self.anchors.push(Anchor { in_rows: run.start, in_text: self.text_len });
        self.text_len += run.len();
    }
}

impl TextSink for RowTextIndex {
    fn copy(&mut self, _: &[u8], span: Span) {
        self.add_shared_run(span);
    }

    fn insert(&mut self, text: &[u8]) {
        self.text_len += text.len();
    }

    fn end_row(&mut self, at: usize) {
        self.row_ends.push(at);
        self.add_shared_run(at..at + 1);
    }
}
