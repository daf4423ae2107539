//! Maps and encodes a conversion's ordinary records in the batches that they were read in.
//!
//! Such a record needs no copy, no place and no number. The fast path gives up at one that fails, or
//! takes much time or memory. That record and the rest of its batch go through the stage, which alone
//! reports faults.

use std::sync::Arc;
#[cfg(feature = "jq")]
use std::time::Duration;

#[cfg(feature = "jq")]
use recordmill_core::JsonBuffer;
#[cfg(feature = "jq")]
use recordmill_map::jq::{RecordInput, Runner};
#[cfg(feature = "jq")]
use recordmill_value::budget::Budget;
#[cfg(feature = "jq")]
use recordmill_writers::ValueSource;
use recordmill_writers::{Encoder, OutputValue};

use super::batch::RecordOrigin;
use super::compiled::{CompiledProfile, MEMORY_PER_THREAD};
use super::fields::has_chunk_fields;
#[cfg(feature = "jq")]
use super::{jq, mapping::Mapping};
use crate::read::{BatchEncoder, EncoderSource, Trial};

/// A record that is given up is mapped again, so little may be spent on it here.
#[cfg(feature = "jq")]
const MAX_MAPPING_TIME: Duration = Duration::from_millis(100);
const MAX_MAPPING_MEMORY: usize = MEMORY_PER_THREAD;

/// The profile must have one writer.
pub(super) struct FastPath(pub Arc<CompiledProfile>);

impl FastPath {
    /// Whether the profile needs nothing of a record but its text.
    pub fn suits(compiled: &CompiledProfile) -> bool {
        // The fast path checks only its own limit of memory, so the profile's must not be lower.
        let has_memory = compiled.max_mapped_len() >= MAX_MAPPING_MEMORY;
        has_memory
            && compiled.mapping.is_position_independent()
            && !compiled.mapping.prints()
            && !compiled.rules.checks_business_rules()
            && !has_chunk_fields(&compiled.rules.settings.chunk)
    }

    #[cfg(feature = "jq")]
    fn new_runner(&self) -> Option<Runner> {
        let Self(compiled) = self;
        let Mapping::Jq(program) = &compiled.mapping else { return None };
        let budget = Budget {
            time: compiled.rules.settings.limits.mapping_time.0.min(MAX_MAPPING_TIME),
            memory: MAX_MAPPING_MEMORY,
            stop: compiled.stop.clone(),
        };
        Some(Runner::new(program.clone(), budget))
    }
}

impl EncoderSource for FastPath {
    fn encoder(&self) -> Box<dyn BatchEncoder> {
        Box::new(FastEncoder {
            compiled: self.0.clone(),
            encoder: self.0.writers[0].encoder(),
            #[cfg(feature = "jq")]
            jq: self.new_runner(),
        })
    }
}

struct FastEncoder {
    compiled: Arc<CompiledProfile>,
    encoder: Box<dyn Encoder>,
    #[cfg(feature = "jq")]
    jq: Option<Runner>,
}

impl BatchEncoder for FastEncoder {
    fn encode(&mut self, trial: Trial<'_>) {
        let origin = RecordOrigin::of(trial.input(), &self.compiled);
        #[cfg(feature = "jq")]
        if let Some(runner) = &mut self.jq {
            return map_with_jq(trial, &origin, &self.compiled, runner, &mut *self.encoder);
        }
        let source = origin.value_source();
        trial.run(|texts, span, frames| {
            let padded = &texts.as_bytes()[span.start..];
            let json = &padded[..span.len()];
            let value = OutputValue { padded, source, ..OutputValue::from_json(json) };
            self.encoder.encode_in_any_key_order(value, frames).ok()
        });
    }
}

#[cfg(feature = "jq")]
fn map_with_jq(
    trial: Trial<'_>,
    origin: &RecordOrigin,
    compiled: &CompiledProfile,
    runner: &mut Runner,
    encoder: &mut dyn Encoder,
) {
    let limits = compiled.print_limits();
    // A record that has begun below the trial's limit is given up at twice that.
    let max_len = 2 * trial.max_frames_len();
    let takes_values = encoder.takes_mapped_values();
    let source = origin.value_source();
    let input = jq::input_of(origin);
    let mut json = JsonBuffer::default();
    runner.with_batch(|batch| {
        trial.run(|texts, span, frames| {
            if span.len() > MAX_MAPPING_MEMORY {
                return None;
            }
            let padded_json = texts.get(span.start..)?;
            let input = RecordInput { padded_json, json_len: span.len(), ..input };
            let source = ValueSource { record_text: texts.as_bytes(), ..source };
            let outcome = batch.run(&input, |value, marks_of| {
                let source = ValueSource { marks_of: Some(marks_of), ..source };
                if takes_values {
                    encoder.encode_mapped(value, &source, frames).map_err(drop)?;
                } else {
                    json.clear();
                    value.print(limits, &mut json).map_err(drop)?;
                    let printed = OutputValue { source, ..OutputValue::from_json(json.as_bytes()) };
                    encoder.encode_in_any_key_order(printed, frames).map_err(drop)?;
                }
                if frames.bytes.len() > max_len { Err(()) } else { Ok(()) }
            });
            outcome.ok()?.ok()
        });
    });
}
