//! Maps one record with the jq program that the user is typing.
//!
//! A half-typed program may never end, so it has less time than in a conversion.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use recordmill_core::JsonBuffer;
use recordmill_engine::Profile;
use recordmill_engine::read::OpenedInput;
use recordmill_engine::transform::Mapping;
use recordmill_map::jq::{Program, RecordInput, RunError, Runner};
use recordmill_settings::Limits;
use recordmill_value::PrintLimits;
use recordmill_value::budget::Budget;

use crate::choices::non_blank;
use crate::error::{ViewerError, ViewerResult};
use crate::session::ViewSession;

const TIMEOUT: Duration = Duration::from_secs(3);
const MAX_RECORD_LEN: u64 = 4 << 20;
const MAX_VALUES: usize = 500;

/// The profile with the program in the page's editor, which has begun as the profile's own.
///
/// A stylesheet has no place in the editor, and stays for as long as that is empty.
pub fn with_mapping(mut profile: Profile, jq: &str) -> Profile {
    let map = &mut profile.settings.map;
    map.jq = non_blank(jq).map(|_| jq.into());
    if map.jq.is_some() || map.file.as_deref().is_some_and(is_jq_file) {
        map.file = None;
    }
    profile
}

pub fn is_jq_file(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("jq"))
}

/// The JSON of each value that the program yields for the record with this index.
pub fn preview(session: &ViewSession, index: u64, code: &str) -> ViewerResult<Vec<String>> {
    let settings = &session.profile.settings;
    let mut mapping = Mapping::jq("the mapping", code, settings)?;
    let record = PreviewRecord::load(session, index)?;
    mapping.use_definitions(&record.document.rules);
    let Mapping::Jq(program) = mapping else { return Ok(Vec::new()) };
    record.map(program, &settings.limits)
}

/// A copy of all that a mapping can see of a record, so that it runs without the cache's lock.
struct PreviewRecord {
    json: String,
    envelope: Option<String>,
    number: u64,
    record_count: u64,
    document: Arc<OpenedInput>,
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
        Ok(Self {
            json: String::from_utf8(cache.text(&record.text, MAX_RECORD_LEN)?)?,
            envelope: if envelope.is_empty() { None } else { Some(envelope) },
            number: record.number,
            record_count: cache.sound_records(),
            document: cache.document(record.document)?.input,
        })
    }

    /// A last line counts the values beyond the limit.
    fn map(&self, program: Arc<Program>, limits: &Limits) -> ViewerResult<Vec<String>> {
        let input = RecordInput {
            padded_json: &self.json,
            json_len: self.json.len(),
            index: self.number,
            records: self.record_count,
            file: &self.document.name,
            marks: self.document.decimal_marks(),
            envelope: self.envelope.as_deref(),
            ..RecordInput::default()
        };
        let budget =
            Budget { time: TIMEOUT, memory: limits.mapping_memory.0, stop: Arc::default() };
        // All values together are shown up to the size of one.
        let mut print_limits = PrintLimits { depth: limits.depth, len: limits.value_size.0 };
        let mut values = Vec::new();
        let mut unshown = 0u64;
        let outcome = Runner::new(program, budget).with_batch(|batch| {
            batch.run(&input, |value, _| {
                if values.len() == MAX_VALUES {
                    unshown += 1;
                    return Ok::<_, ViewerError>(());
                }
                let mut json = JsonBuffer::default();
                value.print(print_limits, &mut json).map_err(ViewerError::MappedValue)?;
                print_limits.len -= json.len();
                values.push(String::from_utf8_lossy(json.as_bytes()).into());
                Ok(())
            })
        });
        match outcome {
            Ok(printed) => printed?,
            Err(RunError::OutOfTime(time)) => return Err(ViewerError::MappingTimeout(time)),
            Err(error) => return Err(ViewerError::Mapping(error)),
        }
        if unshown > 0 {
            values.push(format!("… and {unshown} more"));
        }
        Ok(values)
    }
}
