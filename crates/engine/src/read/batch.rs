//! A stretch of one input, on its way through the pipeline.

use std::ops::Range;
use std::sync::Arc;

use recordmill_core::decimal::DecimalMarks;
use recordmill_core::{Charset, Fault, Format, InputFacts, NameCounts, Plan, Tape};
use recordmill_parsers::ReadRules;
use recordmill_settings::InvalidSettings;

/// What is known of an input before its first record.
pub struct OpenedInput {
    pub name: String,
    /// Counts the inputs of a run from 0.
    pub number: u64,
    /// They differ from the profile's if a layout was detected.
    pub rules: Arc<ReadRules>,
    pub left_out: NameCounts,
    /// Whether it has no lines, and no text to show.
    pub is_binary: bool,
    pub format: Option<Format>,
    /// The length of its byte order mark.
    pub bom_len: u64,
    pub rejection_note: Option<&'static str>,
    pub suggested_each: Vec<String>,
    /// Whether its bytes are those of a file, in which one can seek.
    pub is_plain: bool,
    /// The loops that are its records.
    pub each_loop: Option<super::loops::EachLoop>,
    /// How its first line ends, and what parts its cells.
    pub line_end: &'static [u8],
    pub delimiter: Option<char>,
    /// Set if reading begins in its middle.
    pub resumed: Option<super::Resumption>,
}

impl OpenedInput {
    pub fn new(name: String, number: u64, rules: &Arc<ReadRules>) -> Self {
        Self {
            name,
            number,
            rules: rules.clone(),
            left_out: NameCounts::default(),
            is_binary: false,
            format: None,
            bom_len: 0,
            rejection_note: None,
            suggested_each: Vec::new(),
            is_plain: false,
            each_loop: None,
            line_end: b"",
            delimiter: None,
            resumed: None,
        }
    }

    /// How a lone separator before three digits is read in its text.
    pub fn decimal_marks(&self) -> DecimalMarks {
        DecimalMarks::of(self.format, self.delimiter, self.rules.settings.input.decimal_mark)
    }
}

pub struct InputBatch {
    /// Longer than what it holds, so that it need not be zeroed for each read.
    pub buffer: Vec<u8>,
    /// What the framer saw, and how much of that it planned.
    pub filled: usize,
    pub consumed: usize,
    /// What the bytes were decoded from, unless they are the input's own.
    pub charset: Option<Charset>,
    pub line_break: u8,
    pub plan: Plan,
    pub tape: Tape,
    /// Set on an input's first batch, and on its last.
    pub opened: Option<OpenedInput>,
    pub closed: Option<InputFacts>,
    pub invalid: Option<InvalidSettings>,
    /// How to go on from its start, if a job may want that.
    pub framing: Option<super::bookmark::Framing>,
    /// A fault of the input as a whole, which belongs to no record.
    pub remark: Option<Fault>,
    /// Bytes of all inputs read so far.
    pub progress: u64,
    /// The line breaks and the input's own bytes in what was planned.
    pub breaks: u64,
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
            invalid: None,
            framing: None,
            remark: None,
            progress: 0,
            breaks: 0,
            encoded_len: 0,
        }
    }

    /// The parallel part of the work.
    pub fn decode(&mut self) {
        self.breaks = self.breaks_in(0..self.consumed);
        self.encoded_len = self.encoded_len_of(0..self.consumed);
        self.plan.follow(&self.buffer[..self.consumed], self.charset, &mut self.tape);
    }

    pub fn breaks_in(&self, span: Range<usize>) -> u64 {
        let text = &self.buffer[span];
        // For one short record, the call would cost more than the count.
        if text.len() < 256 {
            return text.iter().map(|&byte| u8::from(byte == self.line_break)).sum::<u8>().into();
        }
        recordmill_core::scan::count(text, self.line_break)
    }

    pub fn encoded_len_of(&self, span: Range<usize>) -> u64 {
        self.charset.unwrap_or(Charset::Utf8).encoded_len(&self.buffer[span]) as u64
    }

    /// Whole records, each with its line feed.
    pub fn lines(&self, records: Range<usize>) -> &[u8] {
        &self.tape.text.as_bytes()
            [self.tape.text_start(records.start)..self.tape.text_start(records.end)]
    }

    pub fn record(&self, index: usize) -> &[u8] {
        &self.tape.text.as_bytes()[self.tape.text_start(index)..self.tape.marks[index].text_end - 1]
    }
}
