//! The budget and the swap file that the spools of one run share.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use crate::block::{self, HEADER_LEN, Header, LINK_LEN, NO_BLOCK};

/// A memory budget, with a swap file behind it.
pub struct Space {
    budget: usize,
    used: AtomicUsize,
    swapped: AtomicU64,
    folder: PathBuf,
    disk: Mutex<Disk>,
    failure: OnceLock<(io::ErrorKind, String)>,
}

#[derive(Default)]
struct Disk {
    file: Option<File>,
    end: u64,
    /// Chains that a spool still owns. With none left, the file starts afresh.
    chains: usize,
}

/// Blocks that are linked on disk, so that memory does not grow with their number.
#[derive(Clone, Copy)]
pub(crate) struct Chain {
    pub first: u64,
    last: u64,
    /// Bytes of text.
    pub len: u64,
}

impl Space {
    /// A space of `budget` bytes that swaps to `folder`.
    pub fn new(budget: usize, folder: PathBuf) -> Arc<Self> {
        Arc::new(Self {
            budget,
            used: AtomicUsize::new(0),
            swapped: AtomicU64::new(0),
            folder,
            disk: Mutex::default(),
            failure: OnceLock::new(),
        })
    }

    pub fn budget(&self) -> usize {
        self.budget
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Bytes of text that have gone to disk, before compression.
    pub fn swapped(&self) -> u64 {
        self.swapped.load(Relaxed)
    }

    /// The first failure to write, if there was one.
    pub fn check(&self) -> io::Result<()> {
        self.failure.get().map_or(Ok(()), |(kind, text)| Err(io::Error::new(*kind, text.clone())))
    }

    pub(crate) fn reserve(&self, bytes: usize) -> bool {
        let fit = |used: usize| used.checked_add(bytes).filter(|&sum| sum <= self.budget);
        self.used.fetch_update(Relaxed, Relaxed, fit).is_ok()
    }

    pub(crate) fn release(&self, bytes: usize) {
        self.used.fetch_sub(bytes, Relaxed);
    }

    /// Adds a packed block that holds `len` bytes of text to `chain`.
    pub(crate) fn write(
        &self,
        chain: &mut Option<Chain>,
        block: &mut [u8],
        len: usize,
    ) -> io::Result<()> {
        self.check()?;
        let mut disk = self.disk();
        if disk.file.is_none() {
            disk.file = Some(tempfile::tempfile_in(&self.folder)?);
        }
        let offset = disk.end;
        block[..LINK_LEN].copy_from_slice(&block::link(offset, NO_BLOCK));
        disk.at(offset)?.write_all(block)?;
        disk.end += block.len() as u64;
        disk.chains += 1;
        self.swapped.fetch_add(len as u64, Relaxed);
        disk.join(chain, Chain { first: offset, last: offset, len: len as u64 })
    }

    /// Adds all blocks of `rest` to `chain`.
    pub(crate) fn join(&self, chain: &mut Option<Chain>, rest: Chain) -> io::Result<()> {
        self.disk().join(chain, rest)
    }

    /// Reads the block at `offset`, leaving it packed.
    pub(crate) fn read(&self, offset: u64, payload: &mut Vec<u8>) -> io::Result<Header> {
        let mut disk = self.disk();
        let file = disk.at(offset)?;
        let mut bytes = [0; HEADER_LEN];
        file.read_exact(&mut bytes)?;
        let header = Header::check(offset, bytes)?;
        payload.resize(header.payload_len(), 0);
        file.read_exact(payload)?;
        Ok(header)
    }

    /// Gives up a chain.
    pub(crate) fn forget(&self) {
        let mut disk = self.disk();
        disk.chains -= 1;
        if disk.chains == 0 {
            *disk = Disk::default();
        }
    }

    pub(crate) fn fail(&self, error: &io::Error) {
        self.failure.get_or_init(|| (error.kind(), error.to_string()));
    }

    fn disk(&self) -> MutexGuard<'_, Disk> {
        self.disk.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Disk {
    fn at(&mut self, offset: u64) -> io::Result<&mut File> {
        let file = self.file.as_mut().ok_or_else(|| block::damaged(offset))?;
        file.seek(SeekFrom::Start(offset))?;
        Ok(file)
    }

    fn join(&mut self, chain: &mut Option<Chain>, rest: Chain) -> io::Result<()> {
        let Some(chain) = chain else {
            *chain = Some(rest);
            return Ok(());
        };
        self.chains -= 1;
        self.at(chain.last)?.write_all(&block::link(chain.last, rest.first))?;
        chain.last = rest.last;
        chain.len += rest.len;
        Ok(())
    }
}
