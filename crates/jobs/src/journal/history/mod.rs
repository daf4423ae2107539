//! What the journal tells of jobs: their counts, what was rejected, and where deliveries came from.
//!
//! The commands `status`, `trace`, `acks` and `prune` and the viewer use this. It takes no job's lock, so
//! it works while jobs run.

mod inputs;
mod original;
mod prune;
mod replay;
mod runs;
mod status;
mod trace;
mod troubles;

use std::path::{Path, PathBuf};

use recordmill_engine::Error;
use recordmill_settings::Settings;
use rusqlite::{Connection, params};

use super::outbox::{DEAD, DISMISSED};
use super::sent::{NOTE_DEPARTURE, find_sent};
use super::{FILE_NAME, connect, jobs, query_rows};
use crate::error::{JobError, JobResult};
use status::BATCH_KEY;

pub use super::replay_requests::{ReplayOutcome, ReplayTarget};
pub use super::sent::{AckState, SentStatus};
pub use inputs::{InputTrace, TracedDocument};
pub use original::RejectOrigin;
pub use prune::{PruneCounts, PruneScope};
pub use runs::{DaySums, RunFilter, TrafficNames};
pub use status::{
    DeadLetter, JobStatus, QueueStatus, RecordCounts, RejectedRecord, RunStatus, UnmatchedAck,
};
pub use trace::DeliveryOrigin;
pub use troubles::{DismissTarget, MAX_TROUBLE_COUNT, TroubleKind, Troubles};

/// Holds for a row of the job `?1`, or for every row if `?1` is null.
const IS_OF_JOB: &str = "(?1 IS NULL OR job = ?1)";

/// The history of one job, or of all jobs that share a state folder.
pub struct JobHistory {
    connection: Connection,
    folder: PathBuf,
    job: Option<String>,
}

impl JobHistory {
    /// Whether `folder` holds a journal.
    pub fn exists_in(folder: &Path) -> bool {
        folder.join(FILE_NAME).exists()
    }

    /// Opens the journal in `folder`. If the settings are of no job, the history is that of all.
    pub fn open(folder: &Path, settings: &Settings) -> Result<Self, Error> {
        if !Self::exists_in(folder) {
            return Err(JobError::NoJournal { folder: folder.into() }.into());
        }
        let connection = connect(folder)?;
        let job = jobs::find_name(&connection, folder, settings)?;
        Ok(Self { connection, folder: folder.into(), job })
    }

    /// Returns the totals, and the latest `limit` runs, rejected records and dead letters.
    pub fn status(&self, limit: u64) -> Result<JobStatus, Error> {
        Ok(self.read_status(limit)?)
    }

    /// Finds the inputs behind a file, a table, an address or an idempotency key.
    ///
    /// `record` picks one of the target's records, counted from 1.
    pub fn trace(&self, target: &str, record: Option<u64>) -> Result<Vec<DeliveryOrigin>, Error> {
        Ok(self.find_origins(target, record)?)
    }

    /// Says what has become of the inputs with this name, path or hash. `now` is in milliseconds
    /// since 1970, here as below.
    pub fn trace_input(&self, name: &str, now: u64) -> Result<Vec<InputTrace>, Error> {
        Ok(self.find_inputs(name, now)?)
    }

    /// Says what has become of the documents whose business key `name` has this value.
    pub fn trace_key(&self, name: &str, value: &str, now: u64) -> Result<Vec<InputTrace>, Error> {
        Ok(self.find_documents(Some(name), value, None, now)?)
    }

    /// The same for the latest `limit` documents, and for a key of any name if none is given.
    pub fn trace_latest(
        &self,
        name: Option<&str>,
        value: &str,
        limit: u64,
        now: u64,
    ) -> Result<Vec<InputTrace>, Error> {
        Ok(self.find_documents(name, value, Some(limit), now)?)
    }

    /// Says what has become of the input that this run is of.
    pub fn trace_input_of(&self, run: u64, now: u64) -> Result<InputTrace, Error> {
        Ok(self.trace_run(self.root_of(run)?, None, now)?)
    }

