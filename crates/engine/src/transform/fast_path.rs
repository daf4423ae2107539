//! Maps and encodes ordinary records on the thread that has just decoded them.
//!
//! They are then still in that thread's cache, and need no copy, no place and no number. The fast
//! path stops before a record that fails, gets a warning, or takes much time or memory. That record
//! and the rest of its batch go through the stage, which alone reports faults.

use std::io;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
#[cfg(feature = "jq")]
use std::time::Duration;

#[cfg(feature = "jq")]
use recordmill_core::JsonBuffer;
use recordmill_core::{Format, JsonCursor, NameCounts, Tape};
#[cfg(feature = "jq")]
use recordmill_map::jq::Runner;
#[cfg(feature = "jq")]
use recordmill_value::budget::Budget;
use recordmill_writers::{Encoder, Frames, OutputValue, ValueSource};

use super::batch::RecordOrigin;
use super::compiled::CompiledProfile;
use super::fields::has_chunk_fields;
#[cfg(feature = "jq")]
use super::{jq, mapping::Mapping};
use crate::read::{EncodedRecords, LoopOutput, OpenedInput, TapeEncoder, cut_loops};

/// A record that is given up is mapped again, so little may be spent on it here.
#[cfg(feature = "jq")]
const MAX_MAPPING_TIME: Duration = Duration::from_millis(100);
const MAX_MAPPING_MEMORY: usize = 16 << 20;
/// The most text that the loops of one message may have.
const MAX_LOOPS_LEN: usize = 1 << 20;
/// Blanks after the last loop let it be read in whole blocks, as the others are.
const LOOPS_PADDING: [u8; 64] = [b' '; 64];

pub(super) struct FastPath {
    compiled: Arc<CompiledProfile>,
    /// The input that the feed has come to, if the fast path can take its records.
    current: Mutex<Option<Arc<CurrentInput>>>,
    idle_workers: Mutex<Vec<Worker>>,
}

struct CurrentInput {
    opened: Arc<OpenedInput>,
    origin: RecordOrigin,
}

/// What a thread needs for one batch. It is kept for the next.
struct Worker {
    encoder: Box<dyn Encoder>,
    #[cfg(feature = "jq")]
    jq: Option<Runner>,
    loops: Loops,
}

impl FastPath {
    /// Gives `None` if the profile needs more of a record than its text. It must have one writer.
    pub fn new(compiled: &Arc<CompiledProfile>) -> Option<Self> {
        let needs_more = !compiled.mapping.is_position_independent()
            || compiled.mapping.prints()
            || compiled.rules.checks_business_rules()
            || has_chunk_fields(&compiled.rules.settings.chunk);
        // With a higher limit, no record or result that the fast path takes can be too large.
        let has_low_limit = compiled.max_mapped_len() < MAX_MAPPING_MEMORY;
        if needs_more || has_low_limit {
            return None;
        }
        Some(Self {
            compiled: compiled.clone(),
            current: Mutex::default(),
            idle_workers: Mutex::default(),
        })
    }

    /// Takes the batches of this input from now on, unless its records are grouped, become the rows
    /// of tables, or have their envelope apart.
    pub fn begin_input(&self, opened: &Arc<OpenedInput>, origin: &RecordOrigin) {
        let rules = &opened.rules;
        let has_envelopes_apart = rules.options.keep_envelopes
            && matches!(opened.format, Some(Format::Json | Format::Xml));
        let is_suited =
            !rules.joins_records_later() && rules.tables.is_none() && !has_envelopes_apart;
        let input = CurrentInput { opened: opened.clone(), origin: origin.clone() };
        *lock(&self.current) = is_suited.then(|| Arc::new(input));
    }

    fn new_worker(&self) -> Worker {
        Worker {
            encoder: self.compiled.writers[0].encoder(),
            #[cfg(feature = "jq")]
            jq: self.new_runner(),
            loops: Loops::default(),
        }
    }

    #[cfg(feature = "jq")]
    fn new_runner(&self) -> Option<Runner> {
        let Mapping::Jq(program) = &self.compiled.mapping else { return None };
        let limits = &self.compiled.rules.settings.limits;
        let budget = Budget {
            time: limits.mapping_time.0.min(MAX_MAPPING_TIME),
            memory: MAX_MAPPING_MEMORY,
            stop: self.compiled.stop.clone(),
        };
        Some(Runner::new(program.clone(), budget))
    }
}

impl TapeEncoder for FastPath {
    fn encode(&self, tape: &Tape, input: u64, records: Range<usize>, out: &mut EncodedRecords) {
        let current = lock(&self.current).clone();
        let Some(current) = current.filter(|current| current.opened.number == input) else {
            return;
        };
        let idle = lock(&self.idle_workers).pop();
        let mut worker = idle.unwrap_or_else(|| self.new_worker());
        worker.encode(&Trial { compiled: &self.compiled, input: &current, tape, records }, out);
        lock(&self.idle_workers).push(worker);
    }
}

