//! Maps and encodes the records of one batch.
//!
//! A record is written whole and for all writers, or not at all: if one writer refuses one of its
//! values, all that was encoded for the record is taken back, and the record is rejected.

use std::sync::Arc;

use recordmill_core::Code;
#[cfg(feature = "jq")]
use recordmill_map::jq::{Program, with_stack};
use recordmill_map::xslt::Stylesheet;
use recordmill_store::Spool;
use recordmill_writers::{Encoder, OutputValue, Refusal, ValueText};

use super::batch::{BatchWarning, EncodedValues, RecordBatch, RecordMeta, RecordOrigin};
use super::compiled::CompiledProfile;
use super::fields::{has_chunk_fields, missing_chunk_field, read_chunk_fields, read_name_field};
#[cfg(feature = "jq")]
use super::jq::JqMapper;
use super::mapping::Mapping;
use super::xslt;
use crate::read::Rejection;
use crate::record::RecordText;

/// What one thread needs to process batches. It keeps its encoders and buffers between them.
pub struct TransformWorker {
    compiled: Arc<CompiledProfile>,
    /// One for each of the profile's writers.
    encoders: Vec<Box<dyn Encoder>>,
    /// Made for the first batch, on the large stack that jq needs.
    #[cfg(feature = "jq")]
    jq: Option<JqMapper>,
}

/// A sound record of a batch, as a mapping gets it.
struct BatchRecord<'a> {
    /// Its index in the batch.
    position: usize,
    meta: &'a RecordMeta,
    origin: &'a RecordOrigin,
    /// The texts of the whole batch.
    texts: &'a [u8],
}

impl BatchRecord<'_> {
    #[inline]
    fn json(&self) -> &[u8] {
        &self.texts[self.meta.text.clone()]
    }
}

/// Encodes values into a batch.
struct ValueSink<'a> {
    encoders: &'a mut [Box<dyn Encoder>],
    /// The fields that file names take from each value.
    name_fields: &'a [String],
    encoded: &'a mut [EncodedValues],
    name_values: &'a mut Vec<String>,
    warning: &'a mut Option<BatchWarning>,
}

impl TransformWorker {
    pub fn new(compiled: &Arc<CompiledProfile>) -> Self {
        Self {
            compiled: compiled.clone(),
            encoders: compiled.writers.iter().map(|writer| writer.encoder()).collect(),
            #[cfg(feature = "jq")]
            jq: None,
        }
    }

    /// Maps and encodes all sound records of the batch. Those that fail are rejected in their metas.
    pub fn process(&mut self, batch: &mut RecordBatch) {
        let compiled = self.compiled.clone();
        let chunk_settings = &compiled.rules.settings.chunk;
        if has_chunk_fields(chunk_settings) {
            let RecordBatch { metas, origins, texts, warning, .. } = batch;
            for (position, meta) in metas.iter_mut().enumerate() {
                let record = RecordText::Slice(&texts[meta.text.clone()]);
                if let Some(field) =
                    read_chunk_fields(chunk_settings, record, &origins[meta.origin], meta)
                {
                    warn(warning, position, || missing_chunk_field(field));
                }
            }
        }
        match &compiled.mapping {
            Mapping::None => self.encode_unmapped(batch),
            #[cfg(feature = "jq")]
            Mapping::Jq(program) => with_stack(|| self.map_with_jq(program, batch)),
            Mapping::Xslt(stylesheet) => self.map_with_stylesheet(stylesheet, batch),
        }
    }

    fn encode_unmapped(&mut self, batch: &mut RecordBatch) {
        self.for_each_record(batch, |record, sink| {
            let value = OutputValue {
                // The records that follow let an encoder read whole words past this one's end.
                padded: &record.texts[record.meta.text.start..],
                envelope: record.origin.context.envelope.as_deref(),
                marks: record.origin.marks,
                ..OutputValue::from_json(record.json())
            };
            sink.encode(value, RecordText::Slice(record.json()), record.origin)
        });
    }

    #[cfg(feature = "jq")]
    fn map_with_jq(&mut self, program: &Arc<Program>, batch: &mut RecordBatch) {
        let mut mapper = self.jq.take().unwrap_or_else(|| JqMapper::new(program));
        let total_records = batch.total_records;
        self.for_each_record(batch, |record, sink| {
            let unmapped = OutputValue {
                envelope: record.origin.context.envelope.as_deref(),
                marks: record.origin.marks,
                ..OutputValue::from_json(record.json())
            };
            for json in
                mapper.map(record.json(), record.meta.index, total_records, record.origin)?
            {
                let value = OutputValue { json: ValueText::Slice(json), ..unmapped };
                sink.encode(value, RecordText::Slice(record.json()), record.origin)?;
            }
            Ok(())
        });
        self.jq = Some(mapper);
    }

    fn map_with_stylesheet(&mut self, stylesheet: &Stylesheet, batch: &mut RecordBatch) {
        let results = xslt::apply(stylesheet, &self.compiled, batch);
        let mut results = results.iter().peekable();
        self.for_each_record(batch, |record, sink| {
            let Some(result) = results.next_if(|result| result.record == record.position) else {
                return Ok(());
            };
            let value = OutputValue {
                markup: Some(&result.markup),
                ..OutputValue::from_json(&result.json)
            };
            sink.encode(value, RecordText::Slice(record.json()), record.origin)
        });
        reject_merged_records_together(&mut batch.metas);
    }

