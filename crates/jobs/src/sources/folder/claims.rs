//! The hidden folder in an inbox to which one job moves the files that it takes.
//!
//! A rename is atomic, so only one job gets a file, and a later file of that name is another one.
//! A claimed file keeps its name, in the first numbered folder where that is free.

use std::fs::{self, Metadata};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::disk::{FileStamp, readable_entries, rename_to_free_name, rename_unless_taken};

const FOLDER_PREFIX: &str = ".claimed-";
/// Another job's claim of this age is worth a warning.
const STALE_AFTER: Duration = Duration::from_secs(600);

pub struct Claims {
    inbox: PathBuf,
    folder: PathBuf,
    /// How many of the numbered folders are known to exist.
    slots: usize,
}

impl Claims {
    pub fn new(inbox: &Path, owner: &str) -> Self {
        Self {
            inbox: inbox.into(),
            folder: inbox.join(format!("{FOLDER_PREFIX}{owner}")),
            slots: 0,
        }
    }

    /// Gives the file's new path, unless another job has been quicker.
    pub fn claim(&mut self, file: &Path) -> io::Result<Option<PathBuf>> {
        let mut slot = 0;
        loop {
            let folder = self.folder.join(slot.to_string());
            if slot == self.slots {
                fs::create_dir_all(&folder)?;
                self.slots += 1;
            }
            let claimed = folder.join(file.file_name().unwrap_or_default());
            match rename_unless_taken(file, &claimed) {
                Ok(true) => return Ok(Some(claimed)),
                Ok(false) => slot += 1,
                Err(error) if error.kind() == ErrorKind::NotFound => {
                    // It may also be the folder that is gone.
                    self.slots = 0;
                    return Ok(None);
                }
                Err(error) => return Err(error),
            }
        }
    }

    /// Where the file stood before it was claimed.
    pub fn original_path(&self, claimed: &Path) -> PathBuf {
        self.inbox.join(claimed.file_name().unwrap_or_default())
    }

    /// Puts a file back, unless a later one has its name. Then it stays claimed.
    pub fn give_back(&self, claimed: &Path) -> io::Result<()> {
        rename_unless_taken(claimed, &self.original_path(claimed)).map(drop)
    }

    /// Moves a file to a folder of the inbox, such as `done`.
    pub fn move_to(&self, claimed: &Path, subfolder: &str) -> io::Result<()> {
        let folder = self.inbox.join(subfolder);
        let target = folder.join(claimed.file_name().unwrap_or_default());
        if let Err(error) = rename_to_free_name(claimed, &target) {
            if error.kind() != ErrorKind::NotFound {
                return Err(error);
            }
            fs::create_dir_all(folder)?;
            rename_to_free_name(claimed, &target)?;
        }
        Ok(())
    }

    /// The files that an earlier process of this job has left, oldest first.
    pub fn left_files(&self) -> Vec<PathBuf> {
        let mut files = files_in(&self.folder);
        files.sort_by_cached_key(|file| {
            (FileStamp::of(file).map(|stamp| stamp.modified), file.clone())
        });
        files
    }

    /// The folders in which other jobs have had files for long.
    pub fn stale_folders(&self) -> Vec<PathBuf> {
        let is_old = |file: &PathBuf| {
            let slot = file.parent().and_then(FileStamp::of);
            slot.is_some_and(|slot| slot.modified.elapsed().is_ok_and(|age| age > STALE_AFTER))
        };
        let mut folders = readable_entries(&self.inbox);
        folders.retain(|folder| {
            let name = folder.file_name().unwrap_or_default().to_string_lossy();
            name.starts_with(FOLDER_PREFIX)
                && *folder != self.folder
                && files_in(folder).iter().any(is_old)
        });
        folders
    }

    /// Removes the folders, as far as they are empty.
    pub fn tidy(&mut self) {
        for folder in readable_entries(&self.folder).iter().chain([&self.folder]) {
            let _ = fs::remove_dir(folder);
        }
        self.slots = 0;
    }
}

impl Drop for Claims {
    fn drop(&mut self) {
        self.tidy();
    }
}

fn files_in(folder: &Path) -> Vec<PathBuf> {
    readable_entries(folder).iter().flat_map(|slot| readable_entries(slot)).collect()
}

/// What tells this claim from any other, also from a later one of the same file.
#[cfg(unix)]
pub fn claim_id(metadata: &Metadata) -> String {
    use std::os::unix::fs::MetadataExt;
    // A rename sets the time of the last change of status.
    format!("{} {}.{:09}", metadata.ino(), metadata.ctime(), metadata.ctime_nsec())
}

#[cfg(not(unix))]
pub fn claim_id(metadata: &Metadata) -> String {
    let times = [metadata.created(), metadata.modified()];
    times.map(|time| time.map_or(0, crate::clock::unix_millis).to_string()).join(" ")
}
