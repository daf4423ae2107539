//! The outbox: committed deliveries that their outputs have not taken yet.
//!
//! The table `letters` has a row for each delivery, and `bodies` has its document in pieces. Each
//! output has a queue. A delivery that has been given up is a dead letter, until it is revived.

use std::io::Write;

use recordmill_settings::AlertEvent;
use recordmill_transports::transport::Receipt;
use rusqlite::params;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Journal;
use crate::adapters::Delivery;
use crate::error::{JobError, JobResult};
use crate::output_identity::OutputIdentity;
use crate::queued_rows::ROWS_MEDIA_TYPE;
use crate::run_state::RunKind;

/// The values of a letter's `state`.
pub(super) const WAITING: u8 = 0;
pub(super) const DEAD: u8 = 1;
/// It has been sent, and its receipt comes later.
pub(super) const AWAITING: u8 = 2;
/// It was a dead letter, and stays only as a record.
pub(super) const DISMISSED: u8 = 3;

/// A delivery on its way into the outbox.
#[derive(Serialize, Deserialize)]
pub struct OutboxEntry {
    pub queue: String,
    /// The output's position among those of its run, from 0.
    pub position: usize,
    pub destination: String,
    /// Whether it is sent as one with the delivery before it.
    pub joins_scope: bool,
    pub delivery: Delivery,
    pub records: u64,
    /// The file that has its document, if that is large.
    pub body_file: Option<String>,
}

/// A delivery in the outbox.
pub struct QueuedDelivery {
    pub id: u64,
    pub run: u64,
    /// The id of the first of the deliveries that are sent, or given up, as one.
    pub scope: u64,
    pub delivery: Delivery,
}

/// Why a delivery is given up.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum DeadLetterCause {
    /// The output takes other deliveries, but not this one.
    Refused,
    /// The output is down. The deliveries after this one wait for it.
    OutputDown,
}

/// The deliveries that one output of an earlier profile has in the outbox.
pub struct StoredQueue {
    pub queue: String,
    pub position: usize,
    pub destination: String,
    pub kind: RunKind,
    pub route: String,
    /// The outputs of their runs. The first format of the journal has none.
    pub outputs: Vec<OutputIdentity>,
}

impl Journal {
    /// The queue of the job's output with this name.
    pub fn queue_of(&self, output: &str) -> String {
        format!("{}\n{output}", self.job)
    }

    /// Returns the delivery's id. With `scope`, it is sent as one with that delivery.
    pub(super) fn insert_delivery(
        &self,
        run: u64,
        entry: &OutboxEntry,
        scope: Option<i64>,
    ) -> JobResult<i64> {
        let OutboxEntry { queue, position, destination, records, body_file, .. } = entry;
        let delivery = serde_json::to_string(&entry.delivery)?;
        self.execute(
            "INSERT INTO letters (run, queue, output, target, delivery, records, body_file)
            VALUES (?, ?, ?, ?, ?, ?, ?)",
            params![run, queue, position, destination, delivery, records, body_file],
        )?;
        let id = self.connection.last_insert_rowid();
        self.execute("UPDATE letters SET scope = ? WHERE id = ?", [scope.unwrap_or(id), id])?;
        Ok(id)
    }

    pub(super) fn insert_body_piece(&self, delivery: i64, piece: &[u8]) -> JobResult<()> {
        self.execute("INSERT INTO bodies VALUES (?, ?)", params![delivery, piece])
    }

    pub fn oldest_waiting(&self, queues: &[String]) -> JobResult<Option<QueuedDelivery>> {
        self.first_of(queues, &format!("state = {WAITING} ORDER BY id"))
    }

    pub fn least_tried(&self, queues: &[String]) -> JobResult<Option<QueuedDelivery>> {
        self.first_of(queues, &format!("state = {WAITING} ORDER BY attempts, id"))
    }

    /// The dead letter that has shown the queues' output to be down.
    pub fn blocking_dead_letter(&self, queues: &[String]) -> JobResult<Option<QueuedDelivery>> {
        self.first_of(queues, &format!("state = {DEAD} AND holds_queue ORDER BY id"))
    }

    /// Whether something in these queues must arrive before anything new.
    pub fn has_backlog(&self, queues: &[String]) -> JobResult<bool> {
        // One statement sees a delivery even while its worker changes its state.
        let clause = format!("(state = {WAITING} OR state = {DEAD} AND holds_queue)");
        Ok(self.first_of(queues, &clause)?.is_some())
    }

