//! The memory budget and the swap file that all text of one run shares.

use std::fs::File;
use std::io;
#[cfg(unix)]
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex, OnceLock, Weak};

use crate::block::BLOCK_CAPACITY;
use crate::swap_file::{Chain, Medium, SwapFile};
use crate::sync::lock;
use crate::workers::Workers;

type MediumOpener = Box<dyn Fn() -> io::Result<Box<dyn Medium>> + Send + Sync>;

/// How much memory a reservation may draw on.
#[derive(Clone, Copy)]
pub(crate) enum Allowance {
    Budget,
    BudgetAndOverdraft,
}

/// A copy of the first I/O error. An `io::Error` cannot be cloned, and every later caller needs one.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
struct SwapFailure {
    kind: io::ErrorKind,
    message: String,
}

/// A memory budget, with a swap file behind it.
pub struct SwapSpace {
    pub(crate) workers: Workers,
    budget: usize,
    used: AtomicUsize,
    swapped: AtomicU64,
    folder: PathBuf,
    opener: Option<MediumOpener>,
    /// The chains own the file. When the last is dropped, the next write opens a new one.
    file: Mutex<Weak<SwapFile>>,
    /// The buffers of blocks that are no longer needed. If they were freed, the allocator would
    /// spread other things over their pages, and the next long text would take new ones.
    spare_buffers: Mutex<Vec<Vec<u8>>>,
    /// The number of those, which can be read without the lock.
    spare_count: AtomicUsize,
    failure: OnceLock<SwapFailure>,
}

impl SwapSpace {
    /// How far text that is already swapping may exceed the budget, so that it can still gather
    /// full blocks.
    pub const OVERDRAFT: usize = 2 * BLOCK_CAPACITY;

    /// A space of `budget` bytes that swaps to `folder`, for a run of `threads` threads.
    pub fn new(budget: usize, folder: PathBuf, threads: usize) -> Self {
        Self {
            workers: Workers::new(threads),
            budget,
            used: AtomicUsize::new(0),
            swapped: AtomicU64::new(0),
            folder,
            opener: None,
            file: Mutex::default(),
            spare_buffers: Mutex::default(),
            spare_count: AtomicUsize::new(0),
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

    pub fn budget(&self) -> usize {
        self.budget
    }

    /// Bytes of text that are held in memory.
    pub fn used(&self) -> usize {
        self.used.load(Relaxed)
    }

    /// Bytes of text that have gone to disk, before compression.
    pub fn swapped(&self) -> u64 {
        self.swapped.load(Relaxed)
    }

    /// Returns the first failure, if there was one.
    pub fn check(&self) -> io::Result<()> {
        match self.failure.get() {
            Some(failure) => Err(io::Error::new(failure.kind, failure.clone())),
            None => Ok(()),
        }
    }

    /// Creates a file in the swap folder that has no name, and that only its owner could open.
    pub fn private_file(&self) -> io::Result<File> {
        let file = tempfile::tempfile_in(&self.folder)?;
        // Some file systems have no modes. The lack of a name protects the file there.
        #[cfg(unix)]
        let _ = file.set_permissions(PermissionsExt::from_mode(0o600));
        Ok(file)
    }

    /// Takes `bytes` of memory if that many are free, and returns whether it did.
    pub(crate) fn reserve(&self, bytes: usize, allowance: Allowance) -> bool {
        let limit = match allowance {
            Allowance::Budget => self.budget,
            Allowance::BudgetAndOverdraft => self.budget.saturating_add(Self::OVERDRAFT),
        };
        let add = |used: usize| used.checked_add(bytes).filter(|&sum| sum <= limit);
        let is_reserved = self.used.fetch_update(Relaxed, Relaxed, add).is_ok();
        while self.spare_count.load(Relaxed) > self.max_spare_count() {
            self.take_spare_buffer();
        }
        is_reserved
    }

    pub(crate) fn release(&self, bytes: usize) {
        self.used.fetch_sub(bytes, Relaxed);
    }

    /// Writes `text` to the swap file as a chain of one block.
    pub(crate) fn write(&self, text: &[u8]) -> io::Result<Chain> {
        self.check()?;
        let written = self.open_file().and_then(|file| file.write(text));
        let chain = self.record_failure(written)?;
        self.swapped.fetch_add(chain.text_len, Relaxed);
        Ok(chain)
    }

    /// Passes `result` on. If it is the first error, it becomes the failure of the whole space.
    pub(crate) fn record_failure<T>(&self, result: io::Result<T>) -> io::Result<T> {
        if let Err(error) = &result {
            self.failure
                .get_or_init(|| SwapFailure { kind: error.kind(), message: error.to_string() });
        }
        result
    }

    /// An empty buffer with room for a block.
    pub(crate) fn take_buffer(&self) -> Vec<u8> {
        self.take_spare_buffer().unwrap_or_else(|| Vec::with_capacity(BLOCK_CAPACITY))
    }

    /// Keeps a buffer for [`Self::take_buffer`], if it has the right size and the budget has room.
    pub(crate) fn recycle_buffer(&self, mut buffer: Vec<u8>) {
        if buffer.capacity() != BLOCK_CAPACITY {
            return;
        }
        let mut spares = lock(&self.spare_buffers);
        if spares.len() < self.max_spare_count() {
            buffer.clear();
            spares.push(buffer);
            self.spare_count.store(spares.len(), Relaxed);
        }
    }

    fn take_spare_buffer(&self) -> Option<Vec<u8>> {
        let mut spares = lock(&self.spare_buffers);
        let buffer = spares.pop();
        self.spare_count.store(spares.len(), Relaxed);
        buffer
    }

    /// Spare buffers may fill the part of the budget that no text uses.
    fn max_spare_count(&self) -> usize {
        self.budget.saturating_sub(self.used()) / BLOCK_CAPACITY + self.workers.max_pending()
    }

    fn open_file(&self) -> io::Result<Arc<SwapFile>> {
        let mut current = lock(&self.file);
        if let Some(file) = current.upgrade() {
            return Ok(file);
        }
        let medium = match &self.opener {
            Some(opener) => opener()?,
            None => Box::new(self.private_file()?),
        };
        let file = SwapFile::new(medium);
        *current = Arc::downgrade(&file);
        Ok(file)
    }
}
