//! Finds the next record after one whose brackets or quotes do not pair.
//!
//! The syntax is of no help then, so the framer looks for text that began the earlier records.

use memchr::memmem;
use serde::{Deserialize, Serialize};

/// A record's first key must end within this many bytes to serve as a marker.
const MAX_OPENING_LEN: usize = 200;

/// Text that shows where a record begins.
#[derive(Clone, Serialize, Deserialize)]
pub struct RecordMarker {
    pub text: Vec<u8>,
    /// How many bytes of `text` stand before the record.
    #[serde(rename = "lead")]
    pub record_offset: usize,
}

impl RecordMarker {
    /// For records that each follow `separator`.
    pub fn by_separator(separator: u8) -> Self {
        Self { text: vec![separator], record_offset: 1 }
    }

    /// For records that each begin a line: the line feed, the indentation and the bracket.
    pub fn by_indentation(indent: &[u8], bracket: u8) -> Self {
        Self { text: [b"\n", indent, &[bracket]].concat(), record_offset: indent.len() + 1 }
    }

    /// Whether this marker is for an indentation as long as `indent`, and for `bracket`.
    pub fn has_indentation(&self, indent: &[u8], bracket: u8) -> bool {
        self.record_offset == indent.len() + 1 && self.text.last() == Some(&bracket)
    }

    /// For records that share a line: the start of `record` up to the end of its first key.
    /// Returns `None` if a value inside it starts likewise, and could be taken for a record.
    pub fn by_first_key(record: &[u8]) -> Option<Self> {
        if !record.starts_with(b"{") {
            return None;
        }
        let head = &record[..record.len().min(MAX_OPENING_LEN)];
        let closing_quote = memchr::memchr_iter(b'"', head).nth(1)?;
        let opening = &record[..=closing_quote];
        if memmem::find(&record[1..], opening).is_some() {
            return None;
        }
        Some(Self { text: opening.into(), record_offset: 0 })
    }
}
