//! The queries behind `recordmill status`. The types here are also its JSON output.

use std::collections::BTreeMap;
use std::mem;

use rusqlite::{Params, Row, params};
use serde::Serialize;

use super::{IS_OF_JOB, JobHistory};
use crate::clock::format_time;
use crate::error::{JobError, JobResult};
use crate::journal::outbox::{AWAITING, DEAD, DISMISSED, WAITING};
use crate::journal::query_rows;
use crate::journal::traffic::names_in;
use crate::run_state::{MAX_DEATHS, RunKind, RunState};

/// Counts a run's records that are committed, but still wait in the bucket or in the outbox.
const QUEUED_RECORDS: &str = "
    min(committed, max(
        (SELECT count(DISTINCT ordinal) FROM messages WHERE run = runs.id),
        coalesce((SELECT sum(records) AS queued FROM letters WHERE run = runs.id
                  GROUP BY output ORDER BY queued DESC), 0)
    ))";

/// Counts a run's rejects that a replay has taken.
const REPLAYED_RECORDS: &str = "(SELECT count(*) FROM rejects WHERE run = runs.id AND is_closed AND rejects.dismissal IS NULL)";
const DISMISSED_RECORDS: &str =
    "(SELECT count(rejects.dismissal) FROM rejects WHERE run = runs.id)";

/// Counts a run's records whose dead letters were dismissed. They are among the queued ones.
const DISMISSED_DELIVERIES: &str = "
    min(committed, max(
        (SELECT count(DISTINCT ordinal) FROM messages WHERE run = runs.id
         AND EXISTS (SELECT 1 FROM letters WHERE run = batch AND dismissed NOTNULL
                     UNION ALL SELECT 1 FROM runs AS own WHERE own.id = batch AND own.dismissal NOTNULL)),
        coalesce((SELECT sum(records) AS given_up FROM letters WHERE run = runs.id AND dismissed NOTNULL
                  GROUP BY output ORDER BY given_up DESC), 0)
    ))";

/// The key of a failed batch, which has the form of a delivery's.
pub(super) const BATCH_KEY: &str = "printf('%032x', runs.id)";

/// Holds for the runs whose records no other run has counted.
pub(super) const COUNTS_IN_TOTALS: &str =
    "kind NOT IN ('batch', 'ack', 'advice', 'alerts') AND state <> 'abandoned'";

/// The state of a job. Each list has its oldest item first.
#[derive(Serialize)]
pub struct JobStatus {
    pub totals: RecordCounts,
    pub runs: Vec<RunStatus>,
    pub rejected: Vec<RejectedRecord>,
    pub dismissed: Vec<RejectedRecord>,
    pub dead_letters: Vec<DeadLetter>,
    pub dismissed_letters: Vec<DeadLetter>,
    pub outbox: Vec<QueueStatus>,
    pub unmatched_acks: Vec<UnmatchedAck>,
}

/// What has become of records. `read` is the sum of the other counts.
#[derive(Default, Serialize)]
pub struct RecordCounts {
    pub read: u64,
    pub delivered: u64,
    pub filtered: u64,
    pub waiting: u64,
    pub rejected: u64,
    pub replayed: u64,
    pub dismissed: u64,
}

impl RecordCounts {
    /// The SQL expressions over `runs` whose values [`Self::from_row`] reads.
    fn columns() -> [String; 6] {
        [
            "max(0, read - late_rejects)".into(),
            format!("max(0, committed - late_rejects - {QUEUED_RECORDS})"),
            "filtered".into(),
            format!("max(0, rejected - {REPLAYED_RECORDS} - {DISMISSED_RECORDS})"),
            REPLAYED_RECORDS.into(),
            format!("{DISMISSED_RECORDS} + {DISMISSED_DELIVERIES}"),
        ]
    }

    /// Reads the first six columns.
    fn from_row(row: &Row<'_>) -> JobResult<Self> {
        let (read, delivered, filtered, rejected, replayed, dismissed) = row.try_into()?;
        let waiting =
            u64::saturating_sub(read, delivered + filtered + rejected + replayed + dismissed);
        Ok(Self { read, delivered, filtered, waiting, rejected, replayed, dismissed })
    }
}

/// One run. Its times are in RFC 3339.
#[derive(Serialize)]
pub struct RunStatus {
    pub id: u64,
    pub job: String,
    pub kind: RunKind,
    pub parent: Option<u64>,
    pub input: String,
    pub state: RunState,
    /// The profile of the route whose messages it has.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub route: String,
    pub started: String,
    pub ended: Option<String>,
    /// Why it has failed, or was skipped, refused or held.
    pub error: Option<String>,
    /// How often a process has died during it, as far as a later one has found.
    pub deaths: u32,
    /// Whether it has died so often that it goes behind the inbox's other files.
    pub is_postponed: bool,
    pub metadata: BTreeMap<String, String>,
    /// Whose messages it has read or sent, and their types. Both are known once it has ended.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub partners: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub types: Vec<String>,
    /// Why it needs nobody, although it has failed or is held.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dismissal: Option<String>,
    #[serde(flatten)]
    pub counts: RecordCounts,
}

