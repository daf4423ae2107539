//! A place in a plain file from which another process can go on reading.

use std::path::PathBuf;
use std::sync::Arc;

use recordmill_core::{Charset, FramerState};
use serde::{Deserialize, Serialize};

/// What the cutter knew at the start of a batch.
#[derive(Clone, Serialize, Deserialize)]
pub struct Framing {
    pub framer: FramerState,
    /// Absent while all text has been ASCII.
    pub charset: Option<Charset>,
    pub in_record: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Bookmark {
    pub framing: Framing,
    pub byte: u64,
    pub breaks: u64,
    /// The type's own records that had ended, the errors of the input, and the interchanges.
    #[serde(rename = "ended")]
    pub ended_records: u64,
    pub input_errors: u64,
    pub interchanges: u64,
}

#[derive(Clone)]
pub struct Resumption {
    pub path: PathBuf,
    pub bookmark: Arc<Bookmark>,
    /// The number of the first record that is wanted.
    pub first: u64,
}
