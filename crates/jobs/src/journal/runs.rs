//! The table `runs`: one row for each input, and for each piece of work that follows from one.
//!
//! Some conditions look redundant, such as `state <> 'done'` beside a narrower test. They repeat
//! the condition of a partial index, which SQLite would not use without them.

use recordmill_settings::AlertEvent;
use rusqlite::{ToSql, params, params_from_iter};

use super::IS_DISMISSED;
use super::Journal;
use super::run::{ReadCounts, Run};
use crate::error::{JobError, JobResult};
use crate::run_state::{RunKind, RunState};

/// Holds for the run of an input that has been read, and whose place no other run has taken.
const HAS_READ: &str =
    "+parent IS NULL AND state NOT IN ('abandoned', 'skipped', 'refused', 'held')";

/// Selects the run `?1`, and the parts and routes that deliver its records.
pub(super) const RUN_AND_SHARES: &str = "
    WITH RECURSIVE shares (id) AS (
        SELECT ?1 UNION SELECT runs.id FROM runs JOIN shares ON parent = shares.id
        WHERE kind IN ('part', 'route') AND state <> 'abandoned'
    ) SELECT id FROM shares";

/// Finding runs. A method `next_…` gives the first such run whose id is above `after`.
impl Journal {
    pub fn run_by_id(&self, id: u64) -> JobResult<Option<Run>> {
        self.find_run("id = ?2", &[&id])
    }

    /// The run of the rejected record with this number.
    pub fn run_of_reject(&self, reject: u64) -> JobResult<Option<Run>> {
        self.find_run("id = (SELECT run FROM rejects WHERE id = ?2)", &[&reject])
    }

    /// The run that a source has begun, and from which `run` is derived.
    pub fn root_of(&self, run: &Run) -> JobResult<Run> {
        let mut root = run.clone();
        while let Some(parent) = root.parent {
            root = self.run_by_id(parent)?.ok_or(JobError::DamagedJournal)?;
        }
        Ok(root)
    }

    /// The latest run that has read an input with this content, unless it was abandoned.
    pub fn run_of_content(&self, content_hash: &str) -> JobResult<Option<Run>> {
        self.find_run(&format!("content = ?2 AND {HAS_READ} ORDER BY +id DESC"), &[&content_hash])
    }

    /// The same for an input that also has this name.
    pub fn run_of_name(&self, content_hash: &str, name: &str) -> JobResult<Option<Run>> {
        let clause = format!("content = ?2 AND name = ?3 AND {HAS_READ} ORDER BY id DESC");
        self.find_run(&clause, &[&content_hash, &name])
    }

    /// The same for an input that has also come by this connection, and has this name if one is given.
    pub fn run_of_connection(
        &self,
        content_hash: &str,
        connection: Option<&String>,
        name: Option<&str>,
    ) -> JobResult<Option<Run>> {
        let clause = format!(
            "content = ?2 AND metadata ->> 'connection' IS ?3 AND (?4 ISNULL OR name = ?4) AND {HAS_READ} ORDER BY +id DESC"
        );
        self.find_run(&clause, &[&content_hash, &connection, &name])
    }

    /// The same for an input that also has this identity.
    pub fn run_of_item(&self, content_hash: &str, item: &str) -> JobResult<Option<Run>> {
        let clause = format!("content = ?2 AND item = ?3 AND {HAS_READ} ORDER BY +id DESC");
        self.find_run(&clause, &[&content_hash, &item])
    }

    /// The entry of the very same input as that of `run`, if none of it was delivered then.
    pub fn unread_run_like(&self, run: &Run) -> JobResult<Option<Run>> {
        let clause = "
            content = ?2 AND name = ?3 AND path = ?4 AND item IS ?5 AND +parent IS NULL
            AND state IN ('skipped', 'refused', 'held')";
        self.find_run(clause, &[&run.content_hash, &run.name(), &run.path, &run.item])
    }

    /// The run of this item, if it is unfinished.
    pub fn unfinished_run_of_item(&self, path: &str, item: &str) -> JobResult<Option<Run>> {
        let clause = "
            state <> 'done' AND path = ?2 AND item = ?3 AND state IN ('running', 'stopped')";
        self.find_run(clause, &[&path, &item])
    }

