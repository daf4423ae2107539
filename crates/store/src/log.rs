//! Text of any length, which is read at any offset.
//!
//! The text lies in three parts, in this order: blocks in memory, as far as the budget and its own limit allow;
//! blocks in the swap file; and the tail, which is the block being filled.
//!
//! All blocks hold the same amount of text, so an offset gives its block's number. The index of
//! where each block lies in the file is swapped too, a *page* at a time. That leaves 8 bytes in
//! memory for each 256 MiB of text.

use std::io::{self, Read};
use std::mem;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use crate::block;
use crate::space::{Allowance, SwapSpace};
use crate::swap_file::SwapFile;
use crate::sync::lock;

const BLOCK_LEN: usize = 64 << 10;
const BLOCKS_PER_PAGE: usize = 4096;

/// Text that grows at its end, and of which any range can be read.
pub struct TextLog {
    space: Arc<SwapSpace>,
    block_len: usize,
    blocks_per_page: usize,
    max_memory: usize,
    memory_blocks: Vec<Vec<u8>>,
    /// Set once a block has been swapped. All later blocks are swapped too.
    file: Option<Arc<SwapFile>>,
    /// Where each full page of the index lies in the file.
    page_offsets: Vec<u64>,
    /// The page being filled: where each block after those of the full pages lies in the file.
    open_page: Vec<u64>,
    tail: Vec<u8>,
    len: u64,
    cache: Mutex<ReadCache>,
}

/// The block and the page that were read last.
#[derive(Default)]
struct ReadCache {
    block: CachedBlock,
    page: CachedBlock,
}

#[derive(Default)]
struct CachedBlock {
    offset: Option<u64>,
    text: Vec<u8>,
}

impl TextLog {
    pub fn new(space: &Arc<SwapSpace>) -> Self {
        Self::with_sizes(space, BLOCK_LEN, BLOCKS_PER_PAGE)
    }

    /// Small sizes let a test reach swapped blocks and pages with little text.
    pub fn with_sizes(space: &Arc<SwapSpace>, block_len: usize, blocks_per_page: usize) -> Self {
        Self {
            space: space.clone(),
            block_len: block_len.clamp(1, BLOCK_LEN),
            blocks_per_page: blocks_per_page.clamp(1, BLOCKS_PER_PAGE),
            max_memory: usize::MAX,
            memory_blocks: Vec::new(),
            file: None,
            page_offsets: Vec::new(),
            open_page: Vec::new(),
            tail: Vec::new(),
            len: 0,
            cache: Mutex::default(),
        }
    }

    /// Swaps past `bytes`, even while the space's budget lasts.
    pub fn with_max_memory(mut self, bytes: usize) -> Self {
        self.max_memory = bytes;
        self
    }

    pub fn space(&self) -> &Arc<SwapSpace> {
        &self.space
    }

    /// The offset at which the next text will stand.
    pub fn end(&self) -> u64 {
        self.len
    }

    /// Adds `text` at the end. After a failure a part of it may have been added, and all that was
    /// added before can still be read.
    pub fn push(&mut self, mut text: &[u8]) -> io::Result<()> {
        while !text.is_empty() {
            if self.tail.len() == self.block_len {
                self.store_tail()?;
            }
            let room = self.block_len - self.tail.len();
            let (piece, rest) = text.split_at(text.len().min(room));
            self.tail.reserve_exact(room);
            self.tail.extend_from_slice(piece);
            self.len += piece.len() as u64;
            text = rest;
        }
        Ok(())
    }

    pub fn read(&self, range: Range<u64>) -> LogReader<'_> {
        LogReader { log: self, start: range.start, end: range.end }
    }

    /// Makes the full tail a block, in memory if the budget allows.
    fn store_tail(&mut self) -> io::Result<()> {
        let has_room = self.file.is_none() && self.len <= self.max_memory as u64;
        if has_room && self.space.reserve(self.tail.len(), Allowance::Budget) {
            self.memory_blocks.push(mem::take(&mut self.tail));
            return Ok(());
        }
        if self.open_page.len() == self.blocks_per_page {
            self.swap_open_page()?;
        }
        let chain = self.space.write(&self.tail)?;
        self.open_page.push(chain.first);
        self.file = Some(chain.file);
        self.tail.clear();
        Ok(())
    }

    fn swap_open_page(&mut self) -> io::Result<()> {
        let page: Vec<u8> = self.open_page.iter().flat_map(|offset| offset.to_le_bytes()).collect();
        self.page_offsets.push(self.space.write(&page)?.first);
        self.open_page.clear();
        Ok(())
    }

    /// Fills `buffer` from the offset `at` on, but not past the end of that block.
    fn read_at(&self, at: u64, buffer: &mut [u8]) -> io::Result<usize> {
        let index = (at / self.block_len as u64) as usize;
        let within = (at % self.block_len as u64) as usize;
        let mut copy_from = |text: &[u8]| text.get(within..).unwrap_or_default().read(buffer);
        if let Some(text) = self.memory_blocks.get(index) {
            return copy_from(text);
        }

        let swapped_index = index - self.memory_blocks.len();
        let swapped_count = self.page_offsets.len() * self.blocks_per_page + self.open_page.len();
        match &self.file {
            Some(file) if swapped_index < swapped_count => {
                let mut cache = lock(&self.cache);
                let offset = self.block_offset(swapped_index, file, &mut cache.page)?;
                copy_from(cache.block.load(file, offset)?)
            }
            _ => copy_from(&self.tail),
        }
    }

    /// Where the swapped block with this index lies in the file.
    fn block_offset(
        &self,
        swapped_index: usize,
        file: &SwapFile,
        cached_page: &mut CachedBlock,
    ) -> io::Result<u64> {
        let index_in_page = swapped_index % self.blocks_per_page;
        let Some(&page_offset) = self.page_offsets.get(swapped_index / self.blocks_per_page) else {
            return Ok(self.open_page[index_in_page]);
        };
        let (entries, _) = cached_page.load(file, page_offset)?.as_chunks();
        let entry = entries.get(index_in_page).ok_or_else(|| block::damaged(page_offset))?;
        Ok(u64::from_le_bytes(*entry))
    }
}

impl Drop for TextLog {
    fn drop(&mut self) {
        self.space.release(self.memory_blocks.len() * self.block_len);
    }
}

impl CachedBlock {
    /// The text of the block at `offset`, which is read only if it is not the cached one.
    fn load(&mut self, file: &SwapFile, offset: u64) -> io::Result<&[u8]> {
        if self.offset != Some(offset) {
            // A failure may leave the text half overwritten.
            self.offset = None;
            let mut payload = Vec::new();
            let header = file.read(offset, &mut payload)?;
            header.unpack(&payload, &mut self.text)?;
            self.offset = Some(offset);
        }
        Ok(&self.text)
    }
}

/// A reader of a range of a [`TextLog`].
#[derive(Clone, Copy)]
pub struct LogReader<'a> {
    pub log: &'a TextLog,
    start: u64,
    end: u64,
}

impl LogReader<'_> {
    /// How many bytes are still to be read.
    pub fn remaining(&self) -> u64 {
        self.end.saturating_sub(self.start)
    }
}

impl Read for LogReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let wanted = self.remaining().min(buffer.len() as u64) as usize;
        if wanted == 0 {
            return Ok(0);
        }
        let len = self.log.read_at(self.start, &mut buffer[..wanted])?;
        if len == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        self.start += len as u64;
        Ok(len)
    }
}
