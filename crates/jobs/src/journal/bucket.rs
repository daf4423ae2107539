//! The table `messages`: the bucket's records, from their commit until their batch is delivered.

use std::sync::Arc;

use recordmill_engine::read::RecordPlace;
use rusqlite::params;
use serde::{Deserialize, Serialize};

use super::Journal;
use crate::error::JobResult;

/// The origin of a message on its way into the bucket.
#[derive(Serialize, Deserialize)]
pub struct BucketMessage {
    pub ordinal: u64,
    pub file: Arc<str>,
    pub place: RecordPlace,
}

/// A message that no batch has taken yet.
pub struct WaitingMessage {
    pub id: u64,
    /// The length of its JSON in bytes.
    pub len: u64,
    /// The name of the input that it came from.
    pub input: String,
}

/// Selects the waiting messages of the job `?1`.
const FROM_WAITING: &str =
    "FROM messages CROSS JOIN runs ON runs.id = run WHERE batch IS NULL AND job = ?1";

/// Holds for a message of the job `?1` whose batch is done, and has left the outbox too.
const IS_DELIVERED: &str = "
    batch IS NOT NULL
    AND EXISTS (SELECT 1 FROM runs WHERE id = batch AND job = ?1 AND state = 'done')
    AND NOT EXISTS (SELECT 1 FROM letters WHERE run = batch)";

impl Journal {
    pub(super) fn insert_message(
        &self,
        run: u64,
        message: &BucketMessage,
        json: &[u8],
    ) -> JobResult<()> {
        let BucketMessage { ordinal, file, place } = message;
        self.execute(
            "INSERT INTO messages (run, ordinal, file, start, end, json) VALUES (?, ?, ?, ?, ?, ?)",
            params![run, ordinal, file, place.start, place.end, json],
        )
    }

    /// The oldest waiting messages that are due at `now`.
    pub fn due_messages(&self, now: u64, max_count: u32) -> JobResult<Vec<WaitingMessage>> {
        let query = format!(
            "SELECT messages.id, length(json), input {FROM_WAITING} AND due <= ?2
             ORDER BY messages.id LIMIT ?3"
        );
        self.query_rows(&query, params![self.job, now, max_count], |row| {
            let (id, len, input) = row.try_into()?;
            Ok(WaitingMessage { id, len, input })
        })
    }

    /// Counts the messages that were requeued, and are not due again at `now`.
    pub fn count_delayed_messages(&self, now: u64) -> JobResult<u64> {
        let query = format!("SELECT count(*) {FROM_WAITING} AND due > ?2");
        self.query_number(&query, params![self.job, now])
    }

    pub fn assign_to_batch(&self, message: u64, batch: u64) -> JobResult<()> {
        self.execute("UPDATE messages SET batch = ? WHERE id = ?", [batch, message])
    }

    /// Calls `visit` with the JSON of each of a batch's messages, oldest first.
    pub fn for_each_message(
        &self,
        batch: u64,
        visit: impl FnMut(&[u8]) -> JobResult<()>,
    ) -> JobResult<()> {
        self.for_each_blob("SELECT json FROM messages WHERE batch = ? ORDER BY id", batch, visit)
    }

    /// Lets a batch's messages wait again until the time `due`. Returns how many they are.
    pub fn requeue_messages(&self, batch: u64, due: u64) -> JobResult<u64> {
        self.execute("UPDATE messages SET batch = NULL, due = ? WHERE batch = ?", [due, batch])?;
        Ok(self.connection.changes())
    }

    /// Removes the delivered messages in one transaction. Their origins stay in `trails`, under the
    /// target `batch ID`.
    pub fn remove_delivered_messages(&self) -> JobResult<()> {
        let query = format!(
            "SELECT run, batch, file, start, end FROM messages WHERE {IS_DELIVERED}
             ORDER BY batch, run, file, start"
        );
        self.unsynced_transaction(|| {
            let origins = self.query_rows(&query, [&self.job], |row| {
                let (run, batch, file, start, end) = row.try_into()?;
                Ok(((run, batch, file), start..end))
            })?;
            for span in origins.chunk_by(|(first, _), (next, _)| first == next) {
                let ((run, batch, file), _): &((u64, u64, Arc<str>), _) = &span[0];
                let records = span.iter().map(|(_, bytes)| bytes.clone());
                self.insert_records(*run, format!("batch {batch}"), file, records)?;
            }
            self.execute(&format!("DELETE FROM messages WHERE {IS_DELIVERED}"), [&self.job])
        })
    }
}
