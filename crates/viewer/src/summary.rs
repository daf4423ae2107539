//! The line that stands for a record in the page's list.

use recordmill_engine::Severity;
use serde::Serialize;

use crate::error::ViewerResult;
use crate::record_cache::RecordCache;
use crate::tree::{RecordShape, RecordTree};

/// How much of a record is looked at for its title: bytes of its JSON, and rows of its tree.
const MAX_TEXT_LEN: u64 = 16 << 10;
const MAX_ROWS: usize = 400;

#[derive(Serialize)]
pub struct RecordSummary {
    index: u64,
    line: u64,
    /// A few of the record's values, or the reason why it was rejected.
    title: String,
    is_rejected: bool,
    /// The severity of the worst fault in it.
    severity: Option<Severity>,
}

pub fn summarize(cache: &RecordCache, index: u64) -> ViewerResult<RecordSummary> {
    let record = cache.record(index)?;
    let text = cache.text(&record.text, MAX_TEXT_LEN)?;
    let title = if record.is_rejected() {
        String::from_utf8_lossy(&text).into()
    } else {
        let shape =
            cache.documents.get(&record.document).map_or(RecordShape::Json, RecordShape::of);
        RecordTree::parse(&text, shape, MAX_ROWS).title()
    };
    let faults = cache.faults_in(record.document, record.bytes.clone());
    Ok(RecordSummary {
        index,
        line: record.line,
        title,
        is_rejected: record.is_rejected(),
        severity: faults.map(|fault| fault.severity).max(),
    })
}
