//! A stretch of records, on its way through the mapping stage.
//!
//! The feed fills `metas`, `origins` and `texts`. A worker adds the rest. A record is mapped to any
//! number of values, and the values of a batch are numbered from 0.

use std::io;
use std::ops::Range;
use std::path::MAIN_SEPARATOR;
use std::sync::Arc;

use recordmill_core::decimal::{BigDecimal, DecimalMarks};
use recordmill_core::{Code, Format};
use recordmill_writers::{FrameKind, Frames, each_frame};

use crate::read::{RecordContext, RecordEntry, RecordPlace, Rejection};

/// A buffer that has grown past this capacity shrinks when its batch is cleared.
const MAX_KEPT_CAPACITY: usize = 4 << 20;

/// Where a run of records comes from.
#[derive(Clone, Default)]
pub struct RecordOrigin {
    pub file: Arc<str>,
    /// Counts the documents of a reader from 0.
    pub document: u64,
    pub format: Option<Format>,
    /// How numbers are written in that document's text.
    pub marks: DecimalMarks,
    pub context: RecordContext,
}

impl RecordOrigin {
    pub(super) fn of(entry: &RecordEntry<'_>) -> Self {
        Self {
            file: entry.input.name.as_str().into(),
            document: entry.input.number,
            format: entry.input.format,
            marks: entry.input.decimal_marks(),
            context: entry.context.clone(),
        }
    }

    /// The file's name without its folders.
    pub fn name(&self) -> &str {
        self.file.rsplit(['/', MAIN_SEPARATOR]).next().unwrap_or_default()
    }
}

/// All about one record of a batch but its text.
#[derive(Default)]
pub struct RecordMeta {
    /// Counts all records from 1.
    pub ordinal: u64,
    /// Counts the records that reading found sound, from 1. It is 0 for the others.
    pub index: u64,
    pub place: RecordPlace,
    /// An index into the batch's `origins`.
    pub origin: usize,
    /// Its JSON, in the batch's `texts`.
    pub text: Range<usize>,
    /// The input's own XML of it, in the batch's `texts`. It is empty unless a stylesheet takes that.
    pub source: Range<usize>,
    /// The numbers of the values that it was mapped to.
    pub values: Range<usize>,
    /// Whether a stylesheet has made one value of it and other records. The first of them has that value.
    pub is_merged: bool,
    pub rejected: Option<Rejection>,
    pub chunk_fields: Option<Box<ChunkFields>>,
}

impl RecordMeta {
    pub fn reject(&mut self, code: Code, message: impl Into<Arc<str>>) {
        self.rejected = Some(Rejection::new(code, message));
    }

    /// Whether reading found the record sound. Mapping or encoding may still have rejected it.
    pub(super) fn was_read(&self) -> bool {
        self.index > 0
    }
}

/// The values of `chunk.batch` and `chunk.amount` in a record, before it is mapped.
pub struct ChunkFields {
    pub batch_id: Option<String>,
    pub amount: Option<BigDecimal>,
}

/// A batch's values, as one writer has encoded them.
#[derive(Default)]
pub struct EncodedValues {
    pub frames: Frames,
    /// Where in the frames' bytes each value ends. An oversized value is spooled, and has 0.
    pub ends: Vec<usize>,
}

/// A warning about one record of a batch.
pub struct BatchWarning {
    /// An index into the batch's `metas`.
    pub record: usize,
    pub fault: Rejection,
}

#[derive(Default)]
pub struct RecordBatch {
    pub metas: Vec<RecordMeta>,
    pub origins: Vec<RecordOrigin>,
    /// The records' texts, back to back.
    pub texts: Vec<u8>,
    /// The number of sound records in all inputs, if the mapping asks for it.
    pub total_records: u64,
    /// One for each of the profile's writers.
    pub encoded: Vec<EncodedValues>,
    /// For each value in turn, the texts of the profile's `fields`.
    pub fields: Vec<String>,
    /// The first warning. A run reports only one.
    pub warning: Option<BatchWarning>,
}

impl RecordBatch {
    /// Empties the batch, and keeps its memory for the next records.
    pub fn clear(&mut self) {
        self.metas.clear();
        self.origins.clear();
        self.fields.clear();
        self.warning = None;
        clear_buffer(&mut self.texts);
        for EncodedValues { frames, ends } in &mut self.encoded {
            ends.clear();
            clear_buffer(&mut frames.bytes);
            frames.spool = None;
            frames.warning = None;
        }
    }

    /// The number of values that have been encoded.
    #[inline]
    pub(super) fn value_count(&self) -> usize {
        self.encoded.first().map_or(0, |encoded| encoded.ends.len())
    }

    /// Calls `take` with the kind and the bytes of each frame that one writer has made of some values.
    #[inline]
    pub fn each_frame(
        &self,
        writer: usize,
        values: Range<usize>,
        take: impl FnMut(FrameKind, &[u8]) -> io::Result<()>,
    ) -> io::Result<()> {
        let EncodedValues { frames, ends } = &self.encoded[writer];
        // Only a batch of one oversized record has a spool, which then holds its one value.
        if let Some(spool) = &frames.spool
            && !values.is_empty()
        {
            return each_frame(spool.pieces(), take);
        }
        let start_of = |value: usize| if value == 0 { 0 } else { ends[value - 1] };
        each_frame(&frames.bytes[start_of(values.start)..start_of(values.end)], take)
    }
}

fn clear_buffer(bytes: &mut Vec<u8>) {
    bytes.clear();
    bytes.shrink_to(MAX_KEPT_CAPACITY);
}
