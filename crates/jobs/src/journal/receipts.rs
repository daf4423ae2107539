//! What a transport notes between its attempts at a delivery, and the receipts that come later.

use std::io;

use recordmill_settings::AlertEvent;
use recordmill_transports::transport::Progress;
use rusqlite::params;
use serde_json::json;

use super::outbox::{AWAITING, WAITING};
use super::{DeadLetterCause, Journal};
use crate::error::JobResult;

/// Each note is on the disk before the transport goes on.
pub struct StoredProgress<'a> {
    pub journal: &'a Journal,
    pub delivery: u64,
}

impl Progress for StoredProgress<'_> {
    fn load(&self) -> io::Result<Option<String>> {
        let query = "SELECT note FROM letters WHERE id = ?";
        let found = self.journal.query_rows(query, [self.delivery], |row| Ok(row.get(0)?));
        Ok(found.map_err(io::Error::other)?.pop().flatten())
    }

    fn save(&self, note: Option<&str>) -> io::Result<()> {
        let statement = "UPDATE letters SET note = ? WHERE id = ?";
        self.journal.execute(statement, params![note, self.delivery]).map_err(io::Error::other)
    }
}

impl Journal {
    /// The progress that a table had for a delivery's run, when the delivery first reached it. Later
    /// rows of the run may pass a dead letter, and move the progress beyond it.
    pub fn first_seen_progress(&self, delivery: u64, present: u64) -> JobResult<u64> {
        self.unsynced_transaction(|| {
            self.execute(
                "UPDATE letters SET note = ? WHERE id = ? AND note ISNULL",
                [present, delivery],
            )?;
            self.query_number("SELECT CAST(note AS INTEGER) FROM letters WHERE id = ?", [delivery])
        })
    }

    /// Takes a delivery out of its queue until `due`. Its receipt may have settled it already.
    pub fn await_receipt(&self, delivery: u64, due: u64) -> JobResult<()> {
        let statement = format!(
            "UPDATE letters SET state = {AWAITING}, holds_queue = 0, receipt_due = ? WHERE id = ? AND note NOTNULL"
        );
        self.unsynced_transaction(|| self.execute(&statement, [due.min(i64::MAX as u64), delivery]))
    }

    /// The delivery, of any job, that has gone to this destination as the AS2 message of this id.
    #[cfg(feature = "as2")]
    pub fn delivery_of_message(
        &self,
        message_id: &str,
        destination: &str,
    ) -> JobResult<Option<super::QueuedDelivery>> {
        let clause = "note NOTNULL AND iif(json_valid(note), note ->> 'message_id', NULL) = ? AND target = ?";
        self.find_delivery(clause, [message_id, destination])
    }

    /// Makes dead letters of the job's deliveries whose receipts are late. Returns the run of each, and a sentence.
    pub fn give_up_late_receipts(&self, now: u64) -> JobResult<Vec<(u64, String)>> {
        let query = format!(
            "SELECT letters.id, run, input, target, delivery ->> 'key', note ->> 'message_id', has_died
             FROM letters CROSS JOIN runs ON runs.id = run
             WHERE letters.state = {AWAITING} AND receipt_due <= ? AND job = ?"
        );
        type Late = (u64, u64, String, String, String, String, bool);
        let late: Vec<Late> =
            self.query_rows(&query, params![now, self.job], |row| Ok(row.try_into()?))?;
        let mut sentences = Vec::new();
        for (id, run, input, output, key, message_id, has_died) in late {
            let error = format!("{output}: no MDN has come for {message_id}");
            self.transaction(|| {
                if !has_died {
                    let details = json!({"output": output, "key": key, "message_id": message_id});
                    self.add_incident(AlertEvent::MdnMissing, run, &error, details, now)?;
                }
                let statement =
                    format!("UPDATE letters SET state = {WAITING}, error = ? WHERE id = ?");
                self.execute(&statement, params![error, id])?;
                self.set_dead(id, DeadLetterCause::Refused, now)
            })?;
            sentences.push((run, format!("{input}: {error}")));
        }
        Ok(sentences)
    }
}
