//! Text of any length, which is read from its start.
//!
//! The text lies in three parts, in this order: a chain of blocks in the swap file, blocks that
//! workers are still writing, and chunks in memory.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::{io, mem};

use crate::block::BLOCK_CAPACITY;
use crate::space::{Allowance, SwapSpace};
use crate::spool_reader::SpoolReader;
use crate::swap_file::Chain;
use crate::sync::lock;
use crate::workers::PendingResult;

/// Shorter text is cheaper to copy or compress on the spot than to hand to another spool or thread.
const SMALL_CHUNK: usize = BLOCK_CAPACITY / 8;

/// Text that grows at its end.
///
/// Adding text cannot fail, which keeps parsers free of I/O errors. A spool that has lost text
/// refuses to be read, and [`SwapSpace::check`] reports the loss at once.
pub struct Spool {
    space: Arc<SwapSpace>,
    /// Readers share the spool, but must finish its pending writes, hence the mutex.
    swapped: Option<Box<Mutex<SwappedPart>>>,
    /// Each chunk holds at most one block of text, and none is empty.
    chunks: Vec<Vec<u8>>,
    /// Bytes in `chunks`, all of which are reserved in the space.
    reserved: usize,
    max_memory: usize,
}

impl Spool {
    pub fn new(space: &Arc<SwapSpace>) -> Self {
        let max_memory = usize::MAX;
        Self { space: space.clone(), swapped: None, chunks: Vec::new(), reserved: 0, max_memory }
    }

    /// Swaps what is pushed past `bytes`, even while the space's budget lasts.
    pub fn with_max_memory(mut self, bytes: usize) -> Self {
        self.max_memory = bytes;
        self
    }

    pub fn space(&self) -> &Arc<SwapSpace> {
        &self.space
    }

    /// The whole text, if it lies in one piece of memory.
    pub fn as_slice(&self) -> Option<&[u8]> {
        match self.chunks.as_slice() {
            [only] if !self.is_swapping() => Some(only),
            _ => None,
        }
    }

    /// Adds `text` at the end.
    pub fn push(&mut self, mut text: &[u8]) {
        let whole_len = text.len();
        while !text.is_empty() {
            let room = self.chunks.last().map_or(0, |last| BLOCK_CAPACITY - last.len());
            let max_len = if room > 0 { room } else { BLOCK_CAPACITY };
            let (piece, rest) = text.split_at(text.len().min(max_len));
            text = rest;

            let allowance =
                if self.is_swapping() { Allowance::BudgetAndOverdraft } else { Allowance::Budget };
            if !self.space.reserve(piece.len(), allowance) {
                self.swap_out();
                let written = self.space.write(piece);
                self.append_chain(written);
                continue;
            }
            self.reserved += piece.len();
            if room == 0 {
                self.start_chunk(whole_len);
            }
            self.extend_last_chunk(piece);
            // Once swapping has begun, holding more than a block would only starve other spools.
            let max_memory = if self.is_swapping() { BLOCK_CAPACITY } else { self.max_memory };
            if self.reserved >= max_memory {
                self.swap_out();
            }
        }
    }

    /// Moves all of `other` to the end. Its blocks on disk are linked, not copied.
    pub fn append(&mut self, mut other: Spool) {
        debug_assert!(Arc::ptr_eq(&self.space, &other.space));
        if let Some(chain) = other.finished_chain().transpose() {
            self.swap_out();
            self.append_chain(chain);
        }
        for chunk in mem::take(&mut other.chunks) {
            other.reserved -= chunk.len();
            if chunk.len() < SMALL_CHUNK || self.is_swapping() {
                self.space.release(chunk.len());
                self.push(&chunk);
                self.space.recycle_buffer(chunk);
            } else {
                self.reserved += chunk.len();
                self.chunks.push(chunk);
            }
        }
    }

    /// Checks every block on disk against its checksums.
    pub fn verify(&self) -> io::Result<()> {
        let Some(mut chain) = self.finished_chain()? else { return Ok(()) };
        let mut payload = Vec::new();
        while chain.text_len > 0 {
            let verified = chain.pop_front(&mut payload).and_then(|header| header.verify(&payload));
            self.space.record_failure(verified)?;
        }
        Ok(())
    }

