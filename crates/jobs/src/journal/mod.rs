//! The journal: an SQLite database in the state folder, which remembers what jobs have done.
//!
//! Every query of the journal stands in this folder. The `.sql` files have the format, and each module
//! here adds the methods for one of its tables to [`Journal`].
//!
//! Several jobs can share a journal, but a lock file lets only one process run each job. A method
//! that changes several rows opens no transaction unless it says so: its caller does.

mod body_files;
mod bucket;
mod business_keys;
mod column_types;
mod delivered;
mod files;
mod gauges;
mod held_rows;
pub mod history;
mod incidents;
mod jobs;
mod kept_inputs;
mod late_rejects;
mod outbox;
mod pending;
mod provenance;
mod receipts;
mod received;
mod rejects;
mod replay_requests;
mod run;
mod runs;
mod sent;
mod traffic;
mod trails;

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::thread;
use std::time::Duration;

use recordmill_engine::state;
use recordmill_settings::Settings;
use rusqlite::{Connection, Params, Row, Transaction, TransactionBehavior};

use crate::disk::remove_folder;
use crate::error::{JobError, JobResult};
use crate::hash::hash_parts;

pub use bucket::{BucketMessage, WaitingMessage};
pub use business_keys::{KeyedMessage, KeyedPlace};
pub use delivered::{DeliveredMessages, MessageIdentity, MessagePlace};
pub use files::{CommittedFile, FileTail, RenamedFile, remove_claim_folder};
pub use gauges::Gauges;
pub use held_rows::HeldRow;
pub use incidents::Incident;
pub use kept_inputs::KeptDocument;
pub use outbox::{DeadLetterCause, OutboxEntry, QueuedDelivery, StoredQueue};
pub use pending::{JournalEntry, PendingEntries, max_bookkeeping_memory};
pub use provenance::Provenance;
pub use receipts::StoredProgress;
pub use received::{Received, ReceivedKind, ReceivedState};
pub use rejects::{EarlierReject, OpenReject, RejectEntry};
pub use replay_requests::ReplayTarget;
pub use run::{
    Admission, CONNECTION_KEY, Checkpoint, OutputProgress, ReadCounts, ReplaySelection, Run,
    WATCH_SESSION,
};
pub use sent::{AnswerOrigin, SentEntry};
pub use traffic::Traffic;

/// Each migration leads to the next version of the format. Add one, but never change one.
const MIGRATIONS: [&str; 2] = [
    include_str!("schema.sql"),
    concat!(
        include_str!("schema_2.sql"),
        include_str!("schema_2_partners.sql"),
        include_str!("schema_2_transports.sql"),
        include_str!("schema_2_jobs_page.sql")
    ),
];
pub const FILE_NAME: &str = "journal.db";
const LOCK_RETRY_PAUSE: Duration = Duration::from_millis(20);

/// Holds for a row of `runs` if an operator has dismissed that run, its parent or its grandparent.
const IS_DISMISSED: &str = "EXISTS (
    SELECT 1 FROM runs AS own WHERE own.dismissal NOTNULL
        AND own.id IN (runs.id, runs.parent, (SELECT parent FROM runs AS up WHERE up.id = runs.parent))
)";
const DEFAULT_JOB_NAME: &str = "job";

/// One job's connection to the journal.
pub struct Journal {
    connection: Connection,
    folder: PathBuf,
    /// The job's name.
    pub job: String,
    /// A random value that tells this journal from all others.
    pub identity: String,
    /// The folder for the job's temporary files. It is emptied at each start.
    pub scratch: PathBuf,
    /// The job's lock file. Only the job's first connection holds it.
    _lock: Option<File>,
}

impl Journal {
    /// Opens or creates the journal in the state folder, and takes the job's lock.
    pub fn open(settings: &Settings) -> JobResult<Self> {
        let folder = state::folder(settings);
        let connection = connect(&folder)?;
        let job = jobs::take_name(&connection, &folder, settings)?;
        let job = job.unwrap_or_else(|| DEFAULT_JOB_NAME.into());
        let scratch = scratch_folder(&folder, &job);
        let lock = File::create(scratch.with_extension("lock"))?;
        // `is_running` holds the lock for a moment, so one refusal proves nothing.
        let locked = lock.try_lock().or_else(|_| {
            thread::sleep(LOCK_RETRY_PAUSE);
            lock.try_lock()
        });
        match locked {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => return Err(JobError::AlreadyRunning { job, folder }),
            Err(TryLockError::Error(source)) => return Err(JobError::Lock { folder, source }),
        }
        remove_folder(&scratch)?;
        fs::create_dir(&scratch)?;
        let identity = connection.query_row("SELECT id FROM identity", [], |row| row.get(0))?;
        Ok(Self { connection, folder, job, identity, scratch, _lock: Some(lock) })
    }