/// A rejected record that no replay has taken. `start` and `end` are byte offsets in `file`.
#[derive(Serialize)]
pub struct RejectedRecord {
    pub id: u64,
    pub run: u64,
    pub file: String,
    pub line: u64,
    pub start: u64,
    pub end: u64,
    pub code: String,
    pub message: String,
    /// Why it was dismissed, and when.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time: Option<String>,
}

/// The deliveries that wait for one output, apart from its dead letters.
#[derive(Serialize)]
pub struct QueueStatus {
    pub output: String,
    pub waiting: u64,
    /// Those that have been sent, and whose MDNs have not come yet.
    pub awaiting_receipt: u64,
}

/// A delivery or a batch that was given up. A batch has no `attempts`.
#[derive(Serialize)]
pub struct DeadLetter {
    pub run: u64,
    pub key: String,
    pub input: String,
    pub records: u64,
    pub attempts: Option<u64>,
    pub error: String,
    /// Why it was dismissed, and when.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time: Option<String>,
}

/// A partner's answer to something that no job has sent.
#[derive(Serialize)]
pub struct UnmatchedAck {
    pub run: u64,
    pub input: String,
    pub time: String,
    pub message: String,
}

impl JobHistory {
    pub(super) fn read_status(&self, limit: u64) -> JobResult<JobStatus> {
        // One transaction lets all queries see the same state of a running job.
        let _snapshot = self.connection.unchecked_transaction()?;
        Ok(JobStatus {
            totals: self.totals()?,
            runs: self.latest_runs(limit)?,
            rejected: self.latest_rejects("NOT is_closed", limit)?,
            dismissed: self.latest_rejects("rejects.dismissal IS NOT NULL", limit)?,
            outbox: self.queues()?,
            dead_letters: self.latest_letters(DEAD, limit)?,
            dismissed_letters: self.latest_letters(DISMISSED, limit)?,
            unmatched_acks: self.latest_unmatched(self.job.as_deref(), limit)?,
        })
    }

    fn totals(&self) -> JobResult<RecordCounts> {
        let sums = RecordCounts::columns().map(|column| format!("coalesce(sum({column}), 0)"));
        let query = format!(
            "SELECT {} FROM runs WHERE {IS_OF_JOB} AND {COUNTS_IN_TOTALS}",
            sums.join(", ")
        );
        let mut rows = query_rows(&self.connection, &query, [&self.job], RecordCounts::from_row)?;
        let mut totals = rows.pop().unwrap_or_default();
        // A replayed record is counted with the run that has read it again.
        totals.read -= mem::take(&mut totals.replayed);
        Ok(totals)
    }

    fn latest_runs(&self, limit: u64) -> JobResult<Vec<RunStatus>> {
        let clause = format!("{IS_OF_JOB} AND kind <> 'alerts' ORDER BY id DESC LIMIT ?2");
        let mut runs = self.find_runs(&clause, params![self.job, limit])?;
        runs.reverse();
        Ok(runs)
    }

    pub(super) fn find_runs(
        &self,
        clause: &str,
        parameters: impl Params,
    ) -> JobResult<Vec<RunStatus>> {
        let query = format!(
            "SELECT {}, id, job, kind, parent, input, state, started, ended, error, deaths, metadata,
                route, partners, types, dismissal
             FROM runs WHERE {clause}",
            RecordCounts::columns().join(", ")
        );
        query_rows(&self.connection, &query, parameters, |row| {
            let kind: String = row.get("kind")?;
            let state: String = row.get("state")?;
            let deaths = row.get("deaths")?;
            let is_unfinished =
                state == RunState::Running.name() || state == RunState::Stopped.name();
            Ok(RunStatus {
                deaths,
                is_postponed: is_unfinished
                    && kind == RunKind::Inbox.name()
                    && deaths >= MAX_DEATHS,
                metadata: serde_json::from_str(&row.get::<_, String>("metadata")?)?,
                partners: names_in(&row.get::<_, String>("partners")?).collect(),
                types: names_in(&row.get::<_, String>("types")?).collect(),
                dismissal: row.get("dismissal")?,
                id: row.get("id")?,
                job: row.get("job")?,
                kind: RunKind::from_name(&kind).ok_or(JobError::DamagedJournal)?,
                parent: row.get("parent")?,
                input: row.get("input")?,
                route: row.get("route")?,
                state: RunState::from_name(&state).ok_or(JobError::DamagedJournal)?,
                started: format_time(row.get("started")?),
                ended: row.get::<_, Option<u64>>("ended")?.map(format_time),
                error: row.get("error")?,
                counts: RecordCounts::from_row(row)?,
            })
        })
    }

