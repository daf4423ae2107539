//! Copies a stream's records into batches, on the caller's thread.

use std::io::Read;
use std::mem;
use std::ops::Range;
use std::sync::Arc;

use bytesize::ByteSize;
use recordmill_core::{Code, Format};

use super::batch::{JobFields, RecordBatch, RecordMeta, RecordOrigin};
use super::batch_log::BatchLog;
use super::compiled::CompiledProfile;
use super::fast_path::FastPath;
use super::mapping::Mapping;
use super::selection::{Pick, RecordFilter, keep_messages};
use super::worker::TransformWorker;
use crate::error::Error;
use crate::read::{RecordEntry, RecordStream, Rejection, find_business_keys};
use crate::record::RecordText;

/// A batch is full once it has this much text.
const MAX_BATCH_TEXT: usize = 256 << 10;

pub(super) const MAX_BATCH_RECORDS: usize = 4096;

/// For a stylesheet, each record of a batch is a file, whose name is on `xsltproc`'s command line.
const MAX_XSLT_BATCH_RECORDS: usize = 500;

/// Numbers the records of a stream, and packs the wanted ones into batches.
pub struct RecordFeed<'a> {
    pub stream: &'a mut RecordStream,
    /// The [ordinal](RecordMeta::ordinal) of the latest record. Set it if the stream is resumed.
    pub ordinal: u64,
    /// The [index](RecordMeta::index) of the latest sound record. Set it if the stream is resumed.
    pub index: u64,
    /// The [interchange](RecordOrigin::interchange) of the latest record. Set it if the stream is resumed.
    pub interchange: u64,
    /// That interchange's document, and its number there.
    interchange_place: Option<(u64, u64)>,
    /// Records up to and including this ordinal are counted, but not packed.
    pub skip_through: u64,
    pub filter: Option<RecordFilter<'a>>,
    /// The feed ends before the record with this [number](crate::read::RecordPlace::number).
    pub end: u64,
    /// Where that record begins, once it has been met.
    pub end_byte: Option<u64>,
    /// The stage lowers this while a mapping yields much for each record.
    pub(super) max_records: usize,
    /// The origin of the latest document's records.
    origin: Option<RecordOrigin>,
    /// All batches, once they have been read ahead for a mapping that needs the number of records.
    counted: Option<BatchLog>,
    has_fast_path: bool,
}

/// What [`RecordFeed::fill`] has put into a batch.
pub(super) enum FillOutcome {
    Records,
    /// After the batch's records, if it has any, comes one that is too large to copy. That has been
    /// encoded already, in a batch of its own.
    Oversized(Box<RecordBatch>),
    /// The fast path has mapped and encoded some records. The batch has their frames, and no metas.
    Encoded,
    /// The batch is empty, and no records are left.
    End,
}

impl<'a> RecordFeed<'a> {
    pub fn new(stream: &'a mut RecordStream) -> Self {
        Self {
            stream,
            ordinal: 0,
            index: 0,
            interchange: 0,
            interchange_place: None,
            skip_through: 0,
            filter: None,
            end: u64::MAX,
            end_byte: None,
            max_records: MAX_BATCH_RECORDS,
            origin: None,
            counted: None,
            has_fast_path: false,
        }
    }

    /// A feed for a caller that takes all records, and needs nothing of them but their frames. It
    /// takes the fast path if the profile allows that.
    pub(super) fn with_fast_path(
        stream: &'a mut RecordStream,
        compiled: &Arc<CompiledProfile>,
    ) -> Self {
        if !FastPath::suits(compiled) {
            return Self::new(stream);
        }
        let encoders = Arc::new(FastPath(compiled.clone()));
        if compiled.rules.settings.records.table.is_empty() {
            stream.encode_records_with(encoders);
        } else {
            stream.encode_rows_with(encoders, compiled.mapping_threads());
        }
        Self { has_fast_path: true, ..Self::new(stream) }
    }

    /// Fills an empty batch. `worker` encodes a record that is too large to be copied into one.
    pub(super) fn fill(
        &mut self,
        compiled: &CompiledProfile,
        worker: &mut TransformWorker,
        batch: &mut RecordBatch,
    ) -> Result<FillOutcome, Error> {
        if !compiled.any_mapping(Mapping::counts_records) {
            return self.fill_from_stream(compiled, worker, batch);
        }
        let swap_error = |cause| Error::swap(cause, &compiled.space);
        if self.counted.is_none() {
            let mut log = BatchLog::new(&compiled.space);
            while !matches!(self.fill_from_stream(compiled, worker, batch)?, FillOutcome::End) {
                log.push(batch).map_err(swap_error)?;
                batch.clear();
            }
            self.counted = Some(log);
        }
        match &mut self.counted {
            Some(log) if !log.is_empty() => {
                log.pop_into(batch).map_err(swap_error)?;
                batch.total_records = self.index;
                Ok(FillOutcome::Records)
            }
            Some(_) | None => Ok(FillOutcome::End),
        }
    }

