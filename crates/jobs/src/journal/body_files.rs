//! The folder `outbox/`: the documents of large deliveries, which would be slow to pass through SQLite.
//!
//! A file is on the disk before its letter is, and is removed only after that has gone.

use std::fs::{self, File};
use std::io::{self, Seek};
use std::path::{Path, PathBuf};

use recordmill_store::SwapSpace;

use super::Journal;
use crate::disk::{readable_entries, sync_folder};
use crate::error::JobResult;

impl Journal {
    fn body_folder(&self) -> PathBuf {
        self.folder.join("outbox")
    }

    /// The path for a delivery's document, should that grow large. Its name begins with the job's.
    pub fn new_body_path(&self) -> JobResult<PathBuf> {
        Ok(self.body_folder().join(format!("{}-{}", self.owner(), self.random_id()?)))
    }

    /// Returns the name that the letter stores.
    pub fn sync_body_file(&self, path: &Path) -> io::Result<String> {
        File::options().write(true).open(path)?.sync_data()?;
        sync_folder(&self.body_folder())?;
        sync_folder(&self.folder)?;
        Ok(path.file_name().unwrap_or_default().to_string_lossy().into())
    }

    pub fn body_file_of(&self, delivery: u64) -> JobResult<Option<PathBuf>> {
        let query = "SELECT body_file FROM letters WHERE id = ? AND body_file NOTNULL";
        let mut names = self.query_rows(query, [delivery], |row| Ok(row.get::<_, String>(0)?))?;
        Ok(names.pop().map(|name| self.body_folder().join(name)))
    }

    /// A delivery's document, from its file or from the table `bodies`.
    pub fn open_body(&self, delivery: u64, space: &SwapSpace) -> JobResult<File> {
        if let Some(path) = self.body_file_of(delivery)? {
            return Ok(File::open(path)?);
        }
        let mut body = space.private_file()?;
        self.copy_body(delivery, &mut body)?;
        body.rewind()?;
        Ok(body)
    }

    /// Removes a file unless a letter has it.
    pub fn remove_unused_body(&self, path: &Path) -> JobResult<()> {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if self.query_number("SELECT count(*) FROM letters WHERE body_file = ?", [name])? == 0 {
            let _ = fs::remove_file(path);
        }
        Ok(())
    }

    /// Removes what a crash of this job has left. No run may be writing.
    pub fn remove_unused_bodies(&self) -> JobResult<()> {
        let owner = self.owner();
        for path in readable_entries(&self.body_folder()) {
            if path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(&owner)) {
                self.remove_unused_body(&path)?;
            }
        }
        Ok(())
    }
}