    pub(super) fn queues(&self) -> JobResult<Vec<QueueStatus>> {
        let query = format!(
            "SELECT target, sum(letters.state = {WAITING}), sum(letters.state = {AWAITING})
            FROM letters CROSS JOIN runs ON runs.id = run
            WHERE {IS_OF_JOB} AND letters.state IN ({WAITING}, {AWAITING}) GROUP BY queue, target"
        );
        query_rows(&self.connection, &query, [&self.job], |row| {
            Ok(QueueStatus {
                output: row.get(0)?,
                waiting: row.get(1)?,
                awaiting_receipt: row.get(2)?,
            })
        })
    }

    fn latest_rejects(&self, condition: &str, limit: u64) -> JobResult<Vec<RejectedRecord>> {
        let clause = format!(
            "{IS_OF_JOB} AND {COUNTS_IN_TOTALS} AND {condition} ORDER BY rejects.id DESC LIMIT ?2"
        );
        let mut rejects = self.find_rejects(&clause, params![self.job, limit])?;
        rejects.reverse();
        Ok(rejects)
    }

    pub(super) fn find_rejects(
        &self,
        clause: &str,
        parameters: impl Params,
    ) -> JobResult<Vec<RejectedRecord>> {
        let query = format!(
            "SELECT rejects.id, run, file, line, start, end, code, message, rejects.dismissal, dismissed
             FROM rejects JOIN runs ON runs.id = run WHERE {clause}"
        );
        query_rows(&self.connection, &query, parameters, |row| {
            let (id, run, file, line, start, end, code, message, reason, time) = row.try_into()?;
            let time = Option::map(time, format_time);
            Ok(RejectedRecord { id, run, file, line, start, end, code, message, reason, time })
        })
    }

    pub(super) fn latest_unmatched(
        &self,
        job: Option<&str>,
        limit: u64,
    ) -> JobResult<Vec<UnmatchedAck>> {
        let query = format!(
            "SELECT run, input, time, message FROM incidents CROSS JOIN runs ON runs.id = run
             WHERE {IS_OF_JOB} AND event = 'ack-unmatched' ORDER BY incidents.id DESC LIMIT ?2"
        );
        let mut found = query_rows(&self.connection, &query, params![job, limit], |row| {
            let (run, input, time, message) = row.try_into()?;
            Ok(UnmatchedAck { run, input, time: format_time(time), message })
        })?;
        found.reverse();
        Ok(found)
    }

    fn latest_letters(&self, state: u8, limit: u64) -> JobResult<Vec<DeadLetter>> {
        let mut letters = self.find_letters(state, 0, limit)?;
        letters.reverse();
        Ok(letters)
    }

    /// Lists the letters in this state, newest first. A failed batch counts as a dead one.
    pub(super) fn find_letters(
        &self,
        state: u8,
        skipped: u64,
        limit: u64,
    ) -> JobResult<Vec<DeadLetter>> {
        let query = format!(
            "SELECT run, delivery ->> 'key', input, records, attempts, letters.error, letters.id, letters.dismissal, dismissed
             FROM letters JOIN runs ON runs.id = run WHERE {IS_OF_JOB} AND letters.state = {state}
             UNION ALL
             SELECT id, {BATCH_KEY}, input, (SELECT count(*) FROM messages WHERE batch = runs.id), NULL, error, 0,
                dismissal, iif(dismissal ISNULL, NULL, ended)
             FROM runs INDEXED BY runs_in_trouble
             WHERE (state = 'failed' OR state = 'refused' OR state = 'held')
                AND {IS_OF_JOB} AND kind = 'batch' AND state = 'failed'
                AND {state} = iif(dismissal ISNULL, {DEAD}, {DISMISSED})
             ORDER BY 1 DESC, 7 DESC LIMIT ?2 OFFSET ?3"
        );
        query_rows(&self.connection, &query, params![self.job, limit, skipped], |row| {
            Ok(DeadLetter {
                run: row.get(0)?,
                key: row.get(1)?,
                input: row.get(2)?,
                records: row.get(3)?,
                attempts: row.get(4)?,
                error: row.get(5)?,
                reason: row.get(7)?,
                time: row.get::<_, Option<u64>>(8)?.map(format_time),
            })
        })
    }
}
