//! The table `runs`: one row for each input, part, batch, replay and acknowledgement.
//!
//! Some conditions look redundant, such as `state <> 'done'` beside a narrower test. They repeat
//! the condition of a partial index, which SQLite would not use without them.

use std::sync::Arc;

use recordmill_engine::read::Bookmark;
use recordmill_engine::transform::Chunker;
use rusqlite::{Row, ToSql, params, params_from_iter};
use serde::{Deserialize, Serialize};

use super::Journal;
use crate::error::{JobError, JobResult};
use crate::run_state::{RunKind, RunState};

/// The session of all batches, and of all inputs from a source other than named files.
pub const WATCH_SESSION: u64 = 0;

/// How far one output has come in a run. The journal stores it as JSON.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct OutputProgress {
    /// The ordinal of the last record that the output has passed.
    pub ordinal: u64,
    /// How many of the records up to there were neither filtered out nor rejected.
    #[serde(rename = "kept")]
    pub delivered: u64,
}

/// What has become of the records that a run has read. The journal stores it as JSON.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct ReadCounts {
    pub read: u64,
    pub filtered: u64,
    pub rejected: u64,
}

/// A place in the input up to which all outputs have committed. The journal stores it as JSON.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Checkpoint {
    /// How many records stand before this place.
    pub ordinal: u64,
    /// How many of them the reader did not reject.
    pub index: u64,
    #[serde(rename = "figures")]
    pub counts: ReadCounts,
    pub chunker: Option<Chunker>,
    /// Where the reader can start again, and the number of the next record.
    pub bookmark: Option<(Arc<Bookmark>, u64)>,
    /// With `records.split`: how many parts stand before this place.
    pub parts: u64,
}

/// A row of `runs`.
#[derive(Clone)]
pub struct Run {
    /// It is 0 until [`Journal::start_run`] has entered the run.
    pub id: u64,
    pub kind: RunKind,
    pub parent: Option<u64>,
    /// The number of a part or batch, from 1. A replay has its parent's, and other runs have 0.
    pub number: u64,
    /// The input's name.
    pub input: String,
    /// The input's absolute path, by which the journal knows an input whose content has changed.
    pub path: String,
    /// The hash of the input, which also names its kept copy.
    pub content_hash: String,
    /// The fingerprint of the profile.
    pub fingerprint: String,
    /// Runs of one session add to each other's output files.
    pub session: u64,
    pub state: RunState,
    /// It is set before the first commit, so that a crash cannot hide that commit.
    pub has_committed: bool,
    /// Whether the source has had its cleanup call. For a replay: whether its rejects are marked.
    pub is_cleaned_up: bool,
    /// One entry for each output, in the order of the profile.
    pub progress: Vec<OutputProgress>,
    pub checkpoint: Checkpoint,
}

impl Run {
    /// Makes a run that the journal does not know yet.
    pub fn new(kind: RunKind, input: &str, content_hash: &str, fingerprint: &str) -> Self {
        Self {
            id: 0,
            kind,
            parent: None,
            number: 0,
            input: input.into(),
            path: String::new(),
            content_hash: content_hash.into(),
            fingerprint: fingerprint.into(),
            session: 0,
            state: RunState::Running,
            has_committed: false,
            is_cleaned_up: false,
            progress: Vec::new(),
            checkpoint: Checkpoint::default(),
        }
    }

    /// Makes a new run of the same input, in the same session.
    pub fn child(&self, kind: RunKind, number: u64) -> Self {
        Self {
            parent: Some(self.id),
            number,
            session: self.session,
            ..Self::new(kind, &self.input, &self.content_hash, &self.fingerprint)
        }
    }

    pub fn is_in_journal(&self) -> bool {
        self.id != 0
    }

    /// The highest ordinal that any output has committed. The rejections up to there are final.
    pub fn furthest_committed(&self) -> u64 {
        let ordinals = self.progress.iter().map(|progress| progress.ordinal);
        ordinals.fold(self.checkpoint.ordinal, u64::max)
    }

    const COLUMNS: &str = "id, kind, parent, number, input, path, content, profile, session, \
                           state, has_committed, is_cleaned, progress, point";

