//! Turns an offset in a batch into a byte, a line and an excerpt of its input.

use std::ops::Range;
use std::sync::Arc;

use recordmill_core::{Charset, FaultPlace};

use super::batch::InputBatch;
use super::entry::RecordPlace;
use super::opened_input::OpenedInput;
use crate::diagnostic::printable;

/// The most bytes that an excerpt shows before a fault.
const MAX_BEFORE: usize = 60;
/// The most bytes that an excerpt shows from a fault on.
const MAX_AFTER: usize = 80;

/// Follows the batches of one input. It must [enter](Self::enter) each before it is asked about it.
#[derive(Clone)]
pub(super) struct Locator {
    pub input: Arc<OpenedInput>,
    current_batch: BatchStart,
    next_batch: BatchStart,
    /// Counts the input's own bytes from the current batch's start.
    byte_count: RunningCount,
    /// Counts the line breaks from the current batch's start.
    line_break_count: RunningCount,
}

/// Where in the input a batch begins.
#[derive(Clone, Default)]
struct BatchStart {
    byte: u64,
    line_breaks: u64,
    /// The last bytes before it, for excerpts.
    preceding: Vec<u8>,
}

/// A count up to the offset that was last asked for. A later offset needs only the difference counted.
#[derive(Clone, Copy, Default)]
struct RunningCount {
    offset: usize,
    count: u64,
}

impl RunningCount {
    #[inline]
    fn advance(&mut self, offset: usize, count_in: impl FnOnce(Range<usize>) -> u64) -> u64 {
        if offset < self.offset {
            *self = Self::default();
        }
        self.count += count_in(self.offset..offset);
        self.offset = offset;
        self.count
    }
}

/// Where a fault stands in its input.
pub(super) struct FaultLocation {
    pub byte: u64,
    pub line: u64,
    pub excerpt: String,
    /// How many characters of the excerpt stand before the fault.
    pub column: usize,
}

impl Locator {
    pub fn new(input: Arc<OpenedInput>) -> Self {
        let mut next_batch = BatchStart { byte: input.bom_len, ..BatchStart::default() };
        if let Some(resumption) = &input.resumption {
            next_batch.byte = resumption.bookmark.byte;
            next_batch.line_breaks = resumption.bookmark.line_breaks;
        }
        Self {
            input,
            current_batch: BatchStart::default(),
            next_batch,
            byte_count: RunningCount::default(),
            line_break_count: RunningCount::default(),
        }
    }

    /// The input's bytes up to the end of the current batch.
    pub fn bytes_read(&self) -> u64 {
        self.next_batch.byte
    }

    /// The line breaks up to the end of the current batch.
    pub fn line_breaks_read(&self) -> u64 {
        self.next_batch.line_breaks
    }

    /// Moves on to the input's next batch.
    pub fn enter(&mut self, batch: &InputBatch) {
        self.current_batch.clone_from(&self.next_batch);
        let next = &mut self.next_batch;
        next.byte += batch.encoded_len;
        next.line_breaks += batch.line_breaks;
        next.preceding.extend_from_slice(&batch.excerpt_tail(MAX_BEFORE));
        keep_last(&mut next.preceding, MAX_BEFORE);
        self.byte_count = RunningCount::default();
        self.line_break_count = RunningCount::default();
    }

    /// The byte of the input at this offset in the batch. It is cheap for offsets in rising order.
    #[inline(always)]
    pub fn byte(&mut self, batch: &InputBatch, offset: usize) -> u64 {
        self.current_batch.byte + self.byte_count.advance(offset, |span| batch.encoded_len_of(span))
    }

    /// The bytes of the input that this part of the batch has.
    pub fn bytes(&mut self, batch: &InputBatch, span: Range<usize>) -> Range<u64> {
        let end = span.end.min(batch.filled);
        let start = span.start.min(end);
        let first = self.byte(batch, start);
        first..first + batch.encoded_len_of(start..end)
    }

