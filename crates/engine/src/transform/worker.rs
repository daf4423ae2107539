//! Maps and encodes the records of one batch. A record that fails at either is rejected.

use std::iter;
use std::sync::Arc;

use recordmill_core::Code;
#[cfg(feature = "jq")]
use recordmill_core::JsonBuffer;
#[cfg(feature = "jq")]
use recordmill_map::jq::{Program, Runner};
use recordmill_map::xslt::Stylesheet;
use recordmill_store::Spool;
#[cfg(feature = "jq")]
use recordmill_value::budget::Budget;
#[cfg(feature = "jq")]
use recordmill_writers::ValueSource;
use recordmill_writers::{Encoder, OutputValue, Refusal, ValueText};

use super::batch::{BatchWarning, EncodedValues, RecordBatch, RecordMeta, RecordOrigin};
use super::compiled::CompiledProfile;
use super::fields::{has_chunk_fields, missing_chunk_field, read_chunk_fields};
#[cfg(feature = "jq")]
use super::jq::JqMapper;
use super::mapping::Mapping;
use super::output_mapping::OutputMapper;
use super::sink::ValueSink;
use super::xslt;
use crate::read::Rejection;
use crate::record::RecordText;

/// What one thread needs to process batches. It keeps its encoders and buffers between them.
pub struct TransformWorker {
    compiled: Arc<CompiledProfile>,
    /// One for each of the profile's writers.
    encoders: Vec<Box<dyn Encoder>>,
    output_mappers: Vec<OutputMapper>,
    /// Made for the first batch.
    #[cfg(feature = "jq")]
    jq: Option<Runner>,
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

impl TransformWorker {
    pub fn new(compiled: &Arc<CompiledProfile>) -> Self {
        Self {
            compiled: compiled.clone(),
            encoders: compiled.writers.iter().map(|writer| writer.encoder()).collect(),
            output_mappers: compiled.output_mappings.iter().map(OutputMapper::new).collect(),
            #[cfg(feature = "jq")]
            jq: None,
        }
    }

    /// Maps and encodes all sound records of the batch. Those that fail are rejected in their metas.
    pub fn process(&mut self, batch: &mut RecordBatch) {
        let compiled = self.compiled.clone();
        if has_chunk_fields(&compiled.rules.settings.chunk) {
            let RecordBatch { metas, origins, texts, warning, .. } = batch;
            for (position, meta) in metas.iter_mut().enumerate() {
                let record = RecordText::Slice(&texts[meta.text.clone()]);
                if let Some(field) =
                    read_chunk_fields(&compiled.rules, record, &origins[meta.origin], meta)
                {
                    warn(warning, position, || missing_chunk_field(field));
                }
            }
        }
        match &compiled.mapping {
            Mapping::None => self.encode_unmapped(batch),
            #[cfg(feature = "jq")]
            Mapping::Jq(program) => self.map_with_jq(program, batch),
            Mapping::Xslt(stylesheet) => self.map_with_stylesheet(stylesheet, batch),
        }
        self.map_for_outputs(batch);
    }

    fn map_for_outputs(&mut self, batch: &mut RecordBatch) {
        if self.output_mappers.is_empty() {
            return;
        }
        for mapper in &mut self.output_mappers {
            mapper.process(batch);
        }
        // A record of which no output gets anything counts as filtered out.
        for position in 0..batch.metas.len() {
            let meta = &batch.metas[position];
            if (0..self.encoders.len()).all(|writer| batch.values(writer, meta).is_empty()) {
                batch.metas[position].values = 0..0;
            }
        }
    }

    fn encode_unmapped(&mut self, batch: &mut RecordBatch) {
        self.for_each_record(batch, |record, sink| {
            let value = OutputValue {
                // The records that follow let an encoder read whole words past this one's end.
                padded: &record.texts[record.meta.text.start..],
                source: record.origin.value_source(),
                ..OutputValue::from_json(record.json())
            };
            sink.encode(value, RecordText::Slice(record.json()), record.origin)
        });
    }