    /// Reads the values of [`Self::COLUMNS`].
    fn from_row(row: &Row<'_>) -> JobResult<Self> {
        let checkpoint = match row.get::<_, Option<String>>(13)? {
            Some(json) => serde_json::from_str(&json)?,
            None => Checkpoint::default(),
        };
        Ok(Self {
            id: row.get(0)?,
            kind: RunKind::from_name(&row.get::<_, String>(1)?).ok_or(JobError::DamagedJournal)?,
            parent: row.get(2)?,
            number: row.get(3)?,
            input: row.get(4)?,
            path: row.get(5)?,
            content_hash: row.get(6)?,
            fingerprint: row.get(7)?,
            session: row.get(8)?,
            state: RunState::from_name(&row.get::<_, String>(9)?)
                .ok_or(JobError::DamagedJournal)?,
            has_committed: row.get(10)?,
            is_cleaned_up: row.get(11)?,
            progress: serde_json::from_str(&row.get::<_, String>(12)?)?,
            checkpoint,
        })
    }
}

/// Finding runs. A method `next_…` gives the first such run whose id is above `after`.
impl Journal {
    pub fn run_by_id(&self, id: u64) -> JobResult<Option<Run>> {
        self.find_run("id = ?2", &[&id])
    }

    /// The latest run of an input with this content, unless it was abandoned.
    pub fn run_of_content(&self, content_hash: &str) -> JobResult<Option<Run>> {
        let clause = "content = ?2 AND parent IS NULL AND state <> 'abandoned' ORDER BY id DESC";
        self.find_run(clause, &[&content_hash])
    }

    /// The latest run that has finished an input with this content.
    pub fn done_run_of_content(&self, content_hash: &str) -> JobResult<Option<Run>> {
        let clause = "content = ?2 AND parent IS NULL AND state = 'done' ORDER BY id DESC";
        self.find_run(clause, &[&content_hash])
    }

    /// The latest unfinished run of a file at this path, if its source still holds the file.
    pub fn unfinished_run_at(&self, path: &str) -> JobResult<Option<Run>> {
        let clause = "
            state <> 'done' AND path = ?2 AND kind IN ('file', 'inbox', 'query')
            AND state <> 'abandoned' AND NOT is_cleaned ORDER BY id DESC";
        self.find_run(clause, &[&path])
    }

    pub fn part_run(&self, parent: u64, number: u64) -> JobResult<Option<Run>> {
        self.find_run("parent = ?2 AND number = ?3 AND kind = 'part'", &[&parent, &number])
    }

    pub fn ack_run(&self, parent: u64) -> JobResult<Option<Run>> {
        self.find_run("parent = ?2 AND kind = 'ack'", &[&parent])
    }

    /// A replay of this run that has not yet marked its rejects as replayed.
    pub fn open_replay_run(&self, parent: u64) -> JobResult<Option<Run>> {
        self.find_run("parent = ?2 AND kind = 'replay' AND NOT is_cleaned", &[&parent])
    }

    /// A query's run that was interrupted, has failed after a commit, or still owes `input.after`.
    pub fn next_unfinished_query_run(&self, after: u64) -> JobResult<Option<Run>> {
        let clause = "
            id > ?2 AND id IN (
                SELECT id FROM runs
                WHERE job = ?1 AND state <> 'done' AND state <> 'abandoned' AND kind = 'query'
                    AND (state <> 'failed' OR NOT is_cleaned AND has_committed)
                UNION SELECT id FROM runs
                WHERE job = ?1 AND kind = 'query' AND NOT is_cleaned AND state = 'done'
            ) ORDER BY id";
        self.find_run(clause, &[&after])
    }

    /// An interrupted run whose file has left the inbox already.
    pub fn next_unfinished_inbox_run(&self, after: u64) -> JobResult<Option<Run>> {
        let clause = "
            id > ?2 AND state <> 'done' AND state IN ('running', 'stopped') AND kind = 'inbox'
            AND is_cleaned ORDER BY id";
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
        self.find_run("state <> 'done' AND kind = 'batch' AND id > ?2 ORDER BY id", &[&after])
    }