    /// Reads the text from its start.
    pub fn pieces(&self) -> SpoolReader<'_> {
        SpoolReader::new(&self.space, self.finished_chain(), &self.chunks)
    }

    fn is_swapping(&self) -> bool {
        self.swapped.is_some()
    }

    /// Most spools stay short, so only one that is likely to fill a block gets a whole buffer.
    fn start_chunk(&mut self, pushed_len: usize) {
        let is_long =
            self.reserved >= BLOCK_CAPACITY || (self.is_swapping() && pushed_len >= SMALL_CHUNK);
        let chunk = if is_long { self.space.take_buffer() } else { Vec::new() };
        self.chunks.push(chunk);
    }

    /// Grows the chunk by powers of two, so that its capacity never exceeds a block.
    fn extend_last_chunk(&mut self, piece: &[u8]) {
        let Some(last) = self.chunks.last_mut() else { return };
        let capacity = (last.len() + piece.len()).next_power_of_two();
        if capacity > last.capacity() {
            if capacity == BLOCK_CAPACITY {
                // Each whole buffer ends among the spare ones, which would pile up if none were taken.
                let mut buffer = self.space.take_buffer();
                buffer.extend_from_slice(last);
                *last = buffer;
            } else {
                last.reserve_exact(capacity - last.len());
            }
        }
        last.extend_from_slice(piece);
    }

    /// Waits for all pending writes, and returns the part on disk.
    fn finished_chain(&self) -> io::Result<Option<Chain>> {
        let Some(swapped) = &self.swapped else { return Ok(None) };
        let mut swapped = lock(swapped);
        swapped.wait_for_writes(0, &self.space);
        if swapped.has_lost_text {
            self.space.check()?;
        }
        Ok(swapped.chain.clone())
    }

    /// Moves the chunks in memory to disk.
    fn swap_out(&mut self) {
        self.space.release(mem::take(&mut self.reserved));
        for chunk in mem::take(&mut self.chunks) {
            if chunk.len() < SMALL_CHUNK {
                let written = self.space.write(&chunk);
                self.append_chain(written);
            } else {
                lock(self.swapped.get_or_insert_default()).write_on_worker(chunk, &self.space);
            }
        }
    }

    /// Adds blocks that are on disk already, after those that are still being written.
    fn append_chain(&mut self, written: io::Result<Chain>) {
        let mut swapped = lock(self.swapped.get_or_insert_default());
        swapped.wait_for_writes(0, &self.space);
        swapped.link(written, &self.space);
    }
}

impl Drop for Spool {
    fn drop(&mut self) {
        self.space.release(self.reserved);
        for chunk in self.chunks.drain(..) {
            self.space.recycle_buffer(chunk);
        }
    }
}

/// The part of a spool that has left memory.
#[derive(Default)]
struct SwappedPart {
    chain: Option<Chain>,
    /// Blocks that will follow the chain once they are written, oldest first.
    pending: VecDeque<PendingResult<Chain>>,
    /// Once this is set, the space has the reason.
    has_lost_text: bool,
}

impl SwappedPart {
    fn write_on_worker(&mut self, chunk: Vec<u8>, space: &Arc<SwapSpace>) {
        let worker_space = space.clone();
        self.pending.push_back(space.workers.run(move || {
            let written = worker_space.write(&chunk);
            worker_space.recycle_buffer(chunk);
            written
        }));
        self.wait_for_writes(space.workers.max_pending(), space);
    }

    /// Links finished blocks to the chain until at most `max_pending` are left.
    fn wait_for_writes(&mut self, max_pending: usize, space: &SwapSpace) {
        while self.pending.len() > max_pending
            && let Some(oldest) = self.pending.pop_front()
        {
            self.link(oldest.wait(), space);
        }
    }

    fn link(&mut self, written: io::Result<Chain>, space: &SwapSpace) {
        let linked = written.and_then(|rest| match &mut self.chain {
            Some(chain) => chain.append(rest),
            None => {
                self.chain = Some(rest);
                Ok(())
            }
        });
        if space.record_failure(linked).is_err() {
            self.has_lost_text = true;
        }
    }
}