    /// Encodes the unmapped record of a batch of one. Its frames go to spools, since it may be
    /// larger than memory.
    pub(super) fn encode_oversized(&mut self, batch: &mut RecordBatch, record: &Spool) {
        batch.encoded.resize_with(self.encoders.len(), EncodedValues::default);
        for encoded in &mut batch.encoded {
            encoded.frames.spool = Some(Spool::new(&self.compiled.space));
        }
        let envelope = batch.origins[0].context.envelope.clone();
        let value = OutputValue {
            json: ValueText::Spooled(record),
            padded: b"",
            markup: None,
            envelope: envelope.as_deref(),
            marks: batch.origins[0].marks,
        };
        self.encode_single(batch, value, RecordText::Spooled(record));
        for encoded in &mut batch.encoded {
            encoded.frames.spill();
        }
    }

    /// Encodes `value` for the record of a batch of one, in place of what the mapping would give.
    /// Fields that `value` lacks are read from `record`.
    pub fn encode_single(
        &mut self,
        batch: &mut RecordBatch,
        value: OutputValue<'_>,
        record: RecordText<'_>,
    ) {
        let chunk_settings = &self.compiled.rules.settings.chunk;
        if let Some(field) =
            read_chunk_fields(chunk_settings, record, &batch.origins[0], &mut batch.metas[0])
        {
            warn(&mut batch.warning, 0, || missing_chunk_field(field));
        }
        self.for_each_record(batch, |single, sink| sink.encode(value, record, single.origin));
    }

    /// Lets `map` encode the values of each sound record, and keeps or takes back what it has encoded.
    #[inline]
    fn for_each_record(
        &mut self,
        batch: &mut RecordBatch,
        mut map: impl FnMut(BatchRecord<'_>, &mut ValueSink<'_>) -> Result<(), Refusal>,
    ) {
        let RecordBatch { metas, origins, texts, encoded, fields, warning, .. } = batch;
        encoded.resize_with(self.encoders.len(), EncodedValues::default);
        let mut sink = ValueSink {
            encoders: &mut self.encoders,
            name_fields: &self.compiled.fields,
            encoded,
            name_values: fields,
            warning,
        };
        for (position, meta) in metas.iter_mut().enumerate() {
            let first_value = sink.value_count();
            if meta.rejected.is_none() {
                let record = BatchRecord { position, meta, origin: &origins[meta.origin], texts };
                if let Err(refusal) = map(record, &mut sink) {
                    meta.reject(refusal.code(), refusal.to_string());
                    sink.truncate(first_value);
                }
            }
            meta.values = first_value..sink.value_count();
            sink.collect_warning(position);
        }
    }
}

impl ValueSink<'_> {
    #[inline]
    fn value_count(&self) -> usize {
        self.encoded.first().map_or(0, |encoded| encoded.ends.len())
    }

    /// Encodes one value of `record` for every writer.
    #[inline]
    fn encode(
        &mut self,
        value: OutputValue<'_>,
        record: RecordText<'_>,
        origin: &RecordOrigin,
    ) -> Result<(), Refusal> {
        for (encoder, EncodedValues { frames, ends }) in
            self.encoders.iter_mut().zip(self.encoded.iter_mut())
        {
            encoder.encode_in_any_key_order(value, frames)?;
            ends.push(if frames.spool.is_some() { 0 } else { frames.bytes.len() });
        }
        for field in self.name_fields {
            self.name_values.push(read_name_field(field, value, record, origin)?);
        }
        Ok(())
    }

    /// Takes back all but the first `value_count` values.
    fn truncate(&mut self, value_count: usize) {
        self.name_values.truncate(value_count * self.name_fields.len());
        for EncodedValues { frames, ends } in self.encoded.iter_mut() {
            ends.truncate(value_count);
            frames.rewind(ends.last().copied().unwrap_or(0));
        }
    }

    /// Notes it if an encoder has left out some of the record at `position`.
    #[inline]
    fn collect_warning(&mut self, position: usize) {
        if let Some(message) =
            self.encoded.iter_mut().find_map(|encoded| encoded.frames.warning.take())
        {
            warn(self.warning, position, || Rejection::new(Code::WriteIncomplete, message));
        }
    }
}

/// Keeps the warning if it is the batch's first.
fn warn(first: &mut Option<BatchWarning>, record: usize, fault: impl FnOnce() -> Rejection) {
    first.get_or_insert_with(|| BatchWarning { record, fault: fault() });
}

/// If the one value that stands for a whole chunk is refused, all of the chunk's records are rejected.
fn reject_merged_records_together(metas: &mut [RecordMeta]) {
    let rejection =
        metas.iter().filter(|meta| meta.is_merged).find_map(|meta| meta.rejected.clone());
    let Some(rejection) = rejection else { return };
    for meta in metas.iter_mut().filter(|meta| meta.is_merged) {
        meta.rejected = Some(rejection.clone());
    }
}
