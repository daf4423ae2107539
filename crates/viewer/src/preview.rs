//! Maps one record with the jq program that the user is typing.
//!
//! A half-typed program may never end, so it runs on a thread of its own and is interrupted.

use std::path::MAIN_SEPARATOR;
use std::sync::atomic::Ordering;
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use recordmill_core::JsonBuffer;
use recordmill_engine::read::OpenedInput;
use recordmill_engine::transform::Mapping;
use recordmill_map::jq::{Program, RecordVariables, Runner, with_stack};

use crate::error::{ViewerError, ViewerResult};
use crate::session::ViewSession;

const TIMEOUT: Duration = Duration::from_secs(3);
const MAX_RECORD_LEN: u64 = 4 << 20;
const MAX_VALUES: usize = 500;

/// Redefines `range` to bind a variable in each step, which is where an interruption is noticed.
/// jaq's own `range` counts in a native loop that never looks.
const INTERRUPTIBLE_RANGE: &str = "def _range(a; b; c): range(a; b; c); \
    def range(a; b; c): _range(a; b; c) | . as $n | $n; \
    def range(a; b): range(a; b; 1); \
    def range(b): range(0; b; 1); ";

/// The JSON of each value that the program yields for the record with this index.
pub fn preview(session: &ViewSession, index: u64, code: &str) -> ViewerResult<Vec<String>> {
    let compile = |code: &str| Mapping::jq("the mapping", code, &session.profile.settings);
    // The program is first compiled alone, so that an error has the column that the user sees.
    compile(code)?;
    let mut mapping = compile(&format!("{INTERRUPTIBLE_RANGE}{code}"))?;
    let record = PreviewRecord::load(session, index)?;
    if let Some(document) = &record.document {
        mapping.use_definitions(&document.rules);
    }
    let Mapping::Jq(program) = mapping else { return Ok(Vec::new()) };

    let (sender, receiver) = mpsc::channel();
    let thread_program = program.clone();
    thread::Builder::new().spawn(move || sender.send(record.map(thread_program)))?;
    let outcome = receiver.recv_timeout(TIMEOUT);
    program.is_interrupted.store(true, Ordering::Relaxed);
    outcome.unwrap_or(Err(ViewerError::MappingTimeout(TIMEOUT)))
}

/// A copy of all that a mapping can see of a record, so that it runs without the cache's lock.
struct PreviewRecord {
    json: Vec<u8>,
    envelope: Option<String>,
    number: u64,
    record_count: u64,
    file_name: String,
    document: Option<Arc<OpenedInput>>,
}

impl PreviewRecord {
    fn load(session: &ViewSession, index: u64) -> ViewerResult<Self> {
        let cache = session.cache();
        let record = cache.record(index)?;
        if record.is_rejected() {
            return Err(ViewerError::RejectedRecord);
        }
        if record.text_len() > MAX_RECORD_LEN {
            return Err(ViewerError::RecordTooLarge);
        }
        let envelope = String::from_utf8(cache.text(&record.envelope, u64::MAX)?)?;
        let file_name = session.file.name.rsplit(['/', MAIN_SEPARATOR]).next().unwrap_or_default();
        Ok(Self {
            json: cache.text(&record.text, MAX_RECORD_LEN)?,
            envelope: if envelope.is_empty() { None } else { Some(envelope) },
            number: record.number,
            record_count: cache.sound_records(),
            file_name: file_name.into(),
            document: cache.documents.get(&record.document).map(|document| document.input.clone()),
        })
    }

    fn map(&self, program: Arc<Program>) -> ViewerResult<Vec<String>> {
        let variables = RecordVariables {
            index: self.number,
            records: self.record_count,
            input: &self.file_name,
            marks: self.document.as_ref().map(|input| input.decimal_marks()).unwrap_or_default(),
            envelope: self.envelope.as_deref(),
        };
        let mut output = JsonBuffer::default();
        let mut value_ends = Vec::new();
        with_stack(|| {
            Runner::new(program).run(&self.json, &variables, &mut output, &mut value_ends)
        })
        .map_err(ViewerError::Mapping)?;
        Ok(first_values(output.as_bytes(), &value_ends))
    }
}

/// Cuts the output into its values. A last line counts those beyond the limit.
fn first_values(output: &[u8], value_ends: &[usize]) -> Vec<String> {
    let mut values = Vec::new();
    let mut start = 0;
    for &end in value_ends.iter().take(MAX_VALUES) {
        values.push(String::from_utf8_lossy(&output[start..end]).into());
        start = end;
    }
    if value_ends.len() > MAX_VALUES {
        values.push(format!("… and {} more", value_ends.len() - MAX_VALUES));
    }
    values
}
