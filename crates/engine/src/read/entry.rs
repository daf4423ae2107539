//! A record with all that reading knows of it: its place, its surroundings, and why it is rejected.

use std::sync::Arc;

use recordmill_core::{Charset, Code, SourceEnvelope};
use recordmill_store::Spool;
use serde::{Deserialize, Serialize};

use super::bookmark::Bookmark;
use super::opened_input::OpenedInput;
use crate::record::RecordText;

/// One record, sound or rejected, as a stream lends it.
pub struct RecordEntry<'a> {
    /// Its JSON text, or why it is rejected.
    pub text: Result<RecordText<'a>, &'a Rejection>,
    /// Its text in the input, if the settings keep that. With a `charset`, this has been made UTF-8.
    pub source: RecordText<'a>,
    /// What `source` was decoded from, unless it is the input's own bytes.
    pub charset: Option<Charset>,
    pub place: RecordPlace,
    pub context: &'a RecordContext,
    pub input: &'a Arc<OpenedInput>,
}

/// What stands around a record, as far as the settings keep that.
#[derive(Clone, Default)]
pub struct RecordContext {
    /// What precedes a JSON or XML record under its ancestors, as a JSON object.
    pub envelope: Option<Arc<str>>,
    /// The input's own text of the record's ancestors.
    pub source_envelope: Option<SourceEnvelope>,
    /// The latest bookmark before the record's start.
    pub bookmark: Option<Arc<Bookmark>>,
    /// The errors so far that belong to the input and to no record.
    pub input_errors: u64,
    /// The interchanges that have begun.
    pub interchanges: u64,
}

impl RecordContext {
    /// Whether one is a clone of the other. It compares addresses, since it runs for each record.
    pub(crate) fn is_clone_of(&self, other: &Self) -> bool {
        is_same_arc(&self.envelope, &other.envelope)
            && is_same_arc(&self.source_envelope, &other.source_envelope)
            && is_same_arc(&self.bookmark, &other.bookmark)
            && self.input_errors == other.input_errors
            && self.interchanges == other.interchanges
    }
}

fn is_same_arc<T: ?Sized>(a: &Option<Arc<T>>, b: &Option<Arc<T>>) -> bool {
    match (a, b) {
        (Some(a), Some(b)) => Arc::ptr_eq(a, b),
        (None, None) => true,
        (Some(_), None) | (None, Some(_)) => false,
    }
}

/// Where a record stands in its input. The journal stores it as JSON.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct RecordPlace {
    /// The offset of its first byte, after any decompression.
    pub start: u64,
    /// The offset after its last byte.
    pub end: u64,
    /// The line on which it begins, from 1.
    pub line: u64,
    /// How many records came before it, rejected ones included, as the type has them before any grouping.
    pub number: u64,
    /// Where loops are records, they share their message's place, and this counts them from 1. A
    /// table's row has its id here.
    pub part: u64,
}

/// A byte of an input, in the file of this [number](OpenedInput::file_number).
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct InputPosition {
    pub file: u64,
    pub byte: u64,
}

/// Why a record is rejected.
#[derive(Clone, Debug)]
pub struct Rejection {
    pub code: Code,
    pub message: Arc<str>,
}

impl Rejection {
    pub fn new(code: Code, message: impl Into<Arc<str>>) -> Self {
        Self { code, message: message.into() }
    }
}

/// A record that cannot be lent straight from a batch: it spans batches, is a group, or is rejected.
#[derive(Default)]
pub(super) struct HeldRecord {
    /// Absent in a rejected record that is ready.
    pub text: Option<Spool>,
    /// Its text in the input, if the settings keep that.
    pub source: Option<Spool>,
    /// Absent until some of the input has been found to belong to it.
    pub place: Option<RecordPlace>,
    pub rejected: Option<Rejection>,
    pub context: RecordContext,
    /// Whether some level in it has yet to be moved under its parent.
    pub needs_relink: bool,
}
