//! The decoded form of one batch: its records as JSON text, and the events between them.

use std::mem;
use std::ops::Range;
use std::sync::Arc;

use recordmill_store::Spool;

use crate::code::Levels;
use crate::edi::{EnvelopeLevel, ServiceSegmentKind};
use crate::fault::{Fault, Faults};
use crate::json::JsonBuffer;
use crate::projection::Projections;
use crate::source_envelope::SourceEnvelope;

/// The records of a batch, back to back, each ended by a line feed. The first may lack its
/// beginning and the last its end: the neighbouring tapes have those.
pub struct Tape {
    pub text: JsonBuffer,
    pub faults: Faults,
    /// One for each record that ends on this tape.
    pub record_ends: Vec<RecordEnd>,
    /// In the order of the input.
    pub events: Vec<TapeEvent>,
    /// Whether the first record began on an earlier tape.
    pub continues: bool,
    /// The offset in the batch's input at which the record that is still open began.
    pub open: Option<u32>,
    /// What is read of the records. A decoder may leave out the rest.
    pub projections: Arc<Projections>,
    /// Whether the input has malformed text, which must not reach a record as it is.
    pub(crate) has_malformed_input: bool,
    /// The text up to here has been repaired.
    repaired_len: usize,
}

/// Where a record ends on its tape, and where it stands in the input.
#[derive(Clone, Copy)]
pub struct RecordEnd {
    /// The offset in the tape's text after the record's line feed.
    pub text_end: usize,
    /// The record's place in the batch's input.
    pub start: u32,
    pub end: u32,
}

/// An event, and how far the tape had got when it happened.
pub struct TapeEvent {
    /// How many records of this tape had ended.
    pub record: usize,
    /// Whether the next record had begun.
    pub inside: bool,
    /// How long the text was.
    pub text_at: usize,
    pub kind: EventKind,
}

/// An EDI header or trailer, for whoever acknowledges it. A trailer that is missing has no values.
pub struct ServiceSegment {
    pub level: EnvelopeLevel,
    pub kind: ServiceSegmentKind,
    /// Its offset in the batch's input, unless it is missing.
    pub at: Option<usize>,
    /// As a JSON object, with the keys that records have.
    pub values: JsonBuffer,
}

/// A segment of an X12 message at which the loop or the business unit changes, or which identifies
/// the unit. A 999 acknowledgement names the loop and the unit of each fault.
pub struct Landmark {
    /// The segment's place in its message, from 1.
    pub position: u64,
    pub loop_name: String,
    pub unit: Option<UnitChange>,
    /// The name and the value of the open unit's identifier.
    pub identifier: Option<(&'static str, String)>,
}

/// The start or end of a business unit, such as a claim.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum UnitChange {
    /// The unit holds the segments that follow with at least `depth` loops around them.
    Begins {
        depth: usize,
    },
    Ends,
}

/// What a framer or decoder passes on besides record text.
pub enum EventKind {
    Fault(Fault),
    /// The open record is rejected, for a fault that was raised outside it.
    Reject,
    /// A level of the open record stands apart from its parent, and must be moved under it.
    Relink,
    /// Record text that belongs at this place, but was too long for the tape.
    Splice(Box<Spool>),
    /// The envelope of the records from here on, as a JSON object.
    Envelope(Arc<str>),
    /// The source text around the records from here on.
    SourceEnvelope(SourceEnvelope),
    /// An interchange begins.
    Interchange,
    Service(Box<ServiceSegment>),
    Landmark(Box<Landmark>),
}

impl Tape {
    /// How much memory the text keeps from one batch to the next.
    const MAX_KEPT_CAPACITY: usize = 4 << 20;
    /// Most texts fit this. One that grew step by step would leave its earlier copies in memory.
    const INITIAL_CAPACITY: usize = 1 << 20;

    pub fn new(levels: Levels) -> Self {
        Self {
            text: JsonBuffer::with_capacity(Self::INITIAL_CAPACITY),
            faults: Faults::new(levels),
            record_ends: Vec::new(),
            events: Vec::new(),
            continues: false,
            open: None,
            projections: Arc::default(),
            has_malformed_input: false,
            repaired_len: 0,
        }
    }

    /// Where the text of record `index` begins.
    #[inline]
    pub fn text_start(&self, index: usize) -> usize {
        index.checked_sub(1).map_or(0, |before| self.record_ends[before].text_end)
    }

    /// Where the text of record `index` stands, without its line feed.
    #[inline]
    pub fn record_span(&self, index: usize) -> Range<usize> {
        self.text_start(index)..self.record_ends[index].text_end - 1
    }

    /// Empties the tape for the next batch. `continues` becomes [`Self::continues`].
    pub fn reset(&mut self, continues: bool) {
        self.text.reset(Self::MAX_KEPT_CAPACITY);
        self.faults.reset();
        self.record_ends.clear();
        self.events.clear();
        self.continues = continues;
        self.open = continues.then_some(0);
        self.repaired_len = 0;
    }

    #[inline(always)]
    pub(crate) fn begin_record(&mut self, at: usize) {
        self.flush();
        self.open = Some(at as u32);
    }

    #[inline(always)]
    pub(crate) fn end_record(&mut self, at: usize) {
        self.flush();
        self.text.byte(b'\n');
        let start = self.open.take().unwrap_or(0);
        self.record_ends.push(RecordEnd { text_end: self.text.len(), start, end: at as u32 });
    }

    pub(crate) fn add_event(&mut self, kind: EventKind) {
        self.flush();
        self.push_event(kind);
    }

    /// Repairs the text so far, and turns pending faults into events. Repairs change the text's
    /// length, so this must come before any offset into the text is stored.
    #[inline(always)]
    pub(crate) fn flush(&mut self) {
        if self.has_malformed_input || !self.faults.pending.is_empty() {
            self.flush_slowly();
        }
    }

    #[cold]
    fn flush_slowly(&mut self) {
        if self.has_malformed_input {
            self.text.repair_utf8(self.repaired_len);
            self.repaired_len = self.text.len();
        }
        // The vector goes back afterwards, to keep its capacity.
        let mut pending = mem::take(&mut self.faults.pending);
        for fault in pending.drain(..) {
            self.push_event(EventKind::Fault(fault));
        }
        self.faults.pending = pending;
    }

    fn push_event(&mut self, kind: EventKind) {
        self.events.push(TapeEvent {
            record: self.record_ends.len(),
            inside: self.open.is_some(),
            text_at: self.text.len(),
            kind,
        });
    }
}
