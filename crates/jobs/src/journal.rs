//! The journal: its runs and files. `journal.sql` has the format.

use std::fs::{self, File, OpenOptions};
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rusqlite::{Connection, OptionalExtension, Params, params};
use serde::{Deserialize, Serialize};

use crate::JobResult;
use crate::inputs::hash;
use recordmill_engine::read::Bookmark;
use recordmill_engine::transform::Chunker;

/// Each leads to the next version. Add, but never change.
const STEPS: [&str; 1] = [include_str!("journal.sql")];
pub const NAME: &str = "journal.db";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RunKind {
    File,
    Inbox,
    Query,
    Part,
    Batch,
    Replay,
    Ack,
}

const KINDS: [(RunKind, &str); 7] = [
    (RunKind::File, "file"),
    (RunKind::Inbox, "inbox"),
    (RunKind::Query, "query"),
    (RunKind::Part, "part"),
    (RunKind::Batch, "batch"),
    (RunKind::Replay, "replay"),
    (RunKind::Ack, "ack"),
];

/// How far an output has come: the last record's ordinal, and how many records it was given up to there.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Mark {
    pub ordinal: u64,
    pub kept: u64,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Figures {
    pub read: u64,
    pub filtered: u64,
    pub rejected: u64,
}

/// A place up to which all outputs have committed.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Point {
    pub ordinal: u64,
    pub index: u64,
    pub figures: Figures,
    pub chunker: Option<Chunker>,
    /// With the number of the next record.
    pub bookmark: Option<(Arc<Bookmark>, u64)>,
    /// With `records.split`: the parts so far.
    pub parts: u64,
}

#[derive(Clone)]
pub struct Run {
    pub id: u64,
    pub kind: RunKind,
    pub parent: Option<u64>,
    pub number: u64,
    pub input: String,
    pub path: String,
    pub content: String,
    pub profile: String,
    pub session: u64,
    pub state: String,
    pub has_committed: bool,
    pub is_cleaned: bool,
    pub progress: Vec<Mark>,
    pub point: Point,
}

impl Run {
    pub fn new(kind: RunKind, input: &str, content: &str, profile: &str) -> Self {
        Self {
            id: 0,
            kind,
            parent: None,
            number: 0,
            input: input.into(),
            path: String::new(),
            content: content.into(),
            profile: profile.into(),
            session: 0,
            state: "running".into(),
            has_committed: false,
            is_cleaned: false,
            progress: Vec::new(),
            point: Point::default(),
        }
    }

    /// Some output has passed the records up to here, so those that were rejected stay so.
    pub fn settled(&self) -> u64 {
        self.progress.iter().map(|mark| mark.ordinal).fold(self.point.ordinal, u64::max)
    }

    pub fn child(&self, kind: RunKind, number: u64) -> Self {
        Self {
            parent: Some(self.id),
            number,
            session: self.session,
            ..Self::new(kind, &self.input, &self.content, &self.profile)
        }
    }
}

/// An output file as it was last committed.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Written {
    pub path: String,
    pub session: Option<u64>,
    pub stage: Option<String>,
    pub body: u64,
    pub closing: Vec<u8>,
    pub document: Option<String>,
    pub count: u64,
}

impl Written {
    /// Cuts off what was added since.
    pub fn restore(&self) -> std::io::Result<()> {
        let mut file = match OpenOptions::new().write(true).open(&self.path) {
            Ok(file) if file.metadata()?.len() >= self.body => file,
            Err(cause) if cause.kind() != std::io::ErrorKind::NotFound => return Err(cause),
            _ => return Ok(()),
        };
        file.seek(std::io::SeekFrom::Start(self.body))?;
        file.write_all(&self.closing)?;
        file.set_len(self.body + self.closing.len() as u64)?;
        file.sync_data()
    }
}

pub struct Journal {
    pub connection: Connection,
    pub folder: PathBuf,
    pub job: String,
    pub identity: String,
    /// For the job's temporary files. It is emptied at each start.
    pub scratch: PathBuf,
    _lock: File,
}

pub fn connect(folder: &Path) -> JobResult<Connection> {
    let connection = recordmill_engine::state::open(folder, NAME, &STEPS)?;
    connection.execute_batch(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON",
    )?;
    connection.set_prepared_statement_cache_capacity(64);
    Ok(connection)
}

