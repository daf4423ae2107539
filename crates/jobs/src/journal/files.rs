//! The table `files`: output files that are about to appear, or that may grow.
//!
//! A row is what lets a crash be repaired. A new file is committed under a staging name, and the
//! row says how to rename it. A file that grows is *claimed* for each commit: it is moved aside, so
//! that nobody can collect it with a tail that is not committed. The row says how to cut that off.

use std::collections::BTreeSet;
use std::fs::{self, OpenOptions};
use std::io::{self, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use rusqlite::params;
use serde::{Deserialize, Serialize};

use super::Journal;
use crate::disk::{rename_to_free_name, sync_folder};
use crate::error::{JobError, JobResult};
use crate::hash::hash_parts;

/// An output file as it was last committed.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct CommittedFile {
    pub path: String,
    /// The session that wrote the file.
    pub session: Option<u64>,
    /// Where the file lies until it is renamed to `path`.
    pub staged_path: Option<String>,
    /// Whether the staged file may take the place of one that is at `path`.
    pub replaces: bool,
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

    /// Cuts off what was added to the file at `path` since the commit. A file that is gone or shorter
    /// is left alone.
    pub fn restore(&self, path: &Path) -> io::Result<()> {
        let mut file = match OpenOptions::new().write(true).open(path) {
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
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum FileTail {
    /// Nothing is added before the row changes again.
    Committed = 0,
    /// The first format of the journal has this for a file that grew under its own name.
    InPlace = 1,
    /// The file may be claimed, and have more.
    Claimed = 2,
}

struct StagedFile {
    path: String,
    staged_path: String,
    replaces: bool,
}

/// A file whose name was taken when it was to get it.
pub struct RenamedFile {
    pub wanted: String,
    pub actual: PathBuf,
}

impl Journal {
    /// Where this job keeps the file at `path` while it adds to it. Any job would use the same folder.
    pub fn claimed_path(&self, path: &str) -> PathBuf {
        let path = Path::new(path);
        let name = hash_parts([path.file_name().unwrap_or_default().as_encoded_bytes()]);
        path.with_file_name(format!(".recordmill-{name:.16}")).join(self.owner())
    }

    pub fn committed_file(&self, path: &str) -> JobResult<Option<CommittedFile>> {
        let query =
            "SELECT session, body, closing, document, count FROM files WHERE job = ? AND path = ?";
        let mut files = self.query_rows(query, [&self.job, path], |row| {
            let (session, body_len, closing, writer_state, records) = row.try_into()?;
            let unknown = CommittedFile { path: path.into(), ..CommittedFile::default() };
            Ok(CommittedFile { session, body_len, closing, writer_state, records, ..unknown })
        })?;
        Ok(files.pop())
    }

    pub fn save_file(&self, file: &CommittedFile, tail: FileTail) -> JobResult<()> {
        self.execute(
            "REPLACE INTO files VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            params![
                self.job,
                file.path,
                file.session,
                file.staged_path,
                tail as u8,
                file.body_len,
                file.closing,
                file.writer_state,
                file.records,
                file.replaces
            ],
        )
    }

    /// Renames the committed files from their staging names to their own.
    pub fn publish_files(&self) -> JobResult<Vec<RenamedFile>> {
        // The condition in brackets lets SQLite use the index `files_unsettled`.
        let query = "
            SELECT path, stage, replaces FROM files INDEXED BY files_unsettled
            WHERE job = ? AND (stage IS NOT NULL OR is_open) AND stage IS NOT NULL LIMIT 1000";
        let mut all_renamed = Vec::new();
        loop {
            let files = self.query_rows(query, [&self.job], |row| {
                let (path, staged_path, replaces) = row.try_into()?;
                Ok(StagedFile { path, staged_path, replaces })
            })?;
            if files.is_empty() {
                return Ok(all_renamed);
            }
            let renamed = self.rename_staged(&files)?;
            self.unsynced_transaction(|| {
                for file in &renamed {
                    let statement = "DELETE FROM files WHERE job = ? AND path = ?";
                    self.execute(statement, [&self.job, &file.wanted])?;
                }
                files.iter().try_for_each(|file| self.mark_published(&file.path))
            })?;
            all_renamed.extend(renamed);
        }
    }

    fn rename_staged(&self, files: &[StagedFile]) -> JobResult<Vec<RenamedFile>> {
        let mut folders = BTreeSet::new();
        let mut renamed = Vec::new();
        for StagedFile { path, staged_path, replaces } in files {
            let from = Path::new(staged_path);
            let to = Path::new(path);
            // A process may have died after it renamed the file.
            if !from.exists() {
                continue;
            }
            let folder = to.parent().unwrap_or(Path::new("/"));
            if folders.insert(folder) {
                fs::create_dir_all(folder)?;
            }
            let result = if *replaces {
                fs::rename(from, to).map(|()| to.into())
            } else {
                rename_to_free_name(from, to)
            };
            let actual =
                result.map_err(|source| JobError::CannotMake { path: to.into(), source })?;
            if actual != to {
                renamed.push(RenamedFile { wanted: path.clone(), actual });
            }
            if from == self.claimed_path(path) {
                remove_claim_folder(from);
            }
        }
        for folder in folders {
            sync_folder(folder)?;
        }
        Ok(renamed)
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
            "UPDATE files INDEXED BY files_unsettled SET is_open = 0
            WHERE job = ? AND (stage IS NOT NULL OR is_open) AND is_open",
            [&self.job],
        )
    }

    /// Cuts off the tails that were never committed, and stages the claimed files to be published.
    pub fn restore_files(&self) -> JobResult<()> {
        let query = "
            SELECT path, is_open FROM files
            WHERE job = ? AND (stage IS NOT NULL OR is_open) AND is_open";
        let open: Vec<(String, u8)> =
            self.query_rows(query, [&self.job], |row| Ok(row.try_into()?))?;
        for (path, tail) in open {
            let Some(mut file) = self.committed_file(&path)? else { continue };
            let claimed_path = self.claimed_path(&path);
            if tail == FileTail::InPlace as u8 {
                file.restore(Path::new(&path))?;
            } else if claimed_path.exists() {
                file.restore(&claimed_path)?;
                file.staged_path = Some(claimed_path.to_string_lossy().into());
            } else {
                remove_claim_folder(&claimed_path);
            }
            self.save_file(&file, FileTail::Committed)?;
        }
        Ok(())
    }
}

/// Removes the folder in which a file was claimed, unless another job has a claim in it.
pub fn remove_claim_folder(claimed_path: &Path) {
    if let Some(folder) = claimed_path.parent() {
        let _ = fs::remove_dir(folder);
    }
}
