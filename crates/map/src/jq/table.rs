//! A table from `map.tables`, for `lookup`.

use std::collections::HashMap;

use bytes::Bytes;
use recordmill_core::Span;
use recordmill_core::decimal::DecimalMarks;

/// A table's rows by their keys.
///
/// All rows stand in one buffer. So a string's address shows that it comes from this table, and
/// `dec` can read it with the table's own decimal marks.
pub struct LookupTable {
    pub(super) json: Bytes,
    rows: HashMap<Vec<u8>, Span>,
    pub(super) marks: DecimalMarks,
}

impl LookupTable {
    /// `rows` holds each row's JSON, by the text of its first cell. `marks` are those of the table's own file.
    pub fn new(rows: HashMap<Vec<u8>, Vec<u8>>, marks: DecimalMarks) -> Self {
        let mut json = Vec::new();
        let mut spans = HashMap::with_capacity(rows.len());
        for (key, row) in rows {
            spans.insert(key, json.len()..json.len() + row.len());
            json.extend(row);
        }
        Self { json: json.into(), rows: spans, marks }
    }

    /// The JSON of the row with this key.
    pub(super) fn row(&self, key: &[u8]) -> Option<Bytes> {
        Some(self.json.slice(self.rows.get(key)?.clone()))
    }
}
