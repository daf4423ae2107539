//! The table `files`: output files that are about to appear, or that may grow.
//!
//! A row is what lets a crash be repaired. A new file is committed under a staging name, and the
//! row says how to rename it. For a file that grows, the row says how to cut off an uncommitted
//! tail.

use std::collections::BTreeSet;
use std::fs::{self, OpenOptions};
use std::io::{self, Seek, SeekFrom, Write};
use std::path::Path;

use rusqlite::params;
use serde::{Deserialize, Serialize};

use super::Journal;
use crate::disk::sync_folder;
use crate::error::{JobError, JobResult};

/// An output file as it was last committed.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct CommittedFile {
    pub path: String,
    /// The session that wrote the file.
    pub session: Option<u64>,
    /// Where the file lies until it is renamed to `path`.
    pub staged_path: Option<String>,
    /// The file's length without `closing`.
    pub body_len: u64,
    /// What ends the document, such as `]`. Further records overwrite it.
    pub closing: Vec<u8>,
    /// The writer's state as JSON, if the file may grow.
    pub writer_state: Option<String>,
    /// How many records the file holds.
    pub records: u64,
}

impl CommittedFile {
    /// The length of the whole file.
    pub fn total_len(&self) -> u64 {
        self.body_len + self.closing.len() as u64
    }

    /// Cuts off what was added since the commit. A file that is gone or shorter is left alone.
    pub fn restore(&self) -> io::Result<()> {
        let mut file = match OpenOptions::new().write(true).open(&self.path) {
            Ok(file) => file,
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
            Err(error) => return Err(error),
        };
        if file.metadata()?.len() < self.body_len {
            return Ok(());
        }
        file.seek(SeekFrom::Start(self.body_len))?;
        file.write_all(&self.closing)?;
        file.set_len(self.total_len())?;
        file.sync_data()
    }
}

/// Whether a file may come to hold more than its row says.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FileTail {
    /// The run writes into the file itself, so recovery must restore it.
    MayBeUncommitted,
    /// Nothing is added before the row changes again.
    Committed,
}

struct StagedFile {
    path: String,
    staged_path: String,
}

impl Journal {
    pub fn committed_file(&self, path: &str) -> JobResult<Option<CommittedFile>> {
        let query =
            "SELECT session, body, closing, document, count FROM files WHERE job = ? AND path = ?";
        let mut files = self.query_rows(query, [&self.job, path], |row| {
            let (session, body_len, closing, writer_state, records) = row.try_into()?;
            Ok(CommittedFile {
                path: path.into(),
                session,
                staged_path: None,
                body_len,
                closing,
                writer_state,
                records,
            })
        })?;
        Ok(files.pop())
    }

    pub fn save_file(&self, file: &CommittedFile, tail: FileTail) -> JobResult<()> {
        self.execute(
            "REPLACE INTO files VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
            params![
                self.job,
                file.path,
                file.session,
                file.staged_path,
                tail == FileTail::MayBeUncommitted,
                file.body_len,
                file.closing,
                file.writer_state,
                file.records
            ],
        )
    }

    /// Renames the committed files from their staging names to their own.
    pub fn publish_files(&self) -> JobResult<()> {
        // The condition in brackets lets SQLite use the index `files_unsettled`.
        let query = "
            SELECT path, stage FROM files
            WHERE job = ? AND (stage IS NOT NULL OR is_open) AND stage IS NOT NULL LIMIT 1000";
        loop {
            let files = self.query_rows(query, [&self.job], |row| {
                let (path, staged_path) = row.try_into()?;
                Ok(StagedFile { path, staged_path })
            })?;
            if files.is_empty() {
                return Ok(());
            }
            rename_staged(&files)?;
            self.unsynced_transaction(|| {
                files.iter().try_for_each(|file| self.mark_published(&file.path))
            })?;
        }
    }

    /// Only a file that may grow keeps its row.
    fn mark_published(&self, path: &str) -> JobResult<()> {
        let key = [&self.job, path];
        self.execute("DELETE FROM files WHERE job = ? AND path = ? AND document IS NULL", key)?;
        self.execute("UPDATE files SET stage = NULL WHERE job = ? AND path = ?", key)
    }

    /// Notes that no file has an uncommitted tail.
    pub fn close_files(&self) -> JobResult<()> {
        self.execute(
            "UPDATE files SET is_open = 0 WHERE job = ? AND (stage IS NOT NULL OR is_open)",
            [&self.job],
        )
    }

    /// Finishes what a process that died had committed, and undoes what it had not.
    pub fn recover_files(&self) -> JobResult<()> {
        self.publish_files()?;
        let query = "SELECT path FROM files WHERE job = ? AND (stage IS NOT NULL OR is_open)";
        let paths: Vec<String> = self.query_rows(query, [&self.job], |row| Ok(row.get(0)?))?;
        for path in paths {
            if let Some(file) = self.committed_file(&path)? {
                file.restore()?;
            }
        }
        self.close_files()
    }
}

fn rename_staged(files: &[StagedFile]) -> JobResult<()> {
    let mut folders = BTreeSet::new();
    for StagedFile { path, staged_path } in files {
        // A process may have died after it renamed the file.
        if !Path::new(staged_path).exists() {
            continue;
        }
        let folder = Path::new(path).parent().unwrap_or(Path::new("/"));
        if folders.insert(folder) {
            fs::create_dir_all(folder)?;
        }
        fs::rename(staged_path, path)
            .map_err(|source| JobError::CannotMake { path: path.into(), source })?;
    }
    for folder in folders {
        sync_folder(folder)?;
    }
    Ok(())
}