    /// The oldest of the deliveries that `clause` finds first in each queue.
    fn first_of(&self, queues: &[String], clause: &str) -> JobResult<Option<QueuedDelivery>> {
        let mut firsts = Vec::new();
        for queue in queues {
            firsts.extend(self.find_delivery(&format!("queue = ? AND {clause}"), [queue])?);
        }
        Ok(firsts.into_iter().min_by_key(|queued| queued.id))
    }

    pub fn delivery_in_scope(&self, scope: u64, queue: &str) -> JobResult<Option<QueuedDelivery>> {
        self.find_delivery("scope = ? AND +queue = ? AND dismissed ISNULL", params![scope, queue])
    }

    /// Whether the run is done, and none of its rows is left in the outbox.
    pub fn has_loaded_all(&self, run: u64) -> JobResult<bool> {
        let query = "
            SELECT state = 'done' AND NOT EXISTS (
                SELECT 1 FROM letters WHERE run = runs.id AND delivery ->> 'media_type' = ?2
            ) FROM runs WHERE id = ?1";
        Ok(self.query_number(query, params![run, ROWS_MEDIA_TYPE])? > 0)
    }

    pub fn next_in_scope(&self, previous: &QueuedDelivery) -> JobResult<Option<QueuedDelivery>> {
        self.find_delivery("scope = ? AND id > ? ORDER BY id", [previous.scope, previous.id])
    }

    pub(super) fn find_delivery(
        &self,
        clause: &str,
        parameters: impl rusqlite::Params,
    ) -> JobResult<Option<QueuedDelivery>> {
        let query = format!("SELECT id, run, scope, delivery FROM letters WHERE {clause} LIMIT 1");
        let mut deliveries = self.query_rows(&query, parameters, |row| {
            let (id, run, scope, delivery): (_, _, _, String) = row.try_into()?;
            Ok(QueuedDelivery { id, run, scope, delivery: serde_json::from_str(&delivery)? })
        })?;
        Ok(deliveries.pop())
    }

    /// Whether at least `count` deliveries wait in the queue.
    pub fn has_waiting(&self, queue: &str, count: u64) -> JobResult<bool> {
        // The span of their ids is found at once, and spares the counting while it is short.
        let query = format!(
            "
            SELECT CASE WHEN
                (SELECT max(id) FROM letters WHERE queue = ?1 AND state = {WAITING})
                - (SELECT min(id) FROM letters WHERE queue = ?1 AND state = {WAITING}) + 1 >= ?2
            THEN (SELECT count(*) FROM letters WHERE queue = ?1 AND state = {WAITING}) ELSE 0 END"
        );
        Ok(self.query_number(&query, params![queue, count])? >= count)
    }

    pub(super) fn copy_body(&self, delivery: u64, out: &mut impl Write) -> JobResult<()> {
        let query = "SELECT bytes FROM bodies WHERE letter = ? ORDER BY rowid";
        self.for_each_blob(query, delivery, |piece| Ok(out.write_all(piece)?))
    }

    /// Replaces the deliveries of a scope, up to `last`, by their receipts. It opens a transaction.
    pub fn note_sent(&self, last: &QueuedDelivery, receipt: &Receipt, now: u64) -> JobResult<()> {
        let replace = || self.replace_by_receipt(last, receipt, now);
        match self.body_file_of(last.id)? {
            // A letter that a power failure brought back must still have its file.
            Some(path) => self.transaction(replace).and_then(|()| self.remove_unused_body(&path)),
            // An MDN is a proof, and may not come a second time.
            None if receipt.document.is_some() => self.transaction(replace),
            None => self.unsynced_transaction(replace),
        }
    }

    fn replace_by_receipt(
        &self,
        last: &QueuedDelivery,
        receipt: &Receipt,
        now: u64,
    ) -> JobResult<()> {
        let query = "SELECT delivery ->> 'key' FROM letters WHERE scope = ? AND id <= ?";
        for key in
            self.query_rows(query, [last.scope, last.id], |row| Ok(row.get::<_, String>(0)?))?
        {
            self.note_departure(last.run, &key, now)?;
            let statement = "REPLACE INTO receipts VALUES (?, ?, ?, ?, ?)";
            self.execute(statement, params![last.run, key, now, receipt.text, receipt.document])?;
        }
        self.execute("DELETE FROM letters WHERE scope = ? AND id <= ?", [last.scope, last.id])
    }

    /// Replaces one delivery of rows by its receipt. The caller holds the transaction.
    pub fn note_loaded(&self, queued: &QueuedDelivery, receipt: &str, now: u64) -> JobResult<()> {
        let statement = "REPLACE INTO receipts VALUES (?, ?, ?, ?, NULL)";
        self.execute(statement, params![queued.run, queued.delivery.key, now, receipt])?;
        self.execute("DELETE FROM letters WHERE id = ?", [queued.id])
    }