/// Makes a folder's entries last.
pub fn sync_folder(folder: &Path) -> std::io::Result<()> {
    if cfg!(unix) { File::open(folder)?.sync_all() } else { Ok(()) }
}

impl Journal {
    pub fn open(folder: PathBuf, job: String) -> JobResult<Self> {
        let connection = connect(&folder)?;
        let scratch = folder.join(format!("job-{:.16}", hash([job.as_bytes()])));
        let lock = File::create(scratch.with_extension("lock"))?;
        lock.try_lock().map_err(|cause| match cause {
            fs::TryLockError::WouldBlock => format!(
                "the job `{job}` is already running in another process, which holds its lock in {}",
                folder.display()
            ),
            fs::TryLockError::Error(cause) => format!("cannot lock {}: {cause}", folder.display()),
        })?;
        if scratch.exists() {
            fs::remove_dir_all(&scratch)?;
        }
        fs::create_dir(&scratch)?;
        Ok(Self {
            scratch,
            identity: connection.query_row("SELECT id FROM identity", [], |row| row.get(0))?,
            connection,
            folder,
            job,
            _lock: lock,
        })
    }

    pub fn execute(&self, statement: &str, parameters: impl Params) -> JobResult<usize> {
        Ok(self.connection.prepare_cached(statement)?.execute(parameters)?)
    }

    pub fn rows<T>(&self, query: &str, parameters: impl Params) -> JobResult<Vec<T>>
    where
        T: for<'a> TryFrom<&'a rusqlite::Row<'a>, Error = rusqlite::Error>,
    {
        Ok(self
            .connection
            .prepare_cached(query)?
            .query_map(parameters, |row| row.try_into())?
            .collect::<Result<_, _>>()?)
    }

    pub fn count(&self, query: &str, parameters: impl Params) -> JobResult<u64> {
        Ok(self.connection.prepare_cached(query)?.query_row(parameters, |row| row.get(0))?)
    }

    pub fn atomically<T>(&self, work: impl FnOnce() -> JobResult<T>) -> JobResult<T> {
        let transaction = rusqlite::Transaction::new_unchecked(
            &self.connection,
            rusqlite::TransactionBehavior::Immediate,
        )?;
        let result = work()?;
        transaction.commit()?;
        Ok(result)
    }

    /// For changes that may be lost with the power, if all later ones are too.
    pub fn lazily<T>(&self, work: impl FnOnce() -> JobResult<T>) -> JobResult<T> {
        self.connection.execute_batch("PRAGMA synchronous = NORMAL")?;
        let result = self.atomically(work);
        self.connection.execute_batch("PRAGMA synchronous = FULL")?;
        result
    }

    /// The first of this job's runs that `clause` finds. Its parameters count from 2.
    pub fn run(&self, clause: &str, parameters: &[&dyn rusqlite::ToSql]) -> JobResult<Option<Run>> {
        let query = format!(
            "SELECT id, kind, parent, number, input, path, content, profile, session, state, has_committed, is_cleaned, progress, point FROM runs WHERE job = ?1 AND {clause} LIMIT 1"
        );
        let (mut query, job) =
            (self.connection.prepare_cached(&query)?, [&self.job as &dyn rusqlite::ToSql]);
        let mut rows = query.query(rusqlite::params_from_iter(job.iter().chain(parameters)))?;
        let Some(row) = rows.next()? else { return Ok(None) };
        let kind: String = row.get(1)?;
        Ok(Some(Run {
            id: row.get(0)?,
            kind: KINDS.iter().find(|known| known.1 == kind).ok_or("the journal is damaged")?.0,
            parent: row.get(2)?,
            number: row.get(3)?,
            input: row.get(4)?,
            path: row.get(5)?,
            content: row.get(6)?,
            profile: row.get(7)?,
            session: row.get(8)?,
            state: row.get(9)?,
            has_committed: row.get(10)?,
            is_cleaned: row.get(11)?,
            progress: serde_json::from_str(&row.get::<_, String>(12)?)?,
            point: row
                .get::<_, Option<String>>(13)?
                .map(|point| serde_json::from_str(&point))
                .transpose()?
                .unwrap_or_default(),
        }))
    }