    fn fill_from_stream(
        &mut self,
        compiled: &CompiledProfile,
        worker: &mut TransformWorker,
        batch: &mut RecordBatch,
    ) -> Result<FillOutcome, Error> {
        // A stylesheet that maps whole chunks gets each as one batch.
        let chunk_size =
            if compiled.maps_chunks() { compiled.rules.settings.chunk.size } else { None };
        let max_records =
            if compiled.mapping.is_xslt() { MAX_XSLT_BATCH_RECORDS } else { self.max_records };
        while self.end_byte.is_none() {
            if self.has_fast_path && self.stream.wait_for_encoded()? {
                if !batch.metas.is_empty() {
                    break;
                }
                self.take_encoded(batch);
                return Ok(FillOutcome::Encoded);
            }
            let Some(entry) = self.stream.next_entry()? else { break };
            if entry.place.number >= self.end {
                self.end_byte = Some(entry.place.start);
                break;
            }
            self.ordinal += 1;
            let interchange_place = Some((entry.input.number, entry.context.interchanges));
            if mem::replace(&mut self.interchange_place, interchange_place) != interchange_place {
                self.interchange += 1;
            }
            let pick = match &mut self.filter {
                Some(filter) => filter(entry.input, entry.place)
                    .map_err(|cause| Error::swap(cause, &compiled.space))?,
                None => Pick::Take,
            };
            let mut index = 0;
            if entry.text.is_ok() && !matches!(pick, Pick::Leave) {
                self.index += 1;
                index = self.index;
            }
            let kept_messages = match pick {
                _ if self.ordinal <= self.skip_through => continue,
                Pick::Skip | Pick::Leave => continue,
                Pick::Take => None,
                Pick::TakeMessages(kept) => Some(kept),
            };

            let trimmed = kept_messages.as_ref().and_then(|kept| trim(&entry, kept, compiled));
            let entry = match &trimmed {
                Some(text) => RecordEntry { text: text.as_deref().map(RecordText::Slice), ..entry },
                None => entry,
            };
            let meta = RecordMeta {
                ordinal: self.ordinal,
                index,
                place: entry.place,
                job_fields: job_fields(&entry, kept_messages, compiled),
                ..RecordMeta::default()
            };
            self.origin.take_if(|origin| origin.document != entry.input.number);
            let origin = self.origin.get_or_insert_with(|| RecordOrigin::of(entry.input, compiled));
            origin.interchange = self.interchange;
            if let Ok(RecordText::Spooled(spool)) = entry.text
                && !compiled.any_mapping(Mapping::is_set)
            {
                let mut oversized = Box::<RecordBatch>::default();
                oversized.metas.push(meta);
                oversized
                    .origins
                    .push(RecordOrigin { context: entry.context.clone(), ..origin.clone() });
                worker.encode_oversized(&mut oversized, spool);
                return Ok(FillOutcome::Oversized(oversized));
            }
            let number = entry.place.number;
            add_record(compiled, &entry, origin, meta, batch)?;

            let takes_all = self.filter.is_none()
                && compiled.key_fields.is_empty()
                && !compiled.any_mapping(Mapping::is_xslt);
            if takes_all && index > 0 {
                // Each record of a run has the next number.
                let before_end = usize::try_from(self.end - number - 1).unwrap_or(usize::MAX);
                let max_records = max_records.min(batch.metas.len().saturating_add(before_end));
                self.add_run(max_records, compiled.max_mapped_len(), batch);
            }

            let is_full = match chunk_size {
                Some(size) => index > 0 && index % size == 0,
                // Records from a pipe do not wait for a batch to fill up.
                None => {
                    batch.texts.len() >= MAX_BATCH_TEXT
                        || batch.metas.len() >= max_records
                        || self.stream.may_wait()
                }
            };
            if is_full {
                break;
            }
        }
        Ok(if batch.metas.is_empty() { FillOutcome::End } else { FillOutcome::Records })
    }

    fn take_encoded(&mut self, batch: &mut RecordBatch) {
        if let Some(encoded) = self.stream.take_encoded() {
            self.ordinal += encoded.count;
            self.index += encoded.count;
            batch.swap_frames(&mut encoded.frames);
        }
    }