    /// Counts a failed attempt at a scope, and keeps its error. It opens a transaction.
    pub fn note_failed_attempt(&self, scope: u64, error: &str) -> JobResult<()> {
        let statement = "UPDATE letters SET attempts = attempts + 1, error = ? WHERE scope = ?";
        self.unsynced_transaction(|| self.execute(statement, params![error, scope]))
    }

    /// Gives up a scope's deliveries. It opens a transaction.
    pub fn mark_dead_letter(&self, scope: u64, cause: DeadLetterCause, now: u64) -> JobResult<()> {
        self.transaction(|| self.set_dead(scope, cause, now))
    }

    /// Makes dead letters of a scope's deliveries. That is an incident only the first time, and
    /// never for the delivery of an alert, which would cause further alerts.
    pub(super) fn set_dead(&self, scope: u64, cause: DeadLetterCause, now: u64) -> JobResult<()> {
        let query = "
                SELECT run, letters.error, target, delivery ->> 'key'
                FROM letters CROSS JOIN runs ON runs.id = run
                WHERE scope = ? AND NOT has_died AND kind <> 'alerts' LIMIT 1";
        let first_deaths: Vec<(u64, String, String, String)> =
            self.query_rows(query, [scope], |row| Ok(row.try_into()?))?;
        for (run, error, output, key) in first_deaths {
            let details = json!({"output": output, "key": key});
            self.add_incident(AlertEvent::DeadLetter, run, &error, details, now)?;
        }
        let statement = "UPDATE letters SET state = ?, has_died = 1, holds_queue = ? WHERE scope = ? AND dismissed ISNULL";
        self.execute(statement, params![DEAD, cause == DeadLetterCause::OutputDown, scope])
    }

    /// Lets dead letters wait again: those of one run and its children, or else all of the job.
    pub fn revive_dead_letters(&self, run: Option<u64>) -> JobResult<()> {
        self.execute(
            "UPDATE letters SET state = ?3, holds_queue = 0 WHERE state = ?4 AND EXISTS (
                SELECT 1 FROM runs WHERE id = run AND job = ?1 AND (
                    ?2 IS NULL OR ?2 IN (id, parent, (SELECT parent FROM runs AS up WHERE up.id = runs.parent))
                )
            )",
            params![self.job, run, WAITING, DEAD],
        )
    }

    pub fn stored_queues(&self) -> JobResult<Vec<StoredQueue>> {
        // CROSS JOIN makes SQLite start from the few deliveries, and not from the many runs.
        let query = "
            SELECT queue, output, target, kind, outputs, route
            FROM letters CROSS JOIN runs ON runs.id = run WHERE job = ? AND letters.state <> ?
            GROUP BY 1, 2, 3, 4, 6";
        self.query_rows(query, params![self.job, DISMISSED], |row| {
            let (queue, position, destination, kind, outputs, route): (_, _, _, String, String, _) =
                row.try_into()?;
            let outputs = serde_json::from_str(&outputs)?;
            let kind = RunKind::from_name(&kind).ok_or(JobError::DamagedJournal)?;
            Ok(StoredQueue { queue, position, destination, kind, route, outputs })
        })
    }

    /// Moves deliveries to another queue. Without one, they become dead letters.
    pub fn move_queue(&self, from: &StoredQueue, to: Option<&str>) -> JobResult<()> {
        self.execute(
            "UPDATE letters SET
                queue = coalesce(?1, queue),
                state = iif(?1 IS NULL, ?7, state),
                error = iif(?1 IS NULL, 'the profile no longer has the output ' || target, error)
            WHERE queue = ?2 AND output = ?3 AND target = ?4 AND state <> ?8
                AND EXISTS (SELECT 1 FROM runs WHERE id = run AND job = ?5 AND kind = ?6)",
            params![
                to,
                from.queue,
                from.position,
                from.destination,
                self.job,
                from.kind.name(),
                DEAD,
                DISMISSED
            ],
        )
    }

    /// Counts the outbox's deliveries, and the bucket's messages that are in none of them.
    pub fn count_unsent(&self) -> JobResult<u64> {
        let query = "
            SELECT (SELECT count(*) FROM letters CROSS JOIN runs ON runs.id = run WHERE job = ?1 AND letters.state <> ?2)
                + (SELECT count(*) FROM messages CROSS JOIN runs ON runs.id = run
                    WHERE job = ?1 AND NOT EXISTS (SELECT 1 FROM letters WHERE run = batch)
                    AND NOT EXISTS (SELECT 1 FROM runs AS own WHERE own.id = batch AND own.dismissal NOTNULL))";
        self.query_number(query, params![self.job, DISMISSED])
    }
}
