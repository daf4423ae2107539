//! A folder that is watched for new files.
//!
//! A file is taken once it has not changed for the time `input.settle`, and no process has it open
//! for writing. The cleanup call moves it to `done/` or `failed/`.

use std::collections::{HashMap, HashSet};
use std::fs::{self, DirEntry};
use std::io;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use crate::adapters::{Item, Next, Outcome, Source};
use crate::clock::millis;
use crate::context::JobContext;
use crate::disk::FileStamp;
use crate::error::{JobError, JobResult};

/// Programs give a file such an ending while they transfer it.
const TRANSFER_SUFFIXES: [&str; 6] = [".tmp", ".part", ".partial", ".filepart", ".crdownload", "~"];
const DEFAULT_QUIET_TIME: Duration = Duration::from_secs(2);
const DEFAULT_POLL_INTERVAL: Duration = Duration::from_millis(500);

/// A file as the last scan has seen it.
#[derive(Clone, Copy)]
struct SeenFile {
    stamp: FileStamp,
    /// When the job first saw this stamp, in milliseconds since 1970.
    unchanged_since: u64,
}

struct ReadyFile {
    path: PathBuf,
    stamp: FileStamp,
}

pub struct InboxSource {
    context: Rc<JobContext>,
    folder: PathBuf,
    /// Whether a file that fails goes to `failed/`, and not to `done/`.
    rolls_back: bool,
    seen: HashMap<PathBuf, SeenFile>,
    /// The files to take before the next scan. The oldest is last.
    ready: Vec<ReadyFile>,
    /// Whether the last scan has seen a file that changed too lately to be taken.
    has_changing_files: bool,
}

impl InboxSource {
    pub fn new(context: &Rc<JobContext>) -> JobResult<Self> {
        let settings = context.settings();
        let inbox = settings.input.inbox.as_ref().map_or("", |inbox| &inbox.text);
        let folder = settings.folder.join(inbox);
        let folder = fs::create_dir_all(&folder)
            .and_then(|()| fs::canonicalize(&folder))
            .map_err(|source| JobError::Inbox { folder, source })?;
        Ok(Self {
            context: context.clone(),
            folder,
            rolls_back: true,
            seen: HashMap::new(),
            ready: Vec::new(),
            has_changing_files: false,
        })
    }

    /// Looks at the folder, and lists the files that can be taken.
    fn scan(&mut self) -> io::Result<()> {
        let now = self.context.now();
        self.seen = self.list_files(now)?;
        let quiet_time = self.context.settings().input.settle;
        let quiet_time = millis(quiet_time.map_or(DEFAULT_QUIET_TIME, |period| period.0));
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

impl Source for InboxSource {
    fn begin(&mut self, rollback: bool) -> io::Result<bool> {
        self.rolls_back = rollback;
        Ok(true)
    }

    fn next(&mut self) -> io::Result<Next> {
        if self.ready.is_empty() {
            self.scan()?;
        }
        if let Some(ReadyFile { path, stamp }) = self.ready.pop() {
            // The file may have changed while those before it ran. A later scan finds it again.
            if FileStamp::of(&path) != Some(stamp) {
                return Ok(Next::Wait(Duration::ZERO));
            }
            let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
            return Ok(Next::Item(Item::new(name, path)));
        }
        if self.context.once && !self.has_changing_files {
            return Ok(Next::End);
        }
        let poll = self.context.settings().input.poll;
        Ok(Next::Wait(poll.map_or(DEFAULT_POLL_INTERVAL, |period| period.0)))
    }

    fn cleanup(&mut self, item: &Item, outcome: Outcome) -> io::Result<()> {
        // A file that has been written to since it was taken is a new input, and stays.
        let seen = self.seen.remove(&item.path);
        if !seen.is_some_and(|seen| FileStamp::of(&item.path) == Some(seen.stamp)) {
            return Ok(());
        }
        let subfolder = match outcome {
            Outcome::Stopped => return Ok(()),
            Outcome::Failure if self.rolls_back => "failed",
            Outcome::Failure | Outcome::Success => "done",
        };
        let folder = self.folder.join(subfolder);
        fs::create_dir_all(&folder)?;
        fs::rename(&item.path, unused_path(&folder, &item.name))
    }
}

/// Leaves out folders, links, hidden files, and files whose names say that they are incomplete.
fn is_input(entry: &DirEntry) -> bool {
    let name = entry.file_name().to_string_lossy().to_lowercase();
    entry.file_type().is_ok_and(|file_type| file_type.is_file())
        && !name.starts_with(['.', '~'])
        && !TRANSFER_SUFFIXES.iter().any(|suffix| name.ends_with(suffix))
}

/// The first of `a.edi`, `a.2.edi`, `a.3.edi` and so on that `folder` does not hold.
fn unused_path(folder: &Path, name: &str) -> PathBuf {
    let (stem, extension) = name.split_at(name.rfind('.').unwrap_or(name.len()));
    let mut path = folder.join(name);
    let mut number = 1_u64;
    while path.exists() {
        number += 1;
        path = folder.join(format!("{stem}.{number}{extension}"));
    }
    path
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

/// Lists a folder and ignores errors, since processes end, and hide their files from other users.
fn readable_entries(folder: &Path) -> Vec<PathBuf> {
    let Ok(entries) = fs::read_dir(folder) else { return Vec::new() };
    entries.flatten().map(|entry| entry.path()).collect()
}
