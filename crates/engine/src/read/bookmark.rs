//! A place in a plain file from which another process can go on reading.
//!
//! The journal stores bookmarks as JSON, so their serialised names must not change.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::PathBuf;
use std::sync::Arc;

use recordmill_core::{Charset, FramerState};
use serde::{Deserialize, Serialize};

/// What the cutter knew at the start of a batch.
#[derive(Clone, Serialize, Deserialize)]
pub struct FramingState {
    pub framer: FramerState,
    /// Absent while all text has been ASCII.
    pub charset: Option<Charset>,
    /// Whether a record had begun and not ended.
    pub in_record: bool,
}

/// The start of a batch, with the counts of what came before it.
#[derive(Serialize, Deserialize)]
pub struct Bookmark {
    pub framing: FramingState,
    /// The offset in the file.
    pub byte: u64,
    #[serde(rename = "breaks")]
    pub line_breaks: u64,
    /// The records that had ended, as the type has them before any grouping.
    #[serde(rename = "ended")]
    pub ended_records: u64,
    /// The errors that belong to the input and to no record.
    pub input_errors: u64,
    /// The interchanges that had begun.
    pub interchanges: u64,
}

/// Gives an input's bytes from an offset on.
type OpenAt = dyn Fn(u64) -> io::Result<Box<dyn Read + Send>> + Send + Sync;

/// Where to go on reading.
#[derive(Clone)]
pub struct Resumption {
    pub open_at: Arc<OpenAt>,
    pub bookmark: Arc<Bookmark>,
    /// The number of the first record that is wanted. Those between the bookmark and it are skipped.
    pub first: u64,
}

impl Resumption {
    pub fn in_file(path: PathBuf, bookmark: Arc<Bookmark>, first: u64) -> Self {
        let open_at: Arc<OpenAt> = Arc::new(move |byte| {
            let mut file = File::open(&path)?;
            file.seek(SeekFrom::Start(byte))?;
            Ok(Box::new(file))
        });
        Self { open_at, bookmark, first }
    }
}
