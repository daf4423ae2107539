//! A batch of records, on its way through the mapping stage.
//!
//! The feed fills `metas`, `origins` and `texts`. A worker adds the rest. A record is mapped to any
//! number of values, and the values of a batch are numbered from 0.

use std::io::{self, BufReader};
use std::mem;
use std::ops::Range;
use std::path::MAIN_SEPARATOR;
use std::sync::Arc;

use recordmill_core::column::{ExpectedColumns, RecordShape};
use recordmill_core::decimal::{BigDecimal, DecimalMarks};
use recordmill_core::{Code, Format};
use recordmill_store::{SwapSpace, TextLog};
use recordmill_writers::{FrameKind, Frames, ValueSource, each_frame};
use serde::{Deserialize, Serialize};

use super::compiled::CompiledProfile;
use crate::read::{BusinessKey, OpenedInput, RecordContext, RecordPlace, Rejection};

/// A buffer that has grown past this capacity shrinks when its batch is cleared.
const MAX_KEPT_CAPACITY: usize = 4 << 20;

const SWAPPED_READ_LEN: usize = 64 << 10;

/// Where a run of records comes from.
#[derive(Clone, Default)]
pub struct RecordOrigin {
    pub file: Arc<str>,
    /// Counts the documents of a reader from 0.
    pub document: u64,
    pub file_number: u64,
    /// Counts the interchanges that have records, in all documents and from 1.
    pub interchange: u64,
    pub format: Option<Format>,
    /// In a workbook, the `input.sheet` that it is read with, which may be empty.
    pub sheet: Option<Arc<str>>,
    /// How numbers are written in that document's text.
    pub marks: DecimalMarks,
    pub shape: Arc<RecordShape>,
    /// The columns that the values of that document's records have.
    pub expected: Option<Arc<ExpectedColumns>>,
    pub context: RecordContext,
}

impl RecordOrigin {
    /// The origin of a document's records, as yet without their context.
    pub(super) fn of(input: &OpenedInput, compiled: &CompiledProfile) -> Self {
        let shape = Arc::new(input.record_shape());
        Self {
            file: input.name.as_str().into(),
            document: input.number,
            file_number: input.file_number,
            interchange: 0,
            format: input.format,
            sheet: input.sheet_setting().map(Into::into),
            marks: input.decimal_marks(),
            expected: Some(compiled.expected_columns(&shape)),
            shape,
            context: RecordContext::default(),
        }
    }

    /// The file's name without its folders.
    pub fn name(&self) -> &str {
        self.file.rsplit(['/', MAIN_SEPARATOR]).next().unwrap_or_default()
    }

    #[inline]
    pub(super) fn value_source(&self) -> ValueSource<'_> {
        ValueSource {
            envelope: self.context.envelope.as_deref(),
            marks: self.marks,
            marks_of: None,
            expected: self.expected.as_ref(),
            record_text: b"",
        }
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
    pub job_fields: Option<Box<JobFields>>,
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

/// What a job's journal needs of a record, if there is anything.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct JobFields {
    pub keys: Vec<BusinessKey>,
    /// If it has lost some of its messages: for each, whether it is kept.
    pub kept_messages: Option<Vec<bool>>,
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
    /// The frames before those in `frames`, if a record has yielded more than should stay in memory.
    swapped: Option<TextLog>,
    /// Where among all frames each value ends. An oversized value is spooled, and has 0.
    pub ends: Vec<usize>,
    /// If the writer's output has a mapping of its own: which values it has made of each of the
    /// profile's.
    pub(super) own_values: Option<Vec<Range<usize>>>,
    /// For each of those values in turn, the texts of the fields that the output's file names take.
    pub(super) own_fields: Vec<String>,
    /// If jq has made the values for an output's own mapping: how to read the numbers in each one's texts.
    pub(super) marks: Vec<DecimalMarks>,
}

impl EncodedValues {
    #[inline]
    pub(super) fn swapped_len(&self) -> usize {
        self.swapped.as_ref().map_or(0, |log| log.end() as usize)
    }

    /// The length of all frames, unless they are spooled.
    #[inline]
    pub(super) fn len(&self) -> usize {
        if self.frames.spool.is_some() { 0 } else { self.swapped_len() + self.frames.bytes.len() }
    }

    #[inline]
    pub(super) fn end_value(&mut self) {
        self.ends.push(self.len());
    }

    /// Moves the values so far to where they count against the memory budget. The present record
    /// must be the batch's last.
    pub(super) fn swap_out(&mut self, space: &Arc<SwapSpace>) -> io::Result<()> {
        self.swapped.get_or_insert_with(|| TextLog::new(space)).push(&self.frames.bytes)?;
        clear_buffer(&mut self.frames.bytes);
        Ok(())
    }

    /// Takes back all but the first `value_count` values.
    pub(super) fn truncate(&mut self, value_count: usize) {
        self.ends.truncate(value_count);
        self.marks.truncate(value_count);
        let end = self.ends.last().copied().unwrap_or(0);
        self.frames.rewind(end.saturating_sub(self.swapped_len()));
    }

