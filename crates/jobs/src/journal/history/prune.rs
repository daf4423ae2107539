//! The statements behind `recordmill prune`, which removes old runs and what only they needed.

use std::fs;
use std::path::Path;

use rusqlite::params;
use serde::Serialize;

use super::{IS_OF_JOB, JobHistory};
use crate::error::JobResult;
use crate::journal::kept_inputs::kept_inputs_folder;
use crate::journal::{IS_DISMISSED, query_number, query_rows};

/// Names the runs that must stay. `?2` is the time limit, and `?3` says that failures, rejects,
/// held tests and overdue or rejecting acknowledgements do not count.
fn with_open_runs() -> String {
    format!(
        "
    WITH RECURSIVE open (id) AS (
        SELECT id FROM runs
        WHERE coalesce(ended, started) > ?2
            OR state IN ('running', 'stopped')
            OR state = 'failed' AND (kind = 'batch' OR NOT ?3) AND NOT {IS_DISMISSED}
            OR state = 'held' AND NOT ?3 AND dismissal ISNULL
            OR kind = 'alerts'
            OR kind = 'query' AND state = 'done' AND NOT is_cleaned
        UNION SELECT run FROM rejects WHERE dismissed > ?2
        UNION SELECT run FROM letters WHERE dismissed ISNULL OR dismissed > ?2
        UNION SELECT run FROM messages
            WHERE NOT EXISTS (SELECT 1 FROM runs WHERE id = batch AND dismissal NOTNULL AND ended <= ?2)
        UNION SELECT batch FROM messages WHERE batch NOTNULL
        UNION SELECT run FROM sent WHERE state = 'waiting' AND dismissal ISNULL
        UNION SELECT run FROM sent WHERE state IN ('overdue', 'rejected') AND NOT ?3 AND dismissal ISNULL
        UNION SELECT run FROM sent WHERE answered > ?2
        -- The latest batch stays, since the next is numbered after it.
        UNION SELECT max(id) FROM runs WHERE kind = 'batch' GROUP BY job
        UNION SELECT run FROM rejects JOIN runs ON runs.id = run
            WHERE NOT is_closed AND NOT ?3 AND state <> 'abandoned' AND NOT {IS_DISMISSED}
        UNION SELECT parent FROM runs JOIN open USING (id) WHERE parent IS NOT NULL
    )"
    )
}

/// Which old runs `prune` removes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum PruneScope {
    /// Only the runs of which nothing is open.
    Finished,
    /// Also failed and held runs, and those with rejected records, or with messages that are overdue or
    /// that a partner has rejected.
    AlsoRejected,
}

/// How many runs and kept inputs were removed.
#[derive(Serialize)]
pub struct PruneCounts {
    pub runs: u64,
    pub inputs: u64,
}

impl JobHistory {
    pub(super) fn remove_old(
        &self,
        before: u64,
        now: u64,
        scope: PruneScope,
    ) -> JobResult<PruneCounts> {
        let runs = self.remove_runs(before, scope)?;
        self.forget_missing_files()?;
        self.forget_old_alerts(before)?;
        self.forget_expired_messages(now)?;
        let inputs = self.remove_unused_inputs()?;
        self.connection.execute_batch("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)")?;
        Ok(PruneCounts { runs, inputs })
    }

    /// Returns how many runs are gone, with the children that went with their parents.
    fn remove_runs(&self, before: u64, scope: PruneScope) -> JobResult<u64> {
        let count_runs = || query_number(&self.connection, "SELECT count(*) FROM runs", []);
        let count_before = count_runs()?;
        let with_open_runs = with_open_runs();
        let statement = format!(
            "{with_open_runs} DELETE FROM runs WHERE {IS_OF_JOB} AND parent IS NULL AND id NOT IN open"
        );
        let parameters = params![self.job, before, scope == PruneScope::AlsoRejected];
        self.connection.execute(&statement, parameters)?;
        Ok(count_before.saturating_sub(count_runs()?))
    }

    /// Forgets the delivered messages and the requests that have left their jobs' look-back, unless their runs are
    /// still there. A run that goes on needs them, and so does `trace`.
    fn forget_expired_messages(&self, now: u64) -> JobResult<()> {
        let statement =
            "DELETE FROM interchanges WHERE expires <= ? AND root NOT IN (SELECT id FROM runs)";
        let transaction = self.connection.unchecked_transaction()?;
        if transaction.execute(statement, [now])? > 0 {
            transaction.execute_batch(
                "DELETE FROM fingerprints WHERE interchange NOT IN (SELECT id FROM interchanges)",
            )?;
        }
        let statement = "DELETE FROM received
            WHERE kind <> 'remote' AND state <> 'stored' AND mdn ISNULL AND (key ISNULL OR expires <= ?)";
        transaction.execute(statement, [now])?;
        Ok(transaction.commit()?)
    }

    /// The run of a job's alerts never ends, so its receipts must go by their own age.
    fn forget_old_alerts(&self, before: u64) -> JobResult<()> {
        let statement = format!(
            "DELETE FROM receipts WHERE time <= ?2 AND run IN (SELECT id FROM runs WHERE {IS_OF_JOB} AND kind = 'alerts')"
        );
        self.connection.execute(&statement, params![self.job, before])?;
        Ok(())
    }

    /// Forgets the output files that could have grown, but have been moved away.
    fn forget_missing_files(&self) -> JobResult<()> {
        let query = format!(
            "SELECT job, path FROM files WHERE {IS_OF_JOB} AND stage IS NULL AND NOT is_open"
        );
        let files: Vec<(String, String)> =
            query_rows(&self.connection, &query, [&self.job], |row| Ok(row.try_into()?))?;
        for (job, path) in files {
            if !Path::new(&path).exists() {
                let statement = "DELETE FROM files WHERE job = ? AND path = ? AND stage IS NULL";
                self.connection.execute(statement, [job, path])?;
            }
        }
        Ok(())
    }

    /// Removes the kept inputs of which no job has a run. Returns how many they were.
    fn remove_unused_inputs(&self) -> JobResult<u64> {
        let has_run =
            "SELECT EXISTS (SELECT 1 FROM runs WHERE content = ? AND state <> 'abandoned')";
        let Ok(entries) = fs::read_dir(kept_inputs_folder(&self.folder)) else { return Ok(0) };
        let mut removed = 0;
        for entry in entries {
            let entry = entry?;
            let name = entry.file_name().to_string_lossy().into_owned();
            if !name.starts_with('.') && query_number(&self.connection, has_run, [name])? == 0 {
                fs::remove_file(entry.path())?;
                removed += 1;
            }
        }
        Ok(removed)
    }
}
