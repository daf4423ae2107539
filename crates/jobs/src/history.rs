//! What the journal tells of jobs: their figures, what was rejected, and where deliveries came from.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rusqlite::{Connection, Row, params};
use serde::Serialize;

use crate::context::spelled;
use crate::{
    Delivery, JobResult, RunKind, RunState, failure, inputs, journal, pending_entries as notes,
};
use recordmill_engine::Error;
use recordmill_engine::read::InputDocuments;
use recordmill_engine::{Input, Profile};

/// Those of a run's records that are committed, but that wait in the bucket or as letters.
const PARKED: &str = "min(committed, max((SELECT count(DISTINCT ordinal) FROM messages WHERE run = runs.id),
    coalesce((SELECT sum(records) AS parked FROM letters WHERE run = runs.id GROUP BY output ORDER BY parked DESC), 0)))";
const REPLAYED: &str = "(SELECT count(*) FROM rejects WHERE run = runs.id AND is_replayed)";
const OF_JOB: &str = "(?1 IS NULL OR job = ?1)";

/// `read` is the sum of the others.
#[derive(Default, Serialize)]
pub struct RecordCounts {
    pub read: u64,
    pub delivered: u64,
    pub filtered: u64,
    pub waiting: u64,
    pub rejected: u64,
    pub replayed: u64,
}

#[derive(Serialize)]
pub struct RunStatus {
    pub id: u64,
    pub job: String,
    pub kind: RunKind,
    pub parent: Option<u64>,
    pub input: String,
    pub state: RunState,
    pub started: String,
    pub ended: Option<String>,
    pub error: Option<String>,
    #[serde(flatten)]
    pub counts: RecordCounts,
}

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
}

#[derive(Serialize)]
pub struct DeadLetter {
    pub run: u64,
    pub key: Option<String>,
    pub input: String,
    pub records: u64,
    pub attempts: Option<u64>,
    pub error: String,
}

#[derive(Default, Serialize)]
pub struct JobStatus {
    pub totals: RecordCounts,
    pub runs: Vec<RunStatus>,
    pub rejected: Vec<RejectedRecord>,
    pub dead_letters: Vec<DeadLetter>,
}

#[derive(Serialize)]
pub struct DeliveryOrigin {
    pub target: String,
    pub key: Option<String>,
    pub run: u64,
    pub first: u64,
    pub count: u64,
    pub file: String,
    pub start: u64,
    pub end: u64,
}

#[derive(Default, Serialize)]
pub struct PruneCounts {
    pub runs: u64,
    pub inputs: u64,
}

pub struct JobHistory {
    connection: Connection,
    folder: PathBuf,
    job: Option<String>,
}

impl JobHistory {
    pub fn exists_in(folder: &Path) -> bool {
        folder.join(journal::NAME).exists()
    }

    /// Without `job`, it is of all jobs in the folder.
    fn try_open(folder: &Path, job: Option<String>) -> JobResult<Self> {
        if !Self::exists_in(folder) {
            return Err(format!(
                "{} holds no journal; name the job's profile, or its folder with --state",
                folder.display()
            )
            .into());
        }
        Ok(Self { connection: journal::connect(folder)?, folder: folder.into(), job })
    }

