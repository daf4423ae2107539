//! The queries behind `recordmill trace` that lead from an input, or a document in it, onwards.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path;

use recordmill_partners::Envelope;
use rusqlite::params;
use serde::Serialize;

use super::status::RejectedRecord;
use super::{IS_OF_JOB, JobHistory};
use crate::clock::format_time;
use crate::error::{JobError, JobResult};
use crate::journal::sent::{SentStatus, find_sent};
use crate::journal::trails::record_ranges;
use crate::journal::{KeyedMessage, query_number, query_rows};
use crate::run_state::RunState;

/// A trace lists at most so many interchanges, rejected records and sent messages of one input.
const MAX_LISTED: u64 = 1000;

/// Names the run `?1` and all below it. `is_addition` marks those of replays and releases.
const WITH_FAMILY: &str = "
    WITH RECURSIVE family (member, role, on_route, is_addition) AS (
        SELECT ?1, '', '', 0
        UNION ALL
        SELECT id, kind, iif(route = '', on_route, route),
            is_addition OR kind IN ('replay', 'duplicates', 'tests')
        FROM runs JOIN family ON parent = member WHERE state <> 'abandoned'
    )";

/// Holds for a row about the bytes `?3` to `?4` of the file `?2`, or for every row if `?2` is null.
const OVERLAPS: &str = "(?2 IS NULL OR file = ?2 AND start < ?4 AND end > ?3)";

/// What has become of an input, or of one document in it.
#[derive(Serialize)]
pub struct InputTrace {
    pub job: String,
    pub run: u64,
    pub input: String,
    pub hash: String,
    /// What its source has said of it, such as its connection and its AS2 message id.
    pub metadata: BTreeMap<String, String>,
    /// In RFC 3339.
    pub received: String,
    pub state: RunState,
    pub error: Option<String>,
    /// Absent where the trace is of the whole input.
    pub document: Option<TracedDocument>,
    pub interchanges: Vec<Envelope>,
    pub outputs: Vec<TracedOutput>,
    pub rejected: Vec<RejectedRecord>,
    /// What the job has answered to the input.
    pub acknowledgements: Vec<TracedAck>,
    /// The EDI messages that were made from it, with their partners' answers.
    pub sent: Vec<SentStatus>,
}

#[derive(Serialize)]
pub struct TracedDocument {
    pub file: String,
    /// Absent where only a message that was made from it has the key.
    pub line: Option<u64>,
    #[serde(flatten)]
    pub bytes: Range<u64>,
    #[serde(flatten)]
    pub message: Option<KeyedMessage>,
}

#[derive(Serialize)]
pub struct TracedOutput {
    pub target: String,
    pub records: u64,
    /// What the output has answered to the latest of these deliveries.
    pub receipt: Option<String>,
    /// Whether a delivery still waits in the outbox, or is a dead letter.
    pub is_waiting: bool,
}

/// The counts are of all the input's messages that it answers.
#[derive(Serialize)]
pub struct TracedAck {
    pub target: String,
    pub accepted: Option<u64>,
    pub rejected: Option<u64>,
    pub is_waiting: bool,
}

/// Holds for a row of `trails` whose delivery has not left the outbox.
const IS_WAITING: &str =
    "EXISTS (SELECT 1 FROM letters WHERE letters.run = trails.run AND delivery ->> 'key' = key)";

/// Holds for the business key with the value `?2` and the name `?3`, or any name if that is null.
const HAS_KEY: &str = "value = ?2 AND (?3 ISNULL OR name = ?3)";
/// Holds for a row whose run is of the job `?1`, or for every row if that is null.
const IS_IN_JOB: &str = "(?1 ISNULL OR (SELECT job FROM runs WHERE runs.id = run) = ?1)";

impl JobHistory {
    pub(super) fn find_inputs(&self, name: &str, now: u64) -> JobResult<Vec<InputTrace>> {
        let absolute_path = path::absolute(name)?.to_string_lossy().into_owned();
        let query = format!(
            "SELECT id FROM runs
             WHERE {IS_OF_JOB} AND kind IN ('file', 'inbox', 'query') AND state <> 'abandoned'
                AND (?2 IN (name, input, content) OR path = ?3)
             ORDER BY id"
        );
        let parameters = params![self.job, name, absolute_path];
        let runs = query_rows(&self.connection, &query, parameters, |row| Ok(row.get(0)?))?;
        runs.into_iter().map(|run| self.trace_run(run, None, now)).collect()
    }

