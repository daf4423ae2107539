//! The mapping of one of a job's outputs, which runs after the profile's.
//!
//! The first worker encodes such an output's values as JSON. Each value then becomes a record for a
//! second worker, which maps and encodes it. The second worker's frames replace the JSON.

use std::io;
use std::mem;
use std::sync::Arc;

use recordmill_core::Code;
use recordmill_core::column::{ExpectedColumns, FieldTypes, OtherFields, RecordShape};

use super::batch::{BatchWarning, EncodedValues, RecordBatch, RecordMeta, RecordOrigin};
use super::compiled::CompiledProfile;
use super::worker::TransformWorker;

/// The second worker gets its records in batches of at most this size.
const MAX_BATCH_TEXT: usize = 256 << 10;
const MAX_BATCH_RECORDS: usize = 500;

#[derive(Clone)]
pub struct OutputMapping {
    /// The position of the output among the profile's writers.
    pub writer: usize,
    pub(super) name: String,
    /// A profile with the output's mapping and its one writer.
    pub compiled: Arc<CompiledProfile>,
}

/// Where a record of the second worker comes from.
struct GivenValue {
    /// The index of its record in the first batch.
    record: usize,
    /// Its number among that batch's values.
    value: usize,
}

/// Runs an output's mapping on one thread.
pub(super) struct OutputMapper {
    mapping: OutputMapping,
    worker: TransformWorker,
    waiting: RecordBatch,
    given: Vec<GivenValue>,
    encoded: EncodedValues,
}

impl OutputMapper {
    pub fn new(mapping: &OutputMapping) -> Self {
        Self {
            mapping: mapping.clone(),
            worker: TransformWorker::new(&mapping.compiled),
            waiting: RecordBatch::default(),
            given: Vec::new(),
            encoded: EncodedValues::default(),
        }
    }

    /// Maps and encodes the batch's values for the output. A record is rejected if one of them fails.
    pub fn process(&mut self, batch: &mut RecordBatch) {
        let json = mem::take(&mut batch.encoded[self.mapping.writer]);
        self.encoded.own_values = Some(vec![0..0; json.ends.len()]);
        for record in 0..batch.metas.len() {
            for value in batch.metas[record].values.clone() {
                if let Err(error) = self.add(batch, &json, GivenValue { record, value }) {
                    reject_for_swap(&mut batch.metas[record], &error);
                    break;
                }
                if self.waiting.texts.len() >= MAX_BATCH_TEXT
                    || self.waiting.metas.len() >= MAX_BATCH_RECORDS
                {
                    self.map_waiting(batch);
                }
            }
        }
        self.map_waiting(batch);
        batch.encoded[self.mapping.writer] = mem::take(&mut self.encoded);
        for meta in batch.metas.iter_mut().filter(|meta| meta.rejected.is_some()) {
            meta.values.end = meta.values.start;
        }
    }

    fn add(
        &mut self,
        batch: &RecordBatch,
        json: &EncodedValues,
        given: GivenValue,
    ) -> io::Result<()> {
        let meta = &batch.metas[given.record];
        let RecordBatch { metas, origins, texts, .. } = &mut self.waiting;
        let start = texts.len();
        json.each_frame(given.value..given.value + 1, |_, frame| {
            texts.extend_from_slice(frame);
            Ok(())
        })?;
        let text = start..texts.len();
        texts.push(b'\n');

        // The input's own XML stands for a record only as long as nothing has mapped that.
        let start = texts.len();
        if !self.mapping.compiled.follows_mapping() {
            texts.extend_from_slice(&batch.texts[meta.source.clone()]);
        }
        let source = start..texts.len();

        let origin = &batch.origins[meta.origin];
        let marks = json.marks.get(given.value).copied().unwrap_or(origin.marks);
        let latest_origin = self.given.last().map(|latest| batch.metas[latest.record].origin);
        let latest_marks = origins.last().map(|latest| latest.marks);
        if latest_origin != Some(meta.origin) || latest_marks != Some(marks) {
            let expected = Some(self.mapping.compiled.expected_columns(&origin.shape));
            origins.push(RecordOrigin { expected, marks, ..origin.clone() });
        }
        metas.push(RecordMeta {
            ordinal: meta.ordinal,
            index: meta.index,
            place: meta.place,
            origin: origins.len() - 1,
            text,
            source,
            ..RecordMeta::default()
        });
        self.given.push(given);
        Ok(())
    }

    fn map_waiting(&mut self, batch: &mut RecordBatch) {
        let mut given = mem::take(&mut self.given).into_iter();
        self.waiting.total_records = batch.total_records;
        let mut next = Some(Box::new(mem::take(&mut self.waiting)));
        while let Some(mut mapped) = next {
            self.worker.process(&mut mapped);
            for (position, (meta, given)) in mapped.metas.iter().zip(&mut given).enumerate() {
                let record = &mut batch.metas[given.record];
                if let Some(rejection) = &meta.rejected {
                    let message = format!("for {}, {}", self.mapping.name, rejection.message);
                    record.reject(rejection.code, message);
                } else if let Err(error) = self.take_values(&mapped, meta, given.value) {
                    reject_for_swap(record, &error);
                }
                if let Some(warning) = mapped.warning.take_if(|warning| warning.record == position)
                {
                    batch.warning.get_or_insert(BatchWarning { record: given.record, ..warning });
                }
            }
            next = mapped.rest.take();
        }
    }

    /// Copies what the second worker has made of one value.
    fn take_values(
        &mut self,
        mapped: &RecordBatch,
        meta: &RecordMeta,
        given: usize,
    ) -> io::Result<()> {
        let compiled = &self.mapping.compiled;
        let encoded = &mut self.encoded;
        let first = encoded.ends.len();
        for value in meta.values.clone() {
            mapped.each_frame(0, value..value + 1, |kind, frame| {
                encoded.frames.push(kind, frame);
                Ok(())
            })?;
            encoded.end_value();
            encoded.own_fields.extend_from_slice(mapped.name_fields(
                0,
                value,
                compiled.fields.len(),
            ));
            if encoded.frames.bytes.len() > 2 * compiled.max_batch_output() {
                encoded.swap_out(&compiled.space)?;
            }
        }
        if let Some(own_values) = &mut encoded.own_values {
            own_values[given] = first..encoded.ends.len();
        }
        Ok(())
    }
}

fn reject_for_swap(meta: &mut RecordMeta, cause: &io::Error) {
    meta.reject(Code::MapFailed, format!("what the mapping yields cannot be swapped: {cause}"));
}

/// The shape of a mapping's values, for the mapping after it. Only that of flat rows is kept.
pub(super) fn shape_of_values(columns: &ExpectedColumns) -> RecordShape {
    // A result that is no object has one column too.
    let is_object = columns.names != ["value"];
    let is_flat = columns.names.iter().all(|name| !name.contains('.'));
    if !(columns.is_complete && is_object && is_flat) {
        return RecordShape::Unknown;
    }
    let declared = columns.names.iter().map(|name| (name.clone(), columns.hint(name))).collect();
    RecordShape::Row(FieldTypes { declared, others: OtherFields::Absent })
}
