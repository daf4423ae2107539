//! Finds the files of an inbox that are whole.
//!
//! A file is ready once it has not changed for the time `input.settle`, and no process has it open
//! for writing.

use std::collections::{HashMap, HashSet};
use std::fs::{self, DirEntry};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::clock::millis;
use crate::disk::{FileStamp, readable_entries};

/// Programs give a file such an ending while they transfer it.
const TRANSFER_SUFFIXES: [&str; 6] = [".tmp", ".part", ".partial", ".filepart", ".crdownload", "~"];

/// A file as the last scan has seen it.
#[derive(Clone, Copy)]
struct SeenFile {
    stamp: FileStamp,
    /// When the job first saw this stamp, in milliseconds since 1970.
    unchanged_since: u64,
}

pub struct ReadyFile {
    pub path: PathBuf,
    pub stamp: FileStamp,
}

pub struct Scanner {
    folder: PathBuf,
    quiet_time: Duration,
    seen: HashMap<PathBuf, SeenFile>,
    /// The files to take before the next scan. The oldest is last.
    ready: Vec<ReadyFile>,
    /// Whether the last scan has seen a file that changed too lately to be taken.
    has_changing_files: bool,
}

impl Scanner {
    pub fn new(folder: &Path, quiet_time: Duration) -> Self {
        let folder = folder.into();
        Self {
            folder,
            quiet_time,
            seen: HashMap::new(),
            ready: Vec::new(),
            has_changing_files: false,
        }
    }

    pub fn has_changing_files(&self) -> bool {
        self.has_changing_files
    }

    /// The oldest file that the last scan has found ready. It may have changed since.
    pub fn pop_ready(&mut self) -> Option<ReadyFile> {
        let file = self.ready.pop()?;
        self.seen.remove(&file.path);
        Some(file)
    }

    /// Looks at the folder once all ready files are taken. `now` is in milliseconds since 1970.
    pub fn scan_if_used_up(&mut self, now: u64) -> io::Result<()> {
        if !self.ready.is_empty() {
            return Ok(());
        }
        self.seen = self.list_files(now)?;
        let quiet_time = millis(self.quiet_time);
        self.ready = self
            .seen
            .iter()
            .filter(|(_, file)| now >= file.unchanged_since + quiet_time)
            .map(|(path, file)| ReadyFile { path: path.clone(), stamp: file.stamp })
            .collect();
        self.has_changing_files = self.ready.len() < self.seen.len();
        if !self.ready.is_empty() {
            let being_written = files_open_for_writing(&self.folder);
            self.ready.retain(|file| !being_written.contains(&file.path));
        }
        self.ready.sort_by(|a, b| (b.stamp.modified, &b.path).cmp(&(a.stamp.modified, &a.path)));
        Ok(())
    }

    fn list_files(&self, now: u64) -> io::Result<HashMap<PathBuf, SeenFile>> {
        let mut files = HashMap::new();
        for entry in fs::read_dir(&self.folder)? {
            let entry = entry?;
            if !is_input(&entry) {
                continue;
            }
            let path = entry.path();
            let Some(stamp) = FileStamp::of(&path) else { continue };
            let file = match self.seen.get(&path) {
                Some(&seen) if seen.stamp == stamp => seen,
                _ => SeenFile { stamp, unchanged_since: now },
            };
            files.insert(path, file);
        }
        Ok(files)
    }
}

fn is_input(entry: &DirEntry) -> bool {
    entry.file_type().is_ok_and(|file_type| file_type.is_file())
        && is_input_name(&entry.file_name().to_string_lossy())
}

/// Leaves out hidden files, and files whose names say that they are incomplete.
pub fn is_input_name(name: &str) -> bool {
    let name = name.to_lowercase();
    !name.starts_with(['.', '~']) && !TRANSFER_SUFFIXES.iter().any(|suffix| name.ends_with(suffix))
}

/// The files in `folder` that a process has open for writing, as far as Linux shows that.
fn files_open_for_writing(folder: &Path) -> HashSet<PathBuf> {
    let mut files = HashSet::new();
    for process in readable_entries(Path::new("/proc")) {
        for descriptor in readable_entries(&process.join("fd")) {
            if let Ok(path) = fs::read_link(&descriptor)
                && path.starts_with(folder)
                && is_open_for_writing(&descriptor)
            {
                files.insert(path);
            }
        }
    }
    files
}

/// The mode of a descriptor's link tells how its file was opened.
fn is_open_for_writing(descriptor: &Path) -> bool {
    fs::symlink_metadata(descriptor).is_ok_and(|link| !link.permissions().readonly())
}