    #[inline]
    pub(super) fn each_frame(
        &self,
        values: Range<usize>,
        mut take: impl FnMut(FrameKind, &[u8]) -> io::Result<()>,
    ) -> io::Result<()> {
        // Only a batch of one oversized record has a spool, which then holds its one value.
        if let Some(spool) = &self.frames.spool
            && !values.is_empty()
        {
            return each_frame(spool.pieces(), take);
        }
        let start_of = |value: usize| if value == 0 { 0 } else { self.ends[value - 1] };
        let start = start_of(values.start);
        let end = start_of(values.end);
        let swapped_len = self.swapped_len();
        if let Some(log) = self.swapped.as_ref().filter(|_| start < swapped_len) {
            let swapped = log.read(start as u64..end.min(swapped_len) as u64);
            each_frame(
                BufReader::with_capacity((end - start).min(SWAPPED_READ_LEN), swapped),
                &mut take,
            )?;
        }
        each_frame(
            &self.frames.bytes[start.saturating_sub(swapped_len)..end.saturating_sub(swapped_len)],
            take,
        )
    }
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
    /// The records' texts, each with a line feed after it.
    pub texts: Vec<u8>,
    /// The number of sound records in all inputs, if the mapping asks for it.
    pub total_records: u64,
    /// One for each of the profile's writers.
    pub encoded: Vec<EncodedValues>,
    /// For each value in turn, the texts of the profile's `fields`.
    pub fields: Vec<String>,
    /// The first warning. A run reports only one.
    pub warning: Option<BatchWarning>,
    /// The records that the worker has left, since those before them have yielded so much.
    pub(super) rest: Option<Box<RecordBatch>>,
}

impl RecordBatch {
    /// Empties the batch, and keeps its memory for the next records.
    pub fn clear(&mut self) {
        self.metas.clear();
        self.origins.clear();
        self.fields.clear();
        self.warning = None;
        clear_buffer(&mut self.texts);
        for EncodedValues { frames, swapped, ends, own_values, own_fields, marks } in
            &mut self.encoded
        {
            marks.clear();
            *own_values = None;
            own_fields.clear();
            ends.clear();
            ends.shrink_to(MAX_KEPT_CAPACITY / size_of::<usize>());
            *swapped = None;
            clear_buffer(&mut frames.bytes);
            frames.spool = None;
            frames.warning = None;
        }
    }

    /// Takes `frames` as the one value of its one writer, in exchange for an empty buffer.
    pub(super) fn swap_frames(&mut self, frames: &mut Frames) {
        self.encoded.resize_with(1, EncodedValues::default);
        mem::swap(&mut self.encoded[0].frames, frames);
        self.encoded[0].end_value();
    }

    /// The number of values that have been encoded.
    #[inline]
    pub(super) fn value_count(&self) -> usize {
        self.encoded.first().map_or(0, |encoded| encoded.ends.len())
    }

    /// The numbers of the values that one writer has of a record.
    #[inline]
    pub fn values(&self, writer: usize, meta: &RecordMeta) -> Range<usize> {
        let Range { start, end } = meta.values;
        match self.encoded.get(writer).and_then(|encoded| encoded.own_values.as_ref()) {
            None => start..end,
            Some(_) if start == end => 0..0,
            Some(own_values) => own_values[start].start..own_values[end - 1].end,
        }
    }

    /// The fields for file names that were read from one of a writer's values. Each has `width`.
    pub fn name_fields(&self, writer: usize, value: usize, width: usize) -> &[String] {
        let encoded = &self.encoded[writer];
        let fields = if encoded.own_values.is_some() { &encoded.own_fields } else { &self.fields };
        fields.get(value * width..(value + 1) * width).unwrap_or_default()
    }

    /// Calls `take` with the kind and the bytes of each frame that one writer has made of some values.
    #[inline]
    pub fn each_frame(
        &self,
        writer: usize,
        values: Range<usize>,
        take: impl FnMut(FrameKind, &[u8]) -> io::Result<()>,
    ) -> io::Result<()> {
        self.encoded[writer].each_frame(values, take)
    }

    /// Moves the records from `position` on, which have not been mapped, to `rest`.
    #[cfg_attr(not(feature = "jq"), expect(dead_code, reason = "only jq outgrows a batch"))]
    pub(super) fn split_off(&mut self, position: usize) {
        self.warning.take_if(|warning| warning.record >= position);
        self.rest = Some(Box::new(Self {
            metas: self.metas.split_off(position),
            origins: self.origins.clone(),
            texts: mem::take(&mut self.texts),
            total_records: self.total_records,
            ..Self::default()
        }));
    }
}

fn clear_buffer(bytes: &mut Vec<u8>) {
    bytes.clear();
    bytes.shrink_to(MAX_KEPT_CAPACITY);
}
