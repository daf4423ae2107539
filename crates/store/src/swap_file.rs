//! The swap file, and the chains of blocks in it.
//!
//! Blocks are only ever added at the end. Each [`Chain`] shares ownership of the file, so the file
//! is closed, and its space freed, once no text needs it.

use std::cell::RefCell;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::sync::{Arc, Mutex};

use crate::block::{self, BlockHeader, HEADER_LEN, LINK_LEN, NO_BLOCK};
use crate::sync::lock;

thread_local! {
    /// Each thread compresses into a buffer of its own, so that it needs no lock for that.
    static PACK_BUFFER: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
}

/// A file, or what a test puts in its place.
pub trait Medium: Read + Write + Seek + Send {}

impl<T: Read + Write + Seek + Send> Medium for T {}

pub(crate) struct SwapFile {
    storage: Mutex<Storage>,
}

struct Storage {
    medium: Box<dyn Medium>,
    /// Where the next block goes.
    end: u64,
}

impl SwapFile {
    pub fn new(medium: Box<dyn Medium>) -> Arc<Self> {
        Arc::new(Self { storage: Mutex::new(Storage { medium, end: 0 }) })
    }

    /// Writes `text` as a chain of one block.
    pub fn write(self: Arc<Self>, text: &[u8]) -> io::Result<Chain> {
        let offset =
            PACK_BUFFER.with_borrow_mut(|buffer| self.append(block::pack(text, buffer)))?;
        Ok(Chain { file: self, first: offset, last: offset, text_len: text.len() as u64 })
    }

    /// Reads the block at `offset`. Its payload stays compressed.
    pub fn read(&self, offset: u64, payload: &mut Vec<u8>) -> io::Result<BlockHeader> {
        let truncation_as_damage = |error: io::Error| match error.kind() {
            io::ErrorKind::UnexpectedEof => block::damaged(offset),
            _ => error,
        };
        let medium = &mut lock(&self.storage).medium;
        let mut bytes = [0; HEADER_LEN];
        medium.seek(SeekFrom::Start(offset))?;
        medium.read_exact(&mut bytes).map_err(truncation_as_damage)?;
        let header = BlockHeader::parse(offset, bytes)?;
        payload.resize(header.payload_len(), 0);
        medium.read_exact(payload).map_err(truncation_as_damage)?;
        Ok(header)
    }

    /// Writes a packed block at the end of the file, and returns its offset.
    fn append(&self, block: &mut [u8]) -> io::Result<u64> {
        let mut storage = lock(&self.storage);
        let offset = storage.end;
        storage.end += block.len() as u64;
        block[..LINK_LEN].copy_from_slice(&block::link(offset, NO_BLOCK));
        storage.medium.seek(SeekFrom::Start(offset))?;
        storage.medium.write_all(block)?;
        Ok(offset)
    }

    /// Makes the block at `offset` point to the block at `next`.
    fn link(&self, offset: u64, next: u64) -> io::Result<()> {
        let medium = &mut lock(&self.storage).medium;
        medium.seek(SeekFrom::Start(offset))?;
        medium.write_all(&block::link(offset, next))
    }
}

/// A list of blocks. The links are on disk, so memory does not grow with the number of blocks.
#[derive(Clone)]
pub(crate) struct Chain {
    pub file: Arc<SwapFile>,
    /// The offsets of the first and the last block.
    pub first: u64,
    last: u64,
    /// Bytes of text in all blocks, before compression.
    pub text_len: u64,
}

impl Chain {
    /// Adds all blocks of `rest` at the end.
    pub fn append(&mut self, rest: Chain) -> io::Result<()> {
        debug_assert!(Arc::ptr_eq(&self.file, &rest.file));
        self.file.link(self.last, rest.first)?;
        self.last = rest.last;
        self.text_len += rest.text_len;
        Ok(())
    }

    /// Reads the first block and moves past it. The file is unchanged, and the payload stays
    /// compressed.
    pub fn pop_front(&mut self, payload: &mut Vec<u8>) -> io::Result<BlockHeader> {
        if self.first == NO_BLOCK {
            return Err(block::damaged(self.last));
        }
        let header = self.file.read(self.first, payload)?;
        let remaining = self.text_len.checked_sub(header.text_len() as u64);
        self.text_len = remaining.ok_or_else(|| block::damaged(self.first))?;
        self.first = header.next_offset();
        Ok(header)
    }
}
