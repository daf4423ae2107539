//! The budget and the swap file that all text of one run shares.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock, Weak};

use crate::block::CAPACITY;
use crate::disk::{Chain, Disk, Medium};
use crate::helpers::Helpers;
use crate::lock;

type Opener = Box<dyn Fn() -> io::Result<Box<dyn Medium>> + Send + Sync>;

/// A memory budget, with a swap file behind it.
pub struct SwapSpace {
    pub(crate) helpers: Helpers,
    budget: usize,
    used: AtomicUsize,
    swapped: AtomicU64,
    folder: PathBuf,
    opener: Option<Opener>,
    disk: Mutex<Weak<Disk>>,
    /// Blocks that have been written, for their memory.
    spare: Mutex<Vec<Vec<u8>>>,
    failure: OnceLock<(io::ErrorKind, String)>,
}

impl SwapSpace {
    /// What text that swaps anyway may take beyond the budget, so that it still fills its blocks.
    pub const OVERDRAFT: usize = 2 * CAPACITY;

    /// A space of `budget` bytes that swaps to `folder`, for a run of `threads` threads.
    pub fn new(budget: usize, folder: PathBuf, threads: usize) -> Self {
        Self {
            helpers: Helpers::new(threads),
            budget,
            used: AtomicUsize::new(0),
            swapped: AtomicU64::new(0),
            folder,
            opener: None,
            disk: Mutex::default(),
            spare: Mutex::default(),
            failure: OnceLock::new(),
        }
    }

    /// Swaps to what `opener` gives, which lets tests inject faults.
    pub fn with_medium(
        self,
        opener: impl Fn() -> io::Result<Box<dyn Medium>> + Send + Sync + 'static,
    ) -> Self {
        Self { opener: Some(Box::new(opener)), ..self }
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Bytes of text that are held in memory.
    pub fn used(&self) -> usize {
        self.used.load(Relaxed)
    }

    /// Bytes of text that have gone to disk, before compression.
    pub fn swapped(&self) -> u64 {
        self.swapped.load(Relaxed)
    }

    /// The first failure, if there was one.
    pub fn check(&self) -> io::Result<()> {
        self.failure.get().map_or(Ok(()), |(kind, text)| Err(io::Error::new(*kind, text.clone())))
    }

    /// A file in the swap folder that has no name, and that only its owner could open.
    pub fn private_file(&self) -> io::Result<File> {
        let file = tempfile::tempfile_in(&self.folder)?;
        // Some file systems have no modes; the lack of a name protects the file there.
        #[cfg(unix)]
        let _ = file.set_permissions(std::os::unix::fs::PermissionsExt::from_mode(0o600));
        Ok(file)
    }

    pub(crate) fn reserve(&self, bytes: usize, overdraft: bool) -> bool {
        let most = self.budget.saturating_add(if overdraft { Self::OVERDRAFT } else { 0 });
        let fit = |used: usize| used.checked_add(bytes).filter(|&sum| sum <= most);
        self.used.fetch_update(Relaxed, Relaxed, fit).is_ok()
    }

    pub(crate) fn release(&self, bytes: usize) {
        self.used.fetch_sub(bytes, Relaxed);
    }

    /// Writes `text` as a chain of one block.
    pub(crate) fn write(&self, text: &[u8]) -> io::Result<Chain> {
        self.check()?;
        let chain = self.noting(self.disk().and_then(|disk| disk.write(text)))?;
        self.swapped.fetch_add(chain.len, Relaxed);
        Ok(chain)
    }

    /// Makes a failure final.
    pub(crate) fn noting<T>(&self, outcome: io::Result<T>) -> io::Result<T> {
        outcome
            .inspect_err(|error| _ = self.failure.get_or_init(|| (error.kind(), error.to_string())))
    }

    /// An empty buffer with room for a block.
    pub(crate) fn buffer(&self) -> Vec<u8> {
        lock(&self.spare).pop().unwrap_or_else(|| Vec::with_capacity(CAPACITY))
    }

    pub(crate) fn recycle(&self, mut buffer: Vec<u8>) {
        let mut spare = lock(&self.spare);
        if buffer.capacity() == CAPACITY && spare.len() < self.helpers.depth() {
            buffer.clear();
            spare.push(buffer);
        }
    }

    fn disk(&self) -> io::Result<Arc<Disk>> {
        let mut current = lock(&self.disk);
        if let Some(disk) = current.upgrade() {
            return Ok(disk);
        }
        let disk = Disk::new(match &self.opener {
            Some(opener) => opener()?,
            None => Box::new(self.private_file()?),
        });
        *current = Arc::downgrade(&disk);
        Ok(disk)
    }
}