    /// A run up to the id `last` that has rejects to replay, or has failed and left its source.
    pub fn next_replayable_run(&self, after: u64, last: u64) -> JobResult<Option<Run>> {
        let clause = "
            id > ?2 AND id <= ?3 AND (
                state IN ('done', 'failed') AND id IN (SELECT run FROM rejects WHERE NOT is_replayed)
                OR state = 'failed' AND is_cleaned
            ) ORDER BY id";
        self.find_run(clause, &[&after, &last])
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

    pub fn has_committed_child(&self, parent: u64) -> JobResult<bool> {
        let query = "SELECT count(*) FROM runs WHERE parent = ? AND has_committed";
        Ok(self.query_number(query, [parent])? > 0)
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
        if !run.is_in_journal() {
            self.execute(
                "INSERT INTO runs
                    (job, kind, parent, number, input, path, content, profile, session, started)
                 VALUES (?, ?, ?, ?, ?, '', '', '', 0, ?)",
                params![self.job, run.kind.name(), run.parent, run.number, run.input, now],
            )?;
            run.id = self.connection.last_insert_rowid() as u64;
            run.session = session.unwrap_or(run.id);
        }
        let checkpoint = serde_json::to_string(&run.checkpoint)?;
        self.execute(
            "UPDATE runs SET state = 'running', ended = NULL, error = NULL,
                path = ?, content = ?, profile = ?, session = ?, point = ?
             WHERE id = ?",
            params![run.path, run.content_hash, run.fingerprint, run.session, checkpoint, run.id],
        )?;
        // The records that no output has passed get a new chance.
        self.forget_rejects_after(run.id, run.furthest_committed())
    }

    /// Notes how a run has ended. A run that is done needs no checkpoint any more.
    pub fn end_run(
        &self,
        run: u64,
        state: RunState,
        error: Option<&str>,
        now: u64,
    ) -> JobResult<()> {
        self.execute(
            "UPDATE runs SET state = ?1, error = ?2, ended = ?3,
                point = iif(?1 = 'done', NULL, point)
             WHERE id = ?4",
            params![state.name(), error, now, run],
        )
    }

    /// Saves the run's counts and checkpoint, and how far each output has committed.
    pub fn save_progress(
        &self,
        run: &Run,
        counts: ReadCounts,
        progress: &[OutputProgress],
    ) -> JobResult<()> {
        let committed = progress.iter().map(|output| output.delivered).min().unwrap_or(0);
        let progress = serde_json::to_string(progress)?;
        let checkpoint = serde_json::to_string(&run.checkpoint)?;
        let ReadCounts { read, filtered, rejected } = counts;
        // A run that is being read again may have read fewer records than its outputs hold.
        self.execute(
            "UPDATE runs SET read = max(?1, ?2 + ?3 + ?4), filtered = ?2, rejected = ?3,
                committed = ?4, progress = ?5, point = ?6
             WHERE id = ?7",
            params![read, filtered, rejected, committed, progress, checkpoint, run.id],
        )
    }

    pub fn save_checkpoint(&self, run: &Run) -> JobResult<()> {
        let checkpoint = serde_json::to_string(&run.checkpoint)?;
        self.execute("UPDATE runs SET point = ? WHERE id = ?", params![checkpoint, run.id])
    }

    /// Writes the run's `is_cleaned_up` as it is.
    pub fn save_cleanup_state(&self, run: &Run) -> JobResult<()> {
        let statement = "UPDATE runs SET is_cleaned = ? WHERE id = ?";
        self.execute(statement, params![run.is_cleaned_up, run.id])
    }

    pub fn mark_cleaned_up(&self, run: u64) -> JobResult<()> {
        self.execute("UPDATE runs SET is_cleaned = 1 WHERE id = ?", [run])
    }

    pub fn mark_committed(&self, run: u64) -> JobResult<()> {
        self.execute("UPDATE runs SET has_committed = 1 WHERE id = ?", [run])
    }

    /// Abandons a run and its children.
    pub fn abandon_run(&self, run: u64) -> JobResult<()> {
        self.execute("UPDATE runs SET state = 'abandoned' WHERE id = ?1 OR parent = ?1", [run])
    }

    pub fn delete_run(&self, run: u64) -> JobResult<()> {
        self.execute("DELETE FROM runs WHERE id = ?", [run])
    }
}
