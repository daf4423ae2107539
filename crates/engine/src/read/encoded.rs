//! Lets a conversion map and encode a batch's records on the thread that has just decoded them.
//!
//! That happens before the batch is assembled, so it is a trial. It covers only records that no event
//! concerns, and has no effect until the stream comes to them.

use std::ops::Range;

use recordmill_core::{EventKind, NameCounts, Tape};
use recordmill_writers::Frames;

use super::batch::InputBatch;

/// Encodes records on any of the threads that read.
pub(crate) trait TapeEncoder: Send + Sync {
    /// Adds any number of the first `records` to `out`, which is empty. The stream hands out the others
    /// one by one.
    fn encode(&self, tape: &Tape, input: u64, records: Range<usize>, out: &mut EncodedRecords);
}

/// Sound records that follow each other in one batch, as a writer has encoded them.
#[derive(Default)]
pub(crate) struct EncodedRecords {
    /// Their indexes in the batch.
    pub indexes: Range<usize>,
    /// Their number or, where loops are records, that of their loops.
    pub count: u64,
    /// The segments that are in none of those loops.
    pub left_out: NameCounts,
    pub frames: Frames,
}

impl EncodedRecords {
    /// How much memory the frames keep from one batch to the next.
    const MAX_KEPT_CAPACITY: usize = 4 << 20;

    pub(super) fn clear(&mut self) {
        self.indexes = 0..0;
        self.count = 0;
        self.left_out = NameCounts::default();
        self.frames.rewind(0);
        self.frames.bytes.shrink_to(Self::MAX_KEPT_CAPACITY);
    }
}

/// Offers the ordinary records at the start of a decoded batch to `encoder`.
pub(super) fn encode_batch(encoder: &dyn TapeEncoder, batch: &mut InputBatch) {
    let records = ordinary_records(&batch.tape);
    if !records.is_empty() {
        batch.encoded.indexes = records.start..records.start;
        encoder.encode(&batch.tape, batch.input_number, records, &mut batch.encoded);
    }
}

/// The records that lie whole on the tape, up to the first that an event may concern.
fn ordinary_records(tape: &Tape) -> Range<usize> {
    let start = usize::from(tape.continues);
    for event in &tape.events {
        if event.record >= start && !matches!(event.kind, EventKind::Interchange) {
            return start..event.record;
        }
    }
    start..tape.record_ends.len()
}
