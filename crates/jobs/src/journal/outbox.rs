//! The outbox: committed deliveries that an HTTP or command output has not taken yet.
//!
//! The table `letters` has a row for each delivery, and `bodies` has its document in pieces. A
//! delivery that has been given up is a dead letter. It stays until it is revived and sent.

use std::io::Write;

use rusqlite::params;
use serde::{Deserialize, Serialize};

use super::Journal;
use crate::adapters::Delivery;
use crate::error::JobResult;

/// Records and acknowledgements have separate lists of outputs, and so separate queues.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OutboxQueue {
    Records,
    Acknowledgements,
}

/// A delivery on its way into the outbox.
#[derive(Serialize, Deserialize)]
pub struct OutboxEntry {
    /// The output's position among those of its queue, from 0.
    pub output_position: usize,
    pub output_name: String,
    pub delivery: Delivery,
    pub records: u64,
}

/// A delivery in the outbox.
pub struct QueuedDelivery {
    pub id: u64,
    pub run: u64,
    pub output_position: usize,
    pub output_name: String,
    pub delivery: Delivery,
}

impl Journal {
    /// Returns the delivery's id, which the pieces of its body need.
    pub(super) fn insert_delivery(&self, run: u64, entry: &OutboxEntry) -> JobResult<i64> {
        let delivery = serde_json::to_string(&entry.delivery)?;
        self.execute(
            "INSERT INTO letters (run, output, target, delivery, records) VALUES (?, ?, ?, ?, ?)",
            params![run, entry.output_position, entry.output_name, delivery, entry.records],
        )?;
        Ok(self.connection.last_insert_rowid())
    }

    pub(super) fn insert_body_piece(&self, delivery: i64, piece: &[u8]) -> JobResult<()> {
        self.execute("INSERT INTO bodies VALUES (?, ?)", params![delivery, piece])
    }

    /// The oldest delivery of a queue that is not a dead letter.
    pub fn next_due_delivery(&self, queue: OutboxQueue) -> JobResult<Option<QueuedDelivery>> {
        // CROSS JOIN makes SQLite start from the few deliveries, and not from the many runs.
        let query = "
            SELECT letters.id, run, output, target, delivery
            FROM letters CROSS JOIN runs ON runs.id = run
            WHERE NOT is_dead AND job = ? AND (kind = 'ack') = ?
            ORDER BY letters.id LIMIT 1";
        let parameters = params![self.job, queue == OutboxQueue::Acknowledgements];
        let mut deliveries = self.query_rows(query, parameters, |row| {
            Ok(QueuedDelivery {
                id: row.get(0)?,
                run: row.get(1)?,
                output_position: row.get(2)?,
                output_name: row.get(3)?,
                delivery: serde_json::from_str(&row.get::<_, String>(4)?)?,
            })
        })?;
        Ok(deliveries.pop())
    }

    pub fn copy_body(&self, delivery: u64, out: &mut impl Write) -> JobResult<()> {
        let query = "SELECT bytes FROM bodies WHERE letter = ? ORDER BY rowid";
        self.for_each_blob(query, delivery, |piece| Ok(out.write_all(piece)?))
    }

    /// Removes a delivery that has been sent.
    pub fn remove_delivery(&self, delivery: u64) -> JobResult<()> {
        self.execute("DELETE FROM letters WHERE id = ?", [delivery])
    }

    /// Makes a delivery a dead letter, and adds `attempts` to those that it has had.
    pub fn mark_dead_letter(&self, delivery: u64, attempts: u32, error: &str) -> JobResult<()> {
        self.execute(
            "UPDATE letters SET is_dead = 1, attempts = attempts + ?, error = ? WHERE id = ?",
            params![attempts, error, delivery],
        )
    }

    /// Makes the job's dead letters due again.
    pub fn revive_dead_letters(&self) -> JobResult<()> {
        self.execute(
            "UPDATE letters SET is_dead = 0
             WHERE is_dead AND run IN (SELECT id FROM runs WHERE job = ?)",
            [&self.job],
        )
    }

    /// Counts the outbox's deliveries, and the bucket's messages that are in none of them.
    pub fn count_unsent(&self) -> JobResult<u64> {
        let query = "
            SELECT (SELECT count(*) FROM letters CROSS JOIN runs ON runs.id = run WHERE job = ?1)
                + (SELECT count(*) FROM messages CROSS JOIN runs ON runs.id = run
                   WHERE job = ?1 AND NOT EXISTS (SELECT 1 FROM letters WHERE run = batch))";
        self.query_number(query, [&self.job])
    }
}
