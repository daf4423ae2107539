//! The decoded form of one batch.

use std::mem;
use std::sync::Arc;

use recordmill_store::Spool;

use crate::{Fault, Faults, JsonBuffer, Levels, SourceEnvelope};

/// The records of a batch, back to back, each ended by a line feed. The first may lack its
/// beginning and the last its end: the neighbouring tapes have those.
pub struct Tape {
    pub text: JsonBuffer,
    pub faults: Faults,
    /// One for each record that ends on this tape.
    pub marks: Vec<RecordEnd>,
    /// In the order of the input.
    pub events: Vec<TapeEvent>,
    /// Whether the first record began on an earlier tape.
    pub continues: bool,
    /// Where in the batch the record that is still open began.
    pub open: Option<u32>,
    /// Whether the input has malformed text, which must not reach a record as it is.
    pub(crate) mending: bool,
    /// The text up to here is final.
    settled: usize,
}

#[derive(Clone, Copy)]
pub struct RecordEnd {
    pub text_end: usize,
    /// The record's place in the batch's input.
    pub start: u32,
    pub end: u32,
}

pub struct TapeEvent {
    /// How many records of this tape had ended.
    pub record: usize,
    /// Whether the next one had begun.
    pub inside: bool,
    /// How long the text was.
    pub text_at: usize,
    pub what: EventKind,
}

/// An EDI header or trailer, for whoever acknowledges it. A trailer that is missing has no values.
pub struct ServiceSegment {
    /// 0 for an interchange, 1 for a group, 2 for a message.
    pub tier: usize,
    pub is_header: bool,
    /// As a JSON object, with the keys that records have.
    pub values: JsonBuffer,
    pub delimiters: std::collections::BTreeMap<String, String>,
}

/// A segment of an X12 message at which the loop or the business unit changes, or the unit is identified.
pub struct Landmark {
    /// The segment's place in its message, from 1.
    pub position: u64,
    pub loop_name: String,
    pub unit: Option<UnitChange>,
    /// The name and the value of the open unit's identifier.
    pub identifier: Option<(&'static str, String)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum UnitChange {
    /// The unit holds the segments that follow with at least `depth` loops round them.
    Begins {
        depth: usize,
    },
    Ends,
}

pub enum EventKind {
    Fault(Fault),
    Reject,
    /// A level of the open record stands apart from its parent.
    Relink,
    Splice(Box<Spool>),
    Envelope(Arc<str>),
    Wrapping(SourceEnvelope),
    Interchange,
    Service(Box<ServiceSegment>),
    Landmark(Box<Landmark>),
}

impl Tape {
    const KEPT: usize = 4 << 20;

    pub fn new(levels: Levels) -> Self {
        Self {
            text: JsonBuffer::default(),
            faults: Faults::new(levels),
            marks: Vec::new(),
            events: Vec::new(),
            continues: false,
            open: None,
            mending: false,
            settled: 0,
        }
    }

    /// Where the text of record `index` begins.
    pub fn text_start(&self, index: usize) -> usize {
        index.checked_sub(1).map_or(0, |before| self.marks[before].text_end)
    }

    pub fn reset(&mut self, continues: bool) {
        self.text.reset(Self::KEPT);
        self.faults.reset();
        self.marks.clear();
        self.events.clear();
        self.continues = continues;
        self.open = continues.then_some(0);
        self.settled = 0;
    }

    #[inline(always)]
    pub(crate) fn begin(&mut self, at: usize) {
        self.finish();
        self.open = Some(at as u32);
    }

    #[inline(always)]
    pub(crate) fn end(&mut self, at: usize) {
        self.finish();
        self.text.byte(b'\n');
        let start = self.open.take().unwrap_or(0);
        self.marks.push(RecordEnd { text_end: self.text.len(), start, end: at as u32 });
    }

    pub(crate) fn note(&mut self, what: EventKind) {
        self.finish();
        self.push_event(what);
    }

    /// Settles the text and the faults so far.
    #[inline(always)]
    pub(crate) fn finish(&mut self) {
        if self.mending || !self.faults.pending.is_empty() {
            self.settle();
        }
    }

    #[cold]
    fn settle(&mut self) {
        if self.mending {
            self.text.mend(self.settled);
            self.settled = self.text.len();
        }
        let mut pending = mem::take(&mut self.faults.pending);
        pending.drain(..).for_each(|fault| self.push_event(EventKind::Fault(fault)));
        self.faults.pending = pending;
    }

    fn push_event(&mut self, what: EventKind) {
        let (record, inside) = (self.marks.len(), self.open.is_some());
        self.events.push(TapeEvent { record, inside, text_at: self.text.len(), what });
    }
}
