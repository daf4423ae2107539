//! The document of a delivery to a table: rows that wait in the outbox for their database.
//!
//! It is JSON Lines. The journal stores it, so its form must not change.

use std::borrow::Cow;
use std::io::{self, BufRead};
use std::sync::Arc;

use recordmill_core::JsonKind;
use recordmill_core::column::ColumnType;
use recordmill_core::decimal::DecimalMarks;
use recordmill_engine::read::RecordPlace;
use recordmill_store::Spool;
use recordmill_transports::sql::{RowKey, SqlRow};
use serde::{Deserialize, Serialize};

pub const ROWS_MEDIA_TYPE: &str = "application/x-recordmill-rows";

/// Rows are sent to the database once they take about this much memory.
pub const MAX_BUFFERED_BYTES: usize = 4 << 20;
/// An estimate of the memory that a cell takes while it is loaded, besides its text.
pub const CELL_OVERHEAD_BYTES: usize = 64;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Line<'a> {
    /// All keys so far. They only grow, and keep their indexes.
    Keys(Vec<QueuedKey>),
    /// The rows up to the next record are made from this one.
    Record(QueuedRecord),
    Row(QueuedRow<'a>),
}

#[derive(Serialize, Deserialize)]
pub struct QueuedKey {
    name: String,
    declared: Option<ColumnType>,
    derived: Option<ColumnType>,
    likely: Option<ColumnType>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct QueuedRecord {
    pub ordinal: u64,
    pub document: u64,
    pub file: String,
    pub sheet: Option<Arc<str>>,
    pub place: RecordPlace,
    pub marks: DecimalMarks,
}

/// Each cell has the index of its key, and its JSON type and text.
#[derive(Serialize, Deserialize)]
pub struct QueuedRow<'a>(Vec<(usize, JsonKind, Cow<'a, str>)>);

impl Line<'_> {
    pub fn push_to(&self, spool: &mut Spool) -> io::Result<()> {
        spool.push(&serde_json::to_vec(self)?);
        spool.push(b"\n");
        Ok(())
    }

    pub fn read_from(input: &mut impl BufRead) -> io::Result<Option<Self>> {
        let mut text = Vec::new();
        if input.read_until(b'\n', &mut text)? == 0 {
            return Ok(None);
        }
        Ok(Some(serde_json::from_slice(&text)?))
    }
}

impl QueuedKey {
    pub fn new(key: &RowKey<'_>) -> Self {
        Self {
            name: key.name.into(),
            declared: key.declared,
            derived: key.derived,
            likely: key.likely,
        }
    }

    pub fn to_sql(&self) -> RowKey<'_> {
        RowKey {
            name: &self.name,
            declared: self.declared,
            derived: self.derived,
            likely: self.likely,
        }
    }
}

impl<'a> QueuedRow<'a> {
    pub fn new(row: &SqlRow<'a>) -> io::Result<Self> {
        let mut cells = Vec::new();
        for &(key, (kind, text)) in &row.cells {
            cells.push((key, kind, str::from_utf8(text).map_err(io::Error::other)?.into()));
        }
        Ok(Self(cells))
    }

    pub fn memory(&self) -> usize {
        let cells: usize = self.0.iter().map(|(_, _, text)| text.len() + CELL_OVERHEAD_BYTES).sum();
        size_of::<Self>() + cells
    }

    pub fn to_sql(&self, marks: DecimalMarks) -> SqlRow<'_> {
        let cells = self.0.iter().map(|(key, kind, text)| (*key, (*kind, text.as_bytes())));
        SqlRow { cells: cells.collect(), marks }
    }
}

/// The name under which a database keeps how far a run has loaded the table at this position.
pub fn progress_key(journal_identity: &str, run: u64, position: usize) -> String {
    format!("run {journal_identity} {run} {position}")
}
