//! A look-up table.

use std::collections::HashMap;

use bytes::Bytes;
use recordmill_core::Span;
use recordmill_core::decimal::DecimalMarks;

/// The rows stand in one buffer, so that a value can be told to come from this table.
pub struct LookupTable {
    pub(crate) text: Bytes,
    rows: HashMap<Vec<u8>, Span>,
    pub(crate) marks: DecimalMarks,
}

impl LookupTable {
    /// `rows` are JSON, by the text of their first cell. `marks` are those of the table's own file.
    pub fn new(rows: HashMap<Vec<u8>, Vec<u8>>, marks: DecimalMarks) -> Self {
        let mut text = Vec::new();
        let mut spans = HashMap::with_capacity(rows.len());
        for (key, row) in rows {
            spans.insert(key, text.len()..text.len() + row.len());
            text.extend(row);
        }
        Self { text: text.into(), rows: spans, marks }
    }

    pub(crate) fn row(&self, key: &[u8]) -> Option<Bytes> {
        Some(self.text.slice(self.rows.get(key)?.clone()))
    }
}
