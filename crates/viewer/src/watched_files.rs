//! Notices that a file on disk has changed since it was read.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

/// A file's length and its time of change.
type Stamp = (u64, SystemTime);

#[derive(Clone, Default)]
pub struct WatchedFiles(Vec<(PathBuf, Option<Stamp>)>);

impl WatchedFiles {
    /// Call it before the file is read, so that no change is missed.
    pub fn add(&mut self, path: &Path) {
        self.0.push((path.into(), stamp_of(path)));
    }

    /// Whether any file has changed. A missing one does not count, since editors save by renaming.
    pub fn have_changed(&self) -> bool {
        self.0.iter().any(|(path, old)| stamp_of(path).is_some_and(|new| Some(new) != *old))
    }

    /// The same files, as they are now.
    pub fn renewed(&self) -> Self {
        Self(self.0.iter().map(|(path, _)| (path.clone(), stamp_of(path))).collect())
    }

    /// Whether every file is as it was. A file that has gone missing is not.
    pub fn are_unchanged(&self) -> bool {
        self.0.iter().all(|(path, old)| stamp_of(path) == *old)
    }
}

fn stamp_of(path: &Path) -> Option<Stamp> {
    let metadata = fs::metadata(path).ok()?;
    Some((metadata.len(), metadata.modified().ok()?))
}
