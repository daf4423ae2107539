//! Passes the ordinary records of a batch to an encoder, before the batch is assembled.
//!
//! That is called a trial, since its result may be dropped. It has no effect until the stream comes to
//! its records. A record is ordinary if it lies whole in the batch, and no event concerns it. The trial
//! ends before the first that is not, or that fails or gets a warning. The stream hands out the rest
//! one by one, and so a trial never has to report a fault.

use std::io;
use std::mem;
use std::ops::Range;
use std::sync::Arc;

use recordmill_core::{EventKind, Format, JsonCursor, NameCounts, Span, Tape};
use recordmill_writers::Frames;

use super::batch::InputBatch;
use super::locator::Locator;
use super::loops::{LoopOutput, cut_loops};
use super::opened_input::OpenedInput;
use super::pipeline::TINY_INPUT;
use super::table_rows::{Message, TableRows};
use crate::record::RecordText;

/// The most text that the loops or rows of one message may have.
const MAX_PARTS_LEN: usize = 2 << 20;
/// Blanks after the last part let it be read in whole blocks, as the others are.
const PARTS_PADDING: [u8; 64] = [b' '; 64];
/// A trial ends once its frames have this many times the bytes of the batch's input. So they take
/// little memory, however many threads there are.
const MAX_GROWTH: usize = 10;

/// Makes an encoder for each thread.
pub(crate) trait EncoderSource: Send + Sync {
    fn encoder(&self) -> Box<dyn BatchEncoder>;
}

/// Maps and encodes records, in a way that does not depend on earlier ones.
pub(crate) trait BatchEncoder: Send {
    /// Calls [`Trial::run`].
    fn encode(&mut self, trial: Trial<'_>);
}

/// Sound records that follow each other in one batch, as a writer has encoded them.
#[derive(Default)]
pub(crate) struct EncodedRecords {
    /// Their indexes in the batch.
    pub indexes: Range<usize>,
    /// Their number, or that of the loops or rows that they were cut into.
    pub count: u64,
    /// The segments that are in none of those loops.
    pub left_out: NameCounts,
    pub frames: Frames,
}

impl EncodedRecords {
    pub(super) fn clear(&mut self, input_len: usize) {
        self.indexes = 0..0;
        self.count = 0;
        self.left_out = NameCounts::default();
        self.frames.rewind(0);
        self.frames.bytes.shrink_to(2 * MAX_GROWTH * input_len);
    }
}

/// Where a batch stands in its input.
#[derive(Clone)]
pub(super) struct BatchPlace {
    /// It has entered the batch.
    pub locator: Locator,
    /// The number in the input of the batch's record 0.
    pub first_number: u64,
}

/// What a thread keeps from one trial to the next.
pub(super) struct TrialRunner {
    encoder: Box<dyn BatchEncoder>,
    parts: Parts,
}

impl TrialRunner {
    pub fn new(source: &dyn EncoderSource) -> Self {
        Self { encoder: source.encoder(), parts: Parts::default() }
    }

    /// Fills `encoded` of a batch that has just been decoded. Only the rows of tables need `place`.
    pub fn encode(
        &mut self,
        batch: &mut InputBatch,
        input: &Arc<OpenedInput>,
        place: Option<BatchPlace>,
    ) {
        // Tiny inputs are faster in the mapping stage, which puts many into one of its batches.
        if batch.consumed <= TINY_INPUT {
            return;
        }
        let mut out = mem::take(&mut batch.encoded);
        self.encoder.encode(Trial { batch, input, place, parts: &mut self.parts, out: &mut out });
        batch.encoded = out;
    }
}

pub(crate) struct Trial<'a> {
    batch: &'a InputBatch,
    input: &'a Arc<OpenedInput>,
    place: Option<BatchPlace>,
    parts: &'a mut Parts,
    out: &'a mut EncodedRecords,
}

