//! The state folder's own copies of inputs, each named by the hash of its content.
//!
//! An input is copied when its source may lose it before its run is done, or when it has a rejected
//! record, or rows in the outbox. The copy stays until no run and no replay needs it.

use std::fs::{self, File};
use std::io::{self, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use recordmill_engine::read::InputDocuments;
use recordmill_engine::{Input, Profile};
use tempfile::NamedTempFile;

use super::Journal;
use crate::disk::sync_folder;
use crate::error::{JobError, JobResult};
use crate::queued_rows::ROWS_MEDIA_TYPE;

pub fn kept_inputs_folder(state_folder: &Path) -> PathBuf {
    state_folder.join("inputs")
}

/// One of the documents in a kept input, after any decompression.
#[derive(Clone, Copy)]
pub struct KeptDocument<'a> {
    pub path: &'a Path,
    pub number: u64,
    /// In a workbook, the `input.sheet` under which it has that number.
    pub sheet: Option<&'a str>,
}

impl KeptDocument<'_> {
    /// Writes a range of its bytes, and returns their length.
    pub fn copy(self, range: Range<u64>, out: &mut dyn Write) -> JobResult<u64> {
        let mut profile = Profile::new();
        if let Some(sheet) = self.sheet.filter(|sheet| !sheet.is_empty()) {
            profile = profile.sheet(sheet);
        }
        let rules = Arc::new(profile.rules()?);
        let mut documents =
            InputDocuments::new(vec![Input::file(self.path)], &rules, None, &profile.swap_space());
        documents.copy(self.number, range, out).map_err(JobError::CopyOriginal)
    }
}

impl Journal {
    /// Where the copy of an input lies, if there is one.
    pub fn kept_input_path(&self, content_hash: &str) -> PathBuf {
        kept_inputs_folder(&self.folder).join(content_hash)
    }

    /// Copies the input at `path`, unless it has a copy already. Returns the copy's path.
    pub fn keep_input(&self, content_hash: &str, path: &Path) -> io::Result<PathBuf> {
        let copy = self.kept_input_path(content_hash);
        if copy.exists() {
            return Ok(copy);
        }
        let folder = kept_inputs_folder(&self.folder);
        fs::create_dir_all(&folder)?;
        let mut file = NamedTempFile::new_in(&self.scratch)?;
        io::copy(&mut File::open(path)?, file.as_file_mut())?;
        file.as_file().sync_data()?;
        file.persist(&copy)?;
        sync_folder(&folder)?;
        Ok(copy)
    }

    /// Removes an input's copy, unless a run of any job is unfinished, or has or may get rejects to replay.
    pub fn release_kept_input(&self, content_hash: &str) -> JobResult<()> {
        let count_users = "
            SELECT count(*) FROM runs WHERE content = ?1 AND (
                state NOT IN ('done', 'abandoned')
                OR kind = 'query' AND state = 'done' AND NOT is_cleaned
                OR EXISTS (SELECT 1 FROM rejects WHERE run = runs.id AND NOT is_closed)
                OR EXISTS (
                    SELECT 1 FROM letters
                    WHERE run = runs.id AND dismissed ISNULL AND delivery ->> 'media_type' = ?2
                )
            )";
        let copy = self.kept_input_path(content_hash);
        if copy.exists() && self.query_number(count_users, [content_hash, ROWS_MEDIA_TYPE])? == 0 {
            fs::remove_file(copy)?;
        }
        Ok(())
    }
}
