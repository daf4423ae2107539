//! Decides where chunks and batches end, and keeps each batch's totals.
//!
//! A chunk is a fixed number of records. A batch, here, is a run of records from one document with
//! the same value in `chunk.batch`, as in a payment file. It may go on through several chunks, and
//! has nothing to do with a `RecordBatch`.
//!
//! The journal stores these types as JSON, so their serialised names must not change.

use recordmill_core::decimal::BigDecimal;
use recordmill_settings::Chunk;
use serde::{Deserialize, Serialize};

use super::batch::RecordMeta;

/// A batch's identity and totals.
#[derive(Clone, Serialize, Deserialize)]
pub struct BatchHeader {
    /// The number of the document that its records come from.
    document: u64,
    pub(super) id: Option<String>,
    pub(super) count: u64,
    pub(super) amount: Option<BigDecimal>,
    /// Whether another batch follows.
    pub(super) more: bool,
}

/// Which records a chunk holds.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct ChunkRange {
    /// Counts the chunks from 1.
    pub index: u64,
    /// The number of records before the chunk.
    pub begin: u64,
    /// The number of records up to the chunk's end.
    pub end: u64,
}

/// What ends between two records.
pub struct ChunkBoundary {
    pub batch_header: Option<BatchHeader>,
    pub chunk: Option<ChunkRange>,
}

/// For each record, call [`Self::before`] and then [`Self::add`]. Call [`Self::finish`] at the end.
#[derive(Clone, Serialize, Deserialize)]
pub struct Chunker {
    /// The number of records in a full chunk.
    size: u64,
    has_amount: bool,
    #[serde(rename = "window")]
    open_chunk: ChunkRange,
    #[serde(rename = "batch")]
    open_batch: Option<BatchHeader>,
}

impl Chunker {
    /// `default_size` holds if the settings give no size.
    pub fn new(settings: &Chunk, default_size: u64) -> Self {
        Self {
            size: settings.size.map_or(default_size, u64::from),
            has_amount: settings.amount.is_some(),
            open_chunk: ChunkRange { index: 1, begin: 0, end: 0 },
            open_batch: None,
        }
    }

    /// Ends the batch and the chunk that this record, of the given document, does not belong to.
    #[inline]
    pub fn before(&mut self, meta: &RecordMeta, document: u64) -> ChunkBoundary {
        let batch_header = self.open_batch.take_if(|batch| {
            batch.document != document
                || meta.chunk_fields.as_ref().is_some_and(|fields| fields.batch_id != batch.id)
        });
        let chunk = if self.open_len() >= self.size { Some(self.end_chunk()) } else { None };
        ChunkBoundary { batch_header, chunk }
    }

    /// Counts the record in the open chunk and the open batch.
    #[inline]
    pub fn add(&mut self, meta: &RecordMeta, document: u64) {
        let fields = meta.chunk_fields.as_deref();
        let batch = self.open_batch.get_or_insert_with(|| BatchHeader {
            document,
            id: fields.and_then(|fields| fields.batch_id.clone()),
            count: 0,
            amount: if self.has_amount { Some(BigDecimal::default()) } else { None },
            more: true,
        });
        batch.count += 1;
        if let Some(total) = &mut batch.amount
            && let Some(amount) = fields.and_then(|fields| fields.amount.as_ref())
        {
            // The total has as many decimals as the most precise amount, even if that is zero.
            let scale = total.fractional_digit_count().max(amount.fractional_digit_count());
            *total = (&*total + amount).with_scale(scale);
        }
        self.open_chunk.end += 1;
    }

    /// Ends the last batch and the last chunk.
    pub fn finish(&mut self) -> ChunkBoundary {
        let batch_header = self.open_batch.take().map(|batch| BatchHeader { more: false, ..batch });
        let chunk = if self.open_len() > 0 { Some(self.end_chunk()) } else { None };
        ChunkBoundary { batch_header, chunk }
    }

    /// How many more records the open chunk takes.
    pub fn room(&self) -> usize {
        self.size.saturating_sub(self.open_len()).try_into().unwrap_or(usize::MAX)
    }

    fn open_len(&self) -> u64 {
        self.open_chunk.end - self.open_chunk.begin
    }

    fn end_chunk(&mut self) -> ChunkRange {
        let ended = self.open_chunk;
        self.open_chunk = ChunkRange { index: ended.index + 1, begin: ended.end, end: ended.end };
        ended
    }
}