    fn list<T>(
        &self,
        query: &str,
        parameters: impl rusqlite::Params,
        read: impl FnMut(&Row<'_>) -> rusqlite::Result<T>,
    ) -> JobResult<Vec<T>> {
        Ok(self
            .connection
            .prepare(query)?
            .query_map(parameters, read)?
            .collect::<Result<_, _>>()?)
    }

    /// Each list has its latest `most`.
    fn try_status(&self, most: u64) -> JobResult<JobStatus> {
        let _snapshot = self.connection.unchecked_transaction()?;
        let columns = [
            "read",
            &format!("committed - {PARKED}"),
            "filtered",
            &format!("rejected - {REPLAYED}"),
            REPLAYED,
        ]
        .map(String::from);
        let figures = |row: &Row<'_>| {
            let (read, delivered, filtered, rejected, replayed): (u64, u64, u64, u64, u64) =
                row.try_into()?;
            Ok(RecordCounts {
                read,
                delivered,
                filtered,
                waiting: read.saturating_sub(delivered + filtered + rejected + replayed),
                rejected,
                replayed,
            })
        };
        let sums =
            columns.each_ref().map(|column| format!("coalesce(sum({column}), 0)")).join(", ");
        let counts = "kind NOT IN ('batch', 'ack') AND state <> 'abandoned'";
        let mut totals = self
            .list(
                &format!("SELECT {sums} FROM runs WHERE {OF_JOB} AND {counts}"),
                [&self.job],
                figures,
            )?
            .pop()
            .unwrap_or_default();
        // A replayed record is counted with the run that has read it again.
        totals.read -= std::mem::take(&mut totals.replayed);
        let query = format!(
            "SELECT {}, id, job, kind, parent, input, state, started, ended, error FROM runs WHERE {OF_JOB} ORDER BY id DESC LIMIT ?2",
            columns.join(", ")
        );
        let runs = self.list(&query, params![self.job, most], |row| {
            Ok(RunStatus {
                counts: figures(row)?,
                id: row.get(5)?,
                job: row.get(6)?,
                kind: stored(RunKind::ALL, row.get(7)?)?,
                parent: row.get(8)?,
                input: row.get(9)?,
                state: stored(RunState::ALL, row.get(10)?)?,
                started: spelled(row.get(11)?),
                ended: row.get::<_, Option<u64>>(12)?.map(spelled),
                error: row.get(13)?,
            })
        })?;
        let query = format!(
            "SELECT rejects.id, run, file, line, start, end, code, message FROM rejects JOIN runs ON runs.id = run WHERE {OF_JOB} AND {counts} AND NOT is_replayed ORDER BY rejects.id DESC LIMIT ?2"
        );
        let rejected = self.list(&query, params![self.job, most], |row| {
            let (id, run, file, line, start, end, code, message) = row.try_into()?;
            Ok(RejectedRecord { id, run, file, line, start, end, code, message })
        })?;
        let query = format!("SELECT run, delivery, input, records, attempts, letters.error, letters.id FROM letters JOIN runs ON runs.id = run WHERE {OF_JOB} AND is_dead
            UNION ALL SELECT id, '', input, (SELECT count(*) FROM messages WHERE batch = runs.id), NULL, error, 0 FROM runs WHERE {OF_JOB} AND kind = 'batch' AND state = 'failed' ORDER BY 1 DESC, 7 DESC LIMIT ?2");
        let dead_letters = self.list(&query, params![self.job, most], |row| {
            let (run, delivery, input, records, attempts, error): (_, String, _, _, _, _) =
                row.try_into()?;
            Ok(DeadLetter {
                run,
                key: serde_json::from_str::<Delivery>(&delivery).ok().map(|delivery| delivery.key),
                input,
                records,
                attempts,
                error,
            })
        })?;
        let mut status = JobStatus { totals, runs, rejected, dead_letters };
        status.runs.reverse();
        status.rejected.reverse();
        status.dead_letters.reverse();
        Ok(status)
    }

    /// Writes a rejected record as its input had it, after any decompression.
    fn try_write_original(&self, reject: u64, out: &mut dyn Write) -> JobResult<()> {
        let query = "SELECT content, document, start, end FROM rejects JOIN runs ON runs.id = run WHERE rejects.id = ?";
        let found =
            self.list(query, [reject], |row| <(String, u64, u64, u64)>::try_from(row))?.pop();
        let (content, number, start, end) =
            found.ok_or_else(|| format!("no rejected record has the number {reject}"))?;
        let profile = Profile::new();
        let mut documents = InputDocuments::new(
            vec![Input::file(inputs::copies(&self.folder).join(content))],
            &Arc::new(profile.rules()?),
            None,
            &profile.swap_space(),
        );
        Ok(documents
            .copy(number, start..end, out)
            .map_err(|cause| format!("cannot copy from the kept input: {cause}"))?)
    }

    /// `target` is a file, a table, an address or a key. `record` counts its records from 1.
    fn try_trace(&self, target: &str, record: Option<u64>) -> JobResult<Vec<DeliveryOrigin>> {
        let path = std::path::absolute(target)?.to_string_lossy().into_owned();
        let query = format!("SELECT target, key, run, position, count, file, start, end, iif(?4 IS NULL, x'', places), kind FROM trails JOIN runs ON runs.id = run WHERE {OF_JOB}
            AND (?2 IN (target, key) OR target = ?3 OR substr(target, -length(?2) - 1) = '/' || ?2) AND (?4 IS NULL OR ?4 > position AND ?4 <= position + count) ORDER BY trails.rowid");
        let trails = self.list(&query, params![self.job, target, path, record], |row| {
            let (target, key, run, position, count, file, start, end, places, kind): (
                _,
                _,
                _,
                u64,
                _,
                _,
                _,
                _,
                Vec<u8>,
                String,
            ) = row.try_into()?;
            let origin =
                DeliveryOrigin { target, key, run, first: position + 1, count, file, start, end };
            let place = record.and_then(|record| {
                Some((record, notes::places(start, &places).nth((record - origin.first) as usize)?))
            });
            Ok((
                kind == "batch",
                match place {
                    Some((first, (start, end))) => {
                        DeliveryOrigin { first, count: 1, start, end, ..origin }
                    }
                    None => origin,
                },
            ))
        })?;
        let mut origins = Vec::new();
        for (is_batch, origin) in trails {
            if !is_batch {
                origins.push(origin);
                continue;
            }
            let query = "SELECT run, count, file, start, end FROM trails WHERE target = 'batch ' || ?1
                UNION ALL SELECT run, count(*), file, min(start), max(end) FROM messages WHERE batch = ?1 GROUP BY run, file";
            origins.extend(self.list(query, [origin.run], |row| {
                let (run, count, file, start, end) = row.try_into()?;
                Ok(DeliveryOrigin {
                    target: origin.target.clone(),
                    key: origin.key.clone(),
                    run,
                    first: origin.first,
                    count,
                    file,
                    start,
                    end,
                })
            })?);
        }
        Ok(origins)
    }

    /// Removes the runs that ended before `before`, in milliseconds since 1970, unless something of them is open.
    fn try_prune(&self, before: u64, with_rejected: bool) -> JobResult<PruneCounts> {
        // The latest batch stays, since the next is numbered after it.
        let open = "WITH RECURSIVE open (id) AS (
            SELECT id FROM runs WHERE coalesce(ended, started) > ?2 OR state IN ('running', 'stopped') OR state = 'failed' AND (kind = 'batch' OR NOT ?3) OR kind = 'query' AND state = 'done' AND NOT is_cleaned
            UNION SELECT run FROM letters UNION SELECT run FROM messages UNION SELECT max(id) FROM runs WHERE kind = 'batch' GROUP BY job
            UNION SELECT run FROM rejects JOIN runs ON runs.id = run WHERE NOT is_replayed AND NOT ?3 AND state <> 'abandoned'
            UNION SELECT parent FROM runs JOIN open USING (id) WHERE parent IS NOT NULL)";
        let count = || {
            self.connection.query_row("SELECT count(*) FROM runs", [], |row| row.get::<_, u64>(0))
        };
        let mut pruned = PruneCounts { runs: count()?, inputs: 0 };
        self.connection.execute(
            &format!(
                "{open} DELETE FROM runs WHERE {OF_JOB} AND parent IS NULL AND id NOT IN open"
            ),
            params![self.job, before, with_rejected],
        )?;
        pruned.runs = pruned.runs.saturating_sub(count()?);
        for (job, path) in self.list(
            &format!(
                "SELECT job, path FROM files WHERE {OF_JOB} AND stage IS NULL AND NOT is_open"
            ),
            [&self.job],
            |row| <(String, String)>::try_from(row),
        )? {
            if !Path::new(&path).exists() {
                self.connection.execute(
                    "DELETE FROM files WHERE job = ? AND path = ? AND stage IS NULL",
                    [job, path],
                )?;
            }
        }
        for copy in std::fs::read_dir(inputs::copies(&self.folder)).into_iter().flatten() {
            let (copy, query) = (
                copy?,
                "SELECT EXISTS (SELECT 1 FROM runs WHERE content = ? AND state <> 'abandoned')",
            );
            let name = copy.file_name().to_string_lossy().into_owned();
            if !name.starts_with('.')
                && !self.connection.query_row(query, [name], |row| row.get::<_, bool>(0))?
            {
                std::fs::remove_file(copy.path())?;
                pruned.inputs += 1;
            }
        }
        self.connection.execute_batch("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)")?;
        Ok(pruned)
    }
}

/// Which old runs `prune` removes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum PruneScope {
    /// Only the runs of which nothing is open.
    Finished,
    /// Also failed runs, and those with rejected records.
    AlsoRejected,
}

impl JobHistory {
    pub fn open(folder: &Path, job: Option<String>) -> Result<Self, Error> {
        Self::try_open(folder, job).map_err(failure)
    }

    pub fn status(&self, limit: u64) -> Result<JobStatus, Error> {
        self.try_status(limit).map_err(failure)
    }

    pub fn write_original(&self, reject: u64, out: &mut dyn Write) -> Result<(), Error> {
        self.try_write_original(reject, out).map_err(failure)
    }

    pub fn trace(&self, target: &str, record: Option<u64>) -> Result<Vec<DeliveryOrigin>, Error> {
        self.try_trace(target, record).map_err(failure)
    }

    pub fn prune(&self, before: u64, scope: PruneScope) -> Result<PruneCounts, Error> {
        self.try_prune(before, scope == PruneScope::AlsoRejected).map_err(failure)
    }
}

fn stored<T: ToString, const N: usize>(all: [T; N], word: String) -> rusqlite::Result<T> {
    all.into_iter().find(|known| known.to_string() == word).ok_or(rusqlite::Error::InvalidQuery)
}