    /// Makes a further connection for the same job.
    pub fn reconnect(&self) -> JobResult<Self> {
        Ok(Self {
            connection: connect(&self.folder)?,
            folder: self.folder.clone(),
            job: self.job.clone(),
            identity: self.identity.clone(),
            scratch: self.scratch.clone(),
            _lock: None,
        })
    }

    /// A short name that no other job has, in this journal or another.
    pub fn owner(&self) -> String {
        format!("{:.12}", hash_parts([self.identity.as_bytes(), self.job.as_bytes()]))
    }

    /// Does all of `work` or none. When this returns, the changes are on the disk.
    pub fn transaction<T>(&self, work: impl FnOnce() -> JobResult<T>) -> JobResult<T> {
        let transaction =
            Transaction::new_unchecked(&self.connection, TransactionBehavior::Immediate)?;
        let result = work()?;
        transaction.commit()?;
        Ok(result)
    }

    /// Does all of `work` or none, without waiting for the disk.
    ///
    /// A power failure may lose the changes, but then it loses all later ones too.
    pub fn unsynced_transaction<T>(&self, work: impl FnOnce() -> JobResult<T>) -> JobResult<T> {
        self.connection.execute_batch("PRAGMA synchronous = NORMAL")?;
        let result = self.transaction(work);
        self.connection.execute_batch("PRAGMA synchronous = FULL")?;
        result
    }

    /// Returns 16 random hexadecimal digits.
    pub fn random_id(&self) -> JobResult<String> {
        Ok(self.connection.query_row("SELECT hex(randomblob(8))", [], |row| row.get(0))?)
    }

    fn execute(&self, statement: &str, parameters: impl Params) -> JobResult<()> {
        self.connection.prepare_cached(statement)?.execute(parameters)?;
        Ok(())
    }

    fn query_number(&self, query: &str, parameters: impl Params) -> JobResult<u64> {
        query_number(&self.connection, query, parameters)
    }

    fn query_rows<T>(
        &self,
        query: &str,
        parameters: impl Params,
        read_row: impl FnMut(&Row<'_>) -> JobResult<T>,
    ) -> JobResult<Vec<T>> {
        query_rows(&self.connection, query, parameters, read_row)
    }

    /// Runs a query of one parameter and one column of bytes, holding only one row at a time.
    fn for_each_blob(
        &self,
        query: &str,
        id: u64,
        mut visit: impl FnMut(&[u8]) -> JobResult<()>,
    ) -> JobResult<()> {
        let mut statement = self.connection.prepare_cached(query)?;
        let mut rows = statement.query([id])?;
        while let Some(row) = rows.next()? {
            visit(&row.get::<_, Vec<u8>>(0)?)?;
        }
        Ok(())
    }
}

/// A job's lock file stands beside this folder.
fn scratch_folder(folder: &Path, job: &str) -> PathBuf {
    folder.join(format!("job-{:.16}", hash_parts([job.as_bytes()])))
}

/// Whether some process holds the job's lock.
fn is_running(folder: &Path, job: &str) -> JobResult<bool> {
    match File::create(scratch_folder(folder, job).with_extension("lock"))?.try_lock_shared() {
        Ok(()) => Ok(false),
        Err(TryLockError::WouldBlock) => Ok(true),
        Err(TryLockError::Error(source)) => Err(JobError::Lock { folder: folder.into(), source }),
    }
}

fn connect(folder: &Path) -> JobResult<Connection> {
    let connection = state::open(folder, FILE_NAME, &MIGRATIONS)?;
    connection.execute_batch(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON",
    )?;
    connection.set_prepared_statement_cache_capacity(128);
    Ok(connection)
}

/// Runs a query whose answer is one number.
fn query_number(connection: &Connection, query: &str, parameters: impl Params) -> JobResult<u64> {
    Ok(connection.prepare_cached(query)?.query_row(parameters, |row| row.get(0))?)
}

fn query_rows<T>(
    connection: &Connection,
    query: &str,
    parameters: impl Params,
    read_row: impl FnMut(&Row<'_>) -> JobResult<T>,
) -> JobResult<Vec<T>> {
    connection.prepare_cached(query)?.query_and_then(parameters, read_row)?.collect()
}