    /// The line at this offset in the batch, from 1. It is cheap for offsets in rising order.
    #[inline]
    pub fn line(&mut self, batch: &InputBatch, offset: usize) -> u64 {
        if self.input.is_binary {
            return 1;
        }
        let line_breaks = self.line_break_count.advance(offset, |span| batch.line_breaks_in(span));
        self.current_batch.line_breaks + line_breaks + 1
    }

    /// The place of the batch's record `index`, which is the input's record `number`.
    #[inline]
    pub fn record_place(&mut self, batch: &InputBatch, index: usize, number: u64) -> RecordPlace {
        let span = batch.source_span(index);
        RecordPlace {
            line: self.line(batch, span.start),
            start: self.byte(batch, span.start),
            end: self.byte(batch, span.end),
            number,
            part: 0,
        }
    }

    pub fn locate(&mut self, batch: &InputBatch, place: &FaultPlace) -> FaultLocation {
        let offset = place.at.min(batch.filled);
        let byte = self.byte(batch, offset);
        let mut line = self.line(batch, offset);
        if self.input.is_binary {
            return FaultLocation { byte, line, excerpt: String::new(), column: 0 };
        }

        let text = batch.excerpt_text();
        let offset = batch.excerpt_offset(offset);
        let mut before = text[offset.saturating_sub(MAX_BEFORE)..offset].to_vec();
        let mut after = &text[offset..];
        if place.around.is_empty() {
            before.splice(..0, self.current_batch.preceding.iter().copied());
        } else {
            let around =
                batch.excerpt_offset(place.around.start)..batch.excerpt_offset(place.around.end);
            keep_last(&mut before, offset.saturating_sub(around.start));
            after = &after[..after.len().min(around.end.saturating_sub(offset))];
        }
        keep_last(&mut before, MAX_BEFORE);

        // A fault at the input's end is shown on the last line that has text.
        if offset == text.len() {
            while let Some(blank) = before.pop_if(|byte| byte.is_ascii_whitespace()) {
                if blank == batch.line_break {
                    line -= 1;
                }
            }
        }
        let before = show_line_before(&before, batch);
        let after = show_line_after(after, batch);
        FaultLocation {
            byte,
            line,
            column: before.chars().count(),
            excerpt: before + after.trim_end(),
        }
    }
}

fn keep_last(bytes: &mut Vec<u8>, len: usize) {
    bytes.drain(..bytes.len().saturating_sub(len));
}

fn is_line_break(byte: &u8) -> bool {
    matches!(byte, b'\n' | b'\r')
}

/// Shows the last line of `bytes`. If its start is cut off, an ellipsis takes the place of that.
fn show_line_before(bytes: &[u8], batch: &InputBatch) -> String {
    match bytes.iter().rposition(is_line_break) {
        Some(line_break) => show(&bytes[line_break + 1..], batch),
        None if bytes.len() == MAX_BEFORE => {
            format!("…{}", show(bytes, batch).trim_start_matches(char::REPLACEMENT_CHARACTER))
        }
        None => show(bytes, batch),
    }
}

/// Shows the first line of `bytes`. If its end is cut off, an ellipsis takes the place of that.
fn show_line_after(bytes: &[u8], batch: &InputBatch) -> String {
    match bytes.iter().take(MAX_AFTER).position(is_line_break) {
        Some(line_break) => show(&bytes[..line_break], batch),
        None if bytes.len() > MAX_AFTER => {
            let shown = show(&bytes[..MAX_AFTER], batch);
            format!("{}…", shown.trim_end_matches(char::REPLACEMENT_CHARACTER))
        }
        None => show(bytes, batch),
    }
}

/// Bytes that were not decoded are shown as Latin-1, unless they are evidently UTF-8.
fn show(bytes: &[u8], batch: &InputBatch) -> String {
    // The bytes may begin in the middle of a character.
    let continuations = bytes.iter().take_while(|&&byte| byte & 0xC0 == 0x80).count().min(3);
    let is_utf8 = batch.charset.is_some() || Charset::proves_utf8(&bytes[continuations..]);
    let charset = if is_utf8 { Charset::Utf8 } else { Charset::Latin1 };
    printable(&charset.decode(bytes).0)
}