    pub(super) fn find_documents(
        &self,
        name: Option<&str>,
        value: &str,
        limit: Option<u64>,
        now: u64,
    ) -> JobResult<Vec<InputTrace>> {
        let query = format!(
            "WITH RECURSIVE found (run, file, start, end, line, message) AS (
                SELECT * FROM (
                    SELECT run, file, start, end, line, message FROM business_keys
                    WHERE {HAS_KEY} AND {IS_IN_JOB} ORDER BY run DESC LIMIT coalesce(?4, -1)
                ) UNION SELECT * FROM (
                    SELECT run, file, start, start + 1, NULL, NULL FROM sent_keys JOIN sent ON id = sent_keys.sent
                    WHERE {HAS_KEY} AND {IS_IN_JOB} ORDER BY id DESC LIMIT coalesce(?4, -1)
                )
                UNION SELECT parent, file, start, end, line, message
                    FROM found JOIN runs ON id = run WHERE parent NOTNULL AND state <> 'abandoned'
            )
            SELECT run, file, start, end, line, message FROM found JOIN runs ON id = run
            WHERE {IS_OF_JOB} AND parent IS NULL AND state <> 'abandoned'
            ORDER BY run, file, start, line DESC"
        );
        let parameters = params![self.job, value, name, limit];
        let mut found = query_rows(&self.connection, &query, parameters, |row| {
            let (run, file, start, end, line, message): (u64, _, _, _, _, Option<String>) =
                row.try_into()?;
            let message = message.as_deref().map(serde_json::from_str).transpose()?;
            Ok((run, TracedDocument { file, line, bytes: start..end, message }))
        })?;
        // A sent message may have the key of the document that it was made from.
        found.dedup_by(|(run, next), (first_run, first)| {
            run == first_run && next.file == first.file && first.bytes.contains(&next.bytes.start)
        });
        found.into_iter().map(|(run, document)| self.trace_run(run, Some(document), now)).collect()
    }

    pub(super) fn root_of(&self, mut run: u64) -> JobResult<u64> {
        let query = "SELECT parent FROM runs WHERE id = ?";
        loop {
            match query_rows(&self.connection, query, [run], |row| Ok(row.get(0)?))?[..] {
                [Some(parent)] => run = parent,
                [None] => return Ok(run),
                _ => return Err(JobError::UnknownRun(run)),
            }
        }
    }

    pub(super) fn trace_run(
        &self,
        run: u64,
        document: Option<TracedDocument>,
        now: u64,
    ) -> JobResult<InputTrace> {
        let query =
            "SELECT job, input, content, started, state, error, metadata FROM runs WHERE id = ?";
        let (job, input, hash, started, state, error, metadata): (_, _, _, _, String, _, String) =
            self.connection.query_row(query, [run], |row| row.try_into())?;
        let interchanges = match document.as_ref().map(|document| &document.message) {
            Some(message) => message.iter().map(|message| message.envelope.clone()).collect(),
            None => self.interchanges_of(run)?,
        };
        let (outputs, record_bytes) = self.outputs_of(run, document.as_ref())?;
        let file = document.as_ref().map(|document| &document.file);
        let Range { start, end } = document.as_ref().map_or(0..0, |found| found.bytes.clone());

        let rejects = format!(
            "run IN ({WITH_FAMILY} SELECT member FROM family) AND {OVERLAPS}
                AND (NOT is_closed OR rejects.dismissal NOTNULL) AND state <> 'abandoned'
             ORDER BY rejects.id LIMIT {MAX_LISTED}"
        );
        let sent = format!(
            "run IN ({WITH_FAMILY} SELECT member FROM family)
                AND (?2 IS NULL OR file = ?2 AND start >= ?3 AND start < ?4)
             ORDER BY sent.id LIMIT {MAX_LISTED}"
        );
        let sent_parameters = params![run, file, record_bytes.start, record_bytes.end];
        Ok(InputTrace {
            job,
            run,
            input,
            hash,
            metadata: serde_json::from_str(&metadata)?,
            received: format_time(started),
            state: RunState::from_name(&state).ok_or(JobError::DamagedJournal)?,
            error,
            interchanges,
            outputs,
            rejected: self.find_rejects(&rejects, params![run, file, start, end])?,
            acknowledgements: self.acknowledgements_of(run)?,
            sent: find_sent(&self.connection, &sent, sent_parameters, now)?,
            document,
        })
    }

    fn interchanges_of(&self, run: u64) -> JobResult<Vec<Envelope>> {
        let query =
            "SELECT envelope FROM interchanges WHERE root = ? GROUP BY key ORDER BY id LIMIT ?";
        query_rows(&self.connection, query, [run, MAX_LISTED], |row| {
            Ok(serde_json::from_str(&row.get::<_, String>(0)?)?)
        })
    }

    /// The outputs that have records of the run or document, and the input's bytes behind those
    /// records. These may reach beyond the document's own.
    fn outputs_of(
        &self,
        run: u64,
        document: Option<&TracedDocument>,
    ) -> JobResult<(Vec<TracedOutput>, Range<u64>)> {
        // A record may span messages that it does not hold, since they took other ways.
        let query = format!(
            "{WITH_FAMILY}
             SELECT target, count, start, iif(?2 IS NULL, x'', places), {IS_WAITING},
                (SELECT text FROM receipts WHERE receipts.run = trails.run AND receipts.key = trails.key)
             FROM family CROSS JOIN trails ON run = member
             WHERE role NOT IN ('ack', 'advice') AND {OVERLAPS}
                AND (is_addition OR NOT ?5 AND on_route = coalesce(?6, on_route))"
        );
        let wanted = document.map_or(0..0, |document| document.bytes.clone());
        let message = document.and_then(|document| document.message.as_ref());
        let parameters = params![
            run,
            document.map(|document| &document.file),
            wanted.start,
            wanted.end,
            message.is_some_and(|message| message.is_held || message.duplicate_of.is_some()),
            message.and_then(|message| message.route.as_ref()),
        ];
        let mut record_bytes = wanted.clone();
        let mut outputs = BTreeMap::new();
        query_rows(&self.connection, &query, parameters, |row| {
            let (target, mut records, start, places, is_waiting, receipt): (
                String,
                _,
                _,
                Vec<u8>,
                bool,
                Option<String>,
            ) = row.try_into()?;
            if document.is_some() {
                records = 0;
                for record in record_ranges(start, &places) {
                    if record.start < wanted.end && record.end > wanted.start {
                        records += 1;
                        record_bytes.start = record_bytes.start.min(record.start);
                    }
                }
            }
            for (target, is_waiting) in self.final_targets(target, is_waiting)? {
                let new =
                    TracedOutput { target: target.clone(), records: 0, receipt: None, is_waiting };
                let output = outputs.entry(target).or_insert(new);
                output.records += records;
                output.is_waiting |= is_waiting;
                if records > 0 {
                    output.receipt.clone_from(&receipt);
                }
            }
            Ok(())
        })?;
        let query = format!(
            "{WITH_FAMILY} SELECT count(*) FROM family JOIN messages ON run = member WHERE {OVERLAPS}"
        );
        let records = query_number(&self.connection, &query, &parameters[..4])?;
        let bucket =
            TracedOutput { target: "the bucket".into(), records, receipt: None, is_waiting: true };
        let outputs = outputs.into_values().chain([bucket]);
        Ok((outputs.filter(|output| output.records > 0).collect(), record_bytes))
    }

    /// Records that a batch has taken from the bucket have gone to that batch's outputs.
    fn final_targets(&self, target: String, is_waiting: bool) -> JobResult<Vec<(String, bool)>> {
        let batch = target.strip_prefix("batch ").and_then(|run| run.parse::<u64>().ok());
        let Some(batch) = batch else { return Ok(vec![(target, is_waiting)]) };
        let query = format!("SELECT DISTINCT target, {IS_WAITING} FROM trails WHERE run = ?");
        query_rows(&self.connection, &query, [batch], |row| Ok(row.try_into()?))
    }

    fn acknowledgements_of(&self, run: u64) -> JobResult<Vec<TracedAck>> {
        let query = format!(
            "SELECT target, cast(metadata ->> 'accepted' AS INTEGER),
                cast(metadata ->> 'rejected' AS INTEGER), {IS_WAITING}
             FROM runs JOIN trails ON run = runs.id WHERE parent = ? AND kind = 'ack'
             ORDER BY trails.rowid"
        );
        query_rows(&self.connection, &query, [run], |row| {
            let (target, accepted, rejected, is_waiting) = row.try_into()?;
            Ok(TracedAck { target, accepted, rejected, is_waiting })
        })
    }
}