    /// The deliveries that wait for each output.
    pub fn outbox(&self) -> Result<Vec<QueueStatus>, Error> {
        Ok(self.queues()?)
    }

    /// Visits the EDI messages that were sent, oldest first, without holding them all in memory.
    pub fn for_each_sent<E: From<Error>>(
        &self,
        now: u64,
        mut visit: impl FnMut(&SentStatus) -> Result<(), E>,
    ) -> Result<(), E> {
        let clause = format!("{IS_OF_JOB} AND sent.id > ?2 ORDER BY sent.id LIMIT 1000");
        let mut previous = 0;
        loop {
            let page = find_sent(&self.connection, &clause, params![self.job, previous], now);
            let page = page.map_err(Error::from)?;
            let Some(last) = page.last() else { return Ok(()) };
            previous = last.id;
            page.iter().try_for_each(&mut visit)?;
        }
    }

    /// The latest `limit` answers to messages that no job has sent, whichever job has received them.
    pub fn unmatched_acks(&self, limit: u64) -> Result<Vec<UnmatchedAck>, Error> {
        Ok(self.latest_unmatched(None, limit)?)
    }

    /// Removes the runs that ended before the time `before`, unless something of them is still open.
    pub fn prune(&self, before: u64, now: u64, scope: PruneScope) -> Result<PruneCounts, Error> {
        Ok(self.remove_old(before, now, scope)?)
    }

    /// Closes a rejected record without delivering it.
    pub fn dismiss(&self, reject: u64, reason: &str, now: u64) -> Result<(), Error> {
        let query = format!(
            "SELECT is_closed FROM rejects JOIN runs ON runs.id = run
            WHERE {IS_OF_JOB} AND rejects.id = ?2"
        );
        let found =
            query_rows(&self.connection, &query, params![self.job, reject], |row| Ok(row.get(0)?))?;
        match found[..] {
            [false] => {}
            [true] => return Err(JobError::ClosedReject(reject).into()),
            _ => return Err(JobError::UnknownReject(reject).into()),
        }
        let statement = "UPDATE rejects SET is_closed = 1, dismissal = ?, dismissed = ? WHERE id = ? AND NOT is_closed";
        self.connection.execute(statement, params![reason, now, reject]).map_err(JobError::from)?;
        Ok(())
    }

    /// Gives up the dead letter with this key for good, with those that are sent as one with it.
    pub fn dismiss_letter(&self, key: &str, reason: &str, now: u64) -> Result<(), Error> {
        let statement = format!(
            "UPDATE letters SET state = {DISMISSED}, holds_queue = 0, dismissal = ?3, dismissed = ?4
            WHERE scope IN (
                SELECT scope FROM letters CROSS JOIN runs ON runs.id = run
                WHERE {IS_OF_JOB} AND letters.state = {DEAD} AND delivery ->> 'key' = ?2
            ) RETURNING run, delivery ->> 'key'"
        );
        let transaction = self.connection.unchecked_transaction().map_err(JobError::from)?;
        let dismissed: Vec<(u64, String)> =
            query_rows(&transaction, &statement, params![self.job, key, reason, now], |row| {
                Ok(row.try_into()?)
            })?;
        if dismissed.is_empty() && !self.dismiss_batch(key, reason, now)? {
            return Err(JobError::UnknownDeadLetter(key.into()).into());
        }
        // The partner may have the messages after all. If not, they become overdue.
        for (run, key) in dismissed {
            transaction.execute(NOTE_DEPARTURE, params![run, key, now]).map_err(JobError::from)?;
        }
        Ok(transaction.commit().map_err(JobError::from)?)
    }

    /// Returns whether a failed batch has this key. Its messages stay, so that they count as dismissed.
    fn dismiss_batch(&self, key: &str, reason: &str, now: u64) -> JobResult<bool> {
        let statement = format!(
            "UPDATE runs SET dismissal = ?3, ended = ?4
            WHERE {IS_OF_JOB} AND kind = 'batch' AND state = 'failed' AND dismissal ISNULL AND {BATCH_KEY} = ?2"
        );
        Ok(self.connection.execute(&statement, params![self.job, key, reason, now])? > 0)
    }
}
