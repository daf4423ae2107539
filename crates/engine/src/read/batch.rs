//! A part of one input, on its way through the pipeline.
//!
//! The cutter fills its buffer and its plan, the same thread decodes the plan onto its tape, and
//! the assembler takes the records from there. The batch is then used again.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use recordmill_core::{Charset, Fault, InputFacts, PaddedSlice, PaddedUnit, Plan, Tape, scan};
use recordmill_definitions::table::typed::RowTextIndex;
use recordmill_parsers::ReadRules;
use recordmill_settings::InvalidSettings;

use super::bookmark::FramingState;
use super::opened_input::OpenedInput;
use super::trial::EncodedRecords;

/// What a buffer has beyond its input, for the decoders' fast paths.
const BUFFER_PADDING: usize = PaddedUnit::PADDED_LEN;

/// Makes a batch's buffer long enough for `len` bytes of input.
pub(super) fn grow_buffer(buffer: &mut Vec<u8>, len: usize) {
    let padded_len = len + BUFFER_PADDING;
    if buffer.len() < padded_len {
        buffer.reserve_exact(padded_len - buffer.len());
        buffer.resize(padded_len, 0);
    }
}

pub(super) struct InputBatch {
    /// Longer than what it holds, so that it need not be zeroed for each read.
    pub buffer: Vec<u8>,
    /// How much of the buffer the framer saw.
    pub filled: usize,
    /// How much of that the framer planned. The next batch begins with the remainder.
    pub consumed: usize,
    /// What the bytes were decoded from, unless they are the input's own.
    pub charset: Option<Charset>,
    pub line_break: u8,
    /// Whether the bytes are typed rows. Lines, offsets and excerpts are then those of the rows'
    /// text form, which `row_index` finds once the batch has been decoded.
    pub has_typed_rows: bool,
    row_index: Option<RowTextIndex>,
    pub plan: Plan,
    pub tape: Tape,
    /// Its input, if the thread that decodes it is to fill `encoded` too.
    pub trial_input: Option<Arc<OpenedInput>>,
    /// Filled only in a conversion.
    pub encoded: EncodedRecords,
    /// Set on an input's first batch.
    pub opened: Option<OpenedInput>,
    /// Set on an input's last batch.
    pub closed: Option<InputFacts>,
    /// Set if the settings do not fit the input.
    pub invalid_settings: Option<InvalidSettings>,
    /// How to go on from the batch's start, if bookmarks are kept.
    pub framing: Option<FramingState>,
    /// A doubt about the input's character set. It belongs to no record.
    pub charset_warning: Option<Fault>,
    /// The bytes read so far of all inputs.
    pub progress: u64,
    /// The line breaks in what was planned.
    pub line_breaks: u64,
    /// The length that what was planned has in the input's own character set.
    pub encoded_len: u64,
}

impl InputBatch {
    pub fn new(rules: &ReadRules) -> Self {
        Self {
            buffer: Vec::new(),
            filled: 0,
            consumed: 0,
            charset: None,
            line_break: b'\n',
            has_typed_rows: false,
            row_index: None,
            plan: Plan::new(rules.levels(), rules.settings.limits.value_size.0),
            tape: Tape::new(rules.levels()),
            trial_input: None,
            encoded: EncodedRecords::default(),
            opened: None,
            closed: None,
            invalid_settings: None,
            framing: None,
            charset_warning: None,
            progress: 0,
            line_breaks: 0,
            encoded_len: 0,
        }
    }

    /// Empties the batch for its next use. The caller resets the plan.
    pub fn clear(&mut self, window_len: usize) {
        self.filled = 0;
        self.consumed = 0;
        self.charset = None;
        self.has_typed_rows = false;
        self.opened = None;
        self.closed = None;
        self.framing = None;
        // A buffer that has grown for one long value is not kept.
        if self.buffer.len() > 4 * window_len + BUFFER_PADDING {
            self.buffer = Vec::new();
        }
    }

    /// Turns the plan into records. This is the part of the work that runs in parallel.
    pub fn decode(&mut self) {
        self.measure();
        self.encoded.clear(self.buffer.len());
        self.plan.execute(&self.buffer, self.consumed, self.charset, &mut self.tape);
    }

    /// Counts the lines and the bytes of what was planned.
    pub fn measure(&mut self) {
        self.row_index = None;
        if self.has_typed_rows {
            self.row_index = Some(RowTextIndex::new(&self.buffer[..self.filled]));
        }
        self.line_breaks = self.line_breaks_in(0..self.consumed);
        self.encoded_len = self.encoded_len_of(0..self.consumed);
    }

    #[inline]
    pub fn line_breaks_in(&self, span: Range<usize>) -> u64 {
        if let Some(index) = &self.row_index {
            return (index.rows_before(span.end) - index.rows_before(span.start)) as u64;
        }
        // For one short record, choosing the widest vectors would cost more than the count.
        if span.len() < 256 {
            return PaddedSlice::new(&self.buffer[span.start..], span.len()).count(self.line_break)
                as u64;
        }
        scan::count(&self.buffer[span], self.line_break)
    }

    /// The length that this part of the buffer has in the input's own character set.
    #[inline]
    pub fn encoded_len_of(&self, span: Range<usize>) -> u64 {
        if let Some(index) = &self.row_index {
            return (index.text_offset(span.end) - index.text_offset(span.start)) as u64;
        }
        match self.charset {
            None | Some(Charset::Utf8) => span.len() as u64,
            Some(charset) => charset.encoded_len(&self.buffer[span]) as u64,
        }
    }

    /// The batch as an excerpt shows it: its own bytes, or the text form of its typed rows.
    pub fn excerpt_text(&self) -> &[u8] {
        let bytes = &self.buffer[..self.filled];
        self.row_index.as_ref().map_or(bytes, |index| index.text(bytes))
    }

    /// The offset in [`InputBatch::excerpt_text`] that stands for this offset in the buffer.
    pub fn excerpt_offset(&self, offset: usize) -> usize {
        self.row_index.as_ref().map_or(offset, |index| index.text_offset(offset))
    }

    /// At least the last `len` bytes of what was planned, as an excerpt shows them.
    pub fn excerpt_tail(&self, len: usize) -> Cow<'_, [u8]> {
        match &self.row_index {
            Some(index) => index.text_before(&self.buffer, self.consumed, len).into(),
            None => self.buffer[self.consumed.saturating_sub(len)..self.consumed].into(),
        }
    }

    /// The JSON text of these records, each with its line feed.
    pub fn lines(&self, records: Range<usize>) -> &[u8] {
        let start = self.tape.text_start(records.start);
        let end = self.tape.text_start(records.end);
        &self.tape.text.as_bytes()[start..end]
    }

    /// The JSON text of one record, without its line feed.
    pub fn record(&self, index: usize) -> &[u8] {
        &self.tape.text.as_bytes()[self.tape.record_span(index)]
    }

    /// Where in the buffer one record stands.
    #[inline]
    pub fn source_span(&self, index: usize) -> Range<usize> {
        let record_end = &self.tape.record_ends[index];
        record_end.start as usize..record_end.end as usize
    }
}
