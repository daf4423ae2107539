//! Small helpers for files and folders.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fs::{self, File, OpenOptions, TryLockError};
use std::io;
use std::ops::Range;
use std::path::{self, Component, Path, PathBuf};
use std::rc::{Rc, Weak};
use std::thread;
use std::time::{Duration, Instant, SystemTime};

/// The longest name of a file that file systems allow, in bytes.
const MAX_NAME_LEN: usize = 255;
/// From this many files on, it is quicker to sync their whole file system.
#[cfg(target_os = "linux")]
const MIN_FILES_TO_SYNC_TOGETHER: usize = 8;
const LOCK_TIMEOUT: Duration = Duration::from_secs(10);
const LOCK_CHECK_INTERVAL: Duration = Duration::from_millis(1);

/// A file's length and time. It changes whenever the file is written to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct FileStamp {
    pub len: u64,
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

/// Starts to write a part of a file to the disk, so that a later sync waits less. Only Linux can do that.
#[cfg_attr(
    not(target_os = "linux"),
    expect(unused_variables, reason = "only Linux takes the advice")
)]
pub fn start_write_back(file: &File, range: Range<u64>) {
    #[cfg(target_os = "linux")]
    {
        use rustix::fs::{Advice, fadvise};
        let _ =
            fadvise(file, range.start, (range.end - range.start).try_into().ok(), Advice::DontNeed);
    }
}

/// Removes a folder with all that it holds, if it exists.
pub fn remove_folder(folder: &Path) -> io::Result<()> {
    if folder.exists() {
        fs::remove_dir_all(folder)?;
    }
    Ok(())
}

/// The same path without `..`, so that profiles in two folders agree on it. It need not exist.
pub fn without_parent_steps(path: &Path) -> io::Result<PathBuf> {
    let path = path::absolute(path)?;
    let steps_up = |start: &&Path| start.components().next_back() == Some(Component::ParentDir);
    match path.ancestors().find(steps_up) {
        Some(start) => Ok(fs::canonicalize(start)?.join(path.strip_prefix(start).unwrap_or(&path))),
        None => Ok(path),
    }
}

/// Makes the files of one file system survive a power failure.
pub fn sync_files(paths: &[PathBuf]) -> io::Result<()> {
    #[cfg(target_os = "linux")]
    if paths.len() >= MIN_FILES_TO_SYNC_TOGETHER {
        return Ok(rustix::fs::syncfs(File::open(&paths[0])?)?);
    }
    paths.iter().try_for_each(|path| OpenOptions::new().write(true).open(path)?.sync_data())
}

/// Renames a file, unless `to` exists. Returns whether it did.
pub fn rename_unless_taken(from: &Path, to: &Path) -> io::Result<bool> {
    #[cfg(target_os = "linux")]
    {
        use rustix::fs::{CWD, RenameFlags, renameat_with};
        use rustix::io::Errno;
        match renameat_with(CWD, from, CWD, to, RenameFlags::NOREPLACE) {
            Ok(()) => return Ok(true),
            Err(Errno::EXIST) => return Ok(false),
            // Not every file system can do it in one step.
            Err(Errno::INVAL | Errno::NOSYS) => {}
            Err(error) => return Err(error.into()),
        }
    }
    if to.exists() {
        return Ok(false);
    }
    fs::rename(from, to).map(|()| true)
}

/// Renames a file to `a.edi`, or if that exists, to a free name such as `a.2.edi`. Returns the name.
pub fn rename_to_free_name(from: &Path, to: &Path) -> io::Result<PathBuf> {
    let mut path = to.to_owned();
    while !rename_unless_taken(from, &path)? {
        path = free_name(to);
    }
    Ok(path)
}

/// Finds an unused numbered name by a binary search, since a partner may have sent one name a
/// million times.
fn free_name(path: &Path) -> PathBuf {
    let is_taken = |number| numbered(path, number).symlink_metadata().is_ok();
    let mut taken = 1;
    let mut free = 2;
    while is_taken(free) {
        taken = free;
        free *= 2;
    }
    while free - taken > 1 {
        let middle = taken.midpoint(free);
        if is_taken(middle) { taken = middle } else { free = middle }
    }
    numbered(path, free)
}

/// Turns `a.edi` into `a.2.edi`.
pub fn numbered(path: &Path, number: u64) -> PathBuf {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let dot = name.rfind('.').filter(|dot| name.len() - dot < MAX_NAME_LEN / 2);
    let (stem, extension) = name.split_at(dot.unwrap_or(name.len()));
    let ending = format!(".{number}{extension}");
    let stem = &stem[..stem.floor_char_boundary(MAX_NAME_LEN - ending.len())];
    path.with_file_name(format!("{stem}{ending}"))
}

/// The folders that this job has locked against other jobs. Its own outputs share each lock.
#[derive(Default)]
pub struct FolderLocks(RefCell<HashMap<PathBuf, Weak<Option<File>>>>);

/// A folder's lock, which lasts until the last clone is dropped. The file is `None` where the
/// system cannot open a folder.
pub type FolderLock = Rc<Option<File>>;

impl FolderLocks {
    /// Waits a while for the lock, and gives `None` if another process still has it then.
    pub fn lock(&self, folder: &Path) -> io::Result<Option<FolderLock>> {
        let folder = fs::canonicalize(folder)?;
        let mut locks = self.0.borrow_mut();
        if let Some(lock) = locks.get(&folder).and_then(Weak::upgrade) {
            return Ok(Some(lock));
        }
        let file = File::open(&folder).ok();
        let start = Instant::now();
        while let Some(Err(TryLockError::WouldBlock)) = file.as_ref().map(File::try_lock) {
            if start.elapsed() > LOCK_TIMEOUT {
                return Ok(None);
            }
            thread::sleep(LOCK_CHECK_INTERVAL);
        }
        let lock = Rc::new(file);
        locks.insert(folder, Rc::downgrade(&lock));
        Ok(Some(lock))
    }
}

/// Lists a folder and ignores errors, for folders that may vanish or be closed to this user.
pub fn readable_entries(folder: &Path) -> Vec<PathBuf> {
    let Ok(entries) = fs::read_dir(folder) else { return Vec::new() };
    entries.flatten().map(|entry| entry.path()).collect()
}