impl Trial<'_> {
    /// Whether each record of this input can be taken without those before it.
    pub(super) fn suits(input: &OpenedInput) -> bool {
        let rules = &input.rules;
        // Where the envelope is no part of the record, only the assembler knows it.
        let needs_envelope = match input.format {
            Some(Format::Json | Format::Xml | Format::Idoc | Format::Custom) => {
                rules.options.keep_envelopes
            }
            _ => false,
        };
        // In XML, the rows of a table may come from that envelope too.
        let has_xml_tables = input.format == Some(Format::Xml) && rules.tables.is_some();
        !needs_envelope
            && !has_xml_tables
            && !rules.joins_records_later()
            && input.resumption.is_none()
    }

    pub fn input(&self) -> &Arc<OpenedInput> {
        self.input
    }

    /// No record is begun once the frames are longer than this.
    pub fn max_frames_len(&self) -> usize {
        MAX_GROWTH * self.batch.consumed
    }

    /// Calls `encode` for each record, loop or row, with a text and its span in that. `encode` gives
    /// `None` to end the trial.
    #[inline(always)]
    pub fn run(mut self, mut encode: impl FnMut(&str, Span, &mut Frames) -> Option<()>) {
        let tape = &self.batch.tape;
        let records = ordinary_records(tape);
        let is_divided = self.input.loop_selector.is_some() || self.input.rules.tables.is_some();
        // Of a message that is divided, only the parts are needed as text.
        let lines = if is_divided { &[] } else { self.batch.lines(records.clone()) };
        let Ok(texts) = simdutf8::basic::from_utf8(lines) else { return };
        let offset = tape.text_start(records.start);
        self.out.indexes = records.start..records.start;
        for index in records {
            let earlier_len = self.out.frames.bytes.len();
            let count = if is_divided {
                self.run_parts(index, &mut encode)
            } else {
                let span = tape.record_span(index);
                let span = span.start - offset..span.end - offset;
                encode(texts, span, &mut self.out.frames).map(|()| 1)
            };
            let Some(count) = count.filter(|_| self.out.frames.warning.is_none()) else {
                return self.out.frames.rewind(earlier_len);
            };
            self.out.indexes.end += 1;
            self.out.count += count;
            if is_divided {
                self.out.left_out.merge(&self.parts.left_out);
            }
            if self.out.frames.bytes.len() > self.max_frames_len() {
                return;
            }
        }
    }

    /// Encodes the loops or rows of a message, and returns their number.
    #[inline(never)]
    fn run_parts(
        &mut self,
        index: usize,
        encode: &mut dyn FnMut(&str, Span, &mut Frames) -> Option<()>,
    ) -> Option<u64> {
        self.divide(index)?;
        let PartTexts { bytes, ends } = &mut self.parts.texts;
        bytes.extend_from_slice(&PARTS_PADDING);
        let texts = simdutf8::basic::from_utf8(bytes).ok()?;
        let mut start = 0;
        for &end in &*ends {
            encode(texts, start..end, &mut self.out.frames)?;
            start = end;
        }
        Some(ends.len() as u64)
    }

    fn divide(&mut self, index: usize) -> Option<()> {
        let Parts { texts, left_out, table_rows } = self.parts;
        texts.bytes.clear();
        texts.ends.clear();
        left_out.0.clear();
        let text = self.batch.record(index);
        if let Some(selector) = &self.input.loop_selector {
            let projection = &self.batch.tape.projections.segments;
            return cut_loops(JsonCursor::new(text), selector, projection, left_out, texts).ok();
        }
        let BatchPlace { locator, first_number } = self.place.as_mut()?;
        let place = locator.record_place(self.batch, index, *first_number + index as u64);
        let message = Message { text: RecordText::Slice(text), place, input: self.input };
        table_rows.cut_if_faultless(&message, texts)
    }
}

/// The records that lie whole on the tape, up to the first that an event may concern.
fn ordinary_records(tape: &Tape) -> Range<usize> {
    let mut end = tape.record_ends.len();
    let start = usize::from(tape.continues).min(end);
    for event in &tape.events {
        if event.record >= start && !matches!(event.kind, EventKind::Interchange) {
            end = event.record;
            break;
        }
    }
    start..end
}

/// What the latest message has been cut into.
#[derive(Default)]
struct Parts {
    texts: PartTexts,
    left_out: NameCounts,
    table_rows: TableRows,
}

#[derive(Default)]
struct PartTexts {
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl LoopOutput for PartTexts {
    fn push(&mut self, piece: &[u8]) -> io::Result<()> {
        if self.bytes.len() + piece.len() > MAX_PARTS_LEN {
            return Err(io::ErrorKind::OutOfMemory.into());
        }
        self.bytes.extend_from_slice(piece);
        Ok(())
    }

    fn end_record(&mut self) -> io::Result<()> {
        self.ends.push(self.bytes.len());
        Ok(())
    }
}