    /// The latest run that has finished an input with this content.
    pub fn done_run_of_content(&self, content_hash: &str) -> JobResult<Option<Run>> {
        let clause = "content = ?2 AND +parent IS NULL AND state = 'done' ORDER BY +id DESC";
        self.find_run(clause, &[&content_hash])
    }

    /// The latest unfinished run of a file at this path, if its source still holds the file.
    pub fn unfinished_run_at(&self, path: &str) -> JobResult<Option<Run>> {
        let clause = "
            state <> 'done' AND path = ?2 AND kind IN ('file', 'inbox', 'query')
            AND state IN ('running', 'stopped', 'failed') AND NOT is_cleaned ORDER BY id DESC";
        self.find_run(clause, &[&path])
    }

    /// The run that is like `child` in its parent, kind, number and route, unless it was abandoned.
    pub fn earlier_child(&self, child: &Run) -> JobResult<Option<Run>> {
        let clause = "
            parent = ?2 AND number = ?3 AND kind = ?4 AND route = ?5 AND state <> 'abandoned'
            ORDER BY id DESC";
        let found = self
            .find_run(clause, &[&child.parent, &child.number, &child.kind.name(), &child.route])?;
        Ok(found.map(|found| Run { is_addition: child.is_addition, ..found }))
    }

    /// Whether the input of `run` has been acknowledged, and no answer is unfinished.
    pub fn is_answered(&self, run: u64) -> JobResult<bool> {
        let query = "
            SELECT coalesce(min(state = 'done'), 0) FROM runs
            WHERE parent = ? AND number = 0 AND kind = 'ack'";
        Ok(self.query_number(query, [run])? > 0)
    }

    /// A replay of this run that has not yet marked its rejects as replayed.
    pub fn open_replay_run(&self, parent: u64) -> JobResult<Option<Run>> {
        self.find_run(
            "parent = ?2 AND kind = 'replay' AND NOT is_cleaned AND state <> 'abandoned'",
            &[&parent],
        )
    }

    /// A query's run that was interrupted, has failed after a commit, or still owes `input.after`.
    pub fn next_unfinished_query_run(&self, after: u64) -> JobResult<Option<Run>> {
        let clause = "
            id > ?2 AND id IN (
                SELECT id FROM runs
                WHERE job = ?1 AND state <> 'done' AND state IN ('running', 'stopped', 'failed') AND kind = 'query'
                    AND (state <> 'failed' OR NOT is_cleaned AND has_committed)
                UNION SELECT id FROM runs
                WHERE job = ?1 AND kind = 'query' AND NOT is_cleaned AND state = 'done'
            ) ORDER BY id";
        self.find_run(clause, &[&after])
    }

    /// A run whose source no longer has its file, and which was interrupted, or its acknowledgement.
    pub fn next_unfinished_inbox_run(&self, after: u64) -> JobResult<Option<Run>> {
        let clause = "
            id > ?2 AND kind = 'inbox' AND is_cleaned AND state <> 'abandoned' AND id IN (
                SELECT iif(kind IN ('ack', 'advice'), parent, id) FROM runs
                WHERE job = ?1 AND state <> 'done' AND state IN ('running', 'stopped')
            ) ORDER BY id";
        self.find_run(clause, &[&after])
    }

    /// A batch that was interrupted.
    pub fn next_interrupted_batch(&self, after: u64) -> JobResult<Option<Run>> {
        let clause =
            "state <> 'done' AND kind = 'batch' AND id > ?2 AND state <> 'failed' ORDER BY id";
        self.find_run(clause, &[&after])
    }

    /// A batch that was interrupted, or has failed.
    pub fn next_unfinished_batch(&self, after: u64) -> JobResult<Option<Run>> {
        self.find_run(
            "state <> 'done' AND kind = 'batch' AND dismissal ISNULL AND id > ?2 ORDER BY id",
            &[&after],
        )
    }

    /// A run up to the id `last` that has rejects to replay, or has failed and left its source.
    pub fn next_replayable_run(&self, after: u64, last: u64) -> JobResult<Option<Run>> {
        let clause = format!(
            "
            id > ?2 AND id <= ?3 AND kind <> 'advice' AND (
                state IN ('done', 'failed') AND id IN (SELECT run FROM rejects WHERE NOT is_closed)
                OR state = 'failed' AND is_cleaned
            ) AND NOT {IS_DISMISSED} ORDER BY id"
        );
        self.find_run(&clause, &[&after, &last])
    }

