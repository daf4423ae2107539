//! A folder that is watched.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;
use std::{fs, io};

use crate::context::JobContext;
use crate::inputs::{Stamp, stamp};
use crate::{Item, Next, Outcome, Source};

/// What programs call a file while they transfer it.
const UNFINISHED: [&str; 6] = [".tmp", ".part", ".partial", ".filepart", ".crdownload", "~"];

pub struct Inbox {
    shop: Rc<JobContext>,
    folder: PathBuf,
    rollback: bool,
    /// Each file as it was last seen, and since when it has been so.
    seen: HashMap<PathBuf, (Stamp, u64)>,
    /// The oldest is last.
    ready: Vec<(Stamp, PathBuf)>,
}

impl Inbox {
    pub fn new(shop: &Rc<JobContext>) -> io::Result<Self> {
        let folder = shop
            .settings()
            .folder
            .join(shop.settings().input.inbox.as_ref().map_or("", |inbox| &inbox.text));
        let folder = fs::create_dir_all(&folder).and_then(|()| fs::canonicalize(&folder)).map_err(
            |cause| io::Error::other(format!("cannot use the inbox {}: {cause}", folder.display())),
        )?;
        Ok(Self {
            shop: shop.clone(),
            folder,
            rollback: true,
            seen: HashMap::new(),
            ready: Vec::new(),
        })
    }

    /// Says whether some file has yet to settle.
    fn scan(&mut self) -> io::Result<bool> {
        let (now, mut seen) = (self.shop.now(), HashMap::new());
        let settle =
            self.shop.settings().input.settle.map_or(2000, |settle| settle.0.as_millis() as u64);
        for entry in fs::read_dir(&self.folder)? {
            let entry = entry?;
            let name = entry.file_name().to_string_lossy().to_lowercase();
            let is_input = entry.file_type().is_ok_and(|kind| kind.is_file())
                && !name.starts_with(['.', '~'])
                && !UNFINISHED.iter().any(|end| name.ends_with(end));
            if let Some(stamp) = stamp(&entry.path()).filter(|_| is_input) {
                seen.insert(
                    entry.path(),
                    self.seen
                        .get(&entry.path())
                        .copied()
                        .filter(|before| before.0 == stamp)
                        .unwrap_or((stamp, now)),
                );
            }
        }
        self.ready = seen
            .iter()
            .filter(|(_, (_, since))| now >= since + settle)
            .map(|(path, (stamp, _))| (*stamp, path.clone()))
            .collect();
        let is_settling = self.ready.len() < seen.len();
        if !self.ready.is_empty() {
            let written = being_written(&self.folder);
            self.ready.retain(|(_, path)| !written.contains(path));
        }
        self.ready.sort_by(|a, b| (b.0.1, &b.1).cmp(&(a.0.1, &a.1)));
        self.seen = seen;
        Ok(is_settling)
    }
}

/// The files in `folder` that a process has open for writing, as far as Linux shows that.
fn being_written(folder: &Path) -> HashSet<PathBuf> {
    let entries = |path: PathBuf| {
        fs::read_dir(path).into_iter().flatten().flatten().map(|entry| entry.path())
    };
    let descriptors = entries("/proc".into()).flat_map(|process| entries(process.join("fd")));
    // A link's own mode tells how its file was opened.
    let is_writable =
        |link: &Path| fs::symlink_metadata(link).is_ok_and(|about| !about.permissions().readonly());
    descriptors
        .filter_map(|link| {
            fs::read_link(&link).ok().filter(|path| path.starts_with(folder) && is_writable(&link))
        })
        .collect()
}

impl Source for Inbox {
    fn begin(&mut self, rollback: bool) -> io::Result<bool> {
        self.rollback = rollback;
        Ok(true)
    }

    fn next(&mut self) -> io::Result<Next> {
        let is_settling = self.ready.is_empty() && self.scan()?;
        if let Some((before, path)) = self.ready.pop() {
            let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
            return Ok(if stamp(&path) == Some(before) {
                Next::Item(Item::new(name, path))
            } else {
                Next::Wait(Duration::ZERO)
            });
        }
        let poll =
            self.shop.settings().input.poll.map_or(Duration::from_millis(500), |poll| poll.0);
        Ok(if self.shop.once && !is_settling { Next::End } else { Next::Wait(poll) })
    }

    fn cleanup(&mut self, item: &Item, outcome: Outcome) -> io::Result<()> {
        // A file that has been written to since it was taken is a new input.
        let is_unchanged = self
            .seen
            .remove(&item.path)
            .is_some_and(|(before, _)| stamp(&item.path) == Some(before));
        if outcome == Outcome::Stopped || !is_unchanged {
            return Ok(());
        }
        let folder = self.folder.join(if outcome == Outcome::Failure && self.rollback {
            "failed"
        } else {
            "done"
        });
        fs::create_dir_all(&folder)?;
        let (stem, extension) =
            item.name.rfind('.').map_or((&*item.name, ""), |at| item.name.split_at(at));
        let numbered = (2..).map(|number| format!("{stem}.{number}{extension}"));
        let free = std::iter::once(item.name.clone())
            .chain(numbered)
            .map(|name| folder.join(name))
            .find(|path| !path.exists());
        free.map_or(Ok(()), |free| fs::rename(&item.path, free))
    }
}