    /// Enters a run, or marks it as running again. Without a session, it begins one.
    pub fn start(&self, run: &mut Run, session: Option<u64>, now: u64) -> JobResult<()> {
        if run.id == 0 {
            let statement = "INSERT INTO runs (job, kind, parent, number, input, path, content, profile, session, started) VALUES (?, ?, ?, ?, ?, '', '', '', 0, ?)";
            self.execute(
                statement,
                params![
                    self.job,
                    KINDS[run.kind as usize].1,
                    run.parent,
                    run.number,
                    run.input,
                    now
                ],
            )?;
            run.id = self.connection.last_insert_rowid() as u64;
            run.session = session.unwrap_or(run.id);
        }
        let statement = "UPDATE runs SET state = 'running', ended = NULL, error = NULL, path = ?, content = ?, profile = ?, session = ?, point = ? WHERE id = ?";
        self.execute(
            statement,
            params![
                run.path,
                run.content,
                run.profile,
                run.session,
                serde_json::to_string(&run.point)?,
                run.id
            ],
        )?;
        self.execute("DELETE FROM rejects WHERE run = ? AND ordinal > ?", [run.id, run.settled()])
            .map(drop)
    }

    pub fn end(&self, run: u64, state: &str, error: Option<&str>, now: u64) -> JobResult<()> {
        self.execute("UPDATE runs SET state = ?1, error = ?2, ended = ?3, point = iif(?1 = 'done', NULL, point) WHERE id = ?4", params![state, error, now, run]).map(drop)
    }

    pub fn file(&self, path: &str) -> JobResult<Option<Written>> {
        let mut query = self.connection.prepare_cached(
            "SELECT session, body, closing, document, count FROM files WHERE job = ? AND path = ?",
        )?;
        let written = |row: &rusqlite::Row<'_>| {
            Ok(Written {
                path: path.into(),
                session: row.get(0)?,
                stage: None,
                body: row.get(1)?,
                closing: row.get(2)?,
                document: row.get(3)?,
                count: row.get(4)?,
            })
        };
        Ok(query.query_row([&self.job, path], written).optional()?)
    }

    pub fn set_file(&self, file: &Written, is_open: bool) -> JobResult<()> {
        let Written { path, session, stage, body, closing, document, count } = file;
        self.execute(
            "REPLACE INTO files VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
            params![self.job, path, session, stage, is_open, body, closing, document, count],
        )
        .map(drop)
    }

    /// Gives the committed files their names.
    pub fn publish_files(&self) -> JobResult<()> {
        const UNSETTLED: &str = "job = ? AND (stage IS NOT NULL OR is_open) AND stage IS NOT NULL";
        loop {
            let staged: Vec<(String, String)> = self.rows(
                &format!("SELECT path, stage FROM files WHERE {UNSETTLED} LIMIT 1000"),
                [&self.job],
            )?;
            if staged.is_empty() {
                return Ok(());
            }
            let mut folders = std::collections::BTreeSet::new();
            for (path, stage) in staged.iter().filter(|(_, stage)| Path::new(stage).exists()) {
                let folder = Path::new(path).parent().unwrap_or(Path::new("/"));
                if folders.insert(folder) {
                    fs::create_dir_all(folder)?;
                }
                fs::rename(stage, path).map_err(|cause| format!("cannot make {path}: {cause}"))?;
            }
            folders.into_iter().try_for_each(sync_folder)?;
            self.lazily(|| {
                staged.iter().try_for_each(|(path, _)| {
                    self.execute(
                        "DELETE FROM files WHERE job = ? AND path = ? AND document IS NULL",
                        [&self.job, path],
                    )?;
                    self.execute(
                        "UPDATE files SET stage = NULL WHERE job = ? AND path = ?",
                        [&self.job, path],
                    )
                    .map(drop)
                })
            })?;
        }
    }

    pub fn close_files(&self) -> JobResult<()> {
        self.execute(
            "UPDATE files SET is_open = 0 WHERE job = ? AND (stage IS NOT NULL OR is_open)",
            [&self.job],
        )
        .map(drop)
    }

    /// Finishes what a process that died had committed, and undoes what it had not.
    pub fn recover_files(&self) -> JobResult<()> {
        self.publish_files()?;
        for (path,) in self.rows::<(String,)>(
            "SELECT path FROM files WHERE job = ? AND (stage IS NOT NULL OR is_open)",
            [&self.job],
        )? {
            self.file(&path)?.map_or(Ok(()), |file| file.restore())?;
        }
        self.close_files()
    }
}