    /// The highest id of any job's runs, or 0.
    pub fn last_run_id(&self) -> JobResult<u64> {
        self.query_number("SELECT coalesce(max(id), 0) FROM runs", [])
    }

    pub fn next_batch_number(&self) -> JobResult<u64> {
        let query = "
            SELECT coalesce(max(number), 0) + 1 FROM runs
            WHERE job = ? AND content = '' AND kind = 'batch'";
        self.query_number(query, [&self.job])
    }

    /// The test traffic of an input whose other messages were not held.
    pub fn held_child(&self, parent: u64) -> JobResult<Option<Run>> {
        self.find_run(
            "parent = ?2 AND number = 0 AND kind = 'tests' AND state NOT IN ('done', 'abandoned')
                AND dismissal ISNULL",
            &[&parent],
        )
    }

    /// The run that the job's alerts belong to.
    pub fn alerts_run(&self) -> JobResult<Option<Run>> {
        self.find_run("content = '' AND kind = 'alerts'", &[])
    }

    /// Whether the run, or one of its parts or routes, has committed anything.
    pub fn has_committed(&self, run: u64) -> JobResult<bool> {
        let query =
            format!("SELECT count(*) FROM runs WHERE id IN ({RUN_AND_SHARES}) AND has_committed");
        Ok(self.query_number(&query, [run])? > 0)
    }

    /// The first of this job's runs that `clause` finds. The clause's parameters count from 2.
    fn find_run(&self, clause: &str, parameters: &[&dyn ToSql]) -> JobResult<Option<Run>> {
        let query =
            format!("SELECT {} FROM runs WHERE job = ?1 AND {clause} LIMIT 1", Run::COLUMNS);
        let job: [&dyn ToSql; 1] = [&self.job];
        let parameters = params_from_iter(job.iter().chain(parameters));
        Ok(self.query_rows(&query, parameters, Run::from_row)?.pop())
    }
}

