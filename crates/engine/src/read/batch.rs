//! A stretch of one input, on its way through the pipeline.
//!
//! The cutter fills its buffer and its plan, the same thread decodes the plan onto its tape, and
//! the assembler takes the records from there. The batch is then used again.

use std::ops::Range;

use recordmill_core::{Charset, Fault, InputFacts, Plan, Tape, scan};
use recordmill_parsers::ReadRules;
use recordmill_settings::InvalidSettings;

use super::bookmark::FramingState;
use super::opened_input::OpenedInput;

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
    pub plan: Plan,
    pub tape: Tape,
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
            plan: Plan::new(rules.levels(), rules.settings.limits.value_size.0),
            tape: Tape::new(rules.levels()),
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

    /// Turns the plan into records. This is the part of the work that runs in parallel.
    pub fn decode(&mut self) {
        self.line_breaks = self.line_breaks_in(0..self.consumed);
        self.encoded_len = self.encoded_len_of(0..self.consumed);
        self.plan.execute(&self.buffer[..self.consumed], self.charset, &mut self.tape);
    }

    pub fn line_breaks_in(&self, span: Range<usize>) -> u64 {
        let text = &self.buffer[span];
        // For one short record, the call would cost more than the count. The sum fits a byte.
        if text.len() < 256 {
            return text.iter().map(|&byte| u8::from(byte == self.line_break)).sum::<u8>().into();
        }
        scan::count(text, self.line_break)
    }

    /// The length that this part of the buffer has in the input's own character set.
    pub fn encoded_len_of(&self, span: Range<usize>) -> u64 {
        self.charset.unwrap_or(Charset::Utf8).encoded_len(&self.buffer[span]) as u64
    }

    /// The JSON text of these records, each with its line feed.
    pub fn lines(&self, records: Range<usize>) -> &[u8] {
        let start = self.tape.text_start(records.start);
        let end = self.tape.text_start(records.end);
        &self.tape.text.as_bytes()[start..end]
    }

    /// The JSON text of one record, without its line feed.
    pub fn record(&self, index: usize) -> &[u8] {
        let start = self.tape.text_start(index);
        let end = self.tape.record_ends[index].text_end - 1;
        &self.tape.text.as_bytes()[start..end]
    }

    /// Where in the buffer one record stands.
    #[inline]
    pub fn source_span(&self, index: usize) -> Range<usize> {
        let record_end = &self.tape.record_ends[index];
        record_end.start as usize..record_end.end as usize
    }
}