impl Worker {
    fn encode(&mut self, trial: &Trial<'_>, out: &mut EncodedRecords) {
        let encoder = &mut *self.encoder;
        let origin = &trial.input.origin;
        let source = origin.value_source();
        #[cfg(feature = "jq")]
        if let Some(runner) = &mut self.jq {
            let limits = trial.compiled.print_limits();
            let max_end = 2 * trial.max_output();
            let needs_json = !encoder.takes_mapped_values();
            let mut json = JsonBuffer::default();
            return runner.with_batch(|batch| {
                trial.run(&mut self.loops, out, |texts, span, frames| {
                    if span.len() > MAX_MAPPING_MEMORY {
                        return None;
                    }
                    let mut input = jq::input_of(origin);
                    input.padded_json = texts.get(span.start..)?;
                    input.json_len = span.len();
                    let source = ValueSource { record_text: texts.as_bytes(), ..source };
                    let outcome = batch.run(&input, |value| {
                        if needs_json {
                            json.clear();
                            value.print(limits, &mut json).map_err(drop)?;
                            let printed = OutputValue { source, ..OutputValue::from_json(json.as_bytes()) };
                            encoder.encode_in_any_key_order(printed, frames).map_err(drop)?;
                        } else {
                            encoder.encode_mapped(value, &source, frames).map_err(drop)?;
                        }
                        if frames.bytes.len() > max_end { Err(()) } else { Ok(()) }
                    });
                    outcome.ok()?.ok()
                });
            });
        }
        trial.run(&mut self.loops, out, |texts, span, frames| {
            let padded = &texts.as_bytes()[span.start..];
            let value =
                OutputValue { padded, source, ..OutputValue::from_json(&padded[..span.len()]) };
            encoder.encode_in_any_key_order(value, frames).ok()
        });
    }
}

/// The records of one tape that are to be tried.
struct Trial<'a> {
    compiled: &'a CompiledProfile,
    input: &'a CurrentInput,
    tape: &'a Tape,
    records: Range<usize>,
}

impl Trial<'_> {
    /// No further record is begun once the frames have this length.
    fn max_output(&self) -> usize {
        self.compiled.max_batch_output() / 2
    }

    /// Calls `encode` for each record or loop, with the text that it stands in, and where. That gives
    /// `None` to stop.
    #[inline(always)]
    fn run(
        &self,
        loops: &mut Loops,
        out: &mut EncodedRecords,
        mut encode: impl FnMut(&str, Range<usize>, &mut Frames) -> Option<()>,
    ) {
        let start = self.tape.text_start(self.records.start);
        let end = self.tape.text_start(self.records.end);
        let Ok(texts) = simdutf8::basic::from_utf8(&self.tape.text.as_bytes()[start..end]) else {
            return;
        };
        let max_output = self.max_output();
        for index in self.records.clone() {
            let span = self.tape.record_span(index);
            let span = span.start - start..span.end - start;
            let frames_len = out.frames.bytes.len();
            let count = match self.input.opened.loop_selector {
                None => encode(texts, span, &mut out.frames).map(|()| 1),
                Some(_) => self.run_loops(&texts[span.start..], loops, &mut out.frames, &mut encode),
            };
            let Some(count) = count.filter(|_| out.frames.warning.is_none()) else {
                return out.frames.rewind(frames_len);
            };
            out.indexes.end += 1;
            out.count += count;
            if self.input.opened.loop_selector.is_some() {
                out.left_out.merge(&loops.left_out);
            }
            if out.frames.bytes.len() > max_output {
                return;
            }
        }
    }

    /// Encodes the loops of the message that `text` begins with, and returns their number.
    #[inline(never)]
    fn run_loops(
        &self,
        text: &str,
        loops: &mut Loops,
        frames: &mut Frames,
        encode: &mut dyn FnMut(&str, Range<usize>, &mut Frames) -> Option<()>,
    ) -> Option<u64> {
        let selector = self.input.opened.loop_selector.as_ref()?;
        let Loops { texts, left_out } = loops;
        texts.bytes.clear();
        texts.ends.clear();
        left_out.0.clear();
        let projection = &self.tape.projections.segments;
        cut_loops(JsonCursor::new(text.as_bytes()), selector, projection, left_out, texts).ok()?;
        texts.bytes.extend_from_slice(&LOOPS_PADDING);

        let text = simdutf8::basic::from_utf8(&texts.bytes).ok()?;
        let mut start = 0;
        for &end in &texts.ends {
            encode(text, start..end, frames)?;
            start = end;
        }
        Some(texts.ends.len() as u64)
    }
}

/// What the latest message has been cut into.
#[derive(Default)]
struct Loops {
    texts: LoopTexts,
    left_out: NameCounts,
}

#[derive(Default)]
struct LoopTexts {
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl LoopOutput for LoopTexts {
    fn push(&mut self, piece: &[u8]) -> io::Result<()> {
        if self.bytes.len() + piece.len() > MAX_LOOPS_LEN {
            return Err(io::ErrorKind::OutOfMemory.into());
        }
        self.bytes.extend_from_slice(piece);
        Ok(())
    }

    fn end_record(&mut self) -> io::Result<()> {
        self.ends.push(self.bytes.len());
        Ok(())
    }
}

/// Ignores poisoning, since no code that can panic runs under these locks.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