    /// Copies at once the records that follow the batch's last record and share
    /// its origin.
    #[inline]
    fn add_run(&mut self, max_records: usize, max_record_len: usize, batch: &mut RecordBatch) {
        let RecordBatch { metas, origins, texts, .. } = batch;
        let origin = origins.len() - 1;
        let start = texts.len();
        let max_len = MAX_BATCH_TEXT.saturating_sub(start).min(max_record_len);
        let lines = self.stream.take_run(
            max_records.saturating_sub(metas.len()),
            max_len,
            |place, text| {
                self.ordinal += 1;
                self.index += 1;
                metas.push(RecordMeta::default());
                if let Some(meta) = metas.last_mut() {
                    meta.ordinal = self.ordinal;
                    meta.index = self.index;
                    meta.place = place;
                    meta.origin = origin;
                    meta.text = start + text.start..start + text.end;
                }
            },
        );
        texts.extend_from_slice(lines);
    }
}

/// The text of a sound record without the messages that are not `kept`.
#[cold]
fn trim(
    entry: &RecordEntry<'_>,
    kept: &[bool],
    compiled: &CompiledProfile,
) -> Option<Result<Vec<u8>, Rejection>> {
    let max_len = compiled.max_mapped_len();
    let mut text = Vec::new();
    let len = entry.text.ok()?.reader().take(max_len as u64).read_to_end(&mut text);
    let is_whole = len.is_ok_and(|len| len < max_len);
    let trimmed = if is_whole { keep_messages(&text, kept) } else { None };
    let message =
        "only some of the record's messages are to be delivered, and it cannot be divided";
    Some(trimmed.ok_or_else(|| Rejection::new(Code::RecordMixed, message)))
}

#[inline]
fn job_fields(
    entry: &RecordEntry<'_>,
    kept_messages: Option<Vec<bool>>,
    compiled: &CompiledProfile,
) -> Option<Box<JobFields>> {
    if kept_messages.is_none() && compiled.key_fields.is_empty() {
        return None;
    }
    let keys =
        entry.text.map(|text| find_business_keys(text, entry.input.format, &compiled.key_fields));
    Some(Box::new(JobFields { keys: keys.unwrap_or_default(), kept_messages }))
}

#[inline]
fn add_record(
    compiled: &CompiledProfile,
    entry: &RecordEntry<'_>,
    origin: &RecordOrigin,
    mut meta: RecordMeta,
    batch: &mut RecordBatch,
) -> Result<(), Error> {
    let shares_origin = batch.origins.last().is_some_and(|last| {
        last.document == entry.input.number && last.context.is_clone_of(entry.context)
    });
    if !shares_origin {
        batch.origins.push(RecordOrigin { context: entry.context.clone(), ..origin.clone() });
    }
    meta.origin = batch.origins.len() - 1;

    let is_mapped = compiled.any_mapping(Mapping::is_set);
    let max_len = if is_mapped { compiled.max_mapped_len() } else { usize::MAX };
    match entry.text {
        Err(rejection) => meta.rejected = Some(rejection.clone()),
        Ok(text) => {
            meta.text = copy_text(text, max_len, &mut batch.texts, compiled)?;
            let maps_source = compiled.any_mapping(Mapping::is_xslt)
                && entry.input.format == Some(Format::Xml)
                && compiled.rules.settings.records.every.is_none();
            if maps_source {
                meta.source = copy_text(entry.source, max_len, &mut batch.texts, compiled)?;
            }
        }
    }
    if meta.text.len().max(meta.source.len()) > max_len {
        batch.texts.truncate(meta.text.start);
        meta.text = 0..0;
        meta.source = 0..0;
        let limit = ByteSize(max_len as u64);
        let message = format!(
            "the record is larger than {limit}, the most that a mapping takes with this limits.mapping_memory"
        );
        meta.reject(Code::MapTooLarge, message);
    }
    batch.metas.push(meta);
    Ok(())
}

/// Appends `text`, and returns its range. Of a swapped text, it reads at most one byte past `max_len`.
#[inline]
fn copy_text(
    text: RecordText<'_>,
    max_len: usize,
    texts: &mut Vec<u8>,
    compiled: &CompiledProfile,
) -> Result<Range<usize>, Error> {
    let start = texts.len();
    if let RecordText::Slice(text) = text {
        texts.extend_from_slice(text);
    } else {
        let mut limited = text.reader().take((max_len as u64).saturating_add(1));
        limited.read_to_end(texts).map_err(|cause| Error::swap(cause, &compiled.space))?;
    }
    texts.push(b'\n');
    Ok(start..texts.len() - 1)
}
