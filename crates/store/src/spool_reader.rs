//! Reads a spool: first its blocks on disk, which workers decompress ahead, then its chunks in memory.

use std::collections::VecDeque;
use std::io::{self, BufRead, Read};
use std::sync::Arc;
use std::{mem, slice};

use crate::space::SwapSpace;
use crate::swap_file::Chain;
use crate::workers::PendingResult;

/// One block, before and after decompression.
struct BlockBuffers {
    payload: Vec<u8>,
    text: Vec<u8>,
    /// It lends the two buffers.
    space: Arc<SwapSpace>,
}

impl BlockBuffers {
    fn new(space: &Arc<SwapSpace>) -> Self {
        Self { payload: space.take_buffer(), text: space.take_buffer(), space: space.clone() }
    }
}

impl Drop for BlockBuffers {
    fn drop(&mut self) {
        self.space.recycle_buffer(mem::take(&mut self.payload));
        self.space.recycle_buffer(mem::take(&mut self.text));
    }
}

/// A reader of a [`Spool`](crate::Spool). Each block is verified before any of it is handed out.
pub struct SpoolReader<'a> {
    space: &'a Arc<SwapSpace>,
    /// Once this is set, the space has the reason.
    has_failed: bool,
    unread_blocks: Option<Chain>,
    /// Blocks that have been read and are being decompressed, oldest first.
    pending: VecDeque<PendingResult<BlockBuffers>>,
    /// How many blocks may be pending. It grows with each block, so that reading only the start
    /// of a spool costs little.
    read_ahead: usize,
    block: Option<BlockBuffers>,
    /// How much of the block's text has been consumed.
    consumed: usize,
    unread_chunks: slice::Iter<'a, Vec<u8>>,
    /// The rest of the current chunk.
    chunk: &'a [u8],
}

impl<'a> SpoolReader<'a> {
    pub(crate) fn new(
        space: &'a Arc<SwapSpace>,
        chain: io::Result<Option<Chain>>,
        chunks: &'a [Vec<u8>],
    ) -> Self {
        Self {
            space,
            has_failed: chain.is_err(),
            unread_blocks: chain.unwrap_or(None),
            pending: VecDeque::new(),
            read_ahead: 0,
            block: None,
            consumed: 0,
            unread_chunks: chunks.iter(),
            chunk: &[],
        }
    }

    /// Moves on to the next block. After the last, there is no current block.
    fn next_block(&mut self) -> io::Result<()> {
        let mut spare_buffers = self.block.take();
        self.consumed = 0;
        self.read_ahead = self.space.workers.max_pending().min(self.read_ahead + 1);
        while let Some(chain) = &mut self.unread_blocks
            && chain.text_len > 0
            && self.pending.len() < self.read_ahead
        {
            let mut buffers = spare_buffers.take().unwrap_or_else(|| BlockBuffers::new(self.space));
            let header = chain.pop_front(&mut buffers.payload)?;
            let unpack = move || {
                header.unpack(&buffers.payload, &mut buffers.text)?;
                Ok(buffers)
            };
            // With only this block left, a worker would have nothing to overlap it with.
            if chain.text_len == 0 && self.pending.is_empty() {
                self.block = Some(unpack()?);
                return Ok(());
            }
            self.pending.push_back(self.space.workers.run(unpack));
        }
        if let Some(oldest) = self.pending.pop_front() {
            self.block = Some(oldest.wait()?);
        }
        Ok(())
    }

    fn rest_of_block(&self) -> &[u8] {
        self.block.as_ref().map_or(&[], |block| &block.text[self.consumed..])
    }
}

impl BufRead for SpoolReader<'_> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.rest_of_block().is_empty() && !self.has_failed {
            let advanced = self.next_block();
            self.has_failed = self.space.record_failure(advanced).is_err();
        }
        if self.has_failed {
            self.space.check()?;
        }
        if !self.rest_of_block().is_empty() {
            return Ok(self.rest_of_block());
        }
        if self.chunk.is_empty()
            && let Some(next) = self.unread_chunks.next()
        {
            self.chunk = next;
        }
        Ok(self.chunk)
    }

    fn consume(&mut self, amount: usize) {
        if !self.rest_of_block().is_empty() {
            self.consumed += amount;
        } else {
            self.chunk = &self.chunk[amount..];
        }
    }
}

impl Read for SpoolReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let amount = self.fill_buf()?.read(buffer)?;
        self.consume(amount);
        Ok(amount)
    }
}
