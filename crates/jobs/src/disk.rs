//! Small helpers for files and folders.

use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::time::SystemTime;

/// A file's length and time. It changes whenever the file is written to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct FileStamp {
    len: u64,
    pub modified: SystemTime,
}

impl FileStamp {
    /// Returns `None` if the file is missing or cannot be inspected.
    pub fn of(path: &Path) -> Option<Self> {
        let metadata = fs::metadata(path).ok()?;
        Some(Self { len: metadata.len(), modified: metadata.modified().ok()? })
    }
}

/// Makes a folder's new and renamed entries survive a power failure. Only Unix can do that.
pub fn sync_folder(folder: &Path) -> io::Result<()> {
    if cfg!(unix) {
        File::open(folder)?.sync_all()?;
    }
    Ok(())
}

/// Removes a folder with all that it holds, if it exists.
pub fn remove_folder(folder: &Path) -> io::Result<()> {
    if folder.exists() {
        fs::remove_dir_all(folder)?;
    }
    Ok(())
}
