//! The table `rejects`: the records that a run has rejected, and whether a replay has taken them.

use std::sync::Arc;

use recordmill_core::Code;
use recordmill_engine::read::RecordPlace;
use rusqlite::{Params, params};
use serde::{Deserialize, Serialize};

use super::Journal;
use super::runs::RUN_AND_SHARES;
use crate::error::JobResult;

/// A rejected record, on its way into the journal.
#[derive(Serialize, Deserialize)]
pub struct RejectEntry {
    pub ordinal: u64,
    /// Counts the input's documents from 0, since an archive holds several.
    pub document: u64,
    pub file: Arc<str>,
    /// In a workbook, the `input.sheet` that it was read with.
    pub sheet: Option<Arc<str>>,
    pub place: RecordPlace,
    pub code: String,
    pub message: Arc<str>,
}

/// Where a rejected record stands that no replay has taken yet.
pub struct OpenReject {
    pub id: u64,
    pub ordinal: u64,
    pub code: String,
    pub message: String,
    pub document: u64,
    pub sheet: Option<String>,
    pub start: u64,
    pub end: u64,
    /// Which loop of its message the record is, or 0 for all of it.
    pub part: u64,
}

/// A record that an earlier attempt at its run has rejected for good.
pub struct EarlierReject {
    pub ordinal: u64,
    /// Whether a table has refused it.
    pub is_refusal: bool,
}

impl Journal {
    /// A record that is known as rejected keeps its reason, and only gets its new place.
    pub(super) fn insert_reject(&self, run: u64, reject: &RejectEntry) -> JobResult<()> {
        let RejectEntry { ordinal, document, file, sheet, place, code, message } = reject;
        let RecordPlace { start, end, line, part, .. } = place;
        self.execute(
            "INSERT INTO rejects (run, ordinal, document, file, start, end, line, code, message, part, sheet)
             VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11)
             ON CONFLICT DO UPDATE SET document = ?3, start = ?5, end = ?6, line = ?7, sheet = ?11",
            params![run, ordinal, document, file, start, end, line, code, message, part, sheet],
        )
    }

    pub(super) fn forget_rejects_after(&self, run: u64, ordinal: u64) -> JobResult<()> {
        let statement =
            "DELETE FROM rejects WHERE run = ? AND ordinal > ? AND NOT is_final AND NOT is_closed";
        self.execute(statement, [run, ordinal])
    }

    /// Keeps a run's rejects above `ordinal`, even if the journal never learns of the next commit.
    pub fn make_rejects_final(&self, run: u64, ordinal: u64) -> JobResult<()> {
        self.execute(
            "UPDATE rejects SET is_final = 1 WHERE run = ? AND ordinal > ?",
            [run, ordinal],
        )
    }

    /// A run's rejects above `ordinal`, highest first.
    pub fn rejects_after(&self, run: u64, ordinal: u64) -> JobResult<Vec<EarlierReject>> {
        let query = "
            SELECT ordinal, code = ? FROM rejects WHERE run = ? AND ordinal > ? ORDER BY ordinal DESC";
        self.query_rows(query, params![Code::WriteRefused.name(), run, ordinal], |row| {
            Ok(EarlierReject { ordinal: row.get(0)?, is_refusal: row.get(1)? })
        })
    }

    /// A run's open rejects, sorted by document, start and part.
    pub fn open_rejects(&self, run: u64) -> JobResult<Vec<OpenReject>> {
        self.find_rejects("run = ? AND NOT is_closed", [run])
    }

    /// The same with those of its parts and routes.
    pub fn open_rejects_of_input(&self, run: u64) -> JobResult<Vec<OpenReject>> {
        self.find_rejects(&format!("run IN ({RUN_AND_SHARES}) AND NOT is_closed"), [run])
    }

    /// The same for only one of its routes, with the records that replays have rejected again.
    pub fn rejects_of_route(&self, run: u64, route: &str) -> JobResult<Vec<OpenReject>> {
        let clause = format!(
            "NOT is_closed AND run IN (
                WITH RECURSIVE replays (id, content) AS (
                    SELECT id, content FROM runs WHERE id IN ({RUN_AND_SHARES}) AND route = ?2
                    UNION SELECT runs.id, content FROM runs JOIN replays USING (content)
                    WHERE parent = replays.id AND kind IN ('replay', 'part', 'route') AND state <> 'abandoned'
                ) SELECT id FROM replays
            )"
        );
        self.find_rejects(&clause, params![run, route])
    }

    /// The whole records that this job has rejected in any input with this hash, and that are still
    /// open or have been dismissed.
    pub fn undelivered_rejects(&self, content_hash: &str) -> JobResult<Vec<OpenReject>> {
        let clause = "part = 0 AND (NOT is_closed OR dismissed NOTNULL)
            AND run IN (SELECT id FROM runs WHERE content = ? AND job = ? AND state <> 'abandoned')";
        self.find_rejects(clause, [content_hash, &self.job])
    }

    fn find_rejects(&self, clause: &str, parameters: impl Params) -> JobResult<Vec<OpenReject>> {
        let query = format!(
            "SELECT id, ordinal, code, message, document, sheet, start, end, part FROM rejects
            WHERE {clause} ORDER BY document, start, part"
        );
        self.query_rows(&query, parameters, |row| {
            let (id, ordinal, code, message, document, sheet, start, end, part) = row.try_into()?;
            Ok(OpenReject { id, ordinal, code, message, document, sheet, start, end, part })
        })
    }

    pub fn mark_replayed(&self, reject: u64) -> JobResult<()> {
        self.execute("DELETE FROM rejected_messages WHERE reject = ?", [reject])?;
        self.execute("UPDATE rejects SET is_closed = 1 WHERE id = ?", [reject])
    }
}
