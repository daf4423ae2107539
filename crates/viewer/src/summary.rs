//! The line that stands for a record in the page's list.

use recordmill_core::JsonCursor;
use recordmill_engine::Severity;
use serde::Serialize;

use crate::error::ViewerResult;
use crate::record_cache::{CachedRecord, RecordCache};
use crate::tree::{RecordShape, TreeRow, collect_rows};

/// How much of a record is looked at: bytes of its JSON, rows of its tree, and faults.
const MAX_TEXT_LEN: u64 = 64 << 10;
const MAX_ROWS: u64 = 400;
const MAX_FAULTS: usize = 1000;

const TITLE_VALUES: usize = 5;
const MAX_TITLE_VALUE_CHARS: usize = 40;
/// How the keys of EDI's service segments begin. Their values say little about a record.
const SERVICE_KEY_PREFIXES: [&str; 4] = ["UN", "ST0", "ISA", "GS0"];

#[derive(Serialize)]
pub struct RecordSummary {
    index: u64,
    line: u64,
    /// A few of the record's values, or the reason why it was rejected.
    title: String,
    /// Its member of an archive, or its sheet.
    member: Option<String>,
    is_rejected: bool,
    /// The severity of the worst fault in it.
    severity: Option<Severity>,
}

/// `file_name` is that of the whole file.
pub fn summarize(cache: &RecordCache, index: u64, file_name: &str) -> ViewerResult<RecordSummary> {
    let record = cache.record(index)?;
    let title = if record.is_rejected() {
        String::from_utf8_lossy(&cache.text(&record.text, MAX_TEXT_LEN)?).into()
    } else {
        title(&first_rows(cache, &record)?, shape_of(cache, &record))
    };
    let faults = cache.faults.find(record.document, &record.bytes, MAX_FAULTS)?;
    let severity = if faults.iter().any(|fault| fault.is_error) {
        Some(Severity::Error)
    } else if faults.is_empty() {
        None
    } else {
        Some(Severity::Warning)
    };
    let document_name = cache.documents.get(&record.document).map(|document| &document.input.name);
    let member =
        document_name.and_then(|name| name.strip_prefix(file_name)).filter(|rest| !rest.is_empty());
    Ok(RecordSummary {
        index,
        line: record.line,
        title,
        member: member.map(|member| member.trim_start_matches(['/', '!', '#', ':']).into()),
        is_rejected: record.is_rejected(),
        severity,
    })
}

/// The first rows of a sound record.
pub fn first_rows(cache: &RecordCache, record: &CachedRecord) -> ViewerResult<Vec<TreeRow>> {
    let text = cache.text(&record.text, MAX_TEXT_LEN)?;
    Ok(collect_rows(JsonCursor::new(&text), shape_of(cache, record), 0..MAX_ROWS))
}

fn shape_of(cache: &RecordCache, record: &CachedRecord) -> RecordShape {
    cache.documents.get(&record.document).map_or(RecordShape::Json, RecordShape::of)
}

/// A few of the first values, by which a person can tell the record from others.
fn title(rows: &[TreeRow], shape: RecordShape) -> String {
    let suits_title = |row: &&TreeRow| {
        let is_service_field = shape == RecordShape::Segments
            && SERVICE_KEY_PREFIXES.iter().any(|prefix| row.key.starts_with(prefix));
        let is_namespace = row.key.starts_with("@xmlns") || row.key.starts_with("@xsi:");
        let is_own = row.key == "type" || !(row.is_context || is_service_field || is_namespace);
        row.is_value() && !row.value.is_empty() && is_own
    };
    let rows = rows.iter().filter(suits_title).take(TITLE_VALUES);
    let values: Vec<String> =
        rows.map(|row| row.value.chars().take(MAX_TITLE_VALUE_CHARS).collect()).collect();
    values.join(" · ")
}