/// Changing runs.
impl Journal {
    /// Enters a new run, or marks a known one as running again.
    ///
    /// A new run joins `session`. Without one it begins a session, which has the run's id.
    pub fn start_run(&self, run: &mut Run, session: Option<u64>, now: u64) -> JobResult<()> {
        let Run { path, content_hash, fingerprint, reading, item, is_repeat, .. } = &*run;
        let checkpoint = serde_json::to_string(&run.checkpoint)?;
        let admission = serde_json::to_string(&run.admission)?;
        if run.is_in_journal() {
            self.execute(
                "UPDATE runs SET deaths = deaths + (state = 'running'), state = 'running', ended = NULL,
                    error = NULL, dismissal = NULL, path = ?, content = ?, profile = ?, reading = ?, item = ?,
                    is_repeat = ?, point = ?, admission = ?, session = ?
                WHERE id = ?",
                params![path, content_hash, fingerprint, reading, item, is_repeat, checkpoint, admission, run.session, run.id],
            )?;
            run.state = RunState::Running;
            self.abandon_uncommitted_routes(run.id)?;
            // The records that no output has passed get a new chance.
            return self.forget_rejects_after(run.id, run.furthest_committed());
        }
        self.execute(
            "INSERT INTO runs (
                job, kind, parent, number, input, name, path, content, profile, reading, item,
                is_repeat, metadata, selection, point, session, started, route, admission, served
            ) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            params![
                self.job,
                run.kind.name(),
                run.parent,
                run.number,
                run.input,
                run.name(),
                path,
                content_hash,
                fingerprint,
                reading,
                item,
                is_repeat,
                serde_json::to_string(&run.metadata)?,
                serde_json::to_string(&run.selection)?,
                checkpoint,
                session.unwrap_or_default(),
                now,
                run.route,
                admission,
                serde_json::to_string(&run.served_outputs)?
            ],
        )?;
        run.id = self.connection.last_insert_rowid() as u64;
        run.session = session.unwrap_or(run.id);
        if session.is_none() {
            self.execute("UPDATE runs SET session = id WHERE id = ?", [run.id])?;
        }
        Ok(())
    }

    /// Notes how a run has ended. A run that is done needs no checkpoint any more.
    pub fn end_run(
        &self,
        run: &Run,
        state: RunState,
        error: Option<&str>,
        now: u64,
    ) -> JobResult<()> {
        let event = match run.kind {
            RunKind::Batch => Some(AlertEvent::DeadLetter),
            // The input's own run reports it.
            RunKind::Part | RunKind::Route => None,
            _ => Some(AlertEvent::FailedRun),
        };
        if let Some(event) = event.filter(|_| matches!(state, RunState::Failed | RunState::Refused))
        {
            self.add_incident_once(event, run.id, error.unwrap_or_default(), now)?;
        }
        self.save_traffic(run.id, &run.traffic)?;
        self.execute(
            "UPDATE runs SET state = ?1, error = ?2, ended = ?3,
                point = iif(?1 = 'done', NULL, point)
             WHERE id = ?4",
            params![state.name(), error, now, run.id],
        )
    }

    /// Saves the run's counts and checkpoint, and how far each output has committed. `committed`
    /// counts the records that all of them have.
    pub fn save_progress(&self, run: &Run, counts: ReadCounts, committed: u64) -> JobResult<()> {
        let ReadCounts { read, filtered, rejected } = counts;
        // A run that is being read again may have read fewer records than its outputs hold.
        self.execute(
            "UPDATE runs SET read = max(?1, ?2 + ?3 + ?4), filtered = ?2, rejected = ?3,
                committed = ?4, progress = ?5, outputs = ?6, point = ?7, has_committed = ?8
            WHERE id = ?9",
            params![
                read,
                filtered,
                rejected,
                committed,
                serde_json::to_string(&run.progress)?,
                serde_json::to_string(&run.outputs)?,
                serde_json::to_string(&run.checkpoint)?,
                run.has_committed,
                run.id
            ],
        )
    }

    /// Whether the run has rejected all that it has read.
    pub fn has_rejected_all(&self, run: u64) -> JobResult<bool> {
        let query =
            format!("SELECT sum(read) = sum(rejected) FROM runs WHERE id IN ({RUN_AND_SHARES})");
        Ok(self.query_number(&query, [run])? > 0)
    }

    pub fn save_checkpoint(&self, run: &Run) -> JobResult<()> {
        let checkpoint = serde_json::to_string(&run.checkpoint)?;
        self.execute("UPDATE runs SET point = ? WHERE id = ?", params![checkpoint, run.id])
    }

    pub fn mark_cleaned_up(&self, run: u64) -> JobResult<()> {
        self.execute("UPDATE runs SET is_cleaned = 1 WHERE id = ?", [run])
    }

    /// Notes that a run which is still running is not going on. It opens a transaction.
    pub fn stop_run(&self, run: u64) -> JobResult<()> {
        let statement = "UPDATE runs SET state = 'stopped' WHERE id = ? AND state = 'running'";
        self.unsynced_transaction(|| self.execute(statement, [run]))
    }

    /// Notes that the process of a run that is still running has died.
    pub fn note_death(&self, run: u64) -> JobResult<()> {
        let statement = "UPDATE runs SET deaths = deaths + 1, state = 'stopped' WHERE id = ? AND state = 'running'";
        self.execute(statement, [run])
    }

    /// Abandons the runs of an input's routes that have committed nothing. The next attempt may
    /// have nothing left for them, if another input has delivered their messages.
    fn abandon_uncommitted_routes(&self, run: u64) -> JobResult<()> {
        let query = "SELECT id FROM runs WHERE parent = ? AND kind = 'route' AND state <> 'done'";
        for route_run in self.query_rows(query, [run], |row| Ok(row.get(0)?))? {
            if !self.has_committed(route_run)? {
                self.abandon_run(route_run)?;
            }
        }
        Ok(())
    }

    /// Abandons a run and its children.
    pub fn abandon_run(&self, run: u64) -> JobResult<()> {
        let statement = format!(
            "UPDATE runs SET state = 'abandoned'
             WHERE id IN ({RUN_AND_SHARES}) OR parent IN ({RUN_AND_SHARES})"
        );
        self.execute(&statement, [run])
    }

    pub fn delete_run(&self, run: u64) -> JobResult<()> {
        self.execute("DELETE FROM runs WHERE id = ?", [run])
    }
}
