//! Encodes the values of a batch for all writers.
//!
//! A record is written whole and for all writers, or not at all: if one writer refuses one of its
//! values, all that was encoded for the record is taken back.

use bytesize::ByteSize;
use recordmill_core::Code;
#[cfg(feature = "jq")]
use recordmill_core::JsonBuffer;
#[cfg(feature = "jq")]
use recordmill_value::Value;
#[cfg(feature = "jq")]
use recordmill_writers::ValueSource;
use recordmill_writers::{Encoder, OutputValue, Refusal};

use super::batch::{EncodedValues, RecordOrigin};
use super::compiled::CompiledProfile;
use super::fields::read_name_field;
#[cfg(feature = "jq")]
use super::value_marks::marks_of_value;
use crate::record::RecordText;

/// What each value costs in memory, besides its frames.
const VALUE_OVERHEAD: usize = 16;

pub(super) struct ValueSink<'a> {
    compiled: &'a CompiledProfile,
    encoders: &'a mut [Box<dyn Encoder>],
    /// One for each encoder.
    encoded: &'a mut [EncodedValues],
    /// For each value, the texts of the fields that file names take.
    name_values: &'a mut Vec<String>,
    /// Whether anything needs a mapping's values as JSON text.
    #[cfg_attr(not(feature = "jq"), expect(dead_code, reason = "only jq's values are no text"))]
    needs_json: bool,
    max_output: usize,
}

impl<'a> ValueSink<'a> {
    pub fn new(
        compiled: &'a CompiledProfile,
        encoders: &'a mut [Box<dyn Encoder>],
        encoded: &'a mut Vec<EncodedValues>,
        name_values: &'a mut Vec<String>,
    ) -> Self {
        encoded.resize_with(encoders.len(), EncodedValues::default);
        let needs_json = !compiled.fields.is_empty()
            || !encoders.iter().all(|encoder| encoder.takes_mapped_values());
        Self {
            compiled,
            encoders,
            encoded,
            name_values,
            needs_json,
            max_output: compiled.max_batch_output(),
        }
    }

    /// Whether the batch should end with the present record.
    #[cfg_attr(not(feature = "jq"), expect(dead_code, reason = "only jq yields many values"))]
    #[inline]
    pub fn is_full(&self) -> bool {
        self.size() > self.max_output
    }

    #[inline]
    pub fn value_count(&self) -> usize {
        self.encoded.first().map_or(0, |encoded| encoded.ends.len())
    }

    /// About how much memory all values so far would take.
    #[inline]
    pub fn size(&self) -> usize {
        let frames: usize = self.encoded.iter().map(EncodedValues::len).sum();
        frames + VALUE_OVERHEAD * self.value_count()
    }

    /// Encodes one value of `record`.
    #[inline]
    pub fn encode(
        &mut self,
        value: OutputValue<'_>,
        record: RecordText<'_>,
        origin: &RecordOrigin,
    ) -> Result<(), Refusal> {
        for (encoder, encoded) in self.encoders.iter_mut().zip(self.encoded.iter_mut()) {
            encoder.encode_in_any_key_order(value, &mut encoded.frames)?;
            encoded.end_value();
        }
        self.read_name_fields(value, record, origin)
    }

    /// Encodes a mapping's value. It is printed to `json` only if something needs its text.
    #[cfg(feature = "jq")]
    #[inline]
    pub fn encode_mapped(
        &mut self,
        value: &Value<'_>,
        source: &ValueSource<'_>,
        json: &mut JsonBuffer,
        record: RecordText<'_>,
        origin: &RecordOrigin,
    ) -> Result<(), Refusal> {
        if self.needs_json {
            json.clear();
            value.print(self.compiled.print_limits(), json)?;
        }
        let printed = || OutputValue { source: *source, ..OutputValue::from_json(json.as_bytes()) };
        for (encoder, encoded) in self.encoders.iter_mut().zip(self.encoded.iter_mut()) {
            if !self.needs_json || encoder.takes_mapped_values() {
                encoder.encode_mapped(value, source, &mut encoded.frames)?;
            } else {
                encoder.encode_in_any_key_order(printed(), &mut encoded.frames)?;
            }
            encoded.end_value();
            if encoded.frames.bytes.len() > 2 * self.max_output {
                encoded.swap_out(&self.compiled.space).map_err(|cause| {
                    Refusal::new(
                        Code::MapFailed,
                        format!("what the mapping yields cannot be swapped: {cause}"),
                    )
                })?;
            }
        }
        for output in &self.compiled.output_mappings {
            self.encoded[output.writer].marks.push(marks_of_value(value, source));
        }
        if self.compiled.fields.is_empty() {
            Ok(())
        } else {
            self.read_name_fields(printed(), record, origin)
        }
    }

    /// Refuses a record once its values, which began at the size `start`, are past their limit.
    #[cfg_attr(not(feature = "jq"), expect(dead_code, reason = "only jq yields many values"))]
    #[inline]
    pub fn check_record_size(&self, start: usize) -> Result<(), Refusal> {
        let max = self.compiled.rules.settings.limits.mapping_memory.0;
        if self.size() - start <= max {
            return Ok(());
        }
        let max = ByteSize(max as u64);
        let message = format!(
            "the mapping yields more than {max} for one record; look for a loop that never ends, \
             or raise limits.mapping_memory"
        );
        Err(Refusal::new(Code::MapFailed, message))
    }

    #[inline]
    fn read_name_fields(
        &mut self,
        value: OutputValue<'_>,
        record: RecordText<'_>,
        origin: &RecordOrigin,
    ) -> Result<(), Refusal> {
        for field in &self.compiled.fields {
            self.name_values.push(read_name_field(field, value, record, origin)?);
        }
        Ok(())
    }

    /// Whether values have been swapped, so that no further record may add any.
    pub fn has_swapped(&self) -> bool {
        self.encoded.iter().any(|encoded| encoded.swapped_len() > 0)
    }

    /// Takes back all but the first `value_count` values.
    pub fn truncate(&mut self, value_count: usize) {
        self.name_values.truncate(value_count * self.compiled.fields.len());
        for encoded in self.encoded.iter_mut() {
            encoded.truncate(value_count);
        }
    }

    /// What an encoder has left out of the latest record, if anything.
    #[inline]
    pub fn take_warning(&mut self) -> Option<String> {
        self.encoded.iter_mut().find_map(|encoded| encoded.frames.warning.take())
    }
}