    #[cfg(feature = "jq")]
    fn map_with_jq(&mut self, program: &Arc<Program>, batch: &mut RecordBatch) {
        let mut runner = self.jq.take().unwrap_or_else(|| {
            let limits = &self.compiled.rules.settings.limits;
            let stop = self.compiled.stop.clone();
            Runner::new(
                program.clone(),
                Budget { time: limits.mapping_time.0, memory: limits.mapping_memory.0, stop },
            )
        });
        // The texts are checked once for all records, and lent to the mapping apart from the batch.
        let bytes = std::mem::take(&mut batch.texts);
        let texts = simdutf8::basic::from_utf8(&bytes).unwrap_or_default();
        let total_records = batch.total_records;
        let mut json = JsonBuffer::default();
        let mapped = runner.with_batch(|jq_batch| {
            let mut mapper = JqMapper { batch: jq_batch, texts, total_records };
            self.for_each_of(&bytes, batch, |record, sink| {
                let start = sink.size();
                let source = ValueSource { record_text: &bytes, ..record.origin.value_source() };
                mapper.map(record.meta, record.origin, |value, marks_of| {
                    sink.encode_mapped(
                        value,
                        &ValueSource { marks_of: Some(marks_of), ..source },
                        &mut json,
                        RecordText::Slice(record.json()),
                        record.origin,
                    )?;
                    sink.check_record_size(start)
                })?;
                Ok(if sink.is_full() { Then::Stop } else { Then::GoOn })
            })
        });
        batch.texts = bytes;
        if mapped < batch.metas.len() {
            batch.split_off(mapped);
        }
        self.jq = Some(runner);
    }

    fn map_with_stylesheet(&mut self, stylesheet: &Stylesheet, batch: &mut RecordBatch) {
        let results = xslt::apply(stylesheet, &self.compiled, batch);
        let mut results = results.iter().peekable();
        self.for_each_record(batch, |record, sink| {
            let own: Vec<_> =
                iter::from_fn(|| results.next_if(|result| result.record == record.position))
                    .collect();
            for result in own {
                let value = OutputValue {
                    markup: Some(&result.markup),
                    ..OutputValue::from_json(&result.json)
                };
                sink.encode(value, RecordText::Slice(record.json()), record.origin)?;
            }
            Ok(())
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
        let origin = batch.origins[0].clone();
        let value = OutputValue {
            json: ValueText::Spooled(record),
            padded: b"",
            markup: None,
            source: origin.value_source(),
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
        if let Some(field) =
            read_chunk_fields(&self.compiled.rules, record, &batch.origins[0], &mut batch.metas[0])
        {
            warn(&mut batch.warning, 0, || missing_chunk_field(field));
        }
        self.for_each_record(batch, |single, sink| sink.encode(value, record, single.origin));
        self.map_for_outputs(batch);
    }

    /// Lets `map` encode the values of each sound record, and keeps or takes back what it has encoded.
    #[inline]
    fn for_each_record(
        &mut self,
        batch: &mut RecordBatch,
        mut map: impl FnMut(BatchRecord<'_>, &mut ValueSink<'_>) -> Result<(), Refusal>,
    ) {
        let texts = std::mem::take(&mut batch.texts);
        self.for_each_of(&texts, batch, |record, sink| map(record, sink).map(|()| Then::GoOn));
        batch.texts = texts;
    }

    /// Works as [`Self::for_each_record`] does, but borrows `texts` apart from the batch, and lets
    /// `map` stop early. Returns the number of records that are done.
    #[inline]
    fn for_each_of(
        &mut self,
        texts: &[u8],
        batch: &mut RecordBatch,
        mut map: impl FnMut(BatchRecord<'_>, &mut ValueSink<'_>) -> Result<Then, Refusal>,
    ) -> usize {
        let RecordBatch { metas, origins, encoded, fields, warning, .. } = batch;
        let mut sink = ValueSink::new(&self.compiled, &mut self.encoders, encoded, fields);
        for (position, meta) in metas.iter_mut().enumerate() {
            let first_value = sink.value_count();
            let mut then = Then::GoOn;
            if meta.rejected.is_none() {
                let record = BatchRecord { position, meta, origin: &origins[meta.origin], texts };
                then = map(record, &mut sink).unwrap_or_else(|refusal| {
                    meta.reject(refusal.code(), refusal.to_string());
                    sink.truncate(first_value);
                    if sink.has_swapped() { Then::Stop } else { Then::GoOn }
                });
            }
            meta.values = first_value..sink.value_count();
            if let Some(message) = sink.take_warning() {
                warn(warning, position, || Rejection::new(Code::WriteIncomplete, message));
            }
            if then == Then::Stop {
                return position + 1;
            }
        }
        metas.len()
    }
}

/// Whether a batch has room for the values of another record.
#[derive(PartialEq, Eq)]
enum Then {
    GoOn,
    Stop,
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
