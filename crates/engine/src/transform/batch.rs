//! A stretch of records, on its way through the stage.

use std::io;
use std::ops::Range;
use std::sync::Arc;

use recordmill_core::decimal::{BigDecimal, DecimalMarks};
use recordmill_core::{Code, Format};
use recordmill_writers::{FrameKind, Frames, each_frame};

use crate::read::{RecordContext, RecordPlace, Rejection};

/// What a run of records shares.
#[derive(Clone, Default)]
pub struct RecordOrigin {
    pub file: Arc<str>,
    /// Counts the documents of a reader from 0.
    pub document: u64,
    pub format: Option<Format>,
    pub marks: DecimalMarks,
    pub context: RecordContext,
}

impl RecordOrigin {
    /// The file's name without its folders.
    pub fn name(&self) -> &str {
        self.file.rsplit(['/', std::path::MAIN_SEPARATOR]).next().unwrap_or_default()
    }
}

#[derive(Default)]
pub struct RecordMeta {
    /// Counts all records from 1.
    pub ordinal: u64,
    /// Counts those that were read as sound. It is 0 for the others.
    pub index: u64,
    pub place: RecordPlace,
    pub origin: usize,
    /// In the work's `texts`. Where a stylesheet takes the input's own XML, that stands there too.
    pub text: Range<usize>,
    pub source: Range<usize>,
    /// The numbers of its values in the work.
    pub values: Range<usize>,
    /// Whether a value of another record stands for it too.
    pub is_merged: bool,
    pub rejected: Option<Rejection>,
    pub keys: Option<Box<Keys>>,
}

impl RecordMeta {
    pub fn reject(&mut self, code: Code, message: impl Into<Arc<str>>) {
        self.rejected = Some(Rejection { code, message: message.into() });
    }
}

/// What chunks read from a record before it is mapped.
pub struct Keys {
    pub batch: Option<String>,
    pub amount: Option<BigDecimal>,
}

/// The values for one writer.
#[derive(Default)]
pub struct Pieces {
    pub frames: Frames,
    pub ends: Vec<usize>,
}

#[derive(Default)]
pub struct RecordBatch {
    pub metas: Vec<RecordMeta>,
    pub origins: Vec<RecordOrigin>,
    pub texts: Vec<u8>,
    /// The number of all records, if the mapping wants it.
    pub records: u64,
    pub pieces: Vec<Pieces>,
    /// For each value, those of the mill's fields.
    pub fields: Vec<String>,
    /// The first warning, with its slot.
    pub remark: Option<(usize, Rejection)>,
}

impl RecordBatch {
    pub fn clear(&mut self) {
        const KEPT: usize = 4 << 20;
        self.metas.clear();
        self.origins.clear();
        self.fields.clear();
        self.remark = None;
        for Pieces { frames, ends } in &mut self.pieces {
            ends.clear();
            (frames.spool, frames.warning) = (None, None);
        }
        for bytes in
            self.pieces.iter_mut().map(|pieces| &mut pieces.frames.bytes).chain([&mut self.texts])
        {
            bytes.clear();
            bytes.shrink_to(KEPT);
        }
    }

    /// Hands over the frames that one writer has made of some values.
    #[inline]
    pub fn each_frame(
        &self,
        writer: usize,
        values: Range<usize>,
        take: impl FnMut(FrameKind, &[u8]) -> io::Result<()>,
    ) -> io::Result<()> {
        let Pieces { frames, ends } = &self.pieces[writer];
        let end = |count: usize| count.checked_sub(1).map_or(0, |last| ends[last]);
        match &frames.spool {
            Some(spool) if !values.is_empty() => each_frame(spool.pieces(), take),
            _ => each_frame(&frames.bytes[end(values.start)..end(values.end)], take),
        }
    }
}
