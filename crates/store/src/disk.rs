//! The swap file. It lasts as long as some chain of blocks in it is wanted.

use std::cell::RefCell;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::sync::{Arc, Mutex};

use crate::block::{self, HEADER_LEN, Header, LINK_LEN, NO_BLOCK};
use crate::lock;

thread_local! {
    static PACKED: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
}

/// A file, or what a test puts in its place.
pub trait Medium: Read + Write + Seek + Send {}

impl<T: Read + Write + Seek + Send> Medium for T {}

pub(crate) struct Disk {
    /// With its length.
    medium: Mutex<(Box<dyn Medium>, u64)>,
}

/// Blocks that are linked on disk, so that memory does not grow with their number.
#[derive(Clone)]
pub(crate) struct Chain {
    pub disk: Arc<Disk>,
    pub first: u64,
    last: u64,
    /// Bytes of text.
    pub len: u64,
}

impl Disk {
    pub fn new(medium: Box<dyn Medium>) -> Arc<Self> {
        Arc::new(Self { medium: Mutex::new((medium, 0)) })
    }

    /// Writes `text` as a chain of one block.
    pub fn write(self: Arc<Self>, text: &[u8]) -> io::Result<Chain> {
        let offset = PACKED.with_borrow_mut(|buffer| {
            let block = block::pack(text, buffer);
            let (medium, end) = &mut *lock(&self.medium);
            let offset = std::mem::replace(end, *end + block.len() as u64);
            block[..LINK_LEN].copy_from_slice(&block::link(offset, NO_BLOCK));
            medium.seek(SeekFrom::Start(offset))?;
            medium.write_all(block).map(|()| offset)
        })?;
        Ok(Chain { disk: self, first: offset, last: offset, len: text.len() as u64 })
    }

    /// Reads the block at `offset`, leaving it packed.
    pub fn read(&self, offset: u64, payload: &mut Vec<u8>) -> io::Result<Header> {
        let (medium, _) = &mut *lock(&self.medium);
        let cut_off = |error: io::Error| match error.kind() {
            io::ErrorKind::UnexpectedEof => block::damaged(offset),
            _ => error,
        };
        let mut bytes = [0; HEADER_LEN];
        medium.seek(SeekFrom::Start(offset))?;
        medium.read_exact(&mut bytes).map_err(cut_off)?;
        let header = Header::check(offset, bytes)?;
        payload.resize(header.payload_len(), 0);
        medium.read_exact(payload).map_err(cut_off)?;
        Ok(header)
    }
}

impl Chain {
    /// Adds all blocks of `rest`.
    pub fn join(&mut self, rest: Chain) -> io::Result<()> {
        debug_assert!(Arc::ptr_eq(&self.disk, &rest.disk));
        let (medium, _) = &mut *lock(&self.disk.medium);
        medium.seek(SeekFrom::Start(self.last))?;
        medium.write_all(&block::link(self.last, rest.first))?;
        (self.last, self.len) = (rest.last, self.len + rest.len);
        Ok(())
    }

    /// Takes the first block off, leaving it packed.
    pub fn pop(&mut self, payload: &mut Vec<u8>) -> io::Result<Header> {
        if self.first == NO_BLOCK {
            return Err(block::damaged(self.last));
        }
        let header = self.disk.read(self.first, payload)?;
        let left = self.len.checked_sub(header.text_len() as u64);
        self.len = left.ok_or_else(|| block::damaged(self.first))?;
        self.first = header.next();
        Ok(header)
    }
}
