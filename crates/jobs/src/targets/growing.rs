//! Adds a scope's text to files that are there already.
//!
//! The text is held back until the commit. Then the journal learns how to cut it off again, the file
//! is moved aside, and the text is added. The file gets its name back once the journal has noted
//! the commit. So whoever collects it gets only committed records, and never loses later ones.

use std::collections::HashMap;
use std::fs::{self, OpenOptions};
use std::io::{self, BufWriter, ErrorKind, Seek, SeekFrom, Write};
use std::mem;
use std::path::{Path, PathBuf};

use recordmill_store::Spool;

use crate::disk::{rename_to_free_name, sync_files, sync_folder};
use crate::error::{JobError, JobResult};
use crate::journal::{CommittedFile, FileTail, Journal, remove_claim_folder};

const TAIL_BUFFER_BYTES: usize = 256 << 10;

/// Text that is added to a file in the commit.
struct HeldTail {
    before: CommittedFile,
    text: Spool,
}

#[derive(Default)]
pub struct GrowingFiles {
    held: Vec<HeldTail>,
    /// The files that are moved aside, as they were before.
    claimed: HashMap<String, CommittedFile>,
    /// The length to which the journal would restore each file that this run has added to.
    guarded: HashMap<String, u64>,
    /// The lengths that the claimed files have now.
    new_lengths: HashMap<String, u64>,
}

impl GrowingFiles {
    pub fn hold(&mut self, before: CommittedFile, text: Spool) {
        self.held.push(HeldTail { before, text });
    }

    /// Adds the held text, and waits for the disk.
    pub fn commit(&mut self, journal: &Journal) -> JobResult<()> {
        let held = mem::take(&mut self.held);
        self.guard(&held, journal)?;
        let mut newly_claimed = Vec::new();
        for tail in &held {
            let claimed_path = journal.claimed_path(&tail.before.path);
            if !self.claimed.contains_key(&tail.before.path) {
                claim(&tail.before, &claimed_path)?;
                self.claimed.insert(tail.before.path.clone(), tail.before.clone());
                newly_claimed.push(claimed_path.clone());
            }
            let len = append(tail, &claimed_path)?;
            self.new_lengths.insert(tail.before.path.clone(), len);
        }
        let paths: Vec<PathBuf> =
            self.claimed.keys().map(|path| journal.claimed_path(path)).collect();
        sync_files(&paths)?;
        Ok(newly_claimed.iter().filter_map(|path| path.parent()).try_for_each(sync_folder)?)
    }

    /// Makes sure that a later process can restore the files as they are now.
    fn guard(&mut self, tails: &[HeldTail], journal: &Journal) -> JobResult<()> {
        let mut first_states = HashMap::new();
        for HeldTail { before, .. } in tails {
            first_states.entry(&before.path).or_insert(before);
        }
        first_states.retain(|&path, before| {
            !self.claimed.contains_key(path) && self.guarded.get(path) != Some(&before.total_len())
        });
        if first_states.is_empty() {
            return Ok(());
        }
        journal.transaction(|| {
            first_states
                .values()
                .try_for_each(|before| journal.save_file(before, FileTail::Claimed))
        })
    }

    /// The journal has noted the commit, and has given the files their names back.
    pub fn finish_scope(&mut self) {
        self.claimed.clear();
        // A file of an earlier scope may have been made anew since, which ends its guard.
        self.guarded = mem::take(&mut self.new_lengths);
    }

    /// Undoes what has not come as far as [`Self::finish_scope`].
    pub fn undo(&mut self, journal: &Journal) -> io::Result<()> {
        for (path, before) in mem::take(self).claimed {
            let claimed_path = journal.claimed_path(&path);
            before.restore(&claimed_path)?;
            give_back(&claimed_path, &path)?;
        }
        Ok(())
    }
}

/// Whether a job that was killed has left the file moved aside.
pub fn is_claimed(path: &str, journal: &Journal) -> bool {
    let claimed_path = journal.claimed_path(path);
    let Some(folder) = claimed_path.parent() else { return false };
    fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_some())
}

/// Moves a file aside, if it is still as the scope has found it.
fn claim(before: &CommittedFile, claimed_path: &Path) -> JobResult<()> {
    let path = &before.path;
    let folder = claimed_path.parent().unwrap_or(claimed_path);
    fs::create_dir_all(folder)?;
    if let Err(error) = fs::rename(path, claimed_path) {
        let _ = fs::remove_dir(folder);
        return Err(taken_or_other(error, path));
    }
    if fs::metadata(claimed_path)?.len() != before.total_len() {
        give_back(claimed_path, path)?;
        return Err(JobError::FileInUse { path: path.clone() });
    }
    Ok(())
}

/// A file that has been seen and is missing now was collected in between.
pub fn taken_or_other(error: io::Error, path: &str) -> JobError {
    match error.kind() {
        ErrorKind::NotFound => JobError::FileTaken { path: path.into() },
        _ => JobError::CannotInspect { path: path.into(), source: error },
    }
}

fn give_back(claimed_path: &Path, path: &str) -> io::Result<()> {
    rename_to_free_name(claimed_path, Path::new(path))?;
    remove_claim_folder(claimed_path);
    Ok(())
}

/// Returns the file's new length.
fn append(HeldTail { before, text }: &HeldTail, path: &Path) -> io::Result<u64> {
    let mut file = OpenOptions::new().write(true).open(path)?;
    file.seek(SeekFrom::Start(before.body_len))?;
    let mut out = BufWriter::with_capacity(TAIL_BUFFER_BYTES, &file);
    let len = before.body_len + io::copy(&mut text.pieces(), &mut out)?;
    out.flush()?;
    // An earlier closing may have been longer.
    if len < before.total_len() {
        file.set_len(len)?;
    }
    Ok(len)
}
